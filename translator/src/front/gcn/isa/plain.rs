//! A short way through the decoder for *plain* vector instructions, which are most of any shader.
//!
//! Such an instruction computes one dword or one comparison from up to three dwords, each in its own lane. Its only
//! modifiers are `abs` and `neg` on singles. Whatever is not plain, or not valid, is left to [`decode`](super::decode).

use super::decode::{FIRST_VGPR, INLINE_FLOATS, LITERAL};
use super::table::OPCODES;
use super::{Condition, Family, Info, Opcode, Sgprs, Source, Type, Vgprs};

/// What a plain instruction does with its sources `x`, `y` and `z`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    /// Its opcode's formula.
    Word,
    /// `x + y`, with a mask of the carries.
    Add,
    /// `x - y`, with a mask of the borrows. `v_subrev_i32` has its sources exchanged.
    Subtract,
    Compare(Condition),
    /// `y` in the lanes of a mask, and `x` in the others.
    Select,
}

#[derive(Clone, Copy)]
pub(crate) struct Plain {
    pub info: &'static Info,
    pub purpose: Purpose,
    pub dst: u8,
    /// The mask that it writes or selects by.
    pub mask: Sgprs,
    /// How many of its sources are dwords.
    pub count: u8,
    /// One bit for each source.
    pub abs: u8,
    pub neg: u8,
    pub length: u8,
    codes: [u32; 3],
    literal: Option<u32>,
}

/// Where an opcode's operands lie, if not as its encoding says.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    Usual,
    Reversed,
    /// The third source is the destination.
    Accumulate,
    LiteralSecond,
    LiteralThird,
}

#[derive(Clone, Copy)]
struct Row {
    opcode: Opcode,
    purpose: Purpose,
    order: Order,
    count: u8,
    takes_singles: bool,
}

/// The plain opcodes, by their [numbers](vector_number).
static ROWS: [Option<Row>; VECTOR_NUMBERS] = {
    let (mut rows, mut rest) = ([None; VECTOR_NUMBERS], OPCODES);
    while let [info, others @ ..] = rest {
        if let Some(number) = info.vector_number() {
            rows[number] = row(info);
        }
        rest = others;
    }
    rows
};

const fn row(info: &Info) -> Option<Row> {
    let Info { opcode, results, sources, .. } = *info;
    let (purpose, order) = match (opcode, info.family) {
        (Opcode::VAddI32, _) => (Purpose::Add, Order::Usual),
        (Opcode::VSubI32, _) => (Purpose::Subtract, Order::Usual),
        (Opcode::VSubrevI32, _) => (Purpose::Subtract, Order::Reversed),
        (Opcode::VCndmaskB32, _) => (Purpose::Select, Order::Usual),
        (Opcode::VMadmkF32, _) => (Purpose::Word, Order::LiteralSecond),
        (Opcode::VMadakF32, _) => (Purpose::Word, Order::LiteralThird),
        _ if opcode.picks_at_run_time() || !matches!(sources.len(), 1..=3) || !are_words(sources, false) => {
            return None;
        }
        (_, Family::Compare(condition)) => (Purpose::Compare(condition), Order::Usual),
        _ if results.len() != 1 || !are_words(results, false) => return None,
        (_, Family::Single) => (Purpose::Word, Order::Usual),
        (_, Family::Accumulate) => (Purpose::Word, Order::Accumulate),
        _ => return None,
    };
    let count = if matches!(purpose, Purpose::Select) { 2 } else { sources.len() as u8 };
    Some(Row { opcode, purpose, order, count, takes_singles: are_words(sources, true) })
}

const fn are_words(mut types: &[Type], only_singles: bool) -> bool {
    while let ([Type::F32, rest @ ..], _) | ([Type::B32 | Type::I32 | Type::U32, rest @ ..], false) =
        (types, only_singles)
    {
        types = rest;
    }
    types.is_empty()
}

/// How many numbers gfx7's VOP3 encoding has for opcodes.
pub(super) const VECTOR_NUMBERS: usize = 512;

/// For a VOP1, VOP2, VOPC or VOP3 word: the number that its opcode has in gfx7's VOP3, and whether it is VOP3.
#[inline(always)]
pub(super) fn vector_number(word: u32) -> Option<(usize, bool)> {
    let (number, is_long) = match word >> 25 {
        vop2 @ ..0x3e => (0x100 + vop2, false),
        0x3e => (word >> 17 & 0xff, false),
        0x3f if word & 1 << 16 == 0 => (0x180 + (word >> 9 & 0x7f), false),
        0x68 | 0x69 if word & 1 << 16 == 0 => (word >> 17 & 0x1ff, true),
        _ => return None,
    };
    Some((number as usize, is_long))
}

impl Info {
    /// What [`vector_number`] gives for the opcode, if anything.
    pub(super) const fn vector_number(&self) -> Option<usize> {
        match (self.opcode, self.vop3_number()) {
            (Opcode::VMadmkF32 | Opcode::VMadakF32, _) => Some(0x100 + self.number as usize),
            (_, Some(number)) if (number as usize) < VECTOR_NUMBERS => Some(number as usize),
            _ => None,
        }
    }
}

