//! Maps a guest's waves to the host's invocations, by the cheapest way that gives the same results.
//!
//! The hardware forms the waves of a compute shader in a fixed way, so their lanes may run alone
//! only if [`independence`] proves that none can tell. It may form those of a graphics stage in any
//! way that keeps quads whole, so one vertex, or one quad, is a wave that it could have formed.
//!
//! `docs/waves.md` is the guide to these files.

mod addresses;
mod convergence;
mod drain;
mod flags;
mod footprint;
mod future;
mod gates;
mod group;
mod halves;
mod hazards;
mod idle;
mod independence;
mod inductions;
#[cfg(test)]
mod interpreter;
mod kills;
mod leaks;
mod lockstep;
mod patches;
mod polls;
mod records;
mod rendezvous;
mod reroute;
mod spread;
#[cfg(test)]
mod tests;
mod uniformity;
mod watchers;
mod waterfall;
mod wave_memory;
mod widen;

use std::cell::LazyCell;

use self::convergence::Convergence;
use self::gates::Gates;
use self::group::Group;
pub use self::group::{lone_lane, quad_any_by_swaps};
pub use self::patches::{part_control_points, serialise_control_points};
use self::uniformity::Uniformity;
use self::waterfall::{Leftovers, drain_waterfalls};
use super::propagate::{Company, Propagation, propagate};
use super::simplify::simplify;
use crate::error::{Error, Result};
use crate::ir::{
    Cfg, Class, Dominators, Flow, Interface, Kind, MemoryDecl, Op, Program, Type, Value, remove_dead_code, sources_of,
};
use crate::{Feature, Lowering, Options, Stage, Target};

/// The lowering that was picked, and why.
pub struct Choice {
    pub lowering: Lowering,
    pub reason: &'static str,
    /// The size of the full subgroups that the pipeline needs, if it needs any.
    pub subgroup_size: Option<u32>,
}

impl Choice {
    pub const NO_WAVES: Self = Self::per_lane("the guest has no waves");
    const INDEPENDENT: Self = Self::per_lane("no lane depends on the others of its wave");
    const ORDERED: Self = Self::per_lane("barriers order the lanes that may meet in memory");

    const fn per_lane(reason: &'static str) -> Self {
        Self { lowering: Lowering::PerLane, reason, subgroup_size: None }
    }

    /// For a program that is written for certain subgroup sizes, the lowering that pins the pipeline to one.
    pub fn for_named_size(interface: &Interface, target: &Target) -> Result<Option<Self>> {
        let (Some([least, most]), size) = (interface.subgroup_sizes, target.subgroup_size) else { return Ok(None) };
        if !(least..=most).contains(&size) {
            return Err(Error::unsupported(format_args!("a wave size of {least} on subgroups of {size}")));
        }
        if !interface.workgroup_size[0].is_multiple_of(size) {
            return Err(Error::unsupported("a wave size that does not divide the workgroup"));
        }
        Ok(Some(Self { lowering: Lowering::WholeWave, reason: "it names its wave size", subgroup_size: Some(size) }))
    }
}

/// Removes every wave operation but those that [`lone_lane`] replaces, and leaves only barriers that Vulkan defines.
pub fn lower(mut program: Program, target: &Target, options: &Options) -> Result<(Program, Choice)> {
    let &Options { optimise, exact_waves: exact, .. } = options;
    // Making lanes run alone propagates too, and its proof needs clean masks beforehand only in loops.
    let can_wait = program.may_have([Kind::Any]) && !program.may_loop();
    if optimise && !can_wait {
        propagate(&mut program);
    }
    let Some(wave_size) = program.interface.wave_size else { return Ok((program, Choice::NO_WAVES)) };
    let had_masks = program.interface.flow == Flow::Lockstep;
    let mut verdict = if exact { Verdict::Together } else { Verdict::Open };
    if !had_masks {
        if !exact && is_plainly_alone(&program) {
            return Ok((program, Choice::INDEPENDENT));
        }
        let cfg = Cfg::new(&program);
        remove_dead_code(&mut program, &cfg);
        if !exact && program.all_notable().all(|value| program.op_of(value).class() != Class::Wave) {
            let uniformity = Uniformity::new(&program, &cfg);
            let mut conditions = cfg.order.iter().filter_map(|&block| program.blocks[block].terminator.condition());
            if !program.interface.keeps_quads || conditions.all(|condition| uniformity.is_uniform(condition)) {
                if hazards::are_absent(&uniformity) {
                    return Ok((settle_barriers(program, target)?, Choice::INDEPENDENT));
                }
                verdict = Verdict::Alone;
            }
        }
        program = lockstep::lockstep(&program)?;
        propagate(&mut program);
    } else if optimise && !exact && part_plain_lanes(&mut program) {
        return Ok((settle_barriers(program, target)?, Choice::INDEPENDENT));
    } else if optimise && can_wait {
        propagate(&mut program);
    }
    if optimise {
        program = simplify(&program);
        if passes_mask_unchanged(&program) {
            propagate(&mut program);
            program = simplify(&program);
        }
        if inductions::tie_counters(&mut program) {
            program = simplify(&program);
        }
    }
    program = polls::yield_at_polls(wave_memory::make_private(program))?;
    if optimise && verdict == Verdict::Open {
        program = without_idioms(program, target);
    }
    let (mut program, choice) = lower_lockstep(program, wave_size, target, verdict)?;
    // A guest's own masks were propagated before widening, which adds to that only where it decides a branch.
    if optimise && choice.lowering != Lowering::PerLane && (!had_masks || has_decided_branch(&program)) {
        propagate(&mut program);
    }
    Ok((program, choice))
}

