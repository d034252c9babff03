//! A capture's draw, in the runner's terms.

use anyhow::{Context, Result, bail, ensure};
use ash::vk::{self, ImageUsageFlags as Usage};
use vkguest::gcn::ColorAttachment;

use super::guest;
use super::images::{GuestImage, Images};
use crate::capture::{self, Capture, StageName};
use crate::gpu::{self, ImageShape, Job, TexelLayout};

fn target(draw: &capture::Draw, address: u64, format: vk::Format, usage: Usage) -> GuestImage {
    let shape = ImageShape { layers: draw.layers, ..ImageShape::flat(format, draw.width, draw.height, usage) };
    GuestImage { address: Some(address), pitch: draw.width, shape }
}

/// A colour target's image, and what the registers say of it. Where they name a format, the image has that one.
type Color = (GuestImage, Option<ColorAttachment>);

fn colors(capture: &Capture, draw: &capture::Draw) -> Result<Vec<Option<Color>>> {
    let color = |(n, color): (u32, &Option<capture::Target>)| {
        let Some(color) = color else { return Ok(None) };
        let attachment = guest::of(capture).color_attachment(capture, n)?;
        let format = attachment.map_or(color.format, |attachment| attachment.format);
        Ok(Some((target(draw, color.address, format, Usage::COLOR_ATTACHMENT), attachment)))
    };
    (0..).zip(&draw.color).map(color).collect()
}

fn depth(draw: &capture::Draw, depth: capture::DepthTarget) -> GuestImage {
    target(draw, depth.address, depth.format, Usage::DEPTH_STENCIL_ATTACHMENT)
}

/// The images that `draw` renders to, each of which lies wholly in the capture's memory.
pub(super) fn targets(capture: &Capture, draw: &capture::Draw) -> Result<Vec<GuestImage>> {
    let colors = colors(capture, draw)?.into_iter().enumerate();
    let colors = colors.filter_map(|(n, color)| Some((format!("color[{n}]"), color?.0)));
    let depth = draw.depth.filter(|_| draw.samples == 1).map(|target| ("depth".to_owned(), depth(draw, target)));
    let check = |image: GuestImage| {
        let texel = TexelLayout::of(image.shape.format)?;
        let is_color = image.shape.usage == Usage::COLOR_ATTACHMENT;
        ensure!(texel.is_color() == is_color, "{:?} is the wrong kind of format", image.shape.format);
        let size = texel.row_bytes(draw.width).saturating_mul(u64::from(draw.height) * u64::from(draw.layers));
        capture.memory.read(image.address.unwrap_or(0), size).map(|_| image)
    };
    colors.chain(depth).map(|(name, image)| check(image).with_context(|| format!("draw.{name}"))).collect()
}

/// The draw, with the targets that were uploaded for it.
pub(super) fn work(job: &mut Job<'_>, capture: &Capture, draw: &capture::Draw, images: &Images) -> Result<gpu::Draw> {
    let mut work = gpu::Draw::new(draw.vertex_count, draw.width, draw.height);
    (work.topology, work.layers, work.samples) = (draw.topology.into(), draw.layers, draw.samples);
    let viewport = |[x, y, width, height]: [f32; 4]| vk::Viewport { x, y, width, height, ..work.viewports[0] };
    work.viewports = draw.viewport_boxes().into_iter().map(viewport).collect();
    add_vertices(job, capture, draw, &mut work)?;

    // What a pixel shader does not export keeps its value in the guest, and is undefined in Vulkan.
    let exported = match capture.stages.get(&StageName::Ps) {
        Some(shader) => shader.registers.get("CB_SHADER_MASK").map_or(u32::MAX, |mask| mask.0),
        None => 0,
    };
    let written = exported & capture.register("CB_TARGET_MASK").unwrap_or(u32::MAX);
    for (n, color) in (0u32..).zip(colors(capture, draw)?) {
        let mut write_mask = vk::ColorComponentFlags::from_raw(written.unbounded_shr(n.saturating_mul(4)) & 0xf);
        let attachment = color.and_then(|color| color.1).filter(|_| !write_mask.is_empty());
        write_mask = attachment.map_or(write_mask, |attachment| attachment.blend.color_write_mask);
        let blending = attachment.filter(|attachment| draw.blend && attachment.blend.blend_enable == vk::TRUE);
        work.blends.push(blending.map(|attachment| attachment.blend).unwrap_or_default());
        work.blend_constants = blending.map_or(work.blend_constants, |attachment| attachment.blend_constants);
        let image = color.map(|color| images.get(&color.0)).transpose()?;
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
    guest::of(capture).complete_draw(job, capture, draw, &mut work)?;
    Ok(work)
}

/// The counts, the bases, and the buffers of indices and of arguments.
fn add_vertices(job: &mut Job<'_>, capture: &Capture, draw: &capture::Draw, work: &mut gpu::Draw) -> Result<()> {
    let index_offset = capture.register("VGT_INDX_OFFSET").unwrap_or(0);
    (work.instance_count, work.first_instance) = (draw.instance_count, draw.first_instance);
    work.base_vertex = draw.base_vertex.wrapping_add_unsigned(index_offset);
    let mut index_end = u64::from(draw.vertex_count);
    if let Some(indirect) = draw.indirect {
        let size = if draw.indices.is_some() { 20 } else { 16 };
        let arguments = capture.memory.read(indirect.address, size).context("draw.indirect")?;
        let word = |at: usize| u64::from(bytemuck::pod_read_unaligned::<u32>(&arguments[4 * at..][..4]));
        index_end = word(0) + word(2);
        work.indirect = Some(job.buffer(&arguments)?);
    }
    if let Some(indices) = draw.indices {
        let kind = match indices.bits {
            16 => vk::IndexType::UINT16,
            32 => vk::IndexType::UINT32,
            bits => bail!("draw.indices.bits is {bits}, and must be 16 or 32"),
        };
        let size = index_end.max(1) * u64::from(indices.bits / 8);
        work.indices = Some((job.buffer(&capture.memory.read(indices.address, size).context("draw.indices")?)?, kind));
    }
    let is_plain =
        work.base_vertex == 0 && work.first_instance == 0 && draw.indices.is_none() && draw.indirect.is_none();
    ensure!(is_plain || draw.attributes.is_empty(), "a draw with `attributes` has no indices or bases, and is direct");
    Ok(())
}
