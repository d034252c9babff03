//! What is known of the 32-bit integers that a value can be: its bounds, and single bits.

use crate::ir::{Builtin, Handle, Inst, Io, Op, Program, Type, Value};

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

    const fn exactly(number: u32) -> Self {
        Self::bits(number, number)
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
    places: Vec<u16>,
    known: Vec<Range>,
}

impl Ranges {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn of(&mut self, program: &Program, value: Value) -> Range {
        self.within(program, value, DEPTH)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn within(&mut self, program: &Program, value: Value, depth: u32) -> Range {
        match (program.inst(value), self.places.get(value.index())) {
            (&Inst { op: Op::Const(bits), ty: Type::I32, .. }, _) => Range::exactly(bits),
            (_, Some(&place @ 1..)) => self.known[usize::from(place) - 1],
            _ => self.learn(program, value, depth),
        }
    }

    fn learn(&mut self, program: &Program, value: Value, depth: u32) -> Range {
        let inst = program.inst(value);
        if depth == 0 || !matches!(inst.ty, Type::I32 | Type::F32) {
            return Range::ANY;
        }
        let range = Range::of_result(program, inst.op, program.args(value), |arg| self.within(program, arg, depth - 1));
        if self.places.len() <= value.index() || self.known.len() == u16::MAX.into() {
            self.make_room(program);
        }
        self.known.push(range);
        self.places[value.index()] = self.known.len() as u16;
        range
    }

    /// A program with more answers than places can count forgets the earlier ones.
    #[cold]
    fn make_room(&mut self, program: &Program) {
        if self.known.len() == u16::MAX.into() {
            *self = Self::default();
        }
        self.places.resize(program.value_capacity(), 0);
        self.known.reserve(64);
    }
}

impl Range {
    /// The range of `op(self, constant)`, for an operation other than a left shift.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn by_constant(self, op: Op, constant: u32) -> Self {
        if op == Op::UShr { self.shift_right(constant % 32) } else { self.combine(op, Self::exactly(constant)) }
    }

    /// The range of `op(self, b)`, for an operation other than a shift.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn combine(self, op: Op, b: Self) -> Self {
        let a = self;
        match op {
            Op::And => a.and(b),
            Op::Or => {
                let bits = Self::bits(a.maybe | b.maybe, a.ones | b.ones);
                Self { max: bits.max.min(a.max.saturating_add(b.max)), ..bits }
            }
            Op::Xor => Self::bits((a.maybe | b.maybe) & !(a.ones & b.ones), a.ones & !b.maybe | b.ones & !a.maybe),
            Op::IAdd => a.add(b),
            Op::IMul => a.multiply(b),
            Op::UMin => Self::between(a.min.min(b.min), a.max.min(b.max), a.zeros().min(b.zeros())),
            Op::UDiv => Self::between(0, a.max / b.min.max(1), 0),
            Op::URem => Self::below(b.max),
            _ => Self::ANY,
        }
    }

    /// The range of an instruction, from those of its operands.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn of_result(program: &Program, op: Op, args: &[Value], mut range_of: impl FnMut(Value) -> Self) -> Self {
        let interface = &program.interface;
        let mut arg = |position: usize| range_of(args[position]);
        let count =
            |position: usize| program.constant(args[position]).filter(|&count| count < 32).map(|count| count as u32);
        match op {
            Op::Const(bits) => Range::exactly(bits),
            Op::And | Op::Or | Op::Xor | Op::IAdd | Op::IMul | Op::UMin | Op::UDiv | Op::URem => {
                arg(0).combine(op, arg(1))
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
            Op::BitCount => Range::below(33),
            Op::PackHalf | Op::NarrowToHalf => Range::below(1 << 16),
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
