//! The vertex stage.

use vkguest_cli::capture::{Draw, Indices, Indirect, Topology};
use vkguest_cli::guests::gcn::HardwareStage;

use crate::scene::{SHOW_FLAT, Scene, assert_close, covering, each_pixel};

const MISC_VECTOR: u32 = 1 << 21;
const WHITE: &str = "set 0, 1.0\nexp mrt0 v0, v0, v0, v0 done vm";

#[test]
fn instances_step_at_their_rates() {
    let vs = "
        v_cvt_f32_u32 v1, v1
        v_cvt_f32_u32 v2, v2
        v_cvt_f32_u32 v3, v3
        v_mac_f32 v4, 0.25, v3
        exp pos0 v4, v5, v6, v7 done
        exp param0 v1, v2, v3, v7";
    let outcome = Scene::draw(8, &[[[-0.875, -0.875, 0.5, 1.0], [0.0; 4]]], vs, SHOW_FLAT)
        .with(|draw| (draw.topology, draw.instance_count) = (Topology::PointList, 8))
        .set("VGT_INSTANCE_STEP_RATE_0", 2)
        .set("VGT_INSTANCE_STEP_RATE_1", 3)
        .set("VGT_PRIMITIVE_TYPE", 1)
        .set("PA_SU_POINT_SIZE", 8 << 16 | 8)
        .run();
    let want = each_pixel(8, |x, y| if y == 0 { [x / 2, x / 3, x, 1].map(|n| n as f32) } else { [0.0; 4] });
    assert_eq!(outcome.colors(), want);
}

#[test]
fn a_point_has_its_exported_size_and_sprite_coordinates() {
    let vs = "exp pos0 v4, v5, v6, v7\nexp pos1 v8, off, off, off done\nexp param0 v8, v9, v10, v11";
    let ps = "
        interpolate 30, 2, attr0.x
        interpolate 31, 2, attr0.y
        interpolate 32, 2, attr0.z
        interpolate 33, 2, attr0.w
        exp mrt0 v30, v31, v32, v33 done vm";
    let s_t_one_and_unchanged = 2 << 2 | 3 << 5 | 1 << 8 | 4 << 11;
    let outcome = Scene::draw(8, &[[[0.0, 0.0, 0.5, 1.0], [4.0, 0.0, 0.0, 7.0]]], vs, ps)
        .with(|draw| draw.topology = Topology::PointList)
        .set("PA_CL_VS_OUT_CNTL", MISC_VECTOR | 1 << 16)
        .set("SPI_PS_INPUT_CNTL_0", 1 << 17)
        .set("SPI_INTERP_CONTROL_0", 2 | s_t_one_and_unchanged | 1 << 14)
        .run();
    let want = each_pixel(8, |x, y| match (x, y) {
        (2..6, 2..6) => [(x as f32 - 1.5) / 4.0, 1.0 - (y as f32 - 1.5) / 4.0, 1.0, 7.0],
        _ => [0.0; 4],
    });
    assert_close(&outcome.colors(), &want);
}

#[test]
fn sparse_distances_clip_and_cull() {
    // Distance 5 clips the left half away. Distance 6 culls instance 1, and would clip the top of instance 0.
    // Distances 4 and 7 are off.
    let vs = "
        v_cvt_f32_u32 v12, v3
        v_madmk_f32 v13, v12, -8.0, v5
        set 14, -1.0
        exp pos0 v4, v5, v6, v7
        exp pos1 v14, v4, v13, v14 done
        exp param0 v12, v7, v7, v7";
    let outcome = Scene::draw(4, &covering(4), vs, SHOW_FLAT)
        .with(|draw| draw.instance_count = 2)
        .set("PA_CL_VS_OUT_CNTL", 1 << 23 | 1 << 5 | 1 << (8 + 6))
        .run();
    assert_eq!(outcome.colors(), each_pixel(4, |x, _| if x < 2 { [0.0; 4] } else { [0.0, 1.0, 1.0, 1.0] }));
}

#[test]
fn the_exported_layer_is_drawn_to_and_read_back() {
    let vs = "exp pos0 v4, v5, v6, v7\nexp pos1 off, off, v3, off done";
    let ps = "v_bfe_u32 v0, v21, 16, 11\nv_cvt_f32_u32 v0, v0\nexp mrt0 v0, off, off, off done vm";
    let outcome = Scene::draw(1, &covering(1), vs, ps)
        .with(|draw| (draw.instance_count, draw.layers) = (3, 3))
        .set("PA_CL_VS_OUT_CNTL", MISC_VECTOR | 1 << 18)
        .run();
    assert_eq!(outcome.colors(), [0.0, 1.0, 2.0].map(|layer| [layer, 0.0, 0.0, 1.0]));
}

