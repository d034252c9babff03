//! Gives each word of a patch that some stage reads a place among the host's inputs and outputs.
//!
//! It goes by the addresses that each control point has been seen to write, and assumes no order among them. An
//! invocation can write only its own vertex, so a word that several points write belongs to the whole patch.

use std::collections::{BTreeMap, BTreeSet};

use super::Outcome;
use super::bits::Bits;
use super::trace::Event;
use crate::gcn::registers::Tessellation;
use crate::gcn::stored::{Column, MAX_LOCATIONS, MAX_POINTS, PatchLayout, Space};
use crate::ir::Value;

/// The least `maxTessellationControlTotalOutputComponents`, less the levels.
const MAX_OUTPUT_WORDS: usize = 2048 - 8;

/// A space, and an index of it.
pub(super) type Word = (Space, u32);

impl Column {
    /// The column that has these words, which come in the order of their points, if they are evenly spaced.
    fn through(words: &[(u32, Word)]) -> Option<Self> {
        let (&(start, (space, index)), &(end, (_, last))) = (words.first()?, words.last()?);
        let stride = (last as i32 - index as i32).checked_div((end - start) as i32).unwrap_or(0);
        let points = words.iter().fold(0, |points, (point, _)| points | 1 << point);
        let column = Self { space, first: index as i32 - start as i32 * stride, stride, points };
        (column.words().eq(words.iter().copied()) && (stride != 0 || words.len() == 1)).then_some(column)
    }

    pub(super) fn single((space, index): Word) -> Self {
        Self { space, first: index as i32, stride: 0, points: 1 }
    }

    /// Each point that it has, with that point's word.
    pub(super) fn words(self) -> impl Iterator<Item = (u32, Word)> {
        let points = (0..MAX_POINTS).filter(move |point| self.points >> point & 1 != 0);
        points.map(move |point| {
            (point, (self.space, self.first.wrapping_add(self.stride.wrapping_mul(point as i32)) as u32))
        })
    }
}

impl PatchLayout {
    /// The layout for the events of the LS, the HS and the domain shader, if the host's stages can hold it.
    pub(super) fn new(settings: &Tessellation, [local, hull, domain]: [&[Vec<Event>]; 3]) -> Outcome<Self> {
        let (hull_reads, domain_reads) = (Reads::of(hull)?, Reads::of(domain)?);
        if domain.iter().flatten().any(|event| event.is_store) {
            return Err("the domain shader writes to the patch");
        }
        let first_stores = first_stores(hull);
        let is_read = |column: &Column| {
            let is_read = |word| hull_reads.meet(word, first_stores.get(&word)) || domain_reads.meet(word, None);
            column.words().any(|(_, word)| is_read(word))
        };
        let inputs = input_columns(settings, local).ok_or("the LS does more than fill a record for each vertex")?;
        let writers = writers(settings, hull).ok_or("the address of a store is not known")?;
        let mut taken = BTreeSet::new();
        let mut input_words = inputs.iter().flat_map(|column| column.words());
        if !input_words.all(|(_, word)| taken.insert(word) && !writers.contains_key(&word)) {
            return Err("an input is overwritten");
        }

        let is_passed_on = |column: &Column| column.words().any(|(_, word)| domain_reads.meet(word, None));
        let mut outputs: Vec<Column> = inputs.iter().copied().filter(is_passed_on).collect();
        for mut words in stores_by_turn(hull) {
            words.retain(|(_, word)| writers[word].is_power_of_two() && !taken.contains(word));
            if let Some(column) = Column::through(&words).filter(|_| words.len() > 1) {
                taken.extend(words.iter().map(|&(_, word)| word));
                outputs.extend(Some(column).filter(is_read));
            }
        }
        outputs.sort_unstable();
        let constants = writers.into_keys().filter(|word| !taken.contains(word)).map(Column::single).filter(is_read);
        let layout =
            Self { inputs: inputs.into_iter().filter(is_read).collect(), outputs, constants: constants.collect() };
        layout.fits(settings).then_some(layout).ok_or("the patch is larger than the host's outputs")
    }

    /// The invocations of the hull stage. Those past the guest's only pass inputs on.
    pub(crate) fn hull_points(&self, settings: &Tessellation) -> u32 {
        let points = self.outputs.iter().fold(0, |points, column| points | column.points);
        settings.output_points.max(u32::BITS - points.leading_zeros())
    }

