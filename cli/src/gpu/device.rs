//! Picking and opening a device.

use std::ffi::CStr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use ash::{ext, khr, vk};
use parking_lot::Mutex;
use vkguest::layer::{MODULE_STATUS, ModuleStatus, ModuleStatusFn};

use super::instance::{Config, Instance};

/// Extensions that guest state or the benchmark can need, enabled where the device has them.
const OPTIONAL_EXTENSIONS: &[&CStr] = &[
    ext::custom_border_color::NAME,
    ext::depth_range_unrestricted::NAME,
    ext::non_seamless_cube_map::NAME,
    ext::transform_feedback::NAME,
    ext::vertex_attribute_divisor::NAME,
    khr::pipeline_executable_properties::NAME,
];

/// An open device with one queue that draws and computes.
pub struct Gpu {
    pub(super) device: ash::Device,
    pub(super) physical: vk::PhysicalDevice,
    pub(super) queue: Mutex<vk::Queue>,
    pub(super) queue_family: u32,
    pub(super) memory: vk::PhysicalDeviceMemoryProperties,
    pub(super) has_device_addresses: bool,
    pub(super) has_border_colors: bool,
    pub(super) has_sampler_reductions: bool,
    pub(super) has_cube_seams: bool,
    pub(super) has_null_descriptors: bool,
    pub(super) has_divisors: bool,
    pub(super) has_zero_divisors: bool,
    /// The commands of transform feedback, if the device has it.
    pub(super) feedback: Option<ext::transform_feedback::Device>,
    /// The queries about a pipeline's code, if the device has them.
    pub(super) executables: Option<khr::pipeline_executable_properties::Device>,
    pub(super) instance: Instance,
    can_index_textures: bool,
    has_stencil_export: bool,
    features: vk::PhysicalDeviceFeatures,
    properties: vk::PhysicalDeviceProperties,
}

