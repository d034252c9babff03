//! What an application binds, in the same terms for every guest.
//!
//! A guest's `pack` gives a [`Packed`] shader, whose resource list makes the pipeline's layout. For each draw, the
//! packed shader gives [`Bindings`]: a [`Descriptor`] for each element of each resource. Only the description of a
//! shader, and the calls that take it, belong to a guest. Each guest names these types for itself, as
//! [`gcn::Packed`](crate::gcn::Packed) does.

pub(crate) mod bound;
mod descriptor;
mod feedback;
pub(crate) mod memory;
pub(crate) mod memory_map;

use std::fmt::Debug;
use std::ops::Range;

use ash::vk;

pub use self::descriptor::{Descriptor, ImageInfo};
pub use self::feedback::FeedbackBuffer;
pub use self::memory::GuestMemory;
pub use self::memory_map::{MappedRange, memory_map};
use crate::{Resource, ResourceKind, Stage};

/// A kind of guest, as the types that it describes resources with. One that it lacks is
/// [`Infallible`](std::convert::Infallible).
pub trait Guest: Copy + Debug + Eq + 'static {
    /// Its descriptor of a buffer.
    type Buffer: Copy + Debug + Eq;
    /// Its descriptor of an image.
    type Image: Copy + Debug + Eq;
    /// Its descriptor of a sampler.
    type Sampler: Copy + Debug + Eq;
    /// Its name for a numbered place to which the application binds objects of its own.
    type Slot: Copy + Debug + Eq;
    /// What a packed shader keeps besides its payload and its resources.
    type Details: Clone + Debug;

    /// As [`Descriptor::image_info`].
    fn image_info(image: Self::Image, kind: ResourceKind, level: Option<u32>) -> Option<ImageInfo>;

    /// As [`Descriptor::sampler_info`].
    fn sampler_info(sampler: Self::Sampler, compare: bool) -> vk::SamplerCreateInfo<'static>;

    /// As [`Descriptor::border_color`].
    fn border_color(_: Self::Sampler) -> Option<[u32; 4]> {
        None
    }

    /// As [`Descriptor::reduction_mode`].
    fn reduction_mode(_: Self::Sampler) -> vk::SamplerReductionMode {
        vk::SamplerReductionMode::WEIGHTED_AVERAGE
    }
}

/// A packed shader.
#[derive(Clone, Debug)]
pub struct Packed<G: Guest> {
    pub(crate) payload: Vec<u32>,
    pub(crate) stage: Stage,
    pub(crate) resources: Vec<Resource>,
    pub(crate) details: G::Details,
}

impl<G: Guest> Packed<G> {
    /// The words to give to `vkCreateShaderModule`.
    pub fn payload(&self) -> &[u32] {
        &self.payload
    }

    /// The stage that it was packed for.
    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// The bindings that the pipeline layout must have.
    pub fn resources(&self) -> &[Resource] {
        &self.resources
    }
}

/// What one draw or dispatch binds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Bindings<G: Guest> {
    /// For each resource in turn, its `count` descriptors.
    pub descriptors: Vec<Descriptor<G>>,
    /// The contents of the [`ResourceKind::DrawData`] buffer.
    pub draw_data: Vec<u32>,
    /// The contents of the [`ResourceKind::SlotMaps`] buffer, if there is one.
    pub slot_maps: Vec<u32>,
    /// The buffers to bind for transform feedback, which must then be active during the draw.
    pub feedback: Vec<FeedbackBuffer>,
    /// The guest memory that was read on the CPU to fill these, in no order.
    pub reads: Vec<Range<u64>>,
    /// Room to work in, which is kept from draw to draw.
    pub(crate) words: Vec<u32>,
}

impl<G: Guest> Default for Bindings<G> {
    fn default() -> Self {
        Self {
            descriptors: Vec::new(),
            draw_data: Vec::new(),
            slot_maps: Vec::new(),
            feedback: Vec::new(),
            reads: Vec::new(),
            words: Vec::new(),
        }
    }
}
