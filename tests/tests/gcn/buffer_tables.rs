//! V#s that a shader picks from a small table, all of whose buffers are bound.

use crate::case::{Case, Check, RAW, SUBJECT, words};
use crate::values::Random;

/// Each leaves in s[16:19] the V# of slot 1 + (workgroup & 3), by another way of indexing.
const PICKS: [&str; 3] = [
    "s_add_u32 s20, s20, 16; s_buffer_load_dwordx4 s[16:19], s[8:11], s20",
    "s_add_u32 s20, s20, 16; s_load_dwordx4 s[16:19], s[8:9], s20",
    "s_add_u32 s22, s8, s20; s_addc_u32 s23, s9, 0; s_load_dwordx4 s[16:19], s[22:23], 4",
];

pub fn picked_by_workgroup() -> Vec<Case> {
    let case = |(number, pick): (usize, &&str)| {
        let (mut case, data) = (Case::new(&format!("buffer-table-{number}")).sized(16, 4), SUBJECT + 4096);
        // Each buffer has its own size and alignment, and is too short for the last threads.
        let entry = |slot: u32| [data as u32 + 260 * slot, (data >> 32) as u32, 24 + 8 * slot, RAW];
        case.subject((0..5).flat_map(entry).collect());
        case.map(data, words(&Random(15).words(400)));
        case.code(&format!("s_and_b32 s20, s12, 3; s_lshl_b32 s20, s20, 4; {pick}; s_waitcnt 0"));
        case.code("s_buffer_load_dword s24, s[16:19], 9; s_waitcnt 0; v_mov_b32 v41, s24; v_lshlrev_b32 v4, 2, v0");
        case.code("buffer_load_dword v40, v4, s[16:19], 0 offen; buffer_store_dword v1, v4, s[16:19], 0 offen");
        case.output("a vector load", 40, Check::Bits);
        case.output("a scalar load", 41, Check::Bits);
        case
    };
    PICKS.iter().enumerate().map(case).collect()
}
