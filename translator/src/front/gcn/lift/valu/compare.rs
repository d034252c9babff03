//! Comparisons and class tests. Each gives one lane's bit, before EXEC is applied.

use super::Words;
use crate::front::kit::float::Float;
use crate::gcn::isa::{Condition, Type};
use crate::ir::{Builder, Op, Value};

pub(super) fn compare(b: &mut Float, condition: Condition, ty: Type, x: Words, y: Words) -> Value {
    use Condition::*;
    let (equal, unequal, less, at_most) = match ty {
        _ if ty.is_float() => (Op::FEq, Op::FNe, Op::FLt, Op::FLe),
        _ if ty.is_signed() => (Op::IEq, Op::INe, Op::SLt, Op::SLe),
        _ => (Op::IEq, Op::INe, Op::ULt, Op::ULe),
    };
    let (op, x, y) = match condition {
        Never => return Value::FALSE,
        Always => return Value::TRUE,
        Eq | Neq => (equal, x, y),
        Lg | Nlg => (unequal, x, y),
        Lt | Nlt => (less, x, y),
        Gt | Ngt => (less, y, x),
        Le | Nle => (at_most, x, y),
        Ge | Nge => (at_most, y, x),
        Ordered | Unordered => (Op::IsNan, x, y),
    };
    let holds = match ty {
        _ if op == Op::IsNan => {
            let nans = [x[0], y[0]].map(|source| b.op(Op::IsNan, source));
            b.op(Op::Or, nans)
        }
        Type::I64 | Type::U64 => compare_pairs(b, op, x, y),
        _ => b.op(op, (x[0], y[0])),
    };
    if matches!(condition, Ordered | Nge | Nlg | Ngt | Nle | Neq | Nlt) { b.op(Op::Not, holds) } else { holds }
}

/// The high words decide, unless they are equal.
fn compare_pairs(b: &mut Builder, op: Op, x: Words, y: Words) -> Value {
    let unsigned = match op {
        Op::SLt => Op::ULt,
        Op::SLe => Op::ULe,
        _ => op,
    };
    let low = b.op(unsigned, (x[0], y[0]));
    let high = b.op(op, (x[1], y[1]));
    match op {
        Op::IEq => b.op(Op::And, (low, high)),
        Op::INe => b.op(Op::Or, (low, high)),
        _ => {
            let tied = b.op(Op::IEq, (x[1], y[1]));
            b.op(Op::Select, (tied, low, high))
        }
    }
}

/// Whether `classes` has the bit for `x`. From bit 0: signalling NaN, quiet NaN, then -infinity, -normal, -denormal,
/// -0, and the same upwards from +0. It looks at the bits, so the denormal mode does not matter.
pub(super) fn class(b: &mut Float, x: Value, classes: Value) -> Value {
    let (top, key) = (b.top(x), b.magnitude_key(x));
    let (least_normal, infinity) = (1u32 << b.exponent_shift(), b.exponent_mask());
    let is_negative = b.op(Op::SLt, (top, 0));
    let mut bit = b.select(is_negative, 1 << 5, 1 << 6);
    for (least_key, if_negative, if_positive) in
        [(1, 4, 7), (least_normal, 3, 8), (infinity, 2, 9), (infinity + 1, 0, 0), (infinity | b.quiet_bit(), 1, 1)]
    {
        let reaches = b.op(Op::ULe, (least_key, key));
        let higher = b.select(is_negative, 1u32 << if_negative, 1u32 << if_positive);
        bit = b.select(reaches, higher, bit);
    }
    let common = b.op(Op::And, (classes, bit));
    b.op(Op::INe, (common, 0))
}
