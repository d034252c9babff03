//! Words of which only some bits are known.

use crate::ir::op::Slot;
use crate::ir::{Op, Type};

/// A word or a `Bool`. Its `open` bits may be anything; they are clear in `ones`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Bits {
    ones: u32,
    open: u32,
}

impl Bits {
    pub const UNKNOWN: Self = Self { ones: 0, open: u32::MAX };

    pub fn new(ones: u32, open: u32) -> Self {
        Self { ones: ones & !open, open }
    }

    pub fn exactly(word: u32) -> Self {
        Self { ones: word, open: 0 }
    }

    pub fn exact(self) -> Option<u32> {
        (self.open == 0).then_some(self.ones)
    }

    pub fn may_be(self, word: u32) -> bool {
        word & !self.open == self.ones
    }

    pub fn either(self, other: Self) -> Self {
        Self::new(self.ones, self.open | other.open | self.ones ^ other.ones)
    }

    /// As [`Self::either`], but gives up every bit above one that is lost, so that a loop's counter settles at once.
    pub fn widened(self, other: Self) -> Self {
        let lost = self.either(other).open & !self.open;
        Self::new(self.ones, self.open | lost | lost.wrapping_neg())
    }

    fn not(self) -> Self {
        Self::new(!self.ones, self.open)
    }

    fn and(self, other: Self) -> Self {
        let (ones, possible) = (self.ones & other.ones, (self.ones | self.open) & (other.ones | other.open));
        Self::new(ones, possible & !ones)
    }

    /// A carry is known where the least and the greatest sum agree on it.
    fn plus(self, other: Self) -> Self {
        let least = self.ones.wrapping_add(other.ones);
        let greatest = least.wrapping_add(self.open).wrapping_add(other.open);
        Self::new(least, least ^ greatest | self.open | other.open)
    }

    fn times(self, factor: u32) -> Self {
        let terms = (0..32).filter(|bit| factor >> bit & 1 != 0);
        terms.fold(Self::exactly(0), |sum, bit| sum.plus(self.map(|word| word << bit)))
    }

    /// The result of a function that only moves bits, and fills in zeros.
    fn map(self, moved: impl Fn(u32) -> u32) -> Self {
        Self::new(moved(self.ones), moved(self.open))
    }

    /// The result, of type `ty`, of an operation on words or `Bool`s. Nothing is known of float arithmetic, whose last
    /// bits may be up to the device.
    pub fn of_result(op: Op, ty: Type, args: &[Self]) -> Self {
        let [a, b, c] = [0, 1, 2].map(|position| args.get(position).copied().unwrap_or(Self::exactly(0)));
        let result = match (op, a.exact(), b.exact(), c.exact()) {
            (Op::Select, Some(0), ..) => c,
            (Op::Select, Some(_), ..) => b,
            (Op::Select, ..) => b.either(c),
            (Op::Not, ..) => a.not(),
            (Op::And, ..) => a.and(b),
            (Op::Or, ..) => a.not().and(b.not()).not(),
            (Op::Xor, ..) => Self::new(a.ones ^ b.ones, a.open | b.open),
            (Op::IAdd, ..) => a.plus(b),
            (Op::ISub, ..) => a.not().plus(b).not(),
            (Op::IMul, Some(factor), ..) => b.times(factor),
            (Op::IMul, _, Some(factor), _) => a.times(factor),
            (Op::Shl, _, Some(count @ 0..32), _) => a.map(|word| word << count),
            (Op::UShr, _, Some(count @ 0..32), _) => a.map(|word| word >> count),
            (Op::UBfe, _, Some(offset @ 0..32), Some(count @ 0..32)) => a.map(|word| word >> offset & !(!0 << count)),
            (Op::SShr | Op::SBfe, _, Some(offset @ 0..32), Some(count)) if a.open != 0 => {
                let kept = if op == Op::SShr { 32 - offset } else { count.min(32 - offset) };
                let field = a.map(|word| word >> offset);
                Self::new(field.ones, field.open | u32::MAX.unbounded_shl(kept))
            }
            _ if !takes_floats(op) && !ty.is_float() && args.iter().all(|arg| arg.open == 0) => {
                let words: Vec<u64> = args.iter().map(|arg| arg.ones.into()).collect();
                op.eval(ty, Type::I32, &words).map_or(Self::UNKNOWN, |bits| Self::exactly(bits as u32))
            }
            _ => Self::UNKNOWN,
        };
        if ty == Type::Bool { result.map(|word| word & 1) } else { result }
    }
}

fn takes_floats(op: Op) -> bool {
    matches!(op.signature().operands.first(), Some(Slot::Float | Slot::Fixed(Type::F32)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_result_is_among_those_that_the_bits_allow() {
        use Op::*;
        let mut random = fastrand::Rng::with_seed(1);
        for op in [Not, And, Or, Xor, IAdd, ISub, IMul, Shl, UShr, SShr, UBfe, SBfe, UMin].repeat(500) {
            let words = [random.u32(..), random.u32(..) >> random.u32(..32), random.u32(..33)];
            let open = words.map(|_| if random.bool() { 0 } else { random.u32(..) & random.u32(..) });
            let known = [0, 1, 2].map(|position| Bits::new(words[position], open[position]));
            let count = op.signature().operands.len();
            if let Some(result) = op.eval(Type::I32, Type::I32, &words.map(u64::from)[..count]) {
                let bits = Bits::of_result(op, Type::I32, &known[..count]);
                assert!(bits.may_be(result as u32), "{op:?} of {words:x?} as {known:x?} is {bits:x?}");
                assert!(open[..count].iter().any(|&open| open != 0) || bits.exact().is_some());
            }
        }
    }
}
