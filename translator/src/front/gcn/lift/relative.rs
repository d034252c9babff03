//! Moves from and to the register that M0 picks.
//!
//! A few such moves become chains of selects, which leave the registers in the host's registers. Each chain is as
//! long as the register file, so past an allowance the registers within reach live in a private array as well. Every
//! write to one then goes to the array too, and if a move may have changed it, reads come from there.
//!
//! A source past the last register is the first register, and a destination there is not written.

use super::Lifter;
use crate::error::Result;
use crate::gcn::isa::{Instruction, Opcode, Salu, Sgprs, Source, Valu};
use crate::ir::{Align, Memory, MemoryDecl, Op, Type, Value};

/// The selects that any shader may have, beside one for each word of its code.
const FREE_SELECTS: u32 = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum File {
    Scalar,
    Vector,
}

/// The lowest register that any relative move names, and the lowest that one writes to.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Reach {
    first: u32,
    first_written: u32,
}

/// What the relative moves in one register file have come to so far.
#[derive(Clone, Copy)]
pub(super) struct Moves {
    reach: Reach,
    selects: u32,
    /// It holds the registers from `reach.first` on. Two spare words after them take the moves that are out of
    /// range, which so need no branch.
    array: Option<Memory>,
}

impl Moves {
    pub const NONE: Self = Self { reach: Reach { first: u32::MAX, first_written: u32::MAX }, selects: 0, array: None };
}

/// How one move reaches its register.
enum Route {
    /// The registers that M0 may pick, each with the condition that it does.
    Selects(Vec<(u8, Value)>),
    Array {
        memory: Memory,
        index: Value,
        is_in_range: Value,
    },
}

