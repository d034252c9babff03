//! `vkguest replay`.

use std::collections::BTreeSet;
use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{DeviceArguments, capture_folder, load_capture, output};
use crate::capture::{Capture, Draw, MANIFEST, Memory, Target};
use crate::gpu::{Gpu, TexelLayout};

#[derive(clap::Args)]
pub struct Arguments {
    /// Folders that hold a capture.json
    #[arg(required = true, value_name = "CAPTURE")]
    captures: Vec<PathBuf>,
    /// Where to write the results and pictures; with several captures, a folder in it for each
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Exit with 1 if a result does not match what its capture expects
    #[arg(long)]
    check: bool,
    /// Pack GCN shaders for the device's own buffer alignment, not for 256
    #[arg(long)]
    aligned_buffers: bool,
    #[command(flatten)]
    pub device: DeviceArguments,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let folders: Vec<_> = arguments.captures.iter().map(|path| capture_folder(path)).collect();
    arguments.out.iter().try_for_each(|out| output::check_folder(out))?;
    let mut gpu = None;
    if let [folder] = folders[..] {
        return replay(folder, arguments.out.as_deref(), arguments, &mut gpu);
    }
    let names: Vec<_> = folders.iter().map(|folder| folder.file_name().unwrap_or_default()).collect();
    let distinct = names.iter().collect::<BTreeSet<_>>().len() == names.len();
    ensure!(distinct || arguments.out.is_none(), "two captures have one name, so their results would mix in --out");
    let mut failures = 0;
    for (folder, name) in folders.iter().zip(names) {
        let out = arguments.out.as_ref().map(|out| out.join(name));
        if let Err(error) = replay(folder, out.as_deref(), arguments, &mut gpu) {
            tell!("vkguest: {error:#}");
            // What validation says after a failure is about this capture, not the next.
            gpu.take_if(|gpu| gpu.check().is_err());
            failures += 1;
        }
    }
    ensure!(failures == 0, "{failures} of {} captures failed", folders.len());
    Ok(())
}

/// Replays one capture, opening the device if it is the first that needs it.
fn replay(folder: &Path, out: Option<&Path>, arguments: &Arguments, gpu: &mut Option<Gpu>) -> Result<()> {
    let mut capture = load_capture(folder)?;
    if let Some(out) = out {
        ensure!(!out.join(MANIFEST).exists(), "{} is a capture, whose files the results would replace", out.display());
    }
    let gpu = match gpu {
        Some(gpu) => gpu,
        None => gpu.insert(Gpu::open(&arguments.device.config)?),
    };
    capture.buffer_alignment = arguments.aligned_buffers.then(|| gpu.storage_alignment());
    let name = folder.display();
    let memory = crate::replay::replay(gpu, &capture).context(name.to_string())?;
    let mut mismatches = Vec::new();
    for expect in &capture.expect {
        let result = memory.read(expect.address, expect.bytes.len() as u64)?;
        mismatches.extend(expect.mismatch(&result));
        if let Some(out) = out {
            output::write(&out.join(&expect.file), &result)?;
        }
    }
    if let Some(out) = out {
        write_pictures(&capture, &memory, out)?;
    }
    let verdict = match (capture.expect.len(), mismatches.len()) {
        (0, _) => "ran, and expects nothing".to_owned(),
        (_, 0) => "the result matches".to_owned(),
        _ => format!("the result does not match: {}", mismatches.join("; ")),
    };
    ensure!(mismatches.is_empty() || !arguments.check, "{name}: {verdict}");
    Ok(writeln!(stdout(), "{name}: {verdict} ({})", gpu.name())?)
}

fn write_pictures(capture: &Capture, memory: &Memory, out: &Path) -> Result<()> {
    let Some(draw) = &capture.draw else { return Ok(()) };
    for (n, target) in draw.color.iter().enumerate() {
        let Some(target) = target else { continue };
        let path = out.join(format!("color{n}.png"));
        output::write(&path, &picture(draw, target, memory)?)?;
        writeln!(stdout(), "wrote {}", path.display())?;
    }
    Ok(())
}

/// A target as a PNG file, with its layers one below another.
fn picture(draw: &Draw, target: &Target, memory: &Memory) -> Result<Vec<u8>> {
    let (texel, height) = (TexelLayout::of(target.format)?, draw.height * draw.layers);
    let texels = memory.read(target.address, texel.row_bytes(draw.width) * u64::from(height))?;
    let pixels: Vec<u8> = texels.chunks_exact(texel.bytes as usize).flat_map(|bytes| texel.rgb8(bytes)).collect();
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, draw.width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(&pixels)?;
    Ok(file)
}
