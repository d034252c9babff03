//! Turns a pixel shader's votes on which pixels are still alive into demotes.
//!
//! A guest kills a pixel by clearing its bit in a mask. It then ends the wave if no bit is left, and switches off the
//! quads that have none. Both votes are true in a quad that has a live pixel. In any other quad they change nothing, if
//! a pixel outside the mask is *doomed*: on every path it is discarded, and writes no memory. So each vote may be
//! replaced by `true`, and a demote in its place lets the device skip the dead quads.

use super::addresses::repeating_blocks;
use super::future::Future;
use crate::ir::{Block, Cfg, Dominators, Kind, Op, Program, Terminator, Type, Value};

/// Each vote takes a walk over the rest of the program, so only the first few are tried.
const MOST_VOTES: usize = 32;

/// Says whether it changed anything.
pub fn demote_kills(program: &mut Program, can_demote: bool) -> bool {
    if !program.may_have([Kind::Discard]) || !program.may_have([Kind::Any, Kind::QuadAny]) {
        return false;
    }
    let cfg = Cfg::new(program);
    let (dominators, repeats) = (Dominators::new(&cfg), repeating_blocks(&cfg));
    let insts = cfg.order.iter().filter(|&&block| !repeats[block]).flat_map(|&block| &program.blocks[block].insts);
    let is_vote = |&value: &Value| matches!(program.op_of(value), Op::Any | Op::QuadAny);
    let votes: Vec<Value> = insts.copied().filter(is_vote).take(MOST_VOTES).collect();
    // The masks that have been voted on, each with a block below which only quads with a live pixel run.
    let mut exits: Vec<(Value, Block)> = Vec::new();
    let (mut survived, mut changed) = (Vec::new(), false);
    for vote in votes {
        let (home, outside) = (program.inst(vote).block, Future::new(program, &cfg, vote, false, &[]));
        let mask = outside.cause;
        let is_settled = exits.iter().any(|&(earlier, below)| earlier == mask && dominators.dominates(below, home));
        if outside.is_doomed {
            survived.extend(own_mask(program, vote));
        } else if !is_settled && (survived.is_empty() || !dooms_survivor(program, &cfg, vote, &mut survived)) {
            continue;
        }
        // A dead quad's data may keep it in a loop for ever, and with no demote it would run on for nothing.
        let (is_exit, is_conditional) =
            (program.op_of(vote) == Op::Any, is_skippable(program, &cfg, &dominators, home));
        let demotes = can_demote && !is_settled && !is_conditional;
        let keeps_vote = !is_settled && (outside.meets_divergent_loop(&repeats) || is_exit && !can_demote);
        let needs_quad = outside.instructions().any(|it| program.needs_quad(it) && program.op_of(it) != Op::QuadAny);
        if !keeps_vote {
            if demotes {
                demote(program, &cfg, &dominators, vote, mask);
            }
            program.replace(vote, Op::Or, [Value::TRUE; 2]);
            exits.push((mask, home));
        } else if let Terminator::Branch(condition, [onward, _]) = &program.blocks[home].terminator
            && *condition == vote
            && cfg.predecessors(onward.to).len() == 1
        {
            exits.push((mask, onward.to));
            if needs_quad && !is_conditional {
                program.replace_op(vote, Op::QuadAny);
            }
        } else {
            continue;
        }
        changed = true;
    }
    changed
}

/// The blocks that end the wave if none of it is in a mask, where a pixel outside that mask is doomed anyway.
pub fn exits_of_dead_waves(program: &Program, cfg: &Cfg) -> Vec<Block> {
    let discards = |block: Block| {
        let data = &program.blocks[block];
        data.terminator.edges().is_empty() && data.insts.iter().any(|&value| program.op_of(value) == Op::Discard)
    };
    let vote = |&block: &Block| match &program.blocks[block].terminator {
        Terminator::Branch(vote, [_, exit]) if program.op_of(*vote) == Op::Any && discards(exit.to) => {
            (program.inst(*vote).block == block).then_some((block, *vote))
        }
        _ => None,
    };
    let (votes, mut survived) = (cfg.order.iter().filter_map(vote).take(MOST_VOTES), Vec::new());
    votes.filter(|&(_, vote)| dooms_survivor(program, cfg, vote, &mut survived)).map(|(block, _)| block).collect()
}

/// Whether a vote dooms a pixel that is outside its mask, and has been in the masks of the earlier votes that doom.
/// Only the first such mask that a pixel is outside of has to doom it. If so, this adds the vote's mask to those.
fn dooms_survivor(program: &Program, cfg: &Cfg, vote: Value, survived: &mut Vec<Value>) -> bool {
    let earlier = survived.len();
    survived.extend(own_mask(program, vote));
    let is_doomed = Future::new(program, cfg, vote, false, survived).is_doomed;
    if !is_doomed {
        survived.truncate(earlier);
    }
    is_doomed
}

/// The mask of a vote, if it is computed in the vote's block, and so never without the vote.
fn own_mask(program: &Program, vote: Value) -> Option<Value> {
    Some(program.args(vote)[0]).filter(|&mask| program.inst(mask).block == program.inst(vote).block)
}

/// Whether `block` lies in an arm that a wave enters only for some of its pixels.
fn is_skippable(program: &Program, cfg: &Cfg, dominators: &Dominators, block: Block) -> bool {
    let mut above = std::iter::successors(Some(block), |&it| (it != Block::ENTRY).then(|| dominators.parent(it)));
    above.any(|arm| {
        let [(branch, 0)] = *cfg.predecessors(arm) else { return false };
        program.blocks[branch].terminator.condition().is_some_and(|condition| program.op_of(condition) == Op::Any)
    })
}

/// Demotes the pixels outside `mask` before `vote`. Later outputs and discards need not test for them again.
fn demote(program: &mut Program, cfg: &Cfg, dominators: &Dominators, vote: Value, mask: Value) {
    let (home, inside) = (program.inst(vote).block, Future::new(program, cfg, vote, true, &[]));
    let needless = inside.instructions().filter_map(|value| {
        let guard = match program.op_of(value) {
            Op::Output(..) => Value::TRUE,
            Op::Discard => Value::FALSE,
            _ => return None,
        };
        let follows = dominators.dominates(home, program.inst(value).block);
        (follows && inside.mask(program.args(value)[0]) == guard).then_some((value, guard))
    });
    for (value, guard) in needless.collect::<Vec<_>>() {
        program.args_mut(value)[0] = guard;
    }
    let dead = program.insert_before(vote, Op::Not, Type::Bool, &[mask]);
    program.insert_before(vote, Op::Discard, Type::Void, &[dead]);
}
