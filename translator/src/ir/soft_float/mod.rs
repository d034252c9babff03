//! Float arithmetic built from 32-bit integer operations.
//!
//! It is exact in every rounding mode and keeps denormals, whatever the device's own floats do. A multiply-add of
//! singles takes about 200 operations, so it is the last resort for a mode that the device lacks.

mod digits;
#[cfg(test)]
mod tests;

use self::digits::Digits;
use super::{Builder, Op, Rounding, Type, Value};

const SIGN: u32 = 1 << 31;
const INFINITY: u32 = f32::INFINITY.to_bits();
/// An exponent this far from 0 puts a product of any two doubles out of range.
const FAR_EXPONENT: i32 = 1 << 13;

/// One of IEEE 754's binary formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
}

impl Format {
    pub const SINGLE: Self = Self { exponent_bits: 8, fraction_bits: 23 };
    pub const DOUBLE: Self = Self { exponent_bits: 11, fraction_bits: 52 };

    fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The exponent field of infinities and NaNs.
    fn special_field(self) -> u32 {
        (1 << self.exponent_bits) - 1
    }

    /// Where the exponent begins in the word that holds it.
    fn exponent_shift(self) -> u32 {
        self.fraction_bits % 32
    }

    /// The words that hold the product of two significands, with room for a carry and for rounding.
    fn working_words(self) -> usize {
        (2 * self.fraction_bits as usize + 8).div_ceil(32)
    }
}

/// A result that is not rounded yet: `digits * 2^exponent`, unless it is infinite or NaN.
struct Exact {
    digits: Digits,
    exponent: Value,
    is_negative: Value,
    is_infinite: Value,
    is_nan: Value,
}

/// `(x * y + z) * 2^scale`, rounded once. `scale` is a signed integer.
pub fn fused(b: &mut Builder, format: Format, [x, y, z]: [Value; 3], scale: Value, rounding: Rounding) -> Value {
    let terms = [Exact::product(b, format, [x, y]), Exact::of(b, format, z)];
    Exact::sum(b, terms, rounding).scaled(b, scale).round(b, format, rounding)
}

/// `x * 2^scale`, rounded once. `scale` is a signed integer.
pub fn scaled(b: &mut Builder, format: Format, x: Value, scale: Value, rounding: Rounding) -> Value {
    Exact::of(b, format, x).scaled(b, scale).round(b, format, rounding)
}

/// A sum, difference, product or multiply-add. Gives `None` for any other operation.
pub fn arithmetic(b: &mut Builder, format: Format, op: Op, args: &[Value], rounding: Rounding) -> Option<Value> {
    let exact = match (op, args) {
        (Op::FAdd | Op::FSub, &[x, y]) => {
            let [x, mut y] = [x, y].map(|term| Exact::of(b, format, term));
            if op == Op::FSub {
                y.is_negative = b.op(Op::Not, y.is_negative);
            }
            Exact::sum(b, [x, y], rounding)
        }
        (Op::FMul, &[x, y]) => Exact::product(b, format, [x, y]),
        (Op::Fma | Op::MulAdd, &[x, y, z]) => return Some(fused(b, format, [x, y, z], Value::ZERO, rounding)),
        _ => return None,
    };
    Some(exact.round(b, format, rounding))
}

/// An operation on singles, or a conversion from a 32-bit integer to one. Gives `None` for those that are only
/// approximate, and for those in which neither rounding nor denormals play a part.
pub fn emulate(b: &mut Builder, op: Op, args: &[Value], rounding: Rounding) -> Option<Value> {
    Some(match (op, args) {
        (Op::FNeg, &[x]) => b.op(Op::Xor, (x, SIGN)),
        (Op::FAbs, &[x]) => magnitude(b, x),
        (Op::FEq, &[x, y]) => compare(b, Op::IEq, [x, y]),
        (Op::FNe, &[x, y]) => compare(b, Op::INe, [x, y]),
        (Op::FLt, &[x, y]) => compare(b, Op::SLt, [x, y]),
        (Op::FLe, &[x, y]) => compare(b, Op::SLe, [x, y]),
        (Op::FMin | Op::FMax, &[x, y]) => extreme(b, op, [x, y]),
        (Op::Saturate, &[x]) => {
            let choice = (b.op(Op::ULt, (INFINITY, x)), 0, b.op(Op::UMin, (x, 1f32)));
            b.op(Op::Select, choice)
        }
        (Op::Floor | Op::Ceil, &[x]) => {
            // A denormal rounds as a small normal number of its sign does.
            let size = magnitude(b, x);
            let below = b.op(Op::ISub, (size, 1));
            let choice = (b.op(Op::ULt, (below, f32::MIN_POSITIVE)), b.op(Op::Or, (x, f32::MIN_POSITIVE)), x);
            let normal = b.op(Op::Select, choice);
            b.op(op, normal)
        }
        (Op::FMulLegacy, &[x, y]) => {
            let sizes = [x, y].map(|factor| magnitude(b, factor));
            let least = b.op(Op::UMin, sizes);
            let choice = (b.op(Op::IEq, (least, 0)), 0, arithmetic(b, Format::SINGLE, Op::FMul, args, rounding)?);
            b.op(Op::Select, choice)
        }
        (Op::UToF | Op::SToF, &[x]) => {
            let is_negative = if op == Op::SToF { b.op(Op::SLt, (x, 0)) } else { Value::FALSE };
            let digits = Digits::new(&[x], 1).negated_if(b, is_negative);
            let exact =
                Exact { digits, exponent: Value::ZERO, is_negative, is_infinite: Value::FALSE, is_nan: Value::FALSE };
            exact.round(b, Format::SINGLE, rounding)
        }
        _ => return arithmetic(b, Format::SINGLE, op, args, rounding),
    })
}

