//! Turns selects back into a branch where one arm is dear, so that lanes which do not pick that arm skip it.
//!
//! A guest on which branches are slow has a compiler that computes both sides of an `if`, and then selects. The
//! selects of a block that share a condition are a *choice*. What only one of its two sides needs moves into that side.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::motion::{Fork, is_movable, is_uniform_load};
use crate::ir::{Block, Cfg, Kind, Op, Program, Table, Value, keep_only, live_values};

/// A branch costs a few instructions, and hinders the driver's scheduler. A side must cost this much to be worth one.
pub const WORTH_A_BRANCH: u32 = 32;

/// Selects on one condition, none of which needs another, and the instructions that only its true or false side needs.
struct Choice {
    condition: Value,
    selects: SmallVec<[Value; 4]>,
    sides: [Vec<Value>; 2],
}

#[derive(Clone, Copy, Default)]
struct Facts {
    /// Its place in the program, from 1.
    place: u32,
    /// The place of the last instruction that it needs and that stays where it is: a select, or one that cannot move.
    floor: u32,
    uses: u32,
    /// It is on a side of a branch, or one of the selects that the branch replaces.
    is_claimed: bool,
    is_listed: bool,
}

pub fn may_pay(program: &Program) -> bool {
    program.interface.is_flattened && program.may_have([Kind::Select])
}

/// `worth` is the least that a side must cost.
pub fn sink(mut program: Program, worth: u32) -> Program {
    let cfg = Cfg::new(&program);
    let live = live_values(&program, &cfg);
    let (mut facts, mut place) = (Table::filled(program.value_count(), Facts::default()), 0);
    let survey = |&block: &Block| (block, survey(&program, block, &live, &mut facts, &mut place));
    let mut plans: Vec<_> = cfg.order.iter().map(survey).collect();
    plans.retain_mut(|(block, choices)| {
        // A later choice may have an earlier one on one of its sides.
        choices.reverse();
        choices.retain_mut(|choice| claim(&program, *block, choice, worth, &mut facts));
        !choices.is_empty()
    });
    if !plans.is_empty() {
        keep_only(&mut program, &cfg, &live);
    }
    for (block, choices) in plans {
        split(&mut program, block, &choices, &mut facts);
    }
    program
}

/// The operands of `value` that are instructions of `block`.
fn local_args(program: &Program, block: Block, value: Value) -> impl Iterator<Item = Value> {
    program.args(value).iter().copied().filter(move |&arg| is_local(program, block, arg))
}

fn is_local(program: &Program, block: Block, value: Value) -> bool {
    program.inst(value).block == block && !matches!(program.op_of(value), Op::Const(_) | Op::Phi)
}

/// Gives the choices of a block, and notes the facts of its instructions. Their places follow `place`.
///
/// A branch stands where its first select did. So a select joins a choice only if all that it needs can move up there.
fn survey(
    program: &Program,
    block: Block,
    live: &Table<Value, bool>,
    facts: &mut Table<Value, Facts>,
    place: &mut u32,
) -> Vec<Choice> {
    let (mut choices, mut latest) = (Vec::<Choice>::new(), FxHashMap::<Value, usize>::default());
    let data = &program.blocks[block];
    for &value in data.insts.iter().filter(|&&value| live[value]) {
        let mut floor = 0;
        program.for_each_arg(value, |arg| {
            facts[arg].uses += 1;
            floor = floor.max(facts[arg].floor);
        });
        *place += 1;
        let stays = program.op_of(value) == Op::Select || !is_movable(program, value);
        (facts[value].place, facts[value].floor) = (*place, if stays { *place } else { floor });
        let Some([condition, _, _]) = program.matching(value, Op::Select) else { continue };
        match latest.get(&condition) {
            Some(&at) if floor < facts[choices[at].selects[0]].place => choices[at].selects.push(value),
            _ => {
                latest.insert(condition, choices.len());
                choices.push(Choice { condition, selects: smallvec![value], sides: Default::default() });
            }
        }
    }
    for edge in data.terminator.edges() {
        let passed = program.blocks[edge.to].phis.iter().zip(&edge.args);
        passed.filter(|&(&phi, _)| live[phi]).for_each(|(_, &arg)| facts[arg].uses += 1);
    }
    data.terminator.condition().into_iter().for_each(|condition| facts[condition].uses += 1);
    choices
}

