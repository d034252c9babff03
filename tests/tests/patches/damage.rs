//! Programs with bits turned at random, whose addresses and branches follow no pattern at all.

use fastrand::Rng;
use vkguest::{ErrorKind, Feature, Options, Payload, Target};
use vkguest_tests::{Vs, fixtures_in, load_fixture, validate_spirv};

use crate::rig::{Hs, Ls, seeds};

/// Packing picks the route without knowing the device, and translation must find that route open on any.
#[test]
fn what_packs_is_translated_or_refused_by_name() {
    let folders = fixtures_in("captures/tessellation");
    let captures: Vec<_> = folders.iter().map(|folder| load_fixture(folder.to_str().unwrap())).collect();
    let (module, mut translated) = (tempfile::NamedTempFile::new().unwrap(), 0);
    for seed in seeds(12) {
        let mut random = Rng::with_seed(seed);
        let mut capture = random.choice(&captures).unwrap().clone();
        for _ in 0..3 {
            let start = capture.gcn().stages[&random.choice([Ls, Hs, Hs, Vs]).unwrap()].address;
            let address = random.u64(capture.memory.regions_in(&(start..start + 1))[0].range());
            let byte = capture.memory.read(address, 1).unwrap()[0] ^ 1 << random.u8(..8);
            capture.memory.write(address, &[byte]).unwrap();
        }
        let Ok(packed) = capture.pack_stages() else { continue };
        let (mut target, mut options) = (Target::default(), Options::default());
        for feature in [Feature::Float64, Feature::Int64, Feature::DenormFlush32, Feature::DrawParameters] {
            target.features.set(feature, random.bool());
        }
        (options.optimise, options.exact_waves) = (random.bool(), random.bool());
        for shader in &packed.shaders()[..3] {
            let payload = Payload::parse(shader.payload()).unwrap();
            match vkguest::translate(&payload, &target, &options) {
                Ok(translation) => {
                    std::fs::write(module.path(), bytemuck::cast_slice(&translation.spirv)).unwrap();
                    validate_spirv(module.path());
                    translated += 1;
                }
                Err(error) => {
                    let is_ours = error.kind() == ErrorKind::Internal || error.to_string().contains("damaged");
                    assert!(!is_ours, "seed {seed}: {error}");
                }
            }
        }
    }
    assert!(translated > 0);
}
