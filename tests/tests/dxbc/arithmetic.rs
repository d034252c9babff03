//! Every arithmetic instruction, on the operands where Direct3D's rules differ from plain SPIR-V's.
//!
//! A case finds its operands in `r1` and `r2`, and leaves its results in `r0`. The expected values
//! are worked out from the Direct3D 11.3 functional specification.

use vkguest_tests::Driver;

use crate::scene::{Translator, compute};

const ALL: u32 = u32::MAX;
const NAN: u32 = f32::NAN.to_bits();
const INF: u32 = f32::INFINITY.to_bits();
const SIGN: u32 = 1 << 31;
const DENORMAL: u32 = 0x0040_0000;

const fn f(value: f32) -> u32 {
    value.to_bits()
}

const fn i(value: i32) -> u32 {
    value as u32
}

fn floats<const N: usize>(values: [f32; N]) -> [u32; N] {
    values.map(f)
}

fn doubles(values: &[f64]) -> Vec<u32> {
    bytemuck::cast_slice(values).to_vec()
}

struct Case {
    code: &'static str,
    operands: [u32; 8],
    results: Vec<u32>,
    /// Whether `vkd3d-compiler` 1.2 has the instruction and keeps the rule that the case is about.
    peer: bool,
}

fn case(code: &'static str, operands: &[u32], results: &[u32]) -> Case {
    let operands = std::array::from_fn(|index| operands.get(index).copied().unwrap_or(0));
    Case { code, operands, results: results.into(), peer: true }
}

fn alone(code: &'static str, operands: &[u32], results: &[u32]) -> Case {
    Case { peer: false, ..case(code, operands, results) }
}

