//! What a replay asks of a guest. Nothing else in the tool, outside a guest's own files, tells guests apart.

use std::ops::Range;

use anyhow::Result;
use vkguest::Resource;
use vkguest::gcn::ColorAttachment;

use super::d3d::Direct3d;
use super::gcn::Gcn;
use super::memory::DeviceMemory;
use super::slots::Slot;
use crate::capture::{self, Capture, StageName};
use crate::gpu::{self, Job, Module, Program};

/// One stage of a capture, packed.
pub struct PackedStage {
    /// The words for `vkCreateShaderModule`.
    pub payload: Vec<u32>,
    /// The bindings that it needs.
    pub resources: Vec<Resource>,
    /// The guest's name for each resource, if it has names for them.
    pub names: Vec<String>,
}

pub(super) trait Guest {
    /// Packs a stage for no device in particular.
    fn pack(&self, capture: &Capture, name: StageName) -> Result<PackedStage>;

    /// Packs a stage for the job's device, makes its module, and says what it binds.
    fn load(&self, job: &mut Job<'_>, capture: &Capture, name: StageName) -> Result<(Module, Vec<Slot>)>;

    /// The guest memory that the device reaches without a descriptor.
    fn unbound_ranges(&self, _: &Capture) -> Result<Vec<Range<u64>>> {
        Ok(Vec::new())
    }

    /// What the guest's own state says of a colour target.
    fn color_attachment(&self, _: &Capture, _target: u32) -> Result<Option<ColorAttachment>> {
        Ok(None)
    }

    /// Adds the state that only this guest's draws have.
    fn complete_draw(
        &self,
        job: &mut Job<'_>,
        capture: &Capture,
        draw: &capture::Draw,
        work: &mut gpu::Draw,
    ) -> Result<()>;

    /// Has the last word on the program, once every slot has its descriptors.
    fn complete(&self, _: &mut Job<'_>, _: &Capture, _: &DeviceMemory, _: &mut Program) -> Result<()> {
        Ok(())
    }
}

pub(super) fn of(capture: &Capture) -> &'static dyn Guest {
    match capture.guest {
        capture::Guest::Gcn => &Gcn,
        capture::Guest::Direct3d => &Direct3d,
    }
}

/// Packs one stage of a capture of any guest.
pub fn pack(capture: &Capture, name: StageName) -> Result<PackedStage> {
    of(capture).pack(capture, name)
}
