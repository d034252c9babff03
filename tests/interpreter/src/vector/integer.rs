//! Vector instructions on integers and bits.

use super::{Lane, Operation, V0, Value};
use crate::{bits, ones, signed};

pub(super) fn operation(name: &str) -> Option<Operation> {
    Some(match name {
        "mov_b32" | "movrels_b32" | "movreld_b32" | "movrelsd_b32" => |x| x.u(0).into(),
        "cndmask_b32" => |x| x.u(x.mask_bit().into()).into(),
        "not_b32" => |x| (!x.u(0)).into(),
        "and_b32" => |x| (x.u(0) & x.u(1)).into(),
        "or_b32" => |x| (x.u(0) | x.u(1)).into(),
        "xor_b32" => |x| (x.u(0) ^ x.u(1)).into(),
        "bfi_b32" => |x| (x.u(0) & x.u(1) | !x.u(0) & x.u(2)).into(),
        "bfm_b32" => |x| ((ones(x.u(0) % 32) << (x.u(1) % 32)) as u32).into(),
        "bfe_u32" => |x| bits(x.u(0), x.u(1) % 32, x.u(2) % 32).into(),
        "bfe_i32" => |x| match x.u(2) % 32 {
            0 => low(0),
            length => low(signed((x.i(0) >> (x.u(1) % 32)) as u32, length)),
        },
        "bfrev_b32" => |x| x.u(0).reverse_bits().into(),
        "ffbh_u32" => |x| found(x.u(0).leading_zeros()),
        "ffbh_i32" => |x| found(x.u(0).leading_zeros().max(x.u(0).leading_ones())),
        "ffbl_b32" => |x| found(x.u(0).trailing_zeros()),
        "bcnt_u32_b32" => |x| x.u(1).wrapping_add(x.u(0).count_ones()).into(),
        "mbcnt_lo_u32_b32" => |x| count_below(x, 0),
        "mbcnt_hi_u32_b32" => |x| count_below(x, 32),

        "lshl_b32" => |x| x.u(0).wrapping_shl(x.u(1)).into(),
        "lshlrev_b32" => |x| x.u(1).wrapping_shl(x.u(0)).into(),
        "lshr_b32" => |x| x.u(0).wrapping_shr(x.u(1)).into(),
        "lshrrev_b32" => |x| x.u(1).wrapping_shr(x.u(0)).into(),
        "ashr_i32" => |x| low(x.i(0).wrapping_shr(x.u(1)).into()),
        "ashrrev_i32" => |x| low(x.i(1).wrapping_shr(x.u(0)).into()),
        "lshl_b64" => |x| x.source(0, 64).wrapping_shl(x.u(1)).into(),
        "lshr_b64" => |x| x.source(0, 64).wrapping_shr(x.u(1)).into(),
        "ashr_i64" => |x| ((x.source(0, 64) as i64).wrapping_shr(x.u(1)) as u64).into(),
        "alignbit_b32" => |x| align(x, x.u(2) % 32),
        "alignbyte_b32" => |x| align(x, x.u(2) % 4 * 8),

        "add_i32" | "add_co_u32" => |x| with_carry(x, whole(x, 0) + whole(x, 1)),
        "sub_i32" | "sub_co_u32" => |x| with_carry(x, whole(x, 0) - whole(x, 1)),
        "subrev_i32" | "subrev_co_u32" => |x| with_carry(x, whole(x, 1) - whole(x, 0)),
        "addc_u32" => |x| with_carry(x, whole(x, 0) + whole(x, 1) + i64::from(x.mask_bit())),
        "subb_u32" => |x| with_carry(x, whole(x, 0) - whole(x, 1) - i64::from(x.mask_bit())),
        "subbrev_u32" => |x| with_carry(x, whole(x, 1) - whole(x, 0) - i64::from(x.mask_bit())),

        "mul_lo_u32" | "mul_lo_i32" => |x| x.u(0).wrapping_mul(x.u(1)).into(),
        "mul_hi_u32" => |x| low(whole(x, 0).wrapping_mul(whole(x, 1)) >> 32),
        "mul_hi_i32" => |x| low(signed_product(x, 32) >> 32),
        "mul_u32_u24" => |x| low(product_of_24(x)),
        "mul_i32_i24" => |x| low(signed_product(x, 24)),
        "mul_hi_u32_u24" => |x| low(product_of_24(x) >> 32),
        "mul_hi_i32_i24" => |x| low(signed_product(x, 24) >> 32),
        "mad_u32_u24" => |x| low(product_of_24(x) + whole(x, 2)),
        "mad_i32_i24" => |x| low(signed_product(x, 24) + whole(x, 2)),
        "mad_u64_u32" => |x| with_bit_64(i128::from(x.u(0)) * i128::from(x.u(1)) + i128::from(x.source(2, 64))),
        "mad_i64_i32" => |x| with_bit_64(i128::from(signed_product(x, 32)) + i128::from(x.source(2, 64) as i64)),

        "min_u32" => |x| x.u(0).min(x.u(1)).into(),
        "max_u32" => |x| x.u(0).max(x.u(1)).into(),
        "min_i32" => |x| low(x.i(0).min(x.i(1)).into()),
        "max_i32" => |x| low(x.i(0).max(x.i(1)).into()),
        "min3_u32" => |x| ranked(0, |source| x.u(source).into()),
        "med3_u32" => |x| ranked(1, |source| x.u(source).into()),
        "max3_u32" => |x| ranked(2, |source| x.u(source).into()),
        "min3_i32" => |x| ranked(0, |source| x.i(source).into()),
        "med3_i32" => |x| ranked(1, |source| x.i(source).into()),
        "max3_i32" => |x| ranked(2, |source| x.i(source).into()),

        "lerp_u8" => |x| {
            let mean = |at| (bits(x.u(0), at, 8) + bits(x.u(1), at, 8) + bits(x.u(2), at, 1)) / 2;
            [0, 8, 16, 24].into_iter().map(|at| mean(at) << at).sum::<u32>().into()
        },
        "sad_u8" => |x| x.u(2).wrapping_add(differences(x.u(0), x.u(1), 8, false)).into(),
        "sad_hi_u8" => |x| x.u(2).wrapping_add(differences(x.u(0), x.u(1), 8, false) << 16).into(),
        "sad_u16" => |x| x.u(2).wrapping_add(differences(x.u(0), x.u(1), 16, false)).into(),
        "sad_u32" => |x| x.u(2).wrapping_add(differences(x.u(0), x.u(1), 32, false)).into(),
        "msad_u8" => |x| x.u(2).wrapping_add(differences(x.u(0), x.u(1), 8, true)).into(),
        "qsad_pk_u16_u8" => |x| sliding_differences(x, x.source(2, 64).into(), 16, false),
        "mqsad_pk_u16_u8" => |x| sliding_differences(x, x.source(2, 64).into(), 16, true),
        "mqsad_u32_u8" => |x| sliding_differences(x, x.wave.vgprs(x.operands.sources[2] % V0, x.index, 4), 32, true),
        _ => return None,
    })
}

