//! GLSL programs that run two ways: as the SPIR-V that glslang made, and as the GCN code that RADV
//! made from it. The first gives the results and the speed that the second must match.
//!
//! A program's source says what to run it on, as JSON in its lines that start with `//:`.
//! `docs/captures.md` lists the keys. Inputs are generated, and the same on every machine.

mod guest;
mod native;
mod radv;

use anyhow::{Context, Result};
use ash::vk::{self, DescriptorType as Type};
use serde::Deserialize;

use crate::capture::{Element, Expect};

pub use guest::GuestShader;
pub(crate) use guest::buffer_descriptor;
pub use native::Native;
pub use radv::{RadvBinary, local_size};

/// The format of the target and of the texture.
pub const FORMAT: vk::Format = vk::Format::R8G8B8A8_UNORM;

/// What a program runs on.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// What limits its speed, or what it tests.
    #[serde(default)]
    pub kind: String,
    /// The number of workgroups, or of triangles.
    pub groups: u32,
    /// Bindings 0 and up of set 0.
    #[serde(default)]
    buffers: Vec<BufferRecipe>,
    /// Present for a vertex and a pixel shader.
    pub draw: Option<DrawRecipe>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct BufferRecipe {
    /// The dwords for each group, or with `fixed` in all.
    words: u32,
    #[serde(default)]
    fixed: bool,
    /// A uniform buffer, not a storage buffer.
    #[serde(default)]
    uniform: bool,
    /// The next element of the binding before, rather than a binding of its own.
    #[serde(default)]
    element: bool,
    fill: Option<Fill>,
    check: Option<Element>,
    #[serde(default)]
    abs: f64,
    #[serde(default)]
    rel: f64,
    /// The share of elements that may miss.
    #[serde(default)]
    outliers: f64,
}

/// Random values: any bits, or floats from 0 up to 1.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Fill {
    U32,
    F32,
    F64,
}

/// A draw into one square `R8G8B8A8_UNORM` target.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DrawRecipe {
    /// The side of the target.
    size: u32,
    /// How many `vec4` attributes a vertex has.
    #[serde(default)]
    pub attributes: u32,
    /// How many interpolated locations the pixel shader reads.
    pub varyings: u32,
    /// The side of a texture, which has the binding after the buffers. Its sampler has the next.
    texture: Option<u32>,
}

impl DrawRecipe {
    /// The stride of the one vertex buffer.
    pub fn vertex_bytes(self) -> u32 {
        16 * self.attributes
    }

    /// The attributes in that buffer.
    pub fn vertex_attributes(self) -> Vec<vk::VertexInputAttributeDescription> {
        let attribute = vk::VertexInputAttributeDescription::default().format(vk::Format::R32G32B32A32_SFLOAT);
        (0..self.attributes).map(|n| attribute.location(n).offset(16 * n)).collect()
    }
}

impl Recipe {
    /// Reads the recipe out of a program's source.
    pub fn parse(source: &str) -> Result<Self> {
        let lines: Vec<_> = source.lines().map(|line| line.strip_prefix("//:").unwrap_or("")).collect();
        serde_json::from_str(&lines.join("\n")).context("the recipe in the `//:` lines is wrong")
    }

    /// The type and the number of descriptors of each binding of set 0.
    pub fn bindings(&self) -> Vec<(Type, usize)> {
        let kind = |buffer: &BufferRecipe| if buffer.uniform { Type::UNIFORM_BUFFER } else { Type::STORAGE_BUFFER };
        let buffers = self.buffers.chunk_by(|_, next| next.element).map(|array| (kind(&array[0]), array.len()));
        let texture = self.draw.and_then(|draw| draw.texture).map(|_| [(Type::SAMPLED_IMAGE, 1), (Type::SAMPLER, 1)]);
        buffers.chain(texture.into_iter().flatten()).collect()
    }

    /// Generates the inputs, for a share `scale` of the recipe's work.
    pub fn inputs(&self, scale: f64) -> Inputs {
        let mut recipe = self.clone();
        recipe.groups = (f64::from(self.groups) * scale).ceil() as u32;
        let groups = recipe.groups as usize;
        let mut random = Random(0x5eed);
        let mut fill = |buffer: &BufferRecipe| {
            random.fill(buffer.fill, buffer.words as usize * if buffer.fixed { 1 } else { groups })
        };
        let buffers = self.buffers.iter().map(&mut fill).collect();
        let (mut vertices, mut texels) = Default::default();
        if let Some(draw) = &mut recipe.draw {
            draw.size = (f64::from(draw.size) * scale.sqrt()).ceil() as u32;
            vertices = random.fill(Some(Fill::F32), 3 * 4 * draw.attributes as usize * groups);
            texels = random.fill(Some(Fill::U32), draw.texture.map_or(0, |side| side.pow(2) as usize));
        }
        Inputs { recipe, buffers, vertices, texels }
    }
}

/// A recipe at one size, with its data.
pub struct Inputs {
    recipe: Recipe,
    buffers: Vec<Vec<u8>>,
    vertices: Vec<u8>,
    texels: Vec<u8>,
}

impl Inputs {
    /// How to compare each result: those of the checked buffers, then the target. No bytes are filled in.
    fn checks(&self) -> impl Iterator<Item = (Option<usize>, Expect)> {
        let buffers = self.recipe.buffers.iter().enumerate().filter_map(|(index, buffer)| {
            let outliers = (buffer.outliers * (self.buffers[index].len() / 4) as f64) as usize;
            let BufferRecipe { check, abs, rel, .. } = *buffer;
            let file = format!("expect{index}.bin");
            Some((Some(index), Expect { file, element: check?, abs, rel, outliers, ..Default::default() }))
        });
        // The guest exports halves, and a last bit of a position can move a pixel across an edge.
        let target = self.recipe.draw.map(|draw| {
            let (file, outliers) = ("expect-color0.bin".to_owned(), draw.size.pow(2) as usize / 50);
            (None, Expect { file, element: Element::U8, abs: 2.0, outliers, ..Default::default() })
        });
        buffers.chain(target)
    }
}

/// SplitMix64.
pub(crate) struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn fill(&mut self, fill: Option<Fill>, words: usize) -> Vec<u8> {
        let mut bytes = vec![0; 4 * words];
        let Some(fill) = fill else { return bytes };
        let unit = |bits: u64| u64::from(((bits & 0xff_ffff) as f32 / (1 << 24) as f32).to_bits());
        for chunk in bytes.chunks_mut(8) {
            let bits = self.next();
            let value = match fill {
                Fill::U32 => bits,
                Fill::F32 => unit(bits >> 32) << 32 | unit(bits),
                Fill::F64 => ((bits >> 11) as f64 / (1u64 << 53) as f64).to_bits(),
            };
            chunk.copy_from_slice(&value.to_le_bytes()[..chunk.len()]);
        }
        bytes
    }
}
