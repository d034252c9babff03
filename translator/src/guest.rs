//! The guests, one row each. Nothing else outside a guest's own folder needs to tell them apart.

use crate::error::Result;
use crate::ir::{Label, Program};
use crate::{Payload, Resource, Target, d3d, gcn, latte, maxwell};

/// A front end, as the rest of the crate sees it.
#[derive(Debug)]
pub(crate) struct Guest {
    /// What a payload's header calls it.
    pub number: u8,
    /// The version of the bodies that it writes. It reads every version from 1 up to this one.
    pub version: u16,
    pub lift: fn(&Payload, &Target) -> Result<Program>,
    pub disassemble: fn(&Payload) -> Result<String>,
    /// The names that GLSL gives to bindings.
    pub labels: fn(&Payload) -> Result<Vec<Label>>,
    pub resources: fn(&Payload) -> Result<Vec<Resource>>,
}

pub(crate) const GCN: Guest = Guest {
    number: 1,
    version: gcn::VERSION,
    lift: gcn::lift,
    disassemble: gcn::disassemble,
    labels: gcn::labels,
    resources: gcn::resources,
};

pub(crate) const DIRECT3D: Guest = Guest {
    number: 2,
    version: d3d::VERSION,
    lift: d3d::lift,
    disassemble: d3d::disassemble,
    labels: |_| Ok(Vec::new()),
    resources: d3d::resources,
};

pub(crate) const MAXWELL: Guest = Guest {
    number: 3,
    version: maxwell::VERSION,
    lift: maxwell::lift,
    disassemble: maxwell::disassemble,
    labels: maxwell::labels,
    resources: maxwell::resources,
};

pub(crate) const LATTE: Guest = Guest {
    number: 4,
    version: latte::VERSION,
    lift: latte::lift,
    disassemble: latte::disassemble,
    labels: latte::labels,
    resources: latte::resources,
};

const GUESTS: &[Guest] = &[GCN, DIRECT3D, MAXWELL, LATTE];

impl Guest {
    pub fn numbered(number: u8) -> Option<&'static Self> {
        GUESTS.iter().find(|guest| guest.number == number)
    }
}
