//! A plain interpreter for Maxwell's arithmetic, one thread at a time.
//!
//! It shares no code with the translator, and knows no encodings either: it runs the text that nvdisasm gives. Integers
//! are computed in 128 bits and floats exactly.

mod float;
mod integer;
pub mod real;
pub mod text;
mod video;

use std::cmp::Ordering;

use text::{Line, Operand, Place};

#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub zero: bool,
    pub sign: bool,
    pub carry: bool,
    pub overflow: bool,
}

impl Flags {
    pub fn from_bits(bits: u32) -> Self {
        let [zero, sign, carry, overflow] = [1, 2, 4, 8].map(|bit| bits & bit != 0);
        Self { zero, sign, carry, overflow }
    }

    pub fn bits(self) -> u32 {
        [self.overflow, self.carry, self.sign, self.zero].iter().fold(0, |bits, &flag| bits << 1 | u32::from(flag))
    }

    fn of(word: u32) -> Self {
        Self { zero: word == 0, sign: word >> 31 != 0, ..Self::default() }
    }

    fn pass(self, test: &str) -> bool {
        let Self { zero, sign, carry, overflow } = self;
        match test {
            "F" | "CSM_TA" | "CSM_TR" | "FCSM_TA" | "FCSM_TR" => false,
            "T" | "CSM_MX" | "FCSM_MX" => true,
            "LT" => (sign && !zero) != overflow,
            "EQ" => !sign && zero,
            "LE" => sign != (zero || overflow),
            "GT" => sign == overflow && !zero,
            "NE" => !zero,
            "GE" => sign == overflow,
            "NUM" => !sign || !zero,
            "NAN" => sign && zero,
            "LTU" => sign != overflow,
            "EQU" => zero,
            "LEU" => sign != overflow || zero,
            "GTU" => sign == (zero || overflow),
            "NEU" => sign || !zero,
            "GEU" => (!sign || zero) != overflow,
            "OFF" | "OFT" => overflow == (test == "OFT"),
            "SFF" | "SFT" => sign == (test == "SFT"),
            "LO" => !carry,
            "LS" => !carry || zero,
            "HI" => carry && !zero,
            "HS" => carry,
            "RLE" => sign || zero,
            "RGT" => !sign && !zero,
            _ => panic!("no test is called {test}"),
        }
    }
}

pub struct Thread<'a> {
    pub lane: usize,
    pub registers: [u32; 256],
    /// A bit for each of `P0` to `P6`.
    pub predicates: u32,
    pub flags: Flags,
    /// The words of every constant bank.
    pub constants: &'a [u32],
}

const COMPARISONS: &str = "F LT EQ LE GT NE GE NUM NAN LTU EQU LEU GTU NEU GEU T";

/// Whether the line's comparison holds for two numbers in this order.
fn holds(line: &Line, order: Option<Ordering>) -> bool {
    // This is the comparison that `FCMP` does not write.
    let name = Some(line.one_of(COMPARISONS)).filter(|name| !name.is_empty()).unwrap_or("GT");
    let Some(order) = order else { return matches!(name, "T" | "NAN") || name.ends_with('U') };
    match name.trim_end_matches('U') {
        "LT" => order.is_lt(),
        "EQ" => order.is_eq(),
        "LE" => order.is_le(),
        "GT" => order.is_gt(),
        "NE" => order.is_ne(),
        "GE" => order.is_ge(),
        _ => matches!(name, "T" | "NUM"),
    }
}

fn logic(name: &str, a: u32, b: u32) -> u32 {
    match name {
        "AND" => a & b,
        "OR" => a | b,
        "XOR" => a ^ b,
        _ => b,
    }
}

