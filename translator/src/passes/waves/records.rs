//! A quick proof for the commonest use of a buffer, in which each lane keeps to a record of its own.
//!
//! Where all the accesses to a memory differ only by constants, one extent covers them. If no two lanes' extents meet,
//! no pair of accesses need be compared.

use super::addresses::Addresses;
use super::footprint::words;
use super::spread::{Extent, LaneBox, Spread};
use crate::ir::{Memory, MemoryDecl, Op, Program, Value};

/// Larger constants are left to the general proof, so that no sum here wraps round.
const FARTHEST: i32 = 1 << 24;

/// `accesses` are all those to `memory`.
pub fn lanes_keep_apart(program: &Program, addresses: &mut Addresses, memory: Memory, accesses: &[Value]) -> bool {
    let Some((extent, lanes)) = record(program, addresses, memory, accesses) else { return false };
    !addresses.shape.can_meet([std::slice::from_ref(&extent); 2], [lanes; 2])
}

/// The bytes that cover a lane's accesses, and the lanes that make any.
fn record(
    program: &Program,
    addresses: &mut Addresses,
    memory: Memory,
    accesses: &[Value],
) -> Option<(Extent, LaneBox)> {
    let declaration = &program.interface.memories[memory];
    let is_plain = *declaration != MemoryDecl::Device && declaration.binding().is_none_or(|binding| binding.count == 1);
    let &[mut guard, _, first, ..] = program.args(*accesses.first().filter(|_| is_plain)?) else { return None };
    let ((base, origin), mut low, mut high) = (split(program, first)?, i32::MAX, i32::MIN);
    for &access in accesses {
        let args = program.args(access);
        let count = match program.op_of(access) {
            Op::Store(..) => words(program, args[3]),
            Op::Load(..) | Op::Atomic(..) => words(program, access),
            _ => return None,
        };
        let (_, offset) = split(program, args[2]).filter(|(other, _)| *other == base)?;
        (low, high) = (low.min(offset), high.max(offset + count as i32));
        guard = if guard == args[0] { guard } else { Value::TRUE };
    }
    let lanes = addresses.under(guard);
    let start = addresses.of_index(first).plus(&Spread::constant((low - origin).cast_unsigned())).times(4);
    Some((Extent { start, length: 4 * (high - low).cast_unsigned() }, lanes))
}

/// The part of a word index that is not constant.
#[derive(PartialEq)]
enum Base {
    Words(Value),
    /// An address, and the distance by which it is advanced, if any.
    Bytes(Value, Value),
}

/// A word index as a base and a number of words.
fn split(program: &Program, index: Value) -> Option<(Base, i32)> {
    let (words, offset) = without_constant(program, index)?;
    let Some([address, _]) = program.matching(words, Op::UShr).filter(|&[_, count]| program.constant(count) == Some(2))
    else {
        return Some((Base::Words(words), offset));
    };
    let (address, after) = without_constant(program, address)?;
    let [address, distance] = program.matching(address, Op::Advance).unwrap_or([address, Value::ZERO]);
    let ((address, before), (distance, farther)) =
        (without_constant(program, address)?, without_constant(program, distance)?);
    let bytes = after + before + farther;
    (bytes % 4 == 0).then_some((Base::Bytes(address, distance), offset + bytes / 4))
}

fn without_constant(program: &Program, value: Value) -> Option<(Value, i32)> {
    let sum = program.matching(value, Op::IAdd).and_then(|[rest, added]| Some((rest, program.constant(added)? as i32)));
    Some(sum.unwrap_or((value, 0))).filter(|(_, constant)| (-FARTHEST..FARTHEST).contains(constant))
}
