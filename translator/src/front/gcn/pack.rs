//! Packing: from code, registers and guest memory to a payload and its resource list.

use std::ops::Range;

use super::{BufferDescriptor, ImageDescriptor, Registers, SamplerDescriptor};
use crate::error::{Error, Result};
use crate::{Resource, Stage};

/// A shader as the guest has bound it.
#[derive(Clone, Copy, Debug)]
pub struct Shader<'a> {
    /// The stage.
    pub stage: Stage,
    /// The guest address of the first instruction.
    pub address: u64,
    /// The user SGPRs, from s0 upward.
    pub user_data: &'a [u32],
    /// The hardware registers.
    pub registers: &'a Registers,
}

/// Reads guest memory. Closures of the same signature implement it.
pub trait GuestMemory {
    /// Fills `bytes` from `address`, or returns `false` if any of them is not mapped.
    fn read(&self, address: u64, bytes: &mut [u8]) -> bool;
}

impl<F: Fn(u64, &mut [u8]) -> bool> GuestMemory for F {
    fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        self(address, bytes)
    }
}

/// Choices for [`pack`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PackOptions {
    /// The descriptor set. By default it is 1 for a pixel shader and 0 for the others.
    pub set: Option<u32>,
    /// The first binding; the others follow it.
    pub first_binding: u32,
}

/// What to put in one descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Descriptor {
    /// Not guest memory: the resource's kind says what to bind.
    Host,
    /// A range of guest memory. If `size` is 0, or nothing is mapped there, bind any buffer of zeros.
    Buffer {
        /// The start of the range: the V#'s base, rounded down to the alignment.
        address: u64,
        /// The length of the range in bytes, a multiple of 4.
        size: u64,
        /// The V#.
        descriptor: BufferDescriptor,
    },
    /// A view of an image.
    Image {
        /// The T#.
        descriptor: ImageDescriptor,
        /// For a storage image, the one level to view, counted from level 0 of the whole image.
        level: Option<u32>,
    },
    /// A sampler.
    Sampler(SamplerDescriptor),
}

/// What one draw or dispatch binds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Bindings {
    /// For each resource in turn, its `count` descriptors.
    pub descriptors: Vec<Descriptor>,
    /// The contents of the [`ResourceKind::DrawData`](crate::ResourceKind::DrawData) buffer.
    pub draw_data: Vec<u32>,
}

/// A packed shader.
#[derive(Clone, Debug)]
pub struct Packed {
    payload: Vec<u32>,
    resources: Vec<Resource>,
}

impl Packed {
    /// The words to give to `vkCreateShaderModule`.
    pub fn payload(&self) -> &[u32] {
        &self.payload
    }

    /// The bindings that the pipeline layout must have.
    pub fn resources(&self) -> &[Resource] {
        &self.resources
    }

    /// The guest memory that packing read: code first, then descriptors and pointers to them.
    pub fn dependencies(&self) -> &[Range<u64>] {
        &[]
    }

    /// Whether packing `shader` now would give the same payload.
    pub fn is_current(&self, _shader: &Shader<'_>, _memory: &dyn GuestMemory) -> bool {
        false
    }

    /// Finds what to bind for one draw. `alignment` is `minStorageBufferOffsetAlignment`.
    pub fn bind(&self, _shader: &Shader<'_>, _memory: &dyn GuestMemory, _alignment: u32) -> Result<Bindings> {
        Err(Error::unsupported("binding"))
    }
}

/// Follows a shader's code through guest memory, and packs it.
pub fn pack(_shader: &Shader<'_>, _memory: &dyn GuestMemory, _options: &PackOptions) -> Result<Packed> {
    Err(Error::unsupported("packing"))
}
