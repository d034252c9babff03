//! Converts between the channels of an element in memory and registers, for every number format.
//!
//! A format is made of IR values. Where they are constants only the one conversion is built; otherwise the shader
//! picks among the conversions by itself.

use super::memory::Location;
use crate::ir::{Builder, Op, Type, Value};

// The number formats.
pub const UNORM: u8 = 0;
pub const SNORM: u8 = 1;
pub const USCALED: u8 = 2;
pub const SSCALED: u8 = 3;
pub const UINT: u8 = 4;
pub const SINT: u8 = 5;
/// Maps the signed integers evenly on to -1..=1, so that none is 0.
pub const SNORM_NONZERO: u8 = 6;
/// A single, a half, or a float of 10 or 11 bits with no sign.
pub const FLOAT: u8 = 7;

/// The format of an element, whose channels follow one another from its lowest bit.
pub struct Element {
    /// The bits of each channel; 0 if the element lacks it.
    pub widths: [Value; 4],
    pub number: Value,
    /// The element's bytes, if they are known to be aligned to their size or a dword.
    pub whole: Option<u32>,
}

/// Whether the number format `kind` is one of `numbers`.
pub fn is_number(b: &mut Builder, kind: Value, numbers: &[u8]) -> Value {
    let set = numbers.iter().fold(0u32, |set, number| set | 1 << number);
    if let Some(number) = b.constant(kind) {
        return b.literal(set >> number & 1 != 0);
    }
    let bit = b.op(Op::UBfe, (set, kind, 1));
    b.with(Op::INe, bit, 0)
}

fn is_signed(b: &mut Builder, kind: Value) -> Value {
    is_number(b, kind, &[SNORM, SSCALED, SINT, SNORM_NONZERO])
}

/// The first bit of each channel.
fn channel_offsets(b: &mut Builder, format: &Element) -> [Value; 4] {
    let mut next = Value::ZERO;
    format.widths.map(|width| {
        let offset = next;
        next = b.with(Op::IAdd, offset, width);
        offset
    })
}

/// Where the channel at bit `offset` lies: its byte, and its first bit in that byte's dword.
fn channel_location(b: &mut Builder, location: Location, offset: Value, width: Value) -> (Location, Value) {
    // Only channels of 8 and 16 bits can start within a dword of memory but not of the element.
    let (is_byte, is_short) = (b.with(Op::IEq, width, 8), b.with(Op::IEq, width, 16));
    let movable = b.choose(is_byte, |b| b.literal(3), |b| b.op(Op::Select, (is_short, 2, 0)));
    let (byte, bit) = (b.with(Op::UShr, offset, 3), b.with(Op::And, offset, 31));
    let at = location.advanced(b, byte);
    let (skew, packed) = (b.op(Op::And, [at.address, movable]), b.with(Op::IEq, movable, 0));
    (at, b.choose(packed, |_| bit, |b| b.with(Op::Shl, skew, 3)))
}

/// The register values of the element's `wanted` channels. The others, and those that it lacks, are 0.
pub fn load(b: &mut Builder, location: Location, format: &Element, wanted: [bool; 4]) -> [Value; 4] {
    let wanted = [0, 1, 2, 3].map(|channel| wanted[channel] && format.widths[channel] != Value::ZERO);
    let offsets = channel_offsets(b, format);
    let word_of = |b: &Builder, channel: usize| b.constant(offsets[channel]).map_or(0, |bit| bit as usize / 32);
    let mut words = [Value::ZERO; 4];
    match (format.whole, wanted.iter().rposition(|&wanted| wanted)) {
        (Some(bytes @ (1 | 2)), Some(_)) => words[0] = location.load_narrow(b, 8 * bytes, Op::UBfe),
        (Some(_), Some(last)) => location.load_words(b, &mut words[..=word_of(b, last)]),
        _ => {}
    }

    let mut channels = [Value::ZERO; 4];
    for channel in (0..4).filter(|&channel| wanted[channel]) {
        let (offset, width) = (offsets[channel], format.widths[channel]);
        let (word, bit) = if format.whole.is_some() {
            (words[word_of(b, channel)], b.with(Op::And, offset, 31))
        } else {
            let (at, bit) = channel_location(b, location, offset, width);
            (at.load_word(b), bit)
        };
        let present = b.with(Op::INe, width, 0);
        channels[channel] = b.choose(present, |b| decode(b, format.number, word, bit, width), |_| Value::ZERO);
    }

    // Only in this format do the zero bits of an access that is out of range not give 0.
    if is_number(b, format.number, &[SNORM_NONZERO]) != Value::FALSE {
        channels = channels.map(|channel| b.op(Op::Select, (location.guard, channel, 0)));
    }

    channels
}

