//! Arithmetic on singles and doubles.
//!
//! Each instruction on singles says whether it flushes denormals, but an IR program has one mode. That is the one
//! that most of its instructions want, and the others are built from exact steps.

use super::compare::compare_floats;
use super::{Flags, Lifter, SIGN, either};
use crate::front::kit::float::{Float, FloatMode, Kept};
use crate::front::maxwell::isa::{Field, Instruction, Opcode, Source};
use crate::ir::{Builder, Denormals, Interface, Op, Rounding, Type, Value, soft_float};
use crate::{Feature, Target};

/// The value of [`Field::Ftz`] with which 0 times anything is 0.
pub(super) const FMZ: u32 = 2;

/// Chooses the program's modes for floats.
pub(in crate::front::maxwell::lift) fn float_modes(
    instructions: impl Iterator<Item = Instruction>,
    target: &Target,
    interface: &mut Interface,
) {
    use Opcode::*;
    let (mut keeping, mut flushing) = (0, 0);
    for i in instructions {
        match i.opcode {
            Fadd | Fmul | Ffma | Fmnmx | Fcmp | Fset | Fsetp | Fswzadd if !i.is(Field::Ftz) => keeping += 1,
            Fadd | Fmul | Ffma | Fmnmx | Fcmp | Fset | Fsetp | Fswzadd | Mufu => flushing += 1,
            _ => {}
        }
    }
    let keeps_unaided = target.keeps_singles(interface.stage) || target.keeps_sums(interface.stage);
    // Flushing by hand is far cheaper than keeping by hand.
    let weight = if keeps_unaided { 8 } else { 1 };
    interface.denormals32 = if keeping * weight > flushing { Denormals::Preserve } else { Denormals::Flush };
    interface.denormals64 = Denormals::Preserve;
    interface.orders_zeros = true;
}

pub(super) fn rounding(i: &Instruction) -> Rounding {
    [Rounding::NearestEven, Rounding::Down, Rounding::Up, Rounding::TowardZero][i.get(Field::Round) as usize]
}

/// Whether the way in which a single was computed shows that it is no denormal, in a program that flushes.
fn is_flushed(b: &Builder, value: Value, depth: u32) -> bool {
    use Op::*;
    match (b.op_of(value), b.args(value)) {
        (Const(bits), _) => !f32::from_bits(bits).is_subnormal(),
        (FAdd | FSub | FMul | FMulLegacy | Fma | Reciprocal | Sqrt | InverseSqrt | Exp2 | Log2 | Sin | Cos, _) => true,
        (UToF | SToF | HalfToFloat | Floor | Ceil | Trunc | RoundEven, _) => true,
        (FNeg | FAbs | FMin | FMax | Saturate, args) | (Select, [_, args @ ..]) => {
            depth > 0 && args.iter().all(|&arg| is_flushed(b, arg, depth - 1))
        }
        _ => false,
    }
}

/// Whether the IR's operations flush a single, which they would otherwise have to be kept from doing.
fn flushes_anyway(b: &Builder) -> bool {
    b.interface.denormals32 == Denormals::Flush
}

/// Flushes a single that no arithmetic is known to follow. Where the program flushes, that is a product with 1.
pub(super) fn flushed(b: &mut Builder, value: Value) -> Value {
    match flushes_anyway(b) {
        true if is_flushed(b, value, 3) => value,
        true => b.op(Op::FMul, (value, 1f32)),
        false => Float::native(b).flush(value),
    }
}

/// A source of an operation that flushes by itself, without the product that [`flushed`] made.
#[inline]
fn unflushed(b: &Builder, value: Value) -> Value {
    match b.matching(value, Op::FMul) {
        Some([inner, one]) if b.op_of(one) == Op::Const(1f32.to_bits()) => inner,
        _ => value,
    }
}

