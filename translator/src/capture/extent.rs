//! The guest memory that an image takes up in a capture.

use std::ops::Range;

use ash::vk::{self, Format};

use crate::bind::ImageInfo;

/// The last of each run of Vulkan's formats that have one size, and the bytes of a texel or of a compressed block.
#[rustfmt::skip]
const SIZES: [(Format, u64); 32] = [
    (Format::R4G4_UNORM_PACK8, 1), (Format::A1R5G5B5_UNORM_PACK16, 2), (Format::R8_SRGB, 1), (Format::R8G8_SRGB, 2),
    (Format::B8G8R8_SRGB, 3), (Format::A2B10G10R10_SINT_PACK32, 4), (Format::R16_SFLOAT, 2), (Format::R16G16_SFLOAT, 4),
    (Format::R16G16B16_SFLOAT, 6), (Format::R16G16B16A16_SFLOAT, 8), (Format::R32_SFLOAT, 4), (Format::R32G32_SFLOAT, 8),
    (Format::R32G32B32_SFLOAT, 12), (Format::R32G32B32A32_SFLOAT, 16), (Format::R64_SFLOAT, 8), (Format::R64G64_SFLOAT, 16),
    (Format::R64G64B64_SFLOAT, 24), (Format::R64G64B64A64_SFLOAT, 32), (Format::E5B9G9R9_UFLOAT_PACK32, 4),
    (Format::D16_UNORM, 2), (Format::D32_SFLOAT, 4), (Format::S8_UINT, 1), (Format::D24_UNORM_S8_UINT, 4),
    (Format::D32_SFLOAT_S8_UINT, 8), (Format::BC1_RGBA_SRGB_BLOCK, 8), (Format::BC3_SRGB_BLOCK, 16),
    (Format::BC4_SNORM_BLOCK, 8), (Format::BC7_SRGB_BLOCK, 16), (Format::ETC2_R8G8B8A1_SRGB_BLOCK, 8),
    (Format::ETC2_R8G8B8A8_SRGB_BLOCK, 16), (Format::EAC_R11_SNORM_BLOCK, 8), (Format::ASTC_12X12_SRGB_BLOCK, 16),
];

/// At least the bytes of so many texels. It is exact for Vulkan 1.0's formats, but for ASTC's larger blocks.
pub(super) fn bytes(format: Format, width: u32, height: u32, slices: u64) -> u64 {
    let size = SIZES.iter().find(|(last, _)| format <= *last).map_or(16, |&(_, size)| size);
    let block = if (Format::BC1_RGB_UNORM_BLOCK..=Format::ASTC_12X12_SRGB_BLOCK).contains(&format) { 4 } else { 1 };
    (u64::from(width.div_ceil(block)) * u64::from(height.div_ceil(block))).saturating_mul(slices).saturating_mul(size)
}

/// The bytes of some `levels` of an image that has `copies` layers and samples, with no padding.
pub(crate) fn of_levels(format: Format, extent: vk::Extent3D, copies: u64, levels: Range<u32>) -> u64 {
    let level = |level: u32| {
        let [width, height, depth] = [extent.width, extent.height, extent.depth].map(|size| (size >> level).max(1));
        bytes(format, width, height, copies.saturating_mul(depth.into()))
    };
    (levels.start..levels.end.min(u32::BITS)).map(level).fold(0, u64::saturating_add)
}

/// Level 0, and the later levels.
pub(super) fn of_image(info: &ImageInfo) -> [Range<u64>; 2] {
    let vk::ImageCreateInfo { format, extent, mip_levels, array_layers, samples, .. } = info.image;
    let copies = u64::from(array_layers) * u64::from(samples.as_raw());
    let padded = extent.width(info.pitch.max(extent.width));
    let first = info.address..info.address.saturating_add(of_levels(format, padded, copies, 0..1));
    let start = info.mip_address.unwrap_or(first.end);
    [first, start..start.saturating_add(of_levels(format, extent, copies, 1..mip_levels))]
}
