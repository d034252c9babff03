//! Turns instruction words into an [`Instruction`], without allocating.
//!
//! Operand fields that the opcode does not use are ignored, as the hardware ignores them. A bit that belongs to no
//! field is an error, since later chips give such bits a meaning and the word may come from one of them.

mod memory;
mod vector;

use super::instruction::Words;
use super::*;
use crate::error::{Error, Result};

/// Decodes the instruction at the start of `code`. An error holds the words; the caller adds the place.
///
/// Opcodes that are not translated decode too: see [`Instruction::check_supported`].
pub(crate) fn decode(code: &[u32]) -> Result<Instruction> {
    use Encoding::*;
    let Some(&first) = code.first() else { return Err(Error::invalid("the code ends before the program does")) };
    let Some((encoding, number, length)) = classify(first) else { return Err(unknown(code, 1)) };
    let Some(opcode) = Opcode::find(encoding, number) else { return Err(unknown(code, length)) };

    let words = [first, code.get(1).copied().unwrap_or(0)];
    let mut decoder = Decoder { info: opcode.info(), encoding, words, length };
    // Each arm builds its own result, which spares the common ones a copy of the largest.
    match encoding {
        Vop1 | Vop2 | Vopc if is_extended(first) => decoder.finish(code, Decoder::extended_valu, Operands::Valu),
        Vop1 | Vop2 | Vopc => decoder.finish(code, Decoder::short_valu, Operands::Valu),
        Vop3 => decoder.finish(code, Decoder::long_valu, Operands::Valu),
        Vop3p => decoder.finish(code, Decoder::packed_valu, Operands::Valu),
        Sop1 | Sop2 | Sopc | Sopk | Sopp => decoder.finish(code, Decoder::salu, Operands::Salu),
        Smrd => decoder.finish(code, Decoder::smrd, Operands::Smrd),
        Vintrp => decoder.finish(code, |decoder| decoder.interp(), Operands::Interp),
        Ds => decoder.finish(code, |decoder| decoder.ds(), Operands::Ds),
        Mubuf | Mtbuf => decoder.finish(code, Decoder::buffer, Operands::Buffer),
        Flat => decoder.finish(code, |decoder| decoder.flat(), Operands::Flat),
        Mimg => decoder.finish(code, |decoder| decoder.image(), Operands::Image),
        Exp => decoder.finish(code, |decoder| decoder.export(), Operands::Export),
    }
}

#[cold]
fn unknown(code: &[u32], length: u8) -> Error {
    Error::unsupported(format_args!("the unknown instruction [{}]", present(code, length)))
}

#[cold]
fn faulty(opcode: Opcode, code: &[u32], length: u8, fault: &str) -> Error {
    Error::invalid(format!("{} [{}] {fault}", opcode.name(), present(code, length)))
}

fn present(code: &[u32], length: u8) -> Words<'_> {
    Words(code.get(..length.into()).unwrap_or(code))
}

/// Whether a VOP1, VOP2 or VOPC word is followed by one of SDWA or DPP.
#[inline(always)]
pub(super) fn is_extended(word: u32) -> bool {
    matches!(word & 0x1ff, SDWA | DPP)
}

/// The encoding, the opcode field, and the length in words without a literal.
#[inline(always)]
pub(super) fn classify(word: u32) -> Option<(Encoding, u32, u8)> {
    static SHAPES: [Option<Shape>; 512] = {
        let (mut shapes, mut top) = ([None; 512], 0);
        while top < shapes.len() {
            shapes[top] = shape(top);
            top += 1;
        }
        shapes
    };
    let Shape { encoding, length, low, mask } = SHAPES[word as usize >> 23]?;
    Some((encoding, word >> low & u32::from(mask), length))
}

/// What the top bits of a word say about the instruction.
#[derive(Clone, Copy)]
struct Shape {
    encoding: Encoding,
    length: u8,
    /// Where the opcode field lies.
    low: u8,
    mask: u16,
}

