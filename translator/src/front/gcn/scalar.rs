//! What the scalar ALU computes, written once for the tracker and the lifter.
//!
//! Everything is built from 32-bit operations, so that no shader needs 64-bit integers for it.

use super::isa::{Condition, Family, Logic, Opcode, Salu, Sgprs, Source, Type};
use crate::ir::Op;

/// The scalar condition code. Most are never read, so they are computed only on demand.
#[derive(Clone, Copy)]
pub(super) enum Scc<W> {
    Known(W),
    NonZero(W),
    /// The first is below the second, without sign.
    Below(W, W),
    /// The first two, with sign, overflow in adding up to the third.
    Overflow(W, W, W),
    /// Some lane of the mask is set.
    AnyLane(W),
}

/// Scalar registers, and arithmetic on whatever they hold.
pub(super) trait ScalarUnit: Sized {
    type Word: Copy;

    fn constant(&mut self, bits: u32) -> Self::Word;
    fn apply<const N: usize>(&mut self, op: Op, args: [Self::Word; N]) -> Self::Word;
    /// A 32-bit source, or the low half of a wider one.
    fn read(&mut self, source: Source) -> Self::Word;
    fn set_sgpr(&mut self, register: u8, word: Self::Word);
    fn scc(&mut self) -> Self::Word;
    fn set_scc(&mut self, scc: Scc<Self::Word>);

    fn sgpr(&mut self, register: u8) -> Self::Word {
        self.read(Source::Sgprs(Sgprs { first: register, count: 1 }))
    }

    fn with(&mut self, op: Op, word: Self::Word, bits: u32) -> Self::Word {
        let constant = self.constant(bits);
        self.apply(op, [word, constant])
    }

    /// The high half of a 64-bit source.
    fn read_high(&mut self, source: Source) -> Self::Word {
        match source {
            Source::Sgprs(Sgprs { first, count: 2.. }) => self.sgpr(first + 1),
            Source::Constant(bits) => self.constant((bits >> 32) as u32),
            _ => self.constant(0),
        }
    }

    fn resolve(&mut self, scc: Scc<Self::Word>) -> Self::Word {
        match scc {
            Scc::Known(condition) => condition,
            Scc::NonZero(word) => self.with(Op::INe, word, 0),
            Scc::Below(a, b) => self.apply(Op::ULt, [a, b]),
            Scc::AnyLane(mask) => self.apply(Op::Any, [mask]),
            Scc::Overflow(a, b, sum) => {
                let changed = [a, b].map(|addend| self.apply(Op::Xor, [addend, sum]));
                let both = self.apply(Op::And, changed);
                self.with(Op::SLt, both, 0)
            }
        }
    }

    /// 1 or 0.
    fn as_number(&mut self, condition: Self::Word) -> Self::Word {
        let (one, zero) = (self.constant(1), self.constant(0));
        self.apply(Op::Select, [condition, one, zero])
    }

    fn add_wide(&mut self, a: [Self::Word; 2], b: [Self::Word; 2]) -> [Self::Word; 2] {
        let low = self.apply(Op::IAdd, [a[0], b[0]]);
        let carry = self.apply(Op::ULt, [low, a[0]]);
        let (carry, high) = (self.as_number(carry), self.apply(Op::IAdd, [a[1], b[1]]));
        [low, self.apply(Op::IAdd, [high, carry])]
    }

    /// A bitwise operation on words or on lane masks.
    fn logic(&mut self, logic: Logic, a: Self::Word, b: Self::Word) -> Self::Word {
        let b = if matches!(logic, Logic::AndNot | Logic::OrNot) { self.apply(Op::Not, [b]) } else { b };
        let op = match logic {
            Logic::And | Logic::AndNot | Logic::Nand => Op::And,
            Logic::Or | Logic::OrNot | Logic::Nor => Op::Or,
            Logic::Xor | Logic::Xnor => Op::Xor,
        };
        let result = self.apply(op, [a, b]);
        if matches!(logic, Logic::Nand | Logic::Nor | Logic::Xnor) { self.apply(Op::Not, [result]) } else { result }
    }
}