impl Gpu {
    /// Opens the device that `config` names.
    pub fn open(config: &Config) -> Result<Self> {
        let instance = Instance::new(config)?;
        let raw = &instance.raw;
        let (physical, properties) = pick(raw, config.device.as_deref())?;
        ensure!(properties.api_version >= vk::API_VERSION_1_1, "{} lacks Vulkan 1.1", name(&properties));
        // SAFETY: `physical` belongs to the instance.
        let (families, memory, offered) = unsafe {
            (
                raw.get_physical_device_queue_family_properties(physical),
                raw.get_physical_device_memory_properties(physical),
                raw.enumerate_device_extension_properties(physical)?,
            )
        };
        let queue_family = families
            .iter()
            .position(|family| family.queue_flags.contains(vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE))
            .with_context(|| format!("{} has no queue that both draws and computes", name(&properties)))?
            as u32;
        let is_offered = |name: &CStr| offered.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name));
        let extensions: Vec<_> =
            OPTIONAL_EXTENSIONS.iter().filter(|name| is_offered(name)).map(|name| name.as_ptr()).collect();

        let mut features = Features::default();
        // SAFETY: the chain holds only structures of the device's version.
        features.core = unsafe {
            let mut chain = features.chain(properties.api_version);
            raw.get_physical_device_features2(physical, &mut chain);
            chain.features
        };
        let mut features = if config.no_layer { features.for_native_code() } else { features.for_fixed_functions() };
        let has_device_addresses = features.v1_2.buffer_device_address == vk::TRUE;
        let has_sampler_reductions = features.v1_2.sampler_filter_minmax == vk::TRUE;
        let can_index_textures = features.v1_2.shader_sampled_image_array_non_uniform_indexing == vk::TRUE;
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(queue_family).queue_priorities(&[1.0])];
        let mut chain = features.chain(properties.api_version);
        let core = chain.features;
        // A device that has one of these extensions must have its feature.
        let mut feedback = vk::PhysicalDeviceTransformFeedbackFeaturesEXT::default().transform_feedback(true);
        let has_feedback = is_offered(ext::transform_feedback::NAME);
        if has_feedback {
            chain = chain.push_next(&mut feedback);
        }
        let mut executables =
            vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default().pipeline_executable_info(true);
        let has_executables = is_offered(khr::pipeline_executable_properties::NAME);
        if has_executables {
            chain = chain.push_next(&mut executables);
        }
        let mut borders = vk::PhysicalDeviceCustomBorderColorFeaturesEXT::default();
        if is_offered(ext::custom_border_color::NAME) {
            chain = chain.push_next(as_offered(raw, physical, &mut borders));
        }
        let mut seams = vk::PhysicalDeviceNonSeamlessCubeMapFeaturesEXT::default();
        if is_offered(ext::non_seamless_cube_map::NAME) {
            chain = chain.push_next(as_offered(raw, physical, &mut seams));
        }
        let mut divisors = vk::PhysicalDeviceVertexAttributeDivisorFeaturesEXT::default();
        if is_offered(ext::vertex_attribute_divisor::NAME) {
            chain = chain.push_next(as_offered(raw, physical, &mut divisors));
        }
        let mut nulls = vk::PhysicalDeviceRobustness2FeaturesEXT::default();
        if is_offered(ext::robustness2::NAME) {
            let offered = *as_offered(raw, physical, &mut vk::PhysicalDeviceRobustness2FeaturesEXT::default());
            nulls.null_descriptor = offered.null_descriptor;
            chain = chain.push_next(&mut nulls);
        }
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions)
            .push_next(&mut chain);
        // SAFETY: `info` asks only for what the device offers, and outlives the call.
        let device = unsafe { raw.create_device(physical, &info, None) }
            .with_context(|| format!("cannot open {}", name(&properties)))?;
        // SAFETY: the device was created with this queue.
        let queue = Mutex::new(unsafe { device.get_device_queue(queue_family, 0) });
        let feedback = has_feedback.then(|| ext::transform_feedback::Device::new(raw, &device));
        let executables = has_executables.then(|| khr::pipeline_executable_properties::Device::new(raw, &device));
        Ok(Self {
            device,
            physical,
            queue,
            queue_family,
            memory,
            has_device_addresses,
            has_border_colors: borders.custom_border_color_without_format == vk::TRUE,
            has_sampler_reductions,
            has_cube_seams: seams.non_seamless_cube_map == vk::TRUE,
            has_null_descriptors: nulls.null_descriptor == vk::TRUE,
            has_divisors: divisors.vertex_attribute_instance_rate_divisor == vk::TRUE,
            has_zero_divisors: divisors.vertex_attribute_instance_rate_zero_divisor == vk::TRUE,
            feedback,
            executables,
            instance,
            can_index_textures,
            has_stencil_export: is_offered(ext::shader_stencil_export::NAME),
            features: core,
            properties,
        })
    }

    /// The device's name.
    pub fn name(&self) -> String {
        name(&self.properties)
    }

    /// The device's limits.
    pub fn limits(&self) -> &vk::PhysicalDeviceLimits {
        &self.properties.limits
    }

    /// The core features that the runner's own calls may use.
    pub fn features(&self) -> &vk::PhysicalDeviceFeatures {
        &self.features
    }

    /// Whether ordinary SPIR-V may pick a texture by an index that differs between invocations.
    pub fn can_index_textures(&self) -> bool {
        self.can_index_textures
    }

    /// Whether the device offers `VK_EXT_shader_stencil_export`.
    pub fn has_stencil_export(&self) -> bool {
        self.has_stencil_export
    }

    /// Whether the driver runs shaders on the processor.
    pub fn is_software(&self) -> bool {
        self.properties.device_type == vk::PhysicalDeviceType::CPU
    }

    /// `minStorageBufferOffsetAlignment`.
    pub fn storage_alignment(&self) -> u32 {
        self.limits().min_storage_buffer_offset_alignment as u32
    }

    /// The size of the device's subgroups.
    pub fn subgroup_size(&self) -> u32 {
        let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups);
        // SAFETY: the device has Vulkan 1.1.
        unsafe { self.instance.raw.get_physical_device_properties2(self.physical, &mut properties) };
        subgroups.subgroup_size
    }

    /// What the device can do with `format`.
    pub fn format_properties(&self, format: vk::Format) -> vk::FormatProperties {
        // SAFETY: `physical` belongs to the instance.
        unsafe { self.instance.raw.get_physical_device_format_properties(self.physical, format) }
    }

    /// Waits until the layer has translated `payload`, of which a module exists.
    pub fn await_translation(&self, payload: &[u32]) -> Result<()> {
        let device = self.device.handle();
        // SAFETY: the device is live, and the function of that name has that type.
        let status: Option<ModuleStatusFn> =
            unsafe { std::mem::transmute(self.instance.raw.get_device_proc_addr(device, MODULE_STATUS.as_ptr())) };
        let (status, mut text) = (status.context("the device does not have the layer")?, [0u8; 512]);
        loop {
            // SAFETY: each pointer comes with its size.
            match unsafe {
                status(device, payload.as_ptr(), size_of_val(payload), text.as_mut_ptr().cast(), text.len())
            } {
                ModuleStatus::Pending => std::thread::sleep(Duration::from_micros(100)),
                ModuleStatus::Ready => return Ok(()),
                ModuleStatus::Failed => bail!("{}", CStr::from_bytes_until_nul(&text)?.to_string_lossy()),
                ModuleStatus::Unknown => bail!("the layer has no module with this payload"),
            }
        }
    }

    /// Fails with the errors that layers have reported since the last call, if there are any.
    pub fn check(&self) -> Result<()> {
        let errors = self.instance.take_errors();
        ensure!(errors.is_empty(), "{}", errors.join("\n"));
        Ok(())
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: jobs borrow the `Gpu`, so their objects are gone and the queue is idle.
        unsafe { self.device.destroy_device(None) };
    }
}

