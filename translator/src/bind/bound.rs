//! Bounds on a run-time index: a formula over words that are known for each draw.

use std::ops::RangeInclusive;

use crate::ir::Op;

const WRAP: i64 = 1 << 32;

/// What a 32-bit value may be. `Word` names something that the CPU can compute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Bound<Word> {
    Any,
    Exactly(Word),
    Apply(Op, Box<[Self; 2]>),
    Either(Box<[Self; 2]>),
}

/// The value equals, modulo 2^32, some integer from the first to the second.
type Interval = (i64, i64);

const ANY: Interval = (0, WRAP - 1);

impl<Word: Copy> Bound<Word> {
    pub fn apply(op: Op, a: Self, b: Self) -> Self {
        match (op, &a, &b) {
            (Op::IAdd | Op::ISub, Self::Any, _) | (Op::IAdd | Op::ISub, _, Self::Any) | (_, Self::Any, Self::Any) => {
                Self::Any
            }
            _ => Self::Apply(op, Box::new([a, b])),
        }
    }

    pub fn either(self, other: Self) -> Self {
        match (&self, &other) {
            (Self::Any, _) | (_, Self::Any) => Self::Any,
            _ => Self::Either(Box::new([self, other])),
        }
    }

    pub fn map<New>(&self, convert: &mut impl FnMut(Word) -> New) -> Bound<New> {
        match self {
            Self::Any => Bound::Any,
            Self::Exactly(word) => Bound::Exactly(convert(*word)),
            Self::Apply(op, parts) => Bound::Apply(*op, Box::new([parts[0].map(convert), parts[1].map(convert)])),
            Self::Either(parts) => Bound::Either(Box::new([parts[0].map(convert), parts[1].map(convert)])),
        }
    }

    /// The values that are possible, with the least taken as signed; `None` if any is.
    pub fn range(&self, value_of: &impl Fn(Word) -> u32) -> Option<RangeInclusive<i64>> {
        let (least, most) = self.interval(value_of);
        let start = i64::from(least as i32);
        ((least, most) != ANY).then_some(start..=start + (most - least))
    }

    fn interval(&self, value_of: &impl Fn(Word) -> u32) -> Interval {
        let (least, most) = match self {
            Self::Any => ANY,
            Self::Exactly(word) => [i64::from(value_of(*word).cast_signed()); 2].into(),
            Self::Apply(op, parts) => apply(*op, parts[0].interval(value_of), parts[1].interval(value_of)),
            Self::Either(parts) => {
                let (a, b) = (parts[0].interval(value_of), parts[1].interval(value_of));
                if a == ANY || b == ANY { ANY } else { (a.0.min(b.0), a.1.max(b.1)) }
            }
        };
        if least < -WRAP || most > WRAP || most - least >= WRAP - 1 { ANY } else { (least, most) }
    }
}

/// The interval as the numbers from `lowest` up to `lowest + 2^32` see it.
fn seen_from(lowest: i64, (least, most): Interval) -> Interval {
    let start = lowest + (least - lowest).rem_euclid(WRAP);
    if start + (most - least) < lowest + WRAP { (start, start + (most - least)) } else { (lowest, lowest + WRAP - 1) }
}

fn apply(op: Op, a: Interval, b: Interval) -> Interval {
    let ([ua, ub], [sa, sb]) = ([a, b].map(|it| seen_from(0, it)), [a, b].map(|it| seen_from(-WRAP / 2, it)));
    let count = (ub.0 == ub.1 && ub.0 < 32).then_some(ub.0);
    match (op, count) {
        (Op::IAdd, _) => (a.0 + b.0, a.1 + b.1),
        (Op::ISub, _) => (a.0 - b.1, a.1 - b.0),
        (Op::IMul, _) => product(a, b),
        (Op::Shl, Some(count)) => product(a, (1 << count, 1 << count)),
        (Op::UShr, Some(count)) => (ua.0 >> count, ua.1 >> count),
        (Op::SShr, Some(count)) => (sa.0 >> count, sa.1 >> count),
        (Op::UDiv, _) if ub.0 > 0 => (ua.0 / ub.1, ua.1 / ub.0),
        // A mask of high bits rounds down, which keeps a small negative number small.
        (Op::And, _) if b.0 == b.1 && b.0 < 0 && (-b.0).count_ones() == 1 && a != ANY => (a.0 & b.0, a.1 & b.0),
        (Op::And, _) => (0, ua.1.min(ub.1)),
        (Op::Or | Op::Xor, _) => (0, ua.1 + ub.1),
        (Op::UMin, _) => (ua.0.min(ub.0), ua.1.min(ub.1)),
        (Op::UMax, _) => (ua.0.max(ub.0), ua.1.max(ub.1)),
        (Op::SMin, _) => (sa.0.min(sb.0), sa.1.min(sb.1)),
        (Op::SMax, _) => (sa.0.max(sb.0), sa.1.max(sb.1)),
        _ => ANY,
    }
}

fn product(a: Interval, b: Interval) -> Interval {
    let corners = [(a.0, b.0), (a.0, b.1), (a.1, b.0), (a.1, b.1)].map(|(a, b)| a.saturating_mul(b));
    corners.into_iter().fold((i64::MAX, i64::MIN), |(least, most), corner| (least.min(corner), most.max(corner)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Type;

    /// A random formula, and one value that it allows.
    fn sample(random: &mut fastrand::Rng, depth: u32) -> (Bound<u32>, u32) {
        use Op::*;
        let word = |random: &mut fastrand::Rng| match random.u8(..4) {
            0 => random.u32(..),
            1 => random.u32(..40).wrapping_neg(),
            _ => random.u32(..40),
        };
        match random.u8(..if depth == 0 { 3 } else { 9 }) {
            0 => (Bound::Any, word(random)),
            1 | 2 => Some(word(random)).map(|word| (Bound::Exactly(word), word)).unwrap(),
            3 => {
                let (a, b) = (sample(random, depth - 1), sample(random, depth - 1));
                (a.0.either(b.0), if random.bool() { a.1 } else { b.1 })
            }
            _ => {
                let op =
                    random.choice([IAdd, ISub, IMul, Shl, UShr, SShr, And, Or, Xor, UMin, UMax, SMin, SMax]).unwrap();
                let (a, count) = (sample(random, depth - 1), random.u32(..32));
                let b = if matches!(op, Shl | UShr | SShr) {
                    (Bound::Exactly(count), count)
                } else {
                    sample(random, depth - 1)
                };
                (
                    Bound::apply(op, a.0, b.0),
                    op.eval(Type::I32, Type::I32, &[a.1.into(), b.1.into(), 0]).unwrap() as u32,
                )
            }
        }
    }

    #[test]
    fn a_range_holds_every_value() {
        let (mut random, mut bounded) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let (bound, value) = sample(&mut random, 3);
            let Some(range) = bound.range(&|word| word) else { continue };
            assert!((i64::from(value) - range.start()).rem_euclid(WRAP) <= range.end() - range.start(), "{bound:?}");
            bounded += 1;
        }
        assert!(bounded > 5000, "{bounded}");
    }
}
