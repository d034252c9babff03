//! Turns expressions into the steps that run for each draw.
//!
//! Packing learns an expression's value by running those same steps, so the two cannot disagree.

use std::ops::Range;

use super::expr::{Expr, Exprs, Id, Kind};
use crate::bind::memory::Recorder;
use crate::gcn::draw::{self, GIVEN_SLOTS, Origin, Slot, Step, ZERO_SLOT};
use crate::gcn::plan::Check;
use crate::gcn::{GuestMemory, Shader};

/// Neighbouring words are read together, up to so many.
const MAX_RUN: u8 = 32;

/// A list of steps that is being built.
pub(super) struct Steps {
    pub list: Vec<Step>,
    /// How many words the steps fill, with the given ones.
    pub slots: usize,
    /// For each expression that has been compiled, its slot.
    compiled: Vec<Option<Slot>>,
    /// The first step that has yet to run, and its first slot.
    pending: (usize, usize),
    /// How many steps may no longer grow.
    sealed: usize,
}

impl Steps {
    pub fn new() -> Self {
        let list = Vec::with_capacity(16);
        Self { list, slots: GIVEN_SLOTS, compiled: Vec::new(), pending: (0, GIVEN_SLOTS), sealed: 0 }
    }

    /// The slot that will hold an expression that is [known](Exprs::is_known).
    #[inline]
    pub fn slot(&mut self, exprs: &Exprs, id: Id) -> Slot {
        self.compiled.get(id.index()).copied().flatten().unwrap_or_else(|| self.compile(exprs, id))
    }

    pub fn origin(&mut self, exprs: &Exprs, origin: Id) -> Origin {
        let Expr { kind, args } = exprs[origin];
        let [low, high, records, offset] = args.map(|arg| self.slot(exprs, arg));
        Origin { buffer: matches!(kind, Kind::Origin { buffer: true, .. }), base: [low, high, records], offset }
    }

    fn compile(&mut self, exprs: &Exprs, id: Id) -> Slot {
        if self.compiled.len() < exprs.len() {
            self.compiled.resize(exprs.len() + 32, None);
        }
        let Expr { kind, args } = exprs[id];
        let step = match kind {
            Kind::Given(slot) => return *self.compiled[id.index()].insert(slot),
            Kind::Const(bits @ 1..) => Step::Const(bits),
            // Whoever walks the table overwrites it.
            Kind::Distance { .. } => Step::Const(0),
            Kind::Apply(op) => Step::Apply(op, [0, 1, 2].map(|index| self.slot(exprs, args[index]))),
            Kind::Word(offset) => Step::Load { origin: self.origin(exprs, args[0]), offset, count: 1 },
            _ => return *self.compiled[id.index()].insert(ZERO_SLOT),
        };
        self.append(step);
        self.compiled[id.index()] = Some(self.slots as Slot - 1);
        self.slots as Slot - 1
    }

    fn append(&mut self, step: Step) {
        let last_index = self.list.len().saturating_sub(1);
        match (self.list[self.sealed..].last_mut(), step) {
            (Some(Step::Load { origin, offset, count }), Step::Load { origin: next_origin, offset: next, .. })
                if *origin == next_origin && *offset + 4 * u32::from(*count) == next && *count < MAX_RUN =>
            {
                self.pending = self.pending.min((last_index, self.slots - usize::from(*count)));
                *count += 1;
            }
            _ => self.list.push(step),
        }
        self.slots += 1;
    }

    /// How many steps and slots there are so far. Those steps will go on filling just those slots.
    pub fn seal(&mut self) -> (usize, usize) {
        self.sealed = self.list.len();
        (self.sealed, self.slots)
    }
}

/// Compiles fixed expressions, and computes them for the draw that is being packed.
pub(super) struct Compiler<'a> {
    pub exprs: Exprs,
    pub steps: Steps,
    /// What must stay true for the payload to stay the same.
    pub checks: Vec<Check>,
    /// The guest memory that the steps have read.
    pub reads: Vec<Range<u64>>,
    pub shader: &'a Shader<'a>,
    pub memory: &'a dyn GuestMemory,
    words: Vec<u32>,
}

impl<'a> Compiler<'a> {
    pub fn new(exprs: Exprs, shader: &'a Shader<'a>, memory: &'a dyn GuestMemory) -> Self {
        let mut words = Vec::with_capacity(128);
        words.resize(GIVEN_SLOTS, 0);
        draw::start(&mut words, shader);
        let (checks, reads) = (Vec::with_capacity(8), Vec::with_capacity(16));
        Self { exprs, steps: Steps::new(), checks, reads, shader, memory, words }
    }

    #[inline]
    pub fn slot(&mut self, id: Id) -> Slot {
        self.steps.slot(&self.exprs, id)
    }

    /// The value of every slot so far.
    pub fn words(&mut self) -> &[u32] {
        let Steps { list, slots, pending, .. } = &mut self.steps;
        let (step, slot) = std::mem::replace(pending, (list.len(), *slots));
        if step < list.len() {
            self.words.resize(*slots, 0);
            draw::run(&list[step..], &mut self.words, slot, &Recorder::new(self.memory, &mut self.reads));
        }
        &self.words
    }

    pub fn evaluate<const N: usize>(&mut self, ids: [Id; N]) -> Evaluated<N> {
        let slots = ids.map(|id| self.slot(id));
        Evaluated { slots, words: draw::gather(self.words(), slots) }
    }

    pub fn address(&mut self, halves: [Id; 2]) -> u64 {
        draw::pointer(self.evaluate(halves).words)
    }

    /// The guest memory of `count` words that lie `offset` bytes past a fixed origin.
    pub fn range(&mut self, origin: Id, offset: u32, count: u8) -> Range<u64> {
        self.steps.origin(&self.exprs, origin).range(offset, count, self.words())
    }

    /// Notes that two addresses, which are equal now, must stay so.
    pub fn expect_equal(&mut self, a: [Id; 2], b: [Id; 2]) {
        if a != b {
            let check = Check::SameAddress([a, b].map(|address| self.evaluate(address).slots));
            self.checks.push(check);
        }
    }

    /// Notes that a word must keep the value that it has now.
    pub fn expect_unchanged(&mut self, id: Id) {
        let Evaluated { slots: [slot], words: [value] } = self.evaluate([id]);
        self.checks.push(Check::Equal(slot, value));
    }
}

pub(super) struct Evaluated<const N: usize> {
    pub slots: [Slot; N],
    pub words: [u32; N],
}
