//! Root signatures: every kind of parameter, with the layout that the manual gives.

use std::process::Command;

use ash::vk;
use serde_json::json;
use vkguest::d3d::{self, RootArgument, RootSignature};
use vkguest::{ErrorKind, Payload};
use vkguest_tests::direct3d::{Region, Results, Scene, words};
use vkguest_tests::{Builder, Capture, Driver, Runner, fixture, layer_library};

use crate::file;

const SHADER: &str = "specified/root_signature.cs.dxil";

/// Each buffer view that has a descriptor starts `skipped` words into its memory.
fn scene(skipped: usize) -> (Scene, [Region; 3]) {
    let mut scene = Scene::compute(file(SHADER), [1; 3]);
    scene.runner = Runner::on(Driver::Lavapipe26);
    scene.set_root_signature(&file(SHADER));
    scene.buffer("b0, space100", &[0, 1, 2, 3, 4, 5]);
    scene.buffer("b1", &Vec::from_iter(100..116));
    scene.buffer("b2", &[20, 0, 0, 0]);
    scene.buffer("t0", &[30, 31, 32, 33]);
    scene.texture("t2", json!({"format": "R32_SFLOAT", "width": 2}), &words([2.0, 4.0]));
    scene.sampler("s0", json!({}));
    scene.view_after(skipped, "t3", Some("R32_UINT"), &[40, 41]);
    scene.view_after(skipped, "t0, space1", None, &[0, 50]);
    scene.view_after(2 * skipped, "t2, space1", None, &[0, 52]);
    scene.buffer("t0, heap", &[60]);
    scene.view_after(3 * skipped, "t1, heap", None, &[61]);
    let appended = scene.view_after(skipped, "u1", None, &[0; 4]);
    let regions = [scene.buffer("u0", &[1; 24]), appended, scene.buffer("counter of u1", &[1])];
    (scene, regions)
}

/// The output, what is appended, and the counter.
fn expected() -> [Vec<u32>; 3] {
    // The table's sampler wraps to the first texel. One static sampler clamps to the second, and one blends the two.
    let thread = |i: u32| [1, 5, 106 + 4 * i, 20, 31 + 2 * i, 40 + i, 50 + 2 * i, 61, 2, 304, 0x7_0001, 6];
    [[thread(0), thread(1)].concat(), vec![0, 9, 9, 0], vec![3]]
}

#[track_caller]
fn check(results: &Results, regions: [Region; 3]) {
    assert_eq!(regions.map(|region| results.words(region)), expected());
}

#[test]
fn every_kind_of_parameter_reaches_the_shader() {
    let (scene, regions) = scene(0);
    check(&scene.run(), regions);
}

fn scene_with_own_buffers() -> (Scene, [Region; 3]) {
    let (mut scene, regions) = scene(3);
    scene.options("cs").root_buffer = true;
    (scene, regions)
}

#[test]
fn root_arguments_may_be_in_a_buffer_and_views_in_a_heap_may_start_anywhere() {
    let (scene, regions) = scene_with_own_buffers();
    check(&scene.run(), regions);
}

#[test]
fn a_stored_payload_of_version_2_runs() {
    let (scene, regions) = scene_with_own_buffers();
    check(&scene.run_stored(&[("cs", "version-2-root-signature.payload")]), regions);
}

#[test]
fn a_range_without_a_bound_may_start_at_a_static_sampler_or_a_root_descriptor() {
    let mut scene = Scene::compute(file("specified/single_ranges.cs.dxil"), [1; 3]);
    scene.runner = Runner::on(Driver::Lavapipe26);
    scene.set_root_signature(&file(SHADER));
    scene.texture("t2", json!({"format": "R32_SFLOAT", "width": 2}), &words([2.0, 4.0]));
    let output = scene.buffer("u0", &[0]);
    // The sampler clamps to the second texel.
    assert_eq!(scene.run().floats(output), [4.0]);
}

#[test]
fn the_layout_is_the_documented_one() {
    use RootArgument::*;
    let signature = RootSignature::parse(&file(SHADER)).unwrap();
    let arguments: Vec<_> = signature.parameters().iter().map(|parameter| parameter.argument).collect();
    let addresses = [7, 9, 11].map(|word| Address { word });
    let tables = [13, 14].map(|word| Table { word });
    assert_eq!(arguments, [&[Table { word: 0 }, Constants { word: 1, count: 6 }], &addresses[..], &tables].concat());
    assert_eq!((signature.argument_bytes(), signature.flags()), (64, 0x400));
    let [clamped, smooth] = signature.static_samplers() else { panic!("{signature:?}") };
    assert_eq!(
        (clamped.register.index, clamped.info.address_mode_u, clamped.info.min_filter, smooth.info.mag_filter),
        (2, vk::SamplerAddressMode::CLAMP_TO_EDGE, vk::Filter::NEAREST, vk::Filter::LINEAR)
    );

    let mut options = d3d::PackOptions::default();
    options.root_signature = Some(&signature);
    let packed = d3d::pack(&file(SHADER), &options).unwrap();
    let line = |register: &d3d::Register| {
        let at = packed.ranges().iter().find(|range| range.register == *register).unwrap().location;
        format!("{register}: {}.{}[{}]", at.set, at.binding, at.element)
    };
    let expected = [
        "b2: 0.0[7]",
        "t2: 0.2[1]",
        "t3: 0.4[2]",
        "t0, space1: 0.1[0]",
        "t0, heap: 0.1[0]",
        "s0: 1.0[0]",
        "s1: 2.0[1]",
        "s2: 2.0[0]",
        "u1: 0.1[3]",
        "counter of u1: 0.6[3]",
    ];
    assert_eq!(packed.registers().iter().map(line).collect::<Vec<_>>(), expected);
    let payload = Payload::parse(packed.payload()).unwrap();
    assert_eq!(payload.resources().unwrap(), packed.resources());
    crate::pack::compile_glsl(&payload, "comp", &Default::default());
}

