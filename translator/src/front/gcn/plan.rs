//! What a packed shader keeps for each draw: how to tell that it still fits, and what to bind.

use std::ops::{Range, RangeInclusive};
use std::sync::OnceLock;

use smallvec::{SmallVec, smallvec};

use super::alignment::{Fit, WIDEST_ALIGNMENT};
use super::descriptor::{BufferDescriptor, ImageDescriptor, SamplerDescriptor};
use super::draw::{Origin, Slot, Step, address_of, gather, pointer};
use super::guest::image_footprint;
use super::image_facts::{ImageFacts, ImageQuery, SamplerFacts, samples_alike_at_any_level};
use super::isa::Opcode;
use super::rings::{Origins, RingView, feedback_buffer};
use super::shortcuts::Shortcuts;
use super::stored::{BufferFacts, Extent, Key};
use super::survey::Survey;
use super::table::{ImageKind, Pools, Table, sampler_facts, sampler_of};
use super::{Bindings, Descriptor, GuestMemory, Shader};
use crate::ResourceKind;
use crate::bind::bound::Bound;
use crate::bind::memory::{Recorder, any_meet, meet};
use crate::error::{Error, Result};

/// A bound range stops here, so that no offset into it wraps round.
const MAX_RANGE: u64 = 0xfe00_0000;
/// The bias of a buffer with no bytes, which takes every access past the end of its stand-in.
const EMPTY_BIAS: u32 = 1 << 31;

#[derive(Clone, Debug, Default)]
pub(super) struct Plan {
    pub steps: Vec<Step>,
    pub slots: usize,
    /// How many of the steps, and of their slots, the checks and the code runs need.
    pub checked_steps: usize,
    pub checked_slots: usize,
    pub checks: Vec<Check>,
    /// Made from the rest, which must be complete by then.
    pub shortcuts: OnceLock<Shortcuts>,
    pub code: Vec<u8>,
    pub code_runs: Vec<CodeRun>,
    /// The slot of each word of the draw data. It starts with stand-ins for the words of the program before, if any.
    pub draw_data: Vec<Slot>,
    /// The part of the draw data that holds register values.
    pub state: Range<usize>,
    /// One for each binding.
    pub recipes: Vec<Recipe>,
    /// The most that `bind` may get as its alignment, if the payload relies on that.
    pub widest_alignment: Option<u32>,
    pub tables: Vec<Table>,
    pub table_slots: Option<u32>,
    pub slot_map_words: usize,
    /// The bindings that the shader writes, each with all that must not share bytes with it.
    pub writers: Vec<(u16, SmallVec<[Span; 4]>)>,
    pub rings: Vec<RingView>,
    /// The buffers for which stream-out is on.
    pub stream_buffers: Vec<u8>,
}

/// Code that lies together in the guest.
#[derive(Clone, Debug)]
pub(super) struct CodeRun {
    /// The address that `offset` counts dwords from.
    pub routine: [Slot; 2],
    pub offset: i64,
    /// Its place in [`Plan::code`].
    pub bytes: Range<usize>,
}

/// Something that the payload relies on.
#[derive(Clone, Debug)]
pub(super) enum Check {
    SameAddress([[Slot; 2]; 2]),
    Equal(Slot, u32),
    /// A computed jump has no more targets than were followed.
    Within(Bound<Slot>, RangeInclusive<i64>),
    Buffer {
        descriptor: [Slot; 4],
        mask: BufferFacts,
        facts: BufferFacts,
    },
    Aligned(Fit),
    /// `packed` is the descriptor that was packed for. It mostly comes again, which saves working out its kind.
    Image {
        descriptor: [Slot; 8],
        packed: [u32; 8],
        query: ImageQuery,
        kind: ImageKind,
    },
    /// `packed` is absent if the facts also depend on the table of border colours.
    Sampler {
        descriptor: [Slot; 4],
        packed: Option<[u32; 4]>,
        opcode: Opcode,
        facts: SamplerFacts,
    },
    /// The level of detail makes no difference to a sample.
    AnyLevel {
        image: [Slot; 8],
        sampler: [Slot; 4],
    },
}

