//! Follows control flow to a fixpoint, so that each site's expressions hold on every path.
//!
//! A *node* is a block of a routine under one stack of calls, so a subroutine is tracked, and later
//! lifted, once for each place that calls it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::code::{CodeBlock, Flow, Routine};
use super::compile::Compiler;
use super::expr::{Id, Kind};
use super::machine::{Machine, State, Touched, Use};
use crate::Stage;
use crate::error::{Error, Result};
use crate::gcn::draw::{CODE_SLOT, USER_SLOT, address_of};
use crate::gcn::isa::{Opcode, Sgprs};
use crate::gcn::scalar::ScalarUnit;
use crate::gcn::stored::{CodeAddress, Exit, MAX_BLOCKS, MAX_CALL_DEPTH, MAX_INSTRUCTIONS};
use crate::gcn::{GuestMemory, Registers};

/// The node that stands before the shader's first instruction, and has no code.
const START: usize = 0;
/// After so many visits a node's phis stay, even if they look needless, so that the search must end.
const OPTIMISTIC_VISITS: u8 = 32;
const MANY_WAYS_IN: usize = 4;

pub(super) struct Node {
    pub routine: usize,
    pub block: usize,
    /// The node of its routine's first block.
    first: usize,
    frame: Option<usize>,
    pub predecessors: SmallVec<[usize; 2]>,
    pub exit: Exit,
    /// Where its `s_cbranch_execz` goes, if it ends with one and its routine uses images.
    pub skips_to: Option<usize>,
    pub uses: Vec<Use>,
    pub offsets: Vec<u32>,
    /// What holds before and after it, once it has been reached.
    states: Option<Box<[State; 2]>>,
    queued: bool,
    visits: u8,
}

impl Node {
    /// What a register or a spill holds after the node.
    pub fn result(&self, register: u16) -> Id {
        self.states.as_ref().and_then(|states| states[1].get(register)).unwrap_or(Id::UNKNOWN)
    }
}

/// A call that has not returned.
struct Frame {
    caller: Option<usize>,
    callee: usize,
    /// The node that follows the call, and its address.
    resume: usize,
    resume_address: [Id; 2],
}

pub(super) struct Graph<'a> {
    pub compiler: Compiler<'a>,
    /// Each with the expression for its address.
    pub routines: Vec<(Routine, [Id; 2])>,
    pub nodes: Vec<Node>,
    pub touched: Touched,
    memory: &'a dyn GuestMemory,
    routine_at: FxHashMap<u64, usize>,
    frames: Vec<Frame>,
    /// The first node of each routine under each frame.
    instances: FxHashMap<(Option<usize>, usize), usize>,
    instructions: usize,
    follows_vgprs: bool,
    /// The nodes to visit, each with whether it waits for all the others.
    queue: BinaryHeap<Reverse<(bool, usize)>>,
}

impl<'a> Graph<'a> {
    pub fn explore(
        compiler: Compiler<'a>,
        memory: &'a dyn GuestMemory,
        registers: &Registers,
        stage: Stage,
    ) -> Result<Self> {
        let mut graph = Self {
            compiler,
            routines: Vec::new(),
            nodes: Vec::with_capacity(32),
            touched: Touched::default(),
            memory,
            routine_at: FxHashMap::default(),
            frames: Vec::new(),
            instances: FxHashMap::default(),
            instructions: 0,
            follows_vgprs: false,
            queue: BinaryHeap::new(),
        };
        let initial = graph.initial_state(registers, stage);
        graph.nodes.push(Node { states: Some(Box::new([State::zeros(), initial])), ..Node::new(0, 0, START, None) });
        let address = [0, 1].map(|half| graph.compiler.exprs.leaf(Kind::Given(CODE_SLOT + half)));
        let routine = graph.routine(address)?;
        graph.nodes[START].exit = Exit::Jump(graph.enter(routine, None)?);
        graph.propagate(START);
        while let Some(Reverse((_, node))) = graph.queue.pop() {
            graph.nodes[node].queued = false;
            graph.visit(node)?;
        }
        Ok(graph)
    }

    /// System SGPRs are zero, as they are when lifted, except for those that tell workgroups and waves apart.
    fn initial_state(&mut self, registers: &Registers, stage: Stage) -> State {
        let (mut state, user_sgprs) = (State::zeros(), registers.program(stage).user_sgprs as usize);
        for (register, slot) in state.registers[..user_sgprs].iter_mut().zip(USER_SLOT..) {
            *register = self.compiler.exprs.leaf(Kind::Given(slot));
        }
        let compute = registers.compute();
        let varying = compute.group_id_enabled.into_iter().chain([compute.group_size_enabled]).filter(|&on| on).count();
        state.registers[user_sgprs..][..varying].fill(Id::UNKNOWN);
        state.registers[Sgprs::EXEC.first.into()..][..2].fill(Id::UNKNOWN);
        state
    }

