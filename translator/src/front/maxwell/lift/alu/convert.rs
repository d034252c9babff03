//! Conversions between floats and integers of all sizes. They need no 64-bit integers.

use super::bits::shifted;
use super::float::{flushed, in_integers, rounding, with_sign};
use super::half::{narrowed, widened};
use super::wide::Wide;
use super::{Lifter, SIGN, as_number, but_not, either, is_negative, part};
use crate::error::{Error, Result};
use crate::front::maxwell::isa::{Field, Instruction, Source};
use crate::ir::{Builder, Denormals, Op, Rounding, Type, Value};

// The values of `SourceType` and `ResultType`.
const HALF: u32 = 1;
const WORD: u32 = 2;
const LONG: u32 = 3;

const TWO_TO_THE_32: f64 = 4_294_967_296.0;

/// `.FTZ` does nothing where either type has 64 bits: compilers flush by a product there.
fn flushes(i: &Instruction) -> bool {
    i.is(Field::Ftz) && i.get(Field::SourceType) == WORD && i.get(Field::ResultType) != LONG
}

/// Rounds to a whole number.
fn whole(b: &mut Builder, i: &Instruction, value: Value) -> Value {
    let op = [Op::RoundEven, Op::Floor, Op::Ceil, Op::Trunc][i.get(Field::Round) as usize];
    let program_flushes = b.interface.denormals32 == Denormals::Flush;
    match op {
        Op::RoundEven | Op::Trunc => b.op(op, value),
        _ if i.get(Field::SourceType) != WORD || flushes(i) == program_flushes => b.op(op, value),
        _ if program_flushes => in_integers(b, op, &[value]),
        _ => {
            let value = flushed(b, value);
            b.op(op, value)
        }
    }
}

