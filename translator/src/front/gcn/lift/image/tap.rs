//! One *tap* of a filter that runs in the shader: finds a texel by the S#'s clamp modes, reads it, and weighs it.
//!
//! The S# is read from its registers, so one translation serves every sampler.

use super::Lifter;
use super::sample::Lookup;
use super::texel::TexelAddress;
use crate::front::kit::{cube, element};
use crate::gcn::descriptor::{Clamp, Format, NumberClass, SamplerField};
use crate::gcn::image_facts::SamplerNeeds;
use crate::ir::{Align, MemoryDecl, Op, Type, Value};

/// BC6H holds floats, although its number format says otherwise.
const BC6H: u32 = 40;

/// What all the taps of one lookup share.
pub(super) struct Addressing {
    /// The coordinates, which for a cube run from 0 to 1 on the face.
    pub place: [Value; 3],
    /// Whether it is a cube whose faces continue into one another.
    pub is_seamless: bool,
    base_size: [Value; 3],
    /// The layer of an array, or that of the cube's first face.
    layer: Value,
    face: Value,
    clamps: [Value; 3],
    /// Whether weights keep only one bit.
    truncates: Value,
    /// The texel outside the image, after DST_SEL.
    border: [Value; 4],
    /// For each component, whether FORCE_DEGAMMA decodes it.
    degammas: [Value; 4],
    /// The reference and the function.
    comparison: Option<(Value, Value)>,
}

/// A place on one level.
pub(super) struct Spot {
    level: Value,
    size: [Value; 3],
    /// The coordinates, in texels of that level.
    pub texels: [Value; 3],
}

/// Which of the texels around a place a tap takes, along one axis.
#[derive(Clone, Copy)]
pub(super) struct Side {
    pub is_linear: Value,
    /// 1 for the second texel of a linear filter, else 0.
    pub step: Value,
}

impl Side {
    pub const NEAREST: Self = Self { is_linear: Value::FALSE, step: Value::ZERO };
}

#[derive(Clone, Copy)]
pub(super) struct Tap {
    /// After DST_SEL; or, first, the result of the comparison.
    pub texel: [Value; 4],
    pub weight: Value,
    /// Whether it lies beyond a cube's corner, where there is no texel.
    pub is_corner: Value,
}

/// A tap along one axis, before the clamp mode has moved it into the image.
struct Column {
    index: Value,
    weight: Value,
    /// The weight of those of the filter's two texels that lie outside.
    weight_outside: Value,
}

