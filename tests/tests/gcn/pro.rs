//! What the PS4 Pro adds: 16-bit and packed arithmetic, `op_sel`, SDWA and DPP.
//!
//! No assembler knows the chip. A line that starts with `rdna` or `vega` is assembled for that later chip, whose
//! words are the Pro's but for the layout of VOP3.

use vkguest_tests::run_tool;

use crate::case::{Case, Check, Mode};
use crate::probe::{File, Probe, both_forms, loaded_form};
use crate::values::Random;

/// Replaces each line for a later chip by the Pro's words.
pub fn with_pro_words(source: &str) -> String {
    let mut lines: Vec<String> = source.lines().map(|line| line.trim().into()).collect();
    for (prefix, processor) in [("rdna ", "gfx1010"), ("vega ", "gfx900")] {
        let mut chosen: Vec<_> = lines.iter_mut().filter(|line| line.starts_with(prefix)).collect();
        if chosen.is_empty() {
            continue;
        }
        // RDNA has fused multiply-adds in place of these.
        let for_rdna = |line: &str| line.replace("v_mad_mix", "v_fma_mix").replace("v_mad_f16", "v_fma_f16");
        let text: String = chosen.iter().map(|line| for_rdna(&line[prefix.len()..]) + "\n").collect();
        let arguments = ["-triple=amdgcn", "-mattr=+wavefrontsize64", "-show-encoding", "-mcpu", processor];
        let listing = String::from_utf8(run_tool("llvm-mc-19", &arguments, text.as_bytes())).unwrap();
        let encodings = listing.lines().filter_map(|line| line.split_once("encoding: [")?.1.strip_suffix(']'));
        for (line, encoding) in chosen.iter_mut().zip(encodings) {
            let bytes: Vec<_> = encoding.split(',').map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap()).collect();
            let mut words: Vec<u32> = bytes.chunks(4).map(bytemuck::pod_read_unaligned).collect();
            words[0] = in_the_layout_of_the_pro(words[0], line);
            **line = format!(".long {} // {line}", words.iter().map(u32::to_string).collect::<Vec<_>>().join(", "));
        }
    }
    lines.join("\n") + "\n"
}

/// Moves the opcode of RDNA's VOP3, and `clamp` and `op_sel` unless a carry has their bits.
fn in_the_layout_of_the_pro(word: u32, line: &str) -> u32 {
    if word >> 26 != 0x35 {
        return word;
    }
    let number = if line.contains("v_mad_f16") { 833 } else { word >> 16 & 0x3ff };
    let moved = word & 0x7ff | (word >> 15 & 1) << 11 | (word >> 11 & 15) << 12;
    0x34 << 26
        | (number & 0x1ff) << 17
        | (number >> 9) << 16
        | if line.contains("_co_") { word & 0xffff } else { moved }
}

/// An instruction that writes v40, which holds two other halves before.
fn probe(instruction: &str, check: Check) -> Probe {
    Probe::new(format!("v_mov_b32 v40, 0x12345678; rdna v_{instruction}"), &[check])
}

fn each(names: &str, operands: &str, check: Check) -> Vec<Probe> {
    names.split_whitespace().map(|name| probe(&format!("{name} v40, {operands}"), check)).collect()
}

pub fn integers() -> Vec<Case> {
    let sums = "add_nc_u16 sub_nc_u16 add_nc_i16 sub_nc_i16 add_nc_i32 sub_nc_i32";
    let multiply_adds = "mad_u16 mad_i16 mad_u32_u16 mad_i32_i16";
    let packed_sums = "pk_add_u16 pk_sub_u16 pk_add_i16 pk_sub_i16";
    let mut probes = [
        ("add3_u32 xad_u32 lshl_add_u32 add_lshl_u32 lshl_or_b32 and_or_b32 or3_b32 perm_b32", "$u0, $u1, $u2"),
        (sums, "$u0, $u1"),
        (sums, "$u0, $u1 clamp"),
        ("mul_lo_u16 lshlrev_b16 lshrrev_b16 ashrrev_i16 min_u16 min_i16 max_u16 max_i16", "$u0, $u1"),
        ("min3_u16 med3_u16 max3_u16 min3_i16 med3_i16 max3_i16", "$u0, $u1, $u2 op_sel:[0,1,0,1]"),
        (multiply_adds, "$u0, -3, $u2 op_sel:[1,0,0,0]"),
        (multiply_adds, "$u0, $u1, $u2 clamp"),
        ("sat_pk_u8_i16", "$u0"),
        (packed_sums, "$u0, $u1 op_sel:[1,0] op_sel_hi:[0,1]"),
        (packed_sums, "$u0, $u1 clamp"),
        ("pk_mul_lo_u16 pk_lshlrev_b16 pk_lshrrev_b16 pk_ashrrev_i16", "$u0, $u1"),
        ("pk_min_u16 pk_min_i16 pk_max_u16 pk_max_i16", "$u0, $u1"),
        ("pk_mad_u16 pk_mad_i16", "$u0, $u1, $u2 op_sel_hi:[1,1,0] clamp"),
    ]
    .map(|(names, operands)| each(names, operands, Check::Bits))
    .concat();
    probes.push(Probe::new("v_and_b32 v39, 0x0f0f0f0f, $u2; rdna v_perm_b32 v40, $u0, $u1, v39", &[Check::Bits]));
    for (name, clamp) in [("add", ""), ("add", "clamp"), ("sub", ""), ("subrev", "clamp")] {
        let text = format!("rdna v_{name}_co_u32 v40, s[20:21], $u0, $u1 {clamp}; v_cndmask_b32 v41, 0, 1, s[20:21]");
        probes.push(Probe::new(text, &[Check::Bits; 2]));
    }
    loaded_form(&Case::new("pro-integer"), &probes, 40)
}

