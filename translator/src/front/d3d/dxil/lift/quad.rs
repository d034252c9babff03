//! Operations within a quad. Helper pixels take part in these.

use super::number::Number;
use super::{Call, unknown};
use crate::Stage;
use crate::error::Result;
use crate::front::d3d::dxil::opcode::Opcode;
use crate::front::d3d::stage::require_stage;
use crate::ir::{Builder, Builtin, Op, Type, Value};

pub fn intrinsic(b: &mut Builder, call: &Call<'_>) -> Result<Number> {
    require_stage(b, &[Stage::Pixel, Stage::Compute])?;
    if call.opcode == Opcode::QuadVote {
        let op = if b.constant(call.args[1]) == Some(0) { Op::Or } else { Op::And };
        // After the neighbour along x, that along y brings the votes of the other two.
        let votes = [1, 2].into_iter().fold(call.args[0], |votes, step| {
            let others = Number::bool(votes).moved(b, |b, word| b.op(Op::QuadSwap(step), word));
            b.op(op, (votes, others.value))
        });
        return Ok(Number::bool(votes));
    }
    let (number, lane) = (call.number(0), call.args[1]);
    let op = match (call.opcode, b.constant(lane)) {
        (Opcode::QuadOp, Some(direction @ 0..3)) => Op::QuadSwap(direction as u8 + 1),
        (Opcode::QuadOp, other) => return Err(unknown("direction in a quad", other.unwrap_or(0))),
        (_, Some(lane)) => Op::QuadBroadcast(lane as u8 % 4),
        (_, None) => return Ok(number.moved(b, |b, word| read_lane(b, word, lane))),
    };
    Ok(number.moved(b, |b, word| b.op(op, word)))
}

/// Before SPIR-V 1.5 the lane must be a constant.
fn read_lane(b: &mut Builder, word: Value, lane: Value) -> Value {
    let [first, others @ ..] = [0, 1, 2, 3].map(|lane| b.op(Op::QuadBroadcast(lane), word));
    (1..).zip(others).fold(first, |chosen, (candidate, value)| {
        let is_candidate = b.op(Op::IEq, (lane, candidate));
        b.op(Op::Select, (is_candidate, value, chosen))
    })
}

/// The slope of `value` along x (0) or y (1).
pub fn derivative(b: &mut Builder, value: Value, axis: u8, fine: bool) -> Result<Value> {
    require_stage(b, &[Stage::Pixel, Stage::Compute])?;
    if b.interface.stage == Stage::Pixel {
        return Ok(b.op(if axis == 0 { Op::Ddx(fine) } else { Op::Ddy(fine) }, value));
    }
    let step = 1 << axis;
    if !fine {
        let ends = [step, 0].map(|lane| b.typed(Op::QuadBroadcast(lane), Type::F32, value));
        return Ok(b.op(Op::FSub, ends));
    }
    let (other, lane) =
        (b.typed(Op::QuadSwap(step), Type::F32, value), b.builtin(Builtin::SubgroupLocalInvocationId, 0));
    let side = b.op(Op::And, (lane, u32::from(step)));
    let choice = (b.op(Op::IEq, (side, 0)), b.op(Op::FSub, (other, value)), b.op(Op::FSub, (value, other)));
    Ok(b.op(Op::Select, choice))
}
