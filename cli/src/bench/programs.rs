//! The driver's compile time and the device's run time, for translated code against native code.

use std::fmt;
use std::path::Path;

use anyhow::{Result, bail};
use serde::Serialize;
use vkguest::{Lowering, Target};

use super::set::Entry;
use super::{geometric_mean, milliseconds, ratio, timed, translate};
use crate::capture::Capture;
use crate::gpu::{Gpu, Job, Program};
use crate::program::{Inputs, Native};
use crate::replay::Replay;
use crate::table::{Table, progress};
use crate::write_file;

/// A scale at which every program has one workgroup, or one triangle and one pixel.
const SMALLEST: f64 = f64::MIN_POSITIVE;
const WARM_UP_RUNS: u32 = 2;

/// One physical device, opened without the layer and with it.
pub struct Devices {
    pub native: Gpu,
    pub layered: Gpu,
}

pub struct Settings<'a> {
    /// The share of each program's full size.
    pub scale: f64,
    pub runs: u32,
    pub buffer_alignment: Option<u32>,
    /// Where to keep each program as a capture.
    pub save: Option<&'a Path>,
}

#[derive(Serialize)]
pub struct Report {
    scale: f64,
    runs: u32,
    aligned_buffers: bool,
    programs: Vec<Row>,
    means: Vec<Mean>,
    pub failures: Vec<Failure>,
}

#[derive(Serialize)]
struct Row {
    name: &'static str,
    kind: String,
    lowering: String,
    spirv_bytes: Pair,
    compile_seconds: Pair,
    run_seconds: Pair,
}

#[derive(Serialize)]
struct Pair {
    native: f64,
    translated: f64,
    ratio: f64,
}

impl Pair {
    fn new(native: f64, translated: f64) -> Self {
        Self { native, translated, ratio: translated / native }
    }
}

/// The ratios of the programs that have one lowering, or of all.
#[derive(Serialize)]
struct Mean {
    lowering: String,
    programs: usize,
    compile: f64,
    run: f64,
    worst_run: f64,
}

impl Mean {
    fn of(lowering: &str, rows: &[&Row]) -> Option<Self> {
        let runs = || rows.iter().map(|row| row.run_seconds.ratio);
        Some(Self {
            lowering: lowering.into(),
            programs: rows.len(),
            compile: geometric_mean(rows.iter().map(|row| row.compile_seconds.ratio)),
            run: geometric_mean(runs()),
            worst_run: runs().reduce(f64::max)?,
        })
    }
}

#[derive(Serialize)]
pub struct Failure {
    name: &'static str,
    error: String,
}

/// Measures each program. One that fails, or computes something else than its source, is left out of the means.
pub fn measure(devices: &Devices, entries: &[&Entry], settings: &Settings<'_>) -> Result<Report> {
    warm_up_compiler(&devices.native)?;
    warm_up_compiler(&devices.layered)?;
    let (bar, mut programs, mut failures) = (progress(entries.len()), Vec::new(), Vec::new());
    for entry in bar.wrap_iter(entries.iter()) {
        bar.set_message(entry.name);
        match row(devices, entry, settings) {
            Ok(row) => programs.push(row),
            Err(error) => failures.push(Failure { name: entry.name, error: format!("{error:#}") }),
        }
    }
    let groups = [Lowering::PerLane, Lowering::WholeWave, Lowering::PartialWave].map(|lowering| {
        let name = lowering.to_string();
        Mean::of(&name, &Vec::from_iter(programs.iter().filter(|row| row.lowering == name)))
    });
    let means = groups.into_iter().chain([Mean::of("all", &Vec::from_iter(&programs))]).flatten().collect();
    let aligned_buffers = settings.buffer_alignment.is_some();
    Ok(Report { scale: settings.scale, runs: settings.runs, aligned_buffers, programs, means, failures })
}

/// A driver starts its compiler for the first pipeline, and that must not count against a program.
fn warm_up_compiler(gpu: &Gpu) -> Result<()> {
    let mut job = Job::new(gpu)?;
    let ordinary = super::overhead::Ordinary::new()?;
    let program = ordinary.program(&mut job)?;
    compile_time(&mut job, &program).map(drop)
}

