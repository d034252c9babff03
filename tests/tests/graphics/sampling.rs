//! Every sample and gather opcode, and the sampler states that change the code.

mod model;
mod random;
mod states;

use std::fmt::Write;

use crate::scene::{Scene, Texture, assert_close};

const SIDE: i32 = 32;
const PLACE: [f32; 2] = [0.3, 0.56];
const OFFSET: [i32; 2] = [-2, 1];

/// Each texel names itself, and lies between 0 and 1 as a depth must.
fn texel(level: i32, [x, y]: [i32; 2]) -> f32 {
    let side = SIDE >> level;
    (1024 * level + 32 * y.rem_euclid(side) + x.rem_euclid(side)) as f32 / 8192.0
}

fn with_pyramid(scene: Scene) -> Scene {
    let level = |level: i32| (0..(SIDE >> level).pow(2)).map(move |at| texel(level, [at, at / (SIDE >> level)]));
    let texels: Vec<f32> = (0..6).flat_map(level).collect();
    scene.texture(Texture { levels: 6, ..Texture::flat(Texture::R32_FLOAT, 32, 32) }, &texels)
}

/// The four texels of a gather, in its order.
fn footprint(corner: [i32; 2]) -> [[i32; 2]; 4] {
    [[0, 1], [1, 1], [1, 0], [0, 0]].map(|[x, y]| [corner[0] + x, corner[1] + y])
}

/// Runs `image_<name>` with each of `levels`, with and without `_c` and `_o`, in one pixel whose quad gives level 1.
fn check_opcodes(name: &str, levels: &[(&str, i32)]) {
    let mut code = format!(
        "texture 0\nsampler 1\ns_wqm_b64 exec, exec
         v_madak_f32 v50, 0.5, v16, -0.25\nv_madak_f32 v51, 0.5, v17, -0.25\nset 52, 0.125
         v_madak_f32 v50, v52, v50, {:?}\nv_madak_f32 v51, v52, v51, {:?}\n",
        PLACE[0], PLACE[1]
    );
    let mut cases = Vec::new();
    for &(suffix, level) in levels {
        for (compare, offset) in [("", ""), ("_c", ""), ("", "_o"), ("_c", "_o")] {
            let moved = if offset.is_empty() { [0; 2] } else { OFFSET };
            let at = |back: f32| [0, 1].map(|n| (PLACE[n] * (SIDE >> level) as f32 - back).floor() as i32 + moved[n]);
            let texels = if name == "sample" { vec![at(0.0)] } else { footprint(at(0.5)).to_vec() };
            let values: Vec<f32> = texels.into_iter().map(|at| texel(level, at)).collect();
            let has = |part: &str| suffix.split('_').any(|other| other == part);
            let reference = format!("{:#x}", values[0].to_bits());
            let address = [
                (!offset.is_empty(), "0x13e"),
                (has("b"), "1.0"),
                (!compare.is_empty(), &reference),
                (has("d") || has("cd"), "0.125, 0, 0, 0.125"),
                (true, "v50, v51"),
                (has("l") || has("cl"), "3.0"),
            ];
            let address: Vec<_> = address.into_iter().filter(|part| part.0).map(|part| part.1).collect();
            let count = address.join(",").split(',').count();
            let opcode = format!("image_{name}{compare}{suffix}{offset}");
            let (data, kept) = if name == "sample" { ("v44", "v44") } else { ("v[44:47]", "v44, v45, v46, v47") };
            let last = 30 + if name == "sample" { count } else { count.next_power_of_two() } - 1;
            writeln!(
                code,
                "set 30, {}\n{opcode} {data}, v[30:{last}], s[8:15], s[16:19] dmask:1\nkeep {kept}",
                address.join(", ")
            )
            .unwrap();
            let want =
                values.iter().map(|&value| if compare.is_empty() { value } else { f32::from(value == values[0]) });
            cases.extend(want.map(|want| (opcode.clone(), want)));
        }
    }
    let outcome = with_pyramid(Scene::pixels(1, &code)).sampler([0; 3]).run();
    let wrong: Vec<_> =
        cases.iter().zip(outcome.kept::<f32>(cases.len())).filter(|((_, want), got)| got != want).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}

const LEVELS: [(&str, i32); 6] = [("", 1), ("_cl", 3), ("_l", 3), ("_b", 2), ("_b_cl", 3), ("_lz", 0)];

