//! The pixel stage. With every input on, the perspective barycentrics are in v0 (sample), v2 (centre) and v4
//! (centroid), the pull model in v6, the linear ones in v9, v11 and v13, the position in v16, and the front face,
//! ancillary word, coverage and fixed position in v20 to v23.

use ash::vk::Format;
use vkguest_cli::capture::Compare;

use crate::scene::{PASS_ON, Scene, Texture, assert_close, covering, each_pixel};

const FLOATS: Option<Format> = Some(Format::R32G32B32A32_SFLOAT);
const WORDS: Option<Format> = Some(Format::R32G32B32A32_UINT);
const FOUR_TIMES_A_PIXEL: u32 = 2 << 4;
/// Vulkan's standard places of four samples.
const SAMPLES: [[f32; 2]; 4] = [[0.375, 0.125], [0.875, 0.375], [0.125, 0.625], [0.625, 0.875]];

#[test]
fn system_inputs() {
    let ps = "exp mrt0 v16, v17, v8, v15\nexp mrt1 v20, v21, v22, v23 done vm";
    let far = covering(4).map(|[position, attribute]| [position.map(|n| 4.0 * n), attribute]);
    let corner_and_all_bits = 1 << 20 | 1 << 24;
    let outcome =
        Scene::draw(4, &far, PASS_ON, ps).targets(&[FLOATS, WORDS]).set("SPI_BARYC_CNTL", corner_and_all_bits).run();
    assert_close(&outcome.colors(), &each_pixel(4, |x, y| [x as f32, y as f32, 0.25, 0.0]));
    assert_eq!(outcome.target::<[u32; 4]>(1), each_pixel(4, |x, y| [1, 0, 1, x | y << 16]));
}

#[test]
fn each_sample_has_its_own_inputs() {
    // The target averages the samples, so each value is weighted by its sample's number.
    let ps = "
        v_bfe_u32 v40, v21, 8, 4
        v_cvt_f32_u32 v40, v40
        interpolate 30, 0, attr0.x
        interpolate 31, 2, attr0.y
        interpolate 32, 9, attr1.y
        v_mul_f32 v30, v30, v40
        v_mul_f32 v31, v31, v40
        v_mul_f32 v32, v32, v40
        v_mul_f32 v33, v16, v40
        exp mrt0 v30, v31, v32, v33 done vm";
    let outcome = Scene::draw(2, &covering(2), &format!("{PASS_ON}\nexp param1 v8, v9, v10, v11"), ps)
        .with(|draw| draw.samples = 4)
        .set("SPI_VS_OUT_CONFIG", 2)
        .set("SPI_PS_INPUT_CNTL_1", 1)
        .set("DB_EQAA", FOUR_TIMES_A_PIXEL)
        .set("SPI_BARYC_CNTL", 2 << 16)
        .run();
    let weighted = |pixel: u32, axis: usize| (0..4).map(|n| n as f32 * (pixel as f32 + SAMPLES[n][axis]) / 4.0).sum();
    let want = each_pixel(2, |x, y| [weighted(x, 0), 1.5 * (y as f32 + 0.5), weighted(y, 1), weighted(x, 0)]);
    assert_close(&outcome.colors(), &want);
}

#[test]
fn the_centroid_lies_inside_the_triangle_and_coverage_says_where() {
    // The triangle covers x < 0.25, and so only sample 2. The second read chooses its place at run time.
    let vertices = [[-0.5, -8.0, 0.25], [-8.0, 0.0, -3.5], [-0.5, 8.0, 0.25]]
        .map(|[x, y, u]| [[x, y, 0.5, 1.0], [u, 0.0, 0.0, 0.0]]);
    let ps = "
        interpolate 30, 2, attr0.x
        v_cmp_eq_u32 vcc, 0, v23
        v_cndmask_b32 v2, v2, v4, vcc
        v_cndmask_b32 v3, v3, v5, vcc
        interpolate 31, 2, attr0.x
        keep v30, v31, v22
        exp null off, off, off, off done vm";
    let outcome = Scene::draw(1, &vertices, PASS_ON, ps).with(|draw| draw.samples = 4).run();
    let [centre, centroid, coverage] = outcome.kept::<[f32; 3]>(1)[0];
    assert!((centre - 0.5).abs() < 1e-3 && (0.0..=0.25).contains(&centroid), "{centre} {centroid}");
    assert_eq!(coverage.to_bits(), 1 << 2);
}

