//! Follows a lane that its wave drags through code which it would skip alone.
//!
//! At a branch on `Any(mask)`, a lane outside the mask may have to take either edge. This runs both
//! over a small lattice, up to the block where they meet. The detour is harmless if the lane writes
//! nothing on the way, and arrives with the same values by every path.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::leaks::LaneState;
use crate::ir::{
    Block, Cfg, Class, Dominators, Edge, EdgeArgs, Inst, Loops, Op, Program, Table, Terminator, Type, Value,
};
use crate::passes::masks::{Facts, implications, reduce, truth};
use crate::passes::propagate::Propagation;

/// Steps allowed for each value of the program, over all detours, so that the proof takes linear time.
const STEPS_PER_VALUE: usize = 60;

/// How many masked writes in a row are seen through.
const DEEPEST_SELECT: u32 = 4;

/// A value of the lattice that is no constant, and no value from before the branch.
pub const UNKNOWN: Value = Value::NONE;

pub type Proof = Result<(), &'static str>;

/// Values, each with what it holds.
type Results = Vec<(Value, Value)>;

pub const TOO_COMPLEX: &str = "its divergent control flow is too complex to prove";
pub const LEAKS: &str = "a value depends on code that runs for other lanes";

pub struct Idler<'a> {
    pub program: &'a Program,
    pub cfg: &'a Cfg,
    pub dominators: &'a Dominators,
    pub loops: Loops,
    /// Branches whose second edge is taken only where the lane no longer matters.
    exits: Vec<Block>,
    /// The loop positions between which each value is used.
    uses: OnceCell<Table<Value, (u32, u32)>>,
    /// Branches whose detour is harmless whatever came before, so that an idle lane may skip it.
    harmless: Table<Block, bool>,
    /// What each value holds, if it was computed in the run with this number.
    values: Table<Value, (u32, Value)>,
    /// The run in which each block was last reached, and the round in which it was last queued.
    visits: Table<Block, (u32, u32)>,
    queue: BinaryHeap<Reverse<u32>>,
    /// The values that this run has computed in blocks that dominate its join.
    computed: Vec<Value>,
    /// Room for what one edge carries.
    carried: Vec<Value>,
    run: u32,
    round: u32,
    steps: usize,
}

/// One attempt to prove one branch.
struct Detour<'a> {
    branch: Block,
    join: Block,
    facts: Facts,
    alone: Option<&'a Propagation<'a>>,
    /// What earlier detours have left.
    state: Option<&'a LaneState>,
    /// What the join's phis get.
    at_join: Option<EdgeArgs>,
    /// What the phis get at the head of the loop around the branch, if the lane comes back to it.
    at_head: Option<EdgeArgs>,
    again: bool,
    /// The rank of the last block from which the join can be reached, or any higher one.
    last_rank: u32,
}

fn meet(a: Value, b: Value) -> Value {
    if a == b { a } else { UNKNOWN }
}

impl<'a> Idler<'a> {
    pub fn new(program: &'a Program, cfg: &'a Cfg, dominators: &'a Dominators, exits: Vec<Block>) -> Self {
        let (blocks, values) = (program.blocks.len(), program.value_count());
        let loops = Loops::new(blocks, cfg, dominators);
        let mut idler = Self {
            program,
            cfg,
            dominators,
            loops,
            exits,
            uses: OnceCell::new(),
            queue: BinaryHeap::with_capacity(16),
            computed: Vec::new(),
            carried: Vec::with_capacity(32),
            harmless: Table::filled(blocks, false),
            values: Table::filled(values, (0, UNKNOWN)),
            visits: Table::filled(blocks, (0, 0)),
            run: 0,
            round: 0,
            steps: STEPS_PER_VALUE * values,
        };
        // Inner branches first, so that each is followed once rather than once for each branch around it.
        for &block in cfg.order.iter().rev() {
            let condition = program.blocks[block].terminator.condition();
            if condition.is_some_and(|condition| program.op_of(condition) == Op::Any) {
                idler.harmless[block] = idler.exits.contains(&block) || idler.prove(block, None).is_ok();
            }
        }
        idler
    }

    pub fn has_exits(&self) -> bool {
        !self.exits.is_empty()
    }

    /// Whether `block` leads to no detour, or to one that is harmless whatever came before.
    pub fn is_harmless(&self, block: Block) -> bool {
        let condition = self.program.blocks[block].terminator.condition();
        self.harmless[block] || condition.is_none_or(|condition| self.program.op_of(condition) != Op::Any)
    }

