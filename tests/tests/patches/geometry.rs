//! A domain shader that reads its patch from LDS, and leaves its vertex there for a geometry shader on chip.

use vkguest_cli::guests::gcn::HardwareStage::{Es, Gs};
use vkguest_tests::{Builder, Vs, assemble};

use crate::rig::{DS_START, Hs, LEVELS, Patches, by_both_routes, pass_all};

/// s13 is the off-chip flag and s14 the ES-GS offset. The vertex is the word and its place among the results.
const READ_AND_PASS_ON: &str = "
    v_lshlrev_b32 v5, 4, v4
    ds_read_b32 v5, v5
    v_add_i32 v5, vcc, FLAG, v5
    v_mad_u32_u24 v4, v3, 8, v4
    v_mbcnt_lo_u32_b32 v6, -1, 0
    v_mbcnt_hi_u32_b32 v6, -1, v6
    v_lshlrev_b32 v6, 3, v6
    v_add_i32 v6, vcc, s14, v6
    ds_write2_b32 v6, v5, v4 offset1:1
    s_endpgm";
/// Stores the word of each point, and emits nothing.
const GEOMETRY: &str = "
    s_mov_b32 m0, -1
    v_lshlrev_b32 v0, 2, v0
    ds_read2_b32 v[2:3], v0 offset1:1
    v_lshlrev_b32 v3, 2, v3
    buffer_store_dword v2, v3, s[0:3], 0 offen
    s_sendmsg sendmsg(MSG_GS_DONE, GS_OP_NOP)
    s_endpgm";

/// Each step gives its input point's word plus `flag`, which is an operand and has the value `expected`.
fn five_stages(patches: &Patches, flag: &str, expected: u32) -> Builder {
    let mut test = patches.expecting(|patch, step| patch[step as usize] + expected);
    let user_data = test.capture.gcn().stages[&Vs].user_data.clone();
    let domain = format!("s_mov_b32 m0, -1\n{DS_START}\n{}", READ_AND_PASS_ON.replace("FLAG", flag));
    let (lds_of_512_bytes, off_chip) = (1 << 20, 1 << 7);
    test.shader(Es, &assemble(&domain)).register(Es, "SPI_SHADER_PGM_RSRC2_ES", lds_of_512_bytes | off_chip);
    test.register_field(Es, "SPI_SHADER_PGM_RSRC1_ES", 3 << 24, 3 << 24).user_data(Es, &user_data);
    test.shader(Gs, &assemble(GEOMETRY)).user_data(Gs, &user_data);
    test.shader(Vs, &assemble("exp pos0 v0, v0, v0, v0 done\ns_endpgm")).register(Vs, "SPI_SHADER_PGM_RSRC2_VS", 0);
    let (points, on_chip) = (0, 3 << 21 | 3);
    for (name, value) in [
        ("VGT_SHADER_STAGES_EN", 0xad),
        ("VGT_TF_PARAM", points),
        ("VGT_GS_MODE", on_chip),
        ("VGT_GS_MAX_VERT_OUT", 1),
        ("VGT_GS_OUT_PRIM_TYPE", 2),
        ("VGT_ESGS_RING_ITEMSIZE", 2),
        ("VGT_GSVS_RING_ITEMSIZE", 1),
        ("VGT_GS_VERT_ITEMSIZE", 1),
    ] {
        test.register(Hs, name, value);
    }
    test
}

#[test]
fn the_patch_and_the_vertices_keep_apart() {
    pass_all(&by_both_routes("on-chip", &Patches::new([8, 1], "", ""), |patches| five_stages(patches, "0", 0)));
}

#[test]
fn the_control_word_says_whether_the_patch_is_off_chip() {
    let with_flag = |flag: u32| {
        let control = format!("v_mov_b32 v4, {}\nbuffer_store_dword v4, off, s[0:3], s13", flag << 31);
        let levels = LEVELS.replace("s13 glc", "s13 offset:4 glc");
        let mut test = five_stages(&Patches { levels, ..Patches::new([8, 1], &control, "") }, "s13", flag);
        (format!("flag-{flag}"), test.register(Hs, "VGT_SHADER_STAGES_EN", 0x1ad).capture.clone())
    };
    pass_all(&[0, 1].map(with_flag));
}
