//! The library's entry point, and the list of the Vulkan commands that it intercepts.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;

use ash::vk;

use crate::ffi::guard;
use crate::shaders::{module, object, pipeline, query};
use crate::{device, instance, newer, os, tooling};

/// The version of the loader's layer interface.
const INTERFACE_VERSION: u32 = 2;
const LAYER_NEGOTIATE_INTERFACE_STRUCT: i32 = 1;

/// `VkNegotiateLayerInterface`.
#[repr(C)]
struct Negotiation {
    s_type: i32,
    p_next: *mut c_void,
    version: u32,
    get_instance_proc_addr: Option<vk::PFN_vkGetInstanceProcAddr>,
    get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
    get_physical_device_proc_addr: Option<vk::PFN_vkGetInstanceProcAddr>,
}

/// Checks a hook against its Vulkan type, then erases the type.
macro_rules! hook {
    ($function:path as $type:ty) => {
        // SAFETY: whoever asked for the function by name casts it back to that type.
        Some(unsafe { transmute::<$type, unsafe extern "system" fn()>($function) })
    };
}

fn instance_hook(name: &CStr) -> vk::PFN_vkVoidFunction {
    match name.to_bytes() {
        b"vkGetInstanceProcAddr" => hook!(get_instance_proc_addr as vk::PFN_vkGetInstanceProcAddr),
        b"vkCreateInstance" => hook!(instance::create as vk::PFN_vkCreateInstance),
        b"vkDestroyInstance" => hook!(instance::destroy as vk::PFN_vkDestroyInstance),
        b"vkEnumerateDeviceExtensionProperties" => {
            hook!(tooling::device_extensions as vk::PFN_vkEnumerateDeviceExtensionProperties)
        }
        b"vkGetPhysicalDeviceToolProperties" | b"vkGetPhysicalDeviceToolPropertiesEXT" => {
            hook!(tooling::tools as vk::PFN_vkGetPhysicalDeviceToolProperties)
        }
        b"vkCreateDevice" => hook!(device::create as vk::PFN_vkCreateDevice),
        _ => None,
    }
}

fn device_hook(name: &CStr) -> vk::PFN_vkVoidFunction {
    match name.to_bytes() {
        b"vkGetDeviceProcAddr" => hook!(get_device_proc_addr as vk::PFN_vkGetDeviceProcAddr),
        b"vkDestroyDevice" => hook!(device::destroy as vk::PFN_vkDestroyDevice),
        b"vkCreateShaderModule" => hook!(module::create as vk::PFN_vkCreateShaderModule),
        b"vkDestroyShaderModule" => hook!(module::destroy as vk::PFN_vkDestroyShaderModule),
        b"vkGetShaderModuleIdentifierEXT" => hook!(module::identifier as vk::PFN_vkGetShaderModuleIdentifierEXT),
        b"vkGetShaderModuleCreateInfoIdentifierEXT" => {
            hook!(module::create_info_identifier as vk::PFN_vkGetShaderModuleCreateInfoIdentifierEXT)
        }
        b"vkCreateComputePipelines" => hook!(pipeline::create_compute_pipelines as vk::PFN_vkCreateComputePipelines),
        b"vkCreateGraphicsPipelines" => hook!(pipeline::create_graphics_pipelines as vk::PFN_vkCreateGraphicsPipelines),
        b"vkCreateShadersEXT" => hook!(object::create as vk::PFN_vkCreateShadersEXT),
        b"vkGetPipelineKeyKHR" => hook!(query::pipeline_key as newer::PipelineKeyFn),
        b"vkCreatePipelineBinariesKHR" => hook!(query::create_binaries as newer::CreateBinariesFn),
        b"vkGetPipelineIndirectMemoryRequirementsNV" => {
            hook!(query::indirect_memory as vk::PFN_vkGetPipelineIndirectMemoryRequirementsNV)
        }
        _ => None,
    }
}

unsafe extern "system" fn get_instance_proc_addr(handle: vk::Instance, name: *const c_char) -> vk::PFN_vkVoidFunction {
    // SAFETY: the command's valid usage.
    guard(None, || unsafe {
        let text = CStr::from_ptr(name);
        instance_hook(text).or_else(|| {
            let next = (instance::INSTANCES.get(handle)?.get_proc_addr)(handle, name)?;
            device_hook(text).or(Some(next))
        })
    })
}

unsafe extern "system" fn get_device_proc_addr(handle: vk::Device, name: *const c_char) -> vk::PFN_vkVoidFunction {
    // SAFETY: the command's valid usage.
    let text = unsafe { CStr::from_ptr(name) };
    if text == vkguest::layer::MODULE_STATUS {
        return hook!(module::status as vkguest::layer::ModuleStatusFn);
    }
    // SAFETY: the command's valid usage.
    guard(None, || unsafe {
        // A command that the device lacks must stay absent, hook or no hook.
        let next = (device::DEVICES.get(handle)?.next.get_proc_addr)(handle, name)?;
        device_hook(text).or(Some(next))
    })
}

/// The only Vulkan symbol that the library exports: any other would shadow the loader's in a
/// program that links to the C API.
#[unsafe(export_name = "vkNegotiateLoaderLayerInterfaceVersion")]
unsafe extern "system" fn negotiate(negotiation: *mut Negotiation) -> vk::Result {
    // SAFETY: the loader passes a structure of its own.
    match unsafe { negotiation.as_mut() } {
        Some(ours) if ours.s_type == LAYER_NEGOTIATE_INTERFACE_STRUCT && ours.version >= INTERFACE_VERSION => {
            os::stay_loaded();
            ours.version = INTERFACE_VERSION;
            ours.get_instance_proc_addr = Some(get_instance_proc_addr);
            ours.get_device_proc_addr = Some(get_device_proc_addr);
            ours.get_physical_device_proc_addr = None;
            vk::Result::SUCCESS
        }
        _ => vk::Result::ERROR_INITIALIZATION_FAILED,
    }
}
