//! The PS4 Pro's data-parallel primitives, which take an instruction's first source from another lane.

use crate::gcn::isa::{Dpp, LanePattern};
use crate::gcn::lift::{Lifter, WAVE_SIZE};
use crate::ir::{Builder, Op, Value};

const ROW: u32 = 16;

impl Lifter<'_> {
    /// The value that each lane reads from `register`, and whether the lane writes its result.
    #[cold]
    pub(super) fn read_other_lane(&mut self, register: u8, dpp: Dpp) -> (Value, Value) {
        let (value, exec) = (self.vgpr_in_all_lanes(register), self.exec());
        let b = &mut *self.b;
        let lane = b.op(Op::LaneId, []);
        let (source, has_source) = source_lane(b, dpp.pattern, lane);
        let fetch = |b: &mut Builder, offered: Value| match dpp.pattern {
            _ if b.constant(offered).is_some() => offered,
            LanePattern::Quad(pattern) => b.op(Op::QuadSwizzle(pattern), offered),
            _ => b.op(Op::Shuffle, (offered, source)),
        };

        let can_be_read = if dpp.reads_inactive { Value::TRUE } else { exec };
        let (value, mut writes) = if dpp.reads_zero {
            let offered = b.op(Op::Select, (can_be_read, value, 0));
            let fetched = fetch(b, offered);
            (b.op(Op::Select, (has_source, fetched, 0)), Value::TRUE)
        } else {
            let offered = b.op(Op::Select, (can_be_read, 1, 0));
            let fetched = fetch(b, offered);
            let is_active = b.op(Op::INe, (fetched, 0));
            (fetch(b, value), b.op(Op::And, (has_source, is_active)))
        };

        let is_enabled = |lane: &u32| dpp.rows >> (lane / ROW) & dpp.banks >> (lane / 4 % 4) & 1 != 0;
        let enabled: u64 = (0..WAVE_SIZE).filter(is_enabled).map(|lane| 1 << lane).sum();
        if enabled != u64::MAX {
            let is_enabled = b.op(Op::LaneBit, (enabled as u32, (enabled >> 32) as u32));
            writes = b.op(Op::And, (writes, is_enabled));
        }
        (value, writes)
    }
}

/// The lane that `lane` reads, and whether the pattern gives it one. The number is a lane's in any case.
fn source_lane(b: &mut Builder, pattern: LanePattern, lane: Value) -> (Value, Value) {
    use LanePattern::*;
    // Moves within groups of `size` lanes. A shift has no source where a rotation would wrap round.
    let moved = |b: &mut Builder, size: u32, distance: i32, wraps: bool| {
        let (first, place) = (b.op(Op::And, (lane, !(size - 1))), b.op(Op::And, (lane, size - 1)));
        let wanted = b.op(Op::IAdd, (place, distance));
        let wrapped = b.op(Op::And, (wanted, size - 1));
        (b.op(Op::Or, (first, wrapped)), if wraps { Value::TRUE } else { b.op(Op::ULt, (wanted, size)) })
    };
    match pattern {
        Quad(_) => (lane, Value::TRUE),
        RowShiftLeft(lanes) => moved(b, ROW, lanes.into(), false),
        RowShiftRight(lanes) => moved(b, ROW, -i32::from(lanes), false),
        RowRotateRight(lanes) => moved(b, ROW, -i32::from(lanes), true),
        WaveShiftLeft | WaveRotateLeft => moved(b, WAVE_SIZE, 1, pattern == WaveRotateLeft),
        WaveShiftRight | WaveRotateRight => moved(b, WAVE_SIZE, -1, pattern == WaveRotateRight),
        RowMirror => (b.op(Op::Xor, (lane, ROW - 1)), Value::TRUE),
        RowHalfMirror => (b.op(Op::Xor, (lane, ROW / 2 - 1)), Value::TRUE),
        RowXor(lanes) => (b.op(Op::Xor, (lane, u32::from(lanes))), Value::TRUE),
        RowShare(place) => {
            let first = b.op(Op::And, (lane, !(ROW - 1)));
            (b.op(Op::Or, (first, u32::from(place))), Value::TRUE)
        }
        Broadcast15 => {
            let first = b.op(Op::And, (lane, !(ROW - 1)));
            let before = b.op(Op::ISub, (first, 1));
            (b.op(Op::And, (before, WAVE_SIZE - 1)), b.op(Op::ULe, (ROW, lane)))
        }
        Broadcast31 => (b.literal(31), b.op(Op::ULt, (31, lane))),
    }
}
