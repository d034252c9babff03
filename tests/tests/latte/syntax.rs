//! The text that tests write programs in.
//!
//! A control-flow instruction starts its line, and a clause's lines are indented, with one group or fetch each:
//!
//! ```text
//! again:
//! ALU_PUSH_BEFORE bank0=1 mode0=1
//!   MUL*2.sat R1.xy, -|R2.yx|, C3[AR.x].w | PRED_SETGT.mask _.z, PV.x, 0.5
//! JUMP addr=again pop=1 end
//! ```

use std::collections::HashMap;

#[derive(Clone, Debug, Default)]
pub struct Statement {
    pub name: String,
    /// What follows the name after dots, and the output modifier.
    pub marks: Vec<String>,
    pub operands: Vec<Operand>,
    fields: HashMap<String, i64>,
    pub clause: Vec<Vec<Statement>>,
}

#[derive(Clone, Debug, Default)]
pub struct Operand {
    /// `R`, `C`, `KA`, `KB`, `PV`, `PS`, `S`, `_`, an export's target, or nothing for a literal.
    pub file: String,
    /// A register's number or a literal's bits.
    pub number: u32,
    /// `INDEX_MODE`.
    pub index: Option<u32>,
    /// Positions in `xyzw01?_`.
    pub swizzle: Vec<u32>,
    pub is_negated: bool,
    pub is_absolute: bool,
}

impl Statement {
    pub fn field(&self, name: &str) -> u32 {
        self.field_or(name, 0)
    }

    pub fn field_or(&self, name: &str, default: u32) -> u32 {
        self.fields.get(name).map_or(default, |&value| value as u32)
    }

    pub fn has(&self, mark: &str) -> bool {
        self.marks.iter().any(|own| own == mark)
    }

    /// The channel of an ALU instruction.
    pub fn channel(&self) -> usize {
        self.operands[0].swizzle[0] as usize
    }
}

fn number(text: &str) -> Option<i64> {
    let float = || text.parse::<f32>().ok().map(|float| float.to_bits().into());
    text.strip_prefix("0x").map_or_else(|| text.parse().ok().or_else(float), |hex| i64::from_str_radix(hex, 16).ok())
}

fn operand(text: &str) -> Operand {
    if let Some(bits) = number(text) {
        return Operand { number: bits as u32, swizzle: vec![0], ..Default::default() };
    }
    let bare = text.trim_start_matches('-').trim_matches('|');
    let (register, letters) = bare.rsplit_once('.').unwrap_or((bare, "x"));
    let (register, index) = register.split_once('[').map_or((register, None), |(name, index)| (name, Some(index)));
    let file = register.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let modes = ["AR.x]", "AR.y]", "AR.z]", "AR.w]", "AL]", "GLOBAL]"];
    Operand {
        file: file.into(),
        number: register[file.len()..].parse().unwrap_or(0),
        index: index.map(|index| modes.iter().position(|&mode| mode == index).expect(text) as u32),
        swizzle: letters.chars().map(|letter| "xyzw01?_".find(letter).expect(text) as u32).collect(),
        is_negated: text.starts_with('-'),
        is_absolute: text.ends_with('|'),
    }
}

fn statement(text: &str, labels: &HashMap<&str, i64>) -> Statement {
    let mut words = text.split([' ', ',']).filter(|word| !word.is_empty());
    let head = words.next().unwrap().replace('*', ".*").replace('/', "./");
    let mut marks = head.split('.').map(String::from);
    let mut parsed = Statement { name: marks.next().unwrap(), marks: marks.collect(), ..Default::default() };
    for word in words {
        match word.split_once('=').or((word == "end").then_some((word, "1"))) {
            Some((name, value)) => {
                parsed.fields.insert(name.into(), labels.get(value).copied().or_else(|| number(value)).expect(word));
            }
            None => parsed.operands.push(operand(word)),
        }
    }
    parsed
}

/// One instruction for each channel of the destination.
fn by_channel(whole: Statement) -> Vec<Statement> {
    let part = |at: usize| {
        let mut part = whole.clone();
        part.operands.iter_mut().for_each(|it| it.swizzle = vec![it.swizzle[at.min(it.swizzle.len() - 1)]]);
        part
    };
    (0..whole.operands[0].swizzle.len()).map(part).collect()
}

pub fn parse(text: &str) -> Vec<Statement> {
    let lines = || text.lines().filter(|line| !line.trim().is_empty());
    let margin = lines().map(|line| line.len() - line.trim_start().len()).min().unwrap_or(0);
    let (mut labels, mut count) = (HashMap::new(), 0);
    for line in lines().map(|line| &line[margin..]).filter(|line| !line.starts_with(' ')) {
        match line.strip_suffix(':') {
            Some(label) => assert_eq!(labels.insert(label, count), None, "{label}"),
            None => count += 1,
        }
    }
    let mut program: Vec<Statement> = Vec::new();
    for line in lines().map(|line| &line[margin..]).filter(|line| !line.ends_with(':')) {
        let statements = line.split(" | ").map(|text| statement(text, &labels));
        match program.last_mut().filter(|_| line.starts_with(' ')) {
            Some(owner) if owner.name.starts_with("ALU") => {
                owner.clause.push(statements.flat_map(by_channel).collect())
            }
            Some(owner) => owner.clause.push(statements.collect()),
            None => program.extend(statements),
        }
    }
    program
}
