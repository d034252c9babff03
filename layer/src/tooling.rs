//! How the layer makes itself known: `VK_EXT_tooling_info`, which is its only device extension.

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;

use ash::ext::tooling_info;
use ash::vk::{self, ToolPurposeFlags as Purpose};
use vkguest::layer::NAME;

use crate::ffi::{copy_text, guard};
use crate::instance::INSTANCES;

/// Each layer must answer for itself, and pass every other question on.
pub unsafe extern "system" fn device_extensions(
    physical: vk::PhysicalDevice,
    layer: *const c_char,
    count: *mut u32,
    out: *mut vk::ExtensionProperties,
) -> vk::Result {
    // SAFETY: the command's valid usage.
    guard(None, || unsafe {
        if layer.is_null() || CStr::from_ptr(layer) != NAME {
            return Some((INSTANCES.get(physical)?.device_extensions)(physical, layer, count, out));
        }
        if !out.is_null() {
            if *count == 0 {
                return Some(vk::Result::INCOMPLETE);
            }
            let ours = vk::ExtensionProperties::default().spec_version(tooling_info::SPEC_VERSION);
            out.write(ours.extension_name(tooling_info::NAME).ok()?);
        }
        *count = 1;
        Some(vk::Result::SUCCESS)
    })
    .unwrap_or(vk::Result::ERROR_UNKNOWN)
}

/// Lists this layer, and then the tools below it.
pub unsafe extern "system" fn tools(
    physical: vk::PhysicalDevice,
    count: *mut u32,
    out: *mut vk::PhysicalDeviceToolProperties<'_>,
) -> vk::Result {
    // SAFETY: the command's valid usage, by which `out` is null or has `*count` structures with their types set.
    guard(None, || unsafe {
        let next = INSTANCES.get(physical)?.tools;
        let below = |count: &mut u32, out| match next {
            Some(next) => next(physical, count, out),
            None => {
                *count = 0;
                vk::Result::SUCCESS
            }
        };
        if !out.is_null() {
            if *count == 0 {
                return Some(vk::Result::INCOMPLETE);
            }
            describe(out);
        }
        let mut others = if out.is_null() { 0 } else { *count - 1 };
        // Some layers write their own entry without looking at the room, so with none they are only counted.
        let has_room = others > 0;
        let result = below(&mut others, if has_room { out.add(1) } else { null_mut() });
        let are_left_out = !out.is_null() && !has_room && others > 0;
        *count = if are_left_out { 1 } else { others + 1 };
        Some(if are_left_out && result == vk::Result::SUCCESS { vk::Result::INCOMPLETE } else { result })
    })
    .unwrap_or(vk::Result::ERROR_UNKNOWN)
}

/// # Safety
/// `tool` may be written. Its members need not be initialised.
unsafe fn describe(tool: *mut vk::PhysicalDeviceToolProperties<'_>) {
    // SAFETY: the caller's promise. No text is longer than the shortest of the arrays.
    unsafe {
        let put = |member: *mut _, text| copy_text(text, <*mut [c_char; 256]>::cast(member), 256);
        put(&raw mut (*tool).name, "vkguest");
        put(&raw mut (*tool).version, env!("CARGO_PKG_VERSION"));
        put(&raw mut (*tool).description, "Translates guest GPU shaders to SPIR-V");
        put(&raw mut (*tool).layer, NAME.to_str().unwrap_or_default());
        (*tool).purposes = Purpose::ADDITIONAL_FEATURES | Purpose::MODIFYING_FEATURES;
    }
}
