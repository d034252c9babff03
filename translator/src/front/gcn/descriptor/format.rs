//! Data and number formats. The hardware names channels from the highest bit down, and x is the lowest.

use crate::front::kit::element;
use ash::vk::{self, ComponentSwizzle as Swizzle, Format as Vk};
use serde::{Deserialize, Serialize};

/// The unit in which texels are stored: one texel, a few that share their bytes, or a compressed block.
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
            Format::UINT | Format::ONE_LONG => Self::Uint,
            Format::SINT | Format::UBINT => Self::Sint,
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
struct DataFormat {
    /// The size of a [`TexelBlock`].
    bytes: u32,
    /// The bits of x, y, z and w; 0 for a channel that it lacks.
    widths: [u8; 4],
    /// Which Vulkan channel holds x, y, z and w.
    order: [u8; 4],
    /// The Vulkan format for each number format that has one.
    formats: &'static [(u8, Vk)],
}

macro_rules! data_formats {
    ($($data:pat => $bytes:literal [$($width:literal)*] [$($order:ident)*] $($number:ident $vk:ident),*;)*) => {
        fn data_format(data: u8) -> Option<&'static DataFormat> {
            match data {
                $($data => Some(&DataFormat {
                    bytes: $bytes,
                    widths: [$($width),*],
                    order: [$($order),*],
                    formats: &[$((Format::$number, Vk::$vk)),*],
                }),)*
                _ => None,
            }
        }
    };
}

