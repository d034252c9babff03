//! ALU instructions, and the groups of up to five that run at once.

use std::ops::Range;

use super::table::{AluRow, OP2, OP3, Opcode, Unit};
use super::{AluMeaning, Code, Gpr, words_of};
use crate::error::Result;
use crate::front::kit::fields::{bit, bits};

/// The slot of a group after x, y, z and w.
pub(in super::super) const TRANSCENDENTAL: usize = 4;

/// An operand's field has this many bits. The bit for its absolute value, which lies elsewhere, is put above them.
const ABSOLUTE: u32 = 13;

#[derive(Clone, Copy, Debug)]
pub(in super::super) struct Alu {
    pub opcode: &'static Opcode<AluRow>,
    words: [u32; 2],
}

#[derive(Clone, Copy, Debug)]
pub(in super::super) struct Group {
    pub slot: u32,
    members: [Alu; 5],
    /// A bit for each of the members that is there.
    occupied: u8,
    literals: [u32; 4],
}

/// What an operand reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in super::super) enum Source {
    Gpr(u8),
    /// A constant in one of the clause's two windows.
    Cached {
        window: u8,
        constant: u8,
    },
    /// A uniform register.
    Constant(u8),
    Bits(u32),
    /// The one of the group's literals that its channel names.
    Literal,
    /// The result of this slot of the group before: PV or PS.
    Previous(usize),
    Reserved(u32),
}

#[derive(Clone, Copy, Debug)]
pub(in super::super) struct Operand {
    field: u32,
}

/// What relative addressing adds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in super::super) enum Index {
    /// A channel of the address register, AR.
    Address(usize),
    Loop,
    /// The registers that all threads share.
    Global,
}

impl Code<'_> {
    /// Calls `visit` with each group of an ALU clause. `prefers_vector` is `ALU_INST_PREFER_VECTOR`.
    #[inline]
    pub fn for_each_group(
        self,
        mut clause: Range<u32>,
        prefers_vector: bool,
        mut visit: impl FnMut(&Group) -> Result<()>,
    ) -> Result<()> {
        let members = [Alu { opcode: &OP2.rows[0], words: [0; 2] }; 5];
        let mut group = Group { slot: 0, members, occupied: 0, literals: [0; 4] };
        while !clause.is_empty() {
            group.slot = clause.start;
            (group.occupied, group.literals) =
                self.take_group(&mut clause, prefers_vector, |place, alu| group.members[place] = alu)?;
            visit(&group)?;
        }
        Ok(())
    }

    /// Calls `visit` with each instruction of an ALU clause.
    pub fn for_each_alu(self, mut clause: Range<u32>, prefers_vector: bool, mut visit: impl FnMut(Alu)) -> Result<()> {
        while !clause.is_empty() {
            self.take_group(&mut clause, prefers_vector, |_, alu| visit(alu))?;
        }
        Ok(())
    }

    /// Whether an ALU clause may make lanes inactive. This quick look can take a literal for such an instruction.
    pub fn may_update_mask(self, clause: Range<u32>) -> bool {
        let slots = self.slots.iter().take(clause.end as usize).skip(clause.start as usize);
        slots.rev().map(words_of).any(|[_, second]| bits(second, 15, 3) == 0 && bit(second, 2))
    }

    /// Calls `visit` with each instruction of the group that `clause` starts with, and its slot in the group. Gives a bit
    /// for each of those slots, and the literals.
    #[inline]
    fn take_group(
        &self,
        clause: &mut Range<u32>,
        prefers_vector: bool,
        mut visit: impl FnMut(usize, Alu),
    ) -> Result<(u8, [u32; 4])> {
        let (start, mut occupied, mut literal_count) = (clause.start, 0, 0);
        let mut next = || clause.next().ok_or_else(|| self.invalid("the clause ends within a group", start));
        loop {
            let slot = next()?;
            let words = self.words(slot)?;
            let (table, number) = match bits(words[1], 15, 3) {
                0 => (&OP2, bits(words[1], 7, 11)),
                _ => (&OP3, bits(words[1], 13, 5)),
            };
            let opcode = table.find(number).ok_or_else(|| self.reserved("ALU opcode", number, slot))?;
            let (alu, is_last) = (Alu { opcode, words }, bit(words[0], 31));
            let channel = usize::from(alu.channel());
            let place = match opcode.meaning.1 {
                Unit::Transcendental => TRANSCENDENTAL,
                Unit::Any if occupied >> channel & 1 != 0 || is_last && !prefers_vector => TRANSCENDENTAL,
                _ => channel,
            };
            if occupied >> place & 1 != 0 {
                return Err(self.invalid("two instructions of a group need one slot", slot));
            }
            occupied |= 1 << place;
            alu.for_each_operand(|_, operand| {
                if operand.source() == Source::Literal {
                    literal_count = literal_count.max(usize::from(operand.channel()) + 1);
                }
            });
            visit(place, alu);
            if is_last {
                break;
            }
        }
        let mut literals = [0; 4];
        for pair in &mut literals.as_chunks_mut().0[..literal_count.div_ceil(2)] {
            *pair = self.words(next()?)?;
        }
        Ok((occupied, literals))
    }
}

