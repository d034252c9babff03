//! Makes a dispatch or a draw for a program, with seeded contents in all that it declares.
//!
//! A line `// scene: {...}` in the source may change `groups`, the `draw`, the `formats` of registers
//! and of `target0`; ask for a `depth` target, the `driver` 26 or sizes of `subgroups`; and give a `tolerance`.

use serde_json::{Value, json};
use vkguest::d3d::{Register, RegisterClass};
use vkguest::{ImageDim, ResourceKind, Stage, d3d};
use vkguest_tests::direct3d::{Region, Scene};
use vkguest_tests::fixture;

use crate::file;

const BUFFER_WORDS: usize = 4096;
const UNBOUNDED_COUNT: u32 = 4;
const FLOATS: &str = "R32G32B32A32_SFLOAT";

pub struct Program {
    pub settings: Value,
    /// The file of each stage, less its extension.
    pub stages: Vec<String>,
    pub scene: Scene,
    /// All that the work may write, each with its name and its contents before.
    pub outputs: Vec<(String, Region, Vec<u32>)>,
}

/// Floats between 1/4 and 4, of either sign. Both halves of each are finite as 16-bit floats.
fn contents(name: &str, count: usize) -> Vec<u32> {
    let mut words = vec![0u32; count];
    blake3::Hasher::new().update(name.as_bytes()).finalize_xof().fill(bytemuck::cast_slice_mut(&mut words));
    words.into_iter().map(|bits| (bits & 0x81ff_bfff) + 0x3e80_0000).collect()
}

impl Program {
    pub fn load(name: &str) -> Self {
        let source = String::from_utf8(file(&format!("{name}.hlsl"))).unwrap();
        let settings = source.lines().find_map(|line| line.strip_prefix("// scene: "));
        let settings: Value = serde_json::from_str(settings.unwrap_or("{}")).unwrap();
        let own = |stage| Some(format!("{name}.{stage}")).filter(|stem| fixture(&format!("dxil/{stem}.dxil")).exists());
        let graphics = ["vs", "hs", "ds", "gs", "ps"]
            .into_iter()
            .filter_map(|stage| own(stage).or_else(|| matches!(stage, "vs" | "ps").then(|| format!("plain.{stage}"))));
        let stages = own("cs").map_or_else(|| graphics.collect(), |stem| vec![stem]);
        let containers: Vec<_> = stages.iter().map(|stem| file(&format!("{stem}.dxil"))).collect();

        let mut scene = match &containers[..] {
            [only] => {
                Scene::compute(only.clone(), serde_json::from_value(settings["groups"].clone()).unwrap_or([1; 3]))
            }
            _ => Scene::draw(&containers, 3, [8, 8]),
        };
        scene.set_unbounded_count(UNBOUNDED_COUNT);
        let mut program = Self { settings, stages, scene, outputs: Vec::new() };
        if containers.len() > 1 {
            program.set_up_draw();
        }
        containers.iter().for_each(|container| program.bind_all(container));
        program
    }

    fn format(&self, name: &str) -> String {
        self.settings["formats"][name].as_str().unwrap_or(FLOATS).into()
    }

    fn set_up_draw(&mut self) {
        let mut draw = serde_json::to_value(&*self.scene.settings()).unwrap();
        draw.as_object_mut().unwrap().extend(self.settings["draw"].as_object().cloned().unwrap_or_default());
        *self.scene.settings() = serde_json::from_value(draw).unwrap();
        let pixel = d3d::pack(&file(&format!("{}.dxil", self.stages.last().unwrap())), &Default::default()).unwrap();
        let listing = vkguest::disassemble(&vkguest::Payload::parse(pixel.payload()).unwrap()).unwrap();
        for name in (0..listing.matches(".output SV_Target").count()).map(|index| format!("target{index}")) {
            let region = self.scene.target(&self.format(&name));
            self.outputs.push((name, region, Vec::new()));
        }
        if self.settings["depth"] == true {
            self.outputs.push(("depth".into(), self.scene.depth_target(), Vec::new()));
        }
    }

    fn bind_all(&mut self, container: &[u8]) {
        let mut options = d3d::PackOptions::default();
        options.unbounded_count = UNBOUNDED_COUNT;
        let packed = d3d::pack(container, &options).unwrap();
        for (resource, first) in packed.resources().iter().zip(packed.registers()) {
            for index in first.index..first.index + resource.count {
                self.bind(Register { index, ..*first }, resource.kind);
            }
        }
        for attribute in packed.attributes().iter().filter(|_| packed.stage() == Stage::Vertex) {
            let (semantic, index) = (&attribute.semantic, attribute.index);
            let element = json!({"semantic": semantic, "index": index, "format": FLOATS, "stride": 16});
            self.scene.attribute(element, &contents(&format!("{semantic}{index}"), 64));
        }
    }

    fn bind(&mut self, register: Register, kind: ResourceKind) {
        let name = register.to_string();
        let (format, mut words) = (self.format(&name), contents(&name, BUFFER_WORDS));
        let region = match kind {
            ResourceKind::Sampler { compare: true } => return self.scene.sampler(&name, json!({"compare": "less"})),
            ResourceKind::Sampler { .. } => {
                return self.scene.sampler(&name, json!({"linear": register.index % 2 == 1}));
            }
            ResourceKind::SampledImage { dim: ImageDim::Buffer, .. }
            | ResourceKind::StorageImage { dim: ImageDim::Buffer } => self.scene.typed_buffer(&name, &format, &words),
            ResourceKind::SampledImage { dim, compare: true } => {
                words.iter_mut().for_each(|word| *word = (f32::from_bits(*word).abs() / 4.0).to_bits());
                self.scene.texture(&name, texture(dim, "D32_SFLOAT", 1), &words)
            }
            ResourceKind::SampledImage { dim, .. } => self.scene.texture(&name, texture(dim, &format, 3), &words),
            ResourceKind::StorageImage { dim } => self.scene.texture(&name, texture(dim, &format, 1), &words),
            _ => {
                if register.class == RegisterClass::Counter {
                    words[0] = 20;
                }
                self.scene.buffer(&name, &words)
            }
        };
        if matches!(register.class, RegisterClass::UnorderedAccess | RegisterClass::Counter) {
            self.outputs.push((name, region, words));
        }
    }
}

fn texture(dim: ImageDim, format: &str, levels: u32) -> Value {
    let (width, height, depth, layers, samples) = match dim {
        ImageDim::D1 => (8, 1, 1, 1, 1),
        ImageDim::D1Array => (8, 1, 1, 3, 1),
        ImageDim::D2Array => (8, 8, 1, 3, 1),
        ImageDim::D2Multisample => (4, 2, 1, 1, 4),
        ImageDim::D2MultisampleArray => (4, 2, 1, 3, 4),
        ImageDim::D3 => (8, 8, 4, 1, 1),
        ImageDim::Cube => (4, 4, 1, 6, 1),
        ImageDim::CubeArray => (4, 4, 1, 12, 1),
        _ => (8, 8, 1, 1, 1),
    };
    let levels = if samples > 1 { 1 } else { levels };
    json!({
        "format": format, "width": width, "height": height, "depth": depth, "layers": layers, "levels": levels, "samples": samples
    })
}
