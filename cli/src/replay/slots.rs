//! Turns any guest's bindings into what each descriptor must hold.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use ash::vk;
use vkguest::bind::{self, Bindings, Descriptor};
use vkguest::{Resource, ResourceKind, Stage};

use super::images::GuestImage;
use super::memory;
use crate::capture::Memory;
use crate::gpu::{Gpu, View};

/// What one descriptor must hold, in the guest's terms.
pub(super) enum Need {
    /// A buffer of our own that holds these words.
    Words(Vec<u32>),
    MemoryMap,
    Gds,
    Buffer(Range<u64>),
    Image(GuestImage, View),
    Texels(Range<u64>, vk::Format),
    SamplerState(vk::SamplerCreateInfo<'static>),
}

/// One binding of one stage.
pub(super) struct Slot {
    pub stage: Stage,
    pub resource: Resource,
    pub needs: Vec<Need>,
}

/// Names a resource in a message.
pub(super) fn place(stage: Stage, resource: &Resource) -> String {
    format!("{stage} binding {}", resource.binding)
}

/// `bound_to` gives what is bound to a numbered slot of the resource with an index.
pub(super) fn slots<G: bind::Guest>(
    gpu: &Gpu,
    memory: &Memory,
    stage: Stage,
    resources: &[Resource],
    bindings: &Bindings<G>,
    bound_to: impl Fn(usize, G::Slot) -> Result<Need>,
) -> Result<Vec<Slot>> {
    let mut descriptors = bindings.descriptors.iter();
    let slot = |(index, resource): (usize, &Resource)| {
        let need = |&descriptor: &Descriptor<G>| {
            Ok(match (resource.kind, descriptor) {
                (ResourceKind::DrawData, _) => Need::Words(bindings.draw_data.clone()),
                (ResourceKind::SlotMaps, _) => Need::Words(bindings.slot_maps.clone()),
                (_, Descriptor::Zeros { size }) => Need::Words(vec![0; size.div_ceil(4) as usize]),
                (ResourceKind::MemoryMap, _) => Need::MemoryMap,
                (ResourceKind::Gds, _) => Need::Gds,
                (ResourceKind::StorageBuffer, Descriptor::Buffer { address, size, .. }) => {
                    Need::Buffer(memory::clip(memory, address, size, gpu.limits().max_storage_buffer_range))
                }
                // A shader may read all of it, whatever is mapped there.
                (ResourceKind::UniformBuffer, Descriptor::Buffer { address, size, .. }) => {
                    Need::Buffer(address..address + size)
                }
                (kind, Descriptor::Image { .. }) => {
                    let viewed = GuestImage::viewed(descriptor.image_info(kind), kind);
                    let (image, view) = viewed.with_context(|| place(stage, resource))?;
                    let (image, view) = image.or_stand_in(view, gpu, memory);
                    Need::Image(image, view)
                }
                (_, Descriptor::Slot(slot)) => bound_to(index, slot)?,
                (kind, _) => match descriptor.sampler_info(kind) {
                    Some(info) => Need::SamplerState(info),
                    None => bail!("{}: cannot bind {descriptor:?} as {kind:?}", place(stage, resource)),
                },
            })
        };
        let needs = descriptors.by_ref().take(resource.count as usize).map(need).collect::<Result<Vec<_>>>()?;
        ensure!(needs.len() == resource.count as usize, "{} has too few descriptors", place(stage, resource));
        Ok(Slot { stage, resource: resource.clone(), needs })
    };
    resources.iter().enumerate().map(slot).collect()
}
