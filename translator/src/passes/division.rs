//! Recognises the sequence that compilers emit for an unsigned division on a guest that has none.
//!
//! A float reciprocal is scaled to fixed point and refined once. Its product with the numerator is
//! at most two below the quotient, so two steps of "if the rest holds the divisor again" follow.

use crate::ir::{Block, Kind, Op, Program, Type, Value};

/// Just under 2^32, so that the first reciprocal is never too large.
const SCALE: u64 = 0x4f7f_fffe;

pub fn may_divide(program: &Program) -> bool {
    [Kind::Reciprocal, Kind::FToUSat, Kind::UMulHigh].into_iter().all(|kind| program.may_have([kind]))
}

/// Replaces the last step of each sequence. The earlier steps are left as dead code.
pub fn division(program: &mut Program) {
    // All are found first, since a quotient and its remainder share their steps.
    let found: Vec<_> = program.instructions().filter_map(|value| Division::ending_in(program, value)).collect();
    let mut rest = &found[..];
    while let Some(first) = rest.first() {
        let block = program.inst(first.result).block;
        for value in std::mem::take(&mut program.blocks[block].insts) {
            if let Some((division, others)) = rest.split_first().filter(|(next, _)| next.result == value) {
                division.build(program, block);
                rest = others;
            }
            program.blocks[block].insts.push(value);
        }
    }
}

struct Division {
    result: Value,
    /// `UDiv` or `URem`.
    op: Op,
    numerator: Value,
    divisor: Value,
}

impl Division {
    fn ending_in(program: &Program, result: Value) -> Option<Self> {
        let last = Step::of(program, result)?;
        let [divisor, second_rest] = program.matching(last.condition, Op::ULe)?;
        let first = Step::of(program, second_rest).filter(|step| step.is(Op::ISub, divisor))?;
        let [numerator, product] = program.matching(first.from, Op::ISub)?;
        let estimate = program.other_operand(product, Op::IMul, divisor)?;
        let reciprocal = program.other_operand(estimate, Op::UMulHigh, numerator)?;
        if program.matching(first.condition, Op::ULe) != Some([divisor, first.from])
            || !is_refined_reciprocal(program, reciprocal, divisor)
        {
            return None;
        }
        let counts = |step: &Step| step.op == Op::IAdd && program.constant(step.amount) == Some(1);
        let is_remainder = last.from == second_rest && last.is(Op::ISub, divisor);
        let is_quotient = counts(&last)
            && Step::of(program, last.from)
                .is_some_and(|step| counts(&step) && (step.from, step.condition) == (estimate, first.condition));
        let op = if is_remainder { Op::URem } else { Op::UDiv };
        (is_remainder || is_quotient).then_some(Self { result, op, numerator, divisor })
    }

    /// Appends what the result needs to `block`.
    fn build(&self, program: &mut Program, block: Block) {
        let (&Self { result, op, numerator, divisor }, one) = (self, program.new_word(1));
        let is_zero = program.append(block, Op::IEq, Type::Bool, &[divisor, Value::ZERO]);
        let mut append = |op: Op, args: [Value; 2]| program.append(block, op, Type::I32, &args);
        // For a divisor of 0 the reciprocal saturates, and both steps are taken.
        let by_zero = if op == Op::URem {
            numerator
        } else {
            let raised = append(Op::UMax, [numerator, one]);
            append(Op::IAdd, [raised, one])
        };
        let divisor = append(Op::UMax, [divisor, one]);
        let exact = append(op, [numerator, divisor]);
        program.replace(result, Op::Select, [is_zero, by_zero, exact]);
    }
}

/// `from`, moved by `amount` where `condition` holds.
struct Step {
    from: Value,
    op: Op,
    amount: Value,
    condition: Value,
}

impl Step {
    /// ACO selects between two results, and LLVM between two amounts.
    fn of(program: &Program, value: Value) -> Option<Self> {
        let by_selected = |from: Value, op: Op, selected: Value| match choice(program, selected)? {
            [condition, amount, Value::ZERO] => Some(Self { from, op, amount, condition }),
            _ => None,
        };
        match (program.op_of(value), program.args(value)) {
            (Op::Select, _) => {
                let [condition, moved, from] = choice(program, value)?;
                let (op, amount) = match program.matching(moved, Op::ISub) {
                    Some([start, amount]) if start == from => (Op::ISub, amount),
                    _ => (Op::IAdd, program.other_operand(moved, Op::IAdd, from)?),
                };
                Some(Self { from, op, amount, condition })
            }
            (Op::ISub, &[from, selected]) => by_selected(from, Op::ISub, selected),
            (Op::IAdd, &[a, b]) => by_selected(a, Op::IAdd, b).or_else(|| by_selected(b, Op::IAdd, a)),
            _ => None,
        }
    }

    fn is(&self, op: Op, amount: Value) -> bool {
        (self.op, self.amount) == (op, amount)
    }
}

/// The condition and the arms of a select. A guest may have kept that condition as a mask or a number meanwhile.
fn choice(program: &Program, select: Value) -> Option<[Value; 3]> {
    let [condition, if_true, if_false] = program.matching(select, Op::Select)?;
    let (kept, is_negated) = match (program.op_of(condition), program.args(condition)) {
        (op @ (Op::IEq | Op::INe), &[number, Value::ZERO] | &[Value::ZERO, number]) => (number, op == Op::IEq),
        _ => (condition, false),
    };
    Some(match program.matching(kept, Op::Select) {
        Some([original, set, Value::ZERO | Value::FALSE]) if program.constant(set).is_some_and(|bits| bits != 0) => {
            if is_negated {
                [original, if_false, if_true]
            } else {
                [original, if_true, if_false]
            }
        }
        _ => [condition, if_true, if_false],
    })
}

/// Whether `value` is `r + high(r * -(r * divisor))`, where `r` is the scaled reciprocal.
fn is_refined_reciprocal(program: &Program, value: Value, divisor: Value) -> bool {
    let negated =
        |value: Value| program.matching(value, Op::ISub).and_then(|[from, a]| (from == Value::ZERO).then_some(a));
    let refines = |rough: Value, correction: Value| {
        let [scaled] = program.matching(rough, Op::FToUSat)?;
        let mut factors = program.matching::<2>(scaled, Op::FMul)?;
        factors.sort_by_key(|&factor| program.constant(factor));
        let [float] = program.matching(factors[0], Op::Reciprocal)?;
        let error = program.other_operand(correction, Op::UMulHigh, rough)?;
        let multiplier = match negated(error) {
            Some(product) => program.other_operand(product, Op::IMul, rough),
            None => negated(program.other_operand(error, Op::IMul, rough)?),
        };
        let is_scaled = program.constant(factors[1]) == Some(SCALE);
        (is_scaled && multiplier == Some(divisor) && program.matching(float, Op::UToF) == Some([divisor])).then_some(())
    };
    program.matching(value, Op::IAdd).and_then(|[a, b]| refines(a, b).or_else(|| refines(b, a))).is_some()
}
