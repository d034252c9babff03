//! `image_gather4*`. The guest can gather from any level, and Vulkan only from a view's first.

use super::operands::components;
use super::sample::Lookup;
use super::tap::Side;
use super::{Lifter, View};
use crate::gcn::descriptor::NumberClass;
use crate::ir::{Op, Type, Value};

/// The centres of the four texels in the order of the results, from the corner of the footprint.
const FOOTPRINT: [[f32; 2]; 4] = [[0.5, 1.5], [1.5, 1.5], [1.5, 0.5], [0.5, 0.5]];

/// For an integer format the hardware forgets to move back by half a texel, and compilers make up for it.
fn is_shifted(view: View) -> bool {
    view.facts.guest_class() != NumberClass::Float
}

impl Lifter<'_> {
    /// Gathers without the host's sampler. From a volume it takes the nearest slice, and from a row that row twice.
    pub(super) fn gather_in_shader(&mut self, lookup: Lookup, dmask: u8) -> [Value; 4] {
        let component = if lookup.compare.is_some() { 0 } else { components(dmask).next().unwrap_or(0) };
        let (addressing, lookup) = (self.addressing(&lookup), self.with_gradients(lookup));
        let lod = self.level_of_detail(&lookup);
        let lod = self.within_limits(&lookup, lod);
        let level = self.nearest_level(lookup.view, lod);
        let mut spot = self.spot(&lookup, &addressing, level, addressing.place);
        if is_shifted(lookup.view) {
            spot.texels[..2].iter_mut().for_each(|texels| *texels = self.b.op(Op::FAdd, (*texels, 0.5f32)));
        }
        let taps = FOOTPRINT.map(|centre| {
            let [x, y] = centre.map(|centre| Side { is_linear: Value::TRUE, step: self.b.literal(centre as u32) });
            self.tap(&lookup, &addressing, &spot, [x, y, Side::NEAREST])
        });
        let texels = taps.map(|tap| tap.texel[component]);
        if !addressing.is_seamless || is_shifted(lookup.view) {
            return texels;
        }
        // Only three texels meet at a cube's corner. Their average stands for the fourth.
        let sum = (0..4).fold(Value::ZERO, |sum, at| {
            let texel = self.select_float(taps[at].is_corner, 0, texels[at]);
            self.b.op(Op::FAdd, (sum, texel))
        });
        let average = self.b.op(Op::FMul, (sum, 1.0f32 / 3.0));
        std::array::from_fn(|at| self.select_float(taps[at].is_corner, average, texels[at]))
    }

    pub(super) fn gather(&mut self, mut lookup: Lookup, dmask: u8) -> [Value; 4] {
        let view = lookup.view;
        let component = components(dmask).next().unwrap_or(0);
        let is_shifted = is_shifted(view);
        if view.facts.gathers_levels {
            return self.gather_by_sampling(lookup, component, is_shifted);
        }
        let has_small_offset = self.has_small_offset(&lookup);
        let far_offset = lookup.offset.take_if(|_| !has_small_offset);
        if is_shifted || far_offset.is_some() {
            let size = self.float_size(view, Value::ZERO);
            for axis in 0..2 {
                let offset = self.b.typed(Op::SToF, Type::F32, far_offset.map_or(Value::ZERO, |offset| offset[axis]));
                let texels = self.b.op(Op::FAdd, (offset, if is_shifted { 0.5f32 } else { 0.0 }));
                let distance = self.b.op(Op::FDiv, (texels, size[axis]));
                lookup.coordinates[axis] = self.b.op(Op::FAdd, (lookup.coordinates[axis], distance));
            }
        }
        let (coordinates, offset) = (self.host_coordinates(&lookup, true), self.host_offset(&lookup));
        let op = Op::Gather(view.image, lookup.sampler, if lookup.compare.is_some() { 0 } else { component as u8 });
        let operands = (view.index, lookup.sampler_index, coordinates, lookup.compare, offset);
        let texels = self.b.typed(op, view.texel_type(), operands);
        self.split(texels)
    }

    /// Samples the centre of each texel, where no filter mixes in its neighbours and the sampler still wraps.
    fn gather_by_sampling(&mut self, lookup: Lookup, component: usize, is_shifted: bool) -> [Value; 4] {
        let view = lookup.view;
        let lod = self.level_of_detail(&lookup);
        let lod = self.within_limits(&lookup, lod);
        let level = self.nearest_level(view, lod);

        let size = self.float_size(view, level);
        let corner = [0, 1].map(|axis| {
            let texels = self.b.op(Op::FMul, (lookup.coordinates[axis], size[axis]));
            let texels = if is_shifted { texels } else { self.b.op(Op::FSub, (texels, 0.5f32)) };
            let corner = self.b.op(Op::Floor, texels);
            let Some(offset) = lookup.offset else { return corner };
            let offset = self.b.typed(Op::SToF, Type::F32, offset[axis]);
            self.b.op(Op::FAdd, (corner, offset))
        });
        let lod = self.b.typed(Op::UToF, Type::F32, level);
        let mut one_texel = Lookup { offset: None, ..self.at_level(lookup, lod) };
        FOOTPRINT.map(|centre| {
            for axis in 0..2 {
                let texels = self.b.op(Op::FAdd, (corner[axis], centre[axis]));
                one_texel.coordinates[axis] = self.b.op(Op::FDiv, (texels, size[axis]));
            }
            self.sample(one_texel)[if lookup.compare.is_some() { 0 } else { component }]
        })
    }
}
