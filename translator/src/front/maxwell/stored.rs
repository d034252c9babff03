//! The body of a Maxwell payload: the code, its control flow, and how each access is bound.
//!
//! `pack` writes it and the lifter reads it. It holds no address or constant, so that one body serves every draw of a
//! shader. It may come from a damaged file, so no index in it is trusted.
//!
//! These types are the format. Postcard keeps positions and no names, so once a version is released a new variant may
//! go last, and any other change needs a new [`VERSION`] and a migration.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::payload::append_body;
use crate::{Access, ImageDim, Payload, Resource, ResourceKind};

pub(crate) const VERSION: u16 = 1;

/// Code that is reached with several stacks, as a subroutine is, counts once for each.
pub(super) const MAX_INSTRUCTIONS: usize = 1 << 18;
pub(super) const MAX_BLOCKS: usize = 1 << 15;
pub(super) const MAX_JUMP_TARGETS: usize = 1024;
pub(super) const MAX_BINDINGS: usize = 1024;
/// The kinds of image among which one instruction may pick.
pub(super) const MAX_CASES: usize = 32;
/// Every device takes a uniform buffer of 16 KiB.
pub(super) const MAX_DRAW_WORDS: usize = 4096;
pub(super) const BANK_BYTES: u32 = 1 << 16;
/// An instruction has five bits to name a bank with.
pub(super) const BANKS: usize = 32;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Body {
    pub set: u32,
    pub first_binding: u32,
    pub settings: Settings,
    /// How far the code lies into the program region, if it has an absolute jump or reads its own address.
    pub origin: Option<u32>,
    /// The instructions, without scheduling data. They follow the rest as they are, which is quicker than postcard.
    #[serde(skip)]
    pub code: Vec<[u8; 8]>,
    /// In reverse post-order, so the first is the entry.
    pub blocks: Vec<Block>,
    /// For each instruction that has one, in their order, its place in [`Layout::pointers`] or [`Layout::images`].
    pub sites: Vec<(Site, u16)>,
    pub layout: Layout,
}

/// An instruction, as its block and its place in that block.
pub(super) type Site = [u32; 2];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Block {
    /// The number of its first instruction, counted from the shader's first.
    pub number: i32,
    /// Where it lies in [`Body::code`].
    pub start: u32,
    pub length: u32,
    /// Where its last instruction leads, if that instruction's condition holds.
    pub taken: Taken,
    /// Where it leads otherwise.
    pub next: Option<u32>,
    /// The blocks whose targets it pushes, where the threads of a warp wait for one another.
    pub joins: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Taken {
    /// The last instruction is no branch.
    Never,
    Block(u32),
    End,
    Kill,
    /// The block for each value that a computed jump's operand may have, in the order of the values.
    Arms(Vec<(u32, u32)>),
}

/// What the header and the registers say. What does not matter to the stage is zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Settings {
    pub header: [u32; 20],
    /// A bit for each word of the attribute space that the stage before is known not to write.
    pub unfed: [u32; 8],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
    /// The local memory from address 0 up, and that from the end of its window down.
    pub local_bytes: [u32; 2],
    pub local_window: u32,
    pub shared_window: u32,
    /// For each location, up to the last that is read.
    pub attributes: Vec<Attribute>,
    /// The vertices of the primitive or patch that comes in.
    pub input_vertices: u8,
    /// The words of its patch's own attributes that a domain shader may read by an index.
    pub patch_words: u8,
    pub tessellation: u16,
    /// A bit for each distance that clips, and for each that culls.
    pub clip: u8,
    pub cull: u8,
    /// The bits of the size of a point whose shader gives none, if the stage makes points.
    pub point_size: Option<u32>,
    /// The class of the target that each colour output goes to, if there is one.
    pub targets: [Option<Class>; 8],
    /// A bit each for less, equal and greater than the reference, which is the first word of the draw data.
    pub alpha_test: Option<u8>,
    pub early_tests: bool,
    pub per_sample: bool,
    pub origin_is_lower_left: bool,
    pub samplers_follow_headers: bool,
    pub records: Vec<Record>,
}

