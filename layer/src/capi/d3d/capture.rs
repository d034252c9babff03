//! Recording a Direct3D draw or dispatch.

use std::ffi::{CStr, c_char, c_void};

use ash::vk;
use vkguest::{Stage, d3d};

use super::pipeline::D3dPipeline;
use super::{D3dOptions, D3dRegister, with_options};
use crate::capi::capture::{self, CaptureInfo};
use crate::capi::{Failure, Status, attempt, needed, needed_array, sized, stage_of};

/// Some bytes of the `block` of a `VkguestD3dState`. Constant buffers and counters start at a multiple of 256.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct D3dView {
    pub address: u64,
    /// A texture needs none.
    pub size: u64,
    /// Only a texture, a typed buffer and an input element have one.
    pub format: vk::Format,
}

impl From<D3dView> for d3d::BufferView {
    fn from(D3dView { address, size, format }: D3dView) -> Self {
        Self { address, size, format }
    }
}

/// What is bound to one register. Root constants and root descriptors are buffers, and static samplers are left out.
#[repr(C)]
pub struct D3dBinding {
    pub d3d_register: D3dRegister,
    pub view: D3dView,
    /// The width of a texture's view, or 0 for a buffer. The view's texels are tightly packed, level after level.
    pub width: u32,
    /// In each of these five, 0 counts as 1. A cube has six layers.
    pub height: u32,
    pub depth: u32,
    pub layers: u32,
    pub levels: u32,
    pub samples: u32,
    pub components: vk::ComponentMapping,
    /// For an 's' register, a copy of its `D3D11_SAMPLER_DESC` or `D3D12_SAMPLER_DESC`.
    pub sampler: [u32; 13],
}

impl D3dBinding {
    fn read(&self) -> Result<(d3d::Register, d3d::Bound), Failure> {
        let register = self.d3d_register.read()?;
        let &Self { view: view @ D3dView { address, format, .. }, width, components, .. } = self;
        let [height, depth, layers, levels, samples] =
            [self.height, self.depth, self.layers, self.levels, self.samples].map(|count| count.max(1));
        let extent = vk::Extent3D { width, height, depth };
        let bound = match (register.class, width) {
            (d3d::RegisterClass::Sampler, _) => d3d::Bound::Sampler(d3d::SamplerDescription(self.sampler)),
            (_, 0) => d3d::Bound::Buffer(view.into()),
            _ => d3d::Bound::Texture(d3d::TextureView { address, format, extent, layers, levels, samples, components }),
        };
        Ok((register, bound))
    }
}

/// A shader, with the arguments that it is packed with and what is bound for it.
#[repr(C)]
pub struct D3dBoundShader {
    pub stage: vk::ShaderStageFlags,
    pub container: *const c_void,
    pub container_size: usize,
    /// Either may be null.
    pub options: *const D3dOptions,
    pub pipeline: *const D3dPipeline,
    /// A register that is left out is empty.
    pub bindings: *const D3dBinding,
    pub binding_count: usize,
}

impl D3dBoundShader {
    /// # Safety
    /// Its members obey the header's rule on pointers.
    unsafe fn read(&self) -> Result<d3d::BoundShader<'_>, Failure> {
        let stage = stage_of(self.stage)?;
        // SAFETY: the caller's promise.
        unsafe {
            let container = needed_array(self.container.cast(), self.container_size, "container")?;
            let new = |options: &d3d::PackOptions<'_>| d3d::BoundShader::new(stage, container, options);
            let mut shader = with_options(self.options.as_ref(), self.pipeline.as_ref(), new)?;
            let bindings = needed_array(self.bindings, self.binding_count, "bindings")?;
            shader.bindings = bindings.iter().map(D3dBinding::read).collect::<Result<_, _>>()?;
            Ok(shader)
        }
    }
}

/// An element of the input layout.
#[repr(C)]
pub struct D3dInputElement {
    pub semantic: *const c_char,
    pub index: u32,
    /// From the element of vertex 0 to the end of its vertex buffer.
    pub values: D3dView,
    pub stride: u32,
    pub per_instance: bool,
    /// The `InstanceDataStepRate`.
    pub step_rate: u32,
}

impl D3dInputElement {
    /// # Safety
    /// Its semantic is null or valid.
    unsafe fn read(&self) -> Result<d3d::InputElement<'_>, Failure> {
        let &Self { semantic, index, values, stride, per_instance, step_rate } = self;
        // SAFETY: the caller's promise.
        let semantic = needed((!semantic.is_null()).then(|| unsafe { CStr::from_ptr(semantic) }), "semantic")?;
        let semantic = semantic.to_str().map_err(|_| Failure::invalid("a `semantic` is not UTF-8"))?;
        let step_rate = per_instance.then_some(step_rate);
        Ok(d3d::InputElement { semantic, index, values: values.into(), stride, step_rate })
    }
}

/// All that a runtime has set for a draw or a dispatch. Start from zeros. Later releases may add members at the end.
#[repr(C)]
pub struct D3dState {
    /// `sizeof(VkguestD3dState)`.
    pub size: usize,
    /// A copy of what the views, the indices and the targets hold. Each address is an offset into it.
    pub block: *const c_void,
    pub block_size: usize,
    pub shaders: *const D3dBoundShader,
    pub shader_count: usize,
    pub elements: *const D3dInputElement,
    pub element_count: usize,
    pub patch_points: u32,
    /// The buffers of stream output, each from where the next vertex goes. One of size 0 is not bound.
    pub stream_buffers: [D3dView; 4],
}

/// Writes a capture of a draw, or of a dispatch if `state` has a compute shader.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkguest_d3d_capture(state: *const D3dState, info: *const CaptureInfo) -> Status {
    // SAFETY: the header's rule on pointers.
    attempt(|| unsafe {
        let (given, mut state) = (needed(sized(state, "state")?, "state")?, d3d::State::default());
        let block = needed_array(given.block.cast(), given.block_size, "block")?;
        let shaders = needed_array(given.shaders, given.shader_count, "shaders")?;
        let elements = needed_array(given.elements, given.element_count, "elements")?;
        state.shaders = shaders.iter().map(|shader| shader.read()).collect::<Result<_, _>>()?;
        state.elements = elements.iter().map(|element| element.read()).collect::<Result<_, _>>()?;
        state.patch_points = given.patch_points;
        state.stream_buffers = given.stream_buffers.map(|view| (view.size > 0).then(|| view.into()));
        let is_dispatch = shaders.iter().any(|shader| shader.stage == Stage::Compute.vk_flags());
        capture::write(info, is_dispatch, |work| d3d::capture(&state, block, work))
    })
}
