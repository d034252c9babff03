//! Rewrites a waterfall loop as the one turn in which all its lanes are served.

use rustc_hash::FxHashMap;

use crate::ir::{Block, Builder, Class, Edge, MemoryDecl, Op, Program, Terminator, Type, Value};

pub struct Drain {
    /// The lanes that enter the loop.
    pub pending: Value,
    /// The keys and their comparisons, with what each is for a lane that is served.
    pub replacements: Vec<(Value, Value)>,
    /// The keys that are used after the loop, where another lane's may have been the last.
    pub leftovers: Vec<Value>,
    /// The blocks that such a lane may run, in order, each with the edge that it takes if that is known.
    pub path: Vec<(Block, Option<usize>)>,
    /// Whether a branch on the path depends on a key, as one on the kind of a descriptor does.
    pub parts_lanes: bool,
}

impl Drain {
    pub fn new(pending: Value) -> Self {
        Self { pending, replacements: Vec::new(), leftovers: Vec::new(), path: Vec::new(), parts_lanes: false }
    }

    pub fn has(&self, block: Block) -> bool {
        self.path.iter().any(|&(on_path, _)| on_path == block)
    }

    /// Where lanes would part, all run every block. A load by a pointer that has no guard may then fault.
    pub fn is_possible(&self, program: &Program) -> bool {
        let may_fault = |&value: &Value| match program.op_of(value) {
            Op::LoadConstant(memory, _) => program.interface.memories[memory] == MemoryDecl::Device,
            _ => false,
        };
        !self.parts_lanes || !self.path[1..].iter().any(|&(block, _)| program.blocks[block].insts.iter().any(may_fault))
    }

    pub fn apply(&self, program: &mut Program) {
        for &(value, by) in &self.replacements {
            if self.leftovers.contains(&value) {
                self.replace_in_loop(program, value, by);
                program.replace(value, Op::ReadLane, [by, Value::ZERO]);
            } else {
                program.replace(value, Op::Select, [Value::TRUE, by, by]);
            }
        }
        for &(block, slot) in &self.path {
            let terminator = &mut program.blocks[block].terminator;
            if let Some(slot) = slot {
                *terminator = Terminator::Jump(terminator.edges()[slot].clone());
            }
        }
        if self.parts_lanes {
            self.flatten(program);
        }
    }

    fn replace_in_loop(&self, program: &mut Program, key: Value, by: Value) {
        let replace = |args: &mut [Value]| args.iter_mut().filter(|arg| **arg == key).for_each(|arg| *arg = by);
        for &(block, _) in &self.path {
            program.blocks[block].insts.clone().into_iter().for_each(|value| replace(program.args_mut(value)));
            let edges = program.blocks[block].terminator.edges_mut().iter_mut();
            edges.filter(|edge| self.has(edge.to)).for_each(|edge| replace(&mut edge.args));
        }
    }

    /// Chains the blocks one after another, each under a mask of the lanes that would have come to it.
    fn flatten(&self, program: &mut Program) {
        // For each block, those lanes, and what they pass to its phis.
        let mut arrivals: FxHashMap<Block, (Value, Edge)> = FxHashMap::default();
        let mut masks = Vec::with_capacity(self.path.len());
        let mut b = Builder::resume(program.take());
        for pair in self.path.windows(2) {
            let (block, lanes) = (pair[0].0, arrivals.get(&pair[0].0).map_or(Value::TRUE, |&(lanes, _)| lanes));
            masks.push((block, lanes));
            b.switch_to(block);
            let (terminator, mut search) = (b.blocks[block].terminator.clone(), None);
            for (slot, edge) in terminator.edges().iter().enumerate() {
                let condition = terminator.condition().unwrap_or(Value::TRUE);
                let condition = if slot == 0 { condition } else { b.op(Op::Not, condition) };
                let takers = b.op(Op::And, [lanes, condition]);
                if edge.to == block {
                    search = Some(self.while_any_searches(&mut b, takers, edge));
                    continue;
                }
                let (all, merged) = arrivals.entry(edge.to).or_insert_with(|| (takers, edge.clone()));
                *all = b.op(Op::Or, [*all, takers]);
                for (earlier, &arg) in merged.args.iter_mut().zip(&edge.args) {
                    *earlier = b.op(Op::Select, [takers, arg, *earlier]);
                }
            }
            let onward = arrivals[&pair[1].0].1.clone();
            b.terminate(match search {
                Some((any, back)) => Terminator::Branch(any, [back, onward]),
                None => Terminator::Jump(onward),
            });
        }
        *program = b.finish();
        for (block, lanes) in masks.into_iter().filter(|&(_, lanes)| lanes != Value::TRUE) {
            program.blocks[block].insts.clone().into_iter().for_each(|value| confine(program, value, lanes));
        }
    }

    /// The condition and the back edge of a search that goes on while any lane does. A lane that has finished keeps
    /// its phis, so it computes the same again.
    fn while_any_searches(&self, b: &mut Builder, lanes: Value, back: &Edge) -> (Value, Edge) {
        let (goes_on, phis) = (b.op(Op::And, [self.pending, lanes]), b.blocks[back.to].phis.clone());
        let args =
            phis.into_iter().zip(&back.args).map(|(phi, &next)| b.op(Op::Select, [goes_on, next, phi])).collect();
        (b.op(Op::Any, goes_on), Edge { to: back.to, args })
    }
}

/// Makes an instruction harmless outside `lanes`, where a descriptor's index may be meant for another array.
fn confine(program: &mut Program, value: Value, lanes: Value) {
    let op = program.op_of(value);
    if matches!(op.class(), Class::Read | Class::Write) {
        program.args_mut(value)[0] =
            program.insert_before(value, Op::And, Type::Bool, &[lanes, program.args(value)[0]]);
    } else if op.memory().is_some() || op.image().is_some() {
        for position in 0..1 + usize::from(op.sampler().is_some()) {
            let operands = [lanes, program.args(value)[position], Value::ZERO];
            program.args_mut(value)[position] = program.insert_before(value, Op::Select, Type::I32, &operands);
        }
    }
}
