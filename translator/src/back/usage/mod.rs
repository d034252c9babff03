//! What a program's live instructions use: the resources, inputs and outputs to declare, with their
//! qualifiers, and the features that the device must have.

mod features;
mod notes;

use rustc_hash::FxHashMap;

use crate::ir::{
    Align, Binding, Builtin, Image, ImageDecl, Interface, Io, Memory, MemoryDecl, Op, Program, Sampler, Table, Type,
    Value, Varying,
};
use crate::{Access, Feature, Features, ImageDim};

/// The elements that a memory is declared as an array of. One memory may have several views.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum View {
    Byte,
    Half,
    Word,
    /// Words, for the accesses that are [`Align::Coherent`].
    CoherentWord,
    Pair,
    Quad,
    Long,
}

impl View {
    pub const COUNT: usize = Self::Long as usize + 1;

    pub fn bytes(self) -> u32 {
        match self {
            Self::Byte => 1,
            Self::Half => 2,
            Self::Word | Self::CoherentWord => 4,
            Self::Pair | Self::Long => 8,
            Self::Quad => 16,
        }
    }

    pub fn is_words(self) -> bool {
        self.bytes() == 4
    }

    /// The length of an array that holds this many words. No array may be empty.
    pub fn length(self, words: u32) -> u32 {
        words.div_ceil(self.bytes().div_ceil(4)).max(1)
    }

    pub fn of_narrow_store(bits: u8) -> Self {
        if bits == 8 { Self::Byte } else { Self::Half }
    }

    pub fn of_atomic(ty: Type) -> Self {
        if ty.is_64_bit() { Self::Long } else { Self::Word }
    }
}

/// [`Type::words`], as a length.
pub(super) fn words_of(ty: Type) -> usize {
    ty.words() as usize
}

#[derive(Clone, Copy, Default)]
pub(super) struct ResourceUse {
    pub used: bool,
    pub access: Access,
    /// Lanes may pick different descriptors of the array.
    pub non_uniform: bool,
    /// It is shared memory that can have but one view, and the passes have made every access 64 bits wide.
    pub only_longs: bool,
    /// For shared memory on a driver that does not join neighbouring words by itself, the words of each access or-ed
    /// together. One that may be unaligned counts as 1.
    widths: u8,
    /// Some access to it is [`Align::Coherent`].
    has_coherent_access: bool,
}

/// How far the accesses through one declaration reach. Each is the SPIR-V decoration of the same name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sharing {
    Private,
    Coherent,
    /// Coherent, and no load may be left out.
    Volatile,
}

/// A built-in input or output.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BuiltinUse {
    pub builtin: Builtin,
    pub output: bool,
    /// The length of the array, if there is one value for each vertex; or 0.
    pub vertices: u32,
    /// One more than the last component named.
    components: u32,
}

/// How an input or output holds its components.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Scalar,
    Vector(u32),
    Array(u32),
}

impl BuiltinUse {
    pub fn shape(&self) -> Shape {
        use Builtin::*;
        match self.builtin {
            PointCoord | SamplePosition => Shape::Vector(2),
            LocalInvocationId | WorkgroupId | NumWorkgroups | GlobalInvocationId => Shape::Vector(3),
            TessCoord | BaryCoord | BaryCoordNoPersp => Shape::Vector(3),
            Position | FragCoord => Shape::Vector(4),
            ClipDistance | CullDistance | SampleMask => Shape::Array(self.components),
            TessLevelOuter => Shape::Array(4),
            TessLevelInner => Shape::Array(2),
            _ => Shape::Scalar,
        }
    }
}

/// A rule for floats of one width. Each is the SPIR-V execution mode of the same name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FloatControl {
    SignedZeroInfNanPreserve,
    DenormFlushToZero,
    DenormPreserve,
}

pub(super) struct Usage {
    pub features: Features,
    pub memories: Table<Memory, ResourceUse>,
    pub images: Table<Image, ResourceUse>,
    pub samplers: Table<Sampler, ResourceUse>,
    pub varyings: Table<Varying, bool>,
    pub builtins: Vec<BuiltinUse>,
    /// For each vector of a uniform buffer, how many loads take one word of it.
    pub uniform_words: FxHashMap<(Memory, u32), u32>,
    /// Each with the width of the floats that it is for.
    pub float_controls: Vec<(FloatControl, u32)>,
    pub subgroups: bool,
    /// Whether anything is written that a storage buffer may overlap, or to any image.
    pub writes_buffers: bool,
    pub writes_images: bool,
    /// Whether a buffer or an image that may change is read, or one is coherent. If not, a barrier has no accesses to
    /// them to order, and naming them would only cost a flush of the caches.
    pub shares_resources: bool,
    /// Device addresses become pointers by way of 64-bit integers. `spirv-val` takes a pair of words
    /// only for a pointer to whole words.
    pub long_addresses: bool,
    /// Two words become a 64-bit value by a shift, as the driver cannot take a cast.
    pub joins_by_shifts: bool,
    may_loop: bool,
    /// Not every pixel of a primitive need reach some derivative.
    has_derivative_in_branch: bool,
    /// A bit for each type.
    types: u32,
}

