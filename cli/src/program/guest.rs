//! A program as GCN code, with guest memory laid out as RADV 22.3's shaders expect it.

use std::collections::BTreeMap;

use ash::vk::{self, ImageUsageFlags as Usage};
use serde::{Deserialize, Serialize};

use super::{FORMAT, Inputs, Output};
use crate::capture::{Capture, Draw, Expect, Hex, Memory, Target, Topology};
use crate::gpu::ImageShape;
use crate::guests::gcn::{BoundShader, HardwareStage};

/// Code and descriptor tables lie low, since shaders reach them by 32-bit pointers.
const LOW_MEMORY: u64 = 0x1_0000;
const HIGH_MEMORY: u64 = 0x2_0010_0000;
const RINGS: u64 = 0x1_0000_0000;
/// The fourth word of a V#: four channels in order, of 32-bit floats.
const FLOAT_BUFFER: u32 = 0x27fac;
/// The bit of a V#'s second word that a scratch ring has.
const SWIZZLED: u32 = 1 << 31;

/// One stage as RADV compiled it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GuestShader {
    /// The stage.
    pub stage: HardwareStage,
    /// The number of user SGPRs.
    pub user_sgprs: usize,
    /// The one that points to the descriptor set, if the shader uses it.
    pub set_sgpr: Option<usize>,
    /// The hardware registers.
    pub registers: BTreeMap<String, Hex<u32>>,
    /// The machine code, with its constants.
    #[serde(skip)]
    pub code: Vec<u8>,
}

impl GuestShader {
    /// The bytes of scratch ring that a dispatch of `groups` needs.
    fn scratch_bytes(&self, groups: u32) -> usize {
        let register = |name: &str| self.registers.get(name).map_or(0, |value| value.0 as usize);
        let threads: usize =
            ["X", "Y", "Z"].iter().map(|axis| register(&format!("COMPUTE_NUM_THREAD_{axis}"))).product();
        groups as usize * threads.div_ceil(64) * (register("COMPUTE_TMPRING_SIZE") >> 12) * 1024
    }
}

/// Hands out guest addresses, upward and with room between them.
struct Heap(u64);

impl Heap {
    fn map(&mut self, memory: &mut Memory, name: &str, bytes: Vec<u8>) -> u64 {
        let address = self.0;
        self.0 = (address + bytes.len() as u64 + 0x1_0000).next_multiple_of(0x100);
        memory.map(address, &format!("{name}.bin"), bytes);
        address
    }
}

/// A V#. With no stride, `records` counts bytes.
pub(crate) fn buffer_descriptor(address: u64, stride: u32, records: usize) -> [u32; 4] {
    [address as u32, (address >> 32) as u32 | stride << 16, records as u32, FLOAT_BUFFER]
}

/// The V#s of RADV's rings: scratch, ES-GS for each side, GS-VS for the copy shader and for the GS, the tessellation
/// factors and the patches. The rings themselves are left out, since a translation never touches them.
fn ring_table() -> [[u32; 4]; 7] {
    let ring = |number: u64| buffer_descriptor(RINGS + (number << 24), 0, 1 << 24);
    // Each lane adds its own number, and has dwords among those of 64 or of 16 lanes.
    let by_lane = |[low, high, size, format]: [u32; 4], index_stride: u32| {
        [low, high | SWIZZLED, size, format | 1 << 23 | index_stride << 21 | 1 << 19]
    };
    [[0, SWIZZLED, 0, 0], by_lane(ring(0), 3), ring(0), ring(1), by_lane(ring(1), 1), ring(2), ring(3)]
}

/// A T# for a flat `R8G8B8A8_UNORM` image.
fn image_descriptor(address: u64, shape: &ImageShape) -> [u32; 8] {
    let [right, bottom, last_level] = [shape.extent.width, shape.extent.height, shape.levels].map(|count| count - 1);
    [(address >> 8) as u32, 10 << 20, bottom << 14 | right, 9 << 28 | last_level << 16 | 0xfac, right << 13, 0, 0, 0]
}

