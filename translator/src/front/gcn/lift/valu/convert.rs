//! Conversions between types, and the opcodes that pack several results into a dword.

use super::integer::clamp_signed;
use crate::front::kit::float::Float;
use crate::gcn::isa::Opcode::{self, *};
use crate::gcn::isa::Type;
use crate::gcn::lift::mode::Mode;
use crate::ir::Type::{F32, F64, I32};
use crate::ir::{Builder, Op, Rounding, Value};

pub(super) fn compute(b: &mut Builder, mode: Mode, opcode: Opcode, [x, y, z, _]: [Value; 4]) -> Option<Value> {
    Some(match opcode {
        VCvtF32I32 => single(b, mode).convert_integer(Op::SToF, x),
        VCvtF32U32 => single(b, mode).convert_integer(Op::UToF, x),
        VCvtF64I32 => b.typed(Op::SToF, F64, x),
        VCvtF64U32 => b.typed(Op::UToF, F64, x),
        VCvtU16F16 => {
            let whole = b.op(Op::FToUSat, x);
            b.op(Op::UMin, (whole, 0xffff))
        }
        VCvtI16F16 => {
            let whole = b.op(Op::FToSSat, x);
            clamp_to_short(b, whole, -32768)
        }
        VCvtF32F64 => single(b, mode).op(Op::FNarrow, x),
        VCvtF64F32 => single(b, mode).op(Op::FWiden, x),
        VCvtF32Ubyte0 => byte_to_float(b, x, 0),
        VCvtF32Ubyte1 => byte_to_float(b, x, 1),
        VCvtF32Ubyte2 => byte_to_float(b, x, 2),
        VCvtF32Ubyte3 => byte_to_float(b, x, 3),
        VCvtOffF32I4 => {
            let sixteenths = b.op(Op::SBfe, (x, 0, 4));
            let sixteenths = b.typed(Op::SToF, F32, sixteenths);
            b.op(Op::FMul, (sixteenths, 0.0625f32))
        }
        VCvtFlrI32F32 => {
            let whole = single(b, mode).op(Op::Floor, x);
            b.op(Op::FToSSat, whole)
        }
        VCvtRpiI32F32 => round_half_up(b, x),
        VFrexpExpI32F32 => single(b, mode).frexp(x).1,
        VFrexpExpI32F64 => mode.float(b, Type::F64).frexp(x).1,

        VCvtPkrtzF16F32 => pack(b, [x, y], |b, value| narrow_to_half(b, Op::TruncToHalf, value)),
        VCvtPknormU16F32 => pack(b, [x, y], |b, value| {
            let clamped = b.op(Op::Saturate, value);
            let scaled = b.op(Op::FMul, (clamped, 65535f32));
            let rounded = b.op(Op::RoundEven, scaled);
            b.typed(Op::FToU, I32, rounded)
        }),
        VCvtPknormI16F32 => pack(b, [x, y], |b, value| {
            let scaled = b.op(Op::FMul, (value, 32767f32));
            let rounded = b.op(Op::RoundEven, scaled);
            let whole = b.op(Op::FToSSat, rounded);
            clamp_to_short(b, whole, -32767)
        }),
        VPackB32F16 => pack(b, [x, y], |b, value| b.op(Op::PackHalf, value)),
        VCvtPkU16U32 => pack(b, [x, y], |b, value| b.op(Op::UMin, (value, 0xffff))),
        VCvtPkI16I32 => pack(b, [x, y], |b, value| clamp_to_short(b, value, -32768)),
        VCvtPkU8F32 | VCvtPkaccumU8F32 => {
            let rounded = b.op(Op::RoundEven, x);
            let whole = b.op(Op::FToUSat, rounded);
            let byte = b.op(Op::UMin, (whole, 0xff));
            let place = b.op(Op::And, (y, 3));
            let offset = b.op(Op::Shl, (place, 3));
            b.op(Op::BitInsert, (z, byte, offset, 8))
        }
        _ => return None,
    })
}

fn single(b: &mut Builder, mode: Mode) -> Float<'_> {
    mode.float(b, Type::F32)
}

pub(super) fn round_to_half(b: &mut Builder, mode: Mode, value: Value) -> Value {
    let b = &mut single(b, mode);
    let rounding = mode.rounding(Type::F16);
    let bits =
        narrow_to_half(b, if rounding == Rounding::NearestEven { Op::RoundToHalf } else { Op::TruncToHalf }, value);
    if matches!(rounding, Rounding::NearestEven | Rounding::TowardZero) {
        return bits;
    }
    let truncated = b.op(Op::HalfToFloat, bits);
    let fell_short = b.op(Op::FLt, if rounding == Rounding::Up { (truncated, value) } else { (value, truncated) });
    let step = b.select(fell_short, 1, 0);
    b.op(Op::IAdd, (bits, step))
}

/// It keeps denormal halves, as gfx7's conversions do in every mode.
fn narrow_to_half(b: &mut Builder, rounding: Op, value: Value) -> Value {
    let rounded = b.op(rounding, value);
    b.op(Op::PackHalf, rounded)
}

fn byte_to_float(b: &mut Builder, word: Value, index: u32) -> Value {
    let byte = b.op(Op::UBfe, (word, 8 * index, 8));
    b.typed(Op::UToF, F32, byte)
}

/// `floor(x + 0.5)`, without rounding the sum.
fn round_half_up(b: &mut Builder, x: Value) -> Value {
    let below = b.op(Op::Floor, x);
    let fraction = b.op(Op::FSub, (x, below));
    let goes_up = b.op(Op::FLe, (0.5f32, fraction));
    let above = b.op(Op::FAdd, (below, 1f32));
    let nearest = b.op(Op::Select, (goes_up, above, below));
    b.op(Op::FToSSat, nearest)
}

/// `convert` must give only 16 bits.
fn pack(b: &mut Builder, sources: [Value; 2], convert: impl Fn(&mut Builder, Value) -> Value) -> Value {
    let [low, high] = sources.map(|source| convert(b, source));
    let high = b.op(Op::Shl, (high, 16));
    b.op(Op::Or, (low, high))
}

fn clamp_to_short(b: &mut Builder, value: Value, least: i32) -> Value {
    let clamped = clamp_signed(b, value, least, 32767);
    b.op(Op::And, (clamped, 0xffff))
}
