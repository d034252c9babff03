//! Gives phis and selects the type of the values that they carry, so that back ends cast less.

use std::mem::take;

use crate::ir::{Cfg, Op, Program};

pub fn retype(program: &mut Program) {
    let cfg = Cfg::new(program);
    // The second round sees what comes back around a loop.
    for _ in 0..2 {
        for &block in &cfg.order {
            let (phis, insts) = (take(&mut program.blocks[block].phis), take(&mut program.blocks[block].insts));
            for (position, &phi) in phis.iter().enumerate() {
                if cfg.incoming(program, block).any(|(_, edge)| program.ty(edge.args[position]).is_float()) {
                    program.retype(phi, program.ty(phi).as_float());
                }
            }
            for &value in &insts {
                if let Some([_, a, b]) = program.matching(value, Op::Select)
                    && (program.ty(a).is_float() || program.ty(b).is_float())
                {
                    program.retype(value, program.ty(value).as_float());
                }
            }
            (program.blocks[block].phis, program.blocks[block].insts) = (phis, insts);
        }
        if !cfg.has_loops {
            break;
        }
    }
}
