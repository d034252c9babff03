//! Joins each product to the sums that take it, so that the device may round once. This changes last bits.
//!
//! What a position depends on is left alone. Two shaders that compute one position then still agree, whatever else
//! they compute and however the driver treats that.

use crate::Stage;
use crate::ir::{Builtin, Cfg, Io, Op, Program, Table, Value, sources_of};

pub fn fuse(program: &mut Program) {
    let cfg = Cfg::new(program);
    let is_pinned = position_sources(program, &cfg);
    for &block in &cfg.order {
        for value in std::mem::take(&mut program.blocks[block].insts) {
            if let (op @ (Op::FAdd | Op::FSub), &[x, y], false) =
                (program.op_of(value), program.args(value), is_pinned[value])
                && let Some((mut terms, subtrahend)) = terms(program, x, y)
            {
                if op == Op::FSub {
                    terms[subtrahend] = program.append(block, Op::FNeg, program.ty(value), &[terms[subtrahend]]);
                }
                program.replace(value, Op::MulAdd, terms);
            }
            program.blocks[block].insts.push(value);
        }
    }
}

/// The factors and the addend, if `x` or `y` is a product; and the one of them whose negation negates `y`.
fn terms(program: &Program, x: Value, y: Value) -> Option<([Value; 3], usize)> {
    let first = program.matching(x, Op::FMul).map(|[a, b]| ([a, b, y], 2));
    first.or_else(|| program.matching(y, Op::FMul).map(|[a, b]| ([a, b, x], 0)))
}

fn position_sources(program: &Program, cfg: &Cfg) -> Table<Value, bool> {
    let is_placed = |value: Value| matches!(program.op_of(value), Op::Output(Io::Builtin(Builtin::Position), _));
    let feeds_later_stage = match program.interface.stage {
        Stage::Vertex | Stage::Domain => !program.instructions().any(is_placed),
        stage => stage == Stage::Hull,
    };
    let is_position = |&value: &Value| match program.op_of(value) {
        // That stage may make positions of any of these.
        Op::Output(..) if feeds_later_stage => true,
        Op::Output(Io::Builtin(builtin), _) => builtin.is_invariant(),
        _ => false,
    };
    let mut roots: Vec<Value> = program.instructions().filter(is_position).collect();
    if !roots.is_empty() {
        // A position also depends on the way taken to it, and on what it reads back from memory.
        roots.extend(program.blocks.iter().filter_map(|(_, block)| block.terminator.condition()));
        roots.extend(program.instructions().filter(|&value| matches!(program.op_of(value), Op::Store(..))));
    }
    sources_of(program, cfg, roots)
}
