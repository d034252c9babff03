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
mod geometry;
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
mod programs;
mod relative;
mod rings;
mod salu;
mod state;
mod stream_out;
mod streams;
mod supplied;
mod tessellation;
mod valu;
mod vertex;

use std::cmp::Ordering;

pub(super) use self::geometry::input_locations;
use self::hindsight::Hindsight;
use self::memory::Memories;
use self::mode::Mode;
use self::state::State;
use super::registers::{self, HardwareStage, STREAMS};
use super::scalar::ScalarUnit;
use super::stored::{Body, Site, SiteAddress, damaged};
use super::tessellation::follow_route;
use crate::error::Result;
use crate::front::kit::cube::CubeParts;
use crate::ir::{self, Denormals, Interface, Op, Program, SsaBuilder, Value};
use crate::{Payload, Stage, Target};

const WAVE_SIZE: u32 = 64;

pub(crate) fn lift(payload: &Payload, target: &Target) -> Result<Program> {
    let (mut bodies, stage) = (Body::all_of(payload)?, payload.stage());
    for body in &mut bodies {
        body.registers = body.registers.for_stage(stage)?;
    }
    let program = lift_bodies(&bodies, stage, target)?;
    match &bodies[0].route {
        Some(route) => follow_route(program, &bodies[0], route),
        None => Ok(program),
    }
}

/// In a draw with tessellation, the result still reaches its patch as the guest does.
pub(super) fn lift_bodies(bodies: &[Body<'_>], stage: Stage, target: &Target) -> Result<Program> {
    let mut known = Hindsight::default();
    loop {
        let mut lifter = Lifter::new(bodies, stage, target, known);
        let lifted = lifter.lift_stage();
        lifted.map_err(
            |error| if bodies.len() > 1 { error.within(format_args!("the {}", lifter.hardware)) } else { error },
        )?;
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
    /// The host's stage.
    stage: Stage,
    bodies: &'a [Body<'a>],
    /// The one of those that was begun last. The fields from here to `memories` are of that program.
    current: Option<usize>,
    hardware: HardwareStage,
    /// Where its draw data starts.
    first_word: usize,
    /// Where the host shader goes on when the program ends, if it does.
    end: Option<ir::Block>,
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
    /// Those of each program, while it is not the current one.
    other_memories: Vec<Memories>,
    rings: rings::Rings,
    patch: Option<tessellation::Patch>,
    guested: supplied::Guested,
    /// In a geometry shader, each stream that is emitted and used.
    streams: [Option<streams::Stream>; STREAMS],
    /// Whether the current vertex goes on to the rasteriser.
    is_rasterized: bool,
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
    fn new(bodies: &'a [Body<'a>], stage: Stage, target: &'a Target, known: Hindsight) -> Self {
        let body = &bodies[0];
        let settings = body.registers.program(stage);
        let mode = Mode::new(&settings, target);
        let interface = Interface {
            wave_size: Some(WAVE_SIZE),
            denormals32: mode.program_denormals(),
            denormals64: Denormals::Preserve,
            orders_zeros: true,
            ..Interface::new(stage)
        };
        let code_words = body.word_count();
        let mut b = SsaBuilder::new(interface, 3 * code_words as usize + 64);
        let (state, mut other_memories) =
            (State::new(&mut b, body.mask_pairs), programs::declare_memories(bodies, &mut b));
        let killed = b.variable(ir::Type::Bool);
        Self {
            b,
            stage,
            bodies,
            current: None,
            hardware: body.registers.hardware_stage(stage),
            first_word: 0,
            end: None,
            registers: &body.registers,
            settings,
            mode,
            body,
            code_words,
            known,
            learnt: known,
            here: SiteAddress::default(),
            sites: &body.sites,
            state,
            memories: std::mem::take(&mut other_memories[0]),
            other_memories,
            rings: Default::default(),
            patch: None,
            guested: Default::default(),
            streams: [None; STREAMS],
            is_rasterized: true,
            target,
            killed,
            position: None,
            cubes: Default::default(),
            group: Default::default(),
            traffic: Default::default(),
        }
    }

    /// What the tracker found for the instruction that is being lifted.
    #[inline]
    fn site(&mut self) -> &'a Site {
        let place = |address: SiteAddress| (address.block, address.offset);
        while let Some(((address, site), rest)) = self.sites.split_first() {
            match place(*address).cmp(&place(self.here)) {
                Ordering::Less => self.sites = rest,
                Ordering::Equal => return site,
                Ordering::Greater => break,
            }
        }
        &Site::Dynamic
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
