//! How a compute shader starts and ends, and the clock.

use super::lds::Slot;
use super::ordered::Order;
use super::{Lifter, WAVE_SIZE};
use crate::Stage;
use crate::error::{Error, Result};
use crate::gcn::isa::Sgprs;
use crate::gcn::scalar::ScalarUnit;
use crate::gcn::stored::damaged;
use crate::gcn::workspace::CLOCK;
use crate::ir::{AtomicOp, Builtin, Memory, Op, Type, Value, Variable};

const MAX_THREADS: u32 = 1024;
/// The clock moves on by two to this power at each reading, which is about the cycles that a trip to memory takes.
const TICK_BITS: u32 = 10;

/// What a workgroup has taken at its start, beyond its registers.
#[derive(Default)]
pub(super) struct Group {
    pub slot: Option<Slot>,
    pub order: Option<Order>,
    /// In a graphics stage, how often the wave has read the clock.
    readings: Option<Variable>,
}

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

        // Whoever holds a ticket must be able to run, and so the slot comes first.
        self.borrow_lds_slot();
        let ordered_id = (self.known.ordered_sections != 0).then(|| self.join_order()).transpose()?;

        let mut next = self.settings.user_sgprs as u8;
        for axis in (0..3).filter(|&axis| compute.group_id_enabled[usize::from(axis)]) {
            let id = ordered_id.map_or_else(|| self.b.builtin(Builtin::WorkgroupId, axis), |id| id[usize::from(axis)]);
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

    /// `first_wave << 31 | wave_number << 6 | wave_count`. Ordered waves are numbered through the dispatch.
    fn group_size_word(&mut self, waves: u32) -> Value {
        let wave = if waves > 1 { self.b.op(Op::WaveId, []) } else { Value::ZERO };
        let number = self.group.order.map_or(wave, |order| self.with(Op::And, order.member, 0x7ff));
        let (is_first, index) = (self.b.op(Op::IEq, (wave, 0)), self.b.op(Op::Shl, (number, 6)));
        let rest = self.b.op(Op::Select, (is_first, 1 << 31 | waves, waves));
        self.b.op(Op::Or, [index, rest])
    }

    /// Gives back what the workgroup has taken, if anything.
    pub(super) fn leave_compute(&mut self) {
        self.leave_order();
        self.return_lds_slot();
    }

    pub(super) fn workspace(&self) -> Result<Memory> {
        self.memories.workspace.map(|(memory, _)| memory).ok_or_else(|| damaged("it lacks the workspace"))
    }

    /// An atomic that one lane makes whatever EXEC is, if `condition` holds. Every lane gets the old word.
    pub(super) fn once_for_the_wave(
        &mut self,
        memory: Memory,
        op: AtomicOp,
        condition: Value,
        index: Value,
        [value, other]: [Value; 2],
    ) -> Value {
        let lane = self.b.op(Op::LaneId, []);
        let guard = self.b.if_below(condition, lane, 1);
        let old = self.b.op(Op::Atomic(memory, op), (guard, 0, index, value, other));
        self.b.op(Op::ReadFirst, (old, true))
    }

    /// `s_memtime`. The clock counts its own readings, so it never stands still or runs backwards. A dispatch has one
    /// for all its waves. The waves of a graphics stage cannot wait for one another, so each has its own.
    pub(super) fn read_clock(&mut self, dst: Sgprs) -> Result<()> {
        let before = if self.stage == Stage::Compute {
            let [index, one] = [CLOCK, 1].map(|number| self.b.literal(number));
            self.once_for_the_wave(self.workspace()?, AtomicOp::Add, Value::TRUE, index, [one, Value::NONE])
        } else {
            let readings = *self.group.readings.get_or_insert_with(|| self.b.variable(Type::I32));
            let before = self.b.read(readings);
            let after = self.add(before, 1);
            self.b.write(readings, after);
            before
        };
        let now = self.add(before, 1);
        let halves = [self.with(Op::Shl, now, TICK_BITS), self.with(Op::UShr, now, 32 - TICK_BITS)];
        dst.iter().zip(halves).for_each(|(register, half)| self.set_sgpr(register, half));
        Ok(())
    }
}
