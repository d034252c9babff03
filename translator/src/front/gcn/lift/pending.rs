//! Instruction groups whose lifting has not landed yet.

use super::Lifter;
use super::choice::ImageUse;
use crate::error::{Error, Result};
use crate::gcn::isa::{Export, Image, Instruction, Interp, Valu};

impl Lifter<'_> {
    pub(super) fn lift_valu(&mut self, instruction: &Instruction, _: &Valu) -> Result<()> {
        Err(instruction.unsupported("not lifted yet"))
    }

    pub(super) fn lift_image(&mut self, instruction: &Instruction, _: &Image, _: &ImageUse) -> Result<()> {
        Err(instruction.unsupported("not lifted yet"))
    }

    pub(super) fn lift_unbound_image(&mut self, _: &Image, _is_fmask: bool) {}

    pub(super) fn lift_interp(&mut self, instruction: &Instruction, _: &Interp) -> Result<()> {
        Err(instruction.unsupported("not lifted yet"))
    }

    pub(super) fn lift_export(&mut self, instruction: &Instruction, _: &Export) -> Result<()> {
        Err(instruction.unsupported("not lifted yet"))
    }

    pub(super) fn enter_vertex(&mut self) -> Result<()> {
        Err(Error::unsupported("the vertex stage"))
    }

    pub(super) fn enter_pixel(&mut self) -> Result<()> {
        Err(Error::unsupported("the pixel stage"))
    }

    pub(super) fn finish_graphics(&mut self) -> Result<()> {
        Ok(())
    }
}
