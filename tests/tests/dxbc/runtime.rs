//! What a runtime asks for: stream output, links between stages, views, swizzles, root signatures and reflection.

use serde_json::json;
use vkguest::d3d::{self, PackOptions, RootSignature, StreamEntry, StreamOutput};
use vkguest::{Feature, Payload, Stage, Target};
use vkguest_tests::{Driver, Runner, run_tool};

use crate::assemble::{assemble, bytes, container};
use crate::scene::{FULL_SCREEN, Region, Scene, Translator, check_floats, check_words, compute, draw, words};

const FLOATS: &str = "R32G32B32A32_SFLOAT";
/// What a buffer holds before stream output.
const OLD: u32 = 99;

const NUMBERED: &str = "vs_5_0; .input SV_VertexID 0 0.x uint; .output N 0 0.x uint
    dcl_input_sgv v0.x, vertex_id; dcl_output o0.x; mov o0.x, v0.x; ret";

/// Stream 0 gets three numbers for each point, and stream 2 a point in the middle of the target.
const TWO_STREAMS: &str = "gs_5_0; .input N 0 0.x uint; .output DATA 1 0.yzw uint
    .output SV_Position 0 0.xyzw float 2; .output COLOR 0 1.xy float 2
    dcl_input v[1][0].x; dcl_inputprimitive point; dcl_outputtopology pointlist; dcl_maxout 2
    iadd o0.yzw, v[0][0].xxxx, l(0, 10, 20, 30); emit_stream m0
    mov o0.xyzw, l(0, 0, 0.5, 1.0); utof o1.x, v[0][0].x; mov o1.y, l(8.0); emit_stream m2; ret";

const SHOW_PAIR: &str = "ps_5_0; .input COLOR 0 0.zw float; .output SV_Target 0 0.xy float
    dcl_input_ps constant v0.zw; mov o0.xy, v0.zw; ret";

fn streaming() -> (Scene, [(Region, Vec<u32>); 3]) {
    let mut scene = draw(&[NUMBERED, TWO_STREAMS, SHOW_PAIR], 2, [1, 1]);
    scene.set_topology("point_list", 0);
    scene.runner = Runner::on(Driver::Lavapipe26);
    let entries = json!([
        {"semantic": "data", "index": 1, "first_component": 1, "components": 2},
        {"components": 1},
        {"semantic": "DATA", "index": 1, "components": 3},
        {"stream": 2, "semantic": "SV_Position", "first_component": 2, "components": 2, "buffer": 1},
        {"stream": 2, "semantic": "COLOR", "components": 2, "buffer": 1},
    ]);
    let declaration = json!({"entries": entries, "strides": [28], "rasterized_stream": 2});
    let [numbers, points] = scene.stream_output("gs", declaration, [&[OLD; 15], &[OLD; 8]]);
    scene.options("ps").output_swizzles = vec![[1, 0, 0, 1]];
    let expected = [
        (numbers, vec![20, 30, OLD, 10, 20, 30, OLD, 21, 31, OLD, 11, 21, 31, OLD, OLD]),
        (points, words([0.5, 1.0, 0.0, 8.0, 0.5, 1.0, 1.0, 8.0])),
        (scene.target(FLOATS), words([8.0, 1.0, 1.0, 8.0])),
    ];
    (scene, expected)
}

#[test]
fn a_geometry_shader_streams_parts_copies_and_gaps_and_rasterises_another_stream() {
    let (scene, expected) = streaming();
    let results = scene.run();
    expected.iter().for_each(|(region, words)| assert_eq!(results.words(*region), *words));
}

#[test]
fn stored_payloads_of_version_2_run() {
    let (scene, expected) = streaming();
    let results = scene.run_stored(&[("gs", "version-2-streams.payload"), ("ps", "version-2-linked.payload")]);
    expected.iter().for_each(|(region, words)| assert_eq!(results.words(*region), *words));
}

