//! The rings: guest memory through which one stage hands data to the next, and which the host never binds.
//!
//! No register holds a ring's address; each program has V#s for it. A payload knows only how far each V# lies from the
//! ring's *origin*, which is the lowest base that the first of the programs uses. Each draw checks those distances.

use super::Registers;
use super::descriptor::BufferDescriptor;
use super::draw::{Slot, gather};
use super::stored::Ring;
use crate::bind::FeedbackBuffer;

/// The guest address of each ring's origin, once a program has used the ring.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Origins([Option<u64>; Ring::ALL.len()]);

impl Origins {
    /// Those that a draw has before any program is looked at. The factors' ring is the one that a register places.
    pub fn of(registers: &Registers) -> Self {
        let mut origins = Self::default();
        origins.0[Ring::Factors as usize] = registers.factor_ring();
        origins
    }

    pub fn get(&self, ring: Ring) -> Option<u64> {
        self.0[ring as usize]
    }

    /// The origin, which becomes `address` if it is not known yet.
    pub fn settle(&mut self, ring: Ring, address: u64) -> u64 {
        *self.0[ring as usize].get_or_insert(address)
    }
}

/// A V# through which a program reaches a ring.
#[derive(Clone, Copy, Debug)]
pub(super) struct RingView {
    pub ring: Ring,
    pub descriptor: [Slot; 4],
    /// The bytes from the origin to its base.
    pub start: i32,
}

impl RingView {
    pub fn origin(self, words: &[u32]) -> u64 {
        BufferDescriptor(gather(words, self.descriptor)).address().wrapping_add_signed(-i64::from(self.start))
    }

    /// Whether it puts the origin where the views before it did.
    pub fn agrees(self, words: &[u32], origins: &mut Origins) -> bool {
        let origin = self.origin(words);
        origins.settle(self.ring, origin) == origin
    }
}

/// Where a draw streams out to buffer `number`, if any of `views` leads there. `registers` are the application's.
pub(super) fn feedback_buffer(
    number: u8,
    views: &[RingView],
    words: &[u32],
    registers: &Registers,
) -> Option<FeedbackBuffer> {
    let [offset, size] = registers.stream_extent(number);
    let views = views.iter().filter(|view| view.ring.stream_buffer() == Some(number));
    let end_of = |view: &RingView| {
        let descriptor = BufferDescriptor(gather(words, view.descriptor));
        // With a stride, the range check sees only the vertex's index, and so the records count from the offset.
        let before = if descriptor.stride() == 0 { 0 } else { offset };
        (before + descriptor.size()).saturating_add_signed(view.start.into())
    };
    let (address, reach) = views.map(|view| (view.origin(words), end_of(view))).max()?;
    Some(FeedbackBuffer { binding: number.into(), address, size: size.min(reach), offset })
}
