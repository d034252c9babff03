//! Integer and bit opcodes with one 32-bit result, which the table has no formula for.

use crate::gcn::isa::Opcode::{self, *};
use crate::ir::{Builder, Op, Value};

pub(super) fn compute(b: &mut Builder, opcode: Opcode, [x, y, z, _]: [Value; 4]) -> Option<Value> {
    Some(match opcode {
        VCndmaskB32 => b.op(Op::Select, (z, y, x)),

        VAlignbitB32 => funnel_shift_right(b, x, y, z),
        VAlignbyteB32 => {
            let bits = b.op(Op::Shl, (z, 3));
            funnel_shift_right(b, x, y, bits)
        }

        VBfeU32 => extract_field(b, Op::UBfe, x, y, z),
        VBfeI32 => extract_field(b, Op::SBfe, x, y, z),
        // A constant mask tells the optimiser which bits come from where.
        VBfiB32 if b.constant(x).is_some() => {
            let rest = b.op(Op::Not, x);
            let parts = [(y, x), (z, rest)].map(|part| b.op(Op::And, part));
            b.op(Op::Or, parts)
        }
        VBfiB32 => {
            let different = b.op(Op::Xor, (y, z));
            let changed = b.op(Op::And, (x, different));
            b.op(Op::Xor, (changed, z))
        }
        VBfmB32 => {
            let one = b.literal(1);
            let above = shift(b, Op::Shl, one, x);
            let ones = b.op(Op::ISub, (above, 1));
            shift(b, Op::Shl, ones, y)
        }
        VFfbhU32 => find_from_top(b, Op::FindUMsb, x),
        VFfbhI32 => find_from_top(b, Op::FindSMsb, x),
        VBcntU32B32 => {
            let count = b.op(Op::BitCount, x);
            add(b, count, y)
        }
        VMbcntLoU32B32 => count_lower_lanes(b, false, x, y),
        VMbcntHiU32B32 => count_lower_lanes(b, true, x, y),

        VMulU32U24 | VMadU32U24 => multiply_24(b, Op::UBfe, Op::IMul, [x, y], z),
        VMulI32I24 | VMadI32I24 => multiply_24(b, Op::SBfe, Op::IMul, [x, y], z),
        VMulHiU32U24 => multiply_24(b, Op::UBfe, Op::UMulHigh, [x, y], z),
        VMulHiI32I24 => multiply_24(b, Op::SBfe, Op::SMulHigh, [x, y], z),

        VMed3I32 => median(b, Op::SMin, Op::SMax, [x, y, z]),
        VMed3U32 => median(b, Op::UMin, Op::UMax, [x, y, z]),

        VSadU8 => sum_of_differences(b, Fields::Bytes, x, y, z),
        VMsadU8 => sum_of_differences(b, Fields::MaskedBytes, x, y, z),
        VSadU16 => sum_of_differences(b, Fields::Shorts, x, y, z),
        VSadHiU8 => {
            let sum = sum_of_differences(b, Fields::Bytes, x, y, Value::ZERO);
            let sum = b.op(Op::Shl, (sum, 16));
            add(b, sum, z)
        }
        VSadU32 => {
            let difference = distance(b, x, y);
            add(b, difference, z)
        }
        VLerpU8 => average_bytes(b, x, y, z),
        VPermB32 => permute_bytes(b, [y, x], z),
        VSatPkU8I16 => {
            let [low, high] = [0, 16].map(|offset| {
                let short = b.op(Op::SBfe, (x, offset, 16));
                clamp_signed(b, short, 0, 0xff)
            });
            b.op(Op::BitInsert, (low, high, 8, 8))
        }
        _ => return None,
    })
}

