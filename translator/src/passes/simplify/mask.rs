//! Rules for masks: logic on them, selects and guards by them, and operations across a wave.

use smallvec::SmallVec;

use super::Simplifier;
use crate::ir::{Op, Program, Type, Value};

/// Truth tables of mask expressions over at most six unknowns.
#[derive(Default)]
struct TruthTables {
    known: SmallVec<[(Value, u64); 16]>,
    unknowns: usize,
}

impl TruthTables {
    const COLUMNS: [u64; 6] = [
        0xaaaa_aaaa_aaaa_aaaa,
        0xcccc_cccc_cccc_cccc,
        0xf0f0_f0f0_f0f0_f0f0,
        0xff00_ff00_ff00_ff00,
        0xffff_0000_ffff_0000,
        0xffff_ffff_0000_0000,
    ];
    const DEPTH: u32 = 2;

    fn of(&mut self, program: &Program, mask: Value, depth: u32) -> Option<u64> {
        if let Some(&(_, table)) = self.known.iter().find(|&&(value, _)| value == mask) {
            return Some(table);
        }
        let table = match program.op_of(mask) {
            Op::Const(bit) => return Some(u64::from(bit).wrapping_neg()),
            Op::Not => self.of_result(program, Op::Not, program.args(mask), depth)?,
            op @ (Op::And | Op::Or | Op::Xor) if depth > 0 => {
                self.of_result(program, op, program.args(mask), depth - 1)?
            }
            _ => {
                self.unknowns += 1;
                *Self::COLUMNS.get(self.unknowns - 1)?
            }
        };
        self.known.push((mask, table));
        Some(table)
    }

    fn of_result(&mut self, program: &Program, op: Op, args: &[Value], depth: u32) -> Option<u64> {
        let mut tables = [0; 2];
        // The older operand first, so that it is known in full where the newer one contains it.
        let (older, newer) = (args[0].min(args[args.len() - 1]), args[0].max(args[args.len() - 1]));
        for (table, arg) in tables.iter_mut().zip([older, newer]) {
            *table = self.of(program, arg, depth)?;
        }
        Some(match (op, tables) {
            (Op::And, [a, b]) => a & b,
            (Op::Or, [a, b]) => a | b,
            (Op::Xor, [a, b]) => a ^ b,
            (_, [a, _]) => !a,
        })
    }
}

/// Whether `mask` is known to be true, or false, wherever `given` is true.
fn decided(program: &Program, given: Value, mask: Value) -> Option<bool> {
    if given == mask {
        return Some(true);
    }
    if !matches!(program.op_of(given), Op::And | Op::Or | Op::Xor | Op::Not) && program.op_of(mask) != Op::Or {
        return None;
    }
    let mut tables = TruthTables::default();
    let mask = tables.of(program, mask, TruthTables::DEPTH)?;
    let given = tables.of(program, given, TruthTables::DEPTH)?;
    if given & !mask == 0 { Some(true) } else { (given & mask == 0).then_some(false) }
}

