//! What an emulator pays at each draw to check and bind a packed shader.

use std::fmt;
use std::hint::black_box;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use vkguest::gcn::{self, Bindings, GuestMemory, Packed, Shader};

use super::{SMALLEST, fastest, set};
use crate::guests::gcn::HardwareStage;

const PROGRAM: &str = "layered";
const DRAWS_PER_RUN: usize = 1000;

#[derive(Serialize)]
pub struct Report {
    descriptors: usize,
    code_bytes: usize,
    seconds: f64,
}

pub fn measure(runs: u32) -> Result<Report> {
    let entry = set::ALL.iter().find(|entry| entry.name == PROGRAM).context("the program is not in the set")?;
    let shaders = entry.variants().next().context("the program has no guest code")?.guest_shaders()?;
    let capture = entry.recipe()?.inputs(SMALLEST).capture(&shaders, Vec::new());
    capture.with_shader(HardwareStage::Ps, |shader| {
        let (packed, mut bindings) = (gcn::pack(shader, &capture.memory, &Default::default())?, Bindings::default());
        // An emulator keeps guest memory in one piece, so a read is a copy.
        let ranges = packed.dependencies().iter().map(|range| range.end);
        let mut flat = vec![0; ranges.max().unwrap_or(0) as usize + 4096];
        capture.memory.read_mapped(0, &mut flat);
        let memory = |address: u64, bytes: &mut [u8]| {
            let found = flat.get(address as usize..).and_then(|rest| rest.get(..bytes.len()));
            found.map(|found| bytes.copy_from_slice(found)).is_some()
        };
        let seconds = fastest(runs, DRAWS_PER_RUN, || one_draw(black_box(&packed), shader, &memory, &mut bindings))?;
        let code_bytes = shaders.last().map_or(0, |pixel| pixel.code.len());
        Ok(Report { descriptors: packed.resources().len() - 1, code_bytes, seconds })
    })
}

/// A profiler finds this by its name.
#[inline(never)]
fn one_draw(packed: &Packed, shader: &Shader<'_>, memory: &dyn GuestMemory, bindings: &mut Bindings) -> Result<()> {
    ensure!(packed.is_current(shader, memory), "a shader that has not changed is not current");
    Ok(packed.bind_into(shader, memory, 256, bindings)?)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { descriptors, code_bytes, seconds } = self;
        write!(f, "Checking and binding a pixel shader of {code_bytes} bytes with {descriptors} descriptors: ")?;
        writeln!(f, "{:.3} µs", seconds * 1e6)
    }
}
