//! The hardware registers that shape a shader.

use crate::error::{Error, Result};

/// Register values, by their names in AMD's Sea Islands register reference. One not set is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registers {}

impl Registers {
    /// Sets the register called `name`, such as `COMPUTE_PGM_RSRC1`.
    pub fn set(&mut self, name: &str, _value: u32) -> Result<()> {
        Err(Error::unsupported(format_args!("the register {name}")))
    }
}