    fn find_uses(&self) -> Table<Value, (u32, u32)> {
        let mut uses = Table::filled(self.program.value_count(), (u32::MAX, 0));
        for &block in &self.cfg.order {
            let (data, position) = (&self.program.blocks[block], self.loops.position(block));
            let mut note = |arg: Value| uses[arg] = (position.min(uses[arg].0), position.max(uses[arg].1));
            data.insts.iter().for_each(|&value| self.program.for_each_arg(value, &mut note));
            data.terminator.for_each_arg(note);
        }
        uses
    }

    /// Proves the detour at `branch` harmless for a lane that has made no other before.
    pub fn detour(&mut self, branch: Block, alone: &Propagation<'_>) -> Proof {
        if self.harmless[branch] { Ok(()) } else { self.prove(branch, Some(alone)) }
    }

    fn prove(&mut self, branch: Block, alone: Option<&Propagation<'_>>) -> Proof {
        let mut reason = None;
        for join in self.joins(branch).into_iter().flatten() {
            match self.follow(branch, join, alone, None) {
                Ok(results) if results.iter().all(|&(_, held)| held != UNKNOWN) => return Ok(()),
                Ok(_) => reason = Some(LEAKS),
                Err(other) => reason = reason.or(Some(other)),
            }
        }
        Err(reason.unwrap_or(TOO_COMPLEX))
    }

