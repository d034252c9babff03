//! Lifts a payload's body to the IR, with the exact meaning of a wave of 64 lanes.
//!
//! Control flow stays as the guest has it, the same for the whole wave. What the tracker found is
//! taken from the body's sites, in the order in which the instructions come.

mod blocks;
mod buffer;
mod choice;
mod compute;
mod ds;
mod export;
mod fences;
mod format;
mod hindsight;
mod image;
mod instruction;
mod interpolate;
mod lanes;
mod lds;
mod memory;
mod mode;
mod ordered;
mod pixel;
mod relative;
mod salu;
mod state;
mod valu;
mod vertex;

use self::hindsight::Hindsight;
use self::memory::Memories;
use self::mode::Mode;
use self::state::State;
use super::isa::Sgprs;
use super::registers;
use super::scalar::ScalarUnit;
use super::stored::{Body, Site, SiteAddress, damaged};
use crate::error::Result;
use crate::front::kit::cube::CubeParts;
use crate::ir::{self, Denormals, Interface, Op, Program, SsaBuilder, Value};
use crate::{Payload, Stage, Target};

const WAVE_SIZE: u32 = 64;

pub(crate) fn lift(payload: &Payload, target: &Target) -> Result<Program> {
    let (mut body, stage) = (Body::of(payload)?, payload.stage());
    body.registers = body.registers.for_stage(stage)?;
    let mut known = Hindsight::default();
    loop {
        let mut lifter = Lifter::new(&body, stage, target, known);
        lifter.enter()?;
        lifter.lift_blocks()?;
        if stage == Stage::Compute {
            lifter.learnt.publishing = lifter.traffic.publishing().max(known.publishing);
        }
        if lifter.learnt == known {
            return lifter.b.finish();
        }
        known = lifter.learnt;
    }
}

struct Lifter<'a> {
    b: SsaBuilder,
    stage: Stage,
    registers: &'a registers::Registers,
    settings: registers::Program,
    mode: Mode,
    body: &'a Body<'a>,
    /// The length of all its blocks.
    code_words: u32,
    /// What earlier attempts have learnt, and that together with what this one has.
    known: Hindsight,
    learnt: Hindsight,
    /// The instruction that is being lifted.
    here: SiteAddress,
    /// The body's sites from that instruction on.
    sites: &'a [(SiteAddress, Site)],
    state: State,
    memories: Memories,
    target: &'a Target,
    /// Whether the last export with VM left this pixel out.
    killed: ir::Variable,
    /// The first of the variables that keep a vertex's position and viewport from one export to the next.
    position: Option<ir::Variable>,
    cubes: CubeParts,
    group: compute::Group,
    traffic: fences::Traffic,
}

impl<'a> Lifter<'a> {
    fn new(body: &'a Body<'a>, stage: Stage, target: &'a Target, known: Hindsight) -> Self {
        let settings = body.registers.program(stage);
        let mode = Mode::new(&settings, target);
        let interface = Interface {
            wave_size: Some(WAVE_SIZE),
            denormals32: mode.program_denormals(),
            denormals64: Denormals::Preserve,
            orders_zeros: true,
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
            code_words: words as u32,
            known,
            learnt: known,
            here: SiteAddress::default(),
            sites: &body.sites,
            state,
            memories,
            target,
            killed,
            position: None,
            cubes: Default::default(),
            group: Default::default(),
            traffic: Default::default(),
        }
    }

    /// Sets up the registers as the hardware does. The scratch offset stays 0: each lane has its own memory.
    fn enter(&mut self) -> Result<()> {
        self.declare_register_arrays();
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

    /// What the tracker found for the instruction that is being lifted.
    fn take_site(&mut self) -> Result<&'a Site> {
        match self.sites.split_first() {
            Some(((address, site), rest)) if *address == self.here => {
                self.sites = rest;
                Ok(site)
            }
            _ => Ok(&Site::Dynamic),
        }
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
}

#[cold]
fn wrong_site() -> crate::Error {
    damaged("a site does not fit its instruction")
}
