//! `vkguest bench`.

use std::fmt::Display;
use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use clap::value_parser;
use serde::Serialize;

use super::{DeviceArguments, is_standard_stream, output};
use crate::bench::set::{self, Compiler, Entry, Variant};
use crate::bench::{Devices, compile, draws, instructions, overhead, paired, programs, sizes, workers};
use crate::gpu::{Config, Gpu};

const FORMAT: u32 = 2;
/// A CPU device is some hundred times slower than the GPU that the programs are sized for.
const SOFTWARE_SCALE: f64 = 1.0 / 256.0;

#[derive(clap::Args)]
pub struct Arguments {
    /// The sections to measure [default: all but `instructions`, or with --programs or --paired only those]
    #[arg(long, value_name = "SECTIONS", value_delimiter = ',')]
    only: Vec<Section>,
    /// The programs to run, by their names or those of their sets [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(set::SETS.iter().copied().chain(set::ALL.iter().map(|entry| entry.name))))]
    programs: Vec<String>,
    /// Run the captures in or below these folders against the native SPIR-V beside them
    #[arg(long, value_name = "DIR", num_args = 1..)]
    paired: Vec<PathBuf>,
    /// Only the guest code of this compiler [default: both]
    #[arg(long)]
    compiler: Option<Compiler>,
    /// Write the results as JSON too; with -, in place of the tables
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// How often to repeat each measurement
    #[arg(long, value_name = "N", default_value_t = 15, value_parser = value_parser!(u32).range(1..=1000))]
    runs: u32,
    /// How often to time the driver's compiler, each time in a new process
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u32).range(0..=100))]
    compiles: u32,
    /// The share of each program's full size to run [default: 1, or 1/256 on a CPU device]
    #[arg(long, value_name = "SHARE", value_parser = scale)]
    scale: Option<f64>,
    /// Pack the programs for the device's own buffer alignment, not for 256
    #[arg(long)]
    aligned_buffers: bool,
    /// How many distinct shaders the workers get
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..=100_000))]
    shaders: u32,
    /// Keep each program and generated shader as a small capture, for `inspect`, `translate` and `replay`
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArguments,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Section {
    /// Time and memory of packing and translating, by shader size; needs no device
    Sizes,
    /// Many shaders on one worker and on eight
    Workers,
    /// Checking and binding a pixel shader with 16 descriptors; needs no device
    Draws,
    /// What the layer costs on the application's threads
    Overhead,
    /// Driver compile time and run time against native SPIR-V
    Programs,
    /// RADV's instruction and register counts against native SPIR-V; runs nothing
    Instructions,
}

fn scale(text: &str) -> Result<f64> {
    text.parse().ok().filter(|&share| share > 0.0 && share <= 1.0).context("it is above 0 and at most 1")
}

#[derive(Default, Serialize)]
struct Report {
    format: u32,
    version: &'static str,
    debug_build: bool,
    cores: usize,
    device: Option<String>,
    subgroup_size: Option<u32>,
    sizes: Option<sizes::Report>,
    workers: Option<workers::Report>,
    draws: Option<draws::Report>,
    overhead: Option<overhead::Report>,
    programs: Option<programs::Report>,
    instructions: Option<instructions::Report>,
    paired: Option<paired::Report>,
}

/// # Safety
///
/// It changes the environment, so no other thread may be running.
pub unsafe fn run(arguments: &Arguments) -> Result<()> {
    ensure!(!arguments.device.config.no_layer, "the benchmark measures the layer, so --no-layer has no meaning here");
    arguments.save.iter().try_for_each(|folder| output::check_folder(folder))?;
    // SAFETY: the caller promises that no other thread runs.
    unsafe {
        std::env::set_var("MESA_SHADER_CACHE_DISABLE", "true");
        std::env::set_var("__GL_SHADER_DISK_CACHE", "0");
        arguments.device.with_layer(|| {
            let mut report = Report {
                format: FORMAT,
                version: env!("CARGO_PKG_VERSION"),
                debug_build: cfg!(debug_assertions),
                cores: std::thread::available_parallelism()?.get(),
                ..Default::default()
            };
            // What was measured before a failure is kept.
            let outcome = measure(arguments, &mut report);
            if let Some(path) = &arguments.json {
                output::write(path, (serde_json::to_string_pretty(&report)? + "\n").as_bytes())?;
            }
            outcome
        })
    }
}

