//! The payload: a guest shader, carried by a SPIR-V module that is valid and does nothing.
//!
//! The module starts with a fixed marker, so that telling it from ordinary SPIR-V takes one short
//! comparison. The data is the operands of `OpString` instructions that follow the marker.

use crate::Stage;
use crate::error::{Error, Result};

/// The guest whose front end reads a payload's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Guest {
    Gcn = 1,
}

/// Identifies a payload by its content. It prints as 32 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PayloadHash(pub(crate) [u8; 16]);

impl std::fmt::Display for PayloadHash {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

/// A payload, taken out of its SPIR-V wrapper and checked for damage.
#[derive(Clone, Debug)]
pub struct Payload {
    pub(crate) guest: Guest,
    stage: Stage,
    hash: PayloadHash,
    pub(crate) body: Vec<u8>,
}

impl Payload {
    /// Whether `module` claims to be a payload. It takes constant time.
    pub fn recognise(_module: &[u32]) -> bool {
        false
    }

    /// Unwraps a payload.
    pub fn parse(_module: &[u32]) -> Result<Self> {
        Err(Error::invalid("the module is not a vkguest payload"))
    }

    /// The stage that it was packed for.
    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// The name by which logs, dumps and replacements know it.
    pub fn hash(&self) -> PayloadHash {
        self.hash
    }

    /// Wraps a front end's `body` in a SPIR-V module.
    pub(crate) fn wrap(_guest: Guest, _stage: Stage, _body: &[u8]) -> Vec<u32> {
        Vec::new()
    }
}
