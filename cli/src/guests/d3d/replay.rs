//! A Direct3D capture's bindings and viewports, in the runner's terms.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use ash::vk::{self, ImageUsageFlags as Usage, ImageViewType as ViewType};
use vkguest::bind::FeedbackBuffer;
use vkguest::d3d::{self, Bindings, Descriptor, Packed, Register, RegisterRange, RootSignature};
use vkguest::{ImageDim, ResourceKind, Stage};

use super::{
    AddressMode, Bound, BoundContainer, BufferView, SamplerState, Section, TextureView, arrange, file, passes, vertices,
};
use crate::capture::{Capture, Compare, Draw, STAGES_AND_WORK, StageName};
use crate::gpu::{self, Gpu, ImageShape, Job, Program, Sampler, TexelLayout, View};
use crate::guests::{Guest, PackedStage, Packer, StoredShader};
use crate::replay::{self, DeviceMemory, GuestImage, LoadedStage, Need, Slot, image_kind};

/// Direct3D 12's limit on a descriptor heap, rounded up.
const MOST_DESCRIPTORS: u32 = 1 << 20;
const VIEWPORTS: u32 = 16;
/// What Direct3D 11 has in an empty slot.
const DEFAULT_SAMPLER: SamplerState =
    SamplerState { linear: true, address_mode: AddressMode::ClampToEdge, compare: None, description: None };

impl Guest for Section {
    fn shaders_in(file: &[u8]) -> Vec<Result<Box<dyn StoredShader>>> {
        file::shaders_in(file)
    }

    fn stages(&self, capture: &Capture) -> Result<Vec<Stage>> {
        ensure!(capture.draw.is_none() || !self.stages.contains_key(&StageName::Cs), STAGES_AND_WORK);
        Ok(self.stages.keys().map(|&name| name.into()).collect())
    }

    fn packer<'a>(&'a self, capture: &'a Capture, stage: Stage) -> Result<Packer<'a>> {
        let name = self.name_of(stage)?;
        Ok(Box::new(move || Ok(with_names(&capture.pack_d3d(name)?))))
    }

    fn load(&self, job: &mut Job<'_>, capture: &Capture) -> Result<Vec<LoadedStage>> {
        let route = passes::stencil_route(job.gpu(), capture).context("cannot pack the ps stage")?;
        let load = |(&name, shader): (&StageName, &BoundContainer)| {
            let stage = Stage::from(name);
            let packed =
                capture.sample_passes(name).and_then(|mut samples| capture.pack_pass(name, samples.next(), route));
            let packed = packed.with_context(|| format!("cannot pack the {stage} stage"))?;
            let module = job.module(stage.vk_flags(), packed.payload())?;
            let buffers = (0..).zip(shader.options.stream_output.iter().flat_map(|output| &output.buffers));
            let feedback = buffers.filter_map(|(binding, view)| {
                view.map(|BufferView { address, size, .. }| FeedbackBuffer { binding, address, size, offset: 0 })
            });
            Ok(LoadedStage { module, slots: slots(job.gpu(), capture, name, &packed)?, feedback: feedback.collect() })
        };
        self.stages.iter().map(load).collect()
    }

    fn unbound_ranges(&self, capture: &Capture) -> Result<Vec<Range<u64>>> {
        arrange::unbound_ranges(capture)
    }

    fn host_draw(&self, gpu: &Gpu, capture: &Capture, draw: &Draw) -> Result<Draw> {
        passes::with_stencil_target(gpu, capture, draw)
    }

    fn complete_draw(&self, job: &mut Job<'_>, capture: &Capture, draw: &Draw, work: &mut gpu::Draw) -> Result<()> {
        passes::add_passes(job, capture, draw, work)?;
        set_viewports(job.gpu(), capture, work)?;
        vertices::add_attributes(job, capture, draw, work)
    }

    fn complete(
        &self,
        job: &mut Job<'_>,
        capture: &Capture,
        memory: &DeviceMemory,
        program: &mut Program,
    ) -> Result<()> {
        arrange::complete(job, capture, memory, program)
    }
}

impl Section {
    fn name_of(&self, stage: Stage) -> Result<StageName> {
        let mut names = self.stages.keys().copied();
        names.find(|&name| stage == name.into()).with_context(|| format!("there is no {stage} stage"))
    }
}

/// A packed shader whose resources are named after their registers.
pub(super) fn with_names(packed: &Packed) -> PackedStage {
    PackedStage { names: packed.registers().iter().map(Register::to_string).collect(), ..packed.into() }
}

