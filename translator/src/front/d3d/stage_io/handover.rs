//! What surrounds a shader's own code: its start, and the handing over of each complete vertex, pixel or patch.

use super::{RegisterFile, StageIo};
use crate::Stage;
use crate::error::{Error, Result};
use crate::front::d3d::port::{Port, host_stream};
use crate::front::d3d::range::Range;
use crate::front::d3d::samples::SampleShading;
use crate::front::d3d::signature::STREAMS;
use crate::front::d3d::stage::require_stage;
use crate::front::d3d::stored::Settings;
use crate::ir::{Builder, Builtin, Io, Mode, Op, SsaBuilder, Value};

/// How a primitive gets to a layer or a viewport.
#[derive(Clone, Copy)]
pub(super) struct Route {
    pub builtin: Builtin,
    /// The location of a view, which is added to the shader's own index.
    pub added: u32,
    /// A sum from this one on is 0.
    pub count: u32,
}

impl Route {
    fn write(&self, b: &mut Builder, own: Value) {
        let index = if self.added == 0 { own } else { b.op(Op::IAdd, (own, self.added)) };
        let exists = b.op(Op::ULt, (index, self.count));
        let index = b.op(Op::Select, (exists, index, 0));
        b.op(Op::Output(Io::Builtin(self.builtin), 0), (true, None, index));
    }
}

impl StageIo<'_> {
    /// Call this before the shader's code, and before its inputs' interpolation is set.
    pub fn begin(&mut self, b: &mut SsaBuilder, ranges: &[Range], settings: &Settings) -> Result<()> {
        self.order_accesses(b, ranges)?;
        if self.stage() == Stage::Pixel && settings.stencil.is_some() {
            // Its route needs the output, even if the code never writes it.
            self.unnumbered(b, Builtin::FragStencilRef);
        }
        if self.stage() == Stage::Pixel && (self.modes.per_sample || settings.sample_pass.is_some()) {
            let writes_memory = ranges.iter().any(|range| range.access.write || range.counter);
            self.samples = Some(SampleShading::begin(b, &self.modes, settings, writes_memory)?);
        }
        Ok(())
    }

    /// With a rasterizer-ordered view, all the code is one critical section, since Vulkan allows only one, and none
    /// under a branch.
    fn order_accesses(&mut self, b: &mut Builder, ranges: &[Range]) -> Result<()> {
        if let Some(range) = ranges.iter().find(|range| range.ordered) {
            require_stage(b, &[Stage::Pixel]).map_err(|error| error.at(range.register))?;
            b.interface_mut().modes.push(Mode::PixelInterlockOrderedEXT);
            b.op(Op::BeginInterlock, []);
            self.interlocked = true;
        }
        Ok(())
    }

    /// Call this where the shader's last function has returned.
    pub fn finish(&mut self, b: &mut SsaBuilder) {
        if self.interlocked {
            b.op(Op::EndInterlock, []);
        }
        if let Some(own_bit) = self.samples.as_ref().and_then(|samples| samples.own_bit(b)) {
            let written = self.unnumbered.iter().find(|(builtin, _)| *builtin == Builtin::SampleMask);
            let written = written.map(|&(_, variable)| b.read(variable));
            let mask = written.map_or(own_bit, |mask| b.op(Op::And, (mask, own_bit)));
            let variable = self.unnumbered(b, Builtin::SampleMask);
            b.write(variable, mask);
        }
        if matches!(self.stage(), Stage::Vertex | Stage::Domain | Stage::Pixel) {
            self.flush(b, 0);
        }
    }

    /// A geometry shader emits its outputs as a vertex, or cuts its strip, or does both in that order.
    pub fn primitive(&mut self, b: &mut SsaBuilder, stream: u32, emit: bool, cut: bool) -> Result<()> {
        require_stage(b, &[Stage::Geometry])?;
        check_stream(stream)?;
        let stream = host_stream(stream, self.rasterized_stream);
        if emit {
            self.flush(b, stream);
            b.op(Op::EmitVertex(stream as u8), true);
        }
        if cut {
            b.op(Op::EndPrimitive(stream as u8), true);
        }
        Ok(())
    }

    /// Hands a complete vertex, control point or pixel to the pipeline. `stream` is 0 but for a geometry shader.
    pub fn flush(&mut self, b: &mut SsaBuilder, stream: u32) {
        let vertex = (self.stage() == Stage::Hull).then(|| b.builtin(Builtin::InvocationId, 0));
        for port in self.outputs.iter().filter(|port| port.element.stream == stream) {
            flush_port(b, port, &mut self.output_registers, vertex, None);
            if let Some(route) = self.routes.iter().find(|route| port.builtin == Some((route.builtin, 0))) {
                let variable = self.output_registers.variable(b, port.element.register, port.element.first_component);
                let own = b.read(variable);
                route.write(b, own);
            }
        }
        for &(builtin, variable) in &self.unnumbered {
            let value = b.read(variable);
            // Direct3D clamps a depth. Vulkan leaves one outside 0 to 1 undefined.
            let value = if builtin == Builtin::FragDepth { b.op(Op::Saturate, value) } else { value };
            b.op(Op::Output(Io::Builtin(builtin), 0), (true, None, value));
        }
        for route in self.routes.iter().filter(|route| route.added != 0 && stream == 0) {
            if !self.outputs.iter().any(|port| port.builtin == Some((route.builtin, 0))) {
                route.write(b, Value::ZERO);
            }
        }
        if self.writes_point_size && stream == 0 {
            b.op(Op::Output(Io::Builtin(Builtin::PointSize), 0), (true, None, 1f32));
        }
    }

    /// Hands a hull shader's patch constants to the tessellator and the domain shader.
    pub fn flush_patch(&mut self, b: &mut SsaBuilder) {
        for port in &self.patch {
            flush_port(b, port, &mut self.patch_registers, None, self.modes.max_factor);
        }
    }
}

fn flush_port(b: &mut SsaBuilder, port: &Port<'_>, file: &mut RegisterFile, vertex: Option<Value>, max: Option<f32>) {
    for component in 0..port.element.components {
        let source = port.swizzle[(port.element.first_component + component) as usize];
        let variable = file.variable(b, port.element.register, source.into());
        let mut value = b.read(variable);
        if let Some(varying) = port.varying {
            b.op(Op::Output(Io::Varying(varying), component as u8), (true, vertex, value));
        }
        if let Some((builtin, first)) = port.builtin
            && !matches!(builtin, Builtin::Layer | Builtin::ViewportIndex)
        {
            if let Some(max) = max {
                // Not a minimum: a NaN must get through, and cull the patch.
                let over = b.op(Op::FLt, (max, value));
                value = b.op(Op::Select, (over, max, value));
            }
            b.op(Op::Output(Io::Builtin(builtin), (first + component) as u8), (true, vertex, value));
        }
    }
}

pub(super) fn check_stream(stream: u32) -> Result<()> {
    if stream < STREAMS { Ok(()) } else { Err(Error::invalid(format!("there is no stream {stream}"))) }
}