fn magnitude(b: &mut Builder, single: Value) -> Value {
    b.op(Op::And, (single, !SIGN))
}

/// Applies the integer comparison `op` to signed magnitudes, which order as the singles do.
fn compare(b: &mut Builder, op: Op, singles: [Value; 2]) -> Value {
    let keys = singles.map(|single| {
        let choice = (b.op(Op::SLt, (single, 0)), b.op(Op::ISub, (SIGN, single)), single);
        b.op(Op::Select, choice)
    });
    let sizes = singles.map(|single| magnitude(b, single));
    let largest = b.op(Op::UMax, sizes);
    let both = (b.op(Op::ULe, (largest, INFINITY)), b.op(op, keys));
    b.op(Op::And, both)
}

/// A NaN loses, and -0 is less than +0.
fn extreme(b: &mut Builder, op: Op, [x, y]: [Value; 2]) -> Value {
    let [x_key, y_key] = [x, y].map(|single| {
        let choice = (b.op(Op::SLt, (single, 0)), b.op(Op::Xor, (single, !SIGN)), single);
        b.op(Op::Select, choice)
    });
    let x_wins = b.op(Op::SLt, if op == Op::FMin { (x_key, y_key) } else { (y_key, x_key) });
    let winner = b.op(Op::Select, (x_wins, x, y));
    [(y, x), (x, y)].into_iter().fold(winner, |result, (source, other)| {
        let size = magnitude(b, source);
        let is_nan = b.op(Op::ULt, (INFINITY, size));
        b.op(Op::Select, (is_nan, other, result))
    })
}

impl Exact {
    fn of(b: &mut Builder, format: Format, float: Value) -> Self {
        let is_double = format == Format::DOUBLE;
        let (low, top) = if is_double { (b.op(Op::Low, float), b.op(Op::High, float)) } else { (Value::ZERO, float) };
        let shift = format.exponent_shift();
        let field = b.op(Op::UBfe, (top, shift, format.exponent_bits));
        let sign = b.op(Op::And, (top, 1u32 << (shift + format.exponent_bits)));
        let fraction = b.op(Op::And, (top, (1u32 << shift) - 1));

        let is_normal = b.op(Op::UMin, (field, 1));
        let leading_one = b.op(Op::Shl, (is_normal, shift));
        let words = [low, b.op(Op::Or, (fraction, leading_one))];
        let least_field = b.op(Op::UMax, (field, 1));

        let is_special = b.op(Op::IEq, (field, format.special_field()));
        let has_no_fraction = Digits::new(&[low, fraction], 2).is_zero(b);
        let has_fraction = b.op(Op::Not, has_no_fraction);
        Self {
            digits: Digits::new(&words[usize::from(!is_double)..], format.working_words()),
            exponent: b.op(Op::ISub, (least_field, format.bias() + format.fraction_bits as i32)),
            is_negative: b.op(Op::INe, (sign, 0)),
            is_infinite: b.op(Op::And, (is_special, has_no_fraction)),
            is_nan: b.op(Op::And, (is_special, has_fraction)),
        }
    }

    fn product(b: &mut Builder, format: Format, factors: [Value; 2]) -> Self {
        let [x, y] = factors.map(|factor| Self::of(b, format, factor));
        let digits = x.digits.times(b, &y.digits);
        let (has_zero, is_infinite) = (digits.is_zero(b), b.op(Op::Or, (x.is_infinite, y.is_infinite)));
        let causes = (b.op(Op::Or, (x.is_nan, y.is_nan)), b.op(Op::And, (is_infinite, has_zero)));
        Self {
            digits,
            exponent: b.op(Op::IAdd, (x.exponent, y.exponent)),
            is_negative: b.op(Op::Xor, (x.is_negative, y.is_negative)),
            is_infinite,
            is_nan: b.op(Op::Or, causes),
        }
    }

