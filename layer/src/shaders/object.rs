//! `VK_EXT_shader_object`. A shader that fails takes those that are linked to it along, and the rest
//! of the batch is created.

use ash::vk::{self, Handle};

use super::{ENTRY_POINT, Guest, Substitute, create_some, link, null_handles, submit_if_payload};
use crate::device::{self, Device};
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
    // SAFETY: the command's valid usage, by which SPIR-V is aligned to 4 bytes.
    unsafe {
        device::with(handle, FAILURE, |device| {
            let Some(create) = device.next.create_shaders else { return FAILURE };
            let next = |count, infos, out| create(handle, count, infos, allocator, out);
            let entries = array(infos, count as usize);
            let is_spirv = |(_, info): &(_, &Info<'_>)| info.code_type == vk::ShaderCodeTypeEXT::SPIRV;
            let guest = |(index, info): (_, &Info<'_>)| {
                Some(Guest::new(index, info.stage, submit_if_payload(device, info.p_code.cast(), info.code_size)?))
            };
            let guests: Vec<_> = entries.iter().enumerate().filter(is_spirv).filter_map(guest).collect();
            if guests.is_empty() {
                return next(count, infos, out);
            }
            create_with_guests(device, entries, guests, null_handles(out, count), next)
        })
    }
}

/// # Safety
/// The entries are valid.
unsafe fn create_with_guests<'a>(
    device: &Device,
    entries: &[Info<'a>],
    mut guests: Vec<Guest>,
    out: &mut [vk::ShaderEXT],
    next: impl FnOnce(u32, *const Info<'a>, *mut vk::ShaderEXT) -> vk::Result,
) -> vk::Result {
    let is_linked = |index: &usize| entries[*index].flags.contains(Flags::LINK_STAGE);
    guests.iter().for_each(|guest| device.jobs.hurry(&guest.job));
    let linked = (0..entries.len()).filter(is_linked).fold(Default::default(), |all, index| all | entries[index].stage);
    link(device, guests.iter_mut().filter(|guest| is_linked(&guest.index)), linked);

    // The substitutes own what the changed entries point to.
    let (mut infos, mut substitutes) = (Vec::from_iter(entries.iter().copied().map(Some)), Vec::new());
    for guest in &guests {
        let info = entries[guest.index];
        // SAFETY: the caller's promise.
        let mut substitute = unsafe { Substitute::new(device, guest, info.p_next) };
        infos[guest.index] = substitute.as_mut().map(|substitute| substituted(info, substitute));
        substitutes.extend(substitute);
    }
    if (0..entries.len()).filter(is_linked).any(|index| infos[index].is_none()) {
        (0..entries.len()).filter(is_linked).for_each(|index| infos[index] = None);
    }
    let ready = infos.iter().enumerate().filter_map(|(index, info)| Some((index, (*info)?)));
    let result = create_some(ready.collect(), out, next);
    // The result is that of the first shader that is missing.
    let is_ours = out.iter().position(|shader| shader.is_null()).is_some_and(|first| infos[first].is_none());
    if is_ours { FAILURE } else { result }
}

fn substituted<'a>(mut info: Info<'a>, substitute: &mut Substitute) -> Info<'a> {
    info.p_next = substitute.chain.link();
    if substitute.fixed_subgroups {
        info.flags &= !Flags::ALLOW_VARYING_SUBGROUP_SIZE;
    }
    if substitute.full_subgroups {
        info.flags |= Flags::REQUIRE_FULL_SUBGROUPS;
    }
    (info.p_code, info.code_size) = (substitute.spirv.as_ptr().cast(), size_of_val(&*substitute.spirv));
    info.name(ENTRY_POINT)
}
