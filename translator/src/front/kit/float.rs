//! A builder for float code that serves both singles and doubles, in any mode.

use std::ops::{Deref, DerefMut};

use crate::ir::soft_float::{self, Format};
use crate::ir::{self, Builder, Denormals, Op, Operand, Operands, Rounding, Value};

const SIGN: u32 = 1 << 31;

/// Which denormals survive.
#[derive(Clone, Copy)]
pub struct Kept {
    pub sources: bool,
    pub results: bool,
}

impl Kept {
    pub fn any(self) -> bool {
        self.sources || self.results
    }
}

/// How the guest computes in one format.
#[derive(Clone, Copy)]
pub struct FloatMode {
    pub double: bool,
    pub denormals: Kept,
    pub rounding: Rounding,
    /// Whether singles in a mode that the IR lacks may be computed in doubles.
    pub host_has_doubles: bool,
}

/// A builder that knows one float format. Bit work is on the *top word*, which has the sign and the exponent, so
/// that doubles need no 64-bit integers.
pub struct Float<'a> {
    builder: &'a mut Builder,
    pub denormals: Kept,
    pub rounding: Rounding,
    pub double: bool,
    host_has_doubles: bool,
    /// Whether the mode is one that the IR's operations do not have, so that they must be built from others.
    pub is_emulated: bool,
}

impl Deref for Float<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        self.builder
    }
}

impl DerefMut for Float<'_> {
    fn deref_mut(&mut self) -> &mut Builder {
        self.builder
    }
}

impl<'a> Float<'a> {
    #[inline(always)]
    pub fn new(builder: &'a mut Builder, mode: FloatMode) -> Self {
        let FloatMode { double, denormals, rounding, host_has_doubles } = mode;
        let keeps_more = !double && denormals.any() && builder.interface.denormals32 == Denormals::Flush;
        let is_emulated = rounding != Rounding::NearestEven || keeps_more;
        Self { builder, denormals, rounding, double, host_has_doubles, is_emulated }
    }

    /// For singles in the mode that the IR's own operations have in this program.
    #[inline(always)]
    pub fn native(builder: &'a mut Builder) -> Self {
        let keeps = builder.interface.denormals32 != Denormals::Flush;
        let (denormals, rounding) = (Kept { sources: keeps, results: keeps }, Rounding::NearestEven);
        Self::new(builder, FloatMode { double: false, denormals, rounding, host_has_doubles: false })
    }

    /// As [`Builder::op`], but exact operations on floats follow the mode.
    #[inline]
    pub fn op<const N: usize>(&mut self, op: Op, operands: impl Operands<N>) -> Value {
        let args = operands.values(self.builder);
        if self.is_emulated
            && let Some(result) = self.emulate(op, &args)
        {
            return result;
        }
        self.builder.op(op, args)
    }

    /// Whether sums and products are built from integer operations. Doubles are cheaper, where they can serve.
    pub fn computes_in_integers(&self) -> bool {
        self.is_emulated && (self.double || !self.host_has_doubles)
    }

    pub fn format(&self) -> Format {
        self.by_width(Format::SINGLE, Format::DOUBLE)
    }

    #[cold]
    fn emulate(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        match (self.computes_in_integers(), self.double) {
            (false, _) => self.in_doubles(op, args),
            (true, false) => soft_float::emulate(self.builder, op, args, self.rounding),
            (true, true) => soft_float::arithmetic(self.builder, Format::DOUBLE, op, args, self.rounding),
        }
    }

    fn in_doubles(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        use Op::*;
        let (b, rounding) = (&mut *self.builder, self.rounding);
        let wide = |b: &mut Builder, index: usize| b.op(WidenExactly, args[index]);
        let pair = |b: &mut Builder| [wide(b, 0), wide(b, 1)];
        let sum = |b: &mut Builder, terms: [Value; 2]| {
            if rounding != Rounding::Down {
                return b.op(SumToOdd, terms);
            }
            // Terms that cancel give -0 in this mode.
            let negated = terms.map(|term| b.op(FNeg, term));
            let sum = b.op(SumToOdd, negated);
            b.op(FNeg, sum)
        };
        let exact = match op {
            FNeg => return Some(b.op(Xor, (args[0], SIGN))),
            FAbs => return Some(b.op(And, (args[0], !SIGN))),
            FWiden => return Some(wide(b, 0)),
            FNarrow => args[0],
            Floor | Ceil | Saturate => {
                let x = wide(b, 0);
                b.op(op, x)
            }
            FEq | FNe | FLt | FLe => {
                let sources = pair(b);
                return Some(b.op(op, sources));
            }
            FMul | FMin | FMax => {
                let sources = pair(b);
                b.op(op, sources)
            }
            FMulLegacy => {
                let factors = pair(b);
                let zeros = factors.map(|factor| b.op(FEq, (factor, 0.0)));
                let choice = (b.op(Or, zeros), 0.0, b.op(FMul, factors));
                b.op(Select, choice)
            }
            FAdd | FSub => {
                let [x, y] = pair(b);
                let y = if op == FSub { b.op(FNeg, y) } else { y };
                sum(b, [x, y])
            }
            Fma => {
                let factors = pair(b);
                let terms = [b.op(FMul, factors), wide(b, 2)];
                sum(b, terms)
            }
            _ => return None,
        };
        Some(b.op(NarrowExactly(rounding), exact))
    }

