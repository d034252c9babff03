//! The passes between a front end and a back end, in the order in which they run.

mod arms;
mod bounds;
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
mod traffic;
mod visibility;
mod waves;

pub use self::waves::Choice;
use crate::error::Result;
use crate::ir::{Kind, Op, Program, Value, verify};
use crate::{Lowering, Options, Target};

/// Takes a front end's program to one that a back end can emit for `target`.
pub fn run(mut program: Program, target: &Target, options: &Options) -> Result<(Program, Choice)> {
    let mut plain = None;
    program = checked(program)?;
    if options.optimise {
        // Making lanes run alone propagates too, and its proof needs that first only where phis go round.
        let can_wait = program.may_have([Kind::Any]) && !program.may_loop();
        if !can_wait {
            propagate::propagate(&mut program);
        }
        plain = waves::lower_plain_waves(&mut program, options.exact_waves);
        // Any other choice of a lowering needs clean masks. For the rest, the round that `lower` makes is enough.
        if plain.is_none() {
            if can_wait {
                propagate::propagate(&mut program);
            }
            program = simplify::simplify(&checked(program)?);
        }
    }
    let choice;
    (program, choice) = match plain {
        Some(choice) => (program, choice),
        None => waves::lower_waves(checked(program)?, target, options.exact_waves)?,
    };
    if options.optimise {
        if choice.lowering != Lowering::PerLane {
            propagate::propagate(&mut program);
        }
        if may_hide_idioms(&program) {
            program = simplify::simplify(&checked(program)?);
        }
    }
    program = interpolation::interpolation(checked(program)?, target)?;
    program = interpolation::copy_outputs(program, &options.output_copies);
    program = denormals::denormals(program, target)?;
    if options.optimise {
        bounds::bounds(&mut program);
    }
    let mut traffic = traffic::Traffic::default();
    if traffic::Traffic::may_matter(&program) {
        traffic = traffic::Traffic::new(&program, &crate::ir::Cfg::new(&program));
        visibility::visibility(&mut program, &traffic);
    }
    program = checked(lower::lower(&checked(program)?, target, &traffic, options.optimise))?;
    program = interpolation::expose_weights(program, target)?;
    program = helper_loads::helper_loads(program, target);
    if options.optimise {
        arms::arms(&mut program);
    }
    retype::retype(&mut program);
    denormals::keep_native_modes(&mut program.interface, target);
    Ok((program, choice))
}

/// Whether late operations are left that may form a known pattern, now that no masked write stands between them.
/// `lower` simplifies too, but by then it has replaced them.
fn may_hide_idioms(program: &Program) -> bool {
    let is_suspect = |value: Value| match program.op_of(value) {
        Op::Reciprocal => true,
        Op::Interpolate(..) => !interpolation::has_known_weights(program, value),
        Op::FToUSat | Op::FToSSat => program.op_of(program.args(value)[0]) == Op::Trunc,
        Op::FMulLegacy => program.args(value)[0] == program.args(value)[1],
        _ => false,
    };
    program.may_have([Kind::Reciprocal, Kind::Interpolate, Kind::FToUSat, Kind::FToSSat, Kind::FMulLegacy])
        && program.instructions().any(is_suspect)
}

/// Verifies between passes in tests, and in other builds with debug assertions.
fn checked(program: Program) -> Result<Program> {
    program.check_budget()?;
    if cfg!(debug_assertions) {
        verify(&program)?;
    }
    Ok(program)
}
