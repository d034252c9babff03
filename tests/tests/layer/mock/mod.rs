//! A loader above the layer's library and a driver below it, which records what reaches it.
//!
//! It has the extensions that no software driver has. Each function relies on its command's valid usage.

mod driver;
mod loader;

use ash::vk::{self, Handle};

pub use self::driver::{DRIVER, FUTURE_FEATURES, FUTURE_OPTIONS, Seen, VULKAN_1_4_FEATURES, digest, unknown_function};
use crate::app::{App, Wishes};

pub fn app_with(wishes: &Wishes<'_>) -> App {
    App::new(loader::entry(), wishes)
}

pub fn app() -> App {
    app_with(&Wishes::default())
}

/// What the driver was given for a pipeline or a shader object.
pub fn seen(handle: impl Handle) -> Seen {
    DRIVER.lock().unwrap().pipelines[&handle.as_raw()].clone()
}

/// The code of a pipeline's first stage.
pub fn code(pipeline: vk::Pipeline) -> Vec<u32> {
    seen(pipeline).stages.swap_remove(0).code
}

/// Gives a function the type in which Vulkan hands out all of them.
macro_rules! erased {
    ($function:path) => {
        // SAFETY: whoever asked for the function by name casts it back.
        Some(unsafe { std::mem::transmute::<*const (), unsafe extern "system" fn()>($function as *const ()) })
    };
}
use erased;
