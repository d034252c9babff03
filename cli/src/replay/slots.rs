//! Turns any guest's bindings into what each descriptor must hold.

use std::convert::Infallible;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use ash::vk;
use vkguest::bind::{self, Bindings, Descriptor, FeedbackBuffer, Packed};
use vkguest::{Resource, ResourceKind, Stage};

use super::images::GuestImage;
use super::memory;
use crate::capture::Memory;
use crate::gpu::{Gpu, Job, Module, Sampler, TexelLayout, View};

/// What one descriptor must hold, in the guest's terms.
pub(crate) enum Need {
    /// A buffer of our own that holds these words.
    Words(Vec<u32>),
    MemoryMap,
    Gds,
    /// So many bytes of zeros, which the stages before the rasteriser share.
    Workspace(u64),
    Buffer(Range<u64>),
    Image(GuestImage, View),
    Texels(Range<u64>, vk::Format),
    SamplerState(Sampler),
    Null,
}

/// One binding of one stage.
pub(crate) struct Slot {
    pub stage: Stage,
    pub resource: Resource,
    pub needs: Vec<Need>,
}

/// A stage's module, and what must be bound for it.
pub(crate) struct LoadedStage {
    pub module: Module,
    pub slots: Vec<Slot>,
    pub feedback: Vec<FeedbackBuffer>,
}

impl LoadedStage {
    /// For a guest whose descriptors say all, since it has no numbered slots.
    pub fn new<G: bind::Guest<Slot = Infallible>>(
        job: &mut Job<'_>,
        memory: &Memory,
        packed: &Packed<G>,
        bindings: &Bindings<G>,
    ) -> Result<Self> {
        Self::of_parts(job, memory, packed.stage(), packed.payload(), packed.resources(), bindings)
    }

    pub(super) fn of_parts<G: bind::Guest<Slot = Infallible>>(
        job: &mut Job<'_>,
        memory: &Memory,
        stage: Stage,
        payload: &[u32],
        resources: &[Resource],
        bindings: &Bindings<G>,
    ) -> Result<Self> {
        let module = job.module(stage.vk_flags(), payload)?;
        let slots = slots(job.gpu(), memory, stage, resources, bindings, |_, slot| match slot {})?;
        Ok(Self { module, slots, feedback: bindings.feedback.clone() })
    }
}

/// Names a resource in a message.
pub(super) fn place(stage: Stage, resource: &Resource) -> String {
    format!("{stage} binding {}", resource.binding)
}

/// `bound_to` gives what is bound to a numbered slot of the resource with an index.
pub(crate) fn slots<G: bind::Guest>(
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
                (ResourceKind::Workspace, Descriptor::Zeros { size }) if stage != Stage::Pixel => Need::Workspace(size),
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
                (_, Descriptor::Texels { address, size, format }) => {
                    let texel = u64::from(TexelLayout::of(format)?.bytes);
                    let most = u64::from(gpu.limits().max_texel_buffer_elements) * texel;
                    let mapped = memory::clip(memory, address, size.min(most), u32::MAX);
                    Need::Texels(address..address + (mapped.end - address).next_multiple_of(texel), format)
                }
                (kind, Descriptor::Image { .. }) => {
                    let viewed = GuestImage::viewed(descriptor.image_info(kind), kind);
                    let (image, view) = viewed.with_context(|| place(stage, resource))?;
                    let (image, view) = image.or_stand_in(view, gpu, memory);
                    Need::Image(image, view)
                }
                (_, Descriptor::Slot(slot)) => bound_to(index, slot)?,
                (kind, _) => match descriptor.sampler_info(kind) {
                    Some(info) => Need::SamplerState(Sampler {
                        info,
                        border_color: descriptor.border_color(),
                        reduction: descriptor.reduction_mode(),
                    }),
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
