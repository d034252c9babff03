//! Exact arithmetic on floats of any format, which rounds only when asked to.

use std::cmp::Ordering;

/// The bits of the exponent and of the fraction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format(pub u32, pub u32);

pub const HALF: Format = Format(5, 10);
pub const SINGLE: Format = Format(8, 23);
pub const DOUBLE: Format = Format(11, 52);

impl Format {
    pub fn infinity(self) -> u64 {
        ((1 << self.0) - 1) << self.1
    }

    pub fn sign(self) -> u64 {
        1 << (self.0 + self.1)
    }

    /// The exponent of the smallest denormal.
    fn least(self) -> i32 {
        2 - (1 << (self.0 - 1)) - self.1 as i32
    }

    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 { bits & self.sign() } else { bits }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    Nearest,
    Down,
    Up,
    TowardZero,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Size {
    /// `digits * 2^exponent`
    Finite(u128, i32),
    Infinite,
    Nan,
}

#[derive(Clone, Copy, Debug)]
pub struct Real {
    pub negative: bool,
    size: Size,
}

/// A right shift that sets the lowest bit if anything is lost.
fn sticky_shift(digits: u128, count: u32) -> u128 {
    let kept = digits.unbounded_shr(count);
    kept | u128::from(kept.unbounded_shl(count) != digits)
}

impl Real {
    const NAN: Self = Self { negative: false, size: Size::Nan };

    pub fn new(format: Format, bits: u64) -> Self {
        let (exponent, fraction) = ((bits & format.infinity()) >> format.1, u128::from(bits) % (1 << format.1));
        let size = match exponent {
            0 => Size::Finite(fraction, format.least()),
            _ if bits & format.infinity() != format.infinity() => {
                Size::Finite(fraction | 1 << format.1, format.least() + exponent as i32 - 1)
            }
            _ if fraction == 0 => Size::Infinite,
            _ => Size::Nan,
        };
        Self { negative: bits & format.sign() != 0, size }
    }

    pub fn of(number: f64) -> Self {
        Self::new(DOUBLE, number.to_bits())
    }

    pub fn of_integer(number: i128) -> Self {
        Self { negative: number < 0, size: Size::Finite(number.unsigned_abs(), 0) }
    }

    pub fn to_f64(self) -> f64 {
        f64::from_bits(self.round(DOUBLE, Rounding::Nearest))
    }

    pub fn is_zero(self) -> bool {
        matches!(self.size, Size::Finite(0, _))
    }

    pub fn times(self, other: Self) -> Self {
        let size = match (self.size, other.size) {
            (Size::Finite(a, x), Size::Finite(b, y)) => Size::Finite(a * b, x + y),
            (Size::Nan | Size::Finite(0, _), _) | (_, Size::Nan | Size::Finite(0, _)) => Size::Nan,
            _ => Size::Infinite,
        };
        Self { negative: self.negative != other.negative, size }
    }

    /// Bits far below those that any format keeps are folded into one. The rounding decides the sign of a zero.
    pub fn plus(self, other: Self, rounding: Rounding) -> Self {
        let cancel = self.negative != other.negative;
        let zero = Self { negative: if cancel { rounding == Rounding::Down } else { self.negative }, ..Self::of(0.0) };
        let terms = match (self.size, other.size) {
            (Size::Nan, _) | (_, Size::Nan) => return Self::NAN,
            (Size::Infinite, Size::Infinite) if cancel => return Self::NAN,
            (Size::Finite(0, _), Size::Finite(0, _)) => return zero,
            (Size::Infinite, _) | (_, Size::Finite(0, _)) => return self,
            (_, Size::Infinite) | (Size::Finite(0, _), _) => return other,
            (Size::Finite(a, x), Size::Finite(b, y)) => [(self.negative, a, x), (other.negative, b, y)],
        };
        let terms = terms.map(|(negative, digits, exponent)| {
            let room = digits.leading_zeros() - 3;
            (negative, digits << room, exponent - room as i32)
        });
        let exponent = terms[0].2.max(terms[1].2);
        let [a, b] = terms.map(|(negative, digits, own)| {
            sticky_shift(digits, (exponent - own) as u32) as i128 * if negative { -1 } else { 1 }
        });
        if a + b == 0 {
            zero
        } else {
            Self { negative: a + b < 0, size: Size::Finite((a + b).unsigned_abs(), exponent) }
        }
    }

    pub fn compare(self, other: Self) -> Option<Ordering> {
        self.to_f64().partial_cmp(&other.to_f64())
    }

    fn rounds_outward(self, rounding: Rounding) -> bool {
        rounding == if self.negative { Rounding::Down } else { Rounding::Up }
    }

    pub fn round(self, format: Format, rounding: Rounding) -> u64 {
        let size = match self.size {
            Size::Nan => return format.sign() - 1,
            Size::Infinite => format.infinity(),
            Size::Finite(0, _) => 0,
            Size::Finite(digits, exponent) => {
                let unit = (exponent + digits.ilog2() as i32 - format.1 as i32).max(format.least());
                // In quarters of the last place.
                let lost = unit - 2 - exponent;
                let quarters = if lost > 0 { sticky_shift(digits, lost as u32) } else { digits << -lost };
                let goes_up = match rounding {
                    Rounding::Nearest => quarters % 4 == 3 || quarters % 8 == 6,
                    _ => quarters % 4 != 0 && self.rounds_outward(rounding),
                };
                let bits = (((unit - format.least()) as u128) << format.1) + quarters / 4 + u128::from(goes_up);
                let stays_finite = rounding != Rounding::Nearest && !self.rounds_outward(rounding);
                bits.min((format.infinity() - u64::from(stays_finite)).into()) as u64
            }
        };
        size | if self.negative { format.sign() } else { 0 }
    }
}
