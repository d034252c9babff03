//! One descriptor, and the Vulkan objects that it stands for.

use ash::vk;

use super::Guest;
use crate::ResourceKind;

/// What to put in one descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Descriptor<G: Guest> {
    /// Not guest memory: the resource's kind says what to bind.
    Host,
    /// A buffer of the application's own, which holds zeros when the draw or dispatch starts.
    Zeros {
        /// Its least size in bytes.
        size: u64,
    },
    /// A range of guest memory. If `size` is 0, or nothing is mapped there, bind any buffer of zeros.
    Buffer {
        /// The start of the range: the buffer's base, rounded down to the alignment.
        address: u64,
        /// The length of the range in bytes, a multiple of 4.
        size: u64,
        /// The guest's descriptor.
        descriptor: G::Buffer,
    },
    /// A range of guest memory, as a texel buffer. If `size` is 0, or nothing is mapped there, view any buffer of zeros.
    Texels {
        /// The first byte.
        address: u64,
        /// The length of the range in bytes, a multiple of a texel's.
        size: u64,
        /// The format of the view.
        format: vk::Format,
    },
    /// A view of an image.
    Image {
        /// The guest's descriptor, as the view must show the image.
        descriptor: G::Image,
        /// For a storage image, the one level to view, counted from level 0 of the whole image.
        level: Option<u32>,
    },
    /// A sampler.
    Sampler(G::Sampler),
    /// Whatever the application has bound to this slot.
    Slot(G::Slot),
}

/// An image in guest memory, and a view of it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ImageInfo {
    /// The guest address of level 0, layer 0.
    pub address: u64,
    /// The guest address of level 1, if the later levels do not follow level 0.
    pub mip_address: Option<u64>,
    /// The texels from one row of level 0 to the next.
    pub pitch: u32,
    /// The least that the image must be. It has the usage that the shader needs.
    pub image: vk::ImageCreateInfo<'static>,
    /// Complete but for its `image`.
    pub view: vk::ImageViewCreateInfo<'static>,
}

impl<G: Guest> Descriptor<G> {
    /// The image and the view to bind to a resource of `kind`; `None` unless both are those of an image.
    pub fn image_info(&self, kind: ResourceKind) -> Option<ImageInfo> {
        if let Self::Image { descriptor, level } = *self { G::image_info(descriptor, kind, level) } else { None }
    }

    /// The sampler to bind to a resource of `kind`; `None` unless both are those of a sampler.
    pub fn sampler_info(&self, kind: ResourceKind) -> Option<vk::SamplerCreateInfo<'static>> {
        let (&Self::Sampler(sampler), ResourceKind::Sampler { compare }) = (self, kind) else { return None };
        Some(G::sampler_info(sampler, compare))
    }

    /// The bits of the colour for a `VkSamplerCustomBorderColorCreateInfoEXT`, if this is a sampler that needs one.
    pub fn border_color(&self) -> Option<[u32; 4]> {
        if let Self::Sampler(sampler) = *self { G::border_color(sampler) } else { None }
    }

    /// The mode for a `VkSamplerReductionModeCreateInfo`, if this is a sampler that needs one.
    pub fn reduction_mode(&self) -> Option<vk::SamplerReductionMode> {
        let Self::Sampler(sampler) = *self else { return None };
        Some(G::reduction_mode(sampler)).filter(|&mode| mode != vk::SamplerReductionMode::WEIGHTED_AVERAGE)
    }
}
