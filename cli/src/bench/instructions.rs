//! The size of the driver's code for each program, translated and native. Nothing has to run, so no GPU is needed.

use std::fmt;

use anyhow::{Context, Result};
use serde::Serialize;

use super::set::{Group, Variant, groups};
use super::{Devices, Pair, SMALLEST, geometric_mean, ratio};
use crate::gpu::{Job, Program};
use crate::program::Native;
use crate::replay::Replay;
use crate::table::{Table, progress};

/// The names that RADV gives its statistics.
const STATISTICS: [&str; 2] = ["Instructions", "VGPRs"];

#[derive(Serialize)]
pub struct Report {
    programs: Vec<Row>,
    means: Vec<Mean>,
}

#[derive(Serialize)]
struct Row {
    name: &'static str,
    #[serde(flatten)]
    group: Group,
    instructions: Pair,
    registers: Pair,
}

#[derive(Serialize)]
struct Mean {
    #[serde(flatten)]
    group: Group,
    programs: usize,
    instructions: f64,
    registers: f64,
}

pub fn measure(devices: &Devices, variants: &[Variant], aligned_buffers: bool) -> Result<Report> {
    let bar = progress(variants.len()).with_message("instruction counts");
    let each = |variant: &Variant| row(devices, variant, aligned_buffers).with_context(|| variant.to_string());
    let programs: Vec<_> = bar.wrap_iter(variants.iter()).map(each).collect::<Result<_>>()?;
    let mean = |(group, rows): (_, Vec<&Row>)| Mean {
        group,
        programs: rows.len(),
        instructions: geometric_mean(rows.iter().map(|row| row.instructions.ratio)),
        registers: geometric_mean(rows.iter().map(|row| row.registers.ratio)),
    };
    let means = groups(&programs, |row| row.group).map(mean).collect();
    Ok(Report { programs, means })
}

fn row(devices: &Devices, variant: &Variant, aligned_buffers: bool) -> Result<Row> {
    let inputs = variant.entry.recipe()?.inputs(SMALLEST);
    let (mut native_job, mut job) = (Job::new(&devices.native)?, Job::new(&devices.layered)?);
    let native = Native::new(&mut native_job, &inputs, &variant.entry.spirv())?;
    let capture = devices.capture(variant, &inputs, Vec::new(), aligned_buffers)?;
    let replay = Replay::new(&mut job, &capture)?;
    let (native, translated) = (counts(&mut native_job, &native.program)?, counts(&mut job, &replay.program)?);
    let [instructions, registers] = [0, 1].map(|index| Pair::new(native[index], translated[index]));
    Ok(Row { name: variant.entry.name, group: variant.group(), instructions, registers })
}

fn counts(job: &mut Job<'_>, program: &Program) -> Result<Vec<f64>> {
    let statistics = job.statistics(program)?;
    let count = |name| statistics.get(name).with_context(|| format!("the driver does not count {name}, as RADV does"));
    STATISTICS.into_iter().map(|name| Ok(*count(name)? as f64)).collect()
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new(&["program", "compiler", "instructions", "native", "ratio", "VGPRs", "native"]);
        for Row { name, group, instructions: code, registers } in &self.programs {
            let (compiler, code_ratio) = (group.compiler.name(), ratio(code.ratio));
            table.row(&[
                name,
                &compiler,
                &code.translated,
                &code.native,
                &code_ratio,
                &registers.translated,
                &registers.native,
            ]);
        }
        let mut means = Table::new(&["set", "compiler", "programs", "instructions", "VGPRs"]);
        for Mean { group, programs, instructions, registers } in &self.means {
            means.row(&[&group.set, &group.compiler.name(), programs, &ratio(*instructions), &ratio(*registers)]);
        }
        write!(f, "The driver's code, summed over the stages\n{table}\nGeometric means of the ratios\n{means}")
    }
}
