//! Reads the parts of one PS4 shader: the `Shdr` header, the code and the `OrbShdr` footer.

use std::ops::Range;

use crate::Stage;
use crate::error::{Error, Result};
use crate::gcn::descriptor::bits;

pub(super) const HEADER_MAGIC: &[u8] = b"Shdr";
pub(super) const FOOTER_MAGIC: &[u8] = b"OrbShdr";
pub(super) const FOOTER_BYTES: usize = 28;

/// Says what one run of user data holds.
#[derive(Clone, Copy, Debug)]
pub(super) struct UsageSlot {
    pub kind: u8,
    pub first_dword: u8,
    flags: u8,
}

impl UsageSlot {
    pub const VERTEX_TABLE: u8 = 0x17;

    pub fn dwords(self) -> u32 {
        match self.kind {
            0 | 4 => 4 << (self.flags & 1),
            1..=3 | 0x0a => 4,
            0x12.. => 2,
            _ => 1,
        }
    }
}

/// One attribute that a vertex shader expects its fetch shader to load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VertexInput {
    /// The number by which the game knows it.
    pub semantic: u8,
    /// The VGPR of its first component.
    pub first_vgpr: u8,
    /// How many components are loaded, from 1 to 4.
    pub components: u8,
}

/// What only a `Shdr` block says.
#[derive(Clone, Debug, Default)]
pub(super) struct Header {
    pub registers: Vec<(&'static str, u32)>,
    pub vertex_inputs: Vec<VertexInput>,
    /// A semantic, and then a vertex export's parameter number or a pixel input's flags.
    pub varyings: Vec<[u8; 2]>,
}

pub(super) struct Container<'a> {
    pub stage: Stage,
    pub header: Option<Header>,
    pub slots: Vec<UsageSlot>,
    /// What the game loads into memory: the code and all that follows it.
    pub image: &'a [u8],
    pub code_bytes: usize,
}

pub(super) fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// What an `OrbShdr` footer says.
pub(super) struct Footer {
    stage: u32,
    pub code_bytes: usize,
    /// Where the usage slots are, in the bytes that the footer was read from.
    pub slots_at: usize,
    slot_count: u8,
}

impl Footer {
    pub fn read(bytes: &[u8], at: usize) -> Result<Self> {
        let (info, usage) = word(bytes, at + 8).zip(word(bytes, at + 12)).ok_or_else(|| cut_short("footer"))?;
        let [masks_back, slot_count, ..] = usage.to_le_bytes();
        let slots_at = at.checked_sub(4 * (usize::from(masks_back) + usize::from(slot_count))).ok_or_else(misfit)?;
        Ok(Self { stage: bits(info, 2, 4), code_bytes: (info >> 8) as usize, slots_at, slot_count })
    }
}

fn footer_offset(image: &[u8]) -> Option<usize> {
    image.windows(FOOTER_MAGIC.len()).position(|bytes| bytes == FOOTER_MAGIC)
}

/// Where in a `Shdr` block its header says that the code, with all that follows it in memory, lies.
pub(super) fn extent_of_header(block: &[u8]) -> Option<Range<usize>> {
    let start = 16 + 4 * usize::from(*block.get(9)?);
    Some(start..start + bits(word(block, 16)?, 0, 23) as usize)
}

fn misfit() -> Error {
    Error::invalid("the PS4 shader's footer does not fit the code before it")
}

/// Such a program means nothing without the others of its draw, and the registers that join them.
fn one_of_a_set(pipeline: &str) -> Error {
    Error::unsupported(format_args!("a file with one stage of a {pipeline} pipeline"))
}

fn cut_short(part: &str) -> Error {
    Error::invalid(format!("the PS4 shader file ends inside its {part}"))
}

fn table<const N: usize>(bytes: &[u8], at: usize, count: u8, name: &str) -> Result<Vec<[u8; N]>> {
    let entries = bytes.get(at..at + N * usize::from(count));
    let entries =
        entries.ok_or_else(|| Error::invalid(format!("the PS4 shader's header has no room for its {name}")))?;
    Ok(entries.as_chunks().0.to_vec())
}

fn usage_slots(bytes: &[u8], at: usize, count: u8) -> Result<Vec<UsageSlot>> {
    let slots = table(bytes, at, count, "usage slots")?;
    Ok(slots.into_iter().map(|[kind, _, first_dword, flags]| UsageSlot { kind, first_dword, flags }).collect())
}

