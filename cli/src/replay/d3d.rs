//! A Direct3D capture's bindings and vertex input, in the runner's terms.

use anyhow::{Context, Result, bail, ensure};
use ash::vk::{self, ImageUsageFlags as Usage, ImageViewType as ViewType};
use vkguest::d3d::{Packed, Register};
use vkguest::{ImageDim, Resource, ResourceKind};

use super::images::{GuestImage, image_kind};
use super::{Need, Slot};
use crate::capture::{Bound, BufferView, Capture, Draw, SamplerState, StageName, TextureView};
use crate::gpu::{self, Gpu, ImageShape, Job, TexelLayout};

/// No device asks for more.
const BUFFER_ALIGNMENT: u64 = 256;

/// Finds what is bound to each register that the shader declares.
pub(super) fn slots(gpu: &Gpu, capture: &Capture, name: StageName, packed: &Packed) -> Result<Vec<Slot>> {
    let (stage, bindings) = (packed.stage(), &capture.stages[&name].bindings);
    let slot = |(resource, first): (&Resource, &Register)| {
        let fallback = bindings.get(&first.to_string());
        let fallback = fallback.with_context(|| format!("stages.{stage}.bindings has no \"{first}\""))?;
        let needs = (0..resource.count).map(|element| {
            let register = Register { index: first.index.saturating_add(element), ..*first };
            let bound = bindings.get(&register.to_string()).unwrap_or(fallback);
            need(gpu, capture, resource.kind, *bound).with_context(|| format!("stages.{stage}.bindings.\"{register}\""))
        });
        Ok(Slot { stage, resource: resource.clone(), needs: needs.collect::<Result<_>>()? })
    };
    packed.resources().iter().zip(packed.registers()).map(slot).collect()
}

fn need(gpu: &Gpu, capture: &Capture, kind: ResourceKind, bound: Bound) -> Result<Need> {
    use ResourceKind::*;
    let limits = gpu.limits();
    let range = |BufferView { address, size, .. }, most: u64| {
        ensure!(address.is_multiple_of(BUFFER_ALIGNMENT), "the address is not a multiple of {BUFFER_ALIGNMENT}");
        ensure!((1..=most).contains(&size), "the size is {size}; the device allows 1 to {most}");
        capture.memory.read(address, size).map(|_| address..address + size)
    };
    Ok(match (kind, bound) {
        (UniformBuffer, Bound::Buffer(view)) => Need::Buffer(range(view, limits.max_uniform_buffer_range.into())?),
        (StorageBuffer, Bound::Buffer(view)) => Need::Buffer(range(view, limits.max_storage_buffer_range.into())?),
        (SampledImage { dim: ImageDim::Buffer, .. } | StorageImage { dim: ImageDim::Buffer }, Bound::Buffer(view)) => {
            ensure!(view.format != vk::Format::UNDEFINED, "a typed buffer needs a `format`");
            Need::Texels(
                range(view, TexelLayout::of(view.format)?.row_bytes(limits.max_texel_buffer_elements))?,
                view.format,
            )
        }
        (SampledImage { dim, .. }, Bound::Texture(view)) => texture(view, dim, Usage::SAMPLED)?,
        (StorageImage { dim }, Bound::Texture(view)) => texture(view, dim, Usage::STORAGE)?,
        (Sampler { .. }, Bound::Sampler(state)) => Need::SamplerState(sampler(state)),
        _ => bail!("the shader needs a {kind:?} here"),
    })
}

