//! Builds a small draw or dispatch around a few lines of assembly.

use ash::vk;
use vkguest_cli::capture::{Capture, Compare, DepthTarget, Draw, Element, Hex, Memory, Target};
use vkguest_cli::guests::gcn::{BoundShader, HardwareStage};
use vkguest_tests::{Builder, Runner, assemble};

const TABLE: u64 = 0x1_0000;
const KEPT: u64 = 0x2_0000;
const KEPT_BYTES: usize = 2048;
pub const VERTICES: u64 = 0x3_0000;
const COLOR: u64 = 0x4_0000;
const DEPTH: u64 = 0x5_0000;
const CODE: u64 = 0x6_0000;
const IMAGES: u64 = 0x10_0000;
/// Four floats, unswizzled.
const VEC4: u32 = 14 << 15 | 7 << 12 | 0o7654;

/// `keep` appends a VGPR to the results, `texture` and `sampler` load a descriptor, and `set` fills VGPRs.
const PRELUDE: &str = r"
    .set kept, 0
    .macro keep registers:vararg
      .irp register, \registers
        buffer_store_dword \register, off, s[4:7], 0 offset:kept
        .set kept, kept + 4
      .endr
    .endm
    .macro texture slot
      s_load_dwordx8 s[8:15], s[0:1], 8 + 8 * \slot
    .endm
    .macro sampler slot
      s_load_dwordx4 s[16:19], s[0:1], 8 + 8 * \slot
    .endm
    .macro set first, values:vararg
      .set next, \first
      .irp value, \values
        v_mov_b32 v[next], \value
        .set next, next + 1
      .endr
    .endm
    .macro interpolate to, i, attribute
      v_interp_p1_f32 v[\to], v[\i], \attribute
      v_interp_p2_f32 v[\to], v[\i + 1], \attribute
    .endm
    s_load_dwordx4 s[4:7], s[0:1], 0
";

/// Leaves a vertex's position in `v[4:7]` and its attribute in `v[8:11]`.
const FETCH: &str = "
    s_load_dwordx4 s[8:11], s[0:1], 4
    buffer_load_format_xyzw v[4:7], v0, s[8:11], 0 idxen
    buffer_load_format_xyzw v[8:11], v0, s[8:11], 0 idxen offset:16
";
pub const PASS_ON: &str = "exp pos0 v4, v5, v6, v7 done\nexp param0 v8, v9, v10, v11";
pub const SHOW_FLAT: &str = "
    v_interp_mov_f32 v0, p0, attr0.x
    v_interp_mov_f32 v1, p0, attr0.y
    v_interp_mov_f32 v2, p0, attr0.z
    v_interp_mov_f32 v3, p0, attr0.w
    exp mrt0 v0, v1, v2, v3 done vm";

/// A position and an attribute.
pub type Vertex = [[f32; 4]; 2];

/// A triangle that covers a square target. Its attribute's x and y count pixels.
pub fn covering(side: u32) -> [Vertex; 3] {
    let far = 2.0 * side as f32;
    [(-1.0, -1.0, 0.0, 0.0), (-1.0, 3.0, 0.0, far), (3.0, -1.0, far, 0.0)]
        .map(|(x, y, u, v)| [[x, y, 0.5, 1.0], [u, v, 0.0, 1.0]])
}

/// The fields of a T#.
#[derive(Clone, Copy)]
pub struct Texture {
    pub kind: u32,
    /// The data format and the number format.
    pub format: [u32; 2],
    pub size: [u32; 3],
    pub levels: u32,
    pub dst_sel: u32,
}

impl Texture {
    pub const R32_FLOAT: [u32; 2] = [4, 7];
    pub const R32_UINT: [u32; 2] = [4, 4];

    pub fn flat(format: [u32; 2], width: u32, height: u32) -> Self {
        Self { kind: 9, format, size: [width, height, 1], levels: 1, dst_sel: 0o7654 }
    }
}

pub struct Scene {
    pub capture: Capture,
    table: Vec<[u32; 8]>,
}

impl Scene {
    fn new() -> Self {
        let mut capture = Capture::default();
        capture.memory.map(KEPT, "kept.bin", vec![0; KEPT_BYTES]);
        Self { capture, table: vec![[KEPT as u32, 0, KEPT_BYTES as u32, VEC4, VERTICES as u32, 32 << 16, 64, VEC4]] }
    }