    pub(super) fn fits(&self, settings: &Tessellation) -> bool {
        let [inputs, outputs, constants] =
            [&self.inputs, &self.outputs, &self.constants].map(|it| it.len().div_ceil(4));
        inputs.max(outputs + constants) <= MAX_LOCATIONS
            && 4 * (outputs * self.hull_points(settings) as usize + constants) <= MAX_OUTPUT_WORDS
    }
}

/// The one word that a store writes, if that is known and exists.
fn stored_word(settings: &Tessellation, event: &Event) -> Option<Word> {
    let index = event.index.exact().filter(|&index| event.is_store && index < settings.words(event.space))?;
    Some((event.space, index))
}

/// The vertices of an LS all take one way through it, so their events pair up.
fn input_columns(settings: &Tessellation, local: &[Vec<Event>]) -> Option<BTreeSet<Column>> {
    let column = |turn: usize| {
        let words = (0..).zip(local).map(|(point, events)| Some((point, stored_word(settings, events.get(turn)?)?)));
        Column::through(&words.collect::<Option<Vec<_>>>()?).filter(|column| column.space == Space::Lds)
    };
    (0..local.iter().map(Vec::len).max()?).map(column).collect()
}

/// The factors have their places already.
fn data_stores(events: &[Event]) -> impl Iterator<Item = &Event> {
    events.iter().filter(|event| event.is_store && event.space != Space::Factors)
}

/// For each word that the HS writes, a bit for each point that does.
fn writers(settings: &Tessellation, hull: &[Vec<Event>]) -> Option<BTreeMap<Word, u32>> {
    let mut writers = BTreeMap::new();
    for (point, events) in hull.iter().enumerate() {
        for event in data_stores(events) {
            *writers.entry(stored_word(settings, event)?).or_default() |= 1 << point;
        }
    }
    Some(writers)
}

/// For each store, and each turn of the loops around it, the word that each point writes.
fn stores_by_turn(hull: &[Vec<Event>]) -> impl Iterator<Item = Vec<(u32, Word)>> {
    let mut stores = BTreeMap::<(Value, u32), Vec<_>>::new();
    for (point, events) in (0..).zip(hull) {
        let mut turns = BTreeMap::<Value, u32>::new();
        for event in data_stores(events) {
            let turn = turns.entry(event.access).and_modify(|turn| *turn += 1).or_default();
            let word = event.index.exact().map(|index| (point, (event.space, index)));
            stores.entry((event.access, *turn)).or_default().extend(word);
        }
    }
    stores.into_values()
}

/// For each word that a stage is known to write, the time of the first store.
pub(super) fn first_stores(stage: &[Vec<Event>]) -> BTreeMap<Word, u32> {
    let mut times = BTreeMap::new();
    for event in stage.iter().flatten().filter(|event| event.is_store) {
        if let Some(index) = event.index.exact() {
            let time = times.entry((event.space, index)).or_insert(event.time);
            *time = event.time.min(*time);
        }
    }
    times
}

/// The words that a stage may load, each with the time of the last load.
#[derive(Default)]
struct Reads {
    exact: BTreeMap<Word, u32>,
    vague: BTreeMap<(Space, Bits), u32>,
}

impl Reads {
    /// The host changes the levels, so a stage that reads its factors back has no layout.
    fn of(stage: &[Vec<Event>]) -> Outcome<Self> {
        let mut reads = Self::default();
        for event in stage.iter().flatten().filter(|event| !event.is_store) {
            let time = match event.index.exact() {
                _ if event.space == Space::Factors => return Err("the factors are read back"),
                Some(index) => reads.exact.entry((event.space, index)).or_default(),
                None => reads.vague.entry((event.space, event.index)).or_default(),
            };
            *time = event.time.max(*time);
        }
        Ok(reads)
    }

    /// Whether one may reach `word`. If the same stage writes the word, it does so from the time `since` on.
    fn meet(&self, word @ (space, index): Word, since: Option<&u32>) -> bool {
        let vague = self.vague.iter().filter(|(read, _)| read.0 == space && read.1.may_be(index));
        self.exact.get(&word).into_iter().chain(vague.map(|(_, time)| time)).any(|time| Some(time) >= since)
    }
}
