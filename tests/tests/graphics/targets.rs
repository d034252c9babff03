//! Colour targets: the order of their channels, write masks, blending, and exports of halves.

use ash::vk::Format;
use vkguest_cli::guests::gcn::HardwareStage;

use crate::scene::Scene;

const UNORM: u32 = 0;
const UINT: u32 = 4;
const SRGB: u32 = 6;
const FLOAT: u32 = 7;
const EXPORT: &str = "exp mrt0 v30, v31, v32, v33 done vm";

/// One pixel of a target whose registers decide its format.
fn pixel(color: &str, [format, number, swap]: [u32; 3]) -> Scene {
    Scene::pixels(1, &format!("set 30, {color}\n{EXPORT}"))
        .set("CB_COLOR0_INFO", format << 2 | number << 8 | swap << 11)
}

fn texel(scene: Scene) -> u64 {
    scene.run().target::<u64>(0)[0]
}

/// Fields from the lowest bits up.
fn packed(widths: &[u32], field: impl Fn(usize, u32) -> u64) -> u64 {
    widths.iter().enumerate().rev().fold(0, |word, (at, &width)| word << width | field(at, width))
}

#[test]
fn every_swap_puts_the_channels_in_the_guests_order() {
    let orders = [
        ["R", "G", "B", "A"],
        ["RG", "RA", "GR", "AR"],
        ["RGB", "RGA", "BGR", "AGB"],
        ["RGBA", "BGRA", "ABGR", "ARGB"],
    ];
    let formats: [(u32, &[u32]); 8] = [
        (1, &[8]),
        (3, &[8, 8]),
        (8, &[2, 10, 10, 10]),
        (9, &[10, 10, 10, 2]),
        (10, &[8, 8, 8, 8]),
        (12, &[16, 16, 16, 16]),
        (16, &[5, 6, 5]),
        (17, &[5, 5, 5, 1]),
    ];
    let mut captures = Vec::new();
    for (format, widths) in formats {
        for (swap, order) in (0..).zip(orders[widths.len() - 1]) {
            // Each channel is a whole number of steps in its field, and the three colours differ.
            let steps = |at: usize, width: u32| {
                ((1u64 << width) - 1).saturating_sub("ARGB".find(&order[at..=at]).unwrap() as u64)
            };
            let color = ["R", "G", "B", "A"].map(|channel| {
                order.find(channel).map_or(0.5, |at| steps(at, widths[at]) as f32 / ((1u32 << widths[at]) - 1) as f32)
            });
            let color = color.map(|value: f32| format!("{:#x}", value.to_bits())).join(", ");
            captures.push((
                format!("{format}-{swap}"),
                pixel(&color, [format, UNORM, swap]).expecting(&[packed(widths, steps)]),
            ));
        }
    }
    vkguest_tests::Runner::default().pass_all(captures.iter().map(|(name, capture)| (name, capture)));
}

#[test]
fn four_bit_channels_are_swapped_where_the_device_draws_to_them() {
    match pixel("0.2, 0.4, 0.6, 0.8", [19, UNORM, 1]).try_run() {
        Ok(outcome) => assert_eq!(outcome.target::<u16>(0), [0xc369]),
        Err(error) => assert!(error.contains("B4G4R4A4_UNORM_PACK16 for COLOR_ATTACHMENT"), "{error}"),
    }
}

#[test]
fn integers_and_small_floats_are_swapped_too() {
    assert_eq!(texel(pixel("1, 2, 3, 4", [11, UINT, 3])), 1 << 32 | 4);
    assert_eq!(texel(pixel("1, 2, 3, 2", [8, UINT, 2])), 1 << 22 | 2 << 12 | 3 << 2 | 2);
    // The exponents of 1, 2 and 4 are 15, 16 and 17.
    assert_eq!(texel(pixel("1.0, 2.0, 4.0, 0", [6, FLOAT, 2])), 15 << 27 | 16 << 17 | 17 << 6);
    assert_eq!(texel(pixel("1.0, 2.0, 4.0, 0", [7, FLOAT, 0])), 17 << 27 | 16 << 16 | 15 << 5);
}

#[test]
fn srgb_leaves_alpha_linear_wherever_it_lies() {
    // In sRGB, 0.2 is 124 and 0.002 is 7.
    assert_eq!(texel(pixel("0.2, 0.002, 2.0, 0.2", [10, SRGB, 3])), 255 << 24 | 7 << 16 | 124 << 8 | 51);
}

#[test]
fn write_masks_and_blending_name_the_guests_channels() {
    let twice = |mut scene: Scene, control: u32| {
        scene.capture.gcn_mut().blend = true;
        scene.with(|draw| draw.instance_count = 2).set("CB_BLEND0_CONTROL", 1 << 30 | control)
    };
    let (add, over) = (1 << 8 | 1, 5 << 8 | 4);
    let no_green = twice(pixel("1.0, 2.0, 4.0, 0.5", [12, FLOAT, 3]), add).set("CB_TARGET_MASK", 0b1101);
    assert_eq!(texel(no_green), packed(&[16; 4], |at, _| [0x3c00, 0x4000, 0, 0x4800][at]));
    // Twice over nothing leaves three quarters: 0.375 of alpha, and 3 of red.
    assert_eq!(texel(twice(pixel("4.0, 0, 0, 0.5", [5, FLOAT, 3]), over)), 0x4200_3600);
    let by_constant = twice(pixel("1.0, 1.0, 1.0, 1.0", [5, FLOAT, 2]), 13).set("CB_BLEND_GREEN", 2f32.to_bits());
    assert_eq!(texel(by_constant), 0x4000);
}

#[test]
fn halves_for_a_target_of_bytes_round_as_the_exact_ones_do() {
    // Truncating the first to a half takes it below 200.5 / 255. Then come NaN with a short payload, and both far ends.
    let ps = "
        set 30, 0x3f495000, 0x7f800001, 0x7f000000, 0x33000000
        v_add_i32 v30, vcc, v30, v23
        v_add_i32 v31, vcc, v31, v23
        v_cvt_pkrtz_f16_f32 v30, v30, v31
        v_cvt_pkrtz_f16_f32 v31, v32, v33
        s_wqm_b64 exec, exec
        exp mrt0 v30, v30, v31, v31 done compr vm";
    let scene = |format| Scene::pixels(1, ps).targets(&[Some(format)]).set("SPI_SHADER_COL_FORMAT", 4);
    assert_eq!(scene(Format::R8G8B8A8_UNORM).run().target::<[u8; 4]>(0), [[200, 0, 255, 0]]);
    let [bytes, halves] = [Format::R8G8B8A8_UNORM, Format::R16G16B16A16_SFLOAT].map(|format| {
        let packed = scene(format).finish().pack(HardwareStage::Ps).unwrap();
        let payload = vkguest::Payload::parse(packed.payload()).unwrap();
        vkguest::translate(&payload, &Default::default(), &Default::default()).unwrap().spirv.len()
    });
    assert!(bytes < halves, "{bytes} {halves}");
}
