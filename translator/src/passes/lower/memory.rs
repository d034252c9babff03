//! Range checks for memory, and the accesses that a device may lack.
//!
//! A check is left out where the index is known to be in range, or where the device's robust access
//! gives the same result. A load never branches: it reads some word in range, which is then ignored.
//!
//! Even `robustBufferAccess2` lets a load out of range give what the invocation has stored there, and an atomic
//! operation give anything. Those results are checked, though the accesses are not.

use smallvec::SmallVec;

use super::Lowerer;
use super::atomics::{update_in_loop, updated};
use crate::ir::{Align, AtomicOp, Builder, Memory, MemoryDecl, Op, Program, Type, Value};
use crate::passes::traffic::Resource;
use crate::{Feature, Target};

/// A word of a memory.
#[derive(Clone, Copy)]
struct Address {
    memory: Memory,
    element: Value,
    index: Value,
}

fn half(b: &mut Builder, pair: Value, is_high: Value) -> Value {
    let choice = (is_high, b.op(Op::High, pair), b.op(Op::Low, pair));
    b.op(Op::Select, choice)
}

/// The shared memories that must be arrays of 64-bit integers, and so be accessed in pairs of words:
/// those with 64-bit atomics, on a device that allows shared memory only one type.
pub fn paired_memories(program: &Program, target: &Target) -> Vec<Memory> {
    let is_shared = |memory: &Memory| matches!(program.interface.memories[*memory], MemoryDecl::Shared { .. });
    if target.has(Feature::WorkgroupMemoryExplicitLayout)
        || !program.interface.memories.handles().any(|memory| is_shared(&memory))
    {
        return Vec::new();
    }
    let wide = program.instructions().filter(|&value| program.ty(value) == Type::I64);
    let atomics = wide.map(|value| program.op_of(value)).filter(|op| matches!(op, Op::Atomic(..)));
    let mut memories: Vec<Memory> = atomics.filter_map(Op::memory).filter(is_shared).collect();
    memories.sort_unstable();
    memories.dedup();
    memories
}

