//! Commands that take a pipeline's create info but create no pipeline. They must see the translated
//! code too, or a key would name a placeholder.

use std::ffi::c_void;
use std::ptr::{from_ref, null};

use ash::vk;

use super::pipeline::with_translated;
use crate::device::{self, Device};
use crate::newer::{PipelineBinaryCreateInfo, PipelineCreateInfo};

const FAILURE: vk::Result = vk::Result::ERROR_UNKNOWN;

pub unsafe extern "system" fn pipeline_key(
    handle: vk::Device,
    info: *const PipelineCreateInfo<'_>,
    out: *mut c_void,
) -> vk::Result {
    // SAFETY: the command's valid usage.
    unsafe {
        device::with(handle, FAILURE, |device| {
            let Some(next) = device.next.pipeline_key else { return FAILURE };
            with_any_translated(device, info, |info| next(handle, info, out))
        })
    }
}

pub unsafe extern "system" fn create_binaries(
    handle: vk::Device,
    info: *const PipelineBinaryCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    out: *mut c_void,
) -> vk::Result {
    // SAFETY: the command's valid usage.
    unsafe {
        device::with(handle, FAILURE, |device| {
            let Some(next) = device.next.create_binaries else { return FAILURE };
            with_any_translated(device, (*info).pipeline_info, |pipeline_info| {
                let mut info = *info;
                info.pipeline_info = pipeline_info;
                next(handle, &info, allocator, out)
            })
        })
    }
}

pub unsafe extern "system" fn indirect_memory(
    handle: vk::Device,
    info: *const vk::ComputePipelineCreateInfo<'_>,
    out: *mut vk::MemoryRequirements2<'_>,
) {
    // SAFETY: the command's valid usage.
    unsafe {
        device::with(handle, (), |device| {
            let Some(next) = device.next.indirect_memory else { return };
            // The command cannot fail. Creating the pipeline will, so any answer serves.
            if with_translated(device, *info, |info| next(handle, info, out)).is_err() {
                (*out).memory_requirements = vk::MemoryRequirements { size: 1, alignment: 1, memory_type_bits: 1 };
            }
        });
    }
}

/// # Safety
/// `info` is null or valid.
unsafe fn with_any_translated<'a>(
    device: &Device,
    info: *const PipelineCreateInfo<'a>,
    next: impl FnOnce(*const PipelineCreateInfo<'a>) -> vk::Result,
) -> vk::Result {
    // SAFETY: the caller's promise, and `sType` tells the type.
    unsafe {
        let inner = info.as_ref().map_or(null(), |info| info.p_next);
        let around = |p_next| PipelineCreateInfo { p_next, ..*info };
        match inner.as_ref().map(|inner| inner.s_type) {
            Some(vk::StructureType::COMPUTE_PIPELINE_CREATE_INFO) => {
                let inner: vk::ComputePipelineCreateInfo<'_> = *inner.cast();
                with_translated(device, inner, |inner| next(&around(from_ref(inner).cast())))
            }
            Some(vk::StructureType::GRAPHICS_PIPELINE_CREATE_INFO) => {
                let inner: vk::GraphicsPipelineCreateInfo<'_> = *inner.cast();
                with_translated(device, inner, |inner| next(&around(from_ref(inner).cast())))
            }
            _ => Ok(next(info)),
        }
        .unwrap_or_else(|failure| failure)
    }
}
