//! Cubes: turns the guest's coordinates back into a direction, and finds the texels beyond a face's edge.
//!
//! The guest gives a face, plus 8 for each cube before it, and a place on that face from 1 to 2. The
//! direction is continuous from face to face, so a quad that spans an edge still gets the right level. Where
//! the shader made those coordinates from a direction just before, that direction is used as it is.

use rustc_hash::FxHashMap;

use super::Lifter;
use crate::gcn::isa::Opcode::{self, VCubeidF32, VCubemaF32, VCubescF32, VCubetcF32};
use crate::ir::{Align, MemoryDecl, Op, Program, Type, Value};

/// For each face, the directions in which s and t grow, and the one that it looks in. ±1, ±2 and ±3 are x, y and z.
const FACE_AXES: [[i8; 3]; 6] = [[-3, -2, 1], [3, -2, -1], [1, 3, 2], [1, -3, -2], [1, -2, 3], [-1, -2, -3]];

/// The direction that leaves a face over an edge, and the one along that edge. The edges are those of low s, high s,
/// low t and high t.
fn edge_directions(face: usize, edge: usize) -> (i8, i8) {
    let (across, along) = (FACE_AXES[face][edge / 2], FACE_AXES[face][1 - edge / 2]);
    (if edge % 2 == 1 { across } else { -across }, along)
}

/// For entry `4 * face + edge`, the entry for the other side of that edge, plus 32 if it runs the other way there.
fn opposite_edge(entry: usize) -> u32 {
    let (outward, along) = edge_directions(entry / 4, entry % 4);
    let meets = |&other: &usize| {
        FACE_AXES[other / 4][2] == outward && edge_directions(other / 4, other % 4).0 == FACE_AXES[entry / 4][2]
    };
    let other = (0..24).find(meets).unwrap_or(entry);
    other as u32 | u32::from(edge_directions(other / 4, other % 4).1 != along) << 5
}

/// The results of the `v_cube*` instructions so far, each with the direction that it came from.
#[derive(Default)]
pub(in super::super) struct CubeParts(FxHashMap<(Opcode, Value), [Value; 3]>);

impl CubeParts {
    #[inline]
    pub fn note(&mut self, opcode: Opcode, direction: [Value; 3], result: Value) {
        if matches!(opcode, VCubeidF32 | VCubescF32 | VCubetcF32 | VCubemaF32) {
            self.0.insert((opcode, result), direction);
        }
    }

    /// The direction and the cube's number, if the coordinates were made from them in the usual way.
    pub(super) fn source_of(&self, program: &Program, [s, t, face]: [Value; 3]) -> Option<[Value; 4]> {
        let is = |value: Value, number: f32| program.constant(value) == Some(number.to_bits().into());
        let in_array = |[a, b, id]: [Value; 3]| (is(b, 8.0) && is_whole(program, a, 3)).then_some((id, a));
        let (id, cube) = multiply_adds(program, face).find_map(in_array).unwrap_or((face, Value::ZERO));
        let direction = *self.0.get(&(VCubeidF32, id))?;
        let is_part = |opcode: Opcode, value: Value| self.0.get(&(opcode, value)) == Some(&direction);
        let is_scale = |value: Value| {
            let size = program.matching(value, Op::FDiv).filter(|&[one, _]| is(one, 1.0));
            size.and_then(|[_, size]| program.matching(size, Op::FAbs)).is_some_and(|[axis]| is_part(VCubemaF32, axis))
        };
        let is_place = |value: Value, opcode: Opcode| {
            multiply_adds(program, value).any(|[a, b, centre]| is_part(opcode, a) && is_scale(b) && is(centre, 1.5))
        };
        let [x, y, z] = direction;
        (is_place(s, VCubescF32) && is_place(t, VCubetcF32)).then_some([x, y, z, cube])
    }
}

/// The ways to read `value` as `a * b + c`.
fn multiply_adds(program: &Program, value: Value) -> impl Iterator<Item = [Value; 3]> {
    let sums = program.matching(value, Op::FAdd).into_iter().flat_map(|[a, b]| [(a, b), (b, a)]);
    let unfused = sums.filter_map(|(product, c)| program.matching(product, Op::FMul).map(|[a, b]| [a, b, c]));
    unfused.chain(program.matching(value, Op::Fma)).flat_map(|[a, b, c]| [[a, b, c], [b, a, c]])
}

