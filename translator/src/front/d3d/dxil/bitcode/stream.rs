//! LLVM's bitstream: nested blocks of records, each a code and a list of numbers.
//!
//! The crates that read it allocate whatever length the input claims, which can abort the process.

use std::ops::Range;

use super::bits::Bits;
use crate::error::{Error, Result};

const MAGIC: &[u8] = b"BC\xc0\xde";
/// An abbreviation can spell any number of fields in no bits, so the file's size does not bound them.
const MAX_FIELDS: usize = 1 << 23;
const BLOCK_INFO: u64 = 0;
const SET_BLOCK_ID: u64 = 1;
const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

/// How an abbreviation stores one field.
#[derive(Clone, Copy)]
enum Encoding {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Char6,
    /// A length, and that many fields in the encoding that follows.
    Array,
    Blob,
}

/// A run of [`Stream::encodings`].
type Abbreviation = Range<usize>;

/// A block whose header has been read. It must be entered or skipped.
#[derive(Clone, Copy)]
pub struct Block {
    pub id: u64,
    width: u32,
    end: usize,
}

pub enum Entry {
    Block(Block),
    /// A record's code.
    Record(u64),
}

/// Says from a record's code and the length of its array whether that array is read. Much of a module is names.
pub trait Wanted: Fn(u64, u64) -> bool + Copy {}

impl<F: Fn(u64, u64) -> bool + Copy> Wanted for F {}

pub fn everything(_code: u64, _length: u64) -> bool {
    true
}

#[derive(Clone, Copy)]
struct Scope {
    block: Block,
    /// Where its abbreviations start in [`Stream::abbreviations`].
    first_abbreviation: usize,
}

pub struct Stream<'a> {
    bits: Bits<'a>,
    scope: Scope,
    outer: Vec<Scope>,
    encodings: Vec<Encoding>,
    /// Those of the open blocks, outermost first.
    abbreviations: Vec<Abbreviation>,
    /// The abbreviations that every block with an id starts with.
    shared: Vec<(u64, Abbreviation)>,
    fields_left: usize,
}

#[cold]
pub fn damaged(what: &str) -> Error {
    Error::invalid(format!("the bitcode is damaged: {what}"))
}

