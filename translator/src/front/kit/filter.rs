//! Samples without the host's sampler, for a guest's sampler whose state is known when the shader is translated.
//!
//! It serves formats that the shader must convert, and states that Vulkan lacks. The formulas are those of Vulkan's
//! specification. A sample is a weighted sum of *taps*, one or two along each axis; a loop repeats that for the second
//! level and for each probe of an anisotropic filter. The loop branches per lane.

use super::cube;
use crate::ImageDim;
use crate::ir::{Builder, Image, Op, SsaBuilder, Type, Value};

/// What becomes of a coordinate outside the image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edge {
    Repeat,
    LastTexel,
    /// The coordinate stops at the edge, where a linear filter takes half of the border.
    HalfBorder,
    Border,
}

#[derive(Clone, Copy, Debug)]
pub struct Sampler {
    /// For each axis, and whether it is mirrored: at each repeat, or else once at zero.
    pub edges: [(Edge, bool); 3],
    pub magnifies_linearly: bool,
    pub minifies_linearly: bool,
    /// Whether a volume's slices are blended, if that does not follow the other axes.
    pub blends_slices: Option<bool>,
    pub blends_levels: bool,
    pub anisotropy: u32,
    pub lod_limits: [f32; 2],
    pub lod_bias: f32,
    /// One bit each for passing when the reference is less than, equal to and greater than the texel.
    pub compare_function: u8,
    /// Whether a cube's faces continue into one another.
    pub is_seamless: bool,
}

/// Where the level of detail comes from.
#[derive(Clone, Copy)]
pub enum Detail {
    Quad,
    Given(Value),
    /// Along x and along y. For a cube they are those of [`cube::direction`].
    Gradients([[Value; 3]; 2]),
}

#[derive(Clone, Copy)]
pub struct Lookup {
    pub dim: ImageDim,
    /// From 0 to 1 along each axis; or for a cube, as [`cube`] describes.
    pub coordinates: [Value; 3],
    /// A float. For a cube it adds to the number that the face holds.
    pub layer: Value,
    /// In texels.
    pub offsets: [f32; 3],
    pub reference: Option<Value>,
    pub detail: Detail,
    pub bias: Option<Value>,
}

/// An image, which shows a cube as an array of faces.
pub struct Texels<'a> {
    pub image: Image,
    /// The type that a fetch gives, and the way from there to four channels.
    pub ty: Type,
    pub convert: &'a dyn Fn(&mut Builder, Value) -> [Value; 4],
    pub border: [Value; 4],
    /// Integers are never blended.
    pub are_integers: bool,
}

pub struct Filter<'a> {
    pub sampler: Sampler,
    pub texels: Texels<'a>,
    pub lookup: Lookup,
}

/// The area that one sample covers.
struct Footprint {
    /// With the biases, but not the limits.
    lod: Value,
    /// For an anisotropic filter, its number of probes as a float, and the line on which they lie.
    probes: Option<(Value, [Value; 3])>,
}

/// The axes along which an image is filtered.
pub fn axes(dim: ImageDim) -> usize {
    match dim {
        ImageDim::Buffer | ImageDim::D1 | ImageDim::D1Array => 1,
        ImageDim::D3 => 3,
        _ => 2,
    }
}

pub fn is_layered(dim: ImageDim) -> bool {
    matches!(dim, ImageDim::D1Array | ImageDim::D2Array | ImageDim::D2MultisampleArray | ImageDim::CubeArray)
}

pub fn is_cube(dim: ImageDim) -> bool {
    matches!(dim, ImageDim::Cube | ImageDim::CubeArray)
}

pub fn is_multisample(dim: ImageDim) -> bool {
    matches!(dim, ImageDim::D2Multisample | ImageDim::D2MultisampleArray)
}

/// The integers in a texel's address, or in an image's size.
pub fn coordinate_count(dim: ImageDim) -> usize {
    axes(dim) + usize::from(is_layered(dim))
}

/// The size of a view's first level: its axes, then its layers, and then ones.
pub fn size(b: &mut Builder, image: Image) -> [Value; 3] {
    let dim = b.interface.images[image].dim;
    let (count, level) = (coordinate_count(dim), (!is_multisample(dim)).then_some(Value::ZERO));
    let size = b.typed(Op::ImageSize(image), Type::I32.vector(count), (0, level));
    [0, 1, 2].map(|axis| if axis < count { b.extract(size, axis) } else { b.literal(1) })
}

