//! Buffers. They live in the device's own memory and are reached through staging copies.

use anyhow::{Result, ensure};
use ash::vk::{self, BufferUsageFlags as Usage, MemoryPropertyFlags as Memory};

use super::{Descriptor, Job};

/// A buffer of a [`Job`], good for every use.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    pub(super) raw: vk::Buffer,
    /// The length in bytes.
    pub size: u64,
}

impl Buffer {
    /// A descriptor for all of it.
    pub fn whole(self) -> Descriptor {
        Descriptor::Buffer { buffer: self, offset: 0, size: self.size }
    }
}

impl Job<'_> {
    /// Makes a buffer that holds `bytes`, which must not be empty.
    pub fn buffer(&mut self, bytes: &[u8]) -> Result<Buffer> {
        let mut usage = Usage::UNIFORM_BUFFER | Usage::STORAGE_BUFFER | Usage::VERTEX_BUFFER;
        usage |= Usage::UNIFORM_TEXEL_BUFFER | Usage::STORAGE_TEXEL_BUFFER;
        usage |= Usage::INDEX_BUFFER | Usage::INDIRECT_BUFFER;
        if self.gpu.feedback.is_some() {
            usage |= Usage::TRANSFORM_FEEDBACK_BUFFER_EXT;
        }
        if self.gpu.has_device_addresses {
            usage |= Usage::SHADER_DEVICE_ADDRESS;
        }
        let size = bytes.len() as u64;
        let (raw, _) = self.raw_buffer(size, usage, [Memory::DEVICE_LOCAL, Memory::empty()])?;
        let buffer = Buffer { raw, size };
        self.write_buffer(buffer, bytes)?;
        self.buffers.push(buffer);
        Ok(buffer)
    }

    /// Every buffer that [`Self::buffer`] has made and that still lives.
    pub fn buffers(&self) -> &[Buffer] {
        &self.buffers
    }

    /// Replaces all that `buffer` holds.
    pub fn write_buffer(&mut self, Buffer { raw, size }: Buffer, bytes: &[u8]) -> Result<()> {
        ensure!(bytes.len() as u64 == size, "{} bytes cannot fill a buffer of {size}", bytes.len());
        // SAFETY: both buffers hold `size` bytes.
        self.upload(bytes, |device, commands, staging| unsafe {
            device.cmd_copy_buffer(commands, staging, raw, &[vk::BufferCopy::default().size(size)]);
        })
    }

    /// What `buffer` holds now.
    pub fn read_buffer(&mut self, buffer: Buffer) -> Result<Vec<u8>> {
        // SAFETY: both buffers hold `buffer.size` bytes.
        self.download(buffer.size as usize, |device, commands, staging| unsafe {
            device.cmd_copy_buffer(commands, buffer.raw, staging, &[vk::BufferCopy::default().size(buffer.size)]);
        })
    }

    /// The address by which shaders reach `buffer`.
    pub fn device_address(&self, buffer: Buffer) -> Result<u64> {
        ensure!(self.gpu.has_device_addresses, "the shader needs bufferDeviceAddress, which the device lacks");
        let info = vk::BufferDeviceAddressInfo::default().buffer(buffer.raw);
        // SAFETY: with the feature enabled, every buffer has the usage and memory that this needs.
        Ok(unsafe { self.gpu.device.get_buffer_device_address(&info) })
    }

    /// Makes a descriptor for `size` bytes of `buffer` as texels.
    pub fn texel_view(&mut self, buffer: Buffer, format: vk::Format, offset: u64, size: u64) -> Result<Descriptor> {
        let features = self.gpu.format_properties(format).buffer_features;
        let usable = features.contains(vk::FormatFeatureFlags::UNIFORM_TEXEL_BUFFER);
        ensure!(usable, "the device has no texel buffers of {format:?}");
        ensure!(size > 0 && offset.saturating_add(size) <= buffer.size, "a texel buffer lies outside its buffer");
        let alignment = self.gpu.limits().min_texel_buffer_offset_alignment;
        ensure!(offset.is_multiple_of(alignment), "the device's texel buffers start at multiples of {alignment}");
        let info = vk::BufferViewCreateInfo::default().buffer(buffer.raw).format(format).offset(offset).range(size);
        // SAFETY: the format and the range were checked.
        Ok(Descriptor::Texels(self.own(unsafe { self.gpu.device.create_buffer_view(&info, None) }?)))
    }

    /// Puts `bytes` in a staging buffer, from which `copy` records a transfer.
    pub(super) fn upload(
        &mut self,
        bytes: &[u8],
        copy: impl FnOnce(&ash::Device, vk::CommandBuffer, vk::Buffer),
    ) -> Result<()> {
        self.scoped(|job| {
            let (staging, mapped) = job.staging(bytes.len())?;
            // SAFETY: the mapping is as long as `bytes`, and the device is not using it.
            unsafe { mapped.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            job.submit(|device, commands| copy(device, commands, staging))
        })
    }

    /// The `size` bytes that `copy` transfers into a staging buffer.
    pub(super) fn download(
        &mut self,
        size: usize,
        copy: impl FnOnce(&ash::Device, vk::CommandBuffer, vk::Buffer),
    ) -> Result<Vec<u8>> {
        self.scoped(|job| {
            let (staging, mapped) = job.staging(size)?;
            job.submit(|device, commands| copy(device, commands, staging))?;
            // SAFETY: the mapping is `size` bytes long and coherent, and the device has finished.
            Ok(unsafe { std::slice::from_raw_parts(mapped, size) }.to_vec())
        })
    }

    fn staging(&mut self, size: usize) -> Result<(vk::Buffer, *mut u8)> {
        let visible = Memory::HOST_VISIBLE | Memory::HOST_COHERENT;
        let (buffer, memory) =
            self.raw_buffer(size as u64, Usage::empty(), [visible | Memory::HOST_CACHED, visible])?;
        // SAFETY: the memory is host-visible and not mapped yet. Freeing it unmaps it.
        let mapped = unsafe { self.gpu.device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default()) }?;
        Ok((buffer, mapped.cast()))
    }

    fn raw_buffer(&mut self, size: u64, usage: Usage, kinds: [Memory; 2]) -> Result<(vk::Buffer, vk::DeviceMemory)> {
        ensure!(size > 0, "a buffer cannot be empty");
        let device = &self.gpu.device;
        let info = vk::BufferCreateInfo::default().size(size).usage(usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        // SAFETY: the size is not zero, and the memory is allocated to the buffer's requirements.
        unsafe {
            let buffer = self.own(device.create_buffer(&info, None)?);
            let memory = self.allocate(device.get_buffer_memory_requirements(buffer), kinds)?;
            device.bind_buffer_memory(buffer, memory, 0)?;
            Ok((buffer, memory))
        }
    }
}
