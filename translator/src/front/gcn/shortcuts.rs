//! A plan's work for each draw, rearranged to take as few instructions as can be.
//!
//! A plan lists its steps and checks in the order in which the tracker came upon them. Here neighbouring loads are one
//! read of guest memory, most checks are one comparison of masked words, and the draw data is copied in runs. This is
//! worked out at the first draw, so that packing does not pay for it.

use std::ops::Range;

use super::draw::{self, GIVEN_SLOTS, Origin, Slot, Step, gather};
use super::plan::{Check, Plan};
use super::{GuestMemory, Shader};
use crate::bind::memory::{note_read, read_words};
use crate::ir::Op;

/// The most words that are read for nothing between two loads, and the furthest that a load starts into a read.
const WIDEST_GAP: usize = 32;
const LONGEST_READ: usize = 256;

type Reads = Vec<Range<u64>>;

#[derive(Clone, Debug)]
pub(super) struct Shortcuts {
    /// The steps that the checks need, and all of them.
    pub checked: Script,
    pub whole: Script,
    /// For each checked slot, the bits to compare and what they were when the shader was packed.
    masks: Vec<u32>,
    packed_bits: Vec<u32>,
    /// The checks that do not follow from those bits being the same.
    other_checks: Vec<Check>,
    /// The slots of the draw data, in runs.
    draw_runs: Vec<Range<usize>>,
}

impl Shortcuts {
    pub fn new(plan: &Plan) -> Self {
        let mut this = Self {
            checked: Script::new(&plan.steps[..plan.checked_steps], plan.checked_slots),
            whole: Script::new(&plan.steps, plan.slots),
            masks: vec![0; plan.checked_slots],
            packed_bits: vec![0; plan.checked_slots],
            other_checks: Vec::new(),
            draw_runs: Vec::new(),
        };
        plan.checks.iter().for_each(|check| this.add(check));
        for slot in plan.draw_data.iter().map(|&slot| slot as usize) {
            match this.draw_runs.last_mut() {
                Some(run) if run.end == slot => run.end += 1,
                _ => this.draw_runs.push(slot..slot + 1),
            }
        }
        this
    }

    fn add(&mut self, check: &Check) {
        const ALL: [u32; 8] = [u32::MAX; 8];
        let (slots, masks, bits): (&[Slot], &[u32], &[u32]) = match check {
            Check::Equal(slot, value) => (std::slice::from_ref(slot), &ALL, std::slice::from_ref(value)),
            Check::Buffer { descriptor, mask, facts } => (descriptor, &mask.0, &facts.0),
            // The first word holds only the address.
            Check::Image { descriptor, packed, .. } => (&descriptor[1..], &ALL, &packed[1..]),
            Check::Sampler { descriptor, packed: Some(packed), .. } => (descriptor, &ALL, packed),
            _ => return self.other_checks.push(check.clone()),
        };
        for ((&slot, mask), bits) in slots.iter().zip(masks).zip(bits) {
            self.masks[slot as usize] |= mask;
            self.packed_bits[slot as usize] |= bits & mask;
        }
    }

    /// Those of the plan's checks that must be made for these words.
    pub fn checks<'a>(&'a self, plan: &'a Plan, words: &[u32]) -> &'a [Check] {
        let triples = words.iter().zip(&self.masks).zip(&self.packed_bits);
        let changed = triples.fold(0, |changed, ((word, mask), bits)| changed | word & mask ^ bits);
        if changed == 0 { &self.other_checks } else { &plan.checks }
    }

    /// Completes `draw_data`, which may start with the words of the program before.
    pub fn add_draw_data(&self, words: &[u32], draw_data: &mut Vec<u32>) {
        let mut present = draw_data.len();
        for run in &self.draw_runs {
            let skipped = present.min(run.len());
            present -= skipped;
            draw_data.extend_from_slice(&words[run.start + skipped..run.end]);
        }
    }
}

/// Fills the same slots as a list of steps.
#[derive(Clone, Debug)]
pub(super) struct Script {
    /// The slots with their constants in place, and after them room for the longest read.
    template: Vec<u32>,
    slots: usize,
    actions: Vec<Action>,
}

#[derive(Clone, Debug)]
enum Action {
    Apply(Op, [Slot; 3], usize),
    Read(Read),
}

/// Loads that lie near one another.
#[derive(Clone, Debug)]
struct Read {
    origin: Origin,
    /// In the order of their offsets.
    loads: Vec<Load>,
    /// The words from the start of the first to the furthest end.
    length: usize,
}

#[derive(Clone, Copy, Debug)]
struct Load {
    offset: u32,
    count: u32,
    slot: usize,
}

impl Load {
    fn slots(self) -> Range<usize> {
        self.slot..self.slot + self.count as usize
    }
}

