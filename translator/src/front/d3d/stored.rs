//! The body of a Direct3D payload, as it is stored. `docs/payload.md` has the encoding.
//!
//! The order of fields and variants here is the format, so no type is shared with the public API or the IR.
//! A change needs a new [`VERSION`], and a step in [`Body::read`] that makes the old form into the new.

use serde::{Deserialize, Serialize, Serializer};

use crate::error::{Error, Result};
use crate::payload::append_body;

pub const VERSION: u16 = 2;

#[derive(Debug, Serialize, Deserialize)]
pub struct Body<'a> {
    pub settings: Settings,
    /// In the order of their registers.
    pub placements: Vec<Placement>,
    /// The container's code and signatures.
    #[serde(borrow)]
    pub parts: Vec<Part<'a>>,
}

/// The state of the pipeline that shapes a shader's translation.
#[derive(Debug, Serialize, Deserialize)]
pub struct Settings {
    pub rasterizer_samples: u32,
    pub sample_pass: Option<u32>,
    pub dual_source: bool,
    pub lockstep: bool,
    /// For the first colour targets, the component of the shader's output that each channel takes.
    pub swizzles: Vec<[u8; 4]>,
    pub rasterized_stream: u8,
    pub streamed: Vec<Streamed>,
    /// Absent if the view is multiview's.
    pub view_id: Option<u32>,
    /// What a view's location adds to the layer, and to the viewport.
    pub view_location: [u32; 2],
    /// Absent if inputs are found by their registers.
    pub links: Option<Links>,
    /// Absent if the targets may have as many layers as Direct3D allows.
    pub target_layers: Option<u32>,
    /// Absent if the device takes the stencil reference.
    pub stencil: Option<Stencil>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            rasterizer_samples: 1,
            sample_pass: None,
            dual_source: false,
            lockstep: false,
            swizzles: Vec::new(),
            rasterized_stream: 0,
            streamed: Vec::new(),
            view_id: None,
            view_location: [0; 2],
            links: None,
            target_layers: None,
            stencil: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Stencil {
    Target { location: u32 },
    Passes { word: u32 },
}

/// Neighbouring components of an output register that stream output writes to a buffer.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Streamed {
    pub stream: u8,
    pub register: u8,
    pub first_component: u8,
    pub components: u8,
    pub buffer: u8,
    /// This and the stride are in words.
    pub offset: u16,
    pub stride: u16,
}

/// For each element of the signatures that a shader reads, where the stage before writes it, if it does.
#[derive(Debug, Serialize, Deserialize)]
pub struct Links {
    pub inputs: Vec<Option<Link>>,
    pub patch: Vec<Option<Link>>,
    /// For a domain shader, what its hull shader asks of the tessellator.
    pub tessellator: Option<Tessellator>,
}

/// In Direct3D's numbers.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tessellator {
    pub partitioning: u32,
    pub output: u32,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Link {
    pub location: u8,
    pub first_component: u8,
    pub components: u8,
    pub scalar: Scalar,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Scalar {
    Float,
    Uint,
    Sint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Class {
    ConstantBuffer,
    ShaderResource,
    Sampler,
    UnorderedAccess,
    Counter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FirstRegister {
    pub class: Class,
    pub space: u32,
    pub index: u32,
}

/// Where the shader finds a range of registers.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Placement {
    pub register: FirstRegister,
    pub source: Source,
}

/// Each `word` is a position among the root arguments.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Source {
    Descriptors(Descriptors),
    Constants { word: u8, count: u8 },
    Address { word: u8 },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Descriptors {
    pub set: u32,
    pub binding: u32,
    /// The length of the binding's array.
    pub length: u32,
    /// Whether the array is sized at run time, so that `length` is only a suggestion.
    pub unbounded: bool,
    /// The number of registers in the range, if it has a bound.
    pub registers: Option<u32>,
    /// The element of the array that holds the range's first register.
    pub element: u32,
    /// The word of the root arguments that is added to `element`.
    pub table: Option<u8>,
    /// The word of the view offsets that belongs to element 0 of the array.
    pub first_offset: Option<u32>,
    /// Whether a multisample texture is bound as a plain one.
    pub single_sample: bool,
    /// The components of a texel that are always 1, a bit each.
    pub ones: u8,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Part<'a> {
    pub tag: [u8; 4],
    #[serde(serialize_with = "at_once")]
    pub bytes: &'a [u8],
}

/// Left to itself, serde writes a slice one byte at a time.
fn at_once<S: Serializer>(bytes: &&[u8], serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

impl<'a> Body<'a> {
    pub fn read(version: u16, bytes: &'a [u8]) -> Result<Self> {
        let body = match version {
            1 => postcard::from_bytes::<Version1<'a>>(bytes).map(Self::from),
            _ => postcard::from_bytes(bytes),
        };
        body.map_err(|error| Error::invalid(format!("the payload's body is damaged: {error}")))
    }

    pub fn write(&self) -> Result<Vec<u8>> {
        let size = self.parts.iter().map(|part| part.bytes.len()).sum::<usize>() + 16 * self.placements.len() + 64;
        append_body(self, Vec::with_capacity(size))
    }
}

#[derive(Deserialize)]
struct Version1<'a> {
    rasterizer_samples: u32,
    dual_source: bool,
    /// Each range's set, binding and length.
    placements: Vec<(FirstRegister, [u32; 3])>,
    #[serde(borrow)]
    parts: Vec<Part<'a>>,
}

impl<'a> From<Version1<'a>> for Body<'a> {
    fn from(Version1 { rasterizer_samples, dual_source, placements, parts }: Version1<'a>) -> Self {
        let placement = |(register, [set, binding, length]): (_, [u32; 3])| Placement {
            register,
            source: Source::Descriptors(Descriptors {
                set,
                binding,
                length,
                unbounded: false,
                registers: Some(length),
                element: 0,
                table: None,
                first_offset: None,
                single_sample: false,
                ones: 0,
            }),
        };
        let settings = Settings { rasterizer_samples, dual_source, ..Settings::default() };
        Self { settings, placements: placements.into_iter().map(placement).collect(), parts }
    }
}
