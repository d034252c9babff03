//! Lifts a payload's body to the IR, as one thread sees it.
//!
//! Threads branch alone, and a predicate is a select and a guard. The passes bring a warp together only where the code
//! can tell.

mod alu;
mod attribute;
mod banks;
mod barrier;
mod blocks;
mod feedback;
mod images;
mod memory;
mod pixel;
mod primitive;
mod quad;
mod sample;
mod state;
mod surface;
mod system;
mod texture;
mod warp;

pub(super) use self::memory::is_global;
use self::state::State;
use super::flow::refused;
use super::isa::{Family, Field, Instruction, Opcode, decode_all};
use super::stored::{BANKS, Binding, Body, Settings, Site, damaged};
use crate::error::{Error, Result};
use crate::ir::{self, Align, Builtin, Flow, Interface, Memory, MemoryDecl, Op, Program, SsaBuilder, Type, Value};
use crate::{Payload, Stage, Target};

const WARP_SIZE: u32 = 32;
const MAX_THREADS: u32 = 1024;

/// The address, the handle or the jump's operand that an instruction takes from its registers.
type Traced = (Site, [Value; 2]);

pub(crate) fn lift(payload: &Payload, target: &Target) -> Result<Program> {
    let body = Body::of(payload)?;
    Ok(run(&body, &decode_all(&body.code)?, payload.stage(), target, false)?.0)
}

/// Lifts a body that has no layout yet, for the [tracer](super::trace).
pub(super) fn survey(body: &Body, instructions: &[Instruction], stage: Stage) -> Result<(Program, Vec<Traced>)> {
    run(body, instructions, stage, &Target::default(), true)
}

fn run(
    body: &Body,
    instructions: &[Instruction],
    stage: Stage,
    target: &Target,
    surveys: bool,
) -> Result<(Program, Vec<Traced>)> {
    let mut keeps_flags = false;
    loop {
        let mut lifter = Lifter::new(body, instructions, stage, target, keeps_flags);
        lifter.survey = surveys.then(Vec::new);
        lifter.enter()?;
        lifter.lift_blocks()?;
        // Few shaders read flags that another block has set, so the first attempt does not pass them on.
        if keeps_flags || !lifter.state.inherits_flags {
            return Ok((lifter.b.finish()?, lifter.survey.unwrap_or_default()));
        }
        keeps_flags = true;
    }
}

struct Lifter<'a> {
    b: SsaBuilder,
    stage: Stage,
    target: &'a Target,
    /// Whether the device flushes singles by itself, in a program that flushes.
    device_flushes: bool,
    body: &'a Body,
    settings: &'a Settings,
    instructions: &'a [Instruction],
    /// The instruction that is being lifted, and those after it in its block.
    here: Site,
    rest: &'a [Instruction],
    /// The body's sites from that instruction on.
    sites: &'a [(Site, u16)],
    /// Present in a survey.
    survey: Option<Vec<Traced>>,
    state: State,
    banks: [Option<Memory>; BANKS],
    memory: memory::MemoryState,
    warp: warp::WarpState,
    barriers: barrier::Barriers,
    outputs: attribute::Outputs,
    pixel: pixel::PixelState,
    /// The inputs and the outputs so far, by location, but for those of a whole patch.
    varyings: [[Option<ir::Varying>; 32]; 2],
    /// The IR's image for each binding that has been used.
    images: Vec<Option<ir::Image>>,
}

impl<'a> Lifter<'a> {
    fn new(
        body: &'a Body,
        instructions: &'a [Instruction],
        stage: Stage,
        target: &'a Target,
        keeps_flags: bool,
    ) -> Self {
        // A hull shader's warp is its patch, whose order of accesses `primitive` keeps by itself.
        let wave_size = (stage != Stage::Hull).then_some(WARP_SIZE);
        let mut interface = Interface { wave_size, flow: Flow::PerLane, is_unrolled: true, ..Interface::new(stage) };
        alu::float_modes(instructions.iter().copied(), target, &mut interface);
        let mut b = SsaBuilder::new(interface, 2 * instructions.len() + 96);
        Self {
            state: State::new(&mut b, keeps_flags),
            b,
            stage,
            target,
            device_flushes: target.flushes_singles(stage),
            body,
            settings: &body.settings,
            instructions,
            here: [0; 2],
            rest: &[],
            sites: &body.sites,
            survey: None,
            banks: [None; BANKS],
            memory: Default::default(),
            warp: Default::default(),
            barriers: Default::default(),
            outputs: Default::default(),
            pixel: Default::default(),
            varyings: Default::default(),
            images: vec![None; body.layout.bindings.len()],
        }
    }

