//! Which values are the same in all the lanes of a wave.
//!
//! In lockstep, control flow is the same for the whole wave, so a phi differs between lanes only if one of the
//! values that it merges does. Where lanes branch alone, every phi may differ.

use std::cell::{Cell, OnceCell};

use crate::ir::{Builtin, Cfg, Class, Flow, Io, Kind, MemoryDecl, Op, Program, Table, Value};

/// Rounds after which all phis of loops are taken to vary.
const PATIENCE: usize = 12;

/// How many values a glance at one value's operands takes in, and after how many glances all values are worked out.
const GLANCE: u32 = 24;
const MOST_GLANCES: u32 = 8;

/// It is worked out when it is first asked for, which for many programs is never.
pub struct Uniformity<'a> {
    pub program: &'a Program,
    pub cfg: &'a Cfg,
    masks: OnceCell<Masks>,
    glances: Cell<u32>,
}

impl<'a> Uniformity<'a> {
    pub fn new(program: &'a Program, cfg: &'a Cfg) -> Self {
        Self { program, cfg, masks: OnceCell::new(), glances: Cell::new(0) }
    }

    #[inline]
    fn mask(&self, value: Value) -> Value {
        self.masks.get().map_or_else(|| self.find_mask(value), |masks| masks.0[value])
    }

    /// Most programs ask about a few values only, whose nearest operands tell.
    #[inline(never)]
    fn find_mask(&self, value: Value) -> Value {
        self.glances.set(self.glances.get() + 1);
        if self.glances.get() <= MOST_GLANCES {
            if self.plainly_varies(value, &mut { GLANCE }) {
                return Value::FALSE;
            } else if self.program.is_dynamically_uniform(value) {
                return Value::TRUE;
            }
        }
        self.masks.get_or_init(|| Masks::new(self.program, self.cfg)).0[value]
    }

    /// Whether arithmetic leads from a lane's own input to `value`.
    fn plainly_varies(&self, value: Value, fuel: &mut u32) -> bool {
        let (op, Some(left)) = (self.program.op_of(value), fuel.checked_sub(1)) else { return false };
        *fuel = left;
        let passes_on = op.class() == Class::Pure && op != Op::Select;
        is_lane_input(op) || passes_on && self.program.args(value).iter().any(|&arg| self.plainly_varies(arg, fuel))
    }

    #[inline]
    pub fn is_uniform(&self, value: Value) -> bool {
        self.mask(value) == Value::TRUE
    }

    /// Whether the lanes where `mask` is true agree on `value`.
    pub fn is_uniform_under(&self, value: Value, mask: Value) -> bool {
        self.is_uniform(value) || self.mask(value) == mask && mask != Value::FALSE
    }

    /// Whether an instruction shows which lane holds what, so that even an idle lane matters.
    pub fn shows_lanes(&self, value: Value) -> bool {
        matches!(self.program.op_of(value), Op::Ballot(_) | Op::ReadLane | Op::Shuffle)
            && !self.is_uniform(self.program.args(value)[0])
    }

    pub fn counts_lanes(&self) -> bool {
        let program = self.program;
        program.may_have([Kind::Ballot, Kind::ReadLane, Kind::Shuffle])
            && program.all_notable().any(|value| self.shows_lanes(value))
    }

    /// Whether such results are only passed on. A register that once held a mask may fill a place that the lanes
    /// which get it never read.
    pub fn may_count_for_nothing(&self) -> bool {
        let program = self.program;
        let uses_number = |user: Value| {
            !matches!(program.op_of(user), Op::LaneBit | Op::Select)
                && program.args(user).iter().any(|&it| self.shows_lanes(it))
        };
        !program.instructions().any(uses_number)
    }
}

/// Whether an operation may give each lane another result although its operands are the same in all.
#[inline(always)]
pub fn is_lane_input(op: Op) -> bool {
    match op {
        Op::Input(Io::Builtin(Builtin::WorkgroupId | Builtin::NumWorkgroups), _) => false,
        Op::LaneId | Op::LaneExists | Op::IsLive | Op::LaneBit | Op::Input(..) => true,
        Op::Barycentric(..) | Op::Interpolate(..) => true,
        _ => op.interpolant().is_some(),
    }
}

/// For each value, a mask whose lanes all agree on it: `TRUE` for all lanes, `FALSE` if none is known.
struct Masks(Table<Value, Value>);

impl Masks {
    fn new(program: &Program, cfg: &Cfg) -> Self {
        let mut this = Self(Table::filled(program.value_count(), Value::TRUE));
        for round in 0.. {
            let mut changed = false;
            for &block in &cfg.order {
                let data = &program.blocks[block];
                if round == PATIENCE && cfg.is_loop_head(block) || program.interface.flow == Flow::PerLane {
                    data.phis.iter().for_each(|&phi| this.0[phi] = Value::FALSE);
                }
                for &value in &data.insts {
                    if this.0[value] != Value::FALSE {
                        this.0[value] = this.evaluate(program, value);
                    }
                }
                for edge in data.terminator.edges() {
                    for (&phi, &arg) in program.blocks[edge.to].phis.iter().zip(&edge.args) {
                        if this.is_uniform(phi) && !this.is_uniform(arg) {
                            this.0[phi] = Value::FALSE;
                            changed |= cfg.rank(edge.to) <= cfg.rank(block);
                        }
                    }
                }
            }
            if !changed {
                break;
            }
        }
        this
    }

    #[inline]
    fn is_uniform(&self, value: Value) -> bool {
        self.0[value] == Value::TRUE
    }

    #[inline(always)]
    fn evaluate(&self, program: &Program, value: Value) -> Value {
        let (op, args) = (program.op_of(value), program.args(value));
        let common = |args: &[Value], start: Value| {
            args.iter().fold(start, |mask, &arg| match self.0[arg] {
                Value::TRUE => mask,
                other if mask == Value::TRUE || mask == other => other,
                _ => Value::FALSE,
            })
        };
        let under =
            |guard: Value, args: &[Value]| common(args, if self.is_uniform(guard) { Value::TRUE } else { guard });
        match op {
            Op::Any | Op::Ballot(_) | Op::ReadLane | Op::ReadFirst | Op::WaveId => Value::TRUE,
            Op::Shuffle | Op::QuadSwizzle(_) | Op::QuadAny if self.is_uniform(args[0]) => Value::TRUE,
            _ if is_lane_input(op) => Value::FALSE,
            Op::Select if !self.is_uniform(args[0]) => under(args[0], &args[1..2]),
            Op::Load(memory, _) if !matches!(program.interface.memories[memory], MemoryDecl::Private { .. }) => {
                under(args[0], &args[1..])
            }
            _ => match op.class() {
                Class::Pure if args.first().is_some_and(|&first| self.0[first] == Value::FALSE) => Value::FALSE,
                Class::Pure => common(args, Value::TRUE),
                Class::Barrier => Value::TRUE,
                _ => Value::FALSE,
            },
        }
    }
}
