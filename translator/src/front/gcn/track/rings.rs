//! Finds the accesses to rings and to stream-out buffers.
//!
//! The hardware gives a wave its place in each ring in a register that serves nothing else. An access whose address
//! comes from that register on every path is an access to the ring, whatever the arithmetic. So is any other access
//! through a V# that starts where the ring does.

use smallvec::SmallVec;

use super::expr::Point;
use super::flow::START;
use super::layout::needed_facts;
use super::uses::{BufferUse, History, Located, Use};
use super::{Access, Tracker};
use crate::Stage;
use crate::error::{Error, Result};
use crate::gcn::Registers;
use crate::gcn::descriptor::BufferDescriptor;
use crate::gcn::isa::{Family, Instruction, Opcode, Operands, Sgprs, Source, Vgprs};
use crate::gcn::plan::Check;
use crate::gcn::registers::HardwareStage;
use crate::gcn::rings::RingView;
use crate::gcn::stored::{Ring, Site};

/// One bit for each [`Ring`] whose register a value comes from.
type Marks = u16;

/// The mark of the index at which stream-out starts, which names no buffer.
const WRITE_INDEX: Marks = 1 << Ring::ALL.len();

/// The VGPRs in which a GS gets the offsets of its vertices.
pub(crate) const VERTEX_OFFSETS: [u8; 6] = [0, 1, 3, 4, 5, 6];

fn mark(ring: Ring) -> Marks {
    1 << ring as u8
}

