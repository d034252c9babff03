//! Builds a draw with a geometry shader around a few lines of assembly for each stage.
//!
//! The rings lie as the hardware has them. Stream-out shows what was emitted, word for word and in order.

use vkguest_cli::capture::{Capture, Draw, Hex, Topology};
use vkguest_cli::guests::gcn::HardwareStage::{self, Es, Gs, Vs};
use vkguest_tests::{Builder, assemble, raw_buffer};

pub const ES_GS_RING: u64 = 0x30_0000_0000;
pub const GS_VS_RING: u64 = 0x31_0000_0000;
pub const TABLE: u64 = 0x32_0000_0000;
/// What a stream-out buffer holds where nothing is written.
pub const UNTOUCHED: u32 = 0xdead_beef;

/// Every stage has s[0:1] point at the table of V#s: the ES's view of its ring, the GS's, the GS's view of its own,
/// the copy shader's, and four of the test's. The system SGPRs start at s2.
///
/// An ES's `put` stores a word of its vertex, and a GS's `get` loads one. `out` stores a word of the next vertex,
/// whose number v31 holds times four, and `emit` sends that vertex. A copy shader's `take` loads a word.
const PRELUDE: &str = r"
    .macro put word, from
      buffer_store_dword \from, off, s[16:19], s2 offset:4 * \word
    .endm
    .macro get to, vertex, word
      v_lshlrev_b32 v30, 2, \vertex
      buffer_load_dword \to, v30, s[20:23], 0 offen offset:256 * \word
    .endm
    .macro out word, from
      v_add_i32 v30, vcc, 4 * VERTICES * \word, v31
      buffer_store_dword \from, v30, s[24:27], s2 offen
    .endm
    .macro emit
      s_sendmsg sendmsg(MSG_GS, GS_OP_EMIT, 0)
      v_add_i32 v31, vcc, 4, v31
    .endm
    .macro cut
      s_sendmsg sendmsg(MSG_GS, GS_OP_CUT, 0)
    .endm
    .macro take to, word
      v_lshlrev_b32 v30, 2, v0
      v_add_i32 v30, vcc, 64 * VERTICES * \word, v30
      buffer_load_dword \to, v30, s[28:31], 0 offen
    .endm
    ; Leaves the lanes that may stream out active, and the address of their records in v29.
    .macro records stride, offset=s4
      v_mbcnt_lo_u32_b32 v29, -1, 0
      v_mbcnt_hi_u32_b32 v29, -1, v29
      s_bfe_u32 s12, s2, 0x70010
      v_cmpx_gt_u32 vcc, s12, v29
      v_add_i32 v29, vcc, s3, v29
      v_mad_u32_u24 v29, v29, \stride, \offset
      v_lshlrev_b32 v29, 2, v29
    .endm
    s_load_dwordx16 s[16:31], s[0:1], 0
    s_load_dwordx16 s[32:47], s[0:1], 16
    v_mov_b32 v31, 0
";

/// An ES whose vertex is its index.
pub const INDEX: &str = "put 0, v0";

#[derive(Clone, Copy)]
pub enum Emits {
    Points,
    Lines,
    Triangles,
}

#[derive(Clone)]
pub struct Pipeline {
    pub test: Builder,
    pub table: [[u32; 4]; 8],
    vertices: u32,
    words: u32,
}

/// A V# that interleaves the elements of 16 or 64 lanes.
pub fn swizzled(address: u64, stride: u32, element_bytes: u32, lanes: u32) -> [u32; 4] {
    let [low, high, _, format] = raw_buffer(address, 0);
    [
        low,
        high | stride << 16 | 1 << 31,
        64,
        format | (element_bytes.ilog2() - 1) << 19 | (lanes.ilog2() - 3) << 21 | 1 << 23,
    ]
}

