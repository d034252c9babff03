//! Gives helper pixels their constants, on a driver whose helpers load zeros from storage buffers.
//!
//! Left alone, a texture coordinate that is scaled by such a constant gets a wrong derivative at every
//! edge of a triangle. A constant is the same for the whole quad, so a helper takes it from its neighbours.

use crate::ir::{Builder, MemoryDecl, Op, Program, Value, rebuild};
use crate::{Feature, Stage, Target};

pub fn helper_loads(program: Program, target: &Target) -> Program {
    let applies =
        !target.helpers_can_load && target.has(Feature::SubgroupQuad) && program.interface.stage == Stage::Pixel;
    if !applies || !program.instructions().any(|value| reads_neighbours(&program, value)) {
        return program;
    }
    rebuild(&program, |b, op, ty, args| {
        let loaded = b.emit(op, ty, args);
        let is_storage = |memory| matches!(b.interface.memories[memory], MemoryDecl::Storage { .. });
        if !matches!(op, Op::LoadConstant(memory, _) if is_storage(memory)) || ty.is_64_bit() {
            return loaded;
        }
        let is_helper = b.op(Op::IsHelper, []);
        let mut words = [Value::NONE; 4];
        for (at, word) in words.iter_mut().enumerate().take(ty.components()) {
            let own = b.extract(loaded, at);
            let shared = any_in_quad(b, own);
            *word = b.typed(Op::Select, ty.scalar(), (is_helper, shared, own));
        }
        b.vector(ty.scalar(), &words[..ty.components()])
    })
}

fn reads_neighbours(program: &Program, value: Value) -> bool {
    match (program.op_of(value), program.args(value)) {
        (Op::Sample(..), &[.., lod, ddx, _, _]) => lod == Value::NONE && ddx == Value::NONE,
        (op, _) => matches!(op, Op::QueryLod(..) | Op::Ddx(_) | Op::Ddy(_) | Op::QuadBroadcast(_) | Op::QuadSwap(_)),
    }
}

/// The bits that are set in any pixel of the quad.
fn any_in_quad(b: &mut Builder, word: Value) -> Value {
    [1, 2].into_iter().fold(word, |word, direction| {
        let other = b.op(Op::QuadSwap(direction), word);
        b.op(Op::Or, (word, other))
    })
}
