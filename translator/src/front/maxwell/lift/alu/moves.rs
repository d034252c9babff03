//! Copies between registers, predicates and flags.

use super::bits::has_bit;
use super::{Flag, Flags, Lifter};
use crate::front::maxwell::isa::{Field, Instruction, Predicate};
use crate::ir::{Op, Value};

const PREDICATES: u8 = Predicate::TRUE.index;
/// The flags that a program can copy.
const FLAGS: u8 = 4;

impl Lifter<'_> {
    #[inline]
    pub(super) fn copy(&mut self, i: &Instruction) {
        const WHOLE_QUAD: u32 = 15;
        let mut value = self.source_b(i);
        if i.get(Field::Lanes) != WHOLE_QUAD {
            let (old, lane) = (self.reg(i.register(Field::Rd)), self.lane());
            let b = &mut *self.b;
            let place = b.op(Op::And, (lane, 3));
            let bits = b.op(Op::UShr, (i.get(Field::Lanes), place));
            let is_chosen = has_bit(b, bits, 0);
            value = b.op(Op::Select, [is_chosen, value, old]);
        }
        self.set_result(i, value);
    }

    /// The predicate or the flag that a bit of `P2R` or `R2P` stands for.
    fn state_bit(&mut self, i: &Instruction, index: u8) -> Value {
        match i.is(Field::Mode) {
            true => self.flag(Flag::ALL[usize::from(index)]),
            false => self.pred(Predicate { index, negated: false }),
        }
    }

    /// The bits of one byte of the first source that the mask names are replaced.
    pub(super) fn predicates_to_register(&mut self, i: &Instruction) {
        let (base, mask, shift) = (self.source_a(i), self.source_b(i), 8 * i.get(Field::PartA));
        let mut bits = Value::ZERO;
        for index in 0..if i.is(Field::Mode) { FLAGS } else { PREDICATES } {
            if has_bit(&mut self.b, mask, index.into()) != Value::FALSE {
                let is_set = self.state_bit(i, index);
                let bit = self.b.op(Op::Select, (is_set, 1u32 << (shift + u32::from(index)), 0));
                bits = self.b.with(Op::Or, bits, bit);
            }
        }
        let b = &mut *self.b;
        let mask = b.field(mask, 0, 8);
        let replaced = b.with(Op::Shl, mask, shift);
        let kept = b.op(Op::Not, replaced);
        let parts = [b.op(Op::And, [base, kept]), b.op(Op::And, [bits, replaced])];
        let result = b.op(Op::Or, parts);
        self.set_result(i, result);
    }

    pub(super) fn register_to_predicates(&mut self, i: &Instruction) {
        let (word, mask, shift) = (self.source_a(i), self.source_b(i), 8 * i.get(Field::PartA));
        let mut flags = [Value::FALSE; 6];
        for index in 0..if i.is(Field::Mode) { FLAGS } else { PREDICATES } {
            let is_named = has_bit(&mut self.b, mask, index.into());
            if is_named == Value::FALSE && !i.is(Field::Mode) {
                continue;
            }
            let old = if is_named == Value::TRUE { Value::FALSE } else { self.state_bit(i, index) };
            let is_set = self.b.choose(is_named, |b| has_bit(b, word, shift + u32::from(index)), |_| old);
            match i.is(Field::Mode) {
                true => flags[usize::from(index)] = is_set,
                false => self.set_pred(Predicate { index, negated: false }, is_set),
            }
        }
        if i.is(Field::Mode) {
            self.set_flags(Flags::Each(flags));
        }
    }
}
