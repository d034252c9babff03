//! A single's *grain* is an exponent of two of which it is a whole multiple, unless it is infinite or NaN.
//!
//! Rounding keeps a grain. So a sum has the lesser grain of its terms and a product the sum of its factors', and no
//! value whose grain is [`NORMAL`] or more is a denormal.

use super::{Op, Program, Type, Value};

/// The exponents of the smallest normal single, and of the smallest denormal one.
pub const NORMAL: i32 = -126;
pub const DENORMAL: i32 = -149;

const DIGITS: i32 = f32::MANTISSA_DIGITS as i32;

impl Program {
    /// `value`, without what only changes its sign.
    pub fn unsigned(&self, mut value: Value) -> Value {
        for modifier in [Op::FNeg, Op::FAbs] {
            value = self.matching(value, modifier).map_or(value, |[inner]| inner);
        }
        value
    }

    /// The grain that a value has by its own operation, if that shows it to be no denormal.
    pub fn own_grain(&self, value: Value) -> Option<i32> {
        let value = self.unsigned(value);
        let is_single = self.ty(value) == Type::F32;
        // Only a term as large as half the constant can cancel it, and such a term has only so many digits.
        let beside =
            |constant: Value, digits: i32| Some(self.constant_exponent(constant)? - digits).filter(|&it| it >= NORMAL);
        match (self.op_of(value), self.args(value)) {
            (Op::Const(bits), _) if self.ty(value) == Type::I32 => match (bits >> 23 & 0xff, bits & 0x7f_ffff) {
                (0, 0) | (0xff, _) => Some(0),
                (0, _) => None,
                (exponent, fraction) => Some((exponent + (fraction | 1 << 23).trailing_zeros()) as i32 + DENORMAL - 1),
            },
            (Op::UToF | Op::SToF | Op::Trunc | Op::RoundEven, _) => Some(0),
            (Op::HalfToFloat | Op::TruncToHalf | Op::RoundToHalf, _) => Some(-24),
            (Op::FAdd | Op::FSub, &[x, y]) if is_single => beside(x, DIGITS).or_else(|| beside(y, DIGITS)),
            (Op::Fma | Op::FmaInDoubles, &[_, _, addend]) if is_single => beside(addend, 2 * DIGITS),
            // A root has half the exponent. One more allows for a device's error.
            (Op::Sqrt | Op::InverseSqrt, _) if is_single => Some(DENORMAL / 2 - DIGITS - 1),
            (Op::Select, &[is_tiny, zero, other]) => self.flushes(is_tiny, zero, other).then_some(DENORMAL),
            _ => None,
        }
    }

    /// The exponent of a constant that is a normal single.
    pub fn constant_exponent(&self, value: Value) -> Option<i32> {
        let bits = self.constant(self.unsigned(value)).filter(|_| !self.ty(value).is_64_bit())? as u32;
        f32::from_bits(bits).is_normal().then_some((bits >> 23 & 0xff) as i32 - 127)
    }

    /// Whether a select gives only the sign of a single whose exponent field is 0, as front ends flush one.
    fn flushes(&self, is_tiny: Value, zero: Value, single: Value) -> bool {
        let is = |value: Value, bits: u64| self.constant(value) == Some(bits);
        let is_exponent = |field: Value| {
            self.matching(field, Op::UBfe)
                .is_some_and(|[of, offset, count]| of == single && is(offset, 23) && is(count, 8))
        };
        self.matching(is_tiny, Op::IEq).is_some_and(|[field, other]| is_exponent(field) && other == Value::ZERO)
            && self.matching(zero, Op::And).is_some_and(|[_, mask]| is(mask, 1 << 31))
    }
}
