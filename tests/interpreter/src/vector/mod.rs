//! The vector ALU: operand fields, modifiers, and the loop over lanes. The submodules give each lane's result.

mod convert;
mod divide;
mod integer;
mod real;

use std::cmp::Ordering;

use crate::decode::{Encoding, Instruction, LITERAL};
use crate::float::{DOUBLE, Float, Rounding};
use crate::wave::{EXEC, M0, VCC, Wave};
use crate::{ones, signed};

/// The operand number of v0.
const V0: u32 = 256;

/// What an instruction computes in one lane.
type Operation = fn(&Lane<'_>) -> Value;

enum Value {
    /// So many dwords, which no output modifier touches.
    Bits(u32, u128),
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

/// The fields of any of the four encodings, as VOP3 would hold them.
#[derive(Default)]
struct Operands {
    sources: [u32; 3],
    literal: u32,
    destination: u32,
    mask_destination: u32,
    abs: u32,
    neg: u32,
    omod: u32,
    clamp: bool,
}

impl Operands {
    fn of(instruction: &Instruction) -> Self {
        let field = |first, count| instruction.field(first, count);
        let (stem, _) = instruction.stem_and_type();
        let mut operands = if instruction.encoding == Encoding::Vop3 {
            let has_carry = matches!(instruction.operation(), "add_i32" | "sub_i32" | "subrev_i32")
                || matches!(stem, "addc" | "subb" | "subbrev" | "div_scale" | "mad_u64" | "mad_i64");
            Self {
                sources: [field(32, 9), field(41, 9), field(50, 9)],
                literal: 0,
                destination: field(0, 8),
                mask_destination: if has_carry { field(8, 7) } else { field(0, 8) },
                abs: if has_carry { 0 } else { field(8, 3) },
                neg: field(61, 3),
                omod: field(59, 2),
                clamp: !has_carry && instruction.flag(11),
            }
        } else {
            Self {
                sources: [field(0, 9), V0 + field(9, 8), VCC],
                literal: instruction.literal(),
                destination: field(17, 8),
                mask_destination: VCC,
                ..Self::default()
            }
        };
        let [a, b, _] = operands.sources;
        match stem {
            "mac" | "mac_legacy" | "cvt_pkaccum_u8" => operands.sources[2] = V0 + operands.destination,
            "madmk" => operands.sources = [a, LITERAL, b],
            "madak" => operands.sources = [a, b, LITERAL],
            "readlane" | "writelane" => operands.sources[1] = b % V0,
            _ => {}
        }
        operands
    }
}

/// One lane's view of an instruction.
struct Lane<'a> {
    wave: &'a Wave,
    operands: &'a Operands,
    index: usize,
    /// The format that the mnemonic ends in.
    float: Float,
}

impl Lane<'_> {
    /// A source of 32 or 64 bits, after `abs` and `neg`.
    fn source(&self, source: usize, width: u32) -> u64 {
        let Operands { sources, literal, abs, neg, .. } = *self.operands;
        let value = match sources[source].checked_sub(V0) {
            Some(register) => self.wave.vgprs(register, self.index, width / 32) as u64,
            None => self.wave.scalar_source(sources[source], width, literal),
        };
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
    let float = Float::of_width(if kind.ends_with("64") { 64 } else { 32 });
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
            for index in wave.active_lanes() {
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
            let operation = integer::operation(name).or(convert::operation(name)).or_else(of_floats)?;
            each_lane(wave, operands, float, operation);
        }
    }
    Some(())
}

fn each_lane(wave: &mut Wave, operands: &Operands, float: Float, operation: Operation) {
    let mut mask = None;
    // Idle lanes compute too, for only a result tells whether there is a mask to write when EXEC is zero.
    for index in 0..64 {
        let active = wave.exec() >> index & 1 != 0;
        let lane = Lane { wave, operands, index, float };
        let mut value = operation(&lane);
        let (dwords, bits) = loop {
            match value {
                Value::Bits(dwords, bits) => break (dwords, bits),
                Value::Real(float, bits) => break (float.width() / 32, lane.finish(float, bits).into()),
                Value::Flagged(inner, flag) => {
                    *mask.get_or_insert(0) |= u64::from(flag && active) << index;
                    value = *inner;
                }
            }
        };
        if active {
            wave.set_vgprs(operands.destination, index, dwords, bits);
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
        let own_width = if lane.operands.sources[source] == LITERAL { 32 } else { width };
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
