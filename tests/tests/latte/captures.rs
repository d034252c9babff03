//! Compiler output and programs in the manner of the console's, on real drivers.

use vkguest::{Feature, Payload, Stage, Target};
use vkguest_cli::guests::Section;
use vkguest_tests::{Driver, Runner, Validation, fixture, fixtures_in, load_fixture};

#[test]
fn on_lavapipe_26_and_as_glsl() {
    Runner::on(Driver::Lavapipe26).also_as_glsl().pass_folders(&fixtures_in("captures/latte"));
}

#[test]
fn on_lavapipe_22_with_validation_above_the_layer() {
    Runner::default().validation(Some(Validation::Above)).pass_folders(&fixtures_in("captures/latte"));
}

/// It has no helpers that a kill could make, and no robust access to rely on.
#[test]
fn on_swiftshader() {
    let folders =
        ["console-kill", "console-mesh", "console-blocks"].map(|name| fixture(&format!("captures/latte/{name}")));
    Runner::on(Driver::SwiftShader).pass_folders(&folders);
}

fn payload(name: &str, stage: Stage) -> Payload {
    let capture = load_fixture(&format!("captures/latte/{name}"));
    let Section::Latte(section) = &capture.section else { panic!() };
    let shader = vkguest::latte::Shader { stage, registers: &section.register_file(&capture).unwrap() };
    Payload::parse(vkguest::latte::pack(&shader, &capture.memory, &Default::default()).unwrap().payload()).unwrap()
}

#[test]
fn glsl_and_listings_name_what_the_guest_does() {
    let payload = payload("console-mesh", Stage::Vertex);
    let glsl = vkguest::translate_to_glsl(&payload, &Default::default(), &Default::default()).unwrap();
    for part in ["byteSwap(attributes0[", "mulLegacy(", "c4_w"] {
        assert!(glsl.contains(part), "{part} is not in {glsl}");
    }
    let listing = vkguest::disassemble(&payload).unwrap();
    for part in ["w: DOT4.sat _, 1.0, C4.w", "EXPORT PARAM0, R1.xy__", "offset=20 format=16_16_FLOAT swap=8in16"] {
        assert!(listing.contains(part), "{part} is not in {listing}");
    }
}

#[test]
fn a_missing_feature_is_named() {
    for (name, stage, feature) in [
        ("console-geometry", Stage::Geometry, Feature::GeometryShader),
        ("console-stream-out", Stage::Vertex, Feature::TransformFeedback),
        ("console-textures", Stage::Pixel, Feature::ImageCubeArray),
    ] {
        let mut target = Target::default();
        target.features.set(feature, false);
        let error = vkguest::translate(&payload(name, stage), &target, &Default::default()).unwrap_err();
        assert!(error.to_string().contains(feature.name()), "{error}");
    }
}

/// These were packed by the first release that had Latte. They must mean what a payload of today means.
#[test]
fn stored_payloads_translate_as_fresh_ones_do() {
    for (name, stage) in [
        ("console-geometry", Stage::Vertex),
        ("console-geometry", Stage::Geometry),
        ("console-stream-out", Stage::Vertex),
        ("console-blocks", Stage::Pixel),
        ("console-textures", Stage::Pixel),
    ] {
        let bytes = std::fs::read(fixture(&format!("latte/version-1-{name}-{stage}.payload"))).unwrap();
        let stored = Payload::parse(&Vec::from_iter(bytes.chunks(4).map(bytemuck::pod_read_unaligned))).unwrap();
        let [stored, fresh] = [stored, payload(name, stage)].map(|payload| {
            (vkguest::translate(&payload, &Default::default(), &Default::default()).unwrap().spirv, payload.resources())
        });
        assert!(stored == fresh, "{name} {stage}");
    }
}
