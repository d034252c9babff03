//! The geometry stage: the ES that feeds it, the GS, and its copy shader.
//!
//! The ES's part of its ring becomes varyings, from which the GS fills its own copy. The GS's messages carry no data,
//! and its stores may come long after them, so a message only counts a vertex or notes a cut. When the GS has ended,
//! the copy shader runs for each vertex, and what it exports is emitted.

use super::Lifter;
use super::rings::{ES_GS_LANES, GS_VS_LANES};
use crate::error::{Error, Result};
use crate::gcn::isa::{Instruction, Opcode, Operands, Salu, Sgprs, decode};
use crate::gcn::registers::{Geometry, HardwareStage, Primitive, STREAMS};
use crate::gcn::scalar::ScalarUnit;
use crate::gcn::stored::{Body, Site, damaged};
use crate::gcn::track::VERTEX_OFFSETS;
use crate::ir::{Align, Builtin, Io, Memory, Mode, Op, Texel, Type, Value, Variable, Varying, VaryingDecl};

/// What every desktop GPU has of `maxGeometryInputComponents` and `maxGeometryShaderInvocations`.
const MAX_INPUT_WORDS: u32 = 128;
const MAX_INSTANCES: u32 = 32;
/// The most that `VGT_GS_MAX_VERT_OUT` may be.
const MAX_VERTICES: u32 = 1024;
/// Up to so many words of code, the copy shader is lifted once for each vertex and not in a loop. Its addresses are then
/// constants, and a driver keeps the ring in registers.
const UNROLLED_WORDS: u32 = 1024;

const PRIMITIVE_ID_VGPR: u8 = 2;
const INSTANCE_VGPR: u8 = 7;

/// The locations that the ES's outputs take.
pub(crate) fn input_locations(geometry: &Geometry) -> u32 {
    geometry.input_words.div_ceil(4)
}

/// What `s_sendmsg` asks of the geometry engine.
#[derive(Clone, Copy)]
struct Message {
    stream: usize,
    emits: bool,
    cuts: bool,
}

impl Message {
    fn of(salu: &Salu) -> Option<Self> {
        const GS: i16 = 2;
        const GS_DONE: i16 = 3;
        let bits = salu.simm16;
        let message = Self { stream: (bits >> 8 & 3) as usize, emits: bits & 1 << 5 != 0, cuts: bits & 1 << 4 != 0 };
        matches!(bits & 0xf, GS | GS_DONE).then_some(message)
    }
}

/// What the messages of one stream have said so far.
#[derive(Clone, Copy)]
pub(super) struct Stream {
    /// No lane emits more vertices than this.
    most: u32,
    count: Variable,
    cuts: Cuts,
}

/// Which vertices start a new strip.
#[derive(Clone, Copy)]
enum Cuts {
    Never,
    /// One bit for each vertex.
    Bits(Variable),
    /// One word for each vertex, which its message fills from `pending`.
    Words {
        memory: Memory,
        pending: Variable,
    },
}

/// For each stream, how many vertices the code can emit at most, and whether it can cut.
fn survey_messages(body: &Body<'_>) -> [(u32, bool); STREAMS] {
    let (words, mut streams) = (body.words(), [(0, false); STREAMS]);
    let mut loop_ends = vec![None; body.blocks.len()];
    for (index, block) in body.blocks.iter().enumerate() {
        block.exit.targets(&body.arms).filter(|&head| head <= index).for_each(|head| loop_ends[head] = Some(index));
    }
    let mut loop_end = None;
    for (index, block) in body.blocks.iter().enumerate() {
        loop_end = loop_end.max(loop_ends[index]);
        let mut code = block.code(&words);
        while let Ok(instruction) = decode(code) {
            code = &code[instruction.words().len()..];
            if let (Opcode::SSendmsg, Operands::Salu(salu)) = (instruction.opcode, &instruction.operands)
                && let Some(message) = Message::of(salu)
            {
                let (most, cuts) = &mut streams[message.stream];
                let times = if loop_end >= Some(index) { MAX_VERTICES } else { 1 };
                (*most, *cuts) = (*most + times * u32::from(message.emits), *cuts || message.cuts);
            }
        }
    }
    streams
}

