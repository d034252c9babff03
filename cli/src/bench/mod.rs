//! The measurements of `vkguest bench`, one file a section. `docs/benchmark.md` gives the method.
//!
//! Each section's result is both its part of the JSON and, through `Display`, its table.

pub mod compile;
pub mod draws;
pub mod generate;
mod heap;
pub mod instructions;
pub mod overhead;
pub mod paired;
pub mod programs;
pub mod set;
pub mod sizes;
pub mod workers;

use std::time::Instant;

use anyhow::Result;
use serde::Serialize;
use vkguest::{Payload, Target, Translation};

use crate::capture::{Capture, Expect};
use crate::gpu::{Config, Gpu};
use crate::program::Inputs;
pub use heap::CountingAllocator;

/// A scale at which every program has one workgroup, or one triangle and one pixel.
const SMALLEST: f64 = f64::MIN_POSITIVE;

/// One physical device, opened without the layer and with it.
pub struct Devices {
    pub native: Gpu,
    pub layered: Gpu,
}

impl Devices {
    pub fn open(config: &Config) -> Result<Self> {
        Ok(Self { native: Gpu::open(&Config { no_layer: true, ..config.clone() })?, layered: Gpu::open(config)? })
    }

    /// The guest's side of a program, which must give `results`.
    fn capture(&self, variant: &set::Variant, inputs: &Inputs, results: Vec<Expect>, aligned: bool) -> Result<Capture> {
        let mut capture = inputs.capture(&variant.guest_shaders()?, results);
        capture.buffer_alignment = aligned.then(|| self.layered.storage_alignment());
        Ok(capture)
    }
}

/// One figure of both sides of a program.
#[derive(Clone, Copy, Serialize)]
pub struct Pair {
    native: f64,
    translated: f64,
    ratio: f64,
}

impl Pair {
    fn new(native: f64, translated: f64) -> Self {
        Self { native, translated, ratio: translated / native }
    }
}

/// What `work` gives, and the seconds that it took.
fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    let value = work()?;
    Ok((value, start.elapsed().as_secs_f64()))
}

/// The seconds of one call, in the fastest of `runs` batches of `calls`.
fn fastest<T>(runs: u32, calls: usize, mut work: impl FnMut() -> Result<T>) -> Result<f64> {
    let mut batch = || (0..calls).try_for_each(|_| work().map(|result| drop(std::hint::black_box(result))));
    (0..runs).try_fold(f64::INFINITY, |least, _| Ok(least.min(timed(&mut batch)?.1 / calls as f64)))
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn geometric_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    (values.map(f64::ln).sum::<f64>() / count).exp()
}

/// Does what the layer does with a module, but on this thread.
fn translate(words: &[u32], target: &Target) -> Result<Translation> {
    Ok(vkguest::translate(&Payload::parse(words)?, target, &Default::default())?)
}

fn milliseconds(seconds: f64) -> String {
    format!("{:.3}", seconds * 1e3)
}

fn ratio(value: f64) -> String {
    format!("{value:.2}")
}
