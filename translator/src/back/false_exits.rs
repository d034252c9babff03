//! Finds the loops that need a false exit, for a driver without the quirk `loops_keep_values`.
//!
//! Such a driver goes on computing for an invocation that has left a loop, and keeps only its phis as they were.
//! So whatever else leaves the loop must pass a phi. The driver drops a phi with one source, which is why the loop
//! gets a second way out that is never taken.

use super::plan::{Plan, Step, block_at};
use crate::Target;
use crate::ir::structure::Statement;
use crate::ir::{Block, Op, Table};

/// Positions are those of the plan's steps.
#[derive(Default)]
struct Loop {
    parent: usize,
    header: Option<Block>,
    start: usize,
    end: usize,
    first_use: usize,
    last_use: usize,
}

impl Loop {
    fn note_use(&mut self, position: usize) {
        (self.first_use, self.last_use) = (self.first_use.min(position), self.last_use.max(position));
    }
}

/// For each loop in order, whether it needs a false exit. Empty if none does.
pub(super) fn find(plan: &Plan, target: &Target) -> Vec<bool> {
    if target.quirks().loops_keep_values {
        return Vec::new();
    }
    // The first loop stands for the whole program. Each block has a position and an innermost loop.
    let (mut loops, mut open) = (vec![Loop::default()], 0);
    let mut places = Table::filled(plan.program.blocks.len(), (0, 0));
    for (position, &step) in plan.steps.iter().enumerate() {
        match step {
            Step::Flow(Statement::Block(block)) => places[block_at(block)] = (position, open),
            Step::Flow(Statement::Loop { header }) => {
                let (header, start) = (header.map(block_at), position);
                loops.push(Loop { parent: open, header, start, first_use: start, ..Loop::default() });
                open = loops.len() - 1;
            }
            Step::Flow(Statement::EndLoop) => (loops[open].end, open) = (position, loops[open].parent),
            _ => {}
        }
    }
    if loops.len() == 1 {
        return Vec::new();
    }
    for (mut position, &step) in plan.steps.iter().enumerate() {
        if let Step::Flow(Statement::Edge { from, slot }) = step {
            position = places[plan.edge(from, slot).to].0;
        }
        plan.for_each_use(step, |value| {
            let block = plan.program.inst(value).block;
            let mut home = places[block].1;
            if loops[home].header == Some(block) && plan.program.op_of(value) == Op::Phi {
                home = loops[home].parent;
            }
            loops[home].note_use(position);
        });
    }
    for inner in (1..loops.len()).rev() {
        let Loop { parent, first_use, last_use, .. } = loops[inner];
        loops[parent].note_use(first_use);
        loops[parent].note_use(last_use);
    }
    let at_risk: Vec<_> = loops[1..].iter().map(|it| it.first_use < it.start || it.last_use > it.end).collect();
    if at_risk.contains(&true) { at_risk } else { Vec::new() }
}