fn row(devices: &Devices, entry: &Entry, settings: &Settings<'_>) -> Result<Row> {
    let (recipe, spirv, shaders) = (entry.recipe()?, entry.spirv(), entry.guest_shaders()?);
    let inputs = recipe.inputs(SMALLEST);
    let (mut native_job, mut job) = (Job::new(&devices.native)?, Job::new(&devices.layered)?);

    let native = Native::new(&mut native_job, &inputs, &spirv)?;
    let native_compile = compile_time(&mut native_job, &native.program)?;
    let mut capture = inputs.capture(&shaders, native.results(&mut native_job)?);
    capture.pack_options.buffer_alignment = settings.buffer_alignment;
    if let Some(folder) = settings.save.map(|folder| folder.join(entry.name)) {
        capture.save(&folder)?;
        for (&stage, words) in capture.stages.keys().zip(&spirv) {
            let name = format!("native.{}.spv", vkguest::Stage::from(stage));
            write_file(&folder.join(name), bytemuck::cast_slice(words))?;
        }
    }

    let replay = Replay::new(&mut job, &capture)?;
    let mut target = Target::default();
    target.subgroup_size = devices.layered.subgroup_size();
    let (mut lowering, mut words) = (Lowering::PerLane, 0);
    for &stage in capture.stages.keys() {
        let packed = capture.pack(stage)?;
        devices.layered.await_translation(packed.payload())?;
        let translation = translate(packed.payload(), &target)?;
        words += translation.spirv.len();
        if translation.lowering != Lowering::PerLane {
            lowering = translation.lowering;
        }
    }
    let compile = compile_time(&mut job, &replay.program)?;

    Ok(Row {
        name: entry.name,
        lowering: lowering.to_string(),
        spirv_bytes: Pair::new(4.0 * spirv.iter().map(Vec::len).sum::<usize>() as f64, 4.0 * words as f64),
        compile_seconds: Pair::new(native_compile, compile),
        run_seconds: run_times(devices, entry, &recipe.inputs(settings.scale), settings)?,
        kind: recipe.kind,
    })
}

/// Pipeline creation, and what the first use takes more than the second: some drivers compile only then.
fn compile_time(job: &mut Job<'_>, program: &Program) -> Result<f64> {
    let pipeline = job.pipeline(program)?;
    let (first, second) = (timed(|| job.run(&pipeline))?.1, timed(|| job.run(&pipeline))?.1);
    Ok(pipeline.creation_time.as_secs_f64() + (first - second).max(0.0))
}

fn run_times(devices: &Devices, entry: &Entry, inputs: &Inputs, settings: &Settings<'_>) -> Result<Pair> {
    let (mut native_job, mut job) = (Job::new(&devices.native)?, Job::new(&devices.layered)?);
    let native = Native::new(&mut native_job, inputs, &entry.spirv())?;
    let native_pipeline = native_job.pipeline(&native.program)?;
    native_job.run(&native_pipeline)?;

    let mut capture = inputs.capture(&entry.guest_shaders()?, native.results(&mut native_job)?);
    capture.pack_options.buffer_alignment = settings.buffer_alignment;
    let replay = Replay::new(&mut job, &capture)?;
    let pipeline = job.pipeline(&replay.program)?;
    job.run(&pipeline)?;
    check(&capture, &replay, &mut job)?;

    let mut least = [f64::INFINITY; 2];
    for run in 0..WARM_UP_RUNS + settings.runs {
        let times = [native_job.run(&native_pipeline)?, job.run(&pipeline)?];
        if run >= WARM_UP_RUNS {
            least = std::array::from_fn(|side| least[side].min(times[side].as_secs_f64()));
        }
    }
    Ok(Pair::new(least[0], least[1]))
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
            Table::new(&["program", "kind", "lowering", "compile", "native", "ratio", "run", "native", "ratio"]);
        for Row { name, kind, lowering, compile_seconds: compile, run_seconds: run, .. } in &self.programs {
            let cells = |pair: &Pair| [milliseconds(pair.translated), milliseconds(pair.native), ratio(pair.ratio)];
            let (compile, run) = (cells(compile), cells(run));
            table.row(&[name, kind, lowering, &compile[0], &compile[1], &compile[2], &run[0], &run[1], &run[2]]);
        }
        let mut means = Table::new(&["lowering", "programs", "compile", "run", "worst run"]);
        for Mean { lowering, programs, compile, run, worst_run } in &self.means {
            means.row(&[lowering, programs, &ratio(*compile), &ratio(*run), &ratio(*worst_run)]);
        }
        writeln!(f, "Driver compile time and run time in ms, at scale {}, results checked\n{table}", self.scale)?;
        write!(f, "Geometric means of those ratios\n{means}")?;
        self.failures.iter().try_for_each(|Failure { name, error }| writeln!(f, "{name} failed: {error}"))
    }
}
