//! ALU instructions, and the groups of up to five that run at once.

use std::ops::Range;

use super::table::{AluRow, OP2, OP3, Opcode, Unit};
use super::{AluMeaning, Code, Gpr};
use crate::error::{Error, Result};
use crate::front::kit::fields::{bit, bits};

/// The slot of a group after x, y, z and w.
pub(in super::super) const TRANSCENDENTAL: usize = 4;

const LITERAL: u32 = 253;

#[derive(Clone, Copy, Debug)]
pub(in super::super) struct Alu {
    pub opcode: &'static Opcode<AluRow>,
    words: [u32; 2],
}

#[derive(Clone, Copy, Debug)]
pub(in super::super) struct Group {
    pub slot: u32,
    pub members: [Option<Alu>; 5],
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
    /// The result of this slot of the group before: PV or PS.
    Previous(usize),
    Reserved(u32),
}

#[derive(Clone, Copy, Debug)]
pub(in super::super) struct Operand {
    pub source: Source,
    pub channel: u8,
    pub is_relative: bool,
    pub is_absolute: bool,
    pub is_negated: bool,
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
    /// The groups of an ALU clause. `prefers_vector` is `ALU_INST_PREFER_VECTOR`. Stop at the first error.
    pub fn groups(self, mut clause: Range<u32>, prefers_vector: bool) -> impl Iterator<Item = Result<Group>> {
        std::iter::from_fn(move || (!clause.is_empty()).then(|| self.group(&mut clause, prefers_vector)))
    }

    /// Whether an ALU clause may make lanes inactive. This quick look can take a literal for such an instruction.
    pub fn may_update_mask(self, clause: Range<u32>) -> bool {
        let mut words = clause.rev().map_while(|slot| self.words(slot).ok());
        words.any(|[_, second]| bits(second, 15, 3) == 0 && bit(second, 2))
    }

    fn group(self, clause: &mut Range<u32>, prefers_vector: bool) -> Result<Group> {
        let mut group = Group { slot: clause.start, members: [None; 5], literals: [0; 4] };
        let invalid = |cause: &str, slot| self.blame(Error::invalid(cause), slot);
        let mut next = || clause.next().ok_or_else(|| invalid("the clause ends within a group", group.slot));
        let mut literals = 0;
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
                Unit::Any if group.members[channel].is_some() || is_last && !prefers_vector => TRANSCENDENTAL,
                _ => channel,
            };
            if group.members[place].replace(alu).is_some() {
                return Err(invalid("two instructions of a group need one slot", slot));
            }
            for field in (0..alu.source_count()).map(|position| alu.source_field(position)) {
                if bits(field, 0, 9) == LITERAL {
                    literals = literals.max(bits(field, 10, 2) as usize + 1);
                }
            }
            if is_last {
                break;
            }
        }
        for pair in &mut group.literals.as_chunks_mut().0[..literals.div_ceil(2)] {
            *pair = self.words(next()?)?;
        }
        Ok(group)
    }
}

impl Group {
    /// The instructions, each with its slot in the group.
    pub fn instructions(&self) -> impl Iterator<Item = (usize, Alu)> {
        self.members.iter().enumerate().filter_map(|(place, alu)| Some((place, (*alu)?)))
    }

    #[inline]
    pub fn operand(&self, alu: Alu, position: usize) -> Operand {
        let field = alu.source_field(position);
        let channel = bits(field, 10, 2) as usize;
        let source = match bits(field, 0, 9) {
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
            LITERAL => Source::Bits(self.literals[channel]),
            254 => Source::Previous(channel),
            255 => Source::Previous(TRANSCENDENTAL),
            number @ 256.. => Source::Constant(number as u8),
            number => Source::Reserved(number),
        };
        let is_absolute = alu.has_flag(position as u32);
        Operand { source, channel: channel as u8, is_relative: bit(field, 9), is_absolute, is_negated: bit(field, 12) }
    }
}

impl Alu {
    pub fn meaning(self) -> AluMeaning {
        self.opcode.meaning.2
    }

    pub fn source_count(self) -> usize {
        self.opcode.meaning.0.into()
    }

    fn source_field(self, position: usize) -> u32 {
        self.words[position / 2] >> (13 * (position % 2))
    }

    /// A bit of those that make room for the third source where there is one.
    fn has_flag(self, at: u32) -> bool {
        self.source_count() < 3 && bit(self.words[1], at)
    }

    /// The register and the channel that an operand reads, if it reads them directly and as they are.
    #[inline]
    pub fn plain_source(self, position: usize) -> Option<(u8, u8)> {
        // The upper bits of the selector, relative addressing and negation.
        const SPECIAL: u32 = 0b111 << 7 | 1 << 12;
        let field = self.source_field(position);
        (field & SPECIAL == 0 && !self.has_flag(position as u32)).then_some((field as u8, bits(field, 10, 2) as u8))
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
        self.clamps() || self.has_flag(5) || self.has_flag(6)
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
