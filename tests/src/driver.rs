//! The real drivers that tests run on.

use std::env;
use std::path::PathBuf;
use std::process::Command;

/// A Vulkan driver that needs no GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    /// Debian's lavapipe, with subgroups of 4, 8 or 16.
    Lavapipe(u32),
    /// conda-forge's lavapipe 26, with subgroups of 8.
    Lavapipe26,
    /// SwiftShader, with subgroups of 4 and no 64-bit types.
    SwiftShader,
}

impl Driver {
    /// Debian's lavapipe at each subgroup size at which it is sound.
    pub const EACH_SUBGROUP_SIZE: [Self; 3] = [Self::Lavapipe(4), Self::Lavapipe(8), Self::Lavapipe(16)];

    /// Whether `VKGUEST_TEST_DEVICE` has put one of the machine's own devices in this driver's place.
    ///
    /// SwiftShader is never replaced, since tests pick it for what it lacks.
    pub fn is_replaced(self) -> bool {
        self != Self::SwiftShader && env::var_os("VKGUEST_TEST_DEVICE").is_some()
    }

    /// Makes it the device that `command` gets.
    pub(crate) fn select(self, command: &mut Command) {
        if self.is_replaced() {
            command.env("VKGUEST_DEVICE", env::var_os("VKGUEST_TEST_DEVICE").unwrap());
            return;
        }
        let lavapipe = format!("share/vulkan/icd.d/lvp_icd.{}.json", env::consts::ARCH);
        let (manifest, subgroup_size) = match self {
            Self::Lavapipe(size) => (PathBuf::from("/usr").join(lavapipe), size),
            Self::Lavapipe26 => (lavapipe_26_prefix().join(lavapipe), 8),
            Self::SwiftShader => ("/usr/lib/chromium/vk_swiftshader_icd.json".into(), 4),
        };
        assert!(manifest.exists(), "{} is missing; scripts/test.sh installs {self:?}", manifest.display());
        command.env("VK_DRIVER_FILES", manifest).env("LP_NATIVE_VECTOR_WIDTH", (32 * subgroup_size).to_string());
        command.env("NODEVICE_SELECT", "1").env("MESA_SHADER_CACHE_DISABLE", "true");
    }
}

fn lavapipe_26_prefix() -> PathBuf {
    let default = || env::home_dir().unwrap().join(".cache/vkguest/lavapipe-26");
    env::var_os("VKGUEST_TEST_LAVAPIPE_26").map_or_else(default, PathBuf::from)
}
