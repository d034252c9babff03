//! Vector instructions that pick a lane, or a register, at run time.

use super::{Lifter, WAVE_SIZE};
use crate::error::Result;
use crate::gcn::isa::{Instruction, Opcode, Source, Valu};
use crate::gcn::stored::Site;
use crate::ir::{Op, Value};

impl Lifter<'_> {
    pub(super) fn lift_lane_op(&mut self, instruction: &Instruction, valu: &Valu) -> Result<()> {
        if valu.abs | valu.neg != 0 {
            return Err(instruction.unsupported("with abs or neg"));
        }
        match instruction.opcode {
            Opcode::VReadfirstlaneB32 => {
                let (value, exec) = (self.read_all_lanes(valu.src[0]), self.exec());
                let first = self.b.op(Op::ReadFirst, [value, exec]);
                self.set_sgpr(valu.sdst.first, first);
            }
            Opcode::VReadlaneB32 => self.read_lane(valu)?,
            Opcode::VWritelaneB32 => self.write_lane(valu),
            _ => self.move_relative_vgpr(instruction, valu)?,
        }
        Ok(())
    }

    fn read_all_lanes(&mut self, source: Source) -> Value {
        match source {
            Source::Vgprs(vgprs) => self.vgpr_in_all_lanes(vgprs.first),
            _ => self.read(source),
        }
    }

    fn lane_number(&mut self, source: Source) -> Value {
        let lane = self.read(source);
        self.b.op(Op::And, (lane, WAVE_SIZE - 1))
    }

    fn read_lane(&mut self, valu: &Valu) -> Result<()> {
        let word = match (self.site(), valu.src[0], valu.src[1]) {
            (Site::Spilled, Source::Vgprs(vgprs), Source::Constant(lane)) => {
                let spill = self.spill(vgprs.first, lane as u8 % WAVE_SIZE as u8);
                self.b.read(spill)
            }
            (_, value, lane) => {
                let operands = [self.read_all_lanes(value), self.lane_number(lane)];
                self.b.op(Op::ReadLane, operands)
            }
        };
        self.set_sgpr(valu.sdst.first, word);
        Ok(())
    }

    fn write_lane(&mut self, valu: &Valu) {
        let (word, lane) = (self.read(valu.src[0]), self.lane_number(valu.src[1]));
        let (this_lane, old) = (self.b.op(Op::LaneId, []), self.vgpr_in_all_lanes(valu.dst.first));
        let here = self.b.op(Op::IEq, [this_lane, lane]);
        let new = self.b.op(Op::Select, [here, word, old]);
        self.set_vgpr_in_all_lanes(valu.dst.first, new);
        if let Source::Constant(lane) = valu.src[1] {
            let spill = self.spill(valu.dst.first, lane as u8 % WAVE_SIZE as u8);
            self.b.write(spill, word);
        }
    }
}
