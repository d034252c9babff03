//! The host invocations that carry one wave, and how they work out the wave's operations.
//!
//! With `size` invocations in the group, invocation `i` carries lanes `i`, `size + i`, and so on.
//! A slice of values here has one for each lane that an invocation carries, or one for them all.

use crate::Stage;
use crate::ir::{Builder, Builtin, Op, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    Single,
    Quad,
    Subgroup(u32),
    /// A run of `size` invocations of a subgroup that is wider than a wave, and so carries several.
    Part {
        size: u32,
        subgroup: u32,
    },
}

impl Group {
    pub fn size(self) -> u32 {
        match self {
            Self::Single => 1,
            Self::Quad => 4,
            Self::Subgroup(size) | Self::Part { size, .. } => size,
        }
    }

    /// The size of the subgroups that a compute pipeline needs.
    pub fn subgroup(self) -> Option<u32> {
        match self {
            Self::Single | Self::Quad => None,
            Self::Subgroup(subgroup) | Self::Part { subgroup, .. } => Some(subgroup),
        }
    }

    /// The place in its subgroup of the group's first invocation.
    pub fn start(self, b: &mut Builder) -> Value {
        let invocation = b.builtin(Builtin::SubgroupLocalInvocationId, 0);
        b.op(Op::And, (invocation, !(self.size() - 1)))
    }

    /// One word of the group's own bits of a ballot.
    fn own_bits(self, b: &mut Builder, mask: Value, word: u32) -> Value {
        let ballot = b.op(Op::SubgroupBallot, mask);
        let Self::Part { size, subgroup } = self else { return b.extract(ballot, word as usize) };
        let words: Vec<Value> = (0..subgroup.div_ceil(32)).map(|word| b.extract(ballot, word as usize)).collect();
        let start = self.start(b);
        let (first, offset) = (b.op(Op::UShr, (start, 5)), b.op(Op::And, (start, 31)));
        let index = b.op(Op::Or, (first, word));
        let bits = pick(b, &words, index);
        if size < 32 { b.op(Op::UBfe, (bits, offset, size)) } else { bits }
    }

    /// This invocation's place in the group.
    pub fn place(self, b: &mut Builder) -> Value {
        if self == Self::Single {
            return Value::ZERO;
        }
        let invocation = b.builtin(Builtin::SubgroupLocalInvocationId, 0);
        b.op(Op::And, (invocation, self.size() - 1))
    }

    /// The bitwise or of a word over the quad.
    fn or_over_quad(b: &mut Builder, value: Value) -> Value {
        [1, 2].into_iter().fold(value, |value, distance| {
            let other = b.op(Op::QuadSwap(distance), value);
            b.op(Op::Or, (value, other))
        })
    }

    pub fn any(self, b: &mut Builder, masks: &[Value]) -> Value {
        let own = masks[1..].iter().fold(masks[0], |any, &mask| b.op(Op::Or, (any, mask)));
        match self {
            Self::Single => own,
            Self::Quad => quad_any(b, own),
            Self::Subgroup(_) => b.op(Op::SubgroupAny, own),
            Self::Part { size, .. } => {
                let bits = (0..size.div_ceil(32)).fold(Value::ZERO, |any, word| {
                    let bits = self.own_bits(b, own, word);
                    b.op(Op::Or, (any, bits))
                });
                b.op(Op::INe, (bits, 0))
            }
        }
    }

    /// One word of the number whose bits are the lanes' masks.
    pub fn ballot(self, b: &mut Builder, masks: &[Value], word: u32) -> Value {
        let size = self.size();
        let mut bits = Value::ZERO;
        for (first_lane, &mask) in (0..).step_by(size as usize).zip(masks) {
            if mask == Value::FALSE || size < 64 && first_lane / 32 != word {
                continue;
            }
            let part = if self.subgroup().is_some() {
                self.own_bits(b, mask, if size < 64 { 0 } else { word })
            } else {
                let (place, bit) = (self.place(b), b.op(Op::Select, (mask, 1, 0)));
                b.op(Op::Shl, (bit, place))
            };
            let shifted = b.op(Op::Shl, (part, first_lane % 32));
            bits = b.op(Op::Or, (bits, shifted));
        }
        if self == Self::Quad && bits != Value::ZERO { Self::or_over_quad(b, bits) } else { bits }
    }

    /// `value` in the invocation at `place`.
    fn shuffle(self, b: &mut Builder, value: Value, place: Value) -> Value {
        match (self, b.constant(place)) {
            _ if b.constant(value).is_some() => value,
            (Self::Single, _) => value,
            (Self::Quad, Some(place)) => b.op(Op::QuadBroadcast(place as u8), value),
            (Self::Quad, None) => {
                let quad = [0, 1, 2, 3].map(|place| b.op(Op::QuadBroadcast(place), value));
                pick(b, &quad, place)
            }
            (Self::Subgroup(_), _) => b.op(Op::SubgroupShuffle, (value, place)),
            (Self::Part { .. }, _) => {
                let start = self.start(b);
                let invocation = b.op(Op::Or, (start, place));
                b.op(Op::SubgroupShuffle, (value, invocation))
            }
        }
    }

    /// Which of an invocation's lanes, and which invocation, `lane` is.
    pub fn split(self, b: &mut Builder, lane: Value) -> (Value, Value) {
        (b.op(Op::UShr, (lane, self.size().ilog2())), b.op(Op::And, (lane, self.size() - 1)))
    }

