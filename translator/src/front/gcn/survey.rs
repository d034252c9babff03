//! Lists every descriptor that an instruction may pick at run time, by walking its tables in guest memory.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::descriptor::BufferDescriptor;
use super::draw::{self, Origin, Slot, Step, gather};
use super::{GuestMemory, Shader};
use crate::bind::bound::Bound;
use crate::bind::memory::read_words;
use crate::error::{Error, Result};

/// The slots of all the tables that one T# or S# may come from.
pub(super) const MAX_SLOTS: usize = 1 << 20;
/// How far from index 0 a table's first mapped slot is looked for. Code that counts from 1 points before its table.
const NEAR_SLOTS: i64 = 16;

/// A T#, or an S# and four zeros.
pub(super) type Words = [u32; 8];

/// One way to come by a descriptor: scalar code that the CPU can run for each value of its indices.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Source {
    pub steps: Vec<Step>,
    pub slots: usize,
    /// Its indices. The table of a later one may be found through an earlier one.
    pub levels: Vec<Level>,
    pub words: [Slot; 8],
}

/// A table, and a run-time index into it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Level {
    /// Where the steps that depend on the index start. The two slots before theirs take the index's distance in
    /// bytes, as a signed 64-bit number.
    pub first_step: usize,
    pub first_slot: usize,
    /// The load for index 0, and its constant offset.
    pub origin: Origin,
    pub offset: u32,
    /// Whether the distance is added to a pointer, and not to the load's offset, which cannot be negative.
    pub moves_pointer: bool,
    pub stride: u32,
    pub distance: Bound<Slot>,
}

/// What the tables hold for one draw.
#[derive(Default)]
pub(super) struct Survey {
    pub distinct: Vec<Words>,
    /// For each slot in turn, its index and its place in `distinct`.
    pub slots: Vec<(i64, u32)>,
    /// The position, as [`Key::Slot`](super::stored::Key::Slot) defines it, of index 0 of the last table.
    pub position: u32,
    places: FxHashMap<Words, u32>,
}

impl Survey {
    /// `table_slots` is [`PackOptions::table_slots`](super::PackOptions::table_slots).
    pub fn of(
        sources: &[Source],
        shader: &Shader<'_>,
        memory: &dyn GuestMemory,
        table_slots: Option<u32>,
    ) -> Result<Self> {
        let mut walk = Walk { survey: Self::default(), memory, table_slots, words: Vec::new(), visited: 0 };
        for source in sources {
            walk.words.clear();
            walk.words.resize(source.slots, 0);
            draw::start(&mut walk.words, shader);
            draw::run(source.steps_of(0), &mut walk.words, draw::GIVEN_SLOTS, memory);
            walk.level(source, 0, 0)?;
            // A load past the end of a V# gives zeros.
            if source.levels.iter().any(|level| level.origin.buffer) {
                walk.survey.place([0; 8]);
            }
        }
        Ok(walk.survey)
    }

    fn place(&mut self, words: Words) -> u32 {
        *self.places.entry(words).or_insert_with(|| {
            self.distinct.push(words);
            self.distinct.len() as u32 - 1
        })
    }

    /// The place of the descriptor whose words are all zero.
    pub fn zeros(&self) -> Option<usize> {
        self.places.get(&[0; 8]).map(|&place| place as usize)
    }
}

impl Source {
    /// The steps that run once the first `indices` are chosen.
    fn steps_of(&self, indices: usize) -> &[Step] {
        let start = indices.checked_sub(1).map_or(0, |level| self.levels[level].first_step);
        &self.steps[start..self.levels.get(indices).map_or(self.steps.len(), |level| level.first_step)]
    }
}

struct Walk<'a> {
    survey: Survey,
    memory: &'a dyn GuestMemory,
    table_slots: Option<u32>,
    words: Vec<u32>,
    visited: usize,
}

/// Where a table lies for this draw.
struct Placement {
    /// The address of the word that is probed, for index 0.
    address: u64,
    stride: i64,
    /// The indices that the code and the V# allow.
    indices: RangeInclusive<i64>,
}