/// The shape of a word with these nine top bits.
const fn shape(top: usize) -> Option<Shape> {
    let (encoding, low, width, length) = match top {
        0x000..=0x0f7 => (Encoding::Vop2, 25, 6, 1),
        0x0f8..=0x0fb => (Encoding::Vopc, 17, 8, 1),
        0x0fc..=0x0ff => (Encoding::Vop1, 9, 8, 1),
        0x100..=0x15f => (Encoding::Sop2, 23, 7, 1),
        0x160..=0x17c => (Encoding::Sopk, 23, 5, 1),
        0x17d => (Encoding::Sop1, 8, 8, 1),
        0x17e => (Encoding::Sopc, 16, 7, 1),
        0x17f => (Encoding::Sopp, 16, 7, 1),
        0x180..=0x18f => (Encoding::Smrd, 22, 5, 1),
        0x190..=0x197 => (Encoding::Vintrp, 16, 2, 1),
        0x198 => (Encoding::Vop3p, 16, 7, 2),
        0x1a0..=0x1a7 => (Encoding::Vop3, 16, 10, 2),
        0x1b0..=0x1b7 => (Encoding::Ds, 18, 8, 2),
        0x1b8..=0x1bf => (Encoding::Flat, 18, 7, 2),
        0x1c0..=0x1c7 => (Encoding::Mubuf, 18, 7, 2),
        0x1d0..=0x1d7 => (Encoding::Mtbuf, 16, 3, 2),
        0x1e0..=0x1e7 => (Encoding::Mimg, 18, 7, 2),
        0x1f0..=0x1f7 => (Encoding::Exp, 0, 0, 2),
        _ => return None,
    };
    Some(Shape { encoding, length, low, mask: (1 << width) - 1 })
}

/// The error completes a sentence that begins with the instruction.
type Decoded<T> = std::result::Result<T, &'static str>;

/// The values of source codes 240 to 248. The last is the PS4 Pro's 1 / 2π, which the hardware rounds down.
pub(super) const INLINE_FLOATS: [f64; 9] =
    [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, f64::from_bits(0x3fc4_5f30_6dc9_c882)];
const SDWA: u32 = 249;
const DPP: u32 = 250;
const LDS_DIRECT: u32 = 254;
pub(super) const LITERAL: u32 = 255;
pub(super) const FIRST_VGPR: u32 = 256;

struct Decoder {
    info: &'static Info,
    encoding: Encoding,
    words: [u32; 2],
    /// Grows when an operand turns out to be a literal.
    length: u8,
}

impl Decoder {
    /// Bits are numbered through both words.
    fn field(&self, low: u32, width: u32) -> u32 {
        self.words[low as usize / 32] >> (low % 32) & ((1 << width) - 1)
    }

    fn byte(&self, low: u32, width: u32) -> u8 {
        self.field(low, width) as u8
    }

    fn flag(&self, bit: u32) -> bool {
        self.field(bit, 1) != 0
    }

    /// Fails if a bit of `masks` is set in either word.
    fn reserved(&self, masks: [u32; 2]) -> Decoded<()> {
        if self.words[0] & masks[0] | self.words[1] & masks[1] == 0 {
            return Ok(());
        }
        Err("sets a bit that neither gfx7 nor the PS4 Pro gives a meaning")
    }

    #[inline(always)]
    fn finish<T>(
        &mut self,
        code: &[u32],
        read: impl Fn(&mut Self) -> Decoded<T>,
        wrap: impl Fn(T) -> Operands,
    ) -> Result<Instruction> {
        let operands = read(self);
        let Self { info: &Info { opcode, .. }, words, length, .. } = *self;
        match operands {
            _ if code.len() < length.into() => Err(faulty(opcode, code, length, "is cut short by the end of the code")),
            Ok(operands) => Ok(Instruction { opcode, operands: wrap(operands), words, length }),
            Err(fault) => Err(faulty(opcode, code, length, fault)),
        }
    }

    /// Whether the second word has fields of the instruction, and so is no literal.
    fn holds_second_word(&self) -> bool {
        match self.encoding {
            Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc => is_extended(self.words[0]),
            encoding => matches!(encoding, Encoding::Vop3 | Encoding::Vop3p | Encoding::Mubuf | Encoding::Mtbuf),
        }
    }

    fn literal(&mut self) -> Decoded<u32> {
        if self.holds_second_word() {
            return Err("asks for a literal, which its encoding cannot have");
        }
        self.length = 2;
        Ok(self.words[1])
    }

    #[inline(always)]
    fn source(&mut self, code: u32, ty: Type) -> Decoded<Source> {
        let wide = ty.dwords() > 1;
        let integer = |value: i32| Source::Constant(if wide { i64::from(value) as u64 } else { (value as u32).into() });
        Ok(match code {
            0..=127 => Source::Sgprs(sgprs(code, ty.dwords())?),
            128..=192 => integer(code as i32 - 128),
            193..=208 => integer(192 - code as i32),
            240..=248 => Source::Constant(float_bits(INLINE_FLOATS[code as usize - 240], ty)),
            251 => Source::VccZero,
            252 => Source::ExecZero,
            253 => Source::Scc,
            LDS_DIRECT if !wide && self.info.vop3_number().is_some() => Source::LdsDirect,
            LITERAL => match ty {
                Type::F64 => Source::Constant(u64::from(self.literal()?) << 32),
                Type::I64 => integer(self.literal()? as i32),
                _ => Source::Constant(self.literal()?.into()),
            },
            FIRST_VGPR.. if matches!(ty, Type::Mask | Type::Scalar) => {
                return Err("has a VGPR where it needs a scalar");
            }
            FIRST_VGPR.. => Source::Vgprs(vgprs(code - FIRST_VGPR, ty.dwords())?),
            _ => return Err("has a reserved operand code"),
        })
    }

