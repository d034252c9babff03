//! Builds SSA form from variables that a front end assigns freely.
//!
//! A read looks back through the blocks already written, as in Braun et al., "Simple and Efficient
//! Construction of Static Single Assignment Form", but with a stack of its own. A block that may
//! gain predecessors answers with a phi, which [`SsaBuilder::finish`] completes. So the search never
//! meets a cycle. The optimiser removes the phis that turn out trivial.

use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use super::definitions::Definitions;
use super::{Block, Builder, Handle, Interface, Program, Table, Terminator, Type, Value};
use crate::error::{Error, Result};

/// Bounds the memory that a program with very many blocks and live variables can take.
const MAX_DEFINITIONS: usize = 1 << 23;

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
    /// Its one predecessor, if it is complete and has no other.
    only_source: Option<Block>,
    /// The variable that was last searched for here, and how many of the predecessors know it.
    answered: (Option<Variable>, usize),
}

/// A [`Builder`] with variables. Write each block once: begin it, fill it, terminate it.
pub struct SsaBuilder {
    builder: Builder,
    definitions: Definitions,
    states: Table<Block, BlockState>,
    open_phis: Vec<(Block, Variable)>,
    search: Vec<Block>,
    late_edge: Option<Block>,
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
            open_phis: Vec::with_capacity(64),
            search: Vec::with_capacity(32),
            late_edge: None,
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
        let state = &mut self.states[block];
        state.progress = Progress::Complete;
        state.only_source = if let [(source, _)] = state.predecessors[..] { Some(source) } else { None };
        self.builder.switch_to(block);
    }

    /// Begins a block that later blocks may lead to too, such as the head of a loop.
    pub fn begin_open(&mut self, block: Block) {
        let state = &mut self.states[block];
        (state.progress, state.only_source) = (Progress::Open, None);
        self.builder.switch_to(block);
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
    pub fn write(&mut self, variable: Variable, value: Value) {
        self.definitions.set(self.builder.block(), variable, value);
    }

    #[inline]
    pub fn read(&mut self, variable: Variable) -> Value {
        let block = self.builder.block();
        self.definitions.get(block, variable).unwrap_or_else(|| self.value_at_end(block, variable))
    }

    #[inline(never)]
    fn value_at_end(&mut self, start: Block, variable: Variable) -> Value {
        if self.definitions.len() > MAX_DEFINITIONS || self.builder.is_over_budget() || self.late_edge.is_some() {
            return self.builder.bits(self.definitions.ty(variable), 0);
        }
        let mut block = start;
        loop {
            let value = match self.definitions.get(block, variable) {
                Some(value) => value,
                None => {
                    match self.states[block].only_source.map_or_else(|| self.value_at_start(block, variable), Err) {
                        Ok(value) => {
                            self.definitions.set(block, variable, value);
                            value
                        }
                        Err(predecessor) => {
                            self.search.push(std::mem::replace(&mut block, predecessor));
                            continue;
                        }
                    }
                }
            };
            // Blocks with one way in just pass the answer on.
            loop {
                let Some(waiting) = self.search.pop() else { return value };
                block = waiting;
                if self.states[block].only_source.is_none() {
                    break;
                }
                self.definitions.set(block, variable, value);
            }
        }
    }

    /// Fails with a predecessor that must answer first.
    #[inline]
    fn value_at_start(&mut self, block: Block, variable: Variable) -> std::result::Result<Value, Block> {
        let (state, ty) = (&mut self.states[block], self.definitions.ty(variable));
        if state.progress == Progress::Open {
            self.open_phis.push((block, variable));
            return Ok(self.builder.phi(block, ty));
        }
        let known = |&(predecessor, _): &(Block, u8)| self.definitions.get(predecessor, variable).ok_or(predecessor);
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
        if predecessors[1..].iter().all(|edge| known(edge) == Ok(first)) {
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
