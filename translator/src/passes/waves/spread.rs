//! How a number is spread over the lanes of a workgroup: which tells whether two lanes' indices can meet.

use crate::ir::{Builtin, Io, Op, Program, Value};
use crate::passes::ranges::Ranges;

/// How many instructions one question looks at.
const FUEL: u32 = 48;

/// The low `bits` of the number are those of `steps · id + offset`, where `id` is the lane's place in its workgroup.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    steps: [u32; 3],
    offset: u32,
    bits: u32,
}

impl Spread {
    /// Nothing is known.
    pub const ANY: Self = Self { steps: [0; 3], offset: 0, bits: 0 };

    pub fn of(program: &Program, ranges: &mut Ranges, phi_args: &PhiArgs<'_>, value: Value) -> Self {
        Search { program, ranges, phi_args, guesses: Vec::new(), fuel: FUEL }.spread(value)
    }

    /// Whether `words` from this index on in one lane can overlap `other_words` from `other` on in another of its wave.
    pub fn can_meet(self, words: u32, other: Self, other_words: u32, program: &Program) -> bool {
        let bits = self.bits.min(other.bits).min(self.agreement(other.steps));
        let (mask, wave) = (!u32::MAX.unbounded_shl(bits), program.interface.wave_size.unwrap_or(1) as i32);
        let [width, height, depth] = program.interface.workgroup_size.map(|size| size as i32);
        let lead = self.offset.wrapping_sub(other.offset).wrapping_add(words - 1);
        let meets = |apart: [i32; 3]| {
            let distance = self.steps.iter().zip(apart).map(|(step, apart)| step.wrapping_mul(apart as u32));
            distance.fold(lead, u32::wrapping_add) & mask < words + other_words - 1
        };
        let rows = (1 - depth..depth).flat_map(|z| (1 - height..height).map(move |y| (y, z)));
        rows.into_iter().any(|(y, z)| {
            let start = (z * height + y) * width;
            let mut in_wave = (1 - width).max(1 - wave - start)..width.min(wave - start);
            in_wave.any(|x| [x, y, z] != [0; 3] && meets([x, y, z]))
        })
    }

    /// The least and the greatest of a number below 2^30, over the lanes whose ids are below `counts`.
    pub fn bounds(self, counts: [u32; 3]) -> Option<(u32, u32)> {
        let mut reaches = self.steps.iter().zip(counts).map(|(step, count)| step.checked_mul(count.saturating_sub(1)));
        let last = reaches.try_fold(self.offset, |sum, reach| sum.checked_add(reach?))?;
        (self.bits >= 30 && last < 1 << 30).then_some((self.offset, last))
    }

    /// The number of low bits in which the steps equal `steps`.
    fn agreement(self, steps: [u32; 3]) -> u32 {
        self.steps.iter().zip(steps).fold(0, |differ, (a, b)| differ | a ^ b).trailing_zeros()
    }

    /// What holds of both.
    fn either(self, other: Self) -> Self {
        let offsets = (self.offset ^ other.offset).trailing_zeros();
        Self { bits: self.bits.min(other.bits).min(self.agreement(other.steps)).min(offsets), ..self }
    }

    fn plus(self, other: Self) -> Self {
        let steps = std::array::from_fn(|axis| self.steps[axis].wrapping_add(other.steps[axis]));
        Self { steps, offset: self.offset.wrapping_add(other.offset), bits: self.bits.min(other.bits) }
    }

    fn times(self, factor: u32) -> Self {
        let (steps, offset) = (self.steps.map(|step| step.wrapping_mul(factor)), self.offset.wrapping_mul(factor));
        Self { steps, offset, bits: (self.bits + factor.trailing_zeros()).min(32) }
    }

    fn shifted_right(self, count: u32) -> Self {
        match self.bits.checked_sub(count).filter(|_| self.agreement([0; 3]) >= count) {
            Some(bits) => Self { steps: self.steps.map(|step| step >> count), offset: self.offset >> count, bits },
            None => Self::ANY,
        }
    }
}

/// Gives what a phi merges, with what it has on entry to its block first.
pub type PhiArgs<'a> = dyn Fn(Value) -> Vec<Value> + 'a;

struct Search<'a> {
    program: &'a Program,
    ranges: &'a mut Ranges,
    phi_args: &'a PhiArgs<'a>,
    /// The phis that are being worked out, and what is assumed of each meanwhile.
    guesses: Vec<(Value, Spread)>,
    fuel: u32,
}

impl Search<'_> {
    fn spread(&mut self, value: Value) -> Spread {
        let Some(fuel) = self.fuel.checked_sub(1) else { return Spread::ANY };
        self.fuel = fuel;
        let (program, args) = (self.program, self.program.args(value));
        let constant = args.get(1).and_then(|&arg| program.constant(arg)).map(|bits| bits as u32);
        let [width, height, _] = program.interface.workgroup_size;
        let exact = |steps: [u32; 3], offset: u32| Spread { steps, offset, bits: 32 };
        match (program.op_of(value), constant) {
            (Op::Const(offset), _) => exact([0; 3], offset),
            (Op::Input(Io::Builtin(Builtin::LocalInvocationId), axis), _) => {
                exact([0, 1, 2].map(|other| u32::from(other == axis)), 0)
            }
            (Op::Input(Io::Builtin(Builtin::LocalInvocationIndex), _), _) => exact([1, width, width * height], 0),
            (Op::IAdd, _) => self.spread(args[0]).plus(self.spread(args[1])),
            (Op::Or, _) if self.ranges.of(program, args[0]).maybe & self.ranges.of(program, args[1]).maybe == 0 => {
                self.spread(args[0]).plus(self.spread(args[1]))
            }
            (Op::ISub, _) => self.spread(args[0]).plus(self.spread(args[1]).times(u32::MAX)),
            (Op::IMul, Some(factor)) => self.spread(args[0]).times(factor),
            (Op::Shl, Some(count @ ..32)) => self.spread(args[0]).times(1 << count),
            (Op::UShr, Some(count @ ..32)) => self.spread(args[0]).shifted_right(count),
            (Op::And, Some(mask)) if mask & 1 != 0 => {
                let whole = self.spread(args[0]);
                Spread { bits: whole.bits.min(mask.trailing_ones()), ..whole }
            }
            (Op::Select, _) => self.spread(args[1]).either(self.spread(args[2])),
            (Op::Phi, _) => self.phi(value),
            _ => Spread { bits: self.ranges.of(program, value).zeros(), ..Spread::ANY },
        }
    }

    /// Weakens what holds of the first operand until the others, given that, keep it.
    fn phi(&mut self, phi: Value) -> Spread {
        if let Some(&(_, guess)) = self.guesses.iter().find(|&&(known, _)| known == phi) {
            return guess;
        }
        let args = (self.phi_args)(phi);
        let Some((&first, rest)) = args.split_first() else { return Spread::ANY };
        let mut guess = self.spread(first);
        loop {
            self.guesses.push((phi, guess));
            let kept = rest.iter().fold(guess, |kept, &arg| kept.either(self.spread(arg)));
            self.guesses.pop();
            if std::mem::replace(&mut guess, kept) == kept {
                return guess;
            }
        }
    }
}
