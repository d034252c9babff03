//! Fences and barriers.
//!
//! The host has one barrier, for the whole workgroup. The guest has 16, each for any number of warps, and a warp may
//! arrive at one without waiting. In a shader that uses this, every barrier is a counter in shared memory, and a thread
//! waits by going round the host's barrier until the counter lets it pass. The passes let threads do that at
//! different places.

use super::{Lifter, WARP_SIZE};
use crate::Stage;
use crate::error::{Error, Result};
use crate::ir::{Align, AtomicOp, Builder, Builtin, Memory, MemoryDecl, Op, Type, Value, Variable};
use crate::maxwell::isa::{Family, Field, Instruction, Opcode, Predicate};

// The modes of `BAR`.
const SYNC: u32 = 0;
const ARRIVE: u32 = 1;
const RED: u32 = 2;

const BARRIERS: u32 = 16;
/// The counter for the whole workgroup has the threads that have ended in this many bits, and the arrivals above them.
const ENDED_BITS: u32 = 11;
/// How many instructions after a fence are searched for a barrier.
const FENCE_REACH: usize = 32;

#[derive(Default)]
pub(super) struct Barriers {
    /// The shared word in which `BAR.RED` counts, and the variables for its number and its predicate.
    reduction: Option<(Memory, Variable, Variable)>,
    /// Present if some barrier is for a part of the workgroup.
    pub counters: Option<Counters>,
}

#[derive(Clone, Copy)]
pub(super) struct Counters {
    /// One for each barrier, with the threads that wait in its low half and the times that it has opened in the other;
    /// and last the one for the whole workgroup.
    words: Memory,
    /// How often this thread has met the whole workgroup.
    meetings: Variable,
}

