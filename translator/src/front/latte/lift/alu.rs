//! What each ALU opcode computes from its sources.

use std::f32::consts::TAU;

use crate::ir::{Builder, Builtin, Io, Op, Operand, Type, Value};
use crate::latte::isa::{AluMeaning, Compare, Number, Substitute, Test};

/// An instruction's result.
#[derive(Clone, Copy)]
pub enum Outcome {
    Number(Value),
    /// It also goes to the address register.
    Address(Value),
    /// The second value of these two is whether the condition holds.
    Kill(Value, Value),
    Predicate(Value, Value),
}

pub fn takes_floats(meaning: AluMeaning) -> bool {
    use AluMeaning::*;
    match meaning {
        SetMask(test) | Choose(test) | Kill(test) | Predicate(test) | PredicatePush(test) => test.1 == Number::Float,
        Integer(_) | Shift(_) | ToFloat(_) | UnsignedReciprocal | AddressInteger => false,
        _ => true,
    }
}

pub fn gives_float(meaning: AluMeaning) -> bool {
    use AluMeaning::*;
    match meaning {
        Choose(test) => test.1 == Number::Float,
        Integer(_) | Shift(_) | ToInteger(_) | UnsignedReciprocal | SetMask(_) | AddressFloat(_) | AddressInteger => {
            false
        }
        _ => true,
    }
}

/// Any opcode that works within its own slot. `fuses` says whether the device has a fused multiply-add.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn compute(b: &mut Builder, meaning: &AluMeaning, [x, y, z]: [Value; 3], fuses: bool) -> Outcome {
    // These four are most of any program.
    Outcome::Number(match meaning {
        AluMeaning::Move => x,
        AluMeaning::Float(Op::FAdd) => b.op(Op::FAdd, (x, y)),
        AluMeaning::Float(Op::FMul) => b.op(Op::FMul, (x, y)),
        AluMeaning::MulAdd(Op::FMul, 1.0) => {
            let product = b.op(Op::FMul, (x, y));
            b.op(Op::FAdd, (product, z))
        }
        _ => return compute_any(b, meaning, [x, y, z], fuses),
    })
}

#[inline(never)]
fn compute_any(b: &mut Builder, &meaning: &AluMeaning, [x, y, z]: [Value; 3], fuses: bool) -> Outcome {
    use AluMeaning::*;
    let value = match meaning {
        Float(Op::FMulLegacy) => product(b, Op::FMulLegacy, [x, y], fuses),
        Float(op) | Integer(op) if op.signature().operands.len() == 1 => b.op(op, x),
        Float(op) | Integer(op) => b.op(op, (x, y)),
        Shift(op) => {
            let count = b.op(Op::And, (y, 31));
            b.op(op, (x, count))
        }
        ToInteger(op) => b.op(op, x),
        ToFloat(op) => b.typed(op, Type::F32, x),
        Fraction => {
            let whole = b.op(Op::Floor, x);
            b.op(Op::FSub, (x, whole))
        }
        Extreme(compare) => extreme(b, compare, x, y),
        MulAdd(multiply, factor) => {
            let product = product(b, multiply, [x, y], fuses);
            let sum = b.op(Op::FAdd, (product, z));
            scaled(b, sum, factor)
        }
        Lighting(factor) => {
            let conditions = (b.op(Op::FLt, (f32::MIN, y)), b.op(Op::FLt, (0f32, z)));
            let (is_lit, product) = (b.op(Op::And, conditions), b.op(Op::FMulLegacy, (x, y)));
            let exponent = float_if(b, is_lit, product, f32::MIN);
            scaled(b, exponent, factor)
        }
        Approximate(op, substitute) => approximate(b, op, substitute, x),
        Circular(op) => {
            // Whole turns come off exactly, which leaves the one range in which Vulkan promises any precision.
            let turns = b.op(Op::RoundEven, x);
            let rest = b.op(Op::FSub, (x, turns));
            let radians = b.op(Op::FMul, (rest, TAU));
            b.op(op, radians)
        }
        UnsignedReciprocal => {
            // 2^32 / x is 1 more than (2^32 - x) / x.
            let (rest, divisor) = (b.op(Op::ISub, (0, x)), b.op(Op::UMax, (x, 2)));
            let quotient = b.op(Op::UDiv, (rest, divisor));
            let (fits, quotient) = (b.op(Op::ULt, (1, x)), b.op(Op::IAdd, (quotient, 1)));
            b.op(Op::Select, (fits, quotient, u32::MAX))
        }
        SetFloat(compare) => {
            let holds = test(b, Test(compare, Number::Float), x, y);
            float_if(b, holds, 1f32, 0f32)
        }
        SetMask(wanted) => {
            let holds = test(b, wanted, x, y);
            b.op(Op::Select, (holds, u32::MAX, 0))
        }
        Choose(wanted) => {
            let holds = test(b, wanted, x, Value::ZERO);
            b.op(Op::Select, (holds, y, z))
        }
        AddressFloat(addend) => {
            let raised = if addend == 0.0 { x } else { b.op(Op::FAdd, (x, addend)) };
            let whole = b.op(Op::Floor, raised);
            return Outcome::Address(b.op(Op::FToSSat, whole));
        }
        AddressInteger => return Outcome::Address(x),
        Kill(wanted) => {
            let holds = test(b, wanted, x, y);
            return Outcome::Kill(float_if(b, holds, 1f32, 0f32), holds);
        }
        Predicate(_) | PredicatePush(_) | PredicateInvert | PredicatePop | PredicateClear | PredicateRestore => {
            let (holds, count) = predicate(b, meaning, x, y);
            return Outcome::Predicate(float_if(b, holds, 0f32, count), holds);
        }
        Move | Nothing | Dot(_) | Greatest | Cube | Refused(_) => x,
    };
    Outcome::Number(value)
}