/// The length on `level` of an axis.
pub fn shrink(b: &mut Builder, length: Value, level: Value) -> Value {
    let halved = b.op(Op::UShr, (length, level));
    b.op(Op::UMax, (halved, 1))
}

pub fn decode_srgb(b: &mut Builder, encoded: Value) -> Value {
    let (is_dark, dark) = (b.op(Op::FLe, (encoded, 0.04045f32)), b.op(Op::FMul, (encoded, 12.92f32.recip())));
    let base = b.op(Op::MulAdd, (encoded, 1.055f32.recip(), 0.055f32 / 1.055));
    let logarithm = b.op(Op::Log2, base);
    let exponent = b.op(Op::FMul, (logarithm, 2.4f32));
    let bright = b.op(Op::Exp2, exponent);
    b.op(Op::Select, (is_dark, dark, bright))
}

fn float(b: &mut Builder, integer: Value) -> Value {
    b.typed(Op::UToF, Type::F32, integer)
}

fn clamp(b: &mut Builder, value: Value, least: Value, most: Value) -> Value {
    let raised = b.op(Op::FMax, (value, least));
    b.op(Op::FMin, (raised, most))
}

/// The whole number nearest to `value` from 0 to `count - 1`.
fn nearest_below(b: &mut Builder, value: Value, count: Value) -> Value {
    let (nearest, last) = (b.op(Op::RoundEven, value), b.op(Op::ISub, (count, 1)));
    let nearest = b.op(Op::FToUSat, nearest);
    b.op(Op::UMin, (nearest, last))
}

/// `sum + weight * value`, where a texel with no weight is left out even if it is infinite.
fn accumulate(b: &mut Builder, sum: Value, weight: Value, value: Value) -> Value {
    let product = b.op(Op::FMulLegacy, (weight, value));
    if sum == Value::ZERO { product } else { b.op(Op::FAdd, (sum, product)) }
}

