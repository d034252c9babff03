//! Keeps indices into arrays of descriptors in range, and turns them into branches where the device
//! cannot index such an array.

use smallvec::SmallVec;

use super::Lowerer;
use crate::ir::{Interface, MemoryDecl, Op, Type, Value};
use crate::{Feature, ImageDim};

/// An operand that picks from an array of descriptors.
struct Choice {
    position: usize,
    count: u32,
    /// What the device needs to do the picking.
    feature: Feature,
}

fn choices(interface: &Interface, op: Op) -> [Option<Choice>; 2] {
    let position = usize::from(op.is_guarded());
    let memory = op.memory().and_then(|memory| match interface.memories[memory] {
        MemoryDecl::Storage { binding, .. } => Some((binding, Feature::StorageBufferNonUniformIndexing)),
        MemoryDecl::Uniform { binding, .. } => Some((binding, Feature::UniformBufferNonUniformIndexing)),
        _ => None,
    });
    let image = op.image().map(|image| interface.images[image]).map(|image| {
        let feature = match (image.dim, image.storage) {
            (ImageDim::Buffer, None) => Feature::UniformTexelBufferNonUniformIndexing,
            (ImageDim::Buffer, Some(_)) => Feature::StorageTexelBufferNonUniformIndexing,
            (_, None) => Feature::SampledImageNonUniformIndexing,
            (_, Some(_)) => Feature::StorageImageNonUniformIndexing,
        };
        (image.binding, feature)
    });
    let sampler =
        op.sampler().map(|sampler| (interface.samplers[sampler].binding, Feature::SampledImageNonUniformIndexing));
    [(position, memory.or(image)), (position + 1, sampler)].map(|(position, resource)| {
        resource.map(|(binding, feature)| Choice { position, count: binding.count, feature })
    })
}

/// Past this many descriptors, the device must do the picking, or the shader is refused.
const MAX_BRANCHES: u32 = 256;

impl Lowerer<'_> {
    pub(super) fn resource_access(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        if op.memory().is_some() && args[usize::from(op.is_guarded())] == Value::ZERO {
            return self.memory_access(op, ty, args);
        }
        let mut args = SmallVec::<[Value; 10]>::from_slice(args);
        let choices = choices(&self.b.interface, op);
        let mut branches = 1u32;
        let mut to_branch_on = SmallVec::<[&Choice; 2]>::new();
        for choice in choices.iter().flatten() {
            if args[choice.position] != Value::ZERO {
                let index = self.simplifier().op(Op::UMin, (args[choice.position], choice.count.saturating_sub(1)));
                args[choice.position] = index;
                if self.b.constant(index).is_none() && !self.target.has(choice.feature) {
                    branches = branches.saturating_mul(choice.count);
                    to_branch_on.push(choice);
                }
            }
        }
        let to_branch_on = if branches <= MAX_BRANCHES { &to_branch_on[..] } else { &[] };
        self.branch_on(to_branch_on, op, ty, &args)
    }

    fn branch_on(&mut self, choices: &[&Choice], op: Op, ty: Type, args: &[Value]) -> Value {
        let Some((choice, rest)) = choices.split_first() else {
            return if op.image().is_some() {
                self.image_access(op, ty, args)
            } else {
                self.memory_access(op, ty, args)
            };
        };
        // A quad must stay together to give a level of detail, so it samples every image.
        let in_step = matches!(op, Op::QueryLod(..)) || matches!(op, Op::Sample(..)) && args[6..8] == [Value::NONE; 2];
        let mut fixed = SmallVec::<[Value; 10]>::from_slice(args);
        let mut result = self.b.bits(ty, 0);
        for element in 0..choice.count {
            fixed[choice.position] = self.b.literal(element);
            let is_chosen = self.b.op(Op::IEq, (args[choice.position], element));
            let (ranges, target, paired) = (&mut *self.ranges, self.target, self.paired);
            let condition = if in_step { Value::TRUE } else { is_chosen };
            let value =
                self.b.when(condition, ty, |b| Lowerer { b, ranges, target, paired }.branch_on(rest, op, ty, &fixed));
            if ty != Type::Void {
                result = self.select_each(is_chosen, value, result);
            }
        }
        result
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
