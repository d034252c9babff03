//! Which values some others depend on.

use super::{Cfg, Op, Program, Table, Value};

/// The values that `roots` are computed from, the roots included.
pub fn sources_of(program: &Program, cfg: &Cfg, roots: impl IntoIterator<Item = Value>) -> Table<Value, bool> {
    let mut needed = Table::filled(program.value_count(), false);
    mark_sources(program, cfg, roots.into_iter().collect(), &mut needed);
    needed
}

fn mark_sources(program: &Program, cfg: &Cfg, mut stack: Vec<Value>, needed: &mut Table<Value, bool>) {
    while let Some(value) = stack.pop() {
        if std::mem::replace(&mut needed[value], true) {
            continue;
        }
        let inst = program.inst(value);
        if inst.op == Op::Phi {
            // A block's phis are in order of creation.
            let Ok(position) = program.blocks[inst.block].phis.binary_search(&value) else { continue };
            stack.extend(cfg.incoming(program, inst.block).map(|(_, edge)| edge.args[position]));
        } else {
            for &arg in program.args(value) {
                if !needed[arg] {
                    stack.push(arg);
                }
            }
        }
    }
}

/// The values that an effect or a branch depends on.
pub fn live_values(program: &Program, cfg: &Cfg) -> Table<Value, bool> {
    let mut live = Table::filled(program.value_count(), false);
    // One sweep backward finds all but what is needed only around a cycle.
    let mut carried = Vec::new();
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
        for &value in data.insts.iter().rev() {
            let inst = program.inst(value);
            if live[value] || inst.op.has_effect() {
                live[value] = true;
                match inst.padded_args() {
                    Some(args) => args.into_iter().for_each(|arg| live[arg] = true),
                    None => program.args(value).iter().for_each(|&arg| live[arg] = true),
                }
            }
        }
        if !data.phis.is_empty() && cfg.is_loop_head(block) {
            for (_, edge) in cfg.incoming(program, block).filter(|&(from, _)| cfg.rank(from) >= cfg.rank(block)) {
                let needed = data.phis.iter().zip(&edge.args).filter(|&(&phi, &arg)| live[phi] && !live[arg]);
                carried.extend(needed.map(|(_, &arg)| arg));
            }
        }
    }
    mark_sources(program, cfg, carried, &mut live);
    live
}
