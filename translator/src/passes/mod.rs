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
    if program.interface.wave_size.is_none() && options.optimise {
        return Ok((without_waves(checked(program)?, target, options)?, Choice::NO_WAVES));
    }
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

/// A guest without waves has no masks to undo, and its compiler has optimised it. One round is enough.
fn without_waves(mut program: Program, target: &Target, options: &Options) -> Result<Program> {
    if program.blocks.len() > 1 {
        propagate::propagate(&mut program);
    }
    program = interpolation::copy_outputs(program, &options.output_copies);
    program = denormals::denormals(program, target)?;
    program = lower::simplify_and_lower(&program, target);
    program = helper_loads::helper_loads(checked(program)?, target);
    retype::retype(&mut program);
    denormals::keep_native_modes(&mut program.interface, target);
    Ok(program)
}

/// Verifies between passes in tests, and in other builds with debug assertions.
fn checked(program: Program) -> Result<Program> {
    if cfg!(debug_assertions) {
        verify(&program)?;
    }
    Ok(program)
}
