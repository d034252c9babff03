//! Which values some others depend on.

use super::{Cfg, Op, Program, Table, Value};

/// The values that `roots` are computed from, the roots included.
pub fn sources_of(program: &Program, cfg: &Cfg, roots: impl IntoIterator<Item = Value>) -> Table<Value, bool> {
    let mut needed = Table::filled(program.value_count(), false);
    let mut stack: Vec<Value> = roots.into_iter().collect();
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
    needed
}

/// The values that an effect or a branch depends on.
pub fn live_values(program: &Program, cfg: &Cfg) -> Table<Value, bool> {
    let roots = cfg.order.iter().flat_map(|&block| {
        let block = &program.blocks[block];
        let effects = block.insts.iter().copied().filter(|&value| program.op_of(value).has_effect());
        effects.chain(block.terminator.condition())
    });
    sources_of(program, cfg, roots)
}
