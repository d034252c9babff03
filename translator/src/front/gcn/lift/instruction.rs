//! Hands each instruction to the file for its kind.

use super::Lifter;
use crate::Stage;
use crate::error::Result;
use crate::gcn::isa::{Family, Instruction, Opcode, Operands};

impl Lifter<'_> {
    #[inline(never)]
    pub(super) fn lift_instruction(&mut self, instruction: &Instruction) -> Result<()> {
        match (instruction.opcode.family(), &instruction.operands) {
            (Family::Refused(_), _) => instruction.check_supported(),
            (Family::Branch(_), _) => Ok(()),
            (Family::Hint, _) => {
                self.lift_hint(instruction);
                Ok(())
            }
            (_, Operands::Salu(salu)) => self.lift_salu(instruction, salu),
            (_, Operands::Smrd(smrd)) if instruction.opcode == Opcode::SMemtime => self.read_clock(smrd.dst),
            (_, Operands::Smrd(smrd)) => self.lift_smrd(smrd),
            _ if self.mode.may_skip_vector_instructions() => self.unless_skipped(|this| this.lift_vector(instruction)),
            _ => self.lift_vector(instruction),
        }
    }

    fn lift_vector(&mut self, instruction: &Instruction) -> Result<()> {
        if self.stage == Stage::Pixel && instruction.uses_lds() && self.lds_bytes() == 0 {
            return Err(instruction.unsupported("EXTRA_LDS_SIZE is 0, so LDS holds only the parameters"));
        }
        let family = instruction.opcode.family();
        match &instruction.operands {
            Operands::Valu(valu) if instruction.opcode.picks_at_run_time() => self.lift_lane_op(instruction, valu),
            Operands::Valu(valu) => self.lift_valu(instruction, valu),
            Operands::Buffer(buffer) => {
                self.traffic.note(family, buffer.glc);
                self.lift_buffer(instruction, buffer)
            }
            Operands::Flat(flat) => {
                self.traffic.note(family, flat.glc);
                self.lift_flat(instruction, flat)
            }
            Operands::Image(image) => {
                self.traffic.note(family, image.glc);
                self.lift_image_site(instruction, image)
            }
            Operands::Ds(ds) => self.lift_ds(instruction, ds),
            Operands::Interp(interp) => self.lift_interp(instruction, interp),
            Operands::Export(export) => self.lift_export(instruction, export),
            Operands::Salu(_) | Operands::Smrd(_) => Ok(()),
        }
    }
}
