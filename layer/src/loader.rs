//! The loader's layer interface, version 2: negotiation, the call chain and the list of hooks.
//!
//! The structures are those of `vk_layer.h`.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::mem::{transmute, transmute_copy};
use std::sync::Arc;

use ash::vk;
use parking_lot::RwLock;

use crate::ffi::guard;
use crate::shaders::{module, object, pipeline, query};
use crate::{chain, device, instance};

const INTERFACE_VERSION: u32 = 2;
const LAYER_NEGOTIATE_INTERFACE_STRUCT: i32 = 1;
const LAYER_LINK_INFO: i32 = 0;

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

/// `VkLayerDeviceCreateInfo`, and the start of `VkLayerInstanceCreateInfo`.
#[repr(C)]
pub struct LayerCreateInfo {
    s_type: vk::StructureType,
    p_next: *const c_void,
    function: i32,
    /// Only if `function` is `LAYER_LINK_INFO`.
    link: *const Link,
}

/// `VkLayerDeviceLink` and `VkLayerInstanceLink`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Link {
    next: *const Link,
    pub get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    /// In an instance's link this is another function, which the layer has no use for.
    pub get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
}

/// Takes this layer's link from a create info's chain, and leaves the next one for the next layer.
///
/// # Safety
/// `p_next` is the chain that the loader passed, and `s_type` the type of its structures in it.
pub unsafe fn take_link(p_next: *const c_void, s_type: vk::StructureType) -> Option<Link> {
    // SAFETY: structures of that type are the loader's, which each layer is meant to advance.
    unsafe {
        let info = chain::walk(p_next)
            .filter(|&node| (*node).s_type == s_type)
            .map(|node| node.cast::<LayerCreateInfo>().cast_mut())
            .find(|&info| (*info).function == LAYER_LINK_INFO)?;
        let link = *(*info).link.as_ref()?;
        (*info).link = link.next;
        Some(link)
    }
}

/// The layer's state for each instance or device, found by any dispatchable handle that it owns.
pub struct Registry<T>(RwLock<BTreeMap<usize, Arc<T>>>);

impl<T> Registry<T> {
    pub const fn new() -> Self {
        Self(RwLock::new(BTreeMap::new()))
    }

    /// A dispatchable object starts with the loader's table, which its children share.
    ///
    /// # Safety
    /// Here and below, `handle` is null or a live dispatchable handle.
    unsafe fn key(handle: impl vk::Handle) -> usize {
        // SAFETY: the caller's promise.
        unsafe { (handle.as_raw() as *const usize).as_ref() }.copied().unwrap_or(0)
    }

    pub unsafe fn insert(&self, handle: impl vk::Handle, state: T) {
        // SAFETY: the caller's promise.
        self.0.write().insert(unsafe { Self::key(handle) }, Arc::new(state));
    }

    pub unsafe fn get(&self, handle: impl vk::Handle) -> Option<Arc<T>> {
        // SAFETY: the caller's promise.
        self.0.read().get(&unsafe { Self::key(handle) }).cloned()
    }

    pub unsafe fn remove(&self, handle: impl vk::Handle) -> Option<Arc<T>> {
        // SAFETY: the caller's promise.
        self.0.write().remove(&unsafe { Self::key(handle) })
    }
}

/// Gives a function that was found by name its type.
///
/// # Safety
/// `F` is the function's pointer type.
pub unsafe fn typed<F: Copy>(function: vk::PFN_vkVoidFunction) -> Option<F> {
    const { assert!(size_of::<F>() == size_of::<vk::PFN_vkVoidFunction>()) };
    // SAFETY: the caller's promise.
    function.map(|function| unsafe { transmute_copy(&function) })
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
            hook!(instance::device_extensions as vk::PFN_vkEnumerateDeviceExtensionProperties)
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
        b"vkGetPipelineKeyKHR" => hook!(query::pipeline_key as query::PipelineKeyFn),
        b"vkCreatePipelineBinariesKHR" => hook!(query::create_binaries as query::CreateBinariesFn),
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
            ours.version = INTERFACE_VERSION;
            ours.get_instance_proc_addr = Some(get_instance_proc_addr);
            ours.get_device_proc_addr = Some(get_device_proc_addr);
            ours.get_physical_device_proc_addr = None;
            vk::Result::SUCCESS
        }
        _ => vk::Result::ERROR_INITIALIZATION_FAILED,
    }
}
