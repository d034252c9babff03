//! Cubes as AMD's GPUs address them, and the way back from there to the direction that Vulkan takes.
//!
//! The guest gives a face, plus 8 for each cube before it, and a place on that face from 1 to 2. The
//! direction is continuous from face to face, so a quad that spans an edge still gets the right level. Where
//! the shader made those coordinates from a direction just before, that direction is used as it is.

use rustc_hash::FxHashMap;

use super::float::Float;
use crate::ir::{Align, Builder, MemoryDecl, Op, Program, Type, Value};

/// What a guest's cube instructions compute from a direction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum CubePart {
    Face,
    S,
    T,
    TwiceMajor,
}

/// One part of a direction. In a tie z wins, and then y.
pub fn part(b: &mut Float, part: CubePart, axes: [Value; 3]) -> Value {
    let [x, _, z] = axes;
    let [size_x, size_y, size_z] = axes.map(|axis| b.op(Op::FAbs, axis));
    let z_wins = [size_x, size_y].map(|size| b.op(Op::FLe, (size, size_z)));
    let z_major = b.op(Op::And, z_wins);
    let y_major = b.op(Op::FLe, (size_x, size_y));
    let on_face = |b: &mut Float, [on_x, on_y, on_z]: [Value; 3]| {
        let other = b.select(y_major, on_y, on_x);
        b.select(z_major, on_z, other)
    };
    let major = on_face(b, axes);
    if part == CubePart::TwiceMajor {
        return b.op(Op::FAdd, (major, major));
    }
    let (if_negative, if_positive) = if part == CubePart::Face {
        ([1f32, 3.0, 5.0].map(|face| b.literal(face)), [0f32, 2.0, 4.0].map(|face| b.literal(face)))
    } else {
        let [minus_x, minus_y, minus_z] = axes.map(|axis| b.op(Op::FNeg, axis));
        match part {
            CubePart::S => ([z, x, minus_x], [minus_z, x, x]),
            _ => ([minus_y, minus_z, minus_y], [minus_y, z, minus_y]),
        }
    };
    let negative = b.op(Op::FLt, (major, 0f32));
    let candidates = [0, 1, 2].map(|axis| b.select(negative, if_negative[axis], if_positive[axis]));
    on_face(b, candidates)
}

/// The parts that the shader has computed so far, each with the direction that it came from.
#[derive(Default)]
pub struct CubeParts(FxHashMap<(CubePart, Value), [Value; 3]>);

impl CubeParts {
    pub fn note(&mut self, part: CubePart, direction: [Value; 3], result: Value) {
        self.0.insert((part, result), direction);
    }

    /// The direction and the cube's number, if the coordinates were made from them in the usual way.
    pub fn source_of(&self, program: &Program, [s, t, face]: [Value; 3]) -> Option<[Value; 4]> {
        let is = |value: Value, number: f32| program.constant(value) == Some(number.to_bits().into());
        let in_array = |[a, b, id]: [Value; 3]| (is(b, 8.0) && is_whole(program, a, 3)).then_some((id, a));
        let (id, cube) = multiply_adds(program, face).find_map(in_array).unwrap_or((face, Value::ZERO));
        let direction = *self.0.get(&(CubePart::Face, id))?;
        let is_part = |part: CubePart, value: Value| self.0.get(&(part, value)) == Some(&direction);
        let is_scale = |value: Value| {
            let size = program.matching(value, Op::FDiv).filter(|&[one, _]| is(one, 1.0));
            size.and_then(|[_, size]| program.matching(size, Op::FAbs))
                .is_some_and(|[axis]| is_part(CubePart::TwiceMajor, axis))
        };
        let is_place = |value: Value, part: CubePart| {
            multiply_adds(program, value).any(|[a, b, centre]| is_part(part, a) && is_scale(b) && is(centre, 1.5))
        };
        let [x, y, z] = direction;
        (is_place(s, CubePart::S) && is_place(t, CubePart::T)).then_some([x, y, z, cube])
    }
}

