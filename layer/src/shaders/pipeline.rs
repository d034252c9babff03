//! Compute and graphics pipelines, libraries among them.
//!
//! A guest stage gets a module of translated code for the length of the call. A module outranks
//! code in the stage's chain, so that code can stay there. An entry that fails is left out of the
//! batch, and the others are created as if it had failed in the driver.

use std::ffi::c_void;

use ash::vk::{self, Handle, TaggedStructure};

use super::{ENTRY_POINT, Guest, Substitute, create_some, link, module, null_handles, report, submit_if_payload};
use crate::chain::{self, Chain, Structure, size_among};
use crate::device::{self, Device};
use crate::ffi::array;
use crate::newer::PipelineBinaryInfo;

type Stage<'a> = vk::PipelineShaderStageCreateInfo<'a>;
type Flags = vk::PipelineCreateFlags;
type RobustnessInfo = vk::PipelineRobustnessCreateInfoEXT<'static>;

/// What the two kinds of create info have in common.
pub trait CreateInfo<'a>: Copy {
    /// The chain, the flags and the index of the base pipeline.
    fn common(&mut self) -> (*const c_void, &mut Flags, &mut i32);

    /// The stages that the driver will read.
    ///
    /// # Safety
    /// `self` is valid.
    unsafe fn stages(&self) -> &[Stage<'a>];

    /// The stages of NVIDIA's shader groups, which stand in the chain, where they cannot be replaced.
    ///
    /// # Safety
    /// `self` is valid.
    unsafe fn group_stages(&self) -> Vec<Stage<'a>> {
        Vec::new()
    }

    /// Replaces the stages with as many others, which must outlive the use of `self`.
    fn set_stages(&mut self, stages: &[Stage<'a>]);
}

impl<'a> CreateInfo<'a> for vk::ComputePipelineCreateInfo<'a> {
    fn common(&mut self) -> (*const c_void, &mut Flags, &mut i32) {
        (self.p_next, &mut self.flags, &mut self.base_pipeline_index)
    }

    unsafe fn stages(&self) -> &[Stage<'a>] {
        std::slice::from_ref(&self.stage)
    }

    fn set_stages(&mut self, stages: &[Stage<'a>]) {
        self.stage = stages[0];
    }
}

impl<'a> CreateInfo<'a> for vk::GraphicsPipelineCreateInfo<'a> {
    fn common(&mut self) -> (*const c_void, &mut Flags, &mut i32) {
        (self.p_next, &mut self.flags, &mut self.base_pipeline_index)
    }

    unsafe fn stages(&self) -> &[Stage<'a>] {
        use vk::GraphicsPipelineLibraryFlagsEXT as Parts;
        // SAFETY: the caller's promise. Without shader state `pStages` is ignored and may dangle.
        unsafe {
            let has_shaders = match chain::find::<vk::GraphicsPipelineLibraryCreateInfoEXT<'_>>(self.p_next) {
                Some(parts) => parts.flags.intersects(Parts::PRE_RASTERIZATION_SHADERS | Parts::FRAGMENT_SHADER),
                None => {
                    let links = chain::find::<vk::PipelineLibraryCreateInfoKHR<'_>>(self.p_next);
                    !flags(*self).contains(Flags::LIBRARY_KHR) && links.is_none_or(|links| links.library_count == 0)
                }
            };
            if has_shaders { array(self.p_stages, self.stage_count as usize) } else { &[] }
        }
    }

    unsafe fn group_stages(&self) -> Vec<Stage<'a>> {
        // SAFETY: the caller's promise.
        unsafe {
            let info = chain::find::<vk::GraphicsPipelineShaderGroupsCreateInfoNV<'a>>(self.p_next);
            let groups = info.map_or(&[][..], |info| array(info.p_groups, info.group_count as usize));
            groups.iter().flat_map(|group| array(group.p_stages, group.stage_count as usize)).copied().collect()
        }
    }

    fn set_stages(&mut self, stages: &[Stage<'a>]) {
        self.p_stages = stages.as_ptr();
    }
}

