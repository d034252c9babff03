//! A program as its own SPIR-V, bound as any Vulkan application would bind it.

use anyhow::Result;
use ash::vk::{self, ImageUsageFlags as Usage, ShaderStageFlags as Stages};

use super::{DrawRecipe, FORMAT, Inputs};
use crate::capture::Expect;
use crate::gpu::{Binding, Buffer, ColorTarget, Descriptor, Draw, Image, ImageShape, Job, Program, Work};

/// A program whose inputs and modules are on the device.
pub struct Native<'a> {
    /// What to make a pipeline from.
    pub program: Program,
    inputs: &'a Inputs,
    buffers: Vec<Buffer>,
    target: Option<Image>,
}

impl<'a> Native<'a> {
    /// Creates in `job` everything but the pipeline. `spirv` is a compute shader, or a vertex and a pixel shader.
    pub fn new(job: &mut Job<'_>, inputs: &'a Inputs, spirv: &[Vec<u32>]) -> Result<Self> {
        let recipe = &inputs.recipe;
        let stages = if recipe.draw.is_some() { &[Stages::VERTEX, Stages::FRAGMENT][..] } else { &[Stages::COMPUTE] };
        let modules = stages.iter().zip(spirv).map(|(&stage, words)| job.module(stage, words));
        let work = Work::Dispatch([recipe.groups, 1, 1]);
        let program = Program { modules: modules.collect::<Result<_>>()?, bindings: Vec::new(), work };
        let buffers = inputs.buffers.iter().map(|bytes| job.buffer(bytes)).collect::<Result<_>>()?;
        let mut native = Self { program, inputs, buffers, target: None };
        let mut descriptors: Vec<_> = native.buffers.iter().map(|buffer| buffer.whole()).collect();
        if let Some(draw) = recipe.draw {
            native.program.work = Work::Draw(Box::new(native.draw(job, draw, &mut descriptors)?));
        }
        for (binding, (kind, count)) in (0..).zip(recipe.bindings()) {
            let descriptors = descriptors.drain(..count).collect();
            native.program.bindings.push(Binding { set: 0, binding, stages: Stages::ALL, kind, descriptors });
        }
        Ok(native)
    }

    /// What the device has computed, as the expectations of a capture. They have no addresses yet.
    pub fn results(&self, job: &mut Job<'_>) -> Result<Vec<Expect>> {
        let read = |(buffer, check): (Option<usize>, Expect)| {
            let bytes = match (buffer, self.target) {
                (Some(index), _) => job.read_buffer(self.buffers[index])?,
                (None, target) => target.map_or(Ok(Vec::new()), |target| job.read_image(target))?,
            };
            Ok(Expect { bytes, ..check })
        };
        self.inputs.checks().map(read).collect()
    }

    fn draw(&mut self, job: &mut Job<'_>, recipe: DrawRecipe, descriptors: &mut Vec<Descriptor>) -> Result<Draw> {
        let mut draw = Draw::new(3 * self.inputs.recipe.groups, recipe.size, recipe.size);
        let shape = ImageShape::flat(FORMAT, recipe.size, recipe.size, Usage::COLOR_ATTACHMENT);
        let image = *self.target.insert(job.image(shape, &vec![0; 4 * recipe.size.pow(2) as usize])?);
        draw.color.push(Some(ColorTarget { image, write_mask: vk::ColorComponentFlags::RGBA }));
        if recipe.attributes > 0 {
            let stream = vk::VertexInputBindingDescription::default().stride(recipe.vertex_bytes());
            draw.vertex_buffers.push((stream, job.buffer(&self.inputs.vertices)?));
            draw.attributes = recipe.vertex_attributes();
        }
        if let Some(side) = recipe.texture {
            let shape = ImageShape::flat(FORMAT, side, side, Usage::SAMPLED);
            let texture = job.image(shape, &self.inputs.texels)?;
            descriptors.push(job.view(texture, &shape.whole(vk::ImageViewType::TYPE_2D))?);
            let linear = vk::SamplerCreateInfo::default().mag_filter(vk::Filter::LINEAR).min_filter(vk::Filter::LINEAR);
            descriptors.push(job.sampler(&linear)?);
        }
        Ok(draw)
    }
}
