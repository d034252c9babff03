//! Rectangles, quads and primitive ids, for which the translator supplies a geometry shader.

use ash::vk;
use vkguest_tests::capture::{Draw, Indices, Topology};
use vkguest_tests::{Builder, Capture, Element, Ps, Vs, assemble};

use crate::rig::pass_all;

const SIDE: u32 = 8;
const RECTANGLE_LIST: u32 = 17;
const QUAD_LIST: u32 = 19;

/// The second parameter is the vertex's index and v2.
const VERTEX: &str = "
    buffer_load_dwordx4 v[4:7], v0, s[0:3], 0 idxen
    v_cvt_f32_u32 v0, v0
    v_cvt_f32_u32 v2, v2
    exp pos0 v4, v5, v6, v7 done
    exp param0 v4, v5, v6, v7
    exp param1 v0, v2, v0, v0
    s_endpgm";
/// Gives the x and y that the position has here, and the provoking vertex's second parameter.
const PIXEL: &str = "
    v_interp_p1_f32 v4, v0, attr0.x
    v_interp_p2_f32 v4, v1, attr0.x
    v_interp_p1_f32 v5, v0, attr0.y
    v_interp_p2_f32 v5, v1, attr0.y
    v_interp_p1_f32 v6, v0, attr0.w
    v_interp_p2_f32 v6, v1, attr0.w
    v_rcp_f32 v6, v6
    v_mul_f32 v4, v4, v6
    v_mul_f32 v5, v5, v6
    v_interp_mov_f32 v6, p0, attr1.x
    v_interp_mov_f32 v7, p0, attr1.y
    exp mrt0 v4, v5, v6, v7 done vm
    s_endpgm";

fn in_clip_space(pixels: f32) -> f32 {
    2.0 * pixels / SIDE as f32 - 1.0
}

/// `vertices` are x and y in pixels, and w. `covers` gives the provoking vertex and v2 for a pixel that is drawn.
fn draw(topology: Topology, vertices: &[[f32; 3]], covers: impl Fn(u32, u32) -> Option<[u32; 2]>) -> Builder {
    let mut test = Builder::draw(VERTEX, PIXEL, Draw { topology, ..Draw::new(vertices.len() as u32, SIDE, SIDE) });
    let positions = vertices.iter().map(|&[x, y, w]| [in_clip_space(x) * w, in_clip_space(y) * w, 0.5 * w, w]);
    let address = test.map(&positions.collect::<Vec<_>>());
    test.user_data(Vs, &[address as u32, (address >> 32) as u32 | 16 << 16, vertices.len() as u32, 0x27fac]);
    test.register_field(Vs, "SPI_SHADER_PGM_RSRC1_VS", 3 << 24, 3 << 24).register(Vs, "SPI_VS_OUT_CONFIG", 1 << 1);
    let flat = 1 << 10;
    for (name, value) in [("INPUT_ENA", 2), ("INPUT_ADDR", 2), ("IN_CONTROL", 2), ("INPUT_CNTL_1", flat | 1)] {
        test.register(Ps, &format!("SPI_PS_{name}"), value);
    }
    test.register(Ps, "SPI_SHADER_COL_FORMAT", 9).register(Ps, "CB_SHADER_MASK", 0xf);

    let pixel = |at: u32| {
        let [x, y] = [at % SIDE, at / SIDE].map(|coordinate| in_clip_space(coordinate as f32 + 0.5));
        covers(at % SIDE, at / SIDE).map_or([0.0; 4], |[vertex, id]| [x, y, vertex as f32, id as f32])
    };
    let target = test.color_target(vk::Format::R32G32B32A32_SFLOAT);
    let expect = test.expect_at(target, &Vec::from_iter((0..SIDE * SIDE).map(pixel)));
    (expect.element, expect.abs) = (Element::F32, 1e-3);
    test
}

fn named(name: impl Into<String>, test: &mut Builder, registers: &[(&str, u32)]) -> (String, Capture) {
    registers.iter().for_each(|&(name, value)| _ = test.register(Vs, name, value));
    (name.into(), test.capture.clone())
}

#[test]
fn a_rectangle_has_its_corners_in_any_order_and_in_perspective() {
    // One rectangle in each of six columns.
    let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    let each = |(name, w): (&str, [f32; 3])| {
        let corners = |(left, order): (u8, [usize; 3])| {
            let left = f32::from(left);
            order.map(|corner| [[left, 1.0, w[0]], [left + 1.0, 1.0, w[1]], [left, 7.0, w[2]]][corner])
        };
        let vertices: Vec<_> = (0..).zip(orders).flat_map(corners).collect();
        let covers = |x, y| (x < 6 && (1..7).contains(&y)).then_some([3 * x, 0]);
        named(name, &mut draw(Topology::TriangleList, &vertices, covers), &[("VGT_PRIMITIVE_TYPE", RECTANGLE_LIST)])
    };
    pass_all(&[("level", [1.0; 3]), ("leaning", [2.0, 1.5, 3.0])].map(each));
}

