//! Packing, the commands that take a container, and what is stored for later releases.

use std::process::Command;

use serde_json::json;
use vkguest::d3d::{self, PackOptions, Register};
use vkguest::{Access, ImageDim, Payload, ResourceKind, Stage};
use vkguest_tests::{Driver, Runner, fixture, fixtures_in, load_fixture, program, run_tool};

use crate::assemble::{OPCODES, assemble, container};
use crate::scene::{draw, words};

const PIXEL: &str = "ps_5_1; .input A 0 0.xy float; .output SV_Target 0 0.xyzw float; .output SV_Target 1 1.xyzw float
    dcl_constantbuffer cb0[2][2], 1, 0; dcl_sampler comparison s0[1][1], 0; dcl_resource texture2d t0[3][0xffffffff], float, 2
    dcl_uav_structured u0[4][4], 4, 0; dcl_input_ps linear v0.xy; dcl_temps 1
    sample_c o0.xyzw, v0.xy, t0[3].xxxx, s0[1], cb0[2][0].x; mov o1.xyzw, v0.xyxy
    imm_atomic_alloc r0.x, u0[4]; store_structured u0[4].x, r0.x, l(0), v0.x; ret";

fn payload(container: &[u8], options: &PackOptions<'_>) -> Payload {
    Payload::parse(d3d::pack(container, options).unwrap().payload()).unwrap()
}

fn spirv_text(payload: &Payload) -> String {
    let spirv = vkguest::translate(payload, &Default::default(), &Default::default()).unwrap().spirv;
    run_tool("spirv-val", &["--target-env", "vulkan1.1"], bytemuck::cast_slice(&spirv));
    String::from_utf8(run_tool("spirv-dis", &[], bytemuck::cast_slice(&spirv))).unwrap()
}

#[test]
fn the_resource_list_has_the_documented_bindings() {
    let packed = d3d::pack(&assemble(PIXEL), &Default::default()).unwrap();
    let list = packed.registers().iter().zip(packed.resources());
    let list: Vec<_> =
        list.map(|(register, r)| (register.to_string(), r.set, r.binding, r.count, r.kind, r.access)).collect();
    let [read, write, both] = [(true, false), (false, true), (true, true)].map(|(read, write)| Access { read, write });
    let expected = [
        ("b2", 0, 55, 1, ResourceKind::UniformBuffer, read),
        ("t3, space2", 2, 81, 256, ResourceKind::SampledImage { dim: ImageDim::D2, compare: true }, read),
        ("s1", 0, 32, 1, ResourceKind::Sampler { compare: true }, read),
        ("u4", 0, 108, 1, ResourceKind::StorageBuffer, write),
        ("counter of u4", 0, 109, 1, ResourceKind::StorageBuffer, both),
    ];
    assert_eq!(
        list,
        expected.map(|(name, set, binding, count, kind, access)| (name.into(), set, binding, count, kind, access))
    );
    assert_eq!(
        packed.resources().iter().map(|it| it.unbounded).collect::<Vec<_>>(),
        [false, true, false, false, false]
    );
    assert_eq!(packed.stage(), Stage::Pixel);
}

#[test]
fn options_reach_the_translation() {
    let by_class = |_, register: Register| (3, 700 + register.class as u32);
    let mut options = PackOptions::default();
    (options.bindings, options.dual_source) = (&by_class, true);
    let text = spirv_text(&payload(&assemble(PIXEL), &options));
    assert!((700..705).all(|binding| text.contains(&format!("Binding {binding}"))), "{text}");
    assert!(
        text.matches("DescriptorSet 3").count() == 5 && text.contains("Index 1") && !text.contains("Location 1"),
        "{text}"
    );

    options.bindings = &|_, _| (0, 0);
    let error = d3d::pack(&assemble(PIXEL), &options).unwrap_err();
    assert_eq!(error.to_string(), "b2 and t3, space2 are both bound to set 0, binding 0");
}

#[test]
fn debug_data_and_padding_do_not_change_the_payload() {
    let plain = assemble("cs_4_0; dcl_thread_group 1, 1, 1; ret");
    let code = plain[plain.len() - 28..].to_vec();
    let stripped = container(&[(b"SHDR", code.clone())]);
    let padded = [container(&[(b"RDEF", vec![1; 40]), (b"SHDR", code), (b"SPDB", vec![2; 99])]), vec![0; 3]].concat();
    assert_eq!(payload(&stripped, &Default::default()).hash(), payload(&padded, &Default::default()).hash());
}

/// Together they have every opcode that is not refused.
fn stored_shaders() -> impl Iterator<Item = (Vec<u8>, Payload)> {
    fixtures_in("dxbc").into_iter().map(|path| std::fs::read(path).unwrap()).map(|bytes| {
        let payload = payload(&bytes, &Default::default());
        (bytes, payload)
    })
}