#[test]
fn the_exported_viewport_is_used() {
    let vs = "set 12, 1\nexp pos0 v4, v5, v6, v7\nexp pos1 off, off, off, v12 done";
    let outcome = Scene::draw(4, &covering(4), vs, WHITE)
        .with(|draw| draw.viewports = vec![[0.0, 0.0, 2.0, 2.0], [2.0, 2.0, 2.0, 2.0]])
        .set("PA_CL_VS_OUT_CNTL", MISC_VECTOR | 1 << 19)
        .run();
    assert_eq!(outcome.colors(), each_pixel(4, |x, y| [f32::from(x >= 2 && y >= 2); 4]));
}

#[test]
fn an_exported_point_size_is_clamped() {
    let vs = "exp pos0 v4, v5, v6, v7\nexp pos1 v8, off, off, off done";
    let outcome = Scene::draw(8, &[[[0.0, 0.0, 0.5, 1.0], [8.0; 4]]], vs, WHITE)
        .with(|draw| draw.topology = Topology::PointList)
        .set("PA_CL_VS_OUT_CNTL", MISC_VECTOR | 1 << 16)
        .set("PA_SU_POINT_MINMAX", 16 << 16 | 8)
        .run();
    assert_eq!(outcome.colors(), each_pixel(8, |x, y| [f32::from((3..5).contains(&x) && (3..5).contains(&y)); 4]));
}

const ARGUMENTS: u64 = 0x8000;
const INDICES: Option<Indices> = Some(Indices { address: 0x9000, bits: 16 });

/// Points at column v0 and row v3, which show v1, v2, s2 and s3. The index buffer holds 9, 1 and 4.
fn numbered_points(arguments: &[u32], change: impl FnOnce(&mut Draw)) -> Scene {
    let vs = "
        v_cvt_f32_u32 v4, v0
        v_cvt_f32_u32 v5, v3
        set 6, 0, 1.0
        v_add_f32 v4, 0.5, v4
        v_add_f32 v5, 0.5, v5
        v_cvt_f32_u32 v8, v1
        v_cvt_f32_u32 v9, v2
        v_cvt_f32_i32 v10, s2
        v_cvt_f32_u32 v11, s3
        exp pos0 v4, v5, v6, v7 done
        exp param0 v8, v9, v10, v11";
    let mut scene = Scene::draw(8, &covering(8), vs, SHOW_FLAT)
        .with(|draw| (draw.topology, draw.instance_count) = (Topology::PointList, 4))
        .with(change);
    scene.capture.memory.map(0x9000, "indices.bin", bytemuck::cast_slice(&[9u16, 1, 4]).to_vec());
    scene.capture.memory.map(ARGUMENTS, "arguments.bin", bytemuck::cast_slice(arguments).to_vec());
    scene.capture.gcn_mut().stages.get_mut(&HardwareStage::Vs).unwrap().user_data.extend([70, 80]);
    [
        ("SPI_SHADER_PGM_RSRC2_VS", 8),
        ("VGT_INSTANCE_STEP_RATE_0", 2),
        ("VGT_INSTANCE_STEP_RATE_1", 3),
        ("VGT_PRIMITIVE_TYPE", 1),
        ("PA_SU_POINT_SIZE", 8 << 16 | 8),
        ("PA_CL_VTE_CNTL", 0x700),
    ]
    .into_iter()
    .fold(scene, |scene, (name, value)| scene.set(name, value))
}

#[track_caller]
fn assert_points(scene: Scene, columns: &[u32], [s2, s3]: [f32; 2]) {
    let point =
        |x, y: u32| if columns.contains(&x) && y < 4 { [(y / 2) as f32, (y / 3) as f32, s2, s3] } else { [0.0; 4] };
    assert_eq!(scene.run().colors(), each_pixel(8, point));
}

#[test]
fn instances_count_from_zero_whatever_the_first_is() {
    assert_points(
        numbered_points(&[0], |draw| (draw.base_vertex, draw.first_instance) = (2, 5)),
        &[2, 3, 4],
        [70.0, 80.0],
    );
}

#[test]
fn indices_are_offset_and_then_clamped() {
    let scene = numbered_points(&[0], |draw| draw.indices = INDICES).set("VGT_INDX_OFFSET", u32::MAX);
    assert_points(scene.set("VGT_MIN_VTX_INDX", 1).set("VGT_MAX_VTX_INDX", 6), &[6, 1, 3], [70.0, 80.0]);
}

#[test]
fn an_indirect_draw_gives_its_bases_to_sgprs() {
    let to = |base_vertex_sgpr| Some(Indirect { address: ARGUMENTS, base_vertex_sgpr, first_instance_sgpr: Some(3) });
    let indexed =
        |sgpr| numbered_points(&[2, 4, 1, u32::MAX, 5], |draw| (draw.indices, draw.indirect) = (INDICES, to(sgpr)));
    assert_points(indexed(Some(2)), &[1, 4], [-1.0, 5.0]);
    assert_points(indexed(Some(2)).set("VGT_INDX_OFFSET", 2), &[3, 6], [-1.0, 5.0]);
    assert_points(indexed(None), &[0, 3], [70.0, 5.0]);
    assert_points(numbered_points(&[3, 4, 6, 7], |draw| draw.indirect = to(Some(2))), &[0, 1, 2], [6.0, 7.0]);
}
