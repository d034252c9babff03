//! The instruction set: the opcode table, the decoder and the disassembler.
//!
//! A program is an array of 64-bit *slots*. It starts with control-flow instructions, one to a slot, some of which run
//! a *clause* that lies further on. An ALU clause is a list of *groups*, and a fetch clause a list of fetches.

mod alu;
#[cfg(test)]
mod coverage;
mod fetch;
mod flow;
mod print;
mod table;

pub(super) use self::alu::{Alu, Group, Index, Operand, Source, TRANSCENDENTAL};
pub(super) use self::fetch::{Fetch, Gpr, Select};
pub(super) use self::flow::{Condition, Control, Window};
pub(super) use self::print::listing;
pub(super) use self::table::{
    Action, AluMeaning, Clause, Compare, FetchMeaning, Level, Number, Stacking, Substitute, Test, Transfer,
};
use crate::error::{Error, Result};

pub(super) const SLOT_BYTES: usize = 8;

/// One program's machine code.
#[derive(Clone, Copy, Debug)]
pub(super) struct Code<'a> {
    /// What messages call it, such as "fetch shader".
    pub name: &'static str,
    pub slots: &'a [[u8; SLOT_BYTES]],
}

fn words_of(slot: &[u8; SLOT_BYTES]) -> [u32; 2] {
    bytemuck::cast::<_, [u32; 2]>(*slot).map(u32::from_le)
}

impl Code<'_> {
    #[inline]
    fn words(&self, slot: u32) -> Result<[u32; 2]> {
        self.slots.get(slot as usize).map(words_of).ok_or_else(|| self.past_end(slot))
    }

    /// Adds a slot's place to an error.
    #[cold]
    pub fn blame(self, error: Error, slot: u32) -> Error {
        error.at(format_args!("{} at offset {:#x}", self.name, u64::from(slot) * SLOT_BYTES as u64))
    }

    #[cold]
    fn reserved(&self, what: &str, number: u32, slot: u32) -> Error {
        self.invalid(&format!("the {what} {number:#x} is reserved"), slot)
    }

    #[cold]
    fn past_end(&self, slot: u32) -> Error {
        self.invalid(&format!("the program ends after {} bytes", self.slots.len() * SLOT_BYTES), slot)
    }

    #[cold]
    fn invalid(&self, cause: &str, slot: u32) -> Error {
        self.blame(Error::invalid(cause), slot)
    }
}
