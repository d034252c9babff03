//! Finds the loads of a *flag* in shared memory: a word that a whole wave reads, and that another wave may set between
//! the same two barriers, after it has written something else.

use std::ops::RangeInclusive;

use super::addresses::Addresses;
use super::footprint::words;
use super::uniformity::Uniformity;
use crate::ir::{Block, Cfg, Kind, Memory, Op, Program, Table, Value, sources_of};

/// Past this many writes that may set a flag, any word counts as one that they set.
const MOST_SETTERS: usize = 64;
/// Rounds after which every barrier counts as one that may come before the head of a loop.
const PATIENCE: usize = 8;

/// An access at an address that is common to a wave.
struct Touch {
    memory: Option<Memory>,
    words: RangeInclusive<u32>,
    /// See [`epochs`].
    epochs: u64,
    /// The wave that makes it, if only one can.
    wave: Option<u32>,
}

impl Touch {
    fn new(program: &Program, addresses: &mut Addresses, access: Value, epochs: u64) -> Self {
        let (op, args) = (program.op_of(access), program.args(access));
        let (range, shift) = (addresses.range(args[2]), if op.kind() == Kind::StoreNarrow { 2 } else { 0 });
        let length = words(program, args.get(3).copied().unwrap_or(access));
        let ([x, y, z], [width, height, _]) = (addresses.under(args[0]), addresses.shape.size);
        let wave_at =
            |end: usize| ((z[end] as u32 * height + y[end] as u32) * width + x[end] as u32) / addresses.shape.wave;
        Self {
            memory: op.memory(),
            words: range.min >> shift..=(range.max >> shift).saturating_add(length - 1),
            epochs,
            wave: (wave_at(0) == wave_at(1)).then(|| wave_at(0)),
        }
    }

    fn may_race(&self, other: &Self) -> bool {
        self.memory == other.memory
            && self.epochs & other.epochs != 0
            && (self.wave.is_none() || self.wave != other.wave)
            && self.words.start() <= other.words.end()
            && other.words.start() <= self.words.end()
    }
}

/// Those that decide whether or where another load is made. `accesses` are all those to shared memory.
pub fn flag_loads(program: &Program, cfg: &Cfg, accesses: impl Iterator<Item = Value>) -> Vec<Value> {
    let (writes, loads): (Vec<_>, Vec<_>) = accesses.partition(|&access| program.op_of(access).has_effect());
    let uniformity = Uniformity::new(program, cfg);
    let is_common = |access: &Value| uniformity.is_uniform_under(program.args(*access)[2], program.args(*access)[0]);
    if writes.len() < 2 || loads.len() < 2 || !writes.iter().any(is_common) {
        return Vec::new();
    }
    let (epochs, mut addresses) = (epochs(program, cfg), Addresses::new(program, cfg, &uniformity));
    // A message takes two writes and two loads: those of the flag, and those of the data.
    let with_two = |accesses: &[Value]| {
        accesses.iter().fold([0, 0], |[once, twice], &it| [once | epochs[it], twice | once & epochs[it]])[1]
    };
    let busy = with_two(&writes) & with_two(&loads);
    let mut touch = |access: Value| Touch::new(program, &mut addresses, access, epochs[access] & busy);
    let setters: Vec<_> = writes.iter().copied().filter(is_common).map(&mut touch).collect();
    let may_be_set = |load: Touch| setters.len() > MOST_SETTERS || setters.iter().any(|setter| load.may_race(setter));
    let mut found: Vec<_> = loads.iter().copied().filter(is_common).filter(|&load| may_be_set(touch(load))).collect();
    if !found.is_empty() {
        let conditions = cfg.order.iter().filter_map(|&block| program.blocks[block].terminator.condition());
        let operands = loads.iter().flat_map(|&load| program.args(load)).copied();
        let steers = sources_of(program, cfg, conditions.chain(operands));
        found.retain(|&load| steers[load]);
    }
    found
}

/// For each access, a bit for each barrier that may be the last before it. The start counts as one, and with more than
/// 63 barriers some share a bit.
fn epochs(program: &Program, cfg: &Cfg) -> Table<Value, u64> {
    let (mut epochs, mut at_start) = (Table::filled(program.value_count(), 0), Table::filled(cfg.block_count(), 0));
    at_start[Block::ENTRY] = 1;
    for round in 0.. {
        let (mut changed, mut latest) = (false, 1u64);
        for &block in &cfg.order {
            let (data, mut now) = (&program.blocks[block], at_start[block]);
            for value in program.notable(&data.insts) {
                if program.op_of(value) == Op::Barrier {
                    latest = latest.rotate_left(1);
                    now = latest;
                }
                epochs[value] = now;
            }
            for edge in data.terminator.edges() {
                let is_back = cfg.rank(edge.to) <= cfg.rank(block);
                let passed = if is_back && round >= PATIENCE { u64::MAX } else { now };
                changed |= is_back && passed & !at_start[edge.to] != 0;
                at_start[edge.to] |= passed;
            }
        }
        if !changed {
            break;
        }
    }
    epochs
}
