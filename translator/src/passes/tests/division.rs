//! The compilers' division sequences must become divisions, and give what they gave before.

use super::random::{EDGES, run};
use crate::ir::Op;
use crate::ir::parse::parse;
use crate::passes::division::division;

const ESTIMATE: &str = "b0:
    v0: I32 = LoadConstant(m2,Word) 0 0
    v1: I32 = LoadConstant(m2,Word) 0 1
    v2: F32 = UToF v1
    v3: F32 = Reciprocal v2
    v4: F32 = FMul 0x4f7ffffe v3
    v5: I32 = FToUSat v4
    v6: I32 = IMul v1 v5
    v7: I32 = ISub 0 v6
    v8: I32 = UMulHigh v5 v7
    v9: I32 = IAdd v5 v8
    v10: I32 = UMulHigh v0 v9
    v11: I32 = IMul v1 v10
    v12: I32 = ISub v0 v11
    v13: Bool = ULe v1 v12";

const ACO: &str = "v14: I32 = IAdd v10 1
    v15: I32 = Select v13 v14 v10
    v16: I32 = ISub v12 v1
    v17: I32 = Select v13 v16 v12
    v18: Bool = ULe v1 v17
    v19: I32 = IAdd v15 1
    v20: I32 = Select v18 v19 v15
    v21: I32 = ISub v17 v1
    v22: I32 = Select v18 v21 v17";

const LLVM: &str = "v14: I32 = Select v13 1 0
    v15: I32 = IAdd v10 v14
    v16: I32 = Select v13 v1 0
    v17: I32 = ISub v12 v16
    v18: Bool = ULe v1 v17
    v19: I32 = Select v18 1 0
    v20: I32 = IAdd v15 v19
    v21: I32 = Select v18 v1 0
    v22: I32 = ISub v17 v21";

/// How many divisions the sequence becomes, once `from` is replaced by `to` in it.
fn divisions(steps: &str, from: &str, to: &str) -> usize {
    let text = format!("{ESTIMATE}\n{steps}\nStore(m0,Word) true 0 0 v20\nStore(m0,Word) true 0 1 v22\nreturn");
    let before = parse(&text.replace(from, to));
    let mut after = before.clone();
    division(&mut after);
    for inputs in EDGES.into_iter().flat_map(|numerator| EDGES.map(|divisor| [numerator, divisor, 0])) {
        assert_eq!(run(&after, inputs, false), run(&before, inputs, false), "{inputs:#x?}\n{after}");
    }
    after.instructions().filter(|&value| matches!(after.op_of(value), Op::UDiv | Op::URem)).count()
}

#[test]
fn both_compilers_sequences_are_recognised() {
    assert_eq!([ACO, LLVM].map(|steps| divisions(steps, "", "")), [2, 2]);
}

#[test]
fn a_condition_may_be_kept_as_a_number_meanwhile() {
    let kept = |test: &str, arms: &str| {
        let steps =
            format!("v30: I32 = Select v13 0xffffffff 0\nv31: Bool = {test} v30 0\nv17: I32 = Select v31 {arms}");
        divisions(ACO, "v17: I32 = Select v13 v16 v12", &steps)
    };
    assert_eq!([kept("INe", "v16 v12"), kept("IEq", "v12 v16"), kept("IEq", "v16 v12")], [2, 2, 0]);
}

#[test]
fn near_misses_are_left_alone() {
    for (from, to) in [("0x4f7ffffe", "0x4f700000"), ("ISub 0 v6", "ISub v6 0"), ("ULe v1 v17", "ULt v1 v17")] {
        assert_eq!(divisions(ACO, from, to), 0, "{to}");
    }
    assert_eq!(divisions(LLVM, "Select v18 1 0", "Select v18 2 0"), 1);
}
