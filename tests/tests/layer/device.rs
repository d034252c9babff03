//! The features that the layer turns on, and those that it must leave off.

use std::mem::offset_of;
use std::ptr::from_ref;

use ash::vk::{self, StructureType as Type};
use vk::{PhysicalDeviceFeatures as Core, PhysicalDeviceVulkan12Features as Vulkan12};

use crate::app::Wishes;
use crate::guest::{Guest, counted_from};
use crate::mock::{self, DRIVER, FUTURE_FEATURES, FUTURE_OPTIONS};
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
pub fn members(s_type: Type) -> Option<Vec<u32>> {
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
fn a_structure_of_unknown_size_arrives_whole_and_keeps_no_feature_off() {
    alone(|folder| {
        let mut merged = vk::PhysicalDeviceVulkan13Features::default();
        let core = vk::PhysicalDeviceFeatures2::default().push_next(&mut merged);
        let app = mock::app_with(&Three::before(FUTURE_OPTIONS, &core).wishes());
        assert_eq!(members(FUTURE_OPTIONS).unwrap(), [1, 0, 1]);
        assert!(app.pipeline(&Guest::doubles()).is_ok() && logged(folder, "WARN").is_empty());
        let wave = mock::seen(app.pipeline(&Guest::whole_wave()).unwrap()).stages.remove(0);
        assert_eq!(wave.flags, vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS.as_raw());
    });
}

#[test]
fn a_structure_that_the_driver_does_not_know_either_may_end_a_mapping() {
    const MAINTENANCE_9_FEATURES: Type = Type::from_raw(1_000_584_000);
    const PAGES: usize = 1 << 16;
    unsafe extern "C" {
        fn mmap(at: usize, size: usize, protection: i32, flags: i32, file: i32, offset: i64) -> *mut u8;
        fn munmap(at: *mut u8, size: usize) -> i32;
    }
    alone(|_| {
        let core = vk::PhysicalDeviceFeatures2::default();
        // SAFETY: the mapping is anonymous and writable, and the structure fills the end of the half that is left.
        let last = unsafe {
            let end = mmap(0, 2 * PAGES, 3, 0x22, -1, 0).add(PAGES);
            assert_eq!(munmap(end, PAGES), 0);
            let last = end.cast::<Three<'_>>().sub(1);
            last.write(Three(Three::before(MAINTENANCE_9_FEATURES, &core).0, [0; 3]));
            &*last
        };
        let (rig, guest) = (Rig::new(&last.wishes()), Guest::doubles());
        assert_eq!(rig.dispatch(&guest, rig.pipeline(&guest).unwrap()), counted_from(0));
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
