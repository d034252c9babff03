//! Marks the accesses to shared and private memory that cannot leave it, so that they need no range check.
//!
//! [`Ranges`] knows what holds of a value everywhere. This adds what holds at one place: the
//! comparisons that the branches above it and its guard have made, and how far a loop's counter goes.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::masks::{Facts, implications};
use super::ranges::{Range, Ranges};
use crate::ir::{Align, Block, Cfg, Dominators, Op, Program, Table, Type, Value};

/// How many values one question looks at, and how many comparisons are kept for each.
const FUEL: u32 = 48;
const MOST_COMPARISONS: usize = 4;

pub fn bounds(program: &mut Program) {
    let is_varying = |value: Value| {
        let op = program.op_of(value);
        matches!(op, Op::Load(memory, Align::Word) | Op::Store(memory, Align::Word)
            if program.interface.memories[memory].words().is_some() && program.constant(program.args(value)[2]).is_none())
    };
    let has_fixed_memory = program.interface.memories.iter().any(|(_, memory)| memory.binding().is_none());
    if !has_fixed_memory || !program.all_notable().any(is_varying) {
        return;
    }
    let cfg = Cfg::new(program);
    let mut analysis = Analysis::new(program, &cfg);
    let (mut inside, mut ranges) = (Vec::new(), Ranges::default());
    for &block in &cfg.order {
        if cfg.is_loop_head(block) {
            analysis.bound_counters(&cfg, block);
        }
        let accesses = program.notable(&program.blocks[block].insts).filter(|&value| is_varying(value));
        for access in accesses {
            // What holds everywhere is remembered, and mostly enough.
            let (index, anywhere) = (program.args(access)[2], ranges.of(program, program.args(access)[2]));
            if analysis.is_inside(access, anywhere) || analysis.is_inside(access, analysis.at(access, index)) {
                inside.push((access, analysis.unclamped_index(access)));
            }
        }
    }
    for (access, index) in inside {
        program.args_mut(access)[2] = index;
        match program.op_of(access) {
            Op::Load(memory, _) => program.replace_op(access, Op::Load(memory, Align::Inside)),
            Op::Store(memory, _) => program.replace_op(access, Op::Store(memory, Align::Inside)),
            _ => {}
        }
    }
}

/// A comparison, its result, and the block in and below which it has that.
type Proof = (Value, bool, Block);

struct Analysis<'a> {
    program: &'a Program,
    dominators: Dominators,
    /// For a value, what is known of comparisons of it.
    comparisons: FxHashMap<Value, SmallVec<[Proof; MOST_COMPARISONS]>>,
    /// Whether any comparison takes it. Few values are, and no fact tells of the others.
    is_compared: Table<Value, bool>,
    counters: FxHashMap<Value, Range>,
}

/// A block, and what more is known at one of its instructions or edges.
struct Point {
    block: Block,
    facts: Facts,
    fuel: u32,
}

impl<'a> Analysis<'a> {
    fn new(program: &'a Program, cfg: &Cfg) -> Self {
        let dominators = Dominators::new(cfg);
        let (comparisons, counters) = Default::default();
        let is_compared = Table::filled(program.value_count(), false);
        let mut analysis = Self { program, dominators, comparisons, is_compared, counters };
        for mask in program.all_notable() {
            analysis.compared(mask).into_iter().flatten().for_each(|operand| analysis.is_compared[operand] = true);
        }
        for &block in &cfg.order[1..] {
            let &[(from, slot)] = cfg.predecessors(block) else { continue };
            for (mask, is) in analysis.edge(from, slot).facts {
                for operand in analysis.compared(mask).into_iter().flatten() {
                    let known = analysis.comparisons.entry(operand).or_default();
                    if known.len() < MOST_COMPARISONS {
                        known.push((mask, is, block));
                    }
                }
            }
        }
        analysis
    }

    fn place(&self, block: Block, mask: Value, is: bool) -> Point {
        Point { block, facts: implications(self.program, mask, is, |value| value), fuel: FUEL }
    }

    fn edge(&self, from: Block, slot: u8) -> Point {
        self.place(from, self.program.blocks[from].terminator.condition().unwrap_or(Value::TRUE), slot == 0)
    }

    /// The operands of `mask`, if it compares 32-bit integers.
    fn compared(&self, mask: Value) -> Option<[Value; 2]> {
        let op = self.program.op_of(mask);
        let is_comparison = matches!(op, Op::ULt | Op::ULe | Op::SLt | Op::SLe | Op::IEq | Op::INe);
        let operands = *is_comparison.then(|| self.program.args(mask))?.first_chunk()?;
        (self.program.ty(operands[0]).as_int() == Type::I32).then_some(operands)
    }

    /// The range of `value` in the lanes that make `access`.
    fn at(&self, access: Value, value: Value) -> Range {
        self.range(value, &mut self.place(self.program.inst(access).block, self.program.args(access)[0], true))
    }

    fn is_inside(&self, access: Value, index: Range) -> bool {
        let (program, args) = (self.program, self.program.args(access));
        let words = program.ty(args.get(3).copied().unwrap_or(access)).words();
        let length = program.op_of(access).memory().and_then(|memory| program.interface.memories[memory].words());
        index.max.checked_add(words).is_some_and(|end| Some(end) <= length)
    }

