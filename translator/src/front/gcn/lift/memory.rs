//! The memories of a payload's bindings, and what buffer and flat instructions have in common.

use rustc_hash::FxHashMap;

use super::Lifter;
use crate::error::Result;
use crate::front::kit::memory::Location;
use crate::gcn::alignment::WIDEST_ALIGNMENT;
use crate::gcn::isa::{self, Family, Flat, Instruction, Sgprs, Vgprs, Width};
use crate::gcn::stored::{Bias, Binding, Body, BufferBinding, Key, Site, SiteAddress, damaged};
use crate::ir::{self, Align, AtomicOp, Deferred, Memory, MemoryDecl, Op, SsaBuilder, Type, Value, Variable};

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
            if let &Site::Table { load, .. } = site {
                memories.positions.entry(load).or_insert_with(|| b.variable(Type::I32));
            }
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

impl Lifter<'_> {
    pub(super) fn draw_word(&mut self, index: usize) -> Result<Value> {
        let load = self.draw_data_load(index + 1)?;
        Ok(self.b.typed(load, Type::I32, (0, index as u32)))
    }

    /// The operation that reads the draw data, which must have at least `words` words.
    fn draw_data_load(&self, words: usize) -> Result<Op> {
        let memory = self.memories.draw_data.filter(|_| words <= self.body.draw_words.into());
        Ok(Op::LoadConstant(memory.ok_or_else(|| damaged("a word lies outside the draw data"))?, Align::Word))
    }

    /// A word that `Registers::write_state` has written.
    pub(super) fn state_word(&mut self, index: usize) -> Result<Value> {
        self.draw_word(self.first_word + self.settings.user_sgprs as usize + index)
    }

    /// `index` is one of the body's bindings.
    pub(super) fn binding(&self, index: u16) -> ir::Binding {
        ir_binding(self.body, index)
    }

    pub(super) fn load_draw_words(&mut self, dst: Sgprs, first: u16) -> Result<()> {
        let load = self.draw_data_load(usize::from(first) + usize::from(dst.count))?;
        for (register, index) in dst.iter().zip(first..=u16::MAX) {
            // Most are words of descriptors, which the shader never looks at.
            let word = self.b.defer_typed(load, Type::I32, [Value::ZERO.into(), Deferred::small(index)]);
            self.set_sgpr_deferred(register, word);
        }
        Ok(())
    }

    /// Looks a guest address up in the memory map.
    pub(super) fn mapped(&mut self, guard: Value, address: [Value; 2]) -> Result<Location> {
        let map = self.memories.map.ok_or_else(|| damaged("it lacks the memory map"))?;
        Ok(Location::mapped(&mut self.b, self.target, map, guard, address))
    }

    /// Loads bytes, shorts or dwords.
    pub(super) fn load(&mut self, location: Location, width: Width) -> [Value; 4] {
        let mut words = [Value::ZERO; 4];
        match width {
            Width::UByte => words[0] = location.load_narrow(&mut self.b, 8, Op::UBfe),
            Width::SByte => words[0] = location.load_narrow(&mut self.b, 8, Op::SBfe),
            Width::UShort => words[0] = location.load_narrow(&mut self.b, 16, Op::UBfe),
            Width::SShort => words[0] = location.load_narrow(&mut self.b, 16, Op::SBfe),
            Width::Dwords(count) | Width::Format(count) => location.load_words(&mut self.b, &mut words[..count.into()]),
        }
        words
    }

    pub(super) fn store(&mut self, location: Location, width: Width, words: [Value; 4]) {
        match width {
            Width::UByte | Width::SByte => location.store_narrow(&mut self.b, 8, words[0]),
            Width::UShort | Width::SShort => location.store_narrow(&mut self.b, 16, words[0]),
            Width::Dwords(count) | Width::Format(count) => location.store_words(&mut self.b, &words[..count.into()]),
        }
    }

    /// Up to four registers, and zeros after them.
    pub(super) fn vgprs(&mut self, vgprs: Vgprs) -> [Value; 4] {
        [0, 1, 2, 3].map(|index| if index < vgprs.count { self.vgpr(vgprs.first + index) } else { Value::ZERO })
    }

    pub(super) fn set_vgprs(&mut self, vgprs: Vgprs, values: &[Value]) {
        vgprs.iter().zip(values).for_each(|(register, &value)| self.set_vgpr(register, value));
    }

    /// What MUBUF and FLAT have in common: an access without a format.
    pub(super) fn access(&mut self, instruction: &Instruction, location: Location, data: Vgprs) -> [Value; 4] {
        let (info, data) = (instruction.opcode.info(), self.vgprs(data));
        match info.family {
            Family::Load(width) => return self.load(location, width),
            Family::Store(width) => self.store(location, width, data),
            Family::Atomic(op) => {
                let dwords = info.sources.first().map_or(1, |ty| ty.dwords().into());
                let [low, high] =
                    location.atomic(&mut self.b, atomic_op(op), &data[..dwords], &data[dwords..2 * dwords]);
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
