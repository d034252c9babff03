//! The outside programs that tests rely on.

use std::env;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

/// A path in the folder where `scripts/test.sh` puts what the system's packages lack.
pub(crate) fn installed(name: &str) -> PathBuf {
    let default = || env::home_dir().unwrap().join(".cache/vkguest");
    env::var_os("VKGUEST_TEST_TOOLS").map_or_else(default, PathBuf::from).join(name)
}

/// A command for `program`, in the version that `scripts/test.sh` has installed if there is one.
fn command(program: &str) -> Command {
    let current = installed("validators/bin").join(program);
    if current.exists() { Command::new(current) } else { Command::new(program) }
}

/// Gives `input` to a program that must succeed, and returns its standard output.
///
/// Results are kept in the folder `VKGUEST_TEST_CACHE`, if that is set, so that the tests can run
/// again on a machine that lacks the program.
pub fn run_tool(program: &str, arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let key = || blake3::Hasher::new().update(format!("{program} {arguments:?}").as_bytes()).update(input).finalize();
    let cached = env::var_os("VKGUEST_TEST_CACHE").map(|folder| PathBuf::from(folder).join(&key().to_hex()[..32]));
    if let Some(Ok(output)) = cached.as_ref().map(std::fs::read) {
        return output;
    }
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).and_then(|()| file.rewind()).unwrap();
    let output = succeed(command(program).args(arguments).stdin(file));
    if let Some(path) = cached {
        let folder = path.parent().unwrap();
        std::fs::create_dir_all(folder).unwrap();
        let mut file = tempfile::NamedTempFile::new_in(folder).unwrap();
        file.write_all(&output).unwrap();
        file.persist(&path).unwrap();
    }
    output
}

fn succeed(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; scripts/test.sh installs it"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?} failed:\n{stderr}{stdout}");
    output.stdout
}

/// Assembles gfx7 code in LLVM's syntax.
pub fn assemble(text: &str) -> Vec<u8> {
    let object = run_tool("llvm-mc-19", &["-triple=amdgcn", "-mcpu=gfx700", "-filetype=obj"], text.as_bytes());
    run_tool("llvm-objcopy-19", &["-O", "binary", "--only-section=.text", "-", "-"], &object)
}

/// Checks the module in a file with `spirv-val`, by the rules of Vulkan 1.1.
pub fn validate_spirv(path: &Path) {
    // This is the one extension that needs a later SPIR-V.
    let extension = b"SPV_KHR_workgroup_memory_explicit_layout";
    let is_later = std::fs::read(path).unwrap().windows(extension.len()).any(|bytes| bytes == extension);
    succeed(
        command("spirv-val").args(["--target-env", if is_later { "vulkan1.1spv1.4" } else { "vulkan1.1" }]).arg(path),
    );
}

/// Compiles our GLSL with the command that its second line gives.
pub(crate) fn compile_glsl(source: &Path, output: &Path) {
    let text = std::fs::read_to_string(source).unwrap();
    let arguments = text.lines().nth(1).and_then(|line| line.strip_prefix("// glslangValidator ")).unwrap();
    succeed(Command::new("glslangValidator").args(arguments.split(' ')).arg(source).arg("-o").arg(output));
}
