//! GCN in the tool: its section of a capture, and its shaders in the form that the library takes.

mod file;
mod registers;
mod replay;

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use vkguest::{Stage, gcn};

use crate::capture::{Capture, Hex, notation};
use crate::guests;

/// Hardware registers by name. One that is left out is 0.
pub type NamedRegisters = BTreeMap<String, Hex<u32>>;

/// The keys that a GCN capture adds to a manifest.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Section {
    /// The shaders.
    pub stages: BTreeMap<HardwareStage, BoundShader>,
    /// Those that it adds to `draw`.
    #[serde(default, skip_serializing_if = "DrawState::is_empty")]
    pub draw: DrawState,
    /// Whether the `CB_BLEND` registers apply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub blend: bool,
}

impl Section {
    fn register_lists(&self) -> impl Iterator<Item = &NamedRegisters> {
        self.stages.values().map(|shader| &shader.registers).chain([&self.draw.registers])
    }
}

/// The state of a draw that belongs to no stage.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DrawState {
    /// Such as `VGT_SHADER_STAGES_EN`.
    #[serde(default)]
    pub registers: NamedRegisters,
}

impl DrawState {
    fn is_empty(&self) -> bool {
        self.registers.is_empty()
    }
}

/// A stage of the hardware, in the order in which a draw runs them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HardwareStage {
    /// Compute.
    Cs,
    /// The vertex shader before a hull shader.
    Ls,
    /// Hull.
    Hs,
    /// The vertex or domain shader before a geometry shader.
    Es,
    /// Geometry.
    Gs,
    /// The last before the rasteriser: a vertex, domain or copy shader.
    Vs,
    /// Pixel.
    Ps,
}

impl fmt::Display for HardwareStage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A shader as the guest has bound it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BoundShader {
    /// The first instruction.
    #[serde(with = "notation::hex")]
    pub address: u64,
    /// The user SGPRs, from s0 upward.
    #[serde(default, with = "notation::hex_list", skip_serializing_if = "Vec::is_empty")]
    pub user_data: Vec<u32>,
    /// Its registers, which the other stages of a draw see too.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub registers: NamedRegisters,
}

impl Capture {
    /// The section of a GCN capture. It panics for another guest's.
    pub fn gcn(&self) -> &Section {
        let guests::Section::Gcn(section) = &self.section else { panic!("the capture is not GCN's") };
        section
    }

    /// As [`gcn`](Self::gcn), to change it.
    pub fn gcn_mut(&mut self) -> &mut Section {
        let guests::Section::Gcn(section) = &mut self.section else { panic!("the capture is not GCN's") };
        section
    }

    /// Packs the shader of one stage of a GCN capture.
    pub fn pack(&self, name: HardwareStage) -> Result<gcn::Packed> {
        self.with_shader(name, |shader| Ok(gcn::pack(shader, &self.memory, &self.pack_options())?))
    }

    fn pack_options(&self) -> gcn::PackOptions {
        let mut options = gcn::PackOptions::default();
        options.buffer_alignment = self.buffer_alignment;
        options
    }

    /// Calls `user` with the shader of one stage, in the form that the library takes.
    pub fn with_shader<T>(&self, name: HardwareStage, user: impl FnOnce(&gcn::Shader<'_>) -> Result<T>) -> Result<T> {
        user(&self.shader(name, &self.registers(name)?)?)
    }

    fn shader<'a>(&'a self, name: HardwareStage, registers: &'a gcn::Registers) -> Result<gcn::Shader<'a>> {
        let bound = self.gcn().stages.get(&name).with_context(|| format!("the capture has no {name} stage"))?;
        let stage = match name {
            HardwareStage::Cs => Stage::Compute,
            HardwareStage::Vs => Stage::Vertex,
            HardwareStage::Ps => Stage::Pixel,
            _ => bail!("the stage `{name}` is packed only together with the others"),
        };
        Ok(gcn::Shader { stage, address: bound.address, user_data: &bound.user_data, registers })
    }

    /// Calls `user` with the stages before the rasteriser, in the form that the library takes.
    pub fn with_stages<T>(&self, user: impl FnOnce(&gcn::Stages<'_>) -> Result<T>) -> Result<T> {
        user(&self.hardware_stages(&self.registers(HardwareStage::Vs)?)?)
    }

    fn hardware_stages<'a>(&'a self, registers: &'a gcn::Registers) -> Result<gcn::Stages<'a>> {
        use HardwareStage::*;
        let (bound, enabled) = (&self.gcn().stages, self.register("VGT_SHADER_STAGES_EN").unwrap_or(0));
        for (name, bits) in [(Ls, 3), (Hs, 4), (Es, 0x18), (Gs, 0x20)] {
            let agrees = bound.contains_key(&name) == (enabled & bits != 0);
            ensure!(agrees, "`stages` and VGT_SHADER_STAGES_EN disagree on whether there is a stage `{name}`");
        }
        let program = |name| {
            let program = bound.get(&name).map(|it| gcn::Program { address: it.address, user_data: &it.user_data });
            program.unwrap_or_default()
        };
        let mut stages = gcn::Stages::new(registers);
        [stages.ls, stages.hs, stages.es, stages.gs, stages.vs] = [Ls, Hs, Es, Gs, Vs].map(program);
        Ok(stages)
    }

    /// Packs the stages before the rasteriser of a GCN capture.
    pub fn pack_stages(&self) -> Result<gcn::PackedStages> {
        self.with_stages(|stages| Ok(gcn::pack_stages(stages, &self.memory, &self.pack_options())?))
    }
}
