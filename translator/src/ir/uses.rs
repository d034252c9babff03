//! Which values some others depend on.

use super::{Cfg, Handle, Op, Program, Table, Value};

/// The values that `roots` are computed from, the roots included.
pub fn sources_of(program: &Program, cfg: &Cfg, roots: impl IntoIterator<Item = Value>) -> Table<Value, bool> {
    let mut needed = Table::filled(program.value_count(), false);
    mark_sources(program, cfg, roots.into_iter().collect(), &mut needed);
    needed
}

fn mark_sources(program: &Program, cfg: &Cfg, mut stack: Vec<Value>, needed: &mut Table<Value, bool>) {
    while let Some(value) = stack.pop() {
        needed[value] = true;
        let mut need = |arg: Value| {
            if !std::mem::replace(&mut needed[arg], true) {
                stack.push(arg);
            }
        };
        let inst = program.inst(value);
        if inst.op != Op::Phi {
            program.for_each_arg(value, need);
        } else if let Ok(position) = program.blocks[inst.block].phis.binary_search(&value) {
            // A block's phis are in order of creation, so the search finds it.
            cfg.incoming(program, inst.block).for_each(|(_, edge)| need(edge.args[position]));
        }
    }
}

/// The values that an effect or a branch depends on.
pub fn live_values(program: &Program, cfg: &Cfg) -> Table<Value, bool> {
    let mut live = Table::filled(program.value_count(), false);
    // One sweep backward finds all but what is needed only around a cycle.
    let mut carried = Vec::with_capacity(if cfg.has_loops { 64 } else { 0 });
    for &block in cfg.order.iter().rev() {
        let data = &program.blocks[block];
        if let Some(condition) = data.terminator.condition() {
            live[condition] = true;
        }
        for edge in data.terminator.edges() {
            for (&phi, &arg) in program.blocks[edge.to].phis.iter().zip(&edge.args) {
                live[arg] |= live[phi];
            }
        }
        sweep(program, &data.insts, live.items_mut());
        if !data.phis.is_empty() && cfg.is_loop_head(block) {
            for (_, edge) in cfg.incoming(program, block).filter(|&(from, _)| cfg.rank(from) >= cfg.rank(block)) {
                let needed = data.phis.iter().zip(&edge.args).filter(|&(&phi, &arg)| live[phi] && !live[arg]);
                carried.extend(needed.map(|(_, &arg)| arg));
            }
        }
    }
    carried.retain(|&value| !live[value]);
    mark_sources(program, cfg, carried, &mut live);
    live
}

/// Marks the effects among `insts`, and the operands of all that are live, from last to first.
#[inline]
fn sweep(program: &Program, insts: &[Value], live: &mut [bool]) {
    let all = &program.insts.items()[..live.len()];
    for &value in insts.iter().rev() {
        let inst = &all[value.index()];
        if !live[value.index()] {
            if !inst.op.has_effect() {
                continue;
            }
            live[value.index()] = true;
        }
        match inst.padded_args() {
            Some([a, b, c]) => (live[a.index()], live[b.index()], live[c.index()]) = (true, true, true),
            None => program.args(value).iter().for_each(|arg| live[arg.index()] = true),
        }
    }
}
