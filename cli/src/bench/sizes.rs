//! The time and memory of packing and translating, by the shader's size and shape.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use vkguest::{Target, gcn};

use super::generate::{self, Shape};
use super::{fastest, heap, milliseconds, ratio, translate};
use crate::capture::Capture;
use crate::guests::gcn::HardwareStage;
use crate::table::{Table, progress};

const SIZES: [usize; 3] = [200, 2_000, 20_000];

#[derive(Serialize)]
pub struct Report {
    shaders: Vec<Row>,
    growth: Vec<Growth>,
}

#[derive(Serialize)]
struct Row {
    shape: Shape,
    instructions: usize,
    lowering: String,
    pack_seconds: f64,
    translate_seconds: f64,
    peak_bytes: usize,
    spirv_bytes: usize,
}

/// The largest shader's cost over that of the one a tenth its size.
#[derive(Serialize)]
struct Growth {
    shape: Shape,
    time: f64,
    memory: f64,
}

pub fn measure(runs: u32, save: Option<&Path>) -> Result<Report> {
    let bar = progress(Shape::ALL.len() * SIZES.len());
    let (mut shaders, mut growth) = (Vec::new(), Vec::new());
    for shape in Shape::ALL {
        let [small, medium, large] = SIZES.map(|size| {
            let name = format!("{}-{size}", shape.name());
            bar.set_message(name.clone());
            let (capture, instructions) = generate::shader(shape, size, 0);
            save.map(|folder| capture.save(&folder.join(&name))).transpose()?;
            row(shape, instructions, &capture, runs).context(name).inspect(|_| bar.inc(1))
        });
        let (small, medium, large) = (small?, medium?, large?);
        let time = (large.pack_seconds + large.translate_seconds) / (medium.pack_seconds + medium.translate_seconds);
        growth.push(Growth { shape, time, memory: large.peak_bytes as f64 / medium.peak_bytes as f64 });
        shaders.extend([small, medium, large]);
    }
    Ok(Report { shaders, growth })
}

fn row(shape: Shape, instructions: usize, capture: &Capture, runs: u32) -> Result<Row> {
    capture.with_shader(HardwareStage::Cs, |shader| {
        let (pack, target) = (|| Ok(gcn::pack(shader, &capture.memory, &Default::default())?), Target::default());
        // On a new thread, so that no allocation is left over from an earlier shader.
        let cold = || heap::with_peak(|| pack().and_then(|packed| translate(packed.payload(), &target)));
        let (translation, peak_bytes) = std::thread::scope(|scope| scope.spawn(cold).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let (translation, packed) = (translation?, pack()?);
        // A batch is about as long for each size, so a busy machine interrupts all sizes alike.
        let calls = SIZES[2].div_ceil(instructions);
        Ok(Row {
            shape,
            instructions,
            lowering: translation.lowering.to_string(),
            pack_seconds: fastest(runs, calls, pack)?,
            translate_seconds: fastest(runs, calls, || translate(packed.payload(), &target))?,
            peak_bytes,
            spirv_bytes: 4 * translation.spirv.len(),
        })
    })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table =
            Table::new(&["shape", "instructions", "lowering", "pack ms", "translate ms", "peak KiB", "SPIR-V KiB"]);
        for row in &self.shaders {
            let (pack, translate) = (milliseconds(row.pack_seconds), milliseconds(row.translate_seconds));
            let (peak, spirv) = (row.peak_bytes.div_ceil(1024), row.spirv_bytes.div_ceil(1024));
            table.row(&[&row.shape.name(), &row.instructions, &row.lowering, &pack, &translate, &peak, &spirv]);
        }
        let mut growth = Table::new(&["shape", "time", "memory"]);
        self.growth.iter().for_each(|row| growth.row(&[&row.shape.name(), &ratio(row.time), &ratio(row.memory)]));
        write!(f, "Packing and translating, by size\n{table}\n")?;
        write!(f, "Growth from {} to {} instructions\n{growth}", SIZES[1], SIZES[2])
    }
}
