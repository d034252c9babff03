//! The image instructions that take a sampler: reads the address, and hands it to the host if that is exact.

use super::operands::{Address, Width};
use super::{Bound, Lifter, View};
use crate::front::kit::cube;
use crate::gcn::descriptor::{NumberClass, SamplerField};
use crate::gcn::image_facts::{SamplerFacts, SamplerNeeds, names_level};
use crate::gcn::isa::{self, Family, ImageFlags, Opcode};
use crate::ir::{Op, Sampler, Type, Value};
use crate::{Feature, Stage};

/// What one instruction asks of the sampler, in the guest's terms.
#[derive(Clone, Copy)]
pub(super) struct Lookup {
    pub view: View,
    pub sampler: Sampler,
    pub sampler_index: Value,
    pub sampler_facts: SamplerFacts,
    /// The first SGPRs of the T# and the S#.
    pub image_register: u8,
    pub sampler_register: u8,
    /// One for each axis, and then the layer or face.
    pub coordinates: [Value; 3],
    /// Whether coordinates and gradients count texels of the first level, rather than running from 0 to 1.
    pub in_texels: bool,
    pub offset: Option<[Value; 3]>,
    pub compare: Option<Value>,
    pub bias: Option<Value>,
    pub level: Level,
    pub min_lod: Option<Value>,
}

/// Where the level of detail comes from.
#[derive(Clone, Copy)]
pub(super) enum Level {
    /// The host's quad of pixels.
    Quad,
    Given(Value),
    /// Along x and along y.
    Gradients([[Value; 3]; 2]),
}

