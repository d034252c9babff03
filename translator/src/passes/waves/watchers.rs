//! Finds the accesses by which a wave may learn what another has done in shared memory, with no barrier between them.

use rustc_hash::FxHashSet;

use super::flags::flag_loads;
use crate::ir::{
    AtomicOp, Block, Cfg, Class, Dominators, Kind, Loops, Memory, MemoryDecl, Op, Program, Type, Value, sources_of,
};

/// How far back the operands of a comparison are followed.
const DEPTH: u32 = 8;

/// `program` is in lockstep.
pub fn watchers(program: &Program) -> FxHashSet<Value> {
    let interface = &program.interface;
    let has_shared = interface.memories.handles().any(|memory| is_shared_memory(program, memory));
    if !has_shared || Some(interface.workgroup_len()) <= interface.wave_size {
        return FxHashSet::default();
    }
    let cfg = Cfg::new(program);
    let all = cfg.order.iter().flat_map(|&block| program.notable(&program.blocks[block].insts));
    let events: Vec<_> = all.filter(|&it| program.op_of(it) == Op::Barrier || is_shared(program, it)).collect();
    let mut found = polls(program, &cfg);
    found.extend(tickets(program, &cfg, &events));
    found.extend(flag_loads(program, &cfg, events.into_iter().filter(|&it| program.op_of(it) != Op::Barrier)));
    found
}

fn is_shared_memory(program: &Program, memory: Memory) -> bool {
    let interface = &program.interface;
    matches!(interface.memories[memory], MemoryDecl::Shared { .. }) || interface.borrowed_as_shared == Some(memory)
}

fn is_shared(program: &Program, value: Value) -> bool {
    let op = program.op_of(value);
    op.is_guarded() && op.memory().is_some_and(|memory| is_shared_memory(program, memory))
}

/// The reads of shared memory that a loop with no barrier repeats until their result changes.
fn polls(program: &Program, cfg: &Cfg) -> FxHashSet<Value> {
    let mut found = FxHashSet::default();
    if !cfg.has_loops {
        return found;
    }
    let loops = Loops::new(cfg.block_count(), cfg, &Dominators::new(cfg));
    let barriers = program.instructions().filter(|&value| program.op_of(value) == Op::Barrier);
    // Every turn of these meets a barrier already, or may.
    let waiting: FxHashSet<Block> = barriers.map(|barrier| loops.innermost(program.inst(barrier).block)).collect();
    let mut seen = FxHashSet::default();
    for &block in &cfg.order {
        let (head, terminator) = (loops.innermost(block), &program.blocks[block].terminator);
        if waiting.contains(&head) || terminator.edges().iter().all(|edge| loops.contains(head, edge.to)) {
            continue;
        }
        let (search, mut masks) = (Search { program, loops: &loops, head }, Vec::from_iter(terminator.condition()));
        while let Some(mask) = masks.pop() {
            if !search.is_inside(mask) || !seen.insert(mask) {
                continue;
            }
            let (args, mut reads) = (program.args(mask), Vec::new());
            masks.extend(args.iter().filter(|&&arg| program.ty(arg) == Type::Bool));
            let compares = args.iter().all(|&arg| program.ty(arg) != Type::Bool);
            if compares && args.iter().all(|&arg| search.is_steady(arg, &mut reads, DEPTH)) {
                found.extend(reads);
            }
        }
    }
    found
}

/// A search within one loop.
struct Search<'a> {
    program: &'a Program,
    loops: &'a Loops,
    head: Block,
}

impl Search<'_> {
    fn is_inside(&self, value: Value) -> bool {
        self.program.constant(value).is_none() && self.loops.contains(self.head, self.program.inst(value).block)
    }

    /// Whether `value` is the same in each turn, for a lane that takes part, but for the results of `reads`.
    fn is_steady(&self, value: Value, reads: &mut Vec<Value>, depth: u32) -> bool {
        let (program, Some(depth)) = (self.program, depth.checked_sub(1)) else { return false };
        if !self.is_inside(value) {
            return true;
        }
        let (op, args) = (program.op_of(value), program.args(value));
        let operands = match op {
            // A counter that hands out work waits for nothing.
            Op::Atomic(_, AtomicOp::Add | AtomicOp::Sub) if args[3] != Value::ZERO => return false,
            Op::Load(..) | Op::Atomic(..) if is_shared(program, value) => {
                reads.push(value);
                &args[1..]
            }
            // A masked write, and a read of some lane that takes part.
            Op::Select => &args[1..2],
            Op::ReadFirst => &args[..1],
            _ if op != Op::Phi && op.class() == Class::Pure => args,
            _ => return false,
        };
        operands.iter().all(|&arg| self.is_steady(arg, reads, depth))
    }
}

/// The atomic operations whose result decides whether a wave goes on to load from shared memory, between two barriers
/// that also enclose a store. That is how the last wave to finish learns that all the others have stored.
fn tickets(program: &Program, cfg: &Cfg, events: &[Value]) -> Vec<Value> {
    if !program.may_have([Kind::Atomic]) {
        return Vec::new();
    }
    let mut found = Vec::new();
    for stretch in events.split(|&value| program.op_of(value) == Op::Barrier) {
        let is = |value: &Value, kind: Kind| program.op_of(*value).kind() == kind;
        let first_store = stretch.iter().position(|value| is(value, Kind::Store));
        let last_load = stretch.iter().rposition(|value| is(value, Kind::Load));
        let between = first_store.zip(last_load).and_then(|(store, load)| stretch.get(store..load));
        found.extend(between.unwrap_or_default().iter().filter(|value| is(value, Kind::Atomic)));
    }
    if !found.is_empty() {
        let loads = events.iter().filter(|&&value| program.op_of(value).kind() == Kind::Load);
        let conditions = cfg.order.iter().filter_map(|&block| program.blocks[block].terminator.condition());
        let steers = sources_of(program, cfg, conditions.chain(loads.map(|&load| program.args(load)[0])));
        found.retain(|&atomic| steers[atomic]);
    }
    found
}
