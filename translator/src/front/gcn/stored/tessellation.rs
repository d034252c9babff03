//! What a body says of the way that a patch's data takes from the LS through the HS to the domain shader.

use serde::{Deserialize, Serialize};

/// The most control points that a patch has, on the guest and in Vulkan.
pub(crate) const MAX_POINTS: u32 = 32;
/// Desktop devices have 32 locations for a control point, and 30 for a patch.
pub(crate) const MAX_LOCATIONS: usize = 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Route {
    /// Each guest stage runs in its host stage, and words of memory are inputs and outputs.
    Varyings { layout: PatchLayout, pins: Vec<Pin> },
    /// One invocation of the hull stage runs the LS and the HS, and the memory is a slot of the workspace.
    Workspace { reason: String },
}

impl std::fmt::Display for Route {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (layout, pins) = match self {
            Self::Varyings { layout, pins } => (layout, pins.len()),
            Self::Workspace { reason } => return write!(f, "the patch lies in the workspace: {reason}"),
        };
        let [inputs, outputs, constants] = [&layout.inputs, &layout.outputs, &layout.constants].map(Vec::len);
        write!(
            f,
            "the patch lies in varyings: {inputs} words for each input point, {outputs} for each output point, "
        )?;
        write!(f, "{constants} for the patch; each draw checks {pins} constants")
    }
}

/// The memories through which the stages pass a patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Space {
    Lds,
    OffChip,
    Factors,
}

/// The words that some stage reads. Each four columns of a list share a location.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PatchLayout {
    /// What the LS gives the HS.
    pub inputs: Vec<Column>,
    /// What the HS gives for each control point. A column that is also an input is passed on as it is.
    pub outputs: Vec<Column>,
    /// What the HS gives for the whole patch, a word each.
    pub constants: Vec<Column>,
}

/// One word of each control point, where point `n` has the word at `first + n * stride`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Column {
    pub space: Space,
    pub first: i32,
    pub stride: i32,
    /// One bit for each point that has the word.
    pub points: u32,
}

/// Bits of a constant that addresses depend on. `is_current` checks them at each draw.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Pin {
    /// The draw data or a buffer, by its place among the body's bindings.
    pub binding: u16,
    /// In words from the start of the draw data, or from the V#'s base.
    pub word: u32,
    pub mask: u32,
    pub bits: u32,
}