/// The domain shader reads only the second of two control-point registers, and the patch constants in another order.
#[test]
fn a_domain_shader_streams_what_it_finds_by_semantics() {
    let hull = "hs_5_0; .input N 0 0.x uint; .output N 0 0.x uint; .output M 0 1.x uint
        .patch SV_TessFactor 0 0.x float; .patch SV_TessFactor 1 1.x float; .patch K 0 2.x uint
        hs_decls; dcl_input_control_point_count 1; dcl_output_control_point_count 1; dcl_tessellator_domain isoline
        dcl_tessellator_partitioning integer; dcl_tessellator_output_primitive line
        hs_control_point_phase; mov o0.x, l(1); iadd o1.x, v[0][0].x, l(5); ret
        hs_fork_phase; mov o0.x, l(1.0); mov o1.x, l(1.0); mov o2.x, l(7); ret";
    let domain = "ds_5_0; .input M 0 0.x uint; .patch K 0 0.x uint; .output BOTH 0 0.xy uint
        dcl_input_control_point_count 1; dcl_tessellator_domain isoline; mov o0.x, vicp[0][0].x; mov o0.y, vpc0.x; ret";
    let mut scene = draw(&[NUMBERED, hull, domain], 1, [1, 1]);
    scene.set_topology("patch_list", 1);
    scene.runner = Runner::on(Driver::Lavapipe26);
    scene.target(FLOATS);
    let [ends] = scene.stream_output("ds", json!({"entries": [{"semantic": "BOTH", "components": 2}]}), [&[OLD; 5]]);
    check_words(&scene, Translator::LAYER, &[(ends, &[5, 7, 5, 7, OLD])]);
}

