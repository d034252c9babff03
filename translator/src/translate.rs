//! From a payload to host code: lift, optimise, lower, emit.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::ir::Program;
use crate::{Payload, Target, back, passes};

/// Choices that change the output.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// Runs the optimiser. On by default.
    pub optimise: bool,
    /// Runs all of a guest wave's lanes together even where that is proved needless.
    pub exact_waves: bool,
    /// Lets the device round a product and the sum that takes it once instead of twice. This is faster and changes last
    /// bits, but never those of a position. Off by default.
    pub fuse_multiply_adds: bool,
    /// For a vertex shader, the [`Translation::needed_copies`] of the pixel shader that follows it.
    pub output_copies: Vec<OutputCopy>,
}

/// A vertex shader's output that is written to a second location too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OutputCopy {
    /// The output's own location.
    pub from: u32,
    /// A location whose own value the pixel shader does not read.
    pub to: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self { optimise: true, exact_waves: false, fuse_multiply_adds: false, output_copies: Vec::new() }
    }
}

/// How a guest's waves map to the host's invocations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lowering {
    /// Each lane is an invocation that runs by itself.
    PerLane,
    /// Each wave is one subgroup, whose invocations share its lanes. The pipeline needs full
    /// subgroups of [`Translation::subgroup_size`].
    WholeWave,
    /// Each pixel quad, or each vertex, is a wave that the hardware did not fill.
    PartialWave,
}

impl std::fmt::Display for Lowering {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::PerLane => "per-lane",
            Self::WholeWave => "whole-wave",
            Self::PartialWave => "partial-wave",
        })
    }
}

/// A translated shader. Its entry point is `main`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Translation {
    /// The SPIR-V module.
    pub spirv: Vec<u32>,
    /// The lowering that was picked.
    pub lowering: Lowering,
    /// Why it was picked.
    pub reason: String,
    /// The size of the full subgroups that a compute pipeline must require, if the shader needs any.
    pub subgroup_size: Option<u32>,
    /// What a pixel shader needs in its vertex shader's [`Options::output_copies`]. It is empty unless the shader
    /// interpolates one location in two ways, and the device's barycentrics cannot serve.
    pub needed_copies: Vec<OutputCopy>,
}

/// A finished step of a translation: lifting, or a pass. It prints as the IR that the step left, in a form that may change.
#[derive(Clone, Copy, Debug)]
pub struct Phase<'a> {
    name: &'static str,
    program: &'a Program,
}

impl Phase<'_> {
    /// `lift`, or the name of the pass.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The number of instructions that it left.
    pub fn instruction_count(&self) -> usize {
        self.program.blocks.iter().map(|(_, block)| block.phis.len() + block.insts.len()).sum()
    }
}

impl std::fmt::Display for Phase<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.program.fmt(f)
    }
}

/// Translates a payload to SPIR-V. Equal arguments give equal words.
pub fn translate(payload: &Payload, target: &Target, options: &Options) -> Result<Translation> {
    translate_in_phases(payload, target, options, &mut |_| {})
}

/// As [`translate`], and calls `observe` as each phase ends. A pass with nothing to do is left out. Only the writing of
/// SPIR-V follows the last call.
pub fn translate_in_phases(
    payload: &Payload,
    target: &Target,
    options: &Options,
    observe: &mut dyn FnMut(Phase<'_>),
) -> Result<Translation> {
    let (program, choice) = compile(payload, target, options, &mut |name, program| observe(Phase { name, program }))?;
    let spirv = back::spirv::emit(&program, target)?;
    Ok(Translation {
        spirv,
        lowering: choice.lowering,
        reason: choice.reason.into(),
        subgroup_size: choice.subgroup_size,
        needed_copies: program.interface.needed_copies,
    })
}

/// Translates a payload to GLSL, for people to read and edit. `glslangValidator -V` compiles it to a module
/// that can stand in for the one from [`translate`].
pub fn translate_to_glsl(payload: &Payload, target: &Target, options: &Options) -> Result<String> {
    let labels = (payload.guest.labels)(payload)?;
    let target = &Target { names_quirks: true, ..target.clone() };
    back::glsl::emit(&compile(payload, target, options, &mut |_, _| {})?.0, target, &labels)
}

/// The IR that [`translate`] emits SPIR-V from, as text for people. Its form may change.
pub fn translate_to_ir(payload: &Payload, target: &Target, options: &Options) -> Result<String> {
    let (program, choice) = compile(payload, target, options, &mut |_, _| {})?;
    Ok(format!("; {}: {}\n{program}", choice.lowering, choice.reason))
}

/// The guest code in a payload, as assembly text.
pub fn disassemble(payload: &Payload) -> Result<String> {
    (payload.guest.disassemble)(payload)
}

fn compile(
    payload: &Payload,
    target: &Target,
    options: &Options,
    observe: passes::Observer<'_>,
) -> Result<(Program, passes::Choice)> {
    if !target.subgroup_size.is_power_of_two() {
        return Err(Error::invalid(format!("the subgroup size, {}, is not a power of two", target.subgroup_size)));
    }
    let program = (payload.guest.lift)(payload, target)?;
    let named = passes::Choice::for_named_size(&program.interface, target)?;
    let (program, choice) = passes::run(program, target, options, observe)?;
    Ok((program, named.unwrap_or(choice)))
}
