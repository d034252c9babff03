//! Wave operations. A wave is the host's subgroup, unless `d3d::waves` changes that later.
//!
//! Direct3D leaves helper pixels out of them and Vulkan may not, so a helper gives the value that
//! changes nothing. From the first loop on, helpers count where no other pixel is left, or a loop that waits its
//! turn would never end.

use super::number::Number;
use super::scalar::same_bits;
use super::{Call, Item, Lifter, unknown, wrong_type};
use crate::Stage;
use crate::error::Result;
use crate::front::d3d::arithmetic::components;
use crate::front::d3d::dxil::bitcode::Scalar;
use crate::front::d3d::dxil::opcode::Opcode;
use crate::front::d3d::misplaced;
use crate::front::d3d::waves::neutral;
use crate::ir::{Builder, Builtin, Op, ReduceOp, Scan, SsaBuilder, Value};

type Mask = [Value; 4];

/// The lanes that take part in an operation: the active ones for which this is true.
#[derive(Clone, Copy)]
struct Lanes(Value);

impl Lanes {
    fn and(self, b: &mut Builder, condition: Value) -> Self {
        Self(b.op(Op::And, (self.0, condition)))
    }

    fn any(self, b: &mut Builder, condition: Value) -> Value {
        let counted = self.and(b, condition).0;
        b.op(Op::SubgroupAny, counted)
    }

    fn all(self, b: &mut Builder, condition: Value) -> Value {
        let fails = b.op(Op::Not, condition);
        let any_fails = self.any(b, fails);
        b.op(Op::Not, any_fails)
    }

    fn ballot(self, b: &mut Builder) -> Mask {
        let ballot = b.op(Op::SubgroupBallot, self.0);
        components(b, ballot)
    }

    fn first(self, b: &mut Builder) -> Value {
        let mask = self.ballot(b);
        (0..).zip(mask).fold(b.literal(u32::MAX), |first, (position, word)| {
            // An empty word gives -1, which stays the largest.
            let bit = b.op(Op::FindLsb, word);
            let lane = b.op(Op::Or, (bit, 32 * position));
            b.op(Op::UMin, (first, lane))
        })
    }

    fn is_first(self, b: &mut Builder) -> Value {
        if self.0 == Value::TRUE {
            return b.op(Op::SubgroupElect, []);
        }
        let lanes = (self.first(b), lane_index(b));
        b.op(Op::IEq, lanes)
    }

    fn read_first(self, b: &mut Builder, number: Number) -> Number {
        if self.0 == Value::TRUE {
            return number.moved(b, |b, word| b.op(Op::SubgroupFirst, word));
        }
        let first = self.first(b);
        let is_empty = b.op(Op::IEq, (first, u32::MAX));
        number.moved(b, |b, word| {
            let word = b.op(Op::SubgroupShuffle, (word, first));
            b.op(Op::Select, (is_empty, 0, word))
        })
    }

    /// How many there are in `among`, or with `Exclusive` how many of those come before this one.
    fn count(self, b: &mut Builder, scan: Scan, among: Option<Mask>) -> Value {
        let mask = self.ballot(b);
        (0..4).fold(Value::ZERO, |count, position| {
            let mut word = among.map_or(mask[position], |among| b.op(Op::And, (mask[position], among[position])));
            if scan == Scan::Exclusive {
                let (lane, start) = (lane_index(b), 32 * position as u32);
                let end = b.op(Op::UMin, (lane, start + 32));
                let end = b.op(Op::UMax, (end, start));
                let before = b.op(Op::ISub, (end, start));
                word = b.op(Op::UBfe, (word, 0, before));
            }
            let bits = b.op(Op::BitCount, word);
            b.op(Op::IAdd, (count, bits))
        })
    }

    /// The result is in the type that holds the number.
    fn reduce(self, b: &mut Builder, op: ReduceOp, scan: Scan, number: Number) -> Value {
        let value = number.extended(b, matches!(op, ReduceOp::SMin | ReduceOp::SMax));
        let ty = if number.ty == Scalar::I1 { Scalar::I32 } else { number.ty }.held_in();
        let neutral = neutral(b, op, ty);
        let counted = b.typed(Op::Select, ty, (self.0, value, neutral));
        b.typed(Op::SubgroupReduce(op, scan), ty, counted)
    }
}

fn lane_index(b: &mut Builder) -> Value {
    b.builtin(Builtin::SubgroupLocalInvocationId, 0)
}

/// Runs `body` once for each set of lanes that have the same `key`. It is told whether this lane is in that set.
fn for_each_set<T>(b: &mut SsaBuilder, key: &[Number], body: impl FnOnce(&mut Builder, Value) -> T) -> T {
    let (head, after) = (b.new_block(), b.new_block());
    b.jump(head);
    b.begin_open(head);
    let in_set = key.iter().fold(Value::TRUE, |so_far, &part| {
        let first = Lanes(Value::TRUE).read_first(b, part);
        let same = same_bits(b, part, first);
        b.op(Op::And, (so_far, same))
    });
    let result = body(b, in_set);
    b.branch(in_set, after, head);
    b.begin(after);
    result
}

