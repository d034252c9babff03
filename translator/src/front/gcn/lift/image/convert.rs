//! Converts between a texel's bits and its channels, for the formats that a Vulkan device may lack.

use super::Lifter;
use crate::front::kit::element;
use crate::gcn::descriptor::Format;
use crate::ir::{Op, Type, Value};

/// The greatest number that 5_9_9_9 holds.
const SHARED_EXPONENT_MAX: f32 = 65408.0;
/// What turns the exponent of 5_9_9_9 into a float's: its own bias is 15, and its mantissas are 9-bit integers.
const SHARED_EXPONENT_BIAS: u32 = 127 - 15 - 9;

/// The buffer number format that reads a channel, and whether the channel's top bit must be flipped for it.
fn channel_number(format: Format, width: u32) -> (u32, bool) {
    let (number, is_biased) = match format.number {
        Format::SRGB => (Format::UNORM, false),
        // One bit has no room for a sign and a magnitude.
        Format::SNORM | Format::UBNORM if width == 1 => (Format::UNORM, false),
        // The 8 bits beside a float depth are a stencil value.
        Format::FLOAT if width == 8 => (Format::UINT, false),
        Format::UBNORM => (Format::SNORM, true),
        Format::UBNORM_NONZERO => (Format::SNORM_NONZERO, true),
        Format::UBINT => (Format::SINT, true),
        Format::UBSCALED => (Format::SSCALED, true),
        number => (number, false),
    };
    (number.into(), is_biased)
}

/// The first bit and the width of each channel that the format has.
fn channels(format: Format) -> impl Iterator<Item = (u32, u32)> {
    let widths = format.widths().into_iter().take_while(|&width| width != 0);
    widths.scan(0, |next, width| Some((std::mem::replace(next, *next + width), width)))
}

