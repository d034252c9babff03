//! Ranges of registers: what a shader declares, and what it does with each.

use super::binding::{Register, RegisterClass};
use super::limits::MAX_RANGES;
use super::modes::StageModes;
use crate::error::{Error, Result};
use crate::ir::Texel;
use crate::{Access, ImageDim, ResourceKind};

/// What packing must know of a shader's code.
pub struct Declarations {
    pub modes: StageModes,
    pub ranges: Vec<Range>,
}

/// What the registers of a range hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// A constant buffer of at least this size.
    Constants {
        vectors: u32,
    },
    /// A structured buffer with this stride in bytes, or with 0 a raw one.
    Buffer {
        stride: u32,
    },
    /// A texture or a typed buffer.
    Texture {
        dim: ImageDim,
        texel: Texel,
    },
    Sampler,
}

/// One declared register, or an array of them.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub register: Register,
    /// `None` if it is unbounded.
    pub count: Option<u32>,
    pub shape: Shape,
    /// `globallycoherent`.
    pub coherent: bool,
    /// Whether it is a rasterizer-ordered view.
    pub ordered: bool,
    /// Whether it is a multisample texture that is declared with one sample.
    pub one_sample: bool,
    pub access: Access,
    /// Whether it takes part in depth comparisons.
    pub compare: bool,
    pub atomic: bool,
    /// Whether an atomic operation on it has 64 bits.
    pub long_atomic: bool,
    /// Whether the shader uses its hidden counter.
    pub counter: bool,
}

impl Range {
    /// A range that the code does nothing with, so far.
    pub fn new(register: Register, count: Option<u32>, shape: Shape) -> Self {
        let access = Access { read: matches!(shape, Shape::Constants { .. } | Shape::Sampler), write: false };
        Self {
            register,
            count,
            shape,
            coherent: false,
            access,
            compare: false,
            atomic: false,
            long_atomic: false,
            ordered: false,
            one_sample: false,
            counter: false,
        }
    }

    /// Gives its position among a shader's ranges.
    pub fn append_to(self, ranges: &mut Vec<Self>) -> Result<usize> {
        if ranges.len() == MAX_RANGES {
            return Err(Error::too_large("register ranges", MAX_RANGES));
        }
        ranges.push(self);
        Ok(ranges.len() - 1)
    }

    pub fn view_offsets() -> Self {
        Self { access: Access::READ, ..Self::new(Register::VIEW_OFFSETS, Some(1), Shape::Buffer { stride: 0 }) }
    }

    pub fn root_arguments() -> Self {
        Self::new(Register::ROOT_ARGUMENTS, Some(1), Shape::Constants { vectors: 0 })
    }

    pub fn is_uav(&self) -> bool {
        self.register.class == RegisterClass::UnorderedAccess
    }

    /// The range of its hidden counters, if the shader uses them.
    pub fn counters(&self) -> Option<Self> {
        self.counter.then(|| {
            let register = Register { class: RegisterClass::Counter, ..self.register };
            let access = Access { read: true, write: true };
            Self { access, ..Self::new(register, self.count, Shape::Buffer { stride: 0 }) }
        })
    }

    /// Vulkan has no multisample view of a texture with one sample.
    pub fn bound_shape(&self, single_sample: bool) -> Shape {
        match self.shape {
            Shape::Texture { dim, texel } if single_sample => Shape::Texture { dim: without_samples(dim), texel },
            shape => shape,
        }
    }

    pub fn kind(&self, single_sample: bool) -> ResourceKind {
        match self.bound_shape(single_sample) {
            Shape::Constants { .. } => ResourceKind::UniformBuffer,
            Shape::Buffer { .. } => ResourceKind::StorageBuffer,
            Shape::Texture { dim, .. } if self.is_uav() => ResourceKind::StorageImage { dim },
            Shape::Texture { dim, .. } => ResourceKind::SampledImage { dim, compare: self.compare },
            Shape::Sampler => ResourceKind::Sampler { compare: self.compare },
        }
    }
}

fn without_samples(dim: ImageDim) -> ImageDim {
    match dim {
        ImageDim::D2Multisample => ImageDim::D2,
        ImageDim::D2MultisampleArray => ImageDim::D2Array,
        other => other,
    }
}
