//! Attributes whose two steps are apart. The test drivers have no barycentrics, so each must be an ordinary input.

use vkguest_tests::Runner;

use crate::scene::{Scene, assert_close, each_pixel};

/// `kill` drops the pixels of `vcc` as the console's compiler does, with the live mask in `s[20:21]`.
const START: &str = r"
    .macro kill
      s_andn2_b64 s[20:21], s[20:21], vcc
      s_cbranch_scc0 out
      s_and_b64 exec, exec, s[20:21]
      s_wqm_b64 exec, exec
    .endm
    .macro first
      v_interp_p1_f32 v30, v2, attr0.x
    .endm
    .macro second
      v_interp_p2_f32 v30, v3, attr0.x
    .endm
    s_mov_b64 s[20:21], exec
    s_wqm_b64 exec, exec
    set 30, 9.0
";
const END: &str = "
out:
    s_mov_b64 exec, s[20:21]
    v_add_f32 v30, 1.0, v30
    exp mrt0 v30, off, off, off done vm";

/// Runs `code`, which must leave in v30 what `want` gives for each row and its attribute, or else kill the pixel.
#[track_caller]
fn check(code: &str, want: impl Fn(u32, f32) -> Option<f32>) {
    let pixel = |x: u32, y| want(y, x as f32 + 0.5).map_or([0.0; 4], |value| [value + 1.0, 0.0, 0.0, 1.0]);
    assert_close(&Scene::pixels(8, &format!("{START}{code}{END}")).run().colors(), &each_pixel(8, pixel));
}

#[test]
fn kills_between_the_steps() {
    let code = "
        v_cmp_gt_f32 vcc, 1.0, v17
        kill
        first
        v_cmp_lt_f32 vcc, 5.0, v17
        kill
        v_cmp_eq_f32 vcc, 2.5, v17
        kill
        ds_swizzle_b32 v31, v17 offset:0x80e4
        v_mul_f32 v31, 0, v31
        second
        v_add_f32 v30, v30, v31";
    check(code, |y, attribute| [1, 3, 4].contains(&y).then_some(attribute));
}

#[test]
fn a_loop_that_kills_between_the_steps() {
    let code = "
        s_mov_b32 s22, 0
        first
    again:
        v_lshrrev_b32 v31, 16, v23
        v_cmp_eq_u32 vcc, s22, v31
        kill
        s_add_u32 s22, s22, 3
        s_cmp_lt_u32 s22, 8
        s_cbranch_scc1 again
        second";
    check(code, |y, attribute| (y % 3 != 0).then_some(attribute));
}

#[test]
fn both_steps_in_a_loop_with_a_kill_between_them() {
    let code = "
        s_mov_b32 s22, 0
    again:
        first
        v_lshrrev_b32 v31, 16, v23
        v_cmp_eq_u32 vcc, s22, v31
        kill
        second
        s_add_u32 s22, s22, 3
        s_cmp_lt_u32 s22, 8
        s_cbranch_scc1 again";
    check(code, |y, attribute| (y % 3 != 0).then_some(attribute));
}

#[test]
fn one_step_in_both_arms_of_an_if() {
    let arms = |step: &str| {
        format!(
            "
        v_cmp_gt_f32 vcc, 3.0, v17
        s_and_saveexec_b64 s[22:23], vcc
        s_cbranch_execz other
        {step}
    other:
        s_andn2_b64 exec, s[22:23], exec
        s_cbranch_execz merge
        {step}
    merge:
        s_mov_b64 exec, s[22:23]\n"
        )
    };
    check(&format!("{}second", arms("first")), |_, attribute| Some(attribute));
    check(&format!("first{}", arms("second")), |_, attribute| Some(attribute));
}