    /// The value in a lane that the whole group agrees on.
    pub fn read_lane(self, b: &mut Builder, values: &[Value], lane: Value) -> Value {
        let (row, place) = self.split(b, lane);
        let value = pick(b, values, row);
        self.shuffle(b, value, place)
    }

    /// The value at `row` and `place`, which differ between invocations.
    pub fn gather(self, b: &mut Builder, values: &[Value], row: Value, place: Value) -> Value {
        let rows: Vec<Value> = values.iter().map(|&value| self.shuffle(b, value, place)).collect();
        pick(b, &rows, row)
    }

    pub fn read_first(self, b: &mut Builder, values: &[Value], masks: &[Value]) -> Value {
        // An empty word gives -1, which loses to any lane.
        let mut first = b.literal(u32::MAX);
        for word in 0..(masks.len() as u32 * self.size()).div_ceil(32) {
            let bits = self.ballot(b, masks, word);
            let bit = b.op(Op::FindLsb, bits);
            let lane = b.op(Op::Or, (bit, 32 * word));
            first = b.op(Op::UMin, (first, lane));
        }
        let lane = b.op(Op::SMax, (first, 0));
        self.read_lane(b, values, lane)
    }

    pub fn quad_swizzle(self, b: &mut Builder, value: Value, pattern: u8) -> Value {
        let sources = [0, 1, 2, 3].map(|place| pattern >> (2 * place) & 3);
        let distance = sources[0];
        match self {
            Self::Single => value,
            _ if sources == [0, 1, 2, 3] || b.constant(value).is_some() => value,
            _ if sources == [distance; 4] => b.op(Op::QuadBroadcast(distance), value),
            _ if sources == [0, 1, 2, 3].map(|place| place ^ distance) => b.op(Op::QuadSwap(distance), value),
            _ => {
                let mut from = [None; 4];
                let values =
                    sources.map(|at| *from[usize::from(at)].get_or_insert_with(|| b.op(Op::QuadBroadcast(at), value)));
                let place = Self::Quad.place(b);
                pick(b, &values, place)
            }
        }
    }
}

/// `values[index]`, for a power of two of values. Higher bits of the index are ignored.
fn pick(b: &mut Builder, values: &[Value], index: Value) -> Value {
    if values.iter().all(|&value| value == values[0]) {
        return values[0];
    }
    let (low, high) = values.split_at(values.len() / 2);
    let (if_clear, if_set) = (pick(b, low, index), pick(b, high, index));
    let bit = b.op(Op::And, (index, low.len() as u32));
    let is_set = b.op(Op::INe, (bit, 0));
    b.op(Op::Select, (is_set, if_set, if_clear))
}

pub fn quad_any(b: &mut Builder, mask: Value) -> Value {
    if b.constant(mask).is_some() {
        return mask;
    }
    b.op(Op::SubgroupQuadAny, mask)
}

pub fn quad_any_by_swaps(b: &mut Builder, mask: Value) -> Value {
    let bit = b.op(Op::Select, (mask, 1, 0));
    let any = Group::or_over_quad(b, bit);
    b.op(Op::INe, (any, 0))
}

pub fn lane_bit(b: &mut Builder, low: Value, high: Value, lane: Value) -> Value {
    let (is_low, offset) = (b.op(Op::ULt, (lane, 32)), b.op(Op::And, (lane, 31)));
    let word = b.op(Op::Select, (is_low, low, high));
    let lowered = b.op(Op::UShr, (word, offset));
    let bit = b.op(Op::And, (lowered, 1));
    b.op(Op::INe, (bit, 0))
}

pub fn is_live(b: &mut Builder) -> Value {
    let is_helper = b.op(Op::IsHelper, []);
    b.op(Op::Not, is_helper)
}

/// What a wave operation is for a lane that was proved not to depend on its wave.
pub fn lone_lane(b: &mut Builder, op: Op, args: &[Value]) -> Option<Value> {
    let wave_size = b.interface.wave_size?;
    let group = if b.interface.stage == Stage::Pixel { Group::Quad } else { Group::Single };
    let in_workgroup = |b: &mut Builder, op: Op, operand: u32| {
        let index = b.builtin(Builtin::LocalInvocationIndex, 0);
        b.op(op, (index, operand))
    };
    let lane = |b: &mut Builder| match b.interface.stage {
        Stage::Compute => in_workgroup(b, Op::And, wave_size - 1),
        _ => group.place(b),
    };
    Some(match (op, args) {
        (Op::LaneId, _) => lane(b),
        (Op::WaveId, _) if b.interface.workgroup_len() <= wave_size => Value::ZERO,
        (Op::WaveId, _) => in_workgroup(b, Op::UShr, wave_size.ilog2()),
        (Op::LaneExists, _) => Value::TRUE,
        (Op::IsLive, _) => is_live(b),
        (Op::LaneBit, &[low, high]) => {
            let lane = lane(b);
            lane_bit(b, low, high, lane)
        }
        (Op::Ballot(word), _) if b.interface.is_past_wave(word) => Value::ZERO,
        (Op::Ballot(_), &[mask]) => b.op(Op::Select, (mask, -1, 0)),
        (Op::Any | Op::ReadLane | Op::ReadFirst | Op::Shuffle, &[own, ..]) => own,
        (Op::QuadSwizzle(pattern), &[value]) => group.quad_swizzle(b, value, pattern),
        (Op::QuadAny, &[mask]) if group == Group::Quad => quad_any_by_swaps(b, mask),
        (Op::QuadAny, &[mask]) => mask,
        _ => return None,
    })
}
