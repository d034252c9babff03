//! Both back ends, against `spirv-val` and glslang.

mod flow;
mod glsl;
mod machine;
mod operations;

use std::process::Command;

use crate::Target;
use crate::ir::{Binding, Program, verify};

fn binding(binding: u32) -> Binding {
    Binding { set: 0, binding, count: 1 }
}

fn run(command: &mut Command, context: &str) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let (out, err) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{out}{err}\n{context}");
}

/// Our SPIR-V, and what glslang makes of our GLSL. Both have passed `spirv-val`.
fn compile(program: &Program, target: &Target) -> [rspirv::dr::Module; 2] {
    use crate::Stage::*;
    verify(program).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let [ours, source, theirs] = ["ours.spv", "source", "theirs.spv"].map(|name| folder.path().join(name));
    let words = super::spirv::emit(program, target).unwrap();
    std::fs::write(&ours, bytemuck::cast_slice(&words)).unwrap();
    let environment = if words[1] == 0x0001_0300 { "vulkan1.1" } else { "vulkan1.1spv1.4" };
    run(Command::new("spirv-val").args(["--target-env", environment]).arg(&ours), &program.to_string());

    let glsl = super::glsl::emit(program, target, &[]).unwrap();
    std::fs::write(&source, &glsl).unwrap();
    let stage = match program.interface.stage {
        Compute => "comp",
        Vertex => "vert",
        Pixel => "frag",
        Geometry => "geom",
        Hull => "tesc",
        Domain => "tese",
    };
    let arguments = ["-V", "--spirv-val", "--target-env", "vulkan1.2", "-S", stage, "-o"];
    run(Command::new("glslangValidator").args(arguments).arg(&theirs).arg(&source), &glsl);
    [ours, theirs].map(|path| rspirv::dr::load_bytes(std::fs::read(path).unwrap()).unwrap())
}
