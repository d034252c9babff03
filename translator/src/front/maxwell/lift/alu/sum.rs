//! Sums of integers with their carries, and the multiplications that end in one.
//!
//! The guest subtracts by inverting a term and carrying 1 in. With `.X` the carry flag takes the place of that 1.

use super::{Flag, Flags, Lifter, as_number, either, is_negative, part, xmad};
use crate::front::maxwell::isa::{Field, Instruction, Opcode, Predicate};
use crate::front::maxwell::lift::memory::WINDOW_BYTES;
use crate::ir::{Builder, Op, Value};

const PLUS_ONE: u32 = 3;

/// `x + y + carry`, or with `inverts` `x + !y + carry`.
#[derive(Clone, Copy)]
pub(in crate::front::maxwell::lift) struct Sum {
    x: Value,
    y: Value,
    inverts: bool,
    carry: Value,
    pub(super) result: Value,
    /// Whether the lower words of a longer sum were zero.
    zero_so_far: Value,
    pub(super) shared_window: u32,
}

impl Sum {
    #[inline]
    fn new(b: &mut Builder, x: Value, y: Value, inverts: bool, carry: Value) -> Self {
        let result = if inverts {
            let difference = b.with(Op::ISub, x, y);
            let borrow = b.op(Op::Select, (carry, 0, 1));
            b.with(Op::ISub, difference, borrow)
        } else if carry == Value::FALSE {
            b.with(Op::IAdd, x, y)
        } else {
            let (sum, carry) = (b.with(Op::IAdd, x, y), as_number(b, carry));
            b.with(Op::IAdd, sum, carry)
        };
        Self { x, y, inverts, carry, result, zero_so_far: Value::TRUE, shared_window: 0 }
    }

    pub(super) fn is_zero(self, b: &mut Builder) -> Value {
        let is_difference = self.inverts && self.carry == Value::TRUE;
        let is_zero = b.op(Op::IEq, if is_difference { [self.x, self.y] } else { [self.result, Value::ZERO] });
        b.op(Op::And, [is_zero, self.zero_so_far])
    }

    pub(super) fn carries(self, b: &mut Builder) -> Value {
        let smaller = if self.inverts { self.y } else { self.result };
        b.choose(self.carry, |b| b.op(Op::ULe, [smaller, self.x]), |b| b.op(Op::ULt, [smaller, self.x]))
    }

    pub(super) fn overflows(self, b: &mut Builder) -> Value {
        let x_changed = b.op(Op::Xor, [self.x, self.result]);
        let y_changed = b.op(Op::Xor, [self.y, if self.inverts { self.x } else { self.result }]);
        let both = b.op(Op::And, [x_changed, y_changed]);
        is_negative(b, both)
    }
}

/// A term, and whether it is negated.
pub(super) type Term = (Value, bool);

fn term(i: &Instruction, value: Value, negation: Field) -> Term {
    (value, i.is(negation) && i.get(Field::PlusOne) != PLUS_ONE)
}

