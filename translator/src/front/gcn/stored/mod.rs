//! The body of a GCN payload: the code, its control flow, and how each access is bound.
//!
//! `pack` writes it and the lifter reads it. It holds no address, size or constant, so that one
//! body serves every draw of a shader. It may come from a damaged file, so no index in it is
//! trusted.
//!
//! A payload holds one body for each guest program that its shader runs, back to back.
//!
//! The types in this folder are the format. Postcard keeps positions and no names, so once a version
//! is released a new variant may go last, and any other change needs a new [`VERSION`] and a migration.

mod image;
mod sites;
mod tessellation;
mod version1;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub(crate) use self::image::*;
pub(crate) use self::sites::*;
pub(crate) use self::tessellation::*;
use super::Registers;
use crate::error::{Error, Result};
use crate::payload::append_body;
use crate::{Access, ImageDim, Payload, Resource, ResourceKind};

pub(crate) const VERSION: u16 = 2;

/// With subroutines counted once for each place that calls them, as are the blocks.
pub(super) const MAX_INSTRUCTIONS: usize = 1 << 18;
pub(super) const MAX_BLOCKS: usize = 1 << 15;
pub(super) const MAX_PROGRAMS: usize = 2;
pub(super) const MAX_CALL_DEPTH: usize = 32;
pub(super) const MAX_JUMP_TARGETS: usize = 256;
pub(super) const MAX_BINDINGS: usize = 1024;
/// Every device takes a uniform buffer of 16 KiB.
pub(super) const MAX_DRAW_WORDS: usize = 4096;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Body<'a> {
    pub registers: Box<Registers>,
    pub set: u32,
    pub first_binding: u32,
    pub bindings: Vec<Binding>,
    /// The pairs of bindings that may share bytes, where one of the two is written.
    pub overlaps: Vec<[u16; 2]>,
    /// Where its draw data ends. That follows the draw data of the program before, and starts with the user SGPRs and
    /// the words of [`Registers::write_state`].
    pub draw_words: u16,
    /// One bit for each pair of scalar registers that may be read as a lane mask. It only saves work.
    pub mask_pairs: u64,
    /// The words of all blocks, little-endian.
    #[serde(serialize_with = "as_bytes")]
    pub code: &'a [u8],
    /// In reverse post-order, so the first is the entry. A subroutine appears once for each call.
    pub blocks: Vec<Block>,
    /// The targets of every [`Exit::Switch`].
    pub arms: Vec<Arm>,
    /// What the tracker learnt of instructions, in their order. One that is not listed is [`Site::Dynamic`].
    pub sites: Vec<(SiteAddress, Site)>,
    /// In a draw with tessellation, how the patch reaches the host shader that starts with this program.
    pub route: Option<Box<Route>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Binding {
    DrawData,
    MemoryMap,
    Gds,
    SlotMaps,
    Workspace { words: u32 },
    Buffer(BufferBinding),
    Images { count: u32, dim: ImageDim, usage: ImageUsage, access: Access },
    Samplers { count: u32, compare: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct BufferBinding {
    pub access: Access,
    /// Where the words of its [`Extent`] lie in the draw data.
    pub extent: u16,
    pub bias: Bias,
    /// The bound range has a multiple of this many words.
    pub granule: u8,
    /// If not 0, it is a uniform buffer, and its loads end within so many bytes, which the V# has.
    pub uniform_bytes: u16,
    /// Whether the shader may write its bytes, through this binding or in another way.
    pub changes: bool,
}

impl BufferBinding {
    /// A storage buffer of which nothing is known.
    pub fn anywhere(access: Access, extent: u16) -> Self {
        Self { access, extent, bias: Bias::Any, granule: 1, uniform_bytes: 0, changes: true }
    }
}

/// What is known of the bytes from the start of a bound range to its V#'s base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Bias {
    Any,
    /// They are a multiple of 16, and the V# is not empty.
    Sixteens,
    /// There are none, and the V# is not empty.
    Zero,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum ImageUsage {
    Sampled,
    Compared,
    Storage,
}

impl Binding {
    pub fn images(count: u32, kind: ResourceKind, access: Access) -> Self {
        let (dim, usage) = match kind {
            ResourceKind::StorageImage { dim } => (dim, ImageUsage::Storage),
            ResourceKind::SampledImage { dim, compare: true } => (dim, ImageUsage::Compared),
            ResourceKind::SampledImage { dim, .. } => (dim, ImageUsage::Sampled),
            _ => (ImageDim::D2, ImageUsage::Sampled),
        };
        Self::Images { count, dim, usage, access }
    }

    pub fn count(self) -> u32 {
        if let Self::Images { count, .. } | Self::Samplers { count, .. } = self { count } else { 1 }
    }

    pub fn kind(self) -> ResourceKind {
        match self {
            Self::DrawData => ResourceKind::DrawData,
            Self::MemoryMap => ResourceKind::MemoryMap,
            Self::Gds => ResourceKind::Gds,
            Self::SlotMaps => ResourceKind::SlotMaps,
            Self::Workspace { .. } => ResourceKind::Workspace,
            Self::Buffer(BufferBinding { uniform_bytes: 0, .. }) => ResourceKind::StorageBuffer,
            Self::Buffer(_) => ResourceKind::UniformBuffer,
            Self::Images { dim, usage: ImageUsage::Storage, .. } => ResourceKind::StorageImage { dim },
            Self::Images { dim, usage, .. } => {
                ResourceKind::SampledImage { dim, compare: usage == ImageUsage::Compared }
            }
            Self::Samplers { compare, .. } => ResourceKind::Sampler { compare },
        }
    }

    pub fn access(self) -> Access {
        match self {
            Self::Buffer(BufferBinding { access, .. }) | Self::Images { access, .. } => access,
            Self::Gds | Self::Workspace { .. } => Access { read: true, write: true },
            Self::DrawData | Self::MemoryMap | Self::SlotMaps | Self::Samplers { .. } => Access::READ,
        }
    }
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
    pub address: CodeAddress,
    /// Its first word in [`Body::code`].
    pub start: u32,
    pub length: u32,
    pub exit: Exit,
}

/// Where an instruction lay in the guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct CodeAddress {
    /// 0 is the code at the shader's address. The target of a call starts another.
    pub routine: u32,
    /// In dwords from the routine's entry.
    pub offset: i64,
}

impl CodeAddress {
    pub fn after(self, dwords: usize) -> Self {
        Self { offset: self.offset.wrapping_add(dwords as i64), ..self }
    }

    /// The offset in bytes, in hexadecimal.
    pub fn bytes(self) -> String {
        format!("{}{:#x}", if self.offset < 0 { "-" } else { "" }, self.offset.unsigned_abs().wrapping_mul(4))
    }
}

impl std::fmt::Display for CodeAddress {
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
    /// A computed jump, which goes to one of `count` arms from `first` on.
    Switch {
        first: u32,
        count: u32,
    },
}

/// One target of a computed jump.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Arm {
    /// Where the draw data has the two words of its address.
    pub address: u16,
    pub block: u32,
}