/// `2^bits - 1`, for 1 to 32 bits.
fn largest(b: &mut Builder, bits: Value) -> Value {
    b.op(Op::UBfe, (u32::MAX, 0, bits))
}

/// The register value for the `width` bits of `word` from `bit` up, in the number format `kind`.
pub fn decode(b: &mut Builder, kind: Value, word: Value, bit: Value, width: Value) -> Value {
    let (signed, whole_word) = (is_signed(b, kind), b.with(Op::IEq, width, 32));
    let extract = |op| move |b: &mut Builder| b.op(op, [word, bit, width]);
    let bits = b.choose(whole_word, |_| word, |b| b.choose(signed, extract(Op::SBfe), extract(Op::UBfe)));

    let small_float = |b: &mut Builder| {
        // Floats of 10 and 11 bits are halves with no sign and less mantissa.
        let kept = b.with(Op::UMin, width, 15);
        let padding = b.op(Op::ISub, (15, kept));
        let half = b.with(Op::Shl, bits, padding);
        b.op(Op::HalfToFloat, half)
    };
    let number = |b: &mut Builder| {
        let convert = |op| move |b: &mut Builder| b.typed(op, Type::F32, bits);
        let value = b.choose(signed, convert(Op::SToF), convert(Op::UToF));
        let scaled = is_number(b, kind, &[USCALED, SSCALED]);
        b.choose(scaled, |_| value, |b| normalise(b, kind, value, width))
    };
    let (is_float, is_integer) = (is_number(b, kind, &[FLOAT]), is_number(b, kind, &[UINT, SINT]));
    b.choose(is_float, |b| b.choose(whole_word, |_| bits, small_float), |b| b.choose(is_integer, |_| bits, number))
}

/// The bits that a normalised channel's divisor has.
fn divisor_bits(b: &mut Builder, kind: Value, width: Value) -> Value {
    let snorm = is_number(b, kind, &[SNORM]);
    let sign_bits = b.op(Op::Select, (snorm, 1, 0));
    b.with(Op::ISub, width, sign_bits)
}

fn normalise(b: &mut Builder, kind: Value, value: Value, width: Value) -> Value {
    let (nonzero, bits) = (is_number(b, kind, &[SNORM_NONZERO]), divisor_bits(b, kind, width));
    let odd = |b: &mut Builder| {
        let doubled = b.op(Op::FMul, (value, 2.0f32));
        b.op(Op::FAdd, (doubled, 1.0f32))
    };
    let value = b.choose(nonzero, odd, |_| value);
    // x / (2^n - 1) = x / 2^n + x / 2^n / (2^n - 1). The first term is exact, so that the sum is
    // rounded correctly, which a single product or the device's division would not be.
    let divisor = largest(b, bits);
    let reciprocal = match b.constant(divisor) {
        Some(divisor) => b.literal(1.0 / divisor as f32),
        None => {
            let divisor = b.typed(Op::UToF, Type::F32, divisor);
            b.op(Op::FDiv, (1.0f32, divisor))
        }
    };
    let exponent = b.op(Op::ISub, (127, bits));
    let scale = b.with(Op::Shl, exponent, 23);
    let first = b.op(Op::FMul, [value, scale]);
    let second = b.op(Op::FMul, [first, reciprocal]);
    let (quotient, snorm) = (b.op(Op::FAdd, [first, second]), is_number(b, kind, &[SNORM]));
    b.choose(snorm, |b| b.op(Op::FMax, (quotient, -1.0f32)), |_| quotient)
}

/// Writes every channel of the element, from register values.
pub fn store(b: &mut Builder, location: Location, format: &Element, mut channels: [Value; 4]) {
    let offsets = channel_offsets(b, format);
    for (channel, width) in channels.iter_mut().zip(format.widths) {
        *channel = if width == Value::ZERO { Value::ZERO } else { encode(b, format.number, *channel, width) };
    }
    let Some(bytes) = format.whole else { return store_channels(b, location, format, offsets, channels) };

    let mut words = [Value::ZERO; 4];
    for channel in (0..4).filter(|&channel| format.widths[channel] != Value::ZERO) {
        let offset = b.constant(offsets[channel]).unwrap_or(0) as u32;
        let word = &mut words[offset as usize / 32];
        *word = match offset % 32 {
            0 => channels[channel],
            bit => b.op(Op::BitInsert, (*word, channels[channel], bit, format.widths[channel])),
        };
    }
    match bytes {
        1 | 2 => location.store_narrow(b, 8 * bytes as u8, words[0]),
        _ => location.store_words(b, &words[..bytes as usize / 4]),
    }
}

