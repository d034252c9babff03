//! Runs one block's instructions on expressions, and notes what each site is given.

use super::code::{CodeBlock, Form, Routine};
use super::expr::{Exprs, Id, Kind, SiteId};
use crate::Access;
use crate::gcn::isa::{
    Buffer, ExportTarget, Family, Image, Instruction, Opcode, Operands, Salu, Sgprs, Smrd, Source, Valu, Vgprs, Width,
};
use crate::gcn::scalar::{self, ScalarUnit, Scc};
use crate::gcn::workspace::Needs;
use crate::ir::Op;

const SCC: usize = Sgprs::COUNT;
const REGISTERS: usize = SCC + 1;
const LANES: u16 = 64;
/// The lane number under which a whole VGPR is followed.
const ALL_LANES: u16 = LANES;

/// The scalar registers and SCC, and what is known of VGPRs: mostly lanes that hold spilled registers.
#[derive(Clone)]
pub(super) struct State {
    pub registers: [Id; REGISTERS],
    /// Sorted by their numbers, which follow those of the registers.
    pub spills: Vec<(u16, Id)>,
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        Id::all_equal(&self.registers, &other.registers) && self.spills == other.spills
    }
}

impl State {
    pub fn zeros() -> Self {
        Self { registers: [Id::ZERO; REGISTERS], spills: Vec::new() }
    }

    /// A register or a spill, by its number.
    pub fn get(&self, number: u16) -> Option<Id> {
        let spill = || Some(self.spills[self.find_spill(number).ok()?].1);
        self.registers.get(usize::from(number)).copied().or_else(spill)
    }

    fn find_spill(&self, number: u16) -> Result<usize, usize> {
        self.spills.binary_search_by_key(&number, |spill| spill.0)
    }

    fn set_spill(&mut self, number: u16, word: Id) {
        match self.find_spill(number) {
            Ok(at) => self.spills[at].1 = word,
            Err(at) => self.spills.insert(at, (number, word)),
        }
    }

    /// Makes this what holds at the start of `node`, given that `other` may hold there too.
    /// With `optimistic`, a way in that brings back the node's own phi counts for nothing.
    pub fn merge(&mut self, other: &Self, node: u16, optimistic: bool, exprs: &mut Exprs) {
        let mut join = |register: u16, own: &mut Id, other: Id| {
            let phi = Kind::Phi { node, register };
            *own = match (exprs[*own].kind == phi, exprs[other].kind == phi) {
                (_, true) if optimistic => *own,
                (true, _) => *own,
                (_, true) => other,
                _ => exprs.leaf(phi),
            };
        };
        // Few registers differ, and those lie together.
        const RUN: usize = 16;
        let ((own_runs, own_rest), (other_runs, other_rest)) =
            (self.registers.as_chunks_mut::<RUN>(), other.registers.as_chunks::<RUN>());
        let mut join_run = |first: usize, own: &mut [Id], other: &[Id]| {
            for (register, (own, &other)) in (first as u16..).zip(own.iter_mut().zip(other)) {
                if *own != other {
                    join(register, own, other);
                }
            }
        };
        for (run, (own, other)) in own_runs.iter_mut().zip(other_runs).enumerate() {
            if !Id::all_equal(own, other) {
                join_run(run * RUN, own, other);
            }
        }
        join_run(REGISTERS / RUN * RUN, own_rest, other_rest);
        self.spills.retain_mut(|(register, own)| {
            other
                .get(*register)
                .inspect(|&other| {
                    if other != *own {
                        join(*register, own, other)
                    }
                })
                .is_some()
        });
    }
}

fn spill_number(register: u16, lane: u16) -> u16 {
    REGISTERS as u16 + register * (LANES + 1) + lane
}

/// What an instruction with a site is given.
#[derive(Clone, Copy)]
pub(super) enum Use {
    /// The address that `s_getpc_b64` or `s_swappc_b64` saves.
    Address([Id; 2]),
    /// An `s_load`.
    Words {
        origin: Id,
        offset: u32,
        count: u8,
    },
    Buffer(BufferUse),
    Image(ImageUse),
    Lane {
        spilled: bool,
    },
}

