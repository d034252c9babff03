//! What a compute shader finds in its registers at entry.

use super::{Lifter, WAVE_SIZE};
use crate::error::{Error, Result};
use crate::gcn::isa::Sgprs;
use crate::ir::{Builtin, Op, Value};

const MAX_THREADS: u32 = 1024;

impl Lifter<'_> {
    pub(super) fn enter_compute(&mut self) -> Result<()> {
        let compute = self.registers.compute();
        self.b.interface_mut().workgroup_size = compute.threads;
        let threads = self.b.interface.workgroup_len();
        if threads == 0 {
            return Err(Error::invalid("the workgroup is empty: set COMPUTE_NUM_THREAD_X, _Y and _Z"));
        }
        if threads > MAX_THREADS {
            return Err(Error::too_large("threads in a workgroup", MAX_THREADS as usize));
        }

        let mut next = self.settings.user_sgprs as u8;
        for axis in (0..3).filter(|&axis| compute.group_id_enabled[usize::from(axis)]) {
            let id = self.b.builtin(Builtin::WorkgroupId, axis);
            self.set_sgpr(next, id);
            next += 1;
        }
        if compute.group_size_enabled {
            let word = self.group_size_word(threads.div_ceil(WAVE_SIZE));
            self.set_sgpr(next, word);
        }

        if !threads.is_multiple_of(WAVE_SIZE) {
            let exists = self.b.op(Op::LaneExists, []);
            self.set_mask(Sgprs::EXEC, exists);
        }
        for axis in (0..compute.local_id_vgprs as u8).filter(|&axis| compute.threads[usize::from(axis)] > 1) {
            let id = self.b.builtin(Builtin::LocalInvocationId, axis);
            self.set_vgpr(axis, id);
        }
        Ok(())
    }

    /// `first_wave << 31 | wave_index << 6 | wave_count`
    fn group_size_word(&mut self, waves: u32) -> Value {
        let wave = if waves > 1 { self.b.op(Op::WaveId, []) } else { Value::ZERO };
        let (is_first, index) = (self.b.op(Op::IEq, (wave, 0)), self.b.op(Op::Shl, (wave, 6)));
        let rest = self.b.op(Op::Select, (is_first, 1 << 31 | waves, waves));
        self.b.op(Op::Or, [index, rest])
    }
}
