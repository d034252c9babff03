//! The builder folds constants, so building an operation on constants runs it. The host's floats are the reference.

use super::*;
use crate::Stage;
use crate::ir::Interface;

const ROUNDINGS: [Rounding; 4] = [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::TowardZero];

/// A float whose exponent is often at an end of the range or near 0, and whose fraction is often short or all ones.
fn random_float(random: &mut fastrand::Rng, format: Format) -> u64 {
    let (top, bias) = (u64::from(format.special_field()), format.bias() as u64);
    let field = [0, 1, bias / 2, bias - 1, bias, bias + 1, top - 1, top, random.u64(..top)][random.usize(..9)];
    let all = (1 << format.fraction_bits) - 1;
    let fraction = [0, 1, all, random.u64(..all), random.u64(..all) & !(all >> 4)][random.usize(..5)];
    (u64::from(random.bool()) << format.exponent_bits | field) << format.fraction_bits | fraction
}

fn run(ty: Type, operands: &[u64], build: impl Fn(&mut Builder, &[Value]) -> Option<Value>) -> u64 {
    let b = &mut Builder::new(Interface::new(Stage::Compute), 0);
    let args: Vec<_> = operands.iter().map(|&bits| b.bits(ty, bits)).collect();
    let result = build(b, &args).unwrap();
    b.constant(result).unwrap()
}

fn single(bits: u64) -> f64 {
    f32::from_bits(bits as u32).into()
}

fn same(got: f64, want: f64) -> bool {
    got.to_bits() == want.to_bits() || got.is_nan() && want.is_nan()
}

#[test]
fn multiply_adds_round_to_nearest_as_the_host_does() {
    let mut random = fastrand::Rng::with_seed(1);
    let fuse = |ty, format, operands: [u64; 3]| {
        run(ty, &operands, |b, args| arithmetic(b, format, Op::Fma, args, Rounding::NearestEven))
    };
    for round in 0..1200 {
        let [x, y, z] = [(); 3].map(|()| f64::from_bits(random_float(&mut random, Format::DOUBLE)));
        let z = if round % 4 == 0 { -(x * y) } else { z };
        let got = f64::from_bits(fuse(Type::I64, Format::DOUBLE, [x, y, z].map(f64::to_bits)));
        assert!(same(got, x.mul_add(y, z)), "{x:e} * {y:e} + {z:e} gave {got:e}");

        let [x, y, z] = [(); 3].map(|()| f32::from_bits(random_float(&mut random, Format::SINGLE) as u32));
        let z = if round % 4 == 0 { -(x * y) } else { z };
        let got = single(fuse(Type::I32, Format::SINGLE, [x, y, z].map(|single| single.to_bits().into())));
        assert!(same(got, x.mul_add(y, z).into()), "{x:e} * {y:e} + {z:e} gave {got:e}");
    }
}

#[test]
fn products_and_conversions_round_in_each_direction() {
    let mut random = fastrand::Rng::with_seed(2);
    for rounding in ROUNDINGS.into_iter().cycle().take(1200) {
        let [x, y] = [(); 2].map(|()| random_float(&mut random, Format::SINGLE));
        for (op, operands, exact) in [
            (Op::FMul, &[x, y][..], single(x) * single(y)),
            (Op::UToF, &[x], f64::from(x as u32)),
            (Op::SToF, &[x], f64::from(x as i32)),
        ] {
            let got = single(run(Type::I32, operands, |b, args| emulate(b, op, args, rounding)));
            let want = Op::NarrowExactly(rounding).eval(Type::F32, Type::F64, &[exact.to_bits()]).unwrap();
            assert!(same(got, single(want)), "{op:?} of {operands:#x?} gave {got:e} with {rounding:?}");
        }
    }
}

#[test]
fn the_other_operations_on_singles_agree_with_the_evaluator() {
    use Op::*;
    let mut random = fastrand::Rng::with_seed(3);
    let ops = [FAdd, FSub, FMulLegacy, FEq, FNe, FLt, FLe, FMin, FMax, Saturate, Floor, Ceil, FNeg, FAbs];
    for op in ops.into_iter().cycle().take(4000) {
        let operands = &[(); 2].map(|()| random_float(&mut random, Format::SINGLE))[..op.signature().operands.len()];
        let got = run(Type::I32, operands, |b, args| emulate(b, op, args, Rounding::NearestEven));
        let want = op.eval(Type::F32, Type::I32, operands).unwrap();
        assert!(same(single(got), single(want)), "{op:?} of {operands:#x?} gave {got:#x}");
    }
}
