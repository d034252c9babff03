//! A stage's input, output and patch-constant registers.
//!
//! Outputs live in variables until [`handover`] gives a complete vertex, pixel or patch to the pipeline.

mod handover;

use self::handover::{Route, check_stream};
use super::limits::{MAX_LAYERS, MAX_VIEWPORTS};
use super::modes::{StageModes, interpolation};
use super::port::{Port, add_stream_output, declare_ports, find, host_stream};
use super::samples::SampleShading;
use super::signature::{Element, REGISTERS, Signatures};
use super::stage::{require_stage, system_input};
use super::stored::Settings;
use super::texture::sample_position;
use crate::error::{Error, Result};
use crate::front::kit::fields::set_bits;
use crate::ir::{
    Builder, Builtin, Handle, Interpolation, Io, Mode, Op, Sampling, SsaBuilder, Texel, Type, Value, Variable,
    VaryingDecl,
};
use crate::{Feature, Stage, Target};

/// Registers of four 32-bit components, which get their variables when first named.
#[derive(Default)]
pub struct RegisterFile(Vec<Option<Variable>>);

impl RegisterFile {
    /// The caller bounds `register`.
    #[inline]
    pub fn register(&mut self, b: &mut SsaBuilder, register: u32) -> [Variable; 4] {
        let first = self.0.get(register as usize).copied().flatten().unwrap_or_else(|| self.add(b, register as usize));
        std::array::from_fn(|component| Variable::new(first.index() + component))
    }

    fn variable(&mut self, b: &mut SsaBuilder, register: u32, component: u32) -> Variable {
        self.register(b, register)[component as usize]
    }

    #[cold]
    fn add(&mut self, b: &mut SsaBuilder, register: usize) -> Variable {
        if register >= self.0.len() {
            self.0.resize(register + 16, None);
        }
        *self.0[register].insert(b.variables(Type::I32, 4))
    }
}

/// A set of registers that a signature describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bank {
    /// The inputs of one vertex, if the stage sees several.
    Input(Option<Value>),
    /// This invocation's outputs.
    Output,
    /// The outputs of one of a hull shader's control points, once all are complete.
    OutputPoint(Value),
    /// Patch constants, which a hull shader writes and reads back, and a domain shader reads.
    Patch,
}

/// A register that the code may pick at run time.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub register: Value,
    /// The registers that it may be, a bit each. Any other reads as zero and is not written.
    pub candidates: u32,
}

/// Where in its pixel an input is evaluated again.
#[derive(Clone, Copy, Debug)]
pub enum Evaluation {
    Centroid,
    Sample(Value),
    /// The low four bits of each value are a signed number of sixteenths of a pixel.
    Snapped([Value; 2]),
    /// At a vertex of the triangle, for an input that [`StageIo::keep_vertices`] has named.
    Vertex(Value),
}

pub struct StageIo<'a> {
    modes: StageModes,
    input_vertices: u32,
    inputs: Vec<Port<'a>>,
    outputs: Vec<Port<'a>>,
    patch: Vec<Port<'a>>,
    output_registers: RegisterFile,
    patch_registers: RegisterFile,
    /// Outputs that have no register: depth, coverage and stencil.
    unnumbered: Vec<(Builtin, Variable)>,
    interlocked: bool,
    /// Only a pixel shader that stands for one sample has this.
    samples: Option<SampleShading>,
    rasterizer_samples: u32,
    rasterized_stream: u8,
    writes_point_size: bool,
    view_id: Option<u32>,
    /// For the layer and then the viewport.
    routes: [Route; 2],
}

