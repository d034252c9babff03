//! Follows the values that a detour leaves different, to prove that the lane never uses them.
//!
//! A compiler keeps a loop's counter in a scalar register, and steps it under a skipped `if`. For a lane outside that
//! `if`, the counter then depends on the other lanes: it has *leaked*. But such a lane is on its way out of the loop,
//! and does not look at the counter again.
//!
//! A mask that is read as a number has leaked too.
//!
//! So this goes on along the lane's own path from the end of the detour, with the set of values that may differ from
//! those of the lane alone, until the set is empty. No such value may steer the lane, or reach memory or its quad.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::idle::{Idler, LEAKS, Proof, TOO_COMPLEX, UNKNOWN};
use super::uniformity::Uniformity;
use crate::ir::{Block, Cfg, Class, Dominators, Edge, Op, Program, Table, Terminator, Type, Value};
use crate::passes::masks::{implications, reduce, truth};
use crate::passes::propagate::Propagation;

/// Steps allowed for each value of the program, so that the proof takes linear time.
const STEPS_PER_VALUE: usize = 20;

/// The most values that may differ at once.
const MOST_LEAKS: usize = 32;

/// The most masks that are remembered from one block to the next. The oldest are forgotten.
const MOST_FACTS: usize = 64;

/// What is known of a lane at one point of its path.
#[derive(Default)]
pub struct LaneState {
    /// The values that may differ between its run in the wave and its run alone.
    leaked: Leaked,
    /// Masks of its run alone.
    known: SmallVec<[(Value, bool); 16]>,
}

type Leaked = SmallVec<[Value; 4]>;

/// A derived `clone` would copy the lists item by item.
impl Clone for LaneState {
    fn clone(&self) -> Self {
        Self { leaked: SmallVec::from_slice(&self.leaked), known: SmallVec::from_slice(&self.known) }
    }
}

impl LaneState {
    pub fn has_leaked(&self, value: Value) -> bool {
        self.leaked.contains(&value)
    }

    /// `TRUE` or `FALSE` if that is known, and else the value.
    pub fn resolve(&self, value: Value) -> Value {
        self.known.iter().find(|&&(mask, _)| mask == value).map_or(value, |&(_, is)| truth(is))
    }

    fn define_mask(&mut self, mask: Value, alone: Value) {
        if self.resolve(mask) != mask {
            self.known.retain(|(known, _)| *known != mask);
        }
        if matches!(alone, Value::TRUE | Value::FALSE) {
            self.known.push((mask, alone == Value::TRUE));
        }
    }

    fn set_leaked(&mut self, value: Value, has_leaked: bool) {
        match self.leaked.iter().position(|&leaked| leaked == value) {
            Some(at) if !has_leaked => _ = self.leaked.swap_remove(at),
            None if has_leaked => self.leaked.push(value),
            _ => {}
        }
    }
}

pub struct Tracer<'a, 'b> {
    program: &'a Program,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    alone: &'a Propagation<'a>,
    uniformity: &'a Uniformity<'a>,
    idler: &'a mut Idler<'b>,
    /// The branches whose detours leave something different.
    leaky: &'a [Block],
    /// The rank of each value's last use.
    last_uses: OnceCell<Table<Value, u32>>,
    /// For each way of entering a block, the masks that were known every time.
    seen: FxHashMap<(Block, Leaked), LaneState>,
    pending: Vec<(Block, LaneState)>,
    steps: usize,
}

impl<'a, 'b> Tracer<'a, 'b> {
    pub fn prove(
        idler: &'a mut Idler<'b>,
        alone: &'a Propagation<'a>,
        uniformity: &'a Uniformity<'a>,
        leaky: &'a [Block],
    ) -> Proof {
        let (program, cfg, dominators) = (idler.program, idler.cfg, idler.dominators);
        let (last_uses, seen, steps) = (OnceCell::new(), FxHashMap::default(), STEPS_PER_VALUE * program.value_count());
        let mut tracer = Self {
            program,
            cfg,
            dominators,
            alone,
            uniformity,
            idler,
            leaky,
            last_uses,
            seen,
            pending: Vec::new(),
            steps,
        };
        leaky.iter().try_for_each(|&branch| tracer.leave(branch, LaneState::default()))?;
        if uniformity.counts_lanes() {
            let counts =
                |&block: &Block| program.blocks[block].insts.iter().any(|&value| uniformity.shows_lanes(value));
            let sources = cfg.order.iter().copied().filter(|&block| alone.reaches(block)).filter(counts);
            tracer.pending.extend(sources.map(|block| (block, LaneState::default())));
        }
        while let Some((block, state)) = tracer.pending.pop() {
            tracer.visit(block, state)?;
        }
        Ok(())
    }

