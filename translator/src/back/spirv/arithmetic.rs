//! One instruction: the choice of who writes it, and those that only compute.

use rspirv::spirv::{GLOp, GroupOperation, Op as Spv, Scope};

use super::Writer;
use super::module::{Id, Words};
use super::values::Made;
use crate::back::not_lowered;
use crate::error::Result;
use crate::ir::{Op, ReduceOp, Scan, Type, Value};

/// An operation that is one instruction with the same operands.
enum Direct {
    /// On integers, or on truth values.
    Int(Spv),
    IntExtended(GLOp),
    /// On floats. A driver may rewrite it, which does no harm.
    Float(Spv),
    FloatExtended(GLOp),
    /// These three are marked so that a driver neither fuses them nor cancels one against another.
    Exact(Spv),
    ExactExtended(GLOp),
    ExactFromInt(Spv),
}

fn direct(op: Op, ty: Type) -> Option<Direct> {
    use Direct::*;
    let logic = |truth, bits| Int(if ty == Type::Bool { truth } else { bits });
    Some(match op {
        Op::And => logic(Spv::LogicalAnd, Spv::BitwiseAnd),
        Op::Or => logic(Spv::LogicalOr, Spv::BitwiseOr),
        Op::Xor => logic(Spv::LogicalNotEqual, Spv::BitwiseXor),
        Op::Not => logic(Spv::LogicalNot, Spv::Not),
        Op::IAdd => Int(Spv::IAdd),
        Op::ISub => Int(Spv::ISub),
        Op::IMul => Int(Spv::IMul),
        Op::UDiv => Int(Spv::UDiv),
        Op::URem => Int(Spv::UMod),
        Op::SDiv => Int(Spv::SDiv),
        Op::UMin => IntExtended(GLOp::UMin),
        Op::UMax => IntExtended(GLOp::UMax),
        Op::SMin => IntExtended(GLOp::SMin),
        Op::SMax => IntExtended(GLOp::SMax),
        Op::Shl => Int(Spv::ShiftLeftLogical),
        Op::UShr => Int(Spv::ShiftRightLogical),
        Op::SShr => Int(Spv::ShiftRightArithmetic),
        Op::UBfe => Int(Spv::BitFieldUExtract),
        Op::SBfe => Int(Spv::BitFieldSExtract),
        Op::BitInsert => Int(Spv::BitFieldInsert),
        Op::BitCount => Int(Spv::BitCount),
        Op::BitReverse => Int(Spv::BitReverse),
        Op::FindLsb => IntExtended(GLOp::FindILsb),
        Op::FindUMsb => IntExtended(GLOp::FindUMsb),
        Op::FindSMsb => IntExtended(GLOp::FindSMsb),
        Op::IEq => Int(Spv::IEqual),
        Op::INe => Int(Spv::INotEqual),
        Op::ULt => Int(Spv::ULessThan),
        Op::ULe => Int(Spv::ULessThanEqual),
        Op::SLt => Int(Spv::SLessThan),
        Op::SLe => Int(Spv::SLessThanEqual),
        Op::FEq => Float(Spv::FOrdEqual),
        Op::FNe => Float(Spv::FOrdNotEqual),
        Op::FLt => Float(Spv::FOrdLessThan),
        Op::FLe => Float(Spv::FOrdLessThanEqual),
        Op::IsNan => Float(Spv::IsNan),
        Op::FNeg => Float(Spv::FNegate),
        Op::FAbs => FloatExtended(GLOp::FAbs),
        Op::MulAdd => FloatExtended(GLOp::Fma),
        Op::FAdd => Exact(Spv::FAdd),
        Op::FSub => Exact(Spv::FSub),
        Op::FMul => Exact(Spv::FMul),
        Op::FDiv => Exact(Spv::FDiv),
        Op::Fma => ExactExtended(GLOp::Fma),
        Op::FMin => ExactExtended(GLOp::NMin),
        Op::FMax => ExactExtended(GLOp::NMax),
        Op::Floor => ExactExtended(GLOp::Floor),
        Op::Ceil => ExactExtended(GLOp::Ceil),
        Op::Trunc => ExactExtended(GLOp::Trunc),
        Op::RoundEven => ExactExtended(GLOp::RoundEven),
        Op::Sqrt => ExactExtended(GLOp::Sqrt),
        Op::InverseSqrt => ExactExtended(GLOp::InverseSqrt),
        Op::Exp2 => ExactExtended(GLOp::Exp2),
        Op::Log2 => ExactExtended(GLOp::Log2),
        Op::Sin => ExactExtended(GLOp::Sin),
        Op::Cos => ExactExtended(GLOp::Cos),
        Op::Tan => ExactExtended(GLOp::Tan),
        Op::Asin => ExactExtended(GLOp::Asin),
        Op::Acos => ExactExtended(GLOp::Acos),
        Op::Atan => ExactExtended(GLOp::Atan),
        Op::Sinh => ExactExtended(GLOp::Sinh),
        Op::Cosh => ExactExtended(GLOp::Cosh),
        Op::Tanh => ExactExtended(GLOp::Tanh),
        Op::UToF => ExactFromInt(Spv::ConvertUToF),
        Op::SToF => ExactFromInt(Spv::ConvertSToF),
        Op::FToU => Exact(Spv::ConvertFToU),
        Op::FToS => Exact(Spv::ConvertFToS),
        Op::FWiden | Op::FNarrow => Exact(Spv::FConvert),
        _ => return None,
    })
}