impl Check {
    fn holds(&self, words: &[u32], shader: &Shader<'_>, memory: &dyn GuestMemory) -> bool {
        match *self {
            Self::SameAddress([a, b]) => pointer(gather(words, a)) == pointer(gather(words, b)),
            Self::Equal(slot, value) => words[slot as usize] == value,
            Self::Within(ref bound, ref allowed) => bound
                .range(&|slot| words[slot as usize])
                .is_some_and(|range| allowed.contains(range.start()) && allowed.contains(range.end())),
            Self::Buffer { descriptor, mask, facts } => mask.of(gather(words, descriptor)) == facts,
            Self::Aligned(fit) => fit.holds(BufferDescriptor(gather(words, fit.descriptor))),
            Self::Image { descriptor, packed, query, kind } => {
                // The first word holds only the address.
                let image = gather(words, descriptor);
                image[1..] == packed[1..]
                    || ImageKind::of(ImageDescriptor(image), query) == kind
                        && (kind != ImageKind::Null || !ImageDescriptor(image).has_no_view())
            }
            Self::AnyLevel { image, sampler } => samples_alike_at_any_level(
                ImageDescriptor(gather(words, image)),
                SamplerDescriptor(gather(words, sampler)),
            ),
            Self::Sampler { descriptor, packed, opcode, facts } => {
                let sampler = gather(words, descriptor);
                Some(sampler) == packed || sampler_facts(SamplerDescriptor(sampler), opcode, shader, memory) == facts
            }
        }
    }
}

/// Guest memory that the shader reads or writes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Span {
    Binding(u16),
    /// Words that the CPU loads for the shader.
    Loaded {
        origin: Origin,
        offset: u32,
        count: u8,
    },
}

/// Where a binding's descriptors come from.
#[derive(Clone, Debug)]
pub(super) enum Recipe {
    Host,
    Zeros {
        words: u32,
    },
    Buffer {
        descriptor: [Slot; 4],
        /// Where the words of its [`Extent`] go in the draw data.
        extent: u16,
        /// The ways in which accesses go past the last record: by the sum of an SGPR and a constant.
        overhangs: Vec<(Slot, u32)>,
        /// If it is bound as a uniform buffer, the bytes that are read; else 0.
        uniform_bytes: u32,
    },
    Image([Slot; 8], ImageFacts),
    Sampler([Slot; 4], SamplerFacts),
    /// The images of one kind that the tables hold, up to `capacity` of them.
    ImagePool {
        facts: ImageFacts,
        capacity: usize,
    },
    SamplerPool {
        capacity: usize,
    },
}

impl Recipe {
    /// The guest memory that a buffer or an image covers.
    #[inline]
    pub fn footprint(&self, words: &[u32]) -> Range<u64> {
        match self {
            Self::Buffer { descriptor, overhangs, .. } => {
                let descriptor = BufferDescriptor(gather(words, *descriptor));
                descriptor.address()..descriptor.address() + buffer_bytes(descriptor, overhangs, words).min(MAX_RANGE)
            }
            Self::Image(descriptor, _) => image_footprint(ImageDescriptor(gather(words, *descriptor))),
            _ => 0..0,
        }
    }
}

impl Plan {
    /// `origins` are those that the stages before have found.
    pub fn still_holds(&self, shader: &Shader<'_>, memory: &dyn GuestMemory, origins: &mut Origins) -> bool {
        let shortcuts = self.shortcuts();
        let mut words = SmallVec::<[u32; 512]>::new();
        words.extend_from_slice(shortcuts.checked.template());
        let words = &mut words[..];
        shortcuts.checked.run(words, shader, memory, None);
        shortcuts.checks(self, words).iter().all(|check| check.holds(words, shader, memory))
            && self.rings.iter().all(|view| view.agrees(words, origins))
            && self.code_is_unchanged(words, memory)
            && match self.tables.is_empty() {
                true => self.stays_apart_without_pools(words),
                false => self.fill_pools(words, shader, memory, None).is_some_and(|it| self.stays_apart(words, &it)),
            }
    }

    fn shortcuts(&self) -> &Shortcuts {
        self.shortcuts.get_or_init(|| Shortcuts::new(self))
    }

    fn code_is_unchanged(&self, words: &[u32], memory: &dyn GuestMemory) -> bool {
        const CHUNK: usize = 1024;
        let mut buffer = [0; CHUNK];
        self.code_runs.iter().all(|run| {
            let start = address_of(pointer(gather(words, run.routine)), run.offset);
            let mut chunks = self.code[run.bytes.clone()].chunks(CHUNK).zip((start..).step_by(CHUNK));
            start.is_multiple_of(4)
                && start < 1 << 63
                && chunks.all(|(code, address)| {
                    let found = &mut buffer[..code.len()];
                    memory.read(address, found) && found == code
                })
        })
    }

