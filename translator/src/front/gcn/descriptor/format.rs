//! Data and number formats. The hardware names channels from the highest bit down, and x is the lowest.

use ash::vk::{self, ComponentSwizzle as Swizzle, Format as Vk};
use serde::{Deserialize, Serialize};

/// The unit in which texels are stored: one texel, or a compressed block of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TexelBlock {
    /// Its size in memory.
    pub bytes: u32,
    /// Its width in texels.
    pub width: u32,
    /// Its height in texels.
    pub height: u32,
}

/// What a shader sees of a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum NumberClass {
    Float,
    Uint,
    Sint,
}

impl NumberClass {
    /// The class of a descriptor's NUM_FORMAT or of a colour target's NUMBER_TYPE.
    pub fn of(number_format: u32) -> Self {
        match number_format as u8 {
            Format::UINT => Self::Uint,
            Format::SINT => Self::Sint,
            _ => Self::Float,
        }
    }
}

/// A descriptor's DATA_FORMAT and NUM_FORMAT.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Format {
    pub data: u8,
    pub number: u8,
}

const R: u8 = 4;
const G: u8 = 5;
const B: u8 = 6;
const A: u8 = 7;

/// One data format.
struct Layout {
    bytes: u32,
    channels: u32,
    /// Which Vulkan channel holds x, y, z and w.
    order: [u8; 4],
    /// The Vulkan format for each number format that has one.
    formats: &'static [(u8, Vk)],
}

macro_rules! layouts {
    ($($data:literal: $bytes:literal $channels:literal [$($order:ident)*] $($number:ident $vk:ident),*;)*) => {
        fn layout(data: u8) -> Option<&'static Layout> {
            match data {
                $($data => Some(&Layout {
                    bytes: $bytes,
                    channels: $channels,
                    order: [$($order),*],
                    formats: &[$((Format::$number, Vk::$vk)),*],
                }),)*
                _ => None,
            }
        }
    };
}

layouts! {
    1: 1 1 [R G B A] UNORM R8_UNORM, SNORM R8_SNORM, USCALED R8_USCALED, SSCALED R8_SSCALED,
        UINT R8_UINT, SINT R8_SINT, SRGB R8_SRGB;
    2: 2 1 [R G B A] UNORM R16_UNORM, SNORM R16_SNORM, USCALED R16_USCALED, SSCALED R16_SSCALED,
        UINT R16_UINT, SINT R16_SINT, FLOAT R16_SFLOAT;
    3: 2 2 [R G B A] UNORM R8G8_UNORM, SNORM R8G8_SNORM, USCALED R8G8_USCALED, SSCALED R8G8_SSCALED,
        UINT R8G8_UINT, SINT R8G8_SINT, SRGB R8G8_SRGB;
    4: 4 1 [R G B A] UINT R32_UINT, SINT R32_SINT, FLOAT R32_SFLOAT;
    5: 4 2 [R G B A] UNORM R16G16_UNORM, SNORM R16G16_SNORM, USCALED R16G16_USCALED, SSCALED R16G16_SSCALED,
        UINT R16G16_UINT, SINT R16G16_SINT, FLOAT R16G16_SFLOAT;
    6: 4 3 [R G B A] FLOAT B10G11R11_UFLOAT_PACK32;
    7: 4 3 [R G B A];
    8: 4 4 [R G B A];
    9: 4 4 [R G B A] UNORM A2B10G10R10_UNORM_PACK32, SNORM A2B10G10R10_SNORM_PACK32,
        USCALED A2B10G10R10_USCALED_PACK32, SSCALED A2B10G10R10_SSCALED_PACK32,
        UINT A2B10G10R10_UINT_PACK32, SINT A2B10G10R10_SINT_PACK32;
    10: 4 4 [R G B A] UNORM R8G8B8A8_UNORM, SNORM R8G8B8A8_SNORM, USCALED R8G8B8A8_USCALED, SSCALED R8G8B8A8_SSCALED,
        UINT R8G8B8A8_UINT, SINT R8G8B8A8_SINT, SRGB R8G8B8A8_SRGB;
    11: 8 2 [R G B A] UINT R32G32_UINT, SINT R32G32_SINT, FLOAT R32G32_SFLOAT;
    12: 8 4 [R G B A] UNORM R16G16B16A16_UNORM, SNORM R16G16B16A16_SNORM, USCALED R16G16B16A16_USCALED,
        SSCALED R16G16B16A16_SSCALED, UINT R16G16B16A16_UINT, SINT R16G16B16A16_SINT, FLOAT R16G16B16A16_SFLOAT;
    13: 12 3 [R G B A] UINT R32G32B32_UINT, SINT R32G32B32_SINT, FLOAT R32G32B32_SFLOAT;
    14: 16 4 [R G B A] UINT R32G32B32A32_UINT, SINT R32G32B32A32_SINT, FLOAT R32G32B32A32_SFLOAT;
    16: 2 3 [B G R A] UNORM R5G6B5_UNORM_PACK16;
    17: 2 4 [B G R A] UNORM A1R5G5B5_UNORM_PACK16;
    18: 2 4 [A B G R] UNORM R5G5B5A1_UNORM_PACK16;
    19: 2 4 [A R G B] UNORM B4G4R4A4_UNORM_PACK16;
    20: 4 2 [R G B A] UNORM X8_D24_UNORM_PACK32;
    34: 4 3 [R G B A] FLOAT E5B9G9R9_UFLOAT_PACK32;
    35: 8 4 [R G B A] UNORM BC1_RGBA_UNORM_BLOCK, SRGB BC1_RGBA_SRGB_BLOCK;
    36: 16 4 [R G B A] UNORM BC2_UNORM_BLOCK, SRGB BC2_SRGB_BLOCK;
    37: 16 4 [R G B A] UNORM BC3_UNORM_BLOCK, SRGB BC3_SRGB_BLOCK;
    38: 8 1 [R G B A] UNORM BC4_UNORM_BLOCK, SNORM BC4_SNORM_BLOCK;
    39: 16 2 [R G B A] UNORM BC5_UNORM_BLOCK, SNORM BC5_SNORM_BLOCK;
    40: 16 3 [R G B A] UNORM BC6H_UFLOAT_BLOCK, SNORM BC6H_SFLOAT_BLOCK;
    41: 16 4 [R G B A] UNORM BC7_UNORM_BLOCK, SRGB BC7_SRGB_BLOCK;
    57: 1 2 [G R B A] UNORM R4G4_UNORM_PACK8;
}

