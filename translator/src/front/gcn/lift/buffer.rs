//! Accesses through a V#: SMRD, MUBUF and MTBUF.
//!
//! One calculation serves a bound buffer and a V# that is known only at run time. For the first,
//! the descriptor's words are the payload's facts, and the builder folds what depends on them.

use super::format::Format;
use super::{Lifter, WAVE_SIZE, wrong_site};
use crate::bind::memory_map::ADDRESS_BITS;
use crate::error::{Error, Result};
use crate::front::kit::element::SNORM_NONZERO;
use crate::front::kit::memory::{Location, alignment};
use crate::gcn::alignment::WIDEST_ALIGNMENT;
use crate::gcn::isa::{Buffer, Family, Instruction, Sgprs, Smrd, Source, Width};
use crate::gcn::scalar::ScalarUnit;
use crate::gcn::stored::{Bias, Binding, BufferBinding, BufferFacts, Extent, Site};
use crate::ir::{Block, Builder, Memory, MemoryDecl, Op, Type, Value};

/// No bound range is longer.
const LONGEST_RANGE: u32 = 0xff00_0000;

/// A buffer that the application binds.
#[derive(Clone, Copy)]
struct Bound {
    memory: Memory,
    binding: BufferBinding,
}

/// Where an instruction points within its buffer.
pub(super) struct Position {
    stride: Value,
    index: Value,
    /// The bytes from the base, which is what the range check of a buffer without a stride looks at.
    pub address: Value,
}

