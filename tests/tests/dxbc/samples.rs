//! Pixel shaders that run for each sample. The expected values follow from the standard positions of four samples.

use vkguest::{Payload, d3d};
use vkguest_tests::{Driver, Runner};

use crate::assemble::assemble;
use crate::scene::Scene;

/// From the corner of a pixel.
const POSITIONS: [[f32; 2]; 4] = [[0.375, 0.125], [0.875, 0.375], [0.125, 0.625], [0.625, 0.875]];

/// The half of a 2 by 2 target where x + y < 2. Depth is x / 4, and both components of `A` are x.
const CORNER: &str = "vs_4_0; .input SV_VertexID 0 0.x uint; .output SV_Position 0 0.xyzw float
    .output A 0 1.x float; .output A 1 2.x float
    dcl_input_sgv v0.x, vertex_id; dcl_output_siv o0.xyzw, position; dcl_temps 1
    ieq r0.xy, v0.xx, l(1, 2, 0, 0); movc o0.xy, r0.xy, l(1.0, -1.0, 0, 0), l(-1.0, 1.0, 0, 0)
    and o0.z, r0.x, l(0.5); mov o0.w, l(1.0); and o1.x, r0.x, l(2.0); and o2.x, r0.x, l(2.0); ret";

/// Each sample records its position's x and z, and `A` at the centre and at the sample. Its colour is `red`.
fn pixel_shader(position: &str, declarations: &str, red: &str) -> Vec<u8> {
    assemble(&format!(
        "ps_5_0; .input SV_Position 0 0.xyzw float; .input A 0 1.x float; .input A 1 2.x float
        .input SV_SampleIndex 0 3.x uint; .output SV_Target 0 0.xyzw float
        dcl_uav_structured u1, 16; dcl_input_ps_siv {position} v0.xyz, position; dcl_input_ps linear v1.x
        dcl_input_ps sample v2.x; dcl_input_ps_sgv constant v3.x, sample_index; {declarations}; dcl_temps 2
        ftou r0.xy, v0.xy; imad r0.x, r0.y, l(2), r0.x; imad r0.x, r0.x, l(4), v3.x
        mov r1.xy, v0.xz; mov r1.z, v1.x; mov r1.w, v2.x; store_structured u1.xyzw, r0.x, l(0), r1.xyzw
        {red}; utof o0.xyzw, r0.xxxx; ret"
    ))
}

fn scene(pixel_shader: Vec<u8>) -> Scene {
    let mut scene = Scene::draw(&[assemble(CORNER), pixel_shader], 3, [2, 2]);
    (scene.settings().samples, scene.runner) = (4, Runner::on(Driver::Lavapipe26));
    scene
}

fn coverage(pixel: usize) -> u32 {
    let is_covered = |&sample: &usize| (pixel % 2 + pixel / 2) as f32 + POSITIONS[sample].iter().sum::<f32>() < 2.0;
    (0..4).filter(is_covered).map(|sample| 1 << sample).sum()
}

fn check(declarations: &str, red: &str, expected_red: impl Fn(u32, usize) -> u32) {
    for (position, is_at_sample) in [("noperspective", false), ("noperspective_sample", true)] {
        let mut scene = scene(pixel_shader(position, declarations, red));
        let (records, target) = (scene.buffer("u1", &[0; 64]), scene.target("R32G32B32A32_SFLOAT"));
        let results = scene.run();
        let (records, colors) = (results.floats(records), results.floats(target));
        for pixel in 0..4 {
            let mut sum = 0;
            for (sample, [within, _]) in POSITIONS.into_iter().enumerate() {
                let [centre, own] = [0.5, within].map(|within| (pixel % 2) as f32 + within);
                let (x, is_covered) = (if is_at_sample { own } else { centre }, coverage(pixel) >> sample & 1 != 0);
                let expected = if is_covered { [x, x / 4.0, centre, own] } else { [0.0; 4] };
                let got = &records[16 * pixel + 4 * sample..][..4];
                let is_close = got.iter().zip(expected).all(|(got, expected)| (got - expected).abs() < 1e-4);
                assert!(is_close, "{position}, pixel {pixel}, sample {sample}: {got:?}, not {expected:?}");
                sum += if is_covered { expected_red(coverage(pixel), sample) } else { 0 };
            }
            assert_eq!(colors[4 * pixel], sum as f32 / 4.0, "{position}, pixel {pixel}");
        }
    }
}

#[test]
fn only_inputs_that_are_declared_so_are_taken_at_the_sample() {
    check("", "ishl r0.x, l(1), v3.x", |_, sample| 1 << sample);
}

#[test]
fn each_sample_sees_the_coverage_of_its_whole_pixel() {
    let red = "ishl r0.x, v3.x, l(2); ishl r0.x, vCoverage.x, r0.x";
    check("dcl_input vCoverage", red, |coverage, sample| coverage << (4 * sample));
}

#[test]
fn each_sample_runs_though_the_shader_never_asks_which_it_is() {
    let mut scene = scene(assemble(
        "ps_5_0; .input SV_SampleIndex 0 3.x uint; dcl_uav_raw u1; dcl_input_ps_sgv constant v3.x, sample_index
        atomic_iadd u1, l(0), l(1); ret",
    ));
    let count = scene.buffer("u1", &[0]);
    assert_eq!(scene.run().words(count), [(0..4).map(|pixel| coverage(pixel).count_ones()).sum::<u32>()]);
}

#[test]
fn the_coverage_of_other_samples_is_never_left_out_in_silence() {
    let translate = |declarations: &str, red: &str, sample_pass| {
        let mut options = d3d::PackOptions::default();
        (options.rasterizer_samples, options.sample_pass) = (4, sample_pass);
        let container = pixel_shader("noperspective", &format!("dcl_input vCoverage; {declarations}"), red);
        let payload = Payload::parse(d3d::pack(&container, &options)?.payload())?;
        vkguest::translate(&payload, &Default::default(), &Default::default()).map(drop)
    };
    let all_bits = "mov r0.x, vCoverage.x";
    translate("", "ushr r0.x, vCoverage.x, v3.x; and r0.x, r0.x, l(1)", None).unwrap();
    for (declarations, pass, message) in [
        ("", None, "needs a `sample_pass`"),
        ("", Some(4), "no sample pass 4"),
        ("dcl_global_flags early_depth_stencil", Some(0), "early depth"),
    ] {
        let error = translate(declarations, all_bits, pass).unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
}
