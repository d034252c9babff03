//! Writes a value as a formula over the constant banks.

use smallvec::SmallVec;

use super::Tracer;
use crate::bind::bound::Bound;
use crate::ir::{Op, Value};
use crate::maxwell::draw::Formula;

/// The most operations in a formula, which also bounds its depth.
const MAX_PARTS: u32 = 96;
/// The most phis and selects, with their sources, that are looked through for one operand.
const MAX_CHOICES: usize = 256;
const MAX_BOUND_DEPTH: u32 = 6;

type Sources = SmallVec<[Value; 4]>;

impl Tracer<'_> {
    pub fn formula(&self, value: Value) -> Formula {
        self.formula_within(value, &mut { MAX_PARTS })
    }

    /// The values other than phis and selects that `value` may be a copy of.
    fn sources(&self, value: Value) -> Option<Sources> {
        let (mut seen, mut sources, mut next) = (Sources::from_elem(value, 1), Sources::new(), 0);
        while let Some(&value) = seen.get(next) {
            if !self.choices(value, |choice| seen.extend((!seen.contains(&choice)).then_some(choice))) {
                sources.push(value);
            }
            if seen.len() > MAX_CHOICES {
                return None;
            }
            next += 1;
        }
        Some(sources)
    }

    fn formula_within(&self, value: Value, fuel: &mut u32) -> Formula {
        match self.sources(value).as_deref() {
            Some(&[only]) => self.operation(only, fuel),
            Some(sources) => all_known(sources.iter().map(|&source| self.operation(source, fuel)))
                .map_or(Formula::Any, Formula::Either),
            None => Formula::Any,
        }
    }

    fn operation(&self, value: Value, fuel: &mut u32) -> Formula {
        use Op::*;
        let Some(left) = fuel.checked_sub(1) else { return Formula::Any };
        *fuel = left;
        if let Some(bits) = self.program.constant(value) {
            return Formula::Const(bits as u32);
        }
        if let Some((bank, index)) = self.bank_load(value) {
            return match self.formula_within(index, &mut (left / 2)) {
                Formula::Any => self.table(bank, index),
                index => {
                    *fuel -= left / 2;
                    Formula::Word { bank, index: Box::new(index) }
                }
            };
        }
        match self.program.op_of(value) {
            op @ (And | Or | Xor | Not | IAdd | ISub | IMul | Shl | UShr | SShr | UBfe | SBfe | BitInsert | UMin
            | UMax | SMin | SMax)
                if !self.program.ty(value).is_64_bit() =>
            {
                let parts = self.program.args(value).iter().map(|&arg| self.formula_within(arg, fuel));
                all_known(parts).map_or(Formula::Any, |parts| Formula::Apply(op, parts))
            }
            _ => Formula::Any,
        }
    }

    fn table(&self, bank: u8, index: Value) -> Formula {
        let address = self.program.matching(index, Op::UShr).map_or(index, |[address, _]| address);
        let range = self.bound(address, MAX_BOUND_DEPTH).range(&|word| word).filter(|range| *range.start() >= 0);
        let reach = range.map(|range| [*range.start(), *range.end()].map(|byte| (byte / 4) as u32));
        let start = self.program.matching(address, Op::IAdd).and_then(|[_, offset]| self.program.constant(offset));
        Formula::Table { bank, reach, start: start.unwrap_or(0) as u32 / 4 }
    }

    fn bound(&self, value: Value, depth: u32) -> Bound<u32> {
        let Some(&[value]) = self.sources(value).as_deref() else { return Bound::Any };
        if let Some(bits) = self.program.constant(value) {
            return Bound::Exactly(bits as u32);
        }
        match (self.program.op_of(value), self.program.args(value)) {
            _ if depth == 0 => Bound::Any,
            (Op::UBfe, &[_, _, count]) => match self.program.constant(count) {
                Some(count @ ..32) => Bound::apply(Op::And, Bound::Any, Bound::Exactly((1 << count) - 1)),
                _ => Bound::Any,
            },
            (op, &[a, b]) => Bound::apply(op, self.bound(a, depth - 1), self.bound(b, depth - 1)),
            _ => Bound::Any,
        }
    }
}

fn all_known(parts: impl Iterator<Item = Formula>) -> Option<Vec<Formula>> {
    parts.map(|part| (part != Formula::Any).then_some(part)).collect()
}