fn only_ring(marks: Marks) -> Option<Ring> {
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
struct Marked(SmallVec<[(Register, Marks); 8]>);

impl Marked {
    fn at_entry(registers: &Registers) -> Self {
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

    /// The marks of whichever of the first two sources is picked. A compiler may pass any register for a value that
    /// it leaves undefined.
    fn of_choice(&self, sources: &[Source]) -> Marks {
        self.of(&sources[..1]) & self.of(&sources[1..2])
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
    fn intersect(&mut self, other: &Self) -> bool {
        let mut changed = false;
        self.0.retain(|(register, marks)| {
            let common = *marks & other.get(*register);
            changed |= std::mem::replace(marks, common) != common;
            common != 0
        });
        changed
    }

    /// Arithmetic passes marks on. What is loaded has none, and neither has a lane mask.
    fn run(&mut self, instruction: &Instruction) {
        match &instruction.operands {
            Operands::Salu(salu) => match (instruction.opcode, salu.src[0]) {
                (Opcode::SMovB64, Source::Sgprs(from)) => {
                    let halves = [0, 1].map(|half| self.get(Register::Scalar(from.first + half)));
                    salu.dst.iter().zip(halves).for_each(|(sgpr, marks)| self.set(Register::Scalar(sgpr), marks));
                }
                (Opcode::SCselectB32 | Opcode::SCselectB64, _) => self.set_sgprs(salu.dst, self.of_choice(&salu.src)),
                _ => self.set_sgprs(salu.dst, self.of(&salu.src)),
            },
            Operands::Valu(valu) => match (instruction.opcode, valu.src) {
                (Opcode::VWritelaneB32, [source, Source::Constant(lane), ..]) => {
                    self.set(Register::Spill(valu.dst.first, lane as u8 % 64), self.of(&[source]));
                }
                (Opcode::VReadlaneB32, [Source::Vgprs(from), Source::Constant(lane), ..]) => {
                    self.set_sgprs(valu.sdst, self.get(Register::Spill(from.first, lane as u8 % 64)));
                }
                (Opcode::VCndmaskB32, _) => self.set_vgprs(valu.dst, self.of_choice(&valu.src)),
                _ => {
                    let marks = self.of(&valu.src);
                    self.set_vgprs(valu.dst, marks);
                    self.set_sgprs(valu.sdst, if valu.sdst.count == 1 { marks } else { 0 });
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
    fn of_address(&self, instruction: &Instruction) -> Option<Marks> {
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

impl Tracker<'_> {
    /// Gives a site to each access to a ring. `registers` are the shape of the shader's stage.
    pub(super) fn find_rings(&mut self, registers: &Registers) -> Result<()> {
        if self.graph.compiler.shader.stage != Stage::Vertex {
            return Ok(());
        }
        let entry = Marked::at_entry(registers);
        if entry.0.is_empty() {
            return Ok(());
        }
        let before = self.spread_marks(entry)?;
        let has_lds_rings =
            registers.geometry().on_chip && registers.hardware_stage(Stage::Vertex) != HardwareStage::Es;
        let (mut marks, mut in_lds) = (rustc_hash::FxHashMap::default(), Vec::new());
        for &node in &self.order {
            let (mut marked, mut offset) = (before[node].clone().unwrap_or_default(), 0);
            for (at, instruction) in self.instructions(node) {
                let address = marked.of_address(&instruction);
                if !matches!(instruction.operands, Operands::Ds(_)) {
                    marks.extend(address.map(|address| (at, address)));
                }
                if has_lds_rings && instruction.uses_lds() {
                    let is_ds = matches!(instruction.operands, Operands::Ds(_));
                    let ring =
                        address.and_then(only_ring).filter(|ring| is_ds && matches!(ring, Ring::EsGs | Ring::GsVs));
                    let located = Located {
                        usage: Use::Spilled,
                        instruction: at.instruction,
                        offset,
                        history: History::default(),
                    };
                    in_lds.push(ring.map(|ring| Access { node, located, site: Site::LdsRing(ring) }));
                }
                marked.run(&instruction);
                offset += instruction.words().len() as u32;
            }
        }
        let marks: Vec<_> = self.accesses.iter().map(|it| marks.get(&it.point()).copied().unwrap_or(0)).collect();
        self.place_ring_accesses(&marks, registers)?;

        self.graph.touched.other_lds = in_lds.iter().any(Option::is_none);
        self.accesses.extend(in_lds.into_iter().flatten());
        self.accesses.sort_by_key(|access| (self.graph.rank(access.node), access.located.offset));
        Ok(())
    }

    fn instructions(&self, node: usize) -> impl Iterator<Item = (Point, Instruction)> {
        let points = self.graph.block(node).instructions.clone().map(move |index| Point::new(node, index));
        points.map_while(|at| Some((at, self.graph.instruction(at)?)))
    }

    /// What holds at the start of each node.
    fn spread_marks(&mut self, entry: Marked) -> Result<Vec<Option<Marked>>> {
        let mut before = vec![None; self.graph.nodes.len()];
        before[self.graph.nodes[START].successors[0]] = Some(entry);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &node in &self.order {
                let Some(mut marked) = before[node].clone() else { continue };
                let mut work = marked.0.len().pow(2);
                for (_, instruction) in self.instructions(node) {
                    marked.run(&instruction);
                    work += 8 + marked.0.len();
                }
                self.graph.compiler.exprs.spend(work / 8 + 1)?;
                for &next in &self.graph.nodes[node].successors {
                    let lost = before[next].get_or_insert_with(|| marked.clone()).intersect(&marked);
                    changed |= lost && self.graph.rank(next) <= self.graph.rank(node);
                }
            }
        }
        Ok(before)
    }

    /// `marks` has those of each access's address.
    fn place_ring_accesses(&mut self, marks: &[Marks], registers: &Registers) -> Result<()> {
        let mut buffers = Vec::new();
        for (index, (access, &marks)) in self.accesses.iter().zip(marks).enumerate() {
            let compiler = &mut self.graph.compiler;
            let refusal = match access.located.usage {
                _ if marks != 0 && only_ring(marks).is_none() => {
                    "an address that is not in one ring or stream-out buffer"
                }
                Use::Buffer(usage) if compiler.exprs.all_fixed(&usage.descriptor) => {
                    let base = BufferDescriptor(compiler.evaluate(usage.descriptor).words).address();
                    buffers.push((index, usage, base, only_ring(marks)));
                    continue;
                }
                _ if marks == 0 => continue,
                _ => "an access to a ring or a stream-out buffer through a pointer, or a V# that varies",
            };
            return Err(Error::unsupported(refusal).at(self.graph.code_address(access.point())));
        }
        for ring in Ring::ALL {
            let bases: Vec<_> = buffers.iter().filter(|it| it.3 == Some(ring)).map(|it| it.2).collect();
            let Some(origin) =
                bases.iter().min().map(|&lowest| self.origins.settle(ring, lowest)).or(self.origins.get(ring))
            else {
                continue;
            };
            // One wave's part of a ring holds nothing else.
            let geometry = registers.geometry();
            let span = 256 * u64::from(if ring == Ring::GsVs { geometry.output_words } else { 0 });
            let starts_there = |base: u64| base == origin || base.wrapping_sub(origin) < span;
            for (index, usage, base, found) in &mut buffers {
                let is_alias = found.is_none() && ring.stream_buffer().is_none() && starts_there(*base);
                if *found == Some(ring) || is_alias {
                    let at = self.graph.code_address(self.accesses[*index].point());
                    self.accesses[*index].site =
                        self.ring_site(ring, *usage, base.wrapping_sub(origin)).map_err(|error| error.at(at))?;
                    *found = Some(ring);
                }
            }
        }
        Ok(())
    }

    fn ring_site(&mut self, ring: Ring, usage: BufferUse, distance: u64) -> Result<Site> {
        let start = i32::try_from(distance.cast_signed());
        let start = start.map_err(|_| Error::unsupported("a ring whose V#s lie gigabytes apart"))?;
        let found = self.graph.compiler.evaluate(usage.descriptor);
        let mask = needed_facts(usage.mode, BufferDescriptor(found.words));
        let (descriptor, facts) = (found.slots, mask.of(found.words));
        let checks = &mut self.graph.compiler.checks;
        self.graph.compiler.exprs.spend(self.plan.rings.len())?;
        let is_checked = |check: &Check| matches!(*check, Check::Buffer { descriptor: d, mask: m, .. } if (d, m) == (descriptor, mask));
        if !checks.iter().any(is_checked) {
            checks.push(Check::Buffer { descriptor, mask, facts });
        }
        if !self.plan.rings.iter().any(|view| (view.ring, view.descriptor) == (ring, descriptor)) {
            self.plan.rings.push(RingView { ring, descriptor, start });
        }
        Ok(Site::Ring { ring, facts, start })
    }
}
