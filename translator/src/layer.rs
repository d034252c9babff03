//! What an application needs to enable the layer and to ask it about a shader module.
//!
//! ```no_run
//! use std::ffi::CStr;
//! use vkguest::layer::{MODULE_STATUS, ModuleStatus, ModuleStatusFn};
//!
//! # fn poll(instance: &ash::Instance, device: &ash::Device, payload: &[u32]) {
//! // SAFETY: the device is valid, and the function of that name has that type.
//! let module_status: Option<ModuleStatusFn> =
//!     unsafe { std::mem::transmute(instance.get_device_proc_addr(device.handle(), MODULE_STATUS.as_ptr())) };
//! let module_status = module_status.expect("the layer is not enabled");
//!
//! let mut text = [0u8; 512];
//! // SAFETY: each pointer comes with its size.
//! let status = unsafe {
//!     module_status(device.handle(), payload.as_ptr(), size_of_val(payload), text.as_mut_ptr().cast(), text.len())
//! };
//! match status {
//!     ModuleStatus::Pending => { /* Skip the draw, or create the pipeline anyway and wait. */ }
//!     ModuleStatus::Failed => eprintln!("{:?}", CStr::from_bytes_until_nul(&text)),
//!     ModuleStatus::Ready | ModuleStatus::Unknown => { /* Create the pipeline. */ }
//! }
//! # }
//! ```

use std::ffi::{CStr, c_char};

use ash::vk;

/// The layer's name, for `ppEnabledLayerNames` or `VK_INSTANCE_LAYERS`.
pub const NAME: &CStr = c"VK_LAYER_VKGUEST_translate";

/// The name under which `vkGetDeviceProcAddr` finds a [`ModuleStatusFn`] if the layer is enabled.
pub const MODULE_STATUS: &CStr = c"vkguest_module_status";

/// Tells, without waiting, how far the module that was made from `code` has come.
///
/// `code` and `code_size` are as in `VkShaderModuleCreateInfo`. They name the module because layers
/// above this one may change its handle. After a failure the error's text is in `message`, cut to
/// `message_size` bytes with its NUL; `message` may be null.
pub type ModuleStatusFn = unsafe extern "C" fn(
    device: vk::Device,
    code: *const u32,
    code_size: usize,
    message: *mut c_char,
    message_size: usize,
) -> ModuleStatus;

/// How far a module's translation has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum ModuleStatus {
    /// The device has no module with this payload, or does not have the layer.
    Unknown = 0,
    /// It is queued or running.
    Pending = 1,
    /// Creating a pipeline will not wait for translation.
    Ready = 2,
    /// Creating a pipeline will fail.
    Failed = 3,
}
