//! The vertex stage: its registers at entry, and its position and parameter exports.

use super::Lifter;
use crate::error::{Error, Result};
use crate::gcn::isa::{Export, Sgprs};
use crate::ir::{Builtin, Io, Op, Value, VaryingDecl};

impl Lifter<'_> {
    pub(super) fn enter_vertex(&mut self) -> Result<()> {
        let vertex = self.registers.vertex();
        if vertex.stream_out {
            return Err(Error::unsupported("stream-out (SO_EN in SPI_SHADER_PGM_RSRC2_VS)"));
        }
        if vertex.primitive_id {
            return Err(Error::unsupported("a primitive id in a vertex shader (VGT_PRIMITIVEID_EN)"));
        }
        if vertex.kill_flag {
            return Err(Error::unsupported("the vertex kill flag (USE_VTX_KILL_FLAG in PA_CL_VS_OUT_CNTL)"));
        }
        let index = self.b.builtin(Builtin::VertexIndex, 0);
        let instance = self.b.builtin(Builtin::InstanceIndex, 0);
        let [step0, step1] = vertex.step_rates.map(|rate| match rate {
            0 => Value::ZERO,
            1 => instance,
            _ => self.b.op(Op::UDiv, (instance, rate)),
        });
        for (vgpr, value) in (0..vertex.input_vgprs as u8).zip([index, step0, step1, instance]) {
            self.set_vgpr_in_all_lanes(vgpr, value);
        }
        let exists = self.b.op(Op::LaneExists, []);
        self.set_mask(Sgprs::EXEC, exists);

        // A pixel shader may read a parameter that no path exports.
        for location in 0..vertex.params {
            self.b.interface_mut().varyings.push(VaryingDecl::new(true, location));
        }
        if let Some(size) = vertex.fixed_point_size {
            let size = self.b.literal(size);
            self.output(Io::Builtin(Builtin::PointSize), 0, size);
        }
        Ok(())
    }

    pub(super) fn export_parameter(&mut self, export: &Export, location: u8) {
        if u32::from(location) < self.registers.vertex().params {
            let varying = self.b.interface_mut().varyings.intern(VaryingDecl::new(true, location.into()));
            for (component, value) in (0..).zip(self.exported(export, super::export::FP16)) {
                self.output(Io::Varying(varying), component, value.unwrap_or(Value::ZERO));
            }
        }
    }

    pub(super) fn export_position(&mut self, export: &Export, slot: u8) {
        let vertex = self.registers.vertex();
        let values = self.exported(export, super::export::FP16);
        let Some(rank) = slot.checked_sub(1) else {
            let one = self.b.literal(1.0f32);
            return self.output_vector(Io::Builtin(Builtin::Position), values, one);
        };
        // The vectors that are enabled follow the position with no gaps.
        match (0..3).filter(|&vector| vertex.optional_vectors[vector]).nth(rank.into()) {
            Some(0) => {
                let [size, _edge_flag, layer, viewport] = values;
                for (enabled, builtin, value) in [
                    (vertex.point_size, Builtin::PointSize, size),
                    (vertex.layer, Builtin::Layer, layer),
                    (vertex.viewport, Builtin::ViewportIndex, viewport),
                ] {
                    if enabled {
                        self.output(Io::Builtin(builtin), 0, value.unwrap_or(Value::ZERO));
                    }
                }
            }
            Some(vector) => {
                // Clipping by a distance culls by it too.
                let masks = [
                    (Builtin::ClipDistance, vertex.clip_mask),
                    (Builtin::CullDistance, vertex.cull_mask & !vertex.clip_mask),
                ];
                for (distance, value) in (4 * (vector - 1)..).zip(values) {
                    for (builtin, mask) in masks.into_iter().filter(|(_, mask)| mask >> distance & 1 != 0) {
                        let element = (mask & ((1 << distance) - 1)).count_ones() as u8;
                        self.output(Io::Builtin(builtin), element, value.unwrap_or(Value::ZERO));
                    }
                }
            }
            None => {}
        }
    }
}
