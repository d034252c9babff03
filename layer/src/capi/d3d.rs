//! Packing Direct3D shaders.

mod capture;
mod class;
mod pipeline;
mod reflection;
mod root_signature;
mod stencil;

use std::ffi::{CString, c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicPtr, Ordering};

use ash::vk;
use vkguest::{Stage, d3d};

use self::pipeline::D3dPipeline;
use self::root_signature::D3dLocation;
use super::packed::{GuestParts, Packed};
use super::{Failure, Status, attempt, lend, needed};
use crate::ffi::array;

/// A Direct3D register, or the first of a range.
#[repr(C)]
pub struct D3dRegister {
    /// 'b', 't', 's' or 'u' as in HLSL, or 'c' for the hidden counter of the 'u' register with the same number.
    /// Options may add two buffers: 'o' is the view offsets, and 'r' the root arguments.
    pub kind: c_char,
    pub space: u32,
    pub index: u32,
}

impl From<d3d::Register> for D3dRegister {
    fn from(register: d3d::Register) -> Self {
        let kind = match register.class {
            _ if register == d3d::Register::VIEW_OFFSETS => b'o',
            _ if register == d3d::Register::ROOT_ARGUMENTS => b'r',
            d3d::RegisterClass::ConstantBuffer => b'b',
            d3d::RegisterClass::ShaderResource => b't',
            d3d::RegisterClass::Sampler => b's',
            d3d::RegisterClass::UnorderedAccess => b'u',
            _ => b'c',
        };
        Self { kind: kind as c_char, space: register.space, index: register.index }
    }
}

impl D3dRegister {
    fn read(&self) -> Result<d3d::Register, Failure> {
        let class = match self.kind as u8 {
            b'b' => d3d::RegisterClass::ConstantBuffer,
            b't' => d3d::RegisterClass::ShaderResource,
            b's' => d3d::RegisterClass::Sampler,
            b'u' => d3d::RegisterClass::UnorderedAccess,
            b'c' => d3d::RegisterClass::Counter,
            _ => return Err(Failure::invalid("the `kind` of a register is not 'b', 't', 's', 'u' or 'c'")),
        };
        Ok(d3d::Register { class, space: self.space, index: self.index })
    }
}

/// Moves a register. `*set` and `*binding` come in with their defaults. It is called only during
/// `vkguest_d3d_pack`, on that thread, and must not throw.
pub type D3dPlace = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        stage: vk::ShaderStageFlags,
        d3d_register: *const D3dRegister,
        set: *mut u32,
        binding: *mut u32,
    ),
>;

/// Choices for `vkguest_d3d_pack`. A member that is zero has its default.
#[repr(C)]
pub struct D3dOptions {
    pub place: D3dPlace,
    /// The first argument of `place`.
    pub context: *mut c_void,
    /// Bounds each range that is declared without a bound. By default such a range is sized at run time.
    pub unbounded_count: u32,
    /// The pipeline's `rasterizationSamples`, for a pixel shader that asks for it. By default 1.
    pub rasterizer_samples: u32,
    /// Makes a pixel shader's `SV_Target1` the second blend source of attachment 0.
    pub dual_source: bool,
}

/// An input of a vertex shader that comes from a vertex buffer.
#[repr(C)]
pub struct D3dAttribute {
    /// The semantic's name, such as "TEXCOORD". Direct3D ignores its case.
    pub semantic: *const c_char,
    pub index: u32,
    /// The location for `VkVertexInputAttributeDescription`.
    pub location: u32,
}

/// A range of registers that a shader declares, and where it was placed.
#[repr(C)]
pub struct D3dRange {
    pub first: D3dRegister,
    /// The number of registers, or 0 if the range has no bound.
    pub count: u32,
    pub location: D3dLocation,
}

pub(super) struct Parts {
    pub packed: d3d::Packed,
    registers: Vec<D3dRegister>,
    ranges: Vec<D3dRange>,
    attributes: Vec<D3dAttribute>,
    /// What the attributes point to.
    _semantics: Vec<CString>,
}

