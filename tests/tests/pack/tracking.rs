//! Descriptors are found through whatever scalar code leads to them.

use vkguest::ResourceKind::{self, MemoryMap, StorageBuffer, UniformBuffer};
use vkguest::{Access, ImageDim, Lowering};

use crate::guest::*;

const IMAGE: ResourceKind = ResourceKind::SampledImage { dim: ImageDim::D2, compare: false };
const SAMPLER: ResourceKind = ResourceKind::Sampler { compare: false };
const STORE: &str = "buffer_store_dword v0, v0, s[4:7], 0 offen\n s_endpgm";

/// `code` must leave a T# in s[4:11] and an S# in s[12:15]. The table has three of each, 48 bytes apart.
fn sampling(code: &str) -> Guest {
    let entries = [0x100, 0x200, 0x300].map(|address| [&image(address)[..], &[1, 0, 0, 0]].concat());
    let source = format!("{code}\n image_sample_lz v[4:7], v[0:3], s[4:11], s[12:15] dmask:0xf\n s_endpgm");
    Guest::new(&source).region(TABLE, &entries.concat())
}

#[test]
fn a_descriptor_is_followed_through_tables_patches_and_spills() {
    let source = format!(
        "s_load_dwordx2 s[2:3], s[0:1], 1
        s_load_dwordx4 s[4:7], s[2:3], 0
        s_buffer_load_dwordx4 s[4:7], s[4:7], 4
        s_add_u32 s4, s4, s8
        s_addc_u32 s5, s5, 0
        v_writelane_b32 v9, s4, 7
        loop:
        s_mov_b32 s4, s16
        s_sub_u32 s16, s16, 1
        s_cbranch_scc0 loop
        v_readlane_b32 s4, v9, 7
        {STORE}"
    );
    let guest = Guest::new(&source)
        .user(8, &[0x300])
        .region(TABLE, &[0, 0x4000, 0])
        .region(0x4000, &buffer(0x5000, 16, 2))
        .region(0x5010, &buffer(0x1_ffff_ff00, 0, 64));
    assert_eq!(guest.layout(), (vec![(UniformBuffer, 1), (StorageBuffer, 1)], vec![0x5000, 0x2_0000_0200]));
    assert_eq!(translate(&guest.pack()).unwrap().lowering, Lowering::PerLane);
}

#[test]
fn an_overwritten_spill_is_forgotten() {
    let guest =
        Guest::new(&format!("v_writelane_b32 v9, s4, 7\n v_mov_b32 v9, v0\n v_readlane_b32 s4, v9, 7\n {STORE}"));
    assert_eq!(guest.layout().0, [(MemoryMap, 1)]);
}

#[test]
fn a_descriptor_that_a_loop_changes_goes_through_the_map() {
    let source = "loop:
        buffer_store_dword v0, v0, s[4:7], 0 offen
        s_add_u32 s4, s4, 256
        s_sub_u32 s16, s16, 1
        s_cbranch_scc0 loop
        s_endpgm";
    assert_eq!(Guest::new(source).layout().0, [(MemoryMap, 1)]);
}

#[test]
fn equal_descriptors_share_a_binding_and_its_access() {
    let source = format!(
        "s_load_dwordx8 s[8:15], s[0:1], 0\n s_buffer_load_dword s20, s[12:15], 0\n s_load_dwordx4 s[4:7], s[0:1], 4\n {STORE}"
    );
    let packed = Guest::new(&source).region(TABLE, &[[0; 4], buffer(0x100, 0, 4)].concat()).pack();
    let [_, only] = packed.resources() else { panic!("{:?}", packed.resources()) };
    assert_eq!((only.binding, only.access), (1, Access { read: true, write: true }));
}

#[test]
fn buffers_past_the_thirtieth_go_through_the_map() {
    let source = ".set n, 0\n .rept 40\n s_load_dwordx4 s[4:7], s[0:1], n\n buffer_store_dword v0, v0, s[4:7], 0 offen\n .set n, n + 4\n .endr\n s_endpgm";
    let kinds = Guest::new(source).region(TABLE, &buffer(0x100, 0, 4).repeat(40)).layout().0;
    assert_eq!(kinds, [&[(StorageBuffer, 1); 30][..], &[(MemoryMap, 1)]].concat());
}

#[test]
fn each_way_to_an_image_instruction_is_bound() {
    let by_branch = "s_load_dwordx8 s[4:11], s[0:1], 0
        s_cmp_eq_u32 s16, 0
        s_cbranch_scc1 join
        s_load_dwordx8 s[4:11], s[0:1], 24
        join:";
    let by_select = "s_load_dwordx8 s[20:27], s[0:1], 0
        s_load_dwordx8 s[28:35], s[0:1], 24
        s_cmp_eq_u32 s16, 0
        s_cselect_b64 s[4:5], s[28:29], s[20:21]
        s_cselect_b64 s[6:7], s[30:31], s[22:23]
        s_cselect_b64 s[8:9], s[32:33], s[24:25]
        s_cselect_b64 s[10:11], s[34:35], s[26:27]";
    for code in [by_branch, by_select] {
        assert_eq!(sampling(code).layout(), (vec![(SAMPLER, 1), (IMAGE, 1), (IMAGE, 1)], vec![0x100, 0x300]), "{code}");
    }
}

#[test]
fn registers_that_a_skipped_load_leaves_undefined_are_no_descriptor() {
    let code = |branch: &str| {
        format!(
            "v_cmp_eq_u32 s[4:5], 0, v0
            s_and_saveexec_b64 s[20:21], s[4:5]
            {branch} join
            s_load_dwordx8 s[4:11], s[0:1], 24
            join:"
        )
    };
    assert_eq!(sampling(&code("s_cbranch_execz")).layout().1, [0x300]);
    assert!(sampling(&code("s_cbranch_scc0")).try_pack().is_err());
}

