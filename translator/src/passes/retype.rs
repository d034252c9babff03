//! Gives phis and selects the type of the values that they carry, so that back ends cast less.

use crate::ir::{Cfg, Op, Program, Value};

pub fn retype(program: &mut Program) {
    let cfg = Cfg::new(program);
    let mut floats: Vec<Value> = Vec::new();
    // The second round sees what comes back around a loop.
    for _ in 0..2 {
        for &block in &cfg.order {
            let data = &program.blocks[block];
            for (position, &phi) in data.phis.iter().enumerate() {
                if cfg.incoming(program, block).any(|(_, edge)| program.ty(edge.args[position]).is_float()) {
                    floats.push(phi);
                }
            }
            for phi in floats.drain(..) {
                program.retype(phi, program.ty(phi).as_float());
            }
            for position in 0..program.blocks[block].insts.len() {
                let value = program.blocks[block].insts[position];
                if let Some([_, a, b]) = program.matching(value, Op::Select)
                    && (program.ty(a).is_float() || program.ty(b).is_float())
                {
                    program.retype(value, program.ty(value).as_float());
                }
            }
        }
        if !cfg.order.iter().any(|&block| cfg.is_loop_head(block)) {
            break;
        }
    }
}