impl Filter<'_> {
    pub fn sample(&self, b: &mut SsaBuilder) -> [Value; 4] {
        let (sampler, blends) = (self.sampler, !self.texels.are_integers);
        let Footprint { lod, probes } = self.footprint(b);
        let (lod, in_view) = self.limited(b, lod);
        let minifies = b.op(Op::FLt, (0f32, lod));
        let xy =
            b.op(Op::Select, (minifies, blends && sampler.minifies_linearly, blends && sampler.magnifies_linearly));
        let is_linear = [xy, xy, sampler.blends_slices.map_or(xy, |blends_slices| b.literal(blends && blends_slices))];
        let blends_levels = blends && sampler.blends_levels;
        let lower = if blends_levels {
            b.op(Op::Floor, in_view)
        } else {
            let below = b.op(Op::FSub, (in_view, 0.5f32));
            b.op(Op::Ceil, below)
        };
        let (first_level, place) = (b.op(Op::FToUSat, lower), self.place(b));
        if !blends_levels && probes.is_none() {
            return self.on_level(b, place, first_level, is_linear);
        }

        // A turn's number has a bit for the level if two are blended, and above that the probe.
        let second_weight = if blends_levels { b.op(Op::FSub, (in_view, lower)) } else { Value::ZERO };
        let has_second = b.op(Op::FLt, (0f32, second_weight));
        let level_bits = b.op(Op::Select, (has_second, 1, 0));
        let probe_count = match probes {
            Some((count, _)) => b.op(Op::FToUSat, count),
            None => b.literal(1),
        };
        let turns = b.op(Op::Shl, (probe_count, level_bits));
        let (counter, sums) = (b.variable(Type::I32), [(); 4].map(|()| b.variable(Type::F32)));
        sums.into_iter().chain([counter]).for_each(|variable| b.write(variable, Value::ZERO));
        let (body, end) = (b.new_block(), b.new_block());
        b.jump(body);

        b.begin_open(body);
        let turn = b.read(counter);
        let (step, first_weight) = (b.op(Op::And, (turn, level_bits)), b.op(Op::FSub, (1f32, second_weight)));
        let (mut weight, mut place) = (b.if_equal(step, 0, first_weight, second_weight), place);
        if let Some((count, span)) = probes {
            // Probe i of n lies (i + 1) / (n + 1) of the way along the span, whose middle is the lookup's place.
            let probe = b.op(Op::UShr, (turn, level_bits));
            let terms = [float(b, probe), count].map(|number| b.op(Op::FAdd, (number, 1f32)));
            let way = b.op(Op::FDiv, terms);
            let way = b.op(Op::FSub, (way, 0.5f32));
            (0..axes(self.lookup.dim)).for_each(|axis| place[axis] = accumulate(b, place[axis], way, span[axis]));
            weight = b.op(Op::FDiv, (weight, count));
        }
        let level = b.op(Op::IAdd, (first_level, step));
        for (sum, channel) in sums.into_iter().zip(self.on_level(b, place, level, is_linear)) {
            let old = b.read(sum);
            let new = accumulate(b, old, weight, channel);
            b.write(sum, new);
        }
        let next = b.op(Op::IAdd, (turn, 1));
        b.write(counter, next);
        let goes_on = b.op(Op::ULt, (next, turns));
        b.branch(goes_on, body, end);
        b.begin(end);
        sums.map(|sum| b.read(sum))
    }

    /// The first channel of the four texels around the place on the first level, in Vulkan's order.
    pub fn gather(&self, b: &mut Builder) -> [Value; 4] {
        let place = self.place(b);
        let taps = self.taps(b, place, Value::ZERO, [Value::TRUE, Value::TRUE, Value::FALSE]);
        [2, 3, 1, 0].map(|tap| taps[tap % taps.len()].1[0])
    }

    /// In the first two: the level that a sample would use, and the level of detail before any limit.
    pub fn levels_of_detail(&self, b: &mut Builder) -> [Value; 4] {
        let lod = self.footprint(b).lod;
        [self.limited(b, lod).1, lod, Value::ZERO, Value::ZERO]
    }

    /// `lod` within the sampler's limits, and that within the view's levels.
    fn limited(&self, b: &mut Builder, lod: Value) -> (Value, Value) {
        let [least, most] = self.sampler.lod_limits.map(|limit| b.literal(limit));
        let (lod, levels) = (clamp(b, lod, least, most), b.op(Op::ImageLevels(self.texels.image), 0));
        let last = b.op(Op::ISub, (levels, 1));
        let last = float(b, last);
        (lod, b.op(Op::FMin, (lod, last)))
    }

    fn footprint(&self, b: &mut Builder) -> Footprint {
        let Lookup { dim, coordinates, detail, bias, .. } = self.lookup;
        let unbiased = match detail {
            Detail::Given(lod) => Footprint { lod, probes: None },
            Detail::Gradients(gradients) => self.covered(b, gradients),
            Detail::Quad => {
                // A cube's place jumps from face to face, but its direction does not.
                let [x, y, z] = coordinates;
                let [x, y, z, _] = if is_cube(dim) { cube::direction(b, coordinates) } else { [x, y, z, z] };
                let gradients = [Op::Ddx(false), Op::Ddy(false)].map(|op| [x, y, z].map(|value| b.op(op, value)));
                self.covered(b, gradients)
            }
        };
        let own = Some(self.sampler.lod_bias).filter(|&bias| bias != 0.0).map(|bias| b.literal(bias));
        let lod = [bias, own].into_iter().flatten().fold(unbiased.lod, |lod, bias| b.op(Op::FAdd, (lod, bias)));
        Footprint { lod, ..unbiased }
    }

    fn covered(&self, b: &mut Builder, gradients: [[Value; 3]; 2]) -> Footprint {
        let (dim, size) = (self.lookup.dim, size(b, self.texels.image));
        let lengths = gradients.map(|step| {
            let squares = (0..if is_cube(dim) { 3 } else { axes(dim) }).fold(Value::ZERO, |sum, axis| {
                let length = float(b, size[if is_cube(dim) { 0 } else { axis }]);
                let texels = b.op(Op::FMul, (step[axis], length));
                accumulate(b, sum, texels, texels)
            });
            b.op(Op::Sqrt, squares)
        });
        // Vulkan leaves the logarithm of zero undefined.
        let longest = b.op(Op::FMax, lengths);
        let longest = b.op(Op::FMax, (longest, f32::MIN_POSITIVE));
        if self.sampler.anisotropy == 1 || self.texels.are_integers || is_cube(dim) {
            return Footprint { lod: b.op(Op::Log2, longest), probes: None };
        }
        // Probes that lie less than a texel apart would only blur.
        let (shortest, [one, most]) =
            (b.op(Op::FMin, lengths), [1, self.sampler.anisotropy].map(|it| b.literal(it as f32)));
        let shortest = b.op(Op::FMax, (shortest, one));
        let ratio = b.op(Op::FDiv, (longest, shortest));
        let ratio = clamp(b, ratio, one, most);
        // The margin keeps an error of rounding from adding a probe.
        let (width, raised) = (b.op(Op::FDiv, (longest, ratio)), b.op(Op::FAdd, (ratio, 0.999f32)));
        let y_is_longer = b.op(Op::FLt, lengths);
        let span = [0, 1, 2].map(|axis| b.op(Op::Select, (y_is_longer, gradients[1][axis], gradients[0][axis])));
        Footprint { lod: b.op(Op::Log2, width), probes: Some((b.op(Op::Floor, raised), span)) }
    }

    /// The coordinates, which for a cube run from 0 to 1 on the face.
    fn place(&self, b: &mut Builder) -> [Value; 3] {
        let place @ [s, t, face] = self.lookup.coordinates;
        if is_cube(self.lookup.dim) { [b.op(Op::FSub, (s, 1f32)), b.op(Op::FSub, (t, 1f32)), face] } else { place }
    }

    fn on_level(&self, b: &mut Builder, place: [Value; 3], level: Value, is_linear: [Value; 3]) -> [Value; 4] {
        match self.taps(b, place, level, is_linear)[..] {
            [(_, only)] => only,
            ref taps => [0, 1, 2, 3].map(|channel| {
                taps.iter().fold(Value::ZERO, |sum, &(weight, texel)| accumulate(b, sum, weight, texel[channel]))
            }),
        }
    }

    /// The weight and the value of each texel around a place. The first axis changes fastest.
    fn taps(
        &self,
        b: &mut Builder,
        place: [Value; 3],
        level: Value,
        is_linear: [Value; 3],
    ) -> Vec<(Value, [Value; 4])> {
        let (dim, base) = (self.lookup.dim, size(b, self.texels.image));
        let is_seamless = is_cube(dim) && self.sampler.is_seamless;
        // For each tap: its weight, its address, and whether it lies outside.
        let mut taps = vec![(b.literal(1f32), [Value::ZERO; 3], b.literal(is_seamless))];
        for axis in 0..axes(dim) {
            let (length, before) = (shrink(b, base[axis], level), std::mem::take(&mut taps));
            for (share, index) in self.columns(b, place[axis], axis, length, is_linear[axis]) {
                let (index, strays) = match is_seamless {
                    true => (index, b.op(Op::ULe, (length, index))),
                    false => wrap(b, index, length, self.sampler.edges[axis], is_linear[axis]),
                };
                for &(weight, mut address, is_outside) in &before {
                    address[axis] = index;
                    // A cube lacks only the texel beyond a corner.
                    let is_outside = b.op(if is_seamless { Op::And } else { Op::Or }, (is_outside, strays));
                    taps.push((b.op(Op::FMul, (weight, share)), address, is_outside));
                }
            }
        }

        let mut texels: Vec<_> = taps
            .iter()
            .map(|&(weight, address, is_outside)| {
                let texel = self.fetch(b, address, base, level);
                let border = if is_seamless { texel } else { self.texels.border };
                let texel = [0, 1, 2, 3].map(|channel| b.op(Op::Select, (is_outside, border[channel], texel[channel])));
                (weight, self.lookup.reference.map_or(texel, |reference| [self.compare(b, reference, texel[0]); 4]))
            })
            .collect();
        // The average of the three texels that meet at a corner stands for the missing fourth.
        for channel in (0..4).filter(|_| is_seamless && taps.len() == 4 && !self.texels.are_integers) {
            let average = taps.iter().zip(&texels).fold(Value::ZERO, |sum, (tap, texel)| {
                let share = b.op(Op::Select, (tap.2, 0f32, 3f32.recip()));
                accumulate(b, sum, share, texel.1[channel])
            });
            for (tap, (_, texel)) in taps.iter().zip(&mut texels) {
                texel[channel] = b.op(Op::Select, (tap.2, average, texel[channel]));
            }
        }
        texels
    }

    /// The one or two texels along an axis, each with its weight, before the edge has moved them into the image.
    fn columns(
        &self,
        b: &mut Builder,
        place: Value,
        axis: usize,
        length: Value,
        is_linear: Value,
    ) -> Vec<(Value, Value)> {
        let length = float(b, length);
        let mut at = b.op(Op::FMul, (place, length));
        if self.lookup.offsets[axis] != 0.0 {
            at = b.op(Op::FAdd, (at, self.lookup.offsets[axis]));
        }
        match self.sampler.edges[axis] {
            _ if is_cube(self.lookup.dim) && self.sampler.is_seamless => {
                // The far edge belongs to the last texel.
                let within = b.op(Op::FMul, (length, 1f32.next_down()));
                at = clamp(b, at, Value::ZERO, within);
            }
            (Edge::HalfBorder, is_mirrored) => {
                let least = if is_mirrored { b.op(Op::FNeg, length) } else { Value::ZERO };
                at = clamp(b, at, least, length);
            }
            _ => {}
        }
        let back = b.op(Op::Select, (is_linear, 0.5f32, 0f32));
        let at = b.op(Op::FSub, (at, back));
        let whole = b.op(Op::Floor, at);
        let first = b.op(Op::FToSSat, whole);
        if is_linear == Value::FALSE {
            return vec![(b.literal(1f32), first)];
        }
        let fraction = b.op(Op::FSub, (at, whole));
        let fraction = b.op(Op::Saturate, fraction);
        let fraction = b.op(Op::Select, (is_linear, fraction, 0f32));
        vec![(b.op(Op::FSub, (1f32, fraction)), first), (fraction, b.op(Op::IAdd, (first, 1)))]
    }

    fn fetch(&self, b: &mut Builder, mut address: [Value; 3], base: [Value; 3], level: Value) -> [Value; 4] {
        let Lookup { dim, coordinates, layer, .. } = self.lookup;
        if is_cube(dim) {
            let number = b.op(Op::FToUSat, coordinates[2]);
            let (face, cube) = (b.op(Op::And, (number, 7)), b.op(Op::UShr, (number, 3)));
            address[2] = b.op(Op::UMin, (face, 5));
            if self.sampler.is_seamless {
                let length = shrink(b, base[0], level);
                let last = b.op(Op::ISub, (length, 1));
                address = cube::cross_edge(b, address, last);
            }
            let (cube, cubes) = (float(b, cube), b.op(Op::UDiv, (base[2], 6)));
            let cube = b.op(Op::FAdd, (cube, layer));
            let cube = nearest_below(b, cube, cubes);
            let first_face = b.op(Op::IMul, (cube, 6));
            address[2] = b.op(Op::IAdd, (address[2], first_face));
        } else if is_layered(dim) {
            address[axes(dim)] = nearest_below(b, layer, base[axes(dim)]);
        }
        let count = coordinate_count(b.interface.images[self.texels.image].dim);
        let address = b.vector(Type::I32, &address[..count]);
        let texel = b.typed(Op::Fetch(self.texels.image), self.texels.ty, (0, address, level));
        (self.texels.convert)(b, texel)
    }

    /// 1.0 if `reference` passes against `texel`, or else 0.
    fn compare(&self, b: &mut Builder, reference: Value, texel: Value) -> Value {
        let (op, operands, if_true) = match self.sampler.compare_function {
            0 => return Value::ZERO,
            1 => (Op::FLt, (reference, texel), 1f32),
            2 => (Op::FEq, (reference, texel), 1.0),
            3 => (Op::FLe, (reference, texel), 1.0),
            4 => (Op::FLt, (texel, reference), 1.0),
            5 => (Op::FEq, (reference, texel), 0.0),
            6 => (Op::FLe, (texel, reference), 1.0),
            _ => return b.literal(1f32),
        };
        let holds = b.op(op, operands);
        b.typed(Op::Select, Type::F32, (holds, if_true, 1.0 - if_true))
    }
}