impl Walk<'_> {
    /// Goes through the table of level `depth`. `index` is that of the level before.
    fn level(&mut self, source: &Source, depth: usize, index: i64) -> Result<()> {
        let Some(level) = source.levels.get(depth) else {
            let place = self.survey.place(gather(&self.words, source.words));
            self.survey.slots.push((index, place));
            return Ok(());
        };
        let table = self.place(level);
        // Where nothing else ends a table, the end of its mapping does.
        let ends_with_mapping = table.indices.end() - table.indices.start() >= MAX_SLOTS as i64;
        let indices = if ends_with_mapping { self.start_of_mapping(&table)? } else { table.indices.clone() };
        let mut was_mapped = false;
        for index in indices {
            self.count_slot()?;
            was_mapped = was_mapped || self.is_mapped(&table, index);
            if was_mapped {
                let distance = index * table.stride;
                self.words[level.first_slot - 2..][..2].copy_from_slice(&[distance as u32, (distance >> 32) as u32]);
                let all_loaded = draw::run(source.steps_of(depth + 1), &mut self.words, level.first_slot, self.memory);
                // The last level's steps load from its slot, which saves a probe.
                was_mapped = all_loaded && depth + 1 == source.levels.len() || self.is_mapped(&table, index);
            }
            match was_mapped {
                true => self.level(source, depth + 1, index)?,
                false if ends_with_mapping => break,
                false => {}
            }
        }
        Ok(())
    }

    fn place(&mut self, level: &Level) -> Placement {
        const REACH: i64 = 1 << 32;
        let ([low, high, records], start) =
            (gather(&self.words, level.origin.base), self.words[level.origin.offset as usize]);
        self.survey.position = if level.origin.buffer { start } else { start.wrapping_add(low) };
        let start = if level.moves_pointer { i64::from(start) } else { start.cast_signed().into() } & !3;
        let (mut least, mut most) =
            level.distance.range(&|slot| self.words[slot as usize]).map_or((-REACH, REACH), RangeInclusive::into_inner);
        if !level.moves_pointer {
            least = least.max(-start);
        }
        let (buffer, stride) = (BufferDescriptor([low, high, records, 0]), i64::from(level.stride));
        if level.origin.buffer {
            most = most.min(buffer.size() as i64 - 1 - start);
        }
        let mut indices = -(-least).div_euclid(stride)..=most.div_euclid(stride);
        if let Some(slots) = self.table_slots.filter(|_| indices.end() - indices.start() >= MAX_SLOTS as i64) {
            indices = *indices.start().max(&0)..=i64::from(slots) - 1;
        }
        let base = if level.origin.buffer { buffer.address() } else { draw::pointer([low, high]) };
        Placement { address: (base & !3).wrapping_add_signed(start + i64::from(level.offset)), stride, indices }
    }

    /// The table's indices, from the first one of the run of mapped slots that lies at index 0.
    fn start_of_mapping(&mut self, table: &Placement) -> Result<RangeInclusive<i64>> {
        let (least, most) = table.indices.clone().into_inner();
        let centre = 0.clamp(least, most);
        let mut near = (0..NEAR_SLOTS).flat_map(|distance| [centre + distance, centre - distance - 1]);
        let Some(mut first) = near.find(|index| table.indices.contains(index) && self.is_mapped(table, *index)) else {
            return Ok(centre..=centre);
        };
        while first > least && self.is_mapped(table, first - 1) {
            self.count_slot()?;
            first -= 1;
        }
        Ok(first..=most)
    }

    fn is_mapped(&self, table: &Placement, index: i64) -> bool {
        read_words(self.memory, table.address.wrapping_add_signed(index * table.stride), &mut [0])
    }

    fn count_slot(&mut self) -> Result<()> {
        self.visited += 1;
        if self.visited > MAX_SLOTS {
            let what = "slots in a table of descriptors; if only mapped memory ends it, set the option `table_slots`";
            return Err(Error::too_large(what, MAX_SLOTS));
        }
        Ok(())
    }
}
