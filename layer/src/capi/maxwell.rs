//! Packing Maxwell shaders, and checking and binding them at each draw.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;

use ash::vk;
use vkguest::{Stage, maxwell};

use super::bindings::{Bindings, Descriptor};
use super::capture::{self, CaptureInfo};
use super::memory::{GuestRange, ReadMemory};
use super::packed::{GuestParts, Packed};
use super::{Failure, Status, attempt, lend, needed, needed_array, stage_of};
use crate::ffi::{array, guard};

const BANKS: usize = 18;

/// Gives the whole run of mapped guest memory that holds `address`, or returns false if there is none.
/// By giving a range, the application says that no program indexes from a pointer in it to another mapping.
/// It is called only during a call that was given it, on that thread, and must not throw.
pub type FindMapping =
    Option<unsafe extern "C" fn(context: *mut c_void, address: u64, mapping: *mut GuestRange) -> bool>;

/// The values of the methods and launch fields that shaders depend on.
#[derive(Default)]
pub struct MaxwellRegisters(maxwell::Registers);

/// A shader as the guest has bound it. Later releases may add members at the end.
#[repr(C)]
pub struct MaxwellShader {
    /// `sizeof(VkguestMaxwellShader)`.
    pub size: usize,
    /// One stage's bit.
    pub stage: vk::ShaderStageFlags,
    /// The guest address of the program header, or of a compute shader's code.
    pub address: u64,
    /// The program header of the stage before, or 0.
    pub producer: u64,
    /// Up to 18 constant banks, from `c[0]` up. One that is not bound has the size 0.
    pub constant_buffers: *const GuestRange,
    pub constant_buffer_count: usize,
    pub registers: *const MaxwellRegisters,
    pub read_memory: ReadMemory,
    /// If it is null, a pointer that has no size goes through the memory map.
    pub find_mapping: FindMapping,
    /// The first argument of both callbacks.
    pub context: *mut c_void,
}

/// Choices for `vkguest_maxwell_pack`. Later releases may add members at the end.
#[repr(C)]
pub struct MaxwellOptions {
    /// `sizeof(VkguestMaxwellOptions)`.
    pub size: usize,
    pub set: u32,
    /// The first binding; the others follow it.
    pub first_binding: u32,
    /// Where in bank 0 the guest's driver lists its storage buffers, and how many it has room for. Each takes 16 bytes:
    /// the address, and then the size in 32 bits.
    pub sized_pointer_offset: u32,
    pub sized_pointer_count: u32,
    /// The device's `maxStorageBufferRange`, or 0 for 128 MiB.
    pub buffer_bytes: u32,
}

/// A vertex input, with the buffer that it reads.
#[repr(C)]
pub struct MaxwellVertexInput {
    /// `VK_FORMAT_UNDEFINED` if the attribute is inactive, and then all else is zero.
    pub format: vk::Format,
    pub stream: u32,
    pub offset: u32,
    pub stride: u32,
    pub per_instance: bool,
    /// How many instances share an element.
    pub divisor: u32,
    /// It is empty if the stream is not enabled.
    pub buffer: GuestRange,
}

/// The callbacks of a shader whose members obey the header's rule on pointers.
struct Callbacks<'a>(&'a MaxwellShader);

impl maxwell::GuestMemory for Callbacks<'_> {
    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        // SAFETY: the callback gets a buffer of the size that it is told.
        self.0
            .read_memory
            .is_some_and(|read| unsafe { read(self.0.context, address, bytes.as_mut_ptr().cast(), bytes.len()) })
    }

    fn mapping(&self, address: u64) -> Option<Range<u64>> {
        let (find, mut range) = (self.0.find_mapping?, GuestRange { address: 0, size: 0 });
        // SAFETY: the callback gets a range to fill.
        unsafe { find(self.0.context, address, &mut range) }
            .then(|| range.address..range.address.saturating_add(range.size))
    }
}

