//! The harness of the end-to-end tests. `docs/testing.md` lists its settings.
//!
//! A test builds a capture with a [`Builder`] or takes a [`fixture`], and a [`Runner`] replays it
//! in a child process, because the driver and the layer's settings belong to the process. Starting
//! one costs about as much as a small shader, so [`Runner::pass_all`] takes many captures at once.
//! Whatever goes wrong is a panic, with the child's output.
//!
//! ```text
//! let mut test = Builder::compute("
//!     v_lshlrev_b32 v1, 2, v0
//!     buffer_store_dword v0, v1, s[0:3], 0 offen
//!     s_endpgm", [64, 1, 1], [1, 1, 1]);
//! let output = test.expect(&Vec::from_iter(0..64u32));
//! test.user_data(Cs, &raw_buffer(output, 256));
//! Runner::default().pass(&test.capture);
//! ```

mod builder;
pub mod direct3d;
mod driver;
mod runner;
mod tools;

use std::path::PathBuf;

pub use builder::{Builder, raw_buffer};
pub use driver::Driver;
pub use runner::{Outcome, Runner, layer_library, program};
pub use tools::{assemble, run_tool, validate_spirv};
pub use vkguest_cli::capture::{self, Capture, Element};
pub use vkguest_cli::gpu::{self, Validation};
pub use vkguest_cli::guests::gcn::HardwareStage::{Cs, Ps, Vs};

/// The path of a file or folder under `tests/fixtures`.
pub fn fixture(name: &str) -> PathBuf {
    let package = std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    PathBuf::from(package).join("fixtures").join(name)
}

/// The paths of all that a folder under `tests/fixtures` holds, in order.
pub fn fixtures_in(folder: &str) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fixture(folder).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty(), "there is no fixture in {folder}");
    paths.sort();
    paths
}

/// The capture in a folder under `tests/fixtures`.
pub fn load_fixture(name: &str) -> Capture {
    Capture::load(&fixture(name), |key| panic!("{name} has the unknown key {key}")).unwrap()
}

/// What the tool finds in the folder of a recording.
pub fn reloaded(recorded: &vkguest::capture::Capture) -> Capture {
    let folder = tempfile::tempdir().unwrap();
    recorded.files().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    Capture::load(folder.path(), |key| panic!("the key {key} is unknown")).unwrap()
}
