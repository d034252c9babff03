//! `ds_ordered_count`, which updates a GDS counter for one wave after another, in the order of their launch.
//!
//! Vulkan starts workgroups in any order, and need not run one while another waits for it. So each workgroup takes a
//! ticket as it starts, and plays the part of the guest's workgroup with that number. It then waits only for
//! workgroups that already run.
//!
//! What takes turns is a *member* of the order: a wave, or with `ORDERED_APPEND_MODE` a workgroup. A member's counts
//! up to one that releases form a *section*, and the [workspace] says for each section whose turn it is. A member
//! that is done, or that ends, passes its turn in all the sections that are left.

use super::{Lifter, WAVE_SIZE};
use crate::Stage;
use crate::error::Result;
use crate::gcn::isa::{Ds, Instruction, Sgprs};
use crate::gcn::scalar::ScalarUnit;
use crate::gcn::stored::damaged;
use crate::gcn::workspace::{ORDER_BYTES, ORDERED_SECTIONS, TICKETS, TURNS};
use crate::ir::{Align, AtomicOp, Builtin, Memory, MemoryDecl, Op, Value};

/// The bits of the instruction's offset above the counter's address.
const RELEASES: u16 = 1 << 8;
const IS_DONE: u16 = 1 << 9;
const EXCHANGES: u16 = 1 << 12;

/// A workgroup's progress has a word for each of its members, which is the section that the member has come to. The
/// word after those counts the waves that have ended.
const ENDED_WAVES: u32 = 16;
const _: () = assert!(4 * (ENDED_WAVES + 3) <= ORDER_BYTES, "progress, the ticket and the slot of LDS must fit");

/// A wave's place in the order.
#[derive(Clone, Copy)]
pub(super) struct Order {
    workspace: Memory,
    progress: Memory,
    /// The number of its member within the workgroup.
    local_member: Value,
    /// And within the dispatch.
    pub member: Value,
}

