//! Lets waves signal to one another through shared memory, with no barrier.
//!
//! On the guest the waves of a workgroup run side by side, and each makes its accesses in order. So one may fill a table
//! and set a flag, while another waits for the flag and then reads the table. Vulkan orders none of that, and need not
//! run one subgroup while another waits.
//!
//! So a wave that [*watches*](super::watchers) such a word *yields* after each look: it meets a barrier, by which time every other wave has
//! run on to its next barrier or its end. A wave at one of the guest's own barriers must not take a yield for an arrival,
//! and goes round again:
//!
//! ```text
//! yield:    round += 1;  notes[round % 2] = round;  barrier;
//! barrier:  do { round += 1;  barrier; } while (notes[round % 2] == round);
//! ```

use rustc_hash::FxHashSet;

use super::reroute::Rerouter;
use super::watchers::watchers;
use crate::error::Result;
use crate::ir::{Align, AtomicOp, Block, Cfg, MemoryDecl, Op, Program, SsaBuilder, Type, Value, Variable};

/// `program` is in lockstep.
pub fn yield_at_polls(program: Program) -> Result<Program> {
    let watchers = watchers(&program);
    if watchers.is_empty() { Ok(program) } else { with_yields(&program, &Cfg::new(&program), &watchers) }
}

fn with_yields(program: &Program, cfg: &Cfg, watchers: &FxHashSet<Value>) -> Result<Program> {
    let mut copy = Rerouter::new(program, program.interface.clone());
    // Rounds take the two words by turns, so that none is written again before all have read it. Whatever they hold at
    // first can only make all the waves wait one round more.
    let notes = copy.b.interface_mut().memories.push(MemoryDecl::Shared { words: 2 });
    let round = copy.b.variable(Type::I32);
    for &block in &cfg.order {
        if block != Block::ENTRY {
            copy.begin_as(block, block, cfg.is_loop_head(block));
        }
        for &value in &program.blocks[block].insts {
            if program.op_of(value) == Op::Barrier {
                let ([again, onward], b) = ([(); 2].map(|()| copy.b.new_block()), &mut copy.b);
                b.jump(again);
                b.begin_open(again);
                let [number, word] = next_round(b, round);
                b.op(Op::Barrier, []);
                let note = b.typed(Op::Load(notes, Align::Word), Type::I32, (true, 0, word));
                let is_fresh = b.op(Op::IEq, (note, number));
                let has_yielded = b.op(Op::Any, is_fresh);
                b.branch(has_yielded, again, onward);
                b.begin(onward);
                continue;
            }
            copy.copy(value);
            if watchers.contains(&value) {
                let [number, word] = next_round(&mut copy.b, round);
                copy.b.op(Op::Atomic(notes, AtomicOp::Exchange), (true, 0, word, number, Value::NONE));
                copy.b.op(Op::Barrier, []);
            }
        }
        copy.terminate(block, |b, to| to.into_iter().for_each(|to| b.jump(to)));
    }
    copy.finish()
}

/// Counts a round, and gives its number and its word of the notes.
fn next_round(b: &mut SsaBuilder, round: Variable) -> [Value; 2] {
    let last = b.read(round);
    let number = b.op(Op::IAdd, (last, 1));
    b.write(round, number);
    [number, b.op(Op::And, (number, 1))]
}
