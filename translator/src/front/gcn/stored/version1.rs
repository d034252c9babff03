//! Version 1 of the body, frozen, and its migration to today's types.

use serde::Deserialize;

use super::{
    Bias, BufferBinding, BufferFacts, ImageCase, Key, Lookup, MapStorage, Pick, SamplerCase, SiteAddress, damaged,
};
use crate::error::{Error, Result};
use crate::gcn::Registers;
use crate::gcn::isa::{Family, Opcode, Operands, decode};
use crate::{Access, ImageDim, ResourceKind};

#[derive(Deserialize)]
struct Body<'a> {
    registers: Box<Registers>,
    set: u32,
    first_binding: u32,
    bindings: Vec<Binding>,
    draw_words: u16,
    mask_pairs: u64,
    code: &'a [u8],
    blocks: Vec<Block>,
    /// One for each instruction that [`has_site`], in their order.
    sites: Vec<Site>,
}

#[derive(Clone, Copy, Deserialize)]
enum Binding {
    DrawData,
    MemoryMap,
    Gds,
    Buffer { access: (bool, bool), extent: u16 },
    Image { count: u16 },
    Sampler { count: u16 },
    AlignedBuffer { access: (bool, bool), extent: u16, granule: u8 },
}

#[derive(Deserialize)]
struct Block {
    routine: u32,
    offset: i64,
    start: u32,
    length: u32,
    exit: Exit,
}

#[derive(Deserialize)]
enum Exit {
    End,
    Jump(u32),
    Branch { taken: u32, next: u32 },
}

#[derive(Deserialize)]
enum Site {
    Known(u16),
    Dynamic,
    Spilled,
    Buffer { binding: u16, facts: [u32; 4] },
    Scratch([u32; 4]),
    Image(Vec<Candidate>),
}

#[derive(Deserialize)]
struct Candidate {
    words: Option<u16>,
    usage: Usage,
}

#[derive(Deserialize)]
enum Usage {
    Unbound { fmask: bool },
    Bound { image: (ImageFacts, Element), sampler: Option<(SamplerFacts, Element)> },
}

#[derive(Clone, Copy, Deserialize)]
struct Element {
    binding: u16,
    table: Option<Table>,
}

#[derive(Clone, Copy, Deserialize)]
struct Table {
    /// The number of the load's site.
    load: u32,
    first: u16,
    stride: u32,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) struct ImageFacts {
    pub dim: ImageDim,
    /// 0 for floats, 1 for unsigned and 2 for signed integers.
    pub class: u8,
    pub compare: bool,
    /// A storage image's data and number formats.
    pub storage: Option<(u8, u8)>,
    pub read: bool,
    pub write: bool,
    pub level_views: u8,
    pub raw_bytes: u8,
    pub swizzle: [u8; 4],
    pub gathers_levels: bool,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) struct SamplerFacts {
    pub compare: bool,
    pub unnormalized: bool,
    /// The bias, minimum and maximum, in 256ths.
    pub lod: [i16; 3],
}

pub(super) fn migrate(bytes: &[u8]) -> Result<super::Body<'_>> {
    let old: Body<'_> = postcard::from_bytes(bytes).map_err(damaged)?;
    let mut body = super::Body {
        registers: old.registers,
        set: old.set,
        first_binding: old.first_binding,
        bindings: old.bindings.into_iter().map(Into::into).collect(),
        overlaps: Vec::new(),
        draw_words: old.draw_words,
        mask_pairs: old.mask_pairs,
        code: old.code,
        blocks: old.blocks.into_iter().map(Into::into).collect(),
        arms: Vec::new(),
        sites: Vec::new(),
        route: None,
    };
    body.check()?;
    let addresses = site_addresses(&body)?;
    if addresses.len() != old.sites.len() {
        return Err(damaged("its sites do not fit its code"));
    }
    let mut sites = Sites { addresses: &addresses, bindings: &mut body.bindings };
    body.sites =
        addresses.iter().zip(old.sites).map(|(&at, site)| Ok((at, sites.site(site)?))).collect::<Result<_>>()?;
    body.overlaps = possible_overlaps(&body.bindings);
    let may_store = body.may_store();
    for binding in &mut body.bindings {
        if let super::Binding::Buffer(buffer) = binding {
            buffer.changes = may_store;
        }
    }
    Ok(body)
}

fn has_site(opcode: Opcode, operands: &Operands) -> bool {
    match operands {
        _ if matches!(opcode.family(), Family::Hint | Family::Refused(_)) => false,
        Operands::Smrd(_) => opcode != Opcode::SMemtime,
        Operands::Buffer(_) | Operands::Image(_) => true,
        _ => matches!(opcode, Opcode::VReadlaneB32 | Opcode::SGetpcB64 | Opcode::SSwappcB64),
    }
}

fn site_addresses(body: &super::Body<'_>) -> Result<Vec<SiteAddress>> {
    let (words, mut addresses) = (body.words(), Vec::new());
    for (index, block) in (0..).zip(&body.blocks) {
        let (code, mut offset) = (block.code(&words), 0);
        while offset < code.len() {
            let instruction = decode(&code[offset..]).map_err(|error: Error| error.at(block.address.after(offset)))?;
            if has_site(instruction.opcode, &instruction.operands) {
                addresses.push(SiteAddress { block: index, offset: offset as u32 });
            }
            offset += instruction.words().len();
        }
    }
    Ok(addresses)
}

