//! Where a shader's LDS lies on the host.
//!
//! A workgroup's LDS is shared memory, unless the device has too little. Then the workgroup borrows a slot of the
//! [workspace] from its start to its end. One that finds no free slot waits only for workgroups that already run,
//! so a dispatch of any size comes to an end.
//!
//! In a graphics stage each wave has LDS of its own, and a pass turns that into private memory. The stages of
//! tessellation are the exception: their LDS holds the patch.

use super::Lifter;
use crate::Stage;
use crate::front::kit::memory::Location;
use crate::gcn::scalar::ScalarUnit;
use crate::gcn::stored::Space;
use crate::gcn::workspace::{self, SLOT_USERS, SLOTS};
use crate::ir::{Align, AtomicOp, Builtin, Memory, MemoryDecl, Op, Type, Value};

/// No register sets the size of a vertex shader's LDS, so it may use any address.
const VERTEX_LDS_BYTES: u32 = 1 << 16;

/// The slot that a workgroup has borrowed.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    workspace: Memory,
    number: Value,
}

impl Lifter<'_> {
    pub(super) fn lds_bytes(&self) -> u32 {
        match self.stage {
            Stage::Compute => workspace::lds_bytes(self.registers),
            Stage::Pixel => self.registers.pixel().lds_bytes,
            _ => self.registers.geometry_lds_bytes().unwrap_or(VERTEX_LDS_BYTES),
        }
    }

    /// A location in LDS that M0 does not limit, for an access that may write.
    pub(super) fn lds(&mut self, address: Value) -> Location {
        self.lds_with_size(address, true).0
    }

    /// The same for any access, with the bytes of that LDS.
    pub(super) fn lds_with_size(&mut self, address: Value, writes: bool) -> (Location, u32) {
        // A domain shader only reads the patch. What it writes is its vertex, for a geometry shader on chip.
        let Some(patch) = self.patch.filter(|_| self.stage != Stage::Domain || !writes) else {
            return (self.own_lds(address), self.lds_bytes());
        };
        let exec = self.exec();
        (self.in_patch(patch, Space::Lds, exec, address), 4 * patch.settings.words(Space::Lds))
    }

    fn own_lds(&mut self, address: Value) -> Location {
        let bytes = self.lds_bytes();
        let guard = if bytes == 0 { Value::FALSE } else { self.exec() };
        let Some(slot) = self.group.slot else {
            return Location::new(self.b.declare(MemoryDecl::Shared { words: (bytes / 4).max(1) }), guard, address);
        };
        let (offset, limit) = (self.with(Op::IMul, slot.number, bytes), self.b.literal(bytes));
        let start = self.add(offset, 4 * workspace::LDS);
        let location = Location::new(slot.workspace, guard, self.add(start, address));
        location.limited(&mut self.b, address, limit)
    }

    /// Borrows a slot if LDS does not fit the device, and the payload has room for that.
    pub(super) fn borrow_lds_slot(&mut self) {
        let (bytes, has_ordered_count) = (self.lds_bytes(), self.known.ordered_sections != 0);
        let Some((workspace, words)) = self.memories.workspace else { return };
        if workspace::lds_fits(bytes, has_ordered_count, self.target.max_shared_bytes)
            || words < workspace::with_slots(bytes)
        {
            return;
        }
        // Neighbouring workgroups start at the same time, so they try different slots first.
        let first = [(0, 1), (1, 11), (2, 29)].into_iter().fold(Value::ZERO, |sum, (axis, factor)| {
            let id = self.b.builtin(Builtin::WorkgroupId, axis);
            let term = self.with(Op::IMul, id, factor);
            self.add(sum, term)
        });
        let (is_first_thread, threads) = (self.is_first_thread(), self.b.interface.workgroup_len());
        let tried = self.b.variable(Type::I32);
        self.b.write(tried, first);
        self.repeat_until(|this| {
            let last = this.b.read(tried);
            let next = this.add(last, 1);
            let number = this.with(Op::And, next, SLOTS - 1);
            this.b.write(tried, number);
            let index = this.add(number, SLOT_USERS);
            let users =
                this.b.op(Op::Atomic(workspace, AtomicOp::CompareExchange), (is_first_thread, 0, index, threads, 0));
            let is_taken = this.b.op(Op::INe, (users, 0));
            let goes_on = this.b.op(Op::Any, is_taken);
            this.b.op(Op::Not, goes_on)
        });
        self.b.op(Op::Fence, []);
        self.b.interface_mut().borrowed_as_shared = Some(workspace);
        let number = self.b.read(tried);
        self.group.slot = Some(Slot { workspace, number: self.broadcast_in_group(number) });
    }

    /// The slot is free again once every thread has come here.
    pub(super) fn return_lds_slot(&mut self) {
        let Some(Slot { workspace, number }) = self.group.slot else { return };
        self.b.op(Op::Fence, []);
        let (exists, index) = (self.b.op(Op::LaneExists, []), self.add(number, SLOT_USERS));
        self.b.op(Op::Atomic(workspace, AtomicOp::Sub), (exists, 0, index, 1, Value::NONE));
    }

    pub(super) fn is_first_thread(&mut self) -> Value {
        let index = self.b.builtin(Builtin::LocalInvocationIndex, 0);
        self.b.op(Op::IEq, (index, 0))
    }

    /// Gives every thread the first thread's `value`. The whole workgroup must come here.
    pub(super) fn broadcast_in_group(&mut self, value: Value) -> Value {
        let memory = self.b.interface_mut().memories.push(MemoryDecl::Shared { words: 1 });
        let is_first_thread = self.is_first_thread();
        self.b.op(Op::Store(memory, Align::Word), (is_first_thread, 0, 0, value));
        self.b.op(Op::Barrier, []);
        self.b.typed(Op::Load(memory, Align::Word), Type::I32, (true, 0, 0))
    }
}
