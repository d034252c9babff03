//! The register file, and the names and offsets of the registers that matter here. Offsets count dwords.

use std::ops::Deref;

use super::stored::Unit;
use crate::error::{Error, Result};

/// The dwords in the register file.
pub const REGISTER_COUNT: usize = 0x1_0000;

/// Every register, at its offset in dwords. Emulators keep such an array, and can lend it as it is.
pub type RegisterFile = [u32; REGISTER_COUNT];

/// A [`RegisterFile`] on the heap, which starts as zeros.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registers(Box<RegisterFile>);

impl Default for Registers {
    fn default() -> Self {
        Self(Box::new([0; REGISTER_COUNT]))
    }
}

impl Deref for Registers {
    type Target = RegisterFile;

    fn deref(&self) -> &RegisterFile {
        &self.0
    }
}

impl Registers {
    /// Sets a register by a name that [`register_offset`] knows.
    pub fn set(&mut self, name: &str, value: u32) -> Result<()> {
        self.set_named_run(name, &[value])
    }

    /// Sets the registers from the one with this name upward, such as the seven from `SQ_RESOURCE_WORD0_160`.
    pub fn set_named_run(&mut self, name: &str, values: &[u32]) -> Result<()> {
        let unknown = || Error::invalid(format!("Latte has no register named {}", name.escape_debug()));
        self.set_run(register_offset(name).ok_or_else(unknown)?, values)
    }

    /// Sets the registers from `offset` upward, as one packet of the command stream does.
    pub fn set_run(&mut self, offset: u32, values: &[u32]) -> Result<()> {
        let run = self.0.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..values.len()));
        let past_end = || Error::invalid(format!("{} registers from {offset:#x} go past the last", values.len()));
        run.ok_or_else(past_end)?.copy_from_slice(values);
        Ok(())
    }
}

/// The offset of a register, by its name in AMD's R6xx/R7xx register reference.
///
/// Those that affect shaders are known. A row of them is numbered from 0, as in `SPI_PS_INPUT_CNTL_3`.
pub fn register_offset(name: &str) -> Option<u32> {
    // Nearly all names differ from it within their first bytes, before any number.
    let mut alike = NAMES.iter().filter(|row| row.0.as_bytes().first_chunk::<5>() == name.as_bytes().first_chunk());
    alike.find_map(|&(pattern, first, count, step)| {
        let number = match pattern.split_once('#') {
            Some((before, after)) => name.strip_prefix(before)?.strip_suffix(after)?.parse().ok()?,
            None => (name == pattern).then_some(0)?,
        };
        (number < count).then(|| (first + number * step) as u32)
    })
}

/// Every name that [`register_offset`] knows, with its offset.
///
/// Only the first word of a uniform register, of a resource and of a sampler has a name. They have 4, 7 and 3 words.
pub fn register_names() -> impl Iterator<Item = (String, u32)> {
    NAMES.iter().flat_map(|&(pattern, first, count, step)| {
        (0..count).map(move |number| (pattern.replace('#', &number.to_string()), (first + number * step) as u32))
    })
}

/// Declares a constant for each register, or for the first of a row. `#` stands for the number in a row's names.
macro_rules! registers {
    ($($name:ident = $offset:literal $(, $pattern:literal $count:literal by $step:literal)?;)*
     @named_only $($other:literal = $at:literal $(, $others:literal by $distance:literal)?;)*) => {
        $(pub(super) const $name: usize = $offset;)*

        const NAMES: &[(&str, usize, usize, usize)] = &[
            $(([$($pattern,)? stringify!($name)][0], $offset, [$($count,)? 1][0], [$($step,)? 1][0]),)*
            $(($other, $at, [$($others,)? 1][0], [$($distance,)? 1][0]),)*
        ];
    };
}

