//! Turns instruction words into an [`Instruction`], without allocating.
//!
//! Fields that the opcode does not use are ignored, as the hardware ignores them.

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
        Vop1 | Vop2 if opcode.is_on_words() => decoder.finish(code, Decoder::valu_on_words, Operands::Valu),
        Vop1 | Vop2 | Vopc => decoder.finish(code, |decoder| decoder.valu(false), Operands::Valu),
        Vop3 => decoder.finish(code, |decoder| decoder.valu(true), Operands::Valu),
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

/// The encoding, the opcode field, and the length in words without a literal.
#[inline(always)]
pub(super) fn classify(word: u32) -> Option<(Encoding, u32, u8)> {
    static LAYOUTS: [Option<Layout>; 512] = {
        let (mut layouts, mut top) = ([None; 512], 0);
        while top < layouts.len() {
            layouts[top] = layout(top);
            top += 1;
        }
        layouts
    };
    let Layout { encoding, length, low, mask } = LAYOUTS[word as usize >> 23]?;
    Some((encoding, word >> low & u32::from(mask), length))
}

#[derive(Clone, Copy)]
struct Layout {
    encoding: Encoding,
    length: u8,
    /// Where the opcode field lies.
    low: u8,
    mask: u16,
}

/// The layout of a word with these nine top bits.
const fn layout(top: usize) -> Option<Layout> {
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
        0x1a0..=0x1a7 => (Encoding::Vop3, 17, 9, 2),
        0x1b0..=0x1b7 => (Encoding::Ds, 18, 8, 2),
        0x1b8..=0x1bf => (Encoding::Flat, 18, 7, 2),
        0x1c0..=0x1c7 => (Encoding::Mubuf, 18, 7, 2),
        0x1d0..=0x1d7 => (Encoding::Mtbuf, 16, 3, 2),
        0x1e0..=0x1e7 => (Encoding::Mimg, 18, 7, 2),
        0x1f0..=0x1f7 => (Encoding::Exp, 0, 0, 2),
        _ => return None,
    };
    Some(Layout { encoding, length, low, mask: (1 << width) - 1 })
}

/// The error completes a sentence that begins with the instruction.
type Decoded<T> = std::result::Result<T, &'static str>;

