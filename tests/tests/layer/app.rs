//! An application with one instance and one device, which makes modules and pipelines.
//!
//! Every create info that a test passes in is valid, which is what each `unsafe` call here relies on.

use std::ffi::{CStr, c_void};
use std::sync::Mutex;

use ash::ext::debug_utils;
use ash::vk;
use vkguest::layer::{self, ModuleStatus, ModuleStatusFn};

use crate::guest::Guest;

pub type Stage<'a> = vk::PipelineShaderStageCreateInfo<'a>;
/// The handles of a batch, and its result.
pub type Created<Handle> = (Vec<Handle>, vk::Result);

pub struct App {
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub device: ash::Device,
    /// For every pipeline. The mock driver needs none.
    pub layout: vk::PipelineLayout,
    messenger: (debug_utils::Instance, vk::DebugUtilsMessengerEXT),
    errors: Box<Mutex<Vec<String>>>,
    _loader: ash::Entry,
}

/// What the application asks for.
pub struct Wishes<'a> {
    pub version: u32,
    /// Whether the validation layer stands below ours.
    pub validate: bool,
    pub extensions: &'a [&'a CStr],
    pub settings: &'a [vk::LayerSettingEXT<'a>],
    /// Its chain and its features count.
    pub device: vk::DeviceCreateInfo<'a>,
}

impl Default for Wishes<'_> {
    fn default() -> Self {
        Self {
            version: vk::API_VERSION_1_3,
            validate: false,
            extensions: &[],
            settings: &[],
            device: Default::default(),
        }
    }
}

pub fn system_loader() -> ash::Entry {
    // SAFETY: the system's Vulkan loader is trusted to be one.
    unsafe { ash::Entry::load() }.unwrap()
}

impl App {
    pub fn new(loader: ash::Entry, wishes: &Wishes<'_>) -> Self {
        let layers = [layer::NAME.as_ptr(), c"VK_LAYER_KHRONOS_validation".as_ptr()];
        let (application, extensions) =
            (vk::ApplicationInfo::default().api_version(wishes.version), [debug_utils::NAME.as_ptr()]);
        let mut settings = vk::LayerSettingsCreateInfoEXT::default().settings(wishes.settings);
        let mut instance_info = vk::InstanceCreateInfo::default()
            .application_info(&application)
            .enabled_layer_names(&layers[..1 + usize::from(wishes.validate)])
            .enabled_extension_names(&extensions);
        if !wishes.settings.is_empty() {
            instance_info = instance_info.push_next(&mut settings);
        }
        let errors = Box::<Mutex<Vec<String>>>::default();
        let messenger_info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
            .message_type(vk::DebugUtilsMessageTypeFlagsEXT::GENERAL | vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
            .pfn_user_callback(Some(keep_error))
            .user_data(std::ptr::from_ref(&*errors).cast_mut().cast());
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let extensions: Vec<_> = wishes.extensions.iter().map(|name| name.as_ptr()).collect();
        let device_info = wishes.device.queue_create_infos(&queues).enabled_extension_names(&extensions);
        // SAFETY: the create infos outlive the calls, and the boxed list outlives the messenger.
        unsafe {
            let instance = loader.create_instance(&instance_info, None).unwrap();
            let functions = debug_utils::Instance::new(&loader, &instance);
            let messenger = functions.create_debug_utils_messenger(&messenger_info, None).unwrap();
            let physical = instance.enumerate_physical_devices().unwrap()[0];
            let device = instance.create_device(physical, &device_info, None).unwrap();
            let (layout, messenger) = (Default::default(), (functions, messenger));
            Self { instance, physical, device, layout, messenger, errors, _loader: loader }
        }
    }

    /// The errors that the messenger has had since the last call. None may be left at the end.
    pub fn take_errors(&self) -> Vec<String> {
        std::mem::take(&mut self.errors.lock().unwrap())
    }

    /// A device's function, by name.
    pub fn function(&self, name: &CStr) -> vk::PFN_vkVoidFunction {
        // SAFETY: the device is live.
        unsafe { self.instance.get_device_proc_addr(self.device.handle(), name.as_ptr()) }
    }

    pub fn status(&self, guest: &Guest) -> (ModuleStatus, String) {
        let (code, mut text) = (&guest.payload[..], [0u8; 512]);
        // SAFETY: the function of that name has that type, and each pointer comes with its size.
        let status = unsafe {
            let function: ModuleStatusFn = std::mem::transmute(self.function(layer::MODULE_STATUS).unwrap());
            function(self.device.handle(), code.as_ptr(), size_of_val(code), text.as_mut_ptr().cast(), text.len())
        };
        (status, CStr::from_bytes_until_nul(&text).unwrap().to_str().unwrap().into())
    }

    /// The status that follows `Pending`.
    pub fn settled(&self, guest: &Guest) -> ModuleStatus {
        while self.status(guest).0 == ModuleStatus::Pending {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        self.status(guest).0
    }

    pub fn module(&self, code: &[u32]) -> vk::ShaderModule {
        // SAFETY: the code is SPIR-V or a payload.
        unsafe { self.device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(code), None) }.unwrap()
    }

    /// A stage with a new module.
    pub fn stage(&self, guest: &Guest) -> Stage<'static> {
        stage(guest.stage.vk_flags()).module(self.module(&guest.payload))
    }

