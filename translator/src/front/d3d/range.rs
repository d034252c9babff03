//! Ranges of registers: what a shader declares and does with each, and its place in the IR's interface.

use rspirv::spirv::ImageFormat;

use super::body::Body;
use super::buffer::{Buffer, Constants};
use super::texture::{SamplerState, Texture};
use super::{Register, RegisterClass};
use crate::error::{Error, Result};
use crate::ir::{AtomicOp, Builder, ImageDecl, Memory, MemoryDecl, Op, SamplerDecl, Texel, Value};
use crate::{Access, Feature, ImageDim, ResourceKind, Target};

pub const MAX_RANGES: usize = 1024;
/// Direct3D's limit on a constant buffer, in vectors of 16 bytes.
pub const MAX_CONSTANTS: u32 = 4096;

/// What the registers of a range hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// A constant buffer. A size of 0 is unknown.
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

    fn is_uav(&self) -> bool {
        self.register.class == RegisterClass::UnorderedAccess
    }

    pub fn counter_register(&self) -> Option<Register> {
        self.counter.then_some(Register { class: RegisterClass::Counter, ..self.register })
    }

    pub fn kind(&self) -> ResourceKind {
        match self.shape {
            Shape::Constants { .. } => ResourceKind::UniformBuffer,
            Shape::Buffer { .. } => ResourceKind::StorageBuffer,
            Shape::Texture { dim, .. } if self.is_uav() => ResourceKind::StorageImage { dim },
            Shape::Texture { dim, .. } => ResourceKind::SampledImage { dim, compare: self.compare },
            Shape::Sampler => ResourceKind::Sampler { compare: self.compare },
        }
    }

    /// Direct3D allows atomics only on R32 formats. A shader that does not ask for more formats loads one
    /// component, and so most likely from those too: that guess serves a device that must be told.
    fn storage_format(&self, texel: Texel, body: &Body<'_>, target: &Target) -> ImageFormat {
        let must_guess = self.access.read && !target.has(Feature::StorageImageReadWithoutFormat);
        let r32 = self.atomic || must_guess && !body.container.loads_any_format();
        match texel {
            Texel::Uint if self.long_atomic => ImageFormat::R64ui,
            _ if !r32 => ImageFormat::Unknown,
            Texel::Float => ImageFormat::R32f,
            Texel::Uint => ImageFormat::R32ui,
            Texel::Sint => ImageFormat::R32i,
        }
    }

    /// Adds it to the interface, where the payload binds it.
    pub fn declare(&self, b: &mut Builder, body: &Body<'_>, target: &Target) -> Result<Declared> {
        self.add_to_interface(b, body, target).map_err(|error| error.at(self.register))
    }

    fn add_to_interface(&self, b: &mut Builder, body: &Body<'_>, target: &Target) -> Result<Declared> {
        let (binding, coherent, element) = (body.binding(self.register)?, self.coherent || self.ordered, Value::ZERO);
        let interface = b.interface_mut();
        let view = match self.shape {
            Shape::Constants { vectors } if vectors > MAX_CONSTANTS => {
                return Err(Error::too_large("vectors in a constant buffer", MAX_CONSTANTS as usize));
            }
            Shape::Constants { vectors } => {
                let words = 4 * if vectors == 0 { MAX_CONSTANTS } else { vectors };
                View::Constants(Constants {
                    memory: interface.memories.push(MemoryDecl::Uniform { binding, words }),
                    element,
                })
            }
            Shape::Buffer { stride } => {
                let memory = interface.memories.push(MemoryDecl::Storage { binding, coherent });
                View::Buffer(Buffer::new(memory, stride, self.is_uav())?)
            }
            Shape::Texture { dim, texel } => {
                let storage = self.is_uav().then(|| self.storage_format(texel, body, target));
                let image = interface.images.push(ImageDecl { binding, dim, texel, storage, coherent });
                View::Texture(Texture { image, element, dim, texel, storage: self.is_uav() })
            }
            Shape::Sampler => {
                View::Sampler(SamplerState { sampler: interface.samplers.push(SamplerDecl { binding }), element })
            }
        };
        let counter = self.counter_register().map(|register| body.binding(register)).transpose()?;
        let counter = counter.map(|binding| interface.memories.push(MemoryDecl::Storage { binding, coherent }));
        Ok(Declared { view, counter, first: self.register.index, count: binding.count })
    }
}

/// One register of a range.
#[derive(Clone, Copy, Debug)]
pub enum View {
    Constants(Constants),
    Buffer(Buffer),
    Texture(Texture),
    Sampler(SamplerState),
}

/// A range that is in the interface.
#[derive(Clone, Copy, Debug)]
pub struct Declared {
    view: View,
    counter: Option<Memory>,
    first: u32,
    count: u32,
}

impl Declared {
    /// A register outside the range is undefined in Direct3D; here it is the last one.
    fn element(&self, b: &mut Builder, register: Value) -> Value {
        if self.count == 1 {
            return Value::ZERO;
        }
        let element = b.op(Op::ISub, (register, self.first));
        b.op(Op::UMin, (element, self.count - 1))
    }

    /// `register` counts from the start of the space, not of the range.
    pub fn view(&self, b: &mut Builder, register: Value) -> View {
        let element = self.element(b, register);
        match self.view {
            View::Constants(constants) => View::Constants(Constants { element, ..constants }),
            View::Buffer(buffer) => View::Buffer(Buffer { element, ..buffer }),
            View::Texture(texture) => View::Texture(Texture { element, ..texture }),
            View::Sampler(sampler) => View::Sampler(SamplerState { element, ..sampler }),
        }
    }

    /// Adds 1 to a register's counter and gives the old count, or takes 1 off and gives the new one.
    pub fn step_counter(&self, b: &mut Builder, register: Value, up: bool) -> Result<Value> {
        let memory = self.counter.ok_or_else(|| Error::invalid("the resource has no counter"))?;
        let element = self.element(b, register);
        let step = if up { 1 } else { -1 };
        let old = b.op(Op::Atomic(memory, AtomicOp::Add), (true, element, 0, step, None));
        Ok(if up { old } else { b.op(Op::IAdd, (old, step)) })
    }
}
