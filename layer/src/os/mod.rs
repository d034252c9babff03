//! The little that differs between operating systems.

#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(windows), path = "unix.rs")]
mod system;

pub use self::system::{configurator_file, read_own_memory, stay_loaded};
