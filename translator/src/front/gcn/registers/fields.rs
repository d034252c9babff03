//! A shape's words, decoded for the tracker and the lifter.

use super::stages::POINT_LIST;
use super::table::*;
use super::{HardwareStage, Registers, VertexFlags};
use crate::Stage;
use crate::gcn::descriptor::{bit, bits};

/// A `CB_BLEND0_CONTROL` that stands for all those with a second source.
pub(super) const DUAL_SOURCE_BLEND: u32 = 1 << 30 | 15;

/// In place of an `SPI_PS_INPUT_CNTL_n`: the attribute that `PARAM_GEN` adds, which has no parameter.
pub(super) const GENERATED_COORDINATES: u32 = 1 << 31;

// The pixel flags. Their low three bits are the logarithm of the number of samples that a centroid is picked from.
pub(super) const NO_PERSPECTIVE: u32 = 1 << 3;
pub(super) const STENCIL_FROM_OP_VALUE: u32 = 1 << 4;

/// Vulkan's standard places of 2, 4, 8 and 16 samples, in sixteenths of a pixel from its corner: x, then y.
const STANDARD_SAMPLES: [&[u8]; 4] = [
    &[0xcc, 0x44],
    &[0x62, 0xe6, 0x2a, 0xae],
    &[0x95, 0x7b, 0xd9, 0x53, 0x3d, 0x17, 0xbf, 0xf1],
    &[0x99, 0x75, 0x5a, 0xc7, 0x36, 0xad, 0xdb, 0xb3, 0x6e, 0x81, 0x42, 0x2c, 0x08, 0xf4, 0xef, 0x10],
];

/// The slots of a stage's RSRC1, RSRC2 and TMPRING_SIZE.
#[inline]
pub(super) fn resource_slots(stage: HardwareStage) -> [usize; 3] {
    match stage {
        HardwareStage::Cs => [RSRC1_CS, RSRC2_CS, TMPRING_CS],
        HardwareStage::Ls => [RSRC1_LS, RSRC2_LS, TMPRING],
        HardwareStage::Hs => [RSRC1_HS, RSRC2_HS, TMPRING],
        HardwareStage::Es => [RSRC1_ES, RSRC2_ES, TMPRING],
        HardwareStage::Gs => [RSRC1_GS, RSRC2_GS, TMPRING],
        HardwareStage::Vs => [RSRC1_VS, RSRC2_VS, TMPRING],
        HardwareStage::Ps => [RSRC1_PS, RSRC2_PS, TMPRING],
    }
}

impl Registers {
    /// The settings that every stage has.
    pub(crate) fn program(&self, stage: Stage) -> Program {
        let [rsrc1, rsrc2, ring] = resource_slots(self.hardware_stage(stage)).map(|slot| self.0[slot]);
        Program {
            vgprs: (bits(rsrc1, 0, 6) + 1) * 4,
            float_mode: bits(rsrc1, 12, 8),
            dx10_clamp: bit(rsrc1, 21),
            ieee_mode: bit(rsrc1, 23),
            user_sgprs: bits(rsrc2, 1, 5),
            scratch: bit(rsrc2, 0),
            scratch_bytes_per_wave: bits(ring, 12, 13) * 1024,
        }
    }

    pub(crate) fn compute(&self) -> Compute {
        let rsrc2 = self.0[RSRC2_CS];
        Compute {
            threads: [THREADS_X, THREADS_Y, THREADS_Z].map(|slot| self.0[slot] & 0xffff),
            group_id_enabled: [7, 8, 9].map(|at| bit(rsrc2, at)),
            group_size_enabled: bit(rsrc2, 10),
            local_id_vgprs: (bits(rsrc2, 11, 2) + 1).min(3),
            lds_bytes: bits(rsrc2, 15, 9) * 512,
            orders_workgroups: bit(self.0[DISPATCH_INITIATOR], 4),
        }
    }

    pub(super) fn exports_point_size(&self) -> bool {
        bit(self.0[VS_OUT_CNTL], 21) && bit(self.0[VS_OUT_CNTL], 16)
    }

