//! Integer opcodes whose result is wider than a dword, or has a carry.
//!
//! They work on 32-bit words, so they do not need a device with 64-bit integers.

use super::integer::{Fields, funnel_shift_right, shift, shifted_out, sum_of_differences};
use super::{Words, words};
use crate::gcn::isa::Opcode::{self, *};
use crate::ir::{Builder, Op, Value};

pub(super) fn compute(b: &mut Builder, opcode: Opcode, sources: &[Words; 4]) -> Option<(Words, Option<Value>)> {
    let [x, y, z, _] = sources.map(|source| source[0]);
    let with_carry = |(value, carry)| (words([value]), Some(carry));
    Some(match opcode {
        VAddI32 => with_carry(add(b, x, y, Value::FALSE)),
        VAddcU32 => with_carry(add(b, x, y, z)),
        VSubI32 => with_carry(subtract(b, x, y, Value::FALSE)),
        VSubrevI32 => with_carry(subtract(b, y, x, Value::FALSE)),
        VSubbU32 => with_carry(subtract(b, x, y, z)),
        VSubbrevU32 => with_carry(subtract(b, y, x, z)),
        VMadU64U32 => multiply_add(b, Op::UMulHigh, x, y, sources[2]),
        VMadI64I32 => multiply_add(b, Op::SMulHigh, x, y, sources[2]),
        VLshlB64 => (words(shift_pair(b, Op::Shl, [x, sources[0][1]], y)), None),
        VLshrB64 => (words(shift_pair(b, Op::UShr, [x, sources[0][1]], y)), None),
        VAshrI64 => (words(shift_pair(b, Op::SShr, [x, sources[0][1]], y)), None),
        VMqsadU32U8 => (sliding_differences(b, Fields::MaskedBytes, sources[0], y, sources[2]), None),
        VQsadPkU16U8 | VMqsadPkU16U8 => {
            let fields = if opcode == VQsadPkU16U8 { Fields::Bytes } else { Fields::MaskedBytes };
            let starts = [0, 1, 2, 3].map(|index| b.op(Op::UBfe, (sources[2][index / 2], 16 * (index as u32 % 2), 16)));
            let sums = sliding_differences(b, fields, sources[0], y, starts);
            (words([0, 2].map(|index| b.op(Op::BitInsert, (sums[index], sums[index + 1], 16, 16)))), None)
        }
        _ => return None,
    })
}

fn add(b: &mut Builder, x: Value, y: Value, carry_in: Value) -> (Value, Value) {
    let sum = b.op(Op::IAdd, (x, y));
    let carry = b.op(Op::ULt, (sum, x));
    if carry_in == Value::FALSE {
        return (sum, carry);
    }
    let extra = b.op(Op::Select, (carry_in, 1, 0));
    let total = b.op(Op::IAdd, (sum, extra));
    let second_carry = b.op(Op::ULt, (total, sum));
    (total, b.op(Op::Or, (carry, second_carry)))
}

fn subtract(b: &mut Builder, x: Value, y: Value, borrow_in: Value) -> (Value, Value) {
    let difference = b.op(Op::ISub, (x, y));
    let borrow = b.op(Op::ULt, (x, y));
    if borrow_in == Value::FALSE {
        return (difference, borrow);
    }
    let extra = b.op(Op::Select, (borrow_in, 1, 0));
    let (total, second_borrow) = subtract(b, difference, extra, Value::FALSE);
    (total, b.op(Op::Or, (borrow, second_borrow)))
}

/// The mask result is bit 64 of the sum, which for signed numbers is its true sign.
fn multiply_add(b: &mut Builder, multiply_high: Op, x: Value, y: Value, addend: Words) -> (Words, Option<Value>) {
    let product = [Op::IMul, multiply_high].map(|op| b.op(op, (x, y)));
    let (low, carry) = add(b, product[0], addend[0], Value::FALSE);
    let (high, mut top_bit) = add(b, product[1], addend[1], carry);
    if multiply_high == Op::SMulHigh {
        let signs = b.op(Op::Xor, (product[1], addend[1]));
        let one_is_negative = b.op(Op::SLt, (signs, 0));
        top_bit = b.op(Op::Xor, (top_bit, one_is_negative));
    }
    (words([low, high]), Some(top_bit))
}

/// Shifts a 64-bit number, low word first, by the low six bits of `count`.
fn shift_pair(b: &mut Builder, op: Op, [low, high]: [Value; 2], count: Value) -> [Value; 2] {
    // Bits flow from `giver` into `taker`.
    let (giver, taker, along, against) =
        if op == Op::Shl { (low, high, Op::Shl, Op::UShr) } else { (high, low, Op::UShr, Op::Shl) };
    let shifted = shift(b, op, giver, count);
    let parts = [shift(b, along, taker, count), shifted_out(b, against, giver, count)];
    let mixed = b.op(Op::Or, parts);
    let fill = if op == Op::SShr { b.op(Op::SShr, (high, 31)) } else { Value::ZERO };
    let whole_word = b.op(Op::And, (count, 32));
    let is_far = b.op(Op::INe, (whole_word, 0));
    let [giver, taker] = [(fill, shifted), (shifted, mixed)].map(|(far, near)| b.op(Op::Select, (is_far, far, near)));
    if op == Op::Shl { [giver, taker] } else { [taker, giver] }
}

/// Compares `reference` with the four bytes at each of the first four offsets of `window`.
fn sliding_differences(b: &mut Builder, fields: Fields, window: Words, reference: Value, starts: Words) -> Words {
    std::array::from_fn(|index| {
        let offset = b.literal(8 * index as u32);
        let bytes = funnel_shift_right(b, window[1], window[0], offset);
        sum_of_differences(b, fields, bytes, reference, starts[index])
    })
}
