//! Each DS opcode, on LDS and on GDS.

use crate::case::{Case, Check, registers};
use crate::probe::{Probe, loaded_form};
use crate::values::Random;

/// Writes a lane's own place at v4, applies an atomic to it, and reads it back.
fn atomic(name: &str, share: &str) -> Probe {
    let (dwords, width) = if name.ends_with("64") { (2, "b64") } else { (1, "b32") };
    let is_float = name.rsplit('_').next().unwrap().starts_with('f');
    let letter = [['u', 'l'], ['F', 'D']][usize::from(is_float)][dwords as usize - 1];
    let [after, before] = [40, 40 + dwords].map(|first| registers('v', first, dwords));
    let has_two = ["mskor", "cmpst", "wrap"].iter().any(|stem| name.contains(stem));
    let data = if has_two { format!("${letter}1, ${letter}2") } else { format!("${letter}1") };
    let (instruction, results) = if name.contains("src2") {
        (format!("ds_write_{width} v4, {data} offset:8{share}; {name} v4 offset:2"), dwords)
    } else if name.contains("rtn") {
        (format!("{name} {before}, v4, {data}"), 2 * dwords)
    } else {
        (format!("{name} v4, {data}"), dwords)
    };
    let text =
        format!("ds_write_{width} v4, ${letter}0{share}; {instruction}{share}; ds_read_{width} {after}, v4{share}");
    Probe::new(text, &vec![Check::Bits; results as usize])
}

fn atomic_names() -> impl Iterator<Item = &'static str> {
    let others = ["read", "write_b", "write2", "wrxchg2", "gws", "nop", "swizzle", "append", "consume", "ordered"];
    let is_atomic = move |name: &str| !others.iter().any(|stem| name.starts_with(stem));
    gcn_interpreter::mnemonics().filter(move |name| name.strip_prefix("ds_").is_some_and(is_atomic))
}

/// Workgroups are small, for only the count of instructions costs time.
fn with_lds(name: &str, bytes_a_lane: u32) -> Case {
    let mut case = Case::new(name).sized(4, 1).lds(1024);
    case.code(&format!("s_mov_b32 m0, -1; v_mul_u32_u24 v4, {bytes_a_lane}, v0"));
    case
}

pub fn atomics() -> Vec<Case> {
    let local: Vec<_> = atomic_names().map(|name| atomic(name, "")).collect();
    let mut cases = loaded_form(&with_lds("lds-atomics", 16), &local, 12);
    let mut with_gds = Case::new("gds-atomics").sized(4, 1);
    with_gds.code("s_mov_b32 m0, 0x1008000; v_lshlrev_b32 v4, 4, v1");
    let global: Vec<_> = atomic_names().step_by(7).map(|name| atomic(name, " gds")).collect();
    cases.extend(loaded_form(&with_gds, &global, 12));
    cases
}

pub fn reads_and_writes() -> Vec<Case> {
    let fill = "v_lshl_b64 v[20:21], $l0, 0; v_lshl_b64 v[22:23], $l1, 0; ds_write_b128 v4, v[20:23]";
    let accesses = [
        ("ds_read_u8 v40, v4 offset:3; ds_read_i8 v41, v4 offset:7", 2),
        ("ds_read_u16 v40, v4 offset:2; ds_read_i16 v41, v4 offset:6", 2),
        ("ds_write_b8 v4, $u2 offset:1; ds_write_b16 v4, $u2 offset:6; ds_read_b64 v[40:41], v4", 2),
        ("ds_write_b96 v4, v[21:23]; ds_read_b128 v[40:43], v4", 4),
        ("ds_read_b96 v[40:42], v4", 3),
        ("ds_write2_b32 v4, $u2, v0 offset0:3 offset1:1; ds_read2_b32 v[40:41], v4 offset0:1 offset1:3", 2),
        ("ds_write2_b64 v4, $l2, $l0 offset0:3; ds_read2_b64 v[40:43], v4 offset1:3", 4),
        ("ds_write2st64_b32 v4, $u2, v0 offset0:2 offset1:1; ds_read2_b32 v[40:41], v4 offset0:64 offset1:128", 2),
        ("ds_write_b32 v4, $u2 offset:768; ds_read2st64_b32 v[40:41], v4 offset0:3", 2),
        ("ds_write2st64_b64 v4, $l2, $l1 offset0:1; ds_read2_b64 v[40:43], v4 offset1:64", 4),
        ("ds_write_b64 v4, $l2 offset:512; ds_read2st64_b64 v[40:43], v4 offset1:1", 4),
        (
            "ds_wrxchg2_rtn_b32 v[40:41], v4, $u2, v0 offset0:1 offset1:2; ds_read2_b32 v[42:43], v4 offset0:2 offset1:1",
            4,
        ),
        ("ds_wrxchg2_rtn_b64 v[40:43], v4, $l2, $l0 offset0:1; ds_read_b128 v[44:47], v4", 8),
        (
            "ds_write_b32 v4, v1 offset:256; ds_wrxchg2st64_rtn_b32 v[40:41], v4, $u2, v0 offset0:1; ds_read2st64_b32 v[42:43], v4 offset1:1",
            4,
        ),
        (
            "ds_write_b64 v4, $l1 offset:512; ds_wrxchg2st64_rtn_b64 v[40:43], v4, $l2, $l0 offset0:1; ds_read2st64_b64 v[44:47], v4 offset1:1",
            8,
        ),
        // An offset may bring a negative address back into range.
        ("v_add_i32 v5, vcc, -16, v4; ds_read_b32 v40, v5 offset:20", 1),
        // The distance of a second operand in the share is signed, and may come from the address.
        ("v_add_i32 v5, vcc, 12, v4; ds_add_src2_u32 v5 offset:0x7ffe; ds_read_b32 v40, v5", 1),
        ("v_add_i32 v5, vcc, 0x60000, v4; ds_xor_src2_b32 v5 offset:0x8000; ds_read_b32 v40, v4", 1),
        // M0 is a bound too.
        ("s_mov_b32 m0, 64; ds_read_b32 v40, v4; ds_write_b32 v4, $u2; s_mov_b32 m0, -1; ds_read_b32 v41, v4", 2),
    ];
    let probes = accesses.map(|(text, results)| Probe::new(format!("{fill}; {text}"), &vec![Check::Bits; results]));
    loaded_form(&with_lds("lds", 32), &probes, 7)
}