impl Lifter<'_> {
    /// Adds two terms, of which at most one is negated, and sets the flags if asked to. `carry` is what comes in
    /// unless the instruction has `.X` or `.PO`.
    #[inline]
    fn sum_with_carry(&mut self, i: &Instruction, [first, second]: [Term; 2], carry: Value) -> Sum {
        let (x, y) = if first.1 { (second, first) } else { (first, second) };
        let carry = match i.is(Field::X) {
            true => self.flag(Flag::Carry),
            false if i.get(Field::PlusOne) == PLUS_ONE => Value::TRUE,
            false => carry,
        };
        let mut sum = Sum::new(&mut self.b, x.0, y.0, y.1, carry);
        if i.is(Field::Cc) {
            if i.is(Field::X) {
                sum.zero_so_far = self.flag(Flag::Zero);
            }
            sum.shared_window = self.settings.shared_window;
            self.set_flags(Flags::Sum(sum));
        }
        sum
    }

    #[inline]
    pub(super) fn sum(&mut self, i: &Instruction, terms: [Term; 2]) -> Sum {
        self.sum_with_carry(i, terms, if terms[0].1 || terms[1].1 { Value::TRUE } else { Value::FALSE })
    }

    fn set_sum(&mut self, i: &Instruction, sum: Sum) {
        let mut result = sum.result;
        if i.is(Field::Sat) {
            let b = &mut *self.b;
            let (overflows, was_positive) = (sum.overflows(b), is_negative(b, result));
            let limit = b.op(Op::Select, (was_positive, i32::MAX, i32::MIN));
            result = b.op(Op::Select, [overflows, limit, result]);
        }
        self.set_result(i, result);
    }

    pub(super) fn add(&mut self, i: &Instruction) {
        let (mut a, b) = (self.source_a(i), self.source_b(i));
        if i.opcode == Opcode::Iscadd {
            a = self.b.with(Op::Shl, a, i.get(Field::Shift));
        }
        let sum = self.sum(i, [term(i, a, Field::NegA), term(i, b, Field::NegB)]);
        self.set_sum(i, sum);
    }

    /// The high word of a 64-bit term is negated by inverting it, and adding 1 if the low word is zero.
    fn high_sum(&mut self, i: &Instruction, low: impl FnOnce(&mut Builder) -> Value, terms: [Term; 2]) -> Sum {
        if !terms[0].1 || i.is(Field::X) {
            return self.sum(i, terms);
        }
        let low = low(&mut self.b);
        let carry = self.b.op(Op::IEq, (low, 0));
        self.sum_with_carry(i, terms, carry)
    }

    /// `LEA` gives the low word of `b + (index << shift)`, and `LEA.HI` the high one. The index is `c:a`.
    /// Its predicate says whether the address is outside the window of shared memory.
    pub(super) fn add_scaled_index(&mut self, i: &Instruction) {
        let (a, base, shift) = (self.source_a(i), (self.source_b(i), false), i.get(Field::Shift));
        let low = |b: &mut Builder| b.with(Op::Shl, a, shift);
        let is_outside = i.predicate(Field::Pd);
        let low_is_inside = (is_outside != Predicate::TRUE && i.is(Field::High)).then(|| self.flag(Flag::InWindow));
        let sum = if i.is(Field::High) {
            let c = self.source_c(i);
            let from_low = if shift == 0 { Value::ZERO } else { self.b.op(Op::UShr, (a, 32 - shift)) };
            let from_high = self.b.with(Op::Shl, c, shift);
            let high = self.b.with(Op::Or, from_high, from_low);
            self.high_sum(i, low, [term(i, high, Field::NegA), base])
        } else {
            let low = low(&mut self.b);
            self.sum(i, [term(i, low, Field::NegA), base])
        };
        self.set_result(i, sum.result);
        if is_outside != Predicate::TRUE {
            let b = &mut *self.b;
            let is_inside = match low_is_inside {
                Some(low_is_inside) => b.if_below(low_is_inside, sum.result, 1),
                None => in_window(b, sum.result, self.settings.shared_window),
            };
            let answer = b.op(Op::Not, is_inside);
            self.set_pred(is_outside, answer);
        }
    }

    pub(super) fn multiply_add(&mut self, i: &Instruction) {
        let factors = [self.source_a(i), self.source_b(i)];
        let low = |b: &mut Builder| b.op(Op::IMul, factors);
        let signs = [Field::SignedA, Field::SignedB].map(|signed| i.is(signed));
        let product = if i.is(Field::High) { high_product(&mut self.b, factors, signs) } else { low(&mut self.b) };
        if i.opcode == Opcode::Imul {
            return self.set_integer(i, product);
        }
        let terms = [term(i, product, Field::NegA), term(i, self.source_c(i), Field::NegC)];
        let sum = if i.is(Field::High) { self.high_sum(i, low, terms) } else { self.sum(i, terms) };
        self.set_sum(i, sum);
    }

    /// The addend of `IMADSP` is signed if either factor is.
    pub(super) fn multiply_add_parts(&mut self, i: &Instruction) {
        const PARTS: [(u32, u32); 4] = [(0, 32), (0, 24), (0, 16), (16, 16)];
        let (signed_a, signed_b) = (i.is(Field::SignedA), i.is(Field::SignedB));
        let [a, b, c] = [
            (self.source_a(i), i.get(Field::PartA), signed_a),
            (self.source_b(i), i.get(Field::PartB) + 1, signed_b),
            (self.source_c(i), i.get(Field::PartC), signed_a || signed_b),
        ]
        .map(|(word, which, signed)| {
            let (low, width) = PARTS[which as usize];
            part(&mut self.b, word, low, width, signed)
        });
        let product = self.b.op(Op::IMul, [a, b]);
        let sum = self.sum(i, [(product, false), (c, false)]);
        self.set_result(i, sum.result);
    }

    pub(super) fn add_three(&mut self, i: &Instruction) {
        const RIGHT: u32 = 1;
        let mut terms = [
            (self.source_a(i), Field::PartA, Field::NegA),
            (self.source_b(i), Field::PartB, Field::NegB),
            (self.source_c(i), Field::PartC, Field::NegC),
        ]
        .map(|(word, half, negation)| match i.get(half) {
            0 => (word, i.is(negation)),
            half => (part(&mut self.b, word, 16 * (half - 1), 16, false), i.is(negation)),
        });
        let mode = i.get(Field::Mode);
        if mode != 0 {
            let b = &mut *self.b;
            let [x, y] = [terms[0], terms[1]].map(|term| plus(b, Value::ZERO, term));
            if mode == RIGHT
                && !(terms[2].1 || i.is(Field::X) || i.is(Field::Cc))
                && let Some(product) = xmad::whole_high_product(b, [x, y, terms[2].0])
            {
                return self.set_result(i, product);
            }
            let shifted = if mode == RIGHT {
                let [low, carry] = b.add_wide([x, Value::ZERO], [y, Value::ZERO]);
                let parts = [b.op(Op::UShr, (low, 16)), b.op(Op::Shl, (carry, 16))];
                b.op(Op::Or, parts)
            } else {
                let sum = b.with(Op::IAdd, x, y);
                b.op(Op::Shl, (sum, 16))
            };
            terms = [(shifted, false), (Value::ZERO, false), terms[2]];
        }
        let negations = terms.iter().filter(|term| term.1).count() as u32;
        let carry = if i.is(Field::X) {
            let [one, two] = [Flag::Carry, Flag::DoubleCarry].map(|flag| self.flag(flag));
            let (one, two) = (as_number(&mut self.b, one), self.b.op(Op::Select, (two, 2, 0)));
            self.b.with(Op::IAdd, one, two)
        } else {
            self.b.literal(negations)
        };
        let b = &mut *self.b;
        let (sum, excess) =
            (terms.iter().fold(Value::ZERO, |sum, &term| plus(b, sum, term)), b.with(Op::ISub, carry, negations));
        let result = b.with(Op::IAdd, sum, excess);
        if i.is(Field::Cc) {
            let zero_so_far = if i.is(Field::X) { self.flag(Flag::Zero) } else { Value::TRUE };
            let flags = flags_of_three(&mut self.b, terms, carry, zero_so_far);
            self.set_flags(flags);
        }
        self.set_result(i, result);
    }
}

