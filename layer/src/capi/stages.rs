//! GCN's stages before the rasteriser, packed as a set.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use ash::vk;
use vkguest::{Payload, gcn};

use super::bindings::Bindings;
use super::cache::PayloadHash;
use super::capture::{self, CaptureInfo};
use super::descriptor::add_words;
use super::gcn::{GcnEnvironment, GcnOptions, GcnShader, Parts, guest_memory, pack_options, user_data};
use super::memory::ReadMemory;
use super::packed::Packed;
use super::registers::GcnRegisters;
use super::{Failure, Status, attempt, lend, needed};
use crate::ffi::guard;

/// What the guest has bound to one hardware stage.
#[repr(C)]
pub struct GcnProgram {
    /// The guest address of the first instruction.
    pub address: u64,
    /// The user SGPRs, from s0 upward.
    pub user_data: *const u32,
    pub user_data_count: usize,
}

/// The hardware stages before the rasteriser. Those that `VGT_SHADER_STAGES_EN` leaves out may be all zeros.
#[repr(C)]
pub struct GcnStages {
    /// The vertex shader of a draw with tessellation.
    pub ls: GcnProgram,
    /// The hull shader.
    pub hs: GcnProgram,
    /// The vertex or domain shader of a draw with a geometry shader.
    pub es: GcnProgram,
    /// The geometry shader.
    pub gs: GcnProgram,
    /// The last stage: a geometry shader's copy shader, or else the domain or vertex shader.
    pub vs: GcnProgram,
    pub registers: *const GcnRegisters,
    pub read_memory: ReadMemory,
    /// The first argument of `read_memory`.
    pub context: *mut c_void,
}

impl GcnProgram {
    /// # Safety
    /// The members obey the header's rule on pointers.
    unsafe fn view(&self) -> Result<gcn::Program<'_>, Failure> {
        // SAFETY: the caller's promise.
        let user_data = unsafe { user_data(self.user_data, self.user_data_count) }?;
        Ok(gcn::Program { address: self.address, user_data })
    }
}

impl GcnStages {
    /// # Safety
    /// The members obey the header's rule on pointers.
    pub(super) unsafe fn view(&self) -> Result<(gcn::Stages<'_>, impl gcn::GuestMemory), Failure> {
        // SAFETY: the caller's promise.
        unsafe {
            let mut stages = gcn::Stages::new(&needed(self.registers.as_ref(), "registers")?.0);
            [stages.ls, stages.hs, stages.es, stages.gs, stages.vs] =
                [self.ls.view()?, self.hs.view()?, self.es.view()?, self.gs.view()?, self.vs.view()?];
            Ok((stages, guest_memory(self.read_memory, self.context)?))
        }
    }
}

/// The host's shaders for a set of stages. Any number of threads may read it at once.
pub struct GcnPackedStages {
    packed: gcn::PackedStages,
    shaders: Vec<GcnHostShader>,
}

/// One of the host's shaders for a set of stages.
#[repr(C)]
pub struct GcnHostShader {
    pub stage: vk::ShaderStageFlags,
    pub hash: PayloadHash,
    /// For its payload and its resources. It is not yours to destroy, and is checked and bound only through the set.
    pub packed: *const Packed,
}

impl GcnPackedStages {
    pub(super) fn new(packed: gcn::PackedStages) -> Result<Box<Self>, Failure> {
        let mut set = Box::new(Self { packed, shaders: Vec::new() });
        for shader in set.packed.shaders() {
            let (stage, hash) = (shader.stage(), Payload::parse(shader.payload())?.hash().into());
            let packed = Packed::new(Parts::new(shader.clone()), stage);
            set.shaders.push(GcnHostShader { stage: stage.vk_flags(), hash, packed });
        }
        Ok(set)
    }
}

