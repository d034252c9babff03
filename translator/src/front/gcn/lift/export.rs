//! EXP: what the vertex and pixel stages share of it.

use super::Lifter;
use crate::Stage;
use crate::error::Result;
use crate::gcn::isa::{Export, ExportTarget, Instruction};
use crate::ir::{Io, Op, Type, Value};

// The values of a field of SPI_SHADER_COL_FORMAT, and of SPI_SHADER_Z_FORMAT.
pub(super) const R32: u32 = 1;
pub(super) const GR32: u32 = 2;
pub(super) const AR32: u32 = 3;
pub(super) const FP16: u32 = 4;
const UNORM16: u32 = 5;
const SNORM16: u32 = 6;
const UINT16: u32 = 7;
const SINT16: u32 = 8;

impl Lifter<'_> {
    pub(super) fn lift_export(&mut self, instruction: &Instruction, export: &Export) -> Result<()> {
        let stage = self.stage;
        match (stage, export.target) {
            (Stage::Vertex, ExportTarget::Position(slot)) => self.export_position(export, slot),
            (Stage::Vertex, ExportTarget::Parameter(location)) => self.export_parameter(export, location),
            (Stage::Pixel, ExportTarget::Color(mrt)) => self.export_color(export, mrt),
            (Stage::Pixel, ExportTarget::Depth) => self.export_depth(export),
            (Stage::Vertex | Stage::Pixel, ExportTarget::Null) => {}
            _ => return Err(instruction.unsupported("this stage has no such target")),
        }
        if stage == Stage::Pixel && export.valid_mask {
            self.export_valid_mask();
        }
        Ok(())
    }

    /// The components that `export` enables. `format` says what compressed ones hold.
    pub(super) fn exported(&mut self, export: &Export, format: u32) -> [Option<Value>; 4] {
        std::array::from_fn(|component| {
            if !export.compressed {
                return (export.enable >> component & 1 != 0).then(|| self.vgpr(export.src[component]));
            }
            let pair = (export.enable >> (component & 2) & 3 != 0).then(|| self.vgpr(export.src[component / 2]))?;
            Some(self.unpack_export(pair, 16 * (component as u32 & 1), format))
        })
    }

    fn unpack_export(&mut self, pair: Value, offset: u32, format: u32) -> Value {
        let extract = if matches!(format, SNORM16 | SINT16) { Op::SBfe } else { Op::UBfe };
        let bits = self.b.op(extract, (pair, offset, 16));
        match format {
            UINT16 | SINT16 => bits,
            UNORM16 => {
                let number = self.b.typed(Op::UToF, Type::F32, bits);
                self.b.op(Op::FMul, (number, 65535f32.recip()))
            }
            SNORM16 => {
                let number = self.b.typed(Op::SToF, Type::F32, bits);
                let scaled = self.b.op(Op::FMul, (number, 32767f32.recip()));
                self.b.op(Op::FMax, (scaled, -1.0f32))
            }
            _ => self.b.op(Op::HalfToFloat, bits),
        }
    }

    pub(super) fn output(&mut self, io: Io, component: u8, value: Value) {
        let exec = self.exec();
        self.b.op(Op::Output(io, component), (exec, Value::NONE, value));
    }

    /// Writes four components. Those that are absent are 0, 0, 0 and `one`.
    pub(super) fn output_vector(&mut self, io: Io, values: [Option<Value>; 4], one: Value) {
        for (component, value) in (0..).zip(values) {
            self.output(io, component, value.unwrap_or(if component == 3 { one } else { Value::ZERO }));
        }
    }
}
