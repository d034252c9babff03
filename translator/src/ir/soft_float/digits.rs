//! Unsigned integers of one to four words.

use smallvec::SmallVec;

use crate::ir::{Builder, Op, Value};

/// The words, lowest first. Sums and products wrap round.
pub struct Digits(SmallVec<[Value; 4]>);

/// An operation for which 0 is the identity. Many words are known to be 0.
fn unless_zero(b: &mut Builder, op: Op, x: Value, y: Value) -> Value {
    match (x, y) {
        (Value::ZERO, other) | (other, Value::ZERO) => other,
        _ => b.op(op, (x, y)),
    }
}

impl Digits {
    /// `low_words`, and zeros above them up to `length` words.
    pub fn new(low_words: &[Value], length: usize) -> Self {
        Self((0..length).map(|index| low_words.get(index).copied().unwrap_or(Value::ZERO)).collect())
    }

    /// `length` words, of which all but the highest are zero.
    pub fn only_top(top: Value, length: usize) -> Self {
        Self((1..length).map(|_| Value::ZERO).chain([top]).collect())
    }

    pub fn select(b: &mut Builder, condition: Value, if_true: &Self, if_false: &Self) -> Self {
        Self(if_true.0.iter().zip(&if_false.0).map(|(&x, &y)| b.op(Op::Select, (condition, x, y))).collect())
    }

    pub fn words(&self) -> &[Value] {
        &self.0
    }

    pub fn low_words(&self, count: usize) -> Self {
        Self::new(&self.0, count)
    }

    pub fn top(&self) -> Value {
        self.0[self.0.len() - 1]
    }

    pub fn bits(&self) -> u32 {
        32 * self.0.len() as u32
    }

    pub fn is_zero(&self, b: &mut Builder) -> Value {
        let any = self.0.iter().fold(Value::ZERO, |any, &word| unless_zero(b, Op::Or, any, word));
        b.op(Op::IEq, (any, 0))
    }

    /// The position of the highest bit that is set, or -1.
    pub fn leading_one(&self, b: &mut Builder) -> Value {
        let mut found = b.op(Op::FindUMsb, self.0[0]);
        for (index, &word) in (0u32..).zip(&self.0).skip(1).filter(|&(_, &word)| word != Value::ZERO) {
            let in_word = b.op(Op::FindUMsb, word);
            let position = b.op(Op::Or, (in_word, 32 * index));
            found = b.op(Op::SMax, (found, position));
        }
        found
    }

    pub fn plus(&self, b: &mut Builder, other: &Self) -> Self {
        let mut carry = Value::ZERO;
        let add_words = |(&x, &y): (&Value, &Value)| {
            let (mut sum, addends) = (x, [y, std::mem::replace(&mut carry, Value::ZERO)]);
            for addend in addends.into_iter().filter(|&addend| addend != Value::ZERO) {
                let before = std::mem::replace(&mut sum, addend);
                if before != Value::ZERO {
                    sum = b.op(Op::IAdd, (before, addend));
                    let wrapped = b.op(Op::ULt, (sum, before));
                    let one = b.op(Op::Select, (wrapped, 1, 0));
                    carry = unless_zero(b, Op::Or, carry, one);
                }
            }
            sum
        };
        Self(self.0.iter().zip(&other.0).map(add_words).collect())
    }

    pub fn times(&self, b: &mut Builder, other: &Self) -> Self {
        let length = self.0.len();
        let mut total = Self::new(&[], length);
        for (i, &x) in self.0.iter().enumerate().filter(|&(_, &x)| x != Value::ZERO) {
            for (j, &y) in other.0.iter().enumerate().filter(|&(_, &y)| y != Value::ZERO) {
                let product = [Op::IMul, Op::UMulHigh].map(|op| b.op(op, (x, y)));
                let words = std::iter::repeat_n(Value::ZERO, i + j).chain(product).collect::<SmallVec<[_; 8]>>();
                total = total.plus(b, &Self::new(&words, length));
            }
        }
        total
    }

    pub fn negated_if(&self, b: &mut Builder, condition: Value) -> Self {
        let [ones, one] = [-1, 1].map(|if_true| b.op(Op::Select, (condition, if_true, 0)));
        let inverted = Self(self.0.iter().map(|&word| unless_zero(b, Op::Xor, word, ones)).collect());
        inverted.plus(b, &Self::new(&[one], self.0.len()))
    }

    /// Shifts by `Shl` or `UShr`. The count is taken modulo the number of bits.
    pub fn shifted(&self, b: &mut Builder, op: Op, count: Value) -> Self {
        let back = if op == Op::Shl { Op::UShr } else { Op::Shl };
        let bits = b.op(Op::And, (count, 31));
        let rest = b.op(Op::Xor, (bits, 31));
        // The word that lies `distance` words against the direction of the shift.
        let behind = |words: &Self, index: usize, distance: usize| {
            let at = if op == Op::Shl { index.wrapping_sub(distance) } else { index + distance };
            words.0.get(at).copied().unwrap_or(Value::ZERO)
        };
        let shift = |b: &mut Builder, op, word, count| if word == Value::ZERO { word } else { b.op(op, (word, count)) };

        let one = b.literal(1);
        let shift_word = |index: usize| {
            // In two steps, as a shift by 32 is undefined.
            let entering = shift(b, back, behind(self, index, 1), one);
            let (entering, staying) = (shift(b, back, entering, rest), shift(b, op, self.0[index], bits));
            unless_zero(b, Op::Or, staying, entering)
        };
        let mut result = Self((0..self.0.len()).map(shift_word).collect());
        for distance in [1, 2].into_iter().filter(|&distance| distance < self.0.len()) {
            let whole_words = b.op(Op::And, (count, 32 * distance as u32));
            let moves = b.op(Op::INe, (whole_words, 0));
            let moved = Self((0..self.0.len()).map(|index| behind(&result, index, distance)).collect());
            result = Self::select(b, moves, &moved, &result);
        }
        result
    }

    /// Shifts right by any count, and sets the last bit if a one falls off.
    pub fn shifted_to_odd(&self, b: &mut Builder, count: Value) -> Self {
        let count = b.op(Op::UMin, (count, self.bits() - 1));
        let mut result = self.shifted(b, Op::UShr, count);
        let restored = result.shifted(b, Op::Shl, count);
        let lost = self.0.iter().zip(&restored.0).fold(Value::ZERO, |lost, (&word, &restored)| {
            let difference = b.op(Op::Xor, (word, restored));
            unless_zero(b, Op::Or, lost, difference)
        });
        let sticky = b.op(Op::UMin, (lost, 1));
        result.0[0] = b.op(Op::Or, (result.0[0], sticky));
        result
    }
}