impl<'a> Stream<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        if !bytes.starts_with(MAGIC) {
            return Err(damaged("it does not start with \"BC\""));
        }
        Ok(Self {
            bits: Bits::new(bytes, 8 * MAGIC.len()),
            scope: Scope { block: Block { id: u64::MAX, width: 2, end: 8 * bytes.len() }, first_abbreviation: 0 },
            outer: Vec::with_capacity(4),
            encodings: Vec::with_capacity(128),
            abbreviations: Vec::with_capacity(32),
            shared: Vec::with_capacity(32),
            fields_left: MAX_FIELDS,
        })
    }

    pub fn byte_offset(&self) -> usize {
        self.bits.position.min(self.scope.block.end) / 8
    }

    /// The next entry of the current block, or `None` as it ends. A record's fields go to `fields`.
    #[inline(always)]
    pub fn next(&mut self, fields: &mut Vec<u64>, wanted: impl Wanted) -> Result<Option<Entry>> {
        loop {
            match self.entry(fields, wanted)? {
                Some(Entry::Block(block)) if block.id == BLOCK_INFO => self.block_info(block, fields)?,
                entry => return Ok(entry),
            }
        }
    }

    /// Like [`Self::next`], but skips inner blocks.
    #[inline(always)]
    pub fn next_record(&mut self, fields: &mut Vec<u64>, wanted: impl Wanted) -> Result<Option<u64>> {
        loop {
            match self.entry(fields, wanted)? {
                Some(Entry::Block(block)) => self.skip(block),
                Some(Entry::Record(code)) => return Ok(Some(code)),
                None => return Ok(None),
            }
        }
    }

    pub fn enter(&mut self, block: Block) -> Result<()> {
        self.spend(self.shared.len() as u64)?;
        let scope = Scope { block, first_abbreviation: self.abbreviations.len() };
        self.outer.push(std::mem::replace(&mut self.scope, scope));
        let own = self.shared.iter().filter(|(id, _)| *id == block.id);
        self.abbreviations.extend(own.map(|(_, abbreviation)| abbreviation.clone()));
        Ok(())
    }

    pub fn skip(&mut self, block: Block) {
        self.bits.position = block.end;
    }

    /// The bits from here to the end of the current block.
    pub fn bits_left(&self) -> usize {
        self.scope.block.end.saturating_sub(self.bits.position)
    }

    #[inline(always)]
    fn entry(&mut self, fields: &mut Vec<u64>, wanted: impl Wanted) -> Result<Option<Entry>> {
        fields.clear();
        loop {
            // A copy of the position can stay in a register.
            let mut bits = self.bits;
            let code = match bits.fixed(self.scope.block.width) {
                id @ 0..3 => {
                    self.bits = bits;
                    match id {
                        0 => return self.leave().map(|()| None),
                        1 => return Ok(Some(Entry::Block(self.block_header()?))),
                        _ => self.abbreviation().map(|abbreviation| self.abbreviations.push(abbreviation))?,
                    }
                    continue;
                }
                3 => {
                    let (code, length) = (bits.variable(6), bits.variable(6));
                    self.spend(length)?;
                    if wanted(code, length) {
                        fields.extend((0..length as usize).map(|_| bits.variable(6)));
                    } else {
                        bits.skip_variables(length);
                    }
                    code
                }
                id => self.abbreviated(&mut bits, id as usize - 4, fields, wanted)?,
            };
            self.bits = bits;
            return self.check_inside().map(|()| Some(Entry::Record(code)));
        }
    }

    #[inline(always)]
    fn check_inside(&self) -> Result<()> {
        if self.bits.position > self.scope.block.end { Err(damaged("a block is cut short")) } else { Ok(()) }
    }

    fn leave(&mut self) -> Result<()> {
        self.check_inside()?;
        self.bits.align_to_word();
        self.abbreviations.truncate(self.scope.first_abbreviation);
        self.scope = self.outer.pop().ok_or_else(|| damaged("it holds no module"))?;
        Ok(())
    }

    fn block_header(&mut self) -> Result<Block> {
        let (id, width) = (self.bits.variable(8), self.bits.variable(4));
        self.bits.align_to_word();
        let end = 32 * self.bits.fixed(32) + self.bits.position as u64;
        if !(2..=32).contains(&width) || end > self.scope.block.end as u64 {
            return Err(damaged("a block does not fit where it stands"));
        }
        Ok(Block { id, width: width as u32, end: end as usize })
    }

    /// Each abbreviation in this block belongs to the blocks that the record before it names.
    #[inline(never)]
    fn block_info(&mut self, block: Block, fields: &mut Vec<u64>) -> Result<()> {
        self.enter(block)?;
        let mut owner = None;
        loop {
            let start = self.bits.position;
            if self.bits.fixed(block.width) == 2 {
                let abbreviation = self.abbreviation()?;
                self.shared.push((owner.ok_or_else(|| damaged("an abbreviation belongs to no block"))?, abbreviation));
                continue;
            }
            self.bits.position = start;
            match self.next_record(fields, everything)? {
                Some(SET_BLOCK_ID) => owner = fields.first().copied(),
                Some(_) => {}
                None => return Ok(()),
            }
        }
    }

    fn abbreviation(&mut self) -> Result<Abbreviation> {
        let (count, first) = (self.bits.variable(5), self.encodings.len());
        self.spend(count)?;
        for _ in 0..count {
            let encoding = self.encoding()?;
            self.encodings.push(encoding);
        }
        self.check_inside().map(|()| first..self.encodings.len())
    }

    #[inline(always)]
    fn encoding(&mut self) -> Result<Encoding> {
        if self.bits.fixed(1) == 1 {
            return Ok(Encoding::Literal(self.bits.variable(8)));
        }
        Ok(match self.bits.fixed(3) {
            kind @ (1 | 2) => match (kind, self.bits.variable(5)) {
                (_, 0) => Encoding::Literal(0),
                (1, width @ ..=32) => Encoding::Fixed(width as u32),
                (_, width @ 2..=32) => Encoding::Variable(width as u32),
                _ => return Err(damaged("a field has an impossible width")),
            },
            3 => Encoding::Array,
            4 => Encoding::Char6,
            5 => Encoding::Blob,
            _ => return Err(damaged("a field has an unknown encoding")),
        })
    }

    #[inline(always)]
    fn abbreviated(
        &mut self,
        bits: &mut Bits<'_>,
        id: usize,
        fields: &mut Vec<u64>,
        wanted: impl Wanted,
    ) -> Result<u64> {
        let known = self.abbreviations.get(self.scope.first_abbreviation + id).cloned();
        let abbreviation = known.ok_or_else(|| damaged("an abbreviation is not defined"))?;
        self.spend(abbreviation.len() as u64)?;
        let encodings = self.encodings[abbreviation].split_first();
        let (&first, mut rest) = encodings.ok_or_else(|| damaged("an abbreviation is empty"))?;
        let code = field(bits, first)?;
        let (element, is_blob) = loop {
            match *rest {
                [] => return Ok(code),
                [Encoding::Array, element] => break (element, false),
                [Encoding::Blob] => break (Encoding::Fixed(8), true),
                [encoding, ref others @ ..] => {
                    fields.push(field(bits, encoding)?);
                    rest = others;
                }
            }
        };
        let length = bits.variable(6);
        self.spend(length)?;
        if is_blob {
            bits.align_to_word();
        }
        *bits = array(*bits, element, length as usize, wanted(code, length).then_some(fields))?;
        if is_blob {
            bits.align_to_word();
        }
        Ok(code)
    }

    #[inline(always)]
    fn spend(&mut self, fields: u64) -> Result<()> {
        let left = usize::try_from(fields).ok().and_then(|fields| self.fields_left.checked_sub(fields));
        self.fields_left = left.ok_or_else(|| Error::too_large("fields in its bitcode", MAX_FIELDS))?;
        Ok(())
    }
}

