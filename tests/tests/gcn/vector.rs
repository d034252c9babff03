//! Each vector ALU opcode, with its modifiers, its kinds of operand, and the float modes.

use crate::case::{Case, Check, Mode, registers};
use crate::probe::{File, Probe, both_forms, loaded_form};
use crate::values::Random;

const ULP: f64 = f32::EPSILON as f64;

/// Opcodes by their operands: a letter for each source's type, and after `>` the result's.
#[rustfmt::skip]
const INTEGER: &[(&str, &str)] = &[
    ("u>u", "mov_b32 not_b32 bfrev_b32 ffbh_u32 ffbh_i32 ffbl_b32"),
    ("uu>u", "and_b32 or_b32 xor_b32 bfm_b32 bcnt_u32_b32 lshl_b32 lshlrev_b32 lshr_b32 lshrrev_b32 ashr_i32
        ashrrev_i32 mul_lo_u32 mul_lo_i32 mul_hi_u32 mul_hi_i32 mul_u32_u24 mul_i32_i24 mul_hi_u32_u24 mul_hi_i32_i24
        min_u32 max_u32 min_i32 max_i32 cvt_pk_u16_u32 cvt_pk_i16_i32"),
    ("uuu>u", "bfi_b32 bfe_u32 bfe_i32 alignbit_b32 alignbyte_b32 mad_u32_u24 mad_i32_i24 min3_u32 med3_u32 max3_u32
        min3_i32 med3_i32 max3_i32 lerp_u8 sad_u8 sad_hi_u8 sad_u16 sad_u32 msad_u8"),
    ("lu>l", "lshl_b64 lshr_b64 ashr_i64"),
    ("lul>l", "qsad_pk_u16_u8 mqsad_pk_u16_u8"),
];

#[rustfmt::skip]
const SINGLE: &[(&str, &str)] = &[
    ("f>f", "trunc_f32 ceil_f32 floor_f32 rndne_f32 fract_f32 frexp_mant_f32 rcp_f32 rcp_iflag_f32 rcp_clamp_f32
        rcp_legacy_f32 rsq_f32 rsq_clamp_f32 rsq_legacy_f32 sqrt_f32 exp_f32 exp_legacy_f32 log_f32 log_legacy_f32
        log_clamp_f32 sin_f32 cos_f32"),
    ("ff>f", "add_f32 sub_f32 subrev_f32 mul_f32 mul_legacy_f32 min_f32 max_f32 min_legacy_f32 max_legacy_f32 mac_f32
        mac_legacy_f32"),
    ("fff>f", "mad_f32 mad_legacy_f32 fma_f32 mullit_f32 min3_f32 med3_f32 max3_f32 cubeid_f32 cubesc_f32 cubetc_f32
        cubema_f32 div_fixup_f32"),
    ("fe>f", "ldexp_f32"),
    ("u>f", "cvt_f32_i32 cvt_f32_u32 cvt_f32_ubyte0 cvt_f32_ubyte1 cvt_f32_ubyte2 cvt_f32_ubyte3 cvt_off_f32_i4
        cvt_f32_f16"),
    ("f>u", "cvt_i32_f32 cvt_u32_f32 cvt_flr_i32_f32 cvt_rpi_i32_f32 frexp_exp_i32_f32"),
    ("f>h", "cvt_f16_f32"),
    ("ff>h", "cvt_pkrtz_f16_f32"),
    ("ff>u", "cvt_pknorm_u16_f32 cvt_pknorm_i16_f32"),
    ("fu>u", "cvt_pkaccum_u8_f32"),
    ("fuu>u", "cvt_pk_u8_f32"),
];

#[rustfmt::skip]
const DOUBLE: &[(&str, &str)] = &[
    ("d>d", "trunc_f64 ceil_f64 floor_f64 rndne_f64 fract_f64 frexp_mant_f64 rcp_f64 rcp_clamp_f64 rsq_f64 rsq_clamp_f64
        sqrt_f64"),
    ("dd>d", "add_f64 mul_f64 min_f64 max_f64"),
    ("ddd>d", "fma_f64 div_fixup_f64"),
    ("de>d", "ldexp_f64"),
    ("du>d", "trig_preop_f64"),
    ("u>d", "cvt_f64_i32 cvt_f64_u32"),
    ("f>d", "cvt_f64_f32"),
    ("d>f", "cvt_f32_f64"),
    ("d>u", "cvt_i32_f64 cvt_u32_f64 frexp_exp_i32_f64"),
];

/// The absolute and relative error that an opcode is allowed. `docs/testing.md` lists them.
fn tolerance(name: &str, mode: Mode) -> (f64, f64) {
    match name.split('_').next().unwrap() {
        // These pass a source on. The manual does not say whether they flush it.
        "min" | "max" | "min3" | "med3" | "max3" | "cubesc" | "cubetc" if name.contains("_f") => {
            let may_flush = name.ends_with("32") && mode != Mode::DENORMALS;
            (if may_flush { f32::MIN_POSITIVE.next_down().into() } else { 0.0 }, 0.0)
        }
        // A device may flush what rounds up to the smallest normal number. A modifier can double that twice.
        "ldexp" if name.ends_with("32") && mode != Mode::DENORMALS => (4.0 * f64::from(f32::MIN_POSITIVE), 0.0),
        _ if name == "rcp_iflag_f32" => (0.0, ULP),
        "rcp" | "rsq" | "sqrt" if name.ends_with("64") => (0.0, 4.0 * f64::EPSILON),
        "rcp" | "rsq" | "sqrt" => (0.0, 3.0 * ULP),
        "exp" => (0.0, 16.0 * ULP),
        "log" => (4.0 * ULP, 3.0 * ULP),
        "sin" | "cos" => (16.0 * ULP, 0.0),
        _ => (0.0, 0.0),
    }
}

/// One instruction. With `modifiers`, its float sources and result get a random choice of them.
fn probe(name: &str, signature: &str, mode: Mode, mut modifiers: Option<&mut Random>) -> Probe {
    let (sources, result) = signature.split_once('>').unwrap();
    let (mut abs, rel) = tolerance(name, mode);
    let mut text = String::new();
    for (position, letter) in sources.chars().enumerate() {
        let source = format!("${letter}{position}");
        let random = modifiers.as_mut().filter(|_| "fd".contains(letter) || name == "cvt_f32_f16");
        text += &random.map_or(", @", |random| random.pick(&[", -@", ", |@|", ", -|@|"])).replace('@', &source);
    }
    if let Some(random) = modifiers.filter(|_| "fd".contains(result)) {
        text += random.pick(&[" clamp", " mul:2", " mul:4", " div:2", " clamp mul:4", " clamp div:2"]);
        abs *= 4.0;
    }
    let checks = match result {
        "f" => vec![Check::Float { abs, rel }],
        "d" => vec![Check::Double { rel }],
        "h" => vec![Check::Halves],
        "l" => vec![Check::Bits; 2],
        _ => vec![Check::Bits],
    };
    let accumulator = match name {
        "mac_f32" | "mac_legacy_f32" => "v_mov_b32 v40, $f2; ",
        "cvt_pkaccum_u8_f32" => "v_mov_b32 v40, $u2; ",
        _ => "",
    };
    let destination = registers('v', 40, checks.iter().map(|check| check.dwords()).sum());
    Probe::new(format!("{accumulator}v_{name} {destination}{text}"), &checks)
}

fn probes(table: &[(&str, &str)], mode: Mode, mut modifiers: Option<&mut Random>) -> Vec<Probe> {
    let opcodes = table.iter().flat_map(|&(signature, names)| names.split_whitespace().map(move |it| (it, signature)));
    opcodes.map(|(name, signature)| probe(name, signature, mode, modifiers.as_deref_mut())).collect()
}

/// Code that sets a mask from the low bit of the third word.
fn mask_from_operand(mask: &str) -> String {
    format!("v_and_b32 v39, 1, $u2; v_cmp_ne_u32 {mask}, 0, v39")
}

pub fn integers() -> Vec<Case> {
    let mut probes = probes(INTEGER, Mode::USUAL, None);
    for (input, output) in [("vcc", "vcc"), ("s[20:21]", "s[22:23]")] {
        let (before, after) = (mask_from_operand(input), format!("v_cndmask_b32 v41, 0, 1, {output}"));
        let carries = ["addc", "subb", "subbrev"].map(|name| format!("{name}_u32 v40, {output}, $u0, $u1, {input}"));
        let plain = ["add", "sub", "subrev"].map(|name| format!("{name}_i32 v40, {output}, $u0, $u1"));
        let probe = |instruction| Probe::new(format!("{before}; v_{instruction}; {after}"), &[Check::Bits; 2]);
        probes.extend(carries.into_iter().chain(plain).map(probe));
        probes.push(Probe::new(format!("{before}; v_cndmask_b32 v40, $u0, $u1, {input}"), &[Check::Bits]));
    }
    for name in ["mad_u64_u32", "mad_i64_i32"] {
        let text = format!("v_{name} v[40:41], s[20:21], $u0, $u1, $l2; v_cndmask_b32 v42, 0, 1, s[20:21]");
        probes.push(Probe::new(text, &[Check::Bits; 3]));
    }
    let accumulators = "v_lshl_b64 v[30:31], $l2, 0; v_lshr_b64 v[32:33], $l1, 1";
    probes.push(Probe::new(format!("{accumulators}; v_mqsad_u32_u8 v[40:43], $l0, $u1, v[30:33]"), &[Check::Bits; 4]));
    let selection = format!("{}; v_cndmask_b32 v40, -$u0, -|$u1|, vcc", mask_from_operand("vcc"));
    probes.push(Probe::new(selection, &[Check::Bits]));
    both_forms(&Case::new("integer"), File::Vector, &probes, 30)
}

/// Division as compilers write it, which must round correctly.
fn division(letter: char) -> Probe {
    let (kind, check) = if letter == 'f' { ("f32", Check::FLOAT) } else { ("f64", Check::DOUBLE) };
    let [out, d, n, r, e, q] = [40, 20, 22, 24, 26, 28].map(|first| registers('v', first, check.dwords()));
    let (top, bottom) = (format!("${letter}0"), format!("${letter}1"));
    let refine = format!("v_fma_{kind} {e}, -{d}, {r}, 1.0; v_fma_{kind} {r}, {e}, {r}, {r}");
    let remainder = format!("v_fma_{kind} {e}, -{d}, {q}, {n}");
    let text = format!(
        "v_div_scale_{kind} {d}, s[20:21], {bottom}, {bottom}, {top}; v_div_scale_{kind} {n}, vcc, {top}, {bottom}, {top}; \
         v_rcp_{kind} {r}, {d}; {refine}; {refine}; v_mul_{kind} {q}, {n}, {r}; {remainder}; \
         v_fma_{kind} {q}, {e}, {r}, {q}; {remainder}; v_div_fmas_{kind} {q}, {e}, {r}, {q}; \
         v_div_fixup_{kind} {out}, {q}, {bottom}, {top}"
    );
    Probe::new(text, &[check])
}

fn single_probes(mode: Mode) -> Vec<Probe> {
    let mut probes = probes(SINGLE, mode, None);
    probes.push(Probe::new("v_madmk_f32 v40, $f0, 0x40490fdb, $f1", &[Check::FLOAT]));
    probes.push(Probe::new("v_madak_f32 v40, $f0, $f1, 0xc0490fdb", &[Check::FLOAT]));
    probes
}

pub fn floats() -> Vec<Case> {
    let mut cases = both_forms(&Case::new("float"), File::Vector, &single_probes(Mode::USUAL), 32);
    let mut zeros = Case::new("zeros").sized(4, 1);
    zeros.code("v_lshlrev_b32 v10, 31, v0; v_lshlrev_b32 v11, 30, v0; v_and_b32 v11, 0x80000000, v11");
    zeros.code("v_min_f32 v40, v10, v11; v_max_f32 v41, v10, v11; v_max_f32 v42, 0, v10");
    zeros.expect("the least", 40, |thread| u32::from(thread != 0) << 31);
    zeros.expect("the greatest", 41, |thread| u32::from(thread == 3) << 31);
    zeros.expect("the greatest with +0", 42, |_| 0);
    cases.push(zeros);
    let probes = [single_probes(Mode::DENORMALS), vec![division('f')]].concat();
    cases.extend(loaded_form(&Case::new("float-denormals").mode(Mode::DENORMALS), &probes, 33));
    cases
}

pub fn doubles() -> Vec<Case> {
    let mut probes = probes(DOUBLE, Mode::USUAL, None);
    let mut cases = loaded_form(&Case::new("double-flushed").mode(Mode::FLUSH), &probes, 32);
    probes.push(division('d'));
    cases.extend(both_forms(&Case::new("double"), File::Vector, &probes, 32));
    cases
}

/// The opcodes that round to a double or from one, in each directed mode.
pub fn modes() -> Vec<Case> {
    let rounding = [
        ("dd>d", "add_f64 mul_f64"),
        ("ddd>d", "fma_f64"),
        ("de>d", "ldexp_f64"),
        ("d>d", "fract_f64"),
        ("d>f", "cvt_f32_f64"),
    ];
    let case = |(direction, mode): (u32, Mode)| {
        let directed = mode.rounding_singles(direction).rounding_doubles(direction);
        loaded_form(
            &Case::new(&format!("rounding-doubles-{direction}")).mode(directed),
            &probes(&rounding, mode, None),
            32,
        )
    };
    [(1, Mode::USUAL), (2, Mode::DENORMALS), (3, Mode::FLUSH)].map(case).concat()
}

/// The opcodes that round singles, in each directed mode; and changes of mode within a shader.
pub fn modes_of_singles() -> Vec<Case> {
    let rounding = [
        ("ff>f", "add_f32 subrev_f32 mul_f32 mul_legacy_f32"),
        ("fff>f", "mad_f32 fma_f32"),
        ("u>f", "cvt_f32_i32 cvt_f32_u32"),
    ];
    let mut cases = Vec::new();
    for (direction, mode) in [(1, Mode::USUAL), (2, Mode::DENORMALS), (3, Mode::USUAL)] {
        let case = Case::new(&format!("rounding-{direction}")).mode(mode.rounding_singles(direction));
        cases.extend(loaded_form(&case, &probes(&rounding, mode, None), 32));
    }
    let changes = [
        "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 3",
        "s_mov_b32 s20, 3; s_setreg_b32 hwreg(HW_REG_MODE, 0, 2), s20",
        "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 6), 0x10",
        "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 2",
        "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0",
        // The workgroup's number sets the rounding, and then picks the path that keeps denormals.
        "s_setreg_b32 hwreg(HW_REG_MODE, 0, 2), s12",
        "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 0; s_bitcmp1_b32 s12, 0; s_cbranch_scc0 1f
         s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 3; 1:",
    ];
    let observe = "v_mul_f32 v40, $f0, $f1; v_add_f32 v41, $f0, $f1; s_getreg_b32 s20, hwreg(HW_REG_MODE, 0, 10)";
    let probe = |change| {
        Probe::new(format!("{change}; {observe}; v_mov_b32 v42, s20"), &[Check::FLOAT, Check::FLOAT, Check::Bits])
    };
    cases.extend(loaded_form(&Case::new("mode-changes"), &changes.map(probe), 32));
    let in_a_loop = "s_mov_b32 s20, 0; 1: v_mov_b32 v40, v41; v_mul_f32 v41, $f0, $f1; s_add_u32 s20, s20, 1
                     s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 3; s_cmp_lt_u32 s20, 2; s_cbranch_scc1 1b";
    cases.extend(loaded_form(&Case::new("mode-in-a-loop"), &[Probe::new(in_a_loop, &[Check::FLOAT; 2])], 1));
    cases
}

/// `omod` works only where denormals are flushed and IEEE mode is off; `clamp` keeps a NaN unless `DX10_CLAMP` is on.
pub fn modifiers() -> Vec<Case> {
    let mut random = Random(4);
    let all = [SINGLE, DOUBLE].map(|table| probes(table, Mode::FLUSH, Some(&mut random))).concat();
    let mut cases = loaded_form(&Case::new("modifiers").mode(Mode::FLUSH), &all, 32);
    let few = [
        Probe::new("v_add_f32 v40, $f0, $f1 mul:4", &[Check::FLOAT]),
        Probe::new("v_mul_f32 v40, $f0, -$f1 clamp div:2", &[Check::FLOAT]),
        Probe::new("v_add_f64 v[40:41], |$d0|, $d1 clamp mul:2", &[Check::DOUBLE]),
        Probe::new("v_cvt_f16_f32 v40, $f0 clamp", &[Check::Halves]),
        probe("min_f32", "ff>f", Mode::USUAL, None),
        probe("max_f64", "dd>d", Mode::USUAL, None),
        probe("med3_f32", "fff>f", Mode::USUAL, None),
    ];
    for (name, mode) in [("denormals", Mode::DENORMALS), ("ieee", Mode::IEEE), ("nan-kept", Mode::NO_DX10_CLAMP)] {
        cases.extend(both_forms(&Case::new(&format!("modifiers-{name}")).mode(mode), File::Vector, &few, 32));
    }
    cases
}

/// Each result has a bit for each comparison, the first one highest. A `cmpx` has a second, for what it left in EXEC.
pub fn comparisons() -> Vec<Case> {
    let mut probes = Vec::new();
    for (kind, letter) in [("f32", 'f'), ("f64", 'd'), ("i32", 'u'), ("u32", 'u'), ("i64", 'l'), ("u64", 'l')] {
        for family in ["v_cmp_", "v_cmpx_", "v_cmps_", "v_cmpsx_"] {
            let mut names: Vec<_> =
                gcn_interpreter::mnemonics().filter(|name| name.starts_with(family) && name.ends_with(kind)).collect();
            names.sort_by_key(|name| name.contains("class"));
            for names in names.chunks(16) {
                let mut text = String::from("v_mov_b32 v40, 0; s_mov_b64 s[22:23], exec");
                for name in names {
                    let second = if name.contains("class") { 'u' } else { letter };
                    // The signalling forms stand for the long encoding, with its modifiers.
                    let (mask, minus) = if family.contains('s') { ("s[20:21]", "-") } else { ("vcc", "") };
                    text += &format!("; {name} {mask}, {minus}${letter}0, ${second}1");
                    if family.contains('x') {
                        text += "; v_xor_b32 v40, 0x80000000, v40; s_mov_b64 exec, s[22:23]; v_alignbit_b32 v40, v40, v40, 31";
                    }
                    text += &format!("; v_addc_u32 v40, vcc, v40, v40, {mask}");
                }
                probes.push(Probe::new(text, &[Check::Bits]));
            }
        }
    }
    both_forms(&Case::new("compare"), File::Vector, &probes, 10)
}

/// Inline constants and literals at each width, SGPRs, and the registers with names.
pub fn operands() -> Vec<Case> {
    let mut case = Case::new("operands").sized(64, 2);
    case.code("s_add_u32 s20, s12, 77; s_mov_b32 m0, 0x1234; v_mov_b32 v20, 0; v_mov_b32 v21, 0");
    let mut observe = |code: String, checks: &[Check]| {
        case.code(&code);
        for (index, &check) in checks.iter().enumerate() {
            case.output(&code, 40 + index as u32, check);
        }
    };
    for constant in ["64", "-16", "0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0"] {
        observe(format!("v_mov_b32 v40, {constant}"), &[Check::Bits]);
        observe(format!("v_lshl_b64 v[40:41], {constant}, v0"), &[Check::Bits; 2]);
        observe(format!("v_add_f64 v[40:41], {constant}, v[20:21]"), &[Check::DOUBLE]);
    }
    observe("v_fract_f64 v[40:41], 0x40091eb8".into(), &[Check::DOUBLE]);
    for scalar in ["s_mov_b64 s[22:23], -5", "s_mov_b64 s[22:23], 0x87654321", "s_not_b64 s[22:23], 2.0"] {
        observe(format!("{scalar}; v_mov_b32 v40, s22; v_mov_b32 v41, s23"), &[Check::Bits; 2]);
    }
    for source in ["s20", "m0", "vcc_lo", "vcc_hi", "exec_hi", "vccz", "execz", "scc"] {
        let state = "s_mul_i32 s21, s12, 40; v_cmp_gt_u32 vcc, s21, v0; s_cmp_eq_u32 s12, 0";
        observe(format!("{state}; v_mov_b32 v40, {source}"), &[Check::Bits]);
    }
    vec![case]
}

/// The instructions that look at other lanes, or at which lane they are in, under masks from empty to full.
pub fn lanes() -> Vec<Case> {
    let mut case = Case::new("lanes").sized(128, 4);
    let mut random = Random(5);
    case.input("v10", |_| random.word());
    case.input("v11", |thread| u32::from(random.below(64) < [0, 1, 3, 20, 32, 50, 63, 64][thread as usize / 64]));
    case.code("v_readlane_b32 s20, v10, 17");
    let swizzles = ["0x801b", "0x80f5", "0x041f", "0x401f", "0x7c1f", "0x00b8", "0x2c93"];
    let swizzles = swizzles.map(|pattern| format!("ds_swizzle_b32 v40, v10 offset:{pattern}; s_waitcnt 0"));
    let others = [
        "v_readfirstlane_b32 s21, v10; s_mov_b64 exec, -1; v_mov_b32 v40, s21",
        "v_readlane_b32 s21, v10, 63; v_mov_b32 v40, s21",
        "v_readlane_b32 s21, v10, s20; v_mov_b32 v40, s21",
        "v_writelane_b32 v40, s20, 35",
        "s_mov_b32 m0, s20; v_writelane_b32 v40, 9, m0",
        "v_mbcnt_lo_u32_b32 v40, v10, v1",
        "v_mbcnt_hi_u32_b32 v40, v10, v1",
        "v_mbcnt_lo_u32_b32 v40, exec_lo, 0; v_mbcnt_hi_u32_b32 v40, exec_hi, v40",
        "v_add_i32 v40, vcc, v10, v10; s_mov_b64 exec, -1; v_mov_b32 v40, vcc_hi",
    ];
    for code in swizzles.iter().map(String::as_str).chain(others) {
        case.code(&format!("v_mov_b32 v40, v1; v_cmpx_ne_u32 vcc, 0, v11; {code}; s_mov_b64 exec, -1"));
        case.output(code, 40, Check::Bits);
    }
    vec![case]
}
