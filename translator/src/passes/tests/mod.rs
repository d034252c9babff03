//! Text tests for the passes.
//!
//! A file holds cases. Each is a title after `===`, a program, a line `---`, and what the file's
//! passes must make of it. In `waves.ir` that is the lowering and its reason, and in `bounds.ir` a word for each store.

mod division;
mod random;

use super::*;
use crate::ir::parse::parse;
use crate::ir::verify;

fn check(file: &str, pass: impl Fn(Program) -> String) {
    let tidy = |text: &str| {
        text.lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with(';'))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let mut failures = Vec::new();
    let cases: Vec<_> = file.split("=== ").skip(1).collect();
    assert!(!cases.is_empty());
    for case in cases {
        let (title, rest) = case.split_once('\n').unwrap();
        let (input, expected) = rest.split_once("\n---\n").unwrap();
        let program = parse(input);
        verify(&program).unwrap_or_else(|error| panic!("{title}: {error}"));
        let got = tidy(&pass(program));
        if got != tidy(expected) {
            failures.push(format!("=== {title}\n{got}"));
        }
    }
    assert!(failures.is_empty(), "these came out otherwise:\n{}", failures.join("\n"));
}

fn text(program: Program) -> String {
    let program = crate::ir::rebuild(&program, |b, op, ty, args| b.emit(op, ty, args));
    verify(&program).unwrap();
    program.to_string()
}

fn propagated(mut program: Program) -> Program {
    propagate::propagate(&mut program);
    program
}

#[test]
fn propagate() {
    check(include_str!("propagate.ir"), |program| text(propagated(program)));
}

#[test]
fn simplify() {
    check(include_str!("simplify.ir"), |program| text(simplify::simplify(&program)));
}

#[test]
fn arms() {
    check(include_str!("arms.ir"), |mut program| {
        arms::arms(&mut program);
        text(program)
    });
}

#[test]
fn bounds() {
    check(include_str!("bounds.ir"), |mut program| {
        bounds::bounds(&mut program);
        let stores = program.instructions().filter_map(|value| match program.op_of(value) {
            Op::Store(_, align) => Some(if align == crate::ir::Align::Inside { "inside" } else { "checked" }),
            _ => None,
        });
        stores.collect::<Vec<_>>().join(" ")
    });
}

#[test]
fn rebuild() {
    check(include_str!("rebuild.ir"), text);
}

#[test]
fn waves() {
    check(include_str!("waves.ir"), |program| {
        let (program, choice) = run(program, &Target::default(), &Options::default(), &mut |_, _| {}).unwrap();
        assert!(program.instructions().all(|value| !program.op_of(value).signature().late));
        format!("{}: {}", choice.lowering, choice.reason)
    });
}

#[test]
fn masks_become_plain_control_flow() {
    check(include_str!("per_lane.ir"), |program| {
        text(run(program, &Target::default(), &Options::default(), &mut |_, _| {}).unwrap().0)
    });
}

#[test]
fn lower() {
    let mut target = Target::default();
    target.features.set(crate::Feature::RobustBufferAccess2, false);
    check(include_str!("lower.ir"), |program| text(lower::lower(&program, &target, &Default::default(), false)));
}

#[test]
fn wide_accesses() {
    let target = Target { driver: crate::target::Driver::Nvidia, ..Target::default() };
    check(include_str!("wide.ir"), |program| text(lower::lower(&program, &target, &Default::default(), false)));
}

#[test]
fn flush_denormals() {
    let mut target = Target::default();
    target.features.set(crate::Feature::DenormFlush32, false);
    check(include_str!("denormals.ir"), |mut program| {
        program.interface.denormals32 = crate::ir::Denormals::Flush;
        text(denormals::denormals(program, &target).unwrap())
    });
}
