//! Loads, stores and atomics at a [`Location`], and the way to guest memory by its address.
//!
//! An access ignores the address bits below its own size, up to a dword.

use crate::Target;
use crate::bind::memory_map::{ADDRESS_BITS, DIRECTORY_WORDS, ENTRY_WORDS, LEAF_BITS, PAGE_BITS};
use crate::ir::{Align, AtomicOp, Builder, Memory, MemoryDecl, Op, Operand, Type, Value};

/// Where each lane's access goes.
#[derive(Clone, Copy)]
pub struct Location {
    pub memory: Memory,
    /// The lanes that make the access.
    pub guard: Value,
    /// In bytes. For device memory, its low half.
    pub address: Value,
    /// The high half of a device address.
    pub high: Option<Value>,
    /// How many bytes from `address` on may be reached, if the memory does not check that by itself.
    /// It is at least 1 in the lanes of `guard`.
    pub room: Option<Value>,
    /// The memory has a multiple of this many words.
    pub granule: u8,
    /// Whether the access goes past the caches that other invocations do not share.
    pub coherent: bool,
}

impl Location {
    pub fn new(memory: Memory, guard: Value, address: Value) -> Self {
        Self { memory, guard, address, high: None, room: None, granule: 1, coherent: false }
    }

    fn alignment(self, words: usize) -> Align {
        if self.coherent { Align::Coherent } else { alignment(words, self.granule) }
    }

    /// Looks a guest address up in `map`, which holds what [`memory_map`](crate::memory_map) gave.
    pub fn mapped(b: &mut Builder, target: &Target, map: Memory, guard: Value, [low, high]: [Value; 2]) -> Self {
        const BLOCK_BITS: u32 = PAGE_BITS + LEAF_BITS;
        let guard = b.if_below(guard, high, 1u32 << (ADDRESS_BITS - 32));
        let block = b.op(Op::UShr, (low, BLOCK_BITS));
        let block = b.op(Op::BitInsert, (block, high, 32 - BLOCK_BITS, ADDRESS_BITS - 32));
        let leaf = b.typed(Op::LoadConstant(map, Align::Word), Type::I32, (0, block));
        let (leaf, page) = (b.op(Op::UShr, (leaf, 4)), b.op(Op::UBfe, (low, PAGE_BITS, LEAF_BITS)));
        let entry = b.op(Op::IAdd, [leaf, page]);
        let entry = b.op(Op::Shl, (entry, ENTRY_WORDS.ilog2()));
        let entry = b.typed(Op::LoadConstant(map, Align::Whole), Type::I32x4, (0, entry));
        let [delta_low, delta_high, start, end] = [0, 1, 2, 3].map(|word| b.extract(entry, word));

        let offset = b.op(Op::And, (low, (1u32 << PAGE_BITS) - 1));
        let (past_start, room) = (b.op(Op::ULe, [start, offset]), b.op(Op::ISub, [end, offset]));
        let guard = b.op(Op::And, [guard, past_start]);
        let guard = b.if_below(guard, offset, end);
        let address = b.op(Op::Relocate, [low, delta_low]);
        let (carries, high) = (b.op(Op::ULt, [address, low]), b.with(Op::IAdd, high, delta_high));
        let carry = b.op(Op::Select, (carries, 1, 0));
        let high = b.with(Op::IAdd, high, carry);
        let mut halves = [address, high];
        if target.quirks().loads_in_idle_branches {
            for (half, word) in halves.iter_mut().zip(DIRECTORY_WORDS as u32..) {
                let readable = b.typed(Op::LoadConstant(map, Align::Word), Type::I32, (0, word));
                *half = b.op(Op::Select, [guard, *half, readable]);
            }
            // The optimiser would drop a select on the guard of the access that takes it. No such address has its top bit.
            halves[1] = b.op(Op::And, (halves[1], i32::MAX));
        }
        let [address, high] = halves;
        let location = Self::new(b.declare(MemoryDecl::Device), guard, address);
        Self { high: Some(high), room: Some(room), ..location }
    }

    /// Keeps it within `limit` bytes of something that it lies `offset` bytes into.
    pub fn limited(self, b: &mut Builder, offset: Value, limit: Value) -> Self {
        let (guard, room) = (b.if_below(self.guard, offset, limit), b.op(Op::ISub, [limit, offset]));
        let room = self.room.map_or(room, |other| b.op(Op::UMin, [room, other]));
        Self { guard, room: Some(room), ..self }
    }

