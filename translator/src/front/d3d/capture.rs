//! Records a runtime's shaders, and the objects that it has bound for them, in a [capture](crate::capture).
//!
//! Direct3D has no guest memory. The runtime copies its resources into one block, in which an offset is an address.

use ash::vk;

use super::{ClassInstance, PackOptions, Register, SamplerDescription, StencilRoute, StreamEntry, StreamOutput};
use crate::Stage;
use crate::capture::{Capture, Command, Json, Members, Recording, Work, lower_case, members, texture_bytes};
use crate::error::{Error, Result};

/// Some bytes of the block. Constant buffers and counters start at a multiple of 256.
#[derive(Clone, Copy, Debug, Default)]
pub struct BufferView {
    /// The first byte.
    pub address: u64,
    /// The length in bytes.
    pub size: u64,
    /// The format of a typed buffer or an input element. Other views have none.
    pub format: vk::Format,
}

/// The levels and layers that a view has of a texture. They are tightly packed, level after level.
#[derive(Clone, Copy, Debug)]
pub struct TextureView {
    /// The first byte.
    pub address: u64,
    /// The view's format.
    pub format: vk::Format,
    /// The size of its first level.
    pub extent: vk::Extent3D,
    /// The number of layers; each face of a cube is one.
    pub layers: u32,
    /// The number of levels.
    pub levels: u32,
    /// The samples in a texel. The texels of a texture with several are not recorded.
    pub samples: u32,
    /// The view's swizzle.
    pub components: vk::ComponentMapping,
}

/// What is bound to one register.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Bound {
    /// A buffer of any kind, a counter, root constants or a root descriptor.
    Buffer(BufferView),
    /// A texture.
    Texture(TextureView),
    /// A sampler that is not static.
    Sampler(SamplerDescription),
}

/// An element of the input layout.
#[derive(Clone, Copy, Debug)]
pub struct InputElement<'a> {
    /// The semantic's name.
    pub semantic: &'a str,
    /// The semantic's index.
    pub index: u32,
    /// From the element of vertex 0 to the end of its vertex buffer.
    pub values: BufferView,
    /// The bytes from one value to the next.
    pub stride: u32,
    /// For data that steps with the instance, the `InstanceDataStepRate`.
    pub step_rate: Option<u32>,
}

/// One stage of a [`State`].
#[derive(Clone, Debug)]
pub struct BoundShader<'a> {
    stage: Stage,
    container: &'a [u8],
    options: Members,
    unbounded_count: u32,
    root_signature: Option<Vec<u8>>,
    stream_output: Option<StreamOutput>,
    /// What is in its registers. One that is left out is empty.
    pub bindings: Vec<(Register, Bound)>,
}

/// All that a runtime has set for a draw or a dispatch.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct State<'a> {
    /// The shaders, in any order.
    pub shaders: Vec<BoundShader<'a>>,
    /// The input layout.
    pub elements: Vec<InputElement<'a>>,
    /// The control points in a patch.
    pub patch_points: u32,
    /// The buffers of stream output, each from where the next vertex goes.
    pub stream_buffers: [Option<BufferView>; 4],
}

