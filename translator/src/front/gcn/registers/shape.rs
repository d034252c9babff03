//! Reduces the registers to what shapes one shader, so that state which it does not use makes no new payload.
//!
//! Reducing a shape again changes nothing. So each derived word starts from its old value, which in an application's
//! registers is 0, and the registers that it comes from add nothing to it while they have their default values.

use super::fields::{DUAL_SOURCE_BLEND, GENERATED_COORDINATES, NO_PERSPECTIVE, STENCIL_FROM_OP_VALUE, resource_slots};
use super::stages::{POINT_LIST, QUAD_LIST, RECTANGLE_LIST};
use super::table::*;
use super::{HardwareStage, Primitive, Registers, VertexFlags};
use crate::Stage;
use crate::error::{Error, Result};
use crate::front::kit::fields::set_bits;
use crate::gcn::descriptor::{bit, bits};

pub(super) type Shape = [u32; SHAPE_SLOTS];

impl Registers {
    /// The shape of any shader of `stage`, with all else at its default. Refuses what we do not translate.
    pub(crate) fn for_stage(&self, stage: Stage) -> Result<Box<Self>> {
        self.for_shader(stage, u32::MAX)
    }

    /// As [`Self::for_stage`], for a shader that reads only the attributes whose bits are set.
    pub(crate) fn for_shader(&self, stage: Stage, attributes: u32) -> Result<Box<Self>> {
        Self::shaped(|shape| self.fill_shape(shape, stage, attributes))
    }

    /// The shape of one of a set of stages.
    pub(crate) fn for_member(&self, stage: HardwareStage) -> Result<Box<Self>> {
        Self::shaped(|shape| self.shape_member(shape, stage))
    }

    #[inline(always)]
    fn shaped(fill: impl FnOnce(&mut Shape) -> Result<()>) -> Result<Box<Self>> {
        let (mut reduced, mut shape) = (Box::<Self>::default(), [0; SHAPE_SLOTS]);
        fill(&mut shape)?;
        reduced.0[..SHAPE_SLOTS].copy_from_slice(&shape);
        Ok(reduced)
    }

    /// Whether [`Self::for_member`] would give `reduced`.
    pub(crate) fn reduce_to_member(&self, reduced: &Self) -> bool {
        let (mut shape, stage) = ([0; SHAPE_SLOTS], reduced.hardware_stage(Stage::Vertex));
        self.shape_member(&mut shape, stage).is_ok() && shape == *reduced.shape_words()
    }

    /// Whether [`Self::for_shader`] would give `reduced`.
    pub(crate) fn reduce_to(&self, reduced: &Self, stage: Stage, attributes: u32) -> bool {
        let mut shape = [0; SHAPE_SLOTS];
        self.fill_shape(&mut shape, stage, attributes).is_ok() && shape == *reduced.shape_words()
    }

    /// `shape` holds zeros so far.
    fn fill_shape(&self, shape: &mut Shape, stage: Stage, attributes: u32) -> Result<()> {
        match (stage, self.named_stage()) {
            (Stage::Compute, _) => self.shape_compute(shape),
            (Stage::Pixel, _) => self.shape_pixel(shape, attributes),
            (_, Some(member)) => self.shape_member(shape, member),
            (Stage::Vertex, None) if self.0[STAGES_EN] & 0xff == 0 => {
                self.copy_program(shape, HardwareStage::Vs);
                self.shape_vertex(shape, true, true)
            }
            _ => Err(Error::unsupported("one stage of a geometry or tessellation pipeline, without `pack_stages`,")),
        }
    }

    #[inline(always)]
    pub(super) fn copy<const N: usize>(&self, shape: &mut Shape, slots: [usize; N]) {
        slots.into_iter().for_each(|slot| shape[slot] = self.0[slot]);
    }

    #[inline(always)]
    fn copy_program(&self, shape: &mut Shape, stage: HardwareStage) {
        let [rsrc1, rsrc2, scratch_ring] = resource_slots(stage);
        self.copy(shape, [rsrc1, rsrc2]);
        if bit(self.0[rsrc2], 0) {
            self.copy(shape, [scratch_ring]);
        }
    }

    fn shape_compute(&self, shape: &mut Shape) -> Result<()> {
        self.copy_program(shape, HardwareStage::Cs);
        shape[DISPATCH_INITIATOR] = self.0[DISPATCH_INITIATOR] & 1 << 4;
        for slot in [THREADS_X, THREADS_Y, THREADS_Z] {
            let (full, partial) = (self.0[slot] & 0xffff, self.0[slot] >> 16);
            if bit(self.0[DISPATCH_INITIATOR], 1) && partial != 0 && partial != full {
                return Err(Error::unsupported("a partial workgroup (PARTIAL_TG_EN in COMPUTE_DISPATCH_INITIATOR)"));
            }
            shape[slot] = full;
        }
        Ok(())
    }

