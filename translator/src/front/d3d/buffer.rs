//! Constant, raw and structured buffers, and group-shared memory.
//!
//! The IR reads zero and drops writes outside a memory, as Direct3D does. What is left to do here
//! is to keep a wild index from wrapping around to a valid one.

use super::range::MAX_CONSTANTS;
use crate::error::{Error, Result};
use crate::ir::{Align, AtomicOp, Builder, Memory, Op, Type, Value};

/// Direct3D's limit on a structure in a buffer. Group-shared ones may fill all 32 KiB.
const MAX_STRIDE: u32 = 32768;
/// The IR's limit on a word index, less room for an offset into a structure.
const MAX_START: u32 = (1 << 30) - MAX_STRIDE;

/// An array of 16-byte vectors that does not change.
#[derive(Clone, Copy, Debug)]
pub struct Constants {
    pub memory: Memory,
    pub element: Value,
}

impl Constants {
    pub fn load(&self, b: &mut Builder, vector: Value) -> Value {
        let index = if let Some(vector) = b.constant(vector) {
            b.literal(4 * (vector as u32).min(MAX_CONSTANTS))
        } else {
            let vector = b.op(Op::UMin, (vector, MAX_CONSTANTS));
            b.op(Op::Shl, (vector, 2))
        };
        b.typed(Op::LoadConstant(self.memory, Align::Whole), Type::I32x4, (self.element, index))
    }
}

/// Raw or structured memory.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    pub memory: Memory,
    pub element: Value,
    /// In bytes; 0 if it is raw.
    pub stride: u32,
    pub writable: bool,
}

impl Buffer {
    pub fn new(memory: Memory, stride: u32, writable: bool) -> Result<Self> {
        if stride > MAX_STRIDE || !stride.is_multiple_of(4) {
            return Err(Error::invalid(format!("a structure's stride is {stride} bytes")));
        }
        Ok(Self { memory, element: Value::ZERO, stride, writable })
    }

    /// The word at byte `first` of a raw buffer, or at byte `offset` of structure `first`.
    pub fn word_index(&self, b: &mut Builder, first: Value, offset: Value) -> Value {
        let stride = self.stride / 4;
        if stride == 0 {
            return b.op(Op::UShr, (first, 2));
        }
        let structure = b.op(Op::UMin, (first, MAX_START / stride));
        let start = b.op(Op::IMul, (structure, stride));
        let offset = b.op(Op::UShr, (offset, 2));
        let offset = b.op(Op::UMin, (offset, stride));
        b.op(Op::IAdd, (start, offset))
    }

    /// Reads the words that `mask` has, of the four from `index`. The others are zero.
    pub fn load(&self, b: &mut Builder, index: Value, mask: u32) -> [Value; 4] {
        let mut words = [Value::ZERO; 4];
        for (first, count) in runs(mask) {
            let (index, ty) = (b.op(Op::IAdd, (index, first as u32)), Type::I32.vector(count));
            let run = if self.writable {
                b.typed(Op::Load(self.memory, Align::Word), ty, (true, self.element, index))
            } else {
                b.typed(Op::LoadConstant(self.memory, Align::Word), ty, (self.element, index))
            };
            for position in 0..count {
                words[first + position] = b.extract(run, position);
            }
        }
        words
    }

    /// Writes the words that `mask` has, of the four from `index`.
    pub fn store(&self, b: &mut Builder, index: Value, mask: u32, words: [Value; 4]) -> Result<()> {
        self.check_writable()?;
        for (first, count) in runs(mask) {
            let index = b.op(Op::IAdd, (index, first as u32));
            let run = b.vector(Type::I32, &words[first..][..count]);
            b.op(Op::Store(self.memory, Align::Word), (true, self.element, index, run));
        }
        Ok(())
    }

    pub fn atomic(
        &self,
        b: &mut Builder,
        op: AtomicOp,
        index: Value,
        value: Value,
        other: Option<Value>,
    ) -> Result<Value> {
        self.check_writable()?;
        Ok(b.op(Op::Atomic(self.memory, op), (true, self.element, index, value, other)))
    }

    /// The number of structures, or of a raw buffer's bytes.
    pub fn size(&self, b: &mut Builder) -> Value {
        let words = b.op(Op::BufferWords(self.memory), self.element);
        if self.stride == 0 { b.op(Op::Shl, (words, 2)) } else { b.op(Op::UDiv, (words, self.stride / 4)) }
    }

    pub fn check_writable(&self) -> Result<()> {
        if self.writable { Ok(()) } else { Err(Error::invalid("a shader resource view is written")) }
    }
}

/// The start and the length of each run of ones in the low four bits.
fn runs(mask: u32) -> impl Iterator<Item = (usize, usize)> {
    let mut left = mask & 0xf;
    std::iter::from_fn(move || {
        let first = (left != 0).then(|| left.trailing_zeros())?;
        let count = (left >> first).trailing_ones();
        left &= u32::MAX << (first + count);
        Some((first as usize, count as usize))
    })
}
