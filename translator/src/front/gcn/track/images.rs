//! Binds the images and samplers that tracing has found.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::expr::{Id, Point};
use super::flow::Graph;
use super::layout::BindingLayout;
use super::tables::{Operand, Tables};
use super::trace::{Fault, Traced};
use crate::ResourceKind;
use crate::bind::memory::any_meet;
use crate::error::{Error, Result};
use crate::gcn::descriptor::{ImageDescriptor, SamplerDescriptor};
use crate::gcn::guest::image_footprint;
use crate::gcn::image_facts::{ImageFacts, ImageQuery, ImageView, SamplerFacts, SamplerNeeds};
use crate::gcn::isa::{Family, Image, Instruction, Opcode, Operands};
use crate::gcn::plan::{Check, Recipe};
use crate::gcn::stored::{Binding, Candidate, ImageCase, MAX_CANDIDATES, MAX_CASES, Pick, SamplerCase};
use crate::gcn::table::{ImageKind, no_view, sampler_facts};

/// An image instruction, with all that its T# and its S# may be.
pub(super) struct ImageUse {
    opcode: Opcode,
    operands: Image,
    /// All but the last are told apart by their words, and so are fixed.
    pairs: SmallVec<[(Operand<8>, Operand<4>); 1]>,
}

#[derive(Default)]
pub(super) struct Images {
    pub tables: Tables,
    /// The texels that the shader may write.
    written: Vec<Range<u64>>,
    footprints: FxHashMap<[Id; 8], Range<u64>>,
    image_kinds: FxHashMap<([Id; 8], ImageQuery), ImageKind>,
    sampler_facts: FxHashMap<([Id; 4], Opcode), SamplerFacts>,
    images: FxHashMap<([Id; 8], ImageView, u32), u16>,
    samplers: FxHashMap<([Id; 4], bool), u16>,
}

fn split(words: [Id; 12]) -> ([Id; 8], [Id; 4]) {
    (std::array::from_fn(|word| words[word]), std::array::from_fn(|word| words[8 + word]))
}

impl Images {
    /// `descriptors` are the T# and then the S#. Loads must know of all stores, so every instruction is traced
    /// before any is bound.
    pub fn trace(&mut self, graph: &mut Graph<'_>, at: Point, descriptors: [Id; 12]) -> Result<ImageUse> {
        let Some(instruction @ Instruction { opcode, operands: Operands::Image(operands), .. }) = graph.instruction(at)
        else {
            return Err(Error::internal("an image instruction was not decoded"));
        };
        let fixed_pair = |words| {
            let (image, sampler) = split(words);
            (Operand::Fixed(image), Operand::Fixed(sampler))
        };
        let pairs = if graph.compiler.exprs.all_fixed(&descriptors) {
            smallvec![fixed_pair(descriptors)]
        } else if let Some(Traced { ways, has_junk, .. }) = graph.trace(descriptors, at).ok().filter(is_few) {
            let ways = ways.iter().map(|way| way.words).chain(has_junk.then_some([Id::ZERO; 12]));
            ways.map(fixed_pair).collect()
        } else {
            let ((image, sampler), refuse) = (split(descriptors), |fault| instruction.unsupported(describe(fault)));
            let (image, sampler) = (graph.trace(image, at).map_err(refuse)?, graph.trace(sampler, at).map_err(refuse)?);
            let image = self.tables.operand(graph, image, operands.resource.count, refuse)?;
            smallvec![(image, self.tables.operand(graph, sampler, operands.sampler.count, refuse)?)]
        };
        if matches!(opcode.family(), Family::ImageStore(_) | Family::Atomic(_)) {
            for (image, _) in &pairs {
                let footprint = self.footprint(graph, image);
                self.written.extend(footprint);
            }
        }
        Ok(ImageUse { opcode, operands, pairs })
    }

    fn footprint(&mut self, graph: &mut Graph<'_>, image: &Operand<8>) -> SmallVec<[Range<u64>; 1]> {
        let of = |words| image_footprint(ImageDescriptor(words));
        match *image {
            Operand::Fixed(ids) => {
                smallvec![self.footprints.entry(ids).or_insert_with(|| of(graph.compiler.evaluate(ids).words)).clone()]
            }
            Operand::Table(pick) => self.tables.survey(pick).distinct.iter().copied().map(of).collect(),
        }
    }

    pub fn bind(
        &mut self,
        graph: &mut Graph<'_>,
        layout: &mut BindingLayout,
        usage: &ImageUse,
    ) -> Result<Vec<Candidate>> {
        let (image_words, sampler_words) = (usage.operands.resource.count.into(), usage.operands.sampler.count.into());
        let candidate = |(rank, pair): (usize, &(Operand<8>, Operand<4>))| {
            let words = match pair {
                (Operand::Fixed(image), Operand::Fixed(sampler)) if rank < usage.pairs.len() => {
                    Some(layout.place(&[&image[..image_words], &sampler[..sampler_words]].concat())?)
                }
                _ => None,
            };
            let (image, sampler) = self.bind_pair(graph, layout, usage, pair)?;
            if image.cases.len() * sampler.cases.len().max(1) > MAX_CASES {
                return Err(Error::too_large(
                    "pairs of a kind of image and a kind of sampler for one instruction",
                    MAX_CASES,
                ));
            }
            Ok(Candidate { words, image, sampler })
        };
        (1..).zip(&usage.pairs).map(candidate).collect()
    }

