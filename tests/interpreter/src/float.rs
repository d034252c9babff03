//! Floating-point formats, and correctly rounded arithmetic in any of them.
//!
//! A number of any format travels as the `f64` of the same value. Rounding is done in integers, so that it depends on
//! no setting of the host.

use crate::ones;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Float {
    pub exponent_bits: u32,
    pub fraction_bits: u32,
}

pub(crate) const HALF: Float = Float { exponent_bits: 5, fraction_bits: 10 };
pub(crate) const SINGLE: Float = Float { exponent_bits: 8, fraction_bits: 23 };
pub(crate) const DOUBLE: Float = Float { exponent_bits: 11, fraction_bits: 52 };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    Nearest,
    Up,
    Down,
    ToZero,
}

/// `digits` times 2 to the power of `exponent`.
#[derive(Clone, Copy)]
struct Exact {
    digits: i128,
    exponent: i32,
}

impl Exact {
    fn of(value: f64) -> Self {
        let (field, fraction) = (DOUBLE.exponent_field(value.to_bits()), value.to_bits() & ones(52));
        let digits = i128::from(fraction | u64::from(field != 0) << 52);
        Self { digits: if value < 0.0 { -digits } else { digits }, exponent: field.max(1) - 1075 }
    }

    /// The exponent of the bit above the leading one.
    fn top(self) -> i32 {
        self.exponent + 128 - self.digits.unsigned_abs().leading_zeros() as i32
    }

    /// The digits at another exponent. If any are lost the lowest is set, which is all that rounding needs to know.
    fn digits_at(self, exponent: i32) -> i128 {
        if exponent <= self.exponent {
            return self.digits << (self.exponent - exponent);
        }
        let (magnitude, shift) = (self.digits.abs(), (exponent - self.exponent).min(127));
        (magnitude >> shift | i128::from(magnitude >> shift << shift != magnitude)) * self.digits.signum()
    }

    fn plus(self, other: Self) -> Self {
        if self.digits == 0 || other.digits == 0 {
            return if self.digits == 0 { other } else { self };
        }
        let exponent = self.top().max(other.top()) - 124;
        Self { digits: self.digits_at(exponent) + other.digits_at(exponent), exponent }
    }
}

impl Float {
    pub fn of_width(width: u32) -> Self {
        match width {
            16 => HALF,
            64 => DOUBLE,
            _ => SINGLE,
        }
    }

    pub fn width(self) -> u32 {
        1 + self.exponent_bits + self.fraction_bits
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.width() - 1)
    }

    pub fn bias(self) -> i32 {
        ones(self.exponent_bits - 1) as i32
    }

    fn infinity(self) -> u64 {
        ones(self.exponent_bits) << self.fraction_bits
    }

    pub fn largest(self) -> f64 {
        self.value(self.infinity() - 1)
    }

    pub fn smallest_normal(self) -> f64 {
        self.value(1 << self.fraction_bits)
    }

    pub fn exponent_field(self, bits: u64) -> i32 {
        (bits >> self.fraction_bits & ones(self.exponent_bits)) as i32
    }

    pub fn is_signalling(self, bits: u64) -> bool {
        self.value(bits).is_nan() && bits >> (self.fraction_bits - 1) & 1 == 0
    }

    /// Makes a denormal into the zero of its sign.
    pub fn flush(self, bits: u64) -> u64 {
        if self.exponent_field(bits) == 0 { bits & self.sign_bit() } else { bits }
    }

    pub fn value(self, bits: u64) -> f64 {
        if self == DOUBLE {
            return f64::from_bits(bits);
        }
        let (field, fraction) = (self.exponent_field(bits), bits & ones(self.fraction_bits));
        let magnitude = if bits & self.infinity() == self.infinity() {
            if fraction == 0 { f64::INFINITY } else { f64::NAN }
        } else {
            let digits = fraction | u64::from(field != 0) << self.fraction_bits;
            digits as f64 * 2f64.powi(field.max(1) - self.bias() - self.fraction_bits as i32)
        };
        if bits & self.sign_bit() == 0 { magnitude } else { -magnitude }
    }

    pub fn round(self, value: f64, rounding: Rounding) -> u64 {
        self.fused([value, 1.0, 0f64.copysign(value)], 0, rounding)
    }

    /// `(a * b + c) * 2^scale`, rounded once.
    pub fn fused(self, [a, b, c]: [f64; 3], scale: i32, rounding: Rounding) -> u64 {
        let sign = |negative: bool| if negative { self.sign_bit() } else { 0 };
        if !(a.is_finite() && b.is_finite() && c.is_finite()) {
            let result = a.mul_add(b, c);
            let quiet = 1 << (self.fraction_bits - 1);
            return self.infinity() | if result.is_nan() { quiet } else { sign(result < 0.0) };
        }
        let (x, y) = (Exact::of(a), Exact::of(b));
        let mut sum = Exact { digits: x.digits * y.digits, exponent: x.exponent + y.exponent }.plus(Exact::of(c));
        if sum.digits == 0 {
            let negative = c.is_sign_negative();
            let terms_agree = (a.is_sign_negative() != b.is_sign_negative()) == negative;
            return sign(if terms_agree { negative } else { rounding == Rounding::Down });
        }
        sum.exponent += scale.clamp(-9999, 9999);
        sign(sum.digits < 0) | self.magnitude(sum, rounding)
    }

    fn magnitude(self, number: Exact, rounding: Rounding) -> u64 {
        let outward = rounding == if number.digits < 0 { Rounding::Down } else { Rounding::Up };
        let field = (number.top() - 1 + self.bias()).max(1);
        let with_guard_bits = number.digits_at(field - self.bias() - self.fraction_bits as i32 - 2).unsigned_abs();
        let (digits, rest) = (with_guard_bits >> 2, with_guard_bits & 3);
        let carry = if rounding == Rounding::Nearest { rest + (digits & 1) > 2 } else { outward && rest != 0 };
        let bits = ((field as u128 - 1) << self.fraction_bits) + digits + u128::from(carry);
        let limit = self.infinity() - u64::from(rounding != Rounding::Nearest && !outward);
        bits.min(limit.into()) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_to_nearest_agrees_with_the_host() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut next = || random.u64(..);
        for _ in 0..50_000 {
            let [a, b] = [next(), next()].map(f64::from_bits);
            let [x, y] = [next(), next()].map(|bits| f32::from_bits(bits as u32));
            for (c, z) in [(f64::from_bits(next()), f32::from_bits(next() as u32)), (-a * b, -x * y), (0.0, 0.0)] {
                let double = DOUBLE.value(DOUBLE.fused([a, b, c], 0, Rounding::Nearest));
                assert_eq!(format!("{double:e}"), format!("{:e}", a.mul_add(b, c)));
                let single = SINGLE.value(SINGLE.fused([x, y, z].map(f64::from), 0, Rounding::Nearest)) as f32;
                assert_eq!(format!("{single:e}"), format!("{:e}", x.mul_add(y, z)));
            }
        }
    }

    #[test]
    fn directed_rounding_brackets_the_value_and_stops_at_the_largest() {
        let each = |value| [Rounding::Up, Rounding::Down, Rounding::ToZero].map(|to| HALF.round(value, to));
        assert_eq!(each(1.0001), [0x3c01, 0x3c00, 0x3c00]);
        assert_eq!(each(-1e-30), [0x8000, 0x8001, 0x8000]);
        assert_eq!(each(-70000.0), [0xfbff, 0xfc00, 0xfbff]);
    }
}