impl<'a> StageIo<'a> {
    /// Declares every element in the interface.
    pub fn new(
        b: &mut Builder,
        modes: &StageModes,
        mut signatures: Signatures<'a>,
        settings: &Settings,
        target: &Target,
    ) -> Result<Self> {
        let (stage, input_vertices) = (modes.stage, modes.input_vertices()?);
        let input = VaryingDecl { vertices: input_vertices, ..VaryingDecl::new(false, 0) };
        let output = VaryingDecl { vertices: modes.output_vertices(), ..VaryingDecl::new(true, 0) };
        let patch = VaryingDecl {
            patch: true,
            ..VaryingDecl::new(stage == Stage::Hull, signatures.first_patch_location(stage))
        };
        let rasterized_stream = settings.rasterized_stream;
        if rasterized_stream != 0 {
            check_stream(rasterized_stream.into())?;
            signatures
                .output
                .iter_mut()
                .for_each(|output| output.stream = host_stream(output.stream, rasterized_stream));
            signatures.output.sort_by_key(|output| output.stream);
        }
        let mut declare = |elements: &[Element<'a>], used: bool, template, links| {
            declare_ports(b, if used { elements } else { &[] }, template, links, settings)
        };
        let links = settings.links.as_ref();
        let patch_links = links.filter(|_| stage == Stage::Domain).map(|links| &links.patch[..]);
        let inputs = declare(&signatures.input, stage != Stage::Compute, input, links.map(|links| &links.inputs[..]))?;
        let mut outputs = declare(&signatures.output, stage != Stage::Compute, output, None)?;
        let patch = declare(&signatures.patch, matches!(stage, Stage::Hull | Stage::Domain), patch, patch_links)?;
        if !settings.streamed.is_empty() || settings.view_location != [0; 2] {
            require_stage(b, &[Stage::Vertex, Stage::Domain, Stage::Geometry])?;
        }
        if !settings.streamed.is_empty() {
            add_stream_output(b, &mut outputs, settings)?;
        }
        // Direct3D's points are one pixel wide. Vulkan's have no size unless the last stage gives one, but for
        // a later stage than the vertex shader on a device that does not let it.
        let writes_point_size = match stage {
            Stage::Vertex => true,
            Stage::Domain => target.has(Feature::StagePointSize),
            Stage::Geometry => target.has(Feature::StagePointSize) && b.interface.modes.contains(&Mode::OutputPoints),
            _ => false,
        };
        let [layer, viewport] = settings.view_location;
        Ok(Self {
            modes: modes.clone(),
            input_vertices,
            inputs,
            outputs,
            patch,
            rasterized_stream,
            writes_point_size,
            view_id: settings.view_id,
            routes: [
                Route { builtin: Builtin::Layer, added: layer, count: settings.target_layers.unwrap_or(MAX_LAYERS) },
                Route { builtin: Builtin::ViewportIndex, added: viewport, count: MAX_VIEWPORTS },
            ],
            output_registers: RegisterFile::default(),
            patch_registers: RegisterFile::default(),
            unnumbered: Vec::new(),
            interlocked: false,
            samples: None,
            rasterizer_samples: settings.rasterizer_samples,
        })
    }

    pub fn stage(&self) -> Stage {
        self.modes.stage
    }

    /// Sets how a pixel shader's inputs in some components of a register are interpolated, from a
    /// `D3D_INTERPOLATION_MODE`.
    pub fn set_interpolation(&mut self, b: &mut Builder, register: u32, components: u32, mode: u32) {
        let (interpolation, sampling) = interpolation(mode);
        let declared = self.samples.as_ref().map_or(sampling, |samples| samples.declared(sampling));
        for port in self.inputs.iter_mut().filter(|port| port.element.is_in(register, components)) {
            let Some(varying) = port.varying else { continue };
            let decl = &mut b.interface_mut().varyings[varying];
            if [decl.scalar, port.element.scalar] == [Texel::Float; 2] {
                (decl.interpolation, decl.sampling) = (interpolation, declared);
                port.sampling = (interpolation != Interpolation::Flat).then_some(sampling);
            }
        }
    }

    /// Makes a pixel shader's inputs in some components of a register keep the values of all three vertices.
    pub fn keep_vertices(&mut self, b: &mut Builder, register: u32, components: u32) {
        for port in self.inputs.iter_mut().filter(|port| port.element.is_in(register, components)) {
            let Some(varying) = port.varying else { continue };
            let decl = &mut b.interface_mut().varyings[varying];
            (decl.interpolation, decl.sampling, decl.vertices) = (Interpolation::PerVertex, Sampling::Centre, 3);
            port.sampling = None;
        }
    }

    /// A built-in input, as Direct3D defines its counterpart.
    pub fn system_input(&self, b: &mut Builder, builtin: Builtin, component: u8) -> Value {
        match (&self.samples, self.view_id) {
            (_, Some(id)) if builtin == Builtin::ViewIndex => b.literal(id),
            (Some(samples), _) => samples.system_input(b, builtin, component),
            (None, _) => system_input(b, builtin, component),
        }
    }

