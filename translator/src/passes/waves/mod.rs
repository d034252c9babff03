//! Maps a guest's waves to the host's invocations, by the cheapest way that gives the same results.
//!
//! The hardware forms the waves of a compute shader in a fixed way, so their lanes may run alone
//! only if [`independence`] proves that none can tell. It may form those of a graphics stage in any
//! way that keeps quads whole, so one vertex, or one quad, is a wave that it could have formed.

mod footprint;
mod group;
mod hazards;
mod idle;
mod independence;
mod spread;
mod uniformity;
mod widen;

use self::group::Group;
pub use self::group::{lone_lane, quad_any_by_swaps};
use self::uniformity::Uniformity;
use super::dead::remove_dead_code;
use super::propagate::{Company, Propagation};
use crate::error::{Error, Result};
use crate::ir::{Cfg, Dominators, Interface, Kind, MemoryDecl, Op, Program, Value, sources_of};
use crate::{Feature, Lowering, Stage, Target};

/// The lowering that was picked, and why.
pub struct Choice {
    pub lowering: Lowering,
    pub reason: &'static str,
}

impl Choice {
    pub const NO_WAVES: Self = Self { lowering: Lowering::PerLane, reason: "the guest has no waves" };

    /// For a program that is written for certain subgroup sizes, the lowering that pins the pipeline to one.
    pub fn for_named_size(interface: &Interface, target: &Target) -> Result<Option<Self>> {
        let (Some([least, most]), size) = (interface.subgroup_sizes, target.subgroup_size) else { return Ok(None) };
        if !(least..=most).contains(&size) {
            return Err(Error::unsupported(format_args!("a wave size of {least} on subgroups of {size}")));
        }
        if !interface.workgroup_size[0].is_multiple_of(size) {
            return Err(Error::unsupported("a wave size that does not divide the workgroup"));
        }
        Ok(Some(Self { lowering: Lowering::WholeWave, reason: "it names its wave size" }))
    }
}

/// As [`lower_waves`], if the lanes are seen to be independent even before the program is simplified, as most are.
pub fn lower_plain_waves(program: &mut Program, exact: bool) -> Option<Choice> {
    if program.interface.wave_size.is_none() {
        return Some(Choice::NO_WAVES);
    }
    // What is proved about these needs simplified indices and lane numbers.
    let is_local =
        |(_, memory): (_, &MemoryDecl)| matches!(memory, MemoryDecl::Shared { .. } | MemoryDecl::Private { .. });
    let looks_around = program.may_have([Kind::ReadLane, Kind::Shuffle, Kind::LaneId, Kind::WaveId]);
    if exact || looks_around || program.interface.memories.iter().any(is_local) {
        return None;
    }
    let cfg = Cfg::new(program);
    remove_dead_code(program, &cfg);
    if program.may_have([Kind::Ballot, Kind::LaneBit]) {
        return None;
    }
    let (dominators, mut alone) = (Dominators::new(&cfg), None);
    let is_plain = Findings::new(program, &cfg).obstacle(program, &cfg, &dominators, &mut alone).is_none();
    is_plain.then(|| part_lanes(program, &cfg, &dominators, alone))
}

/// What the choice of a lowering depends on.
struct Findings<'a> {
    uniformity: Uniformity<'a>,
    has_quads: bool,
    counts_lanes: bool,
    hazards: Vec<Value>,
}

impl<'a> Findings<'a> {
    fn new(program: &'a Program, cfg: &'a Cfg) -> Self {
        let (uniformity, stage) = (Uniformity::new(program, cfg), program.interface.stage);
        Self {
            has_quads: stage == Stage::Pixel && program.instructions().any(|value| program.needs_quad(value)),
            counts_lanes: uniformity.counts_lanes(),
            hazards: if stage == Stage::Compute { hazards::find(program, cfg, &uniformity) } else { Vec::new() },
            uniformity,
        }
    }

