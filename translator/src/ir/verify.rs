//! Checks that a program is well formed. In the blocks that the entry reaches:
//!
//! - no edge leads to the entry;
//! - an edge has one value for each phi of its target, of that phi's shape;
//! - a branch's condition is a `Bool`;
//! - a definition dominates its uses, and stands in the block that it names;
//! - an instruction has the operands and the result that its operation declares;
//! - the memory, image or sampler that an instruction names is declared.

use super::op::Slot;
use super::{Block, Cfg, Dominators, Op, Program, Table, Type, Value};
use crate::error::{Error, Result};

pub fn verify(program: &Program) -> Result<()> {
    let cfg = Cfg::new(program);
    let dominators = Dominators::new(&cfg);
    let mut defined = Table::filled(program.value_count(), false);
    let fail = |block: Block, problem: String| Err(Error::internal(format_args!("bad IR in {block:?}: {problem}")));
    if !cfg.predecessors(Block::ENTRY).is_empty() {
        return fail(Block::ENTRY, "an edge leads to the entry".into());
    }
    for &block in &cfg.order {
        let data = &program.blocks[block];
        let available = |defined: &Table<Value, bool>, value: Value| {
            program.constant(value).is_some()
                || defined[value] && dominators.dominates(program.inst(value).block, block)
        };
        for &value in data.phis.iter().chain(&data.insts) {
            let problem = if program.inst(value).block != block {
                Some("is listed in the wrong block")
            } else if !program.args(value).iter().all(|&arg| available(&defined, arg)) {
                Some("uses a value that does not dominate it")
            } else {
                type_problem(program, value)
            };
            if let Some(problem) = problem {
                let types: Vec<Type> = program.args(value).iter().map(|&arg| program.ty(arg)).collect();
                return fail(
                    block,
                    format!("{value:?} = {:?} {types:?} -> {:?} {problem}", program.op_of(value), program.ty(value)),
                );
            }
            defined[value] = true;
        }
        let fits = |value: Value, ty: Type| available(&defined, value) && program.ty(value).same_shape(ty);
        if data.terminator.condition().is_some_and(|condition| !fits(condition, Type::Bool)) {
            return fail(block, "the condition is not an available Bool".into());
        }
        for edge in data.terminator.edges() {
            let phis = &program.blocks[edge.to].phis;
            if phis.len() != edge.args.len()
                || !phis.iter().zip(&edge.args).all(|(&phi, &arg)| fits(arg, program.ty(phi)))
            {
                return fail(block, format!("the values on the edge to {:?} do not fit its phis", edge.to));
            }
        }
    }
    Ok(())
}

fn type_problem(program: &Program, value: Value) -> Option<&'static str> {
    let (op, ty, args) = (program.op_of(value), program.ty(value), program.args(value));
    let (signature, interface) = (op.signature(), &program.interface);
    if args.len() != signature.operands.len() {
        return Some("has the wrong number of operands");
    }
    if op.memory().is_some_and(|memory| interface.memories.get(memory).is_none())
        || op.image().is_some_and(|image| interface.images.get(image).is_none())
        || op.sampler().is_some_and(|sampler| interface.samplers.get(sampler).is_none())
    {
        return Some("names a resource that is not declared");
    }
    let logic = matches!(op, Op::And | Op::Or | Op::Xor | Op::Not);
    let mut shape = None;
    let mut fits = |slot: Slot, given: Type| match slot {
        Slot::Fixed(wanted) => given.same_shape(wanted),
        Slot::Int | Slot::Float => {
            let scalar = matches!(given.as_int(), Type::I32 | Type::I64) || logic && given == Type::Bool;
            scalar && given.same_shape(*shape.get_or_insert(given))
        }
        Slot::Same => given.same_shape(ty),
        Slot::Ints | Slot::Floats => given != Type::Bool,
        Slot::Any => true,
    };
    if !signature.operands.iter().zip(args).all(|(&slot, &arg)| fits(slot, program.ty(arg))) {
        return Some("has an operand of the wrong shape");
    }
    let result_fits = match (signature.result, op) {
        (Slot::Fixed(wanted), _) => ty == wanted,
        (Slot::Int, _) => fits(Slot::Int, ty) && !ty.is_float(),
        (Slot::Float, _) => fits(Slot::Float, ty) && ty.is_float(),
        (_, Op::Extract(component)) => usize::from(component) < program.ty(args[0]).components(),
        (_, Op::Vector) => args.iter().enumerate().all(|(position, &arg)| {
            program.ty(arg).as_int() == if position < ty.components() { Type::I32 } else { Type::Void }
        }),
        _ => ty != Type::Void,
    };
    (!result_fits).then_some("has a result of the wrong type")
}
