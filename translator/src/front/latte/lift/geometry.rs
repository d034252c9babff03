//! The geometry stage: a geometry shader with its copy shader, or the completion of rectangles.
//!
//! The geometry shader writes its item of the ring to private memory. When it has ended, a loop runs the copy shader on
//! each vertex that it emitted. That is the hardware's order, so a vertex may be written before or after its emit.

use super::Lifter;
use super::vertex::DISTANCES;
use crate::error::{Error, Result};
use crate::front::kit::corners::{Corners, EMITTED_VERTICES};
use crate::ir::{Align, Builtin, Io, Memory, MemoryDecl, Mode, Op, Texel, Type, Value, Variable, VaryingDecl};
use crate::latte::isa::Control;
use crate::latte::stored::{Geometry, Outputs, Unit};

/// The offset of an input vertex is its number, shifted up so far. Programs only add a dword's place to it.
const VERTEX_SHIFT: u32 = 8;

#[derive(Clone, Copy)]
pub(super) struct Ring {
    pub vertices: Memory,
    /// For each vertex, whether the strip ends before it.
    cuts: Memory,
    emitted: Variable,
    /// Whether a cut has come since the last emit.
    is_cut: Variable,
}

impl Lifter<'_> {
    pub(super) fn geometry_shader(&mut self, geometry: &Geometry, outputs: &Outputs) -> Result<()> {
        let (most, vertex_words) = (u32::from(geometry.most_vertices), u32::from(geometry.vertex_words));
        let input = match geometry.input_vertices {
            1 => Mode::InputPoints,
            2 => Mode::InputLines,
            4 => Mode::InputLinesAdjacency,
            6 => Mode::InputTrianglesAdjacency,
            _ => Mode::Triangles,
        };
        let output = match geometry.output_vertices {
            1 => Mode::OutputPoints,
            2 => Mode::OutputLineStrip,
            _ => Mode::OutputTriangleStrip,
        };
        let interface = self.b.interface_mut();
        interface.modes.extend([input, output, Mode::Invocations(1), Mode::OutputVertices(most)]);
        let [vertices, cuts] = [most * vertex_words, most]
            .map(|words| interface.memories.push(MemoryDecl::Private { words: words.max(1) }));
        let ring = Ring { vertices, cuts, emitted: self.b.variable(Type::I32), is_cut: self.b.variable(Type::I32) };
        self.ring = Some(ring);

        let [v0, v1, v2, v3, v4, v5] = [0u32, 1, 2, 3, 4, 5].map(|vertex| self.b.literal(vertex << VERTEX_SHIFT));
        let primitive = self.b.builtin(Builtin::PrimitiveId, 0);
        self.set_gpr(0, [v0, v1, primitive, v2]);
        self.set_gpr(1, [v3, v4, v5, Value::ZERO]);
        self.run(0)?;

        let (emitted, copied) = (self.b.read(ring.emitted), self.b.variable(Type::I32));
        let count = self.b.op(Op::UMin, (emitted, most));
        let [head, body, end] = [(); 3].map(|()| self.b.new_block());
        self.b.jump(head);
        self.b.begin_open(head);
        let vertex = self.b.read(copied);
        let has_more = self.b.op(Op::ULt, (vertex, count));
        self.b.branch(has_more, body, end);

        self.b.begin(body);
        let cut = self.b.typed(Op::Load(ring.cuts, Align::Inside), Type::I32, (true, 0, vertex));
        let is_cut = self.b.op(Op::INe, (cut, 0));
        self.b.op(Op::EndPrimitive(0), is_cut);
        let offset = self.b.op(Op::IMul, (vertex, vertex_words));
        self.set_gpr(0, [offset, Value::ZERO, Value::ZERO, Value::ZERO]);
        self.scratch = None;
        self.run_to_rasteriser(1, outputs)?;
        self.b.op(Op::EmitVertex(0), true);
        let next = self.b.op(Op::IAdd, (vertex, 1));
        self.b.write(copied, next);
        self.b.jump(head);
        self.b.begin(end);
        Ok(())
    }

    pub(super) fn mark_primitive(&mut self, control: Control, emits: bool, cuts: bool) -> Result<()> {
        let ring = self.ring.filter(|_| self.program.unit == Unit::Geometry);
        let ring = ring.ok_or_else(|| self.misplaced(control.opcode.name))?;
        if emits {
            let (vertex, is_cut) = (self.b.read(ring.emitted), self.b.read(ring.is_cut));
            self.b.op(Op::Store(ring.cuts, Align::Word), (true, 0, vertex, is_cut));
            let next = self.b.op(Op::IAdd, (vertex, 1));
            self.b.write(ring.emitted, next);
        }
        let is_cut = self.b.literal(u32::from(cuts));
        self.b.write(ring.is_cut, is_cut);
        Ok(())
    }

    /// Four dwords of the ring that the current program reads. `index` counts dwords, and `offset` bytes.
    pub(super) fn read_ring(&mut self, geometry: &Geometry, index: Value, offset: u32) -> Result<[Value; 4]> {
        if !offset.is_multiple_of(4) {
            return Err(Error::unsupported("a fetch from within a dword of a ring"));
        }
        Ok([0, 1, 2, 3].map(|at| {
            let word = self.b.with(Op::IAdd, index, offset / 4 + at);
            match self.ring.filter(|_| self.program.unit == Unit::Vertex) {
                Some(ring) => self.b.typed(Op::Load(ring.vertices, Align::Word), Type::I32, (true, 0, word)),
                None => self.read_input(geometry, word),
            }
        }))
    }

    /// A dword that the export shader wrote. Where its place is not known yet, the optimiser mostly finds it.
    fn read_input(&mut self, geometry: &Geometry, word: Value) -> Value {
        let vertices = u32::from(geometry.input_vertices);
        let (vertex, place) = (self.b.op(Op::UShr, (word, VERTEX_SHIFT)), self.b.field(word, 0, VERTEX_SHIFT));
        let (vertex, known) = (self.b.op(Op::UMin, (vertex, vertices - 1)), self.b.constant(place));
        let candidates = (0..geometry.input_words).filter(|&it| known.is_none_or(|known| known == it.into()));
        candidates.fold(Value::ZERO, |other, candidate| {
            let input =
                VaryingDecl { scalar: Texel::Uint, vertices, ..VaryingDecl::new(false, (candidate / 4).into()) };
            let input = Io::Varying(self.b.interface_mut().varyings.intern(input));
            let value = self.b.typed(Op::Input(input, candidate % 4), Type::I32, vertex);
            self.b.if_equal(place, candidate.into(), value, other)
        })
    }

    /// Passes the vertex shader's outputs on, with a fourth corner for each three.
    pub(super) fn rectangles(&mut self, outputs: &Outputs, last_provokes: bool) -> Result<()> {
        let interface = self.b.interface_mut();
        let count = Mode::OutputVertices(EMITTED_VERTICES);
        interface.modes.extend([Mode::Triangles, Mode::OutputTriangleStrip, Mode::Invocations(1), count]);
        // Each input with its output, and their number of components.
        let mut ports = vec![([Io::Builtin(Builtin::Position); 2], 4)];
        ports.extend(DISTANCES.map(|builtin| [Io::Builtin(builtin); 2]).into_iter().zip(outputs.distance_counts()));
        for location in 0..outputs.parameters.into() {
            let pair =
                [VaryingDecl { vertices: 3, ..VaryingDecl::new(false, location) }, VaryingDecl::new(true, location)];
            ports.push((pair.map(|varying| Io::Varying(interface.varyings.push(varying))), 4));
        }
        let components = || ports.iter().flat_map(|&(pair, count)| (0..count).map(move |component| (pair, component)));
        let vertices: [Vec<_>; 3] = [0, 1, 2].map(|vertex| {
            components().map(|([input, _], at)| self.b.typed(Op::Input(input, at), Type::F32, vertex)).collect()
        });
        let outputs: Vec<_> = components().map(|([_, output], component)| (output, component)).collect();
        Corners { outputs: &outputs, last_provokes }
            .emit_rectangle(&mut self.b, vertices.each_ref().map(Vec::as_slice));
        Ok(())
    }
}
