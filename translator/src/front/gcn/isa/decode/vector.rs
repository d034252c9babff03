//! The operands of VOP1, VOP2, VOPC, VOP3 and VOP3P, and the SDWA or DPP word that may follow the first three.

use super::{DPP, Decoded, Decoder, FIRST_VGPR, LDS_DIRECT, LITERAL, sgprs, vgprs};
use crate::gcn::isa::*;

const VCC: u32 = Sgprs::VCC.first as u32;

impl Decoder {
    #[inline(always)]
    pub(super) fn short_valu(&mut self) -> Decoded<Valu> {
        let (src0, src1, opcode) = (self.field(0, 9), self.field(9, 8), self.info.opcode);
        let codes = match opcode {
            Opcode::VReadlaneB32 | Opcode::VWritelaneB32 => [src0, src1, VCC],
            Opcode::VMadmkF32 => [src0, LITERAL, FIRST_VGPR + src1],
            Opcode::VMadakF32 => [src0, FIRST_VGPR + src1, LITERAL],
            _ => [src0, FIRST_VGPR + src1, VCC],
        };
        self.operands(self.field(17, 8), VCC, codes)
    }

    #[inline(always)]
    pub(super) fn long_valu(&mut self) -> Decoded<Valu> {
        // A second result takes the bits of `abs`, `clamp` and `op_sel`.
        let has_two = self.info.results.len() > 1;
        let (vdst, sdst) = (self.field(0, 8), if has_two { self.field(8, 7) } else { self.field(0, 8) });
        let mut valu = self.operands(vdst, sdst, self.long_codes())?;
        (valu.long, valu.neg, valu.omod) = (true, self.byte(61, 3), self.byte(59, 2));
        if has_two {
            valu.clamp = self.flag(15);
        } else {
            (valu.abs, valu.clamp) = (self.byte(8, 3), self.flag(11));
            if self.field(12, 4) != 0 {
                valu.extension = self.high_halves()?;
            }
        }
        Ok(valu)
    }

    #[cold]
    fn high_halves(&self) -> Decoded<Extension> {
        let (Info { results, sources, .. }, op_sel) = (self.info, self.byte(12, 4));
        let operands = [sources.first(), sources.get(1), sources.get(2), results.first()];
        let fits = |(bit, ty): (u8, Option<&Type>)| op_sel >> bit & 1 == 0 || ty.is_some_and(|ty| ty.is_16_bit());
        if (0..).zip(operands).all(fits) {
            return Ok(Extension::HighHalves(op_sel));
        }
        Err("has op_sel on an operand that is not 16 bits wide")
    }

    #[cold]
    pub(super) fn packed_valu(&mut self) -> Decoded<Valu> {
        let high_sources = [self.byte(11, 3), self.byte(59, 2) | self.byte(14, 1) << 2];
        let (negated, codes) = ([self.byte(61, 3), self.byte(8, 3)], self.long_codes());
        let mut valu = self.operands(self.field(0, 8), VCC, codes)?;
        if self.info.family == Family::Mixed {
            [valu.neg, valu.abs] = negated;
            // An inline constant has the width of its source.
            for index in (0..3).filter(|index| high_sources[1] >> index & 1 != 0) {
                valu.src[index] = self.rare_source(codes[index], Type::Half)?;
            }
        }
        let extension = Extension::Packed(PackedModifiers { high_sources, negated });
        Ok(Valu { long: true, clamp: self.flag(15), extension, ..valu })
    }

    #[cold]
    pub(super) fn extended_valu(&mut self) -> Decoded<Valu> {
        let Info { opcode, results, sources, .. } = *self.info;
        self.length = 2;
        let is_wide = |ty: &Type| ty.dwords() > 1 && *ty != Type::Mask;
        if sources.is_empty()
            || results.iter().chain(sources).any(is_wide)
            || opcode.picks_at_run_time()
            || matches!(opcode, Opcode::VMadmkF32 | Opcode::VMadakF32)
        {
            return Err("has SDWA or DPP, which its opcode cannot have");
        }
        if self.field(0, 9) == DPP { self.dpp() } else { self.sdwa() }
    }

