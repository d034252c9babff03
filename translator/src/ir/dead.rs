//! Removes, in place, the instructions and phis that no effect or branch depends on.

use super::{Cfg, Program, Table, Value, live_values};

pub fn remove_dead_code(program: &mut Program, cfg: &Cfg) {
    keep_only(program, cfg, &live_values(program, cfg));
}

/// The same, given the [`live_values`].
pub fn keep_only(program: &mut Program, cfg: &Cfg, live: &Table<Value, bool>) {
    program.retain(|value| live[value]);
    for &block in &cfg.order {
        if program.blocks[block].phis.iter().all(|&phi| live[phi]) {
            continue;
        }
        let mut phis = std::mem::take(&mut program.blocks[block].phis);
        for &(from, slot) in cfg.predecessors(block) {
            let mut is_live = phis.iter().map(|&phi| live[phi]);
            program.blocks[from].terminator.edges_mut()[usize::from(slot)]
                .args
                .retain(|_| is_live.next() == Some(true));
        }
        phis.retain(|&phi| live[phi]);
        program.blocks[block].phis = phis;
    }
}
