//! Scalar instructions that act on lane masks or on the wave. The rest are plain arithmetic.

use super::{Lifter, wrong_site};
use crate::Stage;
use crate::error::Result;
use crate::gcn::isa::{Family, Instruction, Opcode, Salu, Sgprs, Source};
use crate::gcn::scalar::{self, ScalarUnit, Scc};
use crate::gcn::stored::Site;
use crate::ir::Op;

impl Lifter<'_> {
    pub(super) fn lift_salu(&mut self, instruction: &Instruction, salu: &Salu) -> Result<()> {
        match instruction.opcode {
            Opcode::SEndpgm => self.leave_compute(),
            Opcode::SSendmsg => self.send_message(instruction, salu)?,
            // The block's exit says where it goes.
            Opcode::SSetpcB64 => {}
            Opcode::SGetpcB64 | Opcode::SSwappcB64 => match self.site() {
                &Site::Known(first) => self.load_draw_words(salu.dst, first)?,
                _ => return Err(wrong_site()),
            },
            Opcode::SBarrier if self.stage == Stage::Compute => drop(self.b.op(Op::Barrier, [])),
            // A wave of another stage is alone in its group.
            Opcode::SBarrier => {}
            Opcode::SGetregB32 | Opcode::SSetregB32 | Opcode::SSetregImm32B32 => {
                self.lift_hardware_register(instruction, salu)?;
            }
            Opcode::SSetvskip => self.lift_set_vskip(salu),
            Opcode::SMovrelsB32 | Opcode::SMovrelsB64 | Opcode::SMovreldB32 | Opcode::SMovreldB64 => {
                self.move_relative_sgprs(instruction, salu)?;
            }
            opcode if salu.dst.count == 2 && self.lift_pair_op(opcode, salu) => {}
            opcode if scalar::execute(self, opcode, salu) => {}
            _ => return Err(instruction.unsupported("the scalar unit has no meaning for it")),
        }
        Ok(())
    }

    /// Lifts an instruction that means the same for a mask as for a number, if it is one.
    fn lift_pair_op(&mut self, opcode: Opcode, salu: &Salu) -> bool {
        let [first, second] = salu.src;
        let sources = match (opcode, opcode.family()) {
            (Opcode::SMovB64 | Opcode::SNotB64 | Opcode::SWqmB64, _) => [first, first],
            (Opcode::SCselectB64, _) | (_, Family::Bitwise(_)) => [first, second],
            (Opcode::SCmovB64, _) => [first, Source::Sgprs(salu.dst)],
            (_, Family::SaveExec(_)) => [first, Source::Sgprs(Sgprs::EXEC)],
            _ => return false,
        };
        let on_masks = sources.iter().any(|&source| self.holds_mask(source));
        let saves_exec = matches!(opcode.family(), Family::SaveExec(_));
        // A pair that comes round a loop may be either, so both views are kept where that is cheap.
        if !on_masks && (saves_exec || !sources.iter().all(|&source| self.has_mask_view(source))) {
            return false;
        }

        let [a, b] = sources.map(|source| self.read_mask(source));
        let (result, sets_scc) = match (opcode, opcode.family()) {
            (_, Family::Bitwise(logic) | Family::SaveExec(logic)) => (self.logic(logic, a, b), true),
            (Opcode::SNotB64, _) => (self.b.op(Op::Not, a), true),
            (Opcode::SWqmB64, _) => (self.apply(Op::QuadAny, [a]), true),
            (Opcode::SMovB64, _) => (a, false),
            _ => {
                let scc = self.scc();
                (self.b.op(Op::Select, [scc, a, b]), false)
            }
        };
        if !on_masks {
            scalar::execute(self, opcode, salu);
            self.add_mask_view(salu.dst.first, result);
            return true;
        }
        if saves_exec {
            self.set_mask(salu.dst, b);
        }
        self.set_mask(if saves_exec { Sgprs::EXEC } else { salu.dst }, result);
        if sets_scc {
            self.set_scc(Scc::AnyLane(result));
        }
        true
    }
}
