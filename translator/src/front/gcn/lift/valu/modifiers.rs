//! What an instruction does around its opcode.
//!
//! A source is cut out of its register, flushed or widened, and given `abs` and `neg`. The result gets `omod` and
//! `clamp`, is rounded or flushed, and is put in its part of the destination.

use super::formula::compute;
use super::{Outcome, SIGN, Words, convert, float, half, integer, words};
use crate::front::kit::cube::CubeParts;
use crate::front::kit::float::Float;
use crate::gcn::isa::{Extension, Family, Formula, Info, Opcode, PackedModifiers, Part, Rest, Type, Valu};
use crate::gcn::lift::mode::Mode;
use crate::ir::{self, Builder, Op, Value};

/// An instruction in a known mode.
pub(super) struct Modified<'a> {
    pub b: &'a mut Builder,
    pub cubes: &'a mut CubeParts,
    pub mode: Mode,
    pub info: &'static Info,
    pub valu: &'a Valu,
}

/// How one source is read.
#[derive(Clone, Copy)]
struct Reading {
    ty: Type,
    part: Part,
    extends_sign: bool,
    abs: bool,
    neg: bool,
}

fn has(bits: u8, index: usize) -> bool {
    bits >> index & 1 != 0
}

/// These are the integer opcodes that saturate on later chips, and for which we have no rule.
pub(super) fn is_clamp_translated(info: &Info, valu: &Valu) -> bool {
    match info.opcode {
        Opcode::VMadU64U32 | Opcode::VMadI64I32 => false,
        Opcode::VMulU32U24 | Opcode::VMulI32I24 => valu.extension == Extension::None,
        _ => true,
    }
}

