//! Guesses, for each instruction, its *twin*: the one that did the same job a turn earlier.
//!
//! If two instructions are twins, so are their operands. One good pair therefore leads to all that it is computed from,
//! which includes the earlier turns. What else those values are used for is found by looking at their users.

use rustc_hash::FxHashMap;

use super::shapes::Shapes;
use super::stretch::Stretch;
use crate::ir::{Inst, Kind, Op, Table, Value};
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
    /// Room for the pairs that are still to be looked at.
    waiting: [Vec<(Value, Value)>; 2],
}

#[derive(Clone, Copy)]
struct Link {
    /// Equal for instructions of one operation and type; or [`STAYS`].
    class: u32,
    twin: Value,
    /// Whether the twin has its first two operands the other way round.
    is_crossed: bool,
    /// Whether this is the twin of a later instruction.
    is_taken: bool,
}

/// The class of the values that no loop may compute.
const STAYS: u32 = 0;

/// Unlike the simplifier, this crosses floats too. Which NaN they then pass on was up to the driver anyway.
fn may_cross(op: Op) -> bool {
    matches!(op, Op::FAdd | Op::FMul | Op::FMulLegacy | Op::Fma | Op::MulAdd) || commutes(op)
}

impl<'a> Pairs<'a> {
    pub fn new(stretch: &'a Stretch<'a>, shapes: &'a Shapes) -> Self {
        let (program, mut fields) = (stretch.program, FxHashMap::default());
        let unlinked = Link { class: STAYS, twin: Value::NONE, is_crossed: false, is_taken: false };
        let mut links = Table::filled(program.value_count(), unlinked);
        for &value in stretch.insts.iter().filter(|&&value| stretch.may_roll(value)) {
            let (&Inst { op, ty, .. }, next) = (program.inst(value), Kind::COUNT + fields.len());
            let operation = if op.has_fields() { *fields.entry(op).or_insert(next) } else { op.kind() as usize };
            links[value].class = (operation as u32 + 1) << 8 | ty as u32;
        }
        Self { stretch, shapes, links, linked: Vec::with_capacity(stretch.insts.len()), waiting: Default::default() }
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
        let (program, [mut plain, mut doubtful]) = (self.stretch.program, std::mem::take(&mut self.waiting));
        plain.push((later, earlier));
        loop {
            let may_wait = !plain.is_empty();
            let Some((later, earlier)) = plain.pop().or_else(|| doubtful.pop()) else { break };
            if !self.may_pair(later, earlier) {
                continue;
            }
            let (args, twins, mut is_crossed) = (program.args(later), program.args(earlier), false);
            if let ([a, b, ..], [x, y, ..], true) = (args, twins, may_cross(program.op_of(later))) {
                let (straight, crossed) = (self.fit(*a, *x) + self.fit(*b, *y), self.fit(*a, *y) + self.fit(*b, *x));
                if may_wait && straight == crossed && straight > 0 {
                    doubtful.push((later, earlier));
                    continue;
                }
                is_crossed = crossed > straight;
            }
            self.links[later] = Link { twin: earlier, is_crossed, ..self.links[later] };
            self.links[earlier].is_taken = true;
            self.linked.push(later);
            for (position, &arg) in args.iter().enumerate() {
                if matches!(self.links[arg], Link { twin: Value::NONE, class, .. } if class != STAYS) {
                    let twin = operand(twins, position, is_crossed);
                    plain.extend((arg != twin).then_some((arg, twin)));
                }
            }
        }
        self.waiting = [plain, doubtful];
    }

    /// Finds twins for the instructions that use a value which has one.
    pub fn link_users(&mut self) {
        let (program, insts) = (self.stretch.program, &self.stretch.insts);
        // The free users of each value, in order, as a list that runs through `uses`.
        let (mut first_uses, mut uses) = (Table::filled(program.value_count(), u32::MAX), Vec::new());
        for &user in insts.iter().rev().filter(|&&user| !self.links[user].is_taken) {
            for &arg in program.args(user).iter().filter(|&&arg| self.links[arg].class != STAYS) {
                uses.push((user, std::mem::replace(&mut first_uses[arg], uses.len() as u32)));
            }
        }
        for &later in insts {
            if !self.lacks_twin(later) {
                continue;
            }
            let Some(twin) = program.args(later).iter().find_map(|&arg| self.links[arg].twin.present()) else {
                continue;
            };
            let users =
                std::iter::successors(uses.get(first_uses[twin] as usize), |&&(_, next)| uses.get(next as usize));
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

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn may_pair(&self, later: Value, earlier: Value) -> bool {
        let (a, b) = (&self.links[later], &self.links[earlier]);
        a.class == b.class && a.class != STAYS && a.twin == Value::NONE && !b.is_taken && later != earlier
    }

    /// How well the operands of two instructions fit, if they can be twins and all do.
    fn total_fit(&self, later: Value, earlier: Value) -> Option<u32> {
        let program = Some(self.stretch.program).filter(|_| self.may_pair(later, earlier))?;
        let total = |is_crossed: bool| {
            let (args, twins) = (program.args(later).iter().enumerate(), program.args(earlier));
            let fits = args.map(|(position, &arg)| self.fit(arg, operand(twins, position, is_crossed)));
            fits.map(|fit| (fit > 0).then_some(fit)).sum::<Option<u32>>()
        };
        total(false).max(may_cross(program.op_of(later)).then(|| total(true)).flatten())
    }

    /// 0 if they cannot be one operand in two turns.
    #[cfg_attr(not(debug_assertions), inline(always))]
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

/// The one of `args` at `position`, with the first two exchanged if `is_crossed`.
#[inline]
pub fn operand(args: &[Value], position: usize, is_crossed: bool) -> Value {
    args[position ^ usize::from(is_crossed && position < 2)]
}
