//! The video instructions, which work on a byte, a half or all of each source without overflow. PTX describes them.

use super::compare::{GREATER, from_order};
use super::wide::Wide;
use super::{Lifter, as_number, part};
use crate::error::{Error, Result};
use crate::front::maxwell::isa::{Field, Instruction, Opcode, Source};
use crate::ir::{Builder, Op, Value};

/// The first bit and the width of each part that a source can name.
const PARTS: [(u32, u32); 7] = [(0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (0, 32)];
const LOW_HALF: u32 = 4;

/// The parts of the third source that the first values of [`Field::Merge`] replace with the result.
const MERGED: [(u32, u32); 4] = [(16, 16), (0, 16), (0, 8), (16, 8)];
const ACCUMULATE: u32 = 4;
const MINIMUM: u32 = 5;
const MAXIMUM: u32 = 6;

impl Lifter<'_> {
    pub(super) fn video(&mut self, i: &Instruction) -> Result<()> {
        use Opcode::*;
        let signs = [Field::SignedA, Field::SignedB].map(|signed| i.is(signed));
        let parts = [i.get(Field::PartA), if i.is(Field::HasRb) { i.get(Field::PartB) } else { LOW_HALF }];
        let mut words = [self.source_a(i), self.source_b(i)];
        for side in 0..2 {
            let reserved = || Error::invalid(format!("{} names no part of its source", i.name()));
            let &(low, width) = PARTS.get(parts[side] as usize).ok_or_else(reserved)?;
            words[side] = part(&mut self.b, words[side], low, width, signs[side]);
        }
        let c = if i.opcode == Vsetp { Value::ZERO } else { self.source_c(i) };
        let b = &mut *self.b;
        if i.opcode == Vmad {
            let result = multiply_add(b, i, words, signs, c);
            self.set_integer(i, result);
            return Ok(());
        }

        let [x, y] = [0, 1].map(|side| Wide::new(b, words[side], signs[side]));
        let result = match i.opcode {
            Vadd => sum(b, [x, y], i.get(Field::PlusOne)),
            Vabsdiff => x.minus(b, y).abs(b),
            Vmnmx => extreme(b, [x, y], i.is(Field::Mode)),
            Vshl | Vshr => {
                let count =
                    if i.is(Field::Wrap) { b.op(Op::And, (words[1], 31)) } else { b.op(Op::UMin, (words[1], 32)) };
                x.shifted(b, count, i.opcode == Vshl)
            }
            _ => {
                let same_words = [0, 1].map(|at| b.op(Op::IEq, [x.0[at], y.0[at]]));
                let (less, equal) = (x.is_less(b, y), b.op(Op::And, same_words));
                let holds = from_order(b, i.get(Field::Compare) | (i.get(Field::Greater) * GREATER), less, equal);
                if i.opcode == Vsetp {
                    self.set_predicates(i, holds, None);
                    return Ok(());
                }
                Wide([as_number(b, holds), Value::ZERO, Value::ZERO])
            }
        };
        let result = merged(b, i, result, c);
        self.set_integer(i, result);
        Ok(())
    }

    /// `VABSDIFF4`: the distances between four pairs of bytes. Its mask says which of them count.
    pub(super) fn byte_differences(&mut self, i: &Instruction) {
        /// For each source, a digit for each place that picks a byte of `b:a`.
        const SELECTORS: [[u16; 14]; 2] = [
            [
                0x0000, 0x1111, 0x2222, 0x3333, 0x3210, 0x4321, 0x5432, 0x6543, 0x3201, 0x3012, 0x0213, 0x3120, 0x1230,
                0x2310,
            ],
            [0x4444, 0x5555, 0x6666, 0x7777, 0x7654, 0x6543, 0x5432, 0x4321, 0x4567, 0x6745, 0x5476, 0, 0, 0],
        ];
        let (words, mut result) = ([self.source_a(i), self.source_b(i)], self.source_c(i));
        let second = if matches!(i.b(), Source::Immediate(_)) { 0 } else { i.get(Field::PartB) };
        let selectors = [SELECTORS[0][i.get(Field::PartA) as usize], SELECTORS[1][second as usize]];
        let (b, mask) = (&mut *self.b, i.get(Field::Mask) | i.get(Field::Lanes) << 2);
        for place in (0..4).filter(|place| mask >> place & 1 != 0) {
            let bytes = [(0, Field::SignedA), (1, Field::SignedB)].map(|(side, signed)| {
                let digit = selectors[side] >> (4 * place) & 7;
                part(b, words[usize::from(digit / 4)], u32::from(digit % 4 * 8), 8, i.is(signed))
            });
            let ends = [Op::SMax, Op::SMin].map(|op| b.op(op, bytes));
            let mut distance = b.op(Op::ISub, ends);
            if i.is(Field::Sat) {
                distance = b.op(Op::UMin, (distance, 0xffu32 >> i.get(Field::SignedResult)));
            }
            result = match i.is(Field::Merge) {
                true => b.with(Op::IAdd, result, distance),
                false => b.op(Op::BitInsert, (result, distance, 8 * place, 8)),
            };
        }
        self.set_integer(i, result);
    }
}

/// `negations` has a bit for the second term and then one for the first. Both mean `x + y + 1`.
fn sum(b: &mut Builder, [x, y]: [Wide; 2], negations: u32) -> Wide {
    match negations {
        1 => x.minus(b, y),
        2 => y.minus(b, x),
        _ => x.plus(b, y, negations != 0),
    }
}

fn extreme(b: &mut Builder, [x, y]: [Wide; 2], wants_greater: bool) -> Wide {
    let is_less = x.is_less(b, y);
    if wants_greater { Wide::select(b, is_less, y, x) } else { Wide::select(b, is_less, x, y) }
}

fn multiply_add(b: &mut Builder, i: &Instruction, factors: [Value; 2], signs: [bool; 2], c: Value) -> Value {
    let signed = signs != [false; 2] || i.is(Field::NegA) != i.is(Field::NegC);
    let terms = [Wide::product(b, factors, signs), Wide::new(b, c, signed)];
    let mut result = sum(b, terms, i.get(Field::PlusOne));
    if i.is(Field::Scale) {
        let count = b.literal(8 * i.get(Field::Scale) - 1);
        result = result.shifted(b, count, false);
    }
    if i.is(Field::Sat) { result.clamped(b, 32, signed) } else { result }.low()
}

/// Saturates a result, and puts it together with the third source.
fn merged(b: &mut Builder, i: &Instruction, result: Wide, c: Value) -> Value {
    let (merge, signed) = (i.get(Field::Merge), i.is(Field::SignedResult));
    let place = MERGED.get(merge as usize);
    let result = if i.is(Field::Sat) { result.clamped(b, place.map_or(32, |place| place.1), signed) } else { result };
    match (merge, place) {
        (_, Some(&(low, width))) => b.op(Op::BitInsert, (c, result.low(), low, width)),
        (ACCUMULATE, _) => b.with(Op::IAdd, result.low(), c),
        (MINIMUM | MAXIMUM, _) => {
            let c = Wide::new(b, c, signed);
            extreme(b, [result, c], merge == MAXIMUM).low()
        }
        _ => result.low(),
    }
}
