//! What belongs to some stages only: barriers, built-in inputs and group-shared memory.

use super::arithmetic::mask;
use crate::Stage;
use crate::error::{Error, Result};
use crate::ir::{Align, Builder, Builtin, Memory, MemoryDecl, Op, SsaBuilder, Type, Value};

/// Up to this many stores for each thread clear a memory without a loop.
const MAX_UNROLLED_STORES: u32 = 4;

/// Refuses an operation or a register that only `stages` have.
pub fn require_stage(b: &Builder, stages: &[Stage]) -> Result<()> {
    let stage = b.interface.stage;
    if stages.contains(&stage) { Ok(()) } else { Err(Error::invalid(format!("a {stage} shader cannot use this"))) }
}

/// Orders memory accesses: within the workgroup, or with `device` for all. With `wait` the workgroup meets here.
pub fn synchronise(b: &mut Builder, wait: bool, device: bool) -> Result<()> {
    if device || !wait {
        b.emit(Op::Fence, Type::Void, &[]);
    }
    if wait {
        require_stage(b, &[Stage::Compute])?;
        b.emit(Op::Barrier, Type::Void, &[]);
    }
    Ok(())
}

/// A built-in input, as Direct3D defines its counterpart.
pub fn system_input(b: &mut Builder, builtin: Builtin, component: u8) -> Value {
    let value = b.builtin(builtin, component);
    let mut relative_to = |base| {
        let base = b.builtin(base, 0);
        b.op(Op::ISub, (value, base))
    };
    match builtin {
        Builtin::VertexIndex => relative_to(Builtin::BaseVertex),
        Builtin::InstanceIndex => relative_to(Builtin::BaseInstance),
        Builtin::FragCoord if component == 3 => b.op(Op::FDiv, (1f32, value)),
        Builtin::FrontFacing => mask(b, value),
        Builtin::FullyCovered => b.op(Op::Select, (value, 1, 0)),
        _ => value,
    }
}

/// Fills all group-shared memory with zeros. Call it before the shader's own code.
///
/// Direct3D leaves the first contents undefined, but games rely on the zeros that its drivers tend to give.
pub fn clear_shared_memory(b: &mut SsaBuilder) {
    let shared = |(memory, decl): (Memory, &MemoryDecl)| match *decl {
        MemoryDecl::Shared { words } => Some((memory, words)),
        _ => None,
    };
    let memories: Vec<_> = b.interface.memories.iter().filter_map(shared).collect();
    for &(memory, words) in &memories {
        clear(b, memory, words);
    }
    if !memories.is_empty() {
        b.emit(Op::Barrier, Type::Void, &[]);
    }
}

/// In each turn the threads clear neighbouring words. The IR drops the stores that lie past the end.
fn clear(b: &mut SsaBuilder, memory: Memory, words: u32) {
    let (threads, thread) = (b.interface.workgroup_len(), b.builtin(Builtin::LocalInvocationIndex, 0));
    let store = |b: &mut SsaBuilder, first: Value| {
        let index = b.op(Op::IAdd, (thread, first));
        b.op(Op::Store(memory, Align::Word), (true, 0, index, 0));
    };
    if words.div_ceil(threads) <= MAX_UNROLLED_STORES {
        for first in (0..words).step_by(threads as usize) {
            let first = b.literal(first);
            store(b, first);
        }
        return;
    }
    let (cleared, head, after) = (b.variable(Type::I32), b.new_block(), b.new_block());
    b.jump(head);
    b.begin_open(head);
    let first = b.read(cleared);
    store(b, first);
    let next = b.op(Op::IAdd, (first, threads));
    b.write(cleared, next);
    let goes_on = b.op(Op::ULt, (next, words));
    b.branch(goes_on, head, after);
    b.begin(after);
}
