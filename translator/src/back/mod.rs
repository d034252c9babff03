//! The back ends, which write a lowered [`Program`](crate::ir::Program) as SPIR-V or as GLSL.
//!
//! All that is not syntax is decided once for both: [`structure`](crate::ir::structure) nests the control flow, [`plan`] orders
//! the instructions within it, and [`usage`] lists what must be declared and what the device must have.
//!
//! A back end writes what it is given. It checks no bounds, takes `Fma` to be the device's, and marks a
//! descriptor's index as non-uniform only if the device allows that. The passes see to all three.

mod false_exits;
pub mod glsl;
mod plan;
mod recent;
pub mod spirv;
#[cfg(test)]
mod tests;
mod usage;

use crate::error::{Error, Result};
use crate::ir::Op;

/// The most bytes of SPIR-V or of GLSL.
const MAX_OUTPUT: usize = 64 << 20;

/// Writers call it as they go, with the bytes made so far.
#[inline]
fn check_output(bytes: usize) -> Result<()> {
    if bytes > MAX_OUTPUT { Err(Error::too_large("bytes of translated code", MAX_OUTPUT)) } else { Ok(()) }
}

/// The error for an operation that a pass should have replaced.
fn not_lowered(op: Op) -> Error {
    Error::internal(format_args!("{op:?} reached the back end"))
}
