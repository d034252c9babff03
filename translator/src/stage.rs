//! Pipeline stages, as the host knows them.

use ash::vk;
use serde::{Deserialize, Serialize};

/// The Vulkan stage that a shader runs in.
// Payloads store a variant's position, so new ones go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Stage {
    /// A compute shader.
    Compute,
    /// A vertex shader.
    Vertex,
    /// A pixel (fragment) shader.
    Pixel,
    /// A geometry shader.
    Geometry,
    /// A hull (tessellation control) shader.
    Hull,
    /// A domain (tessellation evaluation) shader.
    Domain,
}

impl Stage {
    /// The flag for pipeline stages and descriptor set layouts.
    pub fn vk_flags(self) -> vk::ShaderStageFlags {
        match self {
            Self::Compute => vk::ShaderStageFlags::COMPUTE,
            Self::Vertex => vk::ShaderStageFlags::VERTEX,
            Self::Pixel => vk::ShaderStageFlags::FRAGMENT,
            Self::Geometry => vk::ShaderStageFlags::GEOMETRY,
            Self::Hull => vk::ShaderStageFlags::TESSELLATION_CONTROL,
            Self::Domain => vk::ShaderStageFlags::TESSELLATION_EVALUATION,
        }
    }
}

impl std::fmt::Display for Stage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Compute => "cs",
            Self::Vertex => "vs",
            Self::Pixel => "ps",
            Self::Geometry => "gs",
            Self::Hull => "hs",
            Self::Domain => "ds",
        })
    }
}
