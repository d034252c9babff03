//! Proves that a step of a reduction in a tree needs no order among its lanes.
//!
//! In `if (i < width) a[i] += a[i + width]` the lanes write only records below `width`, and read others only from
//! `width` up. That holds for one value of `width`, so it says nothing of accesses from two turns of a loop.

use super::footprint::words;
use super::uniformity::Uniformity;
use crate::ir::{Op, Program, Value};
use crate::passes::linear::Linear;

/// With a width and factors up to this, no address wraps round.
const LARGEST: i32 = 1 << 14;

/// Whether one of two accesses under one guard lies wholly below a width, and the other from that width up.
pub fn lie_in_opposite_halves(uniformity: &Uniformity, pair: [Value; 2]) -> bool {
    let program = uniformity.program;
    let [Some(a), Some(b)] = pair.map(|access| Bytes::of(program, access)) else { return false };
    let [guard, other_guard] = pair.map(|access| program.args(access)[0]);
    let [memory, other_memory] = pair.map(|access| program.op_of(access).memory());
    let parts = program.matching::<2>(guard, Op::And).unwrap_or([guard; 2]);
    let splits = |[index, width]: [Value; 2]| {
        uniformity.is_uniform(width)
            && is_small(uniformity, width)
            && (a.lies_below(&b, index, width) || b.lies_below(&a, index, width))
    };
    guard == other_guard
        && memory == other_memory
        && parts.into_iter().filter_map(|part| program.matching(part, Op::ULt)).any(splits)
}

/// Whether `width` starts at a small constant, and only shrinks.
fn is_small(uniformity: &Uniformity, width: Value) -> bool {
    let (program, block) = (uniformity.program, uniformity.program.inst(width).block);
    let Ok(position) = program.blocks[block].phis.binary_search(&width) else { return false };
    uniformity.cfg.incoming(program, block).map(|(_, edge)| edge.args[position]).all(|next| {
        program.constant(next).is_some_and(|bits| bits <= LARGEST as u64)
            || program.matching::<2>(next, Op::UShr).is_some_and(|[shifted, _]| shifted == width)
    })
}

/// What an access touches.
struct Bytes {
    start: Linear,
    length: i32,
}

impl Bytes {
    fn of(program: &Program, access: Value) -> Option<Self> {
        let (op, args) = (program.op_of(access), program.args(access));
        let data = match op {
            Op::Load(..) => access,
            Op::Store(..) => args[3],
            _ => return None,
        };
        let start = match program.matching(args[2], Op::UShr) {
            Some([address, count]) if program.constant(count) == Some(2) => Linear::of(program, [(address, 1)]),
            _ => Linear::of(program, [(args[2], 4)]),
        };
        let mut numbers = start.terms.iter().map(|term| term.1).chain([start.constant]);
        let is_plain =
            args[1] == Value::ZERO && numbers.all(|number| (0..=LARGEST).contains(&number) && number % 4 == 0);
        is_plain.then(|| Self { start, length: 4 * words(program, data) as i32 })
    }

    /// Whether this ends before `other` starts, whatever the two lanes' `index` below `width`.
    fn lies_below(&self, other: &Self, index: Value, width: Value) -> bool {
        let record = self.start.factor_of(index);
        self.start.terms.len() == 1
            && other.start.terms.iter().all(|term| term.0 == index || term.0 == width)
            && (1..=other.start.factor_of(width)).contains(&record)
            && self.start.constant + self.length <= other.start.constant + record
    }
}
