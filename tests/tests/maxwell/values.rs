//! Seeded operands, most of them at the edges of their types.

use fastrand::Rng;

use crate::interpreter::real::{DOUBLE, Format, HALF, SINGLE};

/// What an instruction takes its sources for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Integer,
    Single,
    Double,
    Half,
}

fn pick<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.usize(..N)]
}

fn word(rng: &mut Rng) -> u64 {
    let power = 1u32.unbounded_shl(pick(rng, [0, 5, 6, 7, 8, 15, 16, 24, 31, 31, 32, 32]));
    let near = power.wrapping_add_signed(rng.i32(-1..=1));
    let (field, any) = (rng.u32(..40) << 8 | rng.u32(..40), rng.u32(..));
    let choices = [near, near, near.wrapping_neg(), rng.u32(..70), field, any, any];
    pick(rng, choices).into()
}

fn float(rng: &mut Rng, Format(exponent_bits, fraction_bits): Format) -> u64 {
    let (bias, most, ones) = ((1 << (exponent_bits - 1)) - 1, (1 << exponent_bits) - 1, (1 << fraction_bits) - 1);
    let near = bias + pick(rng, [-25, -24, -15, -2, -1, -1, 0, 0, 0, 1, 2, 7, 15, 16, 23, 31, 32, 52, 63, 64]);
    let exponent = if rng.u8(..8) < 3 { pick(rng, [0, 0, 1, bias / 2, most - 1, most]) } else { near };
    let any = rng.u64(..=ones);
    let short = any & !(ones >> rng.u32(..fraction_bits));
    let fraction = pick(rng, [0, 0, 1, ones, ones / 2 + 1, short, short, any]);
    let exponent = if (0..=most).contains(&exponent) { exponent } else { rng.i32(0..most) };
    (u64::from(rng.bool()) << exponent_bits | exponent as u64) << fraction_bits | fraction
}

impl Kind {
    /// Two words: one double, or two of anything else.
    pub fn pair(self, rng: &mut Rng) -> [u32; 2] {
        let bits = match self {
            Self::Integer => word(rng) << 32 | word(rng),
            Self::Single => float(rng, SINGLE) << 32 | float(rng, SINGLE),
            Self::Double => float(rng, DOUBLE),
            Self::Half => (0..4).fold(0, |bits, _| bits << 16 | float(rng, HALF)),
        };
        [bits as u32, (bits >> 32) as u32]
    }

    /// Three pairs, of which the first two are sometimes equal, or nearly.
    pub fn operands(self, rng: &mut Rng) -> [[u32; 2]; 3] {
        let [first, second, third] = [(); 3].map(|()| self.pair(rng));
        let alike = [first[0] ^ pick(rng, [0, 0, 1, 1 << 31]), first[1]];
        [first, if rng.u8(..5) == 0 { alike } else { second }, third]
    }
}
