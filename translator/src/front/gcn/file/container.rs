//! Finds the parts of a PS4 shader file: the `Shdr` header, the code and the `OrbShdr` footer.

use crate::Stage;
use crate::error::{Error, Result};
use crate::gcn::descriptor::bits;

const HEADER_MAGIC: &[u8] = b"Shdr";
const OUTER_HEADER_BYTES: usize = 36;
const FOOTER_MAGIC: &[u8] = b"OrbShdr";
/// `s_mov_b32 vcc_hi, <literal>`, whose literal says where the footer is.
const FOOTER_TOKEN: u32 = 0xbeeb_03ff;
const SPIRV_MAGIC: u32 = 0x0723_0203;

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

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn has_at(bytes: &[u8], at: usize, magic: &[u8]) -> bool {
    bytes.get(at..).is_some_and(|rest| rest.starts_with(magic))
}

fn header_offset(file: &[u8]) -> Option<usize> {
    [0, OUTER_HEADER_BYTES].into_iter().find(|&at| has_at(file, at, HEADER_MAGIC))
}

fn footer_offset(image: &[u8]) -> Option<usize> {
    let by_token = word(image, 4).filter(|_| word(image, 0) == Some(FOOTER_TOKEN));
    let by_token = by_token.and_then(|n| usize::try_from(8 * (u64::from(n) + 1)).ok());
    by_token.into_iter().chain(0..image.len()).find(|&at| has_at(image, at, FOOTER_MAGIC))
}

pub(super) fn recognise(file: &[u8]) -> bool {
    word(file, 0) != Some(SPIRV_MAGIC) && (header_offset(file).is_some() || footer_offset(file).is_some())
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

pub(super) fn parse(file: &[u8]) -> Result<Container<'_>> {
    match header_offset(file) {
        Some(at) => parse_with_header(&file[at..]),
        None => parse_bare(file),
    }
}

fn parse_with_header(block: &[u8]) -> Result<Container<'_>> {
    let sizes = word(block, 8).zip(word(block, 16));
    let (kind, size) = sizes.ok_or_else(|| cut_short("header"))?;
    let (header, rest) =
        block.split_at_checked(16 + 4 * bits(kind, 8, 8) as usize).ok_or_else(|| cut_short("header"))?;
    let image = rest.get(..bits(size, 0, 23) as usize).map(|_| rest).ok_or_else(|| cut_short("code"))?;
    #[rustfmt::skip]
    let (stage, names): (_, &[_]) = match kind & 0xff {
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
        3 | 5 => return Err(Error::unsupported("GCN's geometry stage")),
        6 | 7 => return Err(Error::unsupported("GCN's tessellation stage")),
        other => return Err(Error::invalid(format!("the PS4 shader's header has the unknown stage {other}"))),
    };
    let words = table::<4>(header, 32, names.len() as u8 + 1, "registers")?;
    let [inputs, exports, ..] = words[names.len()];
    let slots_at = 32 + 4 * words.len();
    let slots = usage_slots(header, slots_at, (size >> 24) as u8)?;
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
    let code_bytes = declared.unwrap_or(u32::MAX).min(bits(size, 0, 23)) as usize;
    Ok(Container { stage, header: Some(parsed), slots, image, code_bytes })
}

fn parse_bare(image: &[u8]) -> Result<Container<'_>> {
    let footer = footer_offset(image).ok_or_else(|| Error::invalid("not a PS4 shader file: no Shdr and no OrbShdr"))?;
    if let Some(at) = (0..footer).find(|&at| has_at(image, at, HEADER_MAGIC)) {
        return Err(Error::invalid(format!("the file wraps a PS4 shader: cut it out from byte {at}, where Shdr is")));
    }
    let (info, usage) = word(image, footer + 8).zip(word(image, footer + 12)).ok_or_else(|| cut_short("footer"))?;
    let stage = match bits(info, 2, 4) {
        0 => Stage::Pixel,
        1 => Stage::Vertex,
        4 => Stage::Compute,
        2 | 5 => return Err(Error::unsupported("GCN's geometry stage")),
        3 | 7 | 8 => return Err(Error::unsupported("GCN's tessellation stage")),
        other => return Err(Error::invalid(format!("the PS4 shader's footer has the unknown stage {other}"))),
    };
    let code_bytes = (info >> 8) as usize;
    let [masks_back, slot_count, ..] = usage.to_le_bytes();
    let slots_at = footer.checked_sub(4 * (usize::from(masks_back) + usize::from(slot_count)));
    let slots_at = slots_at.filter(|_| code_bytes <= footer && footer.is_multiple_of(4));
    let slots_at = slots_at.ok_or_else(|| Error::invalid("the PS4 shader's footer does not fit the code before it"))?;
    Ok(Container { stage, header: None, slots: usage_slots(image, slots_at, slot_count)?, image, code_bytes })
}