    fn stays_apart(&self, words: &[u32], pools: &Pools) -> bool {
        self.writers.iter().all(|(writer, others)| {
            let written = self.ranges(Span::Binding(*writer), words, pools);
            others.iter().all(|&other| !any_meet(&written, &self.ranges(other, words, pools)))
        })
    }

    /// As [`Self::stays_apart`], where each span is one range.
    fn stays_apart_without_pools(&self, words: &[u32]) -> bool {
        self.writers.iter().filter(|(_, others)| !others.is_empty()).all(|(writer, others)| {
            let written = self.range(Span::Binding(*writer), words);
            others.iter().all(|&other| !meet(&written, &self.range(other, words)))
        })
    }

    #[inline]
    fn range(&self, span: Span, words: &[u32]) -> Range<u64> {
        match span {
            Span::Loaded { origin, offset, count } => origin.range(offset, count, words),
            Span::Binding(binding) => self.recipes[usize::from(binding)].footprint(words),
        }
    }

    pub fn ranges(&self, span: Span, words: &[u32], pools: &Pools) -> SmallVec<[Range<u64>; 1]> {
        match span {
            Span::Binding(binding) if matches!(self.recipes[usize::from(binding)], Recipe::ImagePool { .. }) => {
                pools.of(binding).iter().map(|&image| image_footprint(ImageDescriptor(image))).collect()
            }
            _ => smallvec![self.range(span, words)],
        }
    }

    /// Whether the shader's stores to buffers may reach any of `ranges`.
    fn stores_reach(&self, ranges: &[Range<u64>], words: &[u32]) -> bool {
        let written = self.writers.iter().map(|(writer, _)| &self.recipes[usize::from(*writer)]);
        written.filter(|it| matches!(it, Recipe::Buffer { .. })).any(|it| any_meet(&[it.footprint(words)], ranges))
    }

    /// Walks the tables, and writes their maps to `bindings`. Gives `None` if the payload does not serve for them.
    fn fill_pools(
        &self,
        words: &[u32],
        shader: &Shader<'_>,
        memory: &dyn GuestMemory,
        mut bindings: Option<&mut Bindings>,
    ) -> Option<Pools> {
        let mut pools = Pools::default();
        if self.tables.is_empty() {
            return Some(pools);
        }
        for table in &self.tables {
            let mut reads = Vec::new();
            let survey = match table.sees_stores {
                true => Survey::of(&table.sources, shader, &Recorder::new(memory, &mut reads), self.table_slots),
                false => Survey::of(&table.sources, shader, memory, self.table_slots),
            };
            let survey = survey.ok().filter(|_| !self.stores_reach(&reads, words))?;
            for (role, lookup) in &table.uses {
                let entries = role.entries(&survey, &mut pools, shader, memory)?;
                if entries.needed_capacity(matches!(lookup.key, Key::Slot { .. })) > lookup.capacity as usize {
                    return None;
                }
                if let Some(bindings) = &mut bindings {
                    entries.write(*lookup, table.key_words, bindings)?;
                }
            }
        }
        // An image pool's spare elements repeat one of its own, so it must have one.
        let fits = |(binding, recipe): (u16, &Recipe)| match *recipe {
            Recipe::ImagePool { capacity, .. } => (1..=capacity).contains(&pools.of(binding).len()),
            Recipe::SamplerPool { capacity } => pools.of(binding).len() <= capacity,
            _ => true,
        };
        (0..).zip(&self.recipes).all(fits).then_some(pools)
    }

    /// Adds to what `bindings` has for the program before, if any. `alignment` is a power of two.
    pub fn bind(
        &self,
        shader: &Shader<'_>,
        memory: &dyn GuestMemory,
        alignment: u32,
        bindings: &mut Bindings,
    ) -> Result<()> {
        let (mut words, mut reads) = (std::mem::take(&mut bindings.words), std::mem::take(&mut bindings.reads));
        let shortcuts = self.shortcuts();
        shortcuts.whole.template().clone_into(&mut words);
        shortcuts.whole.run(&mut words, shader, memory, Some(&mut reads));
        shortcuts.add_draw_data(&words, &mut bindings.draw_data);
        let memory = Recorder::new(memory, &mut reads);
        if !self.state.is_empty() {
            shader.registers.write_state(shader.stage, &mut bindings.draw_data[self.state.clone()]);
        }
        bindings.slot_maps.resize(self.slot_map_words, 0);
        let pools = self.fill_pools(&words, shader, &memory, Some(bindings));
        let pools =
            pools.ok_or_else(|| Error::invalid("a table of descriptors has changed: the shader is not current"))?;
        self.list_descriptors(&words, &pools, alignment, bindings);
        if !self.stream_buffers.is_empty() {
            let buffer = |&number: &u8| feedback_buffer(number, &self.rings, &words, shader.registers);
            bindings.feedback.extend(self.stream_buffers.iter().filter_map(buffer));
        }
        (bindings.words, bindings.reads) = (words, reads);
        Ok(())
    }

