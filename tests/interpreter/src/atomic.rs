//! What an atomic leaves in memory. Buffers, FLAT and the data shares have the same operations under other names.

use crate::float::Float;
use crate::signed;

/// The new value of `width` bits, by the buffer instruction's name. `extra` is a second operand, or what to compare.
pub(crate) fn apply(operation: &str, width: u32, old: u64, data: u64, extra: u64) -> Option<u64> {
    let real = |bits| Float::of_width(width).value(bits);
    let replace_if = |condition: bool| if condition { data } else { old };
    Some(match operation {
        "swap" => data,
        "cmpswap" => replace_if(old == extra),
        "fcmpswap" => replace_if(real(old) == real(extra)),
        "add" => old.wrapping_add(data),
        "sub" => old.wrapping_sub(data),
        "rsub" => data.wrapping_sub(old),
        "umin" => old.min(data),
        "umax" => old.max(data),
        "smin" => replace_if(signed(data, width) < signed(old, width)),
        "smax" => replace_if(signed(data, width) > signed(old, width)),
        "fmin" => replace_if(real(data) < real(old)),
        "fmax" => replace_if(real(data) > real(old)),
        "and" => old & data,
        "or" => old | data,
        "xor" => old ^ data,
        "mskor" => old & !data | extra,
        "inc" if old >= data => 0,
        "inc" => old + 1,
        "dec" if old == 0 || old > data => data,
        "dec" => old - 1,
        "wrap" if old >= data => old - data,
        "wrap" => old.wrapping_add(extra),
        _ => return None,
    })
}
