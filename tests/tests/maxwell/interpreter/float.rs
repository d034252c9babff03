//! Halves, singles and doubles, and the conversions that involve them.

use super::real::{DOUBLE, Format, HALF, Real, Rounding, SINGLE};
use super::text::{Line, Operand, Place};
use super::{Flags, Thread, first_bit, holds, range, saturated, wrapped};

pub const NAMES: &str = "FADD FMUL FFMA FMNMX FCMP FSET FSETP RRO MUFU DADD DMUL DFMA DMNMX DSET DSETP \
                         HADD2 HMUL2 HFMA2 HSET2 HSETP2 F2F F2I I2F";

pub fn format(ty: &str) -> Format {
    match ty {
        "F16" => HALF,
        "F32" => SINGLE,
        _ => DOUBLE,
    }
}

fn rounding(line: &Line) -> Rounding {
    match line.one_of("RM FLOOR RP CEIL RZ TRUNC") {
        "RM" | "FLOOR" => Rounding::Down,
        "RP" | "CEIL" => Rounding::Up,
        "RZ" | "TRUNC" => Rounding::TowardZero,
        _ => Rounding::Nearest,
    }
}

fn flushes(line: &Line) -> bool {
    let is_ignored = line.name.starts_with("F2") && (line.types()[1] != "F32" || line.types()[0].ends_with("64"));
    (line.has("FTZ") || line.has("FMZ") || line.name == "MUFU") && !is_ignored
}

fn modified(line: &Line, operand: Operand, format: Format, bits: u64) -> Real {
    let mut real = Real::new(format, if flushes(line) { format.flush(bits) } else { bits });
    real.negative = (real.negative && !operand.absolute) != operand.negated;
    real
}

/// Rounds and flushes.
fn rounded(line: &Line, format: Format, real: Real) -> u64 {
    let bits = real.round(format, rounding(line));
    // Whether it is too small is decided with all the digits that a normal number has.
    let is_tiny = real.times(Real::of_integer(2)).round(format, rounding(line)) & format.infinity() < 2 << format.1;
    if is_tiny && flushes(line) && !line.name.starts_with("F2") { bits & format.sign() } else { bits }
}

/// Rounds, flushes and saturates.
fn finished(line: &Line, format: Format, real: Real) -> u64 {
    let bits = rounded(line, format, real);
    match Real::new(format, bits).to_f64() {
        _ if !line.has("SAT") => bits,
        number if number > 0.0 => Real::of(number.min(1.0)).round(format, Rounding::Nearest),
        _ => 0,
    }
}

fn whole(line: &Line, real: Real) -> f64 {
    match rounding(line) {
        Rounding::Nearest => real.to_f64().round_ties_even(),
        Rounding::Down => real.to_f64().floor(),
        Rounding::Up => real.to_f64().ceil(),
        Rounding::TowardZero => real.to_f64().trunc(),
    }
}

/// A sum, product or multiply-add, not yet rounded.
fn arithmetic(line: &Line, sources: &[Real]) -> Real {
    let (x, y) = (sources[0], sources[1]);
    if line.name.contains("ADD") {
        return x.plus(y, rounding(line));
    }
    let product = if line.has("FMZ") && (x.is_zero() || y.is_zero()) { Real::of(0.0) } else { x.times(y) };
    sources.get(2).map_or(product, |&addend| product.plus(addend, rounding(line)))
}

