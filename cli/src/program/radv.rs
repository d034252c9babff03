//! Reads gfx7 code and registers out of the data of a pipeline cache of RADV 22.3.

use std::ops::Range;

use anyhow::{Context, Result};

use crate::guests::gcn::HardwareStage;

/// One stage of a pipeline: a `radv_shader_binary`.
pub struct RadvBinary<'a> {
    /// The stage.
    pub stage: HardwareStage,
    bytes: &'a [u8],
}

impl<'a> RadvBinary<'a> {
    /// Where pairs of bytes say which user SGPRs hold what: a first SGPR, or 255, and a count.
    const USER_SGPR_PAIRS: usize = 88;
    const GRID_SIZE_PAIR: usize = 43;

    /// The stages of the one pipeline in `cache`, in Vulkan's order, and then a copy shader if there is one.
    pub fn all_in(cache: &'a [u8]) -> Result<Vec<Self>> {
        use HardwareStage::*;
        // The cache's one entry has a size for each Vulkan stage, and then their binaries.
        const SIZES: usize = 52;
        let mut rest = cache.get(232..).context("the pipeline cache is empty")?;
        let sizes: [usize; 6] = std::array::from_fn(|index| word(cache, SIZES + 4 * index) as usize);
        let (has_tessellation, has_geometry) = (sizes[1] > 0, sizes[3] > 0);
        let last = if has_geometry { Es } else { Vs };
        // A geometry shader's copy shader has the place of a compute shader.
        let stages = [if has_tessellation { Ls } else { last }, Hs, last, Gs, Ps, if has_geometry { Vs } else { Cs }];
        let mut binaries = Vec::new();
        for (stage, size) in stages.into_iter().zip(sizes) {
            let bytes = rest.split_off(..size).context("the pipeline cache is not RADV 22.3's")?;
            binaries.extend((size > 0).then_some(Self { stage, bytes }));
        }
        Ok(binaries)
    }

    /// `SPI_PS_INPUT_ENA` and `SPI_PS_INPUT_ADDR`.
    pub fn pixel_inputs(&self) -> [u32; 2] {
        [36, 40].map(|offset| word(self.bytes, offset))
    }

    /// The size of one wave's scratch memory, in the hardware's unit.
    pub fn scratch_kib(&self) -> u32 {
        word(self.bytes, 48).div_ceil(1024)
    }

    /// The stage's `PGM_RSRC1` and `PGM_RSRC2`.
    pub fn rsrc(&self) -> [u32; 2] {
        [52, 56].map(|offset| word(self.bytes, offset))
    }

    /// The number of user SGPRs.
    pub fn user_sgprs(&self) -> usize {
        self.rsrc()[1] as usize >> 1 & 31
    }

    /// The user SGPR that points to a descriptor set, if the shader uses that set.
    pub fn set_sgpr(&self, set: u32) -> Option<usize> {
        self.sgprs(set as usize).map(|sgprs| sgprs.start)
    }

    /// The two user SGPRs that point to the numbers of workgroups, if the shader reads those.
    pub fn grid_sgprs(&self) -> Option<Range<usize>> {
        self.sgprs(Self::GRID_SIZE_PAIR)
    }

    /// The code and its constants, if ACO was the compiler.
    pub fn aco_code(&self) -> Result<&'a [u8]> {
        let tail = self.tail()?;
        let (code, statistics) = (word(tail, 0) as usize, word(tail, 16) as usize);
        Ok(&tail[20 + statistics..][..code])
    }

    /// The object file, if LLVM was the compiler.
    pub fn llvm_object(&self) -> Result<&'a [u8]> {
        let tail = self.tail()?;
        Ok(&tail[8..][..word(tail, 0) as usize])
    }

    fn sgprs(&self, pair: usize) -> Option<Range<usize>> {
        let [first, count] = [0, 1].map(|byte| usize::from(self.bytes[Self::USER_SGPR_PAIRS + 2 * pair + byte]));
        (first < 16).then_some(first..first + count)
    }

    /// What follows the part that both compilers share, which ends with the binary's own size.
    fn tail(&self) -> Result<&'a [u8]> {
        let mut offsets = (Self::USER_SGPR_PAIRS..self.bytes.len() - 4).step_by(8);
        let size = offsets.find(|&offset| word(self.bytes, offset) as usize == self.bytes.len());
        Ok(&self.bytes[size.context("the binary is not laid out as RADV 22.3's")? + 8..])
    }
}

fn word(bytes: &[u8], offset: usize) -> u32 {
    bytemuck::pod_read_unaligned(&bytes[offset..][..4])
}

/// The size of the workgroups of a compute shader in SPIR-V.
pub fn local_size(spirv: &[u32]) -> Result<[u32; 3]> {
    const EXECUTION_MODE: u32 = 6 << 16 | 16;
    const LOCAL_SIZE: u32 = 17;
    let mode = spirv.windows(6).find(|words| words[0] == EXECUTION_MODE && words[2] == LOCAL_SIZE);
    Ok(mode.context("the shader has no local size")?[3..].try_into()?)
}
