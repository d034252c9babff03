//! Loads, stores and atomic operations, on buffers, textures and group-shared memory.

use super::Lifter;
use super::operand::{needed, swizzled, wrong_file};
use crate::error::Result;
use crate::front::d3d::buffer::{Buffer, tile_status};
use crate::front::d3d::dxbc::decode::{Instruction, Operand};
use crate::front::d3d::dxbc::syntax::Opcode;
use crate::front::d3d::misplaced;
use crate::front::d3d::view::View;
use crate::ir::{AtomicOp, Value};

impl Lifter<'_> {
    /// A buffer and the word in it, for the one or two operands of a raw or a structured address.
    fn buffer_word(&mut self, resource: &Operand<'_>, address: &[Operand<'_>]) -> Result<(Buffer, Value)> {
        let View::Buffer(buffer) = self.view(resource)? else { return Err(wrong_file(resource)) };
        let first = self.integer(&address[0])?;
        let offset = match (address.get(1), buffer.stride) {
            (None, 0) => Value::ZERO,
            (Some(offset), 1..) => self.integer(offset)?,
            _ => return Err(wrong_file(resource)),
        };
        Ok((buffer, buffer.word_index(&mut self.b, first, offset)))
    }

    pub(super) fn load(&mut self, inst: &Instruction<'_>) -> Result<()> {
        let operands = inst.operands;
        if let (Opcode::LdRaw | Opcode::LdStructured, [_, address @ .., resource]) = (inst.opcode, operands) {
            let (buffer, index) = self.buffer_word(resource, address)?;
            let words = buffer.load(&mut self.b, index, needed(resource, operands[0].mask()));
            if let Some(destination) = inst.wanted_status() {
                let status = tile_status(&mut self.b, self.target)?;
                self.write(destination, [status; 4])?;
            }
            return self.result(inst, swizzled(resource, words));
        }
        let address = self.integers(&operands[1], 0xf)?;
        let level = operands.get(3).map_or(Ok(address[3]), |sample| self.integer(sample))?;
        let (texture, offset) = (self.texture(&operands[2])?, inst.offset.map(|texels| self.b.literal(texels)));
        self.read_texture(inst, &operands[2], &texture, |b, texture| texture.load(b, address, offset, level))
    }

    pub(super) fn store(&mut self, inst: &Instruction<'_>) -> Result<()> {
        let [resource, address @ .., source] = inst.operands else { return Err(misplaced()) };
        if inst.opcode == Opcode::StoreUavTyped {
            let texture = self.texture(resource)?;
            let (address, texel) = (self.integers(&address[0], 0xf)?, self.floats(source, 0xf)?);
            return texture.store(&mut self.b, address, Value::ZERO, texel);
        }
        let (buffer, index) = self.buffer_word(resource, address)?;
        let words = self.floats(source, resource.mask())?;
        buffer.store(&mut self.b, index, resource.mask(), words)
    }

    pub(super) fn atomic(&mut self, inst: &Instruction<'_>) -> Result<()> {
        use Opcode::*;
        let op = match inst.opcode {
            AtomicIadd | ImmAtomicIadd => AtomicOp::Add,
            AtomicAnd | ImmAtomicAnd => AtomicOp::And,
            AtomicOr | ImmAtomicOr => AtomicOp::Or,
            AtomicXor | ImmAtomicXor => AtomicOp::Xor,
            AtomicImin | ImmAtomicImin => AtomicOp::SMin,
            AtomicImax | ImmAtomicImax => AtomicOp::SMax,
            AtomicUmin | ImmAtomicUmin => AtomicOp::UMin,
            AtomicUmax | ImmAtomicUmax => AtomicOp::UMax,
            AtomicCmpStore | ImmAtomicCmpExch => AtomicOp::CompareExchange,
            ImmAtomicExch => AtomicOp::Exchange,
            _ => return Err(misplaced()),
        };
        let returns = inst.info.shape[0] == b'd';
        let [resource, address, expected @ .., source] = &inst.operands[returns.into()..] else {
            return Err(misplaced());
        };
        let (address, value) = (self.integers(address, 0xf)?, self.integer(source)?);
        let expected = expected.first().map(|expected| self.integer(expected)).transpose()?;
        let old = match self.view(resource)? {
            View::Buffer(buffer) => {
                let index = buffer.word_index(&mut self.b, address[0], address[1]);
                buffer.atomic(&mut self.b, op, index, value, expected)?
            }
            View::Texture(texture) => texture.atomic(&mut self.b, op, address, value, expected)?,
            View::Constants(_) | View::Sampler(_) => return Err(wrong_file(resource)),
        };
        if returns { self.result(inst, [old; 4]) } else { Ok(()) }
    }

    pub(super) fn counter(&mut self, inst: &Instruction<'_>) -> Result<()> {
        let range = self.ranges[self.outline.range_of(&inst.operands[1])?];
        let register = self.resource_register(&inst.operands[1])?;
        let count = range.step_counter(&mut self.b, register, inst.opcode == Opcode::ImmAtomicAlloc)?;
        self.result(inst, [count; 4])
    }
}
