//! Each scalar ALU opcode, with its result and SCC.

use crate::case::{Case, Check};
use crate::probe::{File, Probe, both_forms};

/// The scalar mnemonics that start with one of `stems` and then `_`.
fn named(stems: &str) -> impl Iterator<Item = &'static str> {
    gcn_interpreter::mnemonics()
        .filter(move |name| stems.split(' ').any(|stem| name.starts_with(&format!("s_{stem}_"))))
}

/// Gives s[20:21] and SCC values of their own first, to show what an instruction leaves alone.
fn probe(instruction: &str, dwords: usize) -> Probe {
    let before = "s_mov_b64 s[20:21], $l2; s_bitcmp1_b32 $u2, 0";
    let after = "s_cselect_b32 s22, 1, 0; v_mov_b32 v40, s22; v_mov_b32 v41, s20; v_mov_b32 v42, s21";
    Probe::new(format!("{before}; {instruction}; {after}"), &[Check::Bits; 3][..1 + dwords])
}

fn probes() -> Vec<Probe> {
    let mut probes = Vec::new();
    let mut add = |stems, operands: [&str; 2]| {
        for name in named(stems) {
            let operands = operands[usize::from(name.ends_with("64"))];
            let dwords = ["s20", "s[20:21]"].iter().position(|it| operands.starts_with(it)).map_or(0, |it| it + 1);
            probes.push(probe(&format!("{name} {operands}"), dwords));
        }
    };
    add("add sub addc subb min max mul absdiff", ["s20, $u0, $u1", ""]);
    add("lshl lshr ashr bfe", ["s20, $u0, $u1", "s[20:21], $l0, $u1"]);
    add("bfm", ["s20, $u0, $u1", "s[20:21], $u0, $u1"]);
    add("mov cmov not wqm brev quadmask sext abs", ["s20, $u0", "s[20:21], $l0"]);
    add("bcnt0 bcnt1 ff0 ff1 flbit", ["s20, $u0", "s20, $l0"]);
    add("bitset0 bitset1", ["s20, $u0", "s[20:21], $u0"]);
    add("cmp bitcmp0 bitcmp1", ["$u0, $u1", "$l0, $u1"]);
    for constant in ["0x7fff", "0x8000"] {
        add("movk cmovk addk mulk", [&format!("s20, {constant}"), ""]);
        add("cmpk", [&format!("$u0, {constant}"), ""]);
    }
    for logic in ["and", "or", "xor", "andn2", "orn2", "nand", "nor", "xnor"] {
        probes.push(probe(&format!("s_{logic}_b32 s20, $u0, $u1"), 1));
        probes.push(probe(&format!("s_{logic}_b64 s[20:21], $l0, $l1"), 2));
    }
    for (name, dwords) in [("s_cselect_b64 s[20:21], $l0, $l1", 2), ("s_cselect_b32 s20, $u0, $u1", 1)] {
        probes.push(probe(name, dwords));
    }
    probes
}

pub fn opcodes() -> Vec<Case> {
    both_forms(&Case::new("scalar"), File::Scalar, &probes(), 30)
}

/// The 64-bit instructions again, on masks that comparisons made, with the result used as a mask too.
pub fn masks() -> Vec<Case> {
    let mut instructions: Vec<String> = Vec::new();
    for logic in ["and", "or", "xor", "andn2", "orn2", "nand", "nor", "xnor"] {
        instructions.push(format!("s_{logic}_b64 s[20:21], s[24:25], s[26:27]"));
        instructions.push(format!(
            "s_mov_b64 exec, s[24:25]; s_{logic}_saveexec_b64 s[20:21], s[26:27]; v_or_b32 v10, 4, v10; s_mov_b64 exec, -1"
        ));
    }
    instructions
        .extend(["mov", "cmov", "not", "wqm", "brev", "quadmask"].map(|it| format!("s_{it}_b64 s[20:21], s[24:25]")));
    instructions.extend(
        [
            "s_cselect_b64 s[20:21], s[24:25], s[26:27]",
            "s_lshr_b64 s[20:21], s[24:25], 33",
            "s_mov_b32 s20, s25; s_and_b32 s21, s24, s27",
            "s_mov_b64 s[20:21], s[24:25]; s_mov_b32 s21, 0x12345678",
            "s_and_b64 s[20:21], s[24:25], 0x7fffff00",
            "s_mov_b64 s[20:21], s[26:27]; s_bitset1_b64 s[20:21], 40",
        ]
        .map(String::from),
    );
    let case = |(index, instructions): (usize, &[String])| {
        let mut case = Case::new(&format!("masks-{index}")).sized(64, 16);
        // Of the waves' masks some are empty, some full, and some have one lane.
        let mut random = crate::values::Random(3);
        let mut lane_bit = |kind, thread: u32| [0, 1, random.below(2), u32::from(thread % 64 == 45)][kind as usize % 4];
        case.input("v11", |thread| lane_bit(thread / 64, thread));
        case.input("v12", |thread| lane_bit(thread / 256, thread));
        case.code("v_cmp_ne_u32 s[24:25], 0, v11; v_cmp_ne_u32 s[26:27], 0, v12");
        for instruction in instructions {
            case.code(&format!("v_lshlrev_b32 v10, 4, v10; s_bitcmp1_b32 s12, 1; {instruction}"));
            case.code("s_cselect_b32 s22, 2, 0; v_cndmask_b32 v13, 0, 1, s[20:21]; v_or_b32 v13, s22, v13");
            case.code("v_or_b32 v10, v13, v10");
        }
        case.output(&format!("a hex digit for each of {instructions:?}"), 10, Check::Bits);
        case
    };
    instructions.chunks(8).enumerate().map(case).collect()
}

