//! Behaviour that other translators got wrong. The expected values are written out, and the interpreter must give
//! them as well.

use crate::buffer::{Format, descriptor};
use crate::case::{Case, Mode, RAW};
use crate::run::{Setting, agree};
use crate::values::Random;

const INFINITY: f32 = f32::INFINITY;
const NAN: f32 = f32::NAN;

fn holds(case: Case) {
    agree(&[case], &[Setting::DEFAULT]);
}

/// One thread for each row, with its floats in v10 upward. Each instruction must leave its value in v40.
fn on_floats<const N: usize>(case: Case, rows: &[[f32; N]], instructions: &[(&str, &[u32])]) {
    let mut case = case.sized(rows.len() as u32, 1);
    for (column, register) in (0..N).zip(10..) {
        case.input(&format!("v{register}"), |thread| rows[thread as usize][column].to_bits());
    }
    for &(code, values) in instructions {
        case.code(code);
        case.expect(code, 40, |thread| values[thread as usize % values.len()]);
    }
    holds(case);
}

/// One wave runs `code`, which must leave each lane's `value` in v40.
fn in_a_wave(case: Case, code: &str, value: impl Fn(u32) -> u32) {
    let mut case = case;
    case.code(code);
    case.expect("v40", 40, value);
    holds(case);
}

#[test]
fn a_legacy_product_with_zero_is_zero() {
    let two = &[2f32.to_bits()];
    let instructions: [(_, &[_]); 3] = [
        ("v_mul_legacy_f32 v40, v10, v11", &[0]),
        ("v_mad_legacy_f32 v40, v10, v11, 2.0", two),
        ("v_mov_b32 v40, 2.0; v_mac_legacy_f32 v40, v10, v11", two),
    ];
    on_floats(Case::new("legacy-product"), &[[0.0, INFINITY], [NAN, 0.0]], &instructions);
}

#[test]
fn legacy_min_and_max_give_the_second_source_for_a_nan() {
    let (three, is_nan) = (3f32.to_bits(), "v_cmp_o_f32 vcc, v40, v40; v_cndmask_b32 v40, -1, v40, vcc");
    let legacy = ["min", "max"].map(|name| format!("v_{name}_legacy_f32 v40, v10, v11; {is_nan}"));
    let instructions: [(&str, &[_]); 4] = [
        (&legacy[0], &[three, !0]),
        (&legacy[1], &[three, !0]),
        ("v_min_f32 v40, v10, v11", &[three]),
        ("v_max_f32 v40, v10, v11", &[three]),
    ];
    on_floats(Case::new("legacy-extremes"), &[[NAN, 3.0], [3.0, NAN]], &instructions);
}

#[test]
fn mad_does_not_fuse_and_fma_does() {
    let (factor, addend) = (1.0 + 2f32.powi(-12), -1.0 - 2f32.powi(-11));
    let fused = [2f32.powi(-24).to_bits()];
    let instructions: [(_, &[_]); 2] =
        [("v_mad_f32 v40, v10, v11, v12", &[0]), ("v_fma_f32 v40, v10, v11, v12", &fused)];
    on_floats(Case::new("fusing"), &[[factor, factor, addend]], &instructions);
}

#[test]
fn pkrtz_rounds_toward_zero() {
    let instruction = ("v_cvt_pkrtz_f16_f32 v40, v10, v11", &[0x3c00_7bff][..]);
    on_floats(Case::new("pkrtz"), &[[70000.0, 1.0 + 3.0 / 4096.0]], &[instruction]);
}

#[test]
fn omod_comes_before_clamp_and_neither_touches_an_integer() {
    let instructions: [(_, &[_]); 4] = [
        ("v_mul_f32 v40, v10, 1.0 clamp div:2", &[0.75f32.to_bits()]),
        // v_cvt_i32_f32_e64 v40, v11 with clamp and mul:2, and v_xor_b32_e64 v40, v10, 0 with the same.
        (".long 0xd3100828, 0x0800010b", &[7]),
        (".long 0xd23a0828, 0x0801010a", &[1.5f32.to_bits()]),
        // The number of s[30:31] covers the bits of `abs` and `clamp`.
        ("v_add_i32 v41, s[30:31], -1, v10; v_addc_u32 v40, s[30:31], -2, v41, s[30:31]", &[0x3fbf_fffe]),
    ];
    on_floats(Case::new("output-modifiers"), &[[1.5, 7.0]], &instructions);
}

#[test]
fn clamping_functions_give_the_largest_float_at_zero() {
    let both = [f32::MAX, f32::MIN].map(f32::to_bits);
    let instructions: [(_, &[_]); 3] = [
        ("v_rcp_clamp_f32 v40, v10", &both),
        ("v_rsq_clamp_f32 v40, v10", &both),
        ("v_log_clamp_f32 v40, v10", &both[1..]),
    ];
    on_floats(Case::new("clamping-functions"), &[[0.0], [-0.0]], &instructions);
}

