//! The pixel stage: its registers at entry, its colour and depth exports, and kills.
//!
//! A kill is only a cleared bit of EXEC until an export with VM reports the mask. The last such
//! export counts, so one `Discard` at the end of the program does for all of them, and a killed
//! pixel stays on for its quad's derivatives on every device.

use super::Lifter;
use super::export::{AR32, GR32, R32};
use crate::error::{Error, Result};
use crate::gcn::descriptor::{NumberClass, bit};
use crate::gcn::isa::{Export, Sgprs};
use crate::gcn::registers::Pixel;
use crate::ir::{Builtin, Interpolation, Io, Mode, Op, Sampling, Type, Value, VaryingDecl};

/// The inputs in the order of their bits in SPI_PS_INPUT_ENA, and of their VGPRs.
#[derive(Clone, Copy)]
enum Input {
    Weights(Interpolation, Sampling),
    PullModel,
    LineStipple,
    Position(u8),
    FrontFace,
    Ancillary,
    Coverage,
    FixedPosition,
}

const INPUTS: [(Input, u8); 16] = [
    (Input::Weights(Interpolation::Perspective, Sampling::Sample), 2),
    (Input::Weights(Interpolation::Perspective, Sampling::Centre), 2),
    (Input::Weights(Interpolation::Perspective, Sampling::Centroid), 2),
    (Input::PullModel, 3),
    (Input::Weights(Interpolation::Linear, Sampling::Sample), 2),
    (Input::Weights(Interpolation::Linear, Sampling::Centre), 2),
    (Input::Weights(Interpolation::Linear, Sampling::Centroid), 2),
    (Input::LineStipple, 1),
    (Input::Position(0), 1),
    (Input::Position(1), 1),
    (Input::Position(2), 1),
    (Input::Position(3), 1),
    (Input::FrontFace, 1),
    (Input::Ancillary, 1),
    (Input::Coverage, 1),
    (Input::FixedPosition, 1),
];

