//! Finds the accesses to memory that may rely on a wave's lanes running in lockstep.
//!
//! On the guest, all lanes finish one access before any starts the next. That can be seen where an access may touch
//! bytes that another lane has touched since the last barrier, and one of the two writes. The later access is then a
//! *hazard*: it must wait for the rest of its wave. Once it has, the earlier accesses no longer count.
//!
//! The lanes of one instruction have no order, on the guest either.

use smallvec::SmallVec;

use super::footprint::{Aliasing, Relation, Resource, Survey};
use super::uniformity::Uniformity;
use crate::Stage;
use crate::ir::{Kind, Op, Program, Table, Value};

/// Rounds after which every access counts as made at the head of a loop.
const PATIENCE: usize = 8;

/// Bounds the time that comparing takes. Past this many accesses, the reads count as one that may touch anything, and
/// so do the writes.
const MOST: usize = 1024;

/// A set of accesses, by their places in the program's list.
#[derive(Clone, Default, PartialEq)]
struct Accesses(SmallVec<[u64; 2]>);

impl Accesses {
    fn word(&self, at: usize) -> u64 {
        self.0.get(at).copied().unwrap_or(0)
    }

    fn insert(&mut self, number: usize) {
        self.0.resize(self.0.len().max(number / 64 + 1), 0);
        self.0[number / 64] |= 1 << (number % 64);
    }

    /// Says whether that added any.
    fn add_all(&mut self, other: &Self) -> bool {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        let added = self.0.iter_mut().zip(&other.0).map(|(own, &word)| word & !std::mem::replace(own, *own | word));
        added.fold(0, |any, bits| any | bits) != 0
    }
}

/// The hazards, in the order of their handles. Each hardware wave of another stage may hold one lane alone.
pub fn find(uniformity: &Uniformity) -> Vec<Value> {
    let (program, cfg, interface) = (uniformity.program, uniformity.cfg, &uniformity.program.interface);
    let has_company = interface.stage == Stage::Pixel || interface.workgroup_len() > 1;
    if !has_company
        || !program.may_have([Kind::Store, Kind::StoreNarrow, Kind::Atomic, Kind::ImageStore, Kind::ImageAtomic])
    {
        return Vec::new();
    }
    let aliasing = Aliasing::new(interface);
    let accesses = accesses_that_can_clash(program, &cfg.order, &aliasing);
    if accesses.len() < 2 && !cfg.has_loops {
        return Vec::new();
    }
    let mut comparer = Comparer::new(program, Survey::new(uniformity, &aliasing, &accesses), &accesses);
    let mut at_start = Table::filled(program.blocks.len(), Accesses::default());
    let mut hazards = Vec::new();
    for round in 0.. {
        let (mut changed, mut next) = (false, 0);
        hazards.clear();
        for &block in &cfg.order {
            if round == PATIENCE && cfg.is_loop_head(block) {
                at_start[block] = comparer.all.clone();
            }
            let (data, mut made) = (&program.blocks[block], at_start[block].clone());
            for &value in &data.insts {
                if accesses.get(next).is_some_and(|&(access, _)| access == value) {
                    let number = number_of(program, value, next);
                    if comparer.must_wait(number, &made) {
                        hazards.push(value);
                        made.0.clear();
                    }
                    made.insert(number);
                    next += 1;
                } else if program.op_of(value) == Op::Barrier {
                    made.0.clear();
                }
            }
            for edge in data.terminator.edges() {
                changed |= at_start[edge.to].add_all(&made) && cfg.rank(edge.to) <= cfg.rank(block);
            }
        }
        if !changed {
            break;
        }
    }
    hazards.sort_unstable();
    hazards
}

/// The writes, and the reads of what they may reach, in the order of the blocks.
fn accesses_that_can_clash(
    program: &Program,
    order: &[crate::ir::Block],
    aliasing: &Aliasing,
) -> Vec<(Value, Resource)> {
    let (mut accesses, mut written) = (Vec::with_capacity(32), SmallVec::<[Resource; 8]>::new());
    for &value in order.iter().flat_map(|&block| &program.blocks[block].insts) {
        let op = program.op_of(value);
        if let Some(resource) = Resource::of(&program.interface, op) {
            accesses.push((value, resource));
            if op.has_effect() && !written.contains(&resource) {
                written.push(resource);
            }
        }
    }
    accesses
        .retain(|&(_, resource)| written.iter().any(|&other| aliasing.relation(resource, other) != Relation::Apart));
    accesses
}

fn number_of(program: &Program, access: Value, place: usize) -> usize {
    if place < MOST { place } else { MOST + usize::from(program.op_of(access).has_effect()) }
}

/// Compares accesses, and remembers the pairs that do not clash.
struct Comparer<'a> {
    survey: Survey<'a>,
    all: Accesses,
    writes: Accesses,
    harmless: Vec<Accesses>,
}

impl<'a> Comparer<'a> {
    fn new(program: &Program, survey: Survey<'a>, accesses: &[(Value, Resource)]) -> Self {
        let (mut all, mut writes) = (Accesses::default(), Accesses::default());
        for (place, &(access, _)) in accesses.iter().enumerate() {
            all.insert(number_of(program, access, place));
            if program.op_of(access).has_effect() {
                writes.insert(number_of(program, access, place));
            }
        }
        Self { survey, all, writes, harmless: vec![Accesses::default(); accesses.len().min(MOST) + 2] }
    }

    fn must_wait(&mut self, access: usize, earlier: &Accesses) -> bool {
        let is_write = self.writes.word(access / 64) >> (access % 64) & 1 != 0;
        for (at, &word) in earlier.0.iter().enumerate() {
            let mut others = word & !self.harmless[access].word(at) & if is_write { !0 } else { self.writes.word(at) };
            while others != 0 {
                let other = 64 * at + others.trailing_zeros() as usize;
                if access.max(other) >= MOST || self.survey.clash([access, other]) {
                    return true;
                }
                self.harmless[access].insert(other);
                others &= others - 1;
            }
        }
        false
    }
}
