//! What the ALU's opcodes compute, by name.

use std::cmp::Ordering;
use std::f64::consts::TAU;

/// A register as a float. Denormals count as zero.
pub fn float(bits: u32) -> f32 {
    let value = f32::from_bits(bits);
    if value.is_subnormal() { 0f32.copysign(value) } else { value }
}

fn flushed(value: f32) -> f32 {
    float(value.to_bits())
}

pub fn is_transcendental(name: &str) -> bool {
    let starts = ["EXP", "LOG", "RECIP", "SQRT", "SIN", "COS", "MULLO", "MULHI", "MUL_LIT"];
    starts.iter().any(|start| name.starts_with(start)) || name.contains("_TO_")
}

pub fn gives_integer(name: &str) -> bool {
    let is_test = name.starts_with("PRED") || name.starts_with("KILL");
    !is_test && (name.ends_with("INT") || name.starts_with("MOVA") || name.starts_with("SET") && name.ends_with("DX10"))
}

/// Whether `a` and `b` pass the test in a name such as `E_INT`, `GT_DX10` or `NE_PUSH`.
fn passes(test: &str, a: u32, b: u32) -> bool {
    let order = match test.rsplit('_').next().unwrap() {
        "INT" => Some((a as i32).cmp(&(b as i32))),
        "UINT" => Some(a.cmp(&b)),
        _ => float(a).partial_cmp(&float(b)),
    };
    match test.split('_').next().unwrap() {
        "E" => order == Some(Ordering::Equal),
        "NE" => order != Some(Ordering::Equal),
        "GT" => order.is_some_and(Ordering::is_gt),
        "GE" => order.is_some_and(Ordering::is_ge),
        "LT" => order.is_some_and(Ordering::is_lt),
        "LE" => order.is_some_and(Ordering::is_le),
        other => panic!("{other}"),
    }
}

fn product(name: &str, x: f32, y: f32) -> f32 {
    if !name.contains("IEEE") && (x == 0.0 || y == 0.0) { 0.0 } else { flushed(x * y) }
}

/// For a kill or a predicate: whether its condition holds, and its result.
pub fn condition(name: &str, [a, b, _]: [u32; 3]) -> Option<(bool, f32)> {
    let (x, y) = (float(a), float(b));
    if let Some(test) = name.strip_prefix("KILL") {
        return Some((passes(test, a, b), f32::from(passes(test, a, b))));
    }
    let (holds, otherwise) = match name.strip_prefix("PRED_SET")? {
        "_INV" => (x == 1.0, if x == 0.0 { 1.0 } else { x }),
        "_POP" => (x <= y, x - y),
        "_CLR" => (false, f32::MAX),
        "_RESTORE" => (x == 0.0, x),
        test if test.contains("PUSH") => (x == 0.0 && passes(test, b, 0), x + 1.0),
        test => (passes(test, a, b), 1.0),
    };
    Some((holds, if holds { 0.0 } else { otherwise }))
}

pub fn compute(name: &str, sources @ [a, b, c]: [u32; 3]) -> u32 {
    let (signed_a, signed_b) = (a as i32, b as i32);
    match name {
        "MOV" | "MOVA_INT" => a,
        "AND_INT" => a & b,
        "OR_INT" => a | b,
        "XOR_INT" => a ^ b,
        "NOT_INT" => !a,
        "ADD_INT" => a.wrapping_add(b),
        "SUB_INT" => a.wrapping_sub(b),
        "MAX_INT" => signed_a.max(signed_b) as u32,
        "MIN_INT" => signed_a.min(signed_b) as u32,
        "MAX_UINT" => a.max(b),
        "MIN_UINT" => a.min(b),
        "ASHR_INT" => signed_a.wrapping_shr(b) as u32,
        "LSHR_INT" => a.wrapping_shr(b),
        "LSHL_INT" => a.wrapping_shl(b),
        "MULLO_INT" | "MULLO_UINT" => a.wrapping_mul(b),
        "MULHI_INT" => ((i64::from(signed_a) * i64::from(signed_b)) >> 32) as u32,
        "MULHI_UINT" => ((u64::from(a) * u64::from(b)) >> 32) as u32,
        "RECIP_UINT" => (1u64 << 32).checked_div(a.into()).and_then(|it| it.try_into().ok()).unwrap_or(u32::MAX),
        "FLT_TO_INT" => float(a) as i32 as u32,
        "FLT_TO_UINT" => float(a) as u32,
        "MOVA" => (float(a) + 0.5).floor() as i32 as u32,
        "MOVA_FLOOR" => float(a).floor() as i32 as u32,
        _ if name.starts_with("CND") => [c, b][usize::from(passes(&name[3..], a, 0))],
        _ if name.starts_with("SET") && name.contains('_') => u32::from(passes(&name[3..], a, b)).wrapping_neg(),
        _ => flushed(real(name, sources)).to_bits(),
    }
}

