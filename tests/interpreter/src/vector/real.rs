//! Vector arithmetic on floats, by the mnemonic's stem: one definition serves `f16`, `f32` and `f64`.
//!
//! Where the hardware approximates, the result here is the rounded true value.

use std::f64::consts::TAU;

use super::{Lane, Operation, Value};
use crate::float::{DOUBLE, HALF, Rounding, SINGLE};

pub(super) fn operation(stem: &str) -> Option<Operation> {
    Some(match stem {
        "add" => |x| x.fused([x.f(0), 1.0, x.f(1)], 0),
        "sub" => |x| x.fused([x.f(0), 1.0, -x.f(1)], 0),
        "subrev" => |x| x.fused([x.f(1), 1.0, -x.f(0)], 0),
        "mul" => |x| x.fused(product([x.f(0), x.f(1)]), 0),
        "mul_legacy" => |x| x.fused(product(legacy([x.f(0), x.f(1)])), 0),
        "fma" => |x| x.fused([x.f(0), x.f(1), x.f(2)], 0),
        "mad" | "mac" | "madmk" | "madak" => |x| unfused(x, [x.flushed(0), x.flushed(1)]),
        "mad_legacy" | "mac_legacy" => |x| unfused(x, legacy([x.flushed(0), x.flushed(1)])),
        "mullit" => |x| {
            let lit = x.f(1) > -SINGLE.largest() && x.f(2) > 0.0;
            if lit { x.fused(product(legacy([x.f(0), x.f(1)])), 0) } else { x.rounded(-SINGLE.largest()) }
        },
        "ldexp" => |x| x.fused(product([x.f(0), 1.0]), if x.float == HALF { x.short(1, true) as i32 } else { x.i(1) }),

        "min" => |x| extreme(x, 2, least),
        "max" => |x| extreme(x, 2, greatest),
        "min3" => |x| extreme(x, 3, least),
        "max3" => |x| extreme(x, 3, greatest),
        "med3" => |x| match [x.f(0), x.f(1), x.f(2)] {
            values if values.iter().any(|value| value.is_nan()) => extreme(x, 3, least),
            [a, b, c] => x.rounded(greatest(least(a, b), least(greatest(a, b), c))),
        },
        "min_legacy" => |x| x.rounded(if x.f(0) < x.f(1) { x.f(0) } else { x.f(1) }),
        "max_legacy" => |x| x.rounded(if x.f(0) >= x.f(1) { x.f(0) } else { x.f(1) }),

        "trunc" => |x| x.rounded(x.f(0).trunc()),
        "ceil" => |x| x.rounded(x.f(0).ceil()),
        "floor" => |x| x.rounded(x.f(0).floor()),
        "rndne" => |x| x.rounded(x.f(0).round_ties_even()),
        "fract" => |x| {
            let bits = x.float.fused([x.f(0), 1.0, -x.f(0).floor()], 0, x.rounding());
            Value::Real(x.float, bits - u64::from(x.float.value(bits) == 1.0))
        },
        "frexp_mant" => |x| x.fused(product([x.f(0), 1.0]), -binade(x.f(0))),
        "frexp_exp_i16" => |x| Value::Short(binade(x.f(0)) as u16),
        "frexp_exp_i32" => |x| (binade(x.f(0)) as u32).into(),

        "rcp" | "rcp_iflag" => |x| approximate(x, f64::recip, f64::INFINITY),
        "rcp_clamp" => |x| approximate(x, f64::recip, x.float.largest()),
        "rcp_legacy" => |x| approximate(x, f64::recip, 0.0),
        "rsq" => |x| approximate(x, |a| a.sqrt().recip(), f64::INFINITY),
        "rsq_clamp" => |x| approximate(x, |a| a.sqrt().recip(), x.float.largest()),
        "rsq_legacy" => |x| approximate(x, |a| a.sqrt().recip(), 0.0),
        "sqrt" => |x| approximate(x, f64::sqrt, f64::INFINITY),
        "exp" | "exp_legacy" => |x| approximate(x, f64::exp2, f64::INFINITY),
        "log" | "log_legacy" => |x| approximate(x, f64::log2, f64::INFINITY),
        "log_clamp" => |x| approximate(x, f64::log2, x.float.largest()),
        "sin" => |x| x.rounded(angle(x.f(0)).sin()),
        "cos" => |x| x.rounded(angle(x.f(0)).cos()),

        "cubeid" => |x| x.rounded(cube(x)[0]),
        "cubesc" => |x| x.rounded(cube(x)[1]),
        "cubetc" => |x| x.rounded(cube(x)[2]),
        "cubema" => |x| x.rounded(cube(x)[3] * 2.0),
        _ => return None,
    })
}

