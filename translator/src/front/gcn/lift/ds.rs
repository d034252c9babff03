//! The local and the global data share.
//!
//! M0 limits an access to LDS. For GDS it holds the base of the shader's part in its high half, and
//! the size in its low half.

use super::Lifter;
use super::memory::atomic_op;
use crate::Stage;
use crate::error::Result;
use crate::front::kit::memory::Location;
use crate::gcn::isa::{self, Ds, Family, Instruction, Opcode, Pair, Sgprs, Width};
use crate::gcn::scalar::ScalarUnit;
use crate::gcn::stored::damaged;
use crate::ir::{AtomicOp, Memory, Op, Value};

impl Lifter<'_> {
    pub(super) fn lift_ds(&mut self, instruction: &Instruction, ds: &Ds) -> Result<()> {
        let opcode = instruction.opcode;
        if opcode == Opcode::DsSwizzleB32 {
            self.swizzle(ds);
            return Ok(());
        }
        let gds = ds.gds.then(|| self.memories.gds.ok_or_else(|| damaged("it lacks the GDS buffer"))).transpose()?;
        let ([base, ..], data) = (self.vgprs(ds.address), ds.data.map(|data| self.vgprs(data)));
        let dwords = usize::from(ds.data[0].count);
        let writes = !matches!(opcode.family(), Family::Load(_) | Family::LoadPair(_));
        if writes && !ds.gds && self.stage == Stage::Domain && !self.registers.geometry().on_chip {
            return Err(instruction.unsupported("a domain shader's LDS holds its patch, which it can only read"));
        }
        let at = |this: &mut Self, offset: u32| {
            let address = this.add(base, offset);
            this.shared(gds, address, writes)
        };
        let pair_offsets = |pair: Pair| ds.offset.to_le_bytes().map(|units| u32::from(units) * u32::from(pair.stride));

        let mut results = [Value::ZERO; 4];
        match opcode.family() {
            Family::Load(width) => {
                let location = at(self, ds.offset.into());
                results = self.load(location, width);
            }
            Family::Store(width) => {
                let location = at(self, ds.offset.into());
                self.store(location, width, data[0]);
            }
            Family::Atomic(op) => {
                use isa::AtomicOp::{CompareSwap, FCompareSwap, MaskOr};
                let [value, other] = if matches!(op, CompareSwap | FCompareSwap | MaskOr) { [1, 0] } else { [0, 1] };
                let location = at(self, ds.offset.into());
                let old = location.atomic(&mut self.b, atomic_op(op), &data[value][..dwords], &data[other][..dwords]);
                results[..2].copy_from_slice(&old);
            }
            Family::LoadPair(pair) => {
                for (offset, words) in pair_offsets(pair).into_iter().zip(results.chunks_mut(pair.dwords.into())) {
                    let location = at(self, offset);
                    location.load_words(&mut self.b, words);
                }
            }
            Family::StorePair(pair) => {
                for (offset, words) in pair_offsets(pair).into_iter().zip(data) {
                    let location = at(self, offset);
                    location.store_words(&mut self.b, &words[..dwords]);
                }
            }
            Family::SwapPair(pair) => {
                for ((offset, words), old) in pair_offsets(pair).into_iter().zip(data).zip(results.chunks_mut(dwords)) {
                    let location = at(self, offset);
                    old.copy_from_slice(
                        &location.atomic(&mut self.b, AtomicOp::Exchange, &words[..dwords], &[])[..dwords],
                    );
                }
            }
            Family::AtomicSrc2(op, ty) => self.atomic_from_memory(gds, base, ds.offset, atomic_op(op), ty.dwords()),
            _ if opcode == Opcode::DsCondxchg32RtnB64 => {
                let location = at(self, ds.offset.into());
                results[..2]
                    .copy_from_slice(&[0, 1].map(|half| self.exchange_if_marked(location, half, data[0][half])));
            }
            _ if opcode == Opcode::DsOrderedCount => results[0] = self.count_in_order(instruction, ds)?,
            _ => results[0] = self.count_lanes(gds, ds.offset, opcode == Opcode::DsAppend),
        }
        self.set_vgprs(ds.dst, &results);
        Ok(())
    }

    fn shared(&mut self, gds: Option<Memory>, address: Value, writes: bool) -> Location {
        if let Some(location) = self.lds_ring(address) {
            return location;
        }
        let m0 = self.sgpr(Sgprs::M0.first);
        if let Some(memory) = gds {
            let (base, size) = (self.b.field(m0, 16, 16), self.b.field(m0, 0, 16));
            let location = Location::new(memory, self.exec(), self.add(base, address));
            return location.limited(&mut self.b, address, size);
        }
        // M0 is nearly always -1, and then this folds away, if not here then in the optimiser.
        let ((location, bytes), size) = (self.lds_with_size(address, writes), self.b.field(m0, 0, 17));
        let unlimited = self.b.op(Op::ULe, (bytes, size));
        if unlimited == Value::TRUE {
            return location;
        }
        if unlimited == Value::FALSE {
            return location.limited(&mut self.b, address, size);
        }
        let within = self.b.op(Op::ULt, [address, size]);
        let allowed = self.b.op(Op::Or, [unlimited, within]);
        Location { guard: self.b.op(Op::And, [location.guard, allowed]), ..location }
    }

    /// An atomic whose operand lies a signed number of dwords from its target.
    fn atomic_from_memory(&mut self, gds: Option<Memory>, base: Value, offset: u16, op: AtomicOp, dwords: u8) {
        // With the offset's top bit, the distance comes from the address's high bits.
        let (target, distance) = if offset >> 15 != 0 {
            (self.b.field(base, 0, 17), self.with(Op::SShr, base, 17))
        } else {
            (base, self.b.literal(i32::from((offset << 1) as i16 >> 1)))
        };
        let bytes = self.with(Op::Shl, distance, 2);
        let source = self.add(target, bytes);
        let (source, target) = (self.shared(gds, source, true), self.shared(gds, target, true));
        let operand = self.load(source, Width::Dwords(dwords));
        target.atomic(&mut self.b, op, &operand[..dwords.into()], &[]);
    }

    /// Stores `word` without its top bit, if that bit is set. Gives the old dword.
    fn exchange_if_marked(&mut self, location: Location, index: usize, word: Value) -> Value {
        let location = location.advanced(&mut self.b, 4 * index as u32);
        let (cleared, value) = (self.with(Op::SShr, word, 31), self.with(Op::And, word, u32::MAX >> 1));
        let value = self.b.op(Op::And, [value, cleared]);
        location.atomic(&mut self.b, AtomicOp::MaskOr, &[value], &[cleared])[0]
    }

    /// `ds_append` and `ds_consume`: moves a counter by the number of active lanes, and gives them all its old value.
    fn count_lanes(&mut self, gds: Option<Memory>, offset: u16, append: bool) -> Value {
        let (m0, exec) = (self.sgpr(Sgprs::M0.first), self.exec());
        let base = self.b.field(m0, if gds.is_some() { 16 } else { 0 }, 16);
        let address = self.add(base, u32::from(offset));
        let mut location = gds.map_or_else(|| self.lds(address), |memory| Location::new(memory, exec, address));

        let counts = [0, 1].map(|half| {
            let bits = self.b.op(Op::Ballot(half), exec);
            self.b.op(Op::BitCount, bits)
        });
        let (count, lane) = (self.b.op(Op::IAdd, counts), self.b.op(Op::LaneId, []));
        let leader = self.b.op(Op::ReadFirst, [lane, exec]);
        let leads = self.b.op(Op::IEq, [lane, leader]);
        location.guard = self.b.op(Op::And, [location.guard, leads]);
        let [old, _] = location.atomic(&mut self.b, if append { AtomicOp::Add } else { AtomicOp::Sub }, &[count], &[]);
        self.b.op(Op::ReadFirst, [old, exec])
    }

    /// A lane that reads an inactive one gets 0.
    fn swizzle(&mut self, ds: &Ds) {
        let (value, exec) = (self.vgpr(ds.address.first), self.exec());
        let value = self.b.op(Op::Select, (exec, value, 0));
        let result = if ds.offset >> 15 != 0 {
            self.b.op(Op::QuadSwizzle(ds.offset as u8), value)
        } else {
            let [and, or, xor] = [0, 5, 10].map(|low| u32::from(ds.offset) >> low & 31);
            let steps = [(Op::And, and | 32), (Op::Or, or), (Op::Xor, xor)];
            let lane = self.b.op(Op::LaneId, []);
            let source = steps.into_iter().fold(lane, |lane, (op, bits)| self.with(op, lane, bits));
            self.b.op(Op::Shuffle, [value, source])
        };
        self.set_vgpr(ds.dst.first, result);
    }

    /// The value that M0 gives the address and the type of.
    pub(super) fn lds_direct(&mut self) -> Value {
        let m0 = self.sgpr(Sgprs::M0.first);
        let (address, kind) = (self.b.field(m0, 0, 16), self.b.field(m0, 16, 3));
        let (location, _) = self.lds_with_size(address, false);
        let narrow = [(0, Width::UByte), (1, Width::UShort), (4, Width::SByte), (5, Width::SShort)];
        let dword = location.load_word(&mut self.b);
        narrow.into_iter().fold(dword, |other, (code, width)| {
            let matches = self.with(Op::IEq, kind, code);
            self.choose(matches, |this| this.load(location, width)[0], |_| other)
        })
    }

    /// Where a buffer load with the LDS bit puts each lane's dword.
    pub(super) fn load_to_lds(&mut self, offset: u16, word: Value) {
        let (m0, lane) = (self.sgpr(Sgprs::M0.first), self.b.op(Op::LaneId, []));
        let (base, lane_offset) = (self.b.field(m0, 0, 16), self.with(Op::Shl, lane, 2));
        let start = self.add(base, u32::from(offset));
        let address = self.add(start, lane_offset);
        let location = self.lds(address);
        location.store_words(&mut self.b, &[word]);
    }
}