impl Lifter<'_> {
    pub(super) fn enter_pixel(&mut self) -> Result<()> {
        let pixel = self.registers.pixel();
        if pixel.stencil_op_export && !pixel.stencil_export {
            return Err(Error::unsupported("a stencil operation value without a test value (DB_SHADER_CONTROL)"));
        }
        let mut next = 0;
        for (at, (input, count)) in (0..).zip(INPUTS) {
            if bit(pixel.inputs_enabled & pixel.inputs_addressed, at) {
                for part in 0..count {
                    let value = self.pixel_input(&pixel, input, part);
                    self.set_vgpr_in_all_lanes(next + part, value);
                }
            }
            next += if bit(pixel.inputs_addressed, at) { count } else { 0 };
        }
        let live = self.b.emit(Op::IsLive, Type::Bool, &[]);
        self.set_mask(Sgprs::EXEC, live);

        let modes = &mut self.b.interface_mut().modes;
        modes.extend(pixel.early_tests.then_some(Mode::EarlyFragmentTests));
        modes.extend(match pixel.conservative_depth {
            1 if pixel.depth_export => Some(Mode::DepthLess),
            2 if pixel.depth_export => Some(Mode::DepthGreater),
            _ => None,
        });
        Ok(())
    }

    fn pixel_input(&mut self, pixel: &Pixel, input: Input, part: u8) -> Value {
        match input {
            Input::Weights(interpolation, sampling) => {
                let linear = usize::from(interpolation == Interpolation::Linear);
                let sampling = match sampling {
                    Sampling::Centre if pixel.center_at_centroid[linear] => Sampling::Centroid,
                    Sampling::Centroid if pixel.centroid_at_center[linear] => Sampling::Centre,
                    Sampling::Sample if !pixel.per_sample => Sampling::Centre,
                    sampling => sampling,
                };
                self.b.emit(Op::Barycentric(interpolation, sampling, part), Type::F32, &[])
            }
            Input::PullModel => {
                let inverse_w = self.b.builtin(Builtin::FragCoord, 3);
                if part == 2 {
                    return inverse_w;
                }
                let weight =
                    self.b.emit(Op::Barycentric(Interpolation::Perspective, Sampling::Centre, part), Type::F32, &[]);
                self.b.op(Op::FMul, (weight, inverse_w))
            }
            // The host stipples lines by itself. At 0 a guest's own pattern starts, and stays.
            Input::LineStipple => Value::ZERO,
            Input::Position(axis @ (0 | 1)) => self.window_position(pixel, axis),
            Input::Position(2) => self.b.builtin(Builtin::FragCoord, 2),
            Input::Position(_) => {
                let inverse_w = self.b.builtin(Builtin::FragCoord, 3);
                self.b.op(Op::FDiv, (1.0f32, inverse_w))
            }
            Input::FrontFace => {
                let front = self.b.builtin(Builtin::FrontFacing, 0);
                let [yes, no] = if pixel.front_face_all_bits { [1, 0] } else { [1.0, -1.0].map(f32::to_bits) };
                self.b.op(Op::Select, (front, yes, no))
            }
            Input::Ancillary => {
                let sample = if pixel.per_sample { self.b.builtin(Builtin::SampleId, 0) } else { Value::ZERO };
                let layer = self.b.builtin(Builtin::Layer, 0);
                let low = self.b.op(Op::BitInsert, (0, sample, 8, 4));
                self.b.op(Op::BitInsert, (low, layer, 16, 11))
            }
            Input::Coverage => self.b.builtin(Builtin::SampleMask, 0),
            Input::FixedPosition => {
                let [x, y] = [0, 1].map(|axis| {
                    let position = self.b.builtin(Builtin::FragCoord, axis);
                    self.b.typed(Op::FToU, Type::I32, position)
                });
                self.b.op(Op::BitInsert, (x, y, 16, 16))
            }
        }
    }

    fn window_position(&mut self, pixel: &Pixel, axis: u8) -> Value {
        let position = self.b.builtin(Builtin::FragCoord, axis);
        if !pixel.per_sample && !pixel.position_at_corner {
            return position;
        }
        let corner = self.b.op(Op::Floor, position);
        let within = match (pixel.position_at_corner, pixel.position_at_sample) {
            (true, _) => return corner,
            (false, true) => self.b.builtin(Builtin::SamplePosition, axis),
            (false, false) => self.b.literal(0.5f32),
        };
        self.b.op(Op::FAdd, (corner, within))
    }

    pub(super) fn export_color(&mut self, export: &Export, mrt: u8) {
        let Some(target) = self.registers.color_target(mrt.into()) else { return };
        let mut values = self.exported(export, target.export_format);
        let dropped: &[usize] = match target.export_format {
            R32 => &[1, 2, 3],
            GR32 => &[2, 3],
            AR32 => &[1, 2],
            _ => &[],
        };
        dropped.iter().for_each(|&component| values[component] = None);
        let output = VaryingDecl {
            scalar: target.class.into(),
            index: target.blend_source,
            ..VaryingDecl::new(true, target.location)
        };
        let varying = self.b.interface_mut().varyings.intern(output);
        let one = self.one_of(target.class);
        self.output_vector(Io::Varying(varying), values, one);
    }

    pub(super) fn one_of(&mut self, class: NumberClass) -> Value {
        if class == NumberClass::Float { self.b.literal(1.0f32) } else { self.b.literal(1) }
    }

    pub(super) fn export_depth(&mut self, export: &Export) {
        let pixel = self.registers.pixel();
        let [depth, stencil, mask, _] = self.exported(export, pixel.z_format);
        let stencil = stencil.map(|values| self.b.op(Op::And, (values, 0xff)));
        for (enabled, builtin, value) in [
            (pixel.depth_export, Builtin::FragDepth, depth),
            (pixel.stencil_export, Builtin::FragStencilRef, stencil),
            (pixel.mask_export, Builtin::SampleMask, mask),
        ] {
            if let Some(value) = value.filter(|_| enabled) {
                self.output(Io::Builtin(builtin), 0, value);
            }
        }
    }

    pub(super) fn export_valid_mask(&mut self) {
        let (exec, live) = (self.exec(), self.b.emit(Op::IsLive, Type::Bool, &[]));
        let inactive = if exec == live { Value::FALSE } else { self.b.op(Op::Not, exec) };
        let killed = self.b.op(Op::And, (live, inactive));
        self.b.write(self.killed, killed);
    }

    /// Ends one path through a pixel shader.
    pub(super) fn finish_pixel(&mut self) {
        let killed = self.b.read(self.killed);
        self.b.op(Op::Discard, killed);
    }
}
