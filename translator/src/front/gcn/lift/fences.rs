//! The places at which a shader orders its accesses to memory without a barrier.
//!
//! A shader publishes data by waiting for its stores and then setting a flag. It acquires data by invalidating a
//! cache, or by reading past the cache. Most shaders wait for stores with no such aim, so a wait is a fence only in a
//! compute shader that also acquires.

use super::Lifter;
use crate::gcn::isa::{Family, Instruction, Opcode};
use crate::ir::Op;

/// The bits of `s_waitcnt` that say how many vector accesses may still be under way.
const VMCNT: i16 = 0xf;

/// Which waits for stores are fences.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Publishing {
    #[default]
    Never,
    AfterStores,
    /// And the first in each loop, since a store at the end of some loop comes before it.
    AlsoInLoops,
}

/// What the instructions so far have done to memory.
#[derive(Default)]
pub(super) struct Traffic {
    pub is_in_loop: bool,
    /// Whether a store may have come since the last wait, on some path.
    pub has_new_stores: bool,
    /// Whether that has been so at a jump back.
    pub stores_go_round: bool,
    has_stored: bool,
    waits_for_stores: bool,
    acquires: bool,
}

impl Traffic {
    /// What should have been done, now that the whole shader has been seen.
    pub fn publishing(&self) -> Publishing {
        match self {
            Self { acquires: true, stores_go_round: true, .. } => Publishing::AlsoInLoops,
            Self { acquires: true, waits_for_stores: true, .. } => Publishing::AfterStores,
            _ => Publishing::Never,
        }
    }

    /// Notes an access to a buffer, an image or a flat address.
    pub fn note(&mut self, family: Family, glc: bool) {
        match family {
            Family::Store(_) | Family::ImageStore(_) => (self.has_stored, self.has_new_stores) = (true, true),
            // With `glc` an atomic returns a value, which a loop may be waiting for.
            Family::Atomic(_) => {
                self.has_stored = true;
                self.acquires |= glc && self.is_in_loop;
            }
            _ => self.acquires |= glc,
        }
    }
}

impl Lifter<'_> {
    pub(super) fn lift_hint(&mut self, instruction: &Instruction) {
        let traffic = &mut self.traffic;
        let is_fence = match instruction.opcode {
            Opcode::BufferWbinvl1 | Opcode::BufferWbinvl1Vol => {
                traffic.acquires = true;
                true
            }
            Opcode::SDcacheInv | Opcode::SDcacheInvVol => traffic.has_stored || traffic.is_in_loop,
            _ => false,
        };
        if is_fence {
            self.b.op(Op::Fence, []);
        }
    }

    /// `s_waitcnt`.
    pub(super) fn lift_wait(&mut self, counters: i16) {
        if counters & VMCNT == 0 && std::mem::take(&mut self.traffic.has_new_stores) {
            self.traffic.waits_for_stores = true;
            if self.known.publishing != Publishing::Never {
                self.b.op(Op::Fence, []);
            }
        }
    }
}