impl Lifter<'_> {
    /// The channels of the texel in column `x`, from the words of its block. As in Vulkan, an absent w is 1.
    pub(super) fn decode_texel(&mut self, format: Format, mut words: [Value; 4], x: Value) -> [Value; 4] {
        words[0] = self.own_bits(format, words[0], x);
        let mut texel = [Value::ZERO, Value::ZERO, Value::ZERO, self.one_of(format.class())];
        for (channel, (low, width)) in texel.iter_mut().zip(channels(format)) {
            let word = words[low as usize / 32];
            let bits = if width == 32 { word } else { self.b.field(word, low % 32, width) };
            *channel = if format.data == Format::SHARED_EXPONENT {
                let exponent = self.b.field(word, 27, 5);
                let exponent = self.add(exponent, SHARED_EXPONENT_BIAS);
                let (mantissa, scale) = (self.b.typed(Op::UToF, Type::F32, bits), self.b.op(Op::Shl, (exponent, 23)));
                self.b.op(Op::FMul, (mantissa, scale))
            } else {
                let (number, is_biased) = channel_number(format, width);
                let bits = if is_biased { self.b.op(Op::Xor, (bits, 1u32 << (width - 1))) } else { bits };
                let (number, width) = (self.b.literal(number), self.b.literal(width));
                element::decode(&mut self.b, number, bits, Value::ZERO, width)
            };
        }
        if format.number == Format::SRGB { self.adjust_texel(format, texel) } else { texel }
    }

    /// Picks the bits of one texel from a word that several share, and puts its channels in order from bit 0.
    fn own_bits(&mut self, format: Format, word: Value, x: Value) -> Value {
        let Some(block) = format.block().filter(|block| block.width > 1) else { return word };
        let mut place = self.b.op(Op::And, (x, block.width - 1));
        if format.data == Format::REVERSED_BITS {
            place = self.b.op(Op::Xor, (place, 7));
        }
        let shift = self.b.op(Op::IMul, (place, 8 * block.bytes / block.width));
        let own = self.b.op(Op::UShr, (word, shift));
        let (shared, y) = match format.data {
            Format::GB_GR => (word, self.b.op(Op::UShr, (own, 8))),
            Format::BG_RG => (self.b.op(Op::UShr, (word, 8)), own),
            _ => return own,
        };
        self.b.op(Op::BitInsert, (shared, y, 8, 8))
    }

    /// The channels of a texel in `format`, from those that its [nearest portable](Format::nearest_portable) one gives.
    pub(super) fn adjust_texel(&mut self, format: Format, mut texel: [Value; 4]) -> [Value; 4] {
        for (index, channel) in texel.iter_mut().enumerate().take(channels(format).count()) {
            *channel = match format.number {
                Format::SRGB if index < 3 => self.degamma(*channel),
                Format::SNORM_NONZERO => self.scale_and_add(*channel, 254.0f32 / 255.0, 1.0f32 / 255.0),
                Format::UBNORM_NONZERO => self.scale_and_add(*channel, 2.0f32, -1.0f32),
                Format::UBNORM => {
                    let signed = self.scale_and_add(*channel, 255.0f32 / 127.0, -128.0f32 / 127.0);
                    self.b.op(Op::FMax, (signed, -1.0f32))
                }
                _ => *channel,
            };
        }
        texel
    }

    /// The linear intensity of an sRGB value from 0 to 1.
    pub(super) fn degamma(&mut self, value: Value) -> Value {
        // This form of (value + 0.055) / 1.055 keeps 1 exact.
        let below_one = self.b.op(Op::FSub, (value, 1.0f32));
        let base = self.scale_and_add(below_one, 1.0f32 / 1.055, 1.0f32);
        let logarithm = self.b.op(Op::Log2, base);
        let exponent = self.b.op(Op::FMul, (logarithm, 2.4f32));
        let (curve, line) = (self.b.op(Op::Exp2, exponent), self.b.op(Op::FMul, (value, 1.0f32 / 12.92)));
        let is_dark = self.b.op(Op::FLe, (value, 0.04045f32));
        self.select_float(is_dark, line, curve)
    }

    /// The words of a texel that has its bytes to itself. Like the hardware, this does not encode sRGB.
    pub(in super::super) fn encode_texel(&mut self, format: Format, texel: [Value; 4]) -> [Value; 4] {
        let mut words = [Value::ZERO; 4];
        if format.data == Format::SHARED_EXPONENT {
            words[0] = self.share_exponent([texel[0], texel[1], texel[2]]);
            return words;
        }
        for (value, (low, width)) in texel.into_iter().zip(channels(format)) {
            let (number, is_biased) = channel_number(format, width);
            let [number, bits] = [number, width].map(|constant| self.b.literal(constant));
            let bits = element::encode(&mut self.b, number, value, bits);
            let bits = if is_biased { self.b.op(Op::Xor, (bits, 1u32 << (width - 1))) } else { bits };
            let word = &mut words[low as usize / 32];
            *word = if width == 32 { bits } else { self.b.op(Op::BitInsert, (*word, bits, low % 32, width)) };
        }
        words
    }

    /// Packs three floats as 5_9_9_9, with the least exponent that holds the greatest of them.
    fn share_exponent(&mut self, colour: [Value; 3]) -> Value {
        let colour = colour.map(|channel| self.clamp_float(channel, 0.0f32, SHARED_EXPONENT_MAX));
        let greatest = colour[1..].iter().fold(colour[0], |most, &channel| self.b.op(Op::FMax, (most, channel)));
        // Half of the ninth bit carries into the exponent where rounding would overflow the mantissa.
        let rounded = self.add(greatest, 1 << 14);
        let float_exponent = self.b.field(rounded, 23, 8);
        let least = SHARED_EXPONENT_BIAS + 8;
        let float_exponent = self.b.op(Op::UMax, (float_exponent, least));
        let exponent = self.b.op(Op::ISub, (float_exponent, least));
        let inverse = self.b.op(Op::ISub, (2 * 127 - SHARED_EXPONENT_BIAS, exponent));
        let (scale, word) = (self.b.op(Op::Shl, (inverse, 23)), self.b.op(Op::Shl, (exponent, 27)));
        colour.into_iter().zip([0, 9, 18]).fold(word, |word, (channel, low)| {
            let mantissa = self.scale_and_add(channel, scale, 0.5f32);
            let mantissa = self.b.typed(Op::FToU, Type::I32, mantissa);
            self.b.op(Op::BitInsert, (word, mantissa, low, 9))
        })
    }
}
