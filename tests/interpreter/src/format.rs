//! Buffer formats: between an element's bits in memory and its components in registers.

use crate::float::{Float, Rounding, SINGLE};
use crate::{ones, signed};

/// For each data format, the widths of its components from the lowest bit up. Its name lists them the other way.
const WIDTHS: [&[u32]; 16] = [
    &[],
    &[8],
    &[16],
    &[8, 8],
    &[32],
    &[16, 16],
    &[11, 11, 10],
    &[10, 11, 11],
    &[2, 10, 10, 10],
    &[10, 10, 10, 2],
    &[8, 8, 8, 8],
    &[32, 32],
    &[16, 16, 16, 16],
    &[32, 32, 32],
    &[32, 32, 32, 32],
    &[],
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Number {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    /// Signed and normalised, with no zero.
    SnormOgl,
    Float,
}

#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub widths: &'static [u32],
    number: Number,
}

impl Format {
    pub fn new(data_format: u32, number_format: u32) -> Self {
        use Number::*;
        let numbers = [Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, SnormOgl, Float];
        Self { widths: WIDTHS[data_format as usize], number: numbers[number_format as usize] }
    }

    pub fn bytes(self) -> u32 {
        self.widths.iter().sum::<u32>() / 8
    }

    /// The register value that a `DST_SEL` field picks from an element. An absent component is 0.
    pub fn select(self, element: u128, selector: u32) -> u32 {
        let one = if matches!(self.number, Number::Uint | Number::Sint) { 1 } else { 1f32.to_bits() };
        match (selector as usize).checked_sub(4) {
            Some(component) if component < self.widths.len() => {
                let (width, first) = (self.widths[component], self.widths[..component].iter().sum::<u32>());
                self.decode((element >> first) as u64 & ones(width), width)
            }
            _ if selector == 1 => one,
            _ => 0,
        }
    }

    pub fn element(self, components: [u32; 4]) -> u128 {
        let pack = |element, (&width, value)| element << width | u128::from(self.encode(value, width) & ones(width));
        self.widths.iter().zip(components).rev().fold(0u128, pack)
    }

    fn decode(self, bits: u64, width: u32) -> u32 {
        let value = match self.number {
            Number::Uint => return bits as u32,
            Number::Sint => return signed(bits, width) as u32,
            Number::Float if width == 32 => return bits as u32,
            Number::Float => small_float(width).value(bits),
            Number::Unorm => bits as f64 / ones(width) as f64,
            Number::Snorm => (signed(bits, width) as f64 / ones(width - 1) as f64).max(-1.0),
            Number::SnormOgl => (2 * signed(bits, width) + 1) as f64 / ones(width) as f64,
            Number::Uscaled => bits as f64,
            Number::Sscaled => signed(bits, width) as f64,
        };
        SINGLE.round(value, Rounding::Nearest) as u32
    }

    fn encode(self, register: u32, width: u32) -> u64 {
        let value = SINGLE.value(register.into());
        let (most, most_signed) = (ones(width) as f64, ones(width - 1) as f64);
        let whole = match self.number {
            Number::Float if width == 32 => return register.into(),
            Number::Float if width != 16 && value < 0.0 => return 0,
            // The manual is silent; Direct3D, which the hardware serves, truncates.
            Number::Float => return small_float(width).round(value, Rounding::ToZero),
            Number::Uint => f64::from(register).min(most),
            Number::Sint => f64::from(register as i32).clamp(-most_signed - 1.0, most_signed),
            Number::Unorm => value.clamp(0.0, 1.0) * most,
            Number::Snorm => value.clamp(-1.0, 1.0) * most_signed,
            Number::SnormOgl => (value.clamp(-1.0, 1.0) * most - 1.0) / 2.0,
            Number::Uscaled => value.clamp(0.0, most),
            Number::Sscaled => value.clamp(-most_signed - 1.0, most_signed),
        };
        whole.round_ties_even() as i64 as u64
    }
}

/// A half, or a float of 10 or 11 bits, whose sign bit would lie outside the component.
fn small_float(width: u32) -> Float {
    Float { exponent_bits: 5, fraction_bits: width.clamp(6, 15) - 5 }
}
