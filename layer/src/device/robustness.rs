//! Robust access makes a translation's range checks free, but it slows down the application's own shaders.
//! So where the device has pipeline robustness, only guest stages get it.

use std::ffi::CStr;

use ash::ext;
use ash::vk::{self, PipelineRobustnessBufferBehaviorEXT as Buffers, PipelineRobustnessImageBehaviorEXT as Images};
use vkguest::{Feature, Features};

use super::physical::{Field, Physical, field};
use super::request::Request;
use crate::newer::{API_VERSION_1_4, PIPELINE_BINARY, Vulkan14Features};

const DEVICE_WIDE: [Field; 3] = [
    field!(vk::PhysicalDeviceFeatures2<'_>, features.robust_buffer_access),
    field!(vk::PhysicalDeviceRobustness2FeaturesEXT<'_>, robust_buffer_access2),
    field!(vk::PhysicalDeviceRobustness2FeaturesEXT<'_>, robust_image_access2),
];

/// With one of these, a guest stage may reach the driver with no way for the layer to ask for robustness: a shader
/// object has no place for the request, and an identifier or a binary does not show that it stands for a guest's code.
const HIDING_EXTENSIONS: [&CStr; 3] = [ext::shader_object::NAME, ext::shader_module_identifier::NAME, PIPELINE_BINARY];

/// How guest stages get the robustness that their translations rely on.
#[derive(Clone, Copy)]
pub enum Robustness {
    /// Translations check every range themselves.
    Needless,
    /// The device's features give it to every stage that does not turn it off.
    DeviceWide,
    /// Each guest stage asks for it.
    PerStage(Buffers, Images),
}

/// Which of the device-wide features the application itself has turned on.
pub struct Asked([bool; 3]);

impl Asked {
    pub fn of(request: &Request<'_>) -> Self {
        Self(DEVICE_WIDE.map(|field| request.is_enabled(field)))
    }
}

impl Robustness {
    /// Takes a `request` in which `features` are on. If stages can ask for robustness, it goes back to what was `asked`.
    pub fn confine(device: &Physical, request: &mut Request<'_>, features: Features, asked: Asked) -> Self {
        let buffers = match (features.has(Feature::RobustBufferAccess2), features.has(Feature::RobustBufferAccess)) {
            (true, _) => Buffers::ROBUST_BUFFER_ACCESS_2,
            (false, true) => Buffers::ROBUST_BUFFER_ACCESS,
            (false, false) => Buffers::DEVICE_DEFAULT,
        };
        let has_images = features.has(Feature::RobustImageAccess2);
        let images = if has_images { Images::ROBUST_IMAGE_ACCESS_2 } else { Images::DEVICE_DEFAULT };
        if buffers == Buffers::DEVICE_DEFAULT && !has_images {
            return Self::Needless;
        }
        if HIDING_EXTENSIONS.iter().any(|name| request.has_extension(name)) || !enable_per_stage(device, request) {
            return Self::DeviceWide;
        }
        for (field, on) in DEVICE_WIDE.into_iter().zip(asked.0) {
            // A field that differs is in a structure of our own by now, so this cannot fail.
            let _ = request.set(field, on);
        }
        Self::PerStage(buffers, images)
    }

    /// The members of a guest stage's `VkPipelineRobustnessCreateInfo`, if it needs one.
    /// `overridden` tells whether the application gives such a structure for the stage or its pipeline.
    pub fn for_stage(self, overridden: bool) -> Option<[u32; 4]> {
        let (buffers, images) = match self {
            Self::PerStage(buffers, images) => (buffers, images),
            Self::DeviceWide if overridden => (Buffers::DEVICE_DEFAULT, Images::DEVICE_DEFAULT),
            Self::DeviceWide | Self::Needless => return None,
        };
        // Storage buffers, uniform buffers and vertex inputs.
        Some([buffers.as_raw(), buffers.as_raw(), buffers.as_raw(), images.as_raw()].map(i32::cast_unsigned))
    }
}

/// Turns `pipelineRobustness` on, and tells whether that could be done.
fn enable_per_stage(device: &Physical, request: &mut Request<'_>) -> bool {
    let is_core = device.version >= API_VERSION_1_4;
    let single = field!(vk::PhysicalDevicePipelineRobustnessFeaturesEXT<'_>, pipeline_robustness);
    let merged = field!(Vulkan14Features, pipeline_robustness);
    // The older structure is forbidden beside the merged one.
    let field = if request.has_structure(merged.s_type) { merged } else { single };
    let offered = is_core || device.has_extension(ext::pipeline_robustness::NAME);
    let on = offered && device.supports(field) && request.enable(field).is_ok();
    if on && !is_core {
        request.add_extension(ext::pipeline_robustness::NAME);
    }
    on
}
