//! Guest memory, as C gives it for every guest.

use std::ffi::c_void;
use std::ops::Range;

/// Fills `size` bytes from the guest's `address`, or returns false if any of them is not mapped.
/// It is called only during a call that was given it, on that thread, and must not throw.
pub type ReadMemory =
    Option<unsafe extern "C" fn(context: *mut c_void, address: u64, bytes: *mut c_void, size: usize) -> bool>;

/// A range of guest memory.
#[repr(C)]
pub struct GuestRange {
    pub address: u64,
    pub size: u64,
}

impl From<&Range<u64>> for GuestRange {
    fn from(range: &Range<u64>) -> Self {
        Self { address: range.start, size: range.end.wrapping_sub(range.start) }
    }
}