#[test]
fn weights_moved_by_their_derivatives_interpolate_at_an_offset() {
    let ps = r"
        s_wqm_b64 exec, exec
        .irp weight, v2, v3
          ds_swizzle_b32 v30, \weight offset:0x8000
          ds_swizzle_b32 v31, \weight offset:0x8055
          ds_swizzle_b32 v32, \weight offset:0x80aa
          v_sub_f32 v31, v31, v30
          v_sub_f32 v32, v32, v30
          v_mac_f32 \weight, 0.25, v31
          v_mac_f32 \weight, -0.125, v32
        .endr
        interpolate 30, 2, attr0.x
        interpolate 31, 2, attr0.y
        exp mrt0 v30, v31, off, off done vm";
    let want = each_pixel(4, |x, y| [x as f32 + 0.75, y as f32 + 0.375, 0.0, 1.0]);
    assert_close(&Scene::pixels(4, ps).run().colors(), &want);
}

#[test]
fn vertex_values_and_the_pull_model_need_barycentrics() {
    let ps = "
        v_interp_mov_f32 v30, p10, attr0.y
        v_interp_mov_f32 v31, p20, attr0.x
        v_rcp_f32 v8, v8
        v_mul_f32 v6, v6, v8
        v_mul_f32 v7, v7, v8
        interpolate 32, 6, attr0.x
        exp mrt0 v30, v31, v32, v2 done vm";
    let packed = Scene::pixels(4, ps).finish().pack(vkguest_cli::guests::gcn::HardwareStage::Ps).unwrap();
    crate::files::translate(packed.payload());
    match Scene::pixels(4, ps).try_run() {
        Ok(outcome) => {
            assert_close(&outcome.colors(), &each_pixel(4, |x, y| [8.0, 8.0, x as f32 + 0.5, (y as f32 + 0.5) / 8.0]));
        }
        Err(error) => assert!(error.contains("fragmentShaderBarycentric"), "{error}"),
    }
}

#[test]
fn exports_are_unpacked_by_format_and_skip_unused_targets() {
    let ps = "
        set 30, 0x7fff8000, 0x40008001, 2.0, 4.0
        exp mrt0 v30, v30, v31, v31 compr
        exp mrt1 v32, v32, v32, v33
        exp mrt2 v30, v30, off, off done compr vm";
    let (snorm16, alpha_and_red, sint16) = (6, 3, 8);
    let outcome = Scene::pixels(1, ps)
        .targets(&[FLOATS, None, FLOATS, Some(Format::R32G32_SINT)])
        .set("SPI_SHADER_COL_FORMAT", snorm16 | alpha_and_red << 4 | sint16 << 8)
        .set("CB_SHADER_MASK", 0x390f)
        .run();
    assert_close(&outcome.colors(), &[[-1.0, 1.0, -1.0, 0.5]]);
    assert_eq!(outcome.target::<[f32; 4]>(2), [[2.0, 0.0, 0.0, 4.0]]);
    assert_eq!(outcome.target::<[i32; 2]>(3), [[-32768, 32767]]);
}

#[test]
fn the_exported_mask_drops_samples() {
    let ps = "set 30, 1.0, 0xd\nexp mrtz off, off, v31, off\nexp mrt0 v30, v30, v30, v30 done vm";
    let scene = Scene::pixels(1, ps).with(|draw| draw.samples = 4).set("SPI_SHADER_Z_FORMAT", 9);
    assert_eq!(scene.set("DB_SHADER_CONTROL", 1 << 8).run().colors(), [[0.75; 4]]);
}

