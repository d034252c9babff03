//! The `draw` of a manifest.

use ash::vk;
use serde::{Deserialize, Serialize};

use super::notation;

/// One draw. Nothing is scissored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Draw {
    /// The primitives.
    pub topology: Topology,
    /// The control points in a patch.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub patch_points: u32,
    /// The number of vertices, or of indices.
    pub vertex_count: u32,
    /// The number of instances.
    #[serde(default = "one")]
    pub instance_count: u32,
    /// Vulkan's `firstVertex`, or with indices its `vertexOffset`.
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
    /// Whether an index of all ones starts a new strip or fan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub primitive_restart: bool,
    /// The faces that are dropped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cull: Option<Cull>,
    /// Whether a clockwise triangle faces the front.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clockwise: bool,
    /// How the first colour targets are written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blends: Vec<Blend>,
    /// The constants that those may blend with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub blend_constants: [f32; 4],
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

/// How one colour target is written.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Blend {
    /// A bit for each of red, green, blue and alpha.
    pub mask: u32,
    /// If it blends: the source's factor, the destination's and the operation; for the colours, and then for alpha.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub equations: Option<[(BlendFactor, BlendFactor, BlendOp); 2]>,
}

impl From<Blend> for vk::PipelineColorBlendAttachmentState {
    fn from(Blend { mask, equations }: Blend) -> Self {
        let state = Self::default().color_write_mask(vk::ColorComponentFlags::from_raw(mask));
        let Some([color, alpha]) = equations else { return state };
        state
            .blend_enable(true)
            .src_color_blend_factor(color.0.into())
            .dst_color_blend_factor(color.1.into())
            .color_blend_op(color.2.into())
            .src_alpha_blend_factor(alpha.0.into())
            .dst_alpha_blend_factor(alpha.1.into())
            .alpha_blend_op(alpha.2.into())
    }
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

pub(crate) fn one() -> u32 {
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
            vertex_count,
            instance_count: 1,
            base_vertex: 0,
            first_instance: 0,
            indices: None,
            indirect: None,
            primitive_restart: false,
            cull: None,
            clockwise: false,
            blends: Vec::new(),
            blend_constants: [0.0; 4],
            width,
            height,
            layers: 1,
            samples: 1,
            viewports: Vec::new(),
            color: Vec::new(),
            depth: None,
        }
    }

    /// Whether primitives restart. In a list, an index of all ones is one like any other.
    pub fn restarts(&self) -> bool {
        use Topology::*;
        let strips = [LineStrip, TriangleStrip, TriangleFan, LineStripWithAdjacency, TriangleStripWithAdjacency];
        self.primitive_restart && strips.contains(&self.topology)
    }

    /// Each viewport's x, y, width and height.
    pub fn viewport_boxes(&self) -> Vec<[f32; 4]> {
        let whole = [0.0, 0.0, self.width as f32, self.height as f32];
        if self.viewports.is_empty() { vec![whole] } else { self.viewports.clone() }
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
                Self::from_raw(value as _)
            }
        }
    };
}

vulkan_enum!(Topology = PrimitiveTopology:
    PointList LineList LineStrip TriangleList TriangleStrip TriangleFan LineListWithAdjacency LineStripWithAdjacency
    TriangleListWithAdjacency TriangleStripWithAdjacency PatchList
);
vulkan_enum!(Cull = CullModeFlags: None Front Back FrontAndBack);
vulkan_enum!(Swizzle = ComponentSwizzle: Identity Zero One R G B A);
vulkan_enum!(Compare = CompareOp: Never Less Equal LessOrEqual Greater NotEqual GreaterOrEqual Always);
vulkan_enum!(BlendFactor = BlendFactor:
    Zero One SrcColor OneMinusSrcColor DstColor OneMinusDstColor SrcAlpha OneMinusSrcAlpha DstAlpha OneMinusDstAlpha
    ConstantColor OneMinusConstantColor ConstantAlpha OneMinusConstantAlpha SrcAlphaSaturate
    Src1Color OneMinusSrc1Color Src1Alpha OneMinusSrc1Alpha
);
vulkan_enum!(BlendOp = BlendOp: Add Subtract ReverseSubtract Min Max);
