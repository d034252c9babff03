//! A module asks for each guarantee that its program relies on, and for no other.

use super::compile_to_text;
use crate::ir::parse::parse;
use crate::ir::{Builtin, Io, Op, Program, Type, Value};
use crate::{Feature, Stage, Target};

/// Asserts that both back ends' modules have each word of `wanted`, and none of `unwanted`.
#[track_caller]
fn check(program: &Program, features: &[Feature], wanted: &[&str], unwanted: &[&str]) {
    let mut target = Target::default();
    features.iter().for_each(|&feature| target.features.set(feature, true));
    for text in compile_to_text(program, &target) {
        let has = |word: &&str| text.split_whitespace().any(|other| other == *word);
        assert!(wanted.iter().all(has) && !unwanted.iter().any(has), "{text}");
    }
}

#[test]
fn a_fused_multiply_add_is_the_instruction_that_promises_it() {
    let program = parse(
        "v0: F32 = Load(m0,Word) true 0 0
         v1: F32 = Fma v0 v0 v0
         Store(m0,Word) true 0 0 v1",
    );
    check(&program, &[Feature::Fma32], &["OpFmaKHR", "FMAKHR"], &["Fma"]);
    check(&program, &[Feature::Fma64], &["Fma"], &["FMAKHR"]);
}

#[test]
fn subgroup_operations_ask_for_the_strongest_reconvergence() {
    use Feature::{MaximalReconvergence, SubgroupUniformControlFlow};
    let (maximal, uniform) = ("MaximallyReconvergesKHR", "SubgroupUniformControlFlowKHR");
    let program = parse(
        "v0: Bool = SubgroupElect
         branch v0 b1 b2
         b1:
         v1: I32 = IAdd 1 2
         jump b2
         b2:
         Store(m0,Word) true 0 0 1",
    );
    check(&program, &[MaximalReconvergence, SubgroupUniformControlFlow], &[maximal], &[uniform]);
    check(&program, &[SubgroupUniformControlFlow], &[uniform], &[maximal]);
    check(&parse("Store(m0,Word) true 0 0 1"), &[MaximalReconvergence], &[], &[maximal]);
}

#[test]
fn only_a_derivative_behind_a_branch_asks_for_quads() {
    for (before, after) in [("v2: F32 = Ddx(true) v0", ""), ("", "v2: F32 = Ddx(true) v0")] {
        let mut program = parse(&format!(
            "v0: F32 = Load(m0,Word) true 0 0
             v1: Bool = FLt v0 1.0f
             {before}
             branch v1 b1 b2
             b1:
             {after}
             Store(m0,Word) true 0 0 v2
             jump b2"
        ));
        program.interface.stage = Stage::Pixel;
        let mode = ["QuadDerivativesKHR"];
        let (wanted, unwanted) = mode.split_at(usize::from(before.is_empty()));
        check(&program, &[Feature::QuadControl], wanted, unwanted);
    }
}

#[test]
fn a_position_is_invariant() {
    let mut b = crate::ir::Builder::new(crate::ir::Interface::new(Stage::Vertex), 0);
    let one = b.literal(1f32);
    b.emit(Op::Output(Io::Builtin(Builtin::Position), 3), Type::Void, &[Value::TRUE, Value::NONE, one]);
    check(&b.finish(), &[], &["Invariant"], &[]);
}

#[test]
fn a_coherent_load_is_never_taken_for_a_constant() {
    let load = |align: &str| parse(&format!("v0: I32 = Load(m0,{align}) true 0 0\nStore(m1,Word) true 0 0 v0"));
    check(&load("Coherent"), &[], &["Coherent", "Volatile"], &["NonWritable"]);
    check(&load("Word"), &[], &["NonWritable"], &["Coherent", "Volatile"]);
}
