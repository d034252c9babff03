//! Image loads, stores, atomics and queries.

pub mod formats;
pub mod lanes;

use vkguest_cli::guests::gcn::HardwareStage;
use vkguest_tests::{Driver, Runner};

use crate::scene::{Scene, Texture};

#[test]
fn packed_loads_and_stores_move_bits() {
    let code = "
        set 30, 1, 0, 0
        texture 0
        image_load_pck v40, v[30:31], s[8:15] dmask:1
        image_load_mip_pck v41, v[30:32], s[8:15] dmask:1
        texture 1
        image_load_pck_sgn v42, v[30:31], s[8:15] dmask:1
        image_load_mip_pck_sgn v43, v[30:32], s[8:15] dmask:1
        keep v40, v41, v42, v43
        texture 2
        image_store_pck v40, v[30:31], s[8:15] dmask:1
        set 30, 0, 0, 1
        image_store_mip_pck v42, v[30:32], s[8:15] dmask:1";
    let outcome = Scene::compute(code)
        .texture(Texture { dst_sel: 0o7456, ..Texture::flat([10, 0], 2, 1) }, &[0u32, 0x1234_5678])
        .texture(Texture::flat([3, 0], 2, 1), &[0u16, 0x8765])
        .texture(Texture { levels: 2, ..Texture::flat([2, 7], 2, 1) }, &[0u16; 3])
        .run();
    assert_eq!(outcome.kept::<u32>(4), [0x1234_5678, 0x1234_5678, 0xffff_8765, 0xffff_8765]);
    assert_eq!(outcome.image::<u16>(2, 3), [0, 0x5678, 0x8765]);
}

#[test]
fn a_store_undoes_the_swizzle_and_a_load_sees_it() {
    let code = "
        texture 0
        set 30, 0, 0, 10, 300, 40
        image_store v[32:34], v[30:31], s[8:15] dmask:0xb
        image_load v[40:43], v[30:31], s[8:15] dmask:0xf
        keep v40, v41, v42, v43";
    let rotated = Texture { dst_sel: 0o4765, ..Texture::flat([10, 4], 1, 1) };
    let outcome = Scene::compute(code).texture(rotated, &[u32::MAX]).run();
    assert_eq!(outcome.image::<u8>(0, 4), [40, 10, 255, 0]);
    assert_eq!(outcome.kept::<u32>(4), [10, 255, 0, 40]);
}

#[test]
fn atomics_work_on_floats_and_stop_at_the_edge() {
    let code = "
        texture 0
        set 30, 0, 0, -2.0
        image_atomic_fmin v32, v[30:31], s[8:15] dmask:1 glc
        set 30, 1
        set 33, 4.0
        image_atomic_fmax v33, v[30:31], s[8:15] dmask:1 glc
        set 30, 2
        set 34, 0.5, 0x80000000
        image_atomic_fcmpswap v[34:35], v[30:31], s[8:15] dmask:3 glc
        set 30, 3
        set 35, 1.0
        image_atomic_swap v35, v[30:31], s[8:15] dmask:1 glc
        keep v32, v33, v34, v35";
    let outcome =
        Scene::compute(code).texture(Texture::flat(Texture::R32_FLOAT, 3, 1), &[-1.0f32, 3.0, 0.0, 9.0]).run();
    assert_eq!(outcome.kept::<f32>(4), [-1.0, 3.0, 0.0, 0.0]);
    assert_eq!(outcome.image::<f32>(0, 4), [-2.0, 4.0, 0.5, 9.0]);
}

