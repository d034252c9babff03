//! Runs one block's instructions on expressions, and notes what each access to memory is given.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::code::{Form, Routine};
use super::expr::{Expr, Exprs, Id, Kind, Point};
use super::state::{LANES, SCC, State, spill_number};
use super::uses::{BufferMode, BufferUse, History, Located, ScalarLoad, Touched, Use};
use crate::Access;
use crate::gcn::draw::address_of;
use crate::gcn::isa::{
    Aside, Buffer, ExportTarget, Family, Image, Instruction, Opcode, Operands, Salu, Sgprs, Smrd, Source, Valu, Vgprs,
    Width, attribute_in,
};
use crate::gcn::scalar::{self, ScalarUnit, Scc};
use crate::ir::Op;

pub(super) struct Machine<'a> {
    pub exprs: &'a mut Exprs,
    pub state: &'a mut State,
    pub touched: &'a mut Touched,
    pub uses: &'a mut Vec<Located>,
    /// The addresses of the scalar loads that are left to the GPU.
    pub reloads: &'a FxHashSet<u64>,
    pub skips_vectors: bool,
    /// The routine's address for this draw, and the expression for it.
    pub routine: (u64, [Id; 2]),
    /// The offsets in the routine, in dwords, of the block and of the instruction that is running.
    pub block_offset: i64,
    pub offset: i64,
    pub here: Point,
    pub history: History,
    /// SCC, if this block has set it and nothing has read it yet.
    pub scc: Option<Scc<Id>>,
    /// Where `s_setpc_b64` or `s_swappc_b64` goes.
    pub target: [Id; 2],
}

impl ScalarUnit for Machine<'_> {
    type Word = Id;

    fn constant(&mut self, bits: u32) -> Id {
        self.exprs.constant(bits)
    }

    fn apply<const N: usize>(&mut self, op: Op, args: [Id; N]) -> Id {
        if args.iter().all(|&arg| arg == Id::UNKNOWN) {
            return Id::UNKNOWN;
        }
        self.exprs.apply(op, std::array::from_fn(|index| args.get(index).copied().unwrap_or(Id::ZERO)))
    }

    fn read(&mut self, source: Source) -> Id {
        match source {
            Source::None => Id::ZERO,
            Source::Sgprs(sgprs) => self.state.registers[usize::from(sgprs.first)],
            Source::Constant(bits) => self.constant(bits as u32),
            Source::Scc => self.scc(),
            _ => Id::UNKNOWN,
        }
    }

    fn set_sgpr(&mut self, register: u8, word: Id) {
        self.state.registers[usize::from(register)] = word;
    }

    fn scc(&mut self) -> Id {
        if let Some(scc) = self.scc.take() {
            self.state.registers[SCC] = self.resolve(scc);
        }
        self.state.registers[SCC]
    }

    fn set_scc(&mut self, scc: Scc<Id>) {
        self.scc = Some(scc);
    }
}

