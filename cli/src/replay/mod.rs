//! A small emulator's GPU back end: it runs a capture as an application would.
//!
//! It uses only the library's public API and never translates. It packs each stage, binds what the
//! resource lists name, and gives the payloads to Vulkan.

mod d3d;
mod draw;
mod images;
mod memory;

use std::ops::Range;

use anyhow::{Context, Result, bail};
use ash::vk;
use vkguest::gcn::{self, Packed};
use vkguest::{Resource, ResourceKind, Stage};

use crate::capture::{Capture, Guest, Memory, StageName};
use crate::gpu::{Binding, Descriptor, Gpu, Job, Program, View, Work};
use images::{GuestImage, Images};
use memory::DeviceMemory;

const GDS_BYTES: usize = 64 << 10;

/// Runs `capture` once, and gives guest memory as it is afterwards.
pub fn replay(gpu: &Gpu, capture: &Capture) -> Result<Memory> {
    let mut job = Job::new(gpu)?;
    let replay = Replay::new(&mut job, capture)?;
    let pipeline = job.pipeline(&replay.program)?;
    job.run(&pipeline)?;
    replay.results(&mut job)
}

/// A capture whose memory and shaders are on the device.
pub struct Replay<'a> {
    /// What to make a pipeline from.
    pub program: Program,
    capture: &'a Capture,
    memory: DeviceMemory,
    images: Images,
}

/// What one descriptor must hold, in the guest's terms.
enum Need {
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
struct Slot {
    stage: Stage,
    resource: Resource,
    needs: Vec<Need>,
}

impl<'a> Replay<'a> {
    /// Creates in `job` everything but the pipeline.
    pub fn new(job: &mut Job<'_>, capture: &'a Capture) -> Result<Self> {
        let (mut modules, mut slots) = (Vec::new(), Vec::new());
        for &name in capture.stages.keys() {
            let stage = Stage::from(name);
            let cannot_pack = || format!("cannot pack the {stage} stage");
            // The layer translates from the making of a module on, while we upload.
            match capture.guest {
                Guest::Gcn => {
                    let packed = capture.pack(name).with_context(cannot_pack)?;
                    modules.push(job.module(stage.vk_flags(), packed.payload())?);
                    slots.extend(self::slots(job.gpu(), capture, name, &packed)?);
                }
                Guest::Direct3d => {
                    let packed = capture.pack_d3d(name).with_context(cannot_pack)?;
                    modules.push(job.module(stage.vk_flags(), packed.payload())?);
                    slots.extend(d3d::slots(job.gpu(), capture, name, &packed)?);
                }
            }
        }

        let (mut ranges, mut wanted) = (Vec::new(), Vec::new());
        for need in slots.iter().flat_map(|slot| &slot.needs) {
            match need {
                Need::Buffer(range) | Need::Texels(range, _) => ranges.push(range.clone()),
                Need::MemoryMap => ranges.extend(capture.memory.regions().iter().map(|region| region.range())),
                Need::Image(image, _) => wanted.push(*image),
                Need::Words(_) | Need::Gds | Need::SamplerState(_) => {}
            }
        }
        if let Some(draw) = &capture.draw {
            wanted.extend(draw::targets(capture, draw)?);
        }
        if capture.guest == Guest::Direct3d {
            ranges.extend(d3d::unbound_ranges(capture)?);
        }
        let memory = DeviceMemory::upload(job, &capture.memory, ranges.into_iter())?;
        let images = Images::upload(job, &capture.memory, wanted.into_iter())?;
        let work = match (capture.dispatch, &capture.draw) {
            (Some(groups), None) => Work::Dispatch(groups),
            (None, Some(draw)) => Work::Draw(Box::new(draw::work(job, capture, draw, &images)?)),
            _ => bail!("a capture has either `dispatch` or `draw`"),
        };

        let mut replay = Self { program: Program { modules, bindings: Vec::new(), work }, capture, memory, images };
        let mut gds = None;
        for Slot { stage, resource, needs } in slots {
            let descriptors = needs.iter().map(|need| replay.descriptor(job, need, &mut gds));
            let descriptors = descriptors.collect::<Result<_>>().with_context(|| place(stage, &resource))?;
            let (set, binding, kind) = (resource.set, resource.binding, resource.kind.descriptor_type());
            replay.program.bindings.push(Binding { set, binding, stages: stage.vk_flags(), kind, descriptors });
        }
        if capture.guest == Guest::Direct3d {
            d3d::complete(job, capture, &replay.memory, &mut replay.program)?;
        }
        Ok(replay)
    }