registers! {
    VGT_PRIMITIVE_TYPE = 0x2256;
    VGT_NUM_INDICES = 0x225c;
    SQ_CONFIG = 0x2300;
    SX_MEMORY_EXPORT_BASE = 0x2404;
    SX_MEMORY_EXPORT_SIZE = 0x2405;
    TA_CNTL_AUX = 0x2542;
    TD_PS_BORDER = 0x2900, "TD_PS_SAMPLER#_BORDER_RED" 18 by 4;
    CB_COLOR_INFO = 0xa028, "CB_COLOR#_INFO" 8 by 1;
    SQ_ALU_CONST_BUFFER_SIZE = 0xa050, "SQ_ALU_CONST_BUFFER_SIZE_PS_#" 16 by 1;
    CB_SHADER_MASK = 0xa08f;
    SQ_VTX_SEMANTIC = 0xa0e0, "SQ_VTX_SEMANTIC_#" 32 by 1;
    SX_ALPHA_TEST_CONTROL = 0xa104;
    SX_ALPHA_REF = 0xa10e;
    PA_CL_VPORT = 0xa10f, "PA_CL_VPORT_XSCALE_#" 16 by 6;
    SPI_VS_OUT_ID = 0xa185, "SPI_VS_OUT_ID_#" 10 by 1;
    SPI_PS_INPUT_CNTL = 0xa191, "SPI_PS_INPUT_CNTL_#" 32 by 1;
    SPI_VS_OUT_CONFIG = 0xa1b1;
    SPI_PS_IN_CONTROL_0 = 0xa1b3;
    SPI_PS_IN_CONTROL_1 = 0xa1b4;
    SPI_INTERP_CONTROL_0 = 0xa1b5;
    CB_BLEND_CONTROLS = 0xa1e0, "CB_BLEND#_CONTROL" 8 by 1;
    CB_BLEND_CONTROL = 0xa201;
    CB_COLOR_CONTROL = 0xa202;
    DB_SHADER_CONTROL = 0xa203;
    PA_CL_CLIP_CNTL = 0xa204;
    PA_SU_SC_MODE_CNTL = 0xa205;
    PA_CL_VTE_CNTL = 0xa206;
    PA_CL_VS_OUT_CNTL = 0xa207;
    SQ_PGM_START_PS = 0xa210;
    SQ_PGM_START_VS = 0xa216;
    SQ_PGM_START_GS = 0xa21b;
    SQ_PGM_START_ES = 0xa220;
    SQ_PGM_START_FS = 0xa225;
    SQ_ESGS_RING_ITEMSIZE = 0xa22a;
    SQ_GSVS_RING_ITEMSIZE = 0xa22b;
    SQ_ESTMP_RING_ITEMSIZE = 0xa22c;
    SQ_GSTMP_RING_ITEMSIZE = 0xa22d;
    SQ_VSTMP_RING_ITEMSIZE = 0xa22e;
    SQ_PSTMP_RING_ITEMSIZE = 0xa22f;
    SQ_GS_VERT_ITEMSIZE = 0xa232;
    SQ_PGM_CF_OFFSET_PS = 0xa233;
    SQ_PGM_CF_OFFSET_VS = 0xa234;
    SQ_PGM_CF_OFFSET_GS = 0xa235;
    SQ_PGM_CF_OFFSET_ES = 0xa236;
    SQ_PGM_CF_OFFSET_FS = 0xa237;
    SQ_VTX_SEMANTIC_CLEAR = 0xa238;
    SQ_ALU_CONST_CACHE = 0xa250, "SQ_ALU_CONST_CACHE_PS_#" 16 by 1;
    PA_SU_POINT_SIZE = 0xa280;
    VGT_OUTPUT_PATH_CNTL = 0xa284;
    VGT_GS_MODE = 0xa290;
    VGT_GS_OUT_PRIM_TYPE = 0xa29b;
    VGT_INSTANCE_STEP_RATE = 0xa2a8, "VGT_INSTANCE_STEP_RATE_#" 2 by 1;
    VGT_STRMOUT_EN = 0xa2ac;
    VGT_STRMOUT_BUFFER_SIZE = 0xa2b4, "VGT_STRMOUT_BUFFER_SIZE_#" 4 by 4;
    VGT_STRMOUT_VTX_STRIDE = 0xa2b5, "VGT_STRMOUT_VTX_STRIDE_#" 4 by 4;
    VGT_STRMOUT_BUFFER_BASE = 0xa2b6, "VGT_STRMOUT_BUFFER_BASE_#" 4 by 4;
    VGT_STRMOUT_BUFFER_OFFSET = 0xa2b7, "VGT_STRMOUT_BUFFER_OFFSET_#" 4 by 4;
    VGT_STRMOUT_BUFFER_EN = 0xa2c8;
    PA_SC_AA_CONFIG = 0xa301;
    PA_CL_UCP = 0xa388, "PA_CL_UCP#_X" 6 by 4;
    SQ_ALU_CONSTANT = 0xc000, "SQ_ALU_CONSTANT0_#" 512 by 4;
    SQ_RESOURCE = 0xe000, "SQ_RESOURCE_WORD0_#" 496 by 7;
    SQ_TEX_SAMPLER = 0xf000, "SQ_TEX_SAMPLER_WORD0_#" 54 by 3;
    SQ_VTX_BASE_VTX_LOC = 0xf3fc;
    SQ_LOOP_CONST = 0xf880, "SQ_LOOP_CONST_#" 96 by 1;
    SQ_BOOL_CONST = 0xf8e0, "SQ_BOOL_CONST_#" 3 by 1;

    // The code reaches these from one of those above, or not at all.
    @named_only
    "SQ_GPR_RESOURCE_MGMT_1" = 0x2301;
    "SQ_GPR_RESOURCE_MGMT_2" = 0x2302;
    "SQ_ESGS_RING_BASE" = 0x2310;
    "SQ_ESGS_RING_SIZE" = 0x2311;
    "SQ_GSVS_RING_BASE" = 0x2312;
    "SQ_GSVS_RING_SIZE" = 0x2313;
    "SQ_ESTMP_RING_BASE" = 0x2314;
    "SQ_ESTMP_RING_SIZE" = 0x2315;
    "SQ_GSTMP_RING_BASE" = 0x2316;
    "SQ_GSTMP_RING_SIZE" = 0x2317;
    "SQ_VSTMP_RING_BASE" = 0x2318;
    "SQ_VSTMP_RING_SIZE" = 0x2319;
    "SQ_PSTMP_RING_BASE" = 0x231a;
    "SQ_PSTMP_RING_SIZE" = 0x231b;
    "TD_PS_SAMPLER#_BORDER_GREEN" = 0x2901, 18 by 4;
    "TD_PS_SAMPLER#_BORDER_BLUE" = 0x2902, 18 by 4;
    "TD_PS_SAMPLER#_BORDER_ALPHA" = 0x2903, 18 by 4;
    "TD_VS_SAMPLER#_BORDER_RED" = 0x2980, 18 by 4;
    "TD_VS_SAMPLER#_BORDER_GREEN" = 0x2981, 18 by 4;
    "TD_VS_SAMPLER#_BORDER_BLUE" = 0x2982, 18 by 4;
    "TD_VS_SAMPLER#_BORDER_ALPHA" = 0x2983, 18 by 4;
    "TD_GS_SAMPLER#_BORDER_RED" = 0x2a00, 18 by 4;
    "TD_GS_SAMPLER#_BORDER_GREEN" = 0x2a01, 18 by 4;
    "TD_GS_SAMPLER#_BORDER_BLUE" = 0x2a02, 18 by 4;
    "TD_GS_SAMPLER#_BORDER_ALPHA" = 0x2a03, 18 by 4;
    "SQ_ALU_CONST_BUFFER_SIZE_VS_#" = 0xa060, 16 by 1;
    "SQ_ALU_CONST_BUFFER_SIZE_GS_#" = 0xa070, 16 by 1;
    "CB_TARGET_MASK" = 0xa08e;
    "VGT_MAX_VTX_INDX" = 0xa100;
    "VGT_MIN_VTX_INDX" = 0xa101;
    "VGT_INDX_OFFSET" = 0xa102;
    "PA_CL_VPORT_XOFFSET_#" = 0xa110, 16 by 6;
    "PA_CL_VPORT_YSCALE_#" = 0xa111, 16 by 6;
    "PA_CL_VPORT_YOFFSET_#" = 0xa112, 16 by 6;
    "PA_CL_VPORT_ZSCALE_#" = 0xa113, 16 by 6;
    "PA_CL_VPORT_ZOFFSET_#" = 0xa114, 16 by 6;
    "SPI_INPUT_Z" = 0xa1b6;
    "CB_SHADER_CONTROL" = 0xa1e8;
    "SQ_PGM_SIZE_PS" = 0xa211;
    "SQ_PGM_RESOURCES_PS" = 0xa214;
    "SQ_PGM_EXPORTS_PS" = 0xa215;
    "SQ_PGM_SIZE_VS" = 0xa217;
    "SQ_PGM_RESOURCES_VS" = 0xa21a;
    "SQ_PGM_SIZE_GS" = 0xa21c;
    "SQ_PGM_RESOURCES_GS" = 0xa21f;
    "SQ_PGM_SIZE_ES" = 0xa221;
    "SQ_PGM_RESOURCES_ES" = 0xa224;
    "SQ_PGM_SIZE_FS" = 0xa226;
    "SQ_PGM_RESOURCES_FS" = 0xa229;
    "SQ_ALU_CONST_CACHE_VS_#" = 0xa260, 16 by 1;
    "SQ_ALU_CONST_CACHE_GS_#" = 0xa270, 16 by 1;
    "PA_SU_POINT_MINMAX" = 0xa281;
    "VGT_PRIMITIVEID_EN" = 0xa2a1;
    "VGT_GS_MAX_VERT_OUT" = 0xa2ce;
    "PA_CL_UCP#_Y" = 0xa389, 6 by 4;
    "PA_CL_UCP#_Z" = 0xa38a, 6 by 4;
    "PA_CL_UCP#_W" = 0xa38b, 6 by 4;
    "SQ_VTX_START_INST_LOC" = 0xf3fd;
}

