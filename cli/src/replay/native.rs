//! Ordinary SPIR-V on a capture's memory and targets, bound as any Vulkan application would bind it.

use anyhow::{Context, Result, ensure};
use ash::vk::{self, DescriptorType as Type, ImageUsageFlags as Usage};
use serde::Deserialize;
use vkguest::Stage;

use super::{DeviceMemory, GuestImage, Images, Replay, draw};
use crate::capture::{Capture, notation, one};
use crate::gpu::{self, Binding, Descriptor, ImageShape, Job, Program, TexelLayout, Work};

/// What ordinary shaders take from a capture's memory.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NativeInputs {
    bindings: Vec<NativeBinding>,
    attributes: Vec<Attribute>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
struct NativeBinding {
    #[serde(default)]
    set: u32,
    binding: u32,
    #[serde(flatten)]
    contents: Contents,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Contents {
    Uniform(Bytes),
    Storage(Bytes),
    /// Combined with a trilinear sampler.
    Texture(FlatImage),
    SampledImage(FlatImage),
    /// Trilinear.
    Sampler {
        clamp: bool,
    },
    Image(FlatImage),
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Bytes {
    #[serde(with = "notation::hex")]
    address: u64,
    size: u64,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct FlatImage {
    #[serde(with = "notation::hex")]
    address: u64,
    #[serde(with = "notation::format")]
    format: vk::Format,
    width: u32,
    height: u32,
    #[serde(default = "one")]
    levels: u32,
    /// Whether the sampler clamps, in place of repeating.
    #[serde(default)]
    clamp: bool,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Attribute {
    location: u32,
    #[serde(with = "notation::hex")]
    address: u64,
    #[serde(with = "notation::format")]
    format: vk::Format,
    stride: u32,
    #[serde(default)]
    per_instance: bool,
    /// Whether each dword's bytes are reversed in guest memory. The device then gets a copy in its own order.
    #[serde(default)]
    big_endian: bool,
}

impl Contents {
    fn image(self) -> Option<GuestImage> {
        let (FlatImage { address, format, width, height, levels, .. }, usage) = match self {
            Self::Texture(image) | Self::SampledImage(image) => (image, Usage::SAMPLED),
            Self::Image(image) => (image, Usage::STORAGE),
            Self::Uniform(_) | Self::Storage(_) | Self::Sampler { .. } => return None,
        };
        Some(GuestImage::packed(Some(address), ImageShape { levels, ..ImageShape::flat(format, width, height, usage) }))
    }
}

impl<'a> Replay<'a> {
    /// As [`new`](Self::new), with ordinary SPIR-V in place of the capture's shaders. No state of the guest's applies.
    pub fn native(
        job: &mut Job<'_>,
        capture: &'a Capture,
        spirv: &[(Stage, Vec<u32>)],
        inputs: &NativeInputs,
    ) -> Result<Self> {
        let modules = spirv.iter().map(|(stage, words)| job.module(stage.vk_flags(), words)).collect::<Result<_>>()?;
        let (mut ranges, mut wanted) = (Vec::new(), Vec::new());
        for NativeBinding { binding, contents, .. } in &inputs.bindings {
            wanted.extend(contents.image());
            if let Contents::Uniform(Bytes { address, size }) | Contents::Storage(Bytes { address, size }) = *contents {
                ensure!(size > 0 && capture.memory.holds(address, size), "binding {binding} is empty or not mapped");
                ranges.push(address..address + size);
            }
        }
        if let Some(draw) = &capture.draw {
            wanted.extend(draw::targets(capture, draw, None)?);
        }
        let memory = DeviceMemory::upload(job, &capture.memory, ranges.into_iter())?;
        let images = Images::upload(job, &capture.memory, wanted.into_iter())?;
        let work = match &capture.draw {
            None => Work::Dispatch(capture.dispatch.unwrap_or_default()),
            Some(draw) => {
                let has_pixel_shader = spirv.iter().any(|(stage, _)| *stage == Stage::Pixel);
                let mut work = draw::work(job, capture, draw, &images, None, has_pixel_shader)?;
                add_attributes(job, capture, &inputs.attributes, &mut work)?;
                Work::Draw(Box::new(work))
            }
        };
        let mut replay = Self { program: Program { modules, bindings: Vec::new(), work }, capture, memory, images };
        for &NativeBinding { set, binding, contents } in &inputs.bindings {
            let (kind, descriptor) = replay.native_descriptor(job, contents)?;
            let stages = vk::ShaderStageFlags::ALL;
            replay.program.bindings.push(Binding { set, binding, stages, kind, descriptors: vec![descriptor] });
        }
        Ok(replay)
    }

    fn native_descriptor(&self, job: &mut Job<'_>, contents: Contents) -> Result<(Type, Descriptor)> {
        let buffer = |Bytes { address, size }| self.memory.descriptor(&(address..address + size));
        let view = |image: GuestImage| self.images.view(job, &image, &image.shape.whole(vk::ImageViewType::TYPE_2D));
        Ok(match (contents, contents.image().map(view).transpose()?) {
            (Contents::Uniform(bytes), _) => (Type::UNIFORM_BUFFER, buffer(bytes)),
            (Contents::Storage(bytes), _) => (Type::STORAGE_BUFFER, buffer(bytes)),
            (Contents::Texture(FlatImage { clamp, .. }), Some(Descriptor::Image(view))) => {
                (Type::COMBINED_IMAGE_SAMPLER, Descriptor::Combined(view, trilinear(job, clamp)?))
            }
            (Contents::SampledImage(_), Some(view)) => (Type::SAMPLED_IMAGE, view),
            (Contents::Sampler { clamp }, _) => (Type::SAMPLER, Descriptor::Sampler(trilinear(job, clamp)?)),
            (_, view) => (Type::STORAGE_IMAGE, view.context("an image has no view")?),
        })
    }
}

fn trilinear(job: &mut Job<'_>, clamp: bool) -> Result<vk::Sampler> {
    let mode = if clamp { vk::SamplerAddressMode::CLAMP_TO_EDGE } else { vk::SamplerAddressMode::REPEAT };
    job.raw_sampler(gpu::Sampler::trilinear(mode))
}

/// Attributes that are interleaved in guest memory share a vertex buffer, as they would in an application.
fn add_attributes(job: &mut Job<'_>, capture: &Capture, attributes: &[Attribute], work: &mut gpu::Draw) -> Result<()> {
    let mut streams: Vec<Attribute> = Vec::new();
    for &attribute @ Attribute { location, address, format, stride, per_instance, big_endian } in attributes {
        let size = u64::from(TexelLayout::of(format)?.bytes);
        let holds = |first: &Attribute| {
            (first.stride, first.per_instance, first.big_endian) == (stride, per_instance, big_endian)
                && address.checked_sub(first.address).is_some_and(|offset| offset + size <= stride.into())
        };
        if !streams.iter().any(holds) {
            streams.push(attribute);
        }
        let binding =
            streams.iter().position(holds).with_context(|| format!("attribute {location} is past its stride"))?;
        let (binding, offset) = (binding as u32, (address - streams[binding].address) as u32);
        work.attributes.push(vk::VertexInputAttributeDescription { location, binding, format, offset });
    }
    for (binding, Attribute { location, address, stride, per_instance, big_endian, .. }) in (0..).zip(streams) {
        let mapping = vkguest::bind::GuestMemory::mapping(&capture.memory, address);
        let end = mapping.with_context(|| format!("attribute {location} is not mapped"))?.end;
        let mut bytes = capture.memory.read(address, end - address)?;
        if big_endian {
            bytes.chunks_exact_mut(4).for_each(<[u8]>::reverse);
        }
        let input_rate = vk::VertexInputRate::from_raw(per_instance.into());
        work.vertex_buffers
            .push((vk::VertexInputBindingDescription { binding, stride, input_rate }, job.buffer(&bytes)?));
    }
    Ok(())
}
