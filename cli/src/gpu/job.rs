//! The owner of Vulkan objects, and the one way in which commands reach the queue.

use anyhow::{Context, Result, ensure};
use ash::vk::{self, Handle};

use super::{Buffer, Gpu};

/// The resources and pipelines of one piece of work. Handles that it gives out die with it.
pub struct Job<'gpu> {
    pub(super) gpu: &'gpu Gpu,
    objects: Vec<(vk::ObjectType, u64)>,
    pub(super) buffers: Vec<Buffer>,
    pub(super) push_constants: Vec<u32>,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
}

impl<'gpu> Job<'gpu> {
    /// Starts a job that owns nothing yet.
    pub fn new(gpu: &'gpu Gpu) -> Result<Self> {
        let mut job = Self {
            gpu,
            objects: Vec::new(),
            buffers: Vec::new(),
            push_constants: Vec::new(),
            pool: Default::default(),
            commands: Default::default(),
        };
        let pool = vk::CommandPoolCreateInfo::default().queue_family_index(gpu.queue_family);
        // SAFETY: the device is live, and the buffer comes from the pool just made.
        unsafe {
            job.pool = job.own(gpu.device.create_command_pool(&pool, None)?);
            let info = vk::CommandBufferAllocateInfo::default().command_pool(job.pool).command_buffer_count(1);
            job.commands = gpu.device.allocate_command_buffers(&info)?[0];
        }
        Ok(job)
    }

    /// The device that the job runs on.
    pub fn gpu(&self) -> &'gpu Gpu {
        self.gpu
    }

    /// Gives every stage of each later pipeline these words as push constants.
    pub fn set_push_constants(&mut self, words: Vec<u32>) -> Result<()> {
        let most = self.gpu.limits().max_push_constants_size as usize;
        ensure!(size_of_val(&words[..]) <= most, "the device has only {most} bytes of push constants");
        self.push_constants = words;
        Ok(())
    }

    /// Has `handle` destroyed with the job.
    pub(super) fn own<H: Handle + Copy>(&mut self, handle: H) -> H {
        self.objects.push((H::TYPE, handle.as_raw()));
        handle
    }

    /// Runs `work`, and destroys at once what it created.
    pub fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (objects, buffers) = (self.objects.len(), self.buffers.len());
        let result = work(self);
        self.buffers.truncate(buffers);
        self.destroy_from(objects);
        result
    }

    /// Allocates memory of a type that has the first of `choices` that any allowed type has.
    pub(super) fn allocate(
        &mut self,
        needs: vk::MemoryRequirements,
        choices: [vk::MemoryPropertyFlags; 2],
    ) -> Result<vk::DeviceMemory> {
        let types = self.gpu.memory.memory_types_as_slice();
        let having = |flags| {
            (0..types.len()).find(|&i| needs.memory_type_bits >> i & 1 != 0 && types[i].property_flags.contains(flags))
        };
        let index = choices.into_iter().find_map(having).context("the device has no suitable memory")?;
        let mut addressable = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let mut info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index as u32);
        if self.gpu.has_device_addresses {
            info = info.push_next(&mut addressable);
        }
        // SAFETY: the type is one of the device's, and the flag's feature is enabled.
        let memory = unsafe { self.gpu.device.allocate_memory(&info, None) };
        Ok(self.own(memory.with_context(|| format!("cannot allocate {} bytes on the device", needs.size))?))
    }

    /// Records commands, runs them and waits. All that they write is visible to whatever follows.
    pub(super) fn submit(&mut self, record: impl FnOnce(&ash::Device, vk::CommandBuffer)) -> Result<()> {
        let (device, commands) = (&self.gpu.device, self.commands);
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE | vk::AccessFlags::HOST_READ);
        let (all, host) = (vk::PipelineStageFlags::ALL_COMMANDS, vk::PipelineStageFlags::HOST);
        // SAFETY: the last submission was waited for, and the queue is locked while in use.
        unsafe {
            device.reset_command_pool(self.pool, vk::CommandPoolResetFlags::empty())?;
            device.begin_command_buffer(commands, &vk::CommandBufferBeginInfo::default())?;
            record(device, commands);
            device.cmd_pipeline_barrier(commands, all, all | host, Default::default(), &[barrier], &[], &[]);
            device.end_command_buffer(commands)?;
            let batch = vk::SubmitInfo::default().command_buffers(std::slice::from_ref(&commands));
            let queue = self.gpu.queue.lock();
            device.queue_submit(*queue, &[batch], vk::Fence::null())?;
            device.queue_wait_idle(*queue).context("the device did not finish the work")
        }
    }

    fn destroy_from(&mut self, first: usize) {
        use vk::ObjectType as Type;
        let device = &self.gpu.device;
        for (kind, raw) in self.objects.drain(first..).rev() {
            // SAFETY: no command is pending, and later objects, which may use this one, are gone.
            unsafe {
                match kind {
                    Type::BUFFER => device.destroy_buffer(Handle::from_raw(raw), None),
                    Type::BUFFER_VIEW => device.destroy_buffer_view(Handle::from_raw(raw), None),
                    Type::COMMAND_POOL => device.destroy_command_pool(Handle::from_raw(raw), None),
                    Type::DESCRIPTOR_POOL => device.destroy_descriptor_pool(Handle::from_raw(raw), None),
                    Type::DESCRIPTOR_SET_LAYOUT => device.destroy_descriptor_set_layout(Handle::from_raw(raw), None),
                    Type::DEVICE_MEMORY => device.free_memory(Handle::from_raw(raw), None),
                    Type::FRAMEBUFFER => device.destroy_framebuffer(Handle::from_raw(raw), None),
                    Type::IMAGE => device.destroy_image(Handle::from_raw(raw), None),
                    Type::IMAGE_VIEW => device.destroy_image_view(Handle::from_raw(raw), None),
                    Type::PIPELINE => device.destroy_pipeline(Handle::from_raw(raw), None),
                    Type::PIPELINE_CACHE => device.destroy_pipeline_cache(Handle::from_raw(raw), None),
                    Type::PIPELINE_LAYOUT => device.destroy_pipeline_layout(Handle::from_raw(raw), None),
                    Type::QUERY_POOL => device.destroy_query_pool(Handle::from_raw(raw), None),
                    Type::RENDER_PASS => device.destroy_render_pass(Handle::from_raw(raw), None),
                    Type::SAMPLER => device.destroy_sampler(Handle::from_raw(raw), None),
                    Type::SHADER_MODULE => device.destroy_shader_module(Handle::from_raw(raw), None),
                    _ => unreachable!("a job never owns a {kind:?}"),
                }
            }
        }
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        self.destroy_from(0);
    }
}
