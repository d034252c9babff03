//! The vector ALU: operand fields, modifiers, and the loop over lanes. The submodules give each lane's result.

mod convert;
mod divide;
mod integer;
mod operands;
mod pro;
mod real;

use std::cmp::Ordering;

use self::operands::{Operands, Part};
use crate::decode::{Encoding, Instruction, LITERAL};
use crate::float::{DOUBLE, Float, HALF, Rounding};
use crate::wave::{EXEC, M0, Wave, inline_float};
use crate::{ones, signed};

/// The operand number of v0.
const V0: u32 = 256;

/// What an instruction computes in one lane.
type Operation = fn(&Lane<'_>) -> Value;

enum Value {
    /// So many dwords, which no output modifier touches.
    Bits(u32, u128),
    /// A 16-bit integer.
    Short(u16),
    /// The bits of a rounded float, before the denormal mode and the output modifiers.
    Real(Float, u64),
    /// A value, and this lane's bit of the scalar destination.
    Flagged(Box<Value>, bool),
}

impl From<u32> for Value {
    fn from(bits: u32) -> Self {
        Self::Bits(1, bits.into())
    }
}

impl From<u64> for Value {
    fn from(bits: u64) -> Self {
        Self::Bits(2, bits.into())
    }
}

impl Value {
    fn flagged(self, flag: bool) -> Self {
        Self::Flagged(Box::new(self), flag)
    }
}

/// One lane's view of an instruction.
struct Lane<'a> {
    wave: &'a Wave,
    operands: &'a Operands,
    index: usize,
    /// The format that the mnemonic ends in. Its width is that of integers too.
    float: Float,
}

impl Lane<'_> {
    /// A source of 16, 32 or 64 bits, after `abs` and `neg`.
    fn source(&self, source: usize, width: u32) -> u64 {
        let Operands { sources, literal, abs, neg, parts, inline_halves, dpp, .. } = *self.operands;
        let lane = match dpp {
            Some(dpp) if source == 0 => dpp.source_lane(self.wave, self.index),
            _ => Some(self.index),
        };
        let whole = match sources[source] {
            register @ V0.. => lane.map_or(0, |lane| self.wave.vgprs(register - V0, lane, width.div_ceil(32)) as u64),
            operand @ 240..=248 if inline_halves && width == 16 => inline_float(operand, HALF),
            operand => self.wave.scalar_source(operand, width.max(32), literal),
        };
        let value = parts[source].map_or(whole, |part| part.of(whole)) & ones(width);
        let sign = |modifier: u32| u64::from(modifier >> source & 1) << (width - 1);
        value & !sign(abs) ^ sign(neg)
    }

    fn u(&self, source: usize) -> u32 {
        self.source(source, 32) as u32
    }

    fn i(&self, source: usize) -> i32 {
        self.u(source) as i32
    }

    /// This lane's bit of the mask in the third source.
    fn mask_bit(&self) -> bool {
        self.wave.scalar_source(self.operands.sources[2], 64, 0) >> self.index & 1 != 0
    }

    /// A float source's bits, whatever the denormal mode. A literal is the high half of a double.
    fn float_bits(&self, source: usize) -> u64 {
        let bits = self.source(source, self.float.width());
        if self.float == DOUBLE && self.operands.sources[source] == LITERAL { bits << 32 } else { bits }
    }

    /// A float source, under the denormal mode.
    fn f(&self, source: usize) -> f64 {
        if self.wave.mode.keeps_input_denormals(self.float) {
            self.float.value(self.float_bits(source))
        } else {
            self.flushed(source)
        }
    }

    /// A 16-bit integer source.
    fn short(&self, source: usize, is_signed: bool) -> i64 {
        let bits = self.source(source, 16);
        if is_signed { signed(bits, 16) } else { bits as i64 }
    }

    /// A float source of an instruction that knows no denormals.
    fn flushed(&self, source: usize) -> f64 {
        self.float.value(self.float.flush(self.float_bits(source)))
    }

    fn rounding(&self) -> Rounding {
        self.wave.mode.rounding(self.float)
    }

    fn rounded_to(&self, float: Float, value: f64) -> Value {
        Value::Real(float, float.round(value, self.wave.mode.rounding(float)))
    }

    fn rounded(&self, value: f64) -> Value {
        self.rounded_to(self.float, value)
    }

    /// `(a * b + c) * 2^scale`, rounded once.
    fn fused(&self, terms: [f64; 3], scale: i32) -> Value {
        Value::Real(self.float, self.float.fused(terms, scale, self.rounding()))
    }

    fn result(&self, value: Value) -> Written {
        let (width, bits) = match value {
            Value::Bits(dwords, bits) => (32 * dwords, bits),
            Value::Short(bits) => (16, bits.into()),
            Value::Real(float, bits) => (float.width(), self.finish(float, bits).into()),
            Value::Flagged(inner, flag) => return Written { flag: Some(flag), ..self.result(*inner) },
        };
        Written { width, bits, flag: None }
    }

    /// Applies the denormal mode, `omod` and `clamp`, in this order. `omod` makes -0 into +0.
    fn finish(&self, float: Float, mut bits: u64) -> u64 {
        let mode = self.wave.mode;
        if !mode.keeps_output_denormals(float) {
            bits = float.flush(bits);
            if self.operands.omod != 0 && !mode.is_ieee() {
                let scale = [0, 1, 2, -1][self.operands.omod as usize];
                bits = float.flush(float.fused([float.value(bits), 1.0, -0.0], scale, mode.rounding(float)));
                bits = if bits == float.sign_bit() { 0 } else { bits };
            }
        }
        self.clamp(float, bits)
    }

    fn clamp(&self, float: Float, bits: u64) -> u64 {
        let value = float.value(bits);
        if !self.operands.clamp || value.is_nan() && !self.wave.mode.clamps_nan_to_zero() {
            return bits;
        }
        float.round(if value > 0.0 { value.min(1.0) } else { 0.0 }, Rounding::Nearest)
    }
}

