//! The workspace: a buffer of zeros that the application supplies afresh for each draw or dispatch.

use super::Registers;
use crate::Stage;

/// What a shader does that may need room in the workspace.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Needs {
    pub lds: bool,
    pub ordered_count: bool,
}

/// The size of the workspace, or 0 if the shader needs none. The device has `shared_bytes` of shared memory.
pub(super) fn words(_stage: Stage, _registers: &Registers, _needs: Needs, _shared_bytes: u32) -> u32 {
    0
}