#[derive(Clone, Copy)]
pub(super) struct BufferUse {
    pub descriptor: [Id; 4],
    pub access: Access,
    pub mode: BufferMode,
    /// The offsets from an SGPR and from the instruction. A scalar load has neither.
    pub offsets: (Id, u16),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BufferMode {
    Scalar,
    /// So many bytes.
    Untyped(u8),
    /// With the V#'s format.
    Formatted,
    /// With this data format from the instruction.
    Typed(u8),
    /// The V# is only added to a pointer.
    Pointer,
}

#[derive(Clone, Copy)]
pub(super) struct ImageUse {
    /// The T# and then the S#, with zeros for the words that the instruction does not read.
    pub descriptors: [Id; 12],
    pub instruction: usize,
}

/// What the shader touches that has no site.
#[derive(Default)]
pub(crate) struct Touched {
    pub pointers: bool,
    pub gds: bool,
    pub workspace: Needs,
    /// One bit for each pair of scalar registers that the ALUs read as a whole.
    pub pairs: u64,
    /// One bit for each attribute that is interpolated.
    pub attributes: u64,
    /// One bit for each colour target that is exported to.
    pub colors: u8,
}

pub(super) struct Machine<'a> {
    pub exprs: &'a mut Exprs,
    pub state: &'a mut State,
    pub touched: &'a mut Touched,
    pub uses: &'a mut Vec<Use>,
    pub offsets: &'a mut Vec<u32>,
    pub node: u16,
    /// Whether addresses and descriptors are followed through VGPRs too.
    pub follows_vgprs: bool,
    /// The address of the routine, and the offset in dwords of the next instruction.
    pub pc: ([Id; 2], i64),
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
    pub fn run_block(&mut self, routine: &Routine, block: &CodeBlock) {
        for (index, listed) in block.instructions.clone().zip(&routine.instructions[block.instructions.clone()]) {
            self.pc.1 += i64::from(listed.length);
            match listed.form {
                Form::Decoded => self.run(&routine.decoded[listed.at as usize], index),
                Form::Skimmed { .. } if self.follows_vgprs || !self.state.spills.is_empty() => {
                    // If its operands are wrong, translation will refuse it.
                    routine.instruction(index).iter().for_each(|instruction| self.run(instruction, index));
                }
                Form::Skimmed { sets_vcc: true } => self.forget(Sgprs::VCC),
                Form::Skimmed { sets_vcc: false } => {}
            }
            self.offsets.resize(self.uses.len(), (self.pc.1 - block.offset) as u32 - u32::from(listed.length));
        }
    }

