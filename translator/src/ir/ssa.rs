//! Builds SSA form from variables that a front end assigns freely.
//!
//! A read looks back through the blocks already written, as in Braun et al., "Simple and Efficient
//! Construction of Static Single Assignment Form", but with a stack of its own. A block that may
//! gain predecessors answers with a phi, which [`SsaBuilder::finish`] completes. So the search never
//! meets a cycle. The optimiser removes the phis that turn out trivial.
//!
//! The search skips a whole `if` when the variable has not been assigned since that `if` began.
//!
//! A variable may also hold a [`Deferred`] value, which the search builds when it comes upon it.

use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use super::deferred::{Promise, Recipe, RecipeId};
use super::definitions::Definitions;
use super::{Arena, Block, Builder, Deferred, Handle, Interface, Op, Program, Table, Terminator, Type, Value};
use crate::error::{Error, Result};

/// Bounds the memory that a program with very many blocks and live variables can take.
const MAX_DEFINITIONS: usize = 1 << 23;

/// How many steps the search for a block's dominator may take.
const LONGEST_CLIMB: usize = 64;

/// A variable, which starts as zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable(u32);

impl Handle for Variable {
    fn new(index: usize) -> Self {
        Self(index as u32)
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Progress {
    #[default]
    Waiting,
    /// Begun with all its predecessors known.
    Complete,
    /// Begun while edges could still be added.
    Open,
}

#[derive(Clone, Default)]
struct BlockState {
    progress: Progress,
    /// The source of each edge, and its place in the terminator.
    predecessors: SmallVec<[(Block, u8); 2]>,
    /// How many blocks were begun before it.
    time: u32,
    /// Where a search may go on, if the block is complete: a dominator, with only complete blocks begun since.
    above: Option<Block>,
    /// The search may go there for a variable that has not been written after this time.
    passes_until: u32,
    /// The variable that was last searched for here, and how many of the predecessors know it.
    answered: (Option<Variable>, usize),
}

/// What a search is after.
#[derive(Clone, Copy)]
enum Goal {
    /// What the variable holds at the end of the block.
    AtEnd(Block, Variable),
    Built(RecipeId),
}

/// A goal that waits for another.
#[derive(Clone, Copy)]
enum Waiting {
    Retry(Goal),
    /// The other's result is what the variable holds at the end of the block.
    Record(Block, Variable),
}

/// A value, or else the goal that must be reached first.
type Attempt = std::result::Result<Value, Goal>;

/// A [`Builder`] with variables. Write each block once: begin it, fill it, terminate it.
pub struct SsaBuilder {
    builder: Builder,
    definitions: Definitions,
    states: Table<Block, BlockState>,
    open_phis: Vec<(Block, Variable)>,
    recipes: Arena<RecipeId, Recipe>,
    search: Vec<Waiting>,
    late_edge: Option<Block>,
    /// The time of the block that was begun last, and of the last that was begun open.
    now: u32,
    last_open: u32,
}

impl Deref for SsaBuilder {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for SsaBuilder {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

impl SsaBuilder {
    /// Starts a program in its entry block, with room for about `capacity` instructions.
    pub fn new(interface: Interface, capacity: usize) -> Self {
        Self {
            builder: Builder::new(interface, capacity),
            definitions: Definitions::new(),
            states: Table::filled(1, BlockState { progress: Progress::Complete, ..BlockState::default() }),
            open_phis: Vec::new(),
            recipes: Arena::default(),
            search: Vec::with_capacity(32),
            late_edge: None,
            now: 0,
            last_open: 0,
        }
    }

    /// A new variable, for values with the shape of `ty`. Handles are consecutive.
    pub fn variable(&mut self, ty: Type) -> Variable {
        self.definitions.declare(ty, 1)
    }

    /// The first of `count` new variables.
    pub fn variables(&mut self, ty: Type, count: usize) -> Variable {
        self.definitions.declare(ty, count)
    }

    /// Makes room for `count` more blocks.
    pub fn reserve_blocks(&mut self, count: usize) {
        self.states.reserve(count);
        self.builder.reserve_blocks(count);
    }

    pub fn new_block(&mut self) -> Block {
        self.states.push(BlockState::default());
        self.builder.new_block()
    }

    /// Begins a block that all its edges already lead to.
    pub fn begin(&mut self, block: Block) {
        let (above, passes_until) = match self.states[block].predecessors[..] {
            [(source, _)] => (Some(source), u32::MAX),
            _ => self.fork_before(block).map_or((None, 0), |fork| (Some(fork), self.states[fork].time)),
        };
        self.now += 1;
        let state = &mut self.states[block];
        (state.progress, state.time, state.above, state.passes_until) =
            (Progress::Complete, self.now, above, passes_until);
        self.builder.switch_to(block);
    }

    /// Begins a block that later blocks may lead to too, such as the head of a loop.
    pub fn begin_open(&mut self, block: Block) {
        self.now += 1;
        let state = &mut self.states[block];
        (state.progress, state.time, state.above, self.last_open) = (Progress::Open, self.now, None, self.now);
        self.builder.switch_to(block);
    }

    /// The block at which the ways to `join` parted, if that is near and no loop has begun since.
    fn fork_before(&self, join: Block) -> Option<Block> {
        let (&(mut fork, _), others) = self.states[join].predecessors.split_first()?;
        let mut steps = 0..LONGEST_CLIMB;
        for &(mut other, _) in others {
            while fork != other {
                let later = if self.states[fork].time > self.states[other].time { &mut fork } else { &mut other };
                *later = steps.next().and(self.states[*later].above)?;
            }
        }
        (self.states[fork].time >= self.last_open).then_some(fork)
    }

    /// An earlier block at whose end `variable` surely holds what it does at the start of `block`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn source_of(&self, block: Block, variable: Variable) -> Option<Block> {
        let state = &self.states[block];
        state.above.filter(|_| self.definitions.last_written(variable) <= state.passes_until)
    }

    pub fn jump(&mut self, to: Block) {
        self.link(to, 0);
        self.builder.terminate(Terminator::Jump(to.into()));
    }

    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        self.link(if_true, 0);
        self.link(if_false, 1);
        self.builder.terminate(Terminator::Branch(condition, [if_true.into(), if_false.into()]));
    }

    fn link(&mut self, to: Block, slot: u8) {
        if self.states[to].progress == Progress::Complete {
            self.late_edge = Some(to);
        }
        self.states[to].predecessors.push((self.builder.block(), slot));
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn write(&mut self, variable: Variable, value: impl Into<Deferred>) {
        self.definitions.assign(self.builder.block(), variable, value.into(), self.now);
    }

    #[inline]
    pub fn read(&mut self, variable: Variable) -> Value {
        self.value_at_end(self.builder.block(), variable)
    }

    /// As [`Self::read`], but builds nothing yet.
    #[inline]
    pub fn read_deferred(&self, variable: Variable) -> Deferred {
        match self.definitions.get(self.builder.block(), variable) {
            Deferred::NONE => Deferred::at_start(variable),
            known => known,
        }
    }

    /// As [`Builder::op`], for a pure or a wave operation whose result may never be read.
    #[inline]
    pub fn defer<const N: usize>(&mut self, op: Op, args: [Deferred; N]) -> Deferred {
        self.defer_typed(op, Type::Void, args)
    }

    /// The same for [`Builder::typed`].
    #[inline]
    pub fn defer_typed<const N: usize>(&mut self, op: Op, ty: Type, args: [Deferred; N]) -> Deferred {
        const { assert!(N <= 3) };
        if self.recipes.is_full() {
            self.recipes.reserve(self.builder.value_capacity() / 4 + 16);
        }
        let args = std::array::from_fn(|at| args.get(at).copied().unwrap_or(Deferred::NONE));
        Deferred::recipe(self.recipes.push(Recipe { op, ty, args, block: self.builder.block(), built: Value::NONE }))
    }

    #[inline]
    fn value_at_end(&mut self, block: Block, variable: Variable) -> Value {
        self.definitions.get(block, variable).built().unwrap_or_else(|| self.search_from(block, variable))
    }

    #[inline(never)]
    fn search_from(&mut self, block: Block, variable: Variable) -> Value {
        if self.definitions.len() > MAX_DEFINITIONS || self.builder.is_over_budget() || self.late_edge.is_some() {
            return self.builder.bits(self.definitions.ty(variable), 0);
        }
        self.pursue(Goal::AtEnd(block, variable))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn pursue(&mut self, mut goal: Goal) -> Value {
        loop {
            let attempt = match goal {
                Goal::Built(recipe) => self.build(recipe),
                Goal::AtEnd(block, variable) => {
                    let held = self.definitions.get(block, variable);
                    // Most blocks on the way just pass the answer on.
                    if held == Deferred::NONE
                        && let Some(source) = self.source_of(block, variable)
                    {
                        self.search.push(Waiting::Record(block, variable));
                        goal = Goal::AtEnd(source, variable);
                        continue;
                    }
                    held.built().map_or_else(|| self.define(block, variable, held), Ok)
                }
            };
            goal = match attempt {
                Err(first) => {
                    self.search.push(Waiting::Retry(goal));
                    first
                }
                Ok(value) => loop {
                    match self.search.pop() {
                        None => return value,
                        Some(Waiting::Record(block, variable)) => self.definitions.set(block, variable, value.into()),
                        Some(Waiting::Retry(goal)) => break goal,
                    }
                },
            };
        }
    }

    /// Gives a variable its value at the end of a block, where it has only `held` so far.
    #[inline]
    fn define(&mut self, block: Block, variable: Variable, held: Deferred) -> Attempt {
        let value = match held.promise() {
            Promise::Value(_) => self.value_at_start(block, variable)?,
            Promise::Recipe(recipe) => self.build(recipe)?,
            _ => self.redeem(held, block)?,
        };
        self.definitions.set(block, variable, value.into());
        Ok(value)
    }

    /// The value for what was deferred in `block`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn redeem(&mut self, deferred: Deferred, block: Block) -> Attempt {
        match deferred.promise() {
            Promise::Value(value) => Ok(value),
            Promise::Small(number) => Ok(self.builder.literal(number)),
            Promise::Recipe(recipe) => self.recipes[recipe].built.present().ok_or(Goal::Built(recipe)),
            Promise::AtStart(variable) => match self.source_of(block, variable) {
                Some(source) => self.definitions.get(source, variable).built().ok_or(Goal::AtEnd(source, variable)),
                None => self.value_at_start(block, variable),
            },
        }
    }

    /// Appends a recipe's instruction to its block, whatever has been written there since.
    #[inline(never)]
    fn build(&mut self, id: RecipeId) -> Attempt {
        let Recipe { op, ty, args: deferred, block, built } = self.recipes[id];
        if built != Value::NONE {
            return Ok(built);
        }
        let (mut args, count) = ([Value::NONE; 3], op.signature().operands.len());
        for at in 0..count {
            args[at] = match deferred[at].built() {
                Some(value) => value,
                None => {
                    let value = self.redeem(deferred[at], block)?;
                    self.recipes[id].args[at] = value.into();
                    value
                }
            };
        }
        let (args, here) = (&args[..count], self.builder.block());
        let ty = if ty == Type::Void { self.builder.result_type(op, args) } else { ty };
        self.builder.switch_to(block);
        let value = self.builder.emit(op, ty, args);
        self.builder.switch_to(here);
        self.recipes[id].built = value;
        Ok(value)
    }

    /// For a block that may have several ways in.
    #[inline(never)]
    fn value_at_start(&mut self, block: Block, variable: Variable) -> Attempt {
        let (state, ty) = (&mut self.states[block], self.definitions.ty(variable));
        if state.progress == Progress::Open {
            self.open_phis.reserve(if self.open_phis.is_empty() { 64 } else { 0 });
            self.open_phis.push((block, variable));
            return Ok(self.builder.phi(block, ty));
        }
        let known =
            |&(from, _): &(Block, u8)| self.definitions.get(from, variable).built().ok_or(Goal::AtEnd(from, variable));
        let predecessors = &state.predecessors[..];
        if let [a @ (from_a, slot_a), b @ (from_b, slot_b)] = predecessors {
            let (a, b) = (known(a)?, known(b)?);
            if a == b {
                return Ok(a);
            }
            self.builder.edge_mut(*from_a, (*slot_a).into()).args.push(a);
            self.builder.edge_mut(*from_b, (*slot_b).into()).args.push(b);
            return Ok(self.builder.phi(block, ty));
        }
        let Some(first) = predecessors.first() else { return Ok(self.builder.bits(ty, 0)) };
        let first = known(first)?;
        // The search for one variable goes on where it left off, so that many edges take linear time.
        if state.answered.0 != Some(variable) {
            state.answered = (Some(variable), 1);
        }
        while let Some(edge) = predecessors.get(state.answered.1) {
            known(edge)?;
            state.answered.1 += 1;
        }
        if predecessors[1..].iter().all(|edge| known(edge).is_ok_and(|other| other == first)) {
            return Ok(first);
        }
        for edge @ &(predecessor, slot) in predecessors {
            self.builder.edge_mut(predecessor, slot.into()).args.push(known(edge)?);
        }
        Ok(self.builder.phi(block, ty))
    }

    pub fn finish(mut self) -> Result<Program> {
        // In order of creation, which is the order of each block's phis.
        let mut next = 0;
        while let Some(&(block, variable)) = self.open_phis.get(next) {
            for position in 0..self.states[block].predecessors.len() {
                let (predecessor, slot) = self.states[block].predecessors[position];
                let value = self.value_at_end(predecessor, variable);
                self.builder.edge_mut(predecessor, slot.into()).args.push(value);
            }
            next += 1;
        }
        if let Some(block) = self.late_edge {
            return Err(Error::internal(format_args!("an edge was added to {block:?} after it was begun")));
        }
        if self.definitions.len() > MAX_DEFINITIONS {
            return Err(Error::too_large("live registers, summed over its blocks", MAX_DEFINITIONS));
        }
        self.builder.check_budget()?;
        Ok(self.builder.finish())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::parse::test_interface;
    use crate::ir::{Align, Builtin, Kind, Memory, verify};

    /// A run of blocks that each defer a sum onto two variables. Only one of them is read, at the end.
    fn deferred_sums(blocks: usize) -> Program {
        let mut b = SsaBuilder::new(test_interface(), 0);
        let (id, [read, unread]) = (b.builtin(Builtin::LocalInvocationId, 0), [(); 2].map(|()| b.variable(Type::I32)));
        let is_odd = b.op(Op::INe, (id, 0));
        for _ in 0..blocks {
            let (arm, after) = (b.new_block(), b.new_block());
            b.branch(is_odd, arm, after);
            b.begin(arm);
            for (variable, op) in [(read, Op::IAdd), (unread, Op::ISub)] {
                let old = b.read_deferred(variable);
                let new = b.defer(op, [old, id.into()]);
                b.write(variable, new);
            }
            b.jump(after);
            b.begin(after);
        }
        let sum = b.read(read);
        b.op(Op::Store(Memory::new(0), Align::Word), (true, 0, 0, sum));
        b.finish().unwrap()
    }

    #[test]
    fn only_what_is_read_is_built_and_it_stands_in_its_own_block() {
        let program = deferred_sums(2);
        verify(&program).unwrap();
        assert!(!program.may_have([Kind::ISub]));
        let text = program.to_string();
        assert!(text.contains("b1:\n  v2: I32 = IAdd 0 v0\n  jump b2(v2)\nb2:\n  v3: I32 = Phi\n"), "{text}");
        assert!(text.contains("b3:\n  v4: I32 = IAdd v3 v0\n  jump b4(v4)\n"), "{text}");
    }

    #[test]
    fn a_search_does_not_pass_over_a_loop_whose_end_is_yet_to_be_written() {
        let mut b = SsaBuilder::new(test_interface(), 0);
        let (id, variable) = (b.builtin(Builtin::LocalInvocationId, 0), b.variable(Type::I32));
        let ([head, join, latch], is_set) = ([(); 3].map(|()| b.new_block()), b.op(Op::INe, (id, 0)));
        b.branch(is_set, head, join);
        b.begin_open(head);
        b.branch(is_set, latch, join);
        b.begin(join);
        let read = b.read(variable);
        b.begin(latch);
        b.write(variable, id);
        b.jump(head);
        let program = b.finish().unwrap();
        assert_eq!(program.blocks[join].phis, [read], "{program}");
    }

    #[test]
    fn a_long_chain_of_deferred_values_needs_no_deep_stack() {
        let program = deferred_sums(20_000);
        assert_eq!(program.instructions().count(), 20_003);
    }
}
