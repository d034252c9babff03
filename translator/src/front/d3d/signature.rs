//! Signatures: which semantic lives in which components of which input or output register.
//!
//! Direct3D links stages by register, so a register's number is its Vulkan location.

use super::container::{Container, Tag, word_at};
use crate::Stage;
use crate::error::{Error, Result};
use crate::ir::Texel;

/// The number of input, output or patch-constant registers.
pub const REGISTERS: u32 = 32;
pub const STREAMS: u32 = 4;
/// Every component of every stream, and a few values that have no register.
pub const MAX_ELEMENTS: usize = (4 * REGISTERS * STREAMS) as usize + 16;
const MAX_NAME_BYTES: usize = 1024;

/// What the pipeline itself does with an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SystemValue {
    /// Nothing: an ordinary varying, vertex attribute or colour.
    None,
    Position,
    ClipDistance,
    CullDistance,
    Layer,
    Viewport,
    VertexId,
    PrimitiveId,
    InstanceId,
    IsFrontFace,
    SampleIndex,
    EdgeFactor(u8),
    InsideFactor(u8),
}

impl SystemValue {
    /// From a `D3D_NAME` and the semantic's index.
    fn decode(name: u32, index: u32) -> Option<Self> {
        Some(match (name, index) {
            (0 | 64, _) => Self::None,
            (1, _) => Self::Position,
            (2, _) => Self::ClipDistance,
            (3, _) => Self::CullDistance,
            (4, _) => Self::Layer,
            (5, _) => Self::Viewport,
            (6, _) => Self::VertexId,
            (7, _) => Self::PrimitiveId,
            (8, _) => Self::InstanceId,
            (9, _) => Self::IsFrontFace,
            (10, _) => Self::SampleIndex,
            (11, 0..4) | (13, 0..3) => Self::EdgeFactor(index as u8),
            (12, 0..2) | (14, 0) => Self::InsideFactor(index as u8),
            // An isoline's detail, then its density.
            (15, _) => Self::EdgeFactor(1),
            (16, _) => Self::EdgeFactor(0),
            _ => return None,
        })
    }
}

/// One semantic, in neighbouring components of one register.
#[derive(Clone, Copy, Debug)]
pub struct Element<'a> {
    pub name: &'a str,
    pub index: u32,
    pub system: SystemValue,
    pub scalar: Texel,
    pub stream: u32,
    pub register: u32,
    pub first_component: u32,
    pub components: u32,
}

impl Element<'_> {
    /// Its components, a bit each.
    pub fn mask(&self) -> u32 {
        ((1 << self.components) - 1) << self.first_component
    }
}

/// The elements that have a register. Those without, such as depth, are named by the code alone.
#[derive(Clone, Debug)]
pub struct Signatures<'a> {
    pub input: Vec<Element<'a>>,
    pub output: Vec<Element<'a>>,
    pub patch: Vec<Element<'a>>,
}

impl<'a> Signatures<'a> {
    pub fn parse(container: &Container<'a>) -> Result<Self> {
        let parse = |tags: &[&Tag], place: &str| match container.part(tags) {
            Some((tag, bytes)) => parse_signature(tag, bytes).map_err(|error| error.at(place)),
            None => Ok(Vec::new()),
        };
        Ok(Self {
            input: parse(&[b"ISGN", b"ISG1"], "input signature")?,
            output: parse(&[b"OSGN", b"OSG5", b"OSG1"], "output signature")?,
            patch: parse(&[b"PCSG", b"PSG1"], "patch-constant signature")?,
        })
    }

    /// The location of patch-constant register 0. Patch constants follow the control points' registers.
    pub fn first_patch_location(&self, stage: Stage) -> u32 {
        let points = if stage == Stage::Hull { &self.output } else { &self.input };
        points.iter().map(|element| element.register + 1).max().unwrap_or(0)
    }
}

