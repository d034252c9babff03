//! Structured control flow, subroutines and indexed registers, against the same programs in Rust.

use crate::scene::{Translator, check_words, compute};

const THREADS: u32 = 16;

/// Runs `code` in each thread, with the thread's number in `r1.x`. It stores its result with `STORE`.
fn check(translators: &[Translator], declarations: &str, code: &str, expected: fn(u32) -> u32) {
    let listing = format!(
        "cs_5_0; dcl_uav_structured u0, 4; dcl_input vThreadID.x; dcl_temps 4; {declarations}
        dcl_thread_group {THREADS}, 1, 1; mov r1.x, vThreadID.x; mov r0.xyzw, l(0, 0, 0, 0); {}",
        code.replace("STORE", "store_structured u0.x, vThreadID.x, l(0), r0.x")
    );
    let mut scene = compute(&listing, [1, 1, 1]);
    let output = scene.buffer("u0", &[0; THREADS as usize]);
    check_words(&scene, translators, &[(output, &(0..THREADS).map(expected).collect::<Vec<_>>())]);
}

#[test]
fn loops_break_continue_and_return() {
    let code = "
        loop
          uge r2.x, r0.y, r1.x; breakc_nz r2.x
          iadd r0.y, r0.y, l(1)
          and r2.x, r0.y, l(3); continuec_z r2.x
          mov r0.z, l(0)
          loop
            iadd r0.z, r0.z, l(1)
            ieq r2.x, r0.z, l(2)
            if_nz r2.x; continue; endif
            ult r2.x, r0.z, r0.y
            if_z r2.x; break; else; iadd r0.x, r0.x, r0.z; endif
          endloop
          STORE
          ult r2.x, l(100), r0.x; retc_nz r2.x
        endloop
        ishl r0.x, r0.x, l(8); STORE; ret";
    check(Translator::BOTH, "", code, |thread| {
        let mut sum = 0;
        for outer in (1..=thread).filter(|outer| outer % 4 != 0) {
            sum += (1..outer).filter(|&inner| inner != 2).sum::<u32>();
            if sum > 100 {
                return sum;
            }
        }
        sum << 8
    });
}

#[test]
fn a_switch_in_a_loop_has_its_own_break() {
    let code = "
        loop
          uge r2.x, r0.y, l(3); breakc_nz r2.x
          iadd r2.y, r1.x, r0.y; iadd r0.y, r0.y, l(1)
          switch r2.y
            case l(1); case l(5); case l(9)
              iadd r0.x, r0.x, l(1); break
            case l(2)
              continue
            case l(3)
              if_nz r1.x; break; endif; iadd r0.x, r0.x, l(7); break
            default
              iadd r0.x, r0.x, l(100); break
          endswitch
          ishl r0.x, r0.x, l(1)
        endloop
        STORE; ret";
    check(Translator::BOTH, "", code, |thread| {
        (thread..thread + 3).fold(0, |sum, selector| match selector {
            1 | 5 | 9 => 2 * (sum + 1),
            2 => sum,
            3 => 2 * sum,
            _ => 2 * (sum + 100),
        })
    });
}

#[test]
fn cases_fall_through_a_default_in_the_middle() {
    let code = "
        switch r1.x
          case l(1); iadd r0.x, r0.x, l(1)
          case l(2); default; iadd r0.x, r0.x, l(10)
          case l(3); iadd r0.x, r0.x, l(100); break; iadd r0.x, r0.x, l(5)
          case l(4); iadd r0.x, r0.x, l(1000); breakc_nz r1.x; mov r0.x, l(0)
        endswitch
        switch r1.x; case l(7); ret; endswitch
        STORE; ret";
    check(Translator::LAYER, "", code, |thread| match thread {
        1 => 111,
        3 => 100,
        4 => 1000,
        7 => 0,
        _ => 110,
    });
}

#[test]
fn subroutines_share_registers_and_return_early() {
    let code = "
        call label0; and r2.x, r1.x, l(1); callc_z r2.x, label1; STORE; ret
        label label0
          loop
            iadd r0.x, r0.x, l(3); ult r2.x, r1.x, r0.x; retc_nz r2.x
            call label1
          endloop
          ret
        label label1
          nop; ishl r0.x, r0.x, l(1); ret";
    check(Translator::LAYER, "", code, |thread| {
        let mut value = 3;
        while value <= thread {
            value = 2 * value + 3;
        }
        value << (1 - thread % 2)
    });
}

const ARRAYS: &str = "dcl_indexable_temp 0, 4, 4; dcl_indexable_temp 1, 2, 4
    customdata immediate_constant_buffer 10, 11, 12, 13, 20, 21, 22, 23, 30, 31, 32, 33, 40, 41, 42, 43";

#[test]
fn arrays_are_indexed_by_registers_and_by_each_other() {
    let code = "
        mov x0[0].xy, icb[3].xy; mov x0[1].xy, icb[2].xy; mov x0[2].xy, icb[1].xy; mov x0[3].xy, icb[0].xy
        and r2.x, r1.x, l(3); ushr r2.y, r1.x, l(2); and r2.z, r1.x, l(1)
        mov x1[r2.z + 0].w, r2.y
        mov x0[r2.x + 0].y, icb[r2.z + 2].w
        iadd r0.x, x0[x1[r2.z + 0].w + 0].y, x0[r2.x + 0].x; STORE; ret";
    check(Translator::BOTH, ARRAYS, code, |thread| {
        let (written, read) = (thread % 4, thread / 4);
        40 - 10 * written + if read == written { 33 + 10 * (thread % 2) } else { 41 - 10 * read }
    });
}

#[test]
fn arrays_read_zero_and_drop_writes_out_of_range() {
    // Four times the larger indices wraps around to 0.
    let code = "
        mov x0[0].x, l(1); mov x0[1].x, l(1); mov x0[2].x, l(1); mov x0[3].x, l(1)
        and r2.x, r1.x, l(7); ushr r2.y, r1.x, l(3); imad r2.x, r2.y, l(0x40000000), r2.x
        mov x0[r2.x + 0].x, l(100)
        iadd r0.x, x0[r2.x + 0].x, icb[r2.x + 0].x; iadd r0.x, r0.x, x0[0].x; STORE; ret";
    check(Translator::LAYER, ARRAYS, code, |thread| match thread {
        0 => 210,
        1..4 => 111 + 10 * thread,
        _ => 1,
    });
}
