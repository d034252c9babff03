//! Checks the table, the decoder and the disassembler against lines that NVIDIA's nvdisasm wrote.

use super::table::LAYOUTS;
use super::*;

const LISTING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/maxwell/listing.txt");

/// Each word, with its text. `scripts/maxwell_listing.py` makes them.
pub(super) fn listing() -> Vec<(u64, String)> {
    let path = std::env::var_os("VKGUEST_TEST_LISTING").unwrap_or(LISTING.into());
    let parse = |(word, text): (&str, &str)| (u64::from_str_radix(word, 16).unwrap(), text.to_owned());
    std::fs::read_to_string(path).unwrap().lines().filter_map(|line| line.split_once(' ')).map(parse).collect()
}

#[test]
fn the_disassembler_writes_what_nvdisasm_does() {
    for (index, (word, text)) in (0..).zip(listing()) {
        let offset = index / 3 * 32 + index % 3 * 8 + 8;
        assert_eq!(decode(word).map(|instruction| instruction.at(offset)), Ok(text), "{word:#018x}");
    }
}

#[test]
fn the_listing_has_every_form() {
    let seen: Vec<_> = listing().into_iter().map(|(word, _)| decode(word).unwrap()).collect();
    let rows = LAYOUTS.iter().copied().flatten();
    let unseen = rows.filter(|row| !seen.iter().any(|it| it.form == row.form && std::ptr::eq(it.layout, row.layout)));
    assert_eq!(Vec::from_iter(unseen.map(|row| format!("{:04x}", row.pattern))), [""; 0]);
}

#[test]
fn illegal_words_are_refused() {
    let cause = |word| decode(word).unwrap_err().cause().to_owned();
    assert_eq!(cause(0), "0x0000000000000000 is not an instruction");
    // uam 1.1.0 writes this for an atomic on a bound image.
    assert_eq!(cause(0xea78_0000_0007_0000), "0xea78000000070000 is not an instruction");
    assert_eq!(cause(0x5080_0000_0097_0000), "MUFU 0x5080000000970000 has a reserved value in a field");
}

#[test]
fn any_word_is_written_or_refused() {
    let mut rng = fastrand::Rng::with_seed(1);
    for instruction in std::iter::repeat_with(|| rng.u64(..)).take(20_000).flat_map(decode) {
        assert!(instruction.to_string().contains(instruction.name()));
    }
}
