//! What a packed shader keeps for each draw: how to tell that it still fits, and what to bind.

use std::ops::Range;

use smallvec::SmallVec;

use super::descriptor::{BufferDescriptor, ImageDescriptor, SamplerDescriptor};
use super::draw::{self, Slot, Step, address_of, gather, pointer};
use super::image_facts::{ImageFacts, ImageQuery, SamplerFacts};
use super::isa::Opcode;
use super::stored::{Binding, BufferBinding, BufferFacts, Extent};
use super::{Bindings, Descriptor, GuestMemory, Shader};
use crate::{Access, ResourceKind};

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
    pub code: Vec<u8>,
    pub code_runs: Vec<CodeRun>,
    /// The slot of each word of the draw data.
    pub draw_data: Vec<Slot>,
    /// The part of the draw data that holds register values.
    pub state: Range<usize>,
    /// One for each binding.
    pub recipes: Vec<Recipe>,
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
    Buffer { descriptor: [Slot; 4], mask: BufferFacts, facts: BufferFacts },
    Aligned { descriptor: [Slot; 4], alignment: u32, granule: u8 },
    Image { descriptor: [Slot; 8], query: ImageQuery, answer: (Option<ImageFacts>, bool) },
    Sampler { descriptor: [Slot; 4], opcode: Opcode, facts: SamplerFacts },
}

impl ImageQuery {
    /// The facts, and whether the T# describes an FMASK.
    pub fn answer(self, descriptor: ImageDescriptor) -> (Option<ImageFacts>, bool) {
        (ImageFacts::of(descriptor, self), descriptor.is_fmask())
    }
}

impl Check {
    fn holds(&self, words: &[u32]) -> bool {
        match *self {
            Self::SameAddress([a, b]) => pointer(gather(words, a)) == pointer(gather(words, b)),
            Self::Buffer { descriptor, mask, facts } => mask.of(gather(words, descriptor)) == facts,
            Self::Aligned { descriptor, alignment, granule } => {
                self::granule(BufferDescriptor(gather(words, descriptor)), alignment) >= granule
            }
            Self::Image { descriptor, query, answer } => {
                query.answer(ImageDescriptor(gather(words, descriptor))) == answer
            }
            Self::Sampler { descriptor, opcode, facts } => {
                SamplerFacts::of(SamplerDescriptor(gather(words, descriptor)), [0; 4], opcode) == facts
            }
        }
    }
}

/// Where a binding's descriptors come from.
#[derive(Clone, Debug)]
pub(super) enum Recipe {
    Host,
    Buffer {
        descriptor: [Slot; 4],
        /// Where the words of its [`Extent`] go in the draw data.
        extent: u16,
        /// The ways in which accesses go past the last record: by the sum of an SGPR and a constant.
        overhangs: Vec<(Slot, u32)>,
    },
    Images {
        descriptors: Vec<[Slot; 8]>,
        facts: ImageFacts,
    },
    Samplers(Vec<[Slot; 4]>, SamplerFacts),
    Zeros {
        words: u32,
    },
}

impl Recipe {
    /// How many descriptors it gives.
    pub fn count(&self) -> u32 {
        match self {
            Self::Host | Self::Buffer { .. } | Self::Zeros { .. } => 1,
            Self::Images { descriptors, facts } => descriptors.len() as u32 * facts.levels(),
            Self::Samplers(descriptors, _) => descriptors.len() as u32,
        }
    }

    /// What the lifter needs to know of the binding.
    pub fn binding(&self, kind: ResourceKind, access: Access) -> Binding {
        match (self, kind) {
            (&Self::Buffer { extent, .. }, _) => Binding::Buffer(BufferBinding { access, extent, granule: 0 }),
            (&Self::Zeros { words }, _) => Binding::Workspace { words },
            (Self::Images { .. }, _) => Binding::images(self.count(), kind, access),
            (Self::Samplers(..), _) => {
                Binding::Samplers { count: self.count(), compare: kind == ResourceKind::Sampler { compare: true } }
            }
            (Self::Host, ResourceKind::MemoryMap) => Binding::MemoryMap,
            (Self::Host, ResourceKind::Gds) => Binding::Gds,
            (Self::Host, _) => Binding::DrawData,
        }
    }
}

