//! Reads a shader's code once, to learn which registers and descriptors it can depend on.

use super::isa::{Action, Alu, AluMeaning, Code, Condition, Control, Fetch, FetchMeaning, Source, Transfer, Window};
use super::registers::SQ_VTX_BASE_VTX_LOC;
use super::stored::{BLOCK_CONSTANTS, MAX_BINDINGS, Row, TextureUse, Unit};
use crate::Access;
use crate::error::{Error, Result};

/// The most slots in all the clauses of a program. Clauses may overlap, so the size of the code does not bound this.
const MAX_CLAUSE_SLOTS: usize = 1 << 18;
/// GX2 puts the ring that a geometry shader or a copy shader reads at this resource.
pub const RING: u8 = 0x9f;
const SAMPLERS: u8 = 18;
pub const UNIFORM_REGISTERS: u16 = 256;

/// Something that the code needs bound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request {
    Block { block: u8, constants: u16 },
    Buffer { resource: u16, takes_format: bool },
    Scatter(Access),
    Texture(TextureUse),
}

/// Which of its settings one program can notice.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    pub indexes_gprs: bool,
    pub clamps: bool,
    pub has_scratch: bool,
    pub calls_fetch_shader: bool,
    /// A bit for each constant.
    pub booleans: u32,
    pub loops: u32,
}

#[derive(Default)]
pub struct Survey {
    pub requests: Vec<Request>,
    pub rows: Vec<Row>,
    /// The textures whose size is asked for. Any other use of one can answer that.
    queried: Vec<u16>,
    /// A bit for each uniform register.
    constants: [u64; 4],
    indexes_constants: bool,
    needs: Needs,
}

impl Survey {
    /// Adds one program. `reads_ring` says whether [`RING`] is a ring for it.
    pub fn add(&mut self, code: Code<'_>, unit: Unit, reads_ring: bool, prefers_vector: bool) -> Result<Needs> {
        let mut slots = 0;
        for control in code.reachable()? {
            if let Condition::Boolean(number, _) = control.condition() {
                self.needs.booleans |= 1 << number;
            }
            match control.action() {
                Action::Alu(_) => {
                    slots += control.clause().len();
                    let owner = unit.partner().filter(|_| control.has_other_blocks()).unwrap_or(unit);
                    // For each window, how many of its constants have been asked for.
                    let mut requested = [0; 2];
                    code.for_each_alu(control.clause(), prefers_vector, |alu| {
                        self.alu(control, owner, alu, &mut requested)
                    })?;
                }
                Action::Fetches => {
                    slots += control.clause().len();
                    for fetch in code.fetches(control.clause()) {
                        let fetch = fetch?;
                        self.fetch(fetch, unit, reads_ring).map_err(|error| code.blame(error, fetch.slot))?;
                    }
                }
                Action::Loop { counts: true, .. } => self.needs.loops |= 1 << control.constant(),
                Action::CallFetchShader => self.needs.calls_fetch_shader = true,
                Action::Transfer(transfer) => {
                    self.needs.indexes_gprs |= control.burst().any(|gpr| gpr.is_relative);
                    self.needs.has_scratch |= transfer == Transfer::Scratch;
                    if transfer == Transfer::Scatter {
                        self.request(Request::Scatter(Access { read: false, write: true }));
                    }
                }
                _ => {}
            }
            if slots > MAX_CLAUSE_SLOTS {
                return Err(Error::too_large("slots in its clauses", MAX_CLAUSE_SLOTS));
            }
            if self.requests.len() + self.queried.len() > MAX_BINDINGS {
                return Err(Error::too_large("uses of blocks, buffers and textures", MAX_BINDINGS));
            }
        }
        Ok(std::mem::take(&mut self.needs))
    }

    /// Settles what no single instruction decides.
    pub fn finish(&mut self) {
        for resource in std::mem::take(&mut self.queried) {
            if !self.requests.iter().any(|known| matches!(known, Request::Texture(it) if it.resource == resource)) {
                self.request(Request::Texture(TextureUse::unsampled(resource)));
            }
        }
        let is_read = |number: &u16| self.constants[usize::from(number / 64)] >> (number % 64) & 1 != 0;
        match self.indexes_constants {
            true => self.rows.extend((0..=UNIFORM_REGISTERS).map(Row::Constant)),
            false if self.constants == [0; 4] => {}
            false => self.rows.extend((0..UNIFORM_REGISTERS).filter(is_read).map(Row::Constant)),
        }
    }