/// Moves an index into the image, and says whether the border stands in for its texel.
fn wrap(
    b: &mut Builder,
    index: Value,
    length: Value,
    (edge, is_mirrored): (Edge, bool),
    is_linear: Value,
) -> (Value, Value) {
    let (is_negative, complement) = (b.op(Op::SLt, (index, 0)), b.op(Op::Not, index));
    let (reflected, last) = (b.op(Op::Select, (is_negative, complement, index)), b.op(Op::ISub, (length, 1)));
    if edge == Edge::Repeat {
        let (tile, forward) = (b.op(Op::UDiv, (reflected, length)), b.op(Op::URem, (reflected, length)));
        let (parity, backward) = (b.op(Op::And, (tile, 1)), b.op(Op::ISub, (last, forward)));
        let runs_backward = if is_mirrored { b.op(Op::INe, (parity, 0)) } else { is_negative };
        return (b.op(Op::Select, (runs_backward, backward, forward)), Value::FALSE);
    }
    let index = if is_mirrored { reflected } else { index };
    let has_border = if edge == Edge::HalfBorder { is_linear } else { b.literal(edge == Edge::Border) };
    let (raised, strays) = (b.op(Op::SMax, (index, 0)), b.op(Op::ULe, (length, index)));
    (b.op(Op::SMin, (raised, last)), b.op(Op::And, (has_border, strays)))
}