    #[inline]
    pub(crate) fn vertex(&self) -> Vertex {
        let (control, flags) = (self.0[VS_OUT_CNTL], VertexFlags(self.0[VERTEX_FLAGS]));
        let optional_vectors @ [misc, low, high] = [21, 22, 23].map(|at| bit(control, at));
        let exported = (u32::from(low) * 0xf) | (u32::from(high) * 0xf0);
        let distances = if flags.has(VertexFlags::UNCLIPPED) { 0 } else { exported };
        let (point_size, kill_flag) = (self.exports_point_size(), misc && bit(control, 20));
        // The register holds half the width, in sixteenths.
        let fixed_point_size = (self.0[POINT_SIZE] >> 16) as f32 / 8.0;
        Vertex {
            input_vgprs: bits(self.0[resource_slots(self.hardware_stage(Stage::Vertex))[0]], 24, 2) + 1,
            step_rates: [self.0[STEP_RATE], self.0[STEP_RATE + 1]],
            primitive_id: self.0[PRIMITIVE_ID_EN] != 0 && bits(self.0[RSRC1_VS], 24, 2) >= 2,
            params: bits(self.0[VS_OUT_CONFIG], 1, 5) + 1,
            clip_mask: control & distances,
            // Clipping by a distance culls by it too.
            cull_mask: control >> 8 & !control & distances,
            point_size,
            fixed_point_size: (self.0[PRIMITIVE_TYPE] == POINT_LIST && !point_size).then_some(fixed_point_size),
            // The kill flag takes the layer's place in the vector.
            layer: misc && bit(control, 18) && !kill_flag,
            viewport: misc && bit(control, 19),
            kill_flag,
            optional_vectors,
            flags,
        }
    }

    pub(crate) fn pixel(&self) -> Pixel {
        let (barycentric, control, flags) = (self.0[BARYC_CNTL], self.0[SHADER_CONTROL], self.0[PIXEL_FLAGS]);
        let per_sample = self.0[EQAA] != 0;
        Pixel {
            lds_bytes: bits(self.0[RSRC2_PS], 8, 8) * 512,
            inputs_enabled: self.0[INPUT_ENA],
            inputs_addressed: self.0[INPUT_ADDR],
            center_at_centroid: [0, 8].map(|at| bit(barycentric, at)),
            centroid_at_center: [4, 12].map(|at| bit(barycentric, at)),
            has_perspective: flags & NO_PERSPECTIVE == 0,
            per_sample,
            position_at: match (bits(barycentric, 16, 2), self.centroid_samples()) {
                (1, samples @ 1..) => PositionAt::Centroid { samples },
                (2, _) if per_sample => PositionAt::Sample,
                _ => PositionAt::Centre,
            },
            position_at_corner: bit(barycentric, 20),
            front_face_all_bits: bit(barycentric, 24),
            z_format: self.0[Z_FORMAT],
            depth_export: bit(control, 0),
            stencil_bit: if flags & STENCIL_FROM_OP_VALUE != 0 { Some(8) } else { bit(control, 1).then_some(0) },
            mask_export: bit(control, 8),
            early_tests: bit(control, 12),
            conservative_depth: bits(control, 13, 2),
        }
    }

    /// Where the pixel shader's attribute `index` comes from.
    pub(crate) fn attribute(&self, index: u32) -> Attribute {
        let (control, sprite) = (self.0[INPUT_CNTL + index as usize % 32], self.0[SPRITE_CONTROL]);
        let default = bits(control, 8, 2);
        let [xyz, w] = [default >> 1, default & 1].map(|one| one as f32);
        let is_generated = control & GENERATED_COORDINATES != 0;
        Attribute {
            param: (!bit(control, 5) && !is_generated).then_some(bits(control, 0, 5)),
            default: [xyz, xyz, xyz, w],
            flat: bit(control, 10),
            wrapped_channels: bits(control, 13, 4),
            sprite: match is_generated {
                true => Some([2, 3, 0, 1]),
                false => bit(control, 17).then(|| [2, 5, 8, 11].map(|at| bits(sprite, at, 3))),
            },
            sprite_top_is_one: bit(sprite, 14),
        }
    }

    /// The number of samples that the position is picked from, or 0 if it is not at a centroid.
    pub(super) fn centroid_samples(&self) -> usize {
        match bits(self.0[PIXEL_FLAGS], 0, 3) {
            logarithm @ 1..=4 => 1 << logarithm,
            _ => 0,
        }
    }

