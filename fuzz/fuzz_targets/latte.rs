#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| vkguest_fuzz::run("latte", input));