#[test]
fn atomics_work_on_64_bit_texels() {
    let code = "
        texture 0
        set 30, 0, 0, -1, 1
        image_atomic_add v[32:33], v[30:31], s[8:15] dmask:3 glc
        set 34, 5, 6, 1, 9
        image_atomic_cmpswap v[34:37], v[30:31], s[8:15] dmask:15 glc
        set 36, 0, 0
        image_atomic_inc v[36:37], v[30:31], s[8:15] dmask:3 glc
        image_load v[38:39], v[30:31], s[8:15] dmask:3 glc
        keep v32, v33, v34, v35, v36, v37, v38, v39";
    let scene = Scene::compute(code).texture(Texture::flat([11, 4], 1, 1), &[2u32, 7]);
    Runner::on(Driver::Lavapipe26).pass(&scene.expecting(&[2u32, 7, 1, 9, 5, 6, 0, 0]));
}

#[test]
fn lanes_load_from_levels_of_their_own() {
    let code = "
        texture 1
        v_and_b32 v30, 7, v0
        v_lshrrev_b32 v32, 3, v0
        v_sub_i32 v32, vcc, 7, v32
        image_load_mip v[40:43], v[30:32], s[8:15] dmask:15
        put 0";
    // A constant 1 is 0 too outside the image.
    for (dst_sel, inside) in [(0o7654, [9, 0, 0, 1]), (0o4714, [9, 1, 1, 9])] {
        let texture = Texture { levels: 4, dst_sel, ..Texture::flat(Texture::R32_UINT, 8, 1) };
        let outcome = lanes::scene(code, &[[0.0; 8]; lanes::LANES], 1).texture(texture, &[9u32; 15]).run();
        let want = (0..lanes::LANES).map(|lane| if lane % 8 < 8 >> (7 - lane / 8) { inside } else { [0; 4] });
        assert_eq!(lanes::results::<u32>(&outcome, 0), Vec::from_iter(want));
    }
}

#[test]
fn queries_and_loads_past_the_view_give_zero() {
    let code = "
        texture 0
        set 30, 1, 2
        image_get_resinfo v[40:43], v30, s[8:15] dmask:0xf da
        image_get_resinfo v[44:47], v31, s[8:15] dmask:0xf da
        set 30, 0, 0, 0, 2
        set 48, 7, 7, 7, 7
        image_load_mip v48, v[30:33], s[8:15] dmask:1 da
        set 32, 3, 0
        image_load_mip v49, v[30:33], s[8:15] dmask:1 da
        set 32, 2, 1
        image_load_mip v[50:51], v[30:33], s[8:15] dmask:1 tfe da
        keep v40, v41, v42, v43, v44, v45, v46, v47, v48, v49, v50, v51";
    let layers = Texture { kind: 13, size: [4, 1, 3], levels: 2, ..Texture::flat(Texture::R32_UINT, 4, 1) };
    let outcome = Scene::compute(code).texture(layers, &(100..118).collect::<Vec<u32>>()).run();
    assert_eq!(outcome.kept::<[u32; 4]>(3), [[2, 1, 3, 2], [0, 0, 0, 2], [0, 0, 116, 0]]);
}

#[test]
fn a_null_image_reads_zero_and_an_fmask_the_identity() {
    let code = "
        texture 0
        set 30, 0, 0, 7
        image_store v32, v[30:31], s[8:15] dmask:1
        image_load v32, v[30:31], s[8:15] dmask:1
        texture 1
        image_load v33, v[30:31], s[8:15] dmask:1
        keep v32, v33";
    let outcome = Scene::compute(code).descriptor([0; 8]).texture(Texture::flat([54, 4], 1, 1), &[0u32]).run();
    assert_eq!(outcome.kept::<u32>(2), [0, 0x7654_3210]);
}

#[test]
fn each_sample_of_a_multisample_image_is_its_own() {
    let code = "
        texture 0
        set 30, 1, 0, 1, 2, 77
        image_store v34, v[30:33], s[8:15] dmask:1 da
        set 33, 3, 88
        image_store v34, v[30:33], s[8:15] dmask:1 da
        image_load v40, v[30:33], s[8:15] dmask:1 da
        set 33, 2
        image_load v41, v[30:33], s[8:15] dmask:1 da
        image_get_resinfo v[42:44], v31, s[8:15] dmask:7 da
        keep v40, v41, v42, v43, v44";
    let four_samples = Texture { kind: 15, size: [2, 1, 2], levels: 3, ..Texture::flat(Texture::R32_UINT, 2, 1) };
    let outcome = Scene::compute(code).texture(four_samples, &[0u32; 16]).run();
    assert_eq!(outcome.kept::<u32>(5), [88, 77, 2, 1, 2]);
}

