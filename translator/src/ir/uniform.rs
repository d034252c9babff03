//! Which values are plainly the same in a whole workgroup or draw, which Vulkan calls dynamically uniform.

use super::{Builtin, Io, Op, Program, Value};

/// How many instructions one question looks at.
const FUEL: u32 = 64;

impl Program {
    /// Whether `value` follows from constants, memory that does not change, and the workgroup's place.
    pub fn is_dynamically_uniform(&self, value: Value) -> bool {
        self.is_uniform_within(value, &mut { FUEL })
    }

    fn is_uniform_within(&self, value: Value, fuel: &mut u32) -> bool {
        use Op::*;
        let Some(left) = fuel.checked_sub(1) else { return false };
        *fuel = left;
        match self.op_of(value) {
            Const(_) | Input(Io::Builtin(Builtin::WorkgroupId | Builtin::NumWorkgroups), _) => true,
            LoadConstant(..) | BufferWords(_) | Select | Vector | Extract(_) | And | Or | Xor | Not | IAdd | ISub
            | IMul | UMin | UMax | SMin | SMax | Shl | UShr | SShr | UBfe | SBfe | IEq | INe | ULt | ULe | SLt
            | SLe => self.args(value).iter().all(|&arg| self.is_uniform_within(arg, fuel)),
            _ => false,
        }
    }
}