#[inline(always)]
fn field(bits: &mut Bits<'_>, encoding: Encoding) -> Result<u64> {
    match encoding {
        Encoding::Literal(value) => Ok(value),
        Encoding::Fixed(width) => Ok(bits.fixed(width)),
        Encoding::Variable(width) => Ok(bits.variable(width)),
        Encoding::Char6 => Ok(letter(bits)),
        Encoding::Array | Encoding::Blob => Err(damaged("an array does not end its record")),
    }
}

#[inline(always)]
fn letter(bits: &mut Bits<'_>) -> u64 {
    CHAR6[bits.fixed(6) as usize].into()
}

/// Reads an array into `fields`, or with `None` passes over it. Gives the bits after it.
fn array<'a>(mut bits: Bits<'a>, element: Encoding, length: usize, fields: Option<&mut Vec<u64>>) -> Result<Bits<'a>> {
    match (element, fields) {
        (Encoding::Fixed(width), None) => bits.position += length * width as usize,
        (Encoding::Char6, None) => bits.position += length * 6,
        (Encoding::Fixed(width), Some(fields)) => fields.extend((0..length).map(|_| bits.fixed(width))),
        (Encoding::Char6, Some(fields)) => fields.extend((0..length).map(|_| letter(&mut bits))),
        (_, mut fields) => {
            for _ in 0..length {
                let value = field(&mut bits, element)?;
                fields.iter_mut().for_each(|fields| fields.push(value));
            }
        }
    }
    Ok(bits)
}
