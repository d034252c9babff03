//! Conversions between floats and doubles that depend on no mode of the device.

use crate::ir::grain::{DENORMAL, NORMAL};
use crate::ir::{Builder, Op, Rounding, Type, Value};

const SIGN: u32 = 1 << 31;

pub fn widen(b: &mut Builder, value: Value) -> Value {
    let size = b.op(Op::And, (value, !SIGN));
    let (is_tiny, is_negative) = (b.op(Op::ULt, (size, f32::MIN_POSITIVE)), b.op(Op::SLt, (value, 0)));
    let steps = b.typed(Op::UToF, Type::F64, size);
    let step = b.op(Op::Select, (is_negative, -(2f64.powi(DENORMAL)), 2f64.powi(DENORMAL)));
    let choice = (is_tiny, b.op(Op::FMul, (steps, step)), b.op(Op::FWiden, value));
    b.op(Op::Select, choice)
}

pub fn narrow(b: &mut Builder, value: Value) -> Value {
    let (size, high) = (b.op(Op::FAbs, value), b.op(Op::High, value));
    let is_tiny = b.op(Op::FLt, (size, 2f64.powi(NORMAL)));
    let scaled = b.op(Op::FMul, (size, 2f64.powi(-DENORMAL)));
    let steps = b.op(Op::RoundEven, scaled);
    let parts = (b.typed(Op::FToU, Type::I32, steps), b.op(Op::And, (high, SIGN)));
    let choice = (is_tiny, b.op(Op::Or, parts), b.op(Op::FNarrow, value));
    b.op(Op::Select, choice)
}

/// Rounds to nearest, and moves to the next float if that went the wrong way.
pub fn narrow_toward(b: &mut Builder, value: Value, rounding: Rounding) -> Value {
    let nearest = narrow(b, value);
    let outward = match rounding {
        Rounding::NearestEven => return nearest,
        Rounding::Up => b.op(Op::SLe, (0, nearest)),
        Rounding::Down => b.op(Op::SLt, (nearest, 0)),
        Rounding::TowardZero => Value::FALSE,
    };
    let back = widen(b, nearest);
    let [exact, rounded] = [value, back].map(|value| b.op(Op::FAbs, value));
    let (fell_short, overshot) = (b.op(Op::FLt, (rounded, exact)), b.op(Op::FLt, (exact, rounded)));
    let steps = (outward, b.op(Op::Select, (fell_short, 1, 0)), b.op(Op::Select, (overshot, -1, 0)));
    let step = b.op(Op::Select, steps);
    b.op(Op::IAdd, (nearest, step))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Stage;
    use crate::ir::Interface;
    use crate::passes::lower::arithmetic::lower;

    /// On constants the builder folds the lowered form, which must give what the evaluator does.
    #[test]
    fn lowered_conversions_agree_with_the_evaluator() {
        let b = &mut Builder::new(Interface::new(Stage::Compute), 0);
        let mut check = |op: Op, from: Type, to: Type, bits: &[u64]| {
            let args: Vec<_> = bits.iter().map(|&bits| b.bits(from, bits)).collect();
            let (lowered, expected) = (lower(b, op, &args).unwrap(), op.eval(to, from, bits).unwrap());
            assert_eq!(b.constant(lowered), Some(expected), "{op:?} of {bits:#x?}");
            expected
        };
        let words = [0, 1, 3, 0x7f_ffff, 0x80_0000, 0x3380_0000, 0x3f80_0000, 0x3f80_0001, 0x7f7f_ffff];
        let singles = words.into_iter().flat_map(|word| [word, word | 1 << 31]);
        let doubles: Vec<_> = singles.map(|word| check(Op::WidenExactly, Type::I32, Type::F64, &[word])).collect();
        for (&x, &y) in doubles.iter().flat_map(|x| doubles.iter().map(move |y| (x, y))) {
            let product = (f64::from_bits(x) * f64::from_bits(y)).to_bits();
            for exact in [product, check(Op::SumToOdd, Type::I64, Type::F64, &[x, y])] {
                for rounding in [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::TowardZero] {
                    check(Op::NarrowExactly(rounding), Type::I64, Type::F32, &[exact]);
                }
            }
        }
    }
}