fn texture(view: TextureView, dim: ImageDim, usage: Usage) -> Result<Need> {
    let TextureView { address, format, width, height, depth, layers, levels, samples } = view;
    let view_type = dim.view_type().context("the shader needs a typed buffer here")?;
    let (kind, flags) = image_kind(view_type);
    let layers_fit = match view_type {
        ViewType::TYPE_1D_ARRAY | ViewType::TYPE_2D_ARRAY => layers > 0,
        ViewType::CUBE => layers == 6 && width == height,
        ViewType::CUBE_ARRAY => layers > 0 && layers.is_multiple_of(6) && width == height,
        _ => layers == 1,
    };
    let fits = layers_fit
        && (height == 1 || kind != vk::ImageType::TYPE_1D)
        && (depth == 1 || kind == vk::ImageType::TYPE_3D)
        && (samples > 1) == matches!(dim, ImageDim::D2Multisample | ImageDim::D2MultisampleArray)
        && [width, height, depth, layers].iter().all(|size| (1..=1 << 14).contains(size))
        && (1..=width.max(height).max(depth).ilog2() + 1).contains(&levels);
    ensure!(fits, "the sizes are not those of a {dim:?} texture");
    let extent = vk::Extent3D { width, height, depth };
    let shape = ImageShape { kind, format, extent, levels, layers, samples, usage, flags };
    Ok(Need::Image(
        GuestImage { address: (samples == 1).then_some(address), pitch: width, shape },
        shape.whole(view_type),
    ))
}

fn sampler(state: SamplerState) -> vk::SamplerCreateInfo<'static> {
    let filter = vk::Filter::from_raw(state.linear.into());
    let mode = vk::SamplerAddressMode::from_raw(state.address_mode as i32);
    vk::SamplerCreateInfo::default()
        .mag_filter(filter)
        .min_filter(filter)
        .mipmap_mode(vk::SamplerMipmapMode::from_raw(state.linear.into()))
        .address_mode_u(mode)
        .address_mode_v(mode)
        .address_mode_w(mode)
        .compare_enable(state.compare.is_some())
        .compare_op(state.compare.map_or(vk::CompareOp::NEVER, Into::into))
        .max_lod(vk::LOD_CLAMP_NONE)
}

/// Adds to `work` what only a Direct3D draw has.
pub(super) fn complete_draw(job: &mut Job<'_>, capture: &Capture, draw: &Draw, work: &mut gpu::Draw) -> Result<()> {
    let limits = job.gpu().limits();
    for viewport in &mut work.viewports {
        (viewport.y, viewport.height) = (viewport.y + viewport.height, -viewport.height);
    }
    let tessellates = capture.stages.contains_key(&StageName::Hs);
    let has_patches = work.topology == vk::PrimitiveTopology::PATCH_LIST;
    ensure!(tessellates == has_patches, "the topology is `patch_list` if, and only if, there is an `hs` stage");
    let most = limits.max_tessellation_patch_size;
    ensure!(!tessellates || (1..=most).contains(&draw.patch_points), "draw.patch_points must be 1 to {most}");
    work.patch_points = draw.patch_points;

    for wanted in capture.pack_d3d(StageName::Vs)?.attributes() {
        let name = format!("{}{}", wanted.semantic.escape_debug(), wanted.index);
        let mut attributes = draw.attributes.iter();
        let attribute = attributes
            .find(|given| given.semantic.eq_ignore_ascii_case(&wanted.semantic) && given.index == wanted.index)
            .with_context(|| format!("draw.attributes has no {name}"))?;
        let (location, format, stride) = (wanted.location, attribute.format, attribute.stride);
        let readable =
            job.gpu().format_properties(format).buffer_features.contains(vk::FormatFeatureFlags::VERTEX_BUFFER);
        let fits = location < limits.max_vertex_input_attributes && stride <= limits.max_vertex_input_binding_stride;
        ensure!(readable && fits, "the device cannot read {name} as {format:?} with a stride of {stride}");

        let count = if attribute.per_instance { draw.instance_count } else { draw.vertex_count };
        let size = u64::from(count.saturating_sub(1)) * u64::from(stride) + u64::from(TexelLayout::of(format)?.bytes);
        let values = capture.memory.read(attribute.address.0, size).with_context(|| format!("the attribute {name}"))?;
        let binding = work.vertex_buffers.len() as u32;
        let input_rate = vk::VertexInputRate::from_raw(attribute.per_instance.into());
        work.vertex_buffers
            .push((vk::VertexInputBindingDescription { binding, stride, input_rate }, job.buffer(&values)?));
        work.attributes.push(vk::VertexInputAttributeDescription { location, binding, format, offset: 0 });
    }
    Ok(())
}