impl Plain {
    /// The instruction at the start of `code`, if its opcode and modifiers are plain. Its sources may not be.
    #[inline(always)]
    pub fn decode(code: &[u32]) -> Option<Self> {
        let (word, second) = (*code.first()?, code.get(1).copied());
        let (number, is_long) = vector_number(word)?;
        let Row { opcode, purpose, order, count, takes_singles } = ROWS[number]?;
        let mut plain = Self {
            info: opcode.info(),
            purpose,
            dst: (word >> 17) as u8,
            mask: Sgprs::VCC,
            count,
            abs: 0,
            neg: 0,
            length: 1 + u8::from(word & 0x1ff == LITERAL),
            codes: [word & 0x1ff, FIRST_VGPR + (word >> 9 & 0xff), 0],
            literal: second,
        };
        if is_long {
            plain.read_long([word, second?], takes_singles)?;
        }
        let [x, y, _] = plain.codes;
        match order {
            Order::Usual => {}
            Order::Reversed => plain.codes = [y, x, 0],
            Order::Accumulate => plain.codes[2] = FIRST_VGPR + u32::from(plain.dst),
            Order::LiteralSecond => (plain.codes, plain.length) = ([x, LITERAL, y], 2),
            Order::LiteralThird => (plain.codes, plain.length) = ([x, y, LITERAL], 2),
        }
        Some(plain)
    }

    #[inline(always)]
    fn read_long(&mut self, [first, second]: [u32; 2], takes_singles: bool) -> Option<()> {
        const OMOD: u32 = 3 << 27;
        self.codes = [second & 0x1ff, second >> 9 & 0x1ff, second >> 18 & 0x1ff];
        (self.dst, self.neg, self.length, self.literal) = (first as u8, (second >> 29) as u8, 2, None);
        // Bits 8 to 15 hold a mask and `clamp` for an opcode that has a carry, and else `abs`, `clamp` and `op_sel`.
        let middle = (first >> 8) as u8;
        let (mask, abs) = match self.purpose {
            Purpose::Word => (Sgprs::VCC.first.into(), middle),
            Purpose::Add | Purpose::Subtract => (middle.into(), 0),
            Purpose::Compare(_) => (self.dst.into(), middle),
            Purpose::Select => (self.codes[2], middle),
        };
        (self.mask.first, self.abs) = (mask as u8, abs);
        let is_pair = mask % 2 == 0 && (mask < Sgprs::GENERAL.into() || mask == Sgprs::VCC.first.into());
        (is_pair && abs < 8 && second & OMOD == 0 && (takes_singles || abs | self.neg == 0)).then_some(())
    }

    /// One of the first [`Self::count`] sources, unless it is of a rare kind.
    #[inline(always)]
    pub fn source(&self, index: usize) -> Option<Source> {
        let code = self.codes[index];
        if code >= FIRST_VGPR {
            return Some(Source::Vgprs(Vgprs { first: code as u8, count: 1 }));
        }
        let bits = match code {
            ..=107 => return Some(Source::Sgprs(Sgprs { first: code as u8, count: 1 })),
            128..=192 => code - 128,
            193..=208 => 192u32.wrapping_sub(code),
            240..=248 => (INLINE_FLOATS[code as usize - 240] as f32).to_bits(),
            LITERAL => self.literal?,
            _ => return None,
        };
        Some(Source::Constant(bits.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gcn::isa::{Extension, Operands, decode};

    #[test]
    fn it_agrees_with_the_decoder() {
        let (mut random, mut purposes) = (fastrand::Rng::with_seed(1), Vec::new());
        for _ in 0..200_000 {
            let top = if random.bool() { random.u32(..0x80) << 24 } else { 0xd000_0000 | random.u32(..4) << 24 };
            // Most modifiers must be clear.
            let sparse = random.u32(..) & random.u32(..) & random.u32(..);
            let words = [top | random.u32(..1 << 24) & (!0xff00 | sparse), random.u32(..) & (0x07ff_ffff | sparse)];
            let code = &words[..random.usize(1..10).min(2)];
            let Some(plain) = Plain::decode(code) else { continue };
            let sources: Option<Vec<_>> = (0..plain.count.into()).map(|index| plain.source(index)).collect();
            let Some(mut sources) = sources else { continue };
            let instruction = decode(code).unwrap_or_else(|error| panic!("{error}"));
            let Operands::Valu(valu) = instruction.operands else { panic!("{words:x?}") };
            match plain.info.opcode {
                Opcode::VSubrevI32 => sources.reverse(),
                Opcode::VCndmaskB32 => sources.push(Source::Sgprs(plain.mask)),
                _ => {}
            }
            sources.resize(4, Source::None);
            let dst = if valu.dst.is_empty() { valu.dst } else { Vgprs { first: plain.dst, count: 1 } };
            let sdst =
                if matches!(plain.purpose, Purpose::Word | Purpose::Select) { Sgprs::default() } else { plain.mask };
            assert_eq!(
                (plain.info.opcode, plain.length.into(), dst, sdst, &sources[..], plain.abs, plain.neg),
                (instruction.opcode, instruction.words().len(), valu.dst, valu.sdst, &valu.src[..], valu.abs, valu.neg),
                "{words:x?}"
            );
            assert_eq!((valu.omod, valu.clamp, valu.extension), (0, false, Extension::None), "{words:x?}");
            let kind = (std::mem::discriminant(&plain.purpose), valu.long);
            purposes.extend((!purposes.contains(&kind)).then_some(kind));
        }
        assert_eq!(purposes.len(), 10);
    }
}
