//! Instruction groups whose lifting has not landed yet.

use super::Lifter;
use crate::error::Result;
use crate::gcn::isa::{Instruction, Valu};

impl Lifter<'_> {
    pub(super) fn lift_valu(&mut self, instruction: &Instruction, _: &Valu) -> Result<()> {
        Err(instruction.unsupported("not lifted yet"))
    }
}
