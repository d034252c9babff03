//! RADV's null device. It has no memory and runs nothing, but it compiles.
//!
//! Nothing here is destroyed, since the process is short.

use anyhow::{Context, Result};
use ash::vk::{self, ShaderStageFlags as Stages};
use vkguest_cli::program::{DrawRecipe, FORMAT, Recipe};

pub struct NullDevice {
    device: ash::Device,
    _loader: ash::Entry,
}

impl NullDevice {
    pub fn open() -> Result<Self> {
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let mut features = vk::PhysicalDeviceVulkan13Features::default().dynamic_rendering(true);
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).push_next(&mut features);
        // SAFETY: the loader is trusted, and each structure outlives the call that reads it.
        unsafe {
            let loader = ash::Entry::load()?;
            let instance =
                loader.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
            let is_amd = |&device: &_| instance.get_physical_device_properties(device).vendor_id == 0x1002;
            let physical = instance.enumerate_physical_devices()?.into_iter().find(is_amd);
            let physical = physical.context("RADV is missing (Debian: mesa-vulkan-drivers)")?;
            Ok(Self { device: instance.create_device(physical, &info, None)?, _loader: loader })
        }
    }

    /// The data of a pipeline cache that holds only this program.
    pub fn compile(&self, recipe: &Recipe, spirv: &[Vec<u32>]) -> Result<Vec<u8>> {
        let (device, binding) = (&self.device, vk::DescriptorSetLayoutBinding::default().stage_flags(Stages::ALL));
        let bindings: Vec<_> = (0..)
            .zip(recipe.bindings())
            .map(|(n, (kind, count))| binding.binding(n).descriptor_type(kind).descriptor_count(count as u32))
            .collect();
        // SAFETY: each structure outlives the call that reads it, and glslang's modules are valid.
        unsafe {
            let set = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let sets = [device.create_descriptor_set_layout(&set, None)?];
            let layout =
                device.create_pipeline_layout(&vk::PipelineLayoutCreateInfo::default().set_layouts(&sets), None)?;
            let cache = device.create_pipeline_cache(&Default::default(), None)?;
            let stage = |stage, words| {
                let module = device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(words), None)?;
                anyhow::Ok(vk::PipelineShaderStageCreateInfo::default().stage(stage).module(module).name(c"main"))
            };
            if let Some(draw) = recipe.draw {
                let stages = recipe.stages().into_iter().zip(spirv).map(|(it, words)| stage(it.vk_flags(), words));
                let stages = stages.collect::<Result<Vec<_>>>()?;
                self.graphics(draw, vk::GraphicsPipelineCreateInfo::default().stages(&stages).layout(layout), cache)?;
            } else {
                let info = vk::ComputePipelineCreateInfo::default().stage(stage(Stages::COMPUTE, &spirv[0])?);
                device.create_compute_pipelines(cache, &[info.layout(layout)], None).map_err(|(_, code)| code)?;
            }
            Ok(device.get_pipeline_cache_data(cache)?)
        }
    }

    fn graphics(
        &self,
        draw: DrawRecipe,
        info: vk::GraphicsPipelineCreateInfo<'_>,
        cache: vk::PipelineCache,
    ) -> Result<()> {
        let streams = [vk::VertexInputBindingDescription::default().stride(draw.vertex_bytes())];
        let attributes = draw.vertex_attributes();
        let vertices = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&streams)
            .vertex_attribute_descriptions(&attributes);
        let (topology, points) = draw.primitives();
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(topology);
        let patches = vk::PipelineTessellationStateCreateInfo::default().patch_control_points(points);
        let viewport = vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
        let dynamic = vk::PipelineDynamicStateCreateInfo::default()
            .dynamic_states(&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR]);
        let raster = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
        let samples =
            vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let targets = vec![
            vk::PipelineColorBlendAttachmentState::default()
                .color_write_mask(vk::ColorComponentFlags::RGBA);
            draw.targets as usize
        ];
        let formats = vec![FORMAT; targets.len()];
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&targets);
        let mut rendering = vk::PipelineRenderingCreateInfo::default().color_attachment_formats(&formats);
        let info = info
            .vertex_input_state(&vertices)
            .input_assembly_state(&assembly)
            .tessellation_state(&patches)
            .viewport_state(&viewport)
            .dynamic_state(&dynamic)
            .rasterization_state(&raster)
            .multisample_state(&samples)
            .color_blend_state(&blend)
            .push_next(&mut rendering);
        // SAFETY: all state outlives the call.
        unsafe { self.device.create_graphics_pipelines(cache, &[info], None) }.map_err(|(_, code)| code)?;
        Ok(())
    }
}