/// The ways to read `value` as `a * b + c`.
fn multiply_adds(program: &Program, value: Value) -> impl Iterator<Item = [Value; 3]> {
    let sums = program.matching(value, Op::FAdd).into_iter().flat_map(|[a, b]| [(a, b), (b, a)]);
    let factors = |product| program.matching(product, Op::FMul).or_else(|| program.matching(product, Op::FMulLegacy));
    let unfused = sums.filter_map(move |(product, c)| factors(product).map(|[a, b]| [a, b, c]));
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

/// The direction, and the cube's number.
pub fn direction(b: &mut Builder, [s, t, face]: [Value; 3]) -> [Value; 4] {
    let centred = [s, t].map(|place| b.op(Op::FSub, (place, 1.5f32)));
    let [x, y, z] = vector(b, centred, 0.5, face);
    let cubes = b.op(Op::FMul, (face, 0.125f32));
    [x, y, z, b.op(Op::Floor, cubes)]
}

/// The vector that has `[s, t]` along the face, and `outward` toward it.
pub fn vector(b: &mut Builder, [s, t]: [Value; 2], outward: f32, face: Value) -> [Value; 3] {
    let face = b.op(Op::FMax, (face, 0.0f32));
    let face = b.typed(Op::FToU, Type::I32, face);
    let [is_negative, is_y, is_z] = [1, 2, 4].map(|bit| {
        let masked = b.op(Op::And, (face, bit));
        b.op(Op::INe, (masked, 0))
    });
    let major = b.typed(Op::Select, Type::F32, (is_negative, -outward, outward));
    let [minus_s, minus_t] = [s, t].map(|along| b.op(Op::FNeg, along));
    let mut pick = |condition, if_true, if_false| b.typed(Op::Select, Type::F32, (condition, if_true, if_false));

    let on_x = [major, minus_t, pick(is_negative, s, minus_s)];
    let on_y = [s, major, pick(is_negative, minus_t, t)];
    let on_z = [pick(is_negative, minus_s, s), minus_t, major];
    std::array::from_fn(|axis| {
        let on_x_or_y = pick(is_y, on_y[axis], on_x[axis]);
        pick(is_z, on_z[axis], on_x_or_y)
    })
}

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

/// Moves a texel that lies one step outside its face, whose last row and column is `last`, on to the next face.
pub fn cross_edge(b: &mut Builder, [x, y, face]: [Value; 3], last: Value) -> [Value; 3] {
    let [x_leaves, y_leaves] = [x, y].map(|at| b.op(Op::ULt, (last, at)));
    let (across, along) = (b.op(Op::Select, (x_leaves, x, y)), b.op(Op::Select, (x_leaves, y, x)));
    let is_high = b.op(Op::SLt, (last, across));
    let (side, axis) = (b.op(Op::Select, (is_high, 1, 0)), b.op(Op::Select, (x_leaves, 0, 2)));
    let (edge, first_edge) = (b.op(Op::Or, (side, axis)), b.op(Op::Shl, (face, 2)));
    let entry = b.op(Op::Or, (first_edge, edge));
    let table = b.declare(MemoryDecl::Constant((0..24).map(opposite_edge).collect()));
    let entry = b.typed(Op::LoadConstant(table, Align::Word), Type::I32, (0, entry));

    let [enters_high, enters_along_y, is_reversed] = [0, 1, 5].map(|bit| {
        let bit = b.field(entry, bit, 1);
        b.op(Op::INe, (bit, 0))
    });
    let along = b.op(Op::SMax, (along, 0));
    let along = b.op(Op::SMin, (along, last));
    let reversed = b.op(Op::ISub, (last, along));
    let along = b.op(Op::Select, (is_reversed, reversed, along));
    let across = b.op(Op::Select, (enters_high, last, 0));
    let [new_x, new_y] =
        [(along, across), (across, along)].map(|(if_y, if_x)| b.op(Op::Select, (enters_along_y, if_y, if_x)));
    let (new_face, leaves) = (b.field(entry, 2, 3), b.op(Op::Or, (x_leaves, y_leaves)));
    [(new_x, x), (new_y, y), (new_face, face)].map(|(new, old)| b.op(Op::Select, (leaves, new, old)))
}
