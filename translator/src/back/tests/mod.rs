//! Both back ends, against `spirv-val` and glslang.

mod flow;
mod glsl;
mod guarantees;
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

/// Debian's tools are older than some extensions, so `scripts/test.sh` installs newer ones here.
fn spirv_tool(name: &str) -> Command {
    Command::new(std::env::home_dir().unwrap().join(".cache/vkguest/validators/bin").join(name))
}

fn compile(program: &Program, target: &Target) -> [rspirv::dr::Module; 2] {
    compile_to_bytes(program, target).map(|bytes| rspirv::dr::load_bytes(bytes).unwrap())
}

/// Both modules of [`compile_to_bytes`], as `spirv-dis` prints them.
fn compile_to_text(program: &Program, target: &Target) -> [String; 2] {
    compile_to_bytes(program, target).map(|bytes| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let output = spirv_tool("spirv-dis").arg(file.path()).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    })
}

/// Our SPIR-V, and what glslang makes of our GLSL. Both have passed `spirv-val`.
fn compile_to_bytes(program: &Program, target: &Target) -> [Vec<u8>; 2] {
    use crate::Stage::*;
    verify(program).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let [ours, source, theirs] = ["ours.spv", "source", "theirs.spv"].map(|name| folder.path().join(name));
    let words = super::spirv::emit(program, target).unwrap();
    std::fs::write(&ours, bytemuck::cast_slice(&words)).unwrap();
    let environment = if words[1] == 0x0001_0300 { "vulkan1.1" } else { "vulkan1.1spv1.4" };
    run(spirv_tool("spirv-val").args(["--target-env", environment]).arg(&ours), &program.to_string());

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
    let arguments = ["-V", "--target-env", "vulkan1.2", "-S", stage, "-o"];
    run(Command::new("glslangValidator").args(arguments).arg(&theirs).arg(&source), &glsl);
    run(spirv_tool("spirv-val").args(["--target-env", "vulkan1.2"]).arg(&theirs), &glsl);
    [ours, theirs].map(|path| std::fs::read(path).unwrap())
}
