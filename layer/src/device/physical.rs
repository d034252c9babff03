//! What a physical device offers.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use ash::vk;

use crate::chain::{HEADER_BYTES, MOST_BYTES, Structure};
use crate::instance::Queries;

/// A `VkBool32` in a feature structure.
#[derive(Clone, Copy)]
pub struct Field {
    pub s_type: vk::StructureType,
    /// The size of the structure.
    pub size: usize,
    pub offset: usize,
}

/// The [`Field`] for a member of a structure.
macro_rules! field {
    ($structure:ty, $($member:ident).+) => {
        Field {
            s_type: <$structure as vk::TaggedStructure>::STRUCTURE_TYPE,
            size: size_of::<$structure>(),
            offset: std::mem::offset_of!($structure, $($member).+),
        }
    };
}
pub(super) use field;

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
    /// `handle` belongs to the instance of `queries`, which outlives the result.
    pub unsafe fn query(queries: Queries, handle: vk::PhysicalDevice) -> Option<Self> {
        let mut properties = vk::PhysicalDeviceProperties::default();
        let mut extensions = Vec::new();
        // SAFETY: the handle is live, and the array has room for `count` items.
        unsafe {
            (queries.properties)(handle, &mut properties);
            let mut count = 0;
            if (queries.extensions)(handle, null(), &mut count, null_mut()) == vk::Result::SUCCESS {
                extensions.resize(count as usize, vk::ExtensionProperties::default());
                // Entries that a failure leaves empty match no name.
                let _ = (queries.extensions)(handle, null(), &mut count, extensions.as_mut_ptr());
            }
        }
        let version = properties.api_version.min(queries.api_version);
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

    /// What optimally tiled images of a format can do. The device must have `VK_KHR_format_feature_flags2` or Vulkan 1.3.
    pub fn format_features(&self, format: vk::Format) -> vk::FormatFeatureFlags2 {
        let mut properties = vk::FormatProperties3::default();
        let mut head = vk::FormatProperties2::default().push_next(&mut properties);
        // SAFETY: the handle is live and the chain is valid.
        unsafe { (self.queries.format_properties2)(self.handle, format, &mut head) };
        properties.optimal_tiling_features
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
        let mut structure = Structure::filled(s_type, MOST_BYTES, UNWRITTEN);
        self.fill(&mut structure);
        let mut members = (HEADER_BYTES..MOST_BYTES).step_by(4);
        members.rfind(|&offset| structure.word(offset) != UNWRITTEN).map(|last| last + 4)
    }

    fn fill(&self, structure: &mut Structure) {
        let mut head = vk::PhysicalDeviceFeatures2 { p_next: structure.as_mut_ptr(), ..Default::default() };
        let is_head = structure.s_type() == head.s_type;
        // SAFETY: the handle is live, and the structure is as large as its type.
        unsafe { (self.queries.features2)(self.handle, if is_head { head.p_next.cast() } else { &raw mut head }) };
    }
}
