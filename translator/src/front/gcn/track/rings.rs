//! Finds the accesses to rings and to stream-out buffers.
//!
//! A store whose address comes from a ring's register on every path shows where that ring is, whatever the arithmetic.
//! From there on the V#s decide, as they do on the hardware.

use rustc_hash::FxHashMap;

use super::expr::Point;
use super::flow::START;
use super::layout::needed_facts;
use super::marks::{Marked, Marks, mark, only_ring};
use super::uses::{BufferUse, History, Located, Use};
use super::{Access, Tracker};
use crate::Stage;
use crate::error::{Error, Result};
use crate::gcn::Registers;
use crate::gcn::descriptor::BufferDescriptor;
use crate::gcn::isa::{Instruction, Operands};
use crate::gcn::plan::Check;
use crate::gcn::registers::HardwareStage;
use crate::gcn::rings::RingView;
use crate::gcn::stored::{Ring, Site};

/// An access through a V# that the CPU knows.
struct Candidate {
    /// Its place among the tracker's accesses.
    index: usize,
    usage: BufferUse,
    base: u64,
    marks: Marks,
}

/// How many bytes from a ring's origin a V# for that ring may start: what one wave, or one vertex, has there.
fn reach_of(ring: Ring, registers: &Registers) -> u64 {
    const WAVE_BYTES: u64 = 4 * 64;
    match ring {
        Ring::EsGs => WAVE_BYTES * u64::from(registers.geometry().input_words),
        Ring::GsVs => WAVE_BYTES * u64::from(registers.geometry().output_words),
        Ring::OffChip | Ring::Factors => 1 << 16,
        _ => 1 << 12,
    }
}

impl Tracker<'_> {
    /// Gives a site to each access to a ring. `registers` are the shape of the shader's stage.
    pub(super) fn find_rings(&mut self, registers: &Registers) -> Result<()> {
        if self.graph.compiler.shader.stage != Stage::Vertex {
            return Ok(());
        }
        let entry = Marked::at_entry(registers);
        if entry.len() == 0 {
            return Ok(());
        }
        let before = self.spread_marks(entry)?;
        let has_lds_rings =
            registers.geometry().on_chip && registers.hardware_stage(Stage::Vertex) != HardwareStage::Es;
        let (mut marks, mut in_lds) = (FxHashMap::default(), Vec::new());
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
                let mut work = marked.len().pow(2);
                for (_, instruction) in self.instructions(node) {
                    marked.run(&instruction);
                    work += 8 + marked.len();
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
        let (stage, mut left) = (registers.hardware_stage(Stage::Vertex), Vec::new());
        for (index, (access, &marks)) in self.accesses.iter().zip(marks).enumerate() {
            let compiler = &mut self.graph.compiler;
            match access.located.usage {
                Use::Buffer(usage) if compiler.exprs.all_fixed(&usage.descriptor) => {
                    let base = BufferDescriptor(compiler.evaluate(usage.descriptor).words).address();
                    left.push(Candidate { index, usage, base, marks });
                }
                _ if marks == 0 => {}
                _ => {
                    let what = "an access to a ring or a stream-out buffer through a pointer, or a V# that varies";
                    return Err(Error::unsupported(what).at(self.graph.code_address(access.point())));
                }
            }
        }
        for ring in Ring::ALL {
            let is_marked = |candidate: &Candidate| candidate.marks & mark(ring) != 0;
            let is_filled_here = match ring {
                Ring::EsGs => stage == HardwareStage::Es,
                Ring::GsVs => stage == HardwareStage::Gs,
                _ => true,
            };
            let stores = left.iter().filter(|it| is_filled_here && is_marked(it) && it.usage.access.write);
            let lowest = stores.map(|it| it.base).min().map(|lowest| self.origins.settle(ring, lowest));
            let Some(origin) = lowest.or(self.origins.get(ring)) else { continue };

            let reach = reach_of(ring, registers);
            let is_inside = |it: &mut Candidate| match ring {
                _ if is_marked(it) => it.base.abs_diff(origin) <= reach,
                // A GS may have a V# for each stream.
                Ring::GsVs => it.base.wrapping_sub(origin) < reach.max(1),
                _ => it.base == origin && ring.stream_buffer().is_none(),
            };
            for Candidate { index, usage, base, .. } in left.extract_if(.., is_inside) {
                self.accesses[index].site = self.ring_site(ring, usage, base.wrapping_sub(origin) as i32)?;
            }
        }
        // A load that has marks and goes elsewhere has only named the register. A store may be a second place for a ring.
        let only_read = if stage == HardwareStage::Gs { mark(Ring::EsGs) } else { 0 };
        let stray = left.iter().find(|it| it.usage.access.write && it.marks & !only_read != 0);
        stray.map_or(Ok(()), |it| {
            let place = self.graph.code_address(self.accesses[it.index].point());
            Err(Error::unsupported("a store that is not in one ring or stream-out buffer").at(place))
        })
    }

    fn ring_site(&mut self, ring: Ring, usage: BufferUse, start: i32) -> Result<Site> {
        let found = self.graph.compiler.evaluate(usage.descriptor);
        let mask = needed_facts(usage.mode, BufferDescriptor(found.words));
        let (descriptor, facts) = (found.slots, mask.of(found.words));
        let checks = &mut self.graph.compiler.checks;
        self.graph.compiler.exprs.spend(self.plan.rings.len())?;
        let is_checked = |check: &Check| match *check {
            Check::Buffer { descriptor: known, mask: known_mask, .. } => (known, known_mask) == (descriptor, mask),
            _ => false,
        };
        if !checks.iter().any(is_checked) {
            checks.push(Check::Buffer { descriptor, mask, facts });
        }
        if !self.plan.rings.iter().any(|view| (view.ring, view.descriptor) == (ring, descriptor)) {
            self.plan.rings.push(RingView { ring, descriptor, start });
        }
        Ok(Site::Ring { ring, facts, start })
    }
}