fn low(value: i64) -> Value {
    (value as u32).into()
}

fn whole(x: &Lane<'_>, source: usize) -> i64 {
    x.u(source).into()
}

fn found(position: u32) -> Value {
    if position == 32 { u32::MAX } else { position }.into()
}

fn count_below(x: &Lane<'_>, first_lane: u32) -> Value {
    x.u(1).wrapping_add((x.source(0, 32) << first_lane & ones(x.index as u32)).count_ones()).into()
}

fn align(x: &Lane<'_>, shift: u32) -> Value {
    bits(x.source(0, 32) << 32 | x.source(1, 32), shift, 32).into()
}

fn with_carry(x: &Lane<'_>, exact: i64) -> Value {
    low(if x.operands.clamp { exact.clamp(0, u32::MAX.into()) } else { exact }).flagged(u32::try_from(exact).is_err())
}

fn with_bit_64(exact: i128) -> Value {
    Value::from(exact as u64).flagged(exact >> 64 & 1 != 0)
}

fn signed_product(x: &Lane<'_>, width: u32) -> i64 {
    signed(x.u(0), width) * signed(x.u(1), width)
}

fn product_of_24(x: &Lane<'_>) -> i64 {
    (whole(x, 0) & 0xff_ffff) * (whole(x, 1) & 0xff_ffff)
}

fn ranked(rank: usize, source: impl Fn(usize) -> i64) -> Value {
    let mut values = [0, 1, 2].map(source);
    values.sort_unstable();
    low(values[rank])
}

/// The sum of the absolute differences of `width`-bit parts. If `masked`, a zero in `reference` does not count.
fn differences(sample: u32, reference: u32, width: u32, masked: bool) -> u32 {
    let parts = (0..32 / width).map(|part| (bits(sample, part * width, width), bits(reference, part * width, width)));
    parts.filter(|&(_, reference)| !masked || reference != 0).map(|(a, b)| a.abs_diff(b)).sum()
}

/// Four such sums, over a window that moves a byte at a time, each added to its own `width`-bit accumulator.
fn sliding_differences(x: &Lane<'_>, accumulators: u128, width: u32, masked: bool) -> Value {
    let sum = |step: u32| {
        let difference = differences(bits(x.source(0, 64), 8 * step, 32), x.u(1), 8, masked);
        ((accumulators >> (width * step)).wrapping_add(difference.into()) & u128::from(ones(width))) << (width * step)
    };
    Value::Bits(width / 8, (0..4).map(sum).sum())
}
