//! The ways in which the PS4 Pro's vector instructions pick parts of their operands, or take them from other lanes.

/// What a vector instruction has beyond gfx7's modifiers. Bit masks have one bit for each source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Extension {
    #[default]
    None,
    /// VOP3's `op_sel`: the 16-bit operands that lie in the high half of their register. Bit 3 is the result.
    HighHalves(u8),
    Packed(PackedModifiers),
    Sdwa(Sdwa),
    Dpp(Dpp),
}

/// The modifiers of VOP3P, with the low half of the result first.
///
/// A mixed multiply-add reads them otherwise. `high_sources[1]` marks the sources that are halves, `high_sources[0]`
/// says which half, and its `abs` and `neg` are those of any instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PackedModifiers {
    /// `op_sel` and `op_sel_hi`: the sources whose high half is read.
    pub high_sources: [u8; 2],
    /// `neg_lo` and `neg_hi`.
    pub negated: [u8; 2],
}

/// Sub-dword addressing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sdwa {
    pub sources: [Part; 2],
    /// The sources that are extended with their sign rather than with zeros.
    pub signed: u8,
    pub result: Part,
    pub rest: Rest,
}

/// A byte, a half or the whole of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Part {
    pub offset: u8,
    pub bits: u8,
}

impl Part {
    pub const WHOLE: Self = Self { offset: 0, bits: 32 };

    pub fn half(is_high: bool) -> Self {
        Self { offset: 16 * u8::from(is_high), bits: 16 }
    }
}

/// What becomes of the bits of a destination that lie outside the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rest {
    Cleared,
    /// Those above get the result's sign, and those below are cleared.
    SignExtended,
    Kept,
}

/// A data-parallel primitive: the first source comes from another lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dpp {
    pub pattern: LanePattern,
    /// The rows of 16 lanes that write their result.
    pub rows: u8,
    /// The quads of each row that write their result.
    pub banks: u8,
    /// `bound_ctrl`: a lane that finds no active lane to read takes 0. Otherwise it writes nothing.
    pub reads_zero: bool,
    /// `fi`: inactive lanes can be read too.
    pub reads_inactive: bool,
}

/// The lane that each lane reads. A row is 16 lanes, and a shift to the left reads a higher lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LanePattern {
    /// Two bits for each lane of the quad, lowest first.
    Quad(u8),
    RowShiftLeft(u8),
    RowShiftRight(u8),
    RowRotateRight(u8),
    /// These four move by one lane.
    WaveShiftLeft,
    WaveRotateLeft,
    WaveShiftRight,
    WaveRotateRight,
    RowMirror,
    RowHalfMirror,
    /// The last lane of the row before.
    Broadcast15,
    /// Lane 31, for the lanes above it.
    Broadcast31,
    /// This lane of the row.
    RowShare(u8),
    /// The lane whose number differs by this exclusive or.
    RowXor(u8),
}
