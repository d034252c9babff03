//! The vertex stage: its registers at entry, and its position and parameter exports.

use super::Lifter;
use super::export::FP16;
use crate::error::{Error, Result};
use crate::gcn::isa::Export;
use crate::gcn::registers::{HardwareStage, Primitive, Registers, Vertex, VertexFlags as Flags, vertex_state};
use crate::ir::{Builtin, Handle, Io, Op, Type, Value, Variable, VaryingDecl};
use crate::{Feature, Stage};

/// The least `maxCombinedClipAndCullDistances`, which is also what every known device has.
const MAX_DISTANCES: u32 = 8;
/// Stream-out takes outputs of its own, in 32 locations at most.
const MAX_STREAMED_WORDS: u32 = 128;

/// How many clip distances, or cull distances, the shader adds to the exported ones. They come first in Vulkan's
/// array: the user planes, the near and the far plane, and last the kill flag.
fn added_distances(vertex: &Vertex, builtin: Builtin) -> u8 {
    let flags = vertex.flags;
    let planes = if plane_builtin(flags) == builtin { flags.planes().count_ones() as u8 } else { 0 };
    let depth =
        [Flags::CLIPS_NEAR, Flags::CLIPS_FAR].map(|flag| u8::from(flags.has(flag) && builtin == Builtin::ClipDistance));
    planes + depth[0] + depth[1] + u8::from(vertex.kill_flag && kill_builtin(flags) == builtin)
}

fn plane_builtin(flags: Flags) -> Builtin {
    if flags.has(Flags::PLANES_ONLY_CULL) { Builtin::CullDistance } else { Builtin::ClipDistance }
}

/// A killed vertex has the distance -1 and any other 0. Culling then drops a primitive whose vertices are all killed,
/// and clipping leaves nothing with an area of one that has any.
fn kill_builtin(flags: Flags) -> Builtin {
    if flags.has(Flags::ANY_VERTEX_KILLS) { Builtin::ClipDistance } else { Builtin::CullDistance }
}

/// No fewer components than the host's vertex has. `registers` are the shape of a VS.
pub(super) fn output_components(registers: &Registers) -> u32 {
    let (vertex, stream_out) = (registers.vertex(), registers.stream_out());
    let singles = [vertex.point_size || vertex.fixed_point_size.is_some(), vertex.layer, vertex.viewport];
    let streamed =
        stream_out.strides.into_iter().map(|words| words.next_multiple_of(4)).sum::<u32>().min(MAX_STREAMED_WORDS);
    4 * (1 + vertex.params) + distances(&vertex) + singles.map(u32::from).into_iter().sum::<u32>() + streamed
}

fn distances(vertex: &Vertex) -> u32 {
    let added = added_distances(vertex, Builtin::ClipDistance) + added_distances(vertex, Builtin::CullDistance);
    u32::from(added) + (vertex.clip_mask | vertex.cull_mask).count_ones()
}

/// The output that holds the kill flag's distance, and the operation that gives a whole primitive's from its vertices'.
pub(super) fn kill_distance(vertex: &Vertex) -> Option<((Io, u8), Op)> {
    let builtin = vertex.kill_flag.then(|| kill_builtin(vertex.flags))?;
    let joined = if vertex.flags.has(Flags::ANY_VERTEX_KILLS) { Op::FMin } else { Op::FMax };
    Some(((Io::Builtin(builtin), added_distances(vertex, builtin) - 1), joined))
}

