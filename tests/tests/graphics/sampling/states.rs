//! The states of an S# and a T# that no Vulkan sampler has, each on a few texels.

use crate::images::formats::linear_from_srgb;
use crate::images::lanes::{self, LANES};
use crate::scene::{Scene, Texture, assert_close};

const FORCE_DEGAMMA: u32 = 1 << 20;
const BILINEAR: u32 = 1 << 20 | 1 << 22;
const CLAMP_TO_BORDER: u32 = 6 | 6 << 3;
const CLAMP_TO_EDGE: u32 = 2 | 2 << 3;

/// Samples slot 0 with slot 1. `address` has as many values as `opcode` takes.
fn sampling(opcode: &str, address: &str) -> Scene {
    let last = 29 + address.split(',').count();
    Scene::compute(&format!(
        "texture 0\nsampler 1\nset 30, {address}
         {opcode} v[40:43], v[30:{last}], s[8:15], s[16:19] dmask:15\nkeep v40, v41, v42, v43"
    ))
}

/// A square of 16 texels a side, whose levels each hold their own number.
fn numbered_levels() -> (Texture, Vec<f32>) {
    let texels = (0..5u8).flat_map(|level| vec![f32::from(level); 256 >> (2 * level)]).collect();
    (Texture { levels: 5, ..Texture::flat(Texture::R32_FLOAT, 16, 16) }, texels)
}

#[test]
fn force_degamma_decodes_colours_before_they_are_filtered() {
    let between = |format, dst_sel, texels: &[u8]| {
        let scene =
            sampling("image_sample_lz", "0.5, 0.5").texture(Texture { dst_sel, ..Texture::flat(format, 2, 1) }, texels);
        scene.sampler([FORCE_DEGAMMA, 0, BILINEAR]).run().kept::<[f32; 4]>(1)[0]
    };
    let colour = (linear_from_srgb(0.2) as f32 + 1.0) / 2.0;
    // Alpha stays linear, wherever DST_SEL puts it.
    let four = between([10, 0], 0o6547, &[51, 51, 51, 51, 255, 255, 255, 255]);
    assert!(four.iter().zip([0.6, colour, colour, colour]).all(|(got, want)| (got - want).abs() < 5e-3), "{four:?}");
    assert_close(&[between([1, 0], 0o7654, &[51, 255])], &[[colour, 0.0, 0.0, 1.0]]);
    // 16-bit channels have no sRGB form.
    assert_close(&[between([2, 0], 0o7654, &[51, 51, 255, 255])], &[[0.6, 0.0, 0.0, 1.0]]);
}

#[test]
fn an_integer_image_has_an_integer_border_and_is_never_blended() {
    let white = [CLAMP_TO_BORDER, 0, BILINEAR, 2 << 30, 0, 0, 0, 0];
    let at = |place| {
        let scene = sampling("image_sample_lz", place).texture(Texture::flat([10, 4], 2, 1), &[0x0a09_0807u32, 0]);
        scene.descriptor(white).run().kept::<u32>(4)
    };
    assert_eq!([at("0.45, 0.5"), at("-0.5, 0.5")], [[7, 8, 9, 10], [1; 4]]);
}

#[test]
fn an_offset_on_a_cube_moves_within_the_face() {
    let cube = Texture { kind: 11, size: [4, 4, 6], ..Texture::flat(Texture::R32_FLOAT, 4, 4) };
    let texels: Vec<f32> = (0..96u8).map(f32::from).collect();
    let scene = sampling("image_sample_lz_o", "0x3f02, 1.3, 1.6, 3.0").texture(cube, &texels).sampler([0; 3]);
    let (face, x, y) = (3, 1, 2);
    assert_eq!(scene.run().kept::<f32>(1), [(16 * face + 4 * (y - 1) + (x + 2)) as f32]);
}

#[test]
fn a_volume_and_a_colour_format_can_be_compared() {
    let volume = Texture { kind: 10, size: [1, 1, 2], ..Texture::flat([1, 0], 1, 1) };
    // The sampler tests for equality, and a reference is clamped to the format's range.
    let scene = sampling("image_sample_c_lz", "7.0, 0.5, 0.5, 0.625").texture(volume, &[0u8, 255]);
    assert_close(&scene.sampler([0, 0, BILINEAR]).run().kept(1), &[[0.75, 0.0, 0.0, 1.0]]);
}

#[test]
fn the_images_own_lower_limit_holds_on_both_paths() {
    for clamp in [0, 3] {
        let (texture, texels) = numbered_levels();
        let code = "
            texture 2
            sampler 1
            set 30, 0.5, 0.5, 3.0
            image_sample_lz v40, v[30:31], s[8:15], s[16:19] dmask:1
            image_sample_l v41, v[30:32], s[8:15], s[16:19] dmask:1
            keep v40, v41";
        let scene = Scene::compute(code).texture(texture, &texels);
        let mut limited = scene.last_descriptor();
        limited[1] |= 2 << 16;
        assert_eq!(scene.sampler([clamp, 0, 0]).descriptor(limited).run().kept::<f32>(2), [2.0, 3.0]);
    }
}

