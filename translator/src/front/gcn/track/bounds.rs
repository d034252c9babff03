//! Works out how far a run-time index can reach: from its arithmetic, the branches that guard it, and its loop.

use super::address::Term;
use super::expr::{Expr, Id, Kind, Point};
use super::flow::{Graph, START};
use super::lanes::{Read, Writer};
use super::state::SCC;
use super::vector::LaneView;
use crate::bind::bound::Bound;
use crate::gcn::isa::When;
use crate::ir::Op;

/// How many parts of an index are looked at.
const MAX_PARTS: u32 = 64;
/// How many dominators are searched for a guard.
const MAX_GUARDS: usize = 64;

/// A comparison that is true: `op(left, right)`.
#[derive(Clone, Copy)]
struct Fact {
    op: Op,
    left: Id,
    right: Id,
}

/// A phi that its loop changes by a constant at each turn.
pub(super) struct Induction {
    pub step: u32,
    /// The nodes from which the loop is entered.
    pub entries: Vec<usize>,
    latches: Vec<usize>,
}

impl Graph<'_> {
    /// What the sum of `terms` may be. With `at`, the branches that lead there count.
    pub fn bound_of_sum(&mut self, terms: &[Term], at: Option<Point>) -> Bound<Id> {
        let facts = at.map(|at| self.facts_at(at.node.into())).unwrap_or_default();
        terms.iter().fold(Bound::Exactly(Id::ZERO), |sum, term| {
            Bound::apply(
                if term.negated { Op::ISub } else { Op::IAdd },
                sum,
                self.bound(term.id, &facts, &mut { MAX_PARTS }),
            )
        })
    }

    fn bound(&mut self, id: Id, facts: &[Fact], parts: &mut u32) -> Bound<Id> {
        if self.compiler.exprs.is_fixed(id) {
            return Bound::Exactly(id);
        }
        let Some(left) = parts.checked_sub(1) else { return Bound::Any };
        *parts = left;
        let Expr { kind, args: [a, b, c, _] } = self.compiler.exprs[id];
        let own = match kind {
            Kind::Apply(Op::Select) => {
                let Expr { kind, args: [comparison, ..] } = self.compiler.exprs[a];
                let [if_true, if_false] = [(b, true), (c, false)].map(|(arm, holds)| {
                    let own = self.fact(comparison, holds).filter(|_| matches!(kind, Kind::Condition(..)));
                    self.bound(arm, &[facts, own.as_slice()].concat(), parts)
                });
                if_true.either(if_false)
            }
            Kind::Apply(Op::UBfe) => match self.compiler.exprs.bits(c) {
                Some(count @ ..32) => at_most(self.compiler.exprs.constant((1 << count) - 1)),
                _ => Bound::Any,
            },
            Kind::Apply(op) => Bound::apply(op, self.bound(a, facts, parts), self.bound(b, facts, parts)),
            Kind::Turn(node) => {
                self.turns(node.into()).map_or(Bound::Any, |turns| Bound::apply(Op::UMin, Bound::Any, turns))
            }
            Kind::Phi { node, register } => self.bound_of_phi(id, node, register, parts),
            Kind::Lane(at, register) => self.bound_of_lane(Read { at, register }, id, parts),
            _ => Bound::Any,
        };
        facts.iter().fold(own, |bound, &fact| self.narrowed(bound, id, fact))
    }

    fn narrowed(&mut self, bound: Bound<Id>, id: Id, Fact { op, left, right }: Fact) -> Bound<Id> {
        let exprs = &mut self.compiler.exprs;
        let (limit, is_upper) = if left == id { (right, true) } else { (left, false) };
        if left != id && right != id || !exprs.is_fixed(limit) || exprs.has_unknown(id) {
            return bound;
        }
        let strict = exprs.constant(matches!(op, Op::ULt | Op::SLt).into());
        let (clamp, limit) = match (op, is_upper) {
            (Op::IEq, _) => return Bound::Exactly(limit),
            (Op::ULt | Op::ULe, true) => {
                // With a limit of 0 the guarded code never runs, and the bound must not wrap round.
                let limit = exprs.binary(Op::UMax, limit, strict);
                (Op::UMin, exprs.binary(Op::ISub, limit, strict))
            }
            (Op::SLt | Op::SLe, true) => (Op::SMin, exprs.binary(Op::ISub, limit, strict)),
            (Op::SLt | Op::SLe, false) => (Op::SMax, exprs.binary(Op::IAdd, limit, strict)),
            _ => return bound,
        };
        Bound::apply(clamp, bound, Bound::Exactly(limit))
    }

    fn bound_of_phi(&mut self, phi: Id, node: u16, register: u16, parts: &mut u32) -> Bound<Id> {
        let induction = self.induction(phi);
        let ways = induction
            .as_ref()
            .map_or_else(|| self.nodes[usize::from(node)].predecessors.to_vec(), |it| it.entries.clone());
        let ways = ways.into_iter().map(|from| self.bound(self.nodes[from].result(register), &[], parts));
        let start = ways.reduce(Bound::either).unwrap_or(Bound::Any);
        let Some(Induction { step, .. }) = induction else { return start };
        let steps = self.compiler.exprs.steps_taken(node, step);
        Bound::apply(Op::IAdd, start, self.bound(steps, &[], parts))
    }

    fn bound_of_lane(&mut self, read: Read, lane: Id, parts: &mut u32) -> Bound<Id> {
        let ways = self.writers(&[read]).into_iter().map(|writers| match writers[0] {
            Writer::Found(at) => {
                let value = LaneView::new(self, at, lane).result(read.register);
                self.bound(value, &[], parts)
            }
            _ => Bound::Any,
        });
        ways.reduce(Bound::either).unwrap_or(Bound::Any)
    }

    pub fn induction(&self, phi: Id) -> Option<Induction> {
        let Kind::Phi { node, register } = self.compiler.exprs[phi].kind else { return None };
        let mut induction = Induction { step: 0, entries: Vec::new(), latches: Vec::new() };
        for &from in &self.nodes[usize::from(node)].predecessors {
            match self.compiler.exprs.distance_from(phi, self.nodes[from].result(register)) {
                None if self.dominates(node.into(), from) => return None,
                None => induction.entries.push(from),
                Some(step) if induction.latches.is_empty() || step == induction.step => {
                    induction.step = step;
                    induction.latches.push(from);
                }
                Some(_) => return None,
            }
        }
        (induction.step != 0).then_some(induction)
    }

    /// The most times that the loop at `node` goes round, if a counter with a fixed start and a fixed limit ends it.
    fn turns(&mut self, node: usize) -> Option<Bound<Id>> {
        (0..SCC as u16).find_map(|register| {
            let phi = self.nodes[node].value_before(register);
            let is_own =
                matches!(self.compiler.exprs[phi].kind, Kind::Phi { node: home, .. } if usize::from(home) == node);
            let Induction { step, entries, latches } = is_own.then(|| self.induction(phi))??;
            let [entry] = entries[..] else { return None };
            let start =
                Some(self.nodes[entry].result(register)).filter(|&start| self.compiler.exprs.is_fixed(start))?;
            let per_latch = latches.into_iter().map(|latch| {
                let facts = self.fact_on_edge(latch, node).into_iter().chain(self.facts_at(latch));
                facts.collect::<Vec<_>>().into_iter().find_map(|fact| self.turns_while(fact, phi, start, step))
            });
            per_latch.collect::<Option<Vec<_>>>()?.into_iter().map(Bound::Exactly).reduce(Bound::either)
        })
    }

    /// How often a counter can step while `fact` holds of it, or of its next value.
    fn turns_while(&mut self, Fact { op, left, right }: Fact, phi: Id, start: Id, step: u32) -> Option<Id> {
        let (exprs, rises) = (&mut self.compiler.exprs, step.cast_signed() > 0);
        let is_counter = |id: Id| exprs.distance_from(phi, id).filter(|&ahead| ahead == 0 || ahead == step);
        let (ahead, limit) = match (op, is_counter(left), is_counter(right)) {
            (Op::IEq, ..) => return None,
            (_, Some(ahead), _) if rises || op == Op::INe => (ahead, right),
            (_, _, Some(ahead)) if !rises || op == Op::INe => (ahead, left),
            _ => return None,
        };
        let (low, high) = if rises { (start, limit) } else { (limit, start) };
        let (distance, size) = (exprs.binary(Op::ISub, high, low), exprs.constant(step.cast_signed().unsigned_abs()));
        // A strict test of the next value stops the loop one turn sooner.
        let stops_early = exprs.constant(u32::from(ahead != 0 && !matches!(op, Op::ULe | Op::SLe)));
        let distance = exprs.binary(Op::UMax, distance, stops_early);
        let distance = exprs.binary(Op::ISub, distance, stops_early);
        let (whole_steps, last) = (exprs.binary(Op::UDiv, distance, size), exprs.constant(u32::from(ahead == 0)));
        let turns = exprs.binary(Op::IAdd, whole_steps, last);
        Some(exprs.binary(Op::UMax, turns, whole_steps)).filter(|&turns| exprs.is_fixed(turns))
    }

    /// The comparisons that the branches to `node` prove.
    fn facts_at(&self, node: usize) -> Vec<Fact> {
        let dominators = std::iter::successors(Some(node), |&node| (node != START).then(|| self.dominator(node)));
        let fact = |node: usize| {
            if let [from] = self.nodes[node].predecessors[..] { self.fact_on_edge(from, node) } else { None }
        };
        dominators.take(MAX_GUARDS).filter_map(fact).collect()
    }

    fn fact_on_edge(&self, from: usize, to: usize) -> Option<Fact> {
        let holds = match self.branch_to(from, to)? {
            (When::Scc1, taken) => taken,
            (When::Scc0, taken) => !taken,
            _ => return None,
        };
        self.fact(self.nodes[from].result(SCC as u16), holds)
    }

    /// What follows if `comparison` holds, or does not.
    fn fact(&self, comparison: Id, holds: bool) -> Option<Fact> {
        let Expr { kind: Kind::Apply(op), args: [a, b, ..] } = self.compiler.exprs[comparison] else { return None };
        let opposite = match op {
            Op::IEq => Op::INe,
            Op::INe => Op::IEq,
            Op::ULt => Op::ULe,
            Op::ULe => Op::ULt,
            Op::SLt => Op::SLe,
            Op::SLe => Op::SLt,
            _ => return None,
        };
        Some(if holds { Fact { op, left: a, right: b } } else { Fact { op: opposite, left: b, right: a } })
    }
}

fn at_most(limit: Id) -> Bound<Id> {
    Bound::apply(Op::UMin, Bound::Any, Bound::Exactly(limit))
}
