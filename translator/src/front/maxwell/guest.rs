//! Maxwell's descriptors, as the types that [`bind`](crate::bind) is written for.

use std::convert::Infallible;

use ash::vk;

use super::pack::Details;
use super::{TextureHeader, TextureSampler};
use crate::ResourceKind;
use crate::bind::{self, Guest, ImageInfo};

/// The guest whose descriptors are texture headers and samplers. A buffer has none but its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Maxwell {}

/// A packed Maxwell shader.
pub type Packed = bind::Packed<Maxwell>;
/// What one draw or dispatch of a Maxwell shader binds.
pub type Bindings = bind::Bindings<Maxwell>;
/// What to put in one descriptor of a Maxwell shader.
pub type Descriptor = bind::Descriptor<Maxwell>;

impl Guest for Maxwell {
    type Buffer = ();
    type Image = TextureHeader;
    type Sampler = TextureSampler;
    type Slot = Infallible;
    type Details = Details;

    fn image_info(header: TextureHeader, kind: ResourceKind, level: Option<u32>) -> Option<ImageInfo> {
        header.image_info(kind, level)
    }

    fn sampler_info(sampler: TextureSampler, compare: bool) -> vk::SamplerCreateInfo<'static> {
        sampler.create_info(compare)
    }

    fn border_color(sampler: TextureSampler) -> Option<[u32; 4]> {
        sampler.custom_border_color()
    }

    fn reduction_mode(sampler: TextureSampler) -> vk::SamplerReductionMode {
        sampler.reduction_mode()
    }
}