/// Runs an instruction on the registers as numbers. Gives `false`, having changed nothing, for one
/// that involves control flow, M0-relative addressing or messages.
pub(super) fn execute<U: ScalarUnit>(unit: &mut U, opcode: Opcode, salu: &Salu) -> bool {
    let info = opcode.info();
    let Some(first_type) = info.sources.first() else { return false };
    let wide = first_type.dwords() == 2 || salu.dst.count == 2;
    let (a, b) = (unit.read(salu.src[0]), unit.read(salu.src[1]));
    let mut alu = Alu { unit, dst: salu.dst, has_constant: matches!(salu.src[1], Source::Constant(_)) };
    if wide {
        let [high_a, high_b] = salu.src.map(|source| alu.unit.read_high(source));
        return alu.wide(opcode, [a, high_a], [b, high_b]).is_some();
    }
    match info.family {
        Family::Compare(condition) => alu.compare(condition, *first_type == Type::I32, a, b),
        _ => return alu.narrow(opcode, a, b).is_some(),
    }
    true
}

struct Alu<'a, U> {
    unit: &'a mut U,
    dst: Sgprs,
    /// Whether the second source is a constant.
    has_constant: bool,
}

impl<U: ScalarUnit> Alu<'_, U> {
    fn narrow(&mut self, opcode: Opcode, a: U::Word, b: U::Word) -> Option<()> {
        use Opcode::*;
        let unit = &mut *self.unit;
        let result = match opcode {
            SMovB32 | SMovkI32 => a,
            SMulI32 | SMulkI32 => unit.apply(Op::IMul, [a, b]),
            SCselectB32 => self.select(a, b),
            SCmovB32 | SCmovkI32 => {
                let old = unit.sgpr(self.dst.first);
                self.select(a, old)
            }
            SAddU32 | SSubU32 | SAddI32 | SAddkI32 | SSubI32 => {
                let result = unit.apply(if matches!(opcode, SSubU32 | SSubI32) { Op::ISub } else { Op::IAdd }, [a, b]);
                unit.set_scc(match opcode {
                    SAddU32 => Scc::Below(result, a),
                    SSubU32 => Scc::Below(a, b),
                    SSubI32 => Scc::Overflow(result, b, a),
                    _ => Scc::Overflow(a, b, result),
                });
                result
            }
            SAddcU32 => self.with_carry(Op::IAdd, a, b),
            SSubbU32 => self.with_carry(Op::ISub, a, b),
            SMinI32 => self.extreme(Op::SMin, Op::SLt, [a, b]),
            SMinU32 => self.extreme(Op::UMin, Op::ULt, [a, b]),
            SMaxI32 => self.extreme(Op::SMax, Op::SLt, [b, a]),
            SMaxU32 => self.extreme(Op::UMax, Op::ULt, [b, a]),
            SBfmB32 => {
                let ones = self.low_ones(a);
                self.shift(Op::Shl, ones, b)
            }
            SBrevB32 => unit.apply(Op::BitReverse, [a]),
            SFf1I32B32 => unit.apply(Op::FindLsb, [a]),
            SFf0I32B32 => {
                let inverse = unit.apply(Op::Not, [a]);
                unit.apply(Op::FindLsb, [inverse])
            }
            SFlbitI32B32 => self.bits_above(Op::FindUMsb, a),
            SFlbitI32 => self.bits_above(Op::FindSMsb, a),
            SSextI32I8 | SSextI32I16 => {
                let (offset, count) = (unit.constant(0), unit.constant(if opcode == SSextI32I8 { 8 } else { 16 }));
                unit.apply(Op::SBfe, [a, offset, count])
            }
            SBitset0B32 | SBitset1B32 => {
                let (old, one) = (unit.sgpr(self.dst.first), unit.constant(1));
                let bit = self.shift(Op::Shl, one, a);
                self.unit.logic(if opcode == SBitset1B32 { Logic::Or } else { Logic::AndNot }, old, bit)
            }
            SBitcmp0B32 | SBitcmp1B32 => {
                let shifted = self.shift(Op::UShr, a, b);
                self.test_bit(shifted, opcode == SBitcmp1B32);
                return Some(());
            }
            _ => {
                let result = self.narrow_tested(opcode, a, b)?;
                self.unit.set_scc(Scc::NonZero(result));
                result
            }
        };
        self.unit.set_sgpr(self.dst.first, result);
        Some(())
    }

    /// The operations that set SCC if their result is not zero.
    fn narrow_tested(&mut self, opcode: Opcode, a: U::Word, b: U::Word) -> Option<U::Word> {
        use Opcode::*;
        let unit = &mut *self.unit;
        Some(match opcode {
            SLshlB32 => self.shift(Op::Shl, a, b),
            SLshrB32 => self.shift(Op::UShr, a, b),
            SAshrI32 => self.shift(Op::SShr, a, b),
            SNotB32 => unit.apply(Op::Not, [a]),
            SBfeU32 => self.extract(Op::UBfe, Op::UShr, a, b),
            SBfeI32 => self.extract(Op::SBfe, Op::SShr, a, b),
            SAbsI32 => self.absolute(a),
            SAbsdiffI32 => {
                let difference = unit.apply(Op::ISub, [a, b]);
                self.absolute(difference)
            }
            SBcnt1I32B32 => unit.apply(Op::BitCount, [a]),
            SBcnt0I32B32 => {
                let inverse = unit.apply(Op::Not, [a]);
                unit.apply(Op::BitCount, [inverse])
            }
            SWqmB32 => self.whole_quads(a),
            SQuadmaskB32 => self.quad_mask(a),
            _ => match opcode.family() {
                Family::Bitwise(logic) => unit.logic(logic, a, b),
                _ => return None,
            },
        })
    }

    fn wide(&mut self, opcode: Opcode, a: [U::Word; 2], b: [U::Word; 2]) -> Option<()> {
        use Opcode::*;
        let unit = &mut *self.unit;
        let zero = unit.constant(0);
        let result = match opcode {
            SMovB64 => a,
            SCselectB64 => [0, 1].map(|half| self.select(a[half], b[half])),
            SCmovB64 => {
                let old = self.old_pair();
                [0, 1].map(|half| self.select(a[half], old[half]))
            }
            SBfmB64 => {
                let all = [unit.constant(u32::MAX); 2];
                let ones = self.shift_wide(Op::Shl, all, a[0]).map(|half| self.unit.apply(Op::Not, [half]));
                self.shift_wide(Op::Shl, ones, b[0])
            }
            SBrevB64 => [a[1], a[0]].map(|half| unit.apply(Op::BitReverse, [half])),
            SFf1I32B64 | SFf0I32B64 => {
                let halves = if opcode == SFf0I32B64 { a.map(|half| unit.apply(Op::Not, [half])) } else { a };
                let found = halves.map(|half| unit.apply(Op::FindLsb, [half]));
                [self.first_found(found), zero]
            }
            SFlbitI32B64 | SFlbitI32I64 => {
                let sign = if opcode == SFlbitI32I64 { unit.with(Op::SShr, a[1], 31) } else { zero };
                let halves = [a[1], a[0]].map(|half| unit.apply(Op::Xor, [half, sign]));
                let found = halves.map(|half| self.bits_above(Op::FindUMsb, half));
                [self.first_found(found), zero]
            }
            SBitset0B64 | SBitset1B64 => {
                let one = unit.constant(1);
                let (old, bit) = (self.old_pair(), self.shift_wide(Op::Shl, [one, zero], a[0]));
                let logic = if opcode == SBitset1B64 { Logic::Or } else { Logic::AndNot };
                [0, 1].map(|half| self.unit.logic(logic, old[half], bit[half]))
            }
            SBitcmp0B64 | SBitcmp1B64 => {
                let shifted = self.shift_wide(Op::UShr, a, b[0]);
                self.test_bit(shifted[0], opcode == SBitcmp1B64);
                return Some(());
            }
            _ => {
                let result = self.wide_tested(opcode, a, b)?;
                let either = self.unit.apply(Op::Or, result);
                self.unit.set_scc(Scc::NonZero(either));
                if let Family::SaveExec(_) = opcode.family() {
                    let old = [0, 1].map(|half| self.unit.sgpr(Sgprs::EXEC.first + half));
                    self.write(old);
                    self.dst = Sgprs::EXEC;
                }
                result
            }
        };
        self.write(result);
        Some(())
    }

    fn wide_tested(&mut self, opcode: Opcode, a: [U::Word; 2], b: [U::Word; 2]) -> Option<[U::Word; 2]> {
        use Opcode::*;
        let unit = &mut *self.unit;
        let zero = unit.constant(0);
        Some(match (opcode, opcode.family()) {
            (_, Family::Bitwise(logic)) => [0, 1].map(|half| unit.logic(logic, a[half], b[half])),
            (_, Family::SaveExec(logic)) => [0, 1].map(|half| {
                let exec = unit.sgpr(Sgprs::EXEC.first + half);
                unit.logic(logic, a[usize::from(half)], exec)
            }),
            (SNotB64, _) => a.map(|half| unit.apply(Op::Not, [half])),
            (SLshlB64, _) => self.shift_wide(Op::Shl, a, b[0]),
            (SLshrB64, _) => self.shift_wide(Op::UShr, a, b[0]),
            (SAshrI64, _) => self.shift_wide(Op::SShr, a, b[0]),
            (SBfeU64, _) => self.extract_wide(Op::UShr, a, b[0]),
            (SBfeI64, _) => self.extract_wide(Op::SShr, a, b[0]),
            (SBcnt1I32B64 | SBcnt0I32B64, _) => {
                let halves = if opcode == SBcnt0I32B64 { a.map(|half| unit.apply(Op::Not, [half])) } else { a };
                let counts = halves.map(|half| unit.apply(Op::BitCount, [half]));
                [unit.apply(Op::IAdd, counts), zero]
            }
            (SWqmB64, _) => a.map(|half| self.whole_quads(half)),
            (SQuadmaskB64, _) => {
                let [low, high] = a.map(|half| self.quad_mask(half));
                let high = self.unit.with(Op::Shl, high, 8);
                [self.unit.apply(Op::Or, [low, high]), zero]
            }
            _ => return None,
        })
    }

    fn write(&mut self, words: [U::Word; 2]) {
        self.dst.iter().zip(words).for_each(|(register, word)| self.unit.set_sgpr(register, word));
    }

    fn old_pair(&mut self) -> [U::Word; 2] {
        [0, 1].map(|half| self.unit.sgpr(self.dst.first + half))
    }

    fn select(&mut self, a: U::Word, b: U::Word) -> U::Word {
        let scc = self.unit.scc();
        self.unit.apply(Op::Select, [scc, a, b])
    }

    fn compare(&mut self, condition: Condition, signed: bool, a: U::Word, b: U::Word) {
        let (less, at_most) = if signed { (Op::SLt, Op::SLe) } else { (Op::ULt, Op::ULe) };
        let result = match condition {
            Condition::Lt => self.unit.apply(less, [a, b]),
            Condition::Le => self.unit.apply(at_most, [a, b]),
            Condition::Gt => self.unit.apply(less, [b, a]),
            Condition::Ge => self.unit.apply(at_most, [b, a]),
            Condition::Eq => self.unit.apply(Op::IEq, [a, b]),
            _ => self.unit.apply(Op::INe, [a, b]),
        };
        self.unit.set_scc(Scc::Known(result));
    }

    fn test_bit(&mut self, word: U::Word, set: bool) {
        let bit = self.unit.with(Op::And, word, 1);
        let result = self.unit.with(if set { Op::INe } else { Op::IEq }, bit, 0);
        self.unit.set_scc(Scc::Known(result));
    }

    fn with_carry(&mut self, op: Op, a: U::Word, b: U::Word) -> U::Word {
        let unit = &mut *self.unit;
        let carry = unit.scc();
        let (carry_in, partial) = (unit.as_number(carry), unit.apply(op, [a, b]));
        let result = unit.apply(op, [partial, carry_in]);
        let steps = if op == Op::IAdd { [[partial, a], [result, partial]] } else { [[a, b], [partial, carry_in]] };
        let wrapped = steps.map(|step| unit.apply(Op::ULt, step));
        let carry_out = unit.apply(Op::Or, wrapped);
        unit.set_scc(Scc::Known(carry_out));
        result
    }

    /// A minimum or maximum. SCC says whether the first source won.
    fn extreme(&mut self, op: Op, less: Op, ascending: [U::Word; 2]) -> U::Word {
        let first_won = self.unit.apply(less, ascending);
        self.unit.set_scc(Scc::Known(first_won));
        self.unit.apply(op, ascending)
    }

    fn absolute(&mut self, a: U::Word) -> U::Word {
        let negated = self.subtract_from(0, a);
        self.unit.apply(Op::SMax, [a, negated])
    }

    fn subtract_from(&mut self, bits: u32, a: U::Word) -> U::Word {
        let constant = self.unit.constant(bits);
        self.unit.apply(Op::ISub, [constant, a])
    }

    fn shift(&mut self, op: Op, a: U::Word, count: U::Word) -> U::Word {
        let count = self.unit.with(Op::And, count, 31);
        self.unit.apply(op, [a, count])
    }

    fn low_ones(&mut self, count: U::Word) -> U::Word {
        let all = self.unit.constant(u32::MAX);
        let high_ones = self.shift(Op::Shl, all, count);
        self.unit.apply(Op::Not, [high_ones])
    }

    fn shift_wide(&mut self, op: Op, [low, high]: [U::Word; 2], count: U::Word) -> [U::Word; 2] {
        let left = op == Op::Shl;
        // Bits leave `from` and enter `into`.
        let (from, into, inward, back) =
            if left { (low, high, Op::Shl, Op::UShr) } else { (high, low, Op::UShr, Op::Shl) };
        let (moved, kept) = (self.shift(op, from, count), self.shift(inward, into, count));
        // In two steps, as a shift by 32 is undefined.
        let (first_step, rest) = (self.unit.with(back, from, 1), self.unit.apply(Op::Not, [count]));
        let crossing = self.shift(back, first_step, rest);
        let unit = &mut *self.unit;
        let joined = unit.apply(Op::Or, [kept, crossing]);
        let fill = if op == Op::SShr { unit.with(Op::SShr, high, 31) } else { unit.constant(0) };
        let whole_word = unit.with(Op::And, count, 32);
        let far = unit.with(Op::INe, whole_word, 0);
        let (from, into) = (unit.apply(Op::Select, [far, fill, moved]), unit.apply(Op::Select, [far, moved, joined]));
        if left { [from, into] } else { [into, from] }
    }

    /// The offset and the count that `control` packs, cut to fit a number of `width` bits.
    fn field(&mut self, control: U::Word, width: u32) -> (U::Word, U::Word) {
        let (offset, count) = (self.unit.with(Op::And, control, width - 1), self.unit.with(Op::UShr, control, 16));
        let (count, room) = (self.unit.with(Op::And, count, 127), self.subtract_from(width, offset));
        (offset, self.unit.apply(Op::UMin, [count, room]))
    }

    /// A field whose size is known only at run time is cut out by shifts. Drivers turn a bit field into an
    /// instruction that takes its count modulo 32, and RADV then loses counts of 32 and more.
    fn extract(&mut self, op: Op, down: Op, a: U::Word, control: U::Word) -> U::Word {
        let (offset, count) = self.field(control, 32);
        if self.has_constant {
            return self.unit.apply(op, [a, offset, count]);
        }
        let spare = self.subtract_from(32, count);
        let above = self.unit.apply(Op::ISub, [spare, offset]);
        let at_top = self.shift(Op::Shl, a, above);
        let field = self.shift(down, at_top, spare);
        let (empty, zero) = (self.unit.with(Op::IEq, count, 0), self.unit.constant(0));
        self.unit.apply(Op::Select, [empty, zero, field])
    }

    fn extract_wide(&mut self, down: Op, a: [U::Word; 2], control: U::Word) -> [U::Word; 2] {
        let (offset, count) = self.field(control, 64);
        let spare = self.subtract_from(64, count);
        let above = self.unit.apply(Op::ISub, [spare, offset]);
        let at_top = self.shift_wide(Op::Shl, a, above);
        let (empty, zero) = (self.unit.with(Op::IEq, count, 0), self.unit.constant(0));
        self.shift_wide(down, at_top, spare).map(|half| self.unit.apply(Op::Select, [empty, zero, half]))
    }

    /// How many bits lie above the one that `search` finds, or -1.
    fn bits_above(&mut self, search: Op, a: U::Word) -> U::Word {
        let found = self.unit.apply(search, [a]);
        let (mirrored, none) = (self.unit.with(Op::Xor, found, 31), self.unit.with(Op::SShr, found, 31));
        self.unit.apply(Op::Or, [mirrored, none])
    }

    /// Joins the results of searching two halves in turn, where -1 is "not found".
    fn first_found(&mut self, [first, second]: [U::Word; 2]) -> U::Word {
        let second = self.unit.with(Op::Or, second, 32);
        self.unit.apply(Op::UMin, [first, second])
    }

    /// ORs in a copy of `a` that is `distance` bits lower, and keeps the bits of `keep`.
    fn fold_down(&mut self, a: U::Word, (distance, keep): (u32, u32)) -> U::Word {
        let lower = self.unit.with(Op::UShr, a, distance);
        let both = self.unit.apply(Op::Or, [a, lower]);
        self.unit.with(Op::And, both, keep)
    }

    /// The lowest bit of each group of four says whether any of them was set.
    fn any_in_quads(&mut self, a: U::Word) -> U::Word {
        [(1, 0x5555_5555), (2, 0x1111_1111)].into_iter().fold(a, |a, step| self.fold_down(a, step))
    }

    fn whole_quads(&mut self, a: U::Word) -> U::Word {
        let any = self.any_in_quads(a);
        self.unit.with(Op::IMul, any, 15)
    }

    fn quad_mask(&mut self, a: U::Word) -> U::Word {
        let any = self.any_in_quads(a);
        [(3, 0x0303_0303), (6, 0x000f_000f), (12, 0xff)].into_iter().fold(any, |a, step| self.fold_down(a, step))
    }
}
