//! Samplers and texture instructions against a model, whether the host or the shader filters.

use fastrand::Rng;
use vkguest::{Lowering, ResourceKind, Stage};
use vkguest_cli::guests::Section;
use vkguest_tests::capture::Hex;
use vkguest_tests::{Driver, Runner, load_fixture};

use crate::scene::{Scene, VERTEX_RESOURCES, bytes_of, pass, results};

const SIZE: [i32; 2] = [8, 4];
const LEVELS: usize = 3;
const BORDER: [f32; 4] = [0.25, 0.5, 0.125, 0.75];
/// Each opcode, with whether its fourth operand is a level, and whether it compares.
const OPCODES: [(&str, bool, bool); 10] = [
    ("SAMPLE", false, false),
    ("SAMPLE_L", true, false),
    ("SAMPLE_LB", true, false),
    ("SAMPLE_G_L", true, false),
    ("SAMPLE_G_LZ", false, false),
    ("SAMPLE_C_L", true, true),
    ("SAMPLE_C_LB", true, true),
    ("SAMPLE_C_G_L", true, true),
    ("SAMPLE_C_G_LZ", false, true),
    ("FETCH4", false, false),
];

/// One instruction with its sampler.
#[derive(Clone, Copy, Debug)]
struct Case {
    opcode: (&'static str, bool, bool),
    clamps: [u32; 2],
    is_linear: bool,
    /// None, the nearest, or both.
    level_filter: u32,
    border: u32,
    function: u32,
    /// In half texels.
    offsets: [i32; 2],
}

fn texel(level: usize, x: i32, y: i32) -> f32 {
    ((7 * x + 13 * y + 5 * level as i32) % 16) as f32 / 16.0
}

impl Case {
    fn random(random: &mut Rng) -> Self {
        let clamp =
            |random: &mut Rng| if random.bool() { random.u32(..8) } else { random.choice([0, 1, 2, 6]).unwrap() };
        let step = random.choice([0, 1, 2, 2]).unwrap();
        Self {
            opcode: random.choice(OPCODES).unwrap(),
            clamps: [clamp(random), clamp(random)],
            is_linear: random.bool(),
            level_filter: random.u32(..3),
            border: random.u32(..4),
            function: random.u32(..8),
            offsets: [(); 2].map(|()| step * random.i32(-4..4)),
        }
    }

    /// The texels along an axis with their weights. `None` is the border.
    fn column(self, axis: usize, place: f32, level: usize, is_linear: bool) -> [(Option<i32>, f32); 2] {
        let (length, mode) = ((SIZE[axis] >> level).max(1), self.clamps[axis]);
        let mut at = place * length as f32 + self.offsets[axis] as f32 / 2.0;
        if matches!(mode, 4 | 5) && self.is_linear {
            at = at.clamp(if mode == 5 { -length as f32 } else { 0.0 }, length as f32);
        }
        let at = if is_linear { at - 0.5 } else { at };
        let second = if is_linear { at - at.floor() } else { 0.0 };
        [(0, 1.0 - second), (1, second)].map(|(step, weight)| {
            let index = at.floor() as i32 + step;
            let once = if mode % 2 == 1 && index < 0 { -1 - index } else { index };
            let index = match mode {
                0 => Some(index.rem_euclid(length)),
                1 => Some(index.rem_euclid(2 * length)).map(|index| index.min(2 * length - 1 - index)),
                2..6 if mode < 4 || !self.is_linear => Some(once.clamp(0, length - 1)),
                _ => (0..length).contains(&once).then_some(once),
            };
            (index, weight)
        })
    }

    fn tap(self, level: usize, x: Option<i32>, y: Option<i32>, reference: f32) -> f32 {
        let value = x.zip(y).map_or([0.0, 0.0, 1.0, BORDER[0]][self.border as usize], |(x, y)| texel(level, x, y));
        let outcome = [reference < value, reference == value, reference > value].iter().position(|&it| it).unwrap();
        if self.opcode.2 { (self.function >> outcome & 1) as f32 } else { value }
    }

