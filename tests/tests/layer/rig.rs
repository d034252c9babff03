//! Runs the pipelines of an [`App`] on a real driver.

use std::ops::Deref;
use std::sync::Mutex;

use ash::vk;

use crate::app::{App, Stage, Wishes, system_loader};
use crate::guest::{Guest, LANES};

/// The buffer has the draw data, and then the result.
const DRAW_DATA_BYTES: u64 = 1024;
const RESULT_BYTES: u64 = 4 * LANES as u64;

pub const VIEWPORT: vk::Viewport =
    vk::Viewport { x: 0.0, y: 0.0, width: 1.0, height: 1.0, min_depth: 0.0, max_depth: 1.0 };
pub const ONE_PIXEL: vk::Rect2D =
    vk::Rect2D { offset: vk::Offset2D { x: 0, y: 0 }, extent: vk::Extent2D { width: 1, height: 1 } };

pub struct Rig {
    app: App,
    /// Both sets are alike, and one descriptor set serves for both.
    pub set_layouts: [vk::DescriptorSetLayout; 2],
    set: vk::DescriptorSet,
    memory: vk::DeviceMemory,
    commands: Mutex<vk::CommandPool>,
}

impl Deref for Rig {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}

impl Rig {
    pub fn new(wishes: &Wishes<'_>) -> Self {
        let mut app = App::new(system_loader(), wishes);
        let types = [vk::DescriptorType::UNIFORM_BUFFER, vk::DescriptorType::STORAGE_BUFFER];
        let bindings = [0, 1].map(|binding| {
            let entry = vk::DescriptorSetLayoutBinding::default().binding(binding).descriptor_count(1);
            entry.descriptor_type(types[binding as usize]).stage_flags(vk::ShaderStageFlags::ALL)
        });
        let sizes = types.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 1 });
        let usage = vk::BufferUsageFlags::UNIFORM_BUFFER | vk::BufferUsageFlags::STORAGE_BUFFER;
        let device = &app.device;
        // SAFETY: each object is made from those before it, and a software driver's one memory type does for all.
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let set_layouts = [device.create_descriptor_set_layout(&info, None).unwrap(); 2];
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts);
            app.layout = device.create_pipeline_layout(&info, None).unwrap();
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            let pool = device.create_descriptor_pool(&info, None).unwrap();
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&set_layouts[..1]);
            let set = device.allocate_descriptor_sets(&info).unwrap()[0];

            let info = vk::BufferCreateInfo::default().size(DRAW_DATA_BYTES + RESULT_BYTES).usage(usage);
            let buffer = device.create_buffer(&info, None).unwrap();
            let size = device.get_buffer_memory_requirements(buffer).size;
            let memory =
                device.allocate_memory(&vk::MemoryAllocateInfo::default().allocation_size(size), None).unwrap();
            device.bind_buffer_memory(buffer, memory, 0).unwrap();
            for (binding, offset, range) in [(0, 0, DRAW_DATA_BYTES), (1, DRAW_DATA_BYTES, RESULT_BYTES)] {
                let range = [vk::DescriptorBufferInfo { buffer, offset, range }];
                let write = vk::WriteDescriptorSet::default().dst_set(set).dst_binding(binding).buffer_info(&range);
                device.update_descriptor_sets(&[write.descriptor_type(types[binding as usize])], &[]);
            }
            let commands = device.create_command_pool(&Default::default(), None).unwrap().into();
            Self { app, set_layouts, set, memory, commands }
        }
    }

    /// Runs the commands that `record` adds, with `guest`'s draw data, and gives the result.
    pub fn run(&self, guest: &Guest, record: impl FnOnce(vk::CommandBuffer)) -> Vec<u32> {
        let (device, pool) = (&self.device, self.commands.lock().unwrap());
        let info = vk::CommandBufferAllocateInfo::default().command_pool(*pool).command_buffer_count(1);
        // SAFETY: the lock keeps the queue, the pool and the mapping to this thread.
        unsafe {
            let mapped = device.map_memory(self.memory, 0, vk::WHOLE_SIZE, Default::default()).unwrap();
            let words = std::slice::from_raw_parts_mut(mapped.cast(), (DRAW_DATA_BYTES + RESULT_BYTES) as usize / 4);
            words.fill(0);
            words[..guest.draw_data.len()].copy_from_slice(&guest.draw_data);

            let commands = device.allocate_command_buffers(&info).unwrap();
            device.begin_command_buffer(commands[0], &Default::default()).unwrap();
            for point in [vk::PipelineBindPoint::COMPUTE, vk::PipelineBindPoint::GRAPHICS] {
                device.cmd_bind_descriptor_sets(commands[0], point, self.layout, 0, &[self.set; 2], &[]);
            }
            record(commands[0]);
            device.end_command_buffer(commands[0]).unwrap();
            let (queue, batch) = (device.get_device_queue(0, 0), vk::SubmitInfo::default().command_buffers(&commands));
            device.queue_submit(queue, &[batch], Default::default()).unwrap();
            device.queue_wait_idle(queue).unwrap();
            device.free_command_buffers(*pool, &commands);

            let result = mapped.byte_add(DRAW_DATA_BYTES as usize).cast::<[u32; LANES as usize]>().read();
            device.unmap_memory(self.memory);
            result.into()
        }
    }

    pub fn dispatch(&self, guest: &Guest, pipeline: vk::Pipeline) -> Vec<u32> {
        // SAFETY: the commands are being recorded, and the sets are bound.
        self.run(guest, |commands| unsafe {
            self.device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
            self.device.cmd_dispatch(commands, 1, 1, 1);
        })
    }

    /// Draws one pixel with what `bind` binds, and gives the first word of the result.
    pub fn draw_with(&self, pixel: &Guest, bind: impl FnOnce(vk::CommandBuffer)) -> u32 {
        let rendering = vk::RenderingInfo::default().render_area(ONE_PIXEL).layer_count(1);
        // SAFETY: the commands are being recorded, and tests that draw enable dynamic rendering.
        self.run(pixel, |commands| unsafe {
            self.device.cmd_begin_rendering(commands, &rendering);
            bind(commands);
            self.device.cmd_draw(commands, 3, 1, 0, 0);
            self.device.cmd_end_rendering(commands);
        })[0]
    }

    pub fn draw(&self, pixel: &Guest, pipeline: vk::Pipeline) -> u32 {
        // SAFETY: the commands are being recorded.
        self.draw_with(pixel, |commands| unsafe {
            self.device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::GRAPHICS, pipeline);
        })
    }

    /// A pipeline that draws triangles over [`ONE_PIXEL`], with no attachment.
    pub fn graphics<'a>(&self, stages: &'a [Stage<'a>]) -> vk::GraphicsPipelineCreateInfo<'a> {
        fn kept<T>(state: T) -> &'static T {
            Box::leak(Box::new(state))
        }
        let assembly =
            vk::PipelineInputAssemblyStateCreateInfo::default().topology(vk::PrimitiveTopology::TRIANGLE_LIST);
        let samples =
            vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
        vk::GraphicsPipelineCreateInfo::default()
            .stages(stages)
            .layout(self.layout)
            .vertex_input_state(kept(Default::default()))
            .input_assembly_state(kept(assembly))
            .viewport_state(kept(
                vk::PipelineViewportStateCreateInfo::default().viewports(&[VIEWPORT]).scissors(&[ONE_PIXEL]),
            ))
            .rasterization_state(kept(vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0)))
            .multisample_state(kept(samples))
            .depth_stencil_state(kept(Default::default()))
            .color_blend_state(kept(Default::default()))
    }
}
