//! Packing GCN shaders, and checking them at each draw.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use ash::vk;
use vkguest::{Stage, gcn};

use super::memory::{GuestRange, ReadMemory};
use super::packed::{GuestParts, Packed};
use super::registers::GcnRegisters;
use super::{Failure, Status, attempt, lend, needed, needed_array};
use crate::ffi::{array, guard};

/// A shader as the guest has bound it.
#[repr(C)]
pub struct GcnShader {
    /// The compute, vertex or fragment bit. A draw with any other stage needs `VkguestGcnStages`.
    pub stage: vk::ShaderStageFlags,
    /// The guest address of the first instruction.
    pub address: u64,
    /// The user SGPRs, from s0 upward.
    pub user_data: *const u32,
    pub user_data_count: usize,
    pub registers: *const GcnRegisters,
    pub read_memory: ReadMemory,
    /// The first argument of `read_memory`.
    pub context: *mut c_void,
}

impl GcnShader {
    /// # Safety
    /// The members obey the header's rule on pointers.
    #[inline(always)]
    pub(super) unsafe fn view(&self) -> Result<(gcn::Shader<'_>, impl gcn::GuestMemory), Failure> {
        let stage = [Stage::Compute, Stage::Vertex, Stage::Pixel].into_iter().find(|s| s.vk_flags() == self.stage);
        let stage = stage.ok_or_else(|| Failure::invalid("`stage` is not the compute, vertex or fragment bit"))?;
        // SAFETY: the caller's promise.
        unsafe {
            let (user_data, registers) = (user_data(self.user_data, self.user_data_count)?, self.registers.as_ref());
            let shader =
                gcn::Shader { stage, address: self.address, user_data, registers: &needed(registers, "registers")?.0 };
            Ok((shader, guest_memory(self.read_memory, self.context)?))
        }
    }
}

/// # Safety
/// `words` obeys the header's rule on pointers.
pub(super) unsafe fn user_data<'a>(words: *const u32, count: usize) -> Result<&'a [u32], Failure> {
    // SAFETY: the caller's promise.
    needed(Some(unsafe { array(words, count) }).filter(|words| words.len() == count), "user_data")
}

/// # Safety
/// `read` does as [`ReadMemory`] says, for as long as the result is used.
pub(super) unsafe fn guest_memory(read: ReadMemory, context: *mut c_void) -> Result<impl gcn::GuestMemory, Failure> {
    let read = needed(read, "read_memory")?;
    // SAFETY: the callback gets a buffer of the size that it is told.
    Ok(move |address, bytes: &mut [u8]| unsafe { read(context, address, bytes.as_mut_ptr().cast(), bytes.len()) })
}

/// Where a GCN shader's resources go.
#[repr(C)]
pub struct GcnOptions {
    pub set: u32,
    /// The first binding; the others follow it.
    pub first_binding: u32,
    /// If not 0, makes faster code for the buffers that start at a multiple of this, which is the alignment that
    /// `vkguest_gcn_bind` will get. The payload is then current only while they stay aligned.
    pub buffer_alignment: u32,
}

/// What the application knows of its device and of guest memory. Later releases may add members at the end.
#[repr(C)]
pub struct GcnEnvironment {
    /// `sizeof(VkguestGcnEnvironment)`.
    pub size: usize,
    /// The device's `maxComputeSharedMemorySize`, or 0 for 32 KiB. A shader with more LDS gets a workspace.
    pub shared_bytes: u32,
    /// How many slots a table of descriptors has at most, from the shader's pointer on, where neither the code nor
    /// a V# limits its index. With 0, such a table is all the mapped memory around the pointer.
    pub table_slots: u32,
    /// Guest memory that the GPU writes, and that is not up to date on the CPU. The shader loads from there by itself.
    pub gpu_written: *const GuestRange,
    pub gpu_written_count: usize,
}

/// Guest memory that is contiguous on the device too.
#[repr(C)]
pub struct MappedRange {
    pub address: u64,
    pub size: u64,
    /// The `VkDeviceAddress` of the first byte. It must equal `address` modulo 8.
    pub device_address: u64,
}

pub(super) struct Parts {
    pub packed: gcn::Packed,
    dependencies: Vec<GuestRange>,
}

impl Parts {
    pub fn new(packed: gcn::Packed) -> Self {
        Self { dependencies: packed.dependencies().iter().map(GuestRange::from).collect(), packed }
    }
}

impl GuestParts for Parts {
    fn payload(&self) -> &[u32] {
        self.packed.payload()
    }

    fn resources(&self) -> &[vkguest::Resource] {
        self.packed.resources()
    }
}

