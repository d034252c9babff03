//! A sample that names no level needs its quad only if the level can matter.

use vkguest::Lowering;

use crate::guest::*;

/// The bits of an S# that make it linear when it magnifies, and when it minifies.
const MAG_LINEAR: u32 = 1 << 20;
const MIN_LINEAR: u32 = 1 << 22;

fn sampling(levels: u32, filters: u32) -> Guest {
    let main = "s_load_dwordx8 s[4:11], s[0:1], 0
        s_load_dwordx8 s[20:27], s[0:1], 8
        v_cvt_f32_u32 v1, v0
        v_mov_b32 v2, 0.5
        image_sample v3, v[1:2], s[4:11], s[20:23] dmask:1
        buffer_store_dword v3, v0, s[24:27], 0 idxen
        s_endpgm";
    let mut texture = image(0x10_0000);
    texture[3] |= (levels - 1) << 16;
    let sampler = [0, 0xfff << 12, filters, 0];
    Guest::new(main).region(TABLE, &[&texture[..], &sampler, &buffer(0x20_0000, 4, 64)].concat())
}

#[test]
fn one_level_and_one_filter_let_lanes_run_alone() {
    let lowering = |guest: Guest| translate(&guest.pack()).unwrap().lowering;
    assert_eq!(lowering(sampling(1, MAG_LINEAR | MIN_LINEAR)), Lowering::PerLane);
    assert_eq!(lowering(sampling(2, MAG_LINEAR | MIN_LINEAR)), Lowering::WholeWave);
    assert_eq!(lowering(sampling(1, MAG_LINEAR)), Lowering::WholeWave);
}

#[test]
fn such_a_payload_lasts_while_that_holds_and_the_other_serves_for_both() {
    let (spared, general) = (sampling(1, 0).pack(), sampling(2, 0).pack());
    assert!(sampling(1, MAG_LINEAR | MIN_LINEAR).is_current(&spared));
    assert!(!sampling(2, 0).is_current(&spared) && !sampling(1, MIN_LINEAR).is_current(&spared));
    let simple = sampling(1, 0);
    assert!(general.is_current(&simple.shader(), &simple));
}
