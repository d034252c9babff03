//! The payload's body: a [`Shape`] in postcard's encoding, and then the code as it lay in guest memory.
//!
//! Payloads store a field's or a variant's position, so a change to these types needs a new version.

use serde::{Deserialize, Serialize};

use super::isa::{Code, SLOT_BYTES};
use crate::error::{Error, Result};
use crate::payload::append_body;
use crate::{Access, ImageDim, Payload, Stage};

pub(crate) const VERSION: u16 = 1;

/// The most bytes in one program.
pub const MAX_CODE_BYTES: usize = 1 << 20;
/// More than the blocks, resources and samplers that the hardware has for two programs.
pub const MAX_BINDINGS: usize = 1024;
/// A uniform buffer of 16 KiB, which every device has.
pub const MAX_ROWS: usize = 1024;
/// The constants in a uniform block.
pub const BLOCK_CONSTANTS: u32 = 4096;
/// The locations between two stages, each of four dwords.
pub const LOCATIONS: usize = 32;

/// All that a translation depends on besides the code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub set: u32,
    pub first_binding: u32,
    /// The slots of the main program. The rest of the code is its fetch shader or its copy shader.
    pub main_slots: u32,
    pub state: State,
    /// The contents of the draw data, in ascending order. If there are any, it has the first binding.
    pub rows: Vec<Row>,
    pub bindings: Vec<Binding>,
}

/// What the registers say of the programs and of their place in the pipeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub role: Role,
    pub prefers_vector: bool,
    pub settings: [Settings; 2],
}

/// What the registers say of one program. A field that its code cannot notice is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// The registers that relative addressing reaches.
    pub gprs: u8,
    /// Whether a clamp turns NaN into 0.
    pub clamps_nan: bool,
    pub scratch_words: u16,
    pub booleans: u32,
    pub loops: [u32; 32],
}

