//! Small shaders that write to one buffer of 64 words, at binding 1.

use std::sync::LazyLock;

use vkguest::{Payload, Stage, gcn};
use vkguest_tests::{assemble, raw_buffer, run_tool};

pub const LANES: u32 = 64;
/// Stands for the number that tells a shader from its twins.
const NUMBER: u32 = 0x1234_5678;
const STORE_EACH_LANE: &str = "v_lshlrev_b32 v1, 2, v0\n buffer_store_dword v2, v1, s[0:3], 0 offen\n s_endpgm";
const FOUR_USER_SGPRS: u32 = 4 << 1;

#[derive(Clone)]
pub struct Guest {
    pub stage: Stage,
    pub payload: Vec<u32>,
    pub draw_data: Vec<u32>,
}

impl Guest {
    /// Each lane stores its own number plus `number`.
    pub fn counting_from(number: u32) -> Self {
        static CODE: LazyLock<Vec<u8>> =
            LazyLock::new(|| assemble(&format!("v_add_i32 v2, vcc, {NUMBER}, v0\n {STORE_EACH_LANE}")));
        Self::compute(&with_number(&CODE, number), &[])
    }

    /// Each lane stores how many lanes of its wave are below 40.
    pub fn whole_wave() -> Self {
        let count = "v_cmp_gt_u32 vcc, 40, v0\n s_bcnt1_i32_b64 s8, vcc\n v_mov_b32 v2, s8";
        Self::compute(&assemble(&format!("{count}\n {STORE_EACH_LANE}")), &[])
    }

    /// Each lane stores its own number, which has been a double.
    pub fn doubles() -> Self {
        let convert = "v_cvt_f64_u32 v[2:3], v0\n v_add_f64 v[2:3], v[2:3], 0.5\n v_cvt_u32_f64 v2, v[2:3]";
        Self::compute(&assemble(&format!("{convert}\n {STORE_EACH_LANE}")), &[])
    }

    /// It uses all 64 KiB of LDS, and is packed for a device that has as much.
    pub fn with_much_lds() -> Self {
        let exchange = "s_mov_b32 m0, -1\n v_lshlrev_b32 v1, 10, v0\n ds_write_b32 v1, v0\n ds_read_b32 v2, v1";
        let code = assemble(&format!("{exchange}\n {STORE_EACH_LANE}"));
        Self::compute(&code, &[("COMPUTE_PGM_RSRC2", FOUR_USER_SGPRS | 128 << 15)])
    }

    /// It packs, but has an unknown instruction at offset 8.
    pub fn untranslatable(number: u32) -> Self {
        static CODE: LazyLock<Vec<u8>> = LazyLock::new(|| assemble(&format!("s_mov_b32 s8, {NUMBER}\n .long -1")));
        Self::compute(&with_number(&CODE, number), &[])
    }

    /// One bit of its data has changed.
    pub fn damaged(mut self) -> Self {
        let marker = self.payload.iter().position(|&word| word == u32::from_le_bytes(*b"vkgu")).unwrap();
        self.payload[marker + 16] ^= 1;
        self
    }

    /// A triangle over the whole target, whose one parameter is 2 everywhere.
    pub fn vertex() -> Self {
        let code = "v_and_b32 v1, 1, v0\n v_lshrrev_b32 v2, 1, v0\n v_cvt_f32_u32 v1, v1\n v_cvt_f32_u32 v2, v2
            v_mad_f32 v1, v1, 4.0, -1.0\n v_mad_f32 v2, v2, 4.0, -1.0\n v_mov_b32 v3, 1.0\n v_mov_b32 v4, 2.0
            exp pos0 v1, v2, v3, v3 done\n exp param0 v4, v4, v4, v4\n s_endpgm";
        Self::pack(Stage::Vertex, &assemble(code), &[])
    }

    /// Stores `number` in the first word.
    pub fn pixel(number: u32) -> Self {
        Self::pixel_storing(&format!("v_mov_b32 v4, {number}"))
    }

