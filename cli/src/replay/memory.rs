//! Guest memory on the device.
//!
//! It is cut into *spans* of whole 16 KiB pages, one device buffer each. Regions whose pages meet,
//! or that one guest buffer reaches, share a span. So guest and device addresses agree modulo any
//! alignment, and buffers that overlap in the guest overlap on the device.

use std::ops::Range;

use anyhow::Result;
use vkguest::bind::{self, MappedRange};

use crate::capture::Memory;
use crate::gpu::{Buffer, Descriptor, Job};

const PAGE: u64 = 16 << 10;
/// A guest buffer ends before an unmapped stretch longer than this. Many claim 4 GiB and use little.
const WIDEST_HOLE: u64 = 16 << 20;

struct Span {
    range: Range<u64>,
    buffer: Buffer,
}

pub(crate) struct DeviceMemory {
    spans: Vec<Span>,
}

/// The part of a guest buffer to bind: up to its last mapped word, and at most `most` bytes.
pub(super) fn clip(memory: &Memory, address: u64, size: u64, most: u32) -> Range<u64> {
    let wanted = address..address.saturating_add(size.min(u64::from(most & !3)));
    let mut end = address;
    for region in memory.regions_in(&wanted) {
        if region.address.saturating_sub(end) > WIDEST_HOLE {
            break;
        }
        end = region.range().end.next_multiple_of(4);
    }
    address..end.min(wanted.end)
}

impl DeviceMemory {
    /// Copies to the device the pages that `ranges` touch.
    pub fn upload(job: &mut Job<'_>, memory: &Memory, ranges: impl Iterator<Item = Range<u64>>) -> Result<Self> {
        let spans = page_spans(ranges).into_iter().map(|range| {
            let buffer = job.buffer(&contents(memory, &range))?;
            Ok(Span { range, buffer })
        });
        Ok(Self { spans: spans.collect::<Result<_>>()? })
    }

    /// A descriptor for one of the ranges that were uploaded, which is not empty.
    pub fn descriptor(&self, range: &Range<u64>) -> Descriptor {
        let (buffer, offset) = self.locate(range.start);
        Descriptor::Buffer { buffer, offset, size: range.end - range.start }
    }

    /// The buffer that holds an uploaded address, and the offset in it.
    pub fn locate(&self, address: u64) -> (Buffer, u64) {
        let span = &self.spans[self.spans.partition_point(|span| span.range.end <= address)];
        (span.buffer, address - span.range.start)
    }

    /// The page table for all of `memory`, which was uploaded.
    pub fn memory_map(&self, job: &mut Job<'_>, memory: &Memory) -> Result<Buffer> {
        let ranges = memory.regions().iter().map(|region| {
            let (buffer, offset) = self.locate(region.address);
            let device_address = job.device_address(buffer)? + offset;
            Ok(MappedRange { address: region.address, size: region.bytes.len() as u64, device_address })
        });
        let table = bind::memory_map(&ranges.collect::<Result<Vec<_>>>()?)?;
        job.buffer(bytemuck::cast_slice(&table))
    }

    /// Stores in `after` what shaders have changed since `before` was uploaded.
    pub fn write_back(&self, job: &mut Job<'_>, before: &Memory, after: &mut Memory) -> Result<()> {
        for Span { range, buffer } in &self.spans {
            after.merge(range.start, &contents(before, range), &job.read_buffer(*buffer)?);
        }
        Ok(())
    }
}

fn contents(memory: &Memory, range: &Range<u64>) -> Vec<u8> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    memory.read_mapped(range.start, &mut bytes);
    bytes
}

fn page_spans(ranges: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let pages = |range: Range<u64>| range.start / PAGE * PAGE..range.end.next_multiple_of(PAGE);
    let mut spans: Vec<_> = ranges.filter(|range| !range.is_empty()).map(pages).collect();
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let meets = next.start <= kept.end;
        if meets {
            kept.end = kept.end.max(next.end);
        }
        meets
    });
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_whose_pages_meet_share_a_span() {
        let ranges = [0x9000..0x9004, 0x100..0x200, 0x3ff0..0x4001, 0x20000..0x20001, 0x50000..0x50000];
        assert_eq!(page_spans(ranges.into_iter()), [0..0xc000, 0x20000..0x24000]);
    }

    #[test]
    fn a_buffer_ends_with_the_last_region_in_reach() {
        let mut memory = Memory::default();
        for address in [0x1000, 0x9000, 0x4000_0000] {
            memory.map(address, "", vec![1; 6]);
        }
        assert_eq!(clip(&memory, 0x800, 1 << 32, u32::MAX), 0x800..0x9008);
        assert_eq!(clip(&memory, 0x1000, 4, u32::MAX), 0x1000..0x1004);
        assert!(clip(&memory, 0x2000, 0x100, u32::MAX).is_empty());
    }
}
