//! A `VkDeviceCreateInfo` to which features and extensions can be added.
//!
//! The application's structures are never written to. To change one, it and all that lead to it are
//! copied; the rest of the chain stays where it is.

use std::ffi::{CStr, c_char, c_void};
use std::mem::offset_of;
use std::ptr::{null, null_mut};

use ash::vk;

use super::physical::Physical;
use crate::chain;
use crate::ffi::{array, names_hold};
use crate::loader::LayerCreateInfo;

// Structures with one 32-bit member that ash does not have.
const PIPELINE_BINARY_CACHE_CONTROL: vk::StructureType = vk::StructureType::from_raw(1_000_483_008);
const EXTERNAL_COMPUTE_QUEUES: vk::StructureType = vk::StructureType::from_raw(1_000_556_000);

/// A `VkBool32` in a feature structure.
#[derive(Clone, Copy)]
pub struct Field {
    pub s_type: vk::StructureType,
    /// The size of the structure.
    pub size: usize,
    pub offset: usize,
}

/// An extending structure whose type is known only at run time.
pub struct Structure(Vec<u64>);

impl Structure {
    /// A structure at the end of a chain, with `value` in each word after the header.
    pub fn filled(s_type: vk::StructureType, size: usize, value: u32) -> Self {
        let mut structure = Self(vec![u64::from(value) << 32 | u64::from(value); size.div_ceil(8)]);
        structure.set_word(0, s_type.as_raw() as u32);
        structure.set_next(null_mut());
        structure
    }

    pub fn s_type(&self) -> vk::StructureType {
        vk::StructureType::from_raw(self.word(0) as i32)
    }

    pub fn word(&self, offset: usize) -> u32 {
        bytemuck::cast_slice(&self.0)[offset / 4]
    }

    fn set_word(&mut self, offset: usize, value: u32) {
        bytemuck::cast_slice_mut(&mut self.0)[offset / 4] = value;
    }

    fn set_next(&mut self, next: *const c_void) {
        let index = offset_of!(vk::BaseInStructure<'_>, p_next) / size_of::<usize>();
        bytemuck::cast_slice_mut(&mut self.0)[index] = next.expose_provenance();
    }

    pub fn as_mut_ptr(&mut self) -> *mut c_void {
        self.0.as_mut_ptr().cast()
    }
}

pub struct Request<'a> {
    device: &'a Physical,
    info: vk::DeviceCreateInfo<'a>,
    extensions: Vec<*const c_char>,
    /// Copies from the front of the application's chain, and the structures that were added.
    own: Vec<Structure>,
    /// The rest of the application's chain.
    rest: *const c_void,
}

