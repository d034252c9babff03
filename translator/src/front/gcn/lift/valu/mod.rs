//! Lifts the vector ALU: VOP1, VOP2, VOPC, VOP3 and VOP3P, apart from lane and M0-relative moves.
//!
//! This file moves values between registers and the IR. `modifiers` prepares the sources and finishes the result.
//! `formula` and the other children say what each opcode computes, as functions of values that know nothing of
//! registers or EXEC. `plain` is a short way for the most common instructions.

mod compare;
mod convert;
mod divide;
mod dpp;
mod float;
mod formula;
mod half;
mod integer;
mod modifiers;
mod plain;
#[cfg(test)]
mod tests;
mod trig_preop;
mod wide;

use self::modifiers::{Modified, is_clamp_translated, place_result};
use super::Lifter;
use super::mode::Mode;
use crate::error::{Error, Result};
use crate::gcn::isa::{Extension, Family, Info, Instruction, Opcode, Sgprs, Source, Type, Valu};
use crate::ir::{self, Op, Value};

/// An operand, low dword first. A double or a mask is one value, in the first place.
type Words = [Value; 4];

const SIGN: u32 = 1 << 31;

/// What an instruction computes in one lane.
#[derive(Clone, Copy)]
struct Outcome {
    words: Words,
    /// The lane's bit of the mask result, before EXEC is applied.
    mask: Option<Value>,
}

impl Outcome {
    fn new<const N: usize>(values: [Value; N], mask: Option<Value>) -> Self {
        Self { words: words(values), mask }
    }
}

fn words<const N: usize>(values: [Value; N]) -> Words {
    std::array::from_fn(|index| values.get(index).copied().unwrap_or(Value::ZERO))
}

#[cold]
fn without_meaning(opcode: Opcode) -> Error {
    Error::internal(format_args!("{} has no meaning here", opcode.name()))
}

impl Lifter<'_> {
    #[inline(always)]
    fn read_word(&mut self, source: &Source) -> Value {
        match *source {
            Source::Vgprs(vgprs) => self.vgpr(vgprs.first),
            Source::None => Value::ZERO,
            Source::Constant(bits) => self.b.literal(bits as u32),
            Source::Sgprs(sgprs) => self.sgpr(sgprs.first),
            rare => self.read(rare),
        }
    }

    pub(super) fn lift_valu(&mut self, instruction: &Instruction, valu: &Valu) -> Result<()> {
        let info = instruction.opcode.info();
        if valu.clamp && !is_clamp_translated(info, valu) {
            return Err(instruction.unsupported("with clamp"));
        }
        let mut sources = [words([]); 4];
        for ((words, source), &ty) in sources.iter_mut().zip(&valu.src).zip(info.sources) {
            *words = self.read_words(source, ty);
        }
        let mut writes = Value::TRUE;
        if let (Extension::Dpp(dpp), Source::Vgprs(source)) = (valu.extension, valu.src[0]) {
            (sources[0][0], writes) = self.read_other_lane(source.first, dpp);
        }

        let unknown = self.mode.unknown_bits_for(info, valu);
        let outcome = self.outcome_in(self.mode, unknown, info, valu, &sources);
        let Outcome { words: mut result, mask } = outcome.ok_or_else(|| without_meaning(info.opcode))?;

        if !valu.dst.is_empty() && (valu.extension != Extension::None || info.results[0].is_16_bit()) {
            let old = self.vgpr(valu.dst.first);
            let new = place_result(&mut self.b, info, valu, result[0], old);
            result[0] = self.b.op(Op::Select, (writes, new, old));
        }
        for (register, value) in valu.dst.iter().zip(result) {
            self.set_vgpr(register, value);
        }
        if let Some(mask) = mask {
            let (exec, mask) = (self.exec(), self.b.op(Op::And, (writes, mask)));
            let mask = self.b.op(Op::And, (exec, mask));
            self.set_mask(valu.sdst, mask);
            if matches!(info.family, Family::CompareExec(_) | Family::ClassExec) {
                self.set_mask(Sgprs::EXEC, mask);
            }
        }
        Ok(())
    }

    /// Computes an instruction for each value that the `unknown` bits of MODE may have, and picks one at run time.
    fn outcome_in(
        &mut self,
        mode: Mode,
        unknown: u32,
        info: &'static Info,
        valu: &Valu,
        sources: &[Words; 4],
    ) -> Option<Outcome> {
        if unknown == 0 {
            return Modified { b: &mut self.b, cubes: &mut self.cubes, mode, info, valu }.outcome(sources);
        }
        let bit = 1 << unknown.trailing_zeros();
        let if_set = self.outcome_in(mode.with(bit, bit), unknown ^ bit, info, valu, sources)?;
        let if_clear = self.outcome_in(mode.with(bit, 0), unknown ^ bit, info, valu, sources)?;
        let is_set = self.mode_has(bit);
        let mut pick = |(if_set, if_clear): (Value, Value)| self.b.op(Op::Select, (is_set, if_set, if_clear));
        let words = [0, 1, 2, 3].map(|index| pick((if_set.words[index], if_clear.words[index])));
        Some(Outcome { words, mask: if_set.mask.zip(if_clear.mask).map(pick) })
    }

    #[inline(always)]
    fn read_words(&mut self, source: &Source, ty: Type) -> Words {
        match ty {
            Type::Mask => words([self.read_mask(*source)]),
            _ if ty.dwords() == 1 => words([self.read_word(source)]),
            _ => self.read_wide(*source, ty),
        }
    }

    fn read_wide(&mut self, source: Source, ty: Type) -> Words {
        match (ty, source) {
            (Type::F64, _) => {
                let halves = self.read_pair(source);
                words([self.b.typed(Op::Join, ir::Type::F64, halves)])
            }
            (Type::B128, Source::Vgprs(range)) => [0, 1, 2, 3].map(|index| self.vgpr(range.first + index)),
            (Type::B128, Source::Sgprs(range)) => [0, 1, 2, 3].map(|index| self.sgpr(range.first + index)),
            _ => words(self.read_pair(source)),
        }
    }
}