impl Group {
    /// What an operand reads whose source is [`Source::Literal`].
    #[inline]
    pub fn literal(&self, operand: Operand) -> u32 {
        self.literals[usize::from(operand.channel())]
    }

    /// The instructions, each with its slot in the group.
    pub fn instructions(&self) -> impl Iterator<Item = (usize, Alu)> {
        let mut rest = self.occupied;
        std::iter::from_fn(move || {
            let place = rest.trailing_zeros() as usize;
            rest &= rest.wrapping_sub(1);
            Some((place, *self.members.get(place)?))
        })
    }
}

impl Operand {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn source(self) -> Source {
        match bits(self.field, 0, 9) {
            number @ 0..128 => Source::Gpr(number as u8),
            number @ 128..192 => Source::Cached { window: bits(number, 5, 1) as u8, constant: number as u8 % 32 },
            // The halves of the doubles 1.0 and 0.5.
            244 | 246 | 248 => Source::Bits(0),
            245 => Source::Bits(0x3ff0_0000),
            247 => Source::Bits(0x3fe0_0000),
            249 => Source::Bits(1f32.to_bits()),
            250 => Source::Bits(1),
            251 => Source::Bits(u32::MAX),
            252 => Source::Bits(0.5f32.to_bits()),
            253 => Source::Literal,
            254 => Source::Previous(self.channel().into()),
            255 => Source::Previous(TRANSCENDENTAL),
            number @ 256.. => Source::Constant(number as u8),
            number => Source::Reserved(number),
        }
    }

    pub fn is_relative(self) -> bool {
        bit(self.field, 9)
    }

    pub fn channel(self) -> u8 {
        bits(self.field, 10, 2) as u8
    }

    pub fn is_negated(self) -> bool {
        bit(self.field, 12)
    }

    pub fn is_absolute(self) -> bool {
        bit(self.field, ABSOLUTE)
    }

    /// Whether it reads its source directly, and as it is.
    pub fn is_plain(self) -> bool {
        !(self.is_relative() | self.is_negated() | self.is_absolute())
    }
}

impl Alu {
    pub fn meaning(self) -> &'static AluMeaning {
        &self.opcode.meaning.2
    }

    pub fn source_count(self) -> usize {
        self.opcode.meaning.0.into()
    }

    /// Calls `visit` with each operand and its position.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn for_each_operand(self, mut visit: impl FnMut(usize, Operand)) {
        let ([first, second], count) = (self.words, self.source_count());
        let operand = |field: u32, is_absolute: bool| Operand {
            field: bits(field, 0, ABSOLUTE) | u32::from(is_absolute) << ABSOLUTE,
        };
        if count > 0 {
            visit(0, operand(first, self.has_flag(0)));
        }
        if count > 1 {
            visit(1, operand(first >> ABSOLUTE, self.has_flag(1)));
        }
        if count > 2 {
            visit(2, operand(second, false));
        }
    }

    /// A bit of those that make room for the third source where there is one.
    fn has_flag(self, at: u32) -> bool {
        (self.source_count() < 3) & bit(self.words[1], at)
    }

    pub fn updates_mask(self) -> bool {
        self.has_flag(2)
    }

    pub fn updates_predicate(self) -> bool {
        self.has_flag(3)
    }

    pub fn destination(self) -> Option<Gpr> {
        (self.source_count() == 3 || self.has_flag(4)).then_some(Gpr::at(self.words[1], 21))
    }

    pub fn channel(self) -> u8 {
        bits(self.words[1], 29, 2) as u8
    }

    /// The factor of the output modifier.
    pub fn scale(self) -> f32 {
        if self.source_count() == 3 { 1.0 } else { [1.0, 2.0, 4.0, 0.5][bits(self.words[1], 5, 2) as usize] }
    }

    /// Whether it scales or clamps its result.
    pub fn has_modifiers(self) -> bool {
        self.clamps() | self.has_flag(5) | self.has_flag(6)
    }

    /// Whether it always runs, and writes its result as it is to the register that it names, if any.
    pub fn is_plain(self) -> bool {
        !(self.has_modifiers() | self.needed_predicate().is_some() | Gpr::at(self.words[1], 21).is_relative)
    }

    pub fn clamps(self) -> bool {
        bit(self.words[1], 31)
    }

    pub fn index(self) -> Index {
        match bits(self.words[0], 26, 3) {
            channel @ 0..4 => Index::Address(channel as usize),
            4 => Index::Loop,
            _ => Index::Global,
        }
    }

    /// What the predicate must be for it to run.
    pub fn needed_predicate(self) -> Option<bool> {
        bit(self.words[0], 30).then_some(bit(self.words[0], 29))
    }
}