    /// Converts a 32-bit integer to a single, by `SToF` or `UToF`.
    pub fn convert_integer(&mut self, op: Op, integer: Value) -> Value {
        if !self.is_emulated {
            return self.typed(op, ir::Type::F32, integer);
        }
        if self.computes_in_integers() {
            return self.op(op, integer);
        }
        let exact = self.typed(op, ir::Type::F64, integer);
        self.op(Op::FNarrow, exact)
    }

    /// The one of two figures that goes with this format.
    pub fn by_width<T>(&self, single: T, double: T) -> T {
        if self.double { double } else { single }
    }

    pub fn bias(&self) -> i32 {
        self.by_width(127, 1023)
    }

    /// Where the exponent begins in the top word.
    pub fn exponent_shift(&self) -> u32 {
        self.by_width(23, 20)
    }

    /// The top word of infinity.
    pub fn exponent_mask(&self) -> u32 {
        self.by_width(0x7f80_0000, 0x7ff0_0000)
    }

    /// The bit of the top word that makes a NaN quiet.
    pub fn quiet_bit(&self) -> u32 {
        1 << (self.exponent_shift() - 1)
    }

    pub fn number(&mut self, value: f64) -> Value {
        if self.double { self.literal(value) } else { self.literal(value as f32) }
    }

    pub fn select(&mut self, condition: Value, if_true: impl Operand, if_false: impl Operand) -> Value {
        self.op(Op::Select, (condition, if_true, if_false))
    }

    /// `value <op> number`.
    pub fn with_number(&mut self, op: Op, value: Value, number: f64) -> Value {
        let number = self.number(number);
        self.op(op, (value, number))
    }

    pub fn top(&mut self, value: Value) -> Value {
        if self.double { self.op(Op::High, value) } else { value }
    }

    /// `value` with another top word.
    pub fn with_top(&mut self, value: Value, top: Value) -> Value {
        if !self.double {
            return top;
        }
        let low = self.op(Op::Low, value);
        self.typed(Op::Join, ir::Type::F64, (low, top))
    }

    /// The float that has this top word and no other bits.
    pub fn only_top(&mut self, top: Value) -> Value {
        if self.double { self.typed(Op::Join, ir::Type::F64, (0, top)) } else { top }
    }

    /// The top word of a zero with the sign of `value`.
    pub fn sign(&mut self, value: Value) -> Value {
        let top = self.top(value);
        self.op(Op::And, (top, SIGN))
    }

    pub fn signed_zero(&mut self, value: Value) -> Value {
        let sign = self.sign(value);
        self.only_top(sign)
    }

    /// The biased exponent.
    pub fn exponent(&mut self, value: Value) -> Value {
        let (top, shift) = (self.top(value), self.exponent_shift());
        self.op(Op::UBfe, (top, shift, 31 - shift))
    }

    /// `exponent` must be that of a normal number.
    pub fn power_of_two(&mut self, exponent: Value) -> Value {
        let (bias, shift) = (self.bias(), self.exponent_shift());
        let biased = self.op(Op::IAdd, (exponent, bias));
        let top = self.op(Op::Shl, (biased, shift));
        self.only_top(top)
    }

    pub fn is_infinite(&mut self, value: Value) -> Value {
        let magnitude = self.op(Op::FAbs, value);
        self.with_number(Op::FEq, magnitude, f64::INFINITY)
    }

    pub fn quieted(&mut self, nan: Value) -> Value {
        let (top, quiet) = (self.top(nan), self.quiet_bit());
        let top = self.op(Op::Or, (top, quiet));
        self.with_top(nan, top)
    }

