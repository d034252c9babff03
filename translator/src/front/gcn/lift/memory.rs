//! Loads, stores and atomics at a [`Location`], and the ways to reach guest memory by its address.
//!
//! As on the hardware, an access ignores the address bits below its own size, up to a dword.

use rustc_hash::FxHashMap;

use super::Lifter;
use crate::bind::memory_map::{ADDRESS_BITS, ENTRY_WORDS, LEAF_BITS, PAGE_BITS};
use crate::error::Result;
use crate::gcn::alignment::WIDEST_ALIGNMENT;
use crate::gcn::isa::{self, Family, Flat, Instruction, Sgprs, Vgprs, Width};
use crate::gcn::scalar::ScalarUnit;
use crate::gcn::stored::{Bias, Binding, Body, BufferBinding, Key, Site, SiteAddress, damaged};
use crate::ir::{self, Align, AtomicOp, Memory, MemoryDecl, Op, SsaBuilder, Type, Value, Variable};

/// The IR's memories for the body's bindings.
#[derive(Default)]
pub(super) struct Memories {
    by_binding: Vec<Option<Memory>>,
    pub draw_data: Option<Memory>,
    map: Option<Memory>,
    pub gds: Option<Memory>,
    pub slot_maps: Option<Memory>,
    /// With its length in words.
    pub workspace: Option<(Memory, u32)>,
    /// For each site that loads from a table of descriptors, the position that it last loaded from.
    pub positions: FxHashMap<SiteAddress, Variable>,
}

impl Memories {
    pub fn new(body: &Body<'_>, b: &mut SsaBuilder) -> Self {
        let by_binding = Vec::with_capacity(body.bindings.len());
        let mut memories = Self { by_binding, ..Self::default() };
        for (index, kind) in (0..).zip(&body.bindings) {
            let binding = ir_binding(body, index);
            let declaration = match kind {
                Binding::DrawData => Some(MemoryDecl::Uniform { binding, words: body.draw_words.max(4).into() }),
                &Binding::Buffer(BufferBinding { uniform_bytes: bytes @ 1.., bias, .. }) => {
                    let widest_bias = if bias == Bias::Zero { 0 } else { WIDEST_ALIGNMENT - 16 };
                    Some(MemoryDecl::Uniform {
                        binding,
                        words: (widest_bias + u32::from(bytes)).next_multiple_of(16) / 4,
                    })
                }
                Binding::Images { .. } | Binding::Samplers { .. } => None,
                _ => Some(MemoryDecl::Storage {
                    binding,
                    coherent: matches!(kind, Binding::Gds | Binding::Workspace { .. }),
                }),
            };
            let memory = declaration.map(|declaration| b.interface_mut().memories.push(declaration));
            match *kind {
                Binding::DrawData => memories.draw_data = memory,
                Binding::MemoryMap => memories.map = memory,
                Binding::Gds => memories.gds = memory,
                Binding::SlotMaps => memories.slot_maps = memory,
                Binding::Workspace { words } => memories.workspace = memory.zip(Some(words)),
                _ => {}
            }
            memories.by_binding.push(memory);
        }
        b.interface_mut().overlaps =
            body.overlaps.iter().map(|pair| pair.map(|index| ir_binding(body, index))).collect();
        for (_, site) in &body.sites {
            let Site::Image(candidates) = site else { continue };
            for lookup in candidates.iter().flat_map(|it| [it.image.lookup, it.sampler.lookup]).flatten() {
                if let Key::Slot { load, .. } = lookup.key {
                    memories.positions.entry(load).or_insert_with(|| b.variable(Type::I32));
                }
            }
        }
        memories
    }

    pub fn of_binding(&self, binding: u16) -> Option<Memory> {
        *self.by_binding.get(usize::from(binding))?
    }
}

/// `index` is one of the body's bindings.
fn ir_binding(body: &Body<'_>, index: u16) -> ir::Binding {
    let count = body.bindings[usize::from(index)].count();
    ir::Binding { set: body.set, binding: body.first_binding + u32::from(index), count }
}