/// Branches on each condition, relative moves, calls, constants in the code, and the hints, which do nothing.
pub fn control() -> Vec<Case> {
    let mut branches = Case::new("branches").sized(64, 8);
    branches.code("s_nop 3; s_sleep 1; s_setprio 2; s_icache_inv; s_incperflevel 1; s_decperflevel 1; s_ttracedata");
    branches.code("s_trap 1");
    branches.code("s_dcache_inv; s_dcache_inv_vol; buffer_wbinvl1; buffer_wbinvl1_vol; v_nop; v_clrexcp; ds_nop");
    for (bit, name) in named("cbranch").filter(|name| !name.ends_with("fork") && !name.ends_with("join")).enumerate() {
        branches.code("s_and_b32 s21, s12, 1; s_mul_i32 s21, s21, 50; v_and_b32 v11, 63, v0");
        branches.code("v_cmp_gt_u32 vcc, s21, v11; s_bitcmp1_b32 s12, 1; s_cselect_b64 exec, exec, 0");
        branches.code(&format!("s_bitcmp1_b32 s12, 2; {name} 1f; s_bitset1_b32 s20, {bit}; 1: s_mov_b64 exec, -1"));
    }
    branches.code("s_branch 1f; s_mov_b32 s20, 0; 1: v_mov_b32 v10, s20");
    branches.output("a bit for each branch not taken", 10, Check::Bits);

    let mut relative = Case::new("relative-moves").sized(8, 4);
    for index in 0..8 {
        relative.code(&format!("s_add_u32 s{}, s12, {}", 24 + index, 100 * index));
        relative.code(&format!("v_add_i32 v{}, vcc, {}, v1", 24 + index, 1000 * index));
    }
    relative.code(
        "s_mov_b32 m0, s12; s_movrels_b32 s20, s25; s_movreld_b32 s26, 7; v_movrels_b32 v10, v25
         v_cmpx_gt_u32 vcc, 5, v0; v_movreld_b32 v24, v3; v_movrelsd_b32 v28, v25; s_mov_b64 exec, 0xff
         s_and_b32 m0, s12, 2; s_movrels_b64 s[22:23], s[26:27]; s_movreld_b64 s[24:25], s[30:31]",
    );
    for index in (20..32).filter(|&index| index != 21) {
        relative.code(&format!("v_mov_b32 v11, s{index}"));
        relative.output(&format!("s{index}"), 11, Check::Bits);
    }
    for index in [10].into_iter().chain(24..32) {
        relative.output(&format!("v{index}"), index, Check::Bits);
    }

    let mut calls = Case::new("calls").sized(64, 3);
    calls.code(&format!(
        "v_mov_b32 v10, v1; {outer}; s_swappc_b64 s[22:23], s[20:21]; {inner}; s_swappc_b64 s[24:25], s[20:21]
         {table}; s_lshl_b32 s26, s12, 2; s_load_dword s27, s[20:21], s26; s_load_dword s28, s[20:21], 3
         s_waitcnt 0; v_mov_b32 v11, s27; v_add_i32 v11, vcc, s28, v11; {done}; s_setpc_b64 s[20:21]
         outer: v_mul_lo_u32 v10, v10, 7; s_branch 2f
         inner: v_add_i32 v10, vcc, 5, v10; s_setpc_b64 s[24:25]
         2: s_getpc_b64 s[20:21]; 3: s_sub_u32 s20, s20, 3b - inner; s_subb_u32 s21, s21, 0
         s_swappc_b64 s[24:25], s[20:21]; s_setpc_b64 s[22:23]
         table: .long 11, 22, 33, 4400
         done:",
        outer = address_of("outer"),
        inner = address_of("inner"),
        table = address_of("table"),
        done = address_of("done"),
    ));
    calls.expect("the nested calls", 10, |thread| thread * 7 + 10);
    calls.expect("the table", 11, |thread| 4411 + thread / 64 * 11);
    vec![branches, relative, calls]
}

