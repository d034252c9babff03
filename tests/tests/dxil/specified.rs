//! What DXC's SPIR-V cannot be the oracle for.

use serde_json::json;
use vkguest::{ErrorKind, Feature, Target};
use vkguest_tests::direct3d::{Scene, words};
use vkguest_tests::{Driver, Runner};

use crate::{file, translate};

fn compute(name: &str) -> Scene {
    Scene::compute(file(&format!("specified/{name}.cs.dxil")), [1; 3])
}

#[test]
fn results_that_spirv_leaves_undefined_are_direct3ds() {
    let mut scene = compute("edges");
    scene.buffer("t0", &[&words([0.0, 1e20, f32::NAN, -1e20])[..], &[100_000, 0x3f7f_ffff]].concat());
    scene.typed_buffer("t1", "R32_UINT", &[5; 4]);
    scene.buffer("b0", &[5; 8]);
    let output = scene.buffer("u0", &[9; 18]);
    let (most, least) = (i32::MAX as u32, i32::MIN as u32);
    let expected = [!0, !0, !0, most, least, 0, 0, most, 2f32.to_bits(), 0, 0x7bff, 0x3bff, 0, 0, 0, 100_000, 1, 9];
    assert_eq!(scene.run().words(output), expected);
}

#[test]
fn the_denormal_mode_is_the_one_asked_for() {
    for (name, expected) in [("preserve", f32::MIN_POSITIVE / 4.0), ("flush", 0.0)] {
        let mut scene = compute(name);
        let data = scene.buffer("u0", &words([f32::MIN_POSITIVE, 0.25]));
        assert_eq!(scene.run().words(data)[0], expected.to_bits(), "{name}");
    }
}

#[test]
fn a_loop_with_two_entries_and_the_intrinsics_of_converted_dxbc() {
    let mut scene = compute("assembled");
    let output = scene.buffer("u0", &[0; 64]);
    let thread = |i: u32| {
        let mut sum = if i % 2 == 1 { 3 * i } else { i } + 1;
        while sum < 100 {
            sum = 3 * sum + 1;
        }
        let x = sum.wrapping_mul(0x9e37_79b1);
        let (signed, unsigned) = (i64::from(x as i32) * i64::from(sum), u64::from(x) * u64::from(sum));
        let (borrow, field) = (if i < 3 { !0 } else { 0 }, (x << (27 - i)) as i32 >> 27);
        [sum, (signed >> 32) as u32, (unsigned >> 32) as u32, x % sum, borrow, field as u32, x >> i & 31, x]
    };
    assert_eq!(scene.run().words(output), (0..8).flat_map(thread).collect::<Vec<_>>());
}

#[test]
fn typed_views_hold_halves_and_signed_longs() {
    let mut scene = compute("typed_views");
    scene.runner = Runner::on(Driver::Lavapipe26);
    let strip = scene.texture("u0", json!({"format": "R16_SFLOAT", "width": 4}), &[0x4000_3c00, 0xc400_3800]);
    let longs = scene.typed_buffer("u1", "R64_UINT", &[7, 0, !6, !0]);
    let results = scene.run();
    assert_eq!(results.words(strip), [0x4400_4000, 0xc800_3c00]);
    assert_eq!(results.words(longs), [!1, !0, 1, 0]);
}

#[test]
fn a_rasterizer_ordered_view_sees_primitives_in_order() {
    let stages = ["vs", "ps"].map(|stage| file(&format!("specified/ordered_views.{stage}.dxil")));
    let mut scene = Scene::draw(&stages, 3, [8, 8]);
    scene.settings().instance_count = 5;
    scene.runner = Runner::on(Driver::Lavapipe26);
    let hashes = scene.texture("u0", json!({"format": "R32_UINT", "width": 8, "height": 8}), &[1; 64]);
    let pixel = |index: u32| {
        let (x, y) = (index % 8, index / 8);
        (0..5).filter(|&layer| layer != x).fold(1u32, |hash, layer| {
            let hash = (0..layer.min(y + 1)).fold(hash, |hash, _| hash.wrapping_mul(31).wrapping_add(layer));
            if y < layer { hash } else { hash ^ 0x100 }
        })
    };
    assert_eq!(scene.run().words(hashes), (0..64).map(pixel).collect::<Vec<_>>());
    // Lavapipe keeps the order unasked.
    check_needs(&stages[1], &[Feature::PixelInterlock, Feature::Demote]);
}

#[test]
fn inputs_are_evaluated_elsewhere_in_the_pixel() {
    let mut scene = Scene::draw(&[file("plain.vs.dxil"), file("specified/evaluation.ps.dxil")], 3, [8, 8]);
    scene.buffer("t0", &[0; 64]);
    scene.settings().samples = 4;
    scene.runner = Runner::on(Driver::Lavapipe26);
    let target = scene.target("R32G32B32A32_SFLOAT");
    // The triangle covers this pixel. Of the standard four samples, the second is 6/16 right of the centre, and the third 2/16 below it.
    let pixel = scene.run().floats(target)[4 * (8 * 5 + 2)..][..4].to_vec();
    assert!(
        pixel.iter().zip([-0.25, 0.375, 0.0, 0.125]).all(|(got, expected)| (got - expected).abs() < 1e-3),
        "{pixel:?}"
    );
}

/// No driver without a GPU has barycentrics, so this only looks at the module.
#[test]
fn barycentrics_the_view_and_the_stencil_need_their_features() {
    let features = [Feature::Barycentric, Feature::Multiview, Feature::StencilExport];
    check_needs(&file("specified/barycentrics.ps.dxil"), &features);
}

#[track_caller]
fn check_needs(container: &[u8], features: &[Feature]) {
    translate(container, &Target::default()).unwrap();
    for &feature in features {
        let mut target = Target::default();
        target.features.set(feature, false);
        let error = translate(container, &target).unwrap_err();
        assert!(error.kind() == ErrorKind::MissingFeature && error.cause().contains(feature.name()), "{error}");
    }
}