/// The opcodes that round a half.
fn rounding_probes() -> Vec<Probe> {
    [
        ("add_f16 sub_f16 subrev_f16 mul_f16 pk_add_f16 pk_mul_f16", "$h0, $h1"),
        ("fma_f16 mad_f16 pk_fma_f16", "$h0, $h1, $h2"),
        ("ldexp_f16", "$h0, $e1"),
        ("fract_f16", "$h0"),
        ("cvt_f16_u16 cvt_f16_i16", "$u0"),
        ("mad_mixlo_f16", "$h0, -$f1, |$h2| op_sel:[1,0,0] op_sel_hi:[1,0,1]"),
    ]
    .map(|(names, operands)| each(names, operands, Check::Halves))
    .concat()
}

pub fn halves() -> Vec<Case> {
    let mut exact = [
        ("floor_f16 ceil_f16 trunc_f16 rndne_f16 frexp_mant_f16", "$h0", Check::Halves),
        ("min_f16 max_f16 pk_min_f16 pk_max_f16 pack_b32_f16", "$h0, $h1", Check::Halves),
        ("min3_f16 med3_f16 max3_f16 div_fixup_f16", "$h0, -$h1, |$h2| op_sel:[0,0,1,1]", Check::Halves),
        ("frexp_exp_i16_f16 cvt_u16_f16 cvt_i16_f16 cvt_norm_u16_f16 cvt_norm_i16_f16", "$h0", Check::Bits),
        ("cvt_pknorm_u16_f16 cvt_pknorm_i16_f16", "$h0, $h1", Check::Bits),
        ("pk_fma_f16", "$h0, 2.0, $h2 op_sel_hi:[1,0,1] neg_lo:[1,0,0] neg_hi:[0,1,1] clamp", Check::Halves),
        ("mad_mix_f32", "$f0, $h1, 0.5 op_sel:[0,1,0] op_sel_hi:[0,1,1]", Check::FLOAT),
        ("mad_mixhi_f16", "$f0, $f1, $h2 op_sel_hi:[0,0,1] clamp", Check::Halves),
        ("add_f16", "-$h0, |$h1| div:2", Check::Halves),
        ("mul_f16", "$h0, $h1 clamp mul:4", Check::Halves),
        ("mul_f16", "0.15915494, $h1", Check::Halves),
        ("mul_f16", "0x4248, $h1", Check::Halves),
        ("mul_f32", "0.15915494, $f1", Check::FLOAT),
    ]
    .map(|(names, operands, check)| each(names, operands, check))
    .concat();
    exact.extend(rounding_probes());
    let approximate = ["rcp", "rsq", "sqrt", "exp", "log", "sin", "cos"].map(|name| {
        let one_step = Check::Float { abs: 2e-6, rel: 1.0 / 1024.0 };
        Probe::new(format!("rdna v_{name}_f16 v40, $h0; v_cvt_f32_f16 v40, v40"), &[one_step])
    });

    let mut cases = loaded_form(&Case::new("pro-half"), &[&exact[..], &approximate].concat(), 32);
    cases.extend(loaded_form(&Case::new("pro-half-flushed").mode(Mode::FLUSH), &exact, 32));
    let extremes = each("min_f16 max_f16", "$h0, $h1", Check::Halves);
    cases.extend(both_forms(&Case::new("pro-half-ieee").mode(Mode::IEEE), File::Vector, &extremes, 32));
    for direction in 1..4 {
        let case = Case::new(&format!("pro-half-rounding-{direction}")).mode(Mode::USUAL.rounding_doubles(direction));
        cases.extend(loaded_form(&case, &rounding_probes(), 32));
    }
    cases
}

/// Each result has a bit for each comparison. RDNA's `cmpx` writes only EXEC, so that is what is looked at.
pub fn comparisons() -> Vec<Case> {
    let names: Vec<_> = gcn_interpreter::pro_mnemonics().filter(|name| name.starts_with("v_cmp")).collect();
    let probe = |names: &[&str]| {
        let compare = |name: &&str| {
            let second = if name.ends_with("f16") && !name.contains("class") { 'h' } else { 'u' };
            let (mask, result) = if name.contains("cmpx") { ("", "exec") } else { ("vcc,", "vcc") };
            format!(
                "; rdna {name} {mask} $h0, ${second}1; s_mov_b64 s[20:21], {result}; s_mov_b64 exec, -1
                 v_addc_u32 v40, vcc, v40, v40, s[20:21]"
            )
        };
        Probe::new(format!("v_mov_b32 v40, 0{}", names.iter().map(compare).collect::<String>()), &[Check::Bits])
    };
    loaded_form(&Case::new("pro-compare"), &names.chunks(16).map(probe).collect::<Vec<_>>(), 4)
}

