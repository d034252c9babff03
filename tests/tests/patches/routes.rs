//! Ways of passing a patch that no compiler of ours uses, and the route that each must take.

use crate::rig::{Hs, LEVELS, Patches, by_both_routes, pass_all, uses_workspace, word_of};

/// Reads the input point of the same number into v4.
const OWN_INPUT: &str = "ds_read_b32 v4, v3";
/// The domain shader reads the word at `1024 + 4 * step`.
const READ_BY_STEP: &str = "v_lshlrev_b32 v5, 2, v4\nds_read_b32 v5, v5 offset:1024";

/// Stores each factor by itself, as a float at an offset from a VGPR.
const TYPED_FACTORS: &str = "
    v_and_b32 v29, 0xff, v1
    v_lshlrev_b32 v29, 3, v29
    tbuffer_store_format_x v30, v29, s[0:3], s13 format:[BUF_DATA_FORMAT_32,BUF_NUM_FORMAT_FLOAT] offen glc
    buffer_store_format_x v31, v29, s[0:3], s13 offen offset:4 glc";

type Model = fn(&[u32], u32) -> u32;

fn hull(points: [u32; 2], hs: &str) -> Patches {
    Patches::new(points, &format!("{OWN_INPUT}\nv_lshlrev_b32 v5, 2, v2\n{hs}"), READ_BY_STEP)
}

#[test]
fn layouts_that_varyings_can_hold() {
    let backward = "v_sub_i32 v5, vcc, 28, v5\nds_write_b32 v5, v4 offset:1024";
    let shuffled = "v_xor_b32 v5, 20, v5\nds_write_b32 v5, v4 offset:1024";
    let without_barrier = "
        ds_write_b32 v5, v4 offset:1024
        v_xor_b32 v6, 4, v5
        ds_read_b32 v6, v6 offset:1024
        v_sub_i32 v4, vcc, v4, v6
        ds_write_b32 v5, v4 offset:1024";
    let counted_loop = "
        s_mov_b32 s20, 0
      turn:
        v_add_i32 v6, vcc, s20, v5
        ds_write_b32 v6, v4 offset:1024
        v_add_i32 v4, vcc, 1, v4
        s_add_u32 s20, s20, 8
        s_cmp_lt_u32 s20, 32
        s_cbranch_scc1 turn";
    // Every point writes one word of the patch, in either arm of a branch that they all take alike.
    let both_arms = "
        v_mov_b32 v5, 0
        ds_read_b32 v4, v5
        v_and_b32 v6, 2, v4
        v_cmp_eq_u32 vcc, 0, v6
        s_and_saveexec_b64 s[20:21], vcc
        s_cbranch_execz other
        ds_write_b32 v5, v4 offset:1024
      other:
        s_andn2_b64 exec, s[20:21], exec
        s_cbranch_execz done
        ds_write_b32 v5, v6 offset:1024
      done:";
    let by_vector_offset = "v_add_i32 v5, vcc, s12, v5\nbuffer_store_dword v4, v5, s[8:11], 0 offen offset:64";
    let from_ring = "v_lshlrev_b32 v5, 2, v4\nbuffer_load_dword v5, v5, s[8:11], s13 offen offset:64";
    let first_word = "ds_read_b32 v5, v2 offset:1024";
    let from_inputs = "v_lshlrev_b32 v5, 5, v4\nds_read_b32 v5, v5 offset:16";

    // For all that the address says, the load could reach an output; but none has been written yet.
    let unbounded_index = "
        v_cvt_f32_u32 v6, v2
        v_sub_f32 v6, 0x40e00000, v6
        v_cvt_u32_f32 v6, v6
        v_lshlrev_b32 v6, 4, v6
        v_cmpx_ne_u32 vcc, 0, v4
        s_cbranch_execz done
        ds_read_b32 v4, v6
        ds_write_b32 v5, v4 offset:1024
        ds_read_b32 v4, v5 offset:1024
      done:";
    let typed_factors = LEVELS.replace("buffer_store_dwordx2 v[30:31], off, s[0:3], s13 glc", TYPED_FACTORS);
    // Only the domain shader's first lane runs, and the others keep their numbers.
    let scan = "
        v_lshlrev_b32 v5, 2, v4
        ds_read_b32 v5, v5 offset:1024
        s_or_saveexec_b64 s[20:21], -1
        v_mbcnt_lo_u32_b32 v6, -1, 0
        v_readlane_b32 s22, v6, 9
        s_mov_b64 exec, s[20:21]
        v_add_i32 v5, vcc, s22, v5";
    let in_order = "ds_write_b32 v5, v4 offset:1024";

    let cases: [(&str, Patches, Model); 10] = [
        ("unbounded-index", hull([8, 8], unbounded_index), |patch, step| patch[7 - step as usize]),
        ("typed-factors", Patches { levels: typed_factors, ..hull([8, 8], in_order) }, |patch, step| {
            patch[step as usize]
        }),
        ("domain-lanes", Patches { ds: scan.into(), ..hull([8, 8], in_order) }, |patch, step| patch[step as usize] + 9),
        ("backward", hull([8, 8], backward), |patch, step| patch[7 - step as usize]),
        ("shuffled", hull([8, 8], shuffled), |patch, step| patch[step as usize ^ 5]),
        ("without-barrier", hull([8, 8], without_barrier), |patch, step| {
            patch[step as usize].wrapping_sub(patch[step as usize ^ 1])
        }),
        ("counted-loop", hull([2, 2], counted_loop), |patch, step| patch[step as usize % 2] + step / 2),
        ("both-arms", Patches { ds: first_word.into(), ..hull([3, 3], both_arms) }, |patch, _| {
            if patch[0] & 2 == 0 { patch[0] } else { 2 }
        }),
        ("vector-offset", Patches { ds: from_ring.into(), ..hull([8, 8], by_vector_offset) }, |patch, step| {
            patch[step as usize]
        }),
        ("more-in-than-out", Patches::new([16, 1], "", from_inputs), |patch, step| patch[2 * step as usize + 1]),
    ];
    let each =
        |(name, patches, model): &(&str, Patches, Model)| by_both_routes(name, patches, |it| it.expecting(model));
    pass_all(&cases.iter().flat_map(each).collect::<Vec<_>>());
}

