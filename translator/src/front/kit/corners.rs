//! Rectangles and quads, which Vulkan lacks, as a geometry shader draws them: two triangles each.
//!
//! Both triangles share the provoking vertex, so that a flat attribute is the same all over.

use crate::ir::{Builder, Builtin, Io, Op, Type, Value};

/// The most vertices that one call emits, as triangle strips.
pub const EMITTED_VERTICES: u32 = 6;

/// The outputs that every vertex has. A vertex is a list with a value for each.
pub struct Corners<'a> {
    /// Each output, and its component.
    pub outputs: &'a [(Io, u8)],
    /// Whether the last vertex of a primitive provokes, rather than the first.
    pub last_provokes: bool,
}

impl Corners<'_> {
    /// Emits `vertices` as one strip.
    pub fn emit_strip(&self, b: &mut Builder, vertices: &[&[Value]]) {
        for vertex in vertices {
            for (&(io, component), &value) in self.outputs.iter().zip(*vertex) {
                b.op(Op::Output(io, component), (true, Value::NONE, value));
            }
            b.op(Op::EmitVertex(0), true);
        }
        b.op(Op::EndPrimitive(0), true);
    }

    /// Emits a quad whose `corners` go round it.
    pub fn emit_quad(&self, b: &mut Builder, corners: [&[Value]; 4]) {
        for triangle in if self.last_provokes { [[0, 1, 3], [1, 2, 3]] } else { [[0, 1, 2], [0, 2, 3]] } {
            self.emit_strip(b, &triangle.map(|corner| corners[corner]));
        }
    }

    /// Emits the rectangle that has these three corners, in any order.
    pub fn emit_rectangle(&self, b: &mut Builder, mut given: [&[Value]; 3]) {
        given.rotate_right(self.last_provokes.into());
        let positions = given.map(|vertex| self.position(vertex));
        let is_square = right_angle(b, positions);
        let weights = weights(b, positions.map(|position| position[3]), is_square);

        let mut others = [const { Vec::new() }; 3];
        for (index, &(io, _)) in self.outputs.iter().enumerate() {
            let values @ [first, second, third] = given.map(|vertex| vertex[index]);
            let added = if b.interface.io_type(io) == Type::F32 { extrapolate(b, values, weights) } else { first };
            // Going round from the first vertex, the added one lies across from the right angle.
            let across = b.op(Op::Select, (is_square[1], third, second));
            others[0].push(b.op(Op::Select, (is_square[2], added, second)));
            others[1].push(b.op(Op::Select, (is_square[0], added, across)));
            others[2].push(b.op(Op::Select, (is_square[1], added, third)));
        }
        let mut corners = [given[0], &others[0], &others[1], &others[2]];
        corners.rotate_left(self.last_provokes.into());
        self.emit_quad(b, corners);
    }

    fn position(&self, vertex: &[Value]) -> [Value; 4] {
        [0, 1, 2, 3].map(|axis| {
            let index = self.outputs.iter().position(|&output| output == (Io::Builtin(Builtin::Position), axis));
            index.map_or(Value::ZERO, |index| vertex[index])
        })
    }
}

/// Which of three corners has the right angle.
fn right_angle(b: &mut Builder, positions: [[Value; 4]; 3]) -> [Value; 3] {
    let points = positions.map(|[x, y, _, w]| [x, y].map(|coordinate| b.op(Op::FDiv, (coordinate, w))));
    // The side across from the right angle is the diagonal, and only its bounding box has an area.
    let [first, second, third] = [[1, 2], [2, 0], [0, 1]].map(|[from, to]| {
        let extents = [0, 1].map(|axis| b.op(Op::FSub, (points[to][axis], points[from][axis])));
        let area = b.op(Op::FMul, extents);
        b.op(Op::FAbs, area)
    });
    let (others, third_wins) = (b.op(Op::FMax, (second, third)), b.op(Op::FLt, (second, third)));
    let first_loses = b.op(Op::FLt, (first, others));
    let is_third = b.op(Op::And, (first_loses, third_wins));
    [b.op(Op::Not, first_loses), b.op(Op::Xor, (first_loses, is_third)), is_third]
}

/// The share of the second and of the third vertex in the fourth corner. On the screen the shares are 1, 1 and -1.
fn weights(b: &mut Builder, w: [Value; 3], is_square: [Value; 3]) -> [Value; 2] {
    let signs = is_square.map(|is_square| b.op(Op::Select, (is_square, -1.0f32, 1.0f32)));
    let shares = [0, 1, 2].map(|vertex| b.op(Op::FDiv, (signs[vertex], w[vertex])));
    let partial = b.op(Op::FAdd, (shares[0], shares[1]));
    let sum = b.op(Op::FAdd, (partial, shares[2]));
    // A division is not exact, and nearly every rectangle needs none.
    let agree = [1, 2].map(|vertex| b.op(Op::FEq, (w[0], w[vertex])));
    let is_level = b.op(Op::And, agree);
    [1, 2].map(|vertex| {
        let weight = b.op(Op::FDiv, (shares[vertex], sum));
        b.op(Op::Select, (is_level, signs[vertex], weight))
    })
}

fn extrapolate(b: &mut Builder, [first, second, third]: [Value; 3], weights: [Value; 2]) -> Value {
    let steps = [(second, weights[0]), (third, weights[1])].map(|(value, weight)| {
        let difference = b.op(Op::FSub, (value, first));
        b.op(Op::FMul, (difference, weight))
    });
    let step = b.op(Op::FAdd, steps);
    b.op(Op::FAdd, (first, step))
}
