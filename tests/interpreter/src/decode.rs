//! Finds an instruction's encoding, mnemonic and length. Each execution unit reads its own operand fields.

use crate::{Fault, Memory, bits, opcodes};

/// The operand number that stands for the word after the instruction.
pub(crate) const LITERAL: u32 = 255;
/// As a first source, these say that the next word holds that source and how to read it.
pub(crate) const SDWA: u32 = 249;
pub(crate) const DPP: u32 = 250;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Encoding {
    Sop2,
    Sopk,
    Sop1,
    Sopc,
    Sopp,
    Smrd,
    Vop2,
    Vop1,
    Vopc,
    Vop3,
    Vop3p,
    Ds,
    Mubuf,
    Mtbuf,
    Flat,
}

pub(crate) struct Instruction {
    pub encoding: Encoding,
    pub name: &'static str,
    pub bytes: u64,
    /// The first word, and above it the next one, which may belong to the next instruction.
    words: u64,
}

impl Instruction {
    pub fn fetch(memory: &Memory, address: u64) -> Result<Self, Fault> {
        use Encoding::*;
        memory.bytes(address, 4).ok_or("no code is mapped here")?;
        let word = memory.read(address, 4) as u32;
        let field = |first, count| bits(word, first, count);
        let unknown = || format!("{word:#010x} is not an instruction of a compute shader without images");
        let has_second_word = matches!(field(0, 9), LITERAL | SDWA | DPP);
        let (encoding, opcode, long) = match word >> 23 {
            0x17d => (Sop1, field(8, 8), field(0, 8) == LITERAL),
            0x17e => (Sopc, field(16, 7), field(0, 8) == LITERAL || field(8, 8) == LITERAL),
            0x17f => (Sopp, field(16, 7), false),
            0x160..0x17d => (Sopk, field(23, 5), field(23, 5) == 21),
            0x100..0x160 => (Sop2, field(23, 7), field(0, 8) == LITERAL || field(8, 8) == LITERAL),
            0x180..0x190 => (Smrd, field(22, 5), field(0, 9) == LITERAL),
            0x0fc..0x100 => (Vop1, 384 + field(9, 8), has_second_word),
            0x0f8..0x0fc => (Vopc, field(17, 8), has_second_word),
            0x000..0x0f8 => (Vop2, 256 + field(25, 6), has_second_word || matches!(field(25, 6), 32 | 33)),
            0x198 => (Vop3p, field(16, 7), true),
            0x1a0..0x1a8 => (Vop3, field(17, 9) + 512 * field(16, 1), true),
            0x1b0..0x1b8 => (Ds, field(18, 8), true),
            0x1b8..0x1c0 => (Flat, field(18, 7), true),
            0x1c0..0x1c8 => (Mubuf, field(18, 7), true),
            0x1d0..0x1d8 => (Mtbuf, field(16, 3), true),
            _ => return Err(unknown()),
        };
        let list = if matches!(encoding, Vop1 | Vop2 | Vopc) { Vop3 } else { encoding };
        Ok(Self {
            encoding,
            name: opcodes::name(list, opcode).ok_or_else(unknown)?,
            bytes: if long { 8 } else { 4 },
            words: u64::from(word) | (memory.read(address + 4, 4) as u64) << 32,
        })
    }

    /// A field, with the bits numbered as in the manual.
    pub fn field(&self, first: u32, count: u32) -> u32 {
        bits(self.words, first, count)
    }

    pub fn flag(&self, bit: u32) -> bool {
        self.field(bit, 1) != 0
    }

    pub fn literal(&self) -> u32 {
        self.field(32, 32)
    }

    /// The mnemonic without its unit's prefix: `add_f32` for `v_add_f32`.
    pub fn operation(&self) -> &'static str {
        self.name.split_once('_').map_or(self.name, |(_, rest)| rest)
    }

    /// The operation cut before its last part: `add` and `f32`.
    pub fn stem_and_type(&self) -> (&'static str, &'static str) {
        self.operation().rsplit_once('_').unwrap_or((self.operation(), ""))
    }
}
