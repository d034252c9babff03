//! The benchmark's programs. `examples/compile` makes the embedded files from their sources.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use serde::Serialize;

use crate::program::{GuestShader, Recipe};

/// What compiled a program's SPIR-V to the guest's code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Compiler {
    Aco,
    Llvm,
}

impl Compiler {
    pub const ALL: [Self; 2] = [Self::Aco, Self::Llvm];

    pub fn name(self) -> &'static str {
        match self {
            Self::Aco => "aco",
            Self::Llvm => "llvm",
        }
    }
}

/// One program.
pub struct Entry {
    pub name: &'static str,
    /// One of [`SETS`].
    pub set: &'static str,
    stages: &'static [StageFiles],
}

struct StageFiles {
    source: &'static str,
    spirv: &'static [u8],
    /// The code and the registers, for the first compiler or for both.
    guest: &'static [(&'static [u8], &'static str)],
}

macro_rules! entry {
    ($set:literal $folder:literal $compilers:tt $name:ident: $($stage:ident)+) => {
        Entry { name: stringify!($name), set: $set, stages: &[$(entry!(@stage [$folder $name $stage] $compilers)),+] }
    };
    // Only the guest has a geometry shader's copy shader.
    (@stage [$folder:literal $name:ident copy] $compilers:tt) => {
        StageFiles { source: "", spirv: &[], guest: entry!(@guest [$folder $name copy] $compilers) }
    };
    (@stage $file:tt $compilers:tt) => {
        StageFiles {
            source: include_str!(entry!(@path $file "")),
            spirv: include_bytes!(entry!(@path $file ".spv")),
            guest: entry!(@guest $file $compilers),
        }
    };
    (@guest $file:tt [$($compiler:literal),*]) => {
        &[$((include_bytes!(entry!(@path $file $compiler ".gcn")), include_str!(entry!(@path $file $compiler ".json")))),*]
    };
    (@path [$folder:literal $name:ident $stage:ident] $($suffix:literal)+) => {
        concat!("../../programs/", $folder, stringify!($name), ".", stringify!($stage), $($suffix),+)
    };
}

macro_rules! programs {
    ($($set:literal in $folder:literal by $compilers:tt { $($name:ident: $($stage:ident)+,)* })*) => {
        pub const SETS: &[&str] = &[$($set),*];
        pub const ALL: &[Entry] = &[$($(entry!($set $folder $compilers $name: $($stage)+),)*)*];
    };
}

programs! {
    "kernels" in "" by [""] {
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
    }
    "games" in "games/" by ["", ".llvm"] {
        forward_pbr: vert frag,
        gbuffer: vert frag,
        foliage: vert frag,
        parallax: vert frag,
        terrain: vert frag,
        bindless: vert frag,
        skinning: vert frag,
        deferred_lights: vert frag,
        soft_shadows: vert frag,
        ambient_occlusion: vert frag,
        reflections: vert frag,
        volumetric_fog: vert frag,
        temporal_aa: vert frag,
        color_grade: vert frag,
        tiled_lights: comp,
        bloom: comp,
        culling: comp,
        particles: comp,
        layered: vert frag,
        depth_of_field: vert frag,
        motion_blur: vert frag,
        exposure: comp,
    }
    "stages" in "stages/" by ["", ".llvm"] {
        displaced: vert tesc tese frag,
        fins: vert geom frag copy,
    }
}

/// A draw that is never measured, and shares no shader with one that is.
pub const WARM_UP: Entry = entry!("" "" [] warm_up: vert frag);

impl Entry {
    pub fn recipe(&self) -> Result<Recipe> {
        Recipe::parse(self.stages[0].source)
    }

    /// Each stage as glslang compiled it.
    pub fn spirv(&self) -> Vec<Vec<u32>> {
        let words = |stage: &StageFiles| stage.spirv.chunks_exact(4).map(bytemuck::pod_read_unaligned).collect();
        self.stages.iter().filter(|stage| !stage.spirv.is_empty()).map(words).collect()
    }

    pub fn variants(&'static self) -> impl Iterator<Item = Variant> {
        Compiler::ALL
            .into_iter()
            .take(self.stages[0].guest.len())
            .map(move |compiler| Variant { entry: self, compiler })
    }
}

/// A program as one compiler made it.
#[derive(Clone, Copy)]
pub struct Variant {
    pub entry: &'static Entry,
    pub compiler: Compiler,
}

impl Variant {
    pub fn guest_shaders(&self) -> Result<Vec<GuestShader>> {
        let shader = |stage: &StageFiles| {
            let (code, state) = stage.guest[self.compiler as usize];
            Ok(GuestShader { code: code.into(), ..serde_json::from_str(state)? })
        };
        self.entry.stages.iter().map(shader).collect()
    }

    pub fn group(&self) -> Group {
        Group { set: self.entry.set, compiler: self.compiler }
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.compiler {
            Compiler::Aco => f.write_str(self.entry.name),
            Compiler::Llvm => write!(f, "{}-llvm", self.entry.name),
        }
    }
}

/// The programs that one mean is taken over.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Group {
    pub set: &'static str,
    pub compiler: Compiler,
}

/// Sorts `rows` into their groups.
pub fn groups<T>(rows: &[T], group: impl Fn(&T) -> Group) -> impl Iterator<Item = (Group, Vec<&T>)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    rows.iter().for_each(|row| groups.entry(group(row)).or_default().push(row));
    groups.into_iter()
}
