//! Opcodes whose first source and result are floats of one width, and which the table has no formula for.

use std::f64::consts::TAU;

use super::{divide, trig_preop};
use crate::front::kit::cube::{self, CubePart};
use crate::front::kit::float::Float;
use crate::gcn::isa::Opcode::{self, *};
use crate::gcn::lift::mode::Mode;
use crate::ir::{self, Op, Value};

pub(super) fn compute(b: &mut Float, mode: Mode, opcode: Opcode, [x, y, z, vcc]: [Value; 4]) -> Option<Value> {
    Some(match opcode {
        VMullitF32 => multiply_for_lighting(b, x, y, z),
        VFmaF32 | VFmaF64 => b.op(Op::Fma, (x, y, z)),

        VMinF32 | VMinF64 => extreme(b, mode, Op::FMin, x, y),
        VMaxF32 | VMaxF64 => extreme(b, mode, Op::FMax, x, y),
        VMin3F32 | VMax3F32 => {
            let op = if opcode == VMin3F32 { Op::FMin } else { Op::FMax };
            let first = extreme(b, mode, op, x, y);
            extreme(b, mode, op, first, z)
        }
        VMed3F32 => median(b, mode, [x, y, z]),
        VMinLegacyF32 | VMaxLegacyF32 => {
            let takes_first = if opcode == VMinLegacyF32 { b.op(Op::FLt, (x, y)) } else { b.op(Op::FLe, (y, x)) };
            b.select(takes_first, x, y)
        }

        VFractF32 | VFractF64 => b.fraction(x),
        VFrexpMantF32 | VFrexpMantF64 => b.frexp(x).0,
        VLdexpF32 | VLdexpF64 => b.ldexp(x, y),

        // Integer division starts from one of these two, and is exact only if the reciprocal is good.
        VRcpIflagF32 => approximate(b, opcode, Op::Reciprocal, x),
        VRcpF32 if matches!(b.op_of(x), Op::UToF | Op::SToF) => b.op(Op::Reciprocal, x),
        VRcpF32 | VRcpF64 | VRcpClampF32 | VRcpClampF64 | VRcpLegacyF32 => approximate(b, opcode, Op::FDiv, x),
        VRsqF32 | VRsqF64 | VRsqClampF32 | VRsqClampF64 | VRsqLegacyF32 => approximate(b, opcode, Op::InverseSqrt, x),
        VSqrtF32 | VSqrtF64 => approximate(b, opcode, Op::Sqrt, x),
        VExpF32 | VExpLegacyF32 => approximate(b, opcode, Op::Exp2, x),
        VLogF32 | VLogLegacyF32 | VLogClampF32 => approximate(b, opcode, Op::Log2, x),
        VSinF32 => circular(b, Op::Sin, x),
        VCosF32 => circular(b, Op::Cos, x),
        VTrigPreopF64 => trig_preop::two_over_pi(b, x, y),

        VDivFmasF32 | VDivFmasF64 => divide::fused_unscale(b, [x, y, z], vcc),
        VDivFixupF32 | VDivFixupF64 => divide::fix_up(b, x, y, z),
        _ => cube::part(b, cube_part(opcode)?, [x, y, z]),
    })
}

/// Rounds twice, and knows no denormals whatever the mode.
pub(super) fn multiply_add(b: &mut Float, multiply: Op, sources: [Value; 3]) -> Value {
    let [x, y, z] = sources.map(|source| b.flush(source));
    let product = b.op(multiply, (x, y));
    let product = b.flush(product);
    let sum = b.op(Op::FAdd, (product, z));
    b.flush(sum)
}

/// The exponent of Direct3D's `lit`: a power times a logarithm, for a surface that faces the light.
fn multiply_for_lighting(b: &mut Float, power: Value, logarithm: Value, facing: Value) -> Value {
    let has_logarithm = b.op(Op::FLt, (f32::MIN, logarithm));
    let is_lit = b.op(Op::FLt, (0f32, facing));
    let valid = b.op(Op::And, (has_logarithm, is_lit));
    let product = b.op(Op::FMulLegacy, (power, logarithm));
    b.select(valid, product, f32::MIN)
}

fn extreme(b: &mut Float, mode: Mode, op: Op, x: Value, y: Value) -> Value {
    let mut result = b.op(op, (x, y));
    if mode.ieee() {
        for source in [y, x] {
            let (key, first_nan, count) = (b.magnitude_key(source), b.exponent_mask() + 1, b.quiet_bit() - 1);
            let distance = b.op(Op::ISub, (key, first_nan));
            let signals = b.op(Op::ULt, (distance, count));
            let quieted = b.quieted(source);
            result = b.select(signals, quieted, result);
        }
    }
    result
}