impl Parts {
    fn new(packed: d3d::Packed) -> Self {
        let semantic = |attribute: &d3d::Attribute| CString::new(&*attribute.semantic).unwrap_or_default();
        let semantics: Vec<_> = packed.attributes().iter().map(semantic).collect();
        let attribute = |(attribute, semantic): (&d3d::Attribute, &CString)| D3dAttribute {
            semantic: semantic.as_ptr(),
            index: attribute.index,
            location: attribute.location,
        };
        let attributes = packed.attributes().iter().zip(&semantics).map(attribute).collect();
        let registers = packed.registers().iter().map(|&register| register.into()).collect();
        let range = |range: &d3d::RegisterRange| D3dRange {
            first: range.register.into(),
            count: range.count.unwrap_or(0),
            location: range.location.into(),
        };
        let ranges = packed.ranges().iter().map(range).collect();
        Self { packed, registers, ranges, attributes, _semantics: semantics }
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

fn parts(packed: Option<&Packed>) -> Option<&Parts> {
    packed?.parts()
}

/// Calls `user` with the options that C gave.
///
/// # Safety
/// Their members obey the header's rule on pointers.
unsafe fn with_options<T>(
    options: Option<&D3dOptions>,
    pipeline: Option<&D3dPipeline>,
    user: impl FnOnce(&d3d::PackOptions<'_>) -> T,
) -> Result<T, Failure> {
    let place = options.and_then(|options| Some((options.place?, AtomicPtr::new(options.context))));
    let bindings = |stage: Stage, register| {
        let (mut set, mut binding) = d3d::default_binding(stage, register);
        if let Some((place, context)) = &place {
            // SAFETY: each pointer lasts for the call.
            unsafe {
                place(context.load(Ordering::Relaxed), stage.vk_flags(), &register.into(), &mut set, &mut binding)
            };
        }
        (set, binding)
    };
    let mut choices = d3d::PackOptions::default();
    choices.bindings = &bindings;
    if let Some(options) = options {
        choices.unbounded_count = options.unbounded_count;
        choices.rasterizer_samples = options.rasterizer_samples.max(1);
        choices.dual_source = options.dual_source;
    }
    match pipeline {
        // SAFETY: the caller's promise.
        Some(pipeline) => unsafe { pipeline.with_options(choices, user) },
        None => Ok(user(&choices)),
    }
}

/// Packs a compiled shader: the contents of a `.cso` file, or of the blob that a compiler returns.
///
/// `options` may be null. After a failure `*packed` is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_d3d_pack(
    container: *const c_void,
    size: usize,
    options: Option<&D3dOptions>,
    packed: Option<&mut MaybeUninit<*mut Packed>>,
) -> Status {
    // SAFETY: the two functions have one contract.
    unsafe { vkguest_d3d_pack_for_pipeline(container, size, options, None, packed) }
}

/// As `vkguest_d3d_pack`, with a root signature, stream output or the stage before. `pipeline` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_d3d_pack_for_pipeline(
    container: *const c_void,
    size: usize,
    options: Option<&D3dOptions>,
    pipeline: Option<&D3dPipeline>,
    packed: Option<&mut MaybeUninit<*mut Packed>>,
) -> Status {
    attempt(|| {
        let out = needed(packed, "packed")?.write(std::ptr::null_mut());
        // SAFETY: the header's rule on pointers.
        let packed = unsafe { with_options(options, pipeline, |all| d3d::pack(array(container.cast(), size), all)) }??;
        let stage = packed.stage();
        *out = Packed::new(Parts::new(packed), stage);
        Ok(())
    })
}

/// The stage that a Direct3D shader was compiled for, or 0 for another guest's.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_d3d_stage(packed: Option<&Packed>) -> vk::ShaderStageFlags {
    parts(packed).map(|parts| parts.packed.stage().vk_flags()).unwrap_or_default()
}

/// For each resource in turn, the register of its first descriptor.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_d3d_registers(packed: Option<&Packed>, count: Option<&mut usize>) -> *const D3dRegister {
    lend(parts(packed).map(|parts| &parts.registers[..]), count)
}

/// Where each range was placed, in the order of the registers. It also has the ranges that need no descriptor.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_d3d_ranges(packed: Option<&Packed>, count: Option<&mut usize>) -> *const D3dRange {
    lend(parts(packed).map(|parts| &parts.ranges[..]), count)
}

/// What a vertex shader reads from vertex buffers. Other stages have none.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_d3d_attributes(packed: Option<&Packed>, count: Option<&mut usize>) -> *const D3dAttribute {
    lend(parts(packed).map(|parts| &parts.attributes[..]), count)
}
