//! Builds SSA form from variables that a front end assigns freely.
//!
//! A read looks back through the blocks already written, as in Braun et al., "Simple and Efficient
//! Construction of Static Single Assignment Form", but with a stack of its own. A block that may
//! gain predecessors answers with a phi, which [`SsaBuilder::finish`] completes. So the search never
//! meets a cycle. The optimiser removes the phis that turn out trivial.

use std::ops::{Deref, DerefMut};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Block, Builder, Handle, Interface, Program, Table, Terminator, Type, Value};
use crate::error::{Error, Result};

/// Bounds the memory that a program with very many blocks and live variables can take.
const MAX_DEFINITIONS: usize = 1 << 22;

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
}

/// A [`Builder`] with variables. Write each block once: begin it, fill it, terminate it.
pub struct SsaBuilder {
    builder: Builder,
    /// Each variable's type, and its value in the block where it was last used.
    variables: Table<Variable, (Type, Option<Block>, Value)>,
    definitions: FxHashMap<(Block, Variable), Value>,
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
            variables: Table::default(),
            definitions: FxHashMap::default(),
            states: Table::filled(1, BlockState { progress: Progress::Complete, ..BlockState::default() }),
            open_phis: Vec::new(),
            search: Vec::new(),
            late_edge: None,
        }
    }

    /// A new variable, for values with the shape of `ty`. Handles are consecutive.
    pub fn variable(&mut self, ty: Type) -> Variable {
        self.variables.push((ty, None, Value::NONE))
    }

    /// The first of `count` new variables.
    pub fn variables(&mut self, ty: Type, count: usize) -> Variable {
        self.variables.push_copies((ty, None, Value::NONE), count)
    }

    pub fn new_block(&mut self) -> Block {
        self.states.push(BlockState::default());
        self.builder.new_block()
    }

    /// Begins a block that all its edges already lead to.
    pub fn begin(&mut self, block: Block) {
        self.states[block].progress = Progress::Complete;
        self.builder.switch_to(block);
    }

    /// Begins a block that later blocks may lead to too, such as the head of a loop.
    pub fn begin_open(&mut self, block: Block) {
        self.states[block].progress = Progress::Open;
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

    #[inline]
    pub fn write(&mut self, variable: Variable, value: Value) {
        let block = self.builder.block();
        let (_, last_block, last_value) = &mut self.variables[variable];
        if let Some(earlier) = last_block.replace(block).filter(|&earlier| earlier != block) {
            self.definitions.insert((earlier, variable), *last_value);
        }
        *last_value = value;
    }

    #[inline]
    pub fn read(&mut self, variable: Variable) -> Value {
        let block = self.builder.block();
        match self.variables[variable] {
            (_, Some(last_block), value) if last_block == block => value,
            _ => {
                let value = self.value_at_end(block, variable);
                self.write(variable, value);
                value
            }
        }
    }

    fn known(&self, block: Block, variable: Variable) -> Option<Value> {
        match self.variables[variable] {
            (_, Some(last_block), value) if last_block == block => Some(value),
            _ => self.definitions.get(&(block, variable)).copied(),
        }
    }

    fn value_at_end(&mut self, start: Block, variable: Variable) -> Value {
        let ty = self.variables[variable].0;
        if self.definitions.len() > MAX_DEFINITIONS || self.late_edge.is_some() {
            return self.builder.bits(ty, 0);
        }
        let mut value = Value::NONE;
        self.search.push(start);
        while let Some(&block) = self.search.last() {
            value = match self.known(block, variable) {
                Some(value) => value,
                None => {
                    let Some(value) = self.value_at_start(block, variable, ty) else { continue };
                    self.definitions.insert((block, variable), value);
                    value
                }
            };
            self.search.pop();
        }
        value
    }

    /// Gives `None` after it has put the predecessors that must answer first on the stack.
    fn value_at_start(&mut self, block: Block, variable: Variable, ty: Type) -> Option<Value> {
        let state = &self.states[block];
        if state.progress == Progress::Open {
            self.open_phis.push((block, variable));
            return Some(self.builder.phi(block, ty));
        }
        let mut incoming = SmallVec::<[Value; 4]>::new();
        for &(predecessor, _) in &state.predecessors {
            match self.known(predecessor, variable) {
                Some(value) => incoming.push(value),
                None => self.search.push(predecessor),
            }
        }
        if incoming.len() < state.predecessors.len() {
            return None;
        }
        let Some(&first) = incoming.first() else { return Some(self.builder.bits(ty, 0)) };
        if incoming.iter().all(|&value| value == first) {
            return Some(first);
        }
        for (&(predecessor, slot), value) in state.predecessors.iter().zip(incoming) {
            self.builder.edge_mut(predecessor, slot.into()).args.push(value);
        }
        Some(self.builder.phi(block, ty))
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
        Ok(self.builder.finish())
    }
}