#[test]
fn a_register_that_the_signature_lacks_is_named() {
    let signature = RootSignature::parse(&file(SHADER)).unwrap();
    let mut options = d3d::PackOptions::default();
    options.root_signature = Some(&signature);
    let error = d3d::pack(&file("resource_arrays.cs.dxil"), &options).unwrap_err();
    assert_eq!(error.to_string(), "b1: the root signature does not give all of it to a cs shader");
    assert_eq!(
        RootSignature::parse(&file("plain.vs.dxil")).unwrap_err().cause(),
        "the container holds no root signature"
    );
}

#[test]
fn a_damaged_signature_causes_no_panic_or_internal_error() {
    let whole = file(SHADER);
    let start = whole.windows(4).position(|bytes| bytes == b"RTS0").unwrap();
    let length = u32::from_le_bytes(whole[start + 4..][..4].try_into().unwrap()) as usize;
    let mut outcomes = [0; 2];
    for (byte, flipped) in (start + 4..start + 8 + length).flat_map(|byte| [(byte, 1), (byte, 0xff)]) {
        let mut damaged = whole.clone();
        damaged[byte] ^= flipped;
        let packed = RootSignature::parse(&damaged).and_then(|signature| {
            let mut options = d3d::PackOptions::default();
            options.root_signature = Some(&signature);
            d3d::pack(&whole, &options)
        });
        assert!(packed.as_ref().err().is_none_or(|error| error.kind() != ErrorKind::Internal), "{byte}: {packed:?}");
        outcomes[usize::from(packed.is_ok())] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
}

#[test]
fn bindings_name_the_register_of_each_element_that_packing_places() {
    let slots = |options: &d3d::PackOptions<'_>| {
        let packed = d3d::pack(&file(SHADER), options).unwrap();
        let descriptors = packed.bindings().descriptors;
        assert_eq!(descriptors.len() as u32, packed.resources().iter().map(|resource| resource.count).sum::<u32>());
        let name = |descriptor| if let d3d::Descriptor::Slot(register) = descriptor { Some(register) } else { None };
        descriptors.into_iter().filter_map(name).map(|register| register.to_string()).collect::<Vec<_>>()
    };
    let (mut options, signature) = (d3d::PackOptions::default(), RootSignature::parse(&file(SHADER)).unwrap());
    options.unbounded_count = 2;
    let by_register = ["b1", "b2", "b0, space100", "t0", "t2", "t3", "t0, space1", "t1, space1"];
    assert_eq!(slots(&options)[..by_register.len()], by_register);
    // The rest are in tables, or need no descriptor.
    options.root_signature = Some(&signature);
    assert_eq!(slots(&options), ["t0, heap", "t1, heap", "s1", "s2"]);
}

#[test]
fn a_runtime_in_c_gets_root_signatures_reflection_stream_output_and_captures() {
    let (folder, root) = (tempfile::tempdir().unwrap(), std::path::Path::new(env!("CARGO_MANIFEST_DIR")));
    let (program, library) = (folder.path().join("runtime"), layer_library());
    let succeed = |command: &mut Command| {
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    };
    let mut compile = Command::new("cc");
    compile.args(["-std=c11", "-Wall", "-Werror", "-I../layer/include", "tests/dxil/runtime.c"]).current_dir(root);
    succeed(compile.arg(&library).arg("-o").arg(&program));
    let [root, waves, stencil] =
        [SHADER, "specified/wave_size.cs.dxil", "specified/stencil.ps.dxil"].map(|name| fixture("dxil").join(name));
    let shaders = [root, fixture("direct3d/cases/stream-output/vs.bin"), waves, stencil];
    let report = folder.path().join("report");
    succeed(Command::new(program).args(shaders).arg(&report).env("LD_LIBRARY_PATH", library.parent().unwrap()));

    let mut recorded = Builder { capture: Capture::load(&report, |key| panic!("the key {key} is unknown")).unwrap() };
    (0..).step_by(256).zip(expected()).for_each(|(address, words)| _ = recorded.expect_at(address, &words));
    Runner::on(Driver::Lavapipe26).pass(&recorded.capture);
}