pub(super) fn parts(packed: Option<&Packed>) -> Result<&Parts, Failure> {
    needed(packed, "packed")?.parts().ok_or_else(|| Failure::invalid("`packed` is not a GCN shader"))
}

/// # Safety
/// The members of `environment` obey the header's rule on pointers.
pub(super) unsafe fn pack_options(
    options: Option<&GcnOptions>,
    environment: Option<&GcnEnvironment>,
) -> Result<gcn::PackOptions, Failure> {
    let mut choices = gcn::PackOptions::default();
    if let Some(options) = options {
        (choices.set, choices.first_binding) = (Some(options.set), options.first_binding);
        choices.buffer_alignment = Some(options.buffer_alignment).filter(|&alignment| alignment != 0);
    }
    if let Some(environment) = environment {
        if environment.size < size_of::<GcnEnvironment>() {
            return Err(Failure::invalid("`size` is not that of a VkguestGcnEnvironment"));
        }
        // SAFETY: the header's rule on pointers.
        let ranges = unsafe { needed_array(environment.gpu_written, environment.gpu_written_count, "gpu_written") }?;
        choices.gpu_written = ranges.iter().map(|it| it.address..it.address.saturating_add(it.size)).collect();
        choices.shared_bytes = Some(environment.shared_bytes).filter(|&bytes| bytes != 0);
        choices.table_slots = Some(environment.table_slots).filter(|&slots| slots != 0);
    }
    Ok(choices)
}

/// Follows a shader's code through guest memory, and packs it. After a failure `*packed` is null.
///
/// If `options` is null, the bindings start at 0, in set 1 for a pixel shader and set 0 for the others.
/// An instruction that cannot be translated does not fail here: translation names it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_pack(
    shader: Option<&GcnShader>,
    options: Option<&GcnOptions>,
    packed: Option<&mut MaybeUninit<*mut Packed>>,
) -> Status {
    // SAFETY: the same rule holds for both.
    unsafe { vkguest_gcn_pack_in(shader, options, None, packed) }
}

/// As `vkguest_gcn_pack`, in an `environment`, which may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_pack_in(
    shader: Option<&GcnShader>,
    options: Option<&GcnOptions>,
    environment: Option<&GcnEnvironment>,
    packed: Option<&mut MaybeUninit<*mut Packed>>,
) -> Status {
    attempt(|| {
        let out = needed(packed, "packed")?.write(std::ptr::null_mut());
        // SAFETY: the header's rule on pointers.
        let ((shader, memory), options) =
            unsafe { (needed(shader, "shader")?.view()?, pack_options(options, environment)?) };
        *out = Packed::new(Parts::new(gcn::pack(&shader, &memory, &options)?), shader.stage);
        Ok(())
    })
}

/// The guest memory that packing read: code first, then descriptors and pointers to them.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_gcn_dependencies(packed: Option<&Packed>, count: Option<&mut usize>) -> *const GuestRange {
    lend(parts(packed).ok().map(|parts| &parts.dependencies[..]), count)
}

/// Whether the payload and the resource list still serve for `shader`. It is meant for each draw.
///
/// They do after the code or its buffers have moved, and after constants have changed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_is_current(packed: Option<&Packed>, shader: Option<&GcnShader>) -> bool {
    // SAFETY: the header's rule on pointers.
    guard(false, || match (parts(packed), shader.map(|shader| unsafe { shader.view() })) {
        (Ok(parts), Some(Ok((shader, memory)))) => parts.packed.is_current(&shader, &memory),
        _ => false,
    })
}

/// Builds the contents of a `VKGUEST_RESOURCE_KIND_MEMORY_MAP` buffer.
///
/// `*size` goes in as the room at `table` and comes out as the table's size, in bytes. With a null `table`, only
/// the size is given. Ranges that share a 16 KiB page of guest memory must lie equally far apart on the device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_memory_map(
    ranges: *const MappedRange,
    range_count: usize,
    table: *mut c_void,
    size: Option<&mut usize>,
) -> Status {
    attempt(|| {
        // SAFETY: the header's rule on pointers.
        let ranges = unsafe { needed_array(ranges, range_count, "ranges") }?;
        let convert =
            |&MappedRange { address, size, device_address }| gcn::MappedRange { address, size, device_address };
        let words = gcn::memory_map(&ranges.iter().map(convert).collect::<Vec<_>>())?;
        let bytes = size_of_val(&words[..]);
        let room = std::mem::replace(needed(size, "size")?, bytes);
        if table.is_null() {
            return Ok(());
        }
        if room < bytes {
            return Err(Failure::invalid(format!("the memory map has {bytes} bytes, but there is room for {room}")));
        }
        // SAFETY: the room was checked.
        unsafe { table.copy_from_nonoverlapping(words.as_ptr().cast(), bytes) };
        Ok(())
    })
}