data_formats! {
    1 => 1 [8 0 0 0] [R G B A] UNORM R8_UNORM, SNORM R8_SNORM, USCALED R8_USCALED, SSCALED R8_SSCALED,
        UINT R8_UINT, SINT R8_SINT, SRGB R8_SRGB;
    2 => 2 [16 0 0 0] [R G B A] UNORM R16_UNORM, SNORM R16_SNORM, USCALED R16_USCALED, SSCALED R16_SSCALED,
        UINT R16_UINT, SINT R16_SINT, FLOAT R16_SFLOAT;
    3 => 2 [8 8 0 0] [R G B A] UNORM R8G8_UNORM, SNORM R8G8_SNORM, USCALED R8G8_USCALED, SSCALED R8G8_SSCALED,
        UINT R8G8_UINT, SINT R8G8_SINT, SRGB R8G8_SRGB;
    4 => 4 [32 0 0 0] [R G B A] UINT R32_UINT, SINT R32_SINT, FLOAT R32_SFLOAT;
    5 => 4 [16 16 0 0] [R G B A] UNORM R16G16_UNORM, SNORM R16G16_SNORM, USCALED R16G16_USCALED,
        SSCALED R16G16_SSCALED, UINT R16G16_UINT, SINT R16G16_SINT, FLOAT R16G16_SFLOAT;
    6 => 4 [11 11 10 0] [R G B A] FLOAT B10G11R11_UFLOAT_PACK32;
    7 => 4 [10 11 11 0] [R G B A];
    8 => 4 [2 10 10 10] [R G B A];
    9 => 4 [10 10 10 2] [R G B A] UNORM A2B10G10R10_UNORM_PACK32, SNORM A2B10G10R10_SNORM_PACK32,
        USCALED A2B10G10R10_USCALED_PACK32, SSCALED A2B10G10R10_SSCALED_PACK32,
        UINT A2B10G10R10_UINT_PACK32, SINT A2B10G10R10_SINT_PACK32;
    10 => 4 [8 8 8 8] [R G B A] UNORM R8G8B8A8_UNORM, SNORM R8G8B8A8_SNORM, USCALED R8G8B8A8_USCALED,
        SSCALED R8G8B8A8_SSCALED, UINT R8G8B8A8_UINT, SINT R8G8B8A8_SINT, SRGB R8G8B8A8_SRGB;
    11 => 8 [32 32 0 0] [R G B A] UINT R32G32_UINT, SINT R32G32_SINT, FLOAT R32G32_SFLOAT, ONE_LONG R64_UINT;
    12 => 8 [16 16 16 16] [R G B A] UNORM R16G16B16A16_UNORM, SNORM R16G16B16A16_SNORM,
        USCALED R16G16B16A16_USCALED, SSCALED R16G16B16A16_SSCALED, UINT R16G16B16A16_UINT,
        SINT R16G16B16A16_SINT, FLOAT R16G16B16A16_SFLOAT;
    13 => 12 [32 32 32 0] [R G B A] UINT R32G32B32_UINT, SINT R32G32B32_SINT, FLOAT R32G32B32_SFLOAT;
    14 | 63 => 16 [32 32 32 32] [R G B A] UINT R32G32B32A32_UINT, SINT R32G32B32A32_SINT, FLOAT R32G32B32A32_SFLOAT;
    16 => 2 [5 6 5 0] [B G R A] UNORM R5G6B5_UNORM_PACK16;
    17 => 2 [5 5 5 1] [B G R A] UNORM A1R5G5B5_UNORM_PACK16;
    18 => 2 [1 5 5 5] [A B G R] UNORM R5G5B5A1_UNORM_PACK16;
    19 => 2 [4 4 4 4] [A R G B] UNORM B4G4R4A4_UNORM_PACK16;
    20 => 4 [24 8 0 0] [R G B A] UNORM X8_D24_UNORM_PACK32;
    21 => 4 [8 24 0 0] [R G B A];
    22 => 8 [32 8 0 0] [R G B A];
    Format::GB_GR | Format::BG_RG => 4 [8 8 8 0] [R G B A];
    Format::SHARED_EXPONENT => 4 [9 9 9 0] [R G B A] FLOAT E5B9G9R9_UFLOAT_PACK32;
    35 => 8 [8 8 8 8] [R G B A] UNORM BC1_RGBA_UNORM_BLOCK, SRGB BC1_RGBA_SRGB_BLOCK;
    36 => 16 [8 8 8 8] [R G B A] UNORM BC2_UNORM_BLOCK, SRGB BC2_SRGB_BLOCK;
    37 => 16 [8 8 8 8] [R G B A] UNORM BC3_UNORM_BLOCK, SRGB BC3_SRGB_BLOCK;
    38 => 8 [8 0 0 0] [R G B A] UNORM BC4_UNORM_BLOCK, SNORM BC4_SNORM_BLOCK;
    39 => 16 [8 8 0 0] [R G B A] UNORM BC5_UNORM_BLOCK, SNORM BC5_SNORM_BLOCK;
    40 => 16 [16 16 16 0] [R G B A] UNORM BC6H_UFLOAT_BLOCK, SNORM BC6H_SFLOAT_BLOCK;
    41 => 16 [8 8 8 8] [R G B A] UNORM BC7_UNORM_BLOCK, SRGB BC7_SRGB_BLOCK;
    57 => 1 [4 4 0 0] [G R B A] UNORM R4G4_UNORM_PACK8;
    58 => 2 [5 5 6 0] [R G B A];
    59 | Format::REVERSED_BITS => 1 [1 0 0 0] [R G B A];
    61 => 4 [8 0 0 0] [R G B A];
    62 => 4 [8 8 0 0] [R G B A];
}

/// The number formats.
impl Format {
    pub const UNORM: u8 = element::UNORM;
    pub const SNORM: u8 = element::SNORM;
    pub const USCALED: u8 = element::USCALED;
    pub const SSCALED: u8 = element::SSCALED;
    pub const UINT: u8 = element::UINT;
    pub const SINT: u8 = element::SINT;
    /// AMD also calls it SNORM_OGL.
    pub const SNORM_NONZERO: u8 = element::SNORM_NONZERO;
    pub const FLOAT: u8 = element::FLOAT;
    pub const SRGB: u8 = 9;
    /// In these four, a signed number is stored as an unsigned one, with half the range added.
    pub const UBNORM: u8 = 10;
    pub const UBNORM_NONZERO: u8 = 11;
    pub const UBINT: u8 = 12;
    pub const UBSCALED: u8 = 13;
    /// The hardware reserves this one. In a bound T#, it makes the two words of a texel one 64-bit integer.
    const ONE_LONG: u8 = 14;
}

