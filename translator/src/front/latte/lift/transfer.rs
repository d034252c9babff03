//! Exports, and whole registers to and from memory: stream-out, the rings, scratch and the scatter buffer.

use super::{Bound, Lifter, POSITIONS, unlisted};
use crate::error::{Error, Result};
use crate::ir::{Align, Memory, MemoryDecl, Op, Type, Value};
use crate::latte::isa::{Control, Fetch, FetchMeaning, Gpr, Transfer};
use crate::latte::stored::{Binding, Format, LOCATIONS, Role, Unit};

const FIRST_POSITION: usize = 60;
const DEPTH: usize = 61;
/// An index is cut off here, where no memory reaches, so that an address cannot wrap round.
const MAX_INDEX: u32 = 1 << 27;

impl Lifter<'_> {
    pub(super) fn transfer(&mut self, control: Control, transfer: Transfer) -> Result<()> {
        if transfer == Transfer::Export {
            return self.export_registers(control);
        }
        let index = control.index_gpr().map_or(Value::ZERO, |gpr| self.b.read(self.gpr(gpr, 0)));
        let step = control.element_words();
        let first = self.first_word(transfer == Transfer::Scratch, control.array_base(), index, step);
        for (element, gpr) in (0..).zip(control.burst()) {
            for channel in control.channels() {
                let word = self.b.with(Op::IAdd, first, element * step + u32::from(channel));
                let value = self.read_gpr(gpr, channel, self.loop_index);
                match transfer {
                    Transfer::Stream(buffer) => self.stream(control, buffer, word, value)?,
                    Transfer::Ring => self.write_ring(control, word, value)?,
                    _ => {
                        // A killed pixel still needs its own scratch, to help its neighbours.
                        let is_scratch = transfer == Transfer::Scratch;
                        let guard = if is_scratch { Value::TRUE } else { self.unless_killed(Value::TRUE) };
                        let memory = self.memory(is_scratch)?;
                        self.b.op(Op::Store(memory, Align::Word), (guard, 0, word, value));
                    }
                }
            }
        }
        Ok(())
    }

    /// The base counts elements in scratch, and dwords elsewhere.
    fn first_word(&mut self, is_scratch: bool, base: u32, index: Value, element_words: u32) -> Value {
        let index = self.b.op(Op::UMin, (index, MAX_INDEX));
        let distance = self.b.op(Op::IMul, (index, element_words));
        self.b.with(Op::IAdd, distance, if is_scratch { base * element_words } else { base })
    }

    /// The thread's scratch, or else the scatter buffer.
    fn memory(&mut self, is_scratch: bool) -> Result<Memory> {
        if is_scratch {
            let words = self.program.settings.scratch_words.into();
            if words == 0 {
                return Err(Error::invalid("the shader uses scratch, but its ring's item size is 0"));
            }
            let memories = &mut self.b.interface_mut().memories;
            return Ok(*self.scratch.get_or_insert_with(|| memories.push(MemoryDecl::Private { words })));
        }
        match self.bound.iter().find(|bound| matches!(bound.0, Binding::Scatter(_))) {
            Some(&(_, Bound::Memory(memory))) => Ok(memory),
            _ => Err(unlisted("the scatter buffer")),
        }
    }

    pub(super) fn read_memory(&mut self, fetch: Fetch) -> Result<()> {
        let (is_scratch, step) = (fetch.meaning() == FetchMeaning::ReadScratch, fetch.element_words());
        let index = match fetch.is_indexed() {
            true => self.read_gpr(fetch.source(), fetch.index_channel(), self.loop_index),
            false => Value::ZERO,
        };
        let (memory, first) = (self.memory(is_scratch)?, self.first_word(is_scratch, fetch.array_base(), index, step));
        // Compilers leave the format out where they want the words as they are.
        let format = fetch.format().filter(|format| format.data != 0).unwrap_or(Format::WORDS);
        for element in 0..fetch.burst() {
            let words = [0, 1, 2, 3].map(|at| {
                let word = self.b.with(Op::IAdd, first, u32::from(element) * step + at);
                self.b.typed(Op::Load(memory, Align::Word), Type::I32, (true, 0, word))
            });
            let gpr = Gpr { number: (fetch.destination().number + element) % 128, ..fetch.destination() };
            self.deliver_element(fetch, gpr, format, words)?;
        }
        Ok(())
    }

    fn export_registers(&mut self, control: Control) -> Result<()> {
        for (target, gpr) in (control.array_base() as usize..).zip(control.burst()) {
            let number = match (self.program.unit, control.export_kind(), target) {
                (Unit::Pixel, 0, 0..8) | (Unit::Vertex, 2, 0..LOCATIONS) => target,
                (Unit::Pixel, 0, DEPTH) => POSITIONS,
                (Unit::Vertex, 1, FIRST_POSITION..64) => POSITIONS + target - FIRST_POSITION,
                (_, kind, _) => return Err(self.misplaced(&format!("an export of type {kind} to target {target}"))),
            };
            for (channel, select) in control.export_selects().into_iter().enumerate() {
                if let Some(value) = self.read_selected(gpr, select) {
                    self.b.write(self.export(number, channel), value);
                }
            }
        }
        Ok(())
    }

    fn stream(&mut self, control: Control, buffer: u8, word: Value, value: Value) -> Result<()> {
        let outputs = self.shape.state.role.outputs().filter(|_| self.program.unit == Unit::Vertex);
        let stride = outputs.ok_or_else(|| self.misplaced(control.opcode.name))?.stream_strides[usize::from(buffer)];
        let word = match self.b.constant(word) {
            _ if stride == 0 => return Ok(()),
            Some(word) if word < stride.into() => word as u32,
            Some(_) => return Err(Error::unsupported("stream-out past the end of its vertex")),
            None => return Err(Error::unsupported("stream-out to a place that a register gives")),
        };
        let known = self.streamed.iter().find(|it| (it.0, it.1) == (buffer, word)).map(|it| it.2);
        let variable = known.unwrap_or_else(|| self.b.variable(Type::I32));
        self.streamed.extend(known.is_none().then_some((buffer, word, variable)));
        self.b.write(variable, value);
        Ok(())
    }

    fn write_ring(&mut self, control: Control, word: Value, value: Value) -> Result<()> {
        match (&self.shape.state.role, self.ring) {
            (&Role::Export(_, words), _) => {
                let known = self.b.constant(word);
                for place in (0..words).filter(|&place| known.is_none_or(|known| known == place.into())) {
                    let variable = self.export(0, place.into());
                    let old = self.b.read(variable);
                    let new = self.b.if_equal(word, place.into(), value, old);
                    self.b.write(variable, new);
                }
            }
            (_, Some(ring)) if self.program.unit == Unit::Geometry => {
                self.b.op(Op::Store(ring.vertices, Align::Word), (true, 0, word, value));
            }
            _ => return Err(self.misplaced(control.opcode.name)),
        }
        Ok(())
    }
}
