//! Finds the shaders in a file that may hold other things before, between and after them.

use std::ops::Range;

use super::container::{FOOTER_BYTES, FOOTER_MAGIC, Footer, HEADER_MAGIC, extent_of_header, word};
use crate::error::{Error, Result};

const OUTER_HEADER_BYTES: usize = 36;
const SPIRV_MAGIC: u32 = 0x0723_0203;
/// `s_mov_b32 vcc_hi, <literal>`, whose literal says where the footer is.
const FOOTER_TOKEN: u32 = 0xbeeb_03ff;
const S_ENDPGM: u32 = 0xbf81_0000;

/// The bytes of each shader, in order: from its `Shdr` or its first instruction up to the next shader.
pub(super) fn shaders(file: &[u8]) -> Vec<Result<Range<usize>>> {
    let mut found: Vec<Result<Range<usize>>> = Vec::new();
    // All before `taken` belongs to a shader that has been found.
    let (mut taken, mut code_of_header) = (0, None);
    let marks = file.windows(HEADER_MAGIC.len()).enumerate().filter(|(_, bytes)| *bytes == HEADER_MAGIC);
    for (mark, _) in marks.filter(|_| word(file, 0) != Some(SPIRV_MAGIC)) {
        // The footer's signature ends with the header's.
        let footer = (mark + HEADER_MAGIC.len()).checked_sub(FOOTER_MAGIC.len());
        let start = match footer.filter(|&at| is_footer(&file[at..])) {
            _ if mark < taken => continue,
            Some(at) => {
                let floor = std::mem::replace(&mut taken, at + FOOTER_BYTES).min(at);
                if code_of_header.take().is_some_and(|code| has_token(file, code, at)) {
                    continue;
                }
                start_of_code(file, floor, at)
            }
            None if [0, OUTER_HEADER_BYTES].contains(&mark) || is_header(&file[mark..]) => {
                let code = extent_of_header(&file[mark..]).unwrap_or(0..0);
                (taken, code_of_header) = (mark + code.end, Some(mark + code.start));
                Ok(mark)
            }
            None => continue,
        };
        if let (Some(Ok(before)), Ok(start)) = (found.last_mut(), &start) {
            before.end = *start;
        }
        found.push(start.map(|start| start..file.len()));
    }
    found
}

/// Text that mentions a signature has a character where the version is.
fn is_footer(bytes: &[u8]) -> bool {
    bytes.starts_with(FOOTER_MAGIC)
        && bytes.get(FOOTER_MAGIC.len()).is_none_or(|&version| version < b' ' && !version.is_ascii_whitespace())
}

/// Whether the stage and the sizes after a `Shdr` make sense.
fn is_header(block: &[u8]) -> bool {
    let has_room = |code: Range<usize>| code.start >= 40 && !code.is_empty() && code.len().is_multiple_of(4);
    matches!(block.get(8), Some(1..=8)) && extent_of_header(block).is_some_and(has_room)
}

/// Whether the code at `start` begins by saying that its footer is at `footer`.
fn has_token(file: &[u8], start: usize, footer: usize) -> bool {
    let distance = word(file, start + 4).map(|literal| 8 * (u64::from(literal) + 1));
    word(file, start) == Some(FOOTER_TOKEN) && distance.is_some_and(|distance| start as u64 + distance == footer as u64)
}

/// Whether control never passes from this instruction to the next: `s_endpgm`, `s_branch` or `s_setpc_b64`.
fn ends_code(word: u32) -> bool {
    word == S_ENDPGM || word >> 16 == 0xbf82 || word >> 8 == 0xbe_8020
}

/// Where the code that belongs to the footer at `at` starts, which is not before `floor`.
fn start_of_code(file: &[u8], floor: usize, at: usize) -> Result<usize> {
    if let Some(start) = (floor..=at).rev().step_by(8).find(|&start| has_token(file, start, at)) {
        return Ok(start);
    }
    // The footer gives the length of the code, but not of the constants or padding between that and the usage slots.
    let Footer { code_bytes, slots_at, .. } = Footer::read(file, at)?;
    let latest = slots_at.saturating_sub(code_bytes);
    if latest <= floor {
        return Ok(floor);
    }
    let words = |range: Range<usize>| file[range].as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
    let last_ending = (floor..slots_at).rev().skip(3).step_by(4).find(|&at| word(file, at).is_some_and(ends_code));
    let earliest_end = floor + code_bytes;
    match last_ending.map(|at| at + 4) {
        // Nothing stands before the code. Constants may follow it, or padding of zeros or of `s_endpgm`.
        Some(end) if end == earliest_end => Ok(floor),
        Some(end) if end < earliest_end && words(earliest_end..slots_at).all(|word| word == 0) => Ok(floor),
        Some(end)
            if end > earliest_end && code_bytes >= 4 && words(earliest_end - 4..end).all(|word| word == S_ENDPGM) =>
        {
            Ok(floor)
        }
        // Something stands before it, and its last instruction shows where it ends.
        Some(end) if end > earliest_end && words(end..slots_at).all(|word| word == 0) => Ok(end - code_bytes),
        _ => Err(Error::invalid(format!("nothing tells where the PS4 shader whose footer is at byte {at} starts"))),
    }
}
