//! The body of a GCN payload: the code, its control flow, and how each access is bound.
//!
//! `pack` writes it and the lifter reads it. It holds no address, size or constant, so that one
//! body serves every draw of a shader. It may come from a damaged file, so no index in it is
//! trusted. It is stored with postcard, which keeps positions and no names: a new variant goes last,
//! and any other change needs a new payload version.

use serde::{Deserialize, Serialize};

use super::Registers;
use super::image_facts::{ImageFacts, SamplerFacts};
use crate::Access;
use crate::error::{Error, Result};

/// With subroutines counted once for each place that calls them, as are the blocks.
pub(super) const MAX_INSTRUCTIONS: usize = 1 << 18;
pub(super) const MAX_BLOCKS: usize = 1 << 15;
pub(super) const MAX_CALL_DEPTH: usize = 32;
pub(super) const MAX_BINDINGS: usize = 1024;
/// Every device takes a uniform buffer of 16 KiB.
pub(super) const MAX_DRAW_WORDS: usize = 4096;
/// How many descriptors one image instruction may choose among, if they are not in a table.
pub(super) const MAX_CANDIDATES: usize = 16;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Body<'a> {
    pub registers: Registers,
    pub set: u32,
    pub first_binding: u32,
    pub bindings: Vec<Binding>,
    /// The length of the draw data, which starts with the user SGPRs.
    pub draw_words: u16,
    /// One bit for each pair of scalar registers that may be read as a lane mask. It only saves work.
    pub mask_pairs: u64,
    /// The words of all blocks, little-endian.
    #[serde(serialize_with = "as_bytes")]
    pub code: &'a [u8],
    /// In reverse post-order, so the first is the entry. A subroutine appears once for each call.
    pub blocks: Vec<Block>,
    /// One for each SMRD load, MUBUF, MTBUF, MIMG, `v_readlane_b32`, `s_getpc_b64` and `s_swappc_b64`.
    pub sites: Vec<Site>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Binding {
    DrawData,
    MemoryMap,
    Gds,
    /// `extent` is where the words of its [`Extent`] lie in the draw data.
    Buffer {
        access: Access,
        extent: u16,
    },
    Image {
        count: u16,
    },
    Sampler {
        count: u16,
    },
    /// A buffer whose range starts at the V#'s base, and has a multiple of `granule` words, but not none.
    AlignedBuffer {
        access: Access,
        extent: u16,
        granule: u8,
    },
}

/// The words of draw data that place a V# within its bound range.
#[derive(Clone, Copy)]
pub(super) enum Extent {
    /// The bytes from the start of the range to the V#'s base.
    Bias,
    Records,
}

impl Extent {
    pub const WORDS: usize = 2;
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Block {
    pub place: Place,
    /// Its first word in [`Body::code`].
    pub start: u32,
    pub length: u32,
    pub exit: Exit,
}

/// Where an instruction lay in the guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Place {
    /// 0 is the code at the shader's address. The target of a computed jump starts another.
    pub routine: u32,
    /// In dwords from the routine's entry.
    pub offset: i64,
}

impl Place {
    pub fn after(self, dwords: usize) -> Self {
        Self { offset: self.offset.wrapping_add(dwords as i64), ..self }
    }

    /// The offset in bytes, in hexadecimal.
    pub fn bytes(self) -> String {
        format!("{}{:#x}", if self.offset < 0 { "-" } else { "" }, self.offset.unsigned_abs().wrapping_mul(4))
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "offset {}", self.bytes())?;
        if self.routine == 0 { Ok(()) } else { write!(f, " of subroutine {}", self.routine) }
    }
}

/// The blocks that follow one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Exit {
    /// The block ends the program, or has an instruction that cannot be translated.
    End,
    Jump(u32),
    Branch {
        taken: u32,
        next: u32,
    },
}

impl Exit {
    pub fn targets(self) -> impl DoubleEndedIterator<Item = usize> {
        let targets = match self {
            Self::End => [None, None],
            Self::Jump(target) => [Some(target), None],
            Self::Branch { taken, next } => [Some(taken), Some(next)],
        };
        targets.into_iter().flatten().map(|target| target as usize)
    }
}

/// What the tracker learnt about one instruction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Site {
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
}

/// The bits of a V# that an instruction's translation depends on; the others are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct BufferFacts(pub [u32; 4]);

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
pub(super) struct Candidate {
    /// Where the draw data has the words to compare the registers with, unless it is the last.
    pub words: Option<u16>,
    pub usage: Usage,
}

impl Candidate {
    pub fn tables(&self) -> impl Iterator<Item = Table> {
        let elements = match self.usage {
            Usage::Unbound { .. } => [None, None],
            Usage::Bound { image, sampler } => [Some(image.1), sampler.map(|sampler| sampler.1)],
        };
        elements.into_iter().filter_map(|element| element?.table)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Usage {
    /// The T# is null, or describes an FMASK, which host images do not have.
    Unbound {
        fmask: bool,
    },
    Bound {
        image: (ImageFacts, Element),
        sampler: Option<(SamplerFacts, Element)>,
    },
}

/// One descriptor of a binding.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Element {
    pub binding: u16,
    pub table: Option<Table>,
}

/// How to tell which descriptor of a table the shader has loaded.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Table {
    /// The site of the load. Its *position* is its offset plus, for `s_load`, the address's low word.
    pub load: u32,
    /// The word of draw data that holds the position of the first descriptor.
    pub first: u16,
    pub stride: u32,
}

impl<'a> Body<'a> {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        postcard::to_extend(self, Vec::with_capacity(2 * self.code.len() + 128)).map_err(Error::internal)
    }

    /// Reads a body, and checks its sizes and its control flow.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let body: Self = postcard::from_bytes(bytes).map_err(damaged)?;
        if body.blocks.len() > MAX_BLOCKS {
            return Err(Error::too_large("blocks", MAX_BLOCKS));
        }
        if body.bindings.len() > MAX_BINDINGS {
            return Err(Error::too_large("bindings", MAX_BINDINGS));
        }
        // An instruction has at most two words.
        if body.blocks.iter().map(|block| u64::from(block.length)).sum::<u64>() > 2 * MAX_INSTRUCTIONS as u64 {
            return Err(Error::too_large("instructions", MAX_INSTRUCTIONS));
        }
        if usize::from(body.draw_words) > MAX_DRAW_WORDS || body.first_binding > u32::MAX - MAX_BINDINGS as u32 {
            return Err(damaged("a size is out of range"));
        }
        let mut reached = vec![false; body.blocks.len()];
        *reached.first_mut().ok_or_else(|| damaged("it has no code"))? = true;
        for (index, block) in body.blocks.iter().enumerate() {
            if !reached[index] || u64::from(block.start) + u64::from(block.length) > body.code.len() as u64 / 4 {
                return Err(damaged("a block is out of place"));
            }
            for target in block.exit.targets() {
                *reached.get_mut(target).ok_or_else(|| damaged("a branch leads nowhere"))? = true;
            }
        }
        Ok(body)
    }

    pub fn words(&self) -> Vec<u32> {
        self.code.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
    }
}

impl Block {
    /// Its part of [`Body::words`].
    pub fn code(self, words: &[u32]) -> &[u32] {
        &words[self.start as usize..][..self.length as usize]
    }
}

/// Writes a slice in one piece; serde would go byte by byte.
fn as_bytes<S: serde::Serializer>(bytes: &[u8], serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

#[cold]
pub(super) fn damaged(fault: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the payload is damaged: {fault}"))
}
