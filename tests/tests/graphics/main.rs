//! The GCN vertex, geometry, pixel and image features that no capture reaches, and PS4 shader files.
//!
//! Expected values follow from the Sea Islands manuals and from Vulkan's rules for rasterisation.

mod cache;
mod clipping;
mod denormals;
mod files;
mod geometry;
mod images;
mod interpolation;
mod pipeline;
mod pixel;
mod quads;
mod sampling;
mod scene;
mod targets;
mod vertex;
