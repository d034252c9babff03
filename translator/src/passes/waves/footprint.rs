//! Which accesses to shared memory can touch, in different lanes of a wave, the same word.

use rustc_hash::FxHashMap;

use super::spread::Spread;
use crate::ir::{AtomicOp, Builtin, Cfg, Io, Op, Program, Value};
use crate::passes::ranges::Ranges;

/// Footprints past this many are merged: the reads into the first, and the others into the second.
const MOST: usize = 128;

/// A set of footprints.
pub type Footprints = u128;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Use {
    Read,
    Write,
    /// An atomic that can run in any order among its like.
    Update(AtomicOp),
}

#[derive(Clone, Copy)]
struct Footprint {
    usage: Use,
    /// The first and the last word that any lane can touch.
    first: u32,
    last: u32,
    words: u32,
    index: Spread,
    /// Those that have been compared with this one, and of those the ones that it must be ordered with.
    compared: Footprints,
    clashes: Footprints,
}

/// The footprints of a program's accesses.
pub struct Survey<'a> {
    program: &'a Program,
    cfg: &'a Cfg,
    ranges: Ranges,
    numbers: FxHashMap<(Use, Value, Value, u32), usize>,
    footprints: Vec<Footprint>,
}

impl<'a> Survey<'a> {
    pub fn new(program: &'a Program, cfg: &'a Cfg) -> Self {
        let merged = |usage| Footprint {
            usage,
            first: u32::MAX,
            last: 0,
            words: 1,
            index: Spread::ANY,
            compared: 0,
            clashes: 0,
        };
        let footprints = vec![merged(Use::Read), merged(Use::Write)];
        Self { program, cfg, ranges: Ranges::default(), numbers: FxHashMap::default(), footprints }
    }

    /// The number of an access's footprint. All must be added before any are compared.
    pub fn add(&mut self, access: Value) -> usize {
        use AtomicOp::*;
        let (program, op, args) = (self.program, self.program.op_of(access), self.program.args(access));
        let usage = match op {
            Op::Load(..) => Use::Read,
            Op::Atomic(_, Add | Sub) => Use::Update(Add),
            Op::Atomic(_, atomic @ (UMin | UMax | SMin | SMax | And | Or | Xor)) => Use::Update(atomic),
            // The hardware serves the lanes of one of these in no stated order either.
            Op::Atomic(..) => Use::Update(Exchange),
            _ => Use::Write,
        };
        let data = program.ty(if usage == Use::Read { access } else { args[3] });
        let words = if data.is_64_bit() { 2 } else { data.components() as u32 };
        let (guard, index, is_narrow) = (args[0], args[2], matches!(op, Op::StoreNarrow(..)));
        let key = (usage, guard, index, if is_narrow { 0 } else { words });
        if let Some(&number) = self.numbers.get(&key) {
            return number;
        }

        let (range, shift) = (self.ranges.of(program, index), if is_narrow { 2 } else { 0 });
        let phi_args = |phi: Value| phi_args(program, self.cfg, phi);
        let index = if is_narrow { Spread::ANY } else { Spread::of(program, &mut self.ranges, &phi_args, index) };
        let (min, max) = index.bounds(ids_under(program, guard)).unwrap_or((0, u32::MAX));
        let (first, last) = ((range.min >> shift).max(min), (range.max >> shift).min(max).saturating_add(words - 1));
        let mut number = self.footprints.len();
        if number < MOST {
            self.footprints.push(Footprint { usage, first, last, words, index, compared: 0, clashes: 0 });
        } else {
            number = usize::from(usage != Use::Read);
            let merged = &mut self.footprints[number];
            (merged.first, merged.last) = (merged.first.min(first), merged.last.max(last));
        }
        self.numbers.insert(key, number);
        number
    }

    /// Whether an access with this footprint must come after one of `earlier`.
    pub fn clashes(&mut self, number: usize, earlier: Footprints) -> bool {
        let mut this = self.footprints[number];
        let mut new = earlier & !this.compared;
        while new != 0 && this.clashes & earlier == 0 {
            let (other, bit) = (self.footprints.get(new.trailing_zeros() as usize), new & new.wrapping_neg());
            let clashes = other.is_some_and(|other| {
                (this.usage != other.usage || this.usage == Use::Write)
                    && this.first.max(other.first) <= this.last.min(other.last)
                    && this.index.can_meet(this.words, other.index, other.words, self.program)
            });
            this.clashes |= if clashes { bit } else { 0 };
            this.compared |= bit;
            new ^= bit;
        }
        self.footprints[number] = this;
        this.clashes & earlier != 0
    }
}

fn phi_args(program: &Program, cfg: &Cfg, phi: Value) -> Vec<Value> {
    const WIDEST: usize = 8;
    let block = program.inst(phi).block;
    let sources = cfg.predecessors(block);
    let position = program.blocks[block].phis.binary_search(&phi).ok().filter(|_| sources.len() <= WIDEST);
    let Some(position) = position else { return Vec::new() };
    let mut sources = sources.to_vec();
    sources.sort_by_key(|&(from, _)| cfg.rank(from));
    let arg = |&(from, slot): &(_, u8)| program.blocks[from].terminator.edges()[usize::from(slot)].args[position];
    sources.iter().map(arg).collect()
}

/// What each part of a lane's id is below where `guard` is true.
fn ids_under(program: &Program, guard: Value) -> [u32; 3] {
    let mut counts = program.interface.workgroup_size;
    let terms = program.matching(guard, Op::And).unwrap_or([guard; 2]);
    for term in terms {
        if let (op @ (Op::ULt | Op::ULe | Op::IEq), &[id, limit]) = (program.op_of(term), program.args(term))
            && let Op::Input(Io::Builtin(Builtin::LocalInvocationId), axis) = program.op_of(id)
            && let (Some(limit), Some(count)) = (program.constant(limit), counts.get_mut(usize::from(axis)))
        {
            *count = (*count).min((limit as u32).saturating_add((op != Op::ULt).into()));
        }
    }
    counts
}