impl Lifter<'_> {
    /// A builder in the instruction's mode.
    #[inline(always)]
    pub(super) fn float(&mut self, double: bool, flushes: bool, rounding: Rounding) -> Float<'_> {
        let keeps = double || !flushes;
        let (denormals, host_has_doubles) =
            (Kept { sources: keeps, results: keeps }, self.target.has(Feature::Float64));
        Float::new(&mut self.b, FloatMode { double, denormals, rounding, host_has_doubles })
    }

    /// The two words of a 64-bit source. An immediate is the high word of a double, and so is a constant that is not
    /// aligned to 8 bytes.
    pub(super) fn long_source(&mut self, source: Source) -> [Value; 2] {
        match source {
            Source::Register(register) => self.pair(register),
            Source::Constant { bank, offset } if offset % 8 == 0 => {
                [0, 4].map(|word| self.constant(bank, offset + word))
            }
            _ => [Value::ZERO, self.source(source)],
        }
    }

    /// A single or a double, with the instruction's modifiers for it.
    #[inline(always)]
    pub(super) fn float_source<const DOUBLE: bool>(&mut self, i: &Instruction, which: Field) -> Value {
        let (source, abs, neg) = match which {
            Field::Ra => (Source::Register(i.register(which)), i.is(Field::AbsA), i.is(Field::NegA)),
            Field::B => (i.b(), i.is(Field::AbsB), i.is(Field::NegB)),
            _ => (i.c(), false, i.is(Field::NegC)),
        };
        let mut value = if DOUBLE {
            let words = self.long_source(source);
            self.b.typed(Op::Join, Type::F64, words)
        } else {
            self.source(source)
        };
        let is_implied = !DOUBLE && i.is(Field::Ftz) && flushes_anyway(&self.b);
        if is_implied && !i.is(Field::Round) {
            value = unflushed(&self.b, value);
        }
        if abs || neg {
            let keeps_more = !DOUBLE && !is_implied && flushes_anyway(&self.b) && !is_flushed(&self.b, value, 3);
            value = with_sign(&mut self.b, value, abs, neg, keeps_more);
        }
        value
    }

    /// Writes a single or a double, after `.SAT`, and with `.CC` the flags.
    #[inline(always)]
    pub(super) fn set_float(&mut self, i: &Instruction, double: bool, mut result: Value) {
        if i.is(Field::Sat) {
            result = match double || !flushes_anyway(&self.b) || is_flushed(&self.b, result, 3) {
                true => self.b.op(Op::Saturate, result),
                false => in_integers(&mut self.b, Op::Saturate, &[result]),
            };
        }
        if double {
            let words = [Op::Low, Op::High].map(|half| self.b.op(half, result));
            self.set_pair(i.register(Field::Rd), words);
        } else {
            self.set_result(i, result);
        }
        if i.is(Field::Cc) {
            self.set_float_flags(double, result);
        }
    }

    #[cold]
    pub(super) fn set_float_flags(&mut self, double: bool, result: Value) {
        let mut b = self.float(double, false, Rounding::NearestEven);
        let (size, top, infinity) = (b.magnitude_key(result), b.top(result), b.exponent_mask());
        let (is_zero, is_nan) = (b.op(Op::IEq, (size, 0)), b.op(Op::ULt, (infinity, size)));
        let has_sign = b.op(Op::SLt, (top, 0));
        let is_negative = super::but_not(&mut b, has_sign, is_zero);
        let flags = Flags::zero_and_sign(either(&mut b, is_zero, is_nan), either(&mut b, is_negative, is_nan));
        self.set_flags(flags);
    }

    /// Lifts a sum, a product or a multiply-add whose mode is the program's own, and says whether it was one.
    #[inline]
    pub(super) fn plain_arithmetic(&mut self, i: &Instruction) -> bool {
        let is_own =
            if flushes_anyway(&self.b) { i.get(Field::Ftz) == 1 && self.device_flushes } else { !i.is(Field::Ftz) };
        if !is_own || i.is_any([Field::Round, Field::Scale, Field::Cc, Field::AbsA, Field::AbsB]) {
            return false;
        }
        let [x, y] = [self.source_a(i), self.source_b(i)].map(|source| unflushed(&self.b, source));
        let (b, signs) = (&mut *self.b, [Field::NegA, Field::NegB].map(|sign| i.is(sign)));
        let result = match (i.opcode, signs) {
            // A zero term may only be there for the modifiers of the other.
            (Opcode::Fadd, _) if [x, y].iter().any(|&term| matches!(b.op_of(term), Op::Const(0 | SIGN))) => {
                return false;
            }
            (Opcode::Fadd, [false, false]) => b.op(Op::FAdd, [x, y]),
            (Opcode::Fadd, [false, true]) => b.op(Op::FSub, [x, y]),
            (Opcode::Fadd, [true, false]) => b.op(Op::FSub, [y, x]),
            (Opcode::Fmul, [false, false]) => b.op(Op::FMul, [x, y]),
            (Opcode::Ffma, [false, negates]) => {
                let (y, z) = (with_sign(b, y, false, negates, false), self.float_source::<false>(i, Field::C));
                self.b.op(Op::Fma, [x, y, z])
            }
            _ => return false,
        };
        self.set_float(i, false, result);
        true
    }

    #[inline(never)]
    pub(super) fn float_arithmetic<const DOUBLE: bool>(&mut self, i: &Instruction) {
        use Opcode::*;
        let [x, y] = [self.float_source::<DOUBLE>(i, Field::Ra), self.float_source::<DOUBLE>(i, Field::B)];
        let is_trusted = self.device_flushes;
        let result = match i.opcode {
            Fadd | Dadd => self.rounded_sum(i, DOUBLE, [x, y]),
            Fmul | Dmul => {
                let mut b = self.float(DOUBLE, i.is(Field::Ftz), rounding(i));
                let mut factors = [b.flush_source(x), b.flush_source(y)];
                if i.is(Field::Scale) {
                    factors = scaled(&mut b, factors, i.get(Field::Scale), is_trusted);
                }
                product(&mut b, if i.get(Field::Ftz) == FMZ { Op::FMulLegacy } else { Op::FMul }, factors, is_trusted)
            }
            Ffma | Dfma => {
                let z = self.float_source::<DOUBLE>(i, Field::C);
                let mut b = self.float(DOUBLE, i.is(Field::Ftz), rounding(i));
                let mut factors = [b.flush_source(x), b.flush_source(y)];
                if i.get(Field::Ftz) == FMZ {
                    factors = zero_if_either_is(&mut b, factors);
                }
                let z = b.flush_source(z);
                product(&mut b, Op::Fma, [factors[0], factors[1], z], is_trusted)
            }
            _ => self.float_extreme(i, DOUBLE, [x, y]),
        };
        self.set_float(i, DOUBLE, result);
    }

    /// The sum of two singles, with the instruction's rounding and flushing.
    pub(in crate::front::maxwell::lift) fn float_add(&mut self, i: Instruction, x: Value, y: Value) -> Value {
        self.rounded_sum(&i, false, [x, y])
    }

    #[inline(always)]
    fn rounded_sum(&mut self, i: &Instruction, double: bool, [x, y]: [Value; 2]) -> Value {
        // Compilers add -0 to apply modifiers to the other term.
        let minus_zero = Some(if double { (-0f64).to_bits() } else { SIGN.into() });
        let only = [(x, y), (y, x)].into_iter().find(|&(_, other)| self.b.constant(other) == minus_zero);
        match only {
            Some((term, _)) if !i.is(Field::Round) && i.is(Field::Ftz) => flushed(&mut self.b, term),
            Some((term, _)) if !i.is(Field::Round) => term,
            _ => {
                let mut b = self.float(double, i.is(Field::Ftz), rounding(i));
                let terms = [b.flush_source(x), b.flush_source(y)];
                let sum = b.op(Op::FAdd, terms);
                b.flush_result(sum)
            }
        }
    }

    /// A true predicate asks for the minimum.
    fn float_extreme(&mut self, i: &Instruction, double: bool, operands: [Value; 2]) -> Value {
        let wants_less = self.pred(i.predicate(Field::Pc));
        let b = &mut *self.b;
        let is_native =
            double || i.is(Field::Ftz) || !flushes_anyway(b) || operands.iter().all(|&it| is_flushed(b, it, 3));
        let extreme =
            |op| move |b: &mut Builder| if is_native { b.op(op, operands) } else { in_integers(b, op, &operands) };
        let result = b.choose(wants_less, extreme(Op::FMin), extreme(Op::FMax));
        if i.is(Field::Ftz) { flushed(b, result) } else { result }
    }

    pub(super) fn compare_sources<const DOUBLE: bool>(&mut self, i: &Instruction) -> Value {
        let operands = [self.float_source::<DOUBLE>(i, Field::Ra), self.float_source::<DOUBLE>(i, Field::B)];
        match DOUBLE {
            true => compare_floats(&mut self.b, i.get(Field::Compare), operands, Builder::op),
            false => self.compare_singles(i, operands),
        }
    }

    pub(super) fn compare_singles(&mut self, i: &Instruction, operands: [Value; 2]) -> Value {
        compare_floats(&mut self.b, i.get(Field::Compare), operands, |b, op, operands| {
            // Beside a normal number, a denormal compares as zero does.
            let is_large =
                |&it: &Value| b.constant(it).is_some_and(|bits| bits as u32 & !SIGN >= f32::MIN_POSITIVE.to_bits());
            if i.is(Field::Ftz) == flushes_anyway(b) || operands.iter().any(is_large) {
                b.op(op, operands)
            } else if i.is(Field::Ftz) {
                let operands = operands.map(|operand| flushed(b, operand));
                b.op(op, operands)
            } else if operands.iter().all(|&operand| is_flushed(b, operand, 3)) {
                b.op(op, operands)
            } else {
                in_integers(b, op, &operands)
            }
        })
    }

    /// `FCHK` sends a division to its slow path, which is always right. The fast path is safe in a wider range than
    /// the one let through here.
    pub(super) fn check_division(&mut self, i: &Instruction) {
        const RANGE: u32 = 60;
        let [x, y] = [self.source_a(i), self.source_b(i)].map(|operand| {
            let exponent = self.b.field(operand, 23, 8);
            let from_least = self.b.op(Op::ISub, (exponent, 127 - RANGE));
            self.b.op(Op::ULt, (2 * RANGE, from_least))
        });
        let is_delicate = either(&mut self.b, x, y);
        self.set_pred(i.predicate(Field::Pd), is_delicate);
    }

    /// Only `MUFU` can read what `RRO` gives. The host's functions reduce their own range, so the number stays as it is.
    pub(super) fn reduce_range(&mut self, i: &Instruction) {
        let value = self.source_b(i);
        let result = with_sign(&mut self.b, value, i.is(Field::AbsB), i.is(Field::NegB), false);
        self.set_result(i, result);
    }

    /// `MUFU` flushes denormals.
    pub(super) fn special_function(&mut self, i: &Instruction) {
        let (word, abs, neg) = (self.source_a(i), i.is(Field::AbsA), i.is(Field::NegA));
        let op = match i.get(Field::Function) {
            0 => Op::Cos,
            1 => Op::Sin,
            2 => Op::Exp2,
            3 => Op::Log2,
            4 => Op::Reciprocal,
            5 => Op::InverseSqrt,
            8 => Op::Sqrt,
            // These two take and give the high word of a double.
            function => {
                let high = with_sign(&mut self.b, word, abs, neg, true);
                let mut b = self.float(true, false, Rounding::NearestEven);
                let x = b.only_top(high);
                let x = b.flush(x);
                let result = if function == 6 { b.op(Op::FDiv, (1.0, x)) } else { b.op(Op::InverseSqrt, x) };
                let result = b.flush(result);
                let result = if i.is(Field::Sat) { b.op(Op::Saturate, result) } else { result };
                let high = b.top(result);
                return self.set_result(i, high);
            }
        };
        let mut b = self.float(false, true, Rounding::NearestEven);
        let word = if flushes_anyway(&b) { unflushed(&b, word) } else { word };
        let x = with_sign(&mut b, word, abs, neg, false);
        let x = if matches!(op, Op::Cos | Op::Exp2) { x } else { b.flush_source(x) };
        let result = b.op(op, x);
        let result = if matches!(op, Op::Exp2 | Op::Reciprocal) { b.flush_result(result) } else { result };
        self.set_float(i, false, result);
    }
}

