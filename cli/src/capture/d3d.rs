//! What a Direct3D capture has and a GCN capture lacks: bindings by register, and vertex attributes.

use anyhow::{Context, Result};
use ash::vk;
use serde::{Deserialize, Serialize};
use vkguest::d3d;

use super::draw::one;
use super::{Capture, Compare, Hex, StageName, notation};

/// Where a container's header has its size.
const SIZE_OFFSET: u64 = 24;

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
}

/// A range of guest memory.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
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
    /// The bytes from one value to the next.
    pub stride: u32,
    /// Whether it steps with the instance rather than the vertex.
    #[serde(default)]
    pub per_instance: bool,
}

impl Capture {
    /// The container of one stage of a Direct3D capture.
    pub fn container(&self, name: StageName) -> Result<Vec<u8>> {
        let address = self.stages.get(&name).context("there is no such stage")?.address;
        let size: u32 = bytemuck::pod_read_unaligned(&self.memory.read(address.saturating_add(SIZE_OFFSET), 4)?);
        self.memory.read(address, size.into())
    }

    /// Packs the shader of one stage of a Direct3D capture.
    pub fn pack_d3d(&self, name: StageName) -> Result<d3d::Packed> {
        let container = self.container(name)?;
        let mut options = d3d::PackOptions::default();
        options.unbounded_count = self.stages[&name].unbounded_count.unwrap_or(options.unbounded_count);
        options.rasterizer_samples = self.draw.as_ref().map_or(1, |draw| draw.samples);
        let packed = d3d::pack(&container, &options)?;
        anyhow::ensure!(packed.stage() == name.into(), "its container holds a {} shader", packed.stage());
        Ok(packed)
    }
}
