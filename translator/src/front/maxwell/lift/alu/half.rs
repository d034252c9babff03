//! Arithmetic on pairs of half floats, which is done in singles and so needs no `shaderFloat16`.
//!
//! A single holds any product of two halves exactly, and has so many more digits that rounding a sum twice does no harm.

use super::compare::compare_floats;
use super::float::{FMZ, with_sign, zero_if_either_is};
use super::{Lifter, SIGN, part};
use crate::front::kit::float::Float;
use crate::front::maxwell::isa::{Field, Instruction, Opcode, Source};
use crate::ir::{Builder, Op, Rounding, Value};

/// The least size that rounds to a normal half when it keeps all of a half's digits. `.FTZ` flushes what is below.
const LEAST_KEPT: f32 = (1.0 - 1.0 / 4096.0) / 16384.0;
const ONE: u32 = 0x3c00;

// The swizzles. `SINGLE` is also the way to merge that gives the first result as a single.
const BOTH: u32 = 0;
const SINGLE: u32 = 1;
const LOW: u32 = 2;
const HIGH: u32 = 3;

impl Lifter<'_> {
    /// The low and the high element of a source, as singles. A constant bank always holds one single,
    /// which is cut to a half.
    fn halves(&mut self, i: &Instruction, which: Field) -> [Value; 2] {
        let (source, swizzle, abs, neg) = match which {
            Field::Ra => (Source::Register(i.register(which)), Field::PartA, i.is(Field::AbsA), i.is(Field::NegA)),
            Field::B => (i.b(), Field::PartB, i.is(Field::AbsB), i.is(Field::NegB)),
            _ => (i.c(), Field::PartC, false, i.is(Field::NegC)),
        };
        let swizzle = if matches!(source, Source::Constant { .. }) { SINGLE } else { i.get(swizzle) };
        let word = self.source(source);
        let b = &mut *self.b;
        [0, 1].map(|element| {
            let value = match swizzle {
                SINGLE => b.op(Op::TruncToHalf, word),
                BOTH => widened(b, word, element),
                _ => widened(b, word, swizzle - LOW),
            };
            let value = if i.is(Field::Ftz) { flushed(b, value) } else { value };
            with_sign(b, value, abs, neg, false)
        })
    }

    pub(super) fn half_arithmetic(&mut self, i: &Instruction) {
        let (x, y) = (self.halves(i, Field::Ra), self.halves(i, Field::B));
        let z = (i.opcode == Opcode::Hfma2).then(|| self.halves(i, Field::C));
        let merge = i.get(Field::Merge);
        let old = if merge >= LOW { self.reg(i.register(Field::Rd)) } else { Value::ZERO };
        let b = &mut *self.b;
        let element = |b: &mut Builder, index: usize| {
            let mut operands = [x[index], y[index]];
            if i.get(Field::Ftz) == FMZ {
                operands = zero_if_either_is(&mut Float::native(b), operands);
            }
            let mut result = b.op(if i.opcode == Opcode::Hadd2 { Op::FAdd } else { Op::FMul }, operands);
            if let Some(z) = z {
                result = sum_to_odd(b, result, z[index]);
            }
            let result = if i.is(Field::Sat) { b.op(Op::Saturate, result) } else { result };
            let result = if i.is(Field::Ftz) { flushed(b, result) } else { result };
            b.op(Op::RoundToHalf, result)
        };
        let bits = |b: &mut Builder, index: usize| {
            let value = element(b, index);
            b.op(Op::PackHalf, value)
        };
        let result = match merge {
            SINGLE => element(b, 0),
            _ => {
                let low = if merge == HIGH { part(b, old, 0, 16, false) } else { bits(b, 0) };
                let high = if merge == LOW { part(b, old, 16, 16, false) } else { bits(b, 1) };
                let high = b.op(Op::Shl, (high, 16));
                b.op(Op::Or, [low, high])
            }
        };
        self.set_result(i, result);
    }

    pub(super) fn compare_halves(&mut self, i: &Instruction) {
        let (x, y) = (self.halves(i, Field::Ra), self.halves(i, Field::B));
        let holds = [0, 1].map(|at| compare_floats(&mut self.b, i.get(Field::Compare), [x[at], y[at]], Builder::op));
        match i.opcode {
            // `.H_AND`
            Opcode::Hsetp2 if i.is(Field::Mode) => {
                let both = self.b.op(Op::And, holds);
                self.set_predicates(i, both, None);
            }
            Opcode::Hsetp2 => self.set_predicates(i, holds[0], Some(holds[1])),
            _ => {
                let truth = if i.is(Field::BoolFloat) { ONE } else { 0xffff };
                let parts = [0, 1].map(|at| {
                    let holds = self.combined(i, holds[at]);
                    self.b.op(Op::Select, (holds, truth << (16 * at), 0))
                });
                let result = self.b.op(Op::Or, parts);
                self.set_result(i, result);
            }
        }
    }
}

/// The half float in the low (0) or high (1) half of a word.
pub(super) fn widened(b: &mut Builder, word: Value, half: u32) -> Value {
    let bits = b.with(Op::UShr, word, 16 * half);
    b.op(Op::HalfToFloat, bits)
}

/// The bits of the half float that a single rounds to.
pub(super) fn narrowed(b: &mut Builder, value: Value, rounding: Rounding) -> Value {
    let rounded = b.op(if rounding == Rounding::NearestEven { Op::RoundToHalf } else { Op::TruncToHalf }, value);
    let bits = b.op(Op::PackHalf, rounded);
    // Integers compare as the sizes of floats do, denormals included.
    let outward = match rounding {
        Rounding::Up => value,
        Rounding::Down => b.op(Op::Xor, (value, SIGN)),
        _ => return bits,
    };
    let reasons = [b.op(Op::INe, [rounded, value]), b.op(Op::ULt, (outward, f32::INFINITY))];
    let fell_short = b.op(Op::And, reasons);
    let step = super::as_number(b, fell_short);
    b.op(Op::IAdd, [bits, step])
}

/// Turns a single that is too small for a normal half into the zero of its sign.
fn flushed(b: &mut Builder, value: Value) -> Value {
    let size = b.op(Op::FAbs, value);
    let choice = [b.op(Op::FLt, (size, LEAST_KEPT)), b.op(Op::And, (value, SIGN)), value];
    b.op(Op::Select, choice)
}

/// A sum whose last bit is set if it is inexact, so that narrowing it rounds as if only once.
fn sum_to_odd(b: &mut Builder, x: Value, y: Value) -> Value {
    let sum = b.op(Op::FAdd, [x, y]);
    let y_part = b.op(Op::FSub, [sum, x]);
    let x_part = b.op(Op::FSub, [sum, y_part]);
    let lost_parts = [[x, x_part], [y, y_part]].map(|pair| b.op(Op::FSub, pair));
    let lost = b.op(Op::FAdd, lost_parts);
    let signs = b.op(Op::Xor, [sum, lost]);
    let went_outward = b.op(Op::UShr, (signs, 31));
    let truncated = b.op(Op::ISub, [sum, went_outward]);
    // This is false for NaN too, which is what an infinite sum loses.
    let choice = [b.op(Op::FNe, (lost, 0f32)), b.op(Op::Or, (truncated, 1)), sum];
    b.op(Op::Select, choice)
}
