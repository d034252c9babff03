//! The stages that start from a vertex's number, and what becomes of the exports before the rasteriser.

use super::{Lifter, POSITIONS};
use crate::Feature;
use crate::error::{Error, Result};
use crate::ir::{Builtin, Feedback, Io, Op, Texel, Type, Value, VaryingDecl};
use crate::latte::WORKGROUP_SIZE;
use crate::latte::registers::{PA_CL_UCP, PA_SU_POINT_SIZE, VGT_NUM_INDICES};
use crate::latte::stored::{LOCATIONS, Outputs, Row, VertexInputs};

/// The least `maxCombinedClipAndCullDistances`, which is also what every known device has.
const MAX_DISTANCES: usize = 8;
pub(super) const DISTANCES: [Builtin; 2] = [Builtin::ClipDistance, Builtin::CullDistance];

impl Outputs {
    /// The number of clip distances and of cull distances that the shader writes.
    pub(super) fn distance_counts(&self) -> [u8; 2] {
        let depth = self.lone_depth_planes.map(u8::from);
        [0, 1].map(|kind| {
            let kills = self.one_vertex_kills == Some(kind == 0);
            (self.distances[kind].count_ones() + self.planes[kind].count_ones()) as u8
                + u8::from(kills)
                + if kind == 0 { depth[0] + depth[1] } else { 0 }
        })
    }
}