/// Stores channels one by one, in the way that each one's width asks for.
fn store_channels(b: &mut Builder, location: Location, format: &Element, offsets: [Value; 4], channels: [Value; 4]) {
    let only_if = |b: &mut Builder, at: Location, condition: Value| Location {
        guard: b.op(Op::And, [at.guard, condition]),
        ..at
    };
    let mut packed = Value::ZERO;
    for ((offset, width), value) in offsets.into_iter().zip(format.widths).zip(channels) {
        let (at, bit) = channel_location(b, location, offset, width);
        for bits in [8, 16, 32] {
            let fits = b.with(Op::IEq, width, u32::from(bits));
            match only_if(b, at, fits) {
                _ if fits == Value::FALSE => {}
                at if bits == 32 => at.store_words(b, &[value]),
                at => at.store_narrow(b, bits, value),
            }
        }
        packed = b.op(Op::BitInsert, [packed, value, bit, width]);
    }
    let odd_bits = b.with(Op::And, format.widths[0], 7);
    let is_packed = b.with(Op::INe, odd_bits, 0);
    if is_packed != Value::FALSE {
        let at = only_if(b, location, is_packed);
        at.store_words(b, &[packed]);
    }
}

/// The channel's bits; those above its width are of no account.
pub fn encode(b: &mut Builder, kind: Value, value: Value, width: Value) -> Value {
    let (signed, whole_word) = (is_signed(b, kind), b.with(Op::IEq, width, 32));
    let small_float = |b: &mut Builder| {
        let (kept, negative) = (b.with(Op::UMin, width, 15), b.op(Op::FLt, (value, 0.0f32)));
        let (padding, is_half) = (b.op(Op::ISub, (15, kept)), b.with(Op::IEq, width, 16));
        let value = b.choose(is_half, |_| value, |b| b.op(Op::Select, (negative, 0, value)));
        let truncated = b.op(Op::TruncToHalf, value);
        let half = b.op(Op::PackHalf, truncated);
        b.with(Op::UShr, half, padding)
    };
    let from_float = |b: &mut Builder| {
        let scaled = is_number(b, kind, &[USCALED, SSCALED]);
        let number = b.choose(scaled, |_| value, |b| denormalise(b, kind, value, width));
        let convert = |op| move |b: &mut Builder| b.op(op, number);
        b.choose(signed, convert(Op::FToSSat), convert(Op::FToUSat))
    };
    let clamped = |b: &mut Builder| {
        let is_integer = is_number(b, kind, &[UINT, SINT]);
        let integer = b.choose(is_integer, |_| value, from_float);
        b.choose(whole_word, |_| integer, |b| clamp_integer(b, integer, width, signed))
    };
    let is_float = is_number(b, kind, &[FLOAT]);
    b.choose(is_float, |b| b.choose(whole_word, |_| value, small_float), clamped)
}

fn denormalise(b: &mut Builder, kind: Value, value: Value, width: Value) -> Value {
    let (unorm, nonzero) = (is_number(b, kind, &[UNORM]), is_number(b, kind, &[SNORM_NONZERO]));
    // Later steps clamp the rest, and turn a NaN into 0.
    let at_least_minus_one = |b: &mut Builder| {
        let below = b.op(Op::FLt, (value, -1.0f32));
        b.op(Op::Select, (below, -1.0f32, value))
    };
    let (value, bits) = (b.choose(unorm, |_| value, at_least_minus_one), divisor_bits(b, kind, width));
    let factor = largest(b, bits);
    let factor = b.typed(Op::UToF, Type::F32, factor);
    let product = b.op(Op::FMul, [value, factor]);
    let halved = |b: &mut Builder| {
        let even = b.op(Op::FSub, (product, 1.0f32));
        b.op(Op::FMul, (even, 0.5f32))
    };
    let number = b.choose(nonzero, halved, |_| product);
    b.op(Op::RoundEven, number)
}

fn clamp_integer(b: &mut Builder, integer: Value, width: Value, signed: Value) -> Value {
    let largest = largest(b, width);
    let clamp_signed = |b: &mut Builder| {
        let top = b.with(Op::UShr, largest, 1);
        let (bottom, capped) = (b.op(Op::Not, top), b.op(Op::SMin, [integer, top]));
        b.op(Op::SMax, [capped, bottom])
    };
    b.choose(signed, clamp_signed, |b| b.op(Op::UMin, [integer, largest]))
}