/// Applies `|x|` and `-x`. `by_bits` is for a word that the IR's float operations might change in other ways.
#[inline]
pub(super) fn with_sign(b: &mut Builder, mut value: Value, abs: bool, neg: bool, by_bits: bool) -> Value {
    if abs {
        value = if by_bits { b.op(Op::And, (value, !SIGN)) } else { b.op(Op::FAbs, value) };
    }
    if neg {
        value = if by_bits { b.op(Op::Xor, (value, SIGN)) } else { b.op(Op::FNeg, value) };
    }
    value
}

/// An operation on singles that does not round, and keeps denormals in any mode.
#[cold]
pub(super) fn in_integers(b: &mut Builder, op: Op, operands: &[Value]) -> Value {
    soft_float::emulate(b, op, operands, Rounding::NearestEven).unwrap_or_else(|| b.op(op, operands[0]))
}

/// A product or a multiply-add in the builder's mode. `is_trusted` says whether the device itself does the flushing.
#[inline(always)]
fn product<const N: usize>(b: &mut Float, op: Op, operands: [Value; N], is_trusted: bool) -> Value {
    let result = b.op(op, operands);
    let is_done = b.denormals.results || !b.is_emulated && flushes_anyway(b) && is_trusted;
    if is_done { result } else { flushed_product(b, op, operands, result) }
}

