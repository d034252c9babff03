//! Tracks guest programs, and puts one or two of them in each of the host's shaders.

use std::ops::Range;

use super::pack::{Details, Part, check_alignment};
use super::plan::Plan;
use super::registers::{HardwareStage, STREAMS};
use super::rings::Origins;
use super::stored::{Binding, Body, MAX_BINDINGS};
use super::track::{Preceding, Touched, Tracked, track};
use super::{GuestMemory, PackOptions, Packed, Registers, Shader, Stages};
use crate::error::{Error, Result};
use crate::guest::GCN;
use crate::payload::Interface;
use crate::{Payload, Stage};

/// A program that has been tracked, and is not yet in a payload.
pub(super) struct Draft {
    /// Its code is still in the plan, and its bindings have no numbers yet.
    pub body: Body<'static>,
    pub plan: Plan,
    pub touched: Touched,
    pub dependencies: Vec<Range<u64>>,
    pub origins: Origins,
}

impl Draft {
    /// `registers` are the shape of the shader's stage.
    pub fn new(
        shader: &Shader<'_>,
        registers: Box<Registers>,
        memory: &dyn GuestMemory,
        options: &PackOptions,
        preceding: Preceding,
    ) -> Result<Self> {
        let Tracked { bindings, overlaps, blocks, arms, sites, touched, mut plan, dependencies, origins } =
            track(shader, &registers, memory, options, preceding)?;
        plan.preceding_words = preceding.draw_words;
        let stream_out = registers.stream_out();
        if stream_out.is_on() {
            plan.stream_buffers = (0..STREAMS as u8).filter(|&buffer| stream_out.stream_of(buffer).is_some()).collect();
        }
        let (draw_words, mask_pairs) = (plan.draw_data.len() as u16, touched.pairs);
        let body = Body { bindings, overlaps, draw_words, mask_pairs, blocks, arms, sites, ..Body::empty(registers) };
        Ok(Self { body, plan, touched, dependencies, origins })
    }
}

/// Where a shader's resources go.
#[derive(Clone, Copy)]
pub(super) struct Numbering {
    set: u32,
    next_binding: u32,
}

impl Numbering {
    pub fn new(options: &PackOptions, default_set: u32) -> Result<Self> {
        options.buffer_alignment.map_or(Ok(()), check_alignment)?;
        Ok(Self { set: options.set.unwrap_or(default_set), next_binding: options.first_binding })
    }

    /// Makes a shader of `drafts`, and numbers its bindings.
    pub fn wrap(
        &mut self,
        stage: Stage,
        interface: &Interface,
        drafts: impl IntoIterator<Item = Draft>,
    ) -> Result<Packed> {
        let (mut bytes, mut resources) = (Vec::new(), Vec::new());
        let mut details = Details { dependencies: Vec::new(), parts: Vec::with_capacity(1) };
        for Draft { body, plan, touched, mut dependencies, .. } in drafts {
            let first_binding = self.next_binding;
            if first_binding > u32::MAX - MAX_BINDINGS as u32 {
                return Err(Error::invalid(format!(
                    "the first binding, {first_binding}, leaves no room for the others"
                )));
            }
            let body = Body { set: self.set, first_binding, code: &plan.code, ..body };
            self.next_binding += body.bindings.len() as u32;
            resources.extend(body.resources());
            bytes = body.append_to(bytes)?;
            details.dependencies.append(&mut dependencies);
            details.parts.push(Part { registers: body.registers, attributes: touched.attribute_mask(), plan });
        }
        Ok(Packed { payload: Payload::wrap_with_interface(&GCN, stage, interface, &bytes), stage, resources, details })
    }
}

/// Packs the programs of a set of stages, in the order in which they run.
pub(super) struct Packer<'a> {
    pub stages: &'a Stages<'a>,
    pub memory: &'a dyn GuestMemory,
    pub options: &'a PackOptions,
    numbering: Numbering,
    origins: Origins,
    pub shaders: Vec<Packed>,
}

impl<'a> Packer<'a> {
    pub fn new(stages: &'a Stages<'a>, memory: &'a dyn GuestMemory, options: &'a PackOptions) -> Result<Self> {
        let numbering = Numbering::new(options, 0)?;
        Ok(Self { stages, memory, options, numbering, origins: Origins::of(stages.registers), shaders: Vec::new() })
    }

    /// Tracks a stage's program. `first` is the one that comes before it in the same host shader, if there is one.
    pub fn program(&mut self, stage: HardwareStage, first: Option<&Draft>) -> Result<Draft> {
        let (draw_words, slot_map_words) = first.map_or((0, 0), |it| (it.plan.draw_data.len(), it.plan.slot_map_words));
        let preceding = Preceding { draw_words, slot_map_words, origins: self.origins };
        let registers = self.stages.registers.for_member(stage)?;
        let is_alone = registers.named_stage().is_none();
        let draft = Draft::new(&self.stages.shader(stage), registers, self.memory, self.options, preceding);
        let mut draft =
            draft.map_err(|error| if is_alone { error } else { error.within(format_args!("the {stage}")) })?;
        self.origins = draft.origins;
        if first.is_some_and(|first| first.body.may_store()) {
            for binding in &mut draft.body.bindings {
                if let Binding::Buffer(buffer) = binding {
                    buffer.changes |= buffer.uniform_bytes == 0;
                }
            }
        }
        Ok(draft)
    }

    /// Adds a host shader.
    pub fn shader(
        &mut self,
        stage: Stage,
        interface: &Interface,
        drafts: impl IntoIterator<Item = Draft>,
    ) -> Result<()> {
        self.shaders.push(self.numbering.wrap(stage, interface, drafts)?);
        Ok(())
    }
}