impl Lifter<'_> {
    fn is_partial(&self, i: Instruction) -> bool {
        let all = self.b.interface.workgroup_len().next_multiple_of(WARP_SIZE);
        let is_for_all = match i.is(Field::ImmediateB) {
            true => [0, all].contains(&i.get(Field::Number)),
            false => i.register(Field::Rb).is_zero(),
        };
        !is_for_all || i.get(Field::Mode) == ARRIVE
    }

    /// Clears the counters, if the shader needs them.
    pub(super) fn start_barriers(&mut self) {
        if !self.instructions.iter().any(|&i| i.opcode == Opcode::Bar && self.is_partial(i)) {
            return;
        }
        let words = self.b.interface_mut().memories.push(MemoryDecl::Shared { words: BARRIERS + 1 });
        let thread = self.b.builtin(Builtin::LocalInvocationIndex, 0);
        let is_first = self.b.op(Op::IEq, (thread, 0));
        (0..=BARRIERS).for_each(|index| _ = self.b.op(Op::Store(words, Align::Inside), (is_first, 0, index, 0)));
        self.b.op(Op::Barrier, []);
        self.barriers.counters = Some(Counters { words, meetings: self.b.variable(Type::I32) });
    }

    /// A thread that ends takes its arrivals back, and is waited for no more.
    pub(super) fn leave_barriers(&mut self) {
        let Some(Counters { words, meetings }) = self.barriers.counters else { return };
        let meetings = self.b.read(meetings);
        let arrivals = self.b.op(Op::Shl, (meetings, ENDED_BITS));
        let change = self.b.op(Op::ISub, (1, arrivals));
        self.b.op(Op::Atomic(words, AtomicOp::Add), (true, 0, BARRIERS, change, Value::NONE));
    }

    /// The counter is read before the host's barrier, so that the barrier follows each arrival that was seen.
    fn wait(&mut self, words: Memory, index: Value, is_open: impl FnOnce(&mut Builder, Value) -> Value) {
        let (round, after) = (self.b.new_block(), self.b.new_block());
        self.b.jump(round);
        self.b.begin_open(round);
        let counter = self.b.op(Op::Atomic(words, AtomicOp::Add), (true, 0, index, 0, Value::NONE));
        self.b.op(Op::Barrier, []);
        let is_open = is_open(&mut self.b, counter);
        self.b.branch(is_open, after, round);
        self.b.begin(after);
    }

    fn meet_all(&mut self, Counters { words, meetings }: Counters) {
        let (before, index, threads) =
            (self.b.read(meetings), self.b.literal(BARRIERS), self.b.interface.workgroup_len());
        let now = self.b.op(Op::IAdd, (before, 1));
        self.b.write(meetings, now);
        self.b.op(Op::Atomic(words, AtomicOp::Add), (true, 0, index, 1 << ENDED_BITS, Value::NONE));
        self.wait(words, index, |b, counter| {
            let ended = b.field(counter, 0, ENDED_BITS);
            let running = b.op(Op::ISub, (threads, ended));
            let arrivals = b.op(Op::IMul, [now, running]);
            let needed = b.op(Op::Shl, (arrivals, ENDED_BITS));
            let spare = b.op(Op::ISub, [counter, needed]);
            b.op(Op::SLe, (0, spare))
        });
    }

    /// A warp counts as 32 threads, however many it has.
    fn meet_some(&mut self, i: Instruction, words: Memory) {
        let [index, threads] =
            [(Field::ImmediateA, Field::Ra, Field::Ra), (Field::ImmediateB, Field::Number, Field::Rb)]
                .map(|(is_immediate, number, register)| self.register_or_number(i, is_immediate, number, register));
        let (lane, all) = (self.lane(), self.b.interface.workgroup_len().next_multiple_of(WARP_SIZE));
        let b = &mut *self.b;
        let (index, threads) = (b.field(index, 0, BARRIERS.ilog2()), b.field(threads, 0, 12));
        let everyone = b.literal(all);
        let threads = b.if_equal(threads, 0, everyone, threads);
        let first = b.op(Op::ReadFirst, (lane, true));
        let is_first = b.op(Op::IEq, [lane, first]);
        let found = b.op(Op::Atomic(words, AtomicOp::Add), (is_first, 0, index, WARP_SIZE, Value::NONE));
        let found = b.op(Op::ReadFirst, [found, is_first]);

        // The last to arrive opens the barrier, and others may arrive for later openings before it has.
        let (waiting, openings) = (b.field(found, 0, 16), b.field(found, 16, 16));
        let (ahead, place) = (b.op(Op::UDiv, [waiting, threads]), b.op(Op::URem, [waiting, threads]));
        let (own, missing) = (b.op(Op::IAdd, [openings, ahead]), b.op(Op::ISub, [threads, place]));
        let is_last = b.op(Op::ULe, (missing, WARP_SIZE));
        let (opens, change) = (b.op(Op::And, [is_first, is_last]), b.op(Op::ISub, (1 << 16, threads)));
        b.op(Op::Atomic(words, AtomicOp::Add), (opens, 0, index, change, Value::NONE));
        if i.get(Field::Mode) == SYNC {
            self.wait(words, index, |b, counter| {
                let openings = b.field(counter, 16, 16);
                let since = b.op(Op::ISub, [openings, own]);
                let since = b.op(Op::Shl, (since, 16));
                let is_open = b.op(Op::SLt, (0, since));
                b.op(Op::Any, is_open)
            });
        }
    }

    /// `MEMBAR`. One for the workgroup is part of any barrier next to it.
    pub(super) fn fence(&mut self, i: Instruction) {
        let mut later =
            self.rest.iter().take(FENCE_REACH).filter(|i| !matches!(i.family(), Family::Alu | Family::Hint));
        let is_barrier = |next: &Instruction| {
            next.opcode == Opcode::Bar && next.guard() == Predicate::TRUE && !self.is_partial(*next)
        };
        let precedes_barrier = later.find(|next| next.opcode != Opcode::Membar).is_some_and(is_barrier);
        if i.is(Field::Mode) || !self.memory.is_ordered && !precedes_barrier {
            self.b.op(Op::Fence, []);
        }
    }

    pub(super) fn barrier(&mut self, i: Instruction) -> Result<()> {
        if self.stage == Stage::Hull {
            return Ok(());
        }
        if self.stage != Stage::Compute {
            return Err(self.refuse_in_this_stage("BAR"));
        }
        match (i.get(Field::Mode), self.barriers.counters) {
            (SYNC, None) => self.branching(|this| _ = this.b.op(Op::Barrier, [])),
            (RED, None) => self.branching(|this| this.reduce(i)),
            (SYNC, Some(counters)) if !self.is_partial(i) => self.branching(|this| this.meet_all(counters)),
            (SYNC | ARRIVE, Some(counters)) => {
                self.branching(|this| this.meet_some(i, counters.words));
                return Ok(());
            }
            (RED, _) => {
                return Err(Error::unsupported("BAR.RED in a shader with barriers for a part of the workgroup"));
            }
            _ => return Err(Error::unsupported("BAR.SCAN")),
        }
        self.memory.is_ordered = self.guard() == Value::TRUE;
        Ok(())
    }

    fn reduction(&mut self) -> (Memory, Variable, Variable) {
        *self.barriers.reduction.get_or_insert_with(|| {
            let word = self.b.interface_mut().memories.push(MemoryDecl::Shared { words: 1 });
            (word, self.b.variable(Type::I32), self.b.variable(Type::Bool))
        })
    }

    /// `BAR.RED`. The count is the distance that a word moves between two barriers, so the word is never cleared.
    fn reduce(&mut self, i: Instruction) {
        const AND: u32 = 1;
        let ((word, number, predicate), vote) = (self.reduction(), self.pred(i.predicate(Field::Pc)));
        let (b, reduction) = (&mut self.b, i.get(Field::Reduction));
        let counts = if reduction == AND { b.op(Op::Not, vote) } else { vote };
        let before = b.typed(Op::Load(word, Align::Inside), Type::I32, (true, 0, 0));
        b.op(Op::Barrier, []);
        b.op(Op::Atomic(word, AtomicOp::Add), (counts, 0, 0, 1, Value::NONE));
        b.op(Op::Barrier, []);
        let after = b.typed(Op::Load(word, Align::Inside), Type::I32, (true, 0, 0));
        let outcome = b.op(if reduction == AND { Op::IEq } else { Op::INe }, [after, before]);
        let count = if reduction == 0 { b.op(Op::ISub, [after, before]) } else { b.op(Op::Select, (outcome, -1, 0)) };
        b.write(number, count);
        b.write(predicate, outcome);
    }

    pub(super) fn barrier_result(&mut self, i: Instruction) -> Result<()> {
        if i.get(Field::Mode) != 1 {
            return Err(Error::unsupported("B2R of a barrier's own state"));
        }
        let (_, number, predicate) = self.reduction();
        let (number, predicate) = (self.read(number), self.read(predicate));
        self.set_reg(i.register(Field::Rd), number);
        self.set_pred(i.predicate(Field::Pd), predicate);
        Ok(())
    }
}
