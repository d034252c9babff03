//! A capture's draw, in the runner's terms.

use anyhow::{Context, Result, ensure};
use ash::vk::{self, ImageUsageFlags as Usage};

use super::images::{GuestImage, Images};
use crate::capture::{self, Capture, Guest, Memory, StageName, Target};
use crate::gpu::{self, ImageShape, Job, TexelLayout};

fn target(draw: &capture::Draw, address: u64, format: vk::Format, usage: Usage) -> GuestImage {
    let shape = ImageShape { layers: draw.layers, ..ImageShape::flat(format, draw.width, draw.height, usage) };
    GuestImage { address: Some(address), pitch: draw.width, shape }
}

fn color(draw: &capture::Draw, color: Target) -> GuestImage {
    target(draw, color.address, color.format, Usage::COLOR_ATTACHMENT)
}

fn depth(draw: &capture::Draw, depth: capture::DepthTarget) -> GuestImage {
    target(draw, depth.address, depth.format, Usage::DEPTH_STENCIL_ATTACHMENT)
}

/// The images that `draw` renders to, each of which lies wholly in `memory`.
pub(super) fn targets(draw: &capture::Draw, memory: &Memory) -> Result<Vec<GuestImage>> {
    let colors =
        draw.color.iter().enumerate().filter_map(|(n, &target)| Some((format!("color[{n}]"), color(draw, target?))));
    let depth = draw.depth.filter(|_| draw.samples == 1).map(|target| ("depth".to_owned(), depth(draw, target)));
    let check = |image: GuestImage| {
        let texel = TexelLayout::of(image.shape.format)?;
        let is_color = image.shape.usage == Usage::COLOR_ATTACHMENT;
        ensure!(texel.is_color() == is_color, "{:?} is the wrong kind of format", image.shape.format);
        let size = texel.row_bytes(draw.width).saturating_mul(u64::from(draw.height) * u64::from(draw.layers));
        memory.read(image.address.unwrap_or(0), size).map(|_| image)
    };
    colors.chain(depth).map(|(name, image)| check(image).with_context(|| format!("draw.{name}"))).collect()
}

/// The draw, with the targets that were uploaded for it.
pub(super) fn work(job: &mut Job<'_>, capture: &Capture, draw: &capture::Draw, images: &Images) -> Result<gpu::Draw> {
    let mut work = gpu::Draw::new(draw.vertex_count, draw.width, draw.height);
    (work.topology, work.instance_count) = (draw.topology.into(), draw.instance_count);
    (work.layers, work.samples) = (draw.layers, draw.samples);
    if !draw.viewports.is_empty() {
        let viewport = |&[x, y, width, height]: &[f32; 4]| vk::Viewport { x, y, width, height, ..work.viewports[0] };
        work.viewports = draw.viewports.iter().map(viewport).collect();
    }
    // What a pixel shader does not export keeps its value in the guest, and is undefined in Vulkan.
    let exported = match capture.stages.get(&StageName::Ps) {
        Some(shader) => shader.registers.get("CB_SHADER_MASK").map_or(u32::MAX, |mask| mask.0),
        None => 0,
    };
    for (n, target) in (0u32..).zip(&draw.color) {
        let write_mask = vk::ColorComponentFlags::from_raw(exported.unbounded_shr(n.saturating_mul(4)) & 0xf);
        let image = target.map(|target| images.get(&color(draw, target))).transpose()?;
        work.color.push(image.map(|image| gpu::ColorTarget { image, write_mask }));
    }
    if let Some(target) = draw.depth {
        let guest = depth(draw, target);
        let image = match draw.samples {
            1 => images.get(&guest)?,
            samples => job.image(ImageShape { samples, ..guest.shape }, &[])?,
        };
        work.depth = Some(gpu::DepthTarget { image, compare: target.compare.into() });
    }
    if capture.guest == Guest::Direct3d {
        super::d3d::complete_draw(job, capture, draw, &mut work)?;
    }
    Ok(work)
}
