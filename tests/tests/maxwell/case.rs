//! One instruction under test: where its operands go, and what counts as the right result.

use std::path::PathBuf;

use vkguest_tests::fixture;

use crate::interpreter::real::{DOUBLE, Format, HALF, Real, SINGLE};
use crate::interpreter::text::{Line, Place};
use crate::interpreter::{Flags, Thread};
use crate::values::Kind;

/// The words of each of the two constant banks that instructions can read.
pub const BANK_WORDS: usize = 34;
pub const RZ: u8 = 255;

pub struct Case {
    pub word: u64,
    pub text: String,
}

/// What a thread has before each case: three pairs of words, and a word of predicates and flags.
pub struct Inputs {
    pub operands: [[u32; 2]; 3],
    pub state: u32,
}

/// The arithmetic among nvdisasm's lines.
pub fn cases(kind: Kind) -> Vec<Case> {
    let path = std::env::var_os("VKGUEST_TEST_LISTING").map_or(fixture("maxwell/listing.txt"), PathBuf::from);
    // Drivers are apt to fold sums and products with a constant zero, which few random words have.
    let listing = [fixture("maxwell/zeros.txt"), path].map(|path| std::fs::read_to_string(path).unwrap()).concat();
    let cases = listing.lines().map(|line| line.split_once(' ').unwrap());
    let cases = cases.map(|(word, text)| Case { word: u64::from_str_radix(word, 16).unwrap(), text: text.into() });
    cases.filter(|case| Thread::knows(&case.text) && case.can_run() && case.kind() == kind).collect()
}

