//! Direct3D's registers, and where they go in Vulkan's descriptor sets by default.

use serde::{Deserialize, Serialize};

use crate::Stage;

/// The kind of a [`Register`].
// Payloads store a variant's position, and `default_binding` uses it, so new ones go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum RegisterClass {
    /// `b`: a constant buffer.
    ConstantBuffer,
    /// `t`: a shader resource view.
    ShaderResource,
    /// `s`: a sampler.
    Sampler,
    /// `u`: an unordered access view.
    UnorderedAccess,
    /// The hidden counter of the `u` register with the same number: the first word of a storage buffer.
    Counter,
}

/// A register, or the first of a range. It prints as in HLSL: `t3`, or `t3, space1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Register {
    /// The kind.
    pub class: RegisterClass,
    /// The register space, which is 0 before Shader Model 5.1.
    pub space: u32,
    /// The number.
    pub index: u32,
}

impl std::fmt::Display for Register {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let prefix = match self.class {
            RegisterClass::ConstantBuffer => "b",
            RegisterClass::ShaderResource => "t",
            RegisterClass::Sampler => "s",
            RegisterClass::UnorderedAccess => "u",
            RegisterClass::Counter => "counter of u",
        };
        write!(f, "{prefix}{}", self.index)?;
        if self.space != 0 { write!(f, ", space{}", self.space) } else { Ok(()) }
    }
}

/// The set and the binding of a register, unless [`PackOptions::bindings`](super::PackOptions::bindings) is set.
///
/// The set is the space. The binding is `25 * index + 5 * stage + class`, where the stages count
/// vertex or compute, pixel, geometry, hull, domain, and the classes `b`, `t`, `s`, `u`, counter.
/// So the stages of a pipeline never share a binding, as in Direct3D 11.
pub fn default_binding(stage: Stage, register: Register) -> (u32, u32) {
    let stage = match stage {
        Stage::Vertex | Stage::Compute => 0,
        Stage::Pixel => 1,
        Stage::Geometry => 2,
        Stage::Hull => 3,
        Stage::Domain => 4,
    };
    (register.space, register.index.saturating_mul(25).saturating_add(5 * stage + register.class as u32))
}
