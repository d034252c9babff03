//! What the layer costs on the application's own threads.

use std::fmt;
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result, ensure};
use ash::vk::ShaderStageFlags as Stages;
use serde::Serialize;
use vkguest::{Target, gcn};

use super::generate::{self, Shape};
use super::{Devices, SMALLEST, fastest, geometric_mean, median, set, timed, translate};
use crate::capture::Capture;
use crate::gpu::{Gpu, Job, Program};
use crate::guests::gcn::HardwareStage;
use crate::program::{Inputs, Native};
use crate::table::{Table, progress};

const INSTRUCTIONS: usize = 2_000;
const PIPELINES_PER_RUN: u32 = 10;
/// One check is too short for the clock.
const CHECKS_PER_RUN: usize = 100;

#[derive(Serialize)]
pub struct Report {
    /// An ordinary module and pipeline, with the layer and without.
    ordinary_pipeline: Cost,
    /// Creating a payload's module, and translating it.
    payload_module: Cost,
    /// `is_current` and `pack`, as geometric means over the benchmark's programs.
    draw_check: Cost,
    /// The same for one large shader.
    large_draw_check: Cost,
}

#[derive(Serialize)]
struct Cost {
    seconds: f64,
    against_seconds: f64,
    ratio: f64,
}

impl Cost {
    fn new(seconds: f64, against_seconds: f64) -> Self {
        Self { seconds, against_seconds, ratio: seconds / against_seconds }
    }
}

/// The smallest program of the set, in variants that no cache of the driver has seen.
pub struct Ordinary {
    inputs: Inputs,
    spirv: Vec<u32>,
    /// Where the SPIR-V has the program's one float.
    factor: usize,
}

impl Ordinary {
    const FACTOR: u32 = 1.5f32.to_bits();

    pub fn new() -> Result<Self> {
        let entry = &set::ALL[0];
        let spirv = entry.spirv().remove(0);
        let factor = spirv.iter().position(|&word| word == Self::FACTOR).context("the program has lost its factor")?;
        Ok(Self { inputs: entry.recipe()?.inputs(SMALLEST), spirv, factor })
    }

    pub fn program(&self, job: &mut Job<'_>) -> Result<Program> {
        Ok(Native::new(job, &self.inputs, &[self.variant()])?.program)
    }

    fn variant(&self) -> Vec<u32> {
        static SERIAL: AtomicU32 = AtomicU32::new(1);
        let mut spirv = self.spirv.clone();
        spirv[self.factor] += SERIAL.fetch_add(1, Ordering::Relaxed);
        spirv
    }
}

pub fn measure(devices: &Devices, runs: u32) -> Result<Report> {
    let bar = progress(3).with_message("the layer's own costs");
    let ordinary_pipeline = ordinary_pipeline(devices, runs * PIPELINES_PER_RUN).inspect(|_| bar.inc(1))?;
    let payload_module = payload_module(&devices.layered, runs).inspect(|_| bar.inc(1))?;
    let mut checks = Vec::new();
    for variant in set::ALL.iter().filter(|entry| entry.set != "stages").flat_map(set::Entry::variants) {
        let capture = variant.entry.recipe()?.inputs(SMALLEST).capture(&variant.guest_shaders()?, Vec::new());
        for &stage in capture.gcn().stages.keys() {
            checks.push(draw_check(&capture, stage, runs)?);
        }
    }
    let mean = |of: fn(&Cost) -> f64| geometric_mean(checks.iter().map(of));
    Ok(Report {
        ordinary_pipeline,
        payload_module,
        draw_check: Cost::new(mean(|cost| cost.seconds), mean(|cost| cost.against_seconds)),
        large_draw_check: draw_check(&generate::shader(Shape::Branchy, INSTRUCTIONS, 0).0, HardwareStage::Cs, runs)?,
    })
}

fn ordinary_pipeline(devices: &Devices, count: u32) -> Result<Cost> {
    let (ordinary, mut sides) = (Ordinary::new()?, Vec::new());
    for gpu in [&devices.layered, &devices.native] {
        let mut job = Job::new(gpu)?;
        sides.push((ordinary.program(&mut job)?, job, Vec::new()));
    }
    // Each side goes first as often as second.
    for side in [0, 1, 1, 0].into_iter().cycle().take(2 * count as usize) {
        let ((program, job, samples), spirv) = (&mut sides[side], ordinary.variant());
        samples.push(job.scoped(|job| {
            let (module, seconds) = timed(|| job.module(Stages::COMPUTE, &spirv))?;
            program.modules = vec![module];
            job.pipeline(program).map(|pipeline| seconds + pipeline.creation_time.as_secs_f64())
        })?);
    }
    let medians: Vec<_> = sides.into_iter().map(|side| median(side.2)).collect();
    Ok(Cost::new(medians[0], medians[1]))
}

fn payload_module(gpu: &Gpu, runs: u32) -> Result<Cost> {
    let (mut job, mut creations, mut translations) = (Job::new(gpu)?, Vec::new(), Vec::new());
    for (&shape, seed) in Shape::ALL.iter().cycle().zip(0..3 * u64::from(runs)) {
        let packed = generate::shader(shape, INSTRUCTIONS, seed).0.pack(HardwareStage::Cs)?;
        creations.push(timed(|| job.module(Stages::COMPUTE, packed.payload()))?.1);
        gpu.await_translation(packed.payload())?;
        translations.push(timed(|| translate(packed.payload(), &Target::default()))?.1);
    }
    Ok(Cost::new(median(creations), median(translations)))
}

fn draw_check(capture: &Capture, stage: HardwareStage, runs: u32) -> Result<Cost> {
    capture.with_shader(stage, |shader| {
        let pack = || Ok(gcn::pack(shader, &capture.memory, &Default::default())?);
        let packed = pack()?;
        let check = fastest(runs, CHECKS_PER_RUN, || {
            let current = black_box(&packed).is_current(shader, &capture.memory);
            ensure!(current, "a shader that has not changed is not current");
            Ok(())
        })?;
        Ok(Cost::new(check, fastest(runs, 1, pack)?))
    })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new(&["cost", "µs", "against", "µs", "ratio"]);
        for (what, against, cost) in [
            ("ordinary module and pipeline", "without the layer", &self.ordinary_pipeline),
            (&format!("payload module, {INSTRUCTIONS} instructions"), "its translation", &self.payload_module),
            ("per-draw check, the programs", "pack", &self.draw_check),
            (&format!("per-draw check, {INSTRUCTIONS} instructions"), "pack", &self.large_draw_check),
        ] {
            let micros = [cost.seconds, cost.against_seconds].map(|seconds| format!("{:.2}", seconds * 1e6));
            table.row(&[&what, &micros[0], &against, &micros[1], &format!("{:.4}", cost.ratio)]);
        }
        write!(f, "Costs on the application's threads\n{table}")
    }
}
