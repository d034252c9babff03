//! A capture's draw, in the runner's terms.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use ash::vk::{self, ImageUsageFlags as Usage};
use vkguest::bind::FeedbackBuffer;

use super::images::{GuestImage, Images};
use super::memory::DeviceMemory;
use crate::capture::{self, Capture, Memory};
use crate::gpu::{self, BufferRange, ImageShape, Job, TexelLayout};
use crate::guests::Guest;

fn target(draw: &capture::Draw, address: u64, format: vk::Format, usage: Usage) -> GuestImage {
    let shape = ImageShape { layers: draw.layers, ..ImageShape::flat(format, draw.width, draw.height, usage) };
    GuestImage::packed(Some(address), shape)
}

fn colors(capture: &Capture, draw: &capture::Draw, guest: Option<&dyn Guest>) -> Result<Vec<Option<GuestImage>>> {
    let color = |(n, color): (u32, &Option<capture::Target>)| {
        let Some(color) = color else { return Ok(None) };
        let format = guest.map_or(Ok(None), |guest| guest.color_format(capture, n))?.unwrap_or(color.format);
        Ok(Some(target(draw, color.address, format, Usage::COLOR_ATTACHMENT)))
    };
    (0..).zip(&draw.color).map(color).collect()
}

fn depth(draw: &capture::Draw, depth: capture::DepthTarget) -> GuestImage {
    target(draw, depth.address, depth.format, Usage::DEPTH_STENCIL_ATTACHMENT)
}

/// The images that `draw` renders to, each of which lies wholly in the capture's memory.
pub(super) fn targets(capture: &Capture, draw: &capture::Draw, guest: Option<&dyn Guest>) -> Result<Vec<GuestImage>> {
    let colors = colors(capture, draw, guest)?.into_iter().enumerate();
    let colors = colors.filter_map(|(n, color)| Some((format!("color[{n}]"), color?)));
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

/// The guest memory that transform feedback may fill, by binding. All of it is mapped.
pub(super) fn feedback_ranges<'a>(
    memory: &Memory,
    buffers: impl Iterator<Item = &'a FeedbackBuffer>,
) -> Result<Vec<Option<Range<u64>>>> {
    let mut ranges = Vec::new();
    for buffer in buffers {
        let (binding, range) = (buffer.binding as usize, buffer.range());
        ensure!(binding < 4, "stream output has at most four buffers");
        ensure!(range.start.is_multiple_of(4), "the stream-output buffer at {:#x} is unaligned", range.start);
        memory.read(range.start, range.end - range.start).context("a stream-output buffer")?;
        ranges.resize(ranges.len().max(binding + 1), None);
        ranges[binding] = Some(range);
    }
    Ok(ranges)
}

/// Where those ranges are on the device.
pub(super) fn feedback_buffers(
    job: &mut Job<'_>,
    memory: &DeviceMemory,
    ranges: Vec<Option<Range<u64>>>,
) -> Result<Vec<Option<BufferRange>>> {
    let mut locate = |range: Range<u64>| {
        let (buffer, offset) = if range.is_empty() { (job.buffer(&[0; 4])?, 0) } else { memory.locate(range.start) };
        Ok((buffer, offset..offset + (range.end - range.start)))
    };
    ranges.into_iter().map(|range| range.map(&mut locate).transpose()).collect()
}

/// The draw, with the targets that were uploaded for it. Without a `guest`, only the manifest's state applies.
pub(super) fn work(
    job: &mut Job<'_>,
    capture: &Capture,
    draw: &capture::Draw,
    images: &Images,
    guest: Option<&dyn Guest>,
    has_pixel_shader: bool,
) -> Result<gpu::Draw> {
    let mut work = gpu::Draw::new(draw.vertex_count, draw.width, draw.height);
    (work.topology, work.layers, work.samples) = (draw.topology.into(), draw.layers, draw.samples);
    let viewport = |[x, y, width, height]: [f32; 4]| vk::Viewport { x, y, width, height, ..work.viewports[0] };
    work.viewports = draw.viewport_boxes().into_iter().map(viewport).collect();
    (work.patch_points, work.primitive_restart) = (draw.patch_points, draw.restarts());
    work.cull_mode = draw.cull.map(Into::into).unwrap_or_default();
    work.front_face = vk::FrontFace::from_raw(draw.clockwise.into());
    add_vertices(job, capture, draw, &mut work)?;

    let write_mask = if has_pixel_shader { vk::ColorComponentFlags::RGBA } else { Default::default() };
    for color in colors(capture, draw, guest)? {
        let image = color.map(|color| images.get(&color)).transpose()?;
        work.color.push(image.map(|image| gpu::ColorTarget { image, write_mask }));
    }
    if let Some(target) = draw.depth {
        let single = depth(draw, target);
        let image = match draw.samples {
            1 => images.get(&single)?,
            samples => job.image(ImageShape { samples, ..single.shape }, &[])?,
        };
        work.depth = Some(gpu::DepthTarget { image, compare: target.compare.into() });
    }
    if let Some(guest) = guest {
        guest.complete_draw(job, capture, draw, &mut work)?;
    }
    add_blends(draw, &mut work)?;
    work.discard |= !has_pixel_shader && draw.depth.is_none();
    Ok(work)
}

/// The manifest's blending takes the place of the guest's, and its write masks narrow the guest's.
fn add_blends(draw: &capture::Draw, work: &mut gpu::Draw) -> Result<()> {
    if draw.blends.is_empty() {
        return Ok(());
    }
    ensure!(draw.blends.len() <= work.color.len(), "`blends` has more entries than `color`");
    (work.blends, work.blend_constants) =
        (draw.blends.iter().map(|&blend| blend.into()).collect(), draw.blend_constants);
    for (target, blend) in work.color.iter_mut().zip(&work.blends) {
        target.iter_mut().for_each(|target| target.write_mask &= blend.color_write_mask);
    }
    Ok(())
}

/// The counts, the bases, and the buffers of indices and of arguments.
fn add_vertices(job: &mut Job<'_>, capture: &Capture, draw: &capture::Draw, work: &mut gpu::Draw) -> Result<()> {
    (work.instance_count, work.first_instance) = (draw.instance_count, draw.first_instance);
    work.base_vertex = draw.base_vertex;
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
    Ok(())
}