/// Calls `user` with the shader in the form that the library takes.
///
/// # Safety
/// The shader's members obey the header's rule on pointers.
unsafe fn with_shader<T>(
    shader: Option<&MaxwellShader>,
    user: impl FnOnce(&maxwell::Shader<'_>, &Callbacks<'_>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let shader = needed(shader, "shader")?;
    if shader.size < size_of::<MaxwellShader>() {
        return Err(Failure::invalid("`size` is not that of a VkguestMaxwellShader"));
    }
    let stage = stage_of(shader.stage)?;
    if shader.constant_buffer_count > BANKS {
        return Err(Failure::invalid(format!("`constant_buffer_count` is above {BANKS}")));
    }
    // SAFETY: the caller's promise.
    let (registers, ranges) = unsafe {
        (
            shader.registers.as_ref(),
            needed_array(shader.constant_buffers, shader.constant_buffer_count, "constant_buffers")?,
        )
    };
    needed(shader.read_memory, "read_memory")?;
    let mut banks = [maxwell::ConstantBuffer::default(); BANKS];
    for (bank, range) in banks.iter_mut().zip(ranges) {
        *bank = maxwell::ConstantBuffer { address: range.address, size: range.size.try_into().unwrap_or(u32::MAX) };
    }
    let (producer, registers) = ((shader.producer != 0).then_some(shader.producer), &needed(registers, "registers")?.0);
    user(
        &maxwell::Shader { stage, address: shader.address, producer, constant_buffers: &banks, registers },
        &Callbacks(shader),
    )
}

struct Parts {
    packed: maxwell::Packed,
    dependencies: Vec<GuestRange>,
}

impl GuestParts for Parts {
    fn payload(&self) -> &[u32] {
        self.packed.payload()
    }

    fn resources(&self) -> &[vkguest::Resource] {
        self.packed.resources()
    }
}

fn parts(packed: Option<&Packed>) -> Result<&Parts, Failure> {
    needed(packed, "packed")?.parts().ok_or_else(|| Failure::invalid("`packed` is not a Maxwell shader"))
}

/// Makes a set of registers that are all zero.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_maxwell_registers_create() -> Box<MaxwellRegisters> {
    Box::default()
}

/// Frees a set of registers, which may be null.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_maxwell_registers_destroy(registers: Option<Box<MaxwellRegisters>>) {
    drop(registers);
}

/// Sets a register by NVIDIA's name for it, such as "SET_PATCH" or "SET_VERTEX_ATTRIBUTE_A(3)".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_maxwell_registers_set(
    registers: Option<&mut MaxwellRegisters>,
    name: *const c_char,
    value: u32,
) -> Status {
    attempt(|| {
        // SAFETY: the header's rule on pointers.
        let name = needed((!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }), "name")?;
        Ok(needed(registers, "registers")?.0.set(&name.to_string_lossy(), value)?)
    })
}

/// Sets a register by the byte offset of its method. Every method is accepted; the result says whether shaders depend
/// on it.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_maxwell_registers_set_method(
    registers: Option<&mut MaxwellRegisters>,
    method: u32,
    value: u32,
) -> bool {
    guard(false, || registers.is_some_and(|registers| registers.0.set_method(method, value)))
}

/// Takes what a compute shader depends on from the 64 words of its launch descriptor (QMD).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_maxwell_registers_set_launch(
    registers: Option<&mut MaxwellRegisters>,
    descriptor: *const u32,
) -> Status {
    attempt(|| {
        // SAFETY: the header's rule on pointers.
        let descriptor = needed(unsafe { descriptor.cast::<[u32; 64]>().as_ref() }, "descriptor")?;
        needed(registers, "registers")?.0.set_launch(descriptor);
        Ok(())
    })
}

/// Describes the vertex input at a location from 0 to 31.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_maxwell_vertex_input(
    registers: Option<&MaxwellRegisters>,
    location: u32,
    input: Option<&mut MaybeUninit<MaxwellVertexInput>>,
) -> Status {
    attempt(|| {
        let registers = &needed(registers, "registers")?.0;
        let attribute = registers.vertex_attribute(location)?;
        let (stream, attribute) =
            (attribute.and_then(|it| registers.vertex_stream(it.binding)), attribute.unwrap_or_default());
        let divisor = stream.and_then(|stream| stream.divisor);
        needed(input, "input")?.write(MaxwellVertexInput {
            format: attribute.format,
            stream: attribute.binding,
            offset: attribute.offset,
            stride: stream.map_or(0, |stream| stream.stride),
            per_instance: divisor.is_some(),
            divisor: divisor.unwrap_or(0),
            buffer: (&stream.map_or(0..0, |stream| stream.address..stream.address + stream.size)).into(),
        });
        Ok(())
    })
}

