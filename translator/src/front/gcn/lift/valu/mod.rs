//! Lifts the vector ALU: VOP1, VOP2, VOPC and VOP3, apart from lane and M0-relative moves.
//!
//! This file moves values between registers and the IR, and applies the modifiers. Its children say what each
//! opcode computes, as functions of values that know nothing of registers or EXEC.

mod compare;
mod convert;
mod divide;
mod float;
mod format;
mod integer;
#[cfg(test)]
mod tests;
mod trig_preop;
mod wide;

use self::format::Float;
use super::Lifter;
use super::mode::Mode;
use crate::error::{Error, Result};
use crate::gcn::isa::{Family, Info, Instruction, Opcode, Sgprs, Source, Type, Valu};
use crate::ir::{self, Builder, Op, Rounding, Value};

/// An operand, low dword first. A double or a mask is one value, in the first place.
type Words = [Value; 4];

const SIGN: u32 = 1 << 31;

fn words<const N: usize>(values: [Value; N]) -> Words {
    std::array::from_fn(|index| values.get(index).copied().unwrap_or(Value::ZERO))
}

impl Lifter<'_> {
    /// A short way for the many instructions on dwords that need nothing done before or after. It gives `false`,
    /// having written no register, for any other.
    #[inline(always)]
    pub(super) fn lift_plain_valu(&mut self, opcode: Opcode, valu: &Valu) -> bool {
        let adds = opcode == Opcode::VAddI32 && valu.sdst != Sgprs::EXEC;
        if !(opcode.is_on_words() || adds || matches!(opcode, Opcode::VMadmkF32 | Opcode::VMadakF32))
            || valu.abs | valu.neg | valu.omod | u8::from(valu.clamp) != 0
            || !self.mode.is_native(self.b.interface.denormals32)
        {
            return false;
        }
        let Some(x) = self.read_register_or_constant(&valu.src[0]) else { return false };
        let Some(y) = self.read_register_or_constant(&valu.src[1]) else { return false };
        let Some(z) = self.read_register_or_constant(&valu.src[2]) else { return false };
        let (info, values, b) = (opcode.info(), [x, y, z, Value::ZERO], &mut *self.b);
        let result = match (info.sources.first(), info.results.first()) {
            _ if adds => {
                let sum = b.op(Op::IAdd, (x, y));
                self.set_carry(valu.sdst, sum, x);
                Some(sum)
            }
            (Some(Type::F32), Some(Type::F32)) => {
                float::compute(&mut Float::new(b, self.mode, Type::F32), opcode, values)
            }
            (Some(Type::F32), _) | (_, Some(Type::F32)) => convert::compute(b, self.mode, opcode, values),
            _ => integer::compute(b, opcode, values),
        };
        let Some(result) = result else { return false };
        self.cubes.note(opcode, [x, y, z], result);
        self.set_vgpr(valu.dst.first, result);
        true
    }

    #[inline(always)]
    fn read_register_or_constant(&mut self, source: &Source) -> Option<Value> {
        match *source {
            Source::Vgprs(vgprs) => Some(self.vgpr(vgprs.first)),
            Source::None => Some(Value::ZERO),
            Source::Constant(bits) => Some(self.b.literal(bits as u32)),
            Source::Sgprs(sgprs) => Some(self.sgpr(sgprs.first)),
            _ => None,
        }
    }

    pub(super) fn lift_valu(&mut self, inst: &Instruction, valu: &Valu) -> Result<()> {
        let info = inst.opcode.info();
        let Some(&result_type) = info.results.first() else { return Ok(()) };
        let mode = self.mode;
        if rounds_only_to_nearest(inst.opcode) && mode.rounding(result_type) != Rounding::NearestEven {
            return Err(inst.unsupported("the float mode asks for a rounding other than nearest even"));
        }

        let native = mode.is_native(self.b.interface.denormals32);
        let is_plain = |ty| matches!(ty, Type::B32 | Type::I32 | Type::U32) || ty == Type::F32 && native;
        let mut sources = [words([]); 4];
        for (index, (&ty, source)) in info.sources.iter().zip(&mut sources).enumerate() {
            let (abs, neg) = (valu.abs >> index & 1 != 0, valu.neg >> index & 1 != 0);
            if is_plain(ty) && !abs && !neg {
                source[0] = self.read(valu.src[index]);
            } else {
                *source = self.read_words(valu.src[index], ty);
                source[0] = prepare_source(&mut self.b, mode, info, ty, source[0], abs, neg);
            }
        }
        let Some((mut result, mask)) = compute(&mut self.b, mode, info, &sources) else {
            return Err(Error::internal(format_args!("{} has no meaning here", info.name)));
        };
        self.cubes.note(inst.opcode, [sources[0][0], sources[1][0], sources[2][0]], result[0]);
        if result_type.is_float() && (!is_plain(result_type) || valu.omod != 0 || valu.clamp) {
            result = finish_float(&mut self.b, mode, result_type, result[0], valu);
        }

        for (register, value) in valu.dst.iter().zip(result) {
            self.set_vgpr(register, value);
        }
        if let Some(mask) = mask {
            let exec = self.exec();
            let mask = self.b.op(Op::And, (exec, mask));
            self.set_mask(valu.sdst, mask);
            if matches!(info.family, Family::CompareExec(_) | Family::ClassExec) {
                self.set_mask(Sgprs::EXEC, mask);
            }
        }
        Ok(())
    }

    fn read_words(&mut self, source: Source, ty: Type) -> Words {
        match (ty, source) {
            (Type::Mask, _) => words([self.read_mask(source)]),
            (Type::F64, _) => {
                let halves = self.read_pair(source);
                words([self.b.typed(Op::Join, ir::Type::F64, halves)])
            }
            (Type::B128, Source::Vgprs(range)) => [0, 1, 2, 3].map(|index| self.vgpr(range.first + index)),
            (Type::B128, Source::Sgprs(range)) => {
                [0, 1, 2, 3].map(|index| self.read(Source::Sgprs(Sgprs { first: range.first + index, count: 1 })))
            }
            _ if ty.dwords() == 1 => words([self.read(source)]),
            _ => words(self.read_pair(source)),
        }
    }
}

