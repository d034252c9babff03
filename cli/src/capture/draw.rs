//! The `draw` of a manifest.

use anyhow::{Context, Result};
use ash::vk;
use serde::{Deserialize, Serialize};
use vkguest::{Stage, gcn};

use super::{Attribute, Capture, StageName, notation};

/// One draw. Nothing is culled or scissored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Draw {
    /// The primitives.
    pub topology: Topology,
    /// The control points in a patch.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub patch_points: u32,
    /// A Direct3D vertex shader's inputs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attributes: Vec<Attribute>,
    /// The number of vertices, or of indices.
    pub vertex_count: u32,
    /// The number of instances.
    #[serde(default = "one")]
    pub instance_count: u32,
    /// Vulkan's `firstVertex`, or with indices its `vertexOffset`. `VGT_INDX_OFFSET` adds to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub base_vertex: i32,
    /// Vulkan's `firstInstance`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub first_instance: u32,
    /// The index buffer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub indices: Option<Indices>,
    /// Where the GPU finds the counts and the bases, in place of those above.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub indirect: Option<Indirect>,
    /// Whether the `CB_BLEND` registers apply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub blend: bool,
    /// The width of the targets.
    pub width: u32,
    /// The height of the targets.
    pub height: u32,
    /// The layers of each target, which follow one another in memory.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub layers: u32,
    /// With more than 1, the draw starts from zeros and is resolved into the colour targets.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub samples: u32,
    /// Each viewport's x, y, width and height. With none, one covers the targets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub viewports: Vec<[f32; 4]>,
    /// MRT 0 and up.
    #[serde(default)]
    pub color: Vec<Option<Target>>,
    /// The depth target, or with the format `S8_UINT` the stencil target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub depth: Option<DepthTarget>,
}

/// An index buffer in guest memory.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Indices {
    /// The first byte.
    #[serde(with = "notation::hex")]
    pub address: u64,
    /// The size of an index: 16 or 32.
    pub bits: u32,
}

/// The arguments of a draw in guest memory, which lie as Vulkan's do.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Indirect {
    /// The first byte.
    #[serde(with = "notation::hex")]
    pub address: u64,
    /// The user SGPR of the vertex shader that gets the base vertex. Without one, the base is added to each index.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_vertex_sgpr: Option<u8>,
    /// The one that gets the first instance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_instance_sgpr: Option<u8>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(super) fn one() -> u32 {
    1
}

fn is_one(value: &u32) -> bool {
    *value == 1
}

impl Draw {
    /// One instance of a list of triangles, with no target yet.
    pub fn new(vertex_count: u32, width: u32, height: u32) -> Self {
        Self {
            topology: Topology::TriangleList,
            patch_points: 1,
            attributes: Vec::new(),
            vertex_count,
            instance_count: 1,
            base_vertex: 0,
            first_instance: 0,
            indices: None,
            indirect: None,
            blend: false,
            width,
            height,
            layers: 1,
            samples: 1,
            viewports: Vec::new(),
            color: Vec::new(),
            depth: None,
        }
    }

    /// Each viewport's x, y, width and height.
    pub fn viewport_boxes(&self) -> Vec<[f32; 4]> {
        let whole = [0.0, 0.0, self.width as f32, self.height as f32];
        if self.viewports.is_empty() { vec![whole] } else { self.viewports.clone() }
    }

    /// Sets the registers that say what this says of the targets and of an indirect draw.
    fn imply_registers(&self, registers: &mut gcn::Registers) -> Result<()> {
        const CB_COLOR0_INFO: u32 = 0xa31c;
        for (n, target) in (0..8).zip(&self.color) {
            registers.set_at(CB_COLOR0_INFO + 15 * n, target.map_or(0, Target::color_info));
        }
        registers.set("PA_SC_SCREEN_SCISSOR_BR", self.height.min(0x4000) << 16 | self.width.min(0x4000))?;
        registers.set("PA_SC_AA_CONFIG", self.samples.checked_ilog2().unwrap_or(0))?;
        if let Some(indirect) = self.indirect {
            registers.set_indirect_sgprs(indirect.base_vertex_sgpr, indirect.first_instance_sgpr);
        }
        Ok(())
    }