/// Whether a predicate holds, and the result if it does not. If it does, the result is 0.
fn predicate(b: &mut Builder, meaning: AluMeaning, x: Value, y: Value) -> (Value, Value) {
    match meaning {
        AluMeaning::Predicate(wanted) => (test(b, wanted, x, y), b.literal(1f32)),
        AluMeaning::PredicatePush(wanted) => {
            let conditions = (test(b, wanted, y, Value::ZERO), b.op(Op::FEq, (x, 0f32)));
            (b.op(Op::And, conditions), b.op(Op::FAdd, (x, 1f32)))
        }
        AluMeaning::PredicateInvert => {
            let is_zero = b.op(Op::FEq, (x, 0f32));
            (b.op(Op::FEq, (x, 1f32)), float_if(b, is_zero, 1f32, x))
        }
        AluMeaning::PredicatePop => (b.op(Op::FLe, (x, y)), b.op(Op::FSub, (x, y))),
        AluMeaning::PredicateRestore => (b.op(Op::FEq, (x, 0f32)), x),
        _ => (Value::FALSE, b.literal(f32::MAX)),
    }
}

fn is_normal(b: &Builder, value: Value) -> bool {
    b.constant(value).is_some_and(|bits| f32::from_bits(bits as u32).is_normal())
}

/// Whether a product can be zero times infinity or NaN, and so needs the legacy multiply's tests.
fn needs_tests(b: &Builder, multiply: Op, [x, y]: [Value; 2]) -> bool {
    multiply == Op::FMulLegacy && x != y && !is_normal(b, x) && !is_normal(b, y)
}

fn product(b: &mut Builder, multiply: Op, factors @ [x, y]: [Value; 2], fuses: bool) -> Value {
    // A legacy product of zero is +0. Where nothing else sets it apart, adding +0 sees to that.
    if fuses && multiply == Op::FMulLegacy && x != y && !needs_tests(b, multiply, factors) {
        return b.op(Op::Fma, (x, y, 0f32));
    }
    b.op(multiply, factors)
}

fn float_if(b: &mut Builder, condition: Value, if_true: impl Operand, if_false: impl Operand) -> Value {
    b.typed(Op::Select, Type::F32, (condition, if_true, if_false))
}

pub fn scaled(b: &mut Builder, value: Value, factor: f32) -> Value {
    if factor == 1.0 { value } else { b.op(Op::FMul, (value, factor)) }
}