    fn bind_pair(
        &mut self,
        graph: &mut Graph<'_>,
        layout: &mut BindingLayout,
        &ImageUse { opcode, operands, .. }: &ImageUse,
        (image, sampler): &(Operand<8>, Operand<4>),
    ) -> Result<(Pick<ImageCase>, Pick<SamplerCase>)> {
        let samplers: SmallVec<[SamplerFacts; 1]> = match *sampler {
            _ if operands.sampler.is_empty() => SmallVec::new(),
            Operand::Fixed(ids) => smallvec![self.sampler_facts(graph, ids, opcode)],
            Operand::Table(pick) => self.tables.sampler_kinds(graph, pick, opcode).into(),
        };
        let footprint = if self.written.is_empty() { SmallVec::new() } else { self.footprint(graph, image) };
        let query = ImageQuery {
            opcode,
            da: operands.da,
            loads_alpha: matches!(opcode.family(), Family::ImageLoad(_)) && operands.dmask & 8 != 0,
            written: any_meet(&self.written, &footprint),
            samplers: samplers.iter().fold(SamplerNeeds::default(), |needs, facts| needs.join(facts.needs())),
        };
        let images: SmallVec<[ImageKind; 1]> = match *image {
            Operand::Fixed(ids) => match self.image_kind(graph, ids, query) {
                ImageKind::Null if ImageDescriptor(graph.compiler.evaluate(ids).words).has_no_view() => {
                    return Err(no_view());
                }
                kind => smallvec![kind],
            },
            Operand::Table(pick) => self.tables.image_kinds(graph, pick, query).into(),
        };

        let sampler = match (sampler, &samplers[..]) {
            _ if !images.iter().any(|kind| matches!(kind, ImageKind::Image(_))) => Pick::only(None),
            (_, []) => Pick::only(None),
            (&Operand::Fixed(ids), &[facts, ..]) => Pick::only(Some(self.bind_sampler(graph, layout, ids, facts)?)),
            (&Operand::Table(pick), kinds) => self.tables.bind_samplers(graph, layout, pick, opcode, kinds)?,
        };
        let image = match (image, images[0]) {
            (&Operand::Table(pick), _) => self.tables.bind_images(graph, layout, pick, query, &images)?,
            (_, ImageKind::Null) => Pick::only(Some(ImageCase::Null)),
            (_, ImageKind::Fmask) => Pick::only(Some(ImageCase::Fmask)),
            (&Operand::Fixed(ids), ImageKind::Image(facts)) => {
                Pick::only(Some(self.bind_image(graph, layout, ids, facts)?))
            }
        };
        Ok((image, sampler))
    }

    fn image_kind(&mut self, graph: &mut Graph<'_>, ids: [Id; 8], query: ImageQuery) -> ImageKind {
        *self.image_kinds.entry((ids, query)).or_insert_with(|| {
            let found = graph.compiler.evaluate(ids);
            let kind = ImageKind::of(ImageDescriptor(found.words), query);
            graph.compiler.checks.push(Check::Image { descriptor: found.slots, packed: found.words, query, kind });
            kind
        })
    }

    fn sampler_facts(&mut self, graph: &mut Graph<'_>, ids: [Id; 4], opcode: Opcode) -> SamplerFacts {
        *self.sampler_facts.entry((ids, opcode)).or_insert_with(|| {
            let (found, compiler) = (graph.compiler.evaluate(ids), &mut graph.compiler);
            let facts = sampler_facts(SamplerDescriptor(found.words), opcode, compiler.shader, compiler.memory);
            let packed = SamplerDescriptor(found.words).border_table_index().is_none().then_some(found.words);
            compiler.checks.push(Check::Sampler { descriptor: found.slots, packed, opcode, facts });
            facts
        })
    }

    fn bind_image(
        &mut self,
        graph: &mut Graph<'_>,
        layout: &mut BindingLayout,
        ids: [Id; 8],
        facts: ImageFacts,
    ) -> Result<ImageCase> {
        let binding = layout.shared(self.images.entry((ids, facts.view(), facts.levels())), || {
            let recipe = Recipe::Image(ids.map(|id| graph.compiler.slot(id)), facts);
            (Binding::images(facts.levels(), facts.kind(), facts.access()), recipe)
        })?;
        layout.allow(binding, facts.access());
        Ok(ImageCase::Bound { facts, binding })
    }

    fn bind_sampler(
        &mut self,
        graph: &mut Graph<'_>,
        layout: &mut BindingLayout,
        ids: [Id; 4],
        facts: SamplerFacts,
    ) -> Result<SamplerCase> {
        let compare = facts.kind() == ResourceKind::Sampler { compare: true };
        let binding = layout.shared(self.samplers.entry((ids, compare)), || {
            (Binding::Samplers { count: 1, compare }, Recipe::Sampler(ids.map(|id| graph.compiler.slot(id)), facts))
        })?;
        Ok(SamplerCase { facts, binding })
    }
}

/// Whether the shader can tell the ways apart by comparing its registers with each.
fn is_few(traced: &Traced<12>) -> bool {
    !traced.sees_stores && traced.ways.len() < MAX_CANDIDATES && traced.ways.iter().all(|way| way.indices.is_empty())
}

fn describe(fault: Fault) -> &'static str {
    match fault {
        Fault::Untraceable => "its T# or S# cannot be traced to user data or a table",
        Fault::TooManyWays => "there are too many ways to its T# or S#",
        Fault::Overwritten => "the shader may overwrite its T# or S# in memory, at a place or with words that vary",
    }
}
