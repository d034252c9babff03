//! Reads an instruction as nvdisasm writes it.

/// `@P0 NAME.SUFFIX.SUFFIX operand, operand`
pub struct Line<'a> {
    pub guard: Operand<'a>,
    /// Without the `32I` of a form that has a long immediate.
    pub name: &'a str,
    pub suffixes: Vec<&'a str>,
    pub operands: Vec<Operand<'a>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Place<'a> {
    Register(u8),
    Predicate(u8),
    Constant(usize, i64),
    /// A number, or a word such as `CC`.
    Text(&'a str),
    #[default]
    Absent,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Operand<'a> {
    pub place: Place<'a>,
    pub negated: bool,
    pub absolute: bool,
    /// By `~` or `!`.
    pub inverted: bool,
    pub sets_flags: bool,
    /// Such as `H1` or `B2`.
    pub part: &'a str,
}

pub fn integer(text: &str) -> i64 {
    i64::from_str_radix(&text.replace("0x", ""), 16).unwrap()
}

impl<'a> Line<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (guard, text) = text.strip_prefix('@').map_or(("PT", text), |rest| rest.split_once(' ').unwrap());
        let (head, operands) = text.split_once(' ').unwrap_or((text, ""));
        let mut words = head.split('.');
        Self {
            guard: Operand::parse(guard),
            name: words.next().unwrap().trim_end_matches("32I").trim_end_matches('_'),
            suffixes: words.collect(),
            operands: operands.split_terminator(", ").map(Operand::parse).collect(),
        }
    }

    pub fn has(&self, suffix: &str) -> bool {
        self.suffixes.contains(&suffix)
    }

    /// The last suffix that is one of `names`, or an empty one.
    pub fn one_of(&self, names: &str) -> &'a str {
        self.suffixes.iter().copied().rfind(|suffix| names.split(' ').any(|name| name == *suffix)).unwrap_or_default()
    }

    /// The suffixes that name types, such as `U16` and `F32`.
    pub fn types(&self) -> Vec<&'a str> {
        let is_type = |suffix: &&str| matches!(suffix.as_bytes(), [b'U' | b'S' | b'F', b'1'..=b'9', ..]);
        self.suffixes.iter().copied().filter(is_type).collect()
    }
}

impl<'a> Operand<'a> {
    fn parse(text: &'a str) -> Self {
        let bare = text.trim_start_matches(['-', '~', '!', '|']).trim_end_matches('|');
        let mut operand =
            Self { absolute: text.contains('|'), inverted: text.starts_with(['~', '!']), ..Self::default() };
        let is_number = !bare.starts_with(['R', 'P', 'C', 'c']);
        let mut rest = if is_number { text } else { bare };
        operand.negated = !is_number && text.starts_with('-');
        while let Some((before, postfix)) = rest.rsplit_once('.') {
            match postfix {
                "NEG" => operand.negated = true,
                "ABS" => operand.absolute = true,
                "INV" => operand.inverted = true,
                "CC" => operand.sets_flags = true,
                _ if is_number && !postfix.starts_with(['H', 'B']) => break,
                _ => operand.part = postfix,
            }
            rest = before;
        }
        operand.place = match (rest.split_at(1), rest.strip_prefix("c[").and_then(|it| it.split_once("]["))) {
            (_, Some((bank, offset))) => Place::Constant(integer(bank) as usize, integer(offset.trim_end_matches(']'))),
            (("R", "Z"), _) => Place::Register(255),
            (("P", "T"), _) => Place::Predicate(7),
            (("R", index), _) => Place::Register(index.parse().unwrap()),
            (("P", index), _) if index != "R" => Place::Predicate(index.parse().unwrap()),
            _ => Place::Text(rest),
        };
        operand
    }
}
