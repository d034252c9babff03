//! Packing: from a container to a payload and its resource list.

use super::body::{Body, Place, Settings, reflect};
use super::container::Container;
use super::range::Range;
use super::signature::{Signatures, SystemValue};
use super::{Register, default_binding};
use crate::error::{Error, Result};
use crate::guest::DIRECT3D;
use crate::{Access, Payload, Resource, ResourceKind, Stage};

/// Direct3D 12's limit on a descriptor heap, rounded up.
const MAX_DESCRIPTORS: u32 = 1 << 20;

/// Gives the set and the binding of a register, or of the range that it starts.
type BindingFn<'a> = dyn Fn(Stage, Register) -> (u32, u32) + Sync + 'a;

/// Choices for [`pack`].
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct PackOptions<'a> {
    /// Gives the set and the binding of a register, or of the range that it starts. By default
    /// it is [`default_binding`].
    pub bindings: &'a BindingFn<'a>,
    /// The number of descriptors in a range that is declared without a bound. By default 256.
    pub unbounded_count: u32,
    /// The pipeline's `rasterizationSamples`, for a pixel shader that asks for it. By default 1.
    pub rasterizer_samples: u32,
    /// Makes a pixel shader's `SV_Target1` the second blend source of attachment 0. Off by default.
    pub dual_source: bool,
}

impl Default for PackOptions<'_> {
    fn default() -> Self {
        Self { bindings: &default_binding, unbounded_count: 256, rasterizer_samples: 1, dual_source: false }
    }
}

impl std::fmt::Debug for PackOptions<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PackOptions")
            .field("unbounded_count", &self.unbounded_count)
            .field("rasterizer_samples", &self.rasterizer_samples)
            .field("dual_source", &self.dual_source)
            .finish_non_exhaustive()
    }
}

/// An input of a vertex shader that comes from a vertex buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attribute {
    /// The semantic's name, such as `TEXCOORD`. Direct3D ignores its case.
    pub semantic: String,
    /// The semantic's index.
    pub index: u32,
    /// The location for `VkVertexInputAttributeDescription`.
    pub location: u32,
}

/// A packed shader.
#[derive(Clone, Debug)]
pub struct Packed {
    payload: Vec<u32>,
    stage: Stage,
    resources: Vec<Resource>,
    registers: Vec<Register>,
    attributes: Vec<Attribute>,
}

impl Packed {
    /// The words to give to `vkCreateShaderModule`.
    pub fn payload(&self) -> &[u32] {
        &self.payload
    }

    /// The stage that the shader was compiled for.
    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// The bindings that the pipeline layout must have.
    pub fn resources(&self) -> &[Resource] {
        &self.resources
    }

    /// For each resource in turn, the register of its first descriptor.
    pub fn registers(&self) -> &[Register] {
        &self.registers
    }

    /// What a vertex shader reads from vertex buffers. Other stages have none.
    pub fn attributes(&self) -> &[Attribute] {
        &self.attributes
    }
}

/// Packs a compiled shader: the contents of a `.cso` file, or of the blob that a compiler returns.
pub fn pack(container: &[u8], options: &PackOptions<'_>) -> Result<Packed> {
    let container = Container::parse(container)?;
    let reflection = reflect(&container)?;
    let signatures = Signatures::parse(&container)?;
    let stage = reflection.layout.stage;
    let (registers, resources) = resource_list(stage, &reflection.ranges, options)?;

    let places = registers.iter().zip(&resources);
    let places =
        places.map(|(&register, &Resource { set, binding, count, .. })| Place { register, set, binding, count });
    // Other stages ignore the settings, and so stay the same payload whatever they are.
    let PackOptions { rasterizer_samples, dual_source, .. } =
        if stage == Stage::Pixel { *options } else { PackOptions::default() };
    let body = Body { settings: Settings { rasterizer_samples, dual_source }, places: places.collect(), container };
    let room = Vec::with_capacity(body.container.size() + 8 * body.places.len() + 64);
    let body = postcard::to_extend(&body, room).map_err(Error::internal)?;
    let mut stub = reflection.layout.stub(&signatures)?;
    if dual_source {
        stub.outputs.float &= 1;
    }

    let attributes =
        signatures.input.iter().filter(|input| stage == Stage::Vertex && input.system == SystemValue::None);
    let attributes =
        attributes.map(|input| Attribute { semantic: input.name.into(), index: input.index, location: input.register });
    let payload = Payload::wrap_with_interface(&DIRECT3D, stage, &stub, &body);
    Ok(Packed { payload, stage, resources, registers, attributes: attributes.collect() })
}

/// In the order of the registers.
fn resource_list(stage: Stage, ranges: &[Range], options: &PackOptions<'_>) -> Result<(Vec<Register>, Vec<Resource>)> {
    let mut list = Vec::with_capacity(ranges.len());
    for range in ranges {
        let count = range.count.unwrap_or(options.unbounded_count);
        if count == 0 {
            return Err(Error::invalid("the range is empty").at(range.register));
        }
        if count > MAX_DESCRIPTORS {
            return Err(Error::too_large("descriptors in one range", MAX_DESCRIPTORS as usize).at(range.register));
        }
        let mut add = |register, kind, access| {
            let (set, binding) = (options.bindings)(stage, register);
            list.push((register, Resource { set, binding, count, unbounded: false, kind, access }));
        };
        add(range.register, range.kind(), range.access);
        if let Some(counter) = range.counter_register() {
            add(counter, ResourceKind::StorageBuffer, Access { read: true, write: true });
        }
    }
    let slot = |(_, resource): &(Register, Resource)| (resource.set, resource.binding);
    list.sort_by_key(slot);
    // The views of a heap may all be one array of descriptors.
    let clash = |pair: &&[_]| slot(&pair[0]) == slot(&pair[1]) && !pair.iter().all(|(register, _)| register.is_heap());
    if let Some(pair) = list.windows(2).find(clash) {
        let ((set, binding), first, second) = (slot(&pair[0]), pair[0].0, pair[1].0);
        return Err(Error::invalid(format!("{first} and {second} are both bound to set {set}, binding {binding}")));
    }
    list.sort_by_key(|&(register, _)| register);
    Ok(list.into_iter().unzip())
}
