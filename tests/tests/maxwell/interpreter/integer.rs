//! Integers and bits.

use std::cmp::Ordering;

use super::text::{Line, Operand, Place};
use super::{Flags, Thread, first_bit, holds, logic, saturated, wrapped};

pub const NAMES: &str = "IADD IADD3 ISCADD LEA IMUL IMAD IMADSP XMAD IMNMX ICMP ISET ISETP I2I \
                         LOP LOP3 SHL SHR SHF BFE BFI FLO POPC PRMT";

impl Thread<'_> {
    /// Adds terms, each of which is inverted if it is negated. `carry` comes in unless the line has `.X`.
    fn add(&self, line: &Line, terms: &[(u32, bool)], carry: usize) -> (u32, Flags) {
        let carry = if line.has("X") { self.flags.carry.into() } else { carry as i128 + i128::from(line.has("PO")) };
        let terms = || terms.iter().map(|&(word, negated)| if negated { !word } else { word });
        let [unsigned, signed] = ["U32", "S32"].map(|ty| terms().map(|term| wrapped(term, ty)).sum::<i128>() + carry);
        let flags = Flags {
            zero: unsigned as u32 == 0 && (self.flags.zero || !line.has("X")),
            sign: unsigned >> 31 & 1 != 0,
            carry: unsigned >> 32 & 1 != 0,
            overflow: signed != wrapped(signed, "S32"),
        };
        (if line.has("SAT") { saturated(signed, "S32") } else { signed } as u32, flags)
    }

    fn write_sum(&mut self, line: &Line, to: Operand, terms: &[(u32, bool)]) {
        let (sum, flags) = self.add(line, terms, terms.iter().filter(|term| term.1).count());
        self.write_with(to, sum.into(), false, flags);
    }

    /// Adds a word to the low half of a 64-bit number, or with `.HI` to its high half.
    fn write_half_of_sum(&mut self, line: &Line, to: Operand, (long, negated): (u64, bool), other: (u32, bool)) {
        let half = if line.has("HI") { long >> 32 } else { long } as u32;
        let carries = negated && (!line.has("HI") || long as u32 == 0) || other.1;
        let (sum, flags) = self.add(line, &[(half, negated), other], carries.into());
        self.write_with(to, sum.into(), false, flags);
    }

    pub(super) fn integer(&mut self, line: &Line) {
        // Some have a predicate as a result before the usual one.
        let has_extra = line.name.starts_with('L') && matches!(line.operands[0].place, Place::Predicate(_));
        let (extra, operands) = line.operands.split_at(has_extra.into());
        let operands = &operands[usize::from(line.name == "ISETP")..];
        let [to, a, b, c, d] = std::array::from_fn(|index| operands.get(index).copied().unwrap_or_default());
        let [x, y, z, w] =
            [a, b, c, d].map(|it| if matches!(it.place, Place::Predicate(_)) { 0 } else { self.word(it) });
        let (types, ty) = (line.types(), if line.has("U32") { "U32" } else { "S32" });
        let order = wrapped(x, ty).cmp(&wrapped(y, ty));
        match line.name {
            "IADD" | "ISCADD" => self.write_sum(line, to, &[(x << z, a.negated), (y, b.negated)]),
            "IADD3" => self.add_three(line),
            "LEA" => {
                let (index, shift) =
                    if line.has("HI") { (u64::from(z) << 32 | u64::from(x), w) } else { (x.into(), z) };
                // The window of shared memory is at 0 here, and no sum before a high word has reached it.
                let low = self.add(line, &[(x << z.min(31), a.negated), (y, false)], a.negated.into()).0;
                let is_outside = line.has("HI") || low >> 24 != 0;
                extra.iter().for_each(|&predicate| self.write_predicate(predicate, is_outside));
                self.write_half_of_sum(line, to, (index << shift, a.negated), (y, false));
            }
            "IMUL" | "IMAD" => {
                let product = wrapped(x, types.first().unwrap_or(&"S32")) * wrapped(y, types.get(1).unwrap_or(&"S32"));
                self.write_half_of_sum(line, to, (product as u64, a.negated), (z, c.negated));
            }
            "IMADSP" => {
                let [x, y, z] =
                    [(x, types[0]), (y, types[1]), (z, types[2])].map(|(it, ty)| wrapped(it >> first_bit(ty), ty));
                self.write_sum(line, to, &[((x * y) as u32, false), (z as u32, false)]);
            }
            "XMAD" => self.multiply_halves(line),
            "IMNMX" => {
                let (decided, was_less) = (!self.flags.zero && !line.one_of("XLO XMED").is_empty(), self.flags.sign);
                let (tied, less) = if decided { (false, was_less) } else { (order.is_eq(), order.is_lt()) };
                let result = if less == self.truth(c) { x } else { y };
                let is_long = !line.one_of("XLO XMED XHI").is_empty();
                let flags =
                    if is_long { Flags { zero: tied, sign: less, ..Flags::default() } } else { Flags::of(result) };
                self.write_with(to, result.into(), false, flags);
            }
            "ICMP" => self.write(to, if holds(line, Some(wrapped(z, ty).cmp(&0))) { x } else { y }),
            "ISET" | "ISETP" if line.has("X") => {
                // Flags that no subtraction gives can say both less and equal.
                let low = [(!self.flags.carry, Ordering::Less), (self.flags.zero, Ordering::Equal)];
                let orders: Vec<_> = low.iter().filter(|it| it.0).map(|it| order.then(it.1)).collect();
                let mut outcomes = orders.iter().map(|&order| holds(line, Some(order)));
                let if_greater = holds(line, Some(Ordering::Greater));
                let outcome = match order {
                    Ordering::Equal => outcomes.find(|&it| it != if_greater).unwrap_or(if_greater),
                    _ => holds(line, Some(order)),
                };
                self.set(line, outcome);
            }
            "ISET" | "ISETP" => self.set(line, holds(line, Some(order))),
            "I2I" => {
                let number = self.converted_integer(a, types[1]);
                self.write(
                    to,
                    if line.has("SAT") { saturated(number, types[0]) } else { wrapped(number, types[0]) } as u32,
                );
            }
            "LOP" | "LOP3" => {
                let bit = |at: u32| w >> ((x >> at & 1) << 2 | (y >> at & 1) << 1 | z >> at & 1) & 1;
                let result =
                    if line.has("LUT") { (0..32).map(|at| bit(at) << at).sum() } else { logic(line.suffixes[0], x, y) };
                let flags = Flags { zero: result == 0 && (self.flags.zero || !line.has("X")), ..Flags::of(result) };
                let outcome = line.has("T") || line.has(if flags.zero { "Z" } else { "NZ" });
                extra.iter().for_each(|&predicate| self.write_predicate(predicate, outcome));
                self.write_with(to, result.into(), false, flags);
            }
            _ => self.write(to, bits(line, [x, y, z])),
        }
    }

    pub(super) fn converted_integer(&self, from: Operand, ty: &str) -> i128 {
        let number = wrapped(
            if ty.ends_with("64") { self.long(from) } else { (self.word(from) >> first_bit(from.part)).into() },
            ty,
        );
        let number = if from.absolute { number.abs() } else { number };
        if from.negated { -number } else { number }
    }

    fn add_three(&mut self, line: &Line) {
        let [a, b, c] = [1, 2, 3].map(|index| {
            let operand = line.operands[index];
            let word = match (operand.place, self.word(operand)) {
                (Place::Text(_), word) => wrapped(word, "S20") as u32,
                (_, word) if operand.part.is_empty() => word,
                (_, word) => word >> first_bit(operand.part) & 0xffff,
            };
            (word, operand.negated)
        });
        let sum: u64 =
            [a, b].iter().map(|&(word, negated)| u64::from(if negated { word.wrapping_neg() } else { word })).sum();
        let terms = match line.one_of("RS LS") {
            "RS" => vec![((sum >> 16) as u32, false), c],
            "LS" => vec![((sum << 16) as u32, false), c],
            _ => vec![a, b, c],
        };
        self.write_sum(line, line.operands[0], &terms);
    }

    fn multiply_halves(&mut self, line: &Line) {
        let [to, a, b, c] = line.operands[..] else { panic!() };
        let y = if matches!(b.place, Place::Text(_)) { self.word(b) & 0xffff } else { self.word(b) };
        let (x, z, types) = (self.word(a), self.word(c), line.types());
        let [first, second] = [(0, x, a), (1, y, b)]
            .map(|(index, word, operand)| wrapped(word >> first_bit(operand.part), types.get(index).unwrap_or(&"U16")));
        let addend = match line.one_of("CLO CHI CSFU CBCC") {
            "CLO" => z & 0xffff,
            "CHI" => z >> 16,
            "CBCC" => z.wrapping_add(y << 16),
            "CSFU" => {
                z.wrapping_sub((u32::from(first < 0 && y as u16 != 0) + u32::from(second < 0 && x as u16 != 0)) << 16)
            }
            _ => z,
        };
        let product = (first * second) << if line.has("PSL") { 16 } else { 0 };
        let (sum, flags) = self.add(line, &[(product as u32, false), (addend, false)], 0);
        self.write_with(to, if line.has("MRG") { sum & 0xffff | y << 16 } else { sum }.into(), false, flags);
    }
}

