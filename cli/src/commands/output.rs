//! Writing results. A result may replace an earlier one, but never anything that the tool could take as input.

use std::fs;
use std::io::{Write, stdout};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{input, is_standard_stream};
use crate::capture::MANIFEST;

/// Writes to standard output, or to a file and the folders above it.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if is_standard_stream(path) {
        return Ok(stdout().write_all(bytes).and_then(|()| stdout().flush())?);
    }
    // A folder that does not exist yet may lead back, by `..`, to a file that does.
    let _ = path.parent().map(fs::create_dir_all);
    match path.canonicalize() {
        Ok(existing) if existing.is_file() => {
            replace(&existing, bytes).with_context(|| format!("cannot write {}", path.display()))
        }
        _ => crate::write_file(path, bytes),
    }
}

/// Refuses an output that is `input`, or the settings that the layer dumped with it.
pub fn check_apart(output: &Path, input: &Path) -> Result<()> {
    let (Ok(existing), false) = (output.canonicalize(), is_standard_stream(output)) else { return Ok(()) };
    let mut inputs = [input.to_owned()].into_iter().chain(input::dumped_settings(input));
    ensure!(
        !inputs.any(|input| input.canonicalize().is_ok_and(|input| input == existing)),
        "the output {} is the input",
        output.display()
    );
    Ok(())
}

/// Refuses standard output where several files are to be written.
pub fn check_folder(path: &Path) -> Result<()> {
    ensure!(!is_standard_stream(path), "there are several results, so the output must be a folder");
    Ok(())
}

fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    if let Some(capture) = path.ancestors().skip(1).find(|folder| is_member(path, folder)) {
        bail!("it is a part of the capture {}", capture.display());
    }
    let old = fs::read(path)?;
    ensure!(old == bytes || !input::holds_guest_code(&old), "it holds guest shaders");
    ensure!(input::as_payload(&old).is_none() || input::as_payload(bytes).is_some(), "it holds a payload");

    // A new file takes the name, so that a failure or a hard link costs nothing. Some folders allow only writing in place.
    let (mut place, permissions) = (fs::File::options().write(true).open(path)?, path.metadata()?.permissions());
    let Some(Ok(mut new)) = path.parent().map(tempfile::NamedTempFile::new_in) else {
        return Ok(place.set_len(0).and_then(|()| place.write_all(bytes))?);
    };
    new.write_all(bytes)?;
    new.as_file().set_permissions(permissions)?;
    new.persist(path)?;
    Ok(())
}

/// Whether `folder` is a capture, and `path` its manifest or a file that the manifest names.
fn is_member(path: &Path, folder: &Path) -> bool {
    let Ok(text) = fs::read_to_string(folder.join(MANIFEST)) else { return false };
    let is_path = |name: &str| folder.join(name).canonicalize().is_ok_and(|named| named == path);
    let mut pending = vec![serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or(Value::Null)];
    while let Some(value) = pending.pop() {
        match value {
            Value::Object(members) if members.get("file").and_then(Value::as_str).is_some_and(is_path) => return true,
            Value::Object(members) => pending.extend(members.into_values()),
            Value::Array(items) => pending.extend(items),
            _ => {}
        }
    }
    is_path(MANIFEST)
}
