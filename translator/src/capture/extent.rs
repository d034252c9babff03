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

/// Level 0, and the later levels.
pub(super) fn of_image(info: &ImageInfo) -> [Range<u64>; 2] {
    let (image, vk::Extent3D { width, height, depth }) = (&info.image, info.image.extent);
    let copies = u64::from(image.array_layers) * u64::from(image.samples.as_raw());
    let level = |level: u32| {
        let shrunk = |size: u32| size.unbounded_shr(level).max(1);
        let row = if level == 0 { info.pitch.max(width) } else { shrunk(width) };
        bytes(image.format, row, shrunk(height), copies.saturating_mul(shrunk(depth).into()))
    };
    let first = info.address..info.address.saturating_add(level(0));
    let start = info.mip_address.unwrap_or(first.end);
    [first, start..(1..image.mip_levels.min(32)).map(level).fold(start, u64::saturating_add)]
}
