//! What the passes that move instructions between blocks share.

use crate::ir::{Block, BlockData, Class, Edge, MemoryDecl, Op, Program, Terminator, Value};

/// Whether `value` gives the same result anywhere below its operands, whichever other lanes run with it.
#[inline]
pub fn is_movable(program: &Program, value: Value) -> bool {
    program.op_of(value).signature().is_arithmetic || is_other_movable(program, value)
}

#[inline(never)]
fn is_other_movable(program: &Program, value: Value) -> bool {
    match program.op_of(value) {
        Op::Sample(..) => !program.needs_quad(value),
        op => op.class() == Class::Pure && op != Op::Phi && op.interpolant().is_none(),
    }
}

/// Whether `value` loads from a uniform buffer.
pub fn is_uniform_load(program: &Program, value: Value) -> bool {
    let memory = program.op_of(value).memory();
    memory.is_some_and(|memory| matches!(program.interface.memories[memory], MemoryDecl::Uniform { .. }))
}

/// Makes `value` another name for `original`. The next copy of the program drops the name.
pub fn alias(program: &mut Program, value: Value, original: Value) {
    program.replace(value, Op::Select, [Value::TRUE, original, original]);
}

/// A branch in the middle of a block that is being listed anew.
pub struct Fork {
    /// The blocks that run if the condition is true, and if it is false.
    pub sides: [Block; 2],
    /// The block in which the code goes on.
    pub after: Block,
}

impl Fork {
    pub fn new(program: &mut Program, from: Block, condition: Value) -> Self {
        let [if_true, if_false, after] = [(); 3].map(|()| program.blocks.push(BlockData::default()));
        let sides = [if_true, if_false];
        program.blocks[from].terminator = Terminator::Branch(condition, sides.map(Edge::from));
        sides.iter().for_each(|&side| program.blocks[side].terminator = Terminator::Jump(after.into()));
        Self { sides, after }
    }

    /// Makes `value` stand for the one of `results` that is from the side which ran.
    pub fn merge(&self, program: &mut Program, value: Value, results: [Value; 2]) {
        let phi = program.append(self.after, Op::Phi, program.ty(value), &[]);
        let after = &mut program.blocks[self.after];
        after.phis.extend(after.insts.pop());
        for (side, result) in self.sides.into_iter().zip(results) {
            program.blocks[side].terminator.edges_mut()[0].args.push(result);
        }
        alias(program, value, phi);
        program.relist(value, self.after);
    }
}
