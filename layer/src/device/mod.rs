//! Devices: creation with the features that translation can use, and the state that hooks share.

mod features;
mod physical;
mod request;
mod robustness;

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::Arc;

use ash::vk;
use parking_lot::RwLock;
use tracing::{info, warn};

pub use self::features::Capabilities;
use self::physical::Physical;
pub use self::request::DeviceInfo;
use self::request::Request;
use self::robustness::{Asked, Robustness};
use crate::ffi::guard;
use crate::instance::{INSTANCES, Instance, Queries};
use crate::jobs::{Job, Jobs, Work};
use crate::loader::{Registry, take_link, typed};
use crate::newer;

pub static DEVICES: Registry<Device> = Registry::new();

pub struct Device {
    pub handle: vk::Device,
    pub instance: Arc<Instance>,
    pub next: Next,
    /// Absent before Vulkan 1.1, where nothing can be translated.
    pub capabilities: Option<Capabilities>,
    pub robustness: Robustness,
    pub jobs: Jobs,
    /// The live modules that were made from payloads.
    pub modules: RwLock<HashMap<vk::ShaderModule, Arc<Job>>>,
}

/// The next layer's functions.
pub struct Next {
    pub get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    destroy_device: vk::PFN_vkDestroyDevice,
    pub create_module: vk::PFN_vkCreateShaderModule,
    pub destroy_module: vk::PFN_vkDestroyShaderModule,
    pub create_compute_pipelines: vk::PFN_vkCreateComputePipelines,
    pub create_graphics_pipelines: vk::PFN_vkCreateGraphicsPipelines,
    pub create_shaders: Option<vk::PFN_vkCreateShadersEXT>,
    pub module_identifier: Option<vk::PFN_vkGetShaderModuleIdentifierEXT>,
    pub create_info_identifier: Option<vk::PFN_vkGetShaderModuleCreateInfoIdentifierEXT>,
    pub pipeline_key: Option<newer::PipelineKeyFn>,
    pub create_binaries: Option<newer::CreateBinariesFn>,
    pub indirect_memory: Option<vk::PFN_vkGetPipelineIndirectMemoryRequirementsNV>,
}

impl Next {
    unsafe fn load(get_proc_addr: vk::PFN_vkGetDeviceProcAddr, device: vk::Device) -> Option<Self> {
        // SAFETY: the device is live, and each function gets the type that its name has.
        unsafe {
            let find = |name: &CStr| get_proc_addr(device, name.as_ptr());
            Some(Self {
                get_proc_addr,
                destroy_device: typed(find(c"vkDestroyDevice"))?,
                create_module: typed(find(c"vkCreateShaderModule"))?,
                destroy_module: typed(find(c"vkDestroyShaderModule"))?,
                create_compute_pipelines: typed(find(c"vkCreateComputePipelines"))?,
                create_graphics_pipelines: typed(find(c"vkCreateGraphicsPipelines"))?,
                create_shaders: typed(find(c"vkCreateShadersEXT")),
                module_identifier: typed(find(c"vkGetShaderModuleIdentifierEXT")),
                create_info_identifier: typed(find(c"vkGetShaderModuleCreateInfoIdentifierEXT")),
                pipeline_key: typed(find(c"vkGetPipelineKeyKHR")),
                create_binaries: typed(find(c"vkCreatePipelineBinariesKHR")),
                indirect_memory: typed(find(c"vkGetPipelineIndirectMemoryRequirementsNV")),
            })
        }
    }
}

/// Runs a hook's body with the device's state, and gives `failure` if that panics.
///
/// # Safety
/// `handle` is null or a live device.
pub unsafe fn with<T>(handle: vk::Device, failure: T, body: impl FnOnce(&Device) -> T) -> T {
    // SAFETY: the caller's promise.
    guard(None, || unsafe { DEVICES.get(handle) }.map(|device| body(&device))).unwrap_or(failure)
}

pub unsafe extern "system" fn create(
    physical: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::Device,
) -> vk::Result {
    // SAFETY: the command's valid usage.
    guard(None, || unsafe {
        let instance = INSTANCES.get(physical)?;
        instance.settings.logged(|| create_below(&instance, physical, &*info, allocator, out))
    })
    .unwrap_or(vk::Result::ERROR_INITIALIZATION_FAILED)
}

/// Gives nothing if the loader's chain is broken.
unsafe fn create_below(
    instance: &Arc<Instance>,
    physical: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::Device,
) -> Option<vk::Result> {
    // SAFETY: the valid usage of `vkCreateDevice`, and the finished request outlives the call that reads it.
    unsafe {
        let link = take_link(info.p_next, vk::StructureType::LOADER_DEVICE_CREATE_INFO)?;
        let get_proc_addr = link.get_device_proc_addr?;
        let create: vk::PFN_vkCreateDevice =
            typed((link.get_instance_proc_addr)(instance.handle, c"vkCreateDevice".as_ptr()))?;

        let (result, capabilities, robustness) =
            match instance.queries.and_then(|queries| Physical::query(queries, physical)) {
                Some(device) => {
                    let mut request = Request::new(&device, info);
                    let asked = Asked::of(&request);
                    let capabilities = features::enable(&device, &mut request, instance.settings.disabled_features);
                    let robustness = Robustness::confine(&device, &mut request, capabilities.target.features, asked);
                    let (subgroup_size, lacks) = (capabilities.target.subgroup_size, capabilities.lacking());
                    info!(name = device.name(), subgroup_size, %lacks, "device");
                    (create(physical, &request.finish().link(), allocator, out), Some(capabilities), robustness)
                }
                None => {
                    warn!("guest shaders will fail on this device, because it lacks Vulkan 1.1");
                    (create(physical, info, allocator, out), None, Robustness::Needless)
                }
            };
        if result == vk::Result::SUCCESS {
            let work = Work::new(instance.settings.clone(), capabilities.as_ref().map(|made| made.target.clone()));
            let device = Device {
                handle: *out,
                instance: instance.clone(),
                next: Next::load(get_proc_addr, *out)?,
                capabilities,
                robustness,
                jobs: Jobs::new(work),
                modules: RwLock::default(),
            };
            DEVICES.insert(*out, device);
        }
        Some(result)
    }
}

/// What to create a device with so that it runs translations with no layer, and what it can do then.
///
/// Robust access is on for the whole device, since nothing sees to it that each guest stage asks for it.
///
/// # Safety
/// `physical` belongs to the instance of `queries`, and `info` is valid for it.
pub unsafe fn plan_without_layer(
    queries: Queries,
    physical: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo<'_>,
    disabled: vkguest::Features,
) -> Option<(Capabilities, DeviceInfo)> {
    // SAFETY: the caller's promise.
    unsafe {
        let device = Physical::query(queries, physical)?;
        let mut request = Request::new(&device, info);
        Some((features::enable(&device, &mut request, disabled), request.finish()))
    }
}

pub unsafe extern "system" fn destroy(handle: vk::Device, allocator: *const vk::AllocationCallbacks<'_>) {
    // SAFETY: the command's valid usage.
    guard((), || unsafe {
        // Dropping the state joins the workers, which make no Vulkan call.
        if let Some(device) = DEVICES.remove(handle) {
            (device.next.destroy_device)(handle, allocator);
        }
    });
}