    #[inline(never)]
    fn rare_source(&mut self, code: u32, ty: Type) -> Decoded<Source> {
        self.source(code, ty)
    }

    fn salu(&mut self) -> Decoded<Salu> {
        let register = self.field(16, 7);
        let simm16 = self.words[0] as i16;
        let immediate =
            |ty: Type| Source::Constant(if ty.is_signed() { (simm16 as u32).into() } else { (simm16 as u16).into() });
        let src = match (matches!(self.encoding, Encoding::Sopk | Encoding::Sopp), self.info.sources) {
            (_, []) => [Source::None; 2],
            (false, &[only]) => [self.source(self.field(0, 8), only)?, Source::None],
            (false, &[a, b, ..]) => [self.source(self.field(0, 8), a)?, self.source(self.field(8, 8), b)?],
            (true, &[only]) => [immediate(only), Source::None],
            (true, &[a, b, ..]) => {
                let first = if self.info.opcode == Opcode::SSetregImm32B32 { LITERAL } else { register };
                [self.rare_source(first, a)?, immediate(b)]
            }
        };
        Ok(Salu { dst: sgprs(register, self.info.result_dwords)?, src, simm16 })
    }

    fn smrd(&mut self) -> Decoded<Smrd> {
        let base = sgprs(self.field(9, 6) * 2, self.info.source_dwords)?;
        let offset = match self.field(0, 8) {
            _ if base.is_empty() => Source::None,
            dwords if self.flag(8) => Source::Constant(u64::from(dwords) * 4),
            LITERAL => Source::Constant(u64::from(self.literal()?) * 4),
            register => Source::Sgprs(sgprs(register, 1)?),
        };
        Ok(Smrd { dst: sgprs(self.field(15, 7), self.info.result_dwords)?, base, offset })
    }

    fn interp(&self) -> Decoded<Interp> {
        let src = self.byte(0, 8);
        if self.info.opcode == Opcode::VInterpMovF32 && src > 2 {
            return Err("names a parameter other than p10, p20 and p0");
        }
        Ok(Interp { dst: self.byte(18, 8), src, attribute: attribute_in(self.words[0]), channel: self.byte(8, 2) })
    }

    fn export(&self) -> Decoded<Export> {
        self.reserved([0x1fff << 13, 0])?;
        let target = match self.byte(4, 6) {
            index @ 0..=7 => ExportTarget::Color(index),
            8 => ExportTarget::Depth,
            9 => ExportTarget::Null,
            index @ 12..=15 => ExportTarget::Position(index - 12),
            index @ 32.. => ExportTarget::Parameter(index - 32),
            _ => return Err("has a reserved target"),
        };
        let [compressed, done, valid_mask] = [10, 11, 12].map(|bit| self.flag(bit));
        Ok(Export { target, enable: self.byte(0, 4), src: self.words[1].to_le_bytes(), compressed, done, valid_mask })
    }
}

/// An inline float, as an operand of type `ty` sees it.
#[inline(always)]
pub(super) fn float_bits(value: f64, ty: Type) -> u64 {
    match ty {
        Type::Half => half::f16::from_f64(value).to_bits().into(),
        _ if ty.dwords() > 1 => value.to_bits(),
        _ => (value as f32).to_bits().into(),
    }
}

#[inline(always)]
fn sgprs(first: u32, count: u8) -> Decoded<Sgprs> {
    if count == 0 {
        return Ok(Sgprs::default());
    }
    if first & (u32::from(count).min(4) - 1) != 0 {
        return Err("has a misaligned range of SGPRs");
    }
    match (first, first + u32::from(count)) {
        (_, ..=104) | (104..=107, ..=108) | (124, 125) | (126..=127, ..=128) => Ok(Sgprs { first: first as u8, count }),
        (108..=123, _) => Err("uses a register of the trap handler"),
        _ => Err("uses an SGPR that does not exist"),
    }
}

fn vgprs(first: u32, count: u8) -> Decoded<Vgprs> {
    match count {
        0 => Ok(Vgprs::default()),
        _ if first + u32::from(count) > 256 => Err("uses a VGPR past v255"),
        _ => Ok(Vgprs { first: first as u8, count }),
    }
}
