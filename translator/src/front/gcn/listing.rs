//! The code of a payload, as assembly text.

use std::fmt::Write;

use super::isa::decode;
use super::stored::Body;
use crate::error::{Error, Result};

/// Lists each instruction once, in the order of the addresses, with its offset and its words.
pub(crate) fn disassemble(payload: &crate::Payload) -> Result<String> {
    let mut text = String::new();
    for mut body in Body::all_of(payload)? {
        body.blocks.sort_by_key(|block| block.address);
        body.blocks.dedup_by_key(|block| block.address);
        list(&body, &mut text).map_err(Error::internal)?;
    }
    Ok(text)
}

fn list(body: &Body<'_>, text: &mut String) -> std::fmt::Result {
    let (words, mut routine) = (body.words(), 0);
    if let Some(stage) = body.registers.named_stage() {
        let gap = if text.is_empty() { "" } else { "\n" };
        writeln!(text, "{gap}; {}{stage}", if body.blocks.is_empty() { "no guest code, for the " } else { "" })?;
    }
    body.route.iter().try_for_each(|route| writeln!(text, "; {route}"))?;
    for block in &body.blocks {
        if std::mem::replace(&mut routine, block.address.routine) != routine {
            writeln!(text, "\n; subroutine {routine}")?;
        }
        let (code, mut done) = (block.code(&words), 0);
        while done < code.len() {
            let (line, length) = match decode(&code[done..]) {
                Ok(instruction) => (instruction.to_string(), instruction.words().len()),
                Err(error) => (format!("; {error}"), code.len() - done),
            };
            write!(text, "{line:<63} ; {}:", block.address.after(done).bytes())?;
            code[done..done + length].iter().try_for_each(|word| write!(text, " {word:08x}"))?;
            writeln!(text)?;
            done += length;
        }
    }
    Ok(())
}
