//! One instruction: the choice of who writes it, and those that only compute.

use rspirv::spirv::{GLOp, GroupOperation, Op as Spv, Scope};

use super::Writer;
use super::module::{Id, Words};
use super::values::Made;
use crate::Feature;
use crate::back::{not_lowered, recent};
use crate::error::Result;
use crate::ir::{Op, ReduceOp, Scan, Type, Value};

/// An operation that is one instruction with the same operands.
#[derive(Clone, Copy)]
struct Direct {
    /// An opcode of the core set, or of `GLSL.std.450`.
    opcode: u16,
    is_extended: bool,
    /// Or else integers, or truth values.
    takes_floats: bool,
    /// It is marked so that a driver neither fuses it nor cancels it against another.
    is_exact: bool,
}

const FMA: Direct = Direct { opcode: GLOp::Fma as u16, is_extended: true, takes_floats: true, is_exact: true };

#[cfg_attr(not(debug_assertions), inline(always))]
fn direct(op: Op, ty: Type) -> Option<Direct> {
    let int = |op: Spv| Direct { opcode: op as u16, is_extended: false, takes_floats: false, is_exact: false };
    let int_extended = |op: GLOp| Direct { opcode: op as u16, is_extended: true, ..int(Spv::ExtInst) };
    let float = |op| Direct { takes_floats: true, ..int(op) };
    let float_extended = |op| Direct { takes_floats: true, ..int_extended(op) };
    let exact = |op| Direct { is_exact: true, ..float(op) };
    let exact_extended = |op| Direct { is_exact: true, ..float_extended(op) };
    let exact_from_int = |op| Direct { is_exact: true, ..int(op) };
    let logic = |truth, bits| int(if ty == Type::Bool { truth } else { bits });
    Some(match op {
        Op::And => logic(Spv::LogicalAnd, Spv::BitwiseAnd),
        Op::Or => logic(Spv::LogicalOr, Spv::BitwiseOr),
        Op::Xor => logic(Spv::LogicalNotEqual, Spv::BitwiseXor),
        Op::Not => logic(Spv::LogicalNot, Spv::Not),
        Op::IAdd => int(Spv::IAdd),
        Op::ISub => int(Spv::ISub),
        Op::IMul => int(Spv::IMul),
        Op::UDiv => int(Spv::UDiv),
        Op::URem => int(Spv::UMod),
        Op::SDiv => int(Spv::SDiv),
        Op::UMin => int_extended(GLOp::UMin),
        Op::UMax => int_extended(GLOp::UMax),
        Op::SMin => int_extended(GLOp::SMin),
        Op::SMax => int_extended(GLOp::SMax),
        Op::Shl => int(Spv::ShiftLeftLogical),
        Op::UShr => int(Spv::ShiftRightLogical),
        Op::SShr => int(Spv::ShiftRightArithmetic),
        Op::UBfe => int(Spv::BitFieldUExtract),
        Op::SBfe => int(Spv::BitFieldSExtract),
        Op::BitInsert => int(Spv::BitFieldInsert),
        Op::BitCount => int(Spv::BitCount),
        Op::BitReverse => int(Spv::BitReverse),
        Op::FindLsb => int_extended(GLOp::FindILsb),
        Op::FindUMsb => int_extended(GLOp::FindUMsb),
        Op::FindSMsb => int_extended(GLOp::FindSMsb),
        Op::IEq => int(Spv::IEqual),
        Op::INe => int(Spv::INotEqual),
        Op::ULt => int(Spv::ULessThan),
        Op::ULe => int(Spv::ULessThanEqual),
        Op::SLt => int(Spv::SLessThan),
        Op::SLe => int(Spv::SLessThanEqual),
        Op::FEq => float(Spv::FOrdEqual),
        Op::FNe => float(Spv::FOrdNotEqual),
        Op::FLt => float(Spv::FOrdLessThan),
        Op::FLe => float(Spv::FOrdLessThanEqual),
        Op::IsNan => float(Spv::IsNan),
        Op::FNeg => float(Spv::FNegate),
        Op::FAbs => float_extended(GLOp::FAbs),
        // These never round, and what they give for a NaN is specified, so a driver has nothing to loosen.
        Op::FMin => float_extended(GLOp::NMin),
        Op::FMax => float_extended(GLOp::NMax),
        Op::Floor => float_extended(GLOp::Floor),
        Op::Ceil => float_extended(GLOp::Ceil),
        Op::Trunc => float_extended(GLOp::Trunc),
        Op::RoundEven => float_extended(GLOp::RoundEven),
        Op::MulAdd => float_extended(GLOp::Fma),
        Op::FAdd => exact(Spv::FAdd),
        Op::FSub => exact(Spv::FSub),
        Op::FMul => exact(Spv::FMul),
        Op::FDiv => exact(Spv::FDiv),
        Op::Sqrt => exact_extended(GLOp::Sqrt),
        Op::InverseSqrt => exact_extended(GLOp::InverseSqrt),
        Op::Exp2 => exact_extended(GLOp::Exp2),
        Op::Log2 => exact_extended(GLOp::Log2),
        Op::Sin => exact_extended(GLOp::Sin),
        Op::Cos => exact_extended(GLOp::Cos),
        Op::Tan => exact_extended(GLOp::Tan),
        Op::Asin => exact_extended(GLOp::Asin),
        Op::Acos => exact_extended(GLOp::Acos),
        Op::Atan => exact_extended(GLOp::Atan),
        Op::Sinh => exact_extended(GLOp::Sinh),
        Op::Cosh => exact_extended(GLOp::Cosh),
        Op::Tanh => exact_extended(GLOp::Tanh),
        Op::UToF => exact_from_int(Spv::ConvertUToF),
        Op::SToF => exact_from_int(Spv::ConvertSToF),
        Op::FToU => exact(Spv::ConvertFToU),
        Op::FToS => exact(Spv::ConvertFToS),
        Op::FWiden | Op::FNarrow => exact(Spv::FConvert),
        _ => return None,
    })
}