/// Many lanes of several waves on a few words, by operations whose order does not matter; and the counters.
pub fn contention() -> Vec<Case> {
    let mut random = Random(6);
    let mut atomics = Case::new("lds-contention").sized(128, 2).lds(512);
    atomics.input("v10", |_| random.word());
    atomics.code("s_mov_b32 m0, -1; v_lshlrev_b32 v4, 2, v0; ds_write_b32 v4, v1; s_waitcnt 0; s_barrier");
    atomics.code(
        "v_and_b32 v5, 24, v10; v_mov_b32 v11, v10; v_mov_b32 v12, 300; ds_add_u32 v5, v10; ds_max_i32 v5, v10 offset:32
         ds_inc_u32 v5, v12 offset:64; ds_add_u64 v5, v[10:11] offset:96; ds_min_u64 v5, v[10:11] offset:128
         v_and_b32 v5, 7, v0; ds_write_b8 v0, v5 offset:384; s_waitcnt 0; s_barrier; ds_read_b32 v13, v4",
    );
    atomics.output("LDS", 13, Check::Bits);

    let mut counters = Case::new("counters").sized(64, 1).lds(512);
    counters.input("v10", |_| random.word());
    for (m0, share) in [(0x40_0100, " gds"), (0x100, "")] {
        counters.code(&format!(
            "s_mov_b32 m0, -1; v_lshlrev_b32 v4, 3, v0; ds_write_b64 v4, v[4:5] offset:0; s_mov_b32 m0, {m0}
             ds_append v11 offset:4{share}; v_cmpx_lt_i32 vcc, 0, v10; ds_consume v12 offset:4{share}
             s_mov_b64 exec, 0; ds_append v12 offset:4{share}; s_mov_b64 exec, -1; ds_append v13 offset:4{share}"
        ));
        for register in 11..14 {
            counters.output(&format!("v{register}{share}"), register, Check::Bits);
        }
    }
    counters.code("s_mov_b32 m0, 0x100; v_lshlrev_b32 v4, 2, v0; ds_read_b32 v11, v4 gds");
    counters.output("GDS", 11, Check::Bits);
    vec![atomics, counters]
}

/// Lavapipe has 32 KiB of shared memory. There are more workgroups than the workspace has slots.
pub fn beyond_the_device() -> Vec<Case> {
    let mut case = Case::new("large-lds").sized(96, 150).lds(48 << 10);
    case.code(
        "s_mov_b32 m0, -1; v_lshlrev_b32 v4, 9, v0; ds_write2_b32 v4, v1, v2 offset1:127
         v_xor_b32 v5, 512, v4; ds_read_b32 v10, v5; s_waitcnt 0; s_barrier
         v_sub_i32 v5, vcc, 0xbe00, v4; ds_add_rtn_u32 v11, v5, v1 offset:508; ds_write_b8 v5, v0 offset:509
         ds_read_b32 v12, v5 offset:508; ds_write_b32 v4, v1 offset:0xc000; ds_read_b32 v13, v4 offset:0xc000",
    );
    for (register, label) in (10..).zip(["the next lane's", "another wave's", "after updates", "out of range"]) {
        case.output(label, register, Check::Bits);
    }
    vec![case]
}

pub fn ordered_counts() -> Vec<Case> {
    const RELEASE: u32 = 0x100;
    const DONE: u32 = 0x200;
    const EXCHANGE: u32 = 0x1000;
    let count = |result: u32, offset: u32| format!("ds_ordered_count v{result}, v10 offset:{offset} gds; s_waitcnt 0");
    let start = |name: &str, threads: u32| {
        let (mut case, mut random) = (Case::new(name).sized(threads, 12), Random(9));
        case.input("v10", |_| random.below(100));
        case.code("s_mov_b32 m0, 0x400000");
        case
    };

    // Some waves have no active lane, and some end without counting.
    let mut one_section = start("ordered-count", 160);
    one_section.code("s_cmp_eq_u32 s12, 5; s_cbranch_scc1 1f; s_mov_b64 s[20:21], exec; v_cmpx_gt_u32 vcc, 2, v10");
    one_section.code(&format!(
        "v_add_i32 v10, vcc, v1, v10; {}; {}",
        count(11, 4),
        count(12, 8 | EXCHANGE | RELEASE | DONE)
    ));
    one_section.code("s_mov_b64 exec, s[20:21]; 1:");

    let mut two_sections = start("ordered-sections", 128).lds(64 << 10);
    two_sections.code(&format!("{}; s_barrier; {}", count(11, RELEASE), count(12, 4 | RELEASE | DONE)));
    two_sections.code("s_mov_b32 m0, -1; v_lshlrev_b32 v4, 9, v0; ds_write_b32 v4, v12; ds_read_b32 v12, v4");

    let mut cases = vec![one_section, two_sections];
    for case in &mut cases {
        case.output("the first count", 11, Check::Bits);
        case.output("the second count", 12, Check::Bits);
    }
    cases
}