/// Follows a shader's code through guest memory, and packs it. After a failure `*packed` is null.
///
/// If `options` is null, the bindings start at 0, in set 0 for a compute or vertex shader, and in sets 1 to 4 for a
/// pixel, geometry, hull and domain shader.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_maxwell_pack(
    shader: Option<&MaxwellShader>,
    options: Option<&MaxwellOptions>,
    packed: Option<&mut MaybeUninit<*mut Packed>>,
) -> Status {
    attempt(|| {
        let out = needed(packed, "packed")?.write(std::ptr::null_mut());
        let mut choices = maxwell::PackOptions::default();
        if let Some(options) = options {
            if options.size < size_of::<MaxwellOptions>() {
                return Err(Failure::invalid("`size` is not that of a VkguestMaxwellOptions"));
            }
            let (first, length) = (options.sized_pointer_offset, options.sized_pointer_count.saturating_mul(16));
            (choices.set, choices.first_binding) = (Some(options.set), options.first_binding);
            choices.sized_pointers = first..first.saturating_add(length);
            choices.buffer_bytes = Some(options.buffer_bytes).filter(|&bytes| bytes != 0);
        }
        // SAFETY: the header's rule on pointers.
        let packed = unsafe { with_shader(shader, |shader, memory| Ok(maxwell::pack(shader, memory, &choices)?)) }?;
        let (dependencies, stage) = (packed.dependencies().iter().map(GuestRange::from).collect(), packed.stage());
        *out = Packed::new(Parts { packed, dependencies }, stage);
        Ok(())
    })
}

/// The guest memory that packing read: the header and the code, and then constants and descriptors.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_maxwell_dependencies(
    packed: Option<&Packed>,
    count: Option<&mut usize>,
) -> *const GuestRange {
    lend(parts(packed).ok().map(|parts| &parts.dependencies[..]), count)
}

/// Whether the payload and the resource list still serve for `shader`. It is meant for each draw.
///
/// They do after the code, its buffers or its textures have moved, and after constants have changed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_maxwell_is_current(packed: Option<&Packed>, shader: Option<&MaxwellShader>) -> bool {
    // SAFETY: the header's rule on pointers.
    let check =
        || unsafe { with_shader(shader, |shader, memory| Ok(parts(packed)?.packed.is_current(shader, memory))) };
    guard(false, || check().unwrap_or(false))
}

/// Overwrites `bindings` with what to bind for one draw of a `shader` for which `packed` is current.
///
/// `alignment` is the device's `minStorageBufferOffsetAlignment`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_maxwell_bind(
    packed: Option<&Packed>,
    shader: Option<&MaxwellShader>,
    alignment: u32,
    bindings: Option<&mut Bindings>,
) -> Status {
    let bind = |shader: &maxwell::Shader<'_>, memory: &Callbacks<'_>| {
        let packed = &parts(packed)?.packed;
        needed(bindings, "bindings")?.fill(
            packed.resources(),
            |raw| packed.bind_into(shader, memory, alignment, raw),
            add_words,
        )
    };
    // SAFETY: the header's rule on pointers.
    attempt(|| unsafe { with_shader(shader, bind) })
}

/// Writes a capture of the draw or the dispatch whose stages are the `count` `shaders`, which share their registers.
/// Memory is read through the callbacks of the first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_maxwell_capture(
    shaders: *const *const MaxwellShader,
    count: usize,
    info: *const CaptureInfo,
) -> Status {
    // SAFETY: the header's rule on pointers.
    attempt(|| unsafe {
        let given = array(shaders, count);
        let memory = Callbacks(needed(given.first().and_then(|first| first.as_ref()), "shaders")?);
        let own = |shader: &maxwell::Shader<'_>, _: &Callbacks<'_>| {
            Ok((
                shader.stage,
                shader.address,
                shader.producer,
                shader.constant_buffers.to_vec(),
                shader.registers.clone(),
            ))
        };
        let owned = given.iter().map(|shader| with_shader(shader.as_ref(), own)).collect::<Result<Vec<_>, _>>()?;
        let shaders =
            Vec::from_iter(owned.iter().map(|&(stage, address, producer, ref constant_buffers, ref registers)| {
                maxwell::Shader { stage, address, producer, constant_buffers, registers }
            }));
        capture::write(info, shaders[0].stage == Stage::Compute, |work| maxwell::capture(&shaders, &memory, work))
    })
}

fn add_words(raw: &maxwell::Descriptor, descriptor: &mut Descriptor) {
    match raw {
        maxwell::Descriptor::Image { descriptor: header, .. } => {
            (descriptor.address, descriptor.words) = (header.address(), header.0)
        }
        maxwell::Descriptor::Sampler(sampler) => descriptor.words = sampler.words,
        _ => {}
    }
}
