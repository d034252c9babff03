//! What a physical device offers.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use ash::vk;

use super::request::{Field, Structure};
use crate::instance::{Instance, Queries};

/// Room for any feature structure: the largest today has 240 bytes.
const MOST_FEATURE_BYTES: usize = 2048;

pub struct Physical {
    handle: vk::PhysicalDevice,
    queries: Queries,
    /// The version that both the instance and the device have.
    pub version: u32,
    pub properties: vk::PhysicalDeviceProperties,
    extensions: Vec<vk::ExtensionProperties>,
}

impl Physical {
    /// Gives nothing for a device that lacks Vulkan 1.1.
    ///
    /// # Safety
    /// `handle` belongs to `instance`, which outlives the result.
    pub unsafe fn query(instance: &Instance, handle: vk::PhysicalDevice) -> Option<Self> {
        let queries = instance.queries?;
        let mut properties = vk::PhysicalDeviceProperties::default();
        let mut extensions = Vec::new();
        // SAFETY: the handle is live, and the array has room for `count` items.
        unsafe {
            (queries.properties)(handle, &mut properties);
            let mut count = 0;
            if (instance.device_extensions)(handle, null(), &mut count, null_mut()) == vk::Result::SUCCESS {
                extensions.resize(count as usize, vk::ExtensionProperties::default());
                // Entries that a failure leaves empty match no name.
                let _ = (instance.device_extensions)(handle, null(), &mut count, extensions.as_mut_ptr());
            }
        }
        let version = properties.api_version.min(instance.api_version);
        (version >= vk::API_VERSION_1_1).then_some(Self { handle, queries, version, properties, extensions })
    }

    pub fn name(&self) -> &str {
        self.properties.device_name_as_c_str().ok().and_then(|name| name.to_str().ok()).unwrap_or_default()
    }

    pub fn has_extension(&self, name: &CStr) -> bool {
        self.extensions.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
    }

    /// One structure of properties. The device must have the extension or version that defines it.
    pub fn properties<T: vk::ExtendsPhysicalDeviceProperties2 + Default>(&self) -> T {
        let mut properties = T::default();
        let mut head = vk::PhysicalDeviceProperties2::default().push_next(&mut properties);
        // SAFETY: the handle is live and the chain is valid.
        unsafe { (self.queries.properties2)(self.handle, &mut head) };
        properties
    }

    /// Whether a feature is supported. The device must have the extension or version that defines it.
    pub fn supports(&self, field: Field) -> bool {
        let mut structure = Structure::filled(field.s_type, field.size, vk::FALSE);
        self.fill(&mut structure);
        structure.word(field.offset) != vk::FALSE
    }

    /// The size of a feature structure, which may be newer than this layer. Its members are all
    /// `VkBool32`, so it ends with the last word that the driver overwrites.
    pub fn feature_structure_size(&self, s_type: vk::StructureType) -> Option<usize> {
        const UNWRITTEN: u32 = u32::MAX;
        let mut structure = Structure::filled(s_type, MOST_FEATURE_BYTES, UNWRITTEN);
        self.fill(&mut structure);
        let mut members = (size_of::<vk::BaseInStructure<'_>>()..MOST_FEATURE_BYTES).step_by(4);
        members.rfind(|&offset| structure.word(offset) != UNWRITTEN).map(|last| last + 4)
    }

    fn fill(&self, structure: &mut Structure) {
        let mut head = vk::PhysicalDeviceFeatures2 { p_next: structure.as_mut_ptr(), ..Default::default() };
        let is_head = structure.s_type() == head.s_type;
        // SAFETY: the handle is live, and the structure is as large as its type.
        unsafe { (self.queries.features2)(self.handle, if is_head { head.p_next.cast() } else { &raw mut head }) };
    }
}
