//! Reads and writes registers and constants, with relative addressing.
//!
//! Out of range, a register reads as R0 and takes no write, and a uniform register reads as NaN.

use std::ops::RangeInclusive;

use super::{Bound, Lifter, unlisted};
use crate::error::Result;
use crate::ir::{Align, Memory, Op, Program, Type, Value};
use crate::latte::isa::{Gpr, Select, Window};
use crate::latte::stored::{BLOCK_CONSTANTS, Binding, Row, Unit};
use crate::latte::survey::UNIFORM_REGISTERS;

/// How far back to look for the bounds of an index.
const DEPTH: u32 = 6;
const ANY: (i64, i64) = (i32::MIN as i64, i32::MAX as i64);

/// The least and the greatest that a signed index can be.
fn bounds(program: &Program, value: Value, depth: u32) -> (i64, i64) {
    if let Some(bits) = program.constant(value) {
        return (i64::from(bits as i32), i64::from(bits as i32));
    }
    let arg =
        |position: usize| depth.checked_sub(1).map_or(ANY, |it| bounds(program, program.args(value)[position], it));
    let (least, most) = match program.op_of(value) {
        Op::And | Op::UMin => {
            [arg(0), arg(1)].into_iter().filter(|side| side.0 >= 0).map(|side| (0, side.1)).min().unwrap_or(ANY)
        }
        Op::UShr if (1..32).contains(&arg(1).0) && arg(1).1 < 32 => (0, i64::from(u32::MAX) >> arg(1).0),
        op @ (Op::IAdd | Op::SMin | Op::SMax) => match (op, arg(0), arg(1)) {
            (Op::IAdd, a, b) => (a.0 + b.0, a.1 + b.1),
            (Op::SMin, a, b) => (a.0.min(b.0), a.1.min(b.1)),
            (_, a, b) => (a.0.max(b.0), a.1.max(b.1)),
        },
        Op::Select => Some((arg(1), arg(2))).map_or(ANY, |(a, b)| (a.0.min(b.0), a.1.max(b.1))),
        _ => ANY,
    };
    if least < ANY.0 || most > ANY.1 { ANY } else { (least, most) }
}

impl Lifter<'_> {
    /// The registers that `index` can lead to from `base`, and whether it can also lead out of range.
    fn reach(&self, base: u8, index: Value) -> (RangeInclusive<i64>, bool) {
        let (least, most) = bounds(&self.b, index, DEPTH);
        let (first, last) = (i64::from(base) + least, i64::from(base) + most);
        let count = i64::from(self.program.settings.gprs);
        (first.max(0)..=last.min(count - 1), first < 0 || last >= count)
    }

    /// `index` counts only if the register is relative.
    #[inline]
    pub(super) fn read_gpr(&mut self, gpr: Gpr, channel: u8, index: Value) -> Value {
        if !gpr.is_relative {
            return self.b.read(self.gpr(gpr.number, channel));
        }
        let (mut reach, may_stray) = self.reach(gpr.number, index);
        let fallback = if may_stray { 0 } else { reach.next().unwrap_or(0) };
        let fallback = self.b.read(self.gpr(fallback as u8, channel));
        reach.fold(fallback, |other, number| {
            let value = self.b.read(self.gpr(number as u8, channel));
            self.b.if_equal(index, (number - i64::from(gpr.number)) as u32, value, other)
        })
    }

    /// Writes where `guard` holds.
    #[inline]
    pub(super) fn write_gpr(&mut self, gpr: Gpr, channel: u8, index: Value, guard: Value, value: Value) {
        match guard == Value::TRUE && !gpr.is_relative {
            true => self.b.write(self.gpr(gpr.number, channel), value),
            false => self.merge_into_gpr(gpr, channel, index, guard, value),
        }
    }

    #[inline(never)]
    fn merge_into_gpr(&mut self, gpr: Gpr, channel: u8, index: Value, guard: Value, value: Value) {
        let write = |this: &mut Self, number: u8, guard: Value| {
            let variable = this.gpr(number, channel);
            let old = this.b.read(variable);
            let new = this.b.op(Op::Select, (guard, value, old));
            this.b.write(variable, new);
        };
        if !gpr.is_relative {
            return write(self, gpr.number, guard);
        }
        for number in self.reach(gpr.number, index).0 {
            let is_picked = self.b.op(Op::IEq, (index, (number - i64::from(gpr.number)) as i32));
            let guard = self.b.op(Op::And, (guard, is_picked));
            write(self, number as u8, guard);
        }
    }

    /// One operand of a fetch or of an export, unless it is masked.
    pub(super) fn read_selected(&mut self, gpr: Gpr, select: Select) -> Option<Value> {
        match select {
            Select::Channel(channel) => Some(self.read_gpr(gpr, channel, self.loop_index)),
            Select::Zero => Some(Value::ZERO),
            Select::One => Some(self.b.literal(1f32)),
            Select::Masked => None,
        }
    }

    pub(super) fn read_constant(&mut self, number: u8, channel: u8, index: Option<Value>) -> Result<Value> {
        let Some(index) = index else { return self.draw_word(Row::Constant(number.into()), channel.into(), Type::F32) };
        let (memory, first) = self.find_row(Row::Constant(0))?;
        let number = self.b.with(Op::IAdd, index, u32::from(number));
        let number = self.b.op(Op::UMin, (number, u32::from(UNIFORM_REGISTERS)));
        Ok(self.read_indexed(memory, first, number, channel))
    }

    pub(super) fn read_cached(
        &mut self,
        owner: Unit,
        window: Window,
        constant: u8,
        channel: u8,
        index: Option<Value>,
    ) -> Result<Value> {
        let wanted = owner.block(window.block);
        let found = self.bound.iter().find(|it| matches!(it.0, Binding::Block { block, .. } if block == wanted));
        let Bound::Memory(memory) = found.ok_or_else(|| unlisted("a uniform block"))?.1 else { return Ok(Value::ZERO) };
        let number = window.first + u32::from(constant);
        if index.is_none() && !window.follows_loop {
            let word = 4 * number + u32::from(channel);
            return Ok(self.b.typed(Op::LoadConstant(memory, Align::Word), Type::F32, (0, word)));
        }
        let lines = if window.follows_loop { self.b.op(Op::And, (self.loop_index, !15)) } else { Value::ZERO };
        let moved = self.b.with(Op::IAdd, lines, index.unwrap_or(Value::ZERO));
        let number = self.b.with(Op::IAdd, moved, number);
        let number = self.b.op(Op::UMin, (number, BLOCK_CONSTANTS));
        Ok(self.read_indexed(memory, 0, number, channel))
    }

    /// A channel of the constant that lies `number` constants after the word `first`.
    fn read_indexed(&mut self, memory: Memory, first: u32, number: Value, channel: u8) -> Value {
        let word = self.b.op(Op::Shl, (number, 2));
        let word = self.b.with(Op::IAdd, word, first);
        let constant = self.b.typed(Op::LoadConstant(memory, Align::Whole), Type::F32x4, (0, word));
        self.b.extract(constant, channel.into())
    }
}
