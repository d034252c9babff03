//! Builds the atomic operations that Vulkan lacks from compare-and-exchange loops.

use super::arithmetic::rounded_to_half;
use crate::Stage;
use crate::ir::{AtomicOp, Builder, Op, Type, Value};

impl AtomicOp {
    pub(super) fn is_native(self) -> bool {
        use AtomicOp::*;
        matches!(self, Add | Sub | SMin | SMax | UMin | UMax | And | Or | Xor | Exchange | CompareExchange)
    }
}

/// Replaces `old` by `update(old)` in one step, and gives `old`. `exchange(new, expected)` gives what it found.
pub fn update_in_loop(
    b: &mut Builder,
    guard: Value,
    ty: Type,
    update: impl FnOnce(&mut Builder, Value) -> Value,
    exchange: impl FnOnce(&mut Builder, Value, Value) -> Value,
) -> Value {
    let mut guard = guard;
    if b.interface.stage == Stage::Pixel {
        // A helper's atomics give undefined values, so its loop might never end.
        let is_helper = b.op(Op::IsHelper, []);
        let is_live = b.op(Op::Not, is_helper);
        guard = b.op(Op::And, (guard, is_live));
    }
    b.when(guard, ty, |b| {
        let first_guess = b.bits(ty, 0);
        b.repeat(first_guess, |b, expected| {
            let new = update(b, expected);
            let found = exchange(b, new, expected);
            (found, b.op(Op::IEq, (found, expected)))
        })
    })
}

/// What `atomic` stores in place of `old`.
pub fn updated(b: &mut Builder, atomic: AtomicOp, old: Value, value: Value, other: Value) -> Value {
    let (zero, one) = (b.bits(b.ty(old), 0), b.bits(b.ty(old), 1));
    let choice = match atomic {
        AtomicOp::Add => return b.op(Op::IAdd, (old, value)),
        AtomicOp::Sub => return b.op(Op::ISub, (old, value)),
        AtomicOp::ReverseSub => return b.op(Op::ISub, (value, old)),
        AtomicOp::SMin => return b.op(Op::SMin, (old, value)),
        AtomicOp::SMax => return b.op(Op::SMax, (old, value)),
        AtomicOp::UMin => return b.op(Op::UMin, (old, value)),
        AtomicOp::UMax => return b.op(Op::UMax, (old, value)),
        AtomicOp::And => return b.op(Op::And, (old, value)),
        AtomicOp::Or => return b.op(Op::Or, (old, value)),
        AtomicOp::Xor => return b.op(Op::Xor, (old, value)),
        AtomicOp::Exchange => return value,
        AtomicOp::MaskOr => {
            let keep = b.op(Op::Not, other);
            let kept = b.op(Op::And, (old, keep));
            return b.op(Op::Or, (kept, value));
        }
        AtomicOp::FAdd => {
            let terms = [old, value].map(|term| flushed(b, term));
            let sum = b.op(Op::FAdd, terms);
            return flushed(b, sum);
        }
        AtomicOp::HalvesAdd | AtomicOp::HalvesMin | AtomicOp::HalvesMax => {
            let [low, high] = [0, 16].map(|at| {
                let halves = [old, value].map(|pair| b.op(Op::UBfe, (pair, at, 16)));
                updated_half(b, atomic, halves)
            });
            return b.op(Op::BitInsert, (low, high, 16, 16));
        }
        AtomicOp::CompareExchange => (b.op(Op::IEq, (old, other)), value, old),
        AtomicOp::FCompareExchange => (b.op(Op::FEq, (old, other)), value, old),
        AtomicOp::FMin => (b.op(Op::FLt, (value, old)), value, old),
        AtomicOp::FMax => (b.op(Op::FLt, (old, value)), value, old),
        AtomicOp::WrappingIncrement => (b.op(Op::ULe, (value, old)), zero, b.op(Op::IAdd, (old, one))),
        AtomicOp::WrappingDecrement => {
            // Zero wraps around to above every value.
            let less = b.op(Op::ISub, (old, one));
            (b.op(Op::ULe, (value, less)), value, less)
        }
        AtomicOp::WrappingSub => {
            (b.op(Op::ULe, (value, old)), b.op(Op::ISub, (old, value)), b.op(Op::IAdd, (old, other)))
        }
    };
    b.op(Op::Select, choice)
}

fn flushed(b: &mut Builder, single: Value) -> Value {
    let (exponent, sign) = (b.op(Op::And, (single, 0x7f80_0000)), b.op(Op::And, (single, 1u32 << 31)));
    let is_tiny = b.op(Op::IEq, (exponent, 0));
    b.op(Op::Select, (is_tiny, sign, single))
}

/// Singles have enough spare bits that rounding a sum of halves twice does no harm.
fn updated_half(b: &mut Builder, atomic: AtomicOp, halves: [Value; 2]) -> Value {
    let singles = halves.map(|half| b.op(Op::HalfToFloat, half));
    let result = match atomic {
        AtomicOp::HalvesMin => b.op(Op::FMin, singles),
        AtomicOp::HalvesMax => b.op(Op::FMax, singles),
        _ => {
            let sum = b.op(Op::FAdd, singles);
            rounded_to_half(b, sum)
        }
    };
    b.op(Op::PackHalf, result)
}