    fn expected(self, [u, v, z, w]: [f32; 4]) -> Vec<f32> {
        let (name, takes_level, _) = self.opcode;
        if name == "FETCH4" {
            let ([(left, _), (right, _)], [(top, _), (bottom, _)]) =
                (self.column(0, u, 0, true), self.column(1, v, 0, true));
            return [(right, top), (left, bottom), (right, bottom), (left, top)]
                .map(|(x, y)| self.tap(0, x, y, 0.0))
                .into();
        }
        let reference = if takes_level { z } else { w }.clamp(-9.0, 9.0);
        let lod = if takes_level && self.level_filter != 0 { w.clamp(0.0, LEVELS as f32 - 1.0) } else { 0.0 };
        let lod = if self.level_filter == 2 { lod } else { lod.round() };
        let on_level = |level: usize| {
            let [columns, rows] = [(0, u), (1, v)].map(|(axis, place)| self.column(axis, place, level, self.is_linear));
            let taps = columns.into_iter().flat_map(|column| rows.map(|row| (column, row)));
            taps.map(|((x, across), (y, down))| across * down * self.tap(level, x, y, reference)).sum::<f32>()
        };
        vec![on_level(lod as usize) * (1.0 - lod.fract()) + on_level(lod.ceil() as usize) * lod.fract()]
    }
}

/// Binds a flat texture of one float with several levels to the first resource.
fn bind_texture(scene: &mut Scene, resource: u32) {
    let level = |level: usize| {
        let [width, height] = SIZE.map(|length| length >> level);
        (0..width * height).map(move |at| texel(level, at % width, at / width))
    };
    let [base, others] =
        [0..1, 1..LEVELS].map(|levels| scene.map(bytes_of(&Vec::from_iter(levels.flat_map(level)))) >> 8);
    let words = [1 | 7 << 19, 3 | 14 << 26, base, others, 0o3210 << 16, LEVELS as u32 - 1, 2 << 30];
    scene.section.resources.insert(resource, words.map(Hex));
}

#[test]
fn random_samplers() {
    let random = &mut Rng::with_seed(5);
    // No place lies on the edge or the centre of a texel, and no level halfway between two.
    let mut operand = |least: i32, most: i32, steps: f32| (random.i32(least..most) as f32 + 0.3) / steps;
    let places: Vec<_> = (0..48)
        .map(|_| [operand(-40, 60, 32.0), operand(-40, 60, 32.0), operand(0, 16, 16.0), operand(-2, 12, 4.0)])
        .collect();
    let batches: Vec<_> = (0..6).map(|_| [(); 16].map(|()| Case::random(random))).collect();
    let scenes = Vec::from_iter(batches.iter().map(|cases| {
        let step = |(at, Case { opcode: (name, ..), offsets: [x, y], .. }): (usize, &Case)| {
            format!("TEX\n  {name} R3.xyzw, R1.xyzw sampler={at} offset_x={x} offset_y={y}\nMEM_EXPORT R3.xyzw index=2 base={}\n", 4 * at)
        };
        let steps: String = cases.iter().enumerate().map(step).collect();
        let text = format!("ALU\n  LSHL_INT R2.x, R0.x, 4\nTEX\n  VFETCH R1.xyzw, R0.x resource=0x80\n{steps}NOP end");
        let mut scene = Scene::compute(&text, places.len() as u32, 64 * places.len());
        scene.buffer(VERTEX_RESOURCES + 0x80, 16, bytes_of(&places));
        bind_texture(&mut scene, VERTEX_RESOURCES);
        for (at, case) in (0..).zip(cases) {
            let filters = (u32::from(case.is_linear) * 0x1200) | case.level_filter << 17;
            let first = case.clamps[0] | case.clamps[1] << 3 | filters | case.border << 22 | case.function << 26;
            scene.section.samplers.insert(18 + at, [first, 0xf0000, 1 << 31].map(Hex));
            for (name, channel) in ["RED", "GREEN", "BLUE", "ALPHA"].into_iter().zip(BORDER) {
                scene.set(&format!("TD_VS_SAMPLER{at}_BORDER_{name}"), channel.to_bits());
            }
        }
        scene
    }));
    let resources = scenes.iter().flat_map(|scene| scene.pack(Stage::Compute).unwrap().resources().to_vec());
    let on_host = resources.filter(|resource| matches!(resource.kind, ResourceKind::Sampler { .. })).count();
    assert!((16..80).contains(&on_host), "{on_host}");
    for (cases, found) in batches.iter().zip(results(&Runner::on(Driver::Lavapipe26), &scenes)) {
        for (at, found) in found.as_chunks::<4>().0.iter().enumerate() {
            let (case, place, found) = (cases[at % 16], places[at / 16], found.map(f32::from_bits));
            let expected = case.expected(place);
            assert!(
                found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 0.02),
                "{case:?} {place:?}: {found:?} {expected:?}"
            );
        }
    }
}