impl Lifter<'_> {
    pub(super) fn lift_sample(
        &mut self,
        opcode: Opcode,
        operands: &isa::Image,
        view: View,
        handle: Sampler,
        sampler: Bound<SamplerFacts>,
    ) -> [Value; 4] {
        let lookup = self.read_lookup(opcode.image_flags(), operands, view, handle, sampler);
        let in_shader = view.facts.filters_in_shader(sampler.facts);
        match opcode.family() {
            Family::Gather(_) if in_shader => self.gather_in_shader(lookup, operands.dmask),
            Family::Gather(_) => {
                let lookup = self.centred(lookup, true);
                let lookup = self.normalised(lookup);
                self.gather(lookup, operands.dmask)
            }
            Family::Sample(flags) => {
                // An offset that the host cannot take moves the coordinates, which is right for one level only.
                let has_one_level = flags.has(ImageFlags::LOD_ZERO) && !view.facts.has_min_lod;
                if in_shader || !has_one_level && !self.has_small_offset(&lookup) {
                    return self.sample_in_shader(lookup);
                }
                let lookup = self.centred(lookup, false);
                let lookup = self.normalised(lookup);
                self.sample(lookup)
            }
            _ if matches!(lookup.level, Level::Quad) && !in_shader && lookup.min_lod.is_none() => {
                let lookup = self.normalised(lookup);
                let levels = self.query_lod(&lookup);
                self.split(levels)
            }
            _ => self.levels_in_shader(lookup),
        }
    }

    fn read_lookup(
        &mut self,
        flags: ImageFlags,
        operands: &isa::Image,
        view: View,
        sampler: Sampler,
        bound: Bound<SamplerFacts>,
    ) -> Lookup {
        let is_explicit = names_level(flags) || bound.facts.ignores_level;
        let reads_neighbours = !is_explicit && self.stage == Stage::Compute;
        let [width, gradient_width] =
            [operands.a16, operands.a16 || operands.g16].map(|is_half| Width::half_if(is_half, NumberClass::Float));
        let mut address = Address::new(operands, reads_neighbours);
        let [offset, mut bias, compare] =
            [(ImageFlags::OFFSET, Width::Word), (ImageFlags::BIAS, width), (ImageFlags::COMPARE, Width::Word)]
                .map(|(flag, width)| flags.has(flag).then(|| address.take_group::<1>(self, 1, width)[0]));
        let gradients = flags
            .has(ImageFlags::GRADIENTS)
            .then(|| [(); 2].map(|()| address.take_group(self, view.axes(), gradient_width)));
        let coordinates = address.take(self, view.axes() + usize::from(view.is_layered() || view.is_cube()), width);
        let [lod, min_lod] =
            [ImageFlags::LOD, ImageFlags::LOD_CLAMP].map(|flag| flags.has(flag).then(|| address.next(self, width)));

        let level = match (gradients, lod) {
            (Some(gradients), _) => Level::Gradients(gradients),
            (_, Some(lod)) => Level::Given(lod),
            _ if is_explicit => Level::Given(bias.take().unwrap_or(Value::ZERO)),
            _ if self.stage == Stage::Pixel => Level::Quad,
            _ if reads_neighbours => Level::Gradients(self.quad_gradients(view, coordinates)),
            // No program can know which vertices share a quad, so each is one by itself.
            _ => Level::Given(bias.take().unwrap_or(Value::ZERO)),
        };
        let offset = offset.map(|packed| {
            let packed = self.in_active_lanes(packed);
            [0, 8, 16].map(|at| self.b.op(Op::SBfe, (packed, at, 6)))
        });
        let mut lookup = Lookup {
            view,
            sampler,
            sampler_index: bound.index,
            sampler_facts: bound.facts,
            image_register: operands.resource.first,
            sampler_register: operands.sampler.first,
            coordinates,
            in_texels: (operands.unorm || bound.facts.unnormalized) && !view.is_cube(),
            offset,
            compare,
            bias,
            level,
            min_lod,
        };
        if view.facts.has_min_lod {
            let limit = self.image_min_lod(&lookup);
            lookup.min_lod = Some(min_lod.map_or(limit, |min_lod| self.b.op(Op::FMax, (min_lod, limit))));
        }
        lookup
    }

    /// What `value` is in the active lanes. This finds a constant that was written while more lanes were active.
    fn in_active_lanes(&mut self, value: Value) -> Value {
        let exec = self.exec();
        match self.b.matching(value, Op::Select) {
            Some([written_in, new, _]) if self.covers(written_in, exec, 3) => new,
            _ => value,
        }
    }

    /// Whether the mask `wide` plainly has every lane of `narrow`.
    fn covers(&self, wide: Value, narrow: Value, depth: u32) -> bool {
        let recurse = |wide, narrow| depth > 0 && self.covers(wide, narrow, depth - 1);
        wide == narrow
            || self.b.op_of(wide) == Op::LaneExists
            || self.b.matching(wide, Op::QuadAny).is_some_and(|[mask]| recurse(mask, narrow))
            || self.b.matching(narrow, Op::And).is_some_and(|[a, b]| recurse(wide, a) || recurse(wide, b))
    }

    /// Whether the offset is absent, or is a constant that every device takes.
    pub(super) fn has_small_offset(&self, lookup: &Lookup) -> bool {
        let is_small = |&texels: &Value| self.b.constant(texels).is_some_and(|bits| (-8..8).contains(&(bits as i32)));
        lookup.offset.is_none_or(|offset| offset[..lookup.view.axes()].iter().all(is_small))
    }

    /// A field of the S#, as the registers hold it when the shader runs.
    pub(super) fn sampler_field(&mut self, lookup: &Lookup, field: SamplerField) -> Value {
        let word = self.sgpr(lookup.sampler_register + field.word as u8);
        self.b.field(word, field.low, field.width)
    }

    /// Whether a field of the S# is `value`.
    pub(super) fn sampler_has(&mut self, lookup: &Lookup, field: SamplerField, value: u32) -> Value {
        let field = self.sampler_field(lookup, field);
        self.b.op(Op::IEq, (field, value))
    }

    /// The same for a field in one of the T#'s first four words.
    pub(super) fn image_field(&mut self, lookup: &Lookup, word: u8, low: u32, width: u32) -> Value {
        let word = self.sgpr(lookup.image_register + word);
        self.b.field(word, low, width)
    }

    /// Vulkan's own unnormalised samplers allow no offset, comparison, gather or layer.
    fn normalised(&mut self, mut lookup: Lookup) -> Lookup {
        if !std::mem::take(&mut lookup.in_texels) {
            return lookup;
        }
        for (axis, texels) in self.base_size(lookup.view).into_iter().enumerate().take(lookup.view.axes()) {
            let length = self.b.typed(Op::UToF, Type::F32, texels);
            if let Level::Gradients(gradients) = &mut lookup.level {
                gradients.iter_mut().for_each(|step| step[axis] = self.b.op(Op::FDiv, (step[axis], length)));
            }
            lookup.coordinates[axis] = self.b.op(Op::FDiv, (lookup.coordinates[axis], length));
        }
        lookup
    }

    /// Where a filter jumps from texel to texel, moves coordinates that count texels as far from the jumps as can be.
    ///
    /// Otherwise the rounding in normalising them, or in the host's sampler, could move a whole number into the texel
    /// before it.
    fn centred(&mut self, lookup: Lookup, gathers: bool) -> Lookup {
        // A gather of these two kinds finds its texels by itself.
        if !lookup.in_texels || lookup.view.facts.gathers_levels || lookup.view.facts.view.class != NumberClass::Float {
            return lookup;
        }
        let mut lookup = self.with_gradients(lookup);
        let filters =
            [SamplerField::XY_MAG_FILTER, SamplerField::XY_MIN_FILTER].map(|f| self.sampler_field(&lookup, f));
        let either = self.b.op(Op::Or, filters);
        let jumps = if gathers { Value::TRUE } else { self.b.op(Op::IEq, (either, 0)) };
        // A gather jumps at the centres of texels, and a point sample at their edges.
        let (jump, calm) = if gathers { (0.5f32, 1.0f32) } else { (0.0, 0.5) };
        for coordinate in &mut lookup.coordinates[..lookup.view.axes()] {
            let from_jump = self.b.op(Op::FSub, (*coordinate, jump));
            let whole = self.b.op(Op::Floor, from_jump);
            let centred = self.b.op(Op::FAdd, (whole, calm));
            *coordinate = self.select_float(jumps, centred, *coordinate);
        }
        lookup
    }

    /// The coordinates as the host wants them.
    pub(super) fn host_coordinates(&mut self, lookup: &Lookup, with_layer: bool) -> Value {
        let (view, layer) = (lookup.view, usize::from(with_layer && lookup.view.is_layered()));
        if view.is_cube() {
            // Gradients are along the face, and so need a direction of the face's scale.
            let first = self.cubes.source_of(&self.b, lookup.coordinates);
            let first = first.filter(|_| !matches!(lookup.level, Level::Gradients(_)));
            let direction = first.unwrap_or_else(|| cube::direction(&mut self.b, lookup.coordinates));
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
            let along_face = cube::vector(&mut self.b, [gradient[0], gradient[1]], 0.0, lookup.coordinates[2]);
            self.b.vector(Type::F32, &along_face)
        } else {
            self.b.vector(Type::F32, &gradient[..lookup.view.axes()])
        }
    }

    /// Samples with the host's sampler.
    pub(super) fn sample(&mut self, mut lookup: Lookup) -> [Value; 4] {
        let is_given = matches!(lookup.level, Level::Given(_));
        if lookup.min_lod.is_some() && (is_given || !self.target.has(Feature::ResourceMinLod)) {
            // The host never filters a given level anisotropically. The S#'s facts tell of anisotropy only for `_cl`.
            let may_be_anisotropic = lookup.view.facts.has_min_lod
                || lookup.sampler_facts.needs.intersects(SamplerNeeds::CLAMPED_ANISOTROPY);
            if !is_given && may_be_anisotropic && !lookup.view.is_cube() {
                return self.sample_in_shader(lookup);
            }
            let lod = self.level_of_detail(&lookup);
            lookup = self.at_level(lookup, lod);
        }
        if let Level::Gradients(_) = lookup.level {
            lookup = self.bias_into_gradients(lookup);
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
        let result = self.b.typed(op, Type::F32, operands);
        self.comparison_texel(view, result)
    }

    /// The result of a comparison is x, to which DST_SEL applies.
    pub(super) fn comparison_texel(&mut self, view: View, result: Value) -> [Value; 4] {
        let one = self.b.literal(1.0f32);
        self.swizzle_texel(view, NumberClass::Float, [result, Value::ZERO, Value::ZERO, one])
    }

    pub(super) fn query_lod(&mut self, lookup: &Lookup) -> Value {
        let operands = (lookup.view.index, lookup.sampler_index, self.host_coordinates(lookup, false));
        self.b.op(Op::QueryLod(lookup.view.image, lookup.sampler), operands)
    }
}
