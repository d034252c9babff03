//! Keeps `include/vkguest.h` equal to what the source generates.

use std::path::Path;

#[test]
fn the_header_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let builder = cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap())
        .with_src(root.join("src/capi/mod.rs"))
        .with_src(root.join("../translator/src/layer.rs"))
        .with_src(root.join("../translator/src/bind/feedback.rs"));
    let mut generated = Vec::new();
    builder.generate().unwrap().write(&mut generated);

    let path = root.join("include/vkguest.h");
    if std::env::var_os("VKGUEST_TEST_BLESS").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    assert!(std::fs::read(&path).unwrap() == generated, "the header is stale; its first lines say how to update it");
}
