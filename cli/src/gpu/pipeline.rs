//! From shaders and bindings to a pipeline, and running it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ash::vk;

use super::draw::Pass;
use super::{Buffer, Draw, Job};

/// What one element of a binding holds.
#[derive(Clone, Copy, Debug)]
pub enum Descriptor {
    /// A range of a uniform or storage buffer.
    Buffer {
        /// The buffer.
        buffer: Buffer,
        /// The first byte.
        offset: u64,
        /// The length in bytes.
        size: u64,
    },
    /// From [`Job::texel_view`].
    Texels(vk::BufferView),
    /// From [`Job::view`].
    Image(vk::ImageView),
    /// From [`Job::sampler`].
    Sampler(vk::Sampler),
    /// A view with its sampler.
    Combined(vk::ImageView, vk::Sampler),
    /// No buffer and no view. It comes from [`Job::null_descriptor`].
    Null,
}

/// One binding of a descriptor set, with its contents.
#[derive(Clone, Debug)]
pub struct Binding {
    /// The set.
    pub set: u32,
    /// The binding within the set.
    pub binding: u32,
    /// The stages that use it.
    pub stages: vk::ShaderStageFlags,
    /// The type of its descriptors.
    pub kind: vk::DescriptorType,
    /// One descriptor, or an array.
    pub descriptors: Vec<Descriptor>,
}

/// A shader module of a [`Job`], whose entry point is `main`.
#[derive(Clone, Copy, Debug)]
pub struct Module {
    raw: vk::ShaderModule,
    stage: vk::ShaderStageFlags,
}

impl Module {
    /// The stage that it is for.
    pub fn stage(&self) -> vk::ShaderStageFlags {
        self.stage
    }

    fn stage_info(&self) -> vk::PipelineShaderStageCreateInfo<'static> {
        vk::PipelineShaderStageCreateInfo::default().stage(self.stage).module(self.raw).name(c"main")
    }
}

/// What a pipeline does when it runs.
#[derive(Clone, Debug)]
pub enum Work {
    /// A dispatch of so many workgroups.
    Dispatch([u32; 3]),
    /// A draw.
    Draw(Box<Draw>),
}

/// Everything that a pipeline is made from.
#[derive(Clone, Debug)]
pub struct Program {
    /// One module for each stage.
    pub modules: Vec<Module>,
    /// The bindings of all stages.
    pub bindings: Vec<Binding>,
    /// The dispatch or draw.
    pub work: Work,
}

/// A pipeline of a [`Job`], with its descriptor sets filled.
pub struct Pipeline {
    /// How long `vkCreate*Pipelines` took.
    pub creation_time: Duration,
    raw: vk::Pipeline,
    layout: vk::PipelineLayout,
    sets: Vec<vk::DescriptorSet>,
    push_constants: Vec<u32>,
    timestamps: vk::QueryPool,
    commands: Commands,
}

enum Commands {
    Dispatch([u32; 3]),
    Draw(Box<Pass>),
}