    pub fn block(&self, node: usize) -> &CodeBlock {
        &self.routines[self.nodes[node].routine].0.blocks[self.nodes[node].block]
    }

    /// Where the instruction that is `instruction`th in the node's routine lies.
    pub fn place(&self, node: usize, instruction: usize) -> CodeAddress {
        let (routine, block) = (self.nodes[node].routine, self.block(node));
        let before = &self.routines[routine].0.instructions[block.instructions.start..instruction];
        CodeAddress { routine: routine as u32, offset: block.offset }
            .after(before.iter().map(|it| usize::from(it.length)).sum())
    }

    /// The routine at an address, which is read if it is new.
    fn routine(&mut self, address: [Id; 2]) -> Result<usize> {
        let concrete = self.compiler.address(address);
        if let Some(&known) = self.routine_at.get(&concrete) {
            self.compiler.expect_equal(address, self.routines[known].1);
            return Ok(known);
        }
        if !concrete.is_multiple_of(4) {
            return Err(Error::invalid(format!("the code address {concrete:#x} is not a multiple of 4")));
        }
        let routine = Routine::read(concrete, self.memory, MAX_INSTRUCTIONS - self.instructions)?;
        self.follows_vgprs |= routine.has_images && routine.reads_lanes;
        self.routines.push((routine, address));
        self.routine_at.insert(concrete, self.routines.len() - 1);
        Ok(self.routines.len() - 1)
    }

    /// The node at which `routine` starts under `frame`.
    fn enter(&mut self, routine: usize, frame: Option<usize>) -> Result<u32> {
        let code = &self.routines[routine].0;
        let first = *self.instances.entry((frame, routine)).or_insert(self.nodes.len());
        if first == self.nodes.len() {
            self.instructions += code.instructions.len();
            if self.instructions > MAX_INSTRUCTIONS {
                return Err(Error::too_large("instructions", MAX_INSTRUCTIONS));
            }
            if first + code.blocks.len() > 1 + MAX_BLOCKS {
                return Err(Error::too_large("blocks", MAX_BLOCKS));
            }
            self.nodes.extend((0..code.blocks.len()).map(|block| Node::new(routine, block, first, frame)));
        }
        Ok((first + code.block_at(0)) as u32)
    }

    fn propagate(&mut self, from: usize) {
        for to in self.nodes[from].exit.targets(&[]) {
            let node = &mut self.nodes[to];
            if !std::mem::replace(&mut node.queued, true) {
                // A visit merges every way in, so a loop with many is not visited again for each.
                self.queue.push(Reverse((to <= from && node.predecessors.len() >= MANY_WAYS_IN, to)));
            }
            if let Err(at) = node.predecessors.binary_search(&from) {
                node.predecessors.insert(at, from);
            }
        }
    }

    /// What holds before a node, from what its predecessors leave.
    fn incoming(&mut self, index: usize) -> Result<State> {
        let node = &self.nodes[index];
        let results = node.predecessors.iter().filter_map(|&from| Some(&self.nodes[from].states.as_ref()?[1]));
        let optimistic = node.visits < OPTIMISTIC_VISITS || node.predecessors.len() == 1;
        let earlier = node.states.as_ref().filter(|_| !optimistic).map(|states| &states[0]);
        let mut states = results.chain(earlier);
        let mut state = states.next().cloned().unwrap_or_else(State::zeros);
        for other in states {
            self.compiler.exprs.spend(4 + other.spills.len())?;
            state.merge(other, index as u16, optimistic, &mut self.compiler.exprs);
        }
        Ok(state)
    }

    fn visit(&mut self, index: usize) -> Result<()> {
        let before = self.incoming(index)?;
        let node = &mut self.nodes[index];
        if node.states.as_ref().is_some_and(|states| states[0] == before) {
            return Ok(());
        }
        let (routine, address) = &self.routines[node.routine];
        let block = &routine.blocks[node.block];
        let mut after = before.clone();
        node.uses.clear();
        node.offsets.clear();
        node.visits = node.visits.saturating_add(1);
        let mut machine = Machine {
            exprs: &mut self.compiler.exprs,
            state: &mut after,
            touched: &mut self.touched,
            uses: &mut node.uses,
            offsets: &mut node.offsets,
            node: index as u16,
            follows_vgprs: self.follows_vgprs,
            pc: (*address, block.offset),
            scc: None,
            target: [Id::UNKNOWN; 2],
        };
        machine.run_block(routine, block);
        machine.scc();
        let target = machine.target;
        self.compiler.exprs.spend(block.instructions.len() + after.spills.len())?;

        let (first_visit, changed) = (node.states.is_none(), node.states.as_ref().is_none_or(|old| old[1] != after));
        match &mut node.states {
            Some(states) => **states = [before, after],
            None => node.states = Some(Box::new([before, after])),
        }
        if matches!(block.flow, Flow::Computed | Flow::Call) && !self.compiler.exprs.all_fixed(&target) {
            let last = block.instructions.end - 1;
            let error = routine.instruction(last)?.unsupported("its target is known only at run time");
            return Err(error.at(self.place(index, last)));
        }
        if first_visit {
            self.nodes[index].exit = self.exit(index, target)?;
        }
        if changed {
            self.propagate(index);
        }
        Ok(())
    }