/// Rows, volumes, arrays, cubes, gradients and biases: with the bytes of each texel swapped, only the shader can filter.
#[test]
fn the_shader_filters_as_the_host_does() {
    let scenes = ["texture-kinds-nir", "sample-lod-nir", "sampler-modes-nir", "console-textures"].map(|name| {
        let mut capture = load_fixture(&format!("captures/latte/{name}"));
        let Section::Latte(section) = &mut capture.section else { panic!() };
        let mut addresses = std::collections::BTreeSet::new();
        for words in section.resources.values_mut().filter(|words| words[6].0 >> 30 == 2) {
            words[4].0 |= 1 << 12;
            addresses.extend([words[2], words[3]].map(|word| u64::from(word.0) << 8));
        }
        let regions =
            Vec::from_iter(addresses.into_iter().flat_map(|at| capture.memory.regions_in(&(at..at + 1)).to_vec()));
        for mut region in regions {
            region.bytes.as_chunks_mut::<2>().0.iter_mut().for_each(|pair| pair.reverse());
            capture.memory.write(region.address, &region.bytes).unwrap();
        }
        (name, capture)
    });
    Runner::on(Driver::Lavapipe26).pass_all(scenes.iter().map(|(name, capture)| (name, capture)));
}

/// R0 moves by a quarter for each pixel, so by 2 texels in x and by 1 in y.
#[test]
fn queries_gradients_and_coordinates_in_texels() {
    let scene = |fetches: &str, in_shader: u32, color: &dyn Fn(u32, u32) -> [f32; 4]| {
        let mut scene = Scene::pixels(&format!("{fetches}\nEXPORT_DONE PIX0, R2.xyzw end"), [8, 8]);
        bind_texture(&mut scene, 0);
        // The clamp to half the border is the shader's to do, and changes nothing within the image.
        scene.section.samplers.insert(0, [(in_shader * 0o5) | 1 << 17, 0xf0000, 1 << 31].map(Hex));
        scene.expect_pixels(color).capture.expect[0].abs = 0.02;
        scene
    };
    let floats =
        "\nALU\n  INT_TO_FLT R2.x, R2.x\n  INT_TO_FLT R2.y, R2.y\n  INT_TO_FLT R2.z, R2.z\n  INT_TO_FLT R2.w, R2.w";
    let sizes = format!(
        "ALU\n  MOV R3.x, 1\nTEX\n  GET_TEXTURE_RESINFO R2.xyw_, R3.xxxx\n  GET_NUMBER_OF_SAMPLES R2.___w, R3.0000{floats}"
    );
    let kept = "TEX\n  KEEP_GRADIENTS R2.____, R0.xy00\n  SAMPLE_G R2.x000, R0.0000\n  SAMPLE_G_LB R2._x__, R0.0001";
    let whole = "ALU\n  FLOOR R1.xy, R1.xy\n  MIN R1.y, R1.y, 3.0\nTEX\n  SAMPLE_LZ R2.x000, R1.xy00 normalized=0";
    let mut scenes = vec![
        ("sizes", scene(&sizes, 0, &|_, _| [4.0, 2.0, 3.0, 1.0])),
        ("empty", scene("TEX\n  SAMPLE R2.xyz1, R0.xy00 resource=5", 0, &|_, _| [0.0, 0.0, 0.0, 1.0])),
    ];
    for (names, in_shader) in [(["level", "kept", "whole"], 0), (["level-2", "kept-2", "whole-2"], 1)] {
        scenes.extend(names.into_iter().zip([
            scene("ALU\n  MUL R0.xy, R0.xy, 8.0\nTEX\n  GET_COMP_TEX_LOD R2.xy00, R0.xy00", in_shader, &|_, _| {
                [4.0, 2.0, 0.0, 0.0]
            }),
            scene(kept, in_shader, &|_, _| [texel(1, 0, 0), texel(2, 0, 0), 0.0, 0.0]),
            scene(whole, in_shader, &|x, y| [texel(0, x as i32, y.min(3) as i32), 0.0, 0.0, 0.0]),
        ]));
    }
    pass(&Runner::on(Driver::Lavapipe26).also_as_glsl(), &scenes);
}

