//! Checks the table, the decoder and the disassembler against LLVM's assembler.

use std::process::Command;

use super::samples::Sampler;
use super::table::OPCODES;
use super::*;

/// The chips have these, but LLVM 19 does not assemble them.
const UNKNOWN_TO_LLVM: &[Opcode] = &[
    Opcode::SGetregRegrdB32,
    Opcode::SMovRegrdB32,
    Opcode::SMovFedB32,
    Opcode::VMovFedB32,
    Opcode::DsCondxchg32RtnB128,
    Opcode::VMadF16,
];

/// The text that LLVM prints for each line, and its words. RDNA stands in for the PS4 Pro, which LLVM does not know.
fn assemble(chip: Chip, lines: &[String]) -> Vec<(String, Vec<u32>)> {
    if chip == Chip::Gfx7 {
        return run_assembler("gfx700", lines);
    }
    let lines: Vec<_> = lines.iter().map(|line| line.replace("v_mad_mix", "v_fma_mix")).collect();
    let for_the_pro = |(text, mut words): (String, Vec<u32>)| {
        if words[0] >> 26 == 0x35 {
            words[0] = in_the_layout_of_the_pro(words[0], text.contains("_co_"));
        }
        (text.replace("v_fma_mix", "v_mad_mix"), words)
    };
    run_assembler("gfx1010", &lines).into_iter().map(for_the_pro).collect()
}

/// Moves the opcode of RDNA's VOP3, and `clamp` and `op_sel` unless a carry has their bits.
fn in_the_layout_of_the_pro(word: u32, has_carry: bool) -> u32 {
    let number = word >> 16 & 0x3ff;
    let low = if has_carry { word & 0xffff } else { word & 0x7ff | (word >> 15 & 1) << 11 | (word >> 11 & 15) << 12 };
    0x34 << 26 | (number & 0x1ff) << 17 | (number >> 9) << 16 | low
}

fn run_assembler(processor: &str, lines: &[String]) -> Vec<(String, Vec<u32>)> {
    let source = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&source, lines.join("\n")).unwrap();
    let output = Command::new("llvm-mc-19")
        .args(["-triple=amdgcn", "-mattr=+wavefrontsize64", "-show-encoding", "-mcpu", processor])
        .arg(source.path())
        .output()
        .expect("llvm-mc-19 is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let parse = |(text, encoding): (&str, &str)| {
        let bytes = encoding.trim_end_matches(']').split(',').map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap());
        (text.trim().to_owned(), bytes.collect::<Vec<_>>().chunks(4).map(bytemuck::pod_read_unaligned).collect())
    };
    let listing = String::from_utf8(output.stdout).unwrap();
    let assembled: Vec<_> = listing.lines().filter_map(|line| line.split_once("; encoding: [")).map(parse).collect();
    assert_eq!(assembled.len(), lines.len());
    assembled
}

#[test]
fn every_opcode_round_trips_through_llvm() {
    [Chip::Gfx7, Chip::Pro].into_iter().for_each(round_trip);
}

fn round_trip(chip: Chip) {
    use Opcode::*;
    let mut sampler = Sampler::new(1);
    let mut instructions = Vec::new();
    for info in OPCODES.iter().filter(|info| info.chip == chip && !UNKNOWN_TO_LLVM.contains(&info.opcode)) {
        let llvm_has_long =
            info.vop3_number().is_some() && !matches!(info.opcode, VReadlaneB32 | VWritelaneB32 | VReadfirstlaneB32);
        for round in 0..16 {
            let words = sampler.words(info, llvm_has_long && round % 2 == 1);
            let instruction = decode(&words).unwrap();
            assert_eq!(instruction.opcode, info.opcode);
            // RDNA has no `flat_scratch` operand, and its `cmpx` has no destination.
            if chip == Chip::Gfx7 || !["flat_scratch", "cmpx"].iter().any(|it| instruction.to_string().contains(it)) {
                instructions.push(instruction);
            }
        }
    }
    let lines: Vec<_> = instructions.iter().map(Instruction::to_string).collect();
    let mut faults = Vec::new();
    for ((instruction, ours), (theirs, words)) in instructions.iter().zip(&lines).zip(assemble(chip, &lines)) {
        // LLVM reads these as we write them, but prints immediates by name and leaves out `_e64`.
        let symbolic = matches!(
            instruction.opcode,
            VNop | VClrexcp | DsSwizzleB32 | SGetregB32 | SSetregB32 | SSetregImm32B32 | SCbranchIFork
        ) || instruction.opcode.info().encoding == Encoding::Sopp && instruction.opcode != SWaitcnt;
        if words != instruction.words() || !symbolic && *ours != theirs {
            faults.push(format!("{:08x?} {ours}\n{words:08x?} {theirs}", instruction.words()));
        }
    }
    assert!(faults.is_empty(), "ours, then LLVM's:\n{}", faults.join("\n"));
}

