//! Gives phis and selects the type of the values that they carry, so that back ends cast less.

use std::mem::take;

use crate::ir::{Op, Program};

pub fn retype(program: &mut Program) {
    // A copy makes its blocks nearly in the order in which they run. The second round sees what comes back round a loop.
    for _ in 0..1 + usize::from(program.may_loop()) {
        for block in program.blocks.handles() {
            let insts = take(&mut program.blocks[block].insts);
            for &value in &insts {
                if let Some([_, a, b]) = program.matching(value, Op::Select)
                    && (program.ty(a).is_float() || program.ty(b).is_float())
                {
                    program.retype(value, program.ty(value).as_float());
                }
            }
            program.blocks[block].insts = insts;
            let terminator = take(&mut program.blocks[block].terminator);
            for edge in terminator.edges() {
                for (position, &arg) in edge.args.iter().enumerate() {
                    if program.ty(arg).is_float() {
                        let phi = program.blocks[edge.to].phis[position];
                        program.retype(phi, program.ty(phi).as_float());
                    }
                }
            }
            program.blocks[block].terminator = terminator;
        }
    }
}