pub fn sub_dwords() -> Vec<Case> {
    const PARTS: [&str; 7] = ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];
    let mut random = Random(7);
    let mut probes = Vec::new();
    for (result, rest) in PARTS.into_iter().flat_map(|part| ["PAD", "SEXT", "PRESERVE"].map(|rest| (part, rest))) {
        let operands = random.pick(&["$u0, $u1", "sext($u0), $u1", "$u0, sext($u1)", "sext(s12), $u1", "$u0, -7"]);
        let (name, first, second) = (random.pick(&["xor_b32", "max_i32"]), random.pick(&PARTS), random.pick(&PARTS));
        let selects = format!("dst_sel:{result} dst_unused:UNUSED_{rest} src0_sel:{first} src1_sel:{second}");
        probes.push(probe(&format!("{name}_sdwa v40, {operands} {selects}"), Check::Bits));
    }
    let (high, whole) = ("dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE", "dst_sel:DWORD dst_unused:UNUSED_PAD");
    probes.extend([
        probe(&format!("add_f16_sdwa v40, -$h0, |$h1| clamp {high} src0_sel:WORD_1 src1_sel:WORD_0"), Check::Halves),
        probe(&format!("mul_f16_sdwa v40, $h0, $h1 {whole} src0_sel:DWORD src1_sel:WORD_1"), Check::Halves),
        probe(&format!("cvt_f32_f16_sdwa v40, -$h0 {whole} src0_sel:WORD_1"), Check::FLOAT),
        probe(&format!("cvt_f16_f32_sdwa v40, $f0 {high} src0_sel:DWORD"), Check::Halves),
        probe(&format!("cvt_f32_i32_sdwa v40, sext($u0) mul:2 {whole} src0_sel:BYTE_2"), Check::FLOAT),
        // RDNA's number for this is that of `v_add_i32`.
        probe(&format!("add_nc_u32_sdwa v40, $u0, $u1 clamp {whole} src0_sel:DWORD src1_sel:WORD_1"), Check::Bits),
    ]);
    for mask in ["vcc", "s[20:21]"] {
        let compare = format!("rdna v_cmp_lt_i32_sdwa {mask}, sext($u0), $u1 src0_sel:BYTE_0 src1_sel:WORD_1");
        probes.push(Probe::new(format!("{compare}; v_cndmask_b32 v40, 0, 1, {mask}"), &[Check::Bits]));
    }
    loaded_form(&Case::new("pro-sdwa"), &probes, 32)
}

/// Each pattern, under masks from empty to full.
pub fn other_lanes() -> Vec<Case> {
    let mut case = Case::new("pro-dpp").sized(128, 2);
    let mut random = Random(8);
    case.input("v10", |_| random.word());
    case.input("v11", |thread| u32::from(random.below(64) < [0, 20, 50, 64][thread as usize / 64]));
    let of_vega = ["wave_shl:1", "wave_rol:1", "wave_shr:1", "wave_ror:1", "row_bcast:15", "row_bcast:31"];
    let of_vega = of_vega.map(|pattern| format!("vega v_mov_b32_dpp v40, v10 {pattern}"));
    let of_rdna = [
        "quad_perm:[3,0,0,2]",
        "quad_perm:[1,0,3,2] bound_ctrl:1",
        "row_shl:3",
        "row_shr:5 bound_ctrl:1",
        "row_shr:1 row_mask:0xa bank_mask:0x6",
        "row_ror:11 fi:1",
        "row_mirror bank_mask:0x9 bound_ctrl:1",
        "row_half_mirror",
        "row_share:6",
        "row_xmask:13",
    ];
    let of_rdna = of_rdna.map(|pattern| format!("rdna v_xor_b32_dpp v40, v10, v1 {pattern}"));
    let in_place = "v_cvt_f32_u32 v40, v40; rdna v_sub_f32_dpp v40, -v40, |v40| row_shr:2";
    for code in of_vega.iter().chain(&of_rdna).map(String::as_str).chain([in_place]) {
        case.code(&format!("v_mov_b32 v40, v1; v_cmpx_ne_u32 vcc, 0, v11; {code}; s_mov_b64 exec, -1"));
        case.output(code, 40, Check::Bits);
    }

    let mut scan = Case::new("pro-scan");
    scan.code("v_mov_b32 v40, v0");
    for step in
        ["row_shr:1", "row_shr:2", "row_shr:4", "row_shr:8", "row_bcast:15 row_mask:0xa", "row_bcast:31 row_mask:0xc"]
    {
        scan.code(&format!("v_mov_b32 v41, 0; vega v_mov_b32_dpp v41, v40 {step}; v_add_i32 v40, vcc, v40, v41"));
    }
    scan.expect("the sum up to each lane, as LLVM computes it", 40, |lane| lane * (lane + 1) / 2);
    vec![case, scan]
}
