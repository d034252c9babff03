//! Lifts a payload's body to the IR, with the exact meaning of a wave of 64 lanes.
//!
//! Control flow stays as the guest has it, the same for the whole wave. What the tracker found is
//! taken from the body's sites, in the order in which the instructions come.

mod buffer;
mod choice;
mod compute;
mod ds;
mod export;
mod format;
mod image;
mod interpolate;
mod lanes;
mod memory;
mod mode;
mod pixel;
mod salu;
mod state;
mod valu;
mod vertex;

use self::memory::Memories;
use self::mode::Mode;
use self::state::{Pairs, State};
use super::body::{Block, Body, Exit, Site, damaged};
use super::isa::{Family, Instruction, Opcode, Operands, Sgprs, Source, When, decode};
use super::registers;
use super::scalar::ScalarUnit;
use crate::error::Result;
use crate::ir::{self, Denormals, Interface, Op, Program, SsaBuilder, Value};
use crate::{Stage, Target};

const WAVE_SIZE: u32 = 64;

/// Lifts the body of a payload for `stage`.
pub(crate) fn lift(body: &[u8], stage: Stage, target: &Target) -> Result<Program> {
    let mut body = Body::parse(body)?;
    body.registers = body.registers.for_stage(stage)?;
    let mut lifter = Lifter::new(&body, stage, target);
    lifter.enter()?;
    lifter.lift_blocks()?;
    lifter.b.finish()
}

struct Lifter<'a> {
    b: SsaBuilder,
    stage: Stage,
    registers: &'a registers::Registers,
    settings: registers::Program,
    mode: Mode,
    body: &'a Body<'a>,
    /// How many of the body's sites have been taken.
    sites_taken: usize,
    state: State,
    memories: Memories,
    target: &'a Target,
    /// Whether the last export with VM left this pixel out.
    killed: ir::Variable,
    cubes: image::CubeParts,
}

/// What is known of a block before it is lifted.
#[derive(Clone, Copy)]
struct Label {
    block: ir::Block,
    heads_loop: bool,
    masks: Pairs,
    mode: Option<Mode>,
}

impl<'a> Lifter<'a> {
    fn new(body: &'a Body<'a>, stage: Stage, target: &'a Target) -> Self {
        let settings = body.registers.program(stage);
        let mode = Mode::new(&settings);
        let interface = Interface {
            wave_size: Some(WAVE_SIZE),
            denormals32: mode.program_denormals(),
            denormals64: Denormals::Preserve,
            ..Interface::new(stage)
        };
        let words: usize = body.blocks.iter().map(|block| block.length as usize).sum();
        let mut b = SsaBuilder::new(interface, 3 * words + 64);
        let (state, memories) = (State::new(&mut b, body.mask_pairs), Memories::new(body, &mut b));
        let killed = b.variable(ir::Type::Bool);
        Self {
            b,
            stage,
            registers: &body.registers,
            settings,
            mode,
            body,
            sites_taken: 0,
            state,
            memories,
            target,
            killed,
            cubes: Default::default(),
        }
    }

    /// Sets up the registers as the hardware does. The scratch offset stays 0: each lane has its own memory.
    fn enter(&mut self) -> Result<()> {
        self.b.reserve(64);
        for register in 0..self.settings.user_sgprs {
            let word = self.draw_word(register as usize)?;
            self.set_sgpr(register as u8, word);
        }
        self.set_mask(Sgprs::EXEC, Value::TRUE);
        match self.stage {
            Stage::Compute => self.enter_compute(),
            Stage::Pixel => self.enter_pixel(),
            _ => self.enter_vertex(),
        }
    }

    fn lift_blocks(&mut self) -> Result<()> {
        let (blocks, words) = (&self.body.blocks, self.body.words());
        self.b.reserve_blocks(blocks.len());
        let mut labels: Vec<_> = blocks
            .iter()
            .map(|_| Label { block: self.b.new_block(), heads_loop: false, masks: 0, mode: None })
            .collect();
        for (index, block) in blocks.iter().enumerate() {
            block.exit.targets().for_each(|target| labels[target].heads_loop |= target <= index);
        }
        self.flush();
        labels[0].masks = self.state.masks;
        self.b.jump(labels[0].block);

        for (index, block) in blocks.iter().enumerate() {
            let label = labels[index];
            if label.heads_loop {
                self.b.begin_open(label.block);
            } else {
                self.b.begin(label.block);
            }
            self.b.reserve(2 * block.length as usize + 8);
            self.state.masks = label.masks;
            self.mode = *labels[index].mode.get_or_insert(self.mode);
            let last = self.lift_instructions(block, block.code(&words))?;
            self.leave(block.exit, last, &labels)?;
            for target in block.exit.targets() {
                labels[target].masks |= self.state.masks;
                self.mode.enter(&mut labels[target].mode).map_err(|error| error.at(blocks[target].place))?;
            }
        }
        Ok(())
    }

    /// Gives the last instruction's opcode.
    fn lift_instructions(&mut self, block: &Block, code: &[u32]) -> Result<Option<Opcode>> {
        let (mut done, mut last) = (0, None);
        while done < code.len() {
            let at_place = |error: crate::Error| error.at(block.place.after(done));
            let (opcode, length) = match decode(&code[done..]) {
                Ok(ref instruction) => {
                    self.lift_instruction(instruction).map_err(at_place)?;
                    (instruction.opcode, instruction.words().len())
                }
                Err(error) => return Err(at_place(error)),
            };
            (last, done) = (Some(opcode), done + length);
        }
        Ok(last)
    }

    #[inline(always)]
    fn lift_instruction(&mut self, instruction: &Instruction) -> Result<()> {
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

    fn leave(&mut self, exit: Exit, last: Option<Opcode>, labels: &[Label]) -> Result<()> {
        let block = |index: u32| labels[index as usize].block;
        match (exit, last.map(Opcode::family)) {
            (Exit::End, _) if last == Some(Opcode::SEndpgm) => {
                if self.stage == Stage::Pixel {
                    self.finish_pixel();
                }
                self.flush();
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

    /// What the tracker found for the instruction that is being lifted.
    fn take_site(&mut self) -> Result<&'a Site> {
        self.sites_taken += 1;
        self.body.sites.get(self.sites_taken - 1).ok_or_else(|| damaged("an instruction has no site"))
    }

    /// `condition ? if_true : if_false`, which builds only one of them if the condition is constant.
    fn choose(
        &mut self,
        condition: Value,
        if_true: impl FnOnce(&mut Self) -> Value,
        if_false: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        match condition {
            Value::TRUE => if_true(self),
            Value::FALSE => if_false(self),
            _ => {
                let (if_true, if_false) = (if_true(self), if_false(self));
                self.b.op(Op::Select, [condition, if_true, if_false])
            }
        }
    }

    fn add(&mut self, a: Value, b: impl ir::Operand) -> Value {
        let b = self.b.literal(b);
        self.apply(Op::IAdd, [a, b])
    }

    /// `guard`, where `a < b` without sign.
    fn if_below(&mut self, guard: Value, a: impl ir::Operand, b: impl ir::Operand) -> Value {
        let below = self.b.op(Op::ULt, (a, b));
        self.b.op(Op::And, [guard, below])
    }
}

#[cold]
fn wrong_site() -> crate::Error {
    damaged("a site does not fit its instruction")
}
