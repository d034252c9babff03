//! Gives out bindings and words of draw data, and decides how each buffer is reached.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::compile::Compiler;
use super::expr::Id;
use super::uses::{BufferMode, BufferUse};
use crate::Access;
use crate::error::{Error, Result};
use crate::gcn::descriptor::{BufferDescriptor, CHANNEL_BITS, alignment_bits};
use crate::gcn::plan::{Check, Recipe};
use crate::gcn::stored::{Binding, BufferBinding, BufferFacts, Extent, MAX_BINDINGS, MAX_DRAW_WORDS, Site};

/// With the memory map and GDS, this makes the 32 storage buffers that lavapipe gives a stage.
/// Further buffers are reached through the map.
const MAX_BOUND_BUFFERS: usize = 30;

struct Buffer {
    descriptor: [u32; 4],
    /// The place of its check.
    check: usize,
    /// One that ends with the records, and one that goes on past them.
    bindings: [Option<u16>; 2],
}

pub(super) struct BindingLayout {
    pub bindings: Vec<Binding>,
    /// How to fill each binding.
    pub recipes: Vec<Recipe>,
    /// What each word of the draw data holds.
    pub draw_data: Vec<Id>,
    pub needs_map: bool,
    has_scratch: bool,
    buffers: FxHashMap<[Id; 4], Buffer>,
    bound_buffers: usize,
    /// Where each run of words in the draw data starts, by its first word and its length.
    runs: FxHashMap<(Id, usize), u16>,
}

impl BindingLayout {
    pub fn new(user_data: impl Iterator<Item = Id>, has_scratch: bool) -> Self {
        let (mut bindings, mut recipes, mut draw_data) =
            (Vec::with_capacity(12), Vec::with_capacity(12), Vec::with_capacity(128));
        draw_data.extend(user_data);
        bindings.push(Binding::DrawData);
        recipes.push(Recipe::Host);
        Self {
            bindings,
            recipes,
            draw_data,
            needs_map: false,
            has_scratch,
            buffers: FxHashMap::default(),
            bound_buffers: 0,
            runs: FxHashMap::with_capacity_and_hasher(14, Default::default()),
        }
    }

    pub fn add(&mut self, binding: Binding, recipe: Recipe) -> Result<u16> {
        if self.bindings.len() == MAX_BINDINGS {
            return Err(Error::too_large("bindings", MAX_BINDINGS));
        }
        self.bindings.push(binding);
        self.recipes.push(recipe);
        Ok(self.bindings.len() as u16 - 1)
    }

    /// The binding that `entry` holds. If it holds none, one is added.
    pub fn shared<K>(&mut self, entry: Entry<'_, K, u16>, make: impl FnOnce() -> (Binding, Recipe)) -> Result<u16> {
        match entry {
            Entry::Occupied(known) => Ok(*known.get()),
            Entry::Vacant(vacant) => {
                let (binding, recipe) = make();
                Ok(*vacant.insert(self.add(binding, recipe)?))
            }
        }
    }

    pub fn allow(&mut self, binding: u16, more: Access) {
        if let Binding::Buffer(BufferBinding { access, .. }) | Binding::Images { access, .. } =
            &mut self.bindings[usize::from(binding)]
        {
            *access = access.union(more);
        }
    }

    /// Whether half of the draw data would still be free, for loaded words, after `words` more.
    pub fn has_ample_room(&self, words: usize) -> bool {
        self.draw_data.len() + words <= MAX_DRAW_WORDS / 2
    }

    /// Makes room in the draw data for words that `bind` works out by itself.
    pub fn reserve(&mut self, words: usize) -> Result<u16> {
        self.append(std::iter::repeat_n(Id::ZERO, words))
    }

    /// Finds or makes room for `words` in the draw data.
    pub fn place(&mut self, words: &[Id]) -> Result<u16> {
        let key = (words.first().copied().unwrap_or(Id::ZERO), words.len());
        if let Some(&start) = self.runs.get(&key).filter(|&&start| self.draw_data[start.into()..].starts_with(words)) {
            return Ok(start);
        }
        let start = self.append(words.iter().copied())?;
        self.runs.insert(key, start);
        Ok(start)
    }

    fn append(&mut self, words: impl ExactSizeIterator<Item = Id>) -> Result<u16> {
        let start = self.draw_data.len();
        if start + words.len() > MAX_DRAW_WORDS {
            return Err(Error::too_large("words of draw data", MAX_DRAW_WORDS));
        }
        self.draw_data.extend(words);
        Ok(start as u16)
    }

