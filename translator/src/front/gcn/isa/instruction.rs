//! A decoded instruction.
//!
//! The decoder has checked every register range: [`Sgprs`] lie below [`Sgprs::COUNT`] and are aligned, and [`Vgprs`]
//! end at or before 256. A range that the opcode does not use is empty.

use super::{Extension, Family, Opcode};
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Instruction {
    pub opcode: Opcode,
    pub operands: Operands,
    pub(super) words: [u32; 2],
    pub(super) length: u8,
}

impl Instruction {
    /// The one or two words that encode it, its literal included.
    pub fn words(&self) -> &[u32] {
        &self.words[..self.length.into()]
    }

    /// Fails, with the name, the words and the reason, if the opcode is one that is not translated.
    pub fn check_supported(&self) -> Result<()> {
        match self.opcode.family() {
            Family::Refused(reason) => Err(self.unsupported(reason)),
            _ => Ok(()),
        }
    }

    /// Whether it reads or writes LDS.
    pub fn uses_lds(&self) -> bool {
        match &self.operands {
            Operands::Ds(ds) => !ds.gds && !matches!(self.opcode, Opcode::DsSwizzleB32 | Opcode::DsNop),
            Operands::Buffer(buffer) => buffer.lds,
            Operands::Valu(valu) => matches!(valu.src[0], Source::LdsDirect),
            _ => false,
        }
    }

    /// Whether it may set the bit of MODE that makes a wave skip its vector instructions.
    pub fn may_set_vskip(&self) -> bool {
        let Operands::Salu(salu) = self.operands else { return false };
        let field = HardwareField::new(salu.simm16);
        match (self.opcode, salu.src[0]) {
            (Opcode::SSetvskip, source) => source != Source::Constant(0),
            (Opcode::SSetregB32 | Opcode::SSetregImm32B32, source) if field.register == HardwareField::MODE => {
                let bits = if let Source::Constant(bits) = source { bits as u32 } else { u32::MAX };
                bits << field.low & field.mask & HardwareField::VSKIP != 0
            }
            _ => false,
        }
    }

    /// An error that names the instruction and its words. The caller adds the place.
    #[cold]
    pub fn unsupported(&self, reason: &str) -> Error {
        Error::unsupported(format_args!("{} [{}] ({reason})", self.opcode.name(), Words(self.words())))
    }
}

/// Instruction words, as error messages show them.
pub(super) struct Words<'a>(pub &'a [u32]);

impl std::fmt::Display for Words<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().enumerate().try_for_each(|(i, word)| write!(f, "{}{word:#010x}", if i == 0 { "" } else { " " }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operands {
    /// SOP1, SOP2, SOPK, SOPC and SOPP.
    Salu(Salu),
    Smrd(Smrd),
    /// VOP1, VOP2, VOPC and VOP3.
    Valu(Valu),
    Interp(Interp),
    Ds(Ds),
    /// MUBUF and MTBUF.
    Buffer(Buffer),
    Flat(Flat),
    Image(Image),
    Export(Export),
}

/// Consecutive scalar registers, numbered as the hardware does, so VCC, M0 and EXEC are among them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Sgprs {
    pub first: u8,
    pub count: u8,
}

impl Sgprs {
    /// The size of the numbering.
    pub const COUNT: usize = 128;
    /// How many plain registers there are, from `s0`.
    pub const GENERAL: u8 = 104;
    pub const FLAT_SCRATCH: Self = Self { first: 104, count: 2 };
    pub const VCC: Self = Self { first: 106, count: 2 };
    pub const M0: Self = Self { first: 124, count: 1 };
    pub const EXEC: Self = Self { first: 126, count: 2 };

    pub fn is_empty(self) -> bool {
        self.count == 0
    }

    pub fn iter(self) -> impl Iterator<Item = u8> + Clone {
        self.first..self.first + self.count
    }
}

/// Consecutive vector registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Vgprs {
    pub first: u8,
    pub count: u8,
}

impl Vgprs {
    pub fn is_empty(self) -> bool {
        self.count == 0
    }