impl Job<'_> {
    /// Makes a module from a payload or from ordinary SPIR-V.
    pub fn module(&mut self, stage: vk::ShaderStageFlags, words: &[u32]) -> Result<Module> {
        let info = vk::ShaderModuleCreateInfo::default().code(words);
        // SAFETY: `words` outlives the call.
        let raw = unsafe { self.gpu.device.create_shader_module(&info, None) };
        let raw = raw.map_err(|code| self.explain(code)).context("cannot create the shader module")?;
        Ok(Module { raw: self.own(raw), stage })
    }

    /// Makes the pipeline. If a layer refuses it, the error holds the layer's message.
    pub fn pipeline(&mut self, program: &Program) -> Result<Pipeline> {
        self.pipeline_with(program, vk::PipelineCreateFlags::empty())
    }

    /// Compiles `program`, and gives what the driver counts in its code, by name and summed over the stages.
    pub fn statistics(&mut self, program: &Program) -> Result<BTreeMap<String, u64>> {
        let functions = self.gpu.executables.as_ref().context("the device lacks pipelineExecutableInfo")?;
        let pipeline = self.pipeline_with(program, vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR)?.raw;
        let mut sums = BTreeMap::new();
        // SAFETY: the pipeline has the flag, each index is one of its executables, and `format` tells a value's type.
        unsafe {
            let executables =
                functions.get_pipeline_executable_properties(&vk::PipelineInfoKHR::default().pipeline(pipeline))?;
            for index in 0..executables.len() as u32 {
                let executable = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline).executable_index(index);
                for statistic in functions.get_pipeline_executable_statistics(&executable)? {
                    if statistic.format == vk::PipelineExecutableStatisticFormatKHR::UINT64 {
                        let sum: &mut u64 =
                            sums.entry(statistic.name_as_c_str()?.to_string_lossy().into()).or_default();
                        *sum = sum.saturating_add(statistic.value.u64);
                    }
                }
            }
        }
        Ok(sums)
    }

    fn pipeline_with(&mut self, program: &Program, flags: vk::PipelineCreateFlags) -> Result<Pipeline> {
        let device = &self.gpu.device;
        let (layout, sets) = self.descriptor_sets(&program.bindings)?;
        let stages: Vec<_> = program.modules.iter().map(Module::stage_info).collect();
        let commands = match &program.work {
            Work::Dispatch(groups) => {
                let most = self.gpu.limits().max_compute_work_group_count;
                ensure!((0..3).all(|i| groups[i] <= most[i]), "the device dispatches at most {most:?} workgroups");
                Commands::Dispatch(*groups)
            }
            Work::Draw(draw) => {
                let tessellates = stages.iter().any(|info| info.stage == vk::ShaderStageFlags::TESSELLATION_CONTROL);
                let mut pass = self.pass(draw, tessellates)?;
                for later in &draw.later_pixel_shaders {
                    let others = stages.iter().copied().filter(|info| info.stage != later.stage);
                    let stages: Vec<_> = others.chain([later.stage_info()]).collect();
                    let created = pass.create_pipeline(device, &stages, layout, flags);
                    pass.later_pipelines.push(self.own(created.map_err(|(_, code)| self.explain(code))?[0]));
                }
                Commands::Draw(Box::new(pass))
            }
        };
        let start = Instant::now();
        let created = match (&commands, &stages[..]) {
            (Commands::Dispatch(_), &[stage]) => {
                let info = vk::ComputePipelineCreateInfo::default().flags(flags).stage(stage).layout(layout);
                // SAFETY: the module and the layout are live.
                unsafe { device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) }
            }
            (Commands::Dispatch(_), _) => bail!("a dispatch takes one shader"),
            (Commands::Draw(pass), _) => pass.create_pipeline(device, &stages, layout, flags),
        };
        let creation_time = start.elapsed();
        let raw = self.own(created.map_err(|(_, code)| self.explain(code)).context("cannot create the pipeline")?[0]);
        let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2);
        // SAFETY: the device is live.
        let timestamps = self.own(unsafe { device.create_query_pool(&info, None) }?);
        Ok(Pipeline {
            creation_time,
            raw,
            layout,
            sets,
            push_constants: self.push_constants.clone(),
            timestamps,
            commands,
        })
    }

    /// Compiles a compute shader and gives the data of a pipeline cache that holds nothing else.
    ///
    /// It reads only the types and counts of `bindings` and submits nothing, so it works on a device that cannot run.
    pub fn compile_to_cache(&mut self, words: &[u32], bindings: &[Binding]) -> Result<Vec<u8>> {
        let device = &self.gpu.device;
        let stage = self.module(vk::ShaderStageFlags::COMPUTE, words)?.stage_info();
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.layouts(bindings)?.0);
        // SAFETY: the module, the layout and the cache are live.
        unsafe {
            let cache = self.own(device.create_pipeline_cache(&Default::default(), None)?);
            let created = device.create_compute_pipelines(cache, &[info], None);
            self.own(created.map_err(|(_, code)| self.explain(code)).context("cannot create the pipeline")?[0]);
            Ok(device.get_pipeline_cache_data(cache)?)
        }
    }

    /// Runs `pipeline` once, and gives the time that the device's timestamps say it took.
    pub fn run(&mut self, pipeline: &Pipeline) -> Result<Duration> {
        // What a validation layer has found wrong so far might crash the driver.
        self.gpu.check()?;
        let point = match pipeline.commands {
            Commands::Dispatch(_) => vk::PipelineBindPoint::COMPUTE,
            Commands::Draw(_) => vk::PipelineBindPoint::GRAPHICS,
        };
        let done = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
        // SAFETY: the objects belong to this job, and the sets were made for the pipeline's layout.
        self.submit(|device, commands| unsafe {
            device.cmd_reset_query_pool(commands, pipeline.timestamps, 0, 2);
            device.cmd_bind_pipeline(commands, point, pipeline.raw);
            if !pipeline.sets.is_empty() {
                device.cmd_bind_descriptor_sets(commands, point, pipeline.layout, 0, &pipeline.sets, &[]);
            }
            if let bytes @ [_, ..] = bytemuck::cast_slice(&pipeline.push_constants) {
                device.cmd_push_constants(commands, pipeline.layout, vk::ShaderStageFlags::ALL, 0, bytes);
            }
            device.cmd_write_timestamp(commands, done, pipeline.timestamps, 0);
            match &pipeline.commands {
                Commands::Dispatch([x, y, z]) => device.cmd_dispatch(commands, *x, *y, *z),
                Commands::Draw(pass) => pass.record(device, commands, pipeline.layout),
            }
            device.cmd_write_timestamp(commands, done, pipeline.timestamps, 1);
        })?;
        let mut ticks = [0u64; 2];
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        // SAFETY: both queries were written by the commands that just finished.
        unsafe { self.gpu.device.get_query_pool_results(pipeline.timestamps, 0, &mut ticks, flags) }?;
        self.gpu.check()?;
        let nanoseconds = ticks[1].saturating_sub(ticks[0]) as f64 * f64::from(self.gpu.limits().timestamp_period);
        Ok(Duration::from_nanos(nanoseconds as u64))
    }

    /// A layer's own words say more than a result code.
    fn explain(&self, code: vk::Result) -> anyhow::Error {
        self.gpu.check().err().unwrap_or_else(|| anyhow!("VK_{code:?}"))
    }

    fn layouts(&mut self, bindings: &[Binding]) -> Result<(vk::PipelineLayout, Vec<vk::DescriptorSetLayout>)> {
        self.check_counts(bindings)?;
        let device = &self.gpu.device;
        let mut layouts = Vec::new();
        for set in 0..bindings.iter().map(|binding| binding.set + 1).max().unwrap_or(0) {
            let entry = |binding: &Binding| {
                vk::DescriptorSetLayoutBinding::default()
                    .binding(binding.binding)
                    .descriptor_type(binding.kind)
                    .descriptor_count(binding.descriptors.len() as u32)
                    .stage_flags(binding.stages)
            };
            let entries: Vec<_> = bindings.iter().filter(|binding| binding.set == set).map(entry).collect();
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&entries);
            // SAFETY: `entries` outlives the call.
            layouts.push(self.own(unsafe { device.create_descriptor_set_layout(&info, None) }?));
        }
        let size = size_of_val(&self.push_constants[..]) as u32;
        let pushed =
            (size > 0).then_some(vk::PushConstantRange { stage_flags: vk::ShaderStageFlags::ALL, offset: 0, size });
        let info =
            vk::PipelineLayoutCreateInfo::default().set_layouts(&layouts).push_constant_ranges(pushed.as_slice());
        // SAFETY: the set layouts are live and within the device's limits.
        Ok((self.own(unsafe { device.create_pipeline_layout(&info, None) }?), layouts))
    }

    fn descriptor_sets(&mut self, bindings: &[Binding]) -> Result<(vk::PipelineLayout, Vec<vk::DescriptorSet>)> {
        let device = &self.gpu.device;
        let (layout, layouts) = self.layouts(bindings)?;
        if layouts.is_empty() {
            return Ok((layout, Vec::new()));
        }

        let size = |binding: &Binding| vk::DescriptorPoolSize {
            ty: binding.kind,
            descriptor_count: binding.descriptors.len() as u32,
        };
        let sizes: Vec<_> = bindings.iter().map(size).collect();
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(layouts.len() as u32).pool_sizes(&sizes);
        // SAFETY: the pool has room for exactly these sets.
        let sets = unsafe {
            let pool = self.own(device.create_descriptor_pool(&info, None)?);
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
            device.allocate_descriptor_sets(&info)?
        };
        for binding in bindings {
            for (element, &descriptor) in (0..).zip(&binding.descriptors) {
                let place = vk::WriteDescriptorSet::default()
                    .dst_set(sets[binding.set as usize])
                    .dst_binding(binding.binding)
                    .dst_array_element(element)
                    .descriptor_type(binding.kind);
                self.write_descriptor(place, descriptor);
            }
        }
        Ok((layout, sets))
    }

    fn write_descriptor(&self, place: vk::WriteDescriptorSet<'_>, descriptor: Descriptor) {
        // SAFETY: `place` is in a set that is not in use, and each pointer outlives the call.
        let write = |write| unsafe { self.gpu.device.update_descriptor_sets(&[write], &[]) };
        let image = vk::DescriptorImageInfo::default().image_layout(vk::ImageLayout::GENERAL);
        let (buffers, images, texels);
        write(match descriptor {
            Descriptor::Buffer { buffer, offset, size } => {
                buffers = [vk::DescriptorBufferInfo { buffer: buffer.raw, offset, range: size }];
                place.buffer_info(&buffers)
            }
            Descriptor::Texels(view) => {
                texels = [view];
                place.texel_buffer_view(&texels)
            }
            Descriptor::Image(view) => {
                images = [image.image_view(view)];
                place.image_info(&images)
            }
            Descriptor::Combined(view, sampler) => {
                images = [image.image_view(view).sampler(sampler)];
                place.image_info(&images)
            }
            Descriptor::Null => {
                // The type of the descriptor decides which of these is read.
                (buffers, images, texels) =
                    ([vk::DescriptorBufferInfo::default().range(vk::WHOLE_SIZE)], [image], [vk::BufferView::null()]);
                place.buffer_info(&buffers).image_info(&images).texel_buffer_view(&texels)
            }
            Descriptor::Sampler(sampler) => {
                images = [image.sampler(sampler)];
                place.image_info(&images)
            }
        });
    }

    /// A descriptor that reads zeros and drops what is written.
    pub fn null_descriptor(&self) -> Result<Descriptor> {
        ensure!(self.gpu.has_null_descriptors, "the device lacks nullDescriptor");
        Ok(Descriptor::Null)
    }

    /// Drivers index fixed arrays with these counts, so going past a limit corrupts memory.
    fn check_counts(&self, bindings: &[Binding]) -> Result<()> {
        use vk::DescriptorType as Type;
        let limits = self.gpu.limits();
        let sets = limits.max_bound_descriptor_sets;
        ensure!(bindings.iter().all(|binding| binding.set < sets), "the device has only {sets} descriptor sets");
        let classes: [(&str, &[Type], u32); 5] = [
            ("samplers", &[Type::SAMPLER, Type::COMBINED_IMAGE_SAMPLER], limits.max_per_stage_descriptor_samplers),
            ("uniform buffers", &[Type::UNIFORM_BUFFER], limits.max_per_stage_descriptor_uniform_buffers),
            ("storage buffers", &[Type::STORAGE_BUFFER], limits.max_per_stage_descriptor_storage_buffers),
            (
                "sampled images",
                &[Type::SAMPLED_IMAGE, Type::COMBINED_IMAGE_SAMPLER, Type::UNIFORM_TEXEL_BUFFER],
                limits.max_per_stage_descriptor_sampled_images,
            ),
            (
                "storage images",
                &[Type::STORAGE_IMAGE, Type::STORAGE_TEXEL_BUFFER],
                limits.max_per_stage_descriptor_storage_images,
            ),
        ];
        for stage in (0..6).map(|bit| vk::ShaderStageFlags::from_raw(1 << bit)) {
            for (what, kinds, most) in classes {
                let used =
                    bindings.iter().filter(|binding| binding.stages.contains(stage) && kinds.contains(&binding.kind));
                let count: usize = used.map(|binding| binding.descriptors.len()).sum();
                ensure!(count <= most as usize, "the {stage:?} stage has {count} {what}; the device allows {most}");
            }
        }
        Ok(())
    }
}