/// Whether a float is known to have no fraction.
fn is_whole(program: &Program, value: Value, depth: u32) -> bool {
    match program.op_of(value) {
        Op::Const(bits) => f32::from_bits(bits).fract() == 0.0,
        Op::RoundEven | Op::Floor | Op::Ceil | Op::Trunc | Op::UToF | Op::SToF => true,
        Op::FMin | Op::FMax if depth > 0 => program.args(value).iter().all(|&arg| is_whole(program, arg, depth - 1)),
        _ => false,
    }
}

impl Lifter<'_> {
    /// The direction, and the cube's number.
    pub(super) fn cube_coordinates(&mut self, [s, t, face]: [Value; 3]) -> [Value; 4] {
        let centred = [s, t].map(|place| self.b.op(Op::FSub, (place, 1.5f32)));
        let [x, y, z] = self.cube_vector(centred, 0.5, face);
        let cubes = self.b.op(Op::FMul, (face, 0.125f32));
        [x, y, z, self.b.op(Op::Floor, cubes)]
    }

    /// How far a step of the direction moves the place on the face at `coordinates`.
    pub(super) fn step_on_face(&mut self, [s, t, face]: [Value; 3], step: [Value; 3]) -> [Value; 3] {
        let (zero, one) = (Value::ZERO, self.b.literal(1.0f32));
        let [along_s, along_t, outward] = [([one, zero], 0.0), ([zero, one], 0.0), ([zero, zero], 1.0)].map(|axis| {
            let unit = self.cube_vector(axis.0, axis.1, face);
            (0..3).fold(zero, |sum, at| self.scale_and_add(unit[at], step[at], sum))
        });
        // The face lies half a unit from the centre, so a step outward draws the place toward the face's middle.
        let [s, t] = [(s, along_s), (t, along_t)].map(|(place, along)| {
            let pull = self.scale_and_add(place, -2.0f32, 3.0f32);
            self.scale_and_add(pull, outward, along)
        });
        [s, t, zero]
    }

    /// Moves a texel that lies one step outside its face, whose last row and column is `last`, on to the next face.
    pub(super) fn cross_edge(&mut self, [x, y, face]: [Value; 3], last: Value) -> [Value; 3] {
        let [x_leaves, y_leaves] = [x, y].map(|at| self.b.op(Op::ULt, (last, at)));
        let (across, along) = (self.b.op(Op::Select, (x_leaves, x, y)), self.b.op(Op::Select, (x_leaves, y, x)));
        let is_high = self.b.op(Op::SLt, (last, across));
        let (side, axis) = (self.b.op(Op::Select, (is_high, 1, 0)), self.b.op(Op::Select, (x_leaves, 0, 2)));
        let (edge, first_edge) = (self.b.op(Op::Or, (side, axis)), self.b.op(Op::Shl, (face, 2)));
        let entry = self.b.op(Op::Or, (first_edge, edge));
        let table = self.memory(MemoryDecl::Constant((0..24).map(opposite_edge).collect()));
        let entry = self.b.typed(Op::LoadConstant(table, Align::Word), Type::I32, (0, entry));

        let [enters_high, enters_along_y, is_reversed] = [0, 1, 5].map(|bit| {
            let bit = self.field(entry, bit, 1);
            self.b.op(Op::INe, (bit, 0))
        });
        let along = self.clamp_index(along, last);
        let reversed = self.b.op(Op::ISub, (last, along));
        let along = self.b.op(Op::Select, (is_reversed, reversed, along));
        let across = self.b.op(Op::Select, (enters_high, last, 0));
        let [new_x, new_y] =
            [(along, across), (across, along)].map(|(if_y, if_x)| self.b.op(Op::Select, (enters_along_y, if_y, if_x)));
        let (new_face, leaves) = (self.field(entry, 2, 3), self.b.op(Op::Or, (x_leaves, y_leaves)));
        [(new_x, x), (new_y, y), (new_face, face)].map(|(new, old)| self.b.op(Op::Select, (leaves, new, old)))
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