/// The flags that count: those of `VK_KHR_maintenance5` replace the member, with the same low bits.
///
/// # Safety
/// Here and below, `info` is valid.
unsafe fn flags<'a>(mut info: impl CreateInfo<'a>) -> Flags {
    let (p_next, flags, _) = info.common();
    // SAFETY: the caller's promise.
    let wide = unsafe { chain::find::<vk::PipelineCreateFlags2CreateInfoKHR<'_>>(p_next) };
    wide.map_or(*flags, |wide| Flags::from_raw(wide.flags.as_raw() as u32))
}

/// The guests among `stages`, which are those of `info` or of its groups.
unsafe fn guests<'a>(device: &Device, mut info: impl CreateInfo<'a>, stages: &[Stage<'_>]) -> Vec<Guest> {
    // SAFETY: the caller's promise.
    let binaries = unsafe { chain::find::<PipelineBinaryInfo>(info.common().0) };
    // A pipeline that is made from binaries ignores its modules and its inline code, which may dangle.
    if binaries.is_some_and(|binaries| binaries.binary_count > 0) {
        return Vec::new();
    }
    let job = |stage: &Stage<'_>| {
        if !stage.module.is_null() {
            return module::job(device, stage.module);
        }
        // SAFETY: the caller's promise.
        unsafe {
            let inline = chain::find::<vk::ShaderModuleCreateInfo<'_>>(stage.p_next)?;
            submit_if_payload(device, inline.p_code, inline.code_size)
        }
    };
    stages.iter().enumerate().filter_map(|(index, stage)| Some(Guest::new(index, stage.stage, job(stage)?))).collect()
}

unsafe fn has_guest_group<'a>(device: &Device, info: &impl CreateInfo<'a>) -> bool {
    // SAFETY: the caller's promise.
    unsafe { !guests(device, *info, &info.group_stages()).is_empty() }
}

macro_rules! hook {
    ($name:ident, $info:ident) => {
        pub unsafe extern "system" fn $name(
            handle: vk::Device,
            cache: vk::PipelineCache,
            count: u32,
            infos: *const vk::$info<'_>,
            allocator: *const vk::AllocationCallbacks<'_>,
            out: *mut vk::Pipeline,
        ) -> vk::Result {
            // SAFETY: the command's valid usage.
            unsafe {
                device::with(handle, vk::Result::ERROR_UNKNOWN, |device| {
                    let next = |count, infos, out| (device.next.$name)(handle, cache, count, infos, allocator, out);
                    create(device, array(infos, count as usize), allocator, out, next)
                })
            }
        }
    };
}

hook!(create_compute_pipelines, ComputePipelineCreateInfo);
hook!(create_graphics_pipelines, GraphicsPipelineCreateInfo);

unsafe fn create<'a, Info: CreateInfo<'a>>(
    device: &Device,
    entries: &[Info],
    allocator: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::Pipeline,
    next: impl FnOnce(u32, *const Info, *mut vk::Pipeline) -> vk::Result,
) -> vk::Result {
    // SAFETY: the command's valid usage, and `batch` outlives the call that reads from it.
    unsafe {
        // All inline payloads are queued before the first is waited for.
        let guests: Vec<_> = entries.iter().map(|info| guests(device, *info, info.stages())).collect();
        if guests.iter().all(Vec::is_empty) && !entries.iter().any(|info| has_guest_group(device, info)) {
            return next(entries.len() as u32, entries.as_ptr(), out);
        }

        let out = null_handles(out, entries.len() as u32);
        entries.iter().for_each(|&info| clear_feedback(info));
        let returns_early = |index: usize| flags(entries[index]).contains(Flags::EARLY_RETURN_ON_FAILURE);
        let mut batch = Batch::new(device, allocator);
        let (mut ready, mut failures) = (Vec::new(), Vec::new());
        for (index, (info, guests)) in entries.iter().zip(guests).enumerate() {
            let may_wait = !flags(*info).contains(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED);
            match batch.substitute(*info, guests, may_wait).and_then(|info| rebase(device, info, &ready)) {
                Ok(info) => ready.push((index, info)),
                Err(failure) => {
                    failures.push((index, failure));
                    if returns_early(index) {
                        break;
                    }
                }
            }
        }
        let result = create_some(ready, out, next);
        // What lies past an early return of the driver's was never attempted.
        let last = (0..out.len()).find(|&index| out[index].is_null() && returns_early(index)).unwrap_or(out.len());
        failures.into_iter().filter(|failure| failure.0 <= last).map(|failure| failure.1).fold(result, worse)
    }
}

