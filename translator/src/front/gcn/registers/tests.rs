use ash::vk::{self, BlendFactor as Factor, ColorComponentFlags as Lanes, Format};

use super::Registers;
use crate::{ErrorKind, Stage};

fn with(values: &[(&str, u32)]) -> Registers {
    let mut registers = Registers::default();
    values.iter().for_each(|&(name, value)| registers.set(name, value).unwrap());
    registers
}

fn color_info(format: u32, number: u32, swap: u32) -> (&'static str, u32) {
    ("CB_COLOR0_INFO", format << 2 | number << 8 | swap << 11)
}

#[test]
fn state_that_a_shader_does_not_use_leaves_its_shape_alone() {
    let own = [
        ("SPI_SHADER_PGM_RSRC1_VS", 1),
        ("PA_CL_CLIP_CNTL", 0x8_0001),
        ("SPI_PS_INPUT_CNTL_1", 5),
        ("CB_SHADER_MASK", 0xf),
        color_info(11, 7, 0),
    ];
    let priority = 3 << 10;
    let noise = [
        ("SPI_SHADER_PGM_RSRC1_VS", 0x41 | priority),
        ("SPI_TMPRING_SIZE", 0x4_0000),
        ("VGT_INSTANCE_STEP_RATE_0", 7),
        ("VGT_PRIMITIVE_TYPE", 4),
        ("PA_SU_POINT_SIZE", 0x8_0008),
        ("PA_CL_UCP_0_X", 1),
        ("PA_CL_VTE_CNTL", 0x43f),
        ("PA_CL_VPORT_XSCALE", 8f32.to_bits()),
        ("PA_CL_VPORT_YSCALE", (-8f32).to_bits()),
        ("PA_CL_VPORT_ZSCALE", 1f32.to_bits()),
        ("PA_SC_AA_CONFIG", 2),
        ("SPI_PS_INPUT_CNTL_0", 3),
        ("SPI_INTERP_CONTROL_0", 0x4d3),
        ("CB_BLEND0_CONTROL", 1 << 30 | 0x504),
        ("CB_COLOR1_INFO", 0xc28),
        color_info(14, 7, 0),
    ];
    for stage in [Stage::Vertex, Stage::Pixel] {
        let shape = with(&own).for_shader(stage, 0b10).unwrap();
        assert!(with(&[&own[..], &noise].concat()).reduce_to(&shape, stage, 0b10), "{stage}");
        assert!(!Registers::default().reduce_to(&shape, stage, 0b10), "{stage}");
    }
}

/// Translation reduces a payload's registers again, which must not lose what was derived when it was packed.
#[test]
fn a_shape_is_its_own_shape() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..300 {
        let mut registers = Registers::default();
        for offset in (0x2c00..0x2f00).chain(0xa000..0xa400).chain([0xc242]) {
            if random.u8(..3) == 0 {
                registers.set_at(offset, random.u32(..));
            }
        }
        for stage in [Stage::Compute, Stage::Vertex, Stage::Pixel] {
            let Ok(shape) = registers.for_shader(stage, random.u32(..)) else { continue };
            let stored = postcard::from_bytes::<Registers>(&postcard::to_stdvec(&shape).unwrap()).unwrap();
            assert_eq!(stored.for_stage(stage).unwrap(), shape, "{stage}");
            registers.write_state(stage, &mut vec![0; shape.state_words(stage)]);
            accepted += 1;
        }
        (0..9).for_each(|index| _ = (registers.color_attachment(index), registers.viewport(2 * index)));
    }
    assert!(accepted > 450, "{accepted}");
}

#[test]
fn a_members_shape_is_its_own_shape() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut accepted = 0;
    for _ in 0..300 {
        let mut registers = Registers::default();
        for offset in (0x2c00..0x2f00).chain(0xa000..0xa400).filter(|_| random.u8(..3) == 0).collect::<Vec<_>>() {
            registers.set_at(offset, random.u32(..));
        }
        for (name, values) in [
            ("VGT_SHADER_STAGES_EN", &[0, 0xb0, 0x45, 0x1ad][..]),
            ("VGT_PRIMITIVE_TYPE", &[1, 3, 6, 13, 17]),
            ("VGT_GS_MODE", &[3, 0x60_0003]),
            ("VGT_GS_OUT_PRIM_TYPE", &[0, 2, 0x8040_0100]),
        ] {
            registers.set(name, *random.choice(values).unwrap()).unwrap();
        }
        for shape in registers.enabled_stages().unwrap().iter().filter_map(|&stage| registers.for_member(stage).ok()) {
            let stored = postcard::from_bytes::<Registers>(&postcard::to_stdvec(&shape).unwrap()).unwrap();
            assert!(stored.for_stage(Stage::Vertex).unwrap() == shape && registers.reduce_to_member(&shape));
            accepted += 1;
        }
    }
    assert!(accepted > 600, "{accepted}");
}

