//! Runs one workgroup of a compute program, before or after its waves are lowered, with no driver.
//!
//! - In [`Flow::Lockstep`], a wave's lanes make each step together.
//! - In [`Flow::PerLane`], the lanes that are furthest behind do. Blocks must be numbered as in structured source.
//! - With no waves, an invocation waits only where Vulkan says so. Invocations take turns in a random order, each as
//!   far as it can, so that any order which the program takes for granted is soon broken.
//!
//! It panics on what Vulkan or the IR leaves undefined, such as a barrier that only some invocations reach.

mod lane;

use fastrand::Rng;

use self::lane::{Lane, Memories};
use crate::ir::{Block, Class, Flow, Memory, Op, Program, Value};

/// A run with more steps than this is stuck.
const MOST_STEPS: u32 = 20_000_000;

/// Gives the storage buffers after the run. `subgroup` is the size of the host's subgroups.
pub fn run(program: &Program, buffers: &[(Memory, Vec<u32>)], subgroup: u32, random: &mut Rng) -> Vec<Vec<u32>> {
    let interface = &program.interface;
    let count = interface.workgroup_len().next_multiple_of(interface.wave_size.unwrap_or(1));
    let mut machine = Machine {
        program,
        lanes: (0..count).map(|index| Lane::new(program, index, subgroup)).collect(),
        memories: Memories::new(interface, buffers, random),
        steps: 0,
    };
    match interface.wave_size {
        Some(size) => machine.run_waves(size as usize, random),
        None => machine.run_invocations(subgroup as usize, random),
    }
    buffers.iter().map(|(memory, _)| machine.memories.words(*memory).to_vec()).collect()
}

struct Machine<'a> {
    program: &'a Program,
    lanes: Vec<Lane<'a>>,
    memories: Memories,
    steps: u32,
}

impl Machine<'_> {
    fn run_waves(&mut self, size: usize, random: &mut Rng) {
        let flow = self.program.interface.flow;
        if flow == Flow::PerLane {
            self.lanes.truncate(self.program.interface.workgroup_len() as usize);
        }
        let lanes: Vec<usize> = (0..self.lanes.len()).collect();
        let mut waves: Vec<&[usize]> = lanes.chunks(size).collect();
        while self.lanes.iter().any(|lane| lane.place.is_some()) {
            random.shuffle(&mut waves);
            for wave in &waves {
                while let Some(team) = self.furthest_behind(wave) {
                    assert!(flow == Flow::PerLane || team.len() == size, "the lanes of a wave in lockstep have parted");
                    let waits = self.next_op(team[0]) == Some(Op::Barrier);
                    self.step(&team);
                    if waits {
                        break;
                    }
                }
            }
        }
    }

    fn run_invocations(&mut self, size: usize, random: &mut Rng) {
        let all: Vec<usize> = (0..self.lanes.len()).collect();
        let mut subgroups: Vec<Vec<usize>> = all.chunks(size).map(<[usize]>::to_vec).collect();
        loop {
            random.shuffle(&mut subgroups);
            subgroups.iter_mut().for_each(|subgroup| self.run_subgroup(subgroup, random));
            let place = self.lanes[0].place;
            assert!(self.lanes.iter().all(|lane| lane.place == place), "only some invocations reach a barrier");
            if place.is_none() {
                return;
            }
            self.step(&all);
        }
    }

    /// Runs until each invocation has ended or stands at a workgroup's barrier.
    fn run_subgroup(&mut self, subgroup: &mut [usize], random: &mut Rng) {
        let waits = |op: Op| matches!(op.class(), Class::Convergent | Class::Barrier);
        loop {
            random.shuffle(subgroup);
            for &lane in &*subgroup {
                while self.lanes[lane].place.is_some() && !self.next_op(lane).is_some_and(waits) {
                    self.step(&[lane]);
                }
            }
            let is_ready = |&lane: &usize| self.next_op(lane).is_some_and(|op| op != Op::Barrier);
            let Some(first) = subgroup.iter().copied().find(is_ready) else { return };
            let place = self.lanes[first].place;
            let mut team: Vec<usize> =
                subgroup.iter().copied().filter(|&lane| self.lanes[lane].place == place).collect();
            team.sort_unstable();
            self.step(&team);
        }
    }

    fn furthest_behind(&self, wave: &[usize]) -> Option<Vec<usize>> {
        let place: (Block, usize) = wave.iter().filter_map(|&lane| self.lanes[lane].place).min()?;
        Some(wave.iter().copied().filter(|&lane| self.lanes[lane].place == Some(place)).collect())
    }

    fn next_op(&self, lane: usize) -> Option<Op> {
        self.lanes[lane].next().map(|value| self.program.op_of(value))
    }

    /// Runs the next instruction or terminator of lanes that stand at the same place.
    fn step(&mut self, team: &[usize]) {
        self.steps += 1;
        assert!(self.steps < MOST_STEPS, "the program does not end");
        let Some(value) = self.lanes[team[0]].next() else {
            return team.iter().for_each(|&lane| self.lanes[lane].leave_block());
        };
        for &lane in team {
            let result = match self.program.op_of(value).class() {
                Class::Wave | Class::Convergent => self.across_lanes(value, lane, team),
                Class::Barrier => 0,
                _ => self.lanes[lane].compute(value, &mut self.memories),
            };
            self.lanes[lane].finish(value, result);
        }
    }

    fn across_lanes(&self, value: Value, lane: usize, team: &[usize]) -> u128 {
        let (program, op) = (self.program, self.program.op_of(value));
        let size = program.interface.wave_size.unwrap_or(self.lanes[lane].subgroup) as usize;
        let arg = |lane: usize, position: usize| self.lanes[lane].read(program.args(value)[position]);
        let ballot = |position: usize| team.iter().map(|&other| arg(other, position) << (other % size)).sum::<u128>();
        let in_lane = |place: u128| {
            let source = lane - lane % size + place as usize;
            assert!(team.contains(&source), "{op:?} reads a lane that is not there");
            arg(source, 0)
        };
        match op {
            Op::Any | Op::SubgroupAny => (ballot(0) != 0).into(),
            Op::Ballot(word) => ballot(0) >> (32 * word) & u128::from(u32::MAX),
            Op::SubgroupBallot => ballot(0),
            Op::ReadFirst if ballot(1) == 0 => in_lane(0),
            Op::ReadFirst => in_lane(ballot(1).trailing_zeros().into()),
            Op::ReadLane | Op::Shuffle | Op::SubgroupShuffle => in_lane(arg(lane, 1)),
            _ => panic!("{op:?} is not interpreted"),
        }
    }
}