    /// `index` is the instruction's place in its routine.
    #[inline(never)]
    fn run(&mut self, instruction: &Instruction, index: usize) {
        let opcode = instruction.opcode;
        match &instruction.operands {
            Operands::Valu(valu) => self.valu(opcode, valu, index),
            _ if matches!(opcode.family(), Family::Hint | Family::Refused(_) | Family::Branch(_)) => {}
            Operands::Salu(salu) => self.salu(opcode, salu, index),
            Operands::Smrd(smrd) if opcode == Opcode::SMemtime => self.forget(smrd.dst),
            Operands::Smrd(smrd) => self.smrd(smrd),
            Operands::Buffer(buffer) => self.buffer(opcode, buffer),
            Operands::Image(image) => self.image(opcode, image, index),
            Operands::Flat(flat) => {
                self.touched.pointers = true;
                self.overwrite(flat.dst, flat.tfe);
            }
            Operands::Ds(ds) => {
                self.touched.gds |= ds.gds;
                self.touched.workspace.lds |= !ds.gds && opcode != Opcode::DsSwizzleB32;
                self.touched.workspace.ordered_count |= opcode == Opcode::DsOrderedCount;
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

    /// The address of the next instruction.
    pub fn address(&mut self) -> [Id; 2] {
        let (base, bytes) = (self.pc.0, self.pc.1 * 4);
        let distance = [bytes as u32, (bytes >> 32) as u32].map(|half| self.constant(half));
        self.add_wide(base, distance)
    }

    /// The registers of `sgprs`, and zeros after them.
    fn sgprs<const N: usize>(&self, sgprs: Sgprs) -> [Id; N] {
        let mut words = [Id::ZERO; N];
        words
            .iter_mut()
            .zip(sgprs.iter())
            .for_each(|(word, register)| *word = self.state.registers[usize::from(register)]);
        words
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

    fn salu(&mut self, opcode: Opcode, salu: &Salu, index: usize) {
        use Opcode::*;
        self.note_pairs(&salu.src);
        match opcode {
            SGetpcB64 | SSetpcB64 | SSwappcB64 => {
                self.target = [self.read(salu.src[0]), self.read_high(salu.src[0])];
                if !salu.dst.is_empty() {
                    let address = self.address();
                    salu.dst.iter().zip(address).for_each(|(register, half)| self.set_sgpr(register, half));
                    self.uses.push(Use::Address(address));
                }
            }
            SGetregB32 => self.forget(salu.dst),
            SMovrelsB32 | SMovrelsB64 | SMovreldB32 | SMovreldB64 => self.move_relative(opcode, salu),
            SCselectB32 | SCselectB64 | SCmovB32 | SCmovB64 | SCmovkI32 => {
                // Selections under one SCC go the same way, and so they can build one descriptor.
                let scc = self.scc();
                if !self.exprs.is_fixed(scc) && !matches!(self.exprs[scc].kind, Kind::Condition { .. }) {
                    let condition = Kind::Condition { node: self.node, instruction: index as u32 };
                    self.state.registers[SCC] = self.exprs.leaf(condition);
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
        let (descriptor @ [low, high, records, _], buffer) = (self.sgprs(smrd.base), smrd.base.count == 4);
        let load = Some(SiteId { node: self.node, ordinal: self.uses.len() as u32 });
        let (origin, offset) = match smrd.offset {
            Source::Constant(bytes) if bytes >> 31 != 0 => (Id::UNKNOWN, 0),
            Source::Constant(bytes) => (self.exprs.origin(buffer, [low, high, records, Id::ZERO], load), bytes as u32),
            source => {
                let offset = self.read(source);
                (self.exprs.origin(buffer, [low, high, records, offset], load), 0)
            }
        };
        self.uses.push(if buffer {
            let access = Access { read: true, write: false };
            Use::Buffer(BufferUse { descriptor, access, mode: BufferMode::Scalar, offsets: (Id::ZERO, 0) })
        } else {
            Use::Words { origin, offset, count: smrd.dst.count }
        });
        for (register, offset) in smrd.dst.iter().zip((offset..).step_by(4)) {
            let word = self.exprs.word(origin, offset);
            self.set_sgpr(register, word);
        }
    }

    #[inline]
    fn valu(&mut self, opcode: Opcode, valu: &Valu, index: usize) {
        // Only the third source can be a mask other than VCC.
        self.note_pairs(&valu.src[2..3]);
        let spill = |vgprs: Vgprs, lane: u64| spill_number(vgprs.first.into(), lane as u16 % LANES);
        match (opcode, valu.src[0], valu.src[1]) {
            (Opcode::VReadlaneB32 | Opcode::VReadfirstlaneB32, source, lane) => {
                let spilled = match (source, lane) {
                    (Source::Vgprs(vgprs), Source::Constant(lane)) => self.state.get(spill(vgprs, lane)),
                    _ => None,
                };
                if opcode == Opcode::VReadlaneB32 {
                    self.uses.push(Use::Lane { spilled: spilled.is_some() });
                }
                let whole = self.read_lanes(source, 0);
                let word = spilled.unwrap_or_else(|| self.exprs.read_from_lanes(whole));
                self.set_sgpr(valu.sdst.first, word);
            }
            (Opcode::VWritelaneB32, source, Source::Constant(lane)) if !matches!(source, Source::Vgprs(_)) => {
                let word = self.read(source);
                if let Ok(whole) = self.state.find_spill(spill_number(valu.dst.first.into(), ALL_LANES)) {
                    self.state.spills.remove(whole);
                }
                self.state.set_spill(spill(valu.dst, lane), word);
            }
            (Opcode::VMovreldB32 | Opcode::VMovrelsdB32, ..) => {
                self.forget_spills(valu.dst.first.into(), 256 - u16::from(valu.dst.first));
            }
            _ => {
                let results = self.follows_vgprs.then(|| self.address_arithmetic(opcode, valu, index)).flatten();
                self.forget(valu.sdst);
                if matches!(opcode.family(), Family::CompareExec(_) | Family::ClassExec) {
                    self.forget(Sgprs::EXEC);
                }
                self.overwrite(valu.dst, false);
                for (register, word) in valu.dst.iter().zip(results.into_iter().flatten()) {
                    self.state.set_spill(spill_number(register.into(), ALL_LANES), word);
                }
            }
        }
    }

    /// One half of a vector instruction's source.
    fn read_lanes(&mut self, source: Source, half: u16) -> Id {
        match source {
            Source::Vgprs(vgprs) => {
                self.state.get(spill_number(u16::from(vgprs.first) + half, ALL_LANES)).unwrap_or(Id::UNKNOWN)
            }
            _ if half == 0 => self.read(source),
            _ => self.read_high(source),
        }
    }

    /// The results of a vector instruction that can copy a descriptor or index a table. Carries are left out.
    fn address_arithmetic(&mut self, opcode: Opcode, valu: &Valu, index: usize) -> Option<[Id; 2]> {
        use Opcode::*;
        let source = |this: &mut Self, index: usize| this.read_lanes(valu.src[index], 0);
        let binary = |this: &mut Self, op, [a, b]: [usize; 2]| {
            let args = [source(this, a), source(this, b)];
            this.apply(op, args)
        };
        let low = match opcode {
            VMovB32 => source(self, 0),
            VAddI32 | VAddcU32 => binary(self, Op::IAdd, [0, 1]),
            VAndB32 => binary(self, Op::And, [0, 1]),
            VOrB32 => binary(self, Op::Or, [0, 1]),
            VLshlB32 | VLshlB64 => binary(self, Op::Shl, [0, 1]),
            VLshlrevB32 => binary(self, Op::Shl, [1, 0]),
            VMulLoU32 | VMulLoI32 | VMulU32U24 | VMulI32I24 => binary(self, Op::IMul, [0, 1]),
            VMadU32U24 | VMadI32I24 | VMadU64U32 | VMadI64I32 => {
                let args = [binary(self, Op::IMul, [0, 1]), source(self, 2)];
                return Some([self.apply(Op::IAdd, args), self.read_lanes(valu.src[2], 1)]);
            }
            VCndmaskB32 => {
                let condition = self.exprs.leaf(Kind::Condition { node: self.node, instruction: index as u32 });
                let args = [condition, source(self, 1), source(self, 0)];
                self.apply(Op::Select, args)
            }
            _ => return None,
        };
        Some([low, Id::UNKNOWN])
    }

    fn buffer(&mut self, opcode: Opcode, buffer: &Buffer) {
        let family = opcode.family();
        let mode = match (family, buffer.format) {
            _ if buffer.addr64 => BufferMode::Pointer,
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
        self.uses.push(Use::Buffer(BufferUse { descriptor: self.sgprs(buffer.resource), access, mode, offsets }));
        self.touched.workspace.lds |= buffer.lds;
        self.overwrite(buffer.dst, buffer.tfe);
    }

    fn image(&mut self, opcode: Opcode, image: &Image, instruction: usize) {
        let mut descriptors: [Id; 12] = self.sgprs(image.resource);
        descriptors[8..].copy_from_slice(&self.sgprs::<4>(image.sampler));
        self.uses.push(Use::Image(ImageUse { descriptors, instruction }));
        if !matches!(opcode.family(), Family::ImageStore(_)) {
            self.overwrite(image.data, image.tfe || image.lwe);
        }
    }
}
