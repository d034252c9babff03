//! The command line: one file a command.

/// Writes a line to standard error. If that is full or closed, the work goes on.
macro_rules! tell {
    ($($format:tt)+) => {
        _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!("{}\n", format_args!($($format)+)))
    };
}

mod bench;
mod completions;
mod doctor;
mod input;
mod inspect;
mod output;
mod pack;
mod replay;
mod translate;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;

use crate::capture::{Capture, MANIFEST};
use crate::gpu;

/// Runs guest GPU shaders through the vkguest Vulkan layer, and shows what becomes of them.
#[derive(Parser)]
#[command(name = "vkguest", version)]
enum Command {
    /// Run captures through the layer, as an emulator would
    Replay(replay::Arguments),
    /// Write the payload that an application would give to vkCreateShaderModule
    Pack(pack::Arguments),
    /// Translate a shader, or a folder of them, without a device
    Translate(translate::Arguments),
    /// Print a shader's disassembly, its resources and, on request, its IR
    Inspect(inspect::Arguments),
    /// Measure translation, the driver's compile time and run time against native SPIR-V
    Bench(bench::Arguments),
    #[command(name = crate::bench::workers::COMMAND, hide = true)]
    BenchPool(bench::PoolArguments),
    #[command(name = crate::bench::compile::COMMAND, hide = true)]
    BenchCompile(bench::CompileArguments),
    #[command(name = crate::bench::paired::COMMAND, hide = true)]
    BenchPaired(bench::PairedArguments),
    /// Check the loader, the layer and each device, and say what to mend
    Doctor(doctor::Arguments),
    /// Write a script that completes commands and flags in a shell
    Completions(completions::Arguments),
}

/// Runs the tool on the process's arguments.
///
/// # Safety
///
/// It changes the environment, so no other thread may be running.
pub unsafe fn main() -> ExitCode {
    vkguest_recycler::keep_spares();
    let result = match Command::parse() {
        // SAFETY: the caller's promise still holds.
        Command::Replay(arguments) => unsafe { arguments.device.with_layer(|| replay::run(&arguments)) },
        Command::Pack(arguments) => pack::run(&arguments),
        Command::Translate(arguments) => translate::run(&arguments),
        Command::Inspect(arguments) => inspect::run(&arguments),
        // SAFETY: the caller's promise still holds.
        Command::Bench(arguments) => unsafe { bench::run(&arguments) },
        Command::BenchPaired(arguments) => bench::run_paired(&arguments),
        Command::BenchPool(arguments) => bench::run_pool(&arguments),
        Command::BenchCompile(arguments) => bench::run_compile(&arguments),
        // SAFETY: the caller's promise still holds.
        Command::Doctor(arguments) => unsafe { doctor::run(&arguments) },
        Command::Completions(arguments) => completions::run(&arguments),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has all that it wants, as with `vkguest inspect ... | head`.
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|error: &std::io::Error| error.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            tell!("vkguest: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// The flags of the commands that open a device.
#[derive(clap::Args)]
struct DeviceArguments {
    #[command(flatten)]
    config: gpu::Config,
    /// The layer's library [default: the one beside this program, or else the loader's]
    #[arg(long, value_name = "FILE", env = "VKGUEST_LAYER")]
    layer: Option<PathBuf>,
}

impl DeviceArguments {
    /// Runs `command` with the layer on the loader's path.
    ///
    /// # Safety
    ///
    /// No other thread may be running.
    unsafe fn with_layer(&self, command: impl FnOnce() -> Result<()>) -> Result<()> {
        let library = self.layer.clone().or_else(gpu::find_layer).filter(|_| !self.config.no_layer);
        // SAFETY: the caller promises that no other thread runs.
        let _manifest = library.map(|library| unsafe { gpu::expose_layer(&library) }).transpose()?;
        command()
    }
}

/// Loads the capture whose folder or manifest is at `path`, and warns of keys that mean nothing.
fn load_capture(path: &Path) -> Result<Capture> {
    let folder = capture_folder(path);
    let is_other = folder.exists() && !folder.join(MANIFEST).exists();
    ensure!(!is_other, "{} is not a capture, which is a folder with a {MANIFEST}", folder.display());
    Capture::load(folder, |key| tell!("vkguest: warning: {}: the key {key:?} is ignored", folder.display()))
}

fn capture_folder(path: &Path) -> &Path {
    if path.ends_with(MANIFEST) { path.parent().unwrap_or(path) } else { path }
}

/// Whether a path stands for standard input or output.
fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}
