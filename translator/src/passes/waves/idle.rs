//! Follows a lane that its wave drags through code which it would skip alone.
//!
//! At a branch on `Any(mask)`, a lane outside the mask may have to take either edge. This runs both
//! over a small lattice, up to the block where they meet. The detour is harmless if the lane writes
//! nothing on the way, and arrives with the same values by every path.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::RangeInclusive;

use crate::ir::{Block, Cfg, Class, Dominators, Edge, Loops, Op, Program, Table, Terminator, Type, Value};
use crate::passes::propagate::{Facts, Propagation, implications, reduce, truth};

/// Steps allowed for each value of the program, over all detours, so that the proof takes linear time.
const STEPS_PER_VALUE: usize = 40;

/// A value of the lattice that is no constant, and no value from before the branch.
const UNKNOWN: Value = Value::NONE;

type Proof = Result<(), &'static str>;

const TOO_COMPLEX: &str = "its divergent control flow is too complex to prove";
const LEAKS: &str = "a value depends on code that runs for other lanes";

pub struct Idler<'a> {
    program: &'a Program,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    loops: Loops,
    /// The loop positions between which each value is used.
    uses: Table<Value, RangeInclusive<u32>>,
    /// Branches whose detour is harmless whatever came before, so that an idle lane may skip it.
    harmless: Table<Block, bool>,
    /// What each value holds, if it was computed in the run with this number.
    values: Table<Value, (u32, Value)>,
    /// The run in which each block was last reached, and the round in which it was last queued.
    visits: Table<Block, (u32, u32)>,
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
    /// What the join's phis get.
    at_join: Option<Vec<Value>>,
    /// What the phis get at the head of the loop around the branch, if the lane comes back to it.
    at_head: Option<Vec<Value>>,
    queue: BinaryHeap<Reverse<u32>>,
    computed: Vec<Value>,
    again: bool,
}

fn meet(a: Value, b: Value) -> Value {
    if a == b { a } else { UNKNOWN }
}

