//! The three opcodes around a correctly rounded division.
//!
//! Compilers scale both operands away from the ends of the range (`v_div_scale`), refine a reciprocal and the
//! quotient, undo the scaling in the last step (`v_div_fmas`), and put in the special cases (`v_div_fixup`).

use super::SIGN;
use crate::front::kit::float::Float;
use crate::ir::{Denormals, Op, Rounding, Value, soft_float};

/// The power of two by which operands are scaled.
fn scale_exponent(b: &Float) -> i32 {
    b.by_width(64, 128)
}

/// Scales `x`, which is one of the two operands, and says whether that changes the quotient.
pub(super) fn scale(b: &mut Float, [x, denominator, numerator, _]: [Value; 4]) -> (Value, Value) {
    let operands = [denominator, numerator];
    let [exponent_d, exponent_n] = operands.map(|operand| b.exponent(operand));
    let [size_d, size_n] = operands.map(|operand| b.op(Op::FAbs, operand));
    let [x_is_d, x_is_n] = operands.map(|operand| b.op(Op::FEq, (x, operand)));
    let zeros = operands.map(|operand| b.with_number(Op::FEq, operand, 0.0));
    let (huge_gap, tiny_exponent) = b.by_width((96, 23), (768, 53));
    let inverse_of_least_normal = 2f64.powi(b.bias() - 1);
    let up = scale_exponent(b);

    let gap = b.op(Op::ISub, (exponent_n, exponent_d));
    let huge_quotient = b.op(Op::SLe, (huge_gap, gap));
    let denormal_d = b.op(Op::IEq, (exponent_d, 0));
    let limit = b.number(inverse_of_least_normal);
    let denormal_reciprocal = b.op(Op::FLt, (limit, size_d));
    let raised_n = b.op(Op::FMul, (size_n, limit));
    let denormal_quotient = b.op(Op::FLt, (raised_n, size_d));
    let tiny_n = b.op(Op::SLe, (exponent_n, tiny_exponent));

    // From the weakest case to the strongest. An extreme quotient scales one operand, and the other cases both.
    let exponent = b.select(tiny_n, up, 0);
    let numerator_up = b.select(x_is_n, up, 0);
    let exponent = b.select(denormal_quotient, numerator_up, exponent);
    let denominator_down = b.select(x_is_d, -up, 0);
    let down = b.select(denormal_quotient, denominator_down, -up);
    let exponent = b.select(denormal_reciprocal, down, exponent);
    let exponent = b.select(denormal_d, up, exponent);
    let denominator_up = b.select(x_is_d, up, 0);
    let exponent = b.select(huge_quotient, denominator_up, exponent);

    let factor = b.power_of_two(exponent);
    let scaled = b.op(Op::FMul, (x, factor));
    let has_zero = b.op(Op::Or, zeros);
    let extreme = b.op(Op::Or, (huge_quotient, denormal_quotient));
    let nan = b.number(f64::NAN);
    (b.select(has_zero, nan, scaled), b.select(has_zero, false, extreme))
}

