//! Seeded random images and samplers: against the model, and the shader's own filter against the host's.

use std::fmt::Write;

use fastrand::Rng;

use super::model::{self, Image, LINEAR, Lookup, Sampler};
use crate::images::lanes::{self, LANES};
use crate::scene::{Scene, Texture};

const RGBA32_FLOAT: [u32; 2] = [14, 7];
/// No Vulkan format is like this one, so the shader always filters it.
const RGBA32_UNORM: [u32; 2] = [14, 0];
const CUBE: u32 = 11;

fn random_image(random: &mut Rng, kind: u32, format: [u32; 2]) -> Image {
    let [width, height, depth] = [3..12, 3..12, 2..5].map(|range| random.u32(range));
    let size = match kind {
        8 => [width, 1, 1],
        9 => [width, height, 1],
        CUBE => [width, width, 12],
        12 => [width, 1, depth],
        _ => [width, height, depth],
    };
    let texture = Texture { kind, format, size, levels: random.u32(1..=width.ilog2() + 1), dst_sel: 0o7654 };
    let texels = (0..model::texels_before(texture, texture.levels)).map(|_| [(); 4].map(|()| random.f32().into()));
    Image { texture, texels: texels.collect() }
}

fn with_image(scene: Scene, image: &Image, format: [u32; 2]) -> Scene {
    let encode = |&value: &f64| {
        if format == RGBA32_FLOAT { (value as f32).to_bits() } else { (value * f64::from(u32::MAX)) as u32 }
    };
    scene.texture(Texture { format, ..image.texture }, &Vec::from_iter(image.texels.as_flattened().iter().map(encode)))
}

/// A sampler that Vulkan has.
fn portable_sampler(random: &mut Rng) -> Sampler {
    Sampler {
        clamps: [(); 3].map(|()| [0, 1, 2, 6][random.usize(..4)]),
        is_linear: [random.bool(), random.bool()],
        mip_filter: random.u32(..3),
        lod: [random.i8(-2..3), random.i8(0..3) / 2, random.i8(1..20)].map(|quarters| f64::from(quarters) / 4.0),
        compare: random.u32(..8),
        border: random.u32(..3),
        ..Sampler::default()
    }
}

fn any_sampler(random: &mut Rng) -> Sampler {
    let reduction = [0, 0, 0, 1, 2][random.usize(..5)];
    Sampler {
        clamps: [(); 3].map(|()| random.u32(..8)),
        z_filter: random.u32(..3),
        reduction,
        ..portable_sampler(random)
    }
}

/// Three coordinates, a level and a reference. No level lies near a boundary at which a filter jumps.
fn random_inputs(random: &mut Rng) -> Vec<[f32; 8]> {
    let mut lane = |_| {
        let [x, y, z] = [(); 3].map(|()| random.f32() * 5.0 - 2.0);
        let [on_face_s, on_face_t] = [(); 2].map(|()| 1.0 + random.f32());
        let (lod, face) = (f32::from(random.i8(-4..14)) / 4.0 + 0.125, random.u8(..6) + 8 * random.u8(..2));
        [x, y, z, lod, random.f32(), on_face_s, on_face_t, face.into()]
    };
    (0..LANES).map(&mut lane).collect()
}

/// An instruction at a given level, on the inputs of [`random_inputs`].
#[derive(Clone, Copy, Debug)]
struct Instruction {
    /// The component, for a gather.
    gathers: Option<usize>,
    compares: bool,
    offset: Option<[i32; 3]>,
}

impl Instruction {
    fn assembly(self, kind: u32) -> String {
        let coordinates = match kind {
            8 => "v20",
            9 | 12 => "v20, v21",
            CUBE => "v25, v26, v27",
            _ => "v20, v21, v22",
        };
        let offset = self.offset.map(|[x, y, z]| format!("{}, ", x & 63 | (y & 63) << 8 | (z & 63) << 16));
        let address =
            format!("{}{}{coordinates}, v23", offset.unwrap_or_default(), if self.compares { "v24, " } else { "" });
        let count = address.split(',').count();
        let (name, dmask, count) = match self.gathers {
            Some(component) => ("gather4", 1 << component, count.next_power_of_two()),
            None => ("sample", 15, count),
        };
        let [c, o] =
            [(self.compares, "_c"), (self.offset.is_some(), "_o")].map(|(has, part)| if has { part } else { "" });
        let (last, da) = (29 + count, if kind > 10 { "da" } else { "" });
        format!("set 30, {address}\nimage_{name}{c}_l{o} v[40:43], v[30:{last}], s[8:15], s[16:19] dmask:{dmask} {da}")
    }

    fn expected(self, image: &Image, sampler: Sampler, inputs: [f32; 8]) -> [f64; 4] {
        let [x, y, z, lod, reference, s, t, face] = inputs.map(f64::from);
        let on_cube = [s - 1.0, t - 1.0, face - 2.0 * (face / 8.0).floor()];
        let coordinates = if image.texture.kind == CUBE { on_cube } else { [x, y, z] };
        let (offset, reference) = (self.offset.unwrap_or_default(), self.compares.then_some(reference));
        let lookup = Lookup { coordinates, lod, offset, reference };
        self.gathers.map_or_else(|| image.sample(sampler, lookup), |component| image.gather(sampler, lookup, component))
    }
}

