//! Splits an address that varies into a fixed part and the distance that a run-time index adds.

use smallvec::SmallVec;

use super::expr::{Expr, Exprs, Id, Kind};
use crate::ir::Op;

/// How far into an index its stride is looked for.
const FACTOR_DEPTH: u8 = 5;
const MAX_TERMS: usize = 8;

/// One varying part of a sum.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Term {
    pub id: Id,
    pub negated: bool,
}

pub(super) type Terms = SmallVec<[Term; 2]>;

/// The parts of the sum `id` that are not known.
pub(super) fn terms(exprs: &Exprs, id: Id) -> Terms {
    let (mut terms, mut sums) = (Terms::new(), SmallVec::<[Term; 8]>::from_slice(&[Term { id, negated: false }]));
    while let Some(term @ Term { id, negated }) = sums.pop() {
        match as_sum(exprs, id) {
            _ if exprs.is_known(id) => {}
            Some((op, [a, b])) if terms.len() + sums.len() < MAX_TERMS => {
                sums.extend([Term { id: a, negated }, Term { id: b, negated: negated != (op == Op::ISub) }]);
            }
            _ => terms.push(term),
        }
    }
    terms
}

fn as_sum(exprs: &Exprs, id: Id) -> Option<(Op, [Id; 2])> {
    let Expr { kind: Kind::Apply(op), args: [a, b, ..] } = exprs[id] else { return None };
    let is_small_addend = |addend: Id, other: Id| {
        let free_bits = factor(exprs, other, FACTOR_DEPTH).trailing_zeros();
        exprs.bits(addend).is_some_and(|bits| bits.checked_ilog2() < Some(free_bits))
    };
    match op {
        Op::IAdd | Op::ISub => Some((op, [a, b])),
        // Compilers add with OR where no bits overlap.
        Op::Or if is_small_addend(a, b) || is_small_addend(b, a) => Some((Op::IAdd, [a, b])),
        _ => None,
    }
}

/// An origin with the terms of its pointer, and those of its offset, taken as 0.
pub(super) fn origin_without(exprs: &mut Exprs, origin: Id, [in_pointer, in_offset]: &[Terms; 2]) -> Option<Id> {
    let Expr { kind: Kind::Origin { buffer, .. }, args: [low, high, records, offset] } = exprs[origin] else {
        return None;
    };
    let args = [
        without(exprs, low, in_pointer),
        high_without(exprs, high, in_pointer)?,
        records,
        without(exprs, offset, in_offset),
    ];
    // The high half can vary only with the low one.
    let is_sound = !in_pointer.is_empty() || exprs.is_known(high);
    Some(exprs.origin(buffer, args, None)).filter(|&origin| is_sound && exprs.is_known(origin))
}

/// A known origin, moved by a signed 64-bit distance.
pub(super) fn origin_moved(exprs: &mut Exprs, origin: Id, distance: [Id; 2], moves_pointer: bool) -> Id {
    let Expr { kind, args: [mut low, mut high, records, mut offset] } = exprs[origin];
    if moves_pointer {
        [low, high] = exprs.add_wide([low, high], distance);
    } else {
        offset = exprs.binary(Op::IAdd, offset, distance[0]);
    }
    exprs.origin(matches!(kind, Kind::Origin { buffer: true, .. }), [low, high, records, offset], None)
}

/// `id` with each of `terms` taken as 0.
fn without(exprs: &mut Exprs, id: Id, terms: &[Term]) -> Id {
    exprs.substitute([id], |_, id| terms.iter().any(|term| term.id == id).then_some(Id::ZERO))[0]
}

/// The high half of a pointer whose low half has lost `low_terms`. What still varies in it is the top of the index,
/// unless it is a carry, which the fixed parts may cause too. Gives `None` if nothing else is left.
fn high_without(exprs: &mut Exprs, high: Id, low_terms: &[Term]) -> Option<Id> {
    let parts = terms(exprs, high);
    if parts.iter().any(|part| part.id == high) && !is_carry(exprs, high) {
        return None;
    }
    let [high] = exprs.substitute([high], |exprs, id| {
        parts.iter().any(|part| part.id == id).then(|| {
            let carry = if is_carry(exprs, id) { without(exprs, id, low_terms) } else { Id::ZERO };
            if exprs.is_known(carry) { carry } else { Id::ZERO }
        })
    });
    Some(high)
}

pub(super) fn is_carry(exprs: &Exprs, id: Id) -> bool {
    matches!(exprs[id], Expr { kind: Kind::Apply(Op::Select), args: [_, one, Id::ZERO, _] } if exprs.bits(one) == Some(1))
}

/// A number that divides every value of the sum of `terms`.
pub(super) fn stride(exprs: &Exprs, terms: &[Term]) -> u32 {
    terms.iter().map(|term| factor(exprs, term.id, FACTOR_DEPTH)).fold(0, gcd)
}

fn factor(exprs: &Exprs, id: Id, depth: u8) -> u32 {
    let (op, [a, b, c, _]) = match exprs[id] {
        Expr { kind: Kind::Const(bits), .. } => return bits.cast_signed().unsigned_abs(),
        Expr { kind: Kind::Apply(op), args } if depth != 0 => (op, args),
        _ => return 1,
    };
    let of = |id| factor(exprs, id, depth - 1);
    match (op, exprs.bits(b)) {
        (Op::IMul, _) => of(a).checked_mul(of(b)),
        (Op::Shl, Some(count @ ..32)) => of(a).checked_mul(1 << count),
        (Op::IAdd | Op::ISub | Op::UMin | Op::UMax | Op::SMin | Op::SMax, _) => Some(gcd(of(a), of(b))),
        (Op::Select, _) => Some(gcd(of(b), of(c))),
        (Op::And, _) => 1u32.checked_shl(of(a).trailing_zeros().max(of(b).trailing_zeros())),
        _ => None,
    }
    .unwrap_or(1)
}

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}