impl Lifter<'_> {
    fn file_len(&self, file: File) -> u32 {
        if file == File::Scalar { Sgprs::GENERAL.into() } else { self.settings.vgprs }
    }

    /// It must come before any register is written.
    pub(super) fn declare_register_arrays(&mut self) {
        for file in [File::Scalar, File::Vector] {
            let Some(reach) = self.known.arrays[file as usize] else { continue };
            // The length is odd so that scratch memory, which is found by its length, is never taken for this.
            let words = (self.file_len(file).saturating_sub(reach.first) + 2) | 1;
            let memory = self.b.interface_mut().memories.push(MemoryDecl::Private { words });
            let cleared = self.b.variable(Type::I32);
            self.repeat_until(|this| {
                let index = this.b.read(cleared);
                this.b.op(Op::Store(memory, Align::Word), (true, 0, index, 0));
                let next = this.b.op(Op::IAdd, (index, 1));
                this.b.write(cleared, next);
                this.b.op(Op::ULe, (words, next))
            });
            self.state.moves[file as usize] = Moves { reach, selects: 0, array: Some(memory) };
            self.state.has_arrays = true;
        }
    }

    /// The register's value in its array, if a relative move may have changed it there.
    #[cold]
    pub(super) fn load_register(&mut self, file: File, register: u8) -> Option<Value> {
        let Moves { reach, array, .. } = self.state.moves[file as usize];
        let memory = array.filter(|_| (reach.first_written..self.file_len(file)).contains(&register.into()))?;
        let index = self.b.literal(u32::from(register) - reach.first);
        Some(self.load_from_array(file, memory, index))
    }

    #[cold]
    pub(super) fn store_register(&mut self, file: File, register: u8, value: Value) {
        let Moves { reach, array, .. } = self.state.moves[file as usize];
        if let Some(memory) = array.filter(|_| (reach.first..self.file_len(file)).contains(&register.into())) {
            self.b.op(Op::Store(memory, Align::Word), (true, 0, u32::from(register) - reach.first, value));
        }
    }

    fn load_from_array(&mut self, file: File, memory: Memory, index: Value) -> Value {
        let word = self.b.typed(Op::Load(memory, Align::Word), Type::I32, (true, 0, index));
        // Every lane has stored the same scalar, but the passes cannot see that.
        if file == File::Scalar { self.b.op(Op::ReadFirst, (word, true)) } else { word }
    }

    /// The way to the register that lies M0 past `base`. It and `spare` more after it must exist.
    fn route(&mut self, file: File, base: u8, spare: u8, is_written: bool) -> Route {
        let (m0, first) = (self.sgpr(Sgprs::M0.first), u32::from(base));
        let len = self.file_len(file);
        let count = len.saturating_sub(first + u32::from(spare));
        let moves = &mut self.state.moves[file as usize];
        if let Some(memory) = moves.array {
            let (start, end) = (first - moves.reach.first, len.saturating_sub(moves.reach.first));
            // The minimum changes nothing in range, but shows the passes that the index needs no check.
            let (is_in_range, distance) = (self.b.op(Op::ULt, (m0, count)), self.b.op(Op::UMin, (m0, count)));
            let picked = self.add(distance, start.min(end));
            let index = self.b.op(Op::Select, (is_in_range, picked, end));
            self.settle_registers(file);
            return Route::Array { memory, index, is_in_range };
        }

        let distances = self.b.constant(m0).map_or(0..count, |m0| m0 as u32..count.min((m0 as u32).saturating_add(1)));
        moves.reach.first = moves.reach.first.min(first);
        moves.reach.first_written = moves.reach.first_written.min(if is_written { first } else { u32::MAX });
        moves.selects += distances.len().saturating_sub(1) as u32;
        if moves.selects > FREE_SELECTS + self.code_words {
            self.learnt.arrays[file as usize] = Some(moves.reach);
            return Route::Selects(Vec::new());
        }
        Route::Selects(
            distances.map(|distance| ((first + distance) as u8, self.b.op(Op::IEq, (m0, distance)))).collect(),
        )
    }

    fn register(&mut self, file: File, register: u8) -> Value {
        if file == File::Scalar { self.sgpr(register) } else { self.vgpr(register) }
    }

    /// The register that lies `next` past the one that `route` leads to.
    fn read_picked(&mut self, file: File, route: &Route, next: u8) -> Value {
        let otherwise = self.register(file, next);
        match *route {
            Route::Selects(ref choices) => choices.iter().fold(otherwise, |other, &(register, is_picked)| {
                let candidate = self.register(file, register + next);
                self.b.op(Op::Select, (is_picked, candidate, other))
            }),
            Route::Array { memory, index, is_in_range } => {
                let index = self.add(index, u32::from(next));
                let word = self.load_from_array(file, memory, index);
                self.b.op(Op::Select, (is_in_range, word, otherwise))
            }
        }
    }

    fn write_picked(&mut self, file: File, route: &Route, next: u8, value: Value) {
        match *route {
            Route::Selects(ref choices) => {
                for &(register, is_picked) in choices {
                    let old = self.register(file, register + next);
                    let new = self.b.op(Op::Select, (is_picked, value, old));
                    match file {
                        File::Scalar => self.set_sgpr(register + next, new),
                        File::Vector => self.set_vgpr(register + next, new),
                    }
                }
            }
            Route::Array { memory, index, .. } => {
                let lanes = if file == File::Scalar { Value::TRUE } else { self.exec() };
                let index = self.add(index, u32::from(next));
                self.b.op(Op::Store(memory, Align::Word), (lanes, 0, index, value));
            }
        }
    }

    pub(super) fn move_relative_sgprs(&mut self, instruction: &Instruction, salu: &Salu) -> Result<()> {
        let spare = salu.dst.count - 1;
        if matches!(instruction.opcode, Opcode::SMovreldB32 | Opcode::SMovreldB64) {
            let words = self.read_pair(salu.src[0]);
            let route = self.route(File::Scalar, salu.dst.first, spare, true);
            (0..=spare).zip(words).for_each(|(next, word)| self.write_picked(File::Scalar, &route, next, word));
            if matches!(route, Route::Array { .. }) {
                self.forget_masks_from(salu.dst.first);
            }
            return Ok(());
        }
        let Source::Sgprs(base) = salu.src[0] else { return Err(instruction.unsupported("its source is no register")) };
        let route = self.route(File::Scalar, base.first, spare, false);
        let words: Vec<_> = (0..=spare).map(|next| self.read_picked(File::Scalar, &route, next)).collect();
        salu.dst.iter().zip(words).for_each(|(register, word)| self.set_sgpr(register, word));
        Ok(())
    }

    pub(super) fn move_relative_vgpr(&mut self, instruction: &Instruction, valu: &Valu) -> Result<()> {
        let value = match valu.src[0] {
            source if instruction.opcode == Opcode::VMovreldB32 => self.read(source),
            Source::Vgprs(base) => {
                let route = self.route(File::Vector, base.first, 0, false);
                self.read_picked(File::Vector, &route, 0)
            }
            _ => return Err(instruction.unsupported("its source is no VGPR")),
        };
        if instruction.opcode == Opcode::VMovrelsB32 {
            self.set_vgpr(valu.dst.first, value);
        } else {
            let route = self.route(File::Vector, valu.dst.first, 0, true);
            self.write_picked(File::Vector, &route, 0, value);
        }
        Ok(())
    }
}
