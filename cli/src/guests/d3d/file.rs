//! Direct3D containers in files.

use anyhow::Result;
use vkguest::{Stage, d3d};

use super::replay::with_names;
use crate::guests::{FileFlags, PackedStage, StoredShader};

struct Container {
    stage: Stage,
    bytes: Vec<u8>,
}

impl StoredShader for Container {
    fn stage(&self) -> Stage {
        self.stage
    }

    fn pack(&self, flags: &FileFlags) -> Result<PackedStage> {
        Ok(with_names(&flags.d3d.pack(&self.bytes)?))
    }

    fn describe(&self, flags: &FileFlags) -> Result<String> {
        flags.d3d.describe(&self.bytes)
    }

    fn takes_flags(&self) -> bool {
        true
    }
}

pub(super) fn shaders_in(file: &[u8]) -> Vec<Result<Box<dyn StoredShader>>> {
    let shader = |bytes: &[u8]| Ok(Box::new(Container { stage: d3d::reflect(bytes)?.stage, bytes: bytes.into() }) as _);
    containers(file).map(shader).collect()
}

/// The Direct3D containers in a file. The last may be cut short.
fn containers(file: &[u8]) -> impl Iterator<Item = &[u8]> {
    // The magic and a checksum come before the version, which is always 1, and the size.
    const HEADER_BYTES: usize = 32;
    let word = |bytes: &[u8], at| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let mut next = 0;
    std::iter::from_fn(move || {
        let is_header = |&at: &usize| d3d::recognise(&file[at..]) && (at == 0 || word(file, at + 20) == Some(1));
        let start = (next..file.len()).find(is_header)?;
        let size = word(file, start + 24).unwrap_or(0).max(HEADER_BYTES);
        next = start.saturating_add(size).min(file.len());
        Some(&file[start..next])
    })
}
