//! The real drivers that tests run on.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::tools::installed;

/// A Vulkan driver that needs no GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    /// Debian's lavapipe, with subgroups of 4, 8 or 16.
    Lavapipe(u32),
    /// conda-forge's lavapipe 26, with subgroups of 8.
    Lavapipe26,
    /// SwiftShader, with subgroups of 4 and no 64-bit types.
    SwiftShader,
    /// RADV 22.3's null device, which compiles for gfx7 and runs nothing. Debian's lavapipe stands beside it.
    RadvGfx7,
    /// RADV 25 on a stand-in for the kernel's driver of an RDNA 2 GPU. It compiles, and drops what is submitted.
    RadvRdna2,
}

impl Driver {
    /// Debian's lavapipe at each subgroup size at which it is sound.
    pub const EACH_SUBGROUP_SIZE: [Self; 3] = [Self::Lavapipe(4), Self::Lavapipe(8), Self::Lavapipe(16)];

    /// Whether `VKGUEST_TEST_DEVICE` has put one of the machine's own devices in this driver's place.
    ///
    /// Only lavapipe is replaced, since tests pick the others for what is particular to them.
    pub fn is_replaced(self) -> bool {
        matches!(self, Self::Lavapipe(_) | Self::Lavapipe26) && env::var_os("VKGUEST_TEST_DEVICE").is_some()
    }

    /// Makes it the device that `command` gets.
    pub(crate) fn select(self, command: &mut Command) {
        if self.is_replaced() {
            command.env("VKGUEST_DEVICE", env::var_os("VKGUEST_TEST_DEVICE").unwrap());
            return;
        }
        let mesa =
            |prefix: &Path, name| prefix.join(format!("share/vulkan/icd.d/{name}_icd.{}.json", env::consts::ARCH));
        let system = Path::new("/usr");
        let manifests = match self {
            Self::Lavapipe(_) => vec![mesa(system, "lvp")],
            Self::Lavapipe26 => {
                let prefix =
                    env::var_os("VKGUEST_TEST_LAVAPIPE_26").map_or_else(|| installed("lavapipe-26"), PathBuf::from);
                vec![mesa(&prefix, "lvp")]
            }
            Self::SwiftShader => vec!["/usr/lib/chromium/vk_swiftshader_icd.json".into()],
            Self::RadvGfx7 => {
                command.env("RADV_FORCE_FAMILY", "bonaire");
                vec![mesa(system, "radeon"), mesa(system, "lvp")]
            }
            Self::RadvRdna2 => {
                command.env("LD_PRELOAD", installed("radv/libamdgpu_noop_drm_shim.so"));
                command.env("AMDGPU_GPU_ID", "navi21");
                vec![installed("radv/icd.json")]
            }
        };
        for manifest in &manifests {
            assert!(manifest.exists(), "{} is missing; scripts/test.sh installs {self:?}", manifest.display());
        }
        // These two have extensions that Debian's validation layer does not know.
        if matches!(self, Self::Lavapipe26 | Self::RadvRdna2) {
            let radv = (self == Self::RadvRdna2).then(|| installed("radv"));
            command.env(
                "LD_LIBRARY_PATH",
                env::join_paths(radv.into_iter().chain([installed("validators/lib")])).unwrap(),
            );
            command.env("VK_LAYER_PATH", installed("validators/share/vulkan/explicit_layer.d"));
        }
        let lavapipe_lanes = if let Self::Lavapipe(size) = self { size } else { 8 };
        command.env("VK_DRIVER_FILES", env::join_paths(manifests).unwrap());
        command.env("LP_NATIVE_VECTOR_WIDTH", (32 * lavapipe_lanes).to_string());
        command.env("NODEVICE_SELECT", "1").env("MESA_SHADER_CACHE_DISABLE", "true");
    }
}
