//! Handles, and the loads, stores, atomic operations, samples and queries that go through them.

use super::number::Number;
use super::{Call, Item, Kind, Lifter, quad, unknown, wrong_type};
use crate::error::{Error, Result};
use crate::front::d3d::arithmetic::{components, each};
use crate::front::d3d::buffer::{Buffer, Constants, tile_status};
use crate::front::d3d::dxil::bitcode::Scalar;
use crate::front::d3d::dxil::opcode::Opcode;
use crate::front::d3d::dxil::outline::Origin;
use crate::front::d3d::misplaced;
use crate::front::d3d::range::{Range, Shape};
use crate::front::d3d::stage::require_stage;
use crate::front::d3d::texture::{Level, Lookup, SamplerState, Texture, sample_position};
use crate::front::d3d::view::View;
use crate::ir::{AtomicOp, Builder, Mode, Op, Texel, Value};
use crate::{ImageDim, Stage};

/// Leaves room to add an offset into a structure, and those of four components.
const MAX_START_BYTE: u32 = u32::MAX - (1 << 16);
const MAX_STRIDE: u32 = 2048;
/// The field of a read's result that follows its four components.
const STATUS: u32 = 4;

/// A structure of 16-bit numbers may end in the middle of a word. Its buffer is declared as a raw one.
pub fn as_declared(range: &Range) -> Range {
    let shape = match range.shape {
        Shape::Buffer { stride: stride @ ..=MAX_STRIDE } if stride % 4 == 2 => Shape::Buffer { stride: 0 },
        shape => shape,
    };
    Range { shape, ..*range }
}

fn wrong_resource() -> Error {
    Error::invalid("the resource is of the wrong kind")
}