impl Lifter<'_> {
    fn checked_geometry(&self) -> Result<Geometry> {
        match self.registers.geometry() {
            Geometry { input_words, .. } if input_words > MAX_INPUT_WORDS => {
                Err(Error::too_large("dwords in a geometry shader's input vertex", MAX_INPUT_WORDS as usize))
            }
            Geometry { instances, .. } if instances > MAX_INSTANCES => {
                Err(Error::too_large("instances of a geometry shader", MAX_INSTANCES as usize))
            }
            geometry => Ok(geometry),
        }
    }

    /// The varying that carries the ES's word `index`, and its component there.
    fn ring_varying(&mut self, index: u32, vertices: u32) -> (Varying, u8) {
        let declaration = VaryingDecl { scalar: Texel::Uint, vertices, ..VaryingDecl::new(vertices == 0, index / 4) };
        (self.b.interface_mut().varyings.intern(declaration), (index % 4) as u8)
    }

    /// Runs the current program, which is an ES, and hands on its vertex.
    pub(super) fn run_export_program(&mut self) -> Result<()> {
        let geometry = self.checked_geometry()?;
        let ring = self.private_memory(geometry.input_words);
        self.rings.es_gs = Some(ring);
        self.run_program()?;
        let exists = self.b.op(Op::LaneExists, []);
        self.set_mask(Sgprs::EXEC, exists);
        for index in 0..geometry.input_words {
            let word = if geometry.on_chip {
                let address = self.b.literal(4 * index);
                self.lds(address).load_word(&mut self.b)
            } else {
                self.load_private(ring, index)
            };
            let (varying, component) = self.ring_varying(index, 0);
            self.output(Io::Varying(varying), component, word);
        }
        Ok(())
    }

    pub(super) fn lift_geometry(&mut self) -> Result<()> {
        let geometry = self.checked_geometry()?;
        let input = self.registers.assembled_primitive().ok_or_else(|| damaged("it names no primitive"))?;
        let (stream_out, output) = (self.bodies[1].registers.stream_out(), self.registers.rasterized_primitive());
        for (stream, (most, cuts)) in (0..).zip(survey_messages(self.body)) {
            let most = most.min(geometry.max_vertices).min(MAX_VERTICES);
            if most != 0 && stream_out.uses(stream) {
                self.streams[usize::from(stream)] = Some(self.declare_stream(most, cuts && output != Primitive::Point));
            }
        }
        let streams = self.streams;
        // The guest's limit is for each stream, but compilers give it for all together.
        let vertices = streams.iter().flatten().map(|stream| stream.most).sum::<u32>().max(1);
        self.b.interface_mut().modes.extend([
            input_mode(input),
            output_mode(output),
            Mode::Invocations(geometry.instances),
            Mode::OutputVertices(vertices),
        ]);

        self.begin_program(0)?;
        self.enter_geometry(&geometry, input.vertices());
        self.run_program()?;
        self.declare_parameters(&self.bodies[1].registers);
        for (number, stream) in (0..).zip(streams) {
            stream.map_or(Ok(()), |stream| self.copy_stream(&geometry, number, stream))?;
        }
        Ok(())
    }

    fn declare_stream(&mut self, most: u32, has_cuts: bool) -> Stream {
        let cuts = match most {
            _ if !has_cuts => Cuts::Never,
            ..32 => Cuts::Bits(self.b.variable(Type::I32)),
            _ => Cuts::Words { memory: self.private_memory(most), pending: self.b.variable(Type::I32) },
        };
        Stream { most, count: self.b.variable(Type::I32), cuts }
    }

    /// Each vertex comes from a wave of its own, and those waves follow one another in the ring.
    fn enter_geometry(&mut self, geometry: &Geometry, vertices: u32) {
        let inputs = self.private_memory(vertices * geometry.input_words);
        let output_words = match geometry.on_chip {
            true => geometry.output_words.next_power_of_two(),
            // A stream starts after 64 lanes of the streams before it.
            false => {
                let starts = geometry.stream_starts.into_iter().filter(|&start| start < geometry.output_words);
                geometry.output_words + (ES_GS_LANES / GS_VS_LANES - 1) * starts.max().unwrap_or(0)
            }
        };
        (self.rings.es_gs, self.rings.gs_vs) = (Some(inputs), Some(self.private_memory(output_words)));

        let reads_lds = geometry.on_chip && !self.body.sites.iter().any(|(_, site)| matches!(site, Site::LdsRing(_)));
        for (vertex, vgpr) in (0..vertices).zip(VERTEX_OFFSETS) {
            let first = vertex * geometry.input_words;
            let offset = self.b.literal(if geometry.on_chip { first } else { first * ES_GS_LANES });
            self.set_vgpr_in_all_lanes(vgpr, offset);
            for index in 0..geometry.input_words {
                let (varying, component) = self.ring_varying(index, vertices);
                let word = self.b.typed(Op::Input(Io::Varying(varying), component), Type::I32, vertex);
                if reads_lds {
                    let address = self.b.literal(4 * (first + index));
                    self.lds(address).store_words(&mut self.b, &[word]);
                } else {
                    let exec = self.exec();
                    self.b.op(Op::Store(inputs, Align::Word), (exec, 0, first + index, word));
                }
            }
        }
        for (vgpr, builtin) in [(PRIMITIVE_ID_VGPR, Builtin::PrimitiveId), (INSTANCE_VGPR, Builtin::InvocationId)] {
            let id = self.b.builtin(builtin, 0);
            self.set_vgpr_in_all_lanes(vgpr, id);
        }
    }

    /// `s_sendmsg`. It acts on the active lanes.
    pub(super) fn send_message(&mut self, instruction: &Instruction, salu: &Salu) -> Result<()> {
        let Some(message) = Message::of(salu) else {
            return Err(instruction.unsupported("it signals the guest's driver"));
        };
        if self.hardware != HardwareStage::Gs {
            return Err(instruction.unsupported("only a geometry shader can signal the geometry engine"));
        }
        let Some(Stream { most, count, cuts }) = self.streams[message.stream] else { return Ok(()) };
        let (exec, exists) = (self.exec(), self.b.op(Op::LaneExists, []));
        let active = self.b.op(Op::And, [exec, exists]);
        if message.emits {
            let number = self.b.read(count);
            let has_room = self.b.if_below(active, number, most);
            if let Cuts::Words { memory, pending } = cuts {
                let starts_strip = self.b.read(pending);
                self.b.op(Op::Store(memory, Align::Word), (has_room, 0, number, starts_strip));
                self.write_where(has_room, pending, Value::ZERO);
            }
            let next = self.add(number, 1);
            self.write_where(has_room, count, next);
        }
        match cuts {
            Cuts::Bits(bits) if message.cuts => {
                let (known, number) = (self.b.read(bits), self.b.read(count));
                let bit = self.b.op(Op::Shl, (1, number));
                let marked = self.b.op(Op::Or, [known, bit]);
                self.write_where(active, bits, marked);
            }
            Cuts::Words { pending, .. } if message.cuts => {
                let one = self.b.literal(1);
                self.write_where(active, pending, one);
            }
            _ => {}
        }
        Ok(())
    }

    fn write_where(&mut self, condition: Value, variable: Variable, value: Value) {
        let old = self.b.read(variable);
        let merged = self.b.op(Op::Select, [condition, value, old]);
        self.b.write(variable, merged);
    }

    /// Emits the vertices of the guest's stream `number`.
    fn copy_stream(&mut self, geometry: &Geometry, number: u8, stream: Stream) -> Result<()> {
        let (count, done) = (self.b.read(stream.count), self.b.new_block());
        let copy_if_emitted = |this: &mut Self, vertex: Value| {
            let (is_emitted, next) = (this.b.op(Op::ULt, [vertex, count]), this.b.new_block());
            let goes_on = this.b.op(Op::Any, is_emitted);
            this.b.branch(goes_on, next, done);
            this.b.begin(next);
            this.copy_vertex(geometry, number, stream.cuts, vertex, is_emitted)
        };
        if stream.most < 32 && stream.most * self.bodies[1].word_count() <= UNROLLED_WORDS {
            for vertex in 0..stream.most {
                let vertex = self.b.literal(vertex);
                copy_if_emitted(self, vertex)?;
            }
            self.b.jump(done);
        } else {
            let (counter, head) = (self.b.variable(Type::I32), self.b.new_block());
            self.b.jump(head);
            self.b.begin_open(head);
            let vertex = self.b.read(counter);
            copy_if_emitted(self, vertex)?;
            let next = self.add(vertex, 1);
            self.b.write(counter, next);
            self.b.jump(head);
        }
        self.b.begin(done);
        Ok(())
    }

    fn copy_vertex(&mut self, geometry: &Geometry, stream: u8, cuts: Cuts, vertex: Value, guard: Value) -> Result<()> {
        self.begin_program(1)?;
        let host_stream = self.host_stream(stream);
        let starts_strip = match cuts {
            Cuts::Bits(bits) if vertex != Value::ZERO => {
                let bits = self.b.read(bits);
                self.b.op(Op::UBfe, (bits, vertex, 1))
            }
            Cuts::Words { memory, .. } => self.load_private(memory, vertex),
            _ => Value::ZERO,
        };
        let starts_strip = self.b.op(Op::INe, (starts_strip, 0));
        let ends_strip = self.b.op(Op::And, [guard, starts_strip]);
        self.b.op(Op::EndPrimitive(host_stream), ends_strip);

        let (start, words) = (geometry.stream_starts[usize::from(stream)], geometry.vertex_words[usize::from(stream)]);
        let (start, stride) = if geometry.on_chip { (start, words) } else { (ES_GS_LANES * start, GS_VS_LANES) };
        let distance = self.with(Op::IMul, vertex, stride);
        let offset = self.add(distance, start);
        self.set_vgpr_in_all_lanes(0, offset);
        self.begin_vertex_outputs(stream)?;
        self.run_program()?;
        self.b.op(Op::EmitVertex(host_stream), guard);
        Ok(())
    }
}

pub(super) fn input_mode(primitive: Primitive) -> Mode {
    match primitive {
        Primitive::Point => Mode::InputPoints,
        Primitive::Line => Mode::InputLines,
        Primitive::Triangle => Mode::Triangles,
        Primitive::LineWithAdjacency => Mode::InputLinesAdjacency,
        Primitive::TriangleWithAdjacency => Mode::InputTrianglesAdjacency,
    }
}

pub(super) fn output_mode(primitive: Primitive) -> Mode {
    match primitive {
        Primitive::Point => Mode::OutputPoints,
        _ if primitive.is_line() => Mode::OutputLineStrip,
        _ => Mode::OutputTriangleStrip,
    }
}
