//! The passes between a front end and a back end, in the order in which they run.

mod arms;
mod bounds;
mod denormals;
mod division;
mod driver;
mod fuse;
mod helper_loads;
mod interpolation;
mod linear;
mod lower;
mod masks;
mod motion;
mod products;
mod propagate;
mod ranges;
mod records;
mod retype;
mod roll;
mod simplify;
mod sink;
#[cfg(test)]
mod tests;
mod traffic;
mod untangle;
mod visibility;
mod waves;
mod workgroup;

pub use self::driver::Observer;
use self::driver::{Job, Pass};
use self::traffic::Traffic;
#[cfg(test)]
pub use self::untangle::untangle;
pub use self::waves::{Choice, part_control_points, serialise_control_points};
use crate::error::Result;
use crate::ir::{Cfg, Kind, Op, Program, Value};
use crate::{Lowering, Options, Target};

const PASSES: &[Pass] = &[
    Pass {
        name: "waves",
        applies: always,
        run: |job| {
            (job.program, job.choice) = waves::lower(job.program.take(), job.target, job.options)?;
            Ok(())
        },
    },
    Pass {
        name: "division",
        applies: |job| job.options.optimise && division::may_divide(&job.program),
        run: |job| job.edit(division::division),
    },
    Pass {
        name: "idioms",
        applies: |job| job.options.optimise && may_hide_idioms(&job.program),
        run: |job| job.copy(|job| simplify::simplify(&job.program)),
    },
    Pass {
        name: "workgroup",
        applies: |job| workgroup::has_unfit_shape(&job.program.interface, job.target),
        run: |job| job.copy(|job| workgroup::flatten(&job.program)),
    },
    Pass {
        name: "interpolation",
        applies: |job| job.program.may_have([Kind::Interpolate]),
        run: |job| job.replace(interpolation::interpolation),
    },
    Pass {
        name: "copy-outputs",
        applies: |job| !job.options.output_copies.is_empty(),
        run: |job| {
            job.program = interpolation::copy_outputs(job.program.take(), &job.options.output_copies);
            Ok(())
        },
    },
    Pass {
        name: "records",
        applies: |job| !job.program.interface.records.is_empty(),
        run: |job| job.replace(|program, _| records::records(&program)),
    },
    Pass { name: "fuse", applies: |job| job.options.fuse_multiply_adds, run: |job| job.edit(fuse::fuse) },
    Pass {
        name: "roll",
        applies: |job| {
            job.options.optimise && job.program.interface.is_unrolled && job.program.value_count() > roll::WORTH_A_LOOP
        },
        run: |job| job.replace(|program, target| Ok(roll::roll(program, target, roll::WORTH_A_LOOP))),
    },
    Pass {
        name: "denormals",
        applies: |job| denormals::lacks_a_mode(&job.program.interface, job.target),
        run: |job| job.replace(|program, target| Ok(denormals::denormals(program, target))),
    },
    Pass {
        name: "sink",
        applies: |job| may_add_branches(job) && sink::may_pay(&job.program),
        run: |job| job.replace(|program, _| Ok(sink::sink(program, sink::WORTH_A_BRANCH))),
    },
    Pass {
        name: "products",
        applies: |job| may_add_branches(job) && products::may_pay(&job.program, job.target),
        run: |job| job.replace(|program, _| Ok(products::products(program, products::WORTH_A_CHECK))),
    },
    Pass { name: "bounds", applies: optimising, run: |job| job.edit(bounds::bounds) },
    Pass {
        name: "visibility",
        applies: |job| Traffic::may_matter(&job.program),
        run: |job| {
            job.traffic = Traffic::new(&job.program, &Cfg::new(&job.program));
            visibility::visibility(&mut job.program, &job.traffic);
            Ok(())
        },
    },
    Pass {
        name: "untangle",
        applies: |job| untangle::is_tangled(&job.program),
        run: |job| job.replace(|program, _| untangle::untangle(program)),
    },
    Pass {
        name: "lower",
        applies: always,
        run: |job| job.copy(|job| lower::lower(&job.program, job.target, &job.traffic, job.options.optimise)),
    },
    Pass {
        name: "weights",
        applies: |job| job.program.may_have([Kind::Barycentric]),
        run: |job| job.replace(interpolation::expose_weights),
    },
    Pass {
        name: "helper-loads",
        applies: |job| helper_loads::is_needed(&job.program, job.target),
        run: |job| job.replace(|program, _| Ok(helper_loads::helper_loads(program))),
    },
    Pass { name: "arms", applies: optimising, run: |job| job.edit(arms::arms) },
    Pass { name: "retype", applies: |job| job.program.may_have([Kind::Phi]), run: |job| job.edit(retype::retype) },
];

/// Takes a front end's program to one that a back end can emit for `target`.
pub fn run(program: Program, target: &Target, options: &Options, observe: Observer<'_>) -> Result<(Program, Choice)> {
    let mut job = Job::new(program, target, options);
    job.run(PASSES, observe)?;
    workgroup::check_limits(&job.program.interface, target)?;
    Ok((job.program, job.choice))
}

fn always(_: &Job<'_>) -> bool {
    true
}

fn optimising(job: &Job<'_>) -> bool {
    job.options.optimise
}

/// Whether a pass may speed the program up by branches on which lanes differ.
fn may_add_branches(job: &Job<'_>) -> bool {
    job.options.optimise && job.choice.lowering == Lowering::PerLane
}

/// Whether late operations are left that may form a known pattern, now that no masked write stands between them.
/// `lower` simplifies too, but by then it has replaced them.
fn may_hide_idioms(program: &Program) -> bool {
    let is_suspect = |value: Value| match program.op_of(value) {
        Op::Interpolate(..) => !interpolation::has_known_weights(program, value),
        Op::FMulLegacy => program.args(value)[0] == program.args(value)[1],
        _ => false,
    };
    program.may_have([Kind::Interpolate, Kind::FMulLegacy]) && program.instructions().any(is_suspect)
}