/// Only every other column takes the branch. The others feed its derivatives, so each quad must stay together.
#[test]
fn a_derivative_behind_a_branch_sees_the_whole_quad() {
    let text = |test: &str| {
        format!(
            "
            ALU_PUSH_BEFORE
              FLT_TO_INT _.x, R1.x
              AND_INT _.x, PS, 1
              PRED_SETE_INT.mask _.x, {test}, 0
            JUMP addr=after pop=1
            ALU whole_quad=1
              MUL R0.xy, R0.xy, 2.0
            TEX
              SAMPLE R2.x___, R0.xy00 sampler=1
              GET_GRADIENTS_H R2._x__, R0.xy00
            POP pop=1
            after:
            EXPORT_DONE PIX0, R2.xy00 end"
        )
    };
    let [mut split, mut uniform] = ["PV.x", "C0.x"].map(|test| Scene::pixels(&text(test), [8, 8]));
    for scene in [&mut split, &mut uniform] {
        bind_texture(scene, 0);
        scene.section.samplers.insert(1, [1 << 17, 0xf0000, 1 << 31].map(Hex));
    }
    assert_eq!(split.translate(Stage::Pixel).unwrap().lowering, Lowering::PartialWave);
    assert_eq!(uniform.translate(Stage::Pixel).unwrap().lowering, Lowering::PerLane);
    split.expect_pixels(|x, _| if x % 2 == 0 { [texel(2, 0, 0), 0.5, 0.0, 0.0] } else { [0.0; 4] });
    for driver in [Driver::Lavapipe(8), Driver::Lavapipe26] {
        pass(&Runner::on(driver), &[("split", split.clone())]);
    }
}

#[test]
fn a_row_takes_its_layer_from_y_when_z_is_the_reference() {
    let fetches = "SAMPLE_C_L R2.x___, R3.0xy0\n  SAMPLE_C_LZ R2._x__, R3.00xy";
    let text = format!("ALU\n  FLOOR R3.x, R1.x | MOV R3.y, 0.5\nTEX\n  {fetches}\nEXPORT_DONE PIX0, R2.xy00 end");
    let mut scene = Scene::pixels(&text, [2, 1]);
    let layers = scene.map(bytes_of(&[[0.25f32; 8], [0.75; 8]])) >> 8;
    let words = [4 | 7 << 19, 1 << 13 | 14 << 26, layers, 0, 0o3210 << 16, 1 << 17, 2 << 30];
    scene.section.resources.insert(0, words.map(Hex));
    scene.section.samplers.insert(0, [1 << 26, 0, 1 << 31].map(Hex));
    scene.expect_pixels(|x, _| [x as f32, x as f32, 0.0, 0.0]);
    pass(&Runner::on(Driver::Lavapipe26), &[("rows", scene)]);
}
