//! The host's stages for what the guest does without a program of its own.
//!
//! A guest's vertex shader runs in a later stage of the host where it must see its whole primitive or patch. The
//! host's vertex shader then only passes on the numbers of the vertex and of its instance.

use super::draw::GIVEN_SLOTS;
use super::packer::{Draft, Packer};
use super::plan::Plan;
use super::registers::Assembly;
use super::stages::{geometry_interface, output_interface};
use super::stored::Body;
use crate::Stage;
use crate::error::{Error, Result};
use crate::payload::Interface;

/// Adds the vertex shader that passes the numbers on for `first`, the guest's first program.
pub(super) fn pack_vertex_numbers(packer: &mut Packer<'_>, first: &Draft) -> Result<()> {
    let draft = Draft {
        body: Body::empty(first.body.registers.clone()),
        plan: Plan { slots: GIVEN_SLOTS, checked_slots: GIVEN_SLOTS, ..Plan::default() },
        touched: Default::default(),
        dependencies: Vec::new(),
        origins: first.origins,
    };
    let mut interface = Interface::default();
    interface.outputs.uint = 1;
    packer.shader(Stage::Vertex, &interface, [draft])
}

/// Adds the shaders for a VS whose primitives the host must put together.
pub(super) fn pack_assembly(packer: &mut Packer<'_>, vs: Draft, assembly: Assembly) -> Result<()> {
    if !matches!(assembly, Assembly::Numbered(_)) && output_interface(&vs).feedback {
        return Err(Error::unsupported("stream-out from a list of rectangles or quads"));
    }
    pack_vertex_numbers(packer, &vs)?;
    packer.shader(Stage::Geometry, &geometry_interface(&vs, Some(assembly.input()), assembly.output()), [vs])
}
