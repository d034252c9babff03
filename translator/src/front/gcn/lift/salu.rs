//! Scalar instructions that act on lane masks or on the wave. The rest are plain arithmetic.

use super::{Lifter, wrong_site};
use crate::Stage;
use crate::error::Result;
use crate::gcn::isa::{Family, Instruction, Opcode, Salu, Sgprs, Source};
use crate::gcn::scalar::{self, ScalarUnit, Scc};
use crate::gcn::stored::Site;
use crate::ir::{Op, Value};

impl Lifter<'_> {
    pub(super) fn lift_salu(&mut self, instruction: &Instruction, salu: &Salu) -> Result<()> {
        match instruction.opcode {
            // The block's exit says where these go.
            Opcode::SEndpgm | Opcode::SSetpcB64 => {}
            Opcode::SGetpcB64 | Opcode::SSwappcB64 => match self.take_site()? {
                &Site::Known(first) => {
                    self.load_draw_words(salu.dst, first)?;
                    let address = self.draw_word(first.into())?;
                    self.memories.code_addresses.insert(address);
                }
                _ => return Err(wrong_site()),
            },
            Opcode::SBarrier if self.stage == Stage::Compute => drop(self.b.op(Op::Barrier, [])),
            // A wave of another stage is alone in its group.
            Opcode::SBarrier => {}
            Opcode::SGetregB32 | Opcode::SSetregB32 | Opcode::SSetregImm32B32 => {
                self.lift_hardware_register(instruction, salu)?;
            }
            Opcode::SMovrelsB32 | Opcode::SMovrelsB64 => self.read_relative_sgprs(instruction, salu)?,
            Opcode::SMovreldB32 | Opcode::SMovreldB64 => self.write_relative_sgprs(salu),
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

    /// The registers from `first` up to `end` that M0 may pick, each with the condition that it does.
    pub(super) fn relative_registers(&mut self, first: u8, end: u32) -> Vec<(u8, Value)> {
        let m0 = self.sgpr(Sgprs::M0.first);
        let distances = match self.b.constant(m0) {
            Some(distance) => distance..distance + 1,
            None => 0..u64::from(end),
        };
        let in_range = distances.take_while(|distance| u64::from(first) + distance < end.into());
        in_range.map(|distance| (first + distance as u8, self.b.op(Op::IEq, (m0, distance as u32)))).collect()
    }

    /// A source past the last register is the first register.
    fn read_relative_sgprs(&mut self, instruction: &Instruction, salu: &Salu) -> Result<()> {
        let Source::Sgprs(base) = salu.src[0] else { return Err(instruction.unsupported("its source is no register")) };
        let mut words = [0, 1].map(|register| self.sgpr(register));
        for (register, picked) in self.relative_registers(base.first, (Sgprs::GENERAL + 1 - base.count).into()) {
            for half in 0..base.count {
                let (word, other) = (self.sgpr(register + half), words[usize::from(half)]);
                words[usize::from(half)] = self.b.op(Op::Select, [picked, word, other]);
            }
        }
        salu.dst.iter().zip(words).for_each(|(register, word)| self.set_sgpr(register, word));
        Ok(())
    }

    fn write_relative_sgprs(&mut self, salu: &Salu) {
        let words = self.read_pair(salu.src[0]);
        for (first, picked) in self.relative_registers(salu.dst.first, (Sgprs::GENERAL + 1 - salu.dst.count).into()) {
            for (register, word) in (Sgprs { first, ..salu.dst }).iter().zip(words) {
                let old = self.sgpr(register);
                let new = self.b.op(Op::Select, [picked, word, old]);
                self.set_sgpr(register, new);
            }
        }
    }
}
