//! The measurements of `vkguest bench`, one file a section. `docs/benchmark.md` gives the method.
//!
//! Each section's result is both its part of the JSON and, through `Display`, its table.

pub mod generate;
mod heap;
pub mod overhead;
pub mod programs;
pub mod set;
pub mod sizes;
pub mod workers;

use std::time::Instant;

use anyhow::Result;
use vkguest::{Payload, Target, Translation};

pub use heap::CountingAllocator;

/// What `work` gives, and the seconds that it took.
fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    let value = work()?;
    Ok((value, start.elapsed().as_secs_f64()))
}

/// The seconds of one call, in the fastest of `runs` batches of `calls`.
fn fastest<T>(runs: u32, calls: usize, work: impl Fn() -> Result<T>) -> Result<f64> {
    let batch = || (0..calls).try_for_each(|_| work().map(|result| drop(std::hint::black_box(result))));
    (0..runs).try_fold(f64::INFINITY, |least, _| Ok(least.min(timed(batch)?.1 / calls as f64)))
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
