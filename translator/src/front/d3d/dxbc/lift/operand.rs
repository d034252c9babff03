//! Reads and writes operands: indices, swizzles, masks and modifiers.

use super::{Lifter, Vector};
use crate::Stage;
use crate::error::{Error, Result};
use crate::front::d3d::arithmetic::{components, each};
use crate::front::d3d::buffer::Buffer;
use crate::front::d3d::dxbc::decode::{Instruction, Operand};
use crate::front::d3d::dxbc::outline::undeclared;
use crate::front::d3d::dxbc::syntax::File;
use crate::front::d3d::stage::require_stage;
use crate::front::d3d::stage_io::{Bank, Row};
use crate::front::d3d::view::View;
use crate::ir::{Builtin, Op, Value};

const MAX_TEMPS: u32 = 4096;
const ZEROS: Vector = [Value::ZERO; 4];

/// The components of a register that `operand` needs to give the components in `mask`.
pub fn needed(operand: &Operand<'_>, mask: u32) -> u32 {
    each(mask).fold(0, |needed, position| needed | 1 << operand.swizzle(position))
}

pub fn swizzled(operand: &Operand<'_>, register: Vector) -> Vector {
    std::array::from_fn(|position| register[operand.swizzle(position)])
}

pub fn wrong_file(operand: &Operand<'_>) -> Error {
    Error::invalid(format!("{operand} cannot stand here"))
}

/// The built-in behind a register that holds a system value: its components, and the stages that have it.
fn system_register(file: File) -> Option<(Builtin, usize, &'static [Stage])> {
    use Stage::*;
    Some(match file {
        File::ThreadId => (Builtin::GlobalInvocationId, 3, &[Compute]),
        File::GroupId => (Builtin::WorkgroupId, 3, &[Compute]),
        File::ThreadIdInGroup => (Builtin::LocalInvocationId, 3, &[Compute]),
        File::FlatThreadIdInGroup => (Builtin::LocalInvocationIndex, 1, &[Compute]),
        File::PrimitiveId => (Builtin::PrimitiveId, 1, &[Geometry, Hull, Domain, Pixel]),
        File::GsInstanceId => (Builtin::InvocationId, 1, &[Geometry]),
        File::OutputPointId => (Builtin::InvocationId, 1, &[Hull]),
        File::DomainPoint => (Builtin::TessCoord, 3, &[Domain]),
        File::InputCoverage => (Builtin::SampleMask, 1, &[Pixel]),
        File::InnerCoverage => (Builtin::FullyCovered, 1, &[Pixel]),
        _ => return None,
    })
}

