//! Keeps indices into arrays of descriptors in range, and turns them into branches where the device
//! cannot index such an array.

use std::ops::Range;

use smallvec::SmallVec;

use super::Lowerer;
use crate::ir::{Image, Indexing, Interface, Memory, Op, SampleArgs, Type, Value};
use crate::{Feature, ImageDim, Stage};

/// Where lanes differ, sampling up to this many images costs no more than working out gradients and branching.
const FEW_IMAGES: u32 = 4;

type Args = SmallVec<[Value; 10]>;

/// An operand that picks from an array of descriptors.
#[derive(Clone, Copy)]
struct Choice {
    position: usize,
    count: u32,
    indexing: Indexing,
}

fn choices(interface: &Interface, op: Op) -> [Option<Choice>; 2] {
    let position = usize::from(op.is_guarded());
    let memory = op.memory().and_then(|memory| interface.memories[memory].array());
    let image = op.image().map(|image| interface.images[image].array());
    let sampler = op.sampler().map(|sampler| interface.samplers[sampler].array());
    [(position, memory.or(image)), (position + 1, sampler)]
        .map(|(position, array)| array.map(|(binding, indexing)| Choice { position, count: binding.count, indexing }))
}

impl Lowerer<'_> {
    pub(super) fn resource_access(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        if op.memory().is_some() && args[usize::from(op.is_guarded())] == Value::ZERO {
            return self.memory_access(op, ty, args);
        }
        let mut args = Args::from_slice(args);
        let mut to_branch_on = SmallVec::<[Choice; 2]>::new();
        let mut lanes_differ = false;
        for choice in choices(&self.b.interface, op).into_iter().flatten() {
            // Only the device can pick from an array that is sized at run time.
            if args[choice.position] == Value::ZERO || choice.count == 0 {
                continue;
            }
            let index = self.simplifier().op(Op::UMin, (args[choice.position], choice.count - 1));
            args[choice.position] = index;
            let Indexing { dynamic, non_uniform } = choice.indexing;
            if self.b.constant(index).is_some() || self.target.has(dynamic) && self.target.has(non_uniform) {
                continue;
            }
            let is_uniform = self.b.is_dynamically_uniform(index);
            if !(is_uniform && self.target.has(dynamic)) {
                to_branch_on.push(choice);
                lanes_differ |= !is_uniform;
            }
        }
        // A quad must stay together to give a level of detail.
        if lanes_differ && op.needs_quad(&args) && self.b.interface.stage == Stage::Pixel {
            let cases = to_branch_on.iter().fold(1u32, |cases, choice| cases.saturating_mul(choice.count));
            match op {
                Op::Sample(image, _) if cases > FEW_IMAGES => self.spell_out_gradients(image, &mut args),
                _ => return self.try_each(&to_branch_on, op, ty, &args),
            }
        }
        self.branch_on(&to_branch_on, op, ty, &args)
    }

    fn branch_on(&mut self, choices: &[Choice], op: Op, ty: Type, args: &[Value]) -> Value {
        match choices.first() {
            Some(&Choice { position, count, .. }) => self.switch(args[position], 0..count, ty, &mut |this, element| {
                let mut fixed = Args::from_slice(args);
                fixed[position] = this.b.literal(element);
                this.branch_on(&choices[1..], op, ty, &fixed)
            }),
            None if op.image().is_some() => self.image_access(op, ty, args),
            None => self.memory_access(op, ty, args),
        }
    }

    /// Branches to the `case` that `index` picks among `cases`. The recursion is as deep as their count has bits.
    pub(super) fn switch(
        &mut self,
        index: Value,
        cases: Range<u32>,
        ty: Type,
        case: &mut dyn FnMut(&mut Lowerer<'_>, u32) -> Value,
    ) -> Value {
        if cases.len() <= 1 || self.b.is_over_budget() {
            return case(self, cases.start);
        }
        let middle = cases.start.midpoint(cases.end);
        let is_below = self.b.op(Op::ULt, (index, middle));
        let Lowerer { ref mut b, ref mut ranges, target, traffic, paired } = *self;
        b.either(is_below, ty, |b, is_below| {
            let half = if is_below { cases.start..middle } else { middle..cases.end };
            Lowerer { b, ranges, target, traffic, paired }.switch(index, half, ty, case)
        })
    }

    /// The size of a storage buffer. Where a driver would answer for one lane only, it is asked for each in turn.
    pub(super) fn buffer_words(&mut self, memory: Memory, element: Value) -> Value {
        let (b, target) = (&mut *self.b, self.target);
        let can_ask = || {
            [Feature::SubgroupBallot, Feature::SubgroupShuffle].into_iter().all(|feature| target.has(feature))
                && target.subgroup_stages.contains(b.interface.stage.vk_flags())
        };
        if target.quirks().sizes_each_lane || b.is_dynamically_uniform(element) || !can_ask() {
            return b.op(Op::BufferWords(memory), element);
        }
        let (ballot, first) = (b.op(Op::SubgroupBallot, true), b.op(Op::SubgroupFirst, element));
        (0..target.subgroup_size).fold(Value::ZERO, |size, lane| {
            let word = b.extract(ballot, lane as usize / 32);
            let bit = b.op(Op::And, (word, 1u32 << (lane % 32)));
            let (is_inactive, theirs) = (b.op(Op::IEq, (bit, 0)), b.op(Op::SubgroupShuffle, (element, lane)));
            let asked = b.op(Op::Select, (is_inactive, first, theirs));
            let (is_own, answer) = (b.op(Op::IEq, (asked, element)), b.op(Op::BufferWords(memory), asked));
            b.op(Op::Select, (is_own, answer, size))
        })
    }

    /// Makes the access with every descriptor, and keeps the result of the chosen one.
    fn try_each(&mut self, choices: &[Choice], op: Op, ty: Type, args: &[Value]) -> Value {
        let Some((choice, rest)) = choices.split_first() else { return self.image_access(op, ty, args) };
        let mut fixed = Args::from_slice(args);
        let mut result = self.b.bits(ty, 0);
        for element in 0..choice.count {
            if self.b.is_over_budget() {
                break;
            }
            fixed[choice.position] = self.b.literal(element);
            let is_chosen = self.b.op(Op::IEq, (args[choice.position], element));
            let value = self.try_each(rest, op, ty, &fixed);
            result = self.select_each(is_chosen, value, result);
        }
        result
    }

    /// Gives a `Sample` the gradients that its quad would, so that its lanes can branch apart.
    pub(super) fn spell_out_gradients(&mut self, image: Image, args: &mut [Value]) {
        use ImageDim::*;
        let sample = SampleArgs::of(args);
        let has_layer = matches!(self.b.interface.images[image].dim, D1Array | D2Array | CubeArray);
        let axes = self.b.ty(sample.coordinates).components() - usize::from(has_layer);
        // A bias adds to the logarithm of the gradients' length.
        let scale = sample.bias.present().map(|bias| self.b.op(Op::Exp2, bias));
        let [ddx, ddy] = [Op::Ddx(false), Op::Ddy(false)].map(|derivative| {
            let mut slope = |axis: usize| {
                let coordinate = self.b.extract(sample.coordinates, axis);
                let slope = self.b.op(derivative, coordinate);
                scale.map_or(slope, |scale| self.b.op(Op::FMul, (slope, scale)))
            };
            let slopes: SmallVec<[Value; 3]> = (0..axes).map(&mut slope).collect();
            self.b.vector(Type::F32, &slopes)
        });
        args.copy_from_slice(&SampleArgs { bias: Value::NONE, ddx, ddy, ..sample }.in_order());
    }

    /// A select, which for vectors is one for each component.
    pub(super) fn select_each(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        if condition == Value::TRUE {
            return if_true;
        }
        let ty = self.b.ty(if_true);
        let mut component = |at: usize| {
            let arms = (condition, self.b.extract(if_true, at), self.b.extract(if_false, at));
            self.b.op(Op::Select, arms)
        };
        let components: SmallVec<[Value; 4]> = (0..ty.components()).map(&mut component).collect();
        self.b.vector(ty.scalar(), &components)
    }
}
