//! The passes between a front end and a back end, in the order in which they run.

mod dead;
mod interpolation;
mod lower;
mod propagate;
mod ranges;
mod retype;
mod simplify;
mod waves;

pub use self::waves::Choice;
use crate::error::Result;
use crate::ir::{Denormals, Program, verify};
use crate::{Feature, Options, Target};

/// Takes a front end's program to one that a back end can emit for `target`.
pub fn run(mut program: Program, target: &Target, options: &Options) -> Result<(Program, Choice)> {
    let optimise = |mut program: Program| {
        if options.optimise {
            propagate::propagate(&mut program);
            program = simplify::simplify(&checked(program)?);
        }
        checked(program)
    };
    program = optimise(checked(program)?)?;
    let choice;
    (program, choice) = waves::lower_waves(program, target, options.exact_waves)?;
    program = optimise(checked(program)?)?;
    program = interpolation::interpolation(program, target)?;
    if !target.has(Feature::DenormFlush32) || program.interface.denormals32 != Denormals::Flush {
        program.interface.denormals32 = Denormals::Either;
    }
    if !target.has(Feature::DenormPreserve64) || program.interface.denormals64 != Denormals::Preserve {
        program.interface.denormals64 = Denormals::Either;
    }
    program = lower::lower(&program, target);
    program = optimise(checked(program)?)?;
    retype::retype(&mut program);
    Ok((program, choice))
}

/// Verifies between passes in tests, and in other builds with debug assertions.
fn checked(program: Program) -> Result<Program> {
    if cfg!(debug_assertions) {
        verify(&program)?;
    }
    Ok(program)
}
