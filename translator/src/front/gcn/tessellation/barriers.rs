//! Puts barriers where the control points of a hull shader pass words to one another.
//!
//! The guest's own barriers say nothing here: the points of one wave need none. A host barrier can stand only where
//! every invocation comes exactly once. So the program is taken as a row of *steps*, each of which is one such access,
//! or all that lies between two such blocks.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::homes::Homes;
use super::layout::Word;
use super::order::Order;
use super::trace::Event;
use super::{Outcome, TANGLED};
use crate::gcn::stored::Space;
use crate::ir::{Block, Class, MemoryDecl, Op, Program, Table, Type, Value};

/// Each round carries a difference round one more loop.
const MAX_ROUNDS: u32 = 32;

/// What the points do to one word, with a bit for each point.
#[derive(Clone, Copy, Default)]
struct Use {
    readers: u32,
    writers: u32,
    /// Whether the points may differ in which stores they make. If not, they all end on the same one.
    stores_differ: bool,
}

#[derive(Default)]
struct Uses(BTreeMap<Word, Use>);

impl Uses {
    /// Whether the order of these and `later` can be seen.
    fn clash(&self, later: &Self) -> bool {
        let are_two = |a: u32, b: u32| a != 0 && b != 0 && !(a | b).is_power_of_two();
        later.0.iter().filter_map(|(word, b)| Some((self.0.get(word)?, b))).any(|(a, b)| {
            are_two(a.readers, b.writers)
                || are_two(a.writers, b.readers)
                || are_two(a.writers, b.writers) && (a.stores_differ || b.stores_differ)
        })
    }

    fn add(&mut self, word: Word, more: Use) {
        let known = self.0.entry(word).or_default();
        known.readers |= more.readers;
        known.writers |= more.writers;
        known.stores_differ |= more.stores_differ;
    }

    fn add_all(&mut self, more: Self) {
        more.0.into_iter().for_each(|(word, more)| self.add(word, more));
    }
}

/// Where a step starts.
#[derive(Clone, Copy)]
enum Start {
    At(Value),
    After(Block),
}

pub(super) fn insert_barriers(program: &mut Program, events: &[Vec<Event>], homes: &Homes) -> Outcome<()> {
    let mut unordered = Uses::default();
    for (start, uses) in steps(program, events, homes)? {
        if unordered.clash(&uses) {
            unordered = Uses::default();
            match start {
                Start::At(access) => program.insert_before(access, Op::Barrier, Type::Void, &[]),
                Start::After(block) => program.append(block, Op::Barrier, Type::Void, &[]),
            };
        }
        unordered.add_all(uses);
    }
    Ok(())
}

fn steps(program: &Program, events: &[Vec<Event>], homes: &Homes) -> Outcome<Vec<(Start, Uses)>> {
    let mut by_access = FxHashMap::<Value, Vec<(u32, Event)>>::default();
    for (point, events) in (0..).zip(events) {
        events.iter().for_each(|&event| by_access.entry(event.access).or_default().push((point, event)));
    }
    let order = Order::new(program).ok_or(TANGLED)?;
    let is_on_trunk = trunk(program, &order);
    let (Divergence { differs, is_parted }, mut steps) = (Divergence::new(program, &order, &is_on_trunk)?, Vec::new());
    for &block in &order.blocks {
        for &access in &program.blocks[block].insts {
            let (Some(events), args) = (by_access.get(&access), program.args(access)) else { continue };
            let uses = uses_of(events, homes, is_parted[block] || differs[args[0]] || differs[args[2]]);
            match steps.last_mut().filter(|_| !is_on_trunk[block]) {
                None => steps.push((Start::At(access), uses)),
                Some((_, step)) if step.clash(&uses) || order.is_in_loop[block] && uses.clash(&uses) => {
                    return Err("control points pass data within a branch or a loop");
                }
                Some((_, step)) => step.add_all(uses),
            }
        }
        if is_on_trunk[block] {
            steps.push((Start::After(block), Uses::default()));
        }
    }
    Ok(steps)
}

fn uses_of(events: &[(u32, Event)], homes: &Homes, stores_differ: bool) -> Uses {
    let mut uses = Uses::default();
    for &(point, event) in events {
        let usage = match event.is_store {
            true => Use { readers: 0, writers: 1 << point, stores_differ },
            false => Use { readers: 1 << point, ..Use::default() },
        };
        let outputs = homes.reached_by(event).filter(|&(_, place, _)| homes.list[place].is_output);
        outputs.for_each(|(word, ..)| uses.add(word, usage));
    }
    uses
}

/// Where the points of one patch may differ.
struct Divergence {
    differs: Table<Value, bool>,
    /// Whether only some of them may run a block.
    is_parted: Table<Block, bool>,
}

impl Divergence {
    fn new(program: &Program, order: &Order, is_on_trunk: &Table<Block, bool>) -> Outcome<Self> {
        let mut differs = Table::filled(program.value_count(), false);
        let mut is_parted = Table::filled(program.blocks.len(), false);
        for _ in 0..MAX_ROUNDS {
            let mut changed = false;
            let mut raise = |flag: &mut bool, is_set: bool| changed |= is_set && !std::mem::replace(flag, true);
            for &block in &order.blocks {
                let (data, incoming) = (&program.blocks[block], order.cfg.incoming(program, block));
                let condition = |from: Block| program.blocks[from].terminator.condition();
                let come_apart =
                    incoming.clone().any(|(from, _)| is_parted[from] || condition(from).is_some_and(|it| differs[it]));
                raise(&mut is_parted[block], come_apart && !is_on_trunk[block]);
                for (position, &phi) in data.phis.iter().enumerate() {
                    let varies = come_apart || incoming.clone().any(|(_, edge)| differs[edge.args[position]]);
                    raise(&mut differs[phi], varies);
                }
                for &value in &data.insts {
                    let varies =
                        tells_points_apart(program, value) || program.args(value).iter().any(|&it| differs[it]);
                    raise(&mut differs[value], varies);
                }
            }
            if !changed {
                return Ok(Self { differs, is_parted });
            }
        }
        Err(TANGLED)
    }
}

/// Whether the points may get different results from equal operands.
fn tells_points_apart(program: &Program, value: Value) -> bool {
    match program.op_of(value) {
        Op::LaneId | Op::LaneBit => true,
        op @ Op::Load(memory, _) if Space::of(op, &program.interface).is_none() => {
            matches!(program.interface.memories[memory], MemoryDecl::Private { .. })
        }
        op => op.class() == Class::Write,
    }
}

/// The blocks that every invocation runs exactly once: those outside loops that no edge leads past or out before.
fn trunk(program: &Program, order: &Order) -> Table<Block, bool> {
    let (mut is_on_trunk, mut farthest) = (Table::filled(program.blocks.len(), false), 0);
    for (place, &block) in order.blocks.iter().enumerate() {
        is_on_trunk[block] = farthest <= place && !order.is_in_loop[block];
        let targets = program.blocks[block].terminator.edges().iter().map(|edge| order.places[edge.to]);
        farthest = farthest.max(targets.max().unwrap_or(usize::MAX));
    }
    is_on_trunk
}