/// Whether straight code has nothing by which a lane could tell of another, so that not even its dead code matters here.
fn is_plainly_alone(program: &Program) -> bool {
    let is_social = |value: Value| match program.op_of(value) {
        Op::Output(..) => false,
        op => op.has_effect() || op.class() == Class::Wave,
    };
    program.blocks.len() == 1 && !program.may_have([Kind::Interpolate]) && !program.all_notable().any(is_social)
}

fn has_decided_branch(program: &Program) -> bool {
    program.blocks.iter().any(|(_, data)| matches!(data.terminator.condition(), Some(Value::TRUE | Value::FALSE)))
}

/// Whether a loop is plainly seen to give one of its masks back as it got it. What depends on that mask may fold now.
fn passes_mask_unchanged(program: &Program) -> bool {
    let is_unchanged = |(&phi, &arg): (&Value, &Value)| phi == arg && program.ty(phi) == Type::Bool;
    let mut edges = program.blocks.iter().flat_map(|(_, data)| data.terminator.edges());
    program.may_loop() && edges.any(|edge| program.blocks[edge.to].phis.iter().zip(&edge.args).any(is_unchanged))
}

/// What is known beforehand of whether lanes may run alone, hazards aside.
#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Open,
    Alone,
    Together,
}

/// Rewrites the idioms that use the wave only because the guest has no other way to say them.
fn without_idioms(mut program: Program, target: &Target) -> Program {
    drain(&mut program, Leftovers::KeepLoop);
    if kills::demote_kills(&mut program, target.has(Feature::Demote)) {
        propagate(&mut program);
    }
    if program.may_have([Kind::ReadFirst]) && program.may_loop() {
        // The proof for per-lane shows that no value from another lane has an effect, and so that no leftover has.
        let mut drained = program.clone();
        if drain(&mut drained, Leftovers::Replace) && has_independent_lanes(&mut drained) {
            return drained;
        }
    }
    program
}

/// Says whether there was a waterfall.
fn drain(program: &mut Program, leftovers: Leftovers) -> bool {
    // A loop for an image may hold one for its sampler.
    const DEEPEST_WATERFALL: usize = 3;
    let mut depth = 0;
    while depth < DEEPEST_WATERFALL && drain_waterfalls(program, leftovers) {
        propagate(program);
        *program = simplify(program);
        depth += 1;
    }
    depth > 0
}

fn has_independent_lanes(program: &mut Program) -> bool {
    let cfg = Cfg::new(program);
    remove_dead_code(program, &cfg);
    Findings::new(program, &cfg).shows_independence(&cfg, &Dominators::new(&cfg), &mut None)
}