    /// Guest memory, with all that the device has written so far.
    pub fn results(&self, job: &mut Job<'_>) -> Result<Memory> {
        let before = &self.capture.memory;
        let mut after = before.clone();
        self.memory.write_back(job, before, &mut after)?;
        self.images.write_back(job, before, &mut after)?;
        job.gpu().check()?;
        Ok(after)
    }

    fn descriptor(&self, job: &mut Job<'_>, need: &Need, gds: &mut Option<Descriptor>) -> Result<Descriptor> {
        Ok(match need {
            Need::Words(words) => job.buffer(bytemuck::cast_slice(words))?.whole(),
            Need::MemoryMap => self.memory.memory_map(job, &self.capture.memory)?.whole(),
            Need::Gds => match gds {
                Some(shared) => *shared,
                None => *gds.insert(job.buffer(&[0; GDS_BYTES])?.whole()),
            },
            Need::Buffer(range) if range.is_empty() => job.buffer(&[0; 16])?.whole(),
            Need::Buffer(range) => self.memory.descriptor(range),
            Need::Image(image, view) => self.images.view(job, image, view)?,
            Need::Texels(range, format) => {
                let (buffer, offset) = self.memory.locate(range.start);
                job.texel_view(buffer, *format, offset, range.end - range.start)?
            }
            Need::SamplerState(info) => job.sampler(info)?,
        })
    }
}

fn place(stage: Stage, resource: &Resource) -> String {
    format!("{stage} binding {}", resource.binding)
}

/// Asks the packed shader what this draw binds.
fn slots(gpu: &Gpu, capture: &Capture, name: StageName, packed: &Packed) -> Result<Vec<Slot>> {
    let (stage, limits) = (Stage::from(name), gpu.limits());
    let alignment = gpu.storage_alignment();
    let bindings = capture.with_shader(name, |shader| Ok(packed.bind(shader, &capture.memory, alignment)?))?;
    let mut descriptors = bindings.descriptors.iter();
    let slot = |resource: &Resource| {
        let kind = resource.kind;
        let descriptors: Vec<_> = descriptors.by_ref().take(resource.count as usize).collect();
        let need = |descriptor: &gcn::Descriptor| {
            Ok(match (kind, *descriptor) {
                (ResourceKind::DrawData, _) => Need::Words(bindings.draw_data.clone()),
                (ResourceKind::SlotMaps, _) => Need::Words(bindings.slot_maps.clone()),
                (_, gcn::Descriptor::Zeros { size }) => Need::Words(vec![0; size.div_ceil(4) as usize]),
                (ResourceKind::MemoryMap, _) => Need::MemoryMap,
                (ResourceKind::Gds, _) => Need::Gds,
                (ResourceKind::StorageBuffer, gcn::Descriptor::Buffer { address, size, .. }) => {
                    Need::Buffer(memory::clip(&capture.memory, address, size, limits.max_storage_buffer_range))
                }
                (_, gcn::Descriptor::Image { descriptor, level }) => {
                    let (image, view) = GuestImage::viewed(descriptor, kind, level, None)
                        .with_context(|| format!("{}: the T# {:08x?}", place(stage, resource), descriptor.0))?;
                    let (image, view) = image.or_stand_in(view, gpu, &capture.memory);
                    Need::Image(image, view)
                }
                (_, gcn::Descriptor::Sampler(sampler)) => {
                    Need::SamplerState(sampler.vk_sampler(kind == ResourceKind::Sampler { compare: true }))
                }
                (kind, other) => bail!("{}: cannot bind {other:?} as {kind:?}", place(stage, resource)),
            })
        };
        Ok(Slot { stage, resource: resource.clone(), needs: descriptors.into_iter().map(need).collect::<Result<_>>()? })
    };
    packed.resources().iter().map(slot).collect()
}