    fn shape_member(&self, shape: &mut Shape, stage: HardwareStage) -> Result<()> {
        use HardwareStage::*;
        let enabled = self.enabled_stages()?;
        let Some(place) = enabled.iter().position(|&other| other == stage) else {
            return Err(Error::invalid(format!("VGT_SHADER_STAGES_EN has no {stage}")));
        };
        let needs_primitive =
            matches!(self.0[PRIMITIVE_TYPE], RECTANGLE_LIST | QUAD_LIST) || self.0[PRIMITIVE_ID_EN] != 0;
        // A plain vertex shader gets the payload that it gets when it is packed alone.
        shape[HARDWARE_STAGE] = if enabled == [Vs] && !needs_primitive { 0 } else { stage as u32 };
        shape[STAGES_EN] = self.0[STAGES_EN] & if self.has_tessellation() { 0x1ff } else { 0xff };
        self.copy_program(shape, stage);
        if self.has_tessellation() && place <= 2 {
            self.copy(
                shape,
                [RSRC2_LS, RSRC2_HS, LS_HS_CONFIG, TF_PARAM, MAX_TESS_LEVEL, MIN_TESS_LEVEL, OFF_CHIP_PARAM],
            );
        }
        if self.has_geometry() && matches!(stage, Es | Gs | Vs) {
            self.shape_rings(shape)?;
            if stage == Gs {
                self.shape_geometry_input(shape)?;
            }
            if stage != Es {
                self.shape_geometry_output(shape)?;
            }
        }
        if enabled == [Vs] && needs_primitive {
            self.copy(shape, [PRIMITIVE_TYPE]);
            shape[VERTEX_FLAGS] |= if bit(self.0[SETUP_MODE], 19) { VertexFlags::LAST_PROVOKES } else { 0 };
        }
        if stage == Gs || self.has_tessellation() && place <= 2 || enabled == [Vs] && self.0[PRIMITIVE_ID_EN] != 0 {
            self.copy(shape, [FIRST_PRIMITIVE_ID]);
        }
        self.shape_vertex(shape, place == 0, stage == Vs)
    }

    /// The first stage of a draw fetches its vertices, and the last feeds the rasteriser.
    #[inline]
    fn shape_vertex(&self, shape: &mut Shape, is_first: bool, is_last: bool) -> Result<()> {
        let flags = if is_first || is_last { self.0[VERTEX_FLAGS] | self.derive_vertex_flags().bits() } else { 0 };
        if is_first {
            self.copy(shape, [DRAW_SGPRS]);
            let loaded_rates = match self.enabled_stages()?[0] {
                HardwareStage::Ls => usize::from(bits(self.0[RSRC1_LS], 24, 2) >= 2),
                stage => bits(self.0[resource_slots(stage)[0]], 24, 2).min(2) as usize,
            };
            shape[STEP_RATE..][..loaded_rates].copy_from_slice(&self.0[STEP_RATE..][..loaded_rates]);
            shape[VERTEX_FLAGS] |= flags & VertexFlags::OF_INPUTS;
        }
        if is_first && is_last {
            self.copy(shape, [PRIMITIVE_ID_EN]);
        }
        if is_last {
            shape[VERTEX_FLAGS] |= flags & !VertexFlags::OF_INPUTS;
            self.shape_outputs(shape)?;
        }
        Ok(())
    }

    fn shape_outputs(&self, shape: &mut Shape) -> Result<()> {
        self.copy(shape, [VS_OUT_CONFIG]);
        let edge_flag = 1 << 17;
        shape[VS_OUT_CNTL] = self.0[VS_OUT_CNTL] & !edge_flag;
        if self.0[VS_OUT_CNTL] & edge_flag != 0 && bit(self.0[VS_OUT_CNTL], 21) && self.draws_outlines() {
            return Err(Error::unsupported("an edge flag (USE_VTX_EDGE_FLAG) on polygons drawn as lines or points"));
        }
        if self.rasterized_primitive() == Primitive::Point && !self.exports_point_size() {
            let (width, height) = (self.0[POINT_SIZE] >> 16, self.0[POINT_SIZE] & 0xffff);
            if height != 0 && height != width {
                return Err(Error::unsupported("a point that is not square (PA_SU_POINT_SIZE)"));
            }
            (shape[PRIMITIVE_TYPE], shape[POINT_SIZE]) = (POINT_LIST, width << 16);
        }
        self.shape_stream_out(shape)?;
        self.check_point_clipping()
    }

    /// Whether the draw has polygons, and shows the edges or corners of those that face one way.
    fn draws_outlines(&self) -> bool {
        let (mode, primitive) = (self.0[SETUP_MODE], self.rasterized_primitive());
        let is_outline = |(culled, kind)| !bit(mode, culled) && bits(mode, kind, 3) != 2;
        let has_polygons = primitive != Primitive::Point && !primitive.is_line();
        has_polygons && bits(mode, 3, 2) != 0 && [(0, 5), (1, 8)].into_iter().any(is_outline)
    }