/// What each vertex of a stream adds to one buffer of transform feedback.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    pub buffer: u8,
    pub stream: u8,
    /// In bytes.
    pub stride: u32,
    /// For each word in turn, its place in the attribute space, or [`Self::GAP`].
    pub attributes: Vec<u8>,
}

/// What the host's vertex input gives, and what the shader must still do to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Attribute {
    /// `None` if it is inactive.
    pub class: Option<Class>,
    pub becomes_float: bool,
    /// How many of its components are normalised numbers of 32 bits.
    pub normalised: u8,
    pub swaps_red_and_blue: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Class {
    Float,
    Uint,
    Sint,
}

/// The part of the body that depends on guest memory. A draw with the same layout can use the same payload.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Layout {
    pub bindings: Vec<Binding>,
    /// For each pointer that was traced, the binding of its buffer, or of the memory map.
    pub pointers: Vec<u16>,
    pub images: Vec<ImageChoice>,
    /// The pairs of bindings that may share bytes, where one of the two is written.
    pub overlaps: Vec<[u16; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Binding {
    DrawData {
        words: u16,
    },
    MemoryMap,
    SlotMaps,
    /// A constant bank. Loads past `bytes` give 0.
    Bank {
        bank: u8,
        bytes: u32,
    },
    /// The draw word `shift` is what to add to the low word of an address, to get an offset into the buffer.
    Buffer {
        access: Access,
        shift: u16,
    },
    Images {
        count: u32,
        facts: ImageFacts,
        access: Access,
    },
    Samplers {
        count: u32,
        compare: bool,
    },
}

/// The images that an instruction may use. With any other handle it reads zeros and writes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ImageChoice {
    /// Present if the handle is only known in the shader. An entry's tag is the number of its case, counted from 1.
    pub map: Option<Map>,
    pub cases: Vec<ImageCase>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ImageCase {
    pub binding: u16,
    pub sampler: Option<SamplerChoice>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct SamplerChoice {
    pub binding: u16,
    /// An entry's tag has its sampler's chores.
    pub map: Option<Map>,
    /// What any of the samplers leaves to the shader.
    pub chores: u8,
}

/// The chore of scaling coordinates that count texels. The three bits below it clamp an axis to 0..=1.
pub(super) const COUNTS_TEXELS: u8 = 8;

/// A run of the slot maps, with an entry for each index of a pool from some first one on.
///
/// It is named by the first of three draw words: that index, the number of entries, and where they start. An entry
/// has an element of a binding, and a tag above [`TAG_SHIFT`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Map(pub u16);

pub(super) const TAG_SHIFT: u32 = 24;

/// What an instruction must know of its texture header to be translated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct ImageFacts {
    pub dim: ImageDim,
    pub view: View,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum View {
    Sampled {
        class: Class,
        counts_texels: bool,
    },
    /// `sources` are the header's `X_SOURCE` to `W_SOURCE`.
    Compared {
        sources: [u8; 4],
        counts_texels: bool,
    },
    /// The host's view has the format `shown`. Where that is not the guest's `format`, it is one of unsigned integers.
    Storage {
        shown: Format,
        format: Format,
        sources: [u8; 4],
    },
}

/// The `COMPONENTS` and `R_DATA_TYPE` of a texture header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Format {
    pub components: u8,
    pub number: u8,
}

impl Block {
    pub fn successors(&self) -> impl Iterator<Item = u32> {
        let (one, arms) = match &self.taken {
            Taken::Block(block) => (Some(*block), &[][..]),
            Taken::Arms(arms) => (None, &arms[..]),
            _ => (None, &[][..]),
        };
        one.into_iter().chain(arms.iter().map(|arm| arm.1)).chain(self.next)
    }

    pub fn range(&self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.length as usize
    }
}

impl Binding {
    pub fn count(self) -> u32 {
        if let Self::Images { count, .. } | Self::Samplers { count, .. } = self { count } else { 1 }
    }

    pub fn access(self) -> Access {
        if let Self::Buffer { access, .. } | Self::Images { access, .. } = self { access } else { Access::READ }
    }

    fn kind(self) -> ResourceKind {
        match self {
            Self::DrawData { .. } => ResourceKind::DrawData,
            Self::MemoryMap => ResourceKind::MemoryMap,
            Self::SlotMaps => ResourceKind::SlotMaps,
            Self::Bank { .. } => ResourceKind::UniformBuffer,
            Self::Buffer { .. } => ResourceKind::StorageBuffer,
            Self::Images { facts: ImageFacts { dim, view }, .. } => match view {
                View::Sampled { .. } => ResourceKind::SampledImage { dim, compare: false },
                View::Compared { .. } => ResourceKind::SampledImage { dim, compare: true },
                View::Storage { .. } => ResourceKind::StorageImage { dim },
            },
            Self::Samplers { compare, .. } => ResourceKind::Sampler { compare },
        }
    }
}

impl Body {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = append_body(self, Vec::with_capacity(10 * self.code.len() + 512))?;
        bytes.extend_from_slice(self.code.as_flattened());
        Ok(bytes)
    }

    /// Reads a payload's body, and checks its sizes and its control flow.
    pub fn of(payload: &Payload) -> Result<Self> {
        let (mut body, rest): (Self, _) = postcard::take_from_bytes(&payload.body).map_err(damaged)?;
        let (code, []) = rest.as_chunks() else { return Err(damaged("it ends within an instruction")) };
        body.code = code.to_vec();
        body.check_blocks()?;
        body.check_layout()?;
        if !body.settings.records.is_sorted_by(|a, b| a.buffer < b.buffer) {
            return Err(damaged("its buffers for stream-out are out of order"));
        }
        body.settings.records.iter().try_for_each(Record::check)?;
        Ok(body)
    }

    fn check_blocks(&self) -> Result<()> {
        if self.blocks.len() > MAX_BLOCKS {
            return Err(Error::too_large("blocks", MAX_BLOCKS));
        }
        let lifted: u64 = self.blocks.iter().map(|block| u64::from(block.length)).sum();
        if lifted.max(self.code.len() as u64) > MAX_INSTRUCTIONS as u64 {
            return Err(Error::too_large("instructions", MAX_INSTRUCTIONS));
        }
        let mut reached = vec![false; self.blocks.len()];
        *reached.first_mut().ok_or_else(|| damaged("it has no code"))? = true;
        for (index, block) in self.blocks.iter().enumerate() {
            if !reached[index] || block.length == 0 || block.range().end > self.code.len() {
                return Err(damaged("a block is out of place"));
            }
            if matches!(&block.taken, Taken::Arms(arms) if arms.len() > MAX_JUMP_TARGETS) {
                return Err(Error::too_large("targets of one computed jump", MAX_JUMP_TARGETS));
            }
            for target in block.successors() {
                *reached.get_mut(target as usize).ok_or_else(|| damaged("a branch leads nowhere"))? = true;
            }
        }
        Ok(())
    }

    fn check_layout(&self) -> Result<()> {
        let Layout { bindings, images, overlaps, .. } = &self.layout;
        if bindings.len() > MAX_BINDINGS {
            return Err(Error::too_large("bindings", MAX_BINDINGS));
        }
        let is_sound = |binding: &Binding| match *binding {
            Binding::DrawData { words } => (1..=MAX_DRAW_WORDS).contains(&words.into()),
            Binding::Bank { bank, bytes } => usize::from(bank) < BANKS && (16..=BANK_BYTES).contains(&bytes),
            _ => (1..1 << TAG_SHIFT).contains(&binding.count()),
        };
        let is_sound = bindings.iter().all(is_sound)
            && self.first_binding <= u32::MAX - MAX_BINDINGS as u32
            && images.iter().all(|choice| choice.cases.len() <= MAX_CASES)
            && overlaps.as_flattened().iter().all(|&binding| usize::from(binding) < bindings.len());
        if is_sound { Ok(()) } else { Err(damaged("a binding is out of range")) }
    }

    pub fn resources(&self) -> Vec<Resource> {
        let resource = |(binding, stored): (u32, &Binding)| Resource {
            set: self.set,
            binding,
            count: stored.count(),
            unbounded: false,
            kind: stored.kind(),
            access: stored.access(),
        };
        (self.first_binding..).zip(&self.layout.bindings).map(resource).collect()
    }
}

#[cold]
pub(super) fn damaged(fault: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the payload is damaged: {fault}"))
}
