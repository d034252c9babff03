//! Seeded random programs with divergent control flow.
//!
//! Most of a program is what a compiler writes, where no lane depends on another. Into that goes one [`Twist`], a few
//! times. With more than one, a lowering that overlooked the first would be rescued by the second.
//!
//! The data are v10 to v13, s24 to s27, and the masks s[28:29] and s[30:31]. Each level of nesting has its own
//! registers from s40 and v30. s[14:15] holds the lanes that exist, and v4 a lane's own offset in LDS and in its
//! workgroup's part of the subject. That part starts s38 bytes into the subject, and s39 bytes into s[32:35], which is
//! another V# for the same memory. s[36:37] points to a table of V#s.

use fastrand::Rng;
use vkguest_tests::{Runner, fixture};

use crate::case::{Case, Check, RAW, SUBJECT, words};
use crate::scalar::address_of;

const DEEPEST: u32 = 3;

/// How far behind the subject the table of V#s lies.
const TABLE: u32 = 0x1_0000;

/// Something that makes one lane's result depend on the others, or that structured code cannot say.
///
/// In the text `%v` and `%w` are data VGPRs, `%s` is a data SGPR and `%m` a data mask, the same throughout; `%k`, `%j`
/// and `%n` are two masks and a counter of this level; `%test` sets VCC; `%block` is more statements; `%meet` exchanges
/// words with another wave, between two barriers.
struct Twist {
    name: &'static str,
    text: &'static str,
}

