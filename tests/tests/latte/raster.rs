//! The fixed functions around the shaders, which translation applies.

use vkguest_tests::capture::Topology;
use vkguest_tests::{Driver, Runner};

use crate::scene::{Scene, VERTEX_RESOURCES, bytes_of, pass};

const SHOW: &str = "EXPORT_DONE PIX0, R0.xyzw end";
const NOTHING: [f32; 4] = [0.0; 4];
const GREY: [f32; 4] = [0.5; 4];

/// A draw into 8 by 8 pixels, whose vertices each have a position in R1 and a parameter in R2.
fn mesh(vertices: &[[[f32; 4]; 2]], more: &str) -> Scene {
    let fetches = "VTX\n  VFETCH R1.xyzw, R0.x\n  VFETCH R2.xyzw, R0.x offset=16";
    let vertex = format!("{fetches}\n{more}\nEXPORT_DONE POS0, R1.xyzw\nEXPORT_DONE PARAM0, R2.xyzw end");
    let mut scene = Scene::draw(&vertex, SHOW, vertices.len() as u32, [8, 8]);
    scene.buffer(VERTEX_RESOURCES, 32, bytes_of(vertices));
    scene
}

/// A grey triangle over the whole target, whose depth is 3 times x.
fn slope(more: &str) -> Scene {
    mesh(&[[-1.0, -1.0], [3.0, -1.0], [-1.0, 3.0]].map(|[x, y]| [[x, y, 3.0 * x, 1.0], GREY]), more)
}

fn where_x(scene: &mut Scene, columns: std::ops::Range<u32>) -> Scene {
    scene.expect_pixels(|x, _| if columns.contains(&x) { GREY } else { NOTHING }).clone()
}

#[test]
fn clipping() {
    let (unclipped_depth, own_viewport) = (3 << 26, |scene: &mut Scene| scene.set("PA_CL_VTE_CNTL", 0x43f).clone());
    let mut plane = slope("");
    plane.set("PA_CL_UCP2_X", 1f32.to_bits()).set("PA_CL_UCP2_W", 0.5f32.to_bits());
    let mut opengl = own_viewport(&mut slope(""));
    opengl.set("PA_CL_VPORT_ZSCALE_0", 0.5f32.to_bits()).set("PA_CL_VPORT_ZOFFSET_0", 0.5f32.to_bits());
    // Only the first vertex, which has the number 0, lacks the flag.
    let mut killed = slope("EXPORT POS1, R0.00x0");
    killed.set("PA_CL_VS_OUT_CNTL", 3 << 20);
    let scenes = [
        ("direct3d", where_x(&mut slope(""), 4..5)),
        ("opengl", where_x(opengl.set("PA_CL_CLIP_CNTL", 0), 3..5)),
        ("only-near", where_x(slope("").set("PA_CL_CLIP_CNTL", 1 << 27), 4..8)),
        ("only-far", where_x(slope("").set("PA_CL_CLIP_CNTL", 1 << 26), 0..5)),
        ("plane", where_x(plane.set("PA_CL_CLIP_CNTL", unclipped_depth | 1 << 2), 2..8)),
        ("plane-culls", where_x(plane.set("PA_CL_CLIP_CNTL", unclipped_depth | 1 << 2 | 1 << 17), 0..8)),
        ("all-kill", where_x(killed.set("PA_CL_CLIP_CNTL", unclipped_depth), 0..8)),
        ("one-kills", where_x(killed.set("PA_CL_CLIP_CNTL", unclipped_depth | 1 << 21), 0..0)),
    ];
    pass(&Runner::on(Driver::Lavapipe26), &scenes);
}

/// This is how GX2 clears and copies: a rectangle whose corners are in pixels.
#[test]
fn rectangles_and_positions_in_pixels() {
    let corners = [[2.0, 1.0], [2.0, 5.0], [7.0, 1.0]];
    let scenes = [("first", 0), ("second", 1), ("third", 2)].map(|(name, turn)| {
        let mut vertices = corners.map(|[x, y]| [[x, y, 0.5, 1.0], [x, y, 1.0, 1.0]]);
        vertices.rotate_right(turn);
        let mut scene = mesh(&vertices, "");
        scene.set("VGT_PRIMITIVE_TYPE", 0x11).set("PA_CL_VTE_CNTL", 0x300).set("PA_CL_CLIP_CNTL", 1 << 16);
        let is_inside = |x, y| (2..7).contains(&x) && (1..5).contains(&y);
        scene.expect_pixels(|x, y| if is_inside(x, y) { [x as f32 + 0.5, y as f32 + 0.5, 1.0, 1.0] } else { NOTHING });
        scene.capture.expect[0].abs = 2e-3;
        (name, scene)
    });
    pass(&Runner::default().also_as_glsl(), &scenes);
}

#[test]
fn point_sprites() {
    let point = |more: &str| {
        let mut scene = mesh(&[[[0.0, 0.0, 0.5, 1.0], [6.0; 4]]], more);
        scene.capture.draw.as_mut().unwrap().topology = Topology::PointList;
        scene
    };
    let square = |scene: &mut Scene, color: &dyn Fn(f32, f32) -> [f32; 4]| {
        let place = |at: u32| (2..6).contains(&at).then(|| (at as f32 - 1.5) / 4.0);
        scene.expect_pixels(|x, y| place(x).zip(place(y)).map_or(NOTHING, |(s, t)| color(s, t))).clone()
    };
    let mut sprite = point("");
    sprite.set("PA_SU_POINT_SIZE", 0x20_0020).set("SPI_PS_INPUT_CNTL_0", 1 << 17);
    let overrides = 2 | 3 << 2 | 2 << 5 | 4 << 8 | 1 << 11;
    let mut sized = point("EXPORT POS1, R2.x000");
    sized.set("PA_CL_VS_OUT_CNTL", 1 << 16 | 1 << 21).set("PA_SU_POINT_MINMAX", 0x20_0000);
    let scenes = [
        ("plain", square(&mut sprite, &|_, _| [6.0; 4])),
        ("sprite", square(sprite.set("SPI_INTERP_CONTROL_0", overrides), &|s, t| [t, s, 6.0, 1.0])),
        ("flipped", square(sprite.set("SPI_INTERP_CONTROL_0", overrides | 1 << 14), &|s, t| [1.0 - t, s, 6.0, 1.0])),
        ("clamped-size", square(&mut sized, &|_, _| [6.0; 4])),
        ("generated", square(sized.set("SPI_PS_IN_CONTROL_0", 1 << 15), &|s, t| [s, t, s, t])),
    ];
    pass(&Runner::default(), &scenes);
}

