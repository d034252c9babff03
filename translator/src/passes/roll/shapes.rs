//! Hashes of how values are computed, which are alike for the instructions that do one job in different turns.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::FEWEST_TURNS;
use crate::ir::{Block, Handle, Op, Program, Table, Value};

/// The lowest bits of a shape follow from the operation alone, the next ones also from those of its operands, and so
/// on. So the low bits that two shapes share tell how far down the two computations are alike.
const BITS_PER_LEVEL: u32 = 4;
/// Code repeats if many values are alike this far down.
const DEEP: u32 = 8;
/// The first steps of a running sum are near to its start, so sums are compared only this far.
const SHALLOW: u32 = 3;
/// How many of a value's sources are searched for its twin.
const REACH: usize = 160;

#[derive(Default)]
pub struct Shapes(Table<Value, u64>);

/// Mixes each bit into higher ones only.
fn scramble(shape: u64) -> u64 {
    shape.wrapping_mul(shape.wrapping_add(shape).wrapping_add(0x9e37_79b9_7f4a_7c15))
}

/// The bits of an operation's constant that count. Constants may differ from turn to turn, but hardly the count of a
/// shift or the component of a vector.
#[inline]
fn kept_bits(op: Op) -> u64 {
    match op {
        Op::Shl | Op::UShr | Op::SShr => u64::MAX,
        Op::LoadConstant(..) | Op::IAdd => 3,
        _ => 0,
    }
}

/// A hash of those bits and of the operation's fields.
#[inline(never)]
fn details(program: &Program, value: Value) -> u64 {
    let op = program.op_of(value);
    let constant = if kept_bits(op) == 0 { 0 } else { program.constant(program.args(value)[1]).unwrap_or(0) };
    (constant & kept_bits(op)) << 8 ^ if op.has_fields() { FxBuildHasher.hash_one(op) } else { 0 }
}

impl Shapes {
    /// Hashes the instructions of `blocks`, and gives the number of those that repeat.
    pub fn add(&mut self, program: &Program, blocks: &[Block]) -> usize {
        if self.0.len() == 0 {
            self.0 = Table::filled(program.value_count(), 0);
        }
        let insts = Vec::from_iter(blocks.iter().map(|&block| &program.blocks[block].insts[..])).concat();
        let shapes = self.0.items_mut();
        for &value in &insts {
            let (op, mut below) = (program.op_of(value), 0u64);
            program.for_each_arg(value, |arg| below = below.wrapping_add(shapes[arg.index()]));
            let is_bare = !op.has_fields() && kept_bits(op) == 0;
            let own = FxBuildHasher.hash_one(if is_bare { 0 } else { details(program, value) } ^ op.kind() as u64);
            shapes[value.index()] = scramble(own.wrapping_add(below << BITS_PER_LEVEL));
        }
        self.repeated(&insts, DEEP).count()
    }

    /// Those of `insts` that may be steps of something that goes round a loop.
    pub fn common(&self, insts: &[Value]) -> Vec<Value> {
        self.repeated(insts, SHALLOW).collect()
    }

    fn repeated(&self, insts: &[Value], levels: u32) -> impl Iterator<Item = Value> {
        let mut counts = vec![0u8; (4 * insts.len()).next_power_of_two().max(2)];
        let unused_bits = u64::BITS - counts.len().ilog2();
        let slot = move |value: Value| {
            let kept = self.0[value] & ((1 << (BITS_PER_LEVEL * levels)) - 1);
            (kept.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> unused_bits) as usize
        };
        insts.iter().for_each(|&value| counts[slot(value)] = counts[slot(value)].saturating_add(1));
        insts.iter().copied().filter(move |&value| usize::from(counts[slot(value)]) >= FEWEST_TURNS)
    }

    /// How many levels down two values are computed alike, up to 16.
    pub fn likeness(&self, a: Value, b: Value) -> u32 {
        (self.0[a] ^ self.0[b]).trailing_zeros() / BITS_PER_LEVEL
    }
}

/// Looks for a value's twin among the values that it is computed from.
pub struct TwinSearch<'a> {
    program: &'a Program,
    /// For each value, the last one among whose sources it was found.
    found_for: Table<Value, Value>,
    sources: Vec<Value>,
}

impl<'a> TwinSearch<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self { program, found_for: Table::filled(program.value_count(), Value::NONE), sources: Vec::new() }
    }

    /// The nearest of the sources that are most like `value`, and how many it looked at.
    pub fn likest_source(&mut self, shapes: &Shapes, value: Value) -> (Option<Value>, usize) {
        let (mut likest, mut likeness, mut next) = (None, SHALLOW - 1, 0);
        self.sources.clear();
        self.sources.push(value);
        while let Some(&source) = self.sources.get(next).filter(|_| self.sources.len() < REACH) {
            next += 1;
            for &arg in self.program.args(source).iter().filter(|&&arg| shapes.0[arg] != 0) {
                if std::mem::replace(&mut self.found_for[arg], value) != value {
                    self.sources.push(arg);
                    if shapes.likeness(value, arg) > likeness {
                        (likest, likeness) = (Some(arg), shapes.likeness(value, arg));
                    }
                }
            }
        }
        (likest, self.sources.len())
    }
}
