//! From tokens to instructions and operands. Whatever decodes has the operands that its opcode's
//! shape lists, so the lifter may index them freely.

use smallvec::SmallVec;

use super::syntax::{FILES, File, Group, Info, OPCODES, Opcode};
use crate::error::{Error, Result};
use crate::front::d3d::container::word_at;

/// How deep an index may hold an operand that is itself indexed by an operand.
const MAX_INDEX_DEPTH: u32 = 4;
const EXTENDED: u32 = 1 << 31;

/// `count` bits of `word`, from `shift` up.
pub fn bits(word: u32, shift: u32, count: u32) -> u32 {
    word >> shift & ((1 << count) - 1)
}

/// A program's words, from its version token on.
pub struct Tokens(Vec<u32>);

impl Tokens {
    /// The position of the first instruction.
    pub const START: usize = 2;

    pub fn new(code: &[u8]) -> Result<Self> {
        let bytes = word_at(code, 4)
            .and_then(|length| code.get(..(length as usize).checked_mul(4)?))
            .filter(|bytes| bytes.len() >= 4 * Self::START)
            .ok_or_else(|| Error::invalid("the code is not as long as it says"))?;
        let tokens = Self(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect());
        match tokens.model() {
            (4 | 5, 0 | 1) => Ok(tokens),
            (major, minor) => Err(Error::unsupported(format_args!("DXBC of Shader Model {major}.{minor}"))),
        }
    }

    pub fn kind(&self) -> u32 {
        self.0[0] >> 16
    }

    pub fn model(&self) -> (u32, u32) {
        (bits(self.0[0], 4, 4), bits(self.0[0], 0, 4))
    }

    /// Whether resources are named by a range and a register in it, rather than by a register.
    pub fn has_ranges(&self) -> bool {
        self.model() == (5, 1)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The instruction that starts at `position`, with its operands not yet decoded; `None` at the end.
    #[inline]
    pub fn at(&self, position: usize) -> Result<Option<Encoded<'_>>> {
        let Some(rest @ &[token, ..]) = self.0.get(position..) else { return Ok(None) };
        let invalid = |cause: String| Error::invalid(cause).at(format_args!("token {position}"));
        let number = bits(token, 0, 11);
        let Some(Some(info)) = OPCODES.get(number as usize) else {
            return Err(invalid(format!("{number} is not an opcode")));
        };
        // Long instructions have their length in a word of its own.
        let length = match bits(token, 24, 7) {
            length @ 1.. if info.opcode != Opcode::Customdata => Some(length),
            _ if info.opcode == Opcode::Customdata || info.group == Group::Linkage => {
                rest.get(1).copied().filter(|&length| length >= 2)
            }
            _ => None,
        };
        match length.and_then(|length| rest.get(..length as usize)) {
            Some(words) => Ok(Some(Encoded { info, position, words })),
            None => Err(invalid(format!("{} has a length that does not fit the code", info.name))),
        }
    }
}

/// The words of one instruction.
#[derive(Clone, Copy)]
pub struct Encoded<'a> {
    pub info: &'static Info,
    pub position: usize,
    words: &'a [u32],
}

impl<'a> Encoded<'a> {
    /// The position of the next instruction.
    pub fn end(&self) -> usize {
        self.position + self.words.len()
    }

    /// Says that `error` happened here.
    pub fn blame(&self, error: Error) -> Error {
        error.at(format_args!("{} at token {}", self.info.name, self.position))
    }

