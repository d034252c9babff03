//! On the device, a shader picks the image that its registers describe.

use vkguest_tests::{Builder, Cs, Runner, raw_buffer};

use crate::guest::halves;

const TEXELS: [u32; 3] = [11, 22, 33];

/// `code` leaves a T# in s[8:15], from a table at s[4:5] of three images and a null one. s6 is the workgroup.
fn picking(code: &str, expected: [u32; 4]) -> Builder {
    let source = format!(
        "{code}
        image_load v4, v[0:3], s[8:15] dmask:0x1 unorm
        s_lshl_b32 s7, s6, 2
        buffer_store_dword v4, off, s[0:3], s7
        s_endpgm"
    );
    let mut test = Builder::compute(&source, [1, 1, 1], [4, 1, 1]);
    let one_integer = |address: u64| [(address >> 8) as u32, 4 << 20 | 4 << 26, 0, 9 << 28 | 0xfac, 0, 0, 0, 0];
    let images = TEXELS.map(|texel| one_integer(test.map(&[texel])));
    let (table, output) = (test.map(&[&images[..], &[[0; 8]]].concat()), test.expect(&expected));
    test.user_data(Cs, &[&raw_buffer(output, 16)[..], &halves(table)].concat());
    test
}

#[test]
fn the_image_follows_branches_selections_and_indices() {
    let branches = "s_load_dwordx8 s[8:15], s[4:5], 16
        s_cmp_eq_u32 s6, 1
        s_cbranch_scc1 chosen
        s_load_dwordx8 s[8:15], s[4:5], 24
        s_cmp_eq_u32 s6, 2
        s_cbranch_scc1 chosen
        s_load_dwordx8 s[8:15], s[4:5], 0
        chosen:";
    let selected_offset = "s_bitcmp1_b32 s6, 0\n s_cselect_b32 s7, 64, 32\n s_load_dwordx8 s[8:15], s[4:5], s7";
    let stepped_offset = "s_mov_b32 s7, 0
        s_min_u32 s16, s6, 2
        loop:
        s_load_dwordx8 s[8:15], s[4:5], s7
        s_add_u32 s7, s7, 32
        s_sub_u32 s16, s16, 1
        s_cbranch_scc0 loop";
    let index_in_a_vgpr = "v_and_b32 v5, s6, 1
        v_lshlrev_b32 v5, 6, v5
        v_add_i32 v5, vcc, s4, v5
        v_readfirstlane_b32 s4, v5
        s_load_dwordx8 s[8:15], s[4:5], 0";
    let tests = [
        ("branches", picking(branches, [11, 33, 0, 11])),
        ("selected-offset", picking(selected_offset, [22, 33, 22, 33])),
        ("stepped-offset", picking(stepped_offset, [11, 22, 33, 33])),
        ("index-in-a-vgpr", picking(index_in_a_vgpr, [11, 33, 11, 33])),
    ];
    Runner::default().pass_all(tests.iter().map(|(name, test)| (name, &test.capture)));
}
