//! Operand values: the edges of each type, and seeded random ones.

/// The state of a seeded generator.
pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        let mut generator = fastrand::Rng::with_seed(self.0);
        let bits = generator.u64(..);
        self.0 = generator.get_seed();
        bits
    }

    pub fn word(&mut self) -> u32 {
        self.bits() as u32
    }

    pub fn words(&mut self, count: usize) -> Vec<u32> {
        (0..count).map(|_| self.word()).collect()
    }

    pub fn below(&mut self, limit: u32) -> u32 {
        self.word() % limit
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize].clone()
    }

    /// A number of either sign between 2^-`range` and 2^`range`, often with few digits, so that ties occur.
    fn real(&mut self, range: u32) -> f64 {
        let exponent = u64::from(1023 - range + self.below(2 * range));
        let dropped = self.pick(&[0, 0, 28, 40, 49]);
        f64::from_bits(self.bits() >> dropped << dropped & !(0x7ff << 52) | exponent << 52)
    }
}

/// How many edge values each type has.
pub const EDGES: usize = 32;

#[rustfmt::skip]
const WORDS: [u32; EDGES] = [
    0, 1, 2, 3, 8, 31, 32, 33, 63, 64, 0x7f, 0x80, 0xff, 0x7fff, 0x8000, 0xffff, 0x1_0000, 0x8_001c, 0x20_0000,
    0x40_0000, 0x7f_ffff, 0x80_0000, 0xff_ffff, 0x100_0001, 0xff00_ff00, 0x7fff_ffff, 0x8000_0000, 0x8000_0001,
    0xffff_7fff, 0xffff_8000, 0xffff_fffe, 0xffff_ffff,
];

#[rustfmt::skip]
const LONGS: [u64; EDGES] = [
    0, 1, 2, 15, 16, 63, 64, 0x7fff_ffff, 0x8000_0000, 0xffff_fffe, 0xffff_ffff, 1 << 32, 1 << 32 | 1, 0x1_7fff_ffff,
    0x1_8000_0000, 0x1_ffff_ffff, 1 << 40, 1 << 62, 0x7fff_ffff << 32, !0 >> 1, 1 << 63, 1 << 63 | 1, 1 << 63 | 1 << 31,
    0x5555_5555_5555_5555, 0xaaaa_aaaa_aaaa_aaaa, 0x00ff_00ff_ff00_ff00, 0x1248_0000_0000_8421, !0 << 32, !0 << 31,
    !0x8000_0000, !1, !0,
];

#[rustfmt::skip]
const REALS: [f64; EDGES - 8] = [
    0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, -2.5, 0.25, 254.5, 300.25, 65504.0, 65520.0, 6e-8, -1e-10, 8388609.0,
    2147483648.0, -2147483648.0, 4294967296.0, -3e9, f64::INFINITY, f64::NEG_INFINITY, f64::NAN,
];

#[rustfmt::skip]
const HALVES: [u16; EDGES] = [
    0, 0x8000, 0x3c00, 0xbc00, 0x3800, 0xb800, 0x3e00, 0x4100, 0xc100, 0x3c01, 0x3bff, 0x1000, 0x1001, 0x5bf4, 0x5cb1,
    0x6400, 0x6801, 0x7800, 0xf800, 0x7bff, 0xfbff, 0x0400, 0x8400, 1, 0x8001, 0x03ff, 0x0200, 0x2e66, 0x7c00, 0xfc00,
    0x7e00, 0xfc01,
];

/// The largest numbers, the smallest normal one, denormals, the number below 0.5, and a signalling NaN.
const FLOAT_LIMITS: [u32; 8] = [0x7f7f_ffff, 0xff7f_ffff, 1 << 23, 1, 0x807f_ffff, 1 << 22, 0x3eff_ffff, 0xff80_0001];
const DOUBLE_LIMITS: [u64; 8] =
    [!(0x801 << 52), !(1 << 52), 1 << 52, 1, !(0x7ff << 52), 1 << 51, !(0xc02 << 52), 0xfff << 52 | 1];

/// The kinds of operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    Word,
    Long,
    Float,
    Double,
    /// A signed power of two to scale by.
    Exponent,
    /// A finite float, far from overflow and from denormals.
    TameFloat,
    TameDouble,
    /// Two halves in a dword.
    Halves,
}

impl Type {
    /// The type that a letter stands for in a probe's text.
    pub fn of_letter(letter: char) -> Self {
        match letter {
            'u' => Self::Word,
            'l' => Self::Long,
            'f' => Self::Float,
            'd' => Self::Double,
            'e' => Self::Exponent,
            'F' => Self::TameFloat,
            'D' => Self::TameDouble,
            'h' => Self::Halves,
            _ => panic!("no operand type has the letter {letter:?}"),
        }
    }

    pub fn dwords(self) -> u32 {
        if matches!(self, Self::Long | Self::Double | Self::TameDouble) { 2 } else { 1 }
    }

    pub fn edge(self, index: usize) -> u64 {
        let limit = index.saturating_sub(REALS.len());
        let tame = [1.0, -1.0, 3.0, 0.5, -0.75, 7.0, 1e-3, 12345.678][index % 8] * f64::from(1 << (index / 8));
        match self {
            Self::Word => WORDS[index].into(),
            Self::Long => LONGS[index],
            Self::Float => REALS.get(index).map_or(FLOAT_LIMITS[limit], |&real| (real as f32).to_bits()).into(),
            Self::Double => REALS.get(index).map_or(DOUBLE_LIMITS[limit], |real| real.to_bits()),
            Self::Exponent => {
                let sizes = [0, 1, 24, 126, 127, 128, 149, 150, 254, 277, 1022, 1024, 1074, 2046, 2098, i32::MAX];
                u64::from((sizes[index / 2] * [1, -1][index % 2]) as u32)
            }
            Self::TameFloat => (tame as f32).to_bits().into(),
            Self::TameDouble => tame.to_bits(),
            Self::Halves => u64::from(HALVES[(7 * index + 3) % EDGES]) << 16 | u64::from(HALVES[index]),
        }
    }

    pub fn random(self, random: &mut Random) -> u64 {
        let range = random.pick(&[2, 8, 33]);
        let bits = random.bits();
        match self {
            Self::Word => (bits >> random.pick(&[32, 32, 32, 48, 58])) & 0xffff_ffff,
            Self::Halves => bits >> 32,
            Self::Long => bits >> random.pick(&[0, 0, 0, 20, 45]),
            Self::Float if random.below(4) == 0 => bits >> 32,
            Self::Double if random.below(4) == 0 => bits,
            Self::Float | Self::TameFloat => (random.real(range) as f32).to_bits().into(),
            Self::Double | Self::TameDouble => random.real(range).to_bits(),
            Self::Exponent => (random.below(4 * range * range)).wrapping_sub(2 * range * range).into(),
        }
    }
}
