//! What the tool asks of a guest.

use std::ops::Range;

use anyhow::Result;
use ash::vk;
use vkguest::{Resource, Stage, bind};

use super::d3d::ContainerArguments;
use crate::capture::{self, Capture};
use crate::gpu::{self, Gpu, Job, Program};
use crate::replay::{DeviceMemory, LoadedStage};

/// One stage, packed.
pub struct PackedStage {
    /// The words for `vkCreateShaderModule`.
    pub payload: Vec<u32>,
    /// The bindings that it needs.
    pub resources: Vec<Resource>,
    /// The guest's name for each resource, if it has names for them.
    pub names: Vec<String>,
}

impl<G: bind::Guest> From<&bind::Packed<G>> for PackedStage {
    fn from(packed: &bind::Packed<G>) -> Self {
        Self { payload: packed.payload().into(), resources: packed.resources().into(), names: Vec::new() }
    }
}

/// Packs a shader at each call. It already holds the guest's registers, as an emulator does, so that timing it leaves
/// out the reading of a manifest.
pub(crate) type Packer<'a> = Box<dyn Fn() -> Result<PackedStage> + 'a>;

/// A guest's section of a capture implements this. Each method gets the capture that the section is a part of.
pub(crate) trait Guest {
    /// The shaders in a file of any kind, which has none if it is not this guest's.
    fn shaders_in(file: &[u8]) -> Vec<Result<Box<dyn StoredShader>>>
    where
        Self: Sized;

    /// The host's stages, in the order in which they run. They need not be the guest's.
    fn stages(&self, capture: &Capture) -> Result<Vec<Stage>>;

    /// Gets ready to pack one of those stages for no device in particular.
    fn packer<'a>(&'a self, capture: &'a Capture, stage: Stage) -> Result<Packer<'a>>;

    /// Packs all the stages for the job's device, makes their modules, and says what they bind.
    fn load(&self, job: &mut Job<'_>, capture: &Capture) -> Result<Vec<LoadedStage>>;

    /// The guest memory that the device reaches without a descriptor.
    fn unbound_ranges(&self, _: &Capture) -> Result<Vec<Range<u64>>> {
        Ok(Vec::new())
    }

    /// The format of a colour target's image, where the guest's own state overrules the manifest's.
    fn color_format(&self, _: &Capture, _target: u32) -> Result<Option<vk::Format>> {
        Ok(None)
    }

    /// The manifest's draw, with any targets that the device must see in another way.
    fn host_draw(&self, _: &Gpu, _: &Capture, draw: &capture::Draw) -> Result<capture::Draw> {
        Ok(draw.clone())
    }

    /// Changes the host's draw by the guest's own state: write masks, the size of a patch, the topology and so on.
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

/// A shader in a file of the guest's own kind.
pub(crate) trait StoredShader {
    fn stage(&self) -> Stage;

    fn pack(&self, flags: &FileFlags) -> Result<PackedStage>;

    /// What packing has to assume because the file does not say it, a sentence each.
    fn assumptions(&self) -> Vec<String> {
        Vec::new()
    }

    /// What the file says of it besides its code, for `inspect`.
    fn describe(&self, _: &FileFlags) -> Result<String> {
        Ok(String::new())
    }

    /// Whether any of the flags is for shaders of its kind.
    fn takes_flags(&self) -> bool {
        false
    }
}

/// The command line's flags for shaders in files.
#[derive(Default, PartialEq, clap::Args)]
pub(crate) struct FileFlags {
    #[command(flatten)]
    pub d3d: ContainerArguments,
}

impl FileFlags {
    /// The error for flags that no shader takes.
    pub const MISPLACED: &str = "the Direct3D flags are only for a compiled Direct3D shader";
}