    pub fn compute<'a>(&self, stage: Stage<'a>) -> vk::ComputePipelineCreateInfo<'a> {
        vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.layout)
    }

    pub fn compute_pipelines(&self, infos: &[vk::ComputePipelineCreateInfo<'_>]) -> Created<vk::Pipeline> {
        // SAFETY: the create infos are valid.
        created(unsafe { self.device.create_compute_pipelines(Default::default(), infos, None) })
    }

    pub fn graphics_pipelines(&self, infos: &[vk::GraphicsPipelineCreateInfo<'_>]) -> Created<vk::Pipeline> {
        // SAFETY: the create infos are valid.
        created(unsafe { self.device.create_graphics_pipelines(Default::default(), infos, None) })
    }

    pub fn shader_objects(&self, infos: &[vk::ShaderCreateInfoEXT<'_>]) -> Created<vk::ShaderEXT> {
        // Not null, so that a handle that is left unwritten shows.
        let mut out = vec![vk::Handle::from_raw(u64::MAX); infos.len()];
        let create = ash::ext::shader_object::Device::new(&self.instance, &self.device).fp().create_shaders_ext;
        // SAFETY: the create infos are valid, and there is a handle for each.
        let result = unsafe {
            create(self.device.handle(), infos.len() as u32, infos.as_ptr(), std::ptr::null(), out.as_mut_ptr())
        };
        (out, result)
    }

    /// Makes a module and a compute pipeline from it, and destroys the module.
    pub fn pipeline(&self, guest: &Guest) -> Result<vk::Pipeline, vk::Result> {
        let stage = self.stage(guest);
        let (pipelines, result) = self.compute_pipelines(&[self.compute(stage)]);
        self.destroy_module(stage.module);
        result.result_with_success(pipelines[0])
    }

    pub fn destroy_module(&self, module: vk::ShaderModule) {
        // SAFETY: the module is this device's, and no call is using it.
        unsafe { self.device.destroy_shader_module(module, None) }
    }

    pub fn destroy_pipeline(&self, pipeline: vk::Pipeline) {
        // SAFETY: the pipeline is this device's, and no commands that use it are pending.
        unsafe { self.device.destroy_pipeline(pipeline, None) }
    }
}

impl Drop for App {
    fn drop(&mut self) {
        assert!(std::thread::panicking() || self.errors.lock().unwrap().is_empty(), "{:#?}", self.take_errors());
        // SAFETY: the device is idle. These drivers put up with the objects that a test leaves.
        unsafe {
            self.device.destroy_device(None);
            self.messenger.0.destroy_debug_utils_messenger(self.messenger.1, None);
            self.instance.destroy_instance(None);
        }
    }
}

/// A stage with no code yet.
pub fn stage<'a>(stage: vk::ShaderStageFlags) -> Stage<'a> {
    Stage::default().stage(stage).name(c"main")
}

pub fn shader_object(stage: vk::ShaderStageFlags, code: &[u32]) -> vk::ShaderCreateInfoEXT<'_> {
    let info = vk::ShaderCreateInfoEXT::default().stage(stage).name(c"main");
    info.code_type(vk::ShaderCodeTypeEXT::SPIRV).code(bytemuck::cast_slice(code))
}

/// Which entries of a batch were created, and its result.
pub fn summary<Handle: vk::Handle + Copy>((handles, result): &Created<Handle>) -> (Vec<bool>, vk::Result) {
    (handles.iter().map(|handle| !handle.is_null()).collect(), *result)
}

fn created<Handle>(result: Result<Vec<Handle>, Created<Handle>>) -> Created<Handle> {
    result.map_or_else(|failure| failure, |handles| (handles, vk::Result::SUCCESS))
}

unsafe extern "system" fn keep_error(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    errors: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: Vulkan passes valid data, and `errors` is the list that `App::new` gave it.
    let (message, errors) = unsafe { ((*data).message_as_c_str().unwrap(), &*errors.cast::<Mutex<Vec<String>>>()) };
    errors.lock().unwrap().push(message.to_string_lossy().into());
    vk::FALSE
}