impl Usage {
    pub fn new(interface: &Interface, may_loop: bool) -> Self {
        Self {
            features: Features::default(),
            memories: Table::filled(interface.memories.len(), ResourceUse::default()),
            images: Table::filled(interface.images.len(), ResourceUse::default()),
            samplers: Table::filled(interface.samplers.len(), ResourceUse::default()),
            varyings: Table::filled(interface.varyings.len(), false),
            builtins: Vec::new(),
            uniform_words: FxHashMap::default(),
            float_controls: Vec::new(),
            subgroups: false,
            writes_buffers: false,
            writes_images: false,
            shares_resources: false,
            long_addresses: false,
            joins_by_shifts: false,
            may_loop,
            has_derivative_in_branch: false,
            types: 0,
        }
    }

    /// The view for a load or store of `words` words. With `Word`, it takes them one at a time.
    pub fn view(&self, interface: &Interface, memory: Memory, align: Align, words: usize) -> View {
        match (&interface.memories[memory], align, words) {
            _ if self.memories[memory].only_longs => View::Long,
            (_, Align::Coherent, _) => View::CoherentWord,
            (MemoryDecl::Storage { .. }, Align::Whole, 2) => View::Pair,
            (MemoryDecl::Storage { .. } | MemoryDecl::Uniform { .. }, Align::Whole, 4) => View::Quad,
            // It has one view, unless it is laid out by hand, and then it need not start at a multiple of a vector.
            (MemoryDecl::Shared { .. }, ..) if !self.features.has(Feature::WorkgroupMemoryExplicitLayout) => {
                match self.memories[memory].widths {
                    2 => View::Pair,
                    4 => View::Quad,
                    _ => View::Word,
                }
            }
            _ => View::Word,
        }
    }

    /// For one view of a storage buffer or of device memory.
    pub fn sharing(&self, interface: &Interface, memory: Memory, view: View) -> Sharing {
        match interface.memories[memory] {
            _ if view == View::CoherentWord => Sharing::Volatile,
            MemoryDecl::Storage { coherent: true, .. } => self.coherent(self.memories[memory]),
            // A narrow store has no mark of its own.
            _ if view.bytes() < 4 && self.memories[memory].has_coherent_access => Sharing::Coherent,
            _ => Sharing::Private,
        }
    }

    pub fn image_sharing(&self, interface: &Interface, image: Image) -> Sharing {
        let ImageDecl { coherent, storage, .. } = interface.images[image];
        if coherent && storage.is_some() { self.coherent(self.images[image]) } else { Sharing::Private }
    }

    /// A loop may be waiting for another invocation's store.
    fn coherent(&self, resource: ResourceUse) -> Sharing {
        if self.may_loop && resource.access.read { Sharing::Volatile } else { Sharing::Coherent }
    }

    /// Whether a storage buffer may be declared read-only. Drivers take that to mean that its
    /// contents are fixed, so it is not enough that the program writes only by other names.
    pub fn is_read_only(&self, memory: Memory, sharing: Sharing) -> bool {
        !self.writes_buffers && sharing == Sharing::Private || self.memories[memory].access == Access::default()
    }

    /// The same for a storage image.
    pub fn is_read_only_image(&self, image: Image, sharing: Sharing) -> bool {
        !self.writes_images && !self.writes_buffers && sharing == Sharing::Private
            || self.images[image].access == Access::default()
    }

    /// Where each shared memory starts, if they are laid out by hand so that they can have two views.
    pub fn shared_offset(&self, interface: &Interface, memory: Memory) -> Option<u32> {
        let earlier = interface.memories.iter().filter(|&(other, _)| other < memory && self.memories[other].used);
        let bytes = |(_, memory): (_, &MemoryDecl)| match *memory {
            MemoryDecl::Shared { words } => words.div_ceil(2).saturating_mul(8),
            _ => 0,
        };
        self.features
            .has(Feature::WorkgroupMemoryExplicitLayout)
            .then(|| earlier.map(bytes).fold(0, u32::saturating_add))
    }

    pub fn shape(&self, interface: &Interface, io: Io, output: bool) -> Shape {
        match io {
            Io::Builtin(builtin) => self.builtin(builtin, output).shape(),
            Io::Varying(varying) => match interface.varyings[varying].components {
                1 => Shape::Scalar,
                count => Shape::Vector(count),
            },
        }
    }

    pub fn builtin(&self, builtin: Builtin, output: bool) -> BuiltinUse {
        let known = self.builtins.iter().find(|known| known.builtin == builtin && known.output == output);
        known.copied().unwrap_or(BuiltinUse { builtin, output, vertices: 0, components: 1 })
    }
}

/// The vector and the component, if `load` takes one known word of a uniform buffer that is not in an array.
pub(super) fn uniform_word(program: &Program, load: Value) -> Option<((Memory, u32), u32)> {
    let (Op::LoadConstant(memory, _), Type::I32 | Type::F32) = (program.op_of(load), program.ty(load)) else {
        return None;
    };
    let MemoryDecl::Uniform { binding: Binding { count: 1, .. }, .. } = program.interface.memories[memory] else {
        return None;
    };
    program.constant(program.args(load)[1]).map(|index| ((memory, index as u32 / 4), index as u32 % 4))
}

pub(super) fn is_multisample(dim: ImageDim) -> bool {
    matches!(dim, ImageDim::D2Multisample | ImageDim::D2MultisampleArray)
}

/// The components of a constant scalar or vector of words.
pub(super) fn constant_components(program: &Program, value: Value) -> Option<smallvec::SmallVec<[u32; 4]>> {
    let count = program.ty(value).components();
    match program.op_of(value) {
        Op::Const(bits) => Some(smallvec::smallvec![bits; count]),
        Op::Vector => program.args(value)[..count].iter().map(|&arg| Some(program.constant(arg)? as u32)).collect(),
        _ => None,
    }
}