#[test]
fn a_compressed_export_sets_the_stencil_reference() {
    let ps = "v_lshlrev_b32 v0, 16, v23\nv_or_b32 v0, 0x55400000, v0\nexp mrtz v0, v0, off, off done compr vm";
    let scene = Scene::pixels(2, ps).depth(Format::S8_UINT, Compare::Always, &[0; 4]);
    let scene = scene.with(|draw| draw.color.clear()).set("SPI_SHADER_Z_FORMAT", 7).set("DB_SHADER_CONTROL", 2);
    match scene.try_run() {
        Ok(outcome) => assert_eq!(outcome.depth::<u8>(), [0x40, 0x41, 0x40, 0x41]),
        Err(error) => assert!(error.contains("VK_EXT_shader_stencil_export"), "{error}"),
    }
}

#[test]
fn early_tests_come_before_a_shader_with_effects() {
    let ps = "set 0, 1\nbuffer_atomic_add v0, off, s[4:7], 0\nexp mrt0 v0, v0, v0, v0 done vm";
    for (control, runs) in [(0, 4), (1 << 12, 1)] {
        let depths = [0.0f32, 0.0, 1.0, 0.0];
        let scene = Scene::pixels(2, ps).depth(Format::D32_SFLOAT, Compare::Less, bytemuck::cast_slice(&depths));
        assert_eq!(scene.set("DB_SHADER_CONTROL", control).run().kept::<u32>(1), [runs]);
    }
}

#[test]
fn the_last_valid_mask_kills_without_a_branch() {
    // The first mask leaves out the top row, and the second the left column.
    let ps = "
        set 30, 1.0
        s_mov_b64 s[20:21], exec
        exp mrt0 v30, v30, v30, v30
        v_cmpx_lt_f32 vcc, 1.0, v17
        exp null off, off, off, off vm
        s_mov_b64 exec, s[20:21]
        v_cmpx_lt_f32 vcc, 1.0, v16
        exp null off, off, off, off done vm";
    assert_eq!(Scene::pixels(4, ps).run().colors(), each_pixel(4, |x, _| [f32::from(x > 0); 4]));
}

#[test]
fn a_killed_pixel_still_feeds_its_quad_and_writes_nothing() {
    // The first pixel of each quad is killed. Coordinates then advance by four texels a pixel, which is level 2.
    let ps = "
        texture 0
        sampler 1
        s_mov_b64 s[20:21], exec
        v_and_b32 v30, 0x10001, v23
        v_cmp_eq_u32 vcc, 0, v30
        s_andn2_b64 s[20:21], s[20:21], vcc
        s_wqm_b64 exec, s[20:21]
        interpolate 30, 2, attr0.x
        interpolate 31, 2, attr0.y
        v_mul_f32 v30, 0.5, v30
        v_mul_f32 v31, 0.5, v31
        image_sample v30, v[30:31], s[8:15], s[16:19] dmask:1
        s_mov_b64 exec, s[20:21]
        set 31, 1
        buffer_atomic_add v31, off, s[4:7], 0
        exp mrt0 v30, off, off, off done vm";
    let levels: Vec<f32> = (0..4).flat_map(|level| vec![level as f32; 64 >> (2 * level)]).collect();
    let texture = Texture { levels: 4, ..Texture::flat(Texture::R32_FLOAT, 8, 8) };
    let outcome = Scene::pixels(3, ps).texture(texture, &levels).sampler([0; 3]).run();
    assert_eq!(outcome.colors(), each_pixel(3, |x, y| if (x | y) & 1 == 0 { [0.0; 4] } else { [2.0, 0.0, 0.0, 1.0] }));
    assert_eq!(outcome.kept::<u32>(1), [5]);
}

#[test]
fn helpers_write_nothing_in_whole_quad_mode() {
    let ps = "
        s_mov_b64 s[20:21], exec
        s_wqm_b64 exec, exec
        set 30, 1
        ds_swizzle_b32 v30, v30 offset:0x80ff
        buffer_atomic_add v30, off, s[4:7], 0
        s_mov_b64 exec, s[20:21]
        exp null off, off, off, off done vm";
    assert_eq!(Scene::pixels(3, ps).run().kept::<u32>(1), [9]);
}

