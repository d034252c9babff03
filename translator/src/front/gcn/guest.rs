//! GCN's descriptors, as the types that [`bind`](crate::bind) is written for.

use std::convert::Infallible;
use std::ops::Range;

use ash::vk;

use super::pack::Details;
use super::{BufferDescriptor, ImageDescriptor, SamplerDescriptor};
use crate::ResourceKind;
use crate::bind::{self, Guest, ImageInfo};

/// The guest whose descriptors are V#s, T#s and S#s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gcn {}

/// A packed GCN shader.
pub type Packed = bind::Packed<Gcn>;
/// What one draw or dispatch of a GCN shader binds.
pub type Bindings = bind::Bindings<Gcn>;
/// What to put in one descriptor of a GCN shader.
pub type Descriptor = bind::Descriptor<Gcn>;

impl Guest for Gcn {
    type Buffer = BufferDescriptor;
    type Image = ImageDescriptor;
    type Sampler = SamplerDescriptor;
    type Slot = Infallible;
    type Details = Details;

    fn image_info(image: ImageDescriptor, kind: ResourceKind, level: Option<u32>) -> Option<ImageInfo> {
        let view = image.vk_view(kind, level)?;
        let is_cube = [vk::ImageViewType::CUBE, vk::ImageViewType::CUBE_ARRAY].contains(&view.view_type);
        let is_storage = matches!(kind, ResourceKind::StorageImage { .. });
        let create_info = vk::ImageCreateInfo::default()
            .flags(if is_cube { vk::ImageCreateFlags::CUBE_COMPATIBLE } else { vk::ImageCreateFlags::empty() })
            .image_type(image.vk_image_type())
            .format(view.format)
            .extent(image.extent())
            .mip_levels(image.levels())
            .array_layers(image.layers())
            .samples(image.samples())
            .usage(if is_storage { vk::ImageUsageFlags::STORAGE } else { vk::ImageUsageFlags::SAMPLED });
        Some(ImageInfo { address: image.address(), mip_address: None, pitch: image.pitch(), image: create_info, view })
    }

    fn sampler_info(sampler: SamplerDescriptor, compare: bool) -> vk::SamplerCreateInfo<'static> {
        sampler.vk_sampler(compare)
    }
}

/// The texels that a T#'s view covers, were the image stored level by level with no tiling.
///
/// Host images are separate objects, so two views share texels only if they show one image. These ranges then meet
/// exactly when the views do, or span several levels.
pub(super) fn image_footprint(image: ImageDescriptor) -> Range<u64> {
    let Some(block) = image.texel_block().filter(|_| image.dim().is_some()) else { return 0..0 };
    let (extent, levels, layers) = (image.extent(), image.view_levels(), image.view_layers());
    let layer_bytes = |level: u32| {
        let [width, height, depth] = [extent.width, extent.height, extent.depth].map(|size| (size >> level).max(1));
        let blocks = u64::from(width.div_ceil(block.width) * height.div_ceil(block.height));
        blocks * u64::from(depth * block.bytes)
    };
    let start_of = |level: u32| image.address() + (0..level).map(layer_bytes).sum::<u64>() * u64::from(image.layers());
    let last = levels.end - 1;
    start_of(levels.start) + u64::from(layers.start) * layer_bytes(levels.start)
        ..start_of(last) + u64::from(layers.end) * layer_bytes(last)
}
