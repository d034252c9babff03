//! Reads code and registers out of the data of a pipeline cache of RADV 22.3.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use vkguest_cli::capture::{Hex, StageName};
use vkguest_cli::program::{GuestShader, Recipe};

use crate::output_of;

/// The stages of the one pipeline in `cache`, whose first module was `spirv`.
pub fn shaders(cache: &[u8], recipe: &Recipe, spirv: &[u32], llvm: bool) -> Result<Vec<GuestShader>> {
    // The cache's one entry has a size for each Vulkan stage, and then their binaries.
    const SIZES: usize = 52;
    let mut rest = cache.get(232..).context("the pipeline cache is empty")?;
    let mut shaders = Vec::new();
    for (stage, index) in [(StageName::Vs, 0), (StageName::Ps, 4), (StageName::Cs, 5)] {
        let (binary, after) = rest.split_at(word(cache, SIZES + 4 * index) as usize);
        rest = after;
        if !binary.is_empty() {
            shaders.push(Binary(binary).shader(stage, recipe, spirv, llvm)?);
        }
    }
    Ok(shaders)
}

fn word(bytes: &[u8], offset: usize) -> u32 {
    bytemuck::pod_read_unaligned(&bytes[offset..][..4])
}

/// A `radv_shader_binary`.
struct Binary<'a>(&'a [u8]);

impl Binary<'_> {
    const INPUT_ENA: usize = 36;
    const INPUT_ADDR: usize = 40;
    const SCRATCH_BYTES: usize = 48;
    const RSRC1: usize = 52;
    const RSRC2: usize = 56;
    /// Pairs of bytes: a first SGPR, or 255, and a count. The first pair is descriptor set 0's.
    const USER_SGPRS: usize = 88;
    const GRID_SIZE_PAIR: usize = 43;

    fn shader(&self, stage: StageName, recipe: &Recipe, spirv: &[u32], llvm: bool) -> Result<GuestShader> {
        let field = |offset| word(self.0, offset);
        let sgpr = |pair: usize| Some(self.0[Self::USER_SGPRS + 2 * pair].into()).filter(|&sgpr: &usize| sgpr < 16);
        let varyings = recipe.draw.map_or(0, |draw| draw.varyings);
        let mut registers = BTreeMap::new();
        let mut set = |name: &str, value| registers.insert(name.to_owned(), Hex(value));
        let (prefix, suffix) = match stage {
            StageName::Cs => {
                ensure!(sgpr(Self::GRID_SIZE_PAIR).is_none(), "gl_NumWorkGroups is not supported");
                for (axis, &threads) in ["X", "Y", "Z"].iter().zip(local_size(spirv)?) {
                    set(&format!("COMPUTE_NUM_THREAD_{axis}"), threads);
                }
                ("COMPUTE", "")
            }
            StageName::Vs => {
                set("SPI_VS_OUT_CONFIG", varyings.saturating_sub(1) << 1);
                set("SPI_SHADER_POS_FORMAT", 4);
                ("SPI_SHADER", "_VS")
            }
            _ => {
                set("SPI_PS_INPUT_ENA", field(Self::INPUT_ENA));
                set("SPI_PS_INPUT_ADDR", field(Self::INPUT_ADDR));
                set("SPI_PS_IN_CONTROL", varyings);
                for input in 0..varyings {
                    set(&format!("SPI_PS_INPUT_CNTL_{input}"), input);
                }
                set("SPI_BARYC_CNTL", 1 << 24);
                set("SPI_SHADER_COL_FORMAT", 4);
                set("CB_SHADER_MASK", 0xf);
                set("DB_SHADER_CONTROL", 0x10);
                ("SPI_SHADER", "_PS")
            }
        };
        if let bytes @ 1.. = field(Self::SCRATCH_BYTES) {
            set(&format!("{}_TMPRING_SIZE", prefix.trim_end_matches("_SHADER")), bytes.div_ceil(1024) << 12 | 32);
        }
        set(&format!("{prefix}_PGM_RSRC1{suffix}"), field(Self::RSRC1));
        set(&format!("{prefix}_PGM_RSRC2{suffix}"), field(Self::RSRC2));
        let user_sgprs = field(Self::RSRC2) as usize >> 1 & 31;
        let code = if llvm { self.llvm_code()? } else { self.aco_code()? };
        Ok(GuestShader { stage, user_sgprs, set_sgpr: sgpr(0), registers, code })
    }

    /// What follows the part that both compilers share, which ends with the binary's own size.
    fn tail(&self) -> Result<&[u8]> {
        let mut offsets = (Self::USER_SGPRS..self.0.len() - 4).step_by(8);
        let size = offsets.find(|&offset| word(self.0, offset) as usize == self.0.len());
        Ok(&self.0[size.context("the binary is not laid out as RADV 22.3's")? + 8..])
    }

    fn aco_code(&self) -> Result<Vec<u8>> {
        let tail = self.tail()?;
        let (code, statistics) = (word(tail, 0) as usize, word(tail, 16) as usize);
        Ok(tail[20 + statistics..][..code].to_vec())
    }

    fn llvm_code(&self) -> Result<Vec<u8>> {
        let tail = self.tail()?;
        let (elf, file) = (&tail[8..][..word(tail, 0) as usize], tempfile::NamedTempFile::new()?);
        let relocated = elf.windows(9).any(|name| name == b".rel.text");
        ensure!(!relocated, "LLVM's code needs relocating, which is not supported; use ACO");
        fs::write(file.path(), elf)?;
        output_of(Command::new("llvm-objcopy-19").args(["-O", "binary", "--only-section=.text"]).arg(file.path()))
    }
}

fn local_size(spirv: &[u32]) -> Result<&[u32]> {
    const EXECUTION_MODE: u32 = 6 << 16 | 16;
    const LOCAL_SIZE: u32 = 17;
    let mode = spirv.windows(6).find(|words| words[0] == EXECUTION_MODE && words[2] == LOCAL_SIZE);
    Ok(&mode.context("the shader has no local size")?[3..])
}
