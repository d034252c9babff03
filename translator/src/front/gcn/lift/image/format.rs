//! The guest's formats in the IR's terms.

use ash::vk::Format as Vk;
use rspirv::spirv::ImageFormat as Spirv;

use crate::gcn::descriptor::{Format, NumberClass};
use crate::ir::Texel;

impl From<NumberClass> for Texel {
    fn from(class: NumberClass) -> Self {
        match class {
            NumberClass::Float => Self::Float,
            NumberClass::Uint => Self::Uint,
            NumberClass::Sint => Self::Sint,
        }
    }
}

macro_rules! storage_formats {
    ($($vk:ident $spirv:ident,)*) => {
        /// What a storage image of this format is declared as.
        pub(super) fn spirv_format(format: Format) -> Spirv {
            match format.vk() {
                $(Some(Vk::$vk) => Spirv::$spirv,)*
                _ => Spirv::Unknown,
            }
        }
    };
}

storage_formats! {
    R8_UNORM R8, R8_SNORM R8Snorm, R8_UINT R8ui, R8_SINT R8i,
    R8G8_UNORM Rg8, R8G8_SNORM Rg8Snorm, R8G8_UINT Rg8ui, R8G8_SINT Rg8i,
    R8G8B8A8_UNORM Rgba8, R8G8B8A8_SNORM Rgba8Snorm, R8G8B8A8_UINT Rgba8ui, R8G8B8A8_SINT Rgba8i,
    R16_UNORM R16, R16_SNORM R16Snorm, R16_UINT R16ui, R16_SINT R16i, R16_SFLOAT R16f,
    R16G16_UNORM Rg16, R16G16_SNORM Rg16Snorm, R16G16_UINT Rg16ui, R16G16_SINT Rg16i, R16G16_SFLOAT Rg16f,
    R16G16B16A16_UNORM Rgba16, R16G16B16A16_SNORM Rgba16Snorm, R16G16B16A16_UINT Rgba16ui,
    R16G16B16A16_SINT Rgba16i, R16G16B16A16_SFLOAT Rgba16f,
    R32_UINT R32ui, R32_SINT R32i, R32_SFLOAT R32f,
    R32G32_UINT Rg32ui, R32G32_SINT Rg32i, R32G32_SFLOAT Rg32f,
    R32G32B32A32_UINT Rgba32ui, R32G32B32A32_SINT Rgba32i, R32G32B32A32_SFLOAT Rgba32f,
    A2B10G10R10_UNORM_PACK32 Rgb10A2, A2B10G10R10_UINT_PACK32 Rgb10a2ui, B10G11R11_UFLOAT_PACK32 R11fG11fB10f,
    R64_UINT R64ui,
}
