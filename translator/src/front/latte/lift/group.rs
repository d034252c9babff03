//! ALU clauses. In a group, every read comes before any write.

use super::Lifter;
use super::alu::{self, Outcome};
use super::flow::refusal;
use crate::error::{Error, Result};
use crate::front::kit::cube::{self, CubePart};
use crate::front::kit::float::Float;
use crate::ir::{Op, Type, Value};
use crate::latte::isa::{Alu, AluMeaning, Control, Gpr, Group, Index, Operand, Source, TRANSCENDENTAL};
use crate::latte::stored::Unit;

/// What lasts from group to group, and ends with the clause.
struct Clause {
    control: Control,
    /// The unit whose blocks it reads.
    owner: Unit,
    /// PV and PS.
    previous: [Value; 5],
    steering: Steering,
    /// Whether the lane is active after the clause.
    stays_active: Value,
}

/// What decides whether an instruction runs, and on which registers.
#[derive(Clone, Copy)]
struct Steering {
    address: [Value; 4],
    predicate: Value,
}

impl Lifter<'_> {
    /// Gives whether the lane stays active.
    pub(super) fn alu_clause(&mut self, control: Control) -> Result<Value> {
        let unit = self.program.unit;
        let owner = if control.has_other_blocks() { unit.partner() } else { Some(unit) };
        let owner = owner.ok_or_else(|| self.misplaced("ALT_CONST"))?;
        let steering = Steering { address: [Value::ZERO; 4], predicate: Value::TRUE };
        let mut clause = Clause { control, owner, previous: [Value::ZERO; 5], steering, stays_active: Value::TRUE };
        let code = self.program.code;
        self.b.reserve(2 * control.clause().len());
        code.for_each_group(control.clause(), self.shape.state.prefers_vector, |group| {
            self.group(group, &mut clause).map_err(|error| code.blame(error, group.slot))
        })?;
        Ok(clause.stays_active)
    }

    fn group(&mut self, group: &Group, clause: &mut Clause) -> Result<()> {
        let (before, mut sources) = (clause.steering, [[Value::ZERO; 3]; 5]);
        for (place, alu) in group.instructions() {
            if let AluMeaning::Refused(reason) = alu.meaning() {
                return Err(refusal(alu.opcode.name, reason));
            }
            let mut failure = None;
            alu.for_each_operand(
                #[cfg_attr(not(debug_assertions), inline(always))]
                |position, operand| match self.source(clause, group, alu, operand) {
                    Ok(value) => sources[place][position] = value,
                    Err(error) => _ = failure.get_or_insert(error),
                },
            );
            failure.map_or(Ok(()), Err)?;
        }
        let (mut reduced, fuses) = (None, self.target.fuses(Type::F32));
        for (place, alu) in group.instructions() {
            let outcome = match alu.meaning() {
                AluMeaning::Nothing => continue,
                AluMeaning::Dot(_) | AluMeaning::Greatest | AluMeaning::Cube => {
                    let values = reduced.map_or_else(|| self.reduce(group, alu, &sources), Ok)?;
                    Outcome::Number(reduced.insert(values)[place])
                }
                _ => alu::compute(&mut self.b, alu.meaning(), sources[place], fuses),
            };
            match outcome {
                Outcome::Number(value) if alu.is_plain() => {
                    clause.previous[place] = value;
                    if let Some(gpr) = alu.destination() {
                        self.b.write(self.gpr(gpr.number, alu.channel()), value);
                    }
                }
                _ => self.commit(clause, before, (place, alu), outcome)?,
            }
        }
        Ok(())
    }

    /// Writes any instruction's result, wherever it goes. `before` is what held at the start of the group.
    #[inline(never)]
    fn commit(
        &mut self,
        clause: &mut Clause,
        before: Steering,
        (place, alu): (usize, Alu),
        outcome: Outcome,
    ) -> Result<()> {
        let (Outcome::Number(value) | Outcome::Address(value) | Outcome::Kill(value, _) | Outcome::Predicate(value, _)) =
            outcome;
        let value = self.modified(alu, value);
        let runs = match alu.needed_predicate() {
            None => Value::TRUE,
            Some(true) => before.predicate,
            Some(false) => self.b.op(Op::Not, before.predicate),
        };
        let mut update = |old: &mut Value, new: Value| *old = self.b.op(Op::Select, (runs, new, *old));
        update(&mut clause.previous[place], value);
        match outcome {
            Outcome::Number(_) => {}
            Outcome::Address(_) => update(&mut clause.steering.address[place], value),
            Outcome::Kill(_, holds) => {
                let kills = self.b.op(Op::And, (runs, holds));
                self.kill(kills, alu.opcode.name)?;
            }
            Outcome::Predicate(_, holds) => {
                if alu.updates_predicate() {
                    update(&mut clause.steering.predicate, holds);
                }
                if alu.updates_mask() {
                    update(&mut clause.stays_active, holds);
                }
            }
        }
        if let Some(gpr) = alu.destination() {
            let index = if gpr.is_relative { self.index(before, alu, true)? } else { Value::ZERO };
            self.write_gpr(gpr, alu.channel(), index, runs, value);
        }
        Ok(())
    }

    /// What relative addressing adds. Registers take only the first channel of the address register.
    fn index(&self, steering: Steering, alu: Alu, is_for_gpr: bool) -> Result<Value> {
        match alu.index() {
            Index::Address(channel) => Ok(steering.address[if is_for_gpr { 0 } else { channel }]),
            Index::Loop => Ok(self.loop_index),
            Index::Global => Err(Error::unsupported("a register that threads share (INDEX_GLOBAL)")),
        }
    }

    /// The commonest operands need no call.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn source(&mut self, clause: &Clause, group: &Group, alu: Alu, operand: Operand) -> Result<Value> {
        match operand.source() {
            Source::Gpr(number) if operand.is_plain() => Ok(self.b.read(self.gpr(number, operand.channel()))),
            Source::Previous(place) if operand.is_plain() => Ok(clause.previous[place]),
            Source::Bits(bits) if operand.is_plain() => Ok(self.b.literal(bits)),
            Source::Literal if operand.is_plain() => Ok(self.b.literal(group.literal(operand))),
            _ => self.any_source(clause, group, alu, operand),
        }
    }

    #[inline(never)]
    fn any_source(&mut self, clause: &Clause, group: &Group, alu: Alu, operand: Operand) -> Result<Value> {
        let (source, channel) = (operand.source(), operand.channel());
        let is_gpr = matches!(source, Source::Gpr(_));
        let index = if operand.is_relative() { Some(self.index(clause.steering, alu, is_gpr)?) } else { None };
        let mut value = match source {
            Source::Gpr(number) => {
                self.read_gpr(Gpr { number, is_relative: index.is_some() }, channel, index.unwrap_or(Value::ZERO))
            }
            Source::Constant(_) if clause.control.has_other_blocks() => {
                return Err(Error::unsupported("a uniform register under ALT_CONST"));
            }
            Source::Constant(number) => self.read_constant(number, channel, index)?,
            Source::Cached { window, constant } => {
                let unlocked = || Error::invalid("an operand reads a part of the constant cache that is not locked");
                let window = clause.control.window(window).ok_or_else(unlocked)?;
                self.read_cached(clause.owner, window, constant, channel, index)?
            }
            Source::Bits(bits) => self.b.literal(bits),
            Source::Literal => self.b.literal(group.literal(operand)),
            Source::Previous(place) => clause.previous[place],
            Source::Reserved(number) => return Err(Error::invalid(format!("the operand {number} is reserved"))),
        };
        // On an integer, the modifiers work on the top bit all the same.
        const SIGN: u32 = 1 << 31;
        let is_float = || alu::takes_floats(*alu.meaning());
        if operand.is_absolute() {
            value = if is_float() { self.b.op(Op::FAbs, value) } else { self.b.op(Op::And, (value, !SIGN)) };
        }
        if operand.is_negated() {
            value = if is_float() { self.b.op(Op::FNeg, value) } else { self.b.op(Op::Xor, (value, SIGN)) };
        }
        Ok(value)
    }

    /// Applies the output modifier and the clamp.
    fn modified(&mut self, alu: Alu, mut value: Value) -> Value {
        if !alu.has_modifiers() || !alu::gives_float(*alu.meaning()) {
            return value;
        }
        value = alu::scaled(&mut self.b, value, alu.scale());
        if !alu.clamps() {
            return value;
        }
        let clamped = self.b.op(Op::Saturate, value);
        let keeps = if self.program.settings.clamps_nan { Value::FALSE } else { self.b.op(Op::IsNan, value) };
        self.b.op(Op::Select, (keeps, value, clamped))
    }

    /// The results in x, y, z and w of an instruction that takes all four.
    fn reduce(&mut self, group: &Group, alu: Alu, sources: &[[Value; 3]; 5]) -> Result<[Value; 4]> {
        let is_same = |&(place, other): &(usize, Alu)| place < TRANSCENDENTAL && std::ptr::eq(other.opcode, alu.opcode);
        if group.instructions().filter(is_same).count() < TRANSCENDENTAL {
            return Err(Error::invalid(format!("{} is not in all four vector slots", alu.opcode.name)));
        }
        let [x, y, z, w, _] = *sources;
        Ok(match *alu.meaning() {
            AluMeaning::Dot(multiply) => {
                [alu::dot(&mut self.b, multiply, [x, y, z, w].map(|it| [it[0], it[1]]), self.target.fuses(Type::F32));
                    4]
            }
            AluMeaning::Cube => {
                // The first operand is the direction's z, z, x and y.
                let direction = [z[0], w[0], x[0]];
                [CubePart::T, CubePart::S, CubePart::TwiceMajor, CubePart::Face].map(|part| {
                    let value = cube::part(&mut Float::native(&mut self.b), part, direction);
                    self.cube_parts.note(part, direction, value);
                    value
                })
            }
            _ => [[y, z, w].into_iter().fold(x[0], |most, other| self.b.op(Op::FMax, (most, other[0]))); 4],
        })
    }
}
