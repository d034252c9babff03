//! How a buffer's data formats lie in memory.

/// For each data format, the bits of x, y, z and w, which lie in that order from the lowest bit.
#[rustfmt::skip]
pub(crate) const CHANNEL_BITS: [[u8; 4]; 16] = [
    [0, 0, 0, 0], [8, 0, 0, 0], [16, 0, 0, 0], [8, 8, 0, 0],
    [32, 0, 0, 0], [16, 16, 0, 0], [11, 11, 10, 0], [10, 11, 11, 0],
    [2, 10, 10, 10], [10, 10, 10, 2], [8, 8, 8, 8], [32, 32, 0, 0],
    [16, 16, 16, 16], [32, 32, 32, 0], [32, 32, 32, 32], [0, 0, 0, 0],
];

/// The address bits that can shift an element's channels within their dwords, as an element need
/// be aligned only as one of its channels is.
pub(crate) fn alignment_bits(data_format: u8) -> u32 {
    match CHANNEL_BITS[usize::from(data_format) % CHANNEL_BITS.len()] {
        [8, 8, 8, 8] => 3,
        [8, 8, ..] => 1,
        [16, 16, ..] => 2,
        _ => 0,
    }
}
