//! Tessellation: how a patch's data gets from the LS through the HS to the domain shader.
//!
//! On the guest it goes through memory, in a layout that only the three programs know. The hardware may run any patch
//! as a group by itself, so on the host each patch is the first and only one of its group, at offset 0 of each ring.
//!
//! Packing picks one of two [`Route`]s:
//!
//! - **Varyings.** [`trace`] finds the word that each control point reaches at each access, [`layout`] gives those
//!   words places among the host's inputs and outputs, and [`varyings`] rewrites the accesses. This needs control
//!   points that depend on one another only through memory, and stores whose addresses are known.
//! - **The workspace**, which serves for any programs. One invocation runs the LS's wave and then the HS's, and the
//!   memory is a slot of a buffer that the domain shader reads.

mod barriers;
mod bits;
mod homes;
mod layout;
mod order;
mod pack;
mod pins;
mod space;
mod trace;
mod varyings;

use self::homes::Homes;
pub(super) use self::pack::{pack, size_workspace};
pub(super) use self::varyings::clamp_level;
use super::registers::Tessellation;
use super::stored::{Body, Route, Space, damaged};
use crate::Stage;
use crate::error::Result;
use crate::ir::Program;
use crate::passes::{part_control_points, serialise_control_points};

/// A step on the way to varyings, or else why the patch must take the workspace.
type Outcome<T> = std::result::Result<T, &'static str>;

const TANGLED: &str = "the control flow is too tangled to follow";

/// The words of the workspace before its first slot. The first counts the slots that have been taken.
pub(super) const WORKSPACE_HEADER: u32 = 4;

/// A slot of the workspace has the spaces one after another.
pub(super) fn start_in_slot(settings: &Tessellation, space: Space) -> u32 {
    let spaces = [Space::Factors, Space::Lds, Space::OffChip];
    spaces.into_iter().take_while(|&other| other != space).map(|other| settings.words(other)).sum()
}

/// Takes a freshly lifted program of a draw with tessellation to one that the passes know. `body` is its first.
pub(super) fn follow_route(program: Program, body: &Body<'_>, route: &Route) -> Result<Program> {
    let (stage, settings) = (program.interface.stage, body.registers.tessellation()?);
    let Route::Varyings { layout, pins } = route else {
        return if stage == Stage::Hull { serialise_control_points(program) } else { Ok(program) };
    };
    let unfit = |reason: &str| damaged(format_args!("its patch does not fit its layout: {reason}"));
    if !layout.fits(&settings) {
        return Err(unfit("it is too large"));
    }
    let mut program = space::split_accesses(&program);
    part_control_points(&mut program, stage != Stage::Domain);
    // An LS's vertices all fill the same columns, so the first stands for each.
    let points = if stage == Stage::Hull { settings.output_points } else { 1 };
    let events = trace::trace(&program, &pins::known(&program, body, pins), points).map_err(unfit)?;
    let homes = Homes::declare(&mut program.interface, layout, &settings, &events);
    if stage == Stage::Hull {
        barriers::insert_barriers(&mut program, &events, &homes).map_err(unfit)?;
    }
    Ok(varyings::use_varyings(&program, &events, &homes, &settings))
}
