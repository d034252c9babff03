//! Translates guest GPU shader binaries to SPIR-V.
//!
//! An application packs a guest shader into a *payload* ([`gcn::pack`], [`d3d::pack`]) and hands that to
//! `vkCreateShaderModule`. The layer calls [`translate`] on it. This crate calls no Vulkan
//! function, starts no thread and opens no file.

#![forbid(unsafe_code)]
#![warn(missing_docs)]
#![cfg_attr(
    not(test),
    warn(clippy::panic, clippy::unwrap_used, clippy::exit, clippy::print_stdout, clippy::print_stderr)
)]

mod back;
mod error;
mod front;
#[allow(dead_code, unused_imports)]
mod ir;
pub mod layer;
mod passes;
mod payload;
mod resource;
mod stage;
mod target;
mod translate;

pub use error::{Error, ErrorKind};
pub use front::{d3d, gcn};
pub use payload::{Payload, PayloadHash};
pub use resource::{Access, ImageDim, Resource, ResourceKind};
pub use stage::Stage;
pub use target::{Feature, Features, Target};
pub use translate::{
    Lowering, Options, OutputCopy, Translation, disassemble, translate, translate_to_glsl, translate_to_ir,
};
