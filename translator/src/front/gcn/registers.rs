//! The hardware registers that shape a shader.
//!
//! Only the bits that can change a translation are kept, so that two shaders which differ in
//! scheduling hints or trap settings share a payload.

use serde::{Deserialize, Serialize};

use super::descriptor::{NumberClass, bit, bits};
use crate::Stage;
use crate::error::{Error, Result};

/// A register, or a numbered run of them whose name has `#` in place of the number.
struct Row {
    name: &'static str,
    slots: std::ops::Range<usize>,
    stages: &'static [Stage],
    kept_bits: u32,
}

macro_rules! registers {
    ($($id:ident = $slot:literal + $count:literal, $name:literal, [$($stage:ident)*], $kept:literal;)*) => {
        $(const $id: usize = $slot;)*
        const ROWS: &[Row] = &[
            $(Row { name: $name, slots: $id..$id + $count, stages: &[$(Stage::$stage),*], kept_bits: $kept },)*
        ];
    };
}

// Payloads store slot numbers, so a new register takes a new one.
registers! {
    RSRC1_CS = 0 + 1, "COMPUTE_PGM_RSRC1", [Compute], 0x00af_f03f;
    RSRC2_CS = 1 + 1, "COMPUTE_PGM_RSRC2", [Compute], 0x00ff_9fbf;
    THREADS_X = 2 + 1, "COMPUTE_NUM_THREAD_X", [Compute], 0xffff;
    THREADS_Y = 3 + 1, "COMPUTE_NUM_THREAD_Y", [Compute], 0xffff;
    THREADS_Z = 4 + 1, "COMPUTE_NUM_THREAD_Z", [Compute], 0xffff;
    TMPRING_CS = 5 + 1, "COMPUTE_TMPRING_SIZE", [Compute], 0x01ff_f000;
    TMPRING = 6 + 1, "SPI_TMPRING_SIZE", [Vertex Pixel], 0x01ff_f000;
    RSRC1_VS = 7 + 1, "SPI_SHADER_PGM_RSRC1_VS", [Vertex], 0x03af_f03f;
    RSRC2_VS = 8 + 1, "SPI_SHADER_PGM_RSRC2_VS", [Vertex], 0x1fbf;
    VS_OUT_CONFIG = 9 + 1, "SPI_VS_OUT_CONFIG", [Vertex], 0x3e;
    VS_OUT_CNTL = 10 + 1, "PA_CL_VS_OUT_CNTL", [Vertex], 0x00fd_ffff;
    STEP_RATE = 11 + 2, "VGT_INSTANCE_STEP_RATE_#", [Vertex], 0xffff_ffff;
    STAGES_EN = 13 + 1, "VGT_SHADER_STAGES_EN", [Vertex], 0xff;
    PRIMITIVE_ID_EN = 14 + 1, "VGT_PRIMITIVEID_EN", [Vertex], 0x1;
    RSRC1_PS = 15 + 1, "SPI_SHADER_PGM_RSRC1_PS", [Pixel], 0x00af_f03f;
    RSRC2_PS = 16 + 1, "SPI_SHADER_PGM_RSRC2_PS", [Pixel], 0xffbf;
    INPUT_ENA = 17 + 1, "SPI_PS_INPUT_ENA", [Pixel], 0xffff;
    INPUT_ADDR = 18 + 1, "SPI_PS_INPUT_ADDR", [Pixel], 0xffff;
    BARYC_CNTL = 19 + 1, "SPI_BARYC_CNTL", [Pixel], 0x0113_1111;
    INTERP_CONTROL = 20 + 1, "SPI_INTERP_CONTROL_0", [Pixel], 0x7ffe;
    COL_FORMAT = 21 + 1, "SPI_SHADER_COL_FORMAT", [Pixel], 0xffff_ffff;
    Z_FORMAT = 22 + 1, "SPI_SHADER_Z_FORMAT", [Pixel], 0xf;
    SHADER_MASK = 23 + 1, "CB_SHADER_MASK", [Pixel], 0xffff_ffff;
    SHADER_CONTROL = 24 + 1, "DB_SHADER_CONTROL", [Pixel], 0x7147;
    BLEND_CONTROL = 25 + 1, "CB_BLEND0_CONTROL", [Pixel], 0x7f1f_1f1f;
    COLOR_INFO = 26 + 8, "CB_COLOR#_INFO", [Pixel], 0x700;
    INPUT_CNTL = 34 + 32, "SPI_PS_INPUT_CNTL_#", [Pixel], 0x0003_e73f;
    PRIMITIVE_TYPE = 66 + 1, "VGT_PRIMITIVE_TYPE", [Vertex], 0x3f;
    POINT_SIZE = 67 + 1, "PA_SU_POINT_SIZE", [Vertex], 0xffff_0000;
    EQAA = 68 + 1, "DB_EQAA", [Pixel], 0x70;
    BORDER_TABLE = 69 + 1, "TA_BC_BASE_ADDR", [], 0xffff_ffff;
    BORDER_TABLE_CS = 70 + 1, "TA_CS_BC_BASE_ADDR", [], 0xffff_ffff;
}

