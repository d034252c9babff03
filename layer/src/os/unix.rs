//! Linux, and what is like it.

use std::env;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

/// The linker's `-z nodelete` has seen to it: see `build.rs`.
pub fn stay_loaded() {}

/// Fills the start of `bytes` from `address`, up to the first page that is not mapped, and gives that length.
pub fn read_own_memory(address: usize, bytes: &mut [u8]) -> usize {
    let mut read = || {
        let mut memory = File::open("/proc/self/mem")?;
        memory.seek(SeekFrom::Start(address as u64))?;
        memory.read(bytes)
    };
    read().unwrap_or(0)
}

/// The file of layer settings that Vulkan Configurator has written, if there is one.
pub fn configurator_file() -> Option<PathBuf> {
    let folder = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let data = folder("XDG_DATA_HOME").or_else(|| Some(folder("HOME")?.join(".local/share")))?;
    Some(data.join("vulkan/settings.d/vk_layer_settings.txt")).filter(|path| path.is_file())
}
