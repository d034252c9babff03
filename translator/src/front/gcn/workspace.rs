//! The workspace: a buffer of zeros that the application supplies afresh for each dispatch.
//!
//! It holds what the workgroups of a dispatch share on the guest and Vulkan has no place for. The constants are the
//! indices of its words.

use super::Registers;
use super::isa::{Instruction, Opcode};
use crate::Stage;

/// How often the clock has been read.
pub(super) const CLOCK: u32 = 0;
/// How many workgroups have started.
pub(super) const TICKETS: u32 = 1;
/// For each ordered section, the number of the wave or workgroup whose turn it is.
pub(super) const TURNS: u32 = 2;
/// As many as the hardware has for a wave.
pub(super) const ORDERED_SECTIONS: u32 = 4;
/// For each slot of LDS, how many threads still use it.
pub(super) const SLOT_USERS: u32 = 64;
/// How many workgroups can run at a time with their LDS in the workspace.
pub(super) const SLOTS: u32 = 64;
/// The slots, one after another.
pub(super) const LDS: u32 = SLOT_USERS + SLOTS;

/// The shared memory that a workgroup takes, beside its LDS, to keep its place in the order.
pub(super) const ORDER_BYTES: u32 = 128;

/// What a shader does that may need room in the workspace.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Needs {
    pub lds: bool,
    pub ordered_count: bool,
    pub clock: bool,
}

impl Needs {
    #[inline]
    pub fn note(&mut self, instruction: &Instruction) {
        self.lds |= instruction.uses_lds();
        self.ordered_count |= instruction.opcode == Opcode::DsOrderedCount;
        self.clock |= instruction.opcode == Opcode::SMemtime;
    }
}

/// Whether a workgroup's LDS fits in a device's `shared_bytes` of shared memory.
pub(super) fn lds_fits(lds_bytes: u32, has_ordered_count: bool, shared_bytes: u32) -> bool {
    lds_bytes + u32::from(has_ordered_count) * ORDER_BYTES <= shared_bytes
}

/// The size of the workspace, or 0 if the shader needs none. The device has `shared_bytes` of shared memory.
pub(super) fn words(stage: Stage, registers: &Registers, needs: Needs, shared_bytes: u32) -> u32 {
    if stage != Stage::Compute {
        return 0;
    }
    let lds_bytes = lds_bytes(registers);
    if needs.lds && !lds_fits(lds_bytes, needs.ordered_count, shared_bytes) {
        return with_slots(lds_bytes);
    }
    if needs.ordered_count || needs.clock { SLOT_USERS } else { 0 }
}

/// A workgroup's LDS. The register can ask for more than the hardware has.
pub(super) fn lds_bytes(registers: &Registers) -> u32 {
    registers.compute().lds_bytes.min(1 << 16)
}

/// The size of a workspace that has slots for so much LDS.
pub(super) fn with_slots(lds_bytes: u32) -> u32 {
    LDS + SLOTS * lds_bytes / 4
}
