//! The MODE register, which starts as RSRC1 says and which compilers change around a division.
//!
//! Its value is known while lifting: a write must be of a constant, and all paths into a block must agree.

use super::Lifter;
use crate::error::{Error, Result};
use crate::gcn::isa::{Instruction, Opcode, Salu, Type};
use crate::gcn::registers::Program;
use crate::ir::{Denormals, Rounding};

const MODE_ID: u32 = 1;
const DX10_CLAMP: u32 = 1 << 8;
const IEEE: u32 = 1 << 9;
/// The bits above these turn on traps, debugging and VSKIP, or belong to the branch stack.
const FLOAT_BITS: u32 = 0x3ff;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Mode(u32);

/// Which denormals survive.
#[derive(Clone, Copy)]
pub(super) struct Kept {
    pub sources: bool,
    pub results: bool,
}

impl Kept {
    pub fn any(self) -> bool {
        self.sources || self.results
    }
}

impl Mode {
    pub fn new(settings: &Program) -> Self {
        let flags = u32::from(settings.dx10_clamp) * DX10_CLAMP + u32::from(settings.ieee_mode) * IEEE;
        Self(settings.float_mode | flags)
    }

    /// Whether a clamp turns NaN into 0.
    pub fn dx10_clamp(self) -> bool {
        self.0 & DX10_CLAMP != 0
    }

    /// Whether minimum and maximum pass signalling NaNs on, and `omod` does nothing.
    pub fn ieee(self) -> bool {
        self.0 & IEEE != 0
    }

    /// Halves share the fields of doubles.
    fn field(self, low: u32, ty: Type) -> u32 {
        self.0 >> (low + if ty == Type::F32 { 0 } else { 2 }) & 3
    }

    pub fn rounding(self, ty: Type) -> Rounding {
        [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::TowardZero][self.field(0, ty) as usize]
    }

    pub fn denormals(self, ty: Type) -> Kept {
        let field = self.field(4, ty);
        Kept { sources: field & 1 != 0, results: field & 2 != 0 }
    }

    /// The mode for the singles of a program that starts in this one. The vector ALU makes up any difference.
    pub fn program_denormals(self) -> Denormals {
        if self.denormals(Type::F32).any() { Denormals::Preserve } else { Denormals::Flush }
    }

    /// Whether singles behave just as the IR's do in a program with these `denormals`.
    pub fn is_native(self, denormals: Denormals) -> bool {
        self.field(0, Type::F32) == 0 && self.field(4, Type::F32) == if denormals == Denormals::Flush { 0 } else { 3 }
    }

    /// Notes that a block is entered in this mode.
    pub fn enter(self, block: &mut Option<Self>) -> Result<()> {
        if *block.get_or_insert(self) == self {
            return Ok(());
        }
        Err(Error::unsupported("a float mode that s_setreg changes on only some paths"))
    }
}

impl Lifter<'_> {
    /// `s_getreg_b32`, `s_setreg_b32` and `s_setreg_imm32_b32`.
    pub(super) fn lift_hardware_register(&mut self, instruction: &Instruction, salu: &Salu) -> Result<()> {
        let field = u32::from(salu.simm16 as u16);
        let (id, low, width) = (field & 63, field >> 6 & 31, (field >> 11) + 1);
        if id != MODE_ID {
            return Err(instruction.unsupported("of the hardware's registers, only MODE has a meaning on the host"));
        }
        let mask = u32::MAX >> (32 - width) << low;
        if instruction.opcode == Opcode::SGetregB32 {
            let bits = self.b.literal((self.mode.0 & mask) >> low);
            self.set_sgpr(salu.dst.first, bits);
            return Ok(());
        }
        let source = self.read(salu.src[0]);
        let bits = self.b.constant(source).ok_or_else(|| instruction.unsupported("its value is not a constant"))?;
        let bits = (bits as u32) << low & mask;
        if bits & !FLOAT_BITS != 0 {
            return Err(instruction.unsupported("it turns on traps, debugging or VSKIP"));
        }
        self.mode = Mode(self.mode.0 & !mask | bits);
        Ok(())
    }
}
