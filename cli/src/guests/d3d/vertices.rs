//! A Direct3D capture's vertex input, in the runner's terms.

use anyhow::{Context, Result, ensure};
use ash::vk;

use super::Attribute;
use crate::capture::{Capture, Draw, Memory, StageName};
use crate::gpu::{self, Job, TexelLayout};

/// The limit on the values of one attribute. A stray index could ask for far more.
const MOST_BYTES: u64 = 1 << 30;

/// Gives each input of the vertex shader a buffer of its own, with a value for each vertex or each instance.
pub fn add_attributes(job: &mut Job<'_>, capture: &Capture, draw: &Draw, work: &mut gpu::Draw) -> Result<()> {
    let packed = capture.pack_d3d(StageName::Vs)?;
    if packed.attributes().is_empty() {
        return Ok(());
    }
    ensure!(draw.indirect.is_none(), "a draw with `attributes` is direct");
    let last_vertex = last_vertex(&capture.memory, draw)?;
    for wanted in packed.attributes() {
        let name = format!("{}{}", wanted.semantic.escape_debug(), wanted.index);
        let mut attributes = capture.d3d().draw.attributes.iter();
        let attribute = attributes
            .find(|given| given.semantic.eq_ignore_ascii_case(&wanted.semantic) && given.index == wanted.index)
            .with_context(|| format!("draw.attributes has no {name}"))?;
        let (location, format, gpu) = (wanted.location, attribute.format, job.gpu());
        let readable = gpu.format_properties(format).buffer_features.contains(vk::FormatFeatureFlags::VERTEX_BUFFER);
        let fits = location < gpu.limits().max_vertex_input_attributes;
        ensure!(readable && fits, "the device cannot read {name} as {format:?}");

        let (binding, stride) = (work.vertex_buffers.len() as u32, TexelLayout::of(format)?.bytes);
        let values = values(&capture.memory, draw, attribute, stride.into(), last_vertex)
            .with_context(|| format!("the attribute {name}"))?;
        let input_rate = vk::VertexInputRate::from_raw(attribute.per_instance.into());
        work.vertex_buffers
            .push((vk::VertexInputBindingDescription { binding, stride, input_rate }, job.buffer(&values)?));
        work.attributes.push(vk::VertexInputAttributeDescription { location, binding, format, offset: 0 });
    }
    Ok(())
}

/// All the values up to the last that is drawn, each of `size` bytes, with nothing between them.
fn values(memory: &Memory, draw: &Draw, attribute: &Attribute, size: u64, last_vertex: u64) -> Result<Vec<u8>> {
    let first_instance = u64::from(draw.first_instance);
    let last = match attribute.per_instance {
        true => first_instance + u64::from(draw.instance_count.saturating_sub(1)),
        false => last_vertex,
    };
    ensure!(last * size < MOST_BYTES, "value {last} lies past the first {} MiB", MOST_BYTES >> 20);
    // Only the instances after the first are divided by the step rate.
    let offset = |number: u64| {
        let later = if attribute.per_instance { number.saturating_sub(first_instance) } else { 0 };
        (number - later + later.checked_div(attribute.step_rate.into()).unwrap_or(0)) * u64::from(attribute.stride)
    };
    let buffer = memory.read(attribute.address.0, (offset(last) + size).min(attribute.size.unwrap_or(u64::MAX)))?;
    let mut values = vec![0; ((last + 1) * size) as usize];
    for (number, value) in (0..).zip(values.chunks_mut(size as usize)) {
        if let Some(given) = buffer.get(offset(number) as usize..).and_then(|rest| rest.get(..value.len())) {
            value.copy_from_slice(given);
        }
    }
    Ok(values)
}

/// The highest vertex that the draw fetches.
fn last_vertex(memory: &Memory, draw: &Draw) -> Result<u64> {
    let numbers = match draw.indices {
        None => vec![0, draw.vertex_count.saturating_sub(1)],
        Some(indices) => {
            let size = indices.bits as usize / 8;
            let bytes = memory.read(indices.address, u64::from(draw.vertex_count) * size as u64)?;
            let is_drawn = |index: &&[u8]| !draw.restarts() || index.iter().any(|&byte| byte != u8::MAX);
            let number = |index: &[u8]| index.iter().rfold(0, |number, &byte| number << 8 | u32::from(byte));
            bytes.chunks(size).filter(is_drawn).map(number).collect()
        }
    };
    let vertices = numbers.into_iter().map(|number| number.wrapping_add_signed(draw.base_vertex));
    Ok(vertices.max().unwrap_or(0).into())
}
