//! What the tracker notes of the instructions that reach memory.

use super::expr::Id;
use crate::Access;
use crate::gcn::workspace::Needs;

/// A [`Use`], and where in its node it is.
#[derive(Clone, Copy)]
pub(super) struct Located {
    pub usage: Use,
    /// Its place among the routine's instructions.
    pub instruction: u32,
    /// In dwords from the start of the block.
    pub offset: u32,
    pub history: History,
}

/// What may have happened before an instruction.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct History {
    /// This wave has stored to a buffer or through a pointer, or has waited for others that may have.
    pub stored: bool,
    /// It has invalidated the scalar cache.
    pub invalidated: bool,
}

impl History {
    pub fn union(self, other: Self) -> Self {
        Self { stored: self.stored || other.stored, invalidated: self.invalidated || other.invalidated }
    }
}

/// What an instruction is given.
#[derive(Clone, Copy)]
pub(super) enum Use {
    /// The address that `s_getpc_b64` or `s_swappc_b64` saves.
    Address([Id; 2]),
    Scalar(ScalarLoad),
    Buffer(BufferUse),
    /// FLAT, or `addr64`.
    Pointer {
        writes: bool,
    },
    /// The T# and then the S#, with zeros for the words that the instruction does not read.
    Image([Id; 12]),
    /// A `v_readlane_b32` of a spilled register.
    Spilled,
}

impl Use {
    /// Whether it writes a buffer, or through a pointer.
    pub fn is_store(&self) -> bool {
        matches!(
            self,
            Self::Pointer { writes: true } | Self::Buffer(BufferUse { access: Access { write: true, .. }, .. })
        )
    }
}

#[derive(Clone, Copy)]
pub(super) struct ScalarLoad {
    pub origin: Id,
    pub offset: u32,
    pub count: u8,
    /// The V# of an `s_buffer_load`.
    pub descriptor: Option<[Id; 4]>,
    /// Whether the words may have been written, so that the CPU cannot load them.
    pub reloads: bool,
}

impl ScalarLoad {
    pub fn as_buffer_use(self) -> BufferUse {
        let descriptor = self.descriptor.unwrap_or([Id::UNKNOWN; 4]);
        BufferUse { descriptor, access: Access::READ, mode: BufferMode::Scalar, offsets: (Id::ZERO, 0) }
    }
}

#[derive(Clone, Copy)]
pub(super) struct BufferUse {
    pub descriptor: [Id; 4],
    pub access: Access,
    pub mode: BufferMode,
    /// The offsets from an SGPR and from the instruction. A scalar load has neither.
    pub offsets: (Id, u16),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BufferMode {
    Scalar,
    /// So many bytes.
    Untyped(u8),
    /// With the V#'s format.
    Formatted,
    /// With this data format from the instruction.
    Typed(u8),
}

/// What the shader as a whole touches.
#[derive(Default)]
pub(crate) struct Touched {
    /// Whether it writes a buffer, or through a pointer.
    pub stores: bool,
    pub gds: bool,
    pub workspace: Needs,
    /// One bit for each pair of scalar registers that the ALUs read as a whole.
    pub pairs: u64,
    /// One bit for each attribute that is interpolated.
    pub attributes: u64,
    /// One bit for each colour target that is exported to.
    pub colors: u8,
    /// Whether a stage whose rings are on chip may use LDS for anything else.
    pub other_lds: bool,
}

impl Touched {
    /// One bit for each `SPI_PS_INPUT_CNTL_n` that matters.
    pub fn attribute_mask(&self) -> u32 {
        (self.attributes | self.attributes >> 32) as u32
    }
}
