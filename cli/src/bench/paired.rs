//! Run time and compile time of programs that are captures of any guest, against the native SPIR-V beside them.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::programs::{Settings, fastest_runs, translation};
use super::{Devices, Pair, SMALLEST, compile, geometric_mean, median, milliseconds, ratio};
use crate::gpu::Job;
use crate::program::{PAIRING, Paired};
use crate::replay::Replay;
use crate::table::{Table, progress};

/// The hidden command that calls [`sample`].
pub const COMMAND: &str = "bench-paired";

#[derive(Serialize)]
pub struct Report {
    scale: f64,
    programs: Vec<Row>,
    means: Vec<Mean>,
    /// Each names its program.
    pub failures: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    /// The name of the folder above its own.
    set: String,
    name: String,
    lowering: String,
    spirv_bytes: Pair,
    compile_seconds: Option<Pair>,
    run_seconds: Pair,
}

#[derive(Serialize)]
struct Mean {
    set: String,
    programs: usize,
    compile: Option<f64>,
    run: f64,
    worst_run: f64,
}

/// The programs that are in `folders` or below them, by name.
pub fn find(folders: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut programs = Vec::new();
    for folder in folders {
        if folder.join(PAIRING).is_file() {
            programs.push(folder.canonicalize()?);
            continue;
        }
        let entries = folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))?;
        let below = entries.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        programs.extend(find(&below.map(|entry| entry.path()).collect::<Vec<_>>())?);
    }
    programs.sort();
    Ok(programs)
}

/// Measures each program. One that fails, or computes something else than its native side, is left out of the means.
pub fn measure(devices: &Devices, folders: &[PathBuf], settings: &Settings<'_>) -> Result<Report> {
    ensure!(!folders.is_empty(), "none of those folders holds a {PAIRING}");
    let (bar, mut programs, mut failures) = (progress(folders.len()), Vec::new(), Vec::new());
    for folder in bar.wrap_iter(folders.iter()) {
        match row(devices, folder, settings) {
            Ok(row) => programs.push(row),
            Err(error) => failures.push(format!("{} failed: {error:#}", folder.display())),
        }
    }
    let mean = |rows: &[Row]| {
        let compiles: Option<Vec<_>> = rows.iter().map(|row| Some(row.compile_seconds?.ratio)).collect();
        let runs = || rows.iter().map(|row| row.run_seconds.ratio);
        Mean {
            set: rows[0].set.clone(),
            programs: rows.len(),
            compile: compiles.map(|ratios| geometric_mean(ratios.into_iter())),
            run: geometric_mean(runs()),
            worst_run: runs().fold(0.0, f64::max),
        }
    };
    let means = programs.chunk_by(|row, next| row.set == next.set).map(mean).collect();
    Ok(Report { scale: settings.scale, programs, means, failures })
}

fn load(devices: &Devices, folder: &Path, scale: f64, aligned_buffers: bool) -> Result<Paired> {
    let mut paired = Paired::load(folder, scale)?;
    paired.capture.buffer_alignment = aligned_buffers.then(|| devices.layered.storage_alignment());
    Ok(paired)
}

fn row(devices: &Devices, folder: &Path, settings: &Settings<'_>) -> Result<Row> {
    let paired = load(devices, folder, settings.scale, settings.aligned_buffers)?;
    let (mut native_job, mut job) = (Job::new(&devices.native)?, Job::new(&devices.layered)?);
    let native = paired.native(&mut native_job).context("the native side")?;
    let native_pipeline = native_job.pipeline(&native.program).context("the native side")?;
    native_job.run(&native_pipeline)?;
    let replay = Replay::new(&mut job, &paired.capture)?;
    let pipeline = job.pipeline(&replay.program)?;
    job.run(&pipeline)?;
    paired.compare(&native.results(&mut native_job)?, &replay.results(&mut job)?)?;

    let run_seconds = fastest_runs(settings.runs, || Ok([native_job.run(&native_pipeline)?, job.run(&pipeline)?]))?;
    let (lowering, words) = translation(&paired.capture, devices.layered.subgroup_size())?;
    let name = |path: Option<&Path>| path.and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned();
    Ok(Row {
        set: name(folder.parent()),
        name: name(Some(folder)),
        lowering: lowering.to_string(),
        spirv_bytes: Pair::new(4.0 * paired.native_words() as f64, 4.0 * words as f64),
        compile_seconds: compile_seconds(folder, settings)?,
        run_seconds,
    })
}

/// The medians of samples that each have a process of their own, since programs may share shaders.
fn compile_seconds(folder: &Path, settings: &Settings<'_>) -> Result<Option<Pair>> {
    let sample = |_| compile::in_process(COMMAND, [folder], settings.device, settings.aligned_buffers);
    let samples: Vec<[f64; 2]> = (0..settings.compiles).map(sample).collect::<Result<_>>()?;
    let side = |side: usize| median(samples.iter().map(|sample| sample[side]).collect());
    Ok((!samples.is_empty()).then(|| Pair::new(side(0), side(1))))
}

/// Compiles each side once, and gives the seconds of the native and of the translated one.
pub fn sample(devices: &Devices, folder: &Path, aligned_buffers: bool) -> Result<[f64; 2]> {
    compile::warm_up(&devices.native)?;
    compile::warm_up(&devices.layered)?;
    let paired = load(devices, folder, SMALLEST, aligned_buffers)?;
    let mut native_job = Job::new(&devices.native)?;
    let native = paired.native(&mut native_job)?;
    compile::compile_times(devices, &mut native_job, &native.program, &paired.capture)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table =
            Table::new(&["set", "program", "lowering", "compile", "native", "ratio", "run", "native", "ratio"]);
        for Row { set, name, lowering, compile_seconds, run_seconds, .. } in &self.programs {
            let cells = |pair: Pair| [milliseconds(pair.translated), milliseconds(pair.native), ratio(pair.ratio)];
            let (compile, run) = (compile_seconds.map(cells).unwrap_or_default(), cells(*run_seconds));
            table.row(&[set, name, lowering, &compile[0], &compile[1], &compile[2], &run[0], &run[1], &run[2]]);
        }
        let mut means = Table::new(&["set", "programs", "compile", "run", "worst run"]);
        for Mean { set, programs, compile, run, worst_run } in &self.means {
            means.row(&[set, programs, &compile.map(ratio).unwrap_or_default(), &ratio(*run), &ratio(*worst_run)]);
        }
        writeln!(
            f,
            "Paired programs: compile time and run time in ms, at scale {}, results checked\n{table}",
            self.scale
        )?;
        write!(f, "Geometric means of those ratios\n{means}")?;
        self.failures.iter().try_for_each(|failure| writeln!(f, "{failure}"))
    }
}