#[test]
fn a_wrong_declaration_of_stream_output_is_named() {
    let entry = |stream, semantic: Option<&str>, components| StreamEntry {
        stream,
        semantic: semantic.map(Into::into),
        components,
        ..Default::default()
    };
    for (entries, stride, message) in [
        (vec![entry(0, Some("COLOR"), 1)], 0, "stream output entry 0: stream 0 has no output COLOR0"),
        (vec![entry(2, Some("COLOR"), 3)], 0, "COLOR0 does not have these components"),
        (vec![entry(2, Some("COLOR"), 1), entry(0, None, 1)], 0, "entry 1: two streams write buffer 0"),
        (vec![entry(2, Some("COLOR"), 2)], 4, "buffer 0: the stride must be a multiple of 4 from 8 to 2048"),
        (vec![entry(0, None, 513)], 0, "more than 2048 bytes in a vertex"),
        (vec![entry(0, None, 1)], 0, "only gaps"),
    ] {
        let (mut output, mut options) = (StreamOutput::default(), PackOptions::default());
        (output.entries, output.strides[0]) = (entries, stride);
        options.stream_output = Some(&output);
        let error = d3d::pack(&assemble(TWO_STREAMS), &options).unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
}

#[test]
fn inputs_may_differ_from_outputs_in_register_size_and_type() {
    let vertex = "vs_4_0; .input SV_VertexID 0 0.x uint; .output SV_Position 0 0.xyzw float
        .output A 0 1.x float; .output B 0 1.yz float; .output BITS 0 2.x uint; .output OTHER 0 3.x float
        ieq r0.xy, v0.xx, l(1, 2, 0, 0); movc o0.xy, r0.xy, l(3.0), l(-1.0); mov o0.zw, l(0, 0, 0, 1.0)
        mov o1.xyz, l(1.0, 2.0, 3.0, 0); mov o2.x, l(4.0); mov o3.x, l(5.0); ret";
    // An input that no semantic matches takes the output in its register, or else is zero.
    let pixel = "ps_4_0; .input b 0 1.xyz float; .input BITS 0 1.w float; .input RENAMED 0 3.x float
        .input MISSING 0 4.x float; .output SV_Target 0 0.xyzw float; .output SV_Target 1 1.xy float
        dcl_input_ps linear v1.xyzw; dcl_input_ps linear v3.x; dcl_input_ps linear v4.x
        mov o0.xyzw, v1.xyzw; mov o1.x, v3.x; add o1.y, v4.x, l(6.0); ret";
    let mut scene = draw(&[vertex, pixel], 3, [1, 1]);
    scene.options("ps").output_swizzles = vec![[0, 1, 2, 3], [0, 1, 1, 1]];
    let (first, second) = (scene.target(FLOATS), scene.target(FLOATS));
    check_floats(&scene, Translator::LAYER, first, &[2.0, 3.0, 0.0, 4.0]);
    check_floats(&scene, Translator::LAYER, second, &[5.0, 6.0, 6.0, 6.0]);
}

#[test]
fn views_start_at_any_word_and_end_where_they_should() {
    let mut scene = compute(
        "cs_5_1; dcl_resource_raw t0[0][0], 100; dcl_resource buffer t1[1][1], uint, 0
        dcl_uav_structured u0[0][0], 8, 0; dcl_uav_typed buffer u1[1][1], uint, 0; dcl_thread_group 1, 1, 1
        ld_raw r0.xy, l(4), t0[0].xyxx; store_structured u0[0].xy, l(0), l(0), r0.xyxx
        ld_raw r0.x, l(-4), t0[0].x; bufinfo r0.y, t0[0].x; store_structured u0[0].xy, l(1), l(0), r0.xyxx
        ld r0.x, l(1, 0, 0, 0), t1[1].y; ld r0.y, l(-1, 0, 0, 0), t1[1].x; store_structured u0[0].xy, l(2), l(0), r0.xyxx
        bufinfo r0.x, t1[1].x; bufinfo r0.y, u0[0].x; store_structured u0[0].xy, l(3), l(0), r0.xyxx
        atomic_iadd u0[0], l(3, 4, 0, 0), l(10); atomic_iadd u1[1], l(1), l(10); ret",
        [1; 3],
    );
    scene.view_after(1, "t0, space100", None, &[1, 2]);
    scene.view_after(6, "t1", Some("R32G32_UINT"), &[3, 4, 5, 6]);
    let (structured, typed) =
        (scene.view_after(63, "u0", None, &[9; 8]), scene.view_after(5, "u1", Some("R32_UINT"), &[7, 8]));
    check_words(&scene, Translator::LAYER, &[(structured, &[2, 0, 0, 8, 6, 0, 2, 14]), (typed, &[7, 18])]);
}

#[test]
fn an_index_past_the_largest_constant_buffer_reads_0() {
    let mut scene = compute(
        "cs_5_0; dcl_constantbuffer dynamic_indexed cb0[2]; dcl_uav_structured u0, 4; dcl_input vThreadIDInGroupFlattened
        dcl_temps 1; dcl_thread_group 6, 1, 1; ld_structured r0.x, vThreadIDInGroupFlattened.x, l(0), u0.x
        store_structured u0.x, vThreadIDInGroupFlattened.x, l(0), cb0[r0.x + 0].w; ret",
        [1; 3],
    );
    scene.buffer("b0", &Vec::from_iter(0..1 << 14));
    let data = scene.buffer("u0", &[1, 4095, 4096, 4097, 1 << 28, !0]);
    for driver in [Driver::Lavapipe(4), Driver::Lavapipe26] {
        scene.runner = Runner::on(driver);
        assert_eq!(scene.run().words(data), [7, 16383, 0, 0, 0, 0], "{driver:?}");
    }
}

/// Of version 1.0: two words of constants in `b0` for the vertex shader, and a table for the pixel shader's `b0`.
#[rustfmt::skip]
const BY_STAGE: [u32; 22] = [
    1, 2, 24, 0, 88, 1,
    1, 1, 48,  0, 5, 60,
    0, 0, 2,
    1, 68,  2, 1, 0, 0, 3,
];

#[test]
fn a_root_signature_gives_each_stage_its_own_registers() {
    let vertex = "vs_5_0; .input SV_VertexID 0 0.x uint; .output SV_Position 0 0.xyzw float; .output A 0 1.xyz float
        dcl_constantbuffer dynamic_indexed cb0[1]
        ieq r0.xy, v0.xx, l(1, 2, 0, 0); movc o0.xy, r0.xy, l(3.0), l(-1.0); mov o0.zw, l(0, 0, 0, 1.0)
        ushr r0.x, v0.x, l(2); mov o1.xyz, cb0[r0.x + 0].xyz; ret";
    let pixel = "ps_5_0; .input A 0 1.xyz float; .output SV_Target 0 0.xyzw float; dcl_constantbuffer cb0[1]
        dcl_input_ps linear v1.xyz; mov o0.xyz, v1.xyz; mov o0.w, cb0[0].z; ret";
    let mut scene = draw(&[vertex, pixel], 3, [1, 1]);
    scene.runner = Runner::on(Driver::Lavapipe26);
    scene.set_root_signature(&container(&[(b"RTS0", bytes(&BY_STAGE))]));
    scene.buffer("b0", &words([1.0, 2.0, 3.0, 4.0]));
    let color = scene.target(FLOATS);
    // The third word is past the root constants, but not past the table's buffer.
    check_floats(&scene, Translator::LAYER, color, &[1.0, 2.0, 0.0, 3.0]);
}

#[test]
fn a_range_must_end_within_its_table() {
    let parse = |count| {
        let mut part = BY_STAGE;
        (part[18], part[21]) = (count, 0xffff_f000);
        RootSignature::parse(&container(&[(b"RTS0", bytes(&part))]))
    };
    assert!(parse(0x1000).is_ok() && parse(u32::MAX).is_ok());
    assert!(parse(0x1001).unwrap_err().cause().contains("ends past the last offset"));
}

#[test]
fn a_static_sampler_of_version_1_2_has_flags() {
    use ash::vk;
    // An anisotropic comparison with an integer border, in s5 of space 2 for pixel shaders.
    let sampler = [0xd5, 4, 5, 2, 0.5f32.to_bits(), 8, 4, 0, 0, 3f32.to_bits(), 5, 2, 5, 1];
    let part = bytes(&[&[3, 0, 24, 2, 24, 0][..], &sampler, &sampler].concat());
    let signature = RootSignature::parse(&container(&[(b"RTS0", part)])).unwrap();
    let sampler @ d3d::StaticSampler { info, .. } = signature.static_samplers()[1];
    assert_eq!((sampler.register.to_string(), sampler.stages), ("s5, space2".into(), vk::ShaderStageFlags::FRAGMENT));
    assert_eq!(
        (info.compare_op, info.border_color),
        (vk::CompareOp::LESS_OR_EQUAL, vk::BorderColor::INT_TRANSPARENT_BLACK)
    );
    assert_eq!((info.address_mode_u, info.anisotropy_enable), (vk::SamplerAddressMode::CLAMP_TO_BORDER, vk::TRUE));
    assert_eq!([info.mip_lod_bias, info.max_anisotropy, info.max_lod], [0.5, 8.0, 3.0]);
}

#[test]
fn a_multisample_texture_may_have_one_sample() {
    let listing = "cs_5_0; dcl_resource texture2dms 1 t0, uint; dcl_resource texture2dmsarray t1, uint; dcl_uav_raw u0
        dcl_thread_group 1, 1, 1; ld_ms r0.x, l(1, 0, 0, 0), t0.x, l(0); ld_ms r0.y, l(0, 0, 1, 0), t1.x, l(0)
        sampleinfo_uint r0.z, t1.x; store_raw u0.xyz, l(0), r0.xyz; ret";
    let packed = d3d::pack(&assemble(listing), &Default::default()).unwrap();
    assert_eq!([0, 1].map(|range| packed.ranges()[range].location.single_sample), [true, false]);
    let mut scene = compute(listing, [1; 3]);
    scene.texture("t0", json!({"format": "R32_UINT", "width": 2}), &[3, 4]);
    scene.texture("t1", json!({"format": "R32_UINT", "width": 1, "layers": 2}), &[5, 6]);
    let output = scene.buffer("u0", &[0; 3]);
    check_words(&scene, Translator::LAYER, &[(output, &[4, 6, 1])]);
}

#[test]
fn a_large_group_shared_array_starts_as_zeros_in_every_group() {
    let mut scene = compute(
        "cs_5_0; dcl_uav_raw u0; dcl_tgsm_raw g0, 404; dcl_thread_group 3, 1, 1
        imad r0.x, vThreadIDInGroupFlattened, l(200), l(0); imm_atomic_exch r0.y, g0, r0.x, l(7)
        atomic_or u0, l(0), r0.y; atomic_iadd u0, l(4), l(1); ret",
        [64, 1, 1],
    );
    let output = scene.buffer("u0", &[0; 2]);
    check_words(&scene, Translator::LAYER, &[(output, &[0, 192])]);
}

#[test]
fn without_sparse_resources_every_read_is_mapped() {
    let mut scene = compute(
        "cs_5_0; dcl_resource texture2d t0, uint; dcl_uav_raw u0; dcl_thread_group 1, 1, 1
        ld_s r0.x, r0.y, l(1, 0, 0, 0), t0.x; check_access_fully_mapped r0.y, r0.y; store_raw u0.xy, l(0), r0.xy; ret",
        [1; 3],
    );
    scene.runner = Runner::on(Driver::Lavapipe26);
    scene.texture("t0", json!({"format": "R32_UINT", "width": 2}), &[3, 4]);
    let output = scene.buffer("u0", &[0; 2]);
    check_words(&scene, Translator::LAYER, &[(output, &[4, u32::MAX])]);
}

#[test]
fn a_geometry_shader_gives_its_points_a_size_where_the_device_wants_one() {
    let payload = Payload::parse(d3d::pack(&assemble(TWO_STREAMS), &Default::default()).unwrap().payload()).unwrap();
    for wanted in [true, false] {
        let mut target = Target::default();
        target.features.set(Feature::StagePointSize, wanted);
        let spirv = vkguest::translate(&payload, &target, &Default::default()).unwrap().spirv;
        let text = String::from_utf8(run_tool("spirv-dis", &[], bytemuck::cast_slice(&spirv))).unwrap();
        assert_eq!(text.contains("BuiltIn PointSize"), wanted, "{text}");
    }
}

#[test]
fn reflection_has_signatures_and_settings() {
    let geometry = d3d::reflect(&assemble(TWO_STREAMS)).unwrap();
    let outputs =
        geometry.outputs.iter().map(|it| (&*it.semantic, it.index, it.stream, it.register, it.mask, it.component_type));
    let expected =
        [("DATA", 1, 0, Some(0), 14, 1), ("SV_Position", 0, 2, Some(0), 15, 3), ("COLOR", 0, 2, Some(1), 3, 3)];
    assert_eq!(outputs.collect::<Vec<_>>(), expected);
    let settings = (geometry.stage, geometry.input_primitive, geometry.output_topology, geometry.max_vertices);
    assert_eq!(settings, (Stage::Geometry, 1, 1, 2));

    let pixel = d3d::reflect(&assemble("ps_5_0; .output SV_DepthLessEqual 0 0xffffffff.x float")).unwrap();
    assert!(pixel.writes_depth && !pixel.writes_coverage && pixel.outputs[0].register.is_none(), "{pixel:?}");
    assert_eq!(d3d::reflect(&assemble("cs_5_0; dcl_thread_group 8, 4, 2")).unwrap().group_size, [8, 4, 2]);
    assert_eq!(d3d::reflect(&assemble(FULL_SCREEN)).unwrap().inputs[0].system_value, 6);
}
