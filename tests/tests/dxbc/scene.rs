//! Scenes from listings, and their results by either translator.

pub use vkguest_tests::direct3d::{Region, Results, Scene, words};

use crate::assemble::assemble;
use crate::peer;

/// One triangle that covers the target.
pub const FULL_SCREEN: &str = "vs_4_0; .input SV_VertexID 0 0.x uint; .output SV_Position 0 0.xyzw float
    dcl_input_sgv v0.x, vertex_id; dcl_output_siv o0.xyzw, position; dcl_temps 1
    ieq r0.xy, v0.xx, l(1, 2, 0, 0); movc o0.xy, r0.xy, l(3.0), l(-1.0); mov o0.zw, l(0, 0, 0, 1.0); ret";

pub fn compute(listing: &str, groups: [u32; 3]) -> Scene {
    Scene::compute(assemble(listing), groups)
}

pub fn draw(listings: &[&str], vertices: u32, size: [u32; 2]) -> Scene {
    Scene::draw(&listings.iter().copied().map(assemble).collect::<Vec<_>>(), vertices, size)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Translator {
    Layer,
    Vkd3d,
}

impl Translator {
    pub const LAYER: &[Self] = &[Self::Layer];
    /// The peer goes first, since its child process repeats what the test did before.
    pub const BOTH: &[Self] = &[Self::Vkd3d, Self::Layer];

    pub fn run(self, scene: &Scene) -> Results {
        match self {
            Self::Layer => scene.run(),
            Self::Vkd3d => scene.run_replaced(|job, program| peer::replace(scene.capture(), job, program)),
        }
    }
}

#[track_caller]
pub fn check_words(scene: &Scene, translators: &[Translator], expected: &[(Region, &[u32])]) {
    for translator in translators {
        let results = translator.run(scene);
        for (position, &(region, words)) in expected.iter().enumerate() {
            assert_eq!(results.words(region), words, "{translator:?}, expectation {position}");
        }
    }
}

#[track_caller]
pub fn check_floats(scene: &Scene, translators: &[Translator], region: Region, expected: &[f32]) {
    for translator in translators {
        let got = translator.run(scene).floats(region);
        let close = got.len() == expected.len() && got.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3);
        assert!(close, "{translator:?} gave {got:?}, not {expected:?}");
    }
}