    pub fn decode(&self) -> Result<Instruction<'a>> {
        let (info, token) = (self.info, self.words[0]);
        let mut reader = Reader { words: self.words, next: 1 };
        let mut offset = [0; 3];
        if info.opcode == Opcode::Customdata {
            reader.next = 2;
        } else if info.group != Group::Linkage {
            let mut last = token;
            while last & EXTENDED != 0 {
                last = reader.word()?;
                // The other kinds repeat what the resource's declaration says.
                if bits(last, 0, 6) == 1 {
                    offset = [9, 13, 17].map(|shift| (bits(last, shift, 4) as i32) << 28 >> 28);
                }
            }
        }
        let mut operands = SmallVec::new();
        for _ in info.shape.iter().take_while(|letter| !matches!(letter, b'n' | b'x' | b'v' | b't')) {
            operands.push(reader.operand(0)?);
        }
        let numbers = &self.words[reader.next..];
        if operands.len() + numbers.len() < info.shape.len() {
            return Err(cut_short());
        }
        Ok(Instruction { opcode: info.opcode, info, token, offset, operands, numbers })
    }
}

pub struct Instruction<'a> {
    pub opcode: Opcode,
    pub info: &'static Info,
    pub token: u32,
    /// The immediate texel offset.
    pub offset: [i32; 3],
    pub operands: SmallVec<[Operand<'a>; 6]>,
    /// The words after the operands. There may be more than the shape lists.
    pub numbers: &'a [u32],
}

impl<'a> Instruction<'a> {
    /// The first field of the opcode token, or 0.
    pub fn field(&self) -> u32 {
        self.info.fields.first().map_or(0, |field| bits(self.token, field.shift, field.bits))
    }

    pub fn flag(&self, bit: u32) -> bool {
        self.token >> bit & 1 != 0
    }

    pub fn saturates(&self) -> bool {
        self.flag(13) && self.info.fields.first().is_some_and(|field| field.shift == 13)
    }

    pub fn is_precise(&self) -> bool {
        bits(self.token, 19, 4) != 0
    }

    /// Turns an instruction that reports on tiled resources into its plain form, and gives the
    /// destination of the report. A clamp on the level stays behind, as one more operand.
    pub fn take_status(&mut self) -> Option<Operand<'a>> {
        use Opcode::*;
        self.opcode = match self.opcode {
            Gather4S => Gather4,
            Gather4CS => Gather4C,
            Gather4PoS => Gather4Po,
            Gather4PoCS => Gather4PoC,
            LdS => Ld,
            LdMsS => LdMs,
            LdUavTypedS => LdUavTyped,
            LdRawS => LdRaw,
            LdStructuredS => LdStructured,
            SampleLS => SampleL,
            SampleCLzS => SampleCLz,
            SampleClS => Sample,
            SampleBClS => SampleB,
            SampleDClS => SampleD,
            SampleCClS => SampleC,
            _ => return None,
        };
        Some(self.operands.remove(1))
    }

    /// Whether it is a sample or a gather with a depth comparison. Ask after [`Self::take_status`].
    pub fn compares(&self) -> bool {
        matches!(self.opcode, Opcode::SampleC | Opcode::SampleCLz | Opcode::Gather4C | Opcode::Gather4PoC)
    }
}

/// How an operand names its components.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    /// It has one or none.
    Scalar,
    /// A bit for each.
    Mask(u8),
    /// Two bits for each.
    Swizzle(u8),
    One(u8),
}

/// An index of a register: a number, plus perhaps an operand.
#[derive(Clone, Copy, Default)]
struct Index {
    offset: u32,
    /// Where the operand starts in the instruction, or 0.
    relative: u8,
}

#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub file: File,
    pub selection: Selection,
    pub negate: bool,
    pub absolute: bool,
    pub dimensions: u8,
    indices: [Index; 3],
    /// Where an immediate's words start in the instruction, and how many there are.
    immediate: (u8, u8),
    instruction: &'a [u32],
}

