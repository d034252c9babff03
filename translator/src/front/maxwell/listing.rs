//! A payload for people: its code as assembly text, and names for its bindings.

use super::flow::offset_of;
use super::isa::decode;
use super::stored::{Binding, Body};
use crate::Payload;
use crate::error::Result;
use crate::ir::Label;

/// Lists each instruction that a thread can reach once, in the order of the addresses, with its offset and its word.
pub(crate) fn disassemble(payload: &Payload) -> Result<String> {
    let mut body = Body::of(payload)?;
    body.blocks.sort_by_key(|block| block.number);
    body.blocks.dedup_by_key(|block| block.number);
    let lines = body.blocks.iter().flat_map(|block| (i64::from(block.number)..).zip(&body.code[block.range()]));
    lines
        .map(|(number, &word)| {
            let (offset, word) = (offset_of(number) as u32, u64::from_le_bytes(word));
            Ok(format!("{:<63} ; {offset:#x}: {word:016x}\n", decode(word)?.at(offset)))
        })
        .collect()
}

pub(crate) fn labels(payload: &Payload) -> Result<Vec<Label>> {
    let body = Body::of(payload)?;
    let label = |(binding, kind): (u32, &Binding)| {
        let name = match kind {
            Binding::DrawData { .. } => "drawData".into(),
            Binding::MemoryMap => "memoryMap".into(),
            Binding::SlotMaps => "slotMaps".into(),
            Binding::Bank { bank, .. } => format!("bank{bank}"),
            _ => return None,
        };
        Some(Label { set: body.set, binding, name, words: Vec::new() })
    };
    Ok((body.first_binding..).zip(&body.layout.bindings).filter_map(label).collect())
}
