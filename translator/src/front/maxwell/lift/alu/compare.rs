//! Comparisons, and the instructions that turn their outcome into a predicate, a number or a choice.

use super::{Flag, Flags, Lifter, but_not, either};
use crate::front::maxwell::isa::{Field, Instruction, Opcode, Predicate};
use crate::ir::{Builder, Op, Value};

// The bits of a comparison say which relations make it true.
pub(super) const LESS: u32 = 1;
pub(super) const EQUAL: u32 = 2;
pub(super) const GREATER: u32 = 4;
const ORDERED: u32 = LESS | EQUAL | GREATER;
const UNORDERED: u32 = 8;

const LOGIC: [Op; 3] = [Op::And, Op::Or, Op::Xor];

/// The operation and operands for a comparison that is neither always nor never true. `ops` are `==`, `!=`, `<` and `<=`.
#[inline]
fn relation(relations: u32, [x, y]: [Value; 2], ops: [Op; 4]) -> Option<(Op, [Value; 2])> {
    Some(match relations {
        0 | ORDERED => return None,
        EQUAL => (ops[0], [x, y]),
        _ if relations == LESS | GREATER => (ops[1], [x, y]),
        _ => (ops[2 + usize::from(relations & EQUAL != 0)], if relations & LESS != 0 { [x, y] } else { [y, x] }),
    })
}

pub(super) fn compare_integers(b: &mut Builder, relations: u32, signed: bool, operands: [Value; 2]) -> Value {
    let ops = if signed { [Op::IEq, Op::INe, Op::SLt, Op::SLe] } else { [Op::IEq, Op::INe, Op::ULt, Op::ULe] };
    match relation(relations, operands, ops) {
        Some((op, operands)) => b.op(op, operands),
        None => b.literal(relations != 0),
    }
}

/// `ordered` builds one of the IR's comparisons.
pub(super) fn compare_floats(
    b: &mut Builder,
    relations: u32,
    operands: [Value; 2],
    ordered: impl FnOnce(&mut Builder, Op, [Value; 2]) -> Value,
) -> Value {
    let is_opposite = relations & UNORDERED != 0;
    let relations = if is_opposite { !relations & ORDERED } else { relations };
    let holds = match relation(relations, operands, [Op::FEq, Op::FNe, Op::FLt, Op::FLe]) {
        Some((op, operands)) => ordered(b, op, operands),
        None if relations == 0 => Value::FALSE,
        None => {
            let [x, y] = operands.map(|operand| b.op(Op::IsNan, operand));
            let has_nan = either(b, x, y);
            b.op(Op::Not, has_nan)
        }
    };
    if is_opposite { b.op(Op::Not, holds) } else { holds }
}

/// A comparison of long numbers, of which it is known whether the first is less and whether they are equal.
pub(super) fn from_order(b: &mut Builder, relations: u32, less: Value, equal: Value) -> Value {
    let is_opposite = relations & GREATER != 0;
    let relations = if is_opposite { !relations } else { relations };
    let [less, equal] =
        [(LESS, less), (EQUAL, equal)].map(|(bit, holds)| if relations & bit == 0 { Value::FALSE } else { holds });
    let holds = either(b, less, equal);
    if is_opposite { b.op(Op::Not, holds) } else { holds }
}

