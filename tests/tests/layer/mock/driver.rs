//! The driver: a device with every core feature, and with subgroups of 32 that can be 64.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::sync::{LazyLock, Mutex};

use ash::ext;
use ash::vk::{self, Handle, StructureType as Type};

use super::erased;
use crate::app::Stage;

/// A structure of three features that is newer than the layer.
pub const FUTURE_FEATURES: Type = Type::from_raw(1_999_999_000);
/// A structure of three words that is newer than the layer and holds no features.
pub const FUTURE_OPTIONS: Type = Type::from_raw(1_777_777_000);
pub const VULKAN_1_4_FEATURES: Type = Type::from_raw(55);
const HEADER_BYTES: usize = size_of::<vk::BaseInStructure<'_>>();

pub static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(Mutex::default);

#[derive(Default)]
pub struct Driver {
    /// The last device's extensions, and the members of its feature structures.
    pub extensions: Vec<String>,
    pub features: BTreeMap<Type, Vec<u32>>,
    /// Each live module's code, chain and allocator.
    pub modules: BTreeMap<u64, (Vec<u32>, usize, usize)>,
    pub pipelines: BTreeMap<u64, Seen>,
    /// A pipeline or shader with this code runs out of memory.
    pub refused: Vec<u32>,
    /// Whether the device offers `VK_EXT_pipeline_robustness` and `VK_EXT_robustness2`.
    pub has_robustness: bool,
    last_handle: u64,
    messenger: Option<(vk::PFN_vkDebugUtilsMessengerCallbackEXT, usize)>,
}

/// Pointers are kept as addresses.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub stages: Vec<SeenStage>,
    pub flags: vk::PipelineCreateFlags,
    pub base_index: i32,
    pub chain: usize,
    pub allocator: usize,
}

#[derive(Clone, Debug, Default)]
pub struct SeenStage {
    pub code: Vec<u32>,
    pub flags: u32,
    pub chain: Vec<usize>,
    pub specialisation: usize,
    pub subgroup_size: Option<u32>,
    /// The members of each `VkPipelineRobustnessCreateInfo`.
    pub robustness: Vec<[u32; 4]>,
}

impl Driver {
    fn handle(&mut self) -> u64 {
        self.last_handle += 1;
        self.last_handle
    }

    fn stage(&self, stage: &Stage<'_>) -> SeenStage {
        let code = if stage.module.is_null() { Vec::new() } else { self.modules[&stage.module.as_raw()].0.clone() };
        seen_stage(code, stage.flags.as_raw(), stage.p_next, stage.p_specialization_info)
    }

    fn create(&mut self, entries: Vec<Seen>, out: *mut u64) -> vk::Result {
        let (mut result, mut stopped) = (vk::Result::SUCCESS, false);
        for (index, seen) in entries.into_iter().enumerate() {
            let fails = seen.stages.iter().any(|stage| !stage.code.is_empty() && stage.code == self.refused);
            let handle = if fails || stopped { 0 } else { self.handle() };
            if fails {
                result = vk::Result::ERROR_OUT_OF_HOST_MEMORY;
                stopped |= seen.flags.contains(vk::PipelineCreateFlags::EARLY_RETURN_ON_FAILURE);
            }
            self.pipelines.extend((handle != 0).then_some((handle, seen)));
            // SAFETY: there is a handle for each entry.
            unsafe { out.add(index).write(handle) };
        }
        result
    }
}

/// What the driver makes of `code`, as an identifier or a key.
pub fn digest(code: &[u32]) -> [u8; 32] {
    blake3::hash(bytemuck::cast_slice(code)).into()
}

fn items<'a, T>(items: *const T, count: impl TryInto<usize>) -> &'a [T] {
    let count = count.try_into().ok().unwrap();
    // SAFETY: Vulkan passes each array with its length.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(items, count) } }
}

