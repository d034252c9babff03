//! Arithmetic. Every source is read before any destination is written.

use super::{Lifter, Vector};
use crate::Stage;
use crate::error::Result;
use crate::front::d3d::arithmetic::{self as d3d, each, is_nonzero, mask, unmask};
use crate::front::d3d::dxbc::decode::Instruction;
use crate::front::d3d::dxbc::syntax::Opcode;
use crate::front::d3d::misplaced;
use crate::front::d3d::stage::require_stage;
use crate::front::kit::float::Float;
use crate::ir::{Builder, Op, Type, Value};

impl Lifter<'_> {
    /// The components in `mask` of the sources, which follow `results` destinations.
    fn sources(&mut self, inst: &Instruction<'_>, results: usize, mask: u32) -> Result<[Vector; 4]> {
        let mut sources = [[Value::ZERO; 4]; 4];
        let operands = inst.operands.iter().zip(inst.info.shape).skip(results);
        for (source, (operand, letter)) in sources.iter_mut().zip(operands) {
            *source = if *letter == b'f' { self.floats(operand, mask) } else { self.integers(operand, mask) }?;
        }
        Ok(sources)
    }

    pub(super) fn each_component(&mut self, inst: &Instruction<'_>) -> Result<()> {
        let mask = inst.operands[0].mask();
        let sources = self.sources(inst, 1, mask)?;
        let mut results = [Value::ZERO; 4];
        for component in each(mask) {
            let [x, y, z, w] = sources.each_ref().map(|source| source[component]);
            // Most of a shader is these four. Named here, they need no look at the IR's tables.
            results[component] = match inst.opcode {
                Opcode::Mov => x,
                Opcode::Add => self.b.op(Op::FAdd, (x, y)),
                Opcode::Mul => self.b.op(Op::FMul, (x, y)),
                Opcode::Mad => d3d::multiply_add(&mut self.b, x, y, z, inst.is_precise()),
                _ => compute(&mut self.b, inst.opcode, [x, y, z, w])?,
            };
        }
        self.result(inst, results)
    }

    pub(super) fn pair(&mut self, inst: &Instruction<'_>) -> Result<()> {
        let masks = [inst.operands[0].mask(), inst.operands[1].mask()];
        let sources = self.sources(inst, 2, masks[0] | masks[1])?;
        let mut results = [[Value::ZERO; 4]; 2];
        for which in 0..2 {
            for component in each(masks[which]) {
                let operands = sources.map(|source| source[component]);
                results[which][component] = compute_one_of_pair(&mut self.b, inst.opcode, which, operands)?;
            }
        }
        self.write_saturating(inst, &inst.operands[0], results[0])?;
        self.write_saturating(inst, &inst.operands[1], results[1])
    }

    pub(super) fn dot(&mut self, inst: &Instruction<'_>) -> Result<()> {
        let length = 2 + inst.opcode as usize - Opcode::Dp2 as usize;
        let [x, y, ..] = self.sources(inst, 1, (1 << length) - 1)?;
        let product = d3d::dot(&mut self.b, &x[..length], &y[..length], inst.is_precise());
        self.result(inst, [product; 4])
    }

    /// A register holds two doubles, in xy and zw. Between operands of two widths, the first
    /// result that is written comes from the first source value, and the second from the second.
    pub(super) fn double(&mut self, inst: &Instruction<'_>) -> Result<()> {
        let (destination, shape) = (&inst.operands[0], inst.info.shape);
        let wide = shape[0] == b'D';
        let places = each(destination.mask() & if wide { 0b0101 } else { 0b1111 });
        let mut results = [Value::ZERO; 4];
        for (nth, place) in places.enumerate().take(2) {
            let mut sources = [Value::ZERO; 4];
            for (source, (operand, letter)) in sources.iter_mut().zip(inst.operands.iter().zip(shape).skip(1)) {
                *source = match letter {
                    b'F' => {
                        let low = if wide { place } else { 2 * nth };
                        let halves = self.bits(operand, 3 << low)?;
                        let double = self.b.typed(Op::Join, Type::F64, (halves[low], halves[low + 1]));
                        self.modify_float(operand, double)
                    }
                    b'f' => self.floats(operand, 1 << nth)?[nth],
                    _ => self.integers(operand, 1 << nth)?[nth],
                };
            }
            let result = compute(&mut self.b, inst.opcode, sources)?;
            let result = if inst.saturates() { self.b.op(Op::Saturate, result) } else { result };
            if wide {
                (results[place], results[place + 1]) = (self.b.op(Op::Low, result), self.b.op(Op::High, result));
            } else {
                results[place] = result;
            }
        }
        self.write(destination, results)
    }
}

/// The IR's operation for an opcode that means exactly that, with its sources in the same order.
fn same_operation(opcode: Opcode) -> Option<Op> {
    use Opcode::*;
    Some(match opcode {
        Dadd => Op::FAdd,
        Dmul => Op::FMul,
        Div | Ddiv => Op::FDiv,
        Min | Dmin => Op::FMin,
        Max | Dmax => Op::FMax,
        Dfma => Op::Fma,
        Exp => Op::Exp2,
        Log => Op::Log2,
        Sqrt => Op::Sqrt,
        Rsq => Op::InverseSqrt,
        RoundNe => Op::RoundEven,
        RoundNi => Op::Floor,
        RoundPi => Op::Ceil,
        RoundZ => Op::Trunc,
        Ftoi | Dtoi => Op::FToSSat,
        Ftou | Dtou => Op::FToUSat,
        Ftod => Op::FWiden,
        Dtof => Op::FNarrow,
        F16tof32 => Op::HalfToFloat,
        Iadd => Op::IAdd,
        Imin => Op::SMin,
        Imax => Op::SMax,
        Umin => Op::UMin,
        Umax => Op::UMax,
        Countbits => Op::BitCount,
        Bfrev => Op::BitReverse,
        FirstbitLo => Op::FindLsb,
        DerivRtx | DerivRtxCoarse => Op::Ddx(false),
        DerivRty | DerivRtyCoarse => Op::Ddy(false),
        DerivRtxFine => Op::Ddx(true),
        DerivRtyFine => Op::Ddy(true),
        _ => return None,
    })
}