    /// What `value` is for the lane alone.
    fn read(&self, state: &LaneState, value: Value, block: Block) -> Value {
        self.read_within(state, value, block, 2)
    }

    /// A branch tells of masks that were computed before it, so this looks `depth` operations back.
    fn read_within(&self, state: &LaneState, value: Value, block: Block, depth: u32) -> Value {
        if matches!(value, Value::TRUE | Value::FALSE) {
            return value;
        }
        let (program, known) = (self.program, state.resolve(value));
        let own = if known != value { known } else { state.resolve(self.alone.resolve(program, value, block)) };
        let op = program.op_of(own);
        if depth == 0 || program.ty(own) != Type::Bool || !matches!(op, Op::And | Op::Or | Op::Not) {
            return own;
        }
        let read = |arg: Value| self.read_within(state, arg, block, depth - 1);
        match *program.args(own) {
            [a, b] => reduce(op, &[read(a), read(b)]),
            [a] => reduce(op, &[read(a)]),
            _ => None,
        }
        .unwrap_or(own)
    }

    fn visit(&mut self, block: Block, mut state: LaneState) -> Proof {
        let program = self.program;
        self.steps = self.steps.checked_sub(program.blocks[block].insts.len() + 1).ok_or(TOO_COMPLEX)?;
        for &value in &program.blocks[block].insts {
            let (op, args) = (program.op_of(value), program.args(value));
            let is_mask = program.ty(value) == Type::Bool;
            let is_logic = is_mask && matches!(op, Op::And | Op::Or | Op::Xor | Op::Not | Op::Select);
            let is_surely = |position: usize, is: Value| {
                !state.has_leaked(args[position]) && self.read(&state, args[position], block) == is
            };
            let has_leaked = match op {
                _ if self.uniformity.shows_lanes(value) => true,
                _ if op != Op::Any && !args.iter().any(|&arg| state.has_leaked(arg)) => false,
                Op::And if is_mask && (is_surely(0, Value::FALSE) || is_surely(1, Value::FALSE)) => false,
                Op::Or if is_mask && (is_surely(0, Value::TRUE) || is_surely(1, Value::TRUE)) => false,
                Op::Select if is_surely(0, Value::TRUE) => state.has_leaked(args[1]),
                Op::Select if is_surely(0, Value::FALSE) => state.has_leaked(args[2]),
                Op::Any => state.has_leaked(args[0]) || self.rests_on_leak(&state, args[0], block, 4),
                _ if op.is_guarded() && is_surely(0, Value::FALSE) => false,
                _ => true,
            };
            if has_leaked && (op.class() == Class::Write || program.needs_quad(value)) {
                return Err(LEAKS);
            }
            if is_mask {
                let own = args.iter().filter(|_| is_logic).map(|&arg| self.read(&state, arg, block));
                let alone = reduce(op, &own.collect::<SmallVec<[Value; 3]>>());
                state.define_mask(value, alone.unwrap_or(UNKNOWN));
            }
            state.set_leaked(value, has_leaked);
        }
        self.leave(block, state)
    }

    /// Whether a part of `mask` has leaked that the lane alone is known to be in. The proof that a lane speaks for its
    /// wave may rest on such a part.
    fn rests_on_leak(&self, state: &LaneState, mask: Value, block: Block, depth: u32) -> bool {
        let rests = |&part: &Value| self.rests_on_leak(state, part, block, depth - 1);
        state.has_leaked(mask) && self.alone.resolve(self.program, mask, block) == Value::TRUE
            || depth > 0
                && matches!(self.program.op_of(mask), Op::And | Op::Or)
                && self.program.args(mask).iter().any(rests)
    }

