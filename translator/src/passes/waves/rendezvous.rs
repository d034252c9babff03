//! Lets the waves of a workgroup meet at different barriers, or end while others wait.
//!
//! The guest's barrier only counts waves, and leaves out those that have ended. Vulkan's must be one instruction that
//! every invocation reaches. So the program becomes a loop around a single barrier:
//!
//! ```text
//! place = START;
//! do {
//!     switch (place) { run on to the next barrier or to the end, and note which in `place` }
//!     barrier;
//! } while (some invocation has not ended);
//! ```

use super::reroute::{Rerouter, dispatch};
use crate::Target;
use crate::error::Result;
use crate::ir::{
    Align, AtomicOp, Block, Builder, Builtin, Cfg, Memory, MemoryDecl, Op, Program, SsaBuilder, Type, Value,
};

const ENDED: u32 = 0;
const START: u32 = 1;

pub fn rendezvous(program: &Program, target: &Target) -> Result<Program> {
    let cfg = Cfg::new(program);
    let mut copy = Rerouter::new(program, program.interface.clone());
    let roll = RollCall::new(&mut copy.b, target);
    let [head, start, meeting, end] = [(); 4].map(|()| copy.b.new_block());
    let (place, round) = (copy.b.variable(Type::I32), copy.b.variable(Type::I32));
    let note = |b: &mut SsaBuilder, number: u32| {
        let number = b.literal(number);
        b.write(place, number);
    };
    note(&mut copy.b, START);
    copy.b.jump(head);

    let insts = cfg.order.iter().flat_map(|&block| &program.blocks[block].insts);
    let barriers = insts.filter(|&&value| program.op_of(value) == Op::Barrier);
    let mut places = vec![(ENDED, meeting), (START, start)];
    places.extend((START + 1..).zip(barriers.map(|_| copy.b.new_block())));
    copy.b.begin_open(head);
    let resumed = copy.b.read(place);
    dispatch(&mut copy.b, resumed, &places);

    let mut next = START as usize;
    for &block in &cfg.order {
        copy.begin_as(block, if block == Block::ENTRY { start } else { block }, cfg.is_loop_head(block));
        for &value in &program.blocks[block].insts {
            if program.op_of(value) == Op::Barrier {
                next += 1;
                note(&mut copy.b, places[next].0);
                copy.b.jump(meeting);
                copy.b.begin(places[next].1);
            } else {
                copy.copy(value);
            }
        }
        copy.terminate(block, |b, to| {
            if to.is_none() {
                note(b, ENDED);
            }
            b.jump(to.unwrap_or(meeting));
        });
    }

    let b = &mut copy.b;
    b.begin(meeting);
    let (reached, last_round) = (b.read(place), b.read(round));
    let (waits, this_round) = (b.op(Op::INe, (reached, ENDED)), b.op(Op::IAdd, (last_round, 1)));
    b.write(round, this_round);
    let any_waits = roll.call(b, waits, this_round);
    b.branch(any_waits, head, end);
    copy.finish()
}

/// The shared memory through which a workgroup finds out whether any of it has yet to end.
enum RollCall {
    /// Two words of its own. An invocation that waits writes the round's number to one of them. Rounds take the words
    /// by turns, so that a word is not written again before all have read it.
    Own(Memory),
    /// The first word of the program's, which has left no room. It costs four more barriers a round.
    Borrowed(Memory),
}

impl RollCall {
    fn new(b: &mut Builder, target: &Target) -> Self {
        let shared = b.interface.memories.iter().filter_map(|(memory, declaration)| match *declaration {
            MemoryDecl::Shared { words } => Some((words, memory)),
            _ => None,
        });
        let (words, largest) =
            shared.fold((0, None), |(sum, largest), one| (sum + u64::from(one.0), largest.max(Some(one))));
        if let Some((1.., memory)) = largest.filter(|_| 4 * (words + 2) > target.max_shared_bytes.into()) {
            return Self::Borrowed(memory);
        }
        let memory = b.interface_mut().memories.push(MemoryDecl::Shared { words: 2 });
        for word in 0..2 {
            b.op(Op::Atomic(memory, AtomicOp::Exchange), (true, 0, word, 0, Value::NONE));
        }
        b.op(Op::Barrier, []);
        Self::Own(memory)
    }

    /// Waits for the workgroup, and gives whether `waits` is true in any of it.
    fn call(&self, b: &mut Builder, waits: Value, round: Value) -> Value {
        let load = |b: &mut Builder, memory, word| b.typed(Op::Load(memory, Align::Word), Type::I32, (true, 0, word));
        let answer = |b: &mut Builder, memory: Memory, word: Value| {
            b.op(Op::Atomic(memory, AtomicOp::Exchange), (waits, 0, word, round, Value::NONE));
            b.op(Op::Barrier, []);
            let last = load(b, memory, word);
            b.op(Op::IEq, (last, round))
        };
        match *self {
            Self::Own(memory) => {
                let word = b.op(Op::And, (round, 1));
                answer(b, memory, word)
            }
            Self::Borrowed(memory) => {
                let (index, other) = (b.builtin(Builtin::LocalInvocationIndex, 0), b.op(Op::Not, round));
                let is_keeper = b.op(Op::IEq, (index, 0));
                b.op(Op::Barrier, []);
                let kept = b.op(Op::Atomic(memory, AtomicOp::Exchange), (is_keeper, 0, 0, other, Value::NONE));
                b.op(Op::Barrier, []);
                let any_waits = answer(b, memory, Value::ZERO);
                b.op(Op::Barrier, []);
                b.op(Op::Store(memory, Align::Word), (is_keeper, 0, 0, kept));
                b.op(Op::Barrier, []);
                any_waits
            }
        }
    }
}
