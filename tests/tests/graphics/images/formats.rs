//! Every data and number format, against conversions that are written out here from the names of the formats.

use std::fmt::Write;

use super::lanes::{self, LANES};
use crate::scene::{Scene, Texture};

/// Each data format that holds one texel in its bytes, with its name in AMD's register reference.
#[rustfmt::skip]
const PLAIN: [(u32, &str); 24] = [
    (1, "8"), (2, "16"), (3, "8_8"), (4, "32"), (5, "16_16"), (6, "10_11_11"), (7, "11_11_10"), (8, "10_10_10_2"),
    (9, "2_10_10_10"), (10, "8_8_8_8"), (11, "32_32"), (12, "16_16_16_16"), (13, "32_32_32"), (14, "32_32_32_32"),
    (16, "5_6_5"), (17, "1_5_5_5"), (18, "5_5_5_1"), (19, "4_4_4_4"), (20, "8_24"), (21, "24_8"), (22, "X24_8_32"),
    (57, "4_4"), (58, "6_5_5"), (63, "32_32_32_32"),
];
const FLOAT: u32 = 7;
const SRGB: u32 = 9;

#[derive(Clone, Debug)]
struct Format {
    data: u32,
    number: u32,
    /// From the lowest bit up.
    widths: Vec<u32>,
    bytes: usize,
}

fn plain_formats() -> Vec<Format> {
    let with_numbers = |(data, name): (u32, &str)| {
        let widths: Vec<u32> = name.rsplit('_').filter_map(|width| width.parse().ok()).collect();
        let bytes = if name.starts_with('X') { 8 } else { widths.iter().sum::<u32>() as usize / 8 };
        let has_floats = widths.iter().all(|width| [16, 32].contains(width)) || matches!(data, 6 | 7);
        let numbers = (0..14).filter(move |&number| number != 8 && (number != FLOAT || has_floats));
        // A signed fraction needs two bits.
        let has_one_bit = widths.contains(&1);
        let numbers = numbers.filter(move |number| !(has_one_bit && [1, 10].contains(number)));
        numbers.map(move |number| Format { data, number, widths: widths.clone(), bytes })
    };
    PLAIN.into_iter().flat_map(with_numbers).collect()
}

pub fn linear_from_srgb(value: f64) -> f64 {
    if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
}

impl Format {
    fn is_integer(&self) -> bool {
        [4, 5, 12].contains(&self.number)
    }

    fn channel(&self, index: usize, code: u64) -> f64 {
        let width = self.widths[index];
        let (range, unsigned) = (2f64.powi(width as i32), code as f64);
        let signed = match self.number {
            10.. => unsigned - range / 2.0,
            _ if unsigned >= range / 2.0 => unsigned - range,
            _ => unsigned,
        };
        match self.number {
            SRGB if index < 3 => linear_from_srgb(unsigned / (range - 1.0)),
            0 | SRGB => unsigned / (range - 1.0),
            1 | 10 => (signed / (range / 2.0 - 1.0)).max(-1.0),
            6 | 11 => (2.0 * signed + 1.0) / (range - 1.0),
            2 | 4 => unsigned,
            FLOAT if width == 32 => f32::from_bits(code as u32).into(),
            FLOAT => half::f16::from_bits((code << (15 - width.min(15))) as u16).into(),
            _ => signed,
        }
    }

    fn texel(&self, bytes: &[u8]) -> [f64; 4] {
        let mut bits = bytes.iter().rev().fold(0u128, |bits, &byte| bits << 8 | u128::from(byte));
        let mut texel = [0.0, 0.0, 0.0, 1.0];
        for (index, &width) in self.widths.iter().enumerate() {
            texel[index] = self.channel(index, bits as u64 & ((1 << width) - 1));
            bits >>= width;
        }
        texel
    }

    /// Texels of all zeros, all ones and random bits. Floats are finite and normal.
    fn random_texels(&self, random: &mut fastrand::Rng) -> Vec<u8> {
        let mut texel = |lane: usize| loop {
            let bytes: Vec<u8> = match lane {
                0 => vec![0; self.bytes],
                1 if self.number != FLOAT => vec![0xff; self.bytes],
                _ => (0..self.bytes).map(|_| random.u8(..)).collect(),
            };
            if self.texel(&bytes).iter().all(|&value| value == 0.0 || (value as f32).is_normal()) {
                return bytes;
            }
        };
        (0..LANES).flat_map(&mut texel).collect()
    }

    fn texture(&self) -> Texture {
        Texture::flat([self.data, self.number], LANES as u32, 1)
    }

    fn register(&self, value: f64) -> u32 {
        if self.is_integer() { value as i64 as u32 } else { (value as f32).to_bits() }
    }

    fn assert_same(&self, got: [u32; 4], want: [f64; 4]) {
        let tolerance = match self.number {
            // Vulkan leaves the precision of its sRGB decoding open.
            SRGB if self.data == 10 => 4e-3,
            // A device may widen these narrow channels to 8 bits first.
            0 if matches!(self.data, 16 | 17 | 19) => 4e-3,
            _ => 1e-6,
        };
        let agrees = |(got, want): (u32, f64)| match self.is_integer() {
            true => got == self.register(want),
            false => (f64::from(f32::from_bits(got)) - want).abs() <= tolerance * want.abs().max(1.0),
        };
        assert!(got.into_iter().zip(want).all(agrees), "{self:?}: {got:08x?}, expected {want:?}");
    }
}

