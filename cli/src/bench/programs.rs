//! The device's run time and the driver's compile time, for translated code against native code.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Serialize;
use vkguest::{Lowering, Target};

use super::set::{Group, Variant, groups};
use super::{Devices, Pair, SMALLEST, compile, geometric_mean, milliseconds, ratio, translate};
use crate::capture::Capture;
use crate::gpu::Job;
use crate::program::Native;
use crate::replay::Replay;
use crate::table::{Table, progress};
use crate::write_file;

const WARM_UP_RUNS: u32 = 2;

pub struct Settings<'a> {
    /// The device's name or index, as it was asked for.
    pub device: Option<&'a str>,
    /// The share of each program's full size.
    pub scale: f64,
    pub runs: u32,
    pub compiles: u32,
    pub aligned_buffers: bool,
    /// Where to keep each program as a capture.
    pub save: Option<&'a Path>,
}

#[derive(Serialize)]
pub struct Report {
    scale: f64,
    runs: u32,
    compiles: u32,
    aligned_buffers: bool,
    programs: Vec<Row>,
    means: Vec<Mean>,
    /// The programs whose native side the device cannot run.
    left_out: Vec<String>,
    pub failures: Vec<Failure>,
}

#[derive(Serialize)]
struct Row {
    name: &'static str,
    #[serde(flatten)]
    group: Group,
    kind: String,
    lowering: String,
    spirv_bytes: Pair,
    compile_seconds: Option<Pair>,
    run_seconds: Pair,
}

/// The ratios of the programs of a group: of those that have one lowering, or of all.
#[derive(Serialize)]
struct Mean {
    #[serde(flatten)]
    group: Group,
    lowering: String,
    programs: usize,
    compile: Option<f64>,
    run: f64,
    worst_run: f64,
}

impl Mean {
    fn of(group: Group, lowering: String, rows: &[&Row]) -> Option<Self> {
        let rows = Vec::from_iter(rows.iter().filter(|row| lowering == "all" || lowering == row.lowering));
        let runs = || rows.iter().map(|row| row.run_seconds.ratio);
        let compiles: Option<Vec<_>> = rows.iter().map(|row| Some(row.compile_seconds?.ratio)).collect();
        Some(Self {
            group,
            lowering,
            programs: rows.len(),
            compile: compiles.map(|ratios| geometric_mean(ratios.into_iter())),
            run: geometric_mean(runs()),
            worst_run: runs().reduce(f64::max)?,
        })
    }
}

#[derive(Serialize)]
pub struct Failure {
    name: String,
    error: String,
}

/// Measures each program. One that fails, or computes something else than its source, is left out of the means.
pub fn measure(devices: &Devices, variants: &[Variant], settings: &Settings<'_>) -> Result<Report> {
    let &Settings { device, scale, runs, compiles, aligned_buffers, .. } = settings;
    let is_runnable = |variant: &Variant| {
        devices.native.can_index_textures() || !variant.entry.recipe().is_ok_and(|recipe| recipe.has_texture_array())
    };
    let (variants, left_out): (Vec<_>, Vec<_>) = variants.iter().copied().partition(is_runnable);
    let mut compile_times = compile::measure(device, &variants, compiles, aligned_buffers)?.into_iter();

    let (bar, mut programs, mut failures) = (progress(variants.len()), Vec::new(), Vec::new());
    for variant in bar.wrap_iter(variants.iter()) {
        bar.set_message(variant.to_string());
        match compile_times.next().transpose().and_then(|compile| row(devices, variant, compile, settings)) {
            Ok(row) => programs.push(row),
            Err(error) => failures.push(Failure { name: variant.to_string(), error: format!("{error:#}") }),
        }
    }
    let mut means = Vec::new();
    for (group, rows) in groups(&programs, |row| row.group) {
        let lowerings = [Lowering::PerLane, Lowering::WholeWave, Lowering::PartialWave].map(|name| name.to_string());
        means.extend(["all".into()].into_iter().chain(lowerings).filter_map(|name| Mean::of(group, name, &rows)));
    }
    let left_out = left_out.iter().map(Variant::to_string).collect();
    Ok(Report { scale, runs, compiles, aligned_buffers, programs, means, left_out, failures })
}

