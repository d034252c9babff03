//! Works out the [`Spread`] of an address from the instructions that compute it.

use std::cell::Cell;

use smallvec::SmallVec;

use super::spread::{LaneBox, Shape, Spread, Terms};
use super::uniformity::Uniformity;
use crate::Stage;
use crate::ir::{Block, Builtin, Cfg, Class, Io, Op, Program, Table, Value};
use crate::passes::ranges::{Range, Ranges};

/// How many instructions one question looks at.
const FUEL: u32 = 256;

/// A phi with more operands than this is not looked through.
const WIDEST_PHI: usize = 8;

/// How many masks one question about a guard looks at.
const MOST_MASKS: usize = 96;

/// How many answers are kept.
const MOST_ANSWERS: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Question {
    Number(Value),
    Index(Value),
    /// What a phi's operands have in common.
    Merged(Value),
}

/// What the name of a term stands for.
#[derive(PartialEq)]
enum Unknown {
    Value(Value),
    /// What is left of a value once the lane's id is taken off, such as the position of a pixel's quad.
    Origin(Value),
    /// A sum of terms and a constant, shifted right.
    Shifted(Terms, u32, u32),
    /// What [`Op::Relocate`] adds. Accesses that meet were moved by the same amount.
    Relocation,
}

pub struct Addresses<'a> {
    program: &'a Program,
    cfg: &'a Cfg,
    uniformity: &'a Uniformity<'a>,
    pub shape: Shape,
    ranges: Ranges,
    repeats: Table<Block, bool>,
    unknowns: Vec<Unknown>,
    /// The guard of the access in question, and what it implies outright.
    guard: Value,
    conditions: SmallVec<[Value; 8]>,
    /// The guard tells nothing of values from this rank on, as they belong to an earlier turn of a loop.
    horizon: u32,
    /// The phis that are being worked out, and what is assumed of each meanwhile.
    guesses: Vec<(Value, Spread)>,
    /// The answers that owe nothing to a guard, and so serve every access.
    answers: Vec<(Question, Spread)>,
    /// Whether the guard has been looked at since this was last cleared.
    has_asked_guard: Cell<bool>,
    fuel: u32,
}

/// The blocks that may run more than once: those between the ends of a back edge.
pub fn repeating_blocks(cfg: &Cfg) -> Table<Block, bool> {
    let (mut repeats, mut end) = (Table::filled(cfg.block_count(), false), 0);
    for &block in cfg.order.iter().filter(|_| cfg.has_loops) {
        end = cfg.predecessors(block).last().map_or(end, |&(from, _)| end.max(cfg.rank(from) + 1));
        repeats[block] = cfg.rank(block) < end;
    }
    repeats
}

impl<'a> Addresses<'a> {
    pub fn new(program: &'a Program, cfg: &'a Cfg, uniformity: &'a Uniformity<'a>) -> Self {
        let shape = match program.interface.stage {
            Stage::Pixel => Shape { size: [2, 2, 1], wave: 4 },
            _ => Shape { size: program.interface.workgroup_size, wave: program.interface.wave_size.unwrap_or(1) },
        };
        Self {
            program,
            cfg,
            uniformity,
            shape,
            ranges: Ranges::default(),
            repeats: repeating_blocks(cfg),
            unknowns: Vec::new(),
            guard: Value::TRUE,
            conditions: SmallVec::new(),
            horizon: u32::MAX,
            guesses: Vec::new(),
            answers: Vec::new(),
            has_asked_guard: Cell::new(false),
            fuel: 0,
        }
    }

    /// Turns to an access with this guard, and gives the lanes that can make it.
    pub fn under(&mut self, guard: Value) -> LaneBox {
        let (program, mut lanes) = (self.program, self.shape.all_lanes());
        (self.guard, self.conditions) = (guard, SmallVec::from_slice(&[guard]));
        for next in 0..8 {
            let Some(&condition) = self.conditions.get(next) else { break };
            self.conditions.extend(program.matching::<2>(condition, Op::And).into_iter().flatten());
        }
        for &condition in &self.conditions {
            let (op, args) = (program.op_of(condition), program.args(condition));
            let (Op::ULt | Op::ULe | Op::SLt | Op::SLe | Op::IEq, &[a, b]) = (op, args) else { continue };
            let strict = i32::from(matches!(op, Op::ULt | Op::SLt));
            for (id, limit, is_below) in [(a, b, true), (b, a, false)] {
                let Op::Input(Io::Builtin(Builtin::LocalInvocationId), axis @ ..3) = program.op_of(id) else {
                    continue;
                };
                let Some(limit @ ..0x1_0000) = program.constant(limit) else { continue };
                let [least, most] = &mut lanes[usize::from(axis)];
                if is_below || op == Op::IEq {
                    *most = (*most).min(limit as i32 - strict).max(*least);
                }
                if !is_below || op == Op::IEq {
                    *least = (*least).max(limit as i32 + strict).min(*most);
                }
            }
        }
        lanes
    }