fn cut_short() -> Error {
    Error::invalid("it is cut short")
}

fn parse_signature(tag: Tag, bytes: &[u8]) -> Result<Vec<Element<'_>>> {
    // Later versions put a stream before each record, and then a minimum precision after it.
    let (has_stream, record_bytes) = match tag[3] {
        b'5' => (true, 28),
        b'1' => (true, 32),
        _ => (false, 24),
    };
    let count = word_at(bytes, 0).ok_or_else(cut_short)? as usize;
    if count > MAX_ELEMENTS {
        return Err(Error::too_large("elements in one signature", MAX_ELEMENTS));
    }
    let records = word_at(bytes, 4)
        .and_then(|start| bytes.get(start as usize..)?.get(..count * record_bytes))
        .ok_or_else(cut_short)?;

    let mut elements = Vec::with_capacity(count);
    let mut taken = [0u128; STREAMS as usize];
    for record in records.chunks_exact(record_bytes) {
        let field = |position: usize| word_at(record, 4 * position).unwrap_or(0);
        let stream = if has_stream { field(0) } else { 0 };
        let fields = std::array::from_fn(|position| field(position + usize::from(has_stream)));
        let Some(element) = parse_element(bytes, stream, fields)? else { continue };
        let components = u128::from(element.mask()) << (4 * element.register);
        if taken[stream as usize] & components != 0 {
            return Err(Error::invalid(format!("two elements overlap in register {}", element.register)));
        }
        taken[stream as usize] |= components;
        elements.push(element);
    }
    elements.sort_by_key(|element| (element.stream, element.register, element.first_component));
    Ok(elements)
}

fn parse_element(part: &[u8], stream: u32, fields: [u32; 6]) -> Result<Option<Element<'_>>> {
    let [name_offset, index, system, component_type, register, masks] = fields;
    let mask = masks & 0xf;
    if register == u32::MAX || mask == 0 {
        return Ok(None);
    }
    let name = part
        .get(name_offset as usize..)
        .and_then(|text| std::ffi::CStr::from_bytes_until_nul(&text[..text.len().min(MAX_NAME_BYTES)]).ok())
        .and_then(|name| name.to_str().ok())
        .ok_or_else(|| Error::invalid("a semantic's name is damaged"))?;
    let semantic = || format!("{}{index}", name.escape_debug());
    if register >= REGISTERS || stream >= STREAMS {
        return Err(Error::invalid(format!("{} is in register {register} of stream {stream}", semantic())));
    }
    Ok(Some(Element {
        name,
        index,
        system: SystemValue::decode(system, index)
            .ok_or_else(|| Error::unsupported(format_args!("the system value {}", semantic())))?,
        // After "unknown" come unsigned, signed and float of 32 bits, then the same of 16.
        scalar: match component_type {
            1 | 4 => Texel::Uint,
            2 | 5 => Texel::Sint,
            0 | 3 | 6 => Texel::Float,
            _ => return Err(Error::unsupported(format_args!("the 64-bit type of {}", semantic()))),
        },
        stream,
        register,
        first_component: mask.trailing_zeros(),
        components: mask.ilog2() + 1 - mask.trailing_zeros(),
    }))
}

/// One line for each element, as a disassembly starts.
impl std::fmt::Display for Signatures<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (signature, elements) in [("input", &self.input), ("output", &self.output), ("patch", &self.patch)] {
            for &Element { name, index, scalar, stream, register, first_component, components, .. } in elements {
                let letters = &"xyzw"[first_component as usize..][..components as usize];
                let scalar = match scalar {
                    Texel::Float => "float",
                    Texel::Uint => "uint",
                    Texel::Sint => "sint",
                };
                write!(f, ".{signature} {} {index} {register}.{letters} {scalar}", name.escape_debug())?;
                if stream == 0 { writeln!(f) } else { writeln!(f, " {stream}") }?;
            }
        }
        Ok(())
    }
}