impl Lifter<'_> {
    /// The components in `mask` of a source, before its modifiers.
    #[inline(always)]
    pub(super) fn bits(&mut self, operand: &Operand<'_>, mask: u32) -> Result<Vector> {
        let mut values = ZEROS;
        match operand.file {
            File::Temp => {
                let variables = self.temps.register(&mut self.b, temp(operand)?);
                for position in each(mask) {
                    values[position] = self.b.read(variables[operand.swizzle(position)]);
                }
            }
            File::Immediate32 | File::Immediate64 => {
                let words = operand.immediate();
                each(mask).for_each(|position| values[position] = self.b.literal(words[position & (words.len() - 1)]));
            }
            File::ConstantBuffer | File::Input if operand.is_direct() => values = self.unchanging(operand, mask)?,
            _ => values = swizzled(operand, self.register(operand, needed(operand, mask))?),
        }
        Ok(values)
    }

    /// [`Self::bits`], for a register that never changes.
    fn unchanging(&mut self, operand: &Operand<'_>, mask: u32) -> Result<Vector> {
        let (known, mut values, mut missing) = (self.recent_reads.of(operand, self.b.block()), ZEROS, 0);
        for position in each(mask) {
            values[position] = known[operand.swizzle(position)];
            missing |= u32::from(values[position] == Value::NONE) << operand.swizzle(position);
        }
        if missing != 0 {
            let read = self.register(operand, missing)?;
            let known = self.recent_reads.of(operand, self.b.block());
            each(missing).for_each(|component| known[component] = read[component]);
            each(mask).for_each(|position| values[position] = known[operand.swizzle(position)]);
        }
        Ok(values)
    }

    pub(super) fn floats(&mut self, operand: &Operand<'_>, mask: u32) -> Result<Vector> {
        let mut values = self.bits(operand, mask)?;
        if operand.absolute || operand.negate {
            each(mask).for_each(|position| values[position] = self.modify_float(operand, values[position]));
        }
        Ok(values)
    }

    pub(super) fn modify_float(&mut self, operand: &Operand<'_>, value: Value) -> Value {
        let value = if operand.absolute { self.b.op(Op::FAbs, value) } else { value };
        if operand.negate { self.b.op(Op::FNeg, value) } else { value }
    }

    pub(super) fn integers(&mut self, operand: &Operand<'_>, mask: u32) -> Result<Vector> {
        let mut values = self.bits(operand, mask)?;
        for position in each(if operand.absolute || operand.negate { mask } else { 0 }) {
            let value = &mut values[position];
            if operand.absolute {
                let negated = self.b.op(Op::ISub, (0, *value));
                *value = self.b.op(Op::SMax, (*value, negated));
            }
            if operand.negate {
                *value = self.b.op(Op::ISub, (0, *value));
            }
        }
        Ok(values)
    }

    pub(super) fn integer(&mut self, operand: &Operand<'_>) -> Result<Value> {
        Ok(self.integers(operand, 1)?[0])
    }

    pub(super) fn float(&mut self, operand: &Operand<'_>) -> Result<Value> {
        Ok(self.floats(operand, 1)?[0])
    }

    /// The decoder bounds the depth of this recursion.
    pub(super) fn index(&mut self, operand: &Operand<'_>, dimension: usize) -> Result<Value> {
        let offset = operand.offset(dimension);
        let Some(relative) = operand.relative(dimension) else { return Ok(self.b.literal(offset)) };
        let relative = self.integer(&relative)?;
        Ok(if offset == 0 { relative } else { self.b.op(Op::IAdd, (relative, offset)) })
    }

    /// The components in `mask` of a register that is not a plain temporary.
    fn register(&mut self, operand: &Operand<'_>, mask: u32) -> Result<Vector> {
        let mut values = ZEROS;
        match operand.file {
            File::ConstantBuffer => {
                let View::Constants(constants) = self.view(operand)? else { return Err(wrong_file(operand)) };
                let vector = self.index(operand, 1 + usize::from(self.tokens.has_ranges()))?;
                let vector = constants.load(&mut self.b, vector);
                for component in each(mask) {
                    values[component] = self.b.extract(vector, component);
                }
            }
            File::ImmediateConstantBuffer => {
                let constants = self.immediate_constants.ok_or_else(|| Error::invalid("icb is not declared"))?;
                let vector = self.index(operand, 0)?;
                let vector = constants.load(&mut self.b, vector);
                values = components(&mut self.b, vector);
            }
            File::Input | File::InputPoint | File::OutputPoint | File::PatchConstant | File::Output => {
                let (bank, row) = self.stage_register(operand)?;
                for component in each(mask) {
                    values[component] = self.io.read(&mut self.b, bank, row, component as u32)?;
                }
            }
            File::IndexableTemp => {
                let (array, index, declared) = self.array_register(operand)?;
                values = array.load(&mut self.b, index, mask & declared);
            }
            File::ForkInstanceId | File::JoinInstanceId => {
                values = [self.b.literal(self.instance.ok_or_else(|| wrong_file(operand))?); 4];
            }
            File::CycleCounter => return Err(Error::unsupported(operand.file_name())),
            file => {
                let (builtin, count, stages) = system_register(file).ok_or_else(|| wrong_file(operand))?;
                require_stage(&self.b, stages).map_err(|_| wrong_file(operand))?;
                for component in each(mask) {
                    values[component] = self.io.system_input(&mut self.b, builtin, component.min(count - 1) as u8);
                }
            }
        }
        Ok(values)
    }

    /// Writes an instruction's first destination.
    pub(super) fn result(&mut self, inst: &Instruction<'_>, values: Vector) -> Result<()> {
        self.write_saturating(inst, &inst.operands[0], values)
    }

    /// Writes a destination, after the instruction's `_sat`.
    pub(super) fn write_saturating(
        &mut self,
        inst: &Instruction<'_>,
        operand: &Operand<'_>,
        mut values: Vector,
    ) -> Result<()> {
        if inst.saturates() {
            each(operand.mask()).for_each(|component| values[component] = self.b.op(Op::Saturate, values[component]));
        }
        self.write(operand, values)
    }

    #[inline]
    pub(super) fn write(&mut self, operand: &Operand<'_>, values: Vector) -> Result<()> {
        if operand.file != File::Temp {
            return self.store_register(operand, values);
        }
        let variables = self.temps.register(&mut self.b, temp(operand)?);
        each(operand.mask()).for_each(|component| self.b.write(variables[component], values[component]));
        Ok(())
    }

    /// Writes a register that is not a plain temporary.
    fn store_register(&mut self, operand: &Operand<'_>, values: Vector) -> Result<()> {
        let mask = operand.mask();
        match operand.file {
            File::Output => {
                let (bank, row) = self.stage_register(operand)?;
                each(mask).try_for_each(|at| self.io.write(&mut self.b, bank, row, at as u32, values[at]))
            }
            File::IndexableTemp => {
                let (array, index, declared) = self.array_register(operand)?;
                array.store(&mut self.b, index, mask & declared, values)
            }
            File::Depth | File::DepthGreater | File::DepthLess => {
                self.io.write_unnumbered(&mut self.b, Builtin::FragDepth, values[0])
            }
            File::OutputCoverage => self.io.write_unnumbered(&mut self.b, Builtin::SampleMask, values[0]),
            File::StencilRef => self.io.write_unnumbered(&mut self.b, Builtin::FragStencilRef, values[0]),
            File::Null => Ok(()),
            _ => Err(wrong_file(operand)),
        }
    }

    pub(super) fn stage_register(&mut self, operand: &Operand<'_>) -> Result<(Bank, Row)> {
        let vertex = if operand.dimensions == 2 { Some(self.index(operand, 0)?) } else { None };
        let bank = match (operand.file, vertex) {
            (File::Input | File::InputPoint, _) => Bank::Input(vertex),
            (File::OutputPoint, Some(vertex)) => Bank::OutputPoint(vertex),
            (File::Output, None) if self.instance.is_none() => Bank::Output,
            (File::Output | File::PatchConstant, None) => Bank::Patch,
            _ => return Err(wrong_file(operand)),
        };
        let register = self.index(operand, vertex.is_some().into())?;
        // Compilers do not declare every range that they index.
        let candidates = Some(self.indexable[operand.file as usize]).filter(|&mask| mask != 0).unwrap_or(u32::MAX);
        Ok((bank, Row { register, candidates }))
    }

    /// An indexable temporary's memory, the register's first word in it, and the components that it has.
    fn array_register(&mut self, operand: &Operand<'_>) -> Result<(Buffer, Value, u32)> {
        let array = self.array(operand)?;
        let register = self.index(operand, 1)?;
        Ok((array, array.word_index(&mut self.b, register, Value::ZERO), (1 << (array.stride / 4)) - 1))
    }

    fn array(&self, operand: &Operand<'_>) -> Result<Buffer> {
        let known = self.arrays.get(&(operand.file as u8, operand.offset(0)));
        known.map(|&(array, _)| array).ok_or_else(|| undeclared(operand))
    }

    /// The register that a resource's operand picks within its space.
    pub(super) fn resource_register(&mut self, operand: &Operand<'_>) -> Result<Value> {
        self.index(operand, self.tokens.has_ranges().into())
    }

    /// The resource, sampler or group-shared memory that an operand names.
    pub(super) fn view(&mut self, operand: &Operand<'_>) -> Result<View> {
        if operand.file == File::Shared {
            return self.array(operand).map(View::Buffer);
        }
        let (range, register) = (self.outline.range_of(operand)?, self.resource_register(operand)?);
        Ok(self.ranges[range].view(&mut self.b, register))
    }
}

#[inline(always)]
fn temp(operand: &Operand<'_>) -> Result<u32> {
    let register = operand.offset(0);
    if register < MAX_TEMPS { Ok(register) } else { Err(Error::too_large("temporary registers", MAX_TEMPS as usize)) }
}