/// The data formats whose channels do not simply follow one another from the lowest bit.
impl Format {
    /// Two texels in the bytes x, y, z, y. They share x and z.
    pub const GB_GR: u8 = 32;
    /// Two texels in the bytes y, x, y, z.
    pub const BG_RG: u8 = 33;
    /// 5_9_9_9: three mantissas below one exponent.
    pub const SHARED_EXPONENT: u8 = 34;
    /// 1_REVERSED: eight texels in a byte, of which the first is the highest bit.
    pub const REVERSED_BITS: u8 = 60;
}

impl Format {
    /// The view for atomics on 64-bit texels.
    pub const LONG: Self = Self { data: 11, number: Self::ONE_LONG };

    pub fn class(self) -> NumberClass {
        NumberClass::of(self.number.into())
    }

    /// The bits of x, y, z and w; 0 for a channel that is absent.
    pub fn widths(self) -> [u32; 4] {
        data_format(self.data).map_or([0; 4], |format| format.widths.map(u32::from))
    }

    /// Whether the hardware gives this pair of data and number format a meaning in a T#.
    pub fn is_valid(self) -> bool {
        match (self.data, self.number) {
            (data, _) if data_format(data).is_none() => false,
            (Self::SHARED_EXPONENT | 40, _) => self.vk().is_some(),
            (38 | 39, Self::SNORM | Self::SNORM_NONZERO) => true,
            (35..=41, number) => matches!(number, Self::UNORM | Self::SRGB | Self::UBNORM | Self::UBNORM_NONZERO),
            (data, Self::FLOAT) => matches!(data, 6 | 7) || matches!(self.widths()[0], 16 | 32),
            (_, number) => number != 8 && number <= Self::UBSCALED,
        }
    }

    pub fn is_compressed(self) -> bool {
        (35..=41).contains(&self.data)
    }

    pub fn vk(self) -> Option<Vk> {
        data_format(self.data)?.formats.iter().find(|entry| entry.0 == self.number).map(|entry| entry.1)
    }

    /// Whether every device samples [`vk`](Self::vk), because Vulkan or Direct3D 11 demands it.
    pub fn is_portable(self) -> bool {
        let is_optional = matches!(
            (self.data, self.number),
            (_, Self::USCALED | Self::SSCALED)
                | (1 | 3, Self::SRGB)
                | (9, Self::SNORM | Self::SINT)
                | (13 | 18 | 20 | 57, _)
        );
        !is_optional && self.vk().is_some()
    }

    /// Whether a storage image can be declared with this format.
    pub fn is_storable(self) -> bool {
        self.data <= 14 && self.number != Self::SRGB && self.is_portable()
    }

    /// Whether Vulkan has a depth format with the same bits, which every device can compare with.
    pub fn is_depth(self) -> bool {
        matches!((self.data, self.number), (2, Self::UNORM) | (4, Self::FLOAT))
    }

    /// What a sampler's FORCE_DEGAMMA makes of it, if anything. Only 8-bit colours have an sRGB form.
    pub fn degammaed(self) -> Option<Self> {
        let has_srgb = matches!(self.data, 1 | 3 | 10 | Self::GB_GR | Self::BG_RG | 35..=37 | 41);
        (has_srgb && self.number == Self::UNORM).then_some(Self { number: Self::SRGB, ..self })
    }

    /// Vulkan has no sRGB storage images.
    pub fn without_srgb(self) -> Self {
        Self { number: if self.number == Self::SRGB { Self::UNORM } else { self.number }, ..self }
    }

    /// The portable format from whose numbers the shader can work out those of a compressed one.
    pub fn nearest_portable(self) -> Self {
        match self.number {
            _ if self.is_portable() => self,
            Self::SNORM_NONZERO => Self { number: Self::SNORM, ..self },
            _ => Self { number: Self::UNORM, ..self },
        }
    }

    pub fn block(self) -> Option<TexelBlock> {
        let (width, height) = match self.data {
            35..=41 => (4, 4),
            Self::GB_GR | Self::BG_RG | 62 => (2, 1),
            61 => (4, 1),
            59 | Self::REVERSED_BITS => (8, 1),
            _ => (1, 1),
        };
        Some(TexelBlock { bytes: data_format(self.data)?.bytes, width, height })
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
        let order = data_format(self.data).map_or([R, G, B, A], |format| format.order);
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
