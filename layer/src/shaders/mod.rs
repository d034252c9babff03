//! Every way by which shader code reaches a driver, and what those ways share.

pub mod module;
pub mod object;
pub mod pipeline;
pub mod query;

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use ash::vk::{self, TaggedStructure};
use vkguest::Payload;

use crate::chain::{self, Chain, Structure};
use crate::device::Device;
use crate::ffi::array;
use crate::jobs::{Job, Translated};

const ENTRY_POINT: &CStr = c"main";

type RequiredSize = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo<'static>;

/// Queues `code` for translation if it is a payload.
///
/// # Safety
/// `code` is aligned to 4 bytes and has `size` of them.
unsafe fn submit_if_payload(device: &Device, code: *const u32, size: usize) -> Option<Arc<Job>> {
    // SAFETY: the caller's promise.
    let words = unsafe { array(code, size / 4) };
    Payload::recognise(words).then(|| device.jobs.submit(words))
}

/// A stage whose code is a payload.
struct Guest {
    /// Its place among a pipeline's stages, or in a batch of shader objects.
    index: usize,
    stage: vk::ShaderStageFlags,
    job: Arc<Job>,
    /// Whether it is a pixel shader that gets the copies that it needs.
    has_copies: bool,
}

impl Guest {
    fn new(index: usize, stage: vk::ShaderStageFlags, job: Arc<Job>) -> Self {
        Self { index, stage, job, has_copies: false }
    }
}

/// Takes the guests among the `linked` stages. If the pixel shader and the last stage before the rasteriser are both
/// guests, that stage becomes a version that makes the copies that the pixel shader needs.
fn link<'a>(device: &Device, guests: impl Iterator<Item = &'a mut Guest>, linked: vk::ShaderStageFlags) {
    use vk::ShaderStageFlags as Stages;
    let last = [Stages::GEOMETRY, Stages::TESSELLATION_EVALUATION, Stages::VERTEX];
    let last = last.into_iter().find(|&stage| linked.contains(stage));
    let (mut writer, mut reader) = (None, None);
    for guest in guests {
        match guest.stage {
            Stages::FRAGMENT => reader = Some(guest),
            stage if Some(stage) == last => writer = Some(guest),
            _ => {}
        }
    }
    let (Some(writer), Some(reader)) = (writer, reader) else { return };
    reader.has_copies = true;
    if let (Ok(plain), Ok(pixel)) = (device.jobs.finish(&writer.job), device.jobs.finish(&reader.job))
        && let Some(job) = device.jobs.submit_with_copies(plain, &pixel.needed_copies)
    {
        writer.job = job;
    }
}

/// What to give the driver in place of a guest stage.
struct Substitute {
    spirv: Arc<[u32]>,
    /// Whether the stage may not have subgroups of varying size.
    fixed_subgroups: bool,
    /// Whether the stage must ask for full subgroups.
    full_subgroups: bool,
    /// The stage's chain, with what the code needs.
    chain: Chain,
}

impl Substitute {
    /// Waits for a stage's code, and fits it to the stage. A failure is reported before this returns.
    ///
    /// # Safety
    /// `p_next` is the stage's chain, which outlives the result.
    unsafe fn new(device: &Device, guest: &Guest, p_next: *const c_void) -> Option<Self> {
        // SAFETY: the caller's promise.
        let (asked, chain) = unsafe { (chain::find(p_next), Chain::new(p_next)) };
        let result = device.jobs.finish(&guest.job).as_ref().map_err(String::clone).and_then(|translated| {
            let name = |cause| format!("shader {} ({}): {cause}", translated.key, translated.stage);
            Self::fit(device, translated, guest, asked, chain).map_err(name)
        });
        result.inspect_err(|message| report(device, message)).ok()
    }

    fn fit(
        device: &Device,
        translated: &Translated,
        guest: &Guest,
        asked: Option<&RequiredSize>,
        mut chain: Chain,
    ) -> Result<Self, String> {
        let packed_for = translated.stage.vk_flags();
        if guest.stage != packed_for {
            return Err(format!("it was packed for the {packed_for:?} stage but is used as {:?}", guest.stage));
        }
        if let Some(copy) = translated.needed_copies.first().filter(|_| !guest.has_copies) {
            let need = "fragmentShaderBarycentric, or a guest shader before it that is created together with it";
            return Err(format!("it interpolates location {} in two ways, which needs {need}", copy.from));
        }
        let spirv = translated.spirv.clone();
        let (Some(capabilities), Some(size)) = (&device.capabilities, translated.subgroup_size) else {
            return Ok(Self { spirv, fixed_subgroups: false, full_subgroups: false, chain });
        };
        if let Some(asked) = asked.map(|asked| asked.required_subgroup_size).filter(|&asked| asked != size) {
            return Err(format!("it needs subgroups of {size}, but the stage asks for {asked}"));
        }
        if capabilities.size_control && asked.is_none() {
            chain.add(Structure::of_words(RequiredSize::STRUCTURE_TYPE, &[size]));
        }
        Ok(Self { spirv, fixed_subgroups: true, full_subgroups: capabilities.full_subgroups, chain })
    }
}

fn report(device: &Device, message: &str) {
    device.instance.settings.logged(|| tracing::error!("{message}"));
    crate::capi::set_last_error(message);
    device.instance.send_error(message);
}

/// Creates the entries of a batch that are left, each given with its index, in one call.
fn create_some<Info, Handle: Copy + Default>(
    entries: Vec<(usize, Info)>,
    out: &mut [Handle],
    create: impl FnOnce(u32, *const Info, *mut Handle) -> vk::Result,
) -> vk::Result {
    if entries.is_empty() {
        return vk::Result::SUCCESS;
    }
    let (indices, infos): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
    let mut handles = vec![Handle::default(); infos.len()];
    let result = create(infos.len() as u32, infos.as_ptr(), handles.as_mut_ptr());
    for (index, handle) in indices.into_iter().zip(handles) {
        out[index] = handle;
    }
    result
}

/// A batch's array of results, with every handle null.
///
/// # Safety
/// `out` has room for `count` handles during `'a`.
unsafe fn null_handles<'a, Handle: vk::Handle>(out: *mut Handle, count: u32) -> &'a mut [Handle] {
    // SAFETY: the caller's promise, and a null handle is all zeros.
    unsafe {
        out.write_bytes(0, count as usize);
        std::slice::from_raw_parts_mut(out, count as usize)
    }
}
