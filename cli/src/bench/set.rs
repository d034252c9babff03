//! The benchmark's programs. `examples/compile.rs` makes the embedded files from their sources.

use anyhow::Result;

use crate::program::{GuestShader, Recipe};

/// One program of the set.
pub struct Entry {
    pub name: &'static str,
    stages: &'static [StageFiles],
}

struct StageFiles {
    source: &'static str,
    spirv: &'static [u8],
    code: &'static [u8],
    state: &'static str,
}

macro_rules! programs {
    ($($name:ident: $($stage:ident)+,)*) => {
        &[$(Entry { name: stringify!($name), stages: &[$(StageFiles {
            source: include_str!(programs!(@path $name $stage "")),
            spirv: include_bytes!(programs!(@path $name $stage ".spv")),
            code: include_bytes!(programs!(@path $name $stage ".gcn")),
            state: include_str!(programs!(@path $name $stage ".json")),
        }),+] }),*]
    };
    (@path $name:ident $stage:ident $suffix:literal) => {
        concat!("../../programs/", stringify!($name), ".", stringify!($stage), $suffix)
    };
}

pub const ALL: &[Entry] = programs! {
    stream_add: comp,
    gather: comp,
    stencil: comp,
    naive_matmul: comp,
    chacha: comp,
    option_prices: comp,
    double_series: comp,
    tiled_matmul: comp,
    nbody: comp,
    histogram: comp,
    bitonic_sort: comp,
    collatz: comp,
    ray_march: comp,
    interpreter: comp,
    subgroup_sum: comp,
    compaction: comp,
    many_lights: vert frag,
    texture_blur: vert frag,
    skinned_mesh: vert frag,
};

impl Entry {
    pub fn recipe(&self) -> Result<Recipe> {
        Recipe::parse(self.stages[0].source)
    }

    /// Each stage as glslang compiled it.
    pub fn spirv(&self) -> Vec<Vec<u32>> {
        let words = |stage: &StageFiles| stage.spirv.chunks_exact(4).map(bytemuck::pod_read_unaligned).collect();
        self.stages.iter().map(words).collect()
    }

    /// Each stage as ACO compiled that.
    pub fn guest_shaders(&self) -> Result<Vec<GuestShader>> {
        let shader =
            |stage: &StageFiles| Ok(GuestShader { code: stage.code.into(), ..serde_json::from_str(stage.state)? });
        self.stages.iter().map(shader).collect()
    }
}
