//! The page table by which a shader reaches guest memory that no known descriptor covers.
//!
//! The table starts with a directory, which has one word for each 64 MiB of the address space: the
//! byte offset of a leaf. A leaf has four words for each 16 KiB page: the low and high word of what
//! to add to a guest address, then where the mapped bytes start and end, counted from the page's
//! first byte. The end may lie past the page, so one look-up serves an access that crosses pages.
//! Between the directory and the leaves is the device address of some memory that can always be read.

use crate::error::{Error, Result};

pub(crate) const ADDRESS_BITS: u32 = 40;
pub(crate) const PAGE_BITS: u32 = 14;
pub(crate) const LEAF_BITS: u32 = 12;
pub(crate) const ENTRY_WORDS: usize = 4;

pub(crate) const DIRECTORY_WORDS: usize = 1 << (ADDRESS_BITS - PAGE_BITS - LEAF_BITS);
const LEAF_WORDS: usize = ENTRY_WORDS << LEAF_BITS;
/// 64 GiB of guest memory, in a table of 64 MiB.
const MAX_LEAVES: usize = 1024;
/// An offset past the end of any table, where a shader reads zeros: an entry with no bytes.
const NO_LEAF: u32 = 1 << 31;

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

/// Guest addresses that are all at one distance from their device addresses.
struct Span {
    start: u64,
    end: u64,
    delta: u64,
}

/// Builds the contents of a [`ResourceKind::MemoryMap`](crate::ResourceKind::MemoryMap) buffer.
///
/// Ranges that share a 16 KiB page of guest memory must lie equally far apart on the device, and
/// the bytes between them count as mapped. A guest and a device address must be equal modulo 8.
pub fn memory_map(ranges: &[MappedRange]) -> Result<Vec<u32>> {
    let (mut table, spans) = (vec![NO_LEAF; DIRECTORY_WORDS], spans(ranges)?);
    let longest = spans.iter().max_by_key(|span| span.end - span.start);
    let readable = longest.map_or(0, |span| span.start.next_multiple_of(8).wrapping_add(span.delta));
    table.extend::<[u32; ENTRY_WORDS]>([readable as u32, (readable >> 32) as u32, 0, 0]);
    for Span { start, end, delta } in spans {
        for page in start >> PAGE_BITS..=(end - 1) >> PAGE_BITS {
            let slot = (page >> LEAF_BITS) as usize;
            if table[slot] == NO_LEAF {
                if table.len() == DIRECTORY_WORDS + ENTRY_WORDS + MAX_LEAVES * LEAF_WORDS {
                    return Err(Error::invalid(format!("the ranges touch more than {MAX_LEAVES} blocks of 64 MiB")));
                }
                table[slot] = table.len() as u32 * 4;
                table.resize(table.len() + LEAF_WORDS, 0);
            }
            let entry = table[slot] as usize / 4 + page as usize % (1 << LEAF_BITS) * ENTRY_WORDS;
            let [first, last] =
                [start, end].map(|at| at.saturating_sub(page << PAGE_BITS).try_into().unwrap_or(u32::MAX));
            table[entry..entry + ENTRY_WORDS].copy_from_slice(&[delta as u32, (delta >> 32) as u32, first, last]);
        }
    }
    Ok(table)
}

/// Checks and sorts the ranges, and joins those that touch or share a page.
fn spans(ranges: &[MappedRange]) -> Result<Vec<Span>> {
    let mut sorted: Vec<_> = ranges.iter().filter(|range| range.size != 0).collect();
    sorted.sort_by_key(|range| range.address);
    let mut spans: Vec<Span> = Vec::new();
    for &MappedRange { address: start, size, device_address } in sorted {
        let refuse = |fault: &str| Err(Error::invalid(format!("the mapped range at {start:#x} {fault}")));
        let (end, delta) = (start.saturating_add(size), device_address.wrapping_sub(start));
        if end > 1 << ADDRESS_BITS {
            return refuse("ends past the 40-bit address space");
        }
        if delta % 8 != 0 {
            return refuse("is not aligned on the device as it is in the guest");
        }
        match spans.last_mut() {
            Some(last) if start >> PAGE_BITS <= last.end >> PAGE_BITS && last.delta == delta => {
                last.end = last.end.max(end);
            }
            Some(last) if start >> PAGE_BITS <= (last.end - 1) >> PAGE_BITS => {
                return refuse("shares a 16 KiB page with another, but not its distance on the device");
            }
            _ => spans.push(Span { start, end, delta }),
        }
    }
    Ok(spans)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(address: u64, size: u64, device_address: u64) -> MappedRange {
        MappedRange { address, size, device_address }
    }

    /// The device address of `size` bytes at `address`, found as the module's comment describes.
    fn look_up(table: &[u32], address: u64, size: u32) -> Option<u64> {
        let entry = table[address as usize >> 26] as usize / 4 + (address as usize >> 14) % 4096 * 4;
        let &[low, high, start, end] = table.get(entry..)?.first_chunk()?;
        let offset = address as u32 % 0x4000;
        (start <= offset && offset + size <= end).then(|| address.wrapping_add(u64::from(high) << 32 | u64::from(low)))
    }

    #[test]
    fn ranges_are_exact_to_the_byte_across_pages_and_leaves() {
        let table = memory_map(&[range(0x40_ffff_f400, 0x9001, 0x1000), range(0x100, 8, 0x7f00_0000_0000)]).unwrap();
        assert_eq!(look_up(&table, 0x40_ffff_f3ff, 1), None);
        assert_eq!(look_up(&table, 0x40_ffff_fff8, 16), Some(0x1bf8));
        assert_eq!(look_up(&table, 0x41_0000_8400, 1), Some(0xa000));
        assert_eq!(look_up(&table, 0x41_0000_8400, 2), None);
        assert_eq!(look_up(&table, 0x104, 4), Some(0x7f00_0000_0004));
        assert_eq!(look_up(&table, 0x99_0000_0000, 4), None);
    }

    #[test]
    fn ranges_in_one_page_must_keep_their_distance() {
        let table = memory_map(&[range(0x4200, 16, 0x200), range(0x4000, 16, 0)]).unwrap();
        assert_eq!(look_up(&table, 0x4204, 4), Some(0x204));
        let error = memory_map(&[range(0x4000, 16, 0), range(0x4200, 16, 0x100)]).unwrap_err();
        assert!(error.to_string().contains("0x4200 shares a 16 KiB page"), "{error}");
        assert!(memory_map(&[range(0, 0x4000, 0), range(0x4000, 16, 0x10_0000)]).is_ok());
    }

    #[test]
    fn impossible_ranges_are_refused() {
        assert!(memory_map(&[range(u64::MAX - 7, 64, 0)]).is_err());
        assert!(memory_map(&[range(0x1000, 64, 0x2002)]).is_err());
        let scattered: Vec<_> = (0..=MAX_LEAVES as u64).map(|block| range(block << 26, 4, 0)).collect();
        assert!(memory_map(&scattered).is_err());
    }
}