    fn list_descriptors(&self, words: &[u32], pools: &Pools, alignment: u32, bindings: &mut Bindings) {
        let Bindings { descriptors, draw_data, .. } = bindings;
        for (binding, recipe) in (0..).zip(&self.recipes) {
            let pool = |capacity| {
                let pool = pools.of(binding);
                pool.iter().chain(std::iter::repeat(pool.first().unwrap_or(&[0; 8]))).copied().take(capacity)
            };
            match *recipe {
                Recipe::Host => descriptors.push(Descriptor::Host),
                Recipe::Zeros { words } => descriptors.push(Descriptor::Zeros { size: 4 * u64::from(words) }),
                Recipe::Buffer { descriptor, extent, ref overhangs, uniform_bytes } => {
                    let descriptor = BufferDescriptor(gather(words, descriptor));
                    let (size, alignment) = match uniform_bytes {
                        0 => (buffer_bytes(descriptor, overhangs, words), alignment),
                        bytes => (bytes.next_multiple_of(16).into(), WIDEST_ALIGNMENT),
                    };
                    descriptors.push(bound_range(descriptor, size, alignment, &mut draw_data[usize::from(extent)..]));
                }
                // Most images are just sampled.
                Recipe::Image(slots, facts) if facts.view.storage.is_none() && !facts.per_level() => {
                    let descriptor = facts.bound_descriptor(ImageDescriptor(gather(words, slots)));
                    descriptors.push(Descriptor::Image { descriptor, level: None });
                }
                Recipe::Image(slots, facts) => descriptors.extend(views(ImageDescriptor(gather(words, slots)), facts)),
                Recipe::Sampler(slots, facts) => {
                    descriptors
                        .push(Descriptor::Sampler(facts.bound_descriptor(SamplerDescriptor(gather(words, slots)))));
                }
                Recipe::ImagePool { facts, capacity } => {
                    descriptors.extend(pool(capacity).flat_map(|image| views(ImageDescriptor(image), facts)));
                }
                Recipe::SamplerPool { capacity } => {
                    descriptors.extend(pool(capacity).map(|sampler| Descriptor::Sampler(sampler_of(sampler))));
                }
            }
        }
    }
}

/// The bytes that accesses to the records can reach. A swizzled buffer has whole groups of them.
fn buffer_bytes(descriptor: BufferDescriptor, overhangs: &[(Slot, u32)], words: &[u32]) -> u64 {
    let overhangs = overhangs.iter().map(|&(slot, bytes)| u64::from(words[slot as usize]) + u64::from(bytes));
    let Some(overhang) = overhangs.max() else { return descriptor.size() };
    let group = if descriptor.swizzled() { descriptor.index_stride() } else { 1 };
    match u64::from(descriptor.num_records()).next_multiple_of(group.into()) {
        0 => 0,
        records => records * u64::from(descriptor.stride()) + overhang,
    }
}

/// The range to bind for `size` bytes of a V#. Writes its [`Extent`] to the start of `extent`.
fn bound_range(descriptor: BufferDescriptor, size: u64, alignment: u32, extent: &mut [u32]) -> Descriptor {
    let bias = descriptor.address() & u64::from(alignment.max(4) - 1);
    let size = if size == 0 { 0 } else { (bias + size).next_multiple_of(4).min(MAX_RANGE) };
    extent[Extent::Bias as usize] = if size == 0 { EMPTY_BIAS } else { bias as u32 };
    extent[Extent::Records as usize] = descriptor.num_records();
    Descriptor::Buffer { address: descriptor.address() - bias, size, descriptor }
}

fn views(image: ImageDescriptor, facts: ImageFacts) -> impl Iterator<Item = Descriptor> {
    let (descriptor, first) = (facts.bound_descriptor(image), image.view_levels().start);
    let is_storage = matches!(facts.kind(), ResourceKind::StorageImage { .. });
    (first..first + facts.levels())
        .map(move |level| Descriptor::Image { descriptor, level: is_storage.then_some(level) })
}
