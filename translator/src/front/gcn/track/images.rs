//! Binds the images and samplers that tracing has found.

use rustc_hash::{FxHashMap, FxHashSet};

use super::compile::Compiler;
use super::expr::{Id, SiteId};
use super::layout::Layout;
use super::trace::{Indexed, Traced};
use crate::Access;
use crate::error::{Error, Result};
use crate::gcn::descriptor::{ImageDescriptor, SamplerDescriptor};
use crate::gcn::image_facts::{ImageFacts, ImageQuery, ImageView, SamplerFacts};
use crate::gcn::isa::{Image, Opcode};
use crate::gcn::plan::{Check, Recipe};
use crate::gcn::stored::{Candidate, ImageCase, Key, Lookup, MapStorage, Pick, SamplerCase, SiteAddress};

const MAX_TABLE_IMAGES: u32 = 256;
const MAX_TABLE_SAMPLERS: u32 = 32;

/// The elements of a table that are bound; a descriptor by itself is element 0 of no table.
struct Run<const N: usize> {
    first: u32,
    descriptors: Vec<[Id; N]>,
}

/// What makes a binding: the T#s, their view, its levels, and the bytes of a raw texel.
type ImageKey = (Vec<[Id; 8]>, ImageView, u32, u8);

#[derive(Default)]
pub(super) struct Images {
    /// The T#s that the shader stores through; for a table, its element 0.
    written: FxHashSet<[Id; 8]>,
    image_facts: FxHashMap<([Id; 8], ImageQuery), (Option<ImageFacts>, bool)>,
    sampler_facts: FxHashMap<([Id; 4], Opcode), Option<SamplerFacts>>,
    images: FxHashMap<ImageKey, u16>,
    samplers: FxHashMap<(Vec<[Id; 4]>, bool), u16>,
    /// The S#s that lie past the end of their memory.
    unmapped: FxHashSet<[Id; 4]>,
}

/// What binding one instruction's descriptors works with.
pub(super) struct Binder<'a, 'm> {
    pub images: &'a mut Images,
    pub layout: &'a mut Layout,
    pub compiler: &'a mut Compiler<'m>,
    /// The number of each node's first site.
    pub first_sites: &'a [u32],
    pub addresses: &'a [SiteAddress],
    pub opcode: Opcode,
    pub operands: &'a Image,
}

impl Images {
    pub fn note_store(&mut self, traced: &Traced, compiler: &mut Compiler<'_>) {
        let (words, table) = &traced.image;
        self.written.insert(table.as_ref().map_or(*words, |table| table.element(&mut compiler.exprs, *words, 0)));
    }
}

impl Binder<'_, '_> {
    /// All candidates but the last are told apart by their words.
    pub fn candidate(&mut self, traced: &Traced, is_last: bool) -> Result<Candidate> {
        let (image, sampler) = (self.operands.resource.count.into(), self.operands.sampler.count.into());
        let compared = || [&traced.image.0[..image], &traced.sampler.0[..sampler]].concat();
        let words = if is_last { None } else { Some(self.layout.place(&compared())?) };
        let (image, sampler) = self.usage(traced)?;
        Ok(Candidate { words, image, sampler })
    }

    fn usage(&mut self, traced: &Traced) -> Result<(Pick<ImageCase>, Pick<SamplerCase>)> {
        let (facts, run) = match self.image_run(traced)? {
            Ok(found) => found,
            Err(fmask) => {
                return Ok((
                    Pick::only(Some(if fmask { ImageCase::Fmask } else { ImageCase::Null })),
                    Pick::only(None),
                ));
            }
        };
        let sampler = if self.operands.sampler.is_empty() { Pick::only(None) } else { self.sampler(traced, &run)? };
        let table = self.table(traced.image.1.as_ref(), run.first, run.descriptors.len())?;

        let key = (run.descriptors, facts.view(), facts.levels(), facts.raw_bytes);
        let binding = match self.images.images.get(&key) {
            Some(&binding) => binding,
            None => {
                let descriptors = key.0.iter().map(|ids| ids.map(|id| self.compiler.slot(id))).collect();
                let binding = self.layout.add(facts.kind(), facts.access(), Recipe::Images { descriptors, facts })?;
                self.images.images.insert(key, binding);
                binding
            }
        };
        self.layout.allow(binding, facts.access());
        let cases = table.map(|_| ImageCase::Null).into_iter().chain([ImageCase::Bound { facts, binding }]).collect();
        Ok((Pick { cases, lookup: table }, sampler))
    }

