//! Reads numbers from a string of bits, lowest first.
//!
//! No read fails, which keeps the loops over a record's fields short: past the end there are zeros. The caller
//! compares the position with the end once for each record.

/// The bits that [`Bits::peek`] gives at least.
const WINDOW: u32 = 56;

#[derive(Clone, Copy)]
pub struct Bits<'a> {
    bytes: &'a [u8],
    pub position: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8], position: usize) -> Self {
        Self { bytes, position }
    }

    #[inline(always)]
    fn peek(&self) -> u64 {
        let start = self.position / 8;
        let word = self.bytes.get(start..start + 8).and_then(<[u8]>::first_chunk);
        word.map_or_else(|| last_bytes(self.bytes, start), |&bytes| u64::from_le_bytes(bytes)) >> (self.position % 8)
    }

    pub fn align_to_word(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }

    /// Reads at most 32 bits.
    #[inline(always)]
    pub fn fixed(&mut self, width: u32) -> u64 {
        let bits = self.peek() & ((1 << width) - 1);
        self.position += width as usize;
        bits
    }

    /// Reads pieces of 2 to 32 bits whose top bit says that another follows. It stops when the number is full.
    #[inline(always)]
    pub fn variable(&mut self, width: u32) -> u64 {
        let more = 1 << (width - 1);
        let mut piece = self.fixed(width);
        let (mut value, mut shift) = (piece & !more, width - 1);
        while piece & more != 0 && shift < u64::BITS {
            piece = self.fixed(width);
            value |= (piece & !more) << shift;
            shift += width - 1;
        }
        value
    }

    /// Passes over `count` numbers in pieces of six bits, many pieces at a time.
    pub fn skip_variables(&mut self, mut count: u64) {
        const PIECES: u32 = WINDOW / 6;
        const TOP_BITS: u64 = 0o404040404040404040;
        while count >= PIECES.into() {
            count -= u64::from((!self.peek() & TOP_BITS).count_ones());
            self.position += 6 * PIECES as usize;
        }
        for _ in 0..count {
            self.variable(6);
        }
    }
}

#[cold]
fn last_bytes(bytes: &[u8], start: usize) -> u64 {
    bytes.get(start..).unwrap_or_default().iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}