impl Lowerer<'_> {
    pub(super) fn memory_access(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        match (op, args) {
            (Op::LoadConstant(memory, align), &[element, index]) => {
                self.load(None, Address { memory, element, index }, align, ty)
            }
            (Op::Load(memory, align), &[guard, element, index]) => {
                self.load(Some(guard), Address { memory, element, index }, align, ty)
            }
            (Op::Store(memory, align), &[guard, element, index, value]) => {
                self.store(guard, Address { memory, element, index }, align, value);
                Value::NONE
            }
            (Op::StoreNarrow(memory, bits), &[guard, element, byte, value]) => {
                self.store_narrow(guard, Address { memory, element, index: byte }, bits, value);
                Value::NONE
            }
            (Op::Atomic(memory, atomic), &[guard, element, index, value, other]) => {
                self.atomic(guard, Address { memory, element, index }, atomic, value, other)
            }
            (Op::BufferWords(memory), &[element]) => self.buffer_words(memory, element),
            _ => self.b.emit(op, ty, args),
        }
    }

    fn decl(&self, address: Address) -> &MemoryDecl {
        &self.b.interface.memories[address.memory]
    }

    /// Whether all of `words` from `address` on lie inside, or `TRUE` if nothing needs checking.
    fn is_inside(&mut self, address: Address, words: u32) -> Value {
        let is_unchecked = *self.decl(address) == MemoryDecl::Device || self.is_robust_buffer(address);
        if is_unchecked { Value::TRUE } else { self.test_range(address, words) }
    }

    fn is_robust_buffer(&self, address: Address) -> bool {
        matches!(self.decl(address), MemoryDecl::Storage { .. }) && self.target.has(Feature::RobustBufferAccess2)
    }

    /// `value`, which the device has read at `address`, with zero for each part that lies outside.
    fn zero_outside(&mut self, address: Address, align: Align, value: Value) -> Value {
        let ty = self.b.ty(value);
        if align == Align::Whole || ty.components() == 1 {
            let (inside, zero) = (self.test_range(address, ty.words()), self.b.bits(ty, 0));
            return self.select_each(inside, value, zero);
        }
        let mut word = |at: usize| {
            let (address, word) = (self.word_at(address, at), self.b.extract(value, at));
            self.zero_outside(address, align, word)
        };
        let words: SmallVec<[Value; 4]> = (0..ty.components()).map(&mut word).collect();
        self.b.vector(ty.scalar(), &words)
    }

    fn test_range(&mut self, address: Address, words: u32) -> Value {
        let length = match (self.decl(address).words(), self.b.constant(address.index)) {
            (Some(length), Some(index)) if index + u64::from(words) <= length.into() => return Value::TRUE,
            (Some(length), _) => self.b.literal(length),
            (None, _) => self.buffer_words(address.memory, address.element),
        };
        let last = self.word_at(address, words as usize - 1).index;
        self.simplifier().op(Op::ULt, (last, length))
    }

    fn word_at(&mut self, address: Address, offset: usize) -> Address {
        if offset == 0 {
            return address;
        }
        Address { index: self.simplifier().op(Op::IAdd, (address.index, offset as u32)), ..address }
    }

    /// `guard`, for only the lanes whose access lies inside.
    fn narrowed(&mut self, guard: Value, inside: Value) -> Value {
        if inside == Value::TRUE { guard } else { self.simplifier().op(Op::And, (guard, inside)) }
    }

    /// Whether an access lies inside, as for `is_inside`; and `Word`, `Whole` or `Coherent`.
    fn examine(&mut self, address: Address, align: Align, ty: Type) -> (Value, Align) {
        let words = ty.words();
        if align == Align::Coherent {
            return (self.is_inside(address, words), align);
        }
        let divides = |length: u32| matches!(ty.components(), 2 | 4) && length.is_multiple_of(words);
        let may_be_whole = align == Align::WholeIfAligned
            || self.decl(address).words().is_some_and(divides) && !self.is_half(address, ty);
        let is_whole =
            align == Align::Whole || may_be_whole && self.simplifier().range(address.index).zeros() >= words.ilog2();
        let inside = if align == Align::Inside { Value::TRUE } else { self.is_inside(address, words) };
        (inside, if is_whole { Align::Whole } else { Align::Word })
    }

    /// `guard` is `None` for memory that does not change.
    fn load(&mut self, guard: Option<Value>, address: Address, align: Align, ty: Type) -> Value {
        let (inside, align) = self.examine(address, align, ty);
        if (inside != Value::TRUE || self.is_half(address, ty)) && ty.components() > 1 && align != Align::Whole {
            let mut word = |at: usize| {
                let address = self.word_at(address, at);
                self.load(guard, address, align, ty.scalar())
            };
            let words: SmallVec<[Value; 4]> = (0..ty.components()).map(&mut word).collect();
            return self.b.vector(ty.scalar(), &words);
        }
        let zero = self.b.bits(ty, 0);
        if inside == Value::FALSE || self.decl(address).words().is_some_and(|length| length < ty.words()) {
            return zero;
        }
        let index = self.b.op(Op::Select, (inside, address.index, 0));
        let value = match guard {
            Some(guard) if self.is_half(address, ty) => {
                let (pair, is_high) = self.pair(Address { index, ..address });
                let both =
                    self.b.typed(Op::Load(pair.memory, Align::Word), Type::I64, (guard, pair.element, pair.index));
                half(self.b, both, is_high)
            }
            Some(guard) => self.at_once_if_aligned(address, align, ty, ty, |b, align| {
                b.typed(Op::Load(address.memory, align), ty, (guard, address.element, index))
            }),
            None => self.b.typed(Op::LoadConstant(address.memory, align), ty, (address.element, index)),
        };
        if guard.is_some()
            && self.is_robust_buffer(address)
            && self.traffic.is_read_back(Resource::Memory(address.memory))
        {
            return self.zero_outside(address, align, value);
        }
        self.select_each(inside, value, zero)
    }

    fn store(&mut self, guard: Value, address: Address, align: Align, value: Value) {
        let ty = self.b.ty(value);
        let (inside, align) = self.examine(address, align, ty);
        if (inside != Value::TRUE || self.is_half(address, ty)) && ty.components() > 1 && align != Align::Whole {
            for at in 0..ty.components() {
                let (address, word) = (self.word_at(address, at), self.b.extract(value, at));
                self.store(guard, address, align, word);
            }
        } else {
            let guard = self.narrowed(guard, inside);
            if self.is_half(address, ty) {
                self.update(guard, address, ty, |_, _| value);
            } else {
                self.at_once_if_aligned(address, align, ty, Type::Void, |b, align| {
                    b.op(Op::Store(address.memory, align), (guard, address.element, address.index, value))
                });
            }
        }
    }

    /// Makes an `access` to a value of type `ty`. Where that pays, the shader tests whether it can be `Whole`.
    fn at_once_if_aligned(
        &mut self,
        address: Address,
        align: Align,
        ty: Type,
        result: Type,
        access: impl Fn(&mut Builder, Align) -> Value,
    ) -> Value {
        let is_storage = matches!(self.decl(address), MemoryDecl::Storage { .. });
        if !(self.target.quirks().splits_unaligned_accesses
            && is_storage
            && align == Align::Word
            && ty.components() == 4)
        {
            return access(self.b, align);
        }
        let length = self.b.op(Op::BufferWords(address.memory), address.element);
        let both = self.b.op(Op::Or, (address.index, length));
        let excess = self.b.op(Op::And, (both, 3));
        let is_whole = self.b.op(Op::IEq, (excess, 0));
        self.b.either(is_whole, result, |b, is| access(b, if is { Align::Whole } else { Align::Word }))
    }

    fn store_narrow(&mut self, guard: Value, byte: Address, bits: u8, value: Value) {
        let is_device = *self.decl(byte) == MemoryDecl::Device;
        let index = if is_device {
            self.b.op(Op::And, (byte.index, !3))
        } else {
            self.simplifier().op(Op::UShr, (byte.index, 2))
        };
        let word = Address { index, ..byte };
        let inside = self.is_inside(word, 1);
        let guard = self.narrowed(guard, inside);
        let feature = if bits == 8 { Feature::Storage8 } else { Feature::Storage16 };
        if self.decl(byte).words().is_none() && self.target.has(feature) {
            self.b.op(Op::StoreNarrow(byte.memory, bits), (guard, byte.element, byte.index, value));
            return;
        }
        let in_word = self.b.op(Op::And, (byte.index, 4 - u32::from(bits / 8)));
        let offset = self.b.op(Op::Shl, (in_word, 3));
        self.update(guard, word, Type::I32, |b, old| b.op(Op::BitInsert, (old, value, offset, u32::from(bits))));
    }

    fn atomic(&mut self, guard: Value, address: Address, atomic: AtomicOp, value: Value, other: Value) -> Value {
        let ty = self.b.ty(value).as_int();
        let inside = self.is_inside(address, ty.words());
        let guard = self.narrowed(guard, inside);
        if !atomic.is_native() || self.is_half(address, ty) || matches!(self.decl(address), MemoryDecl::Private { .. })
        {
            return self.update(guard, address, ty, |b, old| updated(b, atomic, old, value, other));
        }
        let old = self.b.op(Op::Atomic(address.memory, atomic), (guard, address.element, address.index, value, other));
        if self.is_robust_buffer(address) { self.zero_outside(address, Align::Word, old) } else { old }
    }

    /// Replaces what is at `address` in one step, and gives what was there.
    fn update(
        &mut self,
        guard: Value,
        address: Address,
        ty: Type,
        new: impl FnOnce(&mut Builder, Value) -> Value,
    ) -> Value {
        if !self.is_half(address, ty) {
            return self.update_whole(guard, address, ty, new);
        }
        let (pair, is_high) = self.pair(address);
        let old = self.update_whole(guard, pair, Type::I64, |b, both| {
            let (low, high, old) = (b.op(Op::Low, both), b.op(Op::High, both), half(b, both, is_high));
            let new = new(b, old);
            let halves = (b.op(Op::Select, (is_high, low, new)), b.op(Op::Select, (is_high, new, high)));
            b.typed(Op::Join, Type::I64, halves)
        });
        half(self.b, old, is_high)
    }

    /// Whether an access is to words of a memory that holds pairs.
    fn is_half(&self, address: Address, ty: Type) -> bool {
        !ty.is_64_bit() && self.paired.contains(&address.memory)
    }

    /// The pair that holds a word, and whether the word is its second.
    fn pair(&mut self, word: Address) -> (Address, Value) {
        let (index, odd) = (self.b.op(Op::And, (word.index, !1)), self.b.op(Op::And, (word.index, 1)));
        (Address { index, ..word }, self.b.op(Op::INe, (odd, 0)))
    }

    fn update_whole(
        &mut self,
        guard: Value,
        address: Address,
        ty: Type,
        new: impl FnOnce(&mut Builder, Value) -> Value,
    ) -> Value {
        let Address { memory, element, index } = address;
        if let MemoryDecl::Private { .. } = self.decl(address) {
            let old = self.b.typed(Op::Load(memory, Align::Word), ty, (guard, element, index));
            let new = new(self.b, old);
            self.b.op(Op::Store(memory, Align::Word), (guard, element, index, new));
            return old;
        }
        // Out of range the exchange might never seem to succeed.
        let inside = if self.is_robust_buffer(address) { self.test_range(address, ty.words()) } else { Value::TRUE };
        let guard = self.b.op(Op::And, (guard, inside));
        let exchange = Op::Atomic(memory, AtomicOp::CompareExchange);
        update_in_loop(self.b, guard, ty, new, |b, new, expected| b.op(exchange, (true, element, index, new, expected)))
    }
}
