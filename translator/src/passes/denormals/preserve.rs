//! Keeps denormals on a device that may flush them.
//!
//! The exact steps for singles compute in doubles, where they are normal, or failing that in integers. Doubles are
//! computed by the device, and take a branch to integer arithmetic only where a denormal may play a part.

use smallvec::SmallVec;

use super::{SIGN, is_sensitive};
use crate::ir::op::Slot;
use crate::ir::soft_float::{self, Format};
use crate::ir::{Builder, Op, Program, Rounding, Type, Value};
use crate::passes::lower::rounding::{narrow, widen};
use crate::passes::lower::{fma, legacy_product};
use crate::{Feature, Stage, Target};

/// Times two to this power, every denormal is normal.
const RAISE: i32 = 64;
/// The high word of the least normal double.
const LEAST_NORMAL: u32 = 1 << 20;
/// The high word of 2^-900. No sum or product of doubles from here up has a bit that a normal double cannot hold.
const TINY: u32 = (1023 - 900) << 20;

/// What an instruction needs in a program that keeps denormal singles.
#[derive(Clone, Copy, PartialEq)]
pub enum Treatment {
    /// The device gets it right.
    Native,
    /// The device gets it right if no operand or result is a denormal, which tests of the operands can show.
    Tested,
    /// It always takes the exact steps.
    Exact,
}

/// The exact steps for singles on one device.
#[derive(Clone, Copy)]
pub struct Exact {
    has_doubles: bool,
    /// Whether sums, products, comparisons and conversions keep denormals, although other operations flush.
    keeps_sums: bool,
}

impl Exact {
    pub fn new(target: &Target, stage: Stage) -> Self {
        Self { has_doubles: target.has(Feature::Float64), keeps_sums: target.keeps_sums(stage) }
    }

    pub fn treatment(self, program: &Program, op: Op, args: &[Value]) -> Treatment {
        use Op::*;
        let is_normal =
            |&arg: &Value| program.constant(arg).is_some_and(|bits| f32::from_bits(bits as u32).is_normal());
        match op {
            FNarrow if !self.keeps_sums => Treatment::Exact,
            _ if args.first().is_none_or(|&first| program.ty(first).is_64_bit()) => Treatment::Native,
            Fma if is_drowned(program, args) => Treatment::Native,
            Sqrt if program.own_grain(args[0]).is_some() => Treatment::Native,
            Fma | Sqrt => Treatment::Tested,
            FDiv => Treatment::Exact,
            MulAdd | Saturate if self.keeps_sums => Treatment::Exact,
            _ if self.keeps_sums => Treatment::Native,
            // Beside a normal number, a denormal compares as zero does.
            FEq | FNe | FLt | FLe if args.iter().any(is_normal) => Treatment::Native,
            FAdd | FSub | FMul | FMulLegacy | MulAdd | FEq | FNe | FLt | FLe => Treatment::Tested,
            FNeg | FAbs | FMin | FMax | Saturate | Floor | Ceil | FWiden => Treatment::Tested,
            _ => Treatment::Native,
        }
    }

    pub fn build(self, b: &mut Builder, op: Op, ty: Type, args: &[Value]) -> Value {
        match (op, args) {
            _ if self.treatment(b, op, args) == Treatment::Native => b.emit(op, ty, args),
            (Op::MulAdd, &[x, y, z]) if self.keeps_sums => {
                let product = b.op(Op::FMul, [x, y]);
                b.op(Op::FAdd, [product, z])
            }
            (Op::Saturate, &[x]) if self.keeps_sums => {
                let (is_positive, is_small) = (b.op(Op::FLt, (0f32, x)), b.op(Op::FLt, (x, 1f32)));
                let limited = b.op(Op::Select, (is_small, x, 1f32));
                b.op(Op::Select, (is_positive, limited, 0f32))
            }
            (Op::Fma, _) if self.keeps_sums && self.has_doubles => b.emit(Op::FmaInDoubles, ty, args),
            (Op::Sqrt, &[x]) if self.keeps_sums => {
                // A root is never tiny, so an operand that is may be raised, and its root lowered, with no rounding.
                let size = b.op(Op::FAbs, x);
                let is_tiny = b.op(Op::FLt, (size, f32::MIN_POSITIVE));
                let [up, down] = [RAISE, -RAISE / 2].map(|power| b.op(Op::Select, (is_tiny, 2f32.powi(power), 1f32)));
                let raised = b.op(Op::FMul, [x, up]);
                let root = b.op(Op::Sqrt, raised);
                b.op(Op::FMul, [root, down])
            }
            _ if self.has_doubles => singles_in_doubles(b, op, ty, args),
            _ => singles_in_integers(b, op, ty, args),
        }
    }
}

