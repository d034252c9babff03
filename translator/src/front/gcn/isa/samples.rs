//! Seeded instruction words for each opcode, for tests. Written from the manual's layouts, apart from the decoder.
//!
//! Unused fields are zero and the rules that LLVM's assembler enforces hold, so the words survive a round trip.

use super::*;

pub(super) struct Sampler(fastrand::Rng);

/// Operand codes that are 64 bits wide and aligned: `s2`, `s102`, `flat_scratch`, `vcc`, `exec`.
const PAIRS: [u32; 5] = [2, 102, 104, 106, 126];
const SINGLES: [u32; 10] = [0, 7, 103, 104, 105, 106, 107, 124, 126, 127];
const INTEGERS: [u32; 5] = [128, 129, 192, 193, 208];
const LITERAL: u32 = 255;

impl Sampler {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn bits(&mut self, count: u32) -> u32 {
        self.0.u32(..) >> (32 - count)
    }

    fn pick(&mut self, choices: &[u32]) -> u32 {
        choices[self.0.usize(..choices.len())]
    }

    fn sgpr(&mut self, ty: Option<&Type>) -> u32 {
        match ty.map(|ty| ty.dwords()) {
            None => 0,
            Some(1) => self.pick(&SINGLES),
            Some(2) => self.pick(&PAIRS),
            Some(_) => self.bits(4) * 4,
        }
    }

    fn vgpr(&mut self, used: bool) -> u32 {
        if used { self.bits(8).min(240) } else { 0 }
    }

    fn inline(&mut self) -> u32 {
        if self.bits(1) == 0 { self.pick(&INTEGERS) } else { 240 + self.bits(3) }
    }

    fn scalar(&mut self, ty: Option<&Type>, literal: bool) -> u32 {
        match (ty, self.bits(3)) {
            (Some(_), 0 | 1) => self.inline(),
            (Some(_), 2) if literal => LITERAL,
            (Some(ty), 3) if ty.dwords() == 1 => self.pick(&[251, 252, 253]),
            _ => self.sgpr(ty),
        }
    }

    /// One instruction, and perhaps a spare word. `long` asks for the VOP3 form.
    pub fn words(&mut self, info: &Info, long: bool) -> [u32; 2] {
        use Opcode::*;
        let op = u32::from(info.number);
        let (result, sources) = (info.results.first(), info.sources);
        let literal = 0x1234 + self.bits(14);
        let plain = !matches!(info.family, Family::Refused(_));
        let source = |sampler: &mut Self, index: usize| match plain {
            true => sampler.scalar(sources.get(index), true),
            false => sampler.sgpr(sources.get(index)),
        };
        match info.encoding {
            Encoding::Sop2 => {
                [2 << 30 | op << 23 | self.sgpr(result) << 16 | source(self, 1) << 8 | source(self, 0), literal]
            }
            Encoding::Sopk => {
                let register = if info.opcode == SSetregImm32B32 { 0 } else { self.sgpr(result.or(sources.first())) };
                [0xb << 28 | op << 23 | register << 16 | self.bits(16), literal]
            }
            Encoding::Sop1 => {
                let needs_register = matches!(info.opcode, SSetpcB64 | SMovrelsB32 | SMovrelsB64);
                let src = if needs_register { self.sgpr(sources.first()) } else { source(self, 0) };
                [0x17d << 23 | self.sgpr(result) << 16 | op << 8 | src, literal]
            }
            Encoding::Sopc => [0x17e << 23 | op << 16 | source(self, 1) << 8 | source(self, 0), literal],
            Encoding::Sopp => {
                let mask = if info.opcode == SWaitcnt { 0xf7f } else { 0xffff };
                [0x17f << 23 | op << 16 | if sources.is_empty() { 0 } else { self.bits(16) & mask }, 0]
            }
            Encoding::Smrd => {
                let (immediate, register) = (0x100 | self.bits(8), self.bits(6));
                let offset = if sources.is_empty() { 0 } else { self.pick(&[immediate, register, LITERAL]) };
                let dst = if result.is_some() { self.bits(4) * 4 } else { 0 };
                [0x18 << 27 | op << 22 | dst << 15 | self.sgpr(sources.first()) << 8 | offset, literal]
            }
            Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc if !long => [self.short_valu(info), literal],
            Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc | Encoding::Vop3 => self.long_valu(info),
            Encoding::Vop3p => {
                let sources = (0..sources.len()).map(|index| (256 + self.bits(8)) << (9 * index)).sum::<u32>();
                // LLVM sets `op_sel_hi` for a source that is not there.
                let (last_high, halves) = if info.sources.len() < 3 { (1, 2) } else { (self.bits(1), 3) };
                let selects = last_high << 14 | self.bits(halves) << 11;
                [0x33 << 26 | op << 16 | selects | self.bits(8), self.bits(2) << 27 | sources]
            }
            Encoding::Vintrp => {
                let src = if info.opcode == VInterpMovF32 { self.pick(&[0, 1, 2]) } else { self.bits(8) };
                [0x32 << 26 | self.bits(8) << 18 | op << 16 | self.bits(7) << 8 | src, 0]
            }
            Encoding::Ds => {
                let only_gds = info.name.starts_with("ds_gws") || info.opcode == DsOrderedCount;
                let offset = self.bits(if matches!(info.opcode, DsOrderedCount | DsSwizzleB32) { 13 } else { 16 });
                let fields = if info.opcode == DsNop { 0 } else { (self.bits(1) | u32::from(only_gds)) << 17 | offset };
                let registers = (0..3).map(|index| self.vgpr(index < sources.len()) << (8 * index)).sum::<u32>();
                [0x36 << 26 | op << 18 | fields, self.vgpr(result.is_some()) << 24 | registers]
            }
            Encoding::Mubuf if info.family == Family::Hint => [0x38 << 26 | op << 18, 0],
            Encoding::Mubuf => self.buffer(0x38 << 26 | op << 18),
            Encoding::Mtbuf => {
                let format = self.bits(7);
                self.buffer(0x3a << 26 | format << 19 | op << 16)
            }
            Encoding::Flat => {
                let (slc, glc) = (self.bits(1), self.bits(1));
                let returns = result.is_some() && (sources.is_empty() || glc == 1);
                let registers = self.vgpr(returns) << 24 | self.vgpr(!sources.is_empty()) << 8 | self.vgpr(true);
                [0x37 << 26 | op << 18 | slc << 17 | glc << 16, registers]
            }
            Encoding::Mimg => {
                let (dmask, status) = match info.family {
                    Family::Gather(_) => (1 << self.bits(2), 0),
                    Family::Atomic(AtomicOp::CompareSwap | AtomicOp::FCompareSwap) => (self.pick(&[3, 15]), 0),
                    Family::Atomic(_) => (self.pick(&[1, 3]), 0),
                    _ => (self.bits(4), self.pick(&[0, 1, 3])),
                };
                let samples = info.number >= 32;
                let flags = self.bits(1) << 25 | status << 16 | self.bits(4) << 12 | dmask << 8;
                let descriptors = if samples { self.bits(4) << 21 } else { 0 } | self.bits(4) << 16;
                [0x3c << 26 | op << 18 | flags, descriptors | self.vgpr(true) << 8 | self.vgpr(true)]
            }
            Encoding::Exp => {
                let (compressed, target) = (self.bits(1), self.pick(&[0, 7, 8, 9, 12, 15, 32, 63]));
                let enable = if compressed == 1 { self.pick(&[3, 12, 15]) } else { self.bits(4) };
                let used = |index: u32| enable >> (index << compressed) & 1 == 1;
                let registers = (0..4).map(|index| self.vgpr(used(index)) << (8 * index)).sum();
                [0x3e << 26 | self.bits(2) << 11 | compressed << 10 | target << 4 | enable, registers]
            }
        }
    }

