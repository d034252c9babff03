//! The cache of packed versions. A pixel shader gets one version for each parameter that its attribute reads.

use std::sync::Arc;

use vkguest::gcn::{self, Cache, Version};
use vkguest::{ErrorKind, Payload, Stage};
use vkguest_cli::capture::Capture;
use vkguest_cli::guests::gcn::HardwareStage;

use crate::scene::{SHOW_FLAT, Scene};

struct Game(Capture);

impl Game {
    fn new() -> Self {
        Self(Scene::pixels(1, SHOW_FLAT).finish())
    }

    /// The version for `SPI_PS_INPUT_CNTL_0`, and for some state that the shader does not use.
    fn draw(&self, cache: &Cache, input: u32, unused: u32) -> Arc<Version> {
        let mut registers = self.0.registers(HardwareStage::Ps).unwrap();
        registers.set("SPI_PS_INPUT_CNTL_0", input).unwrap();
        registers.set("SPI_PS_INPUT_CNTL_9", unused).unwrap();
        let bound = &self.0.gcn().stages[&HardwareStage::Ps];
        let shader = gcn::Shader {
            stage: Stage::Pixel,
            address: bound.address,
            user_data: &bound.user_data,
            registers: &registers,
        };
        let version = cache.find_or_pack(&shader, &self.0.memory, &Default::default()).unwrap();
        assert_eq!(
            version.packed.payload(),
            gcn::pack(&shader, &self.0.memory, &Default::default()).unwrap().payload()
        );
        version
    }
}

#[test]
fn a_version_is_packed_once_and_found_again() {
    let (game, cache) = (Game::new(), Cache::default());
    let [first, second] = [0, 1].map(|input| game.draw(&cache, input, 0));
    assert_ne!(first.hash, second.hash);
    assert!(Arc::ptr_eq(&first, &game.draw(&cache, 0, 7)) && Arc::ptr_eq(&second, &game.draw(&cache, 1, 8)));
    cache.forget(Stage::Pixel, game.0.gcn().stages[&HardwareStage::Ps].address);
    let again = game.draw(&cache, 0, 0);
    assert!(!Arc::ptr_eq(&first, &again) && first.hash == again.hash);
}

#[test]
fn a_full_cache_drops_what_was_used_longest_ago() {
    let (game, cache) = (Game::new(), Cache::new(4));
    let (busy, idle) = (game.draw(&cache, 0, 0), game.draw(&cache, 1, 0));
    for input in 2..12 {
        assert!(Arc::ptr_eq(&busy, &game.draw(&cache, 0, 0)));
        game.draw(&cache, input, 0);
    }
    assert_eq!((Arc::strong_count(&idle), cache.payloads().len()), (1, 4));
}

#[test]
fn one_address_keeps_few_versions() {
    let (game, cache) = (Game::new(), Cache::default());
    (0..80).for_each(|number| _ = game.draw(&cache, (number / 32) << 8 | (number % 32), 0));
    assert_eq!(cache.payloads().len(), 64);
}

#[test]
fn threads_each_get_their_own_draws_version() {
    let (game, cache) = (Game::new(), Cache::new(6));
    std::thread::scope(|scope| {
        for seed in 0..4 {
            let (game, cache, mut random) = (&game, &cache, fastrand::Rng::with_seed(seed));
            scope.spawn(move || (0..40).for_each(|_| _ = game.draw(cache, random.u32(..10), 0)));
        }
    });
    assert!((1..=6).contains(&cache.payloads().len()));
}

#[test]
fn the_next_run_lists_what_was_saved_and_saves_it_again() {
    let (game, first_run, second_run) = (Game::new(), Cache::default(), Cache::default());
    let versions = [0, 1].map(|input| game.draw(&first_run, input, 0));
    let saved = first_run.save();
    second_run.load(&saved).unwrap();
    for (payload, version) in second_run.payloads().iter().zip(versions.iter().rev()) {
        let payload = Payload::parse(payload).unwrap();
        assert_eq!((payload.hash(), &payload.resources().unwrap()[..]), (version.hash, version.packed.resources()));
    }
    [1, 2].into_iter().for_each(|input| _ = game.draw(&second_run, input, 0));
    assert_eq!(second_run.payloads().len(), 3);

    let mut flipped = saved.clone();
    flipped[saved.len() / 2] ^= 1;
    for damaged in [&saved[..saved.len() - 1], &saved[1..], &flipped] {
        assert_eq!(second_run.load(damaged).unwrap_err().kind(), ErrorKind::Invalid);
    }
    assert_eq!(second_run.payloads().len(), 3);
}