/// lavapipe 22.3 gives helpers zeros. In a square of three, the last row and column have helpers beside them.
#[test]
fn helpers_load_what_a_derivative_needs() {
    let ps = "
        s_mov_b64 s[20:21], exec
        s_wqm_b64 exec, exec
        s_load_dwordx4 s[8:11], s[0:1], 8
        s_buffer_load_dword s12, s[8:11], 3
        v_and_b32 v30, 3, v23
        v_lshlrev_b32 v30, 2, v30
        buffer_load_dword v30, v30, s[8:11], 0 offen
        v_mul_f32 v30, s12, v30
        ds_swizzle_b32 v31, v30 offset:0x80ff
        s_mov_b64 exec, s[20:21]
        exp mrt0 v30, v31, off, off done vm";
    let table = [1.0f32, 3.0, 5.0, 10.0];
    let mut scene = Scene::pixels(3, ps).descriptor([0x8000, 0, 16, 0x27fac, 0, 0, 0, 0]);
    scene.capture.memory.map(0x8000, "factors.bin", bytemuck::cast_slice(&table).to_vec());
    let want = each_pixel(3, |x, _| [10.0 * table[x as usize], 10.0 * table[x as usize | 1], 0.0, 1.0]);
    assert_eq!(scene.run().colors(), want);
}

#[test]
fn one_parameter_is_read_flat_and_in_perspective_and_linearly() {
    let ps = "
        interpolate 30, 2, attr0.x
        interpolate 31, 11, attr0.y
        v_interp_mov_f32 v32, p0, attr0.x
        exp mrt0 v30, v31, v32, off done vm";
    let want = each_pixel(4, |x, y| [x as f32 + 0.5, y as f32 + 0.5, 0.0, 1.0]);
    assert_close(&Scene::pixels(4, ps).run().colors(), &want);
}

#[test]
fn linear_weights_ignore_w_at_every_place() {
    // The target's one sample is at the centre. Nothing is clipped, since lavapipe gets that wrong for such inputs.
    let corners = [(-1.0, -1.0, 1.0), (-1.0, 1.0, 2.0), (1.0, -1.0, 4.0), (1.0, 1.0, 8.0)];
    let vertices = [0, 1, 2, 2, 1, 3]
        .map(|corner| corners[corner])
        .map(|(x, y, w)| [[x * w, y * w, 0.5 * w, w], [2.0 * x + 2.0, 2.0 * y + 2.0, 0.0, 1.0]]);
    let ps = "
        interpolate 30, 9, attr0.x
        interpolate 31, 11, attr0.y
        interpolate 32, 13, attr0.x
        exp mrt0 v30, v31, v32, off done vm";
    let want = each_pixel(4, |x, y| [x as f32 + 0.5, y as f32 + 0.5, x as f32 + 0.5, 1.0]);
    assert_close(&Scene::draw(4, &vertices, PASS_ON, ps).run().colors(), &want);
}

#[test]
fn the_position_at_the_centroid_is_the_first_covered_sample() {
    // The triangle lies inside the pixel, over samples 0 and 2. Its depth is a quarter of x and of y, from 0.5.
    let vertices = [[0.4, 0.0], [0.0, 0.75], [0.5, 0.75]]
        .map(|[x, y]| [[2.0 * x - 1.0, 2.0 * y - 1.0, 0.5 + x / 4.0 + y / 4.0, 1.0], [0.0; 4]]);
    let ps = "keep v16, v17, v18\nexp null off, off, off, off done vm";
    let scene = || Scene::draw(1, &vertices, PASS_ON, ps).with(|draw| draw.samples = 4).set("SPI_BARYC_CNTL", 1 << 16);
    let standard_places = 0x622a_e6ae;
    let last_first =
        scene().set("PA_SC_CENTROID_PRIORITY_0", 0x0123_0123).set("PA_SC_AA_SAMPLE_LOCS_PIXEL_X0Y0_0", standard_places);
    for (scene, [x, y]) in [(scene(), SAMPLES[0]), (last_first, SAMPLES[2])] {
        assert_close(&scene.run().kept(1), &[[x, y, 0.5 + x / 4.0 + y / 4.0, 0.0]]);
    }
    // Clipping would cut a larger triangle into several, of which none need cover a pixel.
    let half = [[-1.0, -1.0], [-1.0, 1.0], [1.0, -1.0]].map(|[x, y]| [[x, y, 0.5, 1.0], [0.0; 4]]);
    let covered = Scene::draw(4, &half, PASS_ON, "exp mrt0 v16, v17, v18, off done vm").with(|draw| draw.samples = 4);
    assert_close(&covered.set("SPI_BARYC_CNTL", 1 << 16).run().colors()[..1], &[[0.5, 0.5, 0.5, 1.0]]);
}

