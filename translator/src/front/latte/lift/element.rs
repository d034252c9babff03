//! Turns the words of a vertex's element or of a texel into register values.

use crate::front::kit::{element, filter};
use crate::ir::{Builder, Op, Value};
use crate::latte::isa::Select;
use crate::latte::stored::{Class, Format};

/// The channels x, y, z and w, of which only the `wanted` ones are computed. An absent w is 1, and the others are 0.
pub fn unpack(b: &mut Builder, format: Format, words: [Value; 4], wanted: [bool; 4]) -> [Value; 4] {
    let mut channels = [Value::ZERO, Value::ZERO, Value::ZERO, one(b, format.class())];
    let mut next = 0;
    for (channel, &width) in format.widths().iter().enumerate() {
        let (index, mut bit) = (next as usize / 32, next % 32);
        next += width;
        if !wanted[channel] {
            continue;
        }
        let mut word = words[if format.swap == 3 { index ^ 1 } else { index }];
        if format.swap != 0 {
            word = b.op(Op::ByteSwap, word);
        }
        // Reversing all four bytes has also exchanged the halves, which a swap within 16 bits does not.
        if format.swap == 1 && bit % 16 + width <= 16 {
            bit ^= 16;
        } else if format.swap == 1 {
            let halves = (b.op(Op::Shl, (word, 16)), b.op(Op::UShr, (word, 16)));
            word = b.op(Op::Or, halves);
        }
        if format.is_biased(channel) {
            word = b.op(Op::Xor, (word, 1u32 << (bit + width - 1)));
        }
        let [kind, bit, width] = [format.number_format(channel).into(), bit, width].map(|it: u32| b.literal(it));
        let value = element::decode(b, kind, word, bit, width);
        channels[channel] = if format.is_encoded(channel) { filter::decode_srgb(b, value) } else { value };
    }
    channels
}

pub fn one(b: &mut Builder, class: Class) -> Value {
    if class == Class::Float { b.literal(1f32) } else { b.literal(1) }
}

/// Which channels a swizzle reads.
pub fn selected(selects: [Select; 4]) -> [bool; 4] {
    [0, 1, 2, 3].map(|channel| selects.contains(&Select::Channel(channel)))
}

pub fn swizzle(b: &mut Builder, channels: [Value; 4], selects: [Select; 4], class: Class) -> [Value; 4] {
    selects.map(|select| match select {
        Select::Channel(channel) => channels[usize::from(channel)],
        Select::One => one(b, class),
        Select::Zero | Select::Masked => Value::ZERO,
    })
}