#[test]
fn a_multisample_image_that_is_only_read_is_fetched_from() {
    // Slot 1 repeats slot 0's T#. The sample to fetch is read back first, so that the fetch follows the store.
    let code = "
        texture 0
        set 30, 1, 0, 3
        image_store v32, v[30:32], s[8:15] dmask:1 glc
        image_load v32, v[30:32], s[8:15] dmask:1 glc
        texture 1
        image_load v40, v[30:32], s[8:15] dmask:1
        v_add_i32 v32, vcc, -1, v32
        image_load v41, v[30:32], s[8:15] dmask:1
        keep v40, v41";
    let four_samples = Texture { kind: 14, levels: 3, ..Texture::flat(Texture::R32_UINT, 2, 1) };
    let scene = Scene::compute(code).texture(four_samples, &[0u32; 8]);
    let again = scene.last_descriptor();
    assert_eq!(scene.descriptor(again).run().kept::<u32>(2), [3, 0]);
}

#[test]
fn compressed_and_packed_formats_give_their_channels() {
    let code = "
        set 30, 0, 0
        .irp slot, 0, 1, 2
          texture \\slot
          image_load v[40:43], v[30:31], s[8:15] dmask:0xf
          keep v40, v41, v42, v43
        .endr";
    let outcome = Scene::compute(code)
        .texture(Texture::flat([35, 0], 4, 4), &[0xf800u16, 0, 0, 0])
        .texture(Texture::flat([16, 0], 1, 1), &[0x001fu16])
        .texture(Texture::flat([19, 0], 1, 1), &[0xf05au16])
        .run();
    crate::scene::assert_close(
        &outcome.kept(3),
        &[[1.0, 0.0, 0.0, 1.0], [1.0, 0.0, 0.0, 1.0], [2.0 / 3.0, 1.0 / 3.0, 0.0, 1.0]],
    );
}

#[test]
fn a_sampled_image_keeps_its_payload_when_its_size_and_format_change() {
    let code = "texture 0\nsampler 1\nimage_sample_lz v40, v[30:31], s[8:15], s[16:19] dmask:1\nkeep v40";
    let payload = |texture| {
        Scene::compute(code)
            .texture(texture, &[0u8])
            .sampler([0; 3])
            .finish()
            .pack(HardwareStage::Cs)
            .unwrap()
            .payload()
            .to_vec()
    };
    let plain = payload(Texture::flat(Texture::R32_FLOAT, 4, 4));
    assert!(plain == payload(Texture { levels: 5, dst_sel: 0o1444, ..Texture::flat([41, 9], 64, 16) }));
    assert!(plain != payload(Texture::flat(Texture::R32_UINT, 4, 4)));
}

/// Slot 0 of a table is a real T# and S#. The others are random, with type bits that name an image.
#[test]
fn rubbish_in_a_table_fails_nothing() {
    const HEAP: u64 = 0x9_0000;
    let code = format!(
        "s_mov_b32 s20, {HEAP:#x}\ns_mov_b32 s21, 0
         buffer_load_dword v1, off, s[4:7], 0\nv_readfirstlane_b32 s22, v1\ns_lshl_b32 s22, s22, 6
         s_load_dwordx16 s[8:23], s[20:21], s22
         image_sample_lz v40, v[30:33], s[8:15], s[16:19] dmask:1
         image_load v41, v[30:33], s[8:15] dmask:1
         keep v40, v41"
    );
    let mut scene = Scene::compute(&code).texture(Texture::flat(Texture::R32_FLOAT, 1, 1), &[5.0f32]);
    let mut random = fastrand::Rng::with_seed(1);
    let rubbish = |_| std::array::from_fn(|word| random.u32(..) | u32::from(word == 3) << 31);
    let mut slots: Vec<[u32; 16]> = (0..5000).map(rubbish).collect();
    // With their reserved bits clear, some of these describe images, most of them far too large for any device.
    slots[..200].iter_mut().for_each(|slot| (slot[4], slot[5]) = (slot[4] >> 5, slot[5] >> 6));
    slots[0] = bytemuck::cast([scene.last_descriptor(), [0; 8]]);
    scene.capture.memory.map(HEAP, "heap.bin", bytemuck::cast_slice(&slots).to_vec());
    assert_eq!(scene.run().kept::<f32>(2), [5.0; 2]);
}

