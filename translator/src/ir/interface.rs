//! What a program is connected to: its stage, memory, images, inputs and outputs.
//!
//! Back ends declare only what the code uses, so an entry that nothing names costs nothing.

use std::sync::Arc;

use super::{Arena, Image, Io, Memory, Sampler, Type, Varying};
use crate::{Feature, ImageDim, Stage};

/// Everything about a program but its code.
#[derive(Clone, Debug)]
pub struct Interface {
    pub stage: Stage,
    /// The number of lanes that run in lockstep, if the guest's code can tell.
    pub wave_size: Option<u32>,
    /// How the lanes of such a wave branch.
    pub flow: Flow,
    /// Whether, in a `PerLane` program, a derivative behind a branch still sees the pixels of its quad that went the
    /// other way. They then compute its operands too.
    pub keeps_quads: bool,
    /// The least and the most invocations in a subgroup, if the program is written for those only.
    pub subgroup_sizes: Option<[u32; 2]>,
    pub workgroup_size: [u32; 3],
    pub denormals32: Denormals,
    pub denormals64: Denormals,
    /// Whether `FMin` and `FMax` take -0 to be less than +0.
    pub orders_zeros: bool,
    /// Whether the guest's compilers turn even long branches into selects, so that it pays to look for those.
    pub is_flattened: bool,
    /// Whether they unroll even long loops, so that it pays to look for those.
    pub is_unrolled: bool,
    pub modes: Vec<Mode>,
    pub memories: Arena<Memory, MemoryDecl>,
    pub images: Arena<Image, ImageDecl>,
    /// The images that [`Self::residency_probe`] has added.
    pub residency_probes: Vec<Image>,
    pub samplers: Arena<Sampler, SamplerDecl>,
    pub varyings: Arena<Varying, VaryingDecl>,
    /// In a program with waves, the pairs of bindings that may share bytes where one of the two is written.
    /// Any other two are apart. Device memory may overlap everything.
    pub overlaps: Vec<[Binding; 2]>,
    /// For a sampled image, a bit for each component that reads as 0 outside the image under `robustImageAccess2`.
    /// The others may show the 1 that stands for an alpha which the format lacks.
    pub zero_outside: Vec<(Image, u8)>,
    /// A pass went over the budget and left the program unfinished. Copies of the program keep this mark.
    pub is_cut_short: bool,
    /// The buffer of which each workgroup borrows a part, where the device has too little shared memory.
    pub borrowed_as_shared: Option<Memory>,
    /// The inputs that the stage before must write twice.
    pub needed_copies: Vec<crate::OutputCopy>,
    /// The private memories that stand for transform feedback, until the `records` pass has made outputs of them.
    pub records: Vec<Record>,
}

impl Interface {
    pub fn new(stage: Stage) -> Self {
        Self {
            stage,
            wave_size: None,
            flow: Flow::Lockstep,
            keeps_quads: false,
            subgroup_sizes: None,
            workgroup_size: [1; 3],
            denormals32: Denormals::Either,
            denormals64: Denormals::Either,
            orders_zeros: false,
            is_flattened: false,
            is_unrolled: false,
            modes: Vec::new(),
            memories: Arena::default(),
            images: Arena::default(),
            residency_probes: Vec::new(),
            samplers: Arena::default(),
            varyings: Arena::default(),
            overlaps: Vec::new(),
            zero_outside: Vec::new(),
            is_cut_short: false,
            borrowed_as_shared: None,
            needed_copies: Vec::new(),
            records: Vec::new(),
        }
    }

    /// The type of one component of an input or output.
    pub fn io_type(&self, io: Io) -> Type {
        match io {
            Io::Builtin(builtin) => builtin.ty(),
            Io::Varying(varying) => self.varyings[varying].scalar.ty().scalar(),
        }
    }

    /// A second declaration of a sparse image. A read of it gives not the texel, but a value of the same type that is
    /// zero if all the memory for the read is resident.
    pub fn residency_probe(&mut self, image: Image) -> Image {
        let declaration = self.images[image];
        let known = self.residency_probes.iter().copied().find(|&probe| self.images[probe] == declaration);
        known.unwrap_or_else(|| {
            let probe = self.images.push(declaration);
            self.residency_probes.push(probe);
            probe
        })
    }

    /// The number of invocations in a workgroup.
    pub fn workgroup_len(&self) -> u32 {
        self.workgroup_size.iter().fold(1, |len, &size| size.saturating_mul(len))
    }

    /// Whether a wave has too few lanes for this word of a ballot to have any.
    pub fn is_past_wave(&self, word: u8) -> bool {
        self.wave_size.is_some_and(|size| size <= 32 * u32::from(word))
    }
}