impl Lifter<'_> {
    pub(super) fn addressing(&mut self, lookup: &Lookup) -> Addressing {
        let (view, needs) = (lookup.view, lookup.sampler_facts.needs);
        let (base_size, mut place) = (self.base_size(view), lookup.coordinates);
        let (mut layer, mut face) = (Value::ZERO, Value::ZERO);
        if view.is_cube() {
            place[..2].iter_mut().for_each(|along| *along = self.b.op(Op::FSub, (*along, 1.0f32)));
            let number = self.b.op(Op::FToUSat, place[2]);
            let (low_bits, cube) = (self.b.field(number, 0, 3), self.b.op(Op::UShr, (number, 3)));
            face = self.b.op(Op::UMin, (low_bits, 5));
            if view.is_layered() {
                let cube = self.at_most_last(cube, base_size[2]);
                layer = self.b.op(Op::IMul, (cube, 6));
            }
        } else if view.is_layered() {
            let nearest = self.b.op(Op::RoundEven, place[view.axes()]);
            let nearest = self.b.op(Op::FToUSat, nearest);
            layer = self.at_most_last(nearest, base_size[view.axes()]);
        }

        let selects = [0, 3, 6, 9].map(|low| self.image_field(lookup, 3, low, 3));
        let mut degammas = [Value::FALSE; 4];
        if needs.intersects(SamplerNeeds::DEGAMMA) && view.facts.unmet.intersects(SamplerNeeds::DEGAMMA) {
            let is_forced = self.sampler_has(lookup, SamplerField::FORCE_DEGAMMA, 1);
            // Decoding leaves the constants 0 and 1 as they are, so only w is to be left out. A comparison takes x.
            degammas = selects.map(|select| match lookup.compare {
                Some(_) => is_forced,
                None => self.b.if_equal(select, 7, Value::FALSE, is_forced),
            });
        }
        let comparison = lookup.compare.map(|reference| {
            (self.within_format(lookup, reference), self.sampler_field(lookup, SamplerField::DEPTH_COMPARE_FUNC))
        });
        let colour = self.border_colour(lookup);
        Addressing {
            place,
            is_seamless: view.is_cube() && !needs.intersects(SamplerNeeds::FACES_APART),
            base_size,
            layer,
            face,
            clamps: SamplerField::CLAMP.map(|field| self.sampler_field(lookup, field)),
            truncates: match needs.intersects(SamplerNeeds::FILTER) {
                true => self.sampler_has(lookup, SamplerField::MC_COORD_TRUNC, 1),
                false => Value::FALSE,
            },
            border: if comparison.is_some() { colour } else { self.border_texel(lookup, colour, selects) },
            degammas,
            comparison,
        }
    }

    fn at_most_last(&mut self, index: Value, count: Value) -> Value {
        let last = self.b.op(Op::ISub, (count, 1));
        self.b.op(Op::UMin, (index, last))
    }

    /// Keeps a signed index between 0 and `last`.
    pub(super) fn clamp_index(&mut self, index: Value, last: Value) -> Value {
        let raised = self.b.op(Op::SMax, (index, 0));
        self.b.op(Op::SMin, (raised, last))
    }

    /// Keeps a float within the range of the T#'s format, if that is a normalised one.
    fn within_format(&mut self, lookup: &Lookup, value: Value) -> Value {
        use Format as F;
        let (data, number) = (self.image_field(lookup, 1, 20, 6), self.image_field(lookup, 1, 26, 4));
        let is_signed =
            element::is_number(&mut self.b, number, &[F::SNORM, F::SNORM_NONZERO, F::UBNORM, F::UBNORM_NONZERO]);
        let is_unsigned = element::is_number(&mut self.b, number, &[F::UNORM, F::SRGB]);
        let (is_normalised, is_fixed) = (self.b.op(Op::Or, (is_signed, is_unsigned)), self.b.op(Op::INe, (data, BC6H)));
        let (is_bounded, least) =
            (self.b.op(Op::And, (is_normalised, is_fixed)), self.select_float(is_signed, -1.0f32, 0));
        let bounded = self.clamp_float(value, least, 1.0f32);
        self.select_float(is_bounded, bounded, value)
    }

    fn border_colour(&mut self, lookup: &Lookup) -> [Value; 4] {
        let class = lookup.view.facts.guest_class();
        let (kind, one) = (self.sampler_field(lookup, SamplerField::BORDER_COLOR_TYPE), self.one_of(class));
        std::array::from_fn(|component| {
            let mut entry = self.b.literal(lookup.sampler_facts.table_colour[component]);
            if class == NumberClass::Float && entry != Value::ZERO {
                entry = self.within_format(lookup, entry);
            }
            let opaque_black = if component == 3 { one } else { Value::ZERO };
            let colours = [(1, opaque_black), (2, one), (3, entry)];
            colours.into_iter().fold(Value::ZERO, |other, (code, colour)| self.b.if_equal(kind, code, colour, other))
        })
    }

    /// What a sample gives for the border. The colour is in the order of the results, so it acts like a texel that
    /// was stored through DST_SEL: a channel takes the first component that selects it, and an absent one takes none.
    fn border_texel(&mut self, lookup: &Lookup, colour: [Value; 4], selects: [Value; 4]) -> [Value; 4] {
        let channels_of = |data| Format { data, number: 0 }.widths().iter().filter(|&&width| width != 0).count() as u32;
        let table = self.b.declare(MemoryDecl::Constant((0..64).map(channels_of).collect()));
        let data = self.image_field(lookup, 1, 20, 6);
        let channels = self.b.typed(Op::LoadConstant(table, Align::Word), Type::I32, (0, data));
        let one = self.one_of(lookup.view.facts.guest_class());
        std::array::from_fn(|component| {
            let select = selects[component];
            let stored = (0..component).rev().fold(colour[component], |later, earlier| {
                let is_same = self.b.op(Op::IEq, (selects[earlier], select));
                self.b.op(Op::Select, (is_same, colour[earlier], later))
            });
            // Select 1 is the constant one, and select 7 is w, which is one where it is absent.
            let constant =
                [1, 7].into_iter().fold(Value::ZERO, |other, code| self.b.if_equal(select, code, one, other));
            let channel = self.b.op(Op::ISub, (select, 4));
            let is_present = self.b.op(Op::ULt, (channel, channels));
            self.b.op(Op::Select, (is_present, stored, constant))
        })
    }

    /// Where `place` lies on `level`, with the instruction's offset.
    pub(super) fn spot(&mut self, lookup: &Lookup, addressing: &Addressing, level: Value, place: [Value; 3]) -> Spot {
        let size = self.shrink(lookup.view, addressing.base_size, level);
        let mut texels = [Value::ZERO; 3];
        for axis in 0..lookup.view.axes() {
            let mut scale = self.b.typed(Op::UToF, Type::F32, size[axis]);
            if lookup.in_texels {
                // A device's quotient of two equal numbers need not be 1.
                let base = self.b.typed(Op::UToF, Type::F32, addressing.base_size[axis]);
                let (ratio, one) = (self.b.op(Op::FDiv, (scale, base)), self.b.literal(1.0f32));
                scale = self.b.if_equal(level, 0, one, ratio);
            }
            texels[axis] = self.b.op(Op::FMul, (place[axis], scale));
            if let Some(offset) = lookup.offset {
                let offset = self.b.typed(Op::SToF, Type::F32, offset[axis]);
                texels[axis] = self.b.op(Op::FAdd, (texels[axis], offset));
            }
        }
        Spot { level, size, texels }
    }

    pub(super) fn tap(&mut self, lookup: &Lookup, addressing: &Addressing, spot: &Spot, sides: [Side; 3]) -> Tap {
        let (view, one) = (lookup.view, self.b.literal(1.0f32));
        let (mut coordinates, mut weight, mut weight_of_corner) = ([Value::ZERO; 3], one, one);
        let (mut is_border, mut is_corner) = (Value::FALSE, self.b.literal(addressing.is_seamless));
        for (axis, side) in sides.into_iter().enumerate().take(view.axes()) {
            let column = self.column(addressing, spot, axis, side);
            weight = self.b.op(Op::FMul, (weight, column.weight));
            if addressing.is_seamless {
                let is_outside = self.b.op(Op::ULe, (spot.size[axis], column.index));
                is_corner = self.b.op(Op::And, (is_corner, is_outside));
                weight_of_corner = self.b.op(Op::FMul, (weight_of_corner, column.weight_outside));
                coordinates[axis] = column.index;
            } else {
                let (index, is_outside) = self.wrap(column.index, spot.size[axis], addressing.clamps[axis], side);
                (coordinates[axis], is_border) = (index, self.b.op(Op::Or, (is_border, is_outside)));
            }
        }
        let mut face = addressing.face;
        if addressing.is_seamless {
            let last = self.b.op(Op::ISub, (spot.size[0], 1));
            [coordinates[0], coordinates[1], face] =
                cube::cross_edge(&mut self.b, [coordinates[0], coordinates[1], face], last);
            // The three texels that meet at a corner share the weight of the missing fourth.
            let shared = self.scale_and_add(weight_of_corner, 1.0f32 / 3.0, weight);
            weight = self.select_float(is_corner, 0, shared);
        }
        if let Some(layer) = coordinates.get_mut(view.axes()) {
            *layer = self.add(addressing.layer, face);
        }

        let at = TexelAddress { guard: Value::TRUE, index: view.index, coordinates, within: spot.level };
        let mut texel = self.read_texel(view, at);
        if addressing.comparison.is_none() {
            texel = self.swizzle_texel(view, view.facts.guest_class(), texel);
        }
        for (component, channel) in texel.iter_mut().enumerate() {
            let stored = *channel;
            let decoded = self.choose(addressing.degammas[component], |this| this.degamma(stored), |_| stored);
            *channel = self.b.op(Op::Select, (is_border, addressing.border[component], decoded));
        }
        if let Some((reference, function)) = addressing.comparison {
            texel[0] = self.compare_texel(view.facts.guest_class(), reference, function, texel[0]);
        }
        Tap { texel, weight, is_corner }
    }

    fn column(&mut self, addressing: &Addressing, spot: &Spot, axis: usize, side: Side) -> Column {
        let (size, mut at) = (spot.size[axis], spot.texels[axis]);
        let (length, last) = (self.b.typed(Op::UToF, Type::F32, size), self.b.op(Op::ISub, (size, 1)));
        if addressing.is_seamless {
            at = self.clamp_float(at, 0, length);
        } else {
            let (mode, mirrored_edge) = (addressing.clamps[axis], self.b.op(Op::FNeg, length));
            let least = self.b.if_equal(mode, Clamp::HALF_BORDER, Value::ZERO, mirrored_edge);
            let (stopped, unmirrored) = (self.clamp_float(at, least, length), self.b.op(Op::And, (mode, !1)));
            at = self.b.if_equal(unmirrored, Clamp::HALF_BORDER, stopped, at);
        }
        let back = self.select_float(side.is_linear, 0.5f32, 0);
        let at = self.b.op(Op::FSub, (at, back));
        let whole = self.b.op(Op::Floor, at);
        let fraction = self.b.op(Op::FSub, (at, whole));
        let fraction = self.b.op(Op::Saturate, fraction);
        let fraction = self.choose(addressing.truncates, |this| this.one_bit_of(fraction), |_| fraction);
        let second_weight = self.select_float(side.is_linear, fraction, 0);
        let first_weight = self.b.op(Op::FSub, (1.0f32, second_weight));

        // On a cube, the far edge belongs to the last texel. Elsewhere the limit only leaves room for the step.
        let limit = if addressing.is_seamless { last } else { self.b.literal(i32::MAX - 1) };
        let first = self.b.op(Op::FToSSat, whole);
        let first = self.b.op(Op::SMin, (first, limit));
        let before_start = self.b.if_equal(first, u32::MAX, first_weight, Value::ZERO);
        let is_last = self.b.op(Op::IEq, (first, last));
        Column {
            index: self.add(first, side.step),
            weight: self.b.if_equal(side.step, 0, first_weight, second_weight),
            weight_outside: self.select_float(is_last, second_weight, before_start),
        }
    }

    fn one_bit_of(&mut self, fraction: Value) -> Value {
        let is_small = self.b.op(Op::FLt, (fraction, 0.5f32));
        self.select_float(is_small, 0, 0.5f32)
    }

    /// Applies a clamp mode to an index. Gives one within the image, and whether the border stands in for it.
    fn wrap(&mut self, index: Value, size: Value, mode: Value, side: Side) -> (Value, Value) {
        let (is_negative, last) = (self.b.op(Op::SLt, (index, 0)), self.b.op(Op::ISub, (size, 1)));
        let (complement, mirrors) = (self.b.op(Op::Not, index), self.b.field(mode, 0, 1));
        let mirrored = self.b.op(Op::Select, (is_negative, complement, index));

        let (tile, forward) = (self.b.op(Op::UDiv, (mirrored, size)), self.b.op(Op::URem, (mirrored, size)));
        let (tile_bit, backward) = (self.b.field(tile, 0, 1), self.b.op(Op::ISub, (last, forward)));
        let is_odd_tile = self.b.op(Op::INe, (tile_bit, 0));
        let runs_backward = self.b.if_equal(mode, Clamp::WRAP, is_negative, is_odd_tile);
        let repeated = self.b.op(Op::Select, (runs_backward, backward, forward));

        let index = self.b.if_equal(mirrors, 1, mirrored, index);
        let (clamped, repeats) = (self.clamp_index(index, last), self.b.op(Op::ULe, (mode, Clamp::MIRROR)));
        // Under a half-border mode, only a linear filter reaches the border.
        let least_with_border = self.b.op(Op::Select, (side.is_linear, Clamp::HALF_BORDER, Clamp::BORDER));
        let conditions = [self.b.op(Op::ULe, (least_with_border, mode)), self.b.op(Op::ULe, (size, index))];
        (self.b.op(Op::Select, (repeats, repeated, clamped)), self.b.op(Op::And, conditions))
    }

    /// 1.0 if `reference` and `texel` pass DEPTH_COMPARE_FUNC, or else 0.
    fn compare_texel(&mut self, class: NumberClass, reference: Value, function: Value, texel: Value) -> Value {
        let texel = match class {
            NumberClass::Float => texel,
            NumberClass::Uint => self.b.typed(Op::UToF, Type::F32, texel),
            NumberClass::Sint => self.b.typed(Op::SToF, Type::F32, texel),
        };
        // A NaN passes only the functions that take both less and greater: "not equal" and "always".
        let outcomes =
            [(Op::FLt, [reference, texel], 1), (Op::FEq, [reference, texel], 2), (Op::FLt, [texel, reference], 4)];
        let needed = outcomes.into_iter().fold(self.b.literal(5), |other, (op, operands, bit)| {
            let holds = self.b.op(op, operands);
            self.b.op(Op::Select, (holds, bit, other))
        });
        let granted = self.b.op(Op::And, (function, needed));
        let passes = self.b.op(Op::IEq, (granted, needed));
        self.select_float(passes, 1.0f32, 0)
    }
}
