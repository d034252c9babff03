//! The driver's compile time. A driver may remember a shader for as long as its process lives, so each sample of each
//! program is taken in a process that has not compiled it before.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;

use super::overhead::Ordinary;
use super::set::{Compiler, Variant};
use super::{Devices, Pair, SMALLEST, median, timed};
use crate::capture::Capture;
use crate::gpu::{Gpu, Job, Program};
use crate::program::Native;
use crate::replay::Replay;
use crate::table::progress;

/// The hidden command that calls [`sample`].
pub const COMMAND: &str = "bench-compile";

/// For each program, the seconds of its native and of its translated side, or why it failed.
pub type Samples = Vec<Result<[f64; 2], String>>;

/// The medians of `rounds` samples, in the order of `variants`.
pub fn measure(
    device: Option<&str>,
    variants: &[Variant],
    rounds: u32,
    aligned_buffers: bool,
) -> Result<Vec<Result<Pair>>> {
    let mut samples = BTreeMap::<_, Samples>::new();
    let bar = progress(rounds as usize * Compiler::ALL.len()).with_message("compile times");
    // Both compilers' versions of a program have one native side, so they cannot share a process.
    for compiler in bar.wrap_iter((0..rounds).flat_map(|_| Compiler::ALL)) {
        let indices = Vec::from_iter((0..variants.len()).filter(|&index| variants[index].compiler == compiler));
        if indices.is_empty() {
            continue;
        }
        let names = indices.iter().map(|&index| variants[index].entry.name);
        let round: Samples = in_process(COMMAND, [compiler.name()].into_iter().chain(names), device, aligned_buffers)?;
        indices.into_iter().zip(round).for_each(|(index, sample)| samples.entry(index).or_default().push(sample));
    }
    let medians = |samples: Samples| {
        let samples: Vec<_> = samples.into_iter().collect::<Result<_, _>>().map_err(|message| anyhow!(message))?;
        let [native, translated] = [0, 1].map(|side| median(samples.iter().map(|sample| sample[side]).collect()));
        Ok(Pair::new(native, translated))
    };
    Ok(samples.into_values().map(medians).collect())
}

/// Runs one of the tool's hidden commands in a new process, and gives the JSON that it prints last.
pub(super) fn in_process<T: DeserializeOwned>(
    name: &str,
    arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    device: Option<&str>,
    aligned_buffers: bool,
) -> Result<T> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg(name).args(arguments);
    command.args(aligned_buffers.then_some("--aligned-buffers")).envs(device.map(|name| ("VKGUEST_DEVICE", name)));
    let output = command.stderr(Stdio::inherit()).output().context("cannot start a second vkguest")?;
    ensure!(output.status.success(), "the run that times the driver's compiler failed");
    Ok(serde_json::from_str(String::from_utf8_lossy(&output.stdout).lines().last().unwrap_or_default())?)
}

/// Compiles each side of each program once.
pub fn sample(devices: &Devices, variants: &[Variant], aligned_buffers: bool) -> Result<Samples> {
    warm_up(&devices.native)?;
    warm_up(&devices.layered)?;
    let each = |variant| both_sides(devices, variant, aligned_buffers).map_err(|error| format!("{error:#}"));
    Ok(variants.iter().map(each).collect())
}

/// A driver starts its compiler for the first pipeline of each kind, and that must not count against a program.
pub(super) fn warm_up(gpu: &Gpu) -> Result<()> {
    let mut job = Job::new(gpu)?;
    let compute = Ordinary::new()?.program(&mut job)?;
    compile_time(&mut job, &compute)?;
    let draw = super::set::WARM_UP.recipe()?.inputs(SMALLEST);
    let draw = Native::new(&mut job, &draw, &super::set::WARM_UP.spirv())?;
    compile_time(&mut job, &draw.program).map(drop)
}

fn both_sides(devices: &Devices, variant: &Variant, aligned_buffers: bool) -> Result<[f64; 2]> {
    let inputs = variant.entry.recipe()?.inputs(SMALLEST);
    let mut native_job = Job::new(&devices.native)?;
    let native = Native::new(&mut native_job, &inputs, &variant.entry.spirv())?;
    let capture = devices.capture(variant, &inputs, Vec::new(), aligned_buffers)?;
    compile_times(devices, &mut native_job, &native.program, &capture)
}

/// The seconds of a native program, and of a capture once it is translated.
pub(super) fn compile_times(
    devices: &Devices,
    native_job: &mut Job<'_>,
    native: &Program,
    capture: &Capture,
) -> Result<[f64; 2]> {
    let mut job = Job::new(&devices.layered)?;
    let replay = Replay::new(&mut job, capture)?;
    for stage in capture.stages()? {
        devices.layered.await_translation(&capture.pack_stage(stage)?.payload)?;
    }
    Ok([compile_time(native_job, native)?, compile_time(&mut job, &replay.program)?])
}

/// Pipeline creation, and what the first use takes more than the second: some drivers compile only then.
fn compile_time(job: &mut Job<'_>, program: &Program) -> Result<f64> {
    let pipeline = job.pipeline(program)?;
    let (first, second) = (timed(|| job.run(&pipeline))?.1, timed(|| job.run(&pipeline))?.1);
    Ok(pipeline.creation_time.as_secs_f64() + (first - second).max(0.0))
}
