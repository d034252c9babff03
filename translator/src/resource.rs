//! The resource list: what a translated shader expects its descriptor sets to hold.

use ash::vk;
use serde::{Deserialize, Serialize};

/// One binding of a descriptor set layout.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resource {
    /// The descriptor set.
    pub set: u32,
    /// The binding within the set.
    pub binding: u32,
    /// The number of descriptors: above 1 where the shader picks one at run time.
    pub count: u32,
    /// Whether the shader's array is sized at run time. The layout may then have any number of descriptors, and
    /// `count` is a suggestion.
    pub unbounded: bool,
    /// What to bind.
    pub kind: ResourceKind,
    /// What the shader may do with it.
    pub access: Access,
}

/// What a [`Resource`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResourceKind {
    /// A uniform buffer that holds [`Bindings::draw_data`](crate::bind::Bindings::draw_data).
    DrawData,
    /// A storage buffer that holds the result of [`memory_map`](crate::bind::memory_map).
    MemoryMap,
    /// A storage buffer of 64 KiB that stands for GCN's global data share.
    Gds,
    /// A storage buffer that holds [`Bindings::slot_maps`](crate::bind::Bindings::slot_maps).
    SlotMaps,
    /// A storage buffer that holds zeros when the draw or dispatch starts. Its descriptor gives the size.
    /// A draw's stages before the rasteriser share one such buffer, of the largest size that any of them gives.
    Workspace,
    /// A guest buffer, bound as a uniform buffer.
    UniformBuffer,
    /// A guest buffer, bound as a storage buffer.
    StorageBuffer,
    /// An image, or with [`ImageDim::Buffer`] a texel buffer, that is sampled or fetched from.
    SampledImage {
        /// The type of the view.
        dim: ImageDim,
        /// Whether it is sampled with a depth comparison, for which Vulkan wants a depth format.
        compare: bool,
    },
    /// An image, or with [`ImageDim::Buffer`] a texel buffer, that the shader may write.
    StorageImage {
        /// The type of the view.
        dim: ImageDim,
    },
    /// A sampler.
    Sampler {
        /// Whether it is used for depth comparisons.
        compare: bool,
    },
}

impl ResourceKind {
    /// The type for descriptor set layouts and writes.
    pub fn descriptor_type(self) -> vk::DescriptorType {
        match self {
            Self::DrawData | Self::UniformBuffer => vk::DescriptorType::UNIFORM_BUFFER,
            Self::MemoryMap | Self::Gds | Self::SlotMaps | Self::Workspace | Self::StorageBuffer => {
                vk::DescriptorType::STORAGE_BUFFER
            }
            Self::SampledImage { dim: ImageDim::Buffer, .. } => vk::DescriptorType::UNIFORM_TEXEL_BUFFER,
            Self::SampledImage { .. } => vk::DescriptorType::SAMPLED_IMAGE,
            Self::StorageImage { dim: ImageDim::Buffer } => vk::DescriptorType::STORAGE_TEXEL_BUFFER,
            Self::StorageImage { .. } => vk::DescriptorType::STORAGE_IMAGE,
            Self::Sampler { .. } => vk::DescriptorType::SAMPLER,
        }
    }
}

/// Whether a shader reads a resource, writes it, or both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    /// The shader may read it.
    pub read: bool,
    /// The shader may write it.
    pub write: bool,
}

impl Access {
    pub(crate) const READ: Self = Self { read: true, write: false };

    pub(crate) fn union(self, other: Self) -> Self {
        Self { read: self.read || other.read, write: self.write || other.write }
    }
}

/// The shape of an image view.
// Payloads store a variant's position, so new ones go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ImageDim {
    /// A texel buffer.
    Buffer,
    /// One row.
    D1,
    /// Layers of one row.
    D1Array,
    /// A flat image.
    D2,
    /// Layers of a flat image.
    D2Array,
    /// A flat image with several samples in each texel.
    D2Multisample,
    /// Layers of a flat image with several samples in each texel.
    D2MultisampleArray,
    /// A volume.
    D3,
    /// Six faces.
    Cube,
    /// Layers of six faces.
    CubeArray,
}

impl ImageDim {
    /// The type of the view to bind; a texel buffer has none.
    pub fn view_type(self) -> Option<vk::ImageViewType> {
        Some(match self {
            Self::Buffer => return None,
            Self::D1 => vk::ImageViewType::TYPE_1D,
            Self::D1Array => vk::ImageViewType::TYPE_1D_ARRAY,
            Self::D2 | Self::D2Multisample => vk::ImageViewType::TYPE_2D,
            Self::D2Array | Self::D2MultisampleArray => vk::ImageViewType::TYPE_2D_ARRAY,
            Self::D3 => vk::ImageViewType::TYPE_3D,
            Self::Cube => vk::ImageViewType::CUBE,
            Self::CubeArray => vk::ImageViewType::CUBE_ARRAY,
        })
    }
}
