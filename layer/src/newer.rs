//! Declarations of Vulkan 1.4 and `VK_KHR_pipeline_binary`, which ash does not have.

use std::ffi::{CStr, c_void};

use ash::vk;

pub const API_VERSION_1_4: u32 = vk::make_api_version(0, 1, 4, 0);
pub const PIPELINE_BINARY: &CStr = c"VK_KHR_pipeline_binary";

/// `VkPhysicalDeviceVulkan14Features`.
#[repr(C)]
pub struct Vulkan14Features {
    header: vk::BaseInStructure<'static>,
    earlier_members: [vk::Bool32; 18],
    pub pipeline_robustness: vk::Bool32,
    later_members: [vk::Bool32; 2],
}

// SAFETY: this is the structure's number in the specification.
unsafe impl vk::TaggedStructure for Vulkan14Features {
    const STRUCTURE_TYPE: vk::StructureType = vk::StructureType::from_raw(55);
}

/// `VkPipelineBinaryInfoKHR`.
#[repr(C)]
pub struct PipelineBinaryInfo {
    header: vk::BaseInStructure<'static>,
    pub binary_count: u32,
    binaries: *const c_void,
}

// SAFETY: this is the structure's number in the specification.
unsafe impl vk::TaggedStructure for PipelineBinaryInfo {
    const STRUCTURE_TYPE: vk::StructureType = vk::StructureType::from_raw(1_000_483_002);
}

/// `VkPipelineCreateInfoKHR`, whose chain starts with a create info of any kind.
pub type PipelineCreateInfo<'a> = vk::BaseInStructure<'a>;

/// `VkPipelineBinaryCreateInfoKHR`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PipelineBinaryCreateInfo<'a> {
    header: vk::BaseInStructure<'a>,
    keys_and_data: *const c_void,
    pipeline: vk::Pipeline,
    pub pipeline_info: *const PipelineCreateInfo<'a>,
}

pub type PipelineKeyFn =
    unsafe extern "system" fn(vk::Device, *const PipelineCreateInfo<'_>, *mut c_void) -> vk::Result;
pub type CreateBinariesFn = unsafe extern "system" fn(
    vk::Device,
    *const PipelineBinaryCreateInfo<'_>,
    *const vk::AllocationCallbacks<'_>,
    *mut c_void,
) -> vk::Result;
