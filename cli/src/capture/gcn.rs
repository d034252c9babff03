//! A GCN capture's shaders, in the form that the library takes.

use anyhow::{Context, Result};
use vkguest::gcn;

use super::{Capture, StageName};

impl Capture {
    /// Packs the shader of one stage of a GCN capture.
    pub fn pack(&self, name: StageName) -> Result<gcn::Packed> {
        self.with_shader(name, |shader| Ok(gcn::pack(shader, &self.memory, &self.pack_options)?))
    }

    /// Calls `user` with the shader of one stage, in the form that the library takes.
    pub fn with_shader<T>(&self, name: StageName, user: impl FnOnce(&gcn::Shader<'_>) -> Result<T>) -> Result<T> {
        let stage = name.into();
        let bound = self.stages.get(&name).with_context(|| format!("the capture has no {stage} stage"))?;
        let registers = self.registers(name)?;
        user(&gcn::Shader { stage, address: bound.address, user_data: &bound.user_data, registers: &registers })
    }
}