    /// Only one operand of a vector instruction may come from the scalar unit.
    fn vector_source(&mut self, info: &Info, ty: Type, scalar_free: bool, literal: bool) -> u32 {
        use Opcode::*;
        let needs_vgpr = matches!(info.opcode, VReadlaneB32 | VReadfirstlaneB32 | VMovrelsB32 | VMovrelsdB32);
        let scalar_free = scalar_free
            && !info.sources.contains(&Type::Mask)
            && !matches!(info.opcode, VMadmkF32 | VMadakF32 | VMovreldB32);
        match self.bits(2) {
            _ if info.opcode == VWritelaneB32 && ty != Type::Scalar => self.inline(),
            _ if ty == Type::Scalar => self.bits(6),
            _ if ty == Type::Mask => self.pick(&[2, 102, 106]),
            // LLVM has rules of its own for 16-bit constants.
            0 | 1 if needs_vgpr || ty.is_16_bit() || ty.dwords() > 2 => 256 + self.bits(7),
            0 | 1 if scalar_free => self.scalar(Some(&ty), literal),
            0 => self.inline(),
            _ => 256 + self.bits(7),
        }
    }

    fn vector_destination(&mut self, info: &Info) -> u32 {
        match info.results.first() {
            None => 0,
            Some(ty @ (Type::Mask | Type::Scalar)) => self.sgpr(Some(ty)),
            // Some opcodes may not overlap their sources.
            Some(_) => 136 + self.bits(6),
        }
    }

    fn short_valu(&mut self, info: &Info) -> u32 {
        let op = u32::from(info.number);
        let src0 = info.sources.first().map_or(0, |&ty| self.vector_source(info, ty, true, true));
        let (dst, src1) = (self.vector_destination(info), self.bits(6));
        match info.encoding {
            Encoding::Vop1 => 0x3f << 25 | dst << 17 | op << 9 | src0,
            Encoding::Vopc => 0x3e << 25 | op << 17 | src1 << 9 | src0,
            _ => op << 25 | dst << 17 | src1 << 9 | src0,
        }
    }

    fn long_valu(&mut self, info: &Info) -> [u32; 2] {
        let spelled = if info.family == Family::Accumulate { 2 } else { 3 };
        let mut words = [0x34 << 26 | u32::from(info.vop3_field().unwrap()) << 16 | self.vector_destination(info), 0];
        let scalar = self.bits(2) as usize;
        for (index, &ty) in info.sources.iter().enumerate().take(spelled) {
            words[1] |= self.vector_source(info, ty, index == scalar, false) << (9 * index);
            if ty.is_float() {
                words[1] |= self.bits(1) << (29 + index);
                words[0] |= if info.results.len() == 1 { self.bits(1) << (8 + index) } else { 0 };
            }
        }
        match info.results {
            [_, mask] => words[0] |= self.sgpr(Some(mask)) << 8,
            [ty] if ty.is_float() => {
                words[0] |= self.bits(1) << 11;
                words[1] |= self.bits(2) << 27;
            }
            _ => {}
        }
        words
    }

    fn buffer(&mut self, opcode_bits: u32) -> [u32; 2] {
        let addressing = self.pick(&[0, 1, 2, 3, 8]);
        let soffset = self.scalar(Some(&Type::U32), false);
        let registers = self.bits(4) << 16 | self.vgpr(true) << 8 | self.vgpr(addressing != 0);
        [
            opcode_bits | self.bits(1) << 14 | addressing << 12 | self.bits(12),
            soffset << 24 | self.bits(1) << 22 | registers,
        ]
    }
}
