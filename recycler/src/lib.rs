//! Lets a thread that translates shaders keep its allocations from one to the next.
//!
//! A small shader takes some 250 short-lived blocks, each for another table, and the next shader wants much the same
//! ones. [`Recycler`] is the system's allocator, except that a thread which has called [`keep_spares`] holds on to the
//! blocks that it frees. Unlike a general allocator it maps no memory of its own, since the layer is a guest in an
//! address space that an emulator lays out.
//!
//! ```
//! #[global_allocator]
//! static ALLOCATOR: vkguest_recycler::Recycler = vkguest_recycler::Recycler;
//!
//! vkguest_recycler::keep_spares();
//! let address = Vec::<u8>::with_capacity(5000).as_ptr();
//! assert_eq!(Vec::<u32>::with_capacity(1200).as_ptr().cast(), address);
//! ```

#![deny(missing_docs)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::{NonNull, null_mut};

/// The sizes of the smallest and the largest blocks that are kept, and the alignment of them all.
const SMALLEST: usize = 32;
const LARGEST: usize = 64 << 10;
const ALIGNMENT: usize = 16;

/// A size to which requests are rounded up. There are four for each doubling, so at most a fifth of a block is spare.
#[derive(Clone, Copy, PartialEq)]
struct Size(usize);

impl Size {
    const COUNT: usize = 4 * (LARGEST / SMALLEST).ilog2() as usize + 1;

    #[inline]
    fn holding(layout: Layout) -> Option<Self> {
        /// By the number of units of 8 bytes, of which every size is a multiple.
        static SIZES: [u8; LARGEST / 8 + 1] = {
            let (mut sizes, mut units, mut size) = ([0; LARGEST / 8 + 1], 0, 0);
            while units < sizes.len() {
                size += (Size(size).bytes() < 8 * units) as usize;
                (sizes[units], units) = (size as u8, units + 1);
            }
            sizes
        };
        let size = SIZES.get(layout.size().div_ceil(8)).filter(|_| layout.align() <= ALIGNMENT)?;
        Some(Self((*size).into()))
    }

    const fn bytes(self) -> usize {
        (4 + self.0 % 4) << (3 + self.0 / 4)
    }

    fn layout(self) -> Layout {
        // SAFETY: the alignment is a power of two, and the size is at most `LARGEST`.
        unsafe { Layout::from_size_align_unchecked(self.bytes(), ALIGNMENT) }
    }

    /// How many spares a thread may have. They come to less than 2 MiB over all sizes.
    fn most_spares(self) -> usize {
        (LARGEST / 2 / self.bytes()).clamp(2, 128)
    }
}

/// The spare blocks of one size. Each starts with the address of the next, or with null.
struct Shelf {
    first: Cell<*mut u8>,
    /// How many more it takes.
    room: Cell<usize>,
}

impl Shelf {
    #[inline]
    fn take(&self) -> Option<*mut u8> {
        let block = NonNull::new(self.first.get())?;
        // SAFETY: `put` has written an address there, and nobody else has had the block since.
        self.first.set(unsafe { block.cast().read() });
        self.room.set(self.room.get() + 1);
        Some(block.as_ptr())
    }

    /// Says whether there was room.
    ///
    /// # Safety
    /// `block` is from `System`, has this shelf's size, and is no longer in use.
    #[inline]
    unsafe fn put(&self, block: *mut u8) -> bool {
        let Some(room) = self.room.get().checked_sub(1) else { return false };
        self.room.set(room);
        // SAFETY: every size has the room and the alignment for an address.
        unsafe { block.cast::<*mut u8>().write(self.first.replace(block)) };
        true
    }
}

/// Gives the shelves their room, and empties them when the thread ends.
struct Keeper;

thread_local! {
    /// It has no destructor, since registering one may allocate.
    static SHELVES: [Shelf; Size::COUNT] =
        const { [const { Shelf { first: Cell::new(null_mut()), room: Cell::new(0) } }; Size::COUNT] };
    static KEEPER: Keeper = {
        for_each_shelf(|size, shelf| shelf.room.set(size.most_spares()));
        Keeper
    };
}

fn for_each_shelf(visit: impl Fn(Size, &Shelf)) {
    SHELVES.with(|shelves| shelves.iter().enumerate().for_each(|(size, shelf)| visit(Size(size), shelf)));
}

impl Drop for Keeper {
    fn drop(&mut self) {
        for_each_shelf(|size, shelf| {
            while let Some(block) = shelf.take() {
                // SAFETY: a shelf holds only such blocks.
                unsafe { System.dealloc(block, size.layout()) };
            }
            // Later destructors may still free.
            shelf.room.set(0);
        });
    }
}

/// Makes this thread keep up to 2 MiB of the blocks that it frees, until it ends.
pub fn keep_spares() {
    // It fails only on a thread that is ending.
    _ = KEEPER.try_with(|_| {});
}

/// The layout with which `System` knows a block.
fn rounded(layout: Layout) -> Layout {
    Size::holding(layout).map_or(layout, Size::layout)
}

/// # Safety
/// As for [`GlobalAlloc::alloc`].
#[cold]
#[inline(never)]
unsafe fn system_alloc(layout: Layout) -> *mut u8 {
    // SAFETY: the caller's promises, and rounding makes no size 0.
    unsafe { System.alloc(rounded(layout)) }
}

/// # Safety
/// `block` is from [`system_alloc`] with this layout, and is no longer in use.
#[cold]
#[inline(never)]
unsafe fn system_dealloc(block: *mut u8, layout: Layout) {
    // SAFETY: the caller's promises.
    unsafe { System.dealloc(block, rounded(layout)) }
}

/// The type for `#[global_allocator]`.
pub struct Recycler;

// SAFETY: every block is from `System`. One whose layout has a `Size` is allocated and freed there with that size's
// layout, on every thread, so any thread may keep it or free it. Nothing here unwinds or calls the global allocator.
unsafe impl GlobalAlloc for Recycler {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let spare = Size::holding(layout).and_then(|size| SHELVES.with(|shelves| shelves.get(size.0)?.take()));
        // SAFETY: the caller's promises.
        spare.unwrap_or_else(|| unsafe { system_alloc(layout) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises, and `system_alloc` has rounded the layout up to this size.
        let put = |size: Size| SHELVES.with(|shelves| shelves.get(size.0).is_some_and(|it| unsafe { it.put(block) }));
        if !Size::holding(layout).is_some_and(put) {
            // SAFETY: the caller's promises.
            unsafe { system_dealloc(block, layout) };
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises, and a block has at least the size that was asked for.
        unsafe {
            match Size::holding(layout) {
                None => System.alloc_zeroed(layout),
                Some(_) => NonNull::new(self.alloc(layout)).map_or(null_mut(), |block| {
                    block.write_bytes(0, layout.size());
                    block.as_ptr()
                }),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller promises that `bytes` makes a valid layout, and that `block` is ours with `layout`.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(bytes, layout.align());
            match [layout, wanted].map(Size::holding) {
                [None, None] => System.realloc(block, layout, bytes),
                [old, new] if old == new => block,
                _ => NonNull::new(self.alloc(wanted)).map_or(null_mut(), |moved| {
                    block.copy_to_nonoverlapping(moved.as_ptr(), bytes.min(layout.size()));
                    self.dealloc(block, layout);
                    moved.as_ptr()
                }),
            }
        }
    }
}

#[cfg(test)]
mod tests;
