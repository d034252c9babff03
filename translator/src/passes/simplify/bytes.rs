//! Composes operations that only move whole bytes, and finds copies, swaps and fields among them.

use super::Simplifier;
use crate::ir::{Op, Program, Value};

const DEPTH: u32 = 4;

/// Where each byte of a word comes from: a byte of another value, or `None` for zero.
type Bytes = [Option<(Value, u8)>; 4];

fn bytes_of(program: &Program, value: Value, depth: u32) -> Bytes {
    if value == Value::ZERO {
        return [None; 4];
    }
    let moved =
        depth.checked_sub(1).and_then(|depth| moved_bytes(program, program.op_of(value), program.args(value), depth));
    moved.unwrap_or_else(|| [0, 1, 2, 3].map(|byte| Some((value, byte))))
}

/// The bytes of an instruction's result, if it only moves bytes.
fn moved_bytes(program: &Program, op: Op, args: &[Value], depth: u32) -> Option<Bytes> {
    let whole_bytes = |at: usize| {
        program.constant(args[at]).filter(|bits| bits % 8 == 0 && *bits <= 32).map(|bits| bits as usize / 8)
    };
    let source = |at: usize| bytes_of(program, args[at], depth);
    let pick = |from: Bytes, byte: &dyn Fn(usize) -> Option<usize>| -> Bytes {
        std::array::from_fn(|at| byte(at).and_then(|byte| *from.get(byte)?))
    };
    Some(match op {
        Op::ByteSwap => pick(source(0), &|at| Some(3 - at)),
        Op::Shl => whole_bytes(1).map(|count| pick(source(0), &|at| at.checked_sub(count)))?,
        Op::UShr => whole_bytes(1).map(|count| pick(source(0), &|at| Some(at + count)))?,
        Op::UBfe => {
            let (offset, count) = (whole_bytes(1)?, whole_bytes(2)?);
            pick(source(0), &|at| (at < count).then_some(at + offset))
        }
        Op::BitInsert => {
            let (offset, count) = (whole_bytes(2)?, whole_bytes(3)?);
            let (base, insert) = (source(0), source(1));
            std::array::from_fn(
                |at| if (offset..offset + count).contains(&at) { insert[at - offset] } else { base[at] },
            )
        }
        Op::And => {
            let mask = (program.constant(args[1])? as u32).to_le_bytes();
            mask.iter()
                .all(|&byte| byte == 0 || byte == 0xff)
                .then(|| pick(source(0), &|at| (mask[at] != 0).then_some(at)))?
        }
        Op::Or => {
            let a = Some(source(0)).filter(|a| a.contains(&None))?;
            let b = source(1);
            (0..4).all(|at| a[at].is_none() || b[at].is_none()).then(|| std::array::from_fn(|at| a[at].or(b[at])))?
        }
        _ => return None,
    })
}

impl Simplifier<'_> {
    pub(super) fn permutation(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        let moves_bytes = |value: Value| {
            matches!(
                self.b.op_of(value),
                Op::ByteSwap | Op::Shl | Op::UShr | Op::UBfe | Op::BitInsert | Op::And | Op::Or
            )
        };
        if !args.iter().any(|&arg| moves_bytes(arg)) {
            return None;
        }
        let bytes = moved_bytes(self.b, op, args, DEPTH)?;
        let Some((source, first)) = bytes[0] else { return (bytes == [None; 4]).then_some(Value::ZERO) };
        if bytes == [3, 2, 1, 0].map(|byte| Some((source, byte))) {
            return Some(self.b.op(Op::ByteSwap, source));
        }
        let count = bytes.iter().zip(first..).take_while(|&(&byte, at)| byte == Some((source, at))).count();
        let is_field = bytes[count..].iter().all(Option::is_none) && source != args[0];
        (is_field || count == 4).then(|| self.op(Op::UBfe, (source, 8 * u32::from(first), 8 * count as u32)))
    }
}
