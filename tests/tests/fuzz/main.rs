//! What the fuzzer has found stays mended, and its seeds reach the translator. See `docs/fuzzing.md`.

mod machine_seeds;
mod seeds;
mod targets;

use std::collections::BTreeSet;
use std::path::Path;

use vkguest_tests::{fixture, validate_spirv};

#[test]
fn findings_are_refused_or_translated_to_valid_spirv() {
    let folder = tempfile::tempdir().unwrap();
    let is_mended = |path: &Path| {
        let target = path.parent().unwrap().file_name().unwrap().to_str().unwrap();
        std::panic::catch_unwind(|| {
            if let Some(spirv) = targets::run(target, &std::fs::read(path).unwrap()) {
                let module = folder.path().join(path.file_name().unwrap());
                std::fs::write(&module, bytemuck::cast_slice(&spirv)).unwrap();
                validate_spirv(&module);
            }
        })
        .is_ok()
    };
    let failed: Vec<_> = seeds::files(&fixture("fuzz")).into_iter().filter(|path| !is_mended(path)).collect();
    assert!(failed.is_empty(), "{failed:#?}");
}

/// With `VKGUEST_TEST_CORPUS`, it also writes the seeds there.
#[test]
fn each_target_has_a_seed_that_translates() {
    let mut reached = BTreeSet::new();
    for (index, (target, seed)) in seeds::seeds().into_iter().enumerate() {
        let input = [&[(index * 37) as u8][..], &seed].concat();
        if let Some(corpus) = std::env::var_os("VKGUEST_TEST_CORPUS") {
            let folder = Path::new(&corpus).join(target);
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::write(folder.join(format!("seed-{index}")), &input).unwrap();
        }
        if !reached.contains(target) && targets::run(target, &input).is_some() {
            reached.insert(target);
        }
    }
    let programs = seeds::files(&fixture("../../fuzz/fuzz_targets"));
    assert_eq!(reached, programs.iter().map(|path| path.file_stem().unwrap().to_str().unwrap()).collect());
}
