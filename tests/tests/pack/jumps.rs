//! On the device, a computed jump goes where its registers say.

use vkguest_tests::{Builder, Cs, Runner, raw_buffer};

use crate::guest::Guest;

/// `code` jumps to one of three arms of 8 bytes, from `arm0` on, or goes on at `done`. s4 is the workgroup.
fn jumping(code: &str, expected: [u32; 5]) -> Builder {
    let arms: String = (0..3).map(|arm| format!("arm{arm}:\n v_mov_b32 v1, {}\n s_branch done\n", 10 + arm)).collect();
    let source = format!(
        "v_mov_b32 v1, 7\n {code}\n {arms} done:
        s_lshl_b32 s7, s4, 2
        buffer_store_dword v1, off, s[0:3], s7
        s_endpgm
        table: .long arm2 - here, arm0 - here, arm2 - here, arm1 - here"
    );
    let mut test = Builder::compute(&source, [1, 1, 1], [5, 1, 1]);
    let output = test.expect(&expected);
    test.user_data(Cs, &raw_buffer(output, 20));
    test
}

#[test]
fn a_jump_follows_tables_strides_and_choices() {
    let by_s10 = "s_getpc_b64 s[8:9]\n here:\n s_add_u32 s8, s8, s10\n s_addc_u32 s9, s9, 0\n s_setpc_b64 s[8:9]";
    let guarded_table = "s_cmp_gt_u32 s4, 3
        s_cbranch_scc1 done
        s_lshl_b32 s7, s4, 2
        s_getpc_b64 s[8:9]
        base:
        s_add_u32 s8, s8, table - base
        s_addc_u32 s9, s9, 0
        s_load_dword s10, s[8:9], s7
        s_waitcnt 0";
    let stride = "s_min_u32 s10, s4, 2\n s_lshl_b32 s10, s10, 3\n s_add_u32 s10, s10, arm0 - here";
    let choice = "s_mov_b32 s10, arm1 - here\n s_bitcmp1_b32 s4, 0\n s_cbranch_scc1 chosen\n s_mov_b32 s10, arm2 - here\n chosen:";
    let selected =
        "s_cmp_lt_u32 s4, 3\n s_cselect_b32 s10, s4, 1\n s_lshl_b32 s10, s10, 3\n s_add_u32 s10, s10, arm0 - here";
    let tests = [
        ("selected", selected, [10, 11, 12, 11, 11]),
        ("table", guarded_table, [12, 10, 12, 11, 7]),
        ("stride", stride, [10, 11, 12, 12, 12]),
        ("choice", choice, [12, 11, 12, 11, 12]),
    ];
    let tests = tests.map(|(name, code, expected)| (name, jumping(&format!("{code}\n {by_s10}"), expected)));
    Runner::default().pass_all(tests.iter().map(|(name, test)| (name, &test.capture)));
}

#[test]
fn far_jumps_share_the_code_that_they_reach() {
    let source = ".rept 200
        s_cmp_eq_u32 s16, 1
        s_cbranch_scc0 5
        s_getpc_b64 s[20:21]
        s_add_u32 s20, s20, 0x58
        s_addc_u32 s21, s21, 0
        s_setpc_b64 s[20:21]
        .fill 20, 4, 0xbf800000
        .endr
        s_endpgm";
    let guest = Guest::new(source);
    let listing = vkguest::disassemble(&vkguest::Payload::parse(guest.pack().payload()).unwrap()).unwrap();
    assert_eq!(listing.matches("s_setpc_b64").count(), 200);
}
