//! What orders workgroups and accesses, where the interpreter's order would hide a fault.

use vkguest_tests::{Builder, Cs, Driver, Runner, raw_buffer};

const GROUP_IDS_AND_SIZE: u32 = 0xf << 7;
const ORDERED_APPEND: u32 = 1 << 3;
const BY_WORKGROUPS: u32 = 1 << 4;
/// Bytes of LDS. Lavapipe has 32 KiB of shared memory, so more goes to the workspace.
const FITS: u32 = 1024;
const TOO_MUCH: u32 = 48 << 10;

/// Only the last wave of each workgroup counts, while the others wait for it at a barrier.
#[test]
fn workgroups_count_in_order_through_three_dimensions() {
    let code = "
        s_mul_i32 s8, s6, 4\n s_add_u32 s8, s8, s5\n s_mul_i32 s8, s8, 3\n s_add_u32 s8, s8, s4
        v_mov_b32 v3, s8\n v_lshlrev_b32 v4, 3, v3\n s_bfe_u32 m0, s7, 0xb0006
        v_cmpx_eq_u32 vcc, 191, v0\n s_cbranch_execz 1f
        ds_ordered_count v5, v3 offset:0x300 gds\n s_waitcnt 0\n v_mov_b32 v6, m0
        buffer_store_dwordx2 v[5:6], v4, s[0:3], 0 offen
        1: s_barrier\n s_endpgm";
    let mut test = Builder::compute(code, [192, 1, 1], [3, 4, 2]);
    let expected = Vec::from_iter((0..24).map(|group| [(0..group).sum::<u32>(), group]));
    let output = raw_buffer(test.expect(&expected), size_of_val(&expected[..]) as u32);
    test.user_data(Cs, &output).register_field(Cs, "COMPUTE_PGM_RSRC2", GROUP_IDS_AND_SIZE, u32::MAX).register(
        Cs,
        "COMPUTE_DISPATCH_INITIATOR",
        1 | ORDERED_APPEND | BY_WORKGROUPS,
    );
    Runner::default().also_as_glsl().pass(&test.capture);
    Runner::on(Driver::Lavapipe26).pass(&test.capture);
}

#[test]
fn a_wait_for_stores_is_a_fence_only_in_a_shader_that_acquires() {
    let fences = |load: &str| {
        let code = format!(
            "v_lshlrev_b32 v1, 2, v0\n s_waitcnt 0\n buffer_store_dword v0, v1, s[0:3], 0 offen\n s_waitcnt vmcnt(0)
             buffer_load_dword v2, v1, s[0:3], 0 offen {load}\n s_waitcnt 0\n v_add_i32 v2, vcc, 1, v2
             buffer_store_dword v2, v1, s[0:3], 0 offen\n s_endpgm"
        );
        let mut test = Builder::compute(&code, [64, 1, 1], [1, 1, 1]);
        let output = raw_buffer(test.expect(&Vec::from_iter(1..65u32)), 256);
        let glsl = Runner::default().also_as_glsl().pass(&test.user_data(Cs, &output).capture).dumps("glsl").concat();
        glsl.to_lowercase().matches("memorybarrier").count()
    };
    assert_eq!([fences(""), fences("glc")], [0, 1]);
}

/// One wave fills a table in LDS and sets a flag. The other waits for the flag, and both then pass a barrier.
#[test]
fn a_wave_waits_for_a_flag_in_lds() {
    let test = |producer: u32, lds_bytes: u32| {
        let code = format!(
            "s_mov_b32 m0, -1\n v_mov_b32 v3, 0\n v_and_b32 v1, 63, v0\n v_lshlrev_b32 v2, 2, v1
            ds_write_b32 v3, v3 offset:256\n s_waitcnt 0\n s_barrier
            v_readfirstlane_b32 s8, v0\n s_cmp_eq_u32 s8, {producer}\n s_cbranch_scc0 1f
            v_add_i32 v4, vcc, 100, v1\n ds_write_b32 v2, v4\n v_mov_b32 v4, 1\n s_waitcnt 0
            v_cmpx_eq_u32 vcc, 0, v1\n ds_write_b32 v3, v4 offset:256\n s_mov_b64 exec, -1\n s_branch 2f
            1: ds_read_b32 v4, v3 offset:256\n s_waitcnt 0\n v_cmp_eq_u32 vcc, 0, v4\n s_cbranch_vccnz 1b
            v_xor_b32 v5, 252, v2\n ds_read_b32 v4, v5\n s_waitcnt 0\n ds_write_b32 v2, v4 offset:260
            2: s_waitcnt 0\n s_barrier\n ds_read_b32 v4, v2 offset:260\n v_lshlrev_b32 v2, 2, v0\n s_waitcnt 0
            buffer_store_dword v4, v2, s[0:3], 0 offen\n s_endpgm"
        );
        with_lds(&code, &Vec::from_iter((0..128).map(|lane| 163 - lane % 64)), lds_bytes)
    };
    let tests = [
        ("first-wave-fills", test(0, FITS)),
        ("second-wave-fills", test(64, FITS)),
        ("first-wave-fills-the-workspace", test(0, TOO_MUCH)),
        ("second-wave-fills-the-workspace", test(64, TOO_MUCH)),
    ];
    for runner in [Runner::default().also_as_glsl(), Runner::on(Driver::Lavapipe26)] {
        runner.pass_all(tests.iter().map(|(name, test)| (name, &test.capture)));
    }
}