/// Runs the cases with operands from a buffer, with constant operands, and through the peer.
fn check(cases: &[Case], agree: fn(u32, u32) -> bool) {
    let mut failures = Vec::new();
    for (translator, constant) in [(Translator::Vkd3d, false), (Translator::Layer, false), (Translator::Layer, true)] {
        let cases: Vec<_> = cases.iter().filter(|case| case.peer || translator == Translator::Layer).collect();
        // The peer is here to check the expected values. Its SPIR-V is not valid enough for every GPU's compiler.
        if cases.is_empty() || translator == Translator::Vkd3d && Driver::Lavapipe(8).is_replaced() {
            continue;
        }
        let mut listing = format!("cs_5_0; dcl_constantbuffer cb0[{}]; dcl_uav_raw u0; dcl_temps 3", 2 * cases.len());
        listing += "; dcl_thread_group 1, 1, 1\n";
        for (n, case) in cases.iter().enumerate() {
            for (half, words) in case.operands.chunks(4).enumerate() {
                let source = match words {
                    [x, y, z, w] if constant => format!("l({x}, {y}, {z}, {w})"),
                    _ => format!("cb0[{}].xyzw", 2 * n + half),
                };
                listing += &format!("mov r{}.xyzw, {source}\n", half + 1);
            }
            listing +=
                &format!("mov r0.xyzw, l(0, 0, 0, 0); {}; store_raw u0.xyzw, l({}), r0.xyzw\n", case.code, 16 * n);
        }
        let mut scene = compute(&(listing + "ret"), [1, 1, 1]);
        scene.buffer("b0", &cases.iter().flat_map(|case| case.operands).collect::<Vec<_>>());
        let output = scene.buffer("u0", &vec![0; 4 * cases.len()]);
        for (case, got) in cases.iter().zip(translator.run(&scene).words(output).chunks(4)) {
            if !case.results.iter().zip(got).all(|(&expected, &got)| agree(expected, got)) {
                let Case { code, results, .. } = case;
                failures.push(format!("{translator:?}, constant {constant}: {code} gave {got:x?}, not {results:x?}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn exactly(expected: u32, got: u32) -> bool {
    expected == got || expected == NAN && f32::from_bits(got).is_nan()
}

#[test]
#[rustfmt::skip]
fn floats_follow_the_rules_for_nan_and_rounding() {
    let halves = floats([0.5, 1.5, -2.5, 2.75]);
    let pairs = [f(1.0), f(2.0), NAN, f(-0.0), f(2.0), f(1.0), f(1.0), 0];
    let eight = floats([1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
    check(&[
        case("add r0.xyz, r1.xyzx, -|r2.xyzx|", &[f(1.0), f(1.0), INF, 0, f(-3.0), f(0.5), INF], &[f(-2.0), f(0.5), NAN]),
        case("mul r0.xyz, r1.xyzx, r2.xyzx", &[f(3.0), 0, f(-1.0), 0, f(0.5), INF, 0], &[f(1.5), NAN, SIGN]),
        case("div r0.xyz, r1.xyzx, r2.xyzx", &[f(3.0), f(-1.0), 0, 0, f(2.0), 0, 0], &[f(1.5), INF | SIGN, NAN]),
        case("mad r0.xy, r1.xy, r1.zw, r2.xy", &eight, &floats([8.0, 14.0])),
        // Fused, the product's last bit would survive.
        alone("mad_precise r0.x, r1.x, r1.x, r1.y", &floats([1.0 + 1.0 / 4096.0, -1.0 - 1.0 / 2048.0]), &[0]),
        case("dp2 r0.x, r1.xy, r2.xy; dp3 r0.y, r1.xyz, r2.xyz; dp4 r0.zw, r1.xyzw, r2.xyzw", &eight, &floats([17.0, 38.0, 70.0, 70.0])),
        case("min r0.xyz, r1.xyz, r2.xyz", &[f(1.0), NAN, f(3.0), 0, f(2.0), f(4.0), NAN], &floats([1.0, 4.0, 3.0])),
        case("max r0.xyz, r1.xyz, r2.xyz", &[f(1.0), NAN, f(3.0), 0, f(2.0), f(4.0), NAN], &floats([2.0, 4.0, 3.0])),
        case("mov_sat r0.xyzw, r1.xyzw", &[NAN, f(-2.0), f(0.25), INF], &floats([0.0, 0.0, 0.25, 1.0])),
        case("add_sat r0.xy, r1.xy, r1.xy", &floats([0.25, 0.75]), &floats([0.5, 1.0])),
        case("mov r0.xyzw, r1.xyzw; mov r0.xyzw, r0.wzyx", &[1, DENORMAL, 0x7f80_0001, 4], &[4, 0x7f80_0001, DENORMAL, 1]),
        alone("add r0.x, r1.x, r1.x; mul r0.y, r1.y, r1.z; eq r0.z, r1.x, r1.w", &[DENORMAL, f(f32::MIN_POSITIVE), f(0.5), 0], &[0, 0, ALL]),
        case("round_ne r0.xyzw, r1.xyzw", &halves, &floats([0.0, 2.0, -2.0, 3.0])),
        case("round_ni r0.xyzw, r1.xyzw", &halves, &floats([0.0, 1.0, -3.0, 2.0])),
        case("round_pi r0.xyzw, r1.xyzw", &halves, &floats([1.0, 2.0, -2.0, 3.0])),
        case("round_z r0.xyzw, r1.xyzw", &halves, &floats([0.0, 1.0, -2.0, 2.0])),
        case("frc r0.xyzw, r1.xyzw", &halves, &floats([0.5, 0.5, 0.5, 0.75])),
        alone("frc r0.xy, r1.xy", &[f(-1e-10), INF], &[0x3f7f_ffff, NAN]),
        case("eq r0.xyzw, r1.xyzw, r2.xyzw", &pairs, &[0, 0, 0, ALL]),
        case("ne r0.xyzw, r1.xyzw, r2.xyzw", &pairs, &[ALL, ALL, ALL, 0]),
        case("lt r0.xyzw, r1.xyzw, r2.xyzw", &pairs, &[ALL, 0, 0, 0]),
        case("ge r0.xyzw, r1.xyzw, r2.xyzw", &pairs, &[0, ALL, 0, ALL]),
        case("movc r0.xy, r1.xy, -r2.x, |r2.y|", &[SIGN, 0, 0, 0, f(1.0), f(-2.0)], &floats([-1.0, 2.0])),
        case("swapc r0.xy, r2.xy, r1.xyxy, r2.xxxx, r2.yyyy; mov r0.zw, r2.xxxy", &[1, 0, 0, 0, 7, 9], &[9, 7, 7, 9]),
    ], exactly);
}

#[test]
#[rustfmt::skip]
fn transcendental_functions_are_close_and_have_the_right_poles() {
    let close = |expected: u32, got: u32| exactly(expected, got) || (f32::from_bits(expected) - f32::from_bits(got)).abs() < 1e-5;
    check(&[
        case("exp r0.xyz, r1.xyz", &[f(3.0), f(-0.5), INF | SIGN], &floats([8.0, 0.5f32.sqrt(), 0.0])),
        case("log r0.xyzw, r1.xyzw", &[f(8.0), 0, f(-1.0), INF], &[f(3.0), INF | SIGN, NAN, INF]),
        case("sqrt r0.xyz, r1.xyz", &floats([2.25, -1.0, 0.0]), &[f(1.5), NAN, 0]),
        case("rsq r0.xyz, r1.xyz", &[f(4.0), 0, INF], &[f(0.5), INF, 0]),
        case("rcp r0.xyz, r1.xyz", &[f(4.0), SIGN, INF], &[f(0.25), INF | SIGN, 0]),
        case("sincos r0.x, r0.y, r1.x; sincos null, r0.z, r1.y", &floats([1.0, -2.0]), &floats([1f32.sin(), 1f32.cos(), 2f32.cos()])),
    ], close);
}

#[test]
#[rustfmt::skip]
fn conversions_truncate_and_saturate() {
    check(&[
        case("ftoi r0.xy, r1.xy; ftou r0.z, r1.x", &floats([2.75, -2.75]), &[2, i(-2), 2]),
        alone("ftoi r0.xyzw, r1.xyzw", &[NAN, f(3e9), f(-3e9), INF], &[0, SIGN - 1, SIGN, SIGN - 1]),
        alone("ftou r0.xyzw, r1.xyzw", &[NAN, f(3e9), f(-1.5), f(5e9)], &[0, 3_000_000_000, 0, ALL]),
        case("itof r0.xy, r1.xy; itof r0.z, -r1.x", &[i(-3), (1 << 24) + 1], &floats([-3.0, 16_777_216.0, 3.0])),
        case("utof r0.xy, r1.xy", &[ALL, 7], &floats([4_294_967_296.0, 7.0])),
        case("f32tof16 r0.xyz, r1.xyz", &[f(1.5), f(-2.0), INF], &[0x3e00, 0xc000, 0x7c00]),
        alone("f32tof16 r0.xyz, r1.xyz", &floats([1.0009, 1e10, 6e-8]), &[0x3c00, 0x7bff, 1]),
        case("f16tof32 r0.xyz, r1.xyz", &[0xdead_3e00, 0xfc00, 0x7e00], &[f(1.5), INF | SIGN, NAN]),
        alone("f16tof32 r0.x, r1.x", &[1], &[f(1.0 / 16_777_216.0)]),
    ], exactly);
}

#[test]
#[rustfmt::skip]
fn integers_wrap_and_have_no_undefined_case() {
    let pairs = [1, ALL, 5, SIGN, 2, 1, 5, 0];
    check(&[
        case("iadd r0.xy, r1.xy, -r2.xy; ineg r0.zw, r1.xxxw", &pairs, &[ALL, ALL - 1, ALL, SIGN]),
        case("imad r0.x, r1.x, r1.y, r1.z", &[i(-3), 4, 5], &[i(-7)]),
        alone("umad r0.x, r1.x, r1.x, r1.y", &[0x1_0001, 5], &[0x2_0006]),
        case("imul null, r0.x, r1.x, r1.y", &[i(-3), 4], &[i(-12)]),
        alone("imul r0.x, r0.y, r1.x, r1.y; umul r0.z, r0.w, r1.x, r1.y", &[i(-3), 4], &[ALL, i(-12), 3, i(-12)]),
        case("udiv r0.xy, r0.zw, r1.xyxy, r2.xyxy", &[ALL, 5, 0, 0, 10, 0], &[429_496_729, ALL, 5, ALL]),
        alone("uaddc r0.xy, r0.zw, r1.xyxy, r2.xyxy", &pairs, &[3, 0, 0, 1]),
        alone("usubb r0.xy, r0.zw, r1.xyxy, r2.xyxy", &pairs, &[ALL, ALL - 1, 1, 0]),
        case("imin r0.xyzw, r1.xyzw, r2.xyzw", &pairs, &[1, ALL, 5, SIGN]),
        case("imax r0.xyzw, r1.xyzw, r2.xyzw", &pairs, &[2, 1, 5, 0]),
        case("umin r0.xyzw, r1.xyzw, r2.xyzw", &pairs, &[1, 1, 5, 0]),
        case("umax r0.xyzw, r1.xyzw, r2.xyzw", &pairs, &[2, ALL, 5, SIGN]),
        case("ieq r0.xyzw, r1.xyzw, r2.xyzw", &pairs, &[0, 0, ALL, 0]),
        case("ine r0.xyzw, r1.xyzw, r2.xyzw", &pairs, &[ALL, ALL, 0, ALL]),
        case("ilt r0.xyzw, r1.xyzw, r2.xyzw", &pairs, &[ALL, ALL, 0, ALL]),
        case("ige r0.xyzw, r1.xyzw, r2.xyzw", &pairs, &[0, 0, ALL, 0]),
        case("ult r0.xyzw, r1.xyzw, r2.xyzw", &pairs, &[ALL, 0, 0, 0]),
        case("uge r0.xyzw, r1.xyzw, r2.xyzw", &pairs, &[0, ALL, ALL, ALL]),
        case("and r0.x, r1.x, r1.y; or r0.y, r1.x, r1.y; xor r0.z, r1.x, r1.y; not r0.w, r1.x", &[12, 10], &[8, 14, 6, !12]),
        case("ult r1.xy, r1.xy, r2.xy; and r0.x, r1.x, r1.y; or r0.y, r1.x, r1.y; not r0.z, r1.y; and r0.w, r1.x, r1.z", &pairs, &[0, ALL, ALL, 5]),
        case("ishl r0.x, r1.x, r1.y; ishr r0.y, r1.x, r1.y; ushr r0.z, r1.x, r1.y", &[SIGN | 16, 36], &[256, 0xf800_0001, 0x0800_0001]),
        case("ubfe r0.xy, r1.xy, r1.z, r1.w; ibfe r0.z, r1.x, r1.z, r1.w", &[8, 32, 36, 0xabcd], &[0xbc, 0, i(-0x44)]),
        alone("ubfe r0.x, r1.x, r1.y, r1.z; ibfe r0.y, r1.x, r1.y, r1.z", &[16, 24, 0x9000_0000], &[0x90, i(-0x70)]),
        case("bfi r0.xy, r1.xy, r1.z, r1.w, r2.x", &[8, 32, 4, 0x123, ALL], &[0xffff_f23f, ALL]),
        alone("bfi r0.x, r1.x, r1.y, r1.z, r1.w", &[16, 24, 0x1234, 5], &[0x3400_0005]),
        case("countbits r0.x, r1.x; bfrev r0.y, r1.x; firstbit_lo r0.zw, r1.xxxy", &[0x1c, 0], &[3, 0x3800_0000, 2, ALL]),
        case("firstbit_hi r0.xy, r1.xy; firstbit_shi r0.zw, r1.xxxz", &[0x1c, SIGN, i(-8)], &[27, 0, 27, 29]),
        alone("firstbit_hi r0.x, r1.x; firstbit_shi r0.yz, r1.xxy", &[0, ALL], &[ALL, ALL, ALL]),
        alone("msad r0.xy, r1.x, r1.y, r1.zw", &[0x0a00_01ff, 0x0563_0400, 100, ALL - 9], &[363, 253]),
    ], exactly);
}

#[test]
#[rustfmt::skip]
fn doubles_take_two_components_each() {
    let four = doubles(&[1.5, -2.0, 0.25, 8.0]);
    let with_nan = doubles(&[1.0, f64::NAN, 2.0, 3.0]);
    let (third, tiny) = (1.0 / 3.0, f64::from_bits(1));
    check(&[
        alone("dadd r0.xyzw, r1.xyzw, -r2.zwxy", &four, &doubles(&[-6.5, -2.25])),
        alone("dadd r0.zw, r1.xyxy, d(0.5, 2.0)", &four, &doubles(&[0.0, 3.5])),
        alone("dadd r0.xy, r1.xy, r1.xy", &doubles(&[tiny]), &doubles(&[2.0 * tiny])),
        alone("dmul_sat r0.xyzw, |r1.xyzw|, r2.xyzw", &four, &doubles(&[0.375, 1.0])),
        alone("ddiv r0.xyzw, r1.xyzw, r2.xyzw", &four, &doubles(&[6.0, -0.25])),
        alone("drcp r0.xyzw, r2.xyzw", &four, &doubles(&[4.0, 0.125])),
        alone("dfma r0.xy, r1.xy, r1.zw, r2.xy", &doubles(&[third, 3.0, -1.0]), &doubles(&[third.mul_add(3.0, -1.0)])),
        alone("dmin r0.xyzw, r1.xyzw, r2.xyzw", &with_nan, &doubles(&[1.0, 3.0])),
        alone("dmax r0.xyzw, r1.xyzw, r2.xyzw", &with_nan, &doubles(&[2.0, 3.0])),
        alone("dlt r0.xy, r1.xyzw, r2.xyzw; dge r0.zw, r2.xyzw, r1.xyzw", &with_nan, &[ALL, 0, ALL, 0]),
        alone("deq r0.xz, r1.xyzw, r1.xyzw; dne r0.yw, r1.xyzw, r1.xyzw", &with_nan, &[ALL, 0, 0, ALL]),
        alone("dmov r0.xyzw, -r1.zwxy", &four, &doubles(&[2.0, -1.5])),
        alone("dmovc r0.xyzw, l(0, 1, 0, 0), r1.xyzw, r2.xyzw", &four, &doubles(&[0.25, -2.0])),
        alone("dtof r0.yw, r1.xyzw", &doubles(&[third, -2.0]), &floats([0.0, 1.0 / 3.0, 0.0, -2.0])),
        alone("ftod r0.xyzw, r1.yx", &floats([1.5, -2.0]), &doubles(&[-2.0, 1.5])),
        alone("dtoi r0.xy, r1.xyzw; dtou r0.zw, r1.xyzw", &doubles(&[-2.5, 3e9]), &[i(-2), SIGN - 1, 0, 3_000_000_000]),
        alone("itod r0.xy, r1.x; utod r0.zw, r1.x", &[ALL], &doubles(&[-1.0, 4_294_967_295.0])),
    ], exactly);
}