#[test]
fn rare_operands_print_as_llvm_prints_them() {
    let lines = [
        "v_mov_b32_e32 v1, src_lds_direct",
        "v_add_f64 v[0:1], -1, 4.0",
        "v_rcp_f64_e32 v[254:255], 0xc0091eb8",
        "v_cmp_eq_i64_e32 vcc, 0xffffffff80000000, v[0:1]",
        "v_cndmask_b32_e64 v0, -v1, |v2|, s[4:5]",
        "s_mov_b64 s[0:1], 0x80000000",
        "s_cbranch_execz 65533",
        "buffer_load_dword v1, s[4:7], s2 offen lds",
        "buffer_load_dwordx2 v[1:3], off, s[4:7], 0 tfe",
        "exp mrt0 v1, v1, v2, v2 done compr vm",
    ]
    .map(String::from);
    for (text, words) in assemble(Chip::Gfx7, &lines) {
        assert_eq!(decode(&words).unwrap().to_string(), text);
    }
}

#[test]
fn the_modifiers_of_the_pro_print_as_llvm_prints_them() {
    let lines = [
        "v_mul_f32 v1, 0.15915494, v2",
        "v_add_f16 v1, 0.15915494, v2",
        "v_add_f16 v1, -4.0, v2",
        "v_mad_u16 v1, v2, s3, 7 op_sel:[1,0,0,1] clamp",
        "v_add_nc_i16 v1, v2, v3 op_sel:[0,1,1]",
        "v_sub_co_u32 v1, s[2:3], v2, v3 clamp",
        "v_pk_fma_f16 v1, v2, s3, v4 op_sel:[1,0,0] op_sel_hi:[0,1,0] neg_lo:[0,1,1] neg_hi:[1,0,0] clamp",
        "v_mad_mixhi_f16 v1, -v2, |v3|, -|v4| op_sel:[0,1,0] op_sel_hi:[0,1,1]",
        "v_add_f32_sdwa v1, -v2, |s3| clamp mul:2 dst_sel:WORD_1 dst_unused:UNUSED_SEXT src0_sel:BYTE_3 src1_sel:WORD_0",
        "v_mov_b32_sdwa v1, sext(s2) dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_2",
        "v_cmp_lt_i32_sdwa s[4:5], v2, sext(v3) src0_sel:DWORD src1_sel:BYTE_0",
        "v_add_f32_dpp v1, -v2, |v3| quad_perm:[3,0,2,1] row_mask:0xa bank_mask:0x3 bound_ctrl:1",
        "v_mov_b32_dpp v1, v2 row_ror:5 row_mask:0xf bank_mask:0xf fi:1",
        "v_mov_b32_dpp v1, v2 row_xmask:9 row_mask:0xf bank_mask:0xf",
    ];
    let of_gfx9 = ["wave_shl:1", "wave_rol:1", "wave_shr:1", "wave_ror:1", "row_bcast:15", "row_bcast:31"];
    let of_gfx9 = run_assembler("gfx900", &of_gfx9.map(|pattern| format!("v_mov_b32_dpp v1, v2 {pattern}")));
    for (text, words) in assemble(Chip::Pro, &lines.map(String::from)).into_iter().chain(of_gfx9) {
        assert_eq!(decode(&words).unwrap().to_string(), text);
    }
}

