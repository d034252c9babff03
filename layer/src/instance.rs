//! Instances: the settings, the next layer's functions, and the way to the application's messenger.

use std::ffi::{CStr, CString};
use std::sync::Arc;

use ash::vk;

use crate::ffi::{array, guard, names_hold};
use crate::loader::{Registry, take_link, typed};
use crate::settings::Settings;

pub static INSTANCES: Registry<Instance> = Registry::new();

/// As C has it. The header gives it Vulkan's own name, which carries the calling convention.
pub type NullableGetInstanceProcAddr = Option<vk::PFN_vkGetInstanceProcAddr>;

pub struct Instance {
    pub handle: vk::Instance,
    pub settings: Arc<Settings>,
    pub get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    destroy: Option<vk::PFN_vkDestroyInstance>,
    /// Present if the application enabled `VK_EXT_debug_utils`.
    submit_message: Option<vk::PFN_vkSubmitDebugUtilsMessageEXT>,
    pub device_extensions: vk::PFN_vkEnumerateDeviceExtensionProperties,
    pub tools: Option<vk::PFN_vkGetPhysicalDeviceToolProperties>,
    /// Absent before Vulkan 1.1.
    pub queries: Option<Queries>,
}

/// The physical device queries of the next layer, or without the layer those of the loader.
#[derive(Clone, Copy)]
pub struct Queries {
    /// The version that the instance was created with.
    pub api_version: u32,
    pub extensions: vk::PFN_vkEnumerateDeviceExtensionProperties,
    pub properties: vk::PFN_vkGetPhysicalDeviceProperties,
    pub properties2: vk::PFN_vkGetPhysicalDeviceProperties2,
    pub features2: vk::PFN_vkGetPhysicalDeviceFeatures2,
    pub format_properties2: vk::PFN_vkGetPhysicalDeviceFormatProperties2,
}

impl Queries {
    /// Gives nothing before Vulkan 1.1.
    ///
    /// # Safety
    /// `instance` is live, and `get_proc_addr` knows it.
    pub unsafe fn load(
        get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
        instance: vk::Instance,
        api_version: u32,
    ) -> Option<Self> {
        // SAFETY: the caller's promise, and each function gets the type that its name has.
        unsafe {
            let find = |name: &CStr| get_proc_addr(instance, name.as_ptr());
            Some(Self {
                api_version,
                extensions: typed(find(c"vkEnumerateDeviceExtensionProperties"))?,
                properties: typed(find(c"vkGetPhysicalDeviceProperties"))?,
                properties2: typed(find(c"vkGetPhysicalDeviceProperties2"))?,
                features2: typed(find(c"vkGetPhysicalDeviceFeatures2"))?,
                format_properties2: typed(find(c"vkGetPhysicalDeviceFormatProperties2"))?,
            })
        }
    }
}

impl Instance {
    /// Tells the application's messengers of an error. Vulkan allows that only on a thread that is
    /// inside one of the application's calls, so workers do not.
    pub fn send_error(&self, text: &str) {
        let Some(submit) = self.submit_message else { return };
        let text = CString::new(text.replace('\0', " ")).unwrap_or_default();
        let data = vk::DebugUtilsMessengerCallbackDataEXT::default().message_id_name(c"vkguest").message(&text);
        let (severity, kind) =
            (vk::DebugUtilsMessageSeverityFlagsEXT::ERROR, vk::DebugUtilsMessageTypeFlagsEXT::GENERAL);
        // SAFETY: an instance outlives its devices, which are the callers.
        unsafe { submit(self.handle, severity, kind, &data) }
    }
}

pub unsafe extern "system" fn create(
    info: *const vk::InstanceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: the command's valid usage.
    guard(None, || unsafe { create_below(*info, allocator, out) }).unwrap_or(vk::Result::ERROR_INITIALIZATION_FAILED)
}

/// Gives nothing if the loader's chain is broken.
unsafe fn create_below(
    info: vk::InstanceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::Instance,
) -> Option<vk::Result> {
    // SAFETY: the valid usage of `vkCreateInstance`; each function gets the type that its name has.
    unsafe {
        let get_proc_addr =
            take_link(info.p_next, vk::StructureType::LOADER_INSTANCE_CREATE_INFO)?.get_instance_proc_addr;
        let create: vk::PFN_vkCreateInstance =
            typed(get_proc_addr(vk::Instance::null(), c"vkCreateInstance".as_ptr()))?;
        let settings = Arc::new(Settings::read(info.p_next));

        // Translated code is SPIR-V 1.3, and Vulkan 1.1 changes nothing for a 1.0 application.
        let mut application = info.p_application_info.as_ref().copied().unwrap_or_default();
        application.api_version = application.api_version.max(vk::API_VERSION_1_1);
        let result = create(&info.application_info(&application), allocator, out);
        if result != vk::Result::SUCCESS {
            return Some(result);
        }

        let handle = *out;
        let find = |name: &CStr| get_proc_addr(handle, name.as_ptr());
        let extensions = array(info.pp_enabled_extension_names, info.enabled_extension_count as usize);
        let debug_utils = names_hold(extensions, ash::ext::debug_utils::NAME);
        let instance = Instance {
            handle,
            settings,
            get_proc_addr,
            destroy: typed(find(c"vkDestroyInstance")),
            submit_message: typed(find(c"vkSubmitDebugUtilsMessageEXT").filter(|_| debug_utils)),
            device_extensions: typed(find(c"vkEnumerateDeviceExtensionProperties"))?,
            tools: typed(
                find(c"vkGetPhysicalDeviceToolPropertiesEXT").or_else(|| find(c"vkGetPhysicalDeviceToolProperties")),
            ),
            queries: Queries::load(get_proc_addr, handle, application.api_version),
        };
        INSTANCES.insert(handle, instance);
        Some(result)
    }
}

pub unsafe extern "system" fn destroy(handle: vk::Instance, allocator: *const vk::AllocationCallbacks<'_>) {
    // SAFETY: the command's valid usage.
    guard((), || unsafe {
        if let Some(destroy) = INSTANCES.remove(handle).and_then(|instance| instance.destroy) {
            destroy(handle, allocator);
        }
    });
}
