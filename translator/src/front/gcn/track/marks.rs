//! Follows the registers in which the hardware gives a wave its place in each ring, and which serve nothing else.

use smallvec::SmallVec;

use crate::Stage;
use crate::gcn::Registers;
use crate::gcn::isa::{Family, Instruction, Opcode, Operands, Sgprs, Source, Vgprs};
use crate::gcn::registers::HardwareStage;
use crate::gcn::stored::Ring;

/// One bit for each [`Ring`] whose register a value comes from.
pub(super) type Marks = u16;

/// The mark of the index at which stream-out starts, which names no buffer.
const WRITE_INDEX: Marks = 1 << Ring::ALL.len();

/// The VGPRs in which a GS gets the offsets of its vertices.
pub(crate) const VERTEX_OFFSETS: [u8; 6] = [0, 1, 3, 4, 5, 6];

pub(super) fn mark(ring: Ring) -> Marks {
    1 << ring as u8
}

pub(super) fn only_ring(marks: Marks) -> Option<Ring> {
    Ring::ALL.into_iter().find(|&ring| mark(ring) == marks & !WRITE_INDEX)
}

#[derive(Clone, Copy, PartialEq)]
enum Register {
    Scalar(u8),
    Vector(u8),
    /// One lane of a VGPR, to which an SGPR was spilled.
    Spill(u8, u8),
}

/// The registers that have marks. They are few.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Marked(SmallVec<[(Register, Marks); 8]>);

