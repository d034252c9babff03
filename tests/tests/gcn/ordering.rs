//! What orders workgroups and accesses, where the interpreter's order would hide a fault.

use vkguest_tests::{Builder, Cs, Driver, Runner, raw_buffer};

const GROUP_IDS_AND_SIZE: u32 = 0xf << 7;
const ORDERED_APPEND: u32 = 1 << 3;
const BY_WORKGROUPS: u32 = 1 << 4;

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