/// VSKIP, the clock, and the hardware registers that can be read.
pub fn state() -> Vec<Case> {
    let mut skips = Case::new("vskip").sized(64, 4).lds(512);
    skips.code("s_mov_b32 m0, -1; v_lshlrev_b32 v4, 2, v0; ds_write_b32 v4, v1; v_writelane_b32 v12, s12, 3");
    let switches = ["s_setvskip s12, 1", "s_setreg_b32 hwreg(HW_REG_MODE, 28, 1), s12", "s_setvskip 1, 0"];
    for switch in switches {
        // The loop is entered with the bit clear.
        skips.code(&format!(
            "s_mov_b32 s20, 0; s_mov_b64 s[22:23], 5; 1: v_add_i32 v10, vcc, 1, v10; {switch}; s_add_u32 s20, s20, 1
             v_cmp_lt_u32 s[22:23], 40, v0; v_readlane_b32 s24, v10, 9; v_writelane_b32 v12, s20, 3; ds_add_u32 v4, v10
             s_cmp_lt_u32 s20, 3; s_cbranch_scc1 1b; s_getreg_b32 s25, hwreg(HW_REG_MODE); s_setvskip 0, 0
             ds_read_b32 v11, v4; v_readlane_b32 s26, v12, 3"
        ));
        skips.output(switch, 10, Check::Bits);
        skips.output("LDS", 11, Check::Bits);
        for register in [20, 23, 24, 25, 26] {
            skips.code(&format!("v_mov_b32 v40, s{register}"));
            skips.output(&format!("s{register} after {switch}"), 40, Check::Bits);
        }
    }

    // Each wave reads the clock, and after a barrier compares a new reading with that of the other wave.
    let mut clock = Case::new("clock").sized(128, 2).lds(1024);
    clock.code(
        "s_mov_b32 m0, -1; v_readfirstlane_b32 s24, v0; s_memtime s[22:23]
         1: s_memtime s[20:21]; s_sub_u32 s25, s20, s22; s_mul_i32 s26, s24, 100; s_cmp_lt_u32 s25, s26; s_cbranch_scc1 1b
         v_lshlrev_b32 v4, 3, v0; v_mov_b32 v10, s20; v_mov_b32 v11, s21; ds_write_b64 v4, v[10:11]; s_waitcnt 0
         s_barrier; s_memtime s[20:21]; v_xor_b32 v4, 512, v4; ds_read_b64 v[10:11], v4; s_waitcnt 0
         v_cmp_gt_u64 vcc, s[20:21], v[10:11]; v_cndmask_b32 v40, 0, 1, vcc",
    );
    clock.expect("whether it is later", 40, |_| 1);

    let mut registers = Case::new("hardware-registers").sized(128, 2).lds(1536);
    for field in ["STATUS", "STATUS, 9, 2", "HW_ID, 8, 7", "GPR_ALLOC", "LDS_ALLOC", "IB_STS"] {
        registers
            .code(&format!("v_cmp_eq_u32 vcc, 9, v1; s_cmp_eq_u32 s12, 1; s_getreg_b32 s20, hwreg(HW_REG_{field})"));
        registers.code("v_mov_b32 v40, s20");
        registers.output(field, 40, Check::Bits);
    }
    vec![skips, clock, registers]
}

/// So many relative moves that the registers go into arrays, among masks, branches and a loop.
pub fn relative_moves() -> Vec<Case> {
    let mut vector = Case::new("many-vector-moves").sized(64, 3);
    let step = "s_add_u32 s21, s21, 5; s_and_b32 m0, s21, 7; v_movrels_b32 v10, v20; v_add_i32 v10, vcc, v10, v1
                v_cmpx_lt_u32 vcc, s21, v0; v_movreld_b32 v22, v10; v_add_i32 v24, vcc, 1, v24; s_mov_b64 exec, -1
                v_movrelsd_b32 v23, v21;";
    vector.code(&format!("s_mov_b32 s21, s12; v_mov_b32 v20, v3; v_mov_b32 v25, 77; 1: {}", step.repeat(3)));
    vector.code("s_cmp_lt_u32 s21, 40; s_cbranch_scc1 1b");
    for register in 20..32 {
        vector.output(&format!("v{register}"), register, Check::Bits);
    }

    let mut scalar = Case::new("many-scalar-moves").sized(64, 3);
    let step = "s_add_u32 s21, s21, 3; s_and_b32 m0, s21, 6; s_movrels_b32 s20, s31; s_add_u32 s20, s20, s21
                v_cmp_lt_u32 s[34:35], s21, v0; s_movreld_b32 s32, s20; v_cndmask_b32 v11, 0, 1, s[34:35]
                v_add_i32 v10, vcc, v10, v11; s_movrels_b64 s[22:23], s[30:31]; s_movreld_b64 s[36:37], s[22:23];";
    scalar.code(&format!("s_mov_b32 s21, s12; s_mov_b32 s31, 9; 1: {}", step.repeat(3)));
    scalar.code("s_cmp_lt_u32 s21, 20; s_cbranch_scc1 1b");
    scalar.output("the mask's bits", 10, Check::Bits);
    for register in 30..44 {
        scalar.code(&format!("v_mov_b32 v40, s{register}"));
        scalar.output(&format!("s{register}"), 40, Check::Bits);
    }
    vec![vector, scalar]
}

/// Code that puts the address of a later label in s[20:21].
pub fn address_of(label: &str) -> String {
    format!("s_getpc_b64 s[20:21]; 9: s_add_u32 s20, s20, {label} - 9b; s_addc_u32 s21, s21, 0")
}