/// Reads the shader with which `bytes` start.
pub(super) fn parse(bytes: &[u8]) -> Result<Container<'_>> {
    if bytes.starts_with(HEADER_MAGIC) { parse_with_header(bytes) } else { parse_bare(bytes) }
}

fn parse_with_header(block: &[u8]) -> Result<Container<'_>> {
    let extent = extent_of_header(block).ok_or_else(|| cut_short("header"))?;
    let (header, image) = block.split_at_checked(extent.start).ok_or_else(|| cut_short("header"))?;
    if image.len() < extent.len() {
        return Err(cut_short("code"));
    }
    let (kind, slot_count) = (block[8], block[19]);
    #[rustfmt::skip]
    let (stage, names): (_, &[_]) = match kind {
        1 => (Stage::Vertex, &[
            "SPI_SHADER_PGM_RSRC1_VS", "SPI_SHADER_PGM_RSRC2_VS", "SPI_VS_OUT_CONFIG", "SPI_SHADER_POS_FORMAT",
            "PA_CL_VS_OUT_CNTL",
        ]),
        2 => (Stage::Pixel, &[
            "SPI_SHADER_PGM_RSRC1_PS", "SPI_SHADER_PGM_RSRC2_PS", "SPI_SHADER_Z_FORMAT", "SPI_SHADER_COL_FORMAT",
            "SPI_PS_INPUT_ENA", "SPI_PS_INPUT_ADDR", "SPI_PS_IN_CONTROL", "SPI_BARYC_CNTL", "DB_SHADER_CONTROL",
            "CB_SHADER_MASK",
        ]),
        4 => (Stage::Compute, &[
            "COMPUTE_PGM_RSRC1", "COMPUTE_PGM_RSRC2", "COMPUTE_NUM_THREAD_X", "COMPUTE_NUM_THREAD_Y",
            "COMPUTE_NUM_THREAD_Z",
        ]),
        3 | 5 => return Err(one_of_a_set("geometry")),
        6 | 7 => return Err(one_of_a_set("tessellation")),
        other => return Err(Error::invalid(format!("the PS4 shader's header has the unknown stage {other}"))),
    };
    let words = table::<4>(header, 32, names.len() as u8 + 1, "registers")?;
    let [inputs, exports, ..] = words[names.len()];
    let slots_at = 32 + 4 * words.len();
    let slots = usage_slots(header, slots_at, slot_count)?;
    let inputs_at = slots_at + 4 * slots.len();

    let registers = names.iter().copied().zip(words.into_iter().map(u32::from_le_bytes)).collect();
    let mut parsed = Header { registers, ..Header::default() };
    if stage == Stage::Vertex {
        for [semantic, first_vgpr, components, _] in table(header, inputs_at, inputs, "inputs")? {
            if !(1..=4).contains(&components) || first_vgpr.checked_add(components - 1).is_none() {
                let cause = format!("the PS4 shader's input {semantic} has {components} components at v{first_vgpr}");
                return Err(Error::invalid(cause));
            }
            parsed.vertex_inputs.push(VertexInput { semantic, first_vgpr, components });
        }
        parsed.varyings = table(header, inputs_at + 4 * usize::from(inputs), exports, "exports")?;
    } else if stage == Stage::Pixel {
        parsed.varyings = table(header, inputs_at, inputs, "inputs")?;
    }
    let declared = footer_offset(image).and_then(|at| word(image, at + 8)).map(|info| info >> 8);
    let code_bytes = declared.map_or(extent.len(), |bytes| extent.len().min(bytes as usize));
    Ok(Container { stage, header: Some(parsed), slots, image, code_bytes })
}

fn parse_bare(image: &[u8]) -> Result<Container<'_>> {
    let at = footer_offset(image).ok_or_else(misfit)?;
    let Footer { stage, code_bytes, slots_at, slot_count } = Footer::read(image, at)?;
    let stage = match stage {
        0 => Stage::Pixel,
        1 => Stage::Vertex,
        4 => Stage::Compute,
        2 | 5 => return Err(one_of_a_set("geometry")),
        3 | 7 | 8 => return Err(one_of_a_set("tessellation")),
        other => return Err(Error::invalid(format!("the PS4 shader's footer has the unknown stage {other}"))),
    };
    if code_bytes > at || !at.is_multiple_of(4) {
        return Err(misfit());
    }
    Ok(Container { stage, header: None, slots: usage_slots(image, slots_at, slot_count)?, image, code_bytes })
}