/// A lane of each wave takes a ticket, and the one that comes last reads what the other wave's last lane has stored.
#[test]
fn the_last_wave_to_take_a_ticket_sees_all_the_stores() {
    let code = "s_mov_b32 m0, -1\n v_mov_b32 v3, 0\n v_mov_b32 v5, 1\n v_lshlrev_b32 v2, 2, v0
        ds_write_b32 v2, v3\n ds_write_b32 v3, v3 offset:512\n s_waitcnt 0\n s_barrier
        ds_write_b32 v2, v5\n s_waitcnt 0\n v_and_b32 v1, 63, v0\n v_cmpx_eq_u32 vcc, 0, v1
        ds_add_rtn_u32 v4, v3, v5 offset:512\n s_waitcnt 0\n v_cmpx_eq_u32 vcc, 1, v4
        v_xor_b32 v2, 508, v2\n ds_read_b32 v4, v2\n s_waitcnt 0
        buffer_store_dword v4, off, s[0:3], 0\n s_endpgm";
    let tests = [("shared", FITS), ("workspace", TOO_MUCH)].map(|(name, bytes)| (name, with_lds(code, &[1], bytes)));
    for runner in [Runner::default(), Runner::on(Driver::Lavapipe26)] {
        runner.pass_all(tests.iter().map(|(name, test)| (name, &test.capture)));
    }
}

/// The first wave fills a table and sets a flag, and the second looks at the flag once. It must see no flag, or all of
/// the table. `looks_first` puts its code before the first wave's.
fn flag_seen_once(looks_first: bool) -> Builder {
    let fill = "ds_write_b32 v2, v5\n ds_write_b32 v3, v5 offset:256\n s_endpgm";
    let look = "ds_read_b32 v4, v3 offset:256\n s_waitcnt 0\n v_cmpx_ne_u32 vcc, 0, v4
        v_xor_b32 v6, 252, v2\n ds_read_b32 v5, v6\n s_waitcnt 0\n s_mov_b64 exec, -1
        buffer_store_dword v5, v2, s[0:3], 0 offen\n s_endpgm";
    let (wave, [before, after]) = if looks_first { (0, [look, fill]) } else { (64, [fill, look]) };
    let code = format!(
        "s_mov_b32 m0, -1\n v_mov_b32 v3, 0\n v_mov_b32 v5, 1\n v_and_b32 v1, 63, v0\n v_lshlrev_b32 v2, 2, v1
        ds_write_b32 v2, v3\n ds_write_b32 v3, v3 offset:256\n s_waitcnt 0\n s_barrier
        v_readfirstlane_b32 s8, v0\n s_cmp_eq_u32 s8, {wave}\n s_cbranch_scc1 1f\n {before}\n 1: {after}"
    );
    with_lds(&code, &[1; 64], FITS)
}

#[test]
fn a_wave_that_sees_a_flag_in_lds_sees_what_was_stored_before_it() {
    for test in [true, false].map(flag_seen_once) {
        // Lavapipe happens to keep the order, so this looks for the note that a yield leaves.
        let glsl = Runner::default().also_as_glsl().pass(&test.capture).dumps("glsl").concat();
        assert!(glsl.contains("atomicExchange"), "{glsl}");
        Runner::on(Driver::Lavapipe26).pass(&test.capture);
    }
}

#[test]
fn a_word_that_one_thread_keeps_to_itself_is_no_flag() {
    let code = "s_mov_b32 m0, -1\n v_mov_b32 v3, 0\n v_mov_b32 v4, 8\n v_mov_b32 v5, 7\n v_cmpx_eq_u32 vcc, 0, v0
        ds_write_b32 v4, v5\n ds_write_b32 v3, v4\n ds_read_b32 v6, v3\n s_waitcnt 0\n ds_read_b32 v6, v6\n s_waitcnt 0
        buffer_store_dword v6, off, s[0:3], 0\n s_endpgm";
    let glsl = Runner::default().also_as_glsl().pass(&with_lds(code, &[7], FITS).capture).dumps("glsl").concat();
    assert!(!glsl.contains("atomicExchange"), "{glsl}");
}

/// Two waves, with their output at s[0:3].
fn with_lds(code: &str, expected: &[u32], bytes: u32) -> Builder {
    let mut test = Builder::compute(code, [128, 1, 1], [1, 1, 1]);
    let output = raw_buffer(test.expect(expected), size_of_val(expected) as u32);
    test.user_data(Cs, &output).lds(bytes);
    test
}
