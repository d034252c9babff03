//! LLVM's bitstream: nested blocks of records, each a code and a list of numbers.
//!
//! The crates that read it allocate whatever length the input claims, which can abort the process.

use std::rc::Rc;

use rustc_hash::FxHashMap;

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

type Abbreviation = Rc<[Encoding]>;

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

struct Scope {
    block: Block,
    abbreviations: Vec<Abbreviation>,
}

pub struct Stream<'a> {
    bytes: &'a [u8],
    /// In bits.
    position: usize,
    scope: Scope,
    outer: Vec<Scope>,
    /// The abbreviations that every block with an id starts with.
    shared: FxHashMap<u64, Vec<Abbreviation>>,
    fields_left: usize,
}

pub fn damaged(what: &str) -> Error {
    Error::invalid(format!("the bitcode is damaged: {what}"))
}

impl<'a> Stream<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        if !bytes.starts_with(MAGIC) {
            return Err(damaged("it does not start with \"BC\""));
        }
        let scope = Scope { block: Block { id: u64::MAX, width: 2, end: 8 * bytes.len() }, abbreviations: Vec::new() };
        let position = 8 * MAGIC.len();
        Ok(Self { bytes, position, scope, outer: Vec::new(), shared: FxHashMap::default(), fields_left: MAX_FIELDS })
    }

    pub fn byte_offset(&self) -> usize {
        self.position / 8
    }

    /// The next entry of the current block, or `None` as it ends. A record's fields go to `fields`.
    pub fn next(&mut self, fields: &mut Vec<u64>) -> Result<Option<Entry>> {
        loop {
            match self.entry(fields)? {
                Some(Entry::Block(block)) if block.id == BLOCK_INFO => self.block_info(block, fields)?,
                entry => return Ok(entry),
            }
        }
    }

    /// Like [`Self::next`], but skips inner blocks.
    pub fn next_record(&mut self, fields: &mut Vec<u64>) -> Result<Option<u64>> {
        loop {
            match self.entry(fields)? {
                Some(Entry::Block(block)) => self.skip(block),
                Some(Entry::Record(code)) => return Ok(Some(code)),
                None => return Ok(None),
            }
        }
    }

    pub fn enter(&mut self, block: Block) -> Result<()> {
        let abbreviations = self.shared.get(&block.id).cloned().unwrap_or_default();
        self.spend(abbreviations.len() as u64)?;
        self.outer.push(std::mem::replace(&mut self.scope, Scope { block, abbreviations }));
        Ok(())
    }

    pub fn skip(&mut self, block: Block) {
        self.position = block.end;
    }

    fn entry(&mut self, fields: &mut Vec<u64>) -> Result<Option<Entry>> {
        fields.clear();
        loop {
            let code = match self.fixed(self.scope.block.width)? {
                0 => {
                    self.position = self.position.next_multiple_of(32);
                    self.scope = self.outer.pop().ok_or_else(|| damaged("it holds no module"))?;
                    return Ok(None);
                }
                1 => return Ok(Some(Entry::Block(self.block_header()?))),
                2 => {
                    let abbreviation = self.abbreviation()?;
                    self.scope.abbreviations.push(abbreviation);
                    continue;
                }
                3 => {
                    let code = self.variable(6)?;
                    self.array(Encoding::Variable(6), fields)?;
                    code
                }
                id => self.abbreviated(id as usize - 4, fields)?,
            };
            return Ok(Some(Entry::Record(code)));
        }
    }

    fn block_header(&mut self) -> Result<Block> {
        let (id, width) = (self.variable(8)?, self.variable(4)?);
        self.position = self.position.next_multiple_of(32);
        let end = 32 * self.fixed(32)? + self.position as u64;
        if !(2..=32).contains(&width) || end > self.scope.block.end as u64 {
            return Err(damaged("a block does not fit where it stands"));
        }
        Ok(Block { id, width: width as u32, end: end as usize })
    }

    /// Each abbreviation in this block belongs to the blocks that the record before it names.
    fn block_info(&mut self, block: Block, fields: &mut Vec<u64>) -> Result<()> {
        self.enter(block)?;
        let mut owner = None;
        loop {
            let start = self.position;
            if self.fixed(block.width)? == 2 {
                let abbreviation = self.abbreviation()?;
                let owner = owner.ok_or_else(|| damaged("an abbreviation belongs to no block"))?;
                self.shared.entry(owner).or_default().push(abbreviation);
                continue;
            }
            self.position = start;
            match self.next_record(fields)? {
                Some(SET_BLOCK_ID) => owner = fields.first().copied(),
                Some(_) => {}
                None => return Ok(()),
            }
        }
    }

    fn abbreviation(&mut self) -> Result<Abbreviation> {
        let count = self.variable(5)?;
        self.spend(count)?;
        (0..count).map(|_| self.encoding()).collect()
    }

    fn encoding(&mut self) -> Result<Encoding> {
        if self.fixed(1)? == 1 {
            return Ok(Encoding::Literal(self.variable(8)?));
        }
        Ok(match self.fixed(3)? {
            kind @ (1 | 2) => match (kind, self.variable(5)?) {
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

    fn abbreviated(&mut self, id: usize, fields: &mut Vec<u64>) -> Result<u64> {
        let known = self.scope.abbreviations.get(id).cloned();
        let abbreviation = known.ok_or_else(|| damaged("an abbreviation is not defined"))?;
        self.spend(abbreviation.len() as u64)?;
        let (&first, mut rest) = abbreviation.split_first().ok_or_else(|| damaged("an abbreviation is empty"))?;
        let code = self.field(first)?;
        loop {
            match *rest {
                [] => break,
                [Encoding::Array, element] => break self.array(element, fields)?,
                [Encoding::Blob] => break self.blob(fields)?,
                [encoding, ..] => fields.push(self.field(encoding)?),
            }
            rest = &rest[1..];
        }
        Ok(code)
    }

    fn array(&mut self, element: Encoding, fields: &mut Vec<u64>) -> Result<()> {
        let length = self.variable(6)?;
        self.repeated(length, element, fields)
    }

    fn blob(&mut self, fields: &mut Vec<u64>) -> Result<()> {
        let length = self.variable(6)?;
        self.position = self.position.next_multiple_of(32);
        self.repeated(length, Encoding::Fixed(8), fields)?;
        self.position = self.position.next_multiple_of(32);
        Ok(())
    }

    fn repeated(&mut self, length: u64, element: Encoding, fields: &mut Vec<u64>) -> Result<()> {
        self.spend(length)?;
        for _ in 0..length {
            fields.push(self.field(element)?);
        }
        Ok(())
    }

    fn spend(&mut self, fields: u64) -> Result<()> {
        let left = usize::try_from(fields).ok().and_then(|fields| self.fields_left.checked_sub(fields));
        self.fields_left = left.ok_or_else(|| Error::too_large("fields in its bitcode", MAX_FIELDS))?;
        Ok(())
    }

    #[inline]
    fn field(&mut self, encoding: Encoding) -> Result<u64> {
        match encoding {
            Encoding::Literal(value) => Ok(value),
            Encoding::Fixed(width) => self.fixed(width),
            Encoding::Variable(width) => self.variable(width),
            Encoding::Char6 => Ok(CHAR6[self.fixed(6)? as usize].into()),
            Encoding::Array | Encoding::Blob => Err(damaged("an array does not end its record")),
        }
    }

    /// Reads at most 32 bits.
    #[inline]
    fn fixed(&mut self, width: u32) -> Result<u64> {
        if self.position + width as usize > self.scope.block.end {
            return Err(damaged("a block is cut short"));
        }
        let rest = &self.bytes[self.position / 8..];
        let last_bytes = || rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let word = rest.first_chunk().map_or_else(last_bytes, |&bytes| u64::from_le_bytes(bytes));
        let bits = word >> (self.position % 8) & ((1 << width) - 1);
        self.position += width as usize;
        Ok(bits)
    }

    /// Reads pieces whose top bit says that another follows.
    #[inline]
    fn variable(&mut self, width: u32) -> Result<u64> {
        let (more, mut value, mut shift) = (1 << (width - 1), 0, 0);
        while shift < u64::BITS {
            let piece = self.fixed(width)?;
            value |= (piece & !more) << shift;
            if piece & more == 0 {
                return Ok(value);
            }
            shift += width - 1;
        }
        Err(damaged("a number is too long"))
    }
}
