//! The intrinsics that only compute.

use super::number::Number;
use super::scalar::{BITCAST, clamp};
use super::{Call, Item, Kind, Lifter, quad, unknown, wrong_type};
use crate::error::Result;
use crate::front::d3d::arithmetic as d3d;
use crate::front::d3d::dxil::bitcode::{Module, Scalar};
use crate::front::d3d::dxil::opcode::Opcode;
use crate::front::d3d::misplaced;
use crate::front::kit;
use crate::ir::op::Slot;
use crate::ir::{Builder, Op, Value};

/// The IR's operation for an opcode that means exactly that, and whether its result never needs rounding.
fn same_operation(opcode: Opcode) -> Option<(Op, bool)> {
    use Opcode::*;
    Some(match opcode {
        FAbs => (Op::FAbs, true),
        Saturate => (Op::Saturate, true),
        RoundNe => (Op::RoundEven, true),
        RoundNi => (Op::Floor, true),
        RoundPi => (Op::Ceil, true),
        RoundZ => (Op::Trunc, true),
        FMax => (Op::FMax, true),
        FMin => (Op::FMin, true),
        Fma => (Op::Fma, false),
        Cos => (Op::Cos, false),
        Sin => (Op::Sin, false),
        Tan => (Op::Tan, false),
        Acos => (Op::Acos, false),
        Asin => (Op::Asin, false),
        Atan => (Op::Atan, false),
        Hcos => (Op::Cosh, false),
        Hsin => (Op::Sinh, false),
        Htan => (Op::Tanh, false),
        Exp => (Op::Exp2, false),
        Log => (Op::Log2, false),
        Sqrt => (Op::Sqrt, false),
        Rsqrt => (Op::InverseSqrt, false),
        _ => return None,
    })
}

impl Lifter<'_> {
    pub(super) fn float_intrinsic(&mut self, call: &Call<'_>) -> Result<Item> {
        use Opcode::*;
        let (b, ty, args) = (&mut *self.b, call.overload, &call.args[..]);
        let (x, is_double) = (args[0], ty == Scalar::F64);
        if let Some((op, exact)) = same_operation(call.opcode) {
            if is_double && op.signature().result != Slot::Float {
                return Err(wrong_type());
            }
            let value = b.emit(op, ty.held_in(), args);
            return Ok(if exact { Number { value, ty } } else { self.rounded(ty, value) }.into());
        }
        let value = match (call.opcode, is_double) {
            (FMad, _) => d3d::multiply_add(b, x, args[1], args[2], call.precise),
            (Dot2 | Dot3 | Dot4, _) => d3d::dot(b, &args[..args.len() / 2], &args[args.len() / 2..], call.precise),
            (Frc, false) if self.is_short(ty) => {
                let fraction = kit::float::Float::native(&mut self.b).fraction(x);
                return Ok(Number { value: self.b.op(Op::TruncToHalf, fraction), ty }.into());
            }
            (Frc, false) => kit::float::Float::native(&mut self.b).fraction(x),
            (DerivCoarseX | DerivFineX, false) => quad::derivative(&mut self.b, x, 0, call.opcode == DerivFineX)?,
            (DerivCoarseY | DerivFineY, false) => quad::derivative(&mut self.b, x, 1, call.opcode == DerivFineY)?,
            _ => return self.conversion(call),
        };
        Ok(self.rounded(ty, value).into())
    }

    /// The intrinsics on floats whose result has another type.
    fn conversion(&mut self, call: &Call<'_>) -> Result<Item> {
        use Opcode::*;
        let (b, x) = (&mut *self.b, call.args[0]);
        let number = match (call.opcode, call.overload) {
            (IsNaN, _) => Number::bool(b.op(Op::IsNan, x)),
            (IsInf | IsFinite | IsNormal, _) => Number::bool(classify(b, call.opcode, call.number(0))),
            (Dot2AddHalf, Scalar::F16) => {
                let product = d3d::dot(b, &call.args[1..3], &call.args[3..], call.precise);
                Number::float(b.op(Op::FAdd, (x, product)))
            }
            (MakeDouble, _) => Number::joined(b, Scalar::F64, x, call.args[1]),
            (SplitDouble, Scalar::F64) => return Ok(Item::fields(Scalar::I32, &call.number(0).halves(b))),
            (LegacyF32ToF16, _) => Number::int(d3d::to_half(b, x)),
            (LegacyF16ToF32, _) => Number::float(b.op(Op::HalfToFloat, x)),
            (LegacyDoubleToFloat, Scalar::F64) => Number::float(b.op(Op::FNarrow, x)),
            (LegacyDoubleToSInt32, _) => Number::int(b.op(Op::FToSSat, x)),
            (LegacyDoubleToUInt32, _) => Number::int(b.op(Op::FToUSat, x)),
            (BitcastI16toF16, _) => self.cast(BITCAST, call.number(0), Scalar::F16)?,
            (BitcastF16toI16, _) => self.cast(BITCAST, call.number(0), Scalar::I16)?,
            (BitcastI32toF32, _) => self.cast(BITCAST, call.number(0), Scalar::F32)?,
            (BitcastF32toI32, _) => self.cast(BITCAST, call.number(0), Scalar::I32)?,
            (BitcastI64toF64, _) => self.cast(BITCAST, call.number(0), Scalar::F64)?,
            (BitcastF64toI64, _) => self.cast(BITCAST, call.number(0), Scalar::I64)?,
            _ => return Err(wrong_type()),
        };
        Ok(number.into())
    }
}

