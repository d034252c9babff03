//! Transform feedback into guest memory.

use std::ops::Range;

/// Guest memory that a draw streams vertices to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct FeedbackBuffer {
    /// The binding for `vkCmdBindTransformFeedbackBuffersEXT`.
    pub binding: u32,
    /// The guest address of the buffer's first byte.
    pub address: u64,
    /// The buffer's length in bytes.
    pub size: u64,
    /// The bytes of it that come before the draw's first vertex.
    pub offset: u64,
}

impl FeedbackBuffer {
    /// The addresses to bind: those that the draw may fill. A full buffer has none.
    pub fn range(&self) -> Range<u64> {
        self.address.saturating_add(self.offset.min(self.size))..self.address.saturating_add(self.size)
    }
}
