//! Two accesses that are said not to meet must not, for any pair of lanes and any values of what is unknown.

use fastrand::Rng;

use super::super::hazards;
use super::super::uniformity::Uniformity;
use super::programs::{data, interface, output};
use crate::ir::{Align, Builder, Builtin, Cfg, Flow, Io, Op, Program, Type, Value};

/// The word index of a lane, made much as shaders make them.
fn address(b: &mut Builder, random: &mut Rng, depth: u32) -> Value {
    let small = |random: &mut Rng| random.choice([1, 2, 3, 4, 8, 12, 16, 48, 64, 65, 256, u32::MAX]).unwrap();
    let Some(depth) = depth.checked_sub(1) else {
        return match random.u8(..8) {
            0 => b.typed(Op::LoadConstant(output(), Align::Word), Type::I32, (0, 0)),
            1 => b.op(Op::LaneId, []),
            2 => b.builtin(Builtin::LocalInvocationId, 1),
            3 | 4 => b.builtin(Builtin::LocalInvocationId, 0),
            _ => b.builtin(Builtin::LocalInvocationIndex, 0),
        };
    };
    let inner = address(b, random, depth);
    match random.u8(..10) {
        0 | 1 => b.op(Op::IAdd, (inner, small(random))),
        2 | 3 => b.op(Op::IMul, (inner, small(random))),
        4 => b.op(Op::Shl, (inner, random.u32(..5))),
        5 => b.op(Op::UShr, (inner, random.u32(..3))),
        6 => b.op(Op::And, (inner, random.choice([31, 63, 0xff_ffff, !3u32, 0xf0]).unwrap())),
        kind => {
            let other = address(b, random, depth / 2);
            b.op([Op::IAdd, Op::ISub, Op::Or][usize::from(kind - 7)], [inner, other])
        }
    }
}

fn evaluate(program: &Program, value: Value, lane: u32, unknown: u32) -> u32 {
    let [width, ..] = program.interface.workgroup_size;
    match program.op_of(value) {
        Op::Const(bits) => bits,
        Op::LoadConstant(..) => unknown,
        Op::LaneId => lane % 64,
        Op::Input(Io::Builtin(Builtin::LocalInvocationId), axis) => [lane % width, lane / width][usize::from(axis)],
        Op::Input(..) => lane,
        op => {
            let args: Vec<u64> =
                program.args(value).iter().map(|&arg| evaluate(program, arg, lane, unknown).into()).collect();
            op.eval(program.ty(value), Type::I32, &args).unwrap() as u32
        }
    }
}

#[test]
fn accesses_that_are_proved_apart_never_meet() {
    let mut proved = 0;
    for seed in 0..1500 {
        let mut random = Rng::with_seed(seed);
        let size = random.choice([[64, 1, 1], [128, 1, 1], [8, 8, 1], [16, 8, 1], [10, 10, 1]]).unwrap();
        let mut interface = interface(64, size);
        interface.flow = Flow::Lockstep;
        let mut b = Builder::new(interface, 0);
        let depth = random.u32(..4);
        let first = address(&mut b, &mut random, depth);
        let second = match random.u8(..3) {
            0 => address(&mut b, &mut random, depth),
            _ => b.op(Op::IAdd, (first, random.choice([0, 0, 1, 2, 5, 64]).unwrap())),
        };
        let id = b.builtin(Builtin::LocalInvocationId, 0);
        let stores = [first, second].map(|address| {
            let (index, words) = (b.op(Op::And, (address, (1u32 << 30) - 1)), random.choice([1, 1, 1, 2, 4]).unwrap());
            let (limit, value) =
                (random.choice([1, 4, 32, 1000, 1000]).unwrap(), b.vector(Type::I32, &[id; 4][..words]));
            let guard = if random.bool() { b.op(Op::ULt, (id, limit)) } else { b.op(Op::ULe, (limit % 1000, id)) };
            b.op(Op::Store(data(), Align::Word), (guard, 0, index, value));
            (guard, index, words as u32)
        });
        let program = b.finish();
        if !hazards::find(&Uniformity::new(&program, &Cfg::new(&program))).is_empty() {
            continue;
        }
        proved += 1;
        for unknown in [0, 1, 64, u32::MAX - 70, random.u32(..)] {
            let [first, second] = stores.map(|(guard, index, words)| {
                let lanes = (0..size[0] * size[1]).filter(|&lane| evaluate(&program, guard, lane, unknown) != 0);
                lanes.map(|lane| (lane, evaluate(&program, index, lane, unknown), words)).collect::<Vec<_>>()
            });
            for (a, start, words) in first {
                let meets = |&&(b, other, length): &&(u32, u32, u32)| {
                    a != b && a / 64 == b / 64 && start < other + length && other < start + words
                };
                assert_eq!(second.iter().find(meets), None, "seed {seed}, lane {a}, with {unknown}\n{program}");
            }
        }
    }
    assert!(proved > 300, "only {proved} pairs were proved apart");
}
