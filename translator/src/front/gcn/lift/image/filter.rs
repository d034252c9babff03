//! Samples without the host's sampler, for the images and S#s on which no Vulkan view and sampler is exact.
//!
//! A sample is a weighted sum of taps: one or two along each axis, on one or two levels, for each probe of an
//! anisotropic filter. One loop runs through them, so the code has one fetch, and a lane makes only the taps it needs.

use super::Lifter;
use super::level::Footprint;
use super::sample::Lookup;
use super::tap::{Addressing, Side};
use crate::gcn::descriptor::{NumberClass, SamplerField};
use crate::gcn::image_facts::SamplerNeeds;
use crate::ir::{Op, Type, Value};

/// The taps that one lane makes. A tap's number has a bit for each linear axis, then one for the level if two are
/// blended, and above those the probe.
struct Kernel {
    is_linear: [Value; 3],
    first_level: Value,
    /// The weight of the level after the first, which is left out if this is 0.
    second_weight: Value,
    probes: Value,
    span: [Value; 3],
    /// Whether the filter takes the least, and the greatest, of the texels that have any weight.
    takes_extreme: [Value; 2],
}

impl Lifter<'_> {
    pub(super) fn sample_in_shader(&mut self, lookup: Lookup) -> [Value; 4] {
        let (addressing, lookup) = (self.addressing(&lookup), self.with_gradients(lookup));
        let texel = if lookup.view.facts.guest_class() == NumberClass::Float {
            let kernel = self.kernel(&lookup);
            self.sum_taps(&lookup, &addressing, &kernel)
        } else {
            // The hardware never blends integers.
            let lod = self.level_of_detail(&lookup);
            let lod = self.within_limits(&lookup, lod);
            let level = self.nearest_level(lookup.view, lod);
            let spot = self.spot(&lookup, &addressing, level, addressing.place);
            self.tap(&lookup, &addressing, &spot, [Side::NEAREST; 3]).texel
        };
        if lookup.compare.is_some() { self.comparison_texel(lookup.view, texel[0]) } else { texel }
    }

    fn kernel(&mut self, lookup: &Lookup) -> Kernel {
        let Footprint { lod, probes, span } = self.footprint(lookup);
        let lod = self.within_limits(lookup, lod);
        let [min, mag] =
            [SamplerField::XY_MIN_FILTER, SamplerField::XY_MAG_FILTER].map(|f| self.sampler_field(lookup, f));
        let minifies = self.b.op(Op::FLt, (0, lod));
        let filter = self.b.op(Op::Select, (minifies, min, mag));
        let linear_bit = self.b.field(filter, 0, 1);
        let (xy, z_filter) = (self.b.op(Op::INe, (linear_bit, 0)), self.sampler_field(lookup, SamplerField::Z_FILTER));
        let own_z = self.b.op(Op::IEq, (z_filter, SamplerField::LINEAR));
        let z = self.b.if_equal(z_filter, 0, xy, own_z);

        let (nearest, lod) = (self.nearest_level(lookup.view, lod), self.within_view(lookup.view, lod));
        let lower = self.b.op(Op::Floor, lod);
        let (fraction, lower) = (self.b.op(Op::FSub, (lod, lower)), self.b.typed(Op::FToU, Type::I32, lower));
        let blends = self.sampler_has(lookup, SamplerField::MIP_FILTER, SamplerField::LINEAR);
        Kernel {
            is_linear: [xy, xy, z],
            first_level: self.b.op(Op::Select, (blends, lower, nearest)),
            second_weight: self.select_float(blends, fraction, 0),
            probes,
            span,
            takes_extreme: [1, 2].map(|mode| match lookup.sampler_facts.needs.intersects(SamplerNeeds::FILTER) {
                true => self.sampler_has(lookup, SamplerField::FILTER_MODE, mode),
                false => Value::FALSE,
            }),
        }
    }

    /// The loop has the form of a guest's divergent one, so that it does not tie a lane to its wave.
    fn sum_taps(&mut self, lookup: &Lookup, addressing: &Addressing, kernel: &Kernel) -> [Value; 4] {
        let [takes_least, takes_greatest] = kernel.takes_extreme;
        let start = self.select_float(takes_greatest, f32::NEG_INFINITY, 0);
        let start = self.select_float(takes_least, f32::INFINITY, start);
        let sums = [(); 4].map(|()| self.b.variable(Type::F32));
        let (counter, busy) = (self.b.variable(Type::I32), self.b.variable(Type::Bool));
        let exec = self.exec();
        sums.iter().for_each(|&sum| self.b.write(sum, start));
        self.b.write(counter, Value::ZERO);
        self.b.write(busy, exec);
        let (body, done) = (self.b.new_block(), self.b.new_block());
        self.flush();
        self.b.jump(body);

        self.b.begin_open(body);
        let (number, is_busy) = (self.b.read(counter), self.b.read(busy));
        let (texel, weight) = self.numbered_tap(lookup, addressing, kernel, number);
        for (sum, channel) in sums.into_iter().zip(texel) {
            let old = self.b.read(sum);
            let new = self.accumulate(kernel, old, channel, weight);
            let new = self.select_float(is_busy, new, old);
            self.b.write(sum, new);
        }
        let next = self.add(number, 1);
        let (_, next_probe) = self.split_tap_number(lookup, kernel, next);
        let is_busy = self.b.if_below(is_busy, next_probe, kernel.probes);
        self.b.write(counter, next);
        self.b.write(busy, is_busy);
        let goes_on = self.b.op(Op::Any, is_busy);
        self.b.branch(goes_on, body, done);

        self.b.begin(done);
        sums.map(|sum| self.b.read(sum))
    }

    /// The side that a tap takes on each axis and then among the levels, and its probe.
    fn split_tap_number(&mut self, lookup: &Lookup, kernel: &Kernel, mut number: Value) -> ([Side; 4], Value) {
        let blends_levels = self.b.op(Op::FLt, (0, kernel.second_weight));
        let sides = std::array::from_fn(|at| {
            let is_linear = match at {
                3 => blends_levels,
                _ if at < lookup.view.axes() => kernel.is_linear[at],
                _ => return Side::NEAREST,
            };
            let bits = self.b.op(Op::Select, (is_linear, 1, 0));
            let step = self.b.op(Op::And, (number, bits));
            number = self.b.op(Op::UShr, (number, bits));
            Side { is_linear, step }
        });
        (sides, number)
    }

    /// A tap's texel, and its share of the whole sample.
    fn numbered_tap(
        &mut self,
        lookup: &Lookup,
        addressing: &Addressing,
        kernel: &Kernel,
        number: Value,
    ) -> ([Value; 4], Value) {
        let ([x, y, z, mip], probe) = self.split_tap_number(lookup, kernel, number);
        let first_weight = self.b.op(Op::FSub, (1.0f32, kernel.second_weight));
        let mut share = self.b.if_equal(mip.step, 0, first_weight, kernel.second_weight);
        let mut place = addressing.place;
        if self.b.constant(kernel.probes) != Some(1) {
            // Probe i of n lies (i + 1) / (n + 1) of the way along the span, whose middle is the lookup's place.
            let [probe, probes] = [probe, kernel.probes].map(|count| self.b.typed(Op::UToF, Type::F32, count));
            let terms = [probe, probes].map(|count| self.b.op(Op::FAdd, (count, 1.0f32)));
            let way = self.b.op(Op::FDiv, terms);
            let way = self.b.op(Op::FSub, (way, 0.5f32));
            for (along, span) in place.iter_mut().zip(kernel.span).take(lookup.view.axes()) {
                *along = self.scale_and_add(span, way, *along);
            }
            let divided = self.b.op(Op::FDiv, (share, probes));
            share = self.b.if_equal(kernel.probes, 1, share, divided);
        }
        let level = self.add(kernel.first_level, mip.step);
        let spot = self.spot(lookup, addressing, level, place);
        let tap = self.tap(lookup, addressing, &spot, [x, y, z]);
        (tap.texel, self.b.op(Op::FMul, (tap.weight, share)))
    }

    /// A texel with all the weight is passed on bit for bit, and one with none is left out even if it is infinite.
    fn accumulate(&mut self, kernel: &Kernel, sum: Value, channel: Value, weight: Value) -> Value {
        let mut new = self.scale_and_add(channel, weight, sum);
        for (takes, op) in kernel.takes_extreme.into_iter().zip([Op::FMin, Op::FMax]) {
            new = self.choose(takes, |this| this.b.op(op, (sum, channel)), |_| new);
        }
        let (has_all, has_none) = (self.b.op(Op::FEq, (weight, 1.0f32)), self.b.op(Op::FEq, (weight, 0)));
        let new = self.select_float(has_all, channel, new);
        self.select_float(has_none, sum, new)
    }
}
