//! `SV_Coverage` in a shader that runs for each sample.
//!
//! Direct3D gives such a shader the whole pixel's samples. Vulkan gives it only its own, and has no way to learn the
//! others. So it is refused, unless it looks at no other sample's bit.

use crate::error::{Error, Result};
use crate::ir::{Builtin, Io, Op, Program, Sampling, Value};

/// Call this for a pixel shader whose targets have several samples.
pub fn check(program: &Program) -> Result<()> {
    let is = |value: Value, builtin| program.op_of(value) == Op::Input(Io::Builtin(builtin), 0);
    let runs_for_each_sample = program.interface.varyings.iter().any(|(_, input)| input.sampling == Sampling::Sample)
        || program.instructions().any(|value| is(value, Builtin::SampleId));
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
        return Err(Error::unsupported("the SV_Coverage of other samples, in a shader that runs for each sample,"));
    }
    Ok(())
}