impl<'a> Idler<'a> {
    pub fn new(program: &'a Program, cfg: &'a Cfg, dominators: &'a Dominators) -> Self {
        let (blocks, values) = (program.blocks.len(), program.value_count());
        let loops = Loops::new(blocks, cfg, dominators);
        let mut uses = Table::filled(values, RangeInclusive::new(u32::MAX, 0));
        for &block in &cfg.order {
            let (data, position) = (&program.blocks[block], loops.position(block));
            let on_edges = data.terminator.edges().iter().flat_map(|edge| &edge.args);
            let args = data.insts.iter().flat_map(|&value| program.args(value)).chain(on_edges);
            for arg in args.copied().chain(data.terminator.condition()) {
                uses[arg] = position.min(*uses[arg].start())..=position.max(*uses[arg].end());
            }
        }
        let mut idler = Self {
            program,
            cfg,
            dominators,
            loops,
            uses,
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
                idler.harmless[block] = idler.prove(block, None).is_ok();
            }
        }
        idler
    }

    /// Proves the detour at `branch` harmless for a lane that has made no other before.
    pub fn detour(&mut self, branch: Block, alone: &Propagation<'_>) -> Proof {
        if self.harmless[branch] { Ok(()) } else { self.prove(branch, Some(alone)) }
    }

    fn prove(&mut self, branch: Block, alone: Option<&Propagation<'_>>) -> Proof {
        let Terminator::Branch(condition, edges) = &self.program.blocks[branch].terminator else { return Ok(()) };
        if !self.loops.reducible {
            return Err("lanes part ways in irreducible control flow");
        }
        let skip = edges[1].to;
        let join = match &self.program.blocks[skip].terminator {
            // One of several exits from a loop, or an `else` that only moves values.
            Terminator::Jump(edge)
                if !self.dominators.dominates(skip, edge.to) && self.cfg.predecessors(skip).len() == 1 =>
            {
                [Some(skip), Some(edge.to)]
            }
            _ => [Some(skip), None],
        };
        let [mask] = self.program.matching(*condition, Op::Any).ok_or(TOO_COMPLEX)?;
        let resolve = |value: Value| alone.map_or(value, |alone| alone.resolve(self.program, value, branch));
        let facts = implications(self.program, resolve(mask), false, resolve);
        let mut proof = Ok(());
        for join in join.into_iter().flatten() {
            let (queue, computed) = Default::default();
            let facts = facts.clone();
            let detour =
                Detour { branch, join, facts, alone, at_join: None, at_head: None, queue, computed, again: false };
            proof = self.follow(detour, edges);
            if proof.is_ok() {
                break;
            }
        }
        proof
    }

    fn follow(&mut self, mut detour: Detour<'_>, edges: &[Edge; 2]) -> Proof {
        let branch = detour.branch;
        self.settle(&mut detour, |idler, detour| edges.iter().try_for_each(|edge| idler.take(detour, branch, edge)))?;

        // Further turns of the loop around the branch give its values anew, so they are a run of their own.
        let head = self.loops.innermost(branch);
        if let Some(at_head) = detour.at_head.take() {
            if self.loops.contains(head, detour.join) {
                return Err(TOO_COMPLEX);
            }
            self.settle(&mut detour, |idler, detour| {
                idler.arrive(detour, head, at_head.iter().copied());
                Ok(())
            })?;
            let span = self.loops.span(head);
            for &value in &detour.computed {
                let escapes = *self.uses[value].start() < span.start || *self.uses[value].end() >= span.end;
                let home = self.program.inst(value).block;
                if escapes
                    && self.dominators.dominates(home, detour.join)
                    && self.values[value].1 != self.before(&detour, value)
                {
                    return Err(LEAKS);
                }
            }
        }
        if detour.at_join.is_some_and(|values| values.contains(&UNKNOWN)) { Err(LEAKS) } else { Ok(()) }
    }

    /// Visits the blocks that `start` leads to, until nothing changes.
    fn settle(&mut self, detour: &mut Detour<'_>, start: impl Fn(&mut Self, &mut Detour<'_>) -> Proof) -> Proof {
        self.run += 1;
        detour.computed.clear();
        loop {
            self.round += 1;
            start(self, detour)?;
            detour.again = false;
            while let Some(Reverse(rank)) = detour.queue.pop() {
                self.visit(detour, self.cfg.order[rank as usize])?;
            }
            if !detour.again {
                return Ok(());
            }
        }
    }

    /// What `value` held when the lane reached the branch.
    fn before(&self, detour: &Detour<'_>, value: Value) -> Value {
        let value = detour.alone.map_or(value, |alone| alone.resolve(self.program, value, detour.branch));
        if self.program.ty(value) != Type::Bool {
            return value;
        }
        let fact = |value: Value| detour.facts.iter().find(|&&(mask, _)| mask == value).map(|&(_, is)| is);
        let negated = || self.program.matching(value, Op::Not).and_then(|[mask]| fact(mask)).map(|is| !is);
        fact(value).or_else(negated).map_or(value, truth)
    }

    fn read(&self, detour: &Detour<'_>, value: Value) -> Value {
        match self.values[value] {
            (run, now) if run == self.run => now,
            _ => self.before(detour, value),
        }
    }

    /// Whether computing `value` again, in a later turn of a loop, gives what it held at the branch.
    fn is_unchanged(&self, detour: &Detour<'_>, value: Value) -> bool {
        let is_same = |&arg: &Value| self.read(detour, arg) == self.before(detour, arg);
        self.program.op_of(value).class() == Class::Pure && self.program.args(value).iter().all(is_same)
    }

    /// Says whether that changed what was known.
    fn write(&mut self, detour: &mut Detour<'_>, value: Value, now: Value) -> bool {
        let (run, earlier) = self.values[value];
        if run != self.run {
            detour.computed.push(value);
        }
        self.values[value] = (self.run, if run == self.run { meet(earlier, now) } else { now });
        self.values[value] != (run, earlier)
    }

    fn visit(&mut self, detour: &mut Detour<'_>, block: Block) -> Proof {
        let program = self.program;
        let data = &program.blocks[block];
        self.steps = self.steps.checked_sub(data.phis.len() + data.insts.len() + 1).ok_or(TOO_COMPLEX)?;
        let is_repeated = self.dominators.dominates(block, detour.branch);
        for &value in &data.insts {
            let (op, args) = (program.op_of(value), program.args(value));
            let now = match op {
                _ if is_repeated && self.is_unchanged(detour, value) => self.before(detour, value),
                Op::And | Op::Or | Op::Xor | Op::Not | Op::Select
                    if op == Op::Select || program.ty(value) == Type::Bool =>
                {
                    let known: [Value; 3] =
                        std::array::from_fn(|at| args.get(at).map_or(UNKNOWN, |&arg| self.read(detour, arg)));
                    reduce(op, &known[..args.len()]).unwrap_or(UNKNOWN)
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
            self.write(detour, value, now);
        }

        let edges = match &data.terminator {
            Terminator::Return => {
                let join = &program.blocks[detour.join];
                let only_ends = join.terminator.edges().is_empty() && join.insts.is_empty();
                return if only_ends { Ok(()) } else { Err(TOO_COMPLEX) };
            }
            Terminator::Jump(edge) => std::slice::from_ref(edge),
            Terminator::Branch(condition, edges) => match self.read(detour, *condition) {
                Value::TRUE => &edges[..1],
                Value::FALSE => &edges[1..],
                _ if self.harmless[block] && self.read(detour, program.args(*condition)[0]) == Value::FALSE => {
                    &edges[1..]
                }
                _ => edges,
            },
        };
        edges.iter().try_for_each(|edge| self.take(detour, block, edge))
    }

    fn take(&mut self, detour: &mut Detour<'_>, from: Block, edge: &Edge) -> Proof {
        let values: Vec<Value> = edge.args.iter().map(|&arg| self.read(detour, arg)).collect();
        let is_around = self.cfg.rank(edge.to) <= self.cfg.rank(from) && self.loops.contains(edge.to, detour.branch);
        let waiting = if edge.to == detour.join {
            &mut detour.at_join
        } else if is_around && edge.to != self.loops.innermost(detour.branch) {
            return Err(TOO_COMPLEX);
        } else if is_around && self.visits[edge.to].0 != self.run {
            &mut detour.at_head
        } else {
            self.arrive(detour, edge.to, values.into_iter());
            return Ok(());
        };
        match waiting {
            Some(earlier) => earlier.iter_mut().zip(values).for_each(|(earlier, now)| *earlier = meet(*earlier, now)),
            None => *waiting = Some(values),
        }
        Ok(())
    }

    fn arrive(&mut self, detour: &mut Detour<'_>, block: Block, values: impl Iterator<Item = Value>) {
        let mut changed = false;
        for (&phi, value) in self.program.blocks[block].phis.iter().zip(values) {
            changed |= self.write(detour, phi, value);
        }
        if std::mem::replace(&mut self.visits[block], (self.run, self.round)).1 != self.round {
            detour.queue.push(Reverse(self.cfg.rank(block)));
        } else {
            // Only a back edge can reach a block that this round has left behind.
            detour.again |= changed && self.cfg.is_loop_head(block);
        }
    }
}
