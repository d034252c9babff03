//! Gives a program its denormal modes on a device that cannot be told them.
//!
//! To flush, each operand and result that might be a denormal is tested, unless the device is known to flush it
//! unasked. [`preserve`] has the exact steps that do the opposite, and [`runs`] takes them only where they may matter.

mod preserve;
mod runs;

use crate::ir::grain::{DENORMAL, NORMAL};
use crate::ir::{Builder, Denormals, Handle, Interface, Op, Program, Type, Value, rebuild};
use crate::{Feature, Target};

const SIGN: u32 = 1 << 31;
/// How far back to look for the sign of a value.
const DEPTH: u32 = 6;

pub fn denormals(mut program: Program, target: &Target) -> Program {
    let [single, double] = modes_to_imitate(&program.interface, target);
    let mut flusher = Flusher {
        flush32: single == Denormals::Flush,
        flush64: double == Denormals::Flush,
        device_helps: target.quirks().flushing_stages.contains(program.interface.stage.vk_flags()),
        names_it: target.names_quirks,
        grains: Vec::new(),
    };
    let has_work = |value: Value| flusher.has_work(&program, program.op_of(value), program.args(value));
    if (flusher.flush32 || flusher.flush64) && program.instructions().any(has_work) {
        program = rebuild(&program, |b, op, ty, args| flusher.instruction(b, op, ty, args));
    }
    let is_at_risk =
        |value: Value| preserve::may_meet_denormal_double(&program, program.op_of(value), program.args(value));
    if double == Denormals::Preserve && program.instructions().any(is_at_risk) {
        program = rebuild(&program, preserve::doubles);
    }
    if single == Denormals::Preserve && program.instructions().any(|value| is_sensitive(program.op_of(value))) {
        let exact = preserve::Exact::new(target, program.interface.stage);
        program = runs::runs(program, exact);
    }
    program
}

pub fn lacks_a_mode(interface: &Interface, target: &Target) -> bool {
    modes_to_imitate(interface, target) != [Denormals::Either; 2]
}

/// The program's modes for 32 and 64 bits, with `Either` for one that the device can be told or keeps to unasked.
fn modes_to_imitate(interface: &Interface, target: &Target) -> [Denormals; 2] {
    [
        (interface.denormals32, Feature::DenormFlush32, target.keeps_singles(interface.stage)),
        (interface.denormals64, Feature::DenormFlush64, target.keeps_doubles(interface.stage)),
    ]
    .map(|(mode, flush, keeps)| match mode {
        Denormals::Flush if !target.has(flush) => mode,
        Denormals::Preserve if !keeps => mode,
        _ => Denormals::Either,
    })
}

/// Whether an operation can tell a denormal operand from zero, or can give a denormal.
fn is_sensitive(op: Op) -> bool {
    use Op::*;
    matches!(op, FAdd | FSub | FMul | FMulLegacy | Fma | MulAdd | FDiv | Sqrt | InverseSqrt | Log2 | Exp2 | Sin)
        || matches!(op, FEq | FNe | FLt | FLe | FMin | FMax | Saturate | Floor | Ceil | FWiden | FNarrow)
        || op == Reciprocal
}

/// Whether a device that flushes unasked does so to the operands and the result of an operation on singles.
/// Roundings and conversions from doubles may be left out. A driver may drop a sum or product with an identity, and
/// folds constants without flushing.
fn device_flushes(program: &Program, op: Op, args: &[Value]) -> bool {
    let has = |size: f32| {
        args.iter().any(|&arg| program.constant(arg).map(|bits| bits as u32 & !SIGN) == Some(size.to_bits()))
    };
    let constant = |&arg: &Value| program.constant(arg).map(|bits| f32::from_bits(bits as u32));
    match op {
        _ if args.iter().all(|arg| constant(arg).is_some()) => false,
        _ if args.iter().filter_map(constant).any(f32::is_subnormal) => false,
        Op::FAdd | Op::FSub => !has(0.0),
        Op::FMul | Op::FMulLegacy => !has(1.0),
        _ => is_sensitive(op) && !matches!(op, Op::FMin | Op::FMax | Op::Saturate | Op::Floor | Op::Ceil | Op::FNarrow),
    }
}

/// Whether a single is never negative, nor -0. Such values are cheap to flush, and their sums need no flushing.
fn is_size(program: &Program, value: Value, depth: u32) -> bool {
    let all_are = |args: &[Value]| depth > 0 && args.iter().all(|&arg| is_size(program, arg, depth - 1));
    match (program.op_of(value), program.args(value)) {
        (Op::Const(bits), _) => bits & SIGN == 0,
        (Op::FAbs | Op::Exp2 | Op::UToF, _) => true,
        (Op::FMul, [a, b]) if a == b => true,
        (Op::FAdd | Op::FMul | Op::Sqrt | Op::InverseSqrt | Op::FlushDenormal, args) | (Op::Select, [_, args @ ..]) => {
            all_are(args)
        }
        _ => false,
    }
}