impl Drop for GcnPackedStages {
    fn drop(&mut self) {
        for shader in &self.shaders {
            // SAFETY: `Packed::new` made a box for each, and nothing else frees them.
            drop(unsafe { Box::from_raw(shader.packed.cast_mut()) });
        }
    }
}

/// Follows the code of each stage that is on, and packs them all. After a failure `*packed` is null.
///
/// `options` and `environment` are as for `vkguest_gcn_pack_in`. All the shaders' resources go in one descriptor set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_pack_stages(
    stages: Option<&GcnStages>,
    options: Option<&GcnOptions>,
    environment: Option<&GcnEnvironment>,
    packed: Option<&mut MaybeUninit<*mut GcnPackedStages>>,
) -> Status {
    attempt(|| {
        let out = needed(packed, "packed")?.write(std::ptr::null_mut());
        // SAFETY: the header's rule on pointers.
        let ((stages, memory), options) =
            unsafe { (needed(stages, "stages")?.view()?, pack_options(options, environment)?) };
        *out = Box::into_raw(GcnPackedStages::new(gcn::pack_stages(&stages, &memory, &options)?)?);
        Ok(())
    })
}

/// Frees a packed set of stages, which may be null. Modules and pipelines that were made from it live on.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_gcn_stages_destroy(packed: Option<Box<GcnPackedStages>>) {
    drop(packed);
}

/// One shader for each of the pipeline's stages before the rasteriser, in their order. They need not be the guest's.
#[unsafe(no_mangle)]
pub extern "C" fn vkguest_gcn_stages_shaders(
    packed: Option<&GcnPackedStages>,
    count: Option<&mut usize>,
) -> *const GcnHostShader {
    lend(packed.map(|packed| &packed.shaders[..]), count)
}

/// Whether all the payloads and resource lists still serve for `stages`. It is meant for each draw.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_stages_are_current(
    packed: Option<&GcnPackedStages>,
    stages: Option<&GcnStages>,
) -> bool {
    // SAFETY: the header's rule on pointers.
    guard(false, || match (packed, stages.map(|stages| unsafe { stages.view() })) {
        (Some(set), Some(Ok((stages, memory)))) => set.packed.is_current(&stages, &memory),
        _ => false,
    })
}

/// As `vkguest_gcn_bind`, for the shader at `index` of a set that is current for `stages`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_stages_bind(
    packed: Option<&GcnPackedStages>,
    index: usize,
    stages: Option<&GcnStages>,
    alignment: u32,
    bindings: Option<&mut Bindings>,
) -> Status {
    attempt(|| {
        let packed = &needed(packed, "packed")?.packed;
        // SAFETY: the header's rule on pointers.
        let (stages, memory) = unsafe { needed(stages, "stages")?.view() }?;
        let resources = packed.shaders().get(index).map_or(&[][..], gcn::Packed::resources);
        let bind = |raw: &mut _| packed.bind_into(index, &stages, &memory, alignment, raw);
        needed(bindings, "bindings")?.fill(resources, bind, add_words)
    })
}

/// Writes a capture: a draw of `stages`, with the pixel `shader` if that is not null; or with null `stages`, a dispatch of
/// `shader`. A draw's memory is read through the callback of `stages`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_gcn_capture(
    stages: Option<&GcnStages>,
    shader: Option<&GcnShader>,
    info: *const CaptureInfo,
) -> Status {
    // SAFETY: the header's rule on pointers.
    attempt(|| unsafe {
        let (stages, shader) = (stages.map(|it| it.view()).transpose()?, shader.map(|it| it.view()).transpose()?);
        let memory: &dyn gcn::GuestMemory = match &stages {
            Some((_, memory)) => memory,
            None => &needed(shader.as_ref(), "shader")?.1,
        };
        let (stages, shader) = (stages.as_ref().map(|it| &it.0), shader.as_ref().map(|it| &it.0));
        capture::write(info, stages.is_none(), |work| gcn::capture(stages, shader, memory, work))
    })
}