impl Modified<'_> {
    /// `sources` are whole registers. A 16-bit result comes back in the low bits, and the rest may hold anything.
    pub fn outcome(mut self, sources: &[Words; 4]) -> Option<Outcome> {
        let (Family::Packed(opcode), Extension::Packed(modifiers)) = (self.info.family, self.valu.extension) else {
            return self.outcome_with(sources, Self::reading);
        };
        self.info = opcode.info();
        let [low, high] = [0, 1].map(|half| {
            let reading = |this: &Self, index| this.packed_reading(modifiers, half, index);
            self.outcome_with(sources, reading)
        });
        Some(Outcome::new([self.b.op(Op::BitInsert, (low?.words[0], high?.words[0], 16, 16))], None))
    }

    #[inline(always)]
    fn outcome_with(&mut self, sources: &[Words; 4], reading: impl Fn(&Self, usize) -> Reading) -> Option<Outcome> {
        let mut sources = *sources;
        for (index, source) in sources.iter_mut().enumerate().take(self.info.sources.len()) {
            source[0] = self.prepare(reading(self, index), source[0]);
        }
        let mut outcome = compute(self.b, self.mode, self.info, &sources)?;
        let (values, result) = ([0, 1, 2].map(|index| sources[index][0]), outcome.words[0]);
        if let Some(part) = float::cube_part(self.info.opcode) {
            self.cubes.note(part, values, result);
        }
        match self.info.results[0] {
            Type::Half => outcome.words[0] = self.finish_half(result),
            Type::F32 if self.valu.omod == 0 && !self.valu.clamp && self.mode.is_native() => {}
            ty @ (Type::F16 | Type::F32 | Type::F64) => outcome.words = self.finish_float(ty, result),
            _ if self.valu.clamp => outcome.words[0] = self.saturate(values, outcome),
            _ => {}
        }
        Some(outcome)
    }

    #[inline(always)]
    fn reading(&self, index: usize) -> Reading {
        let (ty, abs, neg) = (self.info.sources[index], has(self.valu.abs, index), has(self.valu.neg, index));
        let whole = Reading { ty, part: Part::WHOLE, extends_sign: false, abs, neg };
        match self.valu.extension {
            Extension::HighHalves(op_sel) if has(op_sel, index) => Reading { part: Part::half(true), ..whole },
            Extension::Sdwa(sdwa) if index < 2 => {
                Reading { part: sdwa.sources[index], extends_sign: has(sdwa.signed, index), ..whole }
            }
            Extension::Packed(PackedModifiers { high_sources: [high, halves], .. }) if has(halves, index) => {
                Reading { ty: Type::Half, part: Part::half(has(high, index)), ..whole }
            }
            _ => whole,
        }
    }

    fn packed_reading(&self, modifiers: PackedModifiers, half: usize, index: usize) -> Reading {
        let (part, neg) = (Part::half(has(modifiers.high_sources[half], index)), has(modifiers.negated[half], index));
        Reading { ty: self.info.sources[index], part, extends_sign: false, abs: false, neg }
    }

    #[inline(always)]
    fn prepare(&mut self, reading: Reading, value: Value) -> Value {
        let is_untouched = !reading.abs && !reading.neg && reading.part == Part::WHOLE;
        match reading.ty {
            Type::Mask => value,
            Type::B32 | Type::I32 | Type::U32 if is_untouched => value,
            Type::F32 if is_untouched && self.mode.is_native() => value,
            _ => self.modify(reading, value),
        }
    }

    fn modify(&mut self, Reading { ty, part, extends_sign, abs, neg }: Reading, mut value: Value) -> Value {
        let (b, mode) = (&mut *self.b, self.mode);
        if part != Part::WHOLE {
            let extract = if extends_sign { Op::SBfe } else { Op::UBfe };
            value = b.op(extract, (value, u32::from(part.offset), u32::from(part.bits)));
        }
        let with_sign = |b: &mut Builder, word: Value, sign: u32| match (abs, neg) {
            (true, true) => b.op(Op::Or, (word, sign)),
            (true, false) => b.op(Op::And, (word, !sign)),
            (false, true) => b.op(Op::Xor, (word, sign)),
            (false, false) => word,
        };
        let is_class = matches!(self.info.family, Family::Class | Family::ClassExec);
        value = match ty {
            Type::F16 => b.op(Op::HalfToFloat, value),
            Type::F32 | Type::F64 if matches!(self.info.opcode, Opcode::VDivFmasF32 | Opcode::VDivFmasF64) => value,
            Type::F32 | Type::F64 if !is_class => mode.float(b, ty).flush_source(value),
            // The rest keep every other bit, which a host's float negation need not do for NaNs and denormals.
            Type::Half | Type::I16 | Type::U16 => {
                let bits = with_sign(b, value, SIGN >> 16);
                return match ty {
                    Type::Half if is_class => half::single_of_same_class(b, bits),
                    Type::Half => half::widen(b, mode, bits),
                    _ => b.op(if ty.is_signed() { Op::SBfe } else { Op::UBfe }, (bits, 0, 16)),
                };
            }
            Type::F64 if abs || neg => {
                let [low, high] = [Op::Low, Op::High].map(|half| b.op(half, value));
                let high = with_sign(b, high, SIGN);
                return b.typed(Op::Join, ir::Type::F64, (low, high));
            }
            _ if ty.dwords() == 1 => return with_sign(b, value, SIGN),
            _ => return value,
        };
        let mut b = mode.float(b, ty);
        if abs {
            value = b.op(Op::FAbs, value);
        }
        if neg { b.op(Op::FNeg, value) } else { value }
    }

    /// The factor of `omod`. The hardware ignores `omod` where it could not follow IEEE 754.
    fn output_factor(&self, ty: Type) -> Option<f64> {
        let applies = self.valu.omod != 0 && !self.mode.ieee() && !self.mode.denormals(ty).results;
        applies.then(|| [1.0, 2.0, 4.0, 0.5][usize::from(self.valu.omod)])
    }

    /// Gives the words for the registers.
    fn finish_float(&mut self, ty: Type, mut value: Value) -> Words {
        let (factor, clamp, mode) = (self.output_factor(ty), self.valu.clamp, self.mode);
        let b = &mut mode.float(self.b, ty);
        if let Some(factor) = factor {
            value = if ty == Type::F16 { value } else { b.flush_result(value) };
            let scaled = b.with_number(Op::FMul, value, factor);
            value = if ty == Type::F16 { scaled } else { b.flush_result(scaled) };
            // The clamp does this anyway.
            value = if clamp { value } else { without_negative_zero(b, value) };
        }
        if clamp {
            value = clamped(b, mode, value);
        }
        if ty == Type::F16 {
            return words([convert::round_to_half(b, mode, value)]);
        }
        let value = b.flush_result(value);
        if ty == Type::F64 { words([Op::Low, Op::High].map(|half| b.op(half, value))) } else { words([value]) }
    }

    fn finish_half(&mut self, mut value: Value) -> Value {
        let (factor, mode) = (self.output_factor(Type::Half), self.mode);
        let b = &mut mode.float(self.b, Type::Half);
        if let Some(factor) = factor {
            let rounded = |b: &mut Float, value| {
                let bits = half::narrow(b, mode, value);
                b.op(Op::HalfToFloat, bits)
            };
            value = rounded(b, value);
            value = b.with_number(Op::FMul, value, factor);
            value = rounded(b, value);
            value = without_negative_zero(b, value);
        }
        if self.valu.clamp {
            value = clamped(b, mode, value);
        }
        half::narrow(b, mode, value)
    }

    /// What `clamp` makes of an integer result. Only the PS4 Pro's encodings can ask that of a sum with a carry.
    #[cold]
    fn saturate(&mut self, [x, y, z]: [Value; 3], Outcome { words: [result, ..], mask }: Outcome) -> Value {
        let (b, info, ty) = (&mut *self.b, self.info, self.info.results[0]);
        if let (Some(carry), Type::U32) = (mask, ty) {
            let adds = matches!(info.opcode, Opcode::VAddI32 | Opcode::VAddcU32 | Opcode::VAddCoU32);
            return b.op(Op::Select, (carry, if adds { u32::MAX } else { 0 }, result));
        }
        // A product of 16-bit factors fits in a word, so only the last step can overflow.
        let (last_step, first, second) = match (info.family, info.formula) {
            (Family::Saturating, Formula::Binary(op)) => (op, x, y),
            (Family::Saturating, Formula::Chain(multiply, add)) => (add, b.op(multiply, (x, y)), z),
            _ => return result,
        };
        match ty {
            Type::I16 => integer::clamp_signed(b, result, i16::MIN.into(), i16::MAX.into()),
            Type::U16 if last_step == Op::ISub => b.op(Op::SMax, (result, 0)),
            Type::U16 => b.op(Op::UMin, (result, u32::from(u16::MAX))),
            Type::U32 => {
                let wrapped = b.op(Op::ULt, (result, first));
                b.op(Op::Select, (wrapped, u32::MAX, result))
            }
            _ => {
                let went_down = b.op(Op::SLt, (result, first));
                let should_go_down =
                    b.op(Op::SLt, if last_step == Op::ISub { [Value::ZERO, second] } else { [second, Value::ZERO] });
                let overflowed = b.op(Op::Xor, (went_down, should_go_down));
                let limit = b.op(Op::Select, (should_go_down, i32::MIN, i32::MAX));
                b.op(Op::Select, (overflowed, limit, result))
            }
        }
    }
}

