//! A small emulator's GPU back end: it runs a capture as an application would.
//!
//! It uses only the library's public API and never translates. It packs each stage, binds what the
//! resource lists name, and gives the payloads to Vulkan.

mod d3d;
mod draw;
mod gcn;
mod guest;
mod images;
mod memory;
mod slots;

use anyhow::{Context, Result, bail};

pub use self::guest::{PackedStage, pack};
use self::images::Images;
use self::memory::DeviceMemory;
use self::slots::{Need, Slot, place};
use crate::capture::{Capture, Memory};
use crate::gpu::{Binding, Descriptor, Gpu, Job, Module, Program, Work};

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

impl<'a> Replay<'a> {
    /// Creates in `job` everything but the pipeline.
    pub fn new(job: &mut Job<'_>, capture: &'a Capture) -> Result<Self> {
        // The layer translates from the making of a module on, while we upload.
        let stages = capture.stages.keys().map(|&name| guest::of(capture).load(job, capture, name));
        let stages = stages.collect::<Result<_>>()?;
        Self::of_stages(job, capture, stages)
    }

    /// As [`new`](Self::new), with stored GCN payloads and their bindings in place of the capture's own shaders.
    pub fn of_stored(
        job: &mut Job<'_>,
        capture: &'a Capture,
        stages: &[(Vec<u32>, vkguest::gcn::Bindings)],
    ) -> Result<Self> {
        let stages = stages.iter().map(|(payload, bindings)| gcn::load_stored(job, capture, payload, bindings));
        let stages = stages.collect::<Result<_>>()?;
        Self::of_stages(job, capture, stages)
    }

    fn of_stages(job: &mut Job<'_>, capture: &'a Capture, stages: Vec<(Module, Vec<Slot>)>) -> Result<Self> {
        let (modules, slots): (Vec<_>, Vec<_>) = stages.into_iter().unzip();
        let slots: Vec<_> = slots.into_iter().flatten().collect();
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
        ranges.extend(guest::of(capture).unbound_ranges(capture)?);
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
        guest::of(capture).complete(job, capture, &replay.memory, &mut replay.program)?;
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