impl<'a> Request<'a> {
    /// # Safety
    /// `info` is valid for `vkCreateDevice`, and stays so for `'a`.
    pub unsafe fn new(device: &'a Physical, info: &vk::DeviceCreateInfo<'a>) -> Self {
        // SAFETY: the caller's promise.
        let (extensions, core) = unsafe {
            (
                array(info.pp_enabled_extension_names, info.enabled_extension_count as usize),
                info.p_enabled_features.as_ref(),
            )
        };
        let mut request =
            Self { device, info: *info, extensions: extensions.to_vec(), own: Vec::new(), rest: info.p_next };
        // With the core features in the chain too, all features are set in one way.
        if let Some(core) = core.filter(|_| !request.has_structure(vk::StructureType::PHYSICAL_DEVICE_FEATURES_2)) {
            let features = vk::PhysicalDeviceFeatures2::default().features(*core);
            let size = offset_of!(vk::PhysicalDeviceFeatures2<'_>, features) + size_of_val(core);
            // SAFETY: the size is that of the structure.
            unsafe { request.push_copy((&raw const features).cast(), size) };
        }
        request
    }

    pub fn has_extension(&self, name: &CStr) -> bool {
        // SAFETY: the names are the application's or static.
        unsafe { names_hold(&self.extensions, name) }
    }

    pub fn add_extension(&mut self, name: &'static CStr) {
        if !self.has_extension(name) {
            self.extensions.push(name.as_ptr());
        }
    }

    pub fn has_structure(&self, s_type: vk::StructureType) -> bool {
        self.own.iter().any(|own| own.s_type() == s_type) || self.find_in_rest(s_type).is_some()
    }

    pub fn is_enabled(&self, field: Field) -> bool {
        let own = self.own.iter().find(|own| own.s_type() == field.s_type).map(|own| own.word(field.offset));
        // SAFETY: the structure has the field's type.
        let read = |theirs: *const vk::BaseInStructure<'_>| unsafe { *theirs.byte_add(field.offset).cast::<u32>() };
        own.or_else(|| self.find_in_rest(field.s_type).map(read)).is_some_and(|value| value != vk::FALSE)
    }

    /// Turns a feature on, or gives the type of a structure that is in the way and cannot be copied.
    pub fn enable(&mut self, field: Field) -> Result<(), vk::StructureType> {
        if !self.has_structure(field.s_type) {
            self.own.push(Structure::filled(field.s_type, field.size, vk::FALSE));
        }
        while !self.is_enabled(field) {
            if let Some(own) = self.own.iter_mut().find(|own| own.s_type() == field.s_type) {
                own.set_word(field.offset, vk::TRUE);
                break;
            }
            // SAFETY: the field's structure is in `rest`, which is therefore not null.
            unsafe {
                let first = self.rest.cast::<vk::BaseInStructure<'_>>();
                let s_type = (*first).s_type;
                self.push_copy(first, if s_type == field.s_type { field.size } else { self.size_of(s_type)? });
                self.rest = (*first).p_next.cast();
            }
        }
        Ok(())
    }

    /// The create info, which points into `self`.
    pub fn create_info(&mut self) -> vk::DeviceCreateInfo<'_> {
        let p_next = self.own.iter_mut().rev().fold(self.rest, |next, own| {
            own.set_next(next);
            own.as_mut_ptr()
        });
        vk::DeviceCreateInfo { p_next, p_enabled_features: null(), ..self.info }
            .enabled_extension_names(&self.extensions)
    }

    fn find_in_rest(&self, s_type: vk::StructureType) -> Option<*const vk::BaseInStructure<'static>> {
        // SAFETY: the chain is the application's.
        unsafe { chain::walk(self.rest).find(|&node| (*node).s_type == s_type) }
    }

    /// # Safety
    /// `source` is a structure of `size` bytes.
    unsafe fn push_copy(&mut self, source: *const vk::BaseInStructure<'_>, size: usize) {
        let mut copy = Structure(vec![0; size.div_ceil(8)]);
        // SAFETY: the caller's promise, and the copy is large enough.
        unsafe { copy.as_mut_ptr().copy_from_nonoverlapping(source.cast(), size) };
        self.own.push(copy);
    }

    fn size_of(&self, s_type: vk::StructureType) -> Result<usize, vk::StructureType> {
        use vk::StructureType as Type;
        Ok(match s_type {
            Type::PHYSICAL_DEVICE_FEATURES_2 => size_of::<vk::PhysicalDeviceFeatures2<'_>>(),
            Type::LOADER_DEVICE_CREATE_INFO => size_of::<LayerCreateInfo>(),
            Type::DEVICE_GROUP_DEVICE_CREATE_INFO => size_of::<vk::DeviceGroupDeviceCreateInfo<'_>>(),
            Type::DEVICE_PRIVATE_DATA_CREATE_INFO => size_of::<vk::DevicePrivateDataCreateInfo<'_>>(),
            Type::DEVICE_DEVICE_MEMORY_REPORT_CREATE_INFO_EXT => {
                size_of::<vk::DeviceDeviceMemoryReportCreateInfoEXT<'_>>()
            }
            Type::DEVICE_DIAGNOSTICS_CONFIG_CREATE_INFO_NV => size_of::<vk::DeviceDiagnosticsConfigCreateInfoNV<'_>>(),
            Type::DEVICE_MEMORY_OVERALLOCATION_CREATE_INFO_AMD => {
                size_of::<vk::DeviceMemoryOverallocationCreateInfoAMD<'_>>()
            }
            Type::DEVICE_QUEUE_SHADER_CORE_CONTROL_CREATE_INFO_ARM => {
                size_of::<vk::DeviceQueueShaderCoreControlCreateInfoARM<'_>>()
            }
            PIPELINE_BINARY_CACHE_CONTROL | EXTERNAL_COMPUTE_QUEUES => size_of::<vk::BaseInStructure<'_>>() + 4,
            _ => self.device.feature_structure_size(s_type).ok_or(s_type)?,
        })
    }
}
