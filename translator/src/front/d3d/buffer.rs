//! Constant, raw and structured buffers, and group-shared memory.
//!
//! The IR reads zero and drops writes outside a memory, as Direct3D does. What is left to do here
//! is to keep a wild index from wrapping around to a valid one.

use super::arithmetic::{add_with_carry, saturating_difference};
use super::limits::MAX_CONSTANTS;
use super::texture::MAPPED;
use crate::error::{Error, Result};
use crate::front::kit::fields::set_bits;
use crate::ir::{Align, AtomicOp, Builder, Memory, MemoryDecl, Op, Type, Value};
use crate::{Feature, Target};

/// Direct3D's limit on a structure in a buffer. Group-shared ones may fill all 32 KiB.
const MAX_STRIDE: u32 = 32768;
/// The IR's limit on a word index, less room for an offset into a structure.
const MAX_START: u32 = (1 << 30) - MAX_STRIDE;
/// The bits of a view's offset that count.
const OFFSET_BITS: u32 = 16;

/// Where a root descriptor's buffer starts in device memory. Direct3D checks no access to it.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub memory: Memory,
    pub low: Value,
    pub high: Value,
}

impl Address {
    /// The high and the low half of the address that is so many bytes on.
    fn plus(self, b: &mut Builder, bytes: Value) -> [Value; 2] {
        let [low, carry] = add_with_carry(b, self.low, bytes);
        [b.op(Op::IAdd, (self.high, carry)), low]
    }
}

/// An array of 16-byte vectors that does not change.
#[derive(Clone, Copy, Debug)]
pub enum Constants {
    /// A uniform buffer, or a table that is part of the shader.
    Bound {
        memory: Memory,
        element: Value,
        /// Whether the device reads 0 past what is bound.
        is_robust: bool,
    },
    /// Some words of the root arguments.
    Root {
        memory: Memory,
        first: u32,
        count: u32,
    },
    At(Address),
}

impl Constants {
    pub fn load(&self, b: &mut Builder, vector: Value) -> Value {
        match *self {
            Self::Bound { memory, element, is_robust } => {
                let (index, last) = if let Some(vector) = b.constant(vector) {
                    let vector = (vector as u32).min(MAX_CONSTANTS);
                    (b.literal(4 * vector), vector)
                } else {
                    let vector = b.op(Op::UMin, (vector, MAX_CONSTANTS));
                    (b.op(Op::Shl, (vector, 2)), MAX_CONSTANTS)
                };
                // No view reaches vector `MAX_CONSTANTS`, so a robust device gives its 0 with no check of ours.
                let (vectors, align) = if is_robust && b.constant(index).is_none() {
                    (MAX_CONSTANTS + 1, Align::Inside)
                } else {
                    ((last + 1).min(MAX_CONSTANTS), Align::Whole)
                };
                // Games read past the size that they declare, and get what is bound there.
                if let MemoryDecl::Uniform { words, .. } = &mut b.interface_mut().memories[memory] {
                    *words = (*words).max(4 * vectors);
                }
                b.typed(Op::LoadConstant(memory, align), Type::I32x4, (element, index))
            }
            Self::Root { memory, first, count } => {
                // Vulkan lets no index that differs between lanes into push constants.
                let mut words = [Value::ZERO; 4];
                for word in 0..count {
                    let is_chosen = b.op(Op::IEq, (vector, word / 4));
                    if is_chosen != Value::FALSE {
                        let value = b.typed(Op::LoadConstant(memory, Align::Word), Type::I32, (0, first + word));
                        let slot = &mut words[word as usize % 4];
                        *slot = b.op(Op::Select, (is_chosen, value, *slot));
                    }
                }
                b.vector(Type::I32, &words)
            }
            Self::At(address) => {
                let vector = b.op(Op::UMin, (vector, MAX_CONSTANTS - 1));
                let bytes = b.op(Op::Shl, (vector, 4));
                let halves = address.plus(b, bytes);
                b.typed(Op::LoadConstant(address.memory, Align::Whole), Type::I32x4, halves)
            }
        }
    }
}

/// Where the view of a [`Buffer`] starts.
#[derive(Clone, Copy, Debug)]
pub enum Start {
    /// Where its descriptor or its array does.
    Descriptor,
    /// As this word of [`Register::VIEW_OFFSETS`](super::Register::VIEW_OFFSETS) says.
    Offset(Value),
    Address {
        address: Address,
        coherent: bool,
    },
}

/// Raw or structured memory.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    pub memory: Memory,
    pub element: Value,
    pub start: Start,
    /// In bytes; 0 if it is raw.
    pub stride: u32,
    pub writable: bool,
}

impl Buffer {
    pub fn new(memory: Memory, stride: u32, writable: bool) -> Result<Self> {
        if stride > MAX_STRIDE || !stride.is_multiple_of(4) {
            return Err(Error::invalid(format!("a structure's stride is {stride} bytes")));
        }
        Ok(Self { memory, element: Value::ZERO, start: Start::Descriptor, stride, writable })
    }

