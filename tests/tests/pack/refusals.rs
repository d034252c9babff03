//! What cannot be packed or translated is refused, with its cause and its place.

use vkguest::{Error, ErrorKind};

use crate::guest::*;

const NOP: u32 = 0xbf80_0000;
const END: u32 = 0xbf81_0000;

#[track_caller]
fn assert_says(error: Error, kind: ErrorKind, parts: &[&str]) {
    assert!(error.kind() == kind && parts.iter().all(|part| error.to_string().contains(part)), "{error:?}");
}

#[test]
fn a_bad_instruction_packs_and_fails_in_translation() {
    for (word, name) in [(0xffff_ffff, "unknown instruction"), (0xbf8d_0001, "s_sethalt")] {
        let packed = Guest::with_code(vec![NOP, NOP, word]).pack();
        assert_says(
            translate(&packed).unwrap_err(),
            ErrorKind::Unsupported,
            &[name, "offset 0x8", &format!("{word:#x}")],
        );
    }
}

#[test]
fn code_must_be_mapped_and_aligned() {
    assert_says(Guest::with_code(vec![NOP]).try_pack().unwrap_err(), ErrorKind::Invalid, &["offset 0x4", "unmapped"]);
    let call = || Guest::new("s_swappc_b64 s[2:3], s[2:3]\n s_endpgm");
    assert_says(call().try_pack().unwrap_err(), ErrorKind::Invalid, &["subroutine 1", "unmapped memory at 0x0"]);
    assert_says(call().user(2, &[6]).try_pack().unwrap_err(), ErrorKind::Invalid, &["multiple of 4"]);
}

#[test]
fn a_jump_to_a_run_time_address_is_named() {
    let error = Guest::new("v_readfirstlane_b32 s2, v0\n s_setpc_b64 s[2:3]").try_pack().unwrap_err();
    assert_says(error, ErrorKind::Unsupported, &["offset 0x4", "s_setpc_b64", "run time"]);
}

#[test]
fn recursion_is_named() {
    // The callee is the call itself.
    let guest = Guest::new("s_getpc_b64 s[2:3]\n s_swappc_b64 s[4:5], s[2:3]\n s_endpgm");
    assert_says(guest.try_pack().unwrap_err(), ErrorKind::Unsupported, &["recursive"]);
}

#[test]
fn a_descriptor_from_vector_registers_is_named() {
    let source = "v_readfirstlane_b32 s4, v0\n image_load v[4:7], v[0:3], s[4:11] dmask:0xf unorm\n s_endpgm";
    assert_says(
        Guest::new(source).try_pack().unwrap_err(),
        ErrorKind::Unsupported,
        &["image_load", "offset 0x4", "traced"],
    );
}

#[test]
fn memory_with_no_end_of_program_is_refused() {
    let guest = Guest::with_code(vec![NOP; 300_000]);
    assert_says(guest.try_pack().unwrap_err(), ErrorKind::TooLarge, &["262144 instructions"]);
}

#[test]
fn too_many_blocks_are_refused() {
    const SKIP_IF_SCC: u32 = 0xbf85_0001;
    let guest = Guest::with_code([[SKIP_IF_SCC, NOP].repeat(17_000), vec![END]].concat());
    assert_says(guest.try_pack().unwrap_err(), ErrorKind::TooLarge, &["32768 blocks"]);
}

#[test]
fn calls_that_nest_too_deeply_are_refused() {
    let source =
        ".rept 40\n s_getpc_b64 s[2:3]\n s_add_u32 s2, s2, 12\n s_swappc_b64 s[4:5], s[2:3]\n s_endpgm\n .endr";
    assert_says(Guest::new(source).try_pack().unwrap_err(), ErrorKind::TooLarge, &["32 nested calls"]);
}

#[test]
fn a_workgroup_needs_a_size() {
    let mut guest = Guest::with_code(vec![END]);
    guest.registers.set("COMPUTE_NUM_THREAD_Z", 0).unwrap();
    assert_says(translate(&guest.pack()).unwrap_err(), ErrorKind::Invalid, &["COMPUTE_NUM_THREAD"]);
}

#[test]
fn thirty_thousand_instructions_are_well_within_the_limits() {
    let source = ".rept 5000
        v_cmp_gt_u32 vcc, v0, v1
        s_and_saveexec_b64 s[20:21], vcc
        s_cbranch_execz 2
        s_add_u32 s22, s22, s16
        v_xor_b32 v1, s22, v1
        s_mov_b64 exec, s[20:21]
        .endr
        buffer_store_dword v1, v0, s[4:7], 0 offen
        s_endpgm";
    assert_eq!(Guest::new(source).pack().resources().len(), 2);
}

#[test]
fn a_loop_with_thousands_of_back_edges_stays_within_the_limit_on_tracking() {
    const ADD_ONE_TO_S0: u32 = 0x8000_8100;
    const BRANCH_IF_SCC: u32 = 0xbf85_0000;
    let turns = (1..=8000).flat_map(|turn: i16| [ADD_ONE_TO_S0, BRANCH_IF_SCC | u32::from((-2 * turn) as u16)]);
    let code: Vec<u32> = turns.chain([END]).collect();
    let end = CODE + 4 * code.len() as u64;
    assert_eq!(Guest::with_code(code).pack().dependencies()[0], CODE..end);
}

#[test]
fn an_image_that_vulkan_cannot_show_is_named() {
    const GB_GR: u32 = 32;
    // Rows of 10 and 5 texels take 5 and 3 words.
    let two_levels = [1, GB_GR << 20, 9 | 9 << 14, 9 << 28 | 1 << 16 | 0xfac, 9 << 13, 0, 0, 0];
    let guest = Guest::new("image_load v4, v[0:3], s[4:11] dmask:0x1 unorm\n s_endpgm").user(4, &two_levels);
    assert_says(guest.try_pack().unwrap_err(), ErrorKind::Unsupported, &["offset 0x0", "share bytes"]);
}
