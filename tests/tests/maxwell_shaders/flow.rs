//! Control flow that neither compiler writes, and code that is refused.

use vkguest::ErrorKind;
use vkguest_tests::Runner;

use crate::assemble::*;
use crate::kernel::{Kernel, ORIGIN};

/// Eight threads, with their number in R0. `body` starts at instruction 3, and must store R4 to `[R2]`.
fn kernel(body: &[Op], expected: impl Fn(u32) -> u32) -> Kernel {
    let mut kernel = Kernel::new(&[&[system(0, TID_X)], &element(2, 0, 0, 2)[..], body].concat(), 8);
    let output = kernel.output(&Vec::from_iter((0..8).map(expected)));
    kernel.bank(0, &[output]);
    kernel
}

fn flags_from_another_block() -> Kernel {
    const LESS: u8 = 1;
    let body = [
        add(RZ, 0, -3).with(52, true),
        set(4, 10),
        below(0, 6),
        to(BRA, 8).when(true),
        set(4, 20),
        branch_on_flags(LESS, 10),
        add(4, 4, 1),
        store(2, 4, 4),
        pop(EXIT),
    ];
    kernel(&body, |thread| if thread < 6 { 10 } else { 20 } + u32::from(thread >= 3))
}

fn absolute_jumps() -> Kernel {
    let absolute = |opcode, test, number| Op::new(opcode, test, 0).with(20, ORIGIN + offset(number));
    let (call, jump, own_address) = (absolute(0xe220, 0, 7), absolute(0xe210, ALWAYS, 9), Op::new(0x50d0, 4, 0));
    let body = [call, store(2, 4, 4), pop(EXIT), pop(EXIT), jump, pop(EXIT), own_address, pop(RET)];
    kernel(&body, |_| ORIGIN + offset(9))
}

/// Thread n goes to entry n of `table`, from which it counts its way up to the store.
pub fn jump_table(table: &[u32]) -> Kernel {
    let jump = Op::new(0xe250, ALWAYS, 1).with(20, (offset(5) + 8).wrapping_neg() & 0xff_ffff);
    let body = [shift(1, 0, 2), load_constant(1, 2, 1, 8), jump, add(4, 4, 1), add(4, 4, 1), store(2, 4, 4), pop(EXIT)];
    let mut kernel = kernel(&body, |thread| 8 - table[thread as usize]);
    // Words before and after the table are no targets.
    let targets = table.iter().map(|&number| offset(number as usize));
    kernel.bank(2, &Vec::from_iter([0x1234, 0x18].into_iter().chain(targets).chain([0x3f80_0000, 0x10])));
    kernel
}

#[test]
fn flags_absolute_jumps_and_tables_without_a_bound() {
    let kernels = [
        ("flags", flags_from_another_block()),
        ("absolute", absolute_jumps()),
        ("table", jump_table(&[8, 7, 6, 6, 7, 8, 8, 6])),
    ];
    let captures = kernels.map(|(name, kernel)| (name, kernel.capture()));
    Runner::default().also_as_glsl().pass_all(captures.iter().map(|(name, capture)| (name, capture)));
}

#[test]
fn bad_code_is_refused_with_its_cause_and_offset() {
    let through_memory = [parameter(2, 0), parameter(3, 4), load(1, 2, 4), Op::new(0xe250, ALWAYS, 1)];
    for (code, kind, message) in [
        (&[set(0, 1), pop(SYNC)][..], ErrorKind::Invalid, "offset 0x10: SYNC finds no entry on the stack"),
        (
            &[to(CAL, 2), pop(EXIT), to(CAL, 2), pop(RET)],
            ErrorKind::Unsupported,
            "offset 0x18: a subroutine that calls itself",
        ),
        (
            &[set(0, 1), Op::new(0xffff, 0, 0)],
            ErrorKind::Invalid,
            "offset 0x10: 0xffff000000070000 is not an instruction",
        ),
        (&[to(BRA, 300)], ErrorKind::Invalid, "offset 0xc88: the code runs into unmapped memory"),
        (&[Op::new(BRA, ALWAYS, 0).with(20, 4u8)], ErrorKind::Invalid, "offset 0x8: a branch leads to no instruction"),
        (&[Op::new(0xe3a0, 0, 0)], ErrorKind::Unsupported, "offset 0x8: BPT"),
        (&through_memory, ErrorKind::Unsupported, "offset 0x28: a jump to an address that comes from no constant bank"),
    ] {
        let error = Kernel::new(code, 1).pack().unwrap_err();
        assert!(error.kind() == kind && error.to_string().starts_with(message), "{error}");
    }
}

#[test]
fn a_target_that_no_thread_reaches_need_not_be_code() {
    assert_eq!(Kernel::new(&[to(SSY, 300), pop(EXIT)], 1).pack().unwrap().resources(), []);
}

#[test]
fn calls_that_double_the_code_at_each_level_meet_the_limit() {
    let level = |level: usize| [to(CAL, 3 * level + 3), to(CAL, 3 * level + 3), pop(RET)];
    let code: Vec<_> = (0..40).flat_map(level).chain([pop(RET)]).collect();
    assert_eq!(Kernel::new(&code, 1).pack().unwrap_err().kind(), ErrorKind::TooLarge);
}