/// Where each lane's access goes.
#[derive(Clone, Copy)]
pub(super) struct Location {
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
    /// Whether the access has `glc`, and so goes past the caches that other waves do not share.
    pub coherent: bool,
}

impl Location {
    pub fn new(memory: Memory, guard: Value, address: Value) -> Self {
        Self { memory, guard, address, high: None, room: None, granule: 1, coherent: false }
    }

    fn alignment(self, words: usize) -> Align {
        if self.coherent { Align::Coherent } else { alignment(words, self.granule) }
    }
}

/// What is known of an access to `words` words of a memory that has a multiple of `granule`.
pub(super) fn alignment(words: usize, granule: u8) -> Align {
    if matches!(words, 2 | 4) && words <= granule.into() { Align::WholeIfAligned } else { Align::Word }
}

impl Lifter<'_> {
    pub(super) fn draw_word(&mut self, index: usize) -> Result<Value> {
        let memory = self.memories.draw_data.filter(|_| index < self.body.draw_words.into());
        let memory = memory.ok_or_else(|| damaged("a word lies outside the draw data"))?;
        Ok(self.b.typed(Op::LoadConstant(memory, Align::Word), Type::I32, (0, index as u32)))
    }

    /// A word that `Registers::write_state` has written.
    pub(super) fn state_word(&mut self, index: usize) -> Result<Value> {
        self.draw_word(self.settings.user_sgprs as usize + index)
    }

    /// `index` is one of the body's bindings.
    pub(super) fn binding(&self, index: u16) -> ir::Binding {
        ir_binding(self.body, index)
    }

    pub(super) fn load_draw_words(&mut self, dst: Sgprs, first: u16) -> Result<()> {
        for (register, index) in dst.iter().zip(usize::from(first)..) {
            let word = self.draw_word(index)?;
            self.set_sgpr(register, word);
        }
        Ok(())
    }

    pub(super) fn memory(&mut self, declaration: MemoryDecl) -> Memory {
        self.b.interface_mut().memories.intern(declaration)
    }

    /// Looks a guest address up in the memory map.
    pub(super) fn mapped(&mut self, guard: Value, [low, high]: [Value; 2]) -> Result<Location> {
        const BLOCK_BITS: u32 = PAGE_BITS + LEAF_BITS;
        let map = self.memories.map.ok_or_else(|| damaged("it lacks the memory map"))?;
        let guard = self.if_below(guard, high, 1u32 << (ADDRESS_BITS - 32));
        let b = &mut self.b;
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
        let guard = self.if_below(guard, offset, end);
        let address = self.b.op(Op::Relocate, [low, delta_low]);
        let (carries, high) = (self.b.op(Op::ULt, [address, low]), self.add(high, delta_high));
        let carry = self.as_number(carries);
        let high = self.add(high, carry);
        let location = Location::new(self.memory(MemoryDecl::Device), guard, address);
        Ok(Location { high: Some(high), room: Some(room), ..location })
    }

    /// Keeps `location` within `limit` bytes of something that it lies `offset` bytes into.
    pub(super) fn limited(&mut self, location: Location, offset: Value, limit: Value) -> Location {
        let (guard, room) = (self.if_below(location.guard, offset, limit), self.b.op(Op::ISub, [limit, offset]));
        let room = location.room.map_or(room, |other| self.b.op(Op::UMin, [room, other]));
        Location { guard, room: Some(room), ..location }
    }

    /// The location that lies `bytes` further on.
    pub(super) fn advanced(&mut self, location: Location, bytes: impl ir::Operand) -> Location {
        let bytes = self.b.literal(bytes);
        if bytes == Value::ZERO {
            return location;
        }
        let mut moved = Location { room: None, ..location };
        match location.high {
            Some(high) => {
                let [address, high] = self.add_wide([location.address, high], [bytes, Value::ZERO]);
                (moved.address, moved.high) = (address, Some(high));
            }
            None => moved.address = self.add(location.address, bytes),
        }
        location.room.map_or(moved, |room| self.limited(moved, bytes, room))
    }

    /// The `element` and `index` operands for the dword that holds `location`.
    fn word_operands(&mut self, location: Location) -> (Value, Value) {
        match location.high {
            Some(high) => (high, self.b.op(Op::And, (location.address, !3))),
            None => (Value::ZERO, self.b.op(Op::UShr, (location.address, 2))),
        }
    }

    /// Fills `words`, of which there are up to four.
    pub(super) fn load_words(&mut self, location: Location, words: &mut [Value]) {
        let step = if location.room.is_some() { 1 } else { 4 };
        for (part, words) in words.chunks_mut(step).enumerate() {
            let at = self.advanced(location, (4 * part * step) as u32);
            let ((element, index), ty) = (self.word_operands(at), Type::I32.vector(words.len()));
            let loaded = self.b.typed(Op::Load(at.memory, at.alignment(words.len())), ty, [at.guard, element, index]);
            words.iter_mut().enumerate().for_each(|(component, word)| *word = self.b.extract(loaded, component));
        }
    }

    pub(super) fn store_words(&mut self, location: Location, words: &[Value]) {
        let step = if location.room.is_some() { 1 } else { 4 };
        for (part, words) in words.chunks(step).enumerate() {
            let at = self.advanced(location, (4 * part * step) as u32);
            let ((element, index), value) = (self.word_operands(at), self.b.vector(Type::I32, words));
            self.b.op(Op::Store(at.memory, at.alignment(words.len())), [at.guard, element, index, value]);
        }
    }

    pub(super) fn load_word(&mut self, location: Location) -> Value {
        let mut word = [Value::ZERO];
        self.load_words(location, &mut word);
        word[0]
    }

    /// Loads 8 or 16 bits, which `extend` takes out of their dword.
    pub(super) fn load_narrow(&mut self, location: Location, bits: u32, extend: Op) -> Value {
        let (word, byte) = (self.load_word(location), self.b.op(Op::And, (location.address, 4 - bits / 8)));
        let offset = self.b.op(Op::Shl, (byte, 3));
        self.b.op(extend, (word, offset, bits))
    }

    pub(super) fn store_narrow(&mut self, location: Location, bits: u8, value: Value) {
        let address = if bits == 16 { self.b.op(Op::And, (location.address, !1)) } else { location.address };
        let element = location.high.unwrap_or(Value::ZERO);
        self.b.op(Op::StoreNarrow(location.memory, bits), [location.guard, element, address, value]);
    }

    /// Loads bytes, shorts or dwords.
    pub(super) fn load(&mut self, location: Location, width: Width) -> [Value; 4] {
        let mut words = [Value::ZERO; 4];
        match width {
            Width::UByte => words[0] = self.load_narrow(location, 8, Op::UBfe),
            Width::SByte => words[0] = self.load_narrow(location, 8, Op::SBfe),
            Width::UShort => words[0] = self.load_narrow(location, 16, Op::UBfe),
            Width::SShort => words[0] = self.load_narrow(location, 16, Op::SBfe),
            Width::Dwords(count) | Width::Format(count) => self.load_words(location, &mut words[..count.into()]),
        }
        words
    }

    pub(super) fn store(&mut self, location: Location, width: Width, words: [Value; 4]) {
        match width {
            Width::UByte | Width::SByte => self.store_narrow(location, 8, words[0]),
            Width::UShort | Width::SShort => self.store_narrow(location, 16, words[0]),
            Width::Dwords(count) | Width::Format(count) => self.store_words(location, &words[..count.into()]),
        }
    }

    /// Up to four registers, and zeros after them.
    pub(super) fn vgprs(&mut self, vgprs: Vgprs) -> [Value; 4] {
        [0, 1, 2, 3].map(|index| if index < vgprs.count { self.vgpr(vgprs.first + index) } else { Value::ZERO })
    }

    pub(super) fn set_vgprs(&mut self, vgprs: Vgprs, values: &[Value]) {
        vgprs.iter().zip(values).for_each(|(register, &value)| self.set_vgpr(register, value));
    }

    /// An atomic on one dword or two, with the operands of the IR's operation. Gives the old dwords.
    pub(super) fn atomic(&mut self, location: Location, op: AtomicOp, value: &[Value], other: &[Value]) -> [Value; 2] {
        let wide = value.len() == 2;
        let [value, other] = [value, if takes_other(op) { other } else { &[] }].map(|words| match *words {
            [word] => word,
            [low, high] => self.b.typed(Op::Join, Type::I64, [low, high]),
            _ => Value::NONE,
        });
        let mut location = location;
        if wide {
            location.address = self.b.op(Op::And, (location.address, !7));
            location.guard = location.room.map_or(location.guard, |room| self.if_below(location.guard, 4, room));
        }
        let (element, index) = self.word_operands(location);
        let old = self.b.op(Op::Atomic(location.memory, op), [location.guard, element, index, value, other]);
        if wide { [self.b.op(Op::Low, old), self.b.op(Op::High, old)] } else { [old, Value::ZERO] }
    }

    /// What MUBUF and FLAT have in common: an access without a format.
    pub(super) fn access(&mut self, instruction: &Instruction, location: Location, data: Vgprs) -> [Value; 4] {
        let (info, data) = (instruction.opcode.info(), self.vgprs(data));
        match info.family {
            Family::Load(width) => return self.load(location, width),
            Family::Store(width) => self.store(location, width, data),
            Family::Atomic(op) => {
                let dwords = info.sources.first().map_or(1, |ty| ty.dwords().into());
                let [low, high] = self.atomic(location, atomic_op(op), &data[..dwords], &data[dwords..2 * dwords]);
                return [low, high, Value::ZERO, Value::ZERO];
            }
            _ => {}
        }
        [Value::ZERO; 4]
    }

    /// Writes an access's results and, with `tfe`, the status that says the memory was resident.
    pub(super) fn set_results(&mut self, dst: Vgprs, results: &[Value], tfe: bool) {
        self.set_vgprs(dst, results);
        if let Some(status) = dst.first.checked_add(dst.count).filter(|_| tfe && !dst.is_empty()) {
            self.set_vgpr(status, Value::ZERO);
        }
    }

    pub(super) fn lift_flat(&mut self, instruction: &Instruction, flat: &Flat) -> Result<()> {
        let ([low, high, ..], exec) = (self.vgprs(flat.address), self.exec());
        let location = Location { coherent: flat.glc, ..self.mapped(exec, [low, high])? };
        let results = self.access(instruction, location, flat.data);
        self.set_results(flat.dst, &results, flat.tfe);
        Ok(())
    }
}

