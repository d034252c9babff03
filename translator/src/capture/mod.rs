//! Records a draw or a dispatch of a running emulator, so that `vkguest replay` repeats it with no game.
//!
//! Each guest has a `capture` that takes its shaders and a [`Work`], and gives a [`Capture`]. That holds only the guest
//! memory which packing reads and which the work can reach. A shader that cannot be packed is recorded all the same,
//! since that is when a report is wanted most. `docs/captures.md` specifies the files.

mod extent;
mod json;
mod recording;

use std::ops::Range;

use ash::vk;

pub(crate) use self::extent::of_levels as texture_bytes;
pub(crate) use self::json::{Json, Members, members};
pub(crate) use self::recording::{ALIGNMENT, Recording};
use crate::error::{Error, Result};

/// What the application knows of a draw or a dispatch, besides its shaders.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Work {
    /// The command.
    pub command: Command,
    /// More guest memory to record. For a shader with a memory map, it is all that its pointers may reach.
    pub memory: Vec<Range<u64>>,
}

impl From<Command> for Work {
    fn from(command: Command) -> Self {
        Self { command, memory: Vec::new() }
    }
}

/// A draw or a dispatch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Command {
    /// The counts that the guest gave.
    Dispatch([u32; 3]),
    /// A draw. For an indirect one, give the arguments that the GPU would find.
    Draw(Draw),
}

/// A draw, as the guest gave it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Draw {
    /// The primitives. Where the guest's registers name a kind that Vulkan lacks, they count instead.
    pub topology: vk::PrimitiveTopology,
    /// The number of vertices, or of indices.
    pub vertex_count: u32,
    /// The number of instances.
    pub instance_count: u32,
    /// The first vertex, or what is added to each index, apart from what a register adds.
    pub base_vertex: i32,
    /// The first instance.
    pub first_instance: u32,
    /// The guest address of the indices, which have 16 or 32 bits.
    pub indices: Option<(u64, vk::IndexType)>,
    /// Whether an index of all ones starts a new strip or fan.
    pub primitive_restart: bool,
    /// The faces that are dropped.
    pub cull_mode: vk::CullModeFlags,
    /// The winding of a front face.
    pub front_face: vk::FrontFace,
    /// The size of the targets.
    pub extent: vk::Extent2D,
    /// Their layers. 0 counts as 1.
    pub layers: u32,
    /// The colour targets, by location.
    pub color: Vec<Option<Target>>,
    /// The depth target and its test.
    pub depth: Option<(Target, vk::CompareOp)>,
    /// The samples of a pixel. 0 counts as 1. With more, a replay starts from zeros and resolves into the targets.
    pub samples: u32,
    /// The pipeline's viewports, of which the range of depth is left out. With none, one covers the targets.
    pub viewports: Vec<vk::Viewport>,
    /// The pipeline's blending and write masks, by location. GCN needs none: they follow from its registers.
    pub blends: Vec<vk::PipelineColorBlendAttachmentState>,
    /// The constants that those may blend with.
    pub blend_constants: [f32; 4],
}

/// A target of a draw. It is recorded as rows with no padding, and as zeros where nothing is mapped.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// The guest address.
    pub address: u64,
    /// The format.
    pub format: vk::Format,
}

/// The files of a capture's folder.
#[derive(Clone, Debug)]
pub struct Capture {
    files: Vec<(String, Vec<u8>)>,
}

impl Capture {
    /// Each file's name and contents. The manifest, which makes a folder a capture, comes last.
    pub fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.files.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice()))
    }
}

/// The name that a manifest has for a value of one of Vulkan's enums.
pub(crate) fn lower_case(value: impl std::fmt::Debug) -> String {
    format!("{value:?}").to_lowercase()
}

fn blend(state: &vk::PipelineColorBlendAttachmentState) -> Result<Json> {
    let equation = |factors: [vk::BlendFactor; 2], op: vk::BlendOp| {
        let is_core = |factor| (vk::BlendFactor::ZERO..=vk::BlendFactor::ONE_MINUS_SRC1_ALPHA).contains(factor);
        if !factors.iter().all(is_core) || !(vk::BlendOp::ADD..=vk::BlendOp::MAX).contains(&op) {
            return Err(Error::unsupported(format_args!("a capture that blends {factors:?} by {op:?}")));
        }
        Ok(Json::list([lower_case(factors[0]), lower_case(factors[1]), lower_case(op)].map(Json::Text)))
    };
    let mut blend = members! {"mask": state.color_write_mask.as_raw()};
    if state.blend_enable != vk::FALSE {
        let color = equation([state.src_color_blend_factor, state.dst_color_blend_factor], state.color_blend_op)?;
        let alpha = equation([state.src_alpha_blend_factor, state.dst_alpha_blend_factor], state.alpha_blend_op)?;
        blend.extend(members! {"equations": Json::List(vec![color, alpha])});
    }
    Ok(blend.into())
}

impl Draw {
    fn index_bits(kind: vk::IndexType) -> Result<u32> {
        match kind {
            vk::IndexType::UINT16 => Ok(16),
            vk::IndexType::UINT32 => Ok(32),
            _ => Err(Error::unsupported(format_args!("a capture with indices of type {kind:?}"))),
        }
    }

    fn members(&self) -> Result<Members> {
        let target = |it: Target| members! {"address": Json::hex(it.address), "format": &*format!("{:?}", it.format)};
        let viewports = self.viewports.iter().map(|it| [it.x, it.y, it.width, it.height]);
        if !viewports.clone().flatten().all(f32::is_finite) {
            return Err(Error::invalid("a viewport is not finite"));
        }
        let mut draw = members! {
            "topology": &*lower_case(self.topology),
            "vertex_count": self.vertex_count,
            "instance_count": self.instance_count,
            "base_vertex": Json::Number(self.base_vertex.into()),
            "first_instance": self.first_instance,
            "primitive_restart": self.primitive_restart,
            "cull": ["none", "front", "back", "front_and_back"][self.cull_mode.as_raw() as usize % 4],
            "clockwise": self.front_face == vk::FrontFace::CLOCKWISE,
            "width": self.extent.width,
            "height": self.extent.height,
            "layers": self.layers.max(1),
            "samples": self.samples.max(1),
            "viewports": Json::list(viewports.map(|edges| Json::list(edges.map(Json::Real)))),
            "color": Json::list(self.color.iter().map(|color| color.map(target))),
        };
        if let Some((address, kind)) = self.indices {
            draw.extend(
                members! {"indices": members! {"address": Json::hex(address), "bits": Self::index_bits(kind)?}},
            );
        }
        if !self.blend_constants.iter().all(|constant| constant.is_finite()) {
            return Err(Error::invalid("a blend constant is not finite"));
        }
        if !self.blends.is_empty() {
            draw.extend(members! {
                "blends": Json::List(self.blends.iter().take(self.color.len()).map(blend).collect::<Result<_>>()?),
                "blend_constants": Json::list(self.blend_constants.map(Json::Real)),
            });
        }
        if let Some((depth, compare)) = self.depth {
            draw.extend(members! {"depth": [target(depth), members! {"compare": &*lower_case(compare)}].concat()});
        }
        Ok(draw)
    }
}