impl Lifter<'_> {
    /// Gives a draw's first stage, which is an ES or a VS, the inputs of the host's vertex shader.
    pub(super) fn enter_vertex(&mut self) -> Result<()> {
        let vertex = self.registers.vertex();
        if vertex.primitive_id && self.stage == Stage::Vertex {
            return Err(Error::unsupported(
                "a primitive id in a vertex shader (VGT_PRIMITIVEID_EN), without `pack_stages`,",
            ));
        }
        self.set_indirect_sgprs();
        let index = self.vertex_index(vertex.flags)?;
        let instance = if vertex.input_vgprs > 1 { self.instance_number() } else { Value::ZERO };
        self.set_vertex_inputs(index, instance);
        if vertex.primitive_id {
            let id = self.primitive_id();
            self.set_vgpr_in_all_lanes(2, id);
        }
        Ok(())
    }

    pub(super) fn set_indirect_sgprs(&mut self) {
        for (sgpr, builtin) in
            self.registers.indirect_sgprs().into_iter().zip([Builtin::BaseVertex, Builtin::BaseInstance])
        {
            if let Some(sgpr) = sgpr.filter(|&sgpr| sgpr < self.settings.user_sgprs) {
                let base = self.vertex_number(builtin);
                self.set_sgpr(sgpr as u8, base);
            }
        }
    }

    pub(super) fn set_vertex_inputs(&mut self, index: Value, instance: Value) {
        let vertex = self.registers.vertex();
        self.set_vgpr_in_all_lanes(0, index);
        for (vgpr, rate) in (1..vertex.input_vgprs as u8).zip(vertex.step_rates.into_iter().chain([1])) {
            let step = self.instance_step(instance, rate);
            self.set_vgpr_in_all_lanes(vgpr, step);
        }
    }

    pub(super) fn instance_step(&mut self, instance: Value, rate: u32) -> Value {
        match rate {
            0 => Value::ZERO,
            1 => instance,
            _ => self.b.op(Op::UDiv, (instance, rate)),
        }
    }

    /// Runs the current program, which is an ES or a VS and has its inputs, and writes the host's outputs.
    pub(super) fn run_vertex_program(&mut self) -> Result<()> {
        if self.hardware == HardwareStage::Es {
            return self.run_export_program();
        }
        self.declare_parameters(self.registers);
        self.begin_vertex_outputs(0)?;
        if self.stage == Stage::Geometry { self.run_program() } else { self.lift_code() }
    }

    /// A pixel shader may read a parameter that no path exports. `registers` are the shape of the VS.
    pub(super) fn declare_parameters(&mut self, registers: &Registers) {
        for location in 0..registers.vertex().params {
            self.b.interface_mut().varyings.intern(VaryingDecl::new(true, location));
        }
    }

    /// Writes the outputs that the current program, which is a VS, does not export for its vertex of `stream`.
    pub(super) fn begin_vertex_outputs(&mut self, stream: u8) -> Result<()> {
        let (vertex, rasterized) = (self.registers.vertex(), self.registers.stream_out().rasterized);
        if distances(&vertex) > MAX_DISTANCES {
            return Err(Error::too_large("planes and distances that clip or cull", MAX_DISTANCES as usize));
        }
        self.begin_stream_out(stream)?;
        self.is_rasterized = rasterized == Some(stream);
        if self.registers.has_geometry() && self.host_stream(stream) != 0 {
            return Ok(());
        }
        if !self.is_rasterized {
            let outside = [2.0f32, 2.0, 2.0, 1.0].map(|coordinate| self.b.literal(coordinate));
            self.output_vector(Io::Builtin(Builtin::Position), outside);
        }
        if let Some(size) = vertex.fixed_point_size.or((vertex.point_size && !self.is_rasterized).then_some(1.0)) {
            let size = self.b.literal(size);
            self.output_point_size(size);
        }
        Ok(())
    }

    /// Only a vertex shader can give a size on every device. Without the feature, the others' points are one pixel wide.
    pub(super) fn output_point_size(&mut self, size: Value) {
        let is_needed = self.registers.rasterized_primitive() == Primitive::Point && size != self.b.literal(1.0f32);
        if self.stage == Stage::Vertex || self.target.has(Feature::StagePointSize) || is_needed {
            self.output(Io::Builtin(Builtin::PointSize), 0, size);
        }
    }

    /// The guest's index includes `VGT_INDX_OFFSET`, but not a base vertex that goes to an SGPR.
    pub(super) fn vertex_index(&mut self, flags: Flags) -> Result<Value> {
        let mut index = self.vertex_number(Builtin::VertexIndex);
        if self.registers.indirect_sgprs()[0].is_some() {
            let base = self.vertex_number(Builtin::BaseVertex);
            index = self.b.op(Op::ISub, (index, base));
        }
        if flags.has(Flags::OFFSETS_INDEX) {
            let offset = self.state_word(vertex_state::INDEX_OFFSET)?;
            index = self.add(index, offset);
        }
        if flags.has(Flags::CLAMPS_INDEX) {
            index = self.clamp_to_state(index, [Op::UMax, Op::UMin], vertex_state::INDEX_LIMITS)?;
        }
        Ok(index)
    }

    /// The guest counts instances from 0 in every draw, and Vulkan from the first instance.
    pub(super) fn instance_number(&mut self) -> Value {
        let instance = self.vertex_number(Builtin::InstanceIndex);
        if !self.target.has(Feature::DrawParameters) && self.registers.indirect_sgprs()[1].is_none() {
            return instance;
        }
        let first = self.vertex_number(Builtin::BaseInstance);
        self.b.op(Op::ISub, (instance, first))
    }

    fn clamp_to_state(&mut self, value: Value, [max, min]: [Op; 2], limits: usize) -> Result<Value> {
        let (least, greatest) = (self.state_word(limits)?, self.state_word(limits + 1)?);
        let raised = self.b.op(max, (value, least));
        Ok(self.b.op(min, (raised, greatest)))
    }

    pub(super) fn export_parameter(&mut self, export: &Export, location: u8) {
        if self.is_rasterized && u32::from(location) < self.registers.vertex().params {
            let varying = self.b.interface_mut().varyings.intern(VaryingDecl::new(true, location.into()));
            for (component, value) in (0..).zip(self.exported(export, FP16)) {
                self.output(Io::Varying(varying), component, value.unwrap_or(Value::ZERO));
            }
        }
    }

    pub(super) fn export_position(&mut self, export: &Export, slot: u8) -> Result<()> {
        if !self.is_rasterized {
            return Ok(());
        }
        let vertex = self.registers.vertex();
        let values = self.exported(export, FP16);
        let Some(rank) = slot.checked_sub(1) else {
            let one = self.b.literal(1.0f32);
            let position = super::export::filled(values, one);
            let position = self.clip(position, vertex.flags)?;
            return self.apply_viewport(&vertex, 0, &position);
        };
        let values = values.map(|value| value.unwrap_or(Value::ZERO));
        // The vectors that are enabled follow the position with no gaps.
        match (0..3).filter(|&vector| vertex.optional_vectors[vector]).nth(rank.into()) {
            Some(0) => self.export_miscellany(&vertex, values)?,
            Some(vector) => self.export_distances(&vertex, 4 * (vector as u32 - 1), values),
            None => {}
        }
        Ok(())
    }

    /// The edge flag matters only to polygons that are drawn as outlines, for which packing refuses it.
    fn export_miscellany(&mut self, vertex: &Vertex, values: [Value; 4]) -> Result<()> {
        let [mut size, _edge_flag, layer_or_kill, viewport] = values;
        if vertex.flags.has(Flags::CLAMPS_POINT_SIZE) {
            size = self.clamp_to_state(size, [Op::FMax, Op::FMin], vertex_state::POINT_SIZE_LIMITS)?;
        }
        if vertex.point_size {
            self.output_point_size(size);
        }
        for (enabled, builtin, value) in
            [(vertex.layer, Builtin::Layer, layer_or_kill), (vertex.viewport, Builtin::ViewportIndex, viewport)]
        {
            if enabled {
                self.output(Io::Builtin(builtin), 0, value);
            }
        }
        if vertex.kill_flag {
            // Without its sign, the flag is 0 both as an integer and as a float.
            let magnitude = self.b.op(Op::Shl, (layer_or_kill, 1));
            let is_killed = self.b.op(Op::INe, (magnitude, 0));
            let (distance, builtin) = (self.b.op(Op::Select, (is_killed, -1.0f32, 0.0f32)), kill_builtin(vertex.flags));
            self.output(Io::Builtin(builtin), added_distances(vertex, builtin) - 1, distance);
        }
        if vertex.viewport && vertex.flags.has(Flags::MAPS_XY | Flags::MAPS_Z) {
            self.apply_viewport(vertex, 4, &[viewport])?;
        }
        Ok(())
    }

    fn export_distances(&mut self, vertex: &Vertex, first: u32, values: [Value; 4]) {
        for (builtin, mask) in [(Builtin::ClipDistance, vertex.clip_mask), (Builtin::CullDistance, vertex.cull_mask)] {
            for (distance, value) in (first..).zip(values).filter(|(distance, _)| mask >> distance & 1 != 0) {
                let rank = (mask & ((1 << distance) - 1)).count_ones() as u8;
                self.output(Io::Builtin(builtin), added_distances(vertex, builtin) + rank, value);
            }
        }
    }

    /// Writes the distances to the planes that Vulkan does not clip at by itself. Gives the position in homogeneous form.
    fn clip(&mut self, exported: [Value; 4], flags: Flags) -> Result<[Value; 4]> {
        let mut written = 0;
        for plane in (0..6).filter(|plane| flags.planes() >> plane & 1 != 0) {
            let distance = self.dot_with_state(&exported, vertex_state::PLANES + 4 * plane)?;
            self.output(Io::Builtin(plane_builtin(flags)), written, distance);
            written += 1;
        }
        let mut element = if plane_builtin(flags) == Builtin::ClipDistance { written } else { 0 };
        let position @ [_, _, z, w] = self.homogeneous(exported, flags);
        if flags.has(Flags::CLIPS_NEAR) {
            let distance = if flags.has(Flags::NEAR_AT_MINUS_W) { self.b.op(Op::FAdd, (z, w)) } else { z };
            self.output(Io::Builtin(Builtin::ClipDistance), element, distance);
            element += 1;
        }
        if flags.has(Flags::CLIPS_FAR) {
            let distance = self.b.op(Op::FSub, (w, z));
            self.output(Io::Builtin(Builtin::ClipDistance), element, distance);
        }
        Ok(position)
    }

    fn dot_with_state(&mut self, vector: &[Value; 4], first: usize) -> Result<Value> {
        let mut sum = None;
        for (at, &component) in (first..).zip(vector) {
            let factor = self.state_word(at)?;
            let product = self.b.op(Op::FMul, (component, factor));
            sum = Some(sum.map_or(product, |sum| self.b.op(Op::FAdd, (sum, product))));
        }
        Ok(sum.unwrap_or(Value::ZERO))
    }

    /// Undoes the part of the divide by w that the guest's shader has done.
    fn homogeneous(&mut self, [mut x, mut y, mut z, mut w]: [Value; 4], flags: Flags) -> [Value; 4] {
        if flags.has(Flags::W_INVERTED) {
            w = self.b.op(Op::FDiv, (1.0f32, w));
        }
        if flags.has(Flags::XY_DIVIDED) {
            // The guest then needs w only for perspective, and draws even if it is 0 or not finite.
            let size = self.b.op(Op::FAbs, w);
            let limits = (self.b.op(Op::FLt, (1e-30f32, size)), self.b.op(Op::FLt, (size, 1e30f32)));
            let is_usable = self.b.op(Op::And, limits);
            w = self.b.op(Op::Select, (is_usable, w, 1.0f32));
            [x, y] = [x, y].map(|coordinate| self.b.op(Op::FMul, (coordinate, w)));
        }
        if flags.has(Flags::Z_DIVIDED) {
            z = self.b.op(Op::FMul, (z, w));
        }
        if !flags.has(Flags::UNCLIPPED) {
            return [x, y, z, w];
        }
        // Vulkan would clip a negative w away. The opposite vector is the same point.
        let sign = self.b.op(Op::And, (w, 1u32 << 31));
        [x, y, z, w].map(|coordinate| self.b.op(Op::Xor, (coordinate, sign)))
    }

    /// Writes the host's position. It depends on the guest's and on the viewport's index, which are five values from two
    /// exports, in either order. `values` are those from the `first` on, and the later export writes what counts.
    fn apply_viewport(&mut self, vertex: &Vertex, first: usize, values: &[Value]) -> Result<()> {
        let flags = vertex.flags;
        let mut parts = [Value::ZERO; 5];
        if vertex.viewport && flags.has(Flags::MAPS_XY | Flags::MAPS_Z) {
            let held = *self.position.get_or_insert_with(|| self.b.variables(Type::I32, parts.len()));
            let exec = self.exec();
            for (at, &value) in (held.index() + first..).zip(values) {
                let old = self.b.read(Variable::new(at));
                let merged = self.b.op(Op::Select, (exec, value, old));
                self.b.write(Variable::new(at), merged);
            }
            parts = std::array::from_fn(|at| self.b.read(Variable::new(held.index() + at)));
        }
        parts[first..][..values.len()].copy_from_slice(values);

        let [mut position @ .., index] = parts;
        let w = position[3];
        for (axis, flag) in [Flags::MAPS_XY, Flags::MAPS_XY, Flags::MAPS_Z].into_iter().enumerate() {
            if flags.has(flag) {
                let scale = self.viewport_word(vertex, index, 2 * axis)?;
                let offset = self.viewport_word(vertex, index, 2 * axis + 1)?;
                let terms = (self.b.op(Op::FMul, (position[axis], scale)), self.b.op(Op::FMul, (w, offset)));
                position[axis] = self.b.op(Op::FAdd, terms);
            }
        }
        if flags.has(Flags::NEAR_AT_MINUS_W) && !flags.has(Flags::MAPS_Z) {
            let above_near = self.b.op(Op::FAdd, (position[2], w));
            position[2] = self.b.op(Op::FMul, (above_near, 0.5f32));
        }
        self.output_vector(Io::Builtin(Builtin::Position), position);
        Ok(())
    }

    /// One of the words of the viewport whose number is `index`.
    fn viewport_word(&mut self, vertex: &Vertex, index: Value, word: usize) -> Result<Value> {
        let mut picked = self.state_word(vertex_state::VIEWPORTS + word)?;
        for number in (1..16).filter(|_| vertex.viewport) {
            let other = self.state_word(vertex_state::VIEWPORTS + vertex_state::VIEWPORT_WORDS * number + word)?;
            let is_picked = self.b.op(Op::IEq, (index, number as u32));
            picked = self.b.op(Op::Select, (is_picked, other, picked));
        }
        Ok(picked)
    }
}
