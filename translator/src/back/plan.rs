//! The order in which a back end writes a program: its structure, with the instructions filled in.
//!
//! Instructions with the same guard share one `if`, as far as they can. A pure instruction among them
//! goes inside if only they need it, and else moves ahead of the `if` or behind it. So no pure
//! result ever has to leave an `if`, and a guarded one that does is zero where the guard was false.
//! Instructions that nothing needs are left out.

use smallvec::SmallVec;

use super::usage::{Shape, Usage};
use crate::error::Result;
use crate::ir::structure::{self, END, Exit, Joins, Outline, Statement, Test};
use crate::ir::{
    Block, BlockData, Cfg, Class, Edge, Handle, Io, Kind, Op, Program, Table, Terminator, Value, live_values,
    remove_dead_code,
};
use crate::{Stage, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// A `Block` here stands for its phis alone.
    Flow(Statement),
    /// An instruction, whose guard is already seen to.
    Inst(Value),
    /// The `Output`s that write each component of one vector. The number is for [`Plan::outputs_at`].
    Outputs(u32),
    /// Opens an `if` that holds only instructions.
    Guard(Value),
    EndGuard,
}

pub(super) struct Plan<'a> {
    pub program: &'a Program,
    pub steps: Vec<Step>,
    pub usage: Usage,
    pub flags: u32,
    indirect: Vec<bool>,
    uses: Table<Value, Uses>,
    vectors: Vec<[Value; 4]>,
}

#[derive(Clone, Copy)]
struct Uses {
    count: u32,
    /// An effect or a branch needs it, by a way that does not go round a loop.
    is_surely_live: bool,
    /// The latest run to need it, and how many of its uses are inside that run.
    run: u32,
    in_run: u32,
    /// That run needs it before its `if` opens.
    ahead_of_run: bool,
    /// It is guarded, and used outside its `if`.
    escapes: bool,
    /// How many of its uses extract a component, and a bit for each that they name.
    extracts: u32,
    extracted: u8,
}

impl Uses {
    const NONE: Self = Self {
        count: 0,
        is_surely_live: false,
        run: u32::MAX,
        in_run: 0,
        ahead_of_run: false,
        escapes: false,
        extracts: 0,
        extracted: 0,
    };

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn add(&mut self, by_live_user: bool) {
        self.count += 1;
        self.is_surely_live |= by_live_user;
    }

    #[inline]
    fn add_extract(&mut self, component: u8) {
        (self.extracts, self.extracted) = (self.extracts + 1, self.extracted | 1 << component);
    }
}

/// Where an instruction goes, as seen from the run that is being gathered.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Ahead,
    Inside,
    Behind,
}

/// Instructions that share a guard. Like the steps, they are gathered from last to first.
#[derive(Default)]
struct Run {
    number: u32,
    guard: Option<Value>,
    inside: Vec<Value>,
    ahead: Vec<Value>,
}

/// Plans a program, and gives the plan to `write`.
pub(super) fn with_plan<T>(program: &Program, target: &Target, write: impl FnOnce(&Plan) -> Result<T>) -> Result<T> {
    let plan = Plan::new(program, target)?;
    if !plan.has_dead_phi() {
        return write(&plan);
    }
    // A plan leaves out dead instructions, but not a phi with all that it takes. That is rare enough for a copy.
    let mut pruned = program.clone();
    remove_dead_code(&mut pruned, &Cfg::new(program));
    write(&Plan::new(&pruned, target)?)
}

impl<'a> Plan<'a> {
    fn new(program: &'a Program, target: &Target) -> Result<Self> {
        let may_loop = program.may_loop();
        let outlines: Vec<_> = program.blocks.iter().map(|(_, block)| outline(program, block, may_loop)).collect();
        let structure = structure::structure(&outlines, Block::ENTRY.index() as u32, &Joins::of(program))?;
        let mut plan = Self {
            program,
            steps: Vec::with_capacity(program.value_count() + structure.statements.len()),
            usage: Usage::new(&program.interface, may_loop),
            flags: structure.flags,
            indirect: structure.indirect,
            uses: Table::filled(program.value_count(), Uses::NONE),
            vectors: Vec::new(),
        };
        let mut run = Run::default();
        for &statement in structure.statements.iter().rev() {
            match statement {
                Statement::Block(block) => plan.gather(&program.blocks[block_at(block)], &mut run, target),
                Statement::Edge { from, slot } => {
                    let edge = plan.edge(from, slot);
                    for (&phi, &arg) in plan.phis(edge.to).iter().zip(&edge.args) {
                        plan.count_use(arg, plan.uses[phi].is_surely_live);
                    }
                }
                Statement::If(Test::Branch(block), _) => {
                    plan.count_use(plan.condition(block), true);
                }
                _ => {}
            }
            plan.steps.push(Step::Flow(statement));
        }
        plan.steps.reverse();
        if program.interface.stage != Stage::Compute {
            plan.group_outputs();
        }
        plan.usage.finish(program, target)?;
        Ok(plan)
    }

