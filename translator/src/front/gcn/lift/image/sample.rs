//! The image instructions that take a sampler: their address, filtering, and levels of detail.

use super::{Address, Bound, Lifter, View};
use crate::error::Result;
use crate::gcn::image_facts::SamplerFacts;
use crate::gcn::isa::{self, Family, ImageFlags, Instruction};
use crate::ir::{Op, Sampler, Type, Value};
use crate::{Feature, Stage};

/// What one instruction asks of the sampler, in the guest's terms but with normalised coordinates.
#[derive(Clone, Copy)]
pub(super) struct Lookup {
    pub view: View,
    pub sampler: Sampler,
    pub sampler_index: Value,
    pub sampler_facts: SamplerFacts,
    /// One for each axis, and then the layer or face.
    pub coordinates: [Value; 3],
    pub offset: Option<[Value; 3]>,
    pub compare: Option<Value>,
    pub bias: Option<Value>,
    pub level: Level,
    pub min_lod: Option<Value>,
}

/// Where the level of detail comes from.
#[derive(Clone, Copy)]
pub(super) enum Level {
    Quad,
    Given(Value),
    /// Along x and along y.
    Gradients([[Value; 3]; 2]),
}

impl Lifter<'_> {
    pub(super) fn lift_sample(
        &mut self,
        instruction: &Instruction,
        operands: &isa::Image,
        view: View,
        handle: Sampler,
        sampler: Bound<SamplerFacts>,
    ) -> Result<[Value; 4]> {
        let lookup = self.read_lookup(instruction.opcode.image_flags(), operands, view, handle, sampler);
        let family = instruction.opcode.family();
        let refusal = match family {
            _ if view.is_multisample() => "a multisample image cannot be filtered",
            _ if view.is_cube() && lookup.offset.is_some() => "a cube takes no offset",
            _ if view.axes() == 3 && lookup.compare.is_some() => "a 3D image takes no comparison",
            Family::Gather(_) if view.axes() != 2 => "only 2D images and cubes can be gathered from",
            Family::Gather(_) => return Ok(self.gather(lookup, operands.dmask)),
            Family::Sample(_) => return Ok(self.sample(lookup)),
            _ if matches!(lookup.level, Level::Quad) => {
                let levels = self.query_lod(&lookup);
                return Ok(self.split(levels));
            }
            _ => return Ok([Value::ZERO; 4]),
        };
        Err(instruction.unsupported(refusal))
    }

    fn read_lookup(
        &mut self,
        flags: ImageFlags,
        operands: &isa::Image,
        view: View,
        sampler: Sampler,
        bound: Bound<SamplerFacts>,
    ) -> Lookup {
        let mut address = Address(operands.address.first);
        let [offset, mut bias, compare] = [ImageFlags::OFFSET, ImageFlags::BIAS, ImageFlags::COMPARE]
            .map(|flag| flags.has(flag).then(|| address.next(self)));
        let mut gradients = flags.has(ImageFlags::GRADIENTS).then(|| [(); 2].map(|()| address.take(self, view.axes())));
        let mut coordinates = address.take(self, view.axes() + usize::from(view.is_layered() || view.is_cube()));
        let [lod, min_lod] =
            [ImageFlags::LOD, ImageFlags::LOD_CLAMP].map(|flag| flags.has(flag).then(|| address.next(self)));

        // Vulkan's own unnormalised samplers allow no offset, comparison, gather or layer.
        if (operands.unorm || bound.facts.unnormalized) && !view.is_cube() {
            let size = self.float_size(view, Value::ZERO);
            for vector in gradients.iter_mut().flatten().chain([&mut coordinates]) {
                for axis in 0..view.axes() {
                    vector[axis] = self.b.op(Op::FDiv, (vector[axis], size[axis]));
                }
            }
        }
        let level = match (gradients, lod) {
            (Some(gradients), _) => Level::Gradients(gradients),
            (_, Some(lod)) => Level::Given(lod),
            _ if flags.has(ImageFlags::LOD_ZERO) => Level::Given(Value::ZERO),
            _ if self.stage == Stage::Pixel => Level::Quad,
            // Only pixels come in quads.
            _ => Level::Given(bias.take().unwrap_or(Value::ZERO)),
        };
        let offset = offset.map(|packed| [0, 8, 16].map(|at| self.b.op(Op::SBfe, (packed, at, 6))));
        let (sampler_index, sampler_facts) = (bound.index, bound.facts);
        Lookup { view, sampler, sampler_index, sampler_facts, coordinates, offset, compare, bias, level, min_lod }
    }

    /// The coordinates as the host wants them.
    pub(super) fn host_coordinates(&mut self, lookup: &Lookup, with_layer: bool) -> Value {
        let (view, layer) = (lookup.view, usize::from(with_layer && lookup.view.is_layered()));
        if view.is_cube() {
            // Gradients are along the face, and so need a direction of the face's scale.
            let first = self.cubes.source_of(&self.b, lookup.coordinates);
            let first = first.filter(|_| !matches!(lookup.level, Level::Gradients(_)));
            let direction = first.unwrap_or_else(|| self.cube_coordinates(lookup.coordinates));
            self.b.vector(Type::F32, &direction[..3 + layer])
        } else {
            self.b.vector(Type::F32, &lookup.coordinates[..view.axes() + layer])
        }
    }

    pub(super) fn host_offset(&mut self, lookup: &Lookup) -> Value {
        lookup.offset.map_or(Value::NONE, |offset| self.b.vector(Type::I32, &offset[..lookup.view.axes()]))
    }

    fn host_gradient(&mut self, lookup: &Lookup, gradient: [Value; 3]) -> Value {
        if lookup.view.is_cube() {
            let along_face = self.cube_vector([gradient[0], gradient[1]], 0.0, lookup.coordinates[2]);
            self.b.vector(Type::F32, &along_face)
        } else {
            self.b.vector(Type::F32, &gradient[..lookup.view.axes()])
        }
    }

    pub(super) fn sample(&mut self, mut lookup: Lookup) -> [Value; 4] {
        let host_clamps = self.target.has(Feature::ResourceMinLod) && !matches!(lookup.level, Level::Given(_));
        if lookup.min_lod.is_some() && !host_clamps {
            let lod = self.level_of_detail(&lookup);
            lookup = self.at_level(lookup, lod);
        }
        let view = lookup.view;
        let (lod, [ddx, ddy]) = match lookup.level {
            Level::Quad => (Value::NONE, [Value::NONE; 2]),
            Level::Given(lod) => (lod, [Value::NONE; 2]),
            Level::Gradients(gradients) => {
                (Value::NONE, gradients.map(|gradient| self.host_gradient(&lookup, gradient)))
            }
        };
        let (coordinates, offset) = (self.host_coordinates(&lookup, true), self.host_offset(&lookup));
        let [compare, bias, min_lod] =
            [lookup.compare, lookup.bias, lookup.min_lod].map(|value| value.unwrap_or(Value::NONE));
        let operands = [view.index, lookup.sampler_index, coordinates, compare, offset, bias, lod, ddx, ddy, min_lod];
        let op = Op::Sample(view.image, lookup.sampler);
        if lookup.compare.is_none() {
            let texel = self.b.typed(op, view.texel_type(), operands);
            return self.split(texel);
        }
        let (result, one) = (self.b.typed(op, Type::F32, operands), self.b.literal(1.0f32));
        self.swizzle_texel(view, [result, Value::ZERO, Value::ZERO, one])
    }

    fn query_lod(&mut self, lookup: &Lookup) -> Value {
        let coordinates = self.host_coordinates(lookup, false);
        self.b
            .op(Op::QueryLod(lookup.view.image, lookup.sampler), (lookup.view.index, lookup.sampler_index, coordinates))
    }

    /// The level of detail with both biases and the instruction's clamp, before the sampler's limits.
    pub(super) fn level_of_detail(&mut self, lookup: &Lookup) -> Value {
        let [sampler_bias, ..] = lookup.sampler_facts.lod.as_floats();
        let lod = match lookup.level {
            Level::Quad => {
                let levels = self.query_lod(lookup);
                self.b.extract(levels, 1)
            }
            Level::Given(lod) => self.b.op(Op::FAdd, (lod, sampler_bias)),
            Level::Gradients(gradients) => {
                let size = self.float_size(lookup.view, Value::ZERO);
                let [along_x, along_y] = gradients.map(|gradient| {
                    (0..lookup.view.axes()).fold(Value::ZERO, |sum, axis| {
                        let texels = self.b.op(Op::FMul, (gradient[axis], size[axis]));
                        let square = self.b.op(Op::FMul, (texels, texels));
                        self.b.op(Op::FAdd, (square, sum))
                    })
                });
                let longest_squared = self.b.op(Op::FMax, (along_x, along_y));
                let doubled = self.b.op(Op::Log2, longest_squared);
                let lod = self.b.op(Op::FMul, (doubled, 0.5f32));
                self.b.op(Op::FAdd, (lod, sampler_bias))
            }
        };
        let lod = lookup.bias.map_or(lod, |bias| self.b.op(Op::FAdd, (lod, bias)));
        lookup.min_lod.map_or(lod, |min_lod| self.b.op(Op::FMax, (lod, min_lod)))
    }

    /// The same lookup at exactly `lod`. The host adds the sampler's bias even to a given level.
    pub(super) fn at_level(&mut self, lookup: Lookup, lod: Value) -> Lookup {
        let [sampler_bias, ..] = lookup.sampler_facts.lod.as_floats();
        let level = Level::Given(self.b.op(Op::FSub, (lod, sampler_bias)));
        Lookup { level, bias: None, min_lod: None, ..lookup }
    }
}
