//! Gathers the guest memory of a capture, and writes its manifest.

use std::cell::RefCell;
use std::ops::Range;

use super::{Capture, Command, Draw, Json, Members, Work, extent, members};
use crate::Resource;
use crate::bind::memory::{joined, note_read};
use crate::bind::{Bindings, Descriptor, Guest, GuestMemory};
use crate::error::{Error, Result};

/// The largest that a device may ask for, so that a buffer's range starts as early as in any replay.
pub(crate) const ALIGNMENT: u32 = 256;
/// These two are the format's limits.
const ADDRESS_SPACE: u64 = 1 << 40;
const MOST_BYTES: u64 = 4 << 30;
/// A buffer is given up after an unmapped stretch longer than this. Many claim 4 GiB and use little.
const WIDEST_HOLE: u64 = 16 << 20;
const PAGE_BYTES: u64 = 4096;
/// A piece of this size is passed over if neither of its ends is mapped.
const GRAIN_BYTES: u64 = 256;

/// Guest memory that notes what a capture needs of it. Pack and bind through it, and it has all that they read.
pub(crate) struct Recording<'a> {
    memory: &'a dyn GuestMemory,
    wanted: RefCell<Vec<Range<u64>>>,
    /// The keys that the guest adds to a draw.
    pub draw: Members,
}

impl GuestMemory for Recording<'_> {
    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        let is_mapped = self.memory.read(address, bytes);
        if is_mapped {
            note_read(&mut self.wanted.borrow_mut(), address, bytes.len());
        }
        is_mapped
    }

    fn mapping(&self, address: u64) -> Option<Range<u64>> {
        self.memory.mapping(address)
    }
}

impl<'a> Recording<'a> {
    pub fn new(memory: &'a dyn GuestMemory) -> Self {
        Self { memory, wanted: RefCell::default(), draw: Members::new() }
    }

    /// Adds whatever is mapped of a range.
    pub fn add(&self, address: u64, size: u64) {
        self.wanted.borrow_mut().push(address..address.saturating_add(size));
    }

    /// Adds all that a stage's descriptors and its transform feedback reach.
    pub fn add_bindings<G: Guest>(&self, resources: &[Resource], bindings: &Bindings<G>) {
        let kinds = resources.iter().flat_map(|resource| (0..resource.count).map(|_| resource.kind));
        for (descriptor, kind) in bindings.descriptors.iter().zip(kinds) {
            if let Descriptor::Buffer { address, size, .. } | Descriptor::Texels { address, size, .. } = *descriptor {
                self.add(address, size);
            }
            self.wanted.borrow_mut().extend(descriptor.image_info(kind).iter().flat_map(extent::of_image));
        }
        bindings.feedback.iter().for_each(|buffer| self.add(buffer.address, buffer.size));
    }

    /// Makes the capture of the `guest` of that name, whose own keys are its `section`.
    pub fn finish(self, guest: &str, section: Members, work: &Work) -> Result<Capture> {
        let about = concat!("Recorded by vkguest ", env!("CARGO_PKG_VERSION"), ".");
        let mut manifest = [members! {"format": 1, "guest": guest, "about": about}, section].concat();
        let mut targets = Vec::new();
        match &work.command {
            Command::Dispatch(groups) => manifest.extend(members! {"dispatch": Json::list(*groups)}),
            Command::Draw(draw) => {
                manifest.extend(members! {"draw": [draw.members()?, self.draw.clone()].concat()});
                targets = target_ranges(draw);
                if let Some((address, kind)) = draw.indices {
                    self.add(address, u64::from(draw.vertex_count.max(1)) * u64::from(Draw::index_bits(kind)? / 8));
                }
            }
        }
        check_limits(&joined(work.memory.iter().chain(&targets).cloned().collect()))?;
        // The application's own ranges are searched to their ends.
        let reached = self.wanted.into_inner().into_iter().map(|range| (range, WIDEST_HOLE));
        let mut wanted: Vec<_> =
            reached.chain(work.memory.iter().chain(&targets).map(|range| (range.clone(), u64::MAX))).collect();
        wanted.sort_unstable_by_key(|(range, _)| range.start);
        let mut search = Search { memory: self.memory, next: 0, mapped: Vec::new(), bytes: 0 };
        wanted.into_iter().try_for_each(|(range, widest_hole)| search.advance(range, widest_hole))?;

        let (mapped, mut files, mut regions) = (search.mapped, Vec::new(), Vec::new());
        let all = joined(mapped.iter().cloned().chain(targets).collect());
        check_limits(&all)?;
        for Range { start, end } in all {
            let mut bytes = vec![0; (end - start) as usize];
            let first = mapped.partition_point(|part| part.start < start);
            for part in mapped[first..].iter().take_while(|part| part.start < end) {
                copy(self.memory, part.start, &mut bytes[(part.start - start) as usize..(part.end - start) as usize]);
            }
            if bytes.iter().all(|&byte| byte == 0) {
                regions.push(members! {"address": Json::hex(start), "size": Json::Number(bytes.len() as i64)}.into());
            } else {
                regions.push(members! {"address": Json::hex(start), "file": &*format!("{start:x}.bin")}.into());
                files.push((format!("{start:x}.bin"), bytes));
            }
        }
        manifest.extend(members! {"memory": Json::List(regions)});
        files.push(("capture.json".into(), format!("{}\n", Json::Object(manifest)).into()));
        Ok(Capture { files })
    }
}

