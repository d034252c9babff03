//! The words of resources and samplers, and what each means to Vulkan.

mod buffer;
mod format;
mod image;
mod sampler;

pub(super) use self::buffer::BufferDescriptor;
pub use self::image::ImageDescriptor;
pub use self::sampler::SamplerDescriptor;
use super::RegisterFile;
use super::registers::{SQ_RESOURCE, run};

/// The number of resources. An instruction can name more, which are empty.
const RESOURCES: u16 = 496;

fn resource_words(registers: &RegisterFile, resource: u16) -> [u32; 7] {
    if resource < RESOURCES { run(registers, SQ_RESOURCE + 7 * usize::from(resource)) } else { [0; 7] }
}