impl Lifter<'_> {
    /// The float that is converted, with its modifiers. A half float comes as a single.
    fn converted_float(&mut self, i: &Instruction) -> Value {
        let source_type = i.get(Field::SourceType);
        if source_type == LONG {
            return self.float_source::<true>(i, Field::B);
        }
        let word = self.source_b(i);
        let b = &mut *self.b;
        let value = if source_type == HALF { widened(b, word, i.get(Field::PartB)) } else { word };
        with_sign(b, value, i.is(Field::AbsB), i.is(Field::NegB), source_type == WORD && !flushes(i))
    }

    /// Writes a float of the instruction's result type. A half float comes as a single, and is rounded here.
    fn set_converted(&mut self, i: &Instruction, value: Value) {
        if i.get(Field::ResultType) != HALF {
            return self.set_float(i, i.get(Field::ResultType) == LONG, value);
        }
        let b = &mut *self.b;
        let value = if i.is(Field::Sat) { in_integers(b, Op::Saturate, &[value]) } else { value };
        let bits = narrowed(b, value, rounding(i));
        self.set_result(i, bits);
        if i.is(Field::Cc) {
            let rounded = widened(&mut self.b, bits, 0);
            self.set_float_flags(false, rounded);
        }
    }

    pub(super) fn float_to_float(&mut self, i: &Instruction) {
        let value = self.converted_float(i);
        let b = &mut *self.b;
        let result = match (i.get(Field::SourceType), i.get(Field::ResultType)) {
            (from, to) if from == to && i.is(Field::Integral) => whole(b, i, value),
            (LONG, WORD) => b.op(Op::NarrowExactly(rounding(i)), value),
            // With its last bit set if it is inexact, a single rounds to the half float that the double does.
            (LONG, HALF) => {
                let [down, up] = [Rounding::Down, Rounding::Up].map(|way| b.op(Op::NarrowExactly(way), value));
                let is_odd = super::bits::has_bit(b, down, 0);
                b.op(Op::Select, [is_odd, down, up])
            }
            (HALF, LONG) => b.op(Op::FWiden, value),
            (WORD, LONG) => b.op(Op::WidenExactly, value),
            // To the nearest half float, or toward zero, a denormal goes to zero anyway.
            (_, HALF) if matches!(rounding(i), Rounding::NearestEven | Rounding::TowardZero) => value,
            _ if flushes(i) => flushed(b, value),
            _ => value,
        };
        self.set_converted(i, result);
    }

    /// It saturates. NaN gives 0, or only the top bit if either type has 64 bits.
    pub(super) fn float_to_integer(&mut self, i: &Instruction) {
        let value = self.converted_float(i);
        let b = &mut *self.b;
        let (value, signed) = (whole(b, i, value), i.is(Field::SignedResult));
        if i.get(Field::ResultType) == LONG {
            let [low, high] = to_long(b, value, signed);
            self.set_pair(i.register(Field::Rd), [low, high]);
            if i.is(Field::Cc) {
                let (b, bits) = (&mut *self.b, [low, high]);
                let any = b.op(Op::Or, bits);
                let flags = super::Flags::zero_and_sign(b.op(Op::IEq, (any, 0)), is_negative(b, high));
                self.set_flags(flags);
            }
            return;
        }
        let mut result = b.op(if signed { Op::FToSSat } else { Op::FToUSat }, value);
        let mut top_bit = SIGN;
        if i.get(Field::ResultType) == HALF {
            let raised = if signed { b.op(Op::SMax, (result, -0x8000)) } else { result };
            result = if signed { b.op(Op::SMin, (raised, 0x7fff)) } else { b.op(Op::UMin, (raised, 0xffff)) };
            top_bit = if signed { !0x7fff } else { 0x8000 };
        }
        if i.get(Field::SourceType) == LONG {
            let is_nan = b.op(Op::IsNan, value);
            result = b.op(Op::Select, (is_nan, top_bit, result));
        }
        self.set_integer(i, result);
    }

    /// The part of a word that is converted, without its modifiers.
    fn converted_integer(&mut self, i: &Instruction) -> Result<Value> {
        let (word, width, byte) = (self.source_b(i), 8 << i.get(Field::SourceType), i.get(Field::PartB));
        if 8 * byte % width != 0 {
            return Err(Error::invalid(format!("{} takes {width} bits from byte {byte}", i.name())));
        }
        Ok(part(&mut self.b, word, 8 * byte, width, i.is(Field::SignedB)))
    }

    pub(super) fn integer_to_integer(&mut self, i: &Instruction) -> Result<()> {
        let mut word = self.converted_integer(i)?;
        let b = &mut *self.b;
        let (width, signed) = (8 << i.get(Field::ResultType), i.is(Field::SignedResult));
        let takes_size = i.is(Field::AbsB) && i.is(Field::SignedB);
        if takes_size {
            let negated = b.op(Op::ISub, (0, word));
            word = b.op(Op::SMax, [word, negated]);
        }
        let result = if i.is(Field::Sat) {
            let exact = Wide::new(b, word, i.is(Field::SignedB) && !takes_size);
            if i.is(Field::NegB) { Wide::ZERO.minus(b, exact) } else { exact }.clamped(b, width, signed).low()
        } else {
            let word = if i.is(Field::NegB) { b.op(Op::ISub, (0, word)) } else { word };
            part(b, word, 0, width, signed)
        };
        self.set_integer(i, result);
        Ok(())
    }

    pub(super) fn integer_to_float(&mut self, i: &Instruction) -> Result<()> {
        let (from, to, signed) = (i.get(Field::SourceType), i.get(Field::ResultType), i.is(Field::SignedB));
        let words = match i.b() {
            source @ (Source::Register(_) | Source::Constant { .. }) if from == LONG => self.long_source(source),
            _ => {
                let word = if from == LONG { self.source_b(i) } else { self.converted_integer(i)? };
                // A single is exact up to far beyond the largest half float.
                let rounds_as_usual = from < WORD || to != WORD || !i.is(Field::Round);
                if from != LONG && rounds_as_usual && !i.is(Field::AbsB) && !i.is(Field::NegB) {
                    let ty = if to == LONG { Type::F64 } else { Type::F32 };
                    let result = self.b.typed(if signed { Op::SToF } else { Op::UToF }, ty, word);
                    self.set_converted(i, result);
                    return Ok(());
                }
                [word, Wide::new(&mut self.b, word, signed || from == LONG).0[1]]
            }
        };
        let b = &mut *self.b;
        let was_negative = if signed { is_negative(b, words[1]) } else { Value::FALSE };
        let mut size = negated_if(b, was_negative, words);
        if from != LONG {
            size[1] = Value::ZERO;
        }
        let mut is_negative = if i.is(Field::AbsB) { Value::FALSE } else { was_negative };
        if i.is(Field::NegB) {
            let bits = b.with(Op::Or, size[0], size[1]);
            let is_nonzero = b.op(Op::INe, (bits, 0));
            is_negative = but_not(b, is_nonzero, is_negative);
        }
        let digits = if to == LONG { f64::MANTISSA_DIGITS } else { f32::MANTISSA_DIGITS };
        let result = from_size(b, size, is_negative, digits, rounding(i));
        self.set_converted(i, result);
        Ok(())
    }
}

fn negated_if(b: &mut Builder, condition: Value, [low, high]: [Value; 2]) -> [Value; 2] {
    if condition == Value::FALSE {
        return [low, high];
    }
    let negated = Wide::ZERO.minus(b, Wide([low, high, Value::ZERO])).0;
    [(negated[0], low), (negated[1], high)].map(|(negated, word)| b.op(Op::Select, [condition, negated, word]))
}