/// Records a draw or a dispatch. `block` holds what the views, the indices and the targets hold before it.
pub fn capture(state: &State<'_>, block: &[u8], work: &Work) -> Result<Capture> {
    let has = |stage| state.shaders.iter().filter(|shader| shader.stage == stage).count();
    let fits = match work.command {
        Command::Dispatch(_) => has(Stage::Compute) == 1 && state.shaders.len() == 1,
        Command::Draw(_) => has(Stage::Vertex) == 1 && has(Stage::Compute) == 0,
    };
    if !fits || state.shaders.iter().any(|shader| has(shader.stage) > 1) {
        let text = "a capture is a dispatch of a compute shader, or a draw with a vertex shader and no stage twice";
        return Err(Error::invalid(text));
    }
    let last = [Stage::Geometry, Stage::Domain, Stage::Vertex].into_iter().find(|&stage| has(stage) == 1);
    let (mut layout, mut stages) = (Layout { block, containers: Vec::new() }, Members::new());
    for shader in &state.shaders {
        let buffers = (Some(shader.stage) == last).then_some(&state.stream_buffers);
        stages.push((shader.stage.to_string(), layout.shader(shader, buffers)?.into()));
    }
    let elements = state.elements.iter().map(|element| layout.element(element)).collect::<Result<Vec<_>>>()?;

    let read = |address: u64, bytes: &mut [u8]| layout.read(address, bytes).is_some();
    let mut recording = Recording::new(&read);
    layout.regions().for_each(|(address, bytes)| recording.add(address, bytes.len() as u64));
    recording.draw = members! {"attributes": Json::list(elements), "patch_points": state.patch_points.max(1)};
    recording.finish("direct3d", members! {"stages": stages}, work)
}

impl<'a> BoundShader<'a> {
    /// A shader and the options that it is packed with. A replay has its own rule for sets and bindings, and works out
    /// the previous stage and the sample passes.
    pub fn new(stage: Stage, container: &'a [u8], options: &PackOptions<'_>) -> Self {
        let swizzles = options.output_swizzles.iter().map(|swizzle| Json::list(swizzle.map(u32::from)));
        let instance = |&ClassInstance { class, constant_buffer, first_vector, first_texture, first_sampler }: &_| {
            members! {
                "class": class,
                "constant_buffer": constant_buffer,
                "first_vector": first_vector,
                "first_texture": first_texture,
                "first_sampler": first_sampler,
            }
        };
        let stencil_route = match options.stencil_route {
            StencilRoute::Extension => None,
            StencilRoute::Target { location } => Some(members! {"target": location}),
            StencilRoute::Passes { word } => Some(members! {"passes": word}),
        };
        let members = members! {
            "root_buffer": options.root_buffer,
            "view_offsets": options.view_offsets,
            "dual_source": options.dual_source,
            "lockstep": options.lockstep,
            "target_layers": options.target_layers,
            "stencil_route": stencil_route,
            "output_swizzles": Json::list(swizzles),
            "view_instance": options.view_instance.map(|view| Json::list([view.id, view.layer, view.viewport])),
            "class_instances": Json::list(options.class_instances.iter().map(instance)),
        };
        Self {
            stage,
            container,
            options: members,
            unbounded_count: options.unbounded_count,
            root_signature: options.root_signature.map(|signature| signature.serialised()),
            stream_output: options.stream_output.filter(|&output| *output != StreamOutput::default()).cloned(),
            bindings: Vec::new(),
        }
    }
}

/// Containers lie far above any block, and far from one another.
fn container_address(number: u64) -> u64 {
    (1 << 39) + (number << 32)
}

/// The capture's memory, and the parts of its manifest that point there.
struct Layout<'a> {
    block: &'a [u8],
    containers: Vec<&'a [u8]>,
}

impl<'a> Layout<'a> {
    fn regions(&self) -> impl Iterator<Item = (u64, &'a [u8])> {
        (0..).map(container_address).zip(self.containers.iter().copied()).chain([(0, self.block)])
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let (start, region) = self.regions().filter(|&(start, _)| start <= address).max_by_key(|&(start, _)| start)?;
        bytes.copy_from_slice(region.get(usize::try_from(address - start).ok()?..)?.get(..bytes.len())?);
        Some(())
    }

    fn add_container(&mut self, container: &'a [u8]) -> Json {
        self.containers.push(container);
        Json::hex(container_address(self.containers.len() as u64 - 1))
    }

