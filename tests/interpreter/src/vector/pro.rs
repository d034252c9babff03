//! The opcodes of the PS4 Pro that are not just a float opcode at another width.

use super::convert::pair;
use super::{Lane, Operands, Operation, Part, Value, Written, each_lane, real};
use crate::decode::Instruction;
use crate::float::{HALF, Rounding, SINGLE};
use crate::wave::Wave;
use crate::{bits, signed};

pub(super) fn operation(name: &str) -> Option<Operation> {
    Some(match name {
        "add3_u32" => |x| x.u(0).wrapping_add(x.u(1)).wrapping_add(x.u(2)).into(),
        "xad_u32" => |x| (x.u(0) ^ x.u(1)).wrapping_add(x.u(2)).into(),
        "lshl_add_u32" => |x| x.u(0).wrapping_shl(x.u(1)).wrapping_add(x.u(2)).into(),
        "add_lshl_u32" => |x| x.u(0).wrapping_add(x.u(1)).wrapping_shl(x.u(2)).into(),
        "lshl_or_b32" => |x| (x.u(0).wrapping_shl(x.u(1)) | x.u(2)).into(),
        "and_or_b32" => |x| (x.u(0) & x.u(1) | x.u(2)).into(),
        "or3_b32" => |x| (x.u(0) | x.u(1) | x.u(2)).into(),
        "perm_b32" => |x| u32::from_le_bytes(x.u(2).to_le_bytes().map(|selector| picked_byte(x, selector))).into(),
        "add_nc_i32" => |x| (fitted(x, i64::from(x.i(0)) + i64::from(x.i(1)), 32, true) as u32).into(),
        "sub_nc_i32" => |x| (fitted(x, i64::from(x.i(0)) - i64::from(x.i(1)), 32, true) as u32).into(),
        "mad_u32_u16" => |x| (fitted(x, product(x, false) + i64::from(x.u(2)), 32, false) as u32).into(),
        "mad_i32_i16" => |x| (fitted(x, product(x, true) + i64::from(x.i(2)), 32, true) as u32).into(),
        "sat_pk_u8_i16" => |x| {
            let [low, high] = [0, 16].map(|first| signed(bits(x.u(0), first, 16), 16).clamp(0, 255) as u32);
            (high << 8 | low).into()
        },

        "add_nc_u16" | "add_u16" => |x| arithmetic(x, false, |[a, b, _]| a + b),
        "add_nc_i16" | "add_i16" => |x| arithmetic(x, true, |[a, b, _]| a + b),
        "sub_nc_u16" | "sub_u16" => |x| arithmetic(x, false, |[a, b, _]| a - b),
        "sub_nc_i16" | "sub_i16" => |x| arithmetic(x, true, |[a, b, _]| a - b),
        "mad_u16" => |x| arithmetic(x, false, |[a, b, c]| a * b + c),
        "mad_i16" => |x| arithmetic(x, true, |[a, b, c]| a * b + c),
        "mul_lo_u16" => |x| Value::Short(product(x, false) as u16),
        "lshlrev_b16" => |x| Value::Short((x.short(1, false) << (x.short(0, false) % 16)) as u16),
        "lshrrev_b16" => |x| Value::Short((x.short(1, false) >> (x.short(0, false) % 16)) as u16),
        "ashrrev_i16" => |x| Value::Short((x.short(1, true) >> (x.short(0, false) % 16)) as u16),
        "min_u16" => |x| arithmetic(x, false, |[a, b, _]| a.min(b)),
        "min_i16" => |x| arithmetic(x, true, |[a, b, _]| a.min(b)),
        "max_u16" => |x| arithmetic(x, false, |[a, b, _]| a.max(b)),
        "max_i16" => |x| arithmetic(x, true, |[a, b, _]| a.max(b)),
        "min3_u16" => |x| arithmetic(x, false, |all| sorted(all)[0]),
        "min3_i16" => |x| arithmetic(x, true, |all| sorted(all)[0]),
        "med3_u16" => |x| arithmetic(x, false, |all| sorted(all)[1]),
        "med3_i16" => |x| arithmetic(x, true, |all| sorted(all)[1]),
        "max3_u16" => |x| arithmetic(x, false, |all| sorted(all)[2]),
        "max3_i16" => |x| arithmetic(x, true, |all| sorted(all)[2]),

        "cvt_f16_u16" => |x| x.rounded_to(HALF, x.short(0, false) as f64),
        "cvt_f16_i16" => |x| x.rounded_to(HALF, x.short(0, true) as f64),
        "cvt_u16_f16" => |x| Value::Short(x.f(0) as u16),
        "cvt_i16_f16" => |x| Value::Short(x.f(0) as i16 as u16),
        "cvt_norm_u16_f16" => |x| Value::Short((x.f(0) * 65535.0).round_ties_even() as u16),
        "cvt_norm_i16_f16" => |x| Value::Short((x.f(0).clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16 as u16),
        "pack_b32_f16" => |x| pair(|source| HALF.round(x.f(source), Rounding::Nearest) as u16),
        _ => return None,
    })
}

fn product(x: &Lane<'_>, is_signed: bool) -> i64 {
    x.short(0, is_signed) * x.short(1, is_signed)
}

fn sorted(mut values: [i64; 3]) -> [i64; 3] {
    values.sort_unstable();
    values
}

/// With `clamp`, the nearest number that has `width` bits.
fn fitted(x: &Lane<'_>, exact: i64, width: u32, is_signed: bool) -> i64 {
    let least = if is_signed { -1 << (width - 1) } else { 0 };
    if x.operands.clamp { exact.clamp(least, least + (1 << width) - 1) } else { exact }
}

fn arithmetic(x: &Lane<'_>, is_signed: bool, exact: fn([i64; 3]) -> i64) -> Value {
    Value::Short(fitted(x, exact([0, 1, 2].map(|source| x.short(source, is_signed))), 16, is_signed) as u16)
}

fn picked_byte(x: &Lane<'_>, selector: u8) -> u8 {
    let bytes = (x.source(0, 32) << 32 | x.source(1, 32)).to_le_bytes();
    match usize::from(selector) {
        byte @ 0..8 => bytes[byte],
        sign @ 8..12 => (bytes[2 * (sign - 8) + 1] as i8 >> 7) as u8,
        12 => 0,
        _ => 0xff,
    }
}

/// VOP3P.
pub(super) fn execute_packed(wave: &mut Wave, instruction: &Instruction, mut operands: Operands) -> Option<()> {
    let (op_sel, op_sel_hi) = (instruction.field(11, 3), instruction.field(59, 2) | instruction.field(14, 1) << 2);
    let halves = |selects: u32| [0, 1, 2].map(|source| Some(Part::half(selects >> source & 1)));
    let Some(name) = instruction.operation().strip_prefix("pk_") else {
        operands.abs = instruction.field(8, 3);
        operands.result = (instruction.name == "v_mad_mixhi_f16").then_some(Part::half(1));
        let of_halves = Operands { parts: halves(op_sel), ..operands };
        each_lane(wave, &operands, |wave, index| {
            let single = Lane { wave, operands: &operands, index, float: SINGLE };
            let half = Lane { operands: &of_halves, float: HALF, ..single };
            let [a, b, c] = [0, 1, 2].map(|at| if op_sel_hi >> at & 1 != 0 { half.f(at) } else { single.flushed(at) });
            let sum = SINGLE.value(real::rounded_twice(&single, [a, b], c));
            single.result(single.rounded_to(if instruction.name.ends_with("32") { SINGLE } else { HALF }, sum))
        });
        return Some(());
    };
    let operation = operation(name).or_else(|| real::operation(name.strip_suffix("_f16")?))?;
    let low = Operands { parts: halves(op_sel), ..operands };
    let high = Operands { parts: halves(op_sel_hi), neg: instruction.field(8, 3), ..operands };
    each_lane(wave, &operands, |wave, index| {
        let [low, high] = [&low, &high].map(|operands| {
            let lane = Lane { wave, operands, index, float: HALF };
            lane.result(operation(&lane)).bits
        });
        Written { width: 32, bits: high << 16 | low, flag: None }
    });
    Some(())
}