fn target_ranges(draw: &Draw) -> Vec<Range<u64>> {
    let targets = draw.color.iter().flatten().chain(draw.depth.iter().map(|(target, _)| target));
    let size = |format| extent::bytes(format, draw.extent.width, draw.extent.height, draw.layers.max(1).into());
    targets.map(|target| target.address..target.address.saturating_add(size(target.format))).collect()
}

fn check_limits(regions: &[Range<u64>]) -> Result<()> {
    if let Some(last) = regions.last().filter(|last| last.end > ADDRESS_SPACE) {
        return Err(Error::too_large(&format!("bits in an address of the memory to record at {:#x}", last.start), 40));
    }
    if regions.iter().map(|region| region.end - region.start).sum::<u64>() > MOST_BYTES {
        return Err(too_large());
    }
    Ok(())
}

fn too_large() -> Error {
    Error::too_large("GiB of memory to record", (MOST_BYTES >> 30) as usize)
}

/// Reads mapped memory. An application's callback may refuse a read that spans two of its mappings.
fn copy(memory: &dyn GuestMemory, address: u64, bytes: &mut [u8]) {
    if !memory.read(address, bytes) && bytes.len() > 1 {
        let (low, high) = bytes.split_at_mut(bytes.len() / 2);
        copy(memory, address, low);
        copy(memory, address + low.len() as u64, high);
    }
}

/// Finds the mapped parts of ranges that come in the order of their starts. It looks at no address twice.
struct Search<'a> {
    memory: &'a dyn GuestMemory,
    next: u64,
    mapped: Vec<Range<u64>>,
    bytes: u64,
}

impl Search<'_> {
    fn advance(&mut self, range: Range<u64>, widest_hole: u64) -> Result<()> {
        // No callback need be ready for a range that wraps round.
        let (mut page, end) = ([0; PAGE_BYTES as usize], range.end.min(1 << 63));
        self.next = self.next.max(range.start);
        while self.next < end
            && self.next - self.mapped.last().map_or(0, |last| last.end).max(range.start) <= widest_hole
        {
            let start = self.next;
            self.next = (start + 1).next_multiple_of(PAGE_BYTES).min(end);
            self.probe(start, &mut page[..(self.next - start) as usize]);
            if self.bytes > MOST_BYTES {
                return Err(too_large());
            }
        }
        Ok(())
    }

    /// Notes what is mapped of one piece.
    fn probe(&mut self, address: u64, piece: &mut [u8]) {
        let (size, is_mapped) = (piece.len() as u64, |address| self.memory.read(address, &mut [0]));
        if self.memory.read(address, piece) {
            self.bytes += size;
            note_read(&mut self.mapped, address, piece.len());
        } else if size > GRAIN_BYTES || size > 1 && (is_mapped(address) || is_mapped(address + size - 1)) {
            let (low, high) = piece.split_at_mut(piece.len() / 2);
            self.probe(address, low);
            self.probe(address + size / 2, high);
        }
    }
}
