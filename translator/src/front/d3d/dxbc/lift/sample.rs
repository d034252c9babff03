//! Samples, gathers and questions about resources.

use super::operand::{swizzled, wrong_file};
use super::{Lifter, Vector};
use crate::error::Result;
use crate::front::d3d::arithmetic::reciprocal;
use crate::front::d3d::dxbc::decode::{Instruction, Operand};
use crate::front::d3d::dxbc::syntax::{File, Opcode};
use crate::front::d3d::misplaced;
use crate::front::d3d::stage::require_stage;
use crate::front::d3d::texture::{Level, Lookup, SamplerState, Texture, sample_position};
use crate::front::d3d::view::View;
use crate::ir::{Builder, Op, Type, Value};
use crate::{ImageDim, Stage};

/// The forms of `resinfo`'s result, after plain floats.
const RECIPROCAL: u32 = 1;
const INTEGER: u32 = 2;

impl Lifter<'_> {
    pub(super) fn texture(&mut self, operand: &Operand<'_>) -> Result<Texture> {
        let View::Texture(texture) = self.view(operand)? else { return Err(wrong_file(operand)) };
        Ok(texture)
    }

    fn sampler(&mut self, operand: &Operand<'_>) -> Result<SamplerState> {
        let View::Sampler(sampler) = self.view(operand)? else { return Err(wrong_file(operand)) };
        Ok(sampler)
    }

    pub(super) fn sample(&mut self, inst: &Instruction<'_>) -> Result<()> {
        use Opcode::*;
        let has_offset = matches!(inst.opcode, Gather4Po | Gather4PoC);
        let [resource, sampler, rest @ ..] = &inst.operands[2 + usize::from(has_offset)..] else {
            return Err(misplaced());
        };
        let texture = self.texture(resource)?;
        let mut offset = inst.offset.map(|texels| self.b.literal(texels));
        if has_offset {
            let [x, y, ..] = self.integers(&inst.operands[2], 0b11)?;
            offset = [x, y, Value::ZERO];
        }
        let lookup = Lookup {
            sampler: self.sampler(sampler)?,
            coordinates: self.floats(&inst.operands[1], (1 << texture.coordinate_count()) - 1)?,
            offset,
            compare: if inst.compares() { Some(self.float(&rest[0])?) } else { None },
        };
        let (level, used) = match inst.opcode {
            Sample => (Level::FromQuad, 0),
            SampleC => (Level::FromQuad, 1),
            SampleB => (Level::Bias(self.float(&rest[0])?), 1),
            SampleL => (Level::Exact(self.float(&rest[0])?), 1),
            SampleCLz => (Level::Exact(Value::ZERO), 1),
            SampleD => (Level::Gradients(self.floats(&rest[0], 0b111)?, self.floats(&rest[1], 0b111)?), 2),
            _ => {
                let channel = sampler.swizzle(0) as u8;
                return self.read_texture(inst, resource, &texture, |b, texture| texture.gather(b, &lookup, channel));
            }
        };
        if matches!(level, Level::FromQuad | Level::Bias(_)) {
            require_stage(&self.b, &[Stage::Pixel])?;
        }
        let min_level = rest.get(used).map(|clamp| self.float(clamp)).transpose()?;
        self.read_texture(inst, resource, &texture, |b, texture| texture.sample(b, &lookup, level, min_level))
    }

    /// Writes the texel that `read` gives, and its status if the instruction reports one.
    pub(super) fn read_texture(
        &mut self,
        inst: &Instruction<'_>,
        resource: &Operand<'_>,
        texture: &Texture,
        read: impl Fn(&mut Builder, &Texture) -> Result<Vector>,
    ) -> Result<()> {
        let texel = read(&mut self.b, texture)?;
        self.result(inst, swizzled(resource, texel))?;
        let Some(destination) = inst.wanted_status() else { return Ok(()) };
        let status = texture.status(&mut self.b, self.target, read)?;
        self.write(destination, [status; 4])
    }

    pub(super) fn query(&mut self, inst: &Instruction<'_>) -> Result<()> {
        const ZERO: Value = Value::ZERO;
        let operands = inst.operands;
        let resource = &operands[if matches!(inst.opcode, Opcode::Resinfo | Opcode::Lod) { 2 } else { 1 }];
        let values = match inst.opcode {
            Opcode::Resinfo => self.texture_size(resource, &operands[1], inst.field())?,
            Opcode::Bufinfo => match self.view(resource)? {
                View::Buffer(buffer) if resource.file != File::Shared => [buffer.size(&mut self.b)?; 4],
                View::Texture(texture) if texture.dim == ImageDim::Buffer => [texture.size(&mut self.b, ZERO)[0]; 4],
                _ => return Err(wrong_file(resource)),
            },
            Opcode::Lod => {
                require_stage(&self.b, &[Stage::Pixel])?;
                let (texture, sampler) = (self.texture(resource)?, self.sampler(&operands[3])?);
                let coordinates = self.floats(&operands[1], 0b111)?;
                let [clamped, unclamped] = texture.level_of_detail(&mut self.b, sampler, coordinates)?;
                [clamped, unclamped, ZERO, ZERO]
            }
            Opcode::Sampleinfo => {
                let samples = self.samples(resource)?;
                [if inst.field() == 1 { samples } else { self.b.typed(Op::UToF, Type::F32, samples) }, ZERO, ZERO, ZERO]
            }
            Opcode::Samplepos => {
                let (samples, sample) = (self.samples(resource)?, self.integer(&operands[2])?);
                let [x, y] = sample_position(&mut self.b, samples, sample);
                [x, y, ZERO, ZERO]
            }
            _ => return Err(misplaced()),
        };
        self.result(inst, swizzled(resource, values))
    }

    fn texture_size(&mut self, resource: &Operand<'_>, level: &Operand<'_>, form: u32) -> Result<Vector> {
        let (texture, level) = (self.texture(resource)?, self.integer(level)?);
        let mut size = texture.size(&mut self.b, level);
        if form != INTEGER {
            size = size.map(|count| self.b.typed(Op::UToF, Type::F32, count));
        }
        if form == RECIPROCAL {
            size[..texture.extents()].iter_mut().for_each(|extent| *extent = reciprocal(&mut self.b, *extent));
        }
        Ok(size)
    }

    fn samples(&mut self, resource: &Operand<'_>) -> Result<Value> {
        if resource.file == File::Rasterizer {
            return Ok(self.b.literal(self.rasterizer_samples));
        }
        Ok(self.texture(resource)?.samples(&mut self.b))
    }
}
