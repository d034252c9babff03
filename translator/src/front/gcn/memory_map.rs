//! The page table by which a shader reaches guest memory that no known descriptor covers.

use crate::error::{Error, Result};

/// Guest memory that is contiguous on the device too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MappedRange {
    /// The first guest address.
    pub address: u64,
    /// The length in bytes.
    pub size: u64,
    /// The `VkDeviceAddress` of the first byte.
    pub device_address: u64,
}

/// Builds the contents of a [`ResourceKind::MemoryMap`](crate::ResourceKind::MemoryMap) buffer.
///
/// Ranges that share a 16 KiB page of guest memory must lie equally far apart on the device.
pub fn memory_map(_ranges: &[MappedRange]) -> Result<Vec<u32>> {
    Err(Error::unsupported("the memory map"))
}