struct Flusher {
    flush32: bool,
    flush64: bool,
    /// Whether the device flushes singles unasked.
    device_helps: bool,
    names_it: bool,
    /// The [grain](crate::ir::grain) of each value that is known to hold no denormal.
    grains: Vec<Option<i32>>,
}

impl Flusher {
    /// Whether an instruction may need a test of an operand or of its result.
    fn has_work(&self, program: &Program, op: Op, args: &[Value]) -> bool {
        match op {
            Op::FMin | Op::FMax | Op::Saturate => false,
            Op::FNarrow => true,
            _ if !is_sensitive(op) => false,
            _ if program.ty(args[0]).is_64_bit() => self.flush64,
            _ => self.flush32 && !(self.device_helps && device_flushes(program, op, args)),
        }
    }

    fn instruction(&mut self, b: &mut Builder, op: Op, ty: Type, args: &[Value]) -> Value {
        if !self.has_work(b, op, args) {
            let grain = match op {
                Op::FMin | Op::FMax => self.grain(b, args[0]).min(self.grain(b, args[1])),
                Op::Saturate => self.grain(b, args[0]).min(Some(0)),
                _ => (self.device_helps && ty == Type::F32 && device_flushes(b, op, args)).then_some(DENORMAL),
            };
            let result = b.emit(op, ty, args);
            return grain.map_or(result, |grain| self.note(result, grain));
        }
        // Beside a large constant, a denormal is lost in rounding or compares as zero does.
        let constant = args.iter().find(|&&arg| b.constant(arg).is_some_and(|bits| bits as u32 & !SIGN != 0));
        let large = constant.and_then(|&constant| self.grain(b, constant)).filter(|&grain| grain >= NORMAL + 26);
        let drowned = large.is_some() && matches!(op, Op::FAdd | Op::FSub | Op::FEq | Op::FNe | Op::FLt | Op::FLe);
        let mut flushed = [Value::NONE; 3];
        for (slot, &arg) in flushed.iter_mut().zip(args) {
            *slot = if drowned || op == Op::Exp2 { arg } else { self.flush(b, arg) };
        }
        let result = b.emit(op, ty, &flushed[..args.len()]);
        let grain = |at: usize| self.grain(b, flushed[at]).unwrap_or(DENORMAL);
        let grain = match op {
            Op::Sqrt | Op::InverseSqrt | Op::Log2 => -87,
            _ if ty != Type::F32 => DENORMAL - 1,
            Op::FAdd if flushed[..2].iter().all(|&arg| is_size(b, arg, DEPTH)) && !drowned => {
                return self.note(result, grain(0).min(grain(1)));
            }
            Op::FAdd | Op::FSub if drowned => large.unwrap_or(DENORMAL) - 24,
            Op::FAdd | Op::FSub => grain(0).min(grain(1)),
            Op::FMul | Op::FMulLegacy => grain(0) + grain(1),
            Op::Floor | Op::Ceil => 0,
            _ => DENORMAL - 1,
        };
        if ty == Type::Bool {
            result
        } else if grain >= NORMAL || op == Op::FWiden {
            self.note(result, grain.max(DENORMAL))
        } else {
            self.flush(b, result)
        }
    }

    fn note(&mut self, value: Value, grain: i32) -> Value {
        if self.grains.len() <= value.index() {
            self.grains.resize(2 * value.index() + 1, None);
        }
        self.grains[value.index()] = Some(grain);
        value
    }

    fn grain(&self, b: &Builder, value: Value) -> Option<i32> {
        b.own_grain(value).max(self.grains.get(b.unsigned(value).index()).copied().flatten())
    }

    fn flush(&mut self, b: &mut Builder, value: Value) -> Value {
        let is_double = b.ty(value).is_64_bit();
        if !(if is_double { self.flush64 } else { self.flush32 }) || self.grain(b, value).is_some() {
            return value;
        }
        if let Some(bits) = b.constant(value).filter(|_| !is_double) {
            return b.bits(Type::F32, bits & u64::from(SIGN));
        }
        if self.names_it && !is_double {
            let flushed = b.op(Op::FlushDenormal, value);
            return self.note(flushed, DENORMAL);
        }
        if !is_double && is_size(b, value, DEPTH) {
            let is_tiny = b.op(Op::FLt, (value, f32::MIN_POSITIVE));
            let flushed = b.typed(Op::Select, Type::F32, (is_tiny, 0, value));
            return self.note(flushed, DENORMAL);
        }
        let size = b.op(Op::FAbs, value);
        let smallest = b.float_like(value, if is_double { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() });
        let is_tiny = b.op(Op::FLt, (size, smallest));
        let zero = if is_double {
            let high = b.op(Op::High, value);
            let sign = b.op(Op::And, (high, SIGN));
            b.typed(Op::Join, Type::F64, (0, sign))
        } else {
            b.op(Op::And, (value, SIGN))
        };
        let flushed = b.typed(Op::Select, b.ty(value).as_float(), (is_tiny, zero, value));
        self.note(flushed, DENORMAL)
    }
}
