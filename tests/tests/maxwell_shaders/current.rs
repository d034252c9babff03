//! What a payload goes on serving for, and what calls for another.

use crate::assemble::*;
use crate::kernel::{FLOAT, Kernel, UINT, UNORM, header};
use crate::{flow, memory};

#[test]
fn buffers_may_move_but_not_come_to_overlap_or_vanish() {
    let mut kernel = memory::copy();
    let packed = kernel.pack().unwrap();
    let (first, second) = (kernel.map(&[0u8; 100]), kernel.map(&[0u8; 4000]));
    for (pointers, is_current) in [([second + 4, first], true), ([second, second + 64], false), ([first, 0], false)] {
        kernel.bank(0, &[pointers[0], 0, pointers[1], 0]);
        assert_eq!(kernel.suits(&packed), is_current, "{pointers:x?}");
        assert_eq!(kernel.with_shader(|shader, memory| packed.bind(shader, memory, 64).is_ok()), is_current);
        assert!(kernel.suits(&kernel.pack().unwrap()));
    }
}

#[test]
fn code_may_move_but_not_change() {
    let code = |value| [set(0, value), pop(EXIT)];
    let mut kernel = Kernel::new(&code(1), 1);
    let packed = kernel.pack().unwrap();
    for (value, is_current) in [(2, false), (1, true)] {
        kernel.shader().address = kernel.map(&assemble(&code(value)));
        assert_eq!(kernel.suits(&packed), is_current);
    }
    kernel.set("CTA_THREAD_DIMENSION1", 2);
    assert!(!kernel.suits(&packed));
}

#[test]
fn a_jump_table_must_keep_its_targets() {
    let packed = flow::jump_table(&[7, 8, 7, 8, 7, 8, 7, 8]).pack().unwrap();
    assert!(flow::jump_table(&[7, 8, 7, 8, 7, 8, 7, 8]).suits(&packed));
    assert!(!flow::jump_table(&[7, 8, 7, 8, 7, 8, 7, 6]).suits(&packed));
}

#[test]
fn a_texture_may_change_within_its_class() {
    // TEX.LZ R0, R0, 0x1, 2D, 0xf
    let sample = Op::new(0xc0b8, 0, 0).with(20, RZ).with(28, 2u8).with(31, 15u8).with(36, 1u8);
    let mut kernel = Kernel::new(&[sample, pop(EXIT)], 1);
    let headers = [(0x08, UNORM, 4), (0x01, FLOAT, 64), (0x08, UINT, 4), (0, 0, 1)];
    kernel.pool("HEADER", &headers.map(|(components, number, side)| header(0x10000, components, number, [side; 2])));
    kernel.pool("SAMPLER", &[[0; 8]]);
    kernel.bank(0, &[0u32; 2]);
    let packed = kernel.pack().unwrap();
    for (handle, is_current) in [(1u32, true), (2, false), (3, false), (4, false)] {
        kernel.bank(0, &[0, handle]);
        assert_eq!(kernel.suits(&packed), is_current, "{handle}");
    }
    assert_eq!(kernel.pack().unwrap().resources(), []);
}
