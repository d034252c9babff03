//! Checks the table, the decoder and the disassembler against LLVM's assembler.

use std::process::Command;

use super::samples::Sampler;
use super::table::OPCODES;
use super::*;

/// The manual lists these, but LLVM 19 does not assemble them.
const UNKNOWN_TO_LLVM: &[Opcode] = &[
    Opcode::SGetregRegrdB32,
    Opcode::SMovRegrdB32,
    Opcode::SMovFedB32,
    Opcode::VMovFedB32,
    Opcode::DsCondxchg32RtnB128,
];

/// The text that LLVM prints for each line, and its words.
fn assemble(lines: &[String]) -> Vec<(String, Vec<u32>)> {
    let source = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&source, lines.join("\n")).unwrap();
    let output = Command::new("llvm-mc-19")
        .args(["-triple=amdgcn", "-mcpu=gfx700", "-show-encoding"])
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
    use Opcode::*;
    let mut sampler = Sampler::new(1);
    let mut instructions = Vec::new();
    for info in OPCODES.iter().filter(|info| !UNKNOWN_TO_LLVM.contains(&info.opcode)) {
        let llvm_has_long =
            info.vop3_number().is_some() && !matches!(info.opcode, VReadlaneB32 | VWritelaneB32 | VReadfirstlaneB32);
        for round in 0..16 {
            let words = sampler.words(info, llvm_has_long && round % 2 == 1);
            let instruction = decode(&words).unwrap();
            assert_eq!(instruction.opcode, info.opcode);
            instructions.push(instruction);
        }
    }
    let lines: Vec<_> = instructions.iter().map(Instruction::to_string).collect();
    let mut faults = Vec::new();
    for ((instruction, ours), (theirs, words)) in instructions.iter().zip(&lines).zip(assemble(&lines)) {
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
    for (text, words) in assemble(&lines) {
        assert_eq!(decode(&words).unwrap().to_string(), text);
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
    ] {
        assert_eq!(decode(code).unwrap_err().to_string(), message);
    }
    let refusal = decode(&[0xbf92_0002]).unwrap().check_supported().unwrap_err().to_string();
    assert!(refusal.starts_with("s_trap [0xbf920002] (it belongs to the trap handler"), "{refusal}");
}

#[test]
fn any_words_decode_and_print_or_give_an_error() {
    let mut sampler = Sampler::new(2);
    let decoded = (0..100_000).filter_map(|_| decode(&[sampler.bits(32), sampler.bits(32)]).ok());
    let printed =
        decoded.inspect(|instruction| assert!(instruction.to_string().starts_with(instruction.opcode.name())));
    assert!(printed.count() > 10_000);
}