fn bits(line: &Line, [x, y, z]: [u32; 3]) -> u32 {
    let x = if line.has("BREV") { x.reverse_bits() } else { x };
    let number = wrapped(x, if line.has("U32") { "U32" } else { "S32" });
    let limit = if line.types().is_empty() || line.name != "SHF" { 32 } else { 64 };
    let count = if line.has("W") { y % limit } else { y.min(limit) };
    let (position, length) = (y & 0xff, y >> 8 & 0xff);
    match line.name {
        "SHL" => (number << count) as u32,
        "SHR" => (number >> count) as u32,
        "SHF" => {
            let both = wrapped(u64::from(z) << 32 | u64::from(x), if line.has("S64") { "S64" } else { "U64" });
            let shifted = if line.has("L") { both << count } else { both >> count };
            (if line.has("L") || line.has("HI") { shifted >> 32 } else { shifted }) as u32
        }
        "BFE" if length == 0 => 0,
        "BFE" => {
            let ty = format!("{}{}", if line.has("U32") { 'U' } else { 'S' }, length.min(64));
            wrapped(number >> position.min(64), &ty) as u32
        }
        "BFI" => {
            let mask = (!u32::MAX.unbounded_shl(length)).unbounded_shl(position);
            z & !mask | x.unbounded_shl(position) & mask
        }
        "FLO" => match (if number < 0 { !x } else { x }).checked_ilog2() {
            Some(bit) if line.has("SH") => 31 - bit,
            bit => bit.unwrap_or(u32::MAX),
        },
        "POPC" => x.count_ones(),
        "PRMT" => u32::from_le_bytes([0, 1, 2, 3].map(|place| {
            let choice = match line.suffixes.first().copied() {
                None => y >> (4 * place),
                Some("F4E") => y % 4 + place,
                Some("B4E") => (y % 4 + 8 - place) % 8,
                Some("RC8") => y % 4,
                Some("ECL") => place.max(y % 4),
                Some("ECR") => place.min(y % 4),
                Some(_) => y % 2 * 2 + place % 2,
            };
            let byte = (u64::from(z) << 32 | u64::from(x)).to_le_bytes()[choice as usize % 8];
            if choice & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
        })),
        name => panic!("{name} is unknown"),
    }
}