/// The types and the addresses of a chain's structures.
fn chain(p_next: *const c_void) -> impl Iterator<Item = (Type, *mut c_void)> {
    // SAFETY: the chain is valid.
    let read =
        |node: *const c_void| unsafe { node.cast::<vk::BaseInStructure<'_>>().as_ref() }.map(|head| (*head, node));
    std::iter::successors(read(p_next), move |(head, _)| read(head.p_next.cast()))
        .map(|(head, node)| (head.s_type, node.cast_mut()))
}

fn find<'a, T: vk::TaggedStructure>(p_next: *const c_void) -> Option<&'a mut T> {
    // SAFETY: `sType` tells the type, and only output structures are written to.
    chain(p_next).find(|node| node.0 == T::STRUCTURE_TYPE).map(|node| unsafe { &mut *node.1.cast() })
}

/// The structures of words that the driver knows in a chain, with their members.
fn features<'a>(p_next: *const c_void) -> impl Iterator<Item = (Type, &'a mut [u32])> {
    chain(p_next).filter_map(|(s_type, node)| {
        let count = match s_type {
            Type::PHYSICAL_DEVICE_FEATURES_2 => 55,
            Type::PHYSICAL_DEVICE_VULKAN_1_2_FEATURES => 47,
            Type::PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES | FUTURE_FEATURES | FUTURE_OPTIONS => 3,
            Type::PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT => 3,
            Type::PHYSICAL_DEVICE_PIPELINE_ROBUSTNESS_FEATURES_EXT => 1,
            Type::PHYSICAL_DEVICE_VULKAN_1_3_FEATURES => 15,
            VULKAN_1_4_FEATURES => 21,
            Type::PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES => 2,
            _ => return None,
        };
        // SAFETY: a structure of that type has that many members.
        Some((s_type, unsafe { std::slice::from_raw_parts_mut(node.byte_add(HEADER_BYTES).cast(), count) }))
    })
}

fn seen_stage(
    code: Vec<u32>,
    flags: u32,
    p_next: *const c_void,
    values: *const vk::SpecializationInfo<'_>,
) -> SeenStage {
    let size = find::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo<'_>>(p_next);
    let asked = chain(p_next).filter(|node| node.0 == Type::PIPELINE_ROBUSTNESS_CREATE_INFO_EXT);
    // SAFETY: a structure of that type has four members.
    let robustness = asked.map(|node| unsafe { *node.1.byte_add(HEADER_BYTES).cast() }).collect();
    let (chain, subgroup_size) =
        (chain(p_next).map(|node| node.1.addr()).collect(), size.map(|size| size.required_subgroup_size));
    SeenStage { code, flags, chain, specialisation: values.addr(), subgroup_size, robustness }
}

/// `vkGetInstanceProcAddr` and `vkGetDeviceProcAddr`.
pub unsafe extern "system" fn function(_: usize, name: *const c_char) -> vk::PFN_vkVoidFunction {
    // SAFETY: the name is a C string.
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"vkCreateInstance" => erased!(create_instance),
        b"vkEnumeratePhysicalDevices" => erased!(physical_devices),
        b"vkEnumerateDeviceExtensionProperties" => erased!(extensions),
        b"vkGetPhysicalDeviceProperties" => erased!(properties),
        b"vkGetPhysicalDeviceProperties2" => erased!(properties2),
        b"vkGetPhysicalDeviceFeatures2" => erased!(features2),
        b"vkCreateDebugUtilsMessengerEXT" => erased!(create_messenger),
        b"vkSubmitDebugUtilsMessageEXT" => erased!(submit_message),
        b"vkCreateDevice" => erased!(create_device),
        b"vkCreateShaderModule" => erased!(create_module),
        b"vkDestroyShaderModule" | b"vkDestroyPipeline" => erased!(destroy),
        b"vkCreateComputePipelines" => erased!(create_compute),
        b"vkCreateGraphicsPipelines" => erased!(create_graphics),
        b"vkCreateShadersEXT" => erased!(create_shaders),
        b"vkGetShaderModuleIdentifierEXT" => erased!(module_identifier),
        b"vkGetShaderModuleCreateInfoIdentifierEXT" => erased!(code_identifier),
        b"vkGetPipelineKeyKHR" => erased!(pipeline_key),
        b"vkCreatePipelineBinariesKHR" => erased!(create_binaries),
        b"vkGetPipelineIndirectMemoryRequirementsNV" => erased!(indirect_memory),
        _ => erased!(unknown_function),
    }
}

/// Stands for every other command.
pub extern "system" fn unknown_function() {}

/// A dispatchable object starts with a pointer that is its own.
fn dispatchable() -> usize {
    let object = Box::leak(Box::new(0));
    *object = std::ptr::from_mut(object).expose_provenance();
    *object
}

