//! Turns a pixel shader's votes on which pixels are still alive into demotes.
//!
//! A guest kills a pixel by clearing its bit in a mask. It then ends the wave if no bit is left, and switches off the
//! quads that have none. Both votes are true in a quad that has a live pixel. In any other quad they change nothing, if
//! a pixel outside the mask is *doomed*: on every path it is discarded, and writes no memory. So each vote may be
//! replaced by `true`, and a demote in its place lets the device skip the dead quads.

use super::addresses::repeating_blocks;
use crate::ir::{Block, Cfg, Class, Dominators, Kind, MemoryDecl, Op, Program, Table, Terminator, Type, Value};
use crate::passes::propagate::{reduce, truth};

/// Each vote takes a walk over the rest of the program, so only the first few are tried.
const MOST_VOTES: usize = 32;

/// A mask that is not known.
const UNKNOWN: Value = Value::NONE;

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
    let mut changed = false;
    for vote in votes {
        let (home, outside) = (program.inst(vote).block, Future::new(program, &cfg, vote, false));
        let mask = outside.cause;
        let is_settled = exits.iter().any(|&(earlier, below)| earlier == mask && dominators.dominates(below, home));
        if !is_settled && !outside.is_doomed() {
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
    let (home, inside) = (program.inst(vote).block, Future::new(program, cfg, vote, true));
    let needless = inside.instructions().filter_map(|value| {
        let guard = match program.op_of(value) {
            Op::Output(..) => Value::TRUE,
            Op::Discard => Value::FALSE,
            _ => return None,
        };
        let follows = dominators.dominates(home, program.inst(value).block);
        (follows && inside.masks[program.args(value)[0]] == guard).then_some((value, guard))
    });
    for (value, guard) in needless.collect::<Vec<_>>() {
        program.args_mut(value)[0] = guard;
    }
    let dead = program.insert_before(vote, Op::Not, Type::Bool, &[mask]);
    program.insert_before(vote, Op::Discard, Type::Void, &[dead]);
}

/// What is known of a covered pixel from a vote on, whatever the other pixels do, given its own bit of the vote's mask.
struct Future<'a> {
    program: &'a Program,
    cfg: &'a Cfg,
    vote: Value,
    /// The vote's mask, without the parts that hold for every covered pixel.
    cause: Value,
    /// `TRUE`, `FALSE` or `UNKNOWN`.
    masks: Table<Value, Value>,
    is_reached: Table<Block, bool>,
}

impl<'a> Future<'a> {
    fn new(program: &'a Program, cfg: &'a Cfg, vote: Value, is_inside: bool) -> Self {
        let (masks, is_reached) =
            (Table::filled(program.value_count(), UNKNOWN), Table::filled(cfg.block_count(), false));
        let mut this = Self { program, cfg, vote, cause: program.args(vote)[0], masks, is_reached };
        (this.masks[Value::FALSE], this.masks[Value::TRUE]) = (Value::FALSE, Value::TRUE);
        let home = program.inst(vote).block;
        let before = |this: &mut Self| {
            let insts = cfg.order[..=cfg.rank(home) as usize].iter().flat_map(|&block| &program.blocks[block].insts);
            insts.take_while(|&&value| value != vote).for_each(|&value| this.evaluate(value));
        };
        before(&mut this);
        while let Some([a, b]) = program.matching(this.cause, Op::And)
            && let Some(other) = [(a, b), (b, a)].into_iter().find(|&(all, _)| this.is_everywhere(all))
        {
            this.cause = other.1;
        }
        this.masks[this.cause] = truth(is_inside);
        before(&mut this);

        this.is_reached[home] = true;
        let rest = &cfg.order[cfg.rank(home) as usize..];
        let mut again = true;
        while std::mem::take(&mut again) {
            for &block in rest {
                again |= this.is_reached[block] && this.visit(block);
            }
        }
        this
    }

    /// Whether `mask` is true in helpers too.
    fn is_everywhere(&self, mask: Value) -> bool {
        self.program.op_of(mask) == Op::LaneExists || self.program.matching(mask, Op::Or) == Some([Value::TRUE; 2])
    }

    fn evaluate(&mut self, value: Value) {
        let (op, args) = (self.program.op_of(value), self.program.args(value));
        if self.program.ty(value) != Type::Bool || value == self.cause && self.masks[value] != UNKNOWN {
            return;
        }
        let known = match (op, args) {
            (Op::IsLive | Op::LaneExists, _) => Some(Value::TRUE),
            (Op::Not | Op::Any | Op::QuadAny, &[a]) => reduce(op, &[self.masks[a]]),
            (Op::And | Op::Or | Op::Xor, &[a, b]) => reduce(op, &[self.masks[a], self.masks[b]]),
            (Op::Select, &[a, b, c]) => reduce(op, &[a, b, c].map(|arg| self.masks[arg])),
            _ => None,
        };
        self.masks[value] = known.unwrap_or(UNKNOWN);
    }

    fn after_vote(&self, block: Block) -> &'a [Value] {
        let insts = &self.program.blocks[block].insts;
        &insts[insts.iter().position(|&value| value == self.vote).unwrap_or(0)..]
    }

    /// Says whether a back edge has changed what is known.
    fn visit(&mut self, block: Block) -> bool {
        self.after_vote(block).iter().for_each(|&value| self.evaluate(value));
        let (terminator, mut again) = (&self.program.blocks[block].terminator, false);
        let edges = match terminator.condition().map(|condition| self.masks[condition]) {
            Some(Value::TRUE) => &terminator.edges()[..1],
            Some(Value::FALSE) => &terminator.edges()[1..],
            _ => terminator.edges(),
        };
        for edge in edges {
            let is_first = !std::mem::replace(&mut self.is_reached[edge.to], true);
            let mut changed = is_first;
            for (&phi, &arg) in self.program.blocks[edge.to].phis.iter().zip(&edge.args) {
                let merged = if is_first || self.masks[phi] == self.masks[arg] { self.masks[arg] } else { UNKNOWN };
                changed |= std::mem::replace(&mut self.masks[phi], merged) != merged;
            }
            again |= changed && self.cfg.rank(edge.to) <= self.cfg.rank(block);
        }
        again
    }

    fn blocks(&self) -> impl Iterator<Item = Block> {
        self.cfg.order.iter().copied().filter(|&block| self.is_reached[block])
    }

    fn instructions(&self) -> impl Iterator<Item = Value> {
        self.blocks().flat_map(|block| self.after_vote(block)).copied()
    }

    fn is_doomed(&self) -> bool {
        let (program, guard) = (self.program, |value: Value| self.masks[self.program.args(value)[0]]);
        let is_own = |memory| matches!(program.interface.memories[memory], MemoryDecl::Private { .. });
        let leaves_no_trace = |value: Value| match program.op_of(value) {
            Op::Output(..) | Op::Discard => true,
            op => op.class() != Class::Write || guard(value) == Value::FALSE || op.memory().is_some_and(is_own),
        };
        let discards = |&value: &Value| program.op_of(value) == Op::Discard && guard(value) == Value::TRUE;
        let mut ends = self.blocks().filter(|&block| program.blocks[block].terminator.edges().is_empty());
        ends.all(|block| self.after_vote(block).iter().any(discards)) && self.instructions().all(leaves_no_trace)
    }

    fn meets_divergent_loop(&self, repeats: &Table<Block, bool>) -> bool {
        let mut insts = self.blocks().filter(|&block| repeats[block]).flat_map(|block| self.after_vote(block));
        insts.any(|&value| self.program.op_of(value).class() == Class::Wave)
    }
}