/// The offsets are those of AMD's register reference.
#[test]
fn offsets_and_names_reach_the_same_registers() {
    let mut registers = Registers::default();
    registers.set_run(0x2c08, &[9, 9, 0x2c_0001, 4, 9]);
    registers.set_run(0xa113, &[1, 2, 3]);
    registers.set_run(u32::MAX, &[1, 2]);
    for (offset, value) in [(0xa186, 4), (0xa1b0, 5), (0xa385, 6), (0xc242, 7), (0x2e12, 8), (0xa30b, 9), (0, 1)] {
        registers.set_at(offset, value);
    }
    let named = with(&[
        ("SPI_SHADER_PGM_RSRC1_PS", 0x2c_0001),
        ("SPI_SHADER_PGM_RSRC2_PS", 4),
        ("PA_CL_VPORT_ZSCALE", 1),
        ("PA_CL_VPORT_ZOFFSET", 2),
        ("PA_CL_VPORT_XSCALE_1", 3),
        ("PA_CL_UCP_5_W", 4),
        ("SPI_PS_INPUT_CNTL_31", 5),
        ("CB_COLOR7_INFO", 6),
        ("VGT_PRIMITIVE_TYPE", 7),
        ("COMPUTE_PGM_RSRC1", 8),
        ("PA_SC_AA_SAMPLE_LOCS_PIXEL_X1Y1_1", 9),
        ("SPI_SHADER_PGM_RSRC2_ES_GS", 1),
        ("VGT_GS_ONCHIP_CNTL", 1),
    ]);
    assert_eq!(registers, named);
}

#[test]
fn registers_come_back_from_their_names() {
    let (mut random, mut registers, mut again) =
        (fastrand::Rng::with_seed(3), Registers::default(), Registers::default());
    assert_eq!(registers.named().count(), 0);
    (0x2c00..0xc400).for_each(|offset| registers.set_at(offset, random.u32(..)));
    registers.named().for_each(|(name, value)| again.set(&name, value).unwrap());
    assert_eq!(again, registers);
}

#[test]
fn unknown_names_are_named() {
    for name in ["SPI_PS_INPUT_ENABLE", "SPI_PS_INPUT_CNTL_32", "PA_CL_UCP_6_X", "7", "é1", ""] {
        let error = Registers::default().set(name, 1).unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.cause().contains(name), "{error}");
    }
}

#[test]
fn what_vulkan_cannot_do_is_refused_by_name() {
    let (wireframe, points) = (("PA_SU_SC_MODE_CNTL", 1 << 3 | 1 << 5 | 1 << 8), ("VGT_PRIMITIVE_TYPE", 1));
    let edge_flags = ("PA_CL_VS_OUT_CNTL", 1 << 21 | 1 << 17);
    let (stencil_equal, replace_by_op) = (("DB_DEPTH_CONTROL", 1 | 2 << 8), ("DB_STENCIL_CONTROL", 4 << 4));
    let cases: [(_, &[_], _); 7] = [
        (Stage::Vertex, &[("VGT_SHADER_STAGES_EN", 0x45)], "tessellation"),
        (Stage::Vertex, &[("VGT_SHADER_STAGES_EN", 0xb0)], "geometry"),
        (Stage::Vertex, &[edge_flags, wireframe], "USE_VTX_EDGE_FLAG"),
        (Stage::Vertex, &[points, ("PA_SU_POINT_SIZE", 0x8_0010)], "PA_SU_POINT_SIZE"),
        (Stage::Vertex, &[points, ("PA_CL_CLIP_CNTL", 1 << 14 | 1), ("PA_CL_POINT_CULL_RAD", 1)], "PS_UCP_MODE"),
        (Stage::Pixel, &[("DB_SHADER_CONTROL", 6), stencil_equal, replace_by_op], "stencil"),
        (Stage::Compute, &[("COMPUTE_DISPATCH_INITIATOR", 3), ("COMPUTE_NUM_THREAD_X", 0x7_0040)], "PARTIAL_TG_EN"),
    ];
    for (stage, values, name) in cases {
        let error = with(values).for_stage(stage).unwrap_err();
        assert!(error.kind() == ErrorKind::Unsupported && error.cause().contains(name), "{error}");
    }
    assert_eq!(
        with(&[edge_flags]).for_stage(Stage::Vertex),
        with(&[("PA_CL_VS_OUT_CNTL", 1 << 21)]).for_stage(Stage::Vertex)
    );
}