/// Many opcodes add a source that is absent or zero.
fn add(b: &mut Builder, value: Value, addend: Value) -> Value {
    if addend == Value::ZERO { value } else { b.op(Op::IAdd, (value, addend)) }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn low_five_bits(b: &mut Builder, value: Value) -> Value {
    if b.constant(value).is_some_and(|bits| bits < 32) { value } else { b.op(Op::And, (value, 31)) }
}

/// Only five bits of the count matter.
pub(super) fn shift(b: &mut Builder, op: Op, value: Value, count: Value) -> Value {
    let count = low_five_bits(b, count);
    if count == Value::ZERO { value } else { b.op(op, (value, count)) }
}

/// The bits that a shift by `count` moves out of `value`, where they enter the next word; `op` is the opposite shift.
pub(super) fn shifted_out(b: &mut Builder, op: Op, value: Value, count: Value) -> Value {
    match b.constant(count).map(|count| count as u32 & 31) {
        Some(0) => Value::ZERO,
        Some(count) => b.op(op, (value, 32 - count)),
        None => {
            // Two steps, because a count of 0 needs a shift by 32.
            let value = b.op(op, (value, 1));
            let rest = b.op(Op::Not, count);
            shift(b, op, value, rest)
        }
    }
}

/// The low word of `high:low >> (count & 31)`.
pub(super) fn funnel_shift_right(b: &mut Builder, high: Value, low: Value, count: Value) -> Value {
    let kept = shift(b, Op::UShr, low, count);
    let entered = shifted_out(b, Op::Shl, high, count);
    b.op(Op::Or, (kept, entered))
}

/// A field that runs past bit 31 ends there.
fn extract_field(b: &mut Builder, op: Op, value: Value, offset: Value, width: Value) -> Value {
    let (offset, mut width) = (low_five_bits(b, offset), low_five_bits(b, width));
    if b.constant(offset).zip(b.constant(width)).is_none_or(|(offset, width)| offset + width > 32) {
        let room = b.op(Op::ISub, (32, offset));
        width = b.op(Op::UMin, (width, room));
    }
    b.op(op, (value, offset, width))
}

/// Counts from bit 31, and keeps the -1 that means "none".
fn find_from_top(b: &mut Builder, search: Op, value: Value) -> Value {
    let position = b.op(search, value);
    let mirrored = b.op(Op::Xor, (position, 31));
    let none = b.op(Op::SLt, (position, 0));
    b.op(Op::Select, (none, -1, mirrored))
}

/// Adds the number of bits in one half of a mask that belong to lanes below this one.
fn count_lower_lanes(b: &mut Builder, high_half: bool, mask: Value, addend: Value) -> Value {
    let lane = b.op(Op::LaneId, []);
    let below_in_low_half = b.op(Op::UMin, (lane, 32));
    let is_full = b.constant(mask) == Some(u32::MAX.into());
    if high_half && is_full && addend == below_in_low_half {
        return lane;
    }
    let below = if high_half { b.op(Op::ISub, (lane, below_in_low_half)) } else { below_in_low_half };
    if is_full {
        return add(b, below, addend);
    }
    let lower = b.op(Op::UBfe, (mask, 0, below));
    let count = b.op(Op::BitCount, lower);
    add(b, count, addend)
}

fn multiply_24(b: &mut Builder, extend: Op, multiply: Op, factors: [Value; 2], addend: Value) -> Value {
    let factors = factors.map(|factor| b.op(extend, (factor, 0, 24)));
    let product = b.op(multiply, factors);
    add(b, product, addend)
}

pub(super) fn clamp_signed(b: &mut Builder, value: Value, least: i32, most: i32) -> Value {
    let above = b.op(Op::SMax, (value, least));
    b.op(Op::SMin, (above, most))
}

/// Each byte of `selectors` picks a byte of the result: 0 to 7 a byte of `words`, 8 to 11 the sign of one of their
/// halves, 12 zero, and any other all ones.
fn permute_bytes(b: &mut Builder, words: [Value; 2], selectors: Value) -> Value {
    (0..4).fold(Value::ZERO, |result, place| {
        let selector = b.op(Op::UBfe, (selectors, 8 * place, 8));
        let is_zero = b.op(Op::IEq, (selector, 12));
        let mut byte = b.op(Op::Select, (is_zero, 0, 0xff));
        // The signs and then the bytes: the selector after their last, how many a word has, and where they lie.
        for (end, in_a_word, first_bit, bits) in [(12, 2, 15, 1), (8, 4, 0, 8)] {
            let is_in_run = b.op(Op::ULt, (selector, end));
            let (which_word, which_field) =
                (b.op(Op::And, (selector, in_a_word)), b.op(Op::And, (selector, in_a_word - 1)));
            let (is_high, start) = (b.op(Op::INe, (which_word, 0)), b.op(Op::IMul, (which_field, 32 / in_a_word)));
            let (word, offset) = (b.op(Op::Select, (is_high, words[1], words[0])), b.op(Op::IAdd, (start, first_bit)));
            let field = b.op(Op::SBfe, (word, offset, bits));
            byte = b.op(Op::Select, (is_in_run, field, byte));
        }
        b.op(Op::BitInsert, (result, byte, 8 * place, 8))
    })
}

fn median(b: &mut Builder, min: Op, max: Op, mut sources: [Value; 3]) -> Value {
    // A clamp's two bounds then fold.
    sources.sort_by_key(|&source| b.constant(source).is_some());
    let [x, y, z] = sources;
    let [low, high] = [min, max].map(|op| b.op(op, (y, z)));
    let above = b.op(max, (x, low));
    b.op(min, (above, high))
}

fn distance(b: &mut Builder, x: Value, y: Value) -> Value {
    let ends = [Op::UMax, Op::UMin].map(|op| b.op(op, (x, y)));
    b.op(Op::ISub, ends)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fields {
    Bytes,
    /// Bytes that are zero in the reference do not count.
    MaskedBytes,
    Shorts,
}

pub(super) fn sum_of_differences(b: &mut Builder, fields: Fields, x: Value, reference: Value, start: Value) -> Value {
    let width = if fields == Fields::Shorts { 16 } else { 8 };
    (0..32 / width).fold(start, |sum, index| {
        let [x, reference] = [x, reference].map(|word| b.op(Op::UBfe, (word, index * width, width)));
        let mut difference = distance(b, x, reference);
        if fields == Fields::MaskedBytes {
            let masked = b.op(Op::IEq, (reference, 0));
            difference = b.op(Op::Select, (masked, 0, difference));
        }
        add(b, difference, sum)
    })
}

/// `(x + y + bit 0 of rounding) / 2` in each byte. No step carries from one byte into the next.
fn average_bytes(b: &mut Builder, x: Value, y: Value, rounding: Value) -> Value {
    let [common, different] = [Op::And, Op::Xor].map(|op| b.op(op, (x, y)));
    let halved = b.op(Op::UShr, (different, 1));
    let halved = b.op(Op::And, (halved, 0x7f7f_7f7f));
    let rounding = b.op(Op::And, (rounding, 0x0101_0101));
    let round_up = b.op(Op::And, (different, rounding));
    let rounded_down = b.op(Op::IAdd, (common, halved));
    b.op(Op::IAdd, (rounded_down, round_up))
}