    fn leave(&mut self, block: Block, state: LaneState) -> Proof {
        let program = self.program;
        let (condition, edges) = match &program.blocks[block].terminator {
            Terminator::Return => return Ok(()),
            Terminator::Jump(edge) => return self.take(block, edge, state),
            Terminator::Branch(condition, edges) => (*condition, edges),
        };
        if state.has_leaked(condition) {
            return Err(LEAKS);
        }
        let own = self.read(&state, program.matching(condition, Op::Any).map_or(condition, |[mask]| mask), block);
        for (edge, is) in edges.iter().zip([true, false]).filter(|&(_, is)| own != truth(!is)) {
            let mut state = state.clone();
            let facts = implications(program, own, is, |mask| self.read(&state, mask, block));
            state.known.extend(facts.into_iter().filter(|&(mask, _)| program.constant(mask).is_none()));
            if is || self.leaky.binary_search(&block).is_err() {
                self.take(block, edge, state)?;
            } else {
                let (join, results) = self.idler.outcome(block, self.alone, &state)?;
                self.enter(block, join, &results, state)?;
            }
        }
        Ok(())
    }

    fn take(&mut self, from: Block, edge: &Edge, state: LaneState) -> Proof {
        let passed: Vec<_> = self.program.blocks[edge.to].phis.iter().copied().zip(edge.args.iter().copied()).collect();
        self.enter(from, edge.to, &passed, state)
    }

    /// Goes to `block`, where some values take what others held at the end of `from`, or what is unknown.
    fn enter(&mut self, from: Block, block: Block, passed: &[(Value, Value)], before: LaneState) -> Proof {
        self.steps = self.steps.checked_sub(passed.len()).ok_or(TOO_COMPLEX)?;
        let mut state = LaneState { leaked: SmallVec::from_slice(&before.leaked), known: SmallVec::new() };
        passed.iter().for_each(|&(value, held)| state.set_leaked(value, held == UNKNOWN || before.has_leaked(held)));
        state.leaked.retain(|value| self.may_be_used(*value, block));
        state.leaked.sort_unstable();
        if state.leaked.is_empty() || state.leaked.len() > MOST_LEAKS {
            return if state.leaked.is_empty() { Ok(()) } else { Err(TOO_COMPLEX) };
        }
        state.known = SmallVec::from_slice(&before.known);
        for &(mask, held) in passed.iter().filter(|&&(value, _)| self.program.ty(value) == Type::Bool) {
            state.define_mask(mask, self.read(&before, held, from));
        }
        state.known.retain(|(mask, _)| self.is_defined(*mask, block));
        state.known.drain(..state.known.len().saturating_sub(MOST_FACTS));
        if let Some(earlier) = self.seen.get(&(block, state.leaked.clone())) {
            if earlier.known.iter().all(|fact| state.known.contains(fact)) {
                return Ok(());
            }
            state.known.retain(|fact| earlier.known.contains(fact));
        }
        self.seen.insert((block, state.leaked.clone()), state.clone());
        self.pending.push((block, state));
        Ok(())
    }

    /// Whether `value` has been computed on every way into `block`.
    fn is_defined(&self, value: Value, block: Block) -> bool {
        let inst = self.program.inst(value);
        if inst.block == block { inst.op == Op::Phi } else { self.dominators.dominates(inst.block, block) }
    }

    /// Whether what `value` holds on entry to `block` may still be read.
    fn may_be_used(&self, value: Value, block: Block) -> bool {
        let (home, loops) = (self.program.inst(value).block, &self.idler.loops);
        let last_use = self.last_uses.get_or_init(|| last_uses(self.program, self.cfg))[value];
        self.is_defined(value, block)
            && (last_use >= self.cfg.rank(block) || !loops.contains(loops.innermost(block), home))
    }
}

fn last_uses(program: &Program, cfg: &Cfg) -> Table<Value, u32> {
    let mut last = Table::filled(program.value_count(), 0);
    for (rank, &block) in (0..).zip(&cfg.order) {
        let (data, mut note) = (&program.blocks[block], |arg: Value| last[arg] = rank);
        data.insts.iter().for_each(|&value| program.for_each_arg(value, &mut note));
        data.terminator.for_each_arg(note);
    }
    last
}