/// What a capture binds to the registers of one stage.
#[derive(Clone, Copy)]
pub(super) struct Registers<'a> {
    pub capture: &'a Capture,
    name: StageName,
}

impl<'a> Registers<'a> {
    pub fn of(capture: &'a Capture, name: StageName) -> Self {
        Self { capture, name }
    }

    /// A register that is left out is empty if the capture says so. Otherwise it repeats the first of its range.
    pub fn bound(self, first: Register, element: u32) -> Result<Bound> {
        let (stage, shader) = (Stage::from(self.name), &self.capture.d3d().stages[&self.name]);
        let own = shader.bindings.get(&Register { index: first.index.saturating_add(element), ..first }.to_string());
        let rest = || if shader.rest_are_empty { Some(&Bound::Empty) } else { shader.bindings.get(&first.to_string()) };
        own.or_else(rest).copied().with_context(|| format!("stages.{stage}.bindings has no \"{first}\""))
    }

    pub fn buffer(self, register: Register) -> Result<BufferView> {
        let Bound::Buffer(view) = self.bound(register, 0)? else { bail!("the shader needs a buffer in {register}") };
        Ok(view)
    }

    /// Whether some views of a range lack an alpha that others have.
    pub fn differ_in_ones(self, range: &RegisterRange) -> bool {
        let ones = |element| self.bound(range.register, element).map(Bound::ones).ok();
        (1..self.count(range)).any(|element| ones(element) != ones(0))
    }

    /// A range without a bound reaches as far as the last register that is bound.
    fn count(self, range: &RegisterRange) -> u32 {
        let first = range.register;
        let reach = |key: &String| {
            let digits = key.trim_start_matches(|letter: char| !letter.is_ascii_digit()).split(',').next()?;
            let register = Register { index: digits.parse().ok()?, ..first };
            register
                .index
                .checked_sub(first.index)
                .filter(|&last| last < MOST_DESCRIPTORS && register.to_string() == *key)
        };
        let bindings = &self.capture.d3d().stages[&self.name].bindings;
        range.count.unwrap_or_else(|| bindings.keys().filter_map(reach).max().unwrap_or(0) + 1)
    }
}

/// Lists each range by itself, with as many descriptors as the capture reaches. [`arrange`] then puts them where the
/// shader looks, which in a heap only the root arguments decide.
fn slots(gpu: &Gpu, capture: &Capture, name: StageName, packed: &Packed) -> Result<Vec<Slot>> {
    let (stage, registers, root_signature) = (packed.stage(), Registers::of(capture, name), capture.root_signature()?);
    let range_of = |first: &Register| packed.ranges().iter().find(|range| range.register == *first);
    let ranges: Vec<_> =
        packed.registers().iter().map(range_of).collect::<Option<_>>().context("a range is missing")?;
    let (mut resources, mut bindings) = (packed.resources().to_vec(), Bindings::default());
    for (resource, range) in resources.iter_mut().zip(&ranges) {
        resource.count = registers.count(range);
        let register = |element| Register { index: range.register.index.saturating_add(element), ..range.register };
        bindings.descriptors.extend((0..resource.count).map(register).map(Descriptor::Slot));
    }
    replay::slots(gpu, &capture.memory, stage, &resources, &bindings, |index, register| {
        let (first, starts_anywhere) = (ranges[index].register, ranges[index].location.first_offset.is_some());
        if matches!(first, Register::VIEW_OFFSETS | Register::ROOT_ARGUMENTS) {
            return Ok(Need::Buffer(0..0));
        }
        if let Some(need) = root_signature.as_ref().and_then(|signature| static_sampler(signature, stage, register)) {
            return Ok(need);
        }
        let bound = registers.bound(first, register.index - first.index)?;
        need(gpu, capture, resources[index].kind, bound, starts_anywhere)
            .with_context(|| format!("stages.{stage}.bindings.\"{register}\""))
    })
}

fn static_sampler(signature: &RootSignature, stage: Stage, register: Register) -> Option<Need> {
    let mut samplers = signature.static_samplers().iter();
    let sampler = samplers.find(|sampler| sampler.register == register && sampler.stages.contains(stage.vk_flags()))?;
    let reduction = Some(sampler.reduction).filter(|&mode| mode != vk::SamplerReductionMode::WEIGHTED_AVERAGE);
    Some(Need::SamplerState(Sampler { reduction, ..sampler.info.into() }))
}

