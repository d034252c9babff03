//! Turns what RADV compiled into a guest shader: its code, and the registers that a game would set.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use vkguest_cli::capture::Hex;
use vkguest_cli::guests::gcn::HardwareStage;
use vkguest_cli::program::{GuestShader, RadvBinary, Recipe, local_size};

use crate::{output_of, stages};

/// The stages of the one pipeline in `cache`, which was made from `modules`.
pub fn shaders(cache: &[u8], recipe: &Recipe, modules: &[Vec<u32>], llvm: bool) -> Result<Vec<GuestShader>> {
    // A copy shader has no module of its own.
    let sources = modules.iter().map(Vec::as_slice).chain([&[][..]]);
    let each = |(binary, spirv)| shader(&binary, recipe, spirv, llvm);
    let mut shaders = RadvBinary::all_in(cache)?.into_iter().zip(sources).map(each).collect::<Result<Vec<_>>>()?;
    if let Some(draw) = recipe.draw {
        stages::add_registers(&mut shaders[0].registers, draw, modules)?;
    }
    Ok(shaders)
}

fn shader(binary: &RadvBinary<'_>, recipe: &Recipe, spirv: &[u32], llvm: bool) -> Result<GuestShader> {
    let varyings = recipe.draw.map_or(0, |draw| draw.varyings);
    let mut registers = BTreeMap::new();
    let mut set = |name: &str, value| registers.insert(name.to_owned(), Hex(value));
    let (prefix, suffix) = match binary.stage {
        HardwareStage::Cs => {
            ensure!(binary.grid_sgprs().is_none(), "gl_NumWorkGroups is not supported");
            for (axis, threads) in ["X", "Y", "Z"].iter().zip(local_size(spirv)?) {
                set(&format!("COMPUTE_NUM_THREAD_{axis}"), threads);
            }
            ("COMPUTE", "")
        }
        HardwareStage::Vs => {
            set("SPI_VS_OUT_CONFIG", varyings.saturating_sub(1) << 1);
            set("SPI_SHADER_POS_FORMAT", 4);
            ("SPI_SHADER", "_VS")
        }
        HardwareStage::Ls => ("SPI_SHADER", "_LS"),
        HardwareStage::Hs => ("SPI_SHADER", "_HS"),
        HardwareStage::Es => ("SPI_SHADER", "_ES"),
        HardwareStage::Gs => ("SPI_SHADER", "_GS"),
        HardwareStage::Ps => {
            let [enabled, addressed] = binary.pixel_inputs();
            set("SPI_PS_INPUT_ENA", enabled);
            set("SPI_PS_INPUT_ADDR", addressed);
            set("SPI_PS_IN_CONTROL", varyings);
            for input in 0..varyings {
                set(&format!("SPI_PS_INPUT_CNTL_{input}"), input);
            }
            set("SPI_BARYC_CNTL", 1 << 24);
            let each_target =
                |bits: u32| (0..recipe.draw.map_or(0, |draw| draw.targets)).map(|n| bits << (4 * n)).sum();
            set("SPI_SHADER_COL_FORMAT", each_target(4));
            set("CB_SHADER_MASK", each_target(0xf));
            set("DB_SHADER_CONTROL", 0x10 | u32::from(discards(spirv)) << 6);
            ("SPI_SHADER", "_PS")
        }
    };
    if let kib @ 1.. = binary.scratch_kib() {
        set(&format!("{}_TMPRING_SIZE", prefix.trim_end_matches("_SHADER")), kib << 12 | 32);
    }
    for (number, value) in (1..).zip(binary.rsrc()) {
        set(&format!("{prefix}_PGM_RSRC{number}{suffix}"), value);
    }
    let code = if llvm { text_section(binary.llvm_object()?)? } else { binary.aco_code()?.to_vec() };
    Ok(GuestShader {
        stage: binary.stage,
        user_sgprs: binary.user_sgprs(),
        set_sgpr: binary.set_sgpr(0),
        registers,
        code,
    })
}

/// Whether a module has `OpKill` or `OpDemoteToHelperInvocation`.
fn discards(spirv: &[u32]) -> bool {
    instructions(spirv).any(|words| matches!(words[0] & 0xffff, 252 | 5380))
}

/// The words of each of a module's instructions.
pub fn instructions(spirv: &[u32]) -> impl Iterator<Item = &[u32]> {
    let mut rest = &spirv[5..];
    std::iter::from_fn(move || rest.split_off(..(*rest.first()? >> 16) as usize))
}

fn text_section(object: &[u8]) -> Result<Vec<u8>> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(file.path(), object)?;
    let listing = Command::new("llvm-objdump-19").arg("--reloc").arg(file.path()).output()?.stdout;
    // The shader's LDS starts at 0, so a reference to it is right as it stands.
    for line in String::from_utf8(listing)?.lines().filter(|line| line.contains("R_AMDGPU")) {
        ensure!(line.ends_with("_lds"), "LLVM's code needs relocating, which is not supported: {line}");
    }
    output_of(Command::new("llvm-objcopy-19").args(["-O", "binary", "--only-section=.text"]).arg(file.path()))
}
