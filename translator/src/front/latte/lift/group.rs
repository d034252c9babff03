//! ALU clauses. In a group, every read comes before any write.

use super::Lifter;
use super::alu::{self, Outcome};
use super::flow::refusal;
use crate::error::{Error, Result};
use crate::front::kit::cube::{self, CubePart};
use crate::front::kit::float::Float;
use crate::ir::{Op, Type, Value};
use crate::latte::isa::{Alu, AluMeaning, Control, Gpr, Group, Index, Source, TRANSCENDENTAL};
use crate::latte::stored::Unit;

/// What lasts from group to group, and ends with the clause.
#[derive(Clone, Copy)]
struct Clause {
    control: Control,
    /// The unit whose blocks it reads.
    owner: Unit,
    /// PV and PS.
    previous: [Value; 5],
    address: [Value; 4],
    predicate: Value,
    /// Whether the lane is active after the clause.
    stays_active: Value,
}

impl Lifter<'_> {
    /// Gives whether the lane stays active.
    pub(super) fn alu_clause(&mut self, control: Control) -> Result<Value> {
        let unit = self.program.unit;
        let owner = if control.has_other_blocks() { unit.partner() } else { Some(unit) };
        let owner = owner.ok_or_else(|| self.misplaced("ALT_CONST"))?;
        let (previous, address) = ([Value::ZERO; 5], [Value::ZERO; 4]);
        let mut clause =
            Clause { control, owner, previous, address, predicate: Value::TRUE, stays_active: Value::TRUE };
        let code = self.program.code;
        self.b.reserve(2 * control.clause().len());
        for group in code.groups(control.clause(), self.shape.state.prefers_vector) {
            let group = group?;
            self.group(&group, &mut clause).map_err(|error| code.blame(error, group.slot))?;
        }
        Ok(clause.stays_active)
    }

    fn group(&mut self, group: &Group, clause: &mut Clause) -> Result<()> {
        let (before, mut sources) = (*clause, [[Value::ZERO; 3]; 5]);
        for (place, alu) in group.instructions() {
            if let AluMeaning::Refused(reason) = alu.meaning() {
                return Err(refusal(alu.opcode.name, reason));
            }
            for (position, source) in sources[place][..alu.source_count()].iter_mut().enumerate() {
                *source = match alu.plain_source(position) {
                    Some((number, channel)) => self.b.read(self.gpr(number, channel)),
                    None => self.source(&before, group, alu, position)?,
                };
            }
        }
        let mut reduced = None;
        for (place, alu) in group.instructions() {
            let Outcome { value, holds } = match alu.meaning() {
                AluMeaning::Nothing => continue,
                AluMeaning::Dot(_) | AluMeaning::Greatest | AluMeaning::Cube => {
                    let values = reduced.map_or_else(|| self.reduce(group, alu, &sources), Ok)?;
                    reduced.insert(values)[place].into()
                }
                meaning => alu::compute(&mut self.b, meaning, sources[place], self.target.fuses(Type::F32)),
            };
            let value = self.modified(alu, value);
            let runs = match alu.needed_predicate() {
                None => Value::TRUE,
                Some(true) => before.predicate,
                Some(false) => self.b.op(Op::Not, before.predicate),
            };
            let mut update = |old: &mut Value, new: Value| {
                *old = if runs == Value::TRUE { new } else { self.b.op(Op::Select, (runs, new, *old)) }
            };
            update(&mut clause.previous[place], value);
            match (alu.meaning(), holds) {
                (AluMeaning::AddressFloat(_) | AluMeaning::AddressInteger, _) => {
                    update(&mut clause.address[place], value)
                }
                (AluMeaning::Kill(_), Some(holds)) => {
                    let kills = self.b.op(Op::And, (runs, holds));
                    self.kill(kills, alu.opcode.name)?;
                }
                (_, Some(holds)) => {
                    if alu.updates_predicate() {
                        update(&mut clause.predicate, holds);
                    }
                    if alu.updates_mask() {
                        update(&mut clause.stays_active, holds);
                    }
                }
                _ => {}
            }
            if let Some(gpr) = alu.destination() {
                let index = if gpr.is_relative { self.index(&before, alu, true)? } else { Value::ZERO };
                self.write_gpr(gpr, alu.channel(), index, runs, value);
            }
        }
        Ok(())
    }

    /// What relative addressing adds. Registers take only the first channel of the address register.
    fn index(&self, clause: &Clause, alu: Alu, is_for_gpr: bool) -> Result<Value> {
        match alu.index() {
            Index::Address(channel) => Ok(clause.address[if is_for_gpr { 0 } else { channel }]),
            Index::Loop => Ok(self.loop_index),
            Index::Global => Err(Error::unsupported("a register that threads share (INDEX_GLOBAL)")),
        }
    }

    #[inline(never)]
    fn source(&mut self, clause: &Clause, group: &Group, alu: Alu, position: usize) -> Result<Value> {
        let operand = group.operand(alu, position);
        let is_gpr = matches!(operand.source, Source::Gpr(_));
        let index = if operand.is_relative { Some(self.index(clause, alu, is_gpr)?) } else { None };
        let mut value = match operand.source {
            Source::Gpr(number) => {
                let gpr = Gpr { number, is_relative: operand.is_relative };
                self.read_gpr(gpr, operand.channel, index.unwrap_or(Value::ZERO))
            }
            Source::Constant(_) if clause.control.has_other_blocks() => {
                return Err(Error::unsupported("a uniform register under ALT_CONST"));
            }
            Source::Constant(number) => self.read_constant(number, operand.channel, index)?,
            Source::Cached { window, constant } => {
                let unlocked = || Error::invalid("an operand reads a part of the constant cache that is not locked");
                let window = clause.control.window(window).ok_or_else(unlocked)?;
                self.read_cached(clause.owner, window, constant, operand.channel, index)?
            }
            Source::Bits(bits) => self.b.literal(bits),
            Source::Previous(place) => clause.previous[place],
            Source::Reserved(number) => return Err(Error::invalid(format!("the operand {number} is reserved"))),
        };
        // On an integer, the modifiers work on the top bit all the same.
        const SIGN: u32 = 1 << 31;
        let is_float = || alu::takes_floats(alu.meaning());
        if operand.is_absolute {
            value = if is_float() { self.b.op(Op::FAbs, value) } else { self.b.op(Op::And, (value, !SIGN)) };
        }
        if operand.is_negated {
            value = if is_float() { self.b.op(Op::FNeg, value) } else { self.b.op(Op::Xor, (value, SIGN)) };
        }
        Ok(value)
    }

    /// Applies the output modifier and the clamp.
    fn modified(&mut self, alu: Alu, mut value: Value) -> Value {
        if !alu.has_modifiers() || !alu::gives_float(alu.meaning()) {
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
        let is_same = |member: &Option<Alu>| member.is_some_and(|member| member.meaning() == alu.meaning());
        if !group.members[..TRANSCENDENTAL].iter().all(is_same) {
            return Err(Error::invalid(format!("{} is not in all four vector slots", alu.opcode.name)));
        }
        let [x, y, z, w, _] = *sources;
        Ok(match alu.meaning() {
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
