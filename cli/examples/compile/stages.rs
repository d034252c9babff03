//! The registers of a draw with tessellation or a geometry shader, which RADV sets only when it records one.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use vkguest_cli::capture::Hex;
use vkguest_cli::program::DrawRecipe;

use crate::binary::instructions;

// SPIR-V's execution modes.
const INVOCATIONS: u32 = 0;
const SPACING_FRACTIONAL_EVEN: u32 = 2;
const SPACING_FRACTIONAL_ODD: u32 = 3;
const VERTEX_ORDER_CW: u32 = 4;
const POINT_MODE: u32 = 10;
const TRIANGLES: u32 = 22;
const QUADS: u32 = 24;
const ISOLINES: u32 = 25;
const OUTPUT_VERTICES: u32 = 26;
const OUTPUT_LINE_STRIP: u32 = 28;
const OUTPUT_TRIANGLE_STRIP: u32 = 29;

/// All the LDS that RADV gives a group of patches, as a field of `SPI_SHADER_PGM_RSRC2_LS`.
const LDS_SIZE: u32 = 64 << 7;

/// A module's execution modes, each with its first operand or 0.
struct Modes(BTreeMap<u32, u32>);

impl Modes {
    fn of(spirv: &[u32]) -> Self {
        let modes = instructions(spirv).filter(|words| words[0] & 0xffff == 16);
        Self(modes.map(|words| (words[2], words.get(3).copied().unwrap_or(0))).collect())
    }

    /// The value that goes with the first of `cases` that the module has.
    fn pick<const N: usize>(&self, cases: [(u32, u32); N], otherwise: u32) -> u32 {
        cases.into_iter().find(|(mode, _)| self.0.contains_key(mode)).map_or(otherwise, |(_, value)| value)
    }

    fn output_vertices(&self) -> Result<u32> {
        self.0.get(&OUTPUT_VERTICES).copied().context("a stage does not say how many vertices it has")
    }
}

/// Adds them to `registers`, which are the first stage's. `modules` are in the pipeline's order.
pub fn add_registers(registers: &mut BTreeMap<String, Hex<u32>>, draw: DrawRecipe, modules: &[Vec<u32>]) -> Result<()> {
    let mut set = |name: &str, bits: u32| registers.entry(name.to_owned()).or_default().0 |= bits;
    if let Some(points) = draw.patch_points {
        let (hull, domain) = (Modes::of(&modules[1]), Modes::of(&modules[2]));
        let kind = domain.pick([(TRIANGLES, 1), (QUADS, 2)], 0);
        let spacing = domain.pick([(SPACING_FRACTIONAL_ODD, 2), (SPACING_FRACTIONAL_EVEN, 3)], 0);
        let topology = domain.pick([(POINT_MODE, 0), (ISOLINES, 1), (VERTEX_ORDER_CW, 2)], 3);
        set("VGT_TF_PARAM", topology << 5 | spacing << 2 | kind);
        // The code is right for groups of any size up to the one that RADV chose.
        set("VGT_LS_HS_CONFIG", hull.output_vertices()? << 14 | points << 8 | 1);
        set("SPI_SHADER_PGM_RSRC2_LS", LDS_SIZE);
        set("VGT_SHADER_STAGES_EN", if draw.geometry_inputs.is_some() { 0x1ad } else { 0x145 });
    }
    if let Some(inputs) = draw.geometry_inputs {
        let geometry = Modes::of(&modules[modules.len() - 2]);
        let (vertices, vertex_words) = (geometry.output_vertices()?, 4 + 4 * draw.varyings);
        set("VGT_GS_MODE", 0x18_0033);
        set("VGT_GS_MAX_VERT_OUT", vertices);
        set("VGT_GS_OUT_PRIM_TYPE", geometry.pick([(OUTPUT_LINE_STRIP, 1), (OUTPUT_TRIANGLE_STRIP, 2)], 0));
        set("VGT_GS_INSTANCE_CNT", geometry.0.get(&INVOCATIONS).unwrap_or(&1) << 2 | 1);
        set("VGT_ESGS_RING_ITEMSIZE", 4 * inputs);
        set("VGT_GS_VERT_ITEMSIZE", vertex_words);
        for name in ["ITEMSIZE", "OFFSET_1", "OFFSET_2", "OFFSET_3"] {
            set(&format!("VGT_GSVS_RING_{name}"), vertices * vertex_words);
        }
        if draw.patch_points.is_none() {
            set("VGT_SHADER_STAGES_EN", 0xb0);
        }
    }
    Ok(())
}