    /// Stores the sum of the parameter with and without perspective, as an integer.
    pub fn pixel_interpolating_twice() -> Self {
        Self::pixel_storing(
            "v_interp_p1_f32 v4, v0, attr0.x\n v_interp_p2_f32 v4, v1, attr0.x
            v_interp_p1_f32 v5, v2, attr0.x\n v_interp_p2_f32 v5, v3, attr0.x
            v_add_f32 v4, v4, v5\n v_cvt_rpi_i32_f32 v4, v4",
        )
    }

    pub fn hash(&self) -> String {
        Payload::parse(&self.payload).unwrap().hash().to_string()
    }

    fn pixel_storing(code: &str) -> Self {
        let code =
            format!("{code}\n buffer_store_dword v4, off, s[0:3], 0\n exp null off, off, off, off done vm\n s_endpgm");
        let inputs = [("SPI_PS_INPUT_ENA", 0x22), ("SPI_PS_INPUT_ADDR", 0x22)];
        Self::pack(Stage::Pixel, &assemble(&code), &inputs)
    }

    fn compute(code: &[u8], more: &[(&str, u32)]) -> Self {
        let size = [("COMPUTE_NUM_THREAD_X", LANES), ("COMPUTE_NUM_THREAD_Y", 1), ("COMPUTE_NUM_THREAD_Z", 1)];
        Self::pack(Stage::Compute, code, &[&size, more].concat())
    }

    fn pack(stage: Stage, code: &[u8], more: &[(&str, u32)]) -> Self {
        let mut registers = gcn::Registers::default();
        let user = ["COMPUTE_PGM_RSRC2", "SPI_SHADER_PGM_RSRC2_PS"].map(|name| (name, FOUR_USER_SGPRS));
        user.iter().chain(more).for_each(|&(name, value)| registers.set(name, value).unwrap());
        let memory = |address: u64, bytes: &mut [u8]| {
            code.get(address as usize..address as usize + bytes.len()).map(|code| bytes.copy_from_slice(code)).is_some()
        };
        let shader =
            gcn::Shader { stage, address: 0, user_data: &raw_buffer(0x1_0000, 4 * LANES), registers: &registers };
        let mut options = gcn::PackOptions::default();
        options.shared_bytes = Some(64 << 10);
        let packed = gcn::pack(&shader, &memory, &options).unwrap();
        let draw_data = packed.bind(&shader, &memory, 256).unwrap().draw_data;
        Self { stage, payload: packed.payload().into(), draw_data }
    }
}

fn with_number(code: &[u8], number: u32) -> Vec<u8> {
    let words = code.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
    words.flat_map(|word| if word == NUMBER { number } else { word }.to_le_bytes()).collect()
}

/// What [`Guest::counting_from`] stores.
pub fn counted_from(number: u32) -> Vec<u32> {
    (number..number + LANES).collect()
}

/// Ordinary SPIR-V that counts from its specialisation constant 0, which is 1000 unless it is set.
pub fn ordinary_compute() -> Vec<u32> {
    let main = "layout(local_size_x = 64) in; layout(constant_id = 0) const uint first = 1000;
        void main() { words[gl_LocalInvocationIndex] = first + gl_LocalInvocationIndex; }";
    glsl("comp", &format!("layout(binding = 1) buffer Words {{ uint words[]; }}; {main}"))
}

/// Ordinary SPIR-V for the triangle of [`Guest::vertex`].
pub fn ordinary_vertex() -> Vec<u32> {
    glsl("vert", "void main() { gl_Position = vec4(ivec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4 - 1, 1, 1); }")
}

fn glsl(stage: &str, text: &str) -> Vec<u32> {
    let arguments = ["--stdin", "--quiet", "-V", "-S", stage, "-o", "/dev/stdout"];
    let bytes = run_tool("glslangValidator", &arguments, format!("#version 450\n{text}").as_bytes());
    bytes.chunks(4).map(bytemuck::pod_read_unaligned).collect()
}
