//! Handles, and the loads, stores, atomic operations, samples and queries that go through them.

use super::number::Number;
use super::{Call, Item, Kind, Lifter, quad, unknown, wrong_type};
use crate::error::{Error, Result};
use crate::front::d3d::arithmetic::{components, each};
use crate::front::d3d::body::Body;
use crate::front::d3d::buffer::{Buffer, Constants};
use crate::front::d3d::dxil::bitcode::Scalar;
use crate::front::d3d::dxil::opcode::Opcode;
use crate::front::d3d::dxil::outline::Origin;
use crate::front::d3d::misplaced;
use crate::front::d3d::range::{Declared, Range, Shape, View};
use crate::front::d3d::stage_io::require_stage;
use crate::front::d3d::texture::{Level, Lookup, SamplerState, Texture, sample_position};
use crate::ir::{AtomicOp, Builder, Op, Texel, Value};
use crate::{ImageDim, Stage, Target};

/// Leaves room to add an offset into a structure, and those of four components.
const MAX_START_BYTE: u32 = u32::MAX - (1 << 16);
const MAX_STRIDE: u32 = 2048;

/// A structure of 16-bit numbers may end in the middle of a word. Its buffer is declared as a raw one.
pub fn declare(b: &mut Builder, range: &Range, body: &Body<'_>, target: &Target) -> Result<Declared> {
    let shape = match range.shape {
        Shape::Buffer { stride: stride @ ..=MAX_STRIDE } if stride % 4 == 2 => Shape::Buffer { stride: 0 },
        shape => shape,
    };
    Range { shape, ..*range }.declare(b, body, target)
}

fn wrong_resource() -> Error {
    Error::invalid("the resource is of the wrong kind")
}

