//! A device to translate for without the layer, and what to create it with.

use std::ffi::{CStr, CString, c_char};
use std::mem::MaybeUninit;

use ash::vk;
use vkguest::Feature;

use super::{Failure, Status, attempt, lend, needed, sized};
use crate::device::{Capabilities, DeviceInfo, plan_without_layer};
use crate::instance::{NullableGetInstanceProcAddr, Queries};
use crate::settings::parse_features;

/// The device that the application is about to create. Later releases may add members at the end.
#[repr(C)]
pub struct TargetInfo {
    /// `sizeof(VkguestTargetInfo)`.
    pub size: usize,
    /// The loader's `vkGetInstanceProcAddr`. The library links to no Vulkan function.
    pub get_instance_proc_addr: NullableGetInstanceProcAddr,
    pub instance: vk::Instance,
    /// The `apiVersion` that the instance was created with: 1.1 or later.
    pub api_version: u32,
    pub physical_device: vk::PhysicalDevice,
    /// What the application itself needs of the device. It is not changed.
    pub device_info: *const vk::DeviceCreateInfo<'static>,
    /// Features to neither turn on nor use, by their Vulkan names with commas between; or null.
    pub disabled_features: *const c_char,
}

/// All that translation knows of a device. Any number of threads may read it at once.
pub struct Target {
    pub(super) capabilities: Capabilities,
    /// It points into `_device`.
    device_info: vk::DeviceCreateInfo<'static>,
    _device: DeviceInfo,
    /// They point into `_feature_names`.
    features: Vec<*const c_char>,
    _feature_names: Vec<CString>,
}

/// Finds what translation can use on a device. After a failure `*target` is null.
///
/// Translations are right only on a device that was created with `vkguest_target_device_info`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_target_create(
    info: *const TargetInfo,
    target: Option<&mut MaybeUninit<*mut Target>>,
) -> Status {
    attempt(|| {
        let out = needed(target, "target")?.write(std::ptr::null_mut());
        // SAFETY: the header's rule on pointers, which holds for the members too, and the handles are live.
        let (capabilities, mut device) = unsafe {
            let info = needed(sized(info, "info")?, "info")?;
            let get_proc_addr = needed(info.get_instance_proc_addr, "get_instance_proc_addr")?;
            let device_info = needed(info.device_info.as_ref(), "device_info")?;
            needed((info.instance != vk::Instance::null()).then_some(()), "instance")?;
            needed((info.physical_device != vk::PhysicalDevice::null()).then_some(()), "physical_device")?;
            let names = info.disabled_features.as_ref().map(|names| CStr::from_ptr(names).to_string_lossy());
            let disabled = parse_features(&names.unwrap_or_default());
            let disabled = disabled.ok_or_else(|| Failure::invalid("`disabled_features` has an unknown name"))?;
            Queries::load(get_proc_addr, info.instance, info.api_version)
                .and_then(|queries| plan_without_layer(queries, info.physical_device, device_info, disabled))
                .ok_or_else(|| Failure(Status::MissingFeature, "the instance or the device lacks Vulkan 1.1".into()))?
        };
        let used = Feature::ALL.iter().filter(|&&feature| capabilities.target.features.has(feature));
        let names: Vec<_> = used.flat_map(|feature| CString::new(feature.name())).collect();
        let (features, device_info) = (names.iter().map(|name| name.as_ptr()).collect(), device.link());
        *out = Box::into_raw(Box::new(Target {
            capabilities,
            device_info,
            _device: device,
            features,
            _feature_names: names,
        }));
        Ok(())
    })
}

/// Frees a target, which may be null. Its translations live on.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_target_destroy(target: Option<Box<Target>>) {
    drop(target);
}

/// What to give to `vkCreateDevice`: the application's own, and each feature and extension that translation uses.
///
/// It may point to all that the application's `device_info` pointed to, which must therefore still exist.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_target_device_info(target: Option<&Target>) -> *const vk::DeviceCreateInfo<'static> {
    target.map_or(std::ptr::null(), |target| &target.device_info)
}

/// The Vulkan names of the features and properties that translations for it may rely on.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_target_features(target: Option<&Target>, count: Option<&mut usize>) -> *const *const c_char {
    lend(target.map(|target| &target.features[..]), count)
}
