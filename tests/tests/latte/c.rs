//! The calls in C, through the generated header.

use std::process::Command;

use vkguest_tests::{fixture, layer_library};

#[test]
fn a_c_program_packs_checks_and_binds() {
    let (folder, tests) = (tempfile::tempdir().unwrap(), fixture(".."));
    let program = folder.path().join("api");
    let mut compiler = Command::new("cc");
    compiler.args(["-std=c11", "-Wall", "-Werror", "-I"]).arg(tests.join("../layer/include"));
    compiler.arg(tests.join("tests/latte/api.c")).arg(layer_library()).arg("-o").arg(&program);
    let mut run = Command::new(program);
    run.env("LD_LIBRARY_PATH", layer_library().parent().unwrap());
    for mut command in [compiler, run] {
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
