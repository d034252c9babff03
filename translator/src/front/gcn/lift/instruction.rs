//! Hands each instruction to the file for its kind.

use super::{Lifter, ds};
use crate::Stage;
use crate::error::Result;
use crate::gcn::isa::{Family, Instruction, Operands, Source};
use crate::ir::Op;

impl Lifter<'_> {
    #[inline(always)]
    pub(super) fn lift_instruction(&mut self, instruction: &Instruction) -> Result<()> {
        match &instruction.operands {
            Operands::Valu(valu) if self.lift_plain_valu(instruction.opcode, valu) => Ok(()),
            _ => self.lift_any_instruction(instruction),
        }
    }

    #[inline(never)]
    fn lift_any_instruction(&mut self, instruction: &Instruction) -> Result<()> {
        match instruction.opcode.family() {
            Family::Refused(_) => return instruction.check_supported(),
            Family::Hint if matches!(instruction.operands, Operands::Buffer(_)) => {
                // Invalidating the cache is how a shader acquires what others have written.
                self.b.op(Op::Fence, []);
                return Ok(());
            }
            Family::Hint | Family::Branch(_) => return Ok(()),
            _ => {}
        }
        match &instruction.operands {
            Operands::Valu(valu) if self.stage != Stage::Compute && valu.src.contains(&Source::LdsDirect) => {
                Err(instruction.unsupported(ds::NO_LDS))
            }
            Operands::Valu(valu) if self.lift_lane_op(instruction.opcode, valu)? => Ok(()),
            Operands::Valu(valu) => self.lift_valu(instruction, valu),
            Operands::Salu(salu) => self.lift_salu(instruction, salu),
            Operands::Smrd(smrd) => self.lift_smrd(smrd),
            Operands::Buffer(buffer) => self.lift_buffer(instruction, buffer),
            Operands::Flat(flat) => self.lift_flat(instruction, flat),
            Operands::Ds(ds) => self.lift_ds(instruction, ds),
            Operands::Image(image) => self.lift_image_site(instruction, image),
            Operands::Interp(interp) => self.lift_interp(instruction, interp),
            Operands::Export(export) => self.lift_export(instruction, export),
        }
    }
}