fn test(b: &mut Builder, Test(compare, number): Test, x: Value, y: Value) -> Value {
    let [equal, less, at_most] = match number {
        Number::Float => [Op::FEq, Op::FLt, Op::FLe],
        Number::Signed => [Op::IEq, Op::SLt, Op::SLe],
        Number::Unsigned => [Op::IEq, Op::ULt, Op::ULe],
    };
    match compare {
        Compare::Equal => b.op(equal, (x, y)),
        Compare::Unequal if number != Number::Float => b.op(Op::INe, (x, y)),
        // A NaN is unequal to everything.
        Compare::Unequal => {
            let is_equal = b.op(equal, (x, y));
            b.op(Op::Not, is_equal)
        }
        Compare::Less => b.op(less, (x, y)),
        Compare::AtMost => b.op(at_most, (x, y)),
        Compare::Greater => b.op(less, (y, x)),
        Compare::AtLeast => b.op(at_most, (y, x)),
    }
}

/// A NaN in either source gives the second. So only if that is a number does the host's own operation agree.
fn extreme(b: &mut Builder, compare: Compare, x: Value, y: Value) -> Value {
    if is_normal(b, y) {
        return b.op(if compare == Compare::Less { Op::FMin } else { Op::FMax }, (x, y));
    }
    let takes_first = test(b, Test(compare, Number::Float), x, y);
    float_if(b, takes_first, x, y)
}

fn is_pixel_w(b: &Builder, value: Value) -> bool {
    let is_inverse_w = |divisor| b.op_of(divisor) == Op::Input(Io::Builtin(Builtin::FragCoord), 3);
    b.matching(value, Op::FDiv).is_some_and(|[_, divisor]| is_inverse_w(divisor))
}

fn approximate(b: &mut Builder, op: Op, substitute: Substitute, x: Value) -> Value {
    let result = match op {
        // The pixel's w is itself the reciprocal of what Vulkan gives.
        Op::FDiv if is_pixel_w(b, x) => b.args(x)[1],
        // Integer division starts from such a reciprocal, and is exact only if that is never too high.
        Op::FDiv if matches!(b.op_of(x), Op::UToF | Op::SToF) => b.op(Op::Reciprocal, x),
        Op::FDiv => b.op(Op::FDiv, (1f32, x)),
        _ => b.op(op, x),
    };
    if substitute == Substitute::Infinity {
        return result;
    }
    // Vulkan leaves these three undefined at zero, so the result there does not come from the device's.
    let size = if substitute == Substitute::Largest { f32::MAX } else { 0.0 };
    let sign = if op == Op::Log2 { b.literal(1u32 << 31) } else { b.op(Op::And, (x, 1u32 << 31)) };
    let (is_zero, at_zero) = (b.op(Op::FEq, (x, 0f32)), b.with(Op::Or, sign, size));
    float_if(b, is_zero, at_zero, result)
}

/// A dot product. The hardware does not round it as a chain of sums would, so a device that can fuses the steps.
pub fn dot(b: &mut Builder, multiply: Op, pairs: [[Value; 2]; 4], fuses: bool) -> Value {
    // A shorter vector is padded with zeros.
    let pairs = pairs.into_iter().filter(|&pair| pair != [Value::ZERO; 2]);
    pairs.fold(Value::ZERO, |sum, [x, y]| {
        if fuses {
            let fused = b.op(Op::Fma, (x, y, sum));
            if !needs_tests(b, multiply, [x, y]) {
                return fused;
            }
            // The `products` pass knows this form.
            let zeros = [x, y].map(|factor| b.op(Op::FEq, (factor, 0f32)));
            let has_zero = b.op(Op::Or, zeros);
            return float_if(b, has_zero, sum, fused);
        }
        let product = b.op(multiply, (x, y));
        // The sum starts as +0, which matters only if the first product can be -0.
        if sum == Value::ZERO && (x == y || multiply == Op::FMulLegacy) {
            product
        } else {
            b.op(Op::FAdd, (sum, product))
        }
    })
}