#[test]
fn the_kill_flag_drops_all_of_a_rectangle_or_none() {
    // Each rectangle has its right angle last. The first loses no vertex, the second two, and the third all.
    let kills = "v_cmp_le_u32 vcc, 3, v0\nv_cmp_ne_u32 s[4:5], 5, v0\ns_and_b64 vcc, vcc, s[4:5]
        v_cndmask_b32 v8, 0, 1, vcc\nexp pos1 off, off, v8, off";
    let vertices = [0.0, 2.0, 4.0].map(|left| [[left + 2.0, 0.0, 1.0], [left, 8.0, 1.0], [left, 0.0, 1.0]]);
    let each = |(name, any_vertex_kills, right): (&str, u32, u32)| {
        let covers = |x, _| (x < right).then_some([x / 2 * 3, 0]);
        let mut test = draw(Topology::TriangleList, vertices.as_flattened(), covers);
        test.capture.gcn_mut().stages.get_mut(&Vs).unwrap().address = test.map(&assemble(&format!("{kills}{VERTEX}")));
        let (kill_flag, clipping) = (1 << 21 | 1 << 20, 1 << 19 | any_vertex_kills << 21);
        let registers =
            [("VGT_PRIMITIVE_TYPE", RECTANGLE_LIST), ("PA_CL_VS_OUT_CNTL", kill_flag), ("PA_CL_CLIP_CNTL", clipping)];
        named(name, &mut test, &registers)
    };
    pass_all(&[("all-kill", 0, 4), ("any-kills", 1, 2)].map(each));
}

/// The replay's first vertex provokes, so it shows which the shader has put first in each triangle.
#[test]
fn where_the_last_vertex_provokes_it_ends_both_triangles() {
    let corners = [[0.0, 0.0], [8.0, 0.0], [8.0, 4.0], [0.0, 4.0]].map(|[x, y]| [x, y, 1.0]);
    let halves =
        |[above, below]: [u32; 2]| move |x, y| (y < 4).then_some([if x + 2 * y < 7 { above } else { below }, 0]);
    let registers = |kind| [("VGT_PRIMITIVE_TYPE", kind), ("PA_SU_SC_MODE_CNTL", 1 << 19)];
    let mut quad = draw(Topology::TriangleList, &corners, halves([0, 1]));
    let mut rectangle = draw(Topology::TriangleList, &[corners[0], corners[1], corners[3]], halves([0, 1]));
    pass_all(&[
        named("quad", &mut quad, &registers(QUAD_LIST)),
        named("rectangle", &mut rectangle, &registers(RECTANGLE_LIST)),
    ]);
}

#[test]
fn quads_are_indexed_and_numbered() {
    let vertices = [[0.0, 0.0], [4.0, 0.0], [8.0, 0.0], [0.0, 6.0], [4.0, 6.0], [8.0, 6.0]].map(|[x, y]| [x, y, 1.0]);
    let mut test = draw(Topology::TriangleList, &vertices, |x, y| (y < 6).then_some([[3, 0], [2, 1]][x as usize / 4]));
    let address = test.map(&[3u16, 0, 1, 4, 2, 5, 4, 1]);
    let draw = test.capture.draw.as_mut().unwrap();
    (draw.indices, draw.vertex_count) = (Some(Indices { address, bits: 16 }), 8);
    pass_all(&[named("quads", &mut test, &[("VGT_PRIMITIVE_TYPE", QUAD_LIST), ("VGT_PRIMITIVEID_EN", 1)])]);
}

#[test]
fn a_vertex_shader_gets_the_number_of_each_primitive_that_shares_its_vertex() {
    // The diagonals pass through no pixel's centre.
    let strip = [[0.0, 0.0], [0.0, 8.0], [4.0, 0.0], [4.0, 8.0], [8.0, 0.0], [8.0, 8.0]].map(|[x, y]| [x, y, 1.0]);
    let triangle = |x: u32, y: u32| 2 * (x / 4) + u32::from(4 * (x % 4) + 2 * y + 3 > 16);
    let points = [[1.5, 2.5, 1.0], [6.5, 3.5, 1.0]];
    let point = |x, y| [(1, 2), (6, 3)].iter().position(|&it| it == (x, y)).map(|number| [number as u32; 2]);
    let adjacent = [[0.0, 0.0], [9.0, 9.0], [20.0, 0.0], [9.0, 9.0], [0.0, 20.0], [9.0, 9.0]].map(|[x, y]| [x, y, 1.0]);
    let each = |(name, mut test): (&str, Builder)| named(name, &mut test, &[("VGT_PRIMITIVEID_EN", 1)]);
    pass_all(
        &[
            ("strip", draw(Topology::TriangleStrip, &strip, |x, y| Some([triangle(x, y); 2]))),
            ("points", draw(Topology::PointList, &points, point)),
            ("adjacency", draw(Topology::TriangleListWithAdjacency, &adjacent.repeat(2), |_, _| Some([6, 1]))),
        ]
        .map(each),
    );
}
