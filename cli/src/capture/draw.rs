//! The `draw` of a manifest.

use ash::vk;
use serde::{Deserialize, Serialize};

use super::{Attribute, notation};

/// A draw without indices, blending or culling.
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
    /// The number of vertices.
    pub vertex_count: u32,
    /// The number of instances.
    #[serde(default = "one")]
    pub instance_count: u32,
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
            width,
            height,
            layers: 1,
            samples: 1,
            viewports: Vec::new(),
            color: Vec::new(),
            depth: None,
        }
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
    /// The part of `CB_COLORn_INFO` that shapes a pixel shader: whether the target holds integers.
    pub(super) fn color_info(self) -> u32 {
        let name = format!("{:?}", self.format);
        let number_type = [("_UINT", 4), ("_SINT", 5)].into_iter().find(|(suffix, _)| name.contains(suffix));
        number_type.map_or(0, |(_, code)| code << 8)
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