    /// `target` matters only for a computed jump. Once it is fixed it can only come to vary, which is refused.
    fn exit(&mut self, index: usize, target: [Id; 2]) -> Result<Exit> {
        let (node, block) = (&self.nodes[index], self.block(index));
        let routine = &self.routines[node.routine].0;
        let node_at = |offset| (node.first + routine.block_at(offset)) as u32;
        let last = block.instructions.end.saturating_sub(1);
        let resume = match block.flow {
            Flow::End => return Ok(Exit::End),
            Flow::Jump(to) => return Ok(Exit::Jump(node_at(to))),
            Flow::Branch(to) => {
                let (taken, next) = (node_at(to), node_at(block.end()));
                if routine.has_images && routine.instruction(last)?.opcode == Opcode::SCbranchExecz {
                    self.nodes[index].skips_to = Some(taken as usize);
                }
                return Ok(Exit::Branch { taken, next });
            }
            Flow::Unmapped => {
                let address = address_of(routine.address, block.end());
                let error = Error::invalid(format!("the code runs into unmapped memory at {address:#x}"));
                return Err(error.at(self.place(index, block.instructions.end)));
            }
            Flow::Computed => None,
            Flow::Call => Some(node_at(block.end()) as usize),
        };
        self.jump(index, target, resume).map(Exit::Jump).map_err(|error| error.at(self.place(index, last)))
    }

    /// A jump to `target` from node `from`. A call would return to `resume`.
    fn jump(&mut self, from: usize, target: [Id; 2], resume: Option<usize>) -> Result<u32> {
        let frame = self.nodes[from].frame;
        let stack: SmallVec<[usize; 4]> = std::iter::successors(frame, |&frame| self.frames[frame].caller).collect();
        let concrete = self.compiler.address(target);
        for &Frame { resume, resume_address, .. } in stack.iter().map(|&frame| &self.frames[frame]) {
            if concrete == address_of(self.routines[self.nodes[resume].routine].0.address, self.block(resume).offset) {
                self.compiler.expect_equal(target, resume_address);
                return Ok(resume as u32);
            }
        }
        let callee = self.routine(target)?;
        let (Some(resume), Some(&Use::Address(resume_address))) = (resume, self.nodes[from].uses.last()) else {
            return self.enter(callee, frame);
        };
        if callee == 0 || stack.iter().any(|&frame| self.frames[frame].callee == callee) {
            return Err(Error::unsupported("a recursive call by s_swappc_b64"));
        }
        if stack.len() == MAX_CALL_DEPTH {
            return Err(Error::too_large("nested calls", MAX_CALL_DEPTH));
        }
        self.frames.push(Frame { caller: frame, callee, resume, resume_address });
        self.enter(callee, Some(self.frames.len() - 1))
    }

    /// The nodes that have code and are reached, in reverse post-order.
    pub fn order(&self) -> Vec<usize> {
        let (mut order, mut seen) = (Vec::with_capacity(self.nodes.len()), vec![false; self.nodes.len()]);
        let mut stack = vec![(START, self.nodes[START].exit.targets(&[]))];
        while let Some((node, targets)) = stack.last_mut() {
            match targets.find(|&target| !std::mem::replace(&mut seen[target], true)) {
                Some(target) => stack.push((target, self.nodes[target].exit.targets(&[]))),
                None => {
                    order.extend(Some(*node).filter(|&node| node != START));
                    stack.pop();
                }
            }
        }
        order.reverse();
        order
    }
}

impl Node {
    fn new(routine: usize, block: usize, first: usize, frame: Option<usize>) -> Self {
        let (predecessors, uses) = (SmallVec::new(), Vec::new());
        Self {
            routine,
            block,
            first,
            frame,
            predecessors,
            exit: Exit::End,
            skips_to: None,
            uses,
            offsets: Vec::new(),
            states: None,
            queued: false,
            visits: 0,
        }
    }
}
