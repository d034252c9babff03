//! DXBC, from text through the layer to results.
//!
//! Expected values come from Direct3D's specification. Where `vkd3d-compiler` has the instructions,
//! its translation of the same bytes must give them too.

mod arithmetic;
mod assemble;
mod classes;
mod flow;
mod memory;
mod pack;
mod peer;
mod recording;
mod refusals;
mod runtime;
mod samples;
mod scene;
mod stages;
mod stencil;
mod textures;