extern "system" fn create_instance(_: usize, _: usize, out: &mut usize) -> vk::Result {
    *out = dispatchable();
    vk::Result::SUCCESS
}

extern "system" fn physical_devices(instance: usize, count: &mut u32, out: Option<&mut usize>) -> vk::Result {
    *count = 1;
    out.into_iter().for_each(|out| *out = instance);
    vk::Result::SUCCESS
}

extern "system" fn extensions(_: usize, _: usize, count: &mut u32, out: *mut vk::ExtensionProperties) -> vk::Result {
    let names = [ext::shader_stencil_export::NAME, ext::pipeline_robustness::NAME, ext::robustness2::NAME];
    *count = if DRIVER.lock().unwrap().has_robustness { 3 } else { 1 };
    for (index, name) in names[..*count as usize].iter().enumerate().filter(|_| !out.is_null()) {
        // SAFETY: the layer has made room for as many as an earlier call counted.
        unsafe { out.add(index).write(vk::ExtensionProperties::default().extension_name(name).unwrap()) };
    }
    vk::Result::SUCCESS
}

extern "system" fn properties(_: usize, out: &mut vk::PhysicalDeviceProperties) {
    (out.api_version, out.limits.max_compute_shared_memory_size) = (vk::API_VERSION_1_3, 32768);
    (out.limits.max_compute_work_group_size, out.limits.max_compute_work_group_invocations) = ([1024; 3], 1024);
}

extern "system" fn properties2(_: usize, out: &mut vk::PhysicalDeviceProperties2<'_>) {
    if let Some(out) = find::<vk::PhysicalDeviceSubgroupProperties<'_>>(out.p_next) {
        let all = vk::SubgroupFeatureFlags::from_raw(0xff);
        *out = out.subgroup_size(32).supported_stages(vk::ShaderStageFlags::ALL).supported_operations(all);
    }
    if let Some(out) = find::<vk::PhysicalDeviceSubgroupSizeControlProperties<'_>>(out.p_next) {
        *out = out
            .min_subgroup_size(32)
            .max_subgroup_size(64)
            .required_subgroup_size_stages(vk::ShaderStageFlags::COMPUTE);
    }
}

extern "system" fn features2(_: usize, out: *const c_void) {
    features(out).filter(|found| found.0 != FUTURE_OPTIONS).for_each(|(_, members)| members.fill(vk::TRUE));
}

extern "system" fn create_messenger(
    _: usize,
    info: &vk::DebugUtilsMessengerCreateInfoEXT<'_>,
    _: usize,
    out: &mut u64,
) -> vk::Result {
    DRIVER.lock().unwrap().messenger = Some((info.pfn_user_callback, info.p_user_data.expose_provenance()));
    *out = 1;
    vk::Result::SUCCESS
}

extern "system" fn submit_message(
    _: usize,
    severity: vk::DebugUtilsMessageSeverityFlagsEXT,
    kind: vk::DebugUtilsMessageTypeFlagsEXT,
    data: &vk::DebugUtilsMessengerCallbackDataEXT<'_>,
) {
    let (callback, context) = DRIVER.lock().unwrap().messenger.unwrap();
    // SAFETY: the callback gets the context that came with it.
    unsafe { callback.unwrap()(severity, kind, data, std::ptr::with_exposed_provenance_mut(context)) };
}

extern "system" fn create_device(_: usize, info: &vk::DeviceCreateInfo<'_>, _: usize, out: &mut usize) -> vk::Result {
    let mut driver = DRIVER.lock().unwrap();
    // SAFETY: each name is a C string.
    let text = |&name: &*const c_char| unsafe { CStr::from_ptr(name) }.to_string_lossy().into();
    driver.extensions = items(info.pp_enabled_extension_names, info.enabled_extension_count).iter().map(text).collect();
    driver.features = features(info.p_next).map(|(s_type, members)| (s_type, members.into())).collect();
    *out = dispatchable();
    vk::Result::SUCCESS
}