impl Case {
    fn line(&self) -> Line<'_> {
        Line::parse(&self.text)
    }

    fn can_run(&self) -> bool {
        let line = self.line();
        let is_refused = match line.name {
            "SHL" | "SHR" | "SHF" => !line.one_of("X XHI").is_empty(),
            "I2I" | "I2F" => line.types()[1].ends_with("32") && !line.operands[1].part.is_empty(),
            _ => false,
        };
        let is_bound = |place| !matches!(place, Place::Constant(2.., _) | Place::Constant(_, ..0 | 0x80..));
        !is_refused && line.operands.iter().all(|operand| is_bound(operand.place))
    }

    fn kind(&self) -> Kind {
        let line = self.line();
        match (line.name, line.types().last().copied()) {
            ("F2F" | "F2I", Some("F16")) => Kind::Half,
            ("F2F" | "F2I", Some("F64")) => Kind::Double,
            ("FLO", _) => Kind::Integer,
            ("MUFU", _) if line.suffixes[0].ends_with("64H") => Kind::Double,
            (name, _) if name.starts_with(['F', 'M', 'R']) && !["MOV", "R2P"].contains(&name) => Kind::Single,
            (name, _) if name.starts_with('D') => Kind::Double,
            (name, _) if name.starts_with('H') => Kind::Half,
            _ => Kind::Integer,
        }
    }

    /// The registers that get the inputs, each with the index of its word. Later ones win.
    pub fn loads(&self) -> Vec<(u8, usize)> {
        let line = self.line();
        let registers = line.operands.iter().filter_map(|operand| match operand.place {
            Place::Register(index) => Some(index),
            _ => None,
        });
        let is_long =
            line.name.starts_with('D') || line.types().iter().any(|ty| ty.ends_with("64")) && line.name != "SHF";
        // The destination comes first, and the sources after it begin with the first pair.
        let first = if line.name.ends_with("SETP") || line.name.ends_with("SETP2") { 0 } else { 2 };
        let high_only = usize::from(line.suffixes.iter().any(|suffix| suffix.ends_with("64H")));
        let words = |(at, index): (usize, u8)| {
            (0..=u8::from(is_long))
                .map(move |half| (index.saturating_add(half), (first + at) % 3 * 2 + usize::from(half) + high_only))
        };
        registers.enumerate().flat_map(words).filter(|&(index, _)| index != RZ).collect()
    }

    /// The registers that it writes.
    pub fn results(&self) -> Vec<u8> {
        let line = self.line();
        let first = line.operands.iter().take(2).find(|operand| !matches!(operand.place, Place::Predicate(_)));
        let is_long = self.result_format() == Some(DOUBLE) || line.name == "F2I" && line.types()[0].ends_with("64");
        match first.map(|operand| operand.place) {
            Some(Place::Register(index)) => (index..RZ).take(1 + usize::from(is_long)).collect(),
            _ => Vec::new(),
        }
    }

    pub fn writes_state(&self) -> bool {
        let first = self.line().operands[0];
        first.sets_flags || !matches!(first.place, Place::Register(_))
    }

    /// The words of [`Self::results`], and then the predicates and flags if it writes any.
    pub fn expected(&self, lanes: &[Inputs], constants: &[u32]) -> Vec<Vec<u32>> {
        let (line, loads, results, writes_state) = (self.line(), self.loads(), self.results(), self.writes_state());
        let run = |(lane, inputs): (usize, &Inputs)| {
            let (predicates, flags) = (inputs.state & 0x7f, Flags::from_bits(inputs.state >> 8));
            let mut thread = Thread { lane, registers: [0; 256], predicates, flags, constants };
            for &(register, word) in &loads {
                thread.registers[usize::from(register)] = inputs.operands.as_flattened()[word];
            }
            thread.run(&line);
            let state = writes_state.then(|| thread.flags.bits() << 8 | thread.predicates);
            results.iter().map(|&register| thread.registers[usize::from(register)]).chain(state).collect()
        };
        lanes.iter().enumerate().map(run).collect()
    }

    fn result_format(&self) -> Option<Format> {
        let line = self.line();
        match (line.name, line.types().first().copied()) {
            ("F2F" | "I2F", Some("F16")) | ("HADD2" | "HMUL2" | "HFMA2", None) => Some(HALF),
            ("F2F" | "I2F", Some("F64")) | ("DADD" | "DMUL" | "DFMA" | "DMNMX", _) => Some(DOUBLE),
            ("MUFU", _) if line.suffixes[0].ends_with("64H") => Some(Format(11, 20)),
            ("F2F" | "I2F" | "HADD2" | "HMUL2" | "HFMA2", _) => Some(SINGLE),
            ("FADD" | "FMUL" | "FFMA" | "FMNMX" | "FCMP" | "RRO" | "MUFU", _) => Some(SINGLE),
            _ => None,
        }
    }

    /// Any NaN does for another, and `MUFU` need only be as close as Vulkan promises. All else is exact.
    pub fn accepts(&self, got: &[u32], wanted: &[u32], inputs: &Inputs) -> bool {
        if got == wanted {
            return true;
        }
        let (line, count) = (self.line(), self.results().len());
        let Some(format) = self.result_format().filter(|_| got[count..] == wanted[count..]) else { return false };
        let [got, wanted] =
            [got, wanted].map(|words| words[..count].iter().rfold(0, |bits, &word| bits << 32 | u64::from(word)));
        let number = |bits: u64| Real::new(format, bits).to_f64();
        let same = |[got, wanted]: [u64; 2]| got == wanted || number(got).is_nan() && number(wanted).is_nan();
        let error = (number(got) - number(wanted)).abs();
        let angle = f32::from_bits(inputs.operands[0][0]);
        match (line.name, line.suffixes.first().copied()) {
            // Only the low word of this double is seen, which does not tell whether it is NaN.
            _ if format == DOUBLE && count == 1 => true,
            _ if format == HALF => same([got >> 16, wanted >> 16]) && same([got & 0xffff, wanted & 0xffff]),
            _ if same([got, wanted]) => true,
            ("MUFU", Some("SIN" | "COS")) => error < 5e-4 || angle.is_finite() && angle.abs() > std::f32::consts::PI,
            ("MUFU", Some("LG2")) => error < 5e-7 || got.abs_diff(wanted) <= 3,
            ("MUFU", Some("EX2")) => got.abs_diff(wanted) as f32 <= 3.0 + 2.0 * angle.abs().min(128.0),
            ("MUFU", _) => got.abs_diff(wanted) <= 2,
            _ => false,
        }
    }
}