/// Four components, and their status if the code looks at it.
fn with_status(call: &Call<'_>, [x, y, z, w]: [Value; 4], status: impl FnOnce() -> Result<Value>) -> Result<Item> {
    let status = if call.wanted >> STATUS & 1 != 0 { status()? } else { Value::ZERO };
    Ok(Item { kind: Kind::Fields { each: call.overload, last: Scalar::I32 }, parts: [x, y, z, w, status].into() })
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
        let range = self.range(call, position)?;
        Ok(self.ranges[range].view(&mut self.b, call.args[position]))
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

    /// The texel that `read` gives, and its status.
    fn texel(
        &mut self,
        call: &Call<'_>,
        texture: &Texture,
        read: impl Fn(&mut Builder, &Texture) -> Result<[Value; 4]>,
    ) -> Result<Item> {
        let mut texel = read(&mut self.b, texture)?;
        for component in &mut texel {
            *component = self.narrowed(call.overload, *component)?.value;
        }
        with_status(call, texel, || texture.status(&mut self.b, self.target, read))
    }

    pub(super) fn load_resource(&mut self, call: &Call<'_>) -> Result<Item> {
        const ZERO: Value = Value::ZERO;
        let ty = call.overload;
        match (call.opcode, self.view(call, 0)?) {
            (Opcode::CBufferLoadLegacy, View::Constants(constants)) => self.load_row(call, constants),
            (Opcode::CBufferLoad, View::Constants(constants)) => self.load_constant(call, constants).map(Item::from),
            (Opcode::BufferLoad | Opcode::RawBufferLoad, View::Buffer(buffer)) => {
                let values = if self.is_short(ty) {
                    let byte = self.byte_address(call)?;
                    self.load_shorts(buffer, byte, ty, call.wanted)?
                } else {
                    let index = self.word_index(call, buffer, call.array(1))?;
                    self.load_words(buffer, index, ty, call.wanted)?
                };
                with_status(call, values, || tile_status(&mut self.b, self.target))
            }
            (Opcode::BufferLoad, View::Texture(texture)) => self
                .texel(call, &texture, |b, texture| texture.load(b, [call.args[1], ZERO, ZERO, ZERO], [ZERO; 3], ZERO)),
            (Opcode::TextureLoad, View::Texture(texture)) => {
                self.texel(call, &texture, |b, texture| texture.load(b, call.array(2), call.array(5), call.args[1]))
            }
            _ => Err(wrong_resource()),
        }
    }

    /// One number of a constant buffer that has no rows, at a byte that is a multiple of its size.
    fn load_constant(&mut self, call: &Call<'_>, constants: Constants) -> Result<Number> {
        let (ty, byte, b) = (call.overload, call.args[1], &mut *self.b);
        let (row, column) = (b.op(Op::UShr, (byte, 4)), b.op(Op::UBfe, (byte, 2, 2)));
        let row = constants.load(b, row);
        let words = components(b, row);
        let [low, high] = [0, 1].map(|later| {
            (later..4).fold(Value::ZERO, |others, position| {
                let is_chosen = b.op(Op::IEq, (column, (position - later) as u32));
                b.op(Op::Select, (is_chosen, words[position], others))
            })
        });
        if ty.bits() == 64 {
            return Ok(Number::joined(b, ty, low, high));
        }
        let within = b.op(Op::And, (byte, 2));
        let shift = b.op(Op::Shl, (within, 3));
        let bits = b.op(Op::UShr, (low, shift));
        self.decoded(ty, bits)
    }

    /// The 16 bytes of a constant buffer's row, as two, four or eight numbers.
    fn load_row(&mut self, call: &Call<'_>, constants: Constants) -> Result<Item> {
        let (ty, row) = (call.overload, constants.load(&mut self.b, call.args[1]));
        let words = components(&mut self.b, row);
        if ty.bits() == 32 {
            return Ok(Item::fields(ty, &words));
        }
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
        let is_texture = matches!(call.opcode, Opcode::TextureStore | Opcode::TextureStoreSample);
        let (ty, first) = (call.overload, if is_texture { 4 } else { 3 });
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
            (Opcode::BufferStore | Opcode::TextureStore | Opcode::TextureStoreSample, View::Texture(texture)) => {
                for component in each(0xf) {
                    values[component] =
                        self.as_component(call.number(first + component), texture.texel == Texel::Sint)?;
                }
                let layer = if is_texture { call.args[3] } else { Value::ZERO };
                let sample = if call.opcode == Opcode::TextureStoreSample { call.args[9] } else { Value::ZERO };
                texture.store(&mut self.b, [call.args[1], call.args[2], layer, Value::ZERO], sample, values)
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
        // A gather has only two offsets.
        let offset = [args[6], args[7], args.get(8).copied().unwrap_or(Value::ZERO)];
        let lookup = Lookup { sampler: self.sampler(call)?, coordinates: call.array(2), offset, compare };
        let (level, min_level) = match call.opcode {
            Sample => (self.implicit_level(&texture, &lookup, None)?, Some(args[9])),
            SampleBias => (self.implicit_level(&texture, &lookup, Some(args[9]))?, Some(args[10])),
            SampleCmp => (self.implicit_level(&texture, &lookup, None)?, Some(args[10])),
            SampleCmpBias => (self.implicit_level(&texture, &lookup, Some(args[10]))?, Some(args[11])),
            SampleLevel => (Level::Exact(args[9]), None),
            SampleCmpLevel => (Level::Exact(args[10]), None),
            SampleCmpLevelZero => (Level::Exact(Value::ZERO), None),
            SampleGrad => (Level::Gradients(call.array(9), call.array(12)), Some(args[15])),
            SampleCmpGrad => (Level::Gradients(call.array(10), call.array(13)), Some(args[16])),
            _ => return self.gather(call, &texture, &Lookup { offset: [args[6], args[7], Value::ZERO], ..lookup }),
        };
        self.texel(call, &texture, |b, texture| texture.sample(b, &lookup, level, min_level))
    }

    fn gather(&mut self, call: &Call<'_>, texture: &Texture, lookup: &Lookup) -> Result<Item> {
        let channel = match if call.opcode == Opcode::TextureGatherRaw { 0 } else { self.constant(call, 8) } {
            channel @ 0..4 => channel as u8,
            other => return Err(unknown("channel", other)),
        };
        let read = |b: &mut Builder, texture: &Texture| texture.gather(b, lookup, channel);
        if call.overload != Scalar::I64 {
            return self.texel(call, texture, read);
        }
        // A raw texel of 64 bits is the two channels of an unsigned format.
        let (low, high) = (read(&mut self.b, texture)?, texture.gather(&mut self.b, lookup, 1)?);
        let texels = [0, 1, 2, 3].map(|texel| Number::joined(&mut self.b, Scalar::I64, low[texel], high[texel]).value);
        with_status(call, texels, || texture.status(&mut self.b, self.target, read))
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
            CalculateLod => {
                if !self.b.interface.modes.contains(&Mode::DerivativeGroupLinear) {
                    require_stage(&self.b, &[Stage::Pixel])?;
                }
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
            View::Buffer(buffer) => match (buffer.size(&mut self.b)?, self.stride(call)?) {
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