/// `omod` turns -0 into +0. For a single, so does a sum with zero, which is shorter and which the optimiser knows.
fn without_negative_zero(b: &mut Float, value: Value) -> Value {
    let zero = b.number(0.0);
    if !b.double && !b.is_emulated {
        return b.op(Op::FAdd, (value, zero));
    }
    let is_zero = b.op(Op::FEq, (value, zero));
    b.select(is_zero, zero, value)
}

fn clamped(b: &mut Float, mode: Mode, value: Value) -> Value {
    let clamped = b.op(Op::Saturate, value);
    let keeps_nan = if mode.dx10_clamp() { Value::FALSE } else { b.op(Op::IsNan, value) };
    b.select(keeps_nan, value, clamped)
}

/// The destination's new value, given the result and its `old` one.
pub(super) fn place_result(b: &mut Builder, info: &Info, valu: &Valu, result: Value, old: Value) -> Value {
    let is_short = matches!(info.results[0], Type::Half | Type::I16 | Type::U16);
    let (part, rest) = match (valu.extension, info.family) {
        (_, Family::Packed(_)) => return result,
        (Extension::Sdwa(sdwa), _) if is_short && sdwa.result == Part::WHOLE => (Part::half(false), Rest::Cleared),
        (Extension::Sdwa(sdwa), _) if sdwa.result != Part::WHOLE => (sdwa.result, sdwa.rest),
        (Extension::HighHalves(op_sel), _) if has(op_sel, 3) => (Part::half(true), Rest::Kept),
        _ if is_short => (Part::half(info.opcode == Opcode::VMadMixhiF16), Rest::Kept),
        _ => return result,
    };
    let [offset, bits] = [part.offset, part.bits].map(u32::from);
    if rest == Rest::Kept {
        return b.op(Op::BitInsert, (old, result, offset, bits));
    }
    let field = b.op(if rest == Rest::SignExtended { Op::SBfe } else { Op::UBfe }, (result, 0, bits));
    b.op(Op::Shl, (field, offset))
}
