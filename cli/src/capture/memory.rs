//! Guest memory: regions of a 40-bit address space, sorted and without overlap.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{notation, read_member};

const ADDRESS_SPACE: u64 = 1 << 40;
/// The most memory that a capture may have, and the most that it may expect in one piece.
pub(super) const MOST_BYTES: u64 = 4 << 30;

/// A run of mapped bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Region {
    /// The first byte.
    #[serde(with = "notation::hex")]
    pub address: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
    /// The contents.
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

impl Region {
    /// The addresses that it covers.
    pub fn range(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.bytes.len() as u64)
    }

    fn load(&mut self, folder: &Path, most: u64) -> Result<()> {
        self.bytes = match (&self.file, self.size) {
            (Some(file), None) => read_member(folder, file, most)?,
            (None, Some(size)) if size <= most => vec![0; size as usize],
            (None, Some(size)) => bail!("{size} bytes take the capture past its limit of {} GiB", MOST_BYTES >> 30),
            _ => bail!("a region has either `file` or `size`"),
        };
        ensure!(self.range().end <= ADDRESS_SPACE, "the region at {:#x} ends past 40 bits", self.address);
        Ok(())
    }
}

/// All that is mapped.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Memory(Vec<Region>);

impl Memory {
    /// Maps `bytes` at `address`, where nothing is mapped yet. A saved capture has them in `file`.
    pub fn map(&mut self, address: u64, file: &str, bytes: Vec<u8>) {
        let size = bytes.iter().all(|&byte| byte == 0).then_some(bytes.len() as u64);
        let region = Region { address, file: size.is_none().then(|| file.to_owned()), size, bytes };
        self.0.insert(self.0.partition_point(|other| other.address < address), region);
    }

    /// The regions, from the lowest address up.
    pub fn regions(&self) -> &[Region] {
        &self.0
    }

    /// The regions that have a byte in `range`.
    pub fn regions_in(&self, range: &Range<u64>) -> &[Region] {
        &self.0[self.indices(range)]
    }

    /// Fills `bytes` from `address`, skipping what is not mapped. Tells whether all was.
    pub fn read_mapped(&self, address: u64, bytes: &mut [u8]) -> bool {
        let range = address..address.saturating_add(bytes.len() as u64);
        let mut filled = 0;
        for region in self.regions_in(&range) {
            let (there, here) = overlap(&region.range(), &range);
            filled += here.len();
            bytes[here].copy_from_slice(&region.bytes[there]);
        }
        filled == bytes.len()
    }

    /// The `size` bytes at `address`, all of which must be mapped.
    pub fn read(&self, address: u64, size: u64) -> Result<Vec<u8>> {
        ensure!(self.holds(address, size), "the {size} bytes at {address:#x} are not all in `memory`");
        let mut bytes = vec![0; size as usize];
        self.read_mapped(address, &mut bytes);
        Ok(bytes)
    }

    /// Whether all the `size` bytes at `address` are mapped.
    pub fn holds(&self, address: u64, size: u64) -> bool {
        let range = address..address.saturating_add(size);
        self.regions_in(&range).iter().map(|region| overlap(&region.range(), &range).0.len() as u64).sum::<u64>()
            == size
    }

    /// Stores `bytes` at `address`, where all must be mapped.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        let before = self.read(address, bytes.len() as u64)?;
        self.merge(address, &before, bytes);
        Ok(())
    }

    /// Stores those of the bytes `after` that differ from `before`, where they are mapped.
    ///
    /// So several device copies of the same memory can each bring back their own changes.
    pub fn merge(&mut self, address: u64, before: &[u8], after: &[u8]) {
        let range = address..address.saturating_add(after.len() as u64);
        let indices = self.indices(&range);
        for region in &mut self.0[indices] {
            let (there, here) = overlap(&region.range(), &range);
            // Comparing whole runs first keeps the byte loop for the few that need it.
            const RUN: usize = 4096;
            let runs = before[here.clone()].chunks(RUN).zip(after[here].chunks(RUN));
            for (stored, (before, after)) in region.bytes[there].chunks_mut(RUN).zip(runs) {
                if stored == before {
                    stored.copy_from_slice(after);
                } else {
                    (0..stored.len()).filter(|&i| before[i] != after[i]).for_each(|i| stored[i] = after[i]);
                }
            }
        }
    }

    fn indices(&self, range: &Range<u64>) -> Range<usize> {
        let first = self.0.partition_point(|region| region.range().end <= range.start);
        first..first + self.0[first..].iter().take_while(|region| region.address < range.end).count()
    }

    pub(super) fn load(&mut self, folder: &Path) -> Result<()> {
        let mut left = MOST_BYTES;
        for (index, region) in self.0.iter_mut().enumerate() {
            region.load(folder, left).with_context(|| format!("memory[{index}]"))?;
            left = left.saturating_sub(region.bytes.len() as u64);
        }
        self.0.retain(|region| !region.bytes.is_empty());
        self.0.sort_by_key(|region| region.address);
        match self.0.windows(2).find(|pair| pair[0].range().end > pair[1].address) {
            Some(pair) => bail!("memory: the regions at {:#x} and {:#x} overlap", pair[0].address, pair[1].address),
            None => Ok(()),
        }
    }
}

impl vkguest::bind::GuestMemory for Memory {
    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        self.read_mapped(address, bytes)
    }

    fn mapping(&self, address: u64) -> Option<Range<u64>> {
        let runs = self.0.chunk_by(|region, next| region.range().end == next.address);
        runs.map(|run| run[0].address..run[run.len() - 1].range().end).find(|run| run.contains(&address))
    }
}

/// What two ranges that meet have in common, as offsets into each.
fn overlap(a: &Range<u64>, b: &Range<u64>) -> (Range<usize>, Range<usize>) {
    let (start, end) = (a.start.max(b.start), a.end.min(b.end));
    let within = |range: &Range<u64>| (start - range.start) as usize..(end - range.start) as usize;
    (within(a), within(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn two_touching_regions_and_one_apart() -> Memory {
        let mut memory = Memory::default();
        memory.map(20, "c", vec![5]);
        memory.map(10, "a", vec![1, 2]);
        memory.map(12, "b", vec![3, 4]);
        memory
    }

    #[test]
    fn reads_cross_touching_regions_but_not_holes() {
        let memory = two_touching_regions_and_one_apart();
        assert_eq!(memory.read(11, 3).unwrap(), [2, 3, 4]);
        assert!(memory.read(13, 8).is_err());
        assert!(memory.read(u64::MAX, 2).is_err());
    }

    #[test]
    fn a_mapping_spans_touching_regions() {
        use vkguest::bind::GuestMemory;
        let mappings = [9, 10, 13, 14, 20].map(|address| two_touching_regions_and_one_apart().mapping(address));
        assert_eq!(mappings, [None, Some(10..14), Some(10..14), None, Some(20..21)]);
    }

    #[test]
    fn two_copies_merge_their_own_changes() {
        let mut memory = two_touching_regions_and_one_apart();
        memory.merge(10, &[1, 2, 3, 4, 0], &[9, 2, 3, 4, 7]);
        memory.merge(10, &[1, 2, 3, 4], &[1, 8, 3, 6]);
        assert_eq!(memory.read(10, 4).unwrap(), [9, 8, 3, 6]);
    }
}
