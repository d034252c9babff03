//! What Vulkan's tools expect of a layer: settings by API and by file, a manifest that describes them, and tooling info.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::fs;
use std::path::Path;

use ash::vk::{self, LayerSettingTypeEXT as Type};
use serde_json::Value;
use vkguest::layer;

use crate::app::{App, Wishes, system_loader};
use crate::guest::Guest;
use crate::{alone, logged, mock, set};

fn setting<'a, T>(layer: &'a CStr, key: &'a CStr, ty: Type, values: &'a [T]) -> vk::LayerSettingEXT<'a> {
    let (value_count, p_values) = (values.len() as u32, values.as_ptr().cast());
    vk::LayerSettingEXT { value_count, p_values, ..Default::default() }.layer_name(layer).setting_name(key).ty(ty)
}

fn manifest_settings() -> Vec<Value> {
    let manifest: Value =
        serde_json::from_str(include_str!("../../../manifests/VkLayer_vkguest_translate.json")).unwrap();
    manifest["layer"]["features"]["settings"].as_array().unwrap().clone()
}

fn write_settings(folder: &Path, text: &str) {
    fs::write(folder.join("vk_layer_settings.txt"), text).unwrap();
    set("VK_LAYER_SETTINGS_PATH", folder);
    set("XDG_DATA_HOME", folder.join("data"));
}

#[test]
fn the_environment_outranks_the_file_which_outranks_the_application() {
    alone(|folder| {
        let names = [c"shaderInt64".as_ptr(), c"shaderFloat64".as_ptr()];
        let settings = [
            setting(c"VK_LAYER_OTHER_layer", c"disable_features", Type::STRING, &names[..1]),
            setting(layer::NAME, c"disable_features", Type::STRING, &names),
            setting(layer::NAME, c"optimize", Type::BOOL32, &[vk::FALSE]),
        ];
        let has_doubles = || {
            let app = mock::app_with(&Wishes { settings: &settings, ..Default::default() });
            let result = app.pipeline(&Guest::doubles());
            assert_eq!(app.take_errors().len(), usize::from(result.is_err()));
            result.is_ok()
        };
        write_settings(folder, "");
        assert!(!has_doubles());
        assert_eq!(logged(folder, "optimize in VkLayerSettingsCreateInfoEXT is ignored").len(), 1);
        write_settings(
            folder,
            "other.log = 1\r\n vkguest_translate.disable_features = depthClamp\r\nvkguest_translate.disable_features = shaderInt64 # Why.\r\n",
        );
        assert!(has_doubles());

        let configurator = folder.join("data/vulkan/settings.d");
        fs::create_dir_all(&configurator).unwrap();
        fs::write(configurator.join("vk_layer_settings.txt"), "vkguest_translate.disable_features=shaderFloat64")
            .unwrap();
        assert!(!has_doubles());
        set("VKGUEST_DISABLE_FEATURES", "shaderInt64");
        assert!(has_doubles());
    });
}

#[test]
fn the_manifests_defaults_are_the_layers() {
    alone(|folder| {
        let code = || mock::code(mock::app().pipeline(&Guest::doubles()).unwrap());
        let plain = code();
        let line = |setting: &Value| {
            let default = setting["default"].to_string().replace('"', "");
            format!("vkguest_translate.{} = {default}\n", setting["key"].as_str().unwrap())
        };
        write_settings(folder, &manifest_settings().iter().map(line).collect::<String>());
        assert!(code() == plain);
        assert_eq!(logged(folder, "WARN"), [""; 0]);
    });
}

#[test]
fn the_layer_the_manifest_and_the_manual_have_the_same_settings() {
    let after = |text: &'static str, start| {
        let key = |rest: &str| rest.split(['"', '`']).next().map(|key| format!("VKGUEST_{}", key.to_uppercase()));
        text.split(start).skip(1).filter_map(key).collect::<BTreeSet<_>>()
    };
    let source = include_str!("../../../layer/src/settings/mod.rs");
    let read: BTreeSet<_> =
        [".switch(\"", ".value(\"", ".take(\""].into_iter().flat_map(|call| after(source, call)).collect();
    assert_eq!(
        read,
        after(include_str!("../../../docs/layer.md"), "\n| `VKGUEST_")
            .into_iter()
            .filter(|name| !name.contains('='))
            .collect()
    );
    assert_eq!(read, manifest_settings().iter().map(|setting| setting["env"].as_str().unwrap().to_owned()).collect());
}

#[test]
fn the_layer_lists_itself_before_the_tools_below_it() {
    alone(|_| {
        for validate in [false, true] {
            let app = App::new(system_loader(), &Wishes { validate, ..Default::default() });
            let list = app.instance.fp_v1_3().get_physical_device_tool_properties;
            let total = 1 + u32::from(validate);
            for room in 0..4 {
                let (mut count, mut tools) = (room, [vk::PhysicalDeviceToolProperties::default(); 4]);
                // SAFETY: the device is live, and the array has more than `room` structures.
                let result = unsafe { list(app.physical, &mut count, tools.as_mut_ptr()) };
                assert_eq!((count, result == vk::Result::INCOMPLETE), (room.min(total), room < total));
                let layers = tools.map(|tool| tool.layer_as_c_str().unwrap().to_owned());
                let expected = [layer::NAME, c"VK_LAYER_KHRONOS_validation"].into_iter().take(count as usize);
                assert!(expected.chain([c""; 4]).zip(&layers).all(|(expected, got)| expected == &**got), "{layers:?}");
            }
            let mut count = 9;
            // SAFETY: the device is live.
            let result = unsafe { list(app.physical, &mut count, std::ptr::null_mut()) };
            assert_eq!((result, count), (vk::Result::SUCCESS, total));
        }
    });
}
