//! Which hardware stages a draw has, what each finds in its system SGPRs, and which primitives pass between them.

use ash::vk;

use super::Registers;
use super::table::*;
use crate::Stage;
use crate::error::{Error, Result};
use crate::gcn::descriptor::{bit, bits};

/// A stage of the guest's pipeline. A shape stores its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum HardwareStage {
    /// The vertex shader, before tessellation.
    Ls = 1,
    /// The hull shader.
    Hs,
    /// The vertex or domain shader, before a geometry shader.
    Es,
    Gs,
    /// What feeds the rasteriser: a vertex shader, a domain shader, or a geometry shader's copy shader.
    Vs,
    Ps,
    Cs,
}

impl std::fmt::Display for HardwareStage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", format!("{self:?}").to_uppercase())
    }
}

// The values of `VGT_PRIMITIVE_TYPE`.
pub(super) const POINT_LIST: u32 = 1;
const LINE_LIST: u32 = 2;
const TRIANGLE_LIST: u32 = 4;
const LINE_LIST_WITH_ADJACENCY: u32 = 10;
const TRIANGLE_LIST_WITH_ADJACENCY: u32 = 12;
pub(super) const RECTANGLE_LIST: u32 = 17;
pub(super) const QUAD_LIST: u32 = 19;

/// A kind of primitive, whether it comes from a list or a strip. Its number is its list's in `VGT_PRIMITIVE_TYPE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Primitive {
    Point = POINT_LIST,
    Line = LINE_LIST,
    Triangle = TRIANGLE_LIST,
    LineWithAdjacency = LINE_LIST_WITH_ADJACENCY,
    TriangleWithAdjacency = TRIANGLE_LIST_WITH_ADJACENCY,
}

impl Primitive {
    pub fn vertices(self) -> u32 {
        match self {
            Self::Point => 1,
            Self::Line => 2,
            Self::Triangle => 3,
            Self::LineWithAdjacency => 4,
            Self::TriangleWithAdjacency => 6,
        }
    }

    pub fn is_line(self) -> bool {
        matches!(self, Self::Line | Self::LineWithAdjacency)
    }
}

/// The numbers of the SGPRs that the hardware fills after the user data.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SystemSgprs {
    /// The stream, and how many lanes may write it out.
    pub stream_config: Option<u8>,
    pub write_index: Option<u8>,
    pub buffer_offsets: [Option<u8>; 4],
    pub off_chip_offset: Option<u8>,
    /// Whether the hull shader has left the patch off chip.
    pub is_off_chip: Option<u8>,
    pub group_size: Option<u8>,
    pub factor_offset: Option<u8>,
    pub es_gs_offset: Option<u8>,
    pub gs_vs_offset: Option<u8>,
}

impl SystemSgprs {
    /// The most that a stage has, with the scratch offset.
    pub const MOST: u8 = 8;

    /// The one that is not zero when the program is lifted, if there is one.
    pub fn varying(&self) -> Option<u8> {
        self.stream_config.or(self.group_size).or(self.is_off_chip)
    }
}

impl Registers {
    /// The topology of the pipeline that [`pack_stages`](crate::gcn::pack_stages) packs for, from
    /// `VGT_PRIMITIVE_TYPE`. Vulkan has none for a line loop or a quad strip.
    pub fn topology(&self) -> Option<vk::PrimitiveTopology> {
        use vk::PrimitiveTopology as Topology;
        Some(match self.0[PRIMITIVE_TYPE] {
            _ if self.has_tessellation() => Topology::PATCH_LIST,
            POINT_LIST => Topology::POINT_LIST,
            LINE_LIST => Topology::LINE_LIST,
            3 => Topology::LINE_STRIP,
            TRIANGLE_LIST | RECTANGLE_LIST => Topology::TRIANGLE_LIST,
            5 | 21 => Topology::TRIANGLE_FAN,
            6 => Topology::TRIANGLE_STRIP,
            LINE_LIST_WITH_ADJACENCY | QUAD_LIST => Topology::LINE_LIST_WITH_ADJACENCY,
            11 => Topology::LINE_STRIP_WITH_ADJACENCY,
            TRIANGLE_LIST_WITH_ADJACENCY => Topology::TRIANGLE_LIST_WITH_ADJACENCY,
            13 => Topology::TRIANGLE_STRIP_WITH_ADJACENCY,
            _ => return None,
        })
    }

    /// The pipeline's `patchControlPoints`, from `VGT_LS_HS_CONFIG`; 0 without tessellation.
    pub fn patch_control_points(&self) -> u32 {
        if self.has_tessellation() { bits(self.0[LS_HS_CONFIG], 8, 6) } else { 0 }
    }

