//! The operand fields of the vector encodings, with the PS4 Pro's `op_sel`, SDWA and DPP.

use super::V0;
use crate::decode::{DPP, Encoding, Instruction, LITERAL, SDWA};
use crate::wave::{VCC, Wave};
use crate::{bits, ones, signed};

/// The fields of any of the encodings, as VOP3 would hold them.
#[derive(Clone, Copy, Default)]
pub(super) struct Operands {
    pub sources: [u32; 3],
    pub literal: u32,
    pub destination: u32,
    pub mask_destination: u32,
    pub abs: u32,
    pub neg: u32,
    pub omod: u32,
    pub clamp: bool,
    /// Whether inline floats are halves in 16-bit sources.
    pub inline_halves: bool,
    pub parts: [Option<Part>; 3],
    pub result: Option<Part>,
    pub dpp: Option<Dpp>,
}

impl Operands {
    pub fn of(instruction: &Instruction) -> Self {
        let field = |first, count| instruction.field(first, count);
        let (stem, kind) = instruction.stem_and_type();
        let mut operands = Self {
            sources: [field(0, 9), V0 + field(9, 8), VCC],
            literal: instruction.literal(),
            destination: field(17, 8),
            mask_destination: VCC,
            inline_halves: kind == "f16" && stem != "cvt_f32" || instruction.name == "v_mad_mix_f32",
            ..Self::default()
        };
        match (instruction.encoding, field(0, 9)) {
            (Encoding::Vop3 | Encoding::Vop3p, _) => operands.read_long(instruction),
            (_, SDWA) => operands.read_sdwa(instruction),
            (_, DPP) => {
                operands.sources[0] = V0 + field(32, 8);
                (operands.neg, operands.abs) = (field(52, 1) | field(54, 1) << 1, field(53, 1) | field(55, 1) << 1);
                operands.dpp = Some(Dpp(instruction.literal()));
            }
            _ => {}
        }
        let [a, b, _] = operands.sources;
        match stem {
            "mac" | "mac_legacy" | "cvt_pkaccum_u8" => operands.sources[2] = V0 + operands.destination,
            "madmk" => operands.sources = [a, LITERAL, b],
            "madak" => operands.sources = [a, b, LITERAL],
            "readlane" | "writelane" => operands.sources[1] = b % V0,
            _ => {}
        }
        operands
    }

    fn read_long(&mut self, instruction: &Instruction) {
        let field = |first, count| instruction.field(first, count);
        let (stem, _) = instruction.stem_and_type();
        let has_carry = matches!(instruction.operation(), "add_i32" | "sub_i32" | "subrev_i32")
            || matches!(stem, "addc" | "subb" | "subbrev" | "div_scale" | "mad_u64" | "mad_i64")
            || stem.ends_with("_co");
        self.sources = [field(32, 9), field(41, 9), field(50, 9)];
        (self.destination, self.mask_destination) = (field(0, 8), if has_carry { field(8, 7) } else { field(0, 8) });
        (self.neg, self.clamp) = (field(61, 3), instruction.flag(15));
        if instruction.encoding == Encoding::Vop3 {
            self.omod = field(59, 2);
            if !has_carry {
                let high_half = |bit| instruction.flag(bit).then_some(Part::half(1));
                (self.abs, self.clamp) = (field(8, 3), instruction.flag(11));
                (self.parts, self.result) = ([12, 13, 14].map(high_half), high_half(15));
            }
        }
    }

    fn read_sdwa(&mut self, instruction: &Instruction) {
        let field = |first, count| instruction.field(first, count);
        for (source, number, first) in [(0, field(32, 8), 48), (1, field(9, 8), 56)] {
            self.sources[source] = number + if instruction.flag(first + 7) { 0 } else { V0 };
            self.parts[source] = Some(Part::selected(field(first, 3), field(first + 3, 1)));
            self.neg |= field(first + 4, 1) << source;
            self.abs |= field(first + 5, 1) << source;
        }
        if instruction.encoding != Encoding::Vopc {
            self.result = Some(Part::selected(field(40, 3), field(43, 2)));
            (self.clamp, self.omod) = (instruction.flag(45), field(46, 2));
        } else if instruction.flag(47) {
            self.mask_destination = field(40, 7);
        }
    }

    /// Whether a lane's result counts.
    pub fn writes(&self, wave: &Wave, lane: usize) -> bool {
        wave.exec() >> lane & 1 != 0 && self.dpp.is_none_or(|dpp| dpp.enables(wave, lane))
    }
}

/// Some bits of a register.
#[derive(Clone, Copy)]
pub(super) struct Part {
    first: u32,
    count: u32,
    /// As SDWA's `dst_unused`: the other bits are zeros (0), the sign (1), or stay as they are (2).
    others: u32,
}

impl Part {
    pub fn half(which: u32) -> Self {
        Self { first: 16 * which, count: 16, others: 2 }
    }

    fn selected(select: u32, others: u32) -> Self {
        let (first, count) = [(0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (0, 32)][select as usize];
        Self { first, count, others }
    }

    fn extended(self, value: u64) -> u64 {
        if self.others == 1 { signed(value, self.count) as u64 } else { value & ones(self.count) }
    }

    pub fn of(self, register: u64) -> u64 {
        self.extended(register >> self.first)
    }

    /// The register that held `old`, once `value` is written to this part.
    pub fn placed(self, value: u64, old: u32) -> u32 {
        let kept = if self.others == 2 { u64::from(old) & !(ones(self.count) << self.first) } else { 0 };
        (kept | self.extended(value) << self.first) as u32
    }
}

/// The second word of an instruction with DPP.
#[derive(Clone, Copy)]
pub(super) struct Dpp(u32);

impl Dpp {
    /// The lane that `lane` reads, if there is one and it may be read.
    pub fn source_lane(self, wave: &Wave, lane: usize) -> Option<usize> {
        let (control, count) = (bits(self.0, 8, 9), bits(self.0, 8, 4) as usize);
        let (row, place) = (lane / 16 * 16, lane % 16);
        let source = match control {
            ..=0xff => lane / 4 * 4 + bits(control, lane as u32 % 4 * 2, 2) as usize,
            0x101..=0x10f => Some(lane + count).filter(|_| place + count < 16)?,
            0x111..=0x11f => row + place.checked_sub(count)?,
            0x121..=0x12f => row + (place + 16 - count) % 16,
            0x130 => Some(lane + 1).filter(|&next| next < 64)?,
            0x134 => (lane + 1) % 64,
            0x138 => lane.checked_sub(1)?,
            0x13c => (lane + 63) % 64,
            0x140 => row + 15 - place,
            0x141 => lane / 8 * 8 + 7 - lane % 8,
            0x142 => row.checked_sub(1)?,
            0x143 => Some(31).filter(|_| lane > 31)?,
            0x150..=0x15f => row + count,
            _ => lane ^ count,
        };
        (wave.exec() >> source & 1 != 0 || bits(self.0, 18, 1) != 0).then_some(source)
    }

    fn enables(self, wave: &Wave, lane: usize) -> bool {
        let is_set = |bit: usize| self.0 >> bit & 1 != 0;
        is_set(28 + lane / 16) && is_set(24 + lane % 16 / 4) && (is_set(19) || self.source_lane(wave, lane).is_some())
    }
}
