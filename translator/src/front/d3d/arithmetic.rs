//! Direct3D's arithmetic, where it defines what the IR leaves undefined or does not have.

use crate::front::kit::fields::set_bits;
use crate::ir::{Builder, Op, Value};

/// The components of a vector, with the last one repeated to make four.
pub fn components(b: &mut Builder, vector: Value) -> [Value; 4] {
    let last = b.ty(vector).components() - 1;
    std::array::from_fn(|component| b.extract(vector, component.min(last)))
}

/// The components that `mask` has.
pub fn each(mask: u32) -> impl Iterator<Item = usize> {
    set_bits(mask & 0xf).map(|component| component as usize)
}

/// All ones if `condition` holds, else zero: a comparison's result in a register.
pub fn mask(b: &mut Builder, condition: Value) -> Value {
    b.op(Op::Select, (condition, u32::MAX, 0))
}

/// The condition that [`mask`] made `value` from.
pub fn unmask(b: &Builder, value: Value) -> Option<Value> {
    match (b.op_of(value), b.args(value)) {
        (Op::Select, &[condition, ones, Value::ZERO]) if b.constant(ones) == Some(u32::MAX.into()) => Some(condition),
        _ => None,
    }
}

/// Whether any bit is set.
pub fn is_nonzero(b: &mut Builder, value: Value) -> Value {
    unmask(b, value).unwrap_or_else(|| b.op(Op::INe, (value, 0)))
}

/// A shift by the low five bits of `count`, or six for a 64-bit value.
pub fn shift(b: &mut Builder, op: Op, value: Value, count: Value) -> Value {
    let count = b.op(Op::And, (count, if b.ty(value).is_64_bit() { 63 } else { 31 }));
    b.op(op, (value, count))
}

/// `UDiv` or `URem`. Both give all ones for a divisor of zero.
pub fn divide(b: &mut Builder, op: Op, dividend: Value, divisor: Value) -> Value {
    let ty = b.ty(divisor);
    let [zero, one, ones] = [0, 1, u64::MAX].map(|bits| b.bits(ty, bits));
    let by_zero = b.op(Op::IEq, (divisor, zero));
    let divisor = b.op(Op::UMax, (divisor, one));
    let result = b.op(op, (dividend, divisor));
    b.op(Op::Select, (by_zero, ones, result))
}

/// A field's offset and width count modulo 32, and it ends at bit 31 at the latest.
fn field(b: &mut Builder, width: Value, offset: Value) -> (Value, Value) {
    let [width, offset] = [width, offset].map(|bits| b.op(Op::And, (bits, 31)));
    let room = b.op(Op::ISub, (32, offset));
    (offset, b.op(Op::UMin, (width, room)))
}

/// `UBfe` or `SBfe`.
pub fn extract_bits(b: &mut Builder, op: Op, width: Value, offset: Value, value: Value) -> Value {
    let (offset, width) = field(b, width, offset);
    b.op(op, (value, offset, width))
}

pub fn insert_bits(b: &mut Builder, width: Value, offset: Value, insert: Value, base: Value) -> Value {
    let (offset, width) = field(b, width, offset);
    b.op(Op::BitInsert, (base, insert, offset, width))
}

/// A bit's position, counted down from the top of a number of `bits` bits. The -1 of a failed search stays.
pub fn from_top(b: &mut Builder, position: Value, bits: u32) -> Value {
    let (mirrored, none) = (b.op(Op::ISub, (bits - 1, position)), b.op(Op::SLt, (position, 0)));
    b.op(Op::Select, (none, position, mirrored))
}

/// The sum, and the carry as 0 or 1.
pub fn add_with_carry(b: &mut Builder, x: Value, y: Value) -> [Value; 2] {
    let sum = b.op(Op::IAdd, (x, y));
    let carry = b.op(Op::ULt, (sum, x));
    [sum, b.op(Op::Select, (carry, 1, 0))]
}

/// The difference, and the borrow as 0 or 1.
pub fn subtract_with_borrow(b: &mut Builder, x: Value, y: Value) -> [Value; 2] {
    let borrow = b.op(Op::ULt, (x, y));
    [b.op(Op::ISub, (x, y)), b.op(Op::Select, (borrow, 1, 0))]
}

/// `x - y`, or 0 if that is negative.
pub fn saturating_difference(b: &mut Builder, x: Value, y: Value) -> Value {
    let taken = b.op(Op::UMin, (x, y));
    b.op(Op::ISub, (x, taken))
}

/// Adds to `sum` the distances between bytes, where the reference byte is not zero.
/// The sum wraps round, as on the hardware.
pub fn masked_sad(b: &mut Builder, reference: Value, source: Value, sum: Value) -> Value {
    [0, 8, 16, 24].into_iter().fold(sum, |total, offset| {
        let [x, y] = [reference, source].map(|word| b.op(Op::UBfe, (word, offset, 8)));
        let [high, low] = [Op::UMax, Op::UMin].map(|op| b.op(op, (x, y)));
        let distance = b.op(Op::ISub, (high, low));
        let masked = b.op(Op::IEq, (x, 0));
        let distance = b.op(Op::Select, (masked, 0, distance));
        b.op(Op::IAdd, (total, distance))
    })
}

/// `x * y + z`. The device may fuse it, unless it is `precise` and so must agree with other shaders.
pub fn multiply_add(b: &mut Builder, x: Value, y: Value, z: Value, precise: bool) -> Value {
    if precise {
        let product = b.op(Op::FMul, (x, y));
        b.op(Op::FAdd, (product, z))
    } else {
        b.op(Op::MulAdd, (x, y, z))
    }
}

/// The dot product of two vectors of one length, which is not zero.
pub fn dot(b: &mut Builder, x: &[Value], y: &[Value], precise: bool) -> Value {
    let first = b.op(Op::FMul, (x[0], y[0]));
    x.iter().zip(y).skip(1).fold(first, |sum, (&x, &y)| multiply_add(b, x, y, sum, precise))
}

pub fn reciprocal(b: &mut Builder, value: Value) -> Value {
    let one = b.float_like(value, 1.0);
    b.op(Op::FDiv, (one, value))
}

/// The bits of a half float, rounded toward zero, so that no finite value becomes infinite.
pub fn to_half(b: &mut Builder, value: Value) -> Value {
    let truncated = b.op(Op::TruncToHalf, value);
    b.op(Op::PackHalf, truncated)
}
