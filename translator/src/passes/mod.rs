//! The passes between a front end and a back end, in the order in which they run.

mod dead;
mod denormals;
mod helper_loads;
mod interpolation;
mod lower;
mod propagate;
mod ranges;
mod retype;
mod simplify;
#[cfg(test)]
mod tests;
mod waves;

pub use self::waves::Choice;
use crate::error::Result;
use crate::ir::{Program, verify};
use crate::{Options, Target};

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
    program = interpolation::copy_outputs(program, &options.output_copies);
    program = denormals::denormals(program, target)?;
    program = lower::lower(&program, target);
    program = optimise(checked(program)?)?;
    program = helper_loads::helper_loads(program, target);
    retype::retype(&mut program);
    denormals::keep_native_modes(&mut program.interface, target);
    Ok((program, choice))
}

/// Verifies between passes in tests, and in other builds with debug assertions.
fn checked(program: Program) -> Result<Program> {
    if cfg!(debug_assertions) {
        verify(&program)?;
    }
    Ok(program)
}
