//! Draws and dispatches that are recorded as a runtime would record them, and then replayed.

use ash::vk::{self, Format};
use vkguest::Stage;
use vkguest::capture::{self, Command, Target, Work};
use vkguest::d3d::{self, Bound, BoundShader, BufferView, InputElement, PackOptions, Register, RegisterClass::*};
use vkguest_tests::{Builder, Runner, reloaded};

use crate::assemble::assemble;
use crate::scene::words;

/// What a runtime has read back.
#[derive(Default)]
struct Block(Vec<u8>);

impl Block {
    fn add<T: bytemuck::Pod>(&mut self, format: Format, contents: &[T]) -> BufferView {
        let address = self.0.len().next_multiple_of(256);
        self.0.resize(address, 0xcd);
        self.0.extend(bytemuck::cast_slice(contents));
        BufferView { address: address as u64, size: size_of_val(contents) as u64, format }
    }

    fn check(&self, state: &d3d::State<'_>, work: impl Into<Work>, result: BufferView, expected: &[u32]) {
        let mut recorded = Builder { capture: reloaded(&d3d::capture(state, &self.0, &work.into()).unwrap()) };
        recorded.expect_at(result.address, expected);
        Runner::default().pass(&recorded.capture);
    }
}

fn register(class: d3d::RegisterClass, index: u32) -> Register {
    Register { class, space: 0, index }
}

fn state<'a>(shaders: impl IntoIterator<Item = BoundShader<'a>>) -> d3d::State<'a> {
    let mut state = d3d::State::default();
    state.shaders.extend(shaders);
    state
}

const FORWARD: &str = "vs_4_0; .input X 0 0.xy float; .input \"Y\\ 0 1.x uint
    .output SV_Position 0 0.xyzw float; .output Y 0 1.x uint
    dcl_input v0.xy; dcl_input v1.x; dcl_output_siv o0.xyzw, position; dcl_output o1.x
    mov o0.xy, v0.xy; mov o0.zw, l(0, 0, 0, 1.0); mov o1.x, v1.x; ret";

/// The layout of [`FORWARD`], whose second semantic needs escapes in a manifest.
fn elements(positions: BufferView, values: BufferView, step_rate: u32) -> Vec<InputElement<'static>> {
    vec![
        InputElement { semantic: "X", index: 0, values: positions, stride: 8, step_rate: None },
        InputElement { semantic: "\"Y\\", index: 0, values, stride: 4, step_rate: Some(step_rate) },
    ]
}

#[test]
fn a_dispatch_keeps_its_views_its_samplers_and_its_empty_slots() {
    let container = assemble(
        "cs_5_0; dcl_resource texture2d t0, float; dcl_resource texture2d t1, uint; dcl_resource_raw t2
        dcl_sampler s0; dcl_uav_raw u0; dcl_temps 1; dcl_thread_group 1, 1, 1
        sample_l r0.xyzw, l(0.75, 0.5, 0, 0), t0.xyzw, s0, l(0); store_raw u0.xyzw, l(0), r0.xyzw
        sample_l r0.x, l(0.5, 3.0, 0, 0), t0.yyyy, s0, l(0); ld r0.y, l(0), t1.xxxx; ld_raw r0.z, l(0), t2.xxxx
        resinfo r0.w, l(0), t1.xxxx; store_raw u0.xyzw, l(16), r0.xyzw; ret",
    );
    let mut block = Block::default();
    let BufferView { address, format, .. } = block.add(Format::R32G32_SFLOAT, &[1f32, 2.0, 3.0, 4.0]);
    let all = block.add(Format::UNDEFINED, &[7u32; 9]);
    let (extent, swizzle) = (vk::Extent3D { width: 2, height: 1, depth: 1 }, vk::ComponentMapping::default());
    let components = swizzle.r(vk::ComponentSwizzle::G).g(vk::ComponentSwizzle::R).b(vk::ComponentSwizzle::ONE);
    let texture = d3d::TextureView { address, format, extent, layers: 1, levels: 1, samples: 1, components };
    // Point filters. It wraps along x, and has a grey border along y.
    let grey = 0.25f32.to_bits();
    let sampler = d3d::SamplerDescription([0, 1, 4, 1, 0, 1, 1, grey, grey, grey, grey, 0, f32::MAX.to_bits()]);
    let mut shader = BoundShader::new(Stage::Compute, &container, &PackOptions::default());
    shader.bindings = vec![
        (register(ShaderResource, 0), Bound::Texture(texture)),
        (register(Sampler, 0), Bound::Sampler(sampler)),
        (register(UnorderedAccess, 0), Bound::Buffer(BufferView { address: all.address + 4, size: 32, ..all })),
    ];
    let expected = [vec![7], words([4.0, 3.0, 1.0, 1.0, 0.25]), vec![0; 3]].concat();
    block.check(&state([shader]), Command::Dispatch([1; 3]), all, &expected);
}

