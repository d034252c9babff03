//! Damaged bitcode, and bitcode past the reader's limits.

#[path = "../fuzz/bitstream.rs"]
mod bitstream;

use vkguest::{ErrorKind, Target};

use self::bitstream::Writer;
use crate::{file, translate};

const COMPUTE_6_0: u32 = 0x5_0060;
const MODULE: u64 = 8;
const CONSTANTS: u64 = 11;
const FUNCTION: u64 = 12;
const METADATA: u64 = 15;
const TYPES: u64 = 17;

/// `fill` writes the module's contents.
#[track_caller]
fn check_limit(words: &str, fill: impl FnOnce(&mut Writer)) {
    let mut module = Writer::new();
    module.enter(MODULE);
    fill(&mut module);
    let error = translate(&module.into_container(COMPUTE_6_0, &[]), &Target::default()).unwrap_err();
    assert!(error.kind() == ErrorKind::TooLarge && error.cause().ends_with(words), "{error}");
    assert!(error.to_string().starts_with("bitcode byte "), "{error}");
}

#[test]
fn an_array_of_fields_that_take_no_bits_is_not_read() {
    check_limit("8388608 fields in its bitcode", |module| {
        // An abbreviation of a literal code and an array of literals, then a record of 2^40 of those.
        module.entry(2).variable(3, 5).fixed(1, 1).variable(2, 8).fixed(3 << 1, 4).fixed(1, 1).variable(0, 8);
        module.entry(4).variable(1 << 40, 6);
    });
}

#[test]
fn types_nest_only_so_deep() {
    check_limit("32 types inside one another", |module| {
        module.enter(TYPES);
        module.record(3, &[]);
        (0..33).for_each(|inner| module.record(11, &[1, inner]));
    });
}

#[test]
fn each_table_has_only_so_many_entries() {
    for (what, block, code) in [("types", TYPES, 3), ("values", CONSTANTS, 2), ("metadata nodes", METADATA, 3)] {
        check_limit(&format!("1048576 {what}"), |module| {
            // An abbreviation of only the code.
            module.enter(block);
            module.entry(2).variable(1, 5).fixed(1, 1).variable(code, 8);
            (0..=1 << 20).for_each(|_| _ = module.entry(4));
        });
    }
}

#[test]
fn a_function_has_only_so_many_instructions() {
    check_limit("262144 instructions", |module| {
        module.enter(TYPES);
        module.record(2, &[]);
        module.record(21, &[0, 0]);
        module.leave();
        module.record(8, &[1, 0, 0]);
        module.enter(FUNCTION);
        (0..=1 << 18).for_each(|_| module.record(10, &[]));
    });
}

/// Debug builds verify the IR, so a use that is not dominated or has the wrong type would show here.
#[test]
fn no_flipped_bit_causes_a_panic_or_an_internal_error() {
    let mut outcomes = [0; 2];
    for name in ["switches.cs", "group_shared.cs", "quad_patches.hs", "heaps.cs"] {
        let whole = file(&format!("{name}.dxil"));
        let start = whole.windows(4).rposition(|bytes| bytes == b"BC\xc0\xde").unwrap();
        for bit in (8 * start..8 * whole.len()).step_by(37) {
            let mut damaged = whole.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            let result = translate(&damaged, &Target::default());
            assert!(
                result.as_ref().err().is_none_or(|error| error.kind() != ErrorKind::Internal),
                "{name} {bit}: {result:?}"
            );
            outcomes[usize::from(result.is_ok())] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
}
