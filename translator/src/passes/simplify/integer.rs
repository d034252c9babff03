//! Rules for 32-bit integers.

use super::Simplifier;
use crate::ir::{Builtin, Op, Value};
use crate::passes::linear::Linear;

fn low_bits(count: u32) -> u32 {
    !u32::MAX.unbounded_shl(count)
}

impl Simplifier<'_> {
    pub(super) fn integer(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        let simpler = match (op, args) {
            (_, &[a, b]) => match [self.word(a), self.word(b)] {
                [Some(_), Some(_)] => return None,
                [_, Some(constant)] => self.by_constant(op, a, constant),
                _ => self.by_value(op, a, b),
            },
            _ if args.iter().all(|&arg| self.word(arg).is_some()) => return None,
            (Op::Not | Op::ByteSwap, &[a]) => self.b.matching(a, op).map(|[inner]| inner),
            (Op::UBfe | Op::SBfe, &[Value::ZERO, ..]) => Some(Value::ZERO),
            (Op::UBfe | Op::SBfe, &[a, offset, count]) => match self.word(offset) {
                Some(offset) => self.bit_field(op, a, offset, self.word(count)?),
                // `lower` must look at a field whose place is unknown, so it is not marked as settled.
                None => Some(self.b.op(op, (a, offset, count))),
            },
            _ => None,
        };
        let mixes_bytes = matches!(op, Op::IAdd | Op::ISub | Op::IMul | Op::Xor | Op::UMin | Op::UMax);
        simpler.or_else(|| if mixes_bytes { None } else { self.permutation(op, args) })
    }

    fn by_value(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        match op {
            Op::And | Op::Or | Op::UMin | Op::UMax if a == b => Some(a),
            Op::Xor | Op::ISub if a == b => Some(Value::ZERO),
            // Compilers swap two registers by three of these.
            Op::Xor => self.b.other_operand(a, op, b).or_else(|| self.b.other_operand(b, op, a)),
            Op::Shl | Op::UShr | Op::SShr if a == Value::ZERO => Some(a),
            Op::Or | Op::IAdd if self.is_lane_in_workgroup(a, b) || self.is_lane_in_workgroup(b, a) => {
                Some(self.b.builtin(Builtin::LocalInvocationIndex, 0))
            }
            Op::ISub => self.b.other_operand(a, Op::IAdd, b).or_else(|| self.cancelled(a, b)),
            _ => None,
        }
    }

    /// A difference as a short sum, if all that it subtracts cancels. The range of a sum is known.
    fn cancelled(&mut self, a: Value, b: Value) -> Option<Value> {
        let Linear { terms, constant } = Linear::of(self.b, [(a, 1), (b, -1)]);
        if terms.len() > 2 || terms.iter().any(|term| term.1 < 0) {
            return None;
        }
        let sum = terms.into_iter().fold(Value::ZERO, |sum, (value, factor)| {
            let multiple = self.op(Op::IMul, (value, factor));
            self.op(Op::IAdd, (sum, multiple))
        });
        Some(self.op(Op::IAdd, (sum, constant)))
    }

    /// Whether the two are a lane's place in its wave, and the wave's first place in its workgroup.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_lane_in_workgroup(&self, lane: Value, first: Value) -> bool {
        let wave_size = self.b.interface.wave_size;
        self.b.op_of(lane) == Op::LaneId
            && (self.with_constant(first, Op::Shl))
                .is_some_and(|(wave, count)| self.b.op_of(wave) == Op::WaveId && 1u32.checked_shl(count) == wave_size)
    }

    fn by_constant(&mut self, op: Op, a: Value, constant: u32) -> Option<Value> {
        use Op::*;
        match (op, constant) {
            (IAdd | ISub | Or | Xor | Shl | UShr | SShr | UMax, 0) | (IMul | UDiv, 1) => return Some(a),
            (IMul | And, 0) => return Some(Value::ZERO),
            (Shl | UShr | SShr, 32..) => return None,
            (Xor, u32::MAX) => return Some(self.op(Not, a)),
            (ISub, _) => return Some(self.op(IAdd, (a, constant.wrapping_neg()))),
            (IMul, _) if constant.is_power_of_two() => return Some(self.op(Shl, (a, constant.ilog2()))),
            (UDiv, _) if constant.is_power_of_two() => return Some(self.op(UShr, (a, constant.ilog2()))),
            (URem, _) if constant.is_power_of_two() => return Some(self.op(And, (a, constant - 1))),
            _ => {}
        }
        if let Some((inner, first)) = self.with_constant(a, op) {
            match op {
                IAdd | IMul | And | Or | Xor | UMin | UMax => {
                    let both = self.b.op(op, (first, constant));
                    return Some(self.op(op, (inner, both)));
                }
                Shl | UShr | SShr if first < 32 - constant => return Some(self.op(op, (inner, first + constant))),
                _ => {}
            }
        }
        if matches!(op, IAdd | IMul | Xor | Shl) {
            return None;
        }

        let range = self.range(a);
        if let Some(result) = range.by_constant(op, constant).constant() {
            return Some(self.b.literal(result));
        }
        match op {
            And if range.maybe & !constant == 0 => Some(a),
            And => self.masked(a, constant),
            UMin if range.max <= constant => Some(a),
            UMax if range.min >= constant => Some(a),
            URem if range.max < constant => Some(a),
            SShr if range.max >> 31 == 0 => Some(self.op(UShr, (a, constant))),
            UShr => self.shifted_right(a, constant),
            _ => None,
        }
    }

    fn masked(&mut self, a: Value, mask: u32) -> Option<Value> {
        if let Some((inner, offset)) = self.with_constant(a, Op::UShr)
            && mask == low_bits(mask.count_ones())
            && offset < 32 - mask.count_ones()
        {
            return Some(self.op(Op::UBfe, (inner, offset, mask.count_ones())));
        }
        // A lane's neighbour has the same place in each row of a wave.
        if let Some((inner, flipped)) = self.with_constant(a, Op::Xor)
            && let Some((place, row)) = self.with_constant(inner, Op::Or)
            && row & mask == 0
        {
            let neighbour = self.op(Op::Xor, (place, flipped));
            return Some(self.op(Op::And, (neighbour, mask)));
        }
        let [x, y] = self.b.matching(a, Op::Or)?;
        let kept = [(x, y), (y, x)].into_iter().find(|&(_, dropped)| self.range(dropped).maybe & mask == 0)?.0;
        Some(self.op(Op::And, (kept, mask)))
    }

    /// Byte addresses are made by shifting left, and word indices from them by shifting right.
    fn shifted_right(&mut self, a: Value, count: u32) -> Option<Value> {
        if let Some((inner, left)) = self.with_constant(a, Op::Shl).filter(|&(_, left)| left < 32) {
            if self.range(inner).max.leading_zeros() >= left {
                let (op, by) = if left < count { (Op::UShr, count - left) } else { (Op::Shl, left - count) };
                return Some(self.op(op, (inner, by)));
            }
            return (left == count).then(|| self.op(Op::And, (inner, u32::MAX >> count)));
        }
        if let Some([x, y]) = self.b.matching(a, Op::Or) {
            let kept = [(x, y), (y, x)].into_iter().find(|&(_, dropped)| self.range(dropped).maybe >> count == 0)?.0;
            return Some(self.op(Op::UShr, (kept, count)));
        }
        let (inner, addend) = self.with_constant(a, Op::IAdd)?;
        let range = self.range(inner);
        range.max.checked_add(addend).filter(|_| range.zeros().max(addend.trailing_zeros()) >= count)?;
        let shifted = self.op(Op::UShr, (inner, count));
        Some(self.op(Op::IAdd, (shifted, addend >> count)))
    }

    fn bit_field(&mut self, op: Op, a: Value, offset: u32, count: u32) -> Option<Value> {
        let end = offset.checked_add(count).filter(|&end| end <= 32)?;
        if count == 0 {
            return Some(Value::ZERO);
        }
        if end == 32 {
            return Some(self.op(if op == Op::UBfe { Op::UShr } else { Op::SShr }, (a, offset)));
        }
        if op == Op::SBfe && self.range(a).maybe >> (end - 1) & 1 == 0 {
            return Some(self.op(Op::UBfe, (a, offset, count)));
        }
        if op == Op::UBfe && offset == 0 {
            return Some(self.op(Op::And, (a, low_bits(count))));
        }
        // A field of a field.
        let (inner, start, length) = match (self.b.op_of(a), self.b.args(a)) {
            (Op::UBfe | Op::SBfe, &[inner, start, length]) => (inner, self.word(start)?, self.word(length)?),
            (Op::UShr | Op::SShr, &[inner, start]) => (inner, self.word(start)?, 32u32.checked_sub(self.word(start)?)?),
            (Op::And, &[inner, mask]) => (inner, 0, self.word(mask)?.trailing_ones()),
            _ => return None,
        };
        (end <= length && start < 32).then(|| self.op(op, (inner, start + offset, count)))
    }

    pub(super) fn comparison(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        if a == b {
            return Some(self.b.literal(matches!(op, Op::IEq | Op::ULe | Op::SLe)));
        }
        // A mask that was turned into a number, and is turned back.
        if let Some([condition, x, y]) = self.b.matching(a, Op::Select)
            && [x, y, b].iter().all(|&value| self.word(value).is_some())
        {
            let (x, y) = (self.b.op(op, (x, b)), self.b.op(op, (y, b)));
            return Some(self.op(Op::Select, (condition, x, y)));
        }
        if matches!(op, Op::IEq | Op::INe)
            && b == Value::ZERO
            && let Some([x, y]) = self.b.matching(a, Op::Or)
            && let Some([mask]) = self.ballot_of(x, y).or_else(|| self.ballot_of(y, x))
        {
            let any = self.op(Op::Any, mask);
            return Some(if op == Op::INe { any } else { self.op(Op::Not, any) });
        }

        self.word(a).or(self.word(b))?;
        let (x, y) = (self.range(a), self.range(b));
        let answer = match op {
            Op::SLt | Op::SLe if (x.max | y.max) >> 31 != 0 => return None,
            Op::ULt | Op::SLt if x.max < y.min || x.min >= y.max => x.max < y.min,
            Op::ULe | Op::SLe if x.max <= y.min || x.min > y.max => x.max <= y.min,
            Op::IEq | Op::INe if x.max < y.min || x.min > y.max => op == Op::INe,
            _ => return None,
        };
        Some(self.b.literal(answer))
    }
}