/// Marks an entry's creation feedback as not valid. The driver writes it anew if the entry gets that far.
unsafe fn clear_feedback<'a>(mut info: impl CreateInfo<'a>) {
    // SAFETY: the caller's promise, by which the structure points to room for that much feedback.
    unsafe {
        let Some(out) = chain::find::<vk::PipelineCreationFeedbackCreateInfo<'_>>(info.common().0) else { return };
        out.p_pipeline_creation_feedback.write(Default::default());
        for stage in 0..out.pipeline_stage_creation_feedback_count as usize {
            out.p_pipeline_stage_creation_feedbacks.add(stage).write(Default::default());
        }
    }
}

/// A batch's result: an error outranks a status such as `VK_PIPELINE_COMPILE_REQUIRED`.
fn worse(first: vk::Result, second: vk::Result) -> vk::Result {
    let rank = |result: vk::Result| (result.as_raw() < 0, result != vk::Result::SUCCESS);
    if rank(second) > rank(first) { second } else { first }
}

/// Calls `user` with `info` as the driver would get it if a pipeline were created.
pub unsafe fn with_translated<'a, Info: CreateInfo<'a>, T>(
    device: &Device,
    info: Info,
    user: impl FnOnce(&Info) -> T,
) -> Result<T, vk::Result> {
    let mut batch = Batch::new(device, std::ptr::null());
    // SAFETY: the caller's promise.
    let info = unsafe { batch.substitute(info, guests(device, info, info.stages()), true) }?;
    Ok(user(&info))
}

/// Points a derivative at its base's place among the entries that are `ready`.
unsafe fn rebase<'a, Info: CreateInfo<'a>>(
    device: &Device,
    mut info: Info,
    ready: &[(usize, Info)],
) -> Result<Info, vk::Result> {
    // SAFETY: the caller's promise.
    let is_derivative = |info| unsafe { flags(info) }.contains(Flags::DERIVATIVE);
    let Some(base) = usize::try_from(*info.common().2).ok().filter(|_| is_derivative(info)) else { return Ok(info) };
    if let Ok(place) = ready.binary_search_by_key(&base, |entry| entry.0) {
        *info.common().2 = place as i32;
        return Ok(info);
    }
    // Deriving is only a hint, so the entry can do without its base, if the flag is ours to clear.
    let (_, flags, base_index) = info.common();
    *flags &= !Flags::DERIVATIVE;
    *base_index = -1;
    if is_derivative(info) {
        report(device, &format!("a pipeline derives from entry {base} of its batch, which was not created"));
        return Err(vk::Result::ERROR_UNKNOWN);
    }
    Ok(info)
}

/// Owns what the changed create infos of one call point to.
struct Batch<'call, 'a> {
    device: &'call Device,
    allocator: *const vk::AllocationCallbacks<'call>,
    modules: Vec<vk::ShaderModule>,
    stages: Vec<Vec<Stage<'a>>>,
    held: Vec<Substitute>,
}

impl<'call, 'a> Batch<'call, 'a> {
    fn new(device: &'call Device, allocator: *const vk::AllocationCallbacks<'call>) -> Self {
        Self { device, allocator, modules: Vec::new(), stages: Vec::new(), held: Vec::new() }
    }