impl Plan {
    /// Relies on the buffers that start at a multiple of `alignment` to stay so, and tells `bindings` which they are.
    pub fn rely_on_alignment(
        &mut self,
        shader: &Shader<'_>,
        memory: &dyn GuestMemory,
        alignment: u32,
        bindings: &mut [Binding],
    ) {
        let mut words = vec![0; self.checked_slots];
        self.run_checked_steps(&mut words, shader, memory);
        for (recipe, binding) in self.recipes.iter().zip(bindings) {
            if let (&Recipe::Buffer { descriptor, ref overhangs, .. }, Binding::Buffer(binding)) = (recipe, binding)
                && let found @ 1.. = granule(BufferDescriptor(gather(&words, descriptor)), alignment)
            {
                // An overhang moves the end of the range.
                let granule = if overhangs.is_empty() { found } else { 1 };
                binding.granule = granule;
                self.checks.push(Check::Aligned { descriptor, alignment, granule });
            }
        }
    }

    fn run_checked_steps(&self, words: &mut [u32], shader: &Shader<'_>, memory: &dyn GuestMemory) {
        draw::start(words, shader);
        draw::run(&self.steps[..self.checked_steps], words, draw::GIVEN_SLOTS, memory);
    }

    pub fn still_holds(&self, shader: &Shader<'_>, memory: &dyn GuestMemory) -> bool {
        let mut words = SmallVec::<[u32; 256]>::from_elem(0, self.checked_slots);
        let words = &mut words[..];
        self.run_checked_steps(words, shader, memory);
        self.checks.iter().all(|check| check.holds(words)) && self.code_is_unchanged(words, memory)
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

    /// `alignment` is a power of two.
    pub fn bind(&self, shader: &Shader<'_>, memory: &dyn GuestMemory, alignment: u32, bindings: &mut Bindings) {
        let Bindings { descriptors, draw_data, words, .. } = bindings;
        words.clear();
        words.resize(self.slots, 0);
        draw::start(words, shader);
        draw::run(&self.steps, words, draw::GIVEN_SLOTS, memory);
        draw_data.clear();
        draw_data.extend(self.draw_data.iter().map(|&slot| words[slot as usize]));

        if !self.state.is_empty() {
            shader.registers.write_state(shader.stage, &mut draw_data[self.state.clone()]);
        }

        descriptors.clear();
        for recipe in &self.recipes {
            match recipe {
                Recipe::Host => descriptors.push(Descriptor::Host),
                Recipe::Buffer { descriptor, extent, overhangs } => {
                    let descriptor = BufferDescriptor(gather(words, *descriptor));
                    let overhangs =
                        overhangs.iter().map(|&(slot, bytes)| u64::from(words[slot as usize]) + u64::from(bytes));
                    let size = overhangs.max().map_or(descriptor.size(), |overhang| reach(descriptor, overhang));
                    descriptors.push(bound_range(descriptor, size, alignment, &mut draw_data[usize::from(*extent)..]));
                }
                Recipe::Images { descriptors: images, facts } => descriptors
                    .extend(images.iter().flat_map(|&slots| views(ImageDescriptor(gather(words, slots)), *facts))),
                Recipe::Zeros { words } => descriptors.push(Descriptor::Zeros { size: 4 * u64::from(*words) }),
                Recipe::Samplers(samplers, facts) => descriptors.extend(samplers.iter().map(|&slots| {
                    Descriptor::Sampler(facts.bound_descriptor(SamplerDescriptor(gather(words, slots))))
                })),
            }
        }
    }
}

/// The most words, up to four, of which a V# has a multiple; or 0 if its range needs a bias.
fn granule(descriptor: BufferDescriptor, alignment: u32) -> u8 {
    let has_bias = descriptor.size() == 0 || !descriptor.address().is_multiple_of(alignment.max(4).into());
    if has_bias { 0 } else { 1 << descriptor.size().div_ceil(4).trailing_zeros().min(2) }
}

/// The bytes that accesses to the records can reach. A swizzled buffer has whole groups of them.
fn reach(descriptor: BufferDescriptor, overhang: u64) -> u64 {
    let group = if descriptor.swizzled() { descriptor.index_stride() } else { 1 };
    match u64::from(descriptor.num_records()).next_multiple_of(group.into()) {
        0 => 0,
        records => records * u64::from(descriptor.stride()) + overhang,
    }
}

/// The range to bind for `size` bytes of a V#. Writes its [`Extent`] to the start of `extent`.
fn bound_range(descriptor: BufferDescriptor, size: u64, alignment: u32, extent: &mut [u32]) -> Descriptor {
    let bias = descriptor.address() % u64::from(alignment.max(4));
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