#[test]
fn conversion_to_an_integer_saturates() {
    let signed = [i32::MAX as u32, i32::MIN as u32, 0];
    let instructions: [(_, &[_]); 6] = [
        ("v_cvt_i32_f32 v40, v10", &signed),
        ("v_cvt_flr_i32_f32 v40, v10", &signed),
        ("v_cvt_rpi_i32_f32 v40, v10", &signed),
        ("v_cvt_u32_f32 v40, v10", &[!0, 0, 0]),
        ("v_cvt_f64_f32 v[20:21], v10; v_cvt_i32_f64 v40, v[20:21]", &signed),
        ("v_cvt_u32_f64 v40, v[20:21]", &[!0, 0, 0]),
    ];
    on_floats(Case::new("saturation"), &[[5e9], [-5e9], [NAN], [INFINITY], [-INFINITY]], &instructions);
}

#[test]
fn integer_division_by_a_reciprocal_is_exact() {
    let mut random = Random(15);
    let pairs: Vec<_> = (0..4096).map(|_| (random.word(), (random.word() >> random.below(32)).max(1))).collect();
    let mut case = Case::new("integer-division").sized(64, 64);
    case.input("v10", |thread| pairs[thread as usize].0);
    case.input("v11", |thread| pairs[thread as usize].1);
    let correct = "v_cmp_ge_u32 s[20:21], v22, v11; v_addc_u32 v40, vcc, 0, v40, s[20:21]
        v_sub_i32 v23, vcc, v22, v11; v_cndmask_b32 v22, v22, v23, s[20:21]";
    let code = format!(
        "v_cvt_f32_u32 v20, v11; v_rcp_iflag_f32 v20, v20; v_mul_f32 v20, 0x4f7ffffe, v20; v_cvt_u32_f32 v20, v20
         v_sub_i32 v21, vcc, 0, v11; v_mul_lo_u32 v21, v21, v20; v_mul_hi_u32 v21, v20, v21
         v_add_i32 v20, vcc, v20, v21; v_mul_hi_u32 v40, v10, v20; v_mul_lo_u32 v22, v40, v11
         v_sub_i32 v22, vcc, v10, v22; {correct}; {correct}"
    );
    in_a_wave(case, &code, |thread| pairs[thread as usize].0 / pairs[thread as usize].1);
}

#[test]
fn half_the_smallest_normal_follows_the_denormal_mode() {
    for (name, mode, result) in [("flushed", Mode::FLUSH, 0), ("kept", Mode::DENORMALS, 0x40_0000)] {
        let case = Case::new(&format!("denormal-{name}")).mode(mode);
        on_floats(case, &[[f32::MIN_POSITIVE]], &[("v_mul_f32 v40, 0.5, v10", &[result])]);
    }
}

#[test]
fn a_buffer_ends_at_num_records() {
    for (stride, records, operands) in [(0, 160, "v2, s[16:19], 0 offen"), (4, 40, "v0, s[16:19], 0 idxen")] {
        let mut case = Case::new(&format!("num-records-stride-{stride}"));
        case.subject(vec![7; 64]);
        case.code(&descriptor(0, stride << 16, records, RAW));
        case.code(&format!("buffer_load_dword v41, {operands}; buffer_store_dword v0, {operands}"));
        case.expect("the load", 41, |lane| if lane < 40 { 7 } else { 0 });
        in_a_wave(case, "buffer_load_dword v40, v2, s[8:11], 0 offen", |lane| if lane < 40 { lane } else { 7 });
    }
}

#[test]
fn lds_ends_at_its_size() {
    let code = "s_mov_b32 m0, -1; v_lshlrev_b32 v4, 4, v0; v_add_i32 v5, vcc, 1, v0; ds_write_b32 v4, v5
        ds_read_b32 v40, v4";
    in_a_wave(Case::new("lds-size").lds(512), code, |lane| if lane < 32 { lane + 1 } else { 0 });
}

