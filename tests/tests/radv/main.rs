//! Our SPIR-V through AMD's driver, with no GPU. It optimises harder than lavapipe and forgives less.

mod gfx7;
mod rdna;

use std::path::PathBuf;

use vkguest_tests::capture::MANIFEST;
use vkguest_tests::{Driver, Runner, fixtures_in};

/// The folders of the captures in one group, such as `captures/compute`.
fn captures_in(group: PathBuf) -> Vec<PathBuf> {
    let mut paths = fixtures_in(group.to_str().unwrap());
    paths.retain(|path| path.join(MANIFEST).exists());
    paths
}

/// Every group of captures.
fn groups() -> impl Iterator<Item = Vec<PathBuf>> {
    let groups = fixtures_in("captures").into_iter().chain(fixtures_in("captures/maxwell")).chain(["direct3d".into()]);
    groups.map(captures_in).filter(|captures| !captures.is_empty())
}

/// Each of these once went wrong on AMD's driver, and the cure must not spoil it elsewhere.
#[test]
fn the_cases_about_drivers_pass_on_both_lavapipes() {
    for driver in [Driver::Lavapipe(8), Driver::Lavapipe26] {
        Runner::on(driver).pass_folders(&fixtures_in("captures/drivers"));
    }
}