    /// A pixel shader's state: two words for each sample, in the order in which the centroid prefers them. The first is
    /// the sample's bit of the coverage. The second has a byte for each pixel of a quad, with x in the low half and y
    /// in the high one, in sixteenths from the pixel's corner.
    pub(super) fn write_sample_places(&self, words: &mut [u32]) {
        let count = words.len() / 2;
        let pixels = [SAMPLES_X0Y0, SAMPLES_X1Y0, SAMPLES_X0Y1, SAMPLES_X1Y1];
        let is_standard = pixels.iter().all(|&pixel| self.0[pixel] == 0);
        let standard = STANDARD_SAMPLES.into_iter().find(|places| is_standard && places.len() == count);
        let priorities = u64::from(self.0[CENTROID_PRIORITY + 1]) << 32 | u64::from(self.0[CENTROID_PRIORITY]);
        for (rank, pair) in words.as_chunks_mut().0.iter_mut().enumerate().take(16) {
            let sample = if priorities == 0 { rank } else { (priorities >> (4 * rank) & 0xf) as usize % count };
            // The guest counts from the centre, with a sign.
            let guest = |pixel: usize| self.0[pixel + sample / 4].to_le_bytes()[sample % 4] ^ 0x88;
            let places = standard.map_or(pixels.map(guest), |places| [places[sample].rotate_left(4); 4]);
            *pair = [1 << sample, u32::from_le_bytes(places)];
        }
    }
}

/// The fields that RSRC1, RSRC2 and TMPRING_SIZE have in every stage.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Program {
    pub vgprs: u32,
    /// Rounding for f32 and f64 in bits 0-1 and 2-3, and denormal modes in bits 4-5 and 6-7.
    pub float_mode: u32,
    pub dx10_clamp: bool,
    pub ieee_mode: bool,
    pub user_sgprs: u32,
    /// Whether the last system SGPR is the wave's offset in the scratch ring.
    pub scratch: bool,
    pub scratch_bytes_per_wave: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Compute {
    pub threads: [u32; 3],
    pub group_id_enabled: [bool; 3],
    pub group_size_enabled: bool,
    pub local_id_vgprs: u32,
    pub lds_bytes: u32,
    /// Whether whole workgroups, rather than waves, take turns at `ds_ordered_count`.
    pub orders_workgroups: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Vertex {
    pub input_vgprs: u32,
    pub step_rates: [u32; 2],
    pub primitive_id: bool,
    pub params: u32,
    /// The exported distances that clip, and those that only cull.
    pub clip_mask: u32,
    pub cull_mask: u32,
    pub point_size: bool,
    /// The size of points whose vertices bring none.
    pub fixed_point_size: Option<f32>,
    pub layer: bool,
    pub viewport: bool,
    pub kill_flag: bool,
    /// Which of the miscellaneous vector and the two distance vectors follow the position.
    pub optional_vectors: [bool; 3],
    pub flags: VertexFlags,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pixel {
    /// The LDS that each wave has for its own use.
    pub lds_bytes: u32,
    pub inputs_enabled: u32,
    pub inputs_addressed: u32,
    /// For perspective and for linear barycentrics, as is the next.
    pub center_at_centroid: [bool; 2],
    pub centroid_at_center: [bool; 2],
    /// Without it, the perspective barycentrics are linear too.
    pub has_perspective: bool,
    /// Whether the shader runs more than once for a pixel.
    pub per_sample: bool,
    pub position_at: PositionAt,
    pub position_at_corner: bool,
    pub front_face_all_bits: bool,
    pub z_format: u32,
    pub depth_export: bool,
    /// Where in the exported stencil word the host's reference starts, if it is exported.
    pub stencil_bit: Option<u32>,
    pub mask_export: bool,
    pub early_tests: bool,
    /// 1 promises an exported depth no greater than the primitive's, and 2 one no less.
    pub conservative_depth: u32,
}

/// Where in its pixel a pixel shader's position lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PositionAt {
    Centre,
    Centroid { samples: usize },
    Sample,
}

/// The fields of `SPI_PS_INPUT_CNTL_n`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Attribute {
    /// The vertex shader's parameter. Without one the attribute is `default`.
    pub param: Option<u32>,
    pub default: [f32; 4],
    pub flat: bool,
    /// One bit for each channel that takes the short way round a cylinder whose circumference is 1.
    pub wrapped_channels: u32,
    /// On a point sprite, what replaces each component: 0, 1, s, t or (4) nothing.
    pub sprite: Option<[u32; 4]>,
    pub sprite_top_is_one: bool,
}