    /// One of `SV_Barycentrics`, which has the `D3D_INTERPOLATION_MODE` `mode`, there or `at` another place.
    pub fn barycentric(&self, b: &mut Builder, mode: u32, component: u8, at: Option<Evaluation>) -> Result<Value> {
        let (interpolation, sampling) = interpolation(mode);
        let builtin =
            if interpolation == Interpolation::Linear { Builtin::BaryCoordNoPersp } else { Builtin::BaryCoord };
        let offset = match (at, sampling, &self.samples) {
            (Some(Evaluation::Vertex(_)), ..) => return Err(Error::invalid("SV_Barycentrics is read at a vertex")),
            (Some(Evaluation::Centroid), ..) | (None, Sampling::Centroid, _) => {
                return Ok(b.op(Op::BuiltinAtCentroid(builtin, component), []));
            }
            (Some(Evaluation::Snapped(grid)), ..) => snapped_offset(b, grid),
            (Some(Evaluation::Sample(sample)), ..) => {
                let samples = b.literal(self.rasterizer_samples);
                sample_position(b, samples, sample)
            }
            (None, Sampling::Sample, Some(samples)) => samples.offset(b),
            (None, _, Some(_)) => [Value::ZERO; 2],
            (None, _, None) => return Ok(b.builtin(builtin, component)),
        };
        let offset = b.vector(Type::F32, &offset);
        Ok(b.op(Op::BuiltinAtOffset(builtin, component), offset))
    }

    /// One component of a register. One that no element covers is zero.
    pub fn read(&mut self, b: &mut SsaBuilder, bank: Bank, row: Row, component: u32) -> Result<Value> {
        let bank = self.checked(b, bank, false)?;
        Ok(pick(b, row, |b, register| self.read_register(b, bank, register, component)))
    }

    pub fn write(&mut self, b: &mut SsaBuilder, bank: Bank, row: Row, component: u32, value: Value) -> Result<()> {
        let bank = self.checked(b, bank, true)?;
        let file = if bank == Bank::Patch { &mut self.patch_registers } else { &mut self.output_registers };
        for register in registers(b, row) {
            let variable = file.variable(b, register, component);
            let new = if b.constant(row.register).is_some() {
                value
            } else {
                let choice = (b.op(Op::IEq, (row.register, register)), value, b.read(variable));
                b.op(Op::Select, choice)
            };
            b.write(variable, new);
        }
        Ok(())
    }

    /// Refuses a bank that the stage lacks, and keeps the index of a vertex in range.
    fn checked(&self, b: &mut Builder, bank: Bank, write: bool) -> Result<Bank> {
        let stage = self.stage();
        let mut clamp = |vertex: Value, count: u32| b.op(Op::UMin, (vertex, count - 1));
        Ok(match bank {
            Bank::Input(None) if !write && self.input_vertices == 0 => bank,
            Bank::Input(Some(vertex)) if !write && self.input_vertices != 0 => {
                Bank::Input(Some(clamp(vertex, self.input_vertices)))
            }
            Bank::OutputPoint(vertex) if !write && stage == Stage::Hull => {
                Bank::OutputPoint(clamp(vertex, self.modes.output_vertices()))
            }
            Bank::Patch if stage == Stage::Hull || !write && stage == Stage::Domain => bank,
            Bank::Output => bank,
            _ => return Err(Error::invalid(format!("a {stage} shader cannot use this register in this way"))),
        })
    }

    fn read_register(&mut self, b: &mut SsaBuilder, bank: Bank, register: u32, component: u32) -> Value {
        let mut read_variable = |file: &mut RegisterFile| {
            let variable = file.variable(b, register, component);
            b.read(variable)
        };
        let (ports, vertex) = match bank {
            Bank::Output => return read_variable(&mut self.output_registers),
            Bank::Patch if self.modes.stage == Stage::Hull => return read_variable(&mut self.patch_registers),
            Bank::Patch => (&self.patch, None),
            Bank::Input(vertex) => (&self.inputs, vertex),
            Bank::OutputPoint(vertex) => (&self.outputs, Some(vertex)),
        };
        let Some((port, component)) = find(ports, register, component) else { return Value::ZERO };
        let Some((io, component)) = port.link(b, component) else { return Value::ZERO };
        if let (Some(samples), Some(sampling), Io::Varying(varying)) = (&self.samples, port.sampling, io)
            && let Some(value) = samples.varying(b, varying, component, sampling)
        {
            return value;
        }
        let ty = b.interface.io_type(io);
        match (io, bank) {
            (_, Bank::OutputPoint(_)) => b.typed(Op::LoadOutput(io, component), ty, (true, vertex)),
            (Io::Builtin(builtin), _) if builtin != Builtin::Position => self.system_input(b, builtin, component),
            (Io::Varying(varying), Bank::Input(None)) if b.interface.varyings[varying].vertices != 0 => {
                b.typed(Op::Input(io, component), ty, 0)
            }
            _ => b.typed(Op::Input(io, component), ty, vertex),
        }
    }