    /// A copy of `info` with translated code in its guest stages.
    unsafe fn substitute<Info: CreateInfo<'a>>(
        &mut self,
        mut info: Info,
        mut guests: Vec<Guest>,
        may_wait: bool,
    ) -> Result<Info, vk::Result> {
        let device = self.device;
        // SAFETY: the caller's promise.
        if unsafe { has_guest_group(device, &info) } {
            report(device, "a guest shader in a VkGraphicsShaderGroupCreateInfoNV is not supported");
            return Err(vk::Result::ERROR_UNKNOWN);
        }
        if guests.is_empty() {
            return Ok(info);
        }
        let start = |guests: &[Guest]| {
            if may_wait {
                guests.iter().for_each(|guest| device.jobs.hurry(&guest.job));
                return Ok(());
            }
            // The application will try again, perhaps with new modules, so the work must outlive these.
            let pending = guests.iter().filter(|guest| device.jobs.ask(&guest.job).is_none());
            match pending.inspect(|guest| device.jobs.keep(&guest.job)).count() {
                0 => Ok(()),
                _ => Err(vk::Result::PIPELINE_COMPILE_REQUIRED),
            }
        };
        start(&guests)?;
        // SAFETY: the caller's promise.
        let mut stages = unsafe { info.stages() }.to_vec();
        link(device, guests.iter_mut(), stages.iter().fold(Default::default(), |all, info| all | info.stage));
        start(&guests)?;
        // No stage is skipped after a failure, so that one attempt reports every error.
        let pipeline_chain = info.common().0;
        // SAFETY: the caller's promise.
        let substitute =
            |guest: &Guest| unsafe { self.substitute_stage(&mut stages[guest.index], guest, pipeline_chain) };
        let results = guests.iter().map(substitute);
        results.map(|result| result.err().unwrap_or(vk::Result::SUCCESS)).fold(vk::Result::SUCCESS, worse).result()?;
        info.set_stages(&stages);
        self.stages.push(stages);
        Ok(info)
    }

    unsafe fn substitute_stage(
        &mut self,
        stage: &mut Stage<'a>,
        guest: &Guest,
        pipeline_chain: *const c_void,
    ) -> Result<(), vk::Result> {
        use vk::PipelineShaderStageCreateFlags as StageFlags;
        // SAFETY: the stage and the chains are valid, and so are the device and the allocator.
        let mut substitute = unsafe {
            let mut substitute = Substitute::new(self.device, guest, stage.p_next).ok_or(vk::Result::ERROR_UNKNOWN)?;
            make_robust(self.device, &mut substitute.chain, chain::find::<RobustnessInfo>(pipeline_chain).is_some())?;
            let info = vk::ShaderModuleCreateInfo::default().code(&substitute.spirv);
            (self.device.next.create_module)(self.device.handle, &info, self.allocator, &mut stage.module).result()?;
            substitute
        };
        self.modules.push(stage.module);
        stage.p_name = ENTRY_POINT.as_ptr();
        stage.p_next = substitute.chain.link();
        if substitute.fixed_subgroups {
            stage.flags &= !StageFlags::ALLOW_VARYING_SUBGROUP_SIZE;
        }
        if substitute.full_subgroups {
            stage.flags |= StageFlags::REQUIRE_FULL_SUBGROUPS;
        }
        self.held.push(substitute);
        Ok(())
    }
}

/// Gives a guest stage the robustness that its code relies on, whatever the application asks for it or for its pipeline.
fn make_robust(device: &Device, stage: &mut Chain, pipeline_asks: bool) -> Result<(), vk::Result> {
    let s_type = RobustnessInfo::STRUCTURE_TYPE;
    let stage_asks = stage.has(s_type);
    let Some(members) = device.robustness.for_stage(stage_asks || pipeline_asks) else { return Ok(()) };
    let ours = Structure::of_words(s_type, &members);
    if !stage_asks {
        stage.add(ours);
        return Ok(());
    }
    let size_of = |s_type| {
        size_among!(
            s_type,
            PipelineRobustnessCreateInfoEXT,
            PipelineShaderStageRequiredSubgroupSizeCreateInfo,
            ShaderModuleCreateInfo,
            DebugUtilsObjectNameInfoEXT
        )
    };
    // SAFETY: those are the sizes of the structures.
    unsafe { stage.edit(s_type, size_of) }.map(|theirs| *theirs = ours).map_err(|unknown| {
        report(device, &format!("a guest stage needs robust access, but its structure {unknown:?} cannot be copied"));
        vk::Result::ERROR_UNKNOWN
    })
}

impl Drop for Batch<'_, '_> {
    fn drop(&mut self) {
        for &module in &self.modules {
            // SAFETY: the module is ours, and a pipeline does not need its modules once it exists.
            unsafe { (self.device.next.destroy_module)(self.device.handle, module, self.allocator) }
        }
    }
}