/// The values of source codes 240 to 247.
pub(super) const INLINE_FLOATS: [f32; 8] = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0];
pub(super) const LITERAL: u32 = 255;
const FIRST_VGPR: u32 = 256;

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

    fn literal(&mut self) -> Decoded<u32> {
        if matches!(self.encoding, Encoding::Vop3 | Encoding::Mubuf | Encoding::Mtbuf) {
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
            240..=247 => {
                let value = INLINE_FLOATS[code as usize - 240];
                Source::Constant(if wide { f64::from(value).to_bits() } else { value.to_bits().into() })
            }
            251 => Source::VccZero,
            252 => Source::ExecZero,
            253 => Source::Scc,
            254 if !wide
                && matches!(self.encoding, Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc | Encoding::Vop3) =>
            {
                Source::LdsDirect
            }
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
        let has_immediate = matches!(self.encoding, Encoding::Sopk | Encoding::Sopp);
        let mut src = [Source::None; 2];
        for (index, &ty) in self.info.sources.iter().enumerate() {
            src[index] = if !has_immediate {
                self.source(self.field(8 * index as u32, 8), ty)?
            } else if index + 1 == self.info.sources.len() {
                Source::Constant(if ty.is_signed() { (simm16 as u32).into() } else { (simm16 as u16).into() })
            } else if self.info.opcode == Opcode::SSetregImm32B32 {
                self.source(LITERAL, ty)?
            } else {
                self.source(register, ty)?
            };
        }
        Ok(Salu { dst: sgprs(register, dwords(self.info.results))?, src, simm16 })
    }

    fn smrd(&mut self) -> Decoded<Smrd> {
        let base = sgprs(self.field(9, 6) * 2, dwords(self.info.sources))?;
        let offset = match self.field(0, 8) {
            _ if base.is_empty() => Source::None,
            dwords if self.flag(8) => Source::Constant(u64::from(dwords) * 4),
            LITERAL => Source::Constant(u64::from(self.literal()?) * 4),
            register => Source::Sgprs(sgprs(register, 1)?),
        };
        Ok(Smrd { dst: sgprs(self.field(15, 7), dwords(self.info.results))?, base, offset })
    }

    #[inline(always)]
    fn valu(&mut self, long: bool) -> Decoded<Valu> {
        let Info { opcode, results, sources, family, .. } = *self.info;
        let vcc = Sgprs::VCC.first.into();
        let vdst = if long { self.field(0, 8) } else { self.field(17, 8) };
        let (dst, sdst) = match *results {
            [] => Default::default(),
            [Type::Scalar] => (Vgprs::default(), sgprs(vdst, 1)?),
            [Type::Mask] => (Vgprs::default(), sgprs(if long { vdst } else { vcc }, 2)?),
            [ty] => (vgprs(vdst, ty.dwords())?, Sgprs::default()),
            [ty, ..] => (vgprs(vdst, ty.dwords())?, sgprs(if long { self.field(8, 7) } else { vcc }, 2)?),
        };

        let (src0, src1) = (self.field(0, 9), self.field(9, 8));
        let mut codes = match opcode {
            _ if long => [self.field(32, 9), self.field(41, 9), self.field(50, 9)],
            Opcode::VReadlaneB32 | Opcode::VWritelaneB32 => [src0, src1, vcc],
            Opcode::VMadmkF32 => [src0, LITERAL, FIRST_VGPR + src1],
            Opcode::VMadakF32 => [src0, FIRST_VGPR + src1, LITERAL],
            _ => [src0, FIRST_VGPR + src1, vcc],
        };
        if matches!(family, Family::Accumulate) {
            codes[2] = FIRST_VGPR + vdst;
        }
        let src = [
            self.vector_source(codes[0], sources.first())?,
            self.vector_source(codes[1], sources.get(1))?,
            self.vector_source(codes[2], sources.get(2))?,
            if sources.len() > 3 { Source::Sgprs(Sgprs::VCC) } else { Source::None },
        ];

        let (neg, omod) = if long { (self.byte(61, 3), self.byte(59, 2)) } else { (0, 0) };
        // A second result takes the bits of `abs` and `clamp`.
        let (abs, clamp) = if long && results.len() < 2 { (self.byte(8, 3), self.flag(11)) } else { (0, false) };
        Ok(Valu { dst, sdst, src, abs, neg, omod, clamp, long })
    }

    /// What [`Self::valu`] comes to for the short form of an opcode [on words](Opcode::is_on_words).
    #[inline(always)]
    fn valu_on_words(&mut self) -> Decoded<Valu> {
        let [dst, second] = [17, 9].map(|low| Vgprs { first: self.byte(low, 8), count: 1 });
        let given = |at: usize, vgprs| if at < self.info.sources.len() { Source::Vgprs(vgprs) } else { Source::None };
        let (second, third) = (given(1, second), given(2, dst));
        let src = [self.vector_source(self.field(0, 9), Some(&Type::B32))?, second, third, Source::None];
        Ok(Valu { dst, sdst: Sgprs::default(), src, abs: 0, neg: 0, omod: 0, clamp: false, long: false })
    }

    /// Most operands of most shaders are single VGPRs.
    #[inline(always)]
    fn vector_source(&mut self, code: u32, ty: Option<&Type>) -> Decoded<Source> {
        match ty {
            None => Ok(Source::None),
            Some(Type::B32 | Type::I32 | Type::U32 | Type::F32) if code >= FIRST_VGPR => {
                Ok(Source::Vgprs(Vgprs { first: code as u8, count: 1 }))
            }
            Some(Type::B32 | Type::I32 | Type::U32 | Type::F32) => self.source(code, Type::B32),
            Some(&ty) => self.rare_source(code, ty),
        }
    }

    fn interp(&self) -> Decoded<Interp> {
        let src = self.byte(0, 8);
        if self.info.opcode == Opcode::VInterpMovF32 && src > 2 {
            return Err("names a parameter other than p10, p20 and p0");
        }
        Ok(Interp { dst: self.byte(18, 8), src, attribute: self.byte(10, 6), channel: self.byte(8, 2) })
    }

    fn ds(&self) -> Decoded<Ds> {
        let source = |index: usize| {
            vgprs(self.field(32 + 8 * index as u32, 8), self.info.sources.get(index).map_or(0, |ty| ty.dwords()))
        };
        Ok(Ds {
            dst: vgprs(self.field(56, 8), dwords(self.info.results))?,
            address: source(0)?,
            data: [source(1)?, source(2)?],
            offset: self.words[0] as u16,
            gds: self.flag(17),
        })
    }

    /// What a buffer or flat access fills. An atomic returns the old value only with `glc`.
    fn loaded(&self, first: u32, glc: bool, tfe: bool) -> Decoded<Vgprs> {
        let silent = matches!(self.info.family, Family::Atomic(_)) && !glc;
        vgprs_before_status(first, if silent { 0 } else { dwords(self.info.results) }, tfe)
    }

    fn buffer(&mut self) -> Decoded<Buffer> {
        let [offen, idxen, glc, addr64, slc, tfe] = [12, 13, 14, 15, 54, 55].map(|bit| self.flag(bit));
        if addr64 && (offen || idxen) {
            return Err("has addr64 together with an index or an offset");
        }
        let typed = self.encoding == Encoding::Mtbuf;
        let lds = !typed && self.flag(16) && matches!(self.info.family, Family::Load(_));
        let accesses = self.info.family != Family::Hint;
        let vdata = self.field(40, 8);
        Ok(Buffer {
            dst: if lds { Vgprs::default() } else { self.loaded(vdata, glc, tfe)? },
            data: vgprs(vdata, dwords(self.info.sources))?,
            address: vgprs(self.field(32, 8), if addr64 { 2 } else { u8::from(offen) + u8::from(idxen) })?,
            resource: sgprs(self.field(48, 5) * 4, if accesses { 4 } else { 0 })?,
            soffset: if accesses { self.source(self.field(56, 8), Type::U32)? } else { Source::None },
            offset: self.field(0, 12) as u16,
            format: typed.then(|| (self.byte(19, 4), self.byte(23, 3))),
            offen,
            idxen,
            addr64,
            glc,
            slc,
            tfe,
            lds,
        })
    }

    fn flat(&self) -> Decoded<Flat> {
        let [glc, slc, tfe] = [16, 17, 55].map(|bit| self.flag(bit));
        Ok(Flat {
            dst: self.loaded(self.field(56, 8), glc, tfe)?,
            data: vgprs(self.field(40, 8), dwords(self.info.sources))?,
            address: vgprs(self.field(32, 8), 2)?,
            glc,
            slc,
            tfe,
        })
    }

    fn image(&self) -> Decoded<Image> {
        let [unorm, glc, da, r128, tfe, lwe, slc] = [12, 13, 14, 15, 16, 17, 25].map(|bit| self.flag(bit));
        let dmask = self.byte(8, 4);
        let gathers = matches!(self.info.family, Family::Gather(_));
        let samples =
            gathers || matches!(self.info.family, Family::Sample(_)) || self.info.opcode == Opcode::ImageGetLod;
        let components = if gathers { 4 } else { dmask.count_ones().max(1) as u8 };
        let vaddr = self.field(32, 8);
        Ok(Image {
            data: vgprs_before_status(self.field(40, 8), components, tfe || lwe)?,
            address: vgprs(vaddr, (256 - vaddr).min(16) as u8)?,
            resource: sgprs(self.field(48, 5) * 4, if r128 { 4 } else { 8 })?,
            sampler: sgprs(self.field(53, 5) * 4, if samples { 4 } else { 0 })?,
            dmask,
            unorm,
            da,
            r128,
            glc,
            slc,
            tfe,
            lwe,
        })
    }

    fn export(&self) -> Decoded<Export> {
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

fn dwords(types: &[Type]) -> u8 {
    types.iter().map(|ty| ty.dwords()).sum()
}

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

/// Also checks that there is a register for the status word, which follows the range.
fn vgprs_before_status(first: u32, count: u8, status: bool) -> Decoded<Vgprs> {
    vgprs(first, count + u8::from(status))?;
    vgprs(first, count)
}