/// The terms of a fused multiply-add that only multiplies. The zero has the product's sign, so it changes nothing.
fn product([a, b]: [f64; 2]) -> [f64; 3] {
    [a, b, if a.is_sign_negative() == b.is_sign_negative() { 0.0 } else { -0.0 }]
}

/// Direct3D 9's rule: zero times anything is zero.
fn legacy(factors: [f64; 2]) -> [f64; 2] {
    if factors.contains(&0.0) { [0.0; 2] } else { factors }
}

/// Rounds the product and then the sum. No mode gives these instructions denormals.
fn unfused(x: &Lane<'_>, factors: [f64; 2]) -> Value {
    Value::Real(x.float, rounded_twice(x, factors, x.flushed(2)))
}

pub(super) fn rounded_twice(x: &Lane<'_>, factors: [f64; 2], addend: f64) -> u64 {
    let step = |terms| x.float.flush(x.float.fused(terms, 0, x.rounding()));
    step([x.float.value(step(product(factors))), 1.0, addend])
}

fn least(a: f64, b: f64) -> f64 {
    if a.is_nan() || !b.is_nan() && b.total_cmp(&a).is_lt() { b } else { a }
}

fn greatest(a: f64, b: f64) -> f64 {
    -least(-a, -b)
}

/// A NaN loses to any number, except that in IEEE mode a signalling one wins its round.
fn extreme(x: &Lane<'_>, count: usize, pick: fn(f64, f64) -> f64) -> Value {
    let signals = |source| x.wave.mode.is_ieee() && x.float.is_signalling(x.float_bits(source));
    let first = if signals(0) || signals(1) { f64::NAN } else { pick(x.f(0), x.f(1)) };
    x.rounded(match count {
        2 => first,
        _ if signals(2) => f64::NAN,
        _ => pick(first, x.f(2)),
    })
}

/// The power of two that brings a number into [0.5, 1), or 0 if none does.
fn binade(value: f64) -> i32 {
    if value.is_subnormal() {
        binade(value * 2f64.powi(64)) - 64
    } else if value.is_normal() {
        DOUBLE.exponent_field(value.to_bits()) - 1022
    } else {
        0
    }
}

/// A function of the transcendental unit, which has no single-precision denormals. `limit` stands in for infinity.
fn approximate(x: &Lane<'_>, function: fn(f64) -> f64, limit: f64) -> Value {
    let argument = if x.float == SINGLE { x.flushed(0) } else { x.f(0) };
    let bits = x.float.round(function(argument), Rounding::Nearest);
    let result = x.float.value(if x.float == SINGLE { SINGLE.flush(bits) } else { bits });
    x.rounded(if result.is_infinite() { limit.copysign(result) } else { result })
}

/// The argument counts whole turns, and beyond 256 of them it is taken as zero.
fn angle(turns: f64) -> f64 {
    if turns.is_finite() && turns.abs() > 256.0 { 0.0 } else { turns % 1.0 * TAU }
}

/// The face, the two coordinates on it, and the major axis.
fn cube(lane: &Lane<'_>) -> [f64; 4] {
    let [x, y, z] = [0, 1, 2].map(|source| lane.f(source));
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 { [5.0, -x, -y, z] } else { [4.0, x, -y, z] }
    } else if y.abs() >= x.abs() {
        if y < 0.0 { [3.0, x, -z, y] } else { [2.0, x, z, y] }
    } else if x < 0.0 {
        [1.0, z, -y, x]
    } else {
        [0.0, -z, -y, x]
    }
}
