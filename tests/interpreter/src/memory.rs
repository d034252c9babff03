//! Guest memory: separate regions of bytes. What lies between them reads as zero and ignores writes.

use std::collections::BTreeMap;

/// The guest's address space.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    regions: BTreeMap<u64, Vec<u8>>,
}

impl Memory {
    /// Adds a region, which must not overlap another.
    pub fn map(&mut self, address: u64, bytes: Vec<u8>) {
        self.regions.insert(address, bytes);
    }

    /// Each region's address and contents.
    pub fn regions(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.regions.iter().map(|(&address, bytes)| (address, bytes.as_slice()))
    }

    /// The `length` bytes at `address`, if one region holds them all.
    pub fn bytes(&self, address: u64, length: usize) -> Option<&[u8]> {
        let (start, bytes) = self.regions.range(..=address).next_back()?;
        bytes.get((address - start) as usize..)?.get(..length)
    }

    /// Reads a little-endian number of up to 16 bytes.
    pub(crate) fn read(&self, address: u64, length: usize) -> u128 {
        self.bytes(address, length).map_or(0, number)
    }

    pub(crate) fn write(&mut self, address: u64, length: usize, value: u128) {
        if let Some((start, bytes)) = self.regions.range_mut(..=address).next_back() {
            write(bytes, address - start, length, value);
        }
    }
}

/// Reads from `bytes`, or gives zero if the number does not lie wholly within them.
pub(crate) fn read(bytes: &[u8], offset: u64, length: usize) -> u128 {
    bytes.get(offset as usize..).and_then(|rest| rest.get(..length)).map_or(0, number)
}

/// Writes to `bytes`, unless the number does not lie wholly within them.
pub(crate) fn write(bytes: &mut [u8], offset: u64, length: usize, value: u128) {
    if let Some(place) = bytes.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..length)) {
        place.copy_from_slice(&value.to_le_bytes()[..length]);
    }
}

fn number(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte))
}
