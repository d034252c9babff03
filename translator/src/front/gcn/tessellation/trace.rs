//! Runs one control point's program on partly known words, and lists its accesses to the patch.
//!
//! It knows the point's number, the pinned constants and nothing else. A branch that it cannot decide goes both ways,
//! and the values meet again in phis. A loop whose turns it can count is run turn by turn; in any other the phis lose
//! bits until they settle.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::bits::Bits;
use super::order::Order;
use super::{Outcome, TANGLED};
use crate::gcn::stored::Space;
use crate::ir::{Block, Edge, Handle, Op, Program, Table, Terminator, Type, Value, sources_of};

/// Turns after which a loop is no longer counted.
const MAX_TURNS: u32 = 256;
/// The instructions that one point may run. Past the first limit no loop is counted, and past the second it gives up.
const STEPS: [usize; 2] = [1 << 15, 1 << 18];
/// An event whose address is not wholly known is compared with every word of the patch.
const MAX_VAGUE_EVENTS: usize = 1 << 13;
/// How far an address is searched for selects that its guard decides.
const MAX_DEPTH: u32 = 8;

/// One run of a load or a store.
#[derive(Clone, Copy)]
pub(super) struct Event {
    pub access: Value,
    pub space: Space,
    pub is_store: bool,
    /// In words.
    pub index: Bits,
    /// A load cannot see a store whose time is later.
    pub time: u32,
}

/// For each point its events, in an order that follows its program's.
pub(super) fn trace(program: &Program, known: &FxHashMap<Value, Bits>, points: u32) -> Outcome<Vec<Vec<Event>>> {
    let order = &Order::new(program).ok_or(TANGLED)?;
    let mut roots: Vec<Value> =
        order.blocks.iter().filter_map(|&block| program.blocks[block].terminator.condition()).collect();
    let times = times(program, order);
    for &access in times.keys() {
        if !matches!(program.op_of(access), Op::Load(..) | Op::Store(..)) {
            return Err("the patch is reached by atomics or narrow stores");
        }
        roots.extend(&program.args(access)[..3]);
    }
    let matters = &sources_of(program, &order.cfg, roots);

    let constant = |index| program.constant(Value::new(index)).filter(|_| is_word(program.ty(Value::new(index))));
    let start =
        (0..program.value_count()).map(|index| constant(index).map_or(Bits::UNKNOWN, |it| Bits::exactly(it as u32)));
    let start: Table<Value, Bits> = start.collect();
    let run = |point| {
        let (values, loops) = (start.clone(), Table::filled(program.blocks.len(), Loop::default()));
        let (pending, events) = (BTreeMap::new(), Vec::new());
        Run { program, order, known, times: &times, matters, point, values, loops, pending, steps: 0, events }.finish()
    };
    let events: Vec<Vec<Event>> = (0..points).map(run).collect::<Option<_>>().ok_or(TANGLED)?;
    let vague = events.iter().flatten().filter(|event| event.index.exact().is_none());
    (vague.count() <= MAX_VAGUE_EVENTS).then_some(events).ok_or("too many addresses depend on data")
}

/// Numbers the accesses to the patch in their order. Those of one loop may follow one another either way.
fn times(program: &Program, order: &Order) -> FxHashMap<Value, u32> {
    let (mut times, mut time) = (FxHashMap::default(), 0);
    for &block in &order.blocks {
        let tick = u32::from(!order.is_in_loop[block]);
        for &value in &program.blocks[block].insts {
            if Space::of(program.op_of(value), &program.interface).is_some() {
                times.insert(value, time);
                time += tick;
            }
        }
        time += tick;
    }
    times
}

fn is_word(ty: Type) -> bool {
    matches!(ty, Type::Bool | Type::I32 | Type::F32)
}

/// The edges that have led to a block since it last ran.
struct Arrival {
    phis: Vec<Bits>,
    /// The step at which the latest was taken.
    step: usize,
    /// Whether they all close a loop.
    goes_round: bool,
}

#[derive(Clone, Copy, Default)]
struct Loop {
    /// The step at which its head last ran.
    step: usize,
    turns: u32,
    is_uncounted: bool,
}

struct Run<'a> {
    program: &'a Program,
    order: &'a Order,
    known: &'a FxHashMap<Value, Bits>,
    times: &'a FxHashMap<Value, u32>,
    /// The values that an address, a guard or a branch depends on.
    matters: &'a Table<Value, bool>,
    point: u32,
    values: Table<Value, Bits>,
    loops: Table<Block, Loop>,
    /// By the block's place in the order.
    pending: BTreeMap<usize, Arrival>,
    steps: usize,
    events: Vec<Event>,
}