/// Lane n's integer column in `v[2:3]`, and the centre of that texel in `v[4:5]`.
const PLACES: &str =
    "set 2, v0, 0\nv_cvt_f32_u32 v4, v0\nv_add_f32 v4, 0.5, v4\nv_mul_f32 v4, 0x3c800000, v4\nset 5, 0.5\n";

/// Runs `instruction` on a row of random texels in each of `formats`.
fn check_reads(formats: &[Format], instruction: &str) {
    let (mut random, mut code) = (fastrand::Rng::with_seed(1), format!("{PLACES}sampler {}\n", formats.len() + 1));
    (0..formats.len()).for_each(|row| writeln!(code, "texture {}\n{instruction}\nput {row}", row + 1).unwrap());
    let texels: Vec<_> = formats.iter().map(|format| format.random_texels(&mut random)).collect();
    let scene = lanes::scene(&code, &[[0.0; 8]; LANES], formats.len());
    let scene =
        formats.iter().zip(&texels).fold(scene, |scene, (format, bytes)| scene.texture(format.texture(), bytes));
    let outcome = scene.sampler([0; 3]).run();
    for (row, (format, bytes)) in formats.iter().zip(&texels).enumerate() {
        for (got, bytes) in lanes::results(&outcome, row).into_iter().zip(bytes.chunks(format.bytes)) {
            format.assert_same(got, format.texel(bytes));
        }
    }
}

#[test]
fn every_plain_format_loads() {
    for formats in plain_formats().chunks(24) {
        check_reads(formats, "image_load v[40:43], v[2:3], s[8:15] dmask:15");
    }
}

#[test]
fn every_number_format_is_sampled() {
    let formats: Vec<_> = plain_formats().into_iter().filter(|format| format.data == 5).collect();
    check_reads(&formats, "image_sample_lz v[40:43], v[4:5], s[8:15], s[16:19] dmask:15");
}

/// Stores the numbers that random texels stand for. Loading the same T# then gives them back, and so do its bytes.
#[test]
fn every_plain_format_stores() {
    let mut random = fastrand::Rng::with_seed(2);
    let formats: Vec<_> = plain_formats().into_iter().filter(|format| format.number != SRGB).collect();
    for formats in formats.chunks(14) {
        let texels: Vec<_> = formats.iter().map(|format| format.random_texels(&mut random)).collect();
        let wanted = |row: usize| texels[row].chunks(formats[row].bytes).map(move |bytes| formats[row].texel(bytes));
        let registers =
            (0..formats.len()).flat_map(|row| wanted(row).map(move |t| t.map(|v| formats[row].register(v))));
        let mut code = format!("{PLACES}s_load_dwordx8 s[32:39], s[0:1], 16\n");
        for row in 0..formats.len() {
            let load = format!("set 1, {row}\nimage_load v[40:43], v[0:1], s[32:39] dmask:15\ntexture {}", row + 2);
            let access = "v[40:43], v[2:3], s[8:15] dmask:15";
            writeln!(code, "{load}\nimage_store {access}\nimage_load {access}\nput {row}").unwrap();
        }
        let sources = Texture::flat([14, 4], LANES as u32, formats.len() as u32);
        let scene = lanes::scene(&code, &[[0.0; 8]; LANES], formats.len()).texture(sources, &Vec::from_iter(registers));
        let scene = scene.set("COMPUTE_PGM_RSRC1", 0x2c_014f);
        let with_target =
            |scene: Scene, format: &Format| scene.texture(format.texture(), &vec![0u8; LANES * format.bytes]);
        let outcome = formats.iter().fold(scene, with_target).run();
        for (row, format) in formats.iter().enumerate() {
            let stored: Vec<u8> = outcome.image(row as u64 + 2, LANES * format.bytes);
            for ((got, bytes), want) in
                lanes::results(&outcome, row).into_iter().zip(stored.chunks(format.bytes)).zip(wanted(row))
            {
                format.assert_same(got, want);
                format.assert_same(format.texel(bytes).map(|value| format.register(value)), want);
            }
        }
    }
}

/// Loads the first `count` texels of a row, and gives the image's width too.
fn load_row(format: [u32; 2], width: u32, bytes: &[u8], count: usize) -> (Vec<[f32; 4]>, u32) {
    let code = format!(
        "{PLACES}texture 1
         image_load v[40:43], v[2:3], s[8:15] dmask:15\nput 0
         image_get_resinfo v[40:43], v3, s[8:15] dmask:15\nput 1"
    );
    let outcome = lanes::scene(&code, &[[0.0; 8]; LANES], 2).texture(Texture::flat(format, width, 1), bytes).run();
    (lanes::results(&outcome, 0)[..count].to_vec(), lanes::results::<u32>(&outcome, 1)[0][0])
}

