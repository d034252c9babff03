//! The gfx7 instruction set as data: the opcode table and the decoder.
//!
//! Nothing here knows what an instruction computes. Start at [`decode`] and [`Instruction`].

mod decode;
mod instruction;
mod opcode;
mod table;

pub(crate) use decode::decode;
pub(crate) use instruction::*;
pub(crate) use opcode::*;
pub(crate) use table::Opcode;
