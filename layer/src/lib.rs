//! The Vulkan layer `VK_LAYER_VKGUEST_translate`, and the C API.
//!
//! This code runs inside somebody else's process. No panic leaves an entry point, nothing that the
//! application passes in is written to, and no thread outlives its device.
//!
//! Every hook is `unsafe` with one contract: its arguments obey the valid usage rules of the Vulkan
//! command that it stands for.

mod capi;
mod chain;
mod device;
mod ffi;
mod hooks;
mod instance;
mod jobs;
mod loader;
mod newer;
mod os;
mod settings;
mod shaders;
mod tooling;

#[global_allocator]
static ALLOCATOR: vkguest_recycler::Recycler = vkguest_recycler::Recycler;
