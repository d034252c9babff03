//! The memories that hold a patch, as a freshly lifted program reaches them.
//!
//! They are stand-ins, which each route replaces in its own way. They are declared as private so that the wave
//! lowering finds no hazard in them, and with sizes that no other memory has.

use crate::gcn::stored::Space;
use crate::ir::{Align, Builder, Interface, MemoryDecl, Op, Program, Type, Value, rebuild};

impl Space {
    pub fn declaration(self) -> MemoryDecl {
        MemoryDecl::Private { words: u32::MAX - self as u32 }
    }

    /// The space that `op` accesses, if any.
    pub(super) fn of(op: Op, interface: &Interface) -> Option<Self> {
        let declaration = &interface.memories[op.memory()?];
        [Self::Lds, Self::OffChip, Self::Factors].into_iter().find(|space| space.declaration() == *declaration)
    }
}

/// Splits each load from a space and each store to one into single words. Each gets a number of its own in place of
/// its `element`, by which it is known after the program has been copied.
pub(super) fn split_accesses(program: &Program) -> Program {
    let mut count = 0u32;
    let mut word_of = |b: &mut Builder, args: &[Value], word: usize| {
        count += 1;
        (args[0], count, if word == 0 { args[2] } else { b.op(Op::IAdd, (args[2], word as u32)) })
    };
    rebuild(program, |b, op, ty, args| match (op, Space::of(op, &b.interface)) {
        (Op::Load(memory, _), Some(_)) => {
            let load = |word: usize| {
                let operands = word_of(b, args, word);
                b.typed(Op::Load(memory, Align::Word), Type::I32, operands)
            };
            let words: Vec<Value> = (0..ty.components()).map(load).collect();
            b.vector(Type::I32, &words)
        }
        (Op::Store(memory, _), Some(_)) => {
            for word in 0..b.ty(args[3]).components() {
                let ((guard, number, index), value) = (word_of(b, args, word), b.extract(args[3], word));
                b.op(Op::Store(memory, Align::Word), (guard, number, index, value));
            }
            Value::NONE
        }
        _ => b.emit(op, ty, args),
    })
}