/// Makes each lane a wave by itself, if that is seen to be right before the program is simplified, as it is for most.
fn part_plain_lanes(program: &mut Program) -> bool {
    // What is proved about these needs simplified indices and lane numbers.
    let is_local =
        |(_, memory): (_, &MemoryDecl)| matches!(memory, MemoryDecl::Shared { .. } | MemoryDecl::Private { .. });
    let looks_around = program.may_have([Kind::ReadLane, Kind::Shuffle, Kind::LaneId, Kind::WaveId]);
    let kills_quads = program.may_have([Kind::QuadAny]) && program.may_have([Kind::Discard]);
    if looks_around || kills_quads || program.interface.memories.iter().any(is_local) {
        return false;
    }
    let cfg = Cfg::new(program);
    // A front end leaves little dead code. It matters where masks were cleaned up, or where it may mislead a pass.
    if cfg.has_loops || program.interface.stage == Stage::Pixel || program.may_have([Kind::Ballot, Kind::LaneBit]) {
        remove_dead_code(program, &cfg);
    }
    if program.may_have([Kind::Ballot, Kind::LaneBit]) {
        return false;
    }
    let (dominators, mut alone) = (Dominators::new(&cfg), None);
    let is_plain = Findings::new(program, &cfg).shows_independence(&cfg, &dominators, &mut alone);
    if is_plain {
        part_lanes(program, &cfg, &dominators, alone);
    }
    is_plain
}

/// What the choice of a lowering depends on.
struct Findings<'a> {
    uniformity: Uniformity<'a>,
    counts_lanes: bool,
}

impl<'a> Findings<'a> {
    fn new(program: &'a Program, cfg: &'a Cfg) -> Self {
        let uniformity = Uniformity::new(program, cfg);
        Self { counts_lanes: uniformity.counts_lanes(), uniformity }
    }

    /// Whether the lanes can run alone with nothing to order them.
    fn shows_independence<'p>(
        &self,
        cfg: &'p Cfg,
        dominators: &'p Dominators,
        alone: &mut Option<Propagation<'p>>,
    ) -> bool {
        hazards::are_absent(&self.uniformity) && self.obstacle(cfg, dominators, alone).is_none()
    }

    /// Why the lanes cannot run alone, hazards aside. If the proof has worked out a lone lane's run, it leaves that
    /// in `alone`.
    fn obstacle<'p>(
        &self,
        cfg: &'p Cfg,
        dominators: &'p Dominators,
        alone: &mut Option<Propagation<'p>>,
    ) -> Option<&'static str> {
        const COUNTS: &str = "it reads other lanes, or uses a mask as a number";
        let (uniformity, program) = (&self.uniformity, self.uniformity.program);
        if self.counts_lanes && !uniformity.may_count_for_nothing() {
            return Some(COUNTS);
        }
        let needs_proof = matches!(program.interface.stage, Stage::Compute | Stage::Pixel) || self.counts_lanes;
        let obstacle = needs_proof.then(|| independence::obstacle(uniformity, cfg, dominators, alone))?;
        obstacle.map(|reason| if self.counts_lanes { COUNTS } else { reason })
    }
}

/// Makes each lane a wave by itself.
fn part_lanes(program: &mut Program, cfg: &Cfg, dominators: &Dominators, mut alone: Option<Propagation<'_>>) {
    if program.interface.stage == Stage::Pixel && forget_helpers(program, cfg) {
        alone = None;
    }
    // With no branch, `lower` folds all that depends on a lane's existence, and only pixels' passes need it sooner.
    let hides_values =
        program.may_have([Kind::LaneExists]) && (program.has_branches() || program.interface.stage == Stage::Pixel);
    if hides_values || program.may_have([Kind::Any, Kind::QuadAny, Kind::ReadFirst]) {
        alone.unwrap_or_else(|| Propagation::solve(program, cfg, dominators, Company::Alone)).apply(program);
    }
}