    fn shape_pixel(&self, shape: &mut Shape, attributes: u32) -> Result<()> {
        self.copy_program(shape, HardwareStage::Ps);
        self.copy(shape, [INPUT_ENA, INPUT_ADDR, BARYC_CNTL, COL_FORMAT, Z_FORMAT, SHADER_MASK, PIXEL_FLAGS]);
        shape[EQAA] = u32::from(self.0[EQAA] != 0) << 4;
        let (inputs, control) = (self.0[INPUT_ENA] & self.0[INPUT_ADDR], self.0[SHADER_CONTROL]);
        if bit(inputs, 7) && self.0[STIPPLE_SCALE] != 0 && self.rasterized_primitive().is_line() {
            return Err(Error::unsupported("a line's stipple coordinate (LINE_STIPPLE_TEX_ENA in SPI_PS_INPUT_ENA)"));
        }
        if bit(control, 7) && self.has_alpha_to_coverage() {
            return Err(Error::unsupported("coverage from the depth export's alpha (COVERAGE_TO_MASK_ENABLE)"));
        }
        if bit(self.0[SETUP_MODE], 20) && inputs & 0xf != 0 {
            shape[PIXEL_FLAGS] |= NO_PERSPECTIVE;
        }
        if bits(self.0[BARYC_CNTL], 16, 2) == 1 && inputs & 0xf00 != 0 {
            shape[PIXEL_FLAGS] |= self.0[AA_CONFIG].min(4);
        }
        shape[SHADER_CONTROL] = control & 0x7103;
        if control & 6 != 0 {
            self.shape_stencil(shape)?;
        }
        self.shape_attributes(shape, attributes);

        shape[DUAL_SOURCE] = if self.blends_two_sources() { DUAL_SOURCE_BLEND } else { 0 };
        let locations = self.0[if self.0[SHADER_MASK] == 0 { COL_FORMAT } else { SHADER_MASK }];
        let count = (32 - locations.leading_zeros()).div_ceil(4);
        for location in (0..count).filter(|&location| bits(locations, 4 * location, 4) != 0) {
            let slot = TARGET_SHAPE + location as usize;
            shape[slot] = self.0[slot] | self.derive_target_shape(location as usize);
        }
        Ok(())
    }

    pub(super) fn has_alpha_to_coverage(&self) -> bool {
        self.0[ALPHA_TO_MASK] != 0 && !bit(self.0[SHADER_CONTROL], 11)
    }

    /// The guest has one stencil value for the test and another for the operation. Vulkan has one for both, so the
    /// shader exports whichever the stencil state uses.
    #[cold]
    fn shape_stencil(&self, shape: &mut Shape) -> Result<()> {
        const NEVER: u32 = 0;
        const ALWAYS: u32 = 7;
        const REPLACE_TEST: u32 = 3;
        const REPLACE_OP: u32 = 4;
        const INVERT: u32 = 7;
        let depth = self.0[DEPTH_CONTROL];
        let faces = u32::from(bit(depth, 0)) << u32::from(bit(depth, 7));
        let operations = || (0..3 * faces).map(|at| bits(self.0[STENCIL_CONTROL], 4 * at, 4));
        let compares = (0..faces).any(|face| !matches!(bits(depth, 8 + 12 * face, 3), NEVER | ALWAYS));
        let uses_test_value = compares || operations().any(|operation| operation == REPLACE_TEST);
        let replaces = operations().any(|operation| operation == REPLACE_OP);
        let computes = operations().any(|operation| operation > REPLACE_OP && operation != INVERT);
        let [exports_test, exports_op] = [1, 2].map(|at| bit(self.0[SHADER_CONTROL], at));

        if exports_op && computes {
            return Err(Error::unsupported("stencil arithmetic with an exported value (STENCIL_OP_VAL_EXPORT_ENABLE)"));
        }
        if replaces && uses_test_value {
            return Err(Error::unsupported("a stencil export where the test and the operation use different values"));
        }
        if replaces {
            shape[SHADER_CONTROL] &= !2;
        }
        if exports_op && !uses_test_value && (replaces || !exports_test) {
            shape[PIXEL_FLAGS] |= STENCIL_FROM_OP_VALUE;
        }
        Ok(())
    }

    fn shape_attributes(&self, shape: &mut Shape, attributes: u32) {
        let (flat, sprite) = (1 << 10, 1 << 17);
        let sprite_control = self.0[SPRITE_CONTROL] | self.0[INTERP_CONTROL] & !1;
        let unused =
            if bit(self.0[INTERP_CONTROL], 0) { 0 } else { flat } | if bit(sprite_control, 1) { 0 } else { sprite };
        let mut all = 0;
        for slot in set_bits(attributes).map(|attribute| INPUT_CNTL + attribute as usize) {
            shape[slot] = self.0[slot] & !unused;
            all |= shape[slot];
        }
        let count = bits(self.0[IN_CONTROL], 0, 6);
        if bit(self.0[IN_CONTROL], 6) && attributes.unbounded_shr(count) & 1 != 0 {
            shape[INPUT_CNTL + count as usize] = GENERATED_COORDINATES;
            all |= GENERATED_COORDINATES;
        }
        if all & (sprite | GENERATED_COORDINATES) != 0 {
            shape[SPRITE_CONTROL] = sprite_control;
        }
    }
}