fn measure(arguments: &Arguments, report: &mut Report) -> Result<()> {
    let &Arguments { runs, compiles, aligned_buffers, .. } = arguments;
    let (config, save) = (&arguments.device.config, arguments.save.as_deref());
    if report.debug_build {
        tell!("vkguest: warning: this is a debug build, whose translation times mean little");
    }
    if arguments.wants(Section::Sizes) {
        report.sizes = arguments.show(sizes::measure(runs, save)?)?;
    }
    if arguments.wants(Section::Workers) {
        report.workers = arguments.show(workers::measure(config, arguments.shaders, runs)?)?;
    }
    if arguments.wants(Section::Draws) {
        report.draws = arguments.show(draws::measure(runs)?)?;
    }
    let on_device = [Section::Overhead, Section::Programs, Section::Instructions];
    if arguments.paired.is_empty() && !on_device.into_iter().any(|section| arguments.wants(section)) {
        return Ok(());
    }

    let (devices, variants) = (Devices::open(config)?, variants(&arguments.programs, arguments.compiler)?);
    let (name, subgroup_size) = (devices.layered.name(), devices.layered.subgroup_size());
    arguments.show(format!("{name}, subgroups of {subgroup_size}; {} cores\n", report.cores))?;
    (report.device, report.subgroup_size) = (Some(name), Some(subgroup_size));
    if arguments.wants(Section::Overhead) {
        report.overhead = arguments.show(overhead::measure(&devices, runs)?)?;
    }
    if arguments.wants(Section::Instructions) {
        report.instructions = arguments.show(instructions::measure(&devices, &variants, aligned_buffers)?)?;
    }
    let scale = arguments.scale.unwrap_or(if devices.layered.is_software() { SOFTWARE_SCALE } else { 1.0 });
    let settings =
        programs::Settings { device: config.device.as_deref(), scale, runs, compiles, aligned_buffers, save };
    let (mut failures, mut total) = (0, 0);
    if arguments.wants(Section::Programs) {
        let results = programs::measure(&devices, &variants, &settings)?;
        (failures, total) = (results.failures.len(), variants.len());
        report.programs = arguments.show(results)?;
    }
    if !arguments.paired.is_empty() {
        let folders = paired::find(&arguments.paired)?;
        let results = paired::measure(&devices, &folders, &settings)?;
        (failures, total) = (failures + results.failures.len(), total + folders.len());
        report.paired = arguments.show(results)?;
    }
    ensure!(failures == 0, "{failures} of {total} programs failed");
    Ok(())
}

impl Arguments {
    fn wants(&self, section: Section) -> bool {
        match (&self.only[..], &self.programs[..]) {
            ([], []) => section != Section::Instructions && self.paired.is_empty(),
            ([], _) => section == Section::Programs,
            (only, []) => only.contains(&section),
            // Named programs are run, unless their instructions are asked for instead.
            (only, _) => {
                only.contains(&section) || (section == Section::Programs && !only.contains(&Section::Instructions))
            }
        }
    }

    /// Prints a section's table, unless standard output is kept for the JSON.
    fn show<T: Display>(&self, section: T) -> Result<Option<T>> {
        if !self.json.as_deref().is_some_and(is_standard_stream) {
            writeln!(stdout(), "{section}")?;
        }
        Ok(Some(section))
    }
}

/// The programs that have one of `names`, or are in a set that has. With no name, all.
fn variants(names: &[String], compiler: Option<Compiler>) -> Result<Vec<Variant>> {
    let is_named =
        |entry: &&Entry| names.is_empty() || names.iter().any(|name| name == entry.name || name == entry.set);
    let all = set::ALL.iter().filter(is_named).flat_map(Entry::variants);
    let variants: Vec<_> = all.filter(|variant| compiler.is_none_or(|wanted| wanted == variant.compiler)).collect();
    ensure!(!variants.is_empty(), "that compiler has made none of those programs");
    Ok(variants)
}

/// What the benchmark gives the process that it starts for each sample of compile times.
#[derive(clap::Args)]
pub struct CompileArguments {
    compiler: Compiler,
    programs: Vec<String>,
    #[arg(long)]
    aligned_buffers: bool,
    #[command(flatten)]
    config: Config,
}

pub fn run_compile(arguments: &CompileArguments) -> Result<()> {
    let variants = variants(&arguments.programs, Some(arguments.compiler))?;
    let samples = compile::sample(&Devices::open(&arguments.config)?, &variants, arguments.aligned_buffers)?;
    Ok(writeln!(stdout(), "{}", serde_json::to_string(&samples)?)?)
}

/// The same for a paired program.
#[derive(clap::Args)]
pub struct PairedArguments {
    folder: PathBuf,
    #[arg(long)]
    aligned_buffers: bool,
    #[command(flatten)]
    config: Config,
}

pub fn run_paired(arguments: &PairedArguments) -> Result<()> {
    let seconds = paired::sample(&Devices::open(&arguments.config)?, &arguments.folder, arguments.aligned_buffers)?;
    Ok(writeln!(stdout(), "{}", serde_json::to_string(&seconds)?)?)
}

/// What the benchmark gives the process that it starts for each size of pool.
#[derive(clap::Args)]
pub struct PoolArguments {
    shaders: u32,
    runs: u32,
    #[command(flatten)]
    config: Config,
}

pub fn run_pool(arguments: &PoolArguments) -> Result<()> {
    let seconds = workers::drain(&Gpu::open(&arguments.config)?, arguments.shaders, arguments.runs)?;
    Ok(writeln!(stdout(), "{seconds}")?)
}