/// `llvm-mc` has no PS4 Pro, so these are gfx7's words with the bits of `g16` (0), `a16` (62) and `d16` (63) added.
fn with_pro_bits(instruction: &str, bits: u64) -> String {
    let words = u64::from_le_bytes(vkguest_tests::assemble(instruction).try_into().unwrap());
    format!(".quad {:#x}", words | bits)
}

const G16: u64 = 1;
const A16: u64 = 1 << 62;
const D16: u64 = 1 << 63;

#[test]
fn the_pros_loads_and_stores_take_16_bit_addresses_and_data() {
    let code = format!(
        "texture 0\nset 30, 0x10002, 0x7777, 0x0005fffe, 0x1234ff00\n{}
         set 40, 0, 0, 77\n{}\nkeep v40, v41, v42
         texture 1\nset 30, 0, 0\n{}\nkeep v40",
        with_pro_bits("image_store v[32:34], v[30:31], s[8:15] dmask:7", A16 | D16),
        with_pro_bits("image_load v[40:43], v[30:31], s[8:15] dmask:15", A16 | D16),
        with_pro_bits("image_load v[40:41], v[30:31], s[8:15] dmask:3", D16),
    );
    let outcome = Scene::compute(&code)
        .texture(Texture::flat([10, 5], 3, 2), &[0u32; 6])
        .texture(Texture::flat([11, 4], 1, 1), &[0x1_0000u32, 3])
        .run();
    assert_eq!(outcome.image::<[i8; 4]>(0, 6)[5], [-2, 5, -128, 0]);
    assert_eq!(outcome.kept::<u32>(4), [0x0005_fffe, 0x0000_ff80, 77, 0x0003_ffff]);
}

#[test]
fn the_pros_samples_take_16_bit_addresses_gradients_and_data() {
    // The halves are 0.25 (3400), 0.5 (3800), 0.75 (3a00) and 1 (3c00).
    let sample = |opcode: &str, last: u32, bits: u64| {
        with_pro_bits(&format!("{opcode} v[40:41], v[30:{last}], s[8:15], s[16:19] dmask:3"), bits)
    };
    let code = format!(
        "texture 0\nsampler 1
         set 30, 0x3f01, 0x3a003400, 0x77773c00\n{}\nkeep v40
         set 30, 0x3800, 0x38000000, 0.75, 0.25\n{}\nkeep v40
         set 30, 0x3800, 0x38000000, 0x3a003400\n{}\nkeep v40",
        sample("image_sample_l_o", 33, A16 | D16),
        sample("image_sample_d", 35, G16),
        sample("image_sample_d", 35, A16),
    );
    let texels: Vec<[f32; 2]> = (0..20u8).map(|at| [at.into(), -1.0]).collect();
    let outcome = Scene::compute(&code).texture(Texture { levels: 2, ..Texture::flat([11, 7], 4, 4) }, &texels);
    let seventeen_and_minus_one = 0xbc00_4c40;
    assert_eq!(
        outcome.sampler([0; 3]).run().kept::<u32>(3),
        [seventeen_and_minus_one, 17f32.to_bits(), 18f32.to_bits()]
    );
}