impl Script {
    fn new(steps: &[Step], slots: usize) -> Self {
        let (mut template, mut actions, mut slot) = (vec![0; slots], Vec::new(), GIVEN_SLOTS);
        // All the loads from an origin can be made as soon as the first.
        let mut first_reads = rustc_hash::FxHashMap::default();
        for &step in steps {
            match step {
                Step::Const(bits) => template[slot] = bits,
                Step::Apply(op, args) => actions.push(Action::Apply(op, args, slot)),
                Step::Load { origin, offset, count } => {
                    let at = *first_reads.entry((origin.buffer, origin.base, origin.offset)).or_insert_with(|| {
                        actions.push(Action::Read(Read { origin, loads: Vec::new(), length: 0 }));
                        actions.len() - 1
                    });
                    if let Action::Read(read) = &mut actions[at] {
                        read.loads.push(Load { offset, count: count.into(), slot });
                    }
                }
            }
            slot += step.results();
        }
        let actions: Vec<Action> = actions.into_iter().flat_map(Action::split).collect();
        let length = |action: &Action| if let Action::Read(read) = action { read.length } else { 0 };
        template.resize(slots + actions.iter().map(length).max().unwrap_or(0), 0);
        Self { template, slots, actions }
    }

    /// What the words that [`Self::run`] takes must start as.
    pub fn template(&self) -> &[u32] {
        &self.template
    }

    /// Adds the memory that the words came from to `reads`, without the gaps.
    pub fn run(&self, words: &mut [u32], shader: &Shader<'_>, memory: &dyn GuestMemory, mut reads: Option<&mut Reads>) {
        draw::start(words, shader);
        let (words, spare) = words.split_at_mut(self.slots);
        for action in &self.actions {
            match action {
                &Action::Apply(op, args, slot) => words[slot] = draw::evaluate(op, gather(words, args)),
                Action::Read(read) => read.run(words, spare, memory, reads.as_deref_mut()),
            }
        }
    }
}

impl Action {
    /// Parts a read where its loads lie far apart.
    fn split(self) -> Vec<Self> {
        let Self::Read(Read { origin, mut loads, .. }) = self else { return vec![self] };
        loads.sort_by_key(|load| load.offset);
        let mut reads: Vec<Read> = Vec::new();
        for load in loads {
            let start_in = |read: &Read| (load.offset - read.loads[0].offset) as usize / 4;
            let is_near = |read: &&mut Read| start_in(read) <= LONGEST_READ.min(read.length + WIDEST_GAP);
            match reads.last_mut().filter(is_near) {
                Some(read) => {
                    read.length = read.length.max(start_in(read) + load.count as usize);
                    read.loads.push(load);
                }
                None => reads.push(Read { origin, loads: vec![load], length: load.count as usize }),
            }
        }
        reads.into_iter().map(Self::Read).collect()
    }
}

impl Read {
    fn run(&self, words: &mut [u32], spare: &mut [u32], memory: &dyn GuestMemory, reads: Option<&mut Reads>) {
        let (start, whole) = (self.loads[0].offset, &mut spare[..self.length]);
        let (address, in_range) = self.origin.locate(start, words);
        if in_range < whole.len() as u64 || !read_words(memory, address, whole) {
            return self.run_by_words(words, memory, reads);
        }
        for load in &self.loads {
            let from = (load.offset - start) as usize / 4;
            copy_words(&mut words[load.slots()], &whole[from..][..load.count as usize]);
        }
        let Some(reads) = reads else { return };
        for load in &self.loads {
            note_read(reads, address + u64::from(load.offset - start), 4 * load.count as usize);
        }
    }

    /// Words that cannot be read are 0.
    #[cold]
    fn run_by_words(&self, words: &mut [u32], memory: &dyn GuestMemory, mut reads: Option<&mut Reads>) {
        for load in &self.loads {
            let (address, in_range) = self.origin.locate(load.offset, words);
            for (index, word) in (0..).zip(&mut words[load.slots()]) {
                let address = address + 4 * index;
                if index >= in_range || !read_words(memory, address, std::slice::from_mut(word)) {
                    *word = 0;
                } else if let Some(reads) = &mut reads {
                    note_read(reads, address, 4);
                }
            }
        }
    }
}

/// Most loads are of one descriptor, which takes fewer instructions to move than `memcpy` takes to call.
#[inline]
fn copy_words(to: &mut [u32], from: &[u32]) {
    match (to, from) {
        ([a, b, c, d], &[x, y, z, w]) => [*a, *b, *c, *d] = [x, y, z, w],
        (to, from) if to.len() == 8 => to.copy_from_slice(&from[..8]),
        (to, from) => to.copy_from_slice(from),
    }
}