#[test]
fn every_sample_opcode() {
    check_opcodes("sample", &[&LEVELS[..], &[("_d", 2), ("_d_cl", 3), ("_cd", 2), ("_cd_cl", 3)]].concat());
}

#[test]
fn every_gather_opcode() {
    check_opcodes("gather4", &LEVELS);
}

#[test]
fn unnormalised_coordinates_and_offsets_known_only_at_run_time() {
    let code = "
        texture 0
        sampler 1
        set 30, 5.5, 9.5
        image_sample_lz v40, v[30:31], s[8:15], s[16:19] dmask:1
        sampler 2
        image_sample_lz v41, v[30:31], s[8:15], s[16:19] dmask:1 unorm
        s_load_dword s20, s[0:1], 32
        set 30, s20, 0.3, 0.56, 1.0
        image_sample_l_o v42, v[30:33], s[8:15], s[16:19] dmask:1
        set 30, 0x2c14
        image_sample_lz_o v43, v[30:32], s[8:15], s[16:19] dmask:1
        keep v40, v41, v42, v43";
    let scene = with_pyramid(Scene::compute(code)).sampler([1 << 15, 0, 0]).sampler([0; 3]).descriptor([0x3d02; 8]);
    let want = [texel(0, [5, 9]), texel(0, [5, 9]), texel(1, [4 + 2, 8 - 3]), texel(0, [9 + 20, 17 - 20])];
    assert_eq!(scene.run().kept::<f32>(4), want);
}

#[test]
fn a_gather_obeys_the_samplers_bias_and_limits() {
    let code = "
        texture 0
        sampler 1
        set 30, 0.3, 0.56, 0
        image_gather4_l v[40:43], v[30:33], s[8:15], s[16:19] dmask:1
        set 32, 2.0
        image_gather4_l v[44:47], v[30:33], s[8:15], s[16:19] dmask:1
        keep v40, v41, v42, v43, v44, v45, v46, v47";
    let (from_two, plus_one) = (2 << 8, 1 << 8);
    let outcome = with_pyramid(Scene::compute(code)).sampler([0, from_two, plus_one]).run();
    let want = [(2, [1, 3]), (3, [0, 1])].map(|(level, corner)| footprint(corner).map(|at| texel(level, at)));
    assert_eq!(outcome.kept::<[f32; 4]>(2), want);
}

#[test]
fn an_integer_gather_does_not_step_back() {
    let code = "
        texture 0
        sampler 1
        set 30, 0.3, 0.3
        image_gather4_lz v[40:43], v[30:31], s[8:15], s[16:19] dmask:1
        keep v40, v41, v42, v43";
    let texels: Vec<u32> = (0..16).collect();
    let outcome = Scene::compute(code).texture(Texture::flat(Texture::R32_UINT, 4, 4), &texels).sampler([0; 3]).run();
    assert_eq!(outcome.kept::<u32>(4), [9, 10, 6, 5]);
}

#[test]
fn every_cube_face_takes_gradients_and_loads() {
    let mut code = String::from("texture 0\nsampler 1\n");
    for face in 0..6 {
        writeln!(
            code,
            "set 30, 0.5, 0, 0, 0.5, 1.8, 1.2, {face}.0
             image_sample_d v40, v[30:36], s[8:15], s[16:19] dmask:1 da
             image_sample_lz v41, v[34:36], s[8:15], s[16:19] dmask:1 da
             set 30, 1, 2, {face}
             image_load v42, v[30:32], s[8:15] dmask:1 da
             set 30, 0
             image_get_resinfo v43, v30, s[8:15] dmask:4 da
             v_cvt_f32_u32 v43, v43
             keep v40, v41, v42, v43"
        )
        .unwrap();
    }
    let texels: Vec<f32> = (0..6 * (16 + 4)).map(|at| at as f32).collect();
    let cube = Texture { kind: 11, size: [4, 4, 6], levels: 2, ..Texture::flat(Texture::R32_FLOAT, 4, 4) };
    let outcome = Scene::compute(&code).texture(cube, &texels).sampler([0; 3]).run();
    let want: Vec<_> =
        (0..6).map(|face| [96 + 4 * face + 1, 16 * face + 3, 16 * face + 9, 6].map(|n| n as f32)).collect();
    assert_close(&outcome.kept(6), &want);
}
