//! Direct3D's registers, as the types that [`bind`](crate::bind) is written for.

use std::convert::Infallible;

use ash::vk;

use super::binding::Register;
use super::location::{Location, RegisterRange, RootArgument};
use crate::bind::{self, Guest, ImageInfo};
use crate::{Resource, ResourceKind};

/// The guest whose application binds its own objects to registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direct3d {}

/// A packed Direct3D shader. Ranges that share a binding each list it among the resources.
pub type Packed = bind::Packed<Direct3d>;
/// What a draw or dispatch of a Direct3D shader binds.
pub type Bindings = bind::Bindings<Direct3d>;
/// What to put in one descriptor of a Direct3D shader.
pub type Descriptor = bind::Descriptor<Direct3d>;

impl Guest for Direct3d {
    type Buffer = Infallible;
    type Image = Infallible;
    type Sampler = Infallible;
    type Slot = Register;
    type Details = Details;

    fn image_info(image: Infallible, _: ResourceKind, _: Option<u32>) -> Option<ImageInfo> {
        match image {}
    }

    fn sampler_info(sampler: Infallible, _: bool) -> vk::SamplerCreateInfo<'static> {
        match sampler {}
    }
}

/// An input of a vertex shader that comes from a vertex buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attribute {
    /// The semantic's name, such as `TEXCOORD`. Direct3D ignores its case.
    pub semantic: String,
    /// The semantic's index.
    pub index: u32,
    /// The location for `VkVertexInputAttributeDescription`.
    pub location: u32,
}

/// What a packed Direct3D shader keeps besides its payload and its resources.
#[derive(Clone, Debug)]
pub struct Details {
    pub(super) registers: Vec<Register>,
    pub(super) ranges: Vec<RegisterRange>,
    pub(super) attributes: Vec<Attribute>,
}

impl Packed {
    /// For each resource in turn, the first register of its range.
    pub fn registers(&self) -> &[Register] {
        &self.details.registers
    }

    /// Where each range was placed, in the order of the registers. It also has the ranges that need no descriptor.
    pub fn ranges(&self) -> &[RegisterRange] {
        &self.details.ranges
    }

    /// What a vertex shader reads from vertex buffers. Other stages have none.
    pub fn attributes(&self) -> &[Attribute] {
        &self.details.attributes
    }

    /// The register of each descriptor, as a [`Descriptor::Slot`]. It is the same for every draw.
    ///
    /// An element is [`Descriptor::Host`] where the resource's range does not reach it, and in a heap whose tables
    /// only the root arguments place.
    pub fn bindings(&self) -> Bindings {
        let has_descriptors = |range: &&RegisterRange| self.registers().binary_search(&range.register).is_ok();
        let ranges = self.ranges().iter().filter(has_descriptors);
        let descriptors = self.resources.iter().zip(ranges).flat_map(|(resource, range)| descriptors(resource, range));
        Bindings { descriptors: descriptors.collect(), ..Bindings::default() }
    }
}

fn descriptors(resource: &Resource, range: &RegisterRange) -> impl Iterator<Item = Descriptor> {
    let Location { element: first_element, root, .. } = range.location;
    let register = move |element: u32| {
        let offset = element.checked_sub(first_element).filter(|&offset| range.count.is_none_or(|n| offset < n))?;
        let index = range.register.index.checked_add(offset)?;
        (root == RootArgument::None).then_some(Register { index, ..range.register })
    };
    (0..resource.count).map(move |element| register(element).map_or(Descriptor::Host, Descriptor::Slot))
}