const SLOTS: usize = 71;

const POINT_LIST: u32 = 1;

/// How the names start of registers that only address, schedule or set fixed-function state.
#[rustfmt::skip]
const IGNORED: &[&str] = &[
    "CB_BLEND", "CB_COLOR", "CB_TARGET_MASK",
    "COMPUTE_DIM_", "COMPUTE_DISPATCH_INITIATOR", "COMPUTE_PGM_HI", "COMPUTE_PGM_LO", "COMPUTE_RESOURCE_LIMITS",
    "COMPUTE_START_", "COMPUTE_STATIC_THREAD_MGMT_", "COMPUTE_TBA_", "COMPUTE_TMA_", "COMPUTE_USER_DATA_",
    "DB_ALPHA_TO_MASK", "DB_COUNT_CONTROL", "DB_DEPTH_", "DB_HTILE_", "DB_RENDER_", "DB_STENCIL", "DB_Z_",
    "IA_", "PA_CL_CLIP_CNTL", "PA_CL_GB_", "PA_CL_NANINF_CNTL", "PA_CL_UCP_", "PA_CL_VPORT_", "PA_CL_VTE_CNTL",
    "PA_SC_", "PA_SU_", "SPI_PS_IN_CONTROL", "SPI_SHADER_LATE_ALLOC_VS", "SPI_SHADER_PGM_HI_", "SPI_SHADER_PGM_LO_",
    "SPI_SHADER_PGM_RSRC3_", "SPI_SHADER_POS_FORMAT", "SPI_SHADER_TBA_", "SPI_SHADER_TMA_", "SPI_SHADER_USER_DATA_",
    "TA_BC_BASE_ADDR", "VGT_DMA_", "VGT_INDEX_TYPE", "VGT_INDX_OFFSET", "VGT_MAX_VTX_INDX", "VGT_MIN_VTX_INDX",
    "VGT_MULTI_PRIM_IB_RESET_", "VGT_NUM_IN", "VGT_REUSE_OFF", "VGT_VERTEX_REUSE_BLOCK_CNTL",
];

/// Register values, by their names in AMD's Sea Islands register reference. One not set is zero.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "Vec<(u8, u32)>", try_from = "Vec<(u8, u32)>")]
pub struct Registers([u32; SLOTS]);

impl Default for Registers {
    fn default() -> Self {
        Self([0; SLOTS])
    }
}

impl From<Registers> for Vec<(u8, u32)> {
    fn from(registers: Registers) -> Self {
        let mut stored = Vec::with_capacity(SLOTS);
        stored.extend((0..).zip(registers.0).filter(|&(_, value)| value != 0));
        stored
    }
}

impl TryFrom<Vec<(u8, u32)>> for Registers {
    type Error = &'static str;

    fn try_from(stored: Vec<(u8, u32)>) -> std::result::Result<Self, Self::Error> {
        let mut registers = Self::default();
        for (slot, value) in stored {
            *registers.0.get_mut(usize::from(slot)).ok_or("an unknown register")? = value;
        }
        Ok(registers)
    }
}

impl Row {
    fn slot(&self, name: &str) -> Option<usize> {
        if self.slots.len() == 1 {
            return (name == self.name).then_some(self.slots.start);
        }
        let (prefix, suffix) = self.name.split_once('#')?;
        let number = name.strip_prefix(prefix)?.strip_suffix(suffix)?.parse().ok()?;
        self.slots.clone().nth(number)
    }
}

