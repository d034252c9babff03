//! A payload's body, checked and ready to be asked.

use super::binding::{Register, RegisterClass};
use super::container::Container;
use super::limits::{MAX_RANGES, MAX_ROOT_WORDS};
use super::stored::{self, Class, FirstRegister, Placement, Settings, Source};
use crate::Payload;
use crate::error::{Error, Result};

pub struct Body<'a> {
    pub settings: Settings,
    pub container: Container<'a>,
    placements: Vec<Placement>,
    /// One more than the last word of the root arguments that a range uses.
    pub root_words: u32,
}

impl<'a> Body<'a> {
    pub fn of(payload: &'a Payload) -> Result<Self> {
        let stored::Body { settings, placements, parts } = stored::Body::read(payload.version, &payload.body)?;
        // Each range may have a second placement for its counters, and a shader has two buffers of ours.
        if placements.len() > 2 * MAX_RANGES + 2 {
            return Err(Error::too_large("register ranges", MAX_RANGES));
        }
        let end = |placement: &Placement| match placement.source {
            Source::Descriptors(descriptors) => descriptors.table.map_or(0, |word| u32::from(word) + 1),
            Source::Constants { word, count } => u32::from(word) + u32::from(count),
            Source::Address { word } => u32::from(word) + 2,
        };
        let root_words = placements.iter().map(end).max().unwrap_or(0);
        if root_words > MAX_ROOT_WORDS {
            return Err(Error::too_large("words of root arguments", MAX_ROOT_WORDS as usize));
        }
        Ok(Self { settings, container: Container::from_parts(parts)?, placements, root_words })
    }

    pub fn find(&self, register: Register) -> Option<Source> {
        let found = self.placements.binary_search_by_key(&register.into(), |placement| placement.register);
        found.ok().map(|position| self.placements[position].source)
    }

    pub fn source(&self, register: Register) -> Result<Source> {
        self.find(register).ok_or_else(|| Error::invalid(format!("the payload has no binding for {register}")))
    }
}

impl From<Register> for FirstRegister {
    fn from(Register { class, space, index }: Register) -> Self {
        let class = match class {
            RegisterClass::ConstantBuffer => Class::ConstantBuffer,
            RegisterClass::ShaderResource => Class::ShaderResource,
            RegisterClass::Sampler => Class::Sampler,
            RegisterClass::UnorderedAccess => Class::UnorderedAccess,
            RegisterClass::Counter => Class::Counter,
        };
        Self { class, space, index }
    }
}
