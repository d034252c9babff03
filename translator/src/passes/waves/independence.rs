//! Proves that each lane computes the same alone as in its wave.
//!
//! Take a lane's run in its wave and its run alone. They are alike until the lane meets an
//! operation that looks at other lanes. Such an operation is harmless if the answer must be the
//! lane's own. The one exception is a branch on whether any lane is in a mask: the wave may go on
//! where the lone lane turns off. That is harmless too if [`Idler`] shows that the detour changes
//! nothing for a lane outside the mask, or [`Tracer`] that the lane never uses what it changes. By induction on detours, the two runs then agree.
//!
//! Pixels need the proof only while a quad has work to do together. From there on, each may be a wave by itself.
//! A quad that meets in memory has work to do together throughout.

use super::footprint::used_values;
use super::idle::{Idler, LEAKS};
use super::leaks::Tracer;
use super::uniformity::Uniformity;
use crate::Stage;
use crate::ir::{Block, Cfg, Dominators, Kind, Op, Program, Table, Value};
use crate::passes::propagate::{Company, Propagation};

/// The first reason found why the lanes might not be independent. If that takes a lone lane's run, it is left in `alone`.
pub fn obstacle<'a>(
    program: &Program,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    uniformity: &Uniformity,
    has_hazards: bool,
    alone: &mut Option<Propagation<'a>>,
) -> Option<&'static str> {
    let is_compute = program.interface.stage == Stage::Compute;
    let everywhere = is_compute || has_hazards;
    let others = program.may_have([Kind::ReadFirst])
        || is_compute && program.may_have([Kind::QuadSwizzle, Kind::QuadAny])
        || uniformity.counts_lanes();
    if !others && !program.may_have([Kind::Any]) {
        return None;
    }
    let used_as_data = used_values(program, cfg);
    let mut idler = Idler::new(program, cfg, dominators);
    let is_data = |value: Value| program.op_of(value) == Op::Any && used_as_data[value];
    if !others && cfg.order.iter().all(|&block| idler.is_harmless(block)) && !program.instructions().any(is_data) {
        return None;
    }
    let (ahead, mut obstacle) = (leads_to_quads(program, cfg), None);
    let (alone, mut leaky) = (alone.insert(Propagation::solve(program, cfg, dominators, Company::Alone)), Vec::new());
    alone.walk(program, |alone, block| {
        if obstacle.is_some() || !everywhere && !ahead[block] {
            return;
        }
        let lane = Lane { program, uniformity, alone, block };
        obstacle =
            program.blocks[block].insts.iter().find_map(|&value| match (program.op_of(value), program.args(value)) {
                (Op::Any, &[mask]) if used_as_data[value] && !lane.speaks_for_wave(mask, Value::TRUE, 4) => {
                    Some("a value depends on whether any lane is in a mask")
                }
                (Op::ReadFirst, &[value, mask]) if !lane.has_first(value, mask) => {
                    Some("it reads the first active lane")
                }
                (Op::QuadSwizzle(_) | Op::QuadAny, _) if is_compute => Some("it reads other lanes of a quad"),
                _ => None,
            });
        if let Some(condition) = program.blocks[block].terminator.condition()
            && (everywhere || program.blocks[block].terminator.edges().iter().any(|edge| ahead[edge.to]))
            && let Some([mask]) = program.matching(condition, Op::Any)
            && !idler.is_harmless(block)
            && !lane.speaks_for_wave(mask, Value::TRUE, 4)
        {
            match idler.detour(block, alone) {
                Err(LEAKS) => leaky.push(block),
                proof => obstacle = obstacle.or(proof.err()),
            }
        }
    });
    leaky.sort_unstable();
    obstacle.or_else(|| Tracer::prove(&mut idler, alone, uniformity, &leaky).err())
}

/// The blocks from whose start an operation that needs the whole quad can be reached.
fn leads_to_quads(program: &Program, cfg: &Cfg) -> Table<Block, bool> {
    let needs_quad = |&block: &Block| program.blocks[block].insts.iter().any(|&value| program.needs_quad(value));
    let mut pending: Vec<Block> = cfg.order.iter().copied().filter(needs_quad).collect();
    let mut leads = Table::filled(program.blocks.len(), false);
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut leads[block], true) {
            pending.extend(cfg.predecessors(block).iter().map(|&(from, _)| from));
        }
    }
    leads
}

/// A lane that has come to `block` by the way that it takes alone.
struct Lane<'a> {
    program: &'a Program,
    uniformity: &'a Uniformity<'a>,
    alone: &'a Propagation<'a>,
    block: Block,
}

impl Lane<'_> {
    fn is_in(&self, mask: Value) -> bool {
        self.alone.resolve(self.program, mask, self.block) == Value::TRUE
    }

    /// Whether this lane is in `mask` if any lane of `among` is. This lane is one of `among`.
    fn speaks_for_wave(&self, mask: Value, among: Value, depth: u32) -> bool {
        if self.is_in(mask) || self.uniformity.is_uniform_under(mask, among) {
            return true;
        }
        let Some(depth) = depth.checked_sub(1) else { return false };
        let speaks = |mask: Value, among: Value| self.speaks_for_wave(mask, among, depth);
        match (self.program.op_of(mask), self.program.args(mask)) {
            (Op::And, &[a, b]) if self.is_in(a) => speaks(b, a) || speaks(b, among),
            (Op::And, &[a, b]) if self.is_in(b) => speaks(a, b) || speaks(a, among),
            (Op::And | Op::Or, &[a, b]) => speaks(a, among) && speaks(b, among),
            _ => false,
        }
    }

    /// Whether the first lane of `mask` has the same `value` as this one.
    fn has_first(&self, value: Value, mask: Value) -> bool {
        // A write under a negated mask has been turned round.
        let in_mask = match self.program.matching(value, Op::Select) {
            Some([condition, _, written]) if self.program.matching(mask, Op::Not) == Some([condition]) => written,
            _ => value,
        };
        let interface = &self.program.interface;
        let is_first = interface.stage == Stage::Compute && interface.workgroup_len() == 1;
        self.uniformity.is_uniform(value)
            || self.is_in(mask) && (is_first || self.uniformity.is_uniform_under(in_mask, mask))
    }
}