    /// The stages before the rasteriser, in order.
    pub(crate) fn enabled_stages(&self) -> Result<&'static [HardwareStage]> {
        use HardwareStage::*;
        match self.0[STAGES_EN] & 0xff {
            0 => Ok(&[Vs]),
            0xb0 => Ok(&[Es, Gs, Vs]),
            0x45 => Ok(&[Ls, Hs, Vs]),
            0xad => Ok(&[Ls, Hs, Es, Gs, Vs]),
            other => Err(Error::unsupported(format_args!("the set of stages {other:#x} in VGT_SHADER_STAGES_EN"))),
        }
    }

    pub(crate) fn has_tessellation(&self) -> bool {
        bit(self.0[STAGES_EN], 2)
    }

    pub(crate) fn has_geometry(&self) -> bool {
        bit(self.0[STAGES_EN], 5)
    }

    /// The stage whose shape this is, if it was packed as one of a set.
    #[inline]
    pub(crate) fn named_stage(&self) -> Option<HardwareStage> {
        use HardwareStage::*;
        [Ls, Hs, Es, Gs, Vs].get((self.0[HARDWARE_STAGE] as usize).wrapping_sub(1)).copied()
    }

    /// The stage whose shape this is, in a payload for the host's `stage`.
    #[inline]
    pub(crate) fn hardware_stage(&self, stage: Stage) -> HardwareStage {
        match stage {
            Stage::Compute => HardwareStage::Cs,
            Stage::Pixel => HardwareStage::Ps,
            _ => self.named_stage().unwrap_or(HardwareStage::Vs),
        }
    }

    /// The system SGPRs of a stage before the rasteriser. `self` is its shape.
    pub(crate) fn system_sgprs(&self) -> SystemSgprs {
        let stage = self.hardware_stage(Stage::Vertex);
        let (rsrc2, mut sgprs) = (self.0[super::fields::resource_slots(stage)[1]], SystemSgprs::default());
        let mut free = bits(rsrc2, 1, 5) as u8..;
        let mut take = |is_loaded: bool| is_loaded.then(|| free.next()).flatten();
        let (is_off_chip, streams_out) = (bit(rsrc2, 7), bit(rsrc2, 12));
        match stage {
            HardwareStage::Hs => {
                [sgprs.off_chip_offset, sgprs.group_size, sgprs.factor_offset] =
                    [is_off_chip, bit(rsrc2, 8), true].map(take);
            }
            HardwareStage::Es => {
                [sgprs.off_chip_offset, sgprs.is_off_chip, sgprs.es_gs_offset] =
                    [is_off_chip, is_off_chip, true].map(take);
            }
            HardwareStage::Gs => sgprs.gs_vs_offset = take(true),
            HardwareStage::Vs => {
                [sgprs.stream_config, sgprs.write_index] = [streams_out || is_off_chip, streams_out].map(&mut take);
                sgprs.buffer_offsets = [8, 9, 10, 11].map(|at| take(bit(rsrc2, at)));
                sgprs.off_chip_offset = take(is_off_chip);
            }
            _ => {}
        }
        sgprs
    }

    /// The id of each instance's first primitive or patch.
    pub(crate) fn first_primitive_id(&self) -> u32 {
        self.0[FIRST_PRIMITIVE_ID]
    }

    /// What the draw, or else the tessellator, makes. Rectangles and quads are none of these.
    pub(crate) fn assembled_primitive(&self) -> Option<Primitive> {
        if self.has_tessellation() {
            return Some(match bits(self.0[TF_PARAM], 5, 3) {
                0 => Primitive::Point,
                1 => Primitive::Line,
                _ => Primitive::Triangle,
            });
        }
        match self.0[PRIMITIVE_TYPE] {
            POINT_LIST => Some(Primitive::Point),
            LINE_LIST | 3 | 18 => Some(Primitive::Line),
            TRIANGLE_LIST | 5 | 6 | 21 => Some(Primitive::Triangle),
            LINE_LIST_WITH_ADJACENCY | 11 => Some(Primitive::LineWithAdjacency),
            TRIANGLE_LIST_WITH_ADJACENCY | 13 => Some(Primitive::TriangleWithAdjacency),
            _ => None,
        }
    }

    /// What reaches the rasteriser.
    pub(crate) fn rasterized_primitive(&self) -> Primitive {
        if self.has_geometry() {
            self.emitted_primitive()
        } else {
            self.assembled_primitive().unwrap_or(Primitive::Triangle)
        }
    }
}