fn classify(b: &mut Builder, opcode: Opcode, number: Number) -> Value {
    let (size, infinity) = (b.op(Op::FAbs, number.value), b.float_like(number.value, f64::INFINITY));
    let is_finite = b.op(Op::FLt, (size, infinity));
    match opcode {
        Opcode::IsInf => b.op(Op::FEq, (size, infinity)),
        Opcode::IsFinite => is_finite,
        _ => {
            let smallest = match number.ty {
                Scalar::F16 => half::f16::MIN_POSITIVE.into(),
                Scalar::F32 => f32::MIN_POSITIVE.into(),
                _ => f64::MIN_POSITIVE,
            };
            let smallest = b.float_like(size, smallest);
            let is_large = b.op(Op::FLe, (smallest, size));
            b.op(Op::And, (is_finite, is_large))
        }
    }
}

pub fn integer_intrinsic(b: &mut Builder, module: &Module, call: &Call<'_>) -> Result<Item> {
    use Opcode::*;
    let [x, y, z, w] = std::array::from_fn(|position| call.args.get(position).copied().unwrap_or(Value::NONE));
    let mode = module.word(call.operands[0]).unwrap_or(0);
    let word = match call.opcode {
        IMax | IMin | UMax | UMin | IMad | UMad | Bfrev => return Ok(of_any_width(b, call).into()),
        Countbits | FirstbitLo | FirstbitHi | FirstbitSHi => count_bits(b, call.opcode, call.number(0)),
        IMul => return Ok(Item::fields(Scalar::I32, &[Op::SMulHigh, Op::IMul].map(|op| b.op(op, (x, y))))),
        UMul => return Ok(Item::fields(Scalar::I32, &[Op::UMulHigh, Op::IMul].map(|op| b.op(op, (x, y))))),
        UDiv => return Ok(Item::fields(Scalar::I32, &[Op::UDiv, Op::URem].map(|op| d3d::divide(b, op, x, y)))),
        UAddc | USubb => {
            let [result, carry] =
                if call.opcode == UAddc { d3d::add_with_carry(b, x, y) } else { d3d::subtract_with_borrow(b, x, y) };
            let parts = [result, b.op(Op::INe, (carry, 0))][..].into();
            return Ok(Item { kind: Kind::Fields { each: Scalar::I32, last: Scalar::I1 }, parts });
        }
        Msad => d3d::masked_sad(b, x, y, z),
        Ibfe => d3d::extract_bits(b, Op::SBfe, x, y, z),
        Ubfe => d3d::extract_bits(b, Op::UBfe, x, y, z),
        Bfi => d3d::insert_bits(b, x, y, z, w),
        Dot4AddI8Packed | Dot4AddU8Packed => {
            let [first, second] = [y, z].map(|word| bytes(b, word, call.opcode == Dot4AddI8Packed));
            first.into_iter().zip(second).fold(x, |sum, factors| {
                let product = b.op(Op::IMul, factors);
                b.op(Op::IAdd, (sum, product))
            })
        }
        Unpack4x8 if matches!(call.overload, Scalar::I16 | Scalar::I32) => {
            let parts = bytes(b, y, mode != 0).map(|byte| Number::truncated(b, call.overload, byte).value);
            return Ok(Item::fields(call.overload, &parts));
        }
        Pack4x8 if matches!(call.overload, Scalar::I16 | Scalar::I32) => pack_bytes(b, call, mode)?,
        Unpack4x8 | Pack4x8 => return Err(wrong_type()),
        _ => return Err(misplaced()),
    };
    Ok(Number::int(word).into())
}