fn lower_lockstep(
    mut program: Program,
    wave_size: u32,
    target: &Target,
    verdict: Verdict,
) -> Result<(Program, Choice)> {
    let cfg = Cfg::new(&program);
    let (dominators, mut alone) = (Dominators::new(&cfg), None);
    remove_dead_code(&mut program, &cfg);
    let findings = Findings::new(&program, &cfg);
    let hazards = hazards::find(&findings.uniformity);
    let obstacle = match verdict {
        Verdict::Open => findings.obstacle(&cfg, &dominators, &mut alone),
        Verdict::Alone => None,
        Verdict::Together => Some("exact waves were asked for"),
    };
    if obstacle.is_none() && hazards.is_empty() {
        part_lanes(&mut program, &cfg, &dominators, alone);
        return Ok((settle_barriers(program, target)?, Choice::INDEPENDENT));
    }
    if obstacle.is_none()
        && let Some(gates) = Gates::plan(&program, &cfg, &dominators, &hazards)
    {
        part_lanes(&mut program, &cfg, &dominators, alone);
        return Ok((gates.build(program, &cfg)?, Choice::ORDERED));
    }
    let convergence = LazyCell::new(|| Convergence::new(&program, &cfg));
    if obstacle.is_none()
        && let Some((mut stopped, stops)) =
            Gates::stops_before_loops(&program, &cfg, &dominators, &convergence, &hazards)
        && let hazards = hazards::find_beside(&Uniformity::new(&stopped, &cfg), &stops)
        && let Some(gates) = Gates::plan(&stopped, &cfg, &dominators, &hazards)
    {
        part_lanes(&mut stopped, &cfg, &dominators, None);
        return Ok((gates.build(stopped, &cfg)?, Choice::ORDERED));
    }

    let (Findings { uniformity, counts_lanes }, stage) = (findings, program.interface.stage);
    let (group, lowering) = match stage {
        Stage::Compute => (subgroup_for(wave_size, target)?, Lowering::WholeWave),
        Stage::Pixel => (Group::Quad, Lowering::PartialWave),
        _ => (Group::Single, Lowering::PartialWave),
    };
    // Lanes that were never launched matter only to a program that can look at them.
    let lanes = if stage == Stage::Compute || counts_lanes { wave_size } else { group.size() };
    let mut wide = widen::widen(&program, &cfg, &uniformity, &hazards, group, lanes)?;
    if program.may_have([Kind::Barrier]) && widen::has_spare_waves(&program.interface, group)
        || branches_among_barriers(&program) && convergence.has_divergent_barrier(&program, &cfg)
    {
        wide = rendezvous::rendezvous(&wide, target)?;
    }
    let reason = obstacle.unwrap_or("lanes may meet in memory where no barrier can stand");
    Ok((wide, Choice { lowering, reason, subgroup_size: group.subgroup() }))
}

/// Unless this holds, the waves of a workgroup surely reach the same barriers.
fn branches_among_barriers(program: &Program) -> bool {
    let has_company = program.interface.wave_size.is_some_and(|size| program.interface.workgroup_len() > size);
    has_company && program.may_have([Kind::Barrier]) && program.has_branches()
}

/// For a program whose lanes run alone.
fn settle_barriers(program: Program, target: &Target) -> Result<Program> {
    let cfg = branches_among_barriers(&program).then(|| Cfg::new(&program));
    if !cfg.is_some_and(|cfg| Convergence::new(&program, &cfg).has_divergent_barrier(&program, &cfg)) {
        return Ok(program);
    }
    let mut program = rendezvous::rendezvous(&program, target)?;
    propagate(&mut program);
    Ok(program)
}

/// The invocations that carry a wave of a compute shader: a subgroup as near to the wave's size as the device has.
fn subgroup_for(wave_size: u32, target: &Target) -> Result<Group> {
    target.require(Feature::SubgroupVote)?;
    match target.subgroup_sizes.map_or(target.subgroup_size, |[least, most]| wave_size.min(most).max(least)) {
        size if !size.is_power_of_two() || !(4..=128).contains(&size) => {
            Err(Error::unsupported(format_args!("a whole wave on subgroups of {size}")))
        }
        size if size > wave_size => Ok(Group::Part { size: wave_size, subgroup: size }),
        size => Ok(Group::Subgroup(size)),
    }
}

/// Lets helper pixels run as if they were covered, unless a quad or an atomic could notice: the
/// device drops their writes anyway. That frees the code after the last derivative of its exec tests.
/// Says whether it did.
fn forget_helpers(program: &mut Program, cfg: &Cfg) -> bool {
    if !program.may_have([Kind::IsLive]) {
        return false;
    }
    let tests: Vec<Value> = program.all_notable().filter(|&value| program.op_of(value) == Op::IsLive).collect();
    let is_atomic = |value: Value| matches!(program.op_of(value), Op::Atomic(..) | Op::ImageAtomic(..));
    if tests.is_empty() || program.may_have([Kind::Atomic, Kind::ImageAtomic]) && program.instructions().any(is_atomic)
    {
        return false;
    }
    let watched = sources_of(program, cfg, program.all_notable().filter(|&value| program.needs_quad(value)));
    if tests.iter().any(|&test| watched[test]) {
        return false;
    }
    for &test in &tests {
        program.replace_op(test, Op::LaneExists);
    }
    true
}
