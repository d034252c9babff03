//! Lifts the blocks, and the jumps between them.

use super::Lifter;
use super::fences::Publishing;
use super::mode::Mode;
use super::state::Pairs;
use crate::Stage;
use crate::error::Result;
use crate::gcn::isa::{Family, Instruction, Opcode, Operands, Plain, Sgprs, Source, When, awaited_counters, decode};
use crate::gcn::scalar::ScalarUnit;
use crate::gcn::stored::{Arm, Block, Exit, SiteAddress, damaged};
use crate::ir::{self, Op, Value};

/// What is known of a block before it is lifted.
#[derive(Clone, Copy)]
struct Label {
    block: ir::Block,
    /// The last block that jumps back to it, if it heads a loop.
    loop_end: Option<u32>,
    masks: Pairs,
    has_new_stores: bool,
    mode: Option<Mode>,
}

impl Lifter<'_> {
    pub(super) fn lift_blocks(&mut self) -> Result<()> {
        let (blocks, arms, words) = (&self.body.blocks, &self.body.arms, self.body.words());
        self.b.reserve_blocks(blocks.len());
        let unknown = Label { block: self.b.block(), loop_end: None, masks: 0, has_new_stores: false, mode: None };
        let mut labels = vec![unknown; blocks.len()];
        for (index, block) in blocks.iter().enumerate() {
            let heads = block.exit.targets(arms).filter(|&target| target <= index);
            heads.for_each(|head| labels[head].loop_end = Some(index as u32));
        }
        // Unless something jumps back to the first block, it goes on where the registers were set up.
        let new_from = usize::from(labels[0].loop_end.is_none());
        labels[new_from..].iter_mut().for_each(|label| label.block = self.b.new_block());
        labels[0].masks = self.state.masks;
        if new_from == 0 {
            self.flush();
            self.b.jump(labels[0].block);
        }

        let mut loop_end = None;
        for (index, block) in blocks.iter().enumerate() {
            let label = labels[index];
            if label.loop_end.is_some() {
                self.b.begin_open(label.block);
            } else if index > 0 {
                self.b.begin(label.block);
            }
            self.b.reserve(2 * block.length as usize + 8);
            self.state.masks = label.masks;
            self.begin_in_mode(&mut labels[index].mode, label.loop_end.is_some());
            loop_end = loop_end.max(label.loop_end);
            self.traffic.is_in_loop = loop_end >= Some(index as u32);
            self.traffic.has_new_stores =
                label.has_new_stores || label.loop_end.is_some() && self.known.publishing == Publishing::AlsoInLoops;
            self.here = SiteAddress { block: index as u32, offset: 0 };
            let (last, target) = self.lift_instructions(block, block.code(&words))?;
            match block.exit {
                Exit::Switch { .. } => self.switch(target, &arms[block.exit.arms()], &labels)?,
                exit => self.leave(exit, last, &labels)?,
            }
            for target in block.exit.targets(arms) {
                labels[target].masks |= self.state.masks;
                labels[target].has_new_stores |= self.traffic.has_new_stores;
                self.traffic.stores_go_round |= self.traffic.has_new_stores && target <= index;
                self.leave_in_mode(&mut labels[target].mode, target <= index);
            }
        }
        Ok(())
    }

    /// Gives the last opcode, unless it is plain or a wait; and the address that a switch at the end jumps to.
    fn lift_instructions(&mut self, block: &Block, code: &[u32]) -> Result<(Option<Opcode>, [Value; 2])> {
        let (mut done, mut last, mut target) = (0, None, [Value::ZERO; 2]);
        let switches = matches!(block.exit, Exit::Switch { .. });
        while done < code.len() {
            if let plain @ 1.. = self.lift_plain_run(&code[done..]) {
                (last, done) = (None, done + plain);
                self.b.check_budget()?;
                if done == code.len() {
                    break;
                }
            }
            if let Some(counters) = awaited_counters(code[done]) {
                self.lift_wait(counters);
                (last, done) = (None, done + 1);
                continue;
            }
            let at_place = |error: crate::Error| error.at(block.address.after(done));
            let (opcode, length) = match decode(&code[done..]) {
                Ok(ref instruction) => {
                    self.here.offset = done as u32;
                    if switches && matches!(instruction.opcode, Opcode::SSetpcB64 | Opcode::SSwappcB64) {
                        target = self.jump_target(instruction);
                    }
                    self.lift_instruction(instruction).map_err(at_place)?;
                    self.b.check_budget()?;
                    (instruction.opcode, instruction.words().len())
                }
                Err(error) => return Err(at_place(error)),
            };
            (last, done) = (Some(opcode), done + length);
        }
        Ok((last, target))
    }

    /// Lifts some of the plain instructions that `code` starts with, and gives their length.
    #[inline]
    fn lift_plain_run(&mut self, code: &[u32]) -> usize {
        /// The budget is checked between runs.
        const LONGEST: usize = 4096;
        let (mut rest, end) = (code, code.len().saturating_sub(LONGEST));
        if self.mode.is_native() {
            while let Some(plain) = Plain::decode(rest)
                && rest.len() > end
                && self.lift_plain(&plain).is_some()
            {
                rest = rest.get(plain.length.into()..).unwrap_or_default();
            }
        }
        code.len() - rest.len()
    }

    fn leave(&mut self, exit: Exit, last: Option<Opcode>, labels: &[Label]) -> Result<()> {
        let block = |index: u32| labels[index as usize].block;
        match (exit, last.map(Opcode::family)) {
            (Exit::End, _) if last == Some(Opcode::SEndpgm) => {
                if self.stage == Stage::Pixel {
                    self.finish_pixel();
                }
                self.flush();
                if let Some(end) = self.end {
                    self.b.jump(end);
                }
            }
            (Exit::Jump(target), _) => {
                self.flush();
                self.b.jump(block(target));
            }
            (Exit::Branch { taken, next }, Some(Family::Branch(when))) => {
                let condition = match when {
                    When::VccZero | When::VccNonZero => self.any_bit(Sgprs::VCC),
                    When::ExecZero | When::ExecNonZero => self.any_bit(Sgprs::EXEC),
                    _ => self.scc(),
                };
                self.flush();
                match when {
                    When::Scc0 | When::VccZero | When::ExecZero => self.b.branch(condition, block(next), block(taken)),
                    _ => self.b.branch(condition, block(taken), block(next)),
                }
            }
            _ => return Err(damaged("a block does not end as its code does")),
        }
        Ok(())
    }

    /// The address that a computed jump goes to. It is read first, since `s_swappc_b64` may overwrite it.
    fn jump_target(&mut self, instruction: &Instruction) -> [Value; 2] {
        let source = if let Operands::Salu(salu) = &instruction.operands { salu.src[0] } else { Source::None };
        self.read_pair(source)
    }

    /// The tracker has found every address that `target` may be, so the last arm needs no test.
    fn switch(&mut self, [low, high]: [Value; 2], arms: &[Arm], labels: &[Label]) -> Result<()> {
        let (last, others) = arms.split_last().ok_or_else(|| damaged("a computed jump has no target"))?;
        let high = self.b.field(high, 0, 16);
        self.flush();
        for arm in others {
            let address = [self.draw_word(arm.address.into())?, self.draw_word(usize::from(arm.address) + 1)?];
            let address = [address[0], self.b.field(address[1], 0, 16)];
            let halves = [self.b.op(Op::IEq, [low, address[0]]), self.b.op(Op::IEq, [high, address[1]])];
            let (matches, next) = (self.b.op(Op::And, halves), self.b.new_block());
            self.b.branch(matches, labels[arm.block as usize].block, next);
            self.b.begin(next);
        }
        self.b.jump(labels[last.block as usize].block);
        Ok(())
    }
}
