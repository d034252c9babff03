//! Direct3D in the tool: its section of a capture, with bindings by register and vertex attributes.

mod arrange;
mod describe;
mod file;
mod options;
mod passes;
mod replay;
mod vertices;

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use ash::vk;
use serde::{Deserialize, Serialize};
use vkguest::{ResourceKind, Stage, d3d};

pub use self::options::{ContainerArguments, StageOptions, StencilRoute, StreamEntry, StreamOutput};
use self::replay::Registers;
use crate::capture::{Capture, Compare, Hex, StageName, Swizzle, notation, one};
use crate::gpu::TexelLayout;
use crate::guests;

/// Where a container's header has its size.
const SIZE_OFFSET: u64 = 24;
/// Every device has this many descriptor sets.
const SETS: u32 = 4;
/// A register of a higher space counts as one of the last set from here on, which is past those of the heaps.
const FIRST_MOVED_REGISTER: u32 = 160;

/// The keys that a Direct3D capture adds to a manifest.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Section {
    /// The shaders.
    pub stages: BTreeMap<StageName, BoundContainer>,
    /// Those that it adds to `draw`.
    #[serde(default, skip_serializing_if = "InputLayout::is_empty")]
    pub draw: InputLayout,
}

/// A shader, and what the runtime has bound for it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BoundContainer {
    /// The start of the container.
    #[serde(with = "notation::hex")]
    pub address: u64,
    /// What is bound to each register, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub bindings: BTreeMap<String, Bound>,
    /// Whether a register that is left out of `bindings` is empty.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rest_are_empty: bool,
    /// The number of descriptors in a range that has no bound.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unbounded_count: Option<u32>,
    /// How to pack it.
    #[serde(default, skip_serializing_if = "StageOptions::is_default")]
    pub options: StageOptions,
}

/// The vertex shader's inputs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct InputLayout {
    /// The elements.
    #[serde(default)]
    pub attributes: Vec<Attribute>,
}

impl InputLayout {
    fn is_empty(&self) -> bool {
        self.attributes.is_empty()
    }
}

/// What is bound to one register.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    /// A constant, raw, structured or typed buffer, or a counter.
    Buffer(BufferView),
    /// A texture.
    Texture(TextureView),
    /// A sampler.
    Sampler(SamplerState),
    /// Nothing.
    Empty,
}

impl Bound {
    /// Its [`d3d::Location::ones`].
    fn ones(self) -> u8 {
        use Swizzle::*;
        let (format, components) = match self {
            Self::Buffer(view) => (view.format, None),
            Self::Texture(view) => (view.format, view.components),
            Self::Sampler(_) | Self::Empty => return 0,
        };
        let lacks_alpha = TexelLayout::of(format).is_ok_and(|texel| !texel.has_alpha());
        let bit = |(channel, swizzle)| match (channel, swizzle) {
            (_, One) => 1 << channel,
            (3, Identity) | (_, A) => u8::from(lacks_alpha) << channel,
            _ => 0,
        };
        (0..).zip(components.unwrap_or([Identity; 4])).map(bit).sum()
    }
}

/// A range of guest memory.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BufferView {
    /// The first byte.
    #[serde(with = "notation::hex")]
    pub address: u64,
    /// The length in bytes.
    pub size: u64,
    /// The format of a typed buffer's elements.
    #[serde(default, with = "notation::format", skip_serializing_if = "is_undefined")]
    pub format: vk::Format,
}

impl BufferView {
    /// No device asks more of a descriptor's start.
    pub const ALIGNMENT: u64 = 256;

    /// Only structures of 16-bit numbers do.
    fn ends_within_a_word(self) -> bool {
        self.format == vk::Format::UNDEFINED && self.address.wrapping_add(self.size) % 4 == 2
    }
}

fn is_undefined(format: &vk::Format) -> bool {
    *format == vk::Format::UNDEFINED
}

/// A whole texture, tightly packed. The shader's declaration gives its shape.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TextureView {
    /// The first byte.
    #[serde(with = "notation::hex")]
    pub address: u64,
    /// The format.
    #[serde(with = "notation::format")]
    pub format: vk::Format,
    /// The width of level 0.
    pub width: u32,
    /// The height of level 0.
    #[serde(default = "one")]
    pub height: u32,
    /// The depth of level 0.
    #[serde(default = "one")]
    pub depth: u32,
    /// The number of layers; each face of a cube is one.
    #[serde(default = "one")]
    pub layers: u32,
    /// The number of levels.
    #[serde(default = "one")]
    pub levels: u32,
    /// The samples in a texel. A texture with several is not filled.
    #[serde(default = "one")]
    pub samples: u32,
    /// What each channel of the view takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub components: Option<[Swizzle; 4]>,
}

/// A sampler.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SamplerState {
    /// Whether it filters between texels and between levels.
    pub linear: bool,
    /// What lies outside the texture, along each axis.
    pub address_mode: AddressMode,
    /// The depth comparison.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compare: Option<Compare>,
    /// A [`d3d::SamplerDescription`], in place of all the above.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<[Hex<u32>; 13]>,
}

/// A `VkSamplerAddressMode`, in its order.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AddressMode {
    /// Wraps around.
    #[default]
    Repeat,
    /// Mirrors at each edge.
    MirroredRepeat,
    /// Repeats the edge.
    ClampToEdge,
    /// Zeros.
    ClampToBorder,
}

