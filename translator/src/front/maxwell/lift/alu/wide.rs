//! Signed integers of three words, which hold any intermediate result of the video instructions and conversions.
//!
//! Most instructions keep only the low word, and the optimiser drops the others.

use super::bits::shifted;
use super::sum::high_product;
use super::{as_number, either, is_negative};
use crate::ir::{Builder, Op, Value};

/// The lowest word comes first.
#[derive(Clone, Copy)]
pub(super) struct Wide(pub [Value; 3]);

impl Wide {
    pub const ZERO: Self = Self([Value::ZERO; 3]);

    pub fn new(b: &mut Builder, word: Value, signed: bool) -> Self {
        let sign = if signed { b.op(Op::SShr, (word, 31)) } else { Value::ZERO };
        Self([word, sign, sign])
    }

    pub fn product(b: &mut Builder, factors: [Value; 2], signed: [bool; 2]) -> Self {
        let (low, high) = (b.op(Op::IMul, factors), high_product(b, factors, signed));
        Self([low, high, Self::new(b, high, signed != [false; 2]).0[1]])
    }

    pub fn low(self) -> Value {
        self.0[0]
    }

    /// `self + other + 1` if `carry`, or else without the 1.
    pub fn plus(self, b: &mut Builder, other: Self, carry: bool) -> Self {
        let mut carry = b.literal(carry);
        Self([0, 1, 2].map(|at| {
            let (x, partial, one) = (self.0[at], b.with(Op::IAdd, self.0[at], other.0[at]), as_number(b, carry));
            let sum = b.with(Op::IAdd, partial, one);
            carry = b.choose(carry, |b| b.op(Op::ULe, [sum, x]), |b| b.op(Op::ULt, [sum, x]));
            sum
        }))
    }

    pub fn minus(self, b: &mut Builder, other: Self) -> Self {
        let inverted = Self(other.0.map(|word| b.op(Op::Not, word)));
        let [_, middle, high] = self.plus(b, inverted, true).0;
        Self([b.with(Op::ISub, self.low(), other.low()), middle, high])
    }

    pub fn is_negative(self, b: &mut Builder) -> Value {
        is_negative(b, self.0[2])
    }

    pub fn is_less(self, b: &mut Builder, other: Self) -> Value {
        self.minus(b, other).is_negative(b)
    }

    pub fn select(b: &mut Builder, condition: Value, if_true: Self, if_false: Self) -> Self {
        Self([0, 1, 2].map(|at| b.op(Op::Select, [condition, if_true.0[at], if_false.0[at]])))
    }

    pub fn abs(self, b: &mut Builder) -> Self {
        let (is_negative, negated) = (self.is_negative(b), Self::ZERO.minus(b, self));
        Self::select(b, is_negative, negated, self)
    }

    /// `count` is at most 32.
    pub fn shifted(self, b: &mut Builder, count: Value, left: bool) -> Self {
        let [low, middle, high] = self.0;
        let rest = b.op(Op::ISub, (32, count));
        let (up, down) = if left { (count, rest) } else { (rest, count) };
        let [lower, upper] = [[low, middle], [middle, high]].map(|[low, high]| {
            let parts = [shifted(b, Op::UShr, low, down), shifted(b, Op::Shl, high, up)];
            b.op(Op::Or, parts)
        });
        match left {
            true => Self([shifted(b, Op::Shl, low, count), lower, upper]),
            false => Self([lower, upper, shifted(b, Op::SShr, high, count)]),
        }
    }

    /// The nearest number that has `width` bits, up to 32.
    pub fn clamped(self, b: &mut Builder, width: u32, signed: bool) -> Self {
        let most = u32::MAX >> (32 - width + u32::from(signed));
        let least = if signed { !most } else { 0 };
        let fitted = super::part(b, self.low(), 0, width, signed);
        let fitted = Self::new(b, fitted, signed);
        let [low, middle, high] = [0, 1, 2].map(|at| b.op(Op::INe, [self.0[at], fitted.0[at]]));
        let upper = either(b, middle, high);
        let (is_outside, is_negative) = (either(b, low, upper), self.is_negative(b));
        let limit = b.op(Op::Select, (is_negative, least, most));
        let word = b.op(Op::Select, [is_outside, limit, self.low()]);
        Self::new(b, word, signed)
    }
}
