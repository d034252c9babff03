//! The stages that the guest lacks: a vertex shader that only passes numbers on, and a geometry shader that runs the
//! guest's VS for each corner of a rectangle, a quad or a numbered primitive.

use super::Lifter;
use super::geometry::{input_mode, output_mode};
use super::vertex::kill_distance;
use crate::Feature;
use crate::error::Result;
use crate::front::kit::corners::{Corners, EMITTED_VERTICES};
use crate::gcn::registers::{Assembly, Primitive};
use crate::gcn::stored::damaged;
use crate::ir::{Builtin, Io, Mode, Op, Texel, Type, Value, Variable, VaryingDecl};

/// What only the host's vertex shader knows, in the order of their varying's components.
const NUMBERS: [Builtin; 4] =
    [Builtin::VertexIndex, Builtin::InstanceIndex, Builtin::BaseVertex, Builtin::BaseInstance];

/// How a guest's vertex shader is connected where it runs in a later stage of the host.
#[derive(Default)]
pub(super) struct Guested {
    /// Which of the stage's input vertices it runs for, and how many there are.
    pub vertex: Option<(Value, u32)>,
    /// The outputs so far, if they must wait for the other corners.
    pub held: Option<Vec<(Io, u8, Variable)>>,
}

fn numbers_varying(vertices: u32) -> VaryingDecl {
    VaryingDecl { scalar: Texel::Uint, vertices, ..VaryingDecl::new(vertices == 0, 0) }
}

impl Lifter<'_> {
    pub(super) fn pass_vertex_numbers(&mut self) {
        let varying = self.b.interface_mut().varyings.push(numbers_varying(0));
        let [base_vertex, base_instance] = self.registers.indirect_sgprs().map(|sgpr| sgpr.is_some());
        let is_used = [true, true, base_vertex, base_instance || self.target.has(Feature::DrawParameters)];
        for ((component, builtin), is_used) in (0..).zip(NUMBERS).zip(is_used) {
            let number = if is_used { self.b.builtin(builtin, 0) } else { Value::ZERO };
            self.b.op(Op::Output(Io::Varying(varying), component), (true, Value::NONE, number));
        }
    }

    /// One of the built-in inputs of a vertex shader, in whichever stage the guest's runs.
    pub(super) fn vertex_number(&mut self, builtin: Builtin) -> Value {
        match (self.guested.vertex, NUMBERS.iter().position(|&number| number == builtin)) {
            (Some((vertex, vertices)), Some(component)) => {
                let varying = self.b.interface_mut().varyings.intern(numbers_varying(vertices));
                self.b.typed(Op::Input(Io::Varying(varying), component as u8), Type::I32, vertex)
            }
            _ => self.b.builtin(builtin, 0),
        }
    }

    pub(super) fn hold_output(&mut self, io: Io, component: u8, value: Value) {
        let exec = self.exec();
        let held = self.guested.held.get_or_insert_default();
        let known = held.iter().find(|held| (held.0, held.1) == (io, component)).map(|held| held.2);
        let variable = known.unwrap_or_else(|| self.b.variable(Type::I32));
        held.extend(known.is_none().then_some((io, component, variable)));
        let old = self.b.read(variable);
        let merged = self.b.op(Op::Select, [exec, value, old]);
        self.b.write(variable, merged);
    }

    pub(super) fn lift_assembly(&mut self) -> Result<()> {
        let assembly = self.registers.assembly()?.ok_or_else(|| damaged("it names no primitive"))?;
        // The neighbours in a primitive with adjacency are not drawn.
        let corners: &[u32] = match assembly {
            Assembly::Quad => &[0, 1, 2, 3],
            Assembly::Numbered(Primitive::LineWithAdjacency) => &[1, 2],
            Assembly::Numbered(Primitive::TriangleWithAdjacency) => &[0, 2, 4],
            _ => &[0, 1, 2][..assembly.input().vertices() as usize],
        };
        let is_held = !matches!(assembly, Assembly::Numbered(_));
        self.b.interface_mut().modes.extend([
            input_mode(assembly.input()),
            output_mode(assembly.output()),
            Mode::Invocations(1),
            Mode::OutputVertices(if is_held { EMITTED_VERTICES } else { corners.len() as u32 }),
        ]);
        let (mut outputs, mut vertices) = (Vec::new(), Vec::<Vec<Value>>::new());
        for &corner in corners {
            let vertex = Some((self.b.literal(corner), assembly.input().vertices()));
            self.guested = Guested { vertex, held: is_held.then(Vec::new) };
            self.begin_program(0)?;
            self.enter_vertex()?;
            self.run_vertex_program()?;
            // Each corner has the same code, and so the same outputs in the same order.
            match self.guested.held.take() {
                Some(held) => {
                    outputs = held.iter().map(|&(io, component, _)| (io, component)).collect();
                    vertices.push(held.iter().map(|&(.., variable)| self.b.read(variable)).collect());
                }
                None => drop(self.b.op(Op::EmitVertex(0), true)),
            }
        }
        // The kill flag is no distance, so it must not go on to a rectangle's fourth corner as one does.
        if let (Some((output, join)), [a, b, c]) = (kill_distance(&self.registers.vertex()), &mut vertices[..])
            && let Some(at) = outputs.iter().position(|&other| other == output)
        {
            let joined = [b[at], c[at]].into_iter().fold(a[at], |joined, other| self.b.op(join, [joined, other]));
            (a[at], b[at], c[at]) = (joined, joined, joined);
        }
        let corners = Corners { outputs: &outputs, last_provokes: self.registers.last_vertex_provokes() };
        match &vertices[..] {
            [a, b, c] => corners.emit_rectangle(&mut self.b, [a, b, c]),
            [a, b, c, d] => corners.emit_quad(&mut self.b, [a, b, c, d]),
            _ => {}
        }
        Ok(())
    }
}