/// The last address at which a descriptor for `view` can start, and the view's word of [`Register::VIEW_OFFSETS`].
pub(super) fn aligned(view: BufferView) -> Result<(u64, u32)> {
    if view.format == vk::Format::UNDEFINED {
        ensure!(view.address.is_multiple_of(2), "the address is odd");
        let offset = view.address % BufferView::ALIGNMENT;
        return Ok((view.address - offset, offset as u32 + u32::from(view.ends_within_a_word())));
    }
    let unit = TexelLayout::of(view.format)?.bytes;
    // A texel of three words may need to go back by several times the alignment.
    let mut starts = (0..3 * BufferView::ALIGNMENT as u32)
        .map_while(|units| Some((view.address.checked_sub((units * unit).into())?, units)));
    starts
        .find(|(start, _)| start.is_multiple_of(BufferView::ALIGNMENT))
        .context("the address is not aligned for its elements")
}

fn need(gpu: &Gpu, capture: &Capture, kind: ResourceKind, bound: Bound, starts_anywhere: bool) -> Result<Need> {
    use ResourceKind::*;
    let limits = gpu.limits();
    let range = |view @ BufferView { address, size, .. }, most: u64| {
        let (start, _) = aligned(view)?;
        ensure!(starts_anywhere || start == address, "the address is not a multiple of {}", BufferView::ALIGNMENT);
        let most = most - (address - start);
        ensure!((1..=most).contains(&size), "the size is {size}; the device allows 1 to {most}");
        let added = if starts_anywhere && view.ends_within_a_word() { 2 } else { 0 };
        capture.memory.read(address, size).map(|_| start..address + size + added)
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
        (Sampler { .. }, Bound::Sampler(state)) => Need::SamplerState(sampler(state)?),
        (Sampler { compare }, Bound::Empty) => {
            let compare = compare.then_some(Compare::Never);
            Need::SamplerState(sampler(SamplerState { compare, ..DEFAULT_SAMPLER })?)
        }
        (_, Bound::Empty) => Need::Null,
        _ => bail!("the shader needs a {kind:?} here"),
    })
}

fn texture(view: TextureView, dim: ImageDim, usage: Usage) -> Result<Need> {
    let TextureView { address, format, width, height, depth, layers, levels, samples, components } = view;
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
    let [r, g, b, a] = components.map(|components| components.map(Into::into)).unwrap_or_default();
    let view = View { swizzle: vk::ComponentMapping { r, g, b, a }, ..shape.whole(view_type) };
    Ok(Need::Image(GuestImage::packed((samples == 1).then_some(address), shape), view))
}

fn sampler(state: SamplerState) -> Result<Sampler> {
    if let Some(words) = state.description {
        let given = d3d::SamplerDescription(words.map(|word| word.0));
        return Ok(Sampler {
            info: given.info()?,
            border_color: given.border_color(),
            reduction: given.reduction_mode(),
        });
    }
    let filter = vk::Filter::from_raw(state.linear.into());
    let mode = vk::SamplerAddressMode::from_raw(state.address_mode as i32);
    let info = vk::SamplerCreateInfo::default()
        .mag_filter(filter)
        .min_filter(filter)
        .mipmap_mode(vk::SamplerMipmapMode::from_raw(state.linear.into()))
        .address_mode_u(mode)
        .address_mode_v(mode)
        .address_mode_w(mode)
        .compare_enable(state.compare.is_some())
        .compare_op(state.compare.map_or(vk::CompareOp::NEVER, Into::into))
        .max_lod(vk::LOD_CLAMP_NONE);
    Ok(info.into())
}

fn writes_viewport(capture: &Capture) -> Result<bool> {
    /// `D3D_NAME_VIEWPORT_ARRAY_INDEX`.
    const NAME: u32 = 5;
    let Some((&last, shader)) = capture.d3d().stages.range(..StageName::Ps).next_back() else { return Ok(false) };
    let outputs = d3d::reflect(&capture.container(last)?)?.outputs;
    let is_moved = shader.options.view_instance.is_some_and(|[.., viewport]| viewport != 0);
    Ok(is_moved || outputs.iter().any(|output| output.system_value == NAME))
}

fn set_viewports(gpu: &Gpu, capture: &Capture, work: &mut gpu::Draw) -> Result<()> {
    for viewport in &mut work.viewports {
        (viewport.y, viewport.height) = (viewport.y + viewport.height, -viewport.height);
    }
    if writes_viewport(capture)? {
        // Direct3D has all its viewports at all times, and one that is not set shows nothing.
        let unset = vk::Viewport::default().x(-2.0).y(-2.0).width(1.0).height(1.0);
        work.viewports.resize(work.viewports.len().max(VIEWPORTS.min(gpu.limits().max_viewports) as usize), unset);
    }
    Ok(())
}