#[test]
fn registers_turn_off_perspective_and_flat_shading() {
    let corners = [(-1.0, -1.0, 1.0), (-1.0, 1.0, 2.0), (1.0, -1.0, 4.0), (1.0, 1.0, 8.0)];
    let vertices = [0, 1, 2, 2, 1, 3]
        .map(|corner| corners[corner])
        .map(|(x, y, w)| [[x * w, y * w, 0.5 * w, w], [2.0 * x + 2.0, 0.0, 0.0, 1.0]]);
    let scene = Scene::draw(4, &vertices, PASS_ON, "interpolate 30, 2, attr0.x\nexp mrt0 v30, off, off, off done vm")
        .set("PA_SU_SC_MODE_CNTL", 1 << 20)
        .set("SPI_PS_INPUT_CNTL_0", 1 << 10)
        .set("SPI_INTERP_CONTROL_0", 0);
    assert_close(&scene.run().colors(), &each_pixel(4, |x, _| [x as f32 + 0.5, 0.0, 0.0, 1.0]));
}

/// Checks the SPIR-V for a device with barycentrics, and the colours on one, if the tests run there.
#[track_caller]
fn check_with_barycentrics(scene: impl Fn() -> Scene, want: &[[f32; 4]]) {
    crate::files::translate(scene().finish().pack(vkguest_cli::guests::gcn::HardwareStage::Ps).unwrap().payload());
    match scene().try_run() {
        Ok(outcome) => assert_close(&outcome.colors(), want),
        Err(error) => assert!(error.contains("fragmentShaderBarycentric"), "{error}"),
    }
}

#[test]
fn a_wrapped_channel_goes_the_short_way_round() {
    // Across the 8 pixels of the triangle, both channels go from 0.875 to 0.125. Only x wraps.
    let vertices = covering(4).map(|[position, [u, ..]]| [position, [if u == 0.0 { 0.875 } else { 0.125 }; 4]]);
    let ps = "interpolate 30, 2, attr0.x\ninterpolate 31, 2, attr0.y\nexp mrt0 v30, v31, off, off done vm";
    let want = each_pixel(4, |x, _| [0.25, -0.75].map(|span| 0.875 + span * (x as f32 + 0.5) / 8.0));
    let want: Vec<_> = want.into_iter().map(|[x, y]| [x, y, 0.0, 1.0]).collect();
    check_with_barycentrics(|| Scene::draw(4, &vertices, PASS_ON, ps).set("SPI_PS_INPUT_CNTL_0", 1 << 13), &want);
}

#[test]
fn the_weights_of_a_centroid_and_of_a_sample_are_numbers_too() {
    // The samples average to the centre, which is also the centroid of a covered pixel.
    let ps =
        "v_add_f32 v30, v0, v1\nv_add_f32 v31, v2, v3\nv_add_f32 v32, v13, v14\nexp mrt0 v30, v31, v32, off done vm";
    let scene = || Scene::pixels(2, ps).with(|draw| draw.samples = 4).set("DB_EQAA", FOUR_TIMES_A_PIXEL);
    let want = each_pixel(2, |x, y| (x + y + 1) as f32 / 4.0);
    let want: Vec<_> = want.into_iter().map(|sum| [sum, sum, sum, 1.0]).collect();
    check_with_barycentrics(scene, &want);
    check_with_barycentrics(|| Scene::pixels(2, ps), &want);
}