impl Lifter<'_> {
    pub(super) fn vertex_shader(&mut self, inputs: &VertexInputs, outputs: &Outputs) -> Result<()> {
        self.enter_vertex(inputs);
        self.run_to_rasteriser(0, outputs)
    }

    pub(super) fn export_shader(&mut self, inputs: &VertexInputs, words: u8) -> Result<()> {
        self.enter_vertex(inputs);
        self.run(0)?;
        for location in 0..words.div_ceil(4) {
            let output = VaryingDecl { scalar: Texel::Uint, ..VaryingDecl::new(true, location.into()) };
            let (output, values) = (self.b.interface_mut().varyings.push(output), self.exported(location.into()));
            self.output_all(Io::Varying(output), values);
        }
        Ok(())
    }

    /// GX2 runs a compute shader as the export shader of a list of points, one for each thread.
    pub(super) fn compute_shader(&mut self, inputs: &VertexInputs) -> Result<()> {
        self.b.interface_mut().workgroup_size = [WORKGROUP_SIZE, 1, 1];
        let row = (self.b.builtin(Builtin::WorkgroupId, 1), self.b.builtin(Builtin::NumWorkgroups, 0));
        let groups_before = self.b.op(Op::IMul, row);
        let terms =
            (self.b.op(Op::IMul, (groups_before, WORKGROUP_SIZE)), self.b.builtin(Builtin::GlobalInvocationId, 0));
        let (thread, count) = (self.b.op(Op::IAdd, terms), self.register(VGT_NUM_INDICES, 0, Type::I32)?);
        let (exists, body, end) = (self.b.op(Op::ULt, (thread, count)), self.b.new_block(), self.b.new_block());
        self.b.branch(exists, body, end);
        self.b.begin(body);
        self.set_numbers(inputs, thread, Value::ZERO);
        self.run(0)?;
        self.b.jump(end);
        self.b.begin(end);
        Ok(())
    }

    fn enter_vertex(&mut self, inputs: &VertexInputs) {
        let [vertex, instance] = [Builtin::VertexIndex, Builtin::InstanceIndex].map(|it| self.b.builtin(it, 0));
        self.set_numbers(inputs, vertex, instance);
    }

    fn set_numbers(&mut self, inputs: &VertexInputs, vertex: Value, instance: Value) {
        let [first, second] = inputs.step_rates.map(|rate| match rate {
            0 => Value::ZERO,
            1 => instance,
            _ => self.b.op(Op::UDiv, (instance, rate)),
        });
        self.set_gpr(0, [vertex, first, second, instance]);
    }

    /// Runs the last program before the rasteriser, and writes the outputs of its vertex.
    pub(super) fn run_to_rasteriser(&mut self, program: u8, outputs: &Outputs) -> Result<()> {
        if outputs.distance_counts().into_iter().map(usize::from).sum::<usize>() > MAX_DISTANCES {
            return Err(Error::too_large("planes and distances that clip or cull", MAX_DISTANCES));
        }
        let one = self.b.literal(1f32);
        self.b.write(self.export(POSITIONS, 3), one);
        self.run(program)?;

        // The vectors that are enabled follow the position with no gaps.
        let mut last = POSITIONS;
        let [miscellany, low, high] = outputs.vectors.map(|is_enabled| {
            last += usize::from(is_enabled);
            if is_enabled { self.exported(last) } else { [Value::ZERO; 4] }
        });
        let exported = self.exported(POSITIONS);
        let position = self.homogeneous(exported, outputs);
        self.write_distances(outputs, [exported, position], [low, high].as_flattened(), miscellany[2])?;
        self.write_position(outputs, position)?;
        self.write_miscellany(outputs, miscellany)?;
        for location in 0..outputs.parameters {
            let output = self.b.interface_mut().varyings.push(VaryingDecl::new(true, location.into()));
            let values = self.exported(location.into());
            self.output_all(Io::Varying(output), values);
        }
        self.write_streams(outputs)
    }

    /// Undoes the part of the divide by w that the guest's shader has done.
    fn homogeneous(&mut self, [mut x, mut y, mut z, mut w]: [Value; 4], outputs: &Outputs) -> [Value; 4] {
        if outputs.w_is_inverted {
            w = self.b.op(Op::FDiv, (1f32, w));
        }
        if outputs.is_divided[0] {
            // The guest then needs w only for perspective, and draws even if it is 0 or not finite.
            let size = self.b.op(Op::FAbs, w);
            let limits = (self.b.op(Op::FLt, (1e-30f32, size)), self.b.op(Op::FLt, (size, 1e30f32)));
            let is_usable = self.b.op(Op::And, limits);
            w = self.b.op(Op::Select, (is_usable, w, 1f32));
            [x, y] = [x, y].map(|coordinate| self.b.op(Op::FMul, (coordinate, w)));
        }
        if outputs.is_divided[1] {
            z = self.b.op(Op::FMul, (z, w));
        }
        [x, y, z, w]
    }

    fn write_position(&mut self, outputs: &Outputs, mut position @ [_, _, z, w]: [Value; 4]) -> Result<()> {
        if outputs.is_in_window {
            let transform = self.draw_floats(Row::Window)?;
            for (coordinate, &[scale, offset]) in position.iter_mut().zip(transform.as_chunks().0) {
                let terms = (self.b.op(Op::FMul, (*coordinate, scale)), self.b.op(Op::FMul, (w, offset)));
                *coordinate = self.b.op(Op::FAdd, terms);
            }
        }
        if outputs.near_at_minus_w {
            let above_near = self.b.op(Op::FAdd, (z, w));
            position[2] = self.b.op(Op::FMul, (above_near, 0.5f32));
        }
        self.output_all(Io::Builtin(Builtin::Position), position);
        Ok(())
    }

    /// `positions` are the one that was exported and the homogeneous one.
    fn write_distances(
        &mut self,
        outputs: &Outputs,
        positions: [[Value; 4]; 2],
        given: &[Value],
        flag: Value,
    ) -> Result<()> {
        let [exported, [_, _, z, w]] = positions;
        for (kind, builtin) in DISTANCES.into_iter().enumerate() {
            let has = |mask: u8, number: usize| mask >> number & 1 != 0;
            let mut distances: Vec<_> =
                (0..8).filter(|&it| has(outputs.distances[kind], it)).map(|it| given[it]).collect();
            for plane in (0..6).filter(|&plane| has(outputs.planes[kind], plane)) {
                let plane = self.draw_floats(Row::Registers((PA_CL_UCP + 4 * plane) as u16))?;
                distances.push(super::alu::dot(
                    &mut self.b,
                    Op::FMul,
                    [0, 1, 2, 3].map(|it| [exported[it], plane[it]]),
                    false,
                ));
            }
            if kind == 0 && outputs.lone_depth_planes[0] {
                distances.push(if outputs.near_at_minus_w { self.b.op(Op::FAdd, (z, w)) } else { z });
            }
            if kind == 0 && outputs.lone_depth_planes[1] {
                distances.push(self.b.op(Op::FSub, (w, z)));
            }
            // Culling drops a primitive whose vertices are all killed, and clipping leaves no area of one that has any.
            if outputs.one_vertex_kills == Some(kind == 0) {
                let magnitude = self.b.op(Op::Shl, (flag, 1));
                let is_killed = self.b.op(Op::INe, (magnitude, 0));
                distances.push(self.b.op(Op::Select, (is_killed, -1f32, 0f32)));
            }
            (0..).zip(distances).for_each(|(number, distance)| self.output(Io::Builtin(builtin), number, distance));
        }
        Ok(())
    }

    fn write_miscellany(&mut self, outputs: &Outputs, [size, _edge_flag, layer, viewport]: [Value; 4]) -> Result<()> {
        // Without the feature, the points of a geometry shader are one pixel wide.
        let has_size = self.ring.is_none() || self.target.has(Feature::StagePointSize);
        match outputs.exports_point_size {
            Some(is_exported) if has_size || is_exported || !outputs.has_unit_points => {
                // The registers hold half the size, in sixteenths of a pixel.
                let mut pixels = |word: u32, low: u32| {
                    let register = self.register(PA_SU_POINT_SIZE, word, Type::I32)?;
                    let eighths = self.b.field(register, low, 16);
                    let eighths = self.b.typed(Op::UToF, Type::F32, eighths);
                    Ok::<_, Error>(self.b.op(Op::FMul, (eighths, 0.125f32)))
                };
                let size = if is_exported {
                    let (least, most) = (pixels(1, 0)?, pixels(1, 16)?);
                    let raised = self.b.op(Op::FMax, (size, least));
                    self.b.op(Op::FMin, (raised, most))
                } else {
                    pixels(0, 0)?
                };
                self.output(Io::Builtin(Builtin::PointSize), 0, size);
            }
            _ => {}
        }
        for (is_exported, builtin, value) in [
            (outputs.exports_layer, Builtin::Layer, layer),
            (outputs.exports_viewport, Builtin::ViewportIndex, viewport),
        ] {
            if is_exported {
                self.output(Io::Builtin(builtin), 0, value);
            }
        }
        Ok(())
    }

    /// Each dword of stream-out is an output of its own, in the locations after the parameters.
    fn write_streams(&mut self, outputs: &Outputs) -> Result<()> {
        let first = 4 * u32::from(outputs.parameters);
        if first as usize + self.streamed.len() > 4 * LOCATIONS {
            return Err(Error::too_large("dwords of parameters and stream-out", 4 * LOCATIONS));
        }
        for (place, (buffer, word, variable)) in (first..).zip(std::mem::take(&mut self.streamed)) {
            let stride = 4 * u32::from(outputs.stream_strides[usize::from(buffer)]);
            let output = VaryingDecl {
                component: place % 4,
                components: 1,
                scalar: Texel::Uint,
                feedback: Some(Feedback { buffer: buffer.into(), offset: 4 * word, stride }),
                ..VaryingDecl::new(true, place / 4)
            };
            let (output, value) = (self.b.interface_mut().varyings.push(output), self.b.read(variable));
            self.output(Io::Varying(output), 0, value);
        }
        Ok(())
    }
}
