//! Joins the two steps of an interpolation that a change of mask, or a branch, has parted.
//!
//! A guest computes `first = P0 + i * P10` and then `first + j * P20`. Neither term exists on a host without
//! barycentrics; only their sum does. When a kill stands between the steps, selects and phis carry `first` to the
//! second step, and also on to the end of the program in the lanes that were killed.
//!
//! A lane that runs only one of the steps holds a value that depends on the order of the triangle's vertices, and no
//! compiler lets it reach a result. So the second step gives the whole attribute, and the first gives 0. Where the
//! program computes with the first step's result or exports it, both stay as they are.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use crate::ir::{Cfg, Dominators, Op, Program, Value, remove_dead_code};

/// How many merged values are searched for a first step, nearest first. It keeps the cost linear.
const REACH: usize = 256;

/// `first + j * P20`.
struct SecondStep {
    sum: Value,
    /// The `Interpolate` operation, which names the input and its component.
    attribute: Op,
    first: Value,
    j: Value,
}

pub fn join_steps(program: &mut Program) {
    let cfg = Cfg::new(program);
    let dominators = Dominators::new(&cfg);
    remove_dead_code(program, &cfg);
    let seconds: Vec<_> = program.instructions().filter_map(|value| second_step(program, value)).collect();
    let mut read_in_parts = read_first_steps(program, &seconds);

    let mut joins = Vec::with_capacity(seconds.len());
    for second in &seconds {
        let is_available = |&i: &Value| dominators.dominates(program.inst(i).block, program.inst(second.sum).block);
        match sole_first_weight(program, &cfg, second).filter(is_available) {
            Some(i) => joins.push((second, i)),
            None => _ = read_in_parts.insert(second.attribute),
        }
    }
    for (second, i) in joins.into_iter().filter(|(second, _)| !read_in_parts.contains(&second.attribute)) {
        program.replace(second.sum, second.attribute, [i, second.j]);
    }

    let finished: FxHashSet<_> = program
        .instructions()
        .filter(|&value| matches!(program.op_of(value), Op::Interpolate(..)) && !is_first_step(program, value))
        .map(|value| (program.op_of(value), program.args(value)[0]))
        .filter(|(attribute, i)| *i != Value::ZERO && !read_in_parts.contains(attribute))
        .collect();
    let is_left_over = |&value: &Value| {
        is_first_step(program, value) && finished.contains(&(program.op_of(value), program.args(value)[0]))
    };
    for value in program.instructions().filter(is_left_over).collect::<Vec<_>>() {
        program.replace(value, Op::Select, [Value::TRUE, Value::ZERO, Value::ZERO]);
    }
    remove_dead_code(program, &cfg);
}

fn is_first_step(program: &Program, value: Value) -> bool {
    matches!((program.op_of(value), program.args(value)), (Op::Interpolate(..), &[i, Value::ZERO]) if program.constant(i).is_none())
}

fn second_step(program: &Program, sum: Value) -> Option<SecondStep> {
    let [first, product] = program.matching(sum, Op::FAdd)?;
    let [difference, j] = program.matching(product, Op::FMul)?;
    let [third_vertex, first_vertex] = program.matching(difference, Op::FSub)?;
    let attribute @ Op::Interpolate(..) = program.op_of(first_vertex) else { return None };
    let weights = |vertex| Some(program.matching::<2>(vertex, attribute)?.map(|weight| program.constant(weight)));
    (weights(first_vertex)? == [Some(0); 2] && weights(third_vertex)? == [Some(0), Some(1f32.to_bits().into())])
        .then_some(SecondStep { sum, attribute, first, j })
}

/// The attributes whose first step is an operand of anything but a merge or its own second step.
fn read_first_steps(program: &Program, seconds: &[SecondStep]) -> FxHashSet<Op> {
    let attribute_of: FxHashMap<_, _> = seconds.iter().map(|second| (second.sum, second.attribute)).collect();
    let mut attributes = FxHashSet::default();
    for user in program.instructions().filter(|&user| program.op_of(user) != Op::Select) {
        let firsts = program.args(user).iter().filter(|&&arg| is_first_step(program, arg));
        attributes.extend(firsts.map(|&first| program.op_of(first)).filter(|op| attribute_of.get(&user) != Some(op)));
    }
    attributes
}

/// The weight `i` of the first steps that reach `second`, if there are some and they agree.
fn sole_first_weight(program: &Program, cfg: &Cfg, second: &SecondStep) -> Option<Value> {
    let (mut merged, mut next, mut weight): (SmallVec<[Value; 16]>, _, _) = (smallvec![second.first], 0, None);
    while let Some(&value) = merged.get(next) {
        next += 1;
        let sources: SmallVec<[Value; 4]> = match program.op_of(value) {
            Op::Select => program.args(value)[1..].into(),
            Op::Phi => phi_sources(program, cfg, value).take(REACH).collect(),
            op if op == second.attribute && is_first_step(program, value) => {
                let i = program.args(value)[0];
                if weight.replace(i).is_some_and(|other| other != i) {
                    return None;
                }
                continue;
            }
            _ => continue,
        };
        for source in sources {
            if merged.len() < REACH && !merged.contains(&source) {
                merged.push(source);
            }
        }
    }
    weight
}

fn phi_sources(program: &Program, cfg: &Cfg, phi: Value) -> impl Iterator<Item = Value> {
    let block = program.inst(phi).block;
    let position = program.blocks[block].phis.iter().position(|&other| other == phi);
    let edges = cfg.predecessors(block).iter();
    edges.filter_map(move |&(from, slot)| {
        Some(program.blocks[from].terminator.edges()[usize::from(slot)].args[position?])
    })
}
