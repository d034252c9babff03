//! A small emulator's GPU back end: it runs a capture as an application would.
//!
//! It uses only the library's public API and never translates. It packs each stage, binds what the
//! resource lists name, and gives the payloads to Vulkan.

mod draw;
mod images;
mod memory;
mod native;
mod slots;

use std::convert::Infallible;

use anyhow::{Context, Result, bail, ensure};
use ash::vk;
use vkguest::Payload;
use vkguest::bind::{self, Bindings};

use self::images::Images;
pub(crate) use self::images::{GuestImage, image_kind};
pub(crate) use self::memory::DeviceMemory;
pub use self::native::NativeInputs;
use self::slots::place;
pub(crate) use self::slots::{LoadedStage, Need, Slot, slots};
use crate::capture::{Capture, Memory};
use crate::gpu::{Binding, Descriptor, Gpu, Job, Program, TexelLayout, Work};

const GDS_BYTES: u64 = 64 << 10;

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

/// The buffers of zeros that several stages may bind. Each is made for the first that does.
#[derive(Default)]
struct Shared {
    gds: Option<Descriptor>,
    workspace: Option<Descriptor>,
    workspace_bytes: u64,
}

fn zeros_once(job: &mut Job<'_>, made: &mut Option<Descriptor>, size: u64) -> Result<Descriptor> {
    let most = job.gpu().limits().max_storage_buffer_range;
    ensure!(size <= most.into(), "it needs {size} bytes; the device allows {most}");
    Ok(match made {
        Some(buffer) => *buffer,
        None => *made.insert(job.buffer(&vec![0; size.max(4) as usize])?.whole()),
    })
}

impl<'a> Replay<'a> {
    /// Creates in `job` everything but the pipeline.
    pub fn new(job: &mut Job<'_>, capture: &'a Capture) -> Result<Self> {
        // The layer translates from the making of a module on, while we upload.
        let stages = capture.guest().load(job, capture)?;
        Self::of_stages(job, capture, stages)
    }

    /// As [`new`](Self::new), with stored payloads and their bindings in place of the capture's own shaders.
    pub fn of_stored<G: bind::Guest<Slot = Infallible>>(
        job: &mut Job<'_>,
        capture: &'a Capture,
        stages: &[(Vec<u32>, Bindings<G>)],
    ) -> Result<Self> {
        let stages = stages.iter().map(|(words, bindings)| {
            let payload = Payload::parse(words)?;
            LoadedStage::of_parts(job, &capture.memory, payload.stage(), words, &payload.resources()?, bindings)
        });
        let stages = stages.collect::<Result<_>>()?;
        Self::of_stages(job, capture, stages)
    }

    fn of_stages(job: &mut Job<'_>, capture: &'a Capture, stages: Vec<LoadedStage>) -> Result<Self> {
        let modules = stages.iter().map(|stage| stage.module).collect();
        let has_pixel_shader = stages.iter().any(|stage| stage.module.stage() == vk::ShaderStageFlags::FRAGMENT);
        let feedback = draw::feedback_ranges(&capture.memory, stages.iter().flat_map(|stage| &stage.feedback))?;
        let slots: Vec<_> = stages.into_iter().flat_map(|stage| stage.slots).collect();
        let (mut ranges, mut wanted) = (Vec::from_iter(feedback.iter().flatten().cloned()), Vec::new());
        let mut shared = Shared::default();
        for need in slots.iter().flat_map(|slot| &slot.needs) {
            match need {
                Need::Buffer(range) | Need::Texels(range, _) => ranges.push(range.clone()),
                Need::MemoryMap => ranges.extend(capture.memory.regions().iter().map(|region| region.range())),
                Need::Image(image, _) => wanted.push(*image),
                Need::Workspace(size) => shared.workspace_bytes = shared.workspace_bytes.max(*size),
                Need::Words(_) | Need::Gds | Need::SamplerState(_) | Need::Null => {}
            }
        }
        let draw = capture.draw.as_ref().map(|draw| capture.guest().host_draw(job.gpu(), capture, draw)).transpose()?;
        if let Some(draw) = &draw {
            wanted.extend(draw::targets(capture, draw, Some(capture.guest()))?);
        }
        ranges.extend(capture.guest().unbound_ranges(capture)?);
        let memory = DeviceMemory::upload(job, &capture.memory, ranges.into_iter())?;
        let images = Images::upload(job, &capture.memory, wanted.into_iter())?;
        let work = match (capture.dispatch, &draw) {
            (Some(groups), None) => Work::Dispatch(groups),
            (None, Some(draw)) => {
                let mut work = draw::work(job, capture, draw, &images, Some(capture.guest()), has_pixel_shader)?;
                work.feedback = draw::feedback_buffers(job, &memory, feedback)?;
                Work::Draw(Box::new(work))
            }
            _ => bail!("a capture has either `dispatch` or `draw`"),
        };

        let mut replay = Self { program: Program { modules, bindings: Vec::new(), work }, capture, memory, images };
        for Slot { stage, resource, needs } in slots {
            let descriptors = needs.iter().map(|need| replay.descriptor(job, need, &mut shared));
            let descriptors = descriptors.collect::<Result<_>>().with_context(|| place(stage, &resource))?;
            let (set, binding, kind) = (resource.set, resource.binding, resource.kind.descriptor_type());
            replay.program.bindings.push(Binding { set, binding, stages: stage.vk_flags(), kind, descriptors });
        }
        capture.guest().complete(job, capture, &replay.memory, &mut replay.program)?;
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

    fn descriptor(&self, job: &mut Job<'_>, need: &Need, shared: &mut Shared) -> Result<Descriptor> {
        Ok(match need {
            Need::Words(words) => job.buffer(bytemuck::cast_slice(words))?.whole(),
            Need::MemoryMap => self.memory.memory_map(job, &self.capture.memory)?.whole(),
            Need::Gds => zeros_once(job, &mut shared.gds, GDS_BYTES)?,
            Need::Workspace(_) => zeros_once(job, &mut shared.workspace, shared.workspace_bytes)?,
            Need::Buffer(range) if range.is_empty() => job.buffer(&[0; 16])?.whole(),
            Need::Buffer(range) => self.memory.descriptor(range),
            Need::Image(image, view) => self.images.view(job, image, view)?,
            Need::Texels(range, format) if range.is_empty() => {
                let size = TexelLayout::of(*format)?.bytes;
                let zeros = job.buffer(&vec![0; size as usize])?;
                job.texel_view(zeros, *format, 0, size.into())?
            }
            Need::Texels(range, format) => {
                let (buffer, offset) = self.memory.locate(range.start);
                job.texel_view(buffer, *format, offset, range.end - range.start)?
            }
            Need::SamplerState(sampler) => job.sampler(*sampler)?,
            Need::Null => job.null_descriptor()?,
        })
    }
}
