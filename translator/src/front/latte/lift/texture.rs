//! The texture instructions. They use the host's sampler where that is exact, and else [`filter`] in the shader.
//!
//! The operands are x, y and z for the coordinates, of which z is a layer or a face, and w for a level or a bias.

use super::{Bound, Lifter, element, unlisted};
use crate::error::Result;
use crate::front::kit::cube;
use crate::front::kit::filter::{self, Detail, Lookup};
use crate::ir::{Builder, Image, Op, Sampler, Texel, Type, Value};
use crate::latte::SamplerDescriptor;
use crate::latte::isa::{Fetch, FetchMeaning, Level, Select};
use crate::latte::registers::border_color;
use crate::latte::stored::{Binding, Class, Row, TextureUse, View};
use crate::{ImageDim, Stage};

/// Moves a quotient up by more than a device's division can be too low, so that a whole number stays in its texel.
const ROUNDING_MARGIN: f32 = 1.0 + 4.0 * f32::EPSILON;

/// What earlier instructions of a clause have set for later ones.
pub(super) struct Operands {
    gradients: [[Value; 3]; 2],
    cube: Value,
}

impl Default for Operands {
    fn default() -> Self {
        Self { gradients: [[Value::ZERO; 3]; 2], cube: Value::ZERO }
    }
}

#[derive(Clone, Copy)]
struct Texture {
    usage: TextureUse,
    view: View,
    image: Image,
    sampler: Option<Sampler>,
}

impl Texture {
    fn host_dim(self) -> ImageDim {
        self.view.host_dim(self.usage)
    }

    fn texel_type(self) -> Type {
        if self.view.conversion.is_some() { Type::I32x4 } else { Texel::from(self.view.class).ty() }
    }

    /// What a texel of the host's view stands for.
    fn convert(self, b: &mut Builder, texel: Value) -> [Value; 4] {
        let channels = split(b, texel);
        let Some((format, selects)) = self.view.conversion else { return channels };
        let selects = Select::four(selects.into(), 0);
        let channels = element::unpack(b, format, channels, element::selected(selects));
        element::swizzle(b, channels, selects, self.view.class)
    }
}

/// The components of a vector. A scalar goes into all four.
fn split(b: &mut Builder, vector: Value) -> [Value; 4] {
    [0, 1, 2, 3].map(|component| b.extract(vector, component))
}