impl Exit {
    /// Its part of [`Body::arms`].
    pub fn arms(self) -> Range<usize> {
        match self {
            Self::Switch { first, count } => first as usize..(first as usize).saturating_add(count as usize),
            _ => 0..0,
        }
    }

    /// The blocks that it leads to. `arms` must hold [`Self::arms`].
    pub fn targets(self, arms: &[Arm]) -> impl Iterator<Item = usize> {
        let (direct, count) = match self {
            Self::End | Self::Switch { .. } => ([0; 2], 0),
            Self::Jump(target) => ([target, 0], 1),
            Self::Branch { taken, next } => ([taken, next], 2),
        };
        direct.into_iter().take(count).chain(arms[self.arms()].iter().map(|arm| arm.block)).map(|block| block as usize)
    }
}

impl<'a> Body<'a> {
    /// A body with no code and no bindings.
    pub fn empty(registers: Box<Registers>) -> Self {
        Self {
            registers,
            set: 0,
            first_binding: 0,
            bindings: Vec::new(),
            overlaps: Vec::new(),
            draw_words: 0,
            mask_pairs: 0,
            code: &[],
            blocks: Vec::new(),
            arms: Vec::new(),
            sites: Vec::new(),
            route: None,
        }
    }

    pub fn append_to(&self, mut bytes: Vec<u8>) -> Result<Vec<u8>> {
        bytes.reserve(2 * self.code.len() + 128);
        append_body(self, bytes)
    }

