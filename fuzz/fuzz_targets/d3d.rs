#![no_main]

use libfuzzer_sys::{fuzz_crossover, fuzz_mutator, fuzz_target, fuzzer_mutate};
use vkguest_fuzz::dxbc::splice;

fuzz_target!(|input: &[u8]| vkguest_fuzz::run("d3d", input));

fuzz_mutator!(|bytes: &mut [u8], size: usize, most: usize, seed: u32| {
    let spliced = (seed % 2 == 0).then(|| splice(&bytes[..size], &bytes[..size], seed)).flatten();
    copy(spliced, &mut bytes[..most]).unwrap_or_else(|| fuzzer_mutate(bytes, size, most))
});

fuzz_crossover!(|input: &[u8], donor: &[u8], out: &mut [u8], seed: u32| {
    copy(splice(input, donor, seed), out).unwrap_or(0)
});

fn copy(input: Option<Vec<u8>>, out: &mut [u8]) -> Option<usize> {
    let input = input?;
    out.get_mut(..input.len())?.copy_from_slice(&input);
    Some(input.len())
}