/// The single or double, by its number of `digits`, that a 64-bit size with a sign rounds to.
fn from_size(b: &mut Builder, [low, high]: [Value; 2], is_negative: Value, digits: u32, rounding: Rounding) -> Value {
    let ty = if digits == f64::MANTISSA_DIGITS { Type::F64 } else { Type::F32 };
    // Without the bits that do not fit, the conversion is exact.
    let top_of_low = b.op(Op::FindUMsb, low);
    let has_high = b.op(Op::INe, (high, 0));
    let top_of_high = |b: &mut Builder| {
        let top = b.op(Op::FindUMsb, high);
        b.op(Op::IAdd, (top, 32))
    };
    let top = b.choose(has_high, top_of_high, |_| top_of_low);
    let excess = b.op(Op::ISub, (top, digits - 1));
    let excess = b.op(Op::SMax, (excess, 0));
    let all = b.literal(u32::MAX);
    let kept_low = shifted(b, Op::Shl, all, excess);
    let (kept, lost) = (b.op(Op::And, [low, kept_low]), but_not(b, low, kept_low));
    let (mut truncated, mut lost) = (b.typed(Op::UToF, ty, kept), [lost, Value::ZERO]);
    if high != Value::ZERO {
        let beyond_low = b.op(Op::ISub, (excess, 32));
        let beyond_low = b.op(Op::SMax, (beyond_low, 0));
        let kept_high = b.op(Op::Shl, [all, beyond_low]);
        let kept = b.op(Op::And, [high, kept_high]);
        lost[1] = but_not(b, high, kept_high);
        truncated = joined(b, ty, kept, truncated);
    }
    let truncated_bits =
        if ty == Type::F64 { [Op::Low, Op::High].map(|half| b.op(half, truncated)) } else { [truncated, Value::ZERO] };

    let any_lost = b.with(Op::Or, lost[0], lost[1]);
    let is_inexact = b.op(Op::INe, (any_lost, 0));
    let goes_outward = match rounding {
        Rounding::TowardZero => Value::FALSE,
        Rounding::Up => but_not(b, is_inexact, is_negative),
        Rounding::Down => b.op(Op::And, [is_inexact, is_negative]),
        Rounding::NearestEven => {
            // What is lost, plus 1 if the rest is odd, is more than half a unit.
            let (odd, place) = (b.op(Op::And, (truncated_bits[0], 1)), b.op(Op::ISub, (excess, 1)));
            let (one, place_in_high) = (b.literal(1), b.op(Op::ISub, (place, 32)));
            let half = Wide([shifted(b, Op::Shl, one, place), shifted(b, Op::Shl, one, place_in_high), Value::ZERO]);
            let [low, high] = b.add_wide(lost, [odd, Value::ZERO]);
            let is_over = half.is_less(b, Wide([low, high, Value::ZERO]));
            b.op(Op::And, [is_inexact, is_over])
        }
    };
    let (step, sign) = (as_number(b, goes_outward), b.op(Op::Select, (is_negative, SIGN, 0)));
    if ty == Type::F32 {
        let rounded = b.with(Op::IAdd, truncated, step);
        return b.with(Op::Or, rounded, sign);
    }
    let [low, high] = b.add_wide(truncated_bits, [step, sign]);
    b.typed(Op::Join, ty, [low, high])
}

/// `high * 2^32 + low`, where `high` is an integer and `low` a float.
fn joined(b: &mut Builder, ty: Type, high: Value, low: Value) -> Value {
    let high = b.typed(Op::UToF, ty, high);
    let unit = b.float_like(high, TWO_TO_THE_32);
    let raised = b.op(Op::FMul, [high, unit]);
    b.op(Op::FAdd, [raised, low])
}

/// The two words of a float that has no fraction.
fn to_long(b: &mut Builder, value: Value, signed: bool) -> [Value; 2] {
    let limit = TWO_TO_THE_32 * TWO_TO_THE_32 / if signed { 2.0 } else { 1.0 };
    let [zero, unit, per_unit, limit] =
        [0.0, TWO_TO_THE_32, 1.0 / TWO_TO_THE_32, limit].map(|it| b.float_like(value, it));
    let size = if signed { b.op(Op::FAbs, value) } else { b.op(Op::FMax, [value, zero]) };
    let units = b.op(Op::FMul, [size, per_unit]);
    let units = b.op(Op::Trunc, units);
    let in_units = b.op(Op::FMul, [units, unit]);
    let rest = b.op(Op::FSub, [size, in_units]);
    let words = [rest, units].map(|part| b.typed(Op::FToU, Type::I32, part));
    let is_negative = if signed { b.op(Op::FLt, [value, zero]) } else { Value::FALSE };
    let words = negated_if(b, is_negative, words);

    let (is_outside, is_nan) = (b.op(Op::FLe, [limit, size]), b.op(Op::IsNan, value));
    let (is_special, gives_top_bit) = (either(b, is_outside, is_nan), either(b, is_negative, is_nan));
    [(words[0], 0, u32::MAX), (words[1], SIGN, u32::MAX >> u32::from(signed))].map(|(word, top_bit, most)| {
        let special = b.op(Op::Select, (gives_top_bit, top_bit, most));
        b.op(Op::Select, [is_special, special, word])
    })
}