    pub fn range(&mut self, value: Value) -> Range {
        self.ranges.of(self.program, value)
    }

    pub fn of(&mut self, value: Value) -> Spread {
        self.fuel = FUEL;
        self.remembered(Question::Number(value), |this| Some(this.spread(value).settled())).unwrap_or_else(Spread::any)
    }

    /// The spread of a buffer's word index, for the lanes whose access lies inside the buffer.
    pub fn of_index(&mut self, index: Value) -> Spread {
        self.fuel = FUEL;
        self.remembered(Question::Index(index), |this| this.index_inside(index)).unwrap_or_else(Spread::any)
    }

    fn index_inside(&mut self, index: Value) -> Option<Spread> {
        // No buffer reaches the last bytes below 2^32, so an address that is held there touches nothing.
        let program = self.program;
        if let Some([address, count]) = program.matching(index, Op::UShr)
            && let Some([wanted, limit]) = program.matching(address, Op::UMin)
            && program.constant(count) == Some(2)
            && program.constant(limit).is_some_and(|limit| limit >= 0xffff_fff0)
        {
            return self.shifted_right(wanted, 2);
        }
        Some(self.spread(index).settled())
    }

    fn remembered(&mut self, question: Question, answer: impl FnOnce(&mut Self) -> Option<Spread>) -> Option<Spread> {
        if let Some((_, known)) = self.answers.iter().find(|(asked, _)| *asked == question) {
            return Some(known.clone());
        }
        let had_asked = self.has_asked_guard.replace(false);
        let spread = answer(self);
        if !self.has_asked_guard.get() && self.fuel > 0 && self.answers.len() < MOST_ANSWERS {
            self.answers.extend(spread.clone().map(|spread| (question, spread)));
        }
        *self.has_asked_guard.get_mut() |= had_asked;
        spread
    }

    /// Whether `value` is the same for all of a wave's lanes, for as long as the wave runs.
    pub fn is_fixed(&self, value: Value) -> bool {
        self.is_fixed_within(value, 3)
    }

    fn is_fixed_within(&self, value: Value, depth: u32) -> bool {
        let (inst, args) = (self.program.inst(value), self.program.args(value));
        let has_fixed_args = || depth > 0 && args.iter().all(|&arg| self.is_fixed_within(arg, depth - 1));
        match inst.op {
            // This spares most programs the search for what is uniform.
            _ if inst.op == Op::WaveId || self.program.is_dynamically_uniform(value) => true,
            _ if !self.uniformity.is_uniform(value) => false,
            op => !self.repeats[inst.block] || op != Op::Phi && op.class() == Class::Pure && has_fixed_args(),
        }
    }

    fn name(&mut self, unknown: Unknown) -> u32 {
        let name = self.unknowns.iter().position(|known| *known == unknown).unwrap_or_else(|| {
            self.unknowns.push(unknown);
            self.unknowns.len() - 1
        });
        name as u32
    }

    fn spread(&mut self, value: Value) -> Spread {
        let Some(fuel) = self.fuel.checked_sub(1) else { return Spread::any() };
        self.fuel = fuel;
        self.looked_through(value).unwrap_or_else(|| {
            let range = self.range(value);
            let varies = (!self.is_fixed(value)).then_some([range.min, range.max]);
            Spread::named(self.name(Unknown::Value(value)), range.zeros(), varies)
        })
    }