impl Lifter<'_> {
    fn bound(&self, binding: u16) -> Result<Bound> {
        match (self.body.bindings.get(usize::from(binding)), self.memories.of_binding(binding)) {
            (Some(&Binding::Buffer(binding)), Some(memory)) => Ok(Bound { memory, binding }),
            _ => Err(wrong_site()),
        }
    }

    /// It is read on entry, so once for all accesses, and not in their loops.
    fn extent(&mut self, buffer: Bound, word: Extent) -> Result<Value> {
        let here = self.b.block();
        Builder::switch_to(&mut self.b, Block::ENTRY);
        let word = self.draw_word(usize::from(buffer.binding.extent) + word as usize);
        Builder::switch_to(&mut self.b, here);
        word
    }

    fn bias(&mut self, buffer: Bound) -> Result<Value> {
        Ok(match buffer.binding.bias {
            Bias::Zero => Value::ZERO,
            Bias::Any => self.extent(buffer, Extent::Bias)?,
            // The mask changes nothing, but tells the optimiser what is known.
            Bias::Sixteens => {
                let most = if buffer.binding.uniform_bytes == 0 { u32::MAX } else { WIDEST_ALIGNMENT - 1 };
                let bias = self.extent(buffer, Extent::Bias)?;
                self.with(Op::And, bias, most & !15)
            }
        })
    }

    /// Where `offset` lies in the bound range. The end of the range does the check, so an access of `words` words
    /// must not wrap round into it.
    fn in_range(&mut self, buffer: Bound, offset: Value, words: usize) -> Result<Value> {
        let (bias, tail) = (self.bias(buffer)?, 4 * (words as u32 - 1));
        if self.b.constant(offset).is_some_and(|bytes| bytes < 1 << 24) || bias == Value::ZERO && tail == 0 {
            return Ok(self.add(offset, bias));
        }
        if buffer.binding.bias != Bias::Any {
            let offset = if bias == Value::ZERO { offset } else { self.b.op(Op::Advance, [offset, bias]) };
            // An aligned offset is never above this, and then the optimiser drops it.
            return Ok(self.with(Op::UMin, offset, (4 * words.next_power_of_two() as u32).wrapping_neg()));
        }
        // An offset that would wrap round stays as it is, which is past the end of any range.
        let reach = self.add(bias, tail);
        let last = self.b.op(Op::Advance, [offset, reach]);
        Ok(self.add(last, tail.wrapping_neg()))
    }

    fn descriptor(&mut self, registers: Sgprs) -> [Value; 4] {
        [0, 1, 2, 3].map(|word| self.sgpr(registers.first + word))
    }

    fn flag(&mut self, word: Value, bit: u32) -> Value {
        if let Some(bits) = self.b.constant(word) {
            return self.b.literal(bits >> bit & 1 != 0);
        }
        let field = self.b.field(word, bit, 1);
        self.b.op(Op::INe, (field, 0))
    }

    fn base_address(&mut self, descriptor: [Value; 4]) -> [Value; 2] {
        [descriptor[0], self.b.field(descriptor[1], 0, ADDRESS_BITS - 32)]
    }

    pub(super) fn lift_smrd(&mut self, smrd: &Smrd) -> Result<()> {
        self.lift_each_buffer(|this, site| this.load_scalars(smrd, site))
    }

    fn load_scalars(&mut self, smrd: &Smrd, site: &Site) -> Result<()> {
        if let &Site::Known(first) = site {
            return self.load_draw_words(smrd.dst, first);
        }
        let offset = self.read_pair(smrd.offset);
        if let Some(&variable) = self.memories.positions.get(&self.here) {
            let base = if smrd.base.count == 2 { self.sgpr(smrd.base.first) } else { Value::ZERO };
            let is_immediate = matches!(smrd.offset, Source::Constant(_));
            let position = if is_immediate { base } else { self.add(base, offset[0]) };
            self.b.write(variable, position);
        }
        let mut words = [Value::ZERO; 16];
        let words = &mut words[..smrd.dst.count.into()];
        match *site {
            // The offset alone is past the end of any buffer.
            _ if smrd.base.count == 4 && offset[1] != Value::ZERO => {}
            Site::Buffer { binding, .. } => self.load_constants(self.bound(binding)?, offset[0], words)?,
            Site::Dynamic => {
                let location = self.scalar_location(smrd.base, offset)?;
                location.load_words(&mut self.b, words);
            }
            _ => return Err(wrong_site()),
        }
        smrd.dst.iter().zip(words).for_each(|(register, word)| self.set_sgpr(register, *word));
        Ok(())
    }

    fn load_constants(&mut self, buffer: Bound, offset: Value, words: &mut [Value]) -> Result<()> {
        // A known offset is added last, so that all such loads share the rest.
        let (start, first) = match self.b.constant(offset).filter(|&bytes| bytes < 1 << 24) {
            Some(bytes) => (self.bias(buffer)?, bytes as u32 / 4),
            None => {
                let offset = self.with(Op::And, offset, !3);
                (self.in_range(buffer, offset, words.len())?, 0)
            }
        };
        let start = self.with(Op::UShr, start, 2);
        for (word, words) in (first..).step_by(4).zip(words.chunks_mut(4)) {
            let (index, ty) = (self.add(start, word), Type::I32.vector(words.len()));
            let align = alignment(words.len(), buffer.binding.granule);
            let loaded = if buffer.binding.changes {
                self.b.typed(Op::Load(buffer.memory, align), ty, (true, 0, index))
            } else {
                self.b.typed(Op::LoadConstant(buffer.memory, align), ty, (0, index))
            };
            words.iter_mut().enumerate().for_each(|(component, word)| *word = self.b.extract(loaded, component));
        }
        Ok(())
    }

    /// Where a scalar load goes whose pointer or V# is known only at run time.
    fn scalar_location(&mut self, base: Sgprs, offset: [Value; 2]) -> Result<Location> {
        let offset = [self.with(Op::And, offset[0], !3), offset[1]];
        if base.count == 2 {
            let [low, high] = self.read_pair(Source::Sgprs(base));
            let pointer = [self.with(Op::And, low, !3), self.b.field(high, 0, 16)];
            let address = self.add_wide(pointer, offset);
            return self.mapped(Value::TRUE, address);
        }
        let descriptor = self.descriptor(base);
        let start = self.base_address(descriptor);
        let address = self.add_wide(start, offset);
        let (location, stride) = (self.mapped(Value::TRUE, address)?, self.b.field(descriptor[1], 16, 14));
        let unit = self.with(Op::UMax, stride, 1);
        let (size, excess) =
            (self.b.op(Op::IMul, [descriptor[2], unit]), self.b.op(Op::UMulHigh, [descriptor[2], unit]));
        let fits = self.with(Op::IEq, excess, 0);
        let size = self.b.op(Op::Select, (fits, size, u32::MAX));
        Ok(location.limited(&mut self.b, offset[0], size))
    }

    pub(super) fn lift_buffer(&mut self, instruction: &Instruction, buffer: &Buffer) -> Result<()> {
        self.lift_each_buffer(|this, site| this.access_buffer(instruction, buffer, site))
    }

    fn access_buffer(&mut self, instruction: &Instruction, buffer: &Buffer, site: &Site) -> Result<()> {
        let family = instruction.opcode.family();
        let descriptor = match site {
            Site::Buffer { facts, .. } | Site::Scratch(facts) | Site::Ring { facts, .. } => {
                facts.0.map(|word| self.b.literal(word))
            }
            _ => self.descriptor(buffer.resource),
        };
        let location = match *site {
            Site::Buffer { binding, .. } => self.bound_location(self.bound(binding)?, descriptor, buffer, family)?,
            Site::Scratch(_) if self.settings.scratch_bytes_per_wave == 0 => {
                return Err(Error::invalid("the shader uses scratch, but WAVESIZE of its TMPRING_SIZE register is 0"));
            }
            Site::Scratch(_) => self.scratch_location(buffer),
            Site::Ring { ring, start, .. } => self.ring_location(ring, start, descriptor, buffer)?,
            Site::Dynamic => self.mapped_location(descriptor, buffer)?,
            _ => return Err(wrong_site()),
        };
        let may_signal = match (site, family) {
            (Site::Scratch(_) | Site::Ring { .. }, _) => false,
            // Compilers set `glc` on plain output, to keep it out of the cache. As a coherent store it would be split.
            (&Site::Buffer { binding, .. }, Family::Store(Width::Dwords(2..))) => {
                self.bound(binding)?.binding.access.read
            }
            _ => true,
        };
        let location = Location { coherent: buffer.glc && may_signal, ..location };

        let results = match family {
            Family::Load(Width::Format(count)) => {
                let format = self.element_format(site, descriptor, buffer);
                self.load_element(location, &format, count)
            }
            Family::Store(Width::Format(_)) => {
                let (format, data) = (self.element_format(site, descriptor, buffer), self.vgprs(buffer.data));
                self.store_element(location, &format, data);
                return Ok(());
            }
            _ => self.access(instruction, location, buffer.data),
        };
        if buffer.lds {
            self.load_to_lds(buffer.offset, results[0]);
        } else {
            self.set_results(buffer.dst, &results, buffer.tfe);
        }
        Ok(())
    }

    fn element_format(&mut self, site: &Site, descriptor: [Value; 4], buffer: &Buffer) -> Format {
        // The low bits that the address may have set, if that can be told.
        let misalignment = match (site, buffer.soffset) {
            (&Site::Buffer { facts: BufferFacts(words), .. }, Source::Constant(soffset)) if !buffer.offen => {
                (words[0] | words[1] >> 16 | soffset as u32 | u32::from(buffer.offset)) & 3
            }
            _ => 3,
        };
        match buffer.format {
            Some((data, number)) => self.instruction_format(data, number, misalignment),
            None => self.descriptor_format(descriptor[3], misalignment),
        }
    }

    /// The index from the lane's VGPR, and the offset from its VGPR and the instruction.
    fn index_and_offset(&mut self, buffer: &Buffer) -> (Value, Value) {
        let address = self.vgprs(buffer.address);
        let index = if buffer.idxen { address[0] } else { Value::ZERO };
        let offset = if buffer.offen { address[usize::from(buffer.idxen)] } else { Value::ZERO };
        (index, self.add(offset, u32::from(buffer.offset)))
    }

    pub(super) fn position(&mut self, descriptor: [Value; 4], buffer: &Buffer) -> Position {
        let ((index, offset), soffset) = (self.index_and_offset(buffer), self.read(buffer.soffset));
        let (stride, adds_lane) = (self.b.field(descriptor[1], 16, 14), self.flag(descriptor[3], 23));
        let lane = self.choose(adds_lane, |this| this.b.op(Op::LaneId, []), |_| Value::ZERO);
        let (index, swizzled) = (self.add(index, lane), self.flag(descriptor[1], 31));
        let address = self.choose(
            swizzled,
            |this| this.swizzled_address(descriptor[3], stride, index, offset),
            |this| {
                let record = this.times(index, stride);
                this.add(record, offset)
            },
        );
        Position { stride, index, address: self.add(address, soffset) }
    }

    fn times(&mut self, a: Value, b: Value) -> Value {
        if a == Value::ZERO || b == Value::ZERO { Value::ZERO } else { self.b.op(Op::IMul, [a, b]) }
    }

    /// Records lie in groups, within which their elements are interleaved.
    fn swizzled_address(&mut self, word3: Value, stride: Value, index: Value, offset: Value) -> Value {
        let (element_size, index_stride) = (self.b.field(word3, 19, 2), self.b.field(word3, 21, 2));
        let (element_bits, index_bits) = (self.add(element_size, 1), self.add(index_stride, 3));
        let b = &mut self.b;
        let (in_group, in_element) =
            (b.op(Op::UBfe, (index, 0, index_bits)), b.op(Op::UBfe, (offset, 0, element_bits)));
        let (group, element) = (b.op(Op::UShr, [index, index_bits]), b.op(Op::ISub, [offset, in_element]));
        let group = b.op(Op::IMul, [group, stride]);
        let row = b.op(Op::IAdd, [group, element]);
        let (row, column) = (b.op(Op::Shl, [row, index_bits]), b.op(Op::Shl, [in_group, element_bits]));
        let start = b.op(Op::IAdd, [row, column]);
        b.op(Op::IAdd, [start, in_element])
    }

    fn bound_location(&mut self, bound: Bound, facts: [Value; 4], buffer: &Buffer, family: Family) -> Result<Location> {
        if bound.binding.uniform_bytes != 0 {
            return Err(wrong_site());
        }
        let (Position { stride, index, mut address }, mut guard) = (self.position(facts, buffer), self.exec());
        if let Some(stride) = self.stride_checked_by_range(bound, facts, buffer) {
            let index = self.with(Op::UMin, index, LONGEST_RANGE / stride + 1);
            let (record, bias) = (self.b.op(Op::IMul, (index, stride)), self.bias(bound)?);
            let start = self.add(record, bias);
            let address = self.add(start, u32::from(buffer.offset));
            return Ok(Location { granule: bound.binding.granule, ..Location::new(bound.memory, guard, address) });
        }
        let dwords = match family {
            Family::Load(Width::Dwords(count)) | Family::Store(Width::Dwords(count)) => Some(count.into()),
            // One of 64 bits is aligned first, so none has a second word that wraps round.
            Family::Atomic(_) => Some(1),
            _ => None,
        };
        if let (Value::ZERO, Some(dwords)) = (stride, dwords) {
            address = self.in_range(bound, address, dwords)?;
        } else {
            let mut records = self.extent(bound, Extent::Records)?;
            // The limit lets the wave lowering see that two indices give two addresses.
            if let Some(stride @ 1..) =
                self.b.constant(stride).filter(|stride| bound.binding.changes && !stride.is_power_of_two())
            {
                records = self.with(Op::UMin, records, LONGEST_RANGE / stride as u32);
            }
            guard = self.b.if_below(guard, if stride == Value::ZERO { address } else { index }, records);
            let bias = self.bias(bound)?;
            address = self.add(address, bias);
        }
        Ok(Location { granule: bound.binding.granule, ..Location::new(bound.memory, guard, address) })
    }

    /// The stride of a buffer whose range ends with its last record, so that a load needs no test of its index.
    fn stride_checked_by_range(&self, bound: Bound, facts: [Value; 4], buffer: &Buffer) -> Option<u32> {
        let [stride, word3] = [self.b.constant(facts[1])? >> 16 & 0x3fff, self.b.constant(facts[3])?];
        // Only this format does not turn the zeros of a load out of range into 0.
        let number = buffer.format.map_or((word3 >> 12 & 7) as u8, |(_, number)| number);
        // A granule is known only for a range that no access overhangs, by an offset or by being swizzled.
        let ends_with_records = bound.binding.granule > 1 && !buffer.offen && stride != 0 && stride % 4 == 0;
        (ends_with_records && !bound.binding.changes && number != SNORM_NONZERO).then_some(stride as u32)
    }

    fn mapped_location(&mut self, descriptor: [Value; 4], buffer: &Buffer) -> Result<Location> {
        let (base, exec) = (self.base_address(descriptor), self.exec());
        if buffer.addr64 {
            let ([low, high, ..], soffset) = (self.vgprs(buffer.address), self.read(buffer.soffset));
            let offset = self.add(soffset, u32::from(buffer.offset));
            let start = if offset == Value::ZERO { base } else { self.add_wide(base, [offset, Value::ZERO]) };
            let address = self.add_wide(start, [low, high]);
            return self.mapped(exec, address);
        }
        let (position, records) = (self.position(descriptor, buffer), descriptor[2]);
        let address = self.add_wide(base, [position.address, Value::ZERO]);
        let raw = self.with(Op::IEq, position.stride, 0);
        // A record that exists has no limit on its offset.
        let record_limit = |this: &mut Self| {
            let exists = this.b.op(Op::ULt, [position.index, records]);
            this.b.op(Op::Select, (exists, u32::MAX, 0))
        };
        let (location, limit) = (self.mapped(exec, address)?, self.choose(raw, |_| records, record_limit));
        Ok(location.limited(&mut self.b, position.address, limit))
    }

    /// The ring interleaves the lanes' dwords, so a wave's SGPR offset counts 64 times what a lane's does.
    fn scratch_location(&mut self, buffer: &Buffer) -> Location {
        let ((_, offset), soffset) = (self.index_and_offset(buffer), self.read(buffer.soffset));
        let frame = self.with(Op::UShr, soffset, WAVE_SIZE.ilog2());
        let words = self.settings.scratch_bytes_per_wave / WAVE_SIZE / 4;
        Location::new(self.b.declare(MemoryDecl::Private { words }), self.exec(), self.add(offset, frame))
    }
}