/// One component of an instruction's only result.
fn compute(b: &mut Builder, opcode: Opcode, [x, y, z, w]: Vector) -> Result<Value> {
    use Opcode::*;
    if let Some(op) = same_operation(opcode) {
        if matches!(op, Op::Ddx(_) | Op::Ddy(_)) {
            require_stage(b, &[Stage::Pixel])?;
        }
        return Ok(match op.signature().operands.len() {
            1 => b.op(op, x),
            2 => b.op(op, (x, y)),
            _ => b.op(op, (x, y, z)),
        });
    }
    let compare = |b: &mut Builder, op, x, y| {
        let holds = b.op(op, (x, y));
        mask(b, holds)
    };
    Ok(match opcode {
        Dmov | CheckAccessFullyMapped => x,
        Movc | Dmovc => {
            let condition = is_nonzero(b, x);
            b.op(Op::Select, (condition, y, z))
        }
        Rcp | Drcp => d3d::reciprocal(b, x),
        Frc => Float::native(b).fraction(x),
        Itof => b.typed(Op::SToF, Type::F32, x),
        Utof => b.typed(Op::UToF, Type::F32, x),
        Itod => b.typed(Op::SToF, Type::F64, x),
        Utod => b.typed(Op::UToF, Type::F64, x),
        F32tof16 => d3d::to_half(b, x),

        Eq | Deq => compare(b, Op::FEq, x, y),
        Lt | Dlt => compare(b, Op::FLt, x, y),
        Ge | Dge => compare(b, Op::FLe, y, x),
        Ne | Dne => {
            let equal = b.op(Op::FEq, (x, y));
            let differ = b.op(Op::Not, equal);
            mask(b, differ)
        }
        Ieq => compare(b, Op::IEq, x, y),
        Ine => compare(b, Op::INe, x, y),
        Ilt => compare(b, Op::SLt, x, y),
        Ige => compare(b, Op::SLe, y, x),
        Ult => compare(b, Op::ULt, x, y),
        Uge => compare(b, Op::ULe, y, x),

        And => logic(b, Op::And, x, y),
        Or => logic(b, Op::Or, x, y),
        Xor => logic(b, Op::Xor, x, y),
        Not => match unmask(b, x) {
            Some(condition) => {
                let opposite = b.op(Op::Not, condition);
                mask(b, opposite)
            }
            None => b.op(Op::Not, x),
        },
        Ineg => b.op(Op::ISub, (0, x)),
        Imad | Umad => {
            let product = b.op(Op::IMul, (x, y));
            b.op(Op::IAdd, (product, z))
        }
        Ishl => d3d::shift(b, Op::Shl, x, y),
        Ishr => d3d::shift(b, Op::SShr, x, y),
        Ushr => d3d::shift(b, Op::UShr, x, y),
        Ubfe => d3d::extract_bits(b, Op::UBfe, x, y, z),
        Ibfe => d3d::extract_bits(b, Op::SBfe, x, y, z),
        Bfi => d3d::insert_bits(b, x, y, z, w),
        FirstbitHi | FirstbitShi => {
            let position = b.op(if opcode == FirstbitHi { Op::FindUMsb } else { Op::FindSMsb }, x);
            d3d::from_top(b, position, 32)
        }
        Msad => d3d::masked_sad(b, x, y, z),
        _ => return Err(misplaced()),
    })
}

/// The compiler writes `&&`, `||` and `c ? x : 0` as bitwise operations on the results of
/// comparisons. This gives them back their conditions.
fn logic(b: &mut Builder, op: Op, x: Value, y: Value) -> Value {
    match (unmask(b, x), unmask(b, y)) {
        (Some(first), Some(second)) => {
            let condition = b.op(op, (first, second));
            mask(b, condition)
        }
        (Some(condition), None) if op == Op::And => b.op(Op::Select, (condition, y, 0)),
        (None, Some(condition)) if op == Op::And => b.op(Op::Select, (condition, x, 0)),
        _ => b.op(op, (x, y)),
    }
}

/// One component of the first (0) or the second (1) of an instruction's two results.
fn compute_one_of_pair(b: &mut Builder, opcode: Opcode, which: usize, [x, y, z, _]: Vector) -> Result<Value> {
    Ok(match opcode {
        Opcode::Sincos => b.op([Op::Sin, Op::Cos][which], x),
        Opcode::Imul => b.op([Op::SMulHigh, Op::IMul][which], (x, y)),
        Opcode::Umul => b.op([Op::UMulHigh, Op::IMul][which], (x, y)),
        Opcode::Udiv => d3d::divide(b, [Op::UDiv, Op::URem][which], x, y),
        Opcode::Uaddc => d3d::add_with_carry(b, x, y)[which],
        Opcode::Usubb => d3d::subtract_with_borrow(b, x, y)[which],
        Opcode::Swapc => {
            let swap = is_nonzero(b, x);
            b.op(Op::Select, [(swap, z, y), (swap, y, z)][which])
        }
        _ => return Err(misplaced()),
    })
}
