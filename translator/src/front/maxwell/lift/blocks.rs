//! Lifts the blocks, and the jumps between them.

use super::Lifter;
use crate::Stage;
use crate::error::Result;
use crate::ir::{self, Op, Value};
use crate::maxwell::flow::{offset_of, place};
use crate::maxwell::isa::{Field, Instruction, Opcode, Predicate};
use crate::maxwell::stored::{Block, Taken, damaged};

/// The IR's blocks for the body's.
struct Labels {
    blocks: Vec<ir::Block>,
    /// Where every thread goes to end.
    exit: ir::Block,
}

impl Labels {
    fn of(&self, block: u32) -> ir::Block {
        self.blocks[block as usize]
    }
}

impl Lifter<'_> {
    pub(super) fn lift_blocks(&mut self) -> Result<()> {
        let blocks = &self.body.blocks;
        self.b.reserve_blocks(blocks.len() + 1);
        let labels = Labels { blocks: blocks.iter().map(|_| self.b.new_block()).collect(), exit: self.b.new_block() };
        let mut heads_loop = vec![false; blocks.len()];
        for (index, block) in (0..).zip(blocks) {
            block.successors().filter(|&target| target <= index).for_each(|head| heads_loop[head as usize] = true);
        }
        self.b.jump(labels.of(0));

        for (index, block) in (0..).zip(blocks) {
            if heads_loop[index as usize] {
                self.b.begin_open(labels.of(index));
            } else {
                self.b.begin(labels.of(index));
            }
            self.b.reserve(2 * block.length as usize + 4);
            (self.here, self.rest) = ([index, 0], &self.instructions[block.range()]);
            self.memory.is_ordered = false;
            self.order_patch(false);
            while let Some((&instruction, rest)) = self.rest.split_first() {
                self.rest = rest;
                self.lift_instruction(instruction).map_err(|error| error.at(place(self.number())))?;
                self.b.check_budget()?;
                self.here[1] += 1;
            }
            self.here[1] -= 1;
            self.order_patch(true);
            for &join in block.joins.iter().filter(|&&join| join > index) {
                self.b.name_join(*labels.blocks.get(join as usize).ok_or_else(|| damaged("a join is no block"))?);
            }
            self.leave(block, &labels)?;
        }

        self.b.begin(labels.exit);
        self.set_guard(Predicate::TRUE);
        self.leave_barriers();
        match self.stage {
            Stage::Pixel => self.finish_pixel(),
            Stage::Vertex | Stage::Domain => self.export_vertex(Value::TRUE),
            Stage::Geometry => self.finish_geometry(),
            _ => Ok(()),
        }
    }

    /// The number of the instruction that is being lifted.
    fn number(&self) -> i64 {
        i64::from(self.body.blocks[self.here[0] as usize].number) + i64::from(self.here[1])
    }

    /// The stack was resolved in packing, so little is left of these.
    pub(super) fn lift_flow(&mut self, i: Instruction) -> Result<()> {
        match i.opcode {
            Opcode::Sam => self.lift_whole_quad()?,
            Opcode::Lepc => {
                let origin = self.body.origin.ok_or_else(|| damaged("it lacks its own address"))?;
                let address = origin.wrapping_add(offset_of(self.number()) as u32);
                let address = self.b.literal(address);
                self.set_reg(i.register(Field::Rd), address);
            }
            _ => {}
        }
        Ok(())
    }

    fn leave(&mut self, block: &Block, labels: &Labels) -> Result<()> {
        let last = self.instructions[block.range().end - 1];
        let next = block.next.map_or(labels.exit, |next| labels.of(next));
        let mut condition = if block.taken == Taken::Never { Value::FALSE } else { self.guard() };
        if condition != Value::FALSE && last.has(Field::Test) {
            let test = self.condition(last.get(Field::Test));
            condition = self.b.op(Op::And, [condition, test]);
        }
        let operand = matches!(block.taken, Taken::Arms(_)).then(|| self.jump_operand(last));
        self.settle_flags();

        let taken = match &block.taken {
            Taken::Never => next,
            &Taken::Block(target) => labels.of(target),
            // A compute shader has nothing to export, and its other threads need not wait for this one.
            Taken::End if self.stage == Stage::Compute && self.barriers.counters.is_none() => self.b.new_block(),
            Taken::End => labels.exit,
            Taken::Kill if self.kill_can_end(block)? => self.b.new_block(),
            Taken::Kill => {
                self.demote(condition);
                next
            }
            Taken::Arms(_) => self.b.new_block(),
        };
        match (condition, block.next) {
            (Value::TRUE, _) | (_, None) => self.b.jump(taken),
            _ if taken == next => self.b.jump(next),
            _ => self.b.branch(condition, taken, next),
        }
        match (&block.taken, operand) {
            (Taken::Arms(arms), Some(operand)) => {
                self.b.begin(taken);
                self.switch(operand, arms, labels);
            }
            (Taken::Kill, _) if taken != next => {
                self.b.begin(taken);
                self.b.op(Op::Discard, true);
            }
            _ => {}
        }
        Ok(())
    }

    fn jump_operand(&mut self, i: Instruction) -> Value {
        let mut operand = self.reg(i.register(Field::Ra));
        if i.is(Field::Indirect) {
            let word = self.constant(i.get(Field::Bank) as u8, i.get(Field::Target) & 0xffff);
            operand = self.b.with(Op::IAdd, operand, word);
        }
        self.is_surveyed(Some([operand; 2]));
        operand
    }

    /// A binary search. Packing has found every value that does not fault the guest, so the last step needs no test.
    fn switch(&mut self, operand: Value, arms: &[(u32, u32)], labels: &Labels) {
        let Some(first) = arms.first() else { return };
        if arms.iter().all(|arm| arm.1 == first.1) {
            return self.b.jump(labels.of(first.1));
        }
        let (lower, upper) = arms.split_at(arms.len() / 2);
        let (is_lower, halves) = (self.b.op(Op::ULt, (operand, upper[0].0)), [(); 2].map(|()| self.b.new_block()));
        self.b.branch(is_lower, halves[0], halves[1]);
        for (half, arms) in halves.into_iter().zip([lower, upper]) {
            self.b.begin(half);
            self.switch(operand, arms, labels);
        }
    }
}
