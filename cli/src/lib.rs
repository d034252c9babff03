//! The `vkguest` tool. It is a library so that tests can build captures and drive Vulkan with the
//! same code; unlike the tool's commands and flags, this API may change in any release.

// The printing macros panic when the stream is full or closed.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod bench;
pub mod capture;
mod commands;
pub mod gpu;
pub mod guests;
pub mod program;
pub mod replay;
mod table;

use std::path::Path;

use anyhow::{Context, Result};

pub use bench::CountingAllocator;
pub use commands::main;

/// Writes a file, and the folders above it.
fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::write(path, bytes)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