    /// The IR's `element` and `index` for a word of the view.
    fn word(&self, b: &mut Builder, index: Value) -> [Value; 2] {
        match self.start {
            Start::Descriptor => [self.element, index],
            Start::Offset(offset) => {
                let first = b.op(Op::UBfe, (offset, 2, OFFSET_BITS - 2));
                let index = b.op(Op::UMin, (index, MAX_START));
                [self.element, b.op(Op::IAdd, (index, first))]
            }
            Start::Address { address, .. } => {
                let bytes = b.op(Op::Shl, (index, 2));
                address.plus(b, bytes)
            }
        }
    }

    fn align(&self) -> Align {
        if let Start::Address { coherent: true, .. } = self.start { Align::Coherent } else { Align::Word }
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
            let (index, ty) = (later(b, index, first), Type::I32.vector(count));
            let [element, index] = self.word(b, index);
            let run = if self.writable {
                b.typed(Op::Load(self.memory, self.align()), ty, (true, element, index))
            } else {
                b.typed(Op::LoadConstant(self.memory, Align::Word), ty, (element, index))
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
            let index = later(b, index, first);
            let ([element, index], run) = (self.word(b, index), b.vector(Type::I32, &words[first..][..count]));
            b.op(Op::Store(self.memory, self.align()), (true, element, index, run));
        }
        Ok(())
    }

    /// Where the 16 bits at an even byte of the view are, in a buffer that starts at a word.
    fn short(&self, b: &mut Builder, byte: Value) -> (Self, Value) {
        let Start::Offset(offset) = self.start else { return (*self, byte) };
        let (first, byte) = (first_byte(b, offset), b.op(Op::UMin, (byte, 4 * MAX_START)));
        let (byte, end) = (b.op(Op::IAdd, (first, byte)), self.end_byte(b, offset));
        let is_inside = b.op(Op::ULt, (byte, end));
        (Self { start: Start::Descriptor, ..*self }, b.op(Op::Select, (is_inside, byte, 4 * MAX_START)))
    }

    /// Where the view ends in its descriptor, which may have been rounded up to a word.
    fn end_byte(&self, b: &mut Builder, offset: Value) -> Value {
        let (words, is_rounded) = (b.op(Op::BufferWords(self.memory), self.element), b.op(Op::And, (offset, 1)));
        let (bytes, added) = (b.op(Op::Shl, (words, 2)), b.op(Op::Shl, (is_rounded, 1)));
        saturating_difference(b, bytes, added)
    }

    /// Reads a word whose low 16 bits are those at an even byte.
    pub fn load_short(&self, b: &mut Builder, byte: Value) -> Value {
        let (buffer, byte) = self.short(b, byte);
        let (index, within) = (b.op(Op::UShr, (byte, 2)), b.op(Op::And, (byte, 2)));
        let ([word, ..], shift) = (buffer.load(b, index, 1), b.op(Op::Shl, (within, 3)));
        b.op(Op::UShr, (word, shift))
    }

    /// Writes 16 bits at an even byte.
    pub fn store_short(&self, b: &mut Builder, byte: Value, bits: Value) -> Result<()> {
        self.check_writable()?;
        let [element, address] = match self.start {
            Start::Address { address, .. } => address.plus(b, byte),
            _ => [self.element, self.short(b, byte).1],
        };
        b.op(Op::StoreNarrow(self.memory, 16), (true, element, address, bits));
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
        let [element, index] = self.word(b, index);
        Ok(b.op(Op::Atomic(self.memory, op), (true, element, index, value, other)))
    }

    /// The number of structures, or of a raw buffer's bytes.
    pub fn size(&self, b: &mut Builder) -> Result<Value> {
        let bytes = match self.start {
            Start::Descriptor => {
                let words = b.op(Op::BufferWords(self.memory), self.element);
                b.op(Op::Shl, (words, 2))
            }
            Start::Offset(offset) => {
                let (end, first) = (self.end_byte(b, offset), first_byte(b, offset));
                saturating_difference(b, end, first)
            }
            Start::Address { .. } => return Err(Error::invalid("a root descriptor has no size")),
        };
        Ok(if self.stride == 0 { bytes } else { b.op(Op::UDiv, (bytes, self.stride)) })
    }

    fn check_writable(&self) -> Result<()> {
        if self.writable { Ok(()) } else { Err(Error::invalid("a shader resource view is written")) }
    }
}

fn later(b: &mut Builder, index: Value, words: usize) -> Value {
    if words == 0 { index } else { b.op(Op::IAdd, (index, words as u32)) }
}

fn first_byte(b: &mut Builder, offset: Value) -> Value {
    b.op(Op::And, (offset, (1 << OFFSET_BITS) - 2))
}

/// The status of a read from raw or structured memory, which may be part of a tiled resource.
pub fn tile_status(b: &mut Builder, target: &Target) -> Result<Value> {
    if target.has(Feature::ResourceResidency) {
        return Err(Error::unsupported("the status of a read from a raw or structured buffer"));
    }
    Ok(b.literal(MAPPED))
}

/// The start and the length of each run of ones in the low four bits.
fn runs(mask: u32) -> impl Iterator<Item = (usize, usize)> {
    let mask = mask & 0xf;
    set_bits(mask & !(mask << 1)).map(move |first| (first as usize, (mask >> first).trailing_ones() as usize))
}
