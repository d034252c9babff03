//! What the arithmetic operations compute, for constant folding and for work done on the CPU.

use half::f16;

use super::{Op, Rounding, Type};

impl Op {
    /// The bits of the result, of type `ty`, for the bits of the operands, of which the first has
    /// the shape of `operand`. It is `None` where the result is undefined or up to the device, and
    /// for operations that are not arithmetic.
    pub fn eval(self, ty: Type, operand: Type, args: &[u64]) -> Option<u64> {
        let arg = |position: usize| args.get(position).copied().unwrap_or(0);
        let bits = match self.eval_integer(operand, arg(0), arg(1), arg(2), arg(3)) {
            Some(bits) => bits,
            None => self.eval_float(ty, operand, [arg(0), arg(1), arg(2)])?,
        };
        Some(bits & ty.mask())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn eval_integer(self, operand: Type, a: u64, b: u64, c: u64, d: u64) -> Option<u64> {
        let width = if operand.is_64_bit() { 64 } else { 32 };
        let (signed_a, signed_b) = (sign_extend(a, operand), sign_extend(b, operand));
        let word = a as u32;
        let field = |offset: u64, count: u64| (offset + count <= 32).then(|| ((1 << count) - 1) << offset);
        let last_bit = |word: u32| word.checked_ilog2().map_or(u64::MAX, u64::from);
        Some(match self {
            Op::Select => [c, b][(a & 1) as usize],
            Op::Join => b << 32 | a,
            Op::Low => a,
            Op::High => a >> 32,
            Op::And => a & b,
            Op::Or => a | b,
            Op::Xor => a ^ b,
            Op::Not => !a,
            Op::IAdd | Op::Relocate => a.wrapping_add(b),
            Op::Advance => word.checked_add(b as u32).unwrap_or(word).into(),
            Op::ISub => a.wrapping_sub(b),
            Op::IMul => a.wrapping_mul(b),
            Op::UMulHigh => a.wrapping_mul(b) >> 32,
            Op::SMulHigh => (signed_a.wrapping_mul(signed_b) >> 32) as u64,
            Op::UDiv => a.checked_div(b)?,
            Op::URem => a.checked_rem(b)?,
            Op::SDiv => signed_a.checked_div(signed_b)? as u64,
            Op::UMin => a.min(b),
            Op::UMax => a.max(b),
            Op::SMin => signed_a.min(signed_b) as u64,
            Op::SMax => signed_a.max(signed_b) as u64,
            Op::Shl if b < width => a << b,
            Op::UShr if b < width => a >> b,
            Op::SShr if b < width => (signed_a >> b) as u64,
            Op::UBfe => (a & field(b, c)?) >> b,
            Op::SBfe if c == 0 => 0,
            Op::SBfe => (((a & field(b, c)?) << (64 - b - c)) as i64 >> (64 - c)) as u64,
            Op::BitInsert => field(c, d).map(|field| a & !field | b << c & field)?,
            Op::BitCount => word.count_ones().into(),
            Op::BitReverse => word.reverse_bits().into(),
            Op::ByteSwap => word.swap_bytes().into(),
            Op::FindLsb => last_bit(word & word.wrapping_neg()),
            Op::FindUMsb => last_bit(word),
            Op::FindSMsb => last_bit(if signed_a < 0 { !word } else { word }),
            Op::IEq => (a == b).into(),
            Op::INe => (a != b).into(),
            Op::ULt => (a < b).into(),
            Op::ULe => (a <= b).into(),
            Op::SLt => (signed_a < signed_b).into(),
            Op::SLe => (signed_a <= signed_b).into(),
            Op::FNeg => a ^ 1 << (width - 1),
            Op::FAbs => a & !(1 << (width - 1)),
            _ => return None,
        })
    }

    /// Works in `f64`, which is wide enough that rounding a sum, product or quotient of `f32`s twice does no harm.
    fn eval_float(self, ty: Type, operand: Type, args: [u64; 3]) -> Option<u64> {
        let single = |bits: u64| f32::from_bits(bits as u32);
        let [a, b, c] = args.map(|bits| if operand.is_64_bit() { f64::from_bits(bits) } else { single(bits).into() });
        let (integer, half_range) = (args[0], (ty.mask() / 2 + 1) as f64);
        let result = match self {
            Op::FEq => return Some((a == b).into()),
            Op::FNe => return Some(a.partial_cmp(&b).is_some_and(|order| order.is_ne()).into()),
            Op::FLt => return Some((a < b).into()),
            Op::FLe => return Some((a <= b).into()),
            Op::IsNan => return Some(a.is_nan().into()),
            Op::FToU => return (a > -1.0 && a < ty.mask() as f64).then_some(a as u64),
            Op::FToS => return (-half_range..half_range).contains(&a.trunc()).then_some(a as i64 as u64),
            Op::FToUSat => return Some((a as u32).into()),
            Op::FToSSat => return Some(a as i32 as u64),
            Op::PackHalf => return Some(f16::from_f32(a as f32).to_bits().into()),
            Op::FAdd => a + b,
            Op::FSub => a - b,
            Op::FMulLegacy if a == 0.0 || b == 0.0 => 0.0,
            Op::FMul | Op::FMulLegacy => a * b,
            Op::Fma | Op::FmaInDoubles | Op::MulAdd if ty == Type::F32 => (a as f32).mul_add(b as f32, c as f32).into(),
            Op::Fma | Op::MulAdd => a.mul_add(b, c),
            Op::FDiv => a / b,
            Op::FlushDenormal if a.abs() < f32::MIN_POSITIVE.into() => 0f64.copysign(a),
            Op::FlushDenormal => a,
            Op::Reciprocal => 1.0 / a,
            Op::Sqrt => a.sqrt(),
            // Left to NVIDIA's compiler, a denormal double would count as zero.
            Op::InverseSqrt => 1.0 / a.sqrt(),
            Op::FMin if a == b => f64::from_bits(a.to_bits() | b.to_bits()),
            Op::FMax if a == b => f64::from_bits(a.to_bits() & b.to_bits()),
            Op::FMin => [a.min(b), b][usize::from(a.is_nan())],
            Op::FMax => [a.max(b), b][usize::from(a.is_nan())],
            Op::Saturate if a > 0.0 => a.min(1.0),
            Op::Saturate => 0.0,
            Op::Floor => a.floor(),
            Op::Ceil => a.ceil(),
            Op::Trunc => a.trunc(),
            Op::RoundEven => a.round_ties_even(),
            Op::UToF if ty == Type::F32 => (integer as f32).into(),
            Op::UToF => integer as f64,
            Op::SToF if ty == Type::F32 => (sign_extend(integer, operand) as f32).into(),
            Op::SToF => sign_extend(integer, operand) as f64,
            Op::FWiden | Op::FNarrow | Op::WidenExactly => a,
            Op::NarrowExactly(rounding) => narrow(a, rounding).into(),
            Op::SumToOdd => sum_to_odd(a, b),
            Op::HalfToFloat => f16::from_bits(integer as u16).into(),
            Op::RoundToHalf => f16::from_f32(a as f32).into(),
            Op::TruncToHalf => {
                let nearest = f16::from_f32(a as f32);
                f16::from_bits(nearest.to_bits() - u16::from(f64::from(nearest).abs() > a.abs())).into()
            }
            _ => return None,
        };
        // The host's choice of NaN must not reach the output, which is the same on every machine.
        let result = if result.is_nan() { f64::from_bits(0x7ff8 << 48) } else { result };
        Some(if ty == Type::F32 { (result as f32).to_bits().into() } else { result.to_bits() })
    }
}

fn narrow(exact: f64, rounding: Rounding) -> f32 {
    let nearest = exact as f32;
    let below = if f64::from(nearest) > exact { nearest.next_down() } else { nearest };
    let above = if f64::from(nearest) < exact { nearest.next_up() } else { nearest };
    match rounding {
        Rounding::NearestEven => nearest,
        Rounding::Up => above,
        Rounding::TowardZero if exact < 0.0 => above,
        Rounding::Down | Rounding::TowardZero => below,
    }
}

fn sum_to_odd(a: f64, b: f64) -> f64 {
    let (sum, (large, small)) = (a + b, if a.abs() < b.abs() { (b, a) } else { (a, b) });
    match small - (sum - large) {
        _ if sum.to_bits() & 1 == 1 || !sum.is_finite() => sum,
        lost if lost > 0.0 => sum.next_up(),
        lost if lost < 0.0 => sum.next_down(),
        _ => sum,
    }
}

fn sign_extend(bits: u64, ty: Type) -> i64 {
    if ty.is_64_bit() { bits as i64 } else { (bits as i32).into() }
}
