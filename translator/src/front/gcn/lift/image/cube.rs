//! Turns the guest's cube coordinates back into a direction.
//!
//! The guest gives a face, plus 8 for each cube before it, and a place on that face from 1 to 2. The
//! direction is continuous from face to face, so a quad that spans an edge still gets the right level.

use super::Lifter;
use crate::ir::{Op, Type, Value};

impl Lifter<'_> {
    /// The direction, and the cube's number.
    pub(super) fn cube_coordinates(&mut self, [s, t, face]: [Value; 3]) -> [Value; 4] {
        let centred = [s, t].map(|place| self.b.op(Op::FSub, (place, 1.5f32)));
        let [x, y, z] = self.cube_vector(centred, 0.5, face);
        let cubes = self.b.op(Op::FMul, (face, 0.125f32));
        [x, y, z, self.b.op(Op::Floor, cubes)]
    }

    /// The vector that has `[s, t]` along the face, and `outward` toward it.
    pub(super) fn cube_vector(&mut self, [s, t]: [Value; 2], outward: f32, face: Value) -> [Value; 3] {
        let face = self.b.op(Op::FMax, (face, 0.0f32));
        let face = self.b.typed(Op::FToU, Type::I32, face);
        let [is_negative, is_y, is_z] = [1, 2, 4].map(|bit| {
            let masked = self.b.op(Op::And, (face, bit));
            self.b.op(Op::INe, (masked, 0))
        });
        let major = self.b.typed(Op::Select, Type::F32, (is_negative, -outward, outward));
        let [minus_s, minus_t] = [s, t].map(|along| self.b.op(Op::FNeg, along));
        let mut pick =
            |condition, if_true, if_false| self.b.typed(Op::Select, Type::F32, (condition, if_true, if_false));

        let on_x = [major, minus_t, pick(is_negative, s, minus_s)];
        let on_y = [s, major, pick(is_negative, minus_t, t)];
        let on_z = [pick(is_negative, minus_s, s), minus_t, major];
        std::array::from_fn(|axis| {
            let on_x_or_y = pick(is_y, on_y[axis], on_x[axis]);
            pick(is_z, on_z[axis], on_x_or_y)
        })
    }
}