impl Writer<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn instruction(&mut self, value: Value) -> Result<()> {
        let (op, ty) = (self.program.op_of(value), self.program.ty(value));
        let id = match direct(op, ty) {
            Some(direct) => self.direct(direct, ty, self.program.args(value)),
            None if op == Op::Select => self.select(ty, self.program.args(value)),
            None => return self.other_instruction(value),
        };
        self.define(value, id, ty);
        Ok(())
    }

    #[inline(never)]
    fn other_instruction(&mut self, value: Value) -> Result<()> {
        let (op, ty, args) = (self.program.op_of(value), self.program.ty(value), self.program.args(value));
        let (id, ty) = if matches!(op, Op::Vector | Op::Join) {
            self.define_parts(value, &[]);
            return Ok(());
        } else if let Some(made) = self.composed(value).or_else(|| self.across_lanes(op, ty, args)) {
            made
        } else {
            let args = &args[usize::from(op.is_guarded())..];
            if self.plan.escapes(value) {
                self.flow.escape(value);
            }
            match (op.memory(), op.image()) {
                (Some(memory), _) if matches!(op, Op::Load(..) | Op::LoadConstant(..)) => {
                    return self.load(value, memory, args);
                }
                (Some(memory), _) => self.access_memory(op, memory, ty, args)?,
                (_, Some(image)) => self.access_image(op, image, ty, args)?,
                _ => self.stage_operation(op, args).ok_or_else(|| not_lowered(op))?,
            }
        };
        self.define(value, id, ty);
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn direct(&mut self, direct: Direct, ty: Type, args: &[Value]) -> Id {
        let [a, b, c, d] = match *args {
            [a, b] => [self.scalar(a, direct.takes_floats), self.scalar(b, direct.takes_floats), 0, 0],
            _ => {
                let mut operands = [0; 4];
                for (operand, &arg) in operands.iter_mut().zip(args) {
                    *operand = self.scalar(arg, direct.takes_floats);
                }
                operands
            }
        };
        let (ty, id, opcode) = (self.ty(ty), self.module.id(), direct.opcode.into());
        if direct.is_extended {
            let set = self.module.glsl_import();
            self.module.code.push_prefix([Spv::ExtInst as u32, ty, id, set, opcode, a, b, c], 5 + args.len());
        } else {
            self.module.code.push_prefix([opcode, ty, id, a, b, c, d], 3 + args.len());
        }
        if direct.is_exact && (direct.takes_floats || !self.fits_a_fraction(args[0])) {
            self.module.forbid_contraction(id);
        }
        id
    }

    /// Whether an integer is plainly so small that converting it rounds nothing.
    fn fits_a_fraction(&self, integer: Value) -> bool {
        let (program, digits) = (self.program, u64::from(f32::MANTISSA_DIGITS));
        let last = program.args(integer).last().and_then(|&last| program.constant(last));
        last.is_some_and(|last| match program.op_of(integer) {
            Op::And => last >> digits == 0,
            Op::UBfe => last <= digits,
            Op::UShr => !program.ty(integer).is_64_bit() && 32 <= last + digits,
            _ => false,
        })
    }

    /// The operations that take several instructions, or operands of several types.
    fn composed(&mut self, value: Value) -> Option<Made> {
        let (op, ty, args) = (self.program.op_of(value), self.program.ty(value), self.program.args(value));
        let id = match op {
            Op::Extract(component) => return Some(self.component(args[0], component.into())),
            Op::Low | Op::High => return Some(self.component(args[0], (op == Op::High).into())),
            Op::UMulHigh | Op::SMulHigh => {
                let (word, operands) = (self.ty(Type::I32), [self.int(args[0]), self.int(args[1])]);
                let pair = self.module.declare_type(Spv::TypeStruct, &[word, word]);
                let multiply = if op == Op::UMulHigh { Spv::UMulExtended } else { Spv::SMulExtended };
                let product = self.module.op(multiply, pair, &operands);
                self.op(Spv::CompositeExtract, ty, &[product, 1])
            }
            Op::Fma if self.plan.usage.features.has(Feature::for_fma(ty)) => {
                self.direct(Direct { opcode: recent::OP_FMA as u16, is_extended: false, ..FMA }, ty, args)
            }
            Op::Fma => self.direct(FMA, ty, args),
            Op::ByteSwap => {
                let word = self.int(args[0]);
                let halves = [Spv::ShiftLeftLogical, Spv::ShiftRightLogical].map(|shift| self.op_with(shift, word, 16));
                let turned = self.op(Spv::BitwiseOr, ty, &halves);
                let bytes = [(Spv::ShiftLeftLogical, 0xff00_ff00), (Spv::ShiftRightLogical, 0x00ff_00ff)];
                let bytes = bytes.map(|(shift, mask)| {
                    let shifted = self.op_with(shift, turned, 8);
                    self.op_with(Spv::BitwiseAnd, shifted, mask)
                });
                self.op(Spv::BitwiseOr, ty, &bytes)
            }
            Op::Saturate => {
                let one = if ty == Type::F64 { 1f64.to_bits() } else { 1f32.to_bits().into() };
                let operands = [self.float(args[0]), self.constant(ty, 0), self.constant(ty, one)];
                self.extended(GLOp::NClamp, ty, &operands)
            }
            Op::HalfToFloat => {
                let bits = self.int(args[0]);
                let pair = self.extended(GLOp::UnpackHalf2x16, Type::F32x2, &[bits]);
                self.op(Spv::CompositeExtract, ty, &[pair, 0])
            }
            Op::PackHalf => {
                let pair = [self.float(args[0]), self.constant(Type::F32, 0)];
                let pair = self.op(Spv::CompositeConstruct, Type::F32x2, &pair);
                self.extended(GLOp::PackHalf2x16, ty, &[pair])
            }
            _ => return None,
        };
        Some((id, ty))
    }

    pub fn extended(&mut self, op: GLOp, ty: Type, operands: &[Id]) -> Id {
        let ty = self.ty(ty);
        self.module.extended(op, ty, operands)
    }

    fn select(&mut self, ty: Type, args: &[Value]) -> Id {
        let mut condition = self.scalar(args[0], false);
        if ty.components() > 1 {
            // Before version 1.4, each component needs its own condition.
            let truth = self.ty(Type::Bool);
            let conditions = self.vector_type(truth, ty.components());
            condition = self.module.op(Spv::CompositeConstruct, conditions, &[condition; 4][..ty.components()]);
        }
        let operands = [condition, self.read(args[1], ty), self.read(args[2], ty)];
        self.op(Spv::Select, ty, &operands)
    }

    fn across_lanes(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Made> {
        let (instruction, last) = match op {
            Op::SubgroupAny => (Spv::GroupNonUniformAny, None),
            Op::SubgroupElect => (Spv::GroupNonUniformElect, None),
            Op::SubgroupBallot => (Spv::GroupNonUniformBallot, None),
            Op::SubgroupFirst => (Spv::GroupNonUniformBroadcastFirst, None),
            Op::SubgroupShuffle => (Spv::GroupNonUniformShuffle, Some(self.int(args[1]))),
            Op::SubgroupReduce(reduce, _) => (reduction(reduce, ty), None),
            Op::QuadBroadcast(lane) => (Spv::GroupNonUniformQuadBroadcast, Some(self.word(lane.into()))),
            Op::QuadSwap(flip) => (Spv::GroupNonUniformQuadSwap, Some(self.word(flip.saturating_sub(1).into()))),
            _ => return None,
        };
        let mut operands = Words::from_slice(&[self.word(Scope::Subgroup as u32)]);
        if let Op::SubgroupReduce(_, scan) = op {
            operands
                .push(if scan == Scan::All { GroupOperation::Reduce } else { GroupOperation::ExclusiveScan } as u32);
        }
        if let Some(&arg) = args.first() {
            let given = self.program.ty(arg);
            operands.push(self.read(arg, if given.same_shape(ty) { ty } else { given }));
        }
        operands.extend(last);
        Some((self.op(instruction, ty, &operands), ty))
    }
}

fn reduction(op: ReduceOp, ty: Type) -> Spv {
    match (op, ty) {
        (ReduceOp::And, Type::Bool) => Spv::GroupNonUniformLogicalAnd,
        (ReduceOp::Or, Type::Bool) => Spv::GroupNonUniformLogicalOr,
        (ReduceOp::Xor, Type::Bool) => Spv::GroupNonUniformLogicalXor,
        (ReduceOp::And, _) => Spv::GroupNonUniformBitwiseAnd,
        (ReduceOp::Or, _) => Spv::GroupNonUniformBitwiseOr,
        (ReduceOp::Xor, _) => Spv::GroupNonUniformBitwiseXor,
        (ReduceOp::IAdd, _) => Spv::GroupNonUniformIAdd,
        (ReduceOp::IMul, _) => Spv::GroupNonUniformIMul,
        (ReduceOp::SMin, _) => Spv::GroupNonUniformSMin,
        (ReduceOp::SMax, _) => Spv::GroupNonUniformSMax,
        (ReduceOp::UMin, _) => Spv::GroupNonUniformUMin,
        (ReduceOp::UMax, _) => Spv::GroupNonUniformUMax,
        (ReduceOp::FAdd, _) => Spv::GroupNonUniformFAdd,
        (ReduceOp::FMul, _) => Spv::GroupNonUniformFMul,
        (ReduceOp::FMin, _) => Spv::GroupNonUniformFMin,
        (ReduceOp::FMax, _) => Spv::GroupNonUniformFMax,
    }
}
