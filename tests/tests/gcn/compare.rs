//! Compares a row of the device's results with the interpreter's, and says how they differ.

use crate::case::{Check, Row};

/// How many of a row's wrong elements a message shows.
const SHOWN: usize = 4;

fn elements(check: Check, bytes: &[u8]) -> impl Iterator<Item = u64> {
    let little_endian = |bytes: &[u8]| bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
    bytes.chunks(4 * check.dwords() as usize).map(little_endian)
}

fn is_close(got: f64, want: f64, abs: f64, rel: f64) -> bool {
    let has_tolerance = want.is_finite() && (abs > 0.0 || rel > 0.0);
    got.is_nan() && want.is_nan() || has_tolerance && (got - want).abs() <= abs + rel * want.abs()
}

fn passes(check: Check, got: u64, want: u64) -> bool {
    let float = |bits| f64::from(f32::from_bits(bits as u32));
    let halves = |bits: u64| [bits & 0xffff, bits >> 16].map(|half| (half & 0x7fff <= 0x7c00).then_some(half));
    got == want
        || match check {
            Check::Bits => false,
            Check::Halves => halves(got) == halves(want),
            Check::Float { abs, rel } => is_close(float(got), float(want), abs, rel),
            Check::Double { rel } => is_close(f64::from_bits(got), f64::from_bits(want), 0.0, rel),
        }
}

pub fn mismatch(row: &Row, got: &[u8], want: &[u8]) -> Option<String> {
    let pairs = elements(row.check, got).zip(elements(row.check, want)).enumerate();
    let wrong: Vec<_> = pairs.filter(|&(_, (got, want))| !passes(row.check, got, want)).collect();
    let describe = |&(index, (got, want)): &(usize, (u64, u64))| {
        let operands: Vec<_> = row.operands.iter().map(|values| format!("{:#x}", values[index])).collect();
        format!("\n    [{index}] ({}) gives {got:#x}, not {want:#x}", operands.join(", "))
    };
    let shown: String = wrong.iter().step_by(wrong.len().div_ceil(SHOWN).max(1)).map(describe).collect();
    (!wrong.is_empty()).then(|| format!("{}: {} wrong{shown}", row.label, wrong.len()))
}

#[test]
fn only_a_nan_or_a_tolerance_excuses_other_bits() {
    let loose = Check::Float { abs: 0.0, rel: f32::EPSILON.into() };
    assert!(passes(Check::FLOAT, 0x7fc0_0000, 0xff80_0001) && passes(Check::Halves, 0x1_7e00, 0x1_fc01));
    assert!(passes(loose, 0x3f80_0001, 0x3f80_0000) && !passes(loose, 0x3f80_0002, 0x3f80_0000));
    assert!(!passes(Check::FLOAT, 0x8000_0000, 0) && !passes(loose, 0x7f7f_ffff, 0x7f80_0000));
    assert!(!passes(Check::Halves, 0x7e00, 0x7c00) && !passes(Check::Bits, 0x7fc0_0000, 0xff80_0001));
}
