//! Proves that each lane computes the same alone as in its wave.
//!
//! Take a lane's run in its wave and its run alone. They are alike until the lane meets an
//! operation that looks at other lanes. Such an operation is harmless if the answer must be the
//! lane's own. The one exception is a branch on whether any lane is in a mask: the wave may go on
//! where the lone lane turns off. That is harmless too if [`Idler`] shows that the detour changes
//! nothing for a lane outside the mask. By induction on detours, the two runs then agree.

use super::idle::Idler;
use super::uniformity::Uniformity;
use crate::Stage;
use crate::ir::{Block, Cfg, Dominators, Op, Program, Table, Value};
use crate::passes::propagate::Propagation;

/// The first reason found why the lanes might not be independent.
pub fn obstacle(
    program: &Program,
    cfg: &Cfg,
    dominators: &Dominators,
    uniformity: &Uniformity,
    alone: &mut Propagation<'_>,
) -> Option<&'static str> {
    let is_compute = program.interface.stage == Stage::Compute;
    let looks_around =
        |value: Value| matches!(program.op_of(value), Op::Any | Op::ReadFirst | Op::QuadSwizzle(_) | Op::QuadAny);
    if !program.instructions().any(looks_around) {
        return None;
    }
    let used_as_data = used_as_data(program, cfg);
    let mut idler = Idler::new(program, cfg, dominators);
    let mut obstacle = None;
    alone.walk(program, |alone, block| {
        if obstacle.is_some() {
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
            && let Some([mask]) = program.matching(condition, Op::Any)
            && !lane.speaks_for_wave(mask, Value::TRUE, 4)
        {
            obstacle = obstacle.or_else(|| idler.detour(block, alone).err());
        }
    });
    obstacle
}

/// The values that something other than a branch uses.
fn used_as_data(program: &Program, cfg: &Cfg) -> Table<Value, bool> {
    let mut used = Table::filled(program.value_count(), false);
    for data in cfg.order.iter().map(|&block| &program.blocks[block]) {
        let on_edges = data.terminator.edges().iter().flat_map(|edge| &edge.args);
        for &arg in data.insts.iter().flat_map(|&value| program.args(value)).chain(on_edges) {
            used[arg] = true;
        }
    }
    used
}

/// A lane that has come to `block` by the way that it takes alone.
struct Lane<'a> {
    program: &'a Program,
    uniformity: &'a Uniformity,
    alone: &'a Propagation<'a>,
    block: Block,
}

impl Lane<'_> {
    fn is_in(&self, mask: Value) -> bool {
        self.alone.resolve(self.program, mask, self.block) == Value::TRUE
    }

    /// Whether this lane is in `mask` if any lane of `among` is. This lane is one of `among`.
    fn speaks_for_wave(&self, mask: Value, among: Value, depth: u32) -> bool {
        if self.uniformity.is_uniform_under(mask, among) || self.is_in(mask) {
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
        self.uniformity.is_uniform(value) || self.is_in(mask) && self.uniformity.is_uniform_under(value, mask)
    }
}