/// The guest rounds to all of a single's digits before it flushes. A denormal has fewer, and so may have rounded up to
/// the smallest normal number where the guest gives zero. Twice the result tells.
#[cold]
fn flushed_product<const N: usize>(b: &mut Float, op: Op, mut operands: [Value; N], result: Value) -> Value {
    for term in operands.iter_mut().step_by(2) {
        *term = b.op(Op::FAdd, [*term; 2]);
    }
    let twice = b.op(op, operands);
    let [size, twice_size] = [result, twice].map(|it| b.magnitude_key(it));
    let reasons = [b.op(Op::ULe, (size, f32::MIN_POSITIVE)), b.op(Op::ULt, (twice_size, 2.0 * f32::MIN_POSITIVE))];
    let (is_tiny, zero) = (b.op(Op::And, reasons), b.signed_zero(result));
    let kept = b.flush(result);
    b.select(is_tiny, zero, kept)
}

/// The factors of `FMUL.D2` to `FMUL.M2`, of which the first is scaled.
#[cold]
fn scaled(b: &mut Float, [x, y]: [Value; 2], scale: u32, is_trusted: bool) -> [Value; 2] {
    let factor: f32 = [1.0, 0.5, 0.25, 0.125, 8.0, 4.0, 2.0][scale as usize];
    let factors = [x, b.literal(factor)];
    [product(b, Op::FMul, factors, is_trusted), y]
}

#[cold]
pub(super) fn zero_if_either_is(b: &mut Float, factors: [Value; 2]) -> [Value; 2] {
    let [x, y] = factors.map(|factor| b.op(Op::FEq, (factor, 0f32)));
    let has_zero = either(b, x, y);
    factors.map(|factor| b.select(has_zero, 0f32, factor))
}