/// How the lanes of a guest's wave branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub enum Flow {
    /// Every branch condition is the same for the whole wave.
    Lockstep,
    /// Lanes branch alone, and a wave operation spans the lanes that reach it together.
    PerLane,
}

/// What float arithmetic does with denormal operands and results.
///
/// A back end declares the execution mode if the device has it. If not, a pass has imitated it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub enum Denormals {
    Either,
    Flush,
    Preserve,
}

/// A stage's fixed settings. Each is the SPIR-V execution mode of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::enum_variant_names, reason = "SPIR-V has the name PointMode")]
#[cfg_attr(test, derive(serde::Deserialize))]
pub enum Mode {
    EarlyFragmentTests,
    PixelInterlockOrderedEXT,
    DepthGreater,
    DepthLess,
    Invocations(u32),
    OutputVertices(u32),
    InputPoints,
    InputLines,
    InputLinesAdjacency,
    Triangles,
    InputTrianglesAdjacency,
    Quads,
    Isolines,
    OutputPoints,
    OutputLineStrip,
    OutputTriangleStrip,
    SpacingEqual,
    SpacingFractionalEven,
    SpacingFractionalOdd,
    VertexOrderCw,
    VertexOrderCcw,
    PointMode,
    /// Gives a compute shader quads, of four invocations in a row, for `QueryLod`.
    DerivativeGroupLinear,
}

/// A place in a descriptor set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct Binding {
    pub set: u32,
    pub binding: u32,
    /// The number of descriptors. Unless it is 1, the resource is an array. With 0 the array is sized at run time.
    pub count: u32,
}

impl Binding {
    /// Makes a uniform buffer the program's one block of push constants. Its indices must be constants.
    pub const PUSH_CONSTANTS: Self = Self { set: u32::MAX, binding: u32::MAX, count: 1 };
}

/// What a device needs to pick from an array of one kind of descriptor.
#[derive(Clone, Copy)]
pub struct Indexing {
    /// For an index that is the same in the whole workgroup or draw.
    pub dynamic: Feature,
    /// For any other, besides.
    pub non_uniform: Feature,
}

impl Indexing {
    fn new(dynamic: Feature, non_uniform: Feature) -> Self {
        Self { dynamic, non_uniform }
    }
}

/// An array of 32-bit words.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub enum MemoryDecl {
    /// A storage buffer. It may overlap any other, and device memory.
    Storage { binding: Binding, coherent: bool },
    /// A uniform buffer.
    Uniform { binding: Binding, words: u32 },
    /// Shared by a workgroup.
    Shared { words: u32 },
    /// One lane's own.
    Private { words: u32 },
    /// A table that is part of the program.
    Constant(#[cfg_attr(test, serde(deserialize_with = "super::parse::table"))] Arc<[u32]>),
    /// Whatever a device address reaches.
    Device,
}

impl MemoryDecl {
    pub fn binding(&self) -> Option<Binding> {
        match *self {
            Self::Storage { binding, .. } | Self::Uniform { binding, .. } => Some(binding),
            _ => None,
        }
    }

    /// Its binding, and what it takes to pick one of the descriptors there.
    pub fn array(&self) -> Option<(Binding, Indexing)> {
        use Feature::*;
        Some(match *self {
            Self::Storage { binding, .. } => {
                (binding, Indexing::new(StorageBufferDynamicIndexing, StorageBufferNonUniformIndexing))
            }
            Self::Uniform { binding, .. } => {
                (binding, Indexing::new(UniformBufferDynamicIndexing, UniformBufferNonUniformIndexing))
            }
            _ => return None,
        })
    }

    /// The length, where the program fixes it.
    pub fn words(&self) -> Option<u32> {
        match self {
            Self::Uniform { words, .. } | Self::Shared { words } | Self::Private { words } => Some(*words),
            Self::Constant(table) => Some(table.len() as u32),
            Self::Storage { .. } | Self::Device => None,
        }
    }
}

/// An image or a texel buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct ImageDecl {
    pub binding: Binding,
    pub dim: ImageDim,
    pub texel: Texel,
    /// `Some` for a storage image: its format, which may be `Unknown`.
    #[cfg_attr(test, serde(deserialize_with = "super::parse::format"))]
    pub storage: Option<rspirv::spirv::ImageFormat>,
    /// Whether its accesses are as by [`Align::Coherent`](super::Align::Coherent).
    pub coherent: bool,
}

impl ImageDecl {
    /// As [`MemoryDecl::array`].
    pub fn array(&self) -> (Binding, Indexing) {
        use Feature::*;
        let indexing = match (self.dim == ImageDim::Buffer, self.storage.is_some()) {
            (false, false) => Indexing::new(SampledImageDynamicIndexing, SampledImageNonUniformIndexing),
            (false, true) => Indexing::new(StorageImageDynamicIndexing, StorageImageNonUniformIndexing),
            (true, false) => Indexing::new(UniformTexelBufferDynamicIndexing, UniformTexelBufferNonUniformIndexing),
            (true, true) => Indexing::new(StorageTexelBufferDynamicIndexing, StorageTexelBufferNonUniformIndexing),
        };
        (self.binding, indexing)
    }

