//! Guesses, for each instruction, its *twin*: the one that did the same job a turn earlier.
//!
//! If two instructions are twins, so are their operands. One good pair therefore leads to all that it is computed from,
//! which includes the earlier turns. What else those values are used for is found by looking at their users.

use smallvec::SmallVec;

use super::shapes::Shapes;
use super::stretch::Stretch;
use crate::ir::{Op, Program, Table, Value};
use crate::passes::simplify::commutes;

/// How well two operands fit that are one value, or known twins. It is more than any likeness.
const CERTAIN: u32 = 64;
/// Only so many users of a value are tried as twins.
const MOST_USERS: usize = 8;

pub struct Pairs<'a> {
    pub stretch: &'a Stretch<'a>,
    shapes: &'a Shapes,
    links: Table<Value, Link>,
    /// The instructions that have a twin.
    linked: Vec<Value>,
}

#[derive(Clone, Copy)]
struct Link {
    twin: Value,
    /// Whether the twin has its first two operands the other way round.
    is_crossed: bool,
    /// Whether this is the twin of a later instruction.
    is_taken: bool,
}

/// Pairs that are still to be looked at.
type Waiting = SmallVec<[(Value, Value); 16]>;

const UNLINKED: Link = Link { twin: Value::NONE, is_crossed: false, is_taken: false };

/// The operand at `position`, with the first two exchanged if `is_crossed`.
pub fn operand(program: &Program, value: Value, position: usize, is_crossed: bool) -> Value {
    program.args(value)[position ^ usize::from(is_crossed && position < 2)]
}

/// Unlike the simplifier, this crosses floats too. Which NaN they then pass on was up to the driver anyway.
fn may_cross(op: Op) -> bool {
    matches!(op, Op::FAdd | Op::FMul | Op::FMulLegacy | Op::Fma | Op::MulAdd) || commutes(op)
}

impl<'a> Pairs<'a> {
    pub fn new(stretch: &'a Stretch<'a>, shapes: &'a Shapes) -> Self {
        let links = Table::filled(stretch.program.value_count(), UNLINKED);
        Self { stretch, shapes, links, linked: Vec::with_capacity(stretch.insts.len()) }
    }

    pub fn count(&self) -> usize {
        self.linked.len()
    }

    pub fn clear(&mut self) {
        for later in self.linked.drain(..) {
            let earlier = std::mem::replace(&mut self.links[later].twin, Value::NONE);
            self.links[earlier].is_taken = false;
        }
    }

    /// Makes twins of two instructions, if they can be, and of what they are computed from.
    pub fn link(&mut self, later: Value, earlier: Value) {
        // A pair whose operands fit either way round waits, since other pairs may settle that.
        let (program, [mut plain, mut doubtful]) = (self.stretch.program, [Waiting::new(), Waiting::new()]);
        plain.push((later, earlier));
        loop {
            let may_wait = !plain.is_empty();
            let Some((later, earlier)) = plain.pop().or_else(|| doubtful.pop()) else { return };
            if !self.may_pair(later, earlier) {
                continue;
            }
            let mut is_crossed = false;
            if may_cross(program.op_of(later)) {
                let (args, twins) = (program.args(later), program.args(earlier));
                let [straight, crossed] =
                    [0, 1].map(|at| self.fit(args[0], twins[at]) + self.fit(args[1], twins[1 - at]));
                if may_wait && straight == crossed && straight > 0 {
                    doubtful.push((later, earlier));
                    continue;
                }
                is_crossed = crossed > straight;
            }
            self.links[later] = Link { twin: earlier, is_crossed, ..self.links[later] };
            self.links[earlier].is_taken = true;
            self.linked.push(later);
            for (a, b) in operands(program, later, earlier, is_crossed) {
                if a != b && self.lacks_twin(a) && self.stretch.may_roll[a] {
                    plain.push((a, b));
                }
            }
        }
    }

