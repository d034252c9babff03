//! Packing Latte shaders, checking them at each draw, and finding what they bind.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

use ash::vk;
use vkguest::latte;

use super::bindings::{Bindings, Descriptor};
use super::capture::{self, CaptureInfo};
use super::memory::ReadMemory;
use super::packed::{GuestParts, Packed};
use super::{Failure, Status, attempt, needed};
use crate::ffi::guard;

/// A Latte shader as the guest has bound it.
#[repr(C)]
pub struct LatteShader {
    /// One of the bits of `vkguest_latte_stages`.
    pub stage: vk::ShaderStageFlags,
    /// All 65,536 registers, each at its offset in dwords: a packet's own offset counts from 0x2000 in
    /// `SET_CONFIG_REG`, 0xa000 in `SET_CONTEXT_REG`, 0xc000 in `SET_ALU_CONST`, 0xe000 in `SET_RESOURCE`, 0xf000 in
    /// `SET_SAMPLER`, 0xf3fc in `SET_CTL_CONST`, 0xf880 in `SET_LOOP_CONST` and 0xf8e0 in `SET_BOOL_CONST`.
    pub registers: *const u32,
    pub read_memory: ReadMemory,
    /// The first argument of `read_memory`.
    pub context: *mut c_void,
}

/// # Safety
/// `registers` is null, or points to a whole register file that outlives `'a`.
unsafe fn register_file<'a>(registers: *const u32) -> Result<&'a latte::RegisterFile, Failure> {
    // SAFETY: the caller's promise.
    needed(unsafe { registers.cast::<latte::RegisterFile>().as_ref() }, "registers")
}

impl LatteShader {
    /// # Safety
    /// The members obey the header's rule on pointers.
    unsafe fn view(&self) -> Result<(latte::Shader<'_>, impl latte::GuestMemory), Failure> {
        // SAFETY: the caller's promise.
        let registers = unsafe { register_file(self.registers) }?;
        let stage = latte::stages(registers).iter().find(|stage| stage.vk_flags() == self.stage);
        let &stage = stage.ok_or_else(|| Failure::invalid("`stage` is not one bit of `vkguest_latte_stages`"))?;
        let (read, context) = (needed(self.read_memory, "read_memory")?, self.context);
        // SAFETY: the callback gets a buffer of the size that it is told.
        let memory =
            move |address, bytes: &mut [u8]| unsafe { read(context, address, bytes.as_mut_ptr().cast(), bytes.len()) };
        Ok((latte::Shader { stage, registers }, memory))
    }
}

/// Where a Latte shader's resources go. Later releases may add members at the end.
#[repr(C)]
pub struct LatteOptions {
    /// `sizeof(VkguestLatteOptions)`.
    pub size: usize,
    pub set: u32,
    /// The first binding; the others follow it.
    pub first_binding: u32,
}

/// The part of a pipeline that must agree with the translated shaders of a Latte draw.
#[repr(C)]
pub struct LattePipeline {
    /// A `VkPrimitiveTopology`; or -1 for line loops, quads and polygons, whose indices you must rewrite.
    pub topology: i32,
    /// Only the first counts, unless the shader exports an index.
    pub viewports: [vk::Viewport; 16],
    /// `depthClampEnable`.
    pub depth_clamp: bool,
    /// `rasterizerDiscardEnable`.
    pub discard: bool,
}

impl GuestParts for latte::Packed {
    fn payload(&self) -> &[u32] {
        self.payload()
    }

    fn resources(&self) -> &[vkguest::Resource] {
        self.resources()
    }
}

fn parts(packed: Option<&Packed>) -> Result<&latte::Packed, Failure> {
    needed(packed, "packed")?.parts().ok_or_else(|| Failure::invalid("`packed` is not a Latte shader"))
}

/// The offset of a register by its name in AMD's R6xx/R7xx register reference, such as "SQ_PGM_START_PS"; or -1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_latte_register_offset(name: *const c_char) -> i32 {
    // SAFETY: the header's rule on pointers.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) });
    guard(-1, || name.and_then(|name| latte::register_offset(name.to_str().ok()?)).map_or(-1, u32::cast_signed))
}