impl Machine<'_> {
    pub fn run_instructions(&mut self, routine: &Routine, instructions: Range<usize>) {
        for (index, listed) in instructions.clone().zip(&routine.instructions[instructions]) {
            match listed.form {
                Form::Decoded => self.run(&routine.decoded[listed.at as usize], index),
                Form::Skimmed(_) if !self.state.spills.is_empty() => {
                    // If its operands are wrong, translation will refuse it.
                    routine.instruction(index).iter().for_each(|instruction| self.run(instruction, index));
                }
                Form::Skimmed(Aside::Nothing) => {}
                Form::Skimmed(Aside::SetsVcc) => self.forget(Sgprs::VCC),
                Form::Skimmed(Aside::Interpolates) => {
                    self.touched.attributes |= 1 << attribute_in(routine.words[listed.at as usize]);
                }
            }
            self.offset += i64::from(listed.length);
        }
    }

    /// `index` is the instruction's place in its routine.
    #[inline(never)]
    fn run(&mut self, instruction: &Instruction, index: usize) {
        let opcode = instruction.opcode;
        self.here.instruction = index as u32;
        self.touched.workspace.note(instruction);
        match &instruction.operands {
            Operands::Valu(valu) => self.valu(opcode, valu),
            Operands::Smrd(_) if matches!(opcode, Opcode::SDcacheInv | Opcode::SDcacheInvVol) => {
                self.history = History { stored: true, invalidated: true };
            }
            _ if matches!(opcode.family(), Family::Hint | Family::Refused(_) | Family::Branch(_)) => {}
            Operands::Salu(salu) => self.salu(opcode, salu),
            Operands::Smrd(smrd) if opcode == Opcode::SMemtime => self.forget(smrd.dst),
            Operands::Smrd(smrd) => self.smrd(smrd),
            Operands::Buffer(buffer) => self.buffer(opcode, buffer),
            Operands::Image(image) => self.image(opcode, image),
            Operands::Flat(flat) => {
                self.note(Use::Pointer { writes: !matches!(opcode.family(), Family::Load(_)) });
                self.overwrite(flat.dst, flat.tfe);
            }
            Operands::Ds(ds) => {
                self.touched.gds |= ds.gds;
                self.overwrite(ds.dst, false);
            }
            Operands::Interp(interp) => {
                self.touched.attributes |= 1 << interp.attribute;
                self.overwrite(Vgprs { first: interp.dst, count: 1 }, false);
            }
            Operands::Export(export) => {
                if let ExportTarget::Color(index) = export.target {
                    self.touched.colors |= 1 << index;
                }
            }
        }
    }

    fn note(&mut self, usage: Use) {
        let (instruction, offset) = (self.here.instruction, (self.offset - self.block_offset) as u32);
        self.uses.reserve(if self.uses.is_empty() { 12 } else { 0 });
        self.uses.push(Located { usage, instruction, offset, history: self.history });
        if usage.is_store() {
            (self.history.stored, self.touched.stores) = (true, true);
        }
    }

    /// The address of the next instruction. This one has one word.
    fn next_address(&mut self) -> [Id; 2] {
        let bytes = (self.offset + 1) * 4;
        let distance = [bytes as u32, (bytes >> 32) as u32].map(|half| self.constant(half));
        self.exprs.add_wide(self.routine.1, distance)
    }

    fn note_pairs(&mut self, sources: &[Source]) {
        for source in sources {
            if let Source::Sgprs(Sgprs { first, count: 2 }) = source {
                self.touched.pairs |= 1 << (first / 2);
            }
        }
    }

    fn forget(&mut self, sgprs: Sgprs) {
        sgprs.iter().for_each(|register| self.set_sgpr(register, Id::UNKNOWN));
    }

    /// Forgets what was spilled to `vgprs`, and with `status` to the register after them.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn overwrite(&mut self, vgprs: Vgprs, status: bool) {
        self.forget_spills(vgprs.first.into(), u16::from(vgprs.count) + u16::from(status));
    }

    #[inline(always)]
    fn forget_spills(&mut self, first: u16, count: u16) {
        if !self.state.spills.is_empty() {
            let [start, end] = [first, first + count]
                .map(|register| self.state.spills.partition_point(|spill| spill.0 < spill_number(register, 0)));
            self.state.spills.drain(start..end);
        }
    }

    fn salu(&mut self, opcode: Opcode, salu: &Salu) {
        use Opcode::*;
        self.note_pairs(&salu.src);
        match opcode {
            SGetpcB64 | SSetpcB64 | SSwappcB64 => {
                if opcode != SGetpcB64 {
                    self.target = [self.read(salu.src[0]), self.read_high(salu.src[0])];
                }
                if !salu.dst.is_empty() {
                    let address = self.next_address();
                    salu.dst.iter().zip(address).for_each(|(register, half)| self.set_sgpr(register, half));
                    self.note(Use::Address(address));
                }
            }
            SBarrier => self.history.stored = true,
            SGetregB32 => self.forget(salu.dst),
            SMovrelsB32 | SMovrelsB64 | SMovreldB32 | SMovreldB64 => self.move_relative(opcode, salu),
            SCselectB32 | SCselectB64 | SCmovB32 | SCmovB64 | SCmovkI32 => {
                // Selections under one SCC go the same way, and so they can build one descriptor.
                let scc = self.scc();
                if !self.exprs.is_fixed(scc) && !matches!(self.exprs[scc].kind, Kind::Condition(..)) {
                    self.state.registers[SCC] = self.exprs.intern(Expr {
                        kind: Kind::Condition(self.here, 0),
                        args: [scc, Id::ZERO, Id::ZERO, Id::ZERO],
                    });
                }
                scalar::execute(self, opcode, salu);
            }
            _ => drop(scalar::execute(self, opcode, salu)),
        }
    }

    fn move_relative(&mut self, opcode: Opcode, salu: &Salu) {
        let distance = self.exprs.bits(self.state.registers[usize::from(Sgprs::M0.first)]);
        let moved = |sgprs: Sgprs| {
            let first = u8::try_from(distance?).ok()?.checked_add(sgprs.first)?;
            (first <= Sgprs::GENERAL - sgprs.count).then_some(Sgprs { first, ..sgprs })
        };
        let (dst, source) = match (opcode, salu.src[0]) {
            (Opcode::SMovreldB32 | Opcode::SMovreldB64, source) => (moved(salu.dst), Some(source)),
            (_, Source::Sgprs(base)) => (Some(salu.dst), moved(base).map(Source::Sgprs)),
            _ => (Some(salu.dst), None),
        };
        let words = source.map_or([Id::UNKNOWN; 2], |source| [self.read(source), self.read_high(source)]);
        match dst {
            Some(dst) => dst.iter().zip(words).for_each(|(register, word)| self.set_sgpr(register, word)),
            None => self.forget(Sgprs { first: salu.dst.first, count: Sgprs::GENERAL.saturating_sub(salu.dst.first) }),
        }
    }

    fn smrd(&mut self, smrd: &Smrd) {
        let (descriptor @ [low, high, records, _], buffer) = (self.state.sgprs(smrd.base), smrd.base.count == 4);
        let load = Some(self.here);
        let (origin, offset) = match smrd.offset {
            Source::Constant(bytes) if bytes >> 31 != 0 => (Id::UNKNOWN, 0),
            Source::Constant(bytes) => (self.exprs.origin(buffer, [low, high, records, Id::ZERO], load), bytes as u32),
            source => {
                let offset = self.read(source);
                (self.exprs.origin(buffer, [low, high, records, offset], load), 0)
            }
        };
        let reloads = !self.reloads.is_empty() && self.reloads.contains(&address_of(self.routine.0, self.offset));
        let descriptor = buffer.then_some(descriptor);
        self.note(Use::Scalar(ScalarLoad { origin, offset, count: smrd.dst.count, descriptor, reloads }));
        for (register, offset) in smrd.dst.iter().zip((offset..).step_by(4)) {
            let word = self.exprs.word(origin, offset);
            let word = if reloads { self.exprs.reloaded(self.here, word) } else { word };
            self.set_sgpr(register, word);
        }
    }

    #[inline]
    fn valu(&mut self, opcode: Opcode, valu: &Valu) {
        // Only the third source can be a mask other than VCC.
        self.note_pairs(&valu.src[2..3]);
        let spill = |vgprs: Vgprs, lane: u64| spill_number(vgprs.first.into(), lane as u16 % LANES);
        match (opcode, valu.src[0], valu.src[1]) {
            (Opcode::VReadlaneB32 | Opcode::VReadfirstlaneB32, Source::Vgprs(vgprs), lane) if !self.skips_vectors => {
                let spilled = if let Source::Constant(lane) = lane { self.state.get(spill(vgprs, lane)) } else { None };
                if spilled.is_some() {
                    self.note(Use::Spilled);
                }
                let word = spilled.unwrap_or_else(|| self.exprs.leaf(Kind::Lane(self.here, vgprs.first)));
                self.set_sgpr(valu.sdst.first, word);
            }
            (Opcode::VWritelaneB32, source, Source::Constant(lane)) if !matches!(source, Source::Vgprs(_)) => {
                let word = self.read(source);
                self.state.set_spill(spill(valu.dst, lane), word);
            }
            (Opcode::VMovreldB32 | Opcode::VMovrelsdB32, ..) => {
                self.forget_spills(valu.dst.first.into(), 256 - u16::from(valu.dst.first));
            }
            _ => {
                self.forget(valu.sdst);
                if matches!(opcode.family(), Family::CompareExec(_) | Family::ClassExec) {
                    self.forget(Sgprs::EXEC);
                }
                self.overwrite(valu.dst, false);
            }
        }
    }

    fn buffer(&mut self, opcode: Opcode, buffer: &Buffer) {
        let family = opcode.family();
        let mode = match (family, buffer.format) {
            (_, Some((data, _))) => BufferMode::Typed(data),
            (Family::Load(Width::Format(_)) | Family::Store(Width::Format(_)), None) => BufferMode::Formatted,
            (Family::Load(width) | Family::Store(width), None) => BufferMode::Untyped(match width {
                Width::UByte | Width::SByte => 1,
                Width::Dwords(count) => 4 * count,
                _ => 2,
            }),
            _ => BufferMode::Untyped(opcode.info().sources.first().map_or(0, |ty| 4 * ty.dwords())),
        };
        let access = Access { read: !matches!(family, Family::Store(_)), write: !matches!(family, Family::Load(_)) };
        let offsets = (self.read(buffer.soffset), buffer.offset);
        let usage = BufferUse { descriptor: self.state.sgprs(buffer.resource), access, mode, offsets };
        self.note(if buffer.addr64 { Use::Pointer { writes: access.write } } else { Use::Buffer(usage) });
        self.overwrite(buffer.dst, buffer.tfe);
    }

    fn image(&mut self, opcode: Opcode, image: &Image) {
        let mut descriptors: [Id; 12] = self.state.sgprs(image.resource);
        descriptors[8..].copy_from_slice(&self.state.sgprs::<4>(image.sampler));
        self.note(Use::Image(descriptors));
        if !matches!(opcode.family(), Family::ImageStore(_)) {
            self.overwrite(image.data, image.tfe || image.lwe);
        }
    }
}
