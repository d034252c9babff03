//! A stage's input, output and patch-constant registers.
//!
//! Each element of a signature travels between stages at its register's location, system values
//! too, because Vulkan lets few built-ins pass through every stage. Only the position travels as a
//! built-in. Outputs live in variables until a vertex, pixel or patch is complete.

use super::arithmetic::mask;
use super::body::Settings;
use super::layout::Layout;
use super::range::Range;
use super::signature::{Element, REGISTERS, STREAMS, Signatures, SystemValue};
use crate::Stage;
use crate::error::{Error, Result};
use crate::ir::{
    Builder, Builtin, Handle, Interpolation, Io, Mode, Op, Sampling, SsaBuilder, Texel, Type, Value, Variable, Varying,
    VaryingDecl,
};

/// Clip and cull distances together.
const MAX_DISTANCES: u32 = 8;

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

/// An element, and its place in the IR's interface.
#[derive(Clone, Copy)]
struct Port<'a> {
    element: Element<'a>,
    varying: Option<Varying>,
    /// The built-in that it comes from or goes to, and the component of that for its own first one.
    builtin: Option<(Builtin, u32)>,
}

impl Port<'_> {
    /// Where the stages before and after find one of its components.
    fn link(&self, component: u32) -> Option<(Io, u8)> {
        let varying = self.varying.map(|varying| (Io::Varying(varying), component as u8));
        varying.or(self.builtin.map(|(builtin, first)| (Io::Builtin(builtin), (first + component) as u8)))
    }
}

/// The port that holds a component of a register, and which of its own components that is.
fn find<'p, 'a>(ports: &'p [Port<'a>], register: u32, component: u32) -> Option<(&'p Port<'a>, u32)> {
    let port =
        ports.iter().find(|port| port.element.register == register && port.element.mask() >> component & 1 != 0)?;
    Some((port, component - port.element.first_component))
}

pub struct StageIo<'a> {
    layout: Layout,
    input_vertices: u32,
    inputs: Vec<Port<'a>>,
    outputs: Vec<Port<'a>>,
    patch: Vec<Port<'a>>,
    output_registers: RegisterFile,
    patch_registers: RegisterFile,
    /// Outputs that have no register: depth, coverage and stencil.
    unnumbered: Vec<(Builtin, Variable)>,
    interlocked: bool,
}

impl<'a> StageIo<'a> {
    /// Declares every element in the interface.
    pub fn new(b: &mut Builder, layout: &Layout, signatures: &Signatures<'a>, settings: Settings) -> Result<Self> {
        let (stage, input_vertices) = (layout.stage, layout.input_vertices()?);
        let input = VaryingDecl { vertices: input_vertices, ..VaryingDecl::new(false, 0) };
        let output = VaryingDecl { vertices: layout.output_vertices(), ..VaryingDecl::new(true, 0) };
        let patch = VaryingDecl {
            patch: true,
            ..VaryingDecl::new(stage == Stage::Hull, signatures.first_patch_location(stage))
        };
        let mut declare = |elements: &[Element<'a>], used: bool, template| {
            declare_ports(b, stage, if used { elements } else { &[] }, template, settings)
        };
        Ok(Self {
            layout: layout.clone(),
            input_vertices,
            inputs: declare(&signatures.input, stage != Stage::Compute, input)?,
            outputs: declare(&signatures.output, stage != Stage::Compute, output)?,
            patch: declare(&signatures.patch, matches!(stage, Stage::Hull | Stage::Domain), patch)?,
            output_registers: RegisterFile::default(),
            patch_registers: RegisterFile::default(),
            unnumbered: Vec::new(),
            interlocked: false,
        })
    }

    pub fn stage(&self) -> Stage {
        self.layout.stage
    }