fn takes_other(op: AtomicOp) -> bool {
    matches!(op, AtomicOp::CompareExchange | AtomicOp::FCompareExchange | AtomicOp::MaskOr | AtomicOp::WrappingSub)
}

pub(super) fn atomic_op(op: isa::AtomicOp) -> AtomicOp {
    use isa::AtomicOp as Guest;
    match op {
        Guest::Swap => AtomicOp::Exchange,
        Guest::CompareSwap => AtomicOp::CompareExchange,
        Guest::FCompareSwap => AtomicOp::FCompareExchange,
        Guest::Add => AtomicOp::Add,
        Guest::Sub => AtomicOp::Sub,
        Guest::ReverseSub => AtomicOp::ReverseSub,
        Guest::Inc => AtomicOp::WrappingIncrement,
        Guest::Dec => AtomicOp::WrappingDecrement,
        Guest::SMin => AtomicOp::SMin,
        Guest::SMax => AtomicOp::SMax,
        Guest::UMin => AtomicOp::UMin,
        Guest::UMax => AtomicOp::UMax,
        Guest::FMin => AtomicOp::FMin,
        Guest::FMax => AtomicOp::FMax,
        Guest::And => AtomicOp::And,
        Guest::Or => AtomicOp::Or,
        Guest::Xor => AtomicOp::Xor,
        Guest::MaskOr => AtomicOp::MaskOr,
        Guest::Wrap => AtomicOp::WrappingSub,
    }
}