#[test]
fn the_exported_stencil_value_is_the_one_that_the_state_uses() {
    let bit = |exports, compare: u32, on_pass: u32| {
        let values = [
            ("DB_SHADER_CONTROL", exports),
            ("DB_DEPTH_CONTROL", 1 | compare << 8),
            ("DB_STENCIL_CONTROL", on_pass << 4),
        ];
        with(&values).for_stage(Stage::Pixel).unwrap().pixel().stencil_bit
    };
    let ([test, op], [equal, always], [keep, replace_by_test, replace_by_op]) = ([2, 4], [2, 7], [0, 3, 4]);
    assert_eq!(bit(test | op, always, replace_by_op), Some(8));
    assert_eq!(bit(test | op, equal, replace_by_test), Some(0));
    assert_eq!(bit(op, equal, keep), None);
    assert_eq!(bit(test, always, replace_by_op), None);
}

#[test]
fn the_viewport_is_the_applications_until_the_transform_is_set() {
    let transform =
        [("XSCALE", 8.0), ("XOFFSET", 10.0), ("YSCALE", -4.0), ("YOFFSET", 4.0), ("ZSCALE", 0.25), ("ZOFFSET", 0.5)];
    let mut registers = Registers::default();
    for (field, value) in transform {
        registers.set(&format!("PA_CL_VPORT_{field}"), f32::to_bits(value)).unwrap();
    }
    assert!(registers.viewport(0).is_none() && !registers.depth_clamp());
    registers.set("PA_CL_VTE_CNTL", 0x43f).unwrap();
    registers.set("PA_CL_CLIP_CNTL", 0).unwrap();
    let vk::Viewport { x, y, width, height, min_depth, max_depth } = registers.viewport(0).unwrap();
    assert_eq!([x, y, width, height, min_depth, max_depth], [2.0, 8.0, 16.0, -8.0, 0.25, 0.75]);
    assert!(!registers.depth_clamp());
}

#[test]
fn a_target_has_vulkans_format_of_its_order_if_there_is_one() {
    for ([format, number, swap], expected) in [
        ([10, 6, 1], Format::B8G8R8A8_SRGB),
        ([10, 6, 2], Format::R8G8B8A8_UNORM),
        ([10, 5, 3], Format::R8G8B8A8_SINT),
        ([9, 0, 1], Format::A2R10G10B10_UNORM_PACK32),
        ([9, 4, 0], Format::A2B10G10R10_UINT_PACK32),
        ([16, 0, 0], Format::R5G6B5_UNORM_PACK16),
        ([19, 0, 3], Format::B4G4R4A4_UNORM_PACK16),
        ([5, 7, 2], Format::R16G16_SFLOAT),
        ([11, 7, 0], Format::R32G32_SFLOAT),
        ([4, 5, 3], Format::R32_SINT),
        ([8, 0, 0], Format::R32_UINT),
    ] {
        assert_eq!(with(&[color_info(format, number, swap)]).color_attachment(0).unwrap().unwrap().format, expected);
    }
    assert!(Registers::default().color_attachment(0).unwrap().is_none());
    assert_eq!(with(&[color_info(20, 0, 0)]).color_attachment(0).unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn masks_and_blending_follow_the_channels() {
    let attachment = |info, mask, blend: u32| {
        with(&[info, ("CB_TARGET_MASK", mask), ("CB_BLEND0_CONTROL", 1 << 30 | blend)]).color_attachment(0)
    };
    let (over, add) = (5 << 8 | 4, 1 << 8 | 1);
    let alpha_alone = attachment(color_info(1, 0, 3), 0xf, 7 << 8 | 4).unwrap().unwrap().blend;
    let factors = [alpha_alone.src_color_blend_factor, alpha_alone.dst_color_blend_factor];
    assert_eq!(factors, [Factor::SRC_COLOR, Factor::ONE_MINUS_DST_COLOR]);
    let alpha_first = color_info(10, 0, 3);
    assert_eq!(attachment(alpha_first, 0b1010, add).unwrap().unwrap().blend.color_write_mask, Lanes::R | Lanes::B);
    assert!(attachment(alpha_first, 0xf, over).unwrap_err().cause().contains("blending"));
}
