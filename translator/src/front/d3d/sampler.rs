//! Direct3D's description of a sampler, as Vulkan's.

use ash::vk::{self, BorderColor, SamplerAddressMode, SamplerReductionMode};

use super::unknown;
use crate::error::Result;

const FILTER: usize = 0;
const ADDRESS_MODES: std::ops::Range<usize> = 1..4;
const BORDER_COLOR: usize = 7;
const ONE: u32 = 1f32.to_bits();

/// The words of a `D3D11_SAMPLER_DESC` or a `D3D12_SAMPLER_DESC`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SamplerDescription(pub [u32; 13]);

impl SamplerDescription {
    /// What to create the sampler from. Chain [`border_color`](Self::border_color) and
    /// [`reduction_mode`](Self::reduction_mode) to it, where there are any.
    pub fn info(&self) -> Result<vk::SamplerCreateInfo<'static>> {
        const ANISOTROPIC: u32 = 0x40;
        let [filter, u, v, w, bias, anisotropy, compare, .., min_lod, max_lod] = self.0;
        // Direct3D counts address modes and comparisons from 1, in Vulkan's order.
        let mode = |mode: u32| match mode {
            1..=5 => Ok(SamplerAddressMode::from_raw(mode as i32 - 1)),
            _ => Err(unknown("address mode", mode)),
        };
        let compare = match (self.reduction(), compare) {
            (1, 1..=8) => Some(vk::CompareOp::from_raw(compare as i32 - 1)),
            (1, _) => return Err(unknown("comparison", compare)),
            _ => None,
        };
        let linear = |bit: u32| (filter >> bit & 1) as i32;
        Ok(vk::SamplerCreateInfo::default()
            .mipmap_mode(vk::SamplerMipmapMode::from_raw(linear(0)))
            .mag_filter(vk::Filter::from_raw(linear(2)))
            .min_filter(vk::Filter::from_raw(linear(4)))
            .address_mode_u(mode(u)?)
            .address_mode_v(mode(v)?)
            .address_mode_w(mode(w)?)
            .mip_lod_bias(f32::from_bits(bias))
            .anisotropy_enable(filter & ANISOTROPIC != 0)
            .max_anisotropy(anisotropy.max(1) as f32)
            .compare_enable(compare.is_some())
            .compare_op(compare.unwrap_or_default())
            .min_lod(f32::from_bits(min_lod))
            .max_lod(f32::from_bits(max_lod))
            .border_color(self.border()))
    }

    /// The bits of a border colour that needs `VK_EXT_custom_border_color`.
    pub fn border_color(&self) -> Option<[u32; 4]> {
        self.0[BORDER_COLOR..].first_chunk().copied().filter(|_| self.border() == BorderColor::FLOAT_CUSTOM_EXT)
    }

    /// A minimum or a maximum, which takes the place of the weighted average.
    pub fn reduction_mode(&self) -> Option<SamplerReductionMode> {
        [None, None, Some(SamplerReductionMode::MIN), Some(SamplerReductionMode::MAX)][self.reduction() as usize]
    }

    /// The `D3D12_FILTER_REDUCTION_TYPE`.
    fn reduction(&self) -> u32 {
        self.0[FILTER] >> 7 & 3
    }

    fn border(&self) -> BorderColor {
        const BORDER_MODE: u32 = 4;
        match self.0[BORDER_COLOR..].first_chunk().filter(|_| self.0[ADDRESS_MODES].contains(&BORDER_MODE)) {
            None | Some([0, 0, 0, 0]) => BorderColor::FLOAT_TRANSPARENT_BLACK,
            Some([0, 0, 0, ONE]) => BorderColor::FLOAT_OPAQUE_BLACK,
            Some([ONE, ONE, ONE, ONE]) => BorderColor::FLOAT_OPAQUE_WHITE,
            Some(_) => BorderColor::FLOAT_CUSTOM_EXT,
        }
    }
}
