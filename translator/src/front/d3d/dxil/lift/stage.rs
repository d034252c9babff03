//! The intrinsics that belong to a stage: its inputs and outputs, primitives, pixels and groups.

use super::number::Number;
use super::scalar::resize;
use super::{Call, Lifter, unknown};
use crate::Stage;
use crate::error::{Error, Result};
use crate::front::d3d::dxil::bitcode::Scalar;
use crate::front::d3d::dxil::entry::{Element, Home};
use crate::front::d3d::dxil::opcode::Opcode;
use crate::front::d3d::misplaced;
use crate::front::d3d::stage::{require_stage, synchronise};
use crate::front::d3d::stage_io::{Bank, Evaluation, Row};
use crate::ir::{Builtin, Op, Value};

const INPUT: usize = 0;
const OUTPUT: usize = 1;
const PATCH: usize = 2;

impl Lifter<'_> {
    pub(super) fn set_interpolation(&mut self) {
        if self.io.stage() != Stage::Pixel {
            return;
        }
        for (id, element) in (0..).zip(&self.outline.entry.signatures[INPUT]) {
            let Home::Registers { first, count, first_component } = element.home else { continue };
            let components = ((1 << element.components) - 1) << first_component;
            for register in first..first + count {
                self.io.set_interpolation(&mut self.b, register, components, element.interpolation);
                if self.outline.per_vertex_inputs.contains(&id) {
                    self.io.keep_vertices(&mut self.b, register, components);
                }
            }
        }
    }

    pub(super) fn stage_intrinsic(&mut self, call: &Call<'_>) -> Result<Option<Number>> {
        use Opcode::*;
        let first = || if call.args.is_empty() { 0 } else { self.constant(call, 0) };
        let first = first();
        let b = &mut self.b;
        match call.opcode {
            StoreOutput => self.write(call, OUTPUT, Bank::Output)?,
            StorePatchConstant => self.write(call, PATCH, Bank::Patch)?,
            EmitStream | CutStream | EmitThenCutStream => {
                self.io.primitive(b, first, call.opcode != CutStream, call.opcode != EmitStream)?
            }
            Barrier => synchronise(b, first & 1 != 0, first & 2 != 0)?,
            BarrierByMemoryType | BarrierByMemoryHandle => {
                const GROUP_SYNC: u64 = 1;
                const DEVICE_SCOPE: u64 = 4;
                let flags = b.constant(call.args[1]).unwrap_or(0);
                synchronise(b, flags & GROUP_SYNC != 0, flags & DEVICE_SCOPE != 0)?
            }
            Discard => {
                require_stage(b, &[Stage::Pixel])?;
                b.op(Op::Discard, call.args[0]);
            }
            IsHelperLane if self.io.stage() == Stage::Pixel => return Ok(Some(Number::bool(b.op(Op::IsHelper, [])))),
            IsHelperLane => return Ok(Some(Number::bool(Value::FALSE))),
            ThreadId | GroupId | ThreadIdInGroup | FlattenedThreadIdInGroup => {
                require_stage(b, &[Stage::Compute])?;
                return Ok(Some(Number::int(self.threads.id(b, call.opcode, first)?)));
            }
            _ => {
                let word = self.input(call, first)?;
                return self.narrowed(call.overload, word).map(Some);
            }
        }
        Ok(None)
    }

    /// `first` is the first operand, if that is a constant.
    fn input(&mut self, call: &Call<'_>, first: u32) -> Result<Value> {
        use {Opcode::*, Stage::*};
        let (builtin, stages): (_, &[_]) = match call.opcode {
            SampleIndex => (Builtin::SampleId, &[Pixel]),
            Coverage => (Builtin::SampleMask, &[Pixel]),
            InnerCoverage => (Builtin::FullyCovered, &[Pixel]),
            StartVertexLocation => (Builtin::BaseVertex, &[Vertex]),
            StartInstanceLocation => (Builtin::BaseInstance, &[Vertex]),
            GsInstanceId => (Builtin::InvocationId, &[Geometry]),
            OutputControlPointId => (Builtin::InvocationId, &[Hull]),
            PrimitiveId => (Builtin::PrimitiveId, &[Hull, Domain, Geometry, Pixel]),
            ViewId => (Builtin::ViewIndex, &[Vertex, Hull, Domain, Geometry, Pixel]),
            DomainLocation if first < 3 => (Builtin::TessCoord, &[Domain]),
            DomainLocation => return Err(unknown("component", first)),
            _ => return self.read(call),
        };
        require_stage(&self.b, stages)?;
        Ok(self.io.system_input(&mut self.b, builtin, first as u8))
    }

    /// The element that a call's first operand names, and the component that its third does.
    fn element(&self, call: &Call<'_>, signature: usize) -> Result<(Element, u32)> {
        let (id, component) = (self.constant(call, 0), self.constant(call, 2));
        let element = self.outline.entry.signatures[signature].get(id as usize);
        let element = element.ok_or_else(|| unknown("signature element", id))?;
        if component < element.components { Ok((*element, component)) } else { Err(unknown("component", component)) }
    }

    /// The register and its component for a call's row and column.
    fn register(&mut self, call: &Call<'_>, home: Home, column: u32) -> Result<(Row, u32)> {
        let Home::Registers { first, count, first_component } = home else {
            return Err(Error::unsupported("this use of a system value that has no register"));
        };
        let register = self.b.op(Op::IAdd, (call.args[1], first));
        Ok((Row { register, candidates: u32::MAX >> (32 - count) << first }, first_component + column))
    }

    fn read(&mut self, call: &Call<'_>) -> Result<Value> {
        use Opcode::*;
        let signature = match call.opcode {
            LoadOutputControlPoint => OUTPUT,
            LoadPatchConstant => PATCH,
            _ => INPUT,
        };
        let (element, column) = self.element(call, signature)?;
        let at = match call.opcode {
            EvalCentroid => Some(Evaluation::Centroid),
            EvalSampleIndex => Some(Evaluation::Sample(call.args[3])),
            EvalSnapped => Some(Evaluation::Snapped(call.array(3))),
            AttributeAtVertex => {
                let vertex = self.number(call.operands[3])?;
                Some(Evaluation::Vertex(resize(&mut self.b, vertex, Scalar::I32, false).value))
            }
            _ => None,
        };
        if let (Home::Barycentrics, ..3) = (element.home, column) {
            require_stage(&self.b, &[Stage::Pixel])?;
            return self.io.barycentric(&mut self.b, element.interpolation, column as u8, at);
        }
        let (row, component) = self.register(call, element.home, column)?;
        if let Some(at) = at {
            require_stage(&self.b, &[Stage::Pixel])?;
            return self.io.evaluate(&mut self.b, row, component, at);
        }
        let sees_several = matches!(self.io.stage(), Stage::Hull | Stage::Domain | Stage::Geometry);
        let bank = match call.opcode {
            LoadInput => Bank::Input(sees_several.then(|| call.args[3])),
            LoadOutputControlPoint => Bank::OutputPoint(call.args[3]),
            LoadPatchConstant => Bank::Patch,
            _ => return Err(misplaced()),
        };
        self.io.read(&mut self.b, bank, row, component)
    }

    fn write(&mut self, call: &Call<'_>, signature: usize, bank: Bank) -> Result<()> {
        let (element, column) = self.element(call, signature)?;
        let word = self.as_component(call.number(3), element.signed)?;
        if let Home::Output(builtin) = element.home {
            return self.io.write_unnumbered(&mut self.b, builtin, word);
        }
        let (row, component) = self.register(call, element.home, column)?;
        self.io.write(&mut self.b, bank, row, component, word)
    }
}