impl Lifter<'_> {
    pub(super) fn texture(&mut self, fetch: Fetch, operands: &mut Operands) -> Result<()> {
        let sources @ [x, y, z, _] =
            fetch.source_selects().map(|select| self.read_selected(fetch.source(), select).unwrap_or(Value::ZERO));
        match fetch.meaning() {
            FetchMeaning::SetCubeIndex => operands.cube = x,
            FetchMeaning::SetGradient(axis) => operands.gradients[axis] = [x, y, z],
            FetchMeaning::KeepGradients => operands.gradients = self.gradients([x, y, z]),
            _ => return self.read_texture(fetch, sources, operands),
        }
        Ok(())
    }

    fn read_texture(&mut self, fetch: Fetch, sources: [Value; 4], operands: &Operands) -> Result<()> {
        let (channels, class) = match fetch.meaning() {
            FetchMeaning::Derivative(axis) => (sources.map(|value| self.derivative(axis, value)), Class::Float),
            meaning => match (self.find_texture(fetch)?, meaning) {
                (None, _) => ([Value::ZERO; 4], Class::Float),
                (Some(texture), FetchMeaning::Size) => (self.texture_size(texture, sources[0]), Class::Uint),
                (Some(texture), FetchMeaning::SampleCount) => ([self.sample_count(texture); 4], Class::Uint),
                (Some(texture), FetchMeaning::Load) => (self.load_texel(fetch, texture, sources), texture.view.class),
                (Some(texture), _) => (self.look_up(fetch, texture, sources, operands)?, texture.view.class),
            },
        };
        self.deliver(fetch, fetch.destination(), channels, class);
        Ok(())
    }

    /// `None` if the resource is empty.
    fn find_texture(&self, fetch: Fetch) -> Result<Option<Texture>> {
        let (resource, wanted) =
            (self.program.unit.resource(fetch.resource()), TextureUse::of(fetch, self.program.unit)?);
        let serves = |usage: TextureUse| wanted.map_or(usage.resource == resource, |it| usage.shares_view_with(it));
        let found = self.bound.iter().find_map(|&bound| match bound {
            (Binding::Texture(usage, Some(view)), Bound::Texture(image, sampler)) if serves(usage) => {
                Some(Some(Texture { usage, view, image, sampler }))
            }
            (Binding::Texture(usage, _), _) if serves(usage) => Some(None),
            _ => None,
        });
        found.ok_or_else(|| unlisted("a texture"))
    }

    /// Only pixels have neighbours.
    fn derivative(&mut self, axis: usize, value: Value) -> Value {
        if self.b.interface.stage != Stage::Pixel || self.b.constant(value).is_some() {
            return Value::ZERO;
        }
        self.b.op([Op::Ddx(false), Op::Ddy(false)][axis], value)
    }

    fn gradients(&mut self, values: [Value; 3]) -> [[Value; 3]; 2] {
        [0, 1].map(|axis| values.map(|value| self.derivative(axis, value)))
    }

    fn sample_count(&mut self, texture: Texture) -> Value {
        if filter::is_multisample(texture.view.dim) {
            self.b.op(Op::ImageSamples(texture.image), 0)
        } else {
            self.b.literal(1)
        }
    }

    /// The width, the height, the depth or the number of layers or of cubes, and the number of levels.
    fn texture_size(&mut self, texture: Texture, level: Value) -> [Value; 4] {
        let (dim, one) = (texture.view.dim, self.b.literal(1));
        let mut sizes = filter::size(&mut self.b, texture.image);
        let levels = if filter::is_multisample(dim) { one } else { self.b.op(Op::ImageLevels(texture.image), 0) };
        for size in sizes.iter_mut().take(filter::axes(dim)).filter(|_| level != Value::ZERO) {
            let level = self.b.op(Op::UMin, (level, 31));
            *size = filter::shrink(&mut self.b, *size, level);
        }
        let [width, height, depth] = sizes;
        match dim {
            ImageDim::D1Array => [width, height, height, levels],
            _ if dim != texture.host_dim() => [width, height, self.b.op(Op::UDiv, (depth, 6)), levels],
            _ => [width, height, depth, levels],
        }
    }

    fn load_texel(&mut self, fetch: Fetch, texture: Texture, [x, y, z, level]: [Value; 4]) -> [Value; 4] {
        let (dim, mut coordinates) = (texture.host_dim(), [x, y, z]);
        for (coordinate, halves) in coordinates.iter_mut().zip(fetch.texel_offsets()).take(filter::axes(dim)) {
            *coordinate = self.b.with(Op::IAdd, *coordinate, halves >> 1);
        }
        if dim == ImageDim::D1Array {
            coordinates[1] = z;
        }
        let coordinates = self.b.vector(Type::I32, &coordinates[..filter::coordinate_count(dim)]);
        let texel = self.b.typed(Op::Fetch(texture.image), texture.texel_type(), (0, coordinates, level));
        let (channels, one) = (texture.convert(&mut self.b, texel), element::one(&mut self.b, texture.view.class));
        std::array::from_fn(|at| if texture.view.ones[at] { one } else { channels[at] })
    }

    /// The instructions that take a sampler.
    fn look_up(
        &mut self,
        fetch: Fetch,
        texture: Texture,
        sources: [Value; 4],
        operands: &Operands,
    ) -> Result<[Value; 4]> {
        let mut lookup = self.lookup(fetch, texture, sources, operands);
        let is_query = fetch.meaning() == FetchMeaning::LevelOfDetail;
        let gathers = !is_query && (texture.usage.gathers || texture.view.gathers);
        let results = match (texture.sampler, texture.view.filter) {
            (Some(_), _) if filter::is_cube(lookup.dim) && lookup.offsets != [0.0; 3] => {
                return Err(unlisted("a filter for a cube that is read with an offset"));
            }
            (Some(sampler), _) => self.ask_host(texture, sampler, &lookup, is_query, gathers),
            (None, Some(state)) => {
                let (words, class) = (SamplerDescriptor(state.sampler), texture.view.class);
                let border = match words.border() {
                    Some(color) if class == Class::Float => color.map(|channel| self.b.literal(channel)),
                    Some(color) => color.map(|channel| self.b.literal(channel as u32)),
                    None => {
                        let sampler = texture.usage.sampler.ok_or_else(|| unlisted("a sampler"))?;
                        self.draw_floats(Row::Registers(border_color(sampler) as u16))?
                    }
                };
                let border = element::swizzle(&mut self.b, border, Select::four(state.selects.into(), 0), class);
                if state.is_unit_range {
                    lookup.reference = lookup.reference.map(|reference| self.b.op(Op::Saturate, reference));
                }
                let texels = filter::Texels {
                    image: texture.image,
                    ty: texture.texel_type(),
                    convert: &|b, texel| texture.convert(b, texel),
                    border,
                    are_integers: class != Class::Float,
                };
                let filter = filter::Filter { sampler: words.state(), texels, lookup };
                match (is_query, gathers) {
                    (true, _) => filter.levels_of_detail(&mut self.b),
                    (_, true) => filter.gather(&mut self.b),
                    _ => filter.sample(&mut self.b),
                }
            }
            (None, None) => return Err(unlisted("a sampler")),
        };
        // The hardware's order differs from Vulkan's in these two.
        let [x, y, z, w] = results;
        Ok(match (is_query, gathers) {
            (true, _) => [y, x, Value::ZERO, Value::ZERO],
            (_, true) => [z, x, y, w],
            _ => results,
        })
    }

    fn lookup(&mut self, fetch: Fetch, texture: Texture, [x, y, z, w]: [Value; 4], operands: &Operands) -> Lookup {
        let (dim, is_cube) = (texture.view.dim, filter::is_cube(texture.view.dim));
        let (level, compares) = match fetch.meaning() {
            FetchMeaning::Sample(level) => (level, false),
            FetchMeaning::Compare(level) => (level, true),
            FetchMeaning::Gather => (Level::Zero, false),
            _ => (Level::Quad, false),
        };
        let (mut coordinates, mut gradients) = ([x, y, z], operands.gradients);
        for axis in (0..filter::axes(dim)).filter(|&axis| !is_cube && fetch.counts_texels(axis)) {
            let size = filter::size(&mut self.b, texture.image)[axis];
            let size = self.b.typed(Op::UToF, Type::F32, size);
            let scale = self.b.op(Op::FDiv, (ROUNDING_MARGIN, size));
            let [along_x, along_y] = &mut gradients;
            for value in [&mut coordinates[axis], &mut along_x[axis], &mut along_y[axis]] {
                *value = self.b.op(Op::FMul, (*value, scale));
            }
        }
        if is_cube && matches!(level, Level::Gradients | Level::BiasedGradients) {
            gradients = gradients.map(|[s, t, _]| cube::vector(&mut self.b, [s, t], 0.0, z));
        }

        let is_biased = matches!(level, Level::Biased | Level::BiasedGradients);
        let own_bias = Some(fetch.lod_bias()).filter(|&bias| bias != 0.0).map(|bias| self.b.literal(bias));
        let biases = [is_biased.then_some(w).filter(|&bias| bias != Value::ZERO), own_bias];
        let bias = biases.into_iter().flatten().reduce(|a, b| self.b.op(Op::FAdd, (a, b)));
        let detail = match level {
            Level::Quad | Level::Biased if self.b.interface.stage == Stage::Pixel => Detail::Quad,
            Level::Quad | Level::Biased | Level::Zero => Detail::Given(Value::ZERO),
            Level::Given => Detail::Given(w),
            Level::Gradients | Level::BiasedGradients => Detail::Gradients(gradients),
        };
        // A reference takes z if w is in use, and the layer of a row then moves to y.
        let compares_z = compares && (is_biased || level == Level::Given);
        let layer = if compares_z && dim == ImageDim::D1Array { y } else { z };
        Lookup {
            dim,
            coordinates,
            layer: if is_cube { operands.cube } else { layer },
            offsets: fetch.texel_offsets().map(|halves| halves as f32 / 2.0),
            reference: compares.then_some(if compares_z { z } else { w }),
            detail,
            bias,
        }
    }

    fn ask_host(
        &mut self,
        texture: Texture,
        sampler: Sampler,
        lookup: &Lookup,
        is_query: bool,
        gathers: bool,
    ) -> [Value; 4] {
        let (dim, b) = (lookup.dim, &mut *self.b);
        let [x, y, z] = lookup.coordinates;
        let (axes, coordinates) = match dim {
            ImageDim::Cube | ImageDim::CubeArray => {
                // Gradients are in the units of the direction that is rebuilt from the face.
                let has_gradients = matches!(lookup.detail, Detail::Gradients(_));
                let original = self.cube_parts.source_of(b, [x, y, z]).filter(|_| !has_gradients);
                let [x, y, z, cube] = original.unwrap_or_else(|| cube::direction(b, [x, y, z]));
                (3, [x, y, z, if cube == Value::ZERO { lookup.layer } else { b.op(Op::FAdd, (cube, lookup.layer)) }])
            }
            ImageDim::D1Array => (1, [x, lookup.layer, Value::ZERO, Value::ZERO]),
            _ => (filter::axes(dim), [x, y, z, Value::ZERO]),
        };
        if is_query {
            let Detail::Quad = lookup.detail else { return [Value::ZERO; 4] };
            let place = b.vector(Type::F32, &coordinates[..axes]);
            let levels = b.op(Op::QueryLod(texture.image, sampler), (0, 0, place));
            return [b.extract(levels, 0), b.extract(levels, 1), Value::ZERO, Value::ZERO];
        }
        let place = b.vector(Type::F32, &coordinates[..axes + usize::from(filter::is_layered(dim))]);
        let offsets = lookup.offsets.map(|texels| b.literal(texels as i32));
        let offsets = &offsets[..axes];
        let offset = offsets.iter().any(|&texels| texels != Value::ZERO).then(|| b.vector(Type::I32, offsets));
        if gathers {
            let texels =
                b.typed(Op::Gather(texture.image, sampler, 0), Type::F32x4, (0, 0, place, lookup.reference, offset));
            return split(b, texels);
        }
        // Vulkan takes a bias only beside the quad's level. Doubling gradients has the effect of a bias of 1.
        let [bias, lod, ddx, ddy] = match (lookup.detail, lookup.bias) {
            (Detail::Quad, bias) => [bias, None, None, None],
            (Detail::Given(lod), bias) => {
                [None, Some(bias.map_or(lod, |bias| b.op(Op::FAdd, (lod, bias)))), None, None]
            }
            (Detail::Gradients(gradients), bias) => {
                let scale = bias.map(|bias| b.op(Op::Exp2, bias));
                let [ddx, ddy] = gradients.map(|step| {
                    let step = step.map(|part| scale.map_or(part, |scale| b.op(Op::FMul, (part, scale))));
                    Some(b.vector(Type::F32, &step[..axes]))
                });
                [None, None, ddx, ddy]
            }
        };
        let zero = Some(Value::ZERO);
        let args = [zero, zero, Some(place), lookup.reference, offset, bias, lod, ddx, ddy, None];
        let ty = if lookup.reference.is_some() { Type::F32 } else { Type::F32x4 };
        let texel = b.typed(Op::Sample(texture.image, sampler), ty, args.map(|arg| arg.unwrap_or(Value::NONE)));
        split(b, texel)
    }
}