fn real(name: &str, sources @ [a, b, _]: [u32; 3]) -> f32 {
    let [x, y, z] = sources.map(float);
    let (stem, ending) = name.rsplit_once('_').unwrap_or((name, ""));
    let limited = |exact: f64| match ending {
        "CLAMPED" if x == 0.0 => f32::MAX.copysign(exact as f32),
        "FF" if x == 0.0 => 0f32.copysign(x),
        _ => exact as f32,
    };
    let factor = [("M2", 2.0), ("M4", 4.0), ("D2", 0.5)].iter().find(|it| it.0 == ending).map_or(1.0, |it| it.1);
    match (name, stem) {
        ("ADD", _) => x + y,
        ("MUL" | "MUL_IEEE", _) => product(name, x, y),
        ("MAX", _) => [y, x][usize::from(x >= y)],
        ("MIN", _) => [y, x][usize::from(x < y)],
        ("MAX_DX10", _) => x.max(y),
        ("MIN_DX10", _) => x.min(y),
        ("FRACT", _) => x - x.floor(),
        ("TRUNC", _) => x.trunc(),
        ("CEIL", _) => x.ceil(),
        ("RNDNE", _) => x.round_ties_even(),
        ("FLOOR", _) => x.floor(),
        ("INT_TO_FLT", _) => a as i32 as f32,
        ("UINT_TO_FLT", _) => a as f32,
        ("SIN", _) => (f64::from(x).fract() * TAU).sin() as f32,
        ("COS", _) => (f64::from(x).fract() * TAU).cos() as f32,
        (_, "EXP") => x.exp2(),
        (_, "SQRT") => x.sqrt(),
        (_, "LOG") => limited(f64::from(x).log2()),
        (_, "RECIP") => limited(f64::from(x).recip()),
        (_, "RECIPSQRT") => limited(f64::from(x).sqrt().recip()),
        _ if name.starts_with("SET") => f32::from(passes(&name[3..], a, b)),
        _ if name.starts_with("MULADD") => flushed(product(name, x, y) + z) * factor,
        _ if name.starts_with("MUL_LIT") => {
            factor * if y > f32::MIN && z > 0.0 { product(name, x, y) } else { f32::MIN }
        }
        _ => condition(name, sources).expect(name).1,
    }
}

/// The results in x to w of an opcode that takes all four slots.
pub fn reduce(name: &str, sources: &[[u32; 3]]) -> Option<[f32; 4]> {
    let first = |slot: usize| float(sources[slot][0]);
    Some(match name {
        "DOT4" | "DOT4_IEEE" => {
            [(0..4).fold(0.0, |sum, at| flushed(sum + product(name, first(at), float(sources[at][1])))); 4]
        }
        "MAX4" => [(0..4).map(first).fold(f32::NAN, f32::max); 4],
        "CUBE" => {
            let (x, y, z) = (first(2), first(3), first(0));
            match () {
                _ if z.abs() >= x.abs() && z.abs() >= y.abs() && z < 0.0 => [-y, -x, 2.0 * z, 5.0],
                _ if z.abs() >= x.abs() && z.abs() >= y.abs() => [-y, x, 2.0 * z, 4.0],
                _ if y.abs() >= x.abs() && y < 0.0 => [-z, x, 2.0 * y, 3.0],
                _ if y.abs() >= x.abs() => [z, x, 2.0 * y, 2.0],
                _ if x < 0.0 => [-y, z, 2.0 * x, 1.0],
                _ => [-y, -z, 2.0 * x, 0.0],
            }
        }
        _ => return None,
    })
}