#[test]
fn a_fetch_shader_and_a_typed_load_give_the_same_value() {
    // The number formats in the order of their codes, on the 16 bits 0xc000.
    let floats = [49152.0 / 65535.0, -16384.0 / 32767.0, 49152.0, -16384.0, -32767.0 / 65535.0, -2.0f32];
    let [unorm, snorm, uscaled, sscaled, ogl, float] = floats.map(f32::to_bits);
    let values = [unorm, snorm, uscaled, sscaled, 0xc000, 0xffff_c000, ogl, float];
    let mut case = Case::new("fetch-and-typed").sized(1, 1);
    case.subject(vec![0xc000]);
    for (format, value) in Format::all().filter(|format| format.modifier().contains("FORMAT_16,")).zip(values) {
        case.code(&descriptor(0, 2 << 16, 1, format.word([4, 5, 6, 7])));
        case.code(&format!(
            "s_getpc_b64 s[20:21]; s_branch 1f; buffer_load_format_x v40, v0, s[16:19], 0 idxen; s_setpc_b64 s[20:21]
             1: s_add_u32 s20, s20, 4; s_addc_u32 s21, s21, 0; s_swappc_b64 s[20:21], s[20:21]
             tbuffer_load_format_x v41, v0, s[16:19], 0 {} idxen",
            format.modifier()
        ));
        case.expect(&format!("fetched {}", format.modifier()), 40, |_| value);
        case.expect(&format!("typed {}", format.modifier()), 41, |_| value);
    }
    holds(case);
}

#[test]
fn lanes_exchange_through_lds_without_a_barrier() {
    let code = "s_mov_b32 m0, -1; v_sub_i32 v4, vcc, 0xfc, v2; v_mov_b32 v40, v0; s_mov_b32 s20, 2
        1: ds_write_b32 v2, v40; ds_read_b32 v40, v4; s_waitcnt 0; v_add_i32 v40, vcc, 100, v40
        s_sub_u32 s20, s20, 1; s_cbranch_scc0 1b";
    in_a_wave(Case::new("lds-exchange").lds(512), code, |lane| 63 - lane + 300);
}

#[test]
fn exec_survives_a_spill_to_lanes() {
    let code = "v_and_b32 v4, 5, v0; v_cmpx_eq_u32 vcc, 1, v4; v_writelane_b32 v20, exec_lo, 2
        v_writelane_b32 v20, exec_hi, 50; s_mov_b64 exec, 0; v_readlane_b32 s20, v20, 2; v_readlane_b32 s21, v20, 50
        s_mov_b64 exec, s[20:21]; v_mov_b32 v40, 1; s_mov_b64 exec, -1";
    in_a_wave(Case::new("exec-spill"), code, |lane| u32::from(lane & 5 == 1));
}

#[test]
fn a_true_cmpx_wakes_no_lane() {
    let code = "v_cmpx_gt_u32 vcc, 32, v0; v_cmpx_t_u32 vcc, v0, v0; v_cmpx_tru_f32 vcc, v0, v0
        v_cmpx_eq_u32 vcc, v0, v0; v_mov_b32 v40, 1; s_mov_b64 exec, -1";
    in_a_wave(Case::new("true-cmpx"), code, |lane| u32::from(lane < 32));
}

#[test]
fn exec_is_a_64_bit_number() {
    let mut case = Case::new("exec-number");
    case.code(
        "v_cmpx_le_u32 vcc, 41, v0; s_bcnt1_i32_b64 s20, exec; s_mov_b32 s21, exec_hi; v_cmp_eq_u32 vcc, 63, v0
         s_and_b64 vcc, vcc, exec; s_cselect_b32 s22, 1, 0; s_mov_b64 exec, 1; v_mov_b32 v40, 9; s_mov_b64 exec, -1
         v_mov_b32 v41, s20; v_mov_b32 v42, s21; v_mov_b32 v43, s22",
    );
    case.expect("EXEC set to 1", 40, |lane| if lane == 0 { 9 } else { 0 });
    case.expect("EXEC counted", 41, |_| 23);
    case.expect("EXEC stored", 42, |_| 0xffff_fe00);
    case.expect("SCC", 43, |_| 1);
    holds(case);
}

#[test]
fn one_lane_reserves_for_the_whole_wave() {
    let mut case = Case::new("wave-reserves");
    case.subject(vec![1000]);
    let code = "v_cmp_le_u32 vcc, 20, v0; s_bcnt1_i32_b64 s20, vcc; s_mov_b64 exec, 1; v_mov_b32 v20, s20
        buffer_atomic_add v20, off, s[8:11], 0 glc; s_mov_b64 exec, -1; s_waitcnt 0; v_readfirstlane_b32 s21, v20
        buffer_load_dword v40, off, s[8:11], 0 glc; s_waitcnt 0; v_add_i32 v40, vcc, s21, v40";
    in_a_wave(case, code, |_| 1000 + 1044);
}

