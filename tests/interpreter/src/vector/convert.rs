//! Vector conversions. Rust's casts from floats saturate and make NaN zero, just as the hardware does.

use super::{Lane, Operation, Value};
use crate::float::{DOUBLE, HALF, Rounding, SINGLE};
use crate::{bits, signed};

pub(super) fn operation(name: &str) -> Option<Operation> {
    Some(match name {
        "cvt_i32_f32" | "cvt_i32_f64" => |x| (x.f(0) as i32 as u32).into(),
        "cvt_u32_f32" | "cvt_u32_f64" => |x| (x.f(0) as u32).into(),
        "cvt_flr_i32_f32" => |x| (x.f(0).floor() as i32 as u32).into(),
        "cvt_rpi_i32_f32" => |x| ((x.f(0) + 0.5).floor() as i32 as u32).into(),
        "cvt_f32_i32" => |x| x.rounded_to(SINGLE, x.i(0).into()),
        "cvt_f32_u32" => |x| x.rounded_to(SINGLE, x.u(0).into()),
        "cvt_f64_i32" => |x| x.rounded_to(DOUBLE, x.i(0).into()),
        "cvt_f64_u32" => |x| x.rounded_to(DOUBLE, x.u(0).into()),
        "cvt_f32_f64" => |x| x.rounded_to(SINGLE, x.f(0)),
        "cvt_f64_f32" => |x| x.rounded_to(DOUBLE, x.f(0)),
        "cvt_f32_ubyte0" => |x| x.rounded_to(SINGLE, bits(x.u(0), 0, 8).into()),
        "cvt_f32_ubyte1" => |x| x.rounded_to(SINGLE, bits(x.u(0), 8, 8).into()),
        "cvt_f32_ubyte2" => |x| x.rounded_to(SINGLE, bits(x.u(0), 16, 8).into()),
        "cvt_f32_ubyte3" => |x| x.rounded_to(SINGLE, bits(x.u(0), 24, 8).into()),
        "cvt_off_f32_i4" => |x| x.rounded_to(SINGLE, signed(x.u(0), 4) as f64 / 16.0),
        "cvt_f32_f16" => from_half,
        "cvt_f16_f32" => |x| (x.clamp(HALF, HALF.round(x.f(0), x.wave.mode.rounding(HALF))) as u32).into(),
        "cvt_pkrtz_f16_f32" => |x| pair(|source| HALF.round(x.f(source), Rounding::ToZero) as u16),
        "cvt_pknorm_u16_f32" | "cvt_pknorm_u16_f16" => {
            |x| pair(|source| (x.f(source) * 65535.0).round_ties_even() as u16)
        }
        "cvt_pknorm_i16_f32" | "cvt_pknorm_i16_f16" => {
            |x| pair(|source| (x.f(source).clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16 as u16)
        }
        "cvt_pk_u16_u32" => |x| pair(|source| x.u(source).min(0xffff) as u16),
        "cvt_pk_i16_i32" => |x| pair(|source| x.i(source).clamp(-0x8000, 0x7fff) as u16),
        "cvt_pk_u8_f32" | "cvt_pkaccum_u8_f32" => |x| {
            let mut bytes = x.u(2).to_le_bytes();
            bytes[x.u(1) as usize % 4] = x.f(0).round_ties_even() as u8;
            u32::from_le_bytes(bytes).into()
        },
        _ => return None,
    })
}

/// It keeps a denormal in every mode.
fn from_half(x: &Lane<'_>) -> Value {
    x.rounded_to(SINGLE, HALF.value(x.source(0, 16)))
}

pub(super) fn pair(half: impl Fn(usize) -> u16) -> Value {
    (u32::from(half(0)) | u32::from(half(1)) << 16).into()
}