#[test]
fn programs_that_need_the_workspace() {
    let scattered = "
        v_mov_b32 v6, 0
        ds_read_b32 v6, v6
        v_add_i32 v6, vcc, v6, v2
        v_and_b32 v6, 7, v6
        v_lshlrev_b32 v6, 2, v6
        ds_write_b32 v6, v4 offset:1024";
    let across_lanes = "
        v_readlane_b32 s20, v4, 5
        ds_swizzle_b32 v4, v4 offset:0x801b
        v_and_b32 v6, 2, v4
        v_cmp_ne_u32 vcc, 0, v6
        s_bcnt1_i32_b64 s21, vcc
        s_add_u32 s20, s20, s21
        v_add_i32 v4, vcc, s20, v4
        ds_write_b32 v5, v4 offset:1024";
    let scan_in_a_loop = "
        ds_write_b32 v5, v4 offset:1024
        s_mov_b32 s20, 4
      turn:
        v_cmpx_le_u32 vcc, s20, v5
        v_subrev_i32 v6, vcc, s20, v5
        ds_read_b32 v6, v6 offset:1024
        v_add_i32 v4, vcc, v4, v6
        ds_write_b32 v5, v4 offset:1024
        s_lshl_b32 s20, s20, 1
        s_cmp_lt_u32 s20, 32
        s_cbranch_scc1 turn";
    let bytes = "ds_write_b8 v2, v4 offset:1024";
    let in_place = "v_not_b32 v4, v4\nds_write_b32 v3, v4";
    let sees_its_place = "v_add_i32 v4, vcc, v1, v4\nds_write_b32 v5, v4";
    let from_inputs = "v_lshlrev_b32 v5, 4, v4\nds_read_b32 v5, v5";

    let cases: [(&str, Patches, Model); 6] = [
        ("scattered", hull([8, 8], scattered), |patch, step| patch[step.wrapping_sub(patch[0]) as usize % 8]),
        ("across-lanes", hull([8, 8], across_lanes), |patch, step| {
            patch[step as usize ^ 3] + patch[5] + patch.iter().filter(|&word| word & 2 != 0).count() as u32
        }),
        ("scan-in-a-loop", hull([8, 8], scan_in_a_loop), |patch, step| {
            patch[..=step as usize].iter().fold(0, |sum, &word| word.wrapping_add(sum))
        }),
        ("bytes", Patches { ds: "ds_read_u8 v5, v4 offset:1024".into(), ..hull([8, 8], bytes) }, |patch, step| {
            patch[step as usize] & 0xff
        }),
        ("in-place", Patches { ds: from_inputs.into(), ..hull([8, 8], in_place) }, |patch, step| !patch[step as usize]),
        (
            "sees-its-place",
            Patches { ls: sees_its_place.into(), ..Patches::new([32, 3], "", from_inputs) },
            |patch, step| patch[step as usize] + step,
        ),
    ];
    let captures = cases.map(|(name, patches, model)| (name.to_owned(), patches.expecting(model).capture));
    captures.iter().for_each(|(name, capture)| assert!(uses_workspace(capture), "{name}"));
    pass_all(&captures);
}

#[test]
fn levels_keep_to_the_registers_limits_unless_they_drop_the_patch() {
    // The patches ask for 0, 3, 6, 9 and 12 segments. Each of the steps is met only if there are seven.
    let levels = LEVELS.replace("v_mov_b32 v30, 0x40e00000", "v_mul_u32_u24 v30, 3, v0\nv_cvt_f32_u32 v30, v30");
    let patches = Patches {
        levels,
        ..Patches::new([1, 1], "", "v_mov_b32 v5, v0\nv_mul_f32 v5, 0x428c0000, v5\nv_cvt_rpi_i32_f32 v5, v5")
    };
    pass_all(&by_both_routes("limits", &patches, |patches| {
        let mut test = patches.expecting(|patch, step| if patch[0] == word_of(0) { 0 } else { 10 * step });
        for name in ["VGT_HOS_MIN_TESS_LEVEL", "VGT_HOS_MAX_TESS_LEVEL"] {
            test.register(Hs, name, 7f32.to_bits());
        }
        test
    }));
}