#[test]
fn every_opcode_gives_valid_spirv_and_glsl_and_disassembles_to_itself() {
    let mut mnemonics = std::collections::BTreeSet::new();
    for (bytes, payload) in stored_shaders() {
        let text = vkguest::disassemble(&payload).unwrap();
        assert!(assemble(&text) == bytes, "this assembles to other bytes:\n{text}");
        mnemonics.extend(text.lines().filter_map(|line| line.split_whitespace().next()).map(str::to_owned));
        spirv_text(&payload);
        let glsl = vkguest::translate_to_glsl(&payload, &Default::default(), &Default::default()).unwrap();
        let stage = match payload.stage() {
            Stage::Vertex => "vert",
            Stage::Hull => "tesc",
            Stage::Domain => "tese",
            Stage::Geometry => "geom",
            Stage::Pixel => "frag",
            _ => "comp",
        };
        run_tool(
            "glslangValidator",
            &["--stdin", "-S", stage, "--target-env", "vulkan1.1", "-o", "/dev/null"],
            glsl.as_bytes(),
        );
    }
    let is_used = |name: &str| {
        ["", "_z", "_nz", "_sat", "_g"].iter().any(|suffix| mnemonics.contains(&format!("{name}{suffix}")))
    };
    let unused: Vec<_> = OPCODES.iter().flatten().map(|info| info.name).filter(|name| !is_used(name)).collect();
    assert_eq!(unused, ["fcall", "dcl_function_body", "dcl_function_table", "dcl_interface", "abort"]);
}

#[test]
fn the_commands_know_a_container_by_its_content() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("shader"), assemble(PIXEL)).unwrap();
    let run = |arguments: &str| {
        let output = Command::new(program()).current_dir(&folder).args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let report = run("inspect shader");
    assert!(report.contains("imm_atomic_alloc r0.x, u0[4]") && report.contains("t3, space2"), "{report}");
    for arguments in ["pack shader -o payload", "translate payload -o from-payload", "translate shader -o direct"] {
        run(arguments);
    }
    let [direct, from_payload] =
        ["direct", "from-payload"].map(|name| std::fs::read(folder.path().join(name)).unwrap());
    assert!(direct == from_payload);
    vkguest_tests::validate_spirv(&folder.path().join("direct"));
}

#[test]
fn a_stored_capture_still_works() {
    Runner::default().pass(&load_fixture("direct3d/tessellated-patch"));
}

/// The payload is that of [`PIXEL`], with 256 descriptors for its range.
#[test]
fn a_stored_payload_of_version_1_runs() {
    let vertex = "vs_4_0; .input SV_VertexID 0 0.x uint; .output A 0 0.xy float; .output SV_Position 0 1.xyzw float
        ieq r0.xy, v0.xx, l(1, 2, 0, 0); movc o1.xy, r0.xy, l(3.0), l(-1.0); mov o1.zw, l(0, 0, 0, 1.0)
        mov o0.xy, l(0.75, 0.5, 0, 0); ret";
    let mut scene = draw(&[vertex, PIXEL], 3, [1, 1]);
    scene.runner = Runner::on(Driver::Lavapipe26);
    scene.set_unbounded_count(256);
    scene.buffer("b2", &words([0.5, 0.0, 0.0, 0.0]));
    scene.texture("t3, space2", json!({"format": "D32_SFLOAT", "width": 2}), &words([0.25, 0.75]));
    scene.sampler("s1", json!({"compare": "less"}));
    let (appended, counter) = (scene.buffer("u4", &[0; 3]), scene.buffer("counter of u4", &[1]));
    let targets = [(); 2].map(|()| scene.target("R32G32B32A32_SFLOAT"));
    let results = scene.run_stored(&[("ps", "version-1.payload")]);
    let floats = [targets[0], targets[1], appended].map(|region| results.floats(region)).concat();
    let expected = [1.0, 1.0, 1.0, 1.0, 0.75, 0.5, 0.75, 0.5, 0.0, 0.75, 0.0];
    assert!(floats.iter().zip(expected).all(|(got, expected)| (got - expected).abs() < 1e-5), "{floats:?}");
    assert_eq!(results.words(counter), [2]);
}

#[test]
fn a_stored_payload_lists_its_resources() {
    let stored = std::fs::read(fixture("direct3d/version-1.payload")).unwrap();
    let stored: Vec<u32> = stored.chunks(4).map(bytemuck::pod_read_unaligned).collect();
    let resources = Payload::parse(&stored).unwrap().resources().unwrap();
    let list: Vec<_> = resources.iter().map(|it| (it.set, it.binding, it.count, it.unbounded)).collect();
    assert_eq!(
        list,
        [(0, 55, 1, false), (2, 81, 256, false), (0, 32, 1, false), (0, 108, 1, false), (0, 109, 1, false)]
    );
    assert_eq!(resources[1].kind, ResourceKind::SampledImage { dim: ImageDim::D2, compare: true });
}

#[test]
fn a_capture_that_lacks_a_binding_is_told_which() {
    let mut capture = load_fixture("direct3d/tessellated-patch");
    capture.d3d_mut().stages.values_mut().for_each(|stage| stage.bindings.clear());
    let log = Runner::default().refuse(&capture);
    assert!(log.contains("stages.hs.bindings has no \"b0\""), "{log}");
}