    pub fn dynamic(&mut self) -> Site {
        self.needs_map = true;
        Site::Dynamic
    }

    pub fn buffer(&mut self, usage: BufferUse, compiler: &mut Compiler<'_>) -> Result<Site> {
        let BufferUse { descriptor: ids, access, mode, offsets: (soffset, offset) } = usage;
        if !compiler.exprs.all_fixed(&ids) {
            return Ok(self.dynamic());
        }
        let buffer = self.buffers.entry(ids).or_insert_with(|| {
            let (found, nothing) = (compiler.evaluate(ids), BufferFacts([0; 4]));
            compiler.checks.push(Check::Buffer { descriptor: found.slots, mask: nothing, facts: nothing });
            Buffer { descriptor: found.words, check: compiler.checks.len() - 1, bindings: [None; 2] }
        });
        let (descriptor, bindings) = (BufferDescriptor(buffer.descriptor), buffer.bindings);
        let needed = needed_facts(mode, descriptor);
        if let Check::Buffer { mask, facts, .. } = &mut compiler.checks[buffer.check] {
            *mask = mask.union(needed);
            *facts = mask.of(descriptor.0);
        }

        let facts = needed.of(descriptor.0);
        if self.has_scratch && mode != BufferMode::Scalar && descriptor.swizzled() && descriptor.adds_lane() {
            return Ok(Site::Scratch(facts));
        }
        let overhang = match (mode, descriptor.stride()) {
            (BufferMode::Scalar, _) => None,
            (_, 0) if !descriptor.swizzled() => None,
            (_, 1..) if compiler.exprs.is_fixed(soffset) => {
                let bytes = overhang(mode, offset, descriptor);
                (bytes != 0 || soffset != Id::ZERO || descriptor.swizzled()).then(|| (compiler.slot(soffset), bytes))
            }
            // Nothing says how far it reaches.
            _ => return Ok(self.dynamic()),
        };
        let binding = match bindings[usize::from(overhang.is_some())] {
            Some(binding) => binding,
            None if self.bound_buffers == MAX_BOUND_BUFFERS => return Ok(self.dynamic()),
            None => {
                let extent = self.reserve(Extent::WORDS)?;
                let recipe = Recipe::Buffer {
                    descriptor: ids.map(|id| compiler.slot(id)),
                    extent,
                    overhangs: Vec::new(),
                    uniform_bytes: 0,
                };
                let binding = self.add(Binding::Buffer(BufferBinding::anywhere(access, extent)), recipe)?;
                self.buffers
                    .entry(ids)
                    .and_modify(|buffer| buffer.bindings[usize::from(overhang.is_some())] = Some(binding));
                self.bound_buffers += 1;
                binding
            }
        };
        self.allow(binding, access);
        if let (Some((soffset, bytes)), Recipe::Buffer { overhangs, .. }) =
            (overhang, &mut self.recipes[usize::from(binding)])
        {
            compiler.exprs.spend(overhangs.len())?;
            match overhangs.iter_mut().find(|known| known.0 == soffset) {
                Some(known) => known.1 = known.1.max(bytes),
                None => overhangs.push((soffset, bytes)),
            }
        }
        Ok(Site::Buffer { binding, facts })
    }
}

/// How far an access with the constant `offset` goes past its record, which the range check allows.
fn overhang(mode: BufferMode, offset: u16, descriptor: BufferDescriptor) -> u32 {
    let element = |data_format: u8| CHANNEL_BITS[usize::from(data_format)].into_iter().map(u32::from).sum::<u32>() / 8;
    let bytes = match mode {
        BufferMode::Untyped(bytes) => bytes.into(),
        BufferMode::Typed(data_format) => element(data_format),
        _ => element(descriptor.format().data),
    };
    let excess = (u32::from(offset) + bytes).saturating_sub(descriptor.stride());
    if descriptor.swizzled() {
        excess.next_multiple_of(descriptor.element_size()) * descriptor.index_stride()
    } else {
        excess
    }
}

/// The bits of `descriptor` that shape an access.
pub(super) fn needed_facts(mode: BufferMode, descriptor: BufferDescriptor) -> BufferFacts {
    let aligned = |data_format| BufferFacts::ADDRESSING.union(BufferFacts([alignment_bits(data_format), 0, 0, 0]));
    match mode {
        BufferMode::Scalar => BufferFacts([0; 4]),
        BufferMode::Untyped(_) => BufferFacts::ADDRESSING,
        BufferMode::Typed(data_format) => aligned(data_format),
        BufferMode::Formatted => aligned(descriptor.format().data).union(BufferFacts::FORMAT),
    }
}
