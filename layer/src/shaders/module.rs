//! Shader modules. A payload's handle belongs to a placeholder in the driver, so that names, private
//! data and allocators work as they do for any module.

use std::ffi::c_char;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use ash::vk;
use vkguest::Payload;
use vkguest::layer::ModuleStatus;

use super::submit_if_payload;
use crate::device::{self, Device};
use crate::ffi::{array, copy_text};
use crate::jobs::Job;

/// No two modules' placeholders are equal, because a driver may give equal objects one handle.
static SERIAL: AtomicU32 = AtomicU32::new(0);

/// An empty compute shader. The payload itself will not do, because it may be damaged.
#[rustfmt::skip]
fn placeholder(serial: u32) -> [u32; 38] {
    let main = u32::from_le_bytes(*b"main");
    [
        0x0723_0203, 0x0001_0000, 0, 5, 0,
        0x0002_0011, 1,              // OpCapability Shader
        0x0003_000e, 0, 1,           // OpMemoryModel Logical GLSL450
        0x0005_000f, 5, 1, main, 0,  // OpEntryPoint GLCompute %1 "main"
        0x0006_0010, 1, 17, 1, 1, 1, // OpExecutionMode %1 LocalSize 1 1 1
        0x0003_0003, 0, serial,      // OpSource Unknown serial
        0x0002_0013, 2,              // %2 = OpTypeVoid
        0x0003_0021, 3, 2,           // %3 = OpTypeFunction %2
        0x0005_0036, 2, 1, 0, 3,     // %1 = OpFunction %2 None %3
        0x0002_00f8, 4,              // %4 = OpLabel
        0x0001_00fd,                 // OpReturn
        0x0001_0038,                 // OpFunctionEnd
    ]
}

pub unsafe extern "system" fn create(
    handle: vk::Device,
    info: *const vk::ShaderModuleCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::ShaderModule,
) -> vk::Result {
    // SAFETY: the command's valid usage.
    unsafe {
        device::with(handle, vk::Result::ERROR_UNKNOWN, |device| {
            let Some(job) = submit_if_payload(device, (*info).p_code, (*info).code_size) else {
                return (device.next.create_module)(handle, info, allocator, out);
            };
            let code = placeholder(SERIAL.fetch_add(1, Ordering::Relaxed));
            let result = (device.next.create_module)(handle, &(*info).code(&code), allocator, out);
            if result == vk::Result::SUCCESS {
                device.modules.write().insert(*out, job);
            } else {
                device.jobs.release(&job);
            }
            result
        })
    }
}

pub unsafe extern "system" fn destroy(
    handle: vk::Device,
    module: vk::ShaderModule,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    // SAFETY: the command's valid usage.
    unsafe {
        device::with(handle, (), |device| {
            // First, because the driver may give the handle to another thread at once.
            let job = device.modules.write().remove(&module);
            job.iter().for_each(|job| device.jobs.release(job));
            (device.next.destroy_module)(handle, module, allocator);
        });
    }
}

/// The job behind a module, if it was made from a payload.
pub fn job(device: &Device, module: vk::ShaderModule) -> Option<Arc<Job>> {
    device.modules.read().get(&module).cloned()
}

pub unsafe extern "system" fn identifier(
    handle: vk::Device,
    module: vk::ShaderModule,
    out: *mut vk::ShaderModuleIdentifierEXT<'_>,
) {
    // SAFETY: the command's valid usage.
    unsafe {
        device::with(handle, (), |device| match (job(device, module), device.next.module_identifier) {
            (Some(job), _) => identify(device, &job, out),
            (None, Some(next)) => next(handle, module, out),
            (None, None) => {}
        });
    }
}

pub unsafe extern "system" fn create_info_identifier(
    handle: vk::Device,
    info: *const vk::ShaderModuleCreateInfo<'_>,
    out: *mut vk::ShaderModuleIdentifierEXT<'_>,
) {
    // SAFETY: the command's valid usage.
    unsafe {
        device::with(handle, (), |device| {
            match (submit_if_payload(device, (*info).p_code, (*info).code_size), device.next.create_info_identifier) {
                (Some(job), _) => identify(device, &job, out),
                (None, Some(next)) => next(handle, info, out),
                (None, None) => {}
            }
        });
    }
}

/// The driver's cache knows the translated code, so that is what an identifier must name. For a
/// shader that failed it names a placeholder, from which no pipeline is ever made.
unsafe fn identify(device: &Device, job: &Job, out: *mut vk::ShaderModuleIdentifierEXT<'_>) {
    let Some(next) = device.next.create_info_identifier else { return };
    let placeholder = placeholder(0);
    let code = device.jobs.finish(job).as_ref().map_or(&placeholder[..], |translated| &translated.spirv);
    // SAFETY: the device is live, and `out` is the application's structure.
    unsafe { next(device.handle, &vk::ShaderModuleCreateInfo::default().code(code), out) }
}

/// See [`vkguest::layer::ModuleStatusFn`].
pub unsafe extern "C" fn status(
    handle: vk::Device,
    code: *const u32,
    code_size: usize,
    message: *mut c_char,
    message_size: usize,
) -> ModuleStatus {
    // SAFETY: the device is null or live, and each pointer comes with its size.
    unsafe {
        device::with(handle, ModuleStatus::Unknown, |device| {
            let fail = |text: &str| {
                copy_text(text, message, message_size);
                ModuleStatus::Failed
            };
            let words = array(code, code_size / 4);
            let hash = match Payload::parse(words) {
                Ok(payload) => payload.hash(),
                Err(error) if Payload::recognise(words) => return fail(&error.to_string()),
                Err(_) => return ModuleStatus::Unknown,
            };
            // A module keeps its job after the cache has let go of it.
            let held = || device.modules.read().values().find(|job| job.hash() == Some(hash)).cloned();
            let Some(job) = device.jobs.find(hash).or_else(held) else { return ModuleStatus::Unknown };
            match device.jobs.ask(&job) {
                None => ModuleStatus::Pending,
                Some(Ok(_)) => ModuleStatus::Ready,
                Some(Err(text)) => fail(text),
            }
        })
    }
}
