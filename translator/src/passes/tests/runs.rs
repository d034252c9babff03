//! Long runs of arithmetic that keep denormals, on a device that flushes them.

use fastrand::Rng;

use super::random::run;
use super::without;
use crate::Feature;
use crate::ir::Op::*;
use crate::ir::parse::test_interface;
use crate::ir::{Align, Builder, Denormals, Handle, Interface, Memory, Op, Program, Terminator, Type, Value, verify};
use crate::passes::denormals::denormals;

/// A single of few digits, so that sums cancel, and mostly near a size at which a test of a run changes its answer.
fn single(random: &mut Rng) -> u32 {
    let exponent = random.choice([3, 3, 24, 48, 64, 79, 87, 87, 87, 107, 127, 175, 240]).unwrap() + random.u32(..7) - 3;
    let fraction = random.choice([0, 1, 2, 0x40_0000, 0x7f_ffff]).unwrap();
    u32::from(random.bool()) << 31 | exponent << 23 | fraction
}

/// A block that computes all of `ops` from three words, and only then stores the results.
fn program(ops: &[Op], mut operand: impl FnMut(&mut Builder, &[Value]) -> Value) -> Program {
    let mut b = Builder::new(Interface { denormals32: Denormals::Preserve, ..test_interface() }, 0);
    let mut words: Vec<Value> =
        (0..3).map(|at| b.typed(Op::LoadConstant(Memory::new(2), Align::Word), Type::I32, (0, at))).collect();
    for &op in ops {
        let args: Vec<Value> = op.signature().operands.iter().map(|_| operand(&mut b, &words)).collect();
        words.push(b.emit(op, Type::F32, &args));
    }
    for (at, &word) in (0u32..).zip(&words) {
        b.op(Store(Memory::new(0), Align::Word), (true, 0, at, word));
    }
    b.finish()
}

fn kept(program: Program) -> Program {
    let program = denormals(program, &without(&[Feature::DenormPreserve32]));
    verify(&program).unwrap();
    program
}

#[test]
fn no_denormal_slips_past_the_tests() {
    let random = &mut Rng::with_seed(1);
    let plain = |bits: u64| if f32::from_bits(bits as u32).is_nan() { !0 } else { bits };
    for _ in 0..1000 {
        let ops =
            [(); 5].map(|()| random.choice([FAdd, FSub, FSub, FMul, FMul, Fma, Fma, Fma, FMax, FNeg, Sqrt]).unwrap());
        let before = program(&ops, |b, words| match random.u32(..4) {
            0 => b.literal(single(random)),
            _ => *random.choice(words).unwrap(),
        });
        let after = kept(before.clone());
        for _ in 0..30 {
            let inputs = [(); 3].map(|()| single(random));
            let [got, expected] = [(&after, true), (&before, false)]
                .map(|(program, flushes)| run(program, inputs, flushes).into_iter().map(plain).collect::<Vec<_>>());
            assert_eq!(got, expected, "{inputs:#x?}\n{before}\n{after}");
        }
    }
}

#[test]
fn a_large_constant_addend_spares_the_tests() {
    let mut operands = 0..;
    // x * 0.5 + 0.25, and then that result squared plus 0.25.
    let after = kept(program(&[Fma, Fma], |b, words| match operands.next().unwrap() {
        0 | 3 | 4 => words[words.len() - 1],
        1 => b.literal(0.5f32),
        _ => b.literal(0.25f32),
    }));
    assert!(!after.has_branches(), "{after}");
}

#[test]
fn a_run_branches_once() {
    let after = kept(program(&[FAdd, FMul, FSub, FMul, FAdd, FMul], |_, words| words[words.len() - 1]));
    let branches = after.blocks.iter().filter(|(_, block)| matches!(block.terminator, Terminator::Branch(..)));
    assert_eq!(branches.count(), 1, "{after}");
}