pub(super) fn in_window(b: &mut Builder, address: Value, window: u32) -> Value {
    let offset = b.with(Op::ISub, address, window);
    b.op(Op::ULt, (offset, WINDOW_BYTES))
}

fn plus(b: &mut Builder, sum: Value, (term, negated): Term) -> Value {
    b.with(if negated { Op::ISub } else { Op::IAdd }, sum, term)
}

fn flags_of_three(b: &mut Builder, terms: [Term; 3], carry: Value, zero_so_far: Value) -> Flags {
    let (mut total, mut signs) = ([carry, Value::ZERO], Value::ZERO);
    for (term, negated) in terms {
        let term = if negated { b.op(Op::Not, term) } else { term };
        total = b.add_wide(total, [term, Value::ZERO]);
        let sign = b.op(Op::UShr, (term, 31));
        signs = b.with(Op::IAdd, signs, sign);
    }
    let [result, carries] = total;
    let (is_zero, signed_high, sign) =
        (b.op(Op::IEq, (result, 0)), b.op(Op::ISub, [carries, signs]), b.op(Op::SShr, (result, 31)));
    let [is_one, is_three] = [1, 3].map(|count| b.op(Op::IEq, (carries, count)));
    Flags::Each([
        b.op(Op::And, [is_zero, zero_so_far]),
        is_negative(b, result),
        either(b, is_one, is_three),
        b.op(Op::INe, [signed_high, sign]),
        b.op(Op::ULt, (1, carries)),
        Value::FALSE,
    ])
}

/// The high word of a product whose factors each have a sign or not.
pub(super) fn high_product(b: &mut Builder, [x, y]: [Value; 2], signed: [bool; 2]) -> Value {
    let (negative, other) = match signed {
        [true, true] => return b.op(Op::SMulHigh, [x, y]),
        [false, false] => return b.op(Op::UMulHigh, [x, y]),
        [true, false] => (x, y),
        [false, true] => (y, x),
    };
    let sign = b.op(Op::SShr, (negative, 31));
    let terms = [b.op(Op::UMulHigh, [x, y]), b.op(Op::And, [sign, other])];
    b.op(Op::ISub, terms)
}