/// The hardware stage, outside those that we translate, that the register `name` sets up.
fn later_stage(name: &str) -> Option<&'static str> {
    match name.strip_prefix("SPI_SHADER_PGM_RSRC")?.rsplit_once('_')?.1 {
        "ES" | "GS" => Some("geometry"),
        "LS" | "HS" => Some("tessellation"),
        _ => None,
    }
}

impl Registers {
    /// Sets the register called `name`, such as `COMPUTE_PGM_RSRC1`.
    ///
    /// A register that cannot change a shader, such as a viewport's, is accepted and has no effect.
    /// An unknown name is an error, and so is setting up a geometry or tessellation stage.
    pub fn set(&mut self, name: &str, value: u32) -> Result<()> {
        if let Some((slot, row)) = ROWS.iter().find_map(|row| Some((row.slot(name)?, row))) {
            self.0[slot] = value & row.kept_bits;
            return Ok(());
        }
        match later_stage(name) {
            _ if IGNORED.iter().any(|start| name.starts_with(start)) => Ok(()),
            Some(_) if value == 0 => Ok(()),
            Some(stage) => Err(Error::unsupported(format_args!("GCN's {stage} stage ({name})"))),
            None => Err(Error::invalid(format!("{name:?} is not a known GCN register"))),
        }
    }

    /// The registers that `stage` reads, with all others zero. Refuses a stage that we do not translate.
    pub(crate) fn for_stage(&self, stage: Stage) -> Result<Self> {
        let enabled = if stage == Stage::Vertex { self.0[STAGES_EN] } else { 0 };
        if stage == Stage::Geometry || bits(enabled, 3, 3) != 0 || bits(enabled, 6, 2) == 2 {
            return Err(Error::unsupported("GCN's geometry stage"));
        }
        if matches!(stage, Stage::Hull | Stage::Domain) || enabled != 0 {
            return Err(Error::unsupported("GCN's tessellation stage"));
        }
        let mut kept = Self::default();
        for row in ROWS.iter().filter(|row| row.stages.contains(&stage)) {
            kept.0[row.slots.clone()].copy_from_slice(&self.0[row.slots.clone()]);
        }
        // State that changes from draw to draw counts only where it matters.
        if kept.vertex().fixed_point_size.is_none() {
            (kept.0[PRIMITIVE_TYPE], kept.0[POINT_SIZE]) = (0, 0);
        }
        if !kept.pixel().dual_source {
            kept.0[BLEND_CONTROL] = 0;
        }
        Ok(kept)
    }

    /// The guest address of the table of border colours.
    pub(crate) fn border_table(&self, stage: Stage) -> u64 {
        u64::from(self.0[if stage == Stage::Compute { BORDER_TABLE_CS } else { BORDER_TABLE }]) << 8
    }

    /// How many words [`Self::write_state`] gives. `self` comes from [`Self::for_stage`].
    pub(crate) fn state_words(&self, _stage: Stage) -> usize {
        0
    }

    /// Fills the part of the draw data that holds register values. `self` is as the application has set it, and
    /// `words` is not empty.
    pub(crate) fn write_state(&self, _stage: Stage, _words: &mut [u32]) {}

