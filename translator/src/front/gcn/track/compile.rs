//! Turns fixed expressions into the steps that run for each draw.
//!
//! Packing learns an expression's value by running those same steps, so the two cannot disagree.

use std::cell::RefCell;
use std::ops::Range;

use super::expr::{Expr, Exprs, Id, Kind};
use crate::gcn::draw::{self, GIVEN_SLOTS, Origin, Slot, Step, ZERO_SLOT};
use crate::gcn::plan::Check;
use crate::gcn::{GuestMemory, Shader};

/// Neighbouring words are read together, up to so many.
const MAX_RUN: u8 = 32;

pub(super) struct Compiler<'a> {
    pub exprs: Exprs,
    pub steps: Vec<Step>,
    /// How many words the steps fill, with the given ones.
    pub slots: usize,
    /// What must stay true for the payload to stay the same.
    pub checks: Vec<Check>,
    /// The guest memory that the steps have read.
    pub reads: Vec<Range<u64>>,
    memory: &'a dyn GuestMemory,
    /// For each expression that has been compiled, its slot.
    compiled: Vec<Option<Slot>>,
    words: Vec<u32>,
    /// The first step that has yet to run, and its first slot.
    pending: (usize, usize),
    /// How many steps may no longer grow.
    sealed: usize,
}

impl<'a> Compiler<'a> {
    pub fn new(shader: &Shader<'_>, memory: &'a dyn GuestMemory) -> Self {
        let mut words = Vec::with_capacity(128);
        words.resize(GIVEN_SLOTS, 0);
        draw::start(&mut words, shader);
        Self {
            exprs: Exprs::new(),
            steps: Vec::with_capacity(16),
            slots: GIVEN_SLOTS,
            checks: Vec::with_capacity(8),
            reads: Vec::with_capacity(16),
            memory,
            compiled: Vec::new(),
            words,
            pending: (0, GIVEN_SLOTS),
            sealed: 0,
        }
    }

    /// The slot that will hold a fixed expression.
    #[inline]
    pub fn slot(&mut self, id: Id) -> Slot {
        self.compiled.get(id.index()).copied().flatten().unwrap_or_else(|| self.compile(id))
    }

    fn compile(&mut self, id: Id) -> Slot {
        if self.compiled.len() < self.exprs.len() {
            self.compiled.resize(self.exprs.len() + 32, None);
        }
        let Expr { kind, args } = self.exprs[id];
        let step = match kind {
            Kind::Given(slot) => return *self.compiled[id.index()].insert(slot),
            Kind::Const(bits @ 1..) => Step::Const(bits),
            Kind::Apply(op) => Step::Apply(op, [0, 1, 2].map(|index| self.slot(args[index]))),
            Kind::Word(offset) => {
                let Expr { kind, args } = self.exprs[args[0]];
                let [low, high, records, start] = args.map(|arg| self.slot(arg));
                let buffer = matches!(kind, Kind::Origin { buffer: true, .. });
                Step::Load { origin: Origin { buffer, base: [low, high, records], offset: start }, offset, count: 1 }
            }
            _ => return *self.compiled[id.index()].insert(ZERO_SLOT),
        };
        self.append(step);
        self.compiled[id.index()] = Some(self.slots as Slot - 1);
        self.slots as Slot - 1
    }

    fn append(&mut self, step: Step) {
        let last_index = self.steps.len().saturating_sub(1);
        match (self.steps[self.sealed..].last_mut(), step) {
            (Some(Step::Load { origin, offset, count }), Step::Load { origin: next_origin, offset: next, .. })
                if *origin == next_origin && *offset + 4 * u32::from(*count) == next && *count < MAX_RUN =>
            {
                self.pending = self.pending.min((last_index, self.slots - usize::from(*count)));
                *count += 1;
            }
            _ => self.steps.push(step),
        }
        self.slots += 1;
    }

    /// How many steps and slots there are so far. Those steps will go on filling just those slots.
    pub fn seal(&mut self) -> (usize, usize) {
        self.sealed = self.steps.len();
        (self.sealed, self.slots)
    }

    /// Computes fixed expressions for this draw.
    pub fn evaluate<const N: usize>(&mut self, ids: [Id; N]) -> Evaluated<N> {
        let slots = ids.map(|id| self.slot(id));
        self.words.resize(self.slots, 0);
        let reads = RefCell::new(&mut self.reads);
        let recording = |address: u64, bytes: &mut [u8]| {
            let found = self.memory.read(address, bytes);
            reads.borrow_mut().extend(found.then_some(address..address + bytes.len() as u64));
            found
        };
        let (step, slot) = std::mem::replace(&mut self.pending, (self.steps.len(), self.slots));
        let complete = draw::run(&self.steps[step..], &mut self.words, slot, &recording);
        Evaluated { slots, words: draw::gather(&self.words, slots), complete }
    }

    pub fn address(&mut self, halves: [Id; 2]) -> u64 {
        draw::pointer(self.evaluate(halves).words)
    }

    /// Notes that two addresses, which are equal now, must stay so.
    pub fn expect_equal(&mut self, a: [Id; 2], b: [Id; 2]) {
        if a != b {
            let check = Check::SameAddress([a, b].map(|address| self.evaluate(address).slots));
            self.checks.push(check);
        }
    }
}

pub(super) struct Evaluated<const N: usize> {
    pub slots: [Slot; N],
    pub words: [u32; N],
    /// False if a load that had not run before missed its memory.
    pub complete: bool,
}