impl Lifter<'_> {
    pub(super) fn wave_intrinsic(&mut self, call: &Call<'_>) -> Result<Item> {
        use Opcode::*;
        let (lanes, b) = (self.counted_lanes(), &mut self.b);
        let number = match call.opcode {
            WaveGetLaneIndex => Number::int(lane_index(b)),
            WaveGetLaneCount => Number::int(b.builtin(Builtin::SubgroupSize, 0)),
            WaveIsFirstLane => Number::bool(lanes.is_first(b)),
            WaveAnyTrue => Number::bool(lanes.any(b, call.args[0])),
            WaveAllTrue => Number::bool(lanes.all(b, call.args[0])),
            WaveActiveAllEqual => {
                let (own, first) = (call.number(0), lanes.read_first(b, call.number(0)));
                let equal =
                    if own.ty.is_float() { b.op(Op::FEq, (own.value, first.value)) } else { same_bits(b, own, first) };
                Number::bool(lanes.all(b, equal))
            }
            WaveActiveBallot => return Ok(Item::fields(Scalar::I32, &lanes.and(b, call.args[0]).ballot(b))),
            WaveReadLaneAt => call.number(0).moved(b, |b, word| b.op(Op::SubgroupShuffle, (word, call.args[1]))),
            WaveReadLaneFirst => lanes.read_first(b, call.number(0)),
            WaveAllBitCount => Number::int(lanes.and(b, call.args[0]).count(b, Scan::All, None)),
            WavePrefixBitCount => Number::int(lanes.and(b, call.args[0]).count(b, Scan::Exclusive, None)),
            WaveMultiPrefixBitCount => {
                Number::int(lanes.and(b, call.args[0]).count(b, Scan::Exclusive, Some(call.array(1))))
            }
            WaveMatch => {
                let mask = for_each_set(b, &[call.number(0)], |b, in_set| lanes.and(b, in_set).ballot(b));
                return Ok(Item::fields(Scalar::I32, &mask));
            }
            _ => self.reduction(call, lanes)?,
        };
        Ok(number.into())
    }

    fn counted_lanes(&mut self) -> Lanes {
        if self.io.stage() != Stage::Pixel || self.module.attributes.contains_key("waveops-include-helper-lanes") {
            return Lanes(Value::TRUE);
        }
        let is_helper = self.b.op(Op::IsHelper, []);
        let is_live = self.b.op(Op::Not, is_helper);
        if !self.has_met_loop {
            return Lanes(is_live);
        }
        let only_helpers = Lanes(Value::TRUE).all(&mut self.b, is_helper);
        Lanes(self.b.op(Op::Or, (is_live, only_helpers)))
    }

    fn reduction(&mut self, call: &Call<'_>, lanes: Lanes) -> Result<Number> {
        use ReduceOp::*;
        let (number, last) = (call.number(0), call.args.len() - 1);
        let (choices, code): (&[_], _) = match call.opcode {
            Opcode::WaveActiveOp | Opcode::WavePrefixOp if self.constant(call, last) == 0 => {
                (&[IAdd, IMul, SMin, SMax], 1)
            }
            Opcode::WaveActiveOp | Opcode::WavePrefixOp => (&[IAdd, IMul, UMin, UMax], 1),
            Opcode::WaveActiveBit => (&[And, Or, Xor], 1),
            Opcode::WaveMultiPrefixOp => (&[IAdd, And, Or, Xor, IMul], 5),
            _ => return Err(misplaced()),
        };
        let code = self.constant(call, code);
        let op = match *choices.get(code as usize).ok_or_else(|| unknown("wave operation", code))? {
            op if !number.ty.is_float() => op,
            IAdd => FAdd,
            IMul => FMul,
            SMin | UMin => FMin,
            SMax | UMax => FMax,
            _ => return Err(wrong_type()),
        };
        let b = &mut self.b;
        let value = match call.opcode {
            Opcode::WaveMultiPrefixOp => {
                // The bits of lanes that take no part do not tell two sets apart.
                let (active, given) = (lanes.ballot(b), call.array::<4>(1));
                let key = [0, 1, 2, 3].map(|word| Number::int(b.op(Op::And, (given[word], active[word]))));
                for_each_set(b, &key, |b, in_set| lanes.and(b, in_set).reduce(b, op, Scan::Exclusive, number))
            }
            Opcode::WavePrefixOp => lanes.reduce(b, op, Scan::Exclusive, number),
            _ => lanes.reduce(b, op, Scan::All, number),
        };
        Ok(self.rounded(number.ty, value))
    }
}
