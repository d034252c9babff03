//! What a vertex's element or a texel holds, worked out from its format's name.

const NAMES: &str = "1: 8 4_4 3_3_2 5: 16 16_FLOAT 8_8 5_6_5 6_5_5 1_5_5_5 4_4_4_4 5_5_5_1 32 32_FLOAT 16_16 16_16_FLOAT 8_24
    19: 24_8 21: 10_11_11 10_11_11_FLOAT 11_11_10 11_11_10_FLOAT 2_10_10_10 8_8_8_8 10_10_10_2 29: 32_32 32_32_FLOAT
    16_16_16_16 16_16_16_16_FLOAT 34: 32_32_32_32 32_32_32_32_FLOAT 44: 8_8_8 16_16_16 16_16_16_FLOAT 32_32_32 32_32_32_FLOAT";

#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub data: u32,
    pub name: &'static str,
    /// Normalised, integer or scaled.
    pub number: u32,
    /// Unsigned, signed or biased.
    pub sign: u32,
    pub no_zero: bool,
    pub swap: u32,
}

impl Format {
    /// Each data format, as unsigned integers.
    pub fn all() -> impl Iterator<Item = Self> {
        crate::assemble::numbered(NAMES).map(|(data, name)| Self {
            data,
            name,
            number: 1,
            sign: 0,
            no_zero: false,
            swap: 0,
        })
    }

    /// From x up.
    fn widths(self) -> Vec<u32> {
        self.name.rsplit('_').filter_map(|width| width.parse().ok()).collect()
    }

    pub fn bytes(self) -> usize {
        self.widths().iter().sum::<u32>() as usize / 8
    }

    pub fn is_integer(self) -> bool {
        self.number == 1 && !self.name.ends_with("FLOAT")
    }

    /// The four channels of the element at the start of `bytes`.
    pub fn decode(self, bytes: &[u8]) -> [u32; 4] {
        let swapped = |at: usize| bytes.get(at ^ ((1 << self.swap) - 1)).copied().unwrap_or(0);
        let mut rest = u128::from_le_bytes(std::array::from_fn(swapped));
        let mut channels = [0, 0, 0, if self.is_integer() { 1 } else { 1f32.to_bits() }];
        for (channel, width) in channels.iter_mut().zip(self.widths()) {
            *channel = self.channel((rest % (1 << width)) as i64, width);
            rest >>= width;
        }
        channels
    }

    fn channel(self, bits: i64, width: u32) -> u32 {
        let (half, top) = (1i64 << (width - 1), ((1i64 << width) - 1) as f64);
        let integer = [bits, (bits ^ half) - half, bits - half][self.sign as usize];
        let value = match (self.number, self.sign) {
            _ if self.is_integer() => return integer as u32,
            _ if width == 32 => return bits as u32,
            _ if self.name.ends_with("FLOAT") => {
                half::f16::from_bits((bits << 15u32.saturating_sub(width)) as u16).into()
            }
            (2, _) => integer as f64,
            (_, 0) => integer as f64 / top,
            _ if self.no_zero => (2 * integer + 1) as f64 / top,
            _ => (integer as f64 / (half - 1) as f64).max(-1.0),
        };
        (value as f32).to_bits()
    }
}
