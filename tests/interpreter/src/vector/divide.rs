//! The steps of correctly rounded division, and of argument reduction.

use super::{Lane, Operation, Value};
use crate::float::{DOUBLE, HALF, Rounding};
use crate::wave::VCC;

/// The first 1,201 bits of the fraction 2/π.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529,
    0xfc2757d1f534ddc0,
    0xdb6295993c439041,
    0xfe5163abdebbc561,
    0xb7246e3a424dd2e0,
    0x06492eea09d1921c,
    0xfe1deb1cb129a73e,
    0xe88235f52ebb4484,
    0xe99c7026b45f7e41,
    0x3991d639835339f4,
    0x9c845f8bbdf9283b,
    0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f,
    0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08,
    0x56033046fc7b0000,
];

pub(super) fn operation(stem: &str) -> Option<Operation> {
    Some(match stem {
        "div_scale" => scale,
        "div_fmas" => last_step,
        "div_fixup" => fix_up,
        "trig_preop" => segment_of_two_over_pi,
        _ => return None,
    })
}

/// The power of two by which `v_div_scale` moves an operand.
fn step(x: &Lane<'_>) -> i32 {
    x.float.width() as i32 * 2
}

fn exponent(x: &Lane<'_>, source: usize) -> i32 {
    x.float.exponent_field(x.float_bits(source))
}

/// Scales the numerator or the denominator away from denormals. The flag says that their quotient has changed.
fn scale(x: &Lane<'_>) -> Value {
    let (value, denominator, numerator) = (x.f(0), x.f(1), x.f(2));
    let (huge, tiny) = if x.float == DOUBLE { (768, 53) } else { (96, 23) };
    let denormal = |number: f64| number.abs() < x.float.smallest_normal();
    let only = |which: f64| i32::from(value == which);
    if numerator == 0.0 || denominator == 0.0 {
        return x.rounded(f64::NAN).flagged(false);
    }
    let (direction, flag) = match (denormal(1.0 / denominator), denormal(numerator / denominator)) {
        _ if exponent(x, 2) - exponent(x, 1) >= huge => (only(denominator), true),
        _ if denormal(denominator) => (1, false),
        (true, true) => (-only(denominator), true),
        (true, false) => (-1, false),
        (false, true) => (only(numerator), true),
        (false, false) => (i32::from(exponent(x, 2) <= tiny), false),
    };
    x.fused([value, 1.0, -0.0], direction * step(x)).flagged(flag)
}

/// A fused multiply-add that undoes the scaling. The quotient's size tells which way it went.
fn last_step(x: &Lane<'_>) -> Value {
    let scaled = x.wave.sgpr_pair(VCC) >> x.index & 1 != 0;
    let direction = if exponent(x, 2) > x.float.bias() { 1 } else { -1 };
    x.fused([0, 1, 2].map(|source| x.float.value(x.float_bits(source))), i32::from(scaled) * direction * step(x))
}

fn fix_up(x: &Lane<'_>) -> Value {
    let (quotient, denominator, numerator) = (x.f(0), x.f(1), x.f(2));
    let special = |number: f64| number == 0.0 || !number.is_finite();
    let magnitude = if special(denominator) || special(numerator) {
        numerator / denominator
    } else if x.float != HALF && exponent(x, 2) - exponent(x, 1) < -(x.float.bias() + x.float.fraction_bits as i32) {
        0.0
    } else if quotient.is_finite() {
        quotient
    } else {
        f64::INFINITY
    };
    x.rounded(magnitude.copysign(numerator.signum() * denominator.signum()))
}

fn segment_of_two_over_pi(x: &Lane<'_>) -> Value {
    let first = (x.u(1) % 32 * 53) as i32 + (exponent(x, 0) - 1077).max(0);
    let bit = |index: i32| TWO_OVER_PI.get(index as usize / 64).map_or(0, |word| word >> (63 - index % 64) & 1);
    let digits = (first..first + 53).fold(0, |digits, index| digits << 1 | bit(index));
    let scale = -53 - first + if exponent(x, 0) >= 1968 { 128 } else { 0 };
    Value::Real(DOUBLE, DOUBLE.fused([digits as f64, 1.0, 0.0], scale, Rounding::ToZero))
}