impl Simplifier<'_> {
    pub(super) fn logic(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        if op == Op::Not {
            return self.b.matching(args[0], Op::Not).map(|[mask]| mask);
        }
        let is_unknown =
            |mask: Value| !matches!(self.b.op_of(mask), Op::Const(_) | Op::And | Op::Or | Op::Xor | Op::Not);
        if args[0] != args[1] && is_unknown(args[0]) && is_unknown(args[1]) {
            return None;
        }
        let mut tables = TruthTables::default();
        let table = tables.of_result(self.b, op, args, TruthTables::DEPTH)?;
        if table == 0 || table == u64::MAX {
            return Some(self.b.literal(table != 0));
        }
        let with_table =
            |wanted: u64| tables.known.iter().find(|&&(_, table)| table == wanted).map(|&(value, _)| value);
        if let Some(equal) = with_table(table) {
            return Some(equal);
        }
        if let Some(opposite) = with_table(!table) {
            return Some(self.b.op(Op::Not, opposite));
        }
        // The mask of an `else`, which compilers get by exclusive or.
        let [outer, inner] = [args[0], args[1]];
        let rest = self.b.matching::<2>(inner, Op::And).filter(|both| op == Op::Xor && both.contains(&outer))?;
        let condition = self.op(Op::Not, rest[usize::from(rest[0] == outer)]);
        Some(self.op(Op::And, (outer, condition)))
    }

    pub(super) fn select(&mut self, ty: Type, condition: Value, a: Value, b: Value) -> Option<Value> {
        if let Some([condition]) = self.b.matching(condition, Op::Not) {
            return Some(self.emit(Op::Select, ty, &[condition, b, a]));
        }
        match (a, b) {
            (_, Value::FALSE) => return Some(self.op(Op::And, (condition, a))),
            (Value::TRUE, _) => return Some(self.op(Op::Or, (condition, b))),
            (Value::FALSE, Value::TRUE) => return Some(self.op(Op::Not, condition)),
            _ => {}
        }
        let if_true = self.where_true(condition, a);
        let if_false = match self.b.matching(b, Op::Select) {
            Some([inner, _, arm]) if decided(self.b, inner, condition) == Some(true) => arm,
            _ => b,
        };
        ((if_true, if_false) != (a, b)).then(|| self.emit(Op::Select, ty, &[condition, if_true, if_false]))
    }

    /// A value that equals `value` wherever `given` is true.
    #[inline]
    fn where_true(&self, given: Value, value: Value) -> Value {
        match self.b.matching(value, Op::Select) {
            Some([condition, a, b]) => decided(self.b, given, condition).map_or(value, |is| if is { a } else { b }),
            None => value,
        }
    }

    /// The operands of a guarded instruction matter only where its guard is true. Gives simpler ones, if there are any.
    pub fn under_guard(&self, args: &[Value]) -> Option<SmallVec<[Value; 6]>> {
        let simpler = |&arg: &Value| self.where_true(args[0], arg);
        (args[0] != Value::TRUE && args.iter().any(|arg| simpler(arg) != *arg))
            .then(|| args.iter().map(simpler).collect())
    }

    pub(super) fn wave(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        let constant = self.word(args[0]);
        match op {
            Op::Ballot(word) if self.b.interface.is_past_wave(word) => Some(Value::ZERO),
            Op::Ballot(_) => constant.map(|bit| self.b.literal(bit.wrapping_neg())),
            Op::LaneBit => self.lane_bit(args[0], args[1]),
            _ if constant.is_some() => Some(args[0]),
            // A quad has a covered pixel, or it would not run.
            Op::QuadAny if self.b.op_of(args[0]) == Op::IsLive => Some(self.b.op(Op::LaneExists, [])),
            Op::QuadAny => matches!(self.b.op_of(args[0]), Op::QuadAny | Op::LaneExists).then_some(args[0]),
            Op::Any => matches!(self.b.op_of(args[0]), Op::LaneExists | Op::IsLive).then_some(Value::TRUE),
            _ => None,
        }
    }

    fn lane_bit(&mut self, low: Value, high: Value) -> Option<Value> {
        if let Some([mask]) = self.ballot_of(low, high) {
            return Some(mask);
        }
        if low != high {
            return None;
        }
        let whole = |word: Value| self.word(word).filter(|&word| word == 0 || word == u32::MAX).map(|word| word != 0);
        if let Some(all) = whole(low) {
            return Some(self.b.literal(all));
        }
        let [condition, a, b] = self.b.matching(low, Op::Select)?;
        let (a, b) = (whole(a)?, whole(b)?);
        Some(self.op(Op::Select, (condition, a, b)))
    }

    /// The mask of which these are the two words.
    pub(super) fn ballot_of(&self, low: Value, high: Value) -> Option<[Value; 1]> {
        self.b.matching(low, Op::Ballot(0)).filter(|&mask| self.b.matching(high, Op::Ballot(1)) == Some(mask))
    }
}