    /// Where the detour at `branch` ends, and what each value that it gives anew holds there: what another held at the
    /// branch, or else what depends on the path.
    pub fn outcome(
        &mut self,
        branch: Block,
        alone: &Propagation<'_>,
        state: &LaneState,
    ) -> Result<(Block, Results), &'static str> {
        let mut joins = self.joins(branch).into_iter().flatten();
        joins.find_map(|join| Some((join, self.follow(branch, join, Some(alone), Some(state)).ok()?))).ok_or(LEAKS)
    }

    /// The blocks at which the two edges of `branch` may be expected to meet.
    fn joins(&self, branch: Block) -> [Option<Block>; 2] {
        let Terminator::Branch(_, [_, skip]) = &self.program.blocks[branch].terminator else { return [None; 2] };
        let next = match &self.program.blocks[skip.to].terminator {
            // One of several exits from a loop, or an `else` that only moves values.
            Terminator::Jump(edge)
                if !self.dominators.dominates(skip.to, edge.to) && self.cfg.predecessors(skip.to).len() == 1 =>
            {
                Some(edge.to)
            }
            _ => None,
        };
        [Some(skip.to), next]
    }

    fn follow(
        &mut self,
        branch: Block,
        join: Block,
        alone: Option<&Propagation<'_>>,
        state: Option<&LaneState>,
    ) -> Result<Results, &'static str> {
        if !self.loops.reducible {
            return Err("lanes part ways in irreducible control flow");
        }
        let terminator = &self.program.blocks[branch].terminator;
        let [mask] = terminator.condition().and_then(|any| self.program.matching(any, Op::Any)).ok_or(TOO_COMPLEX)?;
        let resolve = |value: Value| alone.map_or(value, |alone| alone.resolve(self.program, value, branch));
        let facts = implications(self.program, resolve(mask), false, resolve);
        // Only a proof that knows the lane's own run must say what went wrong, and that may lie beyond the join.
        let may_pass_join = alone.is_some() || self.only_ends(join) || self.loops.innermost(join) != Block::ENTRY;
        let last_rank = if may_pass_join { u32::MAX } else { self.cfg.rank(join) };
        let mut detour =
            Detour { branch, join, facts, alone, state, at_join: None, at_head: None, again: false, last_rank };
        let edges = terminator.edges();
        self.settle(&mut detour, |idler, detour| edges.iter().try_for_each(|edge| idler.take(detour, branch, edge)))?;

        // Further turns of the loop around the branch give its values anew, so they are a run of their own.
        let head = self.loops.innermost(branch);
        let mut results: FxHashMap<Value, Value> = self.outliving(&detour).collect();
        if let Some(at_head) = detour.at_head.take() {
            if self.loops.contains(head, join) {
                return Err(TOO_COMPLEX);
            }
            self.settle(&mut detour, |idler, detour| {
                idler.arrive(detour, head, at_head.iter().copied());
                Ok(())
            })?;
            for (value, held) in self.outliving(&detour) {
                let at_first = results.entry(value).or_insert_with(|| self.before(&detour, value));
                *at_first = meet(*at_first, held);
            }
        }
        let phis = self.program.blocks[join].phis.iter().copied();
        Ok(phis.zip(detour.at_join.unwrap_or_default()).chain(results).collect())
    }

    /// The values of this run that may be read at the join or after it, with what they hold.
    fn outliving(&self, detour: &Detour<'_>) -> impl Iterator<Item = (Value, Value)> {
        let (join, span) = (detour.join, self.loops.span(self.loops.innermost(detour.branch)));
        let is_inside = span.contains(&self.loops.position(join));
        let outlives = move |&value: &Value| {
            is_inside || {
                let (first, last) = self.uses.get_or_init(|| self.find_uses())[value];
                first < span.start || last >= span.end
            }
        };
        self.computed.iter().copied().filter(outlives).map(|value| (value, self.values[value].1))
    }

    /// Visits the blocks that `start` leads to, until nothing changes.
    fn settle(&mut self, detour: &mut Detour<'_>, start: impl Fn(&mut Self, &mut Detour<'_>) -> Proof) -> Proof {
        self.run += 1;
        self.computed.clear();
        self.queue.clear();
        loop {
            self.round += 1;
            start(self, detour)?;
            detour.again = false;
            while let Some(Reverse(rank)) = self.queue.pop() {
                if rank > detour.last_rank {
                    return Err(TOO_COMPLEX);
                }
                self.visit(detour, self.cfg.order[rank as usize])?;
            }
            if !detour.again {
                return Ok(());
            }
        }
    }

    /// What `value` held when the lane reached the branch.
    fn before(&self, detour: &Detour<'_>, value: Value) -> Value {
        self.before_within(detour, value, DEEPEST_SELECT)
    }

    #[inline(never)]
    fn before_within(&self, detour: &Detour<'_>, value: Value, selects: u32) -> Value {
        let equal = detour.alone.map_or(value, |alone| alone.resolve(self.program, value, detour.branch));
        let value = match detour.state {
            // What is known of the lane alone does not hold for a value that has leaked.
            Some(state) if state.has_leaked(value) => return value,
            Some(state) if state.resolve(value) != value => return state.resolve(value),
            Some(state) if state.has_leaked(equal) => value,
            Some(state) => state.resolve(equal),
            None => equal,
        };
        let fact = |value: Value| detour.facts.iter().find(|&&(mask, _)| mask == value).map(|&(_, is)| is);
        let known = |mask: Value| {
            fact(mask).or_else(|| self.program.matching(mask, Op::Not).and_then(|[mask]| fact(mask)).map(|is| !is))
        };
        if self.program.ty(value) == Type::Bool {
            let from_arm = || {
                let (mask, passed) = self.constant_from_arm(value).filter(|_| detour.state.is_none())?;
                let mask = detour.alone.map_or(mask, |alone| alone.resolve(self.program, mask, detour.branch));
                (known(mask) == Some(true)).then_some(passed)
            };
            return known(value).map(truth).or_else(from_arm).unwrap_or(value);
        }
        // A masked write before the branch, of which it is known whether the idle lanes made it.
        if let Some([condition, a, b]) = self.program.matching(value, Op::Select)
            && let Some(arm) = known(condition).map(|is| if is { a } else { b })
            && detour.state.is_none()
            && selects > 0
        {
            return self.before_within(detour, arm, selects - 1);
        }
        value
    }

    /// If `phi` stands behind an `if` that gives it a constant: the mask of that `if`, and the constant. A lane in the
    /// mask gets the constant, since its wave cannot have skipped the `if`.
    fn constant_from_arm(&self, phi: Value) -> Option<(Value, Value)> {
        let (program, &Inst { op: Op::Phi, block, .. }) = (self.program, self.program.inst(phi)) else { return None };
        let &[(fork, 1), (arm, slot)] = self.cfg.predecessors(block) else { return None };
        let [mask] = program.matching(program.blocks[fork].terminator.condition()?, Op::Any)?;
        let position = program.blocks[block].phis.binary_search(&phi).ok()?;
        let passed = program.blocks[arm].terminator.edges()[usize::from(slot)].args[position];
        let is_join = self.dominators.parent(block) == fork && !self.cfg.is_loop_head(block);
        (is_join && program.constant(passed).is_some()).then_some((mask, passed))
    }

    #[inline(always)]
    fn read(&self, detour: &Detour<'_>, value: Value) -> Value {
        match self.values[value] {
            (run, now) if run == self.run => now,
            _ if !self.dominators.dominates(self.program.inst(value).block, detour.branch) => UNKNOWN,
            _ => self.before(detour, value),
        }
    }

    /// Whether computing `value` again, in a later turn of a loop, gives what it held at the branch.
    fn is_unchanged(&self, detour: &Detour<'_>, value: Value) -> bool {
        let is_same = |&arg: &Value| self.read(detour, arg) == self.before(detour, arg);
        self.program.op_of(value).class() == Class::Pure && self.program.args(value).iter().all(is_same)
    }

    /// Says whether that changed what was known.
    #[inline]
    fn write(&mut self, value: Value, now: Value, dominates_join: bool) -> bool {
        let (run, earlier) = self.values[value];
        if dominates_join && run != self.run {
            self.computed.push(value);
        }
        self.values[value] = (self.run, if run == self.run { meet(earlier, now) } else { now });
        self.values[value] != (run, earlier)
    }

    fn visit(&mut self, detour: &mut Detour<'_>, block: Block) -> Proof {
        let program = self.program;
        let data = &program.blocks[block];
        self.steps = self.steps.checked_sub(data.phis.len() + data.insts.len() + 1).ok_or(TOO_COMPLEX)?;
        let is_repeated = self.dominators.dominates(block, detour.branch);
        let dominates_join = self.dominators.dominates(block, detour.join);
        for &value in &data.insts {
            let Inst { op, is_plain, .. } = *program.inst(value);
            // Unless it must be listed, `read` knows that it is new from where it stands.
            if is_plain && !is_repeated {
                if dominates_join {
                    self.write(value, UNKNOWN, true);
                }
                continue;
            }
            let args = program.args(value);
            let now = match op {
                _ if is_repeated && self.is_unchanged(detour, value) => self.before(detour, value),
                Op::And | Op::Or | Op::Xor | Op::Not | Op::Select
                    if op == Op::Select || program.ty(value) == Type::Bool =>
                {
                    match *args {
                        [a, b, c] => reduce(Op::Select, &[a, b, c].map(|arg| self.read(detour, arg))),
                        [a, b] => reduce(op, &[self.read(detour, a), self.read(detour, b)]),
                        _ => reduce(Op::Not, &[self.read(detour, args[0])]),
                    }
                    .unwrap_or(UNKNOWN)
                }
                Op::Any if self.read(detour, args[0]) == Value::TRUE => Value::TRUE,
                _ => match op.class() {
                    Class::Barrier => return Err("a barrier stands in divergent control flow"),
                    Class::Write if self.read(detour, args[0]) != Value::FALSE => {
                        return Err("a lane may write on a path that other lanes choose");
                    }
                    _ if program.needs_quad(value) => {
                        return Err("a quad must stay together in divergent control flow");
                    }
                    _ => UNKNOWN,
                },
            };
            self.write(value, now, dominates_join);
        }

        let edges = match &data.terminator {
            Terminator::Return => return if self.only_ends(detour.join) { Ok(()) } else { Err(TOO_COMPLEX) },
            Terminator::Jump(edge) => std::slice::from_ref(edge),
            Terminator::Branch(condition, edges) => match self.read(detour, *condition) {
                Value::TRUE => &edges[..1],
                _ if self.exits.contains(&block) => &edges[..1],
                Value::FALSE => &edges[1..],
                _ if self.harmless[block] && self.read(detour, program.args(*condition)[0]) == Value::FALSE => {
                    &edges[1..]
                }
                _ => edges,
            },
        };
        edges.iter().try_for_each(|edge| self.take(detour, block, edge))
    }

    fn only_ends(&self, block: Block) -> bool {
        let data = &self.program.blocks[block];
        data.terminator.edges().is_empty() && data.insts.is_empty()
    }

    fn take(&mut self, detour: &mut Detour<'_>, from: Block, edge: &Edge) -> Proof {
        let mut values = std::mem::take(&mut self.carried);
        values.clear();
        values.extend(edge.args.iter().map(|&arg| self.read(detour, arg)));
        let proof = self.carry(detour, from, edge, &values);
        self.carried = values;
        proof
    }

    fn carry(&mut self, detour: &mut Detour<'_>, from: Block, edge: &Edge, values: &[Value]) -> Proof {
        let is_around = self.cfg.rank(edge.to) <= self.cfg.rank(from) && self.loops.contains(edge.to, detour.branch);
        let waiting = if edge.to == detour.join {
            &mut detour.at_join
        } else if is_around && edge.to != self.loops.innermost(detour.branch) {
            return Err(TOO_COMPLEX);
        } else if is_around && self.visits[edge.to].0 != self.run {
            &mut detour.at_head
        } else {
            self.arrive(detour, edge.to, values.iter().copied());
            return Ok(());
        };
        match waiting {
            Some(earlier) => earlier.iter_mut().zip(values).for_each(|(earlier, &now)| *earlier = meet(*earlier, now)),
            None => *waiting = Some(EdgeArgs::from_slice(values)),
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn arrive(&mut self, detour: &mut Detour<'_>, block: Block, values: impl Iterator<Item = Value>) {
        let (mut changed, dominates_join) = (false, self.dominators.dominates(block, detour.join));
        for (&phi, value) in self.program.blocks[block].phis.iter().zip(values) {
            changed |= self.write(phi, value, dominates_join);
        }
        if std::mem::replace(&mut self.visits[block], (self.run, self.round)).1 != self.round {
            self.queue.push(Reverse(self.cfg.rank(block)));
        } else {
            // Only a back edge can reach a block that this round has left behind.
            detour.again |= changed && self.cfg.is_loop_head(block);
        }
    }
}