/// How far a program's size and its `SQ_PGM_RESOURCES` lie from its start.
pub(super) const PROGRAM_SIZE: usize = 1;
pub(super) const PROGRAM_RESOURCES: usize = 4;

/// The `N` registers from `offset` upward.
pub(super) fn run<const N: usize>(registers: &RegisterFile, offset: usize) -> [u32; N] {
    std::array::from_fn(|at| registers[offset + at])
}

impl Unit {
    pub fn program_start(self) -> usize {
        match self {
            Self::Pixel => SQ_PGM_START_PS,
            Self::Vertex => SQ_PGM_START_VS,
            Self::Geometry => SQ_PGM_START_GS,
            Self::Export => SQ_PGM_START_ES,
        }
    }

    pub fn entry_offset(self) -> usize {
        match self {
            Self::Pixel => SQ_PGM_CF_OFFSET_PS,
            Self::Vertex => SQ_PGM_CF_OFFSET_VS,
            Self::Geometry => SQ_PGM_CF_OFFSET_GS,
            Self::Export => SQ_PGM_CF_OFFSET_ES,
        }
    }

    pub fn scratch_size(self) -> usize {
        match self {
            Self::Pixel => SQ_PSTMP_RING_ITEMSIZE,
            Self::Vertex => SQ_VSTMP_RING_ITEMSIZE,
            Self::Geometry => SQ_GSTMP_RING_ITEMSIZE,
            Self::Export => SQ_ESTMP_RING_ITEMSIZE,
        }
    }