impl Format {
    pub const UNORM: u8 = 0;
    pub const SNORM: u8 = 1;
    pub const USCALED: u8 = 2;
    pub const SSCALED: u8 = 3;
    pub const UINT: u8 = 4;
    pub const SINT: u8 = 5;
    pub const FLOAT: u8 = 7;
    pub const SRGB: u8 = 9;

    pub fn class(self) -> NumberClass {
        NumberClass::of(self.number.into())
    }

    /// The bits of one channel of an integer format that Vulkan has; 0 for other formats and absent channels.
    pub fn integer_width(self, channel: usize) -> u32 {
        match layout(self.data)
            .filter(|layout| self.class() != NumberClass::Float && channel < layout.channels as usize)
        {
            Some(_) if self.data == 9 => [10, 10, 10, 2][channel],
            Some(layout) => 8 * layout.bytes / layout.channels,
            None => 0,
        }
    }

    pub fn vk(self) -> Option<Vk> {
        layout(self.data)?.formats.iter().find(|entry| entry.0 == self.number).map(|entry| entry.1)
    }

    /// Vulkan has no sRGB storage images.
    pub fn without_srgb(self) -> Self {
        Self { number: if self.number == Self::SRGB { Self::UNORM } else { self.number }, ..self }
    }

    pub fn block(self) -> Option<TexelBlock> {
        let side = if (35..=41).contains(&self.data) { 4 } else { 1 };
        Some(TexelBlock { bytes: layout(self.data)?.bytes, width: side, height: side })
    }

    /// The format that shows the bits of a texel of this size as they are.
    pub fn raw(bytes: u8) -> Self {
        let data = match bytes {
            1 => 1,
            2 => 2,
            4 => 4,
            8 => 11,
            12 => 13,
            _ => 14,
        };
        Self { data, number: Self::UINT }
    }

    /// DST_SEL in terms of the channels of [`vk`](Self::vk): 0, 1, or 4 plus the channel.
    pub fn host_selects(self, dst_sel: [u32; 4]) -> [u8; 4] {
        let order = layout(self.data).map_or([R, G, B, A], |layout| layout.order);
        dst_sel.map(|select| match select {
            1 => 1,
            4..=7 => order[select as usize - 4],
            _ => 0,
        })
    }

    pub fn components(self, dst_sel: [u32; 4]) -> vk::ComponentMapping {
        let [r, g, b, a] = self.host_selects(dst_sel).map(|select| match select {
            1 => Swizzle::ONE,
            R => Swizzle::R,
            G => Swizzle::G,
            B => Swizzle::B,
            A => Swizzle::A,
            _ => Swizzle::ZERO,
        });
        vk::ComponentMapping { r, g, b, a }
    }
}
