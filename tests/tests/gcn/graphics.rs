//! LDS and the clock in vertex and pixel shaders, which the interpreter does not run.

use ash::vk;
use vkguest_tests::capture::Draw;
use vkguest_tests::{Builder, Capture, Driver, Ps, Runner};

const SIDE: u32 = 4;
/// It leaves four times the lane's number in v10.
const LANE_ADDRESS: &str = "s_mov_b32 m0, -1; v_mbcnt_lo_u32_b32 v10, -1, 0; v_mbcnt_hi_u32_b32 v10, -1, v10
                            v_lshlrev_b32 v10, 2, v10";

/// Fills a target with what `pixel` leaves in v20, given its x and y in v2 and v3. `vertex` may change the position
/// in v4 and v5 on its way.
fn draw(vertex: &str, pixel: &str, lds_bytes: u32, expected: impl Fn(u32, u32) -> u32) -> Capture {
    let vertex = format!(
        "v_cmp_eq_u32 vcc, 1, v0; v_cndmask_b32 v4, -1.0, 4.0, vcc; v_cmp_eq_u32 vcc, 2, v0
         v_cndmask_b32 v5, -1.0, 4.0, vcc; {vertex}; v_mov_b32 v6, 0; v_mov_b32 v7, 1.0
         exp pos0 v4, v5, v6, v7 done; s_endpgm"
    );
    let pixel = format!(
        "s_mov_b64 s[20:21], exec; s_wqm_b64 exec, exec; v_cvt_u32_f32 v2, v2; v_cvt_u32_f32 v3, v3; {pixel}
         s_mov_b64 exec, s[20:21]; v_cvt_f32_u32 v20, v20; exp mrt0 v20, v20, v20, v20 done vm; s_endpgm"
    );
    let shape = Draw::new(3, SIDE, SIDE);
    let mut test = Builder::draw(&vertex.replace(';', "\n"), &pixel.replace(';', "\n"), shape);
    for (name, value) in [
        ("SPI_SHADER_PGM_RSRC2_PS", (lds_bytes / 512) << 8),
        ("SPI_PS_INPUT_ENA", 0x302),
        ("SPI_PS_INPUT_ADDR", 0x302),
        ("SPI_SHADER_COL_FORMAT", 9),
        ("CB_SHADER_MASK", 15),
    ] {
        test.register(Ps, name, value);
    }
    let target = test.color_target(vk::Format::R32_SFLOAT);
    test.expect_at(target, &Vec::from_iter((0..SIDE * SIDE).map(|at| expected(at % SIDE, at / SIDE) as f32)));
    test.capture
}

#[test]
fn a_lane_that_keeps_to_its_own_words_of_lds_runs_alone() {
    let in_a_loop = format!(
        "{LANE_ADDRESS}; v_mov_b32 v11, v10; s_mov_b32 s10, 0
         1: v_add_i32 v12, vcc, s10, v2; ds_write_b32 v11, v12; v_add_i32 v11, vcc, 256, v11
         s_add_u32 s10, s10, 10; s_cmp_lt_u32 s10, 40; s_cbranch_scc1 1b
         v_lshlrev_b32 v11, 8, v3; v_add_i32 v11, vcc, v10, v11; ds_read_b32 v20, v11"
    );
    let in_pairs = format!(
        "{LANE_ADDRESS}; v_lshlrev_b32 v10, 1, v10; ds_write_b64 v10, v[2:3] offset:512; ds_write_b8 v10, v2 offset:517
         ds_read_b32 v20, v10 offset:516; ds_read_b32 v21, v10 offset:1024; v_or_b32 v20, v20, v21"
    );
    for capture in [draw("", &in_a_loop, 1024, |x, y| x + 10 * y), draw("", &in_pairs, 1024, |x, y| x << 8 | y)] {
        let log = Runner::default().setting("VKGUEST_LOG", "debug").pass(&capture).log;
        assert!(log.contains("lowering=per-lane") && !log.contains("partial-wave"), "{log}");
    }
}

#[test]
fn the_pixels_of_a_quad_exchange_data_through_lds() {
    let from_opposite_corner = format!(
        "{LANE_ADDRESS}; v_mad_u32_u24 v11, v3, 10, v2; ds_write_b32 v10, v11; v_xor_b32 v10, 12, v10
         ds_read_b32 v20, v10"
    );
    let sum_of_the_quad = format!(
        "{LANE_ADDRESS}; v_and_b32 v10, -16, v10; v_mov_b32 v11, 100; ds_write_b32 v10, v11
         v_cmp_ne_u32 vcc, 1, v2; s_and_saveexec_b64 s[10:11], vcc; ds_add_u32 v10, v3; s_mov_b64 exec, s[10:11]
         ds_read_b32 v20, v10"
    );
    let captures = [
        ("exchange", draw("", &from_opposite_corner, 512, |x, y| (x ^ 1) + 10 * (y ^ 1))),
        ("sum", draw("", &sum_of_the_quad, 512, |x, y| 100 + (2 * (y & 2) + 1) * (1 + x / 2))),
    ];
    for driver in [Driver::Lavapipe(8), Driver::Lavapipe26] {
        Runner::on(driver).pass_all(captures.iter().map(|(name, capture)| (name, capture)));
    }
}

#[test]
fn a_vertex_shader_has_lds_and_both_stages_have_a_clock() {
    let parks_its_position = format!(
        "{LANE_ADDRESS}; ds_write2st64_b32 v10, v4, v5 offset0:3 offset1:200; v_mov_b32 v4, 0; v_mov_b32 v5, 0
         s_memtime s[10:11]; ds_read2st64_b32 v[4:5], v10 offset0:3 offset1:200"
    );
    let waits = "s_memtime s[10:11]; 1: s_memtime s[12:13]; s_sub_u32 s12, s12, s10; s_cmp_lt_u32 s12, 5000
                 s_cbranch_scc1 1b; v_add_i32 v20, vcc, 1, v2";
    Runner::default().pass(&draw(&parks_its_position, waits, 0, |x, _| x + 1));
}

#[test]
fn reading_parameters_from_lds_is_refused() {
    let message = Runner::default().refuse(&draw("", "ds_read_b32 v20, v2", 0, |_, _| 0));
    assert!(message.contains("ds_read_b32") && message.contains("EXTRA_LDS_SIZE"), "{message}");
}