impl<'a> Operand<'a> {
    pub fn file_name(&self) -> &'static str {
        FILES[self.file as usize].map_or("", |(_, name)| name)
    }

    /// The constant part of an index. An index that the operand lacks is 0.
    pub fn offset(&self, dimension: usize) -> u32 {
        self.indices[dimension].offset
    }

    /// The operand that an index adds to its constant part.
    pub fn relative(&self, dimension: usize) -> Option<Self> {
        let next = self.indices[dimension].relative.into();
        // It decoded once already, as a part of this operand.
        (next != 0).then(|| Reader { words: self.instruction, next }.operand(0).ok()).flatten()
    }

    pub fn immediate(&self) -> &'a [u32] {
        &self.instruction[self.immediate.0.into()..][..self.immediate.1.into()]
    }

    /// The components that it writes, as a destination.
    pub fn mask(&self) -> u32 {
        match self.selection {
            _ if self.file == File::Null => 0,
            Selection::Scalar => 1,
            Selection::Mask(mask) => mask.into(),
            Selection::Swizzle(_) => 0xf,
            Selection::One(component) => 1 << component,
        }
    }

    /// The component of the register that it reads for component `position`, as a source.
    pub fn swizzle(&self, position: usize) -> usize {
        match self.selection {
            Selection::Scalar => 0,
            Selection::Mask(_) => position,
            Selection::Swizzle(swizzle) => usize::from(swizzle >> (2 * position) & 3),
            Selection::One(component) => component.into(),
        }
    }
}

fn cut_short() -> Error {
    Error::invalid("the instruction ends before its operands do")
}

struct Reader<'a> {
    words: &'a [u32],
    next: usize,
}

impl<'a> Reader<'a> {
    #[inline]
    fn word(&mut self) -> Result<u32> {
        let word = *self.words.get(self.next).ok_or_else(cut_short)?;
        self.next += 1;
        Ok(word)
    }

    fn operand(&mut self, depth: u32) -> Result<Operand<'a>> {
        if depth > MAX_INDEX_DEPTH {
            return Err(Error::too_large("indices inside one another", MAX_INDEX_DEPTH as usize));
        }
        let token = self.word()?;
        let Some(&Some((file, _))) = FILES.get(bits(token, 12, 8) as usize) else {
            return Err(Error::invalid(format!("{} is not a type of operand", bits(token, 12, 8))));
        };
        let selection = match (bits(token, 0, 2), bits(token, 2, 2)) {
            (0 | 1, _) => Selection::Scalar,
            (2, 0) => Selection::Mask(bits(token, 4, 4) as u8),
            (2, 1) => Selection::Swizzle(bits(token, 4, 8) as u8),
            (2, 2) => Selection::One(bits(token, 4, 2) as u8),
            _ => return Err(Error::invalid("an operand selects its components in an unknown way")),
        };
        let (mut last, mut modifiers) = (token, 0);
        while last & EXTENDED != 0 {
            last = self.word()?;
            if bits(last, 0, 6) == 1 {
                modifiers = bits(last, 6, 2);
            }
        }

        let dimensions = bits(token, 20, 2) as u8;
        let mut indices = [Index::default(); 3];
        for (dimension, index) in (0..dimensions.into()).zip(&mut indices) {
            let form = bits(token, 22 + 3 * dimension, 3);
            if !matches!(form, 0 | 2 | 3) {
                return Err(Error::unsupported("a 64-bit register index"));
            }
            if form != 2 {
                index.offset = self.word()?;
            }
            if form != 0 {
                index.relative = self.next as u8;
                self.operand(depth + 1)?;
            }
        }

        let words = match (file, selection) {
            (File::Immediate32, Selection::Scalar) => 1,
            (File::Immediate64, Selection::Scalar) => 2,
            (File::Immediate32 | File::Immediate64, _) => 4,
            _ => 0,
        };
        let immediate = (self.next as u8, words);
        self.next += usize::from(words);
        if self.next > self.words.len() {
            return Err(cut_short());
        }
        let (negate, absolute) = (modifiers & 1 != 0, modifiers & 2 != 0);
        Ok(Operand { file, selection, negate, absolute, dimensions, indices, immediate, instruction: self.words })
    }
}
