//! The C API, from C.

use std::path::Path;
use std::process::Command;

use vkguest_tests::layer_library;

#[test]
fn an_emulator_in_c_packs_checks_and_binds() {
    let (folder, library) = (tempfile::tempdir().unwrap(), layer_library());
    let (program, root) = (folder.path().join("api"), Path::new(env!("CARGO_MANIFEST_DIR")));
    let succeed = |command: &mut Command| {
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    };
    let flags = ["-std=c11", "-Wall", "-Werror", "-I../layer/include", "tests/maxwell_shaders/api.c"];
    succeed(Command::new("cc").args(flags).arg(&library).arg("-o").arg(&program).current_dir(root));
    succeed(Command::new(program).env("LD_LIBRARY_PATH", library.parent().unwrap()));
}
