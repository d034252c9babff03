//! The condition code, and the tests of it.
//!
//! Most flags that are set are never read, so an instruction leaves only what they would be computed from.

use super::sum::{Sum, in_window};
use super::{Lifter, but_not, either, is_negative};
use crate::ir::{Builder, Op, Value};

/// In the order of their bits in `P2R` and `R2P`. `Zero` and `Sign` together mean NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::front::maxwell::lift) enum Flag {
    Zero,
    Sign,
    Carry,
    Overflow,
    /// A second bit for the carry of `IADD3`, which can be more than 1. Only `IADD3.X` reads it.
    DoubleCarry,
    /// Whether a sum is the low word of an address in the window of shared memory. Only `LEA.HI` reads it.
    InWindow,
}

impl Flag {
    pub const ALL: [Self; 6] = [Self::Zero, Self::Sign, Self::Carry, Self::Overflow, Self::DoubleCarry, Self::InWindow];
}

/// What the flags follow from.
#[derive(Clone, Copy)]
pub(in crate::front::maxwell::lift) enum Flags {
    Integer(Value),
    Sum(Sum),
    /// In the order of [`Flag::ALL`].
    Each([Value; 6]),
}

impl Flags {
    pub(super) fn zero_and_sign(zero: Value, sign: Value) -> Self {
        Self::Each([zero, sign, Value::FALSE, Value::FALSE, Value::FALSE, Value::FALSE])
    }

    pub fn bit(self, b: &mut Builder, flag: Flag) -> Value {
        match (self, flag) {
            (Self::Each(flags), _) => flags[flag as usize],
            (Self::Integer(result), Flag::Zero) => b.op(Op::IEq, (result, 0)),
            (Self::Integer(result) | Self::Sum(Sum { result, .. }), Flag::Sign) => is_negative(b, result),
            (Self::Sum(sum), Flag::Zero) => sum.is_zero(b),
            (Self::Sum(sum), Flag::Carry) => sum.carries(b),
            (Self::Sum(sum), Flag::Overflow) => sum.overflows(b),
            (Self::Sum(sum), Flag::InWindow) => in_window(b, sum.result, sum.shared_window),
            _ => Value::FALSE,
        }
    }
}

impl Lifter<'_> {
    /// Whether the condition code passes a test, which is a value of `Field::Test`.
    pub(in crate::front::maxwell::lift) fn condition(&mut self, test: u32) -> Value {
        const NEVER: u32 = 0;
        const ALWAYS: u32 = 15;
        // Each test has its opposite at the same distance from the other end of its group.
        let (test, is_opposite) = match test {
            NEVER | ALWAYS => return self.b.literal(test == ALWAYS),
            8..16 => (15 - test, true),
            20..24 => (39 - test, true),
            // These ask whether `VOTE.VTG` found a primitive inside, outside or across the view. With the answer
            // "across" the shader goes on as usual, and the host clips.
            24..=29 => return self.b.literal(test % 3 == 2),
            31 => (30, true),
            _ => (test, false),
        };
        let passes = self.first_half_of_tests(test);
        if is_opposite { self.b.op(Op::Not, passes) } else { passes }
    }

    fn first_half_of_tests(&mut self, test: u32) -> Value {
        if let 16..20 = test {
            let is_set = self.flag([Flag::Overflow, Flag::Carry, Flag::Sign, Flag::Carry][test as usize - 16]);
            let (is_clear, zero) =
                (self.b.op(Op::Not, is_set), if test == 19 { self.flag(Flag::Zero) } else { Value::FALSE });
            return either(&mut self.b, is_clear, zero);
        }
        let [zero, sign] = [Flag::Zero, Flag::Sign].map(|flag| self.flag(flag));
        let overflow = if matches!(test, 1 | 3 | 4 | 6) { self.flag(Flag::Overflow) } else { Value::FALSE };
        let b = &mut *self.b;
        match test {
            // LT
            1 => {
                let negative = but_not(b, sign, zero);
                b.op(Op::Xor, [negative, overflow])
            }
            // EQ
            2 => but_not(b, zero, sign),
            // LE
            3 => {
                let flips = either(b, zero, overflow);
                b.op(Op::Xor, [sign, flips])
            }
            // GT and GE
            4 | 6 => {
                let less = b.op(Op::Xor, [sign, overflow]);
                let fails = if test == 4 { either(b, less, zero) } else { less };
                b.op(Op::Not, fails)
            }
            // NE
            5 => b.op(Op::Not, zero),
            // NUM
            7 => {
                let is_nan = b.op(Op::And, [zero, sign]);
                b.op(Op::Not, is_nan)
            }
            // RLE
            _ => either(b, zero, sign),
        }
    }
}