#[test]
fn a_choice_that_user_data_makes_is_made_for_each_draw() {
    let guest = sampling("s_cmp_eq_u32 s2, 0\n s_cselect_b32 s2, 0, 48\n s_load_dwordx8 s[4:11], s[0:1], s2");
    assert_eq!(guest.layout().1, [0x100]);
    assert_eq!(guest.user(2, &[1]).layout().1, [0x200]);
}

#[test]
fn an_indexed_table_becomes_an_array() {
    let by_offset = "s_mul_i32 s2, s16, 48
        s_load_dwordx8 s[4:11], s[0:1], s2
        s_add_u32 s2, s2, 32
        s_load_dwordx4 s[12:15], s[0:1], s2";
    let load =
        "s_load_dwordx4 s[4:7], s[0:1], 0\n s_load_dwordx4 s[8:11], s[0:1], 4\n s_load_dwordx4 s[12:15], s[0:1], 8";
    let by_pointer = format!(
        "v_readfirstlane_b32 s2, v0\n s_mul_i32 s2, s2, 3\n s_mov_b32 s3, 0\n s_lshl_b64 s[2:3], s[2:3], 4
        s_add_u32 s0, s0, s2\n s_addc_u32 s1, s1, s3\n {load}"
    );
    let by_stepping = format!(
        "loop:\n {load}\n s_add_u32 s0, s0, 48\n s_addc_u32 s1, s1, 0\n s_sub_u32 s16, s16, 1\n s_cbranch_scc0 loop"
    );
    let by_vgpr = format!("v_mad_u32_u24 v8, v0, 48, s0\n v_readfirstlane_b32 s0, v8\n {load}");
    for code in [by_offset, &by_pointer, &by_stepping, &by_vgpr] {
        let expected = (vec![(SAMPLER, 1), (IMAGE, 3), (MemoryMap, 1)], vec![0x100, 0x200, 0x300]);
        assert_eq!(sampling(code).layout(), expected, "{code}");
    }
}

#[test]
fn a_copy_through_a_vgpr_is_traced_for_an_image_but_not_for_a_buffer() {
    let copy = "s_load_dwordx8 s[4:11], s[0:1], 12\n v_mov_b32 v8, s4\n v_readfirstlane_b32 s4, v8";
    assert_eq!(sampling(copy).layout().1, [0x200]);
    let (kinds, _) = sampling(&format!("{copy}\n buffer_store_dword v0, v0, s[4:7], 0 offen")).layout();
    assert_eq!(kinds, [(SAMPLER, 1), (IMAGE, 1), (MemoryMap, 1)]);
}

#[test]
fn each_kind_of_image_in_a_table_gets_an_array() {
    let mut guest = sampling("s_mul_i32 s2, s16, 48\n s_load_dwordx8 s[4:11], s[0:1], s2");
    *guest.word(TABLE, 12 + 3) += 1 << 28;
    let (kinds, addresses) = guest.layout();
    assert_eq!((kinds[1], kinds[2].1, addresses), ((IMAGE, 2), 1, vec![0x100, 0x300, 0x200]));
}

#[test]
fn a_table_of_samplers_ends_with_its_memory() {
    let guest =
        sampling("s_load_dwordx8 s[4:11], s[0:1], 0\n s_lshl_b32 s20, s16, 4\n s_load_dwordx4 s[12:15], s[2:3], s20");
    let samplers = [0, 1, 2, 3, 4].map(|level| [0, level << 20, 2 << 26, 0]).concat();
    assert_eq!(guest.user(2, &halves(0x700)).region(0x700, &samplers).layout().0[0], (SAMPLER, 5));
}

#[test]
fn a_subroutine_gets_the_descriptors_of_each_caller() {
    let source = "s_getpc_b64 s[20:21]
        here:
        s_add_u32 s20, s20, store - here
        s_addc_u32 s21, s21, 0
        s_swappc_b64 s[22:23], s[20:21]
        s_mov_b32 s4, s8
        s_swappc_b64 s[22:23], s[20:21]
        s_endpgm
        store:
        buffer_store_dword v0, v0, s[4:7], 0 offen
        s_setpc_b64 s[22:23]";
    assert_eq!(Guest::new(source).user(4, &buffer(0x100, 0, 4)).user(8, &[0x200]).layout().1, [0x100, 0x200]);
}

#[test]
fn a_loop_may_close_with_a_computed_jump() {
    let source = "s_getpc_b64 s[20:21]
        buffer_store_dword v0, v0, s[4:7], 0 offen
        s_sub_u32 s16, s16, 1
        s_cbranch_scc1 done
        s_setpc_b64 s[20:21]
        done:
        s_endpgm";
    assert_eq!(Guest::new(source).user(4, &buffer(0x100, 0, 4)).layout().1, [0x100]);
}

#[test]
fn a_branch_may_land_inside_an_instruction() {
    // The literal is s_endpgm.
    let packed =
        Guest::new(&format!("s_cmp_eq_u32 s16, 0\n s_cbranch_scc1 1\n s_mov_b32 s20, 0xbf810000\n {STORE}")).pack();
    let listing = vkguest::disassemble(&vkguest::Payload::parse(packed.payload()).unwrap()).unwrap();
    assert_eq!(listing.matches("s_endpgm").count(), 2, "{listing}");
    translate(&packed).unwrap();
}
