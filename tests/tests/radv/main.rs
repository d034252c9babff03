//! Our SPIR-V through AMD's driver, with no GPU. It optimises harder than lavapipe and forgives less.

mod gfx7;

use std::path::PathBuf;

use vkguest_tests::capture::MANIFEST;
use vkguest_tests::fixtures_in;

/// The folders of the captures in one group, such as `captures/compute`.
fn captures_in(group: PathBuf) -> Vec<PathBuf> {
    let mut paths = fixtures_in(group.to_str().unwrap());
    paths.retain(|path| path.join(MANIFEST).exists());
    paths
}

/// Every group of captures.
fn groups() -> impl Iterator<Item = Vec<PathBuf>> {
    fixtures_in("captures").into_iter().chain(["direct3d".into()]).map(captures_in)
}