/// Sets all the features of an extension that the device has.
fn as_offered<'a, T: vk::ExtendsPhysicalDeviceFeatures2>(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    features: &'a mut T,
) -> &'a mut T {
    // SAFETY: the device belongs to the instance, and has the extension of the structure.
    unsafe {
        instance
            .get_physical_device_features2(physical, &mut vk::PhysicalDeviceFeatures2::default().push_next(features))
    };
    features
}

fn name(properties: &vk::PhysicalDeviceProperties) -> String {
    properties.device_name_as_c_str().unwrap_or_default().to_string_lossy().into_owned()
}

fn pick(instance: &ash::Instance, wanted: Option<&str>) -> Result<(vk::PhysicalDevice, vk::PhysicalDeviceProperties)> {
    // SAFETY: the instance is live, and the devices are its own.
    let devices: Vec<_> = unsafe {
        let devices = instance.enumerate_physical_devices().context("cannot list the Vulkan devices")?;
        devices.into_iter().map(|device| (device, instance.get_physical_device_properties(device))).collect()
    };
    let Some(wanted) = wanted else {
        let rank = |(_, properties): &(_, vk::PhysicalDeviceProperties)| match properties.device_type {
            vk::PhysicalDeviceType::DISCRETE_GPU => 0,
            vk::PhysicalDeviceType::CPU => 2,
            _ => 1,
        };
        return devices.into_iter().min_by_key(rank).context("there is no Vulkan device (Debian: mesa-vulkan-drivers)");
    };
    let by_index = wanted.parse().ok().and_then(|index: usize| devices.get(index));
    let by_name = || devices.iter().find(|device| name(&device.1).to_lowercase().contains(&wanted.to_lowercase()));
    if let Some(&device) = by_index.or_else(by_name) {
        return Ok(device);
    }
    let list: Vec<_> = devices.iter().enumerate().map(|(i, device)| format!("{i}: {}", name(&device.1))).collect();
    bail!("no device matches {wanted:?}; the devices are {}", list.join(", "))
}

#[derive(Default)]
struct Features {
    core: vk::PhysicalDeviceFeatures,
    v1_1: vk::PhysicalDeviceVulkan11Features<'static>,
    v1_2: vk::PhysicalDeviceVulkan12Features<'static>,
    v1_3: vk::PhysicalDeviceVulkan13Features<'static>,
}

impl Features {
    fn chain(&mut self, version: u32) -> vk::PhysicalDeviceFeatures2<'_> {
        let unlinked = std::ptr::null_mut();
        (self.v1_1.p_next, self.v1_2.p_next, self.v1_3.p_next) = (unlinked, unlinked, unlinked);
        let mut chain = vk::PhysicalDeviceFeatures2::default().features(self.core);
        if version >= vk::API_VERSION_1_2 {
            chain = chain.push_next(&mut self.v1_1).push_next(&mut self.v1_2);
        }
        if version >= vk::API_VERSION_1_3 {
            chain = chain.push_next(&mut self.v1_3);
        }
        chain
    }

    /// Everything but robustness, which would slow down the code that translations are compared with.
    fn for_native_code(mut self) -> Self {
        self.core.robust_buffer_access = vk::FALSE;
        self.v1_2.buffer_device_address_capture_replay = vk::FALSE;
        self.v1_3.robust_image_access = vk::FALSE;
        self
    }

    /// Only what the runner's own calls need. What shaders need is for the layer to enable.
    fn for_fixed_functions(self) -> Self {
        let core = vk::PhysicalDeviceFeatures {
            depth_clamp: self.core.depth_clamp,
            draw_indirect_first_instance: self.core.draw_indirect_first_instance,
            dual_src_blend: self.core.dual_src_blend,
            full_draw_index_uint32: self.core.full_draw_index_uint32,
            geometry_shader: self.core.geometry_shader,
            image_cube_array: self.core.image_cube_array,
            independent_blend: self.core.independent_blend,
            large_points: self.core.large_points,
            multi_viewport: self.core.multi_viewport,
            sampler_anisotropy: self.core.sampler_anisotropy,
            shader_storage_image_multisample: self.core.shader_storage_image_multisample,
            shader_tessellation_and_geometry_point_size: self.core.shader_tessellation_and_geometry_point_size,
            tessellation_shader: self.core.tessellation_shader,
            texture_compression_bc: self.core.texture_compression_bc,
            ..Default::default()
        };
        let v1_2 = vk::PhysicalDeviceVulkan12Features {
            buffer_device_address: self.v1_2.buffer_device_address,
            sampler_filter_minmax: self.v1_2.sampler_filter_minmax,
            sampler_mirror_clamp_to_edge: self.v1_2.sampler_mirror_clamp_to_edge,
            ..Default::default()
        };
        // A replacement that glslang has compiled for Vulkan 1.3 needs it.
        let v1_3 = vk::PhysicalDeviceVulkan13Features { maintenance4: self.v1_3.maintenance4, ..Default::default() };
        Self { core, v1_2, v1_3, ..Self::default() }
    }
}
