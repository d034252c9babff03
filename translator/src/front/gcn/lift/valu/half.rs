//! The PS4 Pro's arithmetic on halves, which is done in singles and so needs no `shaderFloat16`.
//!
//! A single holds any product of two halves exactly, and no step here comes near its denormals.

use super::convert::round_to_half;
use super::integer::clamp_signed;
use crate::gcn::isa::Opcode::{self, *};
use crate::gcn::isa::Type;
use crate::gcn::lift::mode::Mode;
use crate::ir::{Builder, Op, Rounding, Value};

const SIGN: u32 = 0x8000;
const EXPONENT: u32 = 0x7c00;
/// How many more bits a single's fraction has.
const EXTRA_BITS: u32 = 13;
const BELOW_ONE: f32 = 1.0 - 1.0 / 2048.0;

/// Gives a single that rounds to the right half.
pub(super) fn compute(b: &mut Builder, mode: Mode, opcode: Opcode, [x, y, z, _]: [Value; 4]) -> Option<Value> {
    let rounding = mode.rounding(Type::Half);
    Some(match opcode {
        VAddF16 => sum_of_halves(b, rounding, x, y),
        VSubF16 | VSubrevF16 => {
            let (from, taken) = if opcode == VSubF16 { (x, y) } else { (y, x) };
            let negated = b.op(Op::FNeg, taken);
            sum_of_halves(b, rounding, from, negated)
        }
        VFmaF16 => {
            let product = b.op(Op::FMul, (x, y));
            sum_to_odd(b, rounding, product, z)
        }
        // As with singles, it rounds twice and knows no denormals.
        VMadF16 => {
            let [x, y, z] = [x, y, z].map(|source| without_denormals(b, mode, source));
            let product = b.op(Op::FMul, (x, y));
            let product = without_denormals(b, mode, product);
            let sum = sum_of_halves(b, rounding, product, z);
            without_denormals(b, mode, sum)
        }
        VLdexpF16 => {
            let exponent = clamp_signed(b, y, -64, 64);
            let biased = b.op(Op::IAdd, (exponent, 127));
            let factor = b.op(Op::Shl, (biased, 23));
            b.op(Op::FMul, (x, factor))
        }
        VFractF16 => {
            let whole = b.op(Op::Floor, x);
            let negated = b.op(Op::FNeg, whole);
            let fraction = sum_of_halves(b, rounding, x, negated);
            let may_become_one = b.op(Op::FLt, (BELOW_ONE, fraction));
            b.op(Op::Select, (may_become_one, BELOW_ONE, fraction))
        }
        _ => return None,
    })
}

/// A single has so many more digits that rounding a sum to nearest twice does no harm.
fn sum_of_halves(b: &mut Builder, rounding: Rounding, x: Value, y: Value) -> Value {
    if rounding == Rounding::NearestEven { b.op(Op::FAdd, (x, y)) } else { sum_to_odd(b, rounding, x, y) }
}

/// A sum whose last bit is set if it is inexact, so that narrowing it rounds as if only once.
fn sum_to_odd(b: &mut Builder, rounding: Rounding, x: Value, y: Value) -> Value {
    if rounding == Rounding::Down {
        // Terms that cancel give -0 in this mode.
        let [x, y] = [x, y].map(|term| b.op(Op::FNeg, term));
        let negated = sum_to_odd(b, Rounding::Up, x, y);
        return b.op(Op::Xor, (negated, super::SIGN));
    }
    let sum = b.op(Op::FAdd, (x, y));
    let y_part = b.op(Op::FSub, (sum, x));
    let x_part = b.op(Op::FSub, (sum, y_part));
    let lost_parts = [(x, x_part), (y, y_part)].map(|pair| b.op(Op::FSub, pair));
    let lost = b.op(Op::FAdd, lost_parts);
    let signs = b.op(Op::Xor, (sum, lost));
    let went_outward = b.op(Op::UShr, (signs, 31));
    let truncated = b.op(Op::ISub, (sum, went_outward));
    // This is false for NaN too, which is what an infinite sum loses.
    let choice = (b.op(Op::FNe, (lost, 0f32)), b.op(Op::Or, (truncated, 1)), sum);
    b.op(Op::Select, choice)
}

/// Rounds a single to a half's precision, and flushes it if that is a denormal.
fn without_denormals(b: &mut Builder, mode: Mode, value: Value) -> Value {
    let bits = round_to_half(b, mode, value);
    let flushed = flush(b, bits);
    b.op(Op::HalfToFloat, flushed)
}

/// Turns the bits of a denormal half into the zero of its sign.
pub(super) fn flush(b: &mut Builder, bits: Value) -> Value {
    let exponent = b.op(Op::And, (bits, EXPONENT));
    let choice = (b.op(Op::IEq, (exponent, 0)), b.op(Op::And, (bits, SIGN)), bits);
    b.op(Op::Select, choice)
}

/// A single of the same class as the half in the low bits, down to denormals and signalling NaNs.
pub(super) fn single_of_same_class(b: &mut Builder, bits: Value) -> Value {
    let (sign, size) = (b.op(Op::And, (bits, SIGN)), b.op(Op::And, (bits, SIGN - 1)));
    let is_special = b.op(Op::ULe, (EXPONENT, size));
    let parts = [b.op(Op::Shl, (sign, 16)), b.op(Op::Shl, (size, EXTRA_BITS))];
    let parts = (b.op(Op::Or, parts), b.op(Op::Select, (is_special, f32::INFINITY, 0)));
    b.op(Op::Or, parts)
}

/// The value of the half in the low bits. In IEEE mode a signalling NaN stays one, for minimum and maximum.
pub(super) fn widen(b: &mut Builder, mode: Mode, bits: Value) -> Value {
    let bits = if mode.denormals(Type::Half).sources { bits } else { flush(b, bits) };
    let value = b.op(Op::HalfToFloat, bits);
    if !mode.ieee() {
        return value;
    }
    let choice = (b.op(Op::IsNan, value), single_of_same_class(b, bits), value);
    b.op(Op::Select, choice)
}

/// The bits of the half that a single rounds to.
pub(super) fn narrow(b: &mut Builder, mode: Mode, value: Value) -> Value {
    let bits = round_to_half(b, mode, value);
    if mode.denormals(Type::Half).results { bits } else { flush(b, bits) }
}
