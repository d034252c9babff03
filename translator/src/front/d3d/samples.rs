//! A pixel shader that runs for each sample.
//!
//! Direct3D and Vulkan differ in three ways here:
//!
//! - Direct3D takes an input at the sample only if it is declared so, and the others at the pixel's centre. Vulkan
//!   may take them all at the sample.
//! - Direct3D runs each sample even if the shader never asks which it is.
//! - Direct3D's `SV_Coverage` has the whole pixel's samples. Vulkan gives a sample only its own bit, and no way to learn
//!   the others. A shader that runs for each pixel does get them all. So such a shader is translated into one *pass*
//!   for each sample, which runs for each pixel but reads and writes that sample alone.

use super::modes::StageModes;
use super::stage::system_input;
use super::stored::Settings;
use super::texture::sample_position;
use crate::error::{Error, Result};
use crate::ir::{Builder, Builtin, Io, Op, Program, Sampling, Type, Value, Varying};

/// Direct3D's limit.
const MAX_SAMPLES: u32 = 32;
/// The most samples that have standard positions.
const MAX_PASSES: u32 = 16;

/// Which sample an invocation stands for, and where it finds its inputs.
pub struct SampleShading {
    /// The sample of this pass, or `None` if Vulkan runs each sample.
    pass: Option<Pass>,
    /// Vulkan's `FragCoord`, as it is where the shader wants its position.
    position: [Value; 4],
    /// Whether the shader must name its sample, or Vulkan might run it for each pixel.
    must_be_forced: bool,
}

#[derive(Clone, Copy)]
struct Pass {
    sample: u32,
    /// From the pixel's centre.
    offset: [Value; 2],
}

/// Whether `pass` is a sample pass that a shader can have.
pub fn check_pass(modes: &StageModes, samples: u32, pass: u32) -> Result<()> {
    if pass >= samples || samples > MAX_PASSES {
        return Err(Error::invalid(format!("there is no sample pass {pass} with {samples} samples")));
    }
    if modes.early_tests {
        // The first pass would write the depth of every sample, before the shader could hold it back.
        return Err(Error::unsupported("a sample pass of a shader with early depth and stencil tests"));
    }
    Ok(())
}

impl SampleShading {
    /// Call this before the shader's code.
    pub fn begin(b: &mut Builder, modes: &StageModes, settings: &Settings, writes_memory: bool) -> Result<Self> {
        let pass = settings.sample_pass.map(|sample| Pass::begin(b, modes, settings.rasterizer_samples, sample));
        let pass = pass.transpose()?;
        let wanted = match (pass, modes.position_at_sample) {
            (Some(pass), true) => Some(pass.offset),
            (None, false) => Some([Value::ZERO; 2]),
            _ => None,
        };
        let given = [0, 1, 2, 3].map(|component| b.builtin(Builtin::FragCoord, component));
        let position = wanted.map_or(given, |offset| moved_position(b, given, offset));
        Ok(Self { pass, position, must_be_forced: writes_memory || modes.position_at_sample })
    }

    /// How Vulkan is to take an input that Direct3D takes at `sampling`.
    pub fn declared(&self, sampling: Sampling) -> Sampling {
        if self.pass.is_some() && sampling == Sampling::Sample { Sampling::Centre } else { sampling }
    }

    /// A component of an interpolated input, unless a plain read of it is right.
    pub fn varying(&self, b: &mut Builder, varying: Varying, component: u8, sampling: Sampling) -> Option<Value> {
        match (self.pass, sampling) {
            (Some(pass), Sampling::Sample) => Some(b.op(Op::InputAtSample(varying, component), pass.sample)),
            (None, Sampling::Centre) => {
                let centre = b.vector(Type::F32, &[Value::ZERO; 2]);
                Some(b.op(Op::InputAtOffset(varying, component), centre))
            }
            _ => None,
        }
    }

    /// Where the sample lies, from the pixel's centre.
    pub fn offset(&self, b: &mut Builder) -> [Value; 2] {
        let from_builtin = |axis| {
            let from_corner = b.builtin(Builtin::SamplePosition, axis);
            b.op(Op::FSub, (from_corner, 0.5f32))
        };
        self.pass.map_or_else(|| [0, 1].map(from_builtin), |pass| pass.offset)
    }

    pub fn system_input(&self, b: &mut Builder, builtin: Builtin, component: u8) -> Value {
        match (builtin, self.pass) {
            (Builtin::SampleId, Some(pass)) => b.literal(pass.sample),
            (Builtin::FragCoord, _) if component == 3 => b.op(Op::FDiv, (1f32, self.position[3])),
            (Builtin::FragCoord, _) => self.position[usize::from(component)],
            _ => system_input(b, builtin, component),
        }
    }