    /// The first valid T# and those like it that follow; or, if there is none, whether it is an FMASK.
    fn image_run(&mut self, traced: &Traced) -> Result<std::result::Result<(ImageFacts, Run<8>), bool>> {
        let (words, table) = (traced.image.0, traced.image.1.as_ref());
        let start = self.element(words, &[table], 0)?;
        let query = ImageQuery {
            opcode: self.opcode,
            da: self.operands.da,
            written: self.images.written.contains(&start),
            samplers: Default::default(),
        };
        let mut found: Option<(ImageFacts, Run<8>)> = None;
        for element in 0..if table.is_some() { MAX_TABLE_IMAGES } else { 1 } {
            let ids = self.element(words, &[table], element)?;
            match (self.image_facts(ids, query), &mut found) {
                ((None, true), None) => return Ok(Err(true)),
                ((None, false), None) => {}
                ((Some(facts), _), None) => found = Some((facts, Run { first: element, descriptors: vec![ids] })),
                ((facts, _), Some((wanted, run))) if facts == Some(*wanted) => run.descriptors.push(ids),
                _ => break,
            }
        }
        Ok(found.ok_or(false))
    }

    fn image_facts(&mut self, ids: [Id; 8], query: ImageQuery) -> (Option<ImageFacts>, bool) {
        *self.images.image_facts.entry((ids, query)).or_insert_with(|| {
            let found = self.compiler.evaluate(ids);
            let answer = query.answer(ImageDescriptor(found.words));
            self.compiler.checks.push(Check::Image { descriptor: found.slots, query, answer });
            answer
        })
    }

    fn sampler(&mut self, traced: &Traced, images: &Run<8>) -> Result<Pick<SamplerCase>> {
        let (image_table, table) = (traced.image.1.as_ref(), traced.sampler.1.as_ref());
        let elements = match table.zip(image_table) {
            _ if table.is_none() => 0..1,
            // One index picks both, so the tables end together.
            Some((a, b)) if a.index == b.index => images.first..images.first + images.descriptors.len() as u32,
            _ => 0..MAX_TABLE_SAMPLERS,
        };
        let (mut descriptors, mut wanted) = (Vec::new(), None);
        for element in elements.clone() {
            let ids = self.element(traced.sampler.0, &[table, image_table], element)?;
            let facts = self.sampler_facts(ids, table.is_some());
            if element > elements.start && (facts.is_none() || facts != wanted) {
                break;
            }
            descriptors.push(ids);
            wanted = facts;
        }
        let facts = wanted.unwrap_or(SamplerFacts::of(SamplerDescriptor([0; 4]), [0; 4], self.opcode));

        let count = descriptors.len();
        let key = (descriptors, facts.kind() == crate::ResourceKind::Sampler { compare: true });
        let binding = match self.images.samplers.get(&key) {
            Some(&binding) => binding,
            None => {
                let recipe =
                    Recipe::Samplers(key.0.iter().map(|ids| ids.map(|id| self.compiler.slot(id))).collect(), facts);
                let binding = self.layout.add(facts.kind(), Access { read: true, write: false }, recipe)?;
                self.images.samplers.insert(key, binding);
                binding
            }
        };
        Ok(Pick {
            lookup: self.table(table, elements.start, count)?,
            ..Pick::only(Some(SamplerCase { facts, binding }))
        })
    }

    /// `None` for an S# of a table that lies past the end of its memory.
    fn sampler_facts(&mut self, ids: [Id; 4], in_table: bool) -> Option<SamplerFacts> {
        *self.images.sampler_facts.entry((ids, self.opcode)).or_insert_with(|| {
            let found = self.compiler.evaluate(ids);
            let facts = SamplerFacts::of(SamplerDescriptor(found.words), [0; 4], self.opcode);
            self.compiler.checks.push(Check::Sampler { descriptor: found.slots, opcode: self.opcode, facts });
            if in_table && !found.complete {
                self.images.unmapped.insert(ids);
            }
            (!self.images.unmapped.contains(&ids)).then_some(facts)
        })
    }

    /// `words` at `element` of the first of `tables`, and at the start of any other.
    fn element<const N: usize>(
        &mut self,
        words: [Id; N],
        tables: &[Option<&Indexed>],
        element: u32,
    ) -> Result<[Id; N]> {
        let exprs = &mut self.compiler.exprs;
        let steps = tables.iter().zip([element, 0]).filter_map(|(table, element)| Some(((*table)?, element)));
        let ids = steps.fold(words, |words, (table, element)| table.element(exprs, words, element));
        exprs.spend(N)?;
        if !exprs.all_fixed(&ids) {
            return Err(Error::unsupported(format_args!(
                "{} on a descriptor with two run-time indices",
                self.opcode.name()
            )));
        }
        Ok(ids)
    }

    fn table(&mut self, table: Option<&Indexed>, first: u32, count: usize) -> Result<Option<Lookup>> {
        let Some(table) = table else { return Ok(None) };
        let (SiteId { node, ordinal }, position) = (table.load, table.position(&mut self.compiler.exprs, first));
        let load = self.first_sites[usize::from(node)] + ordinal;
        let key = Key::Slot {
            load: self.addresses[load as usize],
            first: self.layout.place(&[position])?,
            stride: table.index.stride,
        };
        Ok(Some(Lookup { key, storage: MapStorage::Identity, capacity: count as u32 }))
    }
}
