//! Every way by which shader code reaches a driver, and what those ways share.

pub mod module;
pub mod object;
pub mod pipeline;

use std::borrow::Cow;
use std::ffi::{CStr, c_void};
use std::sync::Arc;

use ash::vk;
use vkguest::{OutputCopy, Payload};

use crate::chain;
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

/// What to give the driver in place of a guest stage.
struct Substitute<'a> {
    spirv: Cow<'a, [u32]>,
    /// Whether the stage may not have subgroups of varying size.
    fixed_subgroups: bool,
    /// Whether the stage must ask for full subgroups.
    full_subgroups: bool,
    /// A structure to put at the front of the stage's chain; the box keeps it in one place.
    required_size: Option<Box<RequiredSize>>,
}

impl<'a> Substitute<'a> {
    /// Waits for `job`, and fits its code to a stage. A failure is reported before this returns.
    ///
    /// `copies` are those that the pixel shader needs, if a guest vertex shader feeds it in the same pipeline.
    ///
    /// # Safety
    /// `p_next` is the stage's chain.
    unsafe fn new(
        device: &Device,
        job: &'a Job,
        stage: vk::ShaderStageFlags,
        p_next: *const c_void,
        copies: Option<&[OutputCopy]>,
    ) -> Option<Self> {
        let result = device.jobs.finish(job).as_ref().map_err(String::clone).and_then(|translated| {
            let name =
                |cause| format!("shader {}: {cause}", job.hash().map(|hash| hash.to_string()).unwrap_or_default());
            // SAFETY: the caller's promise.
            Self::fit(device, translated, stage, unsafe { chain::find(p_next) }, p_next, copies).map_err(name)
        });
        result.inspect_err(|message| report(device, message)).ok()
    }

    fn fit(
        device: &Device,
        translated: &'a Translated,
        stage: vk::ShaderStageFlags,
        asked: Option<&RequiredSize>,
        p_next: *const c_void,
        copies: Option<&[OutputCopy]>,
    ) -> Result<Self, String> {
        let packed_for = translated.stage.vk_flags();
        if stage != packed_for {
            return Err(format!("it was packed for the {packed_for:?} stage but is used as {stage:?}"));
        }
        if let (Some(copy), None) = (translated.needed_copies.first(), copies) {
            let need = "fragmentShaderBarycentric, or a guest vertex shader just before it in the same pipeline";
            return Err(format!("it interpolates location {} in two ways, which needs {need}", copy.from));
        }
        let spirv = device.jobs.with_copies(translated, copies.unwrap_or_default())?;
        let Some(capabilities) = device.capabilities.as_ref().filter(|_| translated.whole_wave) else {
            return Ok(Self { spirv, fixed_subgroups: false, full_subgroups: false, required_size: None });
        };
        let size = capabilities.target.subgroup_size;
        if let Some(asked) = asked.map(|asked| asked.required_subgroup_size).filter(|&asked| asked != size) {
            return Err(format!("it needs subgroups of {size}, but the stage asks for {asked}"));
        }
        let required_size = (capabilities.size_control && asked.is_none()).then(|| {
            Box::new(RequiredSize { p_next: p_next.cast_mut(), required_subgroup_size: size, ..Default::default() })
        });
        Ok(Self { spirv, fixed_subgroups: true, full_subgroups: capabilities.full_subgroups, required_size })
    }

    /// The stage's new chain, which is valid while `self` lives.
    fn chain(&self, p_next: *const c_void) -> *const c_void {
        self.required_size.as_deref().map_or(p_next, |size| std::ptr::from_ref(size).cast())
    }
}

fn report(device: &Device, message: &str) {
    device.instance.settings.logged(|| tracing::error!("{message}"));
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

/// A batch's result: an error outranks a status such as `VK_PIPELINE_COMPILE_REQUIRED`.
fn worse(first: vk::Result, second: vk::Result) -> vk::Result {
    let rank = |result: vk::Result| (result.as_raw() < 0, result != vk::Result::SUCCESS);
    if rank(second) > rank(first) { second } else { first }
}
