//! Probes: a few instructions each, on typed operands. Many of them share one shader.
//!
//! In a probe's text `$u0` is operand 0, a word; [`Type::of_letter`] lists the letters. The results go in v40 upward.

use std::collections::{BTreeMap, BTreeSet};

use crate::case::{Case, Check, registers};
use crate::values::{EDGES, Random, Type};

const FIRST_RESULT: u32 = 40;
/// The constant form gathers its results here.
const FIRST_GATHERED: u32 = 50;
/// How many sets of operands the constant form gives each probe.
const CONSTANT_SETS: u32 = 12;

/// An operand's type and position.
type Operand = (Type, u32);

#[derive(Clone)]
pub struct Probe {
    text: String,
    results: Vec<Check>,
}

/// Where the operands are held.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum File {
    Vector,
    Scalar,
}

impl File {
    fn letter(self) -> char {
        if self == Self::Vector { 'v' } else { 's' }
    }

    fn first_register(self, (kind, position): Operand) -> u32 {
        (if self == Self::Vector { 60 } else { 48 }) + 6 * kind as u32 + 2 * position
    }
}

impl Probe {
    /// Instructions are separated by `;`.
    pub fn new(text: impl Into<String>, results: &[Check]) -> Self {
        Self { text: text.into(), results: results.to_vec() }
    }

    /// Each operand, with the text that follows it.
    fn pieces(&self) -> impl Iterator<Item = (Operand, &str)> {
        self.text.split('$').skip(1).map(|piece| {
            let kind = Type::of_letter(piece.chars().next().unwrap());
            ((kind, piece[1..2].parse().unwrap()), &piece[2..])
        })
    }

    fn operands(&self) -> BTreeSet<Operand> {
        self.pieces().map(|(operand, _)| operand).collect()
    }

    fn code(&self, file: File) -> String {
        let name = |operand: Operand| registers(file.letter(), file.first_register(operand), operand.0.dwords());
        let start = self.text.split('$').next().unwrap().to_owned();
        self.pieces().fold(start, |code, (operand, rest)| code + &name(operand) + rest)
    }

    fn output(&self, case: &mut Case, first: u32, values: &BTreeMap<Operand, Vec<u64>>) {
        let operands: Vec<_> = self.operands().iter().map(|operand| values[operand].clone()).collect();
        let mut register = first;
        for (index, &check) in self.results.iter().enumerate() {
            case.output(&format!("result {index} of `{}`", self.text), register, check).operands = operands.clone();
            register += check.dwords();
        }
    }
}

/// Every pair of edge values in the first two positions, and then half as many random ones.
fn operand_values((kind, position): Operand, random: &mut Random) -> Vec<u64> {
    let mut values: Vec<u64> = (0..EDGES * EDGES)
        .map(|index| kind.edge([index % EDGES, index / EDGES, random.below(EDGES as u32) as usize][position as usize]))
        .collect();
    values.extend((0..EDGES * EDGES / 2).map(|_| kind.random(random)));
    values
}

/// A shader that loads the operands, so that nothing can be folded. Each thread has its own set.
pub fn from_memory(case: Case, file: File, probes: &[Probe]) -> Case {
    let threads = if file == File::Scalar { 1 } else { case.group_size() };
    let mut case = case.sized(threads, (EDGES * EDGES * 3 / 2) as u32 / threads);
    let mut random = Random(1);
    let operands: BTreeSet<_> = probes.iter().flat_map(Probe::operands).collect();
    let values: BTreeMap<_, _> = operands.into_iter().map(|it| (it, operand_values(it, &mut random))).collect();
    for (&operand, values) in &values {
        for dword in 0..operand.0.dwords() {
            let register = registers(file.letter(), file.first_register(operand) + dword, 1);
            case.input(&register, |thread| (values[thread as usize] >> (32 * dword)) as u32);
        }
    }
    for probe in probes {
        case.code(&probe.code(file));
        probe.output(&mut case, FIRST_RESULT, &values);
    }
    case
}

/// A shader that holds the operands as literals, so that the translator computes the results. It runs each probe on
/// several sets, and thread N keeps the results of set N.
pub fn from_constants(case: Case, file: File, probes: &[Probe]) -> Case {
    let mut case = case.sized(CONSTANT_SETS, 1);
    let mut random = Random(2);
    for probe in probes {
        let mut values = BTreeMap::<_, Vec<_>>::new();
        for set in 0..CONSTANT_SETS {
            for operand in probe.operands() {
                let kind = operand.0;
                let value = if set % 4 == 0 { kind.random(&mut random) } else { kind.edge(random.below(32) as usize) };
                values.entry(operand).or_default().push(value);
                for dword in 0..kind.dwords() {
                    let (letter, register) = (file.letter(), file.first_register(operand) + dword);
                    case.code(&format!("{letter}_mov_b32 {letter}{register}, {:#x}", (value >> (32 * dword)) as u32));
                }
            }
            case.code(&format!("{}; v_cmp_eq_u32 vcc, {set}, v0", probe.code(file)));
            for dword in 0..probe.results.iter().map(|check| check.dwords()).sum() {
                let (gathered, result) = (FIRST_GATHERED + dword, FIRST_RESULT + dword);
                case.code(&format!("v_cndmask_b32 v{gathered}, v{gathered}, v{result}, vcc"));
            }
        }
        probe.output(&mut case, FIRST_GATHERED, &values);
    }
    case
}

/// Both forms, with at most `most` probes in a shader, since a driver's time grows faster than a shader's length.
pub fn both_forms(template: &Case, file: File, probes: &[Probe], most: usize) -> Vec<Case> {
    let form = |(index, probes)| {
        let loaded = from_memory(template.renamed(&format!("loaded-{index}")), file, probes);
        [loaded, from_constants(template.renamed(&format!("constant-{index}")), file, probes)]
    };
    probes.chunks(most).enumerate().flat_map(form).collect()
}

/// The same without the constant form, for instructions on memory.
pub fn loaded_form(template: &Case, probes: &[Probe], most: usize) -> Vec<Case> {
    let form = |(index, probes)| from_memory(template.renamed(&format!("{index}")), File::Vector, probes);
    probes.chunks(most).enumerate().map(form).collect()
}