/// Nothing checked that ranges were apart, so any two buffers, or two images, may meet.
fn possible_overlaps(bindings: &[super::Binding]) -> Vec<[u16; 2]> {
    use super::Binding::{Buffer, Images};
    let numbered = || (0..).zip(bindings.iter().copied());
    let pairs = numbered().flat_map(|first| numbered().skip(usize::from(first.0) + 1).map(move |other| (first, other)));
    let may_meet = |a: super::Binding, b: super::Binding| {
        matches!((a, b), (Buffer(_), Buffer(_)) | (Images { .. }, Images { .. }))
            && (a.access().write || b.access().write)
    };
    pairs.filter(|&((_, a), (_, b))| may_meet(a, b)).map(|((a, _), (b, _))| [a, b]).collect()
}

impl From<Binding> for super::Binding {
    fn from(binding: Binding) -> Self {
        let buffer = |(read, write), extent| BufferBinding::anywhere(Access { read, write }, extent);
        match binding {
            Binding::DrawData => Self::DrawData,
            Binding::MemoryMap => Self::MemoryMap,
            Binding::Gds => Self::Gds,
            Binding::Buffer { access, extent } => Self::Buffer(buffer(access, extent)),
            Binding::AlignedBuffer { access, extent, granule } => {
                Self::Buffer(BufferBinding { bias: Bias::Zero, granule, ..buffer(access, extent) })
            }
            // The sites say what kind of image or sampler it is.
            Binding::Image { count } => {
                Self::images(count.into(), ResourceKind::StorageImage { dim: ImageDim::D2 }, Access::default())
            }
            Binding::Sampler { count } => Self::Samplers { count: count.into(), compare: false },
        }
    }
}

impl From<Block> for super::Block {
    fn from(Block { routine, offset, start, length, exit }: Block) -> Self {
        let exit = match exit {
            Exit::End => super::Exit::End,
            Exit::Jump(target) => super::Exit::Jump(target),
            Exit::Branch { taken, next } => super::Exit::Branch { taken, next },
        };
        Self { address: super::CodeAddress { routine, offset }, start, length, exit }
    }
}

struct Sites<'a> {
    addresses: &'a [SiteAddress],
    bindings: &'a mut [super::Binding],
}

impl Sites<'_> {
    fn site(&mut self, site: Site) -> Result<super::Site> {
        Ok(match site {
            Site::Known(word) => super::Site::Known(word),
            Site::Dynamic => super::Site::Dynamic,
            Site::Spilled => super::Site::Spilled,
            Site::Buffer { binding, facts } => super::Site::Buffer { binding, facts: BufferFacts(facts) },
            Site::Scratch(facts) => super::Site::Scratch(BufferFacts(facts)),
            Site::Image(candidates) => {
                let candidates = candidates.into_iter().map(|candidate| self.candidate(candidate));
                super::Site::Image(candidates.collect::<Option<_>>().ok_or_else(|| damaged("an image has no binding"))?)
            }
        })
    }

    fn candidate(&mut self, Candidate { words, usage }: Candidate) -> Option<super::Candidate> {
        let (image, sampler) = match usage {
            Usage::Unbound { fmask } => {
                (Pick::only(Some(if fmask { ImageCase::Fmask } else { ImageCase::Null })), Pick::only(None))
            }
            Usage::Bound { image, sampler: None } => (self.image(image)?, Pick::only(None)),
            Usage::Bound { image, sampler: Some(sampler) } => (self.image(image)?, self.sampler(sampler)?),
        };
        Some(super::Candidate { words, image, sampler })
    }

    fn image(&mut self, (old, Element { binding, table }): (ImageFacts, Element)) -> Option<Pick<ImageCase>> {
        let (facts, stored) = (super::ImageFacts::from(old), self.bindings.get_mut(usize::from(binding))?);
        let super::Binding::Images { count, access, .. } = *stored else { return None };
        *stored = super::Binding::images(count, facts.kind(), access.union(facts.access()));
        let lookup = self.lookup(table, count / facts.levels())?;
        let cases = lookup.map(|_| ImageCase::Null).into_iter().chain([ImageCase::Bound { facts, binding }]);
        Some(Pick { cases: cases.collect(), lookup })
    }

    fn sampler(&mut self, (old, Element { binding, table }): (SamplerFacts, Element)) -> Option<Pick<SamplerCase>> {
        let super::Binding::Samplers { count, compare } = self.bindings.get_mut(usize::from(binding))? else {
            return None;
        };
        *compare = old.compare;
        let count = *count;
        Some(Pick {
            lookup: self.lookup(table, count)?,
            ..Pick::only(Some(SamplerCase { facts: old.into(), binding }))
        })
    }

    /// The outer `None` is for a table whose load does not exist.
    fn lookup(&self, table: Option<Table>, capacity: u32) -> Option<Option<Lookup>> {
        let Some(Table { load, first, stride }) = table else { return Some(None) };
        let key = Key::Slot { load: *self.addresses.get(load as usize)?, first, stride };
        Some(Some(Lookup { key, storage: MapStorage::Identity, capacity }))
    }
}