impl Writer<'_> {
    pub fn instruction(&mut self, value: Value) -> Result<()> {
        let (op, ty, args) = (self.program.op_of(value), self.program.ty(value), self.program.args(value));
        let (id, ty) = if let Some(direct) = direct(op, ty) {
            (self.direct(direct, ty, args), ty)
        } else if matches!(op, Op::Vector | Op::Join) {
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

    fn direct(&mut self, direct: Direct, ty: Type, args: &[Value]) -> Id {
        use Direct::*;
        let takes_ints = matches!(direct, Int(_) | IntExtended(_) | ExactFromInt(_));
        let mut operands = [0; 4];
        for (operand, &arg) in operands.iter_mut().zip(args) {
            *operand = if takes_ints { self.int(arg) } else { self.float(arg) };
        }
        let (ty, operands) = (self.ty(ty), &operands[..args.len()]);
        let id = match direct {
            Int(op) | Float(op) | Exact(op) | ExactFromInt(op) => self.module.op(op, ty, operands),
            IntExtended(op) | FloatExtended(op) | ExactExtended(op) => self.module.extended(op, ty, operands),
        };
        if matches!(direct, Exact(_) | ExactExtended(_) | ExactFromInt(_)) {
            self.module.forbid_contraction(id);
        }
        id
    }

    /// The operations that take several instructions, or operands of several types.
    fn composed(&mut self, value: Value) -> Option<Made> {
        let (op, ty, args) = (self.program.op_of(value), self.program.ty(value), self.program.args(value));
        let id = match op {
            Op::Select => self.select(ty, args),
            Op::Extract(component) => return Some(self.component(args[0], component.into())),
            Op::Low | Op::High => return Some(self.component(args[0], (op == Op::High).into())),
            Op::UMulHigh | Op::SMulHigh => {
                let (word, operands) = (self.ty(Type::I32), [self.int(args[0]), self.int(args[1])]);
                let pair = self.module.declare_type(Spv::TypeStruct, &[word, word]);
                let multiply = if op == Op::UMulHigh { Spv::UMulExtended } else { Spv::SMulExtended };
                let product = self.module.op(multiply, pair, &operands);
                self.op(Spv::CompositeExtract, ty, &[product, 1])
            }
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
                let id = self.extended(GLOp::NClamp, ty, &operands);
                self.module.forbid_contraction(id);
                id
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
        let mut condition = self.int(args[0]);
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
            Op::SubgroupAllEqual => (Spv::GroupNonUniformAllEqual, None),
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
