//! The places at which a shader orders its accesses to memory without a barrier.
//!
//! A shader publishes data by waiting for its stores and then setting a flag. It acquires data by invalidating a
//! cache, or by reading past the cache. Most shaders wait for stores with no such aim, so a wait is a fence only in a
//! compute shader that also acquires.

use super::Lifter;
use crate::Stage;
use crate::gcn::isa::{Family, Instruction, Opcode, Operands};
use crate::ir::Op;

/// The bits of `s_waitcnt` that say how many vector accesses may still be under way.
const VMCNT: i16 = 0xf;

/// What the instructions so far have done to memory.
#[derive(Default)]
pub(super) struct Traffic {
    is_in_loop: bool,
    has_stored: bool,
    /// Whether a store may have come since the last fence.
    has_new_stores: bool,
    waits_for_stores: bool,
    acquires: bool,
}

impl Traffic {
    pub fn begin_block(&mut self, is_in_loop: bool) {
        (self.is_in_loop, self.has_new_stores) = (is_in_loop, self.has_stored);
    }

    /// Whether it turned out that waits should have been fences.
    pub fn publishes(&self) -> bool {
        self.waits_for_stores && self.acquires
    }

    /// Notes an access to a buffer, an image or a flat address.
    pub fn note(&mut self, family: Family, glc: bool) {
        let writes = matches!(family, Family::Store(_) | Family::ImageStore(_) | Family::Atomic(_));
        self.has_stored |= writes;
        self.has_new_stores |= writes && !matches!(family, Family::Atomic(_));
        self.acquires |= glc && if writes { self.is_in_loop && matches!(family, Family::Atomic(_)) } else { true };
    }
}

impl Lifter<'_> {
    pub(super) fn lift_hint(&mut self, instruction: &Instruction) {
        let traffic = &mut self.traffic;
        let is_fence = match (instruction.opcode, &instruction.operands) {
            (Opcode::SWaitcnt, Operands::Salu(salu)) => {
                let waits = salu.simm16 & VMCNT == 0 && self.stage == Stage::Compute;
                traffic.waits_for_stores |= waits && traffic.has_new_stores;
                // A store at the end of a loop comes before a wait at its start.
                waits && self.known.publishes && (traffic.has_new_stores || traffic.is_in_loop)
            }
            (Opcode::BufferWbinvl1 | Opcode::BufferWbinvl1Vol, _) => {
                traffic.acquires = true;
                true
            }
            (Opcode::SDcacheInv | Opcode::SDcacheInvVol, _) => traffic.has_stored || traffic.is_in_loop,
            _ => false,
        };
        if is_fence {
            traffic.has_new_stores = false;
            self.b.op(Op::Fence, []);
        }
    }
}
