//! What is known of the 32-bit integers that a value can be: its bounds, and single bits.

use crate::ir::{Builtin, Handle, Io, Op, Program, Type, Value};

/// How far back one question looks. Answers are kept, so later questions see further.
const DEPTH: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub min: u32,
    pub max: u32,
    /// The bits that may be set.
    pub maybe: u32,
    /// The bits that are set.
    pub ones: u32,
}

impl Range {
    pub const ANY: Self = Self::bits(u32::MAX, 0);

    const fn bits(maybe: u32, ones: u32) -> Self {
        Self { min: ones, max: maybe, maybe, ones }
    }

    /// From `min` to `max`, with `zeros` low bits clear.
    pub fn between(min: u32, max: u32, zeros: u32) -> Self {
        let maybe = u32::MAX.unbounded_shr(max.leading_zeros()) & u32::MAX.unbounded_shl(zeros);
        Self { min, max: max.min(maybe), maybe, ones: 0 }
    }

    fn below(count: u32) -> Self {
        Self::between(0, count.saturating_sub(1), 0)
    }

    /// The number of low bits that are clear.
    pub fn zeros(self) -> u32 {
        self.maybe.trailing_zeros()
    }

    pub fn constant(self) -> Option<u32> {
        (self.min == self.max).then_some(self.min)
    }

    fn shift_right(self, count: u32) -> Self {
        Self { min: self.min >> count, max: self.max >> count, maybe: self.maybe >> count, ones: self.ones >> count }
    }

    fn and(self, other: Self) -> Self {
        let bits = Self::bits(self.maybe & other.maybe, self.ones & other.ones);
        Self { max: bits.max.min(self.max).min(other.max), ..bits }
    }

    /// A range that holds both.
    pub fn hull(self, other: Self) -> Self {
        let (min, max) = (self.min.min(other.min), self.max.max(other.max));
        Self { min, max, maybe: self.maybe | other.maybe, ones: self.ones & other.ones }
    }

    /// The bounds hold if both wrap round or neither does, so this subtracts too.
    fn add(self, other: Self) -> Self {
        let ((min, low_wraps), (max, high_wraps)) =
            (self.min.overflowing_add(other.min), self.max.overflowing_add(other.max));
        let (min, max) = if low_wraps == high_wraps { (min, max) } else { (0, u32::MAX) };
        Self::between(min, max, self.zeros().min(other.zeros()))
    }

    fn multiply(self, other: Self) -> Self {
        let bounds = self.min.checked_mul(other.min).zip(self.max.checked_mul(other.max));
        let (min, max) = bounds.unwrap_or((0, u32::MAX));
        Self::between(min, max, self.zeros() + other.zeros())
    }
}

/// The ranges of one program's values, worked out as they are asked for.
#[derive(Default)]
pub struct Ranges {
    /// For each value, its place in `known`, counted from 1; or 0.
    places: Vec<u32>,
    known: Vec<Range>,
}

impl Ranges {
    pub fn of(&mut self, program: &Program, value: Value) -> Range {
        self.within(program, value, DEPTH)
    }

    /// The range of an instruction that has not been built.
    pub fn of_result(&mut self, program: &Program, op: Op, args: &[Value]) -> Range {
        self.compute(program, op, args, DEPTH)
    }

    #[inline]
    fn within(&mut self, program: &Program, value: Value, depth: u32) -> Range {
        match self.places.get(value.index()) {
            Some(&place @ 1..) => self.known[place as usize - 1],
            _ => self.learn(program, value, depth),
        }
    }

    fn learn(&mut self, program: &Program, value: Value, depth: u32) -> Range {
        let inst = program.inst(value);
        if depth == 0 || inst.ty.as_int() != Type::I32 {
            return Range::ANY;
        }
        let range = self.compute(program, inst.op, program.args(value), depth - 1);
        if self.places.len() <= value.index() {
            self.places.resize(program.value_capacity(), 0);
            self.known.reserve(self.places.len() / 4);
        }
        self.known.push(range);
        self.places[value.index()] = self.known.len() as u32;
        range
    }

    fn compute(&mut self, program: &Program, op: Op, args: &[Value], depth: u32) -> Range {
        Range::of_result(program, op, args, |arg| self.within(program, arg, depth))
    }
}

impl Range {
    /// The range of an instruction, from those of its operands.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn of_result(program: &Program, op: Op, args: &[Value], mut range_of: impl FnMut(Value) -> Self) -> Self {
        let interface = &program.interface;
        let mut arg = |position: usize| range_of(args[position]);
        let count =
            |position: usize| program.constant(args[position]).filter(|&count| count < 32).map(|count| count as u32);
        match op {
            Op::Const(bits) => Range::bits(bits, bits),
            Op::And => arg(0).and(arg(1)),
            Op::Or | Op::Xor | Op::IAdd | Op::IMul | Op::UMin => {
                let (a, b) = (arg(0), arg(1));
                match op {
                    Op::Or => {
                        let bits = Range::bits(a.maybe | b.maybe, a.ones | b.ones);
                        Range { max: bits.max.min(a.max.saturating_add(b.max)), ..bits }
                    }
                    Op::Xor => {
                        Range::bits((a.maybe | b.maybe) & !(a.ones & b.ones), a.ones & !b.maybe | b.ones & !a.maybe)
                    }
                    Op::IAdd => a.add(b),
                    Op::IMul => a.multiply(b),
                    _ => Range::between(a.min.min(b.min), a.max.min(b.max), a.zeros().min(b.zeros())),
                }
            }
            Op::Select => arg(1).hull(arg(2)),
            Op::Shl => count(1).map_or(Range::ANY, |count| {
                let a = arg(0);
                let bits = Range::bits(a.maybe << count, a.ones << count);
                if a.max.leading_zeros() < count {
                    bits
                } else {
                    Range { min: a.min << count, max: a.max << count, ..bits }
                }
            }),
            Op::UShr => match count(1) {
                Some(count) => arg(0).shift_right(count),
                None => Range::between(0, arg(0).max, 0),
            },
            Op::UBfe => match (count(1), count(2)) {
                (None, Some(width)) => Range::below(1 << width),
                (Some(offset), Some(width)) => arg(0).shift_right(offset).and(Range::below(1 << width)),
                _ => Range::ANY,
            },
            Op::UDiv => Range::between(0, arg(0).max / arg(1).min.max(1), 0),
            Op::URem => Range::below(arg(1).max),
            Op::BitCount => Range::below(33),
            Op::PackHalf => Range::below(1 << 16),
            Op::BufferWords(_) => Range::below((1 << 30) + 1),
            Op::LaneId => interface.wave_size.map_or(Range::ANY, Range::below),
            Op::WaveId => Range::below(interface.workgroup_len().div_ceil(interface.wave_size.unwrap_or(1))),
            Op::Input(Io::Builtin(builtin), component) => {
                // The lanes that fill up a last wave count on past the workgroup's end.
                let is_whole = interface.workgroup_len().is_multiple_of(interface.wave_size.unwrap_or(1));
                match builtin {
                    Builtin::LocalInvocationId => Range::below(interface.workgroup_size[usize::from(component).min(2)]),
                    Builtin::LocalInvocationIndex if is_whole => Range::below(interface.workgroup_len()),
                    _ => Range::ANY,
                }
            }
            _ => Range::ANY,
        }
    }
}
