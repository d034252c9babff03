//! AMD GCN gfx7 (Sea Islands), the GPU of the PlayStation 4.

mod bound;
mod descriptor;
mod draw;
mod file;
mod footprint;
mod image_facts;
mod isa;
mod labels;
mod lift;
mod listing;
mod memory_map;
mod pack;
mod plan;
mod registers;
mod scalar;
mod stored;
mod survey;
mod table;
#[cfg(test)]
mod tests;
mod track;
mod workspace;

pub use descriptor::{BufferDescriptor, ImageDescriptor, SamplerDescriptor, TexelBlock};
pub use file::{ShaderFile, VertexInput};
pub(crate) use labels::labels;
pub(crate) use lift::lift;
pub(crate) use listing::disassemble;
pub use memory_map::{MappedRange, memory_map};
pub use pack::{Bindings, Descriptor, GuestMemory, PackOptions, Packed, Shader, pack};
pub use registers::{ColorAttachment, Registers};
pub(crate) use stored::VERSION;

pub(crate) fn resources(payload: &crate::Payload) -> crate::error::Result<Vec<crate::Resource>> {
    Ok(stored::Body::of(payload)?.resources())
}
