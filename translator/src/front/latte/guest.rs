//! Latte's descriptors, as the types that [`bind`](crate::bind) is written for.

use std::convert::Infallible;

use ash::vk;

use super::pack::Details;
use super::{ImageDescriptor, SamplerDescriptor};
use crate::ResourceKind;
use crate::bind::{self, Guest, ImageInfo};

/// The guest whose descriptors are in its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Latte {}

/// A packed Latte shader.
pub type Packed = bind::Packed<Latte>;
/// What one draw or dispatch of a Latte shader binds.
pub type Bindings = bind::Bindings<Latte>;
/// What to put in one descriptor of a Latte shader.
pub type Descriptor = bind::Descriptor<Latte>;

impl Guest for Latte {
    /// The range of guest memory says all.
    type Buffer = ();
    type Image = ImageDescriptor;
    type Sampler = SamplerDescriptor;
    type Slot = Infallible;
    type Details = Details;

    fn image_info(image: ImageDescriptor, kind: ResourceKind, _: Option<u32>) -> Option<ImageInfo> {
        image.info(kind)
    }

    fn sampler_info(sampler: SamplerDescriptor, compare: bool) -> vk::SamplerCreateInfo<'static> {
        sampler.vk_sampler(compare)
    }
}