#[test]
fn a_draw_keeps_its_indices_its_bases_and_its_culling() {
    let pixel = "ps_4_0; .input SV_Position 0 0.xyzw float; .input Y 0 1.x uint; .output SV_Target 0 0.x uint
        dcl_input_ps constant v1.x; dcl_output o0.x; mov o0.x, v1.x; ret";
    let containers = [(Stage::Pixel, assemble(pixel)), (Stage::Vertex, assemble(FORWARD))];
    let mut state = state(containers.iter().map(|(stage, code)| BoundShader::new(*stage, code, &Default::default())));
    let mut block = Block::default();
    // After one that is skipped, a lower and an upper vertex on each edge of four columns.
    let edges = [-1.0, -0.5, 0.0, 0.5, 1.0].map(|x: f32| [[x, -1.0], [x, 1.0]]);
    let positions = block.add(Format::R32G32_SFLOAT, &[&[[9.0; 2]], edges.as_flattened()].concat());
    state.elements = elements(positions, block.add(Format::R32_UINT, &[10u32, 11, 12, 13, 14, 15]), 2);
    // Clockwise strips cover the first and the last column, and one that is counter-clockwise the second.
    let indices = block.add(Format::UNDEFINED, &[0u16, 1, 2, 3, !0, 3, 2, 5, 4, !0, 6, 7, 8, 9]);
    let target = block.add(Format::R32_UINT, &[1u32; 4]);

    let mut draw = capture::Draw::default();
    (draw.topology, draw.primitive_restart) = (vk::PrimitiveTopology::TRIANGLE_STRIP, true);
    (draw.vertex_count, draw.base_vertex, draw.indices) = (14, 1, Some((indices.address, vk::IndexType::UINT16)));
    (draw.instance_count, draw.first_instance) = (3, 3);
    (draw.cull_mode, draw.front_face) = (vk::CullModeFlags::BACK, vk::FrontFace::CLOCKWISE);
    draw.extent = vk::Extent2D { width: 4, height: 1 };
    draw.color = vec![Some(Target { address: target.address, format: target.format })];
    block.check(&state, Command::Draw(draw), target, &[14, 1, 1, 14]);
}

#[test]
fn stream_output_is_recorded_and_a_vertex_past_its_buffer_is_zeros() {
    let container = assemble(FORWARD);
    let mut output = d3d::StreamOutput::default();
    let entry =
        |semantic: &str| d3d::StreamEntry { semantic: Some(semantic.into()), components: 1, ..Default::default() };
    output.entries = vec![entry("SV_Position"), entry("Y")];
    let mut options = PackOptions::default();
    options.stream_output = Some(&output);
    let (mut state, mut block) = (state([BoundShader::new(Stage::Vertex, &container, &options)]), Block::default());
    let positions = BufferView { size: 8, ..block.add(Format::R32G32_SFLOAT, &[0.5f32; 4]) };
    state.elements = elements(positions, block.add(Format::R32_UINT, &[5u32, 6]), 0);
    let written = block.add(Format::UNDEFINED, &[1u32; 8]);
    state.stream_buffers[0] = Some(written);

    let mut draw = capture::Draw::default();
    (draw.vertex_count, draw.instance_count, draw.extent) = (2, 2, vk::Extent2D { width: 1, height: 1 });
    block.check(&state, Command::Draw(draw), written, &[0.5f32.to_bits(), 5, 0, 5].repeat(2));
}

#[test]
fn a_state_that_cannot_be_replayed_is_refused_and_a_damaged_shader_is_not() {
    let (work, block) = (Command::Dispatch([1; 3]).into(), [0; 16]);
    let mut shader = BoundShader::new(Stage::Compute, b"DXBC, cut short", &Default::default());
    let record = |shaders: &[&BoundShader<'_>]| {
        d3d::capture(&state(shaders.iter().copied().cloned()), &block, &work).map_err(|error| error.to_string())
    };
    assert!(reloaded(&record(&[&shader]).unwrap()).pack_stage(Stage::Compute).is_err());
    assert!(record(&[&shader, &shader]).unwrap_err().contains("no stage twice"));
    let view = BufferView { address: 8, size: 12, ..Default::default() };
    shader.bindings.push((register(UnorderedAccess, 3), Bound::Buffer(view)));
    assert_eq!(record(&[&shader]).unwrap_err(), "u3 of the cs: 12 bytes at 0x8 end past the block, which has 16");
}
