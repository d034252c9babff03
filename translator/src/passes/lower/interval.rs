//! What is known of the size of a float, so that a conversion can leave out the cases that it cannot meet.

use crate::ir::{Builtin, Io, Op, Program, Value};

/// How far back a question looks.
const DEPTH: u32 = 6;
/// No framebuffer is this wide or high.
const MOST_PIXELS: f32 = 1_048_576.0;

/// It always holds zero, so that flushing a denormal cannot leave it.
#[derive(Clone, Copy)]
pub struct Interval {
    pub min: f32,
    pub max: f32,
    pub may_be_nan: bool,
}

impl Interval {
    const ANY: Self = Self { min: f32::NEG_INFINITY, max: f32::INFINITY, may_be_nan: true };

    pub fn of(program: &Program, value: Value) -> Self {
        if program.ty(value).is_64_bit() { Self::ANY } else { Self::within(program, value, DEPTH) }
    }

    fn around<const N: usize>(numbers: [f32; N]) -> Self {
        let (min, max) = numbers.iter().fold((0f32, 0f32), |(min, max), &number| (min.min(number), max.max(number)));
        Self { min, max, may_be_nan: numbers.iter().any(|number| number.is_nan()) }
    }

    fn finite(self) -> Option<Self> {
        (!self.may_be_nan && self.min.is_finite() && self.max.is_finite()).then_some(self)
    }

    fn within(program: &Program, value: Value, depth: u32) -> Self {
        depth.checked_sub(1).and_then(|depth| Self::of_result(program, value, depth)).unwrap_or(Self::ANY)
    }

    /// Rounding keeps the order of numbers, so the bounds go through the same arithmetic as the values.
    fn of_result(program: &Program, value: Value, depth: u32) -> Option<Self> {
        let arg = |position: usize| Self::within(program, program.args(value)[position], depth);
        Some(match program.op_of(value) {
            Op::Const(bits) => Self::around([f32::from_bits(bits)]),
            Op::Saturate => Self::around([1.0]),
            Op::UToF if !program.ty(program.args(value)[0]).is_64_bit() => Self::around([u32::MAX as f32]),
            Op::Input(Io::Builtin(Builtin::FragCoord), 0 | 1) => Self::around([MOST_PIXELS]),
            Op::Floor | Op::Ceil | Op::Trunc | Op::RoundEven => {
                let a = arg(0);
                Self { min: a.min.floor(), max: a.max.ceil(), ..a }
            }
            Op::FAdd => {
                let (a, b) = (arg(0).finite()?, arg(1).finite()?);
                Self::around([a.min + b.min, a.max + b.max])
            }
            Op::FMul => {
                let (a, b) = (arg(0).finite()?, arg(1).finite()?);
                Self::around([a.min * b.min, a.min * b.max, a.max * b.min, a.max * b.max])
            }
            // Rounding once or twice differs by less than this margin.
            Op::MulAdd => {
                let (a, b, c) = (arg(0).finite()?, arg(1).finite()?, arg(2).finite()?);
                let products = Self::around([a.min * b.min, a.min * b.max, a.max * b.min, a.max * b.max]);
                Self::around([products.min + c.min, products.max + c.max].map(|end| end * 1.001))
            }
            op @ (Op::FMin | Op::FMax) => {
                // A number limits the result on one side; a NaN is passed over.
                let (a, b) = (arg(0), arg(1));
                let [sure_a, sure_b] = [a, b].map(|side| if side.may_be_nan { Self::ANY } else { side });
                let (min, max) = match op {
                    Op::FMin => (a.min.min(b.min), sure_a.max.min(sure_b.max)),
                    _ => (sure_a.min.max(sure_b.min), a.max.max(b.max)),
                };
                Self { min, max, may_be_nan: a.may_be_nan && b.may_be_nan }
            }
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::parse::test_interface;
    use crate::ir::{Builder, Type};

    #[test]
    fn every_result_lies_in_its_interval() {
        let numbers = [0.0, -0.0, 0.3, -1.0, 255.0, -7.5, 1e-40, 3e38, -3e38, f32::INFINITY, f32::NAN];
        let ops = [Op::Saturate, Op::Floor, Op::Ceil, Op::RoundEven, Op::FAdd, Op::FMul, Op::FMin, Op::FMax];
        let (mut random, mut bounded) = (fastrand::Rng::with_seed(1), 0);
        let mut below = |limit: usize| random.usize(..limit);
        for _ in 0..4000 {
            let mut b = Builder::new(test_interface(), 0);
            let input = b.builtin(Builtin::LocalInvocationIndex, 0);
            let mut values = vec![(input, numbers[below(numbers.len())])];
            for _ in 0..6 {
                let (op, number) = (ops[below(ops.len())], numbers[below(numbers.len())]);
                let other = if below(3) == 0 { values[below(values.len())] } else { (b.literal(number), number) };
                let (args, known): (Vec<_>, Vec<_>) = [values[values.len() - 1], other]
                    [..op.signature().operands.len()]
                    .iter()
                    .map(|&(value, number)| (value, u64::from(number.to_bits())))
                    .unzip();
                let result = f32::from_bits(op.eval(Type::F32, Type::F32, &known).unwrap() as u32);
                let value = b.emit(op, Type::F32, &args);
                let Interval { min, max, may_be_nan } = Interval::of(&b, value);
                assert!(if result.is_nan() { may_be_nan } else { (min..=max).contains(&result) }, "{op:?} {known:x?}");
                bounded += usize::from(!may_be_nan && max - min < 1e3);
                values.push((value, result));
            }
        }
        assert!(bounded > 4000, "{bounded}");
    }
}
