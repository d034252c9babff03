//! Links the validator that `scripts/test.sh` installs. Debian's does not know every extension that we use.

use std::env;
use std::path::PathBuf;

fn main() {
    let default = || env::home_dir().expect("there is a home folder").join(".cache/vkguest");
    let folder = env::var_os("VKGUEST_TEST_TOOLS").map_or_else(default, PathBuf::from).join("validators/lib");
    println!("cargo::rerun-if-env-changed=VKGUEST_TEST_TOOLS");
    println!("cargo::rustc-link-search={}", folder.display());
    println!("cargo::rustc-link-arg=-Wl,-rpath,{}", folder.display());
}
