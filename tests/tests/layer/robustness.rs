//! Guest stages get the robust access that their code relies on, and the application's own stages are spared it.

use std::ffi::CStr;
use std::ptr::from_ref;

use ash::ext;
use ash::vk::{self, ShaderStageFlags as Stages, StructureType as Type};
use vk::{PipelineRobustnessBufferBehaviorEXT as Buffers, PipelineRobustnessImageBehaviorEXT as Images};

use crate::app::{App, Wishes, stage};
use crate::device::members;
use crate::guest::{Guest, ordinary_vertex};
use crate::mock::{self, DRIVER, FUTURE_OPTIONS, VULKAN_1_4_FEATURES};
use crate::{alone, set};

/// `ROBUST_BUFFER_ACCESS_2` three times, and `ROBUST_IMAGE_ACCESS_2`.
const ROBUST_2: [u32; 4] = [3; 4];
const DEVICE_DEFAULT: [u32; 4] = [0; 4];

fn app_with(extensions: &[&CStr], device: vk::DeviceCreateInfo<'_>) -> App {
    DRIVER.lock().unwrap().has_robustness = true;
    mock::app_with(&Wishes { extensions, device, ..Default::default() })
}

/// Whether the last device has `robustBufferAccess`, `robustBufferAccess2` and `robustImageAccess2`.
fn device_wide() -> [bool; 3] {
    let second = members(Type::PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT).unwrap_or(vec![0; 3]);
    [members(Type::PHYSICAL_DEVICE_FEATURES_2).unwrap()[0], second[0], second[1]].map(|member| member == vk::TRUE)
}

fn turned_off() -> vk::PipelineRobustnessCreateInfoEXT<'static> {
    let info = vk::PipelineRobustnessCreateInfoEXT::default().images(Images::DISABLED);
    info.storage_buffers(Buffers::DISABLED).uniform_buffers(Buffers::DISABLED)
}

/// What the driver is asked for a compute pipeline's stage.
fn asked(app: &App, info: vk::ComputePipelineCreateInfo<'_>) -> Vec<[u32; 4]> {
    mock::seen(app.compute_pipelines(&[info]).0[0]).stages.remove(0).robustness
}

#[test]
fn only_guest_stages_are_robust() {
    alone(|_| {
        let app = app_with(&[], Default::default());
        assert_eq!(device_wide(), [false; 3]);
        assert_eq!(members(Type::PHYSICAL_DEVICE_PIPELINE_ROBUSTNESS_FEATURES_EXT).unwrap(), [1]);
        assert!(DRIVER.lock().unwrap().extensions.contains(&"VK_EXT_pipeline_robustness".into()));
        let stages = [stage(Stages::VERTEX).module(app.module(&ordinary_vertex())), app.stage(&Guest::pixel(1))];
        let seen =
            mock::seen(app.graphics_pipelines(&[vk::GraphicsPipelineCreateInfo::default().stages(&stages)]).0[0]);
        assert_eq!([&seen.stages[0].robustness[..], &seen.stages[1].robustness], [&[][..], &[ROBUST_2]]);
    });
}

#[test]
fn what_the_application_turns_on_stays_on_beside_the_features_of_vulkan_1_4() {
    #[repr(C)]
    struct Vulkan14(vk::BaseInStructure<'static>, [u32; 21]);
    alone(|_| {
        let merged = Vulkan14(vk::BaseInStructure { s_type: VULKAN_1_4_FEATURES, ..Default::default() }, [0; 21]);
        let core = vk::PhysicalDeviceFeatures::default().robust_buffer_access(true);
        let device = vk::DeviceCreateInfo { p_next: from_ref(&merged).cast(), ..Default::default() };
        app_with(&[], device.enabled_features(&core));
        assert_eq!(device_wide(), [true, false, false]);
        assert_eq!(members(VULKAN_1_4_FEATURES).unwrap()[17..20], [0, 1, 0]);
        assert_eq!(members(Type::PHYSICAL_DEVICE_PIPELINE_ROBUSTNESS_FEATURES_EXT), None);
    });
}

#[test]
fn a_guest_stage_stays_robust_when_the_application_turns_that_off() {
    alone(|_| {
        for (extensions, wanted) in [(&[][..], ROBUST_2), (&[ext::shader_object::NAME], DEVICE_DEFAULT)] {
            let app = app_with(extensions, Default::default());
            let (guest, mut off) = (app.stage(&Guest::counting_from(0)), turned_off());
            assert_eq!(asked(&app, app.compute(guest).push_next(&mut off)), [wanted]);

            let p_next = from_ref(&off).cast();
            let unknown = vk::BaseInStructure { s_type: FUTURE_OPTIONS, p_next, ..Default::default() };
            let guest = vk::PipelineShaderStageCreateInfo { p_next: from_ref(&unknown).cast(), ..guest };
            assert_eq!(asked(&app, app.compute(guest)), [wanted]);
            assert_eq!(off.images, Images::DISABLED, "the application's structure is not written to");
        }
    });
}

#[test]
fn the_whole_device_is_robust_where_a_guest_stage_could_not_ask() {
    alone(|_| {
        for extension in [ext::shader_object::NAME, ext::shader_module_identifier::NAME, c"VK_KHR_pipeline_binary"] {
            let app = app_with(&[extension], Default::default());
            assert_eq!(device_wide(), [true; 3]);
            assert!(asked(&app, app.compute(app.stage(&Guest::counting_from(0)))).is_empty());
        }
    });
}

#[test]
fn code_that_checks_for_itself_asks_for_nothing() {
    alone(|_| {
        set("VKGUEST_DISABLE_FEATURES", "robustBufferAccess,robustImageAccess2");
        let app = app_with(&[], Default::default());
        assert_eq!(device_wide(), [false; 3]);
        assert!(asked(&app, app.compute(app.stage(&Guest::counting_from(0)))).is_empty());
    });
}
