//! Bit fields in the words of instructions, descriptors and registers.

/// The `width` bits of `word` from bit `low` up. `width` is below 32.
pub const fn bits(word: u32, low: u32, width: u32) -> u32 {
    word >> low & ((1 << width) - 1)
}

pub const fn bit(word: u32, at: u32) -> bool {
    word >> at & 1 != 0
}

/// The same field with a sign.
pub const fn signed_bits(word: u32, low: u32, width: u32) -> i32 {
    (word << (32 - low - width)).cast_signed() >> (32 - width)
}

/// The places of the bits that are set, from the lowest up.
#[inline]
pub fn set_bits(mut word: u32) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let place = word.trailing_zeros();
        word &= word.checked_sub(1)?;
        Some(place)
    })
}
