//! The container that every Direct3D compiler since Shader Model 4 writes: a list of tagged parts.
//!
//! Its checksum is not verified: tools that patch shaders, and DXC without its signer, leave it wrong.

use super::stored::Part;
use crate::error::{Error, Result};

const MAGIC: &[u8] = b"DXBC";
const SIZE_OFFSET: usize = 24;
const PART_COUNT_OFFSET: usize = 28;
const HEADER_BYTES: usize = 32;
const MAX_PARTS: usize = 256;
/// The limit on the parts that translation reads. Debug information does not count.
const MAX_BYTES: usize = 4 << 20;

pub type Tag = [u8; 4];

/// Whether `bytes` start as a Direct3D shader container does.
pub fn recognise(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// The little-endian word at a byte offset.
pub fn word_at(bytes: &[u8], offset: usize) -> Option<u32> {
    bytes.get(offset..)?.first_chunk().copied().map(u32::from_le_bytes)
}

/// Makes a container of one part, with no checksum.
pub fn with_only(tag: &Tag, part: &[u8]) -> Vec<u8> {
    const VERSION: usize = 1;
    let (start, word) = (HEADER_BYTES + 4, |word: usize| (word as u32).to_le_bytes());
    let header = [VERSION, start + 8 + part.len(), 1, start].map(word);
    [MAGIC, &[0; 16], header.as_flattened(), tag, &word(part.len()), part].concat()
}

/// The parts of a container that translation reads.
#[derive(Clone, Debug)]
pub struct Container<'a> {
    parts: Vec<Part<'a>>,
}

impl<'a> Container<'a> {
    /// Names, reflection and debug information are left behind, so they do not change a payload.
    const KEPT: [&'static Tag; 11] =
        [b"SHDR", b"SHEX", b"DXIL", b"SFI0", b"ISGN", b"ISG1", b"OSGN", b"OSG5", b"OSG1", b"PCSG", b"PSG1"];

    pub fn parse(file: &'a [u8]) -> Result<Self> {
        let mut parts = all_parts(file)?;
        parts.retain(|part| Self::KEPT.contains(&&part.tag));
        Self::from_parts(parts)
    }

    pub fn from_parts(parts: Vec<Part<'a>>) -> Result<Self> {
        if parts.len() > MAX_PARTS || parts.iter().map(|part| part.bytes.len()).sum::<usize>() > MAX_BYTES {
            return Err(Error::too_large("bytes of code and signatures", MAX_BYTES));
        }
        Ok(Self { parts })
    }

    /// The same container with other DXBC.
    pub fn with_tokens(mut self, tokens: &'a [u8]) -> Result<Self> {
        self.parts.retain(|part| !matches!(&part.tag, b"SHDR" | b"SHEX" | b"DXIL"));
        self.parts.push(Part { tag: *b"SHEX", bytes: tokens });
        Self::from_parts(self.parts)
    }

    pub fn into_parts(self) -> Vec<Part<'a>> {
        self.parts
    }

    /// The first part that has one of `tags`.
    pub fn part(&self, tags: &[&Tag]) -> Option<Part<'a>> {
        self.parts.iter().copied().find(|part| tags.contains(&&part.tag))
    }

    /// Whether the shader says that it loads from typed UAVs of formats other than R32.
    pub fn loads_any_format(&self) -> bool {
        const TYPED_UAV_LOAD_ADDITIONAL_FORMATS: u32 = 0x800;
        let flags = self.part(&[b"SFI0"]).and_then(|part| word_at(part.bytes, 0));
        flags.is_some_and(|flags| flags & TYPED_UAV_LOAD_ADDITIONAL_FORMATS != 0)
    }
}

/// The contents of a part that translation does not read.
pub fn find_part<'a>(file: &'a [u8], tag: &Tag) -> Result<Option<&'a [u8]>> {
    Ok(all_parts(file)?.into_iter().find(|part| &part.tag == tag).map(|part| part.bytes))
}

fn all_parts(file: &[u8]) -> Result<Vec<Part<'_>>> {
    if !recognise(file) {
        return Err(match word_at(file, 0) {
            Some(version) if version >> 17 == 0x7fff => Error::unsupported("Direct3D 9 bytecode"),
            _ => Error::invalid("the file is not a Direct3D shader container: it does not start with \"DXBC\""),
        });
    }
    let field = |offset| {
        word_at(file, offset).map(|word| word as usize).ok_or_else(|| Error::invalid("the container is cut short"))
    };
    let (size, count) = (field(SIZE_OFFSET)?, field(PART_COUNT_OFFSET)?);
    let bytes = file.get(..size).ok_or_else(|| {
        Error::invalid(format!("the container is cut short: it has {} of its {size} bytes", file.len()))
    })?;
    if count > MAX_PARTS {
        return Err(Error::too_large("container parts", MAX_PARTS));
    }
    let mut parts = Vec::with_capacity(count);
    for index in 0..count {
        let part = part_at(bytes, field(HEADER_BYTES + 4 * index)?);
        parts.push(part.ok_or_else(|| Error::invalid(format!("part {index} lies outside the container")))?);
    }
    Ok(parts)
}

fn part_at(bytes: &[u8], offset: usize) -> Option<Part<'_>> {
    let (&tag, rest) = bytes.get(offset..)?.split_first_chunk()?;
    let (size, rest) = rest.split_first_chunk()?;
    Some(Part { tag, bytes: rest.get(..u32::from_le_bytes(*size) as usize)? })
}