#[test]
fn the_alpha_test() {
    let names = ["never", "less", "equal", "at-most", "greater", "unequal", "at-least", "always"];
    let scenes = Vec::from_iter((0u32..).zip(names).map(|(function, name)| {
        let mut scene = Scene::pixels("EXPORT_DONE PIX0, R1.111x end", [3, 1]);
        scene.set("SX_ALPHA_TEST_CONTROL", 8 | function).set("SX_ALPHA_REF", 1.5f32.to_bits());
        scene.expect_pixels(|x, _| if function >> x & 1 != 0 { [1.0, 1.0, 1.0, x as f32 + 0.5] } else { NOTHING });
        (name, scene)
    }));
    pass(&Runner::default(), &scenes);
}

#[test]
fn one_parameter_in_two_ways_and_exports_to_the_targets_that_are_on() {
    let mut twice = Scene::pixels("ALU\n  MOV R0.zw, R1.xy\nEXPORT_DONE PIX0, R0.xyzw end", [4, 4]);
    twice.set("SPI_PS_IN_CONTROL_0", 2).set("SPI_PS_INPUT_CNTL_1", 1 << 10).set("SPI_INTERP_CONTROL_0", 1);
    twice.expect_pixels(|x, y| [x as f32 / 2.0 - 0.75, y as f32 / 2.0 - 0.75, -1.0, -1.0]);

    let mut skipped = Scene::pixels("EXPORT_DONE PIX0, R1.x001 end", [4, 1]);
    skipped.set("CB_SHADER_MASK", 0xf0).capture.draw.as_mut().unwrap().color.insert(0, None);
    skipped.expect_pixels(|x, _| [x as f32 + 0.5, 0.0, 0.0, 1.0]);
    let mut to_all = skipped.clone();
    to_all.set("CB_SHADER_MASK", 0xff).set("CB_COLOR_CONTROL", 2);
    pass(&Runner::default(), &[("twice", twice), ("skipped", skipped), ("to-all", to_all)]);
}

#[test]
fn stream_out_needs_no_pixel_shader() {
    let mut scene = slope("MEM_STREAM2 R1.xy__ base=1");
    let buffer = scene.result(vec![0; 36]) as u32;
    scene.set("SQ_PGM_SIZE_PS", 0).set("CB_SHADER_MASK", 0).set("VGT_STRMOUT_EN", 1).set("VGT_STRMOUT_BUFFER_EN", 4);
    scene.set("VGT_STRMOUT_BUFFER_BASE_2", buffer >> 8).set("VGT_STRMOUT_BUFFER_SIZE_2", 9);
    scene.set("VGT_STRMOUT_VTX_STRIDE_2", 3);
    scene.capture.expect[1].bytes = bytes_of(&[0f32, -1.0, -1.0, 0.0, 3.0, -1.0, 0.0, -1.0, 3.0]);
    pass(&Runner::on(Driver::Lavapipe26), &[("streamed", scene)]);
}

/// The shader emits first and writes the ring afterwards, and picks its input vertex at run time.
#[test]
fn a_geometry_shader_may_write_a_vertex_after_its_emit() {
    let geometry = "
        EMIT_VERTEX
        EMIT_VERTEX
        EMIT_CUT_VERTEX
        EMIT_VERTEX
        ALU
          MOV R4.x, R0.x | MOV R5.x, R0.y
          MOV R6.x, R0.w | MOV R7.x, 0
        LOOP_START addr=done
        again:
        TEX
          VFETCH R2.xyzw, R4[AL].x resource=0x9f
          VFETCH R3.xyzw, R4[AL].x resource=0x9f offset=16
        MEM_RING R2.xyzw index=7 burst=1
        ALU
          ADD_INT R7.x, R7.x, 2
        LOOP_END addr=again
        done:
        NOP end";
    let fetches = |resource: u32| {
        format!("VTX\n  VFETCH R1.xyzw, R0.x resource={resource}\n  VFETCH R2.xyzw, R0.x resource={resource} offset=16")
    };
    let mut scene = slope("");
    scene.program("ES", &format!("{}\nMEM_RING R1.xyzw burst=1 end", fetches(0))).program("GS", geometry);
    scene.program("VS", &format!("{}\nEXPORT_DONE POS0, R1.xyzw\nEXPORT_DONE PARAM0, R2.xyzw end", fetches(0x9f)));
    scene.set("VGT_GS_MODE", 3).set("VGT_GS_OUT_PRIM_TYPE", 2).set("SQ_LOOP_CONST_64", 0x0100_0003);
    scene.set("SQ_ESGS_RING_ITEMSIZE", 8).set("SQ_GS_VERT_ITEMSIZE", 8).set("SQ_GSVS_RING_ITEMSIZE", 32);
    pass(&Runner::on(Driver::Lavapipe26).also_as_glsl(), &[("late", where_x(&mut scene, 4..5))]);
}