    /// A component of a pixel shader's input, at another place in the pixel.
    pub fn evaluate(&mut self, b: &mut SsaBuilder, row: Row, component: u32, at: Evaluation) -> Result<Value> {
        let bank = self.checked(b, Bank::Input(None), false)?;
        Ok(pick(b, row, |b, register| {
            let varying = find(&self.inputs, register, component)
                .and_then(|(port, component)| Some((port.varying_of(b, component)?, component as u8)))
                .filter(|&(varying, _)| match b.interface.varyings[varying].interpolation {
                    Interpolation::Flat => false,
                    mode => (mode == Interpolation::PerVertex) == matches!(at, Evaluation::Vertex(_)),
                });
            let Some((varying, own)) = varying else { return self.read_register(b, bank, register, component) };
            match at {
                Evaluation::Centroid => b.emit(Op::InputAtCentroid(varying, own), Type::F32, &[]),
                Evaluation::Sample(sample) => b.op(Op::InputAtSample(varying, own), sample),
                Evaluation::Vertex(vertex) => {
                    let (io, vertex) = (Io::Varying(varying), b.op(Op::UMin, (vertex, 2)));
                    let ty = b.interface.io_type(io);
                    b.typed(Op::Input(io, own), ty, vertex)
                }
                Evaluation::Snapped(grid) => {
                    let offset = snapped_offset(b, grid);
                    let offset = b.vector(Type::F32, &offset);
                    b.op(Op::InputAtOffset(varying, own), offset)
                }
            }
        }))
    }

    /// Writes a pixel shader's `FragDepth`, `SampleMask` or `FragStencilRef`.
    pub fn write_unnumbered(&mut self, b: &mut SsaBuilder, builtin: Builtin, value: Value) -> Result<()> {
        require_stage(b, &[Stage::Pixel])?;
        let variable = self.unnumbered(b, builtin);
        b.write(variable, value);
        Ok(())
    }

    fn unnumbered(&mut self, b: &mut SsaBuilder, builtin: Builtin) -> Variable {
        let known = self.unnumbered.iter().find(|(known, _)| *known == builtin).map(|&(_, variable)| variable);
        known.unwrap_or_else(|| {
            let variable = b.variable(builtin.ty());
            self.unnumbered.push((builtin, variable));
            variable
        })
    }

    /// Copies one input control point to the output registers.
    pub fn copy_input(&mut self, b: &mut SsaBuilder, vertex: Value) -> Result<()> {
        let bank = self.checked(b, Bank::Input(Some(vertex)), false)?;
        for position in 0..self.outputs.len() {
            let Element { register, first_component, components, .. } = self.outputs[position].element;
            for component in first_component..first_component + components {
                let value = self.read_register(b, bank, register, component);
                let variable = self.output_registers.variable(b, register, component);
                b.write(variable, value);
            }
        }
        Ok(())
    }
}

fn snapped_offset(b: &mut Builder, grid: [Value; 2]) -> [Value; 2] {
    grid.map(|steps| {
        let steps = b.op(Op::SBfe, (steps, 0, 4));
        let steps = b.typed(Op::SToF, Type::F32, steps);
        b.op(Op::FMul, (steps, 1f32 / 16.0))
    })
}

fn registers(b: &Builder, row: Row) -> impl Iterator<Item = u32> + use<> {
    set_bits(match b.constant(row.register) {
        Some(register) => u32::from(register < REGISTERS.into()) << (register % 32),
        None => row.candidates,
    })
}

/// The value of the register that `row` turns out to be.
fn pick(b: &mut SsaBuilder, row: Row, mut read: impl FnMut(&mut SsaBuilder, u32) -> Value) -> Value {
    registers(b, row).fold(Value::ZERO, |others, register| {
        let value = read(b, register);
        if b.constant(row.register).is_some() {
            return value;
        }
        let chosen = b.op(Op::IEq, (row.register, register));
        b.op(Op::Select, (chosen, value, others))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Packing gives it none, so only a damaged payload has one.
    #[test]
    fn a_pixel_shader_cannot_have_the_location_of_a_view() {
        let (modes, settings) =
            (StageModes::new(0).unwrap(), Settings { view_location: [1, 0], ..Settings::default() });
        let signatures = Signatures { input: Vec::new(), output: Vec::new(), patch: Vec::new() };
        let b = &mut Builder::new(modes.interface().unwrap(), 0);
        let error = StageIo::new(b, &modes, signatures, &settings, &Target::default()).err().unwrap();
        assert!(error.to_string().contains("shader cannot use this"), "{error}");
    }
}