/// A host's filter keeps 8 bits of each weight, and may take a place that close to a texel's edge for its neighbour.
#[track_caller]
fn assert_agrees(got: &[[f32; 4]], want: impl Iterator<Item = [f64; 4]>, is_exact: bool, case: &str) {
    let (tolerance, allowed) = if is_exact { (1e-4, 0) } else { (0.02, 2) };
    let differs =
        |(got, want): &(&[f32; 4], [f64; 4])| !(0..4).all(|at| (f64::from(got[at]) - want[at]).abs() < tolerance);
    let wrong: Vec<_> = got.iter().zip(want).filter(differs).collect();
    assert!(wrong.len() <= allowed, "{case}: {} lanes differ, such as {:?}", wrong.len(), wrong[0]);
}

#[test]
fn random_samplers_agree_with_the_model() {
    for (seed, kind) in (0..18).zip([8, 9, 10, CUBE, 12, 13].into_iter().cycle()) {
        let random = &mut Rng::with_seed(seed);
        let (inputs, mut code, mut cases) = (random_inputs(random), String::new(), Vec::new());
        for row in 0..4 {
            let format = if row % 2 == 0 { RGBA32_FLOAT } else { RGBA32_UNORM };
            let mut image = random_image(random, kind, format);
            let sampler =
                Sampler { faces_apart: true, ..if row == 0 { portable_sampler(random) } else { any_sampler(random) } };
            let (compares, reach) = (random.u8(..4) == 0, if random.bool() { 8 } else { 32 });
            let gathers = (model::axes(image.texture) == 2 && random.u8(..3) == 0)
                .then(|| if compares { 0 } else { random.usize(..4) });
            let offset = random.bool().then(|| [(); 3].map(|()| random.i32(-reach..reach)));
            if !compares {
                image.texture.dst_sel = [0o7654, 0o7456, 0o4567][random.usize(..3)];
            }
            let instruction = Instruction { gathers, compares, offset };
            writeln!(
                code,
                "texture {}\nsampler {}\n{}\nput {row}",
                2 * row + 1,
                2 * row + 2,
                instruction.assembly(kind)
            )
            .unwrap();
            cases.push((image, sampler, instruction));
        }
        let with_case = |scene, (image, sampler, _): &(Image, Sampler, _)| {
            with_image(scene, image, image.texture.format).descriptor(sampler.words())
        };
        let outcome = cases.iter().fold(lanes::scene(&code, &inputs, cases.len()), with_case).run();
        for (row, (image, sampler, instruction)) in cases.iter().enumerate() {
            let want = inputs.iter().map(|&inputs| instruction.expected(image, *sampler, inputs));
            let case = format!("seed {seed}, row {row}: {instruction:?} with {sampler:?}");
            assert_agrees(&lanes::results(&outcome, row), want, image.texture.format == RGBA32_UNORM, &case);
        }
    }
}

#[test]
fn the_shaders_filter_agrees_with_the_hosts() {
    for (seed, kind) in (100..110).zip([CUBE, 9, CUBE, 10, 13].into_iter().cycle()) {
        let random = &mut Rng::with_seed(seed);
        let (inputs, image) = (random_inputs(random), random_image(random, kind, RGBA32_FLOAT));
        let sampler = Sampler { is_linear: [true, seed % 3 != 0], ..portable_sampler(random) };
        // A cube with several levels is never gathered from by the host.
        let can_gather = kind != 10 && (kind != CUBE || image.texture.levels == 1);
        let instructions =
            [None, can_gather.then_some(2)].map(|gathers| Instruction { gathers, compares: false, offset: None });
        let mut code = String::from("sampler 3\n");
        for row in 0..4 {
            writeln!(code, "texture {}\n{}\nput {row}", 1 + row % 2, instructions[row / 2].assembly(kind)).unwrap();
        }
        let scene = with_image(lanes::scene(&code, &inputs, 4), &image, RGBA32_FLOAT);
        let outcome = with_image(scene, &image, RGBA32_UNORM).descriptor(sampler.words()).run();
        for row in [0, 2] {
            let host = lanes::results::<f32>(&outcome, row).into_iter().map(|texel| texel.map(f64::from));
            assert_agrees(
                &lanes::results(&outcome, row + 1),
                host,
                false,
                &format!("seed {seed}, row {row}: {sampler:?}"),
            );
        }
    }
}

/// The quad's gradients are a quarter and an eighth of the image, which the host turns into a level exactly.
#[test]
fn a_pixels_quad_gives_both_filters_the_same_level() {
    let random = &mut Rng::with_seed(200);
    for (kind, start, address, da) in [(9, "0.1", "v[30:31]", ""), (CUBE, "1.0", "v[30:32]", "da")] {
        let size = [16, 16, if kind == CUBE { 6 } else { 1 }];
        let texture = Texture { kind, format: RGBA32_FLOAT, size, levels: 5, dst_sel: 0o7654 };
        let texels = (0..model::texels_before(texture, 5)).map(|_| [(); 4].map(|()| random.f32().into()));
        let image = Image { texture, texels: texels.collect() };
        let code = format!(
            "s_wqm_b64 exec, exec\ntexture 0\nsampler 1\nset 30, {start}, {start}, 3.0
             v_mac_f32 v30, 0.25, v16\nv_mac_f32 v31, 0.125, v17
             image_sample v[0:3], {address}, s[8:15], s[16:19] dmask:15 {da}
             exp mrt0 v0, v1, v2, v3 done vm"
        );
        let sampler =
            Sampler { is_linear: [true; 2], mip_filter: LINEAR, lod: [-0.5, 0.0, 15.0], ..Sampler::default() };
        let [host, own] = [RGBA32_FLOAT, RGBA32_UNORM].map(|format| {
            with_image(Scene::pixels(4, &code), &image, format).descriptor(sampler.words()).run().colors()
        });
        assert_agrees(&own, host.into_iter().map(|texel| texel.map(f64::from)), false, &format!("type {kind}"));
    }
}
