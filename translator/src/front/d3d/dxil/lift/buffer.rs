//! Up to four numbers of any type in a memory of words. A mask says which of them take part.

use super::number::Number;
use super::{Lifter, wrong_type};
use crate::error::Result;
use crate::front::d3d::arithmetic::each;
use crate::front::d3d::buffer::Buffer;
use crate::front::d3d::dxil::bitcode::Scalar;
use crate::ir::{AtomicOp, Op, Value};

impl Lifter<'_> {
    /// Numbers of one or two words each, from word `index` on.
    pub(super) fn load_words(&mut self, buffer: Buffer, index: Value, ty: Scalar, mask: u32) -> Result<[Value; 4]> {
        let mut values = [self.b.bits(ty.held_in(), 0); 4];
        let words = buffer.load(&mut self.b, index, if ty.bits() == 64 { 0 } else { mask });
        for component in each(mask) {
            values[component] = if ty.bits() == 64 {
                let index = self.b.op(Op::IAdd, (index, 2 * component as u32));
                let [low, high, ..] = buffer.load(&mut self.b, index, 0b11);
                Number::joined(&mut self.b, ty, low, high).value
            } else {
                self.decoded(ty, words[component])?.value
            };
        }
        Ok(values)
    }

    pub(super) fn store_words(
        &mut self,
        buffer: Buffer,
        index: Value,
        ty: Scalar,
        mask: u32,
        mut values: [Value; 4],
    ) -> Result<()> {
        for component in each(mask) {
            let number = Number { value: values[component], ty };
            if ty.bits() == 64 {
                let (index, [low, high]) =
                    (self.b.op(Op::IAdd, (index, 2 * component as u32)), number.halves(&mut self.b));
                buffer.store(&mut self.b, index, 0b11, [low, high, low, high])?;
            } else {
                values[component] = self.encoded(number)?;
            }
        }
        if ty.bits() == 64 { Ok(()) } else { buffer.store(&mut self.b, index, mask, values) }
    }

    /// Numbers of 16 bits each, from a byte address on.
    pub(super) fn load_shorts(&mut self, buffer: Buffer, byte: Value, ty: Scalar, mask: u32) -> Result<[Value; 4]> {
        let mut values = [Value::ZERO; 4];
        for component in each(mask) {
            let byte = self.b.op(Op::IAdd, (byte, 2 * component as u32));
            let bits = buffer.load_short(&mut self.b, byte);
            values[component] = self.decoded(ty, bits)?.value;
        }
        Ok(values)
    }

    pub(super) fn store_shorts(
        &mut self,
        buffer: Buffer,
        byte: Value,
        ty: Scalar,
        mask: u32,
        values: [Value; 4],
    ) -> Result<()> {
        let byte = self.b.op(Op::And, (byte, !1));
        for component in each(mask) {
            let byte = self.b.op(Op::IAdd, (byte, 2 * component as u32));
            let bits = self.encoded(Number { value: values[component], ty })?;
            buffer.store_short(&mut self.b, byte, bits)?;
        }
        Ok(())
    }

    /// An atomic operation. Gives the old number.
    pub(super) fn update(
        &mut self,
        buffer: Buffer,
        index: Value,
        op: AtomicOp,
        operand: Number,
        expected: Option<Value>,
    ) -> Result<Number> {
        if !matches!(operand.ty, Scalar::I32 | Scalar::I64) {
            return Err(wrong_type());
        }
        Ok(Number { value: buffer.atomic(&mut self.b, op, index, operand.value, expected)?, ..operand })
    }
}
