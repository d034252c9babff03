//! Where settings come from, in the order of Khronos's layers: the environment, `vk_layer_settings.txt`, the application.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{CStr, OsString, c_char, c_void};
use std::path::{Path, PathBuf};

use ash::vk::{self, LayerSettingTypeEXT as Type, TaggedStructure};

use crate::ffi::array;
use crate::{chain, os};

/// What the layer's keys start with in the file. It is the layer's name without `VK_LAYER_`.
const FILE_PREFIX: &str = "vkguest_translate.";

/// A setting's text, and how a message names it.
pub struct Given {
    pub name: String,
    pub text: OsString,
}

/// The settings of the file and of the application, by key, that have not been taken yet.
pub struct Sources(BTreeMap<String, Given>);

impl Sources {
    /// # Safety
    /// `p_next` is the chain of a valid `VkInstanceCreateInfo`.
    pub unsafe fn read(p_next: *const c_void) -> Self {
        let mut given = BTreeMap::new();
        let mut add = |key: &str, place: &str, text: String| {
            if !text.is_empty() {
                given.entry(key.to_owned()).or_insert(Given { name: format!("{key} in {place}"), text: text.into() });
            }
        };
        let path = settings_file();
        let file = if path.is_file() { std::fs::read(&path).unwrap_or_default() } else { Vec::new() };
        // The last line with a key counts.
        for line in String::from_utf8_lossy(&file).trim_start_matches('\u{feff}').lines().rev() {
            let ours = line.split('#').next().and_then(|line| line.trim().strip_prefix(FILE_PREFIX)?.split_once('='));
            if let Some((key, text)) = ours {
                add(key.trim(), &path.to_string_lossy(), text.trim().into());
            }
        }
        // SAFETY: the caller's promise, by which each name is a C string and each array is as its count and type say.
        unsafe {
            let is_list = |s_type| s_type == vk::LayerSettingsCreateInfoEXT::STRUCTURE_TYPE;
            for list in chain::walk(p_next).filter(|&node| is_list((*node).s_type)) {
                let list = &*list.cast::<vk::LayerSettingsCreateInfoEXT<'_>>();
                let settings = array(list.p_settings, list.setting_count as usize).iter();
                for setting in settings.filter(|setting| CStr::from_ptr(setting.p_layer_name) == vkguest::layer::NAME) {
                    let key = CStr::from_ptr(setting.p_setting_name).to_string_lossy();
                    add(&key, "VkLayerSettingsCreateInfoEXT", values(setting).join(","));
                }
            }
        }
        Self(given)
    }

    /// The setting `key`, whose variable is the same in capitals after `VKGUEST_`. An empty one is not there.
    pub fn take(&mut self, key: &str) -> Option<Given> {
        let (other, name) = (self.0.remove(key), format!("VKGUEST_{}", key.to_uppercase()));
        env::var_os(&name).filter(|text| !text.is_empty()).map(|text| Given { name, text }).or(other)
    }

    /// Those that nobody has taken.
    pub fn into_rest(self) -> impl Iterator<Item = Given> {
        self.0.into_values()
    }
}

/// Vulkan Configurator's file, or else the one that the environment names, or else the one in the current folder.
fn settings_file() -> PathBuf {
    const NAME: &str = "vk_layer_settings.txt";
    let named = || env::var_os("VK_LAYER_SETTINGS_PATH").map(PathBuf::from).filter(|path| path.exists());
    let path = os::configurator_file().or_else(named).unwrap_or_else(|| Path::new(NAME).into());
    if path.is_dir() { path.join(NAME) } else { path }
}

/// # Safety
/// `setting` is valid.
unsafe fn values(setting: &vk::LayerSettingEXT<'_>) -> Vec<String> {
    unsafe fn texts<T>(setting: &vk::LayerSettingEXT<'_>, text: impl Fn(&T) -> String) -> Vec<String> {
        // SAFETY: the caller names the setting's own type.
        unsafe { array(setting.p_values.cast(), setting.value_count as usize) }.iter().map(text).collect()
    }
    // SAFETY: each arm has the type that Vulkan gives it.
    unsafe {
        match setting.ty {
            Type::BOOL32 | Type::UINT32 => texts(setting, u32::to_string),
            Type::INT32 => texts(setting, i32::to_string),
            Type::UINT64 => texts(setting, u64::to_string),
            Type::INT64 => texts(setting, i64::to_string),
            Type::FLOAT32 => texts(setting, f32::to_string),
            Type::FLOAT64 => texts(setting, f64::to_string),
            Type::STRING => texts(setting, |&text: &*const c_char| CStr::from_ptr(text).to_string_lossy().into()),
            unknown => vec![format!("a value of type {unknown:?}")],
        }
    }
}
