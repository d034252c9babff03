//! The instruction set of gfx7 and the PS4 Pro as data: the opcode table, the decoder and the disassembler.
//!
//! Start at [`decode`] and [`Instruction`].

#[cfg(test)]
mod coverage;
mod decode;
mod extension;
mod instruction;
mod opcode;
mod plain;
mod print;
#[cfg(test)]
mod samples;
mod skim;
mod table;
#[cfg(test)]
mod tests;

pub(crate) use decode::decode;
pub(crate) use extension::*;
pub(crate) use instruction::*;
pub(crate) use opcode::*;
pub(crate) use plain::{Plain, Purpose};
pub(crate) use skim::{Aside, Skimmed, attribute_in, awaited_counters, skim};
pub(crate) use table::Opcode;