    /// Reads a payload's bodies, of which there is at least one, and checks their sizes and their control flow.
    pub fn all_of(payload: &'a Payload) -> Result<Vec<Self>> {
        let (mut bodies, mut rest) = (Vec::<Self>::with_capacity(1), &payload.body[..]);
        while bodies.is_empty() || !rest.is_empty() {
            let body;
            (body, rest) = match payload.version {
                1 => (version1::migrate(rest)?, &[][..]),
                _ => postcard::take_from_bytes(rest).map_err(damaged)?,
            };
            body.check()?;
            let end_of = |before: &Self| (before.set, before.first_binding + before.bindings.len() as u32);
            if bodies.len() == MAX_PROGRAMS
                || bodies.last().is_some_and(|it| end_of(it) != (body.set, body.first_binding))
            {
                return Err(damaged("its programs do not follow one another"));
            }
            bodies.push(body);
        }
        Ok(bodies)
    }

    fn check(&self) -> Result<()> {
        if self.blocks.len() > MAX_BLOCKS {
            return Err(Error::too_large("blocks", MAX_BLOCKS));
        }
        if self.bindings.len() > MAX_BINDINGS {
            return Err(Error::too_large("bindings", MAX_BINDINGS));
        }
        // An instruction has at most two words.
        if self.blocks.iter().map(|block| u64::from(block.length)).sum::<u64>() > 2 * MAX_INSTRUCTIONS as u64 {
            return Err(Error::too_large("instructions", MAX_INSTRUCTIONS));
        }
        if usize::from(self.draw_words) > MAX_DRAW_WORDS || self.first_binding > u32::MAX - MAX_BINDINGS as u32 {
            return Err(damaged("a size is out of range"));
        }
        if self.overlaps.as_flattened().iter().any(|&binding| usize::from(binding) >= self.bindings.len()) {
            return Err(damaged("an overlap names no binding"));
        }
        let mut reached: Vec<_> = (0..self.blocks.len()).map(|block| block == 0).collect();
        for (index, block) in self.blocks.iter().enumerate() {
            if !reached[index] || u64::from(block.start) + u64::from(block.length) > self.code.len() as u64 / 4 {
                return Err(damaged("a block is out of place"));
            }
            if self.arms.get(block.exit.arms()).is_none_or(|arms| arms.len() > MAX_JUMP_TARGETS) {
                return Err(damaged("a computed jump has no such targets"));
            }
            for target in block.exit.targets(&self.arms) {
                *reached.get_mut(target).ok_or_else(|| damaged("a branch leads nowhere"))? = true;
            }
        }
        Ok(())
    }

    /// The length of all its blocks.
    pub fn word_count(&self) -> u32 {
        self.blocks.iter().map(|block| block.length).sum()
    }

    pub fn may_store(&self) -> bool {
        self.bindings.iter().any(|binding| binding.access().write || *binding == Binding::MemoryMap)
    }

    pub fn words(&self) -> Vec<u32> {
        self.code.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
    }

    pub fn resources(&self) -> impl Iterator<Item = Resource> {
        let resource = |(binding, stored): (u32, &Binding)| Resource {
            set: self.set,
            binding,
            count: stored.count(),
            unbounded: false,
            kind: stored.kind(),
            access: stored.access(),
        };
        (self.first_binding..).zip(&self.bindings).map(resource)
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
