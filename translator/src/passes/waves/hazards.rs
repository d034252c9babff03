//! Finds the accesses to memory that may rely on a wave's lanes running in lockstep.
//!
//! On the guest, all lanes finish one access before any starts the next. That can be seen where an access may touch
//! bytes that another lane has touched since the last barrier, and one of the two writes. The later access is then a
//! *hazard*: it must wait for the rest of its wave. Once it has, the earlier accesses no longer count.
//!
//! Another wave can see it too, if one lane signals after a fence that all the lanes' stores are done. So the signal
//! is a hazard as well.
//!
//! The lanes of one instruction have no order, on the guest either.

use smallvec::SmallVec;

use super::addresses::Addresses;
use super::footprint::{Aliasing, Relation, Resource, Survey};
use super::halves::lie_in_opposite_halves;
use super::records::lanes_keep_apart;
use super::uniformity::Uniformity;
use crate::Stage;
use crate::ir::{Align, Block, Kind, Op, Program, Table, Value};

/// Rounds after which every access counts as made at the head of a loop.
const PATIENCE: usize = 8;

/// Bounds the time that comparing takes. Past this many accesses, the reads count as one that may touch anything, and
/// so do the writes.
const MOST: usize = 1024;

/// Stands in a set of accesses for a fence that came after a write.
const FENCE: usize = MOST + 2;

/// A set of accesses, by their places in the program's list.
#[derive(Clone, Default, PartialEq)]
struct Accesses(SmallVec<[u64; 2]>);

impl Accesses {
    fn word(&self, at: usize) -> u64 {
        self.0.get(at).copied().unwrap_or(0)
    }

    fn has(&self, number: usize) -> bool {
        self.word(number / 64) >> (number % 64) & 1 != 0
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
    find_beside(uniformity, &[])
}

/// The same, where the wave also waits at `stops`, which are then among the hazards.
pub fn find_beside(uniformity: &Uniformity, stops: &[Value]) -> Vec<Value> {
    search(uniformity, stops, false)
}

/// Whether there are none, which is quicker to refute than to list them.
pub fn are_absent(uniformity: &Uniformity) -> bool {
    search(uniformity, &[], true).is_empty()
}

fn search(uniformity: &Uniformity, stops: &[Value], ends_at_first: bool) -> Vec<Value> {
    let (program, cfg, interface) = (uniformity.program, uniformity.cfg, &uniformity.program.interface);
    let has_company = interface.stage == Stage::Pixel || interface.workgroup_len() > 1;
    if !has_company
        || !program.may_have([Kind::Store, Kind::StoreNarrow, Kind::Atomic, Kind::ImageStore, Kind::ImageAtomic])
    {
        return Vec::new();
    }
    let aliasing = Aliasing::new(interface);
    let mut accesses = accesses_that_can_clash(program, &cfg.order, &aliasing);
    if accesses.len() < 2 && !cfg.has_loops {
        return Vec::new();
    }
    // A signal depends on all the writes before it, wherever they go.
    if !program.may_have([Kind::Fence]) {
        drop_own_records(uniformity, &aliasing, &mut accesses);
    }
    if accesses.is_empty() {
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
                if program.may_have([Kind::Fence]) {
                    at_start[block].insert(FENCE);
                }
            }
            let (data, mut made) = (&program.blocks[block], at_start[block].clone());
            for value in may_access(program, &data.insts) {
                if accesses.get(next).is_some_and(|&(access, _)| access == value) {
                    let number = number_of(program, value, next);
                    // An access of this block that is not carried into it was made in this same turn of any loop.
                    let is_excused = |other: usize| {
                        let earlier = accesses[other].0;
                        program.inst(earlier).block == block
                            && !at_start[block].has(other)
                            && lie_in_opposite_halves(uniformity, [earlier, value])
                    };
                    if made.has(FENCE) && is_signal(program, value) || comparer.must_wait(number, &made, is_excused) {
                        hazards.push(value);
                        if ends_at_first {
                            return hazards;
                        }
                        made.0.clear();
                    }
                    made.insert(number);
                    next += 1;
                } else if program.op_of(value) == Op::Barrier {
                    made.0.clear();
                } else if stops.contains(&value) {
                    hazards.push(value);
                    made.0.clear();
                } else if program.op_of(value) == Op::Fence
                    && made.0.iter().zip(&comparer.writes.0).any(|(a, b)| a & b != 0)
                {
                    made.insert(FENCE);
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

/// Leaves out plain instructions, unless a fetch among them may see what is written by another name.
#[inline]
fn may_access<'a>(program: &'a Program, insts: &'a [Value]) -> impl Iterator<Item = Value> {
    let has_overlaps = !program.interface.overlaps.is_empty();
    insts.iter().copied().filter(move |&value| !program.inst(value).is_plain || has_overlaps)
}

/// The writes, and the reads of what they may reach, in the order of the blocks.
fn accesses_that_can_clash(program: &Program, order: &[Block], aliasing: &Aliasing) -> Vec<(Value, Resource)> {
    let (mut accesses, mut written) = (Vec::with_capacity(32), SmallVec::<[Resource; 8]>::new());
    for &block in order {
        for value in may_access(program, &program.blocks[block].insts) {
            let op = program.op_of(value);
            let Some(resource) = Resource::of(&program.interface, op) else { continue };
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

/// Drops the accesses to each memory in which the lanes are quickly seen to keep to their own records.
fn drop_own_records(uniformity: &Uniformity, aliasing: &Aliasing, accesses: &mut Vec<(Value, Resource)>) {
    const MOST_RESOURCES: usize = 16;
    let (program, mut resources) = (uniformity.program, SmallVec::<[Resource; MOST_RESOURCES]>::new());
    for &(_, resource) in &*accesses {
        if !resources.contains(&resource) {
            if resources.len() == MOST_RESOURCES {
                return;
            }
            resources.push(resource);
        }
    }
    let mut addresses = Addresses::new(program, uniformity.cfg, uniformity);
    for &resource in &resources {
        let Resource::Memory(memory) = resource else { continue };
        let is_alone =
            resources.iter().all(|&other| other == resource || aliasing.relation(resource, other) == Relation::Apart);
        let own: Vec<Value> = accesses.iter().filter(|&&(_, to)| to == resource).map(|&(access, _)| access).collect();
        let is_made_once = own.len() == 1 && !uniformity.cfg.has_loops;
        if is_alone && (is_made_once || lanes_keep_apart(program, &mut addresses, memory, &own)) {
            accesses.retain(|&(_, to)| to != resource);
        }
    }
}

/// Whether an access is a write that another wave may be watching for.
fn is_signal(program: &Program, access: Value) -> bool {
    match program.op_of(access) {
        Op::Atomic(..) | Op::ImageAtomic(..) | Op::Store(_, Align::Coherent) => true,
        Op::ImageStore(image) => program.interface.images[image].coherent,
        _ => false,
    }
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

    fn must_wait(&mut self, access: usize, earlier: &Accesses, is_excused: impl Fn(usize) -> bool) -> bool {
        for (at, &word) in earlier.0.iter().enumerate() {
            let rivals = if self.writes.has(access) { &self.all } else { &self.writes };
            let mut others = word & rivals.word(at) & !self.harmless[access].word(at);
            while others != 0 {
                let other = 64 * at + others.trailing_zeros() as usize;
                if access.max(other) >= MOST {
                    return true;
                }
                if !self.survey.clash([access, other]) {
                    self.harmless[access].insert(other);
                } else if !is_excused(other) {
                    return true;
                }
                others &= others - 1;
            }
        }
        false
    }
}
