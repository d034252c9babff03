//! Levels of detail, where the shader must work them out. The formulas are those of Vulkan's specification.

use super::sample::{Level, Lookup};
use super::{Lifter, View};
use crate::Stage;
use crate::front::kit::cube;
use crate::gcn::descriptor::SamplerField;
use crate::ir::{Op, Type, Value};

/// The area of an image that one sample covers.
pub(super) struct Footprint {
    /// With both biases and the instruction's clamp, but not the sampler's limits.
    pub lod: Value,
    /// How many places an anisotropic filter averages; otherwise 1.
    pub probes: Value,
    /// The line on which they lie, in the units of the coordinates; zero for one probe.
    pub span: [Value; 3],
}

impl Lifter<'_> {
    /// How the coordinates change from a quad's first lane to its second, and to its third.
    pub(super) fn quad_gradients(&mut self, view: View, coordinates: [Value; 3]) -> [[Value; 3]; 2] {
        // A cube's place jumps from face to face, but its direction does not.
        let [x, y, z, _] = match view.is_cube() {
            true => cube::direction(&mut self.b, coordinates),
            false => std::array::from_fn(|axis| if axis < view.axes() { coordinates[axis] } else { Value::ZERO }),
        };
        [(Op::Ddx(false), 0x55), (Op::Ddy(false), 0xaa)].map(|(derivative, neighbour)| {
            let step = [x, y, z].map(|value| match self.stage {
                _ if self.b.constant(value).is_some() => Value::ZERO,
                Stage::Pixel => self.b.op(derivative, value),
                _ => {
                    let ends = [neighbour, 0].map(|lanes| self.b.op(Op::QuadSwizzle(lanes), value));
                    self.b.op(Op::FSub, ends)
                }
            });
            if view.is_cube() { self.step_on_face(coordinates, step) } else { step }
        })
    }

    /// The same lookup, with gradients in place of the host's quad.
    pub(super) fn with_gradients(&mut self, mut lookup: Lookup) -> Lookup {
        if let Level::Quad = lookup.level {
            lookup.level = Level::Gradients(self.quad_gradients(lookup.view, lookup.coordinates));
        }
        lookup
    }

    /// Vulkan takes no bias beside gradients, but doubling them has the effect of a bias of 1.
    pub(super) fn bias_into_gradients(&mut self, mut lookup: Lookup) -> Lookup {
        if let (Level::Gradients(gradients), Some(bias)) = (&mut lookup.level, lookup.bias.take()) {
            let scale = self.b.op(Op::Exp2, bias);
            gradients.as_flattened_mut().iter_mut().for_each(|step| *step = self.b.op(Op::FMul, (*step, scale)));
        }
        lookup
    }

    /// The level of detail without anisotropy: with both biases and the clamp, before the sampler's limits.
    pub(super) fn level_of_detail(&mut self, lookup: &Lookup) -> Value {
        let unbiased = match lookup.level {
            Level::Quad => {
                // The host has added the sampler's bias.
                let levels = self.query_lod(lookup);
                let lod = self.b.extract(levels, 1);
                return self.with_bias_and_clamp(lookup, lod);
            }
            Level::Given(lod) => lod,
            Level::Gradients(gradients) => {
                let lengths = self.gradient_lengths(lookup, gradients);
                let longest = self.b.op(Op::FMax, lengths);
                self.b.op(Op::Log2, longest)
            }
        };
        self.with_all_biases(lookup, unbiased)
    }

    /// The footprint of a lookup that has a given level or gradients.
    pub(super) fn footprint(&mut self, lookup: &Lookup) -> Footprint {
        let Level::Gradients(gradients) = lookup.level else {
            return Footprint { lod: self.level_of_detail(lookup), probes: self.b.literal(1), span: [Value::ZERO; 3] };
        };
        let lengths = self.gradient_lengths(lookup, gradients);
        let (longest, shortest) = (self.b.op(Op::FMax, lengths), self.b.op(Op::FMin, lengths));
        // Probes that lie less than a texel apart would only blur.
        let (shortest, most) = (self.b.op(Op::FMax, (shortest, 1.0f32)), self.max_anisotropy(lookup));
        let ratio = self.b.op(Op::FDiv, (longest, shortest));
        let ratio = self.clamp_float(ratio, 1.0f32, most);
        let width = self.b.op(Op::FDiv, (longest, ratio));
        let unbiased = self.b.op(Op::Log2, width);

        // The margin keeps an error of rounding from adding a probe.
        let probes = self.b.op(Op::FAdd, (ratio, 0.999f32));
        let probes = self.b.typed(Op::FToU, Type::I32, probes);
        let (is_one, y_is_longer) = (self.b.op(Op::IEq, (probes, 1)), self.b.op(Op::FLt, lengths));
        let span = std::array::from_fn(|axis| {
            let longer = self.select_float(y_is_longer, gradients[1][axis], gradients[0][axis]);
            self.select_float(is_one, 0, longer)
        });
        Footprint { lod: self.with_all_biases(lookup, unbiased), probes, span }
    }

    /// `image_get_lod`: the level that a sample would use, with the limits and without.
    pub(super) fn levels_in_shader(&mut self, lookup: Lookup) -> [Value; 4] {
        let lookup = self.with_gradients(lookup);
        let unlimited = self.footprint(&Lookup { min_lod: None, ..lookup }).lod;
        let lod = lookup.min_lod.map_or(unlimited, |min_lod| self.b.op(Op::FMax, (unlimited, min_lod)));
        let lod = self.within_limits(&lookup, lod);
        [self.within_view(lookup.view, lod), unlimited, Value::ZERO, Value::ZERO]
    }

    /// The same lookup at exactly `lod`. The host adds the sampler's bias even to a given level.
    pub(super) fn at_level(&mut self, lookup: Lookup, lod: Value) -> Lookup {
        let bias = self.sampler_bias(&lookup);
        Lookup { level: Level::Given(self.b.op(Op::FSub, (lod, bias))), bias: None, min_lod: None, ..lookup }
    }

    /// Applies the sampler's limits. Without a mip filter they keep the result below half a level.
    pub(super) fn within_limits(&mut self, lookup: &Lookup, lod: Value) -> Value {
        let [min, max] = [SamplerField::MIN_LOD, SamplerField::MAX_LOD].map(|field| {
            let fixed = self.sampler_field(lookup, field);
            self.levels_from_256ths(fixed)
        });
        let max = self.b.op(Op::FMax, (min, max));
        let (lod, keeps_base) =
            (self.clamp_float(lod, min, max), self.sampler_has(lookup, SamplerField::MIP_FILTER, 0));
        let near_base = self.b.op(Op::FMin, (lod, 0.25f32));
        self.select_float(keeps_base, near_base, lod)
    }

    /// Keeps a level that is not negative from passing the view's last.
    pub(super) fn within_view(&mut self, view: View, lod: Value) -> Value {
        let levels = self.b.op(Op::ImageLevels(view.image), view.index);
        let last = self.b.op(Op::ISub, (levels, 1));
        let last = self.b.typed(Op::UToF, Type::F32, last);
        self.b.op(Op::FMin, (lod, last))
    }

    pub(super) fn nearest_level(&mut self, view: View, lod: Value) -> Value {
        let lod = self.within_view(view, lod);
        let rounded = self.b.op(Op::FAdd, (lod, 0.5f32));
        self.b.typed(Op::FToU, Type::I32, rounded)
    }

    /// The T#'s MIN_LOD, counted from the view's first level.
    pub(super) fn image_min_lod(&mut self, lookup: &Lookup) -> Value {
        let (min_lod, base_level) = (self.image_field(lookup, 1, 8, 12), self.image_field(lookup, 3, 12, 4));
        let base = self.b.op(Op::Shl, (base_level, 8));
        let fixed = self.b.op(Op::ISub, (min_lod, base));
        self.levels_from_256ths(fixed)
    }

    /// In texels of the first level.
    fn gradient_lengths(&mut self, lookup: &Lookup, gradients: [[Value; 3]; 2]) -> [Value; 2] {
        let size = (!lookup.in_texels).then(|| self.float_size(lookup.view, Value::ZERO));
        gradients.map(|gradient| {
            let square = (0..lookup.view.axes()).fold(Value::ZERO, |sum, axis| {
                let texels = size.map_or(gradient[axis], |size| self.b.op(Op::FMul, (gradient[axis], size[axis])));
                self.scale_and_add(texels, texels, sum)
            });
            self.b.op(Op::Sqrt, square)
        })
    }

    fn max_anisotropy(&mut self, lookup: &Lookup) -> Value {
        let filters = [SamplerField::XY_MAG_FILTER, SamplerField::XY_MIN_FILTER].map(|f| self.sampler_field(lookup, f));
        let (either, logarithm) =
            (self.b.op(Op::Or, filters), self.sampler_field(lookup, SamplerField::MAX_ANISO_RATIO));
        let (is_anisotropic, logarithm) = (self.b.op(Op::ULe, (2, either)), self.b.op(Op::UMin, (logarithm, 4)));
        let logarithm = self.b.op(Op::Select, (is_anisotropic, logarithm, 0));
        let ratio = self.b.op(Op::Shl, (1, logarithm));
        self.b.typed(Op::UToF, Type::F32, ratio)
    }

    fn with_all_biases(&mut self, lookup: &Lookup, unbiased: Value) -> Value {
        let sampler_bias = self.sampler_bias(lookup);
        let lod = self.b.op(Op::FAdd, (unbiased, sampler_bias));
        self.with_bias_and_clamp(lookup, lod)
    }

    fn with_bias_and_clamp(&mut self, lookup: &Lookup, lod: Value) -> Value {
        let lod = lookup.bias.map_or(lod, |bias| self.b.op(Op::FAdd, (lod, bias)));
        lookup.min_lod.map_or(lod, |min_lod| self.b.op(Op::FMax, (lod, min_lod)))
    }

    fn sampler_bias(&mut self, lookup: &Lookup) -> Value {
        let [first, second] = [SamplerField::LOD_BIAS, SamplerField::LOD_BIAS_SEC].map(|field| {
            let bits = self.sampler_field(lookup, field);
            self.b.op(Op::SBfe, (bits, 0, field.width))
        });
        let second = self.b.op(Op::Shl, (second, 4));
        let fixed = self.b.op(Op::IAdd, [first, second]);
        self.levels_from_256ths(fixed)
    }

    fn levels_from_256ths(&mut self, fixed: Value) -> Value {
        let fixed = self.b.typed(Op::SToF, Type::F32, fixed);
        self.b.op(Op::FMul, (fixed, 1.0f32 / 256.0))
    }
}
