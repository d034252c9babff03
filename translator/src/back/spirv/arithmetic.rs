//! One instruction: the choice of who writes it, and those that only compute.

use rspirv::spirv::{GLOp, GroupOperation, Op as Spv, Scope};

use super::Writer;
use super::module::{Id, Words};
use super::values::Made;
use crate::Feature;
use crate::back::{not_lowered, recent};
use crate::error::Result;
use crate::ir::{Kind, Op, ReduceOp, Scan, Type, Value};

/// An operation that is one instruction with the same operands.
#[derive(Clone, Copy)]
struct Direct {
    /// An opcode of the core set, or of `GLSL.std.450`.
    opcode: u16,
    is_extended: bool,
    /// What its operands are, unless they have 64 bits.
    operands: Type,
    /// It is marked so that a driver neither fuses it nor cancels it against another.
    is_exact: bool,
}

const fn int(op: Spv) -> Direct {
    Direct { opcode: op as u16, is_extended: false, operands: Type::I32, is_exact: false }
}

const fn float(op: Spv) -> Direct {
    Direct { operands: Type::F32, ..int(op) }
}

const fn int_extended(op: GLOp) -> Direct {
    Direct { opcode: op as u16, is_extended: true, ..int(Spv::ExtInst) }
}

const fn float_extended(op: GLOp) -> Direct {
    Direct { operands: Type::F32, ..int_extended(op) }
}

const fn exact(direct: Direct) -> Direct {
    Direct { is_exact: true, ..direct }
}

const FMA: Direct = exact(float_extended(GLOp::Fma));

const DIRECT: &[(Kind, Direct)] = &[
    (Kind::And, int(Spv::BitwiseAnd)),
    (Kind::Or, int(Spv::BitwiseOr)),
    (Kind::Xor, int(Spv::BitwiseXor)),
    (Kind::Not, int(Spv::Not)),
    (Kind::IAdd, int(Spv::IAdd)),
    (Kind::ISub, int(Spv::ISub)),
    (Kind::IMul, int(Spv::IMul)),
    (Kind::UDiv, int(Spv::UDiv)),
    (Kind::URem, int(Spv::UMod)),
    (Kind::SDiv, int(Spv::SDiv)),
    (Kind::UMin, int_extended(GLOp::UMin)),
    (Kind::UMax, int_extended(GLOp::UMax)),
    (Kind::SMin, int_extended(GLOp::SMin)),
    (Kind::SMax, int_extended(GLOp::SMax)),
    (Kind::Shl, int(Spv::ShiftLeftLogical)),
    (Kind::UShr, int(Spv::ShiftRightLogical)),
    (Kind::SShr, int(Spv::ShiftRightArithmetic)),
    (Kind::UBfe, int(Spv::BitFieldUExtract)),
    (Kind::SBfe, int(Spv::BitFieldSExtract)),
    (Kind::BitInsert, int(Spv::BitFieldInsert)),
    (Kind::BitCount, int(Spv::BitCount)),
    (Kind::BitReverse, int(Spv::BitReverse)),
    (Kind::FindLsb, int_extended(GLOp::FindILsb)),
    (Kind::FindUMsb, int_extended(GLOp::FindUMsb)),
    (Kind::FindSMsb, int_extended(GLOp::FindSMsb)),
    (Kind::IEq, int(Spv::IEqual)),
    (Kind::INe, int(Spv::INotEqual)),
    (Kind::ULt, int(Spv::ULessThan)),
    (Kind::ULe, int(Spv::ULessThanEqual)),
    (Kind::SLt, int(Spv::SLessThan)),
    (Kind::SLe, int(Spv::SLessThanEqual)),
    (Kind::FEq, float(Spv::FOrdEqual)),
    (Kind::FNe, float(Spv::FOrdNotEqual)),
    (Kind::FLt, float(Spv::FOrdLessThan)),
    (Kind::FLe, float(Spv::FOrdLessThanEqual)),
    (Kind::IsNan, float(Spv::IsNan)),
    (Kind::FNeg, float(Spv::FNegate)),
    (Kind::FAbs, float_extended(GLOp::FAbs)),
    // These never round, and what they give for a NaN is specified, so a driver has nothing to loosen.
    (Kind::FMin, float_extended(GLOp::NMin)),
    (Kind::FMax, float_extended(GLOp::NMax)),
    (Kind::Floor, float_extended(GLOp::Floor)),
    (Kind::Ceil, float_extended(GLOp::Ceil)),
    (Kind::Trunc, float_extended(GLOp::Trunc)),
    (Kind::RoundEven, float_extended(GLOp::RoundEven)),
    (Kind::MulAdd, float_extended(GLOp::Fma)),
    (Kind::FAdd, exact(float(Spv::FAdd))),
    (Kind::FSub, exact(float(Spv::FSub))),
    (Kind::FMul, exact(float(Spv::FMul))),
    (Kind::FDiv, exact(float(Spv::FDiv))),
    (Kind::Sqrt, exact(float_extended(GLOp::Sqrt))),
    (Kind::InverseSqrt, exact(float_extended(GLOp::InverseSqrt))),
    (Kind::Exp2, exact(float_extended(GLOp::Exp2))),
    (Kind::Log2, exact(float_extended(GLOp::Log2))),
    (Kind::Sin, exact(float_extended(GLOp::Sin))),
    (Kind::Cos, exact(float_extended(GLOp::Cos))),
    (Kind::Tan, exact(float_extended(GLOp::Tan))),
    (Kind::Asin, exact(float_extended(GLOp::Asin))),
    (Kind::Acos, exact(float_extended(GLOp::Acos))),
    (Kind::Atan, exact(float_extended(GLOp::Atan))),
    (Kind::Sinh, exact(float_extended(GLOp::Sinh))),
    (Kind::Cosh, exact(float_extended(GLOp::Cosh))),
    (Kind::Tanh, exact(float_extended(GLOp::Tanh))),
    (Kind::UToF, exact(int(Spv::ConvertUToF))),
    (Kind::SToF, exact(int(Spv::ConvertSToF))),
    (Kind::FToU, exact(float(Spv::ConvertFToU))),
    (Kind::FToS, exact(float(Spv::ConvertFToS))),
    (Kind::FWiden, exact(float(Spv::FConvert))),
    (Kind::FNarrow, exact(float(Spv::FConvert))),
];