    /// Whether each texel is one `I64`, rather than four components.
    pub fn has_longs(&self) -> bool {
        self.storage == Some(rspirv::spirv::ImageFormat::R64ui)
    }
}

/// The class of an image's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub enum Texel {
    Float,
    Uint,
    Sint,
}

impl Texel {
    /// The type of a whole texel.
    pub fn ty(self) -> Type {
        if self == Self::Float { Type::F32x4 } else { Type::I32x4 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct SamplerDecl {
    pub binding: Binding,
}

impl SamplerDecl {
    /// As [`MemoryDecl::array`].
    pub fn array(&self) -> (Binding, Indexing) {
        (self.binding, Indexing::new(Feature::SampledImageDynamicIndexing, Feature::SampledImageNonUniformIndexing))
    }
}

/// An input or output that has a location. Outputs are always declared, as the next stage may read them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct VaryingDecl {
    pub output: bool,
    pub location: u32,
    /// The first component within the location. Operations count components from this one.
    pub component: u32,
    pub components: u32,
    /// The class of each component.
    pub scalar: Texel,
    pub interpolation: Interpolation,
    pub sampling: Sampling,
    /// The length of the array, if there is one value for each vertex of a primitive or patch; or 0.
    pub vertices: u32,
    /// One value for a whole tessellation patch.
    pub patch: bool,
    /// The blend source of a colour output, or the stream of a geometry output.
    pub index: u32,
    pub feedback: Option<Feedback>,
}

/// Where transform feedback writes an output. The offset and the stride are in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct Feedback {
    pub buffer: u32,
    pub offset: u32,
    pub stride: u32,
}

/// Private memory that stands for a vertex's place in a buffer of transform feedback.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct Record {
    pub memory: Memory,
    pub buffer: u8,
    /// The buffer's stride.
    pub words: u32,
    pub stream: u8,
}

impl VaryingDecl {
    /// Four floats, interpolated in perspective at the pixel's centre.
    pub fn new(output: bool, location: u32) -> Self {
        Self {
            output,
            location,
            component: 0,
            components: 4,
            scalar: Texel::Float,
            interpolation: Interpolation::Perspective,
            sampling: Sampling::Centre,
            vertices: 0,
            patch: false,
            index: 0,
            feedback: None,
        }
    }
}

/// How a pixel's input comes from the vertices' outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub enum Interpolation {
    Perspective,
    Linear,
    Flat,
    /// Not interpolated: the three vertices' values.
    PerVertex,
}

/// Where in a pixel an input is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub enum Sampling {
    Centre,
    Centroid,
    Sample,
}

/// An input or output that Vulkan defines, under its SPIR-V name.
///
/// An array, such as `ClipDistance`, is as long as the components that the program names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub enum Builtin {
    LocalInvocationId,
    LocalInvocationIndex,
    WorkgroupId,
    NumWorkgroups,
    GlobalInvocationId,
    SubgroupId,
    SubgroupSize,
    SubgroupLocalInvocationId,
    VertexIndex,
    InstanceIndex,
    BaseVertex,
    BaseInstance,
    ViewIndex,
    Position,
    PointSize,
    ClipDistance,
    CullDistance,
    Layer,
    ViewportIndex,
    PrimitiveId,
    InvocationId,
    TessCoord,
    TessLevelOuter,
    TessLevelInner,
    FragCoord,
    PointCoord,
    FrontFacing,
    SampleId,
    SamplePosition,
    SampleMask,
    FragDepth,
    FragStencilRef,
    BaryCoord,
    BaryCoordNoPersp,
    FullyCovered,
    ShadingRate,
    PrimitiveShadingRate,
}

impl Builtin {
    /// Whether, as an output, it decides which pixels are covered. Two passes over one mesh must agree on that.
    pub fn is_invariant(self) -> bool {
        matches!(self, Self::Position | Self::ClipDistance | Self::CullDistance)
    }

    /// The type of one component.
    pub fn ty(self) -> Type {
        use Builtin::*;
        match self {
            FrontFacing | FullyCovered => Type::Bool,
            Position | PointSize | ClipDistance | CullDistance | TessCoord | TessLevelOuter | TessLevelInner
            | FragCoord | PointCoord | SamplePosition | FragDepth | BaryCoord | BaryCoordNoPersp => Type::F32,
            _ => Type::I32,
        }
    }
}