impl Thread<'_> {
    fn float_bits(&self, operand: Operand, format: Format) -> u64 {
        match operand.place {
            Place::Text(number) => {
                let number = number.replace("QNAN", "NAN").replace("SNAN", "NAN").parse().unwrap();
                Real::of(number).round(format, Rounding::Nearest)
            }
            _ if format == DOUBLE => self.long(operand),
            _ if format == HALF => u64::from(self.word(operand) >> first_bit(operand.part) & 0xffff),
            _ => self.word(operand).into(),
        }
    }

    fn real(&self, line: &Line, operand: Operand, format: Format) -> Real {
        modified(line, operand, format, self.float_bits(operand, format))
    }

    fn write_real(&mut self, line: &Line, format: Format, real: Real) {
        let bits = finished(line, format, real);
        let number = Real::new(format, bits).to_f64();
        let flags =
            Flags { zero: number == 0.0 || number.is_nan(), sign: number < 0.0 || number.is_nan(), ..Flags::default() };
        self.write_with(line.operands[0], bits, format == DOUBLE, flags);
    }

    pub(super) fn float(&mut self, line: &Line) {
        let (to, from, types) = (line.operands[0], line.operands[1], line.types());
        match line.name {
            "I2F" => self.write_real(line, format(types[0]), Real::of_integer(self.converted_integer(from, types[1]))),
            "F2F" => {
                let real = self.real(line, from, format(types[1]));
                let is_integral = !line.one_of("ROUND FLOOR CEIL TRUNC").is_empty();
                self.write_real(line, format(types[0]), if is_integral { Real::of(whole(line, real)) } else { real });
            }
            "F2I" => {
                let (number, ty) = (whole(line, self.real(line, from, format(types[1]))), types[0]);
                let (least, most) = range(ty);
                let gives_top_bit = number.is_nan() && types.iter().any(|ty| ty.ends_with("64"));
                let result =
                    if gives_top_bit { wrapped((most - least + 1) / 2, ty) } else { saturated(number as i128, ty) };
                let is_long = ty.ends_with("64");
                let flags = Flags { zero: result == 0, ..Flags::of((result >> if is_long { 32 } else { 0 }) as u32) };
                self.write_with(to, result as u64, is_long, flags);
            }
            "MUFU" => self.special_function(line),
            name if name.starts_with('H') => self.halves(line),
            _ => self.single_or_double(line),
        }
    }

    fn single_or_double(&mut self, line: &Line) {
        let format = if line.name.starts_with('D') { DOUBLE } else { SINGLE };
        let operands = line.operands[1..].iter().filter(|it| !matches!(it.place, Place::Predicate(_)));
        let mut sources: Vec<_> = operands.map(|&operand| self.real(line, operand, format)).collect();
        let result = match &line.name[1..] {
            "RO" => sources[0],
            "SET" | "SETP" => return self.set(line, holds(line, sources[0].compare(sources[1]))),
            "CMP" => {
                let chosen = line.operands[if holds(line, sources[2].compare(Real::of(0.0))) { 1 } else { 2 }];
                return self.write(line.operands[0], self.float_bits(chosen, format) as u32);
            }
            "MNMX" => {
                let [x, y] = [sources[0], sources[1]].map(Real::to_f64);
                let first_wins = y.is_nan() || !x.is_nan() && x.total_cmp(&y).is_lt() == self.truth(line.operands[3]);
                Real::of(if first_wins { x } else { y })
            }
            _ => {
                if let [way, size] = line.one_of("D2 D4 D8 M2 M4 M8").as_bytes() {
                    let factor = f64::from(size - b'0').powi(if *way == b'D' { -1 } else { 1 });
                    let scaled = rounded(line, format, sources[0].times(Real::of(factor)));
                    sources[0] = Real::new(format, scaled);
                }
                arithmetic(line, &sources)
            }
        };
        self.write_real(line, format, result);
    }

    fn special_function(&mut self, line: &Line) {
        let (to, from) = (line.operands[0], line.operands[1]);
        let is_double = line.suffixes[0].ends_with("64H");
        let (format, shift) = if is_double { (DOUBLE, 32) } else { (SINGLE, 0) };
        let x = modified(line, from, format, u64::from(self.word(from)) << shift).to_f64();
        let result = match &line.suffixes[0][..3] {
            "COS" => x.cos(),
            "SIN" => x.sin(),
            "EX2" => x.exp2(),
            "LG2" => x.log2(),
            "RCP" => x.recip(),
            "RSQ" => x.sqrt().recip(),
            _ => x.sqrt(),
        };
        self.write(to, (finished(line, format, Real::of(result)) >> shift) as u32);
    }

    /// The sources of the low (0) or high (1) element. An immediate is written as two operands, the high one first.
    fn elements(&self, line: &Line, element: usize) -> Vec<Real> {
        let mut numbers = 0;
        let element_of = |&operand: &Operand| {
            let bits = match (operand.place, operand.part) {
                (Place::Predicate(_), _) => return None,
                (Place::Text(_), _) => {
                    numbers += 1;
                    (numbers == 2 - element).then(|| self.float_bits(operand, HALF))?
                }
                (Place::Constant(..), _) | (_, "F32") => {
                    Real::new(SINGLE, self.word(operand).into()).round(HALF, Rounding::TowardZero)
                }
                (_, "") => u64::from(self.word(operand) >> (16 * element) & 0xffff),
                _ => self.float_bits(operand, HALF),
            };
            Some(modified(line, operand, HALF, bits))
        };
        line.operands[1..].iter().filter_map(element_of).collect()
    }

    fn halves(&mut self, line: &Line) {
        let (to, sources) = (line.operands[0], [0, 1].map(|element| self.elements(line, element)));
        if line.name.starts_with("HSET") {
            let [low, high] = sources.map(|it| holds(line, it[0].compare(it[1])));
            let truth =
                |outcome| u32::from(self.combined(line, outcome)) * if line.has("BF") { 0x3c00 } else { 0xffff };
            return match line.name {
                "HSET2" => self.write(to, truth(high) << 16 | truth(low)),
                _ if line.has("H_AND") => self.set_both(line, [low && high, !(low && high)]),
                _ => self.set_both(line, [low, high]),
            };
        }
        let [low, high] = sources.map(|it| finished(line, HALF, arithmetic(line, &it)) as u32);
        let result = match line.one_of("F32 MRG_H0 MRG_H1") {
            "F32" => Real::new(HALF, low.into()).round(SINGLE, Rounding::Nearest) as u32,
            "MRG_H0" => self.word(to) & !0xffff | low,
            "MRG_H1" => self.word(to) & 0xffff | high << 16,
            _ => high << 16 | low,
        };
        self.write(to, result);
    }
}