/// Whether a multiply-add has so large a constant addend that no denormal can play a part in it.
fn is_drowned(program: &Program, args: &[Value]) -> bool {
    /// A denormal times a factor below two to this power is lost beside an addend above its reciprocal.
    const MODERATE: i32 = 48;
    let &[x, y, addend] = args else { return false };
    let is_harmless = |factor: Value, other: Value| {
        program.own_grain(factor).is_some()
            || program.unsigned(factor) == program.unsigned(other)
            || program.constant_exponent(other).is_some_and(|exponent| exponent < MODERATE)
    };
    program.constant_exponent(addend).is_some_and(|exponent| exponent >= -MODERATE)
        && is_harmless(x, y)
        && is_harmless(y, x)
}

/// Does an operation on singles in doubles. Transcendentals stay as they are: they promise no denormals.
fn singles_in_doubles(b: &mut Builder, op: Op, ty: Type, args: &[Value]) -> Value {
    if op == Op::FNarrow {
        return narrow(b, args[0]);
    }
    // A device that flushes may do these as sums.
    match op {
        Op::FNeg if ty == Type::F32 => return b.op(Op::Xor, (args[0], SIGN)),
        Op::FAbs if ty == Type::F32 => return b.op(Op::And, (args[0], !SIGN)),
        _ => {}
    }
    let is_exact = op.signature().operands.first() == Some(&Slot::Float) || matches!(op, Op::FWiden | Op::FMulLegacy);
    if !is_sensitive(op) || !is_exact || op == Op::InverseSqrt || b.ty(args[0]).is_64_bit() {
        return b.emit(op, ty, args);
    }
    let wide: SmallVec<[Value; 3]> = args.iter().map(|&arg| widen(b, arg)).collect();
    let result = match op {
        Op::FWiden => return wide[0],
        _ if ty == Type::Bool => return b.emit(op, ty, &wide),
        Op::Fma | Op::MulAdd => fma::fused_in_doubles(b, [wide[0], wide[1], wide[2]]),
        Op::FMulLegacy => legacy_product(b, wide[0], wide[1]),
        _ => b.emit(op, Type::F64, &wide),
    };
    narrow(b, result)
}

/// The same for a device without doubles.
fn singles_in_integers(b: &mut Builder, op: Op, ty: Type, args: &[Value]) -> Value {
    match op {
        _ if args.first().is_some_and(|&first| b.ty(first).is_64_bit()) => None,
        Op::FDiv => Some(quotient(b, args[0], args[1])),
        Op::Sqrt => Some(root(b, op, args[0])),
        Op::UToF | Op::SToF => None,
        _ => soft_float::emulate(b, op, args, Rounding::NearestEven),
    }
    .unwrap_or_else(|| b.emit(op, ty, args))
}

/// Whether [`doubles`] replaces an instruction.
pub fn may_meet_denormal_double(program: &Program, op: Op, args: &[Value]) -> bool {
    (is_sensitive(op) && op != Op::FNarrow || matches!(op, Op::FNeg | Op::FAbs | Op::NarrowExactly(_)))
        && program.ty(args[0]).is_64_bit()
        && !args.iter().all(|&arg| is_far_from_denormal(program, arg, 2))
}