    /// The spread of `value`, if its operands tell it.
    fn looked_through(&mut self, value: Value) -> Option<Spread> {
        let (program, op, args) = (self.program, self.program.op_of(value), self.program.args(value));
        let word = |value: Value| program.constant(value).map(|bits| bits as u32);
        let (first, constant) = match *args {
            [a, b] if matches!(op, Op::IMul | Op::And) && word(a).is_some() => (b, word(a)),
            [a, b, ..] => (a, word(b)),
            _ => (args.first().copied().unwrap_or(Value::NONE), None),
        };
        let ([width, height, _], is_compute) = (self.shape.size, program.interface.stage == Stage::Compute);
        let along = |axis: u8| Spread::of_id([0, 1, 2].map(|other| u32::from(other == axis)));
        let in_workgroup = Spread::of_id([1, width, width * height]);
        Some(match (op, constant) {
            (Op::Const(offset), _) => Spread::constant(offset),
            (Op::Input(Io::Builtin(Builtin::LocalInvocationId), axis), _) => along(axis),
            (Op::Input(Io::Builtin(Builtin::LocalInvocationIndex), _), _) => in_workgroup,
            (Op::Input(Io::Builtin(Builtin::GlobalInvocationId), axis), _) => {
                along(axis).plus(&self.origin(value, 0).times(self.shape.size[usize::from(axis).min(2)]))
            }
            (Op::LaneId, _) if is_compute => in_workgroup.plus(&self.origin(value, self.shape.wave.ilog2())),
            (Op::FToU | Op::FToS | Op::FToUSat | Op::FToSSat, _) => {
                along(self.pixel_axis(first)?).plus(&self.origin(value, 0))
            }
            (Op::IAdd | Op::Advance, _) => self.spread(first).plus(&self.spread(args[1])),
            (Op::Or, _) if self.range(first).maybe & self.range(args[1]).maybe == 0 => {
                self.spread(first).plus(&self.spread(args[1]))
            }
            (Op::ISub, _) => self.spread(args[1]).times(u32::MAX).plus(&self.spread(first)),
            (Op::Relocate, _) => self.spread(first).plus(&Spread::named(self.name(Unknown::Relocation), 0, None)),
            (Op::IMul, Some(factor)) if factor.is_power_of_two() => self.spread(first).times(factor),
            (Op::IMul, Some(factor)) => {
                self.spread(first).at_most(self.limit_of(first), self.shape.all_lanes()).times(factor)
            }
            (Op::Shl, Some(count @ ..32)) => self.spread(first).times(1 << count),
            (Op::UShr, Some(count @ ..32)) => self.shifted_right(first, count)?,
            (Op::BitInsert, _) => Some(self.spread(first).low_bits(word(args[2])?)).filter(Spread::follows_lanes)?,
            (Op::UBfe | Op::SBfe, Some(offset @ ..32)) => self.field(first, offset, word(args[2])?)?,
            (Op::And, Some(mask)) if self.range(first).maybe & !mask == 0 => self.spread(first),
            (Op::And, Some(mask @ 1..)) => {
                let offset = mask.trailing_zeros();
                self.field(first, offset, (mask >> offset).trailing_ones())?.times(1 << offset)
            }
            (Op::Select, _) if program.op_of(first) == Op::LaneExists || self.is_implied(first, true) => {
                self.spread(args[1])
            }
            (Op::Select, _) if self.is_implied(first, false) => self.spread(args[2]),
            (Op::Select, _) if !self.is_fixed(value) => self.spread(args[1]).either(self.spread(args[2])),
            (Op::Phi, _) if !self.is_fixed(value) => {
                self.phi(value)?.at_most(self.limit_of(value), self.shape.all_lanes())
            }
            _ => return None,
        })
    }

    fn origin(&mut self, value: Value, zeros: u32) -> Spread {
        Spread::named(self.name(Unknown::Origin(value)), zeros, None)
    }

    /// The axis along which `position` is the place of a pixel, with or without its fraction.
    fn pixel_axis(&self, position: Value) -> Option<u8> {
        match (self.program.op_of(position), self.program.args(position)) {
            (Op::Input(Io::Builtin(Builtin::FragCoord), axis @ ..2), _) => Some(axis),
            (Op::Floor | Op::Trunc, &[inner]) if self.program.op_of(inner).kind() == crate::ir::Kind::Input => {
                self.pixel_axis(inner)
            }
            _ => None,
        }
    }

    fn shifted_right(&mut self, value: Value, count: u32) -> Option<Spread> {
        self.spread(value).shifted_right(count, |terms, offset| self.name(Unknown::Shifted(terms, offset, count)))
    }

    /// A bit field of a number that follows the lanes. Of any other number's field, the range tells more.
    fn field(&mut self, value: Value, offset: u32, count: u32) -> Option<Spread> {
        let field = self.shifted_right(value, offset)?.low_bits(count);
        (field.follows_lanes() || offset + count >= 32).then_some(field)
    }

    /// Whether the guard may tell of `value`.
    fn is_current(&self, value: Value) -> bool {
        let is_current = self.rank(value) < self.horizon;
        self.has_asked_guard.set(self.has_asked_guard.get() || is_current);
        is_current
    }

    /// The most that `value` can be in a lane that makes the access.
    fn limit_of(&mut self, value: Value) -> u32 {
        let (program, is_current) = (self.program, self.is_current(value));
        let limit = |&condition: &Value| match (program.op_of(condition), program.args(condition)) {
            (Op::ULt, &[checked, limit]) => (checked == value).then_some(limit),
            // A loop goes on with the lanes that have not passed its test for leaving.
            (Op::Not, &[leaves]) => {
                let is_held = |&(lanes, _): &(Value, Value)| self.conditions.contains(&lanes);
                let test =
                    program.matching(leaves, Op::And).and_then(|[a, b]| [(a, b), (b, a)].into_iter().find(is_held));
                let [limit, checked] = program.matching(test.map_or(leaves, |(_, test)| test), Op::ULe)?;
                (checked == value).then_some(limit)
            }
            _ => None,
        };
        let limit = self.conditions.iter().find_map(limit).filter(|_| is_current);
        let bound = limit.map(|limit| self.range(limit).max).filter(|&bound| bound != u32::MAX);
        bound.map_or(u32::MAX, |bound| bound.saturating_sub(1)).min(self.range(value).max)
    }

