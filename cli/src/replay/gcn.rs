//! A GCN capture's shaders and descriptors, in the runner's terms.

use anyhow::{Context, Result};
use vkguest::gcn::{self, Bindings, ColorAttachment};
use vkguest::{Payload, Resource, Stage};

use super::guest::{Guest, PackedStage};
use super::slots::{self, Slot};
use crate::capture::{Capture, Draw, StageName};
use crate::gpu::{self, Gpu, Job, Module};

pub(super) struct Gcn;

impl Guest for Gcn {
    fn pack(&self, capture: &Capture, name: StageName) -> Result<PackedStage> {
        Ok((&capture.pack(name)?).into())
    }

    fn load(&self, job: &mut Job<'_>, capture: &Capture, name: StageName) -> Result<(Module, Vec<Slot>)> {
        let (gpu, stage, mut options) = (job.gpu(), Stage::from(name), capture.pack_options.clone());
        options.shared_bytes.get_or_insert(gpu.limits().max_compute_shared_memory_size);
        let packed = capture.with_shader(name, |shader| Ok(gcn::pack(shader, &capture.memory, &options)?));
        let packed = packed.with_context(|| format!("cannot pack the {stage} stage"))?;
        let module = job.module(stage.vk_flags(), packed.payload())?;
        let alignment = job.gpu().storage_alignment();
        let bindings = capture.with_shader(name, |shader| Ok(packed.bind(shader, &capture.memory, alignment)?))?;
        Ok((module, slots(job.gpu(), capture, stage, packed.resources(), &bindings)?))
    }

    fn color_attachment(&self, capture: &Capture, target: u32) -> Result<Option<ColorAttachment>> {
        Ok(capture.registers(StageName::Ps)?.color_attachment(target)?)
    }

    fn complete_draw(&self, _: &mut Job<'_>, capture: &Capture, _: &Draw, work: &mut gpu::Draw) -> Result<()> {
        add_clipping(capture, work)
    }
}

impl From<&gcn::Packed> for PackedStage {
    fn from(packed: &gcn::Packed) -> Self {
        Self { payload: packed.payload().into(), resources: packed.resources().into(), names: Vec::new() }
    }
}

/// As [`Guest::load`], for a payload that was packed earlier.
pub(super) fn load_stored(
    job: &mut Job<'_>,
    capture: &Capture,
    words: &[u32],
    bindings: &Bindings,
) -> Result<(Module, Vec<Slot>)> {
    let payload = Payload::parse(words)?;
    let module = job.module(payload.stage().vk_flags(), words)?;
    Ok((module, slots(job.gpu(), capture, payload.stage(), &payload.resources()?, bindings)?))
}

fn slots(gpu: &Gpu, capture: &Capture, stage: Stage, resources: &[Resource], bindings: &Bindings) -> Result<Vec<Slot>> {
    slots::slots(gpu, &capture.memory, stage, resources, bindings, |_, slot| match slot {})
}

/// The host's part of the guest's clipping and viewports. The vertex shader does the rest.
fn add_clipping(capture: &Capture, work: &mut gpu::Draw) -> Result<()> {
    let registers = capture.registers(StageName::Vs)?;
    for (index, viewport) in (0..).zip(&mut work.viewports) {
        *viewport = registers.viewport(index).unwrap_or(*viewport);
    }
    work.depth_clamp = registers.depth_clamp();
    let rasterization_kill = 1 << 22;
    work.discard = capture.register("PA_CL_CLIP_CNTL").is_some_and(|control| control & rasterization_kill != 0);
    Ok(())
}