/// The intrinsics whose result has the type of their operands.
fn of_any_width(b: &mut Builder, call: &Call<'_>) -> Number {
    use Opcode::*;
    let (ty, signed) = (call.overload, matches!(call.opcode, IMax | IMin));
    let [x, y, z] = [0, 1, 2].map(|position| call.number(position.min(call.args.len() - 1)).extended(b, signed));
    let value = match call.opcode {
        IMax => b.op(Op::SMax, (x, y)),
        IMin => b.op(Op::SMin, (x, y)),
        UMax => b.op(Op::UMax, (x, y)),
        UMin => b.op(Op::UMin, (x, y)),
        Bfrev if ty == Scalar::I64 => {
            let [high, low] = call.number(0).halves(b).map(|half| b.op(Op::BitReverse, half));
            return Number::joined(b, ty, low, high);
        }
        Bfrev => {
            let reversed = b.op(Op::BitReverse, x);
            b.op(Op::UShr, (reversed, 32 - ty.bits()))
        }
        _ => {
            let product = b.op(Op::IMul, (x, y));
            b.op(Op::IAdd, (product, z))
        }
    };
    Number::truncated(b, ty, value)
}

/// The searches give -1 if they find nothing. Those for a high bit count from the top.
fn count_bits(b: &mut Builder, opcode: Opcode, number: Number) -> Value {
    let mut value = number.extended(b, opcode == Opcode::FirstbitSHi);
    if opcode == Opcode::FirstbitSHi {
        let sign = b.op(Op::SShr, (value, number.ty.bits().max(32) - 1));
        value = b.op(Op::Xor, (value, sign));
    }
    let (op, combine) = match opcode {
        Opcode::Countbits => (Op::BitCount, Op::IAdd),
        Opcode::FirstbitLo => (Op::FindLsb, Op::UMin),
        _ => (Op::FindUMsb, Op::SMax),
    };
    let found = if number.ty == Scalar::I64 {
        let [low, high] = Number { value, ..number }.halves(b).map(|half| b.op(op, half));
        // Setting a bit leaves -1 as it is.
        let high = if op == Op::BitCount { high } else { b.op(Op::Or, (high, 32)) };
        b.op(combine, (low, high))
    } else {
        b.op(op, value)
    };
    if op == Op::FindUMsb { d3d::from_top(b, found, number.ty.bits()) } else { found }
}

fn bytes(b: &mut Builder, word: Value, signed: bool) -> [Value; 4] {
    [0, 8, 16, 24].map(|offset| b.op(if signed { Op::SBfe } else { Op::UBfe }, (word, offset, 8)))
}

/// Mode 0 truncates. Modes 1 and 2 clamp signed numbers, to unsigned and to signed bytes.
fn pack_bytes(b: &mut Builder, call: &Call<'_>, mode: u32) -> Result<Value> {
    (0..4).try_fold(Value::ZERO, |packed, position: u32| {
        let word = call.number(1 + position as usize).extended(b, true);
        let byte = match mode {
            0 => word,
            1 => {
                let positive = b.op(Op::SMax, (word, 0));
                clamp(b, positive, 8, false)
            }
            2 => clamp(b, word, 8, true),
            _ => return Err(unknown("packing mode", mode)),
        };
        Ok(b.op(Op::BitInsert, (packed, byte, 8 * position, 8)))
    })
}