/// Flipping a bit of an instruction that uses all its fields must give another instruction, or an error.
#[test]
fn no_bit_of_any_encoding_is_ignored() {
    let of_gfx7 = [
        "s_add_u32 s1, s2, s3",
        "s_addk_i32 s1, 5",
        "s_not_b32 s1, s2",
        "s_cmp_eq_u32 s1, s2",
        "s_branch 5",
        "s_load_dword s1, s[2:3], 4",
        "v_add_f32 v1, v2, v3",
        "v_not_b32 v1, v2",
        "v_cmp_eq_f32 vcc, v2, v3",
        "v_mad_f32 v1, v2, v3, v4",
        "v_div_scale_f32 v1, vcc, v2, v3, v4",
        "v_interp_p1_f32 v1, v2, attr3.y",
        "ds_cmpst_rtn_b32 v1, v2, v3, v4",
        "buffer_load_dword v1, v2, s[4:7], s1 offen",
        "buffer_store_dword v1, v2, s[4:7], s1 offen",
        "tbuffer_load_format_x v1, v2, s[4:7], s1 offen",
        "flat_atomic_add v1, v[2:3], v4 glc",
        "image_sample v1, v2, s[4:11], s[12:15] dmask:1",
        "exp mrt0 v1, v2, v3, v4",
    ];
    let of_the_pro =
        ["v_pk_fma_f16 v1, v2, v3, v4", "v_add_f32_sdwa v1, v2, v3", "v_add_f32_dpp v1, v2, v3 row_mirror"];
    let gfx7 = assemble(Chip::Gfx7, &of_gfx7.map(String::from));
    for (text, words) in gfx7.into_iter().chain(assemble(Chip::Pro, &of_the_pro.map(String::from))) {
        let meaning = |words: &[u32]| decode(words).ok().map(|decoded| (decoded.opcode, decoded.operands));
        for bit in 0..32 * words.len() {
            let mut changed = words.clone();
            changed[bit / 32] ^= 1 << (bit % 32);
            assert_ne!(meaning(&changed), meaning(&words), "bit {bit} of {text}");
        }
    }
}

#[test]
fn faults_name_the_instruction_and_its_words() {
    for (code, message) in [
        (&[0xffff_ffff][..], "the unknown instruction [0xffffffff] is not supported"),
        (&[0xd3fe_0000, 7], "the unknown instruction [0xd3fe0000 0x00000007] is not supported"),
        (&[0xbe80_03ff], "s_mov_b32 [0xbe8003ff] is cut short by the end of the code"),
        (&[0xbe81_0402], "s_mov_b64 [0xbe810402] has a misaligned range of SGPRs"),
        (&[0xbef0_0300], "s_mov_b32 [0xbef00300] uses a register of the trap handler"),
        (&[0x7ffe_2100], "v_cvt_f64_f32 [0x7ffe2100] uses a VGPR past v255"),
        (&[0xd206_0000, 0xff], "v_add_f32 [0xd2060000 0x000000ff] asks for a literal, which its encoding cannot have"),
        (&[0xd201_0000, 0], "the unknown instruction [0xd2010000 0x00000000] is not supported"),
        (&[0xd206_1000, 0], "v_add_f32 [0xd2061000 0x00000000] has op_sel on an operand that is not 16 bits wide"),
        (&[0x7e00_20f9, 0], "v_cvt_f64_f32 [0x7e0020f9 0x00000000] has SDWA or DPP, which its opcode cannot have"),
        (&[0x7e00_02fa, 0x1_0000], "v_mov_b32 [0x7e0002fa 0x00010000] has a reserved DPP pattern"),
        (
            &[0xdc30_0004, 0],
            "flat_load_dword [0xdc300004 0x00000000] sets a bit that neither gfx7 nor the PS4 Pro gives a meaning",
        ),
    ] {
        assert_eq!(decode(code).unwrap_err().to_string(), message);
    }
    let refusal = decode(&[0xbe80_2200]).unwrap().check_supported().unwrap_err().to_string();
    assert!(refusal.starts_with("s_rfe_b64 [0xbe802200] (it belongs to the trap handler"), "{refusal}");
}

#[test]
fn any_words_decode_and_print_or_give_an_error() {
    let mut sampler = Sampler::new(2);
    let decoded = (0..100_000).filter_map(|_| decode(&[sampler.bits(32), sampler.bits(32)]).ok());
    let printed =
        decoded.inspect(|instruction| assert!(instruction.to_string().starts_with(instruction.opcode.name())));
    assert!(printed.count() > 10_000);
}