    /// One lane of a compute shader.
    pub fn compute(code: &str) -> Self {
        let mut scene =
            Self::new().shader(HardwareStage::Cs, code).set("COMPUTE_PGM_RSRC1", 0x2c_00cf).set("COMPUTE_PGM_RSRC2", 4);
        scene.capture.dispatch = Some([1; 3]);
        ["X", "Y", "Z"].into_iter().fold(scene, |scene, axis| scene.set(&format!("COMPUTE_NUM_THREAD_{axis}"), 1))
    }

    /// A draw into a square of four floats a pixel. Every pixel input is on, and has its VGPRs.
    pub fn draw(side: u32, vertices: &[Vertex], vs: &str, ps: &str) -> Self {
        let mut scene = Self::new().shader(HardwareStage::Vs, &format!("{FETCH}{vs}")).shader(HardwareStage::Ps, ps);
        scene.capture.memory.map(VERTICES, "vertices.bin", bytemuck::cast_slice(vertices).to_vec());
        scene.capture.memory.map(COLOR, "color.bin", vec![0; 0x8000]);
        scene.capture.draw = Some(Draw::new(vertices.len() as u32, side, side));
        scene
            .targets(&[Some(vk::Format::R32G32B32A32_SFLOAT)])
            .set("SPI_SHADER_PGM_RSRC1_VS", 0x32c_00cf)
            .set("SPI_SHADER_PGM_RSRC2_VS", 4)
            .set("SPI_SHADER_PGM_RSRC1_PS", 0x2c_00cf)
            .set("SPI_SHADER_PGM_RSRC2_PS", 4)
            .set("SPI_PS_INPUT_ENA", 0xffff)
            .set("SPI_PS_INPUT_ADDR", 0xffff)
    }

    /// A pixel shader over the whole of a square.
    pub fn pixels(side: u32, ps: &str) -> Self {
        Self::draw(side, &covering(side), PASS_ON, ps)
    }

    fn shader(mut self, stage: HardwareStage, code: &str) -> Self {
        let address = CODE + 0x1_0000 * stage as u64;
        self.capture.memory.map(address, &format!("{stage:?}.bin"), assemble(&format!("{PRELUDE}{code}\ns_endpgm\n")));
        self.capture
            .gcn_mut()
            .stages
            .insert(stage, BoundShader { address, user_data: vec![TABLE as u32, 0], ..Default::default() });
        self
    }

    pub fn set(mut self, register: &str, value: u32) -> Self {
        for shader in self.capture.gcn_mut().stages.values_mut() {
            shader.registers.insert(register.into(), Hex(value));
        }
        self
    }

    pub fn with(mut self, change: impl FnOnce(&mut Draw)) -> Self {
        change(self.capture.draw.as_mut().unwrap());
        self
    }

    /// Colour targets, each with a 32-bit export.
    pub fn targets(self, formats: &[Option<vk::Format>]) -> Self {
        let targets =
            (0..).zip(formats).map(|(n, &format)| Some(Target { address: COLOR + 0x1000 * n, format: format? }));
        let fields = u32::MAX >> (32 - 4 * formats.len());
        self.with(|draw| draw.color = targets.collect())
            .set("SPI_SHADER_COL_FORMAT", 0x9999_9999 & fields)
            .set("CB_SHADER_MASK", fields)
    }

    pub fn depth(mut self, format: vk::Format, compare: Compare, bytes: &[u8]) -> Self {
        self.capture.memory.map(DEPTH, "depth.bin", bytes.to_vec());
        self.with(|draw| draw.depth = Some(DepthTarget { address: DEPTH, format, compare }))
    }

    /// Puts any words in the next slot of the table.
    pub fn descriptor(mut self, words: [u32; 8]) -> Self {
        self.table.push(words);
        self
    }

    pub fn last_descriptor(&self) -> [u32; 8] {
        *self.table.last().unwrap()
    }

