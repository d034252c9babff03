//! The MODE register and the division sequences, on a device and against the host's arithmetic.

use vkguest_tests::{Builder, Capture, Cs, Runner, raw_buffer};

const LANES: usize = 64;

/// Runs `body` on each row of `inputs`, which it finds from v2 up. It leaves its row of `outputs` from v20 up.
fn kernel<const IN: usize, const OUT: usize>(body: &str, inputs: &[[u32; IN]], outputs: &[[u32; OUT]]) -> Capture {
    let access = |op: &str, first: usize, words: usize, buffer: &str| -> String {
        let word = |at| format!("buffer_{op}_dword v{}, v1, {buffer}, 0 offen offset:{}\n", first + at, 4 * at);
        format!("v_mul_u32_u24 v1, {}, v0\n", 4 * words) + &(0..words).map(word).collect::<String>()
    };
    let (loads, stores) = (access("load", 2, IN, "s[0:3]"), access("store", 20, OUT, "s[4:7]"));
    let code = format!("v_mad_u32_u24 v0, s8, {LANES}, v0\n{loads}s_waitcnt vmcnt(0)\n{body}\n{stores}s_endpgm");
    let mut test = Builder::compute(&code, [LANES as u32, 1, 1], [inputs.len().div_ceil(LANES) as u32, 1, 1]);
    let input = raw_buffer(test.map(inputs.as_flattened()), size_of_val(inputs) as u32);
    let output = raw_buffer(test.expect(outputs.as_flattened()), size_of_val(outputs) as u32);
    test.user_data(Cs, &[input, output].concat());
    test.capture
}

/// Every pair of some normal floats with these exponents, as bits.
fn pairs(exponents: &[u64], fraction_bits: u32, sign: u64) -> Vec<[u64; 2]> {
    let fractions = (0..8u64).map(|index| index.wrapping_mul(0x9e37_79b9_7f4a_7c15)).chain([u64::MAX]);
    let with_exponent =
        |exponent| fractions.clone().map(move |bits| exponent << fraction_bits | bits >> (64 - fraction_bits));
    let values: Vec<u64> =
        exponents.iter().flat_map(with_exponent).zip([0, 0, 0, sign].iter().cycle()).map(|(a, b)| a | b).collect();
    values.iter().flat_map(|&x| values.iter().map(move |&y| [x, y])).collect()
}

fn single_pairs(exponents: &[u64]) -> Vec<[u32; 2]> {
    pairs(exponents, 23, 1 << 31).into_iter().map(|pair| pair.map(|bits| bits as u32)).collect()
}

/// With numerators near 2^-100 the remainders are denormals, so the quotient is right only if `s_setreg` works.
#[test]
fn clangs_division_of_singles_is_correctly_rounded() {
    let body = "
        v_div_scale_f32 v6, s[10:11], v3, v3, v2
        v_div_scale_f32 v7, vcc, v2, v3, v2
        v_rcp_f32 v8, v6
        s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 3
        v_fma_f32 v9, -v6, v8, 1.0
        v_fma_f32 v8, v9, v8, v8
        v_mul_f32 v9, v7, v8
        v_fma_f32 v10, -v6, v9, v7
        v_fma_f32 v9, v10, v8, v9
        v_fma_f32 v7, -v6, v9, v7
        s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0
        v_div_fmas_f32 v7, v7, v8, v9
        v_div_fixup_f32 v20, v7, v3, v2";
    let inputs = single_pairs(&[1, 22, 24, 25, 30, 100, 127, 140, 230, 253, 254]);
    let quotient = |&[n, d]: &[u32; 2]| {
        let exact = f32::from_bits(n) / f32::from_bits(d);
        [if exact.is_subnormal() { 0f32.copysign(exact) } else { exact }.to_bits()]
    };
    let capture = kernel(body, &inputs, &Vec::from_iter(inputs.iter().map(quotient)));
    for without in ["", "shaderFloat64"] {
        Runner::default().setting("VKGUEST_DISABLE_FEATURES", without).pass(&capture);
    }
}