    /// Only the last stage before the rasteriser has `stream_buffers`.
    fn shader(
        &mut self,
        shader: &'a BoundShader<'_>,
        stream_buffers: Option<&[Option<BufferView>; 4]>,
    ) -> Result<Members> {
        let mut options = shader.options.clone();
        options.extend(members! {"root_signature": shader.root_signature.as_ref().map(|it| self.add_container(it))});
        if let Some((output, buffers)) = shader.stream_output.as_ref().zip(stream_buffers) {
            let output = self.stream_output(output, buffers).map_err(|error| error.at("stream output"))?;
            options.extend(members! {"stream_output": output});
        }
        let binding = |&(register, bound): &(Register, Bound)| {
            let bound =
                self.bound(bound).map_err(|error| error.at(format_args!("{register} of the {}", shader.stage)))?;
            Ok((register.to_string(), bound.into()))
        };
        let bindings = shader.bindings.iter().map(binding).collect::<Result<Members>>()?;
        Ok(members! {
            "address": self.add_container(shader.container),
            "bindings": bindings,
            "rest_are_empty": true,
            "unbounded_count": shader.unbounded_count,
            "options": options,
        })
    }

    fn stream_output(&self, output: &StreamOutput, buffers: &[Option<BufferView>]) -> Result<Members> {
        let entry = |&StreamEntry { stream, ref semantic, index, first_component, components, buffer }: &_| {
            members! {
                "stream": stream,
                "semantic": semantic.as_deref(),
                "index": index,
                "first_component": first_component,
                "components": components,
                "buffer": buffer,
            }
        };
        let buffers = buffers.iter().map(|view| view.map(|view| self.buffer(view)).transpose());
        Ok(members! {
            "entries": Json::list(output.entries.iter().map(entry)),
            "strides": Json::list(output.strides),
            "rasterized_stream": output.rasterized_stream,
            "buffers": Json::list(buffers.collect::<Result<Vec<_>>>()?),
        })
    }

    fn element(&self, element: &InputElement<'_>) -> Result<Members> {
        let &InputElement { semantic, index, values, stride, step_rate } = element;
        let values =
            self.buffer(values).map_err(|error| error.at(format_args!("{}{index}", semantic.escape_debug())))?;
        let steps =
            members! {"stride": stride, "per_instance": step_rate.is_some(), "step_rate": step_rate.unwrap_or(1)};
        Ok([members! {"semantic": semantic, "index": index}, values, steps].concat())
    }

    fn bound(&self, bound: Bound) -> Result<Members> {
        Ok(match bound {
            Bound::Buffer(view) => members! {"buffer": self.buffer(view)?},
            Bound::Texture(view) => members! {"texture": self.texture(view)?},
            Bound::Sampler(sampler) => members! {"sampler": members! {"description": Json::words(&sampler.0)}},
        })
    }

    fn buffer(&self, BufferView { address, size, format }: BufferView) -> Result<Members> {
        Ok([self.view(address, size, format)?, members! {"size": Json::Number(size as i64)}].concat())
    }

    fn texture(&self, view: TextureView) -> Result<Members> {
        let TextureView {
            address,
            format,
            extent,
            layers,
            levels,
            samples,
            components: vk::ComponentMapping { r, g, b, a },
        } = view;
        let size = if samples > 1 { 0 } else { texture_bytes(format, extent, layers.into(), 0..levels) };
        let shape = members! {
            "width": extent.width,
            "height": extent.height,
            "depth": extent.depth,
            "layers": layers,
            "levels": levels,
            "samples": samples,
            "components": Json::list([r, g, b, a].map(|swizzle| Json::Text(lower_case(swizzle)))),
        };
        Ok([self.view(address, size, format)?, shape].concat())
    }

    fn view(&self, address: u64, size: u64, format: vk::Format) -> Result<Members> {
        let length = self.block.len();
        if address.saturating_add(size) > length as u64 {
            return Err(Error::invalid(format!("{size} bytes at {address:#x} end past the block, which has {length}")));
        }
        let mut view = members! {"address": Json::hex(address)};
        if format != vk::Format::UNDEFINED {
            view.extend(members! {"format": &*format!("{format:?}")});
        }
        Ok(view)
    }
}