impl Lifter<'_> {
    pub(super) fn set(&mut self, i: &Instruction) {
        use Opcode::*;
        let holds = match i.opcode {
            Fset | Fsetp => self.compare_sources::<false>(i),
            Dset | Dsetp => self.compare_sources::<true>(i),
            Iset | Isetp => self.compare_words(i),
            Cset | Csetp => self.condition(i.get(Field::Test)),
            _ => {
                let operands = [Field::Pa, Field::Pb].map(|predicate| self.pred(i.predicate(predicate)));
                self.b.op(LOGIC[i.get(Field::Logic) as usize], operands)
            }
        };
        if i.has(Field::Pd) {
            return self.set_predicates(i, holds, None);
        }
        let (holds, is_float) = (self.combined(i, holds), i.is(Field::BoolFloat));
        let result = self.b.op(Op::Select, (holds, if is_float { 1f32.to_bits() } else { u32::MAX }, 0));
        self.set_result(i, result);
        if i.is(Field::Cc) {
            let flags = Flags::zero_and_sign(self.b.op(Op::Not, holds), if is_float { Value::FALSE } else { holds });
            self.set_flags(flags);
        }
    }

    /// With `.X` these are the high words, and the flags are those of subtracting the low words.
    fn compare_words(&mut self, i: &Instruction) -> Value {
        let (operands, signed) = ([self.source_a(i), self.source_b(i)], i.is(Field::Signed));
        if !i.is(Field::X) {
            return compare_integers(&mut self.b, i.get(Field::Compare), signed, operands);
        }
        let [no_borrow, low_equal] = [Flag::Carry, Flag::Zero].map(|flag| self.flag(flag));
        let b = &mut *self.b;
        let [less, tied] = [LESS, EQUAL].map(|relation| compare_integers(b, relation, signed, operands));
        let low_decides = but_not(b, tied, no_borrow);
        let (less, equal) = (either(b, less, low_decides), b.op(Op::And, [tied, low_equal]));
        from_order(b, i.get(Field::Compare), less, equal)
    }

    /// An outcome, combined with the instruction's last operand.
    #[inline]
    pub(super) fn combined(&mut self, i: &Instruction, holds: Value) -> Value {
        let other = self.pred(i.predicate(Field::Pc));
        match i.get(Field::Combine) {
            0 if other == Value::TRUE => holds,
            logic => self.b.op(LOGIC[logic as usize], [holds, other]),
        }
    }

    /// The second predicate is the opposite of the first unless it is given.
    pub(super) fn set_predicates(&mut self, i: &Instruction, first: Value, second: Option<Value>) {
        let results = [Field::Pd, Field::Pd2].map(|field| i.predicate(field));
        let combined = self.combined(i, first);
        if results[1] != Predicate::TRUE {
            let second = second.unwrap_or_else(|| self.b.op(Op::Not, first));
            let second = self.combined(i, second);
            self.set_pred(results[1], second);
        }
        self.set_pred(results[0], combined);
    }

    pub(super) fn select(&mut self, i: &Instruction) {
        let (if_true, if_false) = (self.source_a(i), self.source_b(i));
        let holds = if i.opcode == Opcode::Sel {
            self.pred(i.predicate(Field::Pc))
        } else {
            let operands = [self.source_c(i), Value::ZERO];
            match i.opcode {
                Opcode::Fcmp => self.compare_singles(i, operands),
                _ => compare_integers(&mut self.b, i.get(Field::Compare), i.is(Field::Signed), operands),
            }
        };
        let result = self.b.op(Op::Select, [holds, if_true, if_false]);
        self.set_result(i, result);
    }

    /// A true predicate asks for the minimum. Long numbers take `.XHI`, any number of `.XMED`, and `.XLO`, between
    /// which the flags say whether the higher words were equal, and if not whether the first number is less.
    pub(super) fn integer_extreme(&mut self, i: &Instruction) {
        const HIGHEST: u32 = 3;
        let ([x, y], signed) = ([self.source_a(i), self.source_b(i)], i.is(Field::Signed));
        let wants_less = self.pred(i.predicate(Field::Pc));
        let [was_tied, was_less] = match i.get(Field::Mode) {
            0 => {
                let [min, max] = if signed { [Op::SMin, Op::SMax] } else { [Op::UMin, Op::UMax] };
                let result = self.b.choose(wants_less, |b| b.op(min, [x, y]), |b| b.op(max, [x, y]));
                return self.set_integer(i, result);
            }
            HIGHEST => [Value::TRUE, Value::FALSE],
            _ => [Flag::Zero, Flag::Sign].map(|flag| self.flag(flag)),
        };
        let b = &mut *self.b;
        let [less, tied] = [LESS, EQUAL].map(|relation| compare_integers(b, relation, signed, [x, y]));
        let (less, tied) = (b.op(Op::Select, [was_tied, less, was_less]), b.op(Op::And, [was_tied, tied]));
        let second_wins = b.op(Op::Xor, [less, wants_less]);
        let result = b.op(Op::Select, [second_wins, y, x]);
        self.set_result(i, result);
        if i.is(Field::Cc) {
            self.set_flags(Flags::zero_and_sign(tied, less));
        }
    }
}
