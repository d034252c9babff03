//! What a body says of single instructions: where their operands are bound.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{ImageFacts, SamplerFacts};

/// How many pairs of a T# and an S# one instruction compares its registers with. Past that it looks them up.
pub(crate) const MAX_CANDIDATES: usize = 16;
/// The most slots of a table of V#s that are all bound. A longer table is reached through the memory map.
pub(crate) const MAX_TABLE_BUFFERS: u8 = 8;
/// How often one instruction may be lifted: once for each pair of a kind of image and a kind of sampler.
pub(crate) const MAX_CASES: usize = 256;

/// An instruction of a body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SiteAddress {
    pub block: u32,
    /// In dwords from the block's start.
    pub offset: u32,
}

/// What the tracker learnt about one instruction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Site {
    /// Its results are in the draw data, from this word on.
    Known(u16),
    /// Nothing is known, so it works from its registers: an address or V# goes through the memory map.
    Dynamic,
    /// It reads a lane that was last written by a `v_writelane_b32` that names the lane.
    Spilled,
    Buffer {
        binding: u16,
        facts: BufferFacts,
    },
    /// It reaches the lane's own part of the scratch ring.
    Scratch(BufferFacts),
    /// The first candidate that matches is used. The last one always matches.
    Image(Vec<Candidate>),
    /// It reaches a ring, through a V# whose base lies `start` bytes past the ring's origin.
    Ring {
        ring: Ring,
        facts: BufferFacts,
        start: i32,
    },
    /// It reaches a ring that lies in LDS.
    LdsRing(Ring),
    /// Its V# comes from a small table. The sites that follow are this instruction's too, one for each slot. The other
    /// fields are those of [`Key::Slot`].
    Table {
        load: SiteAddress,
        first: u16,
        stride: u32,
        slots: u8,
    },
}

/// Memory in which the hardware gives each wave its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Ring {
    /// From the ES to the GS.
    EsGs,
    /// From the GS to its copy shader.
    GsVs,
    /// From the HS to the domain shader.
    OffChip,
    /// From the HS to the tessellator.
    Factors,
    /// The four buffers of stream-out.
    Buffer0,
    Buffer1,
    Buffer2,
    Buffer3,
}

impl Ring {
    pub const ALL: [Self; 8] = [
        Self::EsGs,
        Self::GsVs,
        Self::OffChip,
        Self::Factors,
        Self::Buffer0,
        Self::Buffer1,
        Self::Buffer2,
        Self::Buffer3,
    ];

    pub fn stream_buffer(self) -> Option<u8> {
        (self as u8).checked_sub(Self::Buffer0 as u8)
    }
}

/// The bits of a V# that an instruction's translation depends on; the others are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct BufferFacts(pub [u32; 4]);

impl BufferFacts {
    /// The stride, and the bits that shape a swizzled buffer.
    pub const ADDRESSING: Self = Self([0, 0xbfff_0000, 0, 0x00f8_0000]);
    /// The data and number formats, and DST_SEL.
    pub const FORMAT: Self = Self([0, 0, 0, 0x0007_ffff]);

    pub fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    /// The bits of `descriptor` that are set in this mask.
    pub fn of(self, descriptor: [u32; 4]) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & descriptor[word]))
    }
}

/// A T#, with its S#, that an image instruction may find in its registers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Candidate {
    /// Where the draw data has the words to compare the registers with, unless it is the last.
    pub words: Option<u16>,
    pub image: Pick<ImageCase>,
    /// It has no case if the instruction takes no S#, or has no image to sample.
    pub sampler: Pick<SamplerCase>,
}

/// A kind of T#, for which the instruction gets code of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ImageCase {
    /// It describes no image.
    Null,
    /// It describes an FMASK, which host images do not have.
    Fmask,
    Bound {
        facts: ImageFacts,
        binding: u16,
    },
}

/// A kind of S#.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SamplerCase {
    pub facts: SamplerFacts,
    pub binding: u16,
}

/// The kinds that a descriptor may have, and how the shader finds its kind and its element of that kind's binding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pick<Case> {
    pub cases: SmallVec<[Case; 1]>,
    /// Without one, the descriptor is element 0 of case 0. So is one that the lookup does not find.
    pub lookup: Option<Lookup>,
}

impl<Case> Pick<Case> {
    pub fn only(case: Option<Case>) -> Self {
        Self { cases: case.into_iter().collect(), lookup: None }
    }
}

/// A map from what the shader has in hand to an *entry*, which is `case << ENTRY_CASE_SHIFT | element`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Lookup {
    pub key: Key,
    pub storage: MapStorage,
    /// The map's slots or buckets.
    pub capacity: u32,
}

pub(crate) const ENTRY_CASE_SHIFT: u32 = 24;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Key {
    /// The slot of a table that an instruction has loaded the descriptor from. The map has an entry for each slot.
    Slot {
        /// The load. Its *position* is its offset from an SGPR plus, for `s_load`, the address's low word.
        load: SiteAddress,
        /// The word of draw data that holds the position of the first slot.
        first: u16,
        stride: u32,
    },
    /// The descriptor's own words. The map is a perfect hash table, so that the shader needs no loop. It starts with
    /// `capacity / 2` seeds, of which the key's plain hash picks one. Its mixed hash, from that seed, picks one of
    /// `capacity` buckets, which holds an entry and then the words.
    Words,
}

/// The plain hash folds a key's words by `(hash + word) * HASH_FACTOR`, from 0. The mixed hash also takes
/// `hash ^ hash >> HASH_SHIFT` before each word. The top bits of either are used.
pub(crate) const HASH_FACTOR: u32 = 0x9e37_79b1;
pub(crate) const HASH_SHIFT: u32 = 15;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum MapStorage {
    /// From this word of the draw data on.
    DrawData(u16),
    /// From this word of [`Binding::SlotMaps`](super::Binding::SlotMaps) on.
    SlotMaps(u32),
    /// Nowhere: each slot is the element of its own number, in the last case.
    Identity,
}