pub(crate) fn execute(wave: &mut Wave, instruction: &Instruction) -> Option<()> {
    let mut operands = Operands::of(instruction);
    let (stem, kind) = instruction.stem_and_type();
    if instruction.encoding == Encoding::Vop3p {
        return pro::execute_packed(wave, instruction, operands);
    }
    let float = Float::of_width(kind.get(1..).and_then(|width| width.parse().ok()).unwrap_or(32));
    if stem.starts_with("movrels") {
        operands.sources[0] = operands.sources[0].wrapping_add(wave.sgpr(M0));
    }
    if matches!(stem, "movreld" | "movrelsd") {
        operands.destination = operands.destination.wrapping_add(wave.sgpr(M0));
    }
    let operands = &operands;
    let read = |source, index| Lane { wave, operands, index, float }.u(source);
    match stem {
        "nop" | "clrexcp" => {}
        "readfirstlane" => {
            let value = read(0, wave.active_lanes().next().unwrap_or(0));
            wave.set_sgprs(operands.destination, 32, value.into());
        }
        "readlane" => wave.set_sgprs(operands.destination, 32, read(0, read(1, 0) as usize % 64).into()),
        "writelane" => wave.set_vgprs(operands.destination, read(1, 0) as usize % 64, 1, read(0, 0).into()),
        _ if stem.starts_with("cmp") => {
            let (family, test) = stem.split_once('_')?;
            let mut mask = 0;
            for index in (0..64).filter(|&index| operands.writes(wave, index)) {
                mask |= u64::from(compare(&Lane { wave, operands, index, float }, test, kind)?) << index;
            }
            wave.set_sgprs(operands.mask_destination, 64, mask);
            if family.ends_with('x') {
                wave.set_sgprs(EXEC, 64, mask);
            }
        }
        _ => {
            let name = instruction.operation();
            let of_floats = || real::operation(stem).or(divide::operation(stem)).filter(|_| kind.starts_with('f'));
            let operation = integer::operation(name).or(convert::operation(name)).or(pro::operation(name));
            let operation = operation.or_else(of_floats)?;
            each_lane(wave, operands, |wave, index| {
                let lane = Lane { wave, operands, index, float };
                lane.result(operation(&lane))
            });
        }
    }
    Some(())
}

/// One lane's results, as they go to the registers.
struct Written {
    width: u32,
    bits: u128,
    flag: Option<bool>,
}

/// Every lane reads before any writes, as DPP needs. Idle lanes compute too, for only a result tells whether there
/// is a mask to write when EXEC is zero.
fn each_lane(wave: &mut Wave, operands: &Operands, compute: impl Fn(&Wave, usize) -> Written) {
    let results: Vec<_> = (0..64).map(|index| (operands.writes(wave, index), compute(wave, index))).collect();
    let mut mask = None;
    for (index, (writes, Written { width, bits, flag })) in results.into_iter().enumerate() {
        if let Some(flag) = flag {
            *mask.get_or_insert(0) |= u64::from(flag && writes) << index;
        }
        let part = operands.result.or((width == 16).then_some(Part::half(0)));
        let bits = part.map_or(bits, |part| part.placed(bits as u64, wave.vgpr(operands.destination, index)).into());
        if writes {
            wave.set_vgprs(operands.destination, index, width.div_ceil(32), bits);
        }
    }
    if let Some(mask) = mask {
        wave.set_sgprs(operands.mask_destination, 64, mask);
    }
}

fn compare(lane: &Lane<'_>, test: &str, kind: &str) -> Option<bool> {
    if test == "class" {
        return Some(lane.u(1) >> class(lane.float, lane.float_bits(0)) & 1 != 0);
    }
    let width = lane.float.width();
    let integer = |source| {
        let own_width = if lane.operands.sources[source] == LITERAL { width.min(32) } else { width };
        signed(lane.source(source, width), own_width)
    };
    let order = match &kind[..1] {
        "f" => lane.f(0).partial_cmp(&lane.f(1)),
        "i" => Some(integer(0).cmp(&integer(1))),
        _ => Some(lane.source(0, width).cmp(&lane.source(1, width))),
    };
    let holds = |test| {
        let accepts: fn(Ordering) -> bool = match test {
            "f" => |_| false,
            "o" => |_| true,
            "lt" => Ordering::is_lt,
            "eq" => Ordering::is_eq,
            "le" => Ordering::is_le,
            "gt" => Ordering::is_gt,
            "lg" | "ne" => Ordering::is_ne,
            "ge" => Ordering::is_ge,
            _ => return None,
        };
        Some(order.is_some_and(accepts))
    };
    match test {
        "t" | "tru" => Some(true),
        "u" => Some(order.is_none()),
        _ => holds(test).or_else(|| Some(!holds(test.strip_prefix('n')?)?)),
    }
}

/// The bit of `v_cmp_class`'s mask that stands for a float.
fn class(float: Float, bits: u64) -> u32 {
    let magnitude = float.value(bits & ones(float.width() - 1));
    if magnitude.is_nan() {
        return u32::from(!float.is_signalling(bits));
    }
    let steps = [magnitude > 0.0, magnitude >= float.smallest_normal(), magnitude.is_infinite()];
    let distance_from_zero: u32 = steps.into_iter().map(u32::from).sum();
    if bits & float.sign_bit() == 0 { 6 + distance_from_zero } else { 5 - distance_from_zero }
}
