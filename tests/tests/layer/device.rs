//! The features that the layer turns on, and those that it must leave off.

use std::mem::offset_of;
use std::ptr::from_ref;

use ash::vk::{self, StructureType as Type};
use vk::{PhysicalDeviceFeatures as Core, PhysicalDeviceVulkan12Features as Vulkan12};

use crate::app::Wishes;
use crate::guest::{Guest, counted_from};
use crate::mock::{self, DRIVER, FUTURE_FEATURES};
use crate::rig::Rig;
use crate::{alone, logged, set};

const HEADER_BYTES: usize = size_of::<vk::BaseInStructure<'_>>();

macro_rules! is_on {
    (Core.$member:ident) => {
        members(Type::PHYSICAL_DEVICE_FEATURES_2).unwrap()[offset_of!(Core, $member) / 4] == vk::TRUE
    };
    (Vulkan12.$member:ident) => {
        members(Type::PHYSICAL_DEVICE_VULKAN_1_2_FEATURES).unwrap()
            [(offset_of!(Vulkan12<'_>, $member) - HEADER_BYTES) / 4]
            == vk::TRUE
    };
}

/// A feature structure of the last device, as the mock driver got it.
fn members(s_type: Type) -> Option<Vec<u32>> {
    DRIVER.lock().unwrap().features.get(&s_type).cloned()
}

/// A structure with three members, at the head of a chain.
#[repr(C)]
struct Three<'a>(vk::BaseInStructure<'a>, [u32; 3]);

impl<'a> Three<'a> {
    fn before<T>(s_type: Type, next: &'a T) -> Self {
        Self(vk::BaseInStructure { s_type, p_next: from_ref(next).cast(), ..Default::default() }, [1, 0, 1])
    }

    fn wishes(&self) -> Wishes<'_> {
        Wishes {
            device: vk::DeviceCreateInfo { p_next: from_ref(self).cast(), ..Default::default() },
            ..Default::default()
        }
    }
}

#[test]
fn an_application_of_any_version_that_asks_for_nothing_gets_what_shaders_need() {
    alone(|_| {
        for version in [vk::API_VERSION_1_0, vk::API_VERSION_1_1, vk::API_VERSION_1_2, vk::API_VERSION_1_3] {
            let rig = Rig::new(&Wishes { version, validate: true, ..Default::default() });
            for (guest, result) in [(Guest::doubles(), counted_from(0)), (Guest::whole_wave(), vec![40; 64])] {
                assert_eq!(rig.dispatch(&guest, rig.pipeline(&guest).unwrap()), result);
            }
        }
    });
}

#[test]
fn features_are_added_to_the_plain_structure() {
    alone(|_| {
        let core = Core::default().wide_lines(true);
        mock::app_with(&Wishes {
            device: vk::DeviceCreateInfo::default().enabled_features(&core),
            ..Default::default()
        });
        assert!(is_on!(Core.wide_lines) && is_on!(Core.shader_float64) && !is_on!(Core.logic_op));
        assert_eq!(members(Type::PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES).unwrap(), [1, 0, 0]);
        assert_eq!(DRIVER.lock().unwrap().extensions, ["VK_EXT_shader_stencil_export"]);
    });
}

#[test]
fn features_are_added_to_a_copy_of_a_chain_that_is_newer_than_the_layer() {
    alone(|_| {
        let mut merged = Vulkan12::default().timeline_semaphore(true);
        let core = vk::PhysicalDeviceFeatures2::default().push_next(&mut merged);
        mock::app_with(&Three::before(FUTURE_FEATURES, &core).wishes());
        assert!(
            is_on!(Core.shader_float64)
                && is_on!(Vulkan12.timeline_semaphore)
                && is_on!(Vulkan12.buffer_device_address)
        );
        assert_eq!(members(FUTURE_FEATURES).unwrap(), [1, 0, 1]);
        assert_eq!(
            members(Type::PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES),
            None,
            "it may not stand beside the merged one"
        );
        assert_eq!([core.features.shader_float64, merged.buffer_device_address], [vk::FALSE; 2]);
    });
}

#[test]
fn a_structure_that_cannot_be_copied_leaves_features_off_with_a_warning() {
    alone(|folder| {
        let core = vk::PhysicalDeviceFeatures2::default();
        let app = mock::app_with(&Three::before(Type::from_raw(1_777_777_000), &core).wishes());
        assert!(!is_on!(Core.shader_float64) && !logged(folder, "unknown structure 1777777000").is_empty());
        assert!(app.pipeline(&Guest::doubles()).is_err() && app.take_errors()[0].contains("shaderFloat64"));
    });
}

#[test]
fn a_feature_that_would_make_the_application_invalid_stays_off() {
    alone(|_| {
        mock::app_with(&Wishes { extensions: &[ash::ext::descriptor_buffer::NAME], ..Default::default() });
        assert!(!is_on!(Core.robust_buffer_access) && is_on!(Core.geometry_shader));
        mock::app_with(&Wishes { extensions: &[ash::ext::shader_object::NAME], ..Default::default() });
        assert!(
            is_on!(Core.robust_buffer_access) && !is_on!(Core.geometry_shader) && !is_on!(Core.tessellation_shader)
        );
        let mut late = Vulkan12::default().descriptor_binding_storage_buffer_update_after_bind(true);
        mock::app_with(&Wishes { device: vk::DeviceCreateInfo::default().push_next(&mut late), ..Default::default() });
        assert!(!is_on!(Core.robust_buffer_access));
    });
}

#[test]
fn a_setting_keeps_features_off() {
    alone(|_| {
        set("VKGUEST_DISABLE_FEATURES", "robustBufferAccess, shaderInt64");
        mock::app();
        assert!(!is_on!(Core.robust_buffer_access) && !is_on!(Core.shader_int64) && is_on!(Core.shader_float64));
    });
}