#[rustfmt::skip]
const TWISTS: &[Twist] = &[
    Twist { name: "plain", text: "%block" },
    Twist { name: "scalar-leaks-from-if", text: "%test; s_and_saveexec_b64 %k, vcc; s_cbranch_execz %a
        s_add_u32 %s, %s, 77; %block; %a: s_mov_b64 exec, %k; v_xor_b32 %v, %s, %v" },
    Twist { name: "scalar-runs-without-lanes", text: "%test; s_and_saveexec_b64 %k, vcc; s_add_u32 %s, %s, 77; %block
        s_mov_b64 exec, %k; v_xor_b32 %v, %s, %v" },
    Twist { name: "trip-count-leaks", text: "s_mov_b64 %k, exec; s_mov_b32 %n, 0; v_and_b32 %count, 7, %v
        %a: s_add_u32 %n, %n, 1; %block; v_cmpx_lt_u32 vcc, %n, %count; s_cbranch_execnz %a
        s_mov_b64 exec, %k; v_add_i32 %w, vcc, %n, %w" },
    Twist { name: "counter-under-a-skip", text: "s_mov_b64 %k, 0; s_mov_b32 %n, 0; v_and_b32 %count, 3, %v
        %a: v_cmp_lt_u32 vcc, %n, %count; s_and_saveexec_b64 %j, vcc; s_cbranch_execz %b; v_add_i32 %w, vcc, %n, %w
        %block; s_add_u32 %n, %n, 1; %b: s_xor_b64 %j, %j, exec; s_or_b64 %k, %k, %j; s_cbranch_execnz %a
        s_mov_b64 exec, %k" },
    Twist { name: "counter-leaks-from-a-skip", text: "s_mov_b64 %k, 0; s_mov_b32 %n, 0; v_and_b32 %count, 3, %v
        %a: v_cmp_lt_u32 vcc, %n, %count; s_and_saveexec_b64 %j, vcc; s_cbranch_execz %b; %block; s_add_u32 %n, %n, 1
        %b: s_xor_b64 %j, %j, exec; s_or_b64 %k, %k, %j; s_cbranch_execnz %a; s_mov_b64 exec, %k
        v_add_i32 %w, vcc, %n, %w" },
    Twist { name: "mask-leaks-from-loop", text: "s_mov_b64 %k, exec; v_and_b32 %count, 3, %v
        %a: v_cmp_gt_i32 %j, %w, %count; v_add_i32 %count, vcc, -1, %count; s_and_b64 exec, exec, vcc
        s_cbranch_execnz %a; s_mov_b64 exec, %k; v_cndmask_b32 %w, %w, %v, %j" },
    Twist { name: "mask-leaks-from-if", text: "%test; s_and_saveexec_b64 %k, vcc; s_cbranch_execz %a
        v_cmp_gt_i32 %m, %v, %w; %a: s_mov_b64 exec, %k; v_cndmask_b32 %w, %w, %v, %m" },
    Twist { name: "branch-on-vcc", text: "%test; s_cbranch_vccz %a; v_not_b32 %v, %v; %block; %a:" },
    Twist { name: "loop-on-vcc", text: "v_and_b32 %count, 7, %v; %a: v_add_i32 %w, vcc, %w, %count
        v_add_i32 %count, vcc, -1, %count; v_cmp_lt_i32 vcc, 0, %count; s_cbranch_vccnz %a" },
    Twist { name: "scc-of-a-mask", text: "%test; s_and_b64 %k, vcc, exec; s_cselect_b32 %n, 5, 9
        v_add_i32 %v, vcc, %n, %v" },
    Twist { name: "skip-hides-wider-exec", text: "%test; s_and_saveexec_b64 %k, vcc; s_cbranch_execz %a
        s_mov_b64 exec, s[14:15]; v_add_i32 %v, vcc, 3, %v; %a: s_mov_b64 exec, %k" },
    Twist { name: "skip-passes-the-else", text: "%test; s_and_saveexec_b64 %k, vcc; s_cbranch_execz %a; %block
        s_andn2_b64 exec, %k, exec; v_not_b32 %v, %v; %a: s_mov_b64 exec, %k" },
    Twist { name: "first-lane", text: "v_readfirstlane_b32 %s, %v; v_add_i32 %w, vcc, %s, %w" },
    Twist { name: "chosen-lane", text: "v_readlane_b32 %n, %v, %s; v_writelane_b32 %w, %n, 33" },
    Twist { name: "counted-lanes", text: "%test; v_mbcnt_lo_u32_b32 %v, vcc_lo, %v; v_mbcnt_hi_u32_b32 %v, vcc_hi, %v
        s_bcnt1_i32_b64 %s, exec" },
    Twist { name: "number-as-mask", text: "s_mov_b32 vcc_lo, %s; s_not_b32 vcc_hi, %s; s_and_saveexec_b64 %k, vcc
        %block; s_mov_b64 exec, %k" },
    Twist { name: "whole-quads", text: "s_mov_b64 %k, exec; s_wqm_b64 exec, exec; s_and_b64 exec, exec, s[14:15]; %block
        s_mov_b64 exec, %k" },
    Twist { name: "swizzle", text: "ds_swizzle_b32 %v, %w offset:0x4c1f; ds_swizzle_b32 %w, %v offset:0x8093" },
    Twist { name: "waterfall", text: "s_mov_b64 %k, exec; v_and_b32 %count, 3, %v; %a: v_readfirstlane_b32 %n, %count
        v_cmp_eq_u32 vcc, %n, %count; s_and_saveexec_b64 %j, vcc; v_add_i32 %w, vcc, %n, %w; %block
        s_xor_b64 exec, exec, %j; s_cbranch_execnz %a; s_mov_b64 exec, %k" },
    Twist { name: "waves-part", text: "v_readfirstlane_b32 %n, %v; s_bitcmp1_b32 %n, 4; s_cbranch_scc1 %a; %block
        s_branch %b; %a: %block; %b:" },
    Twist { name: "lds-within-a-wave", text: "ds_write_b32 v4, %v; v_xor_b32 v5, 0xb4, v4; ds_read_b32 v5, v5
        s_waitcnt 0; v_add_i32 %w, vcc, v5, %w" },
    Twist { name: "memory-within-a-wave", text: "buffer_store_dword %v, v4, s[8:11], s38 offen glc
        v_xor_b32 v5, 0xb4, v4; s_waitcnt 0; buffer_load_dword v5, v5, s[8:11], s38 offen glc; s_waitcnt 0
        v_add_i32 %w, vcc, v5, %w" },
    Twist { name: "own-word-in-place", text: "buffer_load_dword v5, v4, s[8:11], s38 offen; s_waitcnt 0
        v_add_i32 %w, vcc, v5, %w; buffer_store_dword %w, v4, s[8:11], s38 offen" },
    Twist { name: "moved-in-place", text: "v_xor_b32 v5, 0xb4, v4; buffer_load_dword v5, v5, s[8:11], s38 offen
        s_waitcnt 0; v_add_i32 v5, vcc, v5, %v; buffer_store_dword v5, v4, s[8:11], s38 offen" },
    Twist { name: "stored-twice", text: "buffer_store_dword %v, v4, s[8:11], s38 offen; %block; v_xor_b32 v5, 0xb4, v4
        buffer_store_dword %w, v5, s[8:11], s38 offen" },
    Twist { name: "atomics-in-turn", text: "buffer_atomic_add %v, v4, s[8:11], s38 offen; v_xor_b32 v6, 0xb4, v4
        v_mov_b32 v5, %w; buffer_atomic_add v5, v6, s[8:11], s38 offen glc; s_waitcnt 0; v_xor_b32 %w, v5, %w" },
    Twist { name: "two-descriptors", text: "v_xor_b32 v5, 0xb4, v4; buffer_load_dword v5, v5, s[32:35], s39 offen
        s_waitcnt 0; v_add_i32 %w, vcc, v5, %w; buffer_store_dword %w, v4, s[8:11], s38 offen" },
    Twist { name: "pointer-and-descriptor", text: "v_xor_b32 v6, 0xb4, v4; v_add_i32 v6, vcc, s38, v6
        v_add_i32 v6, vcc, s8, v6; v_mov_b32 v7, s9; flat_store_dword v[6:7], %v; s_waitcnt 0
        buffer_load_dword v5, v4, s[8:11], s38 offen; s_waitcnt 0; v_add_i32 %w, vcc, v5, %w" },
    Twist { name: "sparse-table", text: "s_and_b32 %n, %s, 0x70; s_load_dwordx4 s[16:19], s[36:37], %n; s_waitcnt 0
        buffer_load_dword v5, v4, s[16:19], 0 offen; s_waitcnt 0; v_add_i32 %w, vcc, v5, %w" },
    Twist { name: "waterfall-over-a-sparse-table", text: "s_mov_b64 %k, exec; v_and_b32 %count, 0x70, %v
        %a: v_readfirstlane_b32 %n, %count; s_mov_b64 %j, exec; v_cmpx_eq_i32 vcc, %n, %count; s_cbranch_execz %b
        s_load_dwordx4 s[16:19], s[36:37], %n; s_waitcnt 0; buffer_load_dword %count, v4, s[16:19], 0 offen
        %b: s_andn2_b64 %j, %j, exec; s_cbranch_scc0 %c; s_mov_b64 exec, %j; s_branch %a
        %c: s_mov_b64 exec, %k; s_waitcnt 0; v_add_i32 %w, vcc, %count, %w" },
    Twist { name: "waterfall-with-two-keys", text: "s_mov_b64 %k, exec; v_and_b32 v6, 3, %v; v_and_b32 v7, 1, %w
        %a: v_readfirstlane_b32 s16, v6; v_readfirstlane_b32 s17, v7; v_cmp_eq_u64 vcc, s[16:17], v[6:7]
        s_and_saveexec_b64 %j, vcc; s_mul_i32 %n, s16, 7; s_xor_b32 %n, %n, s17; v_add_i32 %w, vcc, %n, %w
        s_xor_b64 exec, exec, %j; s_cbranch_execnz %a; s_mov_b64 exec, %k" },
    Twist { name: "waterfall-branches-on-its-key", text: "s_mov_b64 %k, exec; v_and_b32 v6, 3, %v
        %a: v_readfirstlane_b32 s16, v6; v_cmp_eq_u32 vcc, s16, v6; s_and_saveexec_b64 %j, vcc; s_mov_b32 %n, 5
        s_cmp_lt_u32 s16, 2; s_cbranch_scc1 %b; s_mul_i32 %n, s16, 7; buffer_load_dword v5, v4, s[8:11], s38 offen
        s_waitcnt 0; v_xor_b32 %w, v5, %w; %b: v_add_i32 %w, vcc, %n, %w; s_xor_b64 exec, exec, %j
        s_cbranch_execnz %a; s_mov_b64 exec, %k" },
    Twist { name: "waterfall-searches-by-its-key", text: "s_mov_b64 %k, exec; v_and_b32 v6, 7, %v
        %a: v_readfirstlane_b32 s16, v6; v_cmp_eq_u32 vcc, s16, v6; s_and_saveexec_b64 %j, vcc; s_mov_b32 %n, 0
        %b: s_add_u32 %n, %n, 3; s_cmp_lt_u32 %n, s16; s_cbranch_scc1 %b; v_add_i32 %w, vcc, %n, %w
        s_xor_b64 exec, exec, %j; s_cbranch_execnz %a; s_mov_b64 exec, %k" },
    Twist { name: "mask-passed-on-as-a-number", text: "%test; s_mov_b32 %n, vcc_lo; s_bitcmp1_b32 %s, 5
        s_cbranch_scc1 %a; s_mov_b32 %n, 9; %block; %a: v_mov_b32 v5, %n; %test; v_cndmask_b32 %w, %w, v5, vcc" },
    Twist { name: "waterfall-compares-one-key", text: "s_mov_b64 %k, exec; v_and_b32 v6, 3, %v
        %a: v_readfirstlane_b32 s16, v6; v_readfirstlane_b32 s17, %v; v_cmp_eq_u32 vcc, s16, v6
        s_and_saveexec_b64 %j, vcc; v_add_i32 %w, vcc, s17, %w; s_xor_b64 exec, exec, %j; s_cbranch_execnz %a
        s_mov_b64 exec, %k" },
    Twist { name: "waterfall-counts-its-turns", text: "s_mov_b64 %k, exec; v_and_b32 v6, 3, %v; s_mov_b32 %n, 0
        %a: v_readfirstlane_b32 s16, v6; v_cmp_eq_u32 vcc, s16, v6; s_and_saveexec_b64 %j, vcc; s_add_u32 %n, %n, 1
        v_add_i32 %w, vcc, %n, %w; s_xor_b64 exec, exec, %j; s_cbranch_execnz %a; s_mov_b64 exec, %k" },
    Twist { name: "waterfall-leaks-its-key", text: "s_mov_b64 %k, exec; v_and_b32 v6, 3, %v
        %a: v_readfirstlane_b32 %n, v6; v_cmp_eq_u32 vcc, %n, v6; s_and_saveexec_b64 %j, vcc
        s_xor_b64 exec, exec, %j; s_cbranch_execnz %a; s_mov_b64 exec, %k; v_add_i32 %w, vcc, %n, %w" },
    Twist { name: "counter-of-lanes-that-stay", text: "s_mov_b64 %k, 0; s_mov_b32 %n, 0; v_and_b32 %count, 3, %v
        %a: v_add_i32 %w, vcc, %n, %w; %block; v_cmp_lt_u32 vcc, %n, %count; s_mov_b64 s[16:17], -1
        s_and_saveexec_b64 %j, vcc; s_cbranch_execz %b; s_add_u32 %n, %n, 1; s_xor_b64 s[16:17], exec, -1
        %b: s_or_b64 exec, exec, %j; v_not_b32 %v, %v; s_and_b64 %j, exec, s[16:17]; s_or_b64 %k, %k, %j
        s_andn2_b64 exec, exec, %k; s_cbranch_execnz %a; s_or_b64 exec, exec, %k" },
    Twist { name: "counter-read-on-the-way-out", text: "s_mov_b64 %k, 0; s_mov_b32 %n, 0; v_and_b32 %count, 3, %v
        %a: %block; v_cmp_lt_u32 vcc, %n, %count; s_mov_b64 s[16:17], -1
        s_and_saveexec_b64 %j, vcc; s_cbranch_execz %b; s_add_u32 %n, %n, 1; s_xor_b64 s[16:17], exec, -1
        %b: s_or_b64 exec, exec, %j; v_add_i32 %w, vcc, %n, %w; s_and_b64 %j, exec, s[16:17]; s_or_b64 %k, %k, %j
        s_andn2_b64 exec, exec, %k; s_cbranch_execnz %a; s_or_b64 exec, exec, %k" },
    Twist { name: "barrier", text: "s_mov_b32 %n, 2; %a: %block; %meet; s_sub_u32 %n, %n, 1; s_cmp_lg_u32 %n, 0
        s_cbranch_scc1 %a" },
    Twist { name: "barriers-at-two-sites", text: "v_readfirstlane_b32 %n, v0; s_bitcmp1_b32 %n, 6; s_cbranch_scc1 %a
        %meet; %block; s_branch %b; %a: %block; %meet; %b:" },
    Twist { name: "waves-wait-unequally-often", text: "v_readfirstlane_b32 %n, v0; s_lshr_b32 %n, %n, 6; %a: %meet
        s_sub_u32 %n, %n, 1; s_cbranch_scc0 %a" },
    Twist { name: "a-wave-ends-while-others-wait", text: "%meet; v_cmp_gt_u32 vcc, 64, v0; s_cbranch_vccz %a
        s_cmp_eq_u32 s12, 1; s_cbranch_scc0 %a; s_endpgm; %a: %meet" },
    Twist { name: "irreducible", text: "s_mov_b32 %n, 3; s_bitcmp1_b32 s12, 0; s_cbranch_scc1 %b; %a: %block
        s_sub_u32 %n, %n, 1; s_cbranch_scc1 %c; %b: %block; s_sub_u32 %n, %n, 1; s_cbranch_scc0 %a; %c:" },
    Twist { name: "irreducible-on-exec", text: "s_mov_b64 %k, exec; v_and_b32 %count, 3, %w; %test; s_cbranch_vccz %b
        %a: %block; v_add_i32 %count, vcc, -1, %count; s_and_b64 exec, exec, vcc; s_cbranch_execz %c; %b: %block
        s_cbranch_execnz %a; %c: s_mov_b64 exec, %k" },
    Twist { name: "subroutine", text: "%call; %test; s_and_saveexec_b64 %k, vcc; s_cbranch_execz %a; %call
        %a: s_mov_b64 exec, %k" },
    Twist { name: "early-end", text: "%test; s_cbranch_vccz %a; v_cmp_gt_u32 vcc, 0x4000000, %v; s_cbranch_vccz %a
        s_cmp_eq_u32 s12, 1; s_cbranch_scc0 %a; s_endpgm; %a:" },
];

/// Control flow as ACO, LLVM and the console's compiler write it.
#[rustfmt::skip]
const STRUCTURES: &[&str] = &[
    "%test; s_and_saveexec_b64 %k, vcc; %skip %a; %block; %a: s_or_b64 exec, exec, %k",
    "s_mov_b64 %k, exec; v_cmpx_lt_i32 vcc, %v, %w; %skip %a; %block; %a: s_mov_b64 exec, %k",
    "%test; s_and_saveexec_b64 %k, vcc; %skip %a; %block; %a: s_andn2_b64 exec, %k, exec; %skip %b; %block
        %b: s_mov_b64 exec, %k",
    "%test; s_and_saveexec_b64 %k, vcc; s_xor_b64 %k, exec, %k; %skip %a; %block; %a: s_or_saveexec_b64 %k, %k
        s_xor_b64 exec, exec, %k; %skip %b; %block; %b: s_or_b64 exec, exec, %k",
    "v_and_b32 %count, 3, %v; s_mov_b64 %k, 0; %a: %block; v_subrev_i32 %count, vcc, 1, %count; s_or_b64 %k, vcc, %k
        s_andn2_b64 exec, exec, %k; s_cbranch_execnz %a; s_or_b64 exec, exec, %k",
    "s_mov_b64 %k, exec; s_mov_b64 %j, exec; s_mov_b32 %n, 0; v_and_b32 %count, 3, %v; %a: v_cmp_ge_u32 vcc, %n, %count
        s_andn2_b64 %j, %j, vcc; s_cbranch_scc0 %b; s_mov_b64 exec, %j; %block; %test; s_andn2_b64 %j, %j, vcc
        s_cbranch_scc0 %b; s_mov_b64 exec, %j; v_add_i32 %w, vcc, %n, %w; s_add_u32 %n, %n, 1; s_branch %a
        %b: s_mov_b64 exec, %k",
    "s_bitcmp1_b32 %s, 3; s_cbranch_scc1 %a; %block; s_branch %b; %a: %block; %b:",
    "s_and_b32 %n, %s, 1; %a: %block; s_sub_u32 %n, %n, 1; s_cbranch_scc0 %a",
];

const STEPS: &[&str] = &[
    "v_add_i32 %v, vcc, %w, %v",
    "v_xor_b32 %v, %s, %v",
    "v_mad_u32_u24 %v, %w, 37, %v",
    "v_alignbit_b32 %v, %v, %v, 11",
    "v_sub_i32 %v, vcc, %v, %w; v_addc_u32 %w, vcc, 1, %w, vcc",
    "v_cndmask_b32 v5, %v, 21, %m; v_add_i32 %w, vcc, v5, %w",
    "%test; s_andn2_b64 %m, %m, exec; s_or_b64 %m, %m, vcc",
    "s_mul_i32 %n, %s, 5; v_add_i32 %v, vcc, %n, %v",
];

/// Conditions that hold in half of the lanes, in few, in nearly all, and in whole waves.
const TESTS: &[&str] = &[
    "v_cmp_lt_i32 vcc, %v, %w",
    "v_cmp_gt_u32 vcc, 0x5000000, %v",
    "v_cmp_gt_u32 vcc, 0x5000000, %w",
    "v_cmp_lt_u32 vcc, 0x8000000, %v",
    "v_cmp_lt_u32 vcc, 70, v1",
];

/// Each wave that takes part meets two barriers, so no word is written while another wave may read it.
const MEET: &str = "ds_write_b32 v4, %v; s_waitcnt 0; s_barrier; v_xor_b32 v5, 0x134, v4; ds_read_b32 v5, v5
    s_waitcnt 0; s_barrier; v_add_i32 %w, vcc, v5, %w";

struct Generator {
    random: Rng,
    twist: &'static Twist,
    labels: u32,
    /// How many more structures and twists the program may have.
    structures: u32,
    twists: u32,
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn block(&mut self, depth: u32) -> String {
        let statements: Vec<_> = (0..1 + self.random.u32(..3)).map(|_| self.statement(depth)).collect();
        statements.join("\n")
    }

    fn statement(&mut self, depth: u32) -> String {
        let text = match self.random.u32(..5) {
            0 if depth < DEEPEST && self.twists > 0 => {
                self.twists -= 1;
                self.twist.text
            }
            1 | 2 if depth < DEEPEST && self.structures > 0 => {
                self.structures -= 1;
                self.pick(STRUCTURES)
            }
            _ => self.pick(STEPS),
        };
        self.expand(text, depth)
    }

    fn expand(&mut self, text: &str, depth: u32) -> String {
        let pair = |first: u32| format!("s[{first}:{}]", first + 1);
        let (level, v) = (40 + 6 * depth, self.random.u32(..4));
        self.labels += 1;
        let names = [
            ("%meet", MEET.into()),
            ("%test", self.pick(TESTS).into()),
            ("%skip", self.pick(&["s_cbranch_execz", "s_cbranch_execz", "s_nop 0 //"]).into()),
            ("%call", format!("{}; s_swappc_b64 s[22:23], s[20:21]", address_of("subroutine"))),
            ("%count", format!("v{}", 30 + depth)),
            ("%v", format!("v{}", 10 + v)),
            ("%w", format!("v{}", 10 + (v + 1 + self.random.u32(..3)) % 4)),
            ("%s", format!("s{}", 24 + self.random.u32(..4))),
            ("%m", pair(28 + 2 * self.random.u32(..2))),
            ("%k", pair(level)),
            ("%j", pair(level + 2)),
            ("%n", format!("s{}", level + 4)),
            ("%a", format!("a_{}", self.labels)),
            ("%b", format!("b_{}", self.labels)),
            ("%c", format!("c_{}", self.labels)),
        ];
        let fill = |piece: &str| names.iter().fold(piece.to_owned(), |piece, (name, with)| piece.replace(name, with));
        let mut pieces = text.split("%block").map(fill);
        let first = pieces.next().unwrap();
        pieces.fold(first, |code, piece| code + &self.block(depth + 1) + &piece)
    }
}

/// Eight slots, about half of them empty, and then the words that the others describe.
fn sparse_table(random: &mut Rng) -> Vec<u32> {
    let slot = |_| {
        let address = SUBJECT + u64::from(TABLE + 128 + 4 * random.u32(..64));
        if random.bool() { [address as u32, (address >> 32) as u32, 4 * random.u32(100..192), RAW] } else { [0; 4] }
    };
    let mut table: Vec<u32> = (0..8).flat_map(slot).collect();
    table.extend((0..256).map(|_| random.u32(..)));
    table
}

fn program(seed: u64) -> Case {
    let twist = &TWISTS[seed as usize % TWISTS.len()];
    let mut generator = Generator { random: Rng::with_seed(seed), twist, labels: 0, structures: 5, twists: 2 };
    let threads = generator.pick(&[64, 100, 128, 192]);
    let mut case = Case::new(&format!("program-{seed}-{}", twist.name)).sized(threads, 3);
    if twist.text.contains("ds_write") || twist.text.contains("%meet") {
        case = case.lds(1024);
        // A lane's partner may lie past the workgroup's end, and its word must be defined too.
        case.code("s_mov_b32 m0, -1; v_lshlrev_b32 v4, 2, v0; ds_write_b32 v4, v1");
        case.code(&format!("ds_write_b32 v4, v1 offset:{}; s_waitcnt 0; s_barrier", 4 * threads));
    }
    case.subject((0..1024).map(|_| generator.random.u32(..)).collect());
    case.code("s_lshl_b32 s39, s12, 10; s_add_u32 s38, s39, 1024");
    case.code("s_add_u32 s32, s8, 1024; s_mov_b32 s33, s9; s_mov_b32 s34, 3072; s_mov_b32 s35, s11");
    if twist.text.contains("s[36:37]") {
        case.map(SUBJECT + u64::from(TABLE), words(&sparse_table(&mut generator.random)));
        case.code(&format!("s_add_u32 s36, s8, {TABLE}; s_mov_b32 s37, s9"));
    }
    case.input("v10", |_| generator.random.u32(..));
    case.code("s_mov_b64 s[14:15], exec; v_lshlrev_b32 v4, 2, v0; s_add_u32 s20, s12, 1");
    for index in 0..4 {
        case.code(&format!("s_mul_i32 s{}, s20, {:#x}", 24 + index, generator.random.u32(..)));
    }
    for index in 11..14 {
        case.code(&format!("s_mov_b32 s20, {:#x}; v_mul_lo_u32 v{index}, v10, s20", generator.random.u32(..) | 1));
    }
    case.code("v_cmp_lt_i32 s[28:29], 0, v11; v_cmp_lt_i32 s[30:31], 0, v12");
    while generator.twists > 0 || generator.structures > 0 {
        case.code(&generator.statement(0));
    }
    if twist.text.contains("%call") {
        case.code(&format!("s_branch finish; subroutine: {}; s_setpc_b64 s[22:23]; finish:", generator.block(DEEPEST)));
    }
    for value in ["v11", "v12", "v13", "s24", "s25", "s26", "s27"] {
        case.code(&format!("v_alignbit_b32 v10, v10, v10, 5; v_add_i32 v10, vcc, {value}, v10"));
    }
    case.code("v_addc_u32 v10, vcc, 0, v10, s[28:29]; v_subb_u32 v10, vcc, v10, 0, s[30:31]");
    case.output("the sum of all data", 10, Check::Bits);
    case
}

/// One program for each twist, or those of the seeds that `VKGUEST_TEST_SEEDS` gives as `FIRST..END`.
pub fn programs() -> Vec<Case> {
    let seeds = std::env::var("VKGUEST_TEST_SEEDS").map_or(0..TWISTS.len() as u64, |range| {
        let bounds = range.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
        bounds.expect("VKGUEST_TEST_SEEDS must be FIRST..END")
    });
    seeds.map(program).collect()
}

#[test]
fn common_shapes_stay_per_lane() {
    let runner = Runner::default().setting("VKGUEST_LOG", "debug");
    let ordered =
        ["compute/reverse-in-place", "compute/store-order", "compute/alias-exchange", "images/image-shift-in-place"];
    let independent =
        ["compute/nested-search-llvm", "compute/particles-aco", "compute/skinning-aco", "graphics/two-kills-asm"];
    // Whether the last needs a barrier depends on how its table is bound.
    let groups = [(&ordered[..], Some(true)), (&independent, Some(false)), (&["compute/buffer-table-aco"], None)];
    for (names, has_barriers) in groups {
        for name in names {
            let log = runner.pass_folders(&[fixture(&format!("captures/{name}"))]).log;
            assert!(log.contains("lowering=per-lane") && !log.contains("-wave"), "{name}: {log}");
            assert_ne!(Some(!log.contains("barriers order")), has_barriers, "{name}: {log}");
        }
    }
}
