//! Runs a GCN compute shader through vkguest, as an emulator would.
//!
//! It needs the crates `vkguest`, `ash` and `bytemuck`, and an installed layer.

use std::error::Error;
use std::ffi::CStr;

use ash::vk;
use vkguest::gcn::{self, Descriptor};
use vkguest::layer::{self, ModuleStatus, ModuleStatusFn};
use vkguest::{Resource, ResourceKind, Stage};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const GUEST_BASE: u64 = 0x10_0000;
const GUEST_BYTES: usize = 0x1_0000;
/// The most that draw data can be.
const DRAW_DATA_BYTES: usize = 16384;
const COUNT: u32 = 256;

/// Multiplies each element of the buffer in `s[0:3]` by `s4`.
#[rustfmt::skip]
const SHADER: [u32; 10] = [
    0x8f06_8605,              // s_lshl_b32 s6, s5, 6
    0x4a00_0006,              // v_add_i32 v0, vcc, s6, v0
    0xe030_2000, 0x8000_0100, // buffer_load_dword v1, v0, s[0:3], 0 idxen
    0xbf8c_0f70,              // s_waitcnt vmcnt(0)
    0xd2d2_0001, 0x0000_0901, // v_mul_lo_u32 v1, v1, s4
    0xe070_2000, 0x8000_0100, // buffer_store_dword v1, v0, s[0:3], 0 idxen
    0xbf81_0000,              // s_endpgm
];

fn main() -> Result<()> {
    let gpu = Gpu::open()?;
    let (mut guest, mut draw_data) = (gpu.buffer(GUEST_BYTES)?, gpu.buffer(DRAW_DATA_BYTES)?);
    guest.write(0, &SHADER);

    // What the guest's command stream would have set: 5 user SGPRs, then the workgroup's x, and 64 threads.
    let mut registers = gcn::Registers::default();
    registers.set("COMPUTE_PGM_RSRC1", 0x2c_0000)?;
    registers.set("COMPUTE_PGM_RSRC2", 5 << 1 | 1 << 7)?;
    registers.set("COMPUTE_NUM_THREAD_X", 64)?;
    registers.set("COMPUTE_NUM_THREAD_Y", 1)?;
    registers.set("COMPUTE_NUM_THREAD_Z", 1)?;

    // Another factor, and another buffer that is as well aligned, need no new pipeline.
    let mut cached: Option<(gcn::Packed, Pipeline)> = None;
    for (offset, factor) in [(0x1000, 3), (0x2000, 7)] {
        guest.write(offset, &Vec::from_iter(0..COUNT));
        let user_data = [GUEST_BASE as u32 + offset as u32, 4 << 16, COUNT, 0x2_7fac, factor];
        let shader =
            gcn::Shader { stage: Stage::Compute, address: GUEST_BASE, user_data: &user_data, registers: &registers };

        let (packed, pipeline) = match cached.take() {
            Some((packed, pipeline)) if packed.is_current(&shader, &guest) => (packed, pipeline),
            _ => {
                let packed = gcn::pack(&shader, &guest, &Default::default())?;
                let pipeline = gpu.pipeline(&packed)?;
                (packed, pipeline)
            }
        };

        let bindings = packed.bind(&shader, &guest, gpu.alignment)?;
        draw_data.write(0, &bindings.draw_data);
        // No resource of this shader is an array, so each has one descriptor.
        for (resource, descriptor) in packed.resources().iter().zip(bindings.descriptors) {
            let (buffer, offset, range) = match (resource.kind, descriptor) {
                (ResourceKind::DrawData, _) => (draw_data.handle, 0, vk::WHOLE_SIZE),
                (_, Descriptor::Buffer { address, size, .. }) => (guest.handle, address - GUEST_BASE, size),
                _ => return Err("this example binds only buffers".into()),
            };
            gpu.bind(&pipeline, resource, vk::DescriptorBufferInfo { buffer, offset, range });
        }
        gpu.dispatch(&pipeline, COUNT / 64)?;

        let last: u32 = bytemuck::pod_read_unaligned(&guest.bytes()[offset + 4 * (COUNT as usize - 1)..][..4]);
        println!("{} times {factor} is {last}", COUNT - 1);
        cached = Some((packed, pipeline));
    }
    Ok(())
}