    /// Why the lanes cannot run alone. If the proof has worked out a lone lane's run, it leaves that in `alone`.
    fn obstacle<'p>(
        &self,
        program: &Program,
        cfg: &'p Cfg,
        dominators: &'p Dominators,
        alone: &mut Option<Propagation<'p>>,
    ) -> Option<&'static str> {
        if self.counts_lanes {
            Some("it reads other lanes, or uses a mask as a number")
        } else if !self.hazards.is_empty() {
            Some("lanes may exchange data through memory with no barrier")
        } else if program.interface.stage == Stage::Compute || self.has_quads {
            independence::obstacle(program, cfg, dominators, &self.uniformity, alone)
        } else {
            None
        }
    }
}

/// Makes each lane a wave by itself.
fn part_lanes(program: &mut Program, cfg: &Cfg, dominators: &Dominators, mut alone: Option<Propagation<'_>>) -> Choice {
    if program.interface.stage == Stage::Pixel && forget_helpers(program, cfg) {
        alone = None;
    }
    if program.may_have([Kind::Any, Kind::QuadAny, Kind::ReadFirst, Kind::LaneExists]) {
        alone.unwrap_or_else(|| Propagation::solve(program, cfg, dominators, Company::Alone)).apply(program);
    }
    Choice { lowering: Lowering::PerLane, reason: "no lane depends on the others of its wave" }
}

/// Removes every wave operation but those that [`lone_lane`] replaces.
pub fn lower_waves(mut program: Program, target: &Target, exact: bool) -> Result<(Program, Choice)> {
    let Some(wave_size) = program.interface.wave_size else {
        return Ok((program, Choice::NO_WAVES));
    };
    let cfg = Cfg::new(&program);
    let (dominators, mut alone) = (Dominators::new(&cfg), None);
    remove_dead_code(&mut program, &cfg);
    let findings = Findings::new(&program, &cfg);
    let obstacle = match exact {
        true => Some("exact waves were asked for"),
        false => findings.obstacle(&program, &cfg, &dominators, &mut alone),
    };
    let Some(reason) = obstacle else {
        let choice = part_lanes(&mut program, &cfg, &dominators, alone);
        return Ok((program, choice));
    };
    let (Findings { uniformity, has_quads, counts_lanes, hazards }, stage) = (findings, program.interface.stage);
    let (group, lowering) = match stage {
        Stage::Compute => (Group::Subgroup(subgroup_size(target, wave_size)?), Lowering::WholeWave),
        Stage::Pixel if has_quads || counts_lanes || exact => (Group::Quad, Lowering::PartialWave),
        _ => (Group::Single, Lowering::PartialWave),
    };
    // Lanes that were never launched matter only to a program that can look at them.
    let lanes = if stage == Stage::Compute || counts_lanes { wave_size } else { group.size() };
    let wide = widen::widen(&program, &cfg, &uniformity, &hazards, group, lanes)?;
    Ok((wide, Choice { lowering, reason }))
}

fn subgroup_size(target: &Target, wave_size: u32) -> Result<u32> {
    target.require(Feature::SubgroupVote)?;
    match target.subgroup_size {
        size if size.is_power_of_two() && (4..=wave_size).contains(&size) => Ok(size),
        size => Err(Error::unsupported(format_args!("a whole wave on subgroups of {size}"))),
    }
}

/// Lets helper pixels run as if they were covered, unless a quad or an atomic could notice: the
/// device drops their writes anyway. That frees the code after the last derivative of its exec tests.
/// Says whether it did.
fn forget_helpers(program: &mut Program, cfg: &Cfg) -> bool {
    if !program.may_have([Kind::IsLive]) {
        return false;
    }
    let tests: Vec<Value> = program.instructions().filter(|&value| program.op_of(value) == Op::IsLive).collect();
    let is_atomic = |value: Value| matches!(program.op_of(value), Op::Atomic(..) | Op::ImageAtomic(..));
    if tests.is_empty() || program.may_have([Kind::Atomic, Kind::ImageAtomic]) && program.instructions().any(is_atomic)
    {
        return false;
    }
    let watched = sources_of(program, cfg, program.instructions().filter(|&value| program.needs_quad(value)));
    if tests.iter().any(|&test| watched[test]) {
        return false;
    }
    for &test in &tests {
        program.replace_op(test, Op::LaneExists);
    }
    true
}