    /// The settings that every stage has.
    pub(crate) fn program(&self, stage: Stage) -> Program {
        let [rsrc1, rsrc2, ring] = match stage {
            Stage::Compute => [RSRC1_CS, RSRC2_CS, TMPRING_CS],
            Stage::Pixel => [RSRC1_PS, RSRC2_PS, TMPRING],
            _ => [RSRC1_VS, RSRC2_VS, TMPRING],
        }
        .map(|slot| self.0[slot]);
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
            threads: [THREADS_X, THREADS_Y, THREADS_Z].map(|slot| self.0[slot]),
            group_id_enabled: [7, 8, 9].map(|at| bit(rsrc2, at)),
            group_size_enabled: bit(rsrc2, 10),
            local_id_vgprs: (bits(rsrc2, 11, 2) + 1).min(3),
            lds_bytes: bits(rsrc2, 15, 9) * 512,
        }
    }

    pub(crate) fn vertex(&self) -> Vertex {
        let (rsrc2, control) = (self.0[RSRC2_VS], self.0[VS_OUT_CNTL]);
        let misc = bit(control, 21);
        let point_size = misc && bit(control, 16);
        // The register holds half the width, in sixteenths.
        let fixed_point_size = (self.0[POINT_SIZE] >> 16) as f32 / 8.0;
        Vertex {
            input_vgprs: bits(self.0[RSRC1_VS], 24, 2) + 1,
            step_rates: [self.0[STEP_RATE], self.0[STEP_RATE + 1]],
            primitive_id: self.0[PRIMITIVE_ID_EN] != 0,
            params: bits(self.0[VS_OUT_CONFIG], 1, 5) + 1,
            clip_mask: bits(control, 0, 8),
            cull_mask: bits(control, 8, 8),
            point_size,
            fixed_point_size: (self.0[PRIMITIVE_TYPE] == POINT_LIST && !point_size).then_some(fixed_point_size),
            stream_out: bit(rsrc2, 12),
            layer: misc && bit(control, 18),
            viewport: misc && bit(control, 19),
            kill_flag: misc && bit(control, 20),
            optional_vectors: [21, 22, 23].map(|at| bit(control, at)),
        }
    }

    pub(crate) fn pixel(&self) -> Pixel {
        let (barycentric, control, blend) = (self.0[BARYC_CNTL], self.0[SHADER_CONTROL], self.0[BLEND_CONTROL]);
        let factors: &[u32] = if bit(blend, 29) { &[0, 8, 16, 24] } else { &[0, 8] };
        Pixel {
            inputs_enabled: self.0[INPUT_ENA],
            inputs_addressed: self.0[INPUT_ADDR],
            center_at_centroid: [0, 8].map(|at| bit(barycentric, at)),
            centroid_at_center: [4, 12].map(|at| bit(barycentric, at)),
            per_sample: self.0[EQAA] != 0,
            position_at_sample: bits(barycentric, 16, 2) == 2,
            position_at_corner: bit(barycentric, 20),
            front_face_all_bits: bit(barycentric, 24),
            z_format: self.0[Z_FORMAT],
            depth_export: bit(control, 0),
            stencil_export: bit(control, 1),
            stencil_op_export: bit(control, 2),
            mask_export: bit(control, 8),
            early_tests: bit(control, 12),
            conservative_depth: bits(control, 13, 2),
            dual_source: bit(blend, 30) && factors.iter().any(|&at| (15..=18).contains(&bits(blend, at, 5))),
        }
    }

    /// Where the pixel shader's attribute `index` comes from.
    pub(crate) fn attribute(&self, index: u32) -> Attribute {
        let (control, sprite) = (self.0[INPUT_CNTL + index as usize % 32], self.0[INTERP_CONTROL]);
        let default = bits(control, 8, 2);
        let [xyz, w] = [default >> 1, default & 1].map(|one| one as f32);
        Attribute {
            param: (!bit(control, 5)).then_some(bits(control, 0, 5)),
            default: [xyz, xyz, xyz, w],
            flat: bit(control, 10),
            cylindrical_wrap: bits(control, 13, 4) != 0,
            sprite: (bit(control, 17) && bit(sprite, 1)).then(|| [2, 5, 8, 11].map(|at| bits(sprite, at, 3))),
            sprite_top_is_one: bit(sprite, 14),
        }
    }

    /// The colour target that the export target `mrt` feeds, if any.
    pub(crate) fn color_target(&self, mrt: u32) -> Option<ColorTarget> {
        let mrt = mrt % 8;
        let export_format = bits(self.0[COL_FORMAT], 4 * mrt, 4);
        // Exports are packed: the nth one that has a format goes to the nth target that has a mask.
        let rank = (0..mrt).filter(|&n| bits(self.0[COL_FORMAT], 4 * n, 4) != 0).count();
        let location = match self.0[SHADER_MASK] {
            0 => mrt,
            masks => (0..8).filter(|&n| bits(masks, 4 * n, 4) != 0).nth(rank)?,
        };
        let (location, blend_source) = match location {
            0 | 1 if self.pixel().dual_source => (0, location),
            _ if self.pixel().dual_source => return None,
            _ => (location, 0),
        };
        let class = match export_format {
            0 => return None,
            4..=6 => NumberClass::Float,
            7 => NumberClass::Uint,
            8 => NumberClass::Sint,
            _ => NumberClass::of(bits(self.0[COLOR_INFO + location as usize], 8, 3)),
        };
        Some(ColorTarget { location, blend_source, export_format, class })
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
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Vertex {
    pub input_vgprs: u32,
    pub step_rates: [u32; 2],
    pub primitive_id: bool,
    pub params: u32,
    pub clip_mask: u32,
    pub cull_mask: u32,
    pub point_size: bool,
    /// The size of points whose vertices bring none.
    pub fixed_point_size: Option<f32>,
    pub stream_out: bool,
    pub layer: bool,
    pub viewport: bool,
    pub kill_flag: bool,
    /// Which of the miscellaneous vector and the two distance vectors follow the position.
    pub optional_vectors: [bool; 3],
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pixel {
    pub inputs_enabled: u32,
    pub inputs_addressed: u32,
    /// For perspective and for linear barycentrics, as is the next.
    pub center_at_centroid: [bool; 2],
    pub centroid_at_center: [bool; 2],
    /// Whether the shader runs more than once for a pixel.
    pub per_sample: bool,
    pub position_at_sample: bool,
    pub position_at_corner: bool,
    pub front_face_all_bits: bool,
    pub z_format: u32,
    pub depth_export: bool,
    pub stencil_export: bool,
    pub stencil_op_export: bool,
    pub mask_export: bool,
    pub early_tests: bool,
    /// 1 promises an exported depth no greater than the primitive's, and 2 one no less.
    pub conservative_depth: u32,
    pub dual_source: bool,
}

/// The fields of `SPI_PS_INPUT_CNTL_n`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Attribute {
    /// The vertex shader's parameter. Without one the attribute is `default`.
    pub param: Option<u32>,
    pub default: [f32; 4],
    pub flat: bool,
    pub cylindrical_wrap: bool,
    /// On a point sprite, what replaces each component: 0, 1, s, t or (4) nothing.
    pub sprite: Option<[u32; 4]>,
    pub sprite_top_is_one: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ColorTarget {
    pub location: u32,
    /// 1 for the second colour of dual-source blending.
    pub blend_source: u32,
    /// Its field of `SPI_SHADER_COL_FORMAT`.
    pub export_format: u32,
    pub class: NumberClass,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    fn with(values: &[(&str, u32)]) -> Registers {
        let mut registers = Registers::default();
        values.iter().for_each(|&(name, value)| registers.set(name, value).unwrap());
        registers
    }

    #[test]
    fn state_that_cannot_change_a_shader_is_dropped() {
        let priority = 3 << 10;
        let noisy = with(&[
            ("SPI_SHADER_PGM_RSRC1_VS", 0x41 | priority),
            ("VGT_PRIMITIVE_TYPE", 4),
            ("PA_SU_POINT_SIZE", 0x8_0008),
            ("PA_SC_WINDOW_OFFSET", 7),
            ("SPI_PS_INPUT_CNTL_31", 3),
        ]);
        assert_eq!(noisy.for_stage(Stage::Vertex).unwrap(), with(&[("SPI_SHADER_PGM_RSRC1_VS", 1)]));
    }

    #[test]
    fn unknown_names_and_later_stages_are_named() {
        for name in ["SPI_PS_INPUT_ENABLE", "SPI_PS_INPUT_CNTL_32", ""] {
            let error = Registers::default().set(name, 1).unwrap_err();
            assert!(error.kind() == ErrorKind::Invalid && error.cause().contains(name), "{error}");
        }
        assert!(Registers::default().set("SPI_SHADER_PGM_RSRC1_GS", 1).unwrap_err().cause().contains("geometry"));
        for (enabled, stage) in [(0x45, "tessellation"), (0xb0, "geometry")] {
            let error = with(&[("VGT_SHADER_STAGES_EN", enabled)]).for_stage(Stage::Vertex).unwrap_err();
            assert!(error.cause().contains(stage), "{error}");
        }
    }
}