impl gcn::GuestMemory for Buffer {
    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        let found =
            address.checked_sub(GUEST_BASE).and_then(|start| self.bytes().get(start as usize..)?.get(..bytes.len()));
        found.map(|found| bytes.copy_from_slice(found)).is_some()
    }
}

/// The Vulkan side. To stay short, it leaves its objects for the end of the process to free.
struct Gpu {
    instance: ash::Instance,
    physical: vk::PhysicalDevice,
    device: ash::Device,
    queue_family: u32,
    alignment: u32,
}

struct Pipeline {
    handle: vk::Pipeline,
    layout: vk::PipelineLayout,
    set: vk::DescriptorSet,
}

/// A buffer that stays mapped.
struct Buffer {
    handle: vk::Buffer,
    mapping: *mut [u8],
}

impl Buffer {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the device is idle between dispatches.
        unsafe { &*self.mapping }
    }

    fn write(&mut self, offset: usize, words: &[u32]) {
        // SAFETY: the device is idle between dispatches.
        let bytes = unsafe { &mut *self.mapping };
        bytes[offset..][..size_of_val(words)].copy_from_slice(bytemuck::cast_slice(words));
    }
}

impl Gpu {
    /// The application asks for no feature: the layer turns on what translated code needs.
    fn open() -> Result<Self> {
        // SAFETY: each create info outlives its call, and the loader is never unloaded.
        unsafe {
            let (loader, layers) = (Box::leak(Box::new(ash::Entry::load()?)), [layer::NAME.as_ptr()]);
            let instance =
                loader.create_instance(&vk::InstanceCreateInfo::default().enabled_layer_names(&layers), None)?;
            let physical = *instance.enumerate_physical_devices()?.first().ok_or("there is no device")?;
            let families = instance.get_physical_device_queue_family_properties(physical);
            let computes = |family: &vk::QueueFamilyProperties| family.queue_flags.contains(vk::QueueFlags::COMPUTE);
            let queue_family = families.iter().position(computes).ok_or("there is no compute queue")? as u32;
            let queues =
                [vk::DeviceQueueCreateInfo::default().queue_family_index(queue_family).queue_priorities(&[1.0])];
            let device =
                instance.create_device(physical, &vk::DeviceCreateInfo::default().queue_create_infos(&queues), None)?;
            let limits = instance.get_physical_device_properties(physical).limits;
            let alignment = limits.min_storage_buffer_offset_alignment.max(limits.min_uniform_buffer_offset_alignment);
            Ok(Self { instance, physical, device, queue_family, alignment: alignment as u32 })
        }
    }