    pub fn iter(self) -> impl Iterator<Item = u8> + Clone {
        (0..self.count).map(move |index| self.first + index)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Source {
    /// The opcode has no such source.
    #[default]
    None,
    Sgprs(Sgprs),
    Vgprs(Vgprs),
    /// An inline constant, literal or immediate, already widened to the source's type. The high half of a 32-bit
    /// one is zero.
    Constant(u64),
    /// 1 if VCC is zero, else 0.
    VccZero,
    /// 1 if EXEC is zero, else 0.
    ExecZero,
    Scc,
    /// The LDS value that M0 describes. Only a first source can be this.
    LdsDirect,
}

/// The 16-bit immediate of SOPK and SOPP is the last source, extended as its type says. So `s_addk_i32` reads like
/// `s_add_i32`, and `s_cmpk_*` like `s_cmp_*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Salu {
    pub dst: Sgprs,
    pub src: [Source; 2],
    /// The immediate again. A branch goes this many dwords past the next instruction.
    pub simm16: i16,
}

/// The bits of a hardware register that `s_getreg_b32` or `s_setreg_b32` names.
#[derive(Clone, Copy)]
pub(crate) struct HardwareField {
    pub register: u32,
    pub low: u32,
    pub mask: u32,
}

impl HardwareField {
    pub const MODE: u32 = 1;
    /// The bit of MODE that makes a wave skip its vector instructions.
    pub const VSKIP: u32 = 1 << 28;

    pub fn new(immediate: i16) -> Self {
        let bits = u32::from(immediate as u16);
        let (low, width) = (bits >> 6 & 31, (bits >> 11) + 1);
        Self { register: bits & 63, low, mask: u32::MAX >> (32 - width) << low }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Smrd {
    pub dst: Sgprs,
    /// An address in two registers, or a V# in four.
    pub base: Sgprs,
    /// In bytes: a constant below 2^34, or one register.
    pub offset: Source,
}

/// The short forms are spelled out as VOP3 would have them: VCC is an operand, the literal of `v_madmk_f32` and
/// `v_madak_f32` stands where `v_mad_f32` would take it, and `v_mac_f32` has its destination as a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Valu {
    pub dst: Vgprs,
    /// A lane mask, or the register that a lane read fills.
    pub sdst: Sgprs,
    /// Only `v_div_fmas_*` has a fourth, VCC.
    pub src: [Source; 4],
    /// One bit for each source. `abs` applies before `neg`.
    pub abs: u8,
    pub neg: u8,
    /// 1 doubles the result, 2 multiplies it by four, and 3 halves it.
    pub omod: u8,
    pub clamp: bool,
    /// Whether it was encoded as VOP3 or VOP3P.
    pub long: bool,
    pub extension: Extension,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Interp {
    pub dst: u8,
    /// The VGPR with the barycentric. For `v_interp_mov_f32`: 0 for P10, 1 for P20, 2 for P0.
    pub src: u8,
    pub attribute: u8,
    pub channel: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ds {
    pub dst: Vgprs,
    /// For `ds_swizzle_b32`, the value.
    pub address: Vgprs,
    pub data: [Vgprs; 2],
    /// Opcodes with two addresses have `offset0` in the low byte and `offset1` in the high one.
    pub offset: u16,
    pub gds: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Buffer {
    /// What a load fills, or an atomic with `glc`. With `tfe` the status takes the register after these.
    pub dst: Vgprs,
    pub data: Vgprs,
    /// The index and then the offset, each if enabled, or a 64-bit address.
    pub address: Vgprs,
    pub resource: Sgprs,
    pub soffset: Source,
    pub offset: u16,
    /// MTBUF's data format and number format.
    pub format: Option<(u8, u8)>,
    pub offen: bool,
    pub idxen: bool,
    pub addr64: bool,
    pub glc: bool,
    pub slc: bool,
    pub tfe: bool,
    /// The load goes to LDS, and `dst` is empty.
    pub lds: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Flat {
    /// What a load fills, or an atomic with `glc`. With `tfe` the status takes the register after these.
    pub dst: Vgprs,
    pub data: Vgprs,
    pub address: Vgprs,
    pub glc: bool,
    pub slc: bool,
    pub tfe: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Image {
    /// Read or written: four components for a gather, else one for each bit of `dmask`. With `tfe` or `lwe` the
    /// status takes the register after these.
    pub data: Vgprs,
    /// The most that it could read, up to 16. The T# decides how many it does, which may be more than there are.
    pub address: Vgprs,
    pub resource: Sgprs,
    pub sampler: Sgprs,
    pub dmask: u8,
    pub unorm: bool,
    pub da: bool,
    pub r128: bool,
    pub glc: bool,
    pub slc: bool,
    pub tfe: bool,
    pub lwe: bool,
    /// The PS4 Pro's 16-bit gradients, addresses and data, which lie two to a register.
    pub g16: bool,
    pub a16: bool,
    pub d16: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Export {
    pub target: ExportTarget,
    /// One bit for each component.
    pub enable: u8,
    /// VGPR numbers. When `compressed`, the first two hold two components each.
    pub src: [u8; 4],
    pub compressed: bool,
    pub done: bool,
    pub valid_mask: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExportTarget {
    /// 0 to 7.
    Color(u8),
    Depth,
    Null,
    /// 0 to 3.
    Position(u8),
    /// 0 to 31.
    Parameter(u8),
}
