//! DXIL's scalars in an IR that has none narrower than 32 bits.
//!
//! An integer is an `I32` or an `I64` whose upper bits are zero. A `half` is an `F32`: with native 16-bit
//! types one that a half holds exactly, and otherwise any, since it only asks for a least precision.

use super::{Lifter, wrong_type};
use crate::error::{Error, Result};
use crate::front::d3d::dxil::bitcode::Scalar;
use crate::ir::{Builder, Op, Type, Value};

#[derive(Clone, Copy, Debug)]
pub struct Number {
    pub value: Value,
    pub ty: Scalar,
}

impl Scalar {
    pub(super) fn held_in(self) -> Type {
        match self {
            Self::I1 => Type::Bool,
            Self::I8 | Self::I16 | Self::I32 | Self::Odd(..32) => Type::I32,
            Self::I64 | Self::Odd(_) => Type::I64,
            Self::F16 | Self::F32 => Type::F32,
            Self::F64 => Type::F64,
        }
    }

    /// Refuses an integer of an odd width, which only LLVM's own integer arithmetic takes.
    pub(super) fn regular(self) -> Result<Self> {
        match self {
            Self::Odd(bits) => Err(Error::unsupported(format_args!("this use of an i{bits}"))),
            _ => Ok(self),
        }
    }
}

impl Number {
    pub fn int(value: Value) -> Self {
        Self { value, ty: Scalar::I32 }
    }

    pub fn float(value: Value) -> Self {
        Self { value, ty: Scalar::F32 }
    }

    pub fn bool(value: Value) -> Self {
        Self { value, ty: Scalar::I1 }
    }

    pub fn constant(b: &mut Builder, ty: Scalar, bits: u64) -> Self {
        Self { value: b.bits(ty.held_in(), widened(ty, bits)), ty }
    }

    /// From an `I32`, or for a wider type an `I64`, whose upper bits are dropped.
    pub fn truncated(b: &mut Builder, ty: Scalar, value: Value) -> Self {
        let low = match ty.bits() {
            32 | 64 => value,
            ..32 => b.op(Op::And, (value, ty.mask() as u32)),
            _ => b.op(Op::And, (value, ty.mask())),
        };
        Self { value: if ty == Scalar::I1 { b.op(Op::INe, (low, 0)) } else { low }, ty }
    }

    /// An integer, extended to the 32 or 64 bits that hold it. A float stays as it is.
    pub fn extended(self, b: &mut Builder, signed: bool) -> Value {
        match self.ty {
            Scalar::I1 => b.op(Op::Select, (self.value, if signed { -1 } else { 1 }, 0)),
            Scalar::I8 | Scalar::I16 | Scalar::Odd(..32) if signed => b.op(Op::SBfe, (self.value, 0, self.ty.bits())),
            Scalar::Odd(bits) if signed => {
                [Op::Shl, Op::SShr].into_iter().fold(self.value, |value, op| b.op(op, (value, 64 - u32::from(bits))))
            }
            _ => self.value,
        }
    }

    /// From its low and high word.
    pub fn joined(b: &mut Builder, ty: Scalar, low: Value, high: Value) -> Self {
        Self { value: b.typed(Op::Join, ty.held_in(), (low, high)), ty }
    }

    pub fn halves(self, b: &mut Builder) -> [Value; 2] {
        [Op::Low, Op::High].map(|half| b.op(half, self.value))
    }

    /// Gives each word to `carry`, which moves it between lanes.
    pub fn moved(self, b: &mut Builder, mut carry: impl FnMut(&mut Builder, Value) -> Value) -> Self {
        if self.ty.bits() == 64 {
            let [low, high] = self.halves(b).map(|half| carry(b, half));
            return Self::joined(b, self.ty, low, high);
        }
        let word = self.extended(b, false);
        let word = carry(b, word);
        Self { value: if self.ty == Scalar::I1 { b.op(Op::INe, (word, 0)) } else { word }, ..self }
    }
}

/// The bits that hold a constant.
pub fn widened(ty: Scalar, bits: u64) -> u64 {
    if ty == Scalar::F16 { half::f16::from_bits(bits as u16).to_f32().to_bits().into() } else { bits }
}

/// The 16 bits of a half.
pub fn half_bits(b: &mut Builder, half: Value) -> Value {
    // A half that is only copied keeps its bits, even those of a NaN.
    match b.matching(half, Op::HalfToFloat) {
        Some([bits]) => b.op(Op::And, (bits, 0xffff)),
        None => b.op(Op::PackHalf, half),
    }
}

impl Lifter<'_> {
    /// Whether it takes 16 bits in a buffer.
    pub(super) fn is_short(&self, ty: Scalar) -> bool {
        ty.bits() == 16 && self.outline.entry.native_16_bit
    }

    /// The result of arithmetic that was done in the type that holds `ty`.
    pub(super) fn rounded(&mut self, ty: Scalar, value: Value) -> Number {
        match ty {
            Scalar::F16 if self.is_short(ty) => Number { value: self.b.op(Op::RoundToHalf, value), ty },
            _ if ty.is_float() => Number { value, ty },
            _ => Number::truncated(&mut self.b, ty, value),
        }
    }

    /// From a component of a register or a texel, which has 32 bits whatever the code's type.
    pub(super) fn narrowed(&mut self, ty: Scalar, word: Value) -> Result<Number> {
        match ty {
            Scalar::I1 => Ok(Number::bool(self.b.op(Op::INe, (word, 0)))),
            Scalar::I64 | Scalar::F64 => Err(wrong_type()),
            _ => Ok(self.rounded(ty, word)),
        }
    }

    /// The opposite of [`Self::narrowed`].
    pub(super) fn as_component(&mut self, number: Number, signed: bool) -> Result<Value> {
        if number.ty.bits() == 64 { Err(wrong_type()) } else { Ok(number.extended(&mut self.b, signed)) }
    }

    /// From its bits in memory, which if it is short are the low ones of `word`.
    pub(super) fn decoded(&mut self, ty: Scalar, word: Value) -> Result<Number> {
        if ty == Scalar::F16 && self.is_short(ty) {
            return Ok(Number { value: self.b.op(Op::HalfToFloat, word), ty });
        }
        self.narrowed(ty, word)
    }

    /// The opposite of [`Self::decoded`].
    pub(super) fn encoded(&mut self, number: Number) -> Result<Value> {
        if number.ty == Scalar::F16 && self.is_short(number.ty) {
            return Ok(half_bits(&mut self.b, number.value));
        }
        self.as_component(number, false)
    }
}