    /// Sets how a pixel shader's inputs in some components of a register are interpolated, from a
    /// `D3D_INTERPOLATION_MODE`.
    pub fn set_interpolation(&self, b: &mut Builder, register: u32, components: u32, mode: u32) {
        let (interpolation, sampling) = match mode {
            1 => (Interpolation::Flat, Sampling::Centre),
            3 => (Interpolation::Perspective, Sampling::Centroid),
            4 => (Interpolation::Linear, Sampling::Centre),
            5 => (Interpolation::Linear, Sampling::Centroid),
            6 => (Interpolation::Perspective, Sampling::Sample),
            7 => (Interpolation::Linear, Sampling::Sample),
            _ => (Interpolation::Perspective, Sampling::Centre),
        };
        for Port { element, varying, .. } in &self.inputs {
            let named = element.register == register && element.mask() & components != 0;
            if let Some(varying) = varying.filter(|_| named && element.scalar == Texel::Float) {
                let decl = &mut b.interface_mut().varyings[varying];
                (decl.interpolation, decl.sampling) = (interpolation, sampling);
            }
        }
    }

    /// Makes a pixel shader's inputs in some components of a register keep the values of all three vertices.
    pub fn keep_vertices(&self, b: &mut Builder, register: u32, components: u32) {
        for Port { element, varying, .. } in &self.inputs {
            if let Some(varying) = varying.filter(|_| element.register == register && element.mask() & components != 0)
            {
                let decl = &mut b.interface_mut().varyings[varying];
                (decl.interpolation, decl.sampling, decl.vertices) = (Interpolation::PerVertex, Sampling::Centre, 3);
            }
        }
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
                Bank::OutputPoint(clamp(vertex, self.layout.output_vertices()))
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
            Bank::Patch if self.layout.stage == Stage::Hull => return read_variable(&mut self.patch_registers),
            Bank::Patch => (&self.patch, None),
            Bank::Input(vertex) => (&self.inputs, vertex),
            Bank::OutputPoint(vertex) => (&self.outputs, Some(vertex)),
        };
        let link = find(ports, register, component).and_then(|(port, component)| port.link(component));
        let Some((io, component)) = link else { return Value::ZERO };
        let ty = b.interface.io_type(io);
        match (io, bank) {
            (_, Bank::OutputPoint(_)) => b.typed(Op::LoadOutput(io, component), ty, (true, vertex)),
            (Io::Builtin(builtin), _) if builtin != Builtin::Position => system_input(b, builtin, component),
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
                .and_then(|(port, component)| Some((port.varying?, component as u8)))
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
                    let offset = grid.map(|steps| {
                        let steps = b.op(Op::SBfe, (steps, 0, 4));
                        let steps = b.typed(Op::SToF, Type::F32, steps);
                        b.op(Op::FMul, (steps, 1f32 / 16.0))
                    });
                    let offset = b.vector(Type::F32, &offset);
                    b.op(Op::InputAtOffset(varying, own), offset)
                }
            }
        }))
    }

    /// Writes a pixel shader's `FragDepth`, `SampleMask` or `FragStencilRef`.
    pub fn write_unnumbered(&mut self, b: &mut SsaBuilder, builtin: Builtin, value: Value) -> Result<()> {
        require_stage(b, &[Stage::Pixel])?;
        let known = self.unnumbered.iter().find(|(known, _)| *known == builtin).map(|&(_, variable)| variable);
        let variable = known.unwrap_or_else(|| {
            let variable = b.variable(builtin.ty());
            self.unnumbered.push((builtin, variable));
            variable
        });
        b.write(variable, value);
        Ok(())
    }

    /// Call this before the shader's code. With a rasterizer-ordered view, all of that is one critical
    /// section, since Vulkan allows only one, and none under a branch.
    pub fn order_accesses(&mut self, b: &mut Builder, ranges: &[Range]) -> Result<()> {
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
        if matches!(self.stage(), Stage::Vertex | Stage::Domain | Stage::Pixel) {
            self.flush(b, 0);
        }
    }

    /// A geometry shader emits its outputs as a vertex, or cuts its strip, or does both in that order.
    pub fn primitive(&mut self, b: &mut SsaBuilder, stream: u32, emit: bool, cut: bool) -> Result<()> {
        require_stage(b, &[Stage::Geometry])?;
        if stream >= STREAMS {
            return Err(Error::invalid(format!("there is no stream {stream}")));
        }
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
        }
        for &(builtin, variable) in &self.unnumbered {
            let value = b.read(variable);
            // Direct3D clamps a depth. Vulkan leaves one outside 0 to 1 undefined.
            let value = if builtin == Builtin::FragDepth { b.op(Op::Saturate, value) } else { value };
            b.op(Op::Output(Io::Builtin(builtin), 0), (true, None, value));
        }
        // Direct3D's points are one pixel wide. Vulkan's have no size unless a vertex shader gives one.
        if self.stage() == Stage::Vertex && self.outputs.iter().any(|port| port.element.system == SystemValue::Position)
        {
            b.op(Op::Output(Io::Builtin(Builtin::PointSize), 0), (true, None, 1f32));
        }
    }

    /// Hands a hull shader's patch constants to the tessellator and the domain shader.
    pub fn flush_patch(&mut self, b: &mut SsaBuilder) {
        for port in &self.patch {
            flush_port(b, port, &mut self.patch_registers, None, self.layout.max_factor);
        }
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

fn flush_port(b: &mut SsaBuilder, port: &Port<'_>, file: &mut RegisterFile, vertex: Option<Value>, max: Option<f32>) {
    for component in 0..port.element.components {
        let variable = file.variable(b, port.element.register, port.element.first_component + component);
        let mut value = b.read(variable);
        if let Some(varying) = port.varying {
            b.op(Op::Output(Io::Varying(varying), component as u8), (true, vertex, value));
        }
        if let Some((builtin, first)) = port.builtin {
            if let Some(max) = max {
                // Not a minimum: a NaN must get through, and cull the patch.
                let over = b.op(Op::FLt, (max, value));
                value = b.op(Op::Select, (over, max, value));
            }
            b.op(Op::Output(Io::Builtin(builtin), (first + component) as u8), (true, vertex, value));
        }
    }
}

fn registers(b: &Builder, row: Row) -> impl Iterator<Item = u32> + use<> {
    let mut left = match b.constant(row.register) {
        Some(register) => u32::from(register < REGISTERS.into()) << (register % 32),
        None => row.candidates,
    };
    std::iter::from_fn(move || {
        let register = (left != 0).then(|| left.trailing_zeros())?;
        left &= left - 1;
        Some(register)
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

/// Refuses an operation or a register that only `stages` have.
pub fn require_stage(b: &Builder, stages: &[Stage]) -> Result<()> {
    let stage = b.interface.stage;
    if stages.contains(&stage) { Ok(()) } else { Err(Error::invalid(format!("a {stage} shader cannot use this"))) }
}

/// Orders memory accesses: within the workgroup, or with `device` for all. With `wait` the workgroup meets here.
pub fn synchronise(b: &mut Builder, wait: bool, device: bool) -> Result<()> {
    if device || !wait {
        b.emit(Op::Fence, Type::Void, &[]);
    }
    if wait {
        require_stage(b, &[Stage::Compute])?;
        b.emit(Op::Barrier, Type::Void, &[]);
    }
    Ok(())
}

/// A built-in input, as Direct3D defines its counterpart.
pub fn system_input(b: &mut Builder, builtin: Builtin, component: u8) -> Value {
    let value = b.builtin(builtin, component);
    let mut relative_to = |base| {
        let base = b.builtin(base, 0);
        b.op(Op::ISub, (value, base))
    };
    match builtin {
        Builtin::VertexIndex => relative_to(Builtin::BaseVertex),
        Builtin::InstanceIndex => relative_to(Builtin::BaseInstance),
        Builtin::FragCoord if component == 3 => b.op(Op::FDiv, (1f32, value)),
        Builtin::FrontFacing => mask(b, value),
        _ => value,
    }
}

/// The built-in that the pipeline supplies an input from, or takes an output by.
fn builtin_for(stage: Stage, output: bool, system: SystemValue) -> Option<Builtin> {
    use {Stage::*, SystemValue as Sv};
    let rasterised = if output { matches!(stage, Vertex | Domain | Geometry) } else { stage == Pixel };
    Some(match (system, stage, output) {
        (Sv::Position, Pixel, false) => Builtin::FragCoord,
        (Sv::Position, Pixel, true) | (Sv::Position, Vertex, false) => return None,
        (Sv::Position, ..) => Builtin::Position,
        (Sv::ClipDistance, ..) if rasterised => Builtin::ClipDistance,
        (Sv::CullDistance, ..) if rasterised => Builtin::CullDistance,
        (Sv::Layer, ..) if rasterised => Builtin::Layer,
        (Sv::Viewport, ..) if rasterised => Builtin::ViewportIndex,
        (Sv::PrimitiveId, Pixel, false) | (Sv::PrimitiveId, Geometry, true) => Builtin::PrimitiveId,
        (Sv::VertexId, Vertex, false) => Builtin::VertexIndex,
        (Sv::InstanceId, Vertex, false) => Builtin::InstanceIndex,
        (Sv::IsFrontFace, Pixel, false) => Builtin::FrontFacing,
        (Sv::SampleIndex, Pixel, false) => Builtin::SampleId,
        (Sv::EdgeFactor(_), Hull, true) => Builtin::TessLevelOuter,
        (Sv::InsideFactor(_), Hull, true) => Builtin::TessLevelInner,
        _ => return None,
    })
}

/// `template` has what the elements of one signature share, and the location of register 0.
fn declare_ports<'a>(
    b: &mut Builder,
    stage: Stage,
    elements: &[Element<'a>],
    template: VaryingDecl,
    settings: Settings,
) -> Result<Vec<Port<'a>>> {
    let mut ports = Vec::with_capacity(elements.len());
    let (mut clips, mut culls) = (0, 0);
    // Streams may share a register but not a location, so each follows the one before.
    let (mut stream, mut first_location, mut next_location) = (0, template.location, template.location);
    for &element in elements {
        if element.stream != stream {
            if stage != Stage::Geometry || !template.output {
                return Err(Error::invalid("only a geometry shader's outputs have streams"));
            }
            (stream, first_location) = (element.stream, next_location);
        }
        let is_factor = matches!(element.system, SystemValue::EdgeFactor(_) | SystemValue::InsideFactor(_));
        let builtin = builtin_for(stage, template.output, element.system);
        let builtin = builtin.filter(|_| stream == 0 && is_factor == template.patch);
        let take = |count: &mut u32| std::mem::replace(count, *count + element.components);
        let first = match (builtin, element.system) {
            (None, _) => 0,
            (_, SystemValue::Position) => element.first_component,
            (_, SystemValue::ClipDistance) => take(&mut clips),
            (_, SystemValue::CullDistance) => take(&mut culls),
            _ if element.components != 1 => {
                return Err(Error::invalid(format!("{} has several components", element.name.escape_debug())));
            }
            (_, SystemValue::EdgeFactor(index) | SystemValue::InsideFactor(index)) => index.into(),
            _ => 0,
        };
        let travels = builtin.is_none_or(|builtin| template.output && builtin != Builtin::Position);
        let second_source = settings.dual_source && stage == Stage::Pixel && template.output && element.register == 1;
        let flat = stage == Stage::Pixel && !template.output && element.scalar != Texel::Float;
        let decl = VaryingDecl {
            location: if second_source { 0 } else { first_location + element.register },
            index: if second_source { 1 } else { stream },
            component: element.first_component,
            components: element.components,
            scalar: element.scalar,
            interpolation: if flat { Interpolation::Flat } else { Interpolation::Perspective },
            ..template
        };
        next_location = decl.location + 1;
        let varying = travels.then(|| b.interface_mut().varyings.push(decl));
        ports.push(Port { element, varying, builtin: builtin.map(|builtin| (builtin, first)) });
    }
    if clips + culls > MAX_DISTANCES {
        return Err(Error::too_large("clip and cull distances", MAX_DISTANCES as usize));
    }
    Ok(ports)
}