    fn sdwa(&mut self) -> Decoded<Valu> {
        self.reserved([0, 1 << 22 | 1 << 30])?;
        let code = |number: u32, is_scalar: bool| if is_scalar { number } else { FIRST_VGPR + number };
        let codes = [code(self.field(32, 8), self.flag(55)), code(self.field(9, 8), self.flag(63)), VCC];
        let compares = self.encoding == Encoding::Vopc;
        let sdst = if compares && self.flag(47) { self.field(40, 7) } else { VCC };
        let mut valu = self.operands(self.field(17, 8), sdst, codes)?;

        let of_each_source = |bit: u32| self.byte(48 + bit, 1) | self.byte(56 + bit, 1) << 1;
        let sources = [part(self.byte(48, 3))?, part(self.byte(56, 3))?];
        let mut sdwa = Sdwa { sources, signed: of_each_source(3), result: Part::WHOLE, rest: Rest::Cleared };
        (valu.neg, valu.abs) = (of_each_source(4), of_each_source(5));
        if !compares {
            let rests = [Rest::Cleared, Rest::SignExtended, Rest::Kept];
            sdwa.rest = *rests.get(self.field(43, 2) as usize).ok_or("has a reserved dst_unused")?;
            sdwa.result = part(self.byte(40, 3))?;
            (valu.clamp, valu.omod) = (self.flag(45), self.byte(46, 2));
        }
        Ok(Valu { extension: Extension::Sdwa(sdwa), ..valu })
    }

    fn dpp(&mut self) -> Decoded<Valu> {
        use LanePattern::*;
        self.reserved([0, 1 << 17])?;
        let lanes = self.byte(40, 4);
        let pattern = match self.field(40, 9) {
            pattern @ ..=0xff => Quad(pattern as u8),
            0x101..=0x10f => RowShiftLeft(lanes),
            0x111..=0x11f => RowShiftRight(lanes),
            0x121..=0x12f => RowRotateRight(lanes),
            0x130 => WaveShiftLeft,
            0x134 => WaveRotateLeft,
            0x138 => WaveShiftRight,
            0x13c => WaveRotateRight,
            0x140 => RowMirror,
            0x141 => RowHalfMirror,
            0x142 => Broadcast15,
            0x143 => Broadcast31,
            0x150..=0x15f => RowShare(lanes),
            0x160..=0x16f => RowXor(lanes),
            _ => return Err("has a reserved DPP pattern"),
        };
        let (rows, banks) = (self.byte(60, 4), self.byte(56, 4));
        let dpp = Dpp { pattern, rows, banks, reads_zero: self.flag(51), reads_inactive: self.flag(50) };
        let [neg, abs] = [52, 53].map(|bit| self.byte(bit, 1) | self.byte(bit + 2, 1) << 1);
        let codes = [FIRST_VGPR + self.field(32, 8), FIRST_VGPR + self.field(9, 8), VCC];
        Ok(Valu { neg, abs, extension: Extension::Dpp(dpp), ..self.operands(self.field(17, 8), VCC, codes)? })
    }

    fn long_codes(&self) -> [u32; 3] {
        [self.field(32, 9), self.field(41, 9), self.field(50, 9)]
    }

    /// The instruction with these operand codes and no modifiers. A mask result goes to `sdst`.
    #[inline(always)]
    fn operands(&mut self, vdst: u32, sdst: u32, mut codes: [u32; 3]) -> Decoded<Valu> {
        let Info { results, sources, family, .. } = *self.info;
        let (dst, sdst) = match *results {
            [] => Default::default(),
            [Type::Scalar] => (Vgprs::default(), sgprs(vdst, 1)?),
            [Type::Mask] => (Vgprs::default(), sgprs(sdst, 2)?),
            [ty] => (vgprs(vdst, ty.dwords())?, Sgprs::default()),
            [ty, ..] => (vgprs(vdst, ty.dwords())?, sgprs(sdst, 2)?),
        };
        if matches!(family, Family::Accumulate) {
            codes[2] = FIRST_VGPR + vdst;
        }
        if codes[1] == LDS_DIRECT && sources.len() > 1 || codes[2] == LDS_DIRECT && sources.len() > 2 {
            return Err("reads LDS directly in other than its first source");
        }
        let src = [
            self.vector_source(codes[0], sources.first())?,
            self.vector_source(codes[1], sources.get(1))?,
            self.vector_source(codes[2], sources.get(2))?,
            if sources.len() > 3 { Source::Sgprs(Sgprs::VCC) } else { Source::None },
        ];
        Ok(Valu { dst, sdst, src, abs: 0, neg: 0, omod: 0, clamp: false, long: false, extension: Extension::None })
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
}

fn part(select: u8) -> Decoded<Part> {
    match select {
        0..4 => Ok(Part { offset: 8 * select, bits: 8 }),
        4 | 5 => Ok(Part::half(select == 5)),
        6 => Ok(Part::WHOLE),
        _ => Err("has a reserved SDWA select"),
    }
}
