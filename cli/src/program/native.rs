//! A program as its own SPIR-V, bound as any Vulkan application would bind it.

use anyhow::Result;
use ash::vk::{self, ImageUsageFlags as Usage, ShaderStageFlags as Stages};

use super::{DrawRecipe, Inputs, Output};
use crate::capture::Expect;
use crate::gpu::{Binding, Buffer, ColorTarget, Descriptor, Draw, Image, Job, Program, Sampler, Work};

/// A program whose inputs and modules are on the device.
pub struct Native<'a> {
    /// What to make a pipeline from.
    pub program: Program,
    inputs: &'a Inputs,
    buffers: Vec<Buffer>,
    images: Vec<Image>,
}

impl<'a> Native<'a> {
    /// Creates in `job` everything but the pipeline. `spirv` has a module for each of the recipe's stages.
    pub fn new(job: &mut Job<'_>, inputs: &'a Inputs, spirv: &[Vec<u32>]) -> Result<Self> {
        let recipe = &inputs.recipe;
        let modules = recipe.stages().into_iter().zip(spirv).map(|(stage, words)| job.module(stage.vk_flags(), words));
        let work = Work::Dispatch([recipe.groups, 1, 1]);
        let program = Program { modules: modules.collect::<Result<_>>()?, bindings: Vec::new(), work };
        let buffers = inputs.buffers.iter().map(|bytes| job.buffer(bytes)).collect::<Result<_>>()?;
        let images = inputs.images.iter().map(|(shape, texels)| job.image(*shape, texels)).collect::<Result<_>>()?;
        let mut native = Self { program, inputs, buffers, images };
        if let Some(draw) = recipe.draw {
            native.program.work = Work::Draw(Box::new(native.draw(job, draw)?));
        }
        let mut descriptors = native.descriptors(job)?;
        for (binding, (kind, count)) in (0..).zip(recipe.bindings()) {
            let descriptors = descriptors.drain(..count).collect();
            native.program.bindings.push(Binding { set: 0, binding, stages: Stages::ALL, kind, descriptors });
        }
        Ok(native)
    }

    /// What the device has computed, as the expectations of a capture. They have no addresses yet.
    pub fn results(&self, job: &mut Job<'_>) -> Result<Vec<Expect>> {
        let read = |(output, check)| {
            let bytes = match output {
                Output::Buffer(index) => job.read_buffer(self.buffers[index])?,
                Output::Image(index) => job.read_image(self.images[index])?,
            };
            Ok(Expect { bytes, ..check })
        };
        self.inputs.checks().map(read).collect()
    }

    /// The descriptors of all bindings, in order.
    fn descriptors(&self, job: &mut Job<'_>) -> Result<Vec<Descriptor>> {
        let mut descriptors: Vec<_> = self.buffers.iter().map(|buffer| buffer.whole()).collect();
        for &image in self.images.iter().filter(|image| image.shape.usage != Usage::COLOR_ATTACHMENT) {
            descriptors.push(job.view(image, &image.shape.whole(vk::ImageViewType::TYPE_2D))?);
        }
        for &mode in self.inputs.recipe.samplers() {
            descriptors.push(job.sampler(Sampler::trilinear(mode))?);
        }
        Ok(descriptors)
    }

    fn draw(&self, job: &mut Job<'_>, recipe: DrawRecipe) -> Result<Draw> {
        let (topology, vertices) = recipe.primitives();
        let mut draw = Draw::new(vertices * self.inputs.recipe.groups, recipe.size, recipe.size);
        (draw.topology, draw.patch_points) = (topology, recipe.patch_points.unwrap_or(0));
        let targets = self.images.iter().filter(|image| image.shape.usage == Usage::COLOR_ATTACHMENT);
        draw.color.extend(targets.map(|&image| Some(ColorTarget { image, write_mask: vk::ColorComponentFlags::RGBA })));
        if recipe.attributes > 0 {
            let stream = vk::VertexInputBindingDescription::default().stride(recipe.vertex_bytes());
            draw.vertex_buffers.push((stream, job.buffer(&self.inputs.vertices)?));
            draw.attributes = recipe.vertex_attributes();
        }
        Ok(draw)
    }
}
