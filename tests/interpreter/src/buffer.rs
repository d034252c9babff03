//! Instructions on guest memory: SMRD, MUBUF, MTBUF and FLAT.
//!
//! With a stride of 0, `num_records` bounds the byte offset, `soffset` included; otherwise it bounds the index. Each
//! dword of an unformatted access is checked by itself, and a formatted element as a whole. An address loses its low
//! bits until it is aligned to its size, or to a dword.

use crate::decode::{Encoding, Instruction, LITERAL};
use crate::format::Format;
use crate::wave::{M0, Wave};
use crate::{Memory, Stores, atomic, bits, memory, ones, signed};

/// A V#.
struct Descriptor {
    base: u64,
    stride: u32,
    swizzled: bool,
    records: u32,
    flags: u32,
}

impl Descriptor {
    fn in_sgprs(wave: &Wave, first: u32) -> Self {
        let low = wave.sgpr_pair(first);
        Self {
            base: low & ones(48),
            stride: bits(low, 48, 14),
            swizzled: low >> 63 != 0,
            records: wave.sgpr(first + 2),
            flags: wave.sgpr(first + 3),
        }
    }

    /// The address of an offset into a record, unless it is out of range.
    fn address(&self, index: u32, offset: u32, scalar_offset: u32) -> Option<u64> {
        let position = if self.swizzled {
            let (element, group) = (2 << bits(self.flags, 19, 2), 8 << bits(self.flags, 21, 2));
            let row = (index / group).wrapping_mul(self.stride).wrapping_add(offset / element * element);
            row.wrapping_mul(group).wrapping_add(index % group * element + offset % element)
        } else {
            index.wrapping_mul(self.stride).wrapping_add(offset)
        };
        let in_range = match self.stride {
            0 => u64::from(position) + u64::from(scalar_offset) < self.records.into(),
            _ => index < self.records,
        };
        in_range.then(|| self.base + u64::from(scalar_offset) + u64::from(position))
    }
}

pub(crate) fn scalar_load(wave: &mut Wave, instruction: &Instruction, memory: &Memory) -> Option<()> {
    if instruction.operation().starts_with("dcache_inv") {
        return Some(());
    }
    let (kind, count) = instruction.operation().split_once("load_dword")?;
    let offset = match instruction.field(0, 8) {
        dwords if instruction.flag(8) => 4 * u64::from(dwords),
        LITERAL => 4 * u64::from(instruction.literal()),
        register => u64::from(wave.sgpr(register)),
    };
    let descriptor = Descriptor::in_sgprs(wave, 2 * instruction.field(9, 6));
    let size = u64::from(descriptor.records) * u64::from(descriptor.stride.max(1));
    for dword in 0..dword_count(count) {
        let offset = offset + 4 * u64::from(dword);
        let in_range = kind.is_empty() || offset & !3 < size;
        let value = if in_range { memory.read((descriptor.base + offset) & !3, 4) } else { 0 };
        wave.set_sgprs(instruction.field(15, 7) + dword, 32, value as u64);
    }
    Some(())
}

/// The count that follows `dword` in a mnemonic: nothing, or `x2` and so on.
fn dword_count(suffix: &str) -> u32 {
    suffix.trim_start_matches('x').parse().unwrap_or(1)
}

/// One lane's part in a vector memory instruction.
struct Access<'a> {
    wave: &'a Wave,
    instruction: &'a Instruction,
    descriptor: &'a Descriptor,
    memory: &'a mut Memory,
    lane: usize,
}