    /// The location that lies `bytes` further on.
    pub fn advanced(self, b: &mut Builder, bytes: impl Operand) -> Self {
        let bytes = b.literal(bytes);
        if bytes == Value::ZERO {
            return self;
        }
        let mut moved = Self { room: None, ..self };
        match self.high {
            Some(high) => {
                let [address, high] = b.add_wide([self.address, high], [bytes, Value::ZERO]);
                (moved.address, moved.high) = (address, Some(high));
            }
            None => moved.address = b.with(Op::IAdd, self.address, bytes),
        }
        self.room.map_or(moved, |room| moved.limited(b, bytes, room))
    }

    /// The `element` and `index` operands for the dword that holds it.
    fn word_operands(self, b: &mut Builder) -> (Value, Value) {
        match self.high {
            Some(high) => (high, b.op(Op::And, (self.address, !3))),
            None => (Value::ZERO, b.op(Op::UShr, (self.address, 2))),
        }
    }

    /// Fills `words`, of which there are up to four.
    pub fn load_words(self, b: &mut Builder, words: &mut [Value]) {
        let step = if self.room.is_some() { 1 } else { 4 };
        for (part, words) in words.chunks_mut(step).enumerate() {
            let at = self.advanced(b, (4 * part * step) as u32);
            let ((element, index), ty) = (at.word_operands(b), Type::I32.vector(words.len()));
            let loaded = b.typed(Op::Load(at.memory, at.alignment(words.len())), ty, [at.guard, element, index]);
            words.iter_mut().enumerate().for_each(|(component, word)| *word = b.extract(loaded, component));
        }
    }

    pub fn store_words(self, b: &mut Builder, words: &[Value]) {
        let step = if self.room.is_some() { 1 } else { 4 };
        for (part, words) in words.chunks(step).enumerate() {
            let at = self.advanced(b, (4 * part * step) as u32);
            let ((element, index), value) = (at.word_operands(b), b.vector(Type::I32, words));
            b.op(Op::Store(at.memory, at.alignment(words.len())), [at.guard, element, index, value]);
        }
    }

    pub fn load_word(self, b: &mut Builder) -> Value {
        let mut word = [Value::ZERO];
        self.load_words(b, &mut word);
        word[0]
    }

    /// Loads 8 or 16 bits, which `extend` takes out of their dword.
    pub fn load_narrow(self, b: &mut Builder, bits: u32, extend: Op) -> Value {
        let (word, byte) = (self.load_word(b), b.op(Op::And, (self.address, 4 - bits / 8)));
        let offset = b.op(Op::Shl, (byte, 3));
        b.op(extend, (word, offset, bits))
    }

    pub fn store_narrow(self, b: &mut Builder, bits: u8, value: Value) {
        let address = if bits == 16 { b.op(Op::And, (self.address, !1)) } else { self.address };
        let element = self.high.unwrap_or(Value::ZERO);
        b.op(Op::StoreNarrow(self.memory, bits), [self.guard, element, address, value]);
    }

    /// An atomic on one dword or two, with the operands of the IR's operation. Gives the old dwords.
    pub fn atomic(self, b: &mut Builder, op: AtomicOp, value: &[Value], other: &[Value]) -> [Value; 2] {
        let wide = value.len() == 2;
        let [value, other] = [value, if takes_other(op) { other } else { &[] }].map(|words| match *words {
            [word] => word,
            [low, high] => b.typed(Op::Join, Type::I64, [low, high]),
            _ => Value::NONE,
        });
        let mut at = self;
        if wide {
            at.address = b.op(Op::And, (at.address, !7));
            at.guard = at.room.map_or(at.guard, |room| b.if_below(at.guard, 4, room));
        }
        let (element, index) = at.word_operands(b);
        let old = b.op(Op::Atomic(at.memory, op), [at.guard, element, index, value, other]);
        if wide { [b.op(Op::Low, old), b.op(Op::High, old)] } else { [old, Value::ZERO] }
    }
}

/// What is known of an access to `words` words of a memory that has a multiple of `granule`.
pub fn alignment(words: usize, granule: u8) -> Align {
    if matches!(words, 2 | 4) && words <= granule.into() { Align::WholeIfAligned } else { Align::Word }
}

fn takes_other(op: AtomicOp) -> bool {
    matches!(op, AtomicOp::CompareExchange | AtomicOp::FCompareExchange | AtomicOp::MaskOr | AtomicOp::WrappingSub)
}
