//! The sampler descriptor.

use ash::vk::{self, SamplerAddressMode as Address};
use serde::{Deserialize, Serialize};

use super::{bit, bits};

/// An S#.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SamplerDescriptor(pub [u32; 4]);

/// A sampler's LOD bias, minimum and maximum, in 256ths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SamplerLod(pub [i16; 3]);

impl SamplerLod {
    pub fn as_floats(self) -> [f32; 3] {
        self.0.map(|fixed| f32::from(fixed) / 256.0)
    }
}

impl SamplerDescriptor {
    /// The sampler to create. `compare` is that of [`ResourceKind::Sampler`](crate::ResourceKind::Sampler).
    ///
    /// It may ask for `samplerAnisotropy` and `samplerMirrorClampToEdge`. It never asks for
    /// unnormalised coordinates, because the shader scales them itself.
    pub fn vk_sampler(self, compare: bool) -> vk::SamplerCreateInfo<'static> {
        let [modes, _, filters, border] = self.0;
        let [u, v, w] = [0, 3, 6].map(|at| match bits(modes, at, 3) {
            0 => Address::REPEAT,
            1 => Address::MIRRORED_REPEAT,
            2 => Address::CLAMP_TO_EDGE,
            4 | 6 => Address::CLAMP_TO_BORDER,
            _ => Address::MIRROR_CLAMP_TO_EDGE,
        });
        let [mag, min] = [20, 22].map(|at| if bit(filters, at) { vk::Filter::LINEAR } else { vk::Filter::NEAREST });
        let anisotropy = if bit(filters, 21) || bit(filters, 23) { 1 << bits(modes, 9, 3).min(4) } else { 1 };
        let [bias, min_lod, max_lod] = self.lod().as_floats();
        vk::SamplerCreateInfo::default()
            .address_mode_u(u)
            .address_mode_v(v)
            .address_mode_w(w)
            .mag_filter(mag)
            .min_filter(min)
            .mipmap_mode(if bits(filters, 26, 2) == 2 {
                vk::SamplerMipmapMode::LINEAR
            } else {
                vk::SamplerMipmapMode::NEAREST
            })
            .mip_lod_bias(bias)
            .min_lod(min_lod)
            .max_lod(max_lod)
            .anisotropy_enable(anisotropy > 1)
            .max_anisotropy(anisotropy as f32)
            .compare_enable(compare)
            .compare_op(vk::CompareOp::from_raw(bits(modes, 12, 3) as i32))
            .border_color(match border >> 30 {
                1 => vk::BorderColor::FLOAT_OPAQUE_BLACK,
                2 => vk::BorderColor::FLOAT_OPAQUE_WHITE,
                _ => vk::BorderColor::FLOAT_TRANSPARENT_BLACK,
            })
    }

    /// The mode for `VkSamplerReductionModeCreateInfo`, which only a minimum or maximum needs.
    pub fn vk_reduction_mode(self) -> vk::SamplerReductionMode {
        match bits(self.0[0], 29, 2) {
            1 => vk::SamplerReductionMode::MIN,
            2 => vk::SamplerReductionMode::MAX,
            _ => vk::SamplerReductionMode::WEIGHTED_AVERAGE,
        }
    }

    /// The entry of the guest's border colour table, if the sampler uses one.
    ///
    /// [`vk_sampler`](Self::vk_sampler) cannot see the table, and gives transparent black.
    pub fn custom_border_color(self) -> Option<u32> {
        (self.0[3] >> 30 == 3).then_some(bits(self.0[3], 0, 12))
    }

    pub(crate) fn lod(self) -> SamplerLod {
        // Without a mip filter, a quarter keeps to the base level and still tells minifying from magnifying.
        let limit = if bits(self.0[2], 26, 2) == 0 { 64 } else { i16::MAX };
        let [min, max] = [0, 12].map(|at| (bits(self.0[1], at, 12) as i16).min(limit));
        SamplerLod([(self.0[2] << 2) as i16 >> 2, min, max.max(min)])
    }

    /// Whether coordinates count texels.
    pub(crate) fn is_unnormalized(self) -> bool {
        bit(self.0[0], 15)
    }
}
