//! Gradients on a cube's face.

use super::Lifter;
use crate::front::kit::cube;
use crate::ir::Value;

impl Lifter<'_> {
    /// How far a step of the direction moves the place on the face at `coordinates`.
    pub(super) fn step_on_face(&mut self, [s, t, face]: [Value; 3], step: [Value; 3]) -> [Value; 3] {
        let (zero, one) = (Value::ZERO, self.b.literal(1.0f32));
        let [along_s, along_t, outward] = [([one, zero], 0.0), ([zero, one], 0.0), ([zero, zero], 1.0)].map(|axis| {
            let unit = cube::vector(&mut self.b, axis.0, axis.1, face);
            (0..3).fold(zero, |sum, at| self.scale_and_add(unit[at], step[at], sum))
        });
        // The face lies half a unit from the centre, so a step outward draws the place toward the face's middle.
        let [s, t] = [(s, along_s), (t, along_t)].map(|(place, along)| {
            let pull = self.scale_and_add(place, -2.0f32, 3.0f32);
            self.scale_and_add(pull, outward, along)
        });
        [s, t, zero]
    }
}