    /// Which third of the constants, samplers and blocks it has. An export shader has the vertex shader's.
    pub fn bank(self) -> usize {
        match self {
            Self::Pixel => 0,
            Self::Vertex | Self::Export => 1,
            Self::Geometry => 2,
        }
    }

    pub fn resource(self, number: u8) -> u16 {
        [0, 160, 336][self.bank()] + u16::from(number)
    }

    pub fn sampler(self, number: u8) -> u8 {
        18 * self.bank() as u8 + number
    }

    pub fn block(self, number: u8) -> u8 {
        16 * self.bank() as u8 + number
    }

    /// The unit whose blocks it may read in place of its own.
    pub fn partner(self) -> Option<Self> {
        match self {
            Self::Pixel => None,
            Self::Vertex | Self::Export => Some(Self::Geometry),
            Self::Geometry => Some(Self::Vertex),
        }
    }

    /// The first of its 256 uniform registers.
    pub fn first_constant(self) -> usize {
        SQ_ALU_CONSTANT + if self == Self::Pixel { 0 } else { 4 * 256 }
    }
}

/// The first of the four registers that hold a sampler's border colour.
pub(super) fn border_color(sampler: u8) -> usize {
    TD_PS_BORDER + 0x80 * usize::from(sampler / 18) + 4 * usize::from(sampler % 18)
}
