//! Measures the heap that a piece of work needs.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    /// What this thread has allocated less what it has freed, and the most that this has been.
    static BYTES: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

/// The system's allocator, with the counts that `vkguest bench` reads.
pub struct CountingAllocator;

fn count(change: isize) {
    let (live, peak) = BYTES.get();
    let live = live.wrapping_add(change);
    BYTES.set((live, peak.max(live)));
}

// SAFETY: every call goes to `System` as it came, and counting neither allocates nor unwinds.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promises.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        // SAFETY: the caller's promises.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's promises.
        unsafe { System.dealloc(block, layout) }
    }
}

/// What `work` gives, and the most bytes that it held at once on this thread.
pub fn with_peak<T>(work: impl FnOnce() -> T) -> (T, usize) {
    BYTES.set((0, 0));
    let value = work();
    (value, BYTES.get().1 as usize)
}
