//! `image_gather4*`. The guest can gather from any level, and Vulkan only from a view's first.

use super::sample::Lookup;
use super::{Lifter, components};
use crate::gcn::descriptor::NumberClass;
use crate::ir::{Op, Type, Value};

/// The centres of the four texels in the order of the results, from the corner of the footprint.
const FOOTPRINT: [[f32; 2]; 4] = [[0.5, 1.5], [1.5, 1.5], [1.5, 0.5], [0.5, 0.5]];

impl Lifter<'_> {
    pub(super) fn gather(&mut self, mut lookup: Lookup, dmask: u8) -> [Value; 4] {
        let view = lookup.view;
        let component = components(dmask).next().unwrap_or(0);
        // For an integer format the hardware forgets to move back by half a texel, and compilers make up for it.
        let is_shifted = view.facts.view().class != NumberClass::Float;
        if view.facts.gathers_levels {
            return self.gather_by_sampling(lookup, component, is_shifted);
        }
        if is_shifted {
            let size = self.float_size(view, Value::ZERO);
            for (coordinate, length) in lookup.coordinates[..2].iter_mut().zip(size) {
                let half_texel = self.b.op(Op::FDiv, (0.5f32, length));
                *coordinate = self.b.op(Op::FAdd, (*coordinate, half_texel));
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
        let [_, min_lod, max_lod] = lookup.sampler_facts.lod.as_floats();
        let lod = self.level_of_detail(&lookup);
        let lod = self.b.op(Op::FMax, (lod, min_lod.max(0.0)));
        let lod = self.b.op(Op::FMin, (lod, max_lod.max(0.0)));
        let lod = self.b.op(Op::FAdd, (lod, 0.5f32));
        let nearest = self.b.typed(Op::FToU, Type::I32, lod);
        let levels = self.b.op(Op::ImageLevels(view.image), view.index);
        let last = self.b.op(Op::ISub, (levels, 1));
        let level = self.b.op(Op::UMin, (nearest, last));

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
