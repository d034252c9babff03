//! How each of the translator's features is found and turned on, and the `Target` that results.
//!
//! A feature is in the target only if the device that is about to be created will have it.

use std::ffi::CStr;

use ash::{ext, khr, vk};
use tracing::warn;
use vkguest::{Feature, Features, Target};

use super::physical::{Field, Physical, field};
use super::request::Request;

const GUEST_WAVE_LANES: u32 = 64;

/// What a device was created with.
#[derive(Clone)]
pub struct Capabilities {
    pub target: Target,
    /// Whether a compute stage may ask for full subgroups.
    pub full_subgroups: bool,
    /// Whether a compute stage may ask for a subgroup size.
    pub size_control: bool,
}

impl Capabilities {
    /// The names of the features that the target lacks, with commas between.
    pub fn lacking(&self) -> String {
        let lacking = Feature::ALL.iter().filter(|feature| !self.target.features.has(**feature));
        lacking.map(|feature| feature.name()).collect::<Vec<_>>().join(",")
    }
}

/// An extension, and the version from which it is needless.
#[derive(Clone, Copy)]
struct Extension(&'static CStr, u32);

const NEVER_CORE: u32 = u32::MAX;
const FLOAT_CONTROLS: Extension = Extension(khr::shader_float_controls::NAME, vk::API_VERSION_1_2);
const DRIVER_PROPERTIES: Extension = Extension(khr::driver_properties::NAME, vk::API_VERSION_1_2);
const FORMAT_FLAGS: Extension = Extension(khr::format_feature_flags2::NAME, vk::API_VERSION_1_3);
const FMA: Extension = Extension(c"VK_KHR_shader_fma", NEVER_CORE);
const MAXIMAL_RECONVERGENCE: Extension = Extension(khr::shader_maximal_reconvergence::NAME, NEVER_CORE);
const CONSERVATIVE: Extension = Extension(ext::conservative_rasterization::NAME, NEVER_CORE);
const SIZE_CONTROL: Extension = Extension(ext::subgroup_size_control::NAME, vk::API_VERSION_1_3);

impl Extension {
    fn is_offered(self, device: &Physical) -> bool {
        device.version >= self.1 || device.has_extension(self.0)
    }
}

/// What turns one feature on.
#[derive(Default)]
struct Switch {
    extensions: Vec<Extension>,
    field: Option<Field>,
    /// What to set instead of `field` if the application uses a `VkPhysicalDeviceVulkan1xFeatures`,
    /// beside which the older structure is forbidden.
    merged: Vec<Field>,
}

macro_rules! core {
    ($member:ident) => {
        Switch { field: Some(field!(vk::PhysicalDeviceFeatures2<'_>, features.$member)), ..Switch::default() }
    };
}

macro_rules! extended {
    ([$($extension:expr),*], $structure:ident . $member:ident $(, $merged:ident)?) => {
        Switch {
            extensions: vec![$($extension),*],
            field: Some(field!(vk::$structure<'_>, $member)),
            merged: vec![$(field!(vk::$merged<'_>, $member))?],
        }
    };
}

macro_rules! vulkan12 {
    ($extension:expr, $structure:ident . $member:ident) => {
        extended!([Extension($extension, vk::API_VERSION_1_2)], $structure.$member, PhysicalDeviceVulkan12Features)
    };
}

macro_rules! indexing {
    ($member:ident) => {
        vulkan12!(ext::descriptor_indexing::NAME, PhysicalDeviceDescriptorIndexingFeatures.$member)
    };
}

macro_rules! optional {
    ($extension:expr, $structure:ident . $member:ident) => {
        extended!([Extension($extension, NEVER_CORE)], $structure.$member)
    };
}

/// A member of `VkPhysicalDeviceShaderFmaFeaturesKHR`, which ash lacks. Its three are for halves, singles and doubles.
fn fma_field(member: usize) -> Field {
    let offset = |member| size_of::<vk::BaseInStructure<'_>>() + member * size_of::<vk::Bool32>();
    Field { s_type: vk::StructureType::from_raw(1_000_579_000), size: offset(3), offset: offset(member) }
}

/// The properties that stand for features.
#[derive(Default)]
struct Properties {
    subgroups: vk::PhysicalDeviceSubgroupProperties<'static>,
    floats: vk::PhysicalDeviceFloatControlsProperties<'static>,
    conservative: vk::PhysicalDeviceConservativeRasterizationPropertiesEXT<'static>,
}

/// Gives nothing if the device's properties rule the feature out.
#[rustfmt::skip]
fn switch(feature: Feature, Properties { subgroups, floats, conservative }: &Properties) -> Option<Switch> {
    use Feature::*;
    use vk::SubgroupFeatureFlags as Subgroup;
    let only = |extension| Switch { extensions: vec![extension], ..Switch::default() };
    let subgroup = |operations| subgroups.supported_operations.contains(operations).then(Switch::default);
    let float = |supported| (supported != vk::FALSE).then(|| only(FLOAT_CONTROLS));
    // Translated code may treat the denormals of the two widths differently.
    let independent = floats.denorm_behavior_independence != vk::ShaderFloatControlsIndependence::NONE;

    Some(match feature {
        RobustBufferAccess => core!(robust_buffer_access),
        Float64 => core!(shader_float64),
        Int64 => core!(shader_int64),
        VertexStores => core!(vertex_pipeline_stores_and_atomics),
        FragmentStores => core!(fragment_stores_and_atomics),
        GeometryShader => core!(geometry_shader),
        TessellationShader => core!(tessellation_shader),
        SampleRateShading => core!(sample_rate_shading),
        ClipDistance => core!(shader_clip_distance),
        CullDistance => core!(shader_cull_distance),
        MultiViewport => core!(multi_viewport),
        ImageCubeArray => core!(image_cube_array),
        ImageGatherExtended => core!(shader_image_gather_extended),
        ResourceMinLod => core!(shader_resource_min_lod),
        ResourceResidency => core!(shader_resource_residency),
        StagePointSize => core!(shader_tessellation_and_geometry_point_size),
        StorageImageExtendedFormats => core!(shader_storage_image_extended_formats),
        StorageImageMultisample => core!(shader_storage_image_multisample),
        StorageImageReadWithoutFormat => core!(shader_storage_image_read_without_format),
        StorageImageWriteWithoutFormat => core!(shader_storage_image_write_without_format),
        UniformBufferDynamicIndexing => core!(shader_uniform_buffer_array_dynamic_indexing),
        StorageBufferDynamicIndexing => core!(shader_storage_buffer_array_dynamic_indexing),
        SampledImageDynamicIndexing => core!(shader_sampled_image_array_dynamic_indexing),
        StorageImageDynamicIndexing => core!(shader_storage_image_array_dynamic_indexing),

        UniformTexelBufferDynamicIndexing => indexing!(shader_uniform_texel_buffer_array_dynamic_indexing),
        StorageTexelBufferDynamicIndexing => indexing!(shader_storage_texel_buffer_array_dynamic_indexing),
        UniformBufferNonUniformIndexing => indexing!(shader_uniform_buffer_array_non_uniform_indexing),
        StorageBufferNonUniformIndexing => indexing!(shader_storage_buffer_array_non_uniform_indexing),
        SampledImageNonUniformIndexing => indexing!(shader_sampled_image_array_non_uniform_indexing),
        StorageImageNonUniformIndexing => indexing!(shader_storage_image_array_non_uniform_indexing),
        UniformTexelBufferNonUniformIndexing => indexing!(shader_uniform_texel_buffer_array_non_uniform_indexing),
        StorageTexelBufferNonUniformIndexing => indexing!(shader_storage_texel_buffer_array_non_uniform_indexing),
        RuntimeDescriptorArray => indexing!(runtime_descriptor_array),

        Storage16 => extended!([],
            PhysicalDevice16BitStorageFeatures.storage_buffer16_bit_access, PhysicalDeviceVulkan11Features),
        DrawParameters => extended!([],
            PhysicalDeviceShaderDrawParametersFeatures.shader_draw_parameters, PhysicalDeviceVulkan11Features),
        Multiview => extended!([], PhysicalDeviceMultiviewFeatures.multiview, PhysicalDeviceVulkan11Features),
        SubgroupExtendedTypes => vulkan12!(khr::shader_subgroup_extended_types::NAME,
            PhysicalDeviceShaderSubgroupExtendedTypesFeatures.shader_subgroup_extended_types),
        Storage8 => vulkan12!(khr::_8bit_storage::NAME, PhysicalDevice8BitStorageFeatures.storage_buffer8_bit_access),
        BufferInt64Atomics => vulkan12!(khr::shader_atomic_int64::NAME,
            PhysicalDeviceShaderAtomicInt64Features.shader_buffer_int64_atomics),
        SharedInt64Atomics => vulkan12!(khr::shader_atomic_int64::NAME,
            PhysicalDeviceShaderAtomicInt64Features.shader_shared_int64_atomics),
        BufferDeviceAddress => vulkan12!(khr::buffer_device_address::NAME,
            PhysicalDeviceBufferDeviceAddressFeatures.buffer_device_address),
        Demote => extended!([Extension(ext::shader_demote_to_helper_invocation::NAME, vk::API_VERSION_1_3)],
            PhysicalDeviceShaderDemoteToHelperInvocationFeatures.shader_demote_to_helper_invocation,
            PhysicalDeviceVulkan13Features),
        // Its SPIR-V extension needs SPIR-V 1.4.
        WorkgroupMemoryExplicitLayout => extended!(
            [FLOAT_CONTROLS, Extension(khr::spirv_1_4::NAME, vk::API_VERSION_1_2),
                Extension(khr::workgroup_memory_explicit_layout::NAME, NEVER_CORE)],
            PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR.workgroup_memory_explicit_layout),
        // SPIR-V 1.3 reaches these through the extension alone, which wants both features set.
        OutputLayer | OutputViewportIndex => Switch {
            merged: vec![
                field!(vk::PhysicalDeviceVulkan12Features<'_>, shader_output_layer),
                field!(vk::PhysicalDeviceVulkan12Features<'_>, shader_output_viewport_index),
            ],
            ..only(Extension(ext::shader_viewport_index_layer::NAME, NEVER_CORE))
        },
        RobustBufferAccess2 => optional!(ext::robustness2::NAME,
            PhysicalDeviceRobustness2FeaturesEXT.robust_buffer_access2),
        RobustImageAccess2 => optional!(ext::robustness2::NAME,
            PhysicalDeviceRobustness2FeaturesEXT.robust_image_access2),
        GeometryStreams => optional!(ext::transform_feedback::NAME,
            PhysicalDeviceTransformFeedbackFeaturesEXT.geometry_streams),
        TransformFeedback => optional!(ext::transform_feedback::NAME,
            PhysicalDeviceTransformFeedbackFeaturesEXT.transform_feedback),
        ShadingRate => optional!(khr::fragment_shading_rate::NAME,
            PhysicalDeviceFragmentShadingRateFeaturesKHR.primitive_fragment_shading_rate),
        // Khronos's extension took over the structure of NVIDIA's, which is the one that ash knows.
        ComputeDerivatives => optional!(c"VK_KHR_compute_shader_derivatives",
            PhysicalDeviceComputeShaderDerivativesFeaturesNV.compute_derivative_group_linear),
        FullyCovered if conservative.fully_covered_fragment_shader_input_variable != vk::FALSE => only(CONSERVATIVE),
        Barycentric => optional!(khr::fragment_shader_barycentric::NAME,
            PhysicalDeviceFragmentShaderBarycentricFeaturesKHR.fragment_shader_barycentric),
        PixelInterlock => optional!(ext::fragment_shader_interlock::NAME,
            PhysicalDeviceFragmentShaderInterlockFeaturesEXT.fragment_shader_pixel_interlock),
        ImageInt64Atomics => optional!(ext::shader_image_atomic_int64::NAME,
            PhysicalDeviceShaderImageAtomicInt64FeaturesEXT.shader_image_int64_atomics),
        SubgroupUniformControlFlow => optional!(khr::shader_subgroup_uniform_control_flow::NAME,
            PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR.shader_subgroup_uniform_control_flow),
        MaximalReconvergence => extended!([MAXIMAL_RECONVERGENCE],
            PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR.shader_maximal_reconvergence),
        QuadControl => extended!(
            [MAXIMAL_RECONVERGENCE, Extension(khr::vulkan_memory_model::NAME, vk::API_VERSION_1_2),
                Extension(khr::shader_quad_control::NAME, NEVER_CORE)],
            PhysicalDeviceShaderQuadControlFeaturesKHR.shader_quad_control),
        Fma32 => Switch { field: Some(fma_field(1)), ..only(FMA) },
        Fma64 => Switch { field: Some(fma_field(2)), ..only(FMA) },
        StencilExport => only(Extension(ext::shader_stencil_export::NAME, NEVER_CORE)),

        SubgroupVote => subgroup(Subgroup::VOTE)?,
        SubgroupBallot => subgroup(Subgroup::BALLOT)?,
        SubgroupShuffle => subgroup(Subgroup::SHUFFLE)?,
        SubgroupArithmetic => subgroup(Subgroup::ARITHMETIC)?,
        SubgroupQuad => subgroup(Subgroup::QUAD)?,
        SignedZeroInfNanPreserve32 => float(floats.shader_signed_zero_inf_nan_preserve_float32)?,
        SignedZeroInfNanPreserve64 => float(floats.shader_signed_zero_inf_nan_preserve_float64)?,
        DenormFlush32 => float(floats.shader_denorm_flush_to_zero_float32)?,
        DenormPreserve32 => float(floats.shader_denorm_preserve_float32)?,
        DenormPreserve16 if independent => float(floats.shader_denorm_preserve_float16)?,
        DenormFlush64 if independent => float(floats.shader_denorm_flush_to_zero_float64)?,
        DenormPreserve64 if independent => float(floats.shader_denorm_preserve_float64)?,
        _ => return None,
    })
}

impl Switch {
    /// The fields that count, given the structures that the application uses.
    fn fields(&self, request: &Request<'_>) -> &[Field] {
        let merged = self.merged.first().is_some_and(|field| request.has_structure(field.s_type));
        if merged { &self.merged } else { self.field.as_slice() }
    }

    fn is_on(&self, request: &Request<'_>) -> bool {
        self.fields(request).iter().all(|&field| request.is_enabled(field))
    }

    /// Turns the feature on if the device has it, and tells whether it is on.
    fn turn_on(&self, device: &Physical, request: &mut Request<'_>) -> bool {
        let fields = self.fields(request);
        if !self.extensions.iter().all(|extension| extension.is_offered(device))
            || !fields.iter().all(|&field| device.supports(field))
        {
            return false;
        }
        if let Err(unknown) = fields.iter().try_for_each(|&field| request.enable(field)) {
            let (wanted, unknown) = (fields[0].s_type, unknown.as_raw());
            warn!(
                "a feature in {wanted:?} stays off, because the unknown structure {unknown} comes first in the chain"
            );
            return false;
        }
        for &Extension(name, _) in self.extensions.iter().filter(|extension| device.version < extension.1) {
            request.add_extension(name);
        }
        true
    }
}

/// Whether turning `feature` on would make a valid application invalid, or gain nothing.
fn is_left_to_application(feature: Feature, device: &Physical, request: &Request<'_>, enabled: Features) -> bool {
    match feature {
        // It changes the size of a buffer's descriptor.
        Feature::RobustBufferAccess if request.has_extension(ext::descriptor_buffer::NAME) => true,
        Feature::RobustBufferAccess => updates_buffers_after_bind(request) && !has_robust_update_after_bind(device),
        Feature::RobustBufferAccess2 => !enabled.has(Feature::RobustBufferAccess),
        Feature::BufferDeviceAddress => request.has_extension(ext::buffer_device_address::NAME),
        // The application's own shaders would have to give their points a size.
        Feature::StagePointSize => true,
        // Without sparse residency every read finds its memory, so there is nothing to ask.
        Feature::ResourceResidency => {
            let kinds =
                [core!(sparse_residency_buffer), core!(sparse_residency_image2_d), core!(sparse_residency_image3_d)];
            !kinds.iter().any(|kind| kind.is_on(request))
        }
        // Lavapipe runs a subgroup as one vector under masks, so these would only upset older validation layers.
        Feature::MaximalReconvergence | Feature::QuadControl => {
            device.properties.vendor_id == vk::VendorId::MESA.as_raw() as u32
                && device.properties.device_type == vk::PhysicalDeviceType::CPU
        }
        // These are of use only to an application that sets their state, and so has turned them on.
        Feature::TransformFeedback | Feature::ShadingRate => true,
        // With shader objects, every draw must bind or set what these features bring.
        Feature::GeometryShader | Feature::TessellationShader | Feature::GeometryStreams => {
            request.has_extension(ext::shader_object::NAME)
        }
        _ => false,
    }
}

/// Whether storage images need no format in the shader although the device lacks the feature, as many of Intel's do.
/// From Vulkan 1.3 on each format says so for itself. The application must bind views of the formats that do.
fn is_allowed_by_format(feature: Feature, device: &Physical, request: &mut Request<'_>) -> bool {
    let flag = match feature {
        Feature::StorageImageReadWithoutFormat => vk::FormatFeatureFlags2::STORAGE_READ_WITHOUT_FORMAT,
        Feature::StorageImageWriteWithoutFormat => vk::FormatFeatureFlags2::STORAGE_WRITE_WITHOUT_FORMAT,
        _ => return false,
    };
    // Some drivers set the flag for no format at all.
    FORMAT_FLAGS.is_offered(device)
        && device.format_features(vk::Format::R32G32B32A32_SFLOAT).contains(flag)
        && Switch { extensions: vec![FORMAT_FLAGS], ..Switch::default() }.turn_on(device, request)
}

fn updates_buffers_after_bind(request: &Request<'_>) -> bool {
    let switches = [
        indexing!(descriptor_binding_uniform_buffer_update_after_bind),
        indexing!(descriptor_binding_storage_buffer_update_after_bind),
        indexing!(descriptor_binding_uniform_texel_buffer_update_after_bind),
        indexing!(descriptor_binding_storage_texel_buffer_update_after_bind),
    ];
    switches.iter().any(|switch| switch.is_on(request))
}

fn has_robust_update_after_bind(device: &Physical) -> bool {
    let properties: vk::PhysicalDeviceDescriptorIndexingProperties<'_> = device.properties();
    properties.robust_buffer_access_update_after_bind != vk::FALSE
}

/// Adds to `request` all that translation can use, except what is `disabled`.
pub fn enable(device: &Physical, request: &mut Request<'_>, disabled: Features) -> Capabilities {
    let properties = Properties {
        subgroups: device.properties(),
        floats: if FLOAT_CONTROLS.is_offered(device) { device.properties() } else { Default::default() },
        conservative: if request.has_extension(CONSERVATIVE.0) { device.properties() } else { Default::default() },
    };
    let mut features = Features::default();
    for &feature in Feature::ALL.iter().filter(|feature| !disabled.has(**feature)) {
        let on = switch(feature, &properties).is_some_and(|switch| {
            if is_left_to_application(feature, device, request, features) {
                switch.is_on(request)
            } else {
                switch.turn_on(device, request)
            }
        });
        features.set(feature, on || is_allowed_by_format(feature, device, request));
    }

    macro_rules! subgroup_control {
        ($member:ident) => {
            extended!([SIZE_CONTROL], PhysicalDeviceSubgroupSizeControlFeatures.$member, PhysicalDeviceVulkan13Features)
        };
    }
    let full_subgroups = subgroup_control!(compute_full_subgroups).turn_on(device, request);
    let subgroup_sizes =
        subgroup_control!(subgroup_size_control).turn_on(device, request).then(|| subgroup_sizes(device)).flatten();

    let mut target = Target::default();
    target.features = features;
    target.subgroup_sizes = subgroup_sizes;
    target.subgroup_size = subgroup_sizes
        .map_or(properties.subgroups.subgroup_size, |[least, most]| GUEST_WAVE_LANES.min(most).max(least));
    target.subgroup_stages = properties.subgroups.supported_stages;
    target.set_limits(&device.properties.limits);
    let driver: vk::PhysicalDeviceDriverProperties<'_> =
        if DRIVER_PROPERTIES.is_offered(device) { device.properties() } else { Default::default() };
    target.set_driver(driver.driver_id, &driver.driver_info_as_c_str().unwrap_or_default().to_string_lossy());
    Capabilities { target, full_subgroups, size_control: subgroup_sizes.is_some() }
}

/// The least and the most size, if compute shaders can choose.
fn subgroup_sizes(device: &Physical) -> Option<[u32; 2]> {
    let control: vk::PhysicalDeviceSubgroupSizeControlProperties<'_> = device.properties();
    let can_choose = control.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE);
    can_choose.then_some([control.min_subgroup_size, control.max_subgroup_size])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_feature_has_a_switch() {
        let mut properties = Properties::default();
        properties.subgroups.supported_operations = vk::SubgroupFeatureFlags::from_raw(!0);
        properties.floats = (properties.floats.shader_denorm_flush_to_zero_float32(true))
            .shader_denorm_flush_to_zero_float64(true)
            .shader_denorm_preserve_float16(true)
            .shader_denorm_preserve_float32(true)
            .shader_denorm_preserve_float64(true)
            .shader_signed_zero_inf_nan_preserve_float32(true)
            .shader_signed_zero_inf_nan_preserve_float64(true);
        properties.conservative.fully_covered_fragment_shader_input_variable = vk::TRUE;
        for &feature in Feature::ALL {
            assert!(switch(feature, &properties).is_some(), "{feature}");
        }
    }
}
