//! Builds a tessellated draw around a few lines of assembly for each stage.
//!
//! Each patch becomes one line of [`STEPS`] points, and the domain shader stores a word for each. Nothing is drawn.

use std::ops::Range;
use std::path::Path;

use vkguest::ResourceKind;
use vkguest_tests::capture::{Draw, Topology};
use vkguest_tests::{Builder, Capture, Runner, Vs, assemble, raw_buffer};

pub use vkguest_cli::guests::gcn::HardwareStage::{Hs, Ls};

pub const STEPS: u32 = 8;
pub const PATCHES: u32 = 5;
/// The rings are never mapped, as a translation never touches them.
pub const FACTOR_RING: u64 = 0x7000_0000;
const OFF_CHIP_RING: u64 = 0x7100_0000;

/// Every stage has its constants in `s[4:7]`, and the off-chip ring in `s[8:11]`.
const START: &str = "s_mov_b32 m0, -1";

/// Leaves [`word_of`] the vertex in v4, and 16 times its place in the patch in v5.
const LS_START: &str = "
    v_mul_u32_u24 v4, 0x9e3779, v0
    v_add_i32 v4, vcc, 0x1234, v4
    v_lshlrev_b32 v5, 4, v1";
/// Stores the word at 16 bytes a vertex.
pub const PLAIN_LS: &str = "ds_write_b32 v5, v4";

/// Leaves the control point in v2 and 16 times that in v3. s12 is the off-chip offset, and s13 the factors'.
const HS_START: &str = "
    v_bfe_u32 v2, v1, 8, 5
    v_lshlrev_b32 v3, 4, v2
    s_mov_b64 s[40:41], exec";
/// Seven segments on one line.
pub const LEVELS: &str = "
    s_mov_b64 exec, s[40:41]
    v_mov_b32 v30, 0x40e00000
    v_mov_b32 v31, 1.0
    buffer_store_dwordx2 v[30:31], off, s[0:3], s13 glc";

/// Leaves the point's step in v4. The word goes in v5, and its row in v3, which starts as the patch id. s13 is the
/// off-chip offset.
pub const DS_START: &str = "
    v_mul_f32 v4, 0x40e00000, v0
    v_cvt_rpi_i32_f32 v4, v4";
const DS_END: &str = "
    v_mad_u32_u24 v4, v3, 8, v4
    v_lshlrev_b32 v4, 2, v4
    buffer_store_dword v5, v4, s[0:3], 0 offen
    exp pos0 v2, v2, v2, v2 done";

/// An atomic on a word that nothing else uses, which only the workspace can hold.
const NEEDS_WORKSPACE: &str = "v_mov_b32 v30, 0\nds_add_u32 v30, v30 offset:8188";

/// What the LS finds in v4 for a vertex.
pub fn word_of(index: u32) -> u32 {
    index.wrapping_mul(0x9e_3779) + 0x1234
}

#[derive(Clone)]
pub struct Patches {
    /// The control points in and out.
    pub points: [u32; 2],
    pub ls: String,
    pub hs: String,
    pub levels: String,
    pub ds: String,
    pub constants: Vec<u32>,
}

impl Patches {
    pub fn new(points: [u32; 2], hs: &str, ds: &str) -> Self {
        let (ls, levels) = (PLAIN_LS.into(), LEVELS.into());
        Self { points, ls, hs: hs.into(), levels, ds: ds.into(), constants: vec![0; 4] }
    }

    /// The same programs, for the route that serves any.
    pub fn in_workspace(&self) -> Self {
        Self { hs: format!("{NEEDS_WORKSPACE}\n{}", self.hs), ..self.clone() }
    }

    /// The draw whose words are `result` of a patch's input words and a step.
    pub fn expecting(&self, result: impl Fn(&[u32], u32) -> u32) -> Builder {
        let inputs: Vec<u32> = (0..PATCHES * self.points[0]).map(word_of).collect();
        let rows = inputs.chunks(self.points[0] as usize).map(|patch| (0..STEPS).map(|step| result(patch, step)));
        self.expecting_words(&rows.flatten().collect::<Vec<_>>())
    }

    pub fn expecting_words(&self, words: &[u32]) -> Builder {
        let [inputs, outputs] = self.points;
        let mut test = Builder::default();
        test.capture.draw = Some(Draw { topology: Topology::PatchList, ..Draw::new(PATCHES * inputs, 1, 1) });
        let results = raw_buffer(test.expect(words), size_of_val(words) as u32);
        let constants = raw_buffer(test.map(&self.constants), 4 * self.constants.len() as u32);
        for (stage, code, own) in [
            (Ls, [LS_START, &self.ls, ""], results),
            (Hs, [HS_START, &self.hs, &self.levels], raw_buffer(FACTOR_RING, 0x8000)),
            (Vs, [DS_START, &self.ds, DS_END], results),
        ] {
            test.shader(stage, &assemble(&format!("{START}\n{}\ns_endpgm", code.join("\n"))));
            test.user_data(stage, [own, constants, raw_buffer(OFF_CHIP_RING, 1 << 20)].as_flattened());
        }
        let (all_vgprs, lds_of_8_kib, off_chip) = (3 << 24, 16 << 7, 1 << 7);
        for (stage, name, bits) in [
            (Ls, "SPI_SHADER_PGM_RSRC1_LS", all_vgprs),
            (Ls, "SPI_SHADER_PGM_RSRC2_LS", lds_of_8_kib),
            (Hs, "SPI_SHADER_PGM_RSRC2_HS", off_chip),
            (Vs, "SPI_SHADER_PGM_RSRC1_VS", all_vgprs),
            (Vs, "SPI_SHADER_PGM_RSRC2_VS", off_chip),
            (Hs, "VGT_SHADER_STAGES_EN", 0x45),
            (Hs, "VGT_LS_HS_CONFIG", outputs << 14 | inputs << 8 | 2),
            (Hs, "VGT_TF_PARAM", 1 << 5),
            (Hs, "VGT_TF_MEMORY_BASE", (FACTOR_RING >> 8) as u32),
        ] {
            test.register_field(stage, name, bits, bits);
        }
        test
    }
}

/// `VKGUEST_TEST_SEEDS`, such as `0..500`, or else the first `count`.
pub fn seeds(count: u64) -> Range<u64> {
    let Ok(seeds) = std::env::var("VKGUEST_TEST_SEEDS") else { return 0..count };
    let (first, end) = seeds.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

pub fn uses_workspace(capture: &Capture) -> bool {
    let packed = capture.pack_stages().unwrap();
    packed.shaders()[1].resources().iter().any(|resource| resource.kind == ResourceKind::Workspace)
}

pub fn pass_all(captures: &[(String, Capture)]) {
    if let Some(folder) = std::env::var_os("VKGUEST_TEST_CAPTURES") {
        captures.iter().for_each(|(name, capture)| capture.save(&Path::new(&folder).join(name)).unwrap());
    }
    Runner::default().pass_all(captures.iter().map(|(name, capture)| (name, capture)));
}

/// `build` for programs that varyings can serve, and again for the workspace.
pub fn by_both_routes(name: &str, patches: &Patches, build: impl Fn(&Patches) -> Builder) -> [(String, Capture); 2] {
    let [varyings, workspace] = [patches, &patches.in_workspace()].map(|patches| build(patches).capture);
    assert!(!uses_workspace(&varyings) && uses_workspace(&workspace), "{name} takes the wrong route");
    [(name.into(), varyings), (format!("{name}-in-workspace"), workspace)]
}
