//! How the layer's pool scales: many distinct shaders on one worker and on eight.
//!
//! The layer takes its number of workers from the environment, so each count has a process of its own.

use std::fmt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use ash::vk;
use serde::Serialize;

use super::generate::{self, Shape};
use super::{milliseconds, ratio, timed};
use crate::gpu::{Config, Gpu, Job};
use crate::guests::gcn::HardwareStage;
use crate::table::{Table, progress};

/// The hidden command that calls [`drain`].
pub const COMMAND: &str = "bench-pool";
const WORKERS: [usize; 2] = [1, 8];
const INSTRUCTIONS: usize = 300;
const MOST_RUNS: u32 = 5;

#[derive(Serialize)]
pub struct Report {
    shaders: u32,
    instructions: usize,
    pools: Vec<Pool>,
}

#[derive(Serialize)]
struct Pool {
    workers: usize,
    seconds: f64,
    speedup: f64,
}

pub fn measure(config: &Config, shaders: u32, runs: u32) -> Result<Report> {
    let (bar, mut pools) = (progress(WORKERS.len()), Vec::<Pool>::new());
    for workers in bar.wrap_iter(WORKERS.into_iter()) {
        bar.set_message(format!("{shaders} shaders on a pool of {workers}"));
        let mut command = Command::new(std::env::current_exe()?);
        command.args([COMMAND, &shaders.to_string(), &runs.min(MOST_RUNS).to_string()]);
        command.env("VKGUEST_THREADS", workers.to_string()).envs(config.device.iter().map(|d| ("VKGUEST_DEVICE", d)));
        let output = command.stderr(Stdio::inherit()).output().context("cannot start a second vkguest")?;
        ensure!(output.status.success(), "the run on a pool of {workers} failed");
        let seconds: f64 = String::from_utf8_lossy(&output.stdout).lines().last().unwrap_or_default().parse()?;
        pools.push(Pool { workers, seconds, speedup: pools.first().map_or(1.0, |one| one.seconds / seconds) });
    }
    Ok(Report { shaders, instructions: INSTRUCTIONS, pools })
}

/// The least seconds from creating the first of `shaders` new modules until all are translated.
pub fn drain(gpu: &Gpu, shaders: u32, runs: u32) -> Result<f64> {
    let mut seeds = 0..;
    (0..runs).try_fold(f64::INFINITY, |least, _| {
        let pack = |(&shape, seed)| generate::shader(shape, INSTRUCTIONS, seed).0.pack(HardwareStage::Cs);
        let batch = Shape::ALL.iter().cycle().zip(&mut seeds).take(shaders as usize);
        let (batch, mut job) = (batch.map(pack).collect::<Result<Vec<_>>>()?, Job::new(gpu)?);
        let ((), seconds) = timed(|| {
            for packed in &batch {
                job.module(vk::ShaderStageFlags::COMPUTE, packed.payload())?;
            }
            batch.iter().try_for_each(|packed| gpu.await_translation(packed.payload()))
        })?;
        Ok(least.min(seconds))
    })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new(&["workers", "ms", "speed-up"]);
        for pool in &self.pools {
            table.row(&[&pool.workers, &milliseconds(pool.seconds), &ratio(pool.speedup)]);
        }
        write!(f, "{} distinct shaders of {} instructions through the layer\n{table}", self.shaders, self.instructions)
    }
}
