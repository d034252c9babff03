//! Direct3D shaders: [`pack`] turns a compiled shader's container into a payload.
//!
//! ```no_run
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let container = std::fs::read("blur.cso")?;
//! let packed = vkguest::d3d::pack(&container, &Default::default())?;
//! for (resource, register) in packed.resources().iter().zip(packed.registers()) {
//!     println!("{register} is set {} binding {}", resource.set, resource.binding);
//! }
//! # Ok(()) }
//! ```

// Each bytecode has a folder. The files beside the folders hold what Direct3D means by a stage, a
// resource or an operation, whichever bytecode names it.
mod arithmetic;
mod binding;
mod body;
mod buffer;
mod capture;
mod class;
mod code;
mod container;
mod dxbc;
mod dxil;
mod guest;
mod hull;
mod limits;
mod link;
mod location;
mod modes;
mod options;
mod pack;
mod placement;
mod port;
mod range;
mod reflection;
mod root_signature;
mod sampler;
mod samples;
mod signature;
mod stage;
mod stage_io;
mod stencil;
mod stored;
mod stream_output;
mod texture;
mod view;
mod waves;

pub use binding::{Register, RegisterClass, default_binding};
pub use capture::{Bound, BoundShader, BufferView, InputElement, State, TextureView, capture};
pub use class::ClassInstance;
pub(crate) use code::{disassemble, lift};
pub use container::recognise;
pub use guest::{Attribute, Bindings, Descriptor, Direct3d, Packed};
pub use location::{Location, RegisterRange, RootArgument};
pub use options::{PackOptions, ViewInstance};
pub use pack::pack;
pub(crate) use placement::resources;
pub use reflection::{Reflection, SignatureElement, reflect};
pub use root_signature::{RootParameter, RootSignature, StaticSampler};
pub use sampler::SamplerDescription;
pub use stencil::{StencilRoute, fits_stencil_target, stencil_passes};
pub(crate) use stored::VERSION;
pub use stream_output::{StreamEntry, StreamOutput};

/// For an opcode that its table sends to a part of a lifter that does not know it.
fn misplaced() -> crate::Error {
    crate::Error::internal("the opcode is in the wrong group")
}

/// For a number that is none of an enum of Direct3D's.
fn unknown(what: &str, code: u32) -> crate::Error {
    crate::Error::invalid(format!("there is no {what} {code}"))
}
