//! Remembers what was read from constant buffers and inputs. Code names the same few registers again
//! and again, and the builder would take far longer to find their values.

use super::Vector;
use crate::front::d3d::dxbc::decode::Operand;
use crate::front::d3d::dxbc::syntax::File;
use crate::ir::{Block, Value};

const SLOTS: usize = 64;

/// A register, and the block that read it.
type Key = (File, [u32; 3], Block);

/// Each register has one slot, which it may lose to another.
pub struct RecentReads([(Key, Vector); SLOTS]);

impl RecentReads {
    pub fn new() -> Self {
        Self([((File::Null, [0; 3], Block::ENTRY), [Value::NONE; 4]); SLOTS])
    }

    /// The components of a register with plain indices. Those that `block` has not read are `NONE`.
    #[inline]
    pub fn of(&mut self, operand: &Operand<'_>, block: Block) -> &mut Vector {
        let indices @ [first, second, third] = [0, 1, 2].map(|dimension| operand.offset(dimension));
        // Inputs fill the slots from the end, and vectors of the first constant buffer from the start.
        let slot = if operand.file == File::Input { !(first ^ second << 3) } else { first << 4 ^ second ^ third };
        let (key, values) = &mut self.0[slot as usize % SLOTS];
        if *key != (operand.file, indices, block) {
            (*key, *values) = ((operand.file, indices, block), [Value::NONE; 4]);
        }
        values
    }
}