#[test]
fn texels_that_share_their_bytes_are_picked_apart() {
    let (bytes, outside) = ([1, 2, 3, 4, 5, 6, 7, 8], [0.0; 4]);
    let texels =
        |rows: [[u8; 3]; 3]| rows.map(|[x, y, z]| [x, y, z, 1].map(f32::from)).into_iter().chain([outside]).collect();
    assert_eq!(load_row([32, 2], 3, &bytes, 4), (texels([[1, 2, 3], [1, 4, 3], [5, 6, 7]]), 3));
    assert_eq!(load_row([33, 2], 3, &bytes, 4), (texels([[2, 1, 4], [2, 3, 4], [6, 5, 8]]), 3));
    assert_eq!(load_row([61, 2], 3, &bytes, 4), (texels([[1, 0, 0], [2, 0, 0], [3, 0, 0]]), 3));
    assert_eq!(load_row([62, 2], 3, &bytes, 4), (texels([[1, 2, 0], [3, 4, 0], [5, 6, 0]]), 3));
    for (data, bytes) in [(59, [0b0000_0110, 0b0000_0001]), (60, [0b0110_0000, 0b1000_0000])] {
        let (texels, width) = load_row([data, 0], 10, &bytes, 10);
        let bits: Vec<_> = texels.iter().map(|texel| texel[0] as u8).collect();
        assert_eq!((&bits[..], width), (&[0, 1, 1, 0, 0, 0, 0, 0, 1, 0][..], 10));
    }
}

#[test]
fn compressed_blocks_take_the_biased_and_srgb_number_formats() {
    // A BC4 block whose texels are all its first endpoint.
    let block = [0xc0, 0, 0, 0, 0, 0, 0, 0];
    for number in [6, SRGB, 10, 11] {
        let format = Format { data: 38, number, widths: vec![8], bytes: 1 };
        let got = load_row([38, number], 4, &block, 1).0[0];
        crate::scene::assert_close(&[got], &[format.texel(&block[..1]).map(|value| value as f32)]);
    }
}

#[test]
fn a_shared_exponent_is_stored_and_loaded() {
    let code = "
        texture 0
        set 30, 0, 0, 1.0, 0.5, 3.0
        image_store v[32:34], v[30:31], s[8:15] dmask:7
        set 30, 1, 0, 0x3fffffff, -1.0, 0.5
        image_store v[32:34], v[30:31], s[8:15] dmask:7
        image_load v[40:43], v[30:31], s[8:15] dmask:15
        keep v40, v41, v42, v43";
    let outcome = Scene::compute(code).texture(Texture::flat([34, 7], 2, 1), &[0u32; 2]).run();
    // With an exponent of 17, a mantissa counts 128ths. The second red rounds up to 2, which needs that exponent too.
    assert_eq!(outcome.image::<u32>(0, 2), [17 << 27 | 384 << 18 | 64 << 9 | 128, 17 << 27 | 64 << 18 | 256]);
    assert_eq!(outcome.kept::<f32>(4), [2.0, 0.0, 0.5, 1.0]);
}

#[test]
fn an_srgb_store_is_not_encoded_and_a_load_decodes_it() {
    let code = "
        texture 0
        set 30, 0, 0, 0.2, 0.6, 1.0, 0.6
        image_store v[32:35], v[30:31], s[8:15] dmask:15
        image_load v[40:43], v[30:31], s[8:15] dmask:15
        keep v40, v41, v42, v43";
    let outcome = Scene::compute(code).texture(Texture::flat([10, SRGB], 1, 1), &[0u32]).run();
    assert_eq!(outcome.image::<u8>(0, 4), [51, 153, 255, 153]);
    let [red, green] = [0.2, 0.6].map(|value| linear_from_srgb(value) as f32);
    crate::scene::assert_close(&outcome.kept(1), &[[red, green, 1.0, 0.6]]);
}

#[test]
fn a_converted_format_still_reads_zero_outside_the_image() {
    let (texels, _) = load_row([10, 11], 1, &[0; 4], 2);
    assert_eq!(texels, [[-1.0; 4], [0.0; 4]]);
}

#[test]
fn texels_of_three_words_keep_their_levels_and_faces() {
    let code = "
        texture 0
        sampler 1
        set 30, 1.75, 1.25, 4.0, 1.0
        image_sample_l v[40:42], v[30:33], s[8:15], s[16:19] dmask:7 da
        set 30, 1
        image_get_resinfo v[43:46], v30, s[8:15] dmask:15 da
        keep v40, v41, v42, v43, v44, v45, v46";
    // The T# names more levels than there is room for.
    let cube = Texture { kind: 11, size: [4, 4, 6], levels: 9, ..Texture::flat([13, 4], 4, 4) };
    let outcome = Scene::compute(code).texture(cube, &Vec::from_iter(0..3 * 6 * (16 + 4 + 1u32))).sampler([0; 3]).run();
    let first = 3 * (6 * 16 + 4 * 4 + 1);
    assert_eq!(outcome.kept::<u32>(7), [first, first + 1, first + 2, 2, 2, 6, 3]);
}
