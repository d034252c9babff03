//! The guest's denormal mode in every stage. What a device does unasked differs between its stages.

use vkguest_tests::{Driver, Runner};

use crate::scene::{SHOW_FLAT, Scene, covering};

const TINY: f32 = f32::from_bits(0x40_0000);
const LEAST: f32 = f32::MIN_POSITIVE;

/// Each group leaves four results in `v[12:15]`, from `TINY`, `LEAST` and 0.5 in v20 to v22.
/// The first results are for a guest that flushes, and the second for one that does not.
const GROUPS: [(&str, [[f32; 4]; 2]); 5] = [
    (
        "v_mul_f32 v12, v21, v22\n v_add_f32 v13, v20, v21\n v_sub_f32 v14, v20, v21\n v_fma_f32 v15, v21, v22, v20",
        [[0.0, LEAST, -LEAST, 0.0], [TINY, 1.5 * LEAST, -TINY, LEAST]],
    ),
    (
        "v_floor_f32 v12, -v20\n v_ceil_f32 v13, v20\n v_cmp_lt_f32 vcc, 0, v20\n v_cndmask_b32 v14, 0, 1.0, vcc
         v_cndmask_b32 v15, 0, v20, exec",
        [[-0.0, 0.0, 0.0, TINY], [-1.0, 1.0, 1.0, TINY]],
    ),
    (
        "v_cvt_f64_f32 v[16:17], v20\n v_mov_b32 v12, v17\n v_cvt_f64_f32 v[16:17], v21\n v_mul_f64 v[16:17], v[16:17], 0.5
         v_cvt_f32_f64 v13, v[16:17]\n v_mul_f32 v14, 1.0, v20\n v_mul_f32 v15, v20, 4.0",
        [[0.0; 4], [f32::from_bits(0x3800_0000), TINY, TINY, 2.0 * LEAST]],
    ),
    (
        "v_sqrt_f32 v12, v20\n v_rsq_clamp_f32 v13, v20\n v_log_clamp_f32 v14, v20\n v_rcp_clamp_f32 v15, v20",
        [[0.0, f32::MAX, f32::MIN, f32::MAX]; 2],
    ),
    (
        "v_mul_f32 v12, 0xc37e0000, v22\n v_exp_f32 v12, v12\n v_mul_f32 v13, 0x7f7fffff, v22\n v_rcp_f32 v13, v13
         v_max_f32 v14, v20, v20\n v_add_f32 v14, v14, v21\n v_add_f32 v15, 0, v20",
        [[0.0, 0.0, LEAST, 0.0], [0.0, 0.0, 1.5 * LEAST, TINY]],
    ),
];

#[test]
fn every_stage_follows_the_mode() {
    let load = "s_load_dwordx4 s[20:23], s[0:1], 8\n set 20, s20, s21, s22";
    let operands = [TINY, LEAST, 0.5, 0.0, 0.0, 0.0, 0.0, 0.0].map(f32::to_bits);
    let mut captures = Vec::new();
    for (number, (code, results)) in GROUPS.iter().enumerate() {
        for (mode, rsrc1, result) in [("flush", 0x2c_00cf, results[0]), ("keep", 0x2f_00cf, results[1])] {
            let vertex = format!("{load}\n{code}\nexp pos0 v4, v5, v6, v7 done\nexp param0 v12, v13, v14, v15");
            let scenes = [
                ("cs", Scene::compute(&format!("{load}\n{code}\nkeep v12, v13, v14, v15"))),
                ("vs", Scene::draw(1, &covering(1), &vertex, SHOW_FLAT)),
                ("ps", Scene::pixels(1, &format!("{load}\n{code}\nexp mrt0 v12, v13, v14, v15 done vm"))),
            ];
            for (stage, scene) in scenes {
                let registers = ["COMPUTE_PGM_RSRC1", "SPI_SHADER_PGM_RSRC1_VS", "SPI_SHADER_PGM_RSRC1_PS"];
                let scene = registers.into_iter().fold(scene, |scene, register| scene.set(register, rsrc1));
                captures.push((format!("{stage}-{mode}-{number}"), scene.descriptor(operands).expecting(&result)));
            }
        }
    }
    for driver in [Driver::Lavapipe(8), Driver::Lavapipe26] {
        Runner::on(driver).pass_all(captures.iter().map(|(name, capture)| (name, capture)));
    }
}
