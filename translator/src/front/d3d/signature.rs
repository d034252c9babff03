//! Signatures: which semantic lives in which components of which input or output register.
//!
//! Direct3D links stages by register, so a register's number is its Vulkan location.

use super::container::{Container, Tag, word_at};
use super::stored::Part;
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
    ShadingRate,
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
            (24, _) => Self::ShadingRate,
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
    pub fn is(&self, semantic: &str, index: u32) -> bool {
        self.index == index && self.name.eq_ignore_ascii_case(semantic)
    }

    /// Whether it has any of some components of a register.
    pub fn is_in(&self, register: u32, components: u32) -> bool {
        self.register == register && self.mask() & components != 0
    }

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
    /// For the inputs, outputs and patch constants: the tags that their part may have, and its name in messages.
    pub const PARTS: [(&'static [&'static Tag], &'static str); 3] = [
        (&[b"ISGN", b"ISG1"], "input signature"),
        (&[b"OSGN", b"OSG5", b"OSG1"], "output signature"),
        (&[b"PCSG", b"PSG1"], "patch-constant signature"),
    ];

    pub fn parse(container: &Container<'a>) -> Result<Self> {
        let parse = |(tags, place)| parse_signature(container, tags).map_err(|error: Error| error.at(place));
        let [input, output, patch] = Self::PARTS;
        Ok(Self { input: parse(input)?, output: parse(output)?, patch: parse(patch)? })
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

/// An element as the container has it.
pub struct Record<'a> {
    /// The part, from the semantic's name on.
    text: &'a [u8],
    pub index: u32,
    pub system_value: u32,
    component_type: u32,
    pub stream: u32,
    pub register: u32,
    pub mask: u32,
}

/// The records of the first part that has one of `tags`.
pub fn records<'a>(
    container: &Container<'a>,
    tags: &[&Tag],
) -> Result<impl ExactSizeIterator<Item = Record<'a>> + use<'a>> {
    const EMPTY: Part<'static> = Part { tag: [0; 4], bytes: &[0; 8] };
    let Part { tag, bytes } = container.part(tags).unwrap_or(EMPTY);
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
    Ok(records.chunks_exact(record_bytes).map(move |record| {
        let field = |position: usize| word_at(record, 4 * position).unwrap_or(0);
        let [name, index, system_value, component_type, register, masks] =
            std::array::from_fn(|position| field(position + usize::from(has_stream)));
        let (text, stream) = (bytes.get(name as usize..).unwrap_or_default(), if has_stream { field(0) } else { 0 });
        Record { text, index, system_value, component_type, stream, register, mask: masks & 0xf }
    }))
}

impl<'a> Record<'a> {
    pub fn name(&self) -> Result<&'a str> {
        let name = std::ffi::CStr::from_bytes_until_nul(&self.text[..self.text.len().min(MAX_NAME_BYTES)]).ok();
        name.and_then(|name| name.to_str().ok()).ok_or_else(|| Error::invalid("a semantic's name is damaged"))
    }

    fn semantic(&self) -> String {
        format!("{}{}", self.name().unwrap_or_default().escape_debug(), self.index)
    }

    pub fn scalar(&self) -> Result<Texel> {
        // After "unknown" come unsigned, signed and float of 32 bits, then the same of 16.
        match self.component_type {
            1 | 4 => Ok(Texel::Uint),
            2 | 5 => Ok(Texel::Sint),
            0 | 3 | 6 => Ok(Texel::Float),
            _ => Err(Error::unsupported(format_args!("the 64-bit type of {}", self.semantic()))),
        }
    }

    fn element(&self) -> Result<Element<'a>> {
        let &Self { index, stream, register, mask, .. } = self;
        let name = self.name()?;
        if register >= REGISTERS || stream >= STREAMS {
            return Err(Error::invalid(format!("{} is in register {register} of stream {stream}", self.semantic())));
        }
        let system = SystemValue::decode(self.system_value, index)
            .ok_or_else(|| Error::unsupported(format_args!("the system value {}", self.semantic())))?;
        let (first_component, scalar) = (mask.trailing_zeros(), self.scalar()?);
        let components = mask.ilog2() + 1 - first_component;
        Ok(Element { name, index, system, scalar, stream, register, first_component, components })
    }
}

fn parse_signature<'a>(container: &Container<'a>, tags: &[&Tag]) -> Result<Vec<Element<'a>>> {
    let records = records(container, tags)?;
    let mut elements = Vec::with_capacity(records.len());
    let mut taken = [0u128; STREAMS as usize];
    for record in records.filter(|record| record.register != u32::MAX && record.mask != 0) {
        let element = record.element()?;
        let (taken, components) =
            (&mut taken[element.stream as usize], u128::from(element.mask()) << (4 * element.register));
        if *taken & components != 0 {
            return Err(Error::invalid(format!("two elements overlap in register {}", element.register)));
        }
        *taken |= components;
        elements.push(element);
    }
    elements.sort_by_key(|element| (element.stream, element.register, element.first_component));
    Ok(elements)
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