/// The hardware's stages.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Pixel,
    Vertex,
    Geometry,
    Export,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    Vertex(VertexInputs, Outputs),
    /// A vertex shader whose outputs, of this many dwords, go to a geometry shader.
    Export(VertexInputs, u8),
    Geometry(Geometry, Outputs),
    /// The geometry stage that completes the vertex shader's rectangles. It has no code.
    Rectangles {
        outputs: Outputs,
        last_provokes: bool,
    },
    Pixel(Pixel),
    Compute(VertexInputs),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct VertexInputs {
    /// The semantic that each register from R1 up takes.
    pub semantics: [Option<u8>; 32],
    pub step_rates: [u32; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Geometry {
    /// In each primitive that it takes: 1, 2, 3, 4 or 6.
    pub input_vertices: u8,
    pub input_words: u8,
    /// In each primitive that it makes: 1, 2 or 3.
    pub output_vertices: u8,
    pub vertex_words: u16,
    pub most_vertices: u16,
}

/// What becomes of the exports of the last program before the rasteriser.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outputs {
    pub parameters: u8,
    /// Whether positions 1 to 3 hold the vector of point size and the like, distances 0 to 3, and distances 4 to 7.
    pub vectors: [bool; 3],
    /// A bit for each exported distance that clips, and for each that culls.
    pub distances: [u8; 2],
    /// The same for the user's planes.
    pub planes: [u8; 2],
    /// Present for points: whether the vertex gives their size.
    pub exports_point_size: Option<bool>,
    /// Whether a geometry shader makes points whose register gives them one pixel.
    pub has_unit_points: bool,
    pub exports_layer: bool,
    pub exports_viewport: bool,
    /// Present if vertices have a kill flag: whether one such vertex kills its primitive.
    pub one_vertex_kills: Option<bool>,
    /// Whether the near plane and the far plane clip, where the other does not.
    pub lone_depth_planes: [bool; 2],
    pub near_at_minus_w: bool,
    /// Whether x and y, and whether z, are already divided by w.
    pub is_divided: [bool; 2],
    pub w_is_inverted: bool,
    /// Whether x and y are in pixels.
    pub is_in_window: bool,
    /// The dwords of a vertex in each buffer of stream-out, or 0 if the buffer is off.
    pub stream_strides: [u16; 4],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pixel {
    /// What each register from R0 up starts with.
    pub inputs: [Option<PixelInput>; 32],
    pub position_gpr: Option<u8>,
    pub position_at_sample: bool,
    pub whole_position_gpr: Option<u8>,
    pub point_place_gpr: Option<u8>,
    pub face: Option<Face>,
    /// For each channel of a sprite's input: 0 and 1 are those numbers, 2 is s, 3 is t, and others keep the input.
    pub sprite_selects: [u8; 4],
    pub sprite_top_is_one: bool,
    /// For each colour target, the export that it takes and the class of its format.
    pub targets: [Option<(u8, Class)>; 8],
    pub has_second_source: bool,
    /// Whether the depth export gives the depth, the stencil reference and the coverage.
    pub depth_channels: [bool; 3],
    /// One bit each for passing when alpha is less than, equal to and greater than the reference.
    pub alpha_function: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PixelInput {
    pub source: InputSource,
    pub is_sprite: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum InputSource {
    /// `DEFAULT_VAL`: bit 0 makes w 1, and bit 1 the others.
    Default(u8),
    Flat(u8),
    Interpolated {
        location: u8,
        is_linear: bool,
        at_centroid: bool,
        at_sample: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Face {
    pub gpr: u8,
    pub channel: u8,
    pub is_integer: bool,
}

/// What a shader sees of a channel.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Class {
    Float,
    Uint,
    Sint,
}

/// Four words of the draw data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Row {
    /// The registers from this offset up.
    Registers(u16),
    /// Where a buffer starts in the range that is bound, its stride, and an index that lies past its end.
    Buffer(u16),
    /// The factors and terms that take x and y from pixels to the host's viewport.
    Window,
    /// A uniform register, counted from the first of the shader's kind. Number 256 holds NaNs.
    Constant(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Binding {
    /// A block that is read through the constant cache. With no constants it has no descriptor.
    Block { block: u8, constants: u16 },
    /// `format` is present if some fetch takes the resource's.
    Buffer { resource: u16, layout: BufferLayout, format: Option<Format> },
    /// The memory of `MEM_EXPORT`.
    Scatter(Access),
    /// With no view it has no descriptor, and reads as zeros.
    Texture(TextureUse, Option<View>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum BufferLayout {
    /// A storage buffer whose address, stride and size are multiples of this.
    Storage { alignment: u8 },
    /// A uniform buffer of so many elements of 16 bytes.
    Uniform { constants: u16 },
}

/// One way in which the code uses a texture.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TextureUse {
    pub resource: u16,
    pub sampler: Option<u8>,
    pub compares: bool,
    /// Whether it has an offset that no Vulkan sampler takes.
    pub has_half_offset: bool,
    pub has_offset: bool,
    pub gathers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// The guest's shape.
    pub dim: ImageDim,
    pub class: Class,
    /// Present if the view shows a texel's bits: its format, and the resource's `DST_SEL`.
    pub conversion: Option<(Format, u16)>,
    /// Present if the shader filters.
    pub filter: Option<Filter>,
    /// Whether the sampler turns every sample into a gather.
    pub gathers: bool,
    /// Without a sampler or a conversion: the components that are 1 whatever the texel, and so outside the image too.
    pub ones: [bool; 4],
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Filter {
    pub sampler: [u32; 3],
    /// The resource's `DST_SEL`, which the border colour goes through.
    pub selects: u16,
    /// Whether texels run from 0 to 1, to which a comparison then clamps its reference.
    pub is_unit_range: bool,
}

/// The format of a buffer's element or of a texel.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Format {
    pub data: u8,
    /// `NUM_FORMAT_ALL`: normalised, integer or scaled.
    pub number: u8,
    /// `FORMAT_COMP` of each channel: unsigned, signed or biased.
    pub signs: [u8; 4],
    /// `SRF_MODE_ALL`.
    pub has_no_zero: bool,
    pub is_srgb: bool,
    /// `ENDIAN_SWAP`: bytes are reversed in units of 2 to this power.
    pub swap: u8,
}

pub struct Body<'a> {
    pub shape: Shape,
    pub code: &'a [u8],
}

/// One program of a body.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub code: Code<'a>,
    pub unit: Unit,
    pub settings: &'a Settings,
}

impl Role {
    pub fn stage(&self) -> Stage {
        match self {
            Self::Vertex(..) | Self::Export(..) => Stage::Vertex,
            Self::Geometry(..) | Self::Rectangles { .. } => Stage::Geometry,
            Self::Pixel(_) => Stage::Pixel,
            Self::Compute(_) => Stage::Compute,
        }
    }

    pub fn outputs(&self) -> Option<&Outputs> {
        match self {
            Self::Vertex(_, outputs) | Self::Geometry(_, outputs) | Self::Rectangles { outputs, .. } => Some(outputs),
            _ => None,
        }
    }

    fn unit(&self) -> Unit {
        match self {
            Self::Vertex(..) => Unit::Vertex,
            Self::Export(..) | Self::Compute(_) => Unit::Export,
            Self::Geometry(..) | Self::Rectangles { .. } => Unit::Geometry,
            Self::Pixel(_) => Unit::Pixel,
        }
    }

    fn is_sound(&self) -> bool {
        let fits = |location: u8| usize::from(location) < LOCATIONS;
        let outputs_fit = self.outputs().is_none_or(|outputs| usize::from(outputs.parameters) <= LOCATIONS);
        outputs_fit
            && match self {
                Self::Export(_, words) => usize::from(*words) <= 4 * LOCATIONS,
                Self::Geometry(geometry, _) => {
                    (1..=6).contains(&geometry.input_vertices)
                        && usize::from(geometry.input_words) <= 4 * LOCATIONS
                        && u32::from(geometry.vertex_words) * u32::from(geometry.most_vertices) < 1 << 15
                        && geometry.most_vertices != 0
                }
                Self::Pixel(pixel) => {
                    let gprs = [pixel.position_gpr, pixel.whole_position_gpr, pixel.point_place_gpr];
                    gprs.into_iter().flatten().all(|gpr| gpr < 128)
                        && pixel.face.is_none_or(|face| face.gpr < 128 && face.channel < 4)
                        && pixel.targets.iter().flatten().all(|&(export, _)| export < 8)
                        && pixel.inputs.iter().flatten().all(|input| input.source.location().is_none_or(fits))
                }
                _ => true,
            }
    }
}

impl InputSource {
    pub fn location(self) -> Option<u8> {
        match self {
            Self::Default(_) => None,
            Self::Flat(location) | Self::Interpolated { location, .. } => Some(location),
        }
    }
}

impl Unit {
    /// The name and the unit of its main program, and those of the program that goes with it.
    pub fn programs(self) -> [(&'static str, Self); 2] {
        match self {
            Self::Pixel => [("pixel shader", self), ("fetch shader", self)],
            Self::Vertex => [("vertex shader", self), ("fetch shader", self)],
            Self::Export => [("export shader", self), ("fetch shader", self)],
            Self::Geometry => [("geometry shader", self), ("copy shader", Self::Vertex)],
        }
    }
}

impl<'a> Body<'a> {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let room = Vec::with_capacity(self.code.len() + 512);
        let mut bytes = append_body(&self.shape, room)?;
        bytes.extend_from_slice(self.code);
        Ok(bytes)
    }

    /// Reads a payload's body, and checks all that the lifter relies on.
    pub fn of(payload: &'a Payload) -> Result<Self> {
        let damaged = |how: &dyn std::fmt::Display| Error::invalid(format!("the payload's body is damaged: {how}"));
        let (shape, code) = postcard::take_from_bytes::<Shape>(&payload.body).map_err(|error| damaged(&error))?;
        let fits = |binding: &Binding| match *binding {
            Binding::Block { constants, .. } | Binding::Buffer { layout: BufferLayout::Uniform { constants }, .. } => {
                u32::from(constants) <= BLOCK_CONSTANTS
            }
            Binding::Buffer { layout: BufferLayout::Storage { alignment }, .. } => alignment.is_power_of_two(),
            Binding::Texture(_, Some(view)) => view.dim != ImageDim::Buffer,
            _ => true,
        };
        let is_sound = code.len() <= 2 * MAX_CODE_BYTES
            && shape.main_slots as usize <= code.len() / SLOT_BYTES
            && shape.first_binding <= u32::MAX - 3 * MAX_BINDINGS as u32
            && shape.rows.len() <= MAX_ROWS
            && shape.bindings.len() <= MAX_BINDINGS
            && shape.bindings.iter().all(fits)
            && shape.state.settings.iter().all(|settings| settings.gprs <= 128)
            && shape.state.role.stage() == payload.stage()
            && shape.state.role.is_sound();
        if is_sound { Ok(Self { shape, code }) } else { Err(damaged(&"a number is out of range")) }
    }

    pub fn programs(&self) -> [Program<'_>; 2] {
        let slots: [_; 2] = self.code.as_chunks().0.split_at(self.shape.main_slots as usize).into();
        let State { role, settings, .. } = &self.shape.state;
        std::array::from_fn(|number| {
            let (name, unit) = role.unit().programs()[number];
            Program { code: Code { name, slots: slots[number] }, unit, settings: &settings[number] }
        })
    }
}
