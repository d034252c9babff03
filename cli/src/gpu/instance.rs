//! The Vulkan instance: which layers it has, and the errors that they report.

use std::ffi::{CStr, c_void};

use anyhow::{Context, Result, ensure};
use ash::{ext::debug_utils, vk};
use parking_lot::Mutex;

use super::LAYER_NAME;

const VALIDATION_LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

/// How to open a [`Gpu`](super::Gpu).
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Config {
    /// The device, by its index or a part of its name [default: a GPU if there is one]
    #[arg(long, env = "VKGUEST_DEVICE")]
    pub device: Option<String>,
    /// Leave the layer out, so that the driver gets the payloads as they are
    #[arg(long)]
    pub no_layer: bool,
    /// Add the Khronos validation layer, with synchronisation checks; an error from it is a failure
    #[arg(long, value_name = "PLACE")]
    pub validate: Option<Validation>,
}

/// Where the validation layer stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Validation {
    /// Between the application and our layer, where it sees payloads
    Above,
    /// Between our layer and the driver, where it sees translated code
    Below,
}

/// Error messages, in the order in which the layers sent them.
type Errors = Mutex<Vec<String>>;

pub(super) struct Instance {
    pub raw: ash::Instance,
    messenger: (debug_utils::Instance, vk::DebugUtilsMessengerEXT),
    errors: Box<Errors>,
    _loader: ash::Entry,
}

impl Instance {
    pub fn new(config: &Config) -> Result<Self> {
        // SAFETY: the system's Vulkan loader is trusted to be one.
        let loader = unsafe { ash::Entry::load() }.context("cannot load the Vulkan loader (Debian: libvulkan1)")?;
        let layers = layers(&loader, config)?;
        let mut extensions = vec![debug_utils::NAME.as_ptr()];
        let application = vk::ApplicationInfo::default().application_name(c"vkguest").api_version(vk::API_VERSION_1_3);
        let mut checks = vk::ValidationFeaturesEXT::default()
            .enabled_validation_features(&[vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION])
            .disabled_validation_features(&[vk::ValidationFeatureDisableEXT::SHADER_VALIDATION_CACHE]);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application).enabled_layer_names(&layers);
        if config.validate.is_some() {
            extensions.push(ash::ext::validation_features::NAME.as_ptr());
            info = info.push_next(&mut checks);
        }
        // SAFETY: `info` and all that it points to outlive the call.
        let raw = unsafe { loader.create_instance(&info.enabled_extension_names(&extensions), None) }
            .context("cannot create a Vulkan instance; `vkguest doctor` may tell why")?;

        let messenger = (debug_utils::Instance::new(&loader, &raw), vk::DebugUtilsMessengerEXT::null());
        let mut instance = Self { raw, messenger, errors: Box::default(), _loader: loader };
        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
            .message_type(vk::DebugUtilsMessageTypeFlagsEXT::GENERAL | vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
            .pfn_user_callback(Some(keep_message))
            .user_data(std::ptr::from_ref::<Errors>(&instance.errors).cast_mut().cast());
        // SAFETY: the boxed list stays in place until `drop` has destroyed the messenger.
        instance.messenger.1 = unsafe { instance.messenger.0.create_debug_utils_messenger(&info, None) }?;
        Ok(instance)
    }

    pub fn take_errors(&self) -> Vec<String> {
        std::mem::take(&mut self.errors.lock())
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: the device, the only other child, is already destroyed. A null messenger is allowed.
        unsafe {
            self.messenger.0.destroy_debug_utils_messenger(self.messenger.1, None);
            self.raw.destroy_instance(None);
        }
    }
}

/// The layers to enable, nearest to the application first.
fn layers(loader: &ash::Entry, config: &Config) -> Result<Vec<*const std::ffi::c_char>> {
    let ours = (!config.no_layer).then_some((LAYER_NAME, "build or install it beside vkguest, or give --layer"));
    let validation = config.validate.map(|_| (VALIDATION_LAYER, "on Debian it is in vulkan-validationlayers"));
    let order = if config.validate == Some(Validation::Above) { [validation, ours] } else { [ours, validation] };
    // SAFETY: the call has no precondition.
    let present = unsafe { loader.enumerate_instance_layer_properties() }?;
    let enable = |(name, advice): (&CStr, &str)| {
        let found = present.iter().any(|layer| layer.layer_name_as_c_str() == Ok(name));
        ensure!(found, "the Vulkan loader cannot find {}: {advice}", name.to_string_lossy());
        Ok(name.as_ptr())
    };
    order.into_iter().flatten().map(enable).collect()
}

unsafe extern "system" fn keep_message(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    errors: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: Vulkan passes valid callback data, and `errors` is the list that `Instance::new` gave it.
    let (message, errors) = unsafe { ((*data).message_as_c_str(), &*errors.cast::<Errors>()) };
    errors.lock().extend(message.map(|message| message.to_string_lossy().into_owned()));
    vk::FALSE
}