    /// Finds twins for the instructions that use a value which has one.
    pub fn link_users(&mut self) {
        let (program, insts) = (self.stretch.program, &self.stretch.insts);
        // The free users of each value, in order, as a list that runs through `uses`.
        let (mut first_uses, mut uses) = (Table::filled(program.value_count(), usize::MAX), Vec::new());
        for &user in insts.iter().rev().filter(|&&user| !self.links[user].is_taken) {
            for &arg in program.args(user).iter().filter(|&&arg| self.stretch.may_roll[arg]) {
                uses.push((user, std::mem::replace(&mut first_uses[arg], uses.len())));
            }
        }
        for &later in insts {
            if !self.lacks_twin(later) {
                continue;
            }
            let Some(twin) = program.args(later).iter().find_map(|&arg| self.links[arg].twin.present()) else {
                continue;
            };
            let users = std::iter::successors(uses.get(first_uses[twin]), |&&(_, next)| uses.get(next));
            let fits =
                users.take(MOST_USERS).filter_map(|&(earlier, _)| Some((self.total_fit(later, earlier)?, earlier)));
            if let Some((_, earlier)) = fits.max() {
                self.link(later, earlier);
            }
        }
    }

    /// The instructions that have a twin and are none, in order.
    pub fn newest(&self) -> impl Iterator<Item = Value> {
        self.stretch.insts.iter().copied().filter(|&value| !self.lacks_twin(value) && !self.links[value].is_taken)
    }

    /// `value`, its twin, and so on; each with whether its operands are the other way round from those of `value`.
    pub fn chain(&self, value: Value) -> impl Iterator<Item = (Value, bool)> {
        let next = move |&(later, is_crossed): &(Value, bool)| {
            let link = self.links[later];
            link.twin.present().filter(|&twin| twin != value).map(|twin| (twin, is_crossed != link.is_crossed))
        };
        std::iter::successors(Some((value, false)), next)
    }

    fn lacks_twin(&self, value: Value) -> bool {
        self.links[value].twin == Value::NONE
    }

    #[inline]
    fn may_pair(&self, later: Value, earlier: Value) -> bool {
        let Stretch { program, may_roll, .. } = self.stretch;
        let (a, b) = (program.inst(later), program.inst(earlier));
        a.op == b.op
            && a.ty == b.ty
            && self.lacks_twin(later)
            && !self.links[earlier].is_taken
            && may_roll[later]
            && may_roll[earlier]
            && later != earlier
    }

    /// How well the operands of two instructions fit, if they can be twins and all do.
    fn total_fit(&self, later: Value, earlier: Value) -> Option<u32> {
        let program = Some(self.stretch.program).filter(|_| self.may_pair(later, earlier))?;
        let total = |is_crossed: bool| {
            let fits = operands(program, later, earlier, is_crossed).map(|(a, b)| self.fit(a, b));
            fits.map(|fit| (fit > 0).then_some(fit)).sum::<Option<u32>>()
        };
        total(false).max(may_cross(program.op_of(later)).then(|| total(true)).flatten())
    }

    /// 0 if they cannot be one operand in two turns.
    fn fit(&self, later: Value, earlier: Value) -> u32 {
        let is_constant = |value: Value| matches!(self.stretch.program.op_of(value), Op::Const(_));
        if later == earlier || self.links[later].twin == earlier {
            CERTAIN
        } else if self.may_pair(later, earlier) || is_constant(later) && is_constant(earlier) {
            1 + self.shapes.likeness(later, earlier)
        } else {
            0
        }
    }
}

fn operands(program: &Program, later: Value, earlier: Value, is_crossed: bool) -> impl Iterator<Item = (Value, Value)> {
    let twins = program.args(earlier);
    let args = program.args(later).iter().enumerate();
    args.map(move |(position, &arg)| (arg, twins[position ^ usize::from(is_crossed && position < 2)]))
}
