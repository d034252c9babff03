//! The pixel stage: its registers at entry, the alpha test, and its colour and depth exports.

use super::{Lifter, POSITIONS, element};
use crate::Feature;
use crate::error::Result;
use crate::ir::{Builtin, Interpolation, Io, Op, Sampling, Type, Value, VaryingDecl};
use crate::latte::registers::SX_ALPHA_REF;
use crate::latte::stored::{Class, InputSource, Pixel, PixelInput};

impl Lifter<'_> {
    pub(super) fn pixel_shader(&mut self, pixel: &Pixel) -> Result<()> {
        self.enter_pixel(pixel);
        for &(export, class) in pixel.targets.iter().flatten() {
            let one = element::one(&mut self.b, class);
            self.b.write(self.export(export.into(), 3), one);
        }
        self.run(0)?;

        // A device with no helpers would have ended a killed pixel, which its neighbours' derivatives still needed.
        let killed = if self.target.has(Feature::Demote) { Value::FALSE } else { self.b.read(self.killed) };
        self.b.op(Op::Discard, killed);
        let fails = self.fails_alpha_test(pixel)?;
        self.b.op(Op::Discard, fails);

        let second_source = pixel.has_second_source.then_some((0, 1, (1, Class::Float)));
        let targets = (0..).zip(pixel.targets).filter_map(|(location, target)| Some((location, 0, target?)));
        for (location, index, (export, class)) in targets.chain(second_source) {
            let output = VaryingDecl { scalar: class.into(), index, ..VaryingDecl::new(true, location) };
            let (output, values) = (self.b.interface_mut().varyings.push(output), self.exported(export.into()));
            self.output_all(Io::Varying(output), values);
        }
        let builtins = [Builtin::FragDepth, Builtin::FragStencilRef, Builtin::SampleMask];
        for (channel, builtin) in builtins.into_iter().enumerate().filter(|it| pixel.depth_channels[it.0]) {
            let value = self.b.read(self.export(POSITIONS, channel));
            self.output(Io::Builtin(builtin), 0, value);
        }
        Ok(())
    }

    fn fails_alpha_test(&mut self, pixel: &Pixel) -> Result<Value> {
        let (op, swaps, is_negated) = match pixel.alpha_function {
            0 => return Ok(Value::TRUE),
            1 => (Op::FLt, false, true),
            2 => (Op::FEq, false, true),
            3 => (Op::FLe, false, true),
            4 => (Op::FLt, true, true),
            5 => (Op::FEq, false, false),
            6 => (Op::FLe, true, true),
            _ => return Ok(Value::FALSE),
        };
        let (alpha, reference) = (self.b.read(self.export(0, 3)), self.register(SX_ALPHA_REF, 0, Type::F32)?);
        let holds = self.b.op(op, if swaps { (reference, alpha) } else { (alpha, reference) });
        Ok(if is_negated { self.b.op(Op::Not, holds) } else { holds })
    }

    fn enter_pixel(&mut self, pixel: &Pixel) {
        let sources = || pixel.inputs.iter().flatten().map(|input| input.source);
        let differ = |a: InputSource, b: InputSource| a != b && a.location().is_some() && a.location() == b.location();
        let has_two_ways = sources().any(|a| sources().any(|b| differ(a, b)));
        for (gpr, input) in (0..).zip(pixel.inputs) {
            let Some(PixelInput { source, is_sprite }) = input else { continue };
            let mut values = self.interpolated(source, has_two_ways);
            for (value, select) in values.iter_mut().zip(pixel.sprite_selects).filter(|_| is_sprite) {
                *value = match select {
                    0 | 1 => self.b.literal(f32::from(select)),
                    2 | 3 => self.point_place(pixel)[usize::from(select - 2)],
                    _ => *value,
                };
            }
            self.set_gpr(gpr, values);
        }
        if let Some(gpr) = pixel.point_place_gpr {
            let [s, t] = self.point_place(pixel);
            self.set_gpr(gpr, [s, t, s, t]);
        }
        if let Some(gpr) = pixel.position_gpr {
            let [mut x, mut y, z, inverse_w] = [0, 1, 2, 3].map(|axis| self.b.builtin(Builtin::FragCoord, axis));
            for (axis, coordinate) in (0..).zip([&mut x, &mut y]).filter(|_| pixel.position_at_sample) {
                let terms = (self.b.op(Op::Floor, *coordinate), self.b.builtin(Builtin::SamplePosition, axis));
                *coordinate = self.b.op(Op::FAdd, terms);
            }
            let w = self.b.op(Op::FDiv, (1f32, inverse_w));
            self.set_gpr(gpr, [x, y, z, w]);
        }
        if let Some(gpr) = pixel.whole_position_gpr {
            let [x, y] = [0, 1].map(|axis| {
                let position = self.b.builtin(Builtin::FragCoord, axis);
                self.b.typed(Op::FToU, Type::I32, position)
            });
            let [layer, sample] = [Builtin::Layer, Builtin::SampleId].map(|builtin| self.b.builtin(builtin, 0));
            self.set_gpr(gpr, [x, y, layer, sample]);
        }
        if let Some(face) = pixel.face {
            let [front, back] = if face.is_integer { [1, 0] } else { [1.0, -1.0].map(f32::to_bits) };
            let is_front = self.b.builtin(Builtin::FrontFacing, 0);
            let value = self.b.op(Op::Select, (is_front, front, back));
            self.b.write(self.gpr(face.gpr, face.channel), value);
        }
    }

    /// Where one location is taken in two ways, the inputs are left to the pass that can arrange for that.
    fn interpolated(&mut self, source: InputSource, has_two_ways: bool) -> [Value; 4] {
        let (location, interpolation, sampling) = match source {
            InputSource::Default(code) => return [2, 2, 2, 1].map(|bit| self.b.literal(f32::from(code & bit != 0))),
            InputSource::Flat(location) => (location, Interpolation::Flat, Sampling::Centre),
            InputSource::Interpolated { location, is_linear, at_centroid, at_sample } => {
                let off_sample = if at_centroid { Sampling::Centroid } else { Sampling::Centre };
                let interpolation = if is_linear { Interpolation::Linear } else { Interpolation::Perspective };
                (location, interpolation, if at_sample { Sampling::Sample } else { off_sample })
            }
        };
        if has_two_ways {
            let weights = [0, 1].map(|vertex| match interpolation {
                Interpolation::Flat => Value::ZERO,
                _ => self.b.op(Op::Barycentric(interpolation, sampling, vertex), []),
            });
            return [0, 1, 2, 3].map(|component| self.b.op(Op::Interpolate(location, component), weights));
        }
        let input = VaryingDecl { interpolation, sampling, ..VaryingDecl::new(false, location.into()) };
        let input = Io::Varying(self.b.interface_mut().varyings.intern(input));
        [0, 1, 2, 3].map(|component| self.b.typed(Op::Input(input, component), Type::F32, Value::NONE))
    }

    fn point_place(&mut self, pixel: &Pixel) -> [Value; 2] {
        let [s, t] = [0, 1].map(|axis| self.b.builtin(Builtin::PointCoord, axis));
        [s, if pixel.sprite_top_is_one { self.b.op(Op::FSub, (1f32, t)) } else { t }]
    }
}
