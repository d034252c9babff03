//! Guest memory that no tidy binding covers: wild pointers, V#s made at run time, overlaps and odd addresses.

use crate::buffer::{Format, addressing_modes, descriptor, read_and_write, with_addresses};
use crate::case::{Case, Check, RAW, SUBJECT, words};
use crate::values::Random;

/// Passes s[16:19] through a lane, after which only the running shader knows them.
const HIDE: &str = "v_mov_b32 v20, s16; v_mov_b32 v21, s17; v_mov_b32 v22, s18; v_mov_b32 v23, s19
    v_xor_b32 v20, v0, v20; v_xor_b32 v21, v0, v21; v_xor_b32 v22, v0, v22; v_xor_b32 v23, v0, v23
    v_readfirstlane_b32 s16, v20; v_readfirstlane_b32 s17, v21; v_readfirstlane_b32 s18, v22
    v_readfirstlane_b32 s19, v23";

pub fn wild_pointers() -> Vec<Case> {
    let mut case = Case::new("wild-pointers").sized(16, 1);
    case.subject(Random(11).words(4096));
    // Null, the pages around the subject, beyond 40 bits, and a few that are sound.
    let wild = [0, 4, SUBJECT - 4, SUBJECT + 16384, SUBJECT + (1 << 32), SUBJECT + (1 << 40), 0xff_ffff_fffc, 1 << 47];
    let pointer = |thread: u32| match thread % 2 {
        0 => wild[thread as usize / 2],
        _ => SUBJECT + u64::from(thread + 1) * 1024 - 4,
    };
    case.input("v6", |thread| pointer(thread) as u32);
    case.input("v7", |thread| (pointer(thread) >> 32) as u32);
    case.code("flat_load_dword v40, v[6:7]; flat_store_dword v[6:7], v1; flat_atomic_add v41, v[6:7], v2 glc");
    case.code("s_mov_b64 s[16:17], 0; s_mov_b64 s[18:19], s[10:11]; buffer_load_dword v42, v[6:7], s[16:19], 0 addr64");
    case.code(
        "v_readlane_b32 s20, v6, 6; v_readlane_b32 s21, v7, 6; s_load_dword s22, s[20:21], 0; v_mov_b32 v43, s22",
    );
    for (register, what) in (40..).zip(["a FLAT load", "a FLAT atomic", "an addr64 load", "a scalar load"]) {
        case.output(what, register, Check::Bits);
    }

    // Two regions of one page, which meet, and whose ends are not the page's.
    let mut ends = Case::new("region-ends");
    ends.map(SUBJECT + 40, words(&Random(12).words(20)));
    ends.map(SUBJECT + 120, words(&Random(13).words(9)));
    ends.code(&format!("v_add_i32 v6, vcc, {:#x}, v2; v_mov_b32 v7, {:#x}", SUBJECT as u32, SUBJECT >> 32));
    ends.code("flat_load_dword v40, v[6:7]; flat_store_dword v[6:7], v1");
    ends.output("a dword of the page", 40, Check::Bits);
    vec![case, ends]
}

pub fn run_time_descriptors() -> Vec<Case> {
    let hidden = |(index, (descriptor, operands)): (usize, (String, &str))| {
        let mut case = with_addresses(&format!("run-time-addressing-{index}"));
        case.code(&format!("{descriptor}; {HIDE}"));
        read_and_write(&mut case, operands);
        case
    };
    let mut cases: Vec<_> = addressing_modes().into_iter().enumerate().map(hidden).collect();

    // Each workgroup picks its V# from a table, and each V# has another format.
    for (name, check) in [("integer", Check::Bits), ("float", Check::Float { abs: 0.0, rel: f32::EPSILON.into() })] {
        let formats: Vec<_> =
            Format::all().filter(|it| (it.check() == Check::Bits) == (check == Check::Bits)).collect();
        let mut case = Case::new(&format!("run-time-{name}-formats")).sized(4, formats.len() as u32);
        let mut random = Random(14);
        let data = SUBJECT + 4096;
        let entry = |format: &Format| [data as u32, (data >> 32) as u32 | 16 << 16, 3, format.word([6, 4, 7, 5])];
        case.subject(formats.iter().flat_map(entry).collect());
        case.map(data, words(&random.words(16)));
        case.code("s_lshl_b32 s20, s12, 4; s_load_dwordx4 s[16:19], s[8:9], s20; s_waitcnt 0");
        case.code("buffer_load_format_xyzw v[40:43], v0, s[16:19], 0 idxen");
        for register in 40..44 {
            case.output(&format!("v{register}"), register, check);
        }
        cases.push(case);
    }
    cases
}

/// What one V# or pointer writes, another reads.
pub fn overlaps() -> Vec<Case> {
    let mut case = with_addresses("overlaps");
    case.code(&descriptor(36, 0, 2048, RAW));
    case.code(
        "v_lshlrev_b32 v4, 6, v0; v_add_i32 v6, vcc, s8, v4; v_mov_b32 v7, s9
         buffer_load_dword v40, v4, s[16:19], 0 offen; buffer_store_dword v1, v4, s[8:11], 0 offen offset:36
         buffer_load_dword v41, v4, s[16:19], 0 offen; flat_store_dword v[6:7], v2
         buffer_load_dword v42, v4, s[8:11], 0 offen; buffer_store_short v3, v4, s[8:11], 0 offen offset:2
         flat_load_dword v43, v[6:7]",
    );
    for (register, what) in (40..).zip(["before a store", "after it", "after a FLAT store", "through FLAT"]) {
        case.output(what, register, Check::Bits);
    }
    vec![case]
}

/// A table behind the code, read through FLAT after a FLAT store.
pub fn table_beside_the_code() -> Case {
    let mut case = with_addresses("table-beside-the-code");
    case.code(
        "v_add_i32 v6, vcc, s8, v2; v_mov_b32 v7, s9; flat_store_dword v[6:7], v1
         s_getpc_b64 s[16:17]; s_branch past_table; .long 11, 22, 33, 44; past_table:
         v_and_b32 v6, 12, v2; v_add_i32 v6, vcc, s16, v6; v_add_i32 v6, vcc, 4, v6; v_mov_b32 v7, s17
         flat_load_dword v40, v[6:7]",
    );
    case.output("a word of the table", 40, Check::Bits);
    case
}

/// Bases that no device takes as a binding's offset. Neighbouring lanes write the bytes of one word.
pub fn unaligned_bases() -> Vec<Case> {
    let case = |(skipped, size, load, store): (u32, u32, &str, &str)| {
        let mut case = with_addresses(&format!("base-plus-{skipped}"));
        case.code(&format!("{}; v_mul_u32_u24 v4, {size}, v0", descriptor(skipped, 0, 61 * size, RAW)));
        case.code(&format!("buffer_load_{load} v40, v4, s[16:19], 0 offen; s_waitcnt 0; v_not_b32 v41, v40"));
        case.code(&format!("buffer_store_{store} v41, v4, s[16:19], 0 offen"));
        case.output(load, 40, Check::Bits);
        case
    };
    [(1, 1, "sbyte", "byte"), (255, 1, "ubyte", "byte"), (6, 2, "sshort", "short"), (268, 4, "dword", "dword")]
        .map(case)
        .into()
}
