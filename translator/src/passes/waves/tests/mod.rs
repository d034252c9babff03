//! Programs must give the same results in the interpreter before and after their waves are lowered.

mod addresses;
mod programs;

use fastrand::Rng;

use self::programs::{Twist, data, interface, output};
use super::{interpreter, lockstep};
use crate::ir::{Align, Builtin, Op, Program, SsaBuilder, Type, verify};
use crate::{Lowering, Options, Target, passes};

/// The buffers after a run.
fn results(program: &Program, subgroup: u32, seed: u64) -> Vec<Vec<u32>> {
    verify(program).unwrap();
    let mut random = Rng::with_seed(seed);
    let buffers = [output(), data()].map(|memory| (memory, (0..1024).map(|_| random.u32(..)).collect()));
    interpreter::run(program, &buffers, subgroup, &mut random)
}

/// Lowers for subgroups of `subgroup`, and checks the results against `expected`.
fn check(program: &Program, expected: &[Vec<u32>], target: &Target, options: &Options, seed: u64) -> passes::Choice {
    let (lowered, choice) = passes::run(program.clone(), target, options, &mut |_, _| {}).unwrap();
    let subgroup = choice.subgroup_size.unwrap_or(target.subgroup_size);
    let agrees = results(&lowered, subgroup, seed) == expected;
    assert!(agrees, "seed {seed}, subgroups of {subgroup}, {}\n{program}\nbecame\n{lowered}", choice.reason);
    choice
}

fn with_subgroups(subgroup_size: u32) -> Target {
    Target { subgroup_size, ..Target::default() }
}

/// Each lane goes round as often as its id says, and adds up which lanes are still with it.
fn ballot_in_a_loop(wave: u32, lanes: u32) -> Program {
    let mut b = SsaBuilder::new(interface(wave, [lanes, 1, 1]), 0);
    let ([turn, sum], [head, after]) = ([(); 2].map(|()| b.variable(Type::I32)), [(); 2].map(|()| b.new_block()));
    let id = b.builtin(Builtin::LocalInvocationId, 0);
    b.jump(head);
    b.begin_open(head);
    let (done, mut total) = (b.read(turn), b.read(sum));
    for word in 0..2 {
        let present = b.op(Op::Ballot(word), true);
        total = b.op(Op::IAdd, [total, present]);
    }
    let (next, turns) = (b.op(Op::IAdd, (done, 1)), b.op(Op::URem, (id, 5)));
    b.write(sum, total);
    b.write(turn, next);
    let again = b.op(Op::ULt, [done, turns]);
    b.branch(again, head, after);
    b.begin(after);
    b.op(Op::Store(output(), Align::Word), (true, 0, id, total));
    b.finish().unwrap()
}

#[test]
fn a_ballot_in_a_loop_that_lanes_leave_is_right_for_any_wave_on_any_subgroup() {
    for (wave, lanes) in [(32, 64), (32, 90), (64, 64), (64, 150), (16, 40)] {
        let program = ballot_in_a_loop(wave, lanes);
        let expected = results(&program, 1, 0);
        let sum_of = |id: u32| {
            let neighbours = (id - id % wave..lanes).take(wave as usize);
            neighbours.map(|other| (1 + (other % 5).min(id % 5)) << (other % wave % 32)).fold(0, u32::wrapping_add)
        };
        assert_eq!(expected[0][..lanes as usize], (0..lanes).map(sum_of).collect::<Vec<_>>());
        for subgroup in [4, 8, 16, 32, 64, 128] {
            let choice = check(&program, &expected, &with_subgroups(subgroup), &Options::default(), 0);
            assert_eq!((choice.lowering, choice.subgroup_size), (Lowering::WholeWave, Some(subgroup)));
        }
    }
}

#[test]
fn lanes_that_leave_a_loop_vote_alone_before_its_join_and_together_after_it() {
    let mut b = SsaBuilder::new(interface(32, [32, 1, 1]), 0);
    let (turn, [head, leaving, join]) = (b.variable(Type::I32), [(); 3].map(|()| b.new_block()));
    let id = b.builtin(Builtin::LocalInvocationId, 0);
    b.name_join(join);
    b.jump(head);
    b.begin_open(head);
    let (done, turns) = (b.read(turn), b.op(Op::And, (id, 3)));
    let (next, again) = (b.op(Op::IAdd, (done, 1)), b.op(Op::ULt, [done, turns]));
    b.write(turn, next);
    b.branch(again, head, leaving);
    for (block, first) in [(leaving, 0), (join, 32)] {
        b.begin(block);
        let (present, index) = (b.op(Op::Ballot(0), true), b.op(Op::IAdd, (id, first)));
        b.op(Op::Store(output(), Align::Word), (true, 0, index, present));
        if block == leaving {
            b.jump(join);
        }
    }
    let program = b.finish().unwrap();
    let expected: Vec<u32> = (0..32).map(|id| 0x1111_1111 << (id % 4)).chain([u32::MAX; 32]).collect();
    for subgroup in [8, 32] {
        let (lowered, _) =
            passes::run(program.clone(), &with_subgroups(subgroup), &Options::default(), &mut |_, _| {}).unwrap();
        assert_eq!(results(&lowered, subgroup, 0)[0][..64], expected);
    }
}

#[test]
fn the_subgroup_is_the_one_nearest_to_the_wave() {
    for (wave, sizes, picked) in [(32, [32, 64], 32), (64, [32, 64], 64), (64, [8, 32], 32), (32, [64, 64], 64)] {
        let target = Target { subgroup_sizes: Some(sizes), ..Target::default() };
        let (_, choice) =
            passes::run(ballot_in_a_loop(wave, 64), &target, &Options::default(), &mut |_, _| {}).unwrap();
        assert_eq!(choice.subgroup_size, Some(picked));
    }
}

#[test]
fn random_programs_agree_before_and_after_lowering() {
    let seeds = std::env::var("VKGUEST_TEST_SEEDS").map_or(0..6 * Twist::ALL.len() as u64, |range| {
        let bounds = range.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
        bounds.expect("VKGUEST_TEST_SEEDS must be FIRST..END")
    });
    let mut reasons = std::collections::BTreeSet::new();
    for seed in seeds {
        let mut random = Rng::with_seed(seed);
        let program = programs::random(Twist::ALL[seed as usize % Twist::ALL.len()], &mut random);
        let (expected, in_lockstep) = (results(&program, 1, seed), lockstep::lockstep(&program).unwrap());
        assert!(results(&in_lockstep, 1, seed) == expected, "seed {seed}\n{program}\nbecame\n{in_lockstep}");

        // With no room to spare, waves that miss one another's barriers must borrow a shared word.
        let max_shared_bytes = if random.bool() { 4 * programs::SHARED_WORDS } else { 1 << 16 };
        let target = Target { max_shared_bytes, ..with_subgroups(4 << random.u32(..6)) };
        let other = Options { exact_waves: random.bool(), optimise: random.bool(), ..Options::default() };
        for (program, options) in
            [(&program, Options::default()), (&in_lockstep, Options::default()), (&program, other)]
        {
            reasons.insert(check(program, &expected, &target, &options, seed).reason);
        }
    }
    assert!(reasons.contains(passes::Choice::ORDERED.reason) && reasons.len() > 4, "{reasons:?}");
}
