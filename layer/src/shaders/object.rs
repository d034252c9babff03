//! `VK_EXT_shader_object`. A shader that fails takes those that are linked to it along, and the rest
//! of the batch is created.

use ash::vk;

use super::{ENTRY_POINT, Substitute, create_some, null_handles, submit_if_payload, worse};
use crate::device;
use crate::ffi::array;

type Info<'a> = vk::ShaderCreateInfoEXT<'a>;
type Flags = vk::ShaderCreateFlagsEXT;

const FAILURE: vk::Result = vk::Result::ERROR_INITIALIZATION_FAILED;

pub unsafe extern "system" fn create(
    handle: vk::Device,
    count: u32,
    infos: *const Info<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::ShaderEXT,
) -> vk::Result {
    // SAFETY: the command's valid usage, by which SPIR-V is aligned to 4 bytes. `substitutes`
    // outlives the call that reads from it.
    unsafe {
        device::with(handle, FAILURE, |device| {
            let Some(create) = device.next.create_shaders else { return FAILURE };
            let next = |count, infos, out| create(handle, count, infos, allocator, out);
            let entries = array(infos, count as usize);
            let job = |info: &Info<'_>| match info.code_type {
                vk::ShaderCodeTypeEXT::SPIRV => submit_if_payload(device, info.p_code.cast(), info.code_size),
                _ => None,
            };
            let jobs: Vec<_> = entries.iter().map(job).collect();
            if jobs.iter().all(Option::is_none) {
                return next(count, infos, out);
            }

            let out = null_handles(out, count);
            jobs.iter().flatten().for_each(|job| device.jobs.hurry(job));
            let (mut ready, mut substitutes) = (Vec::new(), Vec::new());
            let mut link_is_broken = false;
            for (index, (info, job)) in entries.iter().zip(&jobs).enumerate() {
                match job.as_ref().map(|job| Substitute::new(device, job, info.stage, info.p_next, None)) {
                    None => ready.push((index, *info)),
                    Some(None) => link_is_broken |= info.flags.contains(Flags::LINK_STAGE),
                    Some(Some(substitute)) => {
                        ready.push((index, substituted(*info, &substitute)));
                        substitutes.push(substitute);
                    }
                }
            }
            let ours = if ready.len() == entries.len() { vk::Result::SUCCESS } else { FAILURE };
            ready.retain(|(_, info)| !(link_is_broken && info.flags.contains(Flags::LINK_STAGE)));
            worse(create_some(ready, out, next), ours)
        })
    }
}

fn substituted<'a>(mut info: Info<'a>, substitute: &Substitute<'a>) -> Info<'a> {
    info.p_next = substitute.chain(info.p_next);
    if substitute.fixed_subgroups {
        info.flags &= !Flags::ALLOW_VARYING_SUBGROUP_SIZE;
    }
    if substitute.full_subgroups {
        info.flags |= Flags::REQUIRE_FULL_SUBGROUPS;
    }
    (info.p_code, info.code_size) = (substitute.spirv.as_ptr().cast(), size_of_val(&*substitute.spirv));
    info.name(ENTRY_POINT)
}