    fn imply_viewports(&self, registers: &mut gcn::Registers, near_at_minus_w: bool) {
        const PA_CL_VPORT_XSCALE: u32 = 0xa10f;
        let [z_scale, z_offset] = if near_at_minus_w { [0.5, 0.5] } else { [1.0, 0.0] };
        for (n, [x, y, width, height]) in (0..16).zip(self.viewport_boxes()) {
            let transform = [width / 2.0, x + width / 2.0, height / 2.0, y + height / 2.0, z_scale, z_offset];
            registers.set_run(PA_CL_VPORT_XSCALE + 6 * n, &transform.map(f32::to_bits));
        }
    }
}

impl Capture {
    /// The value that some stage gives to a register.
    pub fn register(&self, name: &str) -> Option<u32> {
        self.stages.values().find_map(|shader| Some(shader.registers.get(name)?.0))
    }

    /// The registers of a GCN capture. The stages of a draw share them, and where two disagree `own` is right.
    pub fn registers(&self, own: StageName) -> Result<gcn::Registers> {
        let mut registers = gcn::Registers::default();
        if let Some(draw) = &self.draw {
            draw.imply_registers(&mut registers)?;
            let mut names = self.stages.values().flat_map(|shader| shader.registers.keys());
            if self.register("PA_CL_VTE_CNTL").is_some() && !names.any(|name| name.starts_with("PA_CL_VPORT_")) {
                let near_at_minus_w = self.register("PA_CL_CLIP_CNTL").is_some_and(|control| control >> 19 & 1 == 0);
                draw.imply_viewports(&mut registers, near_at_minus_w);
            }
        }
        let others = self.stages.iter().filter(|stage| *stage.0 != own);
        for (&stage, shader) in others.chain(self.stages.get_key_value(&own)) {
            for (name, value) in &shader.registers {
                registers.set(name, value.0).with_context(|| format!("stages.{}.registers", Stage::from(stage)))?;
            }
        }
        Ok(registers)
    }
}

/// A target in guest memory, with tightly packed rows.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Target {
    /// The first byte.
    #[serde(with = "notation::hex")]
    pub address: u64,
    /// The format.
    #[serde(with = "notation::format")]
    pub format: vk::Format,
}

impl Target {
    /// The part of `CB_COLORn_INFO` that shapes a pixel shader: whether the target holds integers, or four bytes.
    fn color_info(self) -> u32 {
        let (four_bytes, srgb, blue_first) = (10 << 2, 6 << 8, 1 << 11);
        match self.format {
            vk::Format::R8G8B8A8_UNORM => four_bytes,
            vk::Format::R8G8B8A8_SRGB => four_bytes | srgb,
            vk::Format::B8G8R8A8_UNORM => four_bytes | blue_first,
            vk::Format::B8G8R8A8_SRGB => four_bytes | srgb | blue_first,
            format => {
                let name = format!("{format:?}");
                let number_type = [("_UINT", 4), ("_SINT", 5)].into_iter().find(|(suffix, _)| name.contains(suffix));
                number_type.map_or(0, |(_, code)| code << 8)
            }
        }
    }
}

/// A target that is tested and written.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DepthTarget {
    /// The first byte.
    #[serde(with = "notation::hex")]
    pub address: u64,
    /// The format.
    #[serde(with = "notation::format")]
    pub format: vk::Format,
    /// The test.
    pub compare: Compare,
}

/// Declares an enum whose variants are, in order, the first values of a Vulkan enum.
macro_rules! vulkan_enum {
    ($name:ident = $vulkan:ident: $($variant:ident)*) => {
        #[doc = concat!("A `Vk", stringify!($vulkan), "`.")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $name {
            $(#[doc = stringify!($variant)] $variant,)*
        }

        impl From<$name> for vk::$vulkan {
            fn from(value: $name) -> Self {
                Self::from_raw(value as i32)
            }
        }
    };
}

vulkan_enum!(Topology = PrimitiveTopology:
    PointList LineList LineStrip TriangleList TriangleStrip TriangleFan LineListWithAdjacency LineStripWithAdjacency
    TriangleListWithAdjacency TriangleStripWithAdjacency PatchList
);
vulkan_enum!(Compare = CompareOp: Never Less Equal LessOrEqual Greater NotEqual GreaterOrEqual Always);
