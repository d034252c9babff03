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
mod container;
mod dxbc;
mod dxil;
mod hull;
mod layout;
mod limits;
mod pack;
mod range;
mod signature;
mod stage_io;
mod texture;

pub use binding::{Register, RegisterClass, default_binding};
pub(crate) use body::{disassemble, lift};
pub use container::recognise;
pub use pack::{Attribute, PackOptions, Packed, pack};

use crate::error::Error;

/// For an opcode that its table sends to a part of a lifter that does not know it.
fn misplaced() -> Error {
    Error::internal("the opcode is in the wrong group")
}