extern "system" fn create_module(
    _: usize,
    info: &vk::ShaderModuleCreateInfo<'_>,
    allocator: usize,
    out: &mut u64,
) -> vk::Result {
    let mut driver = DRIVER.lock().unwrap();
    // The lowest free handle, so that a stale one soon means another module.
    *out = (1 << 32..).find(|handle| !driver.modules.contains_key(handle)).unwrap();
    driver.modules.insert(*out, (items(info.p_code, info.code_size / 4).into(), info.p_next.addr(), allocator));
    vk::Result::SUCCESS
}

extern "system" fn destroy(_: usize, handle: u64, allocator: usize) {
    let mut driver = DRIVER.lock().unwrap();
    let pipeline = driver.pipelines.remove(&handle).map(|seen| seen.allocator);
    assert_eq!(pipeline.or(driver.modules.remove(&handle).map(|module| module.2)), Some(allocator));
}

extern "system" fn create_compute(
    _: usize,
    _: u64,
    count: u32,
    infos: *const vk::ComputePipelineCreateInfo<'_>,
    allocator: usize,
    out: *mut u64,
) -> vk::Result {
    let mut driver = DRIVER.lock().unwrap();
    let seen = |info: &vk::ComputePipelineCreateInfo<'_>| {
        let (stages, chain) = (vec![driver.stage(&info.stage)], info.p_next.addr());
        Seen { stages, flags: info.flags, base_index: info.base_pipeline_index, chain, allocator }
    };
    let entries = items(infos, count).iter().map(seen).collect();
    driver.create(entries, out)
}

extern "system" fn create_graphics(
    _: usize,
    _: u64,
    count: u32,
    infos: *const vk::GraphicsPipelineCreateInfo<'_>,
    allocator: usize,
    out: *mut u64,
) -> vk::Result {
    let mut driver = DRIVER.lock().unwrap();
    let seen = |info: &vk::GraphicsPipelineCreateInfo<'_>| {
        let count = if info.flags.contains(vk::PipelineCreateFlags::LIBRARY_KHR) { 0 } else { info.stage_count };
        let stages = items(info.p_stages, count).iter().map(|stage| driver.stage(stage)).collect();
        Seen { stages, flags: info.flags, base_index: info.base_pipeline_index, chain: info.p_next.addr(), allocator }
    };
    let entries = items(infos, count).iter().map(seen).collect();
    driver.create(entries, out)
}

extern "system" fn create_shaders(
    _: usize,
    count: u32,
    infos: *const vk::ShaderCreateInfoEXT<'_>,
    allocator: usize,
    out: *mut u64,
) -> vk::Result {
    let seen = |info: &vk::ShaderCreateInfoEXT<'_>| {
        let code = items(info.p_code.cast(), info.code_size / 4).into();
        let stages = vec![seen_stage(code, info.flags.as_raw(), info.p_next, info.p_specialization_info)];
        Seen { stages, allocator, ..Seen::default() }
    };
    DRIVER.lock().unwrap().create(items(infos, count).iter().map(seen).collect(), out)
}

extern "system" fn module_identifier(_: usize, module: u64, out: &mut vk::ShaderModuleIdentifierEXT<'_>) {
    out.identifier = digest(&DRIVER.lock().unwrap().modules[&module].0);
}

extern "system" fn code_identifier(
    _: usize,
    info: &vk::ShaderModuleCreateInfo<'_>,
    out: &mut vk::ShaderModuleIdentifierEXT<'_>,
) {
    out.identifier = digest(items(info.p_code, info.code_size / 4));
}

/// The key is written with no structure around it, since the layer must not look at it.
extern "system" fn pipeline_key(_: usize, info: *const c_void, out: &mut [u8; 32]) -> vk::Result {
    let stage = find::<vk::ComputePipelineCreateInfo<'_>>(info).map(|info| DRIVER.lock().unwrap().stage(&info.stage));
    *out = digest(&stage.unwrap_or_default().code);
    vk::Result::SUCCESS
}

/// The pipeline's create info is the last of five pointer-sized members.
extern "system" fn create_binaries(
    device: usize,
    info: &[*const c_void; 5],
    _: usize,
    out: &mut [u8; 32],
) -> vk::Result {
    pipeline_key(device, info[4], out)
}

extern "system" fn indirect_memory(
    _: usize,
    info: &vk::ComputePipelineCreateInfo<'_>,
    out: &mut vk::MemoryRequirements2<'_>,
) {
    out.memory_requirements.size = DRIVER.lock().unwrap().stage(&info.stage).code.len() as u64;
}
