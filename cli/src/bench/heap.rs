//! Measures the heap that a piece of work needs.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;

use vkguest_recycler::Recycler;

thread_local! {
    /// While this thread measures: what it has allocated less what it has freed, and the most that this has been.
    static BYTES: Cell<Option<(isize, isize)>> = const { Cell::new(None) };
}

/// The layer's allocator, with the counts that `vkguest bench` reads.
pub struct CountingAllocator;

#[inline]
fn count(change: isize) {
    if let Some((live, peak)) = BYTES.get() {
        let live = live.wrapping_add(change);
        BYTES.set(Some((live, peak.max(live))));
    }
}

// SAFETY: every call goes to `Recycler` as it came, and counting neither allocates nor unwinds.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promises.
        unsafe { Recycler.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promises.
        unsafe { Recycler.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        // SAFETY: the caller's promises.
        unsafe { Recycler.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's promises.
        unsafe { Recycler.dealloc(block, layout) }
    }
}

/// What `work` gives, and the most bytes that it held at once on this thread.
pub fn with_peak<T>(work: impl FnOnce() -> T) -> (T, usize) {
    BYTES.set(Some((0, 0)));
    let value = work();
    (value, BYTES.take().map_or(0, |(_, peak)| peak as usize))
}
