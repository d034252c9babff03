//! Runs a payload's programs, one after another, in one host shader.

use super::Lifter;
use super::memory::Memories;
use super::state::State;
use crate::Stage;
use crate::error::Result;
use crate::gcn::isa::Sgprs;
use crate::gcn::registers::{HardwareStage, SystemSgprs};
use crate::gcn::stored::{Binding, Body, damaged};
use crate::ir::{self, Op, SsaBuilder, Value};

/// The memories of each program.
pub(super) fn declare_memories(bodies: &[Body<'_>], b: &mut SsaBuilder) -> Vec<Memories> {
    let (mut all, mut overlaps) = (Vec::with_capacity(bodies.len()), Vec::new());
    for body in bodies {
        all.push(Memories::new(body, b));
        overlaps.append(&mut b.interface_mut().overlaps);
    }
    // Each program was tracked alone, so nothing says that its memory lies apart from the other's.
    if let [first, second] = bodies {
        let guest_memory = |body: &Body<'_>| -> Vec<_> {
            let numbered = (body.first_binding..).zip(&body.bindings);
            let of_guest =
                numbered.filter(|(_, kind)| matches!(kind, Binding::Buffer(_) | Binding::Images { .. } | Binding::Gds));
            of_guest
                .map(|(binding, kind)| {
                    (ir::Binding { set: body.set, binding, count: kind.count() }, kind.access().write)
                })
                .collect()
        };
        let others = guest_memory(second);
        for (one, is_written) in guest_memory(first) {
            overlaps.extend(others.iter().filter(|other| is_written || other.1).map(|other| [one, other.0]));
        }
    }
    b.interface_mut().overlaps = overlaps;
    all
}

impl Lifter<'_> {
    pub(super) fn lift_stage(&mut self) -> Result<()> {
        use HardwareStage::*;
        let is_local = (self.stage, self.hardware) == (Stage::Vertex, Ls) && !self.body.blocks.is_empty();
        if self.body.route.is_some() && !is_local && !matches!(self.stage, Stage::Hull | Stage::Domain) {
            return Err(damaged("it has a patch, but no code that works on one"));
        }
        let stage_of = |index: usize| self.bodies.get(index).map(|body| body.registers.hardware_stage(self.stage));
        match (self.stage, self.hardware, stage_of(1)) {
            (Stage::Compute | Stage::Pixel, _, None) => {
                self.enter()?;
                self.set_mask(Sgprs::EXEC, Value::TRUE);
                if self.stage == Stage::Compute { self.enter_compute() } else { self.enter_pixel() }?;
                self.lift_code()
            }
            (Stage::Vertex, Ls | Vs, None) if self.body.blocks.is_empty() => {
                self.pass_vertex_numbers();
                Ok(())
            }
            (Stage::Vertex, Ls, None) => self.lift_local(),
            (Stage::Hull, Hs, None) => self.lift_hull(),
            (Stage::Hull, Ls, Some(Hs)) => self.lift_local_and_hull(),
            (Stage::Domain, Es | Vs, None) => self.lift_domain(),
            (Stage::Geometry, Vs, None) => self.lift_assembly(),
            (Stage::Vertex, Es | Vs, None) => {
                self.begin_program(0)?;
                self.enter_vertex()?;
                self.run_vertex_program()
            }
            (Stage::Geometry, Gs, Some(Vs)) => self.lift_geometry(),
            _ => Err(damaged("its programs do not fit its stage")),
        }
    }

    /// Sets up the registers that every stage has. The scratch offset stays 0: each lane has its own memory.
    fn enter(&mut self) -> Result<()> {
        self.declare_register_arrays();
        self.b.reserve(64);
        match self.settings.user_sgprs as u8 {
            0 => Ok(()),
            count => self.load_draw_words(Sgprs { first: 0, count }, self.first_word as u16),
        }
    }

    /// Starts a wave of the payload's program at `index`, with its user data. Its system SGPRs are 0.
    pub(super) fn begin_program(&mut self, index: usize) -> Result<()> {
        let is_first_wave = self.current.is_none() && index == 0;
        if !is_first_wave {
            self.switch_to_program(index);
        }
        self.current = Some(index);
        self.enter()?;
        if !is_first_wave {
            // In a loop, a variable would start with the value from the turn before.
            let first = self.settings.user_sgprs as u8;
            (first..first + SystemSgprs::MOST).for_each(|register| self.set_sgpr(register, Value::ZERO));
            self.b.write(self.state.mode_changes, Value::ZERO);
        }
        let exists = self.b.op(Op::LaneExists, []);
        self.set_mask(Sgprs::EXEC, exists);
        Ok(())
    }

    fn switch_to_program(&mut self, index: usize) {
        let body = &self.bodies[index];
        std::mem::swap(&mut self.memories, &mut self.other_memories[self.current.unwrap_or(0)]);
        std::mem::swap(&mut self.memories, &mut self.other_memories[index]);
        (self.body, self.registers, self.sites) = (body, &body.registers, &body.sites);
        self.hardware = body.registers.hardware_stage(self.stage);
        self.settings = body.registers.program(self.stage);
        self.mode = self.mode.restarted(&self.settings);
        self.code_words = body.word_count();
        self.first_word = self.bodies[..index].last().map_or(0, |before| before.draw_words.into());
        self.state = State::new(&mut self.b, body.mask_pairs);
        (self.position, self.cubes) = Default::default();
    }

    /// Lifts the current program, and goes on where it ends. Its registers are then no longer of any use.
    pub(super) fn run_program(&mut self) -> Result<()> {
        let end = self.b.new_block();
        self.end = Some(end);
        self.lift_code()?;
        self.end = None;
        self.b.begin(end);
        Ok(())
    }

    /// Lifts the current program. Unless it has an [end](Self::end), the host shader ends with it.
    pub(super) fn lift_code(&mut self) -> Result<()> {
        if self.body.blocks.is_empty() {
            return Err(damaged("it has no code"));
        }
        self.lift_blocks()
    }
}