/// `x * y + z`, unscaled if `was_scaled`: up for a quotient `z` of 2 or more, and otherwise down.
pub(super) fn fused_unscale(b: &mut Float, [x, y, z]: [Value; 3], was_scaled: Value) -> Value {
    // The remainder `x` may be a denormal, which this opcode keeps in every mode.
    b.is_emulated |= !b.double && b.interface.denormals32 == Denormals::Flush;
    let (up, bias) = (scale_exponent(b), b.bias());
    let exponent = b.exponent(z);
    let is_large = b.op(Op::SLt, (bias, exponent));
    let unscale = b.select(is_large, up, -up);
    let unscale = b.select(was_scaled, unscale, 0);
    if b.computes_in_integers() {
        let (format, rounding) = (b.format(), b.rounding);
        let result = soft_float::fused(b, format, [x, y, z], unscale, rounding);
        return b.flush_result(result);
    }
    let factor = b.power_of_two(unscale);
    let sum = b.op(Op::Fma, (x, y, z));
    let result = b.op(Op::FMul, (sum, factor));
    if !b.denormals.results || b.rounding != Rounding::NearestEven {
        return b.flush_result(result);
    }

    // The hardware rounds once. Rounding twice differs only if the first result lies midway between two denormals,
    // and then the sign of what the first rounding lost decides.
    let half_denormal = 2f64.powi(up - bias - b.by_width(23, 52));
    let restored = b.with_number(Op::FMul, result, 2f64.powi(up));
    let moved = b.op(Op::FSub, (sum, restored));
    let distance = b.op(Op::FAbs, moved);
    let is_midway = b.with_number(Op::FEq, distance, half_denormal);
    let went_down = b.op(Op::SLt, (unscale, 0));
    let is_tie = b.op(Op::And, (went_down, is_midway));

    let rest = b.op(Op::FSub, (z, sum));
    let lost = b.op(Op::Fma, (x, y, rest));
    let signs = [lost, moved].map(|value| b.sign(value));
    let went_wrong_way = b.op(Op::IEq, signs);
    let is_inexact = b.with_number(Op::FNe, lost, 0.0);
    let is_wrong = b.op(Op::And, (went_wrong_way, is_inexact));
    let is_wrong = b.op(Op::And, (is_tie, is_wrong));
    let other = b.op(Op::FAdd, (sum, moved));
    let other = b.op(Op::FMul, (other, factor));
    b.select(is_wrong, other, result)
}

/// Gives the quotient its sign, or replaces it where zeros, infinities, NaNs or the range decide.
pub(super) fn fix_up(b: &mut Float, quotient: Value, denominator: Value, numerator: Value) -> Value {
    let operands = [denominator, numerator];
    let [zero_d, zero_n] = operands.map(|operand| b.with_number(Op::FEq, operand, 0.0));
    let [infinite_d, infinite_n] = operands.map(|operand| b.is_infinite(operand));
    let [exponent_d, exponent_n] = operands.map(|operand| b.exponent(operand));
    let signs = operands.map(|operand| b.sign(operand));
    let sign = b.op(Op::Xor, signs);
    let (mask, quiet, least_gap) = (b.exponent_mask(), b.quiet_bit(), b.by_width(-150, -1075));

    let top = b.top(quotient);
    let magnitude = b.op(Op::And, (top, !SIGN));
    let overflows = b.op(Op::ULe, (mask, magnitude));
    let gap = b.op(Op::ISub, (exponent_n, exponent_d));
    let underflows = b.op(Op::SLt, (gap, least_gap));
    let vanishes = b.op(Op::Or, (infinite_d, zero_n));
    let is_zero = b.op(Op::Or, (vanishes, underflows));
    let flushes = !(b.denormals.sources && b.denormals.results);
    let least_normal = 1u32 << b.exponent_shift();
    let is_flushed = if flushes { b.op(Op::ULt, (magnitude, least_normal)) } else { Value::FALSE };
    let is_zero = b.op(Op::Or, (is_zero, is_flushed));
    let diverges = b.op(Op::Or, (zero_d, infinite_n));
    let both = [(zero_d, zero_n), (infinite_d, infinite_n)].map(|pair| b.op(Op::And, pair));
    let is_undefined = b.op(Op::Or, both);

    let top = b.op(Op::Or, (magnitude, sign));
    let mut result = b.with_top(quotient, top);
    let infinity = b.op(Op::Or, (sign, mask));
    let nan = b.literal(SIGN | mask | quiet);
    for (applies, top) in [(overflows, infinity), (is_zero, sign), (diverges, infinity), (is_undefined, nan)] {
        let special = b.only_top(top);
        result = b.select(applies, special, result);
    }
    for operand in operands {
        let (is_nan, quieted) = (b.op(Op::IsNan, operand), b.quieted(operand));
        result = b.select(is_nan, quieted, result);
    }
    result
}