impl Lifter<'_> {
    pub(super) fn handle(&mut self, call: &Call<'_>) -> Result<Item> {
        let origin = call.result.and_then(|id| self.outline.handles.get(&id)).ok_or_else(wrong_type)?;
        let position = match call.opcode {
            Opcode::CreateHandle => 2,
            Opcode::CreateHandleFromBinding => 1,
            _ => 0,
        };
        Ok(Item::new(Kind::Handle(*origin), call.args[position]))
    }

    /// The position among the entry's ranges of a handle operand.
    fn range(&self, call: &Call<'_>, position: usize) -> Result<usize> {
        match self.frame.item(call.operands[position])?.kind {
            Kind::Handle(Origin::Range(range)) => Ok(range),
            _ => Err(Error::invalid("a handle from a heap is used before it is annotated")),
        }
    }

    fn view(&mut self, call: &Call<'_>, position: usize) -> Result<View> {
        Ok(self.ranges[self.range(call, position)?].view(&mut self.b, call.args[position]))
    }

    fn texture(&mut self, call: &Call<'_>) -> Result<Texture> {
        if let View::Texture(texture) = self.view(call, 0)? { Ok(texture) } else { Err(wrong_resource()) }
    }

    fn sampler(&mut self, call: &Call<'_>) -> Result<SamplerState> {
        if let View::Sampler(sampler) = self.view(call, 1)? { Ok(sampler) } else { Err(wrong_resource()) }
    }

    /// The stride that the shader declares, or 0 for a raw buffer.
    fn stride(&self, call: &Call<'_>) -> Result<u32> {
        let Shape::Buffer { stride } = self.outline.entry.ranges[self.range(call, 0)?].shape else {
            return Err(wrong_resource());
        };
        Ok(stride)
    }

    /// The byte that the two operands after the handle name.
    fn byte_address(&mut self, call: &Call<'_>) -> Result<Value> {
        let (stride, [first, offset]) = (self.stride(call)?, call.array(1));
        let first = self.b.op(Op::UMin, (first, MAX_START_BYTE / stride.max(1)));
        if stride == 0 {
            return Ok(first);
        }
        let within = (self.b.op(Op::IMul, (first, stride)), self.b.op(Op::UMin, (offset, stride)));
        Ok(self.b.op(Op::IAdd, within))
    }

    fn word_index(&mut self, call: &Call<'_>, buffer: Buffer, [first, offset]: [Value; 2]) -> Result<Value> {
        if self.stride(call)? != buffer.stride {
            return Err(Error::invalid("a word is accessed in a structure that is not aligned for it"));
        }
        Ok(buffer.word_index(&mut self.b, first, offset))
    }

    /// Four components and a status. Sparse resources are not supported, so that is always "mapped".
    fn with_status(&mut self, ty: Scalar, values: [Value; 4]) -> Item {
        let parts = values.into_iter().chain([self.b.literal(u32::MAX)]).collect();
        Item { kind: Kind::Fields { each: ty, last: Scalar::I32 }, parts }
    }

    fn texel(&mut self, call: &Call<'_>, mut texel: [Value; 4]) -> Result<Item> {
        for component in &mut texel {
            *component = self.narrowed(call.overload, *component)?.value;
        }
        Ok(self.with_status(call.overload, texel))
    }

    pub(super) fn load_resource(&mut self, call: &Call<'_>) -> Result<Item> {
        const ZERO: Value = Value::ZERO;
        let ty = call.overload;
        let texel = match (call.opcode, self.view(call, 0)?) {
            (Opcode::CBufferLoadLegacy, View::Constants(constants)) => return self.load_row(call, constants),
            (Opcode::BufferLoad | Opcode::RawBufferLoad, View::Buffer(buffer)) => {
                let values = if self.is_short(ty) {
                    let byte = self.byte_address(call)?;
                    self.load_shorts(buffer, byte, ty, call.wanted)?
                } else {
                    let index = self.word_index(call, buffer, call.array(1))?;
                    self.load_words(buffer, index, ty, call.wanted)?
                };
                return Ok(self.with_status(ty, values));
            }
            (Opcode::BufferLoad, View::Texture(texture)) => {
                texture.load(&mut self.b, [call.args[1], ZERO, ZERO, ZERO], [ZERO; 3], ZERO)?
            }
            (Opcode::TextureLoad, View::Texture(texture)) => {
                texture.load(&mut self.b, call.array(2), call.array(5), call.args[1])?
            }
            _ => return Err(wrong_resource()),
        };
        self.texel(call, texel)
    }

    /// The 16 bytes of a constant buffer's row, as two, four or eight numbers.
    fn load_row(&mut self, call: &Call<'_>, constants: Constants) -> Result<Item> {
        let (ty, row) = (call.overload, constants.load(&mut self.b, call.args[1]));
        let words = components(&mut self.b, row);
        let count = if self.is_short(ty) { 8 } else { 128 / ty.bits().max(32) as usize };
        let number = |position: usize| {
            let number = match count {
                _ if call.wanted >> position & 1 == 0 => Number::constant(&mut self.b, ty, 0),
                2 => Number::joined(&mut self.b, ty, words[2 * position], words[2 * position + 1]),
                4 => self.decoded(ty, words[position])?,
                _ => {
                    let bits = self.b.op(Op::UShr, (words[position / 2], 16 * (position as u32 % 2)));
                    self.decoded(ty, bits)?
                }
            };
            Ok(number.value)
        };
        Ok(Item { kind: Kind::Fields { each: ty, last: ty }, parts: (0..count).map(number).collect::<Result<_>>()? })
    }

    pub(super) fn store_resource(&mut self, call: &Call<'_>) -> Result<()> {
        let (ty, first) = (call.overload, if call.opcode == Opcode::TextureStore { 4 } else { 3 });
        let (mut values, mask) = (call.array(first), self.constant(call, first + 4));
        match (call.opcode, self.view(call, 0)?) {
            (Opcode::BufferStore | Opcode::RawBufferStore, View::Buffer(buffer)) if self.is_short(ty) => {
                let byte = self.byte_address(call)?;
                self.store_shorts(buffer, byte, ty, mask, values)
            }
            (Opcode::BufferStore | Opcode::RawBufferStore, View::Buffer(buffer)) => {
                let index = self.word_index(call, buffer, call.array(1))?;
                self.store_words(buffer, index, ty, mask, values)
            }
            (Opcode::BufferStore | Opcode::TextureStore, View::Texture(texture)) => {
                for component in each(0xf) {
                    values[component] =
                        self.as_component(call.number(first + component), texture.texel == Texel::Sint)?;
                }
                let layer = if call.opcode == Opcode::TextureStore { call.args[3] } else { Value::ZERO };
                texture.store(&mut self.b, [call.args[1], call.args[2], layer, Value::ZERO], values)
            }
            _ => Err(wrong_resource()),
        }
    }

    pub(super) fn atomic_on_resource(&mut self, call: &Call<'_>) -> Result<Number> {
        use AtomicOp::*;
        let (op, [x, y, z], expected) = if call.opcode == Opcode::AtomicCompareExchange {
            (CompareExchange, call.array(1), Some(call.args[4]))
        } else {
            let code = self.constant(call, 1);
            let op = [Add, And, Or, Xor, SMin, SMax, UMin, UMax, Exchange].get(code as usize).copied();
            (op.ok_or_else(|| unknown("atomic operation", code))?, call.array(2), None)
        };
        match (self.view(call, 0)?, call.overload) {
            (View::Buffer(buffer), _) => {
                let index = self.word_index(call, buffer, [x, y])?;
                self.update(buffer, index, op, call.number(5), expected)
            }
            (View::Texture(texture), ty @ (Scalar::I32 | Scalar::I64)) => {
                let value = texture.atomic(&mut self.b, op, [x, y, z, Value::ZERO], call.args[5], expected)?;
                Ok(Number { value, ty })
            }
            _ => Err(wrong_resource()),
        }
    }

    pub(super) fn sample(&mut self, call: &Call<'_>) -> Result<Item> {
        use Opcode::*;
        let (texture, args) = (self.texture(call)?, &call.args);
        let compare = call.opcode.compares().then(|| args[9]);
        let mut lookup =
            Lookup { sampler: self.sampler(call)?, coordinates: call.array(2), offset: call.array(6), compare };
        let (level, min_level) = match call.opcode {
            Sample => (self.implicit_level(&texture, &lookup, None)?, Some(args[9])),
            SampleBias => (self.implicit_level(&texture, &lookup, Some(args[9]))?, Some(args[10])),
            SampleCmp => (self.implicit_level(&texture, &lookup, None)?, Some(args[10])),
            SampleLevel => (Level::Exact(args[9]), None),
            SampleCmpLevelZero => (Level::Exact(Value::ZERO), None),
            SampleGrad => (Level::Gradients(call.array(9), call.array(12)), Some(args[15])),
            _ => {
                lookup.offset = [args[6], args[7], Value::ZERO];
                let channel = match self.constant(call, 8) {
                    channel @ 0..4 => channel as u8,
                    other => return Err(unknown("channel", other)),
                };
                let texels = texture.gather(&mut self.b, &lookup, channel)?;
                return self.texel(call, texels);
            }
        };
        let texel = texture.sample(&mut self.b, &lookup, level, min_level)?;
        self.texel(call, texel)
    }

    /// A compute shader's quads give their gradients by hand.
    fn implicit_level(&mut self, texture: &Texture, lookup: &Lookup, bias: Option<Value>) -> Result<Level> {
        if self.io.stage() == Stage::Pixel {
            return Ok(bias.map_or(Level::FromQuad, Level::Bias));
        }
        let (mut slopes, scale) = ([[Value::ZERO; 4]; 2], bias.map(|bias| self.b.op(Op::Exp2, bias)));
        for (direction, slopes) in (0..).zip(&mut slopes) {
            for (slope, &coordinate) in slopes.iter_mut().zip(&lookup.coordinates).take(texture.axes()) {
                let plain = quad::derivative(&mut self.b, coordinate, direction, false)?;
                *slope = scale.map_or(plain, |scale| self.b.op(Op::FMul, (plain, scale)));
            }
        }
        Ok(Level::Gradients(slopes[0], slopes[1]))
    }

    pub(super) fn query(&mut self, call: &Call<'_>) -> Result<Item> {
        use Opcode::*;
        let number = match call.opcode {
            GetDimensions => return Ok(Item::fields(Scalar::I32, &self.dimensions(call)?)),
            CheckAccessFullyMapped => Number::bool(self.b.op(Op::INe, (call.args[0], 0))),
            BufferUpdateCounter => {
                let (range, up) = (self.ranges[self.range(call, 0)?], self.constant(call, 1) == 1);
                Number::int(range.step_counter(&mut self.b, call.args[0], up)?)
            }
            RenderTargetGetSampleCount => Number::int(self.b.literal(self.rasterizer_samples)),
            RenderTargetGetSamplePosition => {
                let samples = self.b.literal(self.rasterizer_samples);
                return Ok(Item::fields(Scalar::F32, &sample_position(&mut self.b, samples, call.args[0])));
            }
            Texture2DMSGetSamplePosition => {
                let samples = self.texture(call)?.samples(&mut self.b);
                return Ok(Item::fields(Scalar::F32, &sample_position(&mut self.b, samples, call.args[1])));
            }
            CalculateLod if self.io.stage() == Stage::Compute => {
                return Err(Error::unsupported("CalculateLevelOfDetail in a compute shader"));
            }
            CalculateLod => {
                require_stage(&self.b, &[Stage::Pixel])?;
                let (texture, sampler) = (self.texture(call)?, self.sampler(call)?);
                let [clamped, unclamped] = texture.level_of_detail(&mut self.b, sampler, call.array(2))?;
                Number::float(if self.constant(call, 5) != 0 { clamped } else { unclamped })
            }
            _ => return Err(misplaced()),
        };
        Ok(number.into())
    }

    fn dimensions(&mut self, call: &Call<'_>) -> Result<[Value; 4]> {
        Ok(match self.view(call, 0)? {
            View::Buffer(buffer) => match (buffer.size(&mut self.b), self.stride(call)?) {
                (size, stride) if stride == buffer.stride => [size; 4],
                (bytes, stride) => [self.b.op(Op::UDiv, (bytes, stride)); 4],
            },
            View::Texture(texture) if texture.dim == ImageDim::Buffer => [texture.size(&mut self.b, Value::ZERO)[0]; 4],
            View::Texture(texture) => {
                let [x, y, z, levels] = texture.size(&mut self.b, call.args[1]);
                [x, y, z, if texture.is_multisample() { texture.samples(&mut self.b) } else { levels }]
            }
            _ => return Err(wrong_resource()),
        })
    }
}