    pub fn texture<T: bytemuck::Pod>(mut self, texture: Texture, texels: &[T]) -> Self {
        let slot = self.table.len() as u64 - 1;
        let address = IMAGES * (slot + 1);
        self.capture.memory.map(address, &format!("image{slot}.bin"), bytemuck::cast_slice(texels).to_vec());
        let Texture { kind, format: [data, number], size: [width, height, depth], levels, dst_sel } = texture;
        let depth_field = if kind == 11 { depth / 6 } else { depth };
        self.descriptor([
            (address >> 8) as u32,
            data << 20 | number << 26,
            (width - 1) | (height - 1) << 14,
            kind << 28 | (levels - 1) << 16 | dst_sel,
            (depth_field - 1) | (width - 1) << 13,
            (depth - 1) << 13,
            0,
            0,
        ])
    }

    /// A sampler that repeats, takes the nearest texel and level, and compares for equality. `extra` adds to it.
    pub fn sampler(self, extra: [u32; 3]) -> Self {
        self.descriptor([2 << 12 | extra[0], 0xfff << 12 | extra[1], 1 << 26 | extra[2], 0, 0, 0, 0, 0])
    }

    pub fn finish(mut self) -> Capture {
        self.capture.memory.map(TABLE, "table.bin", bytemuck::cast_slice(&self.table).to_vec());
        self.capture
    }

    /// The capture, which expects `values` in a draw's first target, or as what a dispatch keeps.
    pub fn expecting<T: bytemuck::Pod>(self, values: &[T]) -> Capture {
        let mut test = Builder { capture: self.finish() };
        test.expect_at(if test.capture.draw.is_some() { COLOR } else { KEPT }, values);
        test.capture
    }

    /// As [`Self::expecting`], for colours that may be off by rounding.
    pub fn expecting_close(self, colors: &[[f32; 4]]) -> Capture {
        let mut capture = self.expecting(colors);
        (capture.expect[0].element, capture.expect[0].abs) = (Element::F32, 1e-3);
        capture
    }

    pub fn run(self) -> Outcome {
        self.try_run().unwrap_or_else(|log| panic!("{log}"))
    }

    pub fn try_run(self) -> Result<Outcome, String> {
        let mut test = Builder { capture: self.finish() };
        let regions: Vec<_> = test.capture.memory.regions().iter().map(|region| region.range()).collect();
        for region in &regions {
            test.expect_at(region.start, &vec![0u8; (region.end - region.start) as usize]);
        }
        let run = Runner::default().attempt(&test.capture);
        if run.status != Some(0) {
            return Err(run.log);
        }
        let mut memory = Memory::default();
        for (index, region) in regions.iter().enumerate() {
            memory.map(region.start, "result.bin", run.result(index));
        }
        let pixels = test.capture.draw.map_or(0, |draw| draw.width * draw.height * draw.layers) as usize;
        Ok(Outcome { memory, pixels })
    }
}

/// Guest memory after a scene has run.
pub struct Outcome {
    memory: Memory,
    pixels: usize,
}

impl Outcome {
    fn read<T: bytemuck::Pod>(&self, address: u64, count: usize) -> Vec<T> {
        let bytes = self.memory.read(address, (count * size_of::<T>()) as u64).unwrap();
        bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }

    pub fn kept<T: bytemuck::Pod>(&self, count: usize) -> Vec<T> {
        self.read(KEPT, count)
    }

    pub fn target<T: bytemuck::Pod>(&self, n: u64) -> Vec<T> {
        self.read(COLOR + 0x1000 * n, self.pixels)
    }

    pub fn colors(&self) -> Vec<[f32; 4]> {
        self.target(0)
    }

    pub fn depth<T: bytemuck::Pod>(&self) -> Vec<T> {
        self.read(DEPTH, self.pixels)
    }

    pub fn image<T: bytemuck::Pod>(&self, slot: u64, count: usize) -> Vec<T> {
        self.read(IMAGES * (slot + 1), count)
    }
}

/// What `pixel` gives for each x and y of a square, row by row.
pub fn each_pixel<T>(side: u32, pixel: impl Fn(u32, u32) -> T) -> Vec<T> {
    (0..side * side).map(|at| pixel(at % side, at / side)).collect()
}

#[track_caller]
pub fn assert_close(got: &[[f32; 4]], want: &[[f32; 4]]) {
    assert_eq!(got.len(), want.len());
    for (at, (got, want)) in got.iter().zip(want).enumerate() {
        assert!(
            got.iter().zip(want).all(|(got, want)| (got - want).abs() < 1e-3),
            "[{at}] is {got:?}, expected {want:?}"
        );
    }
}