/// With a NaN among the three, it is the least of the others.
fn median(b: &mut Float, mode: Mode, mut sources: [Value; 3]) -> Value {
    if mode.ieee() {
        // A signalling NaN makes the order of the sources matter.
        let [x, y, z] = sources;
        let [low, high] = [Op::FMin, Op::FMax].map(|op| extreme(b, mode, op, x, y));
        let (least, above) = (extreme(b, mode, Op::FMin, low, z), b.op(Op::FMax, (low, z)));
        let [x_nan, y_nan, z_nan] = sources.map(|source| b.op(Op::IsNan, source));
        let (middle, either) = (b.op(Op::FMin, (high, above)), b.op(Op::Or, (x_nan, y_nan)));
        let unordered = b.op(Op::Or, (either, z_nan));
        return b.select(unordered, least, middle);
    }
    let number = |b: &Float, value| b.constant(value).map(|bits| f32::from_bits(bits as u32)).filter(|x| !x.is_nan());
    sources.sort_by_key(|&source| number(b, source).is_some());
    let [x, y, z] = sources;
    if let (Some(first), Some(second)) = (number(b, y), number(b, z)) {
        let (low, high) = if first <= second { (first, second) } else { (second, first) };
        if low.to_bits() == 0 && high == 1.0 {
            return b.op(Op::Saturate, x);
        }
        let above = b.op(Op::FMax, (x, low));
        return b.op(Op::FMin, (above, high));
    }
    let [low, high] = [Op::FMin, Op::FMax].map(|op| b.op(op, (x, y)));
    let above = b.op(Op::FMax, (low, z));
    let nans = [x, y].map(|source| b.op(Op::IsNan, source));
    let unordered = b.op(Op::Or, nans);
    let other = b.select(unordered, z, above);
    b.op(Op::FMin, (high, other))
}

/// The transcendental unit, where `FDiv` stands for the reciprocal. For singles it knows no denormals. Its `_clamp`
/// forms turn an infinity into the largest finite value, and its `_legacy` reciprocals turn it into zero.
fn approximate(b: &mut Float, opcode: Opcode, op: Op, x: Value) -> Value {
    let x = if b.double { x } else { b.flush(x) };
    let result = if op == Op::FDiv {
        let one = b.number(1.0);
        b.op(Op::FDiv, (one, x))
    } else {
        b.op(op, x)
    };
    let result = if b.double { result } else { b.flush(result) };
    let substitute = match opcode {
        VRcpLegacyF32 | VRsqLegacyF32 => b.signed_zero(result),
        VRcpClampF32 | VRsqClampF32 | VLogClampF32 => b.op(Op::ISub, (result, 1)),
        VRcpClampF64 | VRsqClampF64 => {
            let top = b.top(result);
            let top = b.op(Op::ISub, (top, 1));
            b.typed(Op::Join, ir::Type::F64, (u32::MAX, top))
        }
        _ => return result,
    };
    // Drivers assume that an inverse root is not negative, and so would miss the one of -0.
    let infinite = if op == Op::InverseSqrt { b.with_number(Op::FEq, x, 0.0) } else { b.is_infinite(result) };
    b.select(infinite, substitute, result)
}

/// The angle is in turns, and counts as 0 past 256 of them. Whole turns come off exactly, which leaves the one range
/// in which Vulkan promises any precision.
fn circular(b: &mut Float, op: Op, turns: Value) -> Value {
    let mut dropped = b.op(Op::RoundEven, turns);
    if !b.is_fraction(turns) {
        let magnitude = b.op(Op::FAbs, turns);
        let in_range = b.op(Op::FLe, (magnitude, 256f32));
        dropped = b.select(in_range, dropped, turns);
    }
    let rest = b.op(Op::FSub, (turns, dropped));
    let radians = b.with_number(Op::FMul, rest, TAU);
    b.op(op, radians)
}

#[inline]
pub(super) fn cube_part(opcode: Opcode) -> Option<CubePart> {
    match opcode {
        VCubeidF32 => Some(CubePart::Face),
        VCubescF32 => Some(CubePart::S),
        VCubetcF32 => Some(CubePart::T),
        VCubemaF32 => Some(CubePart::TwiceMajor),
        _ => None,
    }
}