    /// Whether `mask` is true, or is false, in every lane that makes the access.
    fn is_implied(&self, mask: Value, is: bool) -> bool {
        self.is_current(mask) && self.implies(self.guard, (mask, is), &mut SmallVec::new())
    }

    /// Whether `fact` holds in all the lanes of `subset`. It is assumed to for the phis that have been `seen`.
    fn implies(&self, subset: Value, fact: (Value, bool), seen: &mut SmallVec<[Value; 16]>) -> bool {
        let (op, args) = (self.program.op_of(subset), self.program.args(subset));
        if subset == Value::FALSE || fact == (subset, true) || op == Op::Not && fact == (args[0], false) {
            return true;
        }
        if seen.len() == MOST_MASKS || op == Op::Phi && seen.contains(&subset) {
            return seen.len() < MOST_MASKS;
        }
        let start = seen.len();
        seen.push(subset);
        let holds = match (op, args) {
            (Op::And, &[a, b]) => self.implies(a.max(b), fact, seen) || self.implies(a.min(b), fact, seen),
            (Op::Or | Op::Xor, &[a, b]) => self.implies(a, fact, seen) && self.implies(b, fact, seen),
            (Op::Phi, _) if self.rank(fact.0) < self.rank(subset) => {
                self.phi_args(subset).is_some_and(|args| args.into_iter().all(|arg| self.implies(arg, fact, seen)))
            }
            _ => false,
        };
        if !holds {
            // Nothing that was assumed on the way has been shown, but it still counts against the limit.
            seen[start..].fill(Value::NONE);
        }
        holds
    }

    fn rank(&self, value: Value) -> u32 {
        self.cfg.rank(self.program.inst(value).block)
    }

    /// What a phi merges, with what it has on entry to its block first.
    fn phi_args(&self, phi: Value) -> Option<SmallVec<[Value; WIDEST_PHI]>> {
        let block = self.program.inst(phi).block;
        let position = self.program.blocks[block].phis.binary_search(&phi).ok()?;
        let args = self.cfg.incoming(self.program, block).map(|(_, edge)| edge.args[position]);
        (self.cfg.predecessors(block).len() <= WIDEST_PHI).then(|| args.collect())
    }

    /// What each edge passes for the guard, if that is merged at the same join as `phi`.
    fn guards_by_edge(&self, phi: Value) -> Option<SmallVec<[Value; WIDEST_PHI]>> {
        let (block, guard) = (self.program.inst(phi).block, self.program.inst(self.guard));
        let is_beside = !self.cfg.is_loop_head(block) && self.is_current(phi) && guard.block == block;
        (is_beside && guard.op == Op::Phi).then(|| self.phi_args(self.guard))?
    }

    fn phi(&mut self, phi: Value) -> Option<Spread> {
        if let Some((_, guess)) = self.guesses.iter().find(|(known, _)| *known == phi) {
            return Some(guess.clone());
        }
        if let Some(guards) = self.guards_by_edge(phi) {
            let args = self.phi_args(phi)?;
            let whole = (self.guard, std::mem::take(&mut self.conditions));
            let ways = args.into_iter().zip(guards).filter(|&(_, guard)| guard != Value::FALSE);
            let spreads = ways.map(|(arg, guard)| {
                self.guard = guard;
                self.spread(arg)
            });
            let merged = spreads.reduce(Spread::either);
            (self.guard, self.conditions) = whole;
            return merged;
        }
        // What follows from a guess is not worth keeping.
        if self.guesses.is_empty() {
            self.remembered(Question::Merged(phi), |this| this.merged(phi))
        } else {
            self.merged(phi)
        }
    }

    /// Weakens what holds of a phi's first operand until the others, given that, keep it.
    fn merged(&mut self, phi: Value) -> Option<Spread> {
        let (args, horizon) = (self.phi_args(phi)?, self.horizon);
        let mut guess = self.spread(*args.first()?).settled();
        if self.cfg.is_loop_head(self.program.inst(phi).block) {
            self.horizon = horizon.min(self.rank(phi));
        }
        loop {
            self.guesses.push((phi, guess.clone()));
            let kept = args[1..].iter().fold(guess.clone(), |kept, &arg| kept.either(self.spread(arg)));
            self.guesses.pop();
            if kept == guess {
                self.horizon = horizon;
                return Some(guess);
            }
            guess = kept;
        }
    }
}