/// [`DIRECT`], by kind.
static DIRECT_FOR: [Option<Direct>; Kind::COUNT] = {
    let (mut table, mut rows) = ([None; Kind::COUNT], DIRECT);
    while let [(kind, direct), others @ ..] = rows {
        (table[*kind as usize], rows) = (Some(*direct), others);
    }
    table
};

/// The same for an operation whose result is a truth value.
fn for_mask(op: Op) -> Option<Direct> {
    let logic = |op: Spv| Some(Direct { operands: Type::Bool, ..int(op) });
    match op {
        Op::And => logic(Spv::LogicalAnd),
        Op::Or => logic(Spv::LogicalOr),
        Op::Xor => logic(Spv::LogicalNotEqual),
        Op::Not => logic(Spv::LogicalNot),
        _ => DIRECT_FOR[op.kind() as usize],
    }
}

impl Writer<'_> {
    /// Writes an instruction if it is one of SPIR-V's with the same operands, and says whether it is.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn arithmetic(&mut self, value: Value) -> bool {
        let (op, ty) = (self.program.op_of(value), self.program.ty(value));
        let id = match if ty == Type::Bool { for_mask(op) } else { DIRECT_FOR[op.kind() as usize] } {
            Some(direct) => self.direct(direct, ty, self.program.args(value)),
            None if op == Op::Select => self.select(ty, self.program.args(value)),
            None => return false,
        };
        self.define(value, id, ty);
        true
    }

    /// Writes any other instruction.
    #[inline]
    pub fn instruction(&mut self, value: Value) -> Result<()> {
        let (op, args) = (self.program.op_of(value), self.program.args(value));
        let (id, ty) = match op {
            Op::Vector | Op::Join => {
                self.define_parts(value, &[]);
                return Ok(());
            }
            Op::Extract(component) => self.component(args[0], component.into()),
            Op::FmaInDoubles => (self.fma_in_doubles(args), Type::F32),
            Op::LoadConstant(memory, _) => return self.load(value, memory, args),
            Op::Input(io, component) => self.read_io(io, false, args[0], component),
            _ => return self.rare_instruction(value),
        };
        self.define(value, id, ty);
        Ok(())
    }

    #[inline(never)]
    fn rare_instruction(&mut self, value: Value) -> Result<()> {
        let (op, ty, args) = (self.program.op_of(value), self.program.ty(value), self.program.args(value));
        let args = &args[usize::from(op.is_guarded())..];
        if self.plan.escapes(value) {
            self.flow.escape(value);
        }
        let (id, ty) = match (op.memory(), op.image()) {
            (Some(memory), _) if matches!(op, Op::Load(..)) => return self.load(value, memory, args),
            (Some(memory), _) => self.access_memory(op, memory, ty, args)?,
            (_, Some(image)) => self.access_image(op, image, ty, args)?,
            _ => (self.composed(value).or_else(|| self.across_lanes(op, ty, args)))
                .or_else(|| self.stage_operation(op, args))
                .ok_or_else(|| not_lowered(op))?,
        };
        self.define(value, id, ty);
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn direct(&mut self, direct: Direct, ty: Type, args: &[Value]) -> Id {
        let id = match *args {
            [a, b] if !direct.is_extended => {
                let (a, b) = (self.scalar(a, direct.operands), self.scalar(b, direct.operands));
                let (ty, id) = (self.ty(ty), self.module.id());
                self.module.code.push_prefix([direct.opcode.into(), ty, id, a, b], 5);
                id
            }
            _ => self.direct_of_any_shape(direct, ty, args),
        };
        if direct.is_exact && (direct.operands == Type::F32 || !self.fits_a_fraction(args[0])) {
            self.module.forbid_contraction(id);
        }
        id
    }

    #[inline(never)]
    fn direct_of_any_shape(&mut self, direct: Direct, ty: Type, args: &[Value]) -> Id {
        let mut operands = [0; 4];
        for (operand, &arg) in operands.iter_mut().zip(args) {
            *operand = self.scalar(arg, direct.operands);
        }
        let ([a, b, c, d], ty, id, opcode) = (operands, self.ty(ty), self.module.id(), direct.opcode.into());
        if direct.is_extended {
            let set = self.module.glsl_import();
            self.module.code.push_prefix([Spv::ExtInst as u32, ty, id, set, opcode, a, b, c], 5 + args.len());
        } else {
            self.module.code.push_prefix([opcode, ty, id, a, b, c, d], 3 + args.len());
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
            Op::PackHalf | Op::NarrowToHalf => {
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
        let mut condition = self.scalar(args[0], Type::Bool);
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