impl Thread<'_> {
    /// Whether the line is one that [`Self::run`] knows.
    pub fn knows(text: &str) -> bool {
        let mnemonic = Line::parse(text.split(' ').find(|word| !word.starts_with('@')).unwrap()).name;
        [float::NAMES, integer::NAMES, video::NAMES, "MOV SEL PSET PSETP CSET CSETP P2R R2P"]
            .iter()
            .any(|names| names.split(' ').any(|name| name == mnemonic))
    }

    pub fn run(&mut self, line: &Line) {
        if !self.truth(line.guard) {
            return;
        }
        let operands = &line.operands[..];
        match (line.name, operands) {
            ("MOV", &[to, from, ref lanes @ ..]) => {
                if lanes.first().is_none_or(|&lanes| self.word(lanes) >> (self.lane % 4) & 1 != 0) {
                    self.write(to, self.word(from));
                }
            }
            ("SEL", &[to, a, b, which]) => self.write(to, self.word(if self.truth(which) { a } else { b })),
            ("PSET" | "PSETP", &[.., a, b, _]) => {
                let first = line.suffixes[usize::from(line.has("BF"))];
                self.set(line, logic(first, self.truth(a).into(), self.truth(b).into()) != 0);
            }
            ("CSET" | "CSETP", _) => self.set(line, self.flags.pass(line.suffixes[usize::from(line.has("BF"))])),
            ("P2R", &[to, what, base, mask]) => {
                let shift = 8 * line.one_of("B1 B2 B3").trim_start_matches('B').parse().unwrap_or(0);
                let mask = (self.word(mask) & 0xff) << shift;
                let bits = if what.place == Place::Text("CC") { self.flags.bits() } else { self.predicates };
                self.write(to, self.word(base) & !mask | bits << shift & mask);
            }
            ("R2P", &[what, from, ref mask @ ..]) => {
                let bits = self.word(from) >> first_bit(from.part);
                let mask = mask.first().map_or(0xffff, |&mask| self.word(mask));
                match what.place {
                    Place::Text("CC") => self.flags = Flags::from_bits(self.flags.bits() & !mask | bits & mask),
                    _ => self.predicates = (self.predicates & !mask | bits & mask) & 0x7f,
                }
            }
            (name, _) if name.starts_with('V') => self.video(line),
            (name, _) if float::NAMES.split(' ').any(|float| float == name) => self.float(line),
            _ => self.integer(line),
        }
    }

    fn truth(&self, operand: Operand) -> bool {
        let Place::Predicate(index) = operand.place else { panic!("{operand:?} is no predicate") };
        ((self.predicates | 0x80) >> index & 1 != 0) != operand.inverted
    }

    /// An operand's 32 bits, with no modifier but `~`.
    fn word(&self, operand: Operand) -> u32 {
        let word = match operand.place {
            Place::Register(255) | Place::Absent => 0,
            Place::Register(index) => self.registers[usize::from(index)],
            Place::Constant(_, offset) => self.constants[offset as usize / 4],
            Place::Text(number) => text::integer(number) as u32,
            Place::Predicate(_) => panic!("{operand:?} is no word"),
        };
        if operand.inverted { !word } else { word }
    }

    fn long(&self, operand: Operand) -> u64 {
        let next = match operand.place {
            Place::Register(index) => Place::Register(index.saturating_add(1)),
            Place::Constant(bank, offset) if offset % 8 == 0 => Place::Constant(bank, offset + 4),
            Place::Constant(..) => return u64::from(self.word(operand)) << 32,
            _ => return self.word(operand) as i32 as u64,
        };
        u64::from(self.word(Operand { place: next, ..operand })) << 32 | u64::from(self.word(operand))
    }

    /// With `.CC`, the flags say whether the word is zero or negative.
    fn write(&mut self, to: Operand, word: u32) {
        self.write_with(to, word.into(), false, Flags::of(word));
    }

    fn write_with(&mut self, to: Operand, bits: u64, is_long: bool, flags: Flags) {
        let Place::Register(first) = to.place else { panic!("{to:?} is no register") };
        for half in 0..=u8::from(is_long) {
            if first.saturating_add(half) != 255 {
                self.registers[usize::from(first + half)] = (bits >> (32 * half)) as u32;
            }
        }
        if to.sets_flags {
            self.flags = flags;
        }
    }

    fn write_predicate(&mut self, to: Operand, truth: bool) {
        let Place::Predicate(index) = to.place else { panic!("{to:?} is no predicate") };
        self.predicates = (self.predicates & !(1 << index) | u32::from(truth) << index) & 0x7f;
    }

    /// An outcome, combined with the line's last operand.
    fn combined(&self, line: &Line, outcome: bool) -> bool {
        logic(line.one_of("AND OR XOR"), outcome.into(), self.truth(*line.operands.last().unwrap()).into()) != 0
    }

    fn set_both(&mut self, line: &Line, outcomes: [bool; 2]) {
        let [first, second] = outcomes.map(|outcome| self.combined(line, outcome));
        self.write_predicate(line.operands[1], second);
        self.write_predicate(line.operands[0], first);
    }

    /// Ends one of the instructions whose names end in `SET` or `SETP`.
    fn set(&mut self, line: &Line, outcome: bool) {
        if line.name.ends_with('P') {
            return self.set_both(line, [outcome, !outcome]);
        }
        let truth = if line.has("BF") { 1f32.to_bits() } else { u32::MAX };
        self.write(line.operands[0], if self.combined(line, outcome) { truth } else { 0 });
    }
}

/// Where a part such as `B2` or `H1` begins.
fn first_bit(part: &str) -> u32 {
    match part.as_bytes() {
        [b'B', index] => 8 * u32::from(index - b'0'),
        [.., b'H', b'1'] => 16,
        _ => 0,
    }
}

/// The least and the greatest number of a type such as `S16`.
fn range(ty: &str) -> (i128, i128) {
    let count = 1 << ty[1..].split('H').next().unwrap().parse::<u32>().unwrap();
    if ty.starts_with('S') { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
}

/// The number of that type that has the same low bits.
fn wrapped(number: impl Into<i128>, ty: &str) -> i128 {
    let (least, most) = range(ty);
    (number.into() - least).rem_euclid(most - least + 1) + least
}

fn saturated(number: i128, ty: &str) -> i128 {
    let (least, most) = range(ty);
    number.clamp(least, most)
}