fn row(devices: &Devices, variant: &Variant, compile_seconds: Option<Pair>, settings: &Settings<'_>) -> Result<Row> {
    let (recipe, spirv) = (variant.entry.recipe()?, variant.entry.spirv());
    if let Some(folder) = settings.save {
        save(devices, variant, &folder.join(variant.to_string()))?;
    }
    let inputs = recipe.inputs(settings.scale);
    let (mut native_job, mut job) = (Job::new(&devices.native)?, Job::new(&devices.layered)?);
    let native = Native::new(&mut native_job, &inputs, &spirv)?;
    let native_pipeline = native_job.pipeline(&native.program)?;
    native_job.run(&native_pipeline)?;

    let capture = devices.capture(variant, &inputs, native.results(&mut native_job)?, settings.aligned_buffers)?;
    let replay = Replay::new(&mut job, &capture)?;
    let pipeline = job.pipeline(&replay.program)?;
    job.run(&pipeline)?;
    check(&capture, &replay, &mut job)?;

    let run_seconds = fastest_runs(settings.runs, || Ok([native_job.run(&native_pipeline)?, job.run(&pipeline)?]))?;
    let (lowering, words) = translation(&capture, devices.layered.subgroup_size())?;
    Ok(Row {
        name: variant.entry.name,
        group: variant.group(),
        kind: recipe.kind,
        lowering: lowering.to_string(),
        spirv_bytes: Pair::new(4.0 * spirv.iter().map(Vec::len).sum::<usize>() as f64, 4.0 * words as f64),
        compile_seconds,
        run_seconds,
    })
}

/// The least times of the native and of the translated side, which `run_both` runs in turn.
pub(super) fn fastest_runs(runs: u32, mut run_both: impl FnMut() -> Result<[Duration; 2]>) -> Result<Pair> {
    let mut least = [f64::INFINITY; 2];
    for run in 0..WARM_UP_RUNS + runs {
        let times = run_both()?;
        if run >= WARM_UP_RUNS {
            least = std::array::from_fn(|side| least[side].min(times[side].as_secs_f64()));
        }
    }
    Ok(Pair::new(least[0], least[1]))
}

/// The dearest lowering among a capture's stages, and the words of their SPIR-V.
pub(super) fn translation(capture: &Capture, subgroup_size: u32) -> Result<(Lowering, usize)> {
    let mut target = Target::default();
    target.subgroup_size = subgroup_size;
    let (mut lowering, mut words) = (Lowering::PerLane, 0);
    for stage in capture.stages()? {
        let translation = translate(&capture.pack_stage(stage)?.payload, &target)?;
        words += translation.spirv.len();
        if translation.lowering != Lowering::PerLane {
            lowering = translation.lowering;
        }
    }
    Ok((lowering, words))
}

/// Writes the program at its smallest size as a capture, with its native SPIR-V.
fn save(devices: &Devices, variant: &Variant, folder: &Path) -> Result<()> {
    let (inputs, spirv) = (variant.entry.recipe()?.inputs(SMALLEST), variant.entry.spirv());
    let mut job = Job::new(&devices.native)?;
    let native = Native::new(&mut job, &inputs, &spirv)?;
    let pipeline = job.pipeline(&native.program)?;
    job.run(&pipeline)?;
    let capture = inputs.capture(&variant.guest_shaders()?, native.results(&mut job)?);
    capture.save(folder)?;
    for (stage, words) in capture.stages()?.iter().zip(&spirv) {
        write_file(&folder.join(format!("native.{stage}.spv")), bytemuck::cast_slice(words))?;
    }
    Ok(())
}

fn check(capture: &Capture, replay: &Replay<'_>, job: &mut Job<'_>) -> Result<()> {
    let memory = replay.results(job)?;
    for expect in &capture.expect {
        if let Some(mismatch) = expect.mismatch(&memory.read(expect.address, expect.bytes.len() as u64)?) {
            bail!("the result is not the native one: {mismatch}");
        }
    }
    Ok(())
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table =
            Table::new(&["program", "compiler", "lowering", "compile", "native", "ratio", "run", "native", "ratio"]);
        for Row { name, group, lowering, compile_seconds, run_seconds, .. } in &self.programs {
            let cells = |pair: Pair| [milliseconds(pair.translated), milliseconds(pair.native), ratio(pair.ratio)];
            let (compile, run) = (compile_seconds.map(cells).unwrap_or_default(), cells(*run_seconds));
            let compiler = group.compiler.name();
            table.row(&[name, &compiler, lowering, &compile[0], &compile[1], &compile[2], &run[0], &run[1], &run[2]]);
        }
        let mut means = Table::new(&["set", "compiler", "lowering", "programs", "compile", "run", "worst run"]);
        for Mean { group, lowering, programs, compile, run, worst_run } in &self.means {
            let (compiler, compile) = (group.compiler.name(), compile.map(ratio).unwrap_or_default());
            means.row(&[&group.set, &compiler, lowering, programs, &compile, &ratio(*run), &ratio(*worst_run)]);
        }
        writeln!(f, "Driver compile time and run time in ms, at scale {}, results checked\n{table}", self.scale)?;
        write!(f, "Geometric means of those ratios\n{means}")?;
        for name in &self.left_out {
            writeln!(f, "{name} is left out: its native side needs shaderSampledImageArrayNonUniformIndexing")?;
        }
        self.failures.iter().try_for_each(|Failure { name, error }| writeln!(f, "{name} failed: {error}"))
    }
}
