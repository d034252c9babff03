//! Makes one tessellation control shader from a hull shader's parts.
//!
//! Each invocation computes its control point. The first then computes all the patch constants, in
//! variables, so the only barrier needed is the one that lets it see the other control points.

use super::stage_io::StageIo;
use crate::error::Result;
use crate::ir::{Block, Builtin, Op, SsaBuilder, Type};

/// The control-point phase of a hull shader that has none.
pub fn pass_through(b: &mut SsaBuilder, io: &mut StageIo<'_>) -> Result<()> {
    let point = b.builtin(Builtin::InvocationId, 0);
    io.copy_input(b, point)
}

/// The code that runs once for each patch, while it is being written.
#[must_use]
pub struct PatchPhase {
    end: Block,
}

impl PatchPhase {
    /// Call this where the control point is complete, and every path has met.
    pub fn begin(b: &mut SsaBuilder, io: &mut StageIo<'_>, reads_output_points: bool) -> Self {
        io.flush(b, 0);
        if reads_output_points {
            b.emit(Op::Barrier, Type::Void, &[]);
        }
        let point = b.builtin(Builtin::InvocationId, 0);
        let is_first = b.op(Op::IEq, (point, 0));
        let (start, end) = (b.new_block(), b.new_block());
        b.branch(is_first, start, end);
        b.begin(start);
        Self { end }
    }

    pub fn finish(self, b: &mut SsaBuilder, io: &mut StageIo<'_>) {
        io.flush_patch(b);
        b.jump(self.end);
        b.begin(self.end);
    }
}
