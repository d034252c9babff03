//! Builds Direct3D captures from listings, and runs them through the layer or through the peer.

use ash::vk;
use serde_json::{Value, json};
use vkguest_tests::capture::{Compare, DepthTarget, Draw, Guest, StageName};
use vkguest_tests::gpu::format_by_name;
use vkguest_tests::{Builder, Runner};

use crate::assemble::assemble;
use crate::peer;

/// One triangle that covers the target.
pub const FULL_SCREEN: &str = "vs_4_0; .input SV_VertexID 0 0.x uint; .output SV_Position 0 0.xyzw float
    dcl_input_sgv v0.x, vertex_id; dcl_output_siv o0.xyzw, position; dcl_temps 1
    ieq r0.xy, v0.xx, l(1, 2, 0, 0); movc o0.xy, r0.xy, l(3.0), l(-1.0); mov o0.zw, l(0, 0, 0, 1.0); ret";

pub fn words(floats: impl IntoIterator<Item = f32>) -> Vec<u32> {
    floats.into_iter().map(f32::to_bits).collect()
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
}

/// A region of a scene whose contents can be asked for afterwards.
#[derive(Clone, Copy)]
pub struct Region(usize);

/// The contents of each region after a run.
pub struct Results(Vec<Vec<u32>>);

impl Results {
    pub fn words(&self, region: Region) -> Vec<u32> {
        self.0[region.0].clone()
    }

    pub fn floats(&self, region: Region) -> Vec<f32> {
        self.0[region.0].iter().copied().map(f32::from_bits).collect()
    }
}

/// A dispatch or a draw. Each binding is for every stage.
pub struct Scene(pub Builder);

impl Scene {
    fn new(listings: &[&str]) -> Self {
        let mut builder = Builder::default();
        builder.capture.guest = Guest::Direct3d;
        for listing in listings {
            let stage: StageName = serde_json::from_value(listing[..2].into()).unwrap();
            builder.capture.stages.entry(stage).or_default().address = builder.map(&assemble(listing));
        }
        Self(builder)
    }

    pub fn compute(listing: &str, groups: [u32; 3]) -> Self {
        let mut scene = Self::new(&[listing]);
        scene.0.capture.dispatch = Some(groups);
        scene
    }

    pub fn draw(listings: &[&str], vertices: u32, [width, height]: [u32; 2]) -> Self {
        let mut scene = Self::new(listings);
        scene.0.capture.draw = Some(Draw::new(vertices, width, height));
        scene
    }

    pub fn settings(&mut self) -> &mut Draw {
        self.0.capture.draw.as_mut().unwrap()
    }

    pub fn set_topology(&mut self, name: &str, patch_points: u32) {
        self.settings().topology = serde_json::from_value(name.into()).unwrap();
        self.settings().patch_points = patch_points;
    }

    pub fn set_unbounded_count(&mut self, count: u32) {
        self.0.capture.stages.values_mut().for_each(|stage| stage.unbounded_count = Some(count));
    }

    fn watch(&mut self, address: u64, contents: &[u32]) -> Region {
        self.0.expect_at(address, contents);
        Region(self.0.capture.expect.len() - 1)
    }

    fn bind(&mut self, register: &str, bound: &Value) {
        for stage in self.0.capture.stages.values_mut() {
            stage.bindings.insert(register.into(), serde_json::from_value(bound.clone()).unwrap());
        }
    }

    fn bind_memory(&mut self, register: &str, kind: &str, mut view: Value, contents: &[u32]) -> Region {
        let address = self.0.map(contents);
        view["address"] = format!("{address:#x}").into();
        self.bind(register, &json!({ kind: view }));
        self.watch(address, contents)
    }

    pub fn buffer(&mut self, register: &str, contents: &[u32]) -> Region {
        self.bind_memory(register, "buffer", json!({"size": size_of_val(contents)}), contents)
    }

    pub fn typed_buffer(&mut self, register: &str, format: &str, contents: &[u32]) -> Region {
        self.bind_memory(register, "buffer", json!({"size": size_of_val(contents), "format": format}), contents)
    }

    pub fn texture(&mut self, register: &str, view: Value, texels: &[u32]) -> Region {
        self.bind_memory(register, "texture", view, texels)
    }

    pub fn sampler(&mut self, register: &str, state: Value) {
        self.bind(register, &json!({ "sampler": state }));
    }

    /// `element` is the capture's entry without its address.
    pub fn attribute(&mut self, mut element: Value, values: &[u32]) {
        element["address"] = format!("{:#x}", self.0.map(values)).into();
        self.settings().attributes.push(serde_json::from_value(element).unwrap());
    }

    fn pixels(&mut self) -> usize {
        let Draw { width, height, layers, .. } = *self.settings();
        (width * height * layers) as usize
    }

    /// The next colour target, of four 32-bit channels.
    pub fn target(&mut self, format: &str) -> Region {
        let (address, zeros) = (self.0.color_target(format_by_name(format).unwrap()), vec![0; 4 * self.pixels()]);
        self.watch(address, &zeros)
    }

    pub fn depth_target(&mut self) -> Region {
        let zeros = vec![0; self.pixels()];
        let address = self.0.map(&zeros);
        self.settings().depth = Some(DepthTarget { address, format: vk::Format::D32_SFLOAT, compare: Compare::Always });
        self.watch(address, &zeros)
    }

    pub fn run(&self, translator: Translator) -> Results {
        let capture = &self.0.capture;
        match translator {
            Translator::Layer => {
                let outcome = Runner::default().run(capture);
                Results((0..capture.expect.len()).map(|index| outcome.result(index)).collect())
            }
            Translator::Vkd3d => Results(peer::run(capture)),
        }
    }

    #[track_caller]
    pub fn check(&self, translators: &[Translator], expected: &[(Region, &[u32])]) {
        for &translator in translators {
            let results = self.run(translator);
            for &(region, words) in expected {
                assert_eq!(results.words(region), words, "{translator:?}, region {}", region.0);
            }
        }
    }

    #[track_caller]
    pub fn check_floats(&self, translators: &[Translator], region: Region, expected: &[f32]) {
        for &translator in translators {
            let got = self.run(translator).floats(region);
            let close = got.len() == expected.len() && got.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3);
            assert!(close, "{translator:?} gave {got:?}, not {expected:?}");
        }
    }
}