/// An S# that filters trilinearly, over all levels.
fn sampler_descriptor(mode: vk::SamplerAddressMode) -> [u32; 4] {
    let clamp = if mode == vk::SamplerAddressMode::REPEAT { 0 } else { 2 };
    [clamp << 3 | clamp, 0xfff << 12, 2 << 26 | 1 << 22 | 1 << 20, 0]
}

impl Inputs {
    /// The capture in which `shaders` run on these inputs, and must give the native `results`.
    pub fn capture(&self, shaders: &[GuestShader], results: Vec<Expect>) -> Capture {
        let (mut capture, recipe) = (Capture::default(), &self.recipe);
        let (memory, mut low, mut high) = (&mut capture.memory, Heap(LOW_MEMORY), Heap(HIGH_MEMORY));
        let words = |words: &[u32]| bytemuck::cast_slice(words).to_vec();

        let (mut set, mut buffers) = (Vec::new(), Vec::new());
        for (index, bytes) in self.buffers.iter().enumerate() {
            buffers.push(high.map(memory, &format!("buffer{index}"), bytes.clone()));
            set.extend(buffer_descriptor(buffers[index], 0, bytes.len()));
        }
        let (mut images, mut color, mut vertex_table) = (Vec::new(), Vec::new(), None);
        for (index, (shape, texels)) in self.images.iter().enumerate() {
            let address = high.map(memory, &format!("image{index}"), texels.clone());
            images.push(address);
            if shape.usage == Usage::COLOR_ATTACHMENT {
                color.push(Some(Target { address, format: FORMAT }));
                continue;
            }
            // RADV aligns a T#, and leaves room for a second after that of a texture.
            set.resize(set.len().next_multiple_of(8), 0);
            set.extend(image_descriptor(address, shape));
            set.extend((shape.usage == Usage::SAMPLED).then_some([0; 8]).iter().flatten());
        }
        set.extend(recipe.samplers().iter().copied().flat_map(sampler_descriptor));
        if let Some(draw) = recipe.draw {
            let (_, corners) = draw.primitives();
            let topology = if draw.patch_points.is_some() { Topology::PatchList } else { Topology::TriangleList };
            capture.draw = Some(Draw { color, topology, ..Draw::new(corners * recipe.groups, draw.size, draw.size) });
            if draw.attributes > 0 {
                let vertices = high.map(memory, "vertices", self.vertices.clone());
                let descriptor = buffer_descriptor(vertices, draw.vertex_bytes(), (corners * recipe.groups) as usize);
                vertex_table = Some(low.map(memory, "vertex-table", words(&descriptor)));
            }
        } else {
            capture.dispatch = Some([recipe.groups, 1, 1]);
        }
        let set = low.map(memory, "set0", words(&set));

        let rings = (shaders.len() > 2).then(|| low.map(memory, "rings", words(ring_table().as_flattened())));

        let mut stages = BTreeMap::new();
        for shader in shaders {
            let mut user_data = vec![0; shader.user_sgprs];
            if let scratch @ 1.. = shader.scratch_bytes(recipe.groups) {
                let ring = high.map(memory, "scratch", vec![0; scratch]);
                user_data[..2].copy_from_slice(&[ring as u32, (ring >> 32) as u32 | SWIZZLED]);
            }
            // The other stages load those words. Their ring is left out, since a translation never touches it.
            if let Some(rings) = rings {
                user_data[0] = rings as u32;
            } else if shader.registers.contains_key("SPI_TMPRING_SIZE") {
                let name = format!("{}-rings", shader.stage);
                user_data[0] = low.map(memory, &name, words(&[0, SWIZZLED])) as u32;
            }
            if let Some(table) = vertex_table.take() {
                user_data[2] = table as u32;
            }
            if let Some(sgpr) = shader.set_sgpr {
                user_data[sgpr] = set as u32;
            }
            let address = low.map(memory, &shader.stage.to_string(), shader.code.clone());
            stages.insert(shader.stage, BoundShader { address, user_data, registers: shader.registers.clone() });
        }
        capture.gcn_mut().stages = stages;
        let addresses = self.checks().map(|(output, _)| match output {
            Output::Buffer(index) => buffers[index],
            Output::Image(index) => images[index],
        });
        capture.expect = addresses.zip(results).map(|(address, result)| Expect { address, ..result }).collect();
        capture
    }
}