/// The opcodes that round to a double, for which the other rounding modes are not translated.
fn rounds_only_to_nearest(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, VAddF64 | VMulF64 | VFmaF64 | VDivFmasF64 | VLdexpF64 | VFractF64)
}

/// Applies `abs` and `neg`, and widens a half.
fn prepare_source(b: &mut Builder, mode: Mode, info: &Info, ty: Type, value: Value, abs: bool, neg: bool) -> Value {
    let is_class = matches!(info.family, Family::Class | Family::ClassExec);
    let mut value = match ty {
        Type::F16 => b.op(Op::HalfToFloat, value),
        Type::F32 | Type::F64 if matches!(info.opcode, Opcode::VDivFmasF32 | Opcode::VDivFmasF64) => value,
        Type::F32 | Type::F64 if !is_class => Float::new(b, mode, ty).flush_source(value),
        _ if !abs && !neg => return value,
        // These keep every other bit, which a host's float negation need not do for NaNs and denormals.
        Type::F64 => {
            let [low, high] = [Op::Low, Op::High].map(|half| b.op(half, value));
            let high = change_sign_bit(b, high, abs, neg);
            return b.typed(Op::Join, ir::Type::F64, (low, high));
        }
        _ if ty.dwords() == 1 => return change_sign_bit(b, value, abs, neg),
        _ => return value,
    };
    let mut b = Float::new(b, mode, ty);
    if abs {
        value = b.op(Op::FAbs, value);
    }
    if neg { b.op(Op::FNeg, value) } else { value }
}

fn change_sign_bit(b: &mut Builder, word: Value, abs: bool, neg: bool) -> Value {
    match (abs, neg) {
        (true, true) => b.op(Op::Or, (word, SIGN)),
        (true, false) => b.op(Op::And, (word, !SIGN)),
        (false, true) => b.op(Op::Xor, (word, SIGN)),
        (false, false) => word,
    }
}

/// The vector result and the lane's bit of the mask result. A half comes back as a float that is not yet rounded.
fn compute(b: &mut Builder, mode: Mode, info: &Info, sources: &[Words; 4]) -> Option<(Words, Option<Value>)> {
    let values = sources.map(|source| source[0]);
    let (source_type, result_type) = (*info.sources.first()?, *info.results.first()?);
    let value = match info.family {
        Family::Compare(condition) | Family::CompareExec(condition) => {
            let holds =
                compare::compare(&mut Float::new(b, mode, source_type), condition, source_type, sources[0], sources[1]);
            return Some((words([]), Some(holds)));
        }
        Family::Class | Family::ClassExec => {
            let class = compare::class(&mut Float::new(b, mode, source_type), values[0], values[1]);
            return Some((words([]), Some(class)));
        }
        _ if matches!(info.opcode, Opcode::VDivScaleF32 | Opcode::VDivScaleF64) => {
            let (scaled, flag) = divide::scale(&mut Float::new(b, mode, result_type), values);
            return Some((words([scaled]), Some(flag)));
        }
        _ if source_type.is_float() && source_type == result_type => {
            float::compute(&mut Float::new(b, mode, result_type), info.opcode, values)
        }
        _ if source_type.is_float() || result_type.is_float() => convert::compute(b, mode, info.opcode, values),
        _ if result_type.dwords() > 1 || info.results.len() > 1 => return wide::compute(b, info.opcode, sources),
        _ => integer::compute(b, info.opcode, values).or_else(|| convert::compute(b, mode, info.opcode, values)),
    };
    Some((words([value?]), None))
}

/// Applies `omod` and then `clamp`, and gives the words for the registers.
fn finish_float(b: &mut Builder, mode: Mode, ty: Type, mut value: Value, valu: &Valu) -> Words {
    let b = &mut Float::new(b, mode, ty);
    // The hardware ignores `omod` where it could not follow IEEE 754.
    if valu.omod != 0 && !mode.ieee() && !b.denormals.results {
        value = if ty == Type::F16 { value } else { b.flush_result(value) };
        let scaled = b.with_number(Op::FMul, value, [1.0, 2.0, 4.0, 0.5][usize::from(valu.omod)]);
        let scaled = if ty == Type::F16 { scaled } else { b.flush_result(scaled) };
        // It also turns -0 into +0, as the clamp does anyway. Adding zero would do that, but drivers drop such a sum.
        let zero = b.number(0.0);
        let is_zero = if valu.clamp { Value::FALSE } else { b.op(Op::FEq, (scaled, zero)) };
        value = b.select(is_zero, zero, scaled);
    }
    if valu.clamp {
        let clamped = b.op(Op::Saturate, value);
        let keeps_nan = if mode.dx10_clamp() { Value::FALSE } else { b.op(Op::IsNan, value) };
        value = b.op(Op::Select, (keeps_nan, value, clamped));
    }
    if ty == Type::F16 {
        return words([convert::round_to_half(b, mode, value)]);
    }
    let value = b.flush_result(value);
    if ty == Type::F64 { words([Op::Low, Op::High].map(|half| b.op(half, value))) } else { words([value]) }
}
