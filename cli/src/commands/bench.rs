//! `vkguest bench`.

use std::fmt::Display;
use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use clap::value_parser;
use serde::Serialize;

use super::DeviceArguments;
use crate::bench::programs::{self, Devices};
use crate::bench::{overhead, set, sizes, workers};
use crate::gpu::{Config, Gpu};
use crate::write_file;

const FORMAT: u32 = 1;
/// A CPU device is some hundred times slower than the GPU that the programs are sized for.
const SOFTWARE_SCALE: f64 = 1.0 / 256.0;

#[derive(clap::Args)]
pub struct Arguments {
    /// The sections to measure [default: all, or with --programs only that]
    #[arg(long, value_name = "SECTIONS", value_delimiter = ',')]
    only: Vec<Section>,
    /// The programs to run [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(set::ALL.iter().map(|entry| entry.name)))]
    programs: Vec<String>,
    /// Write the results as JSON too
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// How often to repeat each measurement
    #[arg(long, value_name = "N", default_value_t = 15, value_parser = value_parser!(u32).range(1..=1000))]
    runs: u32,
    /// The share of each program's full size to run [default: 1, or 1/256 on a CPU device]
    #[arg(long, value_name = "SHARE", value_parser = scale)]
    scale: Option<f64>,
    /// Pack the programs for the alignment that their buffers have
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
    /// What the layer costs on the application's threads
    Overhead,
    /// Driver compile time and run time against native SPIR-V
    Programs,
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
    overhead: Option<overhead::Report>,
    programs: Option<programs::Report>,
}

/// # Safety
///
/// It changes the environment, so no other thread may be running.
pub unsafe fn run(arguments: &Arguments) -> Result<()> {
    ensure!(!arguments.device.config.no_layer, "the benchmark measures the layer, so --no-layer has no meaning here");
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
                write_file(path, (serde_json::to_string_pretty(&report)? + "\n").as_bytes())?;
            }
            outcome
        })
    }
}

fn measure(arguments: &Arguments, report: &mut Report) -> Result<()> {
    let Arguments { only, programs: names, runs, .. } = arguments;
    let wants = |section| {
        only.contains(&section) || if names.is_empty() { only.is_empty() } else { section == Section::Programs }
    };
    let (config, save) = (&arguments.device.config, arguments.save.as_deref());
    if report.debug_build {
        tell!("vkguest: warning: this is a debug build, whose translation times mean little");
    }
    if wants(Section::Sizes) {
        report.sizes = show(sizes::measure(*runs, save)?)?;
    }
    if wants(Section::Workers) {
        report.workers = show(workers::measure(config, arguments.shaders, *runs)?)?;
    }
    if !wants(Section::Overhead) && !wants(Section::Programs) {
        return Ok(());
    }

    let devices =
        Devices { native: Gpu::open(&Config { no_layer: true, ..config.clone() })?, layered: Gpu::open(config)? };
    let (name, subgroup_size) = (devices.layered.name(), devices.layered.subgroup_size());
    writeln!(stdout(), "{name}, subgroups of {subgroup_size}; {} cores\n", report.cores)?;
    (report.device, report.subgroup_size) = (Some(name), Some(subgroup_size));
    if wants(Section::Overhead) {
        report.overhead = show(overhead::measure(&devices, *runs)?)?;
    }
    if wants(Section::Programs) {
        let is_named = |entry: &&set::Entry| names.is_empty() || names.iter().any(|name| name == entry.name);
        let entries: Vec<_> = set::ALL.iter().filter(is_named).collect();
        let scale = arguments.scale.unwrap_or(if devices.layered.is_software() { SOFTWARE_SCALE } else { 1.0 });
        let buffer_alignment = arguments.aligned_buffers.then(|| devices.layered.storage_alignment());
        let settings = programs::Settings { scale, runs: *runs, buffer_alignment, save };
        let results = programs::measure(&devices, &entries, &settings)?;
        let failures = results.failures.len();
        report.programs = show(results)?;
        ensure!(failures == 0, "{failures} of {} programs failed", entries.len());
    }
    Ok(())
}

fn show<T: Display>(section: T) -> Result<Option<T>> {
    writeln!(stdout(), "{section}")?;
    Ok(Some(section))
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