    /// `owner` is the unit whose blocks the clause reads.
    #[inline]
    fn alu(&mut self, control: Control, owner: Unit, alu: Alu, requested: &mut [u8; 2]) {
        if matches!(alu.meaning(), AluMeaning::Refused(_)) {
            return;
        }
        self.needs.clamps |= alu.clamps();
        self.needs.indexes_gprs |= alu.destination().is_some_and(|gpr| gpr.is_relative);
        alu.for_each_operand(|_, operand| match operand.source() {
            Source::Gpr(_) => self.needs.indexes_gprs |= operand.is_relative(),
            Source::Constant(_) if operand.is_relative() => self.indexes_constants = true,
            Source::Constant(number) => self.constants[usize::from(number / 64)] |= 1 << (number % 64),
            Source::Cached { window, constant } => {
                let count = if operand.is_relative() { u8::MAX } else { constant + 1 };
                if count > requested[usize::from(window)] {
                    requested[usize::from(window)] = count;
                    self.window(control.window(window), owner, (!operand.is_relative()).then_some(count));
                }
            }
            _ => {}
        });
    }

    /// Asks for the first `count` constants of a window; or, given none, for all that an index can reach.
    #[inline(never)]
    fn window(&mut self, window: Option<Window>, owner: Unit, count: Option<u8>) {
        let Some(Window { block, first, follows_loop }) = window else { return };
        let end = count.filter(|_| !follows_loop).map_or(BLOCK_CONSTANTS, |count| first + u32::from(count));
        self.request(Request::Block { block: owner.block(block), constants: end.min(BLOCK_CONSTANTS) as u16 });
    }

    fn fetch(&mut self, fetch: Fetch, unit: Unit, reads_ring: bool) -> Result<()> {
        let has_gpr = fetch.meaning() != FetchMeaning::Semantic;
        self.needs.indexes_gprs |= fetch.source().is_relative || has_gpr && fetch.destination().is_relative;
        let resource = unit.resource(fetch.resource());
        match fetch.meaning() {
            FetchMeaning::Vertex | FetchMeaning::Semantic if reads_ring && fetch.resource() == RING => {}
            FetchMeaning::Vertex | FetchMeaning::Semantic => {
                self.request(Request::Buffer { resource, takes_format: fetch.format().is_none() });
                self.rows.extend(fetch.index_base().map(|_| Row::Registers(SQ_VTX_BASE_VTX_LOC as u16)));
            }
            FetchMeaning::ReadScratch => self.needs.has_scratch = true,
            FetchMeaning::ReadScatter => self.request(Request::Scatter(Access::READ)),
            FetchMeaning::Size | FetchMeaning::SampleCount if !self.queried.contains(&resource) => {
                self.queried.push(resource)
            }
            _ => TextureUse::of(fetch, unit)?.into_iter().for_each(|it| self.request(Request::Texture(it))),
        }
        Ok(())
    }

    fn request(&mut self, new: Request) {
        use Request::*;
        for known in &mut self.requests {
            match (known, new) {
                (Block { block, constants }, Block { block: same, constants: more }) if *block == same => {
                    *constants = more.max(*constants)
                }
                (Buffer { resource, takes_format }, Buffer { resource: same, takes_format: too })
                    if *resource == same =>
                {
                    *takes_format |= too
                }
                (Scatter(access), Scatter(more)) => *access = access.union(more),
                (Texture(known), Texture(new)) if known.shares_view_with(new) => known.has_offset |= new.has_offset,
                _ => continue,
            }
            return;
        }
        self.requests.push(new);
    }
}

impl TextureUse {
    fn unsampled(resource: u16) -> Self {
        Self { resource, sampler: None, compares: false, has_half_offset: false, has_offset: false, gathers: false }
    }

    /// What an instruction that reads texels, or works out a level, needs.
    pub fn of(fetch: Fetch, unit: Unit) -> Result<Option<Self>> {
        let resource = unit.resource(fetch.resource());
        let compares = match fetch.meaning() {
            FetchMeaning::Load => return Ok(Some(Self::unsampled(resource))),
            FetchMeaning::Sample(_) | FetchMeaning::Gather | FetchMeaning::LevelOfDetail => false,
            FetchMeaning::Compare(_) => true,
            _ => return Ok(None),
        };
        if fetch.sampler() >= SAMPLERS {
            return Err(Error::invalid(format!("there is no sampler {}", fetch.sampler())));
        }
        let offsets = fetch.texel_offsets();
        Ok(Some(Self {
            resource,
            sampler: Some(unit.sampler(fetch.sampler())),
            compares,
            has_half_offset: offsets.iter().any(|halves| halves % 2 != 0),
            has_offset: offsets != [0; 3],
            gathers: fetch.meaning() == FetchMeaning::Gather,
        }))
    }

    pub fn shares_view_with(self, other: Self) -> bool {
        Self { has_offset: other.has_offset, ..self } == other
    }
}
