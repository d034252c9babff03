//! Which of a group's threads each invocation of a compute shader is.

use super::unknown;
use crate::error::Result;
use crate::front::d3d::dxil::opcode::Opcode;
use crate::ir::{Builder, Builtin, Interface, Op, Value};

#[derive(Clone, Copy)]
pub enum Threads {
    /// The workgroup has the group's shape.
    Native,
    /// The workgroup is one row, which goes through a group of this shape by squares of `tile` threads a side.
    Row { size: [u32; 3], tile: u32 },
}

impl Threads {
    /// Since Shader Model 6.6, a quad of a group with even sides is a square; in Vulkan it is four
    /// invocations in a row. A row also lets the layer ask for a subgroup size.
    pub fn arrange(interface: &mut Interface, needs_squares: bool, wave_sizes: Option<[u32; 2]>) -> Self {
        let size = interface.workgroup_size;
        let squares = needs_squares && size[0].is_multiple_of(2) && size[1].is_multiple_of(2);
        if !squares && wave_sizes.is_none() {
            return Self::Native;
        }
        (interface.workgroup_size, interface.subgroup_sizes) = ([interface.workgroup_len(), 1, 1], wave_sizes);
        Self::Row { size, tile: if squares { 2 } else { 1 } }
    }

    /// One of the four intrinsics that say which thread this is.
    pub fn id(self, b: &mut Builder, opcode: Opcode, axis: u32) -> Result<Value> {
        let axis = u8::try_from(axis).ok().filter(|&axis| axis < 3).ok_or_else(|| unknown("axis", axis))?;
        let (size, tile) = match (self, opcode) {
            (_, Opcode::GroupId) => return Ok(b.builtin(Builtin::WorkgroupId, axis)),
            (Self::Native, Opcode::ThreadId) => return Ok(b.builtin(Builtin::GlobalInvocationId, axis)),
            (Self::Native, Opcode::ThreadIdInGroup) => return Ok(b.builtin(Builtin::LocalInvocationId, axis)),
            (Self::Native, _) => return Ok(b.builtin(Builtin::LocalInvocationIndex, 0)),
            (Self::Row { size, tile }, _) => (size, tile),
        };
        let invocation = b.builtin(Builtin::LocalInvocationIndex, 0);
        let [square, corner] = divided(b, invocation, tile * tile);
        let ([down, across], [below, beside]) = (divided(b, square, size[0] / tile), divided(b, corner, tile));
        let (x, row) = (scaled_sum(b, across, tile, beside), scaled_sum(b, down, tile, below));
        let [z, y] = divided(b, row, size[1]);
        let in_group = [x, y, z][usize::from(axis)];
        Ok(match opcode {
            Opcode::ThreadId => {
                let group = b.builtin(Builtin::WorkgroupId, axis);
                scaled_sum(b, group, size[usize::from(axis)], in_group)
            }
            Opcode::ThreadIdInGroup => in_group,
            _ => scaled_sum(b, row, size[0], x),
        })
    }
}

fn divided(b: &mut Builder, value: Value, divisor: u32) -> [Value; 2] {
    [Op::UDiv, Op::URem].map(|op| b.op(op, (value, divisor)))
}

fn scaled_sum(b: &mut Builder, value: Value, factor: u32, addend: Value) -> Value {
    let product = b.op(Op::IMul, (value, factor));
    b.op(Op::IAdd, (product, addend))
}