#[test]
fn lanes_that_run_neither_step_keep_their_value() {
    let code = "
        v_cmp_gt_f32 vcc, 3.0, v17
        s_and_saveexec_b64 s[22:23], vcc
        s_cbranch_execz between
        first
    between:
        s_mov_b64 exec, s[22:23]
        v_cmp_lt_f32 vcc, 7.0, v17
        kill
        v_cmpx_gt_f32 vcc, 3.0, v17
        second";
    check(code, |y, attribute| (y < 7).then_some(if y < 3 { attribute } else { 9.0 }));
}

#[test]
fn the_first_step_in_exact_mode_and_the_second_in_whole_quads() {
    let code = "
        v_cmp_gt_f32 vcc, 1.0, v17
        kill
        s_mov_b64 exec, s[20:21]
        first
        s_wqm_b64 exec, exec
        second";
    check(code, |y, attribute| (y > 0).then_some(attribute));
}

#[test]
fn a_first_step_that_is_read_for_itself_needs_barycentrics() {
    let ps = "
        v_interp_p1_f32 v30, v2, attr0.y
        v_mov_b32 v31, v30
        v_cmpx_lt_f32 vcc, 0, v17
        v_interp_p2_f32 v30, v3, attr0.y
        exp mrt0 v30, v31, off, off done vm";
    match Scene::pixels(2, ps).try_run() {
        Ok(outcome) => {
            assert_close(&outcome.colors(), &each_pixel(2, |_, y| [y as f32 + 0.5, y as f32 + 0.5, 0.0, 1.0]));
        }
        Err(error) => assert!(error.contains("fragmentShaderBarycentric"), "{error}"),
    }
}

#[test]
fn one_arm_reuses_the_register_of_a_weight_that_the_other_needs() {
    let code = "
        v_cmp_gt_f32 vcc, 3.0, v17
        s_and_saveexec_b64 s[22:23], vcc
        set 2, 4.0, 5.0
        v_add_f32 v30, v2, v3
        s_andn2_b64 exec, s[22:23], exec
        first
        second";
    check(code, |y, attribute| Some(if y < 3 { 9.0 } else { attribute }));
}

/// Three attributes' steps in any order, among kills, moves of the weights, and derivatives that keep quads together.
#[test]
fn steps_and_kills_in_random_orders() {
    let scenes = (0..24).map(|seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut code, mut steps, mut weights, mut killed_rows) = (String::new(), [0; 3], 2, 0u32);
        while steps != [2; 3] {
            code += &match random.usize(..7) {
                at @ 0..3 if steps[at] < 2 => {
                    steps[at] += 1;
                    let (step, channel) = (steps[at], ["x", "y", "w"][at]);
                    format!("v_interp_p{step}_f32 v{}, v{}, attr0.{channel}\n", 30 + at, weights + step - 1)
                }
                3 | 4 => {
                    let row = random.u32(..8);
                    killed_rows |= 1 << row;
                    format!("v_cmp_eq_f32 vcc, {row}.5, v17\nkill\n")
                }
                5 => {
                    let old = std::mem::replace(&mut weights, random.u32(20..24) * 2);
                    format!("v_mov_b32 v{weights}, v{old}\nv_mov_b32 v{}, v{}\n", weights + 1, old + 1)
                }
                6 => "ds_swizzle_b32 v33, v17 offset:0x8000\n".into(),
                _ => continue,
            };
        }
        let end = "out:\ns_mov_b64 exec, s[20:21]\nv_mul_f32 v33, 0, v33\nexp mrt0 v30, v31, v32, v33 done vm";
        let pixel =
            |x, y| if killed_rows >> y & 1 == 0 { [x as f32 + 0.5, y as f32 + 0.5, 1.0, 0.0] } else { [0.0; 4] };
        let scene = Scene::pixels(8, &format!("{START}{code}{end}"));
        (format!("seed-{seed}"), scene.expecting_close(&each_pixel(8, pixel)))
    });
    Runner::default().pass_all(scenes.collect::<Vec<_>>().iter().map(|(name, capture)| (name, capture)));
}
