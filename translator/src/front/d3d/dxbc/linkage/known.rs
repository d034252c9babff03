//! The temporaries whose values follow from the class instances alone.

use rustc_hash::FxHashMap;

use crate::front::d3d::arithmetic::each;
use crate::front::d3d::class::ClassInstance;
use crate::front::d3d::dxbc::decode::{Instruction, Operand};
use crate::front::d3d::dxbc::syntax::{File, Opcode};

/// What holds at one place in the code, whichever way leads there.
#[derive(Clone, PartialEq)]
pub struct Known(
    /// By register and component. `None` if no way leads there.
    Option<FxHashMap<(u32, usize), u32>>,
);

impl Known {
    pub const UNREACHED: Self = Self(None);

    pub fn nothing() -> Self {
        Self(Some(FxHashMap::default()))
    }

    pub fn is_reached(&self) -> bool {
        self.0.is_some()
    }

    pub fn count(&self) -> usize {
        self.0.as_ref().map_or(0, FxHashMap::len)
    }

    /// Adds another way that leads here.
    pub fn join(&mut self, other: &Self) {
        match (&mut self.0, &other.0) {
            (Some(own), Some(other)) => own.retain(|key, value| other.get(key) == Some(value)),
            (None, _) => self.clone_from(other),
            (_, None) => {}
        }
    }

    /// Notes the value of the first component that `operand` reads.
    pub fn learn(&mut self, operand: &Operand<'_>, value: u32) {
        if let (Some(values), File::Temp) = (&mut self.0, operand.file) {
            values.insert((operand.offset(0), operand.swizzle(0)), value);
        }
    }

    pub fn index(&self, operand: &Operand<'_>, dimension: usize, instances: &[ClassInstance<'_>]) -> Option<u32> {
        let relative = operand.relative(dimension).map_or(Some(0), |relative| self.source(&relative, 0, instances))?;
        Some(relative.wrapping_add(operand.offset(dimension)))
    }

    /// What a `this` operand reads for one component, before its modifiers.
    pub fn this(&self, operand: &Operand<'_>, position: usize, instances: &[ClassInstance<'_>]) -> Option<u32> {
        let instance = instances.get(self.index(operand, 0, instances)? as usize)?;
        let &ClassInstance { constant_buffer, first_vector, first_texture, first_sampler, .. } = instance;
        Some([constant_buffer, first_vector, first_texture, first_sampler][operand.swizzle(position)])
    }

    fn source(&self, operand: &Operand<'_>, position: usize, instances: &[ClassInstance<'_>]) -> Option<u32> {
        match operand.file {
            _ if operand.negate || operand.absolute => None,
            File::Temp => self.0.as_ref()?.get(&(operand.offset(0), operand.swizzle(position))).copied(),
            File::Immediate32 => operand.immediate().iter().cycle().nth(position).copied(),
            File::This => self.this(operand, position, instances),
            _ => None,
        }
    }

    /// Steps over an instruction that does not branch. Compilers only copy and add the parts of a `this`.
    pub fn step(&mut self, inst: &Instruction<'_>, instances: &[ClassInstance<'_>]) {
        let results: [_; 4] = std::array::from_fn(|position| {
            let source = |operand: usize| self.source(&inst.operands[operand], position, instances);
            match inst.opcode {
                Opcode::Mov if !inst.saturates() => source(1),
                Opcode::Iadd => Some(source(1)?.wrapping_add(source(2)?)),
                _ => None,
            }
        });
        let Some(values) = &mut self.0 else { return };
        let count = inst.info.shape.iter().take_while(|letter| letter.eq_ignore_ascii_case(&b'd')).count();
        let destinations = inst.status.into_iter().chain(inst.operands).take(count);
        for destination in destinations.filter(|destination| destination.file == File::Temp) {
            for component in each(destination.mask()) {
                let key = (destination.offset(0), component);
                match results[component] {
                    Some(value) => values.insert(key, value),
                    None => values.remove(&key),
                };
            }
        }
    }
}