impl Access<'_> {
    /// The address that is `further` bytes into the access, aligned for `length` bytes, unless it is out of range.
    fn address(&self, further: u32, length: u32) -> Option<u64> {
        let Self { wave, instruction, descriptor, lane, .. } = *self;
        let registers = wave.vgprs(instruction.field(32, 8), lane, 2) as u64;
        let offset = instruction.field(0, 12) + further;
        let scalar_offset = wave.scalar_source(instruction.field(56, 8), 32, 0);
        let address = if instruction.encoding == Encoding::Flat {
            registers.wrapping_add(further.into())
        } else if instruction.flag(15) {
            registers.wrapping_add(descriptor.base + scalar_offset + u64::from(offset))
        } else {
            let (has_offset, has_index) = (instruction.field(12, 1), instruction.field(13, 1));
            let index = (has_index * registers as u32).wrapping_add(bits(descriptor.flags, 23, 1) * lane as u32);
            let offset = offset.wrapping_add(has_offset * bits(registers, 32 * has_index, 32));
            descriptor.address(index, offset, scalar_offset as u32)?
        };
        Some(address & !u64::from(length.clamp(1, 4) - 1))
    }

    fn data(&self, first: u32, count: u32) -> u128 {
        self.wave.vgprs(self.instruction.field(40, 8) + first, self.lane, count)
    }

    fn load(&self, length: u32) -> u128 {
        let unit = length.min(4);
        let part = |at| self.address(at, unit).map_or(0, |address| self.memory.read(address, unit as usize));
        (0..length).step_by(4).map(|at| part(at) << (8 * at)).sum()
    }

    fn store(&mut self, length: u32, value: u128) {
        let unit = length.min(4);
        for at in (0..length).step_by(4) {
            if let Some(address) = self.address(at, unit) {
                self.memory.write(address, unit as usize, value >> (8 * at));
            }
        }
    }

    /// The format, and the `DST_SEL` fields. A typed instruction brings its own format and moves no component.
    fn format(&self) -> (Format, [u32; 4]) {
        let flags = self.descriptor.flags;
        if self.instruction.encoding == Encoding::Mtbuf {
            let format = Format::new(self.instruction.field(19, 4), self.instruction.field(23, 3));
            (format, [4, 5, 6, 7])
        } else {
            (Format::new(bits(flags, 15, 4), bits(flags, 12, 3)), [0, 3, 6, 9].map(|first| bits(flags, first, 3)))
        }
    }

    fn load_formatted(&self) -> u128 {
        let (format, selectors) = self.format();
        if format.widths.is_empty() {
            return 0;
        }
        let in_range = self.address(0, format.bytes()).is_some();
        let element = self.load(format.bytes());
        let select = |&selector: &u32| if in_range || selector == 1 { format.select(element, selector) } else { 0 };
        selectors.iter().map(select).rev().fold(0, |registers, value| registers << 32 | u128::from(value))
    }

    /// Components that the instruction does not supply are written as zero.
    fn store_formatted(&mut self, count: u32) {
        let (format, _) = self.format();
        let data = self.data(0, count);
        self.store(format.bytes(), format.element([0, 32, 64, 96].map(|first| (data >> first) as u32)));
    }

    /// Does the access, and returns how many registers it gives back, and their contents.
    fn perform(&mut self) -> Option<(u32, u128)> {
        let (direction, what) = self.instruction.operation().split_once('_')?;
        if direction == "atomic" {
            let (operation, dwords) = what.strip_suffix("_x2").map_or((what, 1), |operation| (operation, 2));
            let [data, extra] = [0, dwords].map(|first| self.data(first, dwords) as u64);
            let old = self.load(4 * dwords);
            self.store(4 * dwords, atomic::apply(operation, 32 * dwords, old as u64, data, extra)?.into());
            let glc = self.instruction.field(if self.instruction.encoding == Encoding::Flat { 16 } else { 14 }, 1);
            return Some((glc * dwords, old));
        }
        let components = what.strip_prefix("format_").map(|letters| letters.len() as u32);
        let length = match what.strip_prefix("dword") {
            Some(count) => 4 * dword_count(count),
            None if what.ends_with("short") => 2,
            None => 1,
        };
        match (direction, components) {
            ("load", Some(count)) => return Some((count, self.load_formatted())),
            ("load", None) if what.starts_with('s') => {
                return Some((1, signed(self.load(length) as u64, 8 * length) as u128));
            }
            ("load", None) => return Some((length.div_ceil(4), self.load(length))),
            (_, Some(count)) => self.store_formatted(count),
            (_, None) => self.store(length, self.data(0, length.div_ceil(4))),
        }
        Some((0, 0))
    }
}

pub(crate) fn execute(wave: &mut Wave, instruction: &Instruction, stores: &mut Stores<'_>) -> Option<()> {
    if instruction.operation().starts_with("wbinvl1") {
        return Some(());
    }
    let descriptor = &Descriptor::in_sgprs(wave, 4 * instruction.field(48, 5));
    let destination = instruction.field(if instruction.encoding == Encoding::Flat { 56 } else { 40 }, 8);
    for lane in wave.active_lanes() {
        let (count, value) = Access { wave, instruction, descriptor, memory: stores.memory, lane }.perform()?;
        if instruction.encoding == Encoding::Mubuf && instruction.flag(16) {
            memory::write(&mut stores.lds, u64::from(bits(wave.sgpr(M0), 0, 16)) + 4 * lane as u64, 4, value);
        } else {
            wave.set_vgprs(destination, lane, count, value);
        }
    }
    Some(())
}