    /// The index of an access, less a clamp that never acts. That would keep a driver from joining its neighbours.
    fn unclamped_index(&self, access: Value) -> Value {
        let (program, args) = (self.program, self.program.args(access));
        let is_idle = |&[index, limit]: &[Value; 2]| {
            program.constant(limit).is_some_and(|limit| u64::from(self.at(access, index).max) <= limit)
        };
        program.matching(args[2], Op::UMin).filter(is_idle).map_or(args[2], |[index, _]| index)
    }

    /// Guesses a range for each phi of a loop, and keeps the first that the back edges cannot leave.
    fn bound_counters(&mut self, cfg: &Cfg, head: Block) {
        let program = self.program;
        let &[entry, latch] = cfg.predecessors(head) else { return };
        let phis = program.blocks[head].phis.iter().enumerate().filter(|&(_, &phi)| program.ty(phi) == Type::I32);
        for (position, &phi) in phis {
            let arg =
                |(from, slot): (Block, u8)| program.blocks[from].terminator.edges()[usize::from(slot)].args[position];
            let next = arg(latch);
            if program.matching::<2>(next, Op::UShr).is_some_and(|[shifted, _]| shifted == phi) {
                let first = self.range(arg(entry), &mut self.edge(entry.0, entry.1));
                self.counters.insert(phi, Range::between(0, first.max, 0));
            }
            let Some([_, step]) = program.matching(next, Op::IAdd) else { continue };
            let Some(step) = program.constant(step) else { continue };
            let first = self.range(arg(entry), &mut self.edge(entry.0, entry.1));
            let zeros = first.zeros().min(step.trailing_zeros());
            // A counter may count down; up to a constant that it is tested to equal; or up without turning negative.
            let tests = [phi, next].into_iter().filter_map(|value| self.comparisons.get(&value)).flatten();
            let end = (self.edge(latch.0, latch.1).facts.iter().map(|fact| fact.0).chain(tests.map(|test| test.0)))
                .find_map(|mask| program.constant(self.compared(mask)?[1]).map(|end| end as u32));
            let lasts = [Some(first.max), end.map(|end| end.wrapping_sub(step as u32)), end, Some(i32::MAX as u32)];
            for last in lasts.into_iter().flatten().filter(|&last| last >= first.max) {
                self.counters.insert(phi, Range::between(0, last, zeros));
                let all = first.hull(self.range(next, &mut self.edge(latch.0, latch.1)));
                if all.max <= last && all.zeros() >= zeros {
                    self.counters.insert(phi, all);
                    break;
                }
                self.counters.remove(&phi);
            }
        }
    }

    fn range(&self, value: Value, place: &mut Point) -> Range {
        let program = self.program;
        if place.fuel == 0 || program.ty(value).as_int() != Type::I32 {
            return Range::ANY;
        }
        let (op, args) = (program.op_of(value), program.args(value));
        if let Op::Const(..) = op {
            return Range::of_result(program, op, args, |_| Range::ANY);
        }
        place.fuel -= 1;
        let counter = if op == Op::Phi { self.counters.get(&value).copied() } else { None };
        let mut range = counter.unwrap_or_else(|| Range::of_result(program, op, args, |arg| self.range(arg, place)));
        if !self.is_compared[value] {
            return range;
        }
        for at in 0..place.facts.len() {
            range = self.narrowed(range, value, place.facts[at], place).unwrap_or(range);
        }
        for &(mask, is, scope) in self.comparisons.get(&value).map_or(&[][..], |known| known) {
            if self.dominators.dominates(scope, place.block) {
                range = self.narrowed(range, value, (mask, is), place).unwrap_or(range);
            }
        }
        range
    }

    /// What is left of `range`, which holds `value`, where `mask` has the result `is`.
    fn narrowed(&self, range: Range, value: Value, (mask, is): (Value, bool), place: &mut Point) -> Option<Range> {
        let (op, [a, b]) =
            (self.program.op_of(mask), self.compared(mask).filter(|operands| operands.contains(&value))?);
        let other = if a == value { b } else { a };
        // The same comparison would only lead back here from the other operand, so that is taken as it is everywhere.
        let mut anywhere = Point { block: Block::ENTRY, facts: Facts::new(), fuel: place.fuel };
        let other = self.range(other, &mut anywhere);
        place.fuel = anywhere.fuel;

        let step = 1u32.checked_shl(range.zeros())?;
        let (is_less, is_strict) = ((a == value) == is, matches!(op, Op::ULt | Op::SLt) == is);
        let (min, max) = match op {
            Op::SLt | Op::SLe if (range.max | other.max) >> 31 != 0 => return None,
            Op::IEq | Op::INe if (op == Op::IEq) == is => (other.min, other.max),
            Op::IEq | Op::INe if other.constant()? == range.max => (0, range.max.checked_sub(1)?),
            Op::IEq | Op::INe if other.constant()? == range.min => (range.min.checked_add(1)?, u32::MAX),
            Op::IEq | Op::INe => return None,
            _ if is_less => (0, other.max.checked_sub(is_strict.into())?),
            _ => (other.min.checked_add(is_strict.into())?, u32::MAX),
        };
        let (min, max) = (min.max(range.min).checked_next_multiple_of(step)?, max.min(range.max) & !(step - 1));
        (min <= max).then(|| Range::between(min, max, range.zeros()))
    }
}