    fn has_dead_phi(&self) -> bool {
        let phis = || self.program.blocks.iter().flat_map(|(_, block)| &block.phis);
        phis().any(|&phi| !self.uses[phi].is_surely_live) && {
            let live = live_values(self.program, &Cfg::new(self.program));
            phis().any(|&phi| !live[phi])
        }
    }

    #[inline]
    fn count_use(&mut self, value: Value, is_surely_live: bool) {
        self.uses[value].add(is_surely_live);
    }

    pub fn edge(&self, from: u32, slot: u8) -> &'a Edge {
        &self.program.blocks[block_at(from)].terminator.edges()[usize::from(slot)]
    }

    pub fn condition(&self, block: u32) -> Value {
        self.program.blocks[block_at(block)].terminator.condition().unwrap_or(Value::TRUE)
    }

    pub fn phis(&self, block: Block) -> &'a [Value] {
        &self.program.blocks[block].phis
    }

    pub fn for_each_use(&self, step: Step, visit: impl FnMut(Value)) {
        let program = self.program;
        let used: &[Value] = match step {
            Step::Inst(value) => program.args(value),
            Step::Outputs(number) => &self.outputs_at(number).map(|output| program.args(output)).concat(),
            Step::Flow(Statement::Edge { from, slot }) => &self.edge(from, slot).args,
            Step::Flow(Statement::If(Test::Branch(block), _)) => &[self.condition(block)],
            _ => &[],
        };
        used.iter().copied().for_each(visit);
    }

    /// Whether some edge reaches `block` by way of a flag.
    pub fn is_indirect(&self, block: Block) -> bool {
        self.indirect[block.index()]
    }

    /// Whether the result of a guarded instruction is used outside its `if`.
    pub fn escapes(&self, value: Value) -> bool {
        self.uses[value].escapes
    }

    /// Whether anything needs this component of a vector.
    pub fn needs_component(&self, vector: Value, component: usize) -> bool {
        let uses = &self.uses[vector];
        uses.extracts < uses.count || uses.extracted >> component & 1 != 0
    }

    /// Makes one step of the outputs that fill a vector with only pure instructions between them.
    fn group_outputs(&mut self) {
        let program = self.program;
        let is_output =
            |step: &Step| matches!(*step, Step::Inst(value) if matches!(program.op_of(value), Op::Output(..)));
        let Some(first) = self.steps.iter().position(is_output) else { return };
        let (steps, mut started) = (self.steps.split_off(first), SmallVec::<[Value; 4]>::new());
        for step in steps {
            let inst = if let Step::Inst(value) = step { Some((value, program.op_of(value))) } else { None };
            if inst.is_some_and(|(_, op)| op.class() == Class::Pure) {
                self.steps.push(step);
                continue;
            }
            let continues = started.first().zip(inst).is_some_and(|(&first, (value, op))| {
                let Op::Output(io, _) = program.op_of(first) else { return false };
                op == Op::Output(io, started.len() as u8) && program.args(value)[1] == program.args(first)[1]
            });
            if !continues {
                self.steps.extend(started.drain(..).map(Step::Inst));
            }
            match inst {
                Some((value, Op::Output(io, component))) if usize::from(component) == started.len() => {
                    started.push(value);
                    if self.usage.shape(&program.interface, io, true) == Shape::Vector(started.len() as u32) {
                        let outputs = std::array::from_fn(|at| started.get(at).copied().unwrap_or(Value::NONE));
                        self.steps.push(Step::Outputs(self.vectors.len() as u32));
                        self.vectors.push(outputs);
                        started.clear();
                    }
                }
                _ => self.steps.push(step),
            }
        }
        self.steps.extend(started.into_iter().map(Step::Inst));
    }

    /// The instructions of a `Step::Outputs`, in order, and then absent values.
    pub fn outputs_at(&self, number: u32) -> [Value; 4] {
        self.vectors[number as usize]
    }

    /// What those write: the output, its vertex, and the value of each component.
    pub fn outputs(&self, outputs: [Value; 4]) -> Option<(Io, Value, SmallVec<[Value; 4]>)> {
        let Op::Output(io, _) = self.program.op_of(outputs[0]) else { return None };
        let components = outputs.into_iter().filter_map(|output| self.program.args(output).get(2).copied());
        Some((io, self.program.args(outputs[0])[1], components.collect()))
    }

    fn gather(&mut self, block: &BlockData, run: &mut Run, target: &Target) {
        let mut rest = &block.insts[..];
        loop {
            if run.guard.is_none() {
                rest = gather_arithmetic(self.program, rest, self.uses.items_mut(), &mut self.steps, &mut self.usage);
            }
            let Some(&value) = rest.split_off_last() else { break };
            self.gather_one(value, run, target);
        }
        self.close(run);
        block.phis.iter().for_each(|&phi| self.usage.note_type(self.program.ty(phi)));
    }

    #[inline]
    fn gather_one(&mut self, value: Value, run: &mut Run, target: &Target) {
        let (program, Uses { count, is_surely_live, .. }) = (self.program, self.uses[value]);
        let op = program.op_of(value);
        if count == 0 && !op.has_effect() {
            return;
        }
        self.usage.note(program, value, target);
        if let Op::Extract(component) = op {
            self.uses[program.args(value)[0]].add_extract(component);
        }
        if run.guard.is_none() && op.class() == Class::Pure {
            program.args(value).iter().for_each(|&arg| self.count_use(arg, is_surely_live));
            self.steps.push(Step::Inst(value));
        } else {
            self.join_run(value, op.class(), run);
        }
    }

    /// Places an instruction that has a guard, or that stands among some that have.
    #[inline(never)]
    fn join_run(&mut self, value: Value, class: Class, run: &mut Run) {
        let (mut args, uses) = (self.program.args(value), self.uses[value]);
        if uses.is_surely_live || matches!(class, Class::Write | Class::Barrier) {
            args.iter().for_each(|&arg| self.uses[arg].is_surely_live = true);
        }
        let mut guard = Value::TRUE;
        if let (Class::Read | Class::Write, [first, rest @ ..]) = (class, args) {
            (guard, args) = (*first, rest);
        }
        let side = if guard != Value::TRUE {
            if run.guard != Some(guard) || uses.run == run.number && uses.ahead_of_run {
                self.close(run);
                run.guard = Some(guard);
                self.add_use(guard, Side::Ahead, run);
            }
            self.uses[value].escapes = uses.count > if uses.run == run.number { uses.in_run } else { 0 };
            Side::Inside
        } else if class != Class::Pure {
            self.close(run);
            Side::Behind
        } else if uses.run != run.number {
            Side::Behind
        } else if uses.in_run == uses.count {
            Side::Inside
        } else {
            Side::Ahead
        };
        args.iter().for_each(|&arg| self.add_use(arg, side, run));
        match side {
            Side::Ahead => run.ahead.push(value),
            Side::Inside => run.inside.push(value),
            Side::Behind => self.steps.push(Step::Inst(value)),
        }
    }

    #[inline]
    fn add_use(&mut self, value: Value, side: Side, run: &Run) {
        let uses = &mut self.uses[value];
        uses.count += 1;
        if side != Side::Behind {
            if uses.run != run.number {
                (uses.run, uses.in_run, uses.ahead_of_run) = (run.number, 0, false);
            }
            uses.in_run += u32::from(side == Side::Inside);
            uses.ahead_of_run |= side == Side::Ahead;
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn close(&mut self, run: &mut Run) {
        if let Some(guard) = run.guard.take() {
            self.list_run(guard, run);
        }
    }

    fn list_run(&mut self, guard: Value, run: &mut Run) {
        self.steps.push(Step::EndGuard);
        self.steps.extend(run.inside.drain(..).map(Step::Inst));
        self.steps.push(Step::Guard(guard));
        self.steps.extend(run.ahead.drain(..).map(Step::Inst));
        run.number += 1;
    }
}

/// Gathers the pure instructions that end `insts`, as [`Plan::gather_one`] would outside a run, as far as they need
/// nothing declared. Gives what comes before them.
#[cfg_attr(not(debug_assertions), inline(always))]
fn gather_arithmetic<'a>(
    program: &Program,
    mut insts: &'a [Value],
    uses: &mut [Uses],
    steps: &mut Vec<Step>,
    usage: &mut Usage,
) -> &'a [Value] {
    // With equal lengths, one test of a handle serves for both.
    let all = &program.all_insts()[..uses.len()];
    while let [before @ .., value] = insts
        && let inst = &all[value.index()]
        && (inst.op.signature().is_arithmetic || inst.op.kind() == Kind::Extract)
        && let Some([a, b, c]) = inst.padded_args()
    {
        let Uses { count, is_surely_live, .. } = uses[value.index()];
        if count != 0 {
            usage.note_type(inst.ty);
            uses[a.index()].add(is_surely_live);
            uses[b.index()].add(is_surely_live);
            if c != Value::NONE {
                uses[c.index()].add(is_surely_live);
            } else if let Op::Extract(component) = inst.op {
                uses[a.index()].add_extract(component);
            }
            steps.push(Step::Inst(*value));
        }
        insts = before;
    }
    insts
}

/// The block that the structuriser knows by this number.
pub(super) fn block_at(number: u32) -> Block {
    Block::new(number as usize)
}

fn outline(program: &Program, block: &BlockData, may_loop: bool) -> Outline {
    /// Enough to keep such an instruction out of a loop that it follows.
    const CONVERGENT: u32 = 1000;
    let target = |edge: &Edge| match &program.blocks[edge.to] {
        BlockData { insts, terminator: Terminator::Return, .. } if insts.is_empty() => END,
        _ => edge.to.index() as u32,
    };
    let exit = match &block.terminator {
        Terminator::Jump(edge) => Exit::Jump(target(edge)),
        Terminator::Branch(_, edges) => Exit::Branch(edges.each_ref().map(target)),
        Terminator::Return => Exit::Jump(END),
    };
    let converges = |value: Value| matches!(program.op_of(value).class(), Class::Convergent | Class::Barrier);
    let is_heavy = may_loop && program.notable(&block.insts).any(converges);
    Outline { exit, weight: block.insts.len() as u32 + if is_heavy { CONVERGENT } else { 0 } }
}
