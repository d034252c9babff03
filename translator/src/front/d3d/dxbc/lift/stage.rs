//! The instructions that belong to one stage: primitives, pixels and workgroups.

use super::Lifter;
use crate::Stage;
use crate::error::{Error, Result};
use crate::front::d3d::arithmetic::{each, is_nonzero};
use crate::front::d3d::dxbc::decode::Instruction;
use crate::front::d3d::dxbc::syntax::{File, Opcode};
use crate::front::d3d::misplaced;
use crate::front::d3d::stage::{require_stage, synchronise};
use crate::front::d3d::stage_io::Evaluation;
use crate::ir::{Op, Value};

impl Lifter<'_> {
    pub(super) fn stage_operation(&mut self, inst: &Instruction<'_>) -> Result<()> {
        use Opcode::*;
        match inst.opcode {
            Emit | EmitStream => self.primitive(inst, true, false),
            Cut | CutStream => self.primitive(inst, false, true),
            EmitThenCut | EmitThenCutStream => self.primitive(inst, true, true),
            Discard => {
                require_stage(&self.b, &[Stage::Pixel])?;
                let value = self.integer(&inst.operands[0])?;
                let nonzero = is_nonzero(&mut self.b, value);
                let passes = if inst.flag(18) { nonzero } else { self.b.op(Op::Not, nonzero) };
                self.b.op(Op::Discard, passes);
                Ok(())
            }
            EvalCentroid => self.evaluate(inst, Evaluation::Centroid),
            EvalSampleIndex => {
                let sample = self.integer(&inst.operands[2])?;
                self.evaluate(inst, Evaluation::Sample(sample))
            }
            EvalSnapped => {
                let [x, y, ..] = self.integers(&inst.operands[2], 0b11)?;
                self.evaluate(inst, Evaluation::Snapped([x, y]))
            }
            Sync => synchronise(&mut self.b, inst.flag(11), inst.flag(14)),
            Nop | DebugBreak => Ok(()),
            Abort => Err(Error::unsupported("the debug instruction abort")),
            _ => Err(misplaced()),
        }
    }

    fn primitive(&mut self, inst: &Instruction<'_>, emit: bool, cut: bool) -> Result<()> {
        let stream = inst.operands.first().map_or(0, |stream| stream.offset(0));
        self.io.primitive(&mut self.b, stream, emit, cut)
    }

    fn evaluate(&mut self, inst: &Instruction<'_>, at: Evaluation) -> Result<()> {
        require_stage(&self.b, &[Stage::Pixel])?;
        let input = &inst.operands[1];
        if input.file != File::Input {
            return Err(super::operand::wrong_file(input));
        }
        let (_, row) = self.stage_register(input)?;
        let mut values = [Value::ZERO; 4];
        for position in each(inst.operands[0].mask()) {
            let value = self.io.evaluate(&mut self.b, row, input.swizzle(position) as u32, at)?;
            values[position] = self.modify_float(input, value);
        }
        self.result(inst, values)
    }
}