    /// A word that orders like the magnitude around zero, the smallest normal and infinity: the top word without
    /// its sign, and with the low word folded into bit 0.
    pub fn magnitude_key(&mut self, value: Value) -> Value {
        let top = self.top(value);
        let key = self.op(Op::And, (top, !SIGN));
        if !self.double {
            return key;
        }
        let low = self.op(Op::Low, value);
        let sticky = self.op(Op::UMin, (low, 1));
        self.op(Op::Or, (key, sticky))
    }

    /// Flushes a denormal in any mode, unless the IR's operations do so anyway.
    #[inline]
    pub fn flush(&mut self, value: Value) -> Value {
        let is_implied = !self.double && !self.is_emulated && self.interface.denormals32 == Denormals::Flush;
        if is_implied { value } else { self.flush_by_bits(value) }
    }

    #[cold]
    fn flush_by_bits(&mut self, value: Value) -> Value {
        if !self.double && self.own_grain(value).is_some() {
            return value;
        }
        let exponent = self.exponent(value);
        let tiny = self.op(Op::IEq, (exponent, 0));
        let zero = self.signed_zero(value);
        self.select(tiny, zero, value)
    }

    pub fn flush_source(&mut self, value: Value) -> Value {
        if self.denormals.sources { value } else { self.flush(value) }
    }

    pub fn flush_result(&mut self, value: Value) -> Value {
        if self.denormals.results { value } else { self.flush(value) }
    }

    /// Stays below 1, to which the fraction of a tiny negative number would round.
    pub fn fraction(&mut self, value: Value) -> Value {
        let whole = self.op(Op::Floor, value);
        let fraction = self.op(Op::FSub, (value, whole));
        let is_one = self.with_number(Op::FEq, fraction, 1.0);
        let below_one = self.by_width(1f32.next_down().into(), 1f64.next_down());
        let below_one = self.number(below_one);
        self.select(is_one, below_one, fraction)
    }

    /// Whether a single has the shape that [`Self::fraction`] gives, as compilers' angles do.
    pub fn is_fraction(&self, value: Value) -> bool {
        let Some([_, below_one, fraction]) = self.matching(value, Op::Select) else { return false };
        self.constant(below_one) == Some(1f32.next_down().to_bits().into())
            && self.matching(fraction, Op::FSub).is_some_and(|[x, whole]| self.matching(whole, Op::Floor) == Some([x]))
    }

    /// `value * 2^exponent`, rounded once.
    pub fn ldexp(&mut self, value: Value, exponent: Value) -> Value {
        if self.computes_in_integers() {
            let format = self.format();
            return soft_float::scaled(self.builder, format, value, exponent, self.rounding);
        }
        // Three normal factors span the whole range. The largest comes last: if an earlier step rounds, the result
        // is zero either way.
        let limit = self.bias() - 1;
        let mut rest = exponent;
        let steps = [(); 3].map(|()| {
            let above = self.op(Op::SMax, (rest, -limit));
            let step = self.op(Op::SMin, (above, limit));
            rest = self.op(Op::ISub, (rest, step));
            step
        });
        let mut product = value;
        for (index, step) in steps.into_iter().enumerate().rev() {
            if index == 0 || step != Value::ZERO {
                let factor = self.power_of_two(step);
                product = self.op(Op::FMul, (product, factor));
            }
        }
        product
    }

    /// The mantissa, from 0.5 to below 1, and the exponent. Zero, infinity and NaN give themselves and 0.
    pub fn frexp(&mut self, value: Value) -> (Value, Value) {
        const LIFT: i32 = 64;
        let half = self.bias() - 1;
        let (normal, offset) = if self.denormals.sources {
            let exponent = self.exponent(value);
            let tiny = self.op(Op::IEq, (exponent, 0));
            let lifted = self.with_number(Op::FMul, value, 2f64.powi(LIFT));
            (self.select(tiny, lifted, value), self.select(tiny, half + LIFT, half))
        } else {
            (value, self.literal(half))
        };
        let (biased, top) = (self.exponent(normal), self.top(normal));
        let (mask, shift) = (self.exponent_mask(), self.exponent_shift());
        let is_zero = self.op(Op::IEq, (biased, 0));
        let is_special = self.op(Op::IEq, (biased, mask >> shift));

        let fraction = self.op(Op::And, (top, !mask));
        let top = self.op(Op::Or, (fraction, half << shift));
        let mantissa = self.with_top(normal, top);
        let zero = self.signed_zero(value);
        let mantissa = self.select(is_zero, zero, mantissa);

        let exponent = self.op(Op::ISub, (biased, offset));
        let has_none = self.op(Op::Or, (is_zero, is_special));
        (self.select(is_special, value, mantissa), self.select(has_none, 0, exponent))
    }
}