impl Lifter<'_> {
    /// Takes a ticket, and gives the id of the guest's workgroup that has it.
    pub(super) fn join_order(&mut self) -> Result<[Value; 3]> {
        let workspace = self.workspace()?;
        let progress = self.b.interface_mut().memories.push(MemoryDecl::Shared { words: ENDED_WAVES + 1 });
        let (is_first_thread, waves) = (self.is_first_thread(), self.waves());
        for index in (0..waves).chain([ENDED_WAVES]) {
            self.b.op(Op::Store(progress, Align::Word), (is_first_thread, 0, index, 0));
        }
        let ticket = self.b.op(Op::Atomic(workspace, AtomicOp::Add), (is_first_thread, 0, TICKETS, 1, Value::NONE));
        let ticket = self.broadcast_in_group(ticket);

        let (members, local_member) =
            if self.orders_workgroups() { (1, Value::ZERO) } else { (waves, self.b.op(Op::WaveId, [])) };
        let first_member = self.with(Op::IMul, ticket, members);
        self.group.order =
            Some(Order { workspace, progress, local_member, member: self.add(first_member, local_member) });

        let [width, height] = [0, 1].map(|axis| self.b.builtin(Builtin::NumWorkgroups, axis));
        // The passes know only the workgroup's id to be the same in all lanes.
        let [width, height] = [width, height].map(|count| self.b.op(Op::ReadFirst, (count, true)));
        let row = self.b.op(Op::UDiv, (ticket, width));
        Ok([(Op::URem, ticket, width), (Op::URem, row, height), (Op::UDiv, row, height)]
            .map(|(op, a, b)| self.b.op(op, (a, b))))
    }

    fn waves(&self) -> u32 {
        self.b.interface.workgroup_len().div_ceil(WAVE_SIZE)
    }

    fn orders_workgroups(&self) -> bool {
        self.waves() == 1 || self.registers.compute().orders_workgroups
    }

    /// Gives the counter's old value. The operand is that of the first active lane.
    pub(super) fn count_in_order(&mut self, instruction: &Instruction, ds: &Ds) -> Result<Value> {
        if self.stage != Stage::Compute {
            return Err(instruction.unsupported("Vulkan has no order for the waves of a graphics stage"));
        }
        let goes_on = ds.offset & (RELEASES | IS_DONE) == RELEASES;
        self.learnt.ordered_sections = self.learnt.ordered_sections.max(if goes_on { ORDERED_SECTIONS } else { 1 });
        let Some(order) = self.group.order else { return Ok(Value::ZERO) };
        let gds = self.memories.gds.ok_or_else(|| damaged("it lacks the GDS buffer"))?;

        let sections = self.known.ordered_sections;
        self.repeat_until(|this| {
            let section = this.section(order);
            let (is_done, index) = (this.b.op(Op::ULe, (sections, section)), this.add(section, TURNS));
            let turn =
                this.once_for_the_wave(order.workspace, AtomicOp::Or, Value::TRUE, index, [Value::ZERO, Value::NONE]);
            let has_turn = this.b.op(Op::IEq, (turn, order.member));
            let may_go_on = this.b.op(Op::Or, (is_done, has_turn));
            this.pause_unless(order, may_go_on);
            may_go_on
        });
        self.b.op(Op::Fence, []);

        let (m0, exec, operand) = (self.sgpr(Sgprs::M0.first), self.exec(), self.vgpr(ds.address.first));
        let base = self.b.field(m0, 18, 14);
        let index = self.add(base, u32::from(ds.offset & 0xff) / 4);
        let (operand, has_lanes) = (self.b.op(Op::ReadFirst, (operand, exec)), self.apply(Op::Any, [exec]));
        let op = if ds.offset & EXCHANGES != 0 { AtomicOp::Exchange } else { AtomicOp::Add };
        let old = self.once_for_the_wave(gds, op, has_lanes, index, [operand, Value::NONE]);

        if ds.offset & IS_DONE != 0 {
            self.pass_turns_until(order, Value::TRUE, sections);
        } else if goes_on {
            // The last section lasts until the member is done, however often it releases.
            self.b.op(Op::Fence, []);
            self.try_to_pass_turn(order, Value::TRUE, sections - 1);
        }
        Ok(old)
    }

    /// At the end of a wave. Without this, a member that never counts would hold up all that follow it.
    pub(super) fn leave_order(&mut self) {
        let Some(order) = self.group.order else { return };
        let mut ends_member = Value::TRUE;
        if self.orders_workgroups() && self.waves() > 1 {
            let [index, one] = [ENDED_WAVES, 1].map(|number| self.b.literal(number));
            let ended = self.once_for_the_wave(order.progress, AtomicOp::Add, Value::TRUE, index, [one, Value::NONE]);
            let others = self.waves() - 1;
            ends_member = self.b.op(Op::IEq, (ended, others));
        }
        self.pass_turns_until(order, ends_member, self.known.ordered_sections);
    }

    /// Where the driver ends a loop after so many turns, each turn of a wait must last long enough for the system
    /// to run the thread that is waited for. Atomics take time, and no driver drops them.
    fn pause_unless(&mut self, order: Order, condition: Value) {
        const PAUSING_ATOMICS: u32 = 16;
        if self.target.quirks().cuts_loops_short {
            let waits = self.b.op(Op::Not, condition);
            for _ in 0..PAUSING_ATOMICS {
                self.b.op(Op::Atomic(order.progress, AtomicOp::Add), (waits, 0, ENDED_WAVES, 0, Value::NONE));
            }
        }
    }

    fn section(&mut self, order: Order) -> Value {
        self.once_for_the_wave(
            order.progress,
            AtomicOp::Or,
            Value::TRUE,
            order.local_member,
            [Value::ZERO, Value::NONE],
        )
    }

    fn pass_turns_until(&mut self, order: Order, condition: Value, end: u32) {
        self.b.op(Op::Fence, []);
        self.repeat_until(|this| {
            let had_more = this.try_to_pass_turn(order, condition, end);
            let is_done = this.b.op(Op::Not, had_more);
            this.pause_unless(order, is_done);
            is_done
        });
    }

    /// Goes on to the next section if it is this member's turn. Says whether `condition` holds and the member was
    /// still before the section `end`; if not, it does nothing.
    fn try_to_pass_turn(&mut self, order: Order, condition: Value, end: u32) -> Value {
        let section = self.section(order);
        let has_more = self.b.if_below(condition, section, end);
        let (index, next) = (self.add(section, TURNS), self.add(order.member, 1));
        let turn =
            self.once_for_the_wave(order.workspace, AtomicOp::CompareExchange, has_more, index, [next, order.member]);
        let had_turn = self.b.op(Op::IEq, (turn, order.member));
        let (has_passed, reached) = (self.b.op(Op::And, (has_more, had_turn)), self.add(section, 1));
        self.once_for_the_wave(order.progress, AtomicOp::UMax, has_passed, order.local_member, [reached, Value::NONE]);
        has_more
    }
}
