//! The body of a Direct3D payload, and the choice of the front end that reads it.

use serde::{Deserialize, Serialize};

use super::container::Container;
use super::layout::Layout;
use super::range::{MAX_RANGES, Range};
use super::{Register, dxbc, dxil};
use crate::error::{Error, Result};
use crate::ir::{Binding, Program};
use crate::{Payload, Target};

/// The state of the pipeline that shapes a shader's translation.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub rasterizer_samples: u32,
    pub dual_source: bool,
}

/// Where a range of registers is bound.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Place {
    pub register: Register,
    pub set: u32,
    pub binding: u32,
    pub count: u32,
}

/// Stored with postcard, so a change to any part of it needs a new payload version.
#[derive(Debug, Serialize, Deserialize)]
pub struct Body<'a> {
    pub settings: Settings,
    /// In the order of their registers.
    pub places: Vec<Place>,
    #[serde(borrow)]
    pub container: Container<'a>,
}

impl<'a> Body<'a> {
    fn of(payload: &'a Payload) -> Result<Self> {
        let body: Self = postcard::from_bytes(&payload.body)
            .map_err(|error| Error::invalid(format!("the payload's body is damaged: {error}")))?;
        body.container.check_size()?;
        // A range may have a second place, for its counters.
        if body.places.len() > 2 * MAX_RANGES {
            return Err(Error::too_large("register ranges", MAX_RANGES));
        }
        Ok(body)
    }

    pub fn binding(&self, register: Register) -> Result<Binding> {
        match self.places.binary_search_by_key(&register, |place| place.register).map(|found| self.places[found]) {
            Ok(Place { set, binding, count: count @ 1.., .. }) => Ok(Binding { set, binding, count }),
            _ => Err(Error::invalid(format!("the payload has no binding for {register}"))),
        }
    }
}

/// What packing must know of a shader.
pub struct Reflection {
    pub layout: Layout,
    pub ranges: Vec<Range>,
}

enum Code<'a> {
    Dxbc(&'a [u8]),
    Dxil(&'a [u8]),
}

impl<'a> Code<'a> {
    fn of(container: &Container<'a>) -> Result<Self> {
        match container.part(&[b"SHDR", b"SHEX", b"DXIL"]) {
            Some((tag, part)) if &tag == b"DXIL" => Ok(Self::Dxil(part)),
            Some((_, tokens)) => Ok(Self::Dxbc(tokens)),
            None => Err(Error::invalid("the container holds no shader code; it may be an effect or a signature")),
        }
    }
}

pub fn reflect(container: &Container<'_>) -> Result<Reflection> {
    match Code::of(container)? {
        Code::Dxbc(tokens) => dxbc::reflect(tokens),
        Code::Dxil(part) => dxil::reflect(part),
    }
}

pub fn lift(payload: &Payload, target: &Target) -> Result<Program> {
    let body = Body::of(payload)?;
    let program = match Code::of(&body.container)? {
        Code::Dxbc(tokens) => dxbc::lift(tokens, &body, target)?,
        Code::Dxil(part) => dxil::lift(part, &body, target)?,
    };
    if program.interface.stage != payload.stage() {
        return Err(Error::invalid("the payload's stage is not that of its code"));
    }
    Ok(program)
}

pub fn disassemble(payload: &Payload) -> Result<String> {
    let body = Body::of(payload)?;
    match Code::of(&body.container)? {
        Code::Dxbc(tokens) => dxbc::disassemble(tokens, &body.container),
        Code::Dxil(part) => dxil::disassemble(part, &body.container),
    }
}
