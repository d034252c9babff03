//! Which input or output holds each word of a patch, as one host stage sees it.

use std::collections::BTreeMap;

use super::layout::{Word, first_stores};
use super::trace::Event;
use crate::Stage;
use crate::gcn::registers::Tessellation;
use crate::gcn::stored::{Column, PatchLayout, Space};
use crate::ir::{Builtin, Interface, Io, Texel, VaryingDecl};

/// The component of an input or output that holds a column.
#[derive(Clone, Copy)]
pub(super) struct Home {
    pub column: Column,
    pub io: Io,
    pub component: u8,
    pub is_output: bool,
    /// Whether it is an array with an element for each point.
    pub is_arrayed: bool,
    /// The word is held as its exclusive or with this. Compilers write one value both to LDS and off chip, and RADV 25
    /// crashes as it links two equal outputs of which only the hull shader reads one.
    pub key: u32,
}

pub(super) struct Homes {
    pub list: Vec<Home>,
    /// Whether the hull stage has more invocations than the patch has input points.
    pub has_fewer_inputs: bool,
    /// For each word, its place in the list and its point. An input hides the output that passes it on.
    words: BTreeMap<Word, (usize, u32)>,
    first_stores: BTreeMap<Word, u32>,
}

impl Homes {
    /// Declares the stage's inputs and outputs for `layout`. `events` are the stage's.
    pub fn declare(
        interface: &mut Interface,
        layout: &PatchLayout,
        settings: &Tessellation,
        events: &[Vec<Event>],
    ) -> Self {
        let (stage, mut list) = (interface.stage, Vec::new());
        let mut add = |columns: &[Column], first: usize, output: bool, vertices: u32, patch: bool| {
            for (location, columns) in (first as u32..).zip(columns.chunks(4)) {
                // As integers, the words keep all their bits.
                let varying =
                    VaryingDecl { scalar: Texel::Uint, vertices, patch, ..VaryingDecl::new(output, location) };
                let (io, is_arrayed) = (Io::Varying(interface.varyings.push(varying)), vertices != 0);
                let is_of_hull = stage == Stage::Domain || stage == Stage::Hull && output;
                let home = |(component, &column): (u8, &Column)| {
                    let is_keyed = is_of_hull && column.space == Space::Lds;
                    let key = if is_keyed { 4 * location + u32::from(component) + 1 } else { 0 };
                    Home { column, io, component, is_output: output, is_arrayed, key }
                };
                list.extend((0..).zip(columns).map(home));
            }
        };
        if stage != Stage::Vertex {
            add(&layout.outputs, 0, stage == Stage::Hull, layout.hull_points(settings), false);
            add(&layout.constants, layout.outputs.len().div_ceil(4), stage == Stage::Hull, 0, true);
        }
        match stage {
            Stage::Vertex => add(&layout.inputs, 0, true, 0, false),
            Stage::Hull => {
                add(&layout.inputs, 0, false, settings.input_points, false);
                list.extend(settings.levels().map(level));
            }
            _ => {}
        }
        let words_of =
            |(place, home): (usize, &Home)| home.column.words().map(move |(point, word)| (word, (place, point)));
        let has_fewer_inputs = settings.input_points < layout.hull_points(settings);
        Self {
            words: list.iter().enumerate().flat_map(words_of).collect(),
            list,
            has_fewer_inputs,
            first_stores: first_stores(events),
        }
    }

    /// The words that `event` may reach, each with its place in the list and its point. A load reaches no output that
    /// cannot have been written yet.
    pub fn reached_by(&self, event: Event) -> impl Iterator<Item = (Word, usize, u32)> {
        let [least, greatest] = event.index.exact().map_or([0, u32::MAX], |index| [index; 2]);
        let words = self.words.range((event.space, least)..=(event.space, greatest));
        let is_reached = move |&(word, place, _): &(Word, usize, u32)| {
            let is_written = || self.first_stores.get(&word).is_some_and(|&first| first <= event.time);
            let is_output = self.list[place].is_output;
            event.index.may_be(word.1) && if event.is_store { is_output } else { !is_output || is_written() }
        };
        words.map(|(&word, &(place, point))| (word, place, point)).filter(is_reached)
    }
}

fn level((index, builtin, component): (u32, Builtin, u8)) -> Home {
    let column = Column::single((Space::Factors, index));
    Home { column, io: Io::Builtin(builtin), component, is_output: true, is_arrayed: false, key: 0 }
}