/// Finds the sides of a choice, and says whether they are worth a branch.
fn claim(program: &Program, block: Block, choice: &mut Choice, worth: u32, facts: &mut Table<Value, Facts>) -> bool {
    choice.selects.retain(|select| !facts[*select].is_claimed);
    let arms = |side: usize| choice.selects.iter().map(|&select| program.args(select)[1 + side]).collect();
    let sides = [0, 1].map(|side| needed_only_by(program, block, arms(side), facts));
    if sides.iter().all(|side| side.iter().map(|&value| cost(program.op_of(value))).sum::<u32>() < worth) {
        return false;
    }
    choice.sides = sides;
    choice.sides.iter_mut().for_each(|side| side.sort_unstable_by_key(|&value| facts[value].place));
    choice.sides.iter().flatten().chain(&choice.selects).for_each(|&value| facts[value].is_claimed = true);
    true
}

/// The instructions that would be dead without these `uses` of values.
fn needed_only_by(
    program: &Program,
    block: Block,
    mut uses: SmallVec<[Value; 32]>,
    facts: &mut Table<Value, Facts>,
) -> Vec<Value> {
    let (mut found, mut next) = (Vec::new(), 0);
    while let Some(&value) = uses.get(next) {
        next += 1;
        facts[value].uses -= 1;
        let is_free = facts[value].uses == 0 && !facts[value].is_claimed;
        if is_free && is_local(program, block, value) && may_sink(program, value) {
            found.push(value);
            uses.extend(local_args(program, block, value));
        }
    }
    uses.iter().for_each(|&value| facts[value].uses += 1);
    found
}

/// A helper pixel may need its whole quad to load from a storage buffer.
fn may_sink(program: &Program, value: Value) -> bool {
    is_movable(program, value) && (program.op_of(value).memory().is_none() || is_uniform_load(program, value))
}

/// In sums or products.
fn cost(op: Op) -> u32 {
    match op {
        Op::FDiv | Op::Reciprocal | Op::Sqrt | Op::InverseSqrt | Op::Exp2 | Op::Log2 | Op::Sin | Op::Cos => 4,
        _ if op.image().is_some() => 8,
        _ => 1,
    }
}

/// Lists the instructions of `block` again, with a branch for each choice.
fn split(program: &mut Program, block: Block, choices: &[Choice], facts: &mut Table<Value, Facts>) {
    let starts: FxHashMap<Value, &Choice> = choices.iter().map(|choice| (choice.selects[0], choice)).collect();
    let data = &mut program.blocks[block];
    let (insts, terminator) = (std::mem::take(&mut data.insts), std::mem::take(&mut data.terminator));
    let mut current = block;
    for value in insts {
        let Some(choice) = starts.get(&value) else {
            if !facts[value].is_claimed && !std::mem::replace(&mut facts[value].is_listed, true) {
                program.relist(value, current);
            }
            continue;
        };
        late_inputs(program, block, choice, facts).into_iter().for_each(|input| program.relist(input, current));
        let fork = Fork::new(program, current, choice.condition);
        for (side, insts) in fork.sides.into_iter().zip(&choice.sides) {
            insts.iter().for_each(|&value| program.relist(value, side));
        }
        for &select in &choice.selects {
            fork.merge(program, select, [1, 2].map(|arm| program.args(select)[arm]));
        }
        current = fork.after;
    }
    program.blocks[current].terminator = terminator;
}

/// What a choice needs that is not listed yet, in order.
fn late_inputs(program: &Program, block: Block, choice: &Choice, facts: &mut Table<Value, Facts>) -> Vec<Value> {
    let (mut users, mut inputs) = ([&choice.selects[..], &choice.sides[0], &choice.sides[1]].concat(), Vec::new());
    while let Some(user) = users.pop() {
        for arg in local_args(program, block, user) {
            if !facts[arg].is_claimed && !std::mem::replace(&mut facts[arg].is_listed, true) {
                inputs.push(arg);
                users.push(arg);
            }
        }
    }
    inputs.sort_unstable_by_key(|&value| facts[value].place);
    inputs
}
