//! Loads for helper pixels, on a driver whose helpers get zeros from storage buffers.
//!
//! Left alone, a texture coordinate that is scaled by a loaded value gets a wrong derivative at every edge of a
//! triangle. So a helper takes such values from the other pixels of its quad.

use crate::ir::{Builder, Cfg, MemoryDecl, Op, Program, Type, Value, rebuild, sources_of};
use crate::{Feature, Stage, Target};

pub fn is_needed(program: &Program, target: &Target) -> bool {
    !target.quirks().helpers_can_load && target.has(Feature::SubgroupQuad) && program.interface.stage == Stage::Pixel
}

pub fn helper_loads(program: Program) -> Program {
    let needed = loads_that_helpers_need(&program);
    if needed.is_empty() {
        return program;
    }
    rebuild(&program, |b, op, ty, args| {
        let own = b.emit(op, ty, args);
        if !needed.contains(&op) || ty.is_64_bit() {
            return own;
        }
        let is_helper = b.op(Op::IsHelper, []);
        let loaded = match *args {
            [guard, buffer, index] => {
                let asks = b.op(Op::And, (guard, is_helper));
                [1, 2, 3].map(|direction| load_for_neighbour(b, op, ty, direction, [asks, buffer, index]))
            }
            // A constant is the same for the whole quad.
            _ => [own; 3],
        };
        let mut words = [Value::NONE; 4];
        for (at, word) in words.iter_mut().enumerate().take(ty.components()) {
            let shared = (1..).zip(loaded).fold(Value::ZERO, |bits, (direction, loaded)| {
                let theirs = b.extract(loaded, at);
                let theirs = b.op(Op::QuadSwap(direction), theirs);
                b.op(Op::Or, (bits, theirs))
            });
            let own = b.extract(own, at);
            *word = b.typed(Op::Select, ty.scalar(), (is_helper, shared, own));
        }
        b.vector(ty.scalar(), &words[..ty.components()])
    })
}

/// The kinds of load, each from one buffer, that a derivative or the way to one depends on.
fn loads_that_helpers_need(program: &Program) -> Vec<Op> {
    let mut roots: Vec<_> = program.instructions().filter(|&value| reads_neighbours(program, value)).collect();
    if roots.is_empty() {
        return Vec::new();
    }
    roots.extend(program.blocks.iter().filter_map(|(_, block)| block.terminator.condition()));
    let sources = sources_of(program, &Cfg::new(program), roots);
    let mut needed = Vec::new();
    for op in program.instructions().filter(|&value| sources[value]).map(|value| program.op_of(value)) {
        if let Op::Load(memory, _) | Op::LoadConstant(memory, _) = op
            && matches!(program.interface.memories[memory], MemoryDecl::Storage { .. })
            && !needed.contains(&op)
        {
            needed.push(op);
        }
    }
    needed
}

fn reads_neighbours(program: &Program, value: Value) -> bool {
    program.needs_quad(value)
        || matches!(program.op_of(value), Op::SubgroupQuadAny | Op::QuadBroadcast(_) | Op::QuadSwap(_))
}

/// What the pixel in `direction` asks for, or zero.
fn load_for_neighbour(b: &mut Builder, op: Op, ty: Type, direction: u8, [asks, buffer, index]: [Value; 3]) -> Value {
    let asks = b.op(Op::Select, (asks, 1, 0));
    let [asks, buffer, index] = [asks, buffer, index]
        .map(|word| if b.constant(word).is_some() { word } else { b.op(Op::QuadSwap(direction), word) });
    let guard = b.op(Op::INe, (asks, 0));
    b.emit(op, ty, &[guard, buffer, index])
}
