//! Two lowerings for a stage whose wave holds the control points of one patch, as many as the workgroup size says.
//!
//! Such lanes share memory that only the front end can map to the host, and how it does so depends on the lowering. So
//! the front end calls these, before the other passes run.

use super::group::Group;
use super::uniformity::Uniformity;
use super::{Findings, hazards, independence, part_lanes, widen, without_idioms};
use crate::Target;
use crate::error::Result;
use crate::ir::{Cfg, Dominators, Program, remove_dead_code};
use crate::passes::propagate::propagate;
use crate::passes::simplify::simplify;

/// Makes each lane a wave by itself, if no lane can tell or if that `is_proved` already. Says whether it did.
pub fn part_control_points(program: &mut Program, is_proved: bool) -> bool {
    propagate(program);
    *program = without_idioms(simplify(program), &Target::default());
    let cfg = Cfg::new(program);
    remove_dead_code(program, &cfg);
    let (dominators, mut alone) = (Dominators::new(&cfg), None);
    let findings = Findings::new(program, &cfg);
    let is_independent = is_proved
        || hazards::are_absent(&findings.uniformity)
            && (!findings.counts_lanes || findings.uniformity.may_count_for_nothing())
            && independence::obstacle(&findings.uniformity, &cfg, &dominators, &mut alone).is_none();
    if is_independent {
        part_lanes(program, &cfg, &dominators, alone);
        *program = simplify(program);
    }
    is_independent
}

/// Makes one invocation run the whole wave, instruction by instruction. That needs no barrier and no subgroup.
pub fn serialise_control_points(mut program: Program) -> Result<Program> {
    propagate(&mut program);
    let mut program = simplify(&program);
    let cfg = Cfg::new(&program);
    remove_dead_code(&mut program, &cfg);
    let (uniformity, interface) = (Uniformity::new(&program, &cfg), &program.interface);
    let whole_quads = interface.workgroup_len().next_power_of_two().max(4);
    let lanes = interface.wave_size.filter(|_| uniformity.counts_lanes()).unwrap_or(whole_quads);
    let mut serial = widen::widen(&program, &cfg, &uniformity, &[], Group::Single, lanes)?;
    serial.interface.workgroup_size = [1; 3];
    Ok(serial)
}