#[test]
fn a_compute_shaders_quads_give_their_own_levels() {
    let (texture, texels) = numbered_levels();
    // Quad n steps by 2^(n % 4) texels. Only its first lane samples, so the others' registers count while they idle.
    let step = |lane: usize| (1 << (lane / 4 % 4)) as f32 / 16.0;
    let inputs: Vec<_> =
        (0..LANES).map(|lane| [(lane & 1) as f32 * step(lane), 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]).collect();
    let code = "
        texture 1
        sampler 2
        set 19, 1.0
        s_mov_b32 exec_lo, 0x11111111
        s_mov_b32 exec_hi, 0x11111111
        image_sample v40, v[20:21], s[8:15], s[16:19] dmask:1
        image_sample_b v41, v[19:21], s[8:15], s[16:19] dmask:1
        image_get_lod v[42:43], v[20:21], s[8:15], s[16:19] dmask:3
        put 0";
    let outcome = lanes::scene(code, &inputs, 1).texture(texture, &texels).sampler([0; 3]).run();
    let firsts: Vec<_> = lanes::results(&outcome, 0).into_iter().step_by(4).collect();
    let want = (0..16u8).map(|quad| f32::from(quad % 4)).map(|level| [level, level + 1.0, level, level]);
    assert_close(&firsts, &Vec::from_iter(want));
}

#[test]
fn the_shaders_filter_is_anisotropic() {
    // Eight texels by one: four probes on level 1, where an isotropic filter would take level 3.
    let (texture, texels) = numbered_levels();
    let (mirror_once, four_to_one, anisotropic_point) = (3, 2 << 9, 2 << 22);
    let scene = sampling("image_sample_d", "0.5, 0, 0, 0.0625, 0.5, 0.5").texture(texture, &texels);
    assert_close(
        &scene.sampler([mirror_once | four_to_one, 0, anisotropic_point]).run().kept(1),
        &[[1.0, 0.0, 0.0, 1.0]],
    );

    // The probes lie at 5.6, 7.2, 8.8 and 10.4 texels.
    let squares: Vec<f32> = (0..16u8).map(|x| f32::from(x * x)).collect();
    let scene = sampling("image_sample_d", "0.5, 0, 0, 1.0, 0.5, 0.5")
        .texture(Texture::flat(Texture::R32_FLOAT, 16, 1), &squares);
    let want = (25.0 + 49.0 + 64.0 + 100.0) / 4.0;
    assert_close(
        &scene.sampler([mirror_once | four_to_one, 0, anisotropic_point]).run().kept(1),
        &[[want, 0.0, 0.0, 1.0]],
    );
}

#[test]
fn a_clamped_anisotropic_sample_keeps_to_its_limit() {
    // Without the limit of 2, a ratio of 16 would reach level 0; without anisotropy, the level is 3.
    let (texture, texels) = numbered_levels();
    let scene = sampling("image_sample_d_cl", "0.5, 0, 0, 0, 0.5, 0.5, 2.0").texture(texture, &texels);
    let level = scene.sampler([4 << 9, 0, 3 << 20 | 3 << 22]).run().kept::<f32>(1)[0];
    assert!((1.99..3.01).contains(&level), "{level}");
}

#[test]
fn motion_compensation_keeps_one_bit_of_a_weight() {
    let scene =
        sampling("image_sample_lz", "0.65, 0.5").texture(Texture::flat(Texture::R32_FLOAT, 2, 1), &[0.0f32, 8.0]);
    assert_eq!(scene.sampler([CLAMP_TO_EDGE | 1 << 19, 0, BILINEAR]).run().kept::<f32>(1), [4.0]);
}

#[test]
fn a_gather_at_level_zero_still_obeys_the_samplers_lower_limit() {
    let (texture, texels) = numbered_levels();
    let code = "
        texture 0
        sampler 1
        image_gather4_lz v[40:43], v[30:31], s[8:15], s[16:19] dmask:1
        keep v40, v41, v42, v43";
    assert_eq!(Scene::compute(code).texture(texture, &texels).sampler([0, 2 << 8, 0]).run().kept::<f32>(4), [2.0; 4]);
}

#[test]
fn a_whole_unnormalised_coordinate_picks_its_own_texel() {
    // In floats, 1 / 41 * 41 is less than 1.
    let code = "
        texture 1
        sampler 2
        v_cvt_f32_u32 v30, v0
        image_sample_lz v40, v[30:31], s[8:15], s[16:19] dmask:1 unorm
        v_add_f32 v30, 0.5, v30
        image_gather4_lz v[44:47], v[30:31], s[8:15], s[16:19] dmask:1 unorm
        set 41, v44
        put 0";
    let columns: Vec<f32> = (0..41u8).map(f32::from).collect();
    let scene = lanes::scene(code, &[[0.0; 8]; LANES], 1).texture(Texture::flat(Texture::R32_FLOAT, 41, 1), &columns);
    let got: Vec<[f32; 2]> =
        lanes::results(&scene.sampler([0; 3]).run(), 0).iter().map(|texel| [texel[0], texel[1]]).collect();
    assert_eq!(got[..41], Vec::from_iter(columns.iter().map(|&column| [column; 2])));
}

#[test]
fn the_border_table_gives_its_colour_in_the_order_of_the_results() {
    const BORDER_TABLE: u64 = 0x9_0000;
    let outside = |format, dst_sel| {
        let mut scene = sampling("image_sample_lz", "-1.0, 0.5").set("TA_CS_BC_BASE_ADDR", (BORDER_TABLE >> 8) as u32);
        let colours = [[9.0f32; 4], [9.0; 4], [0.25, 0.5, 3.0, -2.0]];
        scene.capture.memory.map(BORDER_TABLE, "borders.bin", bytemuck::cast_slice(&colours).to_vec());
        let scene = scene.texture(Texture { dst_sel, ..Texture::flat(format, 1, 1) }, &[0u32; 4]);
        scene.descriptor([CLAMP_TO_BORDER, 0, 0, 3 << 30 | 2, 0, 0, 0, 0]).run().kept::<f32>(4)
    };
    assert_eq!(outside([14, 7], 0o7654), [0.25, 0.5, 3.0, -2.0]);
    // A unorm image holds it to its range, and a constant select stays what it is.
    assert_eq!(outside([10, 0], 0o1456), [0.25, 0.5, 1.0, 1.0]);
}