    /// Digits that fall off the lesser term leave its last bit set, which is all that rounding needs to know.
    fn sum(b: &mut Builder, terms: [Self; 2], rounding: Rounding) -> Self {
        let [x, y] = terms.map(|term| term.normalised(b, 1));
        let y_leads = b.op(Op::SLt, (x.exponent, y.exponent));
        let [exponent, lesser_exponent] = [Op::SMax, Op::SMin].map(|op| b.op(op, (x.exponent, y.exponent)));
        let gap = b.op(Op::ISub, (exponent, lesser_exponent));
        let signs_differ = b.op(Op::Xor, (x.is_negative, y.is_negative));
        let greater = Digits::select(b, y_leads, &y.digits, &x.digits);
        let lesser = Digits::select(b, y_leads, &x.digits, &y.digits).shifted_to_odd(b, gap);
        let total = lesser.negated_if(b, signs_differ).plus(b, &greater);

        // Of two terms with one exponent, the one that was taken for the lesser may be the greater.
        let has_top_bit = b.op(Op::SLt, (total.top(), 0));
        let went_below_zero = b.op(Op::And, (signs_differ, has_top_bit));
        let leading_sign = b.op(Op::Select, (y_leads, y.is_negative, x.is_negative));
        let mut is_negative = b.op(Op::Xor, (leading_sign, went_below_zero));
        let is_zero = total.is_zero(b);
        let cancelled = b.op(Op::And, (signs_differ, is_zero));
        is_negative = b.op(Op::Select, (cancelled, rounding == Rounding::Down, is_negative));
        for term in [&x, &y] {
            is_negative = b.op(Op::Select, (term.is_infinite, term.is_negative, is_negative));
        }

        let both_infinite = b.op(Op::And, (x.is_infinite, y.is_infinite));
        let causes = (b.op(Op::Or, (x.is_nan, y.is_nan)), b.op(Op::And, (both_infinite, signs_differ)));
        Self {
            digits: total.negated_if(b, went_below_zero),
            exponent,
            is_negative,
            is_infinite: b.op(Op::Or, (x.is_infinite, y.is_infinite)),
            is_nan: b.op(Op::Or, causes),
        }
    }

    fn scaled(self, b: &mut Builder, scale: Value) -> Self {
        if scale == Value::ZERO {
            return self;
        }
        let above = b.op(Op::SMax, (scale, -FAR_EXPONENT));
        let clamped = b.op(Op::SMin, (above, FAR_EXPONENT));
        Self { exponent: b.op(Op::IAdd, (self.exponent, clamped)), ..self }
    }

    /// Moves the leading one up to `headroom` bits below the top. A zero gets an exponent below any other.
    fn normalised(self, b: &mut Builder, headroom: u32) -> Self {
        let leading = self.digits.leading_one(b);
        let distance = b.op(Op::ISub, (self.digits.bits() - 1 - headroom, leading));
        let choice = (b.op(Op::SLt, (leading, 0)), -FAR_EXPONENT, b.op(Op::ISub, (self.exponent, distance)));
        Self { digits: self.digits.shifted(b, Op::Shl, distance), exponent: b.op(Op::Select, choice), ..self }
    }

    fn round(self, b: &mut Builder, format: Format, rounding: Rounding) -> Value {
        let Self { digits, exponent, is_negative, is_infinite, is_nan } = self.normalised(b, 0);
        let (shift, words) = (format.exponent_shift(), if format == Format::DOUBLE { 2 } else { 1 });
        // The exponent field less one, since the leading one of a normal number is added to it.
        let wanted_field = b.op(Op::IAdd, (exponent, digits.bits() as i32 - 2 + format.bias()));
        let field = b.op(Op::SMax, (wanted_field, 0));
        let denormal_by = b.op(Op::ISub, (field, wanted_field));
        let dropped = b.op(Op::IAdd, (denormal_by, digits.bits() - format.fraction_bits - 3));
        let with_two_more_bits = digits.shifted_to_odd(b, dropped).low_words(words);

        let goes_outward = match rounding {
            Rounding::NearestEven => Value::TRUE,
            Rounding::Up => b.op(Op::Not, is_negative),
            Rounding::Down => is_negative,
            Rounding::TowardZero => Value::FALSE,
        };
        let increment = if rounding == Rounding::NearestEven {
            let is_odd = b.op(Op::UBfe, (with_two_more_bits.words()[0], 2, 1));
            b.op(Op::IAdd, (is_odd, 1))
        } else {
            b.op(Op::Select, (goes_outward, 3, 0))
        };
        let two = b.literal(2);
        let significand = with_two_more_bits.plus(b, &Digits::new(&[increment], words)).shifted(b, Op::UShr, two);
        let field_bits = b.op(Op::Shl, (field, shift));
        let mut result = significand.plus(b, &Digits::only_top(field_bits, words));

        let infinity = format.special_field() << shift;
        let overflows = b.op(Op::SLe, (format.special_field() - 1, field));
        let overflows_outward = b.op(Op::And, (overflows, goes_outward));
        let becomes_infinite = b.op(Op::Or, (is_infinite, overflows_outward));
        for (applies, [low, top]) in [
            (overflows, [u32::MAX, infinity - 1]),
            (becomes_infinite, [0, infinity]),
            (is_nan, [0, infinity | 1 << (shift - 1)]),
        ] {
            let special = [low, top].map(|word| b.literal(word));
            result = Digits::select(b, applies, &Digits::new(&special[2 - words..], words), &result);
        }
        let sign = b.op(Op::Select, (is_negative, 1u32 << (shift + format.exponent_bits), 0));
        let top = b.op(Op::Or, (result.top(), sign));
        if words == 2 { b.typed(Op::Join, Type::F64, (result.words()[0], top)) } else { top }
    }
}