/// Whether a double comes from singles or integers by so few steps that no further one can make a denormal of it.
fn is_far_from_denormal(program: &Program, value: Value, depth: u32) -> bool {
    match program.op_of(value) {
        Op::FWiden | Op::WidenExactly | Op::UToF | Op::SToF => true,
        Op::FMul | Op::FNeg | Op::SumToOdd if depth > 0 => {
            let left = if program.op_of(value) == Op::FMul { 0 } else { depth - 1 };
            program.args(value).iter().all(|&arg| is_far_from_denormal(program, arg, left))
        }
        _ => {
            program.constant(value).map(f64::from_bits).is_some_and(|it| it == 0.0 || (1e-50..1e50).contains(&it.abs()))
        }
    }
}

pub fn doubles(b: &mut Builder, op: Op, ty: Type, args: &[Value]) -> Value {
    if !may_meet_denormal_double(b, op, args) {
        return b.emit(op, ty, args);
    }
    let x = args[0];
    match op {
        Op::FNeg => with_high(b, x, Op::Xor, SIGN),
        Op::FAbs => with_high(b, x, Op::And, !SIGN),
        Op::FEq | Op::FNe | Op::FLt | Op::FLe => comparison(b, op, [x, args[1]]),
        Op::FMin | Op::FMax => extreme(b, op, [x, args[1]]),
        Op::FDiv => quotient(b, x, args[1]),
        Op::Sqrt | Op::InverseSqrt => root(b, op, x),
        Op::Saturate => {
            let high = b.op(Op::High, x);
            let choice = (b.op(Op::ULt, (high, LEAST_NORMAL)), x, b.op(op, x));
            b.typed(Op::Select, ty, choice)
        }
        // A denormal rounds as a small normal number of its sign does.
        Op::Floor | Op::Ceil | Op::NarrowExactly(_) => {
            let choice = (is_denormal(b, x), with_high(b, x, Op::Or, LEAST_NORMAL), x);
            let normal = b.typed(Op::Select, Type::F64, choice);
            b.emit(op, ty, &[normal])
        }
        _ => arithmetic(b, op, args),
    }
}

fn arithmetic(b: &mut Builder, op: Op, args: &[Value]) -> Value {
    let mut is_delicate = Value::FALSE;
    if !matches!(op, Op::FAdd | Op::FSub) {
        let product = b.op(Op::FMul, (args[0], args[1]));
        let factors = [args[0], args[1]].map(|factor| is_not_zero(b, factor));
        let both = (is_below(b, product, TINY), b.op(Op::And, factors));
        is_delicate = b.op(Op::And, both);
    }
    for &arg in args {
        let both = (is_below(b, arg, TINY), is_not_zero(b, arg));
        let is_tiny = b.op(Op::And, both);
        is_delicate = b.op(Op::Or, (is_delicate, is_tiny));
    }
    b.either(is_delicate, Type::F64, |b, is_delicate| {
        let exact = is_delicate.then(|| soft_float::arithmetic(b, Format::DOUBLE, op, args, Rounding::NearestEven));
        exact.flatten().unwrap_or_else(|| b.emit(op, Type::F64, args))
    })
}

/// Flushing changes a comparison only if neither operand is normal. Then each is replaced by its fraction.
fn comparison(b: &mut Builder, op: Op, operands: [Value; 2]) -> Value {
    let are_low = operands.map(|operand| is_below(b, operand, LEAST_NORMAL));
    let both_low = b.op(Op::And, are_low);
    let operands = operands.map(|operand| {
        let with_one = with_high(b, operand, Op::Or, (1f64.to_bits() >> 32) as u32);
        let one = b.op(Op::Trunc, with_one);
        let fraction = b.op(Op::FSub, (with_one, one));
        b.typed(Op::Select, Type::F64, (both_low, fraction, operand))
    });
    b.op(op, operands)
}

