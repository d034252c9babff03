//! The intermediate representation, where front ends and back ends meet. It knows no guest.
//!
//! A [`Program`] is one function in SSA form over a flat graph of blocks, written from the point of
//! view of one lane. [`op`] declares every operation, and [`verify`] heads its file with the rules.
//!
//! **Types.** Every value has a [`Type`], but guest registers have none. So an operand may be any
//! value of the right width, and is read as the type that the operation wants. Back ends write the
//! bitcasts; the IR has no such operation.
//!
//! **Waves.** If [`Interface::wave_size`] is set, that many lanes run in lockstep: every branch
//! condition is the same for all of them, a lane mask is a `Bool`, a masked write is a `Select`, and
//! a masked access has a guard. `passes::waves` removes all of that before a back end sees it.
//!
//! Front ends write a program with [`SsaBuilder`]; passes copy one with [`rebuild`].

mod ancestors;
mod budget;
mod builder;
mod cfg;
mod dead;
mod deferred;
mod definitions;
mod dominators;
mod eval;
pub mod grain;
mod handle;
mod interface;
mod kinds;
mod label;
mod loops;
mod numbering;
pub mod op;
mod operands;
#[cfg(test)]
pub mod parse;
mod program;
mod rebuild;
pub mod soft_float;
mod ssa;
pub mod structure;
mod text;
mod types;
mod uniform;
mod uses;
mod verify;

pub use ancestors::Ancestors;
pub use builder::{Builder, Operand, Operands};
pub use cfg::Cfg;
pub use dead::{keep_only, remove_dead_code};
pub use deferred::Deferred;
pub use dominators::Dominators;
pub use handle::{Arena, Block, Handle, Image, Memory, Sampler, Table, Value, Varying};
pub use interface::*;
pub use kinds::Kinds;
pub use label::Label;
pub use loops::Loops;
pub use op::{Align, AtomicOp, Class, Io, Kind, Op, ReduceOp, Rounding, Scan};
pub use operands::{SampleArgs, TexelArgs};
pub use program::{BlockData, Edge, EdgeArgs, Inst, Near, Program, Terminator};
pub use rebuild::{rebuild, rebuild_unless, rebuild_where};
pub use ssa::{SsaBuilder, Variable};
pub use types::Type;
pub use uses::{live_values, sources_of};
pub use verify::verify;