#[test]
fn clangs_division_of_doubles_is_correctly_rounded() {
    let body = "
        v_div_scale_f64 v[6:7], s[10:11], v[4:5], v[4:5], v[2:3]
        v_rcp_f64 v[8:9], v[6:7]
        v_fma_f64 v[10:11], -v[6:7], v[8:9], 1.0
        v_fma_f64 v[8:9], v[8:9], v[10:11], v[8:9]
        v_div_scale_f64 v[12:13], vcc, v[2:3], v[4:5], v[2:3]
        v_fma_f64 v[10:11], -v[6:7], v[8:9], 1.0
        v_fma_f64 v[8:9], v[8:9], v[10:11], v[8:9]
        v_mul_f64 v[10:11], v[12:13], v[8:9]
        v_fma_f64 v[6:7], -v[6:7], v[10:11], v[12:13]
        v_div_fmas_f64 v[6:7], v[6:7], v[8:9], v[10:11]
        v_div_fixup_f64 v[20:21], v[6:7], v[4:5], v[2:3]";
    let operands = pairs(&[1, 52, 54, 60, 500, 1023, 1030, 1070, 1800, 2045, 2046], 52, 1 << 63);
    let inputs: Vec<[u32; 4]> = operands.iter().map(|&pair| bytemuck::cast(pair)).collect();
    let quotient = |&[n, d]: &[u64; 2]| -> [u32; 2] { bytemuck::cast(f64::from_bits(n) / f64::from_bits(d)) };
    Runner::default().pass(&kernel(body, &inputs, &Vec::from_iter(operands.iter().map(quotient))));
}

/// The exponents are close enough that sums and products are exact in doubles.
#[test]
fn sums_and_products_round_up_down_and_toward_zero() {
    let in_mode = |mode: usize| {
        let (sum, product) = (18 + 2 * mode, 19 + 2 * mode);
        format!(
            "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), {mode}\nv_add_f32 v{sum}, v2, v3\nv_mul_f32 v{product}, v2, v3\n"
        )
    };
    let inputs: Vec<_> = single_pairs(&[110, 126, 127, 135]).into_iter().filter(|[x, y]| x ^ y != 1 << 31).collect();
    let results = |pair: &[u32; 2]| {
        let [x, y] = pair.map(|bits| f64::from(f32::from_bits(bits)));
        let [sum, product] = [x + y, x * y].map(|exact| {
            let unit = 2f64.powi(exact.abs().log2().floor() as i32 - 23);
            [f64::ceil, f64::floor, f64::trunc].map(|round| ((round(exact / unit) * unit) as f32).to_bits())
        });
        [sum[0], product[0], sum[1], product[1], sum[2], product[2]]
    };
    let body: String = (1..4).map(in_mode).collect();
    Runner::default().pass(&kernel(&body, &inputs, &Vec::from_iter(inputs.iter().map(results))));
}

#[test]
fn halves_round_in_all_four_modes() {
    let in_mode = |mode| format!("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 2, 2), {mode}\nv_cvt_f16_f32 v2{mode}, v2\n");
    // To nearest, up, down, and toward zero.
    let (inputs, outputs): (Vec<_>, Vec<_>) = [
        (1.0, [0x3c00; 4]),
        (1.0 + 3.0 / 4096.0, [0x3c01, 0x3c01, 0x3c00, 0x3c00]),
        (-70_000.0, [0xfc00, 0xfbff, 0xfc00, 0xfbff]),
        (1e-10, [0, 1, 0, 0]),
        (f32::INFINITY, [0x7c00; 4]),
    ]
    .into_iter()
    .map(|(value, halves)| ([value.to_bits()], halves))
    .unzip();
    Runner::default().pass(&kernel(&(0..4).map(in_mode).collect::<String>(), &inputs, &outputs));
}

#[test]
fn a_saved_mode_can_be_restored() {
    let body = "
        s_getreg_b32 s10, hwreg(HW_REG_MODE, 0, 8)
        s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 3
        v_mul_f32 v20, 0.5, v2
        s_setreg_b32 hwreg(HW_REG_MODE, 0, 8), s10
        v_mul_f32 v21, 0.5, v2";
    Runner::default().pass(&kernel(body, &[[0x80_0000]], &[[0x40_0000, 0]]));
}