impl Run<'_> {
    fn finish(mut self) -> Option<Vec<Event>> {
        self.run_block(Block::ENTRY);
        while let Some((place, arrival)) = self.pending.pop_first() {
            let block = self.order.blocks[place];
            if self.enter(block, arrival) {
                self.run_block(block);
            }
            if self.steps > STEPS[1] {
                return None;
            }
        }
        Some(self.events)
    }

    /// Sets a block's phis, and says whether running it can show anything new.
    fn enter(&mut self, block: Block, arrival: Arrival) -> bool {
        let state = &mut self.loops[block];
        if arrival.goes_round {
            // A block that still waits from the last turn will read that turn's values, so they must stay covered.
            let has_forked = self.pending.values().any(|other| other.step > state.step);
            state.turns += 1;
            state.is_uncounted |= has_forked || state.turns > MAX_TURNS || self.steps > STEPS[0];
        } else {
            state.turns = 0;
        }
        let mut is_new = !arrival.goes_round;
        for (&phi, bits) in self.program.blocks[block].phis.iter().zip(arrival.phis) {
            let bits = if state.is_uncounted { self.values[phi].widened(bits) } else { bits };
            is_new |= std::mem::replace(&mut self.values[phi], bits) != bits;
        }
        state.step = self.steps;
        is_new
    }

    fn run_block(&mut self, block: Block) {
        let data = &self.program.blocks[block];
        self.steps += 1 + data.phis.len() + data.insts.len() / 16;
        for &value in &data.insts {
            if let Some(space) = Space::of(self.program.op_of(value), &self.program.interface) {
                self.note(value, space);
            } else if self.matters[value] {
                self.values[value] = self.evaluate(value, |arg| self.values[arg]);
                self.steps += 1;
            }
        }
        match &data.terminator {
            Terminator::Jump(edge) => self.take(block, edge),
            Terminator::Branch(condition, edges) => {
                let condition = self.values[*condition];
                let possible = edges.iter().zip([1, 0]).filter(|&(_, truth)| condition.may_be(truth));
                possible.for_each(|(edge, _)| self.take(block, edge));
            }
            Terminator::Return => {}
        }
    }

    fn take(&mut self, from: Block, edge: &Edge) {
        let place = self.order.places[edge.to];
        let phis = edge.args.iter().map(|&arg| self.values[arg]).collect();
        let mut arrival = Arrival { phis, step: self.steps, goes_round: place <= self.order.places[from] };
        if let Some(earlier) = self.pending.remove(&place) {
            arrival.phis.iter_mut().zip(earlier.phis).for_each(|(bits, other)| *bits = bits.either(other));
            arrival.goes_round &= earlier.goes_round;
        }
        self.pending.insert(place, arrival);
    }

    fn evaluate(&self, value: Value, bits_of: impl Fn(Value) -> Bits) -> Bits {
        let (op, ty, args) = (self.program.op_of(value), self.program.ty(value), self.program.args(value));
        if let Some(&bits) = self.known.get(&value) {
            return bits;
        }
        match (op, args) {
            (Op::LaneId, _) => Bits::exactly(self.point),
            (Op::LaneExists, _) => Bits::exactly(1),
            // The lane is a wave by itself.
            (Op::Any, &[own]) => bits_of(own),
            (Op::LaneBit, &[low, _]) => {
                Bits::of_result(Op::UShr, Type::Bool, &[bits_of(low), Bits::exactly(self.point)])
            }
            _ if op.memory().is_none() && is_word(ty) && args.iter().all(|&arg| is_word(self.program.ty(arg))) => {
                Bits::of_result(op, ty, &args.iter().map(|&arg| bits_of(arg)).collect::<Vec<_>>())
            }
            _ => Bits::UNKNOWN,
        }
    }

    fn note(&mut self, access: Value, space: Space) {
        let args = self.program.args(access);
        if self.values[args[0]].may_be(1) {
            let index = self.under(args[0], args[2], MAX_DEPTH);
            let is_store = self.program.op_of(access).has_effect();
            self.events.push(Event { access, space, is_store, index, time: self.times[&access] });
        }
        self.steps += if self.values[args[2]].exact().is_some() { 1 } else { 1 << (MAX_DEPTH / 2) };
    }

    /// What `value` is where `guard` holds. A register that was written under a mask is a select on that mask.
    fn under(&self, guard: Value, value: Value, depth: u32) -> Bits {
        let bits = self.values[value];
        if bits.exact().is_some() || depth == 0 || self.values[guard].exact().is_some() {
            return bits;
        }
        match (self.program.op_of(value), self.program.args(value)) {
            (Op::Select, &[mask, written, _]) if self.implies(guard, mask, 4) => self.under(guard, written, depth - 1),
            (_, [_, _]) => self.evaluate(value, |arg| self.under(guard, arg, depth - 1)),
            _ => bits,
        }
    }

    fn implies(&self, guard: Value, mask: Value, depth: u32) -> bool {
        let parts = self.program.matching::<2>(guard, Op::And).filter(|_| depth > 0);
        guard == mask || parts.is_some_and(|parts| parts.iter().any(|&part| self.implies(part, mask, depth - 1)))
    }
}