/// The `VkShaderStageFlags` of the draw or dispatch that the 65,536 `registers` describe. Pack a shader for each bit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_latte_stages(registers: *const u32) -> u32 {
    // SAFETY: the header's rule on pointers.
    let stages = guard(&[][..], || unsafe { register_file(registers) }.map_or(&[][..], latte::stages));
    stages.iter().fold(0, |flags, stage| flags | stage.vk_flags().as_raw())
}

/// Gives the state that goes with the translated shaders of the draw that the 65,536 `registers` describe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_latte_pipeline(
    registers: *const u32,
    pipeline: Option<&mut MaybeUninit<LattePipeline>>,
) -> Status {
    attempt(|| {
        // SAFETY: the header's rule on pointers.
        let registers = unsafe { register_file(registers) }?;
        let latte::Pipeline { topology, viewports, depth_clamp, discard, .. } = latte::pipeline(registers);
        let topology = topology.map_or(-1, vk::PrimitiveTopology::as_raw);
        needed(pipeline, "pipeline")?.write(LattePipeline { topology, viewports, depth_clamp, discard });
        Ok(())
    })
}

/// Reads a shader's code from guest memory, and packs it. After a failure `*packed` is null.
///
/// If `options` is null, the bindings start at 0: in set 1 for a pixel shader, 2 for a geometry shader and else 0.
/// An instruction that cannot be translated does not fail here: translation names it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_latte_pack(
    shader: Option<&LatteShader>,
    options: Option<&LatteOptions>,
    packed: Option<&mut MaybeUninit<*mut Packed>>,
) -> Status {
    attempt(|| {
        let out = needed(packed, "packed")?.write(std::ptr::null_mut());
        // SAFETY: the header's rule on pointers.
        let (shader, memory) = unsafe { needed(shader, "shader")?.view() }?;
        let mut choices = latte::PackOptions::default();
        if let Some(options) = options {
            if options.size < size_of::<LatteOptions>() {
                return Err(Failure::invalid("`size` is not that of a VkguestLatteOptions"));
            }
            (choices.set, choices.first_binding) = (Some(options.set), options.first_binding);
        }
        *out = Packed::new(latte::pack(&shader, &memory, &choices)?, shader.stage);
        Ok(())
    })
}

/// Whether the payload and the resource list still serve for `shader`. It is meant for each draw.
///
/// They do after the code, buffers or textures have moved, and after constants or ordinary samplers have changed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_latte_is_current(packed: Option<&Packed>, shader: Option<&LatteShader>) -> bool {
    // SAFETY: the header's rule on pointers.
    guard(false, || match (parts(packed), shader.map(|shader| unsafe { shader.view() })) {
        (Ok(packed), Some(Ok((shader, memory)))) => packed.is_current(&shader, &memory),
        _ => false,
    })
}

/// Overwrites `bindings` with what to bind for one draw of a `shader` for which `packed` is current.
///
/// `alignment` is the device's `minStorageBufferOffsetAlignment`. A descriptor's `words` are the seven of a texture's
/// resource, or the three of a sampler.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_latte_bind(
    packed: Option<&Packed>,
    shader: Option<&LatteShader>,
    alignment: u32,
    bindings: Option<&mut Bindings>,
) -> Status {
    attempt(|| {
        // SAFETY: the header's rule on pointers.
        let (packed, (shader, _)) = (parts(packed)?, unsafe { needed(shader, "shader")?.view() }?);
        let bind = |raw: &mut _| packed.bind_into(&shader, alignment, raw);
        needed(bindings, "bindings")?.fill(packed.resources(), bind, add_words)
    })
}

fn add_words(raw: &latte::Descriptor, descriptor: &mut Descriptor) {
    match raw {
        latte::Descriptor::Image { descriptor: image, .. } => {
            descriptor.address = u64::from(image.0[2]) << 8;
            descriptor.words[..7].copy_from_slice(&image.0);
        }
        latte::Descriptor::Sampler(sampler) => descriptor.words[..3].copy_from_slice(&sampler.0),
        _ => {}
    }
}

/// Writes a capture of the draw or the dispatch that the registers of `shader` describe. It may be any one of its stages.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_latte_capture(shader: Option<&LatteShader>, info: *const CaptureInfo) -> Status {
    // SAFETY: the header's rule on pointers.
    attempt(|| unsafe {
        let (shader, memory) = needed(shader, "shader")?.view()?;
        let is_dispatch = shader.stage == vkguest::Stage::Compute;
        capture::write(info, is_dispatch, |work| latte::capture(shader.registers, &memory, work))
    })
}
