//! Fits a compute shader's workgroup to the device's limits.
//!
//! Guests allow shapes that Vulkan need not, such as 1 by 1 by 1,024. Such a workgroup becomes one row of invocations,
//! which work out their places from their index.

use crate::Target;
use crate::error::{Error, Result};
use crate::ir::{Builder, Builtin, Interface, Io, MemoryDecl, Op, Program, Value, rebuild};

pub fn has_unfit_shape(interface: &Interface, target: &Target) -> bool {
    interface.workgroup_size.iter().zip(target.max_workgroup_size).any(|(&size, most)| size > most)
}

pub fn flatten(program: &Program) -> Program {
    let size = program.interface.workgroup_size;
    let mut flat = rebuild(program, |b, op, ty, args| match op {
        Op::Input(Io::Builtin(Builtin::LocalInvocationId), axis) => local_id(b, size, axis.into()),
        Op::Input(Io::Builtin(Builtin::GlobalInvocationId), axis) => {
            let group = b.builtin(Builtin::WorkgroupId, axis);
            let terms = (b.op(Op::IMul, (group, size[usize::from(axis)])), local_id(b, size, axis.into()));
            b.op(Op::IAdd, terms)
        }
        _ => b.emit(op, ty, args),
    });
    flat.interface.workgroup_size = [program.interface.workgroup_len(), 1, 1];
    flat
}

fn local_id(b: &mut Builder, size: [u32; 3], axis: usize) -> Value {
    let index = b.builtin(Builtin::LocalInvocationIndex, 0);
    let stride = size[..axis].iter().fold(1u32, |stride, &size| stride.saturating_mul(size));
    let steps = b.op(Op::UDiv, (index, stride));
    b.op(Op::URem, (steps, size[axis]))
}

pub fn check_limits(interface: &Interface, target: &Target) -> Result<()> {
    let bytes =
        |(_, memory): (_, &_)| if let MemoryDecl::Shared { words } = *memory { 4 * u64::from(words) } else { 0 };
    let (what, limit) = if interface.workgroup_len() > target.max_workgroup_invocations {
        (
            "invocations in a workgroup, which is the device's maxComputeWorkGroupInvocations",
            target.max_workgroup_invocations,
        )
    } else if has_unfit_shape(interface, target) {
        ("invocations in a row, which is the device's maxComputeWorkGroupSize", target.max_workgroup_size[0])
    } else if interface.memories.iter().map(bytes).sum::<u64>() > target.max_shared_bytes.into() {
        ("bytes of shared memory, which is the device's maxComputeSharedMemorySize", target.max_shared_bytes)
    } else {
        return Ok(());
    };
    Err(Error::too_large(what, limit as usize))
}
