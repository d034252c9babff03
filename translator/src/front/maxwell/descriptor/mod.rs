//! Texture headers, samplers and vertex attributes, and the Vulkan objects that they stand for.
//!
//! NVIDIA's `clb197tex.h` and `clb197.h` give the fields.

mod format;
mod sampler;
mod texture;
mod vertex;

pub(super) use format::{FLOAT, SINT, SNORM, UINT, UNORM};
pub use sampler::TextureSampler;
pub use texture::TextureHeader;
pub(super) use texture::{IDENTITY, SOURCE_ONE_FLOAT, SOURCE_ONE_INT, SOURCE_RED};
pub(super) use vertex::VertexAttribute;

/// Fewer than 32 bits that lie in one word.
pub(super) fn field(words: &[u32], position: u32, width: u32) -> u32 {
    words[position as usize / 32] >> (position % 32) & ((1 << width) - 1)
}

fn set_field(words: &mut [u32], position: u32, width: u32, value: u32) {
    let (word, mask) = (&mut words[position as usize / 32], (1 << width) - 1);
    *word = *word & !(mask << (position % 32)) | (value & mask) << (position % 32);
}

/// A signed level of detail with five bits before the point and eight after it.
fn lod_bias(words: &[u32], position: u32) -> i32 {
    (field(words, position, 13) << 19).cast_signed() >> 19
}