    fn pipeline(&self, packed: &gcn::Packed) -> Result<Pipeline> {
        let (device, stages) = (&self.device, vk::ShaderStageFlags::COMPUTE);
        let (mut bindings, mut sizes) = (Vec::new(), Vec::new());
        for &Resource { binding, count, kind, .. } in packed.resources() {
            let entry = vk::DescriptorSetLayoutBinding::default().binding(binding).stage_flags(stages);
            bindings.push(entry.descriptor_type(kind.descriptor_type()).descriptor_count(count));
            sizes.push(vk::DescriptorPoolSize { ty: kind.descriptor_type(), descriptor_count: count });
        }
        // SAFETY: each object is made from those before it.
        unsafe {
            // This returns at once. The layer translates on its own threads while we make the layout.
            let module =
                device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(packed.payload()), None)?;
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let set_layouts = [device.create_descriptor_set_layout(&info, None)?];
            let layout = device
                .create_pipeline_layout(&vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts), None)?;
            let pool = device.create_descriptor_pool(
                &vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes),
                None,
            )?;
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&set_layouts);
            let set = device.allocate_descriptor_sets(&info)?[0];

            // An emulator that would rather skip a draw than wait tries again later. We wait, by going on.
            if self.status(packed)?.0 == ModuleStatus::Pending {
                println!("still translating");
            }
            let stage = vk::PipelineShaderStageCreateInfo::default().stage(stages).module(module).name(c"main");
            let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
            let created = device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            let (_, message) = self.status(packed)?;
            device.destroy_shader_module(module, None);
            Ok(Pipeline { handle: created.map_err(|(_, code)| format!("{code:?}: {message}"))?[0], layout, set })
        }
    }

    /// How far the translation has come, and the text of its error.
    fn status(&self, packed: &gcn::Packed) -> Result<(ModuleStatus, String)> {
        let (device, code, mut text) = (self.device.handle(), packed.payload(), [0u8; 512]);
        // SAFETY: the function of that name has that type, and each pointer comes with its size.
        let status = unsafe {
            let found = self.instance.get_device_proc_addr(device, layer::MODULE_STATUS.as_ptr());
            let function: ModuleStatusFn = std::mem::transmute(found.ok_or("the layer is not enabled")?);
            function(device, code.as_ptr(), size_of_val(code), text.as_mut_ptr().cast(), text.len())
        };
        Ok((status, CStr::from_bytes_until_nul(&text)?.to_string_lossy().into()))
    }

    fn buffer(&self, size: usize) -> Result<Buffer> {
        let (device, usage) =
            (&self.device, vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::UNIFORM_BUFFER);
        let wanted = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        // SAFETY: the memory is allocated to the buffer's requirements, and is host-visible.
        unsafe {
            let handle = device.create_buffer(&vk::BufferCreateInfo::default().size(size as u64).usage(usage), None)?;
            let needs = device.get_buffer_memory_requirements(handle);
            let types = self.instance.get_physical_device_memory_properties(self.physical).memory_types;
            let fits = |&index: &u32| {
                needs.memory_type_bits >> index & 1 != 0 && types[index as usize].property_flags.contains(wanted)
            };
            let index = (0..32).find(fits).ok_or("there is no coherent memory")?;
            let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
            let memory = device.allocate_memory(&info, None)?;
            device.bind_buffer_memory(handle, memory, 0)?;
            let start = device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?.cast::<u8>();
            start.write_bytes(0, size);
            Ok(Buffer { handle, mapping: std::ptr::slice_from_raw_parts_mut(start, size) })
        }
    }

    fn bind(&self, pipeline: &Pipeline, resource: &Resource, range: vk::DescriptorBufferInfo) {
        let write = vk::WriteDescriptorSet::default().dst_set(pipeline.set).dst_binding(resource.binding);
        let write = write.descriptor_type(resource.kind.descriptor_type()).buffer_info(std::slice::from_ref(&range));
        // SAFETY: the set is not in use.
        unsafe { self.device.update_descriptor_sets(&[write], &[]) };
    }

    fn dispatch(&self, pipeline: &Pipeline, groups: u32) -> Result<()> {
        let (device, point) = (&self.device, vk::PipelineBindPoint::COMPUTE);
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::SHADER_WRITE)
            .dst_access_mask(vk::AccessFlags::HOST_READ);
        let (shader, host) = (vk::PipelineStageFlags::COMPUTE_SHADER, vk::PipelineStageFlags::HOST);
        // SAFETY: the set is filled, and the work is waited for before its pool is destroyed.
        unsafe {
            let pool = device.create_command_pool(
                &vk::CommandPoolCreateInfo::default().queue_family_index(self.queue_family),
                None,
            )?;
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let commands = device.allocate_command_buffers(&info)?[0];
            device.begin_command_buffer(commands, &Default::default())?;
            device.cmd_bind_pipeline(commands, point, pipeline.handle);
            device.cmd_bind_descriptor_sets(commands, point, pipeline.layout, 0, &[pipeline.set], &[]);
            device.cmd_dispatch(commands, groups, 1, 1);
            device.cmd_pipeline_barrier(commands, shader, host, Default::default(), &[barrier], &[], &[]);
            device.end_command_buffer(commands)?;
            let queue = device.get_device_queue(self.queue_family, 0);
            device.queue_submit(queue, &[vk::SubmitInfo::default().command_buffers(&[commands])], vk::Fence::null())?;
            device.queue_wait_idle(queue)?;
            device.destroy_command_pool(pool, None);
        }
        Ok(())
    }
}