impl Marked {
    pub fn at_entry(registers: &Registers) -> Self {
        let (mut marked, sgprs) = (Self::default(), registers.system_sgprs());
        let offsets = [sgprs.es_gs_offset, sgprs.gs_vs_offset, sgprs.off_chip_offset, sgprs.factor_offset];
        let marks = Ring::ALL.map(mark).into_iter().chain([WRITE_INDEX]);
        for (sgpr, marks) in offsets.into_iter().chain(sgprs.buffer_offsets).chain([sgprs.write_index]).zip(marks) {
            marked.0.extend(sgpr.map(|sgpr| (Register::Scalar(sgpr), marks)));
        }
        match registers.hardware_stage(Stage::Vertex) {
            HardwareStage::Gs => {
                let vertices = registers.assembled_primitive().map_or(0, |primitive| primitive.vertices() as usize);
                marked
                    .0
                    .extend(VERTEX_OFFSETS[..vertices].iter().map(|&vgpr| (Register::Vector(vgpr), mark(Ring::EsGs))));
            }
            HardwareStage::Vs if registers.has_geometry() => marked.set(Register::Vector(0), mark(Ring::GsVs)),
            _ => {}
        }
        marked
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    fn get(&self, register: Register) -> Marks {
        self.0.iter().find(|known| known.0 == register).map_or(0, |known| known.1)
    }

    fn set(&mut self, register: Register, marks: Marks) {
        self.0.retain(|known| known.0 != register);
        self.0.extend((marks != 0).then_some((register, marks)));
    }

    fn of(&self, sources: &[Source]) -> Marks {
        let of_source = |source: &Source| match *source {
            Source::Sgprs(sgprs) => sgprs.iter().fold(0, |marks, it| marks | self.get(Register::Scalar(it))),
            Source::Vgprs(vgprs) => vgprs.iter().fold(0, |marks, it| marks | self.get(Register::Vector(it))),
            _ => 0,
        };
        sources.iter().map(of_source).fold(0, |all, marks| all | marks)
    }

    /// The marks of a source's low and high dword.
    fn of_halves(&self, source: Source) -> [Marks; 2] {
        [0, 1].map(|half| match source {
            Source::Sgprs(sgprs) if half < sgprs.count => self.get(Register::Scalar(sgprs.first + half)),
            Source::Vgprs(vgprs) if half < vgprs.count => self.get(Register::Vector(vgprs.first + half)),
            _ => 0,
        })
    }

    /// The marks of a result's low and high dword. For a value that it leaves undefined, a compiler may name any
    /// register, so a source that need not reach the result does not count.
    fn of_result(&self, opcode: Opcode, sources: &[Source]) -> [Marks; 2] {
        use Opcode::*;
        let [first, second] = [0, 1].map(|at| self.of_halves(sources[at]));
        match (opcode, sources[1]) {
            (SCselectB32 | SCselectB64 | VCndmaskB32, _) => [0, 1].map(|half| first[half] & second[half]),
            (SLshrB64 | SAshrI64 | VLshrB64 | VAshrI64, Source::Constant(count)) if count & 32 != 0 => [first[1], 0],
            (SLshlB64 | VLshlB64, Source::Constant(count)) if count & 32 != 0 => [0, first[0]],
            _ => sources.iter().fold([0; 2], |all, &source| {
                let halves = self.of_halves(source);
                [all[0] | halves[0], all[1] | halves[1]]
            }),
        }
    }

    fn set_sgprs(&mut self, sgprs: Sgprs, marks: Marks) {
        sgprs.iter().for_each(|sgpr| self.set(Register::Scalar(sgpr), marks));
    }

    fn set_vgprs(&mut self, vgprs: Vgprs, marks: Marks) {
        for vgpr in vgprs.iter() {
            self.0.retain(|known| !matches!(known.0, Register::Spill(holder, _) if holder == vgpr));
            self.set(Register::Vector(vgpr), marks);
        }
    }

    /// Keeps only the marks that `other` has too. Says whether any went.
    pub fn intersect(&mut self, other: &Self) -> bool {
        let mut changed = false;
        self.0.retain(|(register, marks)| {
            let common = *marks & other.get(*register);
            changed |= std::mem::replace(marks, common) != common;
            common != 0
        });
        changed
    }

    /// Arithmetic passes marks on. What is loaded has none, and neither has a lane mask.
    pub fn run(&mut self, instruction: &Instruction) {
        match &instruction.operands {
            Operands::Salu(salu) => {
                let halves = self.of_result(instruction.opcode, &salu.src);
                salu.dst.iter().zip(halves).for_each(|(sgpr, marks)| self.set(Register::Scalar(sgpr), marks));
            }
            Operands::Valu(valu) => match (instruction.opcode, valu.src) {
                (Opcode::VWritelaneB32, [source, Source::Constant(lane), ..]) => {
                    self.set(Register::Spill(valu.dst.first, lane as u8 % 64), self.of(&[source]));
                }
                (Opcode::VReadlaneB32, [Source::Vgprs(from), Source::Constant(lane), ..]) => {
                    self.set_sgprs(valu.sdst, self.get(Register::Spill(from.first, lane as u8 % 64)));
                }
                (opcode, sources) => {
                    let halves @ [low, _] = self.of_result(opcode, &sources);
                    self.set_vgprs(valu.dst, 0);
                    valu.dst.iter().zip(halves).for_each(|(vgpr, marks)| self.set(Register::Vector(vgpr), marks));
                    self.set_sgprs(valu.sdst, if valu.sdst.count == 1 { low } else { 0 });
                }
            },
            Operands::Smrd(smrd) => self.set_sgprs(smrd.dst, 0),
            Operands::Buffer(buffer) => self.set_vgprs(buffer.dst, 0),
            Operands::Flat(flat) => self.set_vgprs(flat.dst, 0),
            Operands::Ds(ds) => self.set_vgprs(ds.dst, 0),
            Operands::Image(image) if !matches!(instruction.opcode.family(), Family::ImageStore(_)) => {
                self.set_vgprs(image.data, 0);
            }
            Operands::Image(_) | Operands::Interp(_) | Operands::Export(_) => {}
        }
    }

    /// The marks of the address that an instruction accesses, if it can reach a ring.
    pub fn of_address(&self, instruction: &Instruction) -> Option<Marks> {
        match &instruction.operands {
            Operands::Buffer(buffer) => {
                let base = Sgprs { count: 1, ..buffer.resource };
                Some(self.of(&[Source::Vgprs(buffer.address), buffer.soffset, Source::Sgprs(base)]))
            }
            Operands::Flat(flat) => Some(self.of(&[Source::Vgprs(flat.address)])),
            Operands::Ds(ds) if instruction.uses_lds() => Some(self.of(&[Source::Vgprs(ds.address)])),
            _ => None,
        }
    }
}