    fn enter(&mut self) -> Result<()> {
        let overlaps = self.body.layout.overlaps.iter().map(|pair| pair.map(|index| self.binding(index)));
        self.b.interface_mut().overlaps = overlaps.collect();
        self.declare_banks();
        match self.stage {
            Stage::Compute => self.enter_compute(),
            stage if self.settings.header().stage()? != stage => Err(damaged("its header is for another stage")),
            Stage::Pixel => self.enter_pixel(),
            _ => self.enter_primitive_stage(),
        }
    }

    fn enter_compute(&mut self) -> Result<()> {
        self.b.interface_mut().workgroup_size = self.settings.threads;
        match self.b.interface.workgroup_len() {
            0 => return Err(Error::invalid("the workgroup is empty: set CTA_THREAD_DIMENSION0, 1 and 2")),
            1..=MAX_THREADS => self.start_barriers(),
            _ => return Err(Error::too_large("threads in a workgroup", MAX_THREADS as usize)),
        }
        Ok(())
    }

    #[inline]
    fn lift_instruction(&mut self, i: &Instruction) -> Result<()> {
        self.set_guard(i.guard());
        if matches!(i.family(), Family::Alu) && self.survey.is_none() { self.lift_alu(i) } else { self.lift_other(*i) }
    }

    #[inline(never)]
    fn lift_other(&mut self, i: Instruction) -> Result<()> {
        match i.family() {
            Family::Alu if is_float_arithmetic(i) => {
                let unknown = self.b.builtin(Builtin::LocalInvocationIndex, 0);
                self.set_reg(i.register(Field::Rd), unknown);
                Ok(())
            }
            Family::Alu => self.lift_alu(&i),
            Family::Memory => self.lift_memory(i),
            Family::Texture => self.lift_texture(i),
            Family::Surface => self.lift_surface(i),
            Family::Attribute => self.lift_attribute(i),
            Family::Warp => self.lift_warp(i),
            Family::Flow => self.lift_flow(i),
            Family::Hint => Ok(()),
            Family::Refused(reason) => Err(refused(i, reason)),
        }
    }

    /// In a survey, notes what the instruction has in hand and says so.
    fn is_surveyed(&mut self, values: Option<[Value; 2]>) -> bool {
        self.survey.as_mut().map(|survey| survey.extend(values.map(|values| (self.here, values)))).is_some()
    }

    /// The instruction's place in the layout's pointers or images.
    fn take_site(&mut self) -> Result<usize> {
        match self.sites.split_first() {
            Some((&(site, request), rest)) if site == self.here => {
                self.sites = rest;
                Ok(request.into())
            }
            _ => Err(wrong_site()),
        }
    }

    fn stored_binding(&self, index: u16) -> Result<Binding> {
        self.body.layout.bindings.get(usize::from(index)).copied().ok_or_else(wrong_site)
    }

    /// `index` is one of the body's bindings.
    fn binding(&self, index: u16) -> ir::Binding {
        let count = self.body.layout.bindings[usize::from(index)].count();
        ir::Binding { set: self.body.set, binding: self.body.first_binding + u32::from(index), count }
    }

    fn storage(&mut self, index: u16) -> Memory {
        let binding = self.binding(index);
        self.b.declare(MemoryDecl::Storage { binding, coherent: false })
    }

    /// The draw data is the last binding.
    fn draw_word(&mut self, index: u32) -> Result<Value> {
        if self.survey.is_some() {
            return Ok(Value::ZERO);
        }
        let last = (self.body.layout.bindings.len() as u16).wrapping_sub(1);
        match self.stored_binding(last)? {
            Binding::DrawData { words } if index < words.into() => {
                let binding = self.binding(last);
                let memory = self.b.declare(MemoryDecl::Uniform { binding, words: words.into() });
                Ok(self.b.typed(Op::LoadConstant(memory, Align::Word), Type::I32, (0, index)))
            }
            _ => Err(damaged("a word lies outside the draw data")),
        }
    }

    fn refuse_in_this_stage(&self, what: impl std::fmt::Display) -> Error {
        Error::unsupported(format_args!("{what} in the {} stage", self.stage))
    }
}

/// Whether an instruction only computes a float in one register, which is of no use to the tracer.
fn is_float_arithmetic(i: Instruction) -> bool {
    use Opcode::*;
    matches!(i.opcode, Fadd | Fmul | Ffma | Fmnmx | Mufu | Rro | Hadd2 | Hmul2 | Hfma2) && !i.is(Field::Cc)
}

#[cold]
fn wrong_site() -> Error {
    damaged("a site does not fit its instruction")
}