    /// The bit of the one sample that the shader may write, if it has to say so.
    pub fn own_bit(&self, b: &mut Builder) -> Option<Value> {
        (self.pass.is_some() || self.must_be_forced).then(|| {
            let sample = self.system_input(b, Builtin::SampleId, 0);
            let sample = b.op(Op::And, (sample, MAX_SAMPLES - 1));
            b.op(Op::Shl, (1, sample))
        })
    }
}

impl Pass {
    /// A pixel whose primitive misses this pass's sample goes on as a helper.
    fn begin(b: &mut Builder, modes: &StageModes, samples: u32, sample: u32) -> Result<Self> {
        check_pass(modes, samples, sample)?;
        let coverage = b.builtin(Builtin::SampleMask, 0);
        let own = b.op(Op::And, (coverage, 1u32 << sample));
        let is_missed = b.op(Op::IEq, (own, 0));
        b.op(Op::Discard, is_missed);
        let (samples, index) = (b.literal(samples), b.literal(sample));
        Ok(Self { sample, offset: sample_position(b, samples, index) })
    }
}

/// `FragCoord` at an offset from the centre of its pixel. Depth and 1/w are linear on the screen.
fn moved_position(b: &mut Builder, given: [Value; 4], offset: [Value; 2]) -> [Value; 4] {
    let [x, y] = [0, 1].map(|axis| {
        let corner = b.op(Op::Floor, given[axis]);
        let within = b.op(Op::FAdd, (offset[axis], 0.5f32));
        b.op(Op::FAdd, (corner, within))
    });
    let steps = [(Op::Ddx(true), b.op(Op::FSub, (x, given[0]))), (Op::Ddy(true), b.op(Op::FSub, (y, given[1])))];
    let [z, w] = [given[2], given[3]].map(|value| {
        steps.into_iter().fold(value, |sum, (derivative, step)| {
            let slope = b.op(derivative, value);
            b.op(Op::MulAdd, (slope, step, sum))
        })
    });
    [x, y, z, w]
}

/// Refuses a shader that Vulkan runs for each of several samples, if it looks at the coverage of another.
pub fn check_coverage(program: &Program) -> Result<()> {
    let is = |value: Value, builtin| program.op_of(value) == Op::Input(Io::Builtin(builtin), 0);
    let runs_for_each_sample = program.interface.varyings.iter().any(|(_, input)| input.sampling == Sampling::Sample)
        || program.instructions().any(|value| is(value, Builtin::SampleId) || is(value, Builtin::SamplePosition));
    if !runs_for_each_sample {
        return Ok(());
    }
    let is_one = |value: Value| program.constant(value) == Some(1);
    // The compiler masks the count of a shift, and so may the lifter.
    let is_sample = |mut count: Value| {
        while let Some([inner, mask]) = program.matching(count, Op::And)
            && program.constant(mask) == Some(31)
        {
            count = inner;
        }
        is(count, Builtin::SampleId)
    };
    let is_own_bit =
        |value| program.matching(value, Op::Shl).is_some_and(|[one, count]| is_one(one) && is_sample(count));
    let is_coverage = |value: Value| is(value, Builtin::SampleMask);
    let starts_at_own_bit =
        |value| program.matching(value, Op::UShr).is_some_and(|[bits, count]| is_coverage(bits) && is_sample(count));
    let has_other_bits = |&value: &Value| is_coverage(value) || starts_at_own_bit(value);
    let keeps_own_bit = |bits, mask| is_coverage(bits) && is_own_bit(mask) || starts_at_own_bit(bits) && is_one(mask);
    let sees_others = |user: Value| match (program.op_of(user), program.args(user)) {
        (Op::And, &[x, y]) if keeps_own_bit(x, y) || keeps_own_bit(y, x) => false,
        (Op::Output(Io::Builtin(Builtin::SampleMask), _), &[.., bits]) if is_coverage(bits) => false,
        (_, args) => !starts_at_own_bit(user) && args.iter().any(has_other_bits),
    };
    let mut edges = program.blocks.iter().flat_map(|(_, block)| block.terminator.edges());
    if program.instructions().any(sees_others) || edges.any(|edge| edge.args.iter().any(has_other_bits)) {
        return Err(Error::invalid("it reads the SV_Coverage of other samples, so it needs a `sample_pass` for each"));
    }
    Ok(())
}