/// An element of the input layout, with its data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attribute {
    /// The semantic's name, in any case.
    pub semantic: String,
    /// The semantic's index.
    #[serde(default)]
    pub index: u32,
    /// The format.
    #[serde(with = "notation::format")]
    pub format: vk::Format,
    /// The first vertex's value.
    pub address: Hex<u64>,
    /// The bytes from there to the end of its buffer, past which values are zeros.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// The bytes from one value to the next.
    pub stride: u32,
    /// Whether it steps with the instance rather than the vertex.
    #[serde(default)]
    pub per_instance: bool,
    /// How many instances then share a value. With 0 all do.
    #[serde(default = "one")]
    pub step_rate: u32,
}

impl Capture {
    /// The section of a Direct3D capture. It panics for another guest's.
    pub fn d3d(&self) -> &Section {
        let guests::Section::Direct3d(section) = &self.section else { panic!("the capture is not Direct3D's") };
        section
    }

    /// As [`d3d`](Self::d3d), to change it.
    pub fn d3d_mut(&mut self) -> &mut Section {
        let guests::Section::Direct3d(section) = &mut self.section else { panic!("the capture is not Direct3D's") };
        section
    }

    /// The container of one stage of a Direct3D capture.
    pub fn container(&self, name: StageName) -> Result<Vec<u8>> {
        self.container_at(self.d3d().stages.get(&name).context("there is no such stage")?.address)
    }

    fn container_at(&self, address: u64) -> Result<Vec<u8>> {
        let size: u32 = bytemuck::pod_read_unaligned(&self.memory.read(address.saturating_add(SIZE_OFFSET), 4)?);
        self.memory.read(address, size.into())
    }

    /// The root signature of a Direct3D capture. The first stage that names one gives it to all.
    pub fn root_signature(&self) -> Result<Option<d3d::RootSignature>> {
        let parse = |address: Hex<u64>| anyhow::Ok(d3d::RootSignature::parse(&self.container_at(address.0)?)?);
        self.d3d()
            .stages
            .values()
            .find_map(|shader| shader.options.root_signature)
            .map(parse)
            .transpose()
            .context("root_signature")
    }

    /// The samples for which a stage has a pass each. Most stages have none.
    fn sample_passes(&self, name: StageName) -> Result<std::ops::Range<u32>> {
        let samples = self.draw.as_ref().map_or(1, |draw| draw.samples);
        let has_passes = samples > 1 && d3d::reflect(&self.container(name)?)?.needs_sample_passes;
        Ok(0..if has_passes { samples } else { 0 })
    }

    /// Packs the shader of one stage of a Direct3D capture, as a runtime would that knows the whole pipeline.
    /// Of several sample passes it gives the first.
    pub fn pack_d3d(&self, name: StageName) -> Result<d3d::Packed> {
        self.pack_pass(name, self.sample_passes(name)?.next(), None)
    }

    fn pack_pass(
        &self,
        name: StageName,
        sample_pass: Option<u32>,
        stencil: Option<StencilRoute>,
    ) -> Result<d3d::Packed> {
        let (container, root_signature) = (self.container(name)?, self.root_signature()?);
        let (shader, previous) = (&self.d3d().stages[&name], self.d3d().stages.range(..name).next_back());
        let previous_stage = previous.map(|(&name, _)| self.container(name)).transpose()?;
        // A pixel shader must know which stream it sees.
        let stream_output = previous.and_then(|(_, previous)| previous.options.stream_output.as_ref());
        let stream_output =
            stream_output.filter(|_| name == StageName::Ps).map(StreamOutput::declaration).transpose()?;
        let bindings = |stage, register: d3d::Register| match shader
            .bindings
            .keys()
            .position(|key| *key == register.to_string())
        {
            Some(position) if (SETS..d3d::Register::FIRST_HEAP_SPACE).contains(&register.space) => {
                d3d::default_binding(
                    stage,
                    d3d::Register { space: SETS - 1, index: FIRST_MOVED_REGISTER + position as u32, ..register },
                )
            }
            _ => d3d::default_binding(stage, register),
        };
        let locate = |_: Stage, register: d3d::Register, _: ResourceKind, location: &mut d3d::Location| {
            let Some(&bound) = shader.bindings.get(&register.to_string()) else { return };
            if let Bound::Texture(view) = bound {
                location.single_sample = view.samples == 1;
            }
            location.ones = if location.first_offset.is_none() { bound.ones() } else { 0 };
        };
        let is_unaligned = |bound: &Bound| match bound {
            Bound::Buffer(view) => view.address % BufferView::ALIGNMENT != 0 || view.ends_within_a_word(),
            _ => false,
        };

        let mut options = d3d::PackOptions::default();
        options.bindings = &bindings;
        options.locate = Some(&locate);
        (options.root_signature, options.previous_stage) = (root_signature.as_ref(), previous_stage.as_deref());
        options.stream_output = stream_output.as_ref();
        options.view_offsets = shader.bindings.values().any(is_unaligned);
        options.unbounded_count = shader.unbounded_count.unwrap_or(options.unbounded_count);
        options.rasterizer_samples = self.draw.as_ref().map_or(1, |draw| draw.samples);
        options.sample_pass = sample_pass;
        options.stencil_route = stencil.map(Into::into).unwrap_or_default();
        options.target_layers = self.draw.as_ref().map_or(0, |draw| draw.layers);
        let mut packed = shader.options.pack(&container, options)?;
        if packed.ranges().iter().any(|range| Registers::of(self, name).differ_in_ones(range)) {
            options.view_offsets = true;
            packed = shader.options.pack(&container, options)?;
        }
        anyhow::ensure!(packed.stage() == name.into(), "its container holds a {} shader", packed.stage());
        Ok(packed)
    }
}
