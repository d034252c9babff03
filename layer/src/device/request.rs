//! A `VkDeviceCreateInfo` to which features and extensions can be added.

use std::ffi::{CStr, c_char};
use std::mem::offset_of;

use ash::vk;

use super::physical::{Field, Physical};
use crate::chain::{Chain, Structure, size_among};
use crate::ffi::{array, names_hold};
use crate::loader::LayerCreateInfo;

pub struct Request<'a> {
    device: &'a Physical,
    info: vk::DeviceCreateInfo<'a>,
    extensions: Vec<*const c_char>,
    chain: Chain,
}

impl<'a> Request<'a> {
    /// # Safety
    /// `info` is valid for `vkCreateDevice`, and stays so for `'a`.
    pub unsafe fn new(device: &'a Physical, info: &vk::DeviceCreateInfo<'a>) -> Self {
        // SAFETY: the caller's promise.
        let (extensions, core, mut chain) = unsafe {
            (
                array(info.pp_enabled_extension_names, info.enabled_extension_count as usize),
                info.p_enabled_features.as_ref(),
                Chain::new(info.p_next),
            )
        };
        // With the core features in the chain too, all features are set in one way.
        if let Some(core) = core.filter(|_| !chain.has(vk::StructureType::PHYSICAL_DEVICE_FEATURES_2)) {
            let features = vk::PhysicalDeviceFeatures2::default().features(*core);
            let size = offset_of!(vk::PhysicalDeviceFeatures2<'_>, features) + size_of_val(core);
            // SAFETY: the size is that of the structure.
            chain.add(unsafe { Structure::copy((&raw const features).cast(), size) });
        }
        Self { device, info: *info, extensions: extensions.to_vec(), chain }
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
        self.chain.has(s_type)
    }

    pub fn is_enabled(&self, field: Field) -> bool {
        // SAFETY: a field is a member of its structure.
        unsafe { self.chain.word(field.s_type, field.offset) }.is_some_and(|value| value != vk::FALSE)
    }

    /// Turns a feature on, or gives the type of a structure that is in the way and cannot be copied.
    pub fn enable(&mut self, field: Field) -> Result<(), vk::StructureType> {
        self.set(field, true)
    }

    /// Turns a feature on or off, or gives the type of a structure that is in the way and cannot be copied.
    pub fn set(&mut self, field: Field, on: bool) -> Result<(), vk::StructureType> {
        if self.is_enabled(field) == on {
            return Ok(());
        }
        if !self.chain.has(field.s_type) {
            self.chain.add(Structure::filled(field.s_type, field.size, vk::FALSE));
        }
        let size_of = |s_type| match s_type {
            _ if s_type == field.s_type => Some(field.size),
            vk::StructureType::LOADER_DEVICE_CREATE_INFO => Some(size_of::<LayerCreateInfo>()),
            vk::StructureType::PHYSICAL_DEVICE_FEATURES_2 => Some(size_of::<vk::PhysicalDeviceFeatures2<'_>>()),
            _ => create_info_size(s_type).or_else(|| self.device.feature_structure_size(s_type)),
        };
        // SAFETY: those are the sizes of the structures.
        unsafe { self.chain.edit(field.s_type, size_of) }?.set_word(field.offset, on.into());
        Ok(())
    }

    pub fn finish(self) -> DeviceInfo {
        let vk::DeviceCreateInfo { flags, queue_create_info_count, p_queue_create_infos, .. } = self.info;
        let p_queue_create_infos = p_queue_create_infos.cast();
        let info = vk::DeviceCreateInfo { flags, queue_create_info_count, p_queue_create_infos, ..Default::default() };
        DeviceInfo { info, extensions: self.extensions, chain: self.chain }
    }
}

/// A finished request. It still points to the application's queues, extension names and unchanged structures.
pub struct DeviceInfo {
    info: vk::DeviceCreateInfo<'static>,
    extensions: Vec<*const c_char>,
    chain: Chain,
}

impl DeviceInfo {
    /// The create info. It points to what `self` has on the heap, so it is good until `self` is dropped.
    pub fn link(&mut self) -> vk::DeviceCreateInfo<'static> {
        vk::DeviceCreateInfo {
            p_next: self.chain.link(),
            enabled_extension_count: self.extensions.len() as u32,
            pp_enabled_extension_names: self.extensions.as_ptr(),
            ..self.info
        }
    }
}

/// The size of a structure that extends `VkDeviceCreateInfo` and holds no features.
fn create_info_size(s_type: vk::StructureType) -> Option<usize> {
    size_among!(
        s_type,
        DeviceGroupDeviceCreateInfo,
        DevicePrivateDataCreateInfo,
        DeviceDeviceMemoryReportCreateInfoEXT,
        DeviceDiagnosticsConfigCreateInfoNV,
        DeviceMemoryOverallocationCreateInfoAMD,
        DeviceQueueShaderCoreControlCreateInfoARM
    )
}
