//! Converts between a buffer's elements and registers, for every data and number format.
//!
//! A format is made of IR values. They are constants unless the V# is known only at run time, and
//! then the shader picks among the conversions by itself.

use super::Lifter;
use super::memory::Location;
use crate::gcn::descriptor::{self, CHANNEL_BITS, Format as F};
use crate::gcn::scalar::ScalarUnit;
use crate::ir::{Align, MemoryDecl, Op, Type, Value};

/// The DST_SEL of the first channel.
const SELECT_X: u32 = 4;

pub(super) struct Format {
    /// The bits of each channel; 0 if the element lacks it.
    widths: [Value; 4],
    number: Value,
    selects: [Value; 4],
    /// The element's bytes, if they are known to be aligned to their size or a dword.
    whole: Option<u32>,
}

impl Lifter<'_> {
    /// `misalignment` has those of the address's two low bits that may be set.
    pub(super) fn instruction_format(&mut self, data: u8, number: u8, misalignment: u32) -> Format {
        let (data, number) = (self.constant(data.into()), self.constant(number.into()));
        let selects = [0, 1, 2, 3].map(|channel| self.constant(SELECT_X + channel));
        self.format(data, number, selects, misalignment)
    }

    pub(super) fn descriptor_format(&mut self, word3: Value, misalignment: u32) -> Format {
        let (data, number) = (self.field(word3, 15, 4), self.field(word3, 12, 3));
        let selects = [0, 3, 6, 9].map(|low| self.field(word3, low, 3));
        self.format(data, number, selects, misalignment)
    }

    fn format(&mut self, data: Value, number: Value, selects: [Value; 4], misalignment: u32) -> Format {
        let Some(data) = self.b.constant(data) else {
            let table = self.memory(MemoryDecl::Constant(CHANNEL_BITS.map(u32::from_le_bytes).into()));
            let widths = self.b.typed(Op::LoadConstant(table, Align::Word), Type::I32, (0, data));
            return Format {
                widths: [0, 8, 16, 24].map(|low| self.field(widths, low, 8)),
                number,
                selects,
                whole: None,
            };
        };
        let widths = CHANNEL_BITS[data as usize].map(u32::from);
        let aligned = misalignment & descriptor::alignment_bits(data as u8) == 0;
        let whole = aligned.then(|| widths.iter().sum::<u32>() / 8);
        Format { widths: widths.map(|width| self.constant(width)), number, selects, whole }
    }

    /// Whether the number format `kind` is one of `numbers`.
    pub(super) fn is_number(&mut self, kind: Value, numbers: &[u8]) -> Value {
        let set = numbers.iter().fold(0u32, |set, number| set | 1 << number);
        if let Some(number) = self.b.constant(kind) {
            return self.b.literal(set >> number & 1 != 0);
        }
        let bit = self.b.op(Op::UBfe, (set, kind, 1));
        self.with(Op::INe, bit, 0)
    }

    fn is_signed(&mut self, kind: Value) -> Value {
        self.is_number(kind, &[F::SNORM, F::SSCALED, F::SINT, F::SNORM_NONZERO])
    }

    /// The first bit of each channel.
    fn channel_offsets(&mut self, format: &Format) -> [Value; 4] {
        let mut next = Value::ZERO;
        format.widths.map(|width| {
            let offset = next;
            next = self.add(offset, width);
            offset
        })
    }

    /// Where the channel at bit `offset` lies: its byte, and its first bit in that byte's dword.
    fn channel_location(&mut self, location: Location, offset: Value, width: Value) -> (Location, Value) {
        // Only channels of 8 and 16 bits can start within a dword of memory but not of the element.
        let (is_byte, is_short) = (self.with(Op::IEq, width, 8), self.with(Op::IEq, width, 16));
        let movable = self.choose(is_byte, |this| this.constant(3), |this| this.b.op(Op::Select, (is_short, 2, 0)));
        let (byte, bit) = (self.with(Op::UShr, offset, 3), self.with(Op::And, offset, 31));
        let at = self.advanced(location, byte);
        let (skew, packed) = (self.b.op(Op::And, [at.address, movable]), self.with(Op::IEq, movable, 0));
        (at, self.choose(packed, |_| bit, |this| this.with(Op::Shl, skew, 3)))
    }

    pub(super) fn load_element(&mut self, location: Location, format: &Format, count: u8) -> [Value; 4] {
        let selects = &format.selects[..count.into()];
        let selected = |this: &Self, channel: usize| {
            selects.iter().any(|&select| this.b.constant(select).is_none_or(|select| select == 4 + channel as u64))
        };
        let wanted = [0, 1, 2, 3].map(|channel| format.widths[channel] != Value::ZERO && selected(self, channel));
        let offsets = self.channel_offsets(format);
        let word_of =
            |this: &Self, channel: usize| this.b.constant(offsets[channel]).map_or(0, |bit| bit as usize / 32);
        let mut words = [Value::ZERO; 4];
        match (format.whole, wanted.iter().rposition(|&wanted| wanted)) {
            (Some(bytes @ (1 | 2)), Some(_)) => words[0] = self.load_narrow(location, 8 * bytes, Op::UBfe),
            (Some(_), Some(last)) => self.load_words(location, &mut words[..=word_of(self, last)]),
            _ => {}
        }

        let mut channels = [Value::ZERO; 4];
        for channel in (0..4).filter(|&channel| wanted[channel]) {
            let (offset, width) = (offsets[channel], format.widths[channel]);
            let (word, bit) = if format.whole.is_some() {
                (words[word_of(self, channel)], self.with(Op::And, offset, 31))
            } else {
                let (at, bit) = self.channel_location(location, offset, width);
                (self.load_word(at), bit)
            };
            let present = self.with(Op::INe, width, 0);
            channels[channel] =
                self.choose(present, |this| this.decode(format.number, word, bit, width), |_| Value::ZERO);
        }

        // Only in this format do the zero bits of an access that is out of range not give 0.
        if self.is_number(format.number, &[F::SNORM_NONZERO]) != Value::FALSE {
            channels = channels.map(|channel| self.b.op(Op::Select, (location.guard, channel, 0)));
        }

        let is_integer = self.is_number(format.number, &[F::UINT, F::SINT]);
        let one = self.b.op(Op::Select, (is_integer, 1, 1.0f32));
        let choices = [(1, one), (4, channels[0]), (5, channels[1]), (6, channels[2]), (7, channels[3])];
        let mut results = [Value::ZERO; 4];
        for (result, &select) in results.iter_mut().zip(selects) {
            *result =
                choices.iter().fold(Value::ZERO, |other, &(code, value)| self.if_equal(select, code, value, other));
        }
        results
    }

    /// `value` if `a` is `b`, or else `other`.
    pub(super) fn if_equal(&mut self, a: Value, b: u32, value: Value, other: Value) -> Value {
        match self.b.constant(a) {
            Some(a) if a == u64::from(b) => value,
            Some(_) => other,
            None => {
                let equal = self.with(Op::IEq, a, b);
                self.b.op(Op::Select, [equal, value, other])
            }
        }
    }

    /// `2^bits - 1`, for 1 to 32 bits.
    fn largest(&mut self, bits: Value) -> Value {
        self.b.op(Op::UBfe, (u32::MAX, 0, bits))
    }

    /// The register value for the `width` bits of `word` from `bit` up, in the number format `kind`.
    pub(super) fn decode(&mut self, kind: Value, word: Value, bit: Value, width: Value) -> Value {
        let (signed, whole_word) = (self.is_signed(kind), self.with(Op::IEq, width, 32));
        let extract = |op| move |this: &mut Self| this.b.op(op, [word, bit, width]);
        let bits = self.choose(whole_word, |_| word, |this| this.choose(signed, extract(Op::SBfe), extract(Op::UBfe)));

        let small_float = |this: &mut Self| {
            // Floats of 10 and 11 bits are halves with no sign and less mantissa.
            let kept = this.with(Op::UMin, width, 15);
            let padding = this.b.op(Op::ISub, (15, kept));
            let half = this.apply(Op::Shl, [bits, padding]);
            this.b.op(Op::HalfToFloat, half)
        };
        let number = |this: &mut Self| {
            let convert = |op| move |this: &mut Self| this.b.typed(op, Type::F32, bits);
            let value = this.choose(signed, convert(Op::SToF), convert(Op::UToF));
            let scaled = this.is_number(kind, &[F::USCALED, F::SSCALED]);
            this.choose(scaled, |_| value, |this| this.normalise(kind, value, width))
        };
        let (is_float, is_integer) = (self.is_number(kind, &[F::FLOAT]), self.is_number(kind, &[F::UINT, F::SINT]));
        self.choose(
            is_float,
            |this| this.choose(whole_word, |_| bits, small_float),
            |this| this.choose(is_integer, |_| bits, number),
        )
    }

    /// The bits that a normalised channel's divisor has.
    fn divisor_bits(&mut self, kind: Value, width: Value) -> Value {
        let snorm = self.is_number(kind, &[F::SNORM]);
        let sign_bits = self.as_number(snorm);
        self.apply(Op::ISub, [width, sign_bits])
    }

    fn normalise(&mut self, kind: Value, value: Value, width: Value) -> Value {
        let (nonzero, bits) = (self.is_number(kind, &[F::SNORM_NONZERO]), self.divisor_bits(kind, width));
        let odd = |this: &mut Self| {
            let doubled = this.b.op(Op::FMul, (value, 2.0f32));
            this.b.op(Op::FAdd, (doubled, 1.0f32))
        };
        let value = self.choose(nonzero, odd, |_| value);
        // x / (2^n - 1) = x / 2^n + x / 2^n / (2^n - 1). The first term is exact, so that the sum is
        // rounded correctly, which a single product or the device's division would not be.
        let divisor = self.largest(bits);
        let reciprocal = match self.b.constant(divisor) {
            Some(divisor) => self.b.literal(1.0 / divisor as f32),
            None => {
                let divisor = self.b.typed(Op::UToF, Type::F32, divisor);
                self.b.op(Op::FDiv, (1.0f32, divisor))
            }
        };
        let exponent = self.b.op(Op::ISub, (127, bits));
        let scale = self.with(Op::Shl, exponent, 23);
        let first = self.b.op(Op::FMul, [value, scale]);
        let second = self.b.op(Op::FMul, [first, reciprocal]);
        let (quotient, snorm) = (self.b.op(Op::FAdd, [first, second]), self.is_number(kind, &[F::SNORM]));
        self.choose(snorm, |this| this.b.op(Op::FMax, (quotient, -1.0f32)), |_| quotient)
    }

    /// Writes every channel of the element. One that no register supplies is 0.
    pub(super) fn store_element(&mut self, location: Location, format: &Format, data: [Value; 4]) {
        let offsets = self.channel_offsets(format);
        let mut channels = [Value::ZERO; 4];
        for channel in (0..4).filter(|&channel| format.widths[channel] != Value::ZERO) {
            let sources = format.selects.into_iter().zip(data).rev();
            let code = SELECT_X + channel as u32;
            let value = sources.fold(Value::ZERO, |other, (select, value)| self.if_equal(select, code, value, other));
            channels[channel] = self.encode(format.number, value, format.widths[channel]);
        }
        let Some(bytes) = format.whole else { return self.store_channels(location, format, offsets, channels) };

        let mut words = [Value::ZERO; 4];
        for channel in (0..4).filter(|&channel| format.widths[channel] != Value::ZERO) {
            let offset = self.b.constant(offsets[channel]).unwrap_or(0) as u32;
            let word = &mut words[offset as usize / 32];
            *word = match offset % 32 {
                0 => channels[channel],
                bit => self.b.op(Op::BitInsert, (*word, channels[channel], bit, format.widths[channel])),
            };
        }
        match bytes {
            1 | 2 => self.store_narrow(location, 8 * bytes as u8, words[0]),
            _ => self.store_words(location, &words[..bytes as usize / 4]),
        }
    }

    /// Stores channels one by one, in the way that each one's width asks for.
    fn store_channels(&mut self, location: Location, format: &Format, offsets: [Value; 4], channels: [Value; 4]) {
        let only_if = |this: &mut Self, at: Location, condition: Value| Location {
            guard: this.b.op(Op::And, [at.guard, condition]),
            ..at
        };
        let mut packed = Value::ZERO;
        for ((offset, width), value) in offsets.into_iter().zip(format.widths).zip(channels) {
            let (at, bit) = self.channel_location(location, offset, width);
            for bits in [8, 16, 32] {
                let fits = self.with(Op::IEq, width, bits.into());
                match only_if(self, at, fits) {
                    _ if fits == Value::FALSE => {}
                    at if bits == 32 => self.store_words(at, &[value]),
                    at => self.store_narrow(at, bits, value),
                }
            }
            packed = self.b.op(Op::BitInsert, [packed, value, bit, width]);
        }
        let odd_bits = self.with(Op::And, format.widths[0], 7);
        let is_packed = self.with(Op::INe, odd_bits, 0);
        if is_packed != Value::FALSE {
            let at = only_if(self, location, is_packed);
            self.store_words(at, &[packed]);
        }
    }

    /// The channel's bits; those above its width are of no account.
    pub(super) fn encode(&mut self, kind: Value, value: Value, width: Value) -> Value {
        let (signed, whole_word) = (self.is_signed(kind), self.with(Op::IEq, width, 32));
        let small_float = |this: &mut Self| {
            let (kept, negative) = (this.with(Op::UMin, width, 15), this.b.op(Op::FLt, (value, 0.0f32)));
            let (padding, is_half) = (this.b.op(Op::ISub, (15, kept)), this.with(Op::IEq, width, 16));
            let value = this.choose(is_half, |_| value, |this| this.b.op(Op::Select, (negative, 0, value)));
            let truncated = this.b.op(Op::TruncToHalf, value);
            let half = this.b.op(Op::PackHalf, truncated);
            this.apply(Op::UShr, [half, padding])
        };
        let from_float = |this: &mut Self| {
            let scaled = this.is_number(kind, &[F::USCALED, F::SSCALED]);
            let number = this.choose(scaled, |_| value, |this| this.denormalise(kind, value, width));
            let convert = |op| move |this: &mut Self| this.b.op(op, number);
            this.choose(signed, convert(Op::FToSSat), convert(Op::FToUSat))
        };
        let clamped = |this: &mut Self| {
            let is_integer = this.is_number(kind, &[F::UINT, F::SINT]);
            let integer = this.choose(is_integer, |_| value, from_float);
            this.choose(whole_word, |_| integer, |this| this.clamp_integer(integer, width, signed))
        };
        let is_float = self.is_number(kind, &[F::FLOAT]);
        self.choose(is_float, |this| this.choose(whole_word, |_| value, small_float), clamped)
    }

    fn denormalise(&mut self, kind: Value, value: Value, width: Value) -> Value {
        let (unorm, nonzero) = (self.is_number(kind, &[F::UNORM]), self.is_number(kind, &[F::SNORM_NONZERO]));
        // Later steps clamp the rest, and turn a NaN into 0.
        let at_least_minus_one = |this: &mut Self| {
            let below = this.b.op(Op::FLt, (value, -1.0f32));
            this.b.op(Op::Select, (below, -1.0f32, value))
        };
        let (value, bits) = (self.choose(unorm, |_| value, at_least_minus_one), self.divisor_bits(kind, width));
        let factor = self.largest(bits);
        let factor = self.b.typed(Op::UToF, Type::F32, factor);
        let product = self.b.op(Op::FMul, [value, factor]);
        let halved = |this: &mut Self| {
            let even = this.b.op(Op::FSub, (product, 1.0f32));
            this.b.op(Op::FMul, (even, 0.5f32))
        };
        let number = self.choose(nonzero, halved, |_| product);
        self.b.op(Op::RoundEven, number)
    }

    fn clamp_integer(&mut self, integer: Value, width: Value, signed: Value) -> Value {
        let largest = self.largest(width);
        let clamp_signed = |this: &mut Self| {
            let top = this.with(Op::UShr, largest, 1);
            let (bottom, capped) = (this.b.op(Op::Not, top), this.b.op(Op::SMin, [integer, top]));
            this.b.op(Op::SMax, [capped, bottom])
        };
        self.choose(signed, clamp_signed, |this| this.b.op(Op::UMin, [integer, largest]))
    }
}
