//! The geometry stage: the ES that feeds it, and the GS.
//!
//! The ES's part of its ring becomes varyings, from which the GS fills its own copy. `streams.rs` emits what the GS
//! leaves in the next ring.

use super::Lifter;
use super::rings::{ES_GS_LANES, GS_VS_LANES, SPARE_WORDS};
use crate::error::{Error, Result};
use crate::gcn::isa::Sgprs;
use crate::gcn::registers::{Geometry, Primitive};
use crate::gcn::stored::{Site, damaged};
use crate::gcn::track::VERTEX_OFFSETS;
use crate::ir::{Align, Builtin, Io, Mode, Op, Texel, Type, Value, Varying, VaryingDecl};

/// Direct3D's limit, and so that of every desktop GPU.
const MAX_INPUT_WORDS: u32 = 128;
/// Twice what four streams of Direct3D's largest have. It bounds the private memory that a driver is asked for.
const MAX_OUTPUT_WORDS: u32 = 8192;
/// The least `maxGeometryShaderInvocations`.
pub(super) const MAX_INSTANCES: u32 = 32;

const PRIMITIVE_ID_VGPR: u8 = 2;
const INSTANCE_VGPR: u8 = 7;

/// The locations that the ES's outputs take.
pub(crate) fn input_locations(geometry: &Geometry) -> u32 {
    geometry.input_words.div_ceil(4)
}

impl Lifter<'_> {
    fn checked_geometry(&self) -> Result<Geometry> {
        match self.registers.geometry() {
            Geometry { input_words, .. } if input_words > MAX_INPUT_WORDS => {
                Err(Error::too_large("dwords in a geometry shader's input vertex", MAX_INPUT_WORDS as usize))
            }
            Geometry { output_words, .. } if output_words > MAX_OUTPUT_WORDS => {
                Err(Error::too_large("dwords in a geometry shader's output", MAX_OUTPUT_WORDS as usize))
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
        let output = self.registers.rasterized_primitive();
        let shares = self.declare_streams(&geometry, output)?;
        self.b.interface_mut().modes.extend([
            input_mode(input),
            output_mode(output),
            Mode::Invocations(geometry.instances * shares.count),
            Mode::OutputVertices(shares.capacity),
        ]);

        self.begin_program(0)?;
        self.enter_geometry(&geometry, input.vertices());
        let invocation = self.b.builtin(Builtin::InvocationId, 0);
        let instance = self.instance_step(invocation, shares.count);
        self.set_vgpr_in_all_lanes(INSTANCE_VGPR, instance);
        if output == Primitive::Point {
            // Vulkan wants a size to be written even if no vertex is ever rasterised.
            let size = self.b.literal(1.0f32);
            self.output_point_size(size);
        }
        self.run_program()?;
        self.declare_parameters(&self.bodies[1].registers);
        self.emit_streams(&geometry, shares)
    }

    /// The guest's id for the host's primitive or patch.
    pub(super) fn primitive_id(&mut self) -> Value {
        let number = self.b.builtin(Builtin::PrimitiveId, 0);
        self.add(number, self.registers.first_primitive_id())
    }

    /// Each vertex comes from a wave of its own, and those waves follow one another in the ring.
    fn enter_geometry(&mut self, geometry: &Geometry, vertices: u32) {
        let inputs = self.private_memory(vertices * geometry.input_words);
        let output_words = match geometry.on_chip {
            true => geometry.output_words.next_power_of_two(),
            // A stream starts after 64 lanes of the streams before it.
            false => {
                let starts = geometry.stream_starts.into_iter().filter(|&start| start < geometry.output_words);
                geometry.output_words + (ES_GS_LANES / GS_VS_LANES - 1) * starts.max().unwrap_or(0) + SPARE_WORDS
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
        let id = self.primitive_id();
        self.set_vgpr_in_all_lanes(PRIMITIVE_ID_VGPR, id);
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
