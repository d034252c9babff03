//! What packing is told of the pipeline around a shader.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

use ash::vk;
use parking_lot::Mutex;
use vkguest::{ResourceKind, Stage, d3d};

use super::D3dRegister;
use super::class::D3dClassInstance;
use super::root_signature::{D3dLocation, D3dRootSignature};
use crate::capi::Failure;
use crate::ffi::array;

/// Has the last word on a range of registers. `*location` comes in as the other options made it. It is called only
/// during `vkguest_d3d_pack_for_pipeline`, on that thread, and must not throw.
pub type D3dLocate = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        stage: vk::ShaderStageFlags,
        d3d_register: *const D3dRegister,
        descriptor_type: vk::DescriptorType,
        location: *mut D3dLocation,
    ),
>;

/// An entry of stream output.
#[repr(C)]
pub struct D3dStreamEntry {
    pub stream: u32,
    /// Null for a gap.
    pub semantic: *const c_char,
    pub index: u32,
    /// Counted from the output's own first component.
    pub first_component: u32,
    pub components: u32,
    pub buffer: u32,
}

/// One view of a pipeline with view instancing.
#[repr(C)]
pub struct D3dViewInstance {
    /// The `SV_ViewID`.
    pub id: u32,
    /// Added to `SV_RenderTargetArrayIndex`. Give this and `viewport` to the last stage before the rasteriser only.
    pub layer: u32,
    /// Added to `SV_ViewportArrayIndex`.
    pub viewport: u32,
}

/// The pipeline around a shader. A member that is zero has its default. Later releases may add members at the end.
#[repr(C)]
pub struct D3dPipeline {
    /// `sizeof(VkguestD3dPipeline)`.
    pub size: usize,
    /// Places the registers, instead of `place` and the default rule.
    pub root_signature: *const D3dRootSignature,
    pub locate: D3dLocate,
    /// The first argument of `locate`.
    pub context: *mut c_void,
    /// The container of the stage before, to whose outputs the inputs are matched by their semantics.
    pub previous_stage: *const c_void,
    pub previous_stage_size: usize,
    /// Four bytes for each of the first colour targets: the component of the output that each channel takes.
    pub output_swizzles: *const u8,
    pub output_swizzle_count: usize,
    /// Stream output, for the last stage before the rasteriser.
    pub stream_entries: *const D3dStreamEntry,
    pub stream_entry_count: usize,
    pub stream_strides: [u32; 4],
    pub rasterized_stream: u32,
    /// Reads root arguments from a uniform buffer, whose register's kind is 'r', and not from push constants.
    pub root_buffer: bool,
    /// Lets buffer views start anywhere, with a storage buffer of offsets whose register's kind is 'o'.
    pub view_offsets: bool,
    /// Runs each 32 threads of a compute shader in step.
    pub lockstep: bool,
    /// Makes a pixel shader stand for the sample `sample_pass` alone.
    pub is_sample_pass: bool,
    pub sample_pass: u32,
    /// What is in each interface slot of a shader with class linkage.
    pub class_instances: *const D3dClassInstance,
    pub class_instance_count: usize,
    /// Makes the shader draw one view. With null, `SV_ViewID` is the view of Vulkan's multiview.
    pub view_instance: *const D3dViewInstance,
    /// The layers of the targets: a higher `SV_RenderTargetArrayIndex` is layer 0. By default 2,048.
    pub target_layers: u32,
    /// Where `SV_StencilRef` goes: 0 to the device, which needs `VK_EXT_shader_stencil_export`; 1 to the colour target
    /// `stencil_position`; 2 to stencil passes, which word `stencil_position` of the push constants names.
    pub stencil_route: u32,
    pub stencil_position: u32,
}

impl D3dPipeline {
    /// Calls `user` with these options on top of `others`.
    ///
    /// # Safety
    /// Each pointer in `self` is null or valid.
    pub(super) unsafe fn with_options<T>(
        &self,
        others: d3d::PackOptions<'_>,
        user: impl FnOnce(&d3d::PackOptions<'_>) -> T,
    ) -> Result<T, Failure> {
        if self.size != size_of::<Self>() {
            return Err(Failure::invalid(format!(
                "the pipeline's `size` is {}, which this release does not know",
                self.size
            )));
        }
        let (callback, context, failure) = (self.locate, AtomicPtr::new(self.context), Mutex::new(None));
        let locate = |stage: Stage, register: d3d::Register, kind: ResourceKind, location: &mut d3d::Location| {
            let Some(callback) = callback else { return };
            let (context, mut given) = (context.load(Ordering::Relaxed), D3dLocation::from(*location));
            // SAFETY: each pointer lasts for the call.
            unsafe { callback(context, stage.vk_flags(), &register.into(), kind.descriptor_type(), &mut given) };
            if let Err(error) = given.apply(location) {
                *failure.lock() = Some(error);
            }
        };
        // SAFETY: the caller's promise.
        let (root_signature, previous_stage, swizzles, stream_output, view) = unsafe {
            (
                self.root_signature.as_ref(),
                array(self.previous_stage.cast::<u8>(), self.previous_stage_size),
                array(self.output_swizzles.cast::<[u8; 4]>(), self.output_swizzle_count),
                self.stream_output(),
                self.view_instance.as_ref(),
            )
        };
        // SAFETY: the same promise.
        let instances = unsafe { D3dClassInstance::read_all(self.class_instances, self.class_instance_count) }?;
        let mut options = others;
        (options.class_instances, options.sample_pass) = (&instances, self.is_sample_pass.then_some(self.sample_pass));
        options.root_signature = root_signature.map(|signature| &signature.parsed);
        options.view_instance =
            view.map(|&D3dViewInstance { id, layer, viewport }| d3d::ViewInstance { id, layer, viewport });
        options.target_layers = self.target_layers;
        options.stencil_route = match self.stencil_route {
            0 => d3d::StencilRoute::Extension,
            1 => d3d::StencilRoute::Target { location: self.stencil_position },
            2 => d3d::StencilRoute::Passes { word: self.stencil_position },
            other => return Err(Failure::invalid(format!("the pipeline's `stencil_route` is {other}"))),
        };
        options.locate = Some(&locate);
        options.previous_stage = (!self.previous_stage.is_null()).then_some(previous_stage);
        (options.output_swizzles, options.stream_output) = (swizzles, Some(&stream_output));
        (options.root_buffer, options.view_offsets, options.lockstep) =
            (self.root_buffer, self.view_offsets, self.lockstep);
        let result = user(&options);
        failure.lock().take().map_or(Ok(result), Err)
    }

    /// # Safety
    /// As for [`Self::with_options`].
    unsafe fn stream_output(&self) -> d3d::StreamOutput {
        let entry = |&D3dStreamEntry { stream, semantic, index, first_component, components, buffer }: &_| {
            // SAFETY: the caller's promise.
            let semantic = (!semantic.is_null()).then(|| unsafe { CStr::from_ptr(semantic) }.to_string_lossy().into());
            d3d::StreamEntry { stream, semantic, index, first_component, components, buffer }
        };
        let mut output = d3d::StreamOutput::default();
        // SAFETY: the caller's promise.
        output.entries = unsafe { array(self.stream_entries, self.stream_entry_count) }.iter().map(entry).collect();
        (output.strides, output.rasterized_stream) = (self.stream_strides, self.rasterized_stream);
        output
    }
}