impl Pipeline {
    /// The ES has four words for each vertex. The GS emits up to `vertices` of `words` words, which go nowhere so far.
    pub fn new(topology: Topology, vertex_count: u32, emits: Emits, vertices: u32, words: u32) -> Self {
        let mut table = [[0; 4]; 8];
        table[..4].copy_from_slice(&[
            swizzled(ES_GS_RING, 0, 4, 64),
            raw_buffer(ES_GS_RING, 1 << 20),
            swizzled(GS_VS_RING, 4 * vertices * words, 4, 16),
            raw_buffer(GS_VS_RING, 1 << 20),
        ]);
        let mut pipeline = Self { test: Builder::default(), table, vertices, words };
        pipeline.test.capture.draw = Some(Draw { topology, ..Draw::new(vertex_count, 4, 4) });
        for name in ["ITEMSIZE", "OFFSET_1", "OFFSET_2", "OFFSET_3"] {
            pipeline = pipeline.set(&format!("VGT_GSVS_RING_{name}"), vertices * words);
        }
        pipeline
            .set("VGT_SHADER_STAGES_EN", 0xb0)
            .set("VGT_GS_MODE", 3)
            .set("VGT_ESGS_RING_ITEMSIZE", 4)
            .set("VGT_GS_MAX_VERT_OUT", vertices)
            .set("VGT_GS_VERT_ITEMSIZE", words)
            .set("VGT_GS_OUT_PRIM_TYPE", emits as u32)
            .stage(Es, INDEX)
    }

    pub fn stage(mut self, stage: HardwareStage, code: &str) -> Self {
        let done = if stage == Gs { "s_sendmsg sendmsg(MSG_GS_DONE, GS_OP_NOP)" } else { "" };
        let code = assemble(&format!(".set VERTICES, {}\n{PRELUDE}{code}\n{done}\ns_endpgm", self.vertices));
        self.test.shader(stage, &code).user_data(stage, &[TABLE as u32, (TABLE >> 32) as u32]);
        self
    }

    pub fn set(mut self, register: &str, value: u32) -> Self {
        self.test.capture.gcn_mut().draw.registers.insert(register.into(), Hex(value));
        self
    }

    /// Sets more bits in one of a stage's own registers.
    pub fn flag(mut self, stage: HardwareStage, register: &str, bits: u32) -> Self {
        self.test.register_field(stage, register, bits, bits);
        self
    }

    pub fn with(mut self, change: impl FnOnce(&mut Draw)) -> Self {
        change(self.test.capture.draw.as_mut().unwrap());
        self
    }

    /// Gives stream 0 a buffer, at s[32:35], that must end up with `expected` and nothing after it.
    pub fn buffer(mut self, stride: u32, expected: &[u32]) -> Self {
        let expected = [expected, &vec![UNTOUCHED; 6 * stride as usize]].concat();
        let address = self.test.map(&vec![UNTOUCHED; expected.len()]);
        self.test.expect_at(address, &expected);
        self.table[4] = raw_buffer(address, 4 * expected.len() as u32);
        self.flag(Vs, "SPI_SHADER_PGM_RSRC2_VS", 1 << 12 | 1 << 8)
            .set("VGT_STRMOUT_CONFIG", 1)
            .set("VGT_STRMOUT_BUFFER_CONFIG", 1)
            .set("VGT_STRMOUT_VTX_STRIDE_0", stride)
            .set("VGT_STRMOUT_BUFFER_SIZE_0", expected.len() as u32)
    }

    /// Adds a copy shader that streams out each whole vertex, and expects those words.
    pub fn streaming(self, expected: &[u32]) -> Self {
        let words = self.words;
        let copy =
            |word| format!("take v1, {word}\nbuffer_store_dword v1, v29, s[32:35], 0 offen offset:{}\n", 4 * word);
        self.stage(Vs, &format!("records {words}\n{}", String::from_iter((0..words).map(copy)))).buffer(words, expected)
    }

    pub fn finish(mut self) -> Capture {
        self.test.map_at(TABLE, &self.table);
        self.test.capture
    }
}
