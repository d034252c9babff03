//! The one limit on the size of a program, which bounds a translation's time and memory for every guest.
//!
//! Whoever makes IR in a loop calls [`Program::check_budget`] in it. [`rebuild`](super::rebuild) stops copying by
//! itself, and the driver of the passes then refuses what it left.

use super::Program;
use crate::error::{Error, Result};

/// The most instructions, phis and constants in a program, at any point of its translation.
const MAX_OPERATIONS: usize = 1 << 21;

/// What an instruction and a block count for, where a value on an edge counts for 1. Each is about its memory.
const INSTRUCTION_COST: usize = 4;
pub(super) const BLOCK_COST: usize = 16;

impl Program {
    #[inline]
    pub fn is_over_budget(&self) -> bool {
        INSTRUCTION_COST * self.value_count() + self.overhead > INSTRUCTION_COST * MAX_OPERATIONS
    }

    #[inline]
    pub fn check_budget(&self) -> Result<()> {
        if self.is_over_budget() || self.interface.is_cut_short { Err(over_budget()) } else { Ok(()) }
    }
}

#[cold]
fn over_budget() -> Error {
    Error::too_large("scalar operations", MAX_OPERATIONS)
}