/// A NaN loses, and -0 is less than +0.
fn extreme(b: &mut Builder, op: Op, [x, y]: [Value; 2]) -> Value {
    let [lesser, greater] = if op == Op::FMin { [y, x] } else { [x, y] };
    let high = b.op(Op::High, lesser);
    let (is_less, is_tied) = (comparison(b, Op::FLt, [lesser, greater]), comparison(b, Op::FEq, [x, y]));
    let is_negative = b.op(Op::SLt, (high, 0));
    let reasons = (b.op(Op::Select, (is_tied, is_negative, is_less)), b.op(Op::IsNan, x));
    let y_wins = b.op(Op::Or, reasons);
    b.typed(Op::Select, Type::F64, (y_wins, y, x))
}

fn quotient(b: &mut Builder, x: Value, y: Value) -> Value {
    let plain = b.op(Op::FDiv, (x, y));
    let vanishes = (is_below(b, plain, least_normal(b.ty(x))), is_not_zero(b, x));
    let reasons = (is_denormal(b, x), b.op(Op::And, vanishes));
    // Beside an infinite divisor, a large dividend would be raised to infinity.
    let is_small = is_below(b, x, 1 << 30 | least_normal(b.ty(x)) << 2);
    let wants_raising = b.op(Op::Or, reasons);
    let raises = [b.op(Op::And, (wants_raising, is_small)), is_denormal(b, y)];
    let is_delicate = b.op(Op::Or, raises);
    b.either(is_delicate, b.ty(plain).as_float(), |b, is_delicate| {
        if !is_delicate {
            return plain;
        }
        let [x_scale, y_scale] = raises.map(|raises| b.op(Op::Select, (raises, RAISE, 0)));
        let terms = (scaled(b, x, x_scale), scaled(b, y, y_scale));
        let (raised, back) = (b.op(Op::FDiv, terms), b.op(Op::ISub, (y_scale, x_scale)));
        scaled(b, raised, back)
    })
}

/// `Sqrt` or `InverseSqrt`.
fn root(b: &mut Builder, op: Op, x: Value) -> Value {
    let is_delicate = is_denormal(b, x);
    b.either(is_delicate, b.ty(x).as_float(), |b, is_delicate| {
        if !is_delicate {
            return b.op(op, x);
        }
        let raise = b.literal(RAISE);
        let raised = scaled(b, x, raise);
        let terms = (b.op(op, raised), b.float_like(x, 2f64.powi(if op == Op::Sqrt { -RAISE } else { RAISE } / 2)));
        b.op(Op::FMul, terms)
    })
}

fn scaled(b: &mut Builder, x: Value, exponent: Value) -> Value {
    let format = if b.ty(x).is_64_bit() { Format::DOUBLE } else { Format::SINGLE };
    soft_float::scaled(b, format, x, exponent, Rounding::NearestEven)
}

/// `x`, a double, with `op` applied to its high word.
fn with_high(b: &mut Builder, x: Value, op: Op, operand: u32) -> Value {
    let high = b.op(Op::High, x);
    let halves = (b.op(Op::Low, x), b.op(op, (high, operand)));
    b.typed(Op::Join, Type::F64, halves)
}

/// The word that holds the exponent, for the least normal number of a type.
fn least_normal(ty: Type) -> u32 {
    if ty.is_64_bit() { LEAST_NORMAL } else { f32::MIN_POSITIVE.to_bits() }
}

/// The word that holds the exponent, without its sign.
fn size_word(b: &mut Builder, x: Value) -> Value {
    let top = if b.ty(x).is_64_bit() { b.op(Op::High, x) } else { x };
    b.op(Op::And, (top, !SIGN))
}

fn is_below(b: &mut Builder, x: Value, word: u32) -> Value {
    let size = size_word(b, x);
    b.op(Op::ULt, (size, word))
}

fn is_not_zero(b: &mut Builder, x: Value) -> Value {
    let words = (size_word(b, x), if b.ty(x).is_64_bit() { b.op(Op::Low, x) } else { Value::ZERO });
    let bits = b.op(Op::Or, words);
    b.op(Op::INe, (bits, 0))
}

fn is_denormal(b: &mut Builder, x: Value) -> Value {
    let both = (is_below(b, x, least_normal(b.ty(x))), is_not_zero(b, x));
    b.op(Op::And, both)
}