#[test]
fn a_waterfall_takes_one_turn_for_each_key() {
    let mut case = Case::new("waterfall");
    let key = |lane| if lane == 45 { 3 } else { lane % 3 };
    case.input("v10", key);
    let code = "s_mov_b64 s[20:21], exec; 1: s_ff1_i32_b64 s22, s[20:21]; v_readlane_b32 s23, v10, s22
        v_cmpx_eq_u32 vcc, s23, v10; v_mov_b32 v40, s24; s_add_u32 s24, s24, 1; s_mov_b64 exec, -1
        s_andn2_b64 s[20:21], s[20:21], vcc; s_cbranch_scc1 1b; v_mad_u32_u24 v40, s24, 10, v40";
    in_a_wave(case, code, |lane| 40 + key(lane));
}

#[test]
fn appended_slots_are_unique_and_dense() {
    let (append, count) =
        ("ds_append v20 gds", "v_mbcnt_lo_u32_b32 v21, exec_lo, 0; v_mbcnt_hi_u32_b32 v21, exec_hi, v21");
    for (order, first, second) in [("before", append, count), ("after", count, append)] {
        // The order of the waves is open, so each lane marks its slot, and all read the marks.
        let mut case = Case::new(&format!("append-{order}-mbcnt")).sized(128, 1);
        case.subject(vec![0; 128]);
        case.input("v10", |thread| thread % 5);
        let code = format!(
            "s_mov_b32 m0, 4; v_cmpx_eq_u32 vcc, 1, v10; {first}; {second}; s_waitcnt 0; v_add_i32 v20, vcc, v20, v21
             v_lshlrev_b32 v20, 2, v20; buffer_atomic_add v10, v20, s[8:11], 0 offen; s_mov_b64 exec, -1; s_waitcnt 0
             s_barrier; buffer_load_dword v40, v2, s[8:11], 0 offen glc"
        );
        in_a_wave(case, &code, |slot| u32::from(slot < 26));
    }
}

#[test]
fn scalar_instructions_run_without_lanes() {
    let mut case = Case::new("scalar-without-lanes");
    case.subject(vec![500]);
    let code = "v_cmpx_gt_u32 vcc, 0, v0; s_load_dword s20, s[8:9], 0; s_mov_b32 s21, 7; s_mov_b64 exec, -1
        s_waitcnt 0; v_mov_b32 v40, s20; v_add_i32 v40, vcc, s21, v40";
    in_a_wave(case, code, |_| 507);
}

#[test]
fn a_branch_to_the_next_instruction_does_nothing() {
    let code = "v_cmp_gt_u32 vcc, 9, v0; s_branch 0; s_cbranch_vccz 0; s_cbranch_vccnz 0; s_cbranch_scc0 0
        s_cbranch_execz 0; s_cbranch_execnz 0; v_cndmask_b32 v40, 1, 2, vcc";
    in_a_wave(Case::new("branch-to-next"), code, |lane| if lane < 9 { 2 } else { 1 });
}

#[test]
fn a_register_written_on_one_path_is_zero_on_the_other() {
    let code =
        "s_cmp_eq_u32 s12, 0; s_cbranch_scc1 1f; v_cmpx_gt_u32 vcc, 9, v0; v_mov_b32 v40, 5; 1: s_mov_b64 exec, -1";
    in_a_wave(Case::new("one-path").sized(64, 2), code, |thread| if (64..73).contains(&thread) { 5 } else { 0 });
}

/// With no device addresses, the shader runs only if its V# was found.
#[test]
fn a_patched_descriptor_is_still_tracked() {
    let mut case = Case::new("patched-descriptor");
    case.subject((0..200).collect());
    case.code(
        "s_add_u32 s8, s8, 8; s_addc_u32 s9, s9, 0; s_and_b32 s9, s9, 0xffff; s_bitset1_b32 s9, 19
         s_lshr_b32 s10, s10, 4; s_andn2_b32 s11, s11, 7; s_or_b32 s11, s11, 4
         buffer_load_format_x v40, v0, s[8:11], 0 idxen",
    );
    case.expect("the load", 40, |lane| if lane < 50 { 2 + 2 * lane } else { 0 });
    agree(&[case], &[Setting { without: "bufferDeviceAddress", ..Setting::DEFAULT }]);
}

/// lavapipe 22.3 loses such values unless they pass a phi.
#[test]
fn a_lane_keeps_what_it_last_computed_in_a_loop() {
    let mut case = Case::new("left-loop");
    case.subject((100..200).collect());
    case.code(
        "v_and_b32 v4, 28, v2; 1: buffer_load_dword v40, v4, s[8:11], 0 offen; v_mul_u32_u24 v41, 3, v4
         v_add_i32 v4, vcc, 4, v4; v_cmpx_gt_u32 vcc, 16, v4; s_cbranch_execnz 1b; s_mov_b64 exec, -1; s_waitcnt 0",
    );
    let last = |lane: u32| (lane & 7).max(3);
    case.expect("the load", 40, |lane| 100 + last(lane));
    case.expect("the product", 41, |lane| 12 * last(lane));
    holds(case);
}
