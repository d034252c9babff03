//! The SPIR-V back end: version 1.3, for Vulkan 1.1 or later.
//!
//! It writes words directly, in one pass over the [`Plan`]. Integers are unsigned wherever Vulkan
//! allows. A value keeps the type in which it was made, and is cast where a use wants another.

mod arithmetic;
mod flow;
mod fma;
mod image;
mod io;
mod memory;
mod module;
mod preamble;
mod values;

use rustc_hash::FxHashMap;

use super::false_exits;
use super::plan::{Plan, Step, with_plan};
use super::usage::View;
use crate::Target;
use crate::error::Result;
use crate::ir::{Image, Interface, Io, Memory, Program, Sampler, Table, Value};
use module::{Id, Module};
pub(super) use preamble::execution_mode;

/// Writes a lowered program as a module whose entry point is `main`.
pub fn emit(program: &Program, target: &Target) -> Result<Vec<u32>> {
    with_plan(program, target, |plan| write(plan, target))
}

fn write(plan: &Plan, target: &Target) -> Result<Vec<u32>> {
    let program = plan.program;
    let mut module = Module::with_capacity(plan.steps.len());
    let start = module.id();
    let false_exits = false_exits::find(plan, target);
    let mut writer = Writer {
        plan,
        program,
        interface: &program.interface,
        module,
        values: values::Values::new(plan, &false_exits),
        flow: flow::Flow::new(start, program.blocks.len(), false_exits),
        variables: FxHashMap::with_capacity_and_hasher(14, Default::default()),
        views: Table::filled(program.interface.memories.len(), [None; View::COUNT]),
        image_types: Table::filled(program.interface.images.len(), None),
        inputs: FxHashMap::default(),
        uniforms: FxHashMap::with_capacity_and_hasher(plan.usage.uniform_words.len(), Default::default()),
    };
    let model = writer.preamble();
    for step in &plan.steps {
        if !matches!(*step, Step::Inst(value) if writer.arithmetic(value)) {
            writer.step(step)?;
        }
    }
    writer.end_program();
    writer.module.finish(model, start)
}

struct Writer<'a> {
    plan: &'a Plan<'a>,
    program: &'a Program,
    interface: &'a Interface,
    module: Module,
    values: values::Values,
    flow: flow::Flow,
    variables: FxHashMap<Variable, Id>,
    /// For each view of a memory, its variable and the type of a pointer to one element.
    views: Table<Memory, [Option<(Id, Id)>; View::COUNT]>,
    image_types: Table<Image, Option<Id>>,
    /// The latest load of each input vector, with the scope that holds it.
    inputs: FxHashMap<Io, (Id, u32)>,
    /// The same for the vectors of uniform buffers.
    uniforms: FxHashMap<(Memory, u32), (Id, u32)>,
}

/// What a variable is for. Each is declared when it is first used.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Variable {
    Memory(Memory, View),
    Image(Image),
    Sampler(Sampler),
    Input(Io),
    Output(Io),
    HelperInvocation,
    Flag(u32),
    /// Counts the turns of a loop by twos, for its false exit.
    Turns,
    /// What the edges into an indirect block hand to a phi.
    Incoming(Value),
    /// A value whose definition no longer dominates its uses.
    Spill(Value),
}

impl Writer<'_> {
    /// Any step but those that [`Self::arithmetic`] takes, which are most.
    #[inline(never)]
    fn step(&mut self, step: &Step) -> Result<()> {
        match *step {
            Step::Inst(value) => self.instruction(value)?,
            Step::Outputs(number) => self.whole_output(self.plan.outputs_at(number)),
            Step::Flow(statement) => self.statement(statement)?,
            Step::Guard(guard) => self.open_guard(guard),
            Step::EndGuard => self.close_guard(),
        }
        Ok(())
    }

    fn variable(&mut self, variable: Variable, declare: impl FnOnce(&mut Self) -> Id) -> Id {
        if let Some(&id) = self.variables.get(&variable) {
            return id;
        }
        let id = declare(self);
        self.variables.insert(variable, id);
        id
    }
}
